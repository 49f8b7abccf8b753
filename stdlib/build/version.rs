//! Finds the CPython release that a `Lib` directory belongs to.

use std::fs;
use std::path::Path;

/// The metadata file of an installed library.
pub const BUILD_DETAILS_FILE: &str = "build-details.json";
/// The header that defines `PY_VERSION`, relative to the `Lib` of a source tree.
const VERSION_HEADER: &str = "../Include/patchlevel.h";
const SUPPORTED_PREFIX: &str = "3.14.";

fn read_installed_version(library_directory: &Path) -> Option<String> {
    let details: serde_json::Value =
        serde_json::from_slice(&fs::read(library_directory.join(BUILD_DETAILS_FILE)).ok()?).ok()?;
    let version_info = &details["language"]["version_info"];
    let suffix = match version_info["releaselevel"].as_str()? {
        "final" => String::new(),
        "candidate" => format!("rc{}", version_info["serial"]),
        level => format!("{}{}", level.get(..1)?, version_info["serial"]),
    };
    Some(format!("{}.{}.{}{suffix}", version_info["major"], version_info["minor"], version_info["micro"]))
}

fn read_source_version(library_directory: &Path) -> Option<String> {
    let header_path = library_directory.join(VERSION_HEADER);
    let header = fs::read_to_string(&header_path).ok()?;
    println!("cargo::rerun-if-changed={}", header_path.display());
    let definition = header.lines().find_map(|line| line.strip_prefix("#define PY_VERSION "))?;
    Some(definition.trim().trim_matches('"').to_owned())
}

pub fn read_version(library_directory: &Path) -> Result<String, String> {
    match read_installed_version(library_directory).or_else(|| read_source_version(library_directory)) {
        Some(version) if version.starts_with(SUPPORTED_PREFIX) => Ok(version),
        Some(version) => Err(format!("expected the library of Python {SUPPORTED_PREFIX}x, found {version}")),
        None => Err(format!("neither {BUILD_DETAILS_FILE} nor {VERSION_HEADER} specifies the library's version")),
    }
}
