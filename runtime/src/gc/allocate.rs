//! Bump allocation through the free runs of size-class blocks. Every allocated cell is zeroed.

use super::blocks::{BLOCK_SIZE, GRANULE, Sharing};
use super::collect::{self, CollectionKind};
use super::heap::{get_heap, get_region};
use super::{allocation_observer, out_of_memory, pacing};
use std::cell::Cell;
use std::ops::Range;

pub const MAX_SMALL_SIZE: usize = 8192;
const LINEAR_CLASS_COUNT: usize = 16;
const CLASS_SIZES: [usize; 31] = [
    16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 320, 384, 448, 544, 672, 816, 1088, 1360,
    1632, 2048, 2720, 3264, 4096, 5456, 8192,
];
const MIN_AVERAGE_RUN_SIZE: usize = 256;
/// The maximum run length in stress mode. Short runs let nearly any allocation trigger a collection.
const STRESS_RUN_CELLS: usize = 3;

/// The range of free cells that one size class allocates from. Compiled code bumps `cursor` inline.
#[repr(C)]
pub struct FreeRun {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
}

struct SizeClass {
    /// The address of the block that contains the current free run, or zero.
    current_block: usize,
    /// Blocks with free cells between survivors.
    partial_blocks: Vec<usize>,
}

pub(super) struct Allocator {
    size_classes: [SizeClass; CLASS_SIZES.len()],
    /// Addresses of the blocks and large objects that have been allocated from since the last collection.
    pub active_blocks: Vec<usize>,
}

pub(super) type FreeRuns = [FreeRun; CLASS_SIZES.len()];

#[inline(always)]
fn get_size_class(size: usize) -> usize {
    match size <= LINEAR_CLASS_COUNT * GRANULE {
        true => size.saturating_sub(1) / GRANULE,
        false => CLASS_SIZES.partition_point(|&class_size| class_size < size),
    }
}

/// Returns the address of the free run for objects of `size` bytes, and its cell size. `size` must not exceed
/// `MAX_SMALL_SIZE`. Does not need the GIL.
pub fn get_free_run(size: usize) -> (*const FreeRun, usize) {
    // SAFETY: the run is not accessed.
    let runs = unsafe { &crate::state::RUNTIME.get_unchecked().heap.free_runs };
    (&runs[get_size_class(size)], CLASS_SIZES[get_size_class(size)])
}

/// Returns the number of bytes actually allocated for an object of `size` bytes.
#[inline]
pub(super) fn round_up_to_cell_size(size: usize) -> usize {
    if size <= MAX_SMALL_SIZE { CLASS_SIZES[get_size_class(size)] } else { size }
}

/// Allocates infallibly, for a `size` that the program does not control. If the heap is full, uses the reserve, and the
/// next poll raises MemoryError.
#[inline(always)]
pub fn allocate(size: usize) -> *mut u8 {
    try_allocate(size).unwrap_or_else(|| allocate_from_reserve(size))
}

#[cold]
#[inline(never)]
fn allocate_from_reserve(size: usize) -> *mut u8 {
    out_of_memory::allocate_or_abort(|| try_allocate(size))
}

#[inline(always)]
pub fn try_allocate(size: usize) -> Option<*mut u8> {
    if size > MAX_SMALL_SIZE {
        return allocate_large(size, 0..0);
    }
    let size_class = get_size_class(size);
    let run = &get_heap().free_runs[size_class];
    if run.cursor.get() == run.limit.get() && !refill_free_run(size) {
        return None;
    }
    let cell_size =
        if size <= LINEAR_CLASS_COUNT * GRANULE { (size_class + 1) * GRANULE } else { CLASS_SIZES[size_class] };
    Some(std::ptr::with_exposed_provenance_mut(run.cursor.replace(run.cursor.get() + cell_size)))
}

/// Adds `bytes` of off-heap memory, owned by a new object, to the allocation count that triggers collections.
/// The object's `trace` should pass the same size to `Tracer::report_external_bytes`.
pub fn record_external_allocation(bytes: usize) {
    pacing::record_allocation(bytes);
}

