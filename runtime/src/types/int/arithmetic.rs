//! Operators on ints: fast paths for `i64` and `i128` operands, and a general path for arbitrary precision.

use super::interrupt::{self, LONG_GCD_BITS, run_interruptibly};
use crate::prelude::*;
use crate::types::float::{self, compose, decompose};
use crate::types::number;
use dashu_int::fast_div::ConstDivisor;
use dashu_int::monty::MontgomeryRepr;
use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

/// Results with fewer bits are allocated without first checking that the memory is available.
const ALLOCATION_CHECK_THRESHOLD_BITS: usize = 1 << 27;
/// Beyond this many bits, CPython raises OverflowError instead of MemoryError.
const MAX_BITS: usize = isize::MAX as usize;

/// Applies `op`, or returns `None` if the caller must fall back to `apply_big_binary_op`.
#[inline]
pub fn try_i64_binary_op(op: BinaryOp, left: i64, right: i64) -> Option<Value> {
    Some(Value::int(match op {
        BinaryOp::Add => left.checked_add(right)?,
        BinaryOp::Sub => left.checked_sub(right)?,
        BinaryOp::Mul => left.checked_mul(right)?,
        BinaryOp::FloorDiv => number::int_floor_div(left, right)?,
        BinaryOp::Mod => number::int_mod(left, right)?,
        BinaryOp::Pow => number::int_pow(left, right)?,
        BinaryOp::LShift => number::int_shift_left(left, right)?,
        BinaryOp::RShift => number::int_shift_right(left, right)?,
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::TrueDiv => return number::int_true_div(left, right).map(Value::float),
        BinaryOp::DivMod => return number::int_div_mod(left, right).map(IntoValue::into_value),
        BinaryOp::MatMul => return None,
    }))
}

/// Applies `op`, or returns `None` if the caller must fall back to `apply_big_binary_op`.
#[inline]
pub fn try_i128_binary_op(op: BinaryOp, left: i128, right: i128) -> Option<Value> {
    let to_unsigned_operands = || u128::try_from(left).ok().zip(u128::try_from(right).ok());
    let get_shift_count = || u32::try_from(right).ok().filter(|&shift_count| shift_count < i128::BITS);
    Some(Int::from_i128(match op {
        BinaryOp::Add => left.checked_add(right)?,
        BinaryOp::Sub => left.checked_sub(right)?,
        BinaryOp::Mul => left.checked_mul(right)?,
        BinaryOp::FloorDiv => to_unsigned_operands().and_then(|(left, right)| left.checked_div(right))? as i128,
        BinaryOp::Mod if right > 0 && right & (right - 1) == 0 => left & (right - 1),
        BinaryOp::Mod => to_unsigned_operands().and_then(|(left, right)| left.checked_rem(right))? as i128,
        BinaryOp::LShift => get_shift_count()
            .and_then(|shift_count| Some(left << shift_count).filter(|shifted| shifted >> shift_count == left))?,
        BinaryOp::RShift => left >> get_shift_count()?,
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::Pow => left.checked_pow(get_shift_count()?)?,
        BinaryOp::TrueDiv => return try_i128_true_divide(left, right).map(Value::float),
        BinaryOp::DivMod | BinaryOp::MatMul => return None,
    }))
}

/// Returns `left / right` if the scaled quotient has at least 55 bits. Its lowest bit then serves as a sticky bit for a
/// nonzero remainder, so the cast to `f64` rounds correctly.
fn try_i128_true_divide(left: i128, right: i128) -> Option<f64> {
    let (shift, divisor) = (left.unsigned_abs().leading_zeros().min(127), right.unsigned_abs());
    let dividend = left.unsigned_abs() << shift;
    let quotient = dividend.checked_div(divisor).filter(|quotient| quotient >> 54 != 0)?;
    let magnitude =
        (quotient | u128::from(quotient * divisor != dividend)) as f64 * f64::from_bits(u64::from(1023 - shift) << 52);
    Some(if (left < 0) == (right < 0) { magnitude } else { -magnitude })
}

