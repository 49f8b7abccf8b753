//! The EUC-JP and Shift JIS families.

use crate::layout::{ADDITIONS_OF_2004, THREE_BYTE_LEAD, convert_to_shift_jis, is_in_plane_2};
use crate::mapping::{Mapping, Run, is_euc, list_codes, parse_text};
use encoding_rs::{EUC_JP, SHIFT_JIS};
use std::ops::Range;

const THREE_BYTE_CODES: Range<u16> = 0x2100..0x7f00;
const KATAKANA_LEAD: u16 = 0x8e;
/// The symbols for which Shift JIS differs from code page 932.
const JIS_SYMBOLS: &[Run] =
    &[(0x8160, 0x301c, 1), (0x8161, 0x2016, 1), (0x817c, 0x2212, 1), (0x8191, 0xa2, 2), (0x81ca, 0xac, 1)];
const JIS_ROMAN: &[Run] = &[(0x5c, 0xa5, 1), (0x7e, 0x203e, 1)];

#[rustfmt::skip]
fn create_euc_jp() -> Mapping {
    Mapping::from_whatwg(EUC_JP, list_codes().chain(THREE_BYTE_CODES), |code, _| !matches!(code >> 8, 0xad | 0xf9..))
        .with_overrides(&[
            (0xa1c1, 0x301c, 1), (0xa1c2, 0x2016, 1), (0xa1dd, 0x2212, 1), (0xa1f1, 0xa2, 2), (0xa2cc, 0xac, 1),
            (0x22b7, 0x7e, 1),
        ])
        .with_encode_overrides(JIS_ROMAN)
}

/// Returns EUC-JIS-2004, which falls back to the JIS X 0212 codes of `euc_jp`.
fn create_euc_jis_2004(euc_jp: &Mapping) -> Mapping {
    let is_reserved = |code| matches!(code, ..0x100 | 0xadf0..=0xadf2 | 0xadf4..=0xadf7 | 0xadfa..=0xadfc);
    let standard_entries = list_codes().chain(THREE_BYTE_CODES).filter(|&code| !is_reserved(code)).filter_map(|code| {
        let prefix = if THREE_BYTE_CODES.contains(&code) { u32::from(THREE_BYTE_LEAD) << 16 | 0x8000 } else { 0 };
        Some((code, parse_text(kradical_jis::jis213_to_utf8(prefix | u32::from(code))?)))
    });
    Mapping::new(standard_entries.chain(euc_jp.iter().filter(|(code, _)| THREE_BYTE_CODES.contains(code))))
        .with_overrides(&[(0xa1b1, 0xffe3, 1), (0xa1bd, 0x2015, 1), (0xa1ef, 0xffe5, 1), (0xa2d6, 0x2985, 2)])
}

/// Returns the 2000 edition of `euc_jis_2004`.
fn create_euc_jisx0213(euc_jis_2004: &Mapping) -> Mapping {
    let changed_run = (0x7dbb, 0x9b1d, 1);
    let mut mapping = euc_jis_2004.clone().with_overrides(&[changed_run]).with_encode_overrides(&[changed_run]);
    mapping.texts.retain(|&code, _| !ADDITIONS_OF_2004.contains(&code));
    mapping.codes.retain(|_, code| !ADDITIONS_OF_2004.contains(code));
    mapping
}

fn convert_euc_mapping(euc: &Mapping) -> Mapping {
    let entries = euc.iter().filter_map(|(code, text)| match code >> 8 {
        KATAKANA_LEAD => Some((code & 0xff, text)),
        _ => (is_euc(code) || is_in_plane_2(code)).then(|| (convert_to_shift_jis(code), text)),
    });
    Mapping::new(entries).with_overrides(JIS_ROMAN).with_overrides(&[(0x815f, 0x5c, 1), (0x81b0, 0x7e, 1)])
}

pub fn create_mappings() -> Vec<(&'static str, Mapping)> {
    let whatwg_shift_jis = Mapping::from_whatwg(SHIFT_JIS, list_codes(), |_, _| true);
    let shift_jis = whatwg_shift_jis
        .filter(|code, _| !matches!(code, 0x80 | 0x8740..0x8800 | 0xeb00..))
        .with_overrides(JIS_SYMBOLS)
        .with_encode_overrides(JIS_ROMAN);
    let cp932 =
        whatwg_shift_jis.with_overrides(&[(0xa0, 0xf8f0, 1), (0xfd, 0xf8f1, 3)]).with_encode_overrides(JIS_SYMBOLS);
    let euc_jp = create_euc_jp();
    let euc_jis_2004 = create_euc_jis_2004(&euc_jp);
    let euc_jisx0213 = create_euc_jisx0213(&euc_jis_2004);
    vec![
        ("SHIFT_JIS", shift_jis),
        ("CP932", cp932),
        ("SHIFT_JIS_2004", convert_euc_mapping(&euc_jis_2004)),
        ("SHIFT_JISX0213", convert_euc_mapping(&euc_jisx0213)),
        ("EUC_JP", euc_jp),
        ("EUC_JIS_2004", euc_jis_2004),
        ("EUC_JISX0213", euc_jisx0213),
    ]
}
