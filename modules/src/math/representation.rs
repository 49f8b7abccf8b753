//! Rounding, classification and decomposition of floats.

use super::{check_tolerances, libm, raise_range_error};
use gantry_runtime::prelude::*;

/// Calls the special method `method` of `x` if it exists. Otherwise, converts `x` to a float and applies `round`.
#[inline]
fn round_with(vm: &Vm, x: Value, method: Name, round: fn(f64) -> f64) -> PyResult {
    if x.is_small_int() {
        return Ok(x);
    }
    let method_result = if x.is_object() { vm.call_special(x, method, &[])? } else { None };
    method_result.map_or_else(|| Int::from_f64(vm, round(vm.to_float(x)?)), Ok)
}

/// Returns the signed index of `x` in the ordered sequence of all floats, where zero has index 0.
fn to_ordinal(x: f64) -> i128 {
    i128::from(x.abs().to_bits()) * if x < 0.0 { -1 } else { 1 }
}

pub struct RepresentationFunctions;

#[py_functions]
impl RepresentationFunctions {
    /// Return the greatest integer that is at most `x`.
    #[py(intrinsic = Floor)]
    fn floor(vm: &Vm, x: Value) -> PyResult {
        round_with(vm, x, name!("__floor__"), f64::floor)
    }

    /// Return the least integer that is at least `x`.
    #[py(intrinsic = Ceil)]
    fn ceil(vm: &Vm, x: Value) -> PyResult {
        round_with(vm, x, name!("__ceil__"), f64::ceil)
    }

    /// Round `x` toward zero to an integer.
    fn trunc(vm: &Vm, x: Value) -> PyResult {
        vm.call_special(x, name!("__trunc__"), &[])?
            .ok_or_else(|| vm.type_error(format!("type {} doesn't define __trunc__ method", x.type_name())))
    }

    /// Return `abs(x)` as a float.
    #[py(intrinsic = Fabs)]
    fn fabs(x: f64) -> f64 {
        x.abs()
    }

    /// Return the magnitude of `x` with the sign of `y`.
    fn copysign(x: f64, y: f64) -> f64 {
        x.copysign(y)
    }

    /// Return whether `x` is neither infinite nor NaN.
    fn isfinite(x: f64) -> bool {
        x.is_finite()
    }

    /// Return whether `x` is infinite.
    fn isinf(x: f64) -> bool {
        x.is_infinite()
    }

    /// Return whether `x` is NaN.
    fn isnan(x: f64) -> bool {
        x.is_nan()
    }

    /// Return whether `a` and `b` differ by at most `max(abs_tol, rel_tol * max(abs(a), abs(b)))`.
    #[py(signature = (a, b, *, rel_tol = 1e-9, abs_tol = 0.0))]
    fn isclose(vm: &Vm, a: f64, b: f64, relative_tolerance: f64, absolute_tolerance: f64) -> PyResult<bool> {
        check_tolerances(vm, relative_tolerance, absolute_tolerance)?;
        let max_difference = absolute_tolerance.max(relative_tolerance * a.abs().max(b.abs()));
        Ok(a == b || a.is_finite() && b.is_finite() && (a - b).abs() <= max_difference)
    }

    /// Return `(m, e)` such that `x == m * 2**e`, with `0.5 <= abs(m) < 1` for a finite nonzero `x`.
    fn frexp(x: f64) -> (f64, i32) {
        let mut exponent = 0;
        (libm::frexp(x, &mut exponent), exponent)
    }

    /// Compute `x * 2**i`.
    fn ldexp(vm: &Vm, x: f64, i: Value) -> PyResult<f64> {
        if !Int::is_int(i) {
            return Err(vm.type_error("Expected an int as second argument to ldexp."));
        }
        let result = libm::ldexp(x, vm.to_clamped_size(i)?.clamp(i32::MIN as isize, i32::MAX as isize) as i32);
        if result.is_infinite() && x.is_finite() { Err(raise_range_error(vm)) } else { Ok(result) }
    }

    /// Split `x` into its fractional and integral parts, each with the sign of `x`.
    fn modf(x: f64) -> (f64, f64) {
        (if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x), x.trunc())
    }

    /// Return the float that is `steps` representable values from `x` in the direction of `y`.
    #[py(signature = (x, y, /, *, steps))]
    fn nextafter(vm: &Vm, x: f64, y: f64, steps: OrNone<Value>) -> PyResult<f64> {
        let steps = steps.0.map_or(Ok(Value::int(1)), |steps| vm.to_index(steps))?;
        if Int::is_negative(steps) {
            return Err(vm.value_error("steps must be a non-negative integer"));
        }
        let (steps, distance) =
            (i128::try_from(Int::to_big(steps)).unwrap_or(i128::MAX), to_ordinal(y) - to_ordinal(x));
        if steps == 0 || x.is_nan() {
            return Ok(x);
        }
        if y.is_nan() || steps > distance.abs() {
            return Ok(y);
        }
        let target = to_ordinal(x) + steps * distance.signum();
        Ok(f64::from_bits(target.unsigned_abs() as u64).copysign(if target == 0 { x } else { target as f64 }))
    }

    /// Return the unit in the last place of `x`.
    fn ulp(x: f64) -> f64 {
        match x.abs() {
            f64::INFINITY => f64::INFINITY,
            f64::MAX => f64::MAX - f64::MAX.next_down(),
            magnitude => magnitude.next_up() - magnitude,
        }
    }
}
