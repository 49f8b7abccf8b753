//! The methods of `float`.

use super::{decompose, hex};
use crate::format;
use crate::native::Receiver;
use crate::prelude::*;
use crate::types::int::{self, IBig, Sign};
use crate::types::number::{self, literal};

impl Receiver for f64 {
    #[inline(always)]
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self> {
        value.as_float()
    }
}

fn convert_to_float(vm: &Vm, source: Value) -> PyResult<f64> {
    if source.downcast_exact::<Str>().is_none()
        && let Some(number) = vm.coerce_to_float(source)?
    {
        return Ok(number);
    }
    let text = literal::transliterate_to_ascii(vm, source)?.ok_or_else(|| {
        vm.type_error(format!("float() argument must be a string or a real number, not '{}'", source.type_name()))
    })?;
    match literal::remove_underscores(literal::trim_whitespace(&text), 10).and_then(|text| text.parse().ok()) {
        Some(number) => Ok(number),
        None => Err(vm.value_error(format!("could not convert string to float: {}", vm.repr(source)?))),
    }
}

/// Returns the result of an alternative constructor: the exact float `number`, or `class(number)` for a subclass.
fn construct_instance(vm: &Vm, class: Gc<Class>, number: Value) -> PyResult {
    if class.is::<Float>() { Ok(number) } else { vm.call(class.as_value(), &[number]) }
}

/// Rounds `number` to the nearest multiple of `10**exponent`.
fn round_to_power_of_ten(number: f64, exponent: usize) -> f64 {
    // One extra digit represents the fractional part, which matters only for breaking a tie.
    let fraction = i8::from(number.fract() > 0.0) - i8::from(number.fract() < 0.0);
    let tenths: IBig = int::truncate_float(number) * 10 + fraction;
    (int::round_to_power_of_ten(&tenths, exponent + 1) / 10u8).to_f64().value().copysign(number)
}

