//! `set` and `frozenset`, which share one open-addressed hash table.
//!
//! Iteration order is observable, so the probe sequence and the table sizes match CPython's. An entry is two slots: the
//! hash as a tagged int, and the key. A tombstone has a hash but no key.

mod algebra;
mod iterator;
mod methods;

use crate::ValueArray;
use crate::dispatch::protocol::try_hash_fast;
use crate::prelude::*;
use crate::types::items::{try_equal_fast, try_tuples_equal_fast};

const MIN_BUCKET_COUNT: usize = 8;
/// The number of consecutive buckets that are probed after the first, before the next perturbation step.
const LINEAR_PROBES: usize = 9;

type Entry = [Cell<Option<Value>>; 2];

/// An unordered collection of distinct hashable items.
#[py_class(
    name = "set", kind = Set, members = [MEMBERS, READ_ONLY, GENERIC],
    subclassable, weakrefable, unhashable, match_self
)]
pub struct Set {
    header: Header,
    len: Cell<usize>,
    entries: Field<Gc<ValueArray>>,
    /// The bucket count minus one.
    mask: Cell<usize>,
    /// The number of occupied buckets, including tombstones.
    filled_count: Cell<usize>,
    /// For a set, the bucket index at which `pop` resumes its search. For a frozenset, its cached hash or zero.
    finger_or_hash: Cell<usize>,
    is_frozen: bool,
}

/// An immutable unordered collection of distinct hashable items.
#[py_class(
    name = "frozenset", payload = Set, members = [MEMBERS, READ_ONLY, GENERIC],
    subclassable, weakrefable, match_self
)]
pub struct FrozenSet;

crate::impl_generic_classes!(Set, FrozenSet);

/// A key, with the low 63 bits of its hash as a tagged int.
#[derive(Clone, Copy)]
struct HashedKey {
    hash: Value,
    key: Value,
}

impl HashedKey {
    #[inline(always)]
    fn new(vm: &Vm, key: Value) -> PyResult<HashedKey> {
        let hash = vm.hash(key).map_err(|raised| vm.raise_unhashable_key(raised, key, "a set element"))?;
        Ok(HashedKey { hash: Value::wrapping_int(hash), key })
    }
}

/// The sequence of bucket indices that is probed for a hash.
struct ProbeSequence {
    bucket_index: usize,
    run_start: usize,
    perturbation: usize,
    mask: usize,
}

impl ProbeSequence {
    #[inline(always)]
    fn new(hash: Value, mask: usize) -> ProbeSequence {
        let hash = (hash.bits() as i64 >> 1) as usize;
        ProbeSequence { bucket_index: hash & mask, run_start: hash & mask, perturbation: hash, mask }
    }

    #[inline(always)]
    fn advance(&mut self) {
        let run_end = self.run_start + LINEAR_PROBES;
        if run_end <= self.mask && self.bucket_index < run_end {
            self.bucket_index += 1;
        } else {
            self.perturbation >>= 5;
            self.run_start = (self.run_start * 5 + 1 + self.perturbation) & self.mask;
            self.bucket_index = self.run_start;
        }
    }
}

