//! Deoptimization: resumes execution in the interpreter after a side exit. No side effect is repeated: an instruction
//! is either restarted before it has had one, or completed through its continuations.

pub(crate) mod activation;
pub(crate) mod consumer;
mod continuations;
pub(crate) mod materialize;
pub(crate) mod shadow_frames;

use crate::diagnostics::statistics;
use crate::ir::{Continuation, DeoptMode, Exit, ExitReason};
use crate::{runtime_calls, tiering};
use activation::ActivationRecord;
use continuations::{Completion, run_continuations};
use gantry_compiler::{Pc, Reg};
use gantry_interp::feedback::tier::ResumeInInterpreter;
use gantry_interp::frame::{self, StackEntry};
use gantry_interp::interpreter::execute::{self, Flow};
use gantry_interp::interpreter::unwind;
use gantry_interp::objects::generator;
use gantry_interp::{Frame, run_frame, run_with_exception};
use gantry_runtime::prelude::*;

/// The action that a frame takes after its current instruction completes.
enum FrameAction {
    /// Continues from its `ip`.
    Continue,
    /// Suspends, yielding the given value.
    Yielded(Value),
}

/// The common target of all side exits. Returns the result that the compiled code's entry point must return.
pub extern "C" fn deoptimize(vm: &Vm, record: &ActivationRecord, result: PyResult) -> PyResult {
    let (compiled_code, mut exit) = (record.compiled_code, record.decode_exit());
    let (tables, snapshot) = (compiled_code.get_deopt_tables(), compiled_code.get_deopt_tables().get_snapshot(exit));
    if snapshot.deopt_mode.is_call() && record.is_lazy_deopt_requested() {
        exit.reason = ExitReason::AfterCall;
    }
    statistics::count_exit(exit.reason);
    crate::diagnostics::history::record_exit(record, exit, result.is_err());
    if !snapshot.deopt_mode.is_call() {
        let counted_frames = usize::from(tables.has_osr_frame || tables.is_linked);
        vm.remaining_depth.set(vm.remaining_depth.get() - (snapshot.frames.len() - counted_frames) as isize);
    }
    if !tables.is_linked {
        record.link.caller.set(vm.frame.get());
    }
    if record.get_saved_values().is_none() {
        vm.frame.set(materialize::materialize_frames(record).address());
    }
    let saved_values = record.get_saved_values().unwrap_or_else(List::new);
    snapshot.virtual_exception.inspect(|exception| {
        materialize_exception(vm, snapshot.frames.len() - 1 - exception.frame_index, exception.saved_register)
    });
    // Recording the exit may run the collector, but no Python code.
    if let Some(frame) = snapshot.frames.last().filter(|_| exit.reason.is_avoidable()) {
        if exit.reason != ExitReason::NewException {
            frame.code_block.reset_specialization(frame.pc);
        }
        tiering::record_avoidable_exit(compiled_code, exit);
    }
    let mut pending_result = match snapshot.deopt_mode {
        DeoptMode::Restart if exit.reason == ExitReason::Poll => vm.poll().err().map(Err),
        DeoptMode::Restart => None,
        DeoptMode::KnownResult(_) => Some(Ok(saved_values.pop().into_value())),
        DeoptMode::PendingCall | DeoptMode::GenericInstruction => Some(result),
    };
    if exit.reason == ExitReason::Stress {
        runtime_calls::reset_stress_countdown();
    }

    for (depth, frame_snapshot) in snapshot.frames.iter().enumerate().rev() {
        let Some(StackEntry::Interpreted(frame)) = frame::iter_stack(vm).next() else {
            unreachable!("expected a materialized frame at the head of the frame chain")
        };
        let is_innermost = depth + 1 == snapshot.frames.len();
        let action = match pending_result {
            None => Ok(FrameAction::Continue),
            Some(has_jumped) if is_innermost && snapshot.deopt_mode == DeoptMode::GenericInstruction => {
                has_jumped.map(|has_jumped| copy_scratch_registers(record, frame, has_jumped))
            }
            Some(result) => {
                let had_raised = result.is_err();
                let action = complete_instruction(vm, frame, &frame_snapshot.continuations, saved_values, result);
                // A step that repeatedly raises and recovers should be recompiled to use the generic path.
                if had_raised && is_innermost && action.is_ok() {
                    tiering::record_avoidable_exit(
                        compiled_code,
                        Exit { reason: ExitReason::UnexpectedResult, ..exit },
                    );
                }
                action
            }
        };
        let is_osr_frame = depth == 0 && tables.has_osr_frame;
        pending_result = Some(match action {
            Ok(FrameAction::Continue) if is_osr_frame => Ok(ResumeInInterpreter::VALUE),
            Ok(FrameAction::Continue) => run_frame(vm, frame),
            Ok(FrameAction::Yielded(value)) => {
                generator::suspend_generator(vm, frame);
                if !is_osr_frame {
                    frame.pop(vm);
                }
                Ok(value)
            }
            Err(raised) if is_osr_frame => Err(raised),
            Err(raised) => run_with_exception(vm, raised),
        });
    }
    pending_result.unwrap_or(Ok(ResumeInInterpreter::VALUE))
}

