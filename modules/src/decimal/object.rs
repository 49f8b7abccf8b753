//! `Decimal`: its construction, operators and conversions.

use super::context::Context;
use super::long_coefficient::LongCoefficient;
use super::number::{Number, NumberKind};
use super::rounding::{NumberResult, Operation, Rounding, Settings};
use super::signals::Signals;
use super::{convert, digits, text};
use gantry_runtime::dispatch::protocol::compute_identity_hash;
use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex;
use gantry_runtime::types::int::ops::Gcd;
use gantry_runtime::types::int::{IBig, UBig};

pub static DECIMAL_TUPLE: Root<Value> = Root::new();
pub static RATIONAL: Root<Value> = Root::new();

/// A decimal floating-point number, whose arithmetic is controlled by a context.
#[py_class(module = "decimal", subclassable, members = [MEMBERS, OPERATIONS, SHARED])]
pub struct Decimal {
    header: Header,
    /// An int or a `LongCoefficient`, so that the object owns nothing outside the heap.
    coefficient: Value,
    exponent: i64,
    #[untraced]
    kind: NumberKind,
    is_negative: bool,
}

impl IntoValue for Number {
    #[inline]
    fn into_value(self) -> Value {
        Decimal::from_arithmetic_number(self).alloc().as_value()
    }
}

/// A finite number whose coefficient fits in an `i64`: the fast path for sums and products that need no rounding.
#[derive(Clone, Copy)]
struct SmallDecimal {
    coefficient: i64,
    exponent: i64,
}

impl SmallDecimal {
    #[inline(always)]
    fn try_from_value(value: Value) -> Option<SmallDecimal> {
        let Some(decimal) = value.downcast::<Decimal>() else {
            return Some(SmallDecimal { coefficient: value.as_small_int()?, exponent: 0 });
        };
        let magnitude = decimal.coefficient.as_small_int().filter(|_| decimal.kind == NumberKind::Finite)?;
        Some(SmallDecimal {
            coefficient: if decimal.is_negative { -magnitude } else { magnitude },
            exponent: decimal.exponent,
        })
    }

    /// Returns both coefficients scaled to the lower exponent, or `None` on overflow.
    #[inline(always)]
    fn align_coefficients(self, other: SmallDecimal) -> Option<(i64, i64)> {
        let scale_coefficient =
            |operand: SmallDecimal, shift: i64| operand.coefficient.checked_mul(digits::checked_pow10(shift.max(0))?);
        scale_coefficient(self, self.exponent - other.exponent)
            .zip(scale_coefficient(other, other.exponent - self.exponent))
    }

    /// Returns `None` on overflow, for an unsupported `op`, or for a zero result, whose sign needs the slow path.
    #[inline(always)]
    fn try_binary_op(self, op: BinaryOp, other: SmallDecimal) -> Option<SmallDecimal> {
        let min_exponent = self.exponent.min(other.exponent);
        let (coefficient, exponent) = match op {
            BinaryOp::Add => (self.align_coefficients(other).and_then(|(a, b)| a.checked_add(b))?, min_exponent),
            BinaryOp::Sub => (self.align_coefficients(other).and_then(|(a, b)| a.checked_sub(b))?, min_exponent),
            BinaryOp::Mul => (self.coefficient.checked_mul(other.coefficient)?, self.exponent + other.exponent),
            _ => return None,
        };
        (coefficient != 0).then_some(SmallDecimal { coefficient, exponent })
    }

    #[inline(always)]
    fn is_representable(self, settings: &Settings) -> bool {
        settings.is_safe_exponent(self.exponent)
            && digits::checked_pow10(settings.precision)
                .is_none_or(|limit| self.coefficient.unsigned_abs() < limit as u64)
    }
}

