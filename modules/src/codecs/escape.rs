//! The codecs for the backslash escapes of Python's literals.

use super::{Codecs, DecodeResult, EncodeResult, ErrorHandlerName, ReadableBuffer};
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use gantry_runtime::types::bytes::write_escaped;
use gantry_runtime::types::codecs::Decoder;
use gantry_runtime::types::str::write_short_escape;
use gantry_runtime::unicode;

/// Returns the byte that a backslash followed by `letter` denotes, in both `str` and `bytes` literals.
fn decode_simple_escape(letter: u8) -> Option<u8> {
    b"\\'\"abfnrtv".iter().position(|&candidate| candidate == letter).map(|index| b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index])
}

/// Parses up to `max_digits` leading digits of `bytes`. Returns their value and their count.
fn parse_leading_digits(bytes: &[u8], radix: u32, max_digits: usize) -> (u32, usize) {
    let digits = bytes.iter().take(max_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(number, count), digit| (number * radix + digit, count + 1))
}

/// The first escape that causes only a warning: an unrecognized letter, or an octal value if above 0xff.
#[derive(Default)]
struct FirstInvalidEscape(Option<u32>);

impl FirstInvalidEscape {
    fn record_escape(&mut self, escape: u32) {
        self.0.get_or_insert(escape);
    }

    /// Returns the value and digit count of the octal escape at the start of `digits`. Records a value above 0xff.
    fn parse_octal_escape(&mut self, digits: &[u8]) -> (u32, usize) {
        let (code, count) = parse_leading_digits(digits, 8, 3);
        if code > 0xff {
            self.record_escape(code);
        }
        (code, count)
    }

    fn emit_warning(self, vm: &Vm, prefix: &str) -> PyResult<()> {
        let Some(escape) = self.0 else { return Ok(()) };
        let (escape_text, kind) =
            u8::try_from(escape).map_or((format!("{escape:o}"), "octal "), |byte| (char::from(byte).into(), ""));
        vm.warn::<exc::DeprecationWarning>(&format!(
            "{prefix}\"\\{escape_text}\" is an invalid {kind}escape sequence. \
             Such sequences will not work in the future. "
        ))
    }
}

