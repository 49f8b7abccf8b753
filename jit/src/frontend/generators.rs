//! Generators: suspends the OSR frame's generator, and inlines a virtual generator's code at each resumption.

use super::Builder;
use super::hints::LoopSpeculationFailure;
use super::memory::FieldAccess;
use super::state::AliasSet;
use super::virtuals::FieldValue;
use crate::ir::{DeoptMode, ExitReason, Layout, NodeId, Op, Rep, Resume, Terminator, VirtualObject, Width};
use crate::runtime_calls;
use gantry_compiler::{Instr, Pc, Reg, flags};
use gantry_interp::objects::generator::{GeneratorState, needs_closing};
use gantry_interp::{CodeBlock, Frame, Generator};
use gantry_runtime::Kind;
use gantry_runtime::prelude::*;
use std::mem::offset_of;

const fn to_generator_offset(offset: usize) -> usize {
    Generator::FRAME_OFFSET + offset
}

const STATE: FieldAccess = FieldAccess::from_raw_field(Generator::STATE_OFFSET, Width::Word, AliasSet::OTHER);
const IP: FieldAccess =
    FieldAccess::from_raw_field(to_generator_offset(Frame::IP_OFFSET), Width::Word, AliasSet::OTHER);
const FUNCTION: FieldAccess = FieldAccess::from_immutable_field(to_generator_offset(Frame::FUNCTION_OFFSET));
const CODE_BLOCK: FieldAccess = FieldAccess::from_immutable_field(to_generator_offset(offset_of!(Frame, code_block)));
const MAX_VIRTUAL_REGISTERS: u16 = 40;

fn create_register_access(index: usize) -> FieldAccess {
    FieldAccess::from_tagged_field(to_generator_offset(Frame::REGISTERS_OFFSET) + index * 8, AliasSet::OTHER)
}

fn get_virtual_field(object: &VirtualObject, access: FieldAccess) -> NodeId {
    object.fields[access.offset / 8 - 1]
}

