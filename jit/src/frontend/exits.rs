//! Guards, snapshots, and calls that may run Python code.

use super::Builder;
use super::state::{AliasSet, FrameState};
use crate::ir::{
    Continuation, DeoptMode, Exit, ExitReason, FrameSnapshot, NodeId, Op, Rep, Resume, Snapshot, Terminator,
};
use crate::runtime_calls::{self, RuntimeHelper};
use gantry_compiler::{Instr, Reg};
use gantry_runtime::CompareOp;

impl FrameState {
    /// Sets each dead temporary to `unbound`. `is_calling` means that the instruction will not be restarted.
    pub fn clear_dead_temporaries(&mut self, unbound: NodeId, is_calling: bool) {
        let is_after_instruction = is_calling || !self.continuations.is_empty();
        for register in self.code_block.local_count..self.registers.len() as Reg {
            if self.registers[usize::from(register)] != unbound
                && !self.is_register_live(register, is_after_instruction)
            {
                self.registers[usize::from(register)] = unbound;
            }
        }
    }

    /// Returns whether the interpreter or a debugger could read `register` when resuming before the instruction or, if
    /// `is_after_instruction`, after it.
    pub fn is_register_live(&self, register: Reg, is_after_instruction: bool) -> bool {
        let (code_unit, liveness, pc) = (self.code_block.unit(), self.code_block.get_liveness(), self.pc);
        if register < self.code_block.local_count || !is_after_instruction {
            return register < self.code_block.local_count || liveness.is_live(pc, register);
        }
        let instruction = &code_unit.instructions[pc as usize];
        let next = instruction.falls_through().then_some(pc + 1);
        let mut successors =
            [next, instruction.get_jump_target(), code_unit.find_handler(pc).map(|handler| handler.target)]
                .into_iter()
                .flatten();
        // A suspended `Delegate` is executed again on resumption.
        let is_reexecuted = matches!(instruction, Instr::Delegate { .. });
        liveness.is_live(pc, register)
            && (is_reexecuted || successors.any(|successor| liveness.is_live(successor, register)))
    }
}

