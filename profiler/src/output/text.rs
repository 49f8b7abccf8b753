//! Renders the report as text for a terminal.

use crate::analysis::paths::shorten_path;
use crate::model::*;
use std::fmt::{Result, Write};

const DEFAULT_ROW_COUNT: usize = 15;
const MAX_TYPE_ROWS: usize = 4;
const MAX_DEOPTIMIZATION_ROWS: usize = 2;
const MAX_SOURCE_LENGTH: usize = 70;
/// Unless a row count is given, a table omits the rows that have a smaller share.
const MIN_ROW_SHARE: f64 = 0.005;
/// With fewer samples, a share is uncertain by more than about ten percentage points.
const MIN_RELIABLE_SAMPLES: u64 = 50;

struct TextWriter<'a> {
    profile: &'a Profile,
    max_rows: Option<usize>,
    output: String,
}

pub fn render_text(profile: &Profile, max_rows: Option<usize>) -> String {
    let mut writer = TextWriter { profile, max_rows, output: String::new() };
    _ = writer.write_report();
    clean_text(&writer.output)
}

/// Makes the paths in reasons relative, and replaces the control characters that a name or a source line may contain.
pub fn clean_text(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    let directory = std::env::current_dir().ok().filter(|directory| directory.parent().is_some());
    directory.map(|directory| text.replace(&format!(" at {}/", directory.display()), " at ")).unwrap_or(text)
}

pub fn abbreviate_source(source: &str) -> String {
    match source.char_indices().nth(MAX_SOURCE_LENGTH) {
        Some((length, _)) => format!("{} ...", &source[..length]),
        None => source.into(),
    }
}

pub fn format_function(function: &Function) -> String {
    match function.origin {
        Origin::Native if function.module.is_empty() => function.name.clone(),
        Origin::Native => format!("{}  {}", function.name, function.module),
        Origin::Runtime => function.name.clone(),
        _ if function.line == 0 => format!("{}  {}", function.name, shorten_path(&function.file)),
        _ => format!("{}  {}:{}", function.name, shorten_path(&function.file), function.line),
    }
}

fn format_count(count: impl Into<u64>, singular: &str, plural: &str) -> String {
    let count = count.into();
    format!("{count} {}", if count == 1 { singular } else { plural })
}

