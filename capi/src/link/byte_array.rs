//! `bytearray`, whose struct points to the managed object's memory.

use super::table::find_value;
use crate::prelude::*;
use gantry_runtime::types::buffer::Resizable;

/// The data of every empty bytearray. C code may write its terminator.
#[unsafe(no_mangle)]
static _PyByteArray_empty_string: Exported<Cell<u8>> = Exported(Cell::new(0));

/// Updates `target` after `source` has been linked or resized.
pub(super) fn fill_struct(target: Ptr<PyByteArrayObject>, source: Gc<ByteArray>) {
    let data =
        if source.is_empty() { _PyByteArray_empty_string.as_ptr() } else { source.storage().as_raw_slice().cast() };
    // During a resize, the length may be that of the previous memory.
    if source.len() <= source.storage().capacity() {
        // SAFETY: the memory has one byte after its capacity.
        unsafe { data.add(source.len()).write(0) };
    }
    target.header.ob_size.set(source.len() as isize);
    // Without spare capacity, Cython appends through the API.
    target.ob_alloc.set(source.len() as isize);
    [&target.ob_bytes, &target.ob_start].iter().for_each(|field| field.set(data));
}

/// If `object` is a bytearray that C code has shortened with `Py_SET_SIZE`, shortens its managed object too.
#[inline(always)]
pub fn apply_truncation(object: Ptr) {
    #[cold]
    fn truncate(target: Ptr<PyByteArrayObject>) {
        if let Some(source) = find_value(target.as_object()).and_then(Value::downcast::<ByteArray>) {
            source.truncate_in_place(target.header.ob_size.get() as usize);
            fill_struct(target, source);
        }
    }
    if let Some(target) =
        object.downcast::<PyByteArrayObject>().filter(|target| target.header.ob_size < target.ob_alloc)
    {
        truncate(target);
    }
}
