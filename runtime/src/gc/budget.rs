//! Limits the time spent on collections that are not triggered by allocation, with a token bucket.

use super::CollectionKind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The ratio of wall time to the collection time that it adds to a budget.
const WALL_TIME_FACTOR: u32 = 100;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The estimated durations of a minor and of a major collection, in nanoseconds.
static ESTIMATES: [AtomicU64; 2] = [AtomicU64::new(100_000), AtomicU64::new(1_000_000)];

/// Returns the expected duration of `collection`. Does not need the GIL.
pub(crate) fn estimate_duration(collection: CollectionKind) -> Duration {
    Duration::from_nanos(ESTIMATES[usize::from(collection.is_major())].load(Relaxed))
}

/// Updates the estimates after a collection that took `elapsed`.
pub(super) fn record_duration(collection: CollectionKind, elapsed: Duration, marked_bytes: usize) {
    ESTIMATES[usize::from(collection.is_major())].store(elapsed.as_nanos() as u64, Relaxed);
    if !collection.is_major() {
        // Marking takes about a nanosecond for each byte.
        ESTIMATES[1].fetch_add(marked_bytes as u64, Relaxed);
    }
}

pub(crate) struct CollectionBudget {
    /// The time, in nanoseconds since `EPOCH`, at which the budget's balance is zero.
    zero_balance_nanos: AtomicU64,
}

impl CollectionBudget {
    pub const fn new() -> Self {
        CollectionBudget { zero_balance_nanos: AtomicU64::new(0) }
    }

    fn get_zero_balance_time(&self) -> Duration {
        Duration::from_nanos(self.zero_balance_nanos.load(Relaxed))
    }

    /// Returns whether the balance is at least `cost`, the duration of a collection.
    pub fn has_accrued(&self, cost: Duration) -> bool {
        EPOCH.elapsed() >= self.get_zero_balance_time() + cost * WALL_TIME_FACTOR
    }

    /// Returns whether the budget's deficit is less than `burst` of collection time.
    pub fn allows_burst(&self, burst: Duration) -> bool {
        self.get_zero_balance_time() < EPOCH.elapsed() + burst * WALL_TIME_FACTOR
    }

    pub fn charge(&self, cost: Duration) {
        let wall_time = cost * WALL_TIME_FACTOR;
        let zero_balance_time = (self.get_zero_balance_time() + wall_time).max(EPOCH.elapsed());
        self.zero_balance_nanos.store(zero_balance_time.as_nanos() as u64, Relaxed);
    }
}

#[cfg(test)]
mod tests;
