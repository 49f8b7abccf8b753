//! Sums, products and norms with extended intermediate precision.

use super::libm;
use gantry_runtime::prelude::*;
use gantry_runtime::types::number;
use smallvec::SmallVec;

/// Returns the rounded `a + b` and its rounding error, whose sum is exact (Knuth's TwoSum).
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_virtual = sum - a;
    (sum, (a - (sum - b_virtual)) + (b - b_virtual))
}

/// An exact sum of finite floats, as Shewchuk's expansion: parts that do not overlap, smallest first.
#[derive(Default)]
struct Expansion(SmallVec<f64, 16>);

impl Expansion {
    /// Adds `total` to the expansion. Returns false on overflow.
    #[inline]
    fn add(&mut self, mut total: f64) -> bool {
        let (parts, mut nonzero_count) = (&mut self.0[..], 0);
        for index in 0..parts.len() {
            let (large, small) =
                if total.abs() < parts[index].abs() { (parts[index], total) } else { (total, parts[index]) };
            total = large + small;
            let error = small - (total - large);
            if error != 0.0 {
                parts[nonzero_count] = error;
                nonzero_count += 1;
            }
        }
        self.0.truncate(nonzero_count);
        if total != 0.0 {
            self.0.push(total);
        }
        total.is_finite()
    }

    fn into_f64(mut self) -> f64 {
        let (mut total, mut error) = (0.0, 0.0);
        while let (0.0, Some(&part)) = (error, self.0.last()) {
            (total, error) = two_sum(total, part);
            self.0.pop();
        }
        // Correct round-half-even: the value is not a tie if the remaining parts have the same sign as `error`.
        let has_same_sign = self.0.last().is_some_and(|part| (*part < 0.0) == (error < 0.0));
        let adjusted = total + 2.0 * error;
        if has_same_sign && adjusted - total == 2.0 * error { adjusted } else { total }
    }
}

/// A sum of products in triple-double precision.
#[derive(Clone, Copy, Default)]
struct DotProduct([f64; 3]);

impl DotProduct {
    #[inline]
    fn add_product(self, a: f64, b: f64) -> Self {
        let ([high, middle, low], product) = (self.0, a * b);
        let (high, carry) = two_sum(high, product);
        let (middle, first_error) = two_sum(middle, a.mul_add(b, -product));
        let (middle, second_error) = two_sum(middle, carry);
        DotProduct([high, middle, low + first_error + second_error])
    }

    fn to_f64(self) -> f64 {
        let (sum, error) = two_sum(self.0[1], self.0[0]);
        self.0[2] + error + sum
    }
}

/// Returns the Euclidean norm of `coordinates`, which is correctly rounded in nearly all cases.
fn compute_norm(coordinates: &[f64]) -> f64 {
    let max_magnitude = coordinates.iter().fold(0.0, |max_magnitude, x| x.abs().max(max_magnitude));
    if max_magnitude.is_finite() && coordinates.iter().any(|x| x.is_nan()) {
        return f64::NAN;
    }
    if max_magnitude.is_infinite() || max_magnitude == 0.0 {
        return max_magnitude;
    }
    // Scaling by a power of two is exact, and keeps the squares in range.
    let exponent = if (1e-100..1e100).contains(&max_magnitude) { 0 } else { max_magnitude.log2() as i32 };
    let scale = |x: f64, shift: i32| if shift == 0 { x } else { libm::ldexp(x, shift) };
    let squares =
        coordinates.iter().map(|&x| scale(x, -exponent)).fold(DotProduct::default(), |sum, x| sum.add_product(x, x));
    let estimate = squares.to_f64().sqrt();
    scale(estimate + squares.add_product(-estimate, estimate).to_f64() / (2.0 * estimate), exponent)
}

/// Converts `a` and `b` to floats if one is an exact float and the other is an exact float, an int or a bool.
#[inline]
fn to_float_factors(a: Value, b: Value) -> Option<(f64, f64)> {
    let as_exact_float = |x: Value| x.as_float().filter(|_| !x.is_object() || x.downcast_exact::<Float>().is_some());
    let int_to_float = |x: Value| Int::as_big(x).filter(|_| x.class().is_builtin()).map(|int| int.to_f64().value());
    match (as_exact_float(a), as_exact_float(b)) {
        (None, None) => None,
        (first, second) => first.or_else(|| int_to_float(a)).zip(second.or_else(|| int_to_float(b))),
    }
}