enum LookupResult {
    Found(&'static Entry),
    /// The entry in which the item would be inserted.
    Vacant(&'static Entry),
}

impl Set {
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Set, len);
    pub const ENTRIES_OFFSET: usize = std::mem::offset_of!(Set, entries);
    pub const MASK_OFFSET: usize = std::mem::offset_of!(Set, mask);

    /// Returns the shared table of new empty sets, which is never written.
    #[inline]
    fn get_empty_table() -> Gc<ValueArray> {
        static EMPTY: Root<Gc<ValueArray>> = Root::new();
        EMPTY.get_or_init(|| ValueArray::new(MIN_BUCKET_COUNT * 2))
    }

    #[inline]
    fn new_payload(is_frozen: bool) -> Set {
        Set {
            header: Header::new(),
            len: Cell::new(0),
            entries: Field::new(Set::get_empty_table()),
            mask: Cell::new(MIN_BUCKET_COUNT - 1),
            filled_count: Cell::new(0),
            finger_or_hash: Cell::new(0),
            is_frozen,
        }
    }

    #[inline]
    pub fn new() -> Gc<Set> {
        Set::new_payload(false).alloc()
    }

    /// Creates an empty frozenset, which may be mutated until it is exposed to Python code.
    pub fn new_frozen() -> Gc<Set> {
        Set::new_payload(true).alloc_as(FrozenSet::class())
    }

    /// Implements `set(iterable)`.
    pub fn from_iterable(vm: &Vm, iterable: Value) -> PyResult<Gc<Set>> {
        let set = Set::new();
        set.update(vm, iterable).map(|()| set)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    #[inline(always)]
    fn entries(&self) -> &'static [Entry] {
        &self.entries.get().slots().as_chunks().0[..=self.mask.get()]
    }

    /// Like `find_next_entry`, with the key's hash and the key.
    pub fn find_next_key(&self, start_index: usize) -> Option<(usize, i64, Value)> {
        self.find_next_entry(start_index).map(|(index, item)| (index, item.hash.bits() as i64 >> 1, item.key))
    }

    /// Returns the bucket index and item of the first live entry at or after `start_index`.
    #[inline]
    fn find_next_entry(&self, start_index: usize) -> Option<(usize, HashedKey)> {
        let read_live_entry = |(distance, [hash, key]): (usize, &Entry)| {
            Some((start_index + distance, HashedKey { key: key.get()?, hash: hash.get()? }))
        };
        self.entries().get(start_index..)?.iter().enumerate().find_map(read_live_entry)
    }

    #[inline]
    fn iter_hashed_keys(&self) -> impl Iterator<Item = HashedKey> + use<> {
        let (set, mut start_index) = (self.as_gc(), 0);
        std::iter::from_fn(move || {
            set.find_next_entry(start_index)
                .inspect(|(bucket_index, _)| start_index = bucket_index + 1)
                .map(|(_, item)| item)
        })
    }

    /// Like `iter_hashed_keys`, but faster. If the set is resized during the iteration, continues in the old table.
    #[inline(always)]
    fn try_for_each_key<E>(&self, mut visit: impl FnMut(HashedKey) -> Result<(), E>) -> Result<(), E> {
        for chunk in self.entries().as_chunks::<MIN_BUCKET_COUNT>().0.chunks(u64::BITS as usize / MIN_BUCKET_COUNT) {
            // A branch on each bucket of a sparse table would be mispredicted often.
            let chunk = chunk.as_flattened();
            let mut live_mask = chunk.iter().rfold(0u64, |mask, [_, key]| mask * 2 + u64::from(key.get().is_some()));
            while let Some([hash, key]) = chunk.get(live_mask.trailing_zeros() as usize) {
                live_mask &= live_mask - 1;
                if let (Some(hash), Some(key)) = (hash.get(), key.get()) {
                    visit(HashedKey { hash, key })?;
                }
            }
        }
        Ok(())
    }

    /// Returns an iterator that remains memory-safe if the set is mutated during iteration.
    pub fn iter(&self) -> impl Iterator<Item = Value> + use<> {
        self.iter_hashed_keys().map(|item| item.key)
    }

    /// Like `iter`, but faster. No Python code may run during the iteration.
    #[inline]
    pub fn iter_live_keys(&self) -> impl Iterator<Item = Value> + use<> {
        self.entries().iter().filter_map(|[_, key]| key.get())
    }

    /// Like `iter`, but yields `(hash, key)` pairs, where `hash` has only the low 63 bits.
    pub fn iter_with_hashes(&self) -> impl Iterator<Item = (i64, Value)> + use<> {
        self.iter_hashed_keys().map(|item| (item.hash.as_small_int().unwrap_or_default(), item.key))
    }

    #[inline(always)]
    fn lookup_entry(&self, vm: &Vm, item: HashedKey) -> PyResult<LookupResult> {
        'restart: loop {
            let entries = self.entries();
            let mut probe = ProbeSequence::new(item.hash, self.mask.get());
            let mut tombstone: Option<&Entry> = None;
            loop {
                let entry = &entries[probe.bucket_index];
                match (entry[0].get(), entry[1].get()) {
                    (None, _) => {
                        return Ok(LookupResult::Vacant(
                            tombstone.filter(|[_, key]| key.get().is_none()).unwrap_or(entry),
                        ));
                    }
                    (_, None) => tombstone = Some(entry),
                    (_, Some(key)) if key == item.key => return Ok(LookupResult::Found(entry)),
                    (Some(hash), Some(key)) if hash == item.hash => {
                        let is_equal = vm.is_equal(key, item.key)?;
                        // `__eq__` may have mutated the set.
                        if !std::ptr::eq(entries, self.entries()) || entry[1].get() != Some(key) {
                            continue 'restart;
                        } else if is_equal {
                            return Ok(LookupResult::Found(entry));
                        }
                    }
                    _ => {}
                }
                probe.advance();
            }
        }
    }

