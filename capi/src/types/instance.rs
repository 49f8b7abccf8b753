//! The slots that allocate, traverse and destroy instances.

use super::members::{OBJECT_EX, get_member_reference};
use crate::link::fields::{clear_references, for_each_reference, get_dict_field};
use crate::memory::{self, tracking};
use crate::prelude::*;

#[unsafe(export_name = "PyType_GenericAlloc")]
pub extern "C" fn allocate_generic(class: TypePtr, item_count: isize) -> Option<Owned> {
    let Some(object) = item_count.try_into().ok().and_then(|count| memory::allocate_instance(class, count)) else {
        return crate::boundary::enter(|vm| Err::<Owned, _>(vm.memory_error()));
    };
    object.as_ptr().downcast::<PyTupleObject>().inspect(|tuple| tuple.ob_hash.set(-1));
    object.as_ptr().downcast::<PyBytesObject>().inspect(|bytes| bytes.ob_shash.set(-1));
    Some(object)
}

#[unsafe(no_mangle)]
pub extern "C" fn PyType_GenericNew(class: TypePtr, _arguments: Option<Ptr>, _keywords: Option<Ptr>) -> Option<Owned> {
    class.tp_alloc.get().unwrap_or(allocate_generic)(class, 0)
}

/// The `tp_new` of `object`. It creates only the struct, since C code may never show the instance to Python code.
#[c_api(slot)]
pub fn create_object(vm: &Vm, class: TypePtr, arguments: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    let argument_count = arguments.and_then(Ptr::downcast::<PyTupleObject>).map_or(0, |tuple| tuple.items().len());
    let managed_class = crate::link::import_class(class);
    if argument_count > 0 || keywords.is_some() || managed_class.has_flag(gantry_runtime::ClassFlags::ABSTRACT) {
        crate::function::with_imported_arguments(vm, arguments, keywords, |args| {
            Object::check_construction(vm, managed_class, !args.is_empty())
        })?;
    }
    call_for_object(vm, || PyType_GenericNew(class, None, None))
}

