//! Creating strings, and modifying those that are not yet shared.

use crate::api::support::*;
use crate::boundary::decode_utf8;
use crate::link::text::{UnicodePtr, allocate_string};
use crate::prelude::*;
use crate::types::statics::PyUnicode_Type;
use std::ops::Range;

pub const MAX_CODE_POINT: u32 = 0x10_ffff;

impl UnicodePtr {
    pub fn iter_chars(self, range: Range<usize>) -> impl ExactSizeIterator<Item = u32> + Clone {
        range.map(move |index| self.get_char(index))
    }

    /// Returns a bound of the characters in `range` that selects their narrowest representation.
    pub fn find_max_char(self, range: Range<usize>) -> u32 {
        if self.is_ascii() { 0x7f } else { self.iter_chars(range).max().unwrap_or(0) }
    }

    /// Copies `range` of `source`, whose characters must fit this representation, to `start`.
    pub fn copy_chars(self, start: usize, source: UnicodePtr, range: Range<usize>) {
        assert!(start + range.len() <= self.len() && range.end <= source.len(), "character range out of bounds");
        let size = self.char_size();
        if size == source.char_size() {
            // SAFETY: both ranges were just checked.
            unsafe {
                self.data().add(start * size).copy_from(source.data().add(range.start * size), range.len() * size)
            };
        } else {
            (start..).zip(source.iter_chars(range)).for_each(|(index, character)| self.set_char(index, character));
        }
    }

    fn is_modifiable(self) -> bool {
        is_unshared(self.as_object()) && self.hash.get() == -1
    }

    /// Prepares for a write, which would make a cached UTF-8 encoding stale.
    fn begin_write(self, vm: &Vm) -> PyResult<()> {
        if !self.is_modifiable() {
            return Err(raise_system_error(vm, "Cannot modify a string currently used"));
        }
        self.clear_utf8();
        Ok(())
    }
}

pub fn allocate_str(vm: &Vm, len: usize, max_char: u32) -> PyResult<(Owned, UnicodePtr)> {
    allocate_string(PyUnicode_Type.as_type(), len, if len == 0 { 0 } else { max_char }).ok_or_else(|| vm.memory_error())
}

pub fn create_from_units<T: Copy + Into<u32>>(vm: &Vm, units: &[T]) -> PyResult<Owned> {
    let max_char = units.iter().map(|&unit| unit.into()).max().unwrap_or(0);
    if max_char > MAX_CODE_POINT {
        return Err(vm.value_error(format!("character U+{max_char:x} is not in range [U+0000; U+10ffff]")));
    }
    let (object, string) = allocate_str(vm, units.len(), max_char)?;
    units.iter().enumerate().for_each(|(index, &unit)| string.set_char(index, unit.into()));
    Ok(object)
}

pub fn create_from_utf8(vm: &Vm, bytes: &[u8]) -> PyResult<Owned> {
    match str::from_utf8(bytes) {
        Ok(text) => create_str(vm, text.as_ref()),
        Err(_) => Ok(export(decode_utf8(vm, bytes)?.as_value())),
    }
}

pub fn create_substring(vm: &Vm, source: UnicodePtr, range: Range<usize>) -> PyResult<Owned> {
    if range.len() == source.len() && is_exact(source.as_object()) {
        return Ok(source.new_reference());
    }
    let (object, string) = allocate_str(vm, range.len(), source.find_max_char(range.clone()))?;
    string.copy_chars(0, source, range);
    Ok(object)
}

#[c_api]
fn PyUnicode_New(vm: &Vm, len: isize, max_char: u32) -> PyResult<Owned> {
    match len {
        1.. if max_char > MAX_CODE_POINT => {
            Err(raise_system_error(vm, "invalid maximum character passed to PyUnicode_New"))
        }
        0.. => Ok(allocate_str(vm, len as usize, max_char)?.0),
        _ => Err(raise_system_error(vm, "Negative size passed to PyUnicode_New")),
    }
}

#[c_api]
fn PyUnicode_FromString(vm: &Vm, text: &CStr) -> PyResult<Owned> {
    create_from_utf8(vm, text.to_bytes())
}

#[c_api]
fn PyUnicode_FromStringAndSize(vm: &Vm, text: CArray<u8>, len: isize) -> PyResult<Owned> {
    if len < 0 {
        return Err(raise_system_error(vm, "Negative size passed to PyUnicode_FromStringAndSize"));
    }
    create_from_utf8(vm, text.to_checked_slice(vm, len)?)
}

#[c_api]
fn PyUnicode_FromKindAndData(vm: &Vm, kind: c_int, data: *const u8, len: isize) -> PyResult<Owned> {
    match kind {
        _ if len < 0 => Err(vm.value_error("size must be positive")),
        1 => create_from_units(vm, CArray(data).to_checked_slice(vm, len)?),
        2 => create_from_units(vm, CArray(data.cast::<u16>()).to_checked_slice(vm, len)?),
        4 => create_from_units(vm, CArray(data.cast::<u32>()).to_checked_slice(vm, len)?),
        _ => Err(raise_system_error(vm, "invalid kind")),
    }
}

