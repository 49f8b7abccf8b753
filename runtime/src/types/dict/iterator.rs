//! Iteration over a dict's keys, values or items, in either direction. All six classes have the same layout.

use crate::prelude::*;
use std::mem::offset_of;

/// The iteration state, which directly follows an iterator's header.
#[derive(Trace)]
#[repr(C)]
pub struct Cursor {
    /// `None` once the iterator is exhausted.
    dict: Field<Option<Gc<Dict>>>,
    /// The first position not yet visited or, in reverse iteration, the last position visited.
    position: Cell<usize>,
    /// The dict's length when iteration started, or `usize::MAX` once a size change has been detected.
    expected_len: Cell<usize>,
    remaining_count: Cell<usize>,
}

impl Cursor {
    /// These offsets are relative to the start of the iterator object.
    pub const DICT_OFFSET: usize = size_of::<Header>() + offset_of!(Cursor, dict);
    pub const POSITION_OFFSET: usize = size_of::<Header>() + offset_of!(Cursor, position);
    pub const EXPECTED_LEN_OFFSET: usize = size_of::<Header>() + offset_of!(Cursor, expected_len);
    pub const REMAINING_OFFSET: usize = size_of::<Header>() + offset_of!(Cursor, remaining_count);

    #[inline]
    fn new(dict: Gc<Dict>, is_backward: bool) -> Cursor {
        let position = Cell::new(if is_backward { dict.end_position() } else { 0 });
        let len = Cell::new(dict.len());
        Cursor { dict: Field::new(Some(dict)), position, expected_len: len.clone(), remaining_count: len }
    }

    fn duplicate(&self) -> Cursor {
        Cursor {
            dict: Field::new(self.dict.get()),
            position: self.position.clone(),
            expected_len: self.expected_len.clone(),
            remaining_count: self.remaining_count.clone(),
        }
    }

    #[inline(always)]
    fn advance(&self, vm: &Vm, is_backward: bool) -> PyResult<Option<(Value, Value)>> {
        let Some(dict) = self.dict.get() else { return Ok(None) };
        if dict.len() != self.expected_len.get() {
            self.expected_len.set(usize::MAX);
            return Err(vm.runtime_error("dictionary changed size during iteration"));
        }
        let start_position = self.position.get();
        let Some((position, key, value)) = (if is_backward {
            dict.find_previous_entry(start_position).filter(|_| start_position <= dict.end_position())
        } else {
            dict.find_next_entry(start_position)
        }) else {
            return Ok(self.dict.take().and(None));
        };
        if self.remaining_count.get() == 0 {
            self.dict.take();
            return Err(vm.runtime_error("dictionary keys changed during iteration"));
        }
        self.position.set(position + usize::from(!is_backward));
        self.remaining_count.set(self.remaining_count.get() - 1);
        Ok(Some((key, value)))
    }

    fn get_length_hint(&self) -> usize {
        self.dict.get().filter(|dict| dict.len() == self.expected_len.get()).map_or(0, |_| self.remaining_count.get())
    }
}

macro_rules! define_dict_iterators {
    ($($class:ident $name:literal $is_backward:literal $projection:expr;)*) => {$(
        #[py_class(name = $name, members = [MEMBERS, ITERATOR])]
        pub struct $class {
            header: Header,
            cursor: Cursor,
        }

        crate::impl_iterator_classes!($class);

        impl $class {
            #[inline]
            pub fn new(dict: Gc<Dict>) -> Gc<Self> {
                $class { header: Header::new(), cursor: Cursor::new(dict, $is_backward) }.alloc()
            }
        }

        #[py_methods]
        impl $class {
            fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
                Ok(self.cursor.advance(vm, $is_backward)?.map($projection))
            }

            fn __length_hint__(&self) -> usize {
                self.cursor.get_length_hint()
            }

            fn __reduce__(&self, vm: &Vm) -> PyResult {
                let copy = $class { header: Header::new(), cursor: self.cursor.duplicate() };
                vm.reduce_remaining_items(copy.alloc().as_value())
            }
        }
    )*};
}

define_dict_iterators! {
    KeyIterator "dict_keyiterator" false |(key, _)| key;
    ValueIterator "dict_valueiterator" false |(_, value)| value;
    ItemIterator "dict_itemiterator" false IntoValue::into_value;
    ReverseKeyIterator "dict_reversekeyiterator" true |(key, _)| key;
    ReverseValueIterator "dict_reversevalueiterator" true |(_, value)| value;
    ReverseItemIterator "dict_reverseitemiterator" true IntoValue::into_value;
}
