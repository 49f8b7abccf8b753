//! Exception edges: a call that has raised repeatedly branches to code that unwinds the inlined frames, then jumps to a
//! handler or returns the exception to the caller. An exception from any other call deoptimizes.

use super::Builder;
use crate::ir::{ExitReason, NodeId, Rep, Terminator};
use crate::runtime_calls;
use gantry_compiler::Reg;
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::Vm;
use std::mem::offset_of;

const HANDLED_EXCEPTION_OFFSET: usize = offset_of!(Vm, handled_exception);

impl Builder<'_> {
    /// Returns the depth of the outermost frame that an exception from the current instruction would reach, or `None`
    /// if only the deoptimizer can propagate it.
    pub(super) fn find_unwind_depth(&self) -> Option<usize> {
        for (depth, frame) in self.state.frames.iter().enumerate().rev() {
            let is_intercepted =
                frame.continuations.iter().any(|continuation| continuation.resume.handles_exceptions());
            if is_intercepted || frame.generator.is_some() {
                return None;
            }
            if let Some(handler) = frame.code_block.unit().find_handler(frame.pc) {
                return (handler.target > frame.pc).then_some(depth);
            }
        }
        // The interpreter pops an OSR frame, and needs its registers.
        (!self.graph.has_osr_frame).then_some(0)
    }

    /// Returns whether the current instruction has raised often enough for an exception edge, and can have one.
    pub(super) fn needs_exception_edge(&self) -> bool {
        (self.has_feedback_flag(FeedbackFlags::RAISED) || self.get_failure_counts().exception_count > 0)
            && self.find_unwind_depth().is_some()
    }

    /// Branches to the unwinding code if the result of `call` is null.
    pub(super) fn emit_exception_edge(&mut self, call: NodeId) {
        let Some(outermost_depth) = self.find_unwind_depth() else { return };
        let mut depths = outermost_depth..self.state.frames.len();
        depths.clone().for_each(|depth| self.require_frame_slot(depth));
        if !depths.all(|depth| self.has_shadow_frame(depth)) {
            return;
        }
        self.graph.calls_with_exception_edge.insert(call);
        let (has_returned, origin) = (self.emit_is_non_null(call), self.origin);
        if let Some(mut exception_state) = self.emit_branch(has_returned) {
            self.with_state(&mut exception_state, Self::unwind_frames);
        }
        self.origin = origin;
    }

    fn unwind_frames(&mut self) {
        let vm = self.get_vm_argument();
        let exception = self.emit_leaf_call(runtime_calls::CATCH_EXCEPTION, &[vm], Rep::Tagged);
        self.record_shapes(exception, &[]);
        while !self.state.frames.is_empty() {
            self.frame_mut().continuations.clear();
            let shadow_frame = self.emit_shadow_frame(self.state.frames.len() - 1);
            self.emit_leaf_call(runtime_calls::RECORD_EXCEPTION, &[vm, shadow_frame, exception], Rep::Int);
            if let Some(handler) = self.code_block().unit().find_handler(self.pc()) {
                self.set_register(handler.exception, exception);
                return self.jump_to(handler.target);
            }
            self.frame().frame_slot.inspect(|&slot| self.finish_shadow_frame(slot, Some(exception)));
            self.origin = self.scope().caller_origin().unwrap_or(self.origin);
            self.state.frames.pop();
        }
        let error_result = self.emit_leaf_call(runtime_calls::RERAISE_EXCEPTION, &[vm, exception], Rep::Tagged);
        self.terminate_block(Terminator::Return(error_result));
    }

    /// Terminates a path on which the current instruction raises an exception that has not been created.
    pub(super) fn emit_raise(&mut self) {
        match self.is_restartable() && self.find_unwind_depth().is_some() {
            true if self.needs_exception_edge() => self.translate_generic(),
            true => self.emit_deopt(ExitReason::NewException),
            false => self.emit_deopt(ExitReason::Raise),
        }
    }

    pub(super) fn translate_push_handled(&mut self, saved: Reg, exception: Reg) {
        let (vm, exception) = (self.get_vm_argument(), self.emit_tagged(self.get_register(exception)));
        let outer_exception = self.emit_untracked_load(vm, HANDLED_EXCEPTION_OFFSET);
        self.emit_untracked_store(vm, HANDLED_EXCEPTION_OFFSET, exception);
        self.set_result(saved, outer_exception);
    }

    pub(super) fn translate_pop_handled(&mut self, saved: Reg) {
        let (vm, outer_exception) = (self.get_vm_argument(), self.emit_tagged(self.get_register(saved)));
        self.emit_untracked_store(vm, HANDLED_EXCEPTION_OFFSET, outer_exception);
        self.fall_through();
    }
}
