//! The `gantry_profiler` module.

use crate::commands::take_snapshot;
use crate::output::{self, Destination, ReportOptions};
use crate::record::{self, DetailLevel, Recording};
use crate::{analysis, model, session};
use gantry_modules::os::path;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub static MODULE: ModuleDef = ModuleDef {
    name: "gantry_profiler",
    doc: "Gantry's sampling profiler, for a region of a program or a snapshot of a running one.",
    functions: &[Functions::MEMBERS],
    classes: &[Profile::class],
    init: |_, _| Ok(()),
};

enum State {
    New,
    Running(Recording),
    Stopped(Box<model::Profile>),
}

/// Profiles every thread of this process between `start` and `stop`, or during a `with` statement.
///
/// If `path` is given, stopping saves the report there.
#[py_class(name = "Profile", module = "gantry_profiler")]
struct Profile {
    header: Header,
    #[untraced]
    options: ReportOptions,
    #[untraced]
    state: RefCell<State>,
}

/// Returns the options that write to `path`, or raises OSError if it cannot be written.
fn create_options(vm: &Vm, path: Value) -> PyResult<ReportOptions> {
    let raise_error =
        |error: std::io::Error| vm.os_error_with_filename(error.raw_os_error().unwrap_or(libc::EINVAL), path);
    let file_path = PathBuf::from(std::ffi::OsStr::from_bytes(path::to_bytes(vm, path)?));
    let file_path = std::path::absolute(file_path).map_err(raise_error)?;
    output::check_writable(&file_path).map_err(raise_error)?;
    Ok(ReportOptions { destinations: vec![Destination::File(file_path)], ..ReportOptions::default() })
}

impl Profile {
    fn clone_result(&self, vm: &Vm) -> PyResult<model::Profile> {
        match &*self.state.borrow() {
            State::Stopped(profile) => Ok((**profile).clone()),
            _ => Err(vm.runtime_error("the profile has not been stopped")),
        }
    }

    fn write_report(&self, vm: &Vm, options: &ReportOptions) -> PyResult<()> {
        let profile = self.clone_result(vm)?;
        vm.without_gil(|| output::write_new_profile(profile, options)).map_err(|error| vm.error::<exc::OSError>(error))
    }
}

#[py_methods]
impl Profile {
    #[py(signature = (path = Value::NONE))]
    fn __new__(class: Gc<Class>, vm: &Vm, path: Value) -> PyResult<Gc<Self>> {
        let options = path.to_option().map(|path| create_options(vm, path)).transpose()?.unwrap_or_default();
        Ok(Profile { header: Header::new(), options, state: RefCell::new(State::New) }.alloc_as(class))
    }

    /// Starts sampling, and discards any earlier result.
    fn start(&self, vm: &Vm) -> PyResult<()> {
        if matches!(*self.state.borrow(), State::Running(_)) {
            return Err(vm.runtime_error("the profile has already been started"));
        }
        self.state.replace(State::Running(Recording::start(vm)));
        Ok(())
    }

    /// Stops sampling.
    fn stop(&self, vm: &Vm) -> PyResult<()> {
        let profile = match &*self.state.borrow() {
            State::Running(recording) => recording.export_profile(DetailLevel::Listings),
            _ => return Err(vm.runtime_error("the profile is not running")),
        };
        self.state.replace(State::Stopped(Box::new(profile)));
        // This stops the timers if no other recording is in progress.
        record::drain_samples();
        if self.options.destinations.is_empty() { Ok(()) } else { self.write_report(vm, &self.options) }
    }

    /// Writes the report to `path`, whose extension selects the format.
    #[py(signature = (path))]
    fn save(&self, vm: &Vm, path: Value) -> PyResult<()> {
        self.write_report(vm, &create_options(vm, path)?)
    }

    /// Returns the text report.
    fn format_report(&self, vm: &Vm) -> PyResult<String> {
        let mut profile = self.clone_result(vm)?;
        Ok(vm.without_gil(|| {
            analysis::sources::attach_sources(&mut profile);
            analysis::analyze_profile(&mut profile, &[]);
            output::text::render_text(&profile, None)
        }))
    }

    /// Starts sampling, and returns the profile. Signature: `($self, /)`
    fn __enter__(this: Gc<Profile>, vm: &Vm) -> PyResult<Gc<Profile>> {
        this.start(vm).map(|()| this)
    }

    /// Stops sampling. Signature: `($self, /, *exc_info)`
    fn __exit__(&self, vm: &Vm, _exc_info: &[Value]) -> PyResult<()> {
        self.stop(vm)
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Writes the report so far of the program, which was started with `--profile`, to `path`.
    #[py(signature = (path))]
    fn save_snapshot(vm: &Vm, path: Value) -> PyResult<()> {
        let directory = session::get_directory_path().filter(|_| record::is_recorded_process());
        let directory = directory.ok_or_else(|| vm.runtime_error("the program was not started with --profile"))?;
        let options = create_options(vm, path)?;
        let result = vm.call_foreign_code(|| output::write_new_profile(take_snapshot(&directory, None)?, &options));
        result.map_err(|error| vm.error::<exc::OSError>(error))
    }
}
