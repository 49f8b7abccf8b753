//! Number theory and combinatorics.

use gantry_runtime::prelude::*;
use gantry_runtime::types::int::interrupt::{self, LONG_GCD_BITS, LONG_PRODUCT_BITS, multiply, run_interruptibly};
use gantry_runtime::types::int::ops::{BitTest, Gcd, SquareRoot, UnsignedAbs};
use gantry_runtime::types::int::{IBig, UBig, check_allocation_size};

/// A product with fewer factors is computed sequentially instead of by binary splitting.
const MIN_SPLIT_FACTORS: u64 = 16;
/// The maximum number of distinct positive factors whose product can fit in a `u128`.
const MAX_WORD_FACTORS: u64 = 34;

fn to_magnitude(vm: &Vm, integer: Value) -> PyResult<UBig> {
    Ok(Int::to_big(vm.to_index(integer)?).unsigned_abs())
}

/// Returns the absolute values of `integers` if it consists of exactly two nonzero small ints.
fn to_word_pair(integers: &[Value]) -> Option<(u64, u64)> {
    let &[a, b] = integers else { return None };
    Some((a.as_small_int()?.unsigned_abs(), b.as_small_int()?.unsigned_abs())).filter(|&(a, b)| a != 0 && b != 0)
}

/// Returns `gcd(a, b)`. Starts with one Euclidean step, since binary GCD is slow on operands of very different sizes.
fn compute_word_gcd(a: u64, b: u64) -> u64 {
    a.min(b).gcd(a.max(b) % a.min(b))
}

fn compute_big_gcd(vm: &Vm, a: &UBig, b: &UBig) -> PyResult<UBig> {
    let is_long_running = a.bit_len().min(b.bit_len()) >= LONG_GCD_BITS;
    run_interruptibly(vm, is_long_running, [a, b], |[a, b]| if a.is_zero() || b.is_zero() { a + b } else { a.gcd(b) })
}

fn divide(vm: &Vm, dividend: &UBig, divisor: &UBig) -> PyResult<UBig> {
    let is_long_running = interrupt::is_long_division(dividend.bit_len(), divisor.bit_len());
    run_interruptibly(vm, is_long_running, [dividend, divisor], |[dividend, divisor]| dividend / divisor)
}

/// Returns `max_factor * (max_factor - 1) * ...` with `count` factors. Binary splitting balances the operand sizes.
fn compute_falling_factorial(vm: &Vm, max_factor: &UBig, count: u64) -> PyResult<UBig> {
    let compute_in_u128 = |max_factor: u64| {
        (0..count).try_fold(1u128, |product, offset| product.checked_mul((max_factor - offset).into()))
    };
    if let Some(product) =
        u64::try_from(max_factor).ok().filter(|_| count <= MAX_WORD_FACTORS).and_then(compute_in_u128)
    {
        return Ok(product.into());
    }
    if count < MIN_SPLIT_FACTORS {
        return Ok((0..count).map(|offset| max_factor - offset).product());
    }
    vm.poll()?;
    check_allocation_size(vm, max_factor.bit_len().saturating_mul(count as usize))?;
    let half = count / 2;
    multiply(
        vm,
        &compute_falling_factorial(vm, max_factor, half)?,
        &compute_falling_factorial(vm, &(max_factor - half), count - half)?,
    )
}

/// Returns `comb(n, k)`, or `None` if `k > n` or the intermediate permutation count overflows a `u64`.
fn compute_word_binomial((n, k): (u64, u64)) -> Option<u64> {
    let k = k.min(n.checked_sub(k)?);
    let permutation_count = (0..k).try_fold(1u64, |product, offset| product.checked_mul(n - offset))?;
    Some(permutation_count / (1..=k).product::<u64>())
}

fn parse_n_and_k(vm: &Vm, n: Value, k: Value) -> PyResult<(UBig, UBig)> {
    let (n, k) = (vm.to_index(n)?, vm.to_index(k)?);
    let to_nonnegative = |name: &str, number: Value| {
        UBig::try_from(Int::to_big(number))
            .map_err(|_| vm.value_error(format!("{name} must be a non-negative integer")))
    };
    Ok((to_nonnegative("n", n)?, to_nonnegative("k", k)?))
}

