//! `dict`: entries in insertion order, and a hash table of their positions above `MAX_LINEAR_SEARCH_ENTRIES` entries.
//!
//! An entry is three slots: the hash as a tagged int, the key and the value. A removed entry has neither key nor value,
//! and remains a tombstone until the next rebuild. Its hash slot may cache the length of a run of tombstones: see
//! `skip_tombstones`.

pub mod iterator;
mod methods;
mod update;
pub mod view;

use crate::dispatch::protocol::try_hash_fast;
use crate::extension::notify_change;
use crate::gc::allocate_or_abort;
use crate::object::WatchpointCell;
use crate::prelude::*;
use crate::types::items::{try_equal_fast, try_tuples_equal_fast};
use crate::{ByteArrayStore, ValueArray};

const SLOTS_PER_ENTRY: usize = 3;
/// Up to this many entries are searched linearly, without a hash table.
const MAX_LINEAR_SEARCH_ENTRIES: usize = 8;
/// The length of a shorter run of tombstones is not cached.
const MIN_CACHED_RUN_LENGTH: isize = 8;

type Slot = Cell<Option<Value>>;

/// A mapping that preserves the insertion order of its keys.
#[py_class(name = "dict", kind = Dict, members = [MEMBERS, GENERIC], subclassable, unhashable, mapping, match_self)]
pub struct Dict {
    header: Header,
    len: Cell<u32>,
    /// The number of entries in use, including removed ones.
    used_count: Cell<u32>,
    entries: Field<Gc<ValueArray>>,
    /// Each bucket is zero if empty, or else an entry's position plus one. The store's `used_len` field holds the mask.
    table: Field<Option<Gc<ByteArrayStore>>>,
    /// Maps names to their `WatchpointCell`.
    watchpoints: Field<Option<Gc<Dict>>>,
    /// The number of entries that can be inserted before a rebuild.
    remaining_capacity: Cell<u32>,
    /// No live entry precedes this position, which keeps a dict that is used as a queue fast.
    first_position: Cell<u32>,
}

crate::impl_generic_classes!(Dict);

/// The probe sequence of a hash: the buckets to visit, in order.
struct Probe {
    bucket_index: usize,
    perturbation: usize,
    mask: usize,
}

impl Probe {
    #[inline(always)]
    fn new(table: Gc<ByteArrayStore>, hash: Value) -> Self {
        let (hash, mask) = ((hash.bits() >> 1) as usize, table.used_len.get() as usize);
        Probe { bucket_index: hash & mask, perturbation: hash, mask }
    }

    /// Returns the first bucket in the probe sequence of `hash` that holds `bucket_value`. One must exist.
    #[inline(always)]
    fn find_bucket(table: Gc<ByteArrayStore>, hash: Value, bucket_value: usize) -> &'static Cell<u32> {
        let (buckets, mut probe) = (table.words(), Probe::new(table, hash));
        while buckets[probe.bucket_index].get() as usize != bucket_value {
            probe.advance();
        }
        &buckets[probe.bucket_index]
    }

    /// Stores an entry's `position` in the first empty bucket in the probe sequence of `hash`.
    #[inline(always)]
    fn insert_position(table: Gc<ByteArrayStore>, hash: Value, position: usize) {
        Probe::find_bucket(table, hash, 0).set(position as u32 + 1);
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.perturbation >>= 5;
        self.bucket_index = self.bucket_index.wrapping_mul(5).wrapping_add(self.perturbation + 1) & self.mask;
    }
}

