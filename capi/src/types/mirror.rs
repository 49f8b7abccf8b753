//! Type objects for the classes that Gantry or Python code defines.

use super::descriptors::ExtensionMember;
use super::instance::*;
use super::python_slots;
use super::slots::{SLOT_RULES, Slot, SlotRule};
use super::statics::{BuiltinLayout, PyType_Type, SINGLETON_VALUES, find_builtin_layout};
use super::trampolines::Scope;
use crate::function::find_slot_wrapper;
use crate::link::fields::set_reference;
use crate::link::table::{create_link, find_object};
use crate::link::{export_shallow, schedule_fill, text::copy_terminated};
use crate::memory::{allocate_instance, allocate_or_abort};
use crate::prelude::*;
use gantry_runtime::ClassFlags;
use gantry_runtime::dispatch::protocol::is_sequence_class;
use gantry_runtime::native::{MethodDescriptor, NativeFunction};
use std::mem::offset_of;

/// The `tp_dictoffset` and `tp_weaklistoffset` that mean that the runtime stores the dict or the weak references.
pub const MANAGED_DICT_OFFSET: isize = -1;
pub const MANAGED_WEAKREF_OFFSET: isize = -32;

/// The flag of each builtin whose subclasses C code recognizes without a call, in the order of their bits.
const FLAGGED_KINDS: [StructKind; 8] = {
    use StructKind::*;
    [Int, List, Tuple, Bytes, Str, Dict, Exception, Type]
};

/// Returns the type object of `class`, which may not have its references yet.
fn get_type_struct(class: Gc<Class>) -> TypePtr {
    // SAFETY: the struct of a class is a type object, which lives as long as the class.
    unsafe { export_shallow(class.as_value()).as_ptr().cast() }
}

/// Creates and links the type object of `class`.
pub fn create_type_struct(class: Gc<Class>) -> Owned {
    if class.is_builtin() {
        let object = Box::leak(Box::new(PyHeapTypeObject::zeroed()));
        object.as_type().as_object().refcount.set(IMMORTAL_REFCOUNT);
        create_link(class.as_value(), object.as_type().as_object(), false);
        initialize_builtin_type(object, class, find_builtin_layout(class));
        return object.as_type().new_reference();
    }
    let is_own_slot = |member: &Gc<ExtensionMember>| member.owner == class;
    let own_slots = class.dict().iter().filter_map(|(_, value)| value.downcast().filter(is_own_slot));
    let mut members: Vec<_> = own_slots.map(|member| member.definition.clone()).collect();
    members
        .extend(class.base().map(|base| python_slots::list_members(class, get_type_struct(base))).unwrap_or_default());
    members.sort_by_key(|member| member.offset.get());
    let object = allocate_or_abort(allocate_instance(get_type_struct(class.as_value().class()), members.len()));
    // SAFETY: an instance of a metatype starts with a `PyHeapTypeObject`.
    let heap_type = unsafe { object.as_ptr().cast::<PyHeapTypeObject>() }.get();
    let target = heap_type.as_type();
    target.add_flags(type_flags::HEAP_TYPE | type_flags::HAVE_GC);
    create_link(class.as_value(), object.as_ptr(), false);
    for (embedded, member) in target.get_embedded_members().iter().zip(&members) {
        embedded.copy_from(member);
    }
    target.tp_members.set(target.get_embedded_members().first().map(Ptr::from_ref));
    initialize_type(heap_type, class);

    let base = target.tp_base.get().unwrap_or(target);
    let added_slot_count = class.layout().slot_count - class.base().map_or(0, |base| base.layout().slot_count);
    let size = base.tp_basicsize.get() + if base.tp_itemsize.get() == 0 { added_slot_count as isize * 8 } else { 0 };
    target.tp_basicsize.set(size.max(class.layout().native_size as isize));
    target.tp_dealloc.set(Some(deallocate_subtype));
    target.tp_free.set(Some(PyObject_GC_Del));
    let has_extension_base = class.has_flag(ClassFlags::EXTENSION_BASE);
    target.tp_traverse.set(Some(if has_extension_base { traverse_subtype } else { traverse_instance }));
    target.tp_clear.set(Some(if has_extension_base { clear_subtype } else { clear_builtin }));
    object
}