fn check_factor_count(vm: &Vm, count: &UBig, message_prefix: &str) -> PyResult<u64> {
    i64::try_from(count)
        .map(i64::cast_unsigned)
        .map_err(|_| vm.overflow_error(format!("{message_prefix} {}", i64::MAX)))
}

pub struct IntegerFunctions;

#[py_functions]
impl IntegerFunctions {
    /// Return the greatest common divisor of the arguments.
    /// Signature: `($module, /, *integers)`
    fn gcd(vm: &Vm, integers: &[Value]) -> PyResult {
        if let Some((a, b)) = to_word_pair(integers) {
            return Ok(compute_word_gcd(a, b).into_value());
        }
        let accumulate = |divisor: UBig, &next: &Value| compute_big_gcd(vm, &divisor, &to_magnitude(vm, next)?);
        integers.iter().try_fold(UBig::ZERO, accumulate).map(|divisor| Int::from_big(divisor.into()))
    }

    /// Return the least common multiple of the arguments.
    /// Signature: `($module, /, *integers)`
    fn lcm(vm: &Vm, integers: &[Value]) -> PyResult {
        if let Some((a, b)) = to_word_pair(integers) {
            return Ok(Int::from_i128(i128::from(a / compute_word_gcd(a, b)) * i128::from(b)));
        }
        let accumulate = |multiple: UBig, &next: &Value| {
            let next = to_magnitude(vm, next)?;
            if next.is_zero() {
                return Ok(next);
            }
            multiply(vm, &divide(vm, &multiple, &compute_big_gcd(vm, &multiple, &next)?)?, &next)
        };
        integers.iter().try_fold(UBig::ONE, accumulate).map(|multiple| Int::from_big(multiple.into()))
    }

    /// Return the floor of the square root of `n`.
    fn isqrt(vm: &Vm, n: Value) -> PyResult {
        if let Some(root) = n.as_small_int().and_then(i64::checked_isqrt) {
            return Ok(Value::int(root));
        }
        let n = UBig::try_from(Int::to_big(vm.to_index(n)?));
        let n = n.map_err(|_| vm.value_error("isqrt() argument must be nonnegative"))?;
        Ok(Int::from_big(run_interruptibly(vm, n.bit_len() >= LONG_PRODUCT_BITS, [&n], |[n]| n.sqrt())?.into()))
    }

    /// Return the product of the integers from 1 to `n`.
    fn factorial(vm: &Vm, n: Value) -> PyResult<IBig> {
        if let Some(n @ 0..=20) = n.as_small_int() {
            return Ok((1..=n).product::<i64>().into());
        }
        let n = UBig::try_from(Int::to_big(vm.to_index(n)?));
        let n = n.map_err(|_| vm.value_error("factorial() not defined for negative values"))?;
        compute_falling_factorial(vm, &n, check_factor_count(vm, &n, "factorial() argument should not exceed")?)
            .map(IBig::from)
    }

    /// Return the number of `k`-permutations of `n` items. `k` defaults to `n`.
    fn perm(vm: &Vm, n: Value, k: OrNone<Value>) -> PyResult<IBig> {
        let Some(k) = k.0 else { return Self::factorial(vm, n) };
        let (n, k) = parse_n_and_k(vm, n, k)?;
        if k > n {
            return Ok(IBig::ZERO);
        }
        compute_falling_factorial(vm, &n, check_factor_count(vm, &k, "k must not exceed")?).map(IBig::from)
    }

    /// Return the number of `k`-combinations of `n` items (the binomial coefficient).
    fn comb(vm: &Vm, n: Value, k: Value) -> PyResult<IBig> {
        if let Some(count) = to_word_pair(&[n, k])
            .filter(|_| !Int::is_negative(n) && !Int::is_negative(k))
            .and_then(compute_word_binomial)
        {
            return Ok(count.into());
        }
        let (n, k) = parse_n_and_k(vm, n, k)?;
        if k > n {
            return Ok(IBig::ZERO);
        }
        let k = (&n - &k).min(k);
        let count = check_factor_count(vm, &k, "min(n - k, k) must not exceed")?;
        divide(vm, &compute_falling_factorial(vm, &n, count)?, &compute_falling_factorial(vm, &k, count)?)
            .map(IBig::from)
    }
}
