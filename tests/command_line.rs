//! Tests the executable's command-line options, exit codes and bytecode cache.

mod support;

use std::fs;
use support::Project;

#[test]
fn every_kind_of_entry_point_receives_its_arguments() {
    let source = b"import sys; print(__name__, sys.argv[1:])";
    let project = Project::new("kinds", &[("app/__main__.py", source), ("tool.py", source), ("input", source)]);
    project.assert_output(&["-m", "zipapp", "app"], "");
    let command = str::from_utf8(source).unwrap();
    for program in [&["tool.py"][..], &["-m", "tool"], &["app"], &["app.pyz"], &["-"], &["-c", command]] {
        project.assert_output(&[program, &["-x", "--jit"]].concat(), "__main__ ['-x', '--jit']");
    }
}

#[test]
fn failures_report_their_exit_code_and_message() {
    let project =
        Project::new("failures", &[("null.py", b"pass\nab\0c\n"), ("escape.py", b"'a\\q'\n"), ("text.pyc", b"pass")]);
    let cases = [
        (&["absent.py"][..], Some(2), "absent.py': [Errno 2]"),
        (&["--stress=hard"], Some(2), "eager, deopt, gc"),
        (&["-z"], Some(2), "Unknown option: -z\nusage: "),
        (&["-X", "importtime=3"], Some(1), "0, 1 or 2"),
        (&["-X", "gil=0"], Some(1), "GIL cannot be disabled"),
        (&["-X", "utf8=2"], Some(1), "invalid -X utf8 option value"),
        (&["-X", "cpu_count=0"], Some(1), "-X cpu_count: the value must be positive"),
        (&["-X", "frozen_modules=no"], Some(1), "-X frozen_modules: "),
        (&["-bb", "-c", "b'a' == 'a'"], Some(1), "BytesWarning: Comparison between bytes and string"),
        (&["text.pyc"], Some(1), "Bad magic number"),
        (&["-X", "importtime", "-c", "import json; exit(3)"], Some(3), " |   json.decoder\n"),
        (&["-X", "importtime=2", "-c", "import sys; exit(3)"], Some(3), "cached     | sys\n"),
        (&["null.py"], Some(1), "line 2\n    ab\nSyntaxError: source code cannot contain null bytes"),
        (&["-W", "error", "escape.py"], Some(1), "    'a\\q'\n      ^^\n"),
        (&["-c", "1 / 0"], Some(1), "    1 / 0\n"),
        (&["-c", "1 +"], Some(1), "SyntaxError"),
        (&["-c", "exit(7)"], Some(7), ""),
        (&["-c", "raise SystemExit('message')"], Some(1), "message"),
        (&["-c", "raise KeyboardInterrupt"], None, "KeyboardInterrupt"),
        (&["-W", "error", "-c", "import warnings; warnings.warn('old')"], Some(1), "UserWarning: old"),
    ];
    for (arguments, exit_code, message) in cases {
        let result = project.run(arguments);
        assert!(result.exit_code == exit_code && result.stderr.contains(message), "{arguments:?}: {result:?}");
    }
}

#[test]
fn threads_are_joined_before_atexit_callbacks_and_finalizers() {
    let source = b"import atexit, threading, time
class Finalizable:
    def __del__(self): print('finalizer')
instance = Finalizable()
atexit.register(print, 'atexit')
threading.Thread(target=lambda: (time.sleep(0.1), print('thread'))).start()";
    Project::new("shutdown", &[("main.py", source)]).assert_output(&["main.py"], "thread\natexit\nfinalizer");
}

#[test]
fn the_repl_continues_after_a_program_and_after_errors() {
    let project = Project::new("prompt", &[("input", b"1 / 0\nif x:\n  x + 1\n\n_ * 2\n")]);
    project.assert_output(&["-i", "-c", "x = 1"], "2\n4");
}

