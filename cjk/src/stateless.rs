//! The encodings without shift states.

use crate::hangul::{self, FILLER};
use crate::layout::{ADDITIONS_OF_2004, THREE_BYTE_LEAD, convert_to_shift_jis, write_code};
use crate::table::{self, FOUR_BYTE_RANGES, Table};
use crate::{DecodeError, DecodeResult, require_bytes};

/// Every encoding maps the bytes below this one to ASCII.
const FIRST_VARIANT_BYTE: u8 = b'\\';
/// A four-byte GB 18030 code is a mixed-radix number. Each pair is a digit's zero byte and its radix.
const FOUR_BYTE_DIGITS: [(u8, u32); 4] = [(0x81, 126), (0x30, 10), (0x81, 126), (0x30, 10)];
/// The linear index of the four-byte code for U+10000.
const FIRST_SUPPLEMENTARY_INDEX: u32 = 189_000;
/// The EUC-KR row of the compatibility jamo, and the offset from a cell in it to its code point.
const JAMO_ROW: u8 = 0xa4;
const JAMO_OFFSET: u32 = 'ㄱ' as u32 - 0xa1;
const FILLER_CELL: u8 = (FILLER as u32 - JAMO_OFFSET) as u8;

/// How an encoding differs from one in which each byte that is not a character starts a two-byte code.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    DoubleByte,
    /// Only some bytes are lead bytes.
    ShiftJis,
    ShiftJisX0213,
    /// There are three-byte codes.
    EucJp,
    /// A syllable without a code is a filler followed by three letters.
    EucKr,
    /// There are four-byte codes.
    Gb18030,
}

#[derive(Clone, Copy)]
pub struct Stateless {
    pub table: &'static Table,
    form: Form,
}

/// Returns the static name, the family and the encoding.
pub fn find_by_name(name: &str) -> Option<(&'static str, &'static str, Stateless)> {
    static ENCODINGS: [(&str, &str, &Table, Form); 16] = [
        ("gb2312", "cn", &table::GB2312, Form::DoubleByte),
        ("gbk", "cn", &table::GBK, Form::DoubleByte),
        ("gb18030", "cn", &table::GB18030, Form::Gb18030),
        ("big5", "tw", &table::BIG5, Form::DoubleByte),
        ("cp950", "tw", &table::CP950, Form::DoubleByte),
        ("big5hkscs", "hk", &table::BIG5HKSCS, Form::DoubleByte),
        ("cp932", "jp", &table::CP932, Form::DoubleByte),
        ("shift_jis", "jp", &table::SHIFT_JIS, Form::ShiftJis),
        ("shift_jis_2004", "jp", &table::SHIFT_JIS_2004, Form::ShiftJisX0213),
        ("shift_jisx0213", "jp", &table::SHIFT_JISX0213, Form::ShiftJisX0213),
        ("euc_jp", "jp", &table::EUC_JP, Form::EucJp),
        ("euc_jis_2004", "jp", &table::EUC_JIS_2004, Form::EucJp),
        ("euc_jisx0213", "jp", &table::EUC_JISX0213, Form::EucJp),
        ("cp949", "kr", &table::CP949, Form::DoubleByte),
        ("euc_kr", "kr", &table::EUC_KR, Form::EucKr),
        ("johab", "kr", &table::JOHAB, Form::DoubleByte),
    ];
    let &(name, family, table, form) = ENCODINGS.iter().find(|encoding| encoding.0 == name)?;
    Some((name, family, Stateless { table, form }))
}

impl Stateless {
    #[inline]
    pub fn encode(&self, character: u32, output: &mut Vec<u8>) -> Option<()> {
        if character < FIRST_VARIANT_BYTE.into() {
            output.push(character as u8);
            return Some(());
        }
        match (self.table.encode(character), self.form) {
            (Some(code), _) => write_code(code, output),
            (None, Form::Gb18030) => output.extend(encode_four_byte_code(character)?),
            (None, Form::EucKr) => {
                let letters = [FILLER].into_iter().chain(hangul::decompose_syllable(character)?);
                output.extend(letters.flat_map(|letter| [JAMO_ROW, (u32::from(letter) - JAMO_OFFSET) as u8]));
            }
            (None, _) => return None,
        }
        Some(())
    }

