//! The mapping protocol, and subscripts and lengths of any object.

use super::object::{ignore_error, store_optional};
use super::sequence::{PySequence_Size, get_sequence_slot, raise_no_length};
use crate::boundary::{FromC, decode_utf8};
use crate::prelude::*;

pub fn get_mapping_slot<F: Copy>(object: Ptr, select: fn(&PyMappingMethods) -> &Cell<Option<F>>) -> Option<F> {
    select(object.get_type().tp_as_mapping.get()?.get()).get()
}

/// Like `get_mapping_slot`, but skips builtin types. Calling an extension's slot directly avoids linking the operands.
fn get_extension_slot<F: Copy>(object: Ptr, select: fn(&PyMappingMethods) -> &Cell<Option<F>>) -> Option<F> {
    get_mapping_slot(object, select).filter(|_| !object.get_type().has_flag(type_flags::STATIC_BUILTIN))
}

fn decode_key(vm: &Vm, key: *const c_char) -> PyResult {
    Ok(decode_utf8(vm, <&CStr>::from_c(vm, key)?.to_bytes())?.as_value())
}

#[c_api]
fn PyMapping_Check(object: Option<Ptr>) -> bool {
    object.and_then(|object| get_mapping_slot(object, |slots| &slots.mp_subscript)).is_some()
}

#[c_api(alias = "PyMapping_Length")]
fn PyMapping_Size(vm: &Vm, object: Ptr) -> PyResult<isize> {
    match get_mapping_slot(object, |slots| &slots.mp_length) {
        Some(get_length) => call_for_status(vm, || get_length(object)),
        None if get_sequence_slot(object, |slots| &slots.sq_length).is_some() => {
            Err(vm.type_error(format!("{} is not a mapping", object.get_type().name())))
        }
        None => Err(raise_no_length(vm, object)),
    }
}

#[c_api(alias = "PyObject_Length")]
fn PyObject_Size(vm: &Vm, object: Ptr) -> PyResult<isize> {
    match get_sequence_slot(object, |slots| &slots.sq_length) {
        Some(_) => PySequence_Size(vm, object),
        None => PyMapping_Size(vm, object),
    }
}

#[c_api]
fn PyObject_LengthHint(vm: &Vm, object: Value, default: isize) -> PyResult<isize> {
    Ok(vm.get_length_hint(object)?.map_or(default, |hint| hint as isize))
}

#[c_api]
fn PyObject_GetItem(vm: &Vm, object: Ptr, key: Ptr) -> PyResult<Owned> {
    match get_extension_slot(object, |slots| &slots.mp_subscript) {
        Some(get_item) => call_for_object(vm, || get_item(object, key)),
        None => vm.get_item(import(object), import(key)).map(export),
    }
}

#[c_api]
fn PyObject_SetItem(vm: &Vm, object: Ptr, key: Ptr, value: Ptr) -> PyResult<()> {
    match get_extension_slot(object, |slots| &slots.mp_ass_subscript) {
        Some(assign) => call_for_status(vm, || assign(object, key, Some(value))).map(drop),
        None => vm.set_item(import(object), import(key), import(value)),
    }
}

#[c_api]
fn PyObject_DelItem(vm: &Vm, object: Value, key: Value) -> PyResult<()> {
    vm.delete_item(object, key)
}

#[c_api]
fn PyObject_DelItemString(vm: &Vm, object: Value, key: *const c_char) -> PyResult<()> {
    vm.delete_item(object, decode_key(vm, key)?)
}

#[c_api]
fn PyMapping_GetItemString(vm: &Vm, object: Value, key: *const c_char) -> PyResult {
    vm.get_item(object, decode_key(vm, key)?)
}

#[c_api]
fn PyMapping_SetItemString(vm: &Vm, object: Value, key: *const c_char, value: Value) -> PyResult<()> {
    vm.set_item(object, decode_key(vm, key)?, value)
}

#[c_api]
fn PyMapping_GetOptionalItem(vm: &Vm, object: Value, key: Value, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_optional(output, vm.get_item_opt(object, key))
}

#[c_api]
fn PyMapping_GetOptionalItemString(
    vm: &Vm,
    object: Value,
    key: *const c_char,
    output: Out<Option<Ptr>>,
) -> PyResult<bool> {
    store_optional(output, decode_key(vm, key).and_then(|key| vm.get_item_opt(object, key)))
}

#[c_api]
fn PyMapping_HasKeyWithError(vm: &Vm, object: Value, key: Value) -> PyResult<bool> {
    PyMapping_GetOptionalItem(vm, object, key, None)
}

#[c_api]
fn PyMapping_HasKeyStringWithError(vm: &Vm, object: Value, key: *const c_char) -> PyResult<bool> {
    PyMapping_GetOptionalItemString(vm, object, key, None)
}

#[c_api]
fn PyMapping_HasKey(vm: &Vm, object: Option<Ptr>, key: Option<Ptr>) -> bool {
    let result =
        Value::from_c(vm, object).and_then(|object| PyMapping_HasKeyWithError(vm, object, Value::from_c(vm, key)?));
    ignore_error(vm, result, "PyMapping_HasKey()")
}

#[c_api]
fn PyMapping_HasKeyString(vm: &Vm, object: Option<Ptr>, key: *const c_char) -> bool {
    let result = Value::from_c(vm, object).and_then(|object| PyMapping_HasKeyStringWithError(vm, object, key));
    ignore_error(vm, result, "PyMapping_HasKeyString()")
}

/// Calls `method` of `mapping`, and converts the result to a list.
fn list_view(vm: &Vm, mapping: Value, method: Name) -> PyResult<Gc<List>> {
    let view = vm.call_method(mapping, method, &[])?;
    if !vm.is_iterable(view) {
        let (class, actual) = (mapping.type_name(), view.type_name());
        return Err(vm.type_error(format!("{class}.{method}() returned a non-iterable (type {actual})")));
    }
    view.downcast_exact().map_or_else(|| vm.to_list(view), Ok)
}

#[c_api]
pub fn PyMapping_Keys(vm: &Vm, mapping: Value) -> PyResult<Gc<List>> {
    list_view(vm, mapping, name!("keys"))
}

#[c_api]
fn PyMapping_Values(vm: &Vm, mapping: Value) -> PyResult<Gc<List>> {
    list_view(vm, mapping, name!("values"))
}

#[c_api]
fn PyMapping_Items(vm: &Vm, mapping: Value) -> PyResult<Gc<List>> {
    list_view(vm, mapping, name!("items"))
}
