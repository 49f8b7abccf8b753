//! Snapshots of optimized IR. Each test also asserts its property, so accepting a snapshot cannot hide a regression.

use crate::run_with_jit;
use indoc::indoc;
use insta::assert_snapshot;

/// Runs `source` and returns the IR of the last compilation of `f`.
#[track_caller]
pub fn build_optimized_ir(source: &str) -> String {
    let stderr = run_with_jit(source).stderr;
    let (_, dump) = stderr.rsplit_once("== f ").expect("f was not compiled");
    dump.lines().skip(1).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[track_caller]
pub fn assert_counts(ir: &str, expected: &[(&str, usize)]) {
    for &(text, count) in expected {
        assert_eq!(ir.matches(text).count(), count, "{text:?} in:\n{ir}");
    }
}

#[test]
fn a_native_slot_is_called_directly() {
    let ir = build_optimized_ir("def f(a, b): return a | b\nwarm_up(f, {1}, {2})");
    assert_counts(&ir, &[("Call ", 1), ("Call &__or__", 1), ("&dispatch", 0)]);
    assert_snapshot!(ir);
}

#[test]
fn an_inlined_operator_never_allocates_its_temporary() {
    let ir = build_optimized_ir(indoc! {"
        class Vec:
            def __init__(self, x, y): self.x, self.y = x, y
            def __add__(self, other): return Vec(self.x + other.x, self.y + other.y)
        def f(a, b): return (a + b).x
        warm_up(f, Vec(1, 2), Vec(3, 4))
    "});
    assert_counts(&ir, &[("Allocate", 0), ("Call ", 0)]);
    assert_snapshot!(ir);
}

#[test]
fn a_union_check_is_unrolled_into_shape_tests() {
    let ir = build_optimized_ir(indoc! {"
        class Add: pass
        class Mul: pass
        class Name: pass
        def f(node): return isinstance(node, Add | Mul | None)
        for node in [Add(), Mul(), Name()] * 3: f(node)
        warm_up(f, Add())
    "});
    assert_counts(&ir, &[("SwitchShape", 1), ("Allocate", 0), ("Call ", 0)]);
    assert_snapshot!(ir);
}

#[test]
fn two_reads_of_one_object_share_a_shape_guard() {
    let ir = build_optimized_ir(indoc! {"
        class Point:
            def __init__(self, x, y): self.x, self.y = x, y
        def f(p): return p.x is p.y
        warm_up(f, Point(1, 2))
    "});
    assert_counts(&ir, &[("GuardShape", 1)]);
    assert_snapshot!(ir);
}

#[test]
fn forwarded_arguments_need_no_tuple_or_dict() {
    let ir = build_optimized_ir(indoc! {"
        def target(a, *, b): return a - b
        def wrapper(*args, **kwargs): return target(*args, **kwargs)
        def f(n): return wrapper(n, b=1)
        warm_up(f, 1)
    "});
    assert_counts(&ir, &[("Allocate", 0), ("Call ", 0)]);
    assert_snapshot!(ir);
}

#[test]
fn a_masked_sum_needs_no_overflow_check() {
    let ir = build_optimized_ir("def f(n): return (n & 255) * 3 + 1\nwarm_up(f, 1)");
    assert_counts(&ir, &[("Overflow", 0)]);
    assert_snapshot!(ir);
}

#[test]
fn a_generator_expression_under_sum_becomes_a_loop() {
    let ir = build_optimized_ir("def f(items): return sum(n & 1 for n in items)\nwarm_up(f, [1, 2, 3])");
    assert_counts(&ir, &[("Allocate", 0), ("Call ", 0)]);
}
