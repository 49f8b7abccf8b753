//! `BytesIO`: a binary stream in memory.

use super::base::BufferedIOBase;
use super::{SizeLimit, raise_closed_error, restore_attributes, restore_position, snapshot_attributes, unpack_state};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, Resizable, WritableBuffer};
use gantry_runtime::types::memoryview::MemoryView;

pub fn create_zeroed_array(vm: &Vm, size: usize) -> PyResult<Gc<ByteArray>> {
    let array = ByteArray::new(&[]);
    array.resize_zeroed(vm, size).and(Ok(array))
}

#[derive(Clone, Copy, Trace)]
enum Contents {
    /// The initial value, which is copied on the first write.
    Shared(Gc<Bytes>),
    Owned(Gc<ByteArray>),
    Closed,
}

/// An in-memory binary stream.
#[py_class(module = "_io", system, base = BufferedIOBase, subclassable, dict)]
pub struct BytesIO {
    header: Header,
    contents: Field<Contents>,
    position: Cell<usize>,
}

impl BytesIO {
    #[inline]
    fn get_data(&self, vm: &Vm) -> PyResult<&'static [u8]> {
        match self.contents.get() {
            Contents::Shared(bytes) => Ok(bytes.as_slice()),
            Contents::Owned(array) => Ok(array.as_slice()),
            Contents::Closed => Err(raise_closed_error(vm)),
        }
    }

    #[inline]
    fn ensure_owned(&self, vm: &Vm) -> PyResult<Gc<ByteArray>> {
        if let Contents::Owned(array) = self.contents.get() {
            return Ok(array);
        }
        let array = ByteArray::new(&[]);
        array.append_memory(vm, self.get_data(vm)?)?;
        self.contents.set(self, Contents::Owned(array));
        Ok(array)
    }

    #[inline]
    fn check_no_exports(&self, vm: &Vm) -> PyResult<()> {
        if let Contents::Owned(array) = self.contents.get() { array.check_resizable(vm) } else { Ok(()) }
    }

    /// Returns up to `max_count` bytes at `position`, without advancing it.
    #[inline]
    fn peek_bytes(&self, vm: &Vm, max_count: usize) -> PyResult<&'static [u8]> {
        let remaining = self.get_data(vm)?.get(self.position.get()..).unwrap_or_default();
        Ok(&remaining[..max_count.min(remaining.len())])
    }

    #[inline]
    fn consume_bytes(&self, vm: &Vm, chunk: &[u8]) -> PyResult<Gc<Bytes>> {
        self.position.set(self.position.get() + chunk.len());
        match self.contents.get() {
            Contents::Shared(bytes) if bytes.len() == chunk.len() => Ok(bytes),
            _ => Bytes::try_new(vm, chunk),
        }
    }

    fn replace_contents(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let bytes = value.map_or(Ok(Bytes::empty()), |value| Buffer::new(vm, value)?.to_bytes(vm))?;
        self.check_no_exports(vm)?;
        self.contents.set(self, Contents::Shared(bytes));
        self.position.set(0);
        Ok(())
    }
}

