//! Powers, logarithms, trigonometry and special functions.

use super::{libm, raise_domain_error, raise_range_error};
use gantry_runtime::format::format_float_repr;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::{self, IBig};
use gantry_runtime::types::number;

const FINITE_DOMAIN: &str = "a finite input";
const POSITIVE_DOMAIN: &str = "a positive input";
const UNIT_RANGE_DOMAIN: &str = "a number in range from -1 up to 1";
const GAMMA_DOMAIN: &str = "a noninteger or positive integer";

/// Returns `result`. Raises ValueError if `x` is outside `domain` or is a pole, and OverflowError on overflow.
#[inline(always)]
fn check_result(vm: &Vm, x: f64, result: f64, domain: &str, is_pole: impl FnOnce(f64) -> bool) -> PyResult<f64> {
    if result.is_finite() || x.is_nan() || x.is_infinite() && result.is_infinite() {
        Ok(result)
    } else if result.is_nan() || is_pole(x) {
        Err(vm.value_error(format!("expected {domain}, got {}", format_float_repr(x))))
    } else {
        Err(raise_range_error(vm))
    }
}

fn is_always_pole(_: f64) -> bool {
    true
}

fn is_never_pole(_: f64) -> bool {
    false
}

fn is_gamma_pole(x: f64) -> bool {
    x <= 0.0 && x.fract() == 0.0
}

/// Returns `gamma(x)`. Multiplies directly for a small integer `x`, where `tgamma` can be inexact even though the
/// factorial is exactly representable.
fn compute_gamma(x: f64) -> f64 {
    const MAX_EXACT_ARGUMENT: f64 = 23.0;
    match x {
        1.0..=MAX_EXACT_ARGUMENT if x.fract() == 0.0 => (1..x as u32).map(f64::from).product(),
        _ => libm::tgamma(x),
    }
}

pub struct CheckedFunctions;

