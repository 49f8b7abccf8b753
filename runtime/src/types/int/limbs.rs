//! The operations on large ints that take at most linear time. They write directly into the result object.

use super::{IBig, Sign};
use crate::prelude::*;
use dashu_int::ops::BitTest;
use std::cmp::Ordering;

/// If the shorter factor has more limbs than this, `dashu_int` multiplies with asymptotically faster algorithms.
const MAX_SHORT_FACTOR_LIMBS: usize = 3;

/// Applies `op`, or returns `None` if the caller must fall back to `dashu_int`.
#[inline]
pub fn try_binary_op(vm: &Vm, op: BinaryOp, left: &IBig, right: &IBig) -> Option<PyResult> {
    let ((left_sign, left_limbs), (right_sign, right_limbs)) = (left.as_sign_words(), right.as_sign_words());
    let (long_limbs, short_limbs) =
        if left_limbs.len() < right_limbs.len() { (right_limbs, left_limbs) } else { (left_limbs, right_limbs) };
    let result = match op {
        BinaryOp::Add | BinaryOp::Sub if (left_sign == right_sign) == (op == BinaryOp::Add) => {
            Int::try_write(left_sign, long_limbs.len() + 1, |output| {
                output[long_limbs.len()] = add_or_subtract_limbs(output, long_limbs, short_limbs, u64::carrying_add)
            })
        }
        BinaryOp::Add | BinaryOp::Sub => {
            let is_less = left_limbs
                .len()
                .cmp(&right_limbs.len())
                .then_with(|| left_limbs.iter().rev().cmp(right_limbs.iter().rev()))
                == Ordering::Less;
            let (sign, larger, smaller) =
                if is_less { (-left_sign, right_limbs, left_limbs) } else { (left_sign, left_limbs, right_limbs) };
            Int::try_write(sign, larger.len(), |output| {
                _ = add_or_subtract_limbs(output, larger, smaller, u64::borrowing_sub)
            })
        }
        BinaryOp::Mul if short_limbs.is_empty() => Some(Value::int(0)),
        BinaryOp::Mul if short_limbs.len() <= MAX_SHORT_FACTOR_LIMBS => {
            Int::try_write(left_sign * right_sign, left_limbs.len() + right_limbs.len(), |output| {
                multiply_limbs(output, long_limbs, short_limbs)
            })
        }
        BinaryOp::FloorDiv => {
            let quotient = try_estimate_quotient(left, right)?;
            Some(Value::int(if left_sign * right_sign == Sign::Negative { -quotient - 1 } else { quotient }))
        }
        _ => return None,
    };
    Some(result.ok_or_else(|| vm.memory_error()))
}

/// Adds or subtracts with the ripple-carry step `limb_operation`, and returns the final carry.
#[inline(always)]
fn add_or_subtract_limbs(
    output: &mut [u64],
    long_limbs: &[u64],
    short_limbs: &[u64],
    limb_operation: fn(u64, u64, bool) -> (u64, bool),
) -> u64 {
    let (mut carry, blocked_limb_count) = (false, short_limbs.len() / 8 * 8);
    // Within a block, the carry stays in the processor's carry flag.
    let blocks =
        output.as_chunks_mut::<8>().0.iter_mut().zip(long_limbs.as_chunks::<8>().0).zip(short_limbs.as_chunks::<8>().0);
    for ((output, long_limbs), short_limbs) in blocks {
        (0..8).for_each(|index| (output[index], carry) = limb_operation(long_limbs[index], short_limbs[index], carry));
    }
    let mut index = blocked_limb_count;
    while index < long_limbs.len() && (carry || index < short_limbs.len()) {
        (output[index], carry) = limb_operation(long_limbs[index], short_limbs.get(index).copied().unwrap_or(0), carry);
        index += 1;
    }
    if index < long_limbs.len() {
        output[index..long_limbs.len()].copy_from_slice(&long_limbs[index..]);
    }
    carry.into()
}

/// Writes `long_limbs * short_limbs` to `output`. `short_limbs` must not be empty.
fn multiply_limbs(output: &mut [u64], long_limbs: &[u64], short_limbs: &[u64]) {
    let mut carry = 0;
    output
        .iter_mut()
        .zip(long_limbs)
        .for_each(|(output, limb)| (*output, carry) = limb.carrying_mul(short_limbs[0], carry));
    output[long_limbs.len()] = carry;
    for (row, &factor) in short_limbs.iter().enumerate().skip(1) {
        carry = 0;
        output[row..]
            .iter_mut()
            .zip(long_limbs)
            .for_each(|(output, limb)| (*output, carry) = limb.carrying_mul_add(factor, carry, *output));
        output[row + long_limbs.len()] = carry;
    }
}

/// Returns the quotient of the magnitudes, if their leading bits determine it. The remainder is then nonzero.
fn try_estimate_quotient(left: &IBig, right: &IBig) -> Option<i64> {
    let shift = right.bit_len().checked_sub(64).filter(|_| !left.is_zero() && left.bit_len() < right.bit_len() + 60)?;
    let get_leading_bits = |number: &IBig| {
        let get_limb =
            |index: usize| u128::from(number.as_sign_words().1.get(shift / 64 + index).copied().unwrap_or(0));
        (get_limb(1) << 64 | get_limb(0)) >> (shift % 64) | get_limb(2) << 64 << (64 - shift % 64)
    };
    let (dividend, divisor) = (get_leading_bits(left), get_leading_bits(right));
    let min_quotient = dividend / (divisor + 1);
    (dividend + 1 < (min_quotient + 1) * divisor).then_some(min_quotient as i64)
}