/// Allocates the virtual exception described in `saved_register` of the frame `distance` calls above the innermost.
fn materialize_exception(vm: &Vm, distance: usize, saved_register: Reg) {
    let Some(StackEntry::Interpreted(frame)) = frame::iter_stack(vm).nth(distance) else { return };
    let exception_descriptor = frame.registers()[usize::from(saved_register)]
        .get()
        .and_then(Value::downcast::<Tuple>)
        .map_or(&[][..], |tuple| tuple.as_slice());
    let [pc, class, arguments @ ..] = exception_descriptor else { return };
    let Some((pc, class)) = pc.as_small_int().zip(class.downcast::<Class>()) else { return };
    let raised = match *arguments {
        [object, name] if let Some(name) = name.downcast() => vm.raise_no_attribute(object, Name::intern(name)),
        _ => vm.raise(BaseException::new(class, arguments)),
    };
    unwind::materialize_caught_exception(vm, frame, pc as Pc, saved_register, raised);
}

fn advance_ip(frame: &Frame, flow: Flow) -> FrameAction {
    let pc = frame.pc();
    let target = frame.code_block.unit().instructions[pc as usize].get_jump_target().filter(|_| flow == Flow::Jump);
    frame.ip.set(frame.code_block.get_ip(target.unwrap_or(pc + 1)));
    FrameAction::Continue
}

/// Copies the registers that `runtime_calls::EXECUTE` wrote from the scratch buffer to `frame`.
fn copy_scratch_registers(record: &ActivationRecord, frame: &Frame, has_jumped: Value) -> FrameAction {
    if has_jumped == Value::TRUE {
        return advance_ip(frame, Flow::Jump);
    }
    frame.code_block.unit().instructions[frame.pc() as usize].for_each_write(|register| {
        let word = record.read_word(record.compiled_code.get_deopt_tables().first_scratch_index + u32::from(register));
        // SAFETY: the instruction wrote a valid `Value` or zero to this register, and `word` is not zero.
        frame.set_register(register, (word != 0).then(|| unsafe { Value::from_bits(word) }));
    });
    advance_ip(frame, Flow::Next)
}

/// Passes `result` through `continuations`, popping their values from `saved_values`, and stores it in `frame`.
fn complete_instruction(
    vm: &Vm,
    frame: &Frame,
    continuations: &[Continuation],
    saved_values: Gc<List>,
    result: PyResult,
) -> PyResult<FrameAction> {
    Ok(match run_continuations(vm, continuations, saved_values, result)? {
        Completion::Yielded(value) => FrameAction::Yielded(value),
        Completion::Finished(result) => {
            let site = frame.code_block.get_site(frame.pc());
            advance_ip(frame, execute::complete_instruction(vm, site, frame.registers(), result))
        }
    })
}
