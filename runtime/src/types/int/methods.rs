//! The methods of `int`.

use super::{IBig, Sign, UBig, arithmetic, text};
use crate::format;
use crate::prelude::*;
use crate::types::buffer::is_bytes_like;
use crate::types::number;
use dashu_int::ops::BitTest;

/// The size in bytes of a CPython digit, which `__sizeof__` counts, and the number of value bits in it.
const DIGIT_BYTES_AND_BITS: (usize, usize) = (4, 30);

fn is_little_endian(vm: &Vm, byte_order: Option<Gc<Str>>) -> PyResult<bool> {
    match byte_order.map(|text| text.as_bytes()) {
        None | Some(b"big") => Ok(false),
        Some(b"little") => Ok(true),
        _ => Err(vm.value_error("byteorder must be either 'little' or 'big'")),
    }
}

fn convert_to_bytes(vm: &Vm, source: Value) -> PyResult<&'static [u8]> {
    if let Some(bytes) = source.downcast_exact::<Bytes>() {
        return Ok(bytes.as_slice());
    }
    let is_convertible = source.class().lookup(name!("__bytes__")).is_some()
        || is_bytes_like(source)
        || vm.is_iterable(source) && !source.is::<Str>();
    let bytes = is_convertible.then(|| vm.call(Bytes::class().as_value(), &[source])).transpose()?;
    let bytes = bytes.and_then(Value::downcast::<Bytes>).map(|bytes| bytes.as_slice());
    bytes.ok_or_else(|| vm.type_error(format!("cannot convert '{}' object to bytes", source.type_name())))
}

fn convert_to_int(vm: &Vm, source: Value) -> PyResult {
    let coerced = if source.downcast_exact::<Str>().is_some() { None } else { vm.coerce_to_int(source)? };
    coerced.map_or_else(|| text::parse_int(vm, source, 10), |number| Ok(Some(number)))?.ok_or_else(|| {
        let type_name = source.type_name();
        vm.type_error(format!(
            "int() argument must be a string, a bytes-like object or a real number, not '{type_name}'"
        ))
    })
}

fn convert_with_base(vm: &Vm, source: Value, base: Value) -> PyResult {
    let base @ (0 | 2..=36) = vm.to_clamped_size(base)? else {
        return Err(vm.value_error("int() base must be >= 2 and <= 36, or 0"));
    };
    let is_text = source.is::<Str>() || source.is::<Bytes>() || source.is::<ByteArray>();
    let number = if is_text { text::parse_int(vm, source, base as u32)? } else { None };
    number.ok_or_else(|| vm.type_error("int() can't convert non-string with explicit base"))
}

