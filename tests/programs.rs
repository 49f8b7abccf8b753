//! Runs each `programs/**/NAME.py` in every mode, and compares its stdout with CPython's, stored in `NAME.out`.

mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::fs;
use std::path::{Path, PathBuf};
use support::{Project, ROOT, SYNCHRONOUS_JIT};

struct Mode {
    name: &'static str,
    options: &'static [&'static str],
    /// Counter names, each with the minimum value that shows that the mode took effect in a hot program.
    min_counters: &'static [(&'static str, u64)],
}

const COMPILED: (&str, u64) = ("compilations", 1);
const DEOPTIMIZED: (&str, u64) = ("exits.Stress", 1);
const COLLECTED: (&str, u64) = ("collections", 3);

const MODES: [Mode; 7] = [
    Mode { name: "interpreted", options: &["--no-jit"], min_counters: &[] },
    // The program may exit before a background compilation finishes, but not before its IR has been built.
    Mode { name: "jit", options: &[], min_counters: &[("building_microseconds", 1)] },
    Mode { name: "synchronous", options: &SYNCHRONOUS_JIT, min_counters: &[COMPILED] },
    Mode { name: "eager", options: &["--jit", "--stress=eager"], min_counters: &[COMPILED] },
    Mode { name: "deopt", options: &["--jit", "--stress=eager,deopt"], min_counters: &[COMPILED, DEOPTIMIZED] },
    Mode { name: "gc", options: &["--no-jit", "--stress=gc"], min_counters: &[COLLECTED] },
    Mode {
        name: "all",
        options: &["--jit", "--stress=eager,deopt,gc"],
        min_counters: &[COMPILED, DEOPTIMIZED, COLLECTED],
    },
];

/// Every program in these directories runs long enough for each mode to take effect.
const HOT_DIRECTORIES: [&str; 2] = ["speculation/", "properties/"];

/// Returns whether the program `name` is meaningful in `mode`.
fn runs_in_mode(name: &str, mode: &Mode) -> bool {
    match name.split('/').next() {
        // The other modes distort memory use.
        Some("memory") => ["interpreted", "jit"].contains(&mode.name),
        // Eager compilation leaves no dispatch loop on the stack, so no stale word there can be discounted.
        Some("lifetime") => !mode.options.iter().any(|option| option.contains("eager")),
        _ => true,
    }
}

fn find_programs(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_program = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "py");
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { find_programs(&path) } else { vec![path] })
        .filter(is_program)
        .collect()
}

fn check_program(program: &Path, mode: &Mode, is_hot: bool) -> Result<(), Failed> {
    let expected = fs::read_to_string(program.with_extension("out"))?;
    let arguments = [mode.options, &["--jit-stats", "-B", program.to_str().unwrap()]].concat();
    let result = Project::new("program", &[]).run(&arguments).assert_success();
    if result.stdout != expected {
        let line_index = expected.lines().zip(result.stdout.lines()).take_while(|(left, right)| left == right).count();
        let (expected_line, actual_line) = (expected.lines().nth(line_index), result.stdout.lines().nth(line_index));
        return Err(format!("line {}:\nexpected {expected_line:?}\n  actual {actual_line:?}", line_index + 1).into());
    }
    if mode.options.contains(&"--no-jit") && result.get_counter("compilations") > 0 {
        return Err("code was compiled despite --no-jit".into());
    }
    match mode.min_counters.iter().find(|&&(name, minimum)| is_hot && result.get_counter(name) < minimum) {
        Some((name, _)) => Err(format!("the mode had no effect: {name} is {}", result.get_counter(name)).into()),
        None => Ok(()),
    }
}

fn main() {
    let directory = Path::new(ROOT).join("tests/programs");
    let mut trials = Vec::new();
    for program in find_programs(&directory) {
        let name = program.strip_prefix(&directory).unwrap().with_extension("").display().to_string();
        let is_hot = HOT_DIRECTORIES.iter().any(|prefix| name.starts_with(prefix));
        for mode in MODES.iter().filter(|mode| runs_in_mode(&name, mode)) {
            let program = program.clone();
            trials.push(Trial::test(format!("{}::{name}", mode.name), move || check_program(&program, mode, is_hot)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
