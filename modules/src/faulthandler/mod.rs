//! `faulthandler`: prints Python stacks on request, on a signal, after a timeout, or when the process crashes.

mod crash;
mod dump;
mod user_signals;

pub use user_signals::run_requested_dumps;

use crate::os::timeout::{self, Deadline};
use crate::os::{self, Fd, FileDescriptor, RawLock, syscalls};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "faulthandler",
    doc: "Prints Python stacks on request, on a signal, after a timeout, or when the process crashes.",
    functions: &[Functions::MEMBERS, crash::Functions::MEMBERS, user_signals::Functions::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

static WATCHDOG: Root<Gc<Watchdog>> = Root::new();

#[heap_object]
struct Watchdog {
    header: Header,
    file: Value,
    /// Released to cancel the watchdog.
    cancel_lock: RawLock,
}

/// Flushes `file` (default: `sys.stderr`) and returns it with its file descriptor.
fn resolve_output_file(vm: &Vm, file: OrNone<Value>) -> PyResult<(Value, Fd)> {
    let file = file.0.map_or_else(|| vm.get_attr(vm.import("sys")?, name!("stderr")), Ok)?;
    let FileDescriptor(fd) =
        os::convert_argument(vm, file.to_option().ok_or_else(|| vm.runtime_error("sys.stderr is None"))?)?;
    vm.catch_exception::<exc::Exception, _>(vm.call_method(file, name!("flush"), &[])).and(Ok((file, Fd(fd))))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Write the current thread's stack to `file`, or every thread's stack if `all_threads` is true.
    #[py(signature = (file, all_threads = true))]
    fn dump_traceback(vm: &Vm, file: OrNone<Value>, all_threads: bool) -> PyResult<()> {
        resolve_output_file(vm, file)
            .map(|(_, fd)| dump::write_text(fd, &dump::format_stacks(vm.thread_id(), all_threads)))
    }

    /// Write the current thread's native stack to `file`.
    #[py(signature = (file))]
    fn dump_c_stack(vm: &Vm, file: OrNone<Value>) -> PyResult<()> {
        resolve_output_file(vm, file).map(|(_, fd)| dump::write_text(fd, &dump::format_native_stack()))
    }

    /// Write every thread's stack to `file` after `timeout` seconds. Then exit if `exit`, or repeat if `repeat`.
    #[py(signature = (timeout, repeat = false, file, exit = false))]
    fn dump_traceback_later(vm: &Vm, timeout: Value, repeat: bool, file: OrNone<Value>, exit: bool) -> PyResult<()> {
        let nanos =
            u64::try_from(timeout::to_nanos(vm, timeout, timeout::NANOS_PER_SECOND)?).ok().filter(|&nanos| nanos > 0);
        let delay =
            std::time::Duration::from_nanos(nanos.ok_or_else(|| vm.value_error("timeout must be greater than 0"))?);
        let (file, fd) = resolve_output_file(vm, file)?;
        Self::cancel_dump_traceback_later();
        let watchdog = Watchdog { header: Header::new(), file, cancel_lock: RawLock::new_locked() }.alloc();
        WATCHDOG.set(Some(watchdog));
        let (address, seconds, micros) = (watchdog.as_value().bits(), delay.as_secs(), delay.subsec_micros());
        let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
        let timeout_message =
            format!("Timeout ({}:{:02}:{:02}{fraction})!\n", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let run_watchdog = move |vm: &Vm| {
            let Some(watchdog) = WATCHDOG.get().filter(|current| current.as_value().bits() == address) else { return };
            while let Ok(false) = watchdog.cancel_lock.acquire(vm, Deadline::from_timeout(Some(delay))) {
                dump::write_text(
                    fd,
                    &(timeout_message.clone() + &dump::format_thread_stacks(None, Some(vm.thread_id()))),
                );
                match (exit, repeat) {
                    (true, _) => syscalls::_exit(1),
                    (_, false) => break,
                    _ => {}
                }
            }
        };
        vm.spawn(0, run_watchdog).map(drop).map_err(|_| vm.runtime_error("unable to start watchdog thread"))
    }

    /// Cancel the timer that `dump_traceback_later` started.
    fn cancel_dump_traceback_later() {
        WATCHDOG.get().inspect(|watchdog| watchdog.cancel_lock.release());
        WATCHDOG.set(None);
    }
}
