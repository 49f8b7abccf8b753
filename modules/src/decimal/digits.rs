//! Decimal digit operations on coefficients, which are stored in binary.

use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::ops::{BitTest, DivRem};
use gantry_runtime::types::int::{UBig, check_allocation_size};
use std::fmt::Write;

/// Every power of ten that fits in a `u128`.
const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut index) = ([1; 39], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Returns `10**exponent`. The caller must bound `exponent`, since the allocation is not checked.
#[inline]
pub fn pow10(exponent: i64) -> UBig {
    POWERS_OF_TEN.get(exponent as usize).map_or_else(|| UBig::from(10u8).pow(exponent as usize), |&power| power.into())
}

#[inline(always)]
pub fn checked_pow10(exponent: i64) -> Option<i64> {
    POWERS_OF_TEN[..=i64::MAX.ilog10() as usize].get(exponent as usize).map(|&power| power as i64)
}

/// Returns the number of decimal digits in `number`. Zero has one digit.
#[inline(always)]
pub fn count_digits(number: &UBig) -> i64 {
    match u128::try_from(number) {
        Ok(value) => {
            // 1233 / 4096 is slightly less than log10(2).
            let min_digit_count = (((value | 1).ilog2() as usize + 1) * 1233) >> 12;
            (min_digit_count + usize::from(value | 1 >= POWERS_OF_TEN[min_digit_count])) as i64
        }
        Err(_) => count_big_digits(number),
    }
}

fn count_big_digits(number: &UBig) -> i64 {
    let shift = number.bit_len() - 64;
    let logarithm = (number >> shift).to_f64().value().log10() + shift as f64 * std::f64::consts::LOG10_2;
    let nearest = logarithm.round();
    match (logarithm - nearest).abs() < logarithm * 1e-13 {
        true => nearest as i64 + i64::from(*number >= pow10(nearest as i64)),
        false => logarithm as i64 + 1,
    }
}

/// Returns `number * 10**zero_count`, or `number` if `zero_count` is not positive.
#[inline]
pub fn append_zeros(vm: &Vm, number: &UBig, zero_count: i64) -> PyResult<UBig> {
    if zero_count <= 0 || number.is_zero() {
        return Ok(number.clone());
    }
    check_allocation_size(vm, (zero_count as usize).saturating_mul(4)).map(|()| number * pow10(zero_count))
}

/// Returns the quotient and remainder of `number` divided by `10**low_digit_count`.
#[inline]
pub fn split_digits(number: &UBig, low_digit_count: i64) -> (UBig, UBig) {
    match (u64::try_from(number), checked_pow10(low_digit_count)) {
        (Ok(word), Some(divisor)) => ((word / divisor as u64).into(), (word % divisor as u64).into()),
        _ if low_digit_count >= count_digits(number) => (UBig::ZERO, number.clone()),
        _ => number.div_rem(pow10(low_digit_count)),
    }
}

/// Removes up to `max_count` trailing zeros from the nonzero `number`, and returns how many were removed.
pub fn strip_zeros(number: &mut UBig, max_count: i64) -> i64 {
    // Each trailing decimal zero implies a trailing zero bit.
    let max_count = max_count.min(number.trailing_zeros().unwrap_or(0) as i64).max(0);
    let (mut stripped_count, mut step) = (0, max_count.checked_ilog2().map_or(0, |bits| 1 << bits));
    while step > 0 {
        if stripped_count + step <= max_count
            && let (high, low) = split_digits(number, step)
            && low.is_zero()
        {
            (*number, stripped_count) = (high, stripped_count + step);
        }
        step /= 2;
    }
    stripped_count
}

/// Parses the concatenation of `parts` as ASCII digits. Empty input is zero.
pub fn parse_digits(parts: [&[u8]; 2]) -> UBig {
    if parts[0].len() + parts[1].len() < POWERS_OF_TEN.len() {
        return parts.into_iter().flatten().fold(0u128, |value, digit| value * 10 + u128::from(digit - b'0')).into();
    }
    String::from_utf8_lossy(&parts.concat()).parse().unwrap_or_default()
}

#[inline]
pub fn to_text(number: &UBig) -> OutputBuffer {
    let mut output = OutputBuffer::new();
    match (u64::try_from(number), u128::try_from(number)) {
        (Ok(word), _) => output.push(itoa::Buffer::new().format(word)),
        (_, Ok(double_word)) => output.push(itoa::Buffer::new().format(double_word)),
        _ => _ = write!(output, "{number}"),
    }
    output
}
