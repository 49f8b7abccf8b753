//! Conversion between ints and digit strings, subject to the digit limit that prevents slow conversions.

use super::IBig;
use super::interrupt::{LONG_CONVERSION_BITS, run_interruptibly};
use crate::format::OutputBuffer;
use crate::prelude::*;
use crate::types::buffer::Buffer;
use crate::types::bytes::to_hex_digit;
use crate::types::number::literal::{remove_underscores, split_sign, transliterate_to_ascii, trim_whitespace};
use dashu_int::ops::{BitTest, UnsignedAbs};
use std::fmt::Write;

pub const DEFAULT_MAX_STR_DIGITS: usize = 4300;
/// The minimum nonzero value of `Settings::max_str_digits`.
pub const MAX_STR_DIGITS_THRESHOLD: usize = 640;

const MAX_QUOTED_LENGTH: usize = 200;

fn check_digit_limit(vm: &Vm, radix: u32, digit_count: usize, reports_count: bool) -> PyResult<()> {
    let limit = crate::get_settings().max_str_digits.get();
    if limit == 0 || digit_count <= limit || radix.is_power_of_two() {
        return Ok(());
    }
    let count_detail = if reports_count { format!(": value has {digit_count} digits") } else { String::new() };
    Err(vm.value_error(format!(
        "Exceeds the limit ({limit} digits) for integer string conversion{count_detail}; \
         use sys.set_int_max_str_digits() to increase the limit"
    )))
}

/// Appends the digits of the absolute value of `number` to `output`. `radix` is 2, 8, 10 or 16.
pub fn write_magnitude(vm: &Vm, output: &mut OutputBuffer, number: Value, radix: u32) -> PyResult<()> {
    match (
        Int::to_i128(Int::to_exact(number))
            .map(i128::unsigned_abs)
            .map(|wide_magnitude| u64::try_from(wide_magnitude).map_err(|_| wide_magnitude)),
        radix,
    ) {
        (Some(Ok(word)), 10) => output.push(itoa::Buffer::new().format(word)),
        (Some(Err(wide_magnitude)), 10) => output.push(itoa::Buffer::new().format(wide_magnitude)),
        (Some(Ok(mut word)), _) => {
            let (mut digits, mut start) = ([b'0'; u64::BITS as usize], u64::BITS as usize);
            while word != 0 {
                start -= 1;
                (digits[start], word) = (to_hex_digit(word as u32 & (radix - 1)), word >> radix.trailing_zeros());
            }
            output.push(&digits[start.min(digits.len() - 1)..]);
        }
        _ => {
            let (magnitude, start) = (Int::to_big(number).unsigned_abs(), output.len());
            // Each bit adds at least 0.3 decimal digits, so an oversized number is rejected before it is converted.
            check_digit_limit(vm, radix, (magnitude.bit_len() - 1) * 3 / 10, false)?;
            if radix == 10 && magnitude.bit_len() >= LONG_CONVERSION_BITS {
                let digits = run_interruptibly(vm, true, [&magnitude], |[magnitude]| magnitude.to_string())?;
                output.try_push(vm, digits.as_bytes())?;
            } else {
                _ = write!(output, "{}", magnitude.in_radix(radix as u8));
            }
            check_digit_limit(vm, radix, output.len() - start, false)?;
        }
    }
    Ok(())
}

/// Formats the int `number` in decimal.
pub fn format_decimal(vm: &Vm, number: Value) -> PyResult<Gc<Str>> {
    let mut output = OutputBuffer::new();
    output.push(if Int::is_negative(number) { "-" } else { "" });
    write_magnitude(vm, &mut output, number, 10)?;
    output.to_str(vm)
}

/// Returns `int(source, base)`, or `None` if `source` is neither a string nor bytes-like.
pub fn parse_int(vm: &Vm, source: Value, base: u32) -> PyResult<Option<Value>> {
    let Some(text) = transliterate_to_ascii(vm, source)? else { return Ok(None) };
    if let Some(number) = parse_ascii(vm, &text, base)? {
        return Ok(Some(number));
    }
    let quoted = match source.is::<Str>() {
        true => vm.repr(source)?,
        false => vm.repr(Bytes::new(&Buffer::new(vm, source)?[..text.len().min(MAX_QUOTED_LENGTH)]).as_value())?,
    };
    Err(vm.value_error(format!("invalid literal for int() with base {base}: {quoted:.MAX_QUOTED_LENGTH$}")))
}

fn parse_ascii(vm: &Vm, text: &str, base: u32) -> PyResult<Option<Value>> {
    if let (10, Ok(number)) = (base, text.parse::<i64>())
        && text.len() <= MAX_STR_DIGITS_THRESHOLD
    {
        return Ok(Some(Value::int(number)));
    }
    let (is_negative, unsigned_text) = split_sign(trim_whitespace(text));
    let prefix_radix = match unsigned_text.as_bytes() {
        [b'0', b'b' | b'B', ..] => Some(2),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'x' | b'X', ..] => Some(16),
        _ => None,
    };
    let (radix, digits) = match prefix_radix.filter(|&radix| base == 0 || base == radix) {
        Some(radix) => (radix, unsigned_text[2..].strip_prefix('_').unwrap_or(&unsigned_text[2..])),
        None => (if base == 0 { 10 } else { base }, unsigned_text),
    };
    // The scan is branchless so that it is vectorized, which makes rejecting an oversized number fast.
    let (numeral_count, letter_count) = (radix.min(10) as u8, radix.saturating_sub(10) as u8);
    let is_digit =
        |byte: u8| (byte.wrapping_sub(b'0') < numeral_count) | ((byte | 0x20).wrapping_sub(b'a') < letter_count);
    let is_valid = |digits: &str| digits.bytes().fold(!digits.is_empty(), |all_valid, byte| all_valid & is_digit(byte));
    let Some(digits) = remove_underscores(digits, radix).filter(|digits| is_valid(digits)) else { return Ok(None) };
    check_digit_limit(vm, radix, digits.len(), true)?;
    let magnitude = if !radix.is_power_of_two() && digits.len() * radix.ilog2() as usize >= LONG_CONVERSION_BITS {
        let convert = move |[digits]: [&String; 1]| IBig::from_str_radix(digits, radix).unwrap_or_default();
        Int::try_from_big(vm, &run_interruptibly(vm, true, [&digits.to_string()], convert)?)?
    } else {
        Int::from_digits(&digits, radix)
    };
    let is_legacy_octal = base == 0 && radix == 10 && digits.starts_with('0') && magnitude != Value::int(0);
    Ok((!is_legacy_octal).then(|| if is_negative { super::apply_unary_op(UnaryOp::Neg, magnitude) } else { magnitude }))
}
