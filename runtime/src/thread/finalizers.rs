//! Decides when, and on which thread, finalizers and weak-reference callbacks run.
//!
//! With reference counts, a finalizer runs where its object is dropped. Here it runs later, so it must not run
//! inside a critical section: a thread that holds a lock defers the queue until it releases the lock, or delegates the
//! queue to a finalizer thread, which can block on that lock.

use super::idle::Monitor;
use crate::gc::{self, CollectionBudget, CollectionKind, PendingFinalizer};
use crate::prelude::*;
use crate::state::RUNTIME;
use std::num::NonZeroU64;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

/// The time that `Likelihood::Likely` may spend on unproductive collections before it is rate-limited.
const LIKELY_BURST: Duration = Duration::from_millis(300);

static MINOR_BUDGET: CollectionBudget = CollectionBudget::new();
static MAJOR_BUDGET: CollectionBudget = CollectionBudget::new();

/// Identifies a `Vm`. Unlike `Vm::thread_id`, it is never reused, and a finalizer thread has its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadSerial(NonZeroU64);

/// The likelihood that an unfinalized, unreachable object causes a failure. Determines the allowed collection time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    /// Collects only with time that the budget has already accrued.
    Unlikely,
    /// Equivalent to `Unlikely` for a major collection, and to `Certain` for a minor one.
    OnlyIfYoung,
    Likely,
    /// Collects regardless of the budget.
    Certain,
}

impl Likelihood {
    /// Returns `Likely` if `attempt`, a 1-based retry count, is a power of two, which gives exponential backoff.
    pub fn for_attempt(attempt: u32) -> Self {
        if attempt.is_power_of_two() { Likelihood::Likely } else { Likelihood::Unlikely }
    }

    fn allows_collection(self, collection: CollectionKind, budget: &CollectionBudget) -> bool {
        match self {
            Likelihood::Certain => true,
            Likelihood::OnlyIfYoung if !collection.is_major() => true,
            Likelihood::Likely => budget.allows_burst(LIKELY_BURST),
            _ => budget.has_accrued(gc::estimate_duration(collection)),
        }
    }
}

/// A thread's finalization state.
#[derive(Default)]
pub(crate) struct FinalizationState {
    serial: Cell<Option<ThreadSerial>>,
    held_lock_count: Cell<usize>,
    pub(super) is_running_finalizers: Cell<bool>,
    /// Set while the thread waits or calls `finalize_until`, when its frames can be scanned precisely.
    pub(crate) is_quiescent: Cell<bool>,
    /// See `Vm::with_native_root`.
    pub(super) native_root: Cell<Option<Value>>,
    /// For a finalizer thread: the channel on which it reports the start (true) and the end (false) of each wait.
    pub(super) wait_sender: std::cell::OnceCell<Sender<bool>>,
    /// For a finalizer thread: when it began to run finalizers.
    pub(super) exclusive_since: Cell<Option<Instant>>,
}

impl Vm {
    #[inline]
    pub fn get_serial(&self) -> ThreadSerial {
        self.finalization.serial.get().unwrap_or_else(|| {
            let serial = ThreadSerial(NonZeroU64::MIN.saturating_add(RUNTIME.threads.last_serial.get()));
            RUNTIME.threads.last_serial.set(serial.0.get());
            self.finalization.serial.set(Some(serial));
            serial
        })
    }

    pub fn is_finalizer_thread(&self) -> bool {
        self.finalization.wait_sender.get().is_some()
    }

    pub fn is_running_finalizers(&self) -> bool {
        self.finalization.is_running_finalizers.get()
    }

    pub fn is_in_critical_section(&self) -> bool {
        self.finalization.held_lock_count.get() > 0
    }

    /// Returns whether `run_pending_finalizers` has anything to do on this thread.
    #[inline]
    pub fn has_pending_finalization(&self) -> bool {
        gc::has_pending_finalizers() || self.has_unreachable_fibers()
    }

    /// Records that this thread has acquired a lock. Pass the result to `leave_critical_section`.
    #[inline]
    pub fn enter_critical_section(&self) -> ThreadSerial {
        self.finalization.held_lock_count.update(|count| count + 1);
        self.get_serial()
    }

    /// Records that a lock that `holder` acquired has been released, by any thread, or freed.
    #[inline]
    pub fn leave_critical_section(&self, holder: ThreadSerial) {
        let decrement_lock_count = |thread: &Vm| {
            thread.finalization.held_lock_count.update(|count| count - 1);
            if !thread.is_in_critical_section() && thread.has_pending_finalization() {
                thread.request_poll();
            }
        };
        let is_holder = |thread: &Vm| thread.finalization.serial.get() == Some(holder);
        match is_holder(self) {
            true => decrement_lock_count(self),
            false => super::for_each_vm(|thread| _ = is_holder(thread).then(|| decrement_lock_count(thread))),
        }
    }

