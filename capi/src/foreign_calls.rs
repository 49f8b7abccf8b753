//! The interface for `ctypes`, which handles a `PyObject *` as a plain address.

use crate::link::table::{count_c_references, find_object};
use crate::loader::initialize;
use crate::prelude::*;

fn get_address(object: Ptr) -> usize {
    object.as_raw().expose_provenance()
}

/// Returns a borrowed `PyObject *` for `value`, and the object that keeps it valid.
pub fn lend_pointer(vm: &Vm, value: Value) -> PyResult<(usize, Value)> {
    initialize(vm)?;
    if value.is_object() {
        return Ok((get_address(lend(value)), value));
    }
    // A tagged number has no link, so the struct of a tuple owns its struct.
    let owner = Tuple::new(&[value]).as_value();
    let item = lend(owner).downcast::<PyTupleObject>().and_then(|tuple| tuple.items()[0].get());
    Ok((get_address(item.expect("an exported tuple is filled")), owner))
}

/// Returns a new reference to `value`.
pub fn export_pointer(vm: &Vm, value: Value) -> PyResult<usize> {
    initialize(vm).map(|()| get_address(export(value).into_ptr()))
}

/// Releases a reference that `export_pointer` returned for `value`, if there is one.
pub fn release_reference(value: Value) {
    drop(find_object(value).filter(|&object| count_c_references(object) > 0).map(Owned::adopt));
}

/// Returns the object at `address`. If `is_owned`, releases the caller's reference.
///
/// # Safety
/// `address` must be a valid `PyObject *`, or the `id()` of a live object.
pub unsafe fn import_pointer(address: usize, is_owned: bool) -> Value {
    // SAFETY: `address` is not null, and the value is dereferenced only if it proves to be a managed object.
    let value = unsafe { Value::from_bits(address as u64) };
    let is_managed = !value.is_object()
        || gantry_runtime::gc::get_heap_offset(value).is_some()
        || [Value::NONE, Value::FALSE, Value::TRUE, Value::NOT_IMPLEMENTED, Value::ELLIPSIS].contains(&value);
    // SAFETY: any other address is that of a struct, which the caller guarantees to be valid.
    match unsafe { Ptr::from_raw(std::ptr::with_exposed_provenance_mut(address)) }.filter(|_| !is_managed) {
        Some(object) if is_owned => import_owned(Owned::adopt(object)),
        Some(object) => import(object),
        None => value,
    }
}

/// Runs `call`, which calls C code with the GIL, and raises the exception that it leaves in the error indicator.
pub fn call_and_check_error(vm: &Vm, call: impl FnOnce()) -> PyResult<()> {
    initialize(vm)?;
    call_c(vm, call)
}
