//! The quoted-printable encoding of RFC 1521.

use super::{AsciiBuffer, Binascii, decode_hex_pair};
use gantry_runtime::prelude::*;

const MAX_LINE_LENGTH: usize = 76;

fn push_quoted_byte(output: &mut Vec<u8>, byte: u8) {
    output.extend(format!("={byte:02X}").bytes());
}

#[py_functions(QUOTED_PRINTABLE)]
impl Binascii {
    /// Decodes the quoted-printable text `data`. If `header` is true, `_` decodes to a space.
    #[py(signature = (data, header = false))]
    fn a2b_qp(data: AsciiBuffer, header: bool) -> Vec<u8> {
        let (mut output, mut rest) = (Vec::with_capacity(data.0.len()), &data.0[..]);
        while !rest.is_empty() {
            let (byte, consumed_count) = match *rest {
                [b'='] | [b'=', b'\n' | b'\r', ..] => {
                    (None, memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1))
                }
                [b'=', b'=', ..] => (Some(b'='), 2),
                [b'=', high, low, ..] => decode_hex_pair(high, low).map_or((Some(b'='), 1), |byte| (Some(byte), 3)),
                [b'_', ..] if header => (Some(b' '), 1),
                _ => (Some(rest[0]), 1),
            };
            output.extend(byte);
            rest = &rest[consumed_count..];
        }
        output
    }

    /// Encodes `data` as quoted-printable text. If `istext` is true, line endings are not quoted.
    #[py(signature = (data, quotetabs = false, istext = true, header = false))]
    fn b2a_qp(data: Buffer, quotetabs: bool, istext: bool, header: bool) -> Vec<u8> {
        let uses_crlf = memchr::memchr(b'\n', &data).is_some_and(|end| data[..end].ends_with(b"\r"));
        let newline: &[u8] = if uses_crlf { b"\r\n" } else { b"\n" };
        let (mut output, mut column) = (Vec::with_capacity(data.len()), 0);
        for (index, &byte) in data.iter().enumerate() {
            let next = data.get(index + 1).copied();
            let is_quoted = match byte {
                b'\r' if istext && next == Some(b'\n') => continue,
                b'\n' if istext => {
                    // Mail transport may strip whitespace from the end of a line.
                    output
                        .pop_if(|last| matches!(last, b' ' | b'\t'))
                        .inspect(|&space| push_quoted_byte(&mut output, space));
                    output.extend(newline);
                    column = 0;
                    continue;
                }
                b'\r' => !istext,
                b'_' => header,
                b'.' => column == 0 && matches!(next, None | Some(b'\n' | b'\r' | 0)),
                b' ' | b'\t' => quotetabs || next.is_none(),
                _ => byte == b'=' || !byte.is_ascii_graphic(),
            };
            let width = if is_quoted { 3 } else { 1 };
            if column + width >= MAX_LINE_LENGTH && (is_quoted || next.is_some_and(|next| next != b'\n')) {
                output.push(b'=');
                output.extend(newline);
                column = 0;
            }
            column += width;
            match byte {
                _ if is_quoted => push_quoted_byte(&mut output, byte),
                b' ' if header => output.push(b'_'),
                _ => output.push(byte),
            }
        }
        output
    }
}
