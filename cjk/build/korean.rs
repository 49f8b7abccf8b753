//! Code page 949, EUC-KR and Johab.

use crate::hangul::{FILLER, JAMO, compose_syllable};
use crate::mapping::{Mapping, Text, is_euc, list_codes};
use encoding_rs::EUC_KR;

const IDEOGRAPHIC_SPACE: u32 = 0x3000;

/// Returns the Johab codes that have one five-bit field for each letter of a syllable.
fn list_johab_hangul() -> Vec<(u16, Text)> {
    let [initials, vowels, finals] = JAMO.map(str::chars);
    let initials = (1..).zip([FILLER].into_iter().chain(initials));
    let vowels = (2..).filter(|field| field % 8 >= 2).zip([FILLER].into_iter().chain(vowels));
    let finals = (1..).filter(|&field| field != 18).zip(finals);
    let mut entries = Vec::new();
    for (initial_field, initial) in initials {
        for (vowel_field, vowel) in vowels.clone() {
            entries.extend(finals.clone().filter_map(|(final_field, last): (u16, char)| {
                let character = match [initial, vowel, last] {
                    [FILLER, FILLER, FILLER] => IDEOGRAPHIC_SPACE,
                    [letter, FILLER, FILLER] | [FILLER, letter, FILLER] | [FILLER, FILLER, letter] => letter.into(),
                    letters => compose_syllable(letters)?,
                };
                Some((0x8000 | initial_field << 10 | vowel_field << 5 | final_field, [character, 0]))
            }));
        }
    }
    entries
}

/// Converts the EUC-KR `code` of a symbol or hanja to Johab, which has two rows for each lead byte.
fn convert_to_johab(code: u16) -> Option<u16> {
    let row = match code {
        0xa4a1..=0xa4d3 => return None,
        0xa100..0xad00 => (code >> 8) - 0xa1 + 0xd9 * 2,
        0xca00.. => (code >> 8) - 0xca + 0xe0 * 2,
        _ => return None,
    };
    let cell = row % 2 * 94 + (code & 0xff) - 0xa1;
    Some((row / 2) << 8 | (cell + if cell < 0x4e { 0x31 } else { 0x43 }))
}

pub fn create_mappings() -> Vec<(&'static str, Mapping)> {
    let cp949 = Mapping::from_whatwg(EUC_KR, list_codes(), |_, _| true);
    let euc_kr = cp949.filter(|code, _| is_euc(code));
    let johab_symbols = euc_kr.iter().filter_map(|(code, text)| Some((convert_to_johab(code)?, text)));
    let johab = Mapping::new(list_johab_hangul().into_iter().chain(johab_symbols)).prefer_highest_codes();
    vec![("CP949", cp949), ("EUC_KR", euc_kr), ("JOHAB", johab)]
}
