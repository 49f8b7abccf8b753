//! `cmath`, implemented with libc's complex functions.

use crate::math::{add_constants, check_tolerances, raise_domain_error, raise_range_error};
use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex64;
use std::f64::consts::LN_10;

pub static MODULE: ModuleDef = ModuleDef {
    name: "cmath",
    doc: "Mathematical functions of complex numbers.",
    functions: &[Elementary::MEMBERS, Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        add_constants(module);
        module.add("infj", Complex64::new(0.0, f64::INFINITY));
        module.add("nanj", Complex64::new(0.0, f64::NAN));
        Ok(())
    },
};

fn has_nan(z: Complex64) -> bool {
    z.re.is_nan() || z.im.is_nan()
}

/// Raises ValueError if `result` has a NaN and `z` has none. An infinite `result` for a finite `z` raises ValueError if
/// the function `has_poles`, and OverflowError otherwise.
fn check_result(vm: &Vm, z: Complex64, result: Complex64, has_poles: bool) -> PyResult<Complex64> {
    let is_unbounded = z.is_finite() && result.is_infinite();
    match is_unbounded {
        true if !has_poles => Err(raise_range_error(vm)),
        _ if is_unbounded || has_nan(result) && !has_nan(z) => Err(raise_domain_error(vm)),
        _ => Ok(result),
    }
}

struct Elementary;

macro_rules! define_elementary_functions {
    ($($(#[$meta:meta])* $name:ident = $function:ident, has_poles: $has_poles:literal;)*) => {
        // SAFETY: each function takes and returns a `double complex`, which has the ABI of a struct of two doubles.
        unsafe extern "C" {
            safe fn clog(z: Complex64) -> Complex64;
            $(safe fn $function(z: Complex64) -> Complex64;)*
        }

        #[py_functions]
        impl Elementary {$(
            $(#[$meta])*
            fn $name(vm: &Vm, z: Complex64) -> PyResult<Complex64> {
                check_result(vm, z, $function(z), $has_poles)
            }
        )*}
    };
}

define_elementary_functions! {
    /// Returns the inverse cosine of `z`.
    acos = cacos, has_poles: false;
    /// Returns the inverse hyperbolic cosine of `z`.
    acosh = cacosh, has_poles: false;
    /// Returns the inverse sine of `z`.
    asin = casin, has_poles: false;
    /// Returns the inverse hyperbolic sine of `z`.
    asinh = casinh, has_poles: false;
    /// Returns the inverse tangent of `z`.
    atan = catan, has_poles: true;
    /// Returns the inverse hyperbolic tangent of `z`.
    atanh = catanh, has_poles: true;
    /// Returns the cosine of `z`.
    cos = ccos, has_poles: false;
    /// Returns the hyperbolic cosine of `z`.
    cosh = ccosh, has_poles: false;
    /// Returns `e ** z`.
    exp = cexp, has_poles: false;
    /// Returns the sine of `z`.
    sin = csin, has_poles: false;
    /// Returns the hyperbolic sine of `z`.
    sinh = csinh, has_poles: false;
    /// Returns the square root of `z` whose real part is non-negative.
    sqrt = csqrt, has_poles: false;
    /// Returns the tangent of `z`.
    tan = ctan, has_poles: false;
    /// Returns the hyperbolic tangent of `z`.
    tanh = ctanh, has_poles: false;
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the logarithm of `z` to `base`, which defaults to e.
    fn log(vm: &Vm, z: Complex64, base: Option<Complex64>) -> PyResult<Complex64> {
        let natural_log = check_result(vm, z, clog(z), true)?;
        base.map_or(Ok(natural_log), |base| {
            natural_log.divide(check_result(vm, base, clog(base), true)?).ok_or_else(|| raise_domain_error(vm))
        })
    }

    /// Returns the base-10 logarithm of `z`.
    fn log10(vm: &Vm, z: Complex64) -> PyResult<Complex64> {
        check_result(vm, z, clog(z).map(|part| part / LN_10), true)
    }

    /// Returns the angle of `z` from the positive real axis, in radians.
    fn phase(z: Complex64) -> f64 {
        z.im.atan2(z.re)
    }

    /// Returns the magnitude and the phase of `z`.
    fn polar(vm: &Vm, z: Complex64) -> PyResult<(f64, f64)> {
        Ok((z.checked_abs().ok_or_else(|| raise_range_error(vm))?, Self::phase(z)))
    }

    /// Returns the complex number with magnitude `r` and phase `phi`.
    fn rect(vm: &Vm, r: f64, phi: f64) -> PyResult<Complex64> {
        match r.abs() {
            0.0 if !phi.is_finite() => Ok(Complex64::from_real(0.0)),
            0.0.. if phi.is_infinite() => Err(raise_domain_error(vm)),
            f64::INFINITY if phi.is_nan() => Ok(Complex64::new(f64::INFINITY, f64::NAN)),
            _ if phi == 0.0 => Ok(Complex64::new(r, if r.is_nan() { 0.0 } else { phi * r.signum() })),
            _ => Ok(Complex64::new(r * phi.cos(), r * phi.sin())),
        }
    }

    /// Returns whether both parts of `z` are finite.
    fn isfinite(z: Complex64) -> bool {
        z.is_finite()
    }

    /// Returns whether either part of `z` is infinite.
    fn isinf(z: Complex64) -> bool {
        z.is_infinite()
    }

    /// Returns whether either part of `z` is a NaN.
    fn isnan(z: Complex64) -> bool {
        has_nan(z)
    }

    /// Returns whether `a` and `b` are within the relative tolerance `rel_tol` or the absolute tolerance `abs_tol`.
    #[py(signature = (a, b, *, rel_tol = 1e-9, abs_tol = 0.0))]
    fn isclose(
        vm: &Vm,
        a: Complex64,
        b: Complex64,
        relative_tolerance: f64,
        absolute_tolerance: f64,
    ) -> PyResult<bool> {
        check_tolerances(vm, relative_tolerance, absolute_tolerance)?;
        let max_difference = absolute_tolerance.max(relative_tolerance * a.re.hypot(a.im).max(b.re.hypot(b.im)));
        Ok(a == b || a.is_finite() && b.is_finite() && (a.re - b.re).hypot(a.im - b.im) <= max_difference)
    }
}
