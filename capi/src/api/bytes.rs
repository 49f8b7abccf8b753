//! Bytes and bytearrays.

use super::support::*;
use super::unicode::codecs::{call_codec, copy_input};
use crate::link::text::{allocate_bytes_object, create_bytes};
use crate::prelude::*;
use crate::types::statics::PyBytes_Type;

fn require_bytes(vm: &Vm, object: Ptr) -> PyResult<Ptr<PyBytesObject>> {
    object.downcast().ok_or_else(|| vm.type_error(format!("expected bytes, {} found", object.get_type().name())))
}

fn check_bytes_len(vm: &Vm, len: isize) -> PyResult<usize> {
    match len.checked_add(size_of::<PyBytesObject>() as isize + 1) {
        _ if len < 0 => Err(raise_system_error(vm, "Negative size passed to PyBytes_FromStringAndSize")),
        Some(_) => Ok(len as usize),
        None => Err(vm.error::<exc::OverflowError>("byte string is too large")),
    }
}

#[c_api]
fn PyBytes_FromStringAndSize(vm: &Vm, data: CArray<u8>, len: isize) -> PyResult<Owned> {
    let size = check_bytes_len(vm, len)?;
    match data.is_null() {
        true => Ok(allocate_bytes_object(PyBytes_Type.as_type(), size).ok_or_else(|| vm.memory_error())?.0),
        false => create_bytes(vm, data.to_checked_slice(vm, len)?),
    }
}

#[c_api]
fn PyBytes_FromString(vm: &Vm, text: &CStr) -> PyResult<Owned> {
    create_bytes(vm, text.to_bytes())
}

#[c_api]
fn PyBytes_FromObject(vm: &Vm, object: Value) -> PyResult<Gc<Bytes>> {
    object.downcast_exact().map_or_else(|| Bytes::from_contents(vm, object), Ok)
}

#[c_api]
fn PyBytes_Size(vm: &Vm, object: Ptr) -> PyResult<usize> {
    Ok(require_bytes(vm, object)?.as_slice().len())
}

#[c_api]
fn PyBytes_AsString(vm: &Vm, object: Ptr) -> PyResult<*mut u8> {
    Ok(require_bytes(vm, object)?.data())
}

#[c_api]
fn PyBytes_AsStringAndSize(vm: &Vm, object: Ptr, data: &Cell<*mut u8>, len: Out<usize>) -> PyResult<()> {
    let bytes = require_bytes(vm, object)?;
    data.set(bytes.data());
    len.store(bytes.as_slice().len());
    if len.is_none() && bytes.as_slice().contains(&0) { Err(vm.value_error("embedded null byte")) } else { Ok(()) }
}

#[c_api]
fn _PyBytes_Resize(vm: &Vm, target: &Reference, len: isize) -> PyResult<()> {
    let old_object = replace_reference(target, None).filter(|_| len >= 0).ok_or_else(|| raise_bad_argument(vm))?;
    let old_bytes = old_object.as_ptr().downcast::<PyBytesObject>().ok_or_else(|| raise_bad_argument(vm))?.as_slice();
    let len = len as usize;
    let object = if len == old_bytes.len() {
        old_object
    } else if is_unshared(old_object.as_ptr()) {
        let object = reallocate_struct(vm, old_object, size_of::<PyBytesObject>() + len + 1)?;
        let bytes = require_bytes(vm, object.as_ptr())?;
        bytes.header.ob_size.set(len as isize);
        bytes.ob_shash.set(-1);
        // SAFETY: the allocation ends with the terminator.
        unsafe { bytes.data().add(len).write(0) };
        object
    } else {
        let (object, bytes) = allocate_bytes_object(PyBytes_Type.as_type(), len).ok_or_else(|| vm.memory_error())?;
        // SAFETY: both objects have at least this many bytes.
        unsafe { bytes.data().copy_from_nonoverlapping(old_bytes.as_ptr(), len.min(old_bytes.len())) };
        object
    };
    target.set(Some(object.into_ptr()));
    Ok(())
}