#[py_methods]
impl Int {
    #[py(signature = (x, /, base), intrinsic = IntNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, source: Option<Value>, base: Option<Value>) -> PyResult {
        let number = match (source, base) {
            (None, None) => Value::int(0),
            (None, Some(_)) => return Err(vm.type_error("int() missing string argument")),
            (Some(source), None) => convert_to_int(vm, source)?,
            (Some(source), Some(base)) => convert_with_base(vm, source, base)?,
        };
        Ok(Int::with_class(class, number))
    }

    #[py(operators(Add, Sub, Mul, TrueDiv, FloorDiv, Mod, DivMod, LShift, RShift, And, Or, Xor))]
    fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        if Int::is_int(left) && Int::is_int(right) {
            number::apply_binary_op(vm, op, left, right)
        } else {
            Ok(Value::NOT_IMPLEMENTED)
        }
    }

    fn __pow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        match r#mod.0 {
            Some(modulus) => arithmetic::compute_modular_power(vm, this, value, modulus),
            None => Int::apply_operator(vm, BinaryOp::Pow, this, value),
        }
    }

    fn __rpow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        Int::__pow__(value, vm, this, r#mod)
    }

    fn __compare__(this: Value, op: CompareOp, value: Value) -> Value {
        if Int::is_int(value) { Value::bool(number::compare(op, this, value)) } else { Value::NOT_IMPLEMENTED }
    }

    fn __neg__(this: Value) -> Value {
        arithmetic::apply_unary_op(UnaryOp::Neg, this)
    }

    fn __abs__(this: Value) -> Value {
        arithmetic::apply_unary_op(UnaryOp::Abs, this)
    }

    fn __invert__(this: Value) -> Value {
        arithmetic::apply_unary_op(UnaryOp::Invert, this)
    }

    /// Returns the value as an exact int.
    #[py(alias = "__pos__", alias = "__int__", alias = "__index__")]
    #[py(alias = "__trunc__", alias = "__floor__", alias = "__ceil__")]
    fn conjugate(this: Value) -> Value {
        Int::to_exact(this)
    }

    fn __float__(this: Value, vm: &Vm) -> PyResult<f64> {
        Int::to_f64(vm, this)
    }

    fn __bool__(this: Value) -> bool {
        number::is_nonzero(this)
    }

    fn __hash__(this: Value) -> i64 {
        number::hash_number(this)
    }

    fn __repr__(this: Value, vm: &Vm) -> PyResult<Gc<Str>> {
        text::format_decimal(vm, this)
    }

    /// Formats the number according to `format_spec`.
    fn __format__(this: Value, vm: &Vm, format_spec: Gc<Str>) -> PyResult<Gc<Str>> {
        format::format_builtin(vm, this, format_spec)
    }

    /// Rounds to the nearest multiple of `10**-ndigits`. Ties round to even.
    pub(crate) fn __round__(this: Value, vm: &Vm, ndigits: OrNone<Value>) -> PyResult {
        Ok(match ndigits.0.map(|digit_count| vm.to_clamped_size(digit_count)).transpose()? {
            Some(digit_count @ ..0) => {
                Int::from_big(arithmetic::round_to_power_of_ten(&Int::to_big(this), digit_count.unsigned_abs()))
            }
            _ => Int::to_exact(this),
        })
    }

    fn __getnewargs__(this: Value) -> (Value,) {
        (Int::to_exact(this),)
    }

    fn __sizeof__(this: Value) -> usize {
        this.class().layout().get_slots_end() as usize
            + DIGIT_BYTES_AND_BITS.0 * Int::bit_length(this).div_ceil(DIGIT_BYTES_AND_BITS.1).max(1)
    }

    /// Returns the number of binary digits in the absolute value.
    pub fn bit_length(this: Value) -> usize {
        let number = Int::as_big(this).unwrap_or_default();
        let words = number.as_sign_words().1;
        words.last().map_or(0, |top_word| size_of_val(words) * 8 - top_word.leading_zeros() as usize)
    }

    /// Returns the number of set bits in the absolute value.
    fn bit_count(this: Value) -> usize {
        Int::as_big(this).unwrap_or_default().as_sign_words().1.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Returns `(self, 1)`.
    fn as_integer_ratio(this: Value) -> (Value, i32) {
        (Int::to_exact(this), 1)
    }

    /// Returns True for every int.
    fn is_integer(_this: Value) -> bool {
        true
    }

    /// Encodes the number in `length` bytes, in two's complement if `signed` is true.
    /// Signature: `($self, /, length=1, byteorder='big', *, signed=False)`
    #[py(signature = (length = 1, byteorder, *, signed = false))]
    fn to_bytes(this: Value, vm: &Vm, length: isize, order: Option<Gc<Str>>, signed: bool) -> PyResult<Gc<Bytes>> {
        let (uses_little_endian, is_negative) = (is_little_endian(vm, order)?, Int::is_negative(this));
        let length = usize::try_from(length).map_err(|_| vm.value_error("length argument must be non-negative"))?;
        if is_negative && !signed {
            return Err(vm.overflow_error("can't convert negative int to unsigned"));
        }
        // A negative number's bytes are those of its complement, inverted.
        let number = if is_negative { !Int::to_big(this) } else { Int::to_big(this) };
        if (number.bit_len() + usize::from(signed && number::is_nonzero(this))).div_ceil(8) > length {
            return Err(vm.overflow_error("int too big to convert"));
        }
        let write = |bytes: &mut [u8]| {
            let mut source = number.as_sign_words().1.iter().flat_map(|word| word.to_le_bytes());
            bytes.fill_with(|| source.next().unwrap_or(0) ^ if is_negative { 0xff } else { 0 });
            if !uses_little_endian {
                bytes.reverse();
            }
        };
        Bytes::try_write(length, write).ok_or_else(|| vm.memory_error())
    }

    /// Decodes an int from `bytes`, in two's complement if `signed` is true.
    /// Signature: `($type, /, bytes, byteorder='big', *, signed=False)`
    #[py(classmethod, signature = (bytes, byteorder, *, signed = false))]
    fn from_bytes(class: Gc<Class>, vm: &Vm, source: Value, order: Option<Gc<Str>>, signed: bool) -> PyResult {
        let (uses_little_endian, bytes) = (is_little_endian(vm, order)?, convert_to_bytes(vm, source)?);
        let number = Int::from_big(match (uses_little_endian, signed) {
            (true, true) => IBig::from_le_bytes(bytes),
            (false, true) => IBig::from_be_bytes(bytes),
            (true, false) => IBig::from_parts(Sign::Positive, UBig::from_le_bytes(bytes)),
            (false, false) => IBig::from_parts(Sign::Positive, UBig::from_be_bytes(bytes)),
        });
        if class.is::<Int>() { Ok(number) } else { vm.call(class.as_value(), &[number]) }
    }

    /// The real part, which equals the number.
    #[py(getter)]
    fn real(this: Value) -> Value {
        Int::to_exact(this)
    }

    /// The imaginary part, which is 0.
    #[py(getter)]
    fn imag(_this: Value) -> i32 {
        0
    }

    /// The numerator, which equals the number.
    #[py(getter)]
    fn numerator(this: Value) -> Value {
        Int::to_exact(this)
    }

    /// The denominator, which is 1.
    #[py(getter)]
    fn denominator(_this: Value) -> i32 {
        1
    }
}
