//! The sequence protocol. It uses a type's `sq_` slots, which may differ from the methods that Python code sees.

use super::list::{PyList_AsTuple, create_list_from};
use super::mapping::get_mapping_slot;
use super::tuple::create_tuple_from;
use crate::boundary::FromC;
use crate::prelude::*;
use crate::types::statics::{PyList_Type, PyTuple_Type};

pub fn get_sequence_slot<F: Copy>(object: Ptr, select: fn(&PySequenceMethods) -> &Cell<Option<F>>) -> Option<F> {
    select(object.get_type().tp_as_sequence.get()?.get()).get()
}

/// Returns the items of an exact list or tuple. They are valid until Python code runs.
#[inline]
pub fn get_exact_items(object: Ptr) -> Option<&'static [Reference]> {
    match object.get_type() {
        class if class == PyList_Type.as_type() => object.downcast::<PyListObject>().map(|list| list.items()),
        class if class == PyTuple_Type.as_type() => object.downcast::<PyTupleObject>().map(|tuple| tuple.items()),
        _ => None,
    }
}

fn raise_unsupported(vm: &Vm, object: Ptr, predicate: &str) -> Raised {
    vm.type_error(format!("'{}' object {predicate}", object.get_type().name()))
}

fn raise_not_sequence(vm: &Vm, object: Ptr) -> Raised {
    vm.type_error(format!("{} is not a sequence", object.get_type().name()))
}

pub fn raise_no_length(vm: &Vm, object: Ptr) -> Raised {
    vm.type_error(format!("object of type '{}' has no len()", object.get_type().name()))
}

#[c_api]
pub fn PySequence_Check(object: Ptr) -> bool {
    object.get_type().kind() != StructKind::Dict && get_sequence_slot(object, |slots| &slots.sq_item).is_some()
}

#[c_api(alias = "PySequence_Length")]
pub fn PySequence_Size(vm: &Vm, object: Ptr) -> PyResult<isize> {
    if let Some(items) = get_exact_items(object) {
        return Ok(items.len() as isize);
    }
    match get_sequence_slot(object, |slots| &slots.sq_length) {
        Some(get_length) => call_for_status(vm, || get_length(object)),
        None if get_mapping_slot(object, |slots| &slots.mp_length).is_some() => Err(raise_not_sequence(vm, object)),
        None => Err(raise_no_length(vm, object)),
    }
}

/// Adds the length of `object` to a negative `index`.
fn resolve_index(vm: &Vm, object: Ptr, index: isize) -> PyResult<isize> {
    let has_length = || get_sequence_slot(object, |slots| &slots.sq_length).is_some();
    Ok(if index < 0 && has_length() { index + PySequence_Size(vm, object)? } else { index })
}

#[c_api]
pub fn PySequence_GetItem(vm: &Vm, object: Ptr, index: isize) -> PyResult<Owned> {
    if let Some(item) = get_exact_items(object).and_then(|items| items.get(index as usize)?.get()) {
        return Ok(item.new_reference());
    }
    match get_sequence_slot(object, |slots| &slots.sq_item) {
        Some(get_item) => {
            resolve_index(vm, object, index).and_then(|index| call_for_object(vm, || get_item(object, index)))
        }
        None if get_mapping_slot(object, |slots| &slots.mp_subscript).is_some() => Err(raise_not_sequence(vm, object)),
        None => Err(raise_unsupported(vm, object, "does not support indexing")),
    }
}

#[c_api]
fn PySequence_SetItem(vm: &Vm, object: Ptr, index: isize, item: Option<Ptr>) -> PyResult<()> {
    match get_sequence_slot(object, |slots| &slots.sq_ass_item) {
        Some(assign) => {
            let index = resolve_index(vm, object, index)?;
            call_for_status(vm, || assign(object, index, item)).map(drop)
        }
        None if get_mapping_slot(object, |slots| &slots.mp_ass_subscript).is_some() => {
            Err(raise_not_sequence(vm, object))
        }
        None if item.is_some() => Err(raise_unsupported(vm, object, "does not support item assignment")),
        None => Err(raise_unsupported(vm, object, "doesn't support item deletion")),
    }
}

#[c_api]
fn PySequence_DelItem(vm: &Vm, object: Ptr, index: isize) -> PyResult<()> {
    PySequence_SetItem(vm, object, index, None)
}

fn create_slice(start: isize, stop: isize) -> Value {
    Slice::new(start.into_value(), stop.into_value(), Value::NONE).as_value()
}

#[c_api]
fn PySequence_GetSlice(vm: &Vm, object: Ptr, start: isize, stop: isize) -> PyResult {
    get_mapping_slot(object, |slots| &slots.mp_subscript)
        .ok_or_else(|| raise_unsupported(vm, object, "is unsliceable"))?;
    vm.get_item(import(object), create_slice(start, stop))
}

#[c_api]
fn PySequence_SetSlice(vm: &Vm, object: Ptr, start: isize, stop: isize, items: Option<Value>) -> PyResult<()> {
    match (get_mapping_slot(object, |slots| &slots.mp_ass_subscript), items) {
        (Some(_), Some(items)) => vm.set_item(import(object), create_slice(start, stop), items),
        (Some(_), None) => vm.delete_item(import(object), create_slice(start, stop)),
        (None, Some(_)) => Err(raise_unsupported(vm, object, "doesn't support slice assignment")),
        (None, None) => Err(raise_unsupported(vm, object, "doesn't support slice deletion")),
    }
}

