//! Takes samples. Each thread has a CPU-time timer, so a thread that sleeps receives no signal.
//!
//! The signal can interrupt any instruction, so the handler only copies words. `record` validates them later.

pub mod buffer;
mod handler;
pub mod libraries;
pub mod timers;
pub mod unwind;

use rustix::time::{ClockId, clock_gettime};

/// Async-signal-safe.
pub fn read_clock_nanoseconds(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Unblocks `signal` on the calling thread. Async-signal-safe.
pub fn unblock_signal(signal: i32) {
    // SAFETY: zero is a valid, empty signal set.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
}
