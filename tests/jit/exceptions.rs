//! Hot exceptions and frame inspections stay in compiled code.

use crate::run_with_jit;
use crate::snapshots::{assert_counts, build_optimized_ir};
use indoc::indoc;

/// Asserts that `f(5)`, defined by `source`, prints as `expected`, and that more calls cause no more side exits.
#[track_caller]
fn assert_exits_stop(source: &str, expected: &str) {
    let [short_run, long_run] = [2, 4]
        .map(|round_count| run_with_jit(&format!("{source}\n{}print(f(5))", "warm_up(f, 5)\n".repeat(round_count))));
    assert_eq!(long_run.stdout.trim_end(), expected);
    assert!(long_run.stderr.contains("== f "), "f was not compiled");
    assert_eq!(long_run.get_counter("exits"), short_run.get_counter("exits"), "\n{}", long_run.stderr);
}

#[test]
fn an_exception_crosses_finally_and_with() {
    let source = indoc! {"
        class Suppressor:
            def __enter__(self): pass
            def __exit__(self, exception_type, error, traceback): return True
        def fail(n): raise KeyError(n)
        def clean_up(n, log):
            try: fail(n)
            finally: log.append(n)
        def f(n):
            log = []
            with Suppressor(): clean_up(n, log)
            try: int('x')
            except ValueError as error: log.append(len(error.args))
            return log
    "};
    assert_exits_stop(source, "[5, 1]");
}

#[test]
fn an_exception_that_starts_late_gets_an_edge() {
    let source = indoc! {"
        def f(n):
            try: return int(TEXT[0], 16)
            except ValueError: return -n
        TEXT = ['ff']
        warm_up(f, 5)
        TEXT[0] = 'no'
    "};
    assert_exits_stop(source, "-5");
}

#[test]
fn walking_the_stack_stops_deoptimizing() {
    let source = indoc! {"
        import sys
        def find_caller():
            frame = sys._getframe().f_back.f_back
            return frame.f_code.co_name, frame.f_lineno - frame.f_code.co_firstlineno
        def log(): return find_caller()
        def f(n):
            return log()
        warm_up(f, 5)
        warm_up(f, 5)
    "};
    assert_exits_stop(source, "('f', 1)");
}

#[test]
fn a_call_that_raises_branches_to_its_handler() {
    let ir = build_optimized_ir(indoc! {"
        def f(function):
            try: function()
            except StopIteration: return 1
        warm_up(f, iter(()).__next__)
    "});
    assert_counts(&ir, &[("&catch_exception", 1), ("&record_exception", 1), ("&match_exception", 1)]);
}
