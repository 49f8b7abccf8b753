//! Context settings, and the rounding of a result to their precision and exponent range.

use super::digits;
use super::number::{Number, NumberKind};
use super::signals::Signals;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::UBig;
use std::cmp::Ordering;

pub const MAX_PRECISION: i64 = 999_999_999_999_999_999;
pub const MAX_EXPONENT: i64 = MAX_PRECISION;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
    /// Rounds away from zero only if the last retained digit is 0 or 5.
    ZeroFiveUp,
}

impl Rounding {
    pub const ALL: [(Rounding, &str); 8] = [
        (Rounding::Up, "ROUND_UP"),
        (Rounding::Down, "ROUND_DOWN"),
        (Rounding::Ceiling, "ROUND_CEILING"),
        (Rounding::Floor, "ROUND_FLOOR"),
        (Rounding::HalfUp, "ROUND_HALF_UP"),
        (Rounding::HalfDown, "ROUND_HALF_DOWN"),
        (Rounding::HalfEven, "ROUND_HALF_EVEN"),
        (Rounding::ZeroFiveUp, "ROUND_05UP"),
    ];

    pub fn name(self) -> &'static str {
        Rounding::ALL[self as usize].1
    }

    pub fn from_name(vm: &Vm, name: Value) -> PyResult<Rounding> {
        let entry = Rounding::ALL
            .into_iter()
            .find(|(_, candidate)| name.downcast::<Str>().is_some_and(|name| name.eq_str(candidate)));
        entry.map(|(rounding, _)| rounding).ok_or_else(|| {
            vm.type_error(
                "valid values for rounding are:\n  [ROUND_CEILING, ROUND_FLOOR, ROUND_UP, ROUND_DOWN,\n   \
                 ROUND_HALF_UP, ROUND_HALF_DOWN, ROUND_HALF_EVEN,\n   ROUND_05UP]",
            )
        })
    }

    /// Returns whether to increment `retained`. `discarded_to_half` compares the nonzero remainder with half a unit.
    #[inline]
    fn should_round_up(self, is_negative: bool, retained: &UBig, discarded_to_half: Ordering) -> bool {
        match self {
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::Ceiling => !is_negative,
            Rounding::Floor => is_negative,
            Rounding::HalfUp => discarded_to_half.is_ge(),
            Rounding::HalfDown => discarded_to_half.is_gt(),
            Rounding::HalfEven => discarded_to_half.is_gt() || discarded_to_half.is_eq() && retained % 2u8 == 1,
            Rounding::ZeroFiveUp => retained % 5u8 == 0,
        }
    }

    /// Rounds the finite `number` to the larger `exponent`. Returns the result and whether it is inexact.
    #[inline]
    pub fn round_to_exponent(self, number: &Number, exponent: i64) -> (Number, bool) {
        let discarded_digit_count = exponent - number.exponent;
        let (retained, discarded) = digits::split_digits(&number.coefficient, discarded_digit_count);
        let is_inexact = !discarded.is_zero();
        let compare_to_half = || match discarded_digit_count > number.digit_count() {
            true => Ordering::Less,
            false => discarded.cmp(&(digits::pow10(discarded_digit_count) >> 1)),
        };
        let should_increment = is_inexact && self.should_round_up(number.is_negative, &retained, compare_to_half());
        (
            Number::finite(
                number.is_negative,
                if should_increment { retained + UBig::ONE } else { retained },
                exponent,
            ),
            is_inexact,
        )
    }

    /// Like `round_to_exponent`, but pads with zeros if `exponent` is not larger.
    pub fn rescale(self, vm: &Vm, number: &Number, exponent: i64) -> PyResult<(Number, bool)> {
        if exponent > number.exponent {
            return Ok(self.round_to_exponent(number, exponent));
        }
        let coefficient = digits::append_zeros(vm, &number.coefficient, number.exponent - exponent)?;
        Ok((Number::finite(number.is_negative, coefficient, exponent), false))
    }

    /// Rounds `number` to at most `precision` digits. Returns the result and whether it is inexact.
    pub fn round_to_precision(self, number: Number, precision: i64) -> (Number, bool) {
        match number.digit_count() - precision {
            ..=0 => (number, false),
            excess => {
                let (rounded, is_inexact) = self.round_to_exponent(&number, number.exponent + excess);
                (if rounded.digit_count() > precision { rounded.strip_trailing_zeros(1) } else { rounded }, is_inexact)
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub precision: i64,
    pub rounding: Rounding,
    /// The bounds of a normal number's adjusted exponent.
    pub min_exponent: i64,
    pub max_exponent: i64,
    pub capitals: bool,
    pub clamp: bool,
}

impl Settings {
    pub const DEFAULT: Settings = Settings {
        precision: 28,
        rounding: Rounding::HalfEven,
        min_exponent: -999_999,
        max_exponent: 999_999,
        capitals: true,
        clamp: false,
    };
    pub const MAX_CONTEXT: Settings = Settings {
        precision: MAX_PRECISION,
        min_exponent: -MAX_EXPONENT,
        max_exponent: MAX_EXPONENT,
        ..Settings::DEFAULT
    };

    /// Returns the specification's Etiny: the minimum exponent of a subnormal number.
    pub fn etiny(&self) -> i64 {
        self.min_exponent - self.precision + 1
    }

    /// Returns the specification's Etop: the maximum exponent of a number with `precision` digits.
    pub fn etop(&self) -> i64 {
        self.max_exponent - self.precision + 1
    }

    /// Returns whether `exponent` is in the normal range for any coefficient of up to `precision` digits.
    #[inline]
    pub fn is_safe_exponent(&self, exponent: i64) -> bool {
        (self.min_exponent..=self.etop()).contains(&exponent)
    }

    pub fn max_result_exponent(&self) -> i64 {
        if self.clamp { self.etop() } else { self.max_exponent }
    }

    pub fn max_payload_digits(&self) -> i64 {
        self.precision - i64::from(self.clamp)
    }

    pub fn is_subnormal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && number.adjusted_exponent() < self.min_exponent
    }

    pub fn is_normal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && number.adjusted_exponent() >= self.min_exponent
    }
}