/// Collects if due and calls `attempt`. If that fails, retries once after a major collection.
fn try_with_collection<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    collect::collect_if_due();
    attempt().or_else(|| {
        // If a MemoryError is already pending, a major collection for each allocation would only delay it.
        if !out_of_memory::is_heap_exhausted() {
            collect::collect(CollectionKind::Major);
        }
        attempt()
    })
}

#[cold]
#[inline(never)]
fn refill_free_run(size: usize) -> bool {
    let size_class = get_size_class(size);
    // Runs between survivors are short and numerous, so the collection trigger is checked only when changing blocks.
    let same_block_run = if pacing::is_stress_mode() || allocation_observer::is_installed() {
        None
    } else {
        claim_adjacent_run(get_heap().free_runs[size_class].limit.get(), CLASS_SIZES[size_class])
    };
    let attempt = || get_heap().allocator.borrow_mut().claim_next_run(size_class);
    let Some((start, end)) =
        same_block_run.or_else(|| try_with_collection(attempt)).or_else(|| out_of_memory::retry_with_reserve(attempt))
    else {
        return false;
    };
    get_heap().free_runs[size_class].cursor.set(start);
    get_heap().free_runs[size_class].limit.set(end);
    pacing::record_allocation(end - start);
    allocation_observer::notify_allocation(start, size);
    true
}

/// Like `try_allocate`, but the bytes at the offsets `data_range` may have any value. The collector must not scan them.
#[inline(always)]
pub(crate) fn try_allocate_for_data(size: usize, data_range: Range<usize>) -> Option<*mut u8> {
    if size > MAX_SMALL_SIZE { allocate_large(size, data_range) } else { try_allocate(size) }
}

#[inline(never)]
fn allocate_large(requested_size: usize, data_range: Range<usize>) -> Option<*mut u8> {
    let size = requested_size.checked_next_multiple_of(GRANULE)?;
    let start = try_with_collection(|| get_region().allocate_blocks(size.div_ceil(BLOCK_SIZE)))?;
    for (distance, offset) in (0..size).step_by(BLOCK_SIZE).enumerate() {
        let block = get_region().get_block(start + offset);
        block.distance_to_head.set(distance as u32);
        if block.needs_zeroing.get() {
            let end = size.min(offset + BLOCK_SIZE);
            for range in [offset..end.min(data_range.start), offset.max(data_range.end)..end] {
                fill_memory(start + range.start.min(end - 1), range.len(), 0);
            }
        }
    }
    get_region().get_block(start).cell_size.set(size);
    get_region().get_block(start).allocated_until.set(1);
    get_heap().allocator.borrow_mut().active_blocks.push(start);
    pacing::record_allocation(size);
    allocation_observer::notify_allocation(start, requested_size);
    Some(std::ptr::with_exposed_provenance_mut(start))
}

#[inline(always)]
pub(super) fn fill_memory(start: usize, length: usize, byte: u8) {
    debug_assert!(get_region().contains(start));
    // SAFETY: callers pass a range of free cells inside the region.
    unsafe { (start as *mut u8).write_bytes(byte, length) }
}

/// Claims and zeroes the next free run in the block of the previous run, whose exclusive end is `previous_end`.
#[inline(always)]
fn claim_adjacent_run(previous_end: usize, cell_size: usize) -> Option<(usize, usize)> {
    claim_run(previous_end.checked_sub(1)? / BLOCK_SIZE * BLOCK_SIZE, cell_size).inspect(|_| pacing::record_short_run())
}

#[inline(always)]
fn claim_run(block_start: usize, cell_size: usize) -> Option<(usize, usize)> {
    let block = get_region().get_block(block_start);
    let mut offset = usize::from(block.allocated_until.get());
    while offset + cell_size <= BLOCK_SIZE && get_region().is_marked(block_start + offset) {
        offset += cell_size;
    }
    if offset + cell_size > BLOCK_SIZE {
        return None;
    }
    let mut end =
        get_region().find_next_marked(block_start, offset).unwrap_or_else(|| BLOCK_SIZE / cell_size * cell_size);
    if allocation_observer::is_installed() {
        end = offset + cell_size;
    } else if pacing::is_stress_mode() {
        end = end.min(offset + STRESS_RUN_CELLS * cell_size);
    }
    block.allocated_until.set(end as u16);
    if block.needs_zeroing.get() {
        fill_memory(block_start + offset, end - offset, 0);
    }
    Some((block_start + offset, block_start + end))
}

