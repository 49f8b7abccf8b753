//! `x ** y` for a small constant `y` that is a multiple of 0.5, bit-identical to the C library's `pow`.
//!
//! `pow` is accurate to 0.515 ULP for results of moderate magnitude, so it may differ from `x * x`. But if the exact
//! power is within 0.485 ULP of a float, `pow` must return that float. The power is computed in double-double precision
//! to test this, and `pow` is called for the few inputs that fail the test.

use crate::frontend::Builder;
use crate::ir::{FloatOp, NodeId, Op, Rep};
use crate::runtime_calls;
use gantry_runtime::prelude::*;

const MAX_EXPONENT: f64 = 6.0;
/// Scales an error of 0.485 ULP to 0.5 ULP, at which it starts to change a rounded sum.
const ERROR_SCALE: f64 = 0.5 / 0.485;
/// 2^-160. Its terms in `error_bound` send results below 2^-107 and above 2^107 to the slow path.
const RANGE_EPSILON: f64 = f64::from_bits((1023 - 160) << 52);

/// A double-double number: the unevaluated sum `high + low`.
#[derive(Clone, Copy)]
struct DoubleDouble {
    high: NodeId,
    low: Option<NodeId>,
}

fn has_fused_multiply_add() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

impl Builder<'_> {
    /// Emits `base ** exponent`, which is NaN if the Python operation does not return an ordinary float. Returns `None`
    /// if `exponent` has no fast path.
    pub(in crate::frontend) fn emit_constant_power(&mut self, base: NodeId, exponent: f64) -> Option<NodeId> {
        let abs_exponent = exponent.abs();
        if !(0.5..=MAX_EXPONENT).contains(&abs_exponent)
            || (abs_exponent * 2.0).fract() != 0.0
            || !has_fused_multiply_add()
        {
            return None;
        }
        let first = if abs_exponent.fract() == 0.0 {
            DoubleDouble { high: base, low: None }
        } else {
            self.emit_extended_sqrt(base)
        };
        let power = (1..abs_exponent.ceil() as u32).fold(first, |power, _| self.emit_extended_product(power, base));
        let DoubleDouble { high, low } = if exponent < 0.0 { self.emit_extended_reciprocal(power) } else { power };
        let low = low?;

        let rounded = self.emit_float_op(FloatOp::Add, &[high, low]);
        let applied_correction = self.emit_float_op(FloatOp::Sub, &[rounded, high]);
        let error = self.emit_float_op(FloatOp::Sub, &[low, applied_correction]);
        let [error, magnitude] = [error, rounded].map(|number| self.emit_float_op(FloatOp::Abs, &[number]));
        let (error_scale, range_epsilon) =
            (self.get_float_constant(ERROR_SCALE), self.get_float_constant(RANGE_EPSILON));
        let error_bound = self.emit_float_op(FloatOp::MulAdd, &[error, error_scale, range_epsilon]);
        let scaled = self.emit_float_op(FloatOp::Mul, &[magnitude, range_epsilon]);
        let error_bound = self.emit_float_op(FloatOp::MulAdd, &[scaled, magnitude, error_bound]);
        let perturbed = self.emit_float_op(FloatOp::Sub, &[magnitude, error_bound]);
        let needs_slow_path = self.emit_compare(CompareOp::Ne, perturbed, magnitude);

        let (pow, exponent) = (
            self.get_address_constant(runtime_calls::FLOAT_POW_BITS.address(), runtime_calls::FLOAT_POW_BITS.name),
            self.get_float_constant(exponent),
        );
        Some(self.emit_node(Op::ColdCall, &[needs_slow_path, rounded, pow, base, exponent], Rep::Float))
    }

    /// Emits `addend - left * right`, rounded once.
    fn emit_residual(&mut self, addend: NodeId, left: NodeId, right: NodeId) -> NodeId {
        let negated = self.emit_float_op(FloatOp::Neg, &[left]);
        self.emit_float_op(FloatOp::MulAdd, &[negated, right, addend])
    }

    fn emit_extended_sqrt(&mut self, number: NodeId) -> DoubleDouble {
        let root = self.emit_float_op(FloatOp::Sqrt, &[number]);
        let (remainder, doubled_root) =
            (self.emit_residual(number, root, root), self.emit_float_op(FloatOp::Add, &[root, root]));
        DoubleDouble { high: root, low: Some(self.emit_float_op(FloatOp::Div, &[remainder, doubled_root])) }
    }

    fn emit_extended_product(&mut self, operand: DoubleDouble, factor: NodeId) -> DoubleDouble {
        let high = self.emit_float_op(FloatOp::Mul, &[operand.high, factor]);
        let negated = self.emit_float_op(FloatOp::Neg, &[high]);
        let rounding_error = self.emit_float_op(FloatOp::MulAdd, &[operand.high, factor, negated]);
        DoubleDouble {
            high,
            low: Some(
                operand
                    .low
                    .map_or(rounding_error, |low| self.emit_float_op(FloatOp::MulAdd, &[low, factor, rounding_error])),
            ),
        }
    }

    fn emit_extended_reciprocal(&mut self, operand: DoubleDouble) -> DoubleDouble {
        let one = self.get_float_constant(1.0);
        let high = self.emit_float_op(FloatOp::Div, &[one, operand.high]);
        let remainder = self.emit_residual(one, operand.high, high);
        let remainder = operand.low.map_or(remainder, |low| self.emit_residual(remainder, low, high));
        DoubleDouble { high, low: Some(self.emit_float_op(FloatOp::Mul, &[remainder, high])) }
    }
}
