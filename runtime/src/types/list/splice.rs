//! Slicing and bulk mutation of lists. No function here runs Python code unless its documentation says so.

use crate::ValueArray;
use crate::prelude::*;
use crate::types::slice::{SliceBounds, SliceSpan};
use std::ops::Range;

const MAX_UNROLLED_COPY_LEN: usize = 8;

impl List {
    /// Returns the concatenation of `parts`, repeated `repeat_count` times, or `None` if allocation fails.
    #[inline]
    pub(super) fn try_concat_repeated(parts: &[&[Cell<Option<Value>>]], repeat_count: usize) -> Option<Gc<List>> {
        let combined_len: usize = parts.iter().map(|part| part.len()).sum();
        let len = combined_len.checked_mul(repeat_count)?;
        if len == 0 {
            return Some(List::new());
        }
        let items = ValueArray::try_new(len)?;
        let mut filled_count = 0;
        for part in parts {
            items.copy_from(filled_count, part);
            filled_count += part.len();
        }
        while filled_count < len {
            items.copy_from(filled_count, &items.slots()[..filled_count.min(len - filled_count)]);
            filled_count *= 2;
        }
        Some(List::from_store(items, len).alloc())
    }

    /// Returns an exact list with the same items.
    pub fn shallow_copy(&self, vm: &Vm) -> PyResult<Gc<List>> {
        List::try_concat_repeated(&[self.slots()], 1).ok_or_else(|| vm.memory_error())
    }

    #[inline]
    pub fn copy_slice(&self, vm: &Vm, bounds: SliceBounds) -> PyResult<Gc<List>> {
        let (slots, span) = (self.slots(), bounds.resolve_for_length(self.len()));
        let items = ValueArray::try_new(span.count).ok_or_else(|| vm.memory_error())?;
        // `items` is newly allocated, so it needs no write barrier.
        let targets = &items.slots()[..span.count];
        let copy_item =
            |index: usize| targets[index].set(slots[(span.start + index as isize * span.step) as usize].get());
        match span.as_range() {
            // A fixed-length loop that copies the last item repeatedly is cheaper than a mispredicted loop exit.
            _ if (1..=MAX_UNROLLED_COPY_LEN).contains(&span.count) => {
                (0..MAX_UNROLLED_COPY_LEN).for_each(|index| copy_item(index.min(span.count - 1)))
            }
            Some(range) => items.copy_from(0, &slots[range]),
            None => (0..span.count).for_each(copy_item),
        }
        Ok(List::from_store(items, span.count).alloc())
    }

    /// Replaces the items in `range` with `source`, which may alias this list's slots only when appending.
    #[inline]
    pub(super) fn splice(&self, vm: &Vm, range: Range<usize>, source: &[Cell<Option<Value>>]) -> PyResult<()> {
        self.reserve(vm, source.len().saturating_sub(range.len()))?;
        let (items, len) = (self.backing_store(), self.len() - range.len() + source.len());
        if source.len() != range.len() {
            items.copy_from(range.start + source.len(), &self.slots()[range.end..]);
        }
        items.copy_from(range.start, source);
        if len < self.len() {
            self.truncate(len)
        } else {
            self.len.set(len)
        }
        Ok(())
    }

    /// Inserts `value` before `index`, which must not exceed `len`.
    pub fn insert(&self, vm: &Vm, index: usize, value: Value) -> PyResult<()> {
        self.splice(vm, index..index, &[Cell::new(Some(value))])
    }

    pub fn remove_at(&self, index: usize) -> Option<Value> {
        let item = self.get(index)?;
        self.backing_store().copy_from(index, &self.slots()[index + 1..]);
        self.pop().and(Some(item))
    }

    pub fn truncate(&self, len: usize) {
        self.slots().iter().skip(len).for_each(|slot| slot.set(None));
        self.len.set(len.min(self.len()));
        self.shrink_excess_capacity();
    }

    pub(super) fn shrink_excess_capacity(&self) {
        if self.backing_store().capacity() > self.len() * 4 + 64
            && let Some(compacted) = List::try_concat_repeated(&[self.slots()], 1)
        {
            self.swap_items(compacted);
        }
    }

    pub fn clear(&self) {
        self.acquire();
        self.len.set(0);
        self.items.set(self, List::get_empty_store());
    }

    pub(super) fn swap_items(&self, other: Gc<List>) {
        let items = self.backing_store();
        self.items.set(self, other.backing_store());
        other.items.set(other, items);
        self.len.swap(&other.len);
    }

    pub fn reverse(&self) {
        let (low, high) = self.slots().split_at(self.len() / 2);
        low.iter().zip(high.iter().rev()).for_each(|(low, high)| low.set(high.replace(low.get())));
        self.backing_store().write_barrier_range(0..self.len());
    }

    /// Implements `self[bounds] = source`. Iterating over `source` may run Python code.
    #[inline]
    pub fn assign_slice(&self, vm: &Vm, bounds: SliceBounds, source: Value) -> PyResult<()> {
        let source = match source.downcast_exact::<List>() {
            _ if source == self.as_value() => self.shallow_copy(vm)?,
            Some(list) => list,
            None if vm.is_iterable(source) => vm.collect_items(source)?,
            None => return Err(vm.type_error("must assign iterable to extended slice")),
        };
        let span = bounds.resolve_for_length(self.len());
        if let Some(range) = span.as_range() {
            if range.len() != source.len() {
                return self.splice(vm, range, source.slots());
            }
            self.backing_store().copy_from(range.start, source.slots());
            return Ok(());
        }
        if source.len() != span.count {
            let (source_len, slice_len) = (source.len(), span.count);
            let message =
                format!("attempt to assign sequence of size {source_len} to extended slice of size {slice_len}");
            return Err(vm.value_error(message));
        }
        let (items, slots) = (self.backing_store(), self.slots());
        span.iter_indices().zip(source.iter()).for_each(|(index, item)| items.write_slot(&slots[index], item));
        Ok(())
    }

    pub(super) fn delete_span(&self, span: SliceSpan) {
        let Some(min_index) =
            (if span.step < 0 { span.iter_indices().next_back() } else { span.iter_indices().next() })
        else {
            return;
        };
        let (items, slots, stride) = (self.backing_store(), self.slots(), span.step.unsigned_abs());
        let max_index = min_index + (span.count - 1) * stride;
        if stride > 1 {
            for (run_index, run) in slots[min_index..max_index].chunks(stride).enumerate() {
                items.copy_from(min_index + run_index * (stride - 1), &run[1..]);
            }
        }
        items.copy_from(max_index + 1 - span.count, &slots[max_index + 1..]);
        self.truncate(slots.len() - span.count);
    }
}
