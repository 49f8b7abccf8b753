//! A session is one run with `--profile`: its root process, and every Gantry process that descends from it.
//!
//! Each process records its own profile, and writes it to the session's directory when it exits, when it is asked to,
//! and now and then in case it is killed. The root, or a snapshot, merges those parts.

pub mod directory;
pub mod parts;
pub mod service;
mod termination;

use crate::model::Profile;
use crate::model::builder::ProfileMerger;
use crate::output::{self, ReportOptions};
use crate::record::{self, DetailLevel, Recording};
use directory::SessionDirectory;
use gantry_runtime::system::write_stderr;
use gantry_runtime::{Global, Vm};
use parts::PartWriter;
use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

/// Names the session's directory to the processes that are started by `exec`.
const DIRECTORY_VARIABLE: &str = "GANTRY_PROFILE_SESSION";
/// Unprofiled child processes get a note if their CPU time exceeds both this and a fifth of the profile's.
const MIN_UNPROFILED_SECONDS: f64 = 0.25;

/// What `prepare_session` found out before the runtime started.
pub struct SessionRole {
    /// `None` if the directory could not be created.
    directory: Option<SessionDirectory>,
    /// Set in the root process.
    report_options: Option<ReportOptions>,
}

struct Session {
    role: SessionRole,
    recording: Recording,
    writer: Option<Arc<PartWriter>>,
}

static SESSION: Global<RefCell<Option<Session>>> = Global::new(RefCell::new(None));

/// Creates a session if `options` has a destination, and otherwise joins the parent process's, if it has one.
///
/// # Safety
/// The process must have only one thread, since this sets an environment variable.
pub unsafe fn prepare_session(options: &ReportOptions) -> Result<Option<SessionRole>, String> {
    if options.destinations.is_empty() {
        let directory = std::env::var_os(DIRECTORY_VARIABLE).and_then(|path| SessionDirectory::join(path.into()).ok());
        return Ok(directory.map(|directory| SessionRole { directory: Some(directory), report_options: None }));
    }
    options.check_destinations()?;
    let directory = SessionDirectory::create()
        .inspect_err(|error| write_stderr(format_args!("gantry: child processes will not be profiled: {error}\n")))
        .ok();
    if let Some(directory) = &directory {
        // SAFETY: the caller guarantees that no other thread exists.
        unsafe { std::env::set_var(DIRECTORY_VARIABLE, directory.path()) };
    }
    Ok(Some(SessionRole { directory, report_options: Some(options.clone()) }))
}

/// Starts profiling. Must be called after the JIT has started, and before any Python code runs.
pub fn start_session(vm: &Vm, role: SessionRole) {
    role.directory.as_ref().inspect(|directory| service::set_control(directory.control()));
    let recording = Recording::start(vm);
    let writer = role.directory.as_ref().map(|directory| Arc::new(PartWriter::register(directory.path())));
    SESSION.replace(Some(Session { role, recording, writer }));
    termination::install_handler();
}

pub(crate) fn rejoin_after_fork() {
    if let Some(Session { role, writer, .. }) = &mut *SESSION.borrow_mut() {
        role.report_options = None;
        *writer = role.directory.as_ref().map(|directory| Arc::new(PartWriter::register(directory.path())));
    }
}

pub(crate) fn get_directory_path() -> Option<PathBuf> {
    Some(SESSION.borrow().as_ref()?.role.directory.as_ref()?.path().into())
}

/// Returns this process's part so far, and its writer. The root needs no checkpoint, since it writes the report.
fn export_part(is_checkpoint: bool) -> Option<(Arc<PartWriter>, Profile)> {
    let session = SESSION.borrow();
    let session = session.as_ref().filter(|session| !is_checkpoint || session.role.report_options.is_none())?;
    let level = if is_checkpoint { DetailLevel::Sampled } else { DetailLevel::Listings };
    Some((session.writer.clone()?, session.recording.export_profile(level)))
}

/// Ends this process's part of the session, and writes the report if it is the root. Returns false if that failed.
pub fn finish_session() -> bool {
    let Some(Session { role, recording, writer }) = record::is_recorded_process().then(|| SESSION.take()).flatten()
    else {
        return true;
    };
    termination::mark_finishing();
    let needs_listings = role.report_options.as_ref().is_none_or(ReportOptions::needs_listings);
    let profile =
        recording.export_profile(if needs_listings { DetailLevel::Listings } else { DetailLevel::Compilations });
    record::stop_recorder();
    let is_written = match (&role.report_options, writer) {
        (Some(options), writer) => {
            writer.inspect(|writer| writer.unregister());
            let profile = collect_final_profile(profile, role.directory.as_ref());
            let result = output::write_new_profile(profile, options);
            result.inspect_err(|error| write_stderr(format_args!("gantry: {error}\n"))).is_ok()
        }
        (None, writer) => {
            writer.inspect(|writer| writer.write_final_part(&profile));
            true
        }
    };
    if let Some(directory) = role.directory {
        directory.leave();
    }
    termination::mark_finished();
    is_written
}

fn get_waited_children_seconds() -> f64 {
    // SAFETY: zero is valid for this C structure, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

fn collect_final_profile(own_profile: Profile, directory: Option<&SessionDirectory>) -> Profile {
    let sum_times = |profile: &Profile| {
        profile.background_seconds + profile.stack_times.iter().map(|time| time.seconds).sum::<f64>()
    };
    let (own_seconds, mut merger) = (sum_times(&own_profile), ProfileMerger::default());
    merger.add_profile(own_profile);
    let running_process_ids = directory.map(|directory| parts::collect_parts(directory.path(), &mut merger));
    let mut profile = merger.into_profile();
    // The helper processes of `multiprocessing` always exit just after their parent.
    let daemon = profile.processes.iter().find(|process| {
        running_process_ids.iter().flatten().any(|&pid| pid == process.pid)
            && !process.command.contains("multiprocessing")
    });
    if let Some(pid) = daemon.map(|process| process.pid) {
        profile.add_note(format!("Process {pid} is still running. `gantry --profile-snapshot={pid}` reports on it."));
    }
    let total_seconds = sum_times(&profile);
    let unprofiled_seconds = get_waited_children_seconds() - (total_seconds - own_seconds);
    if unprofiled_seconds > MIN_UNPROFILED_SECONDS.max(total_seconds / 5.0) {
        profile.add_note(format!(
            "Child processes used another {unprofiled_seconds:.1} s. A child is profiled only if it runs Gantry and \
             inherits {DIRECTORY_VARIABLE}."
        ));
    }
    profile
}