impl IntoValue for SmallDecimal {
    #[inline(always)]
    fn into_value(self) -> Value {
        let (coefficient, is_negative) = (self.coefficient.unsigned_abs().into_value(), self.coefficient < 0);
        Decimal { header: Header::new(), coefficient, exponent: self.exponent, kind: NumberKind::Finite, is_negative }
            .alloc()
            .as_value()
    }
}

impl Decimal {
    #[inline]
    fn from_arithmetic_number(Number { kind, is_negative, coefficient, exponent }: Number) -> Decimal {
        Decimal { header: Header::new(), coefficient: Int::from_big(coefficient.into()), exponent, kind, is_negative }
    }

    #[inline]
    pub fn to_number(&self) -> Number {
        let coefficient = match self.coefficient.as_small_int() {
            Some(word) => UBig::from(word as u64),
            None => {
                Int::to_big(
                    self.coefficient
                        .downcast::<LongCoefficient>()
                        .map_or(self.coefficient, |coefficient| coefficient.to_int()),
                )
                .into_parts()
                .1
            }
        };
        Number { kind: self.kind, is_negative: self.is_negative, coefficient, exponent: self.exponent }
    }

    /// Parses `value` without converting its coefficient. Returns `None` unless it is a `LongLiteral` whose exponent
    /// needs no range check.
    #[inline]
    fn from_long_text(vm: &Vm, value: Value) -> PyResult<Option<Decimal>> {
        let literal = text::LongLiteral::parse(value, true);
        let is_in_range = |literal: &text::LongLiteral| literal.exponent.abs() < Settings::MAX_CONTEXT.precision / 2;
        let Some(text::LongLiteral { is_negative, digits, exponent }) = literal.filter(is_in_range) else {
            return Ok(None);
        };
        let coefficient = LongCoefficient::new(Bytes::try_new(vm, &digits)?).as_value();
        Ok(Some(Decimal { header: Header::new(), coefficient, exponent, kind: NumberKind::Finite, is_negative }))
    }

    /// Returns the coefficient's ASCII digits if it is a `LongCoefficient`.
    #[inline]
    fn get_stored_digits(&self) -> Option<&[u8]> {
        self.coefficient.downcast::<LongCoefficient>().map(|coefficient| coefficient.payload().get_digits())
    }

    /// Creates an instance of `class`, calling it with `number` if it is a subclass.
    fn construct_instance(vm: &Vm, class: Gc<Class>, number: Number) -> PyResult {
        if class.is::<Decimal>() { Ok(number.into_value()) } else { vm.call(class.as_value(), &[number.into_value()]) }
    }

    fn require_finite(&self, vm: &Vm, target_name: &str) -> NumberResult {
        match self.kind {
            NumberKind::Finite => Ok(self.to_number()),
            NumberKind::Infinite => Err(vm.overflow_error(format!("cannot convert Infinity to {target_name}"))),
            _ => Err(vm.value_error(format!("cannot convert NaN to {target_name}"))),
        }
    }

    fn to_int(&self, vm: &Vm, rounding: Rounding) -> PyResult<IBig> {
        Ok(rounding.rescale(vm, &self.require_finite(vm, "integer")?, 0)?.0.into_signed_coefficient())
    }

    fn run_unary_op(&self, vm: &Vm, callback: impl FnOnce(&mut Operation, &Number) -> NumberResult) -> NumberResult {
        Context::get_current(vm)?.run_operation(vm, |operation| callback(operation, &self.to_number()))
    }