#[inline]
fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
    if left.is_object() || right.is_object() {
        vm.apply_binary_op(op, left, right)
    } else {
        number::apply_binary_op(vm, op, left, right)
    }
}

pub struct SumFunctions;

#[py_functions]
impl SumFunctions {
    /// Return the exact sum of the numbers in `seq`, with a single rounding.
    fn fsum(vm: &Vm, seq: Value) -> PyResult<f64> {
        let (mut sum, mut infinities, mut nans) = (Expansion::default(), 0.0, 0.0);
        vm.for_each(seq, |item| {
            match vm.to_float(item)? {
                x if x.is_nan() => (nans, sum) = (x, Expansion::default()),
                x if x.is_infinite() => (infinities, sum) = (infinities + x, Expansion::default()),
                x if !sum.add(x) => return Err(vm.overflow_error("intermediate overflow in fsum")),
                _ => {}
            }
            Ok(())
        })?;
        match infinities + nans {
            _ if infinities.is_nan() => Err(vm.value_error("-inf + inf in fsum")),
            0.0 => Ok(sum.into_f64()),
            nonfinite_sum => Ok(nonfinite_sum),
        }
    }

    /// Return the product of `start` and the items of `iterable`.
    #[py(signature = (iterable, /, *, start = Value::int(1)))]
    fn prod(vm: &Vm, iterable: Value, start: Value) -> PyResult {
        let mut product = start;
        vm.for_each(iterable, |item| apply_binary_op(vm, BinaryOp::Mul, product, item).map(|next| product = next))?;
        Ok(product)
    }

    /// Return the dot product of the iterables `p` and `q`.
    fn sumprod(vm: &Vm, p: Value, q: Value) -> PyResult {
        let (left, right) = (vm.iter(p)?, vm.iter(q)?);
        let (mut total, mut float_sum) = (Value::int(0), None::<DotProduct>);
        // Extended precision applies to the first run of floats, and only if it is preceded by word-sized ints alone.
        let mut uses_extended_precision = true;
        loop {
            let pair = match (vm.next(left)?, vm.next(right)?) {
                (Some(a), Some(b)) => Some((a, b)),
                (None, None) => None,
                _ => return Err(vm.value_error("Inputs are not the same length")),
            };
            let factors = pair.filter(|_| uses_extended_precision).and_then(|(a, b)| to_float_factors(a, b));
            if let Some(sum) =
                factors.map(|(a, b)| float_sum.unwrap_or_default().add_product(a, b)).filter(|sum| sum.0[0].is_finite())
            {
                float_sum = Some(sum);
                continue;
            }
            uses_extended_precision &=
                float_sum.is_none() && pair.is_some_and(|(a, b)| a.is_small_int() && b.is_small_int());
            if let Some(sum) = float_sum.take() {
                total = apply_binary_op(vm, BinaryOp::Add, total, Value::float(sum.to_f64()))?;
            }
            let Some((a, b)) = pair else { return Ok(total) };
            total = apply_binary_op(vm, BinaryOp::Add, total, apply_binary_op(vm, BinaryOp::Mul, a, b)?)?;
            uses_extended_precision &= Int::to_i64(total).is_some();
        }
    }

    /// Return the Euclidean norm of the vector whose coordinates are the arguments.
    /// Signature: `($module, /, *coordinates)`
    fn hypot(vm: &Vm, coordinates: &[Value]) -> PyResult<f64> {
        Ok(compute_norm(&coordinates.iter().map(|&x| vm.to_float(x)).collect::<PyResult<SmallVec<f64, 8>>>()?))
    }

    /// Compute the Euclidean distance from point `p` to point `q`.
    fn dist(vm: &Vm, p: Value, q: Value) -> PyResult<f64> {
        let (p, q) = (vm.to_tuple(p)?, vm.to_tuple(q)?);
        if p.len() != q.len() {
            return Err(vm.value_error("both points must have the same number of dimensions"));
        }
        let differences = p.iter().zip(q.iter()).map(|(a, b)| Ok(vm.to_float(a)? - vm.to_float(b)?));
        Ok(compute_norm(&differences.collect::<PyResult<SmallVec<f64, 8>>>()?))
    }
}
