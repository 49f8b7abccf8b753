//! Derives a report's times and findings from a profile's stacks.

mod findings;
pub mod hints;
pub mod paths;
pub mod sources;
mod times;

use crate::model::{Origin, Profile};

/// The minimum similarity of a module's name to a misspelled one, for a suggestion.
const MIN_SIMILARITY: f64 = 0.6;

fn is_in_package(module: &str, package: &str) -> bool {
    module.strip_prefix(package).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
}

/// Computes the derived fields of `profile`, and orders its sites by time. If any of `modules` ran, they become the
/// user's code, and the other modules' sites and lines are removed. Returns a warning for each that did not run.
pub fn analyze_profile(profile: &mut Profile, modules: &[String]) -> Vec<String> {
    let python_functions = profile.functions.iter().filter(|function| function.origin.is_python());
    let known_modules: Vec<_> = python_functions.map(|function| &function.module).chain(&profile.modules).collect();
    let (modules, unknown_modules): (Vec<_>, Vec<_>) =
        modules.iter().partition(|package| known_modules.iter().any(|module| is_in_package(module, package)));
    let warnings = unknown_modules.into_iter().map(|name| {
        let candidates =
            known_modules.iter().map(|module| (strsim::normalized_damerau_levenshtein(name, module), module));
        let suggestion = (candidates.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY))
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .map(|(_, module)| format!(" Did you mean '{module}'?"));
        format!("--profile-module={name} is ignored, because no such module ran.{}", suggestion.unwrap_or_default())
    });
    let warnings: Vec<_> = warnings.collect();

    let is_filtered = !modules.is_empty();
    for function in profile.functions.iter_mut().filter(|function| is_filtered && function.origin.is_python()) {
        function.origin = match function.origin {
            _ if modules.iter().any(|package| is_in_package(&function.module, package)) => Origin::User,
            Origin::User => Origin::Library,
            origin => origin,
        };
    }
    times::compute_times(profile, is_filtered);
    findings::add_findings(profile);

    let sites = &profile.sites;
    let is_selected = |&index: &usize| profile.functions[sites[index].function_index as usize].origin == Origin::User;
    let mut order: Vec<_> = (0..sites.len()).filter(|index| !is_filtered || is_selected(index)).collect();
    // The bit patterns of non-negative floats sort in the same order as the floats.
    order.sort_by_key(|&index| {
        let site = &sites[index];
        (std::cmp::Reverse((site.seconds.to_bits(), site.count)), &site.file, site.line, site.column, &site.kind)
    });
    select_sites(profile, &order);
    warnings
}

/// Replaces the sites with those at `indices`, in that order.
pub fn select_sites(profile: &mut Profile, indices: &[usize]) {
    let (mut sites, mut new_indices) = (std::mem::take(&mut profile.sites), Vec::new());
    new_indices.resize(sites.len(), None);
    for (new_index, &index) in (0..).zip(indices) {
        new_indices[index] = Some(new_index);
        profile.sites.push(std::mem::take(&mut sites[index]));
    }
    profile.frames.iter_mut().for_each(|frame| frame.site = frame.site.and_then(|index| new_indices[index as usize]));
}