/// One operation in progress, and the conditions that it has signaled.
pub struct Operation<'a> {
    pub vm: &'a Vm,
    pub settings: Settings,
    pub conditions: Signals,
}

pub type NumberResult = PyResult<Number>;

impl<'a> Operation<'a> {
    #[inline]
    pub fn new(vm: &'a Vm, settings: Settings) -> Self {
        Operation { vm, settings, conditions: Signals::empty() }
    }

    /// Records `condition`, and returns a quiet NaN.
    #[cold]
    pub fn signal_nan_condition(&mut self, condition: Signals) -> NumberResult {
        self.conditions |= condition;
        Ok(Number::NAN)
    }

    pub fn signal_invalid_operation(&mut self) -> NumberResult {
        self.signal_nan_condition(Signals::INVALID_OPERATION)
    }

    /// Returns the NaN result if any of `operands` is a NaN.
    #[inline]
    pub fn propagate_nan_operand<const N: usize>(&mut self, operands: [&Number; N]) -> Option<NumberResult> {
        let first_nan = operands.into_iter().find(|operand| operand.is_nan())?;
        let nan = operands.into_iter().find(|operand| operand.is_signaling()).unwrap_or(first_nan);
        self.signal_if(Signals::INVALID_OPERATION, nan.is_signaling());
        Some(self.finalize_result(Number { kind: NumberKind::QuietNan, ..nan.clone() }))
    }

    pub fn create_max_finite(&self, is_negative: bool) -> NumberResult {
        let max_coefficient = digits::append_zeros(self.vm, &UBig::ONE, self.settings.precision)? - UBig::ONE;
        Ok(Number::finite(is_negative, max_coefficient, self.settings.etop()))
    }

    /// Rounds `number` to the precision, and applies the exponent limits.
    #[inline]
    pub fn finalize_result(&mut self, number: Number) -> NumberResult {
        let is_representable = number.is_finite()
            && self.settings.is_safe_exponent(number.exponent)
            && number.digit_count() <= self.settings.precision;
        if is_representable { Ok(number) } else { self.finalize_result_slow(number) }
    }

    fn finalize_result_slow(&mut self, mut number: Number) -> NumberResult {
        let settings = self.settings;
        let (etiny, max_result_exponent) = (settings.etiny(), settings.max_result_exponent());
        if !number.is_finite() {
            return Ok(Number {
                coefficient: digits::split_digits(&number.coefficient, settings.max_payload_digits()).1,
                ..number
            });
        }
        if number.is_zero() {
            self.signal_if(Signals::CLAMPED, !(etiny..=max_result_exponent).contains(&number.exponent));
            return Ok(Number::zero(number.is_negative, number.exponent.clamp(etiny, max_result_exponent)));
        }
        let is_subnormal = settings.is_subnormal(&number);
        self.signal_if(Signals::SUBNORMAL, is_subnormal);
        if number.digit_count() > settings.precision || number.exponent < etiny {
            let is_inexact;
            (number, is_inexact) = match is_subnormal {
                true => settings.rounding.round_to_exponent(&number, etiny),
                false => settings.rounding.round_to_precision(number, settings.precision),
            };
            self.conditions |= Signals::ROUNDED;
            self.signal_if(Signals::INEXACT, is_inexact);
            self.signal_if(Signals::UNDERFLOW, is_inexact && is_subnormal);
            self.signal_if(Signals::CLAMPED, number.is_zero());
        }
        if number.adjusted_exponent() > settings.max_exponent {
            self.conditions |= Signals::OVERFLOW | Signals::INEXACT | Signals::ROUNDED;
            let is_infinite =
                settings.rounding.should_round_up(number.is_negative, &UBig::from(9u8), Ordering::Greater);
            return if is_infinite {
                Ok(Number::infinity(number.is_negative))
            } else {
                self.create_max_finite(number.is_negative)
            };
        }
        self.signal_if(Signals::CLAMPED, number.exponent > max_result_exponent);
        Ok(if number.exponent > max_result_exponent {
            settings.rounding.rescale(self.vm, &number, max_result_exponent)?.0
        } else {
            number
        })
    }

    /// Like `finalize_result`, for a `number` that only approximates the true result.
    pub fn finalize_inexact_result(&mut self, number: Number) -> NumberResult {
        let result = self.finalize_result(number)?;
        self.conditions |= Signals::INEXACT | Signals::ROUNDED;
        self.signal_if(Signals::UNDERFLOW, self.conditions.contains(Signals::SUBNORMAL));
        Ok(result)
    }

    #[inline]
    pub fn signal_if(&mut self, condition: Signals, has_occurred: bool) {
        if has_occurred {
            self.conditions |= condition;
        }
    }
}

/// Returns from the enclosing function with the propagated NaN if any `$operand` is a NaN.
macro_rules! propagate_nan {
    ($operation:ident, $($operand:ident),*) => {
        if let Some(nan) = $operation.propagate_nan_operand([$($operand),*]) {
            return nan;
        }
    };
}
pub(super) use propagate_nan;
