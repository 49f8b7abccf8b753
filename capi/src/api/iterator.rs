//! The iterator protocol.

use super::object::call_builtin;
use crate::prelude::*;
use gantry_runtime::types::iterator::{CallableIterator, SequenceIterator};

/// The `PySendResult`s other than an error.
const SEND_RETURNED: c_int = 0;
const SEND_YIELDED: c_int = 1;

#[c_api]
fn PyObject_GetIter(vm: &Vm, iterable: Value) -> PyResult {
    vm.iter(iterable)
}

#[c_api]
fn PyObject_GetAIter(vm: &Vm, iterable: Value) -> PyResult {
    call_builtin(vm, name!("aiter"), &[iterable])
}

#[c_api]
fn PyIter_Check(object: Ptr) -> bool {
    object.get_type().tp_iternext.get().is_some()
}

#[c_api]
fn PyAIter_Check(object: Ptr) -> bool {
    object.get_type().tp_as_async.get().is_some_and(|slots| slots.am_anext.get().is_some())
}

#[c_api]
fn PyIter_Next(vm: &Vm, iterator: Ptr) -> PyResult<Option<Owned>> {
    let class = iterator.get_type();
    match class.tp_iternext.get() {
        None => Err(vm.type_error(format!("expected an iterator, got '{}'", class.name()))),
        Some(_) if class.has_flag(type_flags::STATIC_BUILTIN) => Ok(vm.next(import(iterator))?.map(export)),
        Some(get_next) => {
            vm.catch_exception::<exc::StopIteration, _>(call_c(vm, || get_next(iterator))).map(Option::flatten)
        }
    }
}

#[c_api]
fn PyIter_NextItem(vm: &Vm, iterator: Ptr, output: &Reference) -> PyResult<bool> {
    output.set(None);
    output.set(PyIter_Next(vm, iterator)?.map(Owned::into_ptr));
    Ok(output.get().is_some())
}

#[c_api]
fn PyIter_Send(vm: &Vm, iterator: Ptr, argument: Ptr, output: Out<Option<Ptr>>) -> PyResult<c_int> {
    output.store(None::<Ptr>);
    if let Some(send) = iterator.get_type().tp_as_async.get().and_then(|slots| slots.am_send.get()) {
        return call_for_status(vm, || send(iterator, argument, output));
    }
    let result = match import(argument) {
        argument if argument.is_none() && PyIter_Check(iterator) => {
            vm.call_method(import(iterator), name!("__next__"), &[])
        }
        argument => vm.call_method(import(iterator), name!("send"), &[argument]),
    };
    let (status, value) = match result {
        Err(raised) if vm.get_pending_exception(&raised).as_value().has_class(exc::StopIteration::class()) => {
            (SEND_RETURNED, vm.catch(raised).get_field(0).into_value())
        }
        result => (SEND_YIELDED, result?),
    };
    output.store(Some(value));
    Ok(status)
}

#[c_api]
fn PySeqIter_New(vm: &Vm, sequence: Ptr) -> PyResult<Gc<SequenceIterator>> {
    let is_sequence = super::sequence::PySequence_Check(sequence);
    is_sequence.then(|| SequenceIterator::new(import(sequence))).ok_or_else(|| raise_bad_argument(vm))
}

#[c_api]
fn PyCallIter_New(callable: Value, sentinel: Value) -> Gc<CallableIterator> {
    CallableIterator::new(callable, sentinel)
}