#[c_api]
pub fn PyUnicode_FromWideChar(vm: &Vm, text: CArray<u32>, len: isize) -> PyResult<Owned> {
    let is_terminated = len == -1 && !text.is_null();
    create_from_units(vm, if is_terminated { text.as_terminated(usize::MAX) } else { text.to_checked_slice(vm, len)? })
}

#[c_api]
pub fn PyUnicode_FromOrdinal(vm: &Vm, ordinal: u32) -> PyResult<Owned> {
    match ordinal {
        ..=MAX_CODE_POINT => create_from_units(vm, &[ordinal]),
        _ => Err(vm.value_error("chr() arg not in range(0x110000)")),
    }
}

#[c_api]
fn PyUnicode_FromObject(vm: &Vm, object: Ptr) -> PyResult<Owned> {
    let raise_wrong_type =
        || vm.type_error(format!("Can't convert '{}' object to str implicitly", object.get_type().name()));
    let string: UnicodePtr = object.downcast().ok_or_else(raise_wrong_type)?;
    create_substring(vm, string, 0..string.len())
}

#[c_api]
fn _PyUnicode_Copy(vm: &Vm, source: UnicodePtr) -> PyResult<Owned> {
    let (object, string) = allocate_str(vm, source.len(), source.get_max_char())?;
    string.copy_chars(0, source, 0..source.len());
    Ok(object)
}

pub fn raise_index_error(vm: &Vm) -> Raised {
    vm.error::<exc::IndexError>("string index out of range")
}

#[c_api]
fn PyUnicode_Substring(vm: &Vm, string: StrStruct, start: isize, end: isize) -> PyResult<Owned> {
    if start < 0 || end < 0 {
        return Err(raise_index_error(vm));
    }
    let end = string.0.len().min(end as usize);
    create_substring(vm, string.0, end.min(start as usize)..end)
}

/// Returns `source` truncated or extended to `len` characters, in place if it is not shared.
pub fn resize_string(vm: &Vm, source: UnicodePtr, reference: Owned, len: usize) -> PyResult<Owned> {
    if len == 0 || !source.is_modifiable() {
        let (object, string) = allocate_str(vm, len, source.get_max_char())?;
        string.copy_chars(0, source, 0..len.min(source.len()));
        return Ok(object);
    }
    source.clear_utf8();
    let (header_size, char_size) = (source.data().addr() - source.as_raw().addr(), source.char_size());
    let size = (len + 1).saturating_mul(char_size).saturating_add(header_size);
    let object = reallocate_struct(vm, reference, size)?;
    let string: UnicodePtr = object.as_ptr().downcast().ok_or_else(|| raise_bad_argument(vm))?;
    string.length.set(len as isize);
    // SAFETY: the allocation ends with the terminator.
    unsafe { string.get_address_at(size - char_size).write_bytes(0, char_size) };
    Ok(object)
}

#[c_api]
fn PyUnicode_Resize(vm: &Vm, target: &Reference, len: isize) -> PyResult<()> {
    let string = target.get().and_then(Ptr::downcast::<PyUnicodeObject>).filter(|_| len >= 0);
    let string = string.ok_or_else(|| raise_bad_argument(vm))?;
    if len as usize != string.len() {
        // The caller keeps its reference after a failure, so only shrinking consumes it first.
        let is_shrinking = (len as usize) < string.len();
        let reference = if is_shrinking { replace_reference(target, None) } else { None };
        let reference = reference.unwrap_or_else(|| string.new_reference());
        replace_reference(target, Some(resize_string(vm, string, reference, len as usize)?));
    }
    Ok(())
}

fn concatenate(vm: &Vm, left: UnicodePtr, right: UnicodePtr) -> PyResult<Owned> {
    let (object, string) = allocate_str(vm, left.len() + right.len(), left.get_max_char().max(right.get_max_char()))?;
    string.copy_chars(0, left, 0..left.len());
    string.copy_chars(left.len(), right, 0..right.len());
    Ok(object)
}

#[c_api]
fn PyUnicode_Concat(vm: &Vm, left: Ptr, right: Ptr) -> PyResult<Owned> {
    let raise_wrong_type =
        || vm.type_error(format!("can only concatenate str (not \"{}\") to str", right.get_type().name()));
    concatenate(vm, require_str(vm, left)?.0, right.downcast().ok_or_else(raise_wrong_type)?)
}

