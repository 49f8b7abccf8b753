//! The collection cycle: root scanning, marking, weak reference processing, finalization and sweeping.

use super::aging;
use super::allocate::fill_memory;
use super::blocks::{BLOCK_SIZE, CARD_SIZE, GRANULE};
use super::controls;
use super::cycles::GarbageGraph;
use super::fibers;
use super::heap::{get_heap, get_region};
use super::pacing::{self, is_stress_mode};
use super::sharing;
use super::trace::{TraceMode, get_header};
use super::{Header, Kind, PayloadDef, SavedRegisters, Survivors, Tracer, stack};
use crate::types::weak;
use crate::{Trace, Value, thread};
use rustc_hash::FxHashSet;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Instant;

const POISON: u8 = 0xdc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectionKind {
    Minor,
    Major,
    /// A precise collection first clears or ignores stale references, so that it finds as many dead objects as
    /// possible. It may run only at a point where Python code may run.
    PreciseMinor,
    PreciseMajor,
    /// `gc.collect()`: a precise major collection that also counts the cyclic garbage.
    Explicit,
}

impl CollectionKind {
    pub fn is_major(self) -> bool {
        !matches!(self, CollectionKind::Minor | CollectionKind::PreciseMinor)
    }

    pub fn is_precise(self) -> bool {
        !matches!(self, CollectionKind::Minor | CollectionKind::Major)
    }
}

/// A finalizer or weak reference action that a collection has queued for the next poll.
#[derive(Clone, Copy, Trace)]
pub enum PendingFinalizer {
    Finalize(Value),
    Callback {
        callback: Value,
        argument: Value,
    },
    /// Clears the weak references to this object, after the finalizers that could reach it have run.
    ClearWeakRefs(Value),
}

/// Addresses of objects that have a finalizer or destructor. `addresses[young_from..]` were registered after the last
/// collection.
struct FinalizationList {
    addresses: Vec<usize>,
    young_from: usize,
}

impl FinalizationList {
    const fn new() -> RefCell<Self> {
        RefCell::new(FinalizationList { addresses: Vec::new(), young_from: 0 })
    }

    fn list_unmarked(&self, is_major: bool) -> Vec<usize> {
        let candidates = &self.addresses[if is_major { 0 } else { self.young_from }..];
        candidates.iter().copied().filter(|&address| !get_region().is_marked(address)).collect()
    }

    fn take_unmarked(&mut self, is_major: bool) -> Vec<usize> {
        let first_index = if is_major { 0 } else { self.young_from };
        let dead = self.addresses.extract_if(first_index.., |address| !get_region().is_marked(*address)).collect();
        if !aging::is_promotion_deferred() {
            self.young_from = self.addresses.len();
        }
        dead
    }
}

pub(super) struct FinalizationLists {
    /// The objects whose payload has a destructor.
    droppable: RefCell<FinalizationList>,
    normal: RefCell<FinalizationList>,
    late: RefCell<FinalizationList>,
    // UNTRACED: `run_collection` traces it as a root.
    pending: RefCell<VecDeque<PendingFinalizer>>,
}

impl FinalizationLists {
    pub const fn new() -> Self {
        FinalizationLists {
            droppable: FinalizationList::new(),
            normal: FinalizationList::new(),
            late: FinalizationList::new(),
            pending: RefCell::new(VecDeque::new()),
        }
    }
}

#[inline]
pub(super) fn register_destructor(object: &Header) {
    get_heap().finalization.droppable.borrow_mut().addresses.push(object.address());
}

/// Registers `object` to have its `__del__` called once, after it becomes unreachable.
pub fn register_finalizer(object: Value) {
    get_heap().finalization.normal.borrow_mut().addresses.extend(object.header().map(Header::address));
}

/// Like `register_finalizer`, but runs after the other finalizers, which may still use the file or socket `object`.
/// Late finalizers of one collection run newest first, since a wrapper is created after the object that it wraps.
pub fn register_late_finalizer(object: Value) {
    get_heap().finalization.late.borrow_mut().addresses.extend(object.header().map(Header::address));
}

