//! Process management: `fork`, `kill`, `wait` and `_exit`.

use crate::os::path::EncodedPath;
use crate::os::syscalls::{self, CStrPtr, Zeroable};
use crate::os::{self, Fd, OsResult, SyscallStatus, report_unraisable};
use crate::signal::{self, RawSignalInfo};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use gantry_runtime::{Global, Likelihood, gc};
use rustix::process::{Pid, PidfdFlags};

struct_sequence! {
    /// A state change of a child process.
    pub struct WaitIdResult = "posix"."waitid_result" {
        items: [si_pid, si_uid, si_signo, si_status, si_code],
    }
}

unsafe extern "C" {
    safe fn kill(process: i32, signal: i32) -> i32;
    safe fn killpg(group: i32, signal: i32) -> i32;
    safe fn system(command: CStrPtr) -> i32;
    safe fn wait4(process: i32, status: &mut i32, options: i32, usage: Option<&mut libc::rusage>) -> i32;
    safe fn waitid(kind: i32, id: i32, info: &mut RawSignalInfo, options: i32) -> i32;
}

static BEFORE_FORK_HOOKS: Root<Gc<List>> = Root::new();
static AFTER_FORK_CHILD_HOOKS: Root<Gc<List>> = Root::new();
static AFTER_FORK_PARENT_HOOKS: Root<Gc<List>> = Root::new();

fn run_hooks(vm: &Vm, hooks: impl Iterator<Item = Value>) {
    hooks.for_each(|hook| report_unraisable(vm, vm.call(hook, &[]), "in atfork callback", hook));
}

fn snapshot_hooks(hooks: &Root<Gc<List>>) -> impl DoubleEndedIterator<Item = Value> + use<> {
    hooks.get().map_or(Tuple::empty(), |list| list.to_tuple()).iter()
}

/// Runs the before-fork hooks, and then `fork` in a state that is safe to copy. The caller must then call `finish_fork`.
pub fn prepare_fork<R>(vm: &Vm, fork: impl FnOnce() -> R) -> R {
    run_hooks(vm, snapshot_hooks(&BEFORE_FORK_HOOKS).rev());
    crate::io::flush_before_spawn(vm);
    static FORK_COUNT: Global<Cell<u32>> = Global::new(Cell::new(0));
    FORK_COUNT.update(|count| count.saturating_add(1));
    // An object that is already unreachable would otherwise be finalized in both processes.
    vm.finalize_until(Likelihood::for_attempt(FORK_COUNT.get()).max(Likelihood::OnlyIfYoung), || false);
    crate::get_import_lock().with_lock_held(vm, || {
        vm.wait_for_finalizer_threads(false);
        crate::io::flush_files();
        fork()
    })
}

/// Runs the before-fork hooks and forks. The caller must then call `finish_fork`.
pub fn fork_with_hooks(vm: &Vm) -> OsResult<i32> {
    // SAFETY: this thread holds the GIL, so no other thread is mutating runtime state.
    prepare_fork(vm, || unsafe { libc::fork() }.to_os_result())
}

pub fn finish_fork(vm: &Vm, is_child: bool) {
    gc::avoid_shared_blocks(is_child);
    if is_child {
        crate::io::mark_writers_inherited();
        signal::clear_pending_signals();
        crate::thread::discard_other_threads(vm);
    }
    run_hooks(vm, snapshot_hooks(if is_child { &AFTER_FORK_CHILD_HOOKS } else { &AFTER_FORK_PARENT_HOOKS }));
}

fn fork_process(vm: &Vm, function: &str) -> PyResult<i32> {
    if vm.is_finalizing() {
        return Err(vm.error::<exc::PythonFinalizationError>("can't fork at interpreter shutdown"));
    }
    vm.audit(&format!("os.{function}"), || [])?;
    let fork_result = fork_with_hooks(vm);
    finish_fork(vm, fork_result == Ok(0));
    if let (Ok(0), Some(hooks)) = (&fork_result, gantry_runtime::profiling::RUNTIME_HOOKS.get()) {
        (hooks.on_fork)();
    }
    let child_pid = fork_result.map_err(|errno| errno.raise(vm))?;
    let mut thread_count = 0;
    Vm::for_each_program_thread(|_| thread_count += 1);
    if thread_count > 1 {
        let pid = std::process::id();
        vm.warn::<exc::DeprecationWarning>(&format!(
            "This process (pid={pid}) is multi-threaded, use of {function}() may lead to deadlocks in the child."
        ))?;
    }
    Ok(child_pid)
}

