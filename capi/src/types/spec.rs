//! Heap types that are created from a `PyType_Spec`.

use super::instance::{allocate_generic, deallocate_subtype};
use super::ready::PyType_Ready;
use super::slots::Slot;
use super::statics::PyType_Type;
use crate::link::fields::set_reference;
use crate::link::{export_type, import_class, text::copy_terminated};
use crate::prelude::*;
use gantry_runtime::types::class::find_most_derived_metaclass;

/// The alignment of the data that a type with a negative `basicsize` appends to its base's.
pub const TYPE_DATA_ALIGNMENT: usize = 16;

fn find_slot_value(spec: &PyTypeSpec, slot: Slot) -> Option<*mut c_void> {
    SlotEntry::iter_table(spec.slots).find(|entry| entry.id == slot.0 as c_int).map(|entry| entry.value)
}

fn find_slot_object<T: 'static>(spec: &PyTypeSpec, slot: Slot) -> Option<Ptr<T>> {
    // SAFETY: callers name the type of the slot's value.
    unsafe { Ptr::from_raw(find_slot_value(spec, slot)?.cast()) }
}

fn get_bases(vm: &Vm, spec: &PyTypeSpec, bases: Option<Ptr>) -> PyResult<Gc<Tuple>> {
    let slot_bases: Option<Ptr> = find_slot_object(spec, Slot::BASES).filter(|_| bases.is_none());
    if slot_bases.is_some_and(|bases| bases.downcast::<PyTupleObject>().is_none()) {
        return Err(vm.error::<exc::SystemError>("Py_tp_bases is not a tuple"));
    }
    let bases = bases.or(slot_bases).or_else(|| find_slot_object(spec, Slot::BASE));
    let Some(bases) = bases else { return Ok(Tuple::new(&[Object::class().as_value()])) };
    let base_objects = bases.downcast::<PyTupleObject>().and_then(|tuple| tuple.as_filled_slice());
    for base in base_objects.unwrap_or(std::slice::from_ref(&bases)).iter().filter_map(|base| base.downcast()) {
        PyType_Ready(vm, Some(base))?;
    }
    Ok(import(bases).downcast().unwrap_or_else(|| Tuple::new(&[import(bases)])))
}

fn find_metatype(vm: &Vm, metatype: Option<TypePtr>, bases: Gc<Tuple>) -> PyResult<TypePtr> {
    let metaclass = find_most_derived_metaclass(vm, metatype.map_or(Class::class(), import_class), bases)?;
    match Slot::NEW.get(export_type(metaclass)) {
        Some(new) if Some(new) != Slot::NEW.get(PyType_Type.as_type()) => {
            Err(vm.type_error("Metaclasses with custom tp_new are not supported."))
        }
        _ => Ok(export_type(metaclass)),
    }
}

/// Returns `tp_basicsize`, and the offset to which the offsets of relative members are added.
fn compute_basic_size(vm: &Vm, spec: &PyTypeSpec, base: TypePtr) -> PyResult<(isize, isize)> {
    if spec.basicsize >= 0 {
        return Ok((spec.basicsize as isize, 0));
    }
    if base.tp_itemsize.get() != 0 && (base.tp_flags.get() | u64::from(spec.flags)) & type_flags::ITEMS_AT_END == 0 {
        return Err(vm.error::<exc::SystemError>("Cannot extend variable-size class without Py_TPFLAGS_ITEMS_AT_END."));
    }
    let align = |size: isize| size.unsigned_abs().next_multiple_of(TYPE_DATA_ALIGNMENT) as isize;
    Ok((align(base.tp_basicsize.get()) + align(spec.basicsize as isize), align(base.tp_basicsize.get())))
}

/// Rejects a table that is given twice, and a member whose offset is outside the data that the type adds.
fn validate_spec(vm: &Vm, spec: &PyTypeSpec, members: &[Ptr<PyMemberDef>]) -> PyResult<()> {
    let raise = |message: &str| Err(vm.error::<exc::SystemError>(message));
    for (slot, name) in [(Slot::MEMBERS, "Py_tp_members"), (Slot::DOC, "Py_tp_doc")] {
        if SlotEntry::iter_table(spec.slots).filter(|entry| entry.id == slot.0 as c_int).count() > 1 {
            return raise(&format!("Multiple {name} slots are not supported."));
        }
    }
    for member in members.iter().filter(|member| member.flags.get() & member_flags::RELATIVE_OFFSET != 0) {
        if spec.basicsize > 0 {
            return raise("With Py_RELATIVE_OFFSET, basicsize must be negative.");
        }
        if !(0..-(spec.basicsize as isize)).contains(&member.offset.get()) {
            return raise("Member offset out of range (0..-basicsize)");
        }
    }
    Ok(())
}

fn copy_members(class: TypePtr, members: &[Ptr<PyMemberDef>], data_offset: isize) {
    for (embedded, member) in class.get_embedded_members().iter().zip(members) {
        embedded.copy_from(member);
        if member.flags.get() & member_flags::RELATIVE_OFFSET != 0 {
            embedded.flags.update(|flags| flags & !member_flags::RELATIVE_OFFSET);
            embedded.offset.update(|offset| offset + data_offset);
        }
        match read_c_string(member.name.get()) {
            Some("__dictoffset__") => class.tp_dictoffset.set(embedded.offset.get()),
            Some("__weaklistoffset__") => class.tp_weaklistoffset.set(embedded.offset.get()),
            Some("__vectorcalloffset__") => class.tp_vectorcall_offset.set(embedded.offset.get()),
            _ => {}
        }
    }
    class.tp_members.set(class.get_embedded_members().first().map(Ptr::from_ref));
}

