//! `FileIO`: unbuffered I/O on a file descriptor.

use super::base::{IOBase, RawIOBase};
use super::embedded_reader::EmbeddedReader;
use super::writers::{self, WriterRegistration};
use super::{DEFAULT_BUFFER_SIZE, SizeLimit, format_attribute, is_finalizing, raise_pickle_error, raise_unsupported};
use crate::os::path::EncodedPath;
use crate::os::{self, DirFd, Errno, Fd, SyscallStatus};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};

#[derive(Clone, Copy, Default)]
pub struct OpenMode {
    pub is_readable: bool,
    pub is_writable: bool,
    /// The `open` flags that the mode character `w`, `x` or `a` implies.
    creation_flags: i32,
}

impl OpenMode {
    pub fn parse(vm: &Vm, text: Gc<Str>) -> PyResult<OpenMode> {
        let text = text.to_utf8(vm)?;
        if text.contains('\0') {
            return Err(vm.value_error("embedded null character"));
        }
        if text.contains(|mode_char| !"rwxab+".contains(mode_char)) {
            return Err(vm.value_error(format!("invalid mode: {text}")));
        }
        let mut access_modes = text.bytes().filter(|mode_char| b"rwxa".contains(mode_char));
        match (access_modes.next(), access_modes.next(), text.matches('+').count()) {
            (Some(access_mode), None, plus_count @ ..2) => Ok(OpenMode::new(access_mode, plus_count == 1)),
            _ => Err(vm.value_error("Must have exactly one of create/read/write/append mode and at most one plus")),
        }
    }

    pub fn new(access_mode: u8, is_update: bool) -> OpenMode {
        let creation_flags = match access_mode {
            b'w' => libc::O_CREAT | libc::O_TRUNC,
            b'x' => libc::O_CREAT | libc::O_EXCL,
            b'a' => libc::O_CREAT | libc::O_APPEND,
            _ => 0,
        };
        OpenMode {
            is_readable: access_mode == b'r' || is_update,
            is_writable: access_mode != b'r' || is_update,
            creation_flags,
        }
    }

    /// Returns the mode without `b`, such as `w+`.
    fn to_text(self) -> String {
        let access_mode = match self.creation_flags & !libc::O_CREAT {
            libc::O_TRUNC => 'w',
            libc::O_EXCL => 'x',
            libc::O_APPEND => 'a',
            _ => 'r',
        };
        format!("{access_mode}{}", if self.is_readable && self.is_writable { "+" } else { "" })
    }

    fn to_open_flags(self) -> i32 {
        let access = match (self.is_readable, self.is_writable) {
            (true, true) => libc::O_RDWR,
            (true, false) => libc::O_RDONLY,
            (false, _) => libc::O_WRONLY,
        };
        access | self.creation_flags | libc::O_CLOEXEC
    }
}

/// An unbuffered binary file, opened by path or file descriptor.
#[py_class(module = "_io", system, base = RawIOBase, subclassable, dict)]
pub struct FileIO {
    header: Header,
    fd: Cell<i32>,
    #[untraced]
    mode: Cell<OpenMode>,
    owns_fd: Cell<bool>,
    #[untraced]
    writer_registration: Cell<Option<WriterRegistration>>,
    can_seek: Cell<Option<bool>>,
    /// The `S_IFMT` bits, or zero if unknown.
    file_type: Cell<u32>,
    block_size: Cell<usize>,
    /// The file size when it was opened, which `read_to_end` uses as a capacity hint.
    expected_size: Cell<usize>,
    /// If present, serves reads and seeks instead of the descriptor.
    embedded_reader: Field<Option<Gc<EmbeddedReader>>>,
    /// Flushing a standard stream early would change how it interleaves with the output of other processes.
    pub is_standard_stream: Cell<bool>,
}

