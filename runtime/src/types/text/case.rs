//! Case conversion and character classification. In `bytes` and `bytearray`, only ASCII letters are cased.

use super::Text;
use crate::format::OutputBuffer;
use crate::prelude::*;
use crate::types::str::decode_char_at;
use crate::unicode;

/// The case mapping to apply to one character.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Title,
    Fold,
    Swap,
}

const CAPITAL_SIGMA: char = '\u{3a3}';
const FINAL_SIGMA: char = '\u{3c2}';

/// Returns whether the sigma at `offset` ends a word.
fn is_final_sigma(text: &Wtf8, offset: usize) -> bool {
    let is_cased = |adjacent: Option<CodePoint>| adjacent.is_some_and(unicode::is_cased);
    let is_significant = |character: &CodePoint| !unicode::is_case_ignorable(*character);
    is_cased(text[..offset].code_points().rfind(is_significant))
        && !is_cased(text[offset..].code_points().skip(1).find(is_significant))
}

fn convert_non_ascii(text: &Wtf8, offset: usize, character: CodePoint, case: Case, output: &mut OutputBuffer) {
    match case {
        Case::Lower if character == CAPITAL_SIGMA && is_final_sigma(text, offset) => output.push_char(FINAL_SIGMA),
        Case::Lower => output.extend(unicode::to_lower(character)),
        Case::Upper => output.extend(unicode::to_upper(character)),
        Case::Title => output.extend(unicode::to_title(character)),
        Case::Fold => output.extend(unicode::fold_case(character)),
        Case::Swap if unicode::is_upper(character) => convert_non_ascii(text, offset, character, Case::Lower, output),
        Case::Swap if unicode::is_lower(character) => convert_non_ascii(text, offset, character, Case::Upper, output),
        Case::Swap => output.push_char(character),
    }
}

#[inline(always)]
fn convert_ascii(byte: u8, case: Case) -> u8 {
    match case {
        Case::Lower | Case::Fold => byte.to_ascii_lowercase(),
        Case::Swap if byte.is_ascii_uppercase() => byte.to_ascii_lowercase(),
        Case::Upper | Case::Title | Case::Swap => byte.to_ascii_uppercase(),
    }
}

impl Text {
    /// Applies to each character the mapping that `select_case` returns for the preceding character.
    #[inline]
    pub fn convert_case(&self, vm: &Vm, select_case: impl Fn(Option<CodePoint>) -> Case) -> PyResult {
        let mut previous = None;
        let Some(text) = self.as_non_ascii_str().map(|text| text.as_wtf8()) else {
            return self.map_bytes(vm, |byte| convert_ascii(byte, select_case(previous.replace(byte.into()))));
        };
        let (mut output, mut offset) = (OutputBuffer::with_capacity(vm, text.len())?, 0);
        // Characters repeat, and each Unicode lookup costs several table reads, so cache the results.
        let mut cache = [None::<(CodePoint, Case, CodePoint)>; 32];
        while offset < text.len() {
            let (character, byte_count) = self.decode_char_at(offset);
            let case = select_case(previous.replace(character));
            match &mut cache[character.to_u32() as usize % 32] {
                _ if byte_count == 1 => output.push_byte(convert_ascii(character.to_u32() as u8, case)),
                Some((cached_character, cached_case, converted))
                    if (*cached_character, *cached_case) == (character, case) =>
                {
                    output.push_char(*converted)
                }
                cache_entry => {
                    let start = output.len();
                    convert_non_ascii(text, offset, character, case, &mut output);
                    let (converted, byte_count) = decode_char_at(&output, start);
                    *cache_entry = (start + byte_count == output.len() && character != CAPITAL_SIGMA)
                        .then_some((character, case, converted));
                }
            }
            offset += byte_count;
        }
        output.to_str(vm).map(|text| text.as_value())
    }

    #[inline(always)]
    fn test_char(
        &self,
        character: CodePoint,
        ascii_predicate: fn(&u8) -> bool,
        unicode_predicate: fn(CodePoint) -> bool,
    ) -> bool {
        if character.to_u32() < 0x80 {
            ascii_predicate(&(character.to_u32() as u8))
        } else {
            self.is_str() && unicode_predicate(character)
        }
    }

    #[inline(always)]
    pub fn is_cased(&self, character: CodePoint) -> bool {
        self.test_char(character, u8::is_ascii_alphabetic, unicode::is_cased)
    }

    /// Returns whether the text is non-empty and each character satisfies `ascii_predicate` or, if it is not ASCII,
    /// `unicode_predicate`.
    #[inline(always)]
    pub fn all_chars_satisfy(
        &self,
        ascii_predicate: fn(&u8) -> bool,
        unicode_predicate: fn(CodePoint) -> bool,
    ) -> bool {
        self.length > 0
            && self.skip_while(0, |character| self.test_char(character, ascii_predicate, unicode_predicate))
                == self.bytes.len()
    }

    pub fn is_all_space(&self) -> bool {
        self.length > 0 && self.skip_while(0, |character| self.is_space(character)) == self.bytes.len()
    }

    pub fn is_ascii(&self) -> bool {
        if self.is_str() { self.as_non_ascii_str().is_none() } else { self.bytes.is_ascii() }
    }

    /// Returns whether there is a cased character, and each has the case `get_expected_case(follows_cased)`.
    #[inline]
    pub fn has_case(&self, get_expected_case: impl Fn(bool) -> Case) -> bool {
        let (mut offset, mut any_cased, mut follows_cased) = (0, false, false);
        while offset < self.bytes.len() {
            let (character, byte_count) = self.decode_char_at(offset);
            let is_cased = self.is_cased(character);
            let is_lower = || self.test_char(character, u8::is_ascii_lowercase, unicode::is_lower);
            let is_match = match get_expected_case(follows_cased) {
                _ if !is_cased => true,
                Case::Lower => is_lower(),
                Case::Upper => self.test_char(character, u8::is_ascii_uppercase, unicode::is_upper),
                _ => !is_lower(),
            };
            if !is_match {
                return false;
            }
            (offset, any_cased, follows_cased) = (offset + byte_count, any_cased || is_cased, is_cased);
        }
        any_cased
    }
}
