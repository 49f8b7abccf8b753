//! Lowers guards, calls that may deoptimize, and side-exit blocks.

use super::ValueLocation;
use super::function::{Lowering, TRUSTED};
use crate::deopt::activation::ActivationRecord;
use crate::ir::{Exit, ExitReason, NodeId};
use crate::runtime_calls;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};

impl Lowering<'_> {
    pub fn define_value(&mut self, node: NodeId, value: Value) {
        self.values[node.0 as usize] = Some(value);
        if self.tables.is_stored_at_definition[node.0 as usize] {
            self.store_for_snapshot(node);
        }
    }

    fn store_for_snapshot(&mut self, node: NodeId) {
        if let ValueLocation::Word(index, _) = self.tables.get_location(node) {
            let value = self.get_lowered_value(node);
            self.store_in_record(ActivationRecord::get_word_offset(index), value);
        }
    }

    pub fn get_exit_block(&mut self, exit: Exit) -> Block {
        let blocks = self.exits.entry(exit.snapshot).or_default();
        blocks.iter().find(|(reason, _)| *reason == exit.reason).map(|&(_, block)| block).unwrap_or_else(|| {
            let block = self.builder.create_block();
            self.builder.set_cold_block(block);
            blocks.push((exit.reason, block));
            block
        })
    }

    /// Returns the block that a failed guard branches to. In stress mode, also emits a countdown that forces a side
    /// exit.
    pub fn emit_guard_target(&mut self, exit: Exit) -> Block {
        if self.settings.is_stressed {
            let address = self.emit_word_constant(runtime_calls::STRESS_COUNTDOWN.as_ptr().expose_provenance() as i64);
            let count = self.builder.ins().load(I64, TRUSTED, address, 0);
            let count = self.builder.ins().iadd_imm_s(count, -1);
            self.builder.ins().store(TRUSTED, count, address, 0);
            let should_fail = self.builder.ins().icmp_imm_s(IntCC::SignedLessThanOrEqual, count, 0);
            let stress_exit_block = self.get_exit_block(Exit { reason: ExitReason::Stress, ..exit });
            self.emit_branch_unless(should_fail, false, stress_exit_block, &[]);
        }
        self.get_exit_block(exit)
    }

    pub fn emit_guard(&mut self, condition: Value, expected: bool, exit: Exit) {
        if self.settings.omitted_guards != Some(exit.reason) {
            let target = self.emit_guard_target(exit);
            self.emit_branch_unless(condition, expected, target, &[]);
        }
    }

    fn store_site_word(&mut self, exit: Exit) {
        let site = self.emit_word_constant(ActivationRecord::encode_site_word(exit));
        self.store_in_record(ActivationRecord::SITE_OFFSET, site);
    }

    /// Emits a call that may deoptimize when it returns. The snapshot's values are already in the activation record, so
    /// the call needs no side-exit block of its own.
    pub fn emit_call_with_snapshot(&mut self, inputs: &[Value], exit: Exit, has_exception_edge: bool) -> Value {
        let inlined_frame_count = self.graph.snapshots[exit.snapshot as usize].frames.len() as i64 - 1;
        self.store_site_word(exit);
        self.adjust_recursion_depth(-inlined_frame_count);
        let result = self.emit_call(inputs[0], &inputs[1..], I64);
        let validity_mask = self.load_from_record(ActivationRecord::VALIDITY_MASK_OFFSET);
        let can_continue =
            if has_exception_edge { validity_mask } else { self.builder.ins().band(result, validity_mask) };
        self.emit_branch_unless(can_continue, true, self.deopt_block, &[result]);
        self.adjust_recursion_depth(inlined_frame_count);
        result
    }

    pub fn lower_exits(&mut self) {
        self.is_cold = true;
        for (snapshot, reasons) in std::mem::take(&mut self.exits) {
            let mut deferred_stores = Vec::new();
            self.graph.snapshots[snapshot as usize].for_each_value(|node| deferred_stores.push(node));
            deferred_stores.retain(|&node| {
                self.graph[node].op.is_computed() && !self.tables.is_stored_at_definition[node.0 as usize]
            });
            deferred_stores.sort();
            deferred_stores.dedup();
            for (reason, block) in reasons {
                self.builder.switch_to_block(block);
                deferred_stores.iter().for_each(|&node| self.store_for_snapshot(node));
                self.store_site_word(Exit { snapshot, reason });
                let null_result = self.emit_word_constant(0);
                self.emit_jump(self.deopt_block, &[null_result]);
            }
        }
        self.builder.set_cold_block(self.deopt_block);
        self.builder.switch_to_block(self.deopt_block);
        let (deoptimize, record) =
            (self.emit_word_constant(crate::deopt::deoptimize as *const () as i64), self.emit_record_address(0));
        let result = self.emit_call(
            deoptimize,
            &[self.get_vm_argument(), record, self.builder.block_params(self.deopt_block)[0]],
            I64,
        );
        self.builder.ins().return_(&[result]);
    }
}
