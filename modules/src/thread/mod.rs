//! `_thread`: thread creation, and the primitives that `threading` uses.

mod handle;
mod local;
mod locks;

use crate::os::{self, SyscallStatus, path};
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, struct_sequence};
use handle::ThreadHandle;
pub use local::remove_thread_dicts;
pub use locks::get_import_lock;

const MIN_STACK_SIZE: isize = 32 << 10;
const MAX_NAME_LENGTH: usize = 15;

static STACK_SIZE: Global<Cell<usize>> = Global::new(Cell::new(0));

pub static MODULE: ModuleDef = ModuleDef {
    name: "_thread",
    doc: "Low-level threads and locks, used by the threading module.",
    functions: &[Functions::MEMBERS],
    classes: &[locks::Lock::class, locks::RLock::class, local::Local::class, ThreadHandle::class, HookArguments::class],
    init: |_, module| {
        module.mark_as_system();
        module.add("LockType", locks::Lock::class());
        module.add("error", exc::RuntimeError::class());
        module.add("TIMEOUT_MAX", (i64::MAX / os::timeout::NANOS_PER_SECOND) as f64);
        module.add("_NAME_MAXLEN", MAX_NAME_LENGTH);
        Ok(())
    },
};

struct_sequence! {
    /// The argument of `threading.excepthook`.
    struct HookArguments = "_thread"."_ExceptHookArgs" {
        items: [exc_type, exc_value, exc_traceback, thread],
    }
}

/// Discards the state of every other thread. Called in the child process after a fork.
pub fn discard_other_threads(vm: &Vm) {
    vm.reset_after_fork();
    handle::mark_other_threads_done(vm);
    local::remove_thread_dicts(vm, |ident| ident != vm.thread_id());
}

/// Raises ProcessLookupError unless `thread_id` identifies a running thread. libc dereferences an identifier unchecked.
pub fn require_running_thread(vm: &Vm, thread_id: u64) -> PyResult<()> {
    let mut is_running = false;
    Vm::for_each_thread(|thread| is_running |= thread.thread_id() == thread_id);
    os::check_error_code(vm, if is_running { 0 } else { libc::ESRCH })
}

