//! The GB and Big5 families, as differences from the WHATWG encodings.

use crate::mapping::{Mapping, Run, is_euc, list_codes};
use encoding_rs::{BIG5, GBK};

/// The symbols for which Big5 differs from code page 950.
#[rustfmt::skip]
const BIG5_SYMBOLS: &[Run] = &[
    (0xa145, 0x2022, 1), (0xa14e, 0xff64, 1), (0xa1c2, 0x203e, 1), (0xa1e3, 0x223c, 1), (0xa1f2, 0x2641, 1),
    (0xa1f3, 0x2609, 1), (0xa244, 0xa5, 1), (0xa246, 0xa2, 2),
];
const BIG5_SLASHES: &[Run] = &[(0xa241, 0xff0f, 1), (0xa242, 0xff3c, 1)];
/// The kana, Cyrillic letters and enclosed digits of Big5, whose codes HKSCS reassigns.
#[rustfmt::skip]
const BIG5_ALPHABETS: &[Run] = &[
    (0xc6a1, 0x30fe, 1), (0xc6a2, 0x309d, 2), (0xc6a4, 0x3005, 1), (0xc6a5, 0x3041, 83), (0xc6f8, 0x30a1, 7),
    (0xc740, 0x30a8, 63), (0xc7a1, 0x30e7, 16), (0xc7b1, 0x414, 2), (0xc7b3, 0x401, 1), (0xc7b4, 0x416, 7),
    (0xc7bb, 0x423, 19), (0xc7ce, 0x451, 1), (0xc7cf, 0x436, 26), (0xc7e9, 0x2460, 10), (0xc7f3, 0x2474, 10),
];
/// The codes that duplicate another code's character. HKSCS-2004 leaves them unmapped.
#[rustfmt::skip]
const HKSCS_COMPATIBILITY_CODES: &[u16] = &[
    0x8e69, 0x8e6f, 0x8e7e, 0x8eab, 0x8eb4, 0x8ecd, 0x8ed0, 0x8f57, 0x8f69, 0x8f6e, 0x8fcb, 0x8fcc, 0x8ffe, 0x906d,
    0x907a, 0x90dc, 0x90f1, 0x91bf, 0x9244, 0x92af, 0x92b0, 0x92b1, 0x92b2, 0x92c8, 0x92d1, 0x9447, 0x94ca, 0x95d9,
    0x9644, 0x96ed, 0x96fc, 0x9b76, 0x9b78, 0x9b7b, 0x9bc6, 0x9bde, 0x9bec, 0x9bf6, 0x9c42, 0x9c53, 0x9c62, 0x9c68,
    0x9c6b, 0x9c77, 0x9cbc, 0x9cbd, 0x9cd0, 0x9d57, 0x9d5a, 0x9dc4, 0x9ea9, 0x9eef, 0x9efd, 0x9f60, 0x9f66, 0x9fcb,
    0x9fd8, 0xa063, 0xa077, 0xa0d5, 0xa0df, 0xa0e4, 0xc6cf, 0xc6d3, 0xc6d5, 0xc6d7, 0xc6de, 0xc6df, 0xfa5f, 0xfa66,
    0xfabd, 0xfac5, 0xfad5, 0xfb48, 0xfbb8, 0xfbf3, 0xfbf9, 0xfc4f, 0xfc6c, 0xfcb9, 0xfce2, 0xfcf1, 0xfdb7, 0xfdb8,
    0xfdbb, 0xfdf1, 0xfe52, 0xfe6f, 0xfeaa, 0xfedd,
];

fn is_gbk(code: u16, character: u32) -> bool {
    let is_gb18030_addition =
        matches!(code, 0x80 | 0xa2e3 | 0xa3a0 | 0xa6d9..=0xa6df | 0xa6ec | 0xa6ed | 0xa6f3 | 0xa8bc | 0xa8bf)
            || matches!(code, 0xa989..=0xa995 | 0xfe50..);
    !is_gb18030_addition && !(0xe000..0xf900).contains(&character)
}

fn is_gb2312(code: u16) -> bool {
    is_euc(code) && !matches!(code, 0xa2a1..=0xa2aa | 0xa6e0..0xa700 | 0xa8bb..=0xa8c0)
}

fn is_big5(code: u16) -> bool {
    matches!(code, 0xa140..0xa3c0 | 0xa440..0xc6a1 | 0xc940..0xf9d6)
}

fn is_hkscs_2004(code: u16) -> bool {
    !matches!(code, 0x877a..0x8800 | 0xa3c0..0xa440) && !HKSCS_COMPATIBILITY_CODES.contains(&code)
}

/// Returns the two-byte codes of GB 18030-2000.
#[rustfmt::skip]
pub fn create_gb18030() -> Mapping {
    Mapping::from_whatwg(GBK, list_codes(), |code, _| code != 0x80).with_overrides(&[
        (0xa3a0, 0xe5e5, 1), (0xa6d9, 0xe78d, 7), (0xa6ec, 0xe794, 2), (0xa6f3, 0xe796, 1), (0xa8bc, 0xe7c7, 1),
        (0xfe59, 0xe81e, 1), (0xfe61, 0xe826, 1), (0xfe66, 0xe82b, 2), (0xfe6d, 0xe832, 1), (0xfe7e, 0xe843, 1),
        (0xfe90, 0xe854, 1), (0xfea0, 0xe864, 1),
    ])
}

/// GB 18030 assigns consecutive four-byte codes to the BMP characters that have no shorter code. Returns the linear
/// index and the character at which each range of such characters starts.
pub fn list_four_byte_ranges(gb18030: &Mapping) -> Vec<(u32, u32)> {
    let characters =
        (0x80..0xd800).chain(0xe000..=0xffff).filter(|&character| !gb18030.codes.contains_key(&[character, 0]));
    let mut ranges: Vec<_> = (0..).zip(characters).collect();
    ranges.dedup_by_key(|(index, character)| *character - *index);
    ranges
}

pub fn create_mappings() -> Vec<(&'static str, Mapping)> {
    let gbk = Mapping::from_whatwg(GBK, list_codes(), is_gbk);
    let gb2312 = gbk.filter(|code, _| is_gb2312(code)).with_overrides(&[(0xa1a4, 0x30fb, 1), (0xa1aa, 0x2015, 1)]);
    let whatwg_big5 = Mapping::from_whatwg(BIG5, list_codes(), |_, _| true);
    let apply_big5_symbols =
        |mapping: Mapping| mapping.with_overrides(BIG5_SYMBOLS).with_overrides(BIG5_SLASHES).prefer_highest_codes();
    let big5 = apply_big5_symbols(whatwg_big5.filter(|code, _| is_big5(code)).with_overrides(BIG5_ALPHABETS));
    let big5hkscs = apply_big5_symbols(whatwg_big5.filter(|code, _| is_hkscs_2004(code)));
    let cp950 = whatwg_big5
        .filter(|code, _| is_big5(code) || matches!(code, 0xa3e1 | 0xf9d6..0xfa00))
        .with_overrides(BIG5_ALPHABETS)
        .with_overrides(&[(0xf9fe, 0x2593, 1)])
        .with_encode_overrides(BIG5_SYMBOLS)
        .with_encode_overrides(&[(0xa451, 0x5341, 1), (0xa4ca, 0x5345, 1)]);
    vec![("GBK", gbk), ("GB2312", gb2312), ("BIG5", big5), ("BIG5HKSCS", big5hkscs), ("CP950", cp950)]
}