#[c_api]
fn PyUnicode_Append(vm: &Vm, target: &Reference, right: Option<Ptr>) -> PyResult<()> {
    let Some((reference, right)) = replace_reference(target, None).zip(right) else {
        crate::api::errors::check_error_indicator(vm)?;
        return Err(raise_bad_argument(vm));
    };
    let operands = reference.as_ptr().downcast().zip(right.downcast());
    let (left, right): (UnicodePtr, UnicodePtr) = operands.ok_or_else(|| raise_bad_argument(vm))?;
    let result = if left != right && left.get_max_char() >= right.get_max_char() {
        let start = left.len();
        let object = resize_string(vm, left, reference, start + right.len())?;
        require_str(vm, object.as_ptr())?.0.copy_chars(start, right, 0..right.len());
        object
    } else {
        concatenate(vm, left, right)?
    };
    target.set(Some(result.into_ptr()));
    Ok(())
}

#[c_api]
fn PyUnicode_AppendAndDel(vm: &Vm, target: &Reference, right: Option<Owned>) -> PyResult<()> {
    PyUnicode_Append(vm, target, right.as_ref().map(Owned::as_ptr))
}

#[c_api]
fn PyUnicode_WriteChar(vm: &Vm, string: StrStruct, index: usize, character: u32) -> PyResult<()> {
    let StrStruct(string) = string;
    if index >= string.len() {
        return Err(raise_index_error(vm));
    }
    string.begin_write(vm)?;
    if character > string.get_max_char() {
        return Err(vm.value_error("character out of range"));
    }
    string.set_char(index, character);
    Ok(())
}

#[c_api(alias = "_PyUnicode_FastFill")]
fn PyUnicode_Fill(vm: &Vm, string: UnicodePtr, start: isize, len: isize, character: u32) -> PyResult<isize> {
    string.begin_write(vm)?;
    if start < 0 {
        return Err(raise_index_error(vm));
    }
    if character > string.get_max_char() {
        return Err(vm.value_error("fill character is bigger than the string maximum character"));
    }
    let count = len.min(string.length.get() - start).max(0);
    (start..start + count).for_each(|index| string.set_char(index as usize, character));
    Ok(count)
}

fn get_kind_name(string: UnicodePtr) -> &'static str {
    match string.get_max_char() {
        0x7f => "ascii",
        0xff => "latin1",
        0xffff => "UCS2",
        _ => "UCS4",
    }
}

#[c_api(alias = "_PyUnicode_FastCopyCharacters")]
fn PyUnicode_CopyCharacters(
    vm: &Vm,
    target: UnicodePtr,
    start: usize,
    source: UnicodePtr,
    source_start: usize,
    count: isize,
) -> PyResult<usize> {
    if start > target.len() || source_start > source.len() {
        return Err(raise_index_error(vm));
    }
    let count = usize::try_from(count).map_err(|_| raise_system_error(vm, "how_many cannot be negative"))?;
    let (count, len) = (count.min(source.len() - source_start), target.len());
    if start + count > len {
        return Err(raise_system_error(
            vm,
            format!("Cannot write {count} characters at {start} in a string of {len} characters"),
        ));
    }
    if count > 0 {
        target.begin_write(vm)?;
        let (range, limit) = (source_start..source_start + count, target.get_max_char());
        if source.get_max_char() > limit && source.find_max_char(range.clone()) > limit {
            let (source, target) = (get_kind_name(source), get_kind_name(target));
            return Err(raise_system_error(
                vm,
                format!("Cannot copy {source} characters into a string of {target} characters"),
            ));
        }
        target.copy_chars(start, source, range);
    }
    Ok(count)
}

fn export_interned(text: Gc<Str>) -> Owned {
    let text = Name::intern(text).as_str_object();
    let object = export(text.as_value());
    // The struct may be older than the interning.
    object.as_ptr().downcast::<PyUnicodeObject>().inspect(|string| string.copy_metadata(text));
    object
}

#[c_api(alias = "PyUnicode_InternImmortal")]
fn PyUnicode_InternInPlace(target: &Reference) {
    if let Some(string) = target.get().filter(|&object| is_exact(object)).and_then(Ptr::downcast) {
        replace_reference(target, Some(export_interned(StrStruct(string).to_str())));
    }
}

#[c_api]
fn PyUnicode_InternFromString(vm: &Vm, text: &CStr) -> PyResult<Owned> {
    decode_utf8(vm, text.to_bytes()).map(export_interned)
}

/// A `_Py_Identifier`, whose first field is its text.
pub type Identifier = CArray<u8>;

pub fn decode_identifier(vm: &Vm, identifier: &Identifier) -> PyResult<Name> {
    decode_utf8(vm, identifier.as_terminated(usize::MAX)).map(Name::intern)
}

#[c_api]
fn _PyUnicode_FromId(vm: &Vm, identifier: &Identifier) -> PyResult<Ptr> {
    Ok(export(decode_identifier(vm, identifier)?.as_value()).into_immortal())
}
