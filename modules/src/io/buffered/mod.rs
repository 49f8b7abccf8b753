//! The buffered binary streams. Three classes share one payload and its method tables.

mod guard;
mod pair;

pub use pair::BufferedRWPair;

use super::base::{BufferedIOBase, require_capability};
use super::file::FileIO;
use super::flush_registry::FlushRegistration;
use super::{DEFAULT_BUFFER_SIZE, SizeLimit, format_attribute, is_closed, is_finalizing, raise_pickle_error};
use crate::os::RawLock;
use gantry_runtime::gc;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};
use guard::{BufferGuard, Buffers};

#[py_class(name = "_Buffered", module = "_io", system, base = BufferedIOBase, dict, members = [])]
pub struct Buffered {
    header: Header,
    raw: Field<Option<Value>>,
    is_detached: Cell<bool>,
    is_readable: Cell<bool>,
    is_writable: Cell<bool>,
    buffer_size: Cell<usize>,
    /// A `BufferGuard` moves the buffers out of this cell while it holds `lock`.
    #[untraced]
    buffers: Cell<Option<Box<Buffers>>>,
    lock: RawLock,
    lock_owner: Cell<u64>,
    pub flush_registration: FlushRegistration,
}

macro_rules! define_buffered_class {
    ($(#[$doc:meta])* $class:ident, readable = $readable:literal, writable = $writable:literal, $($table:ident),*) => {
        $(#[$doc])*
        #[py_class(
            module = "_io", system, base = BufferedIOBase, payload = Buffered, subclassable,
            members = [MEMBERS, $($table),*]
        )]
        pub struct $class;

        impl $class {
            $(const $table: &'static [Member] = Buffered::$table;)*
        }

        #[py_methods]
        impl $class {
            fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Buffered> {
                Buffered::allocate_uninitialized(class)
            }

            /// Signature: `(raw, buffer_size=DEFAULT_BUFFER_SIZE)`
            #[py(signature = (raw, buffer_size = DEFAULT_BUFFER_SIZE as isize))]
            fn __init__(this: Gc<Buffered>, vm: &Vm, raw: Value, buffer_size: isize) -> PyResult<()> {
                this.attach_raw(vm, raw, buffer_size, $readable, $writable)
            }
        }
    };
}

define_buffered_class! {
    /// Buffers reads from a raw stream.
    BufferedReader, readable = true, writable = false, COMMON, READING
}
define_buffered_class! {
    /// Buffers writes to a raw stream.
    BufferedWriter, readable = false, writable = true, COMMON, WRITING
}
define_buffered_class! {
    /// Buffers both reads and writes of a seekable raw stream.
    BufferedRandom, readable = true, writable = true, COMMON, READING, WRITING
}

impl Buffered {
    fn allocate_uninitialized(class: Gc<Class>) -> Gc<Buffered> {
        let stream = Buffered {
            header: Header::new(),
            raw: Field::default(),
            is_detached: Cell::new(false),
            is_readable: Cell::new(false),
            is_writable: Cell::new(false),
            buffer_size: Cell::new(0),
            buffers: Cell::new(None),
            lock: RawLock::default(),
            lock_owner: Cell::new(0),
            flush_registration: FlushRegistration::new(),
        }
        .alloc_as(class);
        if class.is_builtin() {
            gc::register_late_finalizer(stream.as_value());
        }
        stream
    }

    pub fn new(
        vm: &Vm,
        raw: Value,
        buffer_size: isize,
        is_readable: bool,
        is_writable: bool,
    ) -> PyResult<Gc<Buffered>> {
        let stream = Buffered::allocate_uninitialized(match (is_readable, is_writable) {
            (true, true) => BufferedRandom::class(),
            (true, false) => BufferedReader::class(),
            (false, _) => BufferedWriter::class(),
        });
        stream.attach_raw(vm, raw, buffer_size, is_readable, is_writable).and(Ok(stream))
    }

    fn attach_raw(
        &self,
        vm: &Vm,
        raw: Value,
        buffer_size: isize,
        is_readable: bool,
        is_writable: bool,
    ) -> PyResult<()> {
        self.raw.take();
        self.is_detached.set(false);
        let capabilities = [
            (is_readable && is_writable, name!("seekable")),
            (is_readable, name!("readable")),
            (is_writable, name!("writable")),
        ];
        capabilities
            .iter()
            .filter(|(is_required, _)| *is_required)
            .try_for_each(|&(_, name)| require_capability(vm, raw, name).map(drop))?;
        if buffer_size <= 0 {
            return Err(vm.value_error("buffer size must be strictly positive"));
        }
        self.buffers.set(Some(Buffers::new(vm, buffer_size as usize, is_readable)?));
        self.buffer_size.set(buffer_size as usize);
        self.is_readable.set(is_readable);
        self.is_writable.set(is_writable);
        self.raw.set(self, Some(raw));
        if is_writable {
            self.flush_registration.register_wrapper(self.as_value(), raw);
        }
        Ok(())
    }

    #[inline]
    pub fn get_raw_file(&self) -> Option<Gc<FileIO>> {
        self.raw.get()?.downcast_exact()
    }

    #[inline]
    fn get_attached_raw(&self, vm: &Vm) -> PyResult {
        self.raw.get().ok_or_else(|| match self.is_detached.get() {
            true => vm.value_error("raw stream has been detached"),
            false => vm.value_error("I/O operation on uninitialized object"),
        })
    }

    /// Locks the stream. Raises ValueError, starting with `message_prefix`, if it is closed and has no unread data.
    #[inline]
    fn begin_operation<'a>(&'a self, vm: &'a Vm, message_prefix: &str) -> PyResult<BufferGuard<'a>> {
        let guard = BufferGuard::acquire(vm, self)?;
        if is_closed(vm, guard.raw)? && guard.unread_bytes().is_empty() {
            return Err(vm.value_error(format!("{message_prefix} closed file")));
        }
        Ok(guard)
    }

    /// Runs `operation` without acquiring `lock`, so `operation` must not release the GIL. Returns `None` if the stream
    /// is locked or detached.
    #[inline]
    fn try_with_buffers<T>(&self, operation: impl FnOnce(&mut Buffers) -> Option<T>) -> Option<T> {
        let mut buffers = self.raw.get().and_then(|_| self.buffers.take())?;
        let result = operation(&mut buffers);
        self.buffers.set(Some(buffers));
        result
    }

    fn call_raw_method(&self, vm: &Vm, method: Name) -> PyResult {
        vm.with_recursion_guard("", || vm.call_method(self.get_attached_raw(vm)?, method, &[]))
    }

    fn get_raw_attribute(&self, vm: &Vm, name: Name) -> PyResult {
        vm.with_recursion_guard("", || vm.get_attr(self.get_attached_raw(vm)?, name))
    }

    /// Writes the buffered data and then `extra_data`, for `flush_files`. Returns false if the stream is locked.
    pub fn flush_best_effort(&self, extra_data: &mut Vec<u8>) -> bool {
        let Some(mut buffers) = self.buffers.take() else { return false };
        self.get_raw_file().inspect(|file| buffers.flush_best_effort(*file, extra_data));
        self.buffers.set(Some(buffers));
        true
    }
}

#[py_methods(COMMON)]
impl Buffered {
    /// Write any buffered data to the raw stream.
    fn flush(&self, vm: &Vm) -> PyResult {
        if !self.is_writable.get() {
            return self.call_raw_method(vm, name!("flush"));
        }
        self.begin_operation(vm, "flush of")?.flush_and_rewind().and(Ok(Value::NONE))
    }

    /// Flush and close the raw stream. Do nothing if it is already closed.
    fn close(&self, vm: &Vm) -> PyResult {
        if is_closed(vm, BufferGuard::acquire(vm, self)?.raw)? {
            return Ok(Value::NONE);
        }
        if is_finalizing(self.as_value()) {
            self._dealloc_warn(vm, self.as_value());
        }
        vm.run_finally(vm.call_method(self.as_value(), name!("flush"), &[]), || {
            let mut guard = BufferGuard::acquire(vm, self)?;
            guard.discard_buffers();
            self.flush_registration.unregister();
            vm.call_method(guard.raw, name!("close"), &[])
        })
    }

    /// Flush, then detach and return the raw stream.
    fn detach(&self, vm: &Vm) -> PyResult {
        let raw = self.get_attached_raw(vm)?;
        vm.call_method(self.as_value(), name!("flush"), &[])?;
        self.raw.take();
        self.is_detached.set(true);
        self.flush_registration.unregister();
        Ok(raw)
    }

    /// Set the position to `target` relative to `whence`, and return the new position.
    #[py(signature = (target, whence = 0, /))]
    fn seek(&self, vm: &Vm, target: Value, whence: i32) -> PyResult<i64> {
        self.get_attached_raw(vm)?;
        if !(libc::SEEK_SET..=libc::SEEK_HOLE).contains(&whence) {
            return Err(vm.value_error(format!("whence value {whence} unsupported")));
        }
        let target = vm.to_size::<exc::ValueError>(target)?;
        let mut guard = self.begin_operation(vm, "seek of")?;
        require_capability(vm, guard.raw, name!("seekable"))?;
        guard.seek(target as i64, whence)
    }

    /// Return the stream position.
    fn tell(&self, vm: &Vm) -> PyResult<i64> {
        BufferGuard::acquire(vm, self)?.tell()
    }

    /// Resize the stream to `pos` bytes (default: the current position).
    #[py(signature = (pos = Value::NONE, /))]
    fn truncate(&self, vm: &Vm, pos: Value) -> PyResult {
        let mut guard = self.begin_operation(vm, "truncate of")?;
        if !self.is_writable.get() {
            return Err(super::raise_unsupported(vm, "truncate"));
        }
        guard.flush_and_rewind()?;
        vm.call_method(guard.raw, name!("truncate"), &[pos])
    }

    fn seekable(&self, vm: &Vm) -> PyResult {
        self.call_raw_method(vm, name!("seekable"))
    }

    fn fileno(&self, vm: &Vm) -> PyResult {
        self.call_raw_method(vm, name!("fileno"))
    }

    fn isatty(&self, vm: &Vm) -> PyResult {
        self.call_raw_method(vm, name!("isatty"))
    }

    fn _dealloc_warn(&self, vm: &Vm, source: Value) {
        self.raw.get().inspect(|&raw| super::warn_unclosed(vm, raw, source));
    }

    #[py(getter)]
    fn raw(&self) -> Option<Value> {
        self.raw.get()
    }

    #[py(getter)]
    fn closed(&self, vm: &Vm) -> PyResult {
        self.get_raw_attribute(vm, name!("closed"))
    }

    #[py(getter)]
    fn name(&self, vm: &Vm) -> PyResult {
        self.get_raw_attribute(vm, name!("name"))
    }

    #[py(getter)]
    fn mode(&self, vm: &Vm) -> PyResult {
        self.get_raw_attribute(vm, name!("mode"))
    }

    fn __sizeof__(&self, vm: &Vm) -> PyResult<usize> {
        let is_open = !self.raw.get().map_or(Ok(true), |raw| is_closed(vm, raw))?;
        Ok(size_of::<Self>() + if is_open { self.buffer_size.get() } else { 0 })
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("<{}{}>", self.as_value().type_name(), format_attribute(vm, self.as_value(), name!("name"))?))
    }

    /// Return the reduction for `pickle`, which needs a subclass that defines its state.
    fn __reduce_ex__(&self, vm: &Vm, protocol: i32) -> PyResult {
        super::reduce_stream(vm, self.as_value(), protocol)
    }

    fn __getstate__(&self, vm: &Vm) -> PyResult {
        raise_pickle_error(vm, self.as_value())
    }
}