/// Applies `take_addresses` to both finalization lists, and returns the addresses in finalization order.
fn take_finalizable(take_addresses: impl Fn(&mut FinalizationList) -> Vec<usize>) -> impl Iterator<Item = usize> {
    let (normal, late) = (
        take_addresses(&mut get_heap().finalization.normal.borrow_mut()),
        take_addresses(&mut get_heap().finalization.late.borrow_mut()),
    );
    normal.into_iter().chain(late.into_iter().rev())
}

pub fn has_registered_finalizer(object: Value) -> bool {
    get_heap().finalization.normal.borrow().addresses.contains(&(object.bits() as usize))
}

/// Returns the newest object with a registered finalizer for which `predicate`, which must not allocate, is true.
pub fn find_finalizable(predicate: impl Fn(Value) -> bool) -> Option<Value> {
    get_heap()
        .finalization
        .normal
        .borrow()
        .addresses
        .iter()
        .rev()
        .map(|&address| address_to_value(address))
        .find(|&object| predicate(object))
}

pub fn has_pending_finalizers() -> bool {
    !get_heap().finalization.pending.borrow().is_empty()
}

pub(crate) fn has_pending_callbacks() -> bool {
    get_heap().finalization.pending.borrow().iter().any(|pending| matches!(pending, PendingFinalizer::Callback { .. }))
}

pub fn pop_pending_finalizer() -> Option<PendingFinalizer> {
    get_heap().finalization.pending.borrow_mut().pop_front()
}

/// Queues every registered finalizer. Called at process exit.
pub fn queue_all_finalizers() {
    let addresses = take_finalizable(|list| {
        list.young_from = 0;
        std::mem::take(&mut list.addresses)
    });
    get_heap()
        .finalization
        .pending
        .borrow_mut()
        .extend(addresses.map(|address| PendingFinalizer::Finalize(address_to_value(address))));
}

pub(super) fn address_to_value(address: usize) -> Value {
    // SAFETY: callers pass the address of an object that has not been swept.
    unsafe { Value::from_bits(address as u64) }
}

/// Disables garbage collection until dropped.
pub struct NoGcGuard(());

/// Disables collection for a short operation that holds unrooted objects and runs no Python code.
pub fn disable_gc() -> NoGcGuard {
    get_heap().no_gc_depth.set(get_heap().no_gc_depth.get() + 1);
    NoGcGuard(())
}

impl Drop for NoGcGuard {
    fn drop(&mut self) {
        get_heap().no_gc_depth.set(get_heap().no_gc_depth.get() - 1);
    }
}

pub(super) fn collect_if_due() {
    match pacing::get_due_collection() {
        Some(_) if controls::get_active_observer().is_some() && !pacing::is_overdue() => {
            thread::get_current_vm().request_poll()
        }
        Some(collection) => collect(collection),
        None => {}
    }
}

pub fn collect(kind: CollectionKind) {
    if get_heap().no_gc_depth.get() > 0 {
        return;
    }
    collect_and_check_reachable(kind, Value::NONE);
}

/// Collects, and returns whether `target` is reachable from Python code. Native stacks are not roots for this check,
/// since they contain stale words. In a minor collection, every old object counts as reachable.
#[inline(never)]
pub(super) fn collect_and_check_reachable(kind: CollectionKind, target: Value) -> bool {
    crate::profiling::RUNTIME_HOOKS.get().inspect(|hooks| (hooks.on_collection)());
    if kind.is_precise() {
        thread::for_each_vm(|thread| {
            let is_quiescent = thread.finalization.is_quiescent.get();
            if is_quiescent {
                (thread.hooks().materialize_frames)(thread);
            }
            // Any other thread may have been preempted in the middle of an instruction.
            if is_quiescent || std::ptr::eq(thread, thread::get_current_vm()) {
                thread.drop_temporaries();
            }
        });
        stack::clear_unused_stack();
    }
    thread::get_current_vm().saved_registers.set(SavedRegisters::capture());
    // Prevents a tail call, which would pop the frame that the saved stack pointer refers to.
    std::hint::black_box(run_collection(kind, target))
}

