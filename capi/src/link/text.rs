//! The structs of strings and bytes. A string's struct has one, two or four bytes per character.

use crate::memory::{
    allocate_bytes, allocate_instance, allocate_or_abort, allocate_struct, allocate_zeroed, free_bytes,
};
use crate::prelude::*;
use crate::types::statics::{PyBytes_Type, PyUnicode_Type};
use gantry_runtime::Global;

const INTERNED: u32 = 1;
const KIND_SHIFT: u32 = 2;
const COMPACT: u32 = 1 << 5;
const ASCII: u32 = 1 << 6;
/// A longer string's hash is computed only on request.
const MAX_EAGERLY_HASHED_LENGTH: usize = 64;

/// The fields that follow the header, unless the string is compact and ASCII.
#[repr(C)]
struct UnicodeExtension {
    utf8_length: Cell<isize>,
    utf8: Cell<*mut u8>,
    /// Only in a string that is not compact, which is an instance of a subclass. A compact one has its data here.
    data: Cell<*mut u8>,
}

const ASCII_HEADER_SIZE: usize = size_of::<PyUnicodeObject>();
const COMPACT_HEADER_SIZE: usize = ASCII_HEADER_SIZE + std::mem::offset_of!(UnicodeExtension, data);

pub type UnicodePtr = Ptr<PyUnicodeObject>;

impl UnicodePtr {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.length.get() as usize
    }

    /// Returns the number of bytes per character.
    #[inline(always)]
    pub fn char_size(self) -> usize {
        (self.state.get() >> KIND_SHIFT & 7) as usize
    }

    #[inline(always)]
    pub fn is_ascii(self) -> bool {
        self.state.get() & ASCII != 0
    }

    /// Returns the largest code point that the string's representation can hold.
    pub fn get_max_char(self) -> u32 {
        match self.char_size() {
            _ if self.is_ascii() => 0x7f,
            1 => 0xff,
            2 => 0xffff,
            _ => 0x10_ffff,
        }
    }

    fn get_extension(self) -> Option<&'static UnicodeExtension> {
        // SAFETY: every other string has the extension. Callers read `data` only if it is not compact.
        (self.state.get() & (COMPACT | ASCII) != COMPACT | ASCII)
            .then(|| unsafe { self.get_field_at(ASCII_HEADER_SIZE) })
    }

    #[inline]
    pub fn data(self) -> *mut u8 {
        match self.get_extension() {
            None => self.get_address_at(ASCII_HEADER_SIZE),
            Some(_) if self.state.get() & COMPACT != 0 => self.get_address_at(COMPACT_HEADER_SIZE),
            Some(extension) => extension.data.get(),
        }
    }

    #[inline(always)]
    fn get_units<T>(self) -> &'static [Cell<T>] {
        // SAFETY: callers choose `T` by `char_size`, and the data has `length` characters.
        if self.len() == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data().cast(), self.len()) } }
    }

    #[inline]
    fn as_ascii(self) -> Option<&'static [u8]> {
        // SAFETY: the data of an ASCII string is `length` bytes, which do not change once the string is in use.
        self.is_ascii().then(|| unsafe { std::slice::from_raw_parts(self.data(), self.len()) })
    }

    #[inline]
    pub fn get_char(self, index: usize) -> u32 {
        match self.char_size() {
            1 => self.get_units::<u8>()[index].get().into(),
            2 => self.get_units::<u16>()[index].get().into(),
            _ => self.get_units::<u32>()[index].get(),
        }
    }

    /// `code_point` must not exceed `get_max_char`.
    #[inline]
    pub fn set_char(self, index: usize, code_point: u32) {
        match self.char_size() {
            1 => self.get_units()[index].set(code_point as u8),
            2 => self.get_units()[index].set(code_point as u16),
            _ => self.get_units()[index].set(code_point),
        }
    }

    /// Returns the text as an exact str.
    pub fn to_str(self) -> Gc<Str> {
        // C code may have written any bytes to a string that it allocated as ASCII.
        if let Some(text) = self.as_ascii().and_then(|bytes| Str::from_ascii(Vm::current(), bytes)) {
            return allocate_or_abort(text.ok());
        }
        let get_code_point =
            |index| CodePoint::from_u32(self.get_char(index)).unwrap_or(char::REPLACEMENT_CHARACTER.into());
        let mut text = Wtf8Buf::with_capacity(self.len());
        (0..self.len()).for_each(|index| text.push(get_code_point(index)));
        Str::new(&text)
    }

    /// Returns the UTF-8 encoding, which is terminated and lives as long as the string.
    pub fn to_utf8(self, vm: &Vm) -> PyResult<&'static [u8]> {
        if let Some(bytes) = self.as_ascii() {
            return Ok(bytes);
        }
        let extension = self.get_extension().ok_or_else(|| raise_bad_argument(vm))?;
        if extension.utf8.get().is_null() {
            let text =
                super::table::find_value(self.as_object()).and_then(Value::downcast).unwrap_or_else(|| self.to_str());
            let encoded = text.to_utf8(vm)?;
            extension.utf8.set(copy_terminated(encoded.as_bytes()).ok_or_else(|| vm.memory_error())?);
            extension.utf8_length.set(encoded.len() as isize);
        }
        // SAFETY: `utf8` has `utf8_length` bytes until the string is deallocated.
        Ok(unsafe { std::slice::from_raw_parts(extension.utf8.get(), extension.utf8_length.get() as usize) })
    }

    /// Copies the hash and the interned flag from `text`, replacing any hash that C code has computed.
    pub fn copy_metadata(self, text: Gc<Str>) {
        let is_hashed = text.is_interned() || text.byte_len() <= MAX_EAGERLY_HASHED_LENGTH;
        self.hash.set(if is_hashed { text.hash() } else { -1 });
        self.state.set(self.state.get() & !INTERNED | u32::from(text.is_interned()));
    }

    /// Discards the cached UTF-8 encoding.
    pub fn clear_utf8(self) {
        let utf8 = self.get_extension().map(|extension| extension.utf8.replace(std::ptr::null_mut()));
        // C code that builds an ASCII string itself makes the data its encoding too.
        if let Some(utf8) = utf8.filter(|&utf8| utf8 != self.data()) {
            // SAFETY: the string owns the block, or it is null.
            unsafe { free_bytes(utf8) };
        }
    }

    pub fn free_buffers(self) {
        self.clear_utf8();
        if self.state.get() & COMPACT == 0 {
            // SAFETY: the string owns the block, or it is null.
            unsafe { free_bytes(self.data()) };
        }
    }
}

