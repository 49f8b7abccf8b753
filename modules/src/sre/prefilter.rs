//! Prefilters, which find the candidate start positions for a search.

use super::class::{FirstByteSet, RunScanner};
use memchr::memmem::Finder;
use std::ops::Range;

pub enum Prefilter {
    StartOnly,
    Prefix(Box<Finder<'static>>),
    /// Skips the bytes that cannot start a match.
    Skip(Box<RunScanner>),
    InnerLiteral(Box<RequiredLiteral>),
    ShiftAnd(Box<ShiftAndFilter>),
}

/// A shift-and filter: the set of bytes that a match can have at each of its first `length` offsets.
pub struct ShiftAndFilter {
    /// Bit `n` of `offset_masks[byte]` is set if `byte` can occur at offset `n`.
    offset_masks: [u8; 256],
    pub length: usize,
    /// Skips the bytes that cannot start a match.
    skip_scanner: RunScanner,
}

impl ShiftAndFilter {
    /// The number of bytes examined between attempts at a vectorized skip.
    const CHUNK_SIZE: usize = 128;

    pub fn new(first: FirstByteSet) -> ShiftAndFilter {
        ShiftAndFilter {
            offset_masks: [0; 256],
            length: u8::BITS as usize,
            skip_scanner: RunScanner::from_predicate(|byte| !first.contains(byte)),
        }
    }

    pub fn allow_bytes(&mut self, offset: usize, bytes: FirstByteSet) {
        let bit = 1u8.checked_shl(offset as u32).unwrap_or(0);
        (0..256).filter(|&byte| bytes.contains(byte)).for_each(|byte| self.offset_masks[byte] |= bit);
    }

    /// Limits `length` to `offset`, since later bytes are unconstrained. Returns `offset`.
    pub fn truncate(&mut self, offset: usize) -> usize {
        self.length = self.length.min(offset);
        offset
    }

    #[inline]
    fn find(&self, input: &[u8]) -> Option<usize> {
        // Bit `n` of `state` is set if the last byte examined can be at offset `n` of a match.
        let (mut state, accept_bit, mut position) = (0u32, 1 << (self.length - 1), 0);
        while position < input.len() {
            if state == 0 {
                position += self.skip_scanner.measure_run(&input[position..]);
            }
            let last_index = input[position..].iter().take(Self::CHUNK_SIZE).position(|&byte| {
                state = (state * 2 + 1) & u32::from(self.offset_masks[usize::from(byte)]);
                state & accept_bit != 0
            });
            if let Some(last_index) = last_index {
                return Some(position + last_index + 1 - self.length);
            }
            position += Self::CHUNK_SIZE;
        }
        None
    }
}

/// A literal that every match contains, and the extent of the input between the match's start and the literal.
pub struct RequiredLiteral {
    pub finder: Finder<'static>,
    pub prefix_extent: Extent,
}

/// The set of bytes that a subpattern can consume, and the maximum number of them.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub bytes: FirstByteSet,
    pub max_length: usize,
}

impl Extent {
    pub fn concatenate(self, next: Extent) -> Extent {
        Extent { bytes: self.bytes.union(next.bytes), max_length: self.max_length.saturating_add(next.max_length) }
    }

    pub fn union(self, other: Extent) -> Extent {
        Extent { bytes: self.bytes.union(other.bytes), max_length: self.max_length.max(other.max_length) }
    }

    pub fn repeat(self, count: u32) -> Extent {
        Extent { max_length: self.max_length.saturating_mul(count as usize), ..self }
    }
}

impl Prefilter {
    /// Returns the next range of candidate start positions at or after `start`.
    #[inline(always)]
    pub fn find_candidates(&self, input: &[u8], start: usize) -> Option<Range<usize>> {
        let rest = input.get(start..)?;
        let distance = match self {
            Prefilter::StartOnly => (start == 0).then_some(0)?,
            Prefilter::Prefix(finder) => finder.find(rest)?,
            Prefilter::Skip(scanner) => scanner.measure_run(rest),
            Prefilter::ShiftAnd(filter) => filter.find(rest)?,
            Prefilter::InnerLiteral(literal) => {
                let (literal_offset, Extent { bytes, max_length }) =
                    (literal.finder.find(rest)?, literal.prefix_extent);
                let prefix = rest[..literal_offset]
                    .iter()
                    .rev()
                    .take(max_length)
                    .take_while(|&&byte| bytes.contains(byte.into()));
                return Some(start + literal_offset - prefix.count()..start + literal_offset + 1);
            }
        };
        Some(start + distance..start + distance + 1)
    }
}
