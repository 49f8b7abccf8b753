//! Resource limits, unwritable streams, code memory, and long native calls that must not block signals or threads.

mod support;

use indoc::indoc;
use support::{assert_output_in_each_mode, run_source};

#[track_caller]
fn assert_output(options: &[&str], source: &str, expected: &str) {
    assert_eq!(run_source(options, source).assert_success().stdout.trim_end(), expected);
}

#[test]
fn an_inherited_data_limit_allows_threads_and_raises_memory_errors() {
    let source = indoc! {r#"
        import resource, subprocess, sys
        child_source = """if True:
            import gc, threading
            barrier = threading.Barrier(9)
            for _ in range(8): threading.Thread(target=barrier.wait).start()
            barrier.wait()
            rows = []
            try:
                while True: rows.append([1] * 100)
            except MemoryError: rows.clear()
            gc.collect()
            print(len(bytes(50 << 20)) >> 20)
        """
        set_limit = lambda: resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))
        subprocess.run([sys.executable, "-c", child_source], preexec_fn=set_limit, check=True)
    "#};
    assert_output_in_each_mode(source, "50");
}

#[test]
fn a_data_limit_can_be_lowered_after_a_peak_and_with_threads_running() {
    let source = indoc! {"
        import resource, threading
        event = threading.Event()
        for _ in range(3): threading.Thread(target=event.wait, daemon=True).start()
        def allocate_peak(): return len(bytes(900 << 20))
        allocate_peak()
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, -1))
        for create_item in lambda: [1] * 100, lambda: bytes(1 << 20), lambda: compile('a + b' * 100, '', 'eval'):
            items = []
            try:
                while True: items.append(create_item())
            except MemoryError:
                items.clear()
                print('MemoryError')
        resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
        print(allocate_peak() >> 20)
    "};
    assert_output_in_each_mode(source, "MemoryError\nMemoryError\nMemoryError\n900");
}

#[test]
fn a_partly_overwritten_pointer_does_not_point_into_the_heap() {
    // Such a word on a stack would retain a large object that spans a multiple of 4 GiB.
    for _ in 0..8 {
        assert_output(&[], "print(256 <= id([]) % 2**32 >> 20 < 520)", "True");
    }
}

#[test]
fn a_limit_below_the_live_size_raises_memory_errors() {
    let source = indoc! {"
        import resource
        for limit in resource.RLIMIT_DATA, resource.RLIMIT_AS:
            for create_item in lambda: [1] * 100, lambda: compile('a + b' * 100, '', 'eval'):
                peak, items = bytes(900 << 20), []
                try:
                    resource.setrlimit(limit, (200 << 20, -1))
                    while True: items.append(create_item())
                except MemoryError:
                    del peak, items
                    print(end='.')
                resource.setrlimit(limit, (-1, -1))
    "};
    assert_output_in_each_mode(source, "....");
}

#[test]
fn free_blocks_below_live_objects_do_not_count_against_a_lowered_data_limit() {
    let source = indoc! {"
        import resource
        peak = bytes(900 << 20)
        rows = [[index] for index in range(50_000)]
        del peak
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, -1))
        print(len([compile('a + b' * 100, '', 'eval') for _ in range(2000)]), len(bytes(100 << 20)) >> 20)
    "};
    assert_output_in_each_mode(source, "2000 100");
}

