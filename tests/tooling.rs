//! Standard tools behave as on CPython: options, environment variables, the REPL, pip, worker pools and `pdb`.

mod support;

use indoc::indoc;
use support::{Project, assert_output_in_each_mode, iter_modes};

#[test]
fn options_and_environment_variables_take_effect() {
    let source = indoc! {r#"
        import os, subprocess, sys
        def get_output(*arguments, **variables):
            return subprocess.check_output([sys.executable, *arguments], env=os.environ | variables, text=True)
        def print_expression(expression, *options, **variables):
            print(end=get_output(*options, '-c', f'import sys, os; print({expression})', **variables))
        print_expression('__debug__, sys.flags.optimize', '-O')
        print_expression('sys.flags.optimize', PYTHONOPTIMIZE='2')
        print_expression('sys.dont_write_bytecode, sys.stdout.write_through', '-Bu')
        print_expression('sys.dont_write_bytecode, sys.stdout.write_through',
                         PYTHONDONTWRITEBYTECODE='1', PYTHONUNBUFFERED='1')
        for options in [], ['-E'], ['-I'], ['-P']:
            print_expression('"/extra" in sys.path, "" in sys.path', *options, PYTHONPATH='/extra')
        print_expression('hasattr(__builtins__, "exit")', '-S')
        print_expression('sys.warnoptions', '-W', 'error', PYTHONWARNINGS='ignore')
        print_expression('sys._xoptions, sys.flags.dev_mode, os.cpu_count()', '-X', 'dev', '-Xcpu_count=77')
        print_expression('sys.stdout.encoding, "é"', PYTHONIOENCODING='ascii:replace')
        print_expression('breakpoint(5)', PYTHONBREAKPOINT='hex')
        first, repeated, other = (get_output('-c', 'print(hash("a"))', PYTHONHASHSEED=seed) for seed in '112')
        print(first == repeated != other, get_output('-V').startswith('Python 3.14'),
              '-m MODULE' in get_output('--help'))
    "#};
    let expected = indoc! {"
        False 1
        2
        True True
        True True
        True True
        False True
        False False
        True False
        False
        ['ignore', 'error']
        {'dev': True, 'cpu_count': '77'} True 77
        ascii ?
        0x5
        True True True"};
    Project::new("options", &[("main.py", source.as_bytes())]).assert_output(&["main.py"], expected);
}

#[test]
fn start_up_settings_take_effect() {
    let source = indoc! {r#"
        import subprocess, sys
        def run_gantry(*arguments, input='', **variables):
            command = [sys.executable, *arguments]
            result = subprocess.run(command, env=variables, input=input, capture_output=True, text=True)
            print(result.returncode, *result.stdout.split())
        def print_expression(expression, *options, **variables):
            run_gantry(*options, '-c', f'import locale, os, sys; print({expression})', **variables)
        print_expression('os.__spec__.origin[-5:]', '-X', 'frozen_modules=off')
        print_expression('sys.exec_prefix, sys.platlibdir', PYTHONHOME='/a:/b', PYTHONPLATLIBDIR='lib64')
        print_expression('ascii(sys.pycache_prefix)', PYTHONPYCACHEPREFIX='\udcff')
        for coercion in '1', '0':
            print_expression('os.getenv("LC_CTYPE"), locale.getencoding()', PYTHONCOERCECLOCALE=coercion)
        print_expression('1', PYTHONMALLOC='unknown')
        run_gantry('-c', 'exit(3)', PYTHONINSPECT='1')
        run_gantry('-i', 'absent.py', input='5\n')
        run_gantry('-i', input='x, "__file__" in dir()\n', PYTHONSTARTUP='startup.py')
        for option in '--help-env', '--help-xoptions', '--help-all':
            text = subprocess.check_output([sys.executable, option], text=True)
            print('PYTHONHOME' in text, 'cpu_count=N' in text)
    "#};
    let expected = indoc! {r"
        0 os.py
        0 /b lib64
        0 '\udcff'
        0 C.UTF-8 UTF-8
        0 None ANSI_X3.4-1968
        1
        1
        0 5
        0 startup.py hook (1, False)
        True False
        False True
        True True"};
    let startup_source = b"import sys; x = 1; print(__file__); sys.__interactivehook__ = lambda: print('hook')";
    Project::new("settings", &[("main.py", source.as_bytes()), ("startup.py", startup_source)])
        .assert_output(&["main.py"], expected);
}

#[test]
fn the_repl_edits_blocks_and_completes_imports_on_a_terminal() {
    // Keys are written only after a prompt appears, when the terminal is ready for input.
    let source = indoc! {r#"
        import os, pty, re, signal, sys
        signal.alarm(120)
        def run_session(*key_sequences, **variables):
            child_pid, terminal = pty.fork()
            if child_pid == 0:
                environment = {'TERM': 'xterm', 'PYTHON_HISTORY': 'history', 'PYTHONSTARTUP': 'startup.py'}
                os.execve(sys.executable, [sys.executable, '-q'], environment | variables)
            def read_until(pattern):
                received = b''
                while not (match := re.search(pattern, received, re.DOTALL)): received += os.read(terminal, 1000)
                return match
            print('colour', b'\x1b[1;35m>>> ' in read_until(b'>>> ').string)
            for keys in key_sequences:
                os.write(terminal, keys + b'\r')
                print(read_until(rb'result=([^\r]*)\r\n.*>>> ')[1].decode())
            os.write(terminal, b'\x04')
            print('status', os.waitpid(child_pid, 0)[1])
        run_session(
            b'show(6 * 8\x7f7)',
            b'how(divmo\t7, 2))\x01s',
            b'for n in 1, 2:\rif n > 1:\rshow(n)\r',
            b'import zipa\t; show(zipapp.__name__)',
            b'from os import pat\t; show(path.sep)',
            b'for n in 3,:\rshow(n)\x1bOA\x05\x02\x02\x7f4\x1bOB\x05\r',
        )
        run_session(b'\x1bOA\r', NO_COLOR='1')
        run_session(b'\x01show(divmo\t9, 2))', PYTHON_BASIC_REPL='1')
        run_session(b'show(sys._getframe().f_code.co_filename)', TERM='dumb')
    "#};
    let expected = indoc! {"
        colour True
        42
        (3, 1)
        2
        zipapp
        /
        4
        status 0
        colour False
        4
        status 0
        colour False
        (4, 1)
        status 0
        colour False
        <stdin-0>
        status 0"};
    let startup_source = b"import sys\ndef show(value): print(f'result={value}')";
    Project::new("terminal", &[("main.py", source.as_bytes()), ("startup.py", startup_source)])
        .assert_output(&["main.py"], expected);
}

#[test]
fn pip_installs_a_local_wheel_into_a_virtual_environment() {
    let files: [(&str, &[u8]); 5] = [
        ("wheel/greet.py", b"def main(): print('hello')"),
        ("wheel/greet-1.dist-info/METADATA", b"Metadata-Version: 2.1\nName: greet\nVersion: 1\n"),
        ("wheel/greet-1.dist-info/WHEEL", b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("wheel/greet-1.dist-info/entry_points.txt", b"[console_scripts]\ngreet = greet:main\n"),
        ("wheel/greet-1.dist-info/RECORD", b""),
    ];
    let (project, wheel) = (Project::new("pip", &files), "greet-1-py3-none-any.whl");
    project.assert_output(&["-m", "zipfile", "-c", wheel, "wheel/greet.py", "wheel/greet-1.dist-info"], "");
    project.assert_output(&["-m", "venv", "env"], "");
    let run_script = |program, arguments| {
        project.run_program(&project.path().join("env/bin").join(program), arguments).assert_success()
    };
    let arguments = ["--isolated", "install", "--no-index", "--no-cache-dir", wheel];
    run_script("pip", &arguments);
    assert_eq!(run_script("greet", &[]).stdout, "hello\n");
}

#[test]
fn pools_of_threads_and_processes_work_and_inherit_the_jit() {
    let source = indoc! {"
        import concurrent.futures, multiprocessing, sys
        def run_task(limit): return sum(n & 3 for n in range(limit)), sys._jit.is_enabled()
        if __name__ == '__main__':
            limits = [4, 40_000]
            expected = list(map(run_task, limits))
            for executor in concurrent.futures.ThreadPoolExecutor, concurrent.futures.ProcessPoolExecutor:
                with executor(2) as pool: print(list(pool.map(run_task, limits)) == expected)
            for method in 'fork', 'spawn', 'forkserver':
                with multiprocessing.get_context(method).Pool(2) as pool:
                    print(pool.map(run_task, limits) == expected)
            print(expected[0][1])
    "};
    let project = Project::new("pools", &[("main.py", source.as_bytes())]);
    for (options, has_jit) in iter_modes().zip(["False", "True"]) {
        project.assert_output(&[options, &["main.py"]].concat(), &("True\n".repeat(5) + has_jit));
    }
}

#[test]
fn pdb_stops_in_hot_code_and_reads_its_locals() {
    let source = indoc! {"
        def get_parity(n):
            if n == 300_000: breakpoint()
            return n & 1
        def count_odd():
            total = 0
            for n in range(300_004):
                total += get_parity(n)
            return total
        print('result', count_odd())
    "};
    let input = b"p n\nup\np total\nbreak 8\ncontinue\np total, n\nnext\ncontinue\n";
    let project = Project::new("pdb", &[("main.py", source.as_bytes()), ("input", input)]);
    for options in iter_modes() {
        let output = project.run(&[options, &["main.py"]].concat()).assert_success().stdout;
        let expected = ["(Pdb) 300000\n", "(Pdb) 150000\n", "-> return total\n", "(150002, 300003)\n", "--Return--"];
        assert!(expected.iter().all(|fragment| output.contains(fragment)), "{output}");
    }
}

#[test]
fn assertions_can_be_rewritten_and_cached_as_pytest_does() {
    let source = indoc! {"
        import ast, marshal
        class Rewriter(ast.NodeTransformer):
            def visit_Assert(self, node):
                node.msg = ast.Tuple([node.test.left, *node.test.comparators], ast.Load())
                return ast.fix_missing_locations(node)
        code = compile(Rewriter().visit(ast.parse('x = 1\\nassert x + 1 == 3')), 'test.py', 'exec')
        try: exec(marshal.loads(marshal.dumps(code)))
        except AssertionError as error: print(error, error.__traceback__.tb_next.tb_lineno)
    "};
    assert_output_in_each_mode(source, "(2, 3) 2");
}

#[test]
fn pdb_stops_in_an_empty_file() {
    let project = Project::new("empty", &[("main.py", b""), ("input", b"quit\n")]);
    assert!(project.run(&["-m", "pdb", "main.py"]).assert_success().stdout.ends_with("(Pdb) "));
}

#[test]
fn the_asyncio_repl_supports_top_level_await() {
    let project = Project::new("asyncio", &[("input", b"await asyncio.sleep(0, 6 * 7)\n")]);
    assert!(project.run(&["-m", "asyncio"]).assert_success().stdout.contains("42"));
}
