//! Lowers tagging, boxing, shape checks, allocation and write barriers.

use super::create_trampoline_signature;
use super::function::{Lowering, TRUSTED};
use crate::deopt::activation::ActivationRecord;
use crate::ir::{Exit, Rep};
use crate::runtime_calls::{self, RuntimeHelper};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Type, Value};
use gantry_runtime::gc::{FreeRun, get_free_run};
use gantry_runtime::{Float, Header, Kind, ShapeId, Str, Value as Tagged};
use std::mem::offset_of;

const FLOAT_SHAPE: ShapeId = Kind::Float.shape();

impl Lowering<'_> {
    /// Calls `target(first, second)` through the trampoline, which preserves every register.
    pub fn emit_trampoline_call(&mut self, target: Value, first: Value, second: Value) -> Value {
        let (trampoline, result) = (
            self.emit_word_constant(self.settings.trampoline as i64),
            self.emit_record_address(ActivationRecord::SLOW_PATH_RESULT_OFFSET),
        );
        self.emit_call_with_signature(create_trampoline_signature(), trampoline, &[target, first, second, result]);
        self.load_from_record(ActivationRecord::SLOW_PATH_RESULT_OFFSET)
    }

    fn emit_slow_helper_call(&mut self, helper: RuntimeHelper, first: Value, second: Value) -> Value {
        let target = self.emit_word_constant(helper.address() as i64);
        self.emit_trampoline_call(target, first, second)
    }

    /// Creates a block with one parameter of `result_type`, and returns both.
    pub fn create_merge_block(&mut self, result_type: Type) -> (Block, Value) {
        let block = self.create_block(false);
        (block, self.builder.append_block_param(block, result_type))
    }

    /// Emits a fast path and a cold slow path, and merges their results. `emit_fast_path` receives the slow path's
    /// block to branch to.
    pub fn emit_with_slow_path(
        &mut self,
        result_type: Type,
        emit_fast_path: impl FnOnce(&mut Self, Block) -> Value,
        emit_slow_path: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (slow_block, (merge_block, result), was_cold) =
            (self.create_block(true), self.create_merge_block(result_type), self.is_cold);
        let value = emit_fast_path(self, slow_block);
        self.emit_jump(merge_block, &[value]);
        self.builder.switch_to_block(slow_block);
        self.is_cold = true;
        let value = emit_slow_path(self);
        self.emit_jump(merge_block, &[value]);
        self.is_cold = was_cold;
        self.builder.switch_to_block(merge_block);
        result
    }

    /// Emits a value that is zero if the low bits of `word` equal `tag`.
    fn emit_tag_mismatch(&mut self, word: Value, tag: u64) -> Value {
        let shifted = if tag == 0 { word } else { self.builder.ins().iadd_imm_s(word, -(tag as i64)) };
        self.builder.ins().band_imm_s(shifted, Tagged::TAG_MASK as i64)
    }

    fn branch_unless_object(&mut self, word: Value, default_block: Block) {
        let is_immediate = self.emit_tag_mismatch(word, 0);
        self.emit_branch_unless(is_immediate, false, default_block, &[]);
    }

    fn emit_shape_compare(&mut self, id: Value, shape: ShapeId) -> Value {
        self.builder.ins().icmp_imm_u(IntCC::Equal, id, i64::from(shape.as_u32()))
    }

    pub fn box_value(&mut self, value: Value, rep: Rep) -> Value {
        match rep {
            Rep::Tagged => value,
            Rep::Int => {
                let doubled = self.builder.ins().iadd(value, value);
                self.builder.ins().iadd_imm_s(doubled, 1)
            }
            Rep::Bool => {
                let (true_value, false_value) = (
                    self.emit_word_constant(Tagged::TRUE.bits() as i64),
                    self.emit_word_constant(Tagged::FALSE.bits() as i64),
                );
                self.builder.ins().select(value, true_value, false_value)
            }
            Rep::Float => {
                let bits = self.builder.ins().bitcast(I64, MemFlagsData::new(), value);
                let emit_tagging = |this: &mut Self, slow_block| {
                    let biased = this.builder.ins().iadd_imm_s(bits, Tagged::FLOAT_BIAS as i64);
                    let word = this.builder.ins().rotl_imm_u(biased, i64::from(Tagged::FLOAT_ROTATION));
                    let tag_mismatch = this.emit_tag_mismatch(word, Tagged::FLOAT_TAG);
                    this.emit_branch_unless(tag_mismatch, false, slow_block, &[]);
                    let is_nan = this.builder.ins().fcmp(FloatCC::Unordered, value, value);
                    this.emit_branch_unless(is_nan, false, slow_block, &[]);
                    word
                };
                self.emit_with_slow_path(I64, emit_tagging, |this| {
                    this.emit_slow_helper_call(runtime_calls::BOX_FLOAT, bits, bits)
                })
            }
        }
    }

    pub fn emit_bitcast(&mut self, value: Value, target_type: Type) -> Value {
        match self.builder.func.dfg.value_type(value) == target_type {
            true => value,
            false => self.builder.ins().bitcast(target_type, MemFlagsData::new(), value),
        }
    }

    pub fn unbox_float(&mut self, word: Value, exit: Exit, accepts_heap_floats: bool) -> Value {
        let exit_block = self.emit_guard_target(exit);
        let emit_untagging = |this: &mut Self, slow_block| {
            let tag_mismatch = this.emit_tag_mismatch(word, Tagged::FLOAT_TAG);
            this.emit_branch_unless(tag_mismatch, false, slow_block, &[]);
            let biased = this.builder.ins().rotr_imm_u(word, i64::from(Tagged::FLOAT_ROTATION));
            let bits = this.builder.ins().iadd_imm_s(biased, (Tagged::FLOAT_BIAS as i64).wrapping_neg());
            this.builder.ins().bitcast(F64, MemFlagsData::new(), bits)
        };
        if !accepts_heap_floats {
            return emit_untagging(self, exit_block);
        }
        self.emit_with_slow_path(F64, emit_untagging, |this| {
            let heap_float_block = this.create_block(true);
            this.branch_unless_object(word, exit_block);
            this.emit_shape_switch(word, true, &[(FLOAT_SHAPE, heap_float_block)], exit_block);
            this.builder.switch_to_block(heap_float_block);
            let number = this.builder.ins().load(F64, TRUSTED, word, offset_of!(Float, value) as i32);
            let is_nan = this.builder.ins().fcmp(FloatCC::Unordered, number, number);
            this.emit_branch_unless(is_nan, false, exit_block, &[]);
            number
        })
    }

    /// Terminates the current block with a dispatch on the shape of `word`.
    pub fn emit_shape_switch(
        &mut self,
        word: Value,
        is_object: bool,
        cases: &[(ShapeId, Block)],
        default_block: Block,
    ) {
        let find_immediate_case =
            |shape| cases.iter().find(|case| case.0 == shape).map(|case| case.1).filter(|_| !is_object);
        let object_cases: Vec<_> = cases.iter().filter(|case| case.0 != ShapeId::SMALL_INT).collect();
        if let Some(block) = find_immediate_case(ShapeId::SMALL_INT) {
            let is_int = self.builder.ins().band_imm_s(word, 1);
            if object_cases.is_empty() {
                self.builder.ins().brif(is_int, block, &[], default_block, &[]);
                return;
            }
            self.emit_branch_unless(is_int, false, block, &[]);
        }
        if let Some(block) = find_immediate_case(FLOAT_SHAPE) {
            let tag_mismatch = self.emit_tag_mismatch(word, Tagged::FLOAT_TAG);
            self.emit_branch_unless(tag_mismatch, true, block, &[]);
        }
        if !is_object {
            self.branch_unless_object(word, default_block);
        }
        let Some((last, others)) = object_cases.split_last() else { return self.emit_jump(default_block, &[]) };
        let id = self.builder.ins().load(I32, TRUSTED, word, 0);
        for &&(shape, block) in others {
            let is_match = self.emit_shape_compare(id, shape);
            self.emit_branch_unless(is_match, false, block, &[]);
        }
        let is_match = self.emit_shape_compare(id, last.0);
        self.builder.ins().brif(is_match, last.1, &[], default_block, &[]);
    }

    pub fn emit_load_shape_id(&mut self, word: Value, is_object: bool) -> Value {
        if is_object {
            return self.builder.ins().uload32(TRUSTED, word, 0);
        }
        let load_from_header = |this: &mut Self, slow_block| {
            this.branch_unless_object(word, slow_block);
            this.emit_load_shape_id(word, true)
        };
        self.emit_with_slow_path(I64, load_from_header, |this| {
            let [int, float] =
                [ShapeId::SMALL_INT, FLOAT_SHAPE].map(|shape| this.emit_word_constant(shape.as_u32().into()));
            let is_int = this.builder.ins().band_imm_s(word, 1);
            this.builder.ins().select(is_int, int, float)
        })
    }

    pub fn emit_str_differs(&mut self, left: Value, right: Value) -> Value {
        let ((merge_block, result), [zero, one]) =
            (self.create_merge_block(I64), [0, 1].map(|number| self.emit_word_constant(number)));
        let is_same = self.builder.ins().icmp(IntCC::Equal, left, right);
        self.emit_branch_unless(is_same, false, merge_block, &[zero]);
        let flags = [left, right].map(|text| self.builder.ins().load(I8, TRUSTED, text, Header::FLAGS_OFFSET as i32));
        let common_flags = self.builder.ins().band(flags[0], flags[1]);
        let are_interned = self.builder.ins().band_imm_u(common_flags, i64::from(Str::INTERNED));
        self.emit_branch_unless(are_interned, false, merge_block, &[one]);
        let lengths =
            [left, right].map(|text| self.builder.ins().load(I32, TRUSTED, text, Str::BYTE_LEN_OFFSET as i32));
        let has_equal_length = self.builder.ins().icmp(IntCC::Equal, lengths[0], lengths[1]);
        self.emit_branch_unless(has_equal_length, true, merge_block, &[one]);
        let target = self.emit_word_constant(runtime_calls::STR_DIFFERS.address() as i64);
        let comparison = self.emit_call(target, &[left, right], I64);
        self.emit_jump(merge_block, &[comparison]);
        self.builder.switch_to_block(merge_block);
        result
    }

    /// Emits the allocation of a zeroed cell of `size` bytes, and stores `header` in it.
    pub fn emit_allocation(&mut self, size: u32, header: u64) -> Value {
        let (run, cell_size) = get_free_run(size as usize);
        let emit_bump_allocation = |this: &mut Self, slow_block| {
            let run = this.emit_word_constant(run.expose_provenance() as i64);
            let [cursor, limit] = [offset_of!(FreeRun, cursor), offset_of!(FreeRun, limit)]
                .map(|offset| this.builder.ins().load(I64, TRUSTED, run, offset as i32));
            let is_exhausted = this.builder.ins().icmp(IntCC::Equal, cursor, limit);
            this.emit_branch_unless(is_exhausted, false, slow_block, &[]);
            let next = this.builder.ins().iadd_imm_s(cursor, cell_size as i64);
            this.builder.ins().store(TRUSTED, next, run, offset_of!(FreeRun, cursor) as i32);
            cursor
        };
        let cell = self.emit_with_slow_path(I64, emit_bump_allocation, |this| {
            let size = this.emit_word_constant(size.into());
            this.emit_slow_helper_call(runtime_calls::ALLOCATE, size, size)
        });
        let header = self.emit_word_constant(header as i64);
        self.builder.ins().store(TRUSTED, header, cell, 0);
        cell
    }

    /// Emits the write barrier for `object`. If `slot` is `Some((value, address))`, `object` is a `ValueArray`. A large
    /// array stays old, so the barrier first skips an immediate `value`.
    pub fn emit_write_barrier(&mut self, object: Value, slot: Option<(Value, Value)>) {
        let (slow_block, merge_block) = (self.create_block(true), self.create_block(false));
        if let Some((value, _)) = slot {
            self.branch_unless_object(value, merge_block);
        }
        let age = self.builder.ins().load(I8, TRUSTED, object, Header::AGE_OFFSET as i32);
        let is_old = self.builder.ins().icmp_imm_u(IntCC::Equal, age, i64::from(Header::OLD));
        self.builder.ins().brif(is_old, slow_block, &[], merge_block, &[]);
        self.builder.switch_to_block(slow_block);
        match slot {
            Some((_, address)) => self.emit_slow_helper_call(runtime_calls::REMEMBER_SLOT, object, address),
            None => self.emit_slow_helper_call(runtime_calls::REMEMBER_OBJECT, object, object),
        };
        self.emit_jump(merge_block, &[]);
        self.builder.switch_to_block(merge_block);
    }
}
