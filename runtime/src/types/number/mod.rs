//! Mixed-type arithmetic on ints, bools and floats. Instances of subclasses are treated as their numeric values.

mod coerce;
mod hash;
pub(crate) mod literal;
mod machine;

pub use hash::{HASH_BITS, HASH_IMAGINARY, HASH_INFINITY, HASH_MODULUS, hash_float, hash_int, hash_number};
pub use literal::to_decimal_digit;
pub use machine::*;

use super::{float, int};
use crate::prelude::*;
use std::cmp::Ordering;

/// Applies `op`. Returns NotImplemented if `left` or `right` is not a number, or if `op` does not support their types.
pub fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
    if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int())
        && let Some(result) = int::try_i64_binary_op(op, left, right)
    {
        return Ok(result);
    }
    if let (Some(left), Some(right)) = (Int::to_i128(left), Int::to_i128(right))
        && let Some(result) = int::try_i128_binary_op(op, left, right)
    {
        return Ok(result);
    }
    if let (Some(left), Some(right)) = (Int::as_big(left), Int::as_big(right)) {
        return int::apply_big_binary_op(vm, op, &left, &right);
    }
    if op.needs_integers() || !is_real(left) || !is_real(right) {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    float::apply_binary_op(vm, op, real_to_f64(vm, left)?, real_to_f64(vm, right)?)
}

pub fn apply_unary_op(_: &Vm, op: UnaryOp, operand: Value) -> PyResult {
    Ok(match (operand.as_float(), op) {
        (None, _) => int::apply_unary_op(op, operand),
        (Some(number), UnaryOp::Neg) => Value::float(-number),
        (Some(number), UnaryOp::Abs) => Value::float(number.abs()),
        (Some(_), UnaryOp::Pos) => Float::to_exact(operand),
        (Some(_), UnaryOp::Invert) => Value::NOT_IMPLEMENTED,
    })
}

/// Returns whether `value` is an int or a float, including subclasses.
#[inline]
pub fn is_real(value: Value) -> bool {
    !value.is_object() || value.is::<Float>() || Int::is_int(value)
}

/// Converts the int or float `number` to an `f64`. Calls no special method.
#[inline]
pub fn real_to_f64(vm: &Vm, number: Value) -> PyResult<f64> {
    number.as_float().map_or_else(|| Int::to_f64(vm, number), Ok)
}

#[inline]
pub fn compare(op: CompareOp, left: Value, right: Value) -> bool {
    op.test_partial_ordering(compute_ordering(left, right))
}

/// Compares exactly, even for ints that no float represents. Returns `None` if `left` or `right` is NaN.
pub fn compute_ordering(left: Value, right: Value) -> Option<Ordering> {
    match (left.as_float(), right.as_float()) {
        (Some(left), Some(right)) => left.partial_cmp(&right),
        (None, Some(right)) => compare_int_value_float(left, right),
        (Some(left), None) => compare_int_value_float(right, left).map(Ordering::reverse),
        (None, None) => match (Int::to_i128(left), Int::to_i128(right)) {
            (Some(left), Some(right)) => Some(left.cmp(&right)),
            _ => Some(Int::as_big(left)?.cmp(&Int::as_big(right)?)),
        },
    }
}

pub(crate) fn compare_int_value_float(int: Value, float: f64) -> Option<Ordering> {
    match Int::to_i64(int) {
        Some(int) => compare_int_float(int, float),
        None if !float.is_finite() => 0.0.partial_cmp(&float),
        // If `float` has a fractional part, its magnitude is far below that of `int`, so truncation keeps the ordering.
        None => Some(Int::as_big(int)?.as_ref().cmp(&int::truncate_float(float))),
    }
}

#[inline]
pub fn is_nonzero(number: Value) -> bool {
    number.as_float().map_or_else(|| Int::to_i64(number) != Some(0), |number| number != 0.0)
}

#[cold]
pub fn raise_zero_division(vm: &Vm) -> Raised {
    vm.error::<exc::ZeroDivisionError>("division by zero")
}