pub fn apply_big_binary_op(vm: &Vm, op: BinaryOp, left: &IBig, right: &IBig) -> PyResult {
    use BinaryOp::*;
    if let Some(result) = super::limbs::try_binary_op(vm, op, left, right) {
        return result;
    }
    let is_long_division = || interrupt::is_long_division(left.bit_len(), right.bit_len());
    let result = match op {
        TrueDiv | FloorDiv | Mod | DivMod if right.is_zero() => return Err(number::raise_zero_division(vm)),
        LShift | RShift if right.sign() == Sign::Negative => return Err(vm.value_error("negative shift count")),
        Add => left + right,
        Sub => left - right,
        Mul => {
            let (left_bits, right_bits) = (left.bit_len(), right.bit_len());
            check_allocation_size(vm, left_bits + right_bits)?;
            let is_long = interrupt::is_long_product(left_bits, right_bits);
            run_interruptibly(vm, is_long, [left, right], |[left, right]| left * right)?
        }
        FloorDiv | Mod | DivMod if is_long_division() => {
            let (quotient, remainder) =
                run_interruptibly(vm, true, [left, right], |[left, right]| div_mod(left, right))?;
            match op {
                FloorDiv => quotient,
                Mod => remainder,
                _ => return Ok((quotient, remainder).into_value()),
            }
        }
        FloorDiv if left.sign() == right.sign() => left / right,
        FloorDiv => div_mod(left, right).0,
        Mod if left.sign() == right.sign() => left % right,
        Mod => div_mod(left, right).1,
        DivMod => return Ok(div_mod(left, right).into_value()),
        TrueDiv => {
            let quotient = Some(true_divide(left, right)).filter(|quotient| quotient.is_finite());
            return quotient
                .map(Value::float)
                .ok_or_else(|| vm.overflow_error("integer division result too large for a float"));
        }
        Pow if right.sign() == Sign::Negative => {
            return float::apply_binary_op(vm, Pow, round_to_float(vm, left)?, round_to_float(vm, right)?);
        }
        Pow => compute_power(vm, left, right)?,
        LShift if left.is_zero() => IBig::ZERO,
        LShift => match usize::try_from(right).ok().filter(|&shift_count| shift_count < MAX_BITS - left.bit_len()) {
            Some(shift_count) => {
                check_allocation_size(vm, left.bit_len() + shift_count).map(|()| left << shift_count)?
            }
            None => return Err(vm.overflow_error("too many digits in integer")),
        },
        RShift => left >> usize::try_from(right).unwrap_or(usize::MAX).min(left.bit_len() + 1),
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        MatMul => return Ok(Value::NOT_IMPLEMENTED),
    };
    Int::try_from_big(vm, &result)
}

pub fn apply_unary_op(op: UnaryOp, operand: Value) -> Value {
    match (op, operand.as_small_int()) {
        (UnaryOp::Abs, _) if !Int::is_negative(operand) => Int::to_exact(operand),
        (UnaryOp::Pos, _) => Int::to_exact(operand),
        (UnaryOp::Neg | UnaryOp::Abs, Some(number)) => Value::int(-number),
        (UnaryOp::Neg | UnaryOp::Abs, None) => Int::from_big(-Int::to_big(operand)),
        (UnaryOp::Invert, Some(number)) => Value::int(!number),
        (UnaryOp::Invert, None) => Int::from_big(!Int::to_big(operand)),
    }
}

/// Raises MemoryError if allocating a result of `bit_count` bits would abort the process.
#[inline]
pub fn check_allocation_size(vm: &Vm, bit_count: usize) -> PyResult<()> {
    // Twice the result's size accounts for the scratch space of a multiplication.
    let can_allocate = || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bit_count / 4).is_ok();
    if bit_count < ALLOCATION_CHECK_THRESHOLD_BITS || can_allocate() { Ok(()) } else { Err(vm.memory_error()) }
}

/// Returns the quotient, rounded toward negative infinity, and the remainder. `right` must not be zero.
pub fn div_mod(left: &IBig, right: &IBig) -> (IBig, IBig) {
    let (quotient, remainder) = left.div_rem(right);
    if remainder.is_zero() || remainder.sign() == right.sign() {
        (quotient, remainder)
    } else {
        (quotient - IBig::ONE, remainder + right)
    }
}

/// Returns `left / right`, correctly rounded, or infinity on overflow. `right` must not be zero.
pub fn true_divide(left: &IBig, right: &IBig) -> f64 {
    let (dividend, divisor) = (left.unsigned_abs(), right.unsigned_abs());
    // With a quotient of 60 or 61 bits, the lowest bit can serve as a sticky bit for a nonzero remainder.
    let exponent = dividend.bit_len() as i64 - divisor.bit_len() as i64 - 60;
    let (quotient, remainder) = (dividend << (-exponent).max(0) as usize).div_rem(divisor << exponent.max(0) as usize);
    let magnitude = compose(u64::try_from(quotient).unwrap_or_default() | u64::from(!remainder.is_zero()), exponent);
    if left.sign() == right.sign() { magnitude } else { -magnitude }
}

