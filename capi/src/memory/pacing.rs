//! Collects when extensions have allocated much memory, which small, dead managed objects may retain.

use crate::link::collect::release_dead_objects;
use crate::prelude::*;
use gantry_runtime::Global;
use gantry_runtime::gc::{self, CollectionKind};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The growth of native memory that triggers a minor collection.
const NURSERY_SIZE: isize = 2 << 20;
/// The minimum growth between major collections.
const MIN_HEADROOM: isize = 16 << 20;
/// The number of calls into C after which the clock is read.
const CALLS_PER_CLOCK_READ: u32 = 16;
const SAMPLING_INTERVAL: Duration = Duration::from_millis(2);

/// The live bytes of large blocks from the C API's allocators.
static NATIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Pacing {
    minor_threshold: Cell<isize>,
    major_threshold: Cell<isize>,
    /// The bytes that extensions have allocated with `malloc` itself, as of the last sample.
    uncounted_bytes: Cell<isize>,
    calls_until_clock_read: Cell<u32>,
    next_sample_time: Cell<Option<Instant>>,
}

static PACING: Global<Pacing> = Global::new(Pacing {
    minor_threshold: Cell::new(NURSERY_SIZE),
    major_threshold: Cell::new(MIN_HEADROOM),
    uncounted_bytes: Cell::new(0),
    calls_until_clock_read: Cell::new(0),
    next_sample_time: Cell::new(None),
});

#[inline]
pub fn record_native_bytes(difference: isize) {
    NATIVE_BYTES.fetch_add(difference, Relaxed);
}

#[inline(always)]
fn get_live_bytes() -> isize {
    NATIVE_BYTES.load(Relaxed) + PACING.uncounted_bytes.get()
}

/// Called before Python code calls an extension, when the temporaries of the previous call are dead.
#[inline(always)]
pub fn collect_if_due(vm: &Vm) {
    match PACING.calls_until_clock_read.get() {
        0 => sample_if_due(),
        remaining => PACING.calls_until_clock_read.set(remaining - 1),
    }
    if get_live_bytes() >= PACING.minor_threshold.get() {
        collect(vm);
    }
}

#[inline(never)]
fn sample_if_due() {
    let now = Instant::now();
    let is_due = PACING.next_sample_time.get().is_none_or(|time| now >= time);
    // Slow calls may each allocate much, so the clock is read before every one.
    PACING.calls_until_clock_read.set(if is_due { 0 } else { CALLS_PER_CLOCK_READ });
    if is_due {
        sample_allocator();
    }
}

fn sample_allocator() {
    let start_time = Instant::now();
    // SAFETY: `mallinfo2` has no preconditions.
    let statistics = unsafe { libc::mallinfo2() };
    let used_bytes = (statistics.uordblks + statistics.hblkhd).saturating_sub(super::allocator::get_cached_bytes());
    PACING.uncounted_bytes.set(used_bytes as isize - NATIVE_BYTES.load(Relaxed));
    // The call walks the allocator's free lists, so its cost varies. This keeps it to 1% of the time.
    PACING.next_sample_time.set(Some(start_time + SAMPLING_INTERVAL.max(start_time.elapsed() * 100)));
}

#[cold]
fn collect(vm: &Vm) {
    // Destructors may call extensions.
    PACING.minor_threshold.set(isize::MAX);
    gc::collect_without_promotion();
    release_dead_objects(vm);
    if get_live_bytes() >= PACING.major_threshold.get() {
        sample_allocator();
    }
    if get_live_bytes() >= PACING.major_threshold.get() {
        gc::collect(CollectionKind::Major);
        release_dead_objects(vm);
        sample_allocator();
        let headroom = (get_live_bytes() / 2).max(gc::get_statistics().old_bytes as isize).max(MIN_HEADROOM);
        PACING.major_threshold.set(get_live_bytes() + headroom);
    }
    PACING.minor_threshold.set(get_live_bytes() + NURSERY_SIZE);
}

/// Lowers the thresholds after a collection has freed native memory.
pub fn update_thresholds() {
    let live_bytes = get_live_bytes();
    if PACING.minor_threshold.get() != isize::MAX {
        PACING.minor_threshold.update(|threshold| threshold.min(live_bytes + NURSERY_SIZE));
    }
    let headroom = live_bytes.max(gc::get_statistics().old_bytes as isize).max(MIN_HEADROOM);
    PACING.major_threshold.update(|threshold| threshold.min(live_bytes + headroom));
}
