//! The named operations, which are methods of both `Decimal` and `Context`.

use super::context::Context;
use super::convert::{self, require_operand};
use super::number::{Number, NumberKind};
use super::object::Decimal;
use super::rounding::{NumberResult, Operation, Rounding, Settings};
use super::text;
use gantry_runtime::prelude::*;

macro_rules! define_shared_methods {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
        context_only { $($(#[$($context_doc:tt)*])* $context_method:ident($($operand:ident),*),)* }
        queries { $($(#[$query_doc:meta])* $query:ident = $query_fn:expr,)* }
        context_queries { $($(#[$context_query_doc:meta])* $context_query:ident = $context_query_fn:expr,)* }
    ) => {
        #[py_methods(SHARED)]
        impl Decimal {
            $(
                $(#[$unary_doc])*
                #[py(signature = (context))]
                fn $unary(&self, vm: &Vm, context: OrNone<Value>) -> PyResult<Number> {
                    Context::from_optional_argument(vm, context)?.$unary(vm, self.as_value())
                }
            )*
            $(
                $(#[$binary_doc])*
                #[py(signature = (other, context))]
                fn $binary(&self, vm: &Vm, other: Value, context: OrNone<Value>) -> PyResult<Number> {
                    Context::from_optional_argument(vm, context)?.$binary(vm, self.as_value(), other)
                }
            )*
            $(
                $(#[$query_doc])*
                fn $query(&self) -> Value {
                    evaluate_query(&self.to_number(), $query_fn)
                }
            )*
            $(
                $(#[$context_query_doc])*
                #[py(signature = (context))]
                fn $context_query(&self, vm: &Vm, context: OrNone<Value>) -> PyResult {
                    Context::from_optional_argument(vm, context)?.$context_query(vm, self.as_value())
                }
            )*
        }

        #[py_methods(SHARED)]
        impl Context {
            $(
                $(#[$unary_doc])*
                fn $unary(&self, vm: &Vm, x: Value) -> PyResult<Number> {
                    self.run_operation(vm, |operation| operation.$unary(&require_operand(vm, x)?))
                }
            )*
            $(
                $(#[$binary_doc])*
                fn $binary(&self, vm: &Vm, x: Value, y: Value) -> PyResult<Number> {
                    self.run_operation(vm, |operation| {
                        operation.$binary(&require_operand(vm, x)?, &require_operand(vm, y)?)
                    })
                }
            )*
            $(
                $(#[$($context_doc)*])*
                fn $context_method(&self, vm: &Vm, $($operand: Value),*) -> PyResult {
                    self.run_operation(vm, |operation| operation.$context_method($(&require_operand(vm, $operand)?),*))
                        .map(IntoValue::into_value)
                }
            )*
            $(
                $(#[$query_doc])*
                fn $query(&self, vm: &Vm, x: Value) -> PyResult {
                    Ok(evaluate_query(&require_operand(vm, x)?, $query_fn))
                }
            )*
            $(
                $(#[$context_query_doc])*
                fn $context_query(&self, vm: &Vm, x: Value) -> PyResult {
                    let operand = require_operand(vm, x)?;
                    Ok(evaluate_query(&operand, |number| $context_query_fn(&self.settings.get(), number)))
                }
            )*
        }
    };
}

fn evaluate_query<T: IntoValue>(number: &Number, query: impl FnOnce(&Number) -> T) -> Value {
    query(number).into_value()
}

fn get_number_class(settings: &Settings, number: &Number) -> String {
    let class_name = match number.kind {
        NumberKind::QuietNan => return "NaN".into(),
        NumberKind::SignalingNan => return "sNaN".into(),
        NumberKind::Infinite => "Infinity",
        NumberKind::Finite if number.is_zero() => "Zero",
        NumberKind::Finite if settings.is_subnormal(number) => "Subnormal",
        NumberKind::Finite => "Normal",
    };
    [if number.is_negative { "-" } else { "+" }, class_name].concat()
}

define_shared_methods! {
    unary {
        /// Returns `e` raised to the power of the operand.
        exp,
        /// Returns the natural logarithm.
        ln,
        /// Returns the base-10 logarithm.
        log10,
        /// Returns the exponent of the most significant digit.
        logb,
        /// Returns the digit-wise NOT, padded to the context's precision.
        logical_invert,
        /// Returns the largest representable number that is less than the operand.
        next_minus,
        /// Returns the smallest representable number that is greater than the operand.
        next_plus,
        /// Returns the rounded value with trailing zeros removed.
        normalize,
        /// Returns the square root.
        sqrt,
    }
    binary {
        /// Returns -1, 0 or 1 if the first operand is less than, equal to or greater than the second, or else a NaN.
        compare,
        /// Like `compare`, but signals InvalidOperation for any NaN operand.
        compare_signal,
        /// Like `compare`, but uses the total order over all representations.
        compare_total,
        /// Like `compare_total`, but ignores the signs.
        compare_total_mag,
        /// Returns the first operand with the sign of the second.
        copy_sign,
        /// Returns the digit-wise AND.
        logical_and,
        /// Returns the digit-wise OR.
        logical_or,
        /// Returns the digit-wise XOR.
        logical_xor,
        /// Returns the larger operand.
        max,
        /// Returns the operand with the larger absolute value.
        max_mag,
        /// Returns the smaller operand.
        min,
        /// Returns the operand with the smaller absolute value.
        min_mag,
        /// Returns the first operand, moved by one representable value toward the second.
        next_toward,
        /// Returns the first operand minus the nearest multiple of the second.
        remainder_near,
        /// Returns the first operand's digits rotated left by the second, within the precision.
        rotate,
        /// Returns the first operand with the second added to its exponent.
        scaleb,
        /// Returns the first operand's digits shifted left by the second, within the precision.
        shift,
    }
    context_only {
        /// Returns the absolute value of `x`, rounded.
        abs(x),
        /// Returns `-x`, rounded.
        minus(x),
        /// Returns `+x`, rounded.
        plus(x),
        /// Rounds `x` to an integer, and signals Inexact if that changes the value.
        to_integral_exact(x),
        /// Rounds `x` to an integer without signaling Inexact or Rounded.
        #[py(alias = "to_integral")]
        to_integral_value(x),
        /// Rounds `x` to the context, even if it is a signaling NaN.
        #[py(name = "_apply", signature = (object, /))]
        apply(x),
        /// Returns `x + y`.
        add(x, y),
        /// Returns `x - y`.
        subtract(x, y),
        /// Returns `x * y`.
        multiply(x, y),
        /// Returns `x / y`.
        divide(x, y),
        /// Returns `x // y`.
        divide_int(x, y),
        /// Returns `x % y`.
        remainder(x, y),
        /// Returns `divmod(x, y)`.
        divmod(x, y),
        /// Returns `x` rounded to the exponent of `y`.
        quantize(x, y),
        /// Returns `x * y + z`, rounded once.
        fma(x, y, z),
    }
    queries {
        /// Returns the absolute value, without rounding.
        copy_abs = Number::to_magnitude,
        /// Returns the negation, without rounding.
        copy_negate = Number::to_negated,
        /// Returns whether the operand is neither an infinity nor a NaN.
        is_finite = Number::is_finite,
        /// Returns whether the operand is an infinity.
        is_infinite = Number::is_infinite,
        /// Returns whether the operand is a quiet or signaling NaN.
        is_nan = Number::is_nan,
        /// Returns whether the operand is a quiet NaN.
        is_qnan = |number| number.kind == NumberKind::QuietNan,
        /// Returns whether the operand is a signaling NaN.
        is_snan = Number::is_signaling,
        /// Returns whether the operand's sign is negative.
        is_signed = |number| number.is_negative,
        /// Returns whether the operand is positive or negative zero.
        is_zero = Number::is_zero,
    }
    context_queries {
        /// Returns whether the operand is finite, nonzero and not subnormal.
        is_normal = Settings::is_normal,
        /// Returns whether the operand is finite and nonzero, with an adjusted exponent below the context's `Emin`.
        is_subnormal = Settings::is_subnormal,
        /// Returns the name of the operand's class, such as `+Normal` or `NaN`.
        number_class = get_number_class,
    }
}

impl Decimal {
    fn run_with_rounding(
        &self,
        vm: &Vm,
        rounding: OrNone<Value>,
        context: OrNone<Value>,
        callback: impl FnOnce(&mut Operation, &Number) -> NumberResult,
    ) -> NumberResult {
        Context::from_optional_argument(vm, context)?.run_operation(vm, |operation| {
            if let Some(name) = rounding.0 {
                operation.settings.rounding = Rounding::from_name(vm, name)?;
            }
            callback(operation, &self.to_number())
        })
    }
}

#[py_methods(OPERATIONS)]
impl Decimal {
    /// Returns this number rounded to the exponent of `exp`.
    #[py(signature = (exp, rounding, context))]
    fn quantize(&self, vm: &Vm, quantum: Value, rounding: OrNone<Value>, context: OrNone<Value>) -> PyResult<Number> {
        self.run_with_rounding(vm, rounding, context, |operation, a| {
            operation.quantize(a, &require_operand(vm, quantum)?)
        })
    }

    /// Rounds to an integer without signaling Inexact or Rounded.
    #[py(alias = "to_integral", signature = (rounding, context))]
    fn to_integral_value(&self, vm: &Vm, rounding: OrNone<Value>, context: OrNone<Value>) -> PyResult<Number> {
        self.run_with_rounding(vm, rounding, context, |operation, a| operation.to_integral_value(a))
    }

    /// Rounds to an integer, and signals Inexact if that changes the value.
    #[py(signature = (rounding, context))]
    fn to_integral_exact(&self, vm: &Vm, rounding: OrNone<Value>, context: OrNone<Value>) -> PyResult<Number> {
        self.run_with_rounding(vm, rounding, context, |operation, a| operation.to_integral_exact(a))
    }

    /// Returns `self * other + third`, rounded once.
    #[py(signature = (other, third, context))]
    fn fma(&self, vm: &Vm, other: Value, third: Value, context: OrNone<Value>) -> PyResult {
        Context::from_optional_argument(vm, context)?.fma(vm, self.as_value(), other, third)
    }

    /// Returns whether the exponents of `self` and `other` are equal. Two infinities or two NaNs also match.
    #[py(signature = (other, context))]
    fn same_quantum(&self, vm: &Vm, other: Value, context: OrNone<Value>) -> PyResult<bool> {
        Context::from_optional_argument(vm, context)?.same_quantum(vm, self.as_value(), other)
    }

    /// Formats the number in engineering notation, where any exponent is a multiple of three.
    #[py(signature = (context))]
    fn to_eng_string(&self, vm: &Vm, context: OrNone<Value>) -> PyResult<Gc<Str>> {
        Context::from_optional_argument(vm, context)?.to_eng_string(vm, self.as_value())
    }

    /// Returns True, since every Decimal is canonical.
    fn is_canonical(&self) -> bool {
        true
    }

    /// Returns `Decimal(10)`.
    fn radix(&self) -> Number {
        Number::from_integer(10)
    }
}

#[py_methods(OPERATIONS)]
impl Context {
    /// Returns `pow(a, b, modulo)`.
    #[py(signature = (a, b, modulo))]
    fn power(&self, vm: &Vm, a: Value, b: Value, modulo: OrNone<Value>) -> PyResult<Number> {
        let (a, b) = (require_operand(vm, a)?, require_operand(vm, b)?);
        self.run_operation(vm, |operation| match modulo.0 {
            Some(modulus) => operation.modular_power(&a, &b, &require_operand(vm, modulus)?),
            None => operation.power(&a, &b),
        })
    }

    /// Returns whether `x` and `y` have the same exponent, or are both infinities or both NaNs.
    fn same_quantum(&self, vm: &Vm, x: Value, y: Value) -> PyResult<bool> {
        let get_quantum = |number: Number| (number.is_nan(), number.is_infinite(), number.exponent);
        Ok(get_quantum(require_operand(vm, x)?) == get_quantum(require_operand(vm, y)?))
    }

    /// Formats `x` in scientific notation, with one digit before the decimal point if there is an exponent.
    fn to_sci_string(&self, vm: &Vm, x: Value) -> PyResult<Gc<Str>> {
        text::format_scientific(vm, &require_operand(vm, x)?, self.settings.get().capitals, false)
    }

    /// Formats `x` in engineering notation, where any exponent is a multiple of three.
    fn to_eng_string(&self, vm: &Vm, x: Value) -> PyResult<Gc<Str>> {
        text::format_scientific(vm, &require_operand(vm, x)?, self.settings.get().capitals, true)
    }

    /// Returns the Decimal `x` unchanged.
    fn canonical(&self, vm: &Vm, x: Value) -> PyResult {
        if x.is::<Decimal>() { Ok(x) } else { Err(vm.type_error("argument must be a Decimal")) }
    }

    /// Returns True, since every Decimal is canonical.
    fn is_canonical(&self, vm: &Vm, x: Value) -> PyResult<bool> {
        self.canonical(vm, x).map(|_| true)
    }

    /// Returns `x` as a Decimal, without rounding.
    fn copy_decimal(&self, vm: &Vm, x: Value) -> PyResult {
        if x.is::<Decimal>() { Ok(x) } else { require_operand(vm, x).map(Number::into_value) }
    }

    /// Like `Decimal(num)`, but rounds the result and rejects underscores and whitespace.
    #[py(signature = (num = "0".into_value(), /))]
    fn create_decimal(&self, vm: &Vm, num: Value) -> PyResult<Number> {
        convert::convert_rounded(vm, self.as_gc(), num)
    }

    /// Converts the float or int `f`, rounding the result.
    fn create_decimal_from_float(&self, vm: &Vm, f: Value) -> PyResult<Number> {
        self.run_operation(vm, |operation| operation.finalize_result(convert::from_real(vm, f)?))
    }

    /// Returns `Decimal(10)`.
    fn radix(&self) -> Number {
        Number::from_integer(10)
    }
}