#[py_methods(READING)]
impl Buffered {
    fn readable(&self, vm: &Vm) -> PyResult {
        self.call_raw_method(vm, name!("readable"))
    }

    /// Read `size` bytes, or fewer at EOF. Return None if no data is available without blocking.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn read(&self, vm: &Vm, size: SizeLimit) -> PyResult {
        if size.0 < -1 {
            return Err(vm.value_error("read length must be non-negative or -1"));
        }
        if let Some(data) =
            self.try_with_buffers(|buffers| Some(Bytes::try_new(vm, buffers.take_unread(|_| size.get())?)))
        {
            return Ok(data?.as_value());
        }
        let mut guard = self.begin_operation(vm, "read of")?;
        match size.get() {
            Some(size) => guard.read(size).map(IntoValue::into_value),
            None => guard.read_all(),
        }
    }

    /// Like `read`, but calls the raw stream no more than once.
    #[py(signature = (size = -1, /))]
    fn read1(&self, vm: &Vm, size: isize) -> PyResult<Gc<Bytes>> {
        self.begin_operation(vm, "read of")?.read_once(size.try_into().unwrap_or(self.buffer_size.get()))
    }

    /// Return the buffered bytes, filling the buffer if it is empty, without advancing the position.
    /// Signature: `($self, size=0, /)`
    fn peek(&self, vm: &Vm, _size: Option<isize>) -> PyResult<Gc<Bytes>> {
        let mut guard = self.begin_operation(vm, "peek of")?;
        if guard.unread_bytes().is_empty() {
            guard.fill_read_buffer()?;
        }
        Bytes::try_new(vm, guard.unread_bytes())
    }

    fn readinto(&self, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<Option<usize>> {
        self.begin_operation(vm, "readinto of")?.read_into(&mut buffer, usize::MAX)
    }

    fn readinto1(&self, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<Option<usize>> {
        self.begin_operation(vm, "readinto of")?.read_into(&mut buffer, 1)
    }

    /// Read one line, of at most `size` bytes.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn readline(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Bytes>> {
        let find_line_length = |unread: &[u8]| Some(size.or_max().min(memchr::memchr(b'\n', unread)? + 1));
        self.try_with_buffers(|buffers| Some(Bytes::try_new(vm, buffers.take_unread(find_line_length)?)))
            .unwrap_or_else(|| self.begin_operation(vm, "readline of")?.read_line(size.or_max()))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let line = match self.header.has_flag(Header::USER_CLASS) {
            true => super::call_readline::<Bytes>(vm, self.as_value())?,
            false => self.readline(vm, SizeLimit::NONE)?,
        };
        Ok((!line.is_empty()).then(|| line.as_value()))
    }
}

#[py_methods(WRITING)]
impl Buffered {
    fn writable(&self, vm: &Vm) -> PyResult {
        self.call_raw_method(vm, name!("writable"))
    }

    /// Write all of `buffer`, and return the byte count.
    fn write(&self, vm: &Vm, buffer: Buffer) -> PyResult<usize> {
        let is_open = self.get_raw_file().is_some_and(|file| !file.is_closed());
        let write_result = match is_open
            && self.try_with_buffers(|buffers| buffers.try_buffer_write(&buffer, self.buffer_size.get())).is_some()
        {
            true => Ok(()),
            false => self.begin_operation(vm, "write to")?.write(&buffer),
        };
        self.flush_registration.mark_dirty(self.as_value());
        write_result.and(Ok(buffer.len()))
    }
}