pub struct Functions;

macro_rules! define_wait_macros {
    ($($(#[$doc:meta])* $name:ident -> $result:ident;)*) => {
        #[py_functions(WAIT_MACROS)]
        impl Functions {$(
            $(#[$doc])*
            #[py(signature = (status))]
            fn $name(status: i32) -> $result {
                libc::$name(status)
            }
        )*}
    };
}
define_wait_macros! {
    /// Returns whether `status` indicates that a stopped process was resumed.
    WIFCONTINUED -> bool;
    /// Returns whether `status` indicates that the process was stopped.
    WIFSTOPPED -> bool;
    /// Returns whether `status` indicates termination by a signal.
    WIFSIGNALED -> bool;
    /// Returns whether `status` indicates a normal exit.
    WIFEXITED -> bool;
    /// Returns the exit code in `status`.
    WEXITSTATUS -> i32;
    /// Returns the number of the terminating signal in `status`.
    WTERMSIG -> i32;
    /// Returns the number of the stop signal in `status`.
    WSTOPSIG -> i32;
}

#[py_functions]
impl Functions {
    /// Forks this process. Returns 0 in the child, and the child's process ID in the parent.
    fn fork(vm: &Vm) -> PyResult<i32> {
        fork_process(vm, "fork")
    }

    /// Forks with a new pseudo-terminal for the child. Returns `(pid, master_fd)`.
    fn forkpty(vm: &Vm) -> PyResult<(i32, Fd)> {
        let (master_fd, slave_fd) = super::descriptors::Functions::openpty(vm)?;
        let child_pid = fork_process(vm, "forkpty");
        if let Ok(0) = child_pid {
            _ = master_fd.close();
            super::descriptors::login_tty(slave_fd.0);
            return Ok((0, Fd(-1)));
        }
        _ = slave_fd.close();
        Ok((child_pid.inspect_err(|_| _ = master_fd.close())?, master_fd))
    }

    /// Registers hooks that run before each fork, and after it in the child or the parent.
    #[py(signature = (*, before, after_in_child, after_in_parent))]
    fn register_at_fork(
        vm: &Vm,
        before: Option<Value>,
        after_in_child: Option<Value>,
        after_in_parent: Option<Value>,
    ) -> PyResult<()> {
        let arguments = [
            ("before", before, &BEFORE_FORK_HOOKS),
            ("after_in_child", after_in_child, &AFTER_FORK_CHILD_HOOKS),
            ("after_in_parent", after_in_parent, &AFTER_FORK_PARENT_HOOKS),
        ];
        let arguments = arguments.into_iter().filter_map(|(name, hook, hooks)| Some((name, hook?, hooks)));
        if arguments.clone().next().is_none() {
            return Err(vm.type_error("At least one argument is required."));
        } else if let Some((name, hook, _)) = arguments.clone().find(|(_, hook, _)| !hook.is_callable()) {
            return Err(vm.type_error(format!("'{name}' must be callable, not {}", hook.class().name())));
        }
        arguments.for_each(|(_, hook, hooks)| hooks.get_or_init(List::new).push(hook));
        Ok(())
    }

    /// Runs `command` in a shell, and returns its wait status.
    #[py(signature = (command))]
    fn system(vm: &Vm, command: EncodedPath) -> PyResult<i32> {
        vm.audit("os.system", || [command.to_bytes_object()])?;
        crate::io::flush_before_spawn(vm);
        Ok(vm.wait_without_gil(|| system(command.as_c_str_ptr())))
    }

    /// Sends `signal` to the process `pid`.
    fn kill(vm: &Vm, pid: i32, signal: i32) -> PyResult<()> {
        vm.audit("os.kill", || [pid.into_value(), signal.into_value()])?;
        os::call_blocking(vm, || kill(pid, signal))?;
        signal::run_handlers(vm)
    }

    /// Sends `signal` to the process group `pgid`.
    fn killpg(vm: &Vm, pgid: i32, signal: i32) -> PyResult<()> {
        vm.audit("os.killpg", || [pgid.into_value(), signal.into_value()])?;
        os::call_blocking(vm, || killpg(pgid, signal))?;
        signal::run_handlers(vm)
    }

    /// Opens a file descriptor that refers to the process `pid`.
    #[py(signature = (pid, flags = 0))]
    fn pidfd_open(vm: &Vm, pid: i32, flags: u32) -> PyResult<Fd> {
        let pid = Pid::from_raw(pid.max(0)).ok_or(rustix::io::Errno::INVAL).or_raise(vm)?;
        os::call_blocking(vm, || rustix::process::pidfd_open(pid, PidfdFlags::from_bits_retain(flags))).map(Fd::from)
    }

    /// Terminates the process immediately with `status`, without running exit handlers or the finalizers of live
    /// objects.
    #[py(signature = (status))]
    fn _exit(vm: &Vm, status: i32) {
        crate::io::finalize_before_exit(vm);
        syscalls::_exit(status)
    }

    /// Terminates the process with SIGABRT.
    fn abort() {
        crate::io::flush_files();
        std::process::abort()
    }

    /// Waits for any child process to terminate. Returns `(pid, status)`.
    fn wait(vm: &Vm) -> PyResult<(i32, i32)> {
        Self::waitpid(vm, -1, 0)
    }

    /// Waits for a state change of the child process `pid`. Returns `(pid, status)`.
    fn waitpid(vm: &Vm, pid: i32, options: i32) -> PyResult<(i32, i32)> {
        let mut status = 0;
        Ok((os::call_blocking_unbounded(vm, || wait4(pid, &mut status, options, None))?, status))
    }

    /// Waits like `wait4`, for any child process.
    #[py(signature = (options))]
    fn wait3(vm: &Vm, options: i32) -> PyResult<(i32, i32, Value)> {
        Self::wait4(vm, -1, options)
    }

    /// Waits like `waitpid`. Returns `(pid, status, rusage)`.
    #[py(signature = (pid, options))]
    fn wait4(vm: &Vm, pid: i32, options: i32) -> PyResult<(i32, i32, Value)> {
        let (mut status, mut usage) = (0, libc::rusage::zeroed());
        let child_pid = os::call_blocking_unbounded(vm, || wait4(pid, &mut status, options, Some(&mut usage)))?;
        Ok((child_pid, status, crate::resource::create_rusage_result(&usage)))
    }

    /// Waits for a child's state change and returns a `waitid_result`, or None if `WNOHANG` is set and none is pending.
    fn waitid(vm: &Vm, idtype: i32, id: i32, options: i32) -> PyResult<Option<Value>> {
        let mut fields = [0i64; 5];
        os::call_blocking_unbounded(vm, || {
            let mut raw_info = RawSignalInfo::new();
            let result = waitid(idtype, id, &mut raw_info, options);
            let ((pid, uid, status), info) = (raw_info.get_sender_fields(), raw_info.0);
            fields = [pid.into(), uid.into(), info.si_signo.into(), status.into(), info.si_code.into()];
            result
        })?;
        Ok((fields[0] != 0).then(|| WaitIdResult::new(&fields.map(Value::int))))
    }

    /// Returns whether `status` indicates a core dump.
    fn WCOREDUMP(status: i32) -> bool {
        libc::WCOREDUMP(status)
    }

    /// Converts the wait status `status` to an exit code, or to the negated number of the terminating signal.
    #[py(signature = (status))]
    fn waitstatus_to_exitcode(vm: &Vm, status: i32) -> PyResult<i32> {
        match status {
            _ if libc::WIFEXITED(status) => Ok(libc::WEXITSTATUS(status)),
            _ if libc::WIFSIGNALED(status) => Ok(-libc::WTERMSIG(status)),
            _ if libc::WIFSTOPPED(status) => {
                Err(vm.value_error(format!("process stopped by delivery of signal {}", libc::WSTOPSIG(status))))
            }
            _ => Err(vm.value_error(format!("unknown wait status: {status}"))),
        }
    }
}
