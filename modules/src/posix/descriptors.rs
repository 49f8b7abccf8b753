//! System calls on file descriptors.

use crate::os::path::{self, EncodedPath};
use crate::os::syscalls;
use crate::os::{self, Errno, Fd, FileDescriptor, SyscallStatus};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};
use gantry_runtime::types::struct_sequence::StructSequence;
use rustix::event::EventfdFlags;
use rustix::fs::{self, Advice, MemfdFlags, Mode, OFlags};
use rustix::io::{self, IoSlice, IoSliceMut, ReadWriteFlags};
use rustix::pipe::{self, PipeFlags, SpliceFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios;
use std::num::NonZeroU64;

struct_sequence! {
    /// The size of a terminal, in columns and lines.
    pub struct TerminalSize = "os"."terminal_size" {
        items: [columns, lines],
    }
}

unsafe extern "C" {
    safe fn dup3(old_fd: i32, new_fd: i32, flags: i32) -> i32;
    safe fn lockf(fd: i32, command: i32, length: i64) -> i32;
    safe fn posix_fallocate(fd: i32, offset: i64, length: i64) -> i32;
    safe fn grantpt(fd: i32) -> i32;
    pub safe fn login_tty(fd: i32) -> i32;
    safe fn tcgetpgrp(fd: i32) -> i32;
    safe fn tcsetpgrp(fd: i32, group: i32) -> i32;
}

fn to_count(vm: &Vm, count: isize) -> PyResult<usize> {
    count.try_into().map_err(|_| Errno(libc::EINVAL).raise(vm))
}

/// Converts the byte `count` and the source and target `offsets` of `copy_file_range` and `splice`.
fn parse_copy_range(vm: &Vm, count: isize, offsets: [OrNone<i64>; 2]) -> PyResult<(usize, [Option<u64>; 2])> {
    let count = usize::try_from(count).map_err(|_| vm.value_error("negative value not allowed"))?;
    Ok((count, offsets.map(|offset| offset.0.map(i64::cast_unsigned))))
}

pub struct Functions;

/// Defines functions that pass their arguments to one system call and return None.
macro_rules! define_void_calls {
    ($($(#[$attribute:meta])* fn $name:ident($($parameter:ident: $ty:ident),*) = $call:expr;)*) => {
        #[py_functions(VOID_CALLS)]
        impl Functions {$(
            $(#[$attribute])*
            fn $name(vm: &Vm, $($parameter: $ty),*) -> PyResult<()> {
                os::call_blocking(vm, || $call).map(drop)
            }
        )*}
    };
}
define_void_calls! {
    /// Flushes the data and metadata of `fd` to the storage device.
    #[py(signature = (fd))]
    fn fsync(fd: FileDescriptor) = fs::fsync(fd.get());
    /// Flushes the data of `fd` to the storage device.
    #[py(signature = (fd))]
    fn fdatasync(fd: FileDescriptor) = fs::fdatasync(fd.get());
    /// Sets whether child processes inherit `fd`.
    fn set_inheritable(fd: Fd, inheritable: bool) = fd.set_inheritable(inheritable);
    /// Sets whether `fd` is in blocking mode.
    fn set_blocking(fd: Fd, blocking: bool) = fd.set_blocking(blocking);
    /// Grants access to the slave device of the pseudo-terminal master `fd`.
    fn grantpt(fd: FileDescriptor) = grantpt(fd.0);
    /// Unlocks the slave device of the pseudo-terminal master `fd`.
    fn unlockpt(fd: FileDescriptor) = pty::unlockpt(fd.get());
    /// Starts a session with the terminal `fd` as its controlling terminal and standard streams.
    fn login_tty(fd: FileDescriptor) = login_tty(fd.0);
    /// Makes `pgid` the foreground process group of the terminal `fd`.
    fn tcsetpgrp(fd: Fd, pgid: i32) = tcsetpgrp(fd.0, pgid);
    /// Adds `value` to the counter of the eventfd `fd`.
    #[py(signature = (fd, value))]
    fn eventfd_write(fd: FileDescriptor, value: u64) = io::write(fd.get(), &value.to_ne_bytes());
}

#[py_functions]
impl Functions {
    /// Closes the file descriptor `fd`.
    #[py(signature = (fd))]
    fn close(vm: &Vm, fd: Fd) -> PyResult<()> {
        crate::io::flush_files();
        vm.without_gil(|| fd.close()).or_raise(vm)
    }

    /// Sets the size of the file `fd` to `length` bytes.
    fn ftruncate(vm: &Vm, fd: Fd, length: i64) -> PyResult<()> {
        vm.audit("os.truncate", || [fd.into_value(), length.into_value()])?;
        os::call_blocking(vm, || fs::ftruncate(fd, length as u64))
    }

    /// Locks, unlocks or tests `length` bytes of the file `fd`, according to `command`.
    fn lockf(vm: &Vm, fd: i32, command: i32, length: i64) -> PyResult<()> {
        vm.audit("os.lockf", || [fd.into_value(), command.into_value(), length.into_value()])?;
        os::call_blocking(vm, || lockf(fd, command, length)).map(drop)
    }

    /// Closes the file descriptors in `range(fd_low, fd_high)`.
    fn closerange(fd_low: i32, fd_high: i32) {
        crate::io::flush_files();
        syscalls::close_range(fd_low.max(0), fd_high);
    }

    /// Duplicates `fd` and returns the new file descriptor.
    fn dup(vm: &Vm, fd: Fd) -> PyResult<Fd> {
        os::call_blocking(vm, || fd.duplicate(0))
    }

    /// Duplicates `fd` as `fd2`, and returns `fd2`.
    #[py(signature = (fd, fd2, inheritable = true))]
    fn dup2(vm: &Vm, fd: Fd, fd2: i32, inheritable: bool) -> PyResult<i32> {
        os::call_blocking(vm, || if inheritable { syscalls::dup2(fd.0, fd2) } else { dup3(fd.0, fd2, libc::O_CLOEXEC) })
    }

    /// Sets the file offset of `fd` to `position`, relative to `whence`. Returns the new offset.
    fn lseek(vm: &Vm, fd: Fd, position: i64, whence: i32) -> PyResult<i64> {
        os::call_blocking(vm, || fd.seek(position, whence))
    }

    /// Reads up to `length` bytes from `fd`.
    fn read(vm: &Vm, fd: Fd, length: isize) -> PyResult<Gc<Bytes>> {
        let length = to_count(vm, length)?;
        let mut data = os::try_allocate_vec(vm, length)?;
        os::call_blocking_unbounded(vm, || fd.read_into_vec(&mut data, length))?;
        Bytes::try_new(vm, &data)
    }

    /// Reads from `fd` into `buffer`. Returns the number of bytes read.
    fn readinto(vm: &Vm, fd: Fd, mut buffer: WritableBuffer) -> PyResult<usize> {
        let target = buffer.as_mut_slice();
        os::call_blocking_unbounded(vm, || io::read(fd, &mut *target))
    }

    /// Reads up to `length` bytes from `fd` at `offset`, without changing the file offset.
    fn pread(vm: &Vm, fd: Fd, length: isize, offset: i64) -> PyResult<Gc<Bytes>> {
        let length = to_count(vm, length)?;
        let mut data = os::try_allocate_vec(vm, length)?;
        os::call_blocking(vm, || {
            syscalls::append_with(&mut data, length, |spare| io::pread(fd, spare, offset as u64))
        })?;
        Bytes::try_new(vm, &data)
    }

    /// Reads from `fd` into each of `buffers` in order. Returns the number of bytes read.
    fn readv(vm: &Vm, fd: Fd, buffers: Value) -> PyResult<usize> {
        os::scatter_read(vm, buffers, |target| os::call_blocking_unbounded(vm, || io::read(fd, &mut *target)))
    }

    /// Reads like `readv`, but at `offset` and without changing the file offset.
    #[py(signature = (fd, buffers, offset, flags = 0, /))]
    fn preadv(vm: &Vm, fd: Fd, buffers: Value, offset: i64, flags: i32) -> PyResult<usize> {
        let flags = ReadWriteFlags::from_bits_retain(flags as u32);
        os::scatter_read(vm, buffers, |target| {
            os::call_blocking(vm, || io::preadv2(fd, &mut [IoSliceMut::new(target)], offset as u64, flags))
        })
    }

    /// Writes like `writev`, but at `offset` and without changing the file offset.
    #[py(signature = (fd, buffers, offset, flags = 0, /))]
    fn pwritev(vm: &Vm, fd: Fd, buffers: Value, offset: i64, flags: i32) -> PyResult<usize> {
        let (data, flags) = (os::gather_buffers(vm, buffers)?, ReadWriteFlags::from_bits_retain(flags as u32));
        os::call_blocking(vm, || io::pwritev2(fd, &[IoSlice::new(&data)], offset as u64, flags))
    }

    /// Writes `data` to `fd`. Returns the number of bytes written.
    fn write(vm: &Vm, fd: Fd, data: Buffer) -> PyResult<usize> {
        let data = data.as_slice();
        os::call_blocking_unbounded(vm, || io::write(fd, data))
    }

    /// Writes `buffer` to `fd` at `offset`, without changing the file offset.
    fn pwrite(vm: &Vm, fd: Fd, buffer: Buffer, offset: i64) -> PyResult<usize> {
        let data = buffer.as_slice();
        os::call_blocking(vm, || io::pwrite(fd, data, offset as u64))
    }

    /// Writes the concatenation of `buffers` to `fd`. Returns the number of bytes written.
    fn writev(vm: &Vm, fd: Fd, buffers: Value) -> PyResult<usize> {
        let data = os::gather_buffers(vm, buffers)?;
        os::call_blocking_unbounded(vm, || io::write(fd, &data))
    }

    /// Copies up to `count` bytes from `in_fd` to `out_fd`, within the kernel.
    #[py(signature = (out_fd, in_fd, offset, count))]
    fn sendfile(vm: &Vm, out_fd: Fd, in_fd: Fd, offset: Value, count: isize) -> PyResult<usize> {
        let mut offset = os::convert_argument::<OrNone<i64>>(vm, offset)?.0.map(i64::cast_unsigned);
        let count = to_count(vm, count)?;
        os::call_blocking_unbounded(vm, || fs::sendfile(out_fd, in_fd, offset.as_mut(), count))
    }

    /// Copies up to `count` bytes from the file `src` to the file `dst`, within the kernel.
    #[py(signature = (src, dst, count, offset_src, offset_dst))]
    fn copy_file_range(
        vm: &Vm,
        src: Fd,
        dst: Fd,
        count: isize,
        offset_src: OrNone<i64>,
        offset_dst: OrNone<i64>,
    ) -> PyResult<usize> {
        let (count, [mut source_offset, mut target_offset]) = parse_copy_range(vm, count, [offset_src, offset_dst])?;
        os::call_blocking(vm, || fs::copy_file_range(src, source_offset.as_mut(), dst, target_offset.as_mut(), count))
    }

    /// Moves up to `count` bytes from `src` to `dst`, within the kernel. One of them must be a pipe.
    #[py(signature = (src, dst, count, offset_src, offset_dst, flags = 0))]
    fn splice(
        vm: &Vm,
        src: Fd,
        dst: Fd,
        count: isize,
        offset_src: OrNone<i64>,
        offset_dst: OrNone<i64>,
        flags: u32,
    ) -> PyResult<usize> {
        let (count, [mut source_offset, mut target_offset]) = parse_copy_range(vm, count, [offset_src, offset_dst])?;
        os::call_blocking_unbounded(vm, || {
            pipe::splice(
                src,
                source_offset.as_mut(),
                dst,
                target_offset.as_mut(),
                count,
                SpliceFlags::from_bits_retain(flags),
            )
        })
    }

    /// Declares the access pattern `advice` for `length` bytes of `fd` at `offset`.
    fn posix_fadvise(vm: &Vm, fd: Fd, offset: i64, length: i64, advice: i32) -> PyResult<()> {
        let choices =
            [Advice::Normal, Advice::Sequential, Advice::Random, Advice::NoReuse, Advice::WillNeed, Advice::DontNeed];
        let advice = choices.into_iter().find(|&choice| choice as i32 == advice).ok_or(io::Errno::INVAL);
        advice.and_then(|advice| fs::fadvise(fd, offset as u64, NonZeroU64::new(length as u64), advice)).or_raise(vm)
    }

    /// Allocates disk space for `length` bytes of `fd` at `offset`.
    fn posix_fallocate(vm: &Vm, fd: Fd, offset: i64, length: i64) -> PyResult<()> {
        os::check_error_code(vm, vm.without_gil(|| posix_fallocate(fd.0, offset, length)))
    }

    /// Creates a pipe and returns `(read_fd, write_fd)`.
    fn pipe(vm: &Vm) -> PyResult<(Fd, Fd)> {
        Self::pipe2(vm, libc::O_CLOEXEC)
    }

    /// Creates a pipe with `flags` and returns `(read_fd, write_fd)`.
    fn pipe2(vm: &Vm, flags: i32) -> PyResult<(Fd, Fd)> {
        let (reader, writer) = os::call_blocking(vm, || pipe::pipe_with(PipeFlags::from_bits_retain(flags as u32)))?;
        Ok((reader.into(), writer.into()))
    }

    /// Returns whether child processes inherit `fd`.
    fn get_inheritable(vm: &Vm, fd: Fd) -> PyResult<bool> {
        fd.is_inheritable().or_raise(vm)
    }

    /// Returns whether `fd` is in blocking mode.
    fn get_blocking(vm: &Vm, fd: Fd) -> PyResult<bool> {
        fd.is_blocking().or_raise(vm)
    }

    /// Creates an eventfd whose counter is `initval`, and returns its file descriptor.
    /// Signature: `($module, /, initval, flags=EFD_CLOEXEC)`
    #[py(signature = (initval, flags = libc::EFD_CLOEXEC))]
    fn eventfd(vm: &Vm, initval: u32, flags: i32) -> PyResult<Fd> {
        os::call_blocking(vm, || rustix::event::eventfd(initval, EventfdFlags::from_bits_retain(flags as u32)))
            .map(Fd::from)
    }

    /// Reads the counter of the eventfd `fd`, which resets it or, in semaphore mode, decrements it.
    #[py(signature = (fd))]
    fn eventfd_read(vm: &Vm, fd: FileDescriptor) -> PyResult<u64> {
        let mut value = [0; 8];
        os::call_blocking_unbounded(vm, || io::read(fd.get(), &mut value)).map(|_| u64::from_ne_bytes(value))
    }

    /// Creates an anonymous memory-backed file and returns its file descriptor.
    /// Signature: `($module, /, name, flags=MFD_CLOEXEC)`
    #[py(signature = (name, flags = libc::MFD_CLOEXEC))]
    fn memfd_create(vm: &Vm, name: EncodedPath, flags: u32) -> PyResult<Fd> {
        os::call_blocking(vm, || fs::memfd_create(&name.0, MemfdFlags::from_bits_retain(flags))).map(Fd::from)
    }

    /// Returns whether `fd` refers to a terminal.
    fn isatty(fd: Fd) -> bool {
        termios::isatty(fd)
    }

    /// Returns the encoding of the terminal `fd`, or None if `fd` is not a terminal.
    #[py(signature = (fd))]
    fn device_encoding(fd: Fd) -> Option<String> {
        Self::isatty(fd).then(crate::io::get_default_encoding)
    }

    /// Returns the device path of the terminal `fd`.
    fn ttyname(vm: &Vm, fd: Fd) -> PyResult<Gc<Str>> {
        Ok(path::decode(termios::ttyname(fd, Vec::new()).or_raise(vm)?.as_bytes()))
    }

    /// Returns the path of the slave device of the pseudo-terminal master `fd`.
    fn ptsname(vm: &Vm, fd: FileDescriptor) -> PyResult<Gc<Str>> {
        Ok(path::decode(pty::ptsname(fd.get(), Vec::new()).or_raise(vm)?.as_bytes()))
    }

    /// Opens a pseudo-terminal master with the flags `oflag`, and returns its file descriptor.
    fn posix_openpt(vm: &Vm, oflag: i32) -> PyResult<Fd> {
        os::call_blocking(vm, || pty::openpt(OpenptFlags::from_bits_retain(oflag as u32) | OpenptFlags::CLOEXEC))
            .map(Fd::from)
    }

    /// Opens a pseudo-terminal and returns `(master_fd, slave_fd)`.
    pub fn openpty(vm: &Vm) -> PyResult<(Fd, Fd)> {
        os::call_blocking(vm, || -> io::Result<_> {
            let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
            pty::unlockpt(&master)?;
            let slave = fs::open(
                pty::ptsname(&master, Vec::new())?,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            Ok((master.into(), slave.into()))
        })
    }

    /// Returns the ID of the foreground process group of the terminal `fd`.
    fn tcgetpgrp(vm: &Vm, fd: Fd) -> PyResult<i32> {
        tcgetpgrp(fd.0).or_raise(vm)
    }

    /// Returns the size of the terminal `fd` as `(columns, lines)`.
    #[py(signature = (fd = Fd(1), /))]
    fn get_terminal_size(vm: &Vm, fd: Fd) -> PyResult {
        let size = termios::tcgetwinsize(fd).or_raise(vm)?;
        Ok(TerminalSize::new(&[size.ws_col.into_value(), size.ws_row.into_value()]))
    }
}
