//! The heap's address space: one reservation divided into blocks, with side tables for block state, marks and cards.
//!
//! Invariant: an address in `Region::contains` has a `Block` entry, a mark bit and a card, since all the tables are
//! committed along with the blocks. The rest of the reservation is inaccessible, so it counts against neither
//! `RLIMIT_DATA` nor the system's commit limit.

use super::heap::get_region;
use crate::system::remap_as_stack;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};
use std::cell::{Cell, RefCell};

pub const BLOCK_SIZE: usize = 16 << 10;
pub const GRANULE: usize = 16;
pub const CARD_SIZE: usize = 512;
const MARK_WORDS_PER_BLOCK: usize = BLOCK_SIZE / GRANULE / 64;
/// `hard_block_limit` divided by this is the number of blocks held in reserve.
const RESERVE_DIVISOR: usize = 8;
/// Memory is committed in multiples of this.
const COMMIT_UNIT: usize = 1 << 20;
const MIN_COMMIT_STEP: usize = 8 << 20;
/// The bytes that one word of `Region::free_bitmap` covers.
const SPAN_SIZE: usize = 64 * BLOCK_SIZE;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Sharing {
    Private = 0,
    /// The block's pages are probably still shared with the parent process.
    Inherited,
    /// The block is neither swept nor allocated from.
    Frozen,
}

/// Per-block metadata. An all-zero entry describes a free block whose memory is zeroed.
#[repr(C)]
pub struct Block {
    /// The size of each cell, or of the one large object that starts here. Zero if free or inside a large object.
    pub cell_size: Cell<usize>,
    /// For a block inside a large object, the distance in blocks to that object's first block.
    pub distance_to_head: Cell<u32>,
    /// Unmarked cells below this offset were allocated since the last collection; those at or above it are free.
    pub allocated_until: Cell<u16>,
    pub needs_zeroing: Cell<bool>,
    pub sharing: Cell<Sharing>,
}

pub struct Region {
    base: Cell<usize>,
    /// The size of the heap's prefix whose blocks have been allocated at least once since they were committed.
    high_water_mark: Cell<usize>,
    /// The size of the accessible prefix, at least `high_water_mark`.
    committed: Cell<usize>,
    capacity: Cell<usize>,
    /// The maximum heap size, in bytes, under the resource limits.
    requested_limit: Cell<usize>,
    /// `requested_limit`, or more while the blocks that were in use when it was set leave no space for the reserve.
    limit: Cell<usize>,
    /// The bytes that growth must leave available to other allocators, since the heap may never decommit them.
    headroom: Cell<usize>,
    /// `used_block_count` may not exceed `soft_block_limit`, which rises to `hard_block_limit` as the reserve is used.
    used_block_count: Cell<usize>,
    soft_block_limit: Cell<usize>,
    hard_block_limit: Cell<usize>,
    blocks: Cell<*const Block>,
    marks: Cell<*const Cell<u64>>,
    cards: Cell<*const Cell<bool>>,
    /// One bit per block below `high_water_mark`, set if the block is free.
    free_bitmap: RefCell<Vec<u64>>,
    first_free_word: Cell<usize>,
}

/// Returns the sizes of the block, mark and card tables, which follow the `capacity` bytes of blocks in this order.
fn compute_table_sizes(capacity: usize) -> [usize; 3] {
    [capacity / BLOCK_SIZE * size_of::<Block>(), capacity / GRANULE / 8, capacity / CARD_SIZE]
}

/// Returns the size in bytes of `block_count` blocks and their share of the reserve.
fn compute_size_with_reserve(block_count: usize) -> usize {
    (block_count + block_count.div_ceil(RESERVE_DIVISOR - 1)) * BLOCK_SIZE
}

pub fn compute_mapping_size(capacity: usize) -> usize {
    BLOCK_SIZE + capacity + compute_table_sizes(capacity).iter().sum::<usize>()
}

/// # Safety
/// With `MapFlags::FIXED`, nothing may use the range.
unsafe fn map_inaccessible(address: usize, length: usize, flags: MapFlags) -> Option<usize> {
    let flags = flags | MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the caller guarantees that a fixed range is unused. Otherwise the kernel chooses an unused range.
    let start = unsafe { rustix::mm::mmap_anonymous(address as *mut _, length, ProtFlags::empty(), flags) };
    start.ok().map(<*mut _>::expose_provenance)
}

