//! A deque's storage: a ring buffer. Nothing here runs Python code.
//!
//! Invariant: the `len` slots starting at `head`, modulo the capacity, hold items. All other slots are empty.

use super::deque::Deque;
use gantry_runtime::ValueArray;
use gantry_runtime::prelude::*;

/// A buffer of at most this capacity is not shrunk.
const MIN_SHRINK_CAPACITY: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Left,
    Right,
}

impl Deque {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    /// Converts the logical `index`, which must not exceed the capacity, to an index into `items`.
    #[inline(always)]
    fn to_slot_index(&self, index: usize) -> usize {
        let slot_index = self.head.get() + index;
        slot_index.checked_sub(self.items.get().capacity()).unwrap_or(slot_index)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        if index < self.len() { self.items.get().get(self.to_slot_index(index)) } else { None }
    }

    /// Stores `item` at `index`, which must be less than `len`.
    #[inline(always)]
    pub fn set(&self, index: usize, item: Value) {
        self.items.get().set(self.to_slot_index(index), item);
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }

    #[inline(always)]
    fn update_len(&self, len: usize) {
        self.len.set(len);
        self.mutation_count.update(|count| count.wrapping_add(1));
    }

    #[inline(never)]
    fn try_reallocate(&self, capacity: usize) -> Option<()> {
        let (items, old_items, head) = (ValueArray::try_new(capacity)?, self.items.get(), self.head.get());
        let leading_count = (old_items.capacity() - head).min(self.len());
        items.copy_range(0, old_items, head..head + leading_count);
        items.copy_range(leading_count, old_items, 0..self.len() - leading_count);
        self.items.set(self, items);
        self.head.set(0);
        Some(())
    }

    #[inline(always)]
    pub fn reserve(&self, vm: &Vm, additional: usize) -> PyResult<()> {
        if additional <= self.items.get().capacity() - self.len() {
            return Ok(());
        }
        self.try_reallocate(self.len().saturating_add(additional.max(self.len()).max(8)))
            .ok_or_else(|| vm.memory_error())
    }

    /// Adds `item` at `end`. The caller must have reserved a slot.
    #[inline(always)]
    fn push_reserved(&self, end: End, item: Value) {
        if end == End::Left {
            self.head.set(self.to_slot_index(self.items.get().capacity() - 1));
        }
        self.set(if end == End::Left { 0 } else { self.len() }, item);
        self.update_len(self.len() + 1);
    }

    #[inline(always)]
    fn take_item(&self, end: End) -> Option<Value> {
        let last_index = self.len().checked_sub(1)?;
        let item = self.items.get().take(self.to_slot_index(if end == End::Left { 0 } else { last_index }));
        if end == End::Left {
            self.head.set(self.to_slot_index(1));
        }
        self.update_len(last_index);
        item
    }

    /// Adds `item` at `end`. If the length then exceeds `max_len`, evicts one item from the opposite end.
    #[inline(always)]
    pub fn push(&self, vm: &Vm, end: End, item: Value) -> PyResult<()> {
        self.reserve(vm, 1)?;
        self.push_reserved(end, item);
        if self.len() > self.max_len.get() {
            self.take_item(if end == End::Left { End::Right } else { End::Left });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&self, end: End) -> Option<Value> {
        if self.items.get().capacity() > MIN_SHRINK_CAPACITY + self.len() * 8 {
            self.try_reallocate(self.len() * 2);
        }
        self.take_item(end)
    }

    pub fn clear(&self) {
        if self.len() > 0 {
            self.items.set(self, List::get_empty_store());
            self.head.set(0);
            self.update_len(0);
        }
    }

    /// Moves `steps` items from the right end to the left.
    pub fn rotate(&self, steps: isize) {
        let Some(right_steps) = steps.checked_rem_euclid(self.len() as isize).filter(|_| self.len() > 1) else {
            return;
        };
        let (right_steps, left_steps) = (right_steps as usize, self.len() - right_steps as usize);
        let (source_end, target_end) =
            if right_steps <= left_steps { (End::Right, End::Left) } else { (End::Left, End::Right) };
        for _ in 0..right_steps.min(left_steps) {
            self.take_item(source_end).inspect(|&item| self.push_reserved(target_end, item));
        }
        self.update_len(self.len());
    }

    pub fn swap(&self, first_index: usize, second_index: usize) {
        if let (Some(first_item), Some(second_item)) = (self.get(first_index), self.get(second_index)) {
            self.set(first_index, second_item);
            self.set(second_index, first_item);
        }
    }

    /// Inserts `item` before `index`. Requires `index <= len` and `len < max_len`.
    pub fn insert(&self, vm: &Vm, index: usize, item: Value) -> PyResult<()> {
        if index < self.len() / 2 {
            self.push(vm, End::Left, item)?;
            (0..index).for_each(|position| self.swap(position, position + 1));
        } else {
            self.push(vm, End::Right, item)?;
            (index..self.len() - 1).rev().for_each(|position| self.swap(position, position + 1));
        }
        Ok(())
    }

    pub fn remove_at(&self, index: usize) {
        if index < self.len() / 2 {
            (0..index).rev().for_each(|position| self.swap(position, position + 1));
            self.pop(End::Left);
        } else if index < self.len() {
            (index..self.len() - 1).for_each(|position| self.swap(position, position + 1));
            self.pop(End::Right);
        }
    }
}
