//! `register` and `unregister`: stack dumps on a signal that the process survives.
//!
//! Reading a stack may materialize frames, which is not async-signal-safe. The handler therefore only records the
//! signal, and the main thread writes the dump at its next poll.

use super::{crash::FATAL_SIGNALS, dump, resolve_output_file};
use crate::os::{Fd, SyscallStatus};
use crate::signal;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[derive(Clone, Copy)]
struct Registration {
    fd: Fd,
    all_threads: bool,
    chains: bool,
    previous_action: libc::sigaction,
}

static REGISTRATIONS: Global<RefCell<BTreeMap<i32, Registration>>> = Global::new(RefCell::new(BTreeMap::new()));
/// The file of each registered signal, which keeps its descriptor open.
static OUTPUT_FILES: Root<Gc<Dict>> = Root::new();
/// Bit `n - 1` is set while the dump for signal `n` is pending.
static REQUESTED: AtomicU64 = AtomicU64::new(0);

extern "C" fn handle_user_signal(signal: i32) {
    REQUESTED.fetch_or(1 << (signal - 1), SeqCst);
    signal::request_dump();
}

pub fn run_requested_dumps(vm: &Vm) {
    let requested = REQUESTED.swap(0, SeqCst);
    for signal in (1..=64).filter(|signal| requested >> (signal - 1) & 1 == 1) {
        let Some(registration) = REGISTRATIONS.borrow().get(&signal).copied() else { continue };
        dump::write_text(registration.fd, &dump::format_stacks(vm.thread_id(), registration.all_threads));
        // SAFETY: both actions were installed before.
        unsafe {
            if registration.chains
                && let Ok(action) = signal::replace_action(signal, &registration.previous_action)
            {
                signal::raise(signal);
                _ = signal::replace_action(signal, &action);
            }
        }
    }
}

fn check_user_signal(vm: &Vm, signal: i32) -> PyResult<()> {
    if FATAL_SIGNALS.iter().any(|entry| entry.0 == signal) {
        return Err(vm.runtime_error(format!("signal {signal} cannot be registered, use enable() instead")));
    }
    signal::check_signal_number(vm, signal).map(drop)
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Write the Python stacks to `file` on each signal `signum`. If `chain` is true, then call its previous handler.
    #[py(signature = (signum, file, all_threads = true, chain = false))]
    fn register(vm: &Vm, signum: i32, file: OrNone<Value>, all_threads: bool, chain: bool) -> PyResult<()> {
        check_user_signal(vm, signum)?;
        let (file, fd) = resolve_output_file(vm, file)?;
        let registered_action = REGISTRATIONS.borrow().get(&signum).map(|registration| registration.previous_action);
        let sa_sigaction = (handle_user_signal as *const ()).expose_provenance();
        let action = libc::sigaction { sa_sigaction, ..signal::create_empty_action() };
        // SAFETY: `handle_user_signal` is async-signal-safe.
        let previous_action =
            registered_action.map_or_else(|| unsafe { signal::replace_action(signum, &action) }, Ok).or_raise(vm)?;
        REGISTRATIONS.borrow_mut().insert(signum, Registration { fd, all_threads, chains: chain, previous_action });
        OUTPUT_FILES.get_or_init(Dict::new).set(vm, signum.into_value(), file)
    }

    /// Undo `register` for the signal `signum`, and return whether it was registered.
    fn unregister(vm: &Vm, signum: i32) -> PyResult<bool> {
        check_user_signal(vm, signum)?;
        let Some(registration) = REGISTRATIONS.borrow_mut().remove(&signum) else { return Ok(false) };
        // SAFETY: the action was installed before.
        _ = unsafe { signal::replace_action(signum, &registration.previous_action) };
        OUTPUT_FILES.get_or_init(Dict::new).remove(vm, signum.into_value()).and(Ok(true))
    }
}
