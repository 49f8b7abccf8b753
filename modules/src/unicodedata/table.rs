//! Lookups in the tables that `build.rs` compiles from `properties.txt`.
//!
//! A property is run-length encoded. `RUN_KEYS` holds each run's first code point, above a low byte that is the length
//! of its value; `RUN_VALUE_OFFSETS` holds the offset of that value in `VALUE_POOL`. `SEQUENCES` holds the
//! `(offset, length)` in `SEQUENCE_POOL` of each sequence's name and characters. The tables contain no pointers, so
//! they need no relocations.

use gantry_runtime::CodePoint;
use std::ops::Range;

include!(concat!(env!("OUT_DIR"), "/unicode_tables.rs"));

/// In a section for Unicode 3.2, the value of characters that have not changed since.
const UNCHANGED: &str = "=";

/// The indices of a property's runs, in each version of the database.
pub struct Property {
    current: Range<usize>,
    legacy: Range<usize>,
}

impl Property {
    pub fn get_current(&self, character: CodePoint) -> &'static str {
        find_value(&self.current, character)
    }

    /// Returns the value for `character` in Unicode 3.2, or `None` if it equals the current value.
    pub fn get_legacy(&self, character: CodePoint) -> Option<&'static str> {
        Some(find_value(&self.legacy, character)).filter(|&value| value != UNCHANGED)
    }
}

/// Returns the characters of the named sequence `name`, which is case-insensitive.
pub fn find_sequence(name: &str) -> Option<&'static str> {
    let mut sequences = SEQUENCES.iter().map(|spans| spans.map(|span| get_string(SEQUENCE_POOL, span)));
    sequences.find(|[sequence_name, _]| sequence_name.eq_ignore_ascii_case(name)).map(|[_, characters]| characters)
}

/// Returns the value of the run in `runs` that contains `character`, or "" if `runs` is empty.
fn find_value(runs: &Range<usize>, character: CodePoint) -> &'static str {
    let run_count = RUN_KEYS[runs.clone()].partition_point(|key| key >> u8::BITS <= character.to_u32());
    let index = run_count.checked_sub(1).map(|index| runs.start + index);
    index.map_or("", |index| get_string(VALUE_POOL, (RUN_VALUE_OFFSETS[index], RUN_KEYS[index] as u8)))
}

fn get_string(pool: &'static str, (offset, length): (u16, u8)) -> &'static str {
    &pool[offset.into()..][..length.into()]
}