/// Fills the linked type object of a builtin class. Without `layout`, its instances have the layout of its base.
pub fn initialize_builtin_type(object: &'static PyHeapTypeObject, class: Gc<Class>, layout: Option<BuiltinLayout>) {
    let target = object.as_type();
    target.as_object().ob_type.set(Some(PyType_Type.as_type()));
    initialize_type(object, class);
    target.add_flags(type_flags::STATIC_BUILTIN | type_flags::IMMUTABLE);
    if let Some(BuiltinLayout { kind, basic_size, item_size }) = layout {
        target.struct_kind.set(kind);
        target.tp_basicsize.set(basic_size);
        target.tp_itemsize.set(item_size);
        FLAGGED_KINDS.iter().position(|&flagged| flagged == kind).inspect(|bit| target.add_flags(1 << (24 + bit)));
    }
    use StructKind::*;
    let has_gc = match target.kind() {
        Int | Float | Complex | Str | Bytes | ByteArray | Date | DateTime | Time | TimeDelta | Code => false,
        Opaque => {
            !class.layout().has_payload::<Object>() && !SINGLETON_VALUES.iter().any(|value| value.class() == class)
        }
        _ => true,
    };
    target.add_flags(if has_gc { type_flags::HAVE_GC } else { 0 });
    target.tp_dealloc.set(Some(deallocate_builtin));
    target.tp_free.set(Some(if has_gc { PyObject_GC_Del } else { PyObject_Free }));
    if !class.is::<Object>() {
        target.tp_traverse.set(Some(traverse_builtin));
        target.tp_clear.set(Some(clear_builtin));
    }
    let vectorcall_offset = match target.kind() {
        Type => offset_of!(PyTypeObject, tp_vectorcall),
        Method => offset_of!(PyMethodObject, vectorcall),
        Function => offset_of!(PyFunctionObject, vectorcall),
        CFunction => offset_of!(PyCFunctionObject, vectorcall),
        Descriptor if class.is::<MethodDescriptor>() => offset_of!(PyDescrObject, vectorcall),
        _ => return,
    };
    target.tp_vectorcall_offset.set(vectorcall_offset as isize);
    target.add_flags(type_flags::HAVE_VECTORCALL);
    if target.kind() == Type {
        target.tp_is_gc.set(Some(is_heap_type));
        target.add_flags(type_flags::ITEMS_AT_END);
    }
}

extern "C" fn is_heap_type(object: Ptr) -> c_int {
    object.downcast::<PyTypeObject>().is_some_and(|class| class.has_flag(type_flags::HEAP_TYPE)).into()
}

/// Fills the fields that builtin and Python classes have in common.
fn initialize_type(object: &'static PyHeapTypeObject, class: Gc<Class>) {
    let target = object.as_type();
    let name = allocate_or_abort(copy_terminated(class.get_display_name().as_bytes()));
    object.ht_tpname.set(name.cast());
    target.tp_name.set(name.cast());
    object.use_embedded_tables();
    target.tp_alloc.set(Some(allocate_generic));
    if let Some(base) = class.base().map(get_type_struct) {
        target.tp_base.set(Some(base));
        base.new_reference().into_ptr();
        target.struct_kind.set(base.kind());
        target.tp_basicsize.set(base.tp_basicsize.get());
        target.tp_itemsize.set(base.tp_itemsize.get());
        target.tp_dictoffset.set(base.tp_dictoffset.get());
        target.tp_weaklistoffset.set(base.tp_weaklistoffset.get());
        target.tp_vectorcall_offset.set(base.tp_vectorcall_offset.get());
        target.tp_is_gc.set(base.tp_is_gc.get());
        target.add_flags(base.tp_flags.get() & (type_flags::BUILTIN_SUBCLASS_MASK | type_flags::ITEMS_AT_END));
    }
    if class.has_flag(ClassFlags::DICT) && target.tp_dictoffset.get() <= 0 {
        target.tp_dictoffset.set(MANAGED_DICT_OFFSET);
        target.add_flags(if class.is_builtin() { 0 } else { type_flags::MANAGED_DICT });
    }
    if class.has_flag(ClassFlags::WEAKREFABLE) && target.tp_weaklistoffset.get() <= 0 {
        target.tp_weaklistoffset.set(MANAGED_WEAKREF_OFFSET);
    }
    super::ready::SHARED_FLAGS
        .iter()
        .filter(|(flag, _)| class.has_flag(*flag))
        .for_each(|&(_, bit)| target.add_flags(bit));
    target.add_flags(type_flags::READY);
    update_abstract_flag(target, class);
    SLOT_RULES.iter().for_each(|rule| update_slot(target, class, rule));
    schedule_fill(target.as_object());
}