fn require_callable(vm: &Vm, function: Value, message: &str) -> PyResult<()> {
    if function.is_callable() { Ok(()) } else { Err(vm.type_error(message)) }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Calls `function(*args, **kwargs)` on a new thread, and returns the thread's identifier.
    /// Signature: `($module, function, args, kwargs={}, /)`
    #[py(alias = "start_new")]
    fn start_new_thread(vm: &Vm, function: Value, args: Value, kwargs: Option<Value>) -> PyResult<u64> {
        require_callable(vm, function, "first arg must be callable")?;
        let args = args.downcast::<Tuple>().ok_or_else(|| vm.type_error("2nd arg must be a tuple"))?;
        let raise_not_dict_error = || vm.type_error("optional 3rd arg must be a dictionary");
        let kwargs = kwargs.map(|kwargs| kwargs.downcast::<Dict>().ok_or_else(raise_not_dict_error)).transpose()?;
        vm.audit("_thread.start_new_thread", || [function, args.as_value(), kwargs.into_value()])?;
        ThreadHandle::new().start(vm, (function, (args, kwargs)), true)
    }

    /// Calls `function` on a new thread, and returns a handle for joining the thread.
    #[py(signature = (function, handle, daemon = true))]
    fn start_joinable_thread(
        vm: &Vm,
        function: Value,
        handle: OrNone<Value>,
        daemon: bool,
    ) -> PyResult<Gc<ThreadHandle>> {
        require_callable(vm, function, "thread function must be callable")?;
        vm.audit("_thread.start_joinable_thread", || {
            [function, i32::from(daemon).into_value(), handle.0.into_value()]
        })?;
        let handle = handle.0.map_or_else(|| Some(ThreadHandle::new()), Value::downcast);
        let handle = handle.ok_or_else(|| vm.type_error("'handle' must be a _ThreadHandle"))?;
        handle.start(vm, (function, (Tuple::empty(), None)), daemon).and(Ok(handle))
    }

    /// Creates a handle for the running thread `ident`.
    fn _make_thread_handle(vm: &Vm, ident: u64) -> PyResult<Gc<ThreadHandle>> {
        ThreadHandle::from_ident(vm, ident)
    }

    /// Joins every other non-daemon thread.
    fn _shutdown(vm: &Vm) {
        if let Err(raised) = handle::join_non_daemon_threads(vm) {
            let message = "Exception ignored while joining a thread in _thread._shutdown()";
            (vm.hooks().report_unraisable)(vm, vm.catch(raised), Some(message), Value::NONE);
        }
    }

    /// Returns the number of running threads, excluding the main thread.
    fn _count() -> usize {
        let mut count = 0;
        Vm::for_each_program_thread(|thread| count += usize::from(!thread.is_main_thread()));
        count
    }

    /// Creates a lock.
    #[py(alias = "allocate")]
    fn allocate_lock() -> Gc<locks::Lock> {
        locks::Lock::__new__(locks::Lock::class())
    }

    /// Returns this thread's identifier, which is unique among running threads.
    fn get_ident(vm: &Vm) -> u64 {
        vm.thread_id()
    }

    /// Returns this thread's kernel thread ID.
    fn get_native_id() -> i32 {
        rustix::thread::gettid().as_raw_pid()
    }

    /// Returns the main thread's identifier.
    fn _get_main_thread_ident() -> u64 {
        let mut ident = 0;
        Vm::for_each_thread(|thread| ident = if thread.is_main_thread() { thread.thread_id() } else { ident });
        ident
    }

    /// Returns True, since a process has one interpreter.
    #[py(alias = "daemon_threads_allowed")]
    fn _is_main_interpreter() -> bool {
        true
    }

    /// Terminates this thread by raising SystemExit.
    #[py(alias = "exit_thread")]
    fn exit(vm: &Vm) -> PyResult {
        Err(os::raise_with_args::<exc::SystemExit>(vm, &[]))
    }

    /// Simulates the delivery of the signal `signum` to the main thread.
    #[py(signature = (signum = libc::SIGINT, /))]
    fn interrupt_main(vm: &Vm, signum: i32) -> PyResult<()> {
        crate::signal::simulate_signal(vm, signum)
    }

    /// Sets the minimum stack size of new threads to `size` bytes. Returns the previous value.
    #[py(signature = (size = 0, /))]
    fn stack_size(vm: &Vm, size: isize) -> PyResult<usize> {
        match size {
            ..=-1 => Err(vm.value_error("size must be 0 or a positive value")),
            1..MIN_STACK_SIZE => Err(vm.value_error(format!("size not valid: {size} bytes"))),
            _ => Ok(STACK_SIZE.replace(size as usize)),
        }
    }

    /// Sets this thread's operating system name to `name`.
    #[py(signature = (name))]
    fn set_name(vm: &Vm, name: Gc<Str>) -> PyResult<()> {
        let encoded = gantry_runtime::types::codecs::encode(vm, name, "utf-8", "replace")?.as_slice();
        let mut buffer = [0u8; MAX_NAME_LENGTH + 1];
        buffer.iter_mut().zip(encoded).take(MAX_NAME_LENGTH).for_each(|(target, &byte)| *target = byte);
        rustix::thread::set_name(std::ffi::CStr::from_bytes_until_nul(&buffer).unwrap_or_default()).or_raise(vm)
    }

    /// Returns this thread's operating system name.
    fn _get_name(vm: &Vm) -> PyResult<Gc<Str>> {
        Ok(path::decode(rustix::thread::name().or_raise(vm)?.as_bytes()))
    }

    /// Prints the uncaught exception that terminated a thread.
    #[py(signature = (args, /))]
    fn _excepthook(vm: &Vm, arguments: Value) -> PyResult<()> {
        let items = arguments
            .downcast::<Tuple>()
            .filter(|_| arguments.class().is::<HookArguments>())
            .map(|tuple| tuple.as_slice());
        let Some(&[class, exception, traceback, thread]) = items else {
            return Err(vm.type_error("_thread.excepthook argument type must be ExceptHookArgs"));
        };
        if class.downcast::<Class>().is_some_and(|class| class.is_subclass_of(exc::SystemExit::class())) {
            return Ok(());
        }
        let stream = match vm.get_attr_opt(vm.import("sys")?, name!("stderr"))?.and_then(Value::to_option) {
            None if !thread.is_none() => vm.get_attr(thread, name!("_stderr"))?.to_option(),
            stream => stream,
        };
        let Some(stream) = stream else { return Ok(()) };
        let name = vm.str(vm.get_attr_opt(thread, name!("name"))?.unwrap_or(vm.thread_id().into_value()))?;
        vm.call_method(stream, name!("write"), &[format!("Exception in thread {name}:\n").into_value()])?;
        let print = vm.get_attr(vm.import("traceback")?, name!("print_exception"))?;
        vm.call(print, &[class, exception, traceback, Value::NONE, stream])?;
        vm.call_method(stream, name!("flush"), &[]).map(drop)
    }
}
