//! Conversions between ints and C's numbers and strings.

use crate::boundary::{FromC, decode_utf8};
use crate::link::numbers::{create_big_int, create_int};
use crate::prelude::*;
use crate::types::statics::{PyLong_Type, find_singleton};
use dashu_int::IBig;

/// Creates an unlinked exact int with the value of `number`.
pub fn create_exact_int(number: Value) -> Owned {
    Int::to_i64(number).map_or_else(|| create_big_int(PyLong_Type.as_type(), number), create_int)
}

macro_rules! define_constructors {
    ($($name:ident($source:ty)),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(number: $source) -> Owned {
            let number = number as i128;
            i64::try_from(number).map_or_else(|_| create_exact_int(Int::from_i128(number)), create_int)
        }
    )*};
}

define_constructors! {
    PyLong_FromLong(i64), PyLong_FromLongLong(i64), PyLong_FromSsize_t(isize), PyLong_FromInt32(i32),
    PyLong_FromInt64(i64), PyLong_FromUnsignedLong(u64), PyLong_FromUnsignedLongLong(u64), PyLong_FromSize_t(usize),
    PyLong_FromUInt32(u32), PyLong_FromUInt64(u64), PyLong_FromVoidPtr(usize)
}

#[unsafe(no_mangle)]
extern "C" fn PyBool_FromLong(number: i64) -> Option<Ptr> {
    find_singleton(Value::bool(number != 0))
}

#[c_api]
fn PyLong_FromDouble(vm: &Vm, number: f64) -> PyResult<Owned> {
    Int::from_f64(vm, number).map(create_exact_int)
}

#[c_api]
fn PyLong_FromUnicodeObject(vm: &Vm, text: Value, base: c_int) -> PyResult<Owned> {
    vm.call(Int::class().as_value(), &[text, base.into_value()]).map(create_exact_int)
}

#[c_api]
fn PyLong_FromString(vm: &Vm, text: &CStr, end: Out<*const u8>, base: c_int) -> PyResult<Owned> {
    let bytes = text.to_bytes();
    // `int` accepts non-ASCII digits only in a str.
    let source = if bytes.is_ascii() { decode_utf8(vm, bytes)?.as_value() } else { Bytes::new(bytes).as_value() };
    let result = PyLong_FromUnicodeObject(vm, source, base);
    let radix = if (2..=36).contains(&base) { base as u32 } else { 10 };
    let is_valid = |&&byte: &&u8| char::from(byte).is_digit(radix) || b" \t\n\r+-_".contains(&byte);
    let parsed_len = if result.is_ok() { bytes.len() } else { bytes.iter().take_while(is_valid).count() };
    end.store(bytes[parsed_len..].as_ptr());
    result
}

/// An int parameter that does not accept other objects with `__index__`.
#[derive(Clone, Copy)]
pub struct IntArgument(pub Ptr<PyLongObject>);

impl FromC for IntArgument {
    type Raw = Option<Ptr>;

    #[inline(always)]
    fn from_c(vm: &Vm, raw: Option<Ptr>) -> PyResult<Self> {
        <Ptr>::from_c(vm, raw)?.downcast().map(IntArgument).ok_or_else(|| vm.type_error("an integer is required"))
    }
}

/// Returns the value of `object`, or of its `__index__`, saturated to the range of an `i128`.
#[inline]
fn read_index(vm: &Vm, object: Ptr) -> PyResult<i128> {
    if let Some(number) = object.downcast::<PyLongObject>().and_then(|number| number.to_i64()) {
        return Ok(number.into());
    }
    let number = to_index(vm, object)?;
    Ok(Int::to_i128(number).unwrap_or(if Int::is_negative(number) { i128::MIN } else { i128::MAX }))
}

/// Like `Vm::to_exact_index`, but does not link an int.
pub fn to_index(vm: &Vm, object: Ptr) -> PyResult {
    object.downcast::<PyLongObject>().map_or_else(|| vm.to_exact_index(import(object)), |number| Ok(number.to_value()))
}

#[inline]
fn narrow<T: TryFrom<i128>>(vm: &Vm, number: i128, c_type: &str) -> PyResult<T> {
    T::try_from(number).map_err(|_| vm.overflow_error(format!("Python int too large to convert to C {c_type}")))
}

#[inline]
fn read_unsigned<E: PyClass>(vm: &Vm, object: Ptr, negative_message: &str) -> PyResult<i128> {
    Some(read_index(vm, object)?).filter(|&number| number >= 0).ok_or_else(|| vm.error::<E>(negative_message))
}

#[c_api]
fn PyLong_AsLong(vm: &Vm, object: Ptr) -> PyResult<i64> {
    narrow(vm, read_index(vm, object)?, "long")
}

#[c_api]
fn PyLong_AsInt(vm: &Vm, object: Ptr) -> PyResult<c_int> {
    narrow(vm, read_index(vm, object)?, "int")
}

#[c_api]
fn PyLong_AsLongLong(vm: &Vm, object: Ptr) -> PyResult<i64> {
    read_index(vm, object)?.try_into().map_err(|_| vm.overflow_error("int too big to convert"))
}

#[c_api]
fn PyLong_AsSsize_t(vm: &Vm, number: IntArgument) -> PyResult<isize> {
    narrow(vm, read_index(vm, number.0.as_object())?, "ssize_t")
}