    /// Returns two numbers with the same ordering as `self` and `other`, or `None` if `other` is not comparable.
    fn get_comparison_operands(&self, vm: &Vm, op: CompareOp, other: Value) -> PyResult<Option<(Number, Number)>> {
        let own_number = self.to_number();
        if let Some(other) = convert::to_operand(other) {
            return Ok(Some((own_number, other)));
        }
        let real_complex = other.downcast::<Complex>().filter(|complex| op.is_equality() && complex.value.im == 0.0);
        if let Some(float) = other.as_float().or(real_complex.map(|complex| complex.value.re)) {
            let context = Context::get_current(vm)?;
            context.add_flags(Signals::FLOAT_OPERATION);
            context
                .signal_conditions(vm, if op.is_equality() { Signals::empty() } else { Signals::FLOAT_OPERATION })?;
            return Ok(Some((own_number, Number::from_float(float))));
        }
        if !vm.is_instance(other, RATIONAL.get().into_value())? {
            return Ok(None);
        }
        let get_component = |name| convert::require_operand(vm, vm.get_attr(other, name)?);
        let (numerator, denominator) = (get_component(name!("numerator"))?, get_component(name!("denominator"))?);
        let scaled_number =
            own_number.is_finite().then(|| Operation::multiply_exactly(&own_number, &denominator)).flatten();
        Ok(Some((scaled_number.unwrap_or(own_number), numerator)))
    }

    fn compute_power(vm: &Vm, base: Value, exponent: Value, modulus: OrNone<Value>) -> PyResult {
        let (Some(a), Some(b)) = (convert::to_operand(base), convert::to_operand(exponent)) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        let result = match modulus.0.map(convert::to_operand) {
            None => Context::get_current(vm)?.run_operation(vm, |operation| operation.power(&a, &b)),
            Some(Some(modulus)) => {
                Context::get_current(vm)?.run_operation(vm, |operation| operation.modular_power(&a, &b, &modulus))
            }
            Some(None) => return Ok(Value::NOT_IMPLEMENTED),
        };
        result.map(Number::into_value)
    }
}

#[py_methods]
impl Decimal {
    #[py(signature = (value = "0".into_value(), context))]
    fn __new__(class: Gc<Class>, vm: &Vm, value: Value, context: OrNone<Value>) -> PyResult<Gc<Decimal>> {
        let context = Context::from_optional_argument(vm, context)?;
        match value.downcast_exact::<Decimal>().filter(|_| class.is::<Decimal>()) {
            Some(decimal) => Ok(decimal),
            None if let Some(decimal) = Decimal::from_long_text(vm, value)? => Ok(decimal.alloc_as(class)),
            None => Ok(Decimal::from_arithmetic_number(convert::convert_exact(vm, context, value)?).alloc_as(class)),
        }
    }

    /// Converts the float or int `f` exactly.
    #[py(classmethod, signature = (f, /))]
    fn from_float(class: Gc<Class>, vm: &Vm, real: Value) -> PyResult {
        Decimal::construct_instance(vm, class, convert::from_real(vm, real)?)
    }

    /// Converts `number`, a float, int or Decimal, exactly.
    #[py(classmethod)]
    fn from_number(class: Gc<Class>, vm: &Vm, number: Value) -> PyResult {
        if !number.is::<Decimal>() && !gantry_runtime::types::number::is_real(number) {
            return Err(convert::raise_unsupported_conversion(vm, number));
        }
        let exact_result = Decimal::__new__(Decimal::class(), vm, number, OrNone(None))?.as_value();
        if class.is::<Decimal>() { Ok(exact_result) } else { vm.call(class.as_value(), &[exact_result]) }
    }

