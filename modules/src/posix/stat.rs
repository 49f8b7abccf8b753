//! File and file system metadata: `stat` and `statvfs`.

use super::get_symlink_flag;
use crate::os::path::Path;
use crate::os::timeout::{NANOS_PER_SECOND, to_seconds};
use crate::os::{self, DirFd, Fd, SyscallStatus};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use rustix::fs::{self, AtFlags, Stat, StatVfs};

struct_sequence! {
    /// File metadata. The last three items are the access, modification and change times in whole seconds.
    pub struct StatResult = "os"."stat_result" {
        items: [st_mode, st_ino, st_dev, st_nlink, st_uid, st_gid, st_size],
        unnamed: 3,
        extras: [st_atime, st_mtime, st_ctime, st_atime_ns, st_mtime_ns, st_ctime_ns, st_blksize, st_blocks, st_rdev],
    }
}

struct_sequence! {
    /// File system metadata.
    pub struct StatVfsResult = "os"."statvfs_result" {
        items: [f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, f_flag, f_namemax],
        extras: [f_fsid],
    }
}

/// A parameter type: a device number, or -1 for no device.
#[derive(Clone, Copy)]
pub struct DeviceNumber(pub u64);

impl DeviceNumber {
    const NO_DEVICE: u64 = u64::MAX;

    fn extract_part(self, extract: fn(u64) -> u32) -> i64 {
        if self.0 == Self::NO_DEVICE { -1 } else { extract(self.0).into() }
    }

    /// Converts a major or minor number.
    fn to_part(self, vm: &Vm) -> PyResult<u32> {
        let part = if self.0 == Self::NO_DEVICE { Ok(u32::MAX) } else { self.0.try_into() };
        part.map_err(|_| vm.overflow_error("Python int too large to convert to C unsigned int"))
    }
}

impl FromValue for DeviceNumber {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        let number = vm.to_index(value)?;
        Ok(Some(DeviceNumber(if number.as_small_int() == Some(-1) {
            Self::NO_DEVICE
        } else {
            os::convert_argument(vm, number)?
        })))
    }
}

impl IntoValue for DeviceNumber {
    fn into_value(self) -> Value {
        if self.0 == Self::NO_DEVICE { Value::int(-1) } else { self.0.into_value() }
    }
}

fn create_stat_result(status: &Stat) -> Value {
    let times = [
        (status.st_atime, status.st_atime_nsec),
        (status.st_mtime, status.st_mtime_nsec),
        (status.st_ctime, status.st_ctime_nsec),
    ];
    let to_nanos = |(seconds, nanos): (i64, i64)| {
        let total = i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos);
        i64::try_from(total).map_or_else(|_| Int::from_big(total.into()), Value::int)
    };
    let mut values = [Value::NONE; 19];
    let identity = [status.st_mode.into(), status.st_ino, status.st_dev, status.st_nlink as _];
    let ownership = [status.st_uid.into(), status.st_gid.into(), status.st_size];
    let fields = (identity.into_iter().map(u64::into_value))
        .chain(ownership.map(Value::int))
        .chain(times.map(|(seconds, _)| Value::int(seconds)))
        .chain(times.map(|(seconds, nanos)| Value::float(to_seconds(seconds, nanos))))
        .chain(times.map(to_nanos))
        .chain([status.st_blksize.into_value(), status.st_blocks.into_value(), status.st_rdev.into_value()]);
    values.iter_mut().zip(fields).for_each(|(value, field)| *value = field);
    StatResult::new(&values)
}

pub fn stat_path(vm: &Vm, path: &Path, directory: DirFd, flags: AtFlags) -> PyResult {
    let read_status = || {
        path.call_with_fd_or_path(
            vm,
            |fd| fs::fstat(fd).to_os_result(),
            |name| os::library::stat(directory, name, flags),
        )
    };
    let mut status = read_status()?;
    if path.fd.is_none() && crate::io::finalize_file_writers(vm, &status) {
        status = read_status()?;
    }
    Ok(create_stat_result(&status))
}

fn create_statvfs_result(status: StatVfs) -> Value {
    let StatVfs { f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, .. } = status;
    let StatVfs { f_flag, f_namemax, f_fsid, .. } = status;
    /// The kernel sets this bit to indicate that it reports mount flags.
    const ST_VALID: u64 = 0x20;
    let f_flag = f_flag.bits() & !ST_VALID;
    let fields =
        [f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, f_flag, f_namemax, f_fsid];
    StatVfsResult::new(&fields.map(u64::into_value))
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the `stat_result` of `path`.
    #[py(signature = (path, *, dir_fd = DirFd::NONE, follow_symlinks = true))]
    fn stat(vm: &Vm, path: Value, dir_fd: DirFd, follow_symlinks: bool) -> PyResult {
        let path = Path::from_path_or_fd(vm, path, ("stat", "path"))?;
        stat_path(vm, &path, dir_fd, get_symlink_flag(vm, "stat", path.fd, dir_fd, follow_symlinks)?)
    }

    /// Returns the `stat_result` of `path`, without following a symbolic link.
    #[py(signature = (path, *, dir_fd = DirFd::NONE))]
    fn lstat(vm: &Vm, path: Value, dir_fd: DirFd) -> PyResult {
        stat_path(vm, &Path::new(vm, path, ("lstat", "path"))?, dir_fd, AtFlags::SYMLINK_NOFOLLOW)
    }

    /// Returns the `stat_result` of the open file `fd`.
    #[py(signature = (fd))]
    fn fstat(vm: &Vm, fd: Fd) -> PyResult {
        Ok(create_stat_result(&os::call_blocking(vm, || fs::fstat(fd))?))
    }

    /// Returns the `statvfs_result` of the file system that contains `path`.
    #[py(signature = (path))]
    fn statvfs(vm: &Vm, path: Value) -> PyResult {
        let path = Path::from_path_or_fd(vm, path, ("statvfs", "path"))?;
        path.call_with_fd_or_path(vm, fs::fstatvfs, |name| fs::statvfs(name)).map(create_statvfs_result)
    }

    /// Returns the `statvfs_result` of the file system that contains the open file `fd`.
    fn fstatvfs(vm: &Vm, fd: Fd) -> PyResult {
        os::call_blocking(vm, || fs::fstatvfs(fd)).map(create_statvfs_result)
    }

    /// Returns the major number of `device`.
    fn major(device: DeviceNumber) -> i64 {
        device.extract_part(fs::major)
    }

    /// Returns the minor number of `device`.
    fn minor(device: DeviceNumber) -> i64 {
        device.extract_part(fs::minor)
    }

    /// Combines `major` and `minor` into a device number.
    fn makedev(vm: &Vm, major: DeviceNumber, minor: DeviceNumber) -> PyResult<DeviceNumber> {
        Ok(DeviceNumber(fs::makedev(major.to_part(vm)?, minor.to_part(vm)?)))
    }
}
