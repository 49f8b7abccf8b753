//! Text encodings: the builtin codecs, the codec registry, and error handlers.

mod driver;
mod handlers;
pub mod registry;
pub mod utf;

pub use driver::{Decoder, Encoder};
pub use handlers::StandardHandler;

use super::text::raw;
use crate::prelude::*;
use registry::Direction;
use utf::ByteOrder;

#[inline]
fn check_names(vm: &Vm, encoding: &str, errors: &str) -> PyResult<()> {
    if crate::get_settings().validates_codec_names.get() {
        BuiltinEncoding::from_name(encoding)
            .map_or_else(|| registry::lookup_codec(vm, encoding).map(drop), |_| Ok(()))?;
        registry::lookup_error_handler(vm, errors)?;
    }
    Ok(())
}

/// The encodings that need no registry lookup.
#[derive(Clone, Copy)]
enum BuiltinEncoding {
    Utf8,
    Ascii,
    Latin1,
    /// UTF-16 or UTF-32, by code unit size in bytes.
    Wide(usize, Option<ByteOrder>),
}

impl BuiltinEncoding {
    #[inline]
    fn from_name(encoding: &str) -> Option<BuiltinEncoding> {
        if encoding == "utf-8" {
            Some(BuiltinEncoding::Utf8)
        } else {
            BuiltinEncoding::from_unnormalized_name(encoding)
        }
    }

    fn from_unnormalized_name(encoding: &str) -> Option<BuiltinEncoding> {
        let mut name = [0; 10];
        let name = name.get_mut(..encoding.len())?;
        let normalize = |byte: u8| if matches!(byte, b'_' | b' ') { b'-' } else { byte.to_ascii_lowercase() };
        name.iter_mut().zip(encoding.bytes()).for_each(|(slot, byte)| *slot = normalize(byte));
        Some(match &*name {
            b"utf-8" | b"utf8" => BuiltinEncoding::Utf8,
            b"ascii" | b"us-ascii" => BuiltinEncoding::Ascii,
            b"latin-1" | b"latin1" | b"iso-8859-1" | b"iso8859-1" => BuiltinEncoding::Latin1,
            b"utf-16" | b"utf16" => BuiltinEncoding::Wide(2, None),
            b"utf-16-le" => BuiltinEncoding::Wide(2, Some(ByteOrder::Little)),
            b"utf-16-be" => BuiltinEncoding::Wide(2, Some(ByteOrder::Big)),
            b"utf-32" | b"utf32" => BuiltinEncoding::Wide(4, None),
            b"utf-32-le" => BuiltinEncoding::Wide(4, Some(ByteOrder::Little)),
            b"utf-32-be" => BuiltinEncoding::Wide(4, Some(ByteOrder::Big)),
            _ => return None,
        })
    }
}

/// Implements `text.encode(encoding, errors)`.
pub fn encode(vm: &Vm, text: Gc<Str>, encoding: &str, errors: &str) -> PyResult<Gc<Bytes>> {
    check_names(vm, encoding, errors)?;
    match BuiltinEncoding::from_name(encoding) {
        Some(BuiltinEncoding::Utf8) => utf::encode_utf_8(vm, text, errors),
        Some(BuiltinEncoding::Ascii) => encode_single_byte(vm, text, 128, errors),
        Some(BuiltinEncoding::Latin1) => encode_single_byte(vm, text, 256, errors),
        Some(BuiltinEncoding::Wide(code_unit_size, byte_order)) => {
            utf::encode_wide(vm, text, code_unit_size, byte_order, errors)
        }
        None => {
            let result = registry::convert_text(vm, Direction::Encode, text.as_value(), encoding, errors)?;
            result.downcast().ok_or_else(|| Direction::Encode.raise_wrong_result_type(vm, encoding, result))
        }
    }
}

/// Implements `data.decode(encoding, errors)`.
pub fn decode(vm: &Vm, data: &[u8], encoding: &str, errors: &str) -> PyResult<Gc<Str>> {
    check_names(vm, encoding, errors)?;
    match BuiltinEncoding::from_name(encoding) {
        _ if data.is_empty() => Ok(Str::empty()),
        Some(BuiltinEncoding::Utf8) => Ok(utf::decode_utf_8(vm, data, errors, true)?.0),
        Some(BuiltinEncoding::Ascii) => decode_ascii(vm, data, errors),
        Some(BuiltinEncoding::Latin1) => decode_latin_1(vm, data),
        Some(BuiltinEncoding::Wide(code_unit_size, byte_order)) => {
            Ok(utf::decode_wide(vm, data, code_unit_size, byte_order, errors, true)?.0)
        }
        None => {
            let data = Bytes::try_new(vm, data)?.as_value();
            let result = registry::convert_text(vm, Direction::Decode, data, encoding, errors)?;
            result.downcast().ok_or_else(|| Direction::Decode.raise_wrong_result_type(vm, encoding, result))
        }
    }
}

