//! Base64 and uuencoding, which both encode three bytes as four 6-bit digits.

use super::{AsciiBuffer, Binascii, Error};
use gantry_runtime::prelude::*;

pub const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const MAX_UU_LINE_LENGTH: usize = 45;

const DIGIT_VALUES: [u8; 256] = {
    let (mut values, mut digit) = ([u8::MAX; 256], 0);
    while digit < ALPHABET.len() {
        values[ALPHABET[digit] as usize] = digit as u8;
        digit += 1;
    }
    values
};

#[inline(always)]
pub fn decode_digit(byte: u8) -> Option<u8> {
    Some(DIGIT_VALUES[usize::from(byte)]).filter(|&value| value < 64)
}

/// Splits up to three `bytes`, padded with zeros, into four 6-bit digits.
#[inline(always)]
fn split_into_sextets(bytes: &[u8]) -> [u8; 4] {
    let [first, second, third] = [0, 1, 2].map(|index| bytes.get(index).copied().unwrap_or(0));
    [first >> 2, (first << 4 | second >> 4) & 63, (second << 2 | third >> 6) & 63, third & 63]
}

#[inline(always)]
fn join_sextets([first, second, third, fourth]: [u8; 4]) -> [u8; 3] {
    [first << 2 | second >> 4, second << 4 | third >> 2, third << 6 | fourth]
}

/// Decodes `text`. Unless `is_strict`, bytes outside `ALPHABET` are skipped.
fn decode_base64(text: &[u8], is_strict: bool) -> Result<Vec<u8>, String> {
    let mut output = Vec::with_capacity(text.len() / 4 * 3 + 2);
    let (mut quad, mut quad_length, mut padding_count, mut rest) = ([0; 4], 0, 0, text);
    loop {
        while let (0, 0, Some((digits, tail))) = (quad_length, padding_count, rest.split_first_chunk::<4>()) {
            let values = digits.map(|byte| DIGIT_VALUES[usize::from(byte)]);
            if values.iter().fold(0, |combined_bits, value| combined_bits | value) >= 64 {
                break;
            }
            output.extend_from_slice(&join_sextets(values));
            rest = tail;
        }
        let Some(&byte) = rest.split_off_first() else { break };
        match (decode_digit(byte), byte, is_strict) {
            (Some(_), _, true) if quad_length + padding_count == 4 => return Err("Excess data after padding".into()),
            (Some(_), _, true) if padding_count > 0 => return Err("Discontinuous padding not allowed".into()),
            (Some(value), ..) => {
                (quad[quad_length], quad_length, padding_count) = (value, (quad_length + 1) % 4, 0);
                output.extend((quad_length == 0).then(|| join_sextets(quad)).into_iter().flatten());
            }
            (_, b'=', true) if quad_length == 1 => break,
            (_, b'=', true) if quad_length == 0 || quad_length + padding_count == 4 => {
                let is_leading = rest.len() + 1 == text.len();
                return Err(format!("{} padding not allowed", if is_leading { "Leading" } else { "Excess" }));
            }
            (_, b'=', _) => padding_count += 1,
            (.., true) => return Err("Only base64 data is allowed".into()),
            _ => {}
        }
    }
    match quad_length {
        0 => Ok(output),
        2.. if quad_length + padding_count >= 4 => {
            output.extend(&join_sextets(quad)[..quad_length - 1]);
            Ok(output)
        }
        1 => Err(format!(
            "Invalid base64-encoded string: number of data characters ({}) cannot be 1 more than a multiple of 4",
            output.len() / 3 * 4 + 1
        )),
        _ => Err("Incorrect padding".into()),
    }
}

#[py_functions(BASE_64)]
impl Binascii {
    /// Encodes `data` as one line of Base64.
    #[py(signature = (data, /, *, newline = true))]
    fn b2a_base64(vm: &Vm, data: Buffer, newline: bool) -> PyResult<Gc<Bytes>> {
        let encoded = Bytes::try_write(data.len().div_ceil(3) * 4 + usize::from(newline), |output| {
            let ((quads, newline_slot), (triples, rest)) = (output.as_chunks_mut::<4>(), data.as_chunks::<3>());
            for (quad, &[first, second, third]) in quads.iter_mut().zip(triples) {
                let bits = usize::from(first) << 16 | usize::from(second) << 8 | usize::from(third);
                *quad =
                    [ALPHABET[bits >> 18], ALPHABET[bits >> 12 & 63], ALPHABET[bits >> 6 & 63], ALPHABET[bits & 63]];
            }
            if let Some(last_quad) = quads.get_mut(triples.len()) {
                *last_quad = split_into_sextets(rest).map(|digit| ALPHABET[usize::from(digit)]);
                last_quad[rest.len() + 1..].fill(b'=');
            }
            newline_slot.fill(b'\n');
        });
        encoded.ok_or_else(|| vm.memory_error())
    }

    /// Decodes the Base64 text `data`.
    #[py(signature = (data, /, *, strict_mode = false))]
    fn a2b_base64(vm: &Vm, data: AsciiBuffer, strict_mode: bool) -> PyResult<Vec<u8>> {
        decode_base64(&data.0, strict_mode).map_err(|message| vm.error::<Error>(message))
    }

    /// Encodes `data`, at most 45 bytes, as one uuencoded line.
    #[py(signature = (data, /, *, backtick = false))]
    fn b2a_uu(vm: &Vm, data: Buffer, backtick: bool) -> PyResult<Vec<u8>> {
        if data.len() > MAX_UU_LINE_LENGTH {
            return Err(vm.error::<Error>(format!("At most {MAX_UU_LINE_LENGTH} bytes at once")));
        }
        let digits = [data.len() as u8].into_iter().chain(data.chunks(3).flat_map(split_into_sextets));
        Ok(digits.map(|digit| if backtick && digit == 0 { b'`' } else { b' ' + digit }).chain(*b"\n").collect())
    }

    /// Decodes the uuencoded line `data`.
    fn a2b_uu(vm: &Vm, data: AsciiBuffer) -> PyResult<Vec<u8>> {
        let decode_uu_digit = |byte: u8| byte.wrapping_sub(b' ') & 63;
        let mut text = data.0.iter().copied();
        let length = usize::from(decode_uu_digit(text.next().ok_or_else(|| vm.error::<Error>("Missing length byte"))?));
        // Trailing spaces may have been stripped, so missing digits default to zero.
        let mut digits = vec![0; length.div_ceil(3) * 4];
        for (digit, byte) in digits.iter_mut().take((length * 8).div_ceil(6)).zip(text.by_ref()) {
            match byte {
                b'\n' | b'\r' => {}
                b' '..=b'`' => *digit = decode_uu_digit(byte),
                _ => return Err(vm.error::<Error>("Illegal char")),
            }
        }
        if text.any(|byte| !b" `\n\r".contains(&byte)) {
            return Err(vm.error::<Error>("Trailing garbage"));
        }
        Ok(digits.as_chunks().0.iter().copied().flat_map(join_sextets).take(length).collect())
    }
}
