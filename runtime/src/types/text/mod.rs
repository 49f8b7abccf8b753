//! The algorithms that `str`, `bytes` and `bytearray` share. They operate on bytes, which is also correct for UTF-8: a
//! match of valid text in valid text always starts and ends on character boundaries.
//!
//! Invariant: in this module, the bytes of a new `str` are complete characters copied from other strings, or ASCII.

pub(super) mod append_buffer;
mod case;
pub mod hash;
mod methods;
mod pad;
pub mod raw;
mod search;
mod split;
mod transform;

pub use search::find_substring;

use super::buffer::Resizable;
use super::slice::SliceSpan;
use crate::prelude::*;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextKind {
    Ascii,
    Unicode,
    Bytes,
    ByteArray,
}

/// The receiver or an operand of a shared method.
pub(super) struct Text {
    bytes: Buffer,
    /// The length in code points for a `str`, and otherwise in bytes.
    length: usize,
    kind: TextKind,
}

impl<T> From<Gc<T>> for Text
where
    for<'a> Text: From<&'a T>,
{
    #[inline(always)]
    fn from(object: Gc<T>) -> Text {
        Text::from(&*object)
    }
}

impl From<&Str> for Text {
    #[inline(always)]
    fn from(text: &Str) -> Text {
        let kind = if text.is_ascii() { TextKind::Ascii } else { TextKind::Unicode };
        Text { bytes: Buffer::from_immutable(text.as_value(), text.as_bytes()), length: text.len(), kind }
    }
}

impl From<&Bytes> for Text {
    #[inline(always)]
    fn from(bytes: &Bytes) -> Text {
        Text::from_buffer(Buffer::from_immutable(bytes.as_value(), bytes.as_slice()), TextKind::Bytes)
    }
}

impl From<&ByteArray> for Text {
    #[inline(always)]
    fn from(array: &ByteArray) -> Text {
        Text::from_buffer(Buffer::from_resizable(array), TextKind::ByteArray)
    }
}

/// Writes the bytes of a new object sequentially.
struct ByteWriter<'a>(&'a mut [u8]);

impl ByteWriter<'_> {
    #[inline(always)]
    fn advance(&mut self, count: usize) -> &mut [u8] {
        let (chunk, remaining_output) = std::mem::take(&mut self.0).split_at_mut(count);
        self.0 = remaining_output;
        chunk
    }

    #[inline(always)]
    fn write_bytes(&mut self, bytes: &[u8]) {
        raw::copy_bytes(self.advance(bytes.len()), bytes);
    }

    fn write_repeated(&mut self, bytes: &[u8], repeat_count: usize) {
        let target = self.advance(bytes.len() * repeat_count);
        if let Some(first_copy) = target.get_mut(..bytes.len()) {
            first_copy.copy_from_slice(bytes);
            repeat_prefix(target, bytes.len());
        }
    }
}

/// Fills `memory` with copies of its first `filled_len` bytes.
pub fn repeat_prefix(memory: &mut [u8], mut filled_len: usize) {
    while filled_len > 0 && filled_len < memory.len() {
        let count = filled_len.min(memory.len() - filled_len);
        memory.copy_within(..count, filled_len);
        filled_len += count;
    }
}

impl Text {
    #[inline(always)]
    fn from_buffer(bytes: Buffer, kind: TextKind) -> Text {
        Text { length: bytes.len(), bytes, kind }
    }

    /// Returns the borrowed bytes. A `bytearray` cannot be resized while the `Buffer` exists.
    pub fn into_buffer(self) -> Buffer {
        self.bytes
    }

    #[inline(always)]
    fn is_str(&self) -> bool {
        matches!(self.kind, TextKind::Ascii | TextKind::Unicode)
    }

    /// Returns the underlying `str` if it contains multi-byte characters.
    #[inline(always)]
    fn as_non_ascii_str(&self) -> Option<Gc<Str>> {
        if self.kind == TextKind::Unicode { self.bytes.object().downcast() } else { None }
    }

    /// Converts `value`, which must be a `str` if `self` is one, and otherwise bytes-like. Returns `None` if it is not.
    #[inline(always)]
    fn try_convert_operand(&self, vm: &Vm, value: Value) -> PyResult<Option<Text>> {
        match self.is_str() {
            true => Ok(value.downcast::<Str>().map(Text::from)),
            false => Ok(Buffer::try_new(vm, value)?.map(|bytes| Text::from_buffer(bytes, TextKind::Bytes))),
        }
    }

    /// Like `try_convert_operand`, but raises TypeError. For a `str`, the message starts with `message_prefix`.
    #[inline(always)]
    fn convert_operand(&self, vm: &Vm, value: Value, message_prefix: &str) -> PyResult<Text> {
        self.try_convert_operand(vm, value)?.ok_or_else(|| self.raise_wrong_operand(vm, value, message_prefix))
    }

    #[cold]
    fn raise_wrong_operand(&self, vm: &Vm, value: Value, message_prefix: &str) -> Raised {
        let actual_type = value.type_name();
        vm.type_error(match self.is_str() {
            true if value.is_none() && !message_prefix.is_empty() => format!("{message_prefix}must be str, not None"),
            true => format!("{message_prefix}must be str, not {actual_type}"),
            false => format!("a bytes-like object is required, not '{actual_type}'"),
        })
    }

