//! The growable memory of a `bytearray` or an `array`.
//!
//! Invariant: `data` points to `count * item_size` bytes inside `store`, or that size is zero. If there is no `store`,
//! they may instead be in a block that the object's C struct owns.

use super::BufferExport;
use super::export::WeakBufferExport;
use crate::ByteArrayStore;
use crate::extension::notify_change;
use crate::prelude::*;
use crate::types::slice::SliceSpan;
use std::ops::Range;

#[derive(Trace)]
#[repr(C)]
pub struct Storage {
    #[untraced(unsafe = "points into `store`")]
    data: Cell<*mut u8>,
    count: Cell<usize>,
    store: Field<Option<Gc<ByteArrayStore>>>,
    weak_export: Field<Option<Gc<WeakBufferExport>>>,
    /// The number of live `Buffer`s that borrow this storage.
    pub(super) borrow_count: Cell<u32>,
    item_size: u32,
}

impl Storage {
    pub const DATA_OFFSET: usize = std::mem::offset_of!(Storage, data);
    pub const COUNT_OFFSET: usize = std::mem::offset_of!(Storage, count);

    pub fn new(item_size: usize) -> Storage {
        Storage {
            data: Cell::new(std::ptr::dangling_mut()),
            count: Cell::new(0),
            store: Field::default(),
            weak_export: Field::default(),
            borrow_count: Cell::new(0),
            item_size: item_size as u32,
        }
    }

    #[inline(always)]
    pub fn as_raw_slice(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.data.get(), self.count.get() * self.item_size as usize)
    }

    /// Returns the capacity in bytes, measured from `data`. A store has one more byte, for C code's terminator.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.store.get().map_or(0, |store| store.data().addr() + store.capacity() - 1 - self.data.get().addr())
    }
}

/// An object that owns a `Storage`. Indices and counts are in items, not bytes.
pub trait Resizable: Payload {
    /// The message of the BufferError for a resize during an export.
    const RESIZE_ERROR_MESSAGE: &'static str;

    fn storage(&self) -> &Storage;

    #[inline(always)]
    fn count(&self) -> usize {
        self.storage().count.get()
    }

    #[inline(always)]
    fn item_size(&self) -> usize {
        self.storage().item_size as usize
    }