#[inline(never)]
fn run_collection(kind: CollectionKind, target: Value) -> bool {
    let (start_time, _phase) = (Instant::now(), crate::profiling::Phase::Collector.enter());
    let is_major = kind.is_major();
    get_heap().allocator.borrow_mut().release_free_runs();
    // Roots are validated against the previous marks, so this comes before those are cleared.
    let (mut roots, mut native_roots) = (Vec::new(), stack::NativeRoots::default());
    thread::for_each_vm(|vm| {
        // Another thread may be in the middle of an instruction, so its dead temporaries survive as native roots do.
        stack::find_frame_roots(vm, &mut roots, (target != Value::NONE).then_some(&mut native_roots.strong));
        native_roots.add_thread(vm, kind.is_precise());
    });
    let fiber_root_count = fibers::scan_dirty_fibers(kind);

    let aging_snapshot = aging::start_collection(is_major);
    let mut tracer = Tracer::new(if is_major { TraceMode::Major } else { TraceMode::Minor });
    tracer.is_precise_collection = kind.is_precise();
    let mut previous_marks = Vec::new();
    if is_major {
        let is_collected = |&block_start: &usize| {
            get_region().get_block(block_start).cell_size.get() != 0 && !sharing::is_frozen(block_start)
        };
        let mut allocator = get_heap().allocator.borrow_mut();
        allocator.active_blocks = get_region().iter_block_starts().filter(is_collected).collect();
        if kind == CollectionKind::Explicit {
            previous_marks.extend(
                allocator
                    .active_blocks
                    .iter()
                    .flat_map(|&block_start| get_region().get_mark_words(block_start))
                    .map(Cell::get),
            );
        }
        allocator
            .active_blocks
            .iter()
            .flat_map(|&block_start| get_region().get_mark_words(block_start))
            .for_each(|word| word.set(0));
        allocator.clear_partial_blocks();
    }
    scan_remembered(&mut tracer);
    let root_count = roots.len() + native_roots.strong.len() + fiber_root_count;
    roots.into_iter().for_each(|cell| tracer.visit(cell));
    thread::trace_roots(&mut tracer);
    let mut survivors = Survivors { pending_finalizers: Vec::new() };
    let extensions = crate::extension::get_runtime();
    extensions.inspect(|extensions| extensions.trace_roots(&mut tracer, &survivors, kind));
    tracer.drain_worklist();
    let is_reachable = survivors.contains(target);
    native_roots.strong.into_iter().for_each(|cell| tracer.visit(cell));
    get_heap().finalization.pending.borrow().trace(&mut tracer);
    tracer.drain_worklist();
    fibers::retain_unreachable_fibers(&mut tracer);
    if is_stress_mode() && !is_major {
        verify_barriers();
    }

    let mut cyclic_garbage = Vec::new();
    if kind == CollectionKind::Explicit {
        cyclic_garbage = GarbageGraph::analyze(iterate_unmarked_cells(&previous_marks)).list_cyclic();
        cyclic_garbage
            .retain(|&address| super::inspect::is_visible(address) && super::is_tracked(address_to_value(address)));
    } else if !get_heap().controls.collects_cycles.get() {
        mark_observable_cycles(&mut tracer, &survivors);
    }

    // Callbacks are decided before finalizers can resurrect their references.
    sweep_weak(&mut tracer, &mut survivors);
    let dead_referents = weak::queue_callbacks(&mut survivors, is_major, find_owned_references);
    survivors.pending_finalizers.trace(&mut tracer);
    for address in take_finalizable(|list| list.take_unmarked(is_major)) {
        tracer.visit(address);
        survivors.pending_finalizers.push(PendingFinalizer::Finalize(address_to_value(address)));
    }
    native_roots.pinned.into_iter().for_each(|cell| tracer.visit(cell));
    tracer.drain_worklist();
    extensions.inspect(|extensions| extensions.retain_cyclic_garbage(&mut tracer, &survivors));
    tracer.drain_worklist();
    // Objects reachable from a pending finalizer are counted by the later collection that frees them.
    cyclic_garbage.retain(|&address| !get_region().is_marked(address));
    get_heap().controls.cyclic_garbage_count.set(cyclic_garbage.len());
    if let Some(callback) = get_heap().controls.garbage_callback.get() {
        cyclic_garbage.iter().for_each(|&address| tracer.visit(address));
        cyclic_garbage.iter().for_each(|&address| survivors.queue_callback(callback, address_to_value(address)));
        tracer.drain_worklist();
    }
    sweep_weak(&mut tracer, &mut survivors);
    for &(target, _) in &dead_referents {
        match survivors.contains(target) {
            true => survivors.pending_finalizers.push(PendingFinalizer::ClearWeakRefs(target)),
            false => weak::clear_weak_references(target),
        }
    }
    weak::remove_dead_references(&survivors, is_major);
    extensions.inspect(|extensions| extensions.sweep_links(&mut survivors, kind));
    if is_major {
        crate::object::sweep_names(&survivors);
        crate::dispatch::plan::purge_cache();
    }
    super::allocation_observer::notify_sweep(is_major);
    run_destructors(is_major);
    for (target, has_callback) in dead_referents {
        if has_callback && !survivors.contains(target) {
            reserve_address(target, &mut tracer);
            survivors.pending_finalizers.push(PendingFinalizer::ClearWeakRefs(target));
        }
    }
    if !survivors.pending_finalizers.is_empty() {
        get_heap().finalization.pending.borrow_mut().extend(survivors.pending_finalizers);
        thread::get_current_vm().request_poll();
    }
    let promoted_bytes = if aging_snapshot.is_some() { 0 } else { tracer.marked_bytes };
    aging_snapshot.into_iter().for_each(aging::finish_collection);
    let idle_bytes = sweep_heap(is_major);
    super::budget::record_duration(kind, start_time.elapsed(), tracer.marked_bytes);
    match is_major {
        true => pacing::update_after_major(tracer.marked_bytes, start_time.elapsed()),
        false => pacing::update_after_minor(promoted_bytes, idle_bytes, root_count, start_time.elapsed()),
    }
    is_reachable
}

