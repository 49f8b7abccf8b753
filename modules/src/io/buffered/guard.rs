//! The lock guard that gives one operation exclusive access to a buffered stream.
//!
//! Invariant: at most one of `read_ahead` and `write_buffer` is non-empty. The logical position is the raw stream's
//! position, minus `unread_bytes().len()`, plus `write_buffer.len()`.

use super::Buffered;
use crate::io::base::read_to_end;
use crate::io::bytes::create_zeroed_array;
use crate::io::call_with_eintr_retry;
use crate::io::file::FileIO;
use crate::os;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::memoryview::MemoryView;
use std::mem::take;

#[derive(Default)]
pub struct Buffers {
    read_ahead: Vec<u8>,
    consumed_count: usize,
    write_buffer: Vec<u8>,
    /// The raw stream's position, cached so that a seek within `read_ahead` needs no system call.
    raw_position: Option<i64>,
}

impl Buffers {
    pub fn new(vm: &Vm, size: usize, is_readable: bool) -> PyResult<Box<Buffers>> {
        let mut buffers = Box::<Buffers>::default();
        *if is_readable { &mut buffers.read_ahead } else { &mut buffers.write_buffer } =
            os::try_allocate_vec(vm, size)?;
        // Report only a fraction of `size`, since most of the capacity is usually never accessed.
        gc::record_external_allocation(size / 8);
        Ok(buffers)
    }

    #[inline]
    fn unread_bytes(&self) -> &[u8] {
        &self.read_ahead[self.consumed_count..]
    }

    /// Consumes and returns the first `get_length(unread_bytes)` bytes. Returns `None` if that length is `None`, 0 or
    /// out of range.
    #[inline]
    pub fn take_unread(&mut self, get_length: impl FnOnce(&[u8]) -> Option<usize>) -> Option<&[u8]> {
        let size = get_length(self.unread_bytes()).filter(|size| (1..=self.unread_bytes().len()).contains(size))?;
        self.consumed_count += size;
        Some(&self.read_ahead[self.consumed_count - size..self.consumed_count])
    }

    /// Appends `data` to `write_buffer`, if the total stays below `size` bytes and `read_ahead` is empty.
    #[inline]
    pub fn try_buffer_write(&mut self, data: &[u8], size: usize) -> Option<()> {
        let fits_in_buffer = self.read_ahead.is_empty() && self.write_buffer.len() + data.len() < size;
        fits_in_buffer.then(|| self.write_buffer.extend_from_slice(data))
    }

    fn discard_read_ahead(&mut self) {
        self.read_ahead.clear();
        self.consumed_count = 0;
    }

    pub fn flush_best_effort(&mut self, file: Gc<FileIO>, extra_data: &mut Vec<u8>) {
        if self.write_buffer.is_empty() && extra_data.is_empty() {
            return;
        }
        if !self.unread_bytes().is_empty() {
            _ = os::Fd(file.raw_fd()).seek(-(self.unread_bytes().len() as i64), libc::SEEK_CUR);
        }
        self.discard_read_ahead();
        self.raw_position = None;
        self.write_buffer.append(extra_data);
        file.write_best_effort(&mut self.write_buffer);
    }
}

pub struct BufferGuard<'a> {
    vm: &'a Vm,
    stream: &'a Buffered,
    pub raw: Value,
    /// `None` only during `drop`.
    buffers: Option<Box<Buffers>>,
}

impl Drop for BufferGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.stream.buffers.set(self.buffers.take());
        self.stream.lock_owner.set(0);
        self.stream.lock.release();
    }
}

#[cold]
fn acquire_contended_lock(vm: &Vm, stream: Gc<Buffered>) -> PyResult<()> {
    let owner = stream.lock_owner.get();
    if owner == vm.thread_id() {
        return Err(vm.runtime_error(format!("reentrant call inside {}", vm.repr(stream.as_value())?)));
    }
    // Do not wait for an `owner` that did not survive a fork or was stopped at shutdown: it never releases the lock.
    let mut can_be_released = owner == 0;
    Vm::for_each_thread(|thread| can_be_released |= thread.thread_id() == owner);
    if can_be_released && !vm.is_finalizing() {
        stream.lock.acquire_ignoring_signals(vm);
    }
    Ok(())
}

fn raise_would_block(vm: &Vm, written_count: usize) -> Raised {
    let message = "write could not complete without blocking";
    os::raise_with_args::<exc::BlockingIOError>(
        vm,
        &[libc::EAGAIN.into_value(), message.into_value(), written_count.into_value()],
    )
}

