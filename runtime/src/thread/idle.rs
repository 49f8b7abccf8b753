//! Idle-time collection. A blocked thread may depend on a finalizer, such as one that closes a dropped socket.
//!
//! A monitor thread, started by the first wait, samples the GIL. It accesses no objects itself: each job runs on a new
//! finalizer thread, whose stack holds no stale references and which may block without stopping the monitor.

use super::gil::Gil;
use crate::gc::{self, CollectionBudget, CollectionKind};
use crate::prelude::*;
use crate::state::RUNTIME;
use crate::system;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(3);
/// The time that an idle process may spend on unproductive collections before it is rate-limited.
const IDLE_BURST: Duration = Duration::from_millis(100);
/// A major collection runs regardless of the budget after an idle period of this many times its estimated duration.
const IDLE_PERIOD_FACTOR: u32 = 25;
/// A finalizer thread that waits this long is considered blocked, and is detached.
const BLOCKED_TIMEOUT: Duration = Duration::from_millis(5);
/// How long a finalizer thread may hold the GIL, so that finalizers appear atomic to a single-threaded program.
const EXCLUSIVE_DURATION: Duration = Duration::from_millis(500);
const MAX_FINALIZER_THREADS: usize = 8;

pub(super) struct Monitor {
    gil: &'static Gil,
    thread: OnceLock<Thread>,
    is_parked: AtomicBool,
    is_running_job: AtomicBool,
    /// The number of threads in `Vm::wait_without_gil`, excluding finalizer threads. Written only under the GIL.
    waiting_count: AtomicUsize,
    has_pending_finalizers: AtomicBool,
    /// Each finalizer thread holds a clone, so the strong count tracks the number of these threads.
    worker_token: Arc<()>,
}

/// The monitor thread's private state, which determines when to collect.
struct Scheduler {
    minor_budget: CollectionBudget,
    major_budget: CollectionBudget,
    /// The GIL's acquisition count at the last sample, and the start of the current idle period.
    acquisition_count: u64,
    idle_since: Instant,
    /// The acquisition counts at the last minor and the last major collection.
    counts_at_collection: [u64; 2],
}

impl Scheduler {
    fn choose_collection(&mut self, gil: &Gil) -> Option<CollectionKind> {
        let (acquisition_count, is_held) = gil.sample_activity();
        if is_held || acquisition_count != self.acquisition_count {
            (self.acquisition_count, self.idle_since) = (acquisition_count, Instant::now());
        }
        let (idle_duration, major_cost) = (self.idle_since.elapsed(), gc::estimate_duration(CollectionKind::Major));
        let is_idle = idle_duration >= SAMPLE_INTERVAL;
        let [needs_minor, needs_major] = self.counts_at_collection.map(|count| is_held || count != acquisition_count);
        let allows_major = self.major_budget.has_accrued(major_cost)
            || is_idle && idle_duration >= major_cost * 2 && self.major_budget.allows_burst(IDLE_BURST)
            || is_idle && idle_duration >= major_cost * IDLE_PERIOD_FACTOR;
        if needs_minor && is_idle && self.minor_budget.allows_burst(IDLE_BURST) {
            self.counts_at_collection[0] = acquisition_count;
            Some(CollectionKind::PreciseMinor)
        } else if needs_major && allows_major {
            self.counts_at_collection = [acquisition_count; 2];
            Some(CollectionKind::PreciseMajor)
        } else {
            None
        }
    }
}

