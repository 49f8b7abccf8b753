//! Raw access to an object's own attributes and slots, bypassing descriptors and `__getattribute__`.
//!
//! Attributes start as fields described by the shape. They move permanently to a dict when the program reads `__dict__`
//! or uses the object as a hash map.

use super::{FieldLocation, Shape, Storage};
use crate::ValueArray;
use crate::gc::write_barrier;
use crate::prelude::*;

/// Returns the word at byte offset `offset` in `object`.
///
/// # Safety
/// `offset` must be that of a slot or of a word in the attribute area, according to the shape of `object`.
#[inline(always)]
pub unsafe fn get_word(object: Value, offset: u32) -> &'static Cell<Option<Value>> {
    // SAFETY: the caller guarantees that `offset` is a slot or attribute word of `object`.
    unsafe { &*((object.bits() + u64::from(offset)) as *const Cell<Option<Value>>) }
}

/// # Safety
/// `offset` must be that of a slot or of a word in the attribute area, according to the shape of `object`.
#[inline(always)]
pub unsafe fn set_word(object: Value, offset: u32, value: Option<Value>) {
    // SAFETY: the caller guarantees that `offset` is valid, which implies that `object` is a heap object with a header.
    unsafe {
        get_word(object, offset).set(value);
        write_barrier(&*(object.bits() as *const Header));
    }
}

/// # Safety
/// `location` must come from the shape of `object`.
#[inline(always)]
pub unsafe fn load_field(object: Value, location: FieldLocation) -> Option<Value> {
    // SAFETY: the caller guarantees that `location` is valid for `object`.
    unsafe {
        match location {
            FieldLocation::Inline(offset) => get_word(object, offset).get(),
            FieldLocation::Overflow { array_offset, index } => {
                get_word(object, array_offset).get()?.downcast::<ValueArray>()?.get(index as usize)
            }
        }
    }
}

/// # Safety
/// `location` must come from the shape of `object`, or be that shape's `get_next_location`.
#[inline]
pub unsafe fn store_field(object: Value, location: FieldLocation, value: Value) {
    match location {
        // SAFETY: the caller guarantees that `offset` is an inline field of `object`.
        FieldLocation::Inline(offset) => unsafe { set_word(object, offset, Some(value)) },
        FieldLocation::Overflow { array_offset, index } => {
            let index = index as usize;
            // SAFETY: the caller guarantees that `array_offset` locates the overflow array's word in `object`.
            let old_array = unsafe { get_word(object, array_offset) }.get().and_then(Value::downcast::<ValueArray>);
            let overflow_array = old_array.filter(|old_array| index < old_array.capacity()).unwrap_or_else(|| {
                let new_array = ValueArray::new(index * 2 + 4);
                old_array.inspect(|old_array| new_array.copy_from(0, old_array.slots()));
                // SAFETY: `array_offset` is the offset that was read above.
                unsafe { set_word(object, array_offset, Some(new_array.as_value())) };
                new_array
            });
            overflow_array.set(index, value);
        }
    }
}

/// Appends a field holding `value` to `object`, and transitions it to `next_shape`.
pub(crate) fn add_field(object: Value, next_shape: Gc<Shape>, value: Value) {
    let location = object.shape().get_next_location();
    assert_eq!(next_shape.field_count(), object.shape().field_count() + 1);
    // SAFETY: `location` is the next field location of the object's shape.
    unsafe { store_field(object, location, value) };
    next_shape.assign_to(object);
    if matches!(location, FieldLocation::Overflow { .. }) {
        next_shape.class().record_overflow(next_shape.field_count());
    }
}

/// # Safety
/// `offset` must be the `get_next_location` of the shape of `object`, and `next_shape` the shape with that field added.
#[inline(always)]
pub unsafe fn add_inline_field(object: Value, offset: u32, next_shape: Gc<Shape>, value: Value) {
    // SAFETY: the caller guarantees that `offset` is valid, which implies that `object` is a heap object with a header.
    unsafe {
        object.header().unwrap_unchecked().set_shape(next_shape.id());
        set_word(object, offset, Some(value));
    }
}

fn get_slot_offset(object: Value, index: u32) -> u32 {
    let layout = object.class().layout();
    assert!(index < layout.slot_count, "slot index out of range");
    layout.get_slot_offset(index) + get_tuple_items_size(object)
}

/// Returns the size in bytes of a tuple's items, which lie between its payload and its slots. Zero for other objects.
fn get_tuple_items_size(object: Value) -> u32 {
    object.downcast::<Tuple>().map_or(0, |tuple| tuple.len() as u32 * 8)
}

/// Returns the `__slots__` entry or native field at `index`. Indices start with the slots of the base classes.
pub fn get_slot(object: Value, index: u32) -> Option<Value> {
    // SAFETY: `get_slot_offset` checked the index.
    unsafe { get_word(object, get_slot_offset(object, index)) }.get()
}

pub fn set_slot(object: Value, index: u32, value: Option<Value>) {
    // SAFETY: `get_slot_offset` checked the index.
    unsafe { set_word(object, get_slot_offset(object, index), value) }
}

/// Returns the offset of the word that holds the overflow array or the dict.
fn get_area_offset(object: Value) -> u32 {
    assert!(matches!(object.shape().storage(), Storage::Fields | Storage::Dict));
    object.shape().area_offset() + get_tuple_items_size(object)
}

/// Returns the dict that holds the attributes of `object`, without creating one.
#[inline]
pub fn get_existing_dict(object: Value) -> Option<Gc<Dict>> {
    match object.shape().storage() {
        // SAFETY: `get_area_offset` asserts that the object has an attribute area.
        Storage::Dict => unsafe { get_word(object, get_area_offset(object)) }.get()?.downcast(),
        Storage::Module => object.downcast::<Module>().map(|module| module.dict()),
        _ => None,
    }
}

