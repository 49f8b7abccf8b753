//! Formatting of strings as literals.

use crate::format::OutputBuffer;
use crate::prelude::*;
use crate::types::bytes::to_hex_digit;
use crate::types::text::find_substring;
use crate::unicode::is_printable;
use std::fmt::Write;

/// Returns the quote character to use in the literal for `bytes`.
pub fn select_quote(bytes: &[u8]) -> u8 {
    if find_substring(bytes, b"'").is_some() && find_substring(bytes, b"\"").is_none() { b'"' } else { b'\'' }
}

/// Writes `\xhh`, `\uhhhh` or `\Uhhhhhhhh`, whichever is shortest.
#[inline]
pub fn write_escape(output: &mut impl Write, character: CodePoint) {
    let code = character.to_u32();
    let get_hex_digit = |digit_index: u32| to_hex_digit(code >> (digit_index * 4));
    // SAFETY: every `escape` below is ASCII. The result is ignored because writing to memory cannot fail.
    let mut write = |escape: &[u8]| _ = output.write_str(unsafe { str::from_utf8_unchecked(escape) });
    match code {
        ..0x100 => write(&[b'\\', b'x', get_hex_digit(1), get_hex_digit(0)]),
        0x100..0x10000 => write(&[b'\\', b'u', get_hex_digit(3), get_hex_digit(2), get_hex_digit(1), get_hex_digit(0)]),
        _ => write(&[
            b'\\',
            b'U',
            b'0',
            b'0',
            get_hex_digit(5),
            get_hex_digit(4),
            get_hex_digit(3),
            get_hex_digit(2),
            get_hex_digit(1),
            get_hex_digit(0),
        ]),
    }
}

/// Writes the two-character escape sequence for `character` if it has one, and otherwise its hexadecimal escape.
#[inline]
pub fn write_short_escape(output: &mut impl Write, character: CodePoint) {
    _ = output.write_str(match character.to_char_lossy() {
        '\t' => "\\t",
        '\n' => "\\n",
        '\r' => "\\r",
        '\'' => "\\'",
        '"' => "\\\"",
        '\\' => "\\\\",
        _ => return write_escape(output, character),
    });
}

impl Str {
    /// Returns `repr(self)`.
    pub fn format_repr(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        let mut output = OutputBuffer::new();
        output.push_quoted(vm, self.as_gc()).and_then(|()| output.to_str(vm))
    }
}

impl OutputBuffer {
    /// Appends `repr(text)`.
    pub(crate) fn push_quoted(&mut self, vm: &Vm, text: Gc<Str>) -> PyResult<()> {
        let quote = select_quote(text.as_bytes());
        let is_special = |byte: u8| !matches!(byte, b' '..=b'~') | (byte == quote) | (byte == b'\\');
        self.reserve(vm, text.byte_len() + 2)?;
        self.push_byte(quote);
        self.push_escaped(&text, is_special, |output, character| match character.to_u32() {
            0x80.. if is_printable(character) => output.push_char(character),
            _ => write_short_escape(output, character),
        });
        self.push_byte(quote);
        Ok(())
    }
}

impl Vm {
    /// Implements `ascii(object)`.
    pub fn format_ascii_repr(&self, object: Value) -> PyResult<Gc<Str>> {
        let text = self.repr(object)?;
        if text.is_ascii() {
            return Ok(text);
        }
        let mut output = OutputBuffer::with_capacity(self, text.byte_len() * 2)?;
        output.push_escaped(&text, |byte| !byte.is_ascii(), write_escape);
        output.to_str(self)
    }
}
