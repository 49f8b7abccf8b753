//! The write barrier, and the mutable fields that apply it.
//!
//! Invariant: if an old object references a young one, it or the slot's card is in the `RememberedSet`.

use super::blocks::CARD_SIZE;
use super::heap::{get_heap, get_region};
use super::{Header, Payload, Trace, Tracer};
use std::cell::{Cell, Ref, RefCell};
use std::ops::Deref;

/// The addresses that the write barrier has recorded since the last collection.
pub(super) struct RememberedSet {
    pub objects: RefCell<Vec<usize>>,
    pub dirty_cards: RefCell<Vec<usize>>,
}

impl RememberedSet {
    pub const fn new() -> Self {
        RememberedSet { objects: RefCell::new(Vec::new()), dirty_cards: RefCell::new(Vec::new()) }
    }
}

/// Must be called after a reference is stored in `owner`, and before the next allocation.
#[inline(always)]
pub fn write_barrier(owner: &Header) {
    if owner.age().get() == Header::OLD {
        remember_object(owner);
    }
}

#[cold]
#[inline(never)]
pub extern "C" fn remember_object(owner: &Header) {
    owner.age().set(Header::REMEMBERED);
    get_heap().remembered.objects.borrow_mut().push(owner.address());
}

/// Runs the write barrier's slow path for a slot of an old `ValueArray`. If it is large, dirties only one card.
#[inline(never)]
pub extern "C" fn remember_slot(array: &Header, slot_address: usize) {
    if get_region().get_block(array.address()).cell_size.get() <= super::MAX_SMALL_SIZE {
        remember_object(array);
    } else if !get_region().get_card(slot_address).replace(true) {
        get_heap().remembered.dirty_cards.borrow_mut().push(slot_address / CARD_SIZE * CARD_SIZE);
    }
}

/// Returns whether `field` is in the payload of `owner` or in the rest of its cell.
pub(super) fn contains_field<Owner: Payload, T>(owner: &Owner, field: &T) -> bool {
    let start = owner.header().address();
    let offset = std::ptr::from_ref(field).addr().wrapping_sub(start);
    offset < size_of::<Owner>()
        || get_region().contains(start) && offset < get_region().get_block(start).cell_size.get()
}

/// A mutable reference inside an object.
#[derive(Default)]
#[repr(transparent)]
pub struct Field<T>(Cell<T>);

impl<T: Copy + Trace> Field<T> {
    pub const fn new(value: T) -> Self {
        Field(Cell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        self.0.get()
    }

    /// Stores `value` and applies the write barrier to `owner`, which must be the object that contains this field.
    #[inline(always)]
    pub fn set(&self, owner: impl Deref<Target: Payload>, value: T) {
        debug_assert!(contains_field(&*owner, self), "the field is not inside `owner`");
        self.0.set(value);
        write_barrier(owner.header());
    }
}

impl<T: Copy + Trace> Field<Option<T>> {
    /// Clears the field and returns its value. Needs no write barrier, so it may be called while sweeping.
    #[inline(always)]
    pub fn take(&self) -> Option<T> {
        self.0.take()
    }
}

// SAFETY: the only value is traced.
unsafe impl<T: Copy + Trace> Trace for Field<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        self.get().trace(tracer);
    }
}

/// A Rust collection of references inside an object.
#[derive(Default)]
pub struct TracedCell<T>(RefCell<T>);

impl<T: Trace> TracedCell<T> {
    pub const fn new(value: T) -> Self {
        TracedCell(RefCell::new(value))
    }

    pub fn borrow(&self) -> Ref<'_, T> {
        self.0.borrow()
    }

    /// Calls `mutate`, then applies the write barrier to `owner`. `mutate` must not allocate objects or run Python
    /// code.
    #[inline]
    pub fn update<R>(&self, owner: impl Deref<Target: Payload>, mutate: impl FnOnce(&mut T) -> R) -> R {
        debug_assert!(contains_field(&*owner, self), "the cell is not inside `owner`");
        let result = mutate(&mut self.0.borrow_mut());
        write_barrier(owner.header());
        result
    }

    /// Like `update`, for a `mutate` that only removes references, as in `sweep_weak`.
    pub fn update_without_barrier<R>(&self, mutate: impl FnOnce(&mut T) -> R) -> R {
        mutate(&mut self.0.borrow_mut())
    }
}

// SAFETY: the only value is traced.
unsafe impl<T: Trace> Trace for TracedCell<T> {
    fn trace(&self, tracer: &mut Tracer) {
        // A counted borrow would write to the object, and so copy a page that is shared with a forked process.
        // SAFETY: tracing changes no object, so the cell is not mutably borrowed while the reference is in use.
        unsafe { self.0.try_borrow_unguarded() }.expect("no collection starts during an update").trace(tracer);
    }
}

#[cfg(test)]
mod tests;
