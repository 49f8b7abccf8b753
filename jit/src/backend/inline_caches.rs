//! Lowers the inline probes of the plan cache and of dict entries.

use super::function::{Lowering, TRUSTED};
use crate::ir::ProbeKind;
use crate::runtime_calls::PositionHint;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use gantry_runtime::dispatch::plan::{FastPath, Plan, PrimaryCacheIndex};
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::{Dict, Header, ValueArray};

const ENTRY_KEY: usize = ValueArray::SLOTS_OFFSET + Dict::ENTRY_KEY_OFFSET;
const ENTRY_VALUE: usize = ValueArray::SLOTS_OFFSET + Dict::ENTRY_VALUE_OFFSET;

impl Lowering<'_> {
    fn load_word(&mut self, base: Value, offset: usize) -> Value {
        self.builder.ins().load(I64, TRUSTED, base, offset as i32)
    }

    fn branch_unless_equal(&mut self, left: Value, right: Value, target: Block) {
        let is_equal = self.builder.ins().icmp(IntCC::Equal, left, right);
        self.emit_branch_unless(is_equal, true, target, &[]);
    }

    fn emit_fast_path_test(&mut self, plan: Value, expected: FastPath) -> Value {
        let tag = self.builder.ins().load(I8, TRUSTED, plan, Plan::FAST_PATH_OFFSET as i32);
        self.builder.ins().icmp_imm_u(IntCC::Equal, tag, i64::from(expected.get_tag()))
    }

    /// Lowers `Op::ProbePlanCache`.
    pub fn emit_plan_probe(&mut self, kind: ProbeKind, inputs: &[Value]) -> Value {
        let (index, key, helper, arguments) = (inputs[0], inputs[1], inputs[2], &inputs[3..]);
        let emit_hit = |this: &mut Self, miss_block| {
            let index = this.builder.ins().band_imm_u(index, PrimaryCacheIndex::MASK as i64);
            let (table, offset) = (
                this.emit_word_constant(PrimaryCacheIndex::get_table_address() as i64),
                this.builder.ins().ishl_imm_u(index, 3),
            );
            let entry = this.builder.ins().iadd(table, offset);
            let plan = this.load_word(entry, 0);
            this.emit_branch_unless(plan, true, miss_block, &[]);
            for (offset, expected) in [(Plan::KEY_OFFSET, key), (Plan::SELECTOR_OFFSET, arguments[0])] {
                let actual = this.load_word(plan, offset);
                this.branch_unless_equal(actual, expected, miss_block);
            }
            let fast_path = match kind {
                ProbeKind::Attribute => return this.emit_planned_load(plan, arguments[1], miss_block),
                ProbeKind::Method => FastPath::Method,
                ProbeKind::Constant => FastPath::Constant,
            };
            let has_fast_path = this.emit_fast_path_test(plan, fast_path);
            this.emit_branch_unless(has_fast_path, true, miss_block, &[]);
            this.load_word(plan, Plan::TARGET_OFFSET)
        };
        self.emit_with_slow_path(I64, emit_hit, |this| this.emit_call(helper, arguments, I64))
    }

    /// Loads the field of `object` or the class attribute that `plan` locates.
    fn emit_planned_load(&mut self, plan: Value, object: Value, miss_block: Block) -> Value {
        let (cell_block, (merge_block, value)) = (self.create_block(false), self.create_merge_block(I64));
        let is_field = self.emit_fast_path_test(plan, FastPath::Field(0));
        self.emit_branch_unless(is_field, true, cell_block, &[]);
        let offset =
            self.builder.ins().uload32(TRUSTED, plan, (Plan::FAST_PATH_OFFSET + FastPath::OPERAND_OFFSET) as i32);
        let address = self.builder.ins().iadd(object, offset);
        let field = self.load_word(address, 0);
        self.emit_jump(merge_block, &[field]);

        self.builder.switch_to_block(cell_block);
        let is_cell = self.emit_fast_path_test(plan, FastPath::WatchpointCell);
        self.emit_branch_unless(is_cell, true, miss_block, &[]);
        let cell = self.load_word(plan, Plan::TARGET_OFFSET);
        let attribute = self.load_word(cell, WatchpointCell::VALUE_OFFSET);
        self.emit_jump(merge_block, &[attribute]);

        self.builder.switch_to_block(merge_block);
        self.emit_branch_unless(value, true, miss_block, &[]);
        value
    }

    /// Branches to `miss_block` unless the key is at the hinted position. Returns the dict's entries, and their address
    /// plus the entry's offset. `inputs` are those of `Op::LoadDictEntry`.
    fn emit_hinted_entry(&mut self, is_object: bool, inputs: &[Value], miss_block: Block) -> (Value, Value) {
        let (dict, key, hint) = (inputs[1], inputs[2], inputs[3]);
        if !is_object {
            self.emit_branch_unless(dict, true, miss_block, &[]);
        }
        let position = self.builder.ins().uload32(TRUSTED, hint, PositionHint::POSITION_OFFSET as i32);
        let used_count = self.builder.ins().uload32(TRUSTED, dict, Dict::USED_OFFSET as i32);
        let is_in_use = self.builder.ins().icmp(IntCC::UnsignedLessThan, position, used_count);
        self.emit_branch_unless(is_in_use, true, miss_block, &[]);
        let (entries, offset) = (
            self.load_word(dict, Dict::ENTRIES_OFFSET),
            self.builder.ins().imul_imm_u(position, Dict::ENTRY_SIZE as i64),
        );
        let entry = self.builder.ins().iadd(entries, offset);
        let stored_key = self.load_word(entry, ENTRY_KEY);
        self.branch_unless_equal(stored_key, key, miss_block);
        (entries, entry)
    }

    /// Lowers `Op::LoadDictEntry`.
    pub fn emit_entry_load(&mut self, is_object: bool, inputs: &[Value]) -> Value {
        let emit_hit = |this: &mut Self, miss_block| {
            let (_, entry) = this.emit_hinted_entry(is_object, inputs, miss_block);
            this.load_word(entry, ENTRY_VALUE)
        };
        self.emit_with_slow_path(I64, emit_hit, |this| this.emit_call(inputs[0], &inputs[1..], I64))
    }

    /// Lowers `Op::StoreDictEntry`. The fast path applies unless `Dict::is_watched`.
    pub fn emit_entry_store(&mut self, is_object: bool, inputs: &[Value]) -> Value {
        let (dict, value) = (inputs[1], inputs[4]);
        let emit_hit = |this: &mut Self, miss_block| {
            let (entries, entry) = this.emit_hinted_entry(is_object, inputs, miss_block);
            let flags = this.builder.ins().uload8(I64, TRUSTED, dict, Header::FLAGS_OFFSET as i32);
            let (is_linked, watchpoints) = (
                this.builder.ins().band_imm_u(flags, i64::from(Header::LINKED)),
                this.load_word(dict, Dict::WATCHPOINTS_OFFSET),
            );
            let is_watched = this.builder.ins().bor(is_linked, watchpoints);
            this.emit_branch_unless(is_watched, false, miss_block, &[]);
            let slot = this.builder.ins().iadd_imm_s(entry, ENTRY_VALUE as i64);
            this.builder.ins().store(TRUSTED, value, slot, 0);
            this.emit_write_barrier(entries, Some((value, slot)));
            value
        };
        self.emit_with_slow_path(I64, emit_hit, |this| this.emit_call(inputs[0], &inputs[1..], I64))
    }
}
