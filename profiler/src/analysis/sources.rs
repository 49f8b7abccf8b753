//! Copies source text into a profile, so that it can be read without the program's files.

use super::paths::find_embedded_file;
use crate::model::{Profile, Site};
use gantry_interp::feedback::profiling::SourceCache;
use std::collections::BTreeSet;

/// The number of lines that are copied on each side of a sampled line.
const CONTEXT_LINE_COUNT: u32 = 10;
const MAX_LINE_LENGTH: usize = 400;

pub fn create_cache() -> SourceCache {
    SourceCache::new(|file| SourceCache::read_regular_file(file).or_else(|| Some(find_embedded_file(file)?.content())))
}

fn truncate_line(line: &str) -> String {
    line.chars().take(MAX_LINE_LENGTH).collect()
}

/// Sets the source text of `site`, and converts its column from bytes to characters.
fn attach_site_source(site: &mut Site, line: &str) {
    let (prefix, suffix) = line.split_at_checked(site.span.start_column as usize).unwrap_or(("", line));
    site.column = prefix.chars().count() as u32 + 1;
    site.source = match site.span.end_line.cmp(&site.line) {
        std::cmp::Ordering::Equal => {
            truncate_line(line.get(prefix.len()..site.span.end_column as usize).unwrap_or(suffix))
        }
        std::cmp::Ordering::Greater if !suffix.is_empty() => truncate_line(suffix) + " ...",
        _ => truncate_line(suffix.trim()),
    };
}

pub fn attach_sources(profile: &mut Profile) {
    let mut cache = create_cache();
    for site in &mut profile.sites {
        if let Some(line) = cache.get_lines(&site.file).get((site.line as usize).wrapping_sub(1)) {
            attach_site_source(site, line);
        }
    }
    let sampled_lines = profile.frames.iter().filter(|frame| frame.tier.is_some());
    let sampled_lines = sampled_lines.map(|frame| (&profile.functions[frame.function as usize].file, frame.line, true));
    let site_lines = profile.sites.iter().map(|site| (&site.file, site.line, false));
    for (file, line, is_sampled) in sampled_lines.chain(site_lines).collect::<BTreeSet<_>>() {
        let (lines, context) = (cache.get_lines(file), if is_sampled { CONTEXT_LINE_COUNT } else { 2 });
        let copied_lines = profile.sources.entry(file.clone()).or_default();
        for number in line.saturating_sub(context).max(1)..=line.saturating_add(context).min(lines.len() as u32) {
            copied_lines.entry(number).or_insert_with(|| truncate_line(&lines[number as usize - 1]));
        }
    }
}
