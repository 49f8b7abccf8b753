//! Conversion between a float and an integer mantissa times a power of two.

const FRACTION_BITS: i64 = 52;
/// The exponent of a subnormal's mantissa.
const MIN_EXPONENT: i64 = -1074;

/// Decomposes the magnitude of the finite `number` into `mantissa * 2**exponent`.
#[inline]
pub fn decompose(number: f64) -> (u64, i64) {
    let bits = number.abs().to_bits();
    let exponent_offset = (bits >> FRACTION_BITS).saturating_sub(1);
    (bits - (exponent_offset << FRACTION_BITS), exponent_offset as i64 + MIN_EXPONENT)
}

/// Returns the float nearest to `mantissa * 2**exponent`, or infinity on overflow.
pub fn compose(mantissa: u64, exponent: i64) -> f64 {
    let Some(top_bit) = mantissa.checked_ilog2().map(|top_bit| exponent.saturating_add(top_bit.into())) else {
        return 0.0;
    };
    if top_bit >= f64::MAX_EXP.into() {
        return f64::INFINITY;
    }
    if top_bit < MIN_EXPONENT - 1 {
        return 0.0;
    }
    let ulp_exponent = (top_bit - FRACTION_BITS).max(MIN_EXPONENT);
    let rounded = match ulp_exponent - exponent {
        excess_bit_count @ 1.. => shift_right_to_even(mantissa.into(), excess_bit_count as u32) as u64,
        excess_bit_count => mantissa << -excess_bit_count,
    };
    // The mantissa's leading bit, and any carry from rounding, add to the exponent field.
    f64::from_bits((((ulp_exponent - MIN_EXPONENT) as u64) << FRACTION_BITS) + rounded)
}

/// Divides `number` by `2**bit_count`, rounding ties to even. `bit_count` must be in `1..=127`.
#[inline]
pub fn shift_right_to_even(number: u128, bit_count: u32) -> u128 {
    let (quotient, remainder, half) = (number >> bit_count, number & ((1 << bit_count) - 1), 1 << (bit_count - 1));
    quotient + u128::from(remainder > half || remainder == half && quotient & 1 == 1)
}
