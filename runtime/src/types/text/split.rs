//! Splitting, partitioning and stripping.

use super::Text;
use super::search::{Side, find_substring, for_each_match, rfind_substring};
use crate::prelude::*;
use std::ops::Range;

const INITIAL_RESULT_CAPACITY: usize = 6;

impl Text {
    fn check_separator(&self, vm: &Vm, separator: Text) -> PyResult<Text> {
        if separator.bytes.is_empty() { Err(vm.value_error("empty separator")) } else { Ok(separator) }
    }

    /// Splits at `separator` up to `max_splits` times, starting from `side`. A negative `max_splits` is unlimited.
    pub fn split(&self, vm: &Vm, separator: Value, max_splits: isize, side: Side) -> PyResult<Gc<List>> {
        let separator = match self.try_convert_operand(vm, separator)? {
            Some(separator) => Some(self.check_separator(vm, separator)?),
            None if separator.is_none() => None,
            None if self.is_str() => {
                return Err(vm.type_error(format!("must be str or None, not {}", separator.type_name())));
            }
            None => return Err(self.raise_wrong_operand(vm, separator, "")),
        };
        let (substrings, max_splits) = (List::with_capacity(INITIAL_RESULT_CAPACITY), max_splits as usize);
        let mut emit_substring = |range| substrings.append(vm, self.get_substring(vm, range)?);
        match (separator, side) {
            (Some(separator), Side::Start) => {
                self.split_at_matches(&separator.bytes, max_splits, &mut emit_substring)?
            }
            (Some(separator), Side::End) => {
                self.split_at_last_matches(&separator.bytes, max_splits, &mut emit_substring)?
            }
            (None, Side::Start) => self.split_words(max_splits, &mut emit_substring)?,
            (None, Side::End) => self.split_last_words(max_splits, &mut emit_substring)?,
        }
        if side == Side::End {
            substrings.reverse();
        }
        Ok(substrings)
    }

    fn split_at_matches(
        &self,
        separator: &[u8],
        max_splits: usize,
        emit_substring: &mut impl SubstringCallback,
    ) -> PyResult<()> {
        let mut start = 0;
        for_each_match(&self.bytes, separator, max_splits, |offset| {
            emit_substring(std::mem::replace(&mut start, offset + separator.len())..offset)
        })?;
        emit_substring(start..self.bytes.len())
    }

    fn split_at_last_matches(
        &self,
        separator: &[u8],
        max_splits: usize,
        emit_substring: &mut impl SubstringCallback,
    ) -> PyResult<()> {
        let mut end = self.bytes.len();
        for _ in 0..max_splits {
            let Some(offset) = rfind_substring(&self.bytes[..end], separator) else { break };
            emit_substring(offset + separator.len()..std::mem::replace(&mut end, offset))?;
        }
        emit_substring(0..end)
    }

    fn split_words(&self, max_splits: usize, emit_substring: &mut impl SubstringCallback) -> PyResult<()> {
        let (mut end, byte_len) = (0, self.bytes.len());
        for split_count in 0.. {
            let start = self.skip_while(end, |character| self.is_space(character));
            if start == byte_len {
                break;
            }
            end = if split_count == max_splits {
                byte_len
            } else {
                self.skip_while(start, |character| !self.is_space(character))
            };
            emit_substring(start..end)?;
        }
        Ok(())
    }

    fn split_last_words(&self, max_splits: usize, emit_substring: &mut impl SubstringCallback) -> PyResult<()> {
        let mut start = self.bytes.len();
        for split_count in 0.. {
            let end = self.skip_back_while(start, |character| self.is_space(character));
            if end == 0 {
                break;
            }
            start = if split_count == max_splits {
                0
            } else {
                self.skip_back_while(end, |character| !self.is_space(character))
            };
            emit_substring(start..end)?;
        }
        Ok(())
    }

    pub fn split_lines(&self, vm: &Vm, keep_ends: bool) -> PyResult<Gc<List>> {
        let (lines, mut start) = (List::new(), 0);
        while start < self.bytes.len() {
            let end = match self.is_str() {
                true => self.skip_while(start, |character| !crate::unicode::is_line_break(character)),
                false => memchr::memchr2(b'\n', b'\r', &self.bytes[start..])
                    .map_or(self.bytes.len(), |offset| start + offset),
            };
            let next_start = match self.bytes[end..] {
                [] => end,
                [b'\r', b'\n', ..] => end + 2,
                _ => end + self.decode_char_at(end).1,
            };
            lines.push(self.get_substring(vm, start..if keep_ends { next_start } else { end })?);
            start = next_start;
        }
        Ok(lines)
    }

    pub fn partition(&self, vm: &Vm, separator: Value, side: Side) -> PyResult<(Value, Value, Value)> {
        let (separator, byte_len) =
            (self.check_separator(vm, self.convert_operand(vm, separator, "")?)?, self.bytes.len());
        let search = if side == Side::Start { find_substring } else { rfind_substring };
        let fallback_offset = if side == Side::Start { byte_len } else { 0 };
        let (start, end) = search(&self.bytes, &separator.bytes)
            .map_or((fallback_offset, fallback_offset), |offset| (offset, offset + separator.bytes.len()));
        Ok((
            self.get_substring(vm, 0..start)?,
            self.get_substring(vm, start..end)?,
            self.get_substring(vm, end..byte_len)?,
        ))
    }

    /// Strips `characters` from `side`, or from both sides if `side` is `None`.
    pub fn strip(&self, vm: &Vm, characters: Option<Value>, side: Option<Side>, method: &str) -> PyResult {
        let Some(characters) = characters.and_then(Value::to_option) else {
            return self.strip_while(vm, side, |character| self.is_space(character));
        };
        match self.try_convert_operand(vm, characters)? {
            Some(set) => match set.as_non_ascii_str() {
                Some(set) => self.strip_while(vm, side, |character| {
                    set.as_wtf8().code_points().any(|candidate| candidate == character)
                }),
                None => self.strip_while(vm, side, |character| {
                    set.bytes.iter().any(|&byte| character == CodePoint::from(byte))
                }),
            },
            None if self.is_str() => Err(vm.type_error(format!("{method} arg must be None or str"))),
            None => Err(self.raise_wrong_operand(vm, characters, "")),
        }
    }

    #[inline]
    fn strip_while(&self, vm: &Vm, side: Option<Side>, is_stripped: impl Fn(CodePoint) -> bool) -> PyResult {
        let byte_len = self.bytes.len();
        let start = if side == Some(Side::End) { 0 } else { self.skip_while(0, &is_stripped) };
        let end = if side == Some(Side::Start) || start == byte_len {
            byte_len
        } else {
            self.skip_back_while(byte_len, &is_stripped)
        };
        self.get_substring(vm, start..end)
    }
}

/// A callback that receives the byte range of each substring.
trait SubstringCallback: FnMut(Range<usize>) -> PyResult<()> {}

impl<F: FnMut(Range<usize>) -> PyResult<()>> SubstringCallback for F {}
