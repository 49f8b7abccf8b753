//! The collector's part of the runtime's state.

use super::address_space_limit::Limits;
use super::aging::Aging;
use super::allocate::{Allocator, FreeRuns};
use super::blocks::Region;
use super::collect::FinalizationLists;
use super::controls::Controls;
use super::field::RememberedSet;
use super::pacing::Pacing;
use super::sharing::FrozenWrites;
use super::{FreeRun, Kind};
use crate::state::RUNTIME;
use crate::thread::global::StaticRoots;
use std::cell::{Cell, RefCell};

pub(crate) struct Heap {
    pub(super) region: Region,
    pub(super) free_runs: FreeRuns,
    pub(super) allocator: RefCell<Allocator>,
    pub(super) remembered: RememberedSet,
    pub(super) frozen_writes: FrozenWrites,
    pub(super) finalization: FinalizationLists,
    pub(super) pacing: Pacing,
    pub(super) aging: Aging,
    pub(super) controls: Controls,
    pub(super) limits: Limits,
    /// The number of live `NoGcGuard`s.
    pub(super) no_gc_depth: Cell<u32>,
    /// The number for the next payload type that has no fixed `Kind`.
    pub(super) next_kind: Cell<u16>,
    /// Each `Root` that has been set.
    pub static_roots: StaticRoots,
}

impl Heap {
    pub const fn new() -> Self {
        Heap {
            region: Region::new(),
            free_runs: [const { FreeRun { cursor: Cell::new(0), limit: Cell::new(0) } }; _],
            allocator: RefCell::new(Allocator::new()),
            remembered: RememberedSet::new(),
            frozen_writes: FrozenWrites::new(),
            finalization: FinalizationLists::new(),
            pacing: Pacing::new(),
            aging: Aging::new(),
            controls: Controls::new(),
            limits: Limits::new(),
            no_gc_depth: Cell::new(0),
            next_kind: Cell::new(Kind::FIRST_DYNAMIC),
            static_roots: StaticRoots::new(),
        }
    }
}

#[inline(always)]
pub(super) fn get_heap() -> &'static Heap {
    &RUNTIME.heap
}

#[inline(always)]
pub(super) fn get_region() -> &'static Region {
    &RUNTIME.heap.region
}