/// Locking and raw stream calls. A result of `None` means that the call would block.
impl<'a> BufferGuard<'a> {
    #[inline]
    pub fn acquire(vm: &'a Vm, stream: &'a Buffered) -> PyResult<Self> {
        let raw = stream.get_attached_raw(vm)?;
        if !stream.lock.try_acquire() {
            acquire_contended_lock(vm, stream.as_gc())?;
        }
        stream.lock_owner.set(vm.thread_id());
        Ok(BufferGuard { vm, stream, raw, buffers: Some(stream.buffers.take().unwrap_or_default()) })
    }

    #[inline]
    fn buffers_mut(&mut self) -> &mut Buffers {
        self.buffers.get_or_insert_default()
    }

    #[inline]
    pub fn unread_bytes(&self) -> &[u8] {
        self.buffers.as_ref().map_or(&[], |buffers| buffers.unread_bytes())
    }

    fn get_raw_file(&self) -> Option<Gc<FileIO>> {
        self.raw.downcast_exact()
    }

    fn advance_raw_position(&mut self, count: Option<usize>) -> Option<usize> {
        if let (Some(position), Some(count)) = (&mut self.buffers_mut().raw_position, count) {
            *position = position.saturating_add(count as i64);
        }
        count
    }

    /// Calls the raw stream's `method` with a view of `memory`, and checks that the returned count is at most `size`.
    fn call_raw_with_view(&self, method: Name, memory: Value, size: usize) -> PyResult<Option<usize>> {
        let vm = self.vm;
        let view = MemoryView::new(vm, memory)?.as_value();
        let Some(count) = call_with_eintr_retry(vm, self.raw, method, &[view])?.to_option() else { return Ok(None) };
        let count = vm.to_size::<exc::ValueError>(count).map_err(|raised| {
            let cause = vm.catch(raised);
            let raised = vm.error::<exc::OSError>(format!("raw {method}() failed"));
            vm.get_pending_exception(&raised).cause.set(vm.get_pending_exception(&raised), Some(cause));
            raised
        })?;
        usize::try_from(count).ok().filter(|&count| count <= size).map(Some).ok_or_else(|| {
            let range = format!("should have been between 0 and {size}");
            vm.error::<exc::OSError>(format!("raw {method}() returned invalid length {count} ({range})"))
        })
    }

    fn read_via_readinto(&self, size: usize) -> PyResult<Option<&'static [u8]>> {
        let memory = create_zeroed_array(self.vm, size)?;
        let bytes = memory.as_slice();
        Ok(self.call_raw_with_view(name!("readinto"), memory.as_value(), size)?.map(|count| &bytes[..count]))
    }

    fn read_raw_into_vec(&mut self, target: &mut Vec<u8>, size: usize) -> PyResult<Option<usize>> {
        self.prepare_to_read()?;
        let count = match self.get_raw_file() {
            Some(file) => file.read_into_vec(self.vm, target, size)?,
            None => self.read_via_readinto(size)?.inspect(|data| target.extend_from_slice(data)).map(<[u8]>::len),
        };
        Ok(self.advance_raw_position(count))
    }

    fn read_raw_into(&mut self, target: &mut [u8]) -> PyResult<Option<usize>> {
        self.prepare_to_read()?;
        let count = match self.get_raw_file() {
            Some(file) => file.read_into(self.vm, target)?,
            None => {
                let data = self.read_via_readinto(target.len())?;
                data.inspect(|data| target[..data.len()].copy_from_slice(data)).map(<[u8]>::len)
            }
        };
        Ok(self.advance_raw_position(count))
    }

    fn write_raw(&mut self, data: &[u8]) -> PyResult<Option<usize>> {
        // In append mode, a write moves the position to the end of the file.
        self.buffers_mut().raw_position = None;
        match self.get_raw_file() {
            Some(file) => file.write_once(self.vm, data),
            None => self.call_raw_with_view(name!("write"), Bytes::try_new(self.vm, data)?.as_value(), data.len()),
        }
    }

    fn seek_raw(&mut self, offset: i64, whence: i32) -> PyResult<i64> {
        let position = match self.get_raw_file() {
            Some(file) => Value::int(file.seek(self.vm, offset, whence)?),
            None => self.vm.call_method(self.raw, name!("seek"), &[Value::int(offset), whence.into_value()])?,
        };
        self.record_raw_position(position)
    }

    fn tell_raw(&mut self) -> PyResult<i64> {
        self.record_raw_position(self.vm.call_method(self.raw, name!("tell"), &[])?)
    }

    fn record_raw_position(&mut self, position: Value) -> PyResult<i64> {
        let position = self.vm.to_size::<exc::ValueError>(position)? as i64;
        if position < 0 {
            return Err(self.vm.error::<exc::OSError>(format!("Raw stream returned invalid position {position}")));
        }
        self.buffers_mut().raw_position = Some(position);
        Ok(position)
    }
}

