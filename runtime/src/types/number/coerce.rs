//! Numeric conversion through `__int__`, `__float__`, `__complex__` and `__index__`, and three-argument `pow`.

use crate::dispatch::plan::{GlobalCache, Operation, Selector};
use crate::prelude::*;
use crate::types::complex::{Complex, Complex64};
use crate::types::int;
use dashu_int::IBig;

impl Vm {
    /// Converts `value` through `__index__` to an exact int: never a bool or an instance of a subclass.
    #[inline]
    pub fn to_exact_index(&self, value: Value) -> PyResult {
        self.to_index(value).map(Int::to_exact)
    }

    /// Converts `value` to an exact int through `__int__` or `__index__`. Returns `None` if it has neither.
    pub fn coerce_to_int(&self, value: Value) -> PyResult<Option<Value>> {
        if let Some(number) = value.as_tagged_float() {
            return Int::from_f64(self, number).map(Some);
        }
        if value.is_small_int() {
            return Ok(Some(value));
        }
        self.try_dispatch(GlobalCache, Selector::new(Operation::Int), &[value])
    }

    /// Converts `value` through `__float__` or `__index__`. Returns `None` if it has neither.
    pub fn coerce_to_float(&self, value: Value) -> PyResult<Option<f64>> {
        if let Some(number) = value.as_small_int() {
            return Ok(Some(number as f64));
        }
        Ok(self.try_dispatch(GlobalCache, Selector::new(Operation::Float), &[value])?.and_then(Value::as_float))
    }

    /// Converts a real number. Unlike `float()`, rejects strings and ignores `__float__` in a float subclass.
    #[inline]
    pub fn to_float(&self, value: Value) -> PyResult<f64> {
        match value.as_float() {
            Some(number) => Ok(number),
            None => self.to_float_slow(value),
        }
    }

    fn to_float_slow(&self, value: Value) -> PyResult<f64> {
        self.coerce_to_float(value)?
            .ok_or_else(|| self.type_error(format!("must be real number, not {}", value.type_name())))
    }

    /// Converts `value` through `__complex__` only. Returns `None` if it has no such method.
    pub fn coerce_to_complex(&self, value: Value) -> PyResult<Option<Complex64>> {
        let method = name!("__complex__");
        let result = self.call_special(value, method, &[])?;
        let result = result.map(|result| self.check_conversion_result::<Complex>(value, method, result)).transpose()?;
        Ok(result.and_then(Value::downcast::<Complex>).map(|complex| complex.value))
    }

    /// Converts a complex or real number.
    pub fn to_complex(&self, value: Value) -> PyResult<Complex64> {
        match value.downcast::<Complex>() {
            Some(complex) => Ok(complex.value),
            None => self.coerce_to_complex(value)?.map_or_else(|| self.to_float(value).map(Complex64::from_real), Ok),
        }
    }

    /// Checks the `result` of a conversion `method`. Warns for a strict subclass of `T`, and raises TypeError for a
    /// non-`T`.
    pub fn check_conversion_result<T: PyClass>(&self, value: Value, method: Name, result: Value) -> PyResult {
        if result.class().is::<T>() {
            return Ok(result);
        }
        let expected_type = T::class_def().name;
        let owner_prefix = if T::class().is::<Float>() { format!("{}.", value.type_name()) } else { String::new() };
        let message = format!("{owner_prefix}{method} returned non-{expected_type} (type {})", result.type_name());
        if !result.has_class(T::class()) {
            return Err(self.type_error(message));
        }
        self.warn::<exc::DeprecationWarning>(&format!(
            "{message}.  The ability to return an instance of a strict subclass of {expected_type} is deprecated, \
             and may be removed in a future version of Python."
        ))?;
        Ok(result)
    }

    /// Implements `pow(base, exponent, modulus)`.
    pub fn apply_ternary_pow(&self, base: Value, exponent: Value, modulus: Value) -> PyResult {
        if modulus.is_none() {
            return self.apply_binary_op(BinaryOp::Pow, base, exponent);
        }
        if base.is_small_int() && exponent.is_small_int() && modulus.is_small_int() {
            return int::compute_modular_power(self, base, exponent, modulus);
        }
        self.dispatch_with_cache(GlobalCache, Selector::new(Operation::ModularPow), &[base, exponent, modulus])
    }

    /// Dispatches a `pow` that `base` and `exponent` do not implement to the class of `modulus`. Returns `None` if that
    /// class does not implement it either.
    pub(crate) fn apply_pow_of_modulus(&self, base: Value, exponent: Value, modulus: Value) -> PyResult<Option<Value>> {
        if modulus.as_float().is_some() {
            return Err(self.raise_non_integer_pow());
        }
        if modulus.is::<Complex>() && super::is_real(base) && super::is_real(exponent) {
            return Err(self.value_error("complex modulo"));
        }
        // If `modulus` has a native numeric class, that class also accepts ints for `base` and `exponent`.
        let native_def = modulus.class().lookup(name!("__pow__")).and_then(crate::native::NativeFunction::get_def);
        let class = native_def.and_then(|def| def.get_owner_class());
        let Some(class) = class.filter(|_| Int::is_int(base) && Int::is_int(exponent)) else { return Ok(None) };
        self.call_method(self.call(class.as_value(), &[base])?, name!("__pow__"), &[exponent, modulus]).map(Some)
    }

    #[cold]
    pub(crate) fn raise_non_integer_pow(&self) -> Raised {
        self.type_error("pow() 3rd argument not allowed unless all arguments are integers")
    }
}

/// Accepts any real number.
impl FromValue for f64 {
    #[inline(always)]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        vm.to_float(value).map(Some)
    }
}

/// Accepts any complex or real number.
impl FromValue for Complex64 {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        vm.to_complex(value).map(Some)
    }
}

impl IntoValue for IBig {
    #[inline]
    fn into_value(self) -> Value {
        Int::from_big(self)
    }
}
