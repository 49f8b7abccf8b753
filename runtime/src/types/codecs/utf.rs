//! UTF-8, UTF-16 and UTF-32. If `is_final` is false, a decoder stops before an incomplete trailing character.

use super::{Decoder, Encoder};
use crate::prelude::*;
use crate::types::text::raw;

const SURROGATE_ERROR_REASON: &str = "surrogates not allowed";
const BYTE_ORDER_MARK: u32 = 0xfeff;
/// The number of code units that are converted through a buffer on the stack at a time.
const BLOCK_LENGTH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: ByteOrder = if cfg!(target_endian = "big") { ByteOrder::Big } else { ByteOrder::Little };

    #[inline]
    pub(super) fn read_code_unit(self, bytes: &[u8]) -> u32 {
        let append_byte = |code: u32, &byte: &u8| code << 8 | u32::from(byte);
        if self == ByteOrder::Big { bytes.iter().fold(0, append_byte) } else { bytes.iter().rfold(0, append_byte) }
    }

    #[inline]
    pub(super) fn write_code_unit(self, output: &mut Vec<u8>, code: u32, code_unit_size: usize) {
        match self {
            ByteOrder::Little => output.extend_from_slice(&code.to_le_bytes()[..code_unit_size]),
            ByteOrder::Big => output.extend_from_slice(&code.to_be_bytes()[4 - code_unit_size..]),
        }
    }
}

pub fn encode_utf_8(vm: &Vm, text: Gc<Str>, errors: &str) -> PyResult<Gc<Bytes>> {
    // Only surrogates and some Hangul characters have the lead byte 0xed.
    if text.is_ascii() || memchr::memchr(0xed, text.as_bytes()).is_none() || text.as_str().is_some() {
        return Bytes::try_new(vm, text.as_bytes());
    }
    let mut encoder = Encoder::new(vm, text, "utf-8", errors, SURROGATE_ERROR_REASON);
    encoder.requires_ascii_replacement = true;
    encoder.encode_with(|character, output| {
        Ok(character.to_char().map(|scalar| output.extend(scalar.encode_utf8(&mut [0; 4]).bytes())).is_some())
    })
}

/// Decodes `data`, and returns the text and the number of bytes consumed.
pub fn decode_utf_8(vm: &Vm, data: &[u8], errors: &str, is_final: bool) -> PyResult<(Gc<Str>, usize)> {
    if let Some(text) = Str::from_utf8(vm, data) {
        return Ok((text?, data.len()));
    }
    let mut decoder = Decoder::new(vm, data, "utf-8", errors);
    while let Some(chunk) = decoder.remaining_input().utf8_chunks().next() {
        decoder.output.push(chunk.valid());
        decoder.position += chunk.valid().len();
        let (remaining_input, invalid_byte_count) = (decoder.remaining_input(), chunk.invalid().len());
        match *remaining_input {
            [] => {}
            [..0xc2 | 0xf5.., ..] => decoder.handle_error(invalid_byte_count, "invalid start byte")?,
            // This may be the prefix of a surrogate, which a handler may accept once it is complete.
            [0xed, 0xa0..0xc0] if !is_final => break,
            _ if invalid_byte_count < remaining_input.len() => {
                decoder.handle_error(invalid_byte_count, "invalid continuation byte")?
            }
            _ if is_final => decoder.handle_error(invalid_byte_count, "unexpected end of data")?,
            _ => break,
        }
    }
    decoder.finish()
}

fn get_wide_encoding_name(code_unit_size: usize, order: Option<ByteOrder>) -> &'static str {
    let names =
        if code_unit_size == 2 { ["utf-16", "utf-16-le", "utf-16-be"] } else { ["utf-32", "utf-32-le", "utf-32-be"] };
    names[order.map_or(0, |order| order as usize + 1)]
}

