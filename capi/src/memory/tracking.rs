//! The C objects that take part in cycle collection.
//!
//! Invariant: an allocated object whose type has `HAVE_GC` is preceded by a prefix, which holds its position in
//! `TRACKED` plus one, or zero, and its `GarbageState`.

use crate::prelude::*;
use gantry_runtime::Global;
use std::cell::RefCell;

pub const PREFIX_SIZE: usize = 16;

static TRACKED: Global<RefCell<Vec<Ptr>>> = Global::new(RefCell::new(Vec::new()));

fn get_position(object: Ptr) -> &'static Cell<usize> {
    // SAFETY: callers pass an object that has a prefix.
    unsafe { object.get_field_at(PREFIX_SIZE.wrapping_neg()) }
}

/// What cycle collections have done with a tracked object.
#[repr(C)]
pub struct GarbageState {
    /// The number of cycle collections that have found the object unreachable.
    pub collection_count: Cell<u8>,
    pub is_cleared: Cell<bool>,
}

pub fn get_garbage_state(object: Ptr) -> &'static GarbageState {
    // SAFETY: callers pass an object that has a prefix, whose second word is zeroed when it is allocated.
    unsafe { object.get_field_at((PREFIX_SIZE / 2).wrapping_neg()) }
}

/// Returns whether `object` has a prefix. A static type has none, although `type` has `HAVE_GC`.
pub fn has_prefix(object: Ptr) -> bool {
    let class = object.get_type();
    class.has_flag(type_flags::HAVE_GC) && class.tp_is_gc.get().is_none_or(|is_gc| is_gc(object) != 0)
}

pub fn is_tracked(object: Ptr) -> bool {
    has_prefix(object) && get_position(object).get() != 0
}

/// `object` must have a prefix, as must that of `untrack`.
pub fn track(object: Ptr) {
    if get_position(object).get() == 0 {
        let mut tracked = TRACKED.borrow_mut();
        tracked.push(object);
        // A free list reuses an object without zeroing its prefix.
        get_garbage_state(object).collection_count.set(0);
        get_garbage_state(object).is_cleared.set(false);
        get_position(object).set(tracked.len());
    }
}

#[inline]
pub fn untrack(object: Ptr) {
    if let Some(index) = get_position(object).take().checked_sub(1) {
        let mut tracked = TRACKED.borrow_mut();
        tracked.swap_remove(index);
        tracked.get(index).inspect(|&&moved| get_position(moved).set(index + 1));
    }
}

pub fn list_tracked() -> Vec<Ptr> {
    TRACKED.borrow().clone()
}

pub fn count_tracked() -> usize {
    TRACKED.borrow().len()
}
