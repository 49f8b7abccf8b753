//! Out-of-memory handling.
//!
//! Most allocations cannot report failure. So part of the heap is held in reserve, and under a memory limit so is part
//! of the address space of Rust's allocator. An allocation that would fail uses the reserve, and the next poll raises
//! MemoryError.

use super::collect::{self, CollectionKind};
use super::heap::get_region;
use crate::Vm;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// The memory limit divided by this is the size of the reserve for Rust's allocator.
const NATIVE_RESERVE_DIVISOR: usize = 32;
/// The reserve is allocated in chunks of this size, so that it can be refilled from fragmented free memory.
const RESERVE_CHUNK_SIZE: usize = 64 << 10;

static IS_HEAP_EXHAUSTED: AtomicBool = AtomicBool::new(false);
static IS_NATIVE_MEMORY_EXHAUSTED: AtomicBool = AtomicBool::new(false);
static NATIVE_RESERVE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
/// The size of the reserve in bytes. Zero if there is no memory limit.
static NATIVE_RESERVE_SIZE: AtomicUsize = AtomicUsize::new(0);

#[cold]
pub fn abort_out_of_memory() -> ! {
    crate::system::write_stderr("MemoryError: the heap is full\n");
    std::process::exit(1)
}

/// Retries `attempt` while releasing the heap reserve incrementally, so that some remains for the MemoryError handler.
#[cold]
pub(super) fn retry_with_reserve<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    IS_HEAP_EXHAUSTED.store(true, Relaxed);
    Vm::current().request_poll();
    std::iter::repeat_with(|| get_region().raise_soft_limit())
        .take_while(|&was_raised| was_raised)
        .find_map(|_| attempt())
}

/// Calls `attempt` for a caller that cannot report failure. Falls back to the reserve, then exits the process.
#[inline(always)]
pub fn allocate_or_abort<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    attempt().or_else(|| retry_with_reserve(attempt)).unwrap_or_else(|| abort_out_of_memory())
}

pub(super) fn is_heap_exhausted() -> bool {
    IS_HEAP_EXHAUSTED.load(Relaxed)
}

/// Returns whether a reserve has been used since the last MemoryError, and not only because of uncollected garbage.
/// Called by polls.
pub(crate) fn is_memory_error_pending() -> bool {
    if IS_NATIVE_MEMORY_EXHAUSTED.swap(false, Relaxed) {
        collect::collect(CollectionKind::Major);
        return !refill_native_reserve();
    }
    is_heap_exhausted()
}

/// Clears the exhaustion flags, since one MemoryError reports all failures so far, and ensures headroom for the
/// exception and its handler.
pub(crate) fn prepare_for_memory_error() {
    IS_HEAP_EXHAUSTED.store(false, Relaxed);
    IS_NATIVE_MEMORY_EXHAUSTED.store(false, Relaxed);
    if get_region().is_nearly_full() {
        get_region().raise_soft_limit();
    }
}

fn try_with_capacity<T>(capacity: usize) -> Option<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).ok().map(|()| items)
}

/// Collects if due, then calls `record_external_allocation(bytes)`. For constructors: the allocator checks the
/// collection trigger only once per block, and the small objects of one block can own gigabytes.
pub fn collect_and_record_external_allocation(bytes: usize) {
    collect::collect_if_due();
    super::record_external_allocation(bytes);
}

/// Returns whether a resource limit or strict overcommit may make small allocations fail.
pub fn is_memory_limited() -> bool {
    NATIVE_RESERVE_SIZE.load(Relaxed) != 0
}

/// Returns whether Rust's allocator can allocate `bytes` more. Always true if there is no memory limit.
pub fn has_native_headroom(bytes: usize) -> bool {
    let reserve_size = NATIVE_RESERVE_SIZE.load(Relaxed);
    reserve_size == 0
        || bytes < reserve_size / 2
        || memmap2::MmapOptions::new().len(bytes).no_reserve_swap().map_anon().is_ok()
}

/// Refills the native reserve if it has been released. Returns false if twice its size cannot be allocated.
pub(super) fn refill_native_reserve() -> bool {
    let chunk_count = NATIVE_RESERVE_SIZE.load(Relaxed) / RESERVE_CHUNK_SIZE;
    let Ok(mut reserve) = NATIVE_RESERVE.try_lock() else { return false };
    if reserve.len() < chunk_count
        && let Some(mut chunks) = try_with_capacity(2 * chunk_count)
    {
        chunks.extend((0..2 * chunk_count).map_while(|_| try_with_capacity(RESERVE_CHUNK_SIZE)));
        if chunks.len() == 2 * chunk_count {
            chunks.truncate(chunk_count);
            *reserve = chunks;
        }
    }
    reserve.len() >= chunk_count
}

/// Resizes and refills the native reserve for a memory limit of `limit` bytes.
pub(super) fn resize_native_reserve(limit: Option<usize>) {
    NATIVE_RESERVE_SIZE.store(limit.map_or(0, |limit| limit / NATIVE_RESERVE_DIVISOR), Relaxed);
    _ = NATIVE_RESERVE.try_lock().map(|mut reserve| reserve.clear());
    refill_native_reserve();
}

/// Frees the native reserve if it is larger than `size` bytes, and returns whether it did. Thread-safe.
#[cold]
fn release_native_reserve(size: usize) -> bool {
    let Ok(mut reserve) = NATIVE_RESERVE.try_lock() else { return false };
    // The last chunk stays allocated. Otherwise `free` would return the others to the kernel, which does not grant them
    // again to a process that exceeds its limit.
    let released_count = reserve.len().saturating_sub(1);
    if size >= released_count * RESERVE_CHUNK_SIZE {
        return false;
    }
    reserve.drain(..released_count);
    IS_NATIVE_MEMORY_EXHAUSTED.store(true, Relaxed);
    Vm::request_current_thread_poll();
    true
}

/// The system allocator, with a retry after releasing the native reserve.
pub struct NativeAllocator;

#[inline(always)]
fn with_native_reserve(size: usize, attempt: impl Fn() -> *mut u8) -> *mut u8 {
    match attempt() {
        pointer if pointer.is_null() && release_native_reserve(size) => attempt(),
        pointer => pointer,
    }
}

// SAFETY: all memory is allocated and freed by `System`. A call is retried only after it has failed, and a failed call
// has no side effects.
unsafe impl GlobalAlloc for NativeAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the `GlobalAlloc` contract: `layout` has a nonzero size.
        with_native_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the `GlobalAlloc` contract: `layout` has a nonzero size.
        with_native_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller guarantees that `pointer` was allocated here with `layout`, and that `size` is valid.
        with_native_reserve(size, || unsafe { System.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller guarantees that `pointer` was allocated here with `layout`.
        unsafe { System.dealloc(pointer, layout) }
    }
}
