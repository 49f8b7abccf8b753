//! Interruption of long-running int operations by signal handlers.
//!
//! Calls into `dashu_int` cannot be cancelled, so exponentiation is split into steps with a poll after each, and any
//! single long call runs on a worker thread while the caller polls. After an exception, the worker finishes that call
//! and exits.

use super::ops::BitTest;
use super::{IBig, UBig};
use crate::prelude::*;
use crate::{gc, system};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// The size in bits from which a product, a quotient or a root takes tens of milliseconds.
pub const LONG_PRODUCT_BITS: usize = 1 << 24;
/// The size in bits from which conversion to or from decimal takes tens of milliseconds.
pub const LONG_CONVERSION_BITS: usize = 1 << 22;
/// The size in bits from which a greatest common divisor or a modular inverse takes tens of milliseconds. Both take
/// quadratic time.
pub const LONG_GCD_BITS: usize = 1 << 18;
/// If an operand has fewer bits than this, multiplication and division are about as fast as copying.
const MIN_OPERAND_BITS: usize = 1 << 12;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub fn is_long_product(left_bits: usize, right_bits: usize) -> bool {
    left_bits + right_bits >= LONG_PRODUCT_BITS && left_bits.min(right_bits) >= MIN_OPERAND_BITS
}

pub fn is_long_division(dividend_bits: usize, divisor_bits: usize) -> bool {
    is_long_product(dividend_bits.saturating_sub(divisor_bits), divisor_bits)
}

fn is_long_power(base_bits: usize, exponent: usize) -> bool {
    base_bits > 1 && exponent > 1 && base_bits.saturating_mul(exponent) >= LONG_PRODUCT_BITS
}

/// Returns whether applying `op` to `left` and `right` may poll, and therefore run Python code.
#[inline]
pub fn is_long_operation(op: BinaryOp, left: Value, right: Value) -> bool {
    // Counts whole limbs, so the result is an upper bound on the bit length.
    let count_bits =
        |number: Value| number.downcast::<Int>().map_or(1, |int| int.value.as_sign_words().1.len().max(1)) * 64;
    match op {
        BinaryOp::Mul => count_bits(left) + count_bits(right) >= LONG_PRODUCT_BITS,
        BinaryOp::FloorDiv | BinaryOp::Mod | BinaryOp::DivMod => count_bits(left) >= LONG_PRODUCT_BITS,
        BinaryOp::Pow => Int::as_big(left).zip(Int::as_big(right)).is_some_and(|(base, exponent)| {
            is_long_power(base.bit_len(), usize::try_from(&*exponent).unwrap_or(usize::MAX))
        }),
        _ => false,
    }
}

/// Applies `operation` to `operands`: on a worker thread if `is_long`, and otherwise directly.
#[inline(always)]
pub fn run_interruptibly<T: Clone + Send + Sync + 'static, R: Send + 'static, const N: usize>(
    vm: &Vm,
    is_long: bool,
    operands: [&T; N],
    operation: impl Fn([&T; N]) -> R + Send + Sync + 'static,
) -> PyResult<R> {
    if !is_long {
        return Ok(operation(operands));
    }
    let operands = operands.map(T::clone);
    run_on_worker(vm, Arc::new(move || operation(operands.each_ref())))
}

#[cold]
fn run_on_worker<R: Send + 'static>(vm: &Vm, operation: Arc<dyn Fn() -> R + Send + Sync>) -> PyResult<R> {
    vm.poll()?;
    let ((sender, mut receiver), shared_operation) = (channel(), operation.clone());
    let run_worker = move || {
        system::block_signals();
        _ = sender.send(shared_operation());
    };
    // Under a memory limit, a worker's stack and abandoned operands would take memory that the program needs.
    if gc::is_memory_limited() || std::thread::Builder::new().name("gantry-int".into()).spawn(run_worker).is_err() {
        return Ok(operation());
    }
    let process_id = std::process::id();
    loop {
        let borrowed_receiver = &mut receiver;
        match vm.without_gil(move || borrowed_receiver.recv_timeout(POLL_INTERVAL)) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Disconnected) => return Err(vm.memory_error()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let poll_result = vm.poll();
        if std::process::id() != process_id {
            // A signal handler forked. The worker does not exist in this process, and may have held the channel's lock.
            std::mem::forget(receiver);
            return poll_result.and_then(|()| run_on_worker(vm, operation));
        }
        poll_result?;
    }
}

pub fn multiply(vm: &Vm, left: &UBig, right: &UBig) -> PyResult<UBig> {
    run_interruptibly(vm, is_long_product(left.bit_len(), right.bit_len()), [left, right], |[left, right]| left * right)
}

pub(super) fn compute_integer_power(vm: &Vm, base: &IBig, exponent: usize) -> PyResult<IBig> {
    if !is_long_power(base.bit_len(), exponent) {
        return Ok(base.pow(exponent));
    }
    if let Some(zero_count @ 1..) = base.trailing_zeros() {
        return Ok(compute_integer_power(vm, &(base >> zero_count), exponent)? << (zero_count * exponent));
    }
    let root = compute_integer_power(vm, base, exponent / 2)?;
    let square = run_interruptibly(vm, true, [&root], |[root]| IBig::from(root.sqr()))?;
    if exponent.is_multiple_of(2) {
        return Ok(square);
    }
    let is_long = is_long_product(square.bit_len(), base.bit_len());
    run_interruptibly(vm, is_long, [&square, base], |[square, base]| square * base)
}

/// Returns whether a modular power with `exponent` and `modulus` takes more than about 100 ms.
pub(super) fn is_long_modular_power(exponent: &UBig, modulus: &UBig) -> bool {
    let step_cost = (modulus.as_words().len() + 2).saturating_pow(2);
    !exponent.is_zero() && exponent.bit_len().saturating_mul(step_cost) >= 1 << 27
}

/// Computes `base ** exponent` in a ring by fixed-window exponentiation, and polls at each bit of `exponent`, which
/// must not be zero.
pub(super) fn compute_residue_power<T: Clone + for<'a> std::ops::MulAssign<&'a T>>(
    vm: &Vm,
    base: T,
    exponent: &UBig,
    compute_square: impl Fn(&T) -> T,
) -> PyResult<T> {
    let window_bits = (exponent.bit_len().ilog2() as usize / 2).clamp(1, 7);
    // `powers[index]` is `base ** (index + 1)`.
    let mut powers = vec![base.clone()];
    for index in 0..(1 << window_bits) - 2 {
        vm.poll()?;
        let mut power = powers[index].clone();
        power *= &base;
        powers.push(power);
    }
    let read_window = |index: usize| {
        (0..window_bits).fold(0, |digit, bit| digit | usize::from(exponent.bit(index * window_bits + bit)) << bit)
    };
    let top_index = (exponent.bit_len() - 1) / window_bits;
    let mut result = powers[read_window(top_index) - 1].clone();
    for index in (0..top_index).rev() {
        for _ in 0..window_bits {
            vm.poll()?;
            result = compute_square(&result);
        }
        if let digit @ 1.. = read_window(index) {
            result *= &powers[digit - 1];
        }
    }
    Ok(result)
}