/// Makes the pages that cover `start..end`, a range in the reservation, accessible. Returns false if `mprotect` fails.
fn commit_pages(start: usize, end: usize) -> bool {
    let start = start & !(rustix::param::page_size() - 1);
    // SAFETY: the pages belong to the reservation, and only gain permissions.
    unsafe { rustix::mm::mprotect(start as *mut _, end - start, MprotectFlags::READ | MprotectFlags::WRITE) }.is_ok()
}

/// Returns the highest address up to `address` that is 256 to 512 MiB above a multiple of 4 GiB.
///
/// A 32-bit store to a stack slot that held a pointer leaves a word that the conservative scan may take for a
/// reference. The stored integer is usually small, positive or negative, so the word is near a multiple of 4 GiB, and
/// would retain any large object there. The low 28 bits of `address` are kept, since they are random.
fn choose_heap_address(address: usize) -> usize {
    const MARGIN: usize = 1 << 28;
    address.saturating_sub(MARGIN + address % MARGIN) >> 32 << 32 | MARGIN | (address % MARGIN)
}

/// Reserves `length` bytes, at an address from `choose_heap_address` if that range is unused.
fn map_heap(length: usize) -> Option<usize> {
    // SAFETY: neither mapping is fixed, and nothing refers to the first, which only finds an unused area.
    unsafe {
        let probe = map_inaccessible(0, length, MapFlags::empty())?;
        rustix::mm::munmap(probe as *mut _, length).ok()?;
        map_inaccessible(choose_heap_address(probe), length, MapFlags::empty())
    }
}

/// Reserves address space for `max_capacity` bytes, halving the size until `mmap` succeeds.
pub fn reserve_address_space(max_capacity: usize) {
    let try_map = |capacity: usize| Some((capacity, map_heap(compute_mapping_size(capacity))?));
    let mut capacities = std::iter::successors(Some(max_capacity), |size| Some(size / 2))
        .map(|size| size / COMMIT_UNIT * COMMIT_UNIT)
        .take_while(|&size| size > 0);
    let Some((capacity, start)) = capacities.find_map(try_map) else { super::abort_out_of_memory() };
    let base = start.next_multiple_of(BLOCK_SIZE);
    let [block_table_size, mark_table_size, _] = compute_table_sizes(capacity);
    get_region().base.set(base);
    get_region().capacity.set(capacity);
    get_region().blocks.set((base + capacity) as *const Block);
    get_region().marks.set((base + capacity + block_table_size) as *const Cell<u64>);
    get_region().cards.set((base + capacity + block_table_size + mark_table_size) as *const Cell<bool>);
}

impl Region {
    pub(crate) const fn new() -> Self {
        Region {
            base: Cell::new(0),
            high_water_mark: Cell::new(0),
            committed: Cell::new(0),
            capacity: Cell::new(0),
            requested_limit: Cell::new(0),
            limit: Cell::new(0),
            headroom: Cell::new(0),
            used_block_count: Cell::new(0),
            soft_block_limit: Cell::new(0),
            hard_block_limit: Cell::new(0),
            blocks: Cell::new(std::ptr::null()),
            marks: Cell::new(std::ptr::null()),
            cards: Cell::new(std::ptr::null()),
            free_bitmap: RefCell::new(Vec::new()),
            first_free_word: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base.get()) < self.high_water_mark.get()
    }

    pub fn iter_block_starts(&self) -> impl Iterator<Item = usize> + use<> {
        (self.base.get()..self.base.get() + self.high_water_mark.get()).step_by(BLOCK_SIZE)
    }

    #[inline(always)]
    fn get_offset(&self, address: usize) -> usize {
        debug_assert!(self.contains(address));
        address - self.base.get()
    }

