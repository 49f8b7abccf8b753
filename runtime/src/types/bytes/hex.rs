//! Conversion between bytes and hexadecimal text.

use crate::prelude::*;
use crate::types::text::raw;

/// Returns the lower-case hexadecimal digit for the low four bits of `bits`.
#[inline(always)]
pub fn to_hex_digit(bits: u32) -> u8 {
    let nibble = bits as u8 & 0xf;
    nibble + if nibble < 10 { b'0' } else { b'a' - 10 }
}

/// Maps each byte to its value as a hexadecimal digit, or to `u8::MAX` if it is not one.
const DIGIT_VALUES: [u8; 256] = {
    let (mut values, mut byte) = ([u8::MAX; 256], 0);
    while byte < 128 {
        if let Some(value) = (byte as u8 as char).to_digit(16) {
            values[byte] = value as u8;
        }
        byte += 1;
    }
    values
};

/// Decodes the leading pairs of hexadecimal digits in `text` into `output`, and returns the number of pairs.
#[inline]
pub fn read_hex_pairs(output: &mut [u8], text: &[u8]) -> usize {
    let pairs = text.as_chunks::<2>().0.iter().map(|pair| pair.map(|digit| DIGIT_VALUES[usize::from(digit)]));
    let valid_pairs = pairs.take_while(|[high, low]| high | low < 16);
    output.iter_mut().zip(valid_pairs).map(|(byte, [high, low])| *byte = high << 4 | low).fold(0, |count, ()| count + 1)
}

fn parse_separator(vm: &Vm, separator: Value) -> PyResult<u8> {
    if vm.len(separator)? != 1 {
        return Err(vm.value_error("sep must be length 1."));
    }
    let bytes = separator
        .downcast::<Str>()
        .map(|text| text.as_bytes())
        .or(separator.downcast::<Bytes>().map(|bytes| bytes.as_slice()));
    match *bytes.ok_or_else(|| vm.type_error("sep must be str or bytes."))? {
        [byte] if byte.is_ascii() => Ok(byte),
        _ => Err(vm.value_error("sep must be ASCII.")),
    }
}

/// Formats `bytes` as hexadecimal, with `separator` between groups of `bytes_per_separator` bytes. Groups are counted
/// from the right, or from the left if `bytes_per_separator` is negative.
pub fn to_hex(vm: &Vm, bytes: &[u8], separator: Option<Value>, bytes_per_separator: i32) -> PyResult<Gc<Str>> {
    let separator =
        separator.map(|separator| parse_separator(vm, separator)).transpose()?.filter(|_| bytes_per_separator != 0);
    let group_size = if separator.is_some() { bytes_per_separator.unsigned_abs() as usize } else { bytes.len().max(1) };
    let (partial_group, full_groups) =
        bytes.split_at(if bytes_per_separator > 0 { bytes.len() % group_size } else { 0 });
    let length = bytes.len() * 2 + bytes.len().div_ceil(group_size).saturating_sub(1);
    let write = |mut output: &mut [u8]| {
        for group_bytes in [partial_group]
            .into_iter()
            .filter(|partial_group| !partial_group.is_empty())
            .chain(full_groups.chunks(group_size))
        {
            let (digits, remaining_output) = output.split_at_mut(group_bytes.len() * 2);
            for (pair, &byte) in digits.as_chunks_mut().0.iter_mut().zip(group_bytes) {
                *pair = [to_hex_digit((byte >> 4).into()), to_hex_digit(byte.into())];
            }
            let Some((separator_slot, remaining_output)) = remaining_output.split_first_mut() else { break };
            (*separator_slot, output) = (separator.unwrap_or_default(), remaining_output);
        }
    };
    // SAFETY: the digits and the separator are ASCII.
    unsafe { Str::try_write(length, length, write) }.ok_or_else(|| vm.memory_error())
}

pub(super) fn from_hex(vm: &Vm, source: Value) -> PyResult<Gc<Bytes>> {
    let raise_invalid_digit = |position: usize| {
        vm.value_error(format!("non-hexadecimal number found in fromhex() arg at position {position}"))
    };
    let text = match source.downcast::<Str>() {
        Some(text) => match raw::find_matching_byte(text.as_bytes(), |byte| !byte.is_ascii()) {
            Some(position) => return Err(raise_invalid_digit(position)),
            None => Buffer::from_immutable(source, text.as_bytes()),
        },
        None => Buffer::try_new(vm, source)?.ok_or_else(|| {
            vm.type_error(format!("fromhex() argument must be str or bytes-like, not {}", source.type_name()))
        })?,
    };
    let (mut bytes, mut byte_count, mut position) = (Vec::new(), 0, 0);
    bytes.try_reserve_exact(text.len() / 2).map_err(|_| vm.memory_error())?;
    bytes.resize(text.len() / 2, 0);
    loop {
        let pair_count = read_hex_pairs(&mut bytes[byte_count..], &text[position..]);
        (byte_count, position) = (byte_count + pair_count, position + pair_count * 2);
        match text[position..] {
            [] => return Bytes::try_new(vm, &bytes[..byte_count]),
            [b'\t'..=b'\r' | b' ', ..] => position += 1,
            [first, ..] if !first.is_ascii_hexdigit() => return Err(raise_invalid_digit(position)),
            [_] => return Err(vm.value_error("fromhex() arg must contain an even number of hexadecimal digits")),
            _ => return Err(raise_invalid_digit(position + 1)),
        }
    }
}
