//! Complex arithmetic. Infinities and mixed real operands follow Annex G of the C standard.

use crate::prelude::*;
use crate::types::number;

/// Integer exponents up to this magnitude are computed by repeated multiplication, which is more accurate.
const MAX_MULTIPLIED_EXPONENT: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Complex64 {
    pub re: f64,
    pub im: f64,
}

impl Complex64 {
    const ZERO: Self = Self::from_real(0.0);
    const ONE: Self = Self::from_real(1.0);

    pub const fn new(re: f64, im: f64) -> Self {
        Complex64 { re, im }
    }

    pub const fn from_real(re: f64) -> Self {
        Self::new(re, 0.0)
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn is_infinite(self) -> bool {
        self.re.is_infinite() || self.im.is_infinite()
    }

    pub fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub fn map(self, operation: impl Fn(f64) -> f64) -> Self {
        Self::new(operation(self.re), operation(self.im))
    }

    /// Returns the magnitude, or `None` on overflow.
    pub fn checked_abs(self) -> Option<f64> {
        Some(self.re.hypot(self.im)).filter(|magnitude| magnitude.is_finite() || !self.is_finite())
    }

    fn are_both_parts_nan(self) -> bool {
        self.re.is_nan() && self.im.is_nan()
    }

    /// Returns the direction of an infinite number: infinite parts become 1 and other parts 0, with signs preserved.
    fn to_direction(self) -> Self {
        self.map(|part| f64::from(u8::from(part.is_infinite())).copysign(part))
    }

    #[inline]
    fn multiply_naively(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }

    #[inline]
    pub fn multiply(self, other: Self) -> Self {
        let product = self.multiply_naively(other);
        if product.are_both_parts_nan() { self.recover_infinite_product(other).unwrap_or(product) } else { product }
    }

    #[cold]
    fn recover_infinite_product(self, other: Self) -> Option<Self> {
        let terms = [self.re * other.re, self.im * other.im, self.re * other.im, self.im * other.re];
        let normalize_factor = |factor: Self| match factor.is_infinite() {
            true => factor.to_direction(),
            false => factor.map(|part| if part.is_nan() { 0f64.copysign(part) } else { part }),
        };
        (self.is_infinite() || other.is_infinite() || terms.iter().any(|term| term.is_infinite()))
            .then(|| normalize_factor(self).multiply_naively(normalize_factor(other)).map(|part| part * f64::INFINITY))
    }

    /// Scales a divisor by Smith's algorithm. Returns whether its real part is the larger, the ratio of its parts, and
    /// the denominator.
    fn compute_smith_scaling(self) -> (bool, f64, f64) {
        let is_real_part_larger = self.re.abs() >= self.im.abs();
        let (larger_part, smaller_part) = if is_real_part_larger { (self.re, self.im) } else { (self.im, self.re) };
        (is_real_part_larger, smaller_part / larger_part, larger_part + smaller_part * (smaller_part / larger_part))
    }

    /// Returns `self / divisor`, or `None` if `divisor` is zero.
    pub fn divide(self, divisor: Self) -> Option<Self> {
        let (is_real_part_larger, ratio, denominator) = divisor.compute_smith_scaling();
        let numerator = match is_real_part_larger {
            true => Self::new(self.re + self.im * ratio, self.im - self.re * ratio),
            false => Self::new(self.re * ratio + self.im, self.im * ratio - self.re),
        };
        let mut quotient = numerator.map(|part| part / denominator);
        if quotient.are_both_parts_nan() && self.is_infinite() && divisor.is_finite() {
            quotient = self.to_direction().multiply_naively(divisor.conjugate()).map(|part| part * f64::INFINITY);
        } else if quotient.are_both_parts_nan() && self.is_finite() && divisor.is_infinite() {
            quotient = self.multiply_naively(divisor.to_direction().conjugate()).map(|part| part * 0.0);
        }
        (divisor != Self::ZERO).then_some(quotient)
    }

    /// Returns `dividend / self`, or `None` if `self` is zero. `dividend` has no imaginary part, not even a zero one.
    fn divide_real_by_self(self, dividend: f64) -> Option<Self> {
        let (is_real_part_larger, ratio, denominator) = self.compute_smith_scaling();
        let numerator = if is_real_part_larger { Self::new(1.0, ratio) } else { Self::new(ratio, 1.0) };
        let mut quotient = numerator.conjugate().map(|part| dividend * part / denominator);
        if quotient.are_both_parts_nan() && dividend.is_finite() && self.is_infinite() {
            quotient = self.to_direction().conjugate().map(|part| dividend * part * 0.0);
        }
        (self != Self::ZERO).then_some(quotient)
    }

    fn pow_integer(self, exponent: i32) -> Option<Self> {
        let (mut result, mut square, mut bits) = (Self::ONE, self, exponent.unsigned_abs());
        while bits != 0 {
            if bits & 1 == 1 {
                result = result.multiply(square);
            }
            (square, bits) = (square.multiply(square), bits >> 1);
        }
        if exponent > 0 { Some(result) } else { Self::ONE.divide(result) }
    }

    fn pow_polar(self, exponent: Self) -> Option<Self> {
        if self == Self::ZERO {
            return (exponent.im == 0.0 && (exponent.re >= 0.0 || exponent.re.is_nan())).then_some(Self::ZERO);
        }
        let (radius, angle) = (self.re.hypot(self.im), self.im.atan2(self.re));
        let (mut result_radius, mut phase) = (radius.powf(exponent.re), angle * exponent.re);
        if exponent.im != 0.0 {
            result_radius *= (-angle * exponent.im).exp();
            phase += exponent.im * radius.ln();
        }
        (!phase.is_infinite()).then(|| Self::new(result_radius * phase.cos(), result_radius * phase.sin()))
    }
}

pub fn compute_power(vm: &Vm, base: Complex64, exponent: Complex64) -> PyResult<Complex64> {
    let is_small_integer =
        exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= MAX_MULTIPLIED_EXPONENT;
    match if is_small_integer { base.pow_integer(exponent.re as i32) } else { base.pow_polar(exponent) } {
        None => Err(vm.error::<exc::ZeroDivisionError>("zero to a negative or complex power")),
        Some(result) if result.is_infinite() => Err(vm.overflow_error("complex exponentiation")),
        Some(result) => Ok(result),
    }
}

/// A real operand has no imaginary part, not even a zero one. This preserves signed zeros and infinities.
#[derive(Clone, Copy)]
enum Operand {
    Real(f64),
    Complex(Complex64),
}

impl Operand {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.downcast::<super::Complex>() {
            Some(complex) => Ok(Some(Operand::Complex(complex.value))),
            None => number::is_real(value).then(|| number::real_to_f64(vm, value).map(Operand::Real)).transpose(),
        }
    }

