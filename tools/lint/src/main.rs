//! Rejects containers on Rust's heap whose elements reference objects, such as `Vec<Value>`, since the collector does
//! not scan that heap. Clippy's `disallowed-types` cannot match generic arguments. See `docs/native.md`.

mod containers;
#[cfg(test)]
mod tests;
mod types;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use types::{SourceFile, TypeIndex};

/// Appends the Rust files under `directory`, a path relative to the working directory, to `files`.
fn parse_directory(directory: &Path, files: &mut Vec<SourceFile>) -> io::Result<()> {
    for entry in directory.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            parse_directory(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = SourceFile::parse(&path, &std::fs::read_to_string(&path)?);
            files.push(file.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?);
        }
    }
    Ok(())
}

/// Parses the runtime, the executable, and each other crate whose manifest names the runtime.
fn parse_workspace() -> io::Result<Vec<SourceFile>> {
    let mut files = Vec::new();
    for entry in Path::new(".").read_dir()? {
        let directory = std::path::PathBuf::from(entry?.file_name());
        let manifest = std::fs::read_to_string(directory.join("Cargo.toml"));
        if directory == Path::new("cli") || manifest.is_ok_and(|manifest| manifest.contains("gantry-runtime")) {
            parse_directory(&directory.join("src"), &mut files)?;
        }
    }
    files.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(files)
}

/// Returns a message for each violation in `files`.
fn check_files(files: &[SourceFile]) -> Vec<String> {
    let index = TypeIndex::new(files);
    files.iter().flat_map(|file| containers::check_file(file, &index)).collect()
}

fn main() -> io::Result<ExitCode> {
    let files = parse_workspace()?;
    if files.is_empty() {
        return Err(io::Error::other("the working directory is not the root of the workspace"));
    }
    let messages = check_files(&files);
    messages.iter().try_for_each(|message| writeln!(io::stderr(), "{message}"))?;
    Ok(if messages.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