pub(super) fn round_to_float(vm: &Vm, number: &IBig) -> PyResult<f64> {
    let nearest = number.to_f64().value();
    if nearest.is_finite() { Ok(nearest) } else { Err(vm.overflow_error("int too large to convert to float")) }
}

/// Returns the integer part of the finite `number`.
pub fn truncate_float(number: f64) -> IBig {
    let (mantissa, exponent) = decompose(number);
    let magnitude = UBig::from(mantissa) << exponent.max(0) as usize >> (-exponent).max(0) as usize;
    IBig::from_parts(Sign::from(number < 0.0), magnitude)
}

fn compute_power(vm: &Vm, base: &IBig, exponent: &IBig) -> PyResult<IBig> {
    if (IBig::NEG_ONE..=IBig::ONE).contains(base) && !exponent.is_zero() {
        return Ok(if exponent.bit(0) { base.clone() } else { base * base });
    }
    let exponent = usize::try_from(exponent).unwrap_or(usize::MAX);
    check_allocation_size(vm, base.bit_len().max(1).saturating_mul(exponent))?;
    interrupt::compute_integer_power(vm, base, exponent)
}

/// Returns `pow(base, exponent, modulus)`, or NotImplemented unless all three are ints.
pub fn compute_modular_power(vm: &Vm, base: Value, exponent: Value, modulus: Value) -> PyResult {
    let (Some(base), Some(exponent), Some(modulus)) = (Int::as_big(base), Int::as_big(exponent), Int::as_big(modulus))
    else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let modulus_magnitude = modulus.as_ref().unsigned_abs();
    if modulus_magnitude.is_zero() {
        return Err(vm.value_error("pow() 3rd argument cannot be 0"));
    }
    if modulus_magnitude.is_one() {
        return Ok(Value::int(0));
    }
    let ring = ConstDivisor::new(modulus_magnitude.clone());
    let mut base = ring.reduce(base.into_owned());
    if exponent.sign() == Sign::Negative {
        let inverse = if modulus_magnitude.bit_len() < LONG_GCD_BITS {
            base.inv()
        } else {
            let invert = |[base, modulus_magnitude]: [&UBig; 2]| {
                ConstDivisor::new(modulus_magnitude.clone()).reduce(base.clone()).inv().map(|inverse| inverse.residue())
            };
            run_interruptibly(vm, true, [&base.residue(), &modulus_magnitude], invert)?
                .map(|inverse| ring.reduce(inverse))
        };
        base = inverse.ok_or_else(|| vm.value_error("base is not invertible for the given modulus"))?;
    }
    let exponent = exponent.into_owned().unsigned_abs();
    let is_long = interrupt::is_long_modular_power(&exponent, &modulus_magnitude);
    let residue = IBig::from(match modulus_magnitude.bit(0) && modulus_magnitude.as_words().len() > 2 {
        true if is_long => {
            let ring = MontgomeryRepr::new(modulus_magnitude);
            interrupt::compute_residue_power(vm, ring.reduce(base.residue()), &exponent, |power| power.sqr())?.residue()
        }
        false if is_long => interrupt::compute_residue_power(vm, base, &exponent, |power| power.sqr())?.residue(),
        true => MontgomeryRepr::new(modulus_magnitude).reduce(base.residue()).pow(&exponent).residue(),
        false => base.pow(&exponent).residue(),
    });
    let needs_sign_adjustment = modulus.sign() == Sign::Negative && !residue.is_zero();
    Ok(Int::from_big(if needs_sign_adjustment { residue + &*modulus } else { residue }))
}

/// Rounds `number` to the nearest multiple of `10**exponent`. Ties round to even.
pub fn round_to_power_of_ten(number: &IBig, exponent: usize) -> IBig {
    if exponent > number.bit_len() {
        return IBig::ZERO;
    }
    let power_of_ten = IBig::from(10).pow(exponent);
    divide_round_half_even(number, &power_of_ten) * power_of_ten
}

/// Returns `left / right` rounded to the nearest int. Ties round to even. `right` must not be zero.
pub fn divide_round_half_even(left: &IBig, right: &IBig) -> IBig {
    let (quotient, remainder) = div_mod(left, right);
    let rounds_up = (remainder.unsigned_abs() << 1) + u8::from(quotient.bit(0)) > right.unsigned_abs();
    quotient + u8::from(rounds_up)
}
