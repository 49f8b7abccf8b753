//! Classifies unreachable objects as reference counting would: freed immediately, or only by a cycle collector.
//!
//! Invariant: while a `GarbageGraph` exists, the age byte of each of its objects holds `FIRST_COUNT` plus the object's
//! reference count, so nothing may be scanned until the graph is dropped.

use super::heap::get_region;
use super::trace::{TraceMode, get_header};
use super::{Header, Tracer};
use rustc_hash::FxHashMap;

const FIRST_COUNT: u8 = Header::REMEMBERED + 1;
/// Bounds the time and the native memory of an analysis. Ignoring objects can only make the others look acyclic.
const MAX_OBJECT_COUNT: usize = 1 << 22;
/// The same under a memory limit, where a collection may be all that can free memory.
const MAX_OBJECT_COUNT_UNDER_LIMIT: usize = 1 << 14;

/// The unmarked objects that are reachable from a set of unmarked seed objects.
pub(super) struct GarbageGraph {
    addresses: Vec<usize>,
    max_object_count: usize,
    /// The part of each reference count that does not fit in the age byte.
    excess_counts: FxHashMap<usize, usize>,
}

impl GarbageGraph {
    /// Counts the references among the objects that `seeds` reach, then releases every object whose count is zero.
    pub fn analyze(seeds: impl IntoIterator<Item = usize>) -> Self {
        let max_object_count = if super::is_memory_limited() { MAX_OBJECT_COUNT_UNDER_LIMIT } else { MAX_OBJECT_COUNT };
        let mut graph = GarbageGraph { addresses: Vec::new(), max_object_count, excess_counts: FxHashMap::default() };
        seeds.into_iter().take(max_object_count).for_each(|seed| _ = graph.insert(seed));
        let (mut tracer, mut index) = (Tracer::new(TraceMode::ListReferents), 0);
        while let Some(&address) = graph.addresses.get(index) {
            for referent in tracer.list_referents(address).filter(|&referent| !get_region().is_marked(referent)) {
                if graph.insert(referent) {
                    graph.increment_count(referent);
                }
            }
            index += 1;
        }
        let mut released = Vec::new();
        for index in 0..graph.addresses.len() {
            // A released object's age is set to `FIRST_COUNT - 1`, so that it is not released twice.
            released.extend(Some(graph.addresses[index]).filter(|&address| get_age(address) == FIRST_COUNT));
            while let Some(address) = released.pop() {
                get_header(address).age().set(FIRST_COUNT - 1);
                let referents = tracer.list_referents(address).filter(|&referent| get_age(referent) > FIRST_COUNT);
                released.extend(referents.filter(|&referent| graph.decrement_count(referent)));
            }
        }
        graph
    }

    /// Returns whether the object at `address` is in the graph afterwards.
    fn insert(&mut self, address: usize) -> bool {
        let word_count = get_region().get_block(address).cell_size.get() / size_of::<usize>();
        let fits = self.addresses.len().max(word_count) < self.max_object_count;
        if fits && !get_region().is_marked(address) && get_age(address) < FIRST_COUNT {
            get_header(address).age().set(FIRST_COUNT);
            self.addresses.push(address);
        }
        get_age(address) >= FIRST_COUNT
    }

    fn increment_count(&mut self, address: usize) {
        match get_age(address).checked_add(1) {
            Some(age) => get_header(address).age().set(age),
            None => *self.excess_counts.entry(address).or_default() += 1,
        }
    }

    /// Returns whether the count of the object at `address` has reached zero.
    fn decrement_count(&mut self, address: usize) -> bool {
        match (get_age(address) == u8::MAX).then(|| self.excess_counts.get_mut(&address)).flatten() {
            Some(excess @ 1..) => *excess -= 1,
            _ => get_header(address).age().update(|age| age - 1),
        }
        get_age(address) == FIRST_COUNT
    }

    pub fn addresses(&self) -> &[usize] {
        &self.addresses
    }

    /// Returns whether the object at `address` is part of a cycle, or is referenced from one.
    pub fn is_cyclic(&self, address: usize) -> bool {
        get_age(address) > FIRST_COUNT
    }

    pub fn list_cyclic(&self) -> Vec<usize> {
        self.addresses.iter().copied().filter(|&address| self.is_cyclic(address)).collect()
    }
}

impl Drop for GarbageGraph {
    fn drop(&mut self) {
        self.addresses.iter().for_each(|&address| get_header(address).age().set(Header::YOUNG));
    }
}

fn get_age(address: usize) -> u8 {
    get_header(address).age().get()
}

#[cfg(test)]
mod tests;
