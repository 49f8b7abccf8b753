//! The `gantry` command.
// Rust's runtime startup would reopen a closed standard stream, which Python programs must see as None.
#![no_main]

mod environment;
mod interactive;
#[cfg(feature = "jit")]
mod jit;
mod options;
mod profile;
mod run;

use gantry_lifecycle::{Config, Exit};
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use options::{JitOptions, Options};
use std::io::Write;

#[global_allocator]
static ALLOCATOR: gantry_runtime::gc::NativeAllocator = gantry_runtime::gc::NativeAllocator;

const USAGE_EXIT_STATUS: i32 = 2;

/// Reads `PYTHON_JIT` even with `-E` or `-I`, which pip, tox and `multiprocessing` pass to child interpreters.
fn is_jit_enabled_by_environment() -> bool {
    std::env::var_os("PYTHON_JIT").is_none_or(|value| value != "0")
}

/// Runs before any Python code.
fn start_jit_and_profiler(vm: &Vm, options: &JitOptions, session_role: Option<gantry_profiler::SessionRole>) {
    if options.stress.gc {
        gantry_runtime::gc::enable_stress_mode(options.stress.seed);
    }
    #[cfg(feature = "jit")]
    if options.enabled.unwrap_or_else(is_jit_enabled_by_environment) {
        gantry_jit::start_jit(jit::convert_options(options));
    }
    if let Some(role) = session_role {
        gantry_profiler::start_session(vm, role);
    }
}

/// Prints the profile and statistics. Runs after all Python code, regardless of how the program ended.
fn report_at_exit(options: &JitOptions, exit: Exit) -> Exit {
    let is_profile_written = gantry_profiler::finish_session();
    #[cfg(feature = "jit")]
    write_stderr(gantry_jit::explain_missing_dumps());
    #[cfg(feature = "jit")]
    if options.stats {
        write_stderr(gantry_jit::format_statistics());
    }
    if options.stats || Config::get().get_env_variable("PYTHONMALLOCSTATS").is_some() {
        let heap = gantry_runtime::gc::get_statistics();
        let (minor_count, major_count) = (heap.minor_collections, heap.major_collections);
        write_stderr(format_args!(
            "collections: {}\ncollections.minor: {minor_count}\ncollections.major: {major_count}\n",
            minor_count + major_count
        ));
        write_stderr(format_args!("collecting_microseconds: {}\n", heap.total_time.as_micros()));
    }
    if exit == Exit::Status(0) && !is_profile_written { Exit::Status(1) } else { exit }
}

fn print_and_exit(text: &str) -> ! {
    std::process::exit(std::io::stdout().write_all(text.as_bytes()).map_or(1, |()| 0))
}

// SAFETY: with `no_main`, no other symbol is named `main`.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    let mut options = Options::parse(std::env::args_os().collect()).unwrap_or_else(|error| {
        let usage = options::OPTIONS_HELP.lines().next().unwrap_or_default();
        write_stderr(format_args!("{error}\n{usage}\nTry 'gantry --help' for more information.\n"));
        std::process::exit(USAGE_EXIT_STATUS)
    });
    match options.version_verbosity {
        _ if !options.help_sections.is_empty() => print_and_exit(&options.help_sections.join("\n")),
        0 => {}
        1 => print_and_exit(&format!("Python {}\n", gantry_lifecycle::PYTHON_VERSION)),
        _ => print_and_exit(&format!("Python {}\n", gantry_lifecycle::format_version())),
    }
    if let Err(message) = environment::apply_environment(&mut options) {
        write_stderr(format_args!("Fatal Python error: {message}\n"));
        std::process::exit(1)
    }
    // Child processes inherit these settings through the environment.
    let jit_override = options.jit.enabled.filter(|&is_enabled| is_enabled != is_jit_enabled_by_environment());
    let variables = [
        ("PYTHON_JIT", jit_override.map(|is_enabled| if is_enabled { "1" } else { "0" })),
        ("LC_CTYPE", gantry_lifecycle::initialize_locale(&options.config)),
    ];
    for (name, value) in variables {
        if let Some(value) = value {
            // SAFETY: no other thread exists yet.
            unsafe { std::env::set_var(name, value) };
        }
    }
    // SAFETY: no other thread exists yet.
    let session_role = unsafe { options.jit.profiler.apply(options.program != options::Program::StandardInput) };
    gantry_lifecycle::start_runtime(options.config.clone(), |vm| {
        start_jit_and_profiler(vm, &options.jit, session_role);
        let exit = gantry_lifecycle::initialize_interpreter(vm).map(|()| run::run_program(vm, &options));
        let exit = exit.unwrap_or_else(|raised| Exit::from_raised(vm, raised));
        let exit = gantry_lifecycle::shut_down(vm, exit);
        report_at_exit(&options.jit, exit).exit_process()
    })
}