#[test]
fn a_failed_memory_commit_is_a_memory_error() {
    // Another process sets `RLIMIT_DATA`, so Gantry detects the limit only when a system call fails.
    let source = indoc! {"
        import os, subprocess, sys
        command = f'import resource; resource.prlimit({os.getpid()}, resource.RLIMIT_DATA, (200 << 20, -1))'
        subprocess.run([sys.executable, '-c', command], check=True)
        items = []
        try:
            while True: items.append(bytes(1 << 20))
        except MemoryError: print(100 < len(items) < 200)
    "};
    assert_output(&[], source, "True");
}

#[test]
fn an_unwritable_stderr_does_not_change_the_exit_status() {
    let source = indoc! {"
        import subprocess, sys
        with open('/dev/full', 'wb') as device:
            for arguments in ['missing.py'], ['--no-such-option'], ['--jit-stats', '-c', 'pass']:
                print(subprocess.run([sys.executable, *arguments], stderr=device).returncode)
    "};
    assert_output(&[], source, "2\n2\n0");
}

#[test]
fn a_signal_handler_interrupts_long_operations_on_ints() {
    let source = indoc! {"
        import math, signal, sys
        sys.set_int_max_str_digits(0)
        large, medium = (1 << 60_000_000) // 7, (1 << 30_000_000) // 11
        left, right, digits = 3**700_000, 5**500_000, '7' * 10_000_000
        operations = [
            lambda: pow(5, medium, 7**7000), lambda: pow(5, medium, 10**7000), lambda: pow(left, -1, right),
            lambda: 9**9**9, lambda: large * medium, lambda: divmod(large, medium), lambda: math.factorial(10**8),
            lambda: math.isqrt(large), lambda: math.gcd(left, right), lambda: str(medium), lambda: int(digits),
        ]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for operation in operations:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.005)
                operation()
            except KeyboardInterrupt: print(end='.')
    "};
    assert_output_in_each_mode(source, "...........");
}

#[test]
fn interruptible_operations_on_ints_return_correct_results() {
    let source = indoc! {"
        import math, sys
        sys.set_int_max_str_digits(0)
        prime = 2**61 - 1
        power = (-6)**6_600_001
        print(power % prime == pow(-6, 6_600_001, prime))
        factor = 7**100_000
        print(divmod(power * factor + 5, factor) == (power, 5), math.isqrt(power * power + 1) == -power)
        print(math.gcd(factor * 9, factor * 15) == factor * 3, pow(3, -1, factor) * 3 % factor)
        print(str(int('12' * 750_000)) == '12' * 750_000)
        for modulus in 7**2300, 10**2000:
            print(pow(3, 5**6000, modulus) == pow(pow(3, 5**3000, modulus), 5**3000, modulus))
    "};
    assert_output(&[], source, "True\nTrue True\nTrue 1\nTrue\nTrue\nTrue");
}

#[test]
fn a_signal_during_a_native_call_raises_inside_the_enclosing_try() {
    let source = indoc! {"
        import hashlib, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001)
            hashlib.pbkdf2_hmac('sha512', b'', b'', 200_000)
        except KeyboardInterrupt: print('caught')
    "};
    assert_output(&[], source, "caught");
}

#[test]
fn hashing_and_compression_release_the_gil() {
    // With this switch interval, the other thread runs only while the main thread releases the GIL itself.
    let source = indoc! {"
        import bz2, hashlib, lzma, random, sys, threading, time, zlib
        data, ticks = random.randbytes(1 << 18), []
        def record_ticks():
            while True: ticks.append(time.sleep(0.001))
        threading.Thread(target=record_ticks, daemon=True).start()
        sys.setswitchinterval(1000)
        time.sleep(0.05)
        derive_key = lambda password: hashlib.pbkdf2_hmac('sha1', password[:9], b'', 5000)
        for operation in hashlib.sha512, derive_key, zlib.compress, bz2.compress, lzma.compress:
            ticks.clear()
            print(any(operation(data) and ticks for _ in range(1000)))
    "};
    assert_output(&[], source, &["True"; 5].join("\n"));
}

#[test]
fn native_memory_of_dropped_objects_triggers_collections() {
    let count_collections = |expression: &str| {
        let source = format!("import bz2, lzma, mmap, zlib\nfor _ in range(100): {expression}");
        run_source(&["--jit-stats"], &source).assert_success().get_counter("collections")
    };
    let baseline = count_collections("None");
    for expression in ["mmap.mmap(-1, 1 << 20)", "bz2.BZ2Compressor()", "lzma.LZMACompressor()", "zlib.compressobj()"] {
        assert!(count_collections(expression) > baseline + 4, "{expression}");
    }
}

mod code_memory {
    use super::*;

    const OPTIONS: [&str; 4] = ["--jit", "--stress=eager", "-X", "perf"];
    const PRELUDE: &str = indoc! {"
        import gc, os
        path = f'/tmp/perf-{os.getpid()}.map'
        def compile_function(number):
            namespace = {}
            exec(f'def generated(n): return n + {number}', namespace)
            for n in range(10): assert namespace['generated'](n) == n + number
            return namespace['generated']
        def count_pages():
            lines = [line for line in open(path) if 'py::generated' in line]
            os.remove(path)
            return len(lines), len({int(line.split()[0], 16) // 4096 for line in lines})
    "};

    #[test]
    fn functions_share_pages_and_freed_space_is_reused() {
        let source = indoc! {"
            functions = [compile_function(number) for number in range(200)]
            function_count, page_count = count_pages()
            print(function_count >= 200, page_count < 100)
            for number in range(1000):
                compile_function(number)
                if number % 20 == 0: gc.collect()
            print(count_pages()[1] < page_count, all(function(0) == n for n, function in enumerate(functions)))
            print([line for line in open('/proc/self/maps') if 'wx' in line.split()[1]], flush=True)
            os.remove(path)
            os._exit(0)
        "};
        assert_output(&OPTIONS, &format!("{PRELUDE}{source}"), "True True\nTrue True\n[]");
    }

    #[test]
    fn the_perf_map_does_not_follow_links() {
        let source = indoc! {"
            target = f'{path}.target'
            open(target, 'w').close()
            for create_link in os.symlink, os.link:
                create_link(target, f'{path}.link')
                os.replace(f'{path}.link', path)
                compile_function(1)
                print(os.stat(target).st_size, flush=True)
            os.remove(path)
            os.remove(target)
            os._exit(0)
        "};
        assert_output(&OPTIONS, &format!("{PRELUDE}{source}"), "0\n0");
    }
}
