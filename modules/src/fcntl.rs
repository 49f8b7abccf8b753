//! `fcntl`: file descriptor control and file locking.

use crate::os::syscalls::Zeroable;
use crate::os::{self, FileDescriptor, add_constants};
use crate::os::{Errno, SyscallStatus};
use gantry_runtime::Likelihood;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};
use rustix::fs::FlockOperation;

pub static MODULE: ModuleDef = ModuleDef {
    name: "fcntl",
    doc: "File descriptor control and file locking.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.mark_as_system();
        add_constants!(module;
            FASYNC = libc::O_ASYNC, FD_CLOEXEC, FICLONE, FICLONERANGE, F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_GETFL,
            F_GETLEASE, F_GETLK, F_GETOWN, F_GETPIPE_SZ, F_NOTIFY, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_RDLCK,
            F_SETFD, F_SETFL, F_SETLEASE, F_SETLK, F_SETLKW, F_SETOWN, F_SETPIPE_SZ, F_UNLCK, F_WRLCK, F_ADD_SEALS,
            F_GET_SEALS, F_SEAL_GROW, F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_WRITE, F_SEAL_FUTURE_WRITE,
            F_GET_RW_HINT = 1035, F_SET_RW_HINT = 1036, LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN, DN_ACCESS = 1,
            DN_ATTRIB = 32, DN_CREATE = 4, DN_DELETE = 8, DN_MODIFY = 2, DN_MULTISHOT = 0x80000000_u32, DN_RENAME = 16,
            F_EXLCK = 4, F_GETLK64 = 5, F_GETOWN_EX = 16, F_GETSIG = 11, F_OWNER_PGRP = 2, F_OWNER_PID = 1,
            F_OWNER_TID = 0, F_SETLK64 = 6, F_SETLKW64 = 7, F_SETOWN_EX = 15, F_SETSIG = 10, F_SHLCK = 8,
            LOCK_MAND = 32, LOCK_READ = 64, LOCK_RW = 192, LOCK_WRITE = 128,
        );
        Ok(())
    },
};

/// The maximum size in bytes of an argument that is not mutated in place.
const MAX_ARGUMENT_SIZE: usize = 1024;
/// The maximum output size that an `ioctl` request number can encode.
const MAX_IOCTL_TRANSFER_SIZE: usize = 1 << 14;

/// Invokes `fcntl` or `ioctl`. `argument` is an integer, or the address of memory that the kernel may read and write.
fn invoke_syscall(vm: &Vm, syscall_number: libc::c_long, fd: i32, request: u64, argument: usize) -> PyResult<i64> {
    let may_block = syscall_number == libc::SYS_fcntl && matches!(request as i32, libc::F_SETLKW | libc::F_OFD_SETLKW);
    // SAFETY: as in CPython, the Python program is trusted to pass the type of `argument` that `request` requires.
    let result =
        os::retry_blocking_syscall(vm, may_block, || unsafe { libc::syscall(syscall_number, fd, request, argument) })?;
    result.map_err(|errno| errno.raise(vm))
}

/// Passes a zero-padded copy of `data` to the system call. Returns the result and the modified copy.
fn invoke_with_buffer_copy(
    vm: &Vm,
    syscall_number: libc::c_long,
    fd: i32,
    request: u64,
    data: &[u8],
) -> PyResult<(i64, Vec<u8>)> {
    let mut copy = [data, &[0; MAX_IOCTL_TRANSFER_SIZE]].concat();
    let result = invoke_syscall(vm, syscall_number, fd, request, copy.as_mut_ptr().expose_provenance())?;
    copy.truncate(data.len());
    Ok((result, copy))
}

fn invoke_with_value(
    vm: &Vm,
    function_name: &str,
    syscall_number: libc::c_long,
    fd: i32,
    request: u64,
    argument: Value,
) -> PyResult {
    if vm.has_index(argument) {
        return invoke_syscall(
            vm,
            syscall_number,
            fd,
            request,
            os::convert_argument::<i64>(vm, argument)? as u32 as usize,
        )
        .map(Value::int);
    }
    let data = match (argument.downcast::<Str>(), Buffer::try_new(vm, argument)?) {
        (Some(text), _) => text.to_utf8(vm)?.as_bytes(),
        (_, Some(buffer)) => buffer.to_bytes(vm)?.as_slice(),
        _ => {
            let expected = "an integer, a bytes-like object, or a string";
            return Err(
                vm.type_error(format!("{function_name}() argument 3 must be {expected}, not {}", argument.type_name()))
            );
        }
    };
    if data.len() > MAX_ARGUMENT_SIZE {
        return Err(vm.value_error(format!("{function_name} argument 3 is too long")));
    }
    Ok(Bytes::new(&invoke_with_buffer_copy(vm, syscall_number, fd, request, data)?.1).as_value())
}