pub fn fill_type_references(target: TypePtr, class: Gc<Class>) {
    set_reference(&target.tp_bases, class.bases().as_value());
    set_reference(&target.tp_mro, Some(class.mro_tuple()).filter(|mro| !mro.is_empty()).map(|mro| mro.as_value()));
    set_reference(&target.tp_dict, class.dict().as_value());
    target.tp_dict.get().and_then(Ptr::downcast::<PyDictObject>).inspect(|dict| dict.owner.set(Some(target)));
    if let Some(heap_type) = target.as_heap_type() {
        set_reference(&heap_type.ht_name, class.name().as_value());
        set_reference(&heap_type.ht_qualname, class.qualified_name().as_value());
    }
}

pub fn update_slots(class: Gc<Class>, name: Option<Name>) {
    let Some(target) = find_object(class.as_value()).and_then(Ptr::downcast::<PyTypeObject>) else { return };
    let Some(name) = name else {
        // The slots of an extension's type are its own until Python code assigns a method.
        if !class.has_flag(ClassFlags::EXTENSION) {
            SLOT_RULES.iter().for_each(|rule| update_slot(target, class, rule));
        }
        schedule_fill(target.as_object());
        return drop(export(class.as_value()));
    };
    if name == name!("__abstractmethods__") {
        update_abstract_flag(target, class);
    } else if name.as_bytes().starts_with(b"__") {
        let name = if name == name!("__getattr__") { name!("__getattribute__") } else { name };
        let rules = SLOT_RULES.iter().filter(|rule| rule.methods.iter().any(|(method, _)| name.eq_str(method)));
        rules.for_each(|rule| update_slot(target, class, rule));
    }
}

pub fn is_dynamic_trampoline(slot: Slot, function: *const ()) -> bool {
    SLOT_RULES.iter().any(|rule| rule.slot == slot && rule.trampolines[Scope::Dynamic as usize] == function)
}

fn update_abstract_flag(target: TypePtr, class: Gc<Class>) {
    const IS_ABSTRACT: u64 = 1 << 20;
    let names = class.dict().get_name(name!("__abstractmethods__")).and_then(Value::downcast::<Set>);
    let flag = if names.is_some_and(|names| !names.is_empty()) { IS_ABSTRACT } else { 0 };
    target.tp_flags.update(|flags| flags & !IS_ABSTRACT | flag);
}

/// Gives a class the special methods of the slots that its metaclass's `tp_new` has assigned.
pub fn adopt_assigned_slots(target: TypePtr) {
    let class = crate::link::import_class(target);
    if class.is_builtin() || class.has_flag(ClassFlags::EXTENSION) {
        return;
    }
    let find_assigned = |rule: &'static SlotRule| {
        let function = rule.slot.get(target).filter(|function| !rule.trampolines.contains(function))?;
        (function != resolve_slot(class, rule)).then_some((rule, function))
    };
    for (rule, function) in SLOT_RULES.iter().filter_map(find_assigned).collect::<Vec<_>>() {
        for &(name, wrapper) in rule.methods {
            let wrapper = super::wrappers::SlotWrapper { slot: rule.slot, wrapper, function };
            let method = super::ready::create_slot_attribute(target, class, name, wrapper);
            class.set_own_attribute(Name::new(name), Some(method));
        }
    }
}

/// Returns the C function that implements the methods of `rule` for `class`, or null.
fn resolve_slot(class: Gc<Class>, rule: &SlotRule) -> *const () {
    let mut functions = (0..rule.methods.len()).filter_map(|index| select_function(class, rule, index));
    let has_fallback =
        rule.slot == Slot::GETATTRO && class.mro().any(|base| base.dict().get_name(name!("__getattr__")).is_some());
    let first = functions.next();
    let is_uniform = !has_fallback && functions.all(|function| Some(function) == first);
    if is_uniform { first.unwrap_or_default() } else { get_mixed_trampoline(class, rule) }
}

