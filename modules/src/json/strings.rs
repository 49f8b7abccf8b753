//! JSON's string literals.

use super::raise_decode_error;
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use gantry_runtime::types::bytes::to_hex_digit;
use gantry_runtime::types::text::raw;
use std::borrow::Cow;

/// Each character with a short escape, and the letter after its backslash.
const ESCAPES: [(u8, u8); 7] =
    [(b'"', b'"'), (b'\\', b'\\'), (b'\n', b'n'), (b'\t', b't'), (b'\r', b'r'), (8, b'b'), (12, b'f')];

/// Returns whether `byte` must be escaped in a string literal.
#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

#[inline]
fn find_byte_to_escape(bytes: &[u8]) -> Option<usize> {
    raw::find_matching_byte(bytes, needs_escape)
}

#[inline]
pub fn write_string_literal(vm: &Vm, output: &mut OutputBuffer, text: Gc<Str>, ascii_only: bool) -> PyResult<()> {
    let max_unescaped_byte = if ascii_only { b'~' } else { u8::MAX };
    output.reserve(vm, text.byte_len() + 2)?;
    output.push_byte(b'"');
    output.push_escaped(
        &text,
        |byte| needs_escape(byte) | (byte > max_unescaped_byte),
        |output, character| write_escape(output, character.to_u32()),
    );
    output.push_byte(b'"');
    Ok(())
}

fn write_escape(output: &mut OutputBuffer, code: u32) {
    if let Some(supplementary_offset) = code.checked_sub(0x10000) {
        write_escape(output, 0xD800 | supplementary_offset >> 10);
        return write_escape(output, 0xDC00 | supplementary_offset & 0x3FF);
    }
    let get_hex_digit = |shift: u32| to_hex_digit(code >> shift);
    match ESCAPES.iter().find(|&&(character, _)| u32::from(character) == code) {
        Some(&(_, letter)) => output.push([b'\\', letter]),
        None => output.push([b'\\', b'u', get_hex_digit(12), get_hex_digit(8), get_hex_digit(4), get_hex_digit(0)]),
    }
}

/// Parses the literal whose contents begin at byte `start`. Returns its text and the offset after its closing quote.
#[inline]
pub fn parse_string_literal(
    vm: &Vm,
    source: Gc<Str>,
    start: usize,
    strict: bool,
) -> PyResult<(Cow<'static, Wtf8>, usize)> {
    let bytes = source.as_bytes();
    match find_byte_to_escape(&bytes[start..]).map(|length| start + length) {
        Some(end) if bytes[end] == b'"' => Ok((Cow::Borrowed(&source.as_wtf8()[start..end]), end + 1)),
        _ => parse_escaped_literal(vm, source, start, strict).map(|(text, end)| (Cow::Owned(text), end)),
    }
}

fn parse_escaped_literal(vm: &Vm, source: Gc<Str>, start: usize, strict: bool) -> PyResult<(Wtf8Buf, usize)> {
    let (bytes, mut output, mut offset) = (source.as_bytes(), Wtf8Buf::new(), start);
    let raise_unterminated_error =
        || raise_decode_error(vm, "Unterminated string starting at", source, find_opening_quote(source, start));
    loop {
        let special_offset = offset + find_byte_to_escape(&bytes[offset..]).ok_or_else(raise_unterminated_error)?;
        output.push_wtf8(&source.as_wtf8()[offset..special_offset]);
        let (code, length) = match bytes[special_offset..] {
            [b'"', ..] => return Ok((output, special_offset + 1)),
            [b'\\'] => return Err(raise_unterminated_error()),
            [b'\\', b'/', ..] => (b'/'.into(), 2),
            [b'\\', b'u', ..] => parse_unicode_escape(vm, source, special_offset)?,
            [b'\\', letter, ..] => match ESCAPES.iter().find(|&&(_, escape_letter)| escape_letter == letter) {
                Some(&(character, _)) => (character.into(), 2),
                None => return Err(raise_decode_error(vm, "Invalid \\escape", source, special_offset)),
            },
            _ if strict => return Err(raise_decode_error(vm, "Invalid control character at", source, special_offset)),
            _ => (bytes[special_offset].into(), 1),
        };
        output.extend(CodePoint::from_u32(code));
        offset = special_offset + length;
    }
}

fn find_opening_quote(source: Gc<Str>, start: usize) -> usize {
    source.get_byte_offset(source.get_char_index(start).saturating_sub(1))
}

/// Returns the code point and byte length of the `\u` escape at `offset`. A surrogate pair is parsed as one escape.
fn parse_unicode_escape(vm: &Vm, source: Gc<Str>, offset: usize) -> PyResult<(u32, usize)> {
    let bytes = source.as_bytes();
    let parse_code_unit = |escape_offset: usize| {
        let digits = bytes.get(escape_offset + 2..escape_offset + 6);
        let parse_hex =
            |digits: &[u8]| digits.iter().try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?));
        digits
            .and_then(parse_hex)
            .ok_or_else(|| raise_decode_error(vm, "Invalid \\uXXXX escape", source, escape_offset + 1))
    };
    let high = parse_code_unit(offset)?;
    if (0xD800..0xDC00).contains(&high)
        && offset + 12 < bytes.len()
        && bytes[offset + 6..].starts_with(b"\\u")
        && let low @ 0xDC00..0xE000 = parse_code_unit(offset + 6)?
    {
        return Ok((0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12));
    }
    Ok((high, 6))
}