    #[inline(always)]
    fn contains_hashed(&self, vm: &Vm, item: HashedKey) -> PyResult<bool> {
        Ok(matches!(self.lookup_entry(vm, item)?, LookupResult::Found(_)))
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        self.contains_hashed(vm, HashedKey::new(vm, key)?)
    }

    /// Like `contains`, but returns `None` if that would run Python code.
    #[inline]
    pub fn try_contains(&self, key: Value) -> Option<bool> {
        let (hash, entries) = (Value::wrapping_int(try_hash_fast(key)?), self.entries());
        let mut probe = ProbeSequence::new(hash, self.mask.get());
        while let [stored_hash, stored_key] = &entries[probe.bucket_index]
            && let Some(stored_hash) = stored_hash.get()
        {
            if let Some(stored_key) = stored_key.get().filter(|_| stored_hash == hash)
                && try_equal_fast(stored_key, key).or_else(|| try_tuples_equal_fast(stored_key, key))?
            {
                return Some(true);
            }
            probe.advance();
        }
        Some(false)
    }

    /// Returns the set's own item that equals `key`.
    pub fn find_item(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        Ok(if let LookupResult::Found([_, item]) = self.lookup_entry(vm, HashedKey::new(vm, key)?)? {
            item.get()
        } else {
            None
        })
    }

    #[inline]
    pub fn add(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.insert(vm, HashedKey::new(vm, key)?)
    }

    fn insert(&self, vm: &Vm, item: HashedKey) -> PyResult<()> {
        self.insert_inline(vm, item)
    }

    #[inline(always)]
    fn insert_inline(&self, vm: &Vm, item: HashedKey) -> PyResult<()> {
        let LookupResult::Vacant([hash, key]) = self.lookup_entry(vm, item)? else { return Ok(()) };
        if self.filled_count.get() == 0 && self.entries.get() == Set::get_empty_table() {
            self.resize(vm, 0)?;
            self.insert_distinct(item);
            return Ok(());
        }
        self.entries.get().write_slot(key, item.key);
        self.set_len(self.len() + 1);
        if hash.replace(Some(item.hash)).is_some() {
            return Ok(());
        }
        self.filled_count.set(self.filled_count.get() + 1);
        if self.has_capacity_for(0) {
            return Ok(());
        }
        // Probing a full table would never terminate, so the insertion is undone if the resize fails.
        self.resize_with_headroom(vm).inspect_err(|_| {
            [hash, key].into_iter().for_each(|slot| slot.set(None));
            self.filled_count.update(|count| count - 1);
            self.set_len(self.len() - 1);
        })
    }

    /// Inserts `item`, which must be absent. The table must have spare capacity and no tombstones.
    #[inline]
    fn insert_distinct(&self, item: HashedKey) {
        let [hash, key] = find_vacant_entry(self.entries(), item.hash, self.mask.get());
        hash.set(Some(item.hash));
        self.entries.get().write_slot(key, item.key);
        self.filled_count.update(|count| count + 1);
        self.set_len(self.len() + 1);
    }

    /// Removes `key`. Returns whether it was present.
    pub fn discard(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        self.remove_hashed(vm, HashedKey::new(vm, key)?)
    }

    fn remove_hashed(&self, vm: &Vm, item: HashedKey) -> PyResult<bool> {
        let LookupResult::Found([_, key]) = self.lookup_entry(vm, item)? else { return Ok(false) };
        key.set(None);
        self.set_len(self.len() - 1);
        Ok(true)
    }

