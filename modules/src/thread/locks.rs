//! `lock` and `RLock`.

use crate::os::timeout::{self, Deadline, NANOS_PER_SECOND};
use crate::os::{RawLock, report_unraisable};
use gantry_interp::objects::generator::{Generator, GeneratorState};
use gantry_runtime::prelude::*;
use gantry_runtime::{Likelihood, ThreadSerial, gc};
use std::time::Duration;

#[inline]
fn acquire_raw_lock(vm: &Vm, lock: &RawLock, is_blocking: bool, timeout: Option<Duration>) -> PyResult<bool> {
    Ok(lock.try_acquire() || is_blocking && lock.acquire(vm, Deadline::from_timeout(timeout))?)
}

#[inline]
fn parse_timeout(vm: &Vm, is_blocking: bool, timeout: Option<Value>) -> PyResult<Option<Duration>> {
    const NO_TIMEOUT: i64 = -NANOS_PER_SECOND;
    match timeout.map_or(Ok(NO_TIMEOUT), |seconds| timeout::to_nanos(vm, seconds, NANOS_PER_SECOND))? {
        NO_TIMEOUT => Ok(None),
        _ if !is_blocking => Err(vm.value_error("can't specify a timeout for a non-blocking call")),
        ..0 => Err(vm.value_error("timeout value must be a non-negative number")),
        nanos => Ok(Some(Duration::from_nanos(nanos as u64))),
    }
}

/// The thread that is in a critical section while it holds the lock, if any.
#[derive(Default)]
struct CriticalSection(Cell<Option<ThreadSerial>>);

impl CriticalSection {
    #[inline]
    fn enter(&self, vm: &Vm) {
        self.leave(vm);
        self.0.set(Some(vm.enter_critical_section()));
    }

    #[inline]
    fn leave(&self, vm: &Vm) {
        self.0.take().inspect(|&holder| vm.leave_critical_section(holder));
    }

    #[inline]
    fn is_held_by(&self, vm: &Vm) -> bool {
        self.0.get() == Some(vm.get_serial())
    }
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        self.leave(Vm::current());
    }
}

fn get_state_name(lock: &RawLock) -> &'static str {
    if lock.is_held() { "locked" } else { "unlocked" }
}

/// A lock that any thread may release.
#[py_class(name = "lock", module = "_thread", system, weakrefable)]
pub struct Lock {
    header: Header,
    raw: RawLock,
    #[untraced]
    critical_section: CriticalSection,
    /// Whether the holder acquired the lock through `with`.
    is_with_statement: Cell<bool>,
}

impl Lock {
    /// Closes the generator that is suspended inside `with self:`, if it is unreachable from Python code. The native
    /// stacks, which may contain stale pointers, are not scanned: native code that references the generator would be
    /// deadlocked.
    #[cold]
    fn close_unreachable_holder(&self, vm: &Vm) {
        let is_holder = |generator: Gc<Generator>| {
            generator.get_state() == GeneratorState::Suspended
                && generator.frame.registers().iter().any(|register| register.get() == Some(self.as_value()))
                && generator.as_value().class().is::<Generator>()
        };
        let holder = gc::find_finalizable(|object| object.downcast().is_some_and(is_holder));
        if let Some(holder) = holder.filter(|&holder| !gc::is_reachable(vm, holder)) {
            report_unraisable(vm, vm.call_method(holder, name!("__del__"), &[]), "while closing generator", holder);
        }
    }

