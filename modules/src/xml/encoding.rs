//! Detection of the input's encoding, and conversion between it and UTF-8.

use super::{ParseResult, XmlError};
use expat::tok::{self, InitEncoding, Known, Normal, Scan, Tok, Unknown, Utf16};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::{self, registry};
use gantry_runtime::types::str::count_chars;
use gantry_runtime::types::text::raw::count_matching_bytes;

/// Replaces invalid input, so that the tokenizer reports an error at its position.
const INVALID_BYTE: u8 = 0xff;

#[derive(Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Ascii,
    Utf16 {
        is_big_endian: bool,
    },
    SingleByte(Box<[Option<char>; 256]>),
}

fn append_character(character: Option<char>, output: &mut Vec<u8>) {
    match character {
        Some(character) if character.is_ascii() => output.push(character as u8),
        Some(character) => output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        None => output.push(INVALID_BYTE),
    }
}

impl Encoding {
    pub fn from_known(encoding: Known) -> Self {
        match encoding {
            Known::Utf16(order) => Encoding::Utf16 { is_big_endian: matches!(order, Utf16::Big | Utf16::BigNs) },
            Known::Normal(Normal::Ascii | Normal::AsciiNs) => Encoding::Ascii,
            Known::Normal(Normal::Latin1 | Normal::Latin1Ns) => {
                Encoding::SingleByte(Box::new(std::array::from_fn(|byte| Some(char::from(byte as u8)))))
            }
            Known::Normal(_) => Encoding::Utf8,
        }
    }

    /// Returns the encoding of the Python codec `name`, which must have one byte per character and extend ASCII.
    pub fn from_codec(vm: &Vm, name: &str) -> ParseResult<Self> {
        registry::lookup_text_encoding(vm, name, "codecs.decode()")?;
        let text = codecs::decode(vm, &std::array::from_fn::<u8, 256, _>(|byte| byte as u8), name, "replace")?;
        if text.len() != 256 {
            return Err(vm.value_error("multi-byte encodings are not supported").into());
        }
        let characters: [_; 256] = std::array::from_fn(|index| {
            text.code_point_at(index).to_char().filter(|&character| character != char::REPLACEMENT_CHARACTER)
        });
        let code_points = characters.map(|character| character.map_or(-1, |character| character as i32));
        Unknown::new(&code_points, None::<fn(&[u8]) -> i32>, false).map_err(|_| XmlError::UnknownEncoding)?;
        Ok(Encoding::SingleByte(Box::new(characters)))
    }

    /// Returns the encoding of an entity that starts with `prefix`, and whether that has a byte order mark. Returns
    /// `None` if `prefix` is too short. `name` is the encoding that the application specified.
    pub fn detect(vm: &Vm, name: Option<&str>, prefix: &[u8], is_content: bool) -> ParseResult<Option<(Self, bool)>> {
        let Some(initial_encoding) = InitEncoding::new(name.map(str::as_bytes), false) else {
            return Ok(Some((Encoding::from_codec(vm, name.unwrap_or_default())?, false)));
        };
        let state = if is_content { tok::State::Content } else { tok::State::Prolog };
        let result = tok::init_scan(&initial_encoding, state, &prefix[..prefix.len().min(4)], 0);
        Ok(result.encoding.map(|known| (Encoding::from_known(known), result.scanned.scan == Scan::Token(Tok::Bom))))
    }

    pub fn is_transcoded(&self) -> bool {
        !matches!(self, Encoding::Utf8 | Encoding::Ascii)
    }

    pub fn is_utf16(&self) -> bool {
        matches!(self, Encoding::Utf16 { .. })
    }

    /// Appends `source` to `output` as UTF-8, and returns its suffix that is an incomplete UTF-16 character.
    pub fn transcode<'a>(&self, source: &'a [u8], output: &mut Vec<u8>) -> &'a [u8] {
        match self {
            Encoding::Utf8 => output.extend_from_slice(source),
            Encoding::Ascii => output.extend(source.iter().map(|&byte| if byte < 0x80 { byte } else { INVALID_BYTE })),
            Encoding::SingleByte(table) => {
                source.iter().for_each(|&byte| append_character(table[usize::from(byte)], output));
            }
            &Encoding::Utf16 { is_big_endian } => {
                let read_unit =
                    |&pair: &[u8; 2]| if is_big_endian { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) };
                let units = match source.as_chunks().0 {
                    [units @ .., last] if (0xd800..0xdc00).contains(&read_unit(last)) => units,
                    units => units,
                };
                char::decode_utf16(units.iter().map(read_unit))
                    .for_each(|result| append_character(result.ok(), output));
                return &source[units.len() * 2..];
            }
        }
        &[]
    }

    /// Returns the size that the transcoded `text` had in this encoding.
    pub fn measure_source(&self, text: &[u8]) -> usize {
        match self {
            Encoding::Utf8 | Encoding::Ascii => text.len(),
            Encoding::SingleByte(_) => count_chars(text),
            Encoding::Utf16 { .. } => 2 * (count_chars(text) + count_matching_bytes(text, |byte| byte >= 0xf0)),
        }
    }

    /// Converts the transcoded `text` back to this encoding.
    pub fn restore_source(&self, text: &[u8]) -> Vec<u8> {
        match self {
            Encoding::Utf8 | Encoding::Ascii => text.to_vec(),
            Encoding::SingleByte(table) => {
                let find_byte = |character| table.iter().position(|&entry| entry == Some(character));
                let text = String::from_utf8_lossy(text);
                text.chars().map(|character| find_byte(character).map_or(INVALID_BYTE, |byte| byte as u8)).collect()
            }
            &Encoding::Utf16 { is_big_endian } => {
                let write_unit = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                String::from_utf8_lossy(text).encode_utf16().flat_map(write_unit).collect()
            }
        }
    }
}