/// Encodes `text` as ASCII if `code_point_limit` is 128, or as Latin-1 if it is 256.
pub fn encode_single_byte(vm: &Vm, text: Gc<Str>, code_point_limit: u32, errors: &str) -> PyResult<Gc<Bytes>> {
    if text.is_ascii() {
        return Bytes::try_new(vm, text.as_bytes());
    }
    if code_point_limit == 256 && raw::find_matching_byte(text.as_bytes(), |byte| byte > 0xc3).is_none() {
        return encode_latin_1(vm, text);
    }
    let handler = StandardHandler::from_name(errors);
    let (encoding, reason) = if code_point_limit == 128 {
        ("ascii", "ordinal not in range(128)")
    } else {
        ("latin-1", "ordinal not in range(256)")
    };
    Encoder::new(vm, text, encoding, errors, reason).encode_with(|character, output| {
        match (character.to_u32(), handler) {
            (code_point, _) if code_point < code_point_limit => output.push(code_point as u8),
            (_, Some(StandardHandler::Replace)) => output.push(b'?'),
            (_, handler) => return Ok(handler == Some(StandardHandler::Ignore)),
        }
        Ok(true)
    })
}

pub fn decode_latin_1(vm: &Vm, data: &[u8]) -> PyResult<Gc<Str>> {
    // Branchless: the lead byte is always written, and is overwritten if the character is ASCII.
    let write = |target: &mut [u8]| {
        data.iter().fold(0, |offset, &byte| {
            let is_two_bytes = usize::from(byte >> 7);
            target[offset] = 0xc0 | byte >> 6;
            target[offset + is_two_bytes] = byte & !(byte >> 1 & 0x40);
            offset + is_two_bytes + 1
        });
    };
    Str::from_ascii(vm, data).unwrap_or_else(|| {
        let byte_count = data.len() + raw::count_matching_bytes(data, |byte| !byte.is_ascii());
        // SAFETY: `write` stores the UTF-8 encoding of each byte's code point, `byte_count` bytes in total.
        unsafe { Str::try_write(data.len(), byte_count, write) }.ok_or_else(|| vm.memory_error())
    })
}

/// Encodes `text`, all of whose code points must be below 256.
fn encode_latin_1(vm: &Vm, text: Gc<Str>) -> PyResult<Gc<Bytes>> {
    let write = |target: &mut [u8]| {
        text.as_bytes().iter().fold((0, 0), |(offset, high_bit), &byte| {
            target[offset] = byte | high_bit;
            (offset + usize::from(byte < 0xc0), u8::from(byte == 0xc3) << 6)
        });
    };
    Bytes::try_write(text.len(), write).ok_or_else(|| vm.memory_error())
}

pub fn decode_ascii(vm: &Vm, data: &[u8], errors: &str) -> PyResult<Gc<Str>> {
    Str::from_ascii(vm, data).unwrap_or_else(|| {
        let mut decoder = Decoder::new(vm, data, "ascii", errors);
        while let Some(&byte) = decoder.remaining_input().first() {
            match byte.is_ascii() {
                true => decoder.emit_char(byte.into(), 1),
                false => decoder.handle_error(1, "ordinal not in range(128)")?,
            }
        }
        Ok(decoder.finish()?.0)
    })
}

impl Str {
    /// Returns the text as UTF-8. Raises UnicodeEncodeError if it contains a surrogate.
    #[inline]
    pub fn to_utf8(&self, vm: &Vm) -> PyResult<&'static str> {
        match self.as_str() {
            Some(text) => Ok(text),
            None => utf::encode_utf_8(vm, self.as_gc(), "strict").map(|_| ""),
        }
    }
}

/// A `str` without surrogates or null characters.
impl FromValue for &'static str {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.downcast::<Str>().map(|text| text.to_utf8(vm)).transpose()? {
            Some(text) if super::text::find_substring(text.as_bytes(), b"\0").is_some() => {
                Err(vm.value_error("embedded null character"))
            }
            text => Ok(text),
        }
    }

    fn describe_expected_type() -> String {
        "str".into()
    }
}
