//! Weak references.

use super::object::store_optional;
use crate::prelude::*;
use gantry_runtime::types::weak::{Proxy, WeakRef};

#[c_api]
fn PyWeakref_NewRef(vm: &Vm, target: Value, callback: Option<Value>) -> PyResult<Gc<WeakRef>> {
    WeakRef::new(vm, WeakRef::class(), target, callback.and_then(Value::to_option))
}

#[c_api]
fn PyWeakref_NewProxy(vm: &Vm, target: Value, callback: Option<Value>) -> PyResult<Gc<WeakRef>> {
    Proxy::create(vm, target, callback.and_then(Value::to_option))
}

fn get_target(vm: &Vm, object: Option<Value>) -> PyResult<Option<Value>> {
    let object = object.ok_or_else(|| raise_bad_argument(vm))?;
    let raise_wrong_type = || vm.type_error(format!("expected a weakref, got {}", object.type_name()));
    Ok(object.downcast::<WeakRef>().ok_or_else(raise_wrong_type)?.target())
}

#[c_api]
fn PyWeakref_GetRef(vm: &Vm, reference: Option<Value>, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_optional(output, get_target(vm, reference))
}

#[c_api]
fn PyWeakref_IsDead(vm: &Vm, reference: Option<Value>) -> PyResult<bool> {
    Ok(get_target(vm, reference)?.is_none())
}

#[c_api]
fn PyWeakref_GetObject(reference: Gc<WeakRef>) -> Ptr {
    lend(reference.target().into_value())
}
