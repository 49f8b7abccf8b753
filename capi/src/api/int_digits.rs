//! Conversions between ints and arrays of bytes or digits.

use super::int::{IntArgument, NEGATIVE_MESSAGE, create_exact_int, expect_int, to_index};
use crate::link::numbers::{DIGIT_BITS, allocate_int, create_int};
use crate::prelude::*;
use crate::types::statics::PyLong_Type;
use dashu_int::{IBig, UBig};

/// The `Py_ASNATIVEBYTES_` flags. The native byte order is little-endian, and its flag includes that bit.
const DEFAULT_FLAGS: c_int = -1;
const LITTLE_ENDIAN: c_int = 3;
const UNSIGNED_BUFFER: c_int = 4;
const REJECT_NEGATIVE: c_int = 8;
const ALLOW_INDEX: c_int = 16;

/// Fills `target` with the low bytes of `number` in two's complement.
fn write_bytes(number: Value, target: &[Cell<u8>], is_little_endian: bool) {
    let extension = std::iter::repeat(if Int::is_negative(number) { 0xff } else { 0 });
    for (index, byte) in (0..target.len()).zip(Int::to_big(number).to_le_bytes().into_iter().chain(extension)) {
        target[if is_little_endian { index } else { target.len() - 1 - index }].set(byte);
    }
}

/// Returns whether `byte_count` bytes can hold `number`. A negative number always needs a sign bit.
fn fits_in_bytes(number: Value, byte_count: usize, is_signed: bool) -> bool {
    let required_bits = match Int::is_negative(number) {
        true => Int::bit_length(Int::from_big(!Int::to_big(number))) + 1,
        false => Int::bit_length(number) + usize::from(is_signed && number != Value::int(0)),
    };
    required_bits.div_ceil(8) <= byte_count
}

#[c_api]
fn _PyLong_AsByteArray(
    vm: &Vm,
    number: IntArgument,
    target: CArray<Cell<u8>>,
    len: usize,
    is_little_endian: bool,
    is_signed: bool,
    should_raise: bool,
) -> PyResult<c_int> {
    let number = number.0.to_value();
    let report_overflow = |message| if should_raise { Err(vm.overflow_error(message)) } else { Ok(-1) };
    if !is_signed && Int::is_negative(number) {
        return report_overflow("can't convert negative int to unsigned");
    }
    write_bytes(number, target.as_slice(len), is_little_endian);
    if fits_in_bytes(number, len, is_signed) { Ok(0) } else { report_overflow("int too big to convert") }
}

#[c_api]
fn PyLong_AsNativeBytes(vm: &Vm, object: Ptr, target: CArray<Cell<u8>>, len: isize, flags: c_int) -> PyResult<usize> {
    let len = usize::try_from(len).map_err(|_| raise_bad_argument(vm))?;
    let flags = if flags == DEFAULT_FLAGS { LITTLE_ENDIAN | UNSIGNED_BUFFER } else { flags };
    let number = if flags & ALLOW_INDEX != 0 { to_index(vm, object)? } else { expect_int(vm, object)?.to_value() };
    if flags & REJECT_NEGATIVE != 0 && Int::is_negative(number) {
        return Err(vm.value_error(NEGATIVE_MESSAGE));
    }
    write_bytes(number, target.as_slice(len), flags & LITTLE_ENDIAN != 0);
    // The result may overestimate the size, but exceeds `len` only if the number does not fit.
    let bit_length = Int::bit_length(number);
    let is_compact = bit_length <= DIGIT_BITS as usize;
    let estimate = if is_compact && (len == 0 || bit_length != len.saturating_mul(8)) {
        size_of::<isize>()
    } else {
        bit_length / 8 + 1
    };
    Ok(if len > 0 && fits_in_bytes(number, len, flags & UNSIGNED_BUFFER == 0) { estimate.min(len) } else { estimate })
}

#[c_api]
fn _PyLong_FromByteArray(source: CArray<u8>, len: usize, is_little_endian: bool, is_signed: bool) -> Owned {
    let bytes = source.as_slice(len);
    create_exact_int(Int::from_big(match (is_little_endian, is_signed) {
        (true, true) => IBig::from_le_bytes(bytes),
        (false, true) => IBig::from_be_bytes(bytes),
        (true, false) => UBig::from_le_bytes(bytes).into(),
        (false, false) => UBig::from_be_bytes(bytes).into(),
    }))
}

