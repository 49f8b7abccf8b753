//! Thread handles: starting, running and joining threads.

use crate::os::timeout::{self, Deadline};
use crate::os::{RawLock, report_unraisable};
use gantry_runtime::prelude::*;
use std::time::Duration;

/// A function, and its positional and keyword arguments.
type Task = (Value, (Gc<Tuple>, Option<Gc<Dict>>));

/// Returns the handles of running threads, keyed by address. A new thread looks up its own handle in this dict.
fn get_running_handles() -> Gc<Dict> {
    static RUNNING_HANDLES: Root<Gc<Dict>> = Root::new();
    RUNNING_HANDLES.get_or_init(Dict::new)
}

fn iter_running_handles() -> impl Iterator<Item = Gc<ThreadHandle>> {
    get_running_handles().iter().filter_map(|(_, handle)| handle.downcast())
}

/// A handle to a joinable thread.
#[py_class(name = "_ThreadHandle", module = "_thread", system)]
pub struct ThreadHandle {
    header: Header,
    /// Zero until the thread starts.
    ident: Cell<u64>,
    is_daemon: Cell<bool>,
    is_done: Cell<bool>,
    task: Field<Option<Task>>,
    /// Held until the thread is done.
    done_lock: RawLock,
}

pub fn join_non_daemon_threads(vm: &Vm) -> PyResult<()> {
    while let Some(handle) =
        iter_running_handles().find(|other| !other.is_daemon.get() && other.ident() != vm.thread_id())
    {
        handle.join(vm, OrNone(None))?;
    }
    Ok(())
}

pub fn mark_other_threads_done(vm: &Vm) {
    iter_running_handles().filter(|other| other.ident() != vm.thread_id()).for_each(|other| other.mark_done(vm));
}

/// Runs the task of `handle`. Not inlined, so that no reference to the task stays on the stack after it returns.
#[inline(never)]
fn run_task(vm: &Vm, handle: Gc<ThreadHandle>) {
    if let Some((function, (positional, keywords))) = handle.task.take() {
        let result =
            vm.catch_exception::<exc::SystemExit, _>(vm.call_with_dict(function, positional.as_slice(), keywords));
        report_unraisable(vm, result, "in thread started by", function);
    }
}

impl ThreadHandle {
    pub fn new() -> Gc<Self> {
        ThreadHandle {
            header: Header::new(),
            ident: Cell::new(0),
            is_daemon: Cell::new(true),
            is_done: Cell::new(false),
            task: Field::default(),
            done_lock: RawLock::new_locked(),
        }
        .alloc()
    }

    /// Creates a handle for the already running thread `ident`.
    pub fn from_ident(vm: &Vm, ident: u64) -> PyResult<Gc<Self>> {
        let handle = ThreadHandle::new();
        handle.ident.set(ident);
        get_running_handles().set(vm, handle.get_key().into_value(), handle.as_value()).and(Ok(handle))
    }

    fn get_key(&self) -> u64 {
        self.as_value().bits()
    }

    pub fn start(&self, vm: &Vm, task: Task, is_daemon: bool) -> PyResult<u64> {
        if vm.is_finalizing() {
            return Err(vm.error::<exc::PythonFinalizationError>("can't create new thread at interpreter shutdown"));
        } else if self.ident() != 0 {
            return Err(vm.runtime_error("thread already started"));
        }
        let key = self.get_key();
        let spawn_result = vm.spawn(super::STACK_SIZE.get(), move |vm| {
            let handle = get_running_handles().get(vm, key.into_value()).ok().flatten().and_then(Value::downcast);
            let Some(handle) = handle else { return };
            run_task(vm, handle);
            vm.finalize_fibers_before_exit();
            super::local::remove_thread_dicts(vm, |ident| ident == vm.thread_id());
            vm.run_pending_finalizers();
            handle.mark_done(vm);
        });
        // The new thread blocks on the GIL, which this thread holds until the handle is fully initialized.
        self.ident.set(spawn_result.map_err(|_| vm.runtime_error("can't start new thread"))?);
        self.task.set(self, Some(task));
        self.is_daemon.set(is_daemon);
        get_running_handles().set(vm, key.into_value(), self.as_value()).and(Ok(self.ident()))
    }

    fn mark_done(&self, vm: &Vm) {
        if !self.is_done.replace(true) {
            // Hashing and comparing an int key cannot fail.
            _ = get_running_handles().remove(vm, self.get_key().into_value());
            self.done_lock.release();
        }
    }

    fn require_started(&self, vm: &Vm) -> PyResult<()> {
        if self.ident() == 0 { Err(vm.runtime_error("thread not started")) } else { Ok(()) }
    }
}

#[py_methods]
impl ThreadHandle {
    fn __new__(_class: Gc<Class>) -> Gc<Self> {
        ThreadHandle::new()
    }

    #[py(getter)]
    fn ident(&self) -> u64 {
        self.ident.get()
    }

    /// Blocks until the thread terminates, or for at most `timeout` seconds.
    fn join(&self, vm: &Vm, timeout: OrNone<Value>) -> PyResult<()> {
        let nanos = timeout.0.map_or(Ok(-1), |seconds| timeout::to_nanos(vm, seconds, timeout::NANOS_PER_SECOND))?;
        self.require_started(vm)?;
        if self.is_done.get() {
            return Ok(());
        } else if self.ident() == vm.thread_id() {
            return Err(vm.runtime_error("Cannot join current thread"));
        } else if vm.is_finalizing() {
            return Err(vm.error::<exc::PythonFinalizationError>("cannot join thread at interpreter shutdown"));
        }
        if self.done_lock.acquire(vm, Deadline::from_timeout(nanos.try_into().ok().map(Duration::from_nanos)))? {
            self.done_lock.release();
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.is_done.get()
    }

    fn _set_done(&self, vm: &Vm) -> PyResult<()> {
        self.require_started(vm).map(|()| self.mark_done(vm))
    }

    fn __repr__(&self) -> String {
        format!("<_thread._ThreadHandle object: ident={}>", self.ident())
    }
}
