//! The pure-Python standard library, which the build script embeds in the executable.

use std::ops::Range;

/// The CPython version of the embedded library, such as `3.14.8`.
pub const PYTHON_VERSION: &str = env!("PYTHON_VERSION");

/// An embedded file. Its fields are offsets rather than pointers, so that `FILES` needs no load-time relocations.
pub struct File {
    path: Range<u32>,
    code: Range<u32>,
    content: Range<u32>,
}

/// Sorted by path.
static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/index.rs"));
static PATHS: &str = include_str!(concat!(env!("OUT_DIR"), "/paths"));
/// Every module's encoded bytecode.
static CODES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/codes"));
static CONTENTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/contents"));

fn to_usize_range(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl File {
    pub fn all() -> &'static [File] {
        FILES
    }

    /// Returns the file at the relative `path`, such as `json/decoder.py`.
    pub fn find(path: &str) -> Option<&'static File> {
        FILES.binary_search_by(|file| file.path().cmp(path)).ok().map(|index| &FILES[index])
    }

    pub fn path(&self) -> &'static str {
        &PATHS[to_usize_range(&self.path)]
    }

    /// Returns the encoded bytecode, or `None` if the file is not a Python module.
    pub fn code(&self) -> Option<&'static [u8]> {
        Some(&CODES[to_usize_range(&self.code)]).filter(|code| !code.is_empty())
    }

    /// Decompresses and returns the file's contents.
    pub fn content(&self) -> Vec<u8> {
        miniz_oxide::inflate::decompress_to_vec(&CONTENTS[to_usize_range(&self.content)])
            .expect("the build script writes valid DEFLATE data")
    }
}

/// Returns the names of the files and subdirectories in `directory`. The empty string denotes the root.
pub fn entries(directory: &str) -> Vec<&'static str> {
    let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
    let candidate_files = &FILES[FILES.partition_point(|file| file.path() < prefix.as_str())..];
    let relative_paths = candidate_files.iter().map_while(|file| file.path().strip_prefix(&prefix));
    let mut names: Vec<_> = relative_paths
        .map(|relative_path| relative_path.split_once('/').map_or(relative_path, |(name, _)| name))
        .collect();
    names.dedup();
    names
}