/// Encodes `text` as UTF-16 or UTF-32: `code_unit_size` is 2 or 4. If `order` is `None`, the result starts with a byte
/// order mark.
pub fn encode_wide(
    vm: &Vm,
    text: Gc<Str>,
    code_unit_size: usize,
    order: Option<ByteOrder>,
    errors: &str,
) -> PyResult<Gc<Bytes>> {
    if let Some(valid_text) = text.as_str() {
        return encode_valid_wide(valid_text, text.len(), code_unit_size, order).ok_or_else(|| vm.memory_error());
    }
    let mut encoder =
        Encoder::new(vm, text, get_wide_encoding_name(code_unit_size, order), errors, SURROGATE_ERROR_REASON);
    (encoder.code_unit_size, encoder.requires_ascii_replacement, encoder.merges_adjacent_errors) =
        (code_unit_size, true, false);
    let order = order.unwrap_or_else(|| {
        ByteOrder::NATIVE.write_code_unit(&mut encoder.output, BYTE_ORDER_MARK, code_unit_size);
        ByteOrder::NATIVE
    });
    encoder.encode_with(|character, output| {
        let Some(character) = character.to_char() else { return Ok(false) };
        match code_unit_size {
            2 => character
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|&unit| order.write_code_unit(output, unit.into(), 2)),
            _ => order.write_code_unit(output, character.into(), 4),
        }
        Ok(true)
    })
}

/// Implements `encode_wide` for `text` without surrogates, which has `length` characters.
fn encode_valid_wide(text: &str, length: usize, code_unit_size: usize, order: Option<ByteOrder>) -> Option<Gc<Bytes>> {
    let has_pairs = code_unit_size == 2 && length < text.len();
    let pair_count = if has_pairs { raw::count_matching_bytes(text.as_bytes(), |byte| byte >= 0xf0) } else { 0 };
    let bom = if order.is_none() { "\u{feff}" } else { "" };
    let bom_size = usize::from(order.is_none()) * code_unit_size;
    Bytes::try_overwrite(bom_size + (length + pair_count) * code_unit_size, |target| {
        let (bom_target, text_target) = target.split_at_mut(bom_size);
        let write = if code_unit_size == 2 { write_utf_16 } else { write_utf_32 };
        write(bom, bom_target);
        write(text, text_target);
        if order.is_some_and(|order| order != ByteOrder::NATIVE) {
            match code_unit_size {
                2 => {
                    target.as_chunks_mut().0.iter_mut().for_each(|unit| *unit = u16::from_le_bytes(*unit).to_be_bytes())
                }
                _ => {
                    target.as_chunks_mut().0.iter_mut().for_each(|unit| *unit = u32::from_le_bytes(*unit).to_be_bytes())
                }
            }
        }
    })
}

/// Fills `target` with `text`, in the native byte order.
fn write_utf_16(mut text: &str, target: &mut [u8]) {
    let (mut targets, mut buffer) = (target.as_chunks_mut().0, [0; BLOCK_LENGTH]);
    while !text.is_empty() {
        let (block, block_targets);
        (block, text) = text.split_at(text.floor_char_boundary(BLOCK_LENGTH));
        (block_targets, targets) = targets.split_at_mut(encoding_rs::mem::convert_str_to_utf16(block, &mut buffer));
        block_targets.iter_mut().zip(&buffer).for_each(|(target, unit)| *target = unit.to_ne_bytes());
    }
}

/// Fills `target` with `text`, in the native byte order.
fn write_utf_32(text: &str, target: &mut [u8]) {
    let targets = target.as_chunks_mut().0;
    if targets.len() == text.len() {
        targets.iter_mut().zip(text.as_bytes()).for_each(|(target, &byte)| *target = u32::from(byte).to_ne_bytes());
    } else {
        targets.iter_mut().zip(text.chars()).for_each(|(target, scalar)| *target = u32::from(scalar).to_ne_bytes());
    }
}

/// Decodes UTF-16 up to the first unpaired surrogate, or a pair that crosses the end of a block.
fn decode_utf_16_prefix(decoder: &mut Decoder, order: ByteOrder) {
    let (mut units, mut buffer) = ([0; BLOCK_LENGTH], [0; BLOCK_LENGTH * 3]);
    for block in decoder.remaining_input().as_chunks().0.chunks(BLOCK_LENGTH) {
        let units = &mut units[..block.len()];
        match order {
            ByteOrder::Little => {
                units.iter_mut().zip(block).for_each(|(unit, bytes)| *unit = u16::from_le_bytes(*bytes))
            }
            ByteOrder::Big => units.iter_mut().zip(block).for_each(|(unit, bytes)| *unit = u16::from_be_bytes(*bytes)),
        }
        let valid_count = encoding_rs::mem::utf16_valid_up_to(units);
        let byte_count = encoding_rs::mem::convert_utf16_to_utf8(&units[..valid_count], &mut buffer);
        decoder.output.push(&buffer[..byte_count]);
        decoder.position += valid_count * 2;
        if valid_count < block.len() {
            return;
        }
    }
}

