//! Raw memory access.
//!
//! As in CPython, `ctypes` trusts the addresses, types and signatures that the program supplies. Every dereference of
//! such an address is in this file.

use gantry_runtime::prelude::*;
use std::ffi::CStr;

/// The size of `wchar_t` in bytes.
pub const WIDE_CHAR_SIZE: usize = 4;

/// The address of memory that a C data instance owns, or that the program asserts to be valid.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub usize);

/// The bytes of one scalar or small structure, padded with zeros.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct RawValue(pub [u8; RawValue::CAPACITY]);

impl RawValue {
    /// The size of `long double complex`, the largest scalar.
    pub const CAPACITY: usize = 32;

    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> RawValue {
        let mut value = RawValue::default();
        value.0[..bytes.len()].copy_from_slice(bytes);
        value
    }

    #[inline]
    pub fn from_word(word: u64) -> RawValue {
        RawValue::from_bytes(&word.to_ne_bytes())
    }

    #[inline]
    pub fn from_address(address: Address) -> RawValue {
        RawValue::from_word(address.0 as u64)
    }

    /// Returns the `N` bytes at `offset`.
    #[inline]
    pub fn get_chunk<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }

    #[inline]
    pub fn to_word(self) -> u64 {
        u64::from_ne_bytes(self.get_chunk(0))
    }

    #[inline]
    pub fn to_address(self) -> Address {
        Address(self.to_word() as usize)
    }
}

impl Address {
    pub const NULL: Address = Address(0);

    #[inline]
    pub fn from_ptr<T>(pointer: *const T) -> Address {
        Address(pointer.expose_provenance())
    }

    /// Converts an int, modulo the size of the address space. Returns `None` for any other object.
    pub fn from_int(value: Value) -> Option<Address> {
        Int::is_int(value).then(|| Address(truncate_int(value) as usize))
    }

    #[inline]
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn add_offset(self, offset: usize) -> Address {
        Address(self.0.wrapping_add(offset))
    }

    /// Borrows `size` bytes. Python code must not run while the slice is in use.
    #[inline]
    pub fn get_bytes(self, size: usize) -> &'static [u8] {
        // SAFETY: the address is valid by the definition of `Address`.
        if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.as_ptr(), size) } }
    }

    /// Copies `size` bytes from `source`. The ranges may overlap.
    #[inline]
    pub fn copy_from(self, source: Address, size: usize) {
        if size > 0 {
            // SAFETY: both addresses are valid by the definition of `Address`.
            unsafe { std::ptr::copy(source.as_ptr::<u8>(), self.as_ptr(), size) }
        }
    }

    #[inline]
    pub fn write_bytes(self, bytes: &[u8]) {
        self.copy_from(Address::from_ptr(bytes.as_ptr()), bytes.len());
    }

    #[inline]
    pub fn read_value(self, size: usize) -> RawValue {
        RawValue::from_bytes(self.get_bytes(size))
    }

    #[inline]
    pub fn read_address(self) -> Address {
        self.read_value(size_of::<usize>()).to_address()
    }

    #[inline]
    pub fn write_address(self, address: Address) {
        self.write_bytes(&address.0.to_ne_bytes());
    }

    /// Borrows the bytes before the first null byte.
    pub fn get_c_string(self) -> &'static [u8] {
        // SAFETY: the address is valid by the definition of `Address`.
        unsafe { CStr::from_ptr(self.as_ptr()) }.to_bytes()
    }

    /// Returns the number of characters of `char_size` bytes before the first null one, up to `max_count`.
    pub fn count_chars(self, char_size: usize, max_count: usize) -> usize {
        let is_null = |index: &usize| self.add_offset(index * char_size).read_value(char_size).to_word() == 0;
        (0..max_count).find(is_null).unwrap_or(max_count)
    }
}

impl IntoValue for Address {
    fn into_value(self) -> Value {
        self.0.into_value()
    }
}

impl FromValue for Address {
    fn from_value(_: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(Address::from_int(value))
    }

    fn describe_expected_type() -> String {
        "int".into()
    }
}

/// Returns the low 64 bits of the int `value`, in two's complement.
#[inline]
pub fn truncate_int(value: Value) -> u64 {
    match value.as_small_int() {
        Some(number) => number as u64,
        None => u64::try_from(Int::to_big(value) & gantry_runtime::types::int::IBig::from(u64::MAX)).unwrap_or(0),
    }
}

/// Decodes an array of `wchar_t`.
pub fn decode_wide_string(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<Str>> {
    let mut text = Wtf8Buf::new();
    for wide_char in bytes.as_chunks::<WIDE_CHAR_SIZE>().0 {
        text.push(gantry_runtime::types::buffer::ItemType::load_code_point(vm, wide_char)?);
    }
    Str::try_new(vm, &text)
}

/// Encodes `text` as an array of `wchar_t`, with a null terminator.
pub fn encode_wide_string(vm: &Vm, text: Gc<Str>) -> PyResult<Gc<Bytes>> {
    let write = |target: &mut [u8]| {
        for (wide_char, code_point) in target.as_chunks_mut().0.iter_mut().zip(text.as_wtf8().code_points()) {
            *wide_char = code_point.to_u32().to_ne_bytes();
        }
    };
    Bytes::try_write((text.len() + 1) * WIDE_CHAR_SIZE, write).ok_or_else(|| vm.memory_error())
}
