//! Finding and counting substrings.

use super::Text;
use crate::prelude::*;
use crate::types::bytes::to_byte;
use crate::types::slice::parse_slice_bound;
use crate::types::str::count_chars;
use memchr::memmem;
use std::ops::Range;

/// Below this many bytes, preparing a vectorized search costs more than it saves.
const SHORT_HAYSTACK_LEN: usize = 96;

/// Tests the first 8 bytes as one word before calling `memchr`, since separators usually occur early.
#[inline]
fn find_byte(haystack: &[u8], byte: u8) -> Option<usize> {
    const LOW_BITS: u64 = u64::from_ne_bytes([1; 8]);
    let differences =
        haystack.first_chunk().map_or(!0, |&word| u64::from_le_bytes(word) ^ (LOW_BITS * u64::from(byte)));
    match differences.wrapping_sub(LOW_BITS) & !differences & LOW_BITS << 7 {
        0 => memchr::memchr(byte, haystack),
        match_mask => Some(match_mask.trailing_zeros() as usize / 8),
    }
}

/// Returns the offset of the first occurrence of `needle` in `haystack`.
#[inline]
pub fn find_substring(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] if haystack.len() < 16 => haystack.iter().position(|&other| other == byte),
        [byte] => find_byte(haystack, byte),
        [first, second, ..] if haystack.len() < SHORT_HAYSTACK_LEN => haystack
            .windows(needle.len())
            .position(|candidate| candidate[0] == first && candidate[1] == second && candidate == needle),
        _ => memmem::find(haystack, needle),
    }
}

#[inline]
pub(super) fn rfind_substring(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [byte] => memchr::memrchr(byte, haystack),
        _ => memmem::rfind(haystack, needle),
    }
}

/// Calls `callback` with the offsets of up to `max_count` non-overlapping matches. `needle` must not be empty.
#[inline]
pub(super) fn for_each_match(
    haystack: &[u8],
    needle: &[u8],
    max_count: usize,
    mut callback: impl FnMut(usize) -> PyResult<()>,
) -> PyResult<()> {
    if needle.len() > 1 && haystack.len() >= SHORT_HAYSTACK_LEN {
        return memmem::find_iter(haystack, needle).take(max_count).try_for_each(callback);
    }
    let mut start_offset = 0;
    for _ in 0..max_count {
        let Some(distance) = find_substring(&haystack[start_offset..], needle) else { break };
        callback(start_offset + distance)?;
        start_offset += distance + needle.len();
    }
    Ok(())
}

/// The optional `start` and `end` arguments.
pub type SearchRange = (Option<Value>, Option<Value>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Start,
    End,
}

impl Text {
    /// Returns the range of character indices, or `None` if `start > end`, when not even an empty string matches.
    #[inline(always)]
    fn resolve_search_range(&self, vm: &Vm, (start, end): SearchRange) -> PyResult<Option<Range<usize>>> {
        let resolve_bound = |bound: Option<Value>, default: usize| match parse_slice_bound(vm, bound.into_value())? {
            Some(bound) if bound < 0 => Ok(self.length.saturating_sub(bound.unsigned_abs())),
            bound => Ok(bound.map_or(default, |bound| bound as usize)),
        };
        let (start, end) = (resolve_bound(start, 0)?, resolve_bound(end, self.length)?.min(self.length));
        Ok((start <= end).then_some(start..end))
    }

    #[inline(always)]
    fn to_byte_range(&self, indices: Range<usize>) -> Range<usize> {
        self.index_to_offset(indices.start)..self.index_to_offset(indices.end)
    }

    /// Converts `value` to a search needle. The binary types also accept an integer, as a single byte.
    #[inline(always)]
    fn convert_needle(&self, vm: &Vm, value: Value, method: &str) -> PyResult<Text> {
        self.try_convert_operand(vm, value)?.map_or_else(|| self.convert_byte_needle(vm, value, method), Ok)
    }

    fn convert_byte_needle(&self, vm: &Vm, value: Value, method: &str) -> PyResult<Text> {
        if self.is_str() {
            return Err(self.raise_wrong_operand(vm, value, &format!("{method}() argument 1 ")));
        }
        if !vm.has_index(value) {
            let actual_type = value.type_name();
            return Err(vm.type_error(format!("argument should be integer or bytes-like object, not '{actual_type}'")));
        }
        Ok(Bytes::new(&[to_byte(vm, value)?]).into())
    }