#[c_api]
fn PySequence_DelSlice(vm: &Vm, object: Ptr, start: isize, stop: isize) -> PyResult<()> {
    PySequence_SetSlice(vm, object, start, stop, None)
}

/// `Vm::apply_binary_op` or `Vm::apply_in_place_op`, for a Python class, whose operators fill only number slots.
type OperatorFallback = fn(&Vm, BinaryOp, Value, Value) -> PyResult;

fn concatenate(vm: &Vm, left: Ptr, right: Ptr, slot: Option<BinaryFn>, fallback: OperatorFallback) -> PyResult<Owned> {
    match slot.or_else(|| get_sequence_slot(left, |slots| &slots.sq_concat)) {
        Some(slot) => call_for_object(vm, || slot(left, right)),
        None if PySequence_Check(left) && PySequence_Check(right) => {
            fallback(vm, BinaryOp::Add, import(left), import(right)).map(export)
        }
        None => Err(raise_unsupported(vm, left, "can't be concatenated")),
    }
}

fn repeat(vm: &Vm, object: Ptr, count: isize, slot: Option<IndexedFn>, fallback: OperatorFallback) -> PyResult<Owned> {
    match slot.or_else(|| get_sequence_slot(object, |slots| &slots.sq_repeat)) {
        Some(slot) => call_for_object(vm, || slot(object, count)),
        None if PySequence_Check(object) => fallback(vm, BinaryOp::Mul, import(object), count.into_value()).map(export),
        None => Err(raise_unsupported(vm, object, "can't be repeated")),
    }
}

#[c_api]
fn PySequence_Concat(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<Owned> {
    concatenate(vm, left, right, None, Vm::apply_binary_op)
}

#[c_api]
fn PySequence_InPlaceConcat(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<Owned> {
    concatenate(vm, left, right, get_sequence_slot(left, |slots| &slots.sq_inplace_concat), Vm::apply_in_place_op)
}

#[c_api]
fn PySequence_Repeat(vm: &Vm, object: Ptr, count: isize) -> PyResult<Owned> {
    repeat(vm, object, count, None, Vm::apply_binary_op)
}

#[c_api]
fn PySequence_InPlaceRepeat(vm: &Vm, object: Ptr, count: isize) -> PyResult<Owned> {
    repeat(vm, object, count, get_sequence_slot(object, |slots| &slots.sq_inplace_repeat), Vm::apply_in_place_op)
}

#[c_api(alias = "PySequence_In")]
fn PySequence_Contains(vm: &Vm, object: Ptr, item: Option<Ptr>) -> PyResult<bool> {
    if get_exact_items(object).is_some_and(<[_]>::is_empty) {
        return Ok(false);
    }
    vm.contains(import(object), Value::from_c(vm, item)?)
}

#[c_api]
fn PySequence_Count(vm: &Vm, iterable: Value, item: Value) -> PyResult<isize> {
    let mut count = 0;
    vm.for_each(iterable, |candidate| vm.is_equal(candidate, item).map(|is_match| count += isize::from(is_match)))?;
    Ok(count)
}

#[c_api]
fn PySequence_Index(vm: &Vm, iterable: Value, item: Value) -> PyResult<isize> {
    let mut index = -1;
    let result = vm.find_map(iterable, |candidate| {
        index += 1;
        Ok(vm.is_equal(candidate, item)?.then_some(index))
    })?;
    result.ok_or_else(|| vm.value_error("sequence.index(x): x not in sequence"))
}

#[c_api]
fn PySequence_List(vm: &Vm, iterable: Ptr) -> PyResult<Owned> {
    match get_exact_items(iterable) {
        Some(items) => create_list_from(vm, items),
        None => Ok(export(vm.to_list(import(iterable))?.as_value())),
    }
}

#[c_api]
fn PySequence_Tuple(vm: &Vm, iterable: Ptr) -> PyResult<Owned> {
    if iterable.get_type() == PyTuple_Type.as_type() {
        return Ok(iterable.new_reference());
    }
    match iterable.downcast().filter(|_| iterable.get_type() == PyList_Type.as_type()) {
        Some(list) => PyList_AsTuple(vm, list),
        // The result is unlinked, so that C code may modify it.
        None => create_tuple_from(vm, vm.to_tuple(import(iterable))?.iter().map(|item| Some(export(item)))),
    }
}

#[c_api]
fn PySequence_Fast(vm: &Vm, iterable: Ptr, message: Option<&CStr>) -> PyResult<Owned> {
    if get_exact_items(iterable).is_some() {
        return Ok(iterable.new_reference());
    }
    let iterator = vm.catch_exception::<exc::TypeError, _>(vm.iter(import(iterable)))?;
    let iterator = iterator.ok_or_else(|| vm.type_error(message.unwrap_or_default().to_string_lossy().into_owned()))?;
    Ok(export(vm.to_list(iterator)?.as_value()))
}
