//! Backing stores. They are garbage-collected, so a slice of one stays valid after its container has reallocated.

use super::allocate::round_up_to_cell_size;
use super::{Gc, Header, Payload, Trace, Tracer, remember_slot};
use crate::{Value, heap_object};
use std::cell::Cell;
use std::mem::MaybeUninit;

/// A fixed number of slots, each empty or a value.
#[heap_object(kind = ValueArray, tail)]
pub struct ValueArray {
    header: Header,
    capacity: usize,
}

impl ValueArray {
    pub const CAPACITY_OFFSET: usize = std::mem::offset_of!(ValueArray, capacity);
    pub const SLOTS_OFFSET: usize = size_of::<ValueArray>();

    /// Allocates at least `capacity` empty slots. Returns `None` if out of memory.
    #[inline(always)]
    pub fn try_new(capacity: usize) -> Option<Gc<Self>> {
        let byte_count = match capacity {
            0..=30 => capacity.next_multiple_of(2) * 8,
            _ => round_up_to_cell_size(capacity.checked_mul(8)?.checked_add(Self::SLOTS_OFFSET)?) - Self::SLOTS_OFFSET,
        };
        ValueArray { header: Header::new(), capacity: byte_count / 8 }.alloc_with_extra(byte_count)
    }

    #[inline]
    pub fn new(capacity: usize) -> Gc<Self> {
        super::allocate_or_abort(move || Self::try_new(capacity))
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Returns the slots. A caller that stores a reference in one must then call `write_barrier_range`.
    #[inline(always)]
    pub(crate) fn slots(&self) -> &'static [Cell<Option<Value>>] {
        // SAFETY: `capacity` zeroed words follow the payload, and zero is `None`.
        unsafe { std::slice::from_raw_parts((self.header.address() + Self::SLOTS_OFFSET) as *const _, self.capacity) }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.slots()[index].get()
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: Value) {
        self.write_slot(&self.slots()[index], value);
    }

    /// Clears the slot at `index` and returns its value. Needs no write barrier.
    #[inline(always)]
    pub fn take(&self, index: usize) -> Option<Value> {
        self.slots()[index].take()
    }

    /// Stores `value` in `slot`, which must belong to this array, and applies the write barrier.
    #[inline(always)]
    pub(crate) fn write_slot(&self, slot: &Cell<Option<Value>>, value: Value) {
        debug_assert!(super::field::contains_field(self, slot), "`slot` is not inside this array");
        slot.set(Some(value));
        if self.header.age().get() == Header::OLD && value.is_object() {
            remember_slot(&self.header, slot.as_ptr().addr());
        }
    }

    /// Applies the write barrier to the slots in `range`.
    #[inline(always)]
    pub(crate) fn write_barrier_range(&self, range: std::ops::Range<usize>) {
        if self.header.age().get() == Header::OLD {
            self.remember_range(range);
        }
    }

    #[inline(never)]
    fn remember_range(&self, range: std::ops::Range<usize>) {
        let slots = &self.slots()[range];
        for slot in slots.iter().step_by(super::blocks::CARD_SIZE / 8).chain(slots.last()) {
            if self.header.age().get() == Header::OLD {
                remember_slot(&self.header, slot.as_ptr().addr());
            }
        }
    }

    /// Copies `source` to the slots from `start_index`. The two ranges may overlap.
    #[inline]
    pub(crate) fn copy_from(&self, start_index: usize, source: &[Cell<Option<Value>>]) {
        let target = &self.slots()[start_index..start_index + source.len()];
        // SAFETY: `source` and `target` have the same length, and a `Cell` may be written through a shared reference.
        unsafe { std::ptr::copy(source.as_ptr(), target.as_ptr().cast_mut(), source.len()) };
        self.write_barrier_range(start_index..start_index + source.len());
    }

    /// Copies the slots of `source` in `range` to the slots from `start_index`.
    #[inline]
    pub fn copy_range(&self, start_index: usize, source: Gc<ValueArray>, range: std::ops::Range<usize>) {
        self.copy_from(start_index, &source.slots()[range]);
    }

    #[inline]
    pub fn copy_values(&self, start_index: usize, source: &[Value]) {
        // SAFETY: a `Value` has the layout of a non-empty slot, and `copy_from` only reads `source`.
        self.copy_from(start_index, unsafe { std::slice::from_raw_parts(source.as_ptr().cast(), source.len()) });
    }
}

/// A fixed-size, zero-initialized byte array, aligned to 16 bytes.
#[heap_object(kind = ByteArrayStore)]
pub struct ByteArrayStore {
    header: Header,
    capacity: u32,
    /// Maintained by the owner. Typically the used length, when several objects share the store.
    pub used_len: Cell<u32>,
}

