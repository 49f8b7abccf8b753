//! The settings and results through which the `gc` module controls collections.

use super::heap::get_heap;
use super::{CollectionKind, pacing};
use crate::{Root, Value, Vm};
use std::cell::Cell;

/// Runs automatic collections at a poll, where Python code can be called before and after each.
#[derive(Clone, Copy)]
pub struct CollectionObserver {
    pub is_active: fn() -> bool,
    pub collect: fn(&Vm, CollectionKind),
}

pub struct Controls {
    /// If false, only `CollectionKind::Explicit` finalizes cyclic garbage or clears the weak references to it.
    /// Acyclic garbage is still freed, as it would be by reference counting.
    pub collects_cycles: Cell<bool>,
    pub observer: Cell<Option<CollectionObserver>>,
    /// The number of containers in cyclic garbage that the last collection freed, if it was `CollectionKind::Explicit`.
    pub cyclic_garbage_count: Cell<usize>,
    /// A callable that receives each container counted in `cyclic_garbage_count`. These are then not freed.
    pub garbage_callback: Root<Value>,
}

impl Controls {
    pub(crate) const fn new() -> Self {
        Controls {
            collects_cycles: Cell::new(true),
            observer: Cell::new(None),
            cyclic_garbage_count: Cell::new(0),
            garbage_callback: Root::new(),
        }
    }
}

pub fn get_controls() -> &'static Controls {
    &get_heap().controls
}

pub(super) fn get_active_observer() -> Option<CollectionObserver> {
    get_heap().controls.observer.get().filter(|observer| (observer.is_active)())
}

/// Runs the collection that `collect_if_due` deferred to this poll, if any.
pub(crate) fn run_observed_collection(vm: &Vm) {
    if let Some(observer) = get_active_observer()
        && let Some(collection) = pacing::get_due_collection()
    {
        (observer.collect)(vm, collection);
    }
}