#[py_methods]
impl Float {
    /// Signature: `(x=0, /)`
    #[py(intrinsic = FloatNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, x: Option<Value>, keywords: Keywords) -> PyResult {
        vm.reject_keywords::<Float>(class, keywords)?;
        if let Some(exact_float) =
            x.filter(|x| class.is::<Float>() && x.as_float().is_some() && x.class().is::<Float>())
        {
            return Ok(exact_float);
        }
        let value = x.map_or(Ok(0.0), |source| convert_to_float(vm, source))?;
        Ok(match class.is::<Float>() {
            true => Value::float(value),
            false => Float { header: Header::new(), value }.alloc_as(class).as_value(),
        })
    }

    /// Converts the real number `number` to a float. Strings are not accepted.
    #[py(classmethod)]
    fn from_number(class: Gc<Class>, vm: &Vm, number: Value) -> PyResult {
        construct_instance(
            vm,
            class,
            if number.class().is::<Float>() { number } else { Value::float(vm.to_float(number)?) },
        )
    }

    /// Parses `string` as a float in hexadecimal notation.
    #[py(classmethod)]
    fn fromhex(class: Gc<Class>, vm: &Vm, string: Value) -> PyResult {
        let text = string.downcast::<Str>().ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
        construct_instance(vm, class, Value::float(hex::from_hex(vm, text.to_utf8(vm)?)?))
    }

    /// Formats the number in hexadecimal notation.
    fn hex(this: f64) -> String {
        hex::to_hex(this)
    }

    #[py(operators(Add, Sub, Mul, TrueDiv, FloorDiv, Mod, DivMod))]
    fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        number::apply_binary_op(vm, op, left, right)
    }

    fn __pow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        r#mod.0.map_or_else(
            || number::apply_binary_op(vm, BinaryOp::Pow, this, value),
            |_| Err(vm.raise_non_integer_pow()),
        )
    }

    fn __rpow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        Float::__pow__(value, vm, this, r#mod)
    }

    fn __compare__(this: Value, op: CompareOp, value: Value) -> Value {
        if number::is_real(value) { Value::bool(number::compare(op, this, value)) } else { Value::NOT_IMPLEMENTED }
    }

    fn __neg__(this: f64) -> f64 {
        -this
    }

    fn __abs__(this: f64) -> f64 {
        this.abs()
    }

    /// Returns the value as an exact float.
    #[py(alias = "__pos__", alias = "__float__")]
    fn conjugate(this: Value) -> Value {
        Float::to_exact(this)
    }

    /// Rounds toward zero to an int.
    #[py(alias = "__int__")]
    fn __trunc__(this: f64, vm: &Vm) -> PyResult {
        Int::from_f64(vm, this)
    }

    /// Rounds toward negative infinity to an int.
    fn __floor__(this: f64, vm: &Vm) -> PyResult {
        Int::from_f64(vm, this.floor())
    }

    /// Rounds toward positive infinity to an int.
    fn __ceil__(this: f64, vm: &Vm) -> PyResult {
        Int::from_f64(vm, this.ceil())
    }

    /// Rounds to the nearest int, or to a float with `ndigits` decimal digits. Ties round to even.
    pub(crate) fn __round__(this: f64, vm: &Vm, ndigits: OrNone<Value>) -> PyResult {
        let Some(digit_count) = ndigits.0 else { return Int::from_f64(vm, this.round_ties_even()) };
        let rounded = match vm.to_clamped_size(digit_count)? {
            _ if !this.is_finite() => return Ok(Value::float(this)),
            digit_count @ 0.. => format::round_to_digits(this, digit_count.unsigned_abs()),
            digit_count => round_to_power_of_ten(this, digit_count.unsigned_abs()),
        };
        if rounded.is_finite() {
            Ok(Value::float(rounded))
        } else {
            Err(vm.overflow_error("rounded value too large to represent"))
        }
    }

    fn __bool__(this: f64) -> bool {
        this != 0.0
    }

    fn __hash__(this: Value) -> i64 {
        number::hash_number(this)
    }

    fn __repr__(this: f64) -> Gc<Str> {
        format::format_float_repr(this)
    }

    /// Formats the number according to `format_spec`.
    fn __format__(this: Value, vm: &Vm, format_spec: Gc<Str>) -> PyResult<Gc<Str>> {
        format::format_builtin(vm, this, format_spec)
    }

    fn __getnewargs__(this: f64) -> (f64,) {
        (this,)
    }

    /// Returns the storage format of the C type `typestr`, which is "double" or "float".
    #[py(classmethod)]
    fn __getformat__(_class: Gc<Class>, vm: &Vm, typestr: Gc<Str>) -> PyResult<&'static str> {
        if !typestr.eq_str("double") && !typestr.eq_str("float") {
            return Err(vm.value_error("__getformat__() argument 1 must be 'double' or 'float'"));
        }
        Ok(if cfg!(target_endian = "little") { "IEEE, little-endian" } else { "IEEE, big-endian" })
    }

    /// Returns the numerator and denominator, in lowest terms, of the fraction that equals the number exactly.
    fn as_integer_ratio(this: f64, vm: &Vm) -> PyResult<(IBig, IBig)> {
        let (mantissa, exponent) = match decompose(this) {
            _ if this.is_nan() => return Err(vm.value_error("cannot convert NaN to integer ratio")),
            _ if this.is_infinite() => return Err(vm.overflow_error("cannot convert Infinity to integer ratio")),
            (0, _) => (0, 0),
            (mantissa, exponent) => {
                (mantissa >> mantissa.trailing_zeros(), exponent + i64::from(mantissa.trailing_zeros()))
            }
        };
        let numerator = IBig::from_parts(Sign::from(this < 0.0), mantissa.into());
        Ok((numerator << exponent.max(0) as usize, IBig::ONE << (-exponent).max(0) as usize))
    }

    /// Returns whether the number is finite and has no fractional part.
    fn is_integer(this: f64) -> bool {
        this.fract() == 0.0
    }

    /// The real part, which equals the number.
    #[py(getter)]
    fn real(this: Value) -> Value {
        Float::to_exact(this)
    }

    /// The imaginary part, which is 0.0.
    #[py(getter)]
    fn imag(_this: f64) -> f64 {
        0.0
    }
}
