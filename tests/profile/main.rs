//! Tests the profiler, and the JIT's dumps and files for Linux `perf`.
//!
//! Samples are taken in CPU time, and each program measures its own CPU time, so the machine's load changes no share.

mod compiled_code;
mod files;
mod hot_spots;
mod page;
mod sessions;
mod sites;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use std::path::Path;
use support::{Project, RunResult};

fn get_program_path(file_name: &str) -> String {
    format!("{}/profile/{file_name}", env!("CARGO_MANIFEST_DIR"))
}

fn create_project() -> Project {
    Project::new("profile", &[])
}

/// Runs Gantry with the project's directory as its temporary directory. The JIT is off unless `arguments` enable it.
fn run_in_project(project: &Project, arguments: &[&str]) -> RunResult {
    let (command, variable) = (support::get_gantry_command(), format!("TMPDIR={}", project.path().display()));
    let search_path = format!("PYTHONPATH={}", get_program_path(""));
    let prefix = [&variable, &search_path, "PYTHON_JIT=0", "PYTHONDONTWRITEBYTECODE=1"]
        .into_iter()
        .chain(command.iter().map(String::as_str));
    project.run_program(Path::new("env"), &prefix.chain(arguments.iter().copied()).collect::<Vec<_>>())
}

fn run_gantry(arguments: &[&str]) -> RunResult {
    run_in_project(&create_project(), arguments)
}

fn read_json(project: &Project, file_name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(project.path().join(file_name)).unwrap()).unwrap()
}

/// Returns the JSON report of a run, and its result. Asserts that the session has removed its temporary files.
fn run_profiler(arguments: &[&str]) -> (Value, RunResult) {
    let project = create_project();
    let result = run_in_project(&project, &[&["--profile=report.json"], arguments].concat());
    let mut names = std::fs::read_dir(project.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("gantry-profile-")), "{result:?}");
    assert!(project.path().join("report.json").exists(), "{result:?}");
    (read_json(&project, "report.json"), result)
}

fn get_json_report(arguments: &[&str]) -> Value {
    let (report, result) = run_profiler(arguments);
    result.assert_success();
    report
}

fn get_items<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().unwrap()
}

fn get_number(object: &Value, key: &str) -> f64 {
    object[key].as_f64().unwrap()
}

fn find_function<'a>(report: &'a Value, name: &str) -> &'a Value {
    let function = get_items(report, "functions").iter().find(|function| function["name"] == name);
    function.unwrap_or_else(|| panic!("the report has no function {name}: {:#}", report["findings"]))
}

#[track_caller]
fn assert_within_a_quarter(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= expected / 4.0, "{actual} is not within a quarter of {expected}");
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