    #[inline]
    fn acquire_and_record_holder(
        &self,
        vm: &Vm,
        is_with_statement: bool,
        is_blocking: bool,
        timeout: Option<Duration>,
    ) -> PyResult<bool> {
        let mut is_critical_section = true;
        if self.raw.is_held() && is_blocking && self.critical_section.is_held_by(vm) {
            if self.is_with_statement.get() {
                // This thread deadlocks unless an unreachable generator suspended inside `with lock:` is closed.
                if timeout.is_none() {
                    self.close_unreachable_holder(vm);
                }
                if self.raw.is_held() {
                    vm.finalize_until(Likelihood::Likely, || !self.raw.is_held());
                }
            } else {
                // The lock is used for notification, as in `Condition.wait`: another thread will release it.
                self.critical_section.leave(vm);
                is_critical_section = false;
            }
        }
        let is_acquired = acquire_raw_lock(vm, &self.raw, is_blocking, timeout)?;
        if is_acquired && is_critical_section {
            self.critical_section.enter(vm);
            self.is_with_statement.set(is_with_statement);
        }
        Ok(is_acquired)
    }
}

#[py_methods]
impl Lock {
    pub fn __new__(_class: Gc<Class>) -> Gc<Self> {
        Lock {
            header: Header::new(),
            raw: RawLock::default(),
            critical_section: Default::default(),
            is_with_statement: Cell::new(false),
        }
        .alloc()
    }

    /// Acquires the lock. If `blocking` is true, waits up to `timeout` seconds. Returns whether it was acquired.
    /// Signature: `($self, /, blocking=True, timeout=-1)`
    #[py(signature = (blocking = true, timeout), alias = "acquire_lock")]
    fn acquire(&self, vm: &Vm, blocking: bool, timeout: Option<Value>) -> PyResult<bool> {
        self.acquire_and_record_holder(vm, false, blocking, parse_timeout(vm, blocking, timeout)?)
    }

    /// Acquires the lock. Signature: `($self, /)`
    #[py(signature = (blocking = true, timeout))]
    fn __enter__(&self, vm: &Vm, blocking: bool, timeout: Option<Value>) -> PyResult<bool> {
        self.acquire_and_record_holder(vm, true, blocking, parse_timeout(vm, blocking, timeout)?)
    }

    /// Releases the lock. Raises RuntimeError if it is not held.
    #[py(alias = "release_lock")]
    fn release(&self, vm: &Vm) -> PyResult<()> {
        if !self.raw.is_held() {
            return Err(vm.runtime_error("release unlocked lock"));
        }
        self._at_fork_reinit(vm);
        Ok(())
    }

    /// Releases the lock. Signature: `($self, /, *exc_info)`
    fn __exit__(&self, vm: &Vm, _exc_info: &[Value]) -> PyResult<()> {
        self.release(vm)
    }

    /// Returns whether the lock is held.
    #[py(alias = "locked_lock")]
    fn locked(&self) -> bool {
        self.raw.is_held()
    }

    fn _at_fork_reinit(&self, vm: &Vm) {
        self.critical_section.leave(vm);
        self.raw.release();
    }

    fn __repr__(&self) -> String {
        format!("<{} _thread.lock object at {:#x}>", get_state_name(&self.raw), self.as_value().bits())
    }
}

/// A reentrant lock. Its owner must call `release` once for each `acquire`.
#[py_class(module = "_thread", system, subclassable, weakrefable)]
pub struct RLock {
    header: Header,
    raw: RawLock,
    /// The identifier of the owning thread, or 0 if the lock is not held.
    owner: Cell<u64>,
    count: Cell<u64>,
    #[untraced]
    critical_section: CriticalSection,
}

fn raise_not_owned(vm: &Vm) -> Raised {
    vm.runtime_error("cannot release un-acquired lock")
}

/// Returns the import lock. It is also held across a fork, so that the child inherits no other thread's partial import.
pub fn get_import_lock() -> Gc<RLock> {
    static LOCK: Root<Gc<RLock>> = Root::new();
    LOCK.get_or_init(|| RLock::__new__(RLock::class(), Args::EMPTY))
}

impl RLock {
    pub(crate) fn with_lock_held<R>(&self, vm: &Vm, operation: impl FnOnce() -> R) -> R {
        if self._is_owned(vm) {
            return operation();
        }
        self.raw.acquire_ignoring_signals(vm);
        let result = operation();
        self.raw.release();
        result
    }
}

