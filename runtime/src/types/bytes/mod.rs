//! `bytes` and `bytearray`.

mod bytearray;
mod c_string;
mod common;
mod hex;
mod methods;

pub(super) use common::borrow_concat_operand;
pub use common::{to_byte, write_escaped};
pub use hex::{read_hex_pairs, to_hex, to_hex_digit};

use super::buffer::{Resizable, Storage};
use super::text::{append_buffer, raw};
use crate::ByteArrayStore;
use crate::gc::abort_out_of_memory;
use crate::prelude::*;

/// bytes(source) is an immutable sequence of bytes.
#[py_class(
    name = "bytes", kind = Bytes, subclassable, match_self, custom_trace,
    members = [MEMBERS, SHARED, BINARY, FORMATTING]
)]
pub struct Bytes {
    header: Header,
    /// Points directly after the payload, or to the start of the data of a `ByteArrayStore`.
    data: *const u8,
    len: usize,
    /// Zero until computed.
    hash: Cell<i64>,
}

// SAFETY: `data` points into this object or into the store, which is traced.
unsafe impl Trace for Bytes {
    #[inline]
    fn trace(&self, tracer: &mut Tracer) {
        self.get_store().trace(tracer);
    }
}

impl Bytes {
    pub const DATA_OFFSET: usize = std::mem::offset_of!(Bytes, data);
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Bytes, len);
    const HAS_STORE: u8 = Header::PAYLOAD_FLAGS[0];
    const CONCATENATED: u8 = Header::PAYLOAD_FLAGS[1];

    #[inline]
    pub fn new(bytes: &[u8]) -> Gc<Bytes> {
        crate::gc::allocate_or_abort(move || Bytes::try_copy(bytes))
    }

    #[inline]
    pub fn try_new(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<Bytes>> {
        Bytes::try_copy(bytes).ok_or_else(|| vm.memory_error())
    }

    #[inline]
    fn try_copy(bytes: &[u8]) -> Option<Gc<Bytes>> {
        static SHORT_BYTES_CACHE: [Root<Gc<Bytes>>; 257] = [const { Root::new() }; 257];
        let allocate = || Bytes::try_overwrite(bytes.len(), |target| raw::copy_bytes(target, bytes));
        match *bytes {
            [] => SHORT_BYTES_CACHE[256].get_or_try_init(|| allocate().ok_or(())).ok(),
            [byte] => SHORT_BYTES_CACHE[usize::from(byte)].get_or_try_init(|| allocate().ok_or(())).ok(),
            _ => allocate(),
        }
    }

    /// Returns the bytes in `range` as exact `bytes`.
    #[inline]
    pub fn get_subrange(&self, vm: &Vm, range: std::ops::Range<usize>) -> PyResult<Gc<Bytes>> {
        match range.len() == self.len && !self.header.has_flag(Header::USER_CLASS) {
            true => Ok(self.as_gc()),
            false => Bytes::try_new(vm, &self.as_slice()[range]),
        }
    }

    pub fn empty() -> Gc<Bytes> {
        Bytes::new(&[])
    }

    /// Allocates `len` zeroed bytes and calls `write` to initialize them. Returns `None` if out of memory.
    #[inline]
    pub fn try_write(len: usize, write: impl FnOnce(&mut [u8])) -> Option<Gc<Bytes>> {
        Bytes::try_initialize(len, 0, write)
    }

    /// Like `try_write`, for a `write` that overwrites every byte, so that they need not be zeroed.
    #[inline]
    pub fn try_overwrite(len: usize, write: impl FnOnce(&mut [u8])) -> Option<Gc<Bytes>> {
        Bytes::try_initialize(len, len, write)
    }

    #[inline(always)]
    fn try_initialize(len: usize, overwritten_len: usize, write: impl FnOnce(&mut [u8])) -> Option<Gc<Bytes>> {
        // The extra byte is the terminator for `as_c_string`.
        let bytes =
            Bytes::create_payload(std::ptr::null(), len).alloc_with_data(len.checked_add(1)?, overwritten_len)?;
        let address = bytes.as_value().bits() as usize;
        let (bytes, data) = (address as *mut Bytes, (address + size_of::<Bytes>()) as *mut u8);
        // SAFETY: the object is new and unshared, with `len` initialized bytes after it.
        unsafe {
            (*bytes).data = data;
            write(std::slice::from_raw_parts_mut(data, len));
            Some(Gc::from_raw(bytes))
        }
    }

    #[inline]
    fn create_payload(data: *const u8, len: usize) -> Bytes {
        Bytes { header: Header::new(), data, len, hash: Cell::new(0) }
    }

    /// Creates an instance of the subclass `class`. Returns `None` if out of memory.
    pub fn with_class(class: Gc<Class>, bytes: &[u8]) -> Option<Gc<Bytes>> {
        let store = ByteArrayStore::try_new(bytes.len())?;
        append_buffer::append(store, bytes);
        Some(Bytes::create_payload(store.data(), bytes.len()).alloc_as(class).with_flags(Bytes::HAS_STORE))
    }

    fn with_flags(&self, flags: u8) -> Gc<Bytes> {
        self.header.set_flag(flags, true);
        self.as_gc()
    }

    #[inline]
    fn get_store(&self) -> Option<Gc<ByteArrayStore>> {
        // SAFETY: `HAS_STORE` is set only if `data` points to the start of a store's data.
        self.header.has_flag(Bytes::HAS_STORE).then(|| unsafe { append_buffer::get_store_from_data(self.data) })
    }

    /// Returns `self + tail` as exact `bytes`, or `None` if out of memory.
    pub(super) fn concat(&self, tail: &[u8]) -> Option<Gc<Bytes>> {
        let len = self.len + tail.len();
        if self.header.has_flag(Bytes::CONCATENATED)
            && (append_buffer::MIN_GROWABLE_LEN..ByteArrayStore::MAX_CAPACITY).contains(&len)
        {
            let store = append_buffer::concat_into_store(self.get_store(), self.as_slice(), tail)?;
            return Some(
                Bytes::create_payload(store.data(), len).alloc().with_flags(Bytes::HAS_STORE | Bytes::CONCATENATED),
            );
        }
        let write = |target: &mut [u8]| raw::copy_parts(target, [self.as_slice(), tail]);
        Some(Bytes::try_write(len, write)?.with_flags(Bytes::CONCATENATED))
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &'static [u8] {
        // SAFETY: `data` points to `len` immutable bytes. The slice keeps them alive as a conservative stack root.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn hash(&self) -> i64 {
        if self.hash.get() == 0 {
            self.hash.set(super::text::hash::hash_bytes(self.as_slice()));
        }
        self.hash.get()
    }
}

