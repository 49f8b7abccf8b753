//! Writes the profile when SIGTERM would terminate the process, and then lets it do so.
//!
//! The main thread or the service thread does that, whichever has the GIL first. If a native call holds the GIL until
//! the deadline, the process terminates without its profile.

use super::service;
use crate::capture::{read_clock_nanoseconds, unblock_signal};
use crate::record;
use gantry_modules::signal::{self, TerminationHooks};
use rustix::time::ClockId;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

const TIMEOUT_SECONDS: i64 = 3;

/// On the monotonic clock, in nanoseconds. Zero until SIGTERM arrives.
static DEADLINE: AtomicI64 = AtomicI64::new(0);
static IS_FINISHING: AtomicBool = AtomicBool::new(false);
static IS_FINISHED: AtomicBool = AtomicBool::new(false);

pub fn install_handler() {
    signal::install_termination_hooks(TerminationHooks { handle_signal, terminate: finish_and_terminate });
}

/// Discards the state that a forked child inherited.
pub fn reset_state() {
    DEADLINE.store(0, SeqCst);
}

pub fn is_requested() -> bool {
    DEADLINE.load(SeqCst) != 0
}

pub fn mark_finishing() {
    IS_FINISHING.store(true, SeqCst);
}

/// Terminates the process if SIGTERM has arrived. Otherwise a later one does so immediately.
pub fn mark_finished() {
    IS_FINISHED.store(true, SeqCst);
    if is_requested() {
        terminate_process();
    }
}

pub fn finish_and_terminate() -> ! {
    super::finish_session();
    terminate_process()
}

/// Async-signal-safe.
fn terminate_process() -> ! {
    // SAFETY: these calls are async-signal-safe.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        unblock_signal(libc::SIGTERM);
        libc::raise(libc::SIGTERM);
        // The first process of a container ignores a signal's default action.
        libc::_exit(128 + libc::SIGTERM)
    }
}

/// Sends SIGTERM again after the timeout. The C library's wrappers are not async-signal-safe.
fn start_deadline_timer() {
    // SAFETY: zero is valid for these C structures, and the pointers are to locals.
    unsafe {
        let (mut event, mut setting, mut id): (libc::sigevent, libc::itimerspec, i32) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGTERM);
        setting.it_value.tv_sec = TIMEOUT_SECONDS;
        if libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &raw mut event, &raw mut id) == 0 {
            libc::syscall(libc::SYS_timer_settime, id, 0, &raw const setting, 0usize);
        }
    }
}

extern "C" fn handle_signal(_: i32) {
    let (time, deadline) = (read_clock_nanoseconds(ClockId::Monotonic), DEADLINE.load(SeqCst));
    let is_overdue = deadline != 0 && time >= deadline && !IS_FINISHING.load(SeqCst);
    if is_overdue || !record::is_recorded_process() {
        terminate_process();
    }
    if deadline == 0 {
        DEADLINE.store(time + TIMEOUT_SECONDS * 1_000_000_000, SeqCst);
        start_deadline_timer();
    }
    if IS_FINISHED.load(SeqCst) {
        terminate_process();
    }
    signal::request_termination();
    service::get_control().wake_services();
}