fn update_slot(target: TypePtr, class: Gc<Class>, rule: &SlotRule) {
    let Some(word) = rule.slot.locate(target) else { return };
    let old_function = word.replace(resolve_slot(class, rule));
    if rule.slot == Slot::CALL && !class.is_builtin() {
        // An instance's vectorcall function stands for the `tp_call` of the type that declared it.
        let is_inherited =
            |base: TypePtr| base.has_flag(type_flags::HAVE_VECTORCALL) && Slot::CALL.get(base) == Some(word.get());
        match target.tp_base.get().is_some_and(is_inherited) && !is_dynamic_trampoline(Slot::CALL, word.get()) {
            true => target.add_flags(type_flags::HAVE_VECTORCALL),
            false if word.get() != old_function => target.tp_flags.update(|flags| flags & !type_flags::HAVE_VECTORCALL),
            false => {}
        }
    }
    if rule.slot == Slot::GET_BUFFER {
        let base_release =
            target.iter_base_chain().skip(1).find(|&base| Slot::GET_BUFFER.get(base) == Some(word.get()));
        let release = match rule.trampolines.contains(&word.get()) {
            true => crate::api::buffer::release_exported_buffer as *const (),
            false => base_release.and_then(|base| Slot::RELEASE_BUFFER.get(base)).unwrap_or_default(),
        };
        Slot::RELEASE_BUFFER.locate(target).inspect(|word| word.set(release));
    }
}

fn get_mixed_trampoline(class: Gc<Class>, rule: &SlotRule) -> *const () {
    rule.trampolines[if class.is_builtin() { Scope::Builtin } else { Scope::Dynamic } as usize]
}

/// Returns the C function that implements the method at `index` of `rule` for `class`, or `None` if the slot is empty.
fn select_function(class: Gc<Class>, rule: &SlotRule, index: usize) -> Option<*const ()> {
    let (slot, name) = (rule.slot, rule.slot.get_method_name(index));
    let (owner, method) = class.mro().find_map(|base| Some((base, base.dict().get_name(name)?)))?;
    let is_sequence_slot = rule.methods[index].1.is_sequence_operator();
    if slot == Slot::HASH && method.is_none() {
        return Some(crate::api::object::PyObject_HashNotImplemented::entry as *const ());
    }
    if let Some((defining_type, wrapper)) = find_slot_wrapper(method)
        && owner.as_value() == import(defining_type.as_object())
    {
        // With several C bases, only the one that determines the layout can initialize the struct.
        let base_constructor = (slot == Slot::NEW && owner != class).then(|| slot.get(get_type_struct(class.base()?)));
        if let Some(function) = base_constructor.flatten().filter(|&function| !is_dynamic_trampoline(slot, function)) {
            return Some(function);
        }
        // C code compares slots to detect overriding, so an inherited one must be the same function.
        return if wrapper.slot == slot { Some(wrapper.function) } else { slot.get(defining_type) };
    }
    let Some(def) = NativeFunction::get_def(method).filter(|def| def.extension.is_none()) else {
        return (!is_sequence_slot).then_some(rule.trampolines[Scope::Dynamic as usize]);
    };
    let is_sequence_only = [Slot::ITEM, Slot::ASSIGN_ITEM, Slot::SEQUENCE_LENGTH].contains(&slot);
    let is_mapping = owner.lookup(name!("__getitem__")).is_some() && !is_sequence_class(owner);
    let is_applicable = match () {
        _ if is_sequence_slot || slot.is_in_number_table() => def.is_sequence_operator == is_sequence_slot,
        _ if slot == Slot::FINALIZE => false,
        _ => !(is_sequence_only && is_mapping),
    };
    is_applicable.then(|| match def.get_owner_class() {
        Some(definer) if definer.is::<Object>() => get_object_slot(rule),
        Some(definer) if definer.is::<Bytes>() && slot == Slot::GET_BUFFER => {
            crate::api::buffer::export_bytes::entry as *const ()
        }
        _ if owner.is_builtin() => rule.trampolines[Scope::Builtin as usize],
        _ => rule.trampolines[Scope::Dynamic as usize],
    })
}

/// Returns the slot of `object`. Extensions compare some of these with the exported functions.
pub fn get_object_slot(rule: &SlotRule) -> *const () {
    use crate::api::object::{PyObject_GenericGetAttr, PyObject_GenericHash, PyObject_GenericSetAttr};
    match rule.slot {
        Slot::GETATTRO => PyObject_GenericGetAttr::entry as *const (),
        Slot::SETATTRO => PyObject_GenericSetAttr::entry as *const (),
        Slot::HASH => PyObject_GenericHash::entry as *const (),
        Slot::NEW => create_object::entry as *const (),
        _ => rule.trampolines[Scope::Object as usize],
    }
}
