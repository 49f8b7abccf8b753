//! Restarts the dispatch loop on a zeroed native stack, for `gc.collect()` and on sustained heap growth.
//!
//! The dispatch loop's native frame holds stale values, which the conservative scan treats as roots. All of the loop's
//! state is in the Python frames, so it can return and re-execute the instruction after `clear_unused_stack`.

use super::dispatch;
use crate::frame::stack_roots::DispatchEntry;
use crate::frame::{self, StackEntry};
use crate::{Frame, tracing};
use gantry_compiler::Instr;
use gantry_runtime::Global;
use gantry_runtime::gc::clear_unused_stack;
use gantry_runtime::native::{Intrinsic, NativeFunction};
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum RestartState {
    Idle,
    /// The pending exception is a placeholder that only propagates the request out of the dispatch loop.
    Requested {
        repeats_call: bool,
    },
    Restarted,
}

static RESTART_STATE: Global<Cell<RestartState>> = Global::new(Cell::new(RestartState::Idle));

/// Runs the innermost `frame` from its `ip` until an `OUTERMOST` frame returns, yields or raises, and pops that frame.
#[inline(always)]
pub fn run_frame(vm: &Vm, frame: &Frame) -> PyResult {
    let (entry, mut frame) = (DispatchEntry::new(vm, frame), frame);
    vm.dispatch_entry.set((&raw const entry).expose_provenance());
    let _restore_guard = std::mem::DropGuard::new(&entry, |entry| vm.dispatch_entry.set(entry.outer));
    loop {
        let result = match crate::feedback::profiling::PROFILER_HOOKS.get() {
            None => dispatch::run_dispatch_loop::<false, false>(vm, frame),
            Some(_) => crate::feedback::profiling::run_profiled_loop(vm, frame),
        };
        match result {
            Err(raised) if is_restart_requested() => frame = handle_restart_request(vm, raised)?,
            result => return result,
        }
        clear_unused_stack();
    }
}

#[inline(always)]
pub(crate) fn is_restart_requested() -> bool {
    matches!(RESTART_STATE.get(), RestartState::Requested { .. })
}

#[cold]
fn handle_restart_request(vm: &Vm, raised: Raised) -> PyResult<&'static Frame> {
    let repeats_call = RESTART_STATE.get() == RestartState::Requested { repeats_call: true };
    RESTART_STATE.set(if repeats_call { RestartState::Restarted } else { RestartState::Idle });
    let request = vm.catch(raised);
    frame::get_frame(vm, 0).ok_or_else(|| vm.reraise(request))
}

/// Returns `Err` if the dispatch loop called `intrinsic` directly, and the call is then repeated on a cleared stack.
/// The native function must call this first and propagate the error unchanged.
pub fn restart_on_cleared_stack(vm: &Vm, intrinsic: Intrinsic) -> PyResult<()> {
    let was_restarted = RESTART_STATE.replace(RestartState::Idle) == RestartState::Restarted;
    if let Some(StackEntry::Interpreted(frame)) = frame::iter_stack(vm).next().filter(|_| !was_restarted)
        && !tracing::reports_calls(frame)
        && let Instr::Call { call, .. } | Instr::CallMethod { call, .. } =
            frame.code_block.unit().instructions[frame.pc() as usize]
        && frame.registers()[usize::from(call.base)].get().and_then(NativeFunction::get_intrinsic) == Some(intrinsic)
    {
        return Err(request_restart(vm, true));
    }
    Ok(())
}

pub(crate) fn request_restart(vm: &Vm, repeats_call: bool) -> Raised {
    RESTART_STATE.set(RestartState::Requested { repeats_call });
    vm.reraise(BaseException::new(exc::SystemError::class(), &[]))
}

/// Discards the references that only dead temporaries, compiled frames and the dispatch loop's native frame hold.
/// Called at a loop's back edge, which must propagate the returned `Raised` to the dispatch loop.
#[cold]
pub(crate) fn discard_stale_roots(vm: &Vm) -> Raised {
    frame::get_frame(vm, usize::MAX);
    vm.drop_temporaries();
    request_restart(vm, false)
}
