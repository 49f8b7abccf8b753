//! UTF-7 (RFC 2152): ASCII, with other characters encoded as Base64 of UTF-16 after a `+`.

use super::{Codecs, DecodeResult, EncodeResult, ErrorHandlerName};
use crate::binascii::base64::{ALPHABET, decode_digit};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::Decoder;

fn to_direct_byte(character: CodePoint) -> Option<u8> {
    let is_direct = |byte: &u8| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'}') && !matches!(byte, b'+' | b'\\');
    u8::try_from(character.to_u32()).ok().filter(is_direct)
}

/// A queue of bits.
#[derive(Default)]
struct BitQueue {
    value: u32,
    count: u32,
}

impl BitQueue {
    fn push(&mut self, value: u32, count: u32) {
        *self = BitQueue { value: self.value << count | value, count: self.count + count };
    }

    fn pop(&mut self, count: u32) -> Option<u32> {
        self.count = self.count.checked_sub(count)?;
        let popped = self.value >> self.count;
        self.value &= (1 << self.count) - 1;
        Some(popped)
    }
}

fn encode_shift_sequence(characters: impl Iterator<Item = CodePoint>, output: &mut Vec<u8>) {
    let mut bits = BitQueue::default();
    for unit in characters.collect::<Wtf8Buf>().encode_wide() {
        bits.push(unit.into(), 16);
        output.extend(std::iter::from_fn(|| bits.pop(6)).map(|digit| ALPHABET[digit as usize]));
    }
    bits.push(0, 5);
    output.extend(bits.pop(6).map(|digit| ALPHABET[digit as usize]));
}

/// Decodes the next `+`, its Base64 digits and an optional `-` terminator. Returns false if more input is needed.
fn decode_shift_sequence(decoder: &mut Decoder, is_final: bool) -> PyResult<bool> {
    let (input, mut bits, mut units) = (decoder.remaining_input(), BitQueue::default(), Vec::new());
    let end = 1 + input[1..].iter().take_while(|&&byte| decode_digit(byte).is_some()).count();
    let terminator = input.get(end).copied();
    if terminator.is_none() && !is_final {
        return Ok(false);
    }
    for digit in input[1..end].iter().filter_map(|&byte| decode_digit(byte)) {
        bits.push(digit.into(), 6);
        units.extend(bits.pop(16).map(|unit| unit as u16));
    }
    let has_trailing_high_surrogate = matches!(units.last(), Some(0xd800..0xdc00));
    let error_reason = match terminator {
        None if has_trailing_high_surrogate || bits.count >= 6 || bits.value != 0 => {
            Some("unterminated shift sequence")
        }
        Some(terminator) if end == 1 && terminator != b'-' => Some("ill-formed sequence"),
        Some(_) if bits.count >= 6 => Some("partial character in shift sequence"),
        Some(_) if bits.value != 0 => Some("non-zero padding bits in shift sequence"),
        _ => None,
    };
    if has_trailing_high_surrogate
        && (error_reason.is_some() || terminator.is_some_and(|terminator| !terminator.is_ascii()))
    {
        units.pop();
    }
    decoder.output.push(Wtf8Buf::from_wide(&units).as_bytes());
    match (error_reason, terminator) {
        (Some(reason), _) => decoder.handle_error(input.len().min(end + 1), reason)?,
        (None, Some(b'-')) if end == 1 => decoder.emit_char('+'.into(), 2),
        (None, _) => decoder.position += end + usize::from(terminator == Some(b'-')),
    }
    Ok(true)
}

#[py_functions(UTF_7)]
impl Codecs {
    #[py(signature = (str, errors, /))]
    fn utf_7_encode(vm: &Vm, text: Gc<Str>, _errors: OrNone<&'static str>) -> EncodeResult {
        let (mut output, mut characters) = (Vec::with_capacity(text.len()), text.as_wtf8().code_points().peekable());
        while let Some(character) = characters.next() {
            if let Some(byte) = to_direct_byte(character) {
                output.push(byte);
            } else if character == '+' {
                output.extend(b"+-");
            } else {
                output.push(b'+');
                let following_characters =
                    std::iter::from_fn(|| characters.next_if(|&next| to_direct_byte(next).is_none()));
                encode_shift_sequence([character].into_iter().chain(following_characters), &mut output);
                let next = characters.peek().copied().and_then(to_direct_byte);
                output.extend(next.is_none_or(|next| next == b'-' || decode_digit(next).is_some()).then_some(b'-'));
            }
        }
        Ok((Bytes::try_new(vm, &output)?, text.len()))
    }

    #[py(signature = (data, errors = ErrorHandlerName::NONE, final = false, /))]
    fn utf_7_decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName, is_final: bool) -> DecodeResult {
        let mut decoder = Decoder::new(vm, &data, "utf7", errors.0);
        while let Some(&byte) = decoder.remaining_input().first() {
            match byte {
                b'+' if decode_shift_sequence(&mut decoder, is_final)? => {}
                b'+' => break,
                ..0x80 => decoder.emit_char(byte.into(), 1),
                _ => decoder.handle_error(1, "unexpected special character")?,
            }
        }
        decoder.finish()
    }
}
