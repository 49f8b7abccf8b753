//! Links in a collection.
//!
//! A managed object is a root if C code references its struct. References from the builtin structs of other linked
//! objects do not count: the collector follows those as edges. Only `cycles` looks inside extensions' own structs.

use super::table::{BIAS, Link, LinkTable, TABLE, count_c_references};
use super::{cycles, fields};
use crate::memory::{self, pacing};
use crate::prelude::*;
use crate::thread_state::get_thread_state;
use crate::types::instance::{for_each_builtin_referent, has_builtin_traversal};
use crate::types::python_slots;
use gantry_runtime::gc::{self, CollectionKind};
use gantry_runtime::native::{Member, NativeFunction};
use gantry_runtime::object::Storage;
use gantry_runtime::{ClassFlags, Global, Survivors, types::weak};
use std::cell::RefCell;

/// The structs whose managed objects have died. Releasing them may run any code, so it waits for a poll.
static DEAD_OBJECTS: Global<RefCell<Vec<Owned>>> = Global::new(RefCell::new(Vec::new()));
static RELEASE_CALLBACK: Root<Value> = Root::new();

struct Callbacks;

#[py_functions]
impl Callbacks {
    /// Releases the C structs of dead objects.
    fn release_extension_objects(vm: &Vm, _argument: Value) {
        release_all(vm);
        cycles::collect_if_due();
    }
}

pub fn initialize() {
    if let [Member::Function(def)] = Callbacks::MEMBERS {
        RELEASE_CALLBACK.set(Some(NativeFunction::new(def, Value::NONE).as_value()));
    }
}

/// Returns whether the managed object can be recreated from the struct, so that C references need not retain it.
pub(super) fn is_stateless(link: &Link, object: Ptr) -> bool {
    let (shape, class) = (link.value.shape(), link.value.class());
    let has_no_attributes = match shape.storage() {
        Storage::None | Storage::Fields => shape.field_count() == 0,
        _ => fields::get_dict_field(object).is_some(),
    };
    link.is_from_c
        && shape.has_payload::<Object>()
        && has_no_attributes
        && class.layout().slot_count == 0
        && !class.has_finalizer()
        && !object.is_immortal()
        && !(class.has_flag(ClassFlags::WEAKREFABLE) && weak::has_references_to(link.value))
}

/// Returns the indices of the links whose managed objects this kind of collection can free.
fn list_candidates(table: &LinkTable, kind: CollectionKind) -> Vec<u32> {
    let is_used = |&index: &u32| table.links[index as usize].object.is_some();
    match kind.is_major() {
        true => (0..table.links.len() as u32).filter(is_used).collect(),
        false => table.young_indices.iter().copied().filter(is_used).collect(),
    }
}

fn trace_referents(table: &mut LinkTable, object: Ptr, tracer: &mut Tracer) {
    if has_builtin_traversal(object.get_type()) {
        for_each_builtin_referent(object, |referent| {
            table.find_by_object(referent).map(|link| link.value).trace(tracer)
        });
    }
}

pub(super) fn trace_roots(tracer: &mut Tracer, survivors: &Survivors, kind: CollectionKind) {
    if kind.is_major() && kind.is_precise() {
        return cycles::trace_roots(tracer, survivors);
    }
    let table = &mut *TABLE.borrow_mut();
    let candidates = list_candidates(table, kind);
    candidates.iter().for_each(|&index| table.links[index as usize].internal_count = 0);
    for &index in &candidates {
        if let Link { object: Some(object), is_deallocating: false, .. } = table.links[index as usize]
            && has_builtin_traversal(object.get_type())
        {
            for_each_builtin_referent(object, |referent| {
                if let Some(link) = table.find_by_object(referent) {
                    link.internal_count = link.internal_count.wrapping_add(1);
                }
            });
        }
    }
    for index in candidates {
        let link @ Link { object: Some(object), .. } = table.links[index as usize] else { continue };
        if link.is_deallocating {
            link.value.trace(tracer);
        } else if survivors.contains(link.value) {
            // The collector does not scan an object that is already marked.
            trace_referents(table, object, tracer);
        } else if count_c_references(object) > link.internal_count {
            if is_stateless(&link, object) { trace_referents(table, object, tracer) } else { link.value.trace(tracer) }
        }
    }
}

