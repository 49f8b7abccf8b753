//! Reading and comparing the structs of strings.

use super::create::raise_index_error;
use crate::api::support::*;
use crate::link::text::UnicodePtr;
use crate::prelude::*;
use std::cmp::Ordering;

#[c_api(alias = "PyUnicode_GetSize")]
fn PyUnicode_GetLength(string: StrStruct) -> usize {
    string.0.len()
}

#[c_api]
fn PyUnicode_DATA(string: StrStruct) -> *mut u8 {
    string.0.data()
}

#[c_api]
fn PyUnicode_KIND(string: StrStruct) -> c_int {
    string.0.char_size() as c_int
}

#[c_api]
fn PyUnicode_ReadChar(vm: &Vm, string: StrStruct, index: usize) -> PyResult<u32> {
    if index < string.0.len() { Ok(string.0.get_char(index)) } else { Err(raise_index_error(vm)) }
}

#[c_api]
fn PyUnicode_AsUTF8(vm: &Vm, string: StrStruct) -> PyResult<*const u8> {
    Ok(string.0.to_utf8(vm)?.as_ptr())
}

#[c_api]
fn PyUnicode_AsUTF8AndSize(vm: &Vm, string: Option<Ptr>, len: Out<isize>) -> PyResult<*const u8> {
    len.store(-1);
    let bytes = <StrStruct as crate::boundary::FromC>::from_c(vm, string)?.0.to_utf8(vm)?;
    len.store(bytes.len() as isize);
    Ok(bytes.as_ptr())
}

pub fn reject_null_character(vm: &Vm, has_null: bool) -> PyResult<()> {
    if has_null { Err(vm.value_error("embedded null character")) } else { Ok(()) }
}

#[c_api]
pub fn _PyUnicode_AsUTF8NoNUL(vm: &Vm, string: StrStruct) -> PyResult<*const u8> {
    let bytes = string.0.to_utf8(vm)?;
    reject_null_character(vm, bytes.contains(&0)).map(|()| bytes.as_ptr())
}

/// Writes the characters and a terminator to `buffer`, as far as they fit.
fn copy_to_buffer(string: UnicodePtr, buffer: &CArray<Cell<u32>>, capacity: usize) {
    let units = buffer.as_slice(capacity.min(string.len() + 1));
    units.iter().zip(string.iter_chars(0..string.len()).chain([0])).for_each(|(unit, character)| unit.set(character));
}

#[c_api]
fn PyUnicode_AsWideChar(string: StrStruct, buffer: CArray<Cell<u32>>, capacity: usize) -> usize {
    copy_to_buffer(string.0, &buffer, capacity);
    if buffer.is_null() { string.0.len() + 1 } else { string.0.len().min(capacity) }
}

#[c_api]
fn PyUnicode_AsUCS4(
    vm: &Vm,
    string: StrStruct,
    buffer: CArray<Cell<u32>>,
    capacity: isize,
    is_terminated: bool,
) -> PyResult<*const Cell<u32>> {
    let required_len = string.0.len() + usize::from(is_terminated);
    if buffer.is_null() || capacity < 0 {
        return Err(raise_bad_argument(vm));
    }
    if (capacity as usize) < required_len {
        buffer.as_slice(usize::from(is_terminated && capacity > 0)).iter().for_each(|unit| unit.set(0));
        return Err(raise_system_error(vm, "string is longer than the buffer"));
    }
    copy_to_buffer(string.0, &buffer, required_len);
    Ok(buffer.0)
}

#[c_api]
fn PyUnicode_AsUCS4Copy(vm: &Vm, string: StrStruct) -> PyResult<*mut u32> {
    allocate_wide_string(string.0.iter_chars(0..string.0.len())).ok_or_else(|| vm.memory_error())
}

#[c_api]
fn PyUnicode_AsWideCharString(vm: &Vm, string: StrStruct, len: Out<usize>) -> PyResult<*mut u32> {
    reject_null_character(vm, len.is_none() && string.0.iter_chars(0..string.0.len()).any(|character| character == 0))?;
    len.store(string.0.len());
    PyUnicode_AsUCS4Copy(vm, string)
}

fn compare_strings(left: UnicodePtr, right: UnicodePtr) -> Ordering {
    if left.char_size() == 1 && right.char_size() == 1 {
        return CArray(left.data()).as_slice(left.len()).cmp(CArray(right.data()).as_slice(right.len()));
    }
    left.iter_chars(0..left.len()).cmp(right.iter_chars(0..right.len()))
}

#[c_api]
fn PyUnicode_Compare(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<c_int> {
    let raise_wrong_types =
        || vm.type_error(format!("Can't compare {} and {}", left.get_type().name(), right.get_type().name()));
    let (left, right) = left.downcast().zip(right.downcast()).ok_or_else(raise_wrong_types)?;
    Ok(compare_strings(left, right) as c_int)
}

#[c_api(alias = "_PyUnicode_Equal")]
fn PyUnicode_Equal(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<bool> {
    let downcast = |object: Ptr, ordinal: &str| {
        let raise_wrong_type =
            || vm.type_error(format!("{ordinal} argument must be str, not {}", object.get_type().name()));
        object.downcast::<PyUnicodeObject>().ok_or_else(raise_wrong_type)
    };
    let (left, right) = (downcast(left, "first")?, downcast(right, "second")?);
    Ok(left == right || left.len() == right.len() && compare_strings(left, right).is_eq())
}

#[c_api]
fn PyUnicode_RichCompare(vm: &Vm, left: Ptr, right: Ptr, operator: u32) -> PyResult {
    let Some((left, right)) = left.downcast().zip(right.downcast()) else { return Ok(Value::NOT_IMPLEMENTED) };
    let operator = CompareOp::ALL
        .get(operator as usize)
        .ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
    vm.compare(*operator, Value::int(compare_strings(left, right) as i64), Value::int(0))
}

#[c_api]
fn PyUnicode_CompareWithASCIIString(string: StrStruct, text: &CStr) -> c_int {
    string.0.iter_chars(0..string.0.len()).cmp(text.to_bytes().iter().map(|&byte| u32::from(byte))) as c_int
}

#[c_api]
fn _PyUnicode_EqualToASCIIString(string: StrStruct, text: &CStr) -> bool {
    PyUnicode_CompareWithASCIIString(string, text) == 0
}

#[c_api]
fn PyUnicode_EqualToUTF8AndSize(string: StrStruct, text: CArray<u8>, len: usize) -> bool {
    // A code point has at most four bytes, so `text` is not read if `len` is out of range.
    let char_count = string.0.len();
    (char_count..=char_count * 4).contains(&len)
        && str::from_utf8(text.as_slice(len))
            .is_ok_and(|text| text.chars().map(u32::from).eq(string.0.iter_chars(0..string.0.len())))
}

#[c_api]
fn PyUnicode_EqualToUTF8(string: StrStruct, text: &CStr) -> bool {
    PyUnicode_EqualToUTF8AndSize(string, CArray(text.as_ptr().cast()), text.count_bytes())
}

#[c_api]
fn PyUnicode_FindChar(string: StrStruct, character: u32, start: isize, end: isize, direction: c_int) -> isize {
    let len = string.0.length.get();
    let normalize = |index: isize| if index < 0 { (index + len).max(0) } else { index.min(len) };
    let (mut indices, is_match) =
        (normalize(start)..normalize(end), |&index: &isize| string.0.get_char(index as usize) == character);
    if direction > 0 { indices.find(is_match) } else { indices.rfind(is_match) }.unwrap_or(-1)
}