/// Returns an allocated copy of `bytes`, followed by a zero.
pub fn copy_terminated(bytes: &[u8]) -> Option<*mut u8> {
    let copy = allocate_bytes(bytes.len() + 1)?.as_ptr();
    // SAFETY: the new block has capacity for the bytes and the terminator.
    unsafe {
        copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        copy.add(bytes.len()).write(0);
    }
    Some(copy)
}

/// Returns the immortal object in `cache`, which `allocate` creates. Extensions rely on the empty str and bytes being
/// immortal.
fn get_empty<T: ObjectStruct>(
    cache: &Reference,
    allocate: impl FnOnce() -> Option<(Owned, Ptr<T>)>,
) -> Option<(Owned, Ptr<T>)> {
    cache.set(cache.get().or_else(|| Some(allocate()?.0.into_immortal())));
    Some((Owned::adopt(cache.get()?), cache.get()?.downcast()?))
}

/// Allocates a zeroed instance of `class`, a subtype of `str`, for `len` characters of at most `max_char`.
pub fn allocate_string(class: TypePtr, len: usize, max_char: u32) -> Option<(Owned, UnicodePtr)> {
    static EMPTY: Global<Reference> = Global::new(Cell::new(None));
    match len {
        0 if class == PyUnicode_Type.as_type() => get_empty(&EMPTY, || allocate_new_string(class, 0, 0)),
        _ => allocate_new_string(class, len, max_char),
    }
}

#[inline]
fn allocate_new_string(class: TypePtr, len: usize, max_char: u32) -> Option<(Owned, UnicodePtr)> {
    let char_size: usize = if max_char <= 0xff {
        1
    } else if max_char <= 0xffff {
        2
    } else {
        4
    };
    let (data_size, is_ascii) = (len.checked_add(1)?.checked_mul(char_size)?, max_char <= 0x7f);
    let is_compact = class == PyUnicode_Type.as_type();
    let header_size = if is_ascii { ASCII_HEADER_SIZE } else { COMPACT_HEADER_SIZE };
    let object = match is_compact {
        true => allocate_struct(class, data_size.checked_add(header_size)?)?,
        false => allocate_instance(class, 0)?,
    };
    let string = object.as_ptr().downcast::<PyUnicodeObject>()?;
    string
        .state
        .set((char_size as u32) << KIND_SHIFT | (u32::from(is_compact) * COMPACT) | (u32::from(is_ascii) * ASCII));
    if !is_compact {
        string.get_extension()?.data.set(allocate_zeroed(data_size)?.as_ptr());
    }
    string.length.set(len as isize);
    string.hash.set(-1);
    Some((object, string))
}

/// Creates an unlinked instance of `class`, a subtype of `str`, with the characters of `text`.
pub fn create_string(class: TypePtr, text: &Wtf8) -> Option<Owned> {
    if text.as_bytes().is_ascii() {
        let (object, string) = allocate_string(class, text.len(), 0)?;
        // SAFETY: the new string has capacity for `text.len()` bytes.
        unsafe { string.data().copy_from_nonoverlapping(text.as_bytes().as_ptr(), text.len()) };
        return Some(object);
    }
    let code_points = || text.code_points().map(|code_point| code_point.to_u32());
    let (len, max_char) = code_points().fold((0, 0), |(len, max_char), code_point| (len + 1, code_point.max(max_char)));
    let (object, string) = allocate_string(class, len, max_char)?;
    code_points().enumerate().for_each(|(index, code_point)| string.set_char(index, code_point));
    Some(object)
}

/// Allocates an instance of `class`, a subtype of `bytes`, with `len` zero bytes.
pub fn allocate_bytes_object(class: TypePtr, len: usize) -> Option<(Owned, Ptr<PyBytesObject>)> {
    static EMPTY: Global<Reference> = Global::new(Cell::new(None));
    let allocate = || {
        let object = allocate_instance(class, len)?;
        let bytes = object.as_ptr().downcast::<PyBytesObject>()?;
        bytes.ob_shash.set(-1);
        Some((object, bytes))
    };
    if len == 0 && class == PyBytes_Type.as_type() { get_empty(&EMPTY, allocate) } else { allocate() }
}

pub fn create_bytes_as(class: TypePtr, content: &[u8]) -> Option<Owned> {
    let (object, bytes) = allocate_bytes_object(class, content.len())?;
    // SAFETY: the new object has capacity for `content`.
    unsafe { bytes.data().copy_from_nonoverlapping(content.as_ptr(), content.len()) };
    Some(object)
}

pub fn create_bytes(vm: &Vm, content: &[u8]) -> PyResult<Owned> {
    create_bytes_as(PyBytes_Type.as_type(), content).ok_or_else(|| vm.memory_error())
}
