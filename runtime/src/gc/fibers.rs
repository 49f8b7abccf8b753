//! The collector's handling of suspended fibers, whose stacks are roots only while the fiber is reachable.
//!
//! A conservative word can be validated only before marking starts, when reachability is still unknown. So a collection
//! first scans the stacks that have changed, and stores the cells that it finds in their fiber, which traces them.

use super::heap::get_region;
use super::stack::{NativeRoots, find_cells};
use super::trace::{TraceMode, get_header};
use super::{CollectionKind, aging, write_barrier};
use crate::prelude::*;
use crate::state::RUNTIME;
use crate::thread::fiber::{Fiber, TYPICAL_COMMITTED_BYTES};
use std::cell::RefCell;

/// The cells that a suspended fiber's stacks pointed into when they were last scanned.
#[derive(Default)]
pub(crate) struct FiberRoots {
    cells: RefCell<Vec<usize>>,
    /// Whether the dead temporaries were cleared before that scan.
    is_precise: Cell<bool>,
}

impl FiberRoots {
    #[inline]
    pub fn clear(&self) {
        self.cells.borrow_mut().clear();
        self.is_precise.set(false);
    }
}

// SAFETY: `scan_dirty_fibers` updates `cells` before each collection traces them.
unsafe impl Trace for FiberRoots {
    fn trace(&self, tracer: &mut Tracer) {
        let cells = self.cells.borrow();
        cells.iter().for_each(|&cell| tracer.visit(cell));
        tracer.report_external_bytes(if cells.is_empty() { 0 } else { TYPICAL_COMMITTED_BYTES });
    }
}

/// Returns the suspended fibers whose stacks may have changed since the last collection.
// UNTRACED: a suspended fiber is never freed.
fn list_dirty_fibers() -> Vec<Gc<Fiber>> {
    Fiber::for_each_suspended_root(|root| root.mark_dirty());
    RUNTIME.fibers.dirty.borrow().iter().copied().filter(|fiber| fiber.is_suspended()).collect()
}

/// Appends to `cells` each cell that the stacks or the frames of `fiber` reference.
fn scan_fiber(fiber: Gc<Fiber>, cells: &mut Vec<usize>) {
    let (vm, mut tracer) = (Vm::current(), Tracer::new(TraceMode::ListReferents));
    fiber.with_frames(vm, || (vm.hooks().trace_frames)(vm, &mut tracer));
    // A frame in the heap is written without a barrier while it is linked.
    tracer.rescanned.iter().for_each(|&cell| write_barrier(get_header(cell)));
    cells.append(&mut tracer.rescanned);
    cells.extend(find_cells(fiber.bounds.value_stack_base..fiber.value_stack_top.get()).map(|(_, cell)| cell));
    let mut native_roots = NativeRoots { strong: std::mem::take(cells), pinned: Vec::new() };
    native_roots.add_stack(fiber.stack_pointer.get()..fiber.bounds.stack_base);
    *cells = native_roots.strong;
}

/// Appends to `cells` the references that fibers have acquired since the last collection.
pub(super) fn find_dirty_fiber_roots(cells: &mut Vec<usize>) {
    list_dirty_fibers().into_iter().for_each(|fiber| scan_fiber(fiber, cells));
}

/// Updates the `FiberRoots` that are out of date, and returns their total count. Must precede marking.
pub(super) fn scan_dirty_fibers(kind: CollectionKind) -> usize {
    if !Fiber::is_in_use() {
        return 0;
    }
    if kind.is_major() && kind.is_precise() {
        Fiber::for_each_suspended(|fiber| _ = (!fiber.stack_roots.is_precise.get()).then(|| fiber.mark_dirty()));
    }
    let (vm, mut root_count) = (Vm::current(), 0);
    for fiber in list_dirty_fibers() {
        if kind.is_precise() {
            fiber.with_frames(vm, || vm.drop_temporaries());
        }
        fiber.stack_roots.clear();
        fiber.stack_roots.is_precise.set(kind.is_precise());
        let mut cells = fiber.stack_roots.cells.borrow_mut();
        scan_fiber(fiber, &mut cells);
        write_barrier(fiber.header());
        root_count += cells.len();
    }
    root_count
}

/// Marks the unreachable suspended fibers, and queues them for finalization. Must precede the search for other
/// finalizable objects and dead weak references, since those fibers' `finally` clauses may still use them.
pub(super) fn retain_unreachable_fibers(tracer: &mut Tracer) {
    if !Fiber::is_in_use() {
        return;
    }
    let is_marked = |fiber: &Gc<Fiber>| get_region().is_marked(fiber.header().address());
    // A young fiber is also dirty.
    let mut candidates = match tracer.is_major() {
        true => RUNTIME.fibers.by_address.borrow().values().copied().collect(),
        false => list_dirty_fibers(),
    };
    candidates.retain(|fiber| !is_marked(fiber));
    // A fiber that an older one references waits for a later collection.
    candidates.sort_unstable_by_key(|fiber| fiber.serial);
    for fiber in candidates.into_iter().filter(|fiber| !is_marked(fiber)) {
        fiber.trace(tracer);
        tracer.drain_worklist();
        fiber.is_unreachable.set(true);
        RUNTIME.fibers.unreachable.borrow_mut().push(fiber);
    }
    Vm::for_each_thread(|thread| _ = thread.has_unreachable_fibers().then(|| thread.request_poll()));
    RUNTIME.fibers.dirty.borrow_mut().retain(|fiber| {
        let stays_young = aging::is_promotion_deferred() && fiber.is_suspended();
        if !stays_young {
            fiber.mark_clean();
        }
        stays_young
    });
}
