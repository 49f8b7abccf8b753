//! Logarithms and exponentials of binary fixed-point numbers, where the integer `n` represents `n / 2**bits`.
//! Each result is within two units in the last place of the true value.

use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::ops::{BitTest, SquareRoot, UnsignedAbs};
use gantry_runtime::types::int::{IBig, UBig, check_allocation_size};
use std::cell::RefCell;

/// Guard bits for the rounding error that a series accumulates over all its terms.
const SERIES_GUARD_BITS: usize = 32;
/// Guard bits for multiplying a constant by any 64-bit integer.
const WORD_GUARD_BITS: usize = 66;

/// Returns how many times to halve an argument, balancing the cost of the reduction against that of the series.
fn get_reduction_count(bits: usize) -> usize {
    bits.isqrt() / 4 + 2
}

/// Returns the natural logarithm of `number`, which is from 1 to 10, as `2 * atanh((x - 1) / (x + 1))`.
fn compute_small_ln(vm: &Vm, number: UBig, bits: usize) -> PyResult<UBig> {
    check_allocation_size(vm, bits.saturating_mul(4))?;
    let (reduction_count, working_bits) =
        (get_reduction_count(bits), bits + get_reduction_count(bits) + SERIES_GUARD_BITS);
    let (one, mut root) = (UBig::ONE << working_bits, number << (working_bits - bits));
    for _ in 0..reduction_count {
        root = (root << working_bits).sqrt();
        vm.poll()?;
    }
    let mut power = ((&root - &one) << working_bits) / (root + one);
    let (square, mut sum) = (power.sqr() >> working_bits, UBig::ZERO);
    for divisor in (1u64..).step_by(2) {
        if power.is_zero() {
            break;
        }
        sum += &power / divisor;
        power = (power * &square) >> working_bits;
        vm.poll()?;
    }
    Ok(sum >> (SERIES_GUARD_BITS - 1))
}

/// A small integer, with its cached natural logarithm and the precision of that in bits.
pub struct CachedLogarithm(u8, Global<RefCell<(UBig, usize)>>);

pub static LN_2: CachedLogarithm = CachedLogarithm(2, Global::new(RefCell::new((UBig::ZERO, 0))));
pub static LN_10: CachedLogarithm = CachedLogarithm(10, Global::new(RefCell::new((UBig::ZERO, 0))));

impl CachedLogarithm {
    pub fn get_with_precision(&self, vm: &Vm, bits: usize) -> PyResult<IBig> {
        if self.1.borrow().1 < bits {
            let new_bits = bits.saturating_add(bits / 4);
            check_allocation_size(vm, new_bits)?;
            self.1.replace((compute_small_ln(vm, UBig::from(self.0) << new_bits, new_bits)?, new_bits));
        }
        let (value, cached_bits) = &*self.1.borrow();
        Ok((value >> (cached_bits - bits)).into())
    }
}

/// Returns the natural logarithm of `coefficient * 10**exponent`, which must not be zero.
pub fn compute_ln(vm: &Vm, coefficient: &UBig, exponent: i64, bits: usize) -> PyResult<IBig> {
    let (working_bits, binary_exponent) = (bits.saturating_add(WORD_GUARD_BITS), coefficient.bit_len() - 1);
    let scale_logarithm = (LN_2.get_with_precision(vm, working_bits)? * binary_exponent
        + LN_10.get_with_precision(vm, working_bits)? * exponent)
        >> (WORD_GUARD_BITS - 4);
    Ok((scale_logarithm + compute_small_ln(vm, (coefficient << (bits + 4)) >> binary_exponent, bits + 4)?) >> 4)
}

/// Returns `exp(number)` as a significand from 1 to 10 and a decimal exponent, or `None` if that exponent is outside
/// `-max_exponent..max_exponent`. Any error in `number` is amplified by up to a factor of 10.
pub fn compute_exp(vm: &Vm, number: IBig, bits: usize, max_exponent: i64) -> PyResult<Option<(UBig, i64)>> {
    let ln_10 = LN_10.get_with_precision(vm, bits.saturating_add(WORD_GUARD_BITS))?;
    let (decimal_exponent, remainder) = gantry_runtime::types::int::div_mod(&(number << WORD_GUARD_BITS), &ln_10);
    let Some(decimal_exponent) = i64::try_from(decimal_exponent)
        .ok()
        .filter(|decimal_exponent| (-max_exponent..max_exponent).contains(decimal_exponent))
    else {
        return Ok(None);
    };
    let (reduction_count, working_bits) =
        (get_reduction_count(bits) * 2, bits + get_reduction_count(bits) * 2 + SERIES_GUARD_BITS);
    let reduced_argument = remainder.unsigned_abs() >> (WORD_GUARD_BITS - SERIES_GUARD_BITS);
    let (mut term, mut sum) = (UBig::ONE << working_bits, UBig::ZERO);
    for divisor in 1u64.. {
        if term.is_zero() {
            break;
        }
        sum += &term;
        term = ((term * &reduced_argument) >> working_bits) / divisor;
        vm.poll()?;
    }
    for _ in 0..reduction_count {
        sum = sum.sqr() >> working_bits;
        vm.poll()?;
    }
    Ok(Some((sum >> (working_bits - bits), decimal_exponent)))
}
