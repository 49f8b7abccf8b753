//! GC pacing: decides when to run a minor or a major collection.

use super::heap::{get_heap, get_region};
use super::{CollectionKind, cgroup};
use crate::thread;
use std::cell::Cell;
use std::time::Duration;

const MIN_NURSERY_SIZE: usize = 1 << 20;
const MAX_NURSERY_SIZE: usize = 4 << 20;
/// The nursery is at least a quarter of the old generation, up to this size.
const MAX_PROPORTIONAL_NURSERY_SIZE: usize = 8 << 20;
/// The minimum growth of the old generation, in bytes, between major collections.
const MIN_HEADROOM: usize = 5 << 20;
/// The minimum live size, in bytes, at which the control group's limit is read.
const MIN_CGROUP_LIVE_BYTES: usize = 16 << 20;
/// Switching to another free run costs about as much as marking twice this many bytes.
const BYTES_PER_SHORT_RUN: usize = 12;
const MIN_SHORT_RUNS: usize = 50_000;

/// The maximum bytes allocated beyond `nursery_size` while a collection is deferred to a poll.
const MAX_OVERRUN: usize = 8 << 20;
/// The minimum live size, in bytes, at which a root cleanup is requested.
const MIN_ROOT_CLEANUP_BYTES: usize = 8 << 20;
/// The maximum number of polls for which a root cleanup request stays pending, until a loop's poll handles it.
const MAX_ROOT_CLEANUP_POLLS: u32 = 50;

#[derive(Clone, Copy)]
pub struct Statistics {
    pub minor_collections: u64,
    pub major_collections: u64,
    /// Bytes that survived the last major collection, plus bytes promoted since.
    pub old_bytes: usize,
    pub total_time: Duration,
}

pub(super) struct Pacing {
    allocated_bytes: Cell<usize>,
    nursery_size: Cell<usize>,
    major_threshold: Cell<usize>,
    /// The number of short free runs that may be used before a major collection, which coalesces them, is cheaper.
    remaining_short_runs: Cell<usize>,
    /// The state of the stress mode's random number generator. Zero if stress mode is disabled.
    stress_rng_state: Cell<u64>,
    statistics: Cell<Statistics>,
    /// The live size after the last major collection.
    live_bytes: Cell<usize>,
    /// Whether `live_bytes` was at least `MIN_ROOT_CLEANUP_BYTES`, and growing, at the last major collection.
    needs_root_cleanup: Cell<bool>,
    /// Nonzero while a root cleanup is requested.
    remaining_cleanup_polls: Cell<u32>,
}

impl Pacing {
    pub(crate) const fn new() -> Self {
        Pacing {
            allocated_bytes: Cell::new(0),
            nursery_size: Cell::new(MIN_NURSERY_SIZE),
            major_threshold: Cell::new(MIN_HEADROOM),
            remaining_short_runs: Cell::new(MIN_SHORT_RUNS),
            stress_rng_state: Cell::new(0),
            live_bytes: Cell::new(0),
            needs_root_cleanup: Cell::new(false),
            remaining_cleanup_polls: Cell::new(0),
            statistics: Cell::new(Statistics {
                minor_collections: 0,
                major_collections: 0,
                old_bytes: 0,
                total_time: Duration::ZERO,
            }),
        }
    }
}

pub fn get_statistics() -> Statistics {
    get_heap().pacing.statistics.get()
}

/// Enables stress mode, which collects at short intervals derived from `seed`, poisons freed cells and verifies write
/// barriers.
pub fn enable_stress_mode(seed: u64) {
    get_heap().pacing.stress_rng_state.set(seed | 1);
    get_heap().pacing.nursery_size.set(0);
}

#[inline(always)]
pub(super) fn is_stress_mode() -> bool {
    get_heap().pacing.stress_rng_state.get() != 0
}

fn next_stress_random() -> usize {
    get_heap()
        .pacing
        .stress_rng_state
        .set(get_heap().pacing.stress_rng_state.get().wrapping_mul(0xf135_7aea_2e62_a9c5));
    (get_heap().pacing.stress_rng_state.get() >> 40) as usize
}

#[inline(always)]
pub(super) fn record_allocation(bytes: usize) {
    get_heap().pacing.allocated_bytes.set(get_heap().pacing.allocated_bytes.get().saturating_add(bytes));
}

#[inline(always)]
pub(super) fn record_short_run() {
    get_heap().pacing.remaining_short_runs.set(get_heap().pacing.remaining_short_runs.get().saturating_sub(1));
}

#[inline]
pub(super) fn get_due_collection() -> Option<CollectionKind> {
    (get_heap().pacing.allocated_bytes.get() >= get_heap().pacing.nursery_size.get()).then(|| {
        let is_major = match is_stress_mode() {
            true => next_stress_random().is_multiple_of(8),
            false => {
                get_statistics().old_bytes >= get_heap().pacing.major_threshold.get()
                    || get_heap().pacing.remaining_short_runs.get() == 0
            }
        };
        if is_major { CollectionKind::Major } else { CollectionKind::Minor }
    })
}

