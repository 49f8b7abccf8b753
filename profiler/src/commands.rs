//! The commands that report on existing profiles or running processes, instead of running a program.

use crate::model::Profile;
use crate::model::builder::ProfileMerger;
use crate::model::loading::load_profile;
use crate::output::{self, Destination, ReportOptions};
use crate::session::{directory, parts};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Command {
    Load(PathBuf),
    Compare(PathBuf, PathBuf),
    /// Reports on the session of the process `pid`: since its start, or over the next `duration`.
    Snapshot {
        pid: u32,
        duration: Option<Duration>,
    },
}

/// Writes to standard output if `options` names no file.
pub fn run_command(command: &Command, options: &ReportOptions) -> Result<(), String> {
    let mut options = options.clone();
    options.destinations.retain(|destination| matches!(destination, Destination::File(_)));
    if options.destinations.is_empty() {
        options.destinations.push(Destination::StandardOutput);
    }
    options.check_destinations()?;
    match command {
        Command::Load(path) => output::write_report(load_profile(path)?, &options),
        Command::Compare(old, new) => output::write_comparison(load_profile(old)?, load_profile(new)?, &options),
        Command::Snapshot { pid, duration } => {
            output::write_new_profile(take_snapshot(&directory::find_process_session(*pid)?, *duration)?, &options)
        }
    }
}

pub fn take_snapshot(directory: &Path, duration: Option<Duration>) -> Result<Profile, String> {
    let collect_parts = || {
        let mut merger = ProfileMerger::default();
        parts::collect_parts(directory, &mut merger);
        directory.exists().then_some(merger).ok_or("the profiled program has exited")
    };
    let Some(duration) = duration else { return Ok(collect_parts()?.into_profile()) };
    let earlier_profile = collect_parts()?.into_profile();
    std::thread::sleep(duration);
    let mut merger = collect_parts()?;
    merger.subtract_profile(earlier_profile);
    Ok(merger.into_profile())
}
