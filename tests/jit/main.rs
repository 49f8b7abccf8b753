//! Tests the JIT's optimizations, deoptimization and invalidation, using its IR dumps and counters.

mod exceptions;
mod generated;
mod guards;
mod inline_caches;
mod protocols;
mod snapshots;
#[path = "../support/mod.rs"]
mod support;
mod watchpoints;

use support::{RunResult, SYNCHRONOUS_JIT};

/// `warm_up` calls `function` from native code, so that it is compiled separately and not inlined into a caller.
const PRELUDE: &str = "\
import itertools
def warm_up(function, *args): list(itertools.starmap(function, [args] * 3000))
def try_call(function, *args):
    try: return function(*args)
    except Exception as error: return type(error).__name__
";

#[track_caller]
fn run_with_jit(source: &str) -> RunResult {
    support::run_source(&[&SYNCHRONOUS_JIT[..], &["--jit-stats"]].concat(), &format!("{PRELUDE}{source}"))
        .assert_success()
}

/// Asserts that `counter` is zero after `setup`, which triggers compilation, and that `change` then increments it and
/// prints `expected`.
#[track_caller]
fn assert_deoptimizes(counter: &str, setup: &str, change: &str, expected: &str) {
    let baseline = run_with_jit(setup);
    assert!(baseline.get_counter("compilations") > 0, "nothing was compiled");
    assert_eq!(baseline.get_counter(counter), 0, "{counter}, before the change:\n{}", baseline.stderr);
    let changed = run_with_jit(&format!("{setup}\n{change}"));
    assert_eq!(changed.stdout.trim_end(), expected);
    assert!(changed.get_counter(counter) > 0, "{counter} is zero:\n{}", changed.stderr);
}