fn concatenate_buffers(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<Vec<u8>> {
    if let Some((left, right)) = left.downcast::<PyBytesObject>().zip(right.downcast::<PyBytesObject>()) {
        return Ok([left.as_slice(), right.as_slice()].concat());
    }
    let raise_wrong_types =
        || vm.type_error(format!("can't concat {} to {}", right.get_type().name(), left.get_type().name()));
    let borrow =
        |object| Buffer::new(vm, import(object)).map_err(|raised| vm.catch(raised)).map_err(|_| raise_wrong_types());
    let (left, right) = (borrow(left)?, borrow(right)?);
    Ok([left.as_slice(), right.as_slice()].concat())
}

#[c_api]
fn PyBytes_Concat(vm: &Vm, target: &Reference, right: Option<Ptr>) -> PyResult<()> {
    if let Some((left, right)) = replace_reference(target, None).zip(right) {
        target.set(Some(create_bytes(vm, &concatenate_buffers(vm, left.as_ptr(), right)?)?.into_ptr()));
    }
    Ok(())
}

#[c_api]
fn PyBytes_ConcatAndDel(vm: &Vm, target: &Reference, right: Option<Owned>) -> PyResult<()> {
    PyBytes_Concat(vm, target, right.as_ref().map(Owned::as_ptr))
}

#[c_api(alias = "_PyBytes_Join")]
fn PyBytes_Join(vm: &Vm, separator: Ptr, items: Value) -> PyResult {
    let raise_wrong_type = || vm.type_error(format!("sep: expected bytes, got {}", separator.get_type().name()));
    let separator = separator.downcast::<PyBytesObject>().ok_or_else(raise_wrong_type)?;
    vm.call_method(Bytes::new(separator.as_slice()).as_value(), name!("join"), &[items])
}

#[c_api]
fn PyBytes_Repr(vm: &Vm, object: Ptr, selects_quote: bool) -> PyResult<Owned> {
    let bytes = require_bytes(vm, object)?.as_slice();
    if selects_quote {
        return create_str(vm, vm.repr(Bytes::try_new(vm, bytes)?.as_value())?.as_wtf8());
    }
    let mut text = "b'".to_owned();
    gantry_runtime::types::bytes::write_escaped(&mut text, bytes, b'\'');
    text.push('\'');
    create_str(vm, text.as_str().as_ref())
}

#[c_api]
fn PyBytes_DecodeEscape(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>) -> PyResult {
    check_bytes_len(vm, len)?;
    Ok(call_codec(vm, "escape_decode", copy_input(vm, &data, len)?, errors, &[])?.as_slice()[0])
}

#[unsafe(no_mangle)]
extern "C" fn _PyBytes_Find(
    haystack: CArray<u8>,
    len: usize,
    needle: CArray<u8>,
    needle_len: usize,
    offset: isize,
) -> isize {
    memchr::memmem::find(haystack.as_slice(len), needle.as_slice(needle_len))
        .map_or(-1, |index| index as isize + offset)
}

#[unsafe(no_mangle)]
extern "C" fn _PyBytes_ReverseFind(
    haystack: CArray<u8>,
    len: usize,
    needle: CArray<u8>,
    needle_len: usize,
    offset: isize,
) -> isize {
    memchr::memmem::rfind(haystack.as_slice(len), needle.as_slice(needle_len))
        .map_or(-1, |index| index as isize + offset)
}

#[c_api]
fn PyByteArray_FromStringAndSize(vm: &Vm, data: CArray<u8>, len: isize) -> PyResult {
    match len {
        ..0 => Err(raise_system_error(vm, "Negative size passed to PyByteArray_FromStringAndSize")),
        _ if data.is_null() => PyByteArray_FromObject(vm, len.into_value()),
        _ => Ok(ByteArray::try_new(vm, data.to_checked_slice(vm, len)?)?.as_value()),
    }
}

#[c_api]
fn PyByteArray_FromObject(vm: &Vm, object: Value) -> PyResult {
    vm.call(ByteArray::class().as_value(), &[object])
}

#[c_api]
fn PyByteArray_Concat(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<Gc<ByteArray>> {
    ByteArray::try_new(vm, &concatenate_buffers(vm, left, right)?)
}

#[c_api]
fn PyByteArray_Size(array: Gc<ByteArray>) -> usize {
    array.len()
}

#[c_api]
fn PyByteArray_AsString(array: Ptr<PyByteArrayObject>) -> *mut u8 {
    // Importing fills in a struct that C code allocated.
    import(array.as_object());
    array.ob_start.get()
}

#[c_api]
fn PyByteArray_Resize(vm: &Vm, array: Gc<ByteArray>, len: isize) -> PyResult<()> {
    vm.call_method(ByteArray::class().as_value(), name!("resize"), &[array.as_value(), len.into_value()]).map(drop)
}
