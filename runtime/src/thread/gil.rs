//! The global interpreter lock (GIL). It is created when a second thread is started.
//!
//! `global` states what it protects. Invariant: every thread but the holder has saved its registers and does not
//! modify its stack above the saved stack pointer, so the holder's collections can scan that stack.

use super::Vm;
use super::global::{record_gil_ownership, with_gil_ownership};
use crate::gc::SavedRegisters;
use crate::state::RUNTIME;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

static SWITCH_INTERVAL_MICROS: AtomicU64 = AtomicU64::new(5000);

#[derive(Default)]
pub(super) struct Gil {
    state: Mutex<GilState>,
    released: Condvar,
    acquired: Condvar,
    is_switch_requested: AtomicBool,
}

#[derive(Default)]
struct GilState {
    /// The `stack_limit` of the thread that holds the GIL.
    holder: Option<&'static AtomicUsize>,
    /// During finalization, the `stack_limit` of the only thread that may still acquire the GIL.
    reserved_for: Option<&'static AtomicUsize>,
    switch_count: u64,
    /// The number of acquisitions by threads other than finalizer threads.
    program_acquisition_count: u64,
    waiter_count: usize,
    yielder_count: usize,
}

impl Gil {
    pub(super) fn get() -> Option<&'static Gil> {
        RUNTIME.threads.gil.get()
    }

    /// Returns the GIL. If it does not exist yet, creates it as held by `holder`.
    pub(super) fn get_or_create(holder: &'static Vm) -> &'static Gil {
        RUNTIME.threads.gil.get().unwrap_or_else(|| {
            let gil: &Gil = Box::leak(Box::default());
            gil.lock_state().holder = Some(&holder.stack_limit);
            RUNTIME.threads.gil.set(Some(gil));
            gil
        })
    }

    /// Discards the GIL in a forked child, where its mutex may be held by a thread that no longer exists.
    pub(super) fn reset_after_fork() {
        RUNTIME.threads.gil.set(None);
    }

    fn lock_state(&self) -> MutexGuard<'_, GilState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn acquire(&self, vm: &'static Vm) {
        let mut state = self.lock_state();
        loop {
            if state.reserved_for.is_some_and(|reserved| !std::ptr::eq(reserved, &vm.stack_limit)) {
                drop(state);
                loop {
                    std::thread::park();
                }
            }
            if state.holder.is_none() {
                break;
            }
            let previous_switch_count = state.switch_count;
            state.waiter_count += 1;
            let wait_result;
            (state, wait_result) =
                self.released.wait_timeout(state, Vm::switch_interval()).unwrap_or_else(PoisonError::into_inner);
            state.waiter_count -= 1;
            let is_overdue =
                wait_result.timed_out() && state.switch_count == previous_switch_count && state.reserved_for.is_none();
            if let Some(holder) = state.holder.filter(|_| is_overdue) {
                self.is_switch_requested.store(true, Relaxed);
                holder.store(Vm::POLL_REQUESTED, std::sync::atomic::Ordering::SeqCst);
            }
        }
        state.holder = Some(&vm.stack_limit);
        state.switch_count += 1;
        state.program_acquisition_count += u64::from(!vm.is_finalizer_thread());
        self.is_switch_requested.store(false, Relaxed);
        if state.yielder_count > 0 {
            self.acquired.notify_all();
        }
        record_gil_ownership(true);
        RUNTIME.threads.current.set(Some(vm));
    }

    /// Releases the GIL. If a switch was requested, blocks until another thread has acquired it, since this thread
    /// would otherwise reacquire it immediately.
    pub(super) fn release(&self) {
        record_gil_ownership(false);
        let mut state = self.lock_state();
        state.holder = None;
        if state.waiter_count == 0 {
            return;
        }
        self.released.notify_one();
        if self.is_switch_requested.load(Relaxed) {
            let previous_switch_count = state.switch_count;
            state.yielder_count += 1;
            state = self
                .acquired
                .wait_while(state, |state| state.switch_count == previous_switch_count)
                .unwrap_or_else(PoisonError::into_inner);
            state.yielder_count -= 1;
        }
    }

    /// Returns `program_acquisition_count`, and whether any thread holds the GIL.
    pub(super) fn sample_activity(&self) -> (u64, bool) {
        let state = self.lock_state();
        (state.program_acquisition_count, state.holder.is_some())
    }

    /// Returns whether finalization has started.
    pub(super) fn is_reserved(&self) -> bool {
        self.lock_state().reserved_for.is_some()
    }

    pub(super) fn reserve_for(&self, vm: &'static Vm) {
        let mut state = self.lock_state();
        state.reserved_for = Some(&vm.stack_limit);
        self.is_switch_requested.store(false, Relaxed);
    }
}

impl Vm {
    pub fn switch_interval() -> Duration {
        Duration::from_micros(SWITCH_INTERVAL_MICROS.load(Relaxed))
    }

    pub fn set_switch_interval(interval: Duration) {
        SWITCH_INTERVAL_MICROS.store(interval.as_micros().clamp(1, u32::MAX.into()) as u64, Relaxed);
    }

    /// Runs `operation` with the GIL released. The `Send` bound prevents it from capturing heap objects.
    #[inline]
    pub fn without_gil<R>(&self, operation: impl FnOnce() -> R + Send) -> R {
        if self.is_exclusive() { with_gil_ownership(false, operation) } else { self.release_gil(operation) }
    }

    /// Like `without_gil`, but also releases the GIL on an exclusive finalizer thread.
    #[inline]
    pub(super) fn release_gil<R>(&self, operation: impl FnOnce() -> R + Send) -> R {
        let Some(gil) = RUNTIME.threads.gil.get() else { return with_gil_ownership(false, operation) };
        let (mut operation, mut result) = (Some(operation), None);
        run_without_gil(gil, &mut || result = operation.take().map(|operation| operation()));
        result.expect("run_without_gil calls the operation")
    }

    /// Disables the assertion that the calling thread holds the GIL, for the handler of a fatal signal.
    ///
    /// # Safety
    /// Later accesses may race with the thread that holds the GIL, so the process must be about to terminate.
    pub unsafe fn assume_gil_is_held() {
        record_gil_ownership(true);
    }

    /// Yields the GIL if another thread has waited for it for the switch interval.
    pub fn yield_gil(&self) {
        if let Some(gil) =
            RUNTIME.threads.gil.get().filter(|gil| gil.is_switch_requested.load(Relaxed) && !self.is_exclusive())
        {
            run_without_gil(gil, &mut || ());
        }
    }
}

#[inline(never)]
fn run_without_gil(gil: &'static Gil, operation: &mut dyn FnMut()) {
    let vm = super::get_current_vm();
    vm.saved_registers.set(SavedRegisters::capture());
    vm.released_gil.set(Some(gil));
    gil.release();
    operation();
    vm.released_gil.take().unwrap_or(gil).acquire(vm);
    // Prevents a tail call, which would pop the frame that the saved stack pointer refers to.
    std::hint::black_box(operation);
}