impl Builder<'_> {
    /// Returns whether a generator for `code_block` can be virtual. One that can be dropped while suspended in a `try`
    /// block cannot, since it must be closed.
    pub(super) fn can_virtualize_generator(&self, code_block: Gc<CodeBlock>) -> bool {
        let code_unit = code_block.unit();
        code_unit.has_flag(flags::GENERATOR | flags::COROUTINE)
            && code_block.has_run()
            && !needs_closing(code_block)
            && !crate::tiering::profile::is_inspected(code_block)
            && code_unit.register_count <= MAX_VIRTUAL_REGISTERS
    }

    pub(super) fn create_generator(
        &mut self,
        function: NodeId,
        code_block: Gc<CodeBlock>,
        parameters: &[NodeId],
    ) -> NodeId {
        let mut field_values = vec![
            (STATE.offset, FieldValue::Raw(self.get_int_constant(GeneratorState::Suspended as i64))),
            (IP.offset, FieldValue::Raw(self.get_resume_address(code_block, -1))),
            (FUNCTION.offset, FieldValue::Value(function)),
            (CODE_BLOCK.offset, FieldValue::Value(self.get_constant(code_block))),
            (
                to_generator_offset(offset_of!(Frame, flags)),
                FieldValue::Raw(self.get_int_constant(Generator::FRAME_FLAGS.bits() as i64)),
            ),
        ];
        field_values.extend(
            parameters
                .iter()
                .enumerate()
                .map(|(index, &value)| (create_register_access(index).offset, FieldValue::Value(value))),
        );
        self.create_virtual_object(
            Generator::select_class(code_block).instance_shape().header_template(),
            to_generator_offset(code_block.frame_size as usize),
            &field_values,
        )
    }

    pub(super) fn get_resume_address(&mut self, code_block: Gc<CodeBlock>, position: isize) -> NodeId {
        self.get_address_constant(std::ptr::from_ref(code_block.get_slot(position)).expose_provenance(), "resume_point")
    }

    fn as_generator(object: &VirtualObject) -> Option<&VirtualObject> {
        let Layout::Words { header, .. } = object.layout else { return None };
        ((header >> (Header::KIND_OFFSET * 8)) as u16 == Kind::Generator as u16).then_some(object)
    }

    /// Returns the state and instruction pointer of a virtual generator. Two generators can be merged only if both are
    /// equal.
    pub(super) fn get_generator_position(&self, object: &VirtualObject) -> Option<[NodeId; 2]> {
        Self::as_generator(object).map(|object| [get_virtual_field(object, STATE), get_virtual_field(object, IP)])
    }

    pub(super) fn get_virtual_generator_code_block(&self, value: NodeId) -> Option<Gc<CodeBlock>> {
        self.get_known_value(get_virtual_field(Self::as_generator(self.get_virtual_object(value)?)?, CODE_BLOCK))?
            .downcast()
    }

    /// Returns the code block and position of `generator`, if it is virtual and suspended.
    fn get_suspension_point(&self, generator: NodeId) -> Option<(Gc<CodeBlock>, isize)> {
        let (code_block, object) =
            (self.get_virtual_generator_code_block(generator)?, self.get_virtual_object(generator)?);
        let ip = self.get_known_int(get_virtual_field(object, IP)).filter(|_| {
            self.get_known_int(get_virtual_field(object, STATE)) == Some(GeneratorState::Suspended as i64)
        })?;
        Some((code_block, code_block.get_slot_position(ip as usize as *const _)))
    }

    pub(super) fn is_suspended(&self, generator: NodeId) -> bool {
        self.get_suspension_point(generator).is_some()
    }

    pub(super) fn is_unstarted(&self, generator: NodeId) -> bool {
        self.get_suspension_point(generator).is_some_and(|(_, position)| position < 0)
    }

    pub(super) fn is_running_generator(&self, value: NodeId) -> bool {
        self.state.frames.iter().any(|frame| frame.generator == Some(value))
    }

    /// If `value` is a running inlined generator, prevents the next pass from inlining it. It cannot be materialized
    /// while its registers are in a `FrameState`.
    pub(super) fn record_generator_escape(&mut self, value: NodeId) {
        if let Some(frame) = self.state.frames.iter().find(|frame| frame.generator == Some(value)) {
            self.hints.record_failure(self.scopes[frame.scope].key(), LoopSpeculationFailure::ESCAPES);
        }
    }

    pub(super) fn iterates_virtual_generator(&self) -> bool {
        let Instr::ForNext { cursor, .. } = self.get_instruction() else { return false };
        self.state
            .find_reachable_virtuals(vec![self.get_register(cursor)])
            .iter()
            .any(|(_, object)| Self::as_generator(object).is_some())
    }

    pub(super) fn can_resume_inline(&self, generator: NodeId) -> bool {
        self.get_suspension_point(generator).is_some_and(|(code_block, _)| {
            self.should_inline(code_block, &[generator])
                && !self.hints.has_failure(self.compute_call_key(code_block), LoopSpeculationFailure::ESCAPES)
        })
    }

    /// Inlines the resumption of `generator` with `sent_value`. Returns false, emitting nothing, unless it is virtual
    /// and should be inlined.
    pub(super) fn try_inline_resume(&mut self, generator: NodeId, sent_value: NodeId, resume: Resume) -> bool {
        let generator = self.resolve_node(generator);
        let accepts_sent_value = |&(_, position): &(Gc<CodeBlock>, isize)| {
            position >= 0 || self.get_known_value(sent_value) == Some(Value::NONE)
        };
        let Some((code_block, position)) = self
            .get_suspension_point(generator)
            .filter(accepts_sent_value)
            .filter(|_| self.can_resume_inline(generator))
        else {
            return false;
        };
        let mut registers: Vec<_> = (0..code_block.unit().register_count.into())
            .map(|index| self.emit_load(generator, create_register_access(index)))
            .collect();
        let pc = match usize::try_from(position).map(|pc| code_block.unit().instructions[pc]) {
            Ok(Instr::Yield { dst: target, .. } | Instr::Delegate { value: target, .. }) => {
                registers[usize::from(target)] = sent_value;
                position as Pc
                    + Pc::from(matches!(code_block.unit().instructions[position as usize], Instr::Yield { .. }))
            }
            _ => 0,
        };
        let unbound = self.get_unbound_constant();
        self.store_generator_state(generator, GeneratorState::Running, &vec![unbound; registers.len()]);
        self.push_continuation(resume, &[generator]);
        let function = self.emit_load(generator, FUNCTION);
        let needs_poll =
            self.frame().continuations.iter().any(|continuation| matches!(continuation.resume, Resume::Consume(_)))
                && self.loop_nesting.depth() > 0;
        let scope = self.push_frame(code_block, function, registers, Some(generator));
        (self.state.checkpoint, self.frame_mut().pc) = (None, pc);
        if needs_poll {
            self.emit_poll();
        }
        self.jump_to(pc);
        self.translate_from(scope, pc);
        true
    }

    fn store_generator_state(&mut self, generator: NodeId, state: GeneratorState, registers: &[NodeId]) {
        let state = self.get_int_constant(state as i64);
        self.emit_store(generator, STATE, state);
        registers
            .iter()
            .enumerate()
            .for_each(|(index, &value)| self.emit_store(generator, create_register_access(index), value));
    }

    /// Marks the inlined frame's generator, if it has one, as finished.
    pub(super) fn mark_generator_finished(&mut self) {
        if let Some(generator) = self.frame().generator {
            self.store_generator_state(generator, GeneratorState::Finished, &[]);
        }
    }

    /// Suspends the current frame and yields `value`, at a `Yield` or at a `Delegate` whose iterator has yielded.
    pub(super) fn translate_suspension(&mut self, value: NodeId) {
        let (code_block, ip) = (self.code_block(), self.get_resume_address(self.code_block(), self.pc() as isize));
        let is_live: Vec<_> = (0..code_block.unit().register_count)
            .map(|register| self.frame().is_register_live(register, true))
            .collect();
        if let Some(generator) = self.frame().generator {
            let unbound = self.get_unbound_constant();
            let registers: Vec<_> = (0..)
                .zip(&is_live)
                .map(|(register, &is_live)| if is_live { self.get_register(register) } else { unbound })
                .collect();
            self.store_generator_state(generator, GeneratorState::Suspended, &registers);
            self.emit_store(generator, IP, ip);
            return self.pop_inlined_frame(value);
        }
        let saved_exception = match self.get_instruction() {
            Instr::Yield { saved_exception, .. } | Instr::Delegate { saved_exception, .. } => saved_exception,
            _ => None,
        };
        for register in (0..code_block.unit().register_count)
            .filter(|&register: &Reg| is_live[usize::from(register)] || saved_exception == Some(register))
        {
            self.store_in_osr_frame(register);
        }
        let (osr_frame, value) = (self.get_osr_frame(), self.emit_tagged(value));
        self.emit_untracked_store(osr_frame, Frame::IP_OFFSET, ip);
        if needs_closing(code_block) {
            let vm = self.get_vm_argument();
            self.emit_leaf_call(runtime_calls::SUSPEND_GENERATOR, &[vm, osr_frame], Rep::Int);
        } else {
            let state = self.get_int_constant(GeneratorState::Suspended as i64);
            self.emit_node(
                Op::Store(Width::U8, Generator::STATE_OFFSET as i32 - Generator::FRAME_OFFSET as i32),
                &[osr_frame, state],
                Rep::Int,
            );
        }
        self.terminate_block(Terminator::Return(value));
    }

    pub(super) fn translate_delegate(&mut self, iterator: NodeId, sent_value: NodeId) {
        if !self.try_inline_resume(iterator, sent_value, Resume::GeneratorDelegate) {
            self.push_continuation(Resume::Delegate, &[]);
            let arguments = [self.emit_tagged(iterator), self.emit_tagged(sent_value)];
            let target = self.get_address_constant(runtime_calls::DELEGATE.address(), runtime_calls::DELEGATE.name);
            let result = self.emit_call_with_snapshot(target, &arguments, DeoptMode::PendingCall);
            self.finish_instruction(result);
        }
    }

    /// Branches on whether the last call to `runtime_calls::DELEGATE` yielded.
    pub(super) fn emit_delegate_branch(
        &mut self,
        if_yielded: impl FnOnce(&mut Self),
        if_returned: impl FnOnce(&mut Self),
    ) {
        let flag =
            self.get_address_constant(runtime_calls::DELEGATE_YIELDED.as_ptr().expose_provenance(), "delegate_yielded");
        let has_yielded = self.emit_uncached_load(flag, Width::U8, 0);
        let has_yielded = self.emit_compare_immediate(CompareOp::Ne, has_yielded, 0);
        // If the coroutine has never suspended at this instruction, a side exit replaces the suspension code.
        let if_yielded = |this: &mut Self| {
            if this.has_suspended() { if_yielded(this) } else { this.emit_deopt(ExitReason::NeverReached) }
        };
        self.emit_if_else(has_yielded, if_yielded, if_returned);
    }

    fn has_suspended(&self) -> bool {
        self.has_feedback_flag(gantry_interp::feedback::FeedbackFlags::SUSPENDED)
            || self.get_failure_counts().has_failed()
    }
}
