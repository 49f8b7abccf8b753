//! Compares each mode with the interpreter on fixed batches of generated programs. Gantry also runs the generator.

use crate::support::{Project, ROOT, RunResult, get_gantry_command};

fn run_generator(gantry_options: &str, options: &[&str]) -> RunResult {
    let main_source =
        format!("import sys; sys.path.insert(0, {ROOT:?}); import tools.generator.__main__ as m; sys.exit(m.main())");
    let gantry_command = format!("{} {gantry_options}", get_gantry_command().join(" "));
    Project::new("generated", &[])
        .run(&[&["-B", "-c", &main_source, "--gantry", &gantry_command, "--shrink=0", "--out=."], options].concat())
}

#[test]
fn generated_programs_behave_identically_in_every_mode() {
    assert_eq!(
        run_generator("", &["--count=60", "--every-mode"]).assert_success().stdout,
        "60 programs, 0 mismatches\n"
    );
}

#[test]
fn the_generator_detects_each_kind_of_missing_guard() {
    for kind in ["overflow", "bounds", "shape"] {
        let result = run_generator(&format!("--stress-omit-guards={kind}"), &["--count=500", "--first"]);
        assert!(result.exit_code == Some(1) && result.stdout.ends_with(" 1 mismatches\n"), "{kind}: {result:?}");
    }
}
