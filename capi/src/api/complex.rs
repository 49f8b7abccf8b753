//! Complex numbers. `Complex64` has the layout of `Py_complex`.

use crate::boundary::IntoC;
use crate::memory::allocate_instance;
use crate::prelude::*;
use crate::types::statics::PyComplex_Type;
use gantry_runtime::types::complex::{Complex64, compute_power};

impl IntoC for Complex64 {
    type Raw = Self;
    const ERROR: Self = Complex64::from_real(-1.0);

    fn into_c(self, _: &Vm) -> Self {
        self
    }
}

#[c_api]
fn PyComplex_FromDoubles(vm: &Vm, real: f64, imag: f64) -> PyResult<Owned> {
    let object = allocate_instance(PyComplex_Type.as_type(), 0).ok_or_else(|| vm.memory_error())?;
    if let Some(number) = object.as_ptr().downcast::<PyComplexObject>() {
        number.real.set(real);
        number.imag.set(imag);
    }
    Ok(object)
}

#[c_api]
fn PyComplex_FromCComplex(vm: &Vm, number: Raw<Complex64>) -> PyResult<Owned> {
    PyComplex_FromDoubles(vm, number.0.re, number.0.im)
}

#[c_api]
fn PyComplex_AsCComplex(vm: &Vm, object: Ptr) -> PyResult<Complex64> {
    match object.downcast::<PyComplexObject>() {
        Some(number) => Ok(Complex64::new(number.real.get(), number.imag.get())),
        None => vm.to_complex(import(object)),
    }
}

#[c_api]
fn PyComplex_RealAsDouble(vm: &Vm, object: Ptr) -> PyResult<f64> {
    Ok(PyComplex_AsCComplex(vm, object)?.re)
}

#[c_api]
fn PyComplex_ImagAsDouble(vm: &Vm, object: Ptr) -> PyResult<f64> {
    Ok(PyComplex_AsCComplex(vm, object)?.im)
}

/// Sets `errno` to `code`, and returns `result`.
fn return_with_errno<T>(code: c_int, result: T) -> T {
    // SAFETY: the location is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    result
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_sum(left: Complex64, right: Complex64) -> Complex64 {
    Complex64::new(left.re + right.re, left.im + right.im)
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_diff(left: Complex64, right: Complex64) -> Complex64 {
    Complex64::new(left.re - right.re, left.im - right.im)
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_neg(number: Complex64) -> Complex64 {
    number.map(|part| -part)
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_prod(left: Complex64, right: Complex64) -> Complex64 {
    left.multiply(right)
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_quot(dividend: Complex64, divisor: Complex64) -> Complex64 {
    dividend.divide(divisor).unwrap_or_else(|| return_with_errno(libc::EDOM, Complex64::from_real(0.0)))
}

#[c_api]
fn _Py_c_pow(vm: &Vm, base: Raw<Complex64>, exponent: Raw<Complex64>) -> Complex64 {
    compute_power(vm, base.0, exponent.0).unwrap_or_else(|raised| {
        match vm.catch(raised).as_value().has_class(exc::OverflowError::class()) {
            true => return_with_errno(libc::ERANGE, Complex64::new(f64::INFINITY, f64::INFINITY)),
            false => return_with_errno(libc::EDOM, Complex64::from_real(0.0)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn _Py_c_abs(number: Complex64) -> f64 {
    let magnitude = number.checked_abs();
    return_with_errno(if magnitude.is_some() { 0 } else { libc::ERANGE }, magnitude.unwrap_or(f64::INFINITY))
}
