//! Floats in hexadecimal notation.

use super::{compose, decompose};
use crate::prelude::*;
use crate::types::number::literal::{split_sign, trim_whitespace};

pub fn to_hex(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    match decompose(number) {
        _ if !number.is_finite() => crate::format::format_float_repr(number).to_string(),
        (0, _) => format!("{sign}0x0.0p+0"),
        (mantissa, exponent) => format!("{sign}0x{}.{:013x}p{:+}", mantissa >> 52, mantissa % (1 << 52), exponent + 52),
    }
}

pub fn from_hex(vm: &Vm, text: &str) -> PyResult<f64> {
    let text = trim_whitespace(text);
    let (is_negative, unsigned_text) = split_sign(text);
    if let (true, Ok(non_finite_value)) = (unsigned_text.starts_with(['i', 'I', 'n', 'N']), text.parse()) {
        return Ok(non_finite_value);
    }
    match parse_magnitude(unsigned_text) {
        None => Err(vm.value_error("invalid hexadecimal floating-point string")),
        Some(f64::INFINITY) => Err(vm.overflow_error("hexadecimal value too large to represent as a float")),
        Some(magnitude) => Ok(if is_negative { -magnitude } else { magnitude }),
    }
}

fn parse_magnitude(text: &str) -> Option<f64> {
    let text = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let (digits, binary_exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (integer_part, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (is_negative, binary_exponent) = split_sign(binary_exponent);
    if integer_part.len() + fraction.len() == 0
        || binary_exponent.is_empty()
        || !binary_exponent.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let binary_exponent = binary_exponent.parse().unwrap_or(i64::MAX).min(i64::MAX / 2);
    let (mut mantissa, mut exponent) =
        (0u64, if is_negative { -binary_exponent } else { binary_exponent } - 4 * fraction.len() as i64);
    for digit in integer_part.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        // Once the mantissa is full, only whether any further digit is nonzero affects rounding.
        (mantissa, exponent) = match mantissa.leading_zeros() {
            4.. => (mantissa << 4 | digit, exponent),
            _ => (mantissa | u64::from(digit != 0), exponent + 4),
        };
    }
    Some(compose(mantissa, exponent))
}
