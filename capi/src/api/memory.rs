//! Memory allocation, reference counts and the collector.

use crate::link::table::{count_c_references, find_value};
use crate::memory::{self, tracking};
use crate::prelude::*;
use gantry_modules::tracemalloc;
use gantry_runtime::gc;
use std::ptr::NonNull;

fn to_raw(block: Option<NonNull<u8>>) -> *mut u8 {
    block.map_or(std::ptr::null_mut(), NonNull::as_ptr)
}

/// Defines one family of allocation functions. All three use one allocator.
macro_rules! define_allocator {
    ($($malloc:ident $calloc:ident $realloc:ident = $reallocate:path, $($free:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $malloc(size: usize) -> *mut u8 {
            to_raw(memory::allocate_bytes(size))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $calloc(count: usize, size: usize) -> *mut u8 {
            to_raw(count.checked_mul(size).and_then(memory::allocate_zeroed))
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $realloc(block: *mut u8, size: usize) -> *mut u8 {
            // SAFETY: the C API requires `block` to be null or from this allocator.
            to_raw(unsafe { $reallocate(block, size) })
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $free(block: *mut u8) {
                // SAFETY: the C API requires `block` to be null or from this allocator.
                unsafe { memory::free_bytes(block) }
            }
        )?
    )*};
}

define_allocator! {
    PyMem_RawMalloc PyMem_RawCalloc PyMem_RawRealloc = memory::reallocate_bytes, PyMem_RawFree;
    PyMem_Malloc PyMem_Calloc PyMem_Realloc = crate::link::array::reallocate_items_or_block, PyMem_Free;
    PyObject_Malloc PyObject_Calloc PyObject_Realloc = memory::reallocate_bytes,;
}

/// Needs no GIL.
fn trace_block(domain: u32, address: usize, size: Option<usize>) -> c_int {
    const NOT_TRACING: c_int = -2;
    if !tracemalloc::Tracemalloc::is_tracing() {
        return NOT_TRACING;
    }
    let previous_state = super::thread::PyGILState_Ensure();
    tracemalloc::record_native_block(Vm::current(), domain, address, size);
    super::thread::PyGILState_Release(previous_state);
    0
}

#[unsafe(no_mangle)]
extern "C" fn PyTraceMalloc_Track(domain: u32, address: usize, size: usize) -> c_int {
    trace_block(domain, address, Some(size))
}

#[unsafe(no_mangle)]
extern "C" fn PyTraceMalloc_Untrack(domain: u32, address: usize) -> c_int {
    trace_block(domain, address, None)
}

#[c_api]
fn PyObject_Init(vm: &Vm, object: Option<Ptr>, class: TypePtr) -> PyResult<Owned> {
    Ok(memory::initialize_object(object.ok_or_else(|| vm.memory_error())?, class))
}

#[c_api]
fn PyObject_InitVar(vm: &Vm, object: Option<Ptr<PyVarObject>>, class: TypePtr, size: isize) -> PyResult<Owned> {
    let object = object.ok_or_else(|| vm.memory_error())?;
    object.ob_size.set(size);
    Ok(memory::initialize_object(Ptr::from_ref(&object.get().base), class))
}

fn allocate_untracked(vm: &Vm, class: TypePtr, item_count: isize, extra_size: usize) -> PyResult<Owned> {
    let size = usize::try_from(item_count).ok().and_then(|count| memory::get_instance_size(class, count));
    size.and_then(|size| memory::allocate_struct(class, size.checked_add(extra_size)?)).ok_or_else(|| vm.memory_error())
}

#[c_api(alias = "_PyObject_GC_New")]
fn _PyObject_New(vm: &Vm, class: TypePtr) -> PyResult<Owned> {
    allocate_untracked(vm, class, 0, 0)
}

#[c_api(alias = "_PyObject_GC_NewVar")]
fn _PyObject_NewVar(vm: &Vm, class: TypePtr, item_count: isize) -> PyResult<Owned> {
    let object = allocate_untracked(vm, class, item_count, 0)?;
    // SAFETY: the C API requires a type whose instances start with a `PyVarObject`.
    unsafe { object.as_ptr().cast::<PyVarObject>() }.ob_size.set(item_count);
    Ok(object)
}

#[c_api]
fn PyUnstable_Object_GC_NewWithExtraData(vm: &Vm, class: TypePtr, extra_size: usize) -> PyResult<Owned> {
    allocate_untracked(vm, class, 0, extra_size)
}

#[c_api]
fn _PyObject_GC_Resize(vm: &Vm, object: Ptr, item_count: isize) -> PyResult<Ptr<PyVarObject>> {
    let size = usize::try_from(item_count).ok().and_then(|count| memory::get_instance_size(object.get_type(), count));
    let block = object.get_address_at(tracking::PREFIX_SIZE.wrapping_neg());
    // SAFETY: the C API requires an untracked, unshared object that `PyObject_GC_NewVar` allocated.
    let resized = size.and_then(|size| unsafe {
        let block = memory::reallocate_bytes(block, size.checked_add(tracking::PREFIX_SIZE)?)?;
        Ptr::<PyVarObject>::from_raw(block.as_ptr().add(tracking::PREFIX_SIZE).cast())
    });
    resized.inspect(|object| object.ob_size.set(item_count)).ok_or_else(|| vm.memory_error())
}

#[unsafe(no_mangle)]
extern "C" fn PyObject_GC_Track(object: Ptr) {
    if tracking::has_prefix(object) {
        tracking::track(object);
    }
}

#[unsafe(no_mangle)]
extern "C" fn PyObject_GC_UnTrack(object: Ptr) {
    if tracking::has_prefix(object) {
        tracking::untrack(object);
    }
}

#[c_api]
fn PyObject_IS_GC(object: Ptr) -> bool {
    tracking::has_prefix(object)
}

#[c_api]
pub fn PyObject_GC_IsTracked(object: Ptr) -> bool {
    let is_builtin = crate::types::instance::has_builtin_traversal(object.get_type());
    tracking::is_tracked(object)
        || is_builtin && tracking::has_prefix(object) && find_value(object).is_none_or(gc::is_tracked)
}

#[c_api]
fn PyObject_GC_IsFinalized(object: Ptr) -> bool {
    memory::is_finalized(object)
}

#[c_api]
fn PyObject_CallFinalizer(object: Ptr) {
    memory::finalize(object);
}

#[unsafe(no_mangle)]
extern "C" fn PyObject_CallFinalizerFromDealloc(object: Ptr) -> c_int {
    if memory::finalize_before_deallocation(object) { 0 } else { -1 }
}

fn call_gc_function(vm: &Vm, name: &str) -> PyResult {
    vm.call_method(vm.import("gc")?, Name::new(name), &[])
}

#[c_api]
fn PyGC_IsEnabled(vm: &Vm) -> PyResult<bool> {
    call_gc_function(vm, "isenabled").map(|is_enabled| is_enabled == Value::TRUE)
}

#[c_api]
fn PyGC_Enable(vm: &Vm) -> PyResult<bool> {
    PyGC_IsEnabled(vm).and_then(|was_enabled| call_gc_function(vm, "enable").map(|_| was_enabled))
}

#[c_api]
fn PyGC_Disable(vm: &Vm) -> PyResult<bool> {
    PyGC_IsEnabled(vm).and_then(|was_enabled| call_gc_function(vm, "disable").map(|_| was_enabled))
}

#[c_api]
fn PyGC_Collect(vm: &Vm) -> PyResult<isize> {
    if PyGC_IsEnabled(vm)? { vm.to_size::<exc::OverflowError>(call_gc_function(vm, "collect")?) } else { Ok(0) }
}

#[unsafe(no_mangle)]
extern "C" fn _Py_Dealloc(object: Ptr) {
    memory::deallocate(object);
}

#[unsafe(no_mangle)]
extern "C" fn _Py_NewReference(object: Ptr) {
    memory::initialize_refcount(object).into_ptr();
}

#[unsafe(no_mangle)]
extern "C" fn _Py_NewReferenceNoTotal(object: Ptr) {
    _Py_NewReference(object);
}

#[unsafe(no_mangle)]
extern "C" fn Py_XNewRef(object: Option<Ptr>) -> Option<Owned> {
    object.map(Ptr::new_reference)
}

#[unsafe(no_mangle)]
extern "C" fn Py_NewRef(object: Ptr) -> Owned {
    object.new_reference()
}

#[unsafe(no_mangle)]
extern "C" fn Py_IncRef(object: Option<Ptr>) {
    Py_XNewRef(object).map(Owned::into_ptr);
}

#[unsafe(no_mangle)]
extern "C" fn _Py_IncRef(object: Ptr) {
    object.new_reference().into_ptr();
}

#[unsafe(no_mangle)]
extern "C" fn Py_DecRef(_object: Option<Owned>) {}

#[unsafe(no_mangle)]
extern "C" fn _Py_DecRef(_object: Owned) {}

#[unsafe(no_mangle)]
extern "C" fn Py_REFCNT(object: Ptr) -> isize {
    object.refcount.get() as isize
}

#[unsafe(no_mangle)]
extern "C" fn _Py_SetRefcnt(object: Ptr, refcount: isize) {
    if !object.is_immortal() {
        object.refcount.set(refcount as u32);
    }
}

#[unsafe(no_mangle)]
extern "C" fn Py_TYPE(object: Ptr) -> Option<TypePtr> {
    object.ob_type.get()
}

#[c_api]
fn PyUnstable_IsImmortal(object: Ptr) -> bool {
    object.is_immortal()
}

#[c_api]
fn PyUnstable_TryIncRef(object: Ptr) -> bool {
    (object.refcount.get() > 0).then(|| object.new_reference().into_ptr()).is_some()
}

/// Has no effect, since it concerns only free-threaded builds.
#[c_api]
fn PyUnstable_EnableTryIncRef(_object: Ptr) {}

/// Returns false, as it does in any build with a GIL.
#[c_api]
fn PyUnstable_Object_EnableDeferredRefcount(_object: Ptr) -> bool {
    false
}

/// Python code's references are not counted. So an extension's object is unique if no C code but the caller references
/// it, which lets `ndarray.resize` detect views. A linked builtin is never unique, since Cython would then mutate it.
#[c_api]
fn PyUnstable_Object_IsUniquelyReferenced(vm: &Vm, object: Ptr) -> bool {
    if find_value(object).is_none() {
        return object.refcount.get() == 1;
    }
    let is_unique = || count_c_references(object) <= 1;
    object.get_type().kind() == StructKind::Opaque
        && object.get_type().tp_as_buffer.get().is_some_and(|table| table.bf_getbuffer.get().is_some())
        && (is_unique() || vm.finalize_until(gantry_runtime::Likelihood::Certain, is_unique))
}

/// Returns false, which is always allowed.
#[c_api]
fn PyUnstable_Object_IsUniqueReferencedTemporary(_object: Ptr) -> bool {
    false
}

/// The managed object holds the dict, so the struct has no reference to visit.
#[c_api]
fn PyObject_VisitManagedDict(_object: Ptr, _visit: Raw<Option<VisitFn>>, _argument: *mut c_void) {}

#[c_api]
fn PyObject_ClearManagedDict(object: Ptr) {
    let dict = find_value(object).filter(|_| object.get_type().has_flag(type_flags::MANAGED_DICT));
    dict.and_then(gantry_runtime::object::attributes::materialize_dict).inspect(|dict| dict.clear());
}

/// Has no effect: the weak references to an object are cleared when its managed object dies, before it is deallocated.
#[unsafe(no_mangle)]
extern "C" fn PyObject_ClearWeakRefs(_object: Option<Ptr>) {}

#[unsafe(no_mangle)]
extern "C" fn PyUnstable_Object_ClearWeakRefsNoCallbacks(_object: Option<Ptr>) {}

#[unsafe(no_mangle)]
extern "C" fn _Py_SetImmortal(object: Ptr) {
    object.refcount.set(IMMORTAL_REFCOUNT);
}

/// Has no effect, since it concerns only reference tracing.
#[unsafe(no_mangle)]
extern "C" fn _Py_ResurrectReference(_object: Ptr) {}