/// Reading.
impl BufferGuard<'_> {
    /// Clears `read_ahead` and flushes `write_buffer`. There must be no unread bytes.
    fn prepare_to_read(&mut self) -> PyResult<()> {
        self.buffers_mut().discard_read_ahead();
        self.flush()
    }

    pub fn fill_read_buffer(&mut self) -> PyResult<Option<usize>> {
        self.buffers_mut().discard_read_ahead();
        let mut read_buffer = take(&mut self.buffers_mut().read_ahead);
        let count = self.read_raw_into_vec(&mut read_buffer, self.stream.buffer_size.get());
        self.buffers_mut().read_ahead = read_buffer;
        count
    }

    /// Consumes and returns up to `max_count` unread bytes.
    #[inline]
    fn consume(&mut self, max_count: usize) -> &[u8] {
        let buffers = self.buffers_mut();
        let start = buffers.consumed_count;
        buffers.consumed_count += max_count.min(buffers.unread_bytes().len());
        &buffers.read_ahead[start..buffers.consumed_count]
    }

    #[inline]
    pub fn read(&mut self, size: usize) -> PyResult<Option<Gc<Bytes>>> {
        let vm = self.vm;
        if size <= self.unread_bytes().len() {
            return Bytes::try_new(vm, self.consume(size)).map(Some);
        }
        let mut data = os::try_allocate_vec(vm, size)?;
        data.extend_from_slice(self.consume(size));
        while data.len() < size {
            let remaining_count = size - data.len();
            let count = match remaining_count - remaining_count % self.stream.buffer_size.get() {
                0 => self.fill_read_buffer()?.inspect(|_| data.extend_from_slice(self.consume(remaining_count))),
                aligned_size => self.read_raw_into_vec(&mut data, aligned_size)?,
            };
            match count {
                None if data.is_empty() => return Ok(None),
                None | Some(0) => break,
                Some(_) => {}
            }
        }
        Bytes::try_new(vm, &data).map(Some)
    }

    pub fn read_once(&mut self, size: usize) -> PyResult<Gc<Bytes>> {
        let vm = self.vm;
        if size == 0 || !self.unread_bytes().is_empty() {
            return Bytes::try_new(vm, self.consume(size));
        }
        let mut data = Vec::new();
        self.read_raw_into_vec(&mut data, size)?;
        Bytes::try_new(vm, &data)
    }

    pub fn read_all(&mut self) -> PyResult {
        let (vm, raw) = (self.vm, self.raw);
        let mut data = self.consume(usize::MAX).to_vec();
        self.prepare_to_read()?;
        self.buffers_mut().raw_position = None;
        if let Some(file) = self.get_raw_file() {
            return file.read_to_end(vm, data).map(IntoValue::into_value);
        }
        let Some(readall) = vm.get_attr_opt(raw, name!("readall"))? else {
            return read_to_end(vm, data, || vm.call_method(raw, name!("read"), &[]));
        };
        let remaining = vm.call(readall, &[])?;
        if !remaining.is_none() && !remaining.is::<Bytes>() {
            return Err(vm.type_error("readall() should return bytes"));
        }
        if data.is_empty() {
            return Ok(remaining);
        }
        data.extend_from_slice(remaining.downcast::<Bytes>().map_or(&[], |bytes| bytes.as_slice()));
        Ok(Bytes::try_new(vm, &data)?.as_value())
    }

    pub fn read_into(&mut self, target: &mut [u8], max_raw_reads: usize) -> PyResult<Option<usize>> {
        let mut filled_count = self.copy_unread(target);
        for _ in 0..max_raw_reads {
            let count = match &mut target[filled_count..] {
                [] => break,
                remaining if remaining.len() > self.stream.buffer_size.get() => self.read_raw_into(remaining)?,
                _ if filled_count > 0 && max_raw_reads == 1 => break,
                remaining => self.fill_read_buffer()?.map(|_| self.copy_unread(remaining)),
            };
            match count {
                None if filled_count == 0 => return Ok(None),
                None | Some(0) => break,
                Some(count) => filled_count += count,
            }
        }
        Ok(Some(filled_count))
    }

    fn copy_unread(&mut self, target: &mut [u8]) -> usize {
        let data = self.consume(target.len());
        target[..data.len()].copy_from_slice(data);
        data.len()
    }

    #[inline]
    pub fn read_line(&mut self, limit: usize) -> PyResult<Gc<Bytes>> {
        let vm = self.vm;
        let mut line = Vec::new();
        loop {
            let remaining_count = limit - line.len();
            let window = &self.unread_bytes()[..remaining_count.min(self.unread_bytes().len())];
            let end = memchr::memchr(b'\n', window)
                .map(|index| index + 1)
                .or((window.len() == remaining_count).then_some(remaining_count));
            let chunk = self.consume(end.unwrap_or(remaining_count));
            if end.is_some() && line.is_empty() {
                return Bytes::try_new(vm, chunk);
            }
            line.try_reserve(chunk.len()).map_err(|_| vm.memory_error())?;
            line.extend_from_slice(chunk);
            if end.is_some() || self.fill_read_buffer()?.unwrap_or(0) == 0 {
                return Bytes::try_new(vm, &line);
            }
        }
    }
}