    #[inline]
    pub fn decode(&self, input: &[u8], output: &mut String) -> DecodeResult {
        let lead_byte = input[0];
        if lead_byte < FIRST_VARIANT_BYTE {
            output.push(lead_byte.into());
            return Ok(1);
        } else if self.table.decode(lead_byte.into(), output) {
            return Ok(1);
        }
        let (character, length) = match (self.form, input) {
            (Form::ShiftJis, [0x80 | 0xa0 | 0xeb.., ..]) | (Form::ShiftJisX0213, [0x80 | 0xa0 | 0xfd.., ..]) => {
                (None, 1)
            }
            (Form::EucKr, [JAMO_ROW, FILLER_CELL, ..]) => (decode_letters(require_bytes(input)?), 8),
            (Form::Gb18030, [_, b'0'..=b'9', ..]) => (decode_four_byte_code(require_bytes(input)?), 4),
            (Form::EucJp, [THREE_BYTE_LEAD, ..]) => match require_bytes(input)? {
                [_, row @ 0xa1..=0xff, cell] if self.table.decode(u16::from_be_bytes([row & 0x7f, cell]), output) => {
                    return Ok(3);
                }
                _ => (None, 3),
            },
            _ => {
                let code = u16::from_be_bytes(require_bytes(input)?);
                return if self.table.decode(code, output) { Ok(2) } else { Err(self.reject_code(code)) };
            }
        };
        output.push(character.and_then(char::from_u32).ok_or(DecodeError::Invalid(1))?);
        Ok(length)
    }

    /// Returns the error for an unmapped two-byte `code`. It covers both bytes only if the 2004 edition maps them.
    fn reject_code(&self, code: u16) -> DecodeError {
        let is_addition = if std::ptr::eq(self.table, &table::SHIFT_JISX0213) {
            ADDITIONS_OF_2004.map(convert_to_shift_jis).contains(&code)
        } else {
            std::ptr::eq(self.table, &table::EUC_JISX0213) && ADDITIONS_OF_2004.contains(&code)
        };
        DecodeError::Invalid(if is_addition { 2 } else { 1 })
    }
}

fn decode_letters(bytes: [u8; 8]) -> Option<u32> {
    let [_, _, JAMO_ROW, initial, JAMO_ROW, vowel, JAMO_ROW, last] = bytes else { return None };
    let [initial, vowel, last] = [initial, vowel, last].map(|cell| char::from_u32(u32::from(cell) + JAMO_OFFSET));
    hangul::compose_syllable([initial?, vowel?, last?])
}

fn decode_four_byte_code(bytes: [u8; 4]) -> Option<u32> {
    let linear_index = bytes.iter().zip(FOUR_BYTE_DIGITS).try_fold(0, |linear_index, (byte, (zero_byte, radix))| {
        Some(linear_index * radix + byte.checked_sub(zero_byte).map(u32::from).filter(|&digit| digit < radix)?)
    })?;
    if let Some(offset) = linear_index.checked_sub(FIRST_SUPPLEMENTARY_INDEX) {
        return Some(0x10000 + offset);
    }
    let (start_index, start) = FOUR_BYTE_RANGES[FOUR_BYTE_RANGES.partition_point(|range| range.0 <= linear_index) - 1];
    Some(start + linear_index - start_index).filter(|&character| character < 0x10000)
}

/// Encodes a `character` that has no shorter code.
fn encode_four_byte_code(character: u32) -> Option<[u8; 4]> {
    let (start_index, start) = match character {
        0xd800..0xe000 => return None,
        0x10000.. => (FIRST_SUPPLEMENTARY_INDEX, 0x10000),
        _ => *FOUR_BYTE_RANGES[..FOUR_BYTE_RANGES.partition_point(|range| range.1 <= character)].last()?,
    };
    let (mut bytes, mut linear_index) = ([0; 4], start_index + character - start);
    for (byte, (zero_byte, radix)) in bytes.iter_mut().zip(FOUR_BYTE_DIGITS).rev() {
        (*byte, linear_index) = (zero_byte + (linear_index % radix) as u8, linear_index / radix);
    }
    Some(bytes)
}