impl Dict {
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Dict, len);
    pub const USED_OFFSET: usize = std::mem::offset_of!(Dict, used_count);
    pub const ENTRIES_OFFSET: usize = std::mem::offset_of!(Dict, entries);
    pub const WATCHPOINTS_OFFSET: usize = std::mem::offset_of!(Dict, watchpoints);
    /// The size of an entry in bytes, and the offsets of its key and value.
    pub const ENTRY_SIZE: usize = SLOTS_PER_ENTRY * 8;
    pub const ENTRY_KEY_OFFSET: usize = 8;
    pub const ENTRY_VALUE_OFFSET: usize = 16;

    /// Returns the payload of an empty dict or instance of a subclass.
    #[inline]
    fn create_payload() -> Dict {
        Dict {
            header: Header::new(),
            len: Cell::new(0),
            used_count: Cell::new(0),
            entries: Field::new(List::get_empty_store()),
            table: Field::default(),
            watchpoints: Field::default(),
            remaining_capacity: Cell::new(0),
            first_position: Cell::new(0),
        }
    }

    #[inline]
    pub fn new() -> Gc<Dict> {
        Dict::create_payload().alloc()
    }

    pub fn with_capacity(capacity: usize) -> Gc<Dict> {
        let dict = Dict::new();
        if capacity > 0 {
            allocate_or_abort(|| dict.try_rebuild(0, capacity));
        }
        dict
    }

    /// Returns an exact dict with the same items.
    pub fn copy(&self) -> Gc<Dict> {
        let copy = Dict::new();
        if !self.is_empty() {
            allocate_or_abort(|| copy.try_copy_from(self.as_gc()));
        }
        copy
    }

    /// Replaces the items with those of `other`, without notifying watchpoints. Returns `None` if out of memory.
    fn try_copy_from(&self, other: Gc<Dict>) -> Option<()> {
        let (source_entries, capacity) =
            (other.entries(), other.end_position() + other.remaining_capacity.get() as usize);
        if other.len() < source_entries.len() || capacity > other.len() * 4 {
            return self.try_rebuild_from(source_entries, 0, other.len());
        }
        let (entries, table) = (ValueArray::try_new(capacity * SLOTS_PER_ENTRY)?, other.table.get());
        entries.copy_from(0, source_entries.as_flattened());
        let copy_table = |source_table: Gc<ByteArrayStore>| {
            let table = ByteArrayStore::try_new((source_table.used_len.get() as usize + 1) * 4)?;
            table.used_len.set(source_table.used_len.get());
            table
                .words()
                .iter()
                .zip(source_table.words())
                .for_each(|(bucket, source_bucket)| bucket.set(source_bucket.get()));
            Some(table)
        };
        self.reset_storage(
            entries,
            table.map_or(Some(None), |table| copy_table(table).map(Some))?,
            capacity - source_entries.len(),
        );
        [&self.len, &self.used_count].into_iter().for_each(|count| count.set(source_entries.len() as u32));
        Some(())
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len.get() as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    fn entries(&self) -> &'static [[Slot; SLOTS_PER_ENTRY]] {
        // SAFETY: `used_count` never exceeds the capacity of `entries`, in units of `SLOTS_PER_ENTRY` slots.
        unsafe {
            std::slice::from_raw_parts(self.entries.get().slots().as_ptr().cast(), self.used_count.get() as usize)
        }
    }

    /// Returns the position of the first live entry with `hash` whose key satisfies `predicate`, which must not run
    /// Python code.
    #[inline(always)]
    fn find_matching_entry(&self, hash: Value, mut predicate: impl FnMut(Value) -> bool) -> Option<usize> {
        let entries = self.entries();
        let mut is_match = |[stored_hash, key, _]: &[Slot; SLOTS_PER_ENTRY]| {
            stored_hash.get() == Some(hash) && key.get().is_some_and(&mut predicate)
        };
        let Some(table) = self.table.get() else {
            // `Iterator::position` is not inlined here.
            for (position, entry) in entries.iter().enumerate() {
                if is_match(entry) {
                    return Some(position);
                }
            }
            return None;
        };
        let mut probe = Probe::new(table, hash);
        loop {
            let position = (table.words()[probe.bucket_index].get() as usize).checked_sub(1)?;
            if entries.get(position).is_some_and(&mut is_match) {
                return Some(position);
            }
            probe.advance();
        }
    }

    /// Returns the position of the entry whose key equals `key`.
    #[inline]
    pub fn find(&self, vm: &Vm, key: Value, hash: i64) -> PyResult<Option<usize>> {
        let hash = Value::wrapping_int(hash);
        let mut candidate = key;
        let match_position = self.find_matching_entry(hash, |stored_key| {
            candidate = stored_key;
            true
        });
        if match_position.is_none() || candidate == key {
            Ok(match_position)
        } else {
            self.find_equal(vm, key, hash, match_position)
        }
    }

    /// Continues the search for `key` from `next_position`, the first entry with `hash`.
    #[inline(never)]
    fn find_equal(
        &self,
        vm: &Vm,
        key: Value,
        hash: Value,
        mut next_position: Option<usize>,
    ) -> PyResult<Option<usize>> {
        let first_entry = next_position.and_then(|position| self.get_entry(position));
        if first_entry.and_then(|(stored_key, _)| {
            try_equal_fast(stored_key, key).or_else(|| try_tuples_equal_fast(stored_key, key))
        }) == Some(true)
        {
            return Ok(next_position);
        }
        let mut rejected_count = 0;
        while let Some((position, (stored_key, _))) =
            next_position.and_then(|position| Some((position, self.get_entry(position)?)))
        {
            let entries = self.entries.get();
            let is_equal = vm.is_equal(stored_key, key)?;
            // `__eq__` may have mutated the dict, in which case the search restarts.
            if entries != self.entries.get()
                || self.get_entry(position).is_none_or(|(current_key, _)| current_key != stored_key)
            {
                rejected_count = 0;
            } else if is_equal {
                return Ok(Some(position));
            } else {
                rejected_count += 1;
            }
            let mut visited_count = 0;
            next_position = self.find_matching_entry(hash, |_| {
                visited_count += 1;
                visited_count > rejected_count
            });
        }
        Ok(None)
    }

    /// Returns the hash and position of `key`. Returns `None` if hashing `key`, or comparing it to a stored key with
    /// the same hash, would run Python code.
    #[inline(always)]
    pub fn try_find(&self, key: Value) -> Option<(i64, Option<usize>)> {
        let hash = try_hash_fast(key)?;
        let mut candidate = key;
        let position = self.find_matching_entry(Value::wrapping_int(hash), |stored_key| {
            candidate = stored_key;
            true
        });
        if candidate == key { Some((hash, position)) } else { self.try_find_equal(key, hash) }
    }

    #[inline(never)]
    fn try_find_equal(&self, key: Value, hash: i64) -> Option<(i64, Option<usize>)> {
        let mut is_conclusive = true;
        let match_position = self.find_matching_entry(Value::wrapping_int(hash), |stored_key| {
            let is_equal = try_equal_fast(stored_key, key).or_else(|| try_tuples_equal_fast(stored_key, key));
            is_conclusive = is_equal.is_some();
            is_equal != Some(false)
        });
        is_conclusive.then_some((hash, match_position))
    }

    /// Returns the position of the entry whose key is identical to `key`. Runs no Python code.
    #[inline]
    pub fn find_identical(&self, key: Value, hash: i64) -> Option<usize> {
        self.find_matching_entry(Value::wrapping_int(hash), |stored_key| stored_key == key)
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.watchpoints.get().is_some() || self.header.is_linked()
    }

    /// Returns the position of `text` without running Python code: a key of a `str` subclass is compared by content.
    #[inline(always)]
    pub fn find_str(&self, text: Gc<Str>) -> Option<usize> {
        let is_same = |key: Value| key == text.as_value() || key.downcast::<Str>().is_some_and(|key| key.equals(text));
        self.find_matching_entry(Value::wrapping_int(text.hash()), is_same)
    }

    /// Returns the hash of `key`. If `key` is unhashable, the TypeError states that it was used as a dict key.
    #[inline]
    pub fn hash_key(vm: &Vm, key: Value) -> PyResult<i64> {
        vm.hash(key).map_err(|raised| vm.raise_unhashable_key(raised, key, "a dict key"))
    }

    #[inline]
    pub fn get(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        Ok(self.find(vm, key, Dict::hash_key(vm, key)?)?.and_then(|position| self.get_value_at(position)))
    }

    #[inline]
    pub fn get_name(&self, name: Name) -> Option<Value> {
        self.get_str(name.as_gc())
    }

    #[inline]
    pub fn get_str(&self, text: Gc<Str>) -> Option<Value> {
        self.get_value_at(self.find_str(text)?)
    }

    #[inline]
    pub fn set(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.set_hashed(vm, key, Dict::hash_key(vm, key)?, value)
    }

    #[inline]
    pub fn set_hashed(&self, vm: &Vm, key: Value, hash: i64, value: Value) -> PyResult<()> {
        match self.find(vm, key, hash)? {
            Some(position) => self.replace_at(position, value),
            None => self.reserve(vm, 1).map(|()| self.insert_new(key, hash, value))?,
        }
        Ok(())
    }

    pub fn set_name(&self, name: Name, value: Value) {
        match self.find_str(name.as_gc()) {
            Some(position) => self.replace_at(position, value),
            None => self.insert_new(name.as_value(), name.hash(), value),
        }
    }

    pub fn remove(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        Ok(self
            .find(vm, key, Dict::hash_key(vm, key)?)?
            .and_then(|position| self.remove_at(position))
            .map(|(_, value)| value))
    }

    pub fn remove_name(&self, name: Name) -> Option<Value> {
        self.remove_at(self.find_str(name.as_gc())?).map(|(_, value)| value)
    }

    /// Returns the key and value at `position`, or `None` if the entry was removed.
    #[inline(always)]
    pub fn get_entry(&self, position: usize) -> Option<(Value, Value)> {
        let [_, key, value] = self.entries().get(position)?;
        key.get().zip(value.get())
    }

    #[inline(always)]
    pub fn get_value_at(&self, position: usize) -> Option<Value> {
        self.entries().get(position)?[2].get()
    }

    /// Returns the low 63 bits of the hash at `position`. A dict or a set uses no other bits.
    #[inline]
    pub fn get_hash_at(&self, position: usize) -> i64 {
        self.entries()[position][0].get().and_then(Value::as_small_int).unwrap_or_default()
    }

    /// Returns the last position in use plus one.
    #[inline]
    pub fn end_position(&self) -> usize {
        self.used_count.get() as usize
    }

    /// Returns the position, key and value of the first live entry at or after `start_position`.
    #[inline]
    pub fn find_next_entry(&self, start_position: usize) -> Option<(usize, Value, Value)> {
        let mut position = start_position.max(self.first_position.get() as usize);
        loop {
            let [_, key, value] = self.entries().get(position)?;
            if let (Some(key), Some(value)) = (key.get(), value.get()) {
                return Some((position, key, value));
            }
            position = self.skip_tombstones::<1>(position)?;
        }
    }

    /// Returns the position, key and value of the last live entry before `end_position`.
    #[inline]
    pub fn find_previous_entry(&self, end_position: usize) -> Option<(usize, Value, Value)> {
        let mut position = end_position.min(self.end_position()).checked_sub(1)?;
        loop {
            if let Some((key, value)) = self.get_entry(position) {
                return Some((position, key, value));
            }
            position = self.skip_tombstones::<-1>(position)?;
        }
    }

    /// Returns the position of the nearest live entry in the direction of `STEP` from the tombstone at `start`.
    ///
    /// That tombstone caches the signed distance, so a repeated scan takes amortized constant time. The distance is a
    /// float, which distinguishes it from a hash. It stays valid because a tombstone is reused only from outside
    /// `first_position..used_count`, and every entry between it and that range is overwritten first.
    #[inline(never)]
    fn skip_tombstones<const STEP: isize>(&self, start: usize) -> Option<usize> {
        let (entries, range) = (self.entries(), self.first_position.get() as isize..self.end_position() as isize);
        let mut position = start as isize;
        while range.contains(&position)
            && let [hash, key, _] = &entries[position as usize]
            && key.get().is_none()
        {
            let cached_distance = hash.get().filter(|hash| !hash.is_small_int()).and_then(Value::as_float);
            position += cached_distance.map_or(1, |distance| (distance as isize * STEP).max(1)) * STEP;
        }
        let distance = position - start as isize;
        if distance.abs() >= MIN_CACHED_RUN_LENGTH {
            // A float of this magnitude is an immediate, so it needs no allocation and no write barrier.
            entries[start][0].set(Some((distance as f64).into_value()));
        }
        range.contains(&position).then_some(position as usize)
    }

    /// Iterates over the items. Remains safe if the dict is mutated during iteration.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> + use<> {
        self.iter_with_hashes().map(|(_, key, value)| (key, value))
    }

    /// Like `iter`, but faster. No Python code may run during iteration.
    #[inline]
    pub fn iter_live_entries(&self) -> impl Iterator<Item = (Value, Value)> + use<> {
        self.entries()[self.first_position.get() as usize..]
            .iter()
            .filter_map(|[_, key, value]| key.get().zip(value.get()))
    }

    /// Like `iter`, but yields `(hash, key, value)`, with the hash from `get_hash_at`.
    #[inline]
    pub fn iter_with_hashes(&self) -> impl Iterator<Item = (i64, Value, Value)> + use<> {
        let (dict, mut start_position) = (self.as_gc(), 0);
        std::iter::from_fn(move || {
            let (position, key, value) = dict.find_next_entry(start_position)?;
            start_position = position + 1;
            Some((dict.get_hash_at(position), key, value))
        })
    }

    /// Reserves capacity for `additional` calls of `insert_new`. Entry positions may change.
    #[inline(always)]
    pub fn reserve(&self, vm: &Vm, additional: usize) -> PyResult<()> {
        self.try_reserve(additional).ok_or_else(|| vm.memory_error())
    }

    #[inline(always)]
    pub fn try_reserve(&self, additional: usize) -> Option<()> {
        if additional <= self.remaining_capacity.get() as usize {
            return Some(());
        }
        self.try_rebuild(0, (self.len() + additional.max(self.len())).max(4))
    }

    #[inline]
    pub fn replace_at(&self, position: usize, value: Value) {
        let [_, key, slot] = &self.entries()[position];
        self.entries.get().write_slot(slot, value);
        self.notify_watchpoint(key.get(), Some(value));
    }

    /// Inserts `key`, which `find` must have just reported as absent.
    #[inline]
    pub fn insert_new(&self, key: Value, hash: i64, value: Value) {
        allocate_or_abort(|| self.try_reserve(1));
        self.append_entry(Value::wrapping_int(hash), key, value);
        self.notify_watchpoint(Some(key), Some(value));
    }

    #[inline(always)]
    fn append_entry(&self, hash: Value, key: Value, value: Value) {
        let position = self.used_count.replace(self.used_count.get() + 1) as usize;
        self.write_entry(position, hash, key, value);
        if let Some(table) = self.table.get() {
            let mut probe = Probe::new(table, hash);
            // Reuse a tombstone's bucket. Otherwise each reinsertion of a key would lengthen its probe sequence.
            let is_live = |bucket_value: u32| self.get_entry(bucket_value as usize - 1).is_some();
            let has_tombstones = self.len() < self.end_position();
            while let bucket_value @ 1.. = table.words()[probe.bucket_index].get()
                && (!has_tombstones || is_live(bucket_value))
            {
                probe.advance();
            }
            table.words()[probe.bucket_index].set(position as u32 + 1);
        }
    }

    #[inline(always)]
    fn write_entry(&self, position: usize, hash: Value, key: Value, value: Value) {
        let entries = self.entries.get();
        for (slot, slot_value) in
            entries.slots()[position * SLOTS_PER_ENTRY..][..SLOTS_PER_ENTRY].iter().zip([hash, key, value])
        {
            entries.write_slot(slot, slot_value);
        }
        self.len.set(self.len.get() + 1);
        self.remaining_capacity.set(self.remaining_capacity.get() - 1);
    }

    #[inline]
    pub fn remove_at(&self, position: usize) -> Option<(Value, Value)> {
        self.clear_entry(position).inspect(|&(key, _)| self.notify_watchpoint(Some(key), None))
    }

    #[inline]
    fn clear_entry(&self, position: usize) -> Option<(Value, Value)> {
        let [_, key, value] = self.entries().get(position)?;
        let (key, value) = key.take().zip(value.take())?;
        self.len.set(self.len.get() - 1);
        if position == self.first_position.get() as usize {
            self.first_position.set(
                self.find_next_entry(position + 1).map_or(self.end_position(), |(next_position, ..)| next_position)
                    as u32,
            );
        }
        Some((key, value))
    }

    pub fn pop_last(&self) -> Option<(Value, Value)> {
        let (position, ..) = self.find_previous_entry(self.end_position())?;
        let item = self.remove_at(position);
        self.used_count.set(position as u32);
        self.first_position.set(self.first_position.get().min(position as u32));
        item
    }

    pub fn clear(&self) {
        self.reset_storage(List::get_empty_store(), None, 0);
        let watchpoints = self.watchpoints.get().into_iter().flat_map(|dict| dict.iter());
        watchpoints
            .filter_map(|(_, watchpoint)| watchpoint.downcast::<WatchpointCell>())
            .for_each(|watchpoint| watchpoint.store_value(None));
        notify_change(self, None);
    }

    fn reset_storage(&self, entries: Gc<ValueArray>, table: Option<Gc<ByteArrayStore>>, remaining_capacity: usize) {
        self.entries.set(self, entries);
        self.table.set(self, table);
        self.remaining_capacity.set(remaining_capacity as u32);
        [&self.len, &self.used_count, &self.first_position].into_iter().for_each(|count| count.set(0));
    }

    /// Makes the entry at `position` the last, or the first if `to_front` is set. Watchpoints are not notified.
    pub fn move_to_end(&self, vm: &Vm, mut position: usize, to_front: bool) -> PyResult<()> {
        let Some((key, value)) = self.get_entry(position) else { return Ok(()) };
        let boundary_entry =
            if to_front { self.find_next_entry(0) } else { self.find_previous_entry(self.end_position()) };
        if boundary_entry.is_some_and(|(boundary_position, ..)| boundary_position == position) {
            return Ok(());
        }
        let hash = Value::wrapping_int(self.get_hash_at(position));
        if self.remaining_capacity.get() == 0 || to_front && self.first_position.get() == 0 {
            let front_padding = if to_front { self.len() } else { 0 };
            self.try_rebuild(front_padding, front_padding + self.len() * 5 / 2).ok_or_else(|| vm.memory_error())?;
            position = self.find_matching_entry(hash, |stored_key| stored_key == key).unwrap_or(position);
        }
        self.clear_entry(position);
        let (boundary, step) = if to_front { (&self.first_position, -1) } else { (&self.used_count, 1) };
        let target_position = boundary.replace(boundary.get().wrapping_add_signed(step)).min(boundary.get());
        self.write_entry(target_position as usize, hash, key, value);
        self.table.get().inspect(|table| Probe::find_bucket(*table, hash, position + 1).set(target_position + 1));
        Ok(())
    }

    /// Returns a value that, in practice, changes whenever a key is inserted, removed or moved.
    pub fn get_layout_version(&self) -> u64 {
        self.entries.get().as_value().bits().rotate_left(20)
            ^ (u64::from(self.remaining_capacity.get()) << 32 | self.len() as u64)
    }

    fn try_rebuild(&self, front_padding: usize, capacity: usize) -> Option<()> {
        self.try_rebuild_from(self.entries(), front_padding, capacity)
    }

    /// Rebuilds the dict from the live entries of `source_entries`, placed after `front_padding` unused entries.
    /// Returns `None` if out of memory.
    #[inline(never)]
    fn try_rebuild_from(
        &self,
        source_entries: &[[Slot; SLOTS_PER_ENTRY]],
        front_padding: usize,
        capacity: usize,
    ) -> Option<()> {
        let bucket_count = (capacity + capacity.div_ceil(2)).next_power_of_two();
        let (capacity, table) = match capacity > MAX_LINEAR_SEARCH_ENTRIES {
            true => (bucket_count * 2 / 3, Some(ByteArrayStore::try_new(bucket_count * 4)?)),
            false => (capacity, None),
        };
        table.inspect(|table| table.used_len.set(bucket_count as u32 - 1));
        let (entries, mut end_position) = (ValueArray::try_new(capacity * SLOTS_PER_ENTRY)?, front_padding);
        // The array is newly allocated, so it needs no write barrier.
        let targets = entries.slots().as_chunks::<SLOTS_PER_ENTRY>().0;
        for entry @ [hash, key, _] in source_entries {
            if let (Some(hash), Some(_)) = (hash.get(), key.get()) {
                targets[end_position].iter().zip(entry).for_each(|(target, slot)| target.set(slot.get()));
                table.inspect(|table| Probe::insert_position(*table, hash, end_position));
                end_position += 1;
            }
        }
        self.reset_storage(entries, table, capacity - end_position);
        [
            (&self.first_position, front_padding),
            (&self.used_count, end_position),
            (&self.len, end_position - front_padding),
        ]
        .into_iter()
        .for_each(|(count, value)| count.set(value as u32));
        Some(())
    }

    /// Returns the watchpoint that tracks the value of `name` in this dict across all writes.
    pub fn get_or_create_watchpoint(&self, name: Name) -> Gc<WatchpointCell> {
        let watchpoints = self.watchpoints.get().unwrap_or_else(|| Dict::new().hide_from_python());
        self.watchpoints.set(self, Some(watchpoints));
        watchpoints.get_name(name).and_then(Value::downcast).unwrap_or_else(|| {
            let watchpoint = WatchpointCell::new(name, self.get_name(name));
            watchpoints.set_name(name, watchpoint.as_value());
            watchpoint
        })
    }

    /// Like `get_or_create_watchpoint`, but returns `None` for an absent, unwatched `name` once the watchpoint count
    /// exceeds `len` by `MAX_ABSENT_NAMES`. Watchpoints are never removed, and a program may look up any number of
    /// names.
    pub fn try_get_or_create_watchpoint(&self, name: Name) -> Option<Gc<WatchpointCell>> {
        const MAX_ABSENT_NAMES: usize = 1024;
        let is_full = self.watchpoints.get().is_some_and(|watchpoints| {
            watchpoints.len() >= self.len() + MAX_ABSENT_NAMES && watchpoints.get_name(name).is_none()
        });
        (!is_full || self.get_name(name).is_some()).then(|| self.get_or_create_watchpoint(name))
    }

    /// Like `set_name`, for a `watchpoint` from this dict's `get_or_create_watchpoint`. Usually needs no lookup.
    #[inline]
    pub fn set_watched(&self, watchpoint: Gc<WatchpointCell>, value: Value) {
        match self.entries().get(watchpoint.entry_index_hint.get() as usize) {
            Some([_, key, slot]) if key.get() == Some(watchpoint.name().as_value()) => {
                self.entries.get().write_slot(slot, value);
                watchpoint.store_value(Some(value));
            }
            _ => self.set_watched_slow_path(watchpoint, value),
        }
    }

    #[cold]
    fn set_watched_slow_path(&self, watchpoint: Gc<WatchpointCell>, value: Value) {
        self.set_name(watchpoint.name(), value);
        watchpoint.entry_index_hint.set(self.find_str(watchpoint.name().as_gc()).unwrap_or_default() as u32);
    }

    #[inline(always)]
    fn notify_watchpoint(&self, key: Option<Value>, value: Option<Value>) {
        if let Some(watchpoints) = self.watchpoints.get() {
            update_watchpoint(watchpoints, key, value);
        }
        notify_change(self, key);
    }
}

#[inline(never)]
fn update_watchpoint(watchpoints: Gc<Dict>, key: Option<Value>, value: Option<Value>) {
    if let Some(watchpoint) = key.and_then(|key| watchpoints.get_str(key.downcast()?)?.downcast::<WatchpointCell>()) {
        watchpoint.store_value(value);
    }
}
