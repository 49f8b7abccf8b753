//! The buffer protocol: borrowing the memory of any bytes-like object.
//!
//! The memory of the builtin types is in the garbage-collected heap, so a stale slice is still safe to use. Their export
//! locks exist only so that a resize raises BufferError, as it does in CPython. Other memory is valid while its
//! `BufferExport` is alive.

mod export;
mod item;
mod iterator;
mod storage;

pub use export::{BufferExport, WeakBufferExport};
pub use item::{ItemType, f16_from_f64, f16_to_f64};
pub(super) use iterator::{ArrayIterator, ByteArrayIterator, BytesIterator};
pub use storage::{Resizable, Storage};

use super::array::Array;
use super::memoryview::MemoryView;
use crate::prelude::*;

/// The request flags that `__buffer__` receives.
pub mod flags {
    use crate::prelude::*;

    pub const SIMPLE: i32 = 0;
    pub const WRITABLE: i32 = 1;
    pub const STRIDES: i32 = 0x18;
    pub const C_CONTIGUOUS: i32 = 0x38;
    pub const F_CONTIGUOUS: i32 = 0x58;
    pub const ANY_CONTIGUOUS: i32 = 0x98;
    pub const INDIRECT: i32 = 0x118;
    pub const FULL_READ_ONLY: i32 = 0x11c;
    /// The access modes of a memoryview, which are not requests.
    pub const READ: i32 = 0x100;
    pub const WRITE: i32 = 0x200;

    /// Raises SystemError if `request` is an access mode.
    pub fn validate(vm: &Vm, request: i32) -> PyResult<i32> {
        match request {
            READ | WRITE => Err(vm.error::<exc::SystemError>("bad argument to internal function")),
            _ => Ok(request),
        }
    }

    /// Converts the argument of `__buffer__`.
    pub fn parse(vm: &Vm, request: Value) -> PyResult<i32> {
        let request = i32::try_from(vm.to_size::<exc::OverflowError>(request)?);
        validate(vm, request.map_err(|_| vm.overflow_error("buffer flags out of range"))?)
    }
}

/// A parameter type: the contiguous bytes of any bytes-like object, which cannot be resized until this is dropped.
///
/// It must stay on the stack. An object that needs a longer-lived buffer stores a `MemoryView`.
pub struct Buffer {
    bytes: *mut [u8],
    object: Value,
    _guard: BorrowGuard,
}

enum BorrowGuard {
    Immutable,
    /// The exporter's borrow count.
    Counted(&'static Cell<u32>),
    /// A private view of an object that exports through `__buffer__`.
    View(Gc<MemoryView>),
}

impl BorrowGuard {
    #[inline]
    fn acquire(borrow_count: &'static Cell<u32>) -> BorrowGuard {
        borrow_count.set(borrow_count.get() + 1);
        BorrowGuard::Counted(borrow_count)
    }
}

/// Returns whether `value` supports the buffer protocol.
#[inline]
pub fn is_bytes_like(value: Value) -> bool {
    value.is::<Bytes>() || value.class().lookup(name!("__buffer__")).is_some()
}

impl Buffer {
    #[inline]
    pub fn new(vm: &Vm, object: Value) -> PyResult<Buffer> {
        Buffer::try_new(vm, object)?
            .ok_or_else(|| vm.type_error(format!("a bytes-like object is required, not '{}'", object.type_name())))
    }

    /// Borrows the bytes of `object`. Returns `None` if `object` is not bytes-like.
    #[inline]
    pub fn try_new(vm: &Vm, object: Value) -> PyResult<Option<Buffer>> {
        match object.downcast_exact::<Bytes>() {
            Some(bytes) => Ok(Some(Buffer::from_immutable(object, bytes.as_slice()))),
            None => Buffer::request_with_flags(vm, object, flags::SIMPLE),
        }
    }

    /// Like `try_new`, but also returns `None` if the export raises an `Exception`.
    #[inline]
    pub fn try_export(vm: &Vm, object: Value) -> PyResult<Option<Buffer>> {
        Ok(vm.catch_exception::<exc::Exception, _>(Buffer::try_new(vm, object))?.flatten())
    }