#[test]
fn the_basic_repl_reads_whole_statements_and_shares_standard_input() {
    let cases = [
        ("def f():\n  def g():\n    nonlocal x\n  x = 1\n\nf.__name__\n", "'f'", ""),
        ("from __future__ import annotations\ndef f(x: y): pass\n\nf.__annotations__\n", "{'x': 'y'}", ""),
        ("x = input()\nline\nx\n", "'line'", ""),
        ("# comment\n\nif 1:\n  2", "2", ""),
        ("(1,\n", "", "SyntaxError: '(' was never closed"),
        ("return 1\n", "", "line 1\n    return 1\n"),
        ("import sys\nsys.ps1 = 7; del sys.ps2\nif 1:\n  print(sys._getframe().f_back)\n\n", "None", ">>> 77"),
        ("import io, sys\nsys.stdin = io.TextIOWrapper(sys.stdin.detach())\n", "", ""),
        ("import os\nos.close(0)\n", "", ""),
    ];
    for (input, expected_stdout, expected_message) in cases {
        let result = Project::new("basic", &[("input", input.as_bytes())]).run(&["-iq"]).assert_success();
        assert!(result.stdout.trim_end() == expected_stdout && result.stderr.contains(expected_message), "{result:?}");
    }
}

#[test]
fn source_may_have_a_bom_an_encoding_declaration_or_any_line_ending() {
    let files: [(&str, &[u8]); 3] = [
        ("é/main.py", b"\xef\xbb\xbfimport m\xc3\xb3dulo, utf7_module\r\nprint(m\xc3\xb3dulo.x, utf7_module.x)\r\n"),
        ("é/módulo.py", b"# coding: latin-1\nx = '\xe9'\r"),
        ("é/utf7_module.py", b"# coding: utf-7\nx = '+AOk-'"),
    ];
    Project::new("encodings", &files).assert_output(&["-B", "é/main.py"], "é é");
}

#[test]
fn a_stale_or_corrupt_bytecode_cache_is_ignored() {
    let project = Project::new("cache", &[("helper.py", b"x = 1")]);
    let (program, cache_path) = (["-c", "import helper; print(helper.x)"], "__pycache__/helper.gantry-314.pyc");
    project.assert_output(&program, "1");
    project.write_file("helper.py", b"x = 2");
    project.assert_output(&program, "2");
    let valid_cache = fs::read(project.path().join(cache_path)).unwrap();
    for offset in [0, 4, 10, 16, 18, 30, 40] {
        let mut flipped = valid_cache.clone();
        flipped[offset] ^= 0x44;
        for corrupt_cache in [&valid_cache[..offset], &flipped] {
            project.write_file(cache_path, corrupt_cache);
            project.assert_output(&program, "2");
        }
    }
}

#[test]
fn modules_imported_before_importlib_starts_get_their_specs() {
    let files: [(&str, &[u8]); 2] = [("first.py", b"import math, second"), ("second.py", b"print(__spec__.name)")];
    let program = "import first, json; print(json.loads('1'), first, first.math)";
    let project = Project::new("early", &files);
    let first = project.path().canonicalize().unwrap().join("first.py");
    let expected = format!("second\n1 <module 'first' from '{}'> <module 'math' (built-in)>", first.display());
    project.assert_output(&["-B", "-c", program], &expected);
}

#[test]
fn every_access_to_the_import_state_starts_importlib() {
    let project = Project::new("lazy", &[("helper.py", b"def get_name(): return __spec__.name\ndef run(): pass")]);
    let cases = [
        ("'{0.__spec__.name}'.format(math)", "math"),
        ("object.__getattribute__(math, '__sp' + 'ec__').name", "math"),
        ("object.__getstate__(math)['__spec__'].name", "math"),
        ("vars(math)['__spec__'].name", "math"),
        ("helper.get_name()", "helper"),
        ("helper.run.__globals__['__spec__'].name", "helper"),
        ("helper.run.__builtins__['exit'].name", "exit"),
        ("globals()['__loader__'].__name__", "BuiltinImporter"),
        ("locals()['__loader__'].__name__", "BuiltinImporter"),
        ("sys._getframe().f_locals['__loader__'].__name__", "BuiltinImporter"),
        ("sys._getframe().f_globals['__loader__'].__name__", "BuiltinImporter"),
        ("sys._getframe().f_builtins['quit'].name", "quit"),
        ("'{0.meta_path[0].__name__}'.format(sys)", "BuiltinImporter"),
        ("(setattr(helper, '__spec__', 5), __import__('json'), helper.__spec__)[2]", "5"),
        ("(delattr(math, '__spec__'), __import__('json'), hasattr(math, '__spec__'))[2]", "False"),
    ];
    for (expression, expected) in cases {
        project.assert_output(&["-B", "-c", &format!("import helper, math, sys; print({expression})")], expected);
    }
    project.assert_output(&["-c", "from sys import *; print('os' in stdlib_module_names)"], "True");
    project.assert_output(&["-c", "from builtins import exit as function; print(function.name)"], "exit");
}