impl FileIO {
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.fd.get() < 0
    }

    /// Returns the file descriptor, or -1 if the file is closed.
    pub fn raw_fd(&self) -> i32 {
        self.fd.get()
    }

    fn is_regular(&self) -> bool {
        self.file_type.get() == libc::S_IFREG
    }

    pub fn needs_early_flush(&self) -> bool {
        self.is_regular() && !self.is_standard_stream.get()
    }

    #[inline]
    fn get_readable_fd(&self, vm: &Vm) -> PyResult<Fd> {
        let fd = self.fileno(vm)?;
        if self.mode.get().is_readable { Ok(Fd(fd)) } else { Err(raise_unsupported(vm, "File not open for reading")) }
    }

    #[inline]
    fn get_writable_fd(&self, vm: &Vm) -> PyResult<Fd> {
        let fd = self.fileno(vm)?;
        if self.mode.get().is_writable { Ok(Fd(fd)) } else { Err(raise_unsupported(vm, "File not open for writing")) }
    }

    /// Opens `file`. The audit event reports `mode_text`, which defaults to the shortest form of `mode`.
    pub fn open(
        &self,
        vm: &Vm,
        file: Value,
        mode: OpenMode,
        mode_text: Option<Gc<Str>>,
        owns_fd: bool,
        opener: Option<Value>,
    ) -> PyResult<()> {
        vm.audit("open", || {
            [
                file,
                mode_text.map_or_else(|| mode.to_text().into_value(), |text| text.as_value()),
                mode.to_open_flags().into_value(),
            ]
        })?;
        vm.with_native_root(self.as_value(), || self.open_rooted(vm, file, mode, owns_fd, opener))
    }

    fn open_rooted(&self, vm: &Vm, file: Value, mode: OpenMode, owns_fd: bool, opener: Option<Value>) -> PyResult<()> {
        self.release_fd(vm)?;
        os::warn_if_bool(vm, file)?;
        let explicit_fd = if vm.has_index(file) { i32::try_from(vm.to_clamped_size(file)?).ok() } else { None };
        let fd = match explicit_fd {
            Some(..0) => return Err(vm.value_error("negative file descriptor")),
            Some(fd) => fd,
            None => {
                let path = EncodedPath::new(vm, file)?;
                if !owns_fd {
                    return Err(vm.value_error("Cannot use closefd=False with file name"));
                }
                if mode.is_writable && opener.is_none() {
                    writers::finalize_path_writers(vm, DirFd::NONE, &path.0, mode.to_open_flags());
                }
                match opener {
                    Some(opener) => call_opener(vm, opener, file, mode)?,
                    None => os::retry_syscall(vm, || {
                        os::library::open(DirFd::NONE, &path.0, mode.to_open_flags(), 0o666).map(|fd| fd.0)
                    })?
                    .or_else(|errno| self.open_embedded_reader(errno, &path))
                    .map_err(|errno| errno.raise_with_filename(vm, file))?,
                }
            }
        };
        self.mode.set(mode);
        self.owns_fd.set(owns_fd);
        self.attach_fd(vm, fd, file).inspect_err(|_| {
            self.fd.set(-1);
            self.writer_registration.take();
            if explicit_fd.is_none() {
                _ = Fd(fd).close();
            }
        })
    }

    /// Falls back to an `EmbeddedReader` if `errno` is EFBIG and `path` is an embedded standard library file, which
    /// then exceeds RLIMIT_FSIZE. Otherwise returns `errno`.
    #[cold]
    fn open_embedded_reader(&self, errno: Errno, path: &EncodedPath) -> Result<i32, Errno> {
        let reader_and_fd = (errno == Errno(libc::EFBIG)).then(|| EmbeddedReader::open(path.0.as_bytes()));
        let (reader, fd) = reader_and_fd.flatten().ok_or(errno)?;
        self.embedded_reader.set(self, Some(reader));
        Ok(fd)
    }

    fn attach_fd(&self, vm: &Vm, fd: i32, name: Value) -> PyResult<()> {
        // Some file systems fail `fstat` on a file that is usable.
        let status = match rustix::fs::fstat(Fd(fd)) {
            Err(rustix::io::Errno::BADF) => return Err(Errno(libc::EBADF).raise(vm)),
            result => result.ok(),
        };
        let file_type = status.map_or(0, |status| status.st_mode & libc::S_IFMT);
        match status {
            _ if file_type == libc::S_IFDIR => return Err(Errno(libc::EISDIR).raise_with_filename(vm, name)),
            Some(status) if !self.mode.get().is_writable => _ = writers::finalize_file_writers(vm, &status),
            Some(status) if self.owns_fd.get() && file_type == libc::S_IFREG => {
                self.writer_registration.set(Some(WriterRegistration::new(&status, fd)))
            }
            _ => {}
        }
        self.fd.set(fd);
        self.can_seek.set(None);
        self.file_type.set(file_type);
        self.block_size.set(status.map_or(0, |status| status.st_blksize as usize));
        self.expected_size.set(status.map_or(0, |status| status.st_size as usize));
        vm.set_attr(self.as_value(), name!("name"), name)?;
        if self.mode.get().creation_flags & libc::O_APPEND != 0 {
            match Fd(fd).seek(0, libc::SEEK_END).to_os_result() {
                Ok(_) | Err(Errno(libc::ESPIPE)) => {}
                Err(errno) => return Err(errno.raise(vm)),
            }
        }
        Ok(())
    }

    fn release_fd(&self, vm: &Vm) -> PyResult<()> {
        self.embedded_reader.take();
        let fd = self.fd.replace(-1);
        self.writer_registration.take();
        if fd < 0 || !self.owns_fd.get() {
            return Ok(());
        }
        vm.without_gil(|| Fd(fd).close()).or_raise(vm)
    }

    /// Appends up to `count` bytes to `target`. Returns `None` if the read would block.
    pub fn read_into_vec(&self, vm: &Vm, target: &mut Vec<u8>, count: usize) -> PyResult<Option<usize>> {
        let fd = self.get_readable_fd(vm)?;
        target.try_reserve(count).map_err(|_| vm.memory_error())?;
        if let Some(data) = self.embedded_reader.get().map(|reader| reader.payload().read(count)) {
            target.extend_from_slice(data);
            return Ok(Some(data.len()));
        }
        let result = os::retry_blocking_syscall(vm, !self.is_regular(), || fd.read_into_vec(target, count))?;
        os::handle_would_block(vm, result)
    }

    pub fn read_into(&self, vm: &Vm, target: &mut [u8]) -> PyResult<Option<usize>> {
        let fd = self.get_readable_fd(vm)?;
        if let Some(data) = self.embedded_reader.get().map(|reader| reader.payload().read(target.len())) {
            target[..data.len()].copy_from_slice(data);
            return Ok(Some(data.len()));
        }
        let result = os::retry_blocking_syscall(vm, !self.is_regular(), || rustix::io::read(fd, &mut *target))?;
        os::handle_would_block(vm, result)
    }

    pub fn write_once(&self, vm: &Vm, data: &[u8]) -> PyResult<Option<usize>> {
        let fd = self.get_writable_fd(vm)?;
        if !self.is_regular() {
            super::flush_files();
        }
        let may_block = !self.is_regular() && !self.is_standard_stream.get();
        os::handle_would_block(vm, os::retry_syscall_without_flush(vm, may_block, || rustix::io::write(fd, data))?)
    }

    /// Writes `data` to a regular file and removes the written bytes from it. Stops at the first error.
    pub fn write_best_effort(&self, data: &mut Vec<u8>) {
        while !data.is_empty()
            && let Ok(count @ 1..) = rustix::io::write(Fd(self.fd.get()), data)
        {
            data.drain(..count);
        }
    }

    /// Returns `data` followed by all bytes up to EOF. Returns `None` if the read would block and `data` is empty.
    pub fn read_to_end(&self, vm: &Vm, mut data: Vec<u8>) -> PyResult<Option<Gc<Bytes>>> {
        let mut expected_size = self.expected_size.get();
        if expected_size > DEFAULT_BUFFER_SIZE {
            expected_size = expected_size.saturating_sub(rustix::fs::tell(Fd(self.fileno(vm)?)).unwrap_or(0) as usize);
        }
        // Reserve one extra byte, so that the read that detects EOF needs no reallocation.
        data.try_reserve(expected_size + 1).map_err(|_| vm.memory_error())?;
        loop {
            let spare_capacity = Some(data.capacity() - data.len()).filter(|&spare_capacity| spare_capacity > 0);
            match self.read_into_vec(vm, &mut data, spare_capacity.unwrap_or(DEFAULT_BUFFER_SIZE))? {
                None if data.is_empty() => return Ok(None),
                None | Some(0) => return Bytes::try_new(vm, &data).map(Some),
                Some(_) => vm.poll()?,
            }
        }
    }
}

