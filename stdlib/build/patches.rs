//! Applies the unified diffs in a directory of `patches/` to the library's files.

use crate::{FileMap, collect_files};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use std::error::Error;
use std::path::Path;

pub const ROOT_DIRECTORY: &str = "patches";

fn apply_patch(patch_text: &str, files: &mut FileMap) -> Result<(), Box<dyn Error>> {
    for file_patch in PatchSet::parse(patch_text, ParseOptions::unidiff()) {
        let file_patch = file_patch?;
        let (FileOperation::Modify { modified: path, .. }, Some(hunks)) =
            (file_patch.operation().strip_prefix(1), file_patch.patch().as_text())
        else {
            return Err("a patch can only modify an existing text file".into());
        };
        let content = files.get_mut(&*path).ok_or_else(|| format!("the library has no file {path}"))?;
        *content = diffy::apply(str::from_utf8(content)?, hunks).map_err(|error| format!("{path}: {error}"))?.into();
    }
    Ok(())
}

/// Applies each patch of `series`, in the order of the file names. A hunk's context must match exactly.
pub fn apply_series(series: &str, files: &mut FileMap) -> Result<(), Box<dyn Error>> {
    let mut patches = FileMap::new();
    collect_files(&Path::new(ROOT_DIRECTORY).join(series), "", |name| !name.ends_with(".patch"), &mut patches)?;
    for (name, patch) in &patches {
        apply_patch(str::from_utf8(patch)?, files)
            .map_err(|error| format!("{ROOT_DIRECTORY}/{series}/{name} does not apply: {error}"))?;
    }
    Ok(())
}
