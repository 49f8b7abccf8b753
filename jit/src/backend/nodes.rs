//! Lowers each `Op` to Cranelift instructions.

use super::function::{Lowering, TRUSTED, VM_STACK_LIMIT, get_clif_type};
use crate::deopt::activation::ActivationRecord;
use crate::ir::{FloatOp, IntOp, Node, NodeId, Op, Rep, Width};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use gantry_runtime::{CompareOp, Vm};
use smallvec::SmallVec;

/// The flags for buffer accesses. An item of a strided view may be unaligned.
const UNALIGNED_NO_TRAP: MemFlagsData = MemFlagsData::new().with_notrap();

impl Lowering<'_> {
    pub fn get_lowered_value(&mut self, node: NodeId) -> Value {
        match (self.graph[node].op, self.graph[node].rep) {
            (Op::Const(bits), Rep::Float) => self.builder.ins().f64const(f64::from_bits(bits)),
            (Op::Const(bits), rep) => self.builder.ins().iconst(get_clif_type(rep), bits as i64),
            (op, _) => self.values[node.0 as usize].unwrap_or_else(|| unreachable!("{op:?} has no definition yet")),
        }
    }

    pub fn lower_node(&mut self, id: NodeId) -> Option<Value> {
        let node = &self.graph[id];
        let inputs: SmallVec<Value, 4> = node.inputs.iter().map(|&input| self.get_lowered_value(input)).collect();
        let input_rep = node.inputs.first().map_or(Rep::Int, |&input| self.graph[input].rep);
        let inserter = self.builder.ins();
        Some(match (node.op, node.exit) {
            (Op::Int(op), _) => self.lower_int_op(op, inputs[0], inputs[1]),
            (Op::Float(op), _) => match op {
                FloatOp::Add => inserter.fadd(inputs[0], inputs[1]),
                FloatOp::Sub => inserter.fsub(inputs[0], inputs[1]),
                FloatOp::Mul => inserter.fmul(inputs[0], inputs[1]),
                FloatOp::Div => inserter.fdiv(inputs[0], inputs[1]),
                FloatOp::Neg => inserter.fneg(inputs[0]),
                FloatOp::Abs => inserter.fabs(inputs[0]),
                FloatOp::Sqrt => inserter.sqrt(inputs[0]),
                FloatOp::MulAdd => inserter.fma(inputs[0], inputs[1], inputs[2]),
            },
            (Op::Compare(op), _) if input_rep == Rep::Float => {
                inserter.fcmp(get_condition_codes(op).1, inputs[0], inputs[1])
            }
            (Op::Compare(op), _) => inserter.icmp(get_condition_codes(op).0, inputs[0], inputs[1]),
            (Op::Below, _) => inserter.icmp(IntCC::UnsignedLessThan, inputs[0], inputs[1]),
            (Op::Not, _) => inserter.icmp_imm_u(IntCC::Equal, inputs[0], 0),
            (Op::Select, _) => inserter.select(inputs[0], inputs[1], inputs[2]),
            (Op::Convert, _) => match input_rep {
                Rep::Bool => inserter.uextend(I64, inputs[0]),
                Rep::Float => inserter.fcvt_to_sint(I64, inputs[0]),
                _ => inserter.fcvt_from_sint(F64, inputs[0]),
            },
            (Op::Cast, _) => inputs[0],
            (Op::UnboxInt, _) => inserter.sshr_imm_u(inputs[0], 1),
            (Op::Box, _) => self.box_value(inputs[0], input_rep),
            (Op::UnboxFloat, Some(exit)) => {
                self.unbox_float(inputs[0], exit, self.graph.heap_float_unboxes.contains(&id))
            }
            (Op::ShapeOf { is_object }, _) => self.emit_load_shape_id(inputs[0], is_object),
            (Op::StrDiffers, _) => self.emit_str_differs(inputs[0], inputs[1]),
            (Op::CheckedMul, Some(exit)) => {
                let doubled = inserter.iadd(inputs[0], inputs[0]);
                let (product, has_overflowed) = self.builder.ins().smul_overflow(doubled, inputs[1]);
                self.emit_guard(has_overflowed, false, exit);
                self.builder.ins().sshr_imm_u(product, 1)
            }
            (Op::Load(width, offset), _) => self.lower_load(width, inputs[0], offset),
            (Op::Allocate { size, header }, _) => self.emit_allocation(size, header),
            (Op::Scratch(_), _) => {
                self.emit_record_address(ActivationRecord::get_word_offset(self.tables.first_scratch_index))
            }
            (Op::SpillAddress(slot), _) => self.emit_record_address(ActivationRecord::get_word_offset(slot)),
            (Op::ProbePlanCache(kind), _) => self.emit_plan_probe(kind, &inputs),
            (Op::LoadDictEntry { is_object }, _) => self.emit_entry_load(is_object, &inputs),
            (Op::StoreDictEntry { is_object }, _) => self.emit_entry_store(is_object, &inputs),
            (Op::Call, Some(exit)) => {
                self.emit_call_with_snapshot(&inputs, exit, self.graph.calls_with_exception_edge.contains(&id))
            }
            (Op::Call, None) => self.emit_call(inputs[0], &inputs[1..], get_clif_type(node.rep)),
            (Op::ColdCall, _) => {
                let emit_fast_path = |this: &mut Self, slow_block| {
                    this.emit_branch_unless(inputs[0], false, slow_block, &[]);
                    inputs[1]
                };
                self.emit_with_slow_path(get_clif_type(node.rep), emit_fast_path, |this| {
                    let [first, second] =
                        [inputs[3], inputs[inputs.len() - 1]].map(|argument| this.emit_bitcast(argument, I64));
                    let result = this.emit_trampoline_call(inputs[2], first, second);
                    this.emit_bitcast(result, get_clif_type(node.rep))
                })
            }
            _ => {
                self.lower_effect(node, &inputs);
                return None;
            }
        })
    }

    fn lower_effect(&mut self, node: &Node, inputs: &[Value]) {
        let inserter = self.builder.ins();
        match (node.op, node.exit) {
            (Op::Store(Width::U8 | Width::I8, offset), _) => {
                _ = inserter.istore8(UNALIGNED_NO_TRAP, inputs[1], inputs[0], offset)
            }
            (Op::Store(Width::U16 | Width::I16, offset), _) => {
                _ = inserter.istore16(UNALIGNED_NO_TRAP, inputs[1], inputs[0], offset)
            }
            (Op::Store(Width::U32 | Width::I32, offset), _) => {
                _ = inserter.istore32(UNALIGNED_NO_TRAP, inputs[1], inputs[0], offset)
            }
            (Op::Store(_, offset), _) => _ = inserter.store(UNALIGNED_NO_TRAP, inputs[1], inputs[0], offset),
            (Op::Barrier, _) => self.emit_write_barrier(inputs[0], inputs.get(1).copied().zip(inputs.get(2).copied())),
            (Op::Spill(slot), _) => self.store_in_record(ActivationRecord::get_word_offset(slot), inputs[0]),
            (Op::Guard(expected), Some(exit)) => self.emit_guard(inputs[0], expected, exit),
            (Op::GuardHelperSucceeded, Some(exit)) => {
                let exit_block = self.get_exit_block(exit);
                self.emit_branch_unless(inputs[0], true, exit_block, &[]);
            }
            (Op::GuardShape { .. }, Some(exit)) if self.settings.omitted_guards == Some(exit.reason) => {}
            (Op::GuardShape { set, is_object }, Some(exit)) => {
                let (exit_block, next) = (self.emit_guard_target(exit), self.create_block(false));
                let cases: SmallVec<_, 4> =
                    self.graph.shape_sets[set as usize].iter().map(|&shape| (shape, next)).collect();
                self.emit_shape_switch(inputs[0], is_object, &cases, exit_block);
                self.builder.switch_to_block(next);
            }
            (Op::Poll, Some(exit)) => {
                let limit = inserter.load(I64, TRUSTED, self.arguments[0], VM_STACK_LIMIT);
                let is_requested = self.builder.ins().icmp_imm_s(IntCC::Equal, limit, Vm::POLL_REQUESTED as i64);
                self.emit_guard(is_requested, false, exit);
            }
            (op, _) => unreachable!("{op:?} cannot be scheduled in a block"),
        }
    }

    fn lower_int_op(&mut self, op: IntOp, left: Value, right: Value) -> Value {
        let inserter = self.builder.ins();
        match op {
            IntOp::Add => inserter.iadd(left, right),
            IntOp::Sub => inserter.isub(left, right),
            IntOp::Mul => inserter.imul(left, right),
            IntOp::Div => inserter.udiv(left, right),
            IntOp::Rem => inserter.urem(left, right),
            IntOp::And => inserter.band(left, right),
            IntOp::Or => inserter.bor(left, right),
            IntOp::Xor => inserter.bxor(left, right),
            IntOp::ShiftLeft => inserter.ishl(left, right),
            IntOp::ShiftRight => inserter.sshr(left, right),
        }
    }

    fn lower_load(&mut self, width: Width, base: Value, offset: i32) -> Value {
        let inserter = self.builder.ins();
        match width {
            Width::Value | Width::Word => inserter.load(I64, TRUSTED, base, offset),
            Width::U8 => inserter.uload8(I64, UNALIGNED_NO_TRAP, base, offset),
            Width::I8 => inserter.sload8(I64, UNALIGNED_NO_TRAP, base, offset),
            Width::U16 => inserter.uload16(I64, UNALIGNED_NO_TRAP, base, offset),
            Width::I16 => inserter.sload16(I64, UNALIGNED_NO_TRAP, base, offset),
            Width::U32 => inserter.uload32(UNALIGNED_NO_TRAP, base, offset),
            Width::I32 => inserter.sload32(UNALIGNED_NO_TRAP, base, offset),
            Width::F64 => inserter.load(F64, UNALIGNED_NO_TRAP, base, offset),
            Width::F32 => {
                let single = inserter.load(F32, UNALIGNED_NO_TRAP, base, offset);
                self.builder.ins().fpromote(F64, single)
            }
        }
    }
}

fn get_condition_codes(op: CompareOp) -> (IntCC, FloatCC) {
    match op {
        CompareOp::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
        CompareOp::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        CompareOp::Eq => (IntCC::Equal, FloatCC::Equal),
        CompareOp::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
        CompareOp::Gt => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        CompareOp::Ge => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
    }
}