#[c_api]
fn PyLong_AsSize_t(vm: &Vm, number: IntArgument) -> PyResult<usize> {
    let message = "can't convert negative value to size_t";
    narrow(vm, read_unsigned::<exc::OverflowError>(vm, number.0.as_object(), message)?, "size_t")
}

#[c_api]
fn PyLong_AsUnsignedLong(vm: &Vm, number: IntArgument) -> PyResult<u64> {
    let message = "can't convert negative value to unsigned int";
    narrow(vm, read_unsigned::<exc::OverflowError>(vm, number.0.as_object(), message)?, "unsigned long")
}

#[c_api]
fn PyLong_AsUnsignedLongLong(vm: &Vm, number: IntArgument) -> PyResult<u64> {
    let number =
        read_unsigned::<exc::OverflowError>(vm, number.0.as_object(), "can't convert negative int to unsigned")?;
    number.try_into().map_err(|_| vm.overflow_error("int too big to convert"))
}

#[c_api]
fn PyLong_AsVoidPtr(vm: &Vm, number: IntArgument) -> PyResult<*mut c_void> {
    let address = match number.0.is_negative() {
        true => PyLong_AsLong(vm, number.0.as_object())? as usize,
        false => PyLong_AsUnsignedLong(vm, number)? as usize,
    };
    Ok(std::ptr::with_exposed_provenance_mut(address))
}

#[c_api(alias = "PyLong_AsUnsignedLongLongMask")]
fn PyLong_AsUnsignedLongMask(vm: &Vm, object: Ptr) -> PyResult<u64> {
    let number = to_index(vm, object)?;
    let truncate = || u64::try_from(Int::to_big(number) & IBig::from(u64::MAX)).unwrap_or_default();
    Ok(Int::to_i64(number).map_or_else(truncate, i64::cast_unsigned))
}

#[c_api(alias = "PyLong_AsLongLongAndOverflow")]
fn PyLong_AsLongAndOverflow(vm: &Vm, object: Option<Ptr>, overflow: Out<c_int>) -> PyResult<i64> {
    overflow.store(0);
    let number = read_index(vm, <Ptr>::from_c(vm, object)?)?;
    Ok(i64::try_from(number).inspect_err(|_| overflow.store(number.signum() as c_int)).unwrap_or(-1))
}

#[c_api]
fn PyLong_AsInt32(vm: &Vm, object: Ptr, output: &Cell<i32>) -> PyResult<()> {
    narrow(vm, read_index(vm, object)?, "int32_t").map(|number| output.set(number))
}

#[c_api]
fn PyLong_AsInt64(vm: &Vm, object: Ptr, output: &Cell<i64>) -> PyResult<()> {
    narrow(vm, read_index(vm, object)?, "int64_t").map(|number| output.set(number))
}

pub const NEGATIVE_MESSAGE: &str = "Cannot convert negative int";

#[c_api]
fn PyLong_AsUInt32(vm: &Vm, object: Ptr, output: &Cell<u32>) -> PyResult<()> {
    narrow(vm, read_unsigned::<exc::ValueError>(vm, object, NEGATIVE_MESSAGE)?, "uint32_t")
        .map(|number| output.set(number))
}

#[c_api]
fn PyLong_AsUInt64(vm: &Vm, object: Ptr, output: &Cell<u64>) -> PyResult<()> {
    narrow(vm, read_unsigned::<exc::ValueError>(vm, object, NEGATIVE_MESSAGE)?, "uint64_t")
        .map(|number| output.set(number))
}

#[c_api]
fn PyLong_AsDouble(vm: &Vm, number: IntArgument) -> PyResult<f64> {
    Int::to_f64(vm, number.0.to_value())
}

pub fn expect_int(vm: &Vm, object: Ptr) -> PyResult<Ptr<PyLongObject>> {
    object.downcast().ok_or_else(|| vm.type_error(format!("expected int, got {}", object.get_type().name())))
}

#[unsafe(no_mangle)]
extern "C" fn _PyLong_Sign(number: Ptr<PyLongObject>) -> c_int {
    if number.is_negative() { -1 } else { (!number.digits().is_empty()).into() }
}

#[c_api]
fn PyLong_GetSign(vm: &Vm, object: Ptr, sign: &Cell<c_int>) -> PyResult<()> {
    expect_int(vm, object).map(|number| sign.set(_PyLong_Sign(number)))
}

#[c_api]
fn PyLong_IsPositive(vm: &Vm, object: Ptr) -> PyResult<bool> {
    Ok(_PyLong_Sign(expect_int(vm, object)?) > 0)
}

#[c_api]
fn PyLong_IsNegative(vm: &Vm, object: Ptr) -> PyResult<bool> {
    Ok(expect_int(vm, object)?.is_negative())
}

#[c_api]
fn PyLong_IsZero(vm: &Vm, object: Ptr) -> PyResult<bool> {
    Ok(_PyLong_Sign(expect_int(vm, object)?) == 0)
}

#[c_api]
fn _PyLong_NumBits(number: IntArgument) -> usize {
    Int::bit_length(number.0.to_value())
}

#[c_api]
fn _PyLong_Copy(number: IntArgument) -> Owned {
    create_exact_int(number.0.to_value())
}

#[c_api]
fn _PyLong_GCD(vm: &Vm, left: Value, right: Value) -> PyResult {
    vm.call_method(vm.import("math")?, name!("gcd"), &[left, right])
}

#[c_api]
fn PyLong_GetInfo(vm: &Vm) -> PyResult {
    vm.get_attr(vm.import("sys")?, name!("int_info"))
}
