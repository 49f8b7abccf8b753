//! The service thread. It acts for the profiler while the program's own threads are blocked or never collect.

use super::directory::Control;
use super::termination;
use crate::capture::read_clock_nanoseconds;
use crate::record;
use gantry_runtime::{Vm, system};
use rustix::thread::futex;
use rustix::time::{ClockId, Timespec};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// `Vm::attach` switches to a new stack unless 4 MiB are unused.
const STACK_SIZE: usize = 5 << 20;
const CHECKPOINT_POLL_INTERVAL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// The minimum CPU time between checkpoints, in nanoseconds and as a multiple of the previous one's cost.
const MIN_CHECKPOINT_INTERVAL: i64 = 1_000_000_000;
const CHECKPOINT_COST_FACTOR: i64 = 200;

static SESSION_CONTROL: OnceLock<&Control> = OnceLock::new();
static PRIVATE_CONTROL: Control = Control::new();
static IS_DRAIN_REQUESTED: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_SERVICE_THREAD: Cell<bool> = const { Cell::new(false) });

pub fn set_control(control: &'static Control) {
    SESSION_CONTROL.get_or_init(|| control);
}

/// Async-signal-safe.
pub fn get_control() -> &'static Control {
    SESSION_CONTROL.get().copied().unwrap_or(&PRIVATE_CONTROL)
}

pub fn is_service_thread() -> bool {
    IS_SERVICE_THREAD.get()
}

/// Async-signal-safe.
pub fn request_drain() {
    IS_DRAIN_REQUESTED.store(true, SeqCst);
    get_control().wake_services();
}

/// Without the thread, which may be impossible to create, the process still writes its part when it exits.
pub fn start_service(vm: &Vm) {
    vm.enable_attach();
    termination::reset_state();
    let request_count = get_control().request_count.load(SeqCst);
    let builder = std::thread::Builder::new().name("gantry-profile".into()).stack_size(STACK_SIZE);
    _ = builder.spawn(move || run_service(request_count));
}

fn run_service(mut answered_count: u32) {
    system::block_signals();
    IS_SERVICE_THREAD.set(true);
    let (control, mut checkpoint_time) = (get_control(), MIN_CHECKPOINT_INTERVAL);
    let timeout = SESSION_CONTROL.get().map(|_| &CHECKPOINT_POLL_INTERVAL);
    loop {
        let (wake_count, request_count) = (control.wake_count.load(SeqCst), control.request_count.load(SeqCst));
        if termination::is_requested() {
            Vm::attach(|_| termination::finish_and_terminate());
        }
        if IS_DRAIN_REQUESTED.swap(false, SeqCst) {
            Vm::attach(|_| record::drain_samples());
        }
        let is_requested = std::mem::replace(&mut answered_count, request_count) != request_count;
        if is_requested || timeout.is_some() && read_clock_nanoseconds(ClockId::ProcessCPUTime) > checkpoint_time {
            let start_time = read_clock_nanoseconds(ClockId::ThreadCPUTime);
            if let Some((writer, profile)) = Vm::attach(|_| super::export_part(!is_requested)).flatten() {
                writer.write_part(&profile);
            }
            let cost = read_clock_nanoseconds(ClockId::ThreadCPUTime) - start_time;
            checkpoint_time = read_clock_nanoseconds(ClockId::ProcessCPUTime)
                + MIN_CHECKPOINT_INTERVAL.max(cost * CHECKPOINT_COST_FACTOR);
        }
        _ = futex::wait(&control.wake_count, futex::Flags::empty(), wake_count, timeout);
    }
}
