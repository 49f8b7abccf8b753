//! Interpreter shutdown, in the same order as CPython's.

use crate::sys;
use gantry_interp::builtins::{import, report};
use gantry_modules::signal;
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use rustix::process::{Signal, getpid, kill_process};

/// The exit status if flushing a standard stream fails.
const FLUSH_FAILURE_STATUS: i32 = 120;
/// The number of finalization passes. Finalizers may create objects that have finalizers.
const FINALIZER_ROUNDS: usize = 3;

/// How the process terminates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    /// Termination by SIGINT, so that the parent shell can detect the interrupt.
    Interrupted,
}

impl Exit {
    /// Handles the uncaught exception `raised`, and returns how the process should terminate.
    pub fn from_raised(vm: &Vm, raised: Raised) -> Exit {
        let exception = vm.catch(raised);
        Exit::from_system_exit(vm, exception).unwrap_or_else(|| Exit::report_uncaught(vm, exception))
    }

    /// Returns the exit status if `exception` is a SystemExit. A `code` other than None or an int is printed to stderr.
    fn from_system_exit(vm: &Vm, exception: Gc<BaseException>) -> Option<Exit> {
        let exception = Some(exception.as_value()).filter(|value| value.has_class(exc::SystemExit::class()))?;
        let code = vm.get_attr(exception, name!("code")).map_err(|raised| vm.catch(raised)).unwrap_or(exception);
        if code.is_none() || Int::is_int(code) {
            return Some(Exit::Status(code.to_option().map_or(0, |code| Int::to_i64(code).unwrap_or(-1) as i32)));
        }
        _ = vm.str(code).map(|message| write_sys_stderr(vm, message.as_wtf8())).map_err(|raised| vm.catch(raised));
        write_sys_stderr(vm, "\n");
        Some(Exit::Status(1))
    }

    /// Handles the error in `result` as an uncaught exception, but propagates a SystemExit.
    pub fn report_unless_system_exit(vm: &Vm, result: PyResult<()>) -> PyResult<()> {
        let Err(raised) = result else { return Ok(()) };
        if vm.get_pending_exception(&raised).as_value().has_class(exc::SystemExit::class()) {
            return Err(raised);
        }
        Exit::report_uncaught(vm, vm.catch(raised));
        Ok(())
    }

    /// Passes the uncaught `exception` to `sys.excepthook`.
    pub fn report_uncaught(vm: &Vm, exception: Gc<BaseException>) -> Exit {
        set_last_exception(exception);
        Exit::call_excepthook(vm, exception).unwrap_or(
            match exception.as_value().has_class(exc::KeyboardInterrupt::class()) {
                true => Exit::Interrupted,
                false => Exit::Status(1),
            },
        )
    }

    /// Returns the exit status if the hook raises SystemExit.
    fn call_excepthook(vm: &Vm, exception: Gc<BaseException>) -> Option<Exit> {
        let exc_info = get_exc_info(exception);
        let hook = sys::get_attribute(name!("excepthook"));
        let audit_result = vm.audit("sys.excepthook", || [hook.into_value(), exc_info[0], exc_info[1], exc_info[2]]);
        match vm.catch_exception::<exc::RuntimeError, _>(audit_result) {
            Ok(Some(())) => {}
            // An audit hook raises RuntimeError to suppress the report.
            Ok(None) => return None,
            Err(raised) => {
                sys::report_unraisable(vm, vm.catch(raised), Some("Exception ignored in audit hook"), Value::NONE)
            }
        }
        match hook.map(|hook| vm.call(hook, &exc_info)) {
            Some(Ok(_)) => {}
            Some(Err(raised)) => {
                let hook_exception = vm.catch(raised);
                if let Some(exit) = Exit::from_system_exit(vm, hook_exception) {
                    return Some(exit);
                }
                write_sys_stderr(vm, "Error in sys.excepthook:\n");
                report::print_exception(vm, hook_exception);
                write_sys_stderr(vm, "\nOriginal exception was:\n");
                report::print_exception(vm, exception);
            }
            None => {
                write_sys_stderr(vm, "sys.excepthook is missing\n");
                report::print_exception(vm, exception);
            }
        }
        None
    }

