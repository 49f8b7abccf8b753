//! A stable, adaptive merge sort for comparisons that are expensive, and may raise or be inconsistent.
//!
//! It finds runs, extends short ones by binary insertion, and merges them in Munro and Wild's powersort order. A merge
//! gallops when consecutive items come from one run. `items` remains a permutation of the input for any comparison
//! results, even if a comparison raises.
//!
//! Invariant: the comparisons are CPython's, in CPython's order. They determine the result for a partial order.

use crate::PyResult;
use std::ops::Range;

/// Shorter inputs are sorted by binary insertion alone.
const MIN_MERGE_LEN: usize = 64;
/// The initial number of consecutive items from one run after which a merge starts galloping.
const MIN_GALLOP: usize = 7;

struct Sorter<T, Less> {
    is_less: Less,
    scratch: Vec<T>,
    /// Decremented after a gallop that copies at least `MIN_GALLOP` items, and incremented after any other.
    gallop_threshold: usize,
}

pub fn sort<T: Copy>(items: &mut [T], is_less: impl FnMut(T, T) -> PyResult<bool>) -> PyResult<()> {
    let mut sorter = Sorter { is_less, scratch: Vec::new(), gallop_threshold: MIN_GALLOP };
    let total_len = items.len();
    let min_run_len = total_len.div_ceil((total_len / MIN_MERGE_LEN + 1).next_power_of_two());
    // For each pending run, its start index and the depth of the following boundary in the ideal merge tree.
    let mut run_stack: Vec<(usize, u32)> = Vec::new();
    let (mut start, mut end) = (0, sorter.build_run(items, min_run_len)?);
    while end < total_len {
        let next_end = end + sorter.build_run(&mut items[end..], min_run_len)?;
        let depth = compute_boundary_depth(start + end, end + next_end, total_len);
        while let Some((previous_start, _)) = run_stack.pop_if(|(_, previous_depth)| *previous_depth > depth) {
            sorter.merge(&mut items[previous_start..end], start - previous_start)?;
            start = previous_start;
        }
        run_stack.push((start, depth));
        (start, end) = (end, next_end);
    }
    // Of the last three runs, the middle one merges with its shorter neighbor.
    while let Some((middle, _)) = run_stack.pop() {
        match run_stack.last() {
            Some(&(first, _)) if middle - first < total_len - start => {
                sorter.merge(&mut items[first..start], middle - first)?
            }
            _ => {
                sorter.merge(&mut items[middle..], start - middle)?;
                start = middle;
            }
        }
    }
    Ok(())
}

/// Returns the first bit position at which the doubled run midpoints `left` and `right` differ, as fractions of
/// `2 * total_len`.
fn compute_boundary_depth(left: usize, right: usize, total_len: usize) -> u32 {
    let to_fraction = |doubled_midpoint: usize| (((doubled_midpoint as u128) << 63) / total_len as u128) as u64;
    (to_fraction(left) ^ to_fraction(right)).leading_zeros() + 1
}

