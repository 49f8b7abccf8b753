//! The files in which a session's processes exchange their profiles.
//!
//! A process has the name `PID-START-NONCE`. `NAME.json` is its latest part, and `NAME.active` exists while it answers
//! requests. The parts of processes that have exited are merged into one file, so that a long session stays small.

use super::directory::request_parts;
use crate::capture::read_clock_nanoseconds;
use crate::model::Profile;
use crate::model::builder::ProfileMerger;
use crate::model::loading::parse_profile;
use rustix::fs::{FlockOperation, flock};
use rustix::time::ClockId;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_EXITED_PARTS: usize = 16;
const MERGED_NAME: &str = "0-merged";
const KILLED_NOTE: &str = "A process was killed before it could write its profile, so its last seconds are missing.";

pub struct PartWriter {
    directory: PathBuf,
    name: String,
    /// Locked while a part is being written, so that an earlier part cannot replace the final one.
    is_registered: Mutex<bool>,
}

/// Returns `PID-START`, which identifies the process `pid` if it is running.
fn identify_process(pid: u32) -> Option<String> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    Some(format!("{pid}-{}", fields.nth(18)?))
}

fn parse_process_id(name: &str) -> u32 {
    name.split('-').next().and_then(|pid| pid.parse().ok()).unwrap_or(0)
}

fn is_running(name: &str) -> bool {
    identify_process(parse_process_id(name)).is_some_and(|identity| name.starts_with(&(identity + "-")))
}

fn get_path(directory: &Path, name: &str, extension: &str) -> PathBuf {
    directory.join(name).with_extension(extension)
}

/// Returns the names that have a file with `extension`, in order of process id.
fn list_names(directory: &Path, extension: &str) -> Vec<String> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = paths.filter(|path| path.extension().is_some_and(|other| other == extension));
    let mut names: Vec<String> = paths.filter_map(|path| Some(path.file_stem()?.to_str()?.into())).collect();
    names.sort_by_key(|name| parse_process_id(name));
    names
}

fn write_part(directory: &Path, name: &str, profile: &Profile) -> io::Result<()> {
    let temporary_path = get_path(directory, name, "tmp");
    _ = fs::remove_file(&temporary_path);
    let mut file = File::create_new(&temporary_path)?;
    // The reader may be another user, whatever this process's umask is.
    file.set_permissions(fs::Permissions::from_mode(0o644))?;
    file.write_all(&serde_json::to_vec(profile)?)?;
    fs::rename(temporary_path, get_path(directory, name, "json"))
}

/// Adds the part `name` to `merger`, or a note if it cannot be read.
fn merge_part(directory: &Path, name: &str, merger: &mut ProfileMerger) {
    let (mut bytes, path) = (Vec::new(), get_path(directory, name, "json"));
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let result = file.and_then(|mut file| file.read_to_end(&mut bytes)).map_err(|error| error.to_string());
    match result.and_then(|_| parse_profile(&bytes)) {
        Ok(profile) => merger.add_profile(profile),
        Err(error) => merger.add_note(format!("The profile of a process could not be read: {error}.")),
    }
}

/// Calls `callback` while `directory` is locked against the merging of exited parts, or after `timeout`.
fn with_directory_lock(directory: &Path, timeout: Duration, callback: impl FnOnce(bool)) {
    let (file, start_time) = (File::open(directory).ok(), Instant::now());
    let lock = |operation| file.as_ref().is_some_and(|file| flock(file, operation).is_ok());
    let mut is_locked = lock(FlockOperation::NonBlockingLockExclusive);
    while !is_locked && file.is_some() && start_time.elapsed() < timeout {
        std::thread::sleep(POLL_INTERVAL);
        is_locked = lock(FlockOperation::NonBlockingLockExclusive);
    }
    callback(is_locked);
    // Closing the file would not release the lock if another thread has forked.
    lock(FlockOperation::Unlock);
}

