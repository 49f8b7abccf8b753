//! Conversion of floats to decimal text.

use super::OutputBuffer;
use super::spec::FormatSpec;
use crate::prelude::*;
use crate::types::float::{decompose, shift_right_to_even};
use crate::types::number::MAX_EXACT_FLOAT_INT;
use std::fmt::Write;

/// An upper bound on the position of a nonzero digit in the decimal expansion of a float.
const MAX_DIGITS: usize = 1100;
const DEFAULT_PRECISION: usize = 6;
/// The decimal exponents for which `repr` uses positional notation.
const POSITIONAL_EXPONENTS: std::ops::Range<i64> = -4..16;

/// Significant digits, and the decimal exponent of the first digit.
struct Decimal {
    digits: OutputBuffer,
    exponent: i64,
}

impl Decimal {
    /// Parses unsigned `text` with an optional decimal point and exponent.
    fn parse(text: &[u8]) -> Self {
        let (mantissa, exponent) = text.split_at(text.iter().position(|&byte| byte == b'e').unwrap_or(text.len()));
        let exponent = exponent.get(1..).and_then(|text| str::from_utf8(text).ok()?.parse().ok()).unwrap_or(0i64);
        let is_significant = |byte: &u8| *byte > b'0';
        let (Some(first), Some(last)) =
            (mantissa.iter().position(is_significant), mantissa.iter().rposition(is_significant))
        else {
            return Decimal { digits: OutputBuffer::new(), exponent: 0 };
        };
        let (point_index, mut digits) =
            (mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len()), OutputBuffer::new());
        mantissa[first..=last].split(|&byte| byte == b'.').for_each(|part| digits.push(part));
        Decimal { digits, exponent: exponent + point_index as i64 - first as i64 - i64::from(first < point_index) }
    }

    fn from_shortest_digits(magnitude: f64) -> Self {
        Decimal::parse(zmij::Buffer::new().format_finite(magnitude).as_bytes())
    }

    /// Rounds `magnitude` to `significant_digits`. Rounding the shortest representation is equivalent to rounding the
    /// exact expansion, unless the shortest representation is exactly a tie.
    fn from_rounded_digits(magnitude: f64, significant_digits: usize) -> Self {
        let mut decimal = Decimal::from_shortest_digits(magnitude);
        match decimal.digits.get(significant_digits..) {
            Some([first, rest @ ..]) if *first != b'5' || !rest.is_empty() => {
                let round_up = *first >= b'5';
                decimal.truncate_digits(significant_digits, round_up);
                decimal
            }
            None | Some([]) if significant_digits <= f64::DIGITS as usize && !magnitude.is_subnormal() => decimal,
            _ => {
                let mut text = OutputBuffer::new();
                _ = write!(text, "{magnitude:.*e}", significant_digits.min(MAX_DIGITS) - 1);
                Decimal::parse(&text)
            }
        }
    }

    fn truncate_digits(&mut self, count: usize, round_up: bool) {
        let dropped_digit = if round_up { b'9' } else { b'0' };
        self.digits.0.truncate(
            self.digits[..count].iter().rposition(|&digit| digit != dropped_digit).map_or(0, |last| last + 1),
        );
        match self.digits.0.last_mut() {
            Some(last) => *last += u8::from(round_up),
            None => {
                self.digits.push("1");
                self.exponent += 1;
            }
        }
    }

    /// Appends `integer_digit_count` digits before the decimal point, and at least `fraction_digits` after it.
    fn write_positional(
        &self,
        output: &mut OutputBuffer,
        integer_digit_count: i64,
        fraction_digits: usize,
        force_decimal_point: bool,
    ) {
        let get_digit = |index: i64| {
            usize::try_from(index).ok().and_then(|index| self.digits.get(index)).map_or(b'0', |byte| *byte)
        };
        output.0.extend((integer_digit_count.min(1) - 1..integer_digit_count).map(get_digit));
        let end = (self.digits.len() as i64).max(integer_digit_count + fraction_digits as i64);
        if end > integer_digit_count || force_decimal_point {
            output.push(".");
        }
        output.0.extend((integer_digit_count..end).map(get_digit));
    }

    fn write_scientific(&self, output: &mut OutputBuffer, fraction_digits: usize, force_decimal_point: bool) {
        self.write_positional(output, 1, fraction_digits, force_decimal_point);
        output.push(if self.exponent < 0 { "e-" } else { "e+" });
        output.push(if self.exponent.abs() < 10 { "0" } else { "" });
        output.push(itoa::Buffer::new().format(self.exponent.abs()));
    }
}

/// Returns `magnitude * 10**fraction_digits` rounded to an integer, if machine integers can compute it exactly.
#[inline]
fn scale_to_integer(magnitude: f64, fraction_digits: usize) -> Option<u64> {
    let (mantissa, exponent) = decompose(magnitude);
    let product = u128::from(mantissa) * u128::from(10u64.checked_pow(fraction_digits.try_into().ok()?)?);
    (exponent < 0).then(|| shift_right_to_even(product, (-exponent).min(127) as u32))?.try_into().ok()
}