/// Returns the first index in `low..high` for which `is_before` is false, by binary search.
fn bisect(mut low: usize, mut high: usize, mut is_before: impl FnMut(usize) -> PyResult<bool>) -> PyResult<usize> {
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

/// Returns the number of items before the first that fails `is_before` or, if `BACKWARD`, the number from that item on.
/// The search is exponential, so a small count takes few comparisons.
fn gallop<T: Copy, const BACKWARD: bool>(run: &[T], mut is_before: impl FnMut(T) -> PyResult<bool>) -> PyResult<usize> {
    let (len, mut min_count, mut probe) = (run.len(), 0, 0);
    while probe < len && is_before(run[if BACKWARD { len - 1 - probe } else { probe }])? != BACKWARD {
        (min_count, probe) = (probe + 1, probe * 2 + 1);
    }
    let max_count = probe.min(len);
    match BACKWARD {
        true => Ok(len - bisect(len - max_count, len - min_count, |index| is_before(run[index]))?),
        false => bisect(min_count, max_count, |index| is_before(run[index])),
    }
}

impl<T: Copy, Less: FnMut(T, T) -> PyResult<bool>> Sorter<T, Less> {
    /// Sorts at least the first `min_run_len` of `items`, or all if there are fewer. Returns the sorted length.
    fn build_run(&mut self, items: &mut [T], min_run_len: usize) -> PyResult<usize> {
        let natural_len = self.count_natural_run(items)?;
        let target_len = min_run_len.min(items.len());
        for end in natural_len..target_len {
            let item = items[end];
            let insertion_index = bisect(0, end, |index| Ok(!(self.is_less)(item, items[index])?))?;
            items.copy_within(insertion_index..end, insertion_index + 1);
            items[insertion_index] = item;
        }
        Ok(natural_len.max(target_len))
    }

    fn find_ascending_end(&mut self, items: &[T], mut end: usize) -> PyResult<usize> {
        while end < items.len() && !(self.is_less)(items[end], items[end - 1])? {
            end += 1;
        }
        Ok(end.min(items.len()))
    }

    /// Returns the length of the leading ascending run, after reversing a leading descending run.
    fn count_natural_run(&mut self, items: &mut [T]) -> PyResult<usize> {
        let ascending_len = self.find_ascending_end(items, 1)?;
        if ascending_len == items.len() || ascending_len > 1 && (self.is_less)(items[0], items[ascending_len - 1])? {
            return Ok(ascending_len);
        }
        // Each group of equal items is reversed twice, which preserves stability.
        items[..ascending_len].reverse();
        let (mut equal_start, mut end) = (ascending_len, ascending_len + 1);
        while end < items.len() {
            if (self.is_less)(items[end], items[end - 1])? {
                items[equal_start..end].reverse();
                equal_start = end;
            } else if (self.is_less)(items[end - 1], items[end])? {
                break;
            }
            end += 1;
        }
        items[equal_start..end].reverse();
        items[..end].reverse();
        self.find_ascending_end(items, end)
    }

    /// Merges the sorted runs `items[..middle]` and `items[middle..]`.
    fn merge(&mut self, items: &mut [T], middle: usize) -> PyResult<()> {
        let Sorter { is_less, scratch, gallop_threshold } = self;
        // A prefix of the left run and a suffix of the right run are at their final indexes already.
        let (left, right) = items.split_at(middle);
        let start = gallop::<T, false>(left, |item| Ok(!is_less(right[0], item)?))?;
        if start == middle {
            return Ok(());
        }
        let end = items.len() - gallop::<T, true>(right, |item| is_less(item, left[middle - 1]))?;
        if end == middle {
            return Ok(());
        }
        scratch.clear();
        if middle - start <= end - middle {
            scratch.extend_from_slice(&items[start..middle]);
            Merge::<T, false> { items, buffered: scratch, unbuffered: middle..end }
                .merge_runs(is_less, gallop_threshold)
        } else {
            scratch.extend_from_slice(&items[middle..end]);
            Merge::<T, true> { items, buffered: scratch, unbuffered: start..middle }
                .merge_runs(is_less, gallop_threshold)
        }
    }
}

/// A merge of two adjacent runs, of which the shorter has been copied to a buffer. With the left run buffered, it
/// outputs the smallest item first. With the right run buffered it is `BACKWARD`, and outputs the largest first.
///
/// The output fills a gap next to `unbuffered` that is always as long as `buffered`.
struct Merge<'a, T, const BACKWARD: bool> {
    items: &'a mut [T],
    /// The remaining items of the buffered run.
    buffered: &'a [T],
    /// The indexes of the remaining items of the other run.
    unbuffered: Range<usize>,
}

