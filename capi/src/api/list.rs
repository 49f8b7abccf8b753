//! Lists. An operation that runs no Python code uses the C array, and the others import the list.

use super::tuple::{clamp_range, copy_reference, create_tuple_from};
use crate::boundary::FromC;
use crate::link::list::{ListPtr, create_list};
use crate::prelude::*;

/// Creates an unlinked list with new references to `items`.
pub fn create_list_from(vm: &Vm, items: &[Reference]) -> PyResult<Owned> {
    let (object, list) = create_list(items.len()).ok_or_else(|| vm.memory_error())?;
    list.items().iter().zip(items).for_each(|(slot, item)| slot.set(copy_reference(item).map(Owned::into_ptr)));
    Ok(object)
}

#[c_api]
fn PyList_New(vm: &Vm, len: isize) -> PyResult<Owned> {
    let len = usize::try_from(len).map_err(|_| raise_bad_argument(vm))?;
    create_list(len).map(|(object, _)| object).ok_or_else(|| vm.memory_error())
}

#[c_api]
fn PyList_Size(list: ListPtr) -> usize {
    list.items().len()
}

#[c_api]
fn PyList_GetItem(vm: &Vm, list: ListPtr, index: usize) -> PyResult<Option<Ptr>> {
    list.items().get(index).map(Cell::get).ok_or_else(|| vm.index_error(List::INDEX_ERROR_MESSAGE))
}

#[c_api]
fn PyList_GetItemRef(vm: &Vm, object: Ptr, index: usize) -> PyResult<Option<Owned>> {
    let list = object.downcast().ok_or_else(|| vm.type_error("expected a list"))?;
    Ok(PyList_GetItem(vm, list, index)?.map(Ptr::new_reference))
}

#[c_api]
fn PyList_SetItem(vm: &Vm, list: ListPtr, index: usize, item: Option<Owned>) -> PyResult<()> {
    let slot = list.items().get(index).ok_or_else(|| vm.index_error("list assignment index out of range"))?;
    replace_reference(slot, item);
    Ok(())
}

#[c_api]
fn PyList_Append(vm: &Vm, list: ListPtr, item: Ptr) -> PyResult<()> {
    list.push(item.new_reference()).ok_or_else(|| vm.memory_error())
}

fn permute_items(items: &[Reference], permute: impl FnOnce(&mut [Option<Ptr>])) {
    // SAFETY: the items are cells, and `permute` is their only user while it runs.
    permute(unsafe { std::slice::from_raw_parts_mut(items.as_ptr().cast_mut().cast(), items.len()) });
}

#[c_api]
fn PyList_Insert(vm: &Vm, list: ListPtr, index: isize, item: Ptr) -> PyResult<()> {
    let len = list.items().len() as isize;
    let index = (if index < 0 { index + len } else { index }).clamp(0, len) as usize;
    PyList_Append(vm, list, item)?;
    permute_items(&list.items()[index..], |items| items.rotate_right(1));
    Ok(())
}

#[c_api]
fn PyList_Reverse(list: ListPtr) {
    permute_items(list.items(), <[_]>::reverse);
}

#[c_api]
fn PyList_Clear(list: ListPtr) {
    list.clear();
}

#[c_api]
fn PyList_GetSlice(vm: &Vm, list: ListPtr, start: isize, stop: isize) -> PyResult<Owned> {
    create_list_from(vm, &list.items()[clamp_range(start, stop, list.items().len())])
}

#[c_api]
fn PyList_SetSlice(vm: &Vm, list: ListPtr, start: isize, stop: isize, source: Option<Ptr>) -> PyResult<()> {
    let Some(source) = source else {
        // Parsers delete the last item in loops, so this must not copy the list.
        let range = clamp_range(start, stop, list.items().len());
        permute_items(&list.items()[range.start..], |items| items.rotate_left(range.len()));
        // Destructors run only after the list has its final length.
        drop(range.map(|_| list.pop()).collect::<Vec<_>>());
        return Ok(());
    };
    let list = Gc::<List>::from_c(vm, Some(list.as_object()))?;
    let bounds = Slice::new(start.max(0).into_value(), stop.max(0).into_value(), Value::NONE).parse_bounds(vm)?;
    list.assign_slice(vm, bounds, import(source))
}

#[c_api]
fn PyList_Extend(vm: &Vm, list: Gc<List>, iterable: Value) -> PyResult<()> {
    list.extend_from_iterable(vm, iterable)
}

#[c_api]
fn _PyList_Extend(vm: &Vm, list: Gc<List>, iterable: Value) -> PyResult {
    PyList_Extend(vm, list, iterable).map(|()| Value::NONE)
}

#[c_api]
fn PyList_Sort(vm: &Vm, list: Gc<List>) -> PyResult<()> {
    list.sort(vm, None, false)
}

#[c_api]
pub fn PyList_AsTuple(vm: &Vm, list: ListPtr) -> PyResult<Owned> {
    create_tuple_from(vm, list.items().iter().map(copy_reference))
}