    #[inline(always)]
    pub fn get_block(&self, address: usize) -> &'static Block {
        // SAFETY: `address` is inside the region, and the block table covers the whole region.
        unsafe { &*self.blocks.get().add(self.get_offset(address) / BLOCK_SIZE) }
    }

    /// Returns the mark bitmap of the block at `block_start`.
    #[inline(always)]
    pub fn get_mark_words(&self, block_start: usize) -> &'static [Cell<u64>; MARK_WORDS_PER_BLOCK] {
        // SAFETY: `block_start` is the start of a block in the region, and the mark table covers the whole region.
        unsafe { &*self.marks.get().add(self.get_offset(block_start) / GRANULE / 64).cast() }
    }

    #[inline(always)]
    fn locate_mark_bit(&self, address: usize) -> (&Cell<u64>, u64) {
        let granule = self.get_offset(address) / GRANULE;
        // SAFETY: `address` is inside the region, and the mark table covers the whole region.
        (unsafe { &*self.marks.get().add(granule / 64) }, 1 << (granule % 64))
    }

    #[inline(always)]
    pub fn is_marked(&self, address: usize) -> bool {
        let (word, bit) = self.locate_mark_bit(address);
        word.get() & bit != 0
    }

    /// Sets the mark bit of `address`. Returns true if it was clear.
    #[inline(always)]
    pub fn mark(&self, address: usize) -> bool {
        let (word, bit) = self.locate_mark_bit(address);
        let is_new = word.get() & bit == 0;
        if is_new {
            word.set(word.get() | bit);
        }
        is_new
    }

    pub fn unmark(&self, address: usize) {
        let (word, bit) = self.locate_mark_bit(address);
        word.set(word.get() & !bit);
    }

    /// Returns the offset of the first marked cell at or after `offset` in the block at `block_start`.
    pub fn find_next_marked(&self, block_start: usize, offset: usize) -> Option<usize> {
        let granule = offset / GRANULE;
        let (marks, mut index) = (self.get_mark_words(block_start), granule / 64);
        let mut word = marks[index].get() & !0 << (granule % 64);
        while word == 0 {
            index += 1;
            word = marks.get(index)?.get();
        }
        Some((index * 64 + word.trailing_zeros() as usize) * GRANULE)
    }

    pub fn get_card(&self, address: usize) -> &'static Cell<bool> {
        // SAFETY: `address` is inside the region, and the card table covers the whole region.
        unsafe { &*self.cards.get().add(self.get_offset(address) / CARD_SIZE) }
    }

    /// Returns the start of the marked or newly allocated cell that `address` points into, if any.
    pub fn find_containing_cell(&self, address: usize) -> Option<usize> {
        if !self.contains(address) {
            return None;
        }
        let block_start =
            address / BLOCK_SIZE * BLOCK_SIZE - self.get_block(address).distance_to_head.get() as usize * BLOCK_SIZE;
        let block = self.get_block(block_start);
        let offset = (address - block_start).checked_div(block.cell_size.get())? * block.cell_size.get();
        let is_allocated = offset < BLOCK_SIZE
            && (offset < usize::from(block.allocated_until.get()) || self.is_marked(block_start + offset));
        is_allocated.then_some(block_start + offset)
    }

    /// Limits the heap to `bytes`, including the reserve.
    pub fn set_size_limit(&self, bytes: usize) {
        self.requested_limit.set(bytes.min(self.capacity.get()));
        self.update_size_limit();
        self.soft_block_limit.set(self.get_default_soft_limit());
    }

    /// Moves `limit` towards `requested_limit`. Lowering it leaves a reserve above the blocks in use, without which the
    /// next allocation could not raise MemoryError.
    pub fn update_size_limit(&self) {
        let min_limit = compute_size_with_reserve(self.used_block_count.get() + COMMIT_UNIT / BLOCK_SIZE);
        self.limit.set(self.limit.get().min(min_limit).max(self.requested_limit.get()));
        self.update_block_limits();
    }

    pub fn exceeds_requested_limit(&self) -> bool {
        self.limit.get() > self.requested_limit.get()
    }

    pub fn set_headroom(&self, bytes: usize) {
        self.headroom.set(bytes);
    }

    /// Recomputes `hard_block_limit` from committed memory only, so that the reserve remains usable if a commit fails.
    fn update_block_limits(&self) {
        let previous_limit = self.hard_block_limit.replace(self.limit.get().min(self.committed.get()) / BLOCK_SIZE);
        if self.hard_block_limit.get() != previous_limit {
            self.soft_block_limit.set(self.get_default_soft_limit());
        }
    }

    /// Commits the first `size` bytes and their parts of the side tables. Returns false on failure.
    fn commit_exactly(&self, size: usize) -> bool {
        let (base, committed, capacity) = (self.base.get(), self.committed.get(), self.capacity.get());
        let size = size.next_multiple_of(COMMIT_UNIT).min(capacity);
        if size <= committed {
            return true;
        }
        // The blocks come first, so that a failed request leaves no tables committed.
        if !commit_pages(base + committed, base + size) {
            return false;
        }
        let mut next_table = base + capacity;
        let commit_table = |(index, table_size): (usize, usize)| {
            let table = next_table;
            next_table += table_size;
            commit_pages(table + compute_table_sizes(committed)[index], table + compute_table_sizes(size)[index])
        };
        let has_headroom = super::has_native_headroom(self.headroom.get());
        if !has_headroom || !compute_table_sizes(capacity).into_iter().enumerate().all(commit_table) {
            // SAFETY: these blocks are above `high_water_mark`, so none is in use.
            unsafe { map_inaccessible(base + committed, size - committed, MapFlags::FIXED) };
            return false;
        }
        self.committed.set(size);
        self.update_block_limits();
        true
    }

    /// Like `commit_exactly`, but commits more than `size` if possible, to keep the system call count logarithmic.
    #[cold]
    fn commit(&self, size: usize) -> bool {
        let preferred_size = (size + MIN_COMMIT_STEP.max(size / 8)).min(self.limit.get());
        size <= self.committed.get()
            || preferred_size > size && self.commit_exactly(preferred_size)
            || self.commit_exactly(size)
    }

    /// Commits enough for `block_count` blocks in use and the reserve. Returns whether they fit `soft_block_limit`.
    #[cold]
    fn grow_block_limits(&self, block_count: usize) -> bool {
        if block_count <= self.limit.get() / BLOCK_SIZE {
            self.commit(compute_size_with_reserve(block_count).min(self.limit.get()));
        }
        block_count <= self.soft_block_limit.get()
    }

    /// Decommits the free blocks at the end of the heap, except for `retained_bytes`, for use by other allocators.
    fn decommit_tail(&self, retained_bytes: usize) {
        let mut free_bitmap = self.free_bitmap.borrow_mut();
        let is_used = |index: &usize| free_bitmap[index / 64] >> (index % 64) & 1 == 0;
        let used_size =
            (0..self.high_water_mark.get() / BLOCK_SIZE).rfind(is_used).map_or(0, |index| (index + 1) * BLOCK_SIZE);
        let size = (used_size + used_size / 4 + retained_bytes).next_multiple_of(COMMIT_UNIT);
        let Some(length @ MIN_COMMIT_STEP..) = self.committed.get().checked_sub(size) else { return };
        // SAFETY: the blocks are free.
        if unsafe { map_inaccessible(self.base.get() + size, length, MapFlags::FIXED) }.is_some() {
            self.committed.set(size);
            self.high_water_mark.set(self.high_water_mark.get().min(size));
            free_bitmap.truncate((self.high_water_mark.get() / BLOCK_SIZE).div_ceil(64));
            self.first_free_word.set(self.first_free_word.get().min(free_bitmap.len()));
            self.update_block_limits();
        }
    }

    /// Exempts the free spans from `RLIMIT_DATA` if objects at high addresses keep `committed` well above `limit`. The
    /// spans stay accessible, and `hard_block_limit` still bounds their use.
    fn remap_excess_spans(&self) {
        if self.committed.get() <= self.limit.get() + MIN_COMMIT_STEP {
            return;
        }
        let (mut start, used_end) = (self.base.get(), self.base.get() + self.high_water_mark.get());
        for words in self.free_bitmap.borrow().chunk_by(|left, right| left == right) {
            let end = start + words.len() * SPAN_SIZE;
            if words[0] == !0 {
                // SAFETY: every block in the range is free.
                unsafe { remap_as_stack(start..end.min(used_end)) };
            }
            start = end;
        }
        // SAFETY: no block above `high_water_mark` is in use.
        unsafe { remap_as_stack(used_end..self.base.get() + self.committed.get()) };
    }

    fn get_default_soft_limit(&self) -> usize {
        self.hard_block_limit.get() - self.hard_block_limit.get() / RESERVE_DIVISOR
    }

    /// Releases a quarter of the remaining reserve. Returns false if the reserve is exhausted.
    pub fn raise_soft_limit(&self) -> bool {
        let step = (self.hard_block_limit.get() - self.soft_block_limit.get()).div_ceil(4);
        self.soft_block_limit.set(self.soft_block_limit.get() + step);
        step > 0
    }

    pub fn is_nearly_full(&self) -> bool {
        self.used_block_count.get() + self.hard_block_limit.get() / RESERVE_DIVISOR / 16 > self.soft_block_limit.get()
    }

    /// Restores the full reserve if heap usage is far enough below the default soft limit.
    pub fn restore_soft_limit(&self) {
        if self.used_block_count.get() + self.hard_block_limit.get() / RESERVE_DIVISOR / 4
            < self.get_default_soft_limit()
        {
            self.soft_block_limit.set(self.get_default_soft_limit());
        }
    }

    /// Allocates `count` contiguous blocks at the lowest free address, which keeps the heap compact and the nursery in
    /// cache.
    pub fn allocate_blocks(&self, count: usize) -> Option<usize> {
        if self.used_block_count.get() + count > self.soft_block_limit.get()
            && !self.grow_block_limits(self.used_block_count.get() + count)
        {
            return None;
        }
        let mut free_bitmap = self.free_bitmap.borrow_mut();
        let skipped_word_count =
            free_bitmap[self.first_free_word.get()..].iter().take_while(|word| **word == 0).count();
        self.first_free_word.set(self.first_free_word.get() + skipped_word_count);
        let block_count = self.high_water_mark.get() / BLOCK_SIZE;
        let mut first_index = (self.first_free_word.get() * 64).min(block_count);
        let mut index = first_index;
        while index < block_count && index - first_index < count {
            let word = free_bitmap[index / 64] >> (index % 64);
            if word & 1 == 1 {
                index += word.trailing_ones() as usize;
            } else {
                index = (index + (word.trailing_zeros() as usize).min(64 - index % 64)).min(block_count);
                first_index = index;
            }
        }
        if first_index + count > block_count {
            if count > self.capacity.get() / BLOCK_SIZE - first_index
                || !self.commit((first_index + count) * BLOCK_SIZE)
            {
                return None;
            }
            self.high_water_mark.set((first_index + count) * BLOCK_SIZE);
            free_bitmap.resize((first_index + count).div_ceil(64), 0);
        }
        self.used_block_count.set(self.used_block_count.get() + count);
        (first_index..first_index + count).for_each(|index| free_bitmap[index / 64] &= !(1 << (index % 64)));
        Some(self.base.get() + first_index * BLOCK_SIZE)
    }

    /// Frees the block at `block_start`, or all blocks of the large object that starts there.
    pub fn release_blocks(&self, block_start: usize) {
        let mut free_bitmap = self.free_bitmap.borrow_mut();
        let first_index = self.get_offset(block_start) / BLOCK_SIZE;
        for index in first_index..first_index + self.get_block(block_start).cell_size.get().div_ceil(BLOCK_SIZE) {
            let block = self.get_block(self.base.get() + index * BLOCK_SIZE);
            block.cell_size.set(0);
            block.distance_to_head.set(0);
            block.allocated_until.set(0);
            block.needs_zeroing.set(true);
            block.sharing.set(Sharing::Private);
            free_bitmap[index / 64] |= 1 << (index % 64);
            self.used_block_count.set(self.used_block_count.get() - 1);
        }
        self.first_free_word.set(self.first_free_word.get().min(first_index / 64));
    }

    /// Returns the memory of free blocks to the operating system, except for the lowest `retained_bytes`.
    pub fn decommit_free_blocks(&self, retained_bytes: usize) {
        if super::is_memory_limited() {
            // `retained_bytes` may derive from a peak that preceded the limit.
            self.decommit_tail(retained_bytes.min(self.limit.get() / 2));
            self.remap_excess_spans();
        }
        let free_bitmap = self.free_bitmap.borrow();
        let spans = free_bitmap
            .iter()
            .enumerate()
            .filter(|(_, word)| **word == !0)
            .map(|(word_index, _)| self.base.get() + word_index * SPAN_SIZE);
        for span in spans.skip(retained_bytes / SPAN_SIZE) {
            let iter_zeroing_flags = || {
                (span..span + SPAN_SIZE)
                    .step_by(BLOCK_SIZE)
                    .map(|block_start| &self.get_block(block_start).needs_zeroing)
            };
            if iter_zeroing_flags().any(Cell::get)
                // SAFETY: every block in `span` is free, and private anonymous memory reads as zeros afterwards.
                && unsafe { libc::madvise(span as *mut _, SPAN_SIZE, libc::MADV_DONTNEED) } == 0
            {
                iter_zeroing_flags().for_each(|needs_zeroing| needs_zeroing.set(false));
            }
        }
    }
}

/// Returns the offset in bytes of `object` from the start of the heap, or `None` for a tagged value or a singleton.
#[inline(always)]
pub fn get_heap_offset(object: crate::Value) -> Option<usize> {
    let address = object.bits() as usize;
    (object.is_object() && get_region().contains(address)).then(|| address - get_region().base.get())
}
