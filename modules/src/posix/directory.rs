//! Listing directories: `listdir`, `scandir` and `DirEntry`.

use super::stat::stat_path;
use crate::os::library::Entry;
use crate::os::path::Path;
use crate::os::{self, DirFd, Fd, OsResult};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, CString};

/// The size of the buffer for one `getdents64` call.
const READ_SIZE: usize = 32 << 10;

struct Record {
    inode: u64,
    kind: FileType,
    name: CString,
}

/// An open directory, with the records that have been read but not yet returned.
struct Listing {
    /// `None` for a directory of the embedded library.
    fd: Option<Fd>,
    /// Whether `fd` duplicates a caller's descriptor, and therefore shares its file offset.
    must_rewind: bool,
    records: VecDeque<Record>,
}

impl Listing {
    fn open(vm: &Vm, path: &Path) -> PyResult<Listing> {
        if let Some(entry) = Entry::from_path(path.encoded.as_bytes()) {
            let entries = entry
                .and_then(|entry| entry.list_directory())
                .map_err(|errno| errno.raise_with_filename(vm, path.object))?;
            let records = entries.into_iter().map(|(name, kind)| Record { inode: 0, kind, name }).collect();
            return Ok(Listing { fd: None, must_rewind: false, records });
        }
        let open = |name: &CStr| fs::open(name, OFlags::DIRECTORY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
        let fd = path.call_with_fd_or_path(vm, |fd| fd.duplicate(0), |name| open(name).map(Fd::from))?;
        let mut listing = Listing { fd: Some(fd), must_rewind: path.fd.is_some(), records: VecDeque::new() };
        vm.without_gil(|| listing.refill_records()).map_err(|errno| path.raise_error(vm, errno))?;
        Ok(listing)
    }

    /// Reads at least one record, unless the directory has no more.
    fn refill_records(&mut self) -> OsResult<()> {
        let Some(fd) = self.fd else { return Ok(()) };
        let mut buffer = Box::new_uninit_slice(READ_SIZE);
        let mut directory = RawDir::new(fd, &mut buffer);
        while self.records.is_empty() || !directory.is_buffer_empty() {
            let entry = match directory.next() {
                // ENOENT means that the directory has been removed.
                None | Some(Err(rustix::io::Errno::NOENT)) => break,
                Some(entry) => entry?,
            };
            if !matches!(entry.file_name().to_bytes(), b"." | b"..") {
                self.records.push_back(Record {
                    inode: entry.ino(),
                    kind: entry.file_type(),
                    name: entry.file_name().into(),
                });
            }
        }
        Ok(())
    }

    fn next_record(&mut self, vm: &Vm) -> OsResult<Option<Record>> {
        if self.records.is_empty() {
            vm.without_gil(|| self.refill_records())?;
        }
        Ok(self.records.pop_front())
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let Some(fd) = self.fd else { return };
        if self.must_rewind {
            _ = fd.seek(0, libc::SEEK_SET);
        }
        _ = fd.close();
    }
}

/// An iterator over the entries of a directory.
#[py_class(module = "posix", system)]
struct ScandirIterator {
    header: Header,
    #[untraced]
    listing: RefCell<Option<Listing>>,
    /// A traced copy of `path.object`, since `path` is not traced.
    object: Value,
    #[untraced(unsafe = "`object` keeps its only reference alive")]
    path: Path,
}

#[py_methods]
impl ScandirIterator {
    #[py(intrinsic = IterSelf, alias = "__enter__")]
    fn __iter__(this: Value) -> Value {
        this
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(mut listing) = self.listing.take() else { return Ok(None) };
        let Some(record) = listing.next_record(vm).map_err(|errno| self.path.raise_error(vm, errno))? else {
            return Ok(None);
        };
        let directory = self.path.encoded.as_bytes();
        let separator: &[u8] = if directory.is_empty() || directory.ends_with(b"/") { b"" } else { b"/" };
        let entry = DirEntry {
            header: Header::new(),
            name: self.path.create_name_object(record.name.to_bytes()),
            path: self.path.create_name_object(&[directory, separator, record.name.to_bytes()].concat()),
            dir_fd: self.path.fd.map_or(DirFd::NONE, DirFd),
            inode: record.inode,
            kind: record.kind,
            cached_stats: Default::default(),
        };
        self.listing.replace(Some(listing));
        Ok(Some(entry.alloc().as_value()))
    }

    /// Closes the directory.
    fn close(&self) {
        self.listing.take();
    }

    fn __exit__(&self, _exc_info: &[Value]) {
        self.close();
    }

