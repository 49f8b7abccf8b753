//! Python's arithmetic on machine numbers, shared with the interpreter and the JIT.
//!
//! `None` means that the result overflows, has another type, or is an error. The caller then falls back to
//! `number::apply_binary_op`.

use std::cmp::Ordering;

/// Every int up to this magnitude is exactly representable as a float.
pub const MAX_EXACT_FLOAT_INT: u64 = 1 << 53;

#[inline]
pub fn int_floor_div(left: i64, right: i64) -> Option<i64> {
    int_div_mod(left, right).map(|(quotient, _)| quotient)
}

#[inline]
pub fn int_mod(left: i64, right: i64) -> Option<i64> {
    int_div_mod(left, right).map(|(_, remainder)| remainder)
}

#[inline]
pub fn int_div_mod(left: i64, right: i64) -> Option<(i64, i64)> {
    let (quotient, remainder) = (left.checked_div(right)?, left % right);
    Some(if remainder != 0 && remainder ^ right < 0 {
        (quotient - 1, remainder + right)
    } else {
        (quotient, remainder)
    })
}

#[inline]
pub fn int_true_div(left: i64, right: i64) -> Option<f64> {
    let is_exact = left.unsigned_abs().max(right.unsigned_abs()) <= MAX_EXACT_FLOAT_INT;
    (is_exact && right != 0).then(|| left as f64 / right as f64)
}

#[inline]
pub fn int_shift_left(number: i64, count: i64) -> Option<i64> {
    (0..64).contains(&count).then(|| number << count).filter(|shifted| shifted >> count == number)
}

#[inline]
pub fn int_shift_right(number: i64, count: i64) -> Option<i64> {
    (count >= 0).then(|| number >> count.min(63))
}

#[inline]
pub fn int_pow(base: i64, exponent: i64) -> Option<i64> {
    base.checked_pow(exponent.try_into().ok()?)
}

#[inline]
pub fn float_true_div(left: f64, right: f64) -> Option<f64> {
    (right != 0.0).then(|| left / right)
}

#[inline]
pub fn float_floor_div(left: f64, right: f64) -> Option<f64> {
    float_div_mod(left, right).map(|(quotient, _)| quotient)
}

#[inline]
pub fn float_mod(left: f64, right: f64) -> Option<f64> {
    float_div_mod(left, right).map(|(_, remainder)| remainder)
}

#[inline]
pub fn float_div_mod(left: f64, right: f64) -> Option<(f64, f64)> {
    if right == 0.0 {
        return None;
    }
    let truncated = left % right;
    let needs_sign_adjustment = truncated != 0.0 && (truncated < 0.0) != (right < 0.0);
    let remainder = if needs_sign_adjustment { truncated + right } else { truncated.copysign(right) };
    // `estimate` is an integer, up to rounding error.
    let estimate = (left - truncated) / right - f64::from(u8::from(needs_sign_adjustment));
    let floor = estimate.floor();
    let quotient = if estimate - floor > 0.5 { floor + 1.0 } else { floor };
    Some((if estimate == 0.0 { estimate.copysign(left / right) } else { quotient }, remainder))
}

/// Returns whether the exact square of `base` is far enough from the midpoint of two floats that the C library's `pow`,
/// which may have an extra error of a few hundredths of an ULP, rounds it as multiplication does.
#[inline]
fn is_square_rounding_unambiguous(base: f64) -> bool {
    const LEADING_BIT: u64 = 1 << (f64::MANTISSA_DIGITS - 1);
    let square = u128::from(base.to_bits() & (LEADING_BIT - 1) | LEADING_BIT).pow(2);
    let rounding_bits = (square << (square.leading_zeros() + f64::MANTISSA_DIGITS)) >> (u128::BITS - 4);
    (1e-30..1e30).contains(&base.abs()) && !matches!(rounding_bits, 7 | 8)
}

#[inline]
pub fn float_pow(base: f64, exponent: f64) -> Option<f64> {
    if exponent == 2.0 && is_square_rounding_unambiguous(base) {
        return Some(base * base);
    }
    let result = base.powf(exponent);
    (result.is_finite() || !base.is_finite() || !exponent.is_finite()).then_some(result)
}

/// Returns `int(number)`, or `None` if it does not fit in an `i64`.
#[inline]
pub fn float_to_int(number: f64) -> Option<i64> {
    (number.abs() < -(i64::MIN as f64)).then_some(number as i64)
}

/// Compares `int` with `float` exactly. Returns `None` if `float` is NaN.
#[inline]
pub fn compare_int_float(int: i64, float: f64) -> Option<Ordering> {
    match (int as f64).partial_cmp(&float)? {
        Ordering::Equal => Some(i128::from(int).cmp(&(float as i128))),
        unequal => Some(unequal),
    }
}
