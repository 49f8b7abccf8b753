//! Managed values to C structs.

use super::list::{create_list, share_list};
use super::numbers::{create_big_int, create_float, create_int};
use super::table::{self, create_link, find_object};
use super::{fields, text};
use crate::memory::{allocate_instance, allocate_or_abort};
use crate::prelude::*;
use crate::types::statics::{self, PyTuple_Type};
use gantry_runtime::Global;
use std::cell::RefCell;

const RECENT_CAPACITY: usize = 256;

/// The linked structs whose references are yet to be filled in. A worklist, since data may be nested deeply.
static UNFILLED: Global<RefCell<Vec<Owned>>> = Global::new(RefCell::new(Vec::new()));
static IS_FILLING: Global<Cell<bool>> = Global::new(Cell::new(false));
/// A ring of references that no container owns, but that C code may use for a short time.
static RECENT: Global<[Reference; RECENT_CAPACITY]> = Global::new([const { Cell::new(None) }; RECENT_CAPACITY]);
static NEXT_RECENT_INDEX: Global<Cell<usize>> = Global::new(Cell::new(0));

/// Returns a new reference to the struct of `value`. Runs no Python code.
#[inline]
pub fn export(value: Value) -> Owned {
    let object = export_shallow(value);
    if !UNFILLED.borrow().is_empty() {
        fill_structs();
    }
    object
}

pub fn export_type(class: Gc<Class>) -> TypePtr {
    // SAFETY: the struct of a class is a type object, which lives as long as the class.
    unsafe { export(class.as_value()).as_ptr().cast() }
}

/// Like `export`, but the references in a new struct are filled in only by the enclosing `export`.
#[inline]
pub fn export_shallow(value: Value) -> Owned {
    if let Some(object) = find_object(value) {
        if value.downcast::<List>().is_some_and(|list| !list.is_shared()) {
            schedule_fill(object);
        }
        object.new_reference()
    } else if let Some(number) = value.as_small_int() {
        create_int(number)
    } else if let Some(number) = value.as_tagged_float() {
        create_float(number)
    } else {
        statics::find_singleton(value).map_or_else(|| create_struct(value), Owned::adopt)
    }
}

pub fn schedule_fill(object: Ptr) {
    UNFILLED.borrow_mut().push(object.new_reference());
}

#[inline(never)]
fn fill_structs() {
    if IS_FILLING.replace(true) {
        return;
    }
    while let Some(object) = { UNFILLED.borrow_mut().pop() } {
        let value = import(object.as_ptr());
        match value.downcast().zip(object.as_ptr().downcast()) {
            Some((list, array)) => share_list(list, array),
            None => fields::fill_references(object.as_ptr(), value),
        }
    }
    IS_FILLING.set(false);
}

#[inline(never)]
fn create_struct(value: Value) -> Owned {
    if let Some(class) = value.downcast::<Class>() {
        return crate::types::mirror::create_type_struct(class);
    }
    // SAFETY: the struct of a class is a type object, which lives as long as the class.
    let class: TypePtr = unsafe { export_shallow(value.class().as_value()).as_ptr().cast() };
    let object = allocate_or_abort(match class.kind() {
        StructKind::Int => Some(create_big_int(class, value)),
        StructKind::Str if let Some(string) = value.downcast::<Str>() => text::create_string(class, string.as_wtf8()),
        StructKind::Bytes if let Some(bytes) = value.downcast::<Bytes>() => {
            text::create_bytes_as(class, bytes.as_slice())
        }
        _ => allocate_instance(class, value.downcast::<Tuple>().map_or(0, |tuple| tuple.len())),
    });
    // Every empty str has the same struct, as has every empty bytes.
    if table::find_value(object.as_ptr()).is_some() {
        return object;
    }
    create_link(value, object.as_ptr(), false);
    fields::fill_scalars(object.as_ptr(), value);
    if fields::has_references(class) {
        schedule_fill(object.as_ptr());
    }
    object
}

/// Returns a borrowed reference to the struct of `value`, which the caller knows to be owned by another object.
#[inline]
pub fn lend(value: Value) -> Ptr {
    let object = export(value);
    let pointer = object.as_ptr();
    if !value.is_object() {
        retain_briefly(object);
    } else if value.is::<List>() {
        table::with_link(pointer, |link| link.is_lent = true);
    }
    pointer
}

/// Like `export`, for the result of an API function. If another object owns `value`, C code may release the result
/// and keep using it.
#[inline]
pub fn export_result(value: Value) -> Owned {
    let object = export(value);
    if !value.is_object() {
        retain_briefly(object.as_ptr().new_reference());
    }
    object
}

/// Keeps `number`, the struct of a tagged number, alive for the next few hundred such calls.
pub fn retain_briefly(number: Owned) {
    if !number.as_ptr().is_immortal() {
        NEXT_RECENT_INDEX.set((NEXT_RECENT_INDEX.get() + 1) % RECENT_CAPACITY);
        drop(replace_reference(&RECENT[NEXT_RECENT_INDEX.get()], Some(number)));
    }
}

/// Like `lend`, for `value` in `dict`. `index` is twice the entry's position, plus one unless `value` is the key.
pub fn lend_dict_item(dict: Ptr<PyDictObject>, index: usize, value: Value) -> Ptr {
    if value.is_object() || value.as_small_int().is_some_and(super::numbers::is_cached) {
        return lend(value);
    }
    if dict.lent_numbers.get().is_none() {
        dict.lent_numbers.set(Some(allocate_or_abort(create_list(0)).0.into_ptr()));
    }
    let numbers = dict.lent_numbers.get().and_then(Ptr::downcast::<PyListObject>).expect("`lent_numbers` is a list");
    if index >= numbers.items().len() {
        allocate_or_abort(numbers.grow(index + index / 2 + 2));
    }
    let slot = &numbers.items()[index];
    slot.get().filter(|&number| import(number) == value).unwrap_or_else(|| {
        let number = export(value).into_ptr();
        // The dict may have moved the old number to another position.
        slot.replace(Some(number)).map(Owned::adopt).map(retain_briefly);
        number
    })
}

/// Creates an unlinked tuple.
#[inline]
pub fn create_tuple(items: impl ExactSizeIterator<Item = Owned>) -> Owned {
    let object = allocate_or_abort(allocate_instance(PyTuple_Type.as_type(), items.len()));
    if let Some(tuple) = object.as_ptr().downcast::<PyTupleObject>() {
        tuple.ob_hash.set(-1);
        tuple.items().iter().zip(items).for_each(|(slot, item)| slot.set(Some(item.into_ptr())));
    }
    object
}