    /// Returns the bytes of the items. After Python code has run, the slice may be stale, but is still safe to read.
    #[inline(always)]
    fn memory(&self) -> &'static [u8] {
        // SAFETY: `data` points to `count * item_size` bytes inside `store`, by the module's invariant. The slice keeps
        // the store alive as a conservative stack root.
        unsafe { &*self.storage().as_raw_slice() }
    }

    /// Calls `operation` with the mutable bytes of the items. `operation` must not access them through another alias.
    #[inline(always)]
    fn with_memory_mut<R>(&self, operation: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: `data` points to `count * item_size` bytes inside `store`, by the module's invariant.
        operation(unsafe { &mut *self.storage().as_raw_slice() })
    }

    /// Drops the items after the first `count` without moving the others, even if the storage is exported.
    fn truncate_in_place(&self, count: usize) {
        self.storage().count.set(count.min(self.count()));
    }

    /// Makes `count` items at `data` the contents, until the next resize copies them.
    ///
    /// # Safety
    /// The memory must stay valid until this object dies, adopts other memory, or has been resized twice.
    unsafe fn adopt_memory(&self, data: *mut u8, count: usize) {
        let storage = self.storage();
        storage.store.set(self, None);
        storage.data.set(data);
        storage.count.set(count);
    }

    /// Returns the export for a new memoryview.
    fn get_or_create_export(&self) -> Gc<BufferExport> {
        let weak_export = self.storage().weak_export.get().unwrap_or_else(WeakBufferExport::new);
        self.storage().weak_export.set(self, Some(weak_export));
        weak_export.get_or_create_export(self.as_value(), self.storage().store.get())
    }

    /// Returns whether a `Buffer` or a reachable memoryview borrows the storage. May trigger a collection.
    #[inline]
    fn is_exported(&self, vm: &Vm) -> bool {
        self.storage().borrow_count.get() > 0
            || self.storage().weak_export.get().is_some_and(|weak_export| weak_export.has_live_views(vm))
    }

    #[inline]
    fn check_resizable(&self, vm: &Vm) -> PyResult<()> {
        match self.is_exported(vm) {
            true => Err(vm.error::<exc::BufferError>(Self::RESIZE_ERROR_MESSAGE)),
            false => Ok(()),
        }
    }

    /// Resizes to `count` items. New items have unspecified contents.
    #[inline]
    fn set_count(&self, vm: &Vm, count: usize) -> PyResult<()> {
        let storage = self.storage();
        if count == self.count() {
            return Ok(());
        }
        self.check_resizable(vm)?;
        let (byte_count, capacity) = (count.saturating_mul(self.item_size()), storage.capacity());
        if byte_count > capacity || byte_count < capacity / 4 && capacity > 256 {
            reallocate_store(self, byte_count).ok_or_else(|| vm.memory_error())?;
        }
        storage.count.set(count);
        notify_change(self, None);
        Ok(())
    }

    /// Resizes to `count` items. New items are zeroed.
    fn resize_zeroed(&self, vm: &Vm, count: usize) -> PyResult<()> {
        let (old_byte_count, old_data) = (self.memory().len(), self.memory().as_ptr());
        self.set_count(vm, count)?;
        // A newly allocated store is already zeroed.
        if self.memory().as_ptr() == old_data {
            self.with_memory_mut(|memory| memory.get_mut(old_byte_count..).map(|new_bytes| new_bytes.fill(0)));
        }
        Ok(())
    }

    /// Appends `items`, whose length is a multiple of the item size. It may alias this object's memory.
    #[inline]
    fn append_memory(&self, vm: &Vm, items: &[u8]) -> PyResult<()> {
        let end = self.memory().len();
        self.set_count(vm, self.count() + items.len() / self.item_size())?;
        // SAFETY: `set_count` has just grown the storage by `items.len()` bytes after `end`.
        unsafe { std::ptr::copy(items.as_ptr(), self.storage().data.get().add(end), items.len()) };
        Ok(())
    }

    /// Replaces `range` with `items`, whose length is a multiple of the item size. It may alias this object's memory.
    fn splice(&self, vm: &Vm, range: Range<usize>, items: &[u8]) -> PyResult<()> {
        if overlaps(items, self.memory()) {
            return self.splice(vm, range, Bytes::try_new(vm, items)?.as_slice());
        }
        let (item_size, old_end) = (self.item_size(), self.memory().len());
        let (start, end) = (range.start * item_size, range.end * item_size);
        let count = self.count() - range.len() + items.len() / item_size;
        if count > self.count() {
            self.set_count(vm, count)?;
            self.with_memory_mut(|memory| memory.copy_within(end..old_end, start + items.len()));
        } else if count < self.count() {
            self.check_resizable(vm)?;
            if start == 0 {
                // Removing a prefix only advances `data`, so no bytes are copied.
                self.storage().data.set(self.storage().data.get().wrapping_add(end - items.len()));
                self.storage().count.set(count);
                notify_change(self, None);
            } else {
                self.with_memory_mut(|memory| memory.copy_within(end.., start + items.len()));
                self.set_count(vm, count)?;
            }
        }
        self.with_memory_mut(|memory| memory[start..start + items.len()].copy_from_slice(items));
        Ok(())
    }

    /// Overwrites the item at each index of `span` with the corresponding element of `items`.
    fn scatter_items(&self, vm: &Vm, span: SliceSpan, items: &[u8]) -> PyResult<()> {
        let item_size = self.item_size();
        let items = if overlaps(items, self.memory()) { Bytes::try_new(vm, items)?.as_slice() } else { items };
        self.with_memory_mut(|memory| match item_size {
            1 => span.iter_indices().zip(items).for_each(|(index, &item)| memory[index] = item),
            _ => span
                .iter_indices()
                .zip(items.chunks(item_size))
                .for_each(|(index, item)| memory[index * item_size..][..item_size].copy_from_slice(item)),
        });
        Ok(())
    }

    fn delete_span(&self, vm: &Vm, span: SliceSpan) -> PyResult<()> {
        let Some(min_index) = span.iter_indices().next().min(span.iter_indices().next_back()) else { return Ok(()) };
        let (item_size, step) = (self.item_size(), span.step.unsigned_abs());
        if step == 1 {
            return self.splice(vm, min_index..min_index + span.count, &[]);
        }
        self.check_resizable(vm)?;
        for removed_count in 0..span.count {
            let start = min_index + removed_count * step + 1;
            let end = if removed_count + 1 == span.count { self.count() } else { start + step - 1 };
            self.with_memory_mut(|memory| {
                memory.copy_within(start * item_size..end * item_size, (start - removed_count - 1) * item_size)
            });
        }
        self.set_count(vm, self.count() - span.count)
    }

    fn repeat_in_place(&self, vm: &Vm, repeat_count: usize) -> PyResult<()> {
        let old_byte_count = self.memory().len();
        self.set_count(vm, self.count().saturating_mul(repeat_count))?;
        self.with_memory_mut(|memory| crate::types::text::repeat_prefix(memory, old_byte_count));
        Ok(())
    }
}

fn overlaps(first: &[u8], second: &[u8]) -> bool {
    let (first, second) = (first.as_ptr_range(), second.as_ptr_range());
    first.start < second.end && second.start < first.end
}

#[inline(never)]
fn reallocate_store(owner: &impl Resizable, byte_count: usize) -> Option<()> {
    let (storage, old_bytes) = (owner.storage(), owner.memory());
    let preferred_capacity = if byte_count > old_bytes.len() {
        byte_count.max(old_bytes.len() + old_bytes.len() / 2 + 16)
    } else {
        byte_count
    };
    let allocate = |capacity: usize| ByteArrayStore::try_new(capacity.checked_add(1)?);
    let store = allocate(preferred_capacity).or_else(|| allocate(byte_count))?;
    // SAFETY: the new store has a capacity of at least `byte_count` bytes, and does not overlap `old_bytes`.
    unsafe { std::ptr::copy_nonoverlapping(old_bytes.as_ptr(), store.data(), old_bytes.len().min(byte_count)) };
    storage.store.set(owner, Some(store));
    storage.data.set(store.data());
    notify_change(owner, None);
    Some(())
}