    /// Returns the index of the occurrence of `needle` that is nearest to `side`.
    #[inline]
    pub fn find(
        &self,
        vm: &Vm,
        needle: Value,
        search_range: SearchRange,
        side: Side,
        method: &str,
    ) -> PyResult<Option<usize>> {
        let needle = self.convert_needle(vm, needle, method)?;
        let Some(indices) = self.resolve_search_range(vm, search_range)? else { return Ok(None) };
        let (start_index, range) = (indices.start, self.to_byte_range(indices));
        let search = if side == Side::Start { find_substring } else { rfind_substring };
        let haystack = &self.bytes[range.clone()];
        Ok(search(haystack, &needle.bytes).map(|distance| match self.as_non_ascii_str() {
            Some(_) if distance < SHORT_HAYSTACK_LEN => start_index + count_chars(&haystack[..distance]),
            _ => self.offset_to_index(range.start + distance),
        }))
    }

    #[cold]
    pub fn raise_not_found(&self, vm: &Vm) -> Raised {
        vm.value_error(if self.is_str() { "substring not found" } else { "subsection not found" })
    }

    pub fn count_occurrences(&self, vm: &Vm, needle: Value, search_range: SearchRange) -> PyResult<usize> {
        let needle = self.convert_needle(vm, needle, "count")?;
        let Some(indices) = self.resolve_search_range(vm, search_range)? else { return Ok(0) };
        let haystack = &self.bytes[self.to_byte_range(indices.clone())];
        let mut count = 0;
        match *needle.bytes {
            [] => count = indices.len() + 1,
            [byte] => count = memchr::memchr_iter(byte, haystack).count(),
            _ => for_each_match(haystack, &needle.bytes, usize::MAX, |_| {
                count += 1;
                Ok(())
            })?,
        }
        Ok(count)
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, needle: Value) -> PyResult<bool> {
        if !self.is_str() && !needle.is::<Bytes>() && vm.has_index(needle) {
            let index = vm.catch_exception::<exc::Exception, _>(vm.to_index(needle))?;
            if let Some(index) = index {
                return Ok(find_substring(&self.bytes, &[to_byte(vm, index)?]).is_some());
            }
        }
        match self.try_convert_operand(vm, needle)? {
            Some(needle) => Ok(find_substring(&self.bytes, &needle.bytes).is_some()),
            None if self.is_str() => {
                Err(vm.type_error(format!("'in <string>' requires string as left operand, not {}", needle.type_name())))
            }
            None => Err(self.raise_wrong_operand(vm, needle, "")),
        }
    }

    /// Implements `startswith` and `endswith`.
    #[inline]
    pub fn has_affix(&self, vm: &Vm, affixes: Value, search_range: SearchRange, side: Side) -> PyResult<bool> {
        let haystack =
            self.resolve_search_range(vm, search_range)?.map(|indices| &self.bytes[self.to_byte_range(indices)]);
        let tuple = affixes.downcast::<Tuple>();
        for &affix in tuple.map_or(std::slice::from_ref(&affixes), |tuple| tuple.as_slice()) {
            let affix = self
                .try_convert_operand(vm, affix)?
                .ok_or_else(|| self.raise_wrong_affix(vm, affix, tuple.is_some(), side))?;
            if haystack.is_some_and(|haystack| matches_affix(haystack, &affix.bytes, side)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cold]
    fn raise_wrong_affix(&self, vm: &Vm, affix: Value, is_in_tuple: bool, side: Side) -> Raised {
        let method = if side == Side::Start { "startswith" } else { "endswith" };
        let (expected_type, actual_type) = (if self.is_str() { "str" } else { "bytes" }, affix.type_name());
        match (is_in_tuple, self.is_str()) {
            (true, true) => vm.type_error(format!("tuple for {method} must only contain str, not {actual_type}")),
            (true, false) => self.raise_wrong_operand(vm, affix, ""),
            _ => vm.type_error(format!(
                "{method} first arg must be {expected_type} or a tuple of {expected_type}, not {actual_type}"
            )),
        }
    }

    pub fn remove_affix(&self, vm: &Vm, affix: Value, side: Side) -> PyResult {
        let message_prefix = if side == Side::Start { "removeprefix() argument " } else { "removesuffix() argument " };
        let (affix, end) = (self.convert_operand(vm, affix, message_prefix)?, self.bytes.len());
        let removed_len = if matches_affix(&self.bytes, &affix.bytes, side) { affix.bytes.len() } else { 0 };
        self.get_substring(vm, if side == Side::Start { removed_len..end } else { 0..end - removed_len })
    }
}

#[inline(always)]
fn matches_affix(text: &[u8], affix: &[u8], side: Side) -> bool {
    let Some(suffix_start) = text.len().checked_sub(affix.len()) else { return false };
    let candidate = if side == Side::Start { &text[..affix.len()] } else { &text[suffix_start..] };
    super::raw::bytes_equal(candidate, affix)
}
