//! A lock that detects reentry, since a callback or a signal handler may use the object that is calling it.

use gantry_modules::os::RawLock;
use gantry_modules::os::timeout::Deadline;
use gantry_runtime::prelude::*;

#[derive(Default, Trace)]
pub struct OwnedLock {
    lock: RawLock,
    owner_thread_id: Cell<Option<u64>>,
}

pub struct OwnedLockGuard<'a>(&'a OwnedLock);

impl OwnedLock {
    pub fn is_held_by(&self, vm: &Vm) -> bool {
        self.owner_thread_id.get() == Some(vm.thread_id())
    }

    /// Acquires the lock, releasing the GIL while blocked. Returns `None` if the current thread already holds it.
    pub fn acquire(&self, vm: &Vm) -> Option<OwnedLockGuard<'_>> {
        (!self.is_held_by(vm)).then(|| {
            self.lock.acquire_ignoring_signals(vm);
            self.record_owner(vm)
        })
    }

    /// Acquires the lock, which the current thread must not hold. Returns `None` if `deadline` expires.
    pub fn acquire_before(&self, vm: &Vm, deadline: Deadline) -> PyResult<Option<OwnedLockGuard<'_>>> {
        Ok(self.lock.acquire(vm, deadline)?.then(|| self.record_owner(vm)))
    }

    fn record_owner(&self, vm: &Vm) -> OwnedLockGuard<'_> {
        self.owner_thread_id.set(Some(vm.thread_id()));
        OwnedLockGuard(self)
    }
}

impl Drop for OwnedLockGuard<'_> {
    fn drop(&mut self) {
        self.0.owner_thread_id.set(None);
        self.0.lock.release();
    }
}