impl Allocator {
    pub(crate) const fn new() -> Self {
        Allocator {
            size_classes: [const { SizeClass { current_block: 0, partial_blocks: Vec::new() } }; CLASS_SIZES.len()],
            active_blocks: Vec::new(),
        }
    }

    fn claim_next_run(&mut self, size_class: usize) -> Option<(usize, usize)> {
        let cell_size = CLASS_SIZES[size_class];
        loop {
            let block_start = self.size_classes[size_class].current_block;
            if let Some(run) = (block_start != 0).then(|| claim_run(block_start, cell_size)).flatten() {
                return Some(run);
            }
            let next_block =
                self.size_classes[size_class].partial_blocks.pop().or_else(|| get_region().allocate_blocks(1))?;
            get_region().get_block(next_block).cell_size.set(cell_size);
            self.size_classes[size_class].current_block = next_block;
            self.active_blocks.push(next_block);
        }
    }

    /// Releases the unused part of each size class's current run, so that `allocated_until` is exact.
    pub fn release_free_runs(&mut self) {
        for (size_class, run) in self.size_classes.iter_mut().zip(get_heap().free_runs.iter()) {
            if size_class.current_block != 0 && run.cursor.get() != run.limit.get() {
                get_region()
                    .get_block(size_class.current_block)
                    .allocated_until
                    .set((run.cursor.get() - size_class.current_block) as u16);
            }
            size_class.current_block = 0;
            run.cursor.set(0);
            run.limit.set(0);
        }
    }

    pub fn clear_partial_blocks(&mut self) {
        self.size_classes.iter_mut().for_each(|size_class| size_class.partial_blocks.clear());
    }

    /// Frees the block if it has no marked cells, or adds it to `partial_blocks` if it is sparse enough. Its free cells
    /// are found lazily by `claim_next_run`.
    ///
    /// Dead old objects accumulate in blocks that minor collections keep reusing, until each run is one or two cells.
    /// Such a block is not reused before the next major collection. Returns the free bytes that this leaves idle.
    pub fn sweep_block(&mut self, block_start: usize, is_major: bool) -> usize {
        let block = get_region().get_block(block_start);
        let cell_size = block.cell_size.get();
        let live_cell_count =
            get_region().get_mark_words(block_start).iter().map(|word| word.get().count_ones() as usize).sum::<usize>();
        block.allocated_until.set(0);
        block.needs_zeroing.set(true);
        // Allocating in an inherited block copies its pages, which costs more than a few free cells save.
        let max_live_bytes = if block.sharing.get() == Sharing::Private { BLOCK_SIZE * 3 / 4 } else { BLOCK_SIZE / 4 };
        if live_cell_count == 0 {
            get_region().release_blocks(block_start);
        } else if cell_size <= MAX_SMALL_SIZE && live_cell_count * cell_size <= max_live_bytes {
            let get_run_boundaries =
                |word: &Cell<u64>| word.get() & !word.get().unbounded_shr((cell_size / GRANULE) as u32);
            let run_count = get_region()
                .get_mark_words(block_start)
                .iter()
                .map(|word| get_run_boundaries(word).count_ones() as usize)
                .sum::<usize>();
            let free_bytes = BLOCK_SIZE - live_cell_count * cell_size;
            if !is_major && free_bytes < run_count * MIN_AVERAGE_RUN_SIZE && !pacing::is_stress_mode() {
                return free_bytes;
            }
            self.size_classes[get_size_class(cell_size)].partial_blocks.push(block_start);
        }
        0
    }
}

#[cfg(test)]
mod tests;