impl<T: Copy, const BACKWARD: bool> Merge<'_, T, BACKWARD> {
    /// Performs the merge. The caller has trimmed the runs, so the first output item is unbuffered and the last is
    /// buffered.
    fn merge_runs(
        mut self,
        is_less: &mut impl FnMut(T, T) -> PyResult<bool>,
        gallop_threshold: &mut usize,
    ) -> PyResult<()> {
        self.output_unbuffered(1);
        let result = self.interleave_runs(is_less, gallop_threshold);
        if result.is_ok() {
            self.output_unbuffered(self.unbuffered.len());
        }
        self.output_buffered(self.buffered.len());
        result
    }

    #[inline(always)]
    fn is_finished(&self) -> bool {
        self.buffered.len() <= 1 || self.unbuffered.is_empty()
    }

    /// Returns the remaining items of the left run and of the right run.
    #[inline(always)]
    fn get_runs(&self) -> (&[T], &[T]) {
        let unbuffered = &self.items[self.unbuffered.clone()];
        if BACKWARD { (unbuffered, self.buffered) } else { (self.buffered, unbuffered) }
    }

    /// Returns the item of `run` that is output first.
    #[inline(always)]
    fn peek_item(run: &[T]) -> T {
        run[if BACKWARD { run.len() - 1 } else { 0 }]
    }

    #[inline(always)]
    fn output_buffered(&mut self, count: usize) {
        let len = self.buffered.len();
        if BACKWARD {
            let (remaining, output) = self.buffered.split_at(len - count);
            self.items[self.unbuffered.end + remaining.len()..][..count].copy_from_slice(output);
            self.buffered = remaining;
        } else {
            let (output, remaining) = self.buffered.split_at(count);
            self.items[self.unbuffered.start - len..][..count].copy_from_slice(output);
            self.buffered = remaining;
        }
    }

    #[inline(always)]
    fn output_unbuffered(&mut self, count: usize) {
        let (Range { start, end }, gap) = (self.unbuffered.clone(), self.buffered.len());
        if BACKWARD {
            self.items.copy_within(end - count..end, end - count + gap);
            self.unbuffered.end -= count;
        } else {
            self.items.copy_within(start..start + count, start - gap);
            self.unbuffered.start += count;
        }
    }

    /// Outputs the next item of either run without a branch, which random input would mispredict.
    #[inline(always)]
    fn output_item(&mut self, item: T, is_buffered: bool) {
        let len = self.buffered.len();
        if BACKWARD {
            self.items[self.unbuffered.end + len - 1] = item;
            self.buffered = &self.buffered[..len - usize::from(is_buffered)];
            self.unbuffered.end -= usize::from(!is_buffered);
        } else {
            self.items[self.unbuffered.start - len] = item;
            self.buffered = &self.buffered[usize::from(is_buffered)..];
            self.unbuffered.start += usize::from(!is_buffered);
        }
    }

    /// Outputs `count` items of the right run or of the left run. Returns `is_finished`.
    #[inline(always)]
    fn output_items(&mut self, from_right: bool, count: usize) -> bool {
        if from_right == BACKWARD {
            self.output_buffered(count)
        } else {
            self.output_unbuffered(count)
        }
        self.is_finished()
    }

    /// Compares one pair at a time, and gallops after `gallop_threshold` consecutive items from one run.
    fn interleave_runs(
        &mut self,
        is_less: &mut impl FnMut(T, T) -> PyResult<bool>,
        gallop_threshold: &mut usize,
    ) -> PyResult<()> {
        let (mut consecutive_count, mut was_from_right) = (0, false);
        while !self.is_finished() {
            if consecutive_count >= *gallop_threshold {
                self.gallop_runs(is_less, gallop_threshold)?;
                consecutive_count = 0;
                continue;
            }
            let (left, right) = self.get_runs();
            let (left, right) = (Self::peek_item(left), Self::peek_item(right));
            let from_right = is_less(right, left)? != BACKWARD;
            self.output_item(if from_right { right } else { left }, from_right == BACKWARD);
            consecutive_count = if from_right == was_from_right { consecutive_count + 1 } else { 1 };
            was_from_right = from_right;
        }
        Ok(())
    }

    /// Outputs blocks from the two runs alternately, until both blocks of an iteration are shorter than `MIN_GALLOP`.
    fn gallop_runs(
        &mut self,
        is_less: &mut impl FnMut(T, T) -> PyResult<bool>,
        gallop_threshold: &mut usize,
    ) -> PyResult<()> {
        loop {
            let (left, right) = self.get_runs();
            let left_count = gallop::<T, BACKWARD>(left, |item| Ok(!is_less(Self::peek_item(right), item)?))?;
            if self.output_items(false, left_count) || self.output_items(true, 1) {
                return Ok(());
            }
            let (left, right) = self.get_runs();
            let right_count = gallop::<T, BACKWARD>(right, |item| is_less(item, Self::peek_item(left)))?;
            if self.output_items(true, right_count) || self.output_items(false, 1) {
                return Ok(());
            }
            if left_count.max(right_count) < MIN_GALLOP {
                *gallop_threshold += 1;
                return Ok(());
            }
            *gallop_threshold = (*gallop_threshold - 1).max(1);
        }
    }
}