impl TextWriter<'_> {
    fn format_share(&self, seconds: f64) -> String {
        format!("{:5.1}%", 100.0 * self.profile.get_share(seconds))
    }

    /// Returns the rows to show, in descending order of `get_seconds`.
    fn select_rows<T>(&self, rows: impl Iterator<Item = T>, get_seconds: impl Fn(&T) -> f64) -> Vec<T> {
        let min_share = if self.max_rows.is_some() { f64::MIN_POSITIVE } else { MIN_ROW_SHARE };
        let mut rows: Vec<_> = rows.filter(|row| self.profile.get_share(get_seconds(row)) >= min_share).collect();
        rows.sort_by(|left, right| get_seconds(right).total_cmp(&get_seconds(left)));
        rows.truncate(self.max_rows.unwrap_or(DEFAULT_ROW_COUNT));
        rows
    }

    fn write_report(&mut self) -> Result {
        self.write_summary()?;
        self.write_findings()?;
        self.write_threads()?;
        self.write_lines()?;
        self.write_functions()?;
        self.write_sites()
    }

    fn write_summary(&mut self) -> Result {
        let profile = self.profile;
        write!(
            self.output,
            "Profile: {:.2} s of CPU time, {}",
            profile.seconds,
            format_count(profile.samples, "sample", "samples")
        )?;
        let process_count = profile.processes.iter().filter(|process| process.seconds > 0.0).count();
        if process_count > 1 {
            let prefix = if profile.processes.iter().any(|process| process.pid == 0) { "over " } else { "" };
            write!(self.output, ", {prefix}{process_count} processes")?;
        }
        let parts = profile.split.iter().map(|(&category, &seconds)| {
            format!("{} {:.0}%", format_variant(category), 100.0 * profile.get_share(seconds))
        });
        writeln!(self.output, "\n{}", parts.collect::<Vec<_>>().join(", "))?;
        if profile.get_share(profile.background_seconds) > 0.2 && profile.background_seconds >= 0.05 {
            let seconds = profile.background_seconds;
            writeln!(
                self.output,
                "Threads that run no Python code, such as the JIT's back end, used another {seconds:.2} s."
            )?;
        }
        if profile.samples < MIN_RELIABLE_SAMPLES {
            writeln!(self.output, "There are too few samples for reliable shares. Profile a longer run.")?;
        }
        profile.notes.iter().try_for_each(|note| writeln!(self.output, "{note}"))
    }

    fn write_findings(&mut self) -> Result {
        if !self.profile.findings.is_empty() {
            writeln!(self.output, "\nFindings")?;
        }
        for Finding { seconds, function, file, line, source, cause, hint, .. } in &self.profile.findings {
            let (share, file, source) = (self.format_share(*seconds), shorten_path(file), abbreviate_source(source));
            writeln!(self.output, "{share}  {file}:{line} in {function}  {source}")?;
            writeln!(self.output, "        cause: {cause}\n        hint: {hint}")?;
        }
        Ok(())
    }

    fn write_threads(&mut self) -> Result {
        if self.profile.threads.iter().filter(|thread| thread.seconds > 0.0).count() < 2 {
            return Ok(());
        }
        writeln!(self.output, "\nThreads\n  time  process  thread")?;
        for thread in self.select_rows(self.profile.threads.iter(), |thread| thread.seconds) {
            let (share, process) =
                (self.format_share(thread.seconds), &self.profile.processes[thread.process as usize]);
            let pid = if process.pid == 0 { "others".into() } else { process.pid.to_string() };
            writeln!(self.output, "{share}  {pid:>7}  {}", thread.name)?;
        }
        Ok(())
    }

    fn write_lines(&mut self) -> Result {
        let profile = self.profile;
        let lines = profile.charged_lines.iter();
        let lines = lines.flat_map(|(file, lines)| lines.iter().map(move |(line, seconds)| (file, line, *seconds)));
        let rows = self.select_rows(lines, |&(.., seconds)| seconds);
        if !rows.is_empty() {
            let share = self.format_share(profile.functions.iter().map(|function| function.charged_seconds).sum());
            writeln!(self.output, "\nYour code, charged for the libraries that it calls: {}", share.trim_start())?;
            writeln!(self.output, "charged    self   total  line")?;
        }
        for (file, line, charged_seconds) in rows {
            let [self_share, total_share] = [&profile.lines, &profile.total_lines].map(|times| {
                self.format_share(times.get(file).and_then(|lines| lines.get(line)).copied().unwrap_or(0.0))
            });
            let source = profile.sources.get(file).and_then(|lines| lines.get(line)).map_or("", |text| text.trim());
            let (share, file, source) =
                (self.format_share(charged_seconds), shorten_path(file), abbreviate_source(source));
            writeln!(self.output, " {share}  {self_share}  {total_share}  {file}:{line}  {source}")?;
        }
        Ok(())
    }

    fn write_functions(&mut self) -> Result {
        let rows = self.select_rows(self.profile.functions.iter(), |function| function.self_seconds);
        if !rows.is_empty() {
            writeln!(self.output, "\nFunctions\n  self   total  tier         function")?;
        }
        for function in rows {
            let tier = function.tier.map(format_variant);
            let tier = tier.unwrap_or_else(|| if function.origin == Origin::Native { "native" } else { "" }.into());
            let [self_share, total_share] =
                [function.self_seconds, function.total_seconds].map(|time| self.format_share(time));
            writeln!(self.output, "{self_share}  {total_share}  {tier:11}  {}", format_function(function))?;
            if let Some(explanation) =
                function.not_compiled.as_ref().filter(|_| function.tier == Some(Tier::Interpreted))
            {
                writeln!(self.output, "{:31}not compiled: {}", "", explanation.reason)?;
            }
            for Deoptimization { reason, count, line, .. } in
                function.deoptimizations.iter().take(MAX_DEOPTIMIZATION_ROWS)
            {
                let location = line.map(|line| format!(" at line {line}")).unwrap_or_default();
                writeln!(self.output, "{:31}deoptimized x{count}: {reason}{location}", "")?;
            }
        }
        Ok(())
    }

    fn write_sites(&mut self) -> Result {
        let sites = &self.profile.sites;
        let timed_count = self.select_rows(sites.iter(), |site| site.seconds).len();
        let row_count = self.max_rows.unwrap_or(if timed_count > 0 { timed_count } else { DEFAULT_ROW_COUNT });
        if sites.is_empty() {
            return writeln!(self.output, "\nNo site was recorded.");
        }
        writeln!(self.output, "\nSites\n  self   total  site")?;
        for site in sites.iter().take(row_count) {
            let Site { line, column, function, .. } = site;
            let (file, source) = (shorten_path(&site.file), abbreviate_source(&site.source));
            let [self_share, total_share] = [site.seconds, site.total_seconds].map(|time| self.format_share(time));
            writeln!(self.output, "{self_share}  {total_share}  {file}:{line}:{column} in {function}  {source}")?;
            self.write_site_details(site)?;
        }
        writeln!(self.output, "\nTimes are sampled, and ~ marks an estimated share.")
    }

    fn write_site_details(&mut self, site: &Site) -> Result {
        let mut write_row = |text: String| writeln!(self.output, "{:16}{text}", "");
        let count = match (site.count, site.count_is_exact) {
            (0, _) => String::new(),
            (count, true) => format_count(count, "run, ", "runs, "),
            (count, false) => format!("at least {}", format_count(count, "run, ", "runs, ")),
        };
        write_row(format!("{}, {count}{}: {}", site.kind, format_variant(site.state), site.reason))?;
        for types in site.types.iter().take(MAX_TYPE_ROWS) {
            let share = format!("{}{:.0}%", if site.shares_are_exact { "" } else { "~" }, 100.0 * types.share);
            let operands = types.operands.join(", ");
            let plan = if operands == types.plan { String::new() } else { format!(": {}", types.plan) };
            write_row(format!("{share:>5} {operands}{plan}"))?;
        }
        if site.types.len() > MAX_TYPE_ROWS {
            write_row(format!("      and {} more", site.types.len() - MAX_TYPE_ROWS))?;
        }
        for event in site.deoptimizations.iter().filter(|event| event.reason != site.reason) {
            write_row(format!("deoptimized x{}: {}", event.count, event.reason))?;
        }
        for Caller { function, file, line, share } in &site.callers {
            write_row(format!("~{:.0}% of calls from {}:{line} in {function}", 100.0 * share, shorten_path(file)))?;
        }
        site.hint.as_ref().map_or(Ok(()), |hint| write_row(format!("hint: {hint}")))
    }
}
