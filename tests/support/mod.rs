//! Runs the executable in a temporary directory, and parses its `--jit-stats` counters.
#![allow(dead_code, reason = "each test executable uses a subset of this module")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use tempfile::TempDir;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Like the default JIT, but deterministic: dumped functions are compiled on the running thread.
pub const SYNCHRONOUS_JIT: [&str; 2] = ["--jit-dump", "--jit-dump-format=ir"];
/// The timeout for each child process, so that a hang fails its test.
const TIMEOUT_SECONDS: &str = "600";

/// Builds the release executable if it is out of date, and returns its path. Conservative stack scanning depends on the
/// optimizer, so the tests run the build that users run.
fn build_release_executable() -> PathBuf {
    let status = Command::new(env!("CARGO")).args(["build", "--release"]).current_dir(ROOT).status().unwrap();
    assert!(status.success(), "`cargo build --release` failed");
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release").join("gantry")
}

/// Returns the command line that starts Gantry. `GANTRY_TEST_COMMAND` overrides it, for example to add an emulator.
pub fn get_gantry_command() -> Vec<String> {
    static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(build_release_executable);
    match std::env::var("GANTRY_TEST_COMMAND") {
        Ok(command) => command.split_whitespace().map(String::from).collect(),
        Err(_) => vec![EXECUTABLE.display().to_string()],
    }
}

#[derive(Debug)]
pub struct RunResult {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl RunResult {
    /// Returns the `--jit-stats` counter `name`. An absent subcounter, such as `exits.Raise`, is zero.
    #[track_caller]
    pub fn get_counter(&self, name: &str) -> u64 {
        let find_value = |name| self.stderr.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let total_name = name.split_once('.').map_or(name, |(prefix, _)| prefix);
        assert!(find_value(total_name).is_some(), "no counter is named {total_name}:\n{}", self.stderr);
        find_value(name).map_or(0, |count| count.parse().unwrap())
    }

    #[track_caller]
    pub fn assert_success(self) -> RunResult {
        assert_eq!(self.exit_code, Some(0), "\n{}\n{}", self.stdout, self.stderr);
        assert!(!self.stderr.contains("the JIT is disabled"), "{}", self.stderr);
        self
    }
}

/// A temporary directory of test files. It is removed on drop, unless the test is panicking.
pub struct Project(TempDir);

impl Project {
    pub fn new(name: &str, files: &[(&str, &[u8])]) -> Project {
        let project = Project(TempDir::with_prefix_in(format!("{name}-"), env!("CARGO_TARGET_TMPDIR")).unwrap());
        project.write_file("input", b"");
        files.iter().for_each(|(path, content)| project.write_file(path, content));
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write_file(&self, path: &str, content: &[u8]) {
        fs::create_dir_all(self.path().join(path).parent().unwrap()).unwrap();
        fs::write(self.path().join(path), content).unwrap();
    }

    /// Runs `program` in the project directory, with the file `input` as stdin and no inherited `PYTHON*` variables.
    pub fn run_program(&self, program: &Path, arguments: &[&str]) -> RunResult {
        let mut command = Command::new("timeout");
        command.args(["--foreground", TIMEOUT_SECONDS]).arg(program).args(arguments);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PYTHON")) {
            command.env_remove(name);
        }
        let stdin = Stdio::from(fs::File::open(self.path().join("input")).unwrap());
        let output = command.env("PYTHONUTF8", "1").current_dir(self.path()).stdin(stdin).output().unwrap();
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        RunResult {
            exit_code: output.status.code(),
            stdout: decode_utf8(output.stdout),
            stderr: decode_utf8(output.stderr),
        }
    }

    pub fn run(&self, arguments: &[&str]) -> RunResult {
        let command = get_gantry_command();
        let arguments: Vec<_> = command[1..].iter().map(String::as_str).chain(arguments.iter().copied()).collect();
        self.run_program(Path::new(&command[0]), &arguments)
    }

    #[track_caller]
    pub fn assert_output(&self, arguments: &[&str], expected: &str) {
        let result = self.run(arguments);
        assert_eq!((result.exit_code, result.stdout.trim_end()), (Some(0), expected), "{arguments:?}: {result:?}");
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.0.disable_cleanup(std::thread::panicking());
    }
}

/// Runs `source` as `main.py`.
pub fn run_source(options: &[&str], source: &str) -> RunResult {
    Project::new("source", &[("main.py", source.as_bytes())]).run(&[options, &["main.py"]].concat())
}

/// Iterates over the options for the interpreter, the default JIT and the eager JIT.
pub fn iter_modes() -> impl Iterator<Item = &'static [&'static str]> {
    let modes: [&[&str]; 3] = [&["--no-jit"], &[], &["--jit", "--stress=eager"]];
    modes.into_iter()
}

pub fn run_in_each_mode(source: &str) -> impl Iterator<Item = RunResult> {
    iter_modes().map(move |options| run_source(options, source))
}

#[track_caller]
pub fn assert_output_in_each_mode(source: &str, expected: &str) {
    for result in run_in_each_mode(source) {
        assert_eq!(result.assert_success().stdout.trim_end(), expected);
    }
}