#[c_api]
fn PyLong_FromNativeBytes(vm: &Vm, source: CArray<u8>, len: usize, flags: c_int) -> PyResult<Owned> {
    if source.is_null() {
        return Err(raise_bad_argument(vm));
    }
    let is_signed = flags == DEFAULT_FLAGS || flags & UNSIGNED_BUFFER == 0;
    Ok(_PyLong_FromByteArray(source, len, flags & LITTLE_ENDIAN != 0, is_signed))
}

#[c_api]
fn PyLong_FromUnsignedNativeBytes(vm: &Vm, source: CArray<u8>, len: usize, flags: c_int) -> PyResult<Owned> {
    PyLong_FromNativeBytes(vm, source, len, flags & LITTLE_ENDIAN | UNSIGNED_BUFFER)
}

#[repr(C)]
struct PyLongLayout {
    bits_per_digit: u8,
    digit_size: u8,
    digits_order: i8,
    digit_endianness: i8,
}

#[unsafe(no_mangle)]
extern "C" fn PyLong_GetNativeLayout() -> &'static PyLongLayout {
    &PyLongLayout { bits_per_digit: DIGIT_BITS as u8, digit_size: 4, digits_order: -1, digit_endianness: -1 }
}

#[repr(C)]
pub struct PyLongExport {
    value: Cell<i64>,
    negative: Cell<u8>,
    ndigits: Cell<usize>,
    digits: Cell<*const Cell<u32>>,
    owner: Reference,
}

#[c_api]
fn PyLong_Export(vm: &Vm, object: Ptr, target: &PyLongExport) -> PyResult<()> {
    let number = expect_int(vm, object);
    let big_number = number.as_ref().ok().copied().filter(|number| number.to_i64().is_none());
    target.value.set(number.as_ref().ok().and_then(|number| number.to_i64()).unwrap_or(0));
    target.negative.set(big_number.is_some_and(|number| number.is_negative()).into());
    target.ndigits.set(big_number.map_or(0, |number| number.digits().len()));
    target.digits.set(big_number.map_or(std::ptr::null(), |number| number.digits().as_ptr()));
    target.owner.set(big_number.map(|number| number.new_reference().into_ptr()));
    number.map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn PyLong_FreeExport(target: &PyLongExport) {
    replace_reference(&target.owner, None);
}

fn allocate_digits(vm: &Vm, is_negative: bool, digit_count: isize) -> PyResult<(Owned, Ptr<PyLongObject>)> {
    let digit_count = usize::try_from(digit_count).map_err(|_| raise_bad_argument(vm))?;
    allocate_int(PyLong_Type.as_type(), is_negative, digit_count).ok_or_else(|| vm.memory_error())
}

#[c_api]
fn _PyLong_New(vm: &Vm, digit_count: isize) -> PyResult<Owned> {
    Ok(allocate_digits(vm, false, digit_count)?.0)
}

#[c_api]
fn _PyLong_FromDigits(vm: &Vm, is_negative: bool, digit_count: isize, digits: CArray<u32>) -> PyResult<Owned> {
    let (object, number) = allocate_digits(vm, is_negative, digit_count)?;
    number.digits().iter().zip(digits.as_slice(digit_count as usize)).for_each(|(target, &digit)| target.set(digit));
    PyLongWriter_Finish(vm, object)
}

/// A writer is an int struct that may have leading zero digits.
#[c_api]
fn PyLongWriter_Create(
    vm: &Vm,
    is_negative: bool,
    digit_count: isize,
    digits: Out<*const Cell<u32>>,
) -> PyResult<Owned> {
    digits.store(std::ptr::null());
    if digit_count <= 0 {
        return Err(vm.value_error("ndigits must be positive"));
    }
    let (object, number) = allocate_digits(vm, is_negative, digit_count)?;
    digits.store(number.digits().as_ptr());
    Ok(object)
}

#[c_api]
fn PyLongWriter_Finish(vm: &Vm, writer: Owned) -> PyResult<Owned> {
    let number = expect_int(vm, writer.as_ptr())?;
    let digit_count = number.digits().iter().rposition(|digit| digit.get() != 0).map_or(0, |index| index + 1);
    number.set_size(number.is_negative(), digit_count);
    Ok(number.to_i64().map_or(writer, create_int))
}

#[unsafe(no_mangle)]
extern "C" fn PyLongWriter_Discard(_writer: Option<Owned>) {}

#[unsafe(no_mangle)]
extern "C" fn PyUnstable_Long_IsCompact(number: Ptr<PyLongObject>) -> c_int {
    (number.digits().len() <= 1).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyUnstable_Long_CompactValue(number: Ptr<PyLongObject>) -> i64 {
    number.to_i64().unwrap_or(-1)
}