#[test]
fn a_script_that_does_not_use_the_import_state_does_not_start_importlib() {
    // Starting importlib would call Python functions, which `--stress=eager` would add to `compilations`.
    let program = "import math, sys; from time import *; print(getattr(math, 'tau') > 6, hasattr(sys, 'absent'))";
    let project = Project::new("unstarted", &[]);
    let count_compilations = |program| {
        project
            .run(&["--jit", "--stress=eager", "--jit-stats", "-c", program])
            .assert_success()
            .get_counter("compilations")
    };
    assert!(count_compilations(program) <= 1);
    assert!(count_compilations("import math; math.__spec__") > 1);
}

#[test]
fn an_unchecked_cache_is_used_although_the_source_has_changed() {
    let project = Project::new("unchecked", &[("helper.py", b"x = 1")]);
    project.assert_output(&["-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", "helper.py"], "");
    project.write_file("helper.py", b"x = 22");
    project.assert_output(&["-B", "-c", "import helper; print(helper.x)"], "1");
}

#[test]
fn a_process_pool_replaces_workers_that_reach_their_task_limit() {
    let program = "from concurrent.futures import ProcessPoolExecutor
with ProcessPoolExecutor(1, max_tasks_per_child=2) as executor:
    print(list(executor.map(abs, range(-6, 0), timeout=60)))";
    Project::new("pool", &[]).assert_output(&["-c", program], "[6, 5, 4, 3, 2, 1]");
}

#[test]
fn a_virtual_environment_has_its_own_packages() {
    let project = Project::new("venv", &[("extra/pth_module.py", b"x = 2")]);
    project.assert_output(&["-m", "venv", "--without-pip", "env"], "");
    let get_stdout = |source| project.run_program(&project.path().join("env/bin/python"), &["-c", source]).stdout;
    project.write_file("env/lib/python3.14/site-packages/site_module.py", b"x = 1");
    assert_eq!(get_stdout("import site_module, sys; print(site_module.x, sys.prefix != sys.base_prefix)"), "1 True\n");
    project.write_file("env/lib/python3.14/site-packages/extra.pth", b"../../../../extra");
    assert_eq!(get_stdout("import site_module, pth_module; print(site_module.x, pth_module.x)"), "1 2\n");
}

#[test]
fn the_jit_is_the_default_and_child_processes_inherit_the_choice() {
    let source = b"import os, subprocess, sys, venv
venv.create('env', symlinks=True)
query = 'import sys; print(sys._jit.is_enabled(), end=\" \", flush=True)'
program = f'{query}; import os; os.execv(\"env/bin/python\", [\"python\", \"-Ic\", {query!r}])'
for options, value in ([], ''), (['--no-jit'], ''), ([], '0'), (['--jit'], '0'), (['--jit', '--no-jit'], '1'):
    subprocess.run([sys.executable, *options, '-c', program], env=os.environ | {'PYTHON_JIT': value})";
    let expected = "True True False False False False True True False False";
    Project::new("children", &[("main.py", source)]).assert_output(&["main.py"], expected);
}

#[test]
fn a_closed_standard_stream_is_none() {
    let program = "import subprocess, sys
subprocess.run(['sh', '-c', 'exec \"$0\" -c \"import sys; print(sys.stdin)\" <&-', sys.executable])";
    Project::new("closed", &[]).assert_output(&["-c", program], "None");
}
