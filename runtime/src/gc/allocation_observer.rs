//! Reports each allocation and each sweep to `tracemalloc`.
//!
//! While an observer is installed, every free run is one cell long. So each allocation takes the allocator's slow path,
//! and the fast path needs no check.

use super::Kind;
use super::heap::{get_heap, get_region};
use super::inspect::is_visible;
use super::trace::get_header;
use crate::Global;
use std::cell::Cell;

/// The callbacks must not allocate objects or run Python code.
pub struct AllocationObserver {
    /// Receives the address of a cell, which is not initialized yet, and the requested size in bytes.
    pub on_allocation: fn(usize, usize),
    /// Called after marking, with whether the collection is major and a test of whether the cell at an address is live.
    pub on_sweep: fn(bool, fn(usize) -> bool),
}

static OBSERVER: Global<Cell<Option<&AllocationObserver>>> = Global::new(Cell::new(None));

pub fn set_observer(observer: Option<&'static AllocationObserver>) {
    OBSERVER.set(observer);
    get_heap().allocator.borrow_mut().release_free_runs();
}

/// Returns whether the cell at `address` holds a Python object or a backing store, rather than VM metadata.
pub fn holds_program_data(address: usize) -> bool {
    let is_backing_store =
        |cell| [Kind::ValueArray as u16, Kind::ByteArrayStore as u16].contains(&get_header(cell).kind());
    get_region().find_containing_cell(address).is_some_and(|cell| is_visible(cell) || is_backing_store(cell))
}

#[inline(always)]
pub(super) fn is_installed() -> bool {
    OBSERVER.get().is_some()
}

#[inline(always)]
pub(super) fn notify_allocation(address: usize, size: usize) {
    OBSERVER.get().inspect(|observer| (observer.on_allocation)(address, size));
}

pub(super) fn notify_sweep(is_major: bool) {
    OBSERVER.get().inspect(|observer| (observer.on_sweep)(is_major, |address| get_region().is_marked(address)));
}