    /// Roots `object` during `operation`, so that it is not finalized while only a system function references it.
    pub fn with_native_root<R>(&self, object: Value, operation: impl FnOnce() -> R) -> R {
        let previous_root = self.finalization.native_root.replace(Some(object));
        let result = operation();
        self.finalization.native_root.set(previous_root);
        result
    }

    pub(super) fn run_finalizers_at_poll(&self) {
        if !self.is_in_critical_section() || self.is_running_finalizers() {
            self.run_pending_finalizers();
        } else if gc::has_pending_finalizers() {
            // The lock may be held for a long time.
            Monitor::get_or_start().inspect(|monitor| monitor.report_pending_finalizers());
        }
    }

    /// Runs the pending finalizers immediately, on a finalizer thread if this thread holds a lock.
    pub fn run_finalizers_safely(&self) {
        self.finalize_unreachable_fibers();
        // During shutdown, no other thread can acquire the GIL.
        let needs_thread = self.is_in_critical_section() && gc::has_pending_finalizers() && !self.is_finalizing();
        match needs_thread.then(Monitor::get_or_start).flatten() {
            Some(monitor) => monitor.run_finalizers_for(self),
            None => self.run_pending_finalizers(),
        }
    }

    /// Collects and finalizes, young objects first, until `is_resolved` returns true or the budget for `likelihood`
    /// is exhausted. Returns whether `is_resolved` returned true. Only unproductive collections are charged.
    #[cold]
    pub fn finalize_until(&self, likelihood: Likelihood, mut is_resolved: impl FnMut() -> bool) -> bool {
        if self.is_running_finalizers() && likelihood < Likelihood::Certain {
            return false;
        }
        if self.has_pending_finalization() {
            self.run_finalizers_safely();
            if is_resolved() {
                return true;
            }
        }
        let stages = [(CollectionKind::PreciseMinor, &MINOR_BUDGET), (CollectionKind::PreciseMajor, &MAJOR_BUDGET)];
        for (collection, budget) in
            stages.into_iter().filter(|&(stage, budget)| likelihood.allows_collection(stage, budget))
        {
            // A callback may drop further objects, such as the arguments of a `weakref.finalize`.
            for _ in 0..2 {
                let start_time = Instant::now();
                let was_quiescent = self.finalization.is_quiescent.replace(true);
                gc::collect(collection);
                self.finalization.is_quiescent.set(was_quiescent);
                let cost = start_time.elapsed();
                let has_callbacks = gc::has_pending_callbacks() || self.has_unreachable_fibers();
                self.run_finalizers_safely();
                if is_resolved() {
                    return true;
                }
                budget.charge(cost);
                if !has_callbacks {
                    break;
                }
            }
        }
        false
    }

    /// Runs, on this thread, the finalizers and weak-reference callbacks that collections have queued.
    pub fn run_pending_finalizers(&self) {
        self.finalize_unreachable_fibers();
        if self.finalization.is_running_finalizers.replace(true) {
            return;
        }
        self.with_saved_exception(|| {
            std::iter::from_fn(gc::pop_pending_finalizer).for_each(|finalizer| self.run_finalizer(finalizer))
        });
        self.finalization.is_running_finalizers.set(false);
    }

    fn run_finalizer(&self, finalizer: PendingFinalizer) {
        let (callee, argument, context) = match finalizer {
            PendingFinalizer::Callback { callback, argument } => (Some(callback), argument, "weakref callback"),
            PendingFinalizer::Finalize(object) => (object.class().lookup(name!("__del__")), object, "deallocator"),
            PendingFinalizer::ClearWeakRefs(object) => return crate::types::weak::clear_weak_references(object),
        };
        let Some(callee) = callee else { return };
        let result = self.with_native_root(argument, || match finalizer {
            PendingFinalizer::Callback { .. } => self.call(callee, &[argument]),
            _ => self.call_descriptor(callee, argument, Args::EMPTY),
        });
        if let Err(raised) = result {
            let exception = self.catch(raised);
            let callee = self.repr(callee).map_or_else(|_| "?".into(), |text| text.to_string());
            let message = format!("Exception ignored while calling {context} {callee}");
            (self.hooks().report_unraisable)(self, exception, Some(&message), Value::NONE);
        }
    }
}
