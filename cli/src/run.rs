//! Runs the program given on the command line, and then the interactive prompt if it is requested.

use crate::interactive;
use crate::options::{Options, Program};
use gantry_compiler::Mode;
use gantry_interp::Code;
use gantry_interp::builtins::compile;
use gantry_lifecycle::{Config, Exit, get_main_module, os_text, run_main, sys};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::{fs, io};

const PYC_HEADER_SIZE: usize = 16;

pub fn run_program(vm: &Vm, options: &Options) -> Exit {
    let config = &options.config;
    let to_exit =
        |result: PyResult<()>| result.map_or_else(|raised| Exit::from_raised(vm, raised), |()| Exit::Status(0));
    let is_session = options.program == Program::StandardInput && interactive::can_prompt(config);
    if (is_session || config.inspect)
        && let Err(raised) = interactive::import_support_modules(vm, config)
    {
        return Exit::from_raised(vm, raised);
    }
    if (is_session || config.verbose > 0) && !config.quiet {
        interactive::print_banner(config);
    }
    let result = match &options.program {
        Program::Path(path) => run_or_report_read_error(path, |path| run_path(vm, options, path)),
        Program::Code(source) => Some(run_command(vm, config, source)),
        Program::Module(name) => {
            let working_directory = std::env::current_dir().unwrap_or_default();
            Some(
                add_program_directory(vm, config, &working_directory)
                    .and_then(|()| run_module(vm, os_text::decode(name), true)),
            )
        }
        Program::StandardInput if is_session => {
            return to_exit(
                add_program_directory(vm, config, Path::new("")).and_then(|()| interactive::run_session(vm, config)),
            );
        }
        Program::StandardInput => Some(run_standard_input(vm, config)),
    };
    let exit = match result {
        None => Exit::Status(crate::USAGE_EXIT_STATUS),
        // With `-i`, a SystemExit is reported like any other exception.
        Some(Err(raised)) if config.inspect => Exit::report_uncaught(vm, vm.catch(raised)),
        Some(result) => to_exit(result),
    };
    // The program may have set `PYTHONINSPECT`.
    if (config.inspect || config.get_env_variable("PYTHONINSPECT").is_some()) && interactive::can_prompt(config) {
        return to_exit(interactive::inspect_program(vm, config));
    }
    exit
}

/// Calls `callback` with the absolute form of `path`. On an I/O error, prints the error and returns `None`.
fn run_or_report_read_error(
    path: &Path,
    callback: impl FnOnce(&Path) -> io::Result<PyResult<()>>,
) -> Option<PyResult<()>> {
    let path = std::env::current_dir().unwrap_or_default().join(path);
    let report_error = |error: &io::Error| {
        let (errno, text) = (error.raw_os_error().unwrap_or(0), error.to_string());
        let reason = text.split(" (os error").next().unwrap_or_default();
        write_stderr(format_args!("gantry: can't open file '{}': [Errno {errno}] {reason}\n", path.display()));
    };
    callback(&path).inspect_err(report_error).ok()
}

fn prepend_to_path(vm: &Vm, entry: &Path) -> PyResult<()> {
    let arguments = [Value::int(0), os_text::decode(entry).as_value()];
    vm.call_method(sys::require_attribute(vm, name!("path"))?, name!("insert"), &arguments).map(drop)
}

/// Prepends `directory` to `sys.path`, unless `config.safe_path` (`-P`) is set.
fn add_program_directory(vm: &Vm, config: &Config, directory: &Path) -> PyResult<()> {
    if config.safe_path { Ok(()) } else { prepend_to_path(vm, directory) }
}

/// Whether `set_main_file` has set globals that `remove_main_file` has not removed.
static HAS_MAIN_FILE: Global<Cell<bool>> = Global::new(Cell::new(false));

fn set_main_file(filename: Gc<Str>) {
    get_main_module().add("__file__", filename);
    get_main_module().add("__cached__", ());
    HAS_MAIN_FILE.set(true);
}

/// Removes the globals that describe a script that has finished. Those that `runpy` sets remain.
pub fn remove_main_file() {
    if HAS_MAIN_FILE.take() {
        for name in [name!("__file__"), name!("__cached__")] {
            get_main_module().dict().remove_name(name);
        }
    }
}

fn run_source(vm: &Vm, source: &[u8], filename: Gc<Str>) -> PyResult<()> {
    set_main_file(filename);
    let result =
        run_main(vm, compile::compile_bytes(vm, source, filename, Mode::Exec, &compile::get_default_options())?);
    // Flush the script's output so that it precedes the traceback.
    vm.with_saved_exception(|| gantry_lifecycle::flush_standard_streams(vm));
    result
}

pub fn run_source_file(vm: &Vm, source: &[u8], filename: Gc<Str>) -> PyResult<()> {
    gantry_lifecycle::set_main_script(vm, name!("SourceFileLoader"), filename)?;
    run_source(vm, source, filename)
}