    /// Creates an object of the same builtin type, with `length` characters in `byte_count` bytes that `write` fills.
    #[inline(always)]
    fn build_result(&self, vm: &Vm, length: usize, byte_count: usize, write: impl FnOnce(&mut ByteWriter)) -> PyResult {
        let write = |target: &mut [u8]| write(&mut ByteWriter(target));
        let result = match self.kind {
            TextKind::ByteArray => {
                let array = ByteArray::new(&[]);
                array.set_count(vm, byte_count)?;
                array.with_memory_mut(write);
                Some(array.as_value())
            }
            _ if byte_count == 0 => return self.get_substring(vm, 0..0),
            TextKind::Bytes => Bytes::try_write(byte_count, write).map(|bytes| bytes.as_value()),
            TextKind::Ascii | TextKind::Unicode => {
                // SAFETY: `write` emits `length` complete characters (the module's invariant), and does not allocate.
                unsafe { Str::try_write(length, byte_count, write) }.map(|text| text.as_value())
            }
        };
        result.ok_or_else(|| vm.memory_error())
    }

    /// Returns the bytes in `range` as an object of the same builtin type.
    #[inline(always)]
    fn get_substring(&self, vm: &Vm, range: Range<usize>) -> PyResult {
        let object = self.bytes.object();
        match (object.downcast::<Str>(), object.downcast::<Bytes>()) {
            (Some(text), _) => Ok(text.substring(range).as_value()),
            (_, Some(bytes)) => bytes.get_subrange(vm, range).map(|bytes| bytes.as_value()),
            _ => ByteArray::try_new(vm, &self.bytes[range]).map(|array| array.as_value()),
        }
    }

    /// Returns the whole text as an object of the same builtin type, for a method that makes no change.
    #[inline]
    fn get_unchanged_result(&self, vm: &Vm) -> PyResult {
        self.get_substring(vm, 0..self.bytes.len())
    }

    #[inline(always)]
    fn index_to_offset(&self, index: usize) -> usize {
        self.as_non_ascii_str().map_or(index, |text| text.get_byte_offset(index))
    }

    #[inline(always)]
    fn offset_to_index(&self, offset: usize) -> usize {
        self.as_non_ascii_str().map_or(offset, |text| text.get_char_index(offset))
    }

    /// Returns the character that starts at the byte `offset`, and its length in bytes.
    #[inline(always)]
    fn decode_char_at(&self, offset: usize) -> (CodePoint, usize) {
        match self.bytes[offset] {
            byte if byte.is_ascii() || self.kind != TextKind::Unicode => (byte.into(), 1),
            _ => super::str::decode_char_at(&self.bytes, offset),
        }
    }

    /// Returns the character that ends at the byte `offset`, and its length in bytes.
    #[inline(always)]
    fn decode_char_before(&self, offset: usize) -> (CodePoint, usize) {
        self.decode_char_at(if self.kind == TextKind::Unicode {
            super::str::find_previous_char_start(&self.bytes, offset)
        } else {
            offset - 1
        })
    }

    #[inline(always)]
    fn is_space(&self, character: CodePoint) -> bool {
        match character.to_u32() {
            0x09..=0x0d | 0x20 => true,
            0x21..0x85 => false,
            _ => self.is_str() && crate::unicode::is_space(character),
        }
    }

    /// Returns the first byte offset at or after `offset` whose character fails `predicate`, or the end offset.
    #[inline(always)]
    fn skip_while(&self, mut offset: usize, predicate: impl Fn(CodePoint) -> bool) -> usize {
        if self.kind != TextKind::Unicode {
            return offset + self.bytes[offset..].iter().take_while(|&&byte| predicate(byte.into())).count();
        }
        while offset < self.bytes.len() {
            let (character, byte_count) = self.decode_char_at(offset);
            if !predicate(character) {
                break;
            }
            offset += byte_count;
        }
        offset
    }

    /// Like `skip_while`, but scans backwards from `offset`.
    #[inline(always)]
    fn skip_back_while(&self, mut offset: usize, predicate: impl Fn(CodePoint) -> bool) -> usize {
        while offset > 0 {
            let (character, byte_count) = self.decode_char_before(offset);
            if !predicate(character) {
                break;
            }
            offset -= byte_count;
        }
        offset
    }

    #[inline]
    pub fn copy_slice(&self, vm: &Vm, span: SliceSpan) -> PyResult {
        match (span.as_range(), self.as_non_ascii_str()) {
            (Some(range), _) => {
                self.get_substring(vm, self.index_to_offset(range.start)..self.index_to_offset(range.end))
            }
            (None, Some(text)) => text.slice_with_step(vm, span).map(|text| text.as_value()),
            (None, None) => self.build_result(vm, span.count, span.count, |writer| {
                writer.0.iter_mut().zip(span.iter_indices()).for_each(|(target, index)| *target = self.bytes[index])
            }),
        }
    }
}