/// The result of parsing the escape at the start of the input. The `usize` fields are its length in bytes.
enum Escape {
    Character(CodePoint, usize),
    Invalid(&'static str, usize),
    /// The input ends inside the escape.
    Truncated(&'static str),
}

fn parse_hex_escape(input: &[u8], letter: u8, out_of_range_message: &'static str) -> Escape {
    let (expected_digits, truncated_message) = match letter {
        b'x' => (2, "truncated \\xXX escape"),
        b'u' => (4, "truncated \\uXXXX escape"),
        _ => (8, "truncated \\UXXXXXXXX escape"),
    };
    match parse_leading_digits(&input[2..], 16, expected_digits) {
        (code, count) if count == expected_digits => CodePoint::from_u32(code)
            .map_or(Escape::Invalid(out_of_range_message, 2 + count), |character| {
                Escape::Character(character, 2 + count)
            }),
        (_, count) if 2 + count == input.len() => Escape::Truncated(truncated_message),
        (_, count) => Escape::Invalid(truncated_message, 2 + count),
    }
}

fn parse_named_escape(input: &[u8]) -> Escape {
    const MALFORMED_MESSAGE: &str = "malformed \\N character escape";
    match (input.get(2), memchr::memchr(b'}', input)) {
        (None, _) | (Some(b'{'), None) => Escape::Truncated(MALFORMED_MESSAGE),
        (Some(b'{'), Some(3)) => Escape::Invalid(MALFORMED_MESSAGE, 3),
        (Some(b'{'), Some(end)) => match str::from_utf8(&input[3..end]).ok().and_then(unicode::lookup_character) {
            Some(character) => Escape::Character(character.into(), end + 1),
            None => Escape::Invalid("unknown Unicode character name", end + 1),
        },
        _ => Escape::Invalid(MALFORMED_MESSAGE, 2),
    }
}

fn decode_escapes(vm: &Vm, data: &[u8], errors: ErrorHandlerName, is_final: bool, is_raw: bool) -> DecodeResult {
    let mut decoder = Decoder::new(vm, data, if is_raw { "rawunicodeescape" } else { "unicodeescape" }, errors.0);
    let mut invalid_escape = FirstInvalidEscape::default();
    while let input @ [first, ..] = decoder.remaining_input() {
        let escape = match (*first == b'\\').then(|| input.get(1).copied()) {
            None => Escape::Character((*first).into(), 1),
            Some(None) if is_raw && is_final => Escape::Character('\\'.into(), 1),
            Some(None) => Escape::Truncated("\\ at end of string"),
            Some(Some(letter @ (b'u' | b'U'))) if is_raw => parse_hex_escape(input, letter, "\\Uxxxxxxxx out of range"),
            Some(Some(letter @ (b'x' | b'u' | b'U'))) if !is_raw => {
                parse_hex_escape(input, letter, "illegal Unicode character")
            }
            Some(Some(b'N')) if !is_raw => parse_named_escape(input),
            Some(Some(b'0'..=b'7')) if !is_raw => {
                let (code, count) = invalid_escape.parse_octal_escape(&input[1..]);
                Escape::Character((code as u16).into(), 1 + count)
            }
            Some(Some(b'\n')) if !is_raw => {
                decoder.position += 2;
                continue;
            }
            Some(Some(letter)) => {
                let decoded_byte = decode_simple_escape(letter).filter(|_| !is_raw).unwrap_or_else(|| {
                    decoder.output.push_char('\\');
                    invalid_escape.record_escape(letter.into());
                    letter
                });
                Escape::Character(decoded_byte.into(), 2)
            }
        };
        match escape {
            Escape::Character(character, size) => decoder.emit_char(character, size),
            Escape::Invalid(reason, size) => decoder.handle_error(size, reason)?,
            Escape::Truncated(reason) if is_final => decoder.handle_error(input.len(), reason)?,
            Escape::Truncated(_) => break,
        }
    }
    if !is_raw {
        invalid_escape.emit_warning(vm, "")?;
    }
    decoder.finish()
}

#[py_functions(ESCAPE)]
impl Codecs {
    #[py(signature = (data, errors = ErrorHandlerName::NONE, final = true, /))]
    fn unicode_escape_decode(vm: &Vm, data: ReadableBuffer, errors: ErrorHandlerName, is_final: bool) -> DecodeResult {
        decode_escapes(vm, &data.0, errors, is_final, false)
    }

    #[py(signature = (data, errors = ErrorHandlerName::NONE, final = true, /))]
    fn raw_unicode_escape_decode(
        vm: &Vm,
        data: ReadableBuffer,
        errors: ErrorHandlerName,
        is_final: bool,
    ) -> DecodeResult {
        decode_escapes(vm, &data.0, errors, is_final, true)
    }

    #[py(signature = (str, errors, /))]
    fn unicode_escape_encode(vm: &Vm, text: Gc<Str>, _errors: OrNone<&'static str>) -> EncodeResult {
        let mut output = OutputBuffer::with_capacity(vm, text.byte_len())?;
        let is_special = |byte: u8| !matches!(byte, b' '..=b'~') | (byte == b'\\');
        output.push_escaped(&text, is_special, write_short_escape);
        Ok((Bytes::try_new(vm, &output)?, text.len()))
    }

    #[py(signature = (str, errors, /))]
    fn raw_unicode_escape_encode(vm: &Vm, text: Gc<Str>, _errors: OrNone<&'static str>) -> EncodeResult {
        Codecs::latin_1_encode(vm, text, ErrorHandlerName("backslashreplace"))
    }

    fn escape_encode(vm: &Vm, data: Gc<Bytes>, _errors: OrNone<&'static str>) -> EncodeResult {
        let mut output = String::with_capacity(data.len());
        write_escaped(&mut output, data.as_slice(), b'\'');
        Ok((Bytes::try_new(vm, output.as_bytes())?, data.len()))
    }

    #[py(signature = (data, errors = ErrorHandlerName::NONE, /))]
    fn escape_decode(vm: &Vm, data: ReadableBuffer, errors: ErrorHandlerName) -> EncodeResult {
        let (mut output, mut rest, mut invalid_escape) =
            (Vec::with_capacity(data.0.len()), &data.0[..], FirstInvalidEscape::default());
        while !rest.is_empty() {
            let (byte, size) = match *rest {
                [b'\\'] => return Err(vm.value_error("Trailing \\ in string")),
                [b'\\', b'\n', ..] => (None, 2),
                [b'\\', b'0'..=b'7', ..] => {
                    let (code, count) = invalid_escape.parse_octal_escape(&rest[1..]);
                    (Some(code as u8), 1 + count)
                }
                [b'\\', b'x', ..] => match (parse_leading_digits(&rest[2..], 16, 2), errors.0) {
                    ((code, 2), _) => (Some(code as u8), 4),
                    ((_, count), "replace") => (Some(b'?'), 2 + count),
                    ((_, count), "ignore") => (None, 2 + count),
                    (_, "strict") => {
                        return Err(
                            vm.value_error(format!("invalid \\x escape at position {}", data.0.len() - rest.len()))
                        );
                    }
                    (_, handler_name) => {
                        return Err(
                            vm.value_error(format!("decoding error; unknown error handling code: {handler_name}"))
                        );
                    }
                },
                [b'\\', letter, ..] => match decode_simple_escape(letter) {
                    Some(byte) => (Some(byte), 2),
                    None => {
                        invalid_escape.record_escape(letter.into());
                        (Some(b'\\'), 1)
                    }
                },
                _ => (Some(rest[0]), 1),
            };
            output.extend(byte);
            rest = &rest[size..];
        }
        invalid_escape.emit_warning(vm, "b")?;
        Ok((Bytes::try_new(vm, &output)?, data.0.len()))
    }
}
