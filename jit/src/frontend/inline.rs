//! Inlining heuristics, and entry to and exit from inlined frames.

use super::Builder;
use crate::continuations::propagates_stop_iteration;
use crate::ir::{ExitReason, IntOp, NodeId, Resume, Terminator, Width};
use crate::tiering::profile::JitProfile;
use gantry_compiler::{Instr, flags};
use gantry_interp::feedback::FeedbackFlags;
use gantry_interp::frame::FrameFlags;
use gantry_interp::{CodeBlock, Frame};
use gantry_runtime::prelude::*;

const MAX_INLINE_DEPTH: usize = 10;
/// A code block with at most this many instructions is smaller than a call sequence.
const TRIVIAL_INSTRUCTION_COUNT: usize = 14;
/// The maximum instruction count of an inlined callee: `[0]` by default, and `[1]` if an argument is virtual.
const MAX_INLINED_INSTRUCTIONS: [usize; 2] = [90, 160];
/// The node count above which only trivial callees are inlined: `[0]` by default, and `[1]` if an argument is virtual
/// or the call is in a loop.
const INLINE_NODE_BUDGET: [usize; 2] = [700, 2500];
const MAX_GRAPH_NODES: usize = 4000;
/// A callee whose own graph has more nodes than this is called, rather than compiled again in each caller.
const MAX_CALLEE_NODES: usize = 600;
/// A call site is cold if it runs less than once per this many calls of its code block.
const COLD_CALL_RATIO: u32 = 12;

/// Returns whether `code_block` is a `__next__` that has a `raise StopIteration` outside any `try`.
fn has_final_stop_iteration(code_block: Gc<CodeBlock>) -> bool {
    let unit = code_block.unit();
    unit.name == "__next__"
        && unit.instructions.array_windows().zip(1..).any(|(pair, pc)| {
            matches!(*pair, [Instr::LoadGlobal { dst, name }, Instr::Raise { exception: Some(exception), cause: None }]
                if dst == exception && unit.names[name as usize] == "StopIteration" && unit.find_handler(pc).is_none())
        })
}

