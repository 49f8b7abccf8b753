//! `fork` and signal handlers.

use crate::prelude::*;
use gantry_modules::{posix, signal};

#[c_api]
fn PyOS_BeforeFork(vm: &Vm) {
    posix::prepare_fork(vm, || {});
}

#[c_api]
fn PyOS_AfterFork_Parent(vm: &Vm) {
    posix::finish_fork(vm, false);
}

#[c_api(alias = "PyOS_AfterFork")]
fn PyOS_AfterFork_Child(vm: &Vm) {
    posix::finish_fork(vm, true);
}

/// Runs the pending signal handlers, and returns whether one raised KeyboardInterrupt.
#[c_api]
fn PyOS_InterruptOccurred(vm: &Vm) -> bool {
    let result = vm.catch_exception::<exc::KeyboardInterrupt, _>(signal::run_handlers(vm));
    super::object::ignore_error(vm, result.map(|result| result.is_none()), "PyOS_InterruptOccurred()")
}

/// Installs `new_handler`, if there is one, and returns the previous handler.
fn exchange_handler(signal: c_int, new_handler: Option<libc::sighandler_t>) -> libc::sighandler_t {
    // SAFETY: a zeroed `sigaction` is valid and has an empty mask. C code is trusted to pass a valid handler.
    unsafe {
        let mut old_action: libc::sigaction = std::mem::zeroed();
        let new_action =
            new_handler.map(|sa_sigaction| libc::sigaction { sa_sigaction, sa_flags: libc::SA_ONSTACK, ..old_action });
        let status =
            libc::sigaction(signal, new_action.as_ref().map_or(std::ptr::null(), |action| action), &mut old_action);
        if status == 0 { old_action.sa_sigaction } else { libc::SIG_ERR }
    }
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_getsig(signal: c_int) -> libc::sighandler_t {
    exchange_handler(signal, None)
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_setsig(signal: c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    exchange_handler(signal, Some(handler))
}
