//! Exceeding a memory limit raises a catchable exception, and long-running programs do not leak.

mod support;

use indoc::indoc;
use support::{Project, ROOT, assert_output_in_each_mode, get_gantry_command, iter_modes, run_source};

const ADDRESS_SPACE_LIMIT_MEGABYTES: u32 = 400;

/// `try_exec` runs `source` twice, to check that the first failure leaves the VM usable.
const PRELUDE: &str = indoc! {"
    import array, ast, gc, itertools, json, pickle, re, sys
    def build_nested(wrap, depth=200_000):
        value = ()
        for _ in range(depth): value = wrap(value)
        return value
    def try_exec(source):
        for _ in range(2):
            namespace = dict(globals())
            try: exec(source, namespace)
            except (MemoryError, RecursionError, SyntaxError) as error: print(type(error).__name__)
            namespace.clear()
            gc.collect()
"};

/// Asserts that each of `cases` raises `exception`, in its own process with an address space limit.
#[track_caller]
fn assert_raises_under_limit(exception: &str, cases: &[&str]) {
    let project = Project::new("limit", &[("main.py", format!("{PRELUDE}try_exec(sys.argv[1])").as_bytes())]);
    let (script, command) =
        (format!("ulimit -v {}; exec \"$@\"", ADDRESS_SPACE_LIMIT_MEGABYTES * 1024), get_gantry_command());
    for (options, case) in iter_modes().take(2).flat_map(|options| cases.iter().map(move |&case| (options, case))) {
        let gantry_arguments = command.iter().map(String::as_str).chain(options.iter().copied());
        let arguments: Vec<_> =
            ["-c", &script, "sh"].into_iter().chain(gantry_arguments).chain(["main.py", case]).collect();
        let result = project.run_program("sh".as_ref(), &arguments);
        let is_caught = result.stdout.lines().eq([exception; 2]);
        assert!(result.exit_code == Some(0) && is_caught, "{options:?} {case}: {result:?}");
    }
}

#[test]
fn oversized_allocations_are_memory_errors() {
    let cases = [
        "[0] * 2**50",
        "'a' * 2**31",
        "bytearray(2**40)",
        "1 << 2**40",
        "array.array('d', [1]) * 2**40",
        "tuple(range(2**40))",
        "format(1.0, '.2000000000f')",
        "repr(['a' * 10**6] * 10**4)",
        "('{0}' * 10**4).format('a' * 10**6)",
        "json.dumps(['a' * 10**6] * 10**4)",
        "('a' * 10**8).encode('utf-32')",
        "re.match('(a|b)*c', 'ab' * 10**7)",
        "open('/dev/zero').read()",
    ];
    assert_raises_under_limit("MemoryError", &cases);
}

#[test]
fn filling_memory_with_small_objects_is_a_memory_error() {
    let cases = [
        "chain = None\nwhile True: chain = (chain, 1)",
        "rows = []\nwhile True: rows.append([1])",
        "class Node: pass\nlast = None\nwhile True: node = Node(); node.next = last; last = node",
        "list(zip(itertools.count()))",
        "list(itertools.count(1 << 8000))",
        "codes = []\nwhile True: codes.append(compile('a + b', '', 'eval'))",
        "names = None\nfor n in itertools.count(): names = (sys.intern(str(n)), names)",
        "text = 'a' * 10**6\nparts = []\nwhile True: parts.append(text[1:])",
    ];
    assert_raises_under_limit("MemoryError", &cases);
}

#[test]
fn deep_calls_and_data_are_recursion_errors() {
    let cases = [
        "sys.setrecursionlimit(10**9)\nclass Recursive:\n    def __getattr__(self, name): return self.other\n\
         Recursive().x",
        "def recurse(): yield from recurse()\nlist(recurse())",
        "repr(build_nested(lambda inner: [inner]))",
        "build_nested(lambda inner: {1: inner}) == build_nested(lambda inner: {1: inner})",
        "build_nested(lambda inner: (inner,)) < build_nested(lambda inner: (inner,))",
        "hash(build_nested(lambda inner: (inner,), 2 * 10**6))",
        "next(build_nested(zip, 10**6))",
        "json.dumps(build_nested(lambda inner: [inner]))",
        "json.loads('[' * 10**6)",
        "pickle.dumps(build_nested(lambda inner: [inner]))",
    ];
    assert_raises_under_limit("RecursionError", &cases);
}

#[test]
fn deeply_nested_source_is_rejected() {
    assert_raises_under_limit("SyntaxError", &["eval('(' * 10**5 + ')' * 10**5)"]);
    assert_raises_under_limit("MemoryError", &["eval('-' * 200_000 + '1')", "ast.parse('a' + '.b' * 10**6)"]);
    assert_raises_under_limit("RecursionError", &["eval('not ' * 7000 + 'x')"]);
}

#[test]
fn an_address_space_limit_can_be_set_inherited_and_restored() {
    let source = indoc! {r#"
        import resource, subprocess
        original_limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, original_limits[1]))
        print(resource.getrlimit(resource.RLIMIT_AS)[0] >> 20, flush=True)
        subprocess.run("ulimit -v", shell=True)
        try_exec("chain = None\nwhile True: chain = (chain, 1)")
        resource.setrlimit(resource.RLIMIT_AS, original_limits)
        print(len(bytes(500 << 20)) >> 20)
    "#};
    assert_output_in_each_mode(&format!("{PRELUDE}{source}"), "400\n409600\nMemoryError\nMemoryError\n500");
}

#[test]
fn the_names_of_unreachable_globals_do_not_leak() {
    let source = indoc! {"
        import gc
        def measure_peak_kilobytes(rounds):
            for round_index in rounds:
                names = [f'name{round_index}_{n}' for n in range(1000)]
                source = 'def read_globals(): ' + ','.join(names) + '\\nfor _ in range(20): read_globals()'
                exec(source, dict.fromkeys(names))
                if round_index % 10 == 0: gc.collect()
            return int(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])
        baseline = measure_peak_kilobytes(range(50))
        print(measure_peak_kilobytes(range(50, 300)) - baseline)
    "};
    let growth_kilobytes: u64 = run_source(&["--no-jit"], source).assert_success().stdout.trim().parse().unwrap();
    assert!(growth_kilobytes < 10_000, "the peak grew by {growth_kilobytes} kB");
}

#[test]
fn creating_classes_closures_and_compiled_code_uses_bounded_memory() {
    let script_path = format!("{ROOT}/tools/soak.py");
    for options in [&["--no-jit"][..], &["--jit", "--stress=eager"]] {
        Project::new("soak", &[]).run(&[options, &[&script_path, "--rounds=1500"]].concat()).assert_success();
    }
}
