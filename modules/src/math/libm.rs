//! The C library's functions that Rust lacks, or computes less accurately.

use std::ffi::c_int;

// SAFETY: these are the C standard's signatures, and each function is defined for all arguments.
unsafe extern "C" {
    pub safe fn acosh(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn frexp(x: f64, exponent: &mut c_int) -> f64;
    pub safe fn ldexp(x: f64, exponent: c_int) -> f64;
    pub safe fn lgamma(x: f64) -> f64;
    pub safe fn remainder(x: f64, y: f64) -> f64;
    pub safe fn tgamma(x: f64) -> f64;
}
