//! The buffer of transcoded input, and positions in it.

use super::XmlError;
use super::encoding::Encoding;
use gantry_runtime::types::str::count_chars;
use std::cell::Cell;

/// Ends the text if the final input ends between the surrogates of a character.
const INCOMPLETE_CHARACTER: u8 = 0xe1;

#[derive(Clone, Copy)]
pub struct Position {
    /// Counts from one.
    pub line: u64,
    /// Counts characters from zero.
    pub column: u64,
    /// Counts bytes of the original encoding.
    pub byte_index: u64,
}

impl Default for Position {
    fn default() -> Self {
        Position { line: 1, column: 0, byte_index: 0 }
    }
}

#[derive(Default)]
pub struct Input {
    pub text: Vec<u8>,
    pub encoding: Encoding,
    /// The offset of the first unconsumed byte.
    pub offset: Cell<usize>,
    pub event_offset: Cell<usize>,
    /// The last offset whose position was computed, and that position.
    checkpoint: Cell<(usize, Position)>,
    /// The start of a character whose remaining bytes have not been fed.
    pending_source: Vec<u8>,
}

impl Input {
    pub fn append(&mut self, source: &[u8], is_final: bool) -> Result<(), XmlError> {
        let max_growth = if self.encoding.is_transcoded() { 3 } else { 1 };
        self.text.try_reserve(source.len() * max_growth).map_err(|_| XmlError::NoMemory)?;
        let joined_source = (!self.pending_source.is_empty()).then(|| [&self.pending_source, source].concat());
        self.pending_source =
            self.encoding.transcode(joined_source.as_deref().unwrap_or(source), &mut self.text).into();
        if is_final && self.pending_source.len() > 1 {
            self.text.push(INCOMPLETE_CHARACTER);
        }
        Ok(())
    }

    pub fn has_incomplete_code_unit(&self) -> bool {
        self.pending_source.len() == 1
    }

    /// Applies `encoding` to the unconsumed input, which must not have been transcoded.
    pub fn set_encoding(&mut self, encoding: Encoding, is_final: bool) -> Result<(), XmlError> {
        if encoding == self.encoding {
            return Ok(());
        }
        self.discard_consumed();
        self.encoding = encoding;
        let source = std::mem::take(&mut self.text);
        self.append(&source, is_final)
    }

    /// Returns the position of `event_offset`.
    pub fn get_position(&self) -> Position {
        let (start, mut position) = self.checkpoint.get();
        let Some(text) = self.text.get(start..self.event_offset.get()) else { return position };
        let is_lone_return = |&index: &usize| text.get(index + 1) != Some(&b'\n');
        let return_count = memchr::memchr_iter(b'\r', text).filter(is_lone_return).count();
        position.line += (memchr::memchr_iter(b'\n', text).count() + return_count) as u64;
        position.column = match memchr::memrchr2(b'\n', b'\r', text) {
            Some(index) => count_chars(&text[index + 1..]) as u64,
            None => position.column + count_chars(text) as u64,
        };
        position.byte_index += self.encoding.measure_source(text) as u64;
        self.checkpoint.set((start + text.len(), position));
        position
    }

    pub fn discard_consumed(&mut self) {
        self.event_offset.set(self.offset.get());
        self.checkpoint.set((0, self.get_position()));
        self.event_offset.set(0);
        self.text.drain(..self.offset.take());
    }

    /// Frees the buffer, and keeps the position of the current event.
    pub fn release(&mut self) {
        *self = Input { checkpoint: Cell::new((0, self.get_position())), ..Input::default() };
    }

    pub fn copy_source_from_event(&self) -> Vec<u8> {
        self.encoding.restore_source(self.text.get(self.event_offset.get()..).unwrap_or_default())
    }
}
