//! Frame slots, which let a traceback or `sys._getframe` refer to a frame that continues in compiled code. See
//! `deopt::shadow_frames`.

use super::Builder;
use crate::ir::{NodeId, Op, Rep};
use crate::runtime_calls;
use crate::tiering::profile::is_inspected;
use gantry_compiler::Reg;
use gantry_interp::Frame;

impl Builder<'_> {
    fn is_osr_frame(&self, depth: usize) -> bool {
        depth == 0 && self.graph.has_osr_frame
    }

    pub(super) fn has_shadow_frame(&self, depth: usize) -> bool {
        self.is_osr_frame(depth) || self.state.frames[depth].frame_slot.is_some()
    }

    /// Makes the next pass give the frame at `depth` a frame slot, if it needs one for a shadow frame.
    pub(super) fn require_frame_slot(&mut self, depth: usize) {
        if !self.has_shadow_frame(depth) && self.state.frames[depth].generator.is_none() {
            self.hints.require_frame_slot(self.scopes[self.state.frames[depth].scope].key());
        }
    }

    /// Gives the frame that has just been pushed a frame slot, if it needs one.
    pub(super) fn initialize_frame_slot(&mut self) {
        let (depth, is_inspected) = (self.state.frames.len() - 1, is_inspected(self.code_block()));
        let needs_slot = is_inspected || self.hints.needs_frame_slot(self.scope().key());
        if !needs_slot || self.is_osr_frame(depth) || self.frame().generator.is_some() {
            return;
        }
        // The `f_back` of an inspected frame remains valid after it has returned.
        if is_inspected && depth > 0 {
            self.require_frame_slot(depth - 1);
        }
        let (slot, unbound) = (self.get_spill_slot(depth, Reg::MAX, 0), self.get_unbound_constant());
        self.emit_node(Op::Spill(slot), &[unbound], Rep::Int);
        self.frame_mut().function = self.emit_tagged(self.frame().function);
        self.frame_mut().frame_slot = Some(slot);
    }

    /// Returns the shadow frame of the frame at `depth`, creating it if needed, with its `ip` at the current
    /// instruction. `has_shadow_frame(depth)` must be true.
    pub(super) fn emit_shadow_frame(&mut self, depth: usize) -> NodeId {
        let frame = &self.state.frames[depth];
        let (code_block, pc, function) = (frame.code_block, frame.pc, self.resolve_node(frame.function));
        let shadow_frame = match frame.frame_slot {
            Some(slot) => {
                let arguments =
                    [self.emit_node(Op::SpillAddress(slot), &[], Rep::Int), function, self.get_constant(code_block)];
                self.emit_leaf_call(runtime_calls::GET_SHADOW_FRAME, &arguments, Rep::Int)
            }
            None => self.get_osr_frame(),
        };
        let ip = self.get_resume_address(code_block, pc as isize);
        self.emit_untracked_store(shadow_frame, Frame::IP_OFFSET, ip);
        shadow_frame
    }

    /// Stores the current frame's locals in its shadow frame, since it is returning or propagating `exception`.
    pub(super) fn finish_shadow_frame(&mut self, slot: u32, exception: Option<NodeId>) {
        let (caller_depth, null) = (self.state.frames.len().checked_sub(2), self.get_unbound_constant());
        let caller = caller_depth.filter(|&depth| self.has_shadow_frame(depth));
        let caller = caller.map_or(null, |depth| self.emit_shadow_frame(depth));
        let locals = self.emit_scratch_array(&self.get_registers(0, self.code_block().local_count));
        let address = self.emit_node(Op::SpillAddress(slot), &[], Rep::Int);
        let outermost_vm = if caller_depth.is_none() { self.get_vm_argument() } else { null };
        let arguments = [address, locals, caller, outermost_vm, exception.unwrap_or(null)];
        self.emit_leaf_call(runtime_calls::FINISH_SHADOW_FRAME, &arguments, Rep::Int);
    }

    /// Calls `emit_exit` to leave the current frame, after finishing its shadow frame if it has one.
    pub(super) fn exit_frame(&mut self, emit_exit: impl Fn(&mut Self)) {
        let Some(slot) = self.frame().frame_slot else { return emit_exit(self) };
        let address = self.emit_node(Op::SpillAddress(slot), &[], Rep::Int);
        let shadow_frame = self.emit_untracked_load(address, 0);
        let has_shadow_frame = self.emit_is_non_null(shadow_frame);
        let finish_and_exit = |this: &mut Self| {
            this.emit_shadow_frame(this.state.frames.len() - 1);
            this.finish_shadow_frame(slot, None);
            emit_exit(this)
        };
        self.emit_if_else(has_shadow_frame, finish_and_exit, &emit_exit);
    }
}
