//! The least-recently-used order of a bounded cache's entries.

use gantry_runtime::prelude::*;
use std::cell::RefCell;

#[derive(Clone, Copy, Default)]
struct Link {
    older: usize,
    newer: usize,
    hash: i64,
}

/// A circular doubly linked list of slot indices. Slot 0 is a sentinel between the newest and the oldest slot.
#[heap_object]
pub struct LruList {
    header: Header,
    /// The key and result of each slot except the sentinel, at indices `slot * 2 - 2` and `slot * 2 - 1`.
    entries: Gc<List>,
    #[untraced]
    links: RefCell<Vec<Link>>,
}

impl LruList {
    pub fn new() -> Gc<Self> {
        LruList { header: Header::new(), entries: List::new(), links: RefCell::new(vec![Link::default()]) }.alloc()
    }

    pub fn clear(&self) {
        self.entries.clear();
        self.links.replace(vec![Link::default()]);
    }

    /// Makes `slot` the most recently used, and returns its result.
    #[inline]
    pub fn mark_most_recent(&self, slot: usize) -> Value {
        let links = &mut self.links.borrow_mut()[..];
        let (Link { older, newer, .. }, newest) = (links[slot], links[0].older);
        if slot != newest {
            (links[older].newer, links[newer].older) = (newer, older);
            (links[slot].older, links[slot].newer) = (newest, 0);
            (links[newest].newer, links[0].older) = (slot, slot);
        }
        self.entries.get(slot * 2 - 1).into_value()
    }

    /// Allocates a slot, which the caller must initialize with `set_entry`.
    pub fn allocate_slot(&self, vm: &Vm) -> PyResult<usize> {
        self.entries.reserve(vm, 2)?;
        (0..2).for_each(|_| self.entries.push(Value::NONE));
        let mut links = self.links.borrow_mut();
        let slot = links.len();
        links.push(Link { older: slot, newer: slot, hash: 0 });
        Ok(slot)
    }

    /// Returns the least recently used slot, its key and the key's hash.
    pub fn get_oldest(&self) -> (usize, Value, i64) {
        let links = self.links.borrow();
        let slot = links[0].newer;
        (slot, self.entries.get(slot * 2 - 2).into_value(), links[slot].hash)
    }

    pub fn set_entry(&self, slot: usize, key: Value, hash: i64, result: Value) {
        self.entries.set(slot * 2 - 2, key);
        self.entries.set(slot * 2 - 1, result);
        self.links.borrow_mut()[slot].hash = hash;
        self.mark_most_recent(slot);
    }
}