fn merge_exited_parts(directory: &Path) {
    with_directory_lock(directory, Duration::ZERO, |is_locked| {
        let exited_names: Vec<_> = list_names(directory, "json").into_iter().filter(|name| !is_running(name)).collect();
        if !is_locked || exited_names.len() <= MAX_EXITED_PARTS {
            return;
        }
        let mut merger = ProfileMerger::default();
        exited_names.iter().for_each(|name| merge_part(directory, name, &mut merger));
        for name in list_names(directory, "active").iter().filter(|name| !is_running(name)) {
            if fs::remove_file(get_path(directory, name, "active")).is_ok() {
                merger.add_note(KILLED_NOTE.into());
            }
        }
        if write_part(directory, MERGED_NAME, &merger.into_profile()).is_ok() {
            for name in exited_names.iter().filter(|name| *name != MERGED_NAME) {
                _ = fs::remove_file(get_path(directory, name, "json"));
            }
        }
    });
}

/// Asks the running processes for their parts, and adds all parts to `merger`. Returns the ids of those processes.
pub fn collect_parts(directory: &Path, merger: &mut ProfileMerger) -> Vec<u32> {
    let get_revision = |name: &str| {
        let metadata = fs::metadata(get_path(directory, name, "json")).ok()?;
        Some((metadata.ino(), metadata.mtime(), metadata.mtime_nsec()))
    };
    let is_active = |name: &str| get_path(directory, name, "active").exists();
    let mut awaited_parts: Vec<_> =
        list_names(directory, "active").into_iter().map(|name| (get_revision(&name), name)).collect();
    let start_time = Instant::now();
    _ = request_parts(directory);
    loop {
        awaited_parts.retain(|(revision, name)| get_revision(name) == *revision && is_active(name) && is_running(name));
        if awaited_parts.is_empty() || start_time.elapsed() > ANSWER_TIMEOUT {
            break;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    for (_, name) in awaited_parts {
        let pid = parse_process_id(&name);
        merger.add_note(format!("Process {pid} did not answer, so its last seconds are missing."));
    }
    with_directory_lock(directory, ANSWER_TIMEOUT, |_| {
        list_names(directory, "json").iter().for_each(|name| merge_part(directory, name, merger));
    });
    let (running_names, other_names): (Vec<_>, Vec<_>) =
        list_names(directory, "active").into_iter().partition(|name| is_running(name));
    if other_names.iter().any(|name| is_active(name)) {
        merger.add_note(KILLED_NOTE.into());
    }
    running_names.iter().map(|name| parse_process_id(name)).collect()
}

impl PartWriter {
    pub fn register(directory: &Path) -> PartWriter {
        let identity = identify_process(std::process::id()).unwrap_or_else(|| std::process::id().to_string());
        // `exec` keeps the process's identity.
        let name = format!("{identity}-{}", read_clock_nanoseconds(ClockId::Monotonic));
        _ = File::create_new(get_path(directory, &name, "active"));
        PartWriter { directory: directory.into(), name, is_registered: Mutex::new(true) }
    }

    pub fn write_part(&self, profile: &Profile) {
        let is_registered = self.is_registered.lock().unwrap_or_else(PoisonError::into_inner);
        if *is_registered {
            _ = write_part(&self.directory, &self.name, profile);
        }
    }

    pub fn write_final_part(&self, profile: &Profile) {
        *self.is_registered.lock().unwrap_or_else(PoisonError::into_inner) = false;
        // If the write fails, the remaining marker causes a note in the report.
        if write_part(&self.directory, &self.name, profile).is_ok() {
            _ = fs::remove_file(get_path(&self.directory, &self.name, "active"));
        }
        merge_exited_parts(&self.directory);
    }

    /// Removes this process's files.
    pub fn unregister(&self) {
        *self.is_registered.lock().unwrap_or_else(PoisonError::into_inner) = false;
        for extension in ["json", "active"] {
            _ = fs::remove_file(get_path(&self.directory, &self.name, extension));
        }
    }
}
