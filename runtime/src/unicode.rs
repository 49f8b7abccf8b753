//! Unicode 16 character properties, following Python's definitions of the predicates. Surrogates satisfy none.

use crate::CodePoint;
use gantry_unicode::GeneralCategory::*;
pub use gantry_unicode::{GeneralCategory, lookup_character};

/// The characters with Numeric_Type=Digit.
#[rustfmt::skip]
const OTHER_DIGITS: &[(u32, u32)] = &[
    (0xb2, 0xb3), (0xb9, 0xb9), (0x1369, 0x1371), (0x19da, 0x19da), (0x2070, 0x2070), (0x2074, 0x2079),
    (0x2080, 0x2089), (0x2460, 0x2468), (0x2474, 0x247c), (0x2488, 0x2490), (0x24ea, 0x24ea), (0x24f5, 0x24fd),
    (0x24ff, 0x24ff), (0x2776, 0x277e), (0x2780, 0x2788), (0x278a, 0x2792), (0x10a40, 0x10a43), (0x10e60, 0x10e68),
    (0x11052, 0x1105a), (0x1f100, 0x1f10a),
];

/// The ideographs that have a numeric value.
#[rustfmt::skip]
const NUMERIC_LETTERS: &[u32] = &[
    0x3405, 0x3483, 0x382a, 0x3b4d, 0x4e00, 0x4e03, 0x4e07, 0x4e09, 0x4e24, 0x4e5d, 0x4e8c, 0x4e94, 0x4e96, 0x4eac,
    0x4ebf, 0x4ec0, 0x4edf, 0x4ee8, 0x4f0d, 0x4f70, 0x4fe9, 0x5006, 0x5104, 0x5146, 0x5169, 0x516b, 0x516d, 0x5341,
    0x5343, 0x5344, 0x5345, 0x534c, 0x53c1, 0x53c2, 0x53c3, 0x53c4, 0x56db, 0x58f1, 0x58f9, 0x5e7a, 0x5efe, 0x5eff,
    0x5f0c, 0x5f0d, 0x5f0e, 0x5f10, 0x62d0, 0x62fe, 0x634c, 0x67d2, 0x6d1e, 0x6f06, 0x7396, 0x767e, 0x7695, 0x79ed,
    0x8086, 0x842c, 0x8cae, 0x8cb3, 0x8d30, 0x920e, 0x94a9, 0x9621, 0x9646, 0x964c, 0x9678, 0x96f6, 0xf96b, 0xf973,
    0xf978, 0xf9b2, 0xf9d1, 0xf9d3, 0xf9fd, 0x20001, 0x20064, 0x200e2, 0x20121, 0x2092a, 0x20983, 0x2098c, 0x2099c,
    0x20aea, 0x20afd, 0x20b19, 0x22390, 0x22998, 0x23b1b, 0x2626d, 0x2f890,
];

/// Word-internal punctuation, which is case-ignorable: it is skipped when testing the case context of a character.
const MID_WORD_PUNCTUATION: &str =
    "'.:\u{b7}\u{387}\u{55f}\u{5f4}\u{2018}\u{2019}\u{2024}\u{2027}\u{fe13}\u{fe52}\u{fe55}\u{ff07}\u{ff0e}\u{ff1a}";

#[inline]
pub fn get_category(character: CodePoint) -> GeneralCategory {
    character.to_char().map_or(Surrogate, gantry_unicode::get_general_category)
}

/// Applies `predicate`, which uses a later Unicode version, only if `character` is assigned in Unicode 16.
fn test_if_assigned(character: CodePoint, predicate: fn(char) -> bool) -> bool {
    character.is_char_and(predicate) && character.is_char_and(gantry_unicode::is_assigned)
}

#[inline]
pub fn is_space(character: CodePoint) -> bool {
    matches!(character.to_u32(), 0x1c..=0x1f) || character.is_char_and(char::is_whitespace)
}

#[inline]
pub fn is_line_break(character: CodePoint) -> bool {
    matches!(character.to_u32(), 0x0a..=0x0d | 0x1c..=0x1e | 0x85 | 0x2028 | 0x2029)
}