/// Returns the bytes allocated since the last collection.
pub fn get_allocated_bytes() -> usize {
    get_heap().pacing.allocated_bytes.get()
}

pub(super) fn is_overdue() -> bool {
    get_heap().pacing.allocated_bytes.get() >= get_heap().pacing.nursery_size.get() + MAX_OVERRUN
}

/// Requests that the running thread clear its stale stack words before a major collection, while the heap grows. A
/// stale word can retain a structure that grows without bound, such as a linked list whose head has been dropped.
fn request_root_cleanup_if_due(old_bytes: usize) {
    if old_bytes >= get_heap().pacing.major_threshold.get() && get_heap().pacing.needs_root_cleanup.take() {
        get_heap().pacing.remaining_cleanup_polls.set(MAX_ROOT_CLEANUP_POLLS);
        thread::get_current_vm().request_poll();
    }
}

/// Decrements `remaining_cleanup_polls`. Returns true if the request is still pending and so needs another poll.
pub(crate) fn decrement_root_cleanup_polls() -> bool {
    get_heap().pacing.remaining_cleanup_polls.update(|count| count.saturating_sub(1));
    get_heap().pacing.remaining_cleanup_polls.get() > 0
}

/// Returns whether the caller should discard the stale words on its thread's stacks.
#[inline]
pub fn take_root_cleanup_request() -> bool {
    get_heap().pacing.remaining_cleanup_polls.take() > 0
}

/// Leaves half of `available_bytes` for the nursery, native memory and other processes. The lower bound keeps the time
/// spent on major collections proportional to allocation when the live objects nearly fill the limit.
fn compute_max_headroom(live_bytes: usize, available_bytes: usize) -> usize {
    (available_bytes / 2).max(live_bytes / 16)
}

pub(super) fn update_after_major(live_bytes: usize, elapsed: Duration) {
    let previous_live_bytes = get_heap().pacing.live_bytes.replace(live_bytes);
    get_heap().pacing.needs_root_cleanup.set(live_bytes >= MIN_ROOT_CLEANUP_BYTES.max(previous_live_bytes / 8 * 9));
    let previous = get_statistics();
    let (major_collections, total_time) = (previous.major_collections + 1, previous.total_time + elapsed);
    get_heap().pacing.statistics.set(Statistics { major_collections, total_time, old_bytes: live_bytes, ..previous });
    // A growing live set will use the larger headroom anyway. A heap that fills with garbage gets the smaller one.
    let is_growing = live_bytes > previous.old_bytes / 8 * 7;
    let headroom = if is_growing { live_bytes * 7 / 8 } else { live_bytes / 2 }.max(MIN_HEADROOM);
    let available_bytes = (live_bytes >= MIN_CGROUP_LIVE_BYTES).then(cgroup::get_available_bytes).flatten();
    let headroom = available_bytes.map_or(headroom, |available_bytes| {
        let freed_bytes = previous.old_bytes.saturating_sub(live_bytes);
        headroom.min(compute_max_headroom(live_bytes, available_bytes + freed_bytes))
    });
    get_heap().pacing.major_threshold.set(live_bytes + headroom);
    get_heap().pacing.remaining_short_runs.set(MIN_SHORT_RUNS + live_bytes / BYTES_PER_SHORT_RUN);
    get_region().update_size_limit();
    get_region().restore_soft_limit();
    super::out_of_memory::refill_native_reserve();
    get_region().decommit_free_blocks(get_heap().pacing.nursery_size.get() + headroom);
    reset_nursery(get_heap().pacing.nursery_size.get());
}

/// Updates the statistics and resizes the nursery. `idle_bytes` are free but unusable until the next major collection.
pub(super) fn update_after_minor(promoted_bytes: usize, idle_bytes: usize, root_count: usize, elapsed: Duration) {
    let previous = get_statistics();
    let (minor_collections, total_time) = (previous.minor_collections + 1, previous.total_time + elapsed);
    let old_bytes = previous.old_bytes + promoted_bytes + idle_bytes;
    get_heap().pacing.statistics.set(Statistics { minor_collections, total_time, old_bytes, ..previous });
    request_root_cleanup_if_due(old_bytes);
    // Enlarge the nursery when the survival rate is high, and to amortize the scanning of deep stacks.
    let size_for_survivors = (promoted_bytes * 8).min(MAX_NURSERY_SIZE.max(old_bytes / 8));
    let size_for_stacks = thread::get_current_vm().get_used_stack_bytes() * 4 + root_count * 64;
    let min_size = (old_bytes / 4).clamp(MIN_NURSERY_SIZE, MAX_PROPORTIONAL_NURSERY_SIZE);
    reset_nursery(
        min_size.max(size_for_survivors).max(size_for_stacks).max(get_heap().pacing.nursery_size.get() * 7 / 8),
    );
}

fn reset_nursery(size: usize) {
    let pick_stress_size =
        || next_stress_random() % (get_statistics().old_bytes + thread::get_current_vm().get_used_stack_bytes() + 4096);
    get_heap().pacing.nursery_size.set(if is_stress_mode() { pick_stress_size() } else { size });
    get_heap().pacing.allocated_bytes.set(0);
}

#[cfg(test)]
mod tests;
