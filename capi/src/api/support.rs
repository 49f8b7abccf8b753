//! Parameter types and helpers that the functions on text, bytes and exceptions share.

use crate::boundary::{FromC, decode_utf8};
use crate::link::text::{UnicodePtr, create_string};
use crate::prelude::*;
use crate::types::statics::PyUnicode_Type;
use std::ffi::VaList;

impl FromC for VaList<'_> {
    type Raw = Self;

    fn from_c(_: &Vm, raw: Self) -> PyResult<Self> {
        Ok(raw)
    }
}

/// Typed access to variadic arguments. C code is trusted to pass the types that its format string declares.
pub trait ReadArgument {
    fn read_int(&mut self) -> c_int;
    fn read_long(&mut self) -> i64;
    fn read_double(&mut self) -> f64;
    fn read_pointer<T>(&mut self) -> *mut T;

    fn read_struct<T: 'static>(&mut self) -> Option<Ptr<T>> {
        // SAFETY: the format declares a pointer to a `T`, which outlives the call.
        unsafe { Ptr::from_raw(self.read_pointer()) }
    }

    fn read_object(&mut self) -> Option<Ptr> {
        self.read_struct()
    }

    /// Stores `value` through the next argument, which may be unaligned.
    fn write_output<T>(&mut self, value: T) {
        // SAFETY: the format declares a pointer to a writable `T`.
        unsafe { self.read_pointer::<T>().write_unaligned(value) }
    }
}

impl ReadArgument for VaList<'_> {
    fn read_int(&mut self) -> c_int {
        // SAFETY: the format declares an int.
        unsafe { self.next_arg() }
    }

    fn read_long(&mut self) -> i64 {
        // SAFETY: the format declares a 64-bit integer.
        unsafe { self.next_arg() }
    }

    fn read_double(&mut self) -> f64 {
        // SAFETY: the format declares a double.
        unsafe { self.next_arg() }
    }

    fn read_pointer<T>(&mut self) -> *mut T {
        // SAFETY: the format declares a pointer.
        unsafe { self.next_arg() }
    }
}

impl<T: Default + PartialEq> CArray<T> {
    /// Returns the items before the first zero, and at most `limit`.
    pub fn as_terminated(&self, limit: usize) -> &'static [T] {
        // SAFETY: the C API requires the array to have a terminator or `limit` items.
        let is_end = |&index: &usize| self.is_null() || unsafe { *self.0.add(index) == T::default() };
        self.as_slice((0..limit).find(is_end).unwrap_or(limit))
    }

    /// Returns `len` items, or those before the terminator if `len` is negative.
    pub fn as_sized_or_terminated(&self, len: isize) -> &'static [T] {
        if len < 0 { self.as_terminated(usize::MAX) } else { self.as_slice(len as usize) }
    }

    /// Like `as_slice`, but rejects a `len` that no array has.
    pub fn to_checked_slice(&self, vm: &Vm, len: isize) -> PyResult<&'static [T]> {
        match len {
            _ if len < 0 || len > 0 && self.is_null() => Err(raise_bad_argument(vm)),
            ..0x100_0000_0000_0000 => Ok(self.as_slice(len as usize)),
            _ => Err(vm.memory_error()),
        }
    }
}

/// A string parameter. Any other object raises TypeError.
#[derive(Clone, Copy)]
pub struct StrStruct(pub UnicodePtr);

impl FromC for StrStruct {
    type Raw = Option<Ptr>;

    #[inline(always)]
    fn from_c(vm: &Vm, raw: Option<Ptr>) -> PyResult<Self> {
        let string = <Ptr>::from_c(vm, raw)?.downcast();
        string.map(StrStruct).ok_or_else(|| vm.type_error("bad argument type for built-in operation"))
    }
}

impl StrStruct {
    /// Returns the text as an exact str, without linking the struct.
    pub fn to_str(self) -> Gc<Str> {
        let linked = crate::link::table::find_value(self.0.as_object()).and_then(Value::downcast::<Str>);
        linked.map_or_else(|| self.0.to_str(), |text| text.to_exact())
    }

    pub fn to_value(self) -> Value {
        self.to_str().as_value()
    }
}

pub fn require_str(vm: &Vm, object: Ptr) -> PyResult<StrStruct> {
    object
        .downcast()
        .map(StrStruct)
        .ok_or_else(|| vm.type_error(format!("must be str, not {}", object.get_type().name())))
}

/// Creates an unlinked exact str.
pub fn create_str(vm: &Vm, text: &Wtf8) -> PyResult<Owned> {
    create_string(PyUnicode_Type.as_type(), text).ok_or_else(|| vm.memory_error())
}

pub fn is_exact(object: Ptr) -> bool {
    object.get_type().has_flag(type_flags::STATIC_BUILTIN)
}

/// Returns whether C code may still modify `object`, a str or bytes, in place.
pub fn is_unshared(object: Ptr) -> bool {
    object.refcount.get() == 1 && is_exact(object)
}

pub fn decode_text(vm: &Vm, text: &CStr) -> PyResult {
    decode_utf8(vm, text.to_bytes()).map(|text| text.as_value())
}

/// Like `decode_text`, with `None` for null.
pub fn decode_optional_text(vm: &Vm, text: Option<&CStr>) -> PyResult {
    text.map_or(Ok(Value::NONE), |text| decode_text(vm, text))
}

/// Returns the name of an encoding or error handler, or `default` for null.
pub fn get_name_or<'a>(vm: &Vm, name: Option<&'a CStr>, default: &'a str) -> PyResult<&'a str> {
    name.map_or(Ok(default), |name| name.to_str().or_else(|_| decode_utf8(vm, name.to_bytes())?.to_utf8(vm)))
}

pub fn call_module_function(vm: &Vm, module: &str, name: &str, arguments: &[Value]) -> PyResult {
    vm.call_method(vm.import(module)?, Name::new(name), arguments)
}

pub fn raise_system_error(vm: &Vm, message: impl IntoValue) -> Raised {
    vm.error::<exc::SystemError>(message)
}

/// Reallocates `object`, an unshared str or bytes, to `size` bytes.
pub fn reallocate_struct(vm: &Vm, object: Owned, size: usize) -> PyResult<Owned> {
    // SAFETY: these types have no GC prefix, and `object` is the only reference.
    let block = unsafe { crate::memory::reallocate_bytes(object.as_ptr().as_raw().cast(), size) };
    // SAFETY: the new block starts with a copy of the struct.
    let moved =
        block.and_then(|block| unsafe { Ptr::from_raw(block.as_ptr().cast()) }).ok_or_else(|| vm.memory_error())?;
    object.into_ptr();
    Ok(Owned::adopt(moved))
}

/// Returns a terminated copy of `items`, which C code frees with `PyMem_Free`.
pub fn allocate_wide_string(items: impl ExactSizeIterator<Item = u32>) -> Option<*mut u32> {
    let block = crate::memory::allocate_zeroed((items.len() + 1) * size_of::<u32>())?.as_ptr().cast::<u32>();
    // SAFETY: the block has capacity for every item.
    items.enumerate().for_each(|(index, item)| unsafe { block.add(index).write(item) });
    Some(block)
}
