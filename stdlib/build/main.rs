//! Patches and compiles CPython's library and Gantry's own modules, and writes them as blobs with a file index.
// Cargo reads the output of a build script.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod patches;
mod version;

use gantry_compiler::{Mode, Options};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const GANTRY_MODULES_DIRECTORY: &str = "python";
/// The environment variable that selects a CPython `Lib` directory to embed instead of `rustpython_pylib`'s.
const LIBRARY_DIRECTORY_VARIABLE: &str = "GANTRY_STDLIB_DIR";
/// The CPython version of `rustpython_pylib`'s library after `patches/updates` is applied.
const UPDATED_VERSION: &str = "3.14.8";
const COMPRESSION_LEVEL: u8 = 4;

/// GUI packages, files for other platforms, RustPython's fallback modules, and the modules that `python/` replaces.
const EXCLUDED_NAMES: &[&str] = &[
    "README.md",
    "__pycache__",
    "_dummy_os.py",
    "_dummy_thread.py",
    "_pycodecs.py",
    "dummy_threading.py",
    "idlelib",
    "macholib",
    "nt",
    "test",
    "tkinter",
    "turtle.py",
    "turtledemo",
];

/// Name prefixes of the files that installing CPython adds: packages, extensions and build configuration.
const INSTALLATION_PREFIXES: &[&str] = &[
    "EXTERNALLY-MANAGED",
    "_sysconfig",
    version::BUILD_DETAILS_FILE,
    "config-",
    "lib-dynload",
    "site-packages",
    "sitecustomize",
];

fn is_excluded(name: &str) -> bool {
    EXCLUDED_NAMES.contains(&name) || INSTALLATION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// File contents, keyed by relative path.
type FileMap = BTreeMap<String, Vec<u8>>;

fn collect_files(directory: &Path, prefix: &str, is_excluded: fn(&str) -> bool, files: &mut FileMap) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.path() {
            _ if is_excluded(&name) => {}
            path if path.is_dir() => collect_files(&path, &format!("{prefix}{name}/"), is_excluded, files)?,
            path => _ = files.insert(format!("{prefix}{name}"), fs::read(path)?),
        }
    }
    Ok(())
}

/// Returns the encoded bytecode of `contents`, or an empty vector if `path` is not a Python source file.
fn compile_file(path: &str, contents: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    if !path.ends_with(".py") {
        return Ok(Vec::new());
    }
    let compiled = gantry_compiler::compile(str::from_utf8(contents)?, Mode::Exec, &Options::default());
    Ok(compiled.map_err(|error| format!("{path}: {error}"))?.unit.to_bytes())
}

/// Returns the number of import statements in `files` for each top-level module or package.
fn count_imports(files: &FileMap) -> HashMap<&[u8], usize> {
    let mut counts = HashMap::new();
    for line in files.values().flat_map(|content| content.split(|&byte| byte == b'\n')).map(<[u8]>::trim_ascii) {
        if let Some(imported_name) = line.strip_prefix(b"import ").or_else(|| line.strip_prefix(b"from ")) {
            *counts.entry(get_top_level_name(imported_name)).or_default() += 1;
        }
    }
    counts
}

fn get_top_level_name(path: &[u8]) -> &[u8] {
    path.split(|byte| b" ,./".contains(byte)).next().unwrap_or_default()
}

/// Adds CPython's unadapted library to `files`, and returns its version.
fn load_library(files: &mut FileMap) -> Result<String, Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={LIBRARY_DIRECTORY_VARIABLE}");
    let Some(directory) = env::var_os(LIBRARY_DIRECTORY_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
    else {
        collect_files(Path::new(rustpython_pylib::LIB_PATH), "", is_excluded, files)?;
        patches::apply_series("restorations", files)?;
        patches::apply_series("updates", files)?;
        return Ok(UPDATED_VERSION.into());
    };
    let add_context = |message: String| format!("{LIBRARY_DIRECTORY_VARIABLE}={}: {message}", directory.display());
    // A build script does not run in the directory where `cargo` was started.
    if directory.is_relative() {
        return Err(add_context("the path must be absolute".into()).into());
    }
    println!("cargo::rerun-if-changed={}", directory.display());
    collect_files(&directory, "", is_excluded, files).map_err(|error| add_context(error.to_string()))?;
    Ok(version::read_version(&directory).map_err(add_context)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={GANTRY_MODULES_DIRECTORY}");
    println!("cargo::rerun-if-changed={}", patches::ROOT_DIRECTORY);
    let mut files = FileMap::new();
    println!("cargo::rustc-env=PYTHON_VERSION={}", load_library(&mut files)?);
    patches::apply_series("adaptations", &mut files)?;
    collect_files(Path::new(GANTRY_MODULES_DIRECTORY), "", |name| name == "__pycache__", &mut files)?;

    // The most imported modules' bytecode is contiguous, as are the paths, to minimize page faults.
    let (import_counts, mut files_by_import_count) = (count_imports(&files), Vec::from_iter(&files));
    files_by_import_count.sort_by_key(|(path, _)| Reverse(import_counts.get(get_top_level_name(path.as_bytes()))));
    let (mut codes, mut code_ranges) = (Vec::new(), HashMap::new());
    for (path, content) in files_by_import_count {
        let start = codes.len();
        codes.extend(compile_file(path, content)?);
        code_ranges.insert(path, start..codes.len());
    }
    let (mut paths, mut contents) = (String::new(), Vec::new());
    let mut index = String::from("&[\n");
    for (path, content) in &files {
        let (code, path_start, content_start) = (&code_ranges[path], paths.len(), contents.len());
        paths.push_str(path);
        contents.extend(miniz_oxide::deflate::compress_to_vec(content, COMPRESSION_LEVEL));
        let (path, content) = (path_start..paths.len(), content_start..contents.len());
        writeln!(index, "File {{ path: {path:?}, code: {code:?}, content: {content:?} }},")?;
    }
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output_directory.join("index.rs"), index + "]")?;
    fs::write(output_directory.join("paths"), paths)?;
    fs::write(output_directory.join("codes"), codes)?;
    Ok(fs::write(output_directory.join("contents"), contents)?)
}