impl ByteArrayStore {
    pub const DATA_OFFSET: usize = size_of::<ByteArrayStore>();
    pub const MAX_CAPACITY: usize = i32::MAX as usize * 2 - 64;

    /// Allocates at least `capacity` bytes. Returns `None` if out of memory.
    #[inline]
    pub fn try_new(capacity: usize) -> Option<Gc<Self>> {
        if capacity > Self::MAX_CAPACITY {
            return None;
        }
        let byte_count = round_up_to_cell_size(capacity + Self::DATA_OFFSET) - Self::DATA_OFFSET;
        ByteArrayStore { header: Header::new(), capacity: byte_count as u32, used_len: Cell::new(0) }
            .alloc_with_extra(byte_count)
    }

    #[inline]
    pub fn new(capacity: usize) -> Gc<Self> {
        super::allocate_or_abort(move || Self::try_new(capacity))
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    #[inline(always)]
    pub fn data(&self) -> *mut u8 {
        (self.header.address() + Self::DATA_OFFSET) as *mut u8
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'static [Cell<u8>] {
        // SAFETY: `capacity` initialized bytes follow the payload.
        unsafe { std::slice::from_raw_parts(self.data().cast(), self.capacity()) }
    }

    #[inline(always)]
    pub fn words(&self) -> &'static [Cell<u32>] {
        // SAFETY: `capacity` initialized bytes follow the payload, and they are aligned to 16 bytes.
        unsafe { std::slice::from_raw_parts(self.data().cast(), self.capacity() / 4) }
    }
}

const INLINE_CAPACITY: usize = 8;

/// A growable list of values. It roots them as long as the `ValueVec` itself is on the native stack.
pub struct ValueVec {
    len: usize,
    spilled: Option<Gc<ValueArray>>,
    inline: [MaybeUninit<Value>; INLINE_CAPACITY],
}

impl ValueVec {
    #[inline]
    pub fn new() -> Self {
        ValueVec { len: 0, spilled: None, inline: [MaybeUninit::uninit(); INLINE_CAPACITY] }
    }

    /// Returns a list of `first` followed by `rest`.
    #[inline]
    pub fn with_first(first: Value, rest: &[Value]) -> Self {
        let mut values = Self::new();
        values.push(first);
        values.extend_from_slice(rest);
        values
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        super::allocate_or_abort(move || self.try_push(value));
    }

    /// Like `push`, but returns `None` if out of memory. Use it when the program controls the number of values.
    #[inline]
    pub fn try_push(&mut self, value: Value) -> Option<()> {
        match self.spilled {
            None if self.len < INLINE_CAPACITY => self.inline[self.len] = MaybeUninit::new(value),
            Some(array) if self.len < array.capacity() => array.set(self.len, value),
            _ => self.grow()?.set(self.len, value),
        }
        self.len += 1;
        Some(())
    }

    #[cold]
    fn grow(&mut self) -> Option<Gc<ValueArray>> {
        let array = ValueArray::try_new(self.len * 3)?;
        array.copy_values(0, self);
        self.spilled = Some(array);
        self.spilled
    }

    #[inline]
    pub fn extend_from_slice(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.push(value));
    }

    pub fn set(&mut self, index: usize, value: Value) {
        assert!(index < self.len);
        match self.spilled {
            Some(array) => array.set(index, value),
            None => self.inline[index] = MaybeUninit::new(value),
        }
    }

    pub fn pop(&mut self) -> Option<Value> {
        self.last().copied().inspect(|_| self.len -= 1)
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn reverse(&mut self) {
        for low in 0..self.len / 2 {
            let (high, low_value) = (self.len - 1 - low, self[low]);
            self.set(low, self[high]);
            self.set(high, low_value);
        }
    }
}

impl Default for ValueVec {
    fn default() -> Self {
        Self::new()
    }
}

impl std::ops::Deref for ValueVec {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        let start = self.spilled.map_or(self.inline.as_ptr().cast(), |array| array.slots().as_ptr().cast());
        // SAFETY: the first `len` elements are initialized, and only `&mut self` methods write them.
        unsafe { std::slice::from_raw_parts(start, self.len) }
    }
}

impl Extend<Value> for ValueVec {
    fn extend<I: IntoIterator<Item = Value>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl FromIterator<Value> for ValueVec {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut collected = Self::new();
        collected.extend(values);
        collected
    }
}

// SAFETY: the values are in the slice that `self` dereferences to, and `spilled` is the only other reference.
unsafe impl Trace for ValueVec {
    fn trace(&self, tracer: &mut Tracer) {
        self.spilled.trace(tracer);
        (**self).trace(tracer);
    }
}
