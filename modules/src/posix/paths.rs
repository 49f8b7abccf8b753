//! System calls that take a path.

use super::stat::DeviceNumber;
use super::{Id, get_symlink_flag};
use crate::os::path::{self, Path};
use crate::os::syscalls::CStrPtr;
use crate::os::timeout::{self, NANOS_PER_SECOND};
use crate::os::{self, DirFd, Errno, Fd, FileDescriptor, SyscallStatus, library};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use rustix::buffer::spare_capacity;
use rustix::fs::{self, Access, AtFlags, FileType, Mode, Timespec, Timestamps, XattrFlags};
use rustix::process;
use std::ffi::CStr;
use std::os::unix::ffi::OsStringExt;

pub const MAX_ATTRIBUTE_SIZE: usize = 64 << 10;

unsafe extern "C" {
    safe fn fchmodat(directory: i32, path: CStrPtr, mode: u32, flags: i32) -> i32;
    safe fn truncate(path: CStrPtr, length: i64) -> i32;
}

fn to_mode(mode: i32) -> Mode {
    Mode::from_bits_retain(mode as u32)
}

/// Raises the audit `event` with `paths` and `dir_fds`, and makes a system call on `paths`. On failure, raises an
/// OSError with both file names.
fn call_with_two_paths(
    vm: &Vm,
    (function, event): (&str, &str),
    paths: [Value; 2],
    dir_fds: &[DirFd],
    call: impl Fn(&CStr, &CStr) -> rustix::io::Result<()> + Sync,
) -> PyResult<()> {
    let (source, target) = (Path::new(vm, paths[0], (function, "src"))?, Path::new(vm, paths[1], (function, "dst"))?);
    vm.audit(event, || {
        let dir_fds = dir_fds.iter().map(|dir_fd| dir_fd.to_audit_argument());
        Tuple::new(&[source.object, target.object].into_iter().chain(dir_fds).collect::<ValueVec>()).as_slice()
    })?;
    let result = os::retry_syscall(vm, || call(&source.encoded, &target.encoded))?;
    result.map_err(|Errno(errno)| vm.os_error_with_filenames(errno, source.object, target.object))
}

fn audit_chown(vm: &Vm, path: Value, uid: Id<'u'>, gid: Id<'g'>, dir_fd: DirFd) -> PyResult<()> {
    vm.audit("os.chown", || [path, uid.0.into_value(), gid.0.into_value(), dir_fd.to_audit_argument()])
}

fn get_current_directory(vm: &Vm) -> PyResult<Vec<u8>> {
    std::env::current_dir().map(|path| path.into_os_string().into_vec()).map_err(|error| Errno::from(error).raise(vm))
}

fn parse_times(vm: &Vm, times: Option<Value>, nanos: Option<Value>) -> PyResult<Timestamps> {
    let unpack_pair = |value: Value, message: &str| match value.downcast_exact::<Tuple>().map(|tuple| tuple.as_slice())
    {
        Some(&[atime, mtime]) => Ok([atime, mtime]),
        _ => Err(vm.type_error(message)),
    };
    let split_nanos = |nanos: Value| -> PyResult<Timespec> {
        let parts = vm.apply_binary_op(BinaryOp::DivMod, nanos, Value::int(NANOS_PER_SECOND))?;
        let message = format!("{}.__divmod__() must return a 2-tuple, not {}", nanos.type_name(), parts.type_name());
        let [seconds, nanos] = unpack_pair(parts, &message)?;
        Ok(Timespec { tv_nsec: os::convert_argument(vm, nanos)?, ..timeout::to_timestamp(vm, vm.to_index(seconds)?)? })
    };
    let [last_access, last_modification] = match (times, nanos) {
        (Some(_), Some(_)) => return Err(vm.value_error("utime: you may specify either 'times' or 'ns' but not both")),
        (Some(times), None) => {
            let [atime, mtime] = unpack_pair(times, "utime: 'times' must be either a tuple of two ints or None")?;
            [timeout::to_timestamp(vm, atime)?, timeout::to_timestamp(vm, mtime)?]
        }
        (None, Some(nanos)) => {
            let [atime, mtime] = unpack_pair(nanos, "utime: 'ns' must be a tuple of two ints")?;
            [split_nanos(atime)?, split_nanos(mtime)?]
        }
        (None, None) => [Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }; 2],
    };
    Ok(Timestamps { last_access, last_modification })
}

