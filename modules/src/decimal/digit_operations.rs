//! Operations that compare numbers, find an adjacent number, or shift and combine digits.

use super::digits;
use super::number::Number;
use super::rounding::{NumberResult, Operation, Rounding, Settings, propagate_nan};
use super::signals::Signals;
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::types::int::UBig;
use std::cmp::Ordering;

impl Operation<'_> {
    pub fn compare(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        Ok(Number::from_integer(a.compare(b) as i8))
    }

    pub fn compare_signal(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.signal_if(Signals::INVALID_OPERATION, a.is_nan() || b.is_nan());
        self.compare(a, b)
    }

    pub fn compare_total(&mut self, a: &Number, b: &Number) -> NumberResult {
        Ok(Number::from_integer(a.compare_total(b) as i8))
    }

    pub fn compare_total_mag(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.compare_total(&a.to_magnitude(), &b.to_magnitude())
    }

    pub fn copy_sign(&mut self, a: &Number, b: &Number) -> NumberResult {
        Ok(a.clone().with_sign(b.is_negative))
    }

    /// Returns `a` if it compares to `b` as `expected_order`, else `b`. A number takes precedence over a quiet NaN.
    fn select_extremum(
        &mut self,
        a: &Number,
        b: &Number,
        expected_order: Ordering,
        compare: fn(&Number, &Number) -> Ordering,
    ) -> NumberResult {
        if a.is_nan() != b.is_nan() && !a.is_signaling() && !b.is_signaling() {
            return self.apply(if a.is_nan() { b } else { a });
        }
        propagate_nan!(self, a, b);
        self.apply(if compare(a, b).then_with(|| a.compare_total(b)) == expected_order { a } else { b })
    }

    pub fn max(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.select_extremum(a, b, Ordering::Greater, Number::compare)
    }

    pub fn min(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.select_extremum(a, b, Ordering::Less, Number::compare)
    }

    pub fn max_mag(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.select_extremum(a, b, Ordering::Greater, Number::compare_magnitudes)
    }

    pub fn min_mag(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.select_extremum(a, b, Ordering::Less, Number::compare_magnitudes)
    }

    fn get_adjacent_number(&mut self, a: &Number, is_downward: bool) -> NumberResult {
        propagate_nan!(self, a);
        if a.is_infinite() {
            return if a.is_negative == is_downward { Ok(a.clone()) } else { self.create_max_finite(a.is_negative) };
        }
        let rounding = if is_downward { Rounding::Floor } else { Rounding::Ceiling };
        let mut silent_operation = Operation::new(self.vm, Settings { rounding, ..self.settings });
        let rounded = silent_operation.apply(a)?;
        let epsilon = Number::finite(is_downward, 1u8, self.settings.etiny() - 1);
        if silent_operation.conditions.contains(Signals::INEXACT) {
            Ok(rounded)
        } else {
            silent_operation.add(a, &epsilon)
        }
    }

    pub fn next_plus(&mut self, a: &Number) -> NumberResult {
        self.get_adjacent_number(a, false)
    }

    pub fn next_minus(&mut self, a: &Number) -> NumberResult {
        self.get_adjacent_number(a, true)
    }

    pub fn next_toward(&mut self, a: &Number, b: &Number) -> NumberResult {
        propagate_nan!(self, a, b);
        let next = match a.compare(b) {
            Ordering::Equal => return self.copy_sign(a, b),
            order => self.get_adjacent_number(a, order.is_gt())?,
        };
        let is_subnormal_or_zero = next.is_finite() && next.adjusted_exponent() < self.settings.min_exponent;
        self.signal_if(Signals::INEXACT | Signals::ROUNDED, is_subnormal_or_zero || next.is_infinite());
        self.signal_if(Signals::OVERFLOW, next.is_infinite());
        self.signal_if(Signals::UNDERFLOW | Signals::SUBNORMAL, is_subnormal_or_zero);
        self.signal_if(Signals::CLAMPED, is_subnormal_or_zero && next.is_zero());
        Ok(next)
    }

    pub fn normalize(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        let rounded = self.apply(a)?;
        let max_zero_count = if self.settings.clamp { self.settings.etop() - rounded.exponent } else { i64::MAX };
        Ok(if rounded.is_zero() {
            Number::zero(a.is_negative, 0)
        } else {
            rounded.strip_trailing_zeros(max_zero_count)
        })
    }

    pub fn quantize(&mut self, a: &Number, b: &Number) -> NumberResult {
        if !a.is_finite() || !b.is_finite() {
            propagate_nan!(self, a, b);
            return if a.kind == b.kind { Ok(a.clone()) } else { self.signal_invalid_operation() };
        }
        let Settings { precision, max_exponent, rounding, .. } = self.settings;
        let is_representable = |number: &Number| {
            number.is_zero()
                || number.adjusted_exponent() - b.exponent < precision && number.adjusted_exponent() <= max_exponent
        };
        if !(self.settings.etiny()..=max_exponent).contains(&b.exponent) || !is_representable(a) {
            return self.signal_invalid_operation();
        }
        let (result, is_inexact) = rounding.rescale(self.vm, a, b.exponent)?;
        if !is_representable(&result) {
            return self.signal_invalid_operation();
        }
        self.signal_if(Signals::ROUNDED, b.exponent > a.exponent && !a.is_zero());
        self.signal_if(Signals::INEXACT, is_inexact);
        self.finalize_result(result)
    }

    #[expect(clippy::wrong_self_convention, reason = "the specification names the operation")]
    pub fn to_integral_exact(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        if a.exponent >= 0 {
            return Ok(a.clone());
        }
        let (integer, is_inexact) = self.settings.rounding.round_to_exponent(a, 0);
        self.signal_if(Signals::ROUNDED, !a.is_zero());
        self.signal_if(Signals::INEXACT, is_inexact);
        Ok(integer)
    }

    #[expect(clippy::wrong_self_convention, reason = "the specification names the operation")]
    pub fn to_integral_value(&mut self, a: &Number) -> NumberResult {
        self.to_integral_exact(a).inspect(|_| self.conditions &= Signals::INVALID_OPERATION)
    }

    pub fn logb(&mut self, a: &Number) -> NumberResult {
        propagate_nan!(self, a);
        self.signal_if(Signals::DIVISION_BY_ZERO, a.is_zero());
        if a.is_infinite() || a.is_zero() {
            Ok(Number::infinity(a.is_zero()))
        } else {
            self.finalize_result(Number::from_integer(a.adjusted_exponent()))
        }
    }

    /// Calls `callback` with `b` as an integer of magnitude at most `max_count`. An infinite `a` is returned unchanged.
    fn apply_with_count(
        &mut self,
        a: &Number,
        b: &Number,
        max_count: i64,
        callback: impl FnOnce(&mut Self, i64) -> NumberResult,
    ) -> NumberResult {
        propagate_nan!(self, a, b);
        match b.to_bounded_integer(max_count) {
            Some(_) if a.is_infinite() => Ok(a.clone()),
            Some(count) => callback(self, count),
            None => self.signal_invalid_operation(),
        }
    }

    pub fn scaleb(&mut self, a: &Number, b: &Number) -> NumberResult {
        let max_count = 2 * (self.settings.max_exponent + self.settings.precision);
        self.apply_with_count(a, b, max_count, |this, count| {
            this.finalize_result(Number { exponent: a.exponent + count, ..a.clone() })
        })
    }

    /// Shifts the coefficient of `a` left by `count` digits (right if negative), truncated to the precision.
    fn shift_coefficient(&self, a: &Number, count: i64) -> gantry_runtime::PyResult<UBig> {
        let retained = digits::split_digits(&a.coefficient, self.settings.precision - count.max(0)).1;
        if count < 0 {
            Ok(digits::split_digits(&retained, -count).0)
        } else {
            digits::append_zeros(self.vm, &retained, count)
        }
    }

    pub fn shift(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.apply_with_count(a, b, self.settings.precision, |this, count| {
            Ok(Number { coefficient: this.shift_coefficient(a, count)?, ..*a })
        })
    }

    pub fn rotate(&mut self, a: &Number, b: &Number) -> NumberResult {
        let precision = self.settings.precision;
        self.apply_with_count(a, b, precision, |this, count| {
            let left_shift = count.rem_euclid(precision);
            Ok(Number {
                coefficient: this.shift_coefficient(a, left_shift)?
                    + this.shift_coefficient(a, left_shift - precision)?,
                ..*a
            })
        })
    }

    /// Applies `combine` to each pair of digits of `a` and `b`, padded to `min_width`. All digits must be 0 or 1.
    fn apply_logical_op(&mut self, a: &Number, b: &Number, min_width: i64, combine: fn(u8, u8) -> u8) -> NumberResult {
        let to_binary_digits = |number: &Number| {
            let text = digits::to_text(&number.coefficient);
            let is_unsigned_integer = number.is_finite() && !number.is_negative && number.exponent == 0;
            (is_unsigned_integer && text.iter().all(|&digit| digit <= b'1')).then_some(text)
        };
        let (Some(a), Some(b)) = (to_binary_digits(a), to_binary_digits(b)) else {
            return self.signal_invalid_operation();
        };
        let width = a.len().max(b.len()).clamp(min_width as usize, self.settings.precision as usize);
        let get_bit = |text: &OutputBuffer, position: usize| {
            text.len().checked_sub(position + 1).map_or(0, |index| text[index] - b'0')
        };
        let mut result = OutputBuffer::with_capacity(self.vm, width)?;
        (0..width)
            .rev()
            .for_each(|position| result.push_byte(b'0' + combine(get_bit(&a, position), get_bit(&b, position))));
        Ok(Number::finite(false, digits::parse_digits([&result, &[]]), 0))
    }

    pub fn logical_and(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.apply_logical_op(a, b, 0, |a, b| a & b)
    }

    pub fn logical_or(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.apply_logical_op(a, b, 0, |a, b| a | b)
    }

    pub fn logical_xor(&mut self, a: &Number, b: &Number) -> NumberResult {
        self.apply_logical_op(a, b, 0, |a, b| a ^ b)
    }

    pub fn logical_invert(&mut self, a: &Number) -> NumberResult {
        self.apply_logical_op(a, a, self.settings.precision, |a, _| a ^ 1)
    }
}
