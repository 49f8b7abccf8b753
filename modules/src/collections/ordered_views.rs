//! The views of an `OrderedDict` and their iterator, which also detects reordering.

use gantry_runtime::prelude::*;
use gantry_runtime::types::dict::view::{DictItems, DictKeys, DictValues};

#[derive(Clone, Copy, Trace)]
pub enum IterationKind {
    Key,
    Value,
    Item,
}

#[py_class(name = "odict_iterator", members = [MEMBERS, ITERATOR])]
pub struct OrderedIterator {
    header: Header,
    /// `None` once the iterator is exhausted.
    dict: Field<Option<Gc<Dict>>>,
    /// The next entry position to visit or, if `is_backward`, the last one visited.
    position: Cell<usize>,
    remaining: Cell<usize>,
    layout_version: u64,
    kind: IterationKind,
    is_backward: bool,
}

gantry_runtime::impl_iterator_classes!(OrderedIterator);

impl OrderedIterator {
    pub fn new(dict: Gc<Dict>, kind: IterationKind, is_backward: bool) -> Gc<Self> {
        OrderedIterator {
            header: Header::new(),
            dict: Field::new(Some(dict)),
            position: Cell::new(if is_backward { dict.end_position() } else { 0 }),
            remaining: Cell::new(dict.len()),
            layout_version: dict.get_layout_version(),
            kind,
            is_backward,
        }
        .alloc()
    }
}

#[py_methods]
impl OrderedIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(dict) = self.dict.get().filter(|_| self.remaining.get() > 0) else {
            return Ok(self.dict.take().and(None));
        };
        if dict.get_layout_version() != self.layout_version {
            self.dict.take();
            return Err(super::ordered_dict::raise_mutation_error(vm));
        }
        let start_position = self.position.get();
        let entry = if self.is_backward {
            dict.find_previous_entry(start_position)
        } else {
            dict.find_next_entry(start_position)
        };
        self.remaining.update(|remaining| remaining - 1);
        Ok(entry.map(|(position, key, value)| {
            self.position.set(position + usize::from(!self.is_backward));
            match self.kind {
                IterationKind::Key => key,
                IterationKind::Value => value,
                IterationKind::Item => (key, value).into_value(),
            }
        }))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let (dict, position, remaining) = (Field::new(self.dict.get()), self.position.clone(), self.remaining.clone());
        vm.reduce_remaining_items(
            OrderedIterator { header: Header::new(), dict, position, remaining, ..*self }.alloc().as_value(),
        )
    }
}

macro_rules! define_ordered_views {
    ($($class:ident $name:literal $base:ident $kind:ident;)*) => {$(
        #[py_class(name = $name, base = $base)]
        pub struct $class;

        #[py_methods]
        impl $class {
            fn __iter__(this: Gc<$base>) -> Gc<OrderedIterator> {
                OrderedIterator::new(this.dict, IterationKind::$kind, false)
            }

            fn __reversed__(this: Gc<$base>) -> Gc<OrderedIterator> {
                OrderedIterator::new(this.dict, IterationKind::$kind, true)
            }
        }
    )*};
}

define_ordered_views! {
    OrderedKeys "odict_keys" DictKeys Key;
    OrderedValues "odict_values" DictValues Value;
    OrderedItems "odict_items" DictItems Item;
}
