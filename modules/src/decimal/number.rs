//! The arithmetic representation of a decimal number, and the queries that need no context.

use super::digits;
use gantry_runtime::types::float::decompose;
use gantry_runtime::types::int::{IBig, Sign, UBig};
use gantry_runtime::types::number::{HASH_INFINITY, HASH_MODULUS};
use std::cmp::Ordering;

/// The variants are in `compare_total` order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumberKind {
    Finite,
    Infinite,
    SignalingNan,
    QuietNan,
}

/// `coefficient * 10**exponent`. A NaN's coefficient is its payload, and only a finite number has an exponent.
#[derive(Clone)]
pub struct Number {
    pub kind: NumberKind,
    pub is_negative: bool,
    pub coefficient: UBig,
    pub exponent: i64,
}

impl Number {
    /// An exponent outside the range of every context, with enough headroom to avoid `i64` overflow.
    pub const OUT_OF_RANGE_EXPONENT: i64 = 3_000_000_000_000_000_000;
    pub const NAN: Number = Number::special(NumberKind::QuietNan, false);

    #[inline]
    pub fn finite(is_negative: bool, coefficient: impl Into<UBig>, exponent: i64) -> Number {
        Number { kind: NumberKind::Finite, is_negative, coefficient: coefficient.into(), exponent }
    }

    pub const fn special(kind: NumberKind, is_negative: bool) -> Number {
        Number { kind, is_negative, coefficient: UBig::ZERO, exponent: 0 }
    }

    pub fn zero(is_negative: bool, exponent: i64) -> Number {
        Number::finite(is_negative, UBig::ZERO, exponent)
    }

    pub fn infinity(is_negative: bool) -> Number {
        Number::special(NumberKind::Infinite, is_negative)
    }

    #[inline]
    pub fn from_scaled_integer(integer: impl Into<IBig>, exponent: i64) -> Number {
        let (sign, magnitude) = integer.into().into_parts();
        Number::finite(sign == Sign::Negative, magnitude, exponent)
    }

    #[inline]
    pub fn from_integer(integer: impl Into<IBig>) -> Number {
        Number::from_scaled_integer(integer, 0)
    }

    /// Converts `float` exactly.
    pub fn from_float(float: f64) -> Number {
        let is_negative = float.is_sign_negative();
        match float {
            0.0 => Number::zero(is_negative, 0),
            _ if float.is_nan() => Number::NAN,
            _ if float.is_infinite() => Number::infinity(is_negative),
            _ => {
                let (mantissa, binary_exponent) = decompose(float);
                let (odd_mantissa, binary_exponent) = (
                    UBig::from(mantissa >> mantissa.trailing_zeros()),
                    binary_exponent + i64::from(mantissa.trailing_zeros()),
                );
                let factor =
                    UBig::from(if binary_exponent < 0 { 5u8 } else { 2 }).pow(binary_exponent.unsigned_abs() as usize);
                Number::finite(is_negative, odd_mantissa * factor, binary_exponent.min(0))
            }
        }
    }

    pub fn with_sign(self, is_negative: bool) -> Number {
        Number { is_negative, ..self }
    }

    pub fn to_magnitude(&self) -> Number {
        self.clone().with_sign(false)
    }

    pub fn to_negated(&self) -> Number {
        self.clone().with_sign(!self.is_negative)
    }

