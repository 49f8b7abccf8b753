//! The history list and its files, which have GNU Readline's format: one entry per line.

use super::{audit_open, get_editor};
use gantry_modules::os::Errno;
use gantry_modules::os::path::{self, EncodedPath};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CString, OsStr};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// The entries, oldest first.
pub static ENTRIES: Global<RefCell<VecDeque<CString>>> = Global::new(RefCell::new(VecDeque::new()));
/// The number of lines that a history file keeps, or a negative number for all.
static FILE_LENGTH_LIMIT: Global<Cell<i32>> = Global::new(Cell::new(-1));
static ADDS_INPUT: Global<Cell<bool>> = Global::new(Cell::new(true));

fn add_entry(line: CString) {
    let (limit, mut entries) = (get_editor().get_history_limit(), ENTRIES.borrow_mut());
    entries.push_back(line);
    let excess_count = entries.len().saturating_sub(limit.unwrap_or(usize::MAX));
    entries.drain(..excess_count);
}

/// Adds a `line` that the user has entered, unless it is empty or repeats the last entry.
pub fn record_input(line: &[u8]) {
    let is_repeated = ENTRIES.borrow().back().is_some_and(|last| last.as_bytes() == line);
    if let Some(line) = CString::new(line).ok().filter(|line| ADDS_INPUT.get() && !line.is_empty() && !is_repeated) {
        add_entry(line);
    }
}

/// Returns the last `count` entries as the contents of a file.
fn format_last_entries(count: usize) -> Vec<u8> {
    let entries = ENTRIES.borrow();
    let lines = entries.iter().skip(entries.len().saturating_sub(count));
    lines.flat_map(|line| line.as_bytes().iter().chain(b"\n")).copied().collect()
}

fn get_file_length_limit() -> Option<usize> {
    FILE_LENGTH_LIMIT.get().try_into().ok()
}

/// Replaces the contents of `path`: atomically if it is a regular file, since other processes may share it.
fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let write = |path: &Path| {
        fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?.write_all(contents)
    };
    let Some(target) = path.canonicalize().ok().filter(|target| target.is_file()) else { return write(path) };
    let temporary = target.with_added_extension(format!("{}.tmp", std::process::id()));
    write(&temporary).and_then(|()| fs::rename(&temporary, &target)).or_else(|_| {
        _ = fs::remove_file(&temporary);
        write(&target)
    })
}

fn append_to_file(path: &Path, contents: &[u8], length_limit: Option<usize>) -> io::Result<()> {
    fs::File::options().append(true).open(path)?.write_all(contents)?;
    let Some(length_limit) = length_limit else { return Ok(()) };
    let contents = fs::read(path)?;
    let lines: Vec<_> = contents.split_inclusive(|&byte| byte == b'\n').collect();
    match lines.len().saturating_sub(length_limit) {
        0 => Ok(()),
        excess_count => replace_file(path, &lines[excess_count..].concat()),
    }
}

/// Runs `access` without the GIL on the file `filename`, or by default on `~/.history`.
fn access_file<T>(
    vm: &Vm,
    filename: OrNone<EncodedPath>,
    mode: &str,
    access: impl FnOnce(&Path) -> io::Result<T> + Send,
) -> PyResult<T> {
    let name = filename.0.map(|path| path.0);
    audit_open(vm, name.as_deref(), "~/.history", mode)?;
    let path = name.map(|name| PathBuf::from(OsStr::from_bytes(name.as_bytes())));
    let path = path.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".history"));
    gantry_modules::io::flush_files();
    vm.without_gil(|| access(&path)).map_err(|error| Errno::from(error).raise(vm))
}

fn check_position(vm: &Vm, position: i32) -> PyResult<usize> {
    match usize::try_from(position) {
        Ok(index) if index < ENTRIES.borrow().len() => Ok(index),
        Ok(_) => Err(vm.value_error(format!("No history item at position {position}"))),
        Err(_) => Err(vm.value_error("History index cannot be negative")),
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Appends the lines of a history file to the history. The default is `~/.history`.
    fn read_history_file(vm: &Vm, filename: OrNone<EncodedPath>) -> PyResult<()> {
        let contents = access_file(vm, filename, "r", |path| fs::read(path))?;
        let lines = contents.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        lines.filter(|line| !line.is_empty()).filter_map(|line| CString::new(line).ok()).for_each(add_entry);
        Ok(())
    }

    /// Replaces a history file with the history. The default is `~/.history`.
    fn write_history_file(vm: &Vm, filename: OrNone<EncodedPath>) -> PyResult<()> {
        let contents = format_last_entries(get_file_length_limit().unwrap_or(usize::MAX));
        access_file(vm, filename, "w", |path| replace_file(path, &contents))
    }

    /// Appends the last `nelements` entries to an existing history file. The default is `~/.history`.
    fn append_history_file(vm: &Vm, nelements: i32, filename: OrNone<EncodedPath>) -> PyResult<()> {
        let count = usize::try_from(nelements).map_err(|_| vm.value_error("nelements must be positive"))?;
        let (contents, length_limit) = (format_last_entries(count), get_file_length_limit());
        access_file(vm, filename, "a", |path| append_to_file(path, &contents, length_limit))
    }

    /// Returns the number of lines that a history file keeps. A negative number means all.
    fn get_history_length() -> i32 {
        FILE_LENGTH_LIMIT.get()
    }

    /// Sets the number of lines that a history file keeps. A negative `length` means all.
    fn set_history_length(length: i32) {
        FILE_LENGTH_LIMIT.set(length);
    }

    /// Sets whether `input` adds its lines to the history.
    fn set_auto_history(enabled: bool) {
        ADDS_INPUT.set(enabled);
    }

    /// Appends `string` to the history.
    fn add_history(vm: &Vm, string: Gc<Str>) -> PyResult<()> {
        path::to_c_string(vm, string).map(add_entry)
    }

    /// Removes all entries from the history.
    fn clear_history() {
        ENTRIES.borrow_mut().clear();
    }

    /// Returns the number of entries in the history.
    fn get_current_history_length() -> usize {
        ENTRIES.borrow().len()
    }

    /// Returns the entry at the one-based `index`, or None if there is none.
    fn get_history_item(index: i32) -> Option<Gc<Str>> {
        ENTRIES.borrow().get(usize::try_from(index).ok()?.checked_sub(1)?).map(|line| path::decode(line.as_bytes()))
    }

    /// Removes the entry at the zero-based position `pos`.
    fn remove_history_item(vm: &Vm, pos: i32) -> PyResult<()> {
        check_position(vm, pos).map(|index| _ = ENTRIES.borrow_mut().remove(index))
    }

    /// Replaces the entry at the zero-based position `pos` with `line`.
    fn replace_history_item(vm: &Vm, pos: i32, line: Gc<Str>) -> PyResult<()> {
        let line = path::to_c_string(vm, line)?;
        check_position(vm, pos).map(|index| ENTRIES.borrow_mut()[index] = line)
    }
}