struct Functions;

#[py_functions]
impl Functions {
    /// Apply `cmd` to `fd`. If `arg` is bytes-like, return a copy of it as modified by the system call.
    /// Signature: `($module, fd, cmd, arg=0, /)`
    fn fcntl(vm: &Vm, fd: FileDescriptor, cmd: i32, arg: Option<Value>) -> PyResult {
        vm.audit("fcntl.fcntl", || [fd.0.into_value(), cmd.into_value(), arg.into_value()])?;
        let arg = arg.unwrap_or(Value::int(0));
        invoke_with_value(vm, "fcntl", libc::SYS_fcntl, fd.0, cmd as u64, arg)
    }

    /// Send `request` to the device `fd`. A writable `arg` is mutated in place, unless `mutate_flag` is false.
    /// Signature: `($module, fd, request, arg=0, mutate_flag=True, /)`
    #[py(signature = (fd, request, arg, mutate_flag = true, /))]
    fn ioctl(vm: &Vm, fd: FileDescriptor, request: i64, arg: Option<Value>, mutate_flag: bool) -> PyResult {
        vm.audit("fcntl.ioctl", || [fd.0.into_value(), request.into_value(), arg.into_value()])?;
        let arg = arg.unwrap_or(Value::int(0));
        let Some(mut buffer) = WritableBuffer::from_value(vm, arg)?.filter(|_| mutate_flag) else {
            return invoke_with_value(vm, "ioctl", libc::SYS_ioctl, fd.0, request as u64, arg);
        };
        let (result, output) = invoke_with_buffer_copy(vm, libc::SYS_ioctl, fd.0, request as u64, &buffer)?;
        buffer.copy_from_slice(&output);
        Ok(Value::int(result))
    }

    /// Lock or unlock the entire file `fd`, as `operation` specifies.
    fn flock(vm: &Vm, fd: FileDescriptor, operation: i32) -> PyResult<()> {
        vm.audit("fcntl.flock", || [fd.0.into_value(), operation.into_value()])?;
        use FlockOperation::*;
        let choices =
            [LockShared, LockExclusive, Unlock, NonBlockingLockShared, NonBlockingLockExclusive, NonBlockingUnlock];
        let choice = choices.into_iter().find(|&choice| choice as i32 == operation);
        let call_flock = || rustix::fs::flock(fd.get(), choice.ok_or(rustix::io::Errno::INVAL)?);
        let result = match os::retry_blocking_syscall(vm, operation & (libc::LOCK_NB | libc::LOCK_UN) == 0, call_flock)?
        {
            // An unreachable file object that has not been finalized may hold the lock.
            Err(errno @ Errno(libc::EWOULDBLOCK)) => {
                os::retry_after_finalizers(vm, errno, Likelihood::Likely, || call_flock().to_os_result())
            }
            result => result,
        };
        result.or_raise(vm)
    }

    /// Lock or unlock `len` bytes of `fd`, at offset `start` relative to `whence`.
    /// Signature: `($module, fd, cmd, len=0, start=0, whence=0, /)`
    #[py(signature = (fd, cmd, len, start, whence = 0, /))]
    fn lockf(vm: &Vm, fd: FileDescriptor, cmd: i32, len: Option<i64>, start: Option<i64>, whence: i32) -> PyResult<()> {
        vm.audit("fcntl.lockf", || {
            [fd.0.into_value(), cmd.into_value(), len.into_value(), start.into_value(), whence.into_value()]
        })?;
        let lock_type = match cmd {
            libc::LOCK_UN => libc::F_UNLCK,
            _ if cmd & libc::LOCK_SH != 0 => libc::F_RDLCK,
            _ if cmd & libc::LOCK_EX != 0 => libc::F_WRLCK,
            _ => return Err(vm.value_error("unrecognized lockf argument")),
        };
        let lock = libc::flock {
            l_type: lock_type as i16,
            l_whence: whence as i16,
            l_start: start.unwrap_or(0),
            l_len: len.unwrap_or(0),
            ..Zeroable::zeroed()
        };
        let command = if cmd & libc::LOCK_NB != 0 { libc::F_SETLK } else { libc::F_SETLKW };
        invoke_syscall(vm, libc::SYS_fcntl, fd.0, command as u64, (&raw const lock).expose_provenance()).map(drop)
    }
}
