//! Renders reports, and writes them to their destinations.

mod comparison;
mod html;
mod speedscope;
pub mod text;

use crate::analysis;
use crate::model::Profile;
use gantry_runtime::system::write_stderr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// An HTML report has every site that has samples, and at least this many.
const MIN_HTML_SITE_COUNT: usize = 200;

#[derive(Clone, Debug)]
pub enum Destination {
    StandardError,
    StandardOutput,
    /// An absolute path, since the program may change the working directory.
    File(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Json,
    Html,
    Speedscope,
}

#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    pub destinations: Vec<Destination>,
    pub max_rows: Option<usize>,
    /// The modules and packages to report on. If there are none, all are reported.
    pub modules: Vec<String>,
}

/// Returns an error if `path` cannot be written. Does not change or create the file.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match std::fs::File::create_new(path) {
        Ok(_) => std::fs::remove_file(path),
        Err(_) if path.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
        Err(_) if path.exists() => Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?),
        // The path may be a link to a file that does not exist yet.
        Err(error) => (error.kind() == io::ErrorKind::AlreadyExists).then_some(()).ok_or(error),
    }
}

fn describe_write_error(path: &Path, error: io::Error) -> String {
    format!("can't write the profile to '{}': {error}", path.display())
}

impl Destination {
    fn get_format(&self) -> Format {
        let Destination::File(path) = self else { return Format::Text };
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") if path.to_string_lossy().ends_with(".speedscope.json") => Format::Speedscope,
            Some("json") => Format::Json,
            Some("html" | "htm") => Format::Html,
            _ => Format::Text,
        }
    }

    fn write_contents(&self, contents: &str) -> Result<(), String> {
        match self {
            Destination::StandardError => write_stderr(contents),
            Destination::StandardOutput => match io::stdout().write_all(contents.as_bytes()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(format!("can't write: {error}")),
                _ => {}
            },
            Destination::File(path) => {
                std::fs::write(path, contents).map_err(|error| describe_write_error(path, error))?
            }
        }
        Ok(())
    }
}

impl ReportOptions {
    pub(crate) fn check_destinations(&self) -> Result<(), String> {
        self.destinations.iter().try_for_each(|destination| match destination {
            Destination::File(path) => check_writable(path).map_err(|error| describe_write_error(path, error)),
            _ => Ok(()),
        })
    }

    pub(crate) fn needs_listings(&self) -> bool {
        self.destinations.iter().any(|destination| matches!(destination.get_format(), Format::Json | Format::Html))
    }

    fn analyze_profile(&self, profile: &mut Profile) {
        for warning in analysis::analyze_profile(profile, &self.modules) {
            write_stderr(format_args!("gantry: {warning}\n"));
        }
    }
}

fn render_report(profile: &Profile, format: Format, max_rows: Option<usize>) -> String {
    let keep_first_sites = |site_count: usize| {
        let mut profile = profile.clone();
        let indices = Vec::from_iter(0..site_count.min(profile.sites.len()));
        analysis::select_sites(&mut profile, &indices);
        profile
    };
    match format {
        Format::Text => text::render_text(profile, max_rows),
        Format::Speedscope => speedscope::render_speedscope(profile),
        Format::Json => {
            let profile = keep_first_sites(max_rows.unwrap_or(usize::MAX));
            serde_json::to_string(&profile).expect("a `Profile` is serializable") + "\n"
        }
        Format::Html if let Some(max_rows) = max_rows => html::render_html(&keep_first_sites(max_rows)),
        Format::Html => {
            let is_listed = |&index: &usize| index < MIN_HTML_SITE_COUNT || profile.sites[index].total_seconds > 0.0;
            let (indices, mut profile) =
                ((0..profile.sites.len()).filter(is_listed).collect::<Vec<_>>(), profile.clone());
            analysis::select_sites(&mut profile, &indices);
            html::render_html(&profile)
        }
    }
}

/// Writes the report of a `profile` that was just recorded, whose source files are therefore current.
pub fn write_new_profile(mut profile: Profile, options: &ReportOptions) -> Result<(), String> {
    analysis::sources::attach_sources(&mut profile);
    write_report(profile, options)
}

/// Writes to every destination, even if one fails.
pub fn write_report(mut profile: Profile, options: &ReportOptions) -> Result<(), String> {
    options.analyze_profile(&mut profile);
    let results = options.destinations.iter().map(|destination| {
        destination.write_contents(&render_report(&profile, destination.get_format(), options.max_rows))
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

pub fn write_comparison(mut old: Profile, mut new: Profile, options: &ReportOptions) -> Result<(), String> {
    if options.destinations.iter().any(|destination| destination.get_format() != Format::Text) {
        return Err("a comparison can only be written as text".into());
    }
    options.analyze_profile(&mut old);
    options.analyze_profile(&mut new);
    let text = comparison::render_comparison(&old, &new, options);
    options.destinations.iter().try_for_each(|destination| destination.write_contents(&text))
}