pub fn is_alpha(character: CodePoint) -> bool {
    matches!(
        get_category(character),
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
    )
}

pub fn is_decimal(character: CodePoint) -> bool {
    get_category(character) == DecimalNumber
}

/// Returns the value of a decimal digit. Decimal digits occupy ranges of ten code points that start at a zero.
pub fn get_decimal_value(character: CodePoint) -> Option<u8> {
    let preceding = (0..=character.to_u32()).rev().filter_map(CodePoint::from_u32);
    preceding.take_while(|&digit| is_decimal(digit)).count().checked_sub(1).map(|distance| (distance % 10) as u8)
}

pub fn is_digit(character: CodePoint) -> bool {
    match get_category(character) {
        OtherNumber => OTHER_DIGITS.iter().any(|&(first, last)| (first..=last).contains(&character.to_u32())),
        other => other == DecimalNumber,
    }
}

pub fn is_numeric(character: CodePoint) -> bool {
    match get_category(character) {
        OtherLetter => NUMERIC_LETTERS.binary_search(&character.to_u32()).is_ok(),
        other => matches!(other, DecimalNumber | LetterNumber | OtherNumber),
    }
}

pub fn is_alphanumeric(character: CodePoint) -> bool {
    is_alpha(character) || is_numeric(character)
}

pub fn is_printable(character: CodePoint) -> bool {
    character.is_char_and(gantry_unicode::is_printable)
}

pub fn is_identifier_start(character: CodePoint) -> bool {
    character.is_char_and(gantry_unicode::is_identifier_start)
}

pub fn is_identifier_continue(character: CodePoint) -> bool {
    character.is_char_and(gantry_unicode::is_identifier_continue)
}

pub fn is_lower(character: CodePoint) -> bool {
    get_category(character) == LowercaseLetter || test_if_assigned(character, char::is_lowercase)
}

pub fn is_upper(character: CodePoint) -> bool {
    test_if_assigned(character, char::is_uppercase)
}

pub fn is_title(character: CodePoint) -> bool {
    get_category(character) == TitlecaseLetter
}

pub fn is_cased(character: CodePoint) -> bool {
    is_lower(character) || is_upper(character) || is_title(character)
}

pub fn is_case_ignorable(character: CodePoint) -> bool {
    matches!(get_category(character), NonspacingMark | EnclosingMark | Format | ModifierLetter | ModifierSymbol)
        || character.is_char_and(|character| MID_WORD_PUNCTUATION.contains(character))
}

/// Maps `character` through `table`, which returns all zeros for an unchanged character and pads its result with zeros.
fn map_case<const N: usize>(character: CodePoint, table: fn(char) -> [u32; N]) -> impl Iterator<Item = CodePoint> {
    let codes = character.to_char().map_or([0; N], table);
    let first = CodePoint::from_u32(codes[0]).filter(|_| codes[0] != 0).unwrap_or(character);
    std::iter::once(first).chain(codes.into_iter().skip(1).filter(|&code| code != 0).filter_map(CodePoint::from_u32))
}

pub fn to_lower(character: CodePoint) -> impl Iterator<Item = CodePoint> {
    map_case(character, unicode_case_mapping::to_lowercase)
}

pub fn to_upper(character: CodePoint) -> impl Iterator<Item = CodePoint> {
    map_case(character, unicode_case_mapping::to_uppercase)
}

pub fn to_title(character: CodePoint) -> impl Iterator<Item = CodePoint> {
    map_case(character, unicode_case_mapping::to_titlecase)
}

pub fn fold_case(character: CodePoint) -> impl Iterator<Item = CodePoint> {
    map_case(character, |character| {
        let mut folded = caseless::Caseless::default_case_fold(std::iter::once(character));
        [(); 3].map(|()| folded.next().map_or(0, u32::from))
    })
}

/// Returns the Unicode name of `character`, or `None` if it has none.
pub fn get_character_name(character: CodePoint) -> Option<String> {
    character.to_char().and_then(gantry_unicode::get_name)
}
