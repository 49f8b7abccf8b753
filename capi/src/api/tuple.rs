//! Tuples.

use crate::memory::allocate_instance;
use crate::prelude::*;
use crate::types::statics::PyTuple_Type;
use std::ffi::VaList;
use std::ops::Range;

pub type TuplePtr = Ptr<PyTupleObject>;

/// Allocates an instance of `class`, a subtype of `tuple`, with `len` null items.
#[inline]
pub fn allocate_tuple(vm: &Vm, class: TypePtr, len: usize) -> PyResult<(Owned, TuplePtr)> {
    let object = allocate_instance(class, len).ok_or_else(|| vm.memory_error())?;
    let tuple = object.as_ptr().downcast::<PyTupleObject>().ok_or_else(|| raise_bad_argument(vm))?;
    tuple.ob_hash.set(-1);
    Ok((object, tuple))
}

/// Creates a tuple, which is unlinked unless it is empty.
#[inline]
pub fn create_tuple_from(vm: &Vm, items: impl ExactSizeIterator<Item = Option<Owned>>) -> PyResult<Owned> {
    let object = PyTuple_New(vm, items.len() as isize)?;
    let slots = object.as_ptr().downcast::<PyTupleObject>().map_or(&[][..], |tuple| tuple.items());
    slots.iter().zip(items).for_each(|(slot, item)| slot.set(item.map(Owned::into_ptr)));
    Ok(object)
}

pub fn copy_reference(item: &Reference) -> Option<Owned> {
    item.get().map(Ptr::new_reference)
}

/// Clamps `start..stop` to `0..len`. A negative bound is not relative to the end.
pub fn clamp_range(start: isize, stop: isize, len: usize) -> Range<usize> {
    let start = start.clamp(0, len as isize);
    start as usize..stop.clamp(start, len as isize) as usize
}

#[c_api]
fn PyTuple_New(vm: &Vm, len: isize) -> PyResult<Owned> {
    match len {
        ..0 => Err(raise_bad_argument(vm)),
        0 => Ok(Owned::adopt(export(Tuple::empty().as_value()).into_immortal())),
        _ => Ok(allocate_tuple(vm, PyTuple_Type.as_type(), len as usize)?.0),
    }
}

#[c_api(variadic)]
fn PyTuple_Pack(vm: &Vm, len: isize, arguments: &mut VaList) -> PyResult<Owned> {
    let len = usize::try_from(len).map_err(|_| raise_bad_argument(vm))?;
    // SAFETY: the C API requires `len` further arguments, which are objects.
    let read_item = |_| unsafe { Ptr::<PyObject>::from_raw(arguments.next_arg()) }.map(Ptr::new_reference);
    create_tuple_from(vm, (0..len).map(read_item))
}

#[c_api]
fn PyTuple_Size(tuple: TuplePtr) -> usize {
    tuple.items().len()
}

#[c_api]
fn PyTuple_GetItem(vm: &Vm, tuple: TuplePtr, index: usize) -> PyResult<Option<Ptr>> {
    tuple.items().get(index).map(Cell::get).ok_or_else(|| vm.index_error(Tuple::INDEX_ERROR_MESSAGE))
}

#[c_api]
fn PyTuple_SetItem(vm: &Vm, tuple: TuplePtr, index: usize, item: Option<Owned>) -> PyResult<()> {
    if tuple.as_object().refcount.get() != 1 {
        return Err(raise_bad_argument(vm));
    }
    let slot = tuple.items().get(index).ok_or_else(|| vm.index_error("tuple assignment index out of range"))?;
    replace_reference(slot, item);
    Ok(())
}

#[c_api]
fn PyTuple_GetSlice(vm: &Vm, tuple: TuplePtr, start: isize, stop: isize) -> PyResult<Owned> {
    let items = &tuple.items()[clamp_range(start, stop, tuple.items().len())];
    if items.len() == tuple.items().len() && tuple.get_type() == PyTuple_Type.as_type() {
        return Ok(tuple.new_reference());
    }
    create_tuple_from(vm, items.iter().map(copy_reference))
}

#[c_api]
fn _PyTuple_Resize(vm: &Vm, variable: &Reference, len: isize) -> PyResult<()> {
    let object = replace_reference(variable, None);
    let is_resizable = |tuple: &TuplePtr| {
        tuple.get_type() == PyTuple_Type.as_type()
            && (tuple.items().is_empty() || tuple.as_object().refcount.get() == 1)
    };
    let tuple = object.as_ref().and_then(|object| object.as_ptr().downcast()).filter(is_resizable);
    let (tuple, len) = tuple.zip(usize::try_from(len).ok()).ok_or_else(|| raise_bad_argument(vm))?;
    let items = (0..len).map(|index| replace_reference(tuple.items().get(index)?, None));
    variable.set(Some(create_tuple_from(vm, items)?.into_ptr()));
    Ok(())
}