fn run_module(vm: &Vm, name: Gc<Str>, sets_argv: bool) -> PyResult<()> {
    vm.audit("cpython.run_module", || [name.as_value()])?;
    let arguments = [name.as_value(), Value::bool(sets_argv)];
    vm.call_method(vm.import("runpy")?, name!("_run_module_as_main"), &arguments).map(drop)
}

/// Returns whether `contents` has a zip end-of-central-directory record within the maximum comment length of its end.
fn is_zip_archive(contents: &[u8]) -> bool {
    let tail = &contents[contents.len().saturating_sub(22 + usize::from(u16::MAX))..];
    tail.contains(&5) && tail.windows(4).any(|window| window == b"PK\x05\x06")
}

fn run_path(vm: &Vm, options: &Options, path: &Path) -> io::Result<PyResult<()>> {
    Ok(match fs::read(path) {
        Ok(contents) if !is_zip_archive(&contents) => run_script(vm, options, path, &contents),
        Err(error) if error.kind() != io::ErrorKind::IsADirectory && !is_inside_zip_archive(path, &error) => {
            return Err(error);
        }
        _ => prepend_to_path(vm, path).and_then(|()| run_module(vm, Str::new("__main__"), false)),
    })
}

/// Returns whether reading `path` failed with `error` because it names a directory inside a zip file.
fn is_inside_zip_archive(path: &Path, error: &io::Error) -> bool {
    let read_archive = || path.ancestors().find_map(|ancestor| fs::read(ancestor).ok());
    error.kind() == io::ErrorKind::NotADirectory && read_archive().is_some_and(|contents| is_zip_archive(&contents))
}

fn run_script(vm: &Vm, options: &Options, path: &Path, contents: &[u8]) -> PyResult<()> {
    let real_path = path.canonicalize().unwrap_or(path.into());
    add_program_directory(vm, &options.config, real_path.parent().unwrap_or(&real_path))?;
    let (filename, is_bytecode) = (os_text::decode(path), path.extension().is_some_and(|extension| extension == "pyc"));
    vm.audit("cpython.run_file", || [filename.as_value()])?;
    if is_bytecode {
        gantry_lifecycle::set_main_script(vm, name!("SourcelessFileLoader"), filename)?;
        if contents.get(2..4) != Some(b"\r\n") {
            return Err(vm.runtime_error("Bad magic number in .pyc file"));
        }
        let marshaled_code = Bytes::new(contents.get(PYC_HEADER_SIZE..).unwrap_or_default()).as_value();
        let code = vm.call_method(vm.import("marshal")?, name!("loads"), &[marshaled_code])?.downcast::<Code>();
        set_main_file(filename);
        return run_main(vm, code.ok_or_else(|| vm.runtime_error("Bad code object in .pyc file"))?);
    }
    let get_first_line_length = || contents.iter().take_while(|&&byte| byte != b'\n').count();
    run_source_file(vm, &contents[if options.skips_first_line { get_first_line_length() } else { 0 }..], filename)
}

/// Returns `source` without the indentation common to all its non-blank lines.
fn dedent(source: &str) -> String {
    let iter_lines = || source.split_inclusive('\n');
    let indents = iter_lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
    let common_indent =
        indents.reduce(|left, right| &left[..left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count()]);
    let Some(common_indent) = common_indent.filter(|indent| !indent.is_empty()) else { return source.into() };
    let dedent_line = |line| match str::trim_start_matches(line, [' ', '\t']) {
        "\n" => "\n",
        _ => line.strip_prefix(common_indent).unwrap_or(line),
    };
    iter_lines().map(dedent_line).collect()
}

fn run_command(vm: &Vm, config: &Config, source: &OsStr) -> PyResult<()> {
    add_program_directory(vm, config, Path::new(""))?;
    vm.audit("cpython.run_command", || [format!("{}\n", source.display()).into_value()])?;
    let report_error = |_: &Raised| write_stderr("Unable to decode the command from the command line:\n");
    let source = dedent(os_text::decode(source).to_utf8(vm).inspect_err(report_error)?) + "\n";
    let code = compile::compile_text(vm, &source, Str::new("<string>"), Mode::Exec, &compile::get_default_options())?;
    gantry_lifecycle::register_command_source(vm, code, Str::new(source.as_str()))?;
    run_main(vm, code)
}

fn run_standard_input(vm: &Vm, config: &Config) -> PyResult<()> {
    add_program_directory(vm, config, Path::new(""))?;
    vm.audit("cpython.run_stdin", || [])?;
    let mut source = Vec::new();
    io::stdin().read_to_end(&mut source).map_err(|error| vm.os_error(error.raw_os_error().unwrap_or(0)))?;
    run_source(vm, &source, Str::new("<stdin>"))
}
