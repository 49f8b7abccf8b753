//! Conversions between `f64` and `long double`: x87 extended precision on x86-64, and binary128 on aarch64.

const IS_X87: bool = cfg!(target_arch = "x86_64");
/// The number of significand bits after the integer bit.
const FRACTION_WIDTH: u32 = if IS_X87 { 63 } else { 112 };
/// The x87 format stores the integer bit, which binary128 omits.
const EXPONENT_SHIFT: u32 = FRACTION_WIDTH + IS_X87 as u32;
const INTEGER_BIT: u128 = 1 << FRACTION_WIDTH;
const EXPONENT_WIDTH: u32 = 15;
const MAX_EXPONENT: u128 = (1 << EXPONENT_WIDTH) - 1;
const EXPONENT_BIAS: i32 = 16383;
const F64_FRACTION_WIDTH: u32 = f64::MANTISSA_DIGITS - 1;

unsafe extern "C" {
    safe fn scalbn(number: f64, exponent: i32) -> f64;
}

pub fn encode(number: f64) -> [u8; 16] {
    let fraction = u128::from(number.to_bits()) & ((1 << F64_FRACTION_WIDTH) - 1);
    let f64_exponent = (number.abs().to_bits() >> F64_FRACTION_WIDTH) as i32;
    let (exponent, significand) = if !number.is_finite() {
        (MAX_EXPONENT, INTEGER_BIT | fraction << (FRACTION_WIDTH - F64_FRACTION_WIDTH))
    } else if number == 0.0 {
        (0, 0)
    } else {
        let significand = fraction | u128::from(f64_exponent > 0) << F64_FRACTION_WIDTH;
        let scale = f64_exponent.max(1) - (f64::MAX_EXP - 1) - F64_FRACTION_WIDTH as i32;
        let top_bit = significand.ilog2();
        ((scale + top_bit as i32 + EXPONENT_BIAS) as u128, significand << (FRACTION_WIDTH - top_bit))
    };
    let sign_and_exponent = u128::from(number.is_sign_negative()) << EXPONENT_WIDTH | exponent;
    (sign_and_exponent << EXPONENT_SHIFT | significand & ((1 << EXPONENT_SHIFT) - 1)).to_ne_bytes()
}

pub fn decode(bytes: [u8; 16]) -> f64 {
    let bits = u128::from_ne_bytes(bytes);
    let (exponent, fraction) = (bits >> EXPONENT_SHIFT & MAX_EXPONENT, bits & (INTEGER_BIT - 1));
    let magnitude = match exponent {
        0 => 0.0,
        MAX_EXPONENT if fraction == 0 => f64::INFINITY,
        MAX_EXPONENT => f64::NAN,
        _ => scalbn((INTEGER_BIT | fraction) as f64, exponent as i32 - EXPONENT_BIAS - FRACTION_WIDTH as i32),
    };
    if bits >> (EXPONENT_SHIFT + EXPONENT_WIDTH) & 1 == 1 { -magnitude } else { magnitude }
}
