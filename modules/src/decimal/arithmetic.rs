//! Sums, products, quotients and square roots, as the General Decimal Arithmetic specification defines them.

use super::digits;
use super::number::Number;
use super::rounding::{NumberResult, Operation, Rounding, propagate_nan};
use super::signals::Signals;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::UBig;
use gantry_runtime::types::int::ops::{DivRem, SquareRootRem};

/// If a result needs this many more digits than an exact one could have, first test whether it is exact.
const EXACT_PROBE_THRESHOLD: i64 = 200;

/// The result of an integer division. `remainder` and `divisor` are aligned to the same exponent.
struct IntegerDivision {
    quotient: UBig,
    remainder: Number,
    /// `None` if it is more than ten times `remainder`.
    divisor: Option<UBig>,
}

impl Operation<'_> {
    pub fn apply(&mut self, a: &Number) -> NumberResult {
        self.finalize_result(a.clone())
    }

    pub fn plus(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        let keeps_sign = !a.is_zero() || self.settings.rounding == Rounding::Floor;
        self.finalize_result(a.clone().with_sign(a.is_negative && keeps_sign))
    }

    pub fn minus(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        self.plus(&a.to_negated())
    }

    pub fn abs(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        self.finalize_result(a.to_magnitude())
    }

    pub fn subtract(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        self.add(a, &b.to_negated())
    }

    pub fn add(&mut self, a: &Number, b: &Number) -> NumberResult {
        if !a.is_finite() || !b.is_finite() {
            propagate_nan!(self, a, b);
            let is_undefined = a.kind == b.kind && a.is_negative != b.is_negative;
            return if is_undefined {
                self.signal_invalid_operation()
            } else {
                Ok(if a.is_infinite() { a } else { b }.clone())
            };
        }
        let (high, mut low) = if a.exponent < b.exponent { (b, a.clone()) } else { (a, b.clone()) };
        if high.exponent > low.exponent && !high.is_zero() {
            // If `low` is entirely below the last digit that affects rounding, a sticky digit can replace it.
            let sticky_exponent = high.exponent - (self.settings.precision + 2 - high.digit_count()).max(1);
            if low.adjusted_exponent() < sticky_exponent {
                low = Number::finite(low.is_negative, u8::from(!low.is_zero()), sticky_exponent);
            }
        }
        let (aligned_coefficient, exponent) =
            (digits::append_zeros(self.vm, &high.coefficient, high.exponent - low.exponent)?, low.exponent);
        let (is_negative, coefficient) = match aligned_coefficient.cmp(&low.coefficient) {
            _ if high.is_negative == low.is_negative => (high.is_negative, aligned_coefficient + low.coefficient),
            std::cmp::Ordering::Greater => (high.is_negative, aligned_coefficient - low.coefficient),
            std::cmp::Ordering::Less => (low.is_negative, low.coefficient - aligned_coefficient),
            std::cmp::Ordering::Equal => (self.settings.rounding == Rounding::Floor, UBig::ZERO),
        };
        self.finalize_result(Number::finite(is_negative, coefficient, exponent))
    }

    /// Returns the unrounded product, or `None` for zero times infinity. Neither `a` nor `b` may be a NaN.
    pub fn multiply_exactly(a: &Number, b: &Number) -> Option<Number> {
        let is_negative = a.is_negative != b.is_negative;
        match a.is_finite() && b.is_finite() {
            true => Some(Number::finite(is_negative, &a.coefficient * &b.coefficient, a.exponent + b.exponent)),
            false => (!a.is_zero() && !b.is_zero()).then(|| Number::infinity(is_negative)),
        }
    }

    pub fn multiply(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        match Operation::multiply_exactly(a, b) {
            Some(product) => self.finalize_result(product),
            None => self.signal_invalid_operation(),
        }
    }

    /// Returns `a * b + c`, rounded once.
    pub fn fma(&mut self, a: &Number, b: &Number, c: &Number) -> NumberResult {
        if a.is_nan() || b.is_nan() {
            propagate_nan!(self, a, b, c);
        }
        match Operation::multiply_exactly(a, b) {
            Some(product) => self.add(&product, c),
            None => self.signal_invalid_operation(),
        }
    }

    fn divide_by_zero(&mut self, a: &Number, is_negative: bool) -> NumberResult {
        if a.is_zero() {
            return self.signal_nan_condition(Signals::DIVISION_UNDEFINED);
        }
        self.conditions |= Signals::DIVISION_BY_ZERO;
        Ok(Number::infinity(is_negative))
    }

    /// Computes and rounds a quotient or root. `compute_digits(places)` returns the coefficient at
    /// `ideal_exponent - places`, and whether it is exact. `required_places` yields the precision plus one guard digit,
    /// and an exact result needs at most `max_exact_places`.
    fn compute_quotient_or_root(
        &mut self,
        (is_negative, ideal_exponent): (bool, i64),
        (required_places, max_exact_places): (i64, i64),
        compute_digits: impl Fn(i64) -> PyResult<(UBig, bool)>,
    ) -> NumberResult {
        let probe_result = (required_places > max_exact_places + EXACT_PROBE_THRESHOLD)
            .then(|| compute_digits(max_exact_places))
            .transpose()?;
        let ((coefficient, is_exact), places) = match probe_result {
            Some(exact @ (_, true)) => (exact, max_exact_places),
            _ => (compute_digits(required_places.max(0))?, required_places.max(0)),
        };
        if is_exact {
            return self.finalize_result(
                Number::finite(is_negative, coefficient, ideal_exponent - places).strip_trailing_zeros(places),
            );
        }
        // A last digit of 0 or 5 would be rounded as an exact value or a tie.
        let sticky_coefficient = if &coefficient % 5u8 == 0 { coefficient + UBig::ONE } else { coefficient };
        self.finalize_result(Number::finite(is_negative, sticky_coefficient, ideal_exponent - places))
    }

    pub fn divide(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        let (vm, is_negative, ideal_exponent) = (self.vm, a.is_negative != b.is_negative, a.exponent - b.exponent);
        match (a.is_infinite(), b.is_infinite()) {
            (true, true) => self.signal_invalid_operation(),
            (true, false) => Ok(Number::infinity(is_negative)),
            (false, true) => {
                self.conditions |= Signals::CLAMPED;
                Ok(Number::zero(is_negative, self.settings.etiny()))
            }
            _ if b.is_zero() => self.divide_by_zero(a, is_negative),
            _ if a.is_zero() => self.finalize_result(Number::zero(is_negative, ideal_exponent)),
            _ => {
                let required_places = b.digit_count() - a.digit_count() + self.settings.precision + 1;
                self.compute_quotient_or_root(
                    (is_negative, ideal_exponent),
                    (required_places, b.digit_count() * 4),
                    |places| {
                        let (quotient, remainder) =
                            digits::append_zeros(vm, &a.coefficient, places)?.div_rem(&b.coefficient);
                        Ok((quotient, remainder.is_zero()))
                    },
                )
            }
        }
    }

    pub fn sqrt(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        let (vm, ideal_exponent, exponent_parity) = (self.vm, a.exponent >> 1, a.exponent & 1);
        self.settings.rounding = Rounding::HalfEven;
        match a {
            _ if a.is_zero() => self.finalize_result(Number::zero(a.is_negative, ideal_exponent)),
            _ if a.is_negative => self.signal_invalid_operation(),
            _ if a.is_infinite() => Ok(a.clone()),
            _ => {
                let required_places = self.settings.precision + 1 - (a.digit_count() + exponent_parity + 1) / 2;
                self.compute_quotient_or_root((false, ideal_exponent), (required_places, 0), |places| {
                    let (root, remainder) =
                        digits::append_zeros(vm, &a.coefficient, places * 2 + exponent_parity)?.sqrt_rem();
                    Ok((root, remainder.is_zero()))
                })
            }
        }
    }

    /// Returns `None` if the quotient exceeds the precision. `a` must be finite, and `b` neither zero nor a NaN.
    fn divide_to_integer(&mut self, a: &Number, b: &Number) -> PyResult<Option<IntegerDivision>> {
        let exponent = if b.is_infinite() { a.exponent } else { a.exponent.min(b.exponent) };
        let align_coefficient =
            |number: &Number| digits::append_zeros(self.vm, &number.coefficient, number.exponent - exponent);
        let (quotient, remainder, divisor) = match a.adjusted_exponent() - b.adjusted_exponent() {
            exponent_difference if a.is_zero() || b.is_infinite() || exponent_difference < -1 => {
                (UBig::ZERO, align_coefficient(a)?, None)
            }
            exponent_difference if exponent_difference > self.settings.precision => return Ok(None),
            _ => {
                let divisor = align_coefficient(b)?;
                let (quotient, remainder) = align_coefficient(a)?.div_rem(&divisor);
                (quotient, remainder, Some(divisor))
            }
        };
        let remainder = Number::finite(a.is_negative, remainder, exponent);
        Ok((digits::count_digits(&quotient) <= self.settings.precision).then_some(IntegerDivision {
            quotient,
            remainder,
            divisor,
        }))
    }

    pub fn divide_int(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        let is_negative = a.is_negative != b.is_negative;
        if a.is_infinite() || b.is_zero() {
            return self.divide(a, b);
        }
        match self.divide_to_integer(a, b)? {
            Some(division) => self.finalize_result(Number::finite(is_negative, division.quotient, 0)),
            None => self.signal_nan_condition(Signals::DIVISION_IMPOSSIBLE),
        }
    }

    /// `select_remainder` returns the remainder, or `None` if the corresponding quotient exceeds the precision.
    fn compute_remainder(
        &mut self,
        a: &Number,
        b: &Number,
        select_remainder: impl FnOnce(IntegerDivision) -> Option<Number>,
    ) -> NumberResult {
        propagate_nan!(self, a, b);
        if a.is_infinite() || b.is_zero() {
            return self.signal_nan_condition(if a.is_zero() {
                Signals::DIVISION_UNDEFINED
            } else {
                Signals::INVALID_OPERATION
            });
        }
        match self.divide_to_integer(a, b)?.and_then(select_remainder) {
            Some(remainder) => self.finalize_result(remainder),
            None => self.signal_nan_condition(Signals::DIVISION_IMPOSSIBLE),
        }
    }

    pub fn remainder(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.compute_remainder(a, b, |division| Some(division.remainder))
    }

    pub fn remainder_near(&mut self, a: &Number, b: &Number) -> NumberResult {
        let precision = self.settings.precision;
        self.compute_remainder(a, b, |IntegerDivision { quotient, remainder, divisor }| {
            // A tie rounds to the even quotient.
            match divisor.filter(|divisor| (&remainder.coefficient << 1) + &quotient % 2u8 > *divisor) {
                Some(divisor) => (digits::count_digits(&(quotient + UBig::ONE)) <= precision).then(|| {
                    Number::finite(!remainder.is_negative, divisor - remainder.coefficient, remainder.exponent)
                }),
                None => Some(remainder),
            }
        })
    }

    pub fn divmod(&mut self, a: &Number, b: &Number) -> PyResult<(Number, Number)> {
        Ok((self.divide_int(a, b)?, self.remainder(a, b)?))
    }
}
