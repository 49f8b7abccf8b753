//! Minor collections that do not promote their survivors.
//!
//! An extension's large array is usually live during one collection and dead at the next. Once promoted, only a major
//! collection would free it. So the next minor collection unmarks these survivors, and rescans the same remembered set.

use super::blocks::GRANULE;
use super::collect::{CollectionKind, collect};
use super::heap::{get_heap, get_region};
use super::trace::get_header;
use super::{Header, allocation_observer};
use std::cell::{Cell, RefCell};

/// With more survivors and remembered objects than this, tracing them again costs too much.
const MAX_RETRACED_COUNT: usize = 4000;

pub(super) struct Aging {
    /// Whether the running collection leaves its survivors young.
    is_deferring: Cell<bool>,
    /// The objects that are marked but still young.
    survivors: RefCell<Vec<usize>>,
}

impl Aging {
    pub const fn new() -> Self {
        Aging { is_deferring: Cell::new(false), survivors: RefCell::new(Vec::new()) }
    }
}

/// Runs a precise minor collection that leaves its survivors young, if there are few.
pub fn collect_without_promotion() {
    let heap = get_heap();
    let retraced_count = heap.aging.survivors.borrow().len()
        + heap.remembered.objects.borrow().len()
        + heap.remembered.dirty_cards.borrow().len();
    heap.aging.is_deferring.set(retraced_count <= MAX_RETRACED_COUNT && !allocation_observer::is_installed());
    collect(CollectionKind::PreciseMinor);
    heap.aging.is_deferring.set(false);
}

/// Returns whether the running collection leaves its survivors young. A list of young objects must then keep them.
pub fn is_promotion_deferred() -> bool {
    get_heap().aging.is_deferring.get()
}

/// The state before marking, from which `finish_collection` finds the survivors.
pub(super) struct AgingSnapshot {
    previous_survivors: Vec<usize>,
    /// The address of the first granule of each mark word in the active blocks, and the word's value.
    mark_words: Vec<(usize, &'static Cell<u64>, u64)>,
    remembered_objects: Vec<usize>,
    dirty_cards: Vec<usize>,
}

/// Makes the survivors of the last collection young again. Returns a snapshot if this collection defers promotion too.
pub(super) fn start_collection(is_major: bool) -> Option<AgingSnapshot> {
    let (heap, region) = (get_heap(), get_region());
    let previous_survivors = heap.aging.survivors.take();
    let mut mark_words = Vec::new();
    for &block in heap.allocator.borrow().active_blocks.iter().filter(|_| is_promotion_deferred()) {
        let addresses = (block..).step_by(GRANULE * 64);
        mark_words
            .extend(addresses.zip(region.get_mark_words(block)).map(|(address, word)| (address, word, word.get())));
    }
    if !is_major && !previous_survivors.is_empty() {
        previous_survivors.iter().for_each(|&address| region.unmark(address));
        // A survivor that was written is in the remembered set, where it would be a root.
        heap.remembered.objects.borrow_mut().retain(|&address| region.is_marked(address));
        heap.remembered.dirty_cards.borrow_mut().retain(|&card| {
            let is_old = region.find_containing_cell(card).is_some_and(|array| region.is_marked(array));
            region.get_card(card).set(is_old);
            is_old
        });
    }
    is_promotion_deferred().then(|| AgingSnapshot {
        previous_survivors,
        mark_words,
        remembered_objects: heap.remembered.objects.borrow().clone(),
        dirty_cards: heap.remembered.dirty_cards.borrow().clone(),
    })
}

/// Records the survivors, and restores the remembered set. Called after marking.
pub(super) fn finish_collection(snapshot: AgingSnapshot) {
    let (heap, region) = (get_heap(), get_region());
    let mut survivors = snapshot.previous_survivors;
    survivors.retain(|&address| region.is_marked(address));
    for (address, word, previous_marks) in snapshot.mark_words {
        let new_marks =
            std::iter::successors(Some(word.get() & !previous_marks), |marks| Some(marks & marks.wrapping_sub(1)));
        survivors.extend(
            new_marks.take_while(|&marks| marks != 0).map(|marks| address + marks.trailing_zeros() as usize * GRANULE),
        );
    }
    *heap.aging.survivors.borrow_mut() = survivors;
    let is_old = |header: &&Header| header.age().get() == Header::OLD;
    snapshot
        .remembered_objects
        .into_iter()
        .map(get_header)
        .filter(is_old)
        .for_each(|header| super::remember_object(header));
    let is_newly_dirty = |&card: &usize| !region.get_card(card).replace(true);
    heap.remembered.dirty_cards.borrow_mut().extend(snapshot.dirty_cards.into_iter().filter(is_newly_dirty));
}