impl Builder<'_> {
    fn create_snapshot(&mut self, deopt_mode: DeoptMode, continuations: &[Continuation]) -> u32 {
        let unbound = self.get_unbound_constant();
        let (state, innermost) = (&self.state, self.state.frames.len() - 1);
        let snapshot_frame = |(depth, frame): (usize, &FrameState)| {
            let is_osr_frame = depth == 0 && self.graph.has_osr_frame;
            let registers = (0..).zip(&frame.registers).filter(|&(register, &value)| {
                // A new frame's registers start unbound, but the OSR frame's hold stale values.
                (is_osr_frame || value != unbound)
                    && frame.is_register_live(register, depth < innermost || deopt_mode != DeoptMode::Restart)
            });
            let registers = registers
                .map(|(register, &value)| (register, state.resolve_node(value)))
                .filter(|&(register, value)| !is_osr_frame || !self.is_stored_in_osr_frame(register, value));
            // The callee register is dead during the call, but `stack_roots` reads it. Recording a constant emits no
            // machine code.
            let is_calling = depth < innermost || deopt_mode != DeoptMode::Restart;
            let callee = match frame.code_block.unit().instructions[frame.pc as usize] {
                Instr::Call { call, .. } | Instr::CallMethod { call, .. } => Some(call.base),
                Instr::CallStar { callee, .. } => Some(callee),
                _ => None,
            };
            let callee = callee.filter(|&register| is_calling && !frame.is_register_live(register, true));
            let registers =
                registers.chain(callee.map(|register| (register, frame.constant_callee.unwrap_or(unbound))));
            let mut continuations =
                if depth == innermost { continuations.to_vec() } else { frame.continuations.clone() };
            continuations
                .iter_mut()
                .flat_map(|continuation| &mut continuation.values)
                .for_each(|value| *value = state.resolve_node(*value));
            let function = if is_osr_frame { unbound } else { state.resolve_node(frame.function) };
            FrameSnapshot {
                code_block: frame.code_block,
                pc: frame.pc,
                function,
                generator: frame.generator,
                frame_slot: frame.frame_slot,
                registers: registers.collect(),
                continuations,
            }
        };
        let frames = state.frames.iter().enumerate().map(snapshot_frame).collect();
        let mut snapshot =
            Snapshot { frames, deopt_mode, objects: Vec::new(), virtual_exception: state.virtual_exception };
        if !state.objects.is_empty() {
            let mut values = Vec::new();
            snapshot.for_each_value(|value| values.push(value));
            snapshot.objects = state.find_reachable_virtuals(values);
        }
        self.graph.snapshots.push(snapshot);
        self.graph.snapshots.len() as u32 - 1
    }

    /// Returns whether the OSR frame already holds `value` in `register`.
    pub(super) fn is_stored_in_osr_frame(&self, register: Reg, value: NodeId) -> bool {
        let original = if matches!(self.graph[value].op, Op::UnboxInt | Op::UnboxFloat) {
            self.graph[value].inputs[0]
        } else {
            value
        };
        self.graph[value].op == Op::InOsrFrame
            || self.osr_entry_values[usize::from(register)] == original
                && matches!(self.graph[original].op, Op::Load(..))
                && !self.hints.is_register_overwritten(register)
    }

    fn create_exit(&mut self, reason: ExitReason) -> Exit {
        let snapshot = self.state.snapshot.unwrap_or_else(|| match self.state.checkpoint.clone() {
            Some((continuations, result)) => {
                self.create_snapshot(DeoptMode::KnownResult(self.resolve_node(result)), &continuations)
            }
            None => self.create_snapshot(DeoptMode::Restart, &[]),
        });
        self.state.snapshot = Some(snapshot);
        Exit { snapshot, reason }
    }

    pub(super) fn emit_with_exit(&mut self, op: Op, inputs: &[NodeId], rep: Rep, reason: ExitReason) -> NodeId {
        let node = self.emit_node(op, inputs, rep);
        if self.state.is_reachable {
            self.graph.nodes[node.0 as usize].exit = Some(self.create_exit(reason));
        }
        node
    }

    /// Terminates the current path with an unconditional deoptimization.
    pub(super) fn emit_deopt(&mut self, reason: ExitReason) {
        if self.state.is_reachable {
            let exit = self.create_exit(reason);
            self.terminate_block(Terminator::Exit(exit));
        }
    }

    pub(super) fn emit_guard(&mut self, condition: NodeId, reason: ExitReason) {
        let (condition, expected) = self.strip_negation(condition);
        match self.get_known_bits(condition) {
            Some(bits) if (bits != 0) == expected => {}
            Some(_) => self.emit_deopt(reason),
            None => {
                self.emit_with_exit(Op::Guard(expected), &[condition], Rep::Bool, reason);
                if self.state.is_reachable {
                    self.value_numbering.record_condition(self.state.block, condition, expected);
                }
            }
        }
    }

    pub(super) fn guard_compare(&mut self, op: CompareOp, left: NodeId, right: i64, reason: ExitReason) {
        let condition = self.emit_compare_immediate(op, left, right);
        self.emit_guard(condition, reason);
    }

    /// Emits a test that `value`, a tagged word that may be zero, is not zero.
    pub(super) fn emit_is_non_null(&mut self, value: NodeId) -> NodeId {
        let value = self.resolve_node(value);
        let is_value = self.get_rep(value) != Rep::Tagged
            || matches!(self.graph[value].op, Op::Virtual | Op::Box | Op::Allocate { .. });
        if is_value {
            return self.get_bool_constant(true);
        }
        let unbound = self.get_unbound_constant();
        self.emit_compare(CompareOp::Ne, value, unbound)
    }

    /// Records that `value` is not zero, so that later tests of that are folded.
    pub(super) fn assume_non_null(&mut self, value: NodeId) {
        let is_non_null = self.emit_is_non_null(value);
        let (condition, expected) = self.strip_negation(is_non_null);
        if self.state.is_reachable && self.get_known_bits(condition).is_none() {
            self.value_numbering.record_condition(self.state.block, condition, expected);
        }
    }

    pub(super) fn guard_non_null(&mut self, value: NodeId, reason: ExitReason) {
        let is_non_null = self.emit_is_non_null(value);
        self.emit_guard(is_non_null, reason);
    }

    /// Pushes a continuation that receives the result of the next call.
    pub(super) fn push_continuation(&mut self, resume: Resume, values: &[NodeId]) {
        self.frame_mut().continuations.push(Continuation { resume, values: values.into() });
    }

    /// Emits a call to `target`, which may run Python code. The caller must pass the result to the frame's
    /// continuations.
    pub(super) fn emit_call_with_snapshot(
        &mut self,
        target: NodeId,
        arguments: &[NodeId],
        deopt_mode: DeoptMode,
    ) -> NodeId {
        self.require_exception_object();
        let vm = self.get_vm_argument();
        let call = self.emit_node(Op::Call, &[&[target, vm], arguments].concat(), Rep::Tagged);
        if self.state.is_reachable {
            let snapshot = self.create_snapshot(deopt_mode, &self.frame().continuations.clone());
            let reason = self.find_unwind_depth().map_or(ExitReason::AfterCall, |_| ExitReason::NewException);
            self.graph.nodes[call.0 as usize].exit = Some(Exit { snapshot, reason });
        }
        self.state.facts.invalidate_aliases(AliasSet::ALL);
        if self.state.is_reachable && self.needs_exception_edge() {
            self.emit_exception_edge(call);
        }
        call
    }

    /// Completes the instruction with the result of calling `helper`.
    pub(super) fn finish_with_call(&mut self, helper: RuntimeHelper, arguments: &[NodeId]) {
        let target = self.get_address_constant(helper.address(), helper.name);
        let result = self.emit_call_with_snapshot(target, arguments, DeoptMode::PendingCall);
        self.finish_instruction(result);
    }

    /// Stores `values`, tagged, in the scratch buffer, and returns its address.
    pub(super) fn emit_scratch_array(&mut self, values: &[NodeId]) -> NodeId {
        let values: Vec<_> = values.iter().map(|&value| self.emit_tagged(value)).collect();
        let array = self.emit_node(Op::Scratch(values.len() as u32), &[], Rep::Int);
        values.iter().enumerate().for_each(|(index, &value)| self.emit_untracked_store(array, index * 8, value));
        array
    }

    /// Emits a call to the interpreter's implementation of the instruction, on a copy of the registers that it uses.
    pub(super) fn translate_generic(&mut self) {
        let (instruction, code_block, pc) = (self.get_instruction(), self.code_block(), self.pc());
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        instruction.for_each_read(code_block.unit(), |register| reads.push(register));
        instruction.for_each_write(|register| writes.push(register));
        let inputs: Vec<_> = reads.iter().map(|&register| self.emit_tagged(self.get_register(register))).collect();
        let function = if runtime_calls::needs_function(code_block, &instruction) {
            self.emit_tagged(self.frame().function)
        } else {
            self.get_unbound_constant()
        };
        let scratch_registers = self.emit_node(Op::Scratch(code_block.unit().register_count.into()), &[], Rep::Int);
        reads.iter().zip(inputs).for_each(|(&register, value)| {
            self.emit_untracked_store(scratch_registers, usize::from(register) * 8, value)
        });

        let is_raise = matches!(instruction, Instr::Raise { .. } | Instr::Reraise { .. });
        let helper = if is_raise { runtime_calls::EXECUTE_RAISE } else { runtime_calls::EXECUTE };
        let target = self.get_address_constant(helper.address(), helper.name);
        let arguments = [function, self.get_constant(code_block), self.get_int_constant(pc.into()), scratch_registers];
        let has_jumped = self.emit_call_with_snapshot(target, &arguments, DeoptMode::GenericInstruction);
        let reload_written_registers = |this: &mut Self| {
            for &register in &writes {
                let value = this.emit_untracked_load(scratch_registers, usize::from(register) * 8);
                this.set_register(register, value);
            }
            this.fall_through();
        };
        match instruction.get_jump_target() {
            _ if !instruction.falls_through() => self.terminate_block(Terminator::Unreachable),
            None => reload_written_registers(self),
            Some(target) => {
                let has_jumped = self.unbox_bool(has_jumped);
                self.emit_if_else(has_jumped, |this| this.jump_to(target), reload_written_registers);
            }
        }
    }

    /// Translates an instruction that the interpreter has never executed.
    pub(super) fn translate_without_feedback(&mut self) {
        if self.is_eager || self.get_failure_counts().unreached_count > 1 {
            self.translate_generic()
        } else {
            self.emit_deopt(ExitReason::NeverReached)
        }
    }
}
