//! Failing programs produce CPython's error reports, and recursion and memory use are bounded, in every mode.

mod support;

use indoc::indoc;
use support::run_in_each_mode;

/// Asserts that `source` exits with code 1 and that stderr ends with `expected_suffix`, ignoring `main.py`'s directory.
#[track_caller]
fn assert_fails_with(source: &str, expected_suffix: &str) {
    for result in run_in_each_mode(source) {
        let strip_directory = |line: &str| match line.split_once("main.py\"") {
            Some((_, suffix)) => format!("  File \"main.py\"{suffix}\n"),
            None => format!("{line}\n"),
        };
        let stderr: String = result.stderr.lines().map(strip_directory).collect();
        assert!(result.exit_code == Some(1) && stderr.ends_with(expected_suffix), "{:?}\n{stderr}", result.exit_code);
    }
}

#[test]
fn a_syntax_error_shows_its_file_line_and_caret() {
    let expected = "  File \"main.py\", line 2\n    if x\n        ^\nSyntaxError: expected ':'\n";
    assert_fails_with("x = 1\nif x\n    pass\n", expected);
}

#[test]
fn an_uncaught_exception_shows_every_frame_even_if_inlined() {
    let source = indoc! {"
        def inner(n):
            return 1 // n
        def outer(n):
            return inner(n) + 1
        for n in range(100_000, -1, -1):
            outer(n)
    "};
    let expected = indoc! {r#"
        Traceback (most recent call last):
          File "main.py", line 6, in <module>
            outer(n)
            ~~~~~^^^
          File "main.py", line 4, in outer
            return inner(n) + 1
                   ~~~~~^^^
          File "main.py", line 2, in inner
            return 1 // n
                   ~~^^~~
        ZeroDivisionError: division by zero
    "#};
    assert_fails_with(source, expected);
}

#[test]
fn a_misspelled_name_gets_a_suggestion() {
    assert_fails_with(
        "length = 1\nprint(lenght)",
        "NameError: name 'lenght' is not defined. Did you mean: 'length'?\n",
    );
}

#[test]
fn an_attribute_error_from_getattr_gets_a_suggestion() {
    let source =
        "class Lazy:\n    length = 1\n    def __getattr__(self, name): raise AttributeError(name)\nLazy().lenght";
    assert_fails_with(source, "AttributeError: lenght. Did you mean: 'length'?\n");
}

#[test]
fn deeply_nested_source_is_a_recursion_error() {
    assert_fails_with(
        "eval('1 + ' * 100_000 + 'x')",
        "RecursionError: maximum recursion depth exceeded during compilation\n",
    );
}

#[test]
fn unbounded_recursion_is_a_recursion_error() {
    assert_fails_with("def f(): return f()\nf()", "more times]\nRecursionError: maximum recursion depth exceeded\n");
}

#[test]
fn recursion_through_native_code_raises_regardless_of_the_recursion_limit() {
    let source = indoc! {"
        import sys
        sys.setrecursionlimit(10**9)
        class Recursive:
            def __repr__(self): return repr([self][0])
        try: repr(Recursive())
        except RecursionError: print('caught')
    "};
    run_in_each_mode(source).for_each(|result| assert_eq!(result.assert_success().stdout, "caught\n"));
}

#[test]
fn an_oversized_allocation_is_a_memory_error() {
    assert_fails_with("[0] * 2**50", "MemoryError\n");
}

#[test]
fn an_exit_from_a_hot_loop_keeps_its_status_and_output() {
    for result in run_in_each_mode("for n in range(10**6):\n    if n == 500_000: print(n); raise SystemExit(3)") {
        assert_eq!((result.exit_code, result.stdout.as_str()), (Some(3), "500000\n"));
    }
}

#[test]
fn ten_gigabytes_of_short_lived_cycles_stay_under_a_hundred_megabytes() {
    // Each cycle holds 2,000 bytes of list items. It is stored in `ring`, so that escape analysis cannot remove it.
    let source = indoc! {"
        class Node: pass
        ring = [None] * 100
        for n in range(5_000_000):
            node = Node()
            node.links = [node] * 250
            ring[n % 100] = node
        print(*[line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')])
    "};
    for result in run_in_each_mode(source).take(2) {
        let peak_kilobytes: u64 = result.assert_success().stdout.trim().parse().unwrap();
        assert!(peak_kilobytes * 1024 < 100_000_000, "the peak was {peak_kilobytes} kB");
    }
}