    pub fn exit_process(self) -> ! {
        let Exit::Status(status) = self else {
            signal::set_disposition(Signal::INT.as_raw(), signal::Disposition::Default);
            _ = kill_process(getpid(), Signal::INT);
            std::process::exit(128 + Signal::INT.as_raw())
        };
        std::process::exit(status)
    }
}

fn get_exc_info(exception: Gc<BaseException>) -> [Value; 3] {
    [exception.as_value().class().as_value(), exception.as_value(), exception.traceback.get().into_value()]
}

fn set_last_exception(exception: Gc<BaseException>) {
    let values = get_exc_info(exception).into_iter().chain([exception.as_value()]);
    for (name, value) in ["last_type", "last_value", "last_traceback", "last_exc"].into_iter().zip(values) {
        sys::get_module().add(name, value);
    }
}

/// Passes `exception` to `sys.excepthook`. If it or the hook's exception is a SystemExit, shuts down instead.
pub(crate) fn report_or_exit(vm: &Vm, exception: Gc<BaseException>, sets_last_exception: bool) {
    let exit = Exit::from_system_exit(vm, exception).or_else(|| {
        if sets_last_exception {
            set_last_exception(exception);
        }
        Exit::call_excepthook(vm, exception)
    });
    exit.inspect(|&exit| shut_down(vm, exit).exit_process());
}

fn flush_stream(vm: &Vm, name: Name) -> PyResult<()> {
    let Some(stream) = sys::get_attribute(name).and_then(Value::to_option) else { return Ok(()) };
    let closed = vm.catch_exception::<exc::Exception, _>(
        vm.get_attr(stream, name!("closed")).and_then(|value| vm.is_truthy(value)),
    )?;
    if closed == Some(true) { Ok(()) } else { vm.call_method(stream, name!("flush"), &[]).map(drop) }
}

pub fn flush_standard_streams(vm: &Vm) {
    for name in [name!("stderr"), name!("stdout")] {
        _ = flush_stream(vm, name).map_err(|raised| vm.catch(raised));
    }
}

/// Flushes stdout and stderr, and reports a failure on stdout. Returns whether both succeeded.
fn flush_output_streams(vm: &Vm) -> bool {
    let message = Some("Exception ignored while flushing sys.stdout");
    let report_error = |raised| sys::report_unraisable(vm, vm.catch(raised), message, Value::NONE);
    flush_stream(vm, name!("stdout")).map_err(report_error).is_ok()
        & flush_stream(vm, name!("stderr")).map_err(|raised| vm.catch(raised)).is_ok()
}

fn wait_for_threads(vm: &Vm) {
    let threading = import::get_modules().get_name(name!("threading"));
    if let Some(Err(raised)) = threading.map(|threading| vm.call_method(threading, name!("_shutdown"), &[])) {
        sys::report_unraisable(vm, vm.catch(raised), Some("Exception ignored on threading shutdown"), Value::NONE);
    }
}

/// Joins non-daemon threads, and then runs `atexit` callbacks and finalizers.
pub fn shut_down(vm: &Vm, exit: Exit) -> Exit {
    flush_standard_streams(vm);
    wait_for_threads(vm);
    gantry_modules::atexit::run_callbacks(vm);
    let is_flushed = flush_output_streams(vm);
    vm.stop_other_threads();
    for (name, original_name) in [("stdout", name!("__stdout__")), ("stderr", name!("__stderr__"))] {
        sys::get_module().add(name, sys::get_attribute(original_name));
    }
    for _ in 0..FINALIZER_ROUNDS {
        gc::queue_all_finalizers();
        vm.run_pending_finalizers();
    }
    gantry_capi::finalize_live_objects(vm);
    gantry_modules::io::flush_all(vm);
    gantry_capi::run_exit_functions();
    if is_flushed { exit } else { Exit::Status(FLUSH_FAILURE_STATUS) }
}
