//! Reads and validates a JSON profile of any version.

use super::{Profile, SCHEMA_VERSION, version_1};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub fn load_profile(path: &Path) -> Result<Profile, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string());
    bytes.and_then(|bytes| parse_profile(&bytes)).map_err(|error| format!("can't read '{}': {error}", path.display()))
}

pub fn parse_profile(bytes: &[u8]) -> Result<Profile, String> {
    let describe_error = |error: serde_json::Error| format!("it is not a JSON profile: {error}");
    let profile = match serde_json::from_slice::<Versioned>(bytes).map_err(describe_error)?.version {
        1 => version_1::migrate_profile(serde_json::from_slice(bytes).map_err(describe_error)?),
        SCHEMA_VERSION => serde_json::from_slice(bytes).map_err(describe_error)?,
        version => {
            return Err(format!("it has version {version}, and the latest that Gantry reads is {SCHEMA_VERSION}"));
        }
    };
    validate_indices(&profile).map(|()| profile)
}

fn validate_indices(profile: &Profile) -> Result<(), String> {
    fn check_range<T>(field: &str, table: &[T], mut indices: impl Iterator<Item = u32>) -> Result<(), String> {
        let invalid_index = indices.find(|&index| index as usize >= table.len());
        invalid_index.map_or(Ok(()), |index| Err(format!("the {field} index {index} is out of range")))
    }
    let Profile { functions, sites, frames, stacks, stack_times, .. } = profile;
    check_range("process", &profile.processes, profile.threads.iter().map(|thread| thread.process))?;
    check_range("thread", &profile.threads, stack_times.iter().map(|time| time.thread))?;
    check_range("stack", stacks, stack_times.iter().map(|time| time.stack))?;
    check_range("frame", frames, stacks.iter().map(|stack| stack.1))?;
    check_range("site", sites, frames.iter().filter_map(|frame| frame.site))?;
    check_range("function", functions, frames.iter().map(|frame| frame.function))?;
    check_range("function", functions, sites.iter().map(|site| site.function_index))?;
    check_range("compilation", &profile.compilations, sites.iter().filter_map(|site| site.compilation))?;
    stacks
        .iter()
        .enumerate()
        .try_for_each(|(index, stack)| check_range("caller", &stacks[..index], stack.0.into_iter()))
}