impl IntoValue for &[u8] {
    fn into_value(self) -> Value {
        Bytes::new(self).as_value()
    }
}

impl IntoValue for Vec<u8> {
    fn into_value(self) -> Value {
        Bytes::new(&self).as_value()
    }
}

/// bytearray(source) is a mutable sequence of bytes.
#[py_class(
    name = "bytearray", kind = ByteArray, subclassable, unhashable, match_self,
    members = [MEMBERS, SHARED, BINARY, FORMATTING]
)]
pub struct ByteArray {
    header: Header,
    storage: Storage,
}

impl Resizable for ByteArray {
    const RESIZE_ERROR_MESSAGE: &'static str = "Existing exports of data: object cannot be re-sized";

    #[inline(always)]
    fn storage(&self) -> &Storage {
        &self.storage
    }

    #[inline(always)]
    fn item_size(&self) -> usize {
        1
    }
}

impl ByteArray {
    pub const DATA_OFFSET: usize = std::mem::offset_of!(ByteArray, storage) + Storage::DATA_OFFSET;
    pub const LEN_OFFSET: usize = std::mem::offset_of!(ByteArray, storage) + Storage::COUNT_OFFSET;

    fn create_payload() -> ByteArray {
        ByteArray { header: Header::new(), storage: Storage::new(1) }
    }

    pub fn new(bytes: &[u8]) -> Gc<ByteArray> {
        ByteArray::try_new(crate::thread::get_current_vm(), bytes).unwrap_or_else(|_| abort_out_of_memory())
    }

    pub fn try_new(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<ByteArray>> {
        let array = ByteArray::create_payload().alloc();
        array.append_memory(vm, bytes).map(|()| array)
    }

    /// Returns the contents. After Python code has run, the slice may be stale, but is still safe to read.
    #[inline(always)]
    pub fn as_slice(&self) -> &'static [u8] {
        self.memory()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