#[c_api]
fn PyType_FromMetaclass(
    vm: &Vm,
    metatype: Option<TypePtr>,
    module: Option<Value>,
    spec: &PyTypeSpec,
    bases: Option<Ptr>,
) -> PyResult<Owned> {
    let full_name = read_c_string(spec.name)
        .ok_or_else(|| vm.error::<exc::SystemError>("Type spec does not define the name field."))?;
    let bases = get_bases(vm, spec, bases)?;
    let metatype = find_metatype(vm, metatype, bases)?;
    let base = export_type(Class::find_best_base(vm, bases)?);
    let (basic_size, data_offset) = compute_basic_size(vm, spec, base)?;
    let members: Vec<_> = PyMemberDef::iter_table(find_slot_object(spec, Slot::MEMBERS)).collect();
    validate_spec(vm, spec, &members)?;

    let object =
        call_for_object(vm, || metatype.tp_alloc.get().unwrap_or(allocate_generic)(metatype, members.len() as isize))?;
    // SAFETY: an instance of a metatype starts with a `PyHeapTypeObject`.
    let heap_type = unsafe { object.as_ptr().cast::<PyHeapTypeObject>() }.get();
    let class = heap_type.as_type();
    class.tp_flags.set(u64::from(spec.flags) | type_flags::HEAP_TYPE);
    heap_type.use_embedded_tables();
    // The name and the docstring share one allocation.
    let doc = find_slot_value(spec, Slot::DOC).and_then(|doc| read_c_string(doc.cast()));
    let text = copy_terminated(format!("{full_name}\0{}", doc.unwrap_or_default()).as_bytes())
        .ok_or_else(|| vm.memory_error())?;
    heap_type.ht_tpname.set(text.cast());
    class.tp_name.set(text.cast());
    doc.inspect(|_| class.tp_doc.set(text.wrapping_add(full_name.len() + 1).cast()));
    let name = Str::new(full_name.rsplit_once('.').map_or(full_name, |(_, name)| name)).as_value();
    [&heap_type.ht_name, &heap_type.ht_qualname].into_iter().for_each(|field| set_reference(field, name));
    set_reference(&heap_type.ht_module, module);
    replace_reference(&class.tp_bases, Some(export(bases.as_value())));
    class.tp_base.set(Some(base));
    base.new_reference().into_ptr();
    class.tp_basicsize.set(basic_size);
    class.tp_itemsize.set(spec.itemsize as isize);
    copy_members(class, &members, data_offset);
    for entry in SlotEntry::iter_table(spec.slots) {
        match Slot::from_id(entry.id).ok_or_else(|| vm.runtime_error("invalid slot offset"))? {
            Slot::BASE | Slot::BASES | Slot::DOC | Slot::MEMBERS => {}
            Slot::TOKEN if entry.value.is_null() => heap_type.ht_token.set(std::ptr::from_ref(spec).cast_mut().cast()),
            slot => _ = slot.locate(class).map(|word| word.set(entry.value.cast())),
        }
    }
    if class.tp_dealloc.get().is_none() {
        class.tp_dealloc.set(Some(deallocate_subtype));
    }
    PyType_Ready(vm, Some(class))?;
    if !full_name.contains('.') && import_class(class).get_module().is_none() {
        vm.warn::<exc::DeprecationWarning>(&format!("builtin type {full_name} has no __module__ attribute"))?;
    }
    Ok(object)
}

#[c_api]
fn PyType_FromModuleAndSpec(vm: &Vm, module: Option<Value>, spec: &PyTypeSpec, bases: Option<Ptr>) -> PyResult<Owned> {
    PyType_FromMetaclass(vm, None, module, spec, bases)
}

#[c_api]
pub fn PyType_FromSpecWithBases(vm: &Vm, spec: &PyTypeSpec, bases: Option<Ptr>) -> PyResult<Owned> {
    PyType_FromMetaclass(vm, None, None, spec, bases)
}

#[c_api]
fn PyType_FromSpec(vm: &Vm, spec: &PyTypeSpec) -> PyResult<Owned> {
    PyType_FromMetaclass(vm, None, None, spec, None)
}

fn get_type_data_offset(class: TypePtr) -> usize {
    (class.tp_base.get().map_or(0, |base| base.tp_basicsize.get()) as usize).next_multiple_of(TYPE_DATA_ALIGNMENT)
}

#[unsafe(no_mangle)]
extern "C" fn PyObject_GetTypeData(object: Ptr, class: TypePtr) -> *mut u8 {
    object.get_address_at(get_type_data_offset(class))
}

#[unsafe(no_mangle)]
extern "C" fn PyType_GetTypeDataSize(class: TypePtr) -> usize {
    (class.tp_basicsize.get() as usize).saturating_sub(get_type_data_offset(class))
}
