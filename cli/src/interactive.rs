//! Interactive mode: the start-up file, `sys.__interactivehook__`, and the choice between the two REPLs.

use crate::run;
use gantry_lifecycle::{Config, Exit, get_main_module, os_text, sys};
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use std::io::{self, IsTerminal};

pub fn can_prompt(config: &Config) -> bool {
    config.interactive || io::stdin().is_terminal()
}

pub fn print_banner(config: &Config) {
    write_stderr(format_args!("Python {} on {}\n", gantry_lifecycle::format_version(), std::env::consts::OS));
    if !config.no_site {
        write_stderr("Type \"help\", \"copyright\", \"credits\" or \"license\" for more information.\n");
    }
}

/// Imports `site`, which defines `sys.__interactivehook__`, and `readline`, which gives `input` its line editing.
pub fn import_support_modules(vm: &Vm, config: &Config) -> PyResult<()> {
    if !config.no_site {
        vm.import("site")?;
    }
    if !config.isolated && io::stdin().is_terminal() {
        vm.catch_exception::<exc::ImportError, _>(vm.import("readline"))?;
    }
    Ok(())
}

fn run_startup_file(vm: &Vm, config: &Config) -> PyResult<()> {
    let Some(path) = config.get_env_variable("PYTHONSTARTUP") else { return Ok(()) };
    let filename = os_text::decode(&path);
    vm.audit("cpython.run_startup", || [filename.as_value()])?;
    let source = std::fs::read(&path).map_err(|error| {
        write_sys_stderr(vm, "Could not open PYTHONSTARTUP\n");
        vm.os_error_with_filename(error.raw_os_error().unwrap_or(0), filename.as_value())
    })?;
    let result = run::run_source_file(vm, &source, filename);
    run::remove_main_file();
    result
}

fn run_interactive_hook(vm: &Vm) -> PyResult<()> {
    let Some(hook) = sys::get_attribute(name!("__interactivehook__")) else { return Ok(()) };
    let result = vm.audit("cpython.run_interactivehook", || [hook]).and_then(|()| vm.call(hook, &[]));
    if result.is_err() {
        vm.with_saved_exception(|| write_sys_stderr(vm, "Failed calling sys.__interactivehook__\n"));
    }
    result.map(drop)
}

/// Runs a REPL until the end of input. If `follows_program`, then as in CPython only `_pyrepl` runs `PYTHONSTARTUP`.
fn run_repl(vm: &Vm, config: &Config, follows_program: bool) -> PyResult<()> {
    Exit::report_unless_system_exit(vm, run_interactive_hook(vm))?;
    vm.audit("cpython.run_stdin", || [])?;
    if !io::stdin().is_terminal() || config.get_env_variable("PYTHON_BASIC_REPL").is_some() {
        return sys::run_basic_repl(vm);
    }
    let runs_startup_file = follows_program && !config.ignore_environment;
    let arguments = [get_main_module().as_value(), Value::bool(config.quiet), Value::bool(runs_startup_file)];
    vm.call_method(vm.import("_pyrepl.main")?, name!("interactive_console"), &arguments).map(drop)
}

/// Runs `PYTHONSTARTUP` and then a REPL.
pub fn run_session(vm: &Vm, config: &Config) -> PyResult<()> {
    Exit::report_unless_system_exit(vm, run_startup_file(vm, config))?;
    run_repl(vm, config, false)
}

/// Runs a REPL in the namespace of the program that has finished.
pub fn inspect_program(vm: &Vm, config: &Config) -> PyResult<()> {
    import_support_modules(vm, config)?;
    run::remove_main_file();
    run_repl(vm, config, true)
}
