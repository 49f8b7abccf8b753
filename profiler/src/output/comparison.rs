//! Compares two profiles. Rows are matched by name and source text, because an edit moves the lines after it.

use super::ReportOptions;
use super::text::{abbreviate_source, clean_text, format_function};
use crate::analysis::paths::{infer_module, shorten_path};
use crate::model::*;
use std::collections::BTreeMap;
use std::fmt::{Result, Write};

const DEFAULT_ROW_COUNT: usize = 15;
/// A change is significant if it exceeds this many standard deviations of the sampling error.
const SIGNIFICANCE_FACTOR: f64 = 2.0;

/// What a function or a site has in the old profile and in the new one.
#[derive(Default)]
struct Row {
    seconds: [f64; 2],
    label: String,
    /// The tier or the state of the entry that has the most time, with that time.
    states: [Option<(f64, String)>; 2],
}

type Rows = BTreeMap<[String; 3], Row>;

struct ComparisonWriter<'a> {
    profiles: [&'a Profile; 2],
    max_rows: usize,
    output: String,
}

pub fn render_comparison(old: &Profile, new: &Profile, options: &ReportOptions) -> String {
    let max_rows = options.max_rows.unwrap_or(DEFAULT_ROW_COUNT);
    let mut writer = ComparisonWriter { profiles: [old, new], max_rows, output: String::new() };
    _ = writer.write_comparison(!options.modules.is_empty());
    clean_text(&writer.output)
}

impl Row {
    fn add_entry(&mut self, side: usize, seconds: f64, label: String, state: Option<String>) {
        self.seconds[side] += seconds;
        if self.states[side].as_ref().is_none_or(|(other_seconds, _)| seconds > *other_seconds) {
            (self.label, self.states[side]) = (label, state.map(|state| (seconds, state)));
        }
    }
}

impl ComparisonWriter<'_> {
    fn is_significant(&self, seconds: [f64; 2]) -> bool {
        // The number of samples in a row has a Poisson distribution.
        let get_variance =
            |side: usize| seconds[side] * self.profiles[side].seconds / self.profiles[side].samples.max(1) as f64;
        (seconds[1] - seconds[0]).abs() > SIGNIFICANCE_FACTOR * (get_variance(0) + get_variance(1)).sqrt()
    }

    fn write_row(&mut self, seconds @ [old, new]: [f64; 2], label: &str) -> Result {
        let marker = if self.is_significant(seconds) { ' ' } else { '~' };
        writeln!(self.output, "{old:8.3} {new:8.3} {:+8.3}{marker} {label}", new - old)
    }

    fn write_table(&mut self, title: &str, rows: Rows) -> Result {
        let get_change = |row: &Row| (row.seconds[1] - row.seconds[0]).abs();
        let mut rows: Vec<_> = rows.into_values().filter(|row| row.seconds != [0.0; 2]).collect();
        rows.sort_by(|left, right| get_change(right).total_cmp(&get_change(left)));
        writeln!(self.output, "\n{title}\n     old      new   change")?;
        for row in rows.into_iter().take(self.max_rows) {
            let transition = match row.states {
                [Some((_, old)), Some((_, new))] if old != new => format!("  ({old} -> {new})"),
                _ => String::new(),
            };
            self.write_row(row.seconds, &format!("{}{transition}", row.label))?;
        }
        Ok(())
    }

    fn write_comparison(&mut self, is_filtered: bool) -> Result {
        let [old, new] = self.profiles;
        let change = if old.seconds > 0.0 {
            format!(" ({:+.0}%)", 100.0 * (new.seconds / old.seconds - 1.0))
        } else {
            String::new()
        };
        writeln!(self.output, "CPU time: {:.2} s -> {:.2} s{change}", old.seconds, new.seconds)?;
        for (side, profile) in [("Old", old), ("New", new)] {
            profile.notes.iter().try_for_each(|note| writeln!(self.output, "{side}: {note}"))?;
        }
        writeln!(self.output, "\nCategories, in seconds\n     old      new   change")?;
        for category in Category::ALL {
            let seconds = [old, new].map(|profile| profile.split.get(&category).copied().unwrap_or(0.0));
            if seconds != [0.0; 2] {
                self.write_row(seconds, &format_variant(category))?;
            }
        }
        let [mut charged_rows, mut function_rows, mut site_rows] = <[Rows; 3]>::default();
        for (side, profile) in self.profiles.into_iter().enumerate() {
            // A function's time includes that of its native callees, as it does in a version 1 profile.
            let mut own_times = vec![0.0; profile.functions.len()];
            for time in profile
                .stack_times
                .iter()
                .filter(|time| !matches!(time.category, Category::Collector | Category::Compiler))
            {
                let frame = profile
                    .get_stack(time.stack)
                    .into_iter()
                    .rfind(|&frame| profile.get_function(frame).origin.is_python());
                frame.inspect(|frame| own_times[frame.function as usize] += time.seconds);
            }
            let modules: Vec<_> = profile.functions.iter().map(|function| infer_module(&function.file)).collect();
            for ((function, own_seconds), module) in profile.functions.iter().zip(own_times).zip(&modules) {
                let (key, label) = ([module.clone(), function.name.clone(), String::new()], format_function(function));
                if function.origin == Origin::User {
                    charged_rows.entry(key.clone()).or_default().add_entry(
                        side,
                        function.charged_seconds,
                        label.clone(),
                        None,
                    );
                }
                if function.origin == Origin::User || !is_filtered {
                    function_rows.entry(key).or_default().add_entry(
                        side,
                        own_seconds,
                        label,
                        function.tier.map(format_variant),
                    );
                }
            }
            for site @ Site { line, function, source, kind, .. } in &profile.sites {
                let text = if source.is_empty() { line.to_string() } else { source.clone() };
                let key = [modules[site.function_index as usize].clone(), function.clone(), format!("{kind} {text}")];
                let label = format!("{}:{line} in {function}  {}", shorten_path(&site.file), abbreviate_source(source));
                site_rows.entry(key).or_default().add_entry(
                    side,
                    site.seconds,
                    label,
                    Some(format_variant(site.state)),
                );
            }
        }
        // Charging needs call stacks, which a version 1 profile lacks.
        if self.profiles.iter().all(|profile| profile.stacks.iter().any(|stack| stack.0.is_some())) {
            self.write_table("Your functions, charged for the libraries that they call", charged_rows)?;
        }
        self.write_table("Functions, with their native callees", function_rows)?;
        self.write_table("Sites", site_rows)?;
        writeln!(self.output, "\n~ marks a change that is within the sampling error.")
    }
}
