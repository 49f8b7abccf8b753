//! Makes each kind of guard fail. The result must be correct, and the side exit must be counted under its reason.

use crate::{assert_deoptimizes, run_with_jit, support};
use indoc::indoc;

#[test]
fn an_exception_from_a_call_reaches_its_handler() {
    let setup = indoc! {"
        def f(text):
            try: return int(text, 16)
            except ValueError: return -1
        warm_up(f, 'ff')
    "};
    assert_deoptimizes("exits.NewException", setup, "print(f('no'), f('10'))", "-1 16");
}

#[test]
fn a_branch_that_never_ran_is_interpreted() {
    let setup = "def f(n): return n + 1 if n > 0 else str(n)\nwarm_up(f, 1)";
    assert_deoptimizes("exits.NeverReached", setup, "print(repr(f(-1)))", "'-1'");
}

#[test]
fn a_shape_guard_failure_reads_the_correct_field() {
    let setup = indoc! {"
        class A:
            def __init__(self): self.x, self.y = 1, 2
        class B:
            def __init__(self): self.y, self.x = 3, 4
        def f(p): return p.x
        warm_up(f, A())
    "};
    assert_deoptimizes("exits.NewShape", setup, "print(f(B()))", "4");
}

#[test]
fn a_nan_keeps_its_identity() {
    let setup = "def f(x): return [x] if x + 1.0 else None\nwarm_up(f, 1.5)";
    assert_deoptimizes("exits", setup, "nan = float('nan'); print(nan in f(nan))", "True");
}

#[test]
fn a_callee_guard_failure_calls_the_new_callee() {
    let setup = "def f(g): return g(5)\nwarm_up(f, lambda n: n + 1)";
    assert_deoptimizes("exits.NewCallee", setup, "print(f(lambda n: n - 1))", "4");
}

#[test]
fn sums_and_products_overflow_into_big_ints() {
    assert_deoptimizes(
        "exits.Overflow",
        "def f(a): return a + 1\nwarm_up(f, 1)",
        "print(f(2**62 - 1))",
        "4611686018427387904",
    );
    assert_deoptimizes(
        "exits.Overflow",
        "def f(a): return a * a\nwarm_up(f, 3)",
        "print(f(2**32))",
        "18446744073709551616",
    );
}

#[test]
fn an_out_of_bounds_index_raises() {
    let setup = "def f(items, i): return items[i]\nwarm_up(f, [1, 2], 1)";
    assert_deoptimizes("exits.OutOfBounds", setup, "print(try_call(f, [1, 2], 2))", "IndexError");
}

#[test]
fn a_zero_divisor_and_a_negative_shift_raise() {
    assert_deoptimizes(
        "exits.OutOfDomain",
        "def f(n): return 7 // n\nwarm_up(f, 2)",
        "print(try_call(f, 0))",
        "ZeroDivisionError",
    );
    assert_deoptimizes(
        "exits.OutOfDomain",
        "def f(n): return 7 >> n\nwarm_up(f, 2)",
        "print(try_call(f, -1))",
        "ValueError",
    );
}

#[test]
fn a_deleted_slot_raises() {
    let setup = indoc! {"
        class A: __slots__ = ['x']
        def f(a): return a.x
        a = A(); a.x = 1
        warm_up(f, a)
    "};
    assert_deoptimizes("exits.Unbound", setup, "del a.x; print(try_call(f, a))", "AttributeError");
}

#[test]
fn a_negative_length_raises_without_a_second_call() {
    let setup = indoc! {"
        class A:
            def __len__(self):
                self.remaining -= 1
                return self.remaining
        def f(a): return len(a)
        a = A(); a.remaining = 5000
        warm_up(f, a)
    "};
    assert_deoptimizes(
        "exits.UnexpectedResult",
        setup,
        "a.remaining = 0; print(try_call(f, a), a.remaining)",
        "ValueError -1",
    );
}

#[test]
fn a_compiled_store_that_shadows_a_builtin_invalidates_its_reader() {
    let setup = indoc! {"
        def write_global(value):
            global abs
            abs = value
        def read_global(): return abs
        list(map(write_global, range(3000)))
    "};
    assert_deoptimizes(
        "exits.WatchedWrite",
        setup,
        "del abs; warm_up(read_global); write_global(2); print(read_global())",
        "2",
    );
}

#[test]
fn a_raise_in_an_inlined_call_has_every_frame_in_its_traceback() {
    let setup = indoc! {"
        def inner(n):
            if n: raise KeyError(n)
        def outer(n): return inner(n)
        try_call(outer, 1)
        warm_up(outer, 0)
    "};
    let change = indoc! {"
        try: outer(1)
        except KeyError as error: print(error.__traceback__.tb_next.tb_next.tb_frame.f_code.co_name)
    "};
    assert_deoptimizes("exits.NewException", setup, change, "inner");
}

#[test]
fn a_callee_reads_and_writes_the_locals_of_a_compiled_frame() {
    let setup = indoc! {"
        import sys
        def modify_caller_locals(is_enabled):
            if is_enabled: sys._getframe(1).f_locals['pair'] += (3,)
        def f(n, is_enabled):
            pair = (n, n + 1)
            sorted([is_enabled], key=modify_caller_locals)
            return pair
        warm_up(f, 1, False)
    "};
    assert_deoptimizes("inspections", setup, "print(f(1, True))", "(1, 2, 3)");
}

#[test]
fn a_frame_object_outlives_its_inlined_call() {
    let setup = indoc! {"
        import sys
        def inner(n, get_frame): return get_frame(0)
        def outer(n, get_frame): return inner(n + 1, get_frame)
        outer(0, sys._getframe)
        warm_up(outer, 1, abs)
    "};
    assert_deoptimizes("exits", setup, "print(outer(6, sys._getframe).f_locals['n'])", "7");
}

#[test]
fn a_generator_whose_frame_is_referenced_finishes_in_the_interpreter() {
    let setup = indoc! {"
        def generate_numbers(n):
            yield n
            n += 1
        def f(generator): list(generator)
        for n in range(3000): f(generate_numbers(n))
    "};
    let change = "g = generate_numbers(1); frame = g.gi_frame; f(g); print(frame.f_locals)";
    assert_deoptimizes("exits.FrameInspected", setup, change, "{'n': 2}");
}

#[test]
fn a_loop_on_a_hoisted_flag_stops_for_a_signal() {
    let setup = indoc! {"
        import signal
        class State: pass
        def spin_until_done(state, n):
            while not state.done and n: n -= 1
        state = State(); state.done = False
        warm_up(spin_until_done, state, 5)
    "};
    let change = indoc! {"
        signal.signal(signal.SIGVTALRM, lambda *_: setattr(state, 'done', True))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        spin_until_done(state, -1)
        print(state.done)
    "};
    assert_deoptimizes("exits.Poll", setup, change, "True");
}

#[test]
fn stress_exits_are_deterministic_per_seed_and_preserve_results() {
    let count_stress_exits = |seed| {
        let source = "def f(n): return n * n % 7\nprint(sum(map(f, range(5000))))";
        let result =
            support::run_source(&["--jit", "--jit-stats", "--stress=eager,deopt", seed], source).assert_success();
        assert_eq!(result.stdout, "9997\n");
        result.get_counter("exits.Stress")
    };
    assert!(count_stress_exits("--stress-seed=1") > 0);
    assert_eq!(count_stress_exits("--stress-seed=2"), count_stress_exits("--stress-seed=2"));
}

#[test]
fn a_virtual_object_is_materialized_once() {
    let setup = indoc! {"
        class Box:
            def __init__(self, n): self.n = n
        def f(n):
            box = Box(n)
            pair = box, box
            return box.n if n else list(pair)
        warm_up(f, 1)
    "};
    assert_deoptimizes("exits.NeverReached", setup, "a, b = f(0); print(a is b, vars(a))", "True {'n': 0}");
}

#[test]
fn an_exit_between_an_operator_and_its_reflection_repeats_neither() {
    let setup = indoc! {"
        calls = []
        class Left:
            def __add__(self, other):
                calls.append('add')
                return other.add_result
        class Right:
            def __radd__(self, other):
                calls.append('radd')
                return 2
        def f(a, b): return a + b
        right = Right(); right.add_result = 1
        warm_up(f, Left(), right)
    "};
    let change = "calls.clear(); right.add_result = NotImplemented; print(f(Left(), right), calls)";
    assert_deoptimizes("exits", setup, change, "2 ['add', 'radd']");
}

#[test]
fn a_site_that_keeps_failing_stops_being_recompiled() {
    let count_compilations = |class_count: u32| {
        let source =
            format!("def f(p): return p.x\nfor x in range({class_count}): warm_up(f, type('C', (), {{'x': x}})())");
        run_with_jit(&source).stderr.matches("== f ").count()
    };
    assert!(count_compilations(30) > 1);
    assert_eq!(count_compilations(30), count_compilations(90));
}