#[py_methods]
impl RLock {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        RLock {
            header: Header::new(),
            raw: RawLock::default(),
            owner: Cell::new(0),
            count: Cell::new(0),
            critical_section: Default::default(),
        }
        .alloc_as(class)
    }

    /// Acquires the lock. If `blocking` is true, waits up to `timeout` seconds. Returns whether it was acquired.
    /// Signature: `($self, /, blocking=True, timeout=-1)`
    #[py(signature = (blocking = true, timeout))]
    fn acquire(&self, vm: &Vm, blocking: bool, timeout: Option<Value>) -> PyResult<bool> {
        let timeout = parse_timeout(vm, blocking, timeout)?;
        if !self._is_owned(vm) {
            if !acquire_raw_lock(vm, &self.raw, blocking, timeout)? {
                return Ok(false);
            }
            self.owner.set(vm.thread_id());
            self.critical_section.enter(vm);
        }
        self.count.set(self.count.get().saturating_add(1));
        Ok(true)
    }

    /// Acquires the lock. Signature: `($self, /)`
    #[py(signature = (blocking = true, timeout))]
    fn __enter__(&self, vm: &Vm, blocking: bool, timeout: Option<Value>) -> PyResult<bool> {
        self.acquire(vm, blocking, timeout)
    }

    /// Decrements the recursion count, and releases the lock when the count reaches 0.
    fn release(&self, vm: &Vm) -> PyResult<()> {
        // An unreachable generator that holds the lock may be finalized on any thread.
        match if vm.is_running_finalizers() { self.count.get() } else { self._recursion_count(vm) } {
            0 => return Err(raise_not_owned(vm)),
            1 => self._at_fork_reinit(vm),
            count => self.count.set(count - 1),
        }
        Ok(())
    }

    /// Releases the lock. Signature: `($self, /, *exc_info)`
    fn __exit__(&self, vm: &Vm, _exc_info: &[Value]) -> PyResult<()> {
        self.release(vm)
    }

    /// Returns whether the lock is held.
    fn locked(&self) -> bool {
        self.raw.is_held()
    }

    /// Returns whether this thread holds the lock.
    fn _is_owned(&self, vm: &Vm) -> bool {
        self.critical_section.is_held_by(vm)
    }

    /// Returns the number of times that this thread has acquired the lock.
    fn _recursion_count(&self, vm: &Vm) -> u64 {
        if self._is_owned(vm) { self.count.get() } else { 0 }
    }

    /// Releases the lock completely, and returns the state for `_acquire_restore`.
    fn _release_save(&self, vm: &Vm) -> PyResult<(u64, u64)> {
        if !self._is_owned(vm) {
            return Err(raise_not_owned(vm));
        }
        let saved = (self.count.get(), self.owner.get());
        self._at_fork_reinit(vm);
        Ok(saved)
    }

    /// Acquires the lock, with the `state` that `_release_save` returned.
    fn _acquire_restore(&self, vm: &Vm, state: Gc<Tuple>) -> PyResult<()> {
        let &[count, owner] = state.as_slice() else {
            return Err(vm.type_error("_acquire_restore() argument 1 must be a sequence of length 2"));
        };
        let (count, owner) = (crate::os::convert_argument(vm, count)?, crate::os::convert_argument(vm, owner)?);
        self.raw.acquire_ignoring_signals(vm);
        self.count.set(count);
        self.owner.set(owner);
        self.critical_section.enter(vm);
        Ok(())
    }

    fn _at_fork_reinit(&self, vm: &Vm) {
        self.critical_section.leave(vm);
        self.count.set(0);
        self.owner.set(0);
        self.raw.release();
    }

    fn __repr__(&self) -> String {
        let (this, state) = (self.as_value(), get_state_name(&self.raw));
        let (class, owner, count) = (this.type_name(), self.owner.get(), self.count.get());
        format!("<{state} {class} object owner={owner} count={count} at {:#x}>", this.bits())
    }
}