pub(super) fn trace_young_links(tracer: &mut Tracer) {
    let table = TABLE.borrow();
    let links = table.young_indices.iter().map(|&index| &table.links[index as usize]);
    let is_referenced = |link: &&Link| link.object.is_some_and(|object| count_c_references(object) > 0);
    links.filter(is_referenced).for_each(|link| link.value.trace(tracer));
}

pub(super) fn trace_link(value: Value, tracer: &mut Tracer) {
    let Some(&mut Link { object: Some(object), is_deallocating: false, .. }) = TABLE.borrow_mut().find_by_value(value)
    else {
        return;
    };
    if !(tracer.is_marking() && cycles::mark_if_collecting(object, tracer)) {
        trace_referents(&mut TABLE.borrow_mut(), object, tracer);
    }
}

pub(super) fn sweep_links(survivors: &mut Survivors, kind: CollectionKind) {
    let (mut table, mut dead_objects) = (TABLE.borrow_mut(), DEAD_OBJECTS.borrow_mut());
    for index in list_candidates(&table, kind) {
        let Link { object: Some(object), value, .. } = table.links[index as usize] else { continue };
        if survivors.contains(value) {
            continue;
        }
        if object.get_type().tp_finalize.get().is_some() && value.class().has_finalizer() {
            memory::mark_finalized(object);
        }
        table.remove(index);
        object.link_index.set(0);
        // One reference remains, since C code may still find the object through a borrowed pointer.
        object.refcount.set(object.refcount.get() - (BIAS - 1));
        dead_objects.push(Owned::adopt(object));
    }
    let LinkTable { links, young_indices, .. } = &mut *table;
    young_indices.retain(|&index| {
        let link = &mut links[index as usize];
        link.is_young = link.object.is_some() && gc::is_promotion_deferred();
        link.is_young
    });
    let link_count = table.count_links();
    if cycles::end_collection(kind, link_count) || !dead_objects.is_empty() {
        RELEASE_CALLBACK.get().inspect(|&callback| survivors.queue_callback(callback, Value::NONE));
    }
}

/// Releases the structs of dead objects now, unless this thread holds a lock that their destructors may need.
pub fn release_dead_objects(vm: &Vm) {
    if vm.is_in_critical_section() { vm.run_finalizers_safely() } else { release_all(vm) }
}

fn release_all(vm: &Vm) {
    let state = get_thread_state(vm);
    let outer_error = state.take_error();
    cycles::destroy_garbage();
    for object in DEAD_OBJECTS.take() {
        // A list may contain itself, and a type is in its own MRO. Nothing else can be referencing these.
        let (pointer, class) = (object.as_ptr(), object.as_ptr().get_type());
        if matches!(class.kind(), StructKind::List | StructKind::Type) && has_builtin_traversal(class) {
            fields::clear_references(pointer);
        }
        python_slots::iter_fields(pointer).for_each(|field| drop(replace_reference(field, None)));
        drop(object);
        if let Some(error) = state.take_error().and_then(|error| import_owned(error).downcast()) {
            (vm.hooks().report_unraisable)(vm, error, Some("Exception ignored in tp_dealloc"), Value::NONE);
        }
    }
    state.set_error(outer_error);
    pacing::update_thresholds();
}

/// Calls `tp_finalize` on each linked object whose destructor would call it. Called at exit, when no destructor runs.
pub fn finalize_live_objects(vm: &Vm) {
    let needs_finalization = |link: &&Link| link.object.is_some() && !link.value.class().has_finalizer();
    let links = TABLE.borrow();
    let objects = links.links.iter().rev().filter(needs_finalization).filter_map(|link| link.object);
    let has_finalizer = |object: &Ptr| object.get_type().tp_finalize.get().is_some();
    let objects: Vec<_> = objects.filter(has_finalizer).map(Ptr::new_reference).collect();
    drop(links);
    for object in objects {
        memory::finalize(object.into_ptr());
        drop(get_thread_state(vm).take_error());
    }
}
