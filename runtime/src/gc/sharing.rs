//! Keeps the heap's pages shared between a process and its forks.
//!
//! Invariant: an object in a frozen block stays marked, and refers only to frozen objects unless it or the
//! card of that slot is in `FrozenWrites`. A major collection therefore need not visit it.

use super::blocks::Sharing;
use super::heap::{get_heap, get_region};
use super::{CollectionKind, collect};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::cell::RefCell;

/// The addresses of the frozen objects and cards that have been written since they were frozen.
pub(super) struct FrozenWrites {
    pub objects: RefCell<FxHashSet<usize>>,
    pub cards: RefCell<FxHashSet<usize>>,
}

impl FrozenWrites {
    pub const fn new() -> Self {
        FrozenWrites {
            objects: RefCell::new(FxHashSet::with_hasher(FxBuildHasher)),
            cards: RefCell::new(FxHashSet::with_hasher(FxBuildHasher)),
        }
    }
}

/// Returns whether the cell that starts at `address` is frozen.
pub(super) fn is_frozen(address: usize) -> bool {
    get_region().get_block(address).sharing.get() == Sharing::Frozen
}

fn change_sharing(applies_to: impl Fn(Sharing) -> bool, sharing: Sharing) {
    let blocks = get_region().iter_block_starts().map(|start| get_region().get_block(start));
    blocks
        .filter(|block| block.cell_size.get() != 0 && applies_to(block.sharing.get()))
        .for_each(|block| block.sharing.set(sharing));
    get_heap().allocator.borrow_mut().clear_partial_blocks();
}

/// Exempts every existing object from collection, and its block from allocation.
pub fn freeze() {
    // Afterwards every object is marked, and no block is being allocated from.
    collect(CollectionKind::Major);
    change_sharing(|_| true, Sharing::Frozen);
}

pub fn unfreeze() {
    change_sharing(|sharing| sharing == Sharing::Frozen, Sharing::Private);
    get_heap().frozen_writes.objects.take();
    get_heap().frozen_writes.cards.take();
}

/// Stops allocating from the partial blocks that a fork has shared, since each write would copy a page.
pub fn avoid_shared_blocks(is_child: bool) {
    change_sharing(|sharing| is_child && sharing == Sharing::Private, Sharing::Inherited);
}