/// Iterates over the objects that a major collection has not reached. `previous_marks` has the mark words of each
/// block in `Allocator::active_blocks`, from before they were cleared.
fn iterate_unmarked_cells(previous_marks: &[u64]) -> impl Iterator<Item = usize> {
    let block_starts = get_heap().allocator.borrow().active_blocks.clone();
    block_starts.into_iter().zip(previous_marks.chunks(BLOCK_SIZE / GRANULE / 64)).flat_map(|(start, marks)| {
        let allocated_until = usize::from(get_region().get_block(start).allocated_until.get());
        let is_unchanged =
            allocated_until == 0 && get_region().get_mark_words(start).iter().map(Cell::get).eq(marks.iter().copied());
        let was_marked = move |granule: usize| marks[granule / 64] >> (granule % 64) & 1 == 1;
        let is_allocated = move |&cell: &usize| cell - start < allocated_until || was_marked((cell - start) / GRANULE);
        iter_cells(start)
            .take_while(move |_| !is_unchanged)
            .filter(is_allocated)
            .filter(|&cell| !get_region().is_marked(cell))
    })
}

/// Marks the cyclic garbage whose finalization or weak references the program could observe.
fn mark_observable_cycles(tracer: &mut Tracer, survivors: &Survivors) {
    let is_major = tracer.is_major();
    let mut observable = get_heap().finalization.normal.borrow().list_unmarked(is_major);
    observable.extend(weak::find_dead_targets(survivors, is_major).into_iter().map(|target| target.bits() as usize));
    let graph = GarbageGraph::analyze(observable.iter().copied());
    observable.retain(|&address| graph.is_cyclic(address));
    drop(graph);
    observable.into_iter().for_each(|address| tracer.visit(address));
    tracer.drain_worklist();
}

/// Returns the weak references that an acyclic target owns, which reference counting would free after their targets.
/// Each of `pairs` is a dead weak reference and its dead target.
// UNTRACED: used only during a collection.
fn find_owned_references(pairs: &[(Value, Value)]) -> FxHashSet<Value> {
    let graph = GarbageGraph::analyze(pairs.iter().map(|(_, target)| target.bits() as usize));
    let acyclic = pairs.iter().filter(|(_, target)| !graph.is_cyclic(target.bits() as usize));
    let candidates: FxHashSet<_> = acyclic.map(|&(reference, _)| reference).collect();
    graph
        .addresses()
        .iter()
        .map(|&address| address_to_value(address))
        .filter(|object| candidates.contains(object))
        .collect()
}

