//! Limits the time that the interpreter spends counting instructions and sampling operands.
//!
//! The initial budget covers all of a short program, whose counts are then exact. After that, counting resumes for a
//! short interval whenever the program's CPU time has added enough to the budget.

use gantry_interp::feedback::profiling::IS_COUNTING;
use gantry_runtime::profiling::Phase;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

const INITIAL_NANOSECONDS: i64 = 20_000_000;
const INTERVAL_NANOSECONDS: i64 = 500_000;
/// The budget grows by the CPU time divided by this value.
const CPU_TIME_DIVISOR: i64 = 100;

// Estimated costs. Measured ones would make the counts depend on timing.
/// One execution of a site, and of the other instructions that accompany it.
pub const EXECUTION_NANOSECONDS: i64 = 5;
pub const SAMPLE_NANOSECONDS: i64 = 120;
pub const DESCRIPTION_NANOSECONDS: i64 = 1500;

static REMAINING_NANOSECONDS: AtomicI64 = AtomicI64::new(0);
static HAS_COUNTED_EVERYTHING: AtomicBool = AtomicBool::new(false);

/// `is_program_start` says that no Python code has run.
pub fn start_counting(is_program_start: bool) {
    REMAINING_NANOSECONDS.store(if is_program_start { INITIAL_NANOSECONDS } else { INTERVAL_NANOSECONDS }, Relaxed);
    HAS_COUNTED_EVERYTHING.store(is_program_start, Relaxed);
    IS_COUNTING.store(true, Relaxed);
}

pub fn pause_counting() {
    HAS_COUNTED_EVERYTHING.store(false, Relaxed);
    IS_COUNTING.store(false, Relaxed);
}

pub fn has_counted_everything() -> bool {
    HAS_COUNTED_EVERYTHING.load(Relaxed)
}

pub fn charge_cost(nanoseconds: i64) {
    if REMAINING_NANOSECONDS.fetch_sub(nanoseconds, Relaxed) < nanoseconds {
        pause_counting();
    }
}

/// Async-signal-safe.
pub fn add_cpu_time(nanoseconds: i64) {
    let remaining_nanoseconds = REMAINING_NANOSECONDS.load(Relaxed) + nanoseconds / CPU_TIME_DIVISOR;
    REMAINING_NANOSECONDS.store(remaining_nanoseconds.min(INITIAL_NANOSECONDS), Relaxed);
    // Most code in an import runs once, so the budget is saved for the code after it.
    if remaining_nanoseconds >= INTERVAL_NANOSECONDS && Phase::current() == Phase::Program {
        IS_COUNTING.store(true, Relaxed);
    }
}
