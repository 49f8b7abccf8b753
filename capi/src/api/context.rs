//! Contexts and context variables.

use super::object::store_optional;
use crate::boundary::decode_utf8;
use crate::link::import_class;
use crate::prelude::*;
use crate::types::statics::{PyContext_Type, PyContextToken_Type, PyContextVar_Type};

fn expect_instance(vm: &Vm, object: Ptr, class: &'static PyHeapTypeObject) -> PyResult {
    match object.get_type() == class.as_type() {
        true => Ok(import(object)),
        false => Err(vm.type_error(format!("an instance of {} was expected", import_class(class.as_type()).name()))),
    }
}

#[c_api]
fn PyContext_New(vm: &Vm) -> PyResult {
    vm.call(import_class(PyContext_Type.as_type()).as_value(), &[])
}

#[c_api]
fn PyContext_Copy(vm: &Vm, context: Ptr) -> PyResult {
    vm.call_method(expect_instance(vm, context, &PyContext_Type)?, name!("copy"), &[])
}

#[c_api]
fn PyContext_CopyCurrent(vm: &Vm) -> PyResult {
    vm.call_method(vm.import("_contextvars")?, name!("copy_context"), &[])
}

/// Returns the contexts that were current before each of this thread's `PyContext_Enter` calls. None stands for a
/// thread's initial context, if it has not been created.
fn get_outer_contexts(vm: &Vm) -> Gc<List> {
    let (locals, key) = (vm.get_thread_locals(), name!("outer_contexts"));
    let contexts = locals.get_name(key).and_then(Value::downcast).unwrap_or_else(List::new);
    locals.set_name(key, contexts.as_value());
    contexts
}

/// Replaces the list that `get_outer_contexts` returns, and returns the previous one.
pub fn replace_outer_contexts(vm: &Vm, contexts: Option<Gc<List>>) -> Option<Gc<List>> {
    let (locals, key) = (vm.get_thread_locals(), name!("outer_contexts"));
    let previous_contexts = locals.get_name(key).and_then(Value::downcast);
    if contexts != previous_contexts {
        locals.set_name(key, contexts.into_value());
    }
    previous_contexts
}

#[c_api]
fn PyContext_Enter(vm: &Vm, context: Ptr) -> PyResult<()> {
    let context = expect_instance(vm, context, &PyContext_Type)?;
    let (current, outer_contexts) =
        (vm.get_thread_locals().get_name(name!("context")).into_value(), get_outer_contexts(vm));
    if current == context || outer_contexts.iter().any(|outer| outer == context) {
        return Err(vm.runtime_error(format!("cannot enter context: {} is already entered", vm.repr(context)?)));
    }
    outer_contexts.append(vm, current)?;
    vm.get_thread_locals().set_name(name!("context"), context);
    Ok(())
}

#[c_api]
fn PyContext_Exit(vm: &Vm, context: Ptr) -> PyResult<()> {
    let context = expect_instance(vm, context, &PyContext_Type)?;
    let is_current = vm.get_thread_locals().get_name(name!("context")) == Some(context);
    let Some(outer) = is_current.then(|| get_outer_contexts(vm).pop()).flatten() else {
        return Err(vm.runtime_error(format!("cannot exit context: {} has not been entered", vm.repr(context)?)));
    };
    vm.get_thread_locals().set_name(name!("context"), outer);
    Ok(())
}

#[c_api]
fn PyContextVar_New(vm: &Vm, name: &CStr, default: Option<Value>) -> PyResult {
    let keywords = Dict::new();
    default.inspect(|&default| keywords.set_name(name!("default"), default));
    let class = import_class(PyContextVar_Type.as_type()).as_value();
    vm.call_with_dict(class, &[decode_utf8(vm, name.to_bytes())?.as_value()], Some(keywords))
}

/// Unlike most functions with an optional result, this returns 0 whether or not there is one.
#[c_api]
fn PyContextVar_Get(vm: &Vm, variable: Ptr, default: Option<Value>, output: Out<Option<Ptr>>) -> PyResult<()> {
    let result = expect_instance(vm, variable, &PyContextVar_Type)
        .and_then(|variable| vm.call_method(variable, name!("get"), default.as_slice()));
    store_optional(output, vm.catch_exception::<exc::LookupError, _>(result)).map(drop)
}

#[c_api]
fn PyContextVar_Set(vm: &Vm, variable: Ptr, value: Value) -> PyResult {
    vm.call_method(expect_instance(vm, variable, &PyContextVar_Type)?, name!("set"), &[value])
}

#[c_api]
fn PyContextVar_Reset(vm: &Vm, variable: Ptr, token: Ptr) -> PyResult<()> {
    let variable = expect_instance(vm, variable, &PyContextVar_Type)?;
    vm.call_method(variable, name!("reset"), &[expect_instance(vm, token, &PyContextToken_Type)?]).map(drop)
}
