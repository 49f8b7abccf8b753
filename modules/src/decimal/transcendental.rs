//! Exponentials, logarithms and powers.

use super::digits;
use super::fixed_point::{self, LN_10};
use super::number::Number;
use super::rounding::{NumberResult, Operation, Rounding, Settings, propagate_nan};
use super::signals::Signals;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::ops::BitTest;
use gantry_runtime::types::int::{IBig, UBig, check_allocation_size, compute_modular_power};

/// The maximum error of an approximation, in units of its last digit.
const MAX_ERROR: u8 = 2;
const INITIAL_GUARD_DIGITS: i64 = 6;
/// Keeps the error of a few binary operations far below one unit in the last decimal place.
const GUARD_BITS: usize = 12;
/// If the argument's order of magnitude exceeds this, `exp` is outside the range of every context.
const MAX_EXP_ARGUMENT_ORDER: i64 = 20;

/// Returns the number of fraction bits needed for `places` decimal places, including `GUARD_BITS`.
fn get_working_bits(vm: &Vm, places: i64) -> PyResult<usize> {
    let bits = (places.max(0) as usize / 3 + 1).saturating_mul(10).saturating_add(GUARD_BITS);
    check_allocation_size(vm, bits.saturating_mul(4)).map(|()| bits)
}

fn to_decimal(fixed: IBig, bits: usize, places: i64) -> Number {
    Number::from_scaled_integer((fixed * digits::pow10(places)) >> bits, -places)
}

/// Multiplies the fixed-point number `fixed` by `factor`, whose exponent the caller must bound.
fn multiply_by_decimal(fixed: IBig, factor: &Number) -> IBig {
    let (product, scale) = (fixed * factor.clone().into_signed_coefficient(), digits::pow10(factor.exponent.abs()));
    if factor.exponent < 0 { product / scale } else { product * scale }
}

/// Returns `n` such that `10**(n - 1) < abs(ln(a)) < 10**(n + 2)`. `a` must be positive and not 1.
fn estimate_ln_order(a: &Number) -> i64 {
    match a.adjusted_exponent() {
        -1..=0 => {
            Number::from_scaled_integer(IBig::from(a.coefficient.clone()) - digits::pow10(-a.exponent), a.exponent)
                .adjusted_exponent()
        }
        adjusted_exponent => adjusted_exponent.unsigned_abs().ilog10().into(),
    }
}

fn is_one(a: &Number) -> bool {
    a.compare_magnitudes(&Number::from_integer(1)).is_eq()
}