    /// Like `try_new`, but copies a view that is not contiguous.
    #[inline]
    pub fn try_new_contiguous(vm: &Vm, object: Value) -> PyResult<Option<Buffer>> {
        let is_contiguous = |view: Gc<MemoryView>| view.is_c_contiguous();
        if !object.header().is_some_and(|header| header.has_flag(Header::USER_CLASS))
            && object.downcast().is_none_or(is_contiguous)
        {
            return Buffer::try_new(vm, object);
        }
        let Some(view) = MemoryView::request_buffer(vm, object, flags::FULL_READ_ONLY)? else { return Ok(None) };
        let _guard = BorrowGuard::View(view);
        Buffer::try_new(vm, view.to_bytes(vm, false)?.as_value())
    }

    /// Wraps `bytes`, which must be immutable and owned by `object`.
    #[inline]
    pub fn from_immutable(object: Value, bytes: &'static [u8]) -> Buffer {
        Buffer { bytes: std::ptr::from_ref(bytes).cast_mut(), object, _guard: BorrowGuard::Immutable }
    }

    #[inline]
    pub fn from_resizable(owner: &impl Resizable) -> Buffer {
        let storage = owner.as_gc().payload().storage();
        Buffer {
            bytes: storage.as_raw_slice(),
            object: owner.as_value(),
            _guard: BorrowGuard::acquire(&storage.borrow_count),
        }
    }

    fn request_with_flags(vm: &Vm, object: Value, flags: i32) -> PyResult<Option<Buffer>> {
        if let Some(view) = object.downcast::<MemoryView>() {
            let bytes = view.get_contiguous_memory(vm, flags)?;
            return Ok(Some(Buffer { bytes, object, _guard: BorrowGuard::acquire(&view.payload().borrow_count) }));
        }
        if let Some(array) = object.downcast_exact::<ByteArray>() {
            return Ok(Some(Buffer::from_resizable(&*array)));
        }
        if let Some(array) = object.downcast_exact::<Array>() {
            return Ok(Some(Buffer::from_resizable(&*array)));
        }
        let Some(view) = MemoryView::request_buffer(vm, object, flags)? else { return Ok(None) };
        let guard = BorrowGuard::View(view);
        Ok(Some(Buffer { bytes: view.get_contiguous_memory(vm, flags)?, object, _guard: guard }))
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: `self.bytes` keeps heap memory alive as a conservative stack root, and `_guard` any other memory.
        unsafe { &*self.bytes }
    }

    /// Returns the exporter.
    pub fn object(&self) -> Value {
        self.object
    }

    /// Returns the contents as exact `bytes`. Copies them unless the exporter is an exact `bytes`.
    pub fn to_bytes(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        self.object.downcast_exact().map_or_else(|| Bytes::try_new(vm, self), Ok)
    }
}

impl Drop for BorrowGuard {
    #[inline]
    fn drop(&mut self) {
        match self {
            BorrowGuard::Immutable => {}
            BorrowGuard::Counted(borrow_count) => borrow_count.set(borrow_count.get() - 1),
            BorrowGuard::View(view) => view.detach(crate::thread::get_current_vm()),
        }
    }
}

impl std::ops::Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.as_slice()
    }
}

impl FromValue for Buffer {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Buffer::new(vm, value).map(Some)
    }
}

/// A parameter type: like `Buffer`, for an object whose bytes are writable.
pub struct WritableBuffer(Buffer);

impl WritableBuffer {
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the pointer is valid as in `Buffer::as_slice`, and the exporter granted a `flags::WRITABLE` request.
        unsafe { &mut *self.0.bytes }
    }
}

impl std::ops::Deref for WritableBuffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl std::ops::DerefMut for WritableBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.as_mut_slice()
    }
}

impl FromValue for WritableBuffer {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        let buffer = vm.catch_exception::<exc::Exception, _>(Buffer::request_with_flags(vm, value, flags::WRITABLE))?;
        Ok(buffer.flatten().map(WritableBuffer))
    }

    fn describe_expected_type() -> String {
        "read-write bytes-like object".into()
    }
}
