//! Translates `Step::Number` to unboxed int and float arithmetic. An operation that would raise or overflow
//! deoptimizes.

use super::Builder;
use super::emit::compute_result_range;
use crate::ir::{ExitReason, FloatOp, IntOp, NodeId, Op, Range, Rep};
use crate::runtime_calls;
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::Kind;
use gantry_runtime::dispatch::plan::{Operation, Plan};
use gantry_runtime::prelude::*;
use gantry_runtime::types::number::MAX_EXACT_FLOAT_INT;

const EXACT_AS_FLOAT: Range = Range::new(-(MAX_EXACT_FLOAT_INT as i64), MAX_EXACT_FLOAT_INT as i64);

impl Builder<'_> {
    pub(super) fn translate_arithmetic(&mut self, plan: Gc<Plan>, operands: &[NodeId]) {
        let selector = plan.selector();
        let operands = &operands[..if selector.has_two_keys() { 2 } else { 1 }];
        let has_operand_of_kind =
            |kind: Kind| operands.iter().any(|&operand| self.has_only_shape(operand, kind.shape()));
        let (is_float, is_bigint) = (has_operand_of_kind(Kind::Float), has_operand_of_kind(Kind::Int));
        let result = match selector.operation() {
            _ if is_bigint => None,
            Operation::Truth if has_operand_of_kind(Kind::Bool) => Some(self.unbox_bool(operands[0])),
            Operation::Truth => {
                let zero = self.get_int_constant(0);
                Some(self.compare_numbers(CompareOp::Ne, operands[0], zero))
            }
            Operation::Compare => Some(self.compare_numbers(selector.compare_op(), operands[0], operands[1])),
            Operation::Unary => Some(self.emit_unary_op(selector.unary_op(), operands[0])),
            _ if is_float => self.emit_float_binary_op(selector.binary_op(), operands[0], operands[1]),
            _ => self.emit_int_binary_op(selector.binary_op(), operands[0], operands[1]),
        };
        let result = result.unwrap_or_else(|| {
            let values = [operands[0], operands[operands.len() - 1]].map(|operand| self.emit_tagged(operand));
            let arguments =
                [self.get_vm_argument(), self.get_int_constant(selector.bits() as i64), values[0], values[1]];
            let result = self.emit_guarded_call(runtime_calls::RUN_NUMBER_OP, &arguments, ExitReason::OutOfDomain);
            if matches!(selector.operation(), Operation::Compare | Operation::Truth) {
                self.unbox_bool(result)
            } else {
                result
            }
        });
        self.finish_instruction(result);
    }

    pub(super) fn is_float(&self, value: NodeId) -> bool {
        self.has_only_shape(value, Kind::Float.shape())
    }

    /// Unboxes a float, or converts a small int or a bool to the nearest float.
    pub(super) fn convert_to_float(&mut self, value: NodeId) -> NodeId {
        if self.is_float(value) {
            return self.unbox_float(value);
        }
        let number = self.unbox_int(value);
        match self.get_known_int(number) {
            Some(constant) => self.get_float_constant(constant as f64),
            None => self.emit_pure(Op::Convert, &[number], Rep::Float, Range::ANY),
        }
    }

    /// Like `convert_to_float`, but deoptimizes if an int would be rounded.
    fn convert_to_exact_float(&mut self, value: NodeId) -> NodeId {
        if !self.is_float(value) {
            let number = self.unbox_int(value);
            self.guard_in_range(number, EXACT_AS_FLOAT, ExitReason::OutOfDomain);
        }
        self.convert_to_float(value)
    }

    /// Guards with a single comparison that `number` is within `range`, and returns it with the narrowed range.
    pub(super) fn guard_in_range(&mut self, number: NodeId, range: Range, reason: ExitReason) -> NodeId {
        let known_range = self.get_range(number);
        let condition = match (known_range.low >= range.low, known_range.high <= range.high) {
            (true, true) => return number,
            // Doubling moves the overflow into the sign bit, which avoids a 64-bit constant.
            (true, _) if known_range.low >= 0 && range.high == Range::SMALL_INT.high => {
                let doubled = self.emit_pure(Op::Int(IntOp::Add), &[number, number], Rep::Int, Range::ANY);
                self.emit_compare_immediate(CompareOp::Ge, doubled, 0)
            }
            _ if range == Range::SMALL_INT => {
                let doubled = self.emit_pure(Op::Int(IntOp::Add), &[number, number], Rep::Int, Range::ANY);
                let signs = self.emit_pure(Op::Int(IntOp::Xor), &[number, doubled], Rep::Int, Range::ANY);
                self.emit_compare_immediate(CompareOp::Ge, signs, 0)
            }
            (true, _) => self.emit_compare_immediate(CompareOp::Le, number, range.high),
            (_, true) => self.emit_compare_immediate(CompareOp::Ge, number, range.low),
            _ => {
                let (offset, span) = (
                    self.emit_int_op_immediate(IntOp::Sub, number, range.low),
                    self.get_int_constant(range.high - range.low + 1),
                );
                self.emit_in_bounds_check(offset, span)
            }
        };
        self.emit_guard(condition, reason);
        self.narrow_range(number, range)
    }

    pub(super) fn compare_numbers(&mut self, op: CompareOp, left: NodeId, right: NodeId) -> NodeId {
        let convert =
            if self.is_float(left) || self.is_float(right) { Self::convert_to_exact_float } else { Self::unbox_int };
        let (left, right) = (convert(self, left), convert(self, right));
        self.emit_compare(op, left, right)
    }

    /// Emits `left op right`, which must not wrap a machine word, and deoptimizes unless the result is a small int.
    pub(super) fn emit_checked_int_op(&mut self, op: IntOp, left: NodeId, right: NodeId) -> NodeId {
        let result = self.emit_int_op(op, left, right);
        self.guard_in_range(result, Range::SMALL_INT, ExitReason::Overflow)
    }

    pub(super) fn emit_unary_op(&mut self, op: UnaryOp, operand: NodeId) -> NodeId {
        if self.is_float(operand) {
            let number = self.unbox_float(operand);
            return match op {
                UnaryOp::Neg => self.emit_float_op(FloatOp::Neg, &[number]),
                UnaryOp::Abs => self.emit_float_op(FloatOp::Abs, &[number]),
                _ => operand,
            };
        }
        let (number, zero) = (self.unbox_int(operand), self.get_int_constant(0));
        match op {
            UnaryOp::Pos => number,
            UnaryOp::Invert => self.emit_int_op_immediate(IntOp::Xor, number, -1),
            UnaryOp::Neg => self.emit_checked_int_op(IntOp::Sub, zero, number),
            UnaryOp::Abs => {
                let (is_negative, negated) = (
                    self.emit_compare(CompareOp::Lt, number, zero),
                    self.emit_checked_int_op(IntOp::Sub, zero, number),
                );
                let magnitude = self.emit_select(is_negative, negated, number);
                self.narrow_range(magnitude, Range::new(0, i64::MAX))
            }
        }
    }

    fn emit_multiplication(&mut self, left: NodeId, right: NodeId) -> NodeId {
        let (left_range, right_range) = (self.get_range(left), self.get_range(right));
        if compute_result_range(IntOp::Mul, left_range, right_range) != Range::ANY {
            return self.emit_checked_int_op(IntOp::Mul, left, right);
        }
        self.find_value_number(Op::CheckedMul, &[left, right]).unwrap_or_else(|| {
            let product = self.emit_with_exit(Op::CheckedMul, &[left, right], Rep::Int, ExitReason::Overflow);
            let low =
                if left_range.low >= 0 && right_range.low >= 0 || left == right { 0 } else { Range::SMALL_INT.low };
            self.graph.nodes[product.0 as usize].range = Range::new(low, Range::SMALL_INT.high);
            self.record_value_number(Op::CheckedMul, &[left, right], product);
            product
        })
    }

    /// Emits `dividend // divisor` or `dividend % divisor`, according to `op`.
    pub(super) fn emit_floor_division(&mut self, op: BinaryOp, dividend: NodeId, divisor: NodeId) -> NodeId {
        let divisor = self.guard_in_range(divisor, Range::new(1, i64::MAX), ExitReason::OutOfDomain);
        let (range, is_quotient) = (self.get_range(dividend), op == BinaryOp::FloorDiv);
        if let Some(power) = self.get_known_int(divisor).filter(|divisor| divisor.count_ones() == 1) {
            return match is_quotient {
                true => self.emit_int_op_immediate(IntOp::ShiftRight, dividend, power.trailing_zeros().into()),
                false => self.emit_int_op_immediate(IntOp::And, dividend, power - 1),
            };
        }
        if range.low >= 0 {
            return self.emit_int_op(if is_quotient { IntOp::Div } else { IntOp::Rem }, dividend, divisor);
        }
        // Complementing a negative dividend, and then the quotient, turns truncation into flooring.
        let sign = self.emit_int_op_immediate(IntOp::ShiftRight, dividend, 63);
        let magnitude = self.emit_int_op(IntOp::Xor, dividend, sign);
        let truncated = self.emit_int_op(IntOp::Div, magnitude, divisor);
        let quotient = self.emit_int_op(IntOp::Xor, truncated, sign);
        if is_quotient {
            return self.narrow_range(quotient, Range::new(range.low, range.high.max(0)));
        }
        let multiple = self.emit_int_op(IntOp::Mul, quotient, divisor);
        let remainder = self.emit_int_op(IntOp::Sub, dividend, multiple);
        self.narrow_range(remainder, Range::new(0, self.get_range(divisor).high - 1))
    }

    fn emit_int_binary_op(&mut self, op: BinaryOp, left: NodeId, right: NodeId) -> Option<NodeId> {
        if op == BinaryOp::TrueDiv {
            let (left, right) = (self.convert_to_exact_float(left), self.convert_to_exact_float(right));
            return self.emit_float_binary_op(op, left, right);
        }
        let (left, right) = (self.unbox_int(left), self.unbox_int(right));
        let may_overflow =
            matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Pow | BinaryOp::LShift);
        if may_overflow && self.has_feedback_flag(FeedbackFlags::OVERFLOWED)
            || self.get_failure_counts().other_count > 0
        {
            return None;
        }
        Some(match op {
            BinaryOp::Add => self.emit_checked_int_op(IntOp::Add, left, right),
            BinaryOp::Sub => self.emit_checked_int_op(IntOp::Sub, left, right),
            BinaryOp::Mul => self.emit_multiplication(left, right),
            BinaryOp::FloorDiv | BinaryOp::Mod => self.emit_floor_division(op, left, right),
            BinaryOp::And => self.emit_int_op(IntOp::And, left, right),
            BinaryOp::Or => self.emit_int_op(IntOp::Or, left, right),
            BinaryOp::Xor => self.emit_int_op(IntOp::Xor, left, right),
            BinaryOp::RShift => {
                let count = self.guard_in_range(right, Range::new(0, 63), ExitReason::OutOfDomain);
                self.emit_int_op(IntOp::ShiftRight, left, count)
            }
            BinaryOp::LShift => {
                let (one, count) =
                    (self.get_int_constant(1), self.guard_in_range(right, Range::new(0, 61), ExitReason::OutOfDomain));
                let factor = self.emit_int_op(IntOp::ShiftLeft, one, count);
                self.emit_multiplication(left, factor)
            }
            BinaryOp::Pow => {
                let exponent = self.get_known_int(right).filter(|exponent| (1..=4).contains(exponent))?;
                (1..exponent).fold(left, |power, _| self.emit_multiplication(power, left))
            }
            _ => return None,
        })
    }

    fn emit_float_binary_op(&mut self, op: BinaryOp, left: NodeId, right: NodeId) -> Option<NodeId> {
        let operands = [self.convert_to_float(left), self.convert_to_float(right)];
        let constant = self.get_known_bits(operands[1]).map(f64::from_bits);
        let helper = match op {
            BinaryOp::Add => return Some(self.emit_float_op(FloatOp::Add, &operands)),
            BinaryOp::Sub => return Some(self.emit_float_op(FloatOp::Sub, &operands)),
            BinaryOp::Mul => return Some(self.emit_float_op(FloatOp::Mul, &operands)),
            BinaryOp::TrueDiv => {
                if constant.is_none_or(|divisor| divisor == 0.0) {
                    self.guard_float_compare(CompareOp::Ne, operands[1], 0.0);
                }
                return Some(self.emit_float_op(FloatOp::Div, &operands));
            }
            _ if self.get_failure_counts().other_count > 0 => return None,
            BinaryOp::Pow
                if let Some(power) = constant.and_then(|exponent| self.emit_constant_power(operands[0], exponent)) =>
            {
                return Some(self.guard_result_not_nan(power));
            }
            BinaryOp::Pow => runtime_calls::FLOAT_POW,
            BinaryOp::Mod => runtime_calls::FLOAT_MOD,
            BinaryOp::FloorDiv => runtime_calls::FLOAT_FLOOR_DIV,
            _ => return None,
        };
        Some(self.emit_float_helper_call(helper, &operands))
    }

    pub(super) fn guard_float_compare(&mut self, op: CompareOp, number: NodeId, bound: f64) {
        let bound = self.get_float_constant(bound);
        let condition = self.emit_compare(op, number, bound);
        self.emit_guard(condition, ExitReason::OutOfDomain);
    }

    /// Calls `helper`, which returns NaN if the operation has no ordinary float result, and deoptimizes on NaN.
    pub(super) fn emit_float_helper_call(
        &mut self,
        helper: runtime_calls::RuntimeHelper,
        operands: &[NodeId],
    ) -> NodeId {
        let result = self.emit_leaf_call(helper, operands, Rep::Float);
        self.guard_result_not_nan(result)
    }

    /// Deoptimizes if the unboxed float `number` is NaN. Boxing two copies of a NaN would create two distinct objects.
    pub(super) fn guard_not_nan(&mut self, number: NodeId) {
        if !matches!(self.graph[number].op, Op::UnboxFloat | Op::Convert | Op::Const(_)) {
            self.guard_result_not_nan(number);
        }
    }

    fn guard_result_not_nan(&mut self, result: NodeId) -> NodeId {
        let is_number = self.emit_compare(CompareOp::Eq, result, result);
        self.emit_guard(is_number, ExitReason::OutOfDomain);
        result
    }
}