impl Monitor {
    /// Returns the monitor, starting it if needed. Returns `None` if its thread could not be spawned.
    #[inline]
    pub(super) fn get_or_start() -> Option<&'static Monitor> {
        RUNTIME.threads.monitor.get().or_else(Monitor::start).filter(|monitor| monitor.thread.get().is_some())
    }

    #[cold]
    fn start() -> Option<&'static Monitor> {
        let monitor: &Monitor = Box::leak(Box::new(Monitor {
            gil: Gil::get_or_create(super::get_current_vm()),
            thread: OnceLock::new(),
            is_parked: AtomicBool::new(false),
            is_running_job: AtomicBool::new(true),
            waiting_count: AtomicUsize::new(0),
            has_pending_finalizers: AtomicBool::new(false),
            worker_token: Arc::new(()),
        }));
        RUNTIME.threads.monitor.set(Some(monitor));
        system::record_program_signal_mask();
        let builder = std::thread::Builder::new().name("gantry-idle".into()).stack_size(128 << 10);
        match builder.spawn(|| monitor.run()) {
            Ok(handle) => _ = monitor.thread.set(handle.thread().clone()),
            Err(_) => monitor.is_running_job.store(false, SeqCst),
        }
        Some(monitor)
    }

    /// Discards the monitor in a forked child, where its thread does not exist.
    pub(super) fn reset_after_fork() {
        RUNTIME.threads.monitor.set(None);
    }

    #[inline]
    fn wake(&self) {
        if self.is_parked.load(SeqCst) && self.is_parked.swap(false, SeqCst) {
            self.thread.get().inspect(|thread| thread.unpark());
        }
    }

    /// Resumes sampling because the running thread may have dropped what a waiting one needs finalized.
    pub(super) fn wake_if_any_thread_waits() {
        RUNTIME
            .threads
            .monitor
            .get()
            .filter(|monitor| monitor.waiting_count.load(Relaxed) > 0)
            .inspect(|monitor| monitor.wake());
    }

    pub(super) fn report_pending_finalizers(&self) {
        self.has_pending_finalizers.store(true, SeqCst);
        self.wake();
    }

    fn run(&self) {
        system::block_signals();
        let mut scheduler = Scheduler {
            minor_budget: CollectionBudget::new(),
            major_budget: CollectionBudget::new(),
            acquisition_count: 0,
            idle_since: Instant::now(),
            counts_at_collection: [u64::MAX; 2],
        };
        let (mut last_job, mut was_pending) = (None::<(CollectionKind, Duration, bool)>, false);
        loop {
            self.is_running_job.store(false, SeqCst);
            self.park_until_needed(&scheduler);
            // Sampling slows down as an idle period grows.
            std::thread::sleep(SAMPLE_INTERVAL.max(scheduler.idle_since.elapsed() / 8).min(SAMPLE_INTERVAL * 10));
            if let Some((collection, cost, has_finalized)) = last_job.take() {
                // A collection that ended the wait is charged only a fraction of its cost.
                let has_ended_wait = has_finalized && self.gil.sample_activity().0 != scheduler.acquisition_count;
                let budget = if collection.is_major() { &scheduler.major_budget } else { &scheduler.minor_budget };
                budget.charge(if has_ended_wait { cost / 16 } else { cost });
            }
            self.is_running_job.store(true, SeqCst);
            let is_waiting = self.waiting_count.load(SeqCst) > 0;
            let collection = is_waiting.then(|| scheduler.choose_collection(self.gil)).flatten();
            let is_overdue = std::mem::replace(&mut was_pending, self.has_pending_finalizers.load(SeqCst));
            if collection.is_some() || is_overdue && was_pending {
                was_pending = false;
                let result = self.run_job(collection);
                last_job = collection.zip(result).map(|(kind, (cost, has_finalized))| (kind, cost, has_finalized));
            }
        }
    }

    /// Parks while no thread waits, or no thread has run since the last major collection.
    fn park_until_needed(&self, scheduler: &Scheduler) {
        self.is_parked.store(true, SeqCst);
        let is_unneeded = self.waiting_count.load(SeqCst) == 0
            || self.gil.sample_activity() == (scheduler.counts_at_collection[1], false);
        if is_unneeded && !self.has_pending_finalizers.load(SeqCst) {
            while self.is_parked.load(SeqCst) {
                std::thread::park();
            }
        }
        self.is_parked.store(false, SeqCst);
    }

    /// Runs `collection`, if any, and then the finalizer queue on a new thread, and waits until that thread ends or
    /// blocks. Returns the collection's duration and whether any finalizers were pending. Call it without the GIL.
    fn run_job(&self, collection: Option<CollectionKind>) -> Option<(Duration, bool)> {
        if Arc::strong_count(&self.worker_token) > MAX_FINALIZER_THREADS {
            return None;
        }
        let ((wait_sender, wait_receiver), (result_sender, result_receiver)) = (mpsc::channel(), mpsc::channel());
        let token = self.worker_token.clone();
        let job = move |vm: &Vm| {
            let start_time = Instant::now();
            collection.into_iter().for_each(gc::collect);
            _ = result_sender.send((start_time.elapsed(), gc::has_pending_finalizers()));
            RUNTIME.threads.monitor.get().inspect(|monitor| monitor.has_pending_finalizers.store(false, SeqCst));
            if gc::has_pending_finalizers() {
                system::apply_program_signal_mask();
                vm.finalization.exclusive_since.set(Some(Instant::now()));
            }
            vm.run_pending_finalizers();
            drop(token);
        };
        let handle = Vm::spawn_finalizer_thread(self.gil, wait_sender, job).ok()?;
        // The thread reports whether it is waiting, and the channel closes when it exits.
        let mut is_waiting = false;
        loop {
            match wait_receiver.recv_timeout(if is_waiting { BLOCKED_TIMEOUT } else { Duration::MAX }) {
                Ok(starts_waiting) => is_waiting = starts_waiting,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    self.report_pending_finalizers();
                    return result_receiver.try_recv().ok();
                }
            }
        }
        _ = handle.join();
        result_receiver.try_recv().ok()
    }

    /// Drains the finalizer queue on behalf of `vm`, which holds a lock that a finalizer may need.
    pub(super) fn run_finalizers_for(&self, vm: &Vm) {
        while gc::has_pending_finalizers() && vm.release_gil(|| self.run_job(None)).is_some() {}
    }
}

