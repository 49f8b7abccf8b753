//! Operating system events and failures: SIGINT, `fork`, denied system calls, full disks and closed pipes.

mod support;

use indoc::indoc;
use support::{Project, assert_output_in_each_mode, run_in_each_mode};

#[test]
fn keyboard_interrupt_stops_any_loop() {
    let source = indoc! {"
        import collections, itertools, re, signal
        def run_empty_loop():
            while True: pass
        def iterate_range():
            for n in range(2**60): pass
        def call_inlined():
            while identity(1): pass
        def identity(n): return n
        def iterate_generator():
            for _ in (n for n in range(2**60) if n < 0): pass
        def sum_generator(): sum(n & 1 for n in range(2**60))
        def recurse(n=200): return n and recurse(n - 1) + recurse(n - 1)
        def catch_errors():
            while True:
                try: 1 // 0
                except ZeroDivisionError: pass
        def consume_natively(): collections.deque(itertools.repeat(1), maxlen=0)
        def search_iterator(): -1 in itertools.count()
        def match_regex(): re.match('(a*)*b', 'a' * 99)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for run_loop in (run_empty_loop, iterate_range, call_inlined, iterate_generator, sum_generator, recurse,
                         catch_errors, consume_natively, search_iterator, match_regex):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                run_loop()
            except KeyboardInterrupt: print(end='.')
    "};
    assert_output_in_each_mode(source, "..........");
}

#[test]
fn an_uncaught_keyboard_interrupt_terminates_the_process_with_sigint() {
    let source = indoc! {"
        import signal, subprocess, sys
        child_source = '''if True:
            import signal
            signal.signal(signal.SIGINT, signal.default_int_handler)
            for n in range(2**60):
                if n == 3_000_000: print('hot', flush=True)
        '''
        with subprocess.Popen([sys.executable, '-c', child_source], stdout=-1, stderr=-1, text=True) as process:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            print(process.stderr.read().split()[-1], process.wait())
    "};
    assert_output_in_each_mode(source, "KeyboardInterrupt -2");
}

#[test]
fn threads_and_forks_are_safe_while_code_is_being_compiled() {
    let source = indoc! {"
        import os, sys, threading, warnings
        warnings.simplefilter('ignore')
        sys.setswitchinterval(1e-4)
        def compile_and_run():
            namespace = {}
            exec('def accumulate(total):\\n for n in range(20_000): total += n & 3\\n return total', namespace)
            return namespace['accumulate'](0) == 30_000
        results = []
        def run_worker(): results.extend(compile_and_run() for _ in range(40))
        threads = [threading.Thread(target=run_worker) for _ in range(3)]
        for thread in threads: thread.start()
        for _ in range(30):
            results.append(compile_and_run())
            if (child_pid := os.fork()) == 0:
                os._exit(not all(compile_and_run() for _ in range(3)))
            results.append(os.waitpid(child_pid, 0)[1] == 0)
        for thread in threads: thread.join()
        print(results.count(True))
    "};
    assert_output_in_each_mode(source, "180");
    Project::new("forks", &[("main.py", source.as_bytes())])
        .assert_output(&["--jit", "--jit-threshold=10", "main.py"], "180");
}

/// Installs a seccomp filter that fails `mprotect(PROT_EXEC)` with `EACCES`, as hardened systems do.
fn deny_executable_memory() -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};
    let create_instruction = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let protection_offset = std::mem::offset_of!(libc::seccomp_data, args) as u32 + 16;
    let mut filter = [
        create_instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        create_instruction(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
        create_instruction(BPF_LD | BPF_W | BPF_ABS, protection_offset, 0),
        create_instruction(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
        create_instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0),
        create_instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` and the `filter` that it points to are valid for reads during the call, which copies them.
    let is_installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program) == 0
    };
    if is_installed { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[test]
fn denied_executable_memory_warns_once_and_falls_back_to_the_interpreter() {
    // The filter applies only to the thread that installs it, and to that thread's children.
    let run_with_filter = || {
        let source =
            "import sys\ndef f(n): return n & 1\nprint(sum(f(n) for n in range(100_000)), sys._jit.is_enabled())";
        deny_executable_memory().map(|()| support::run_source(&["--jit", "--stress=wait"], source))
    };
    match std::thread::spawn(run_with_filter).join().unwrap() {
        Err(error) => eprintln!("skipped, because this kernel does not support seccomp filters: {error}"),
        Ok(result) => {
            assert_eq!((result.exit_code, result.stdout.as_str()), (Some(0), "50000 False\n"), "{}", result.stderr);
            assert_eq!(result.stderr.lines().count(), 1, "{}", result.stderr);
            assert!(result.stderr.contains("interpreted: executable memory is unavailable"), "{}", result.stderr);
        }
    }
}

#[test]
fn a_full_disk_or_a_closed_pipe_is_an_os_error() {
    let source = indoc! {"
        import errno, os, resource
        def create_broken_pipe():
            reader, writer = os.pipe()
            os.close(reader)
            return writer
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        for get_target in lambda: '/dev/full', create_broken_pipe, lambda: 'over_quota':
            for size in 20, 10**6:
                try:
                    with open(get_target(), 'w') as file:
                        file.write('x' * size)
                        os.stat('.')
                except OSError as error: print(errno.errorcode[error.errno], file.closed)
    "};
    assert_output_in_each_mode(source, "ENOSPC True\nENOSPC True\nEPIPE True\nEPIPE True\nEFBIG True\nEFBIG True");
}

#[test]
fn output_that_cannot_be_written_at_exit_is_reported() {
    for result in run_in_each_mode("import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1); print('lost')") {
        assert!(result.exit_code == Some(120) && result.stderr.contains("No space left"), "{result:?}");
    }
}

#[test]
fn an_unclosed_file_is_flushed_on_every_exit_path() {
    for exit_statement in
        ["", "raise SystemExit(3)", "1 / 0", "raise KeyboardInterrupt", "os._exit(0)", "os.execlp('true', 'true')"]
    {
        let source = format!("import os\nopen('dropped', 'w').write('data')\n{exit_statement}");
        let project = Project::new("unclosed", &[]);
        project.run(&["-c", &source]);
        assert_eq!(std::fs::read_to_string(project.path().join("dropped")).unwrap(), "data", "{exit_statement}");
    }
}

#[test]
fn dropped_files_sockets_and_directory_iterators_do_not_exhaust_descriptors() {
    let source = indoc! {"
        import os, resource, socket, subprocess, tempfile
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        factories = [
            lambda: open('main.py').read(), socket.socket, socket.socketpair, lambda: next(os.scandir()),
            tempfile.TemporaryFile, lambda: [open(fd, mode) for fd, mode in zip(os.pipe(), 'rw')],
            lambda: subprocess.Popen('true', stdout=subprocess.PIPE).wait(),
        ]
        for create_resource in factories:
            for _ in range(100): create_resource()
        print('completed')
    "};
    assert_output_in_each_mode(source, "completed");
}
