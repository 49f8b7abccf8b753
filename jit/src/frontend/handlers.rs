//! Compiles `except` clauses for a missing key, index, attribute or next item without allocating the exception.
//!
//! The register in which the handler would save the outer exception holds a descriptor of the virtual exception
//! instead, and every side exit materializes the exception from the descriptor. The difference is observable only by
//! other code, so a handler that makes a call uses an exception edge instead.

use super::hints::LoopSpeculationFailure;
use super::{Builder, hash_key};
use crate::ir::{ExitReason, NodeId, VirtualException};
use gantry_compiler::{Helper, Instr, Pc, Reg};
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;

/// The start of the `except` clause that catches `class`.
#[derive(Clone, Copy)]
pub struct CatchTarget {
    class: Gc<Class>,
    clause_pc: Pc,
    saved_register: Reg,
    handler_key: u64,
}

impl Builder<'_> {
    /// Returns the clause that catches an `E` raised by the current instruction, if feedback shows that the instruction
    /// has raised a caught exception and the clause does not use the exception object.
    pub(super) fn find_catch_target<E: PyClass>(&mut self) -> Option<CatchTarget> {
        let (code_block, class) = (self.code_block(), E::class());
        if !self.has_feedback_flag(FeedbackFlags::MISS_CAUGHT)
            || self.state.virtual_exception.is_some()
            || !self.frame().continuations.is_empty()
        {
            return None;
        }
        let (instructions, handler) = (&code_block.unit().instructions, code_block.unit().find_handler(self.pc())?);
        let handler_key = hash_key((self.scope().key(), handler.target, "handler"));
        if self.hints.has_failure(handler_key, LoopSpeculationFailure::NEEDS_EXCEPTION) {
            return None;
        }
        let Instr::PushHandled { saved: saved_register, exception } = instructions[handler.target as usize] else {
            return None;
        };
        // UNTRACED: collection is disabled while the graph is built.
        let (mut pc, mut operands, mut assumptions) =
            (handler.target + 1, ValueVec::new(), Vec::<Gc<WatchpointCell>>::new());
        let clause_pc = loop {
            match instructions[pc as usize] {
                Instr::Nop => break pc,
                Instr::Move { dst, src } if src == exception && dst >= code_block.local_count => {}
                Instr::BuildTuple { count, .. } => {
                    let tuple = Tuple::new(&operands[operands.len().checked_sub(count.into())?..]);
                    (0..count).for_each(|_| _ = operands.pop());
                    operands.push(tuple.as_value());
                }
                Instr::LoadGlobal { name, .. } => {
                    let global = code_block.watch_global(code_block.code.get_name(name))?;
                    let watchpoint = if global.get().is_some() { global } else { global.fallback.get()? };
                    operands.push(watchpoint.get().filter(|_| watchpoint.is_constant())?);
                    assumptions.extend([global, watchpoint]);
                    if code_block.is_shared && !self.guard_shared_global(name, global) {
                        return None;
                    }
                }
                Instr::Helper { helper: Helper::ExceptionMatches, .. } => match instructions[pc as usize + 1] {
                    Instr::JumpIf { expected: false, .. } if class.is_caught_by(operands.pop()?)? => break pc + 2,
                    Instr::JumpIf { expected: false, target, .. } => pc = target - 1,
                    _ => return None,
                },
                _ => return None,
            }
            pc += 1;
        };
        if code_block.get_liveness().is_live(clause_pc, exception) {
            return None;
        }
        assumptions.into_iter().for_each(|watchpoint| self.add_assumption(watchpoint));
        Some(CatchTarget { class, clause_pc, saved_register, handler_key })
    }

    /// Completes the instruction as if it had raised `class(*arguments)`. For AttributeError, `arguments` holds the
    /// object and the attribute name.
    pub(super) fn jump_to_handler(
        &mut self,
        CatchTarget { class, clause_pc, saved_register, handler_key }: CatchTarget,
        arguments: &[NodeId],
    ) {
        let origin = [self.get_int_constant(self.pc().into()), self.get_constant(class)];
        let descriptor = self.create_tuple(&[&origin, arguments].concat());
        self.set_register(saved_register, descriptor);
        self.state.virtual_exception =
            Some(VirtualException { frame_index: self.state.frames.len() - 1, saved_register, handler_key });
        self.jump_to(clause_pc);
    }

    /// Translates `instruction` if it needs special handling while a virtual exception is active, and returns whether
    /// it did.
    pub(super) fn translate_in_handler(&mut self, instruction: Instr) -> bool {
        let Some(VirtualException { frame_index, saved_register, .. }) = self.state.virtual_exception else {
            return false;
        };
        let is_handling_frame = frame_index + 1 == self.state.frames.len();
        if is_handling_frame && instruction == (Instr::PopHandled { saved: saved_register }) {
            self.state.virtual_exception = None;
            self.fall_through();
        } else if is_handling_frame && matches!(instruction, Instr::Yield { .. } | Instr::Delegate { .. }) {
            self.require_exception_object();
            self.emit_deopt(ExitReason::Raise);
        } else {
            return false;
        }
        true
    }

    /// Prevents the next pass from making the current path's exception virtual, if it is.
    pub(super) fn require_exception_object(&mut self) {
        if let Some(exception) = self.state.virtual_exception.filter(|_| self.state.is_reachable) {
            self.hints.record_failure(exception.handler_key, LoopSpeculationFailure::NEEDS_EXCEPTION);
        }
    }
}