#[py_methods]
impl BytesIO {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let contents = Field::new(Contents::Shared(Bytes::empty()));
        BytesIO { header: Header::new(), contents, position: Cell::new(0) }.alloc_as(class)
    }

    /// Signature: `(initial_bytes=b'')`
    #[py(signature = (initial_bytes))]
    fn __init__(&self, vm: &Vm, initial_bytes: OrNone<Value>) -> PyResult<()> {
        self.replace_contents(vm, initial_bytes.0)
    }

    /// Return the entire contents as bytes.
    fn getvalue(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        if let Contents::Shared(bytes) = self.contents.get() {
            Ok(bytes)
        } else {
            Bytes::try_new(vm, self.get_data(vm)?)
        }
    }

    /// Return a writable memoryview of the contents. The stream cannot be resized until the view is released.
    fn getbuffer(&self, vm: &Vm) -> PyResult<Gc<MemoryView>> {
        MemoryView::new(vm, self.ensure_owned(vm)?.as_value())
    }

    /// Read `size` bytes, or fewer at EOF.
    #[py(signature = (size = SizeLimit(-1), /), alias = "read1")]
    fn read(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Bytes>> {
        self.consume_bytes(vm, self.peek_bytes(vm, size.or_max())?)
    }

    /// Read one line, of at most `size` bytes.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn readline(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Bytes>> {
        let remaining = self.peek_bytes(vm, size.or_max())?;
        self.consume_bytes(vm, memchr::memchr(b'\n', remaining).map_or(remaining, |index| &remaining[..=index]))
    }

    /// Return a list of the remaining lines. Stop once their total length reaches a positive `size`.
    fn readlines(&self, vm: &Vm, size: OrNone<isize>) -> PyResult<Gc<List>> {
        let size_hint = size.0.filter(|&size| size > 0).map_or(usize::MAX, isize::unsigned_abs);
        let (lines, start) = (List::new(), self.position.get());
        while self.position.get() - start < size_hint
            && let Some(line) = self.__next__(vm)?
        {
            lines.push(line);
        }
        Ok(lines)
    }

    /// Read into `buffer`, and return the byte count.
    fn readinto(&self, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<usize> {
        let chunk = self.peek_bytes(vm, buffer.len())?;
        // `buffer` may be a view of this stream, and so overlap `chunk`.
        let (source_range, target_range) = (chunk.as_ptr_range(), buffer.as_ptr_range());
        let chunk = if source_range.start < target_range.end && target_range.start < source_range.end {
            Bytes::try_new(vm, chunk)?.as_slice()
        } else {
            chunk
        };
        buffer[..chunk.len()].copy_from_slice(chunk);
        self.position.set(self.position.get() + chunk.len());
        Ok(chunk.len())
    }

    /// Write all of `b`, and return the byte count.
    fn write(&self, vm: &Vm, b: Buffer) -> PyResult<usize> {
        self.check_no_exports(vm)?;
        let (array, start) = (self.ensure_owned(vm)?, self.position.get());
        let end = start.checked_add(b.len()).filter(|&end| end <= isize::MAX as usize);
        let end = end.ok_or_else(|| vm.overflow_error("new buffer size too large"))?;
        if start == array.len() {
            array.append_memory(vm, &b)?;
        } else if !b.is_empty() {
            array.resize_zeroed(vm, end.max(array.len()))?;
            array.with_memory_mut(|memory| memory[start..end].copy_from_slice(&b));
        }
        self.position.set(end);
        Ok(b.len())
    }

    /// Write each item of `lines`, without adding line terminators.
    fn writelines(&self, vm: &Vm, lines: Value) -> PyResult<()> {
        self.get_data(vm)?;
        vm.for_each(lines, |line| self.write(vm, Buffer::new(vm, line)?).map(drop))
    }

    /// Set the position to `pos` relative to `whence`, and return the new position.
    #[py(signature = (pos, whence = 0, /))]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> PyResult<usize> {
        let origin = match (whence, self.get_data(vm)?.len()) {
            (0, _) if pos < 0 => return Err(vm.value_error(format!("negative seek value {pos}"))),
            (0, _) => 0,
            (1, _) => self.position.get(),
            (2, end) => end,
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        };
        let position = pos.checked_add(origin as isize).ok_or_else(|| vm.overflow_error("new position too large"))?;
        self.position.set(position.max(0) as usize);
        Ok(self.position.get())
    }

    /// Return the stream position.
    fn tell(&self, vm: &Vm) -> PyResult<usize> {
        self.get_data(vm).and(Ok(self.position.get()))
    }

    /// Truncate the contents to `size` bytes (default: the current position).
    fn truncate(&self, vm: &Vm, size: OrNone<SizeLimit>) -> PyResult<usize> {
        self.check_no_exports(vm)?;
        let size = super::string::parse_truncate_size(vm, size, self.tell(vm)?, "negative")?;
        if size < self.get_data(vm)?.len() {
            self.ensure_owned(vm)?.set_count(vm, size)?;
        }
        Ok(size)
    }

    /// Close the stream and discard its contents.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.check_no_exports(vm)?;
        self.contents.set(self, Contents::Closed);
        Ok(())
    }

    #[py(getter)]
    fn closed(&self) -> bool {
        matches!(self.contents.get(), Contents::Closed)
    }

    /// Do nothing, since nothing is buffered.
    fn flush(&self, vm: &Vm) -> PyResult<()> {
        self.get_data(vm).map(drop)
    }

    /// Return True. Raise ValueError if the stream is closed.
    #[py(alias = "writable", alias = "seekable")]
    fn readable(&self, vm: &Vm) -> PyResult<bool> {
        self.get_data(vm).and(Ok(true))
    }

    /// Return False. Raise ValueError if the stream is closed.
    fn isatty(&self, vm: &Vm) -> PyResult<bool> {
        self.get_data(vm).and(Ok(false))
    }

    #[py(intrinsic = IterSelf)]
    fn __iter__(this: Value) -> Value {
        this
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        Ok(Some(self.readline(vm, SizeLimit::NONE)?).filter(|line| !line.is_empty()).map(|bytes| bytes.as_value()))
    }

    fn __getstate__(&self, vm: &Vm) -> PyResult<(Gc<Bytes>, usize, Option<Gc<Dict>>)> {
        Ok((self.getvalue(vm)?, self.position.get(), snapshot_attributes(self.as_value())))
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, vm: &Vm, state: Value) -> PyResult<()> {
        let [contents, position, attributes] = unpack_state(vm, self.as_value(), state)?;
        self.get_data(vm)?;
        self.replace_contents(vm, Some(contents))?;
        self.position.set(restore_position(vm, position, "second")?);
        restore_attributes(vm, self.as_value(), attributes, "third")
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Self>()
            + if let Contents::Owned(array) = self.contents.get() { array.storage().capacity() } else { 0 }
    }
}
