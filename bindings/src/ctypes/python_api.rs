//! The interface between `ctypes` and the C API: `PyObject *`, the error indicator, and thread states.
//!
//! The C API is initialized by the first `py_object` value, `PyDLL` call, lookup of one of its symbols, or
//! library that calls `PyGILState_Ensure`.

use super::memory::Address;
use gantry_capi::foreign_calls;
use gantry_runtime::prelude::*;

/// Returns a borrowed `PyObject *` for `object`, and the object that keeps it valid.
pub fn to_object_pointer(vm: &Vm, object: Value) -> PyResult<(Address, Value)> {
    foreign_calls::lend_pointer(vm, object).map(|(address, owner)| (Address(address), owner))
}

/// Returns the object for `pointer`, a non-null `PyObject *` or an `id()`.
pub fn from_object_pointer(pointer: Address) -> Value {
    // SAFETY: the program asserts that `pointer` refers to a live object.
    unsafe { foreign_calls::import_pointer(pointer.0, false) }
}

/// Like `from_object_pointer`, and releases the reference that a C function has returned.
pub fn take_object_pointer(pointer: Address) -> Value {
    // SAFETY: the program asserts that `pointer` is a new reference.
    unsafe { foreign_calls::import_pointer(pointer.0, true) }
}

/// Returns a new reference to `object`.
pub fn create_reference(vm: &Vm, object: Value) -> PyResult<Address> {
    foreign_calls::export_pointer(vm, object).map(Address)
}

/// Initializes the C API if `symbol` is part of it.
pub fn prepare_symbol(vm: &Vm, symbol: &[u8]) -> PyResult<()> {
    if symbol.starts_with(b"Py") || symbol.starts_with(b"_Py") { gantry_capi::initialize(vm) } else { Ok(()) }
}

/// Runs `operation` with the GIL, on whichever thread C code has called from. Returns `None` if that is not possible.
pub fn attach_thread<R>(operation: impl FnOnce(&Vm) -> R) -> Option<R> {
    let is_foreign_thread = !Vm::is_thread_attached();
    Vm::attach(|vm| {
        let result = operation(vm);
        if is_foreign_thread {
            gantry_modules::remove_thread_dicts(vm, |thread_id| thread_id == vm.thread_id());
        }
        gantry_capi::share_pending_lists();
        result
    })
}
