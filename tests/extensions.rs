//! Extension modules: those in `extensions/`, which are compiled without CPython's headers, and pinned wheels.

mod support;

use std::path::Path;
use support::{Project, ROOT};

const MODES: [&[&str]; 3] = [&["--no-jit"], &["--jit", "--stress=eager,deopt"], &["--no-jit", "--stress=gc"]];
const WHEELS: [&str; 11] = [
    "gevent==26.9.0",
    "greenlet==3.5.6",
    "MarkupSafe==3.0.4",
    "msgspec==0.23.0",
    "numpy==2.6.0",
    "orjson==3.13.0",
    "pydantic-core==2.50.5",
    "PyYAML==6.0.5",
    "typing-extensions==4.16.0",
    "zope.event==6.2",
    "zope.interface==8.7",
];

fn get_source_path(file_name: &str) -> String {
    format!("{ROOT}/tests/extensions/{file_name}")
}

/// Creates a project whose `main.py` is the program `name`.
fn create_project(name: &str) -> Project {
    let read_source = |name: &str| std::fs::read(get_source_path(&format!("{name}.py"))).unwrap();
    Project::new(name, &[("main.py", &read_source(name)), ("checks.py", &read_source("checks"))])
}

/// Compiles `modules`, and runs the program `name` in each mode.
fn run_with_modules(name: &str, modules: &[&str]) {
    let project = create_project(name);
    for module in modules {
        let (source, library) = (get_source_path(&format!("{module}.c")), format!("{module}.so"));
        let arguments = ["-shared", "-fPIC", "-pthread", "-Wall", "-Werror", &source, "-o", &library];
        project.run_program(Path::new("cc"), &arguments).assert_success();
    }
    for options in MODES {
        let result = project.run(&[options, &["main.py"]].concat());
        assert_eq!((result.exit_code, result.stderr.as_str()), (Some(0), ""), "{options:?}\n{}", result.stderr);
    }
}

#[test]
fn modules_initialize_in_one_or_two_phases() {
    run_with_modules("initialization", &["sample", "multi_phase"]);
}

#[test]
fn import_errors_name_their_cause() {
    run_with_modules("import_errors", &["missing_symbol", "multi_phase"]);
}

#[test]
fn each_calling_convention_passes_its_arguments() {
    run_with_modules("calls", &["sample"]);
}

#[test]
fn slots_take_part_in_operators_type_tests_and_match() {
    run_with_modules("dispatch", &["sample"]);
}

#[test]
fn c_types_and_python_classes_inherit_from_each_other() {
    run_with_modules("subclasses", &["sample"]);
}

#[test]
fn c_and_python_code_mutate_the_same_list() {
    run_with_modules("lists", &["sample"]);
}

#[test]
fn cycles_through_c_objects_are_collected() {
    run_with_modules("cycles", &["sample"]);
}

#[test]
fn garbage_is_destroyed_in_reference_order_and_cleared_only_in_cycles() {
    run_with_modules("destruction", &["lifetime"]);
}

#[test]
fn c_code_reads_and_writes_the_fields_of_builtin_structs() {
    run_with_modules("struct_fields", &["fields"]);
}

#[test]
fn a_c_thread_calls_python_during_collections() {
    run_with_modules("threads", &["sample"]);
}

#[test]
fn buffers_are_exported_and_released_in_both_directions() {
    run_with_modules("buffers", &["sample"]);
}

#[test]
fn exceptions_keep_their_tracebacks_through_c() {
    run_with_modules("exceptions", &["sample"]);
}

#[test]
fn a_c_trace_function_receives_the_events_of_new_frames() {
    run_with_modules("tracing", &["sample"]);
}

#[test]
fn ctypes_calls_the_c_api() {
    run_with_modules("python_api", &["sample"]);
}

#[test]
fn ctypes_initializes_the_c_api_only_when_needed() {
    run_with_modules("lazy_initialization", &["plain_library"]);
}

#[test]
fn the_compiler_command_uses_the_headers_or_reports_that_they_are_missing() {
    let source = indoc::indoc! {r#"
        import os, subprocess, sys
        os.environ["GANTRY_PYTHON_INCLUDE"] = sys.argv[1]
        import sysconfig
        command = f"{sysconfig.get_config_var('CC')} -nostdinc -I'{sysconfig.get_path('include')}' -c module.c"
        sys.exit(subprocess.call(command, shell=True))
    "#};
    let files: [(&str, &[u8]); 6] = [
        ("main.py", source.as_bytes()),
        ("module.c", b"#include <Python.h>\n"),
        ("current/Python.h", b""),
        ("current/patchlevel.h", b"#define PY_VERSION \"3.14.0\"\n"),
        ("old/Python.h", b""),
        ("old/patchlevel.h", b"#define PY_VERSION \"3.13.0\"\n"),
    ];
    let project = Project::new("headers", &files);
    project.run(&["main.py", "current"]).assert_success();
    let result = project.run(&["main.py", "old"]);
    assert_eq!(result.exit_code, Some(1));
    assert!(result.stderr.contains("requires CPython 3.14's C headers"), "{}", result.stderr);
}

/// Downloads from the package index that pip is configured with.
#[test]
fn pip_installs_binary_wheels_that_run() {
    let project = create_project("wheels");
    project.run(&["-m", "venv", "environment"]).assert_success();
    let python = project.path().join("environment/bin/python");
    let install_arguments = ["-m", "pip", "install", "--only-binary=:all:", "--no-deps", "--no-compile"];
    project.run_program(&python, &[&install_arguments[..], &WHEELS].concat()).assert_success();
    // The eager JIT would spend seconds compiling gevent's imports.
    let modes_by_program = [("wheels", &MODES[..]), ("greenlets", &MODES), ("gevent_echo", &[MODES[0], MODES[2]])];
    for (name, modes) in modes_by_program {
        std::fs::copy(get_source_path(&format!("{name}.py")), project.path().join("main.py")).unwrap();
        for &options in modes {
            project.run_program(&python, &[options, &["main.py"]].concat()).assert_success();
        }
    }
}
