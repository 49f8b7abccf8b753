//! Capsules.

use crate::memory::allocate_instance;
use crate::prelude::*;
use crate::types::statics::PyCapsule_Type;

fn get_capsule(vm: &Vm, object: Option<Ptr>, function: &str) -> PyResult<Ptr<PyCapsule>> {
    let capsule = object.and_then(Ptr::downcast::<PyCapsule>).filter(|capsule| !capsule.pointer.get().is_null());
    capsule.ok_or_else(|| vm.value_error(format!("{function} called with invalid PyCapsule object")))
}

fn has_name(capsule: Ptr<PyCapsule>, name: Option<&CStr>) -> bool {
    read_c_string(capsule.name.get()).map(str::as_bytes) == name.map(CStr::to_bytes)
}

#[c_api]
pub fn PyCapsule_New(
    vm: &Vm,
    pointer: *mut c_void,
    name: *const c_char,
    destructor: Raw<Option<Destructor>>,
) -> PyResult<Owned> {
    if pointer.is_null() {
        return Err(vm.value_error("PyCapsule_New called with null pointer"));
    }
    let object = allocate_instance(PyCapsule_Type.as_type(), 0).ok_or_else(|| vm.memory_error())?;
    if let Some(capsule) = object.as_ptr().downcast::<PyCapsule>() {
        capsule.pointer.set(pointer);
        capsule.name.set(name);
        capsule.destructor.set(destructor.0);
    }
    Ok(object)
}

#[c_api]
fn PyCapsule_IsValid(object: Option<Ptr>, name: Option<&CStr>) -> bool {
    object
        .and_then(Ptr::downcast::<PyCapsule>)
        .is_some_and(|capsule| !capsule.pointer.get().is_null() && has_name(capsule, name))
}

#[c_api]
fn PyCapsule_GetPointer(vm: &Vm, object: Option<Ptr>, name: Option<&CStr>) -> PyResult<*mut c_void> {
    let capsule = Some(get_capsule(vm, object, "PyCapsule_GetPointer")?).filter(|&capsule| has_name(capsule, name));
    capsule
        .map(|capsule| capsule.pointer.get())
        .ok_or_else(|| vm.value_error("PyCapsule_GetPointer called with incorrect name"))
}

#[c_api]
fn PyCapsule_GetName(vm: &Vm, object: Option<Ptr>) -> PyResult<*const c_char> {
    Ok(get_capsule(vm, object, "PyCapsule_GetName")?.name.get())
}

#[c_api]
fn PyCapsule_GetContext(vm: &Vm, object: Option<Ptr>) -> PyResult<*mut c_void> {
    Ok(get_capsule(vm, object, "PyCapsule_GetContext")?.context.get())
}

#[c_api]
fn PyCapsule_GetDestructor(vm: &Vm, object: Option<Ptr>) -> PyResult<Raw<Option<Destructor>>> {
    Ok(Raw(get_capsule(vm, object, "PyCapsule_GetDestructor")?.destructor.get()))
}

#[c_api]
fn PyCapsule_SetPointer(vm: &Vm, object: Option<Ptr>, pointer: *mut c_void) -> PyResult<()> {
    if pointer.is_null() {
        return Err(vm.value_error("PyCapsule_SetPointer called with null pointer"));
    }
    get_capsule(vm, object, "PyCapsule_SetPointer").map(|capsule| capsule.pointer.set(pointer))
}

#[c_api]
fn PyCapsule_SetName(vm: &Vm, object: Option<Ptr>, name: *const c_char) -> PyResult<()> {
    get_capsule(vm, object, "PyCapsule_SetName").map(|capsule| capsule.name.set(name))
}

#[c_api]
fn PyCapsule_SetContext(vm: &Vm, object: Option<Ptr>, context: *mut c_void) -> PyResult<()> {
    get_capsule(vm, object, "PyCapsule_SetContext").map(|capsule| capsule.context.set(context))
}

#[c_api]
fn PyCapsule_SetDestructor(vm: &Vm, object: Option<Ptr>, destructor: Raw<Option<Destructor>>) -> PyResult<()> {
    get_capsule(vm, object, "PyCapsule_SetDestructor").map(|capsule| capsule.destructor.set(destructor.0))
}

#[c_api]
fn PyCapsule_Import(vm: &Vm, name: &CStr, _no_block: c_int) -> PyResult<*mut c_void> {
    let path = name.to_string_lossy();
    let mut parts = path.split('.');
    let module = parts.next().unwrap_or_default();
    let module = vm.import(module).map_err(|raised| {
        vm.catch(raised);
        vm.error::<exc::ImportError>(format!("PyCapsule_Import could not import module \"{module}\""))
    })?;
    let capsule = lend(parts.try_fold(module, |object, part| vm.get_attr(object, Name::new(part)))?);
    if !PyCapsule_IsValid(Some(capsule), Some(name)) {
        return Err(vm.attribute_error(format!("PyCapsule_Import \"{path}\" is not valid")));
    }
    PyCapsule_GetPointer(vm, Some(capsule), Some(name))
}
