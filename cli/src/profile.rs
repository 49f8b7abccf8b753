//! The profiler's command-line options.

use gantry_profiler::{Command, Destination, ReportOptions, SessionRole};
use gantry_runtime::system::write_stderr;
use lexopt::prelude::*;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct ProfileOptions {
    report: ReportOptions,
    command: Option<Command>,
    duration: Option<Duration>,
}

fn exit_with_error(message: &str, status: i32) -> ! {
    write_stderr(format_args!("gantry: {message}\n"));
    std::process::exit(status)
}

impl ProfileOptions {
    /// Parses `option` and its values from `parser`. Returns false if it is not one of the profiler's options.
    pub fn parse_option(&mut self, option: &str, parser: &mut lexopt::Parser) -> Result<bool, lexopt::Error> {
        let mut command = None;
        match option {
            "profile" => {
                let path = parser.optional_value().map(std::path::absolute).transpose();
                let path = path.map_err(|error| format!("--profile: {error}"))?;
                self.report.destinations.push(path.map_or(Destination::StandardError, Destination::File));
            }
            "profile-rows" => self.report.max_rows = Some(parser.value()?.parse()?),
            "profile-module" => self.report.modules.extend(parser.value()?.string()?.split(',').map(String::from)),
            "profile-load" => command = Some(Command::Load(parser.value()?.into())),
            "profile-compare" => {
                let mut parse_path = || parser.value().map_err(|_| "--profile-compare takes two JSON profiles");
                command = Some(Command::Compare(parse_path()?.into(), parse_path()?.into()));
            }
            "profile-snapshot" => command = Some(Command::Snapshot { pid: parser.value()?.parse()?, duration: None }),
            "profile-seconds" => {
                let duration = Duration::try_from_secs_f64(parser.value()?.parse()?);
                self.duration = Some(duration.map_err(|error| format!("--profile-seconds: {error}"))?);
            }
            _ => return Ok(false),
        }
        match command.and_then(|command| self.command.replace(command)) {
            Some(_) => Err("only one of --profile-load, --profile-compare and --profile-snapshot can be given".into()),
            None => Ok(true),
        }
    }

    /// Runs the profiler's command and exits, if there is one. Otherwise returns this process's role in a session.
    ///
    /// # Safety
    /// The process must have only one thread.
    pub unsafe fn apply(&self, has_program: bool) -> Option<SessionRole> {
        let reject_usage = |message: &str| -> ! { exit_with_error(message, crate::USAGE_EXIT_STATUS) };
        let command = match (self.command.clone(), self.duration) {
            (Some(Command::Snapshot { pid, .. }), duration) => Some(Command::Snapshot { pid, duration }),
            (_, Some(_)) => reject_usage("--profile-seconds needs --profile-snapshot"),
            (command, None) => command,
        };
        if let Some(command) = command {
            if has_program {
                reject_usage("--profile-load, --profile-compare and --profile-snapshot do not run a program");
            }
            gantry_profiler::run_command(&command, &self.report).unwrap_or_else(|error| exit_with_error(&error, 1));
            std::process::exit(0)
        }
        gantry_lifecycle::PROFILER_MODULE.get_or_init(|| &gantry_profiler::MODULE);
        // SAFETY: the caller guarantees that no other thread exists.
        unsafe { gantry_profiler::prepare_session(&self.report) }.unwrap_or_else(|error| reject_usage(&error))
    }
}