impl Vm {
    /// Like `without_gil`, for a wait that only another thread, another process or a timeout can end.
    #[inline]
    pub fn wait_without_gil<R>(&self, operation: impl FnOnce() -> R + Send) -> R {
        if let Some(wait_sender) = self.finalization.wait_sender.get() {
            _ = wait_sender.send(true);
            let result = self.release_gil(operation);
            _ = wait_sender.send(false);
            return result;
        }
        let Some(monitor) = (!self.is_finalizing()).then(Monitor::get_or_start).flatten() else {
            self.finalize_until(super::Likelihood::Likely, || false);
            return self.release_gil(operation);
        };
        monitor.waiting_count.fetch_add(1, SeqCst);
        monitor.wake();
        self.finalization.is_quiescent.set(true);
        let result = self.release_gil(operation);
        self.finalization.is_quiescent.set(false);
        monitor.waiting_count.store(monitor.waiting_count.load(Relaxed) - 1, Relaxed);
        Monitor::wake_if_any_thread_waits();
        result
    }

    /// Returns whether this is a finalizer thread within its `EXCLUSIVE_DURATION`, when it does not yield the GIL.
    #[inline]
    pub(super) fn is_exclusive(&self) -> bool {
        self.finalization.exclusive_since.get().is_some_and(|start_time| start_time.elapsed() < EXCLUSIVE_DURATION)
    }

    /// Waits up to `EXCLUSIVE_DURATION` for the monitor's job to finish, since a fork would interrupt it. If
    /// `is_exiting`, also waits for the finalizer threads that have been blocked.
    pub fn wait_for_finalizer_threads(&self, is_exiting: bool) {
        let Some(monitor) =
            RUNTIME.threads.monitor.get().filter(|_| !self.is_finalizer_thread() && !self.is_finalizing())
        else {
            return;
        };
        let is_busy =
            || monitor.is_running_job.load(SeqCst) || is_exiting && Arc::strong_count(&monitor.worker_token) > 1;
        let start_time = Instant::now();
        while is_busy() && start_time.elapsed() < EXCLUSIVE_DURATION {
            self.release_gil(|| std::thread::sleep(Duration::from_micros(50)));
        }
    }
}
