//! `float`.

mod bits;
mod hex;
mod methods;

pub use bits::{compose, decompose, shift_right_to_even};

use super::complex::{self, Complex64};
use super::number;
use crate::prelude::*;
use crate::state::RUNTIME;

/// A double-precision floating-point number.
#[py_class(name = "float", kind = Float, subclassable, match_self)]
pub struct Float {
    header: Header,
    /// Not representable as a tagged float, unless the object is an instance of a subclass.
    pub value: f64,
}

impl Float {
    /// Returns whether so many floats were boxed that the program must be computing them, not just loading constants.
    pub fn is_boxing_frequent() -> bool {
        RUNTIME.boxed_float_count.get() > 200
    }

    #[inline(never)]
    pub(crate) fn allocate_boxed(value: f64) -> Value {
        RUNTIME.boxed_float_count.set(RUNTIME.boxed_float_count.get() + u64::from(!value.is_nan()));
        Float { header: Header::new(), value }.alloc().as_value()
    }

    /// Converts an instance of a subclass to the equal exact `float`. Returns any other `value` unchanged.
    pub fn to_exact(value: Value) -> Value {
        let subclass_instance = value.downcast::<Float>().filter(|_| value.downcast_exact::<Float>().is_none());
        subclass_instance.map_or(value, |float| Value::float(float.value))
    }
}

pub fn apply_binary_op(vm: &Vm, op: BinaryOp, left: f64, right: f64) -> PyResult {
    let result = match op {
        BinaryOp::Add => Some(Value::float(left + right)),
        BinaryOp::Sub => Some(Value::float(left - right)),
        BinaryOp::Mul => Some(Value::float(left * right)),
        BinaryOp::TrueDiv => number::float_true_div(left, right).map(Value::float),
        BinaryOp::FloorDiv => number::float_floor_div(left, right).map(Value::float),
        BinaryOp::Mod => number::float_mod(left, right).map(Value::float),
        BinaryOp::DivMod => number::float_div_mod(left, right).map(IntoValue::into_value),
        BinaryOp::Pow => return compute_power(vm, left, right),
        _ => Some(Value::NOT_IMPLEMENTED),
    };
    result.ok_or_else(|| number::raise_zero_division(vm))
}

fn compute_power(vm: &Vm, base: f64, exponent: f64) -> PyResult {
    match number::float_pow(base, exponent) {
        Some(result) => Ok(Value::float(result)),
        None if base == 0.0 => Err(vm.error::<exc::ZeroDivisionError>("zero to a negative power")),
        None if base < 0.0 && exponent.fract() != 0.0 => {
            complex::compute_power(vm, Complex64::from_real(base), Complex64::from_real(exponent))
                .map(IntoValue::into_value)
        }
        None => {
            let args = [libc::ERANGE.into_value(), "Numerical result out of range".into_value()];
            Err(vm.raise(BaseException::new(exc::OverflowError::class(), &args)))
        }
    }
}
