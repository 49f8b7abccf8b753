//! `sqlite3.Blob`.

use super::api::{Database, RawBlob};
use super::connection::Connection;
use super::errors::raise_programming_error;
use super::reclaim;
use gantry_modules::os::try_allocate_vec;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::slice::{SliceSpan, normalize_index};
use std::ops::Range;

/// A file-like handle to a BLOB value, whose length is fixed.
#[py_class(module = "sqlite3", system, weakrefable)]
pub struct Blob {
    header: Header,
    connection: Gc<Connection>,
    pub database: Gc<Database>,
    #[untraced(unsafe = "`database` keeps its only reference alive")]
    raw: RawBlob,
    position: Cell<usize>,
}

/// Returns the smallest range that contains `span`.
fn get_extent(span: SliceSpan) -> Range<usize> {
    let ends = span.iter_indices().next().zip(span.iter_indices().next_back());
    ends.map_or(0..0, |(first, last)| first.min(last)..first.max(last) + 1)
}

impl Blob {
    pub fn new(connection: Gc<Connection>, database: Gc<Database>, raw: RawBlob) -> Gc<Blob> {
        database.reclaim_state.add_active();
        let blob = Blob { header: Header::new(), connection, database, raw, position: Cell::new(0) }.alloc();
        gc::register_late_finalizer(blob.as_value());
        blob
    }

    pub fn release(&self, vm: &Vm) {
        if let Some(mut guard) = self.database.lock_if_open(vm).filter(|_| !self.raw.is_closed()) {
            self.database.reclaim_state.remove_active();
            guard.close_blob(&self.raw);
        }
    }

    fn check_open(&self, vm: &Vm) -> PyResult<()> {
        self.connection.get_database(vm)?;
        if self.raw.is_closed() { Err(raise_programming_error(vm, "Cannot operate on a closed blob.")) } else { Ok(()) }
    }

    fn read_range(&self, vm: &Vm, range: Range<usize>) -> PyResult<Vec<u8>> {
        let mut data = try_allocate_vec(vm, range.len())?;
        data.resize(range.len(), 0);
        self.database.lock(vm)?.read_blob(&self.raw, range.start, &mut data).map_err(|error| error.raise(vm))?;
        Ok(data)
    }

    fn write_at(&self, vm: &Vm, offset: usize, data: &[u8]) -> PyResult<()> {
        self.database.lock(vm)?.write_blob(&self.raw, offset, data).map_err(|error| error.raise(vm))
    }

    fn resolve_index(&self, vm: &Vm, key: Value) -> PyResult<usize> {
        if !vm.has_index(key) {
            return Err(vm.type_error("Blob indices must be integers"));
        }
        normalize_index(vm.to_size::<exc::IndexError>(key)?, self.raw.length)
            .ok_or_else(|| vm.index_error("Blob index out of range"))
    }

    fn write_slice(&self, vm: &Vm, span: SliceSpan, data: &[u8]) -> PyResult<()> {
        let extent = get_extent(span);
        if data.len() != span.count {
            return Err(vm.index_error("Blob slice assignment is wrong size"));
        } else if span.step == 1 {
            return if data.is_empty() { Ok(()) } else { self.write_at(vm, extent.start, data) };
        }
        let mut contents = self.read_range(vm, extent.clone())?;
        span.iter_indices().zip(data).for_each(|(index, &byte)| contents[index - extent.start] = byte);
        self.write_at(vm, extent.start, &contents)
    }
}

#[py_methods]
impl Blob {
    /// Closes the blob.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.connection.get_database(vm).map(|_| self.release(vm))
    }

    /// Reads up to `length` bytes from the current position. A negative `length` reads to the end.
    #[py(signature = (length = -1, /))]
    fn read(&self, vm: &Vm, length: i32) -> PyResult<Gc<Bytes>> {
        self.check_open(vm)?;
        let start = self.position.get();
        let end = usize::try_from(length).map_or(self.raw.length, |length| self.raw.length.min(start + length));
        let data = if start == end { Vec::new() } else { self.read_range(vm, start..end)? };
        self.position.set(end);
        Bytes::try_new(vm, &data)
    }

    /// Writes `data` at the current position. Raises ValueError if it would extend the blob.
    fn write(&self, vm: &Vm, data: Buffer) -> PyResult<()> {
        self.check_open(vm)?;
        let start = self.position.get();
        if data.len() > self.raw.length - start {
            return Err(vm.value_error("data longer than blob length"));
        }
        self.write_at(vm, start, &data).map(|()| self.position.set(start + data.len()))
    }

    /// Sets the position to `offset` from the start, the current position or the end, as `origin` specifies.
    #[py(signature = (offset, origin = 0, /))]
    fn seek(&self, vm: &Vm, offset: i32, origin: i32) -> PyResult<()> {
        self.check_open(vm)?;
        let base = match origin {
            libc::SEEK_SET => 0,
            libc::SEEK_CUR => self.position.get(),
            libc::SEEK_END => self.raw.length,
            _ => return Err(vm.value_error("'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END")),
        };
        let position =
            offset.checked_add(base as i32).ok_or_else(|| vm.overflow_error("seek offset results in overflow"))?;
        let position = usize::try_from(position).ok().filter(|&position| position <= self.raw.length);
        self.position.set(position.ok_or_else(|| vm.value_error("offset out of blob range"))?);
        Ok(())
    }

    /// Returns the current position.
    fn tell(&self, vm: &Vm) -> PyResult<usize> {
        self.check_open(vm).and(Ok(self.position.get()))
    }

    /// Returns the blob.
    fn __enter__(&self, vm: &Vm) -> PyResult {
        self.check_open(vm).and(Ok(self.as_value()))
    }

    /// Closes the blob.
    #[py(signature = (r#type, val, tb, /))]
    fn __exit__(&self, vm: &Vm, _class: Value, _exception: Value, _traceback: Value) -> PyResult<bool> {
        self.check_open(vm).map(|()| self.release(vm)).and(Ok(false))
    }

    fn __del__(&self, vm: &Vm) {
        if !self.raw.is_closed() {
            reclaim::release_abandoned(vm, self.as_value());
        }
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        self.check_open(vm).and(Ok(self.raw.length))
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        self.check_open(vm)?;
        let Some(slice) = key.downcast::<Slice>() else {
            let index = self.resolve_index(vm, key)?;
            return Ok(self.read_range(vm, index..index + 1)?[0].into_value());
        };
        let span = slice.parse_bounds(vm)?.resolve_for_length(self.raw.length);
        let extent = get_extent(span);
        let mut data = self.read_range(vm, extent.clone())?;
        if span.step != 1 {
            data = span.iter_indices().map(|index| data[index - extent.start]).collect();
        }
        Ok(Bytes::try_new(vm, &data)?.as_value())
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.check_open(vm)?;
        if let Some(slice) = key.downcast::<Slice>() {
            let span = slice.parse_bounds(vm)?.resolve_for_length(self.raw.length);
            return self.write_slice(vm, span, &Buffer::new(vm, value)?);
        }
        let index = self.resolve_index(vm, key)?;
        let byte = Int::to_i64(vm.to_index(value)?).and_then(|number| u8::try_from(number).ok());
        self.write_at(vm, index, &[byte.ok_or_else(|| vm.value_error("byte must be in range(0, 256)"))?])
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.check_open(vm)?;
        let kind = if key.is::<Slice>() { "slice" } else { "item" };
        Err(vm.type_error(format!("Blob doesn't support {kind} deletion")))
    }
}