    fn pop_arbitrary(&self) -> Option<Value> {
        if self.is_empty() {
            return None;
        }
        let (bucket_index, _) =
            self.find_next_entry(self.finger_or_hash.get() & self.mask.get()).or_else(|| self.find_next_entry(0))?;
        self.finger_or_hash.set(bucket_index + 1);
        self.set_len(self.len() - 1);
        self.entries()[bucket_index][1].take()
    }

    pub fn clear(&self) {
        self.set_table(Set::get_empty_table(), MIN_BUCKET_COUNT, 0, 0);
    }

    #[inline(always)]
    fn set_len(&self, len: usize) {
        self.len.set(len);
        crate::extension::notify_change(self, None);
    }

    fn set_table(&self, entries: Gc<ValueArray>, bucket_count: usize, len: usize, filled_count: usize) {
        self.entries.set(self, entries);
        self.mask.set(bucket_count - 1);
        self.set_len(len);
        self.filled_count.set(filled_count);
    }

    #[inline(always)]
    fn has_capacity_for(&self, additional: usize) -> bool {
        (self.filled_count.get() + additional) * 5 < self.mask.get() * 3
    }

    fn reserve(&self, vm: &Vm, additional: usize) -> PyResult<()> {
        if self.has_capacity_for(additional) { Ok(()) } else { self.resize(vm, (self.len() + additional) * 2) }
    }

    fn resize_with_headroom(&self, vm: &Vm) -> PyResult<()> {
        self.resize(vm, self.len() * if self.len() > 50_000 { 2 } else { 4 })
    }

    /// Rehashes the items into a new table with more than `min_bucket_count` buckets.
    #[inline(never)]
    fn resize(&self, vm: &Vm, min_bucket_count: usize) -> PyResult<()> {
        let bucket_count = (min_bucket_count + 1).next_power_of_two().max(MIN_BUCKET_COUNT);
        let new_table = ValueArray::try_new(bucket_count * 2).ok_or_else(|| vm.memory_error())?;
        let entries: &[Entry] = new_table.slots().as_chunks().0;
        if !self.is_empty() {
            self.try_for_each_key(|HashedKey { hash, key }| {
                // `new_table` is newly allocated, so it needs no write barrier.
                let [new_hash, new_key] = find_vacant_entry(entries, hash, bucket_count - 1);
                new_hash.set(Some(hash));
                new_key.set(Some(key));
                PyResult::Ok(())
            })?;
        }
        self.set_table(new_table, bucket_count, self.len(), self.len());
        Ok(())
    }

    pub fn update(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        if let Some(other) = iterable.downcast::<Set>() {
            return self.merge(vm, other);
        }
        let Some(dict) = iterable.downcast_exact::<Dict>() else {
            return vm.for_each(iterable, |key| self.add(vm, key));
        };
        self.reserve(vm, dict.len())?;
        iter_hashed_dict_keys(&dict).try_for_each(|item| self.insert(vm, item))
    }

    fn merge(&self, vm: &Vm, other: Gc<Set>) -> PyResult<()> {
        if self.as_gc() == other || other.is_empty() {
            return Ok(());
        }
        self.reserve(vm, other.len())?;
        if self.filled_count.get() > 0 {
            return other.try_for_each_key(|item| self.insert_inline(vm, item));
        }
        if self.entries.get() == Set::get_empty_table() {
            self.resize(vm, 0)?;
        }
        if self.mask == other.mask && other.filled_count == other.len {
            self.entries.get().copy_from(0, other.entries().as_flattened());
            self.set_table(self.entries.get(), self.mask.get() + 1, other.len(), other.len());
            return Ok(());
        }
        other.try_for_each_key(|item| {
            self.insert_distinct(item);
            Ok(())
        })
    }
}

#[inline(always)]
fn find_vacant_entry(entries: &[Entry], hash: Value, mask: usize) -> &Entry {
    let mut probe = ProbeSequence::new(hash, mask);
    while entries[probe.bucket_index][0].get().is_some() {
        probe.advance();
    }
    &entries[probe.bucket_index]
}

fn iter_hashed_dict_keys(dict: &Dict) -> impl Iterator<Item = HashedKey> + use<> {
    dict.iter_with_hashes().map(|(hash, key, _)| HashedKey { hash: Value::wrapping_int(hash), key })
}
