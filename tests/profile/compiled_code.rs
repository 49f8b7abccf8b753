//! `--jit-dump`, and the files that Linux `perf` reads.

use super::sites::PROGRAM_PATH;
use super::*;

#[test]
fn dumps_have_source_lines_and_are_deterministic() {
    for target in ["--jit-dump-target=x86_64", "--jit-dump-target=aarch64"] {
        let get_dump = || {
            let text =
                run_gantry(&["--jit-dump=charge", "--jit-dump-format=asm", "--stress=eager", target, PROGRAM_PATH])
                    .stderr;
            text.lines().filter(|line| !line.contains("lowered in")).collect::<Vec<_>>().join("\n")
        };
        let first_dump = get_dump();
        assert!(first_dump.contains("return rate.get()"), "{first_dump}");
        assert_eq!(first_dump, get_dump());
    }
}

#[test]
fn a_missing_dump_is_explained() {
    assert!(run_gantry(&["--jit-dump=absent", "-c", "pass"]).stderr.contains("no function that ran has 'absent'"));
    assert!(
        run_gantry(&["--jit-dump=run_once", "-c", "def run_once(): pass\nrun_once()"])
            .stderr
            .contains("did not reach the JIT threshold")
    );
}

#[test]
fn the_perf_map_lists_function_names() {
    let program = "import os\nfor _ in range(99): pass\npath = f'/tmp/perf-{os.getpid()}.map'\n\
                   print(open(path).read())\nos.remove(path)";
    let result = run_gantry(&["--jit", "--stress=eager", "-X", "perf", "-c", program]);
    assert!(result.stdout.contains("py::<module>"), "{result:?}");
}

#[test]
fn the_jitdump_has_line_tables_and_code() {
    let program = indoc::indoc! {"
        import os, struct
        for _ in range(99): pass
        path = f'/tmp/jit-{os.getpid()}.dump'
        data = open(path, 'rb').read()
        magic, version, offset = struct.unpack_from('3I', data)
        assert (magic, version) == (0x4A695444, 1) and path in open('/proc/self/maps').read()
        while offset < len(data):
            kind, size = struct.unpack_from('2I', data, offset)
            if kind == 0:
                name, code = data[offset + 56 : offset + size].split(bytes(1), 1)
                assert len(code) == struct.unpack_from('Q', data, offset + 40)[0]
                print(name.decode())
            else:
                print(data[offset + 48 : offset + size].split(bytes(1))[0].decode())
            offset += size
        os.remove(path)
    "};
    let result = run_gantry(&["--jit", "--stress=eager", "-X", "perf_jit", "-c", program]).assert_success();
    assert_contains(&result.stdout, "<string>\npy::<module>");
}
