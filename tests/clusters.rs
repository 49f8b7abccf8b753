//! Runs the programs in `clusters/` on Gantry workers, from a Gantry client and from a CPython client.
//!
//! `tools.cluster_tests` installs CPython 3.14 with `micromamba`, and the engines with pip.

mod support;

use std::process::Command;
use support::{ROOT, get_gantry_command};

fn run_cluster_tests(engine: &str) {
    let gantry = format!("{} --jit", get_gantry_command().join(" "));
    let arguments = ["-m", "tools.cluster_tests", engine, "--gantry", &gantry];
    let output = Command::new("python3").args(arguments).current_dir(ROOT).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}\n{stderr}");
}

#[test]
#[ignore = "needs micromamba; `.ci/run` runs it"]
fn dask_jobs_give_the_results_of_cpython() {
    run_cluster_tests("dask");
}

#[test]
#[ignore = "needs Java, and downloads 450 MB"]
fn spark_jobs_give_the_results_of_cpython() {
    run_cluster_tests("spark");
}