/// Writing and seeking.
impl BufferGuard<'_> {
    /// Writes and advances `data` until at most `max_remaining` bytes remain or the raw stream would block.
    fn write_until_blocked(&mut self, data: &mut &[u8], max_remaining: usize) -> PyResult<()> {
        while data.len() > max_remaining
            && let Some(count) = self.write_raw(data)?
        {
            *data = &data[count..];
            // A signal may have caused a partial write, and the next write could block indefinitely.
            crate::signal::run_handlers(self.vm)?;
        }
        Ok(())
    }

    /// Flushes `write_buffer`. Returns false if bytes remain because the raw stream would block.
    fn try_flush(&mut self) -> PyResult<bool> {
        let mut write_buffer = take(&mut self.buffers_mut().write_buffer);
        let mut remaining = &write_buffer[..];
        let result = self.write_until_blocked(&mut remaining, 0);
        let remaining_count = remaining.len();
        write_buffer.drain(..write_buffer.len() - remaining_count);
        self.buffers_mut().write_buffer = write_buffer;
        result.and(Ok(remaining_count == 0))
    }

    fn flush(&mut self) -> PyResult<()> {
        if self.try_flush()? { Ok(()) } else { Err(raise_would_block(self.vm, 0)) }
    }

    #[inline]
    fn rewind_raw(&mut self) -> PyResult<()> {
        if !self.unread_bytes().is_empty() {
            self.seek_raw(-(self.unread_bytes().len() as i64), libc::SEEK_CUR)?;
        }
        self.buffers_mut().discard_read_ahead();
        Ok(())
    }

    /// Empties both buffers, so that the raw stream's position equals the logical position.
    pub fn flush_and_rewind(&mut self) -> PyResult<()> {
        self.flush()?;
        self.rewind_raw()?;
        self.buffers_mut().raw_position = None;
        Ok(())
    }

    pub fn discard_buffers(&mut self) {
        *self.buffers_mut() = Buffers::default();
    }

    #[inline]
    pub fn write(&mut self, data: &[u8]) -> PyResult<()> {
        self.rewind_raw()?;
        let (size, mut remaining) = (self.stream.buffer_size.get(), data);
        let fits_in_buffer = data.len() < size && self.buffers_mut().write_buffer.len() + data.len() <= size;
        if !fits_in_buffer && self.try_flush()? {
            self.write_until_blocked(&mut remaining, size - 1)?;
        }
        let write_buffer = &mut self.buffers_mut().write_buffer;
        let (accepted_bytes, rejected_bytes) =
            remaining.split_at(remaining.len().min(size.saturating_sub(write_buffer.len())));
        write_buffer.extend_from_slice(accepted_bytes);
        if rejected_bytes.is_empty() {
            Ok(())
        } else {
            Err(raise_would_block(self.vm, data.len() - rejected_bytes.len()))
        }
    }

    pub fn tell(&mut self) -> PyResult<i64> {
        let position_delta = self.buffers_mut().write_buffer.len() as i64 - self.unread_bytes().len() as i64;
        Ok(self.tell_raw()?.saturating_add(position_delta).max(0))
    }

    pub fn seek(&mut self, offset: i64, whence: i32) -> PyResult<i64> {
        let unread_count = self.unread_bytes().len() as i64;
        if unread_count > 0 && whence <= libc::SEEK_CUR {
            let end = self.buffers_mut().raw_position.map_or_else(|| self.tell_raw(), Ok)?;
            let relative_offset =
                if whence == libc::SEEK_SET { offset.saturating_sub(end - unread_count) } else { offset };
            if (-(self.buffers_mut().consumed_count as i64)..=unread_count).contains(&relative_offset) {
                self.buffers_mut().consumed_count =
                    self.buffers_mut().consumed_count.saturating_add_signed(relative_offset as isize);
                return Ok((end - unread_count + relative_offset).max(0));
            }
        }
        self.flush()?;
        let position =
            self.seek_raw(if whence == libc::SEEK_CUR { offset.saturating_sub(unread_count) } else { offset }, whence)?;
        self.buffers_mut().discard_read_ahead();
        Ok(position)
    }
}