    #[inline]
    pub fn into_signed_coefficient(self) -> IBig {
        IBig::from_parts(Sign::from(self.is_negative), self.coefficient)
    }

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.kind == NumberKind::Finite
    }

    #[inline]
    pub fn is_infinite(&self) -> bool {
        self.kind == NumberKind::Infinite
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        self.kind > NumberKind::Infinite
    }

    pub fn is_signaling(&self) -> bool {
        self.kind == NumberKind::SignalingNan
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.coefficient.is_zero()
    }

    #[inline]
    pub fn digit_count(&self) -> i64 {
        digits::count_digits(&self.coefficient)
    }

    /// Returns the exponent of the most significant digit.
    #[inline]
    pub fn adjusted_exponent(&self) -> i64 {
        self.exponent + self.digit_count() - 1
    }

    /// Returns the same value with up to `max_count` trailing zeros removed from `coefficient`.
    pub fn strip_trailing_zeros(mut self, max_count: i64) -> Number {
        self.exponent += digits::strip_zeros(&mut self.coefficient, max_count);
        self
    }

    /// Returns whether the value is odd, or `None` if it is not an integer.
    pub fn get_parity(&self) -> Option<bool> {
        let stripped = self.is_finite().then(|| self.clone().strip_trailing_zeros(-self.exponent))?;
        (stripped.is_zero() || stripped.exponent >= 0)
            .then(|| stripped.exponent == 0 && &stripped.coefficient % 2u8 == 1)
    }

    /// Returns the value if it is finite, `exponent` is zero and `coefficient` is at most `max_magnitude`.
    pub fn to_bounded_integer(&self, max_magnitude: i64) -> Option<i64> {
        let magnitude = i64::try_from(&self.coefficient)
            .ok()
            .filter(|&magnitude| self.is_finite() && self.exponent == 0 && magnitude <= max_magnitude)?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// Compares absolute values. Neither `self` nor `other` may be a NaN.
    pub fn compare_magnitudes(&self, other: &Number) -> Ordering {
        if self.kind != other.kind || self.exponent == other.exponent || self.is_zero() || other.is_zero() {
            return (self.kind, &self.coefficient).cmp(&(other.kind, &other.coefficient));
        }
        // If the adjusted exponents are equal, the exponent difference is bounded by the digit counts.
        let align_coefficient = |number: &Number, other_number: &Number| {
            &number.coefficient * digits::pow10((number.exponent - other_number.exponent).max(0))
        };
        self.adjusted_exponent()
            .cmp(&other.adjusted_exponent())
            .then_with(|| align_coefficient(self, other).cmp(&align_coefficient(other, self)))
    }

    /// Compares numerically. Neither `self` nor `other` may be a NaN.
    pub fn compare(&self, other: &Number) -> Ordering {
        match self.is_zero() && other.is_zero() {
            true => Ordering::Equal,
            false => self.compare_with_signs(other, || self.compare_magnitudes(other)),
        }
    }

    /// Compares in the total order, in which only identical representations are equal.
    pub fn compare_total(&self, other: &Number) -> Ordering {
        self.compare_with_signs(other, || self.compare_magnitudes(other).then(self.exponent.cmp(&other.exponent)))
    }

    #[inline]
    fn compare_with_signs(&self, other: &Number, compare_magnitudes: impl FnOnce() -> Ordering) -> Ordering {
        let compare_same_sign = || if self.is_negative { compare_magnitudes().reverse() } else { compare_magnitudes() };
        other.is_negative.cmp(&self.is_negative).then_with(compare_same_sign)
    }

    /// Returns the same hash as a numerically equal int or float. `self` must not be a NaN.
    pub fn compute_hash(&self) -> i64 {
        /// The multiplicative inverse of 10 modulo `HASH_MODULUS`.
        const INVERSE_OF_TEN: u64 = (HASH_MODULUS as u128 * 9 / 10 + 1) as u64;
        let multiply_mod = |a: u64, b: u64| {
            let wide_product = u128::from(a) * u128::from(b);
            ((wide_product as u64 & HASH_MODULUS) + (wide_product >> HASH_MODULUS.count_ones()) as u64) % HASH_MODULUS
        };
        let (mut residue, mut factor) =
            (&self.coefficient % HASH_MODULUS, if self.exponent < 0 { INVERSE_OF_TEN } else { 10 });
        let mut power = self.exponent.unsigned_abs();
        while power > 0 {
            residue = if power & 1 == 1 { multiply_mod(residue, factor) } else { residue };
            (factor, power) = (multiply_mod(factor, factor), power >> 1);
        }
        let magnitude = if self.is_infinite() { HASH_INFINITY } else { residue as i64 };
        if self.is_negative { -magnitude - i64::from(magnitude == 1) } else { magnitude }
    }

    /// Returns the nearest float.
    pub fn to_float(&self) -> f64 {
        let exact_coefficient =
            u64::try_from(&self.coefficient).ok().filter(|&coefficient| coefficient < 1 << f64::MANTISSA_DIGITS);
        let magnitude = match (self.kind, exact_coefficient, self.exponent) {
            (NumberKind::Finite, Some(coefficient), exponent @ -19..=0) => {
                coefficient as f64 / 10u64.pow(exponent.unsigned_abs() as u32) as f64
            }
            (NumberKind::Finite, ..) => format!("{}e{}", self.coefficient, self.exponent).parse().unwrap_or(f64::NAN),
            (NumberKind::Infinite, ..) => f64::INFINITY,
            _ => f64::NAN,
        };
        if self.is_negative { -magnitude } else { magnitude }
    }
}