macro_rules! define_checked_functions {
    ($($(#[$meta:meta])* $name:ident = $function:path, $domain:expr, $is_pole:ident;)*) => {
        #[py_functions]
        impl CheckedFunctions {$(
            $(#[$meta])*
            fn $name(vm: &Vm, x: f64) -> PyResult<f64> {
                check_result(vm, x, $function(x), $domain, $is_pole)
            }
        )*}
    };
}

define_checked_functions! {
    /// Return the angle, in radians, whose cosine is `x`.
    acos = f64::acos, UNIT_RANGE_DOMAIN, is_never_pole;
    /// Return the inverse of `cosh` at `x`.
    acosh = libm::acosh, "argument value not less than 1", is_never_pole;
    /// Return the angle, in radians, whose sine is `x`.
    asin = f64::asin, UNIT_RANGE_DOMAIN, is_never_pole;
    /// Return the inverse of `sinh` at `x`.
    asinh = libm::asinh, FINITE_DOMAIN, is_never_pole;
    /// Return the angle, in radians, whose tangent is `x`.
    atan = f64::atan, FINITE_DOMAIN, is_never_pole;
    /// Return the inverse of `tanh` at `x`.
    atanh = libm::atanh, "a number between -1 and 1", is_always_pole;
    /// Compute the cube root of `x`.
    cbrt = f64::cbrt, FINITE_DOMAIN, is_never_pole;
    /// Compute the cosine of the angle `x`, in radians.
    #[py(intrinsic = Cos)]
    cos = f64::cos, FINITE_DOMAIN, is_never_pole;
    /// Compute the hyperbolic cosine of `x`.
    cosh = f64::cosh, FINITE_DOMAIN, is_never_pole;
    /// Evaluate the error function at `x`.
    erf = libm::erf, FINITE_DOMAIN, is_never_pole;
    /// Return `1 - erf(x)`, without loss of precision for large `x`.
    erfc = libm::erfc, FINITE_DOMAIN, is_never_pole;
    /// Return `e ** x`.
    #[py(intrinsic = Exp)]
    exp = f64::exp, FINITE_DOMAIN, is_never_pole;
    /// Return `2 ** x`.
    exp2 = f64::exp2, FINITE_DOMAIN, is_never_pole;
    /// Return `exp(x) - 1`, without loss of precision for small `x`.
    expm1 = f64::exp_m1, FINITE_DOMAIN, is_never_pole;
    /// Evaluate the gamma function at `x`.
    gamma = compute_gamma, GAMMA_DOMAIN, is_gamma_pole;
    /// Return `log(abs(gamma(x)))`.
    lgamma = libm::lgamma, GAMMA_DOMAIN, is_gamma_pole;
    /// Return `log(1 + x)`, without loss of precision for small `x`.
    log1p = f64::ln_1p, "argument value > -1", is_always_pole;
    /// Compute the sine of the angle `x`, in radians.
    #[py(intrinsic = Sin)]
    sin = f64::sin, FINITE_DOMAIN, is_never_pole;
    /// Compute the hyperbolic sine of `x`.
    sinh = f64::sinh, FINITE_DOMAIN, is_never_pole;
    /// Compute the square root of `x`.
    #[py(intrinsic = Sqrt)]
    sqrt = f64::sqrt, "a nonnegative input", is_never_pole;
    /// Compute the tangent of the angle `x`, in radians.
    tan = f64::tan, FINITE_DOMAIN, is_never_pole;
    /// Compute the hyperbolic tangent of `x`.
    tanh = f64::tanh, FINITE_DOMAIN, is_never_pole;
}

/// Returns `log(x)`. Also supports an int `x` that is too large for a float.
#[inline]
fn compute_logarithm(vm: &Vm, x: Value, log: fn(f64) -> f64) -> PyResult<f64> {
    let Some(integer) = Int::as_big(x) else {
        let x = vm.to_float(x)?;
        return check_result(vm, x, log(x), POSITIVE_DOMAIN, is_always_pole);
    };
    match integer.to_f64().value() {
        ..=0.0 => Err(vm.value_error(format!("expected {POSITIVE_DOMAIN}"))),
        f64::INFINITY => {
            let bits = Int::bit_length(x);
            let fraction = int::true_divide(&integer, &(IBig::ONE << bits));
            Ok(log(fraction) + log(2.0) * bits as f64)
        }
        nearest => Ok(log(nearest)),
    }
}

/// Returns `result`. Raises ValueError if it is NaN although neither `x` nor `y` is NaN.
fn check_domain(vm: &Vm, x: f64, y: f64, result: f64) -> PyResult<f64> {
    if result.is_nan() && !x.is_nan() && !y.is_nan() { Err(raise_domain_error(vm)) } else { Ok(result) }
}

pub struct ElementaryFunctions;

#[py_functions]
impl ElementaryFunctions {
    /// Compute the logarithm of `x` to `base` (default: `e`).
    #[py(intrinsic = Log)]
    fn log(vm: &Vm, x: Value, base: Option<Value>) -> PyResult<f64> {
        let natural_log = compute_logarithm(vm, x, f64::ln)?;
        let Some(base) = base else { return Ok(natural_log) };
        number::float_true_div(natural_log, compute_logarithm(vm, base, f64::ln)?)
            .ok_or_else(|| number::raise_zero_division(vm))
    }

    /// Compute the logarithm of `x` to base 2.
    fn log2(vm: &Vm, x: Value) -> PyResult<f64> {
        compute_logarithm(vm, x, f64::log2)
    }

    /// Compute the logarithm of `x` to base 10.
    fn log10(vm: &Vm, x: Value) -> PyResult<f64> {
        compute_logarithm(vm, x, f64::log10)
    }

    /// Return `x ** y` in floating-point arithmetic.
    fn pow(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        number::float_pow(x, y)
            .ok_or_else(|| if x == 0.0 || x.powf(y).is_nan() { raise_domain_error(vm) } else { raise_range_error(vm) })
    }

    /// Return the polar angle of the point `(x, y)`, in radians.
    fn atan2(y: f64, x: f64) -> f64 {
        y.atan2(x)
    }

    /// Return the remainder of `x / y` that has the sign of `x`.
    fn fmod(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        check_domain(vm, x, y, x % y)
    }

    /// Return the difference between `x` and the nearest multiple of `y`.
    fn remainder(vm: &Vm, x: f64, y: f64) -> PyResult<f64> {
        check_domain(vm, x, y, libm::remainder(x, y))
    }

    /// Return `x * y + z`, with a single rounding.
    fn fma(vm: &Vm, x: f64, y: f64, z: f64) -> PyResult<f64> {
        let (result, operands) = (x.mul_add(y, z), [x, y, z]);
        if result.is_nan() && !operands.into_iter().any(f64::is_nan) {
            return Err(vm.value_error("invalid operation in fma"));
        }
        if result.is_infinite() && operands.into_iter().all(f64::is_finite) {
            return Err(vm.overflow_error("overflow in fma"));
        }
        Ok(result)
    }

    /// Return the angle `x`, in radians, as degrees.
    fn degrees(x: f64) -> f64 {
        x.to_degrees()
    }

    /// Return the angle `x`, in degrees, as radians.
    fn radians(x: f64) -> f64 {
        x.to_radians()
    }
}
