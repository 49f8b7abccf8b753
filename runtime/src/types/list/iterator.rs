//! Forward and reverse list iterators. An exhausted iterator clears its reference to the list.

use crate::prelude::*;
use std::mem::offset_of;

#[py_class(name = "list_iterator", members = [MEMBERS, ITERATOR])]
pub struct ListIterator {
    header: Header,
    list: Field<Option<Gc<List>>>,
    /// The index of the next item. A negative value is treated as past the end.
    index: Cell<isize>,
}

#[py_class(name = "list_reverseiterator", members = [MEMBERS, ITERATOR])]
pub struct ListReverseIterator {
    header: Header,
    list: Field<Option<Gc<List>>>,
    index: Cell<isize>,
}

macro_rules! impl_list_iterator {
    ($class:ident, $constructor:literal, $step:literal) => {
        crate::impl_iterator_classes!($class);

        impl $class {
            pub const LIST_OFFSET: usize = offset_of!($class, list);
            pub const INDEX_OFFSET: usize = offset_of!($class, index);

            #[inline]
            pub fn new(list: Gc<List>) -> Gc<Self> {
                let index = Cell::new(if $step > 0 { 0 } else { list.len() as isize - 1 });
                $class { header: Header::new(), list: Field::new(Some(list)), index }.alloc()
            }
        }

        #[py_methods]
        impl $class {
            fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
                let item = self.list.get().and_then(|list| list.get(self.index.get() as usize));
                match item {
                    Some(_) => self.index.set(self.index.get() + $step),
                    None => _ = self.list.take(),
                }
                Ok(item)
            }

            fn __length_hint__(&self) -> isize {
                let (length, index) = (self.list.get().map_or(0, |list| list.len()) as isize, self.index.get());
                let remaining = if $step > 0 { length - index } else { index + 1 };
                if (0..length).contains(&index) { remaining } else { 0 }
            }

            fn __reduce__(&self, vm: &Vm) -> PyResult {
                let get_state =
                    || Some((self.list.get()?.as_value(), self.index.get())).filter(|&(_, index)| index >= 0);
                vm.reduce_iterator(name!($constructor), List::new().as_value(), get_state)
            }

            #[py(signature = (object, /))]
            fn __setstate__(&self, index: isize) {
                let length = self.list.get().map_or(0, |list| list.len()) as isize;
                self.index.set(index.clamp(-1, length + isize::min($step, 0)));
            }
        }
    };
}

impl_list_iterator!(ListIterator, "iter", 1);
impl_list_iterator!(ListReverseIterator, "reversed", -1);