/// Returns the fields of `object` in insertion order, as alternating names and values.
fn collect_fields(object: Value) -> ValueVec {
    // SAFETY: each `location` comes from the object's shape.
    let present_fields = object
        .shape()
        .iter_fields()
        .filter_map(|(name, location)| Some([unsafe { load_field(object, location) }?, name.as_value()]));
    let mut fields: ValueVec = present_fields.flatten().collect();
    fields.reverse();
    fields
}

fn iter_pairs(fields: &[Value]) -> impl Iterator<Item = (Name, Value)> {
    fields.as_chunks::<2>().0.iter().filter_map(|pair| Some((Name::intern(pair[0].downcast()?), pair[1])))
}

/// Returns a new dict of the attributes of `object`, without changing how they are stored.
pub fn copy_to_dict(object: Value) -> Gc<Dict> {
    get_existing_dict(object).map(|dict| dict.copy()).unwrap_or_else(|| {
        let dict = Dict::with_capacity(object.shape().field_count() as usize);
        iter_pairs(&collect_fields(object))
            .for_each(|(name, value)| dict.insert_new(name.as_value(), name.hash(), value));
        dict
    })
}

/// Returns the `__dict__` of `object`, creating it if needed. Returns `None` for a class or an object without a dict.
pub fn materialize_dict(object: Value) -> Option<Gc<Dict>> {
    get_existing_dict(object).or_else(|| {
        matches!(object.shape().storage(), Storage::Fields | Storage::Dict)
            .then(|| copy_to_dict(object))
            .inspect(|dict| replace_dict(object, Some(*dict)))
    })
}

/// Discards all attributes of `object`, and sets its `__dict__` to `dict`.
pub fn replace_dict(object: Value, dict: Option<Gc<Dict>>) {
    let shape = object.class().get_root_shape(Storage::Dict, 0);
    clear_area(object);
    // SAFETY: `get_area_offset` asserts that the object has an attribute area.
    unsafe { set_word(object, get_area_offset(object), dict.map(|dict| dict.as_value())) };
    shape.assign_to(object);
}

fn clear_area(object: Value) {
    let shape = object.shape();
    for index in 0..=shape.field_count().min(shape.inline_capacity()) {
        // SAFETY: the attribute area consists of one word followed by `inline_capacity` fields.
        unsafe { get_word(object, get_area_offset(object) + index * 8) }.set(None);
    }
}

pub fn get(object: Value, name: Name) -> Option<Value> {
    match object.shape().storage() {
        // SAFETY: the location comes from the object's shape.
        Storage::Fields => unsafe { load_field(object, object.shape().find_field(name)?) },
        _ => get_existing_dict(object)?.get_name(name),
    }
}

/// Sets the attribute `name`. Returns false if `object` cannot have attributes.
pub fn set(object: Value, name: Name, value: Value) -> bool {
    let shape = object.shape();
    if shape.storage() == Storage::Fields {
        if let Some(location) = shape.find_field(name) {
            // SAFETY: `location` comes from the object's shape.
            unsafe { store_field(object, location, value) };
            return true;
        }
        if let Some(next_shape) = shape.with_field(name) {
            add_field(object, next_shape, value);
            return true;
        }
    }
    materialize_dict(object).map(|dict| dict.set_name(name, value)).is_some()
}

/// Deletes the attribute `name`. Returns false if `object` has no such attribute.
pub fn delete(object: Value, name: Name) -> bool {
    if object.shape().storage() != Storage::Fields {
        return get_existing_dict(object).and_then(|dict| dict.remove_name(name)).is_some();
    }
    let shape = object.shape();
    let Some(location) = shape.find_field(name) else { return false };
    match (location, shape.iter_fields().next(), shape.without_field(name)) {
        (FieldLocation::Inline(first_offset), Some((_, FieldLocation::Inline(last_offset))), Some(new_shape)) => {
            // SAFETY: `first_offset..=last_offset` spans inline fields of the object's shape.
            let trailing_fields =
                (first_offset..=last_offset).rev().step_by(8).map(|offset| unsafe { get_word(object, offset) });
            trailing_fields.fold(None, |moved, field| field.replace(moved));
            new_shape.assign_to(object);
        }
        _ => rebuild_fields(object, object.class(), Some(name)),
    }
    true
}

fn rebuild_fields(object: Value, class: Gc<Class>, excluded_name: Option<Name>) {
    let fields = collect_fields(object);
    let root = class.get_root_shape(Storage::Fields, object.shape().inline_capacity());
    clear_area(object);
    root.assign_to(object);
    for (name, value) in iter_pairs(&fields).filter(|(name, _)| Some(*name) != excluded_name) {
        set(object, name, value);
    }
}

/// Assigns `__class__`. The old class and `class` must have the same layout, and both or neither a `__dict__`.
pub fn set_class(object: Value, class: Gc<Class>) {
    let (old_layout, new_layout) = (object.class().layout(), class.layout());
    assert!(std::ptr::eq(old_layout.payload, new_layout.payload) && old_layout.slot_count == new_layout.slot_count);
    assert_eq!(object.class().get_initial_storage(), class.get_initial_storage());
    let gains_finalizer = class.has_finalizer() && !object.class().has_finalizer();
    match object.shape().storage() {
        Storage::Fields => rebuild_fields(object, class, None),
        Storage::Class | Storage::Module => Shape::make_unique(object, class),
        storage => class.get_root_shape(storage, 0).assign_to(object),
    }
    if object.header().is_some_and(Header::is_linked) {
        crate::extension::expect_runtime().update_link(object, None);
    }
    if gains_finalizer {
        crate::gc::register_finalizer(object);
    }
}