#[unsafe(no_mangle)]
pub extern "C" fn PyObject_Free(address: *mut c_void) {
    memory::end_deallocation(address);
    // SAFETY: the C API requires `address` to be null or from `PyObject_Malloc`.
    unsafe { memory::free_bytes(address.cast()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn PyObject_GC_Del(address: *mut c_void) {
    memory::end_deallocation(address);
    // SAFETY: the C API requires `address` to be an object that was allocated with a prefix.
    unsafe {
        Ptr::from_raw(address.cast()).inspect(|&object| tracking::untrack(object));
        memory::free_bytes(address.cast::<u8>().sub(tracking::PREFIX_SIZE));
    }
}

fn untrack_if_tracked(object: Ptr) {
    if tracking::has_prefix(object) {
        tracking::untrack(object);
    }
}

/// The `tp_dealloc` of every builtin type.
pub extern "C" fn deallocate_builtin(object: Ptr) {
    let class = object.get_type();
    match class.kind() {
        StructKind::Opaque | StructKind::Int | StructKind::Float | StructKind::Bytes => {}
        StructKind::Str => _ = object.downcast::<PyUnicodeObject>().map(|string| string.free_buffers()),
        _ => {
            untrack_if_tracked(object);
            object
                .downcast::<PyCapsule>()
                .and_then(|capsule| capsule.destructor.get())
                .inspect(|destroy| destroy(object));
            object
                .downcast::<PyMemoryViewObject>()
                .inspect(|&view| crate::api::buffer::release_memoryview_struct(view));
            object.downcast::<PyArrayObject>().inspect(|array| array.free_items());
            clear_references(object);
            object.downcast::<PyTypeObject>().and_then(TypePtr::as_heap_type).inspect(|class| release_heap_type(class));
        }
    }
    class.tp_free.get().inspect(|free| free(object.as_raw().cast()));
}

fn release_heap_type(class: &PyHeapTypeObject) {
    // SAFETY: the type owns its name, or the pointer is null.
    unsafe { memory::free_bytes(class.ht_tpname.get().cast()) };
    drop(class.ht_type.tp_base.take().map(|base| Owned::adopt(base.as_object())));
}

/// Returns the `__slots__` entries that `class` adds to `object`.
pub(super) fn iter_slot_fields(object: Ptr, class: TypePtr) -> impl Iterator<Item = &'static Reference> {
    let is_slot = |member: &&PyMemberDef| {
        member.type_code.get() == OBJECT_EX && member.flags.get() & member_flags::READ_ONLY == 0
    };
    class.get_embedded_members().iter().filter(is_slot).map(move |member| get_member_reference(object, member))
}

/// Splits the base chain of the type of `object` at the first type whose `slot` is not `function`. Returns that type,
/// and the fields that the types before it add.
fn split_subtype(
    object: Ptr,
    slot: super::slots::Slot,
    function: *const (),
) -> (TypePtr, impl Iterator<Item = &'static Reference>) {
    let is_subtype = move |class: &TypePtr| slot.get(*class) == Some(function);
    let chain = move || object.get_type().iter_base_chain().skip_while(move |class| !is_subtype(class));
    let base = chain().find(|class| !is_subtype(class)).unwrap_or(super::statics::PyBaseObject_Type.as_type());
    let dict = get_dict_field(object).filter(|_| base.tp_dictoffset.get() <= 0);
    (base, chain().take_while(is_subtype).flat_map(move |class| iter_slot_fields(object, class)).chain(dict))
}

/// The `tp_dealloc` of a Python class, and of a heap type that does not define one.
pub extern "C" fn deallocate_subtype(object: Ptr) {
    let class = object.get_type();
    if class.tp_finalize.get().is_some() && !memory::finalize_before_deallocation(object) {
        return;
    }
    untrack_if_tracked(object);
    let (base, fields) = split_subtype(object, super::slots::Slot::DEALLOC, deallocate_subtype as *const ());
    fields.for_each(|field| drop(replace_reference(field, None)));
    // The destructor of a heap type releases the instance's reference to its type.
    let owns_type = class.has_flag(type_flags::HEAP_TYPE) && !base.has_flag(type_flags::HEAP_TYPE);
    base.tp_dealloc.get().inspect(|destructor| destructor(object));
    drop(owns_type.then(|| Owned::adopt(class.as_object())));
}

/// Calls `visit` for each of `referents` until it returns a nonzero status.
pub fn visit_all(referents: impl IntoIterator<Item = Ptr>, visit: VisitFn, argument: *mut c_void) -> c_int {
    referents.into_iter().map(|referent| visit(Some(referent), argument)).find(|&status| status != 0).unwrap_or(0)
}

/// The `tp_traverse` of every builtin type.
pub extern "C" fn traverse_builtin(object: Ptr, visit: VisitFn, argument: *mut c_void) -> c_int {
    let mut status = 0;
    for_each_builtin_field(object, |referent| {
        status = if status == 0 { visit(Some(referent), argument) } else { status }
    });
    status
}

fn for_each_builtin_field(object: Ptr, mut visit: impl FnMut(Ptr)) {
    for_each_reference(object, |field| _ = field.get().map(&mut visit));
    super::python_slots::iter_fields(object).filter_map(Cell::get).for_each(&mut visit);
    let heap_type = object.downcast::<PyTypeObject>().filter(|class| class.has_flag(type_flags::HEAP_TYPE));
    heap_type.and_then(|class| class.tp_base.get()).inspect(|base| visit(base.as_object()));
}

/// The `tp_traverse` of a Python class without an extension's type among its bases.
pub extern "C" fn traverse_instance(object: Ptr, visit: VisitFn, argument: *mut c_void) -> c_int {
    match visit(Some(object.get_type().as_object()), argument) {
        0 => traverse_builtin(object, visit, argument),
        status => status,
    }
}

/// The `tp_traverse` of the other Python classes.
pub extern "C" fn traverse_subtype(object: Ptr, visit: VisitFn, argument: *mut c_void) -> c_int {
    let (base, fields) = split_subtype(object, super::slots::Slot::TRAVERSE, traverse_subtype as *const ());
    let base_traverse = base.tp_traverse.get();
    // The `tp_traverse` of a heap type visits the instance's type.
    let base_visits_type = base.has_flag(type_flags::HEAP_TYPE) && base_traverse.is_some();
    let class = (!base_visits_type).then(|| object.get_type().as_object());
    match visit_all(fields.filter_map(Cell::get).chain(class), visit, argument) {
        0 => base_traverse.map_or(0, |traverse| traverse(object, visit, argument)),
        status => status,
    }
}

pub extern "C" fn clear_builtin(object: Ptr) -> c_int {
    // The collector clears the other builtins itself, once their managed objects are dead.
    object.downcast::<PyTypeObject>().inspect(|class| drop(replace_reference(&class.tp_mro, None)));
    0
}

pub extern "C" fn clear_subtype(object: Ptr) -> c_int {
    let (base, fields) = split_subtype(object, super::slots::Slot::CLEAR, clear_subtype as *const ());
    fields.for_each(|field| drop(replace_reference(field, None)));
    base.tp_clear.get().map_or(0, |clear| clear(object))
}

/// Returns whether Gantry knows all references of the instances of `class`, and so can follow them at any time.
#[inline]
pub fn has_builtin_traversal(class: TypePtr) -> bool {
    let traverse = class.tp_traverse.get().map(|traverse| traverse as *const ());
    traverse == Some(traverse_builtin as *const ()) || traverse == Some(traverse_instance as *const ())
}

/// Calls `visit` for each referent of `object`, whose type `has_builtin_traversal`.
#[inline]
pub fn for_each_builtin_referent(object: Ptr, mut visit: impl FnMut(Ptr)) {
    if object.get_type().has_flag(type_flags::HEAP_TYPE) {
        visit(object.get_type().as_object());
    }
    for_each_builtin_field(object, visit);
}