/// Scans the old objects that the write barrier has recorded: in a major collection, only the frozen ones.
fn scan_remembered(tracer: &mut Tracer) {
    let (mut objects, mut cards) = (get_heap().remembered.objects.take(), get_heap().remembered.dirty_cards.take());
    cards.iter().for_each(|&card| get_region().get_card(card).set(false));
    let is_frozen_card = |card: &&usize| get_region().find_containing_cell(**card).is_some_and(sharing::is_frozen);
    get_heap()
        .frozen_writes
        .objects
        .borrow_mut()
        .extend(objects.iter().filter(|&&address| sharing::is_frozen(address)));
    get_heap().frozen_writes.cards.borrow_mut().extend(cards.iter().filter(is_frozen_card));
    if tracer.is_major() {
        objects = get_heap().frozen_writes.objects.borrow().iter().copied().collect();
        cards = get_heap().frozen_writes.cards.borrow().iter().copied().collect();
    }
    objects.into_iter().for_each(|address| _ = tracer.scan_object(address));
    cards.into_iter().for_each(|card| scan_card(tracer, card));
    tracer.marked_bytes = 0;
}

/// Visits the items of a large array that lie in `card`.
pub(super) fn scan_card(tracer: &mut Tracer, card: usize) {
    if let Some(array) = get_region().find_containing_cell(card) {
        let end = array + get_region().get_block(array).cell_size.get();
        tracer.visit_words(card.max(array + size_of::<super::ValueArray>()), end.min(card + CARD_SIZE));
    }
}

fn sweep_weak(tracer: &mut Tracer, survivors: &mut Survivors) {
    for address in tracer.weak_holders.drain(..) {
        if let Some(sweep) = PayloadDef::from_kind(get_header(address).kind()).and_then(|def| def.sweep_weak) {
            // SAFETY: `sweep` was selected by the kind of the object at `address`.
            unsafe { sweep(address as *const u8, survivors) };
        }
    }
}

fn run_destructors(is_major: bool) {
    let dead = get_heap().finalization.droppable.borrow_mut().take_unmarked(is_major);
    for address in dead {
        if let Some(def) = PayloadDef::from_kind(get_header(address).kind()) {
            // SAFETY: the object is unreachable and was just removed from `droppable`, so it is dropped only once.
            unsafe { (def.drop)(address as *mut u8) };
        }
    }
}

/// Replaces the `dead` object with a marked `object()`. Weak-reference callbacks often remove an entry whose key is the
/// `id` of their target, so no other object may get that address while they are pending.
fn reserve_address(dead: Value, tracer: &mut Tracer) {
    let address = dead.bits() as usize;
    // SAFETY: the cell is unreachable and has no pending destructor, and an `object()` is only a header.
    unsafe { (address as *mut Header).write(Header::from_parts(Kind::Object.shape(), Kind::Object as u16, 0)) };
    tracer.visit(address);
    tracer.drain_worklist();
}

/// Frees the unmarked cells. Returns the free bytes that cannot be used until the next major collection.
fn sweep_heap(is_major: bool) -> usize {
    let mut idle_bytes = 0;
    let mut allocator = get_heap().allocator.borrow_mut();
    for block_start in std::mem::take(&mut allocator.active_blocks) {
        if is_stress_mode() {
            let cell_size = get_region().get_block(block_start).cell_size.get();
            let end_offset =
                if is_major { BLOCK_SIZE } else { get_region().get_block(block_start).allocated_until.get().into() };
            let dead = iter_cells(block_start)
                .take_while(|cell| cell - block_start < end_offset)
                .filter(|&cell| !get_region().is_marked(cell));
            dead.for_each(|cell| fill_memory(cell, cell_size, POISON));
        }
        idle_bytes += allocator.sweep_block(block_start, is_major);
    }
    idle_bytes
}

pub(super) fn iter_cells(block_start: usize) -> impl Iterator<Item = usize> {
    let cell_size = get_region().get_block(block_start).cell_size.get();
    (0..BLOCK_SIZE.checked_div(cell_size).map_or(0, |count| count.max(1)))
        .map(move |index| block_start + index * cell_size)
}

fn verify_barriers() {
    let mut tracer = Tracer::new(TraceMode::Verify);
    for cell in get_region().iter_block_starts().flat_map(iter_cells).filter(|&cell| get_region().is_marked(cell)) {
        tracer.scan_object(cell);
        if let Some(&unmarked) = tracer.worklist.first() {
            let (owner, target) = (get_header(cell).kind(), get_header(unmarked).kind());
            panic!("missing write barrier: an object of kind {owner} references an unmarked object of kind {target}");
        }
    }
}

#[cfg(test)]
mod tests;
