//! A mapping between codes and text, and the operations that adjust a published one to match CPython's.

use crate::layout::write_code;
use encoding_rs::Encoding;
use std::collections::BTreeMap;

/// One code point followed by zero, or two code points.
pub type Text = [u32; 2];
/// Consecutive mappings, as (first code, first character, length).
pub type Run = (u16, u16, u16);

#[derive(Clone, Default)]
pub struct Mapping {
    pub texts: BTreeMap<u16, Text>,
    pub codes: BTreeMap<Text, u16>,
}

pub fn parse_text(text: &str) -> Text {
    let mut characters = text.chars().map(u32::from);
    [(); 2].map(|()| characters.next().unwrap_or(0))
}

/// Returns every code of one or two bytes that is not ASCII.
pub fn list_codes() -> impl Iterator<Item = u16> {
    (0x80..0x100).chain(0x8100..=0xfefe)
}

pub fn is_euc(code: u16) -> bool {
    code.to_be_bytes().iter().all(|&byte| byte > 0xa0)
}

fn expand_runs(runs: &[Run]) -> impl Iterator<Item = (u16, Text)> {
    runs.iter().flat_map(|&(code, character, count)| {
        (0..count).map(move |offset| (code + offset, [u32::from(character + offset), 0]))
    })
}

impl Mapping {
    /// Returns the mapping of ASCII and `entries`. If several codes have the same text, it encodes as the first.
    pub fn new(entries: impl IntoIterator<Item = (u16, Text)>) -> Self {
        let mut mapping = Mapping::default();
        for (code, text) in expand_runs(&[(0, 0, 0x80)]).chain(entries) {
            mapping.texts.insert(code, text);
            mapping.codes.entry(text).or_insert(code);
        }
        mapping
    }

    /// Returns the mapping of the `codes` of `encoding` for which `is_included(code, first character)` is true.
    pub fn from_whatwg(
        encoding: &'static Encoding,
        codes: impl Iterator<Item = u16>,
        is_included: impl Fn(u16, u32) -> bool,
    ) -> Self {
        let mut bytes = Vec::new();
        Mapping::new(codes.filter_map(|code| {
            bytes.clear();
            write_code(code, &mut bytes);
            let text = parse_text(&encoding.decode_without_bom_handling_and_without_replacement(&bytes)?);
            // Two characters are one code's text only if the second is a combining mark.
            (matches!(text[1], 0 | 0x300..0x370) && is_included(code, text[0])).then_some((code, text))
        }))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u16, Text)> {
        self.texts.iter().map(|(&code, &text)| (code, text))
    }

    pub fn filter(&self, is_included: impl Fn(u16, u32) -> bool) -> Self {
        Mapping::new(self.iter().filter(|&(code, text)| code >= 0x80 && is_included(code, text[0])))
    }

    /// Replaces the text of the codes in `runs`. A character that already has another code still encodes as that.
    pub fn with_overrides(mut self, runs: &[Run]) -> Self {
        for (code, text) in expand_runs(runs) {
            if let Some(old_text) = self.texts.insert(code, text)
                && self.codes.get(&old_text) == Some(&code)
            {
                self.codes.remove(&old_text);
            }
            self.codes.entry(text).or_insert(code);
        }
        self
    }

    /// Adds `runs` for encoding only, regardless of what their codes decode to.
    pub fn with_encode_overrides(mut self, runs: &[Run]) -> Self {
        self.codes.extend(expand_runs(runs).map(|(code, text)| (text, code)));
        self
    }

    /// Makes each text that has several codes encode as the highest.
    pub fn prefer_highest_codes(mut self) -> Self {
        self.codes = self.iter().map(|(code, text)| (text, code)).collect();
        self
    }
}