/// Converts the `path` and the attribute `name` of an extended-attribute call.
fn parse_xattr_arguments(
    vm: &Vm,
    function: &str,
    path: Value,
    name: Value,
    follows_links: bool,
) -> PyResult<(Path, Path)> {
    let path = Path::from_path_or_fd(vm, path, (function, "path"))?;
    get_symlink_flag(vm, function, path.fd, DirFd::NONE, follows_links)?;
    Ok((path, Path::new(vm, name, (function, "attribute"))?))
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Opens `path` with `flags`, and returns the file descriptor.
    #[py(signature = (path, flags, mode = 0o777, *, dir_fd = DirFd::NONE))]
    fn open(vm: &Vm, path: Value, flags: i32, mode: i32, dir_fd: DirFd) -> PyResult<Fd> {
        let path = Path::new(vm, path, ("open", "path"))?;
        vm.audit("open", || [path.object, Value::NONE, (flags | libc::O_CLOEXEC).into_value()])?;
        crate::io::finalize_path_writers(vm, dir_fd, &path.encoded, flags);
        path.call_with_path(vm, |name| library::open(dir_fd, name, flags, mode as u32))
    }

    /// Returns whether the user has the access permissions `mode` for `path`.
    #[py(signature = (path, mode, *, dir_fd = DirFd::NONE, effective_ids = false, follow_symlinks = true))]
    fn access(
        vm: &Vm,
        path: Value,
        mode: i32,
        dir_fd: DirFd,
        effective_ids: bool,
        follow_symlinks: bool,
    ) -> PyResult<bool> {
        let path = Path::new(vm, path, ("access", "path"))?;
        let mut flags = get_symlink_flag(vm, "access", None, dir_fd, follow_symlinks)?;
        flags.set(AtFlags::EACCESS, effective_ids);
        let mode = Access::from_bits_retain(mode);
        Ok(os::retry_syscall(vm, || library::access(dir_fd, &path.encoded, mode, flags))?.is_ok())
    }

    /// Returns the working directory.
    fn getcwd(vm: &Vm) -> PyResult<Gc<Str>> {
        Ok(path::decode(&get_current_directory(vm)?))
    }

    /// Returns the working directory as bytes.
    fn getcwdb(vm: &Vm) -> PyResult<Gc<Bytes>> {
        Ok(Bytes::new(&get_current_directory(vm)?))
    }

    /// Sets the working directory to `path`.
    #[py(signature = (path))]
    fn chdir(vm: &Vm, path: Value) -> PyResult<()> {
        let path = Path::from_path_or_fd(vm, path, ("chdir", "path"))?;
        vm.audit("os.chdir", || [path.object])?;
        path.call_with_fd_or_path(vm, process::fchdir, |name| process::chdir(name))
    }

    /// Sets the working directory to the open directory `fd`.
    #[py(signature = (fd))]
    fn fchdir(vm: &Vm, fd: FileDescriptor) -> PyResult<()> {
        vm.audit("os.chdir", || [fd.0.into_value()])?;
        os::call_blocking(vm, || process::fchdir(fd.get()))
    }

    /// Sets the root directory to `path`.
    #[py(signature = (path))]
    fn chroot(vm: &Vm, path: Value) -> PyResult<()> {
        Path::new(vm, path, ("chroot", "path"))?.call_with_path(vm, |name| process::chroot(name))
    }

    /// Sets the permission bits of `path` to `mode`.
    #[py(signature = (path, mode, *, dir_fd = DirFd::NONE, follow_symlinks = true))]
    fn chmod(vm: &Vm, path: Value, mode: i32, dir_fd: DirFd, follow_symlinks: bool) -> PyResult<()> {
        let path = Path::from_path_or_fd(vm, path, ("chmod", "path"))?;
        vm.audit("os.chmod", || [path.object, mode.into_value(), dir_fd.to_audit_argument()])?;
        let set_mode = || match path.fd {
            Some(fd) => fs::fchmod(fd, to_mode(mode)).to_os_result(),
            None if follow_symlinks => {
                fs::chmodat(dir_fd, &path.encoded, to_mode(mode), AtFlags::empty()).to_os_result()
            }
            None => fchmodat(dir_fd.0.0, CStrPtr::new(&path.encoded), mode as u32, libc::AT_SYMLINK_NOFOLLOW)
                .to_os_result()
                .map(drop),
        };
        os::retry_syscall(vm, set_mode)?.map_err(|errno| match errno {
            Errno(libc::ENOTSUP) if !follow_symlinks => {
                vm.error::<exc::NotImplementedError>("chmod: follow_symlinks unavailable on this platform")
            }
            errno => path.raise_error(vm, errno),
        })
    }

    /// Sets the permission bits of the open file `fd` to `mode`.
    #[py(signature = (fd, mode))]
    fn fchmod(vm: &Vm, fd: Fd, mode: i32) -> PyResult<()> {
        vm.audit("os.chmod", || [fd.into_value(), mode.into_value(), DirFd::NONE.to_audit_argument()])?;
        os::call_blocking(vm, || fs::fchmod(fd, to_mode(mode)))
    }

    /// Sets the owner and group of `path` to `uid` and `gid`. An ID of -1 is left unchanged.
    #[py(signature = (path, uid, gid, *, dir_fd = DirFd::NONE, follow_symlinks = true))]
    fn chown(vm: &Vm, path: Value, uid: Id<'u'>, gid: Id<'g'>, dir_fd: DirFd, follow_symlinks: bool) -> PyResult<()> {
        let path = Path::from_path_or_fd(vm, path, ("chown", "path"))?;
        let flags = get_symlink_flag(vm, "chown", path.fd, dir_fd, follow_symlinks)?;
        audit_chown(vm, path.object, uid, gid, dir_fd)?;
        let (user, group) = (uid.get(), gid.get());
        path.call_with_fd_or_path(
            vm,
            |fd| fs::fchown(fd, user, group),
            |name| fs::chownat(dir_fd, name, user, group, flags),
        )
    }

    /// Sets the owner and group of `path` like `chown`, without following a symbolic link.
    #[py(signature = (path, uid, gid))]
    fn lchown(vm: &Vm, path: Value, uid: Id<'u'>, gid: Id<'g'>) -> PyResult<()> {
        Self::chown(vm, Path::new(vm, path, ("lchown", "path"))?.object, uid, gid, DirFd::NONE, false)
    }

    /// Sets the owner and group of the open file `fd` to `uid` and `gid`.
    #[py(signature = (fd, uid, gid))]
    fn fchown(vm: &Vm, fd: Fd, uid: Id<'u'>, gid: Id<'g'>) -> PyResult<()> {
        audit_chown(vm, fd.into_value(), uid, gid, DirFd::NONE)?;
        os::call_blocking(vm, || fs::fchown(fd, uid.get(), gid.get()))
    }

    /// Creates the hard link `dst` to `src`.
    #[py(signature = (src, dst, *, src_dir_fd = DirFd::NONE, dst_dir_fd = DirFd::NONE, follow_symlinks = true))]
    fn link(
        vm: &Vm,
        src: Value,
        dst: Value,
        src_dir_fd: DirFd,
        dst_dir_fd: DirFd,
        follow_symlinks: bool,
    ) -> PyResult<()> {
        let flags = if follow_symlinks { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
        call_with_two_paths(vm, ("link", "os.link"), [src, dst], &[src_dir_fd, dst_dir_fd], |old, new| {
            fs::linkat(src_dir_fd, old, dst_dir_fd, new, flags)
        })
    }

    /// Creates the symbolic link `dst` with the target `src`.
    #[py(signature = (src, dst, target_is_directory = false, *, dir_fd = DirFd::NONE))]
    fn symlink(vm: &Vm, src: Value, dst: Value, _target_is_directory: bool, dir_fd: DirFd) -> PyResult<()> {
        call_with_two_paths(vm, ("symlink", "os.symlink"), [src, dst], &[dir_fd], |target, link| {
            fs::symlinkat(target, dir_fd, link)
        })
    }

    /// Returns the target of the symbolic link `path`.
    #[py(signature = (path, *, dir_fd = DirFd::NONE))]
    fn readlink(vm: &Vm, path: Value, dir_fd: DirFd) -> PyResult {
        let path = Path::new(vm, path, ("readlink", "path"))?;
        let target = path.call_with_path(vm, |name| fs::readlinkat(dir_fd, name, Vec::new()))?;
        Ok(path.create_name_object(target.as_bytes()))
    }

    /// Renames the file or directory `src` to `dst`.
    #[py(signature = (src, dst, *, src_dir_fd = DirFd::NONE, dst_dir_fd = DirFd::NONE))]
    fn rename(vm: &Vm, src: Value, dst: Value, src_dir_fd: DirFd, dst_dir_fd: DirFd) -> PyResult<()> {
        call_with_two_paths(vm, ("rename", "os.rename"), [src, dst], &[src_dir_fd, dst_dir_fd], |old, new| {
            fs::renameat(src_dir_fd, old, dst_dir_fd, new)
        })
    }

    /// Renames the file or directory `src` to `dst`, replacing `dst` if it exists.
    #[py(signature = (src, dst, *, src_dir_fd = DirFd::NONE, dst_dir_fd = DirFd::NONE))]
    fn replace(vm: &Vm, src: Value, dst: Value, src_dir_fd: DirFd, dst_dir_fd: DirFd) -> PyResult<()> {
        call_with_two_paths(vm, ("replace", "os.rename"), [src, dst], &[src_dir_fd, dst_dir_fd], |old, new| {
            fs::renameat(src_dir_fd, old, dst_dir_fd, new)
        })
    }

    /// Creates the directory `path`.
    #[py(signature = (path, mode = 0o777, *, dir_fd = DirFd::NONE))]
    fn mkdir(vm: &Vm, path: Value, mode: i32, dir_fd: DirFd) -> PyResult<()> {
        let path = Path::new(vm, path, ("mkdir", "path"))?;
        vm.audit("os.mkdir", || [path.object, mode.into_value(), dir_fd.to_audit_argument()])?;
        path.call_with_path(vm, |name| fs::mkdirat(dir_fd, name, to_mode(mode)))
    }

    /// Creates the named pipe `path`.
    #[py(signature = (path, mode = 0o666, *, dir_fd = DirFd::NONE))]
    fn mkfifo(vm: &Vm, path: Value, mode: i32, dir_fd: DirFd) -> PyResult<()> {
        Self::mknod(
            vm,
            Path::new(vm, path, ("mkfifo", "path"))?.object,
            mode | libc::S_IFIFO as i32,
            DeviceNumber(0),
            dir_fd,
        )
    }

    /// Creates the file system node `path`, with the file type and permission bits in `mode`.
    #[py(signature = (path, mode = 0o600, device = DeviceNumber(0), *, dir_fd = DirFd::NONE))]
    fn mknod(vm: &Vm, path: Value, mode: i32, device: DeviceNumber, dir_fd: DirFd) -> PyResult<()> {
        let path = Path::new(vm, path, ("mknod", "path"))?;
        let (kind, permissions) = match mode as u32 & libc::S_IFMT {
            0 => (FileType::RegularFile, to_mode(mode)),
            kind => (FileType::from_raw_mode(kind), Mode::from_raw_mode(mode as u32)),
        };
        os::call_blocking(vm, || fs::mknodat(dir_fd, &path.encoded, kind, permissions, device.0))
    }

    /// Removes the empty directory `path`.
    #[py(signature = (path, *, dir_fd = DirFd::NONE))]
    fn rmdir(vm: &Vm, path: Value, dir_fd: DirFd) -> PyResult<()> {
        let path = Path::new(vm, path, ("rmdir", "path"))?;
        vm.audit("os.rmdir", || [path.object, dir_fd.to_audit_argument()])?;
        path.call_with_path(vm, |name| fs::unlinkat(dir_fd, name, AtFlags::REMOVEDIR))
    }

    /// Removes the file `path`.
    #[py(signature = (path, *, dir_fd = DirFd::NONE))]
    fn unlink(vm: &Vm, path: Value, dir_fd: DirFd) -> PyResult<()> {
        let path = Path::new(vm, path, ("unlink", "path"))?;
        vm.audit("os.remove", || [path.object, dir_fd.to_audit_argument()])?;
        path.call_with_path(vm, |name| fs::unlinkat(dir_fd, name, AtFlags::empty()))
    }

    /// Removes the file `path`.
    #[py(signature = (path, *, dir_fd = DirFd::NONE))]
    fn remove(vm: &Vm, path: Value, dir_fd: DirFd) -> PyResult<()> {
        Self::unlink(vm, Path::new(vm, path, ("remove", "path"))?.object, dir_fd)
    }

    /// Sets the size of the file `path` to `length` bytes.
    #[py(signature = (path, length))]
    fn truncate(vm: &Vm, path: Value, length: i64) -> PyResult<()> {
        let path = Path::from_path_or_fd(vm, path, ("truncate", "path"))?;
        vm.audit("os.truncate", || [path.object, length.into_value()])?;
        path.call_with_fd_or_path(
            vm,
            |fd| fd.truncate(length).to_os_result(),
            |name| truncate(CStrPtr::new(name), length).to_os_result().map(drop),
        )
    }

    /// Sets the access and modification times of `path` from `times` or `ns`. The default is the current time.
    #[py(signature = (path, times, *, ns, dir_fd = DirFd::NONE, follow_symlinks = true))]
    fn utime(
        vm: &Vm,
        path: Value,
        times: OrNone<Value>,
        ns: Option<Value>,
        dir_fd: DirFd,
        follow_symlinks: bool,
    ) -> PyResult<()> {
        let (path, timestamps) = (Path::from_path_or_fd(vm, path, ("utime", "path"))?, parse_times(vm, times.0, ns)?);
        let flags = get_symlink_flag(vm, "utime", path.fd, dir_fd, follow_symlinks)?;
        vm.audit("os.utime", || [path.object, times.0.into_value(), ns.into_value(), dir_fd.to_audit_argument()])?;
        path.call_with_fd_or_path(
            vm,
            |fd| fs::futimens(fd, &timestamps),
            |name| fs::utimensat(dir_fd, name, &timestamps, flags),
        )
    }

    /// Returns the value of the extended attribute `attribute` of `path`.
    #[py(signature = (path, attribute, *, follow_symlinks = true))]
    fn getxattr(vm: &Vm, path: Value, attribute: Value, follow_symlinks: bool) -> PyResult<Gc<Bytes>> {
        let (path, attribute) = parse_xattr_arguments(vm, "getxattr", path, attribute, follow_symlinks)?;
        vm.audit("os.getxattr", || [path.object, attribute.object])?;
        let (key, mut value) = (&attribute.encoded, Vec::with_capacity(MAX_ATTRIBUTE_SIZE));
        path.call_with_path(vm, |name| match path.fd {
            Some(fd) => fs::fgetxattr(fd, key, spare_capacity(&mut value)),
            None if follow_symlinks => fs::getxattr(name, key, spare_capacity(&mut value)),
            None => fs::lgetxattr(name, key, spare_capacity(&mut value)),
        })?;
        Ok(Bytes::new(&value))
    }

    /// Sets the extended attribute `attribute` of `path` to `value`.
    #[py(signature = (path, attribute, value, flags = 0, *, follow_symlinks = true))]
    fn setxattr(
        vm: &Vm,
        path: Value,
        attribute: Value,
        value: Buffer,
        flags: i32,
        follow_symlinks: bool,
    ) -> PyResult<()> {
        let (path, attribute) = parse_xattr_arguments(vm, "setxattr", path, attribute, follow_symlinks)?;
        let (key, value) = (&attribute.encoded, value.as_slice());
        vm.audit("os.setxattr", || [path.object, attribute.object, Bytes::new(value).as_value(), flags.into_value()])?;
        let flags = XattrFlags::from_bits_retain(flags as u32);
        path.call_with_path(vm, |name| match path.fd {
            Some(fd) => fs::fsetxattr(fd, key, value, flags),
            None if follow_symlinks => fs::setxattr(name, key, value, flags),
            None => fs::lsetxattr(name, key, value, flags),
        })
    }

    /// Removes the extended attribute `attribute` from `path`.
    #[py(signature = (path, attribute, *, follow_symlinks = true))]
    fn removexattr(vm: &Vm, path: Value, attribute: Value, follow_symlinks: bool) -> PyResult<()> {
        let (path, attribute) = parse_xattr_arguments(vm, "removexattr", path, attribute, follow_symlinks)?;
        vm.audit("os.removexattr", || [path.object, attribute.object])?;
        path.call_with_path(vm, |name| match path.fd {
            Some(fd) => fs::fremovexattr(fd, &attribute.encoded),
            None if follow_symlinks => fs::removexattr(name, &attribute.encoded),
            None => fs::lremovexattr(name, &attribute.encoded),
        })
    }

    /// Returns the names of the extended attributes of `path`.
    #[py(signature = (path = Value::NONE, *, follow_symlinks = true))]
    fn listxattr(vm: &Vm, path: Value, follow_symlinks: bool) -> PyResult<Gc<List>> {
        let path = Path::from_optional_path_or_fd(vm, path, ("listxattr", "path"))?;
        get_symlink_flag(vm, "listxattr", path.fd, DirFd::NONE, follow_symlinks)?;
        vm.audit("os.listxattr", || [path.object])?;
        let mut names = Vec::<u8>::with_capacity(MAX_ATTRIBUTE_SIZE);
        path.call_with_path(vm, |name| match path.fd {
            Some(fd) => fs::flistxattr(fd, spare_capacity(&mut names)),
            None if follow_symlinks => fs::listxattr(name, spare_capacity(&mut names)),
            None => fs::llistxattr(name, spare_capacity(&mut names)),
        })?;
        Ok(os::collect_list(names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(path::decode)))
    }
}