/// Decodes UTF-32 up to the first invalid code unit.
fn decode_utf_32_prefix(decoder: &mut Decoder, order: ByteOrder) {
    let mut buffer = [0; BLOCK_LENGTH * 4];
    let read_unit = |bytes| if order == ByteOrder::Big { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
    for block in decoder.remaining_input().as_chunks().0.chunks(BLOCK_LENGTH) {
        let (mut valid_count, mut byte_count) = (0, 0);
        for scalar in block.iter().map_while(|&bytes| char::from_u32(read_unit(bytes))) {
            byte_count += scalar.encode_utf8(&mut buffer[byte_count..]).len();
            valid_count += 1;
        }
        decoder.output.push(&buffer[..byte_count]);
        decoder.position += valid_count * 4;
        if valid_count < block.len() {
            return;
        }
    }
}

/// Decodes UTF-16 or UTF-32. Returns the text, the number of bytes consumed, and `requested_order` or else the order
/// that a byte order mark specified.
pub fn decode_wide(
    vm: &Vm,
    data: &[u8],
    code_unit_size: usize,
    requested_order: Option<ByteOrder>,
    errors: &str,
    is_final: bool,
) -> PyResult<(Gc<Str>, usize, Option<ByteOrder>)> {
    let matches_bom = |order: &ByteOrder| {
        data.get(..code_unit_size).is_some_and(|first| order.read_code_unit(first) == BYTE_ORDER_MARK)
    };
    let bom_order =
        [ByteOrder::Little, ByteOrder::Big].into_iter().find(matches_bom).filter(|_| requested_order.is_none());
    let order = requested_order.or(bom_order).unwrap_or(ByteOrder::NATIVE);
    let mut decoder = Decoder::new(vm, data, get_wide_encoding_name(code_unit_size, Some(order)), errors);
    decoder.position = bom_order.map_or(0, |_| code_unit_size);
    loop {
        match code_unit_size {
            2 => decode_utf_16_prefix(&mut decoder, order),
            _ => decode_utf_32_prefix(&mut decoder, order),
        }
        let remaining_input @ [_, ..] = decoder.remaining_input() else { break };
        let read_code_unit_at = |offset: usize| {
            remaining_input.get(offset..offset + code_unit_size).map(|bytes| order.read_code_unit(bytes))
        };
        match (read_code_unit_at(0).map(|code| char::from_u32(code).ok_or(code)), code_unit_size) {
            (Some(Ok(character)), _) => decoder.emit_char(character.into(), code_unit_size),
            (Some(Err(high @ ..0xdc00)), 2) => match read_code_unit_at(2) {
                Some(low @ 0xdc00..0xe000) => {
                    decoder.output.extend(char::from_u32(0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff)));
                    decoder.position += 4;
                }
                Some(_) => decoder.handle_error(2, "illegal UTF-16 surrogate")?,
                None if is_final => decoder.handle_error(remaining_input.len(), "unexpected end of data")?,
                None => break,
            },
            (Some(Err(_)), 2) => decoder.handle_error(2, "illegal encoding")?,
            (Some(Err(..0xe000)), _) => {
                decoder.handle_error(4, "code point in surrogate code point range(0xd800, 0xe000)")?
            }
            (Some(Err(_)), _) => decoder.handle_error(4, "code point not in range(0x110000)")?,
            (None, _) if is_final => decoder.handle_error(remaining_input.len(), "truncated data")?,
            (None, _) => break,
        }
    }
    decoder.finish().map(|(text, consumed_byte_count)| (text, consumed_byte_count, requested_order.or(bom_order)))
}