    fn __del__(&self, vm: &Vm) -> PyResult<()> {
        self.listing.take().map_or(Ok(()), |_| os::warn_unclosed(vm, "unclosed scandir iterator", self.as_value()))
    }
}

/// A directory entry, with the inode number and file type that the directory listing reported.
#[py_class(module = "posix", system, members = [MEMBERS, GENERIC])]
pub struct DirEntry {
    header: Header,
    name: Value,
    path: Value,
    #[untraced]
    dir_fd: DirFd,
    inode: u64,
    #[untraced]
    kind: FileType,
    /// Cached stat results, indexed by whether symbolic links are followed.
    cached_stats: [Field<Option<Value>>; 2],
}

gantry_runtime::impl_generic_classes!(DirEntry);

impl DirEntry {
    /// Returns whether the entry's file type is `kind`.
    fn has_kind(&self, vm: &Vm, kind: FileType, follows_links: bool) -> PyResult<bool> {
        if self.kind != FileType::Unknown && !(follows_links && self.kind == FileType::Symlink) {
            return Ok(self.kind == kind);
        }
        let status = vm.catch_exception::<exc::FileNotFoundError, _>(self.stat(vm, follows_links))?;
        let mode = status.and_then(|status| status.downcast::<Tuple>()?.get(0)?.as_small_int());
        Ok(mode.is_some_and(|mode| FileType::from_raw_mode(mode as u32) == kind))
    }
}

#[py_methods]
impl DirEntry {
    #[py(getter)]
    fn name(&self) -> Value {
        self.name
    }

    #[py(getter)]
    fn path(&self) -> Value {
        self.path
    }

    fn __fspath__(&self) -> Value {
        self.path
    }

    /// Returns the entry's inode number.
    fn inode(&self) -> u64 {
        self.inode
    }

    /// Returns the entry's `stat_result`, which is cached after the first call.
    #[py(signature = (*, follow_symlinks = true))]
    fn stat(&self, vm: &Vm, follow_symlinks: bool) -> PyResult {
        let follows_links = follow_symlinks && self.is_symlink(vm)?;
        let cache = &self.cached_stats[usize::from(follows_links)];
        if let Some(status) = cache.get() {
            return Ok(status);
        }
        let encoded = CString::new(os::path::to_bytes(vm, self.path)?).unwrap_or_default();
        let flags = if follows_links { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        let status = stat_path(vm, &Path { object: self.path, encoded, fd: None }, self.dir_fd, flags)?;
        cache.set(self, Some(status));
        Ok(status)
    }

    /// Returns whether the entry is a directory.
    #[py(signature = (*, follow_symlinks = true))]
    fn is_dir(&self, vm: &Vm, follow_symlinks: bool) -> PyResult<bool> {
        self.has_kind(vm, FileType::Directory, follow_symlinks)
    }

    /// Returns whether the entry is a regular file.
    #[py(signature = (*, follow_symlinks = true))]
    fn is_file(&self, vm: &Vm, follow_symlinks: bool) -> PyResult<bool> {
        self.has_kind(vm, FileType::RegularFile, follow_symlinks)
    }

    /// Returns whether the entry is a symbolic link.
    fn is_symlink(&self, vm: &Vm) -> PyResult<bool> {
        self.has_kind(vm, FileType::Symlink, false)
    }

    /// Returns False, since only Windows has junctions.
    fn is_junction(&self) -> bool {
        false
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("<DirEntry {}>", vm.repr(self.name)?))
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the entry names of the directory `path`, in unspecified order.
    #[py(signature = (path = Value::NONE))]
    fn listdir(vm: &Vm, path: Value) -> PyResult<Gc<List>> {
        let path = Path::from_optional_path_or_fd(vm, path, ("listdir", "path"))?;
        vm.audit("os.listdir", || [path.object])?;
        let (mut listing, names) = (Listing::open(vm, &path)?, List::new());
        while let Some(record) = listing.next_record(vm).map_err(|errno| path.raise_error(vm, errno))? {
            names.push(path.create_name_object(record.name.to_bytes()));
        }
        Ok(names)
    }

    /// Returns an iterator over the entries of the directory `path`.
    #[py(signature = (path = Value::NONE))]
    fn scandir(vm: &Vm, path: Value) -> PyResult {
        let path = Path::from_optional_path_or_fd(vm, path, ("scandir", "path"))?;
        vm.audit("os.scandir", || [path.object])?;
        let listing = RefCell::new(Some(Listing::open(vm, &path)?));
        let iterator = ScandirIterator { header: Header::new(), listing, object: path.object, path }.alloc().as_value();
        gc::register_late_finalizer(iterator);
        Ok(iterator)
    }
}
