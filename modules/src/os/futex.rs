//! The futex that implements Python's locks. Any thread may release it, and signals interrupt a blocked acquire.

use super::timeout::Deadline;
use gantry_runtime::prelude::*;
use rustix::thread::futex;
use std::sync::atomic::{AtomicU32, Ordering};

const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;

/// Embedded in a heap object. The collector does not move objects, so the address of `word` is stable.
#[derive(Default)]
pub struct RawLock {
    word: AtomicU32,
    /// The number of blocked threads. Only these access `word` without holding the GIL.
    waiter_count: Cell<u32>,
}

// SAFETY: no field holds a reference.
unsafe impl Trace for RawLock {
    fn trace(&self, _: &mut Tracer) {}
}

fn try_lock_word(word: &AtomicU32) -> bool {
    word.compare_exchange(UNLOCKED, LOCKED, Ordering::SeqCst, Ordering::SeqCst).is_ok()
}

impl RawLock {
    pub fn new_locked() -> RawLock {
        RawLock { word: AtomicU32::new(LOCKED), waiter_count: Cell::new(0) }
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.word.load(Ordering::Relaxed) == LOCKED
    }

    #[inline]
    pub fn try_acquire(&self) -> bool {
        if self.waiter_count.get() > 0 {
            return try_lock_word(&self.word);
        }
        let was_unlocked = !self.is_held();
        self.word.store(LOCKED, Ordering::Relaxed);
        was_unlocked
    }

    /// Acquires the lock, or returns false if `deadline` expires. Propagates an exception from a signal handler.
    pub fn acquire(&self, vm: &Vm, deadline: Deadline) -> PyResult<bool> {
        while !self.try_acquire() {
            if deadline.has_expired() {
                return Ok(false);
            }
            crate::signal::run_handlers(vm)?;
            if self.wait_once(vm, deadline) {
                // Handle signals received during the wait now, so that they do not interrupt the caller's cleanup.
                return crate::signal::run_handlers(vm).inspect_err(|_| self.release()).and(Ok(true));
            }
        }
        Ok(true)
    }

    pub fn acquire_ignoring_signals(&self, vm: &Vm) {
        while !self.try_acquire() && !self.wait_once(vm, Deadline::NEVER) {}
    }

    /// Blocks once, and returns whether the lock was acquired. Acquires it before reacquiring the GIL, since running
    /// threads would otherwise starve this one.
    fn wait_once(&self, vm: &Vm, deadline: Deadline) -> bool {
        crate::io::flush_files();
        let word = &self.word;
        self.waiter_count.set(self.waiter_count.get() + 1);
        let is_acquired = vm.wait_without_gil(|| {
            _ = futex::wait(word, futex::Flags::PRIVATE, LOCKED, deadline.get_remaining_timespec().as_ref());
            try_lock_word(word)
        });
        self.waiter_count.set(self.waiter_count.get().saturating_sub(1));
        is_acquired
    }

    #[inline]
    pub fn release(&self) {
        self.word.store(UNLOCKED, Ordering::Release);
        if self.waiter_count.get() > 0 {
            _ = futex::wake(&self.word, futex::Flags::PRIVATE, 1);
        }
    }
}
