//! Compiles `properties.txt` to the static tables that `src/unicodedata/table.rs` includes and documents.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

const INPUT_PATH: &str = "src/unicodedata/properties.txt";
const LEGACY_SUFFIX: &str = " 3.2";

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// The `(key, value)` pair of each line of a section.
type Section<'a> = Vec<(&'a str, &'a str)>;

/// Concatenated strings, without duplicates.
#[derive(Default)]
struct StringPool<'a> {
    text: String,
    offsets: HashMap<&'a str, usize>,
}

impl<'a> StringPool<'a> {
    /// Returns the offset and length of `string` in `text`.
    fn intern_string(&mut self, string: &'a str) -> Result<(u16, u8)> {
        let offset = *self.offsets.entry(string).or_insert_with(|| {
            self.text.push_str(string);
            self.text.len() - string.len()
        });
        let offset = offset.try_into().map_err(|_| format!("the offset of {string:?} exceeds u16::MAX"))?;
        Ok((offset, string.len().try_into().map_err(|_| format!("the length of {string:?} exceeds u8::MAX"))?))
    }
}

#[derive(Default)]
struct RunTable<'a> {
    keys: Vec<u32>,
    value_offsets: Vec<u16>,
    values: StringPool<'a>,
}

impl<'a> RunTable<'a> {
    /// Appends a run for each line of `section`, and returns the indices of those runs.
    fn append_runs(&mut self, section: Section<'a>) -> Result<Range<usize>> {
        let first_index = self.keys.len();
        for (start, value) in section {
            let (offset, length) = self.values.intern_string(value)?;
            self.keys.push(u32::from_str_radix(start, 16)? << u8::BITS | u32::from(length));
            self.value_offsets.push(offset);
        }
        Ok(first_index..self.keys.len())
    }
}

fn parse_sections(input: &str) -> Result<BTreeMap<&str, Section<'_>>> {
    let (mut sections, mut title) = (BTreeMap::<_, Section>::new(), "");
    for line in input.lines().filter(|line| !line.starts_with('#')) {
        match line.strip_circumfix('[', ']') {
            Some(next_title) => title = next_title,
            None => {
                let entry = line.split_once(';').ok_or_else(|| format!("line {line:?} has no ';' separator"))?;
                sections.entry(title).or_default().push(entry);
            }
        }
    }
    Ok(sections)
}

fn write_sequences(output: &mut String, section: Section) -> Result<()> {
    let (mut pool, mut sequences) = (StringPool::default(), Vec::new());
    for (name, characters) in section {
        sequences.push([pool.intern_string(name)?, pool.intern_string(characters)?]);
    }
    writeln!(output, "static SEQUENCES: [[(u16, u8); 2]; {}] = {sequences:?};", sequences.len())?;
    Ok(writeln!(output, "const SEQUENCE_POOL: &str = \"{}\";", pool.text.escape_default())?)
}

fn write_properties(output: &mut String, mut sections: BTreeMap<&str, Section>) -> Result<()> {
    let names: BTreeSet<_> = sections.keys().map(|&title| title.trim_end_matches(LEGACY_SUFFIX)).collect();
    let mut table = RunTable::default();
    for name in names {
        let mut append_section = |title: &str| table.append_runs(sections.remove(title).unwrap_or_default());
        let (current, legacy) = (append_section(name)?, append_section(&format!("{name}{LEGACY_SUFFIX}"))?);
        let name = name.to_ascii_uppercase();
        writeln!(output, "pub static {name}: Property = Property {{ current: {current:?}, legacy: {legacy:?} }};")?;
    }
    let RunTable { keys, value_offsets, values } = table;
    writeln!(output, "static RUN_KEYS: [u32; {}] = {keys:?};", keys.len())?;
    writeln!(output, "static RUN_VALUE_OFFSETS: [u16; {}] = {value_offsets:?};", value_offsets.len())?;
    Ok(writeln!(output, "const VALUE_POOL: &str = \"{}\";", values.text.escape_default())?)
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={INPUT_PATH}");
    let input = fs::read_to_string(INPUT_PATH)?;
    let (mut sections, mut output) = (parse_sections(&input)?, String::new());
    write_sequences(&mut output, sections.remove("sequences").ok_or("the [sequences] section is missing")?)?;
    write_properties(&mut output, sections)?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("unicode_tables.rs"), output)?)
}