    #[py(operators(Add, Sub, Mul, TrueDiv, FloorDiv, Mod, DivMod))]
    fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        if let Some(exact_result) = SmallDecimal::try_from_value(left)
            .zip(SmallDecimal::try_from_value(right))
            .and_then(|(a, b)| a.try_binary_op(op, b))
            && exact_result.is_representable(&Context::get_current(vm)?.settings.get())
        {
            return Ok(exact_result.into_value());
        }
        let (Some(a), Some(b)) = (&convert::to_operand(left), &convert::to_operand(right)) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        Context::get_current(vm)?.run_operation(vm, |operation| {
            let result = match op {
                BinaryOp::Add => operation.add(a, b),
                BinaryOp::Sub => operation.subtract(a, b),
                BinaryOp::Mul => operation.multiply(a, b),
                BinaryOp::TrueDiv => operation.divide(a, b),
                BinaryOp::FloorDiv => operation.divide_int(a, b),
                BinaryOp::Mod => operation.remainder(a, b),
                _ => return operation.divmod(a, b).map(IntoValue::into_value),
            };
            result.map(Number::into_value)
        })
    }

    fn __pow__(&self, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        Decimal::compute_power(vm, self.as_value(), value, r#mod)
    }

    fn __rpow__(&self, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        Decimal::compute_power(vm, value, self.as_value(), r#mod)
    }

    fn __neg__(&self, vm: &Vm) -> PyResult<Number> {
        self.run_unary_op(vm, |operation, a| operation.minus(a))
    }

    fn __pos__(&self, vm: &Vm) -> PyResult<Number> {
        self.run_unary_op(vm, |operation, a| operation.plus(a))
    }

    fn __abs__(&self, vm: &Vm) -> PyResult<Number> {
        self.run_unary_op(vm, |operation, a| operation.abs(a))
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
        if let Some((a, b)) = SmallDecimal::try_from_value(self.as_value())
            .zip(SmallDecimal::try_from_value(value))
            .and_then(|(a, b)| a.align_coefficients(b))
        {
            return Ok(Value::bool(op.test_ordering(a.cmp(&b))));
        }
        let Some((a, b)) = self.get_comparison_operands(vm, op, value)? else { return Ok(Value::NOT_IMPLEMENTED) };
        let order = (!a.is_nan() && !b.is_nan()).then(|| a.compare(&b));
        if order.is_none() && (!op.is_equality() || a.is_signaling() || b.is_signaling()) {
            Context::get_current(vm)?.signal_conditions(vm, Signals::INVALID_OPERATION)?;
        }
        Ok(Value::bool(op.test_partial_ordering(order)))
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        match self.kind {
            NumberKind::SignalingNan => Err(vm.type_error("Cannot hash a signaling NaN value")),
            NumberKind::QuietNan => Ok(compute_identity_hash(self.as_value())),
            _ => Ok(self.to_number().compute_hash()),
        }
    }

    fn __bool__(&self) -> bool {
        self.kind != NumberKind::Finite || self.coefficient != Value::int(0)
    }

    #[py(alias = "__trunc__")]
    fn __int__(&self, vm: &Vm) -> PyResult<IBig> {
        self.to_int(vm, Rounding::Down)
    }

    fn __floor__(&self, vm: &Vm) -> PyResult<IBig> {
        self.to_int(vm, Rounding::Floor)
    }

    fn __ceil__(&self, vm: &Vm) -> PyResult<IBig> {
        self.to_int(vm, Rounding::Ceiling)
    }

    fn __round__(&self, vm: &Vm, ndigits: Option<Value>) -> PyResult {
        let Some(places) = ndigits else { return self.to_int(vm, Rounding::HalfEven).map(Int::from_big) };
        let places = if Int::is_int(places) { isize::from_value(vm, places)? } else { None };
        let places = places.ok_or_else(|| vm.type_error("optional arg must be an integer"))? as i64;
        let quantum = Number::zero(false, -places.clamp(-Number::OUT_OF_RANGE_EXPONENT, Number::OUT_OF_RANGE_EXPONENT));
        self.run_unary_op(vm, |operation, a| operation.quantize(a, &quantum)).map(Number::into_value)
    }

    fn __float__(&self, vm: &Vm) -> PyResult<f64> {
        match self.kind {
            NumberKind::SignalingNan => Err(vm.value_error("cannot convert signaling NaN to float")),
            _ if self.get_stored_digits().is_some() => Ok(self.__str__(vm)?.to_utf8(vm)?.parse().unwrap_or(f64::NAN)),
            _ => Ok(self.to_number().to_float()),
        }
    }

    fn __complex__(&self, vm: &Vm) -> PyResult {
        Ok(Complex::new(self.__float__(vm)?, 0.0).into_value())
    }

    fn __str__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        let capitals = Context::get_current(vm)?.settings.get().capitals;
        match self.get_stored_digits() {
            Some(digits) => text::format_scientific_from_digits(vm, self.is_negative, digits, self.exponent, capitals),
            None => text::format_scientific(vm, &self.to_number(), capitals, false),
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("Decimal('{}')", self.__str__(vm)?))
    }

    fn __format__(&self, vm: &Vm, format_spec: Value, overrides: Option<Value>) -> PyResult<Gc<Str>> {
        let spec = format_spec.downcast::<Str>().ok_or_else(|| vm.type_error("format arg must be str"))?;
        if spec.is_empty() && overrides.is_none() {
            return self.__str__(vm);
        }
        let overrides =
            overrides.map(|value| value.downcast().ok_or_else(|| vm.type_error("optional argument must be a dict")));
        text::format_with_spec(
            vm,
            (self.as_value(), self.to_number()),
            spec,
            &Context::get_current(vm)?.settings.get(),
            overrides.transpose()?,
        )
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Gc<Class>, (Gc<Str>,))> {
        Ok((self.as_value().class(), (self.__str__(vm)?,)))
    }

    #[py(signature = (object, /))]
    fn __deepcopy__(&self, _memo: Value) -> &Self {
        self
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Decimal>() + size_of_val(self.to_number().coefficient.as_words())
    }

    /// Returns the number itself.
    #[py(alias = "canonical", alias = "__copy__")]
    fn conjugate(&self) -> &Self {
        self
    }

    /// The real part, which is the number itself.
    #[py(getter)]
    fn real(&self) -> &Self {
        self
    }

    /// The imaginary part, which is zero.
    #[py(getter)]
    fn imag(&self) -> Number {
        Number::from_integer(0)
    }

    /// Returns the exponent of the most significant digit.
    fn adjusted(&self) -> i64 {
        match self.get_stored_digits() {
            Some(digits) => self.exponent + digits.len() as i64 - 1,
            None if self.kind == NumberKind::Finite => self.to_number().adjusted_exponent(),
            None => 0,
        }
    }

    /// Returns the sign, digits and exponent as a `DecimalTuple`.
    fn as_tuple(&self, vm: &Vm) -> PyResult {
        let number = self.to_number();
        let text = digits::to_text(&number.coefficient);
        let text = if number.is_nan() && number.coefficient.is_zero() { &[][..] } else { &text };
        let digits = Tuple::try_from_fn(text.len(), |index| (text[index] - b'0').into_value())
            .ok_or_else(|| vm.memory_error())?;
        let exponent = match self.kind {
            NumberKind::Finite => Value::int(self.exponent),
            NumberKind::Infinite => "F".into_value(),
            NumberKind::QuietNan => "n".into_value(),
            NumberKind::SignalingNan => "N".into_value(),
        };
        vm.call(
            DECIMAL_TUPLE.get().into_value(),
            &[u8::from(self.is_negative).into_value(), digits.as_value(), exponent],
        )
    }

    /// Returns the value as a numerator and a positive denominator, in lowest terms.
    fn as_integer_ratio(&self, vm: &Vm) -> PyResult<(IBig, IBig)> {
        let Number { coefficient, exponent, .. } = self.require_finite(vm, "integer ratio")?;
        let places = if coefficient.is_zero() { 0 } else { -exponent };
        let (numerator, denominator) =
            (digits::append_zeros(vm, &coefficient, exponent)?, digits::append_zeros(vm, &UBig::ONE, places)?);
        let gcd = (&numerator).gcd(&denominator);
        Ok((
            Number::finite(self.is_negative, numerator / &gcd, 0).into_signed_coefficient(),
            (denominator / gcd).into(),
        ))
    }
}
