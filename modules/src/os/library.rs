//! Exposes the embedded library as read-only files under the executable's path, where system calls fail with ENOTDIR.

use super::{DirFd, Errno, Fd, OsResult};
use gantry_stdlib::File;
use rustix::fs::{self, Access, AtFlags, FileType, MemfdFlags, Mode, OFlags, SealFlags, Stat};
use rustix::process::{Resource, getrlimit};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

static ROOT: OnceLock<PathBuf> = OnceLock::new();

/// Sets the library's mount point. `root` is the executable's path plus one component.
pub fn mount(root: &Path) {
    ROOT.get_or_init(|| root.into());
}

pub enum Entry {
    File(&'static File),
    Directory(String),
}

impl Entry {
    /// Looks up `path`. Returns `None` if it is outside the mount point.
    pub fn from_path(path: &[u8]) -> Option<OsResult<Entry>> {
        let mut components = Vec::new();
        for component in Path::new(std::ffi::OsStr::from_bytes(path)).strip_prefix(ROOT.get()?).ok()?.components() {
            match component {
                Component::ParentDir => _ = components.pop()?,
                name => components.push(name.as_os_str().to_str()?),
            }
        }
        let relative_path = components.join("/");
        Some(match File::find(&relative_path) {
            Some(file) => Ok(Entry::File(file)),
            None if gantry_stdlib::entries(&relative_path).is_empty() => Err(Errno(libc::ENOENT)),
            None => Ok(Entry::Directory(relative_path)),
        })
    }

    /// Returns the name and file type of each entry in this directory.
    pub fn list_directory(&self) -> OsResult<Vec<(CString, FileType)>> {
        let Entry::Directory(relative_path) = self else { return Err(Errno(libc::ENOTDIR)) };
        let to_directory_entry = |name| {
            let is_file = File::find(format!("{relative_path}/{name}").trim_start_matches('/')).is_some();
            Some((CString::new(name).ok()?, if is_file { FileType::RegularFile } else { FileType::Directory }))
        };
        Ok(gantry_stdlib::entries(relative_path).into_iter().filter_map(to_directory_entry).collect())
    }

    /// Returns the entry's status. The owner and the timestamps are those of the executable.
    fn stat(&self) -> OsResult<Stat> {
        let mut status = fs::stat(ROOT.get().and_then(|root| root.parent()).unwrap_or(Path::new("")))?;
        let (path, mode, size) = match self {
            Entry::File(file) => (file.path(), libc::S_IFREG | 0o644, file.content().len()),
            Entry::Directory(relative_path) => (relative_path.as_str(), libc::S_IFDIR | 0o755, 0),
        };
        (status.st_mode, status.st_size, status.st_dev) = (mode, size as i64, 0);
        status.st_ino = gantry_compiler::compute_checksum(path.as_bytes());
        Ok(status)
    }

    /// Returns the descriptor of a sealed memfd that contains a copy of the file.
    fn open(&self, flags: OFlags) -> OsResult<Fd> {
        let Entry::File(file) = self else { return Err(Errno(libc::EISDIR)) };
        if flags.intersects(OFlags::ACCMODE) {
            return Err(Errno(libc::EROFS));
        }
        let content = file.content();
        // RLIMIT_FSIZE also applies to a memfd. On EFBIG, `FileIO` falls back to `EmbeddedReader`.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < content.len() as u64) {
            return Err(Errno(libc::EFBIG));
        }
        let fd = fs::memfd_create(c"library", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        if rustix::io::pwrite(&fd, &content, 0) != Ok(content.len()) {
            return Err(Errno(libc::ENOMEM));
        }
        fs::fcntl_add_seals(&fd, SealFlags::WRITE | SealFlags::SHRINK)?;
        Ok(fd.into())
    }
}

/// Returns `result`, unless it is an ENOTDIR failure and `path` is in the library. In that case, calls `fallback`.
fn fall_back_to_library<T>(
    result: rustix::io::Result<T>,
    path: &CStr,
    fallback: impl FnOnce(Entry) -> OsResult<T>,
) -> OsResult<T> {
    match result {
        Err(rustix::io::Errno::NOTDIR) if let Some(entry) = Entry::from_path(path.to_bytes()) => fallback(entry?),
        result => Ok(result?),
    }
}

/// Opens `path` as a non-inheritable descriptor.
pub fn open(dir_fd: DirFd, path: &CStr, flags: i32, mode: u32) -> OsResult<Fd> {
    let flags = OFlags::from_bits_retain(flags as u32) | OFlags::CLOEXEC;
    let result = fs::openat(dir_fd, path, flags, Mode::from_bits_retain(mode));
    fall_back_to_library(result.map(Fd::from), path, |entry| entry.open(flags))
}

pub fn stat(dir_fd: DirFd, path: &CStr, flags: AtFlags) -> OsResult<Stat> {
    fall_back_to_library(fs::statat(dir_fd, path, flags), path, |entry| entry.stat())
}

pub fn access(dir_fd: DirFd, path: &CStr, mode: Access, flags: AtFlags) -> OsResult<()> {
    fall_back_to_library(fs::accessat(dir_fd, path, mode, flags), path, |entry| {
        let allowed_mode =
            if matches!(entry, Entry::File(_)) { Access::READ_OK } else { Access::READ_OK | Access::EXEC_OK };
        if allowed_mode.contains(mode) { Ok(()) } else { Err(Errno(libc::EACCES)) }
    })
}

/// Maps ENOTDIR to ENOTSUP if `path` is a library entry. For system calls that have no library fallback.
pub fn translate_errno(errno: Errno, path: &[u8]) -> Errno {
    let is_in_library = errno == Errno(libc::ENOTDIR) && matches!(Entry::from_path(path), Some(Ok(_)));
    if is_in_library { Errno(libc::ENOTSUP) } else { errno }
}
