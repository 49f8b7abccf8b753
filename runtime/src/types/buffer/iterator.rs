//! Iterators over `bytes`, `bytearray` and `array`.

use super::Resizable;
use crate::prelude::*;
use crate::types::array::Array;

macro_rules! define_item_iterator {
    ($iterator:ident, $module:tt, $name:tt, $sequence:ident, $get_len:path, $get_item:expr) => {
        #[py_class(name = $name, module = $module, members = [MEMBERS, ITERATOR])]
        pub struct $iterator {
            header: Header,
            /// `None` once the iterator is exhausted.
            sequence: Field<Option<Gc<$sequence>>>,
            index: Cell<usize>,
        }

        crate::impl_iterator_classes!($iterator);

        impl $iterator {
            pub fn new(sequence: Gc<$sequence>) -> Gc<Self> {
                Self { header: Header::new(), sequence: Field::new(Some(sequence)), index: Cell::new(0) }.alloc()
            }
        }

        #[py_methods]
        impl $iterator {
            fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
                let get_item: fn(&$sequence, &Vm, usize) -> PyResult<Option<Value>> = $get_item;
                let Some(sequence) = self.sequence.get() else { return Ok(None) };
                let item = get_item(&sequence, vm, self.index.replace(self.index.get() + 1))?;
                Ok(item.or_else(|| self.sequence.take().and(None)))
            }

            fn __length_hint__(&self) -> usize {
                self.sequence.get().map_or(0, |sequence| $get_len(&sequence).saturating_sub(self.index.get()))
            }

            fn __reduce__(&self, vm: &Vm) -> PyResult {
                let get_state = || Some((self.sequence.get()?.as_value(), self.index.get() as isize));
                vm.reduce_iterator(name!("iter"), Tuple::empty().as_value(), get_state)
            }

            #[py(signature = (object, /))]
            fn __setstate__(&self, index: isize) {
                self.index
                    .set(self.sequence.get().map_or(0, |sequence| $get_len(&sequence)).min(index.max(0) as usize));
            }
        }
    };
}

define_item_iterator!(BytesIterator, "builtins", "bytes_iterator", Bytes, Bytes::len, |bytes, _, index| {
    Ok(bytes.as_slice().get(index).map(|&byte| byte.into_value()))
});
define_item_iterator!(
    ByteArrayIterator,
    "builtins",
    "bytearray_iterator",
    ByteArray,
    ByteArray::len,
    |array, _, index| { Ok(array.as_slice().get(index).map(|&byte| byte.into_value())) }
);
define_item_iterator!(ArrayIterator, "array", "arrayiterator", Array, Array::count, Array::get);