impl Builder<'_> {
    /// Returns whether `code_block` would often raise if it were inlined here. See `translate_raise`.
    pub(super) fn raises_often(&self, code_block: Gc<CodeBlock>) -> bool {
        code_block.exception_count.get() > code_block.call_count.get() / 8 + 2
            && (propagates_stop_iteration(&self.frame().continuations) || !has_final_stop_iteration(code_block))
    }

    pub(super) fn should_inline(&self, code_block: Gc<CodeBlock>, parameters: &[NodeId]) -> bool {
        let (code_unit, scaled_node_count) = (code_block.unit(), self.graph.nodes.len() * self.inline_budget_divisor);
        let recursion_depth = self.state.frames.iter().filter(|frame| frame.code_block == code_block).count();
        let can_inline =
            code_block.has_run() && code_unit.has_flag(flags::OPTIMIZED) && self.state.frames.len() < MAX_INLINE_DEPTH;
        let is_large = JitProfile::find(code_block).is_some_and(|profile| profile.node_count.get() > MAX_CALLEE_NODES);
        if !can_inline
            || is_large
            || self.graph.nodes.len() > MAX_GRAPH_NODES
            || self.raises_often(code_block) && (code_block.is_resumable() || self.find_unwind_depth().is_none())
        {
            return false;
        }
        let instruction_count = code_unit.instructions.len();
        let has_virtual = usize::from(parameters.iter().any(|&parameter| self.get_virtual_object(parameter).is_some()));
        // A loop usually costs more than the call overhead, and would be compiled again in each caller.
        let has_loop = || {
            instruction_count > 2 * TRIVIAL_INSTRUCTION_COUNT
                && code_unit.instructions.iter().any(|instruction| matches!(instruction, Instr::Loop { .. }))
        };
        match recursion_depth {
            0 if instruction_count <= TRIVIAL_INSTRUCTION_COUNT => true,
            0 => {
                instruction_count <= MAX_INLINED_INSTRUCTIONS[has_virtual]
                    && scaled_node_count < INLINE_NODE_BUDGET[has_virtual.max((self.loop_nesting.depth() > 0).into())]
                    && !self.is_cold_site()
                    && (has_virtual == 1 || !has_loop())
            }
            1 => {
                instruction_count <= MAX_INLINED_INSTRUCTIONS[0]
                    && scaled_node_count < INLINE_NODE_BUDGET[0] / 2
                    && !self.is_cold_site()
            }
            _ => false,
        }
    }

    fn is_cold_site(&self) -> bool {
        let is_call = matches!(self.get_instruction(), Instr::Call { .. } | Instr::CallMethod { .. });
        let call_count = self.code_block().get_site_call_count(self.pc());
        self.graph[self.state.block].is_cold
            || is_call
                && !self.is_eager
                && call_count * COLD_CALL_RATIO < self.code_block().call_count.get().min(u16::MAX.into())
    }

    pub(super) fn inline_call(&mut self, function: NodeId, code_block: Gc<CodeBlock>, mut registers: Vec<NodeId>) {
        registers.resize(code_block.unit().register_count.into(), self.get_unbound_constant());
        let scope = self.push_frame(code_block, function, registers, None);
        self.jump_to(0);
        self.translate_from(scope, 0);
    }

    /// Pops an inlined frame, and passes `result` to the caller's instruction.
    pub(super) fn pop_inlined_frame(&mut self, result: NodeId) {
        let origin = self.scope().caller_origin();
        self.state.frames.pop();
        self.origin = origin.unwrap_or(self.origin);
        (self.state.checkpoint, self.state.snapshot) = (None, None);
        self.finish_instruction(result);
    }

    pub(super) fn translate_return(&mut self, value: NodeId) {
        self.exit_frame(|this| this.emit_return(value))
    }

    fn emit_return(&mut self, value: NodeId) {
        if self.state.frames.len() > 1 {
            self.mark_generator_finished();
            return self.pop_inlined_frame(value);
        }
        if self.graph.has_osr_frame {
            // A frame object retains the final locals, which the interpreter stores but compiled code does not.
            let frame_flags =
                self.emit_uncached_load(self.get_osr_frame(), Width::U32, std::mem::offset_of!(Frame, flags));
            let has_object = self.emit_int_op_immediate(IntOp::And, frame_flags, FrameFlags::HAS_OBJECT.bits() as i64);
            self.guard_compare(CompareOp::Eq, has_object, 0, ExitReason::FrameInspected);
        }
        let value = self.emit_tagged(value);
        self.terminate_block(Terminator::Return(value));
    }

    /// Translates a `raise`. An inlined `__next__` that raises StopIteration to end an iteration creates no exception.
    pub(super) fn translate_raise(&mut self, instruction: Instr) {
        let is_stop_iteration = matches!(instruction, Instr::Raise { exception: Some(exception), cause: None }
            if self.get_known_value(self.get_register(exception)) == Some(exc::StopIteration::class().as_value()));
        let continuations = self.state.frames.iter().rev().nth(1).map_or(&[][..], |caller| &caller.continuations);
        let expects_item = matches!(continuations.last().map(|innermost| innermost.resume), Some(Resume::Step(plan, index))
            if plan.steps()[index].get_conversion().get_rule().catches_stop_iteration);
        if is_stop_iteration
            && expects_item
            && !propagates_stop_iteration(continuations)
            && self.code_block().unit().find_handler(self.pc()).is_none()
        {
            let exhausted = self.get_constant(Value::EXHAUSTED);
            return self.exit_frame(|this| this.pop_inlined_frame(exhausted));
        }
        if self.has_feedback_flag(FeedbackFlags::EXECUTED) || self.is_eager {
            self.emit_raise()
        } else {
            self.emit_deopt(ExitReason::NeverReached)
        }
    }
}