fn call_opener(vm: &Vm, opener: Value, file: Value, mode: OpenMode) -> PyResult<i32> {
    let fd = vm.call(opener, &[file, mode.to_open_flags().into_value()])?;
    if !Int::is_int(fd) {
        return Err(vm.type_error("expected integer from opener"));
    }
    match os::convert_argument(vm, fd)? {
        fd @ ..0 => Err(vm.value_error(format!("opener returned {fd}"))),
        fd => Fd(fd).set_inheritable(false).or_raise(vm).and(Ok(fd)),
    }
}

#[py_methods]
impl FileIO {
    pub fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let file = FileIO {
            header: Header::new(),
            fd: Cell::new(-1),
            mode: Cell::default(),
            owns_fd: Cell::new(true),
            writer_registration: Cell::new(None),
            can_seek: Cell::new(None),
            file_type: Cell::new(0),
            block_size: Cell::new(0),
            expected_size: Cell::new(0),
            embedded_reader: Field::default(),
            is_standard_stream: Cell::new(false),
        }
        .alloc_as(class);
        if class.is_builtin() {
            gc::register_late_finalizer(file.as_value());
        }
        file
    }

    #[py(signature = (file, mode = Str::new("r"), closefd = true, opener))]
    fn __init__(&self, vm: &Vm, file: Value, mode: Gc<Str>, closefd: bool, opener: OrNone<Value>) -> PyResult<()> {
        self.open(vm, file, OpenMode::parse(vm, mode)?, Some(mode), closefd, opener.0)
    }

    /// Read up to `size` bytes with one system call, or to EOF if `size` is negative. Return None if it would block.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn read(&self, vm: &Vm, size: SizeLimit) -> PyResult<Option<Gc<Bytes>>> {
        let Some(size) = size.get() else { return self.readall(vm) };
        let mut data = Vec::new();
        self.read_into_vec(vm, &mut data, size.min(i32::MAX as usize))?.map(|_| Bytes::try_new(vm, &data)).transpose()
    }

    /// Read and return all bytes up to EOF.
    fn readall(&self, vm: &Vm) -> PyResult<Option<Gc<Bytes>>> {
        self.read_to_end(vm, Vec::new())
    }

    /// Read into `buffer` with one system call, and return the byte count.
    fn readinto(&self, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<Option<usize>> {
        self.read_into(vm, &mut buffer)
    }

    /// Write `b` with one system call, and return the number of bytes written.
    #[py(signature = (b, /))]
    fn write(&self, vm: &Vm, data: Buffer) -> PyResult<Option<usize>> {
        let count = self.write_once(vm, &data)?;
        // A signal may have caused a partial write.
        crate::signal::run_handlers(vm).and(Ok(count))
    }

    /// Set the position to `pos` relative to `whence`, and return the new position.
    #[py(signature = (pos, whence = 0, /))]
    pub fn seek(&self, vm: &Vm, pos: i64, whence: i32) -> PyResult<i64> {
        if let Some(reader) = self.embedded_reader.get() {
            return reader.seek(pos, whence).map_err(|errno| errno.raise(vm));
        }
        if whence == libc::SEEK_END {
            super::flush_files();
        }
        Fd(self.fileno(vm)?).seek(pos, whence).or_raise(vm)
    }

    /// Return the file position.
    fn tell(&self, vm: &Vm) -> PyResult<i64> {
        self.seek(vm, 0, libc::SEEK_CUR)
    }

    /// Resize the file to `size` bytes (default: the current position).
    fn truncate(&self, vm: &Vm, size: OrNone<i64>) -> PyResult<i64> {
        let fd = self.get_writable_fd(vm)?;
        let size = size.0.map_or_else(|| self.tell(vm), Ok)?;
        self.expected_size.set(0);
        os::call_blocking(vm, || fd.truncate(size)).and(Ok(size))
    }

    /// Close the file. Do nothing if it is already closed.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        vm.run_finally(IOBase::close(self.as_value(), vm), || {
            if is_finalizing(self.as_value()) {
                self._dealloc_warn(vm, self.as_value());
            }
            self.release_fd(vm)
        })
    }

    #[py(signature = (object, /))]
    fn _dealloc_warn(&self, vm: &Vm, source: Value) {
        if !self.is_closed() && self.owns_fd.get() {
            let warn_result = os::warn_unclosed(vm, "unclosed file", source);
            os::report_unraisable(vm, warn_result, "while finalizing file", self.as_value());
        }
    }

    /// Return the file descriptor.
    #[inline]
    fn fileno(&self, vm: &Vm) -> PyResult<i32> {
        if self.is_closed() { Err(vm.value_error("I/O operation on closed file")) } else { Ok(self.fd.get()) }
    }

    /// Return whether the file was opened for reading.
    fn readable(&self, vm: &Vm) -> PyResult<bool> {
        self.fileno(vm).and(Ok(self.mode.get().is_readable))
    }

    /// Return whether the file was opened for writing.
    fn writable(&self, vm: &Vm) -> PyResult<bool> {
        self.fileno(vm).and(Ok(self.mode.get().is_writable))
    }

    /// Return whether the file supports `seek`.
    fn seekable(&self, vm: &Vm) -> PyResult<bool> {
        let fd = self.fileno(vm)?;
        let can_seek = self.can_seek.get().unwrap_or_else(|| rustix::fs::tell(Fd(fd)).is_ok());
        self.can_seek.set(Some(can_seek));
        Ok(can_seek)
    }

    /// Return whether the file is a terminal.
    fn isatty(&self, vm: &Vm) -> PyResult<bool> {
        Ok(rustix::termios::isatty(Fd(self.fileno(vm)?)))
    }

    pub fn _isatty_open_only(&self, vm: &Vm) -> PyResult<bool> {
        Ok(matches!(self.file_type.get(), 0 | libc::S_IFCHR) && self.isatty(vm)?)
    }

    #[py(getter)]
    fn closed(&self) -> bool {
        self.is_closed()
    }

    /// Whether closing the file closes its descriptor.
    #[py(getter)]
    fn closefd(&self) -> bool {
        self.owns_fd.get()
    }

    #[py(getter)]
    fn mode(&self) -> String {
        let OpenMode { is_readable, is_writable, creation_flags } = self.mode.get();
        let access_mode = match creation_flags & (libc::O_EXCL | libc::O_APPEND) {
            libc::O_EXCL => 'x',
            libc::O_APPEND => 'a',
            _ if is_readable => 'r',
            _ => 'w',
        };
        format!("{access_mode}b{}", if is_readable && is_writable { "+" } else { "" })
    }

    #[py(getter)]
    pub fn _blksize(&self) -> usize {
        if self.block_size.get() > 1 { self.block_size.get() } else { DEFAULT_BUFFER_SIZE }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let class = self.as_value().type_name();
        if self.is_closed() {
            return Ok(format!("<{class} [closed]>"));
        }
        let name = Some(format_attribute(vm, self.as_value(), name!("name"))?).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!(" fd={}", self.fd.get()));
        Ok(format!("<{class}{name} mode='{}' closefd={:?}>", self.mode(), Value::bool(self.closefd())))
    }

    fn __getstate__(this: Value, vm: &Vm) -> PyResult {
        raise_pickle_error(vm, this)
    }
}