impl Operation<'_> {
    /// Calls `approximate` with increasing precision until its error cannot change the rounded result (Ziv's strategy).
    /// A value that `max_guard_digits` cannot distinguish from a rounding boundary is treated as that boundary.
    fn round_correctly(&mut self, max_guard_digits: i64, approximate: impl Fn(i64) -> NumberResult) -> NumberResult {
        let mut guard_digits = INITIAL_GUARD_DIGITS;
        loop {
            let mut estimate = approximate(self.settings.precision + guard_digits)?;
            let excess_digits = estimate.digit_count() - self.settings.precision;
            let half_unit = digits::pow10(excess_digits.max(1)) >> 1;
            let boundary_offset = (&estimate.coefficient + MAX_ERROR) % half_unit;
            if excess_digits > 1 && boundary_offset > UBig::from(MAX_ERROR * 2) {
                return self.finalize_result(estimate);
            }
            if guard_digits > max_guard_digits {
                estimate.coefficient = estimate.coefficient + MAX_ERROR - boundary_offset;
                return self.finalize_inexact_result(estimate);
            }
            guard_digits *= 2;
        }
    }

    /// Signals overflow, or underflow if `is_underflow`, for a result outside the range of every context.
    fn create_out_of_range_result(&mut self, is_negative: bool, is_underflow: bool) -> NumberResult {
        self.finalize_result(Number::finite(
            is_negative,
            1u8,
            if is_underflow { -Number::OUT_OF_RANGE_EXPONENT } else { Number::OUT_OF_RANGE_EXPONENT },
        ))
    }

    /// Returns `exp` of a nonzero argument whose magnitude is within a factor of 1000 of `10**order`.
    /// `compute_argument(bits)` returns that argument in fixed point.
    fn compute_exponential(
        &mut self,
        is_negative: bool,
        order: i64,
        max_guard_digits: i64,
        compute_argument: impl Fn(usize) -> PyResult<IBig>,
    ) -> NumberResult {
        let (vm, places) = (self.vm, self.settings.precision + 2);
        if order > MAX_EXP_ARGUMENT_ORDER {
            return self.create_out_of_range_result(false, is_negative);
        }
        if order < -places - 3 {
            let one = digits::append_zeros(vm, &UBig::ONE, places)?;
            return self.finalize_result(Number::finite(
                false,
                if is_negative { one - UBig::ONE } else { one + UBig::ONE },
                -places,
            ));
        }
        self.round_correctly(max_guard_digits, |places| {
            let bits = get_working_bits(vm, places)?;
            let create_placeholder_significand = || (UBig::from(3u8) << bits) / 7u8;
            let (significand, decimal_exponent) =
                fixed_point::compute_exp(vm, compute_argument(bits)?, bits, Number::OUT_OF_RANGE_EXPONENT)?
                    .unwrap_or_else(|| {
                        (
                            create_placeholder_significand(),
                            if is_negative { -Number::OUT_OF_RANGE_EXPONENT } else { Number::OUT_OF_RANGE_EXPONENT },
                        )
                    });
            let estimate = to_decimal(significand.into(), bits, places);
            Ok(Number { exponent: estimate.exponent + decimal_exponent, ..estimate })
        })
    }

    pub fn exp(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        self.settings.rounding = Rounding::HalfEven;
        match a {
            _ if a.is_infinite() => Ok(if a.is_negative { Number::from_integer(0) } else { a.clone() }),
            _ if a.is_zero() => Ok(Number::from_integer(1)),
            _ => self.compute_exponential(a.is_negative, a.adjusted_exponent(), i64::MAX, |bits| {
                Ok(multiply_by_decimal(IBig::ONE << bits, a))
            }),
        }
    }

    /// `convert_base` converts a fixed-point natural logarithm to the target base.
    fn compute_logarithm(&mut self, a: &Number, convert_base: impl Fn(IBig, usize) -> PyResult<IBig>) -> NumberResult {
        propagate_nan!(self, a);
        let vm = self.vm;
        self.settings.rounding = Rounding::HalfEven;
        match a {
            _ if a.is_zero() => Ok(Number::infinity(true)),
            _ if a.is_negative => self.signal_invalid_operation(),
            _ if a.is_infinite() => Ok(a.clone()),
            _ if is_one(a) => Ok(Number::from_integer(0)),
            _ => self.round_correctly(i64::MAX, |significant_digits| {
                let places = (significant_digits - estimate_ln_order(a)).max(0);
                let bits = get_working_bits(vm, places)?;
                Ok(to_decimal(
                    convert_base(fixed_point::compute_ln(vm, &a.coefficient, a.exponent, bits)?, bits)?,
                    bits,
                    places,
                ))
            }),
        }
    }

    pub fn ln(&mut self, a: &Number) -> NumberResult {
        self.compute_logarithm(a, |natural_log, _| Ok(natural_log))
    }

    pub fn log10(&mut self, a: &Number) -> NumberResult {
        if a.is_finite() && !a.is_negative && a.clone().strip_trailing_zeros(i64::MAX).coefficient.is_one() {
            self.settings.rounding = Rounding::HalfEven;
            return self.finalize_result(Number::from_integer(a.adjusted_exponent()));
        }
        let vm = self.vm;
        self.compute_logarithm(a, |natural_log, bits| {
            let divisor_bits = bits.max(natural_log.bit_len()) + 2;
            Ok((natural_log << divisor_bits) / LN_10.get_with_precision(vm, divisor_bits)?)
        })
    }

    pub fn power(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        let parity = b.get_parity();
        if a.is_zero() && b.is_zero() || a.is_negative && !a.is_zero() && parity.is_none() {
            return self.signal_invalid_operation();
        }
        let (vm, is_negative) = (self.vm, a.is_negative && parity == Some(true));
        if b.is_zero() {
            return Ok(Number::from_integer(1));
        }
        if is_one(a) {
            return self.compute_power_of_one(a, b, is_negative);
        }
        let is_underflow = a.compare_magnitudes(&Number::from_integer(1)).is_lt() != b.is_negative;
        if a.is_zero() || a.is_infinite() || b.is_infinite() {
            return Ok(if is_underflow { Number::zero(is_negative, 0) } else { Number::infinity(is_negative) });
        }
        let order = estimate_ln_order(a) + b.adjusted_exponent();
        match parity {
            Some(_) if order > MAX_EXP_ARGUMENT_ORDER => self.create_out_of_range_result(is_negative, is_underflow),
            Some(_) => self.compute_integer_power(a, b, is_negative),
            // The true value may be exact, as in `4 ** 0.5`, and then `round_correctly` needs a limit to terminate.
            None => self.compute_exponential(is_underflow, order, 40 + a.digit_count() + b.digit_count(), |bits| {
                let extra_bits = get_working_bits(vm, b.adjusted_exponent() + 1)?;
                Ok(multiply_by_decimal(fixed_point::compute_ln(vm, &a.coefficient, a.exponent, bits + extra_bits)?, b)
                    >> extra_bits)
            }),
        }
    }

    /// Returns `a ** b` for `a` of magnitude 1, with the trailing zeros that repeated multiplication would produce.
    fn compute_power_of_one(&mut self, a: &Number, b: &Number, is_negative: bool) -> NumberResult {
        let max_zero_count = self.settings.precision - 1;
        let ideal_zero_count = match b.get_parity() {
            Some(_) if b.is_negative || a.exponent == 0 => 0,
            Some(_) if b.adjusted_exponent() < 18 => {
                let exponent = i64::try_from(self.get_integer_magnitude(b)?).unwrap_or(i64::MAX);
                exponent.saturating_mul(-a.exponent)
            }
            _ => i64::MAX,
        };
        self.signal_if(Signals::INEXACT, b.get_parity().is_none());
        self.signal_if(Signals::ROUNDED, ideal_zero_count > max_zero_count);
        Ok(Number::finite(
            is_negative,
            digits::append_zeros(self.vm, &UBig::ONE, ideal_zero_count.min(max_zero_count))?,
            -ideal_zero_count.min(max_zero_count),
        ))
    }

    /// Returns the absolute value of the integer `a`.
    fn get_integer_magnitude(&self, a: &Number) -> PyResult<UBig> {
        Ok(Rounding::Down.rescale(self.vm, a, 0)?.0.coefficient)
    }

    /// Computes `a ** b` by square-and-multiply, with enough guard digits for the accumulated rounding error.
    fn compute_integer_power(&mut self, a: &Number, b: &Number, is_negative: bool) -> NumberResult {
        let precision = self.settings.precision + b.adjusted_exponent() + 3 + i64::from(b.is_negative);
        let mut working_operation = Operation::new(
            self.vm,
            Settings {
                precision,
                min_exponent: -Number::OUT_OF_RANGE_EXPONENT,
                max_exponent: Number::OUT_OF_RANGE_EXPONENT,
                ..Settings::DEFAULT
            },
        );
        let base = if b.is_negative { working_operation.divide(&Number::from_integer(1), a)? } else { a.clone() }
            .with_sign(false);
        let (exponent, mut result) = (self.get_integer_magnitude(b)?, base.clone());
        for bit in (0..exponent.bit_len() - 1).rev() {
            if result.adjusted_exponent().abs() > Number::OUT_OF_RANGE_EXPONENT / 5 * 2 {
                return self.create_out_of_range_result(is_negative, result.adjusted_exponent() < 0);
            }
            check_allocation_size(self.vm, result.coefficient.bit_len() * 2).and_then(|()| self.vm.poll())?;
            result = working_operation.multiply(&result, &result)?;
            if exponent.bit(bit) {
                result = working_operation.multiply(&result, &base)?;
            }
        }
        match result.with_sign(is_negative) {
            result if !result.is_finite() || result.is_zero() => {
                self.create_out_of_range_result(is_negative, result.is_zero())
            }
            result if working_operation.conditions.contains(Signals::INEXACT) => self.finalize_inexact_result(result),
            result => self.finalize_result(result),
        }
    }

    pub fn modular_power(&mut self, a: &Number, b: &Number, modulus: &Number) -> NumberResult {
        propagate_nan!(self, a, b, modulus);
        let (Some(_), Some(is_odd), Some(_)) = (a.get_parity(), b.get_parity(), modulus.get_parity()) else {
            return self.signal_invalid_operation();
        };
        let is_undefined = modulus.is_zero() || if b.is_zero() { a.is_zero() } else { b.is_negative };
        if is_undefined || modulus.adjusted_exponent() >= self.settings.precision {
            return self.signal_invalid_operation();
        }
        let (vm, modulus_magnitude) = (self.vm, self.get_integer_magnitude(modulus)?);
        let to_int_value = |number: UBig| Int::from_big(number.into());
        let pow_mod = |base: UBig, exponent: UBig| {
            compute_modular_power(
                vm,
                to_int_value(base),
                to_int_value(exponent),
                to_int_value(modulus_magnitude.clone()),
            )
            .map(Int::to_big)
        };
        let coefficient = self.get_integer_magnitude(&Number { exponent: a.exponent.min(0), ..a.clone() })?;
        let base = pow_mod(10u8.into(), a.exponent.max(0).unsigned_abs().into())?.into_parts().1 * coefficient;
        Ok(Number::from_integer(pow_mod(base, self.get_integer_magnitude(b)?)?).with_sign(a.is_negative && is_odd))
    }
}
