//! Runs each fuzzer in `fuzz/` with a fixed seed and a small iteration count.

mod support;

use support::{Project, ROOT};

fn run_fuzzer(fuzzer: &str, iteration_count: u32) {
    let path = format!("{ROOT}/tests/fuzz/{fuzzer}.py");
    for (option, iteration_count) in [("-B", iteration_count), ("--stress=gc", iteration_count / 10)] {
        Project::new(fuzzer, &[]).assert_output(
            &["-B", option, &path, "1", &iteration_count.to_string()],
            &format!("{iteration_count} iterations passed"),
        );
    }
}

#[test]
fn a_corrupt_bytecode_cache_is_ignored() {
    run_fuzzer("bytecode_cache", 1500);
}

#[test]
fn corrupt_marshal_data_is_rejected_or_executes_safely() {
    run_fuzzer("marshal_data", 20_000);
}

#[test]
fn corrupt_cpython_bytecode_is_rejected_or_executes_safely() {
    run_fuzzer("cpython_bytecode", 2000);
}

#[test]
fn mutating_a_container_from_item_callbacks_does_not_crash() {
    run_fuzzer("callbacks", 10_000);
}
