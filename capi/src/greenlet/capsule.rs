//! `greenlet._C_API`: the table of types and functions that `PyGreenlet_Import` loads.

use super::switch::Message;
use super::{Functions, Greenlet, GreenletError, GreenletExit, expect_greenlet};
use crate::api::capsule::PyCapsule_New;
use crate::link::export_type;
use crate::prelude::*;

#[repr(C)]
struct GreenletApi {
    types: [TypePtr; 3],
    functions: [*const (); 9],
}

pub(super) fn create_capsule(vm: &Vm) -> PyResult {
    let table = Box::leak(Box::new(GreenletApi {
        types: [Greenlet::class(), GreenletError::class(), GreenletExit::class()].map(export_type),
        functions: [
            create_greenlet::entry as _,
            get_current::entry as _,
            throw_exception::entry as _,
            switch_to::entry as _,
            set_parent::entry as _,
            is_main::entry as _,
            is_started::entry as _,
            is_active::entry as _,
            get_parent::entry as _,
        ],
    }));
    PyCapsule_New(vm, std::ptr::from_mut(table).cast(), c"greenlet._C_API".as_ptr(), Raw(None)).map(import_owned)
}

#[c_api(slot)]
fn create_greenlet(vm: &Vm, run: Option<Value>, parent: Option<Value>) -> PyResult<Gc<Greenlet>> {
    let greenlet = Greenlet::__new__(Greenlet::class(), vm, Args::EMPTY)?;
    greenlet.__init__(vm, run, OrNone(parent.and_then(Value::to_option))).map(|()| greenlet)
}

#[c_api(slot)]
fn get_current(vm: &Vm) -> PyResult<Gc<Greenlet>> {
    Functions::getcurrent(vm)
}

#[c_api(slot)]
fn throw_exception(
    vm: &Vm,
    greenlet: Value,
    exception_type: Option<Value>,
    value: Option<Value>,
    traceback: Option<Value>,
) -> PyResult {
    expect_greenlet(vm, greenlet)?.throw(vm, exception_type, value, traceback)
}

#[c_api(slot)]
fn switch_to(vm: &Vm, greenlet: Value, positional: Option<Value>, keywords: Option<Value>) -> PyResult {
    let positional = positional.map_or(Some(Tuple::empty()), Value::downcast).ok_or_else(|| raise_bad_argument(vm))?;
    let message = Message::from_arguments(positional.as_slice(), keywords.and_then(Value::downcast));
    expect_greenlet(vm, greenlet)?.send(vm, message)
}

#[c_api(slot)]
fn set_parent(vm: &Vm, greenlet: Value, parent: Value) -> PyResult<()> {
    expect_greenlet(vm, greenlet)?.change_parent(vm, parent)
}

#[c_api(slot)]
fn is_main(vm: &Vm, greenlet: Value) -> PyResult<bool> {
    Ok(expect_greenlet(vm, greenlet)?.is_main())
}

#[c_api(slot)]
fn is_started(vm: &Vm, greenlet: Value) -> PyResult<bool> {
    Ok(expect_greenlet(vm, greenlet)?.is_started())
}

#[c_api(slot)]
fn is_active(vm: &Vm, greenlet: Value) -> PyResult<bool> {
    Ok(expect_greenlet(vm, greenlet)?.is_active())
}

#[c_api(slot)]
fn get_parent(vm: &Vm, greenlet: Value) -> PyResult<Option<Value>> {
    Ok(expect_greenlet(vm, greenlet)?.parent.get().map(|parent| parent.as_value()))
}
