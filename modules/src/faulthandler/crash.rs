//! The handlers of fatal signals, and the functions that crash the process in order to test them.

use super::{dump, resolve_output_file};
use crate::os::{Fd, SyscallStatus};
use crate::signal;
use gantry_runtime::prelude::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::hint::black_box;
use std::sync::{Mutex, Once, PoisonError};

/// The size of the stack on which the handler runs, so that it can report a stack overflow.
const SIGNAL_STACK_SIZE: usize = 256 << 10;

pub const FATAL_SIGNALS: [(i32, &str); 5] = [
    (libc::SIGSEGV, "Segmentation fault"),
    (libc::SIGFPE, "Floating-point exception"),
    (libc::SIGABRT, "Aborted"),
    (libc::SIGBUS, "Bus error"),
    (libc::SIGILL, "Illegal instruction"),
];

struct Settings {
    fd: Fd,
    all_threads: bool,
    c_stack: bool,
    previous_actions: Vec<(i32, libc::sigaction)>,
}

/// `None` unless the handlers are installed.
static SETTINGS: Mutex<Option<Settings>> = Mutex::new(None);
/// Keeps the file of `Settings::fd` open.
static OUTPUT_FILE: Root<Value> = Root::new();

unsafe extern "C" {
    safe fn pthread_self() -> u64;
}

/// Restores the previous handlers. Returns the settings, or `None` if the handlers were not installed.
fn uninstall_handlers() -> Option<Settings> {
    let settings = SETTINGS.try_lock().ok()?.take()?;
    for (signal, action) in &settings.previous_actions {
        // SAFETY: `action` was installed before.
        _ = unsafe { signal::replace_action(*signal, action) };
    }
    Some(settings)
}

/// Writes the report, and passes `signal` to its previous handler. Best effort: the runtime may be inconsistent.
extern "C" fn handle_fatal_signal(signal: i32) {
    // SAFETY: `signal` terminates the process.
    unsafe { gantry_runtime::Vm::assume_gil_is_held() };
    match uninstall_handlers() {
        Some(Settings { fd, all_threads, c_stack, .. }) => {
            let name = FATAL_SIGNALS.iter().find(|entry| entry.0 == signal).map_or("", |entry| entry.1);
            ["Fatal Python error: ", name, "\n\n"].iter().for_each(|part| dump::write_text(fd, part));
            dump::write_text(fd, &dump::format_stacks(pthread_self(), all_threads));
            if c_stack {
                dump::write_text(fd, &format!("\n{}", dump::format_native_stack()));
            }
            dump::write_text(fd, &dump::format_extension_modules().unwrap_or_default());
        }
        None => _ = signal::set_disposition(signal, signal::Disposition::Default),
    }
    signal::raise(signal);
}

/// Installs an alternate signal stack on the first thread that calls this.
fn install_signal_stack() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let memory = Box::leak(Box::<[u8]>::new_uninit_slice(SIGNAL_STACK_SIZE));
        let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
        // SAFETY: `memory` is never freed or used for anything else.
        unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) };
    });
}

fn disable_core_dump() {
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) });
}

/// Raises the fatal `signal`. Rust's own SIGSEGV handler uninstalls itself and returns unless the stack has overflowed,
/// so the signal is raised twice.
fn crash_with_signal(signal: i32) {
    disable_core_dump();
    signal::raise(signal);
    signal::raise(signal);
}

#[expect(unconditional_recursion)]
fn overflow_stack() {
    let frame = black_box([0u8; 4096]);
    overflow_stack();
    black_box(&frame);
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Install handlers that write the Python stacks to `file` when the process receives a fatal signal.
    #[py(signature = (file, all_threads = true, c_stack = true))]
    fn enable(vm: &Vm, file: OrNone<Value>, all_threads: bool, c_stack: bool) -> PyResult<()> {
        let (file, fd) = resolve_output_file(vm, file)?;
        uninstall_handlers();
        install_signal_stack();
        let sa_sigaction = (handle_fatal_signal as *const ()).expose_provenance();
        let action = libc::sigaction {
            sa_sigaction,
            sa_flags: libc::SA_ONSTACK | libc::SA_NODEFER,
            ..signal::create_empty_action()
        };
        let install = |&(signal, _): &(i32, &str)| {
            // SAFETY: the handler reads the runtime's state only when the process is about to terminate.
            unsafe { signal::replace_action(signal, &action) }.map(|previous| (signal, previous))
        };
        let previous_actions = FATAL_SIGNALS.iter().map(install).collect::<Result<_, _>>().or_raise(vm)?;
        *SETTINGS.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Settings { fd, all_threads, c_stack, previous_actions });
        OUTPUT_FILE.set(Some(file));
        Ok(())
    }

    /// Uninstall the fatal signal handlers, and return whether they were installed.
    fn disable() -> bool {
        OUTPUT_FILE.set(None);
        uninstall_handlers().is_some()
    }

    /// Return whether the fatal signal handlers are installed.
    fn is_enabled() -> bool {
        SETTINGS.lock().is_ok_and(|settings| settings.is_some())
    }

    /// Crash with SIGSEGV, after releasing the GIL if `release_gil` is true.
    #[py(signature = (release_gil = false, /))]
    fn _sigsegv(vm: &Vm, release_gil: bool) {
        let crash = || crash_with_signal(libc::SIGSEGV);
        if release_gil { vm.without_gil(crash) } else { crash() }
    }

    /// Crash with the signal that a read of address 0 causes.
    fn _read_null() {
        crash_with_signal(libc::SIGSEGV);
    }

    /// Crash with SIGFPE.
    fn _sigfpe() {
        crash_with_signal(libc::SIGFPE);
    }

    /// Crash with SIGABRT.
    fn _sigabrt() {
        disable_core_dump();
        std::process::abort()
    }

    /// Crash by overflowing the native stack.
    fn _stack_overflow() {
        disable_core_dump();
        overflow_stack();
    }

    /// Report a fatal error as a thread that runs no Python code does, and abort.
    fn _fatal_error_c_thread() {
        const HEADER: &str =
            "Fatal Python error: faulthandler_fatal_error_thread: in new thread\nPython runtime state: initialized\n\n";
        dump::write_text(Fd(libc::STDERR_FILENO), &(HEADER.to_owned() + &dump::format_thread_stacks(None, None)));
        uninstall_handlers();
        Self::_sigabrt();
    }
}
