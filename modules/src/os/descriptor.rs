//! File descriptors as Python programs use them: integers that nothing owns, and that may be closed or negative.

use super::syscalls::append_with;
use super::{OsResult, SyscallStatus};
use gantry_runtime::prelude::*;
use rustix::fs::{OFlags, SeekFrom};
use rustix::io::{self, FdFlags};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd, OwnedFd};

/// A file descriptor number, which is also a parameter type. A system call on a negative one fails with EBADF.
///
/// Do not keep an `OwnedFd` while Python code runs: the program may close any descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fd(pub i32);

impl AsFd for Fd {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        // `rustix` and `socket2` panic on a negative number. The kernel never allocates `i32::MAX`.
        let number = if self.0 < 0 { i32::MAX } else { self.0 };
        // SAFETY: `number` is not -1. As in CPython, the program decides which descriptors are open, and the kernel
        // rejects the others.
        unsafe { BorrowedFd::borrow_raw(number) }
    }
}

impl From<OwnedFd> for Fd {
    fn from(fd: OwnedFd) -> Fd {
        Fd(fd.into_raw_fd())
    }
}

impl FromValue for Fd {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(i32::from_value(vm, value)?.map(Fd))
    }
}

impl IntoValue for Fd {
    fn into_value(self) -> Value {
        self.0.into_value()
    }
}

impl Fd {
    pub fn close(self) -> OsResult<()> {
        // SAFETY: the call takes only an integer.
        unsafe { libc::close(self.0) }.to_os_result().map(drop)
    }

    /// Returns a non-inheritable duplicate whose number is at least `min_fd`.
    pub fn duplicate(self, min_fd: i32) -> io::Result<Fd> {
        io::fcntl_dupfd_cloexec(self, min_fd).map(Fd::from)
    }

    /// Reads up to `count` bytes into the spare capacity of `target`.
    pub fn read_into_vec(self, target: &mut Vec<u8>, count: usize) -> io::Result<usize> {
        append_with(target, count, |spare| io::read(self, spare))
    }

    pub fn seek(self, offset: i64, whence: i32) -> io::Result<i64> {
        let position = match whence {
            libc::SEEK_SET => SeekFrom::Start(offset as u64),
            libc::SEEK_CUR => SeekFrom::Current(offset),
            libc::SEEK_END => SeekFrom::End(offset),
            libc::SEEK_DATA => SeekFrom::Data(offset as u64),
            libc::SEEK_HOLE => SeekFrom::Hole(offset as u64),
            _ => return Err(io::Errno::INVAL),
        };
        rustix::fs::seek(self, position).map(u64::cast_signed)
    }

    pub fn truncate(self, length: i64) -> io::Result<()> {
        // `rustix` would report a negative length as EFBIG.
        rustix::fs::ftruncate(self, length.try_into().map_err(|_| io::Errno::INVAL)?)
    }

    pub fn is_inheritable(self) -> io::Result<bool> {
        Ok(!io::fcntl_getfd(self)?.contains(FdFlags::CLOEXEC))
    }

    pub fn set_inheritable(self, is_inheritable: bool) -> io::Result<()> {
        io::fcntl_setfd(self, if is_inheritable { FdFlags::empty() } else { FdFlags::CLOEXEC })
    }

    pub fn is_blocking(self) -> io::Result<bool> {
        Ok(!rustix::fs::fcntl_getfl(self)?.contains(OFlags::NONBLOCK))
    }

    pub fn set_blocking(self, is_blocking: bool) -> io::Result<()> {
        io::ioctl_fionbio(self, !is_blocking)
    }
}

/// A parameter type: a non-negative file descriptor, or an object with a `fileno` method.
#[derive(Clone, Copy)]
pub struct FileDescriptor(pub i32);

impl FileDescriptor {
    pub fn get(self) -> Fd {
        Fd(self.0)
    }
}

impl FromValue for FileDescriptor {
    fn from_value(vm: &Vm, mut value: Value) -> PyResult<Option<Self>> {
        if !Int::is_int(value) {
            let method = vm.get_attr_opt(value, name!("fileno"))?;
            let method = method.ok_or_else(|| vm.type_error("argument must be an int, or have a fileno() method."))?;
            value = vm.call(method, &[])?;
            if !Int::is_int(value) {
                return Err(vm.type_error("fileno() returned a non-integer"));
            }
        }
        warn_if_bool(vm, value)?;
        match super::convert_argument(vm, value)? {
            fd @ 0.. => Ok(Some(FileDescriptor(fd))),
            fd => Err(vm.value_error(format!("file descriptor cannot be a negative integer ({fd})"))),
        }
    }
}

pub fn warn_if_bool(vm: &Vm, descriptor: Value) -> PyResult<()> {
    match descriptor.as_bool() {
        Some(_) => vm.warn::<exc::RuntimeWarning>("bool is used as a file descriptor"),
        None => Ok(()),
    }
}

/// A parameter type: the directory descriptor against which relative paths resolve. None means the working directory.
#[derive(Clone, Copy, PartialEq)]
pub struct DirFd(pub Fd);

impl DirFd {
    pub const NONE: DirFd = DirFd(Fd(libc::AT_FDCWD));

    /// Returns the number that audit events report, which is -1 for the working directory.
    pub fn to_audit_argument(self) -> Value {
        if self == DirFd::NONE { Value::int(-1) } else { self.0.into_value() }
    }
}

impl AsFd for DirFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        if *self == DirFd::NONE { rustix::fs::CWD } else { self.0.as_fd() }
    }
}

impl FromValue for DirFd {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.is_none() {
            true => Ok(Some(DirFd::NONE)),
            false if vm.has_index(value) => Ok(Some(DirFd(to_descriptor(vm, value)?))),
            false => Err(vm.type_error(format!("argument should be integer or None, not {}", value.class().name()))),
        }
    }
}

pub(super) fn to_descriptor(vm: &Vm, value: Value) -> PyResult<Fd> {
    warn_if_bool(vm, value)?;
    let number = vm.to_clamped_size(value)?;
    let message = if number > 0 { "fd is greater than maximum" } else { "fd is less than minimum" };
    number.try_into().map(Fd).map_err(|_| vm.overflow_error(message))
}
