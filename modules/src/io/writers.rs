//! Finalizes an unreachable writer before its file is accessed again.
//!
//! `flush_registry` handles the native buffers. A wrapper written in Python, such as `GzipFile` or `ZipFile`, buffers
//! data that only its finalizer writes. A collection therefore runs before the process reopens or stats a file that it
//! still has open for writing, and before it spawns a child process or exits without interpreter shutdown.

use crate::os::DirFd;
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, Likelihood, gc};
use rustix::fs::{AtFlags, Stat};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CStr;

/// A file's device and inode numbers.
type FileId = (u64, u64);

struct Writer {
    /// The result of `count_collections` when the file was opened.
    collection_count_at_open: u64,
    /// The number of `estimate_likelihood` calls for this writer.
    check_count: u32,
    is_inherited: bool,
}

/// Every `FileIO` that is open for writing to a regular file, keyed by `FileId` and file descriptor.
static WRITERS: Global<RefCell<BTreeMap<(FileId, i32), Writer>>> = Global::new(RefCell::new(BTreeMap::new()));

type SpawnHook = fn(&Vm);

/// Called before a process is started. `_sqlite3` sets it, to release the database locks of unreachable objects.
pub static SPAWN_HOOK: Global<Cell<Option<SpawnHook>>> = Global::new(Cell::new(None));

/// A key in `WRITERS`. Dropping it removes the entry.
pub struct WriterRegistration((FileId, i32));

impl WriterRegistration {
    pub fn new(status: &Stat, fd: i32) -> Self {
        let key = ((status.st_dev, status.st_ino), fd);
        WRITERS
            .borrow_mut()
            .insert(key, Writer { collection_count_at_open: count_collections(), check_count: 0, is_inherited: false });
        WriterRegistration(key)
    }
}

impl Drop for WriterRegistration {
    fn drop(&mut self) {
        WRITERS.borrow_mut().remove(&self.0);
    }
}

fn count_collections() -> u64 {
    let statistics = gc::get_statistics();
    statistics.minor_collections + statistics.major_collections
}

impl Writer {
    /// Increments `check_count`, and returns the likelihood that the writer is unreachable. Uses exponential backoff
    /// for a writer that has survived a collection.
    fn estimate_likelihood(&mut self) -> Likelihood {
        self.check_count = self.check_count.saturating_add(1);
        match self.collection_count_at_open == count_collections() {
            true => Likelihood::OnlyIfYoung,
            false => Likelihood::for_attempt(self.check_count),
        }
    }
}

/// Finalizes the unreachable writers of the file that `status` describes. Returns whether it had any writers.
#[inline]
pub fn finalize_file_writers(vm: &Vm, status: &Stat) -> bool {
    let file = (status.st_dev, status.st_ino);
    let get_key_range = || (file, 0)..=(file, i32::MAX);
    let likelihood =
        WRITERS.borrow_mut().range_mut(get_key_range()).map(|(_, writer)| writer.estimate_likelihood()).max();
    likelihood
        .map(|likelihood| vm.finalize_until(likelihood, || WRITERS.borrow().range(get_key_range()).next().is_none()))
        .is_some()
}

/// Like `finalize_file_writers`, before `path` is opened with `flags`, which may truncate it.
pub fn finalize_path_writers(vm: &Vm, directory_fd: DirFd, path: &CStr, flags: i32) {
    let may_have_writer = !WRITERS.borrow().is_empty() && flags & libc::O_EXCL == 0;
    if may_have_writer && let Ok(status) = rustix::fs::statat(directory_fd, path, AtFlags::empty()) {
        finalize_file_writers(vm, &status);
    }
}

/// Finalizes unreachable writers and flushes buffered files, so that a new child process can read their data.
pub fn flush_before_spawn(vm: &Vm) {
    let writer_count = WRITERS.borrow().len();
    let likelihood = WRITERS.borrow_mut().values_mut().map(Writer::estimate_likelihood).max();
    let was_any_closed =
        likelihood.is_some_and(|likelihood| vm.finalize_until(likelihood, || WRITERS.borrow().len() < writer_count));
    if was_any_closed && !WRITERS.borrow().is_empty() {
        // A minor collection finalizes only young writers, so old unreachable writers may remain.
        return flush_before_spawn(vm);
    }
    SPAWN_HOOK.get().inspect(|hook| hook(vm));
    super::flush_files();
}

/// Sets `is_inherited` on every writer. Called in the child process after a fork.
pub fn mark_writers_inherited() {
    WRITERS.borrow_mut().values_mut().for_each(|writer| writer.is_inherited = true);
}

/// Finalizes unreachable objects and flushes buffered files, before `_exit` or `exec` skips interpreter shutdown.
pub fn finalize_before_exit(vm: &Vm) {
    let has_own_writer = WRITERS.borrow().values().any(|writer| !writer.is_inherited);
    vm.wait_for_finalizer_threads(true);
    vm.finalize_until(if has_own_writer { Likelihood::Certain } else { Likelihood::OnlyIfYoung }, || false);
    super::flush_files();
    gantry_runtime::profiling::RUNTIME_HOOKS.get().inspect(|hooks| (hooks.on_abrupt_exit)());
}
