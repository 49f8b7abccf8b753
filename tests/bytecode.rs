//! Code that arrives from another process: CPython's bytecode, and functions that are loaded repeatedly.
//!
//! `python3 -m tools.cpython_bytecode --update` rewrites the `.pyc` and `.out` files in `bytecode/`.

mod support;

use std::fs;
use support::{Project, ROOT, RunResult};

const MODES: [&[&str]; 4] =
    [&[], &["--stress=gc"], &["--jit", "--stress=eager"], &["--jit", "--stress=eager,deopt,gc"]];
const SYNCHRONOUS_MODE: &[&str] = &["--jit", "--stress=wait", "--jit-stats"];

fn get_fixture_path(file_name: &str) -> String {
    format!("{ROOT}/tests/bytecode/{file_name}")
}

fn run_fixture(options: &[&str], file_name: &str, arguments: &[&str]) -> RunResult {
    let path = get_fixture_path(file_name);
    Project::new("bytecode", &[]).run(&[options, &["-B", &path], arguments].concat()).assert_success()
}

fn assert_fixture_output(options: &[&str], file_name: &str) {
    let expected = fs::read_to_string(get_fixture_path(&format!("{}.out", file_name.split('.').next().unwrap())));
    assert_eq!(run_fixture(options, file_name, &[]).stdout, expected.unwrap(), "{options:?}");
}

#[test]
fn every_construct_runs_from_cpython_bytecode() {
    assert_fixture_output(&[], "constructs.py");
    MODES.iter().for_each(|options| assert_fixture_output(options, "constructs.pyc"));
}

#[test]
fn translated_code_has_its_original_fields_tracebacks_and_line_events() {
    MODES[..2].iter().for_each(|options| assert_fixture_output(options, "code_objects.py"));
}

#[test]
fn a_sourceless_module_is_imported_only_from_cpython_314() {
    let module = fs::read(get_fixture_path("constructs.pyc")).unwrap();
    let module_from_313 = [&[0xf3, 0x0d], &module[2..]].concat();
    let source = indoc::indoc! {r#"
        import current
        print(current.check_loops())
        try:
            import old
        except ImportError as error:
            print(str(error).partition(":")[0])
    "#};
    let files: [(&str, &[u8]); 3] =
        [("main.py", source.as_bytes()), ("current.pyc", &module), ("old.pyc", &module_from_313)];
    Project::new("sourceless", &files).assert_output(&["main.py"], "([2, 4], 4)\nbad magic number in 'old'");
}

#[test]
fn bytecode_that_is_malformed_or_from_another_version_is_rejected() {
    let source = indoc::indoc! {r#"
        # `lambda: None` from CPython 3.13 and 3.15, then a missing operand and a missing return.
        for code in b"\x95\0g\0", b"\x80\0\0\0R\x07!\0", b"\x80\0#\0", b"\x80\0R\0":
            try:
                (lambda: None).__code__.replace(co_code=code)
            except ValueError as error:
                print(error)
    "#};
    let reasons = [
        "unknown opcode 149 at offset 0",
        "unknown opcode 0 at offset 2",
        "stack underflow at offset 2",
        "execution can pass the last instruction",
    ];
    let messages =
        reasons.map(|reason| format!("the bytecode of <lambda> is malformed, or not from CPython 3.14: {reason}"));
    Project::new("rejected", &[]).assert_output(&["-c", source], &messages.join("\n"));
}

#[test]
fn later_loads_of_a_function_reuse_its_compiled_code() {
    let [few, many] = ["6", "30"].map(|load_count| run_fixture(SYNCHRONOUS_MODE, "reloads.py", &[load_count]));
    // The function that creates the loads becomes hot too.
    assert!(many.get_counter("compilations") <= few.get_counter("compilations") + 2, "{}", many.stderr);
    assert_eq!(many.get_counter("invalidations"), few.get_counter("invalidations"));
}

#[test]
fn each_load_of_a_function_sees_its_own_globals() {
    for options in MODES.into_iter().chain([SYNCHRONOUS_MODE]) {
        run_fixture(options, "reloads.py", &["4", "--vary"]);
    }
}

#[test]
fn replacing_methods_at_each_load_does_not_stop_compilation() {
    let result = run_fixture(SYNCHRONOUS_MODE, "reloads.py", &["20", "--methods"]);
    assert!(result.get_counter("invalidations.get_weight") >= 19, "{}", result.stderr);
}
