//! The `__slots__` of a class that has no extension's type among its bases.
//!
//! Their values are in the managed object. C code that enumerates an object's attributes calls
//! `PyObject_GenericGetDict` and then reads each member from the struct, so that call copies the values there.

use super::descriptors::create_slot_definition;
use super::instance::{iter_slot_fields, traverse_instance};
use super::slots::Slot;
use crate::link::{import_class, table::find_object};
use crate::prelude::*;
use gantry_runtime::ClassFlags;
use gantry_runtime::object::attributes;
use gantry_runtime::types::descriptor::SlotDescriptor;

/// Returns the members for the slots that `class` adds to the struct of `base`.
pub fn list_members(class: Gc<Class>, base: TypePtr) -> Vec<PyMemberDef> {
    // An extension's metaclass would write to the members, which has no effect on the managed object.
    let is_extension = |class: Gc<Class>| class.has_flag(ClassFlags::EXTENSION_BASE);
    if is_extension(class) || is_extension(class.as_value().class()) || base.tp_itemsize.get() != 0 {
        return Vec::new();
    }
    let first_index = class.base().map_or(0, |base| base.layout().slot_count);
    let to_member = |(_, attribute): (Value, Value)| {
        let slot = attribute.downcast::<SlotDescriptor>().filter(|slot| slot.owner == class)?;
        let offset = base.tp_basicsize.get() as u32 + slot.index.checked_sub(first_index)? * 8;
        Some(create_slot_definition(slot.name, offset))
    };
    class.dict().iter().filter_map(to_member).collect()
}

/// Returns the types of `object` that have such slots.
#[inline]
fn iter_slotted_types(object: Ptr) -> impl Iterator<Item = TypePtr> {
    let heap_types = object.get_type().iter_base_chain().take_while(|class| class.has_flag(type_flags::HEAP_TYPE));
    heap_types.filter(|&class| {
        class.header.ob_size.get() != 0 && Slot::TRAVERSE.get(class) == Some(traverse_instance as *const ())
    })
}

/// Returns the fields of `object` that hold the copies.
#[inline]
pub fn iter_fields(object: Ptr) -> impl Iterator<Item = &'static Reference> {
    iter_slotted_types(object).flat_map(move |class| iter_slot_fields(object, class))
}

pub fn copy_to_struct(value: Value) {
    let Some(object) = find_object(value) else { return };
    for class in iter_slotted_types(object) {
        let Some(base) = class.tp_base.get() else { continue };
        let first_index = import_class(base).layout().slot_count;
        for member in class.get_embedded_members() {
            let index = first_index + (member.offset.get() - base.tp_basicsize.get()) as u32 / 8;
            let field = super::members::get_member_reference(object, member);
            drop(replace_reference(field, attributes::get_slot(value, index).map(export)));
        }
    }
}