    fn to_complex(self) -> Complex64 {
        match self {
            Operand::Real(number) => Complex64::from_real(number),
            Operand::Complex(number) => number,
        }
    }
}

/// Applies `op`. Returns NotImplemented unless one operand is complex and the other is a number.
#[inline]
pub fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
    use {BinaryOp::*, Operand::*};
    let (Some(left), Some(right)) = (Operand::from_value(vm, left)?, Operand::from_value(vm, right)?) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let result = match (op, left, right) {
        (Add, Complex(a), Complex(b)) => Some(Complex64::new(a.re + b.re, a.im + b.im)),
        (Add, Complex(a), Real(b)) | (Add, Real(b), Complex(a)) => Some(Complex64::new(a.re + b, a.im)),
        (Sub, Complex(a), Complex(b)) => Some(Complex64::new(a.re - b.re, a.im - b.im)),
        (Sub, Complex(a), Real(b)) => Some(Complex64::new(a.re - b, a.im)),
        (Sub, Real(a), Complex(b)) => Some(Complex64::new(a - b.re, -b.im)),
        (Mul, Complex(a), Complex(b)) => Some(a.multiply(b)),
        (Mul, Complex(a), Real(b)) | (Mul, Real(b), Complex(a)) => Some(a.map(|part| part * b)),
        (TrueDiv, Complex(a), Complex(b)) => a.divide(b),
        (TrueDiv, Complex(a), Real(b)) => (b != 0.0).then(|| a.map(|part| part / b)),
        (TrueDiv, Real(a), Complex(b)) => b.divide_real_by_self(a),
        (Pow, ..) => Some(compute_power(vm, left.to_complex(), right.to_complex())?),
        _ => return Ok(Value::NOT_IMPLEMENTED),
    };
    result.map(IntoValue::into_value).ok_or_else(|| number::raise_zero_division(vm))
}