/// Returns `round(number, fraction_digits)` for a finite `number`.
pub fn round_to_digits(number: f64, fraction_digits: usize) -> f64 {
    match scale_to_integer(number, fraction_digits).filter(|&scaled| scaled <= MAX_EXACT_FLOAT_INT) {
        // Both operands are exact, so the quotient is correctly rounded.
        Some(scaled) => (scaled as f64 / 10u64.pow(fraction_digits as u32) as f64).copysign(number),
        None => format!("{number:.*}", fraction_digits.min(MAX_DIGITS)).parse().unwrap_or(number),
    }
}

pub fn format_float_repr(number: f64) -> Gc<Str> {
    let mut output = OutputBuffer::new();
    output.push_float_repr(number);
    Str::new(output.as_wtf8())
}

impl OutputBuffer {
    pub fn push_float_repr(&mut self, number: f64) {
        match number.abs() {
            0.0 | 1e-4..1e15 => self.push(zmij::Buffer::new().format_finite(number)),
            magnitude => {
                self.push(if number < 0.0 { "-" } else { "" });
                self.push_general(magnitude, None, false, true);
            }
        }
    }

    fn push_fixed(&mut self, magnitude: f64, fraction_digits: usize, force_decimal_point: bool) {
        if let Some(scaled) = scale_to_integer(magnitude, fraction_digits) {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(scaled);
            let (integer_part, fraction) = digits.split_at(digits.len().saturating_sub(fraction_digits));
            self.push(if integer_part.is_empty() { "0" } else { integer_part });
            self.push(if fraction_digits > 0 { "." } else { "" });
            (fraction.len()..fraction_digits).for_each(|_| self.push_byte(b'0'));
            self.push(fraction);
        } else {
            _ = write!(self, "{magnitude:.*}", fraction_digits.min(MAX_DIGITS));
            self.0.resize(self.len() + fraction_digits.saturating_sub(MAX_DIGITS), b'0');
        }
        self.push(if fraction_digits == 0 && force_decimal_point { "." } else { "" });
    }

    /// Appends `magnitude` in positional or scientific notation, depending on its exponent. If `precision` is `None`,
    /// uses the shortest digits that round-trip.
    fn push_general(&mut self, magnitude: f64, precision: Option<usize>, alternate: bool, add_dot_zero: bool) {
        if !magnitude.is_finite() {
            return self.push(if magnitude.is_nan() { "nan" } else { "inf" });
        }
        let (decimal, exponent_limit) = match precision.map(|digits| digits.max(1)) {
            Some(digits) => (Decimal::from_rounded_digits(magnitude, digits), digits as i64 - i64::from(add_dot_zero)),
            None => (Decimal::from_shortest_digits(magnitude), POSITIONAL_EXPONENTS.end),
        };
        let min_digits = precision.filter(|_| alternate).unwrap_or(0);
        if (POSITIONAL_EXPONENTS.start..exponent_limit).contains(&decimal.exponent) {
            let fraction_digits = (min_digits.max(1) as i64 - decimal.exponent - 1).max(add_dot_zero.into());
            decimal.write_positional(self, decimal.exponent + 1, fraction_digits as usize, alternate);
        } else {
            decimal.write_scientific(self, min_digits.saturating_sub(1), alternate);
        }
    }

    /// Appends `number` formatted by `spec`. If `spec` has no type, `add_dot_zero` appends `.0` to an integral value.
    pub(super) fn push_float(&mut self, vm: &Vm, spec: &FormatSpec, number: f64, add_dot_zero: bool) -> PyResult<()> {
        let (precision, alternate) = (spec.precision.unwrap_or(DEFAULT_PRECISION), spec.alternate);
        let magnitude = if spec.kind == '%' { number.abs() * 100.0 } else { number.abs() };
        let mut text = OutputBuffer::new();
        if precision > i32::MAX as usize {
            return Err(vm.value_error("precision too big"));
        } else if precision > MAX_DIGITS {
            text.reserve(vm, precision + MAX_DIGITS)?;
        }
        match (spec.kind, magnitude.is_finite()) {
            ('f' | 'F' | '%', true) => text.push_fixed(magnitude, precision, alternate),
            ('e' | 'E', true) => {
                Decimal::from_rounded_digits(magnitude, precision + 1).write_scientific(&mut text, precision, alternate)
            }
            ('\0', _) => text.push_general(magnitude, spec.precision, alternate, add_dot_zero),
            _ => text.push_general(magnitude, Some(precision), alternate, false),
        }
        let is_zero = || text.iter().take_while(|&&byte| byte != b'e').all(|byte| b"0.".contains(byte));
        let is_negative = number.is_sign_negative() && !number.is_nan() && !(spec.coerce_negative_zero && is_zero());
        match spec.kind {
            '%' => text.push("%"),
            'E' | 'F' | 'G' => text.0.make_ascii_uppercase(),
            _ => {}
        }
        self.push_number(vm, spec, [spec.get_sign_text(is_negative), ""], &text)
    }
}
