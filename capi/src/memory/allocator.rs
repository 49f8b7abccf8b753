//! The allocator behind `PyMem_Malloc` and `PyObject_Malloc`: the C library's, with large blocks counted and small ones
//! cached.
//!
//! A collection frees thousands of structs at once, which overflows the C library's own cache. A cached block is still
//! the C library's, so an extension that mixes `PyMem_RawMalloc` with `free` works, as it does on CPython.

use super::pacing::record_native_bytes;
use gantry_runtime::{Global, Vm};
use std::cell::Cell;
use std::ptr::NonNull;

/// Smaller blocks are not counted. The link of each object that Python code sees is charged instead.
const MIN_COUNTED_SIZE: usize = 512;
const MAX_CACHED_BYTES: usize = 4 << 20;
/// The blocks of size class `n` have at least `n * SIZE_STEP + SIZE_OFFSET` bytes. These are the C library's sizes.
const SIZE_STEP: usize = 16;
const SIZE_OFFSET: usize = 8;

/// For each size class, the address of the first cached block, or zero. A block's first word is that of the next.
static FREE_LISTS: Global<[Cell<usize>; MIN_COUNTED_SIZE / SIZE_STEP]> = Global::new([const { Cell::new(0) }; _]);
static CACHED_BYTES: Global<Cell<usize>> = Global::new(Cell::new(0));

#[inline(always)]
pub fn holds_gil() -> bool {
    Vm::get_for_calling_thread().is_some_and(Vm::is_attached)
}

pub(super) fn get_cached_bytes() -> usize {
    CACHED_BYTES.get()
}

/// Returns the usable size of `block`.
#[inline(always)]
fn count_block(block: *mut libc::c_void, sign: isize) -> usize {
    // SAFETY: `block` is null or a live allocation of the C library.
    let size = unsafe { libc::malloc_usable_size(block) };
    if size >= MIN_COUNTED_SIZE {
        record_native_bytes(size as isize * sign);
    }
    size
}

#[inline(always)]
fn finish_allocation(block: *mut libc::c_void) -> Option<NonNull<u8>> {
    count_block(block, 1);
    NonNull::new(block.cast())
}

#[inline(always)]
fn take_cached_block(size: usize) -> Option<NonNull<u8>> {
    let size_class = size.saturating_sub(SIZE_OFFSET).div_ceil(SIZE_STEP).max(1);
    let free_list = holds_gil().then(|| FREE_LISTS.get(size_class))??;
    let block = NonNull::new(std::ptr::with_exposed_provenance_mut::<usize>(free_list.get()))?;
    // SAFETY: a cached block is allocated, and starts with the address of the next.
    free_list.set(unsafe { block.read() });
    CACHED_BYTES.update(|count| count - (size_class + 1) * SIZE_STEP);
    Some(block.cast())
}

/// Thread-safe, like the other public functions of this file.
#[inline]
pub fn allocate_bytes(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: `malloc` accepts any size.
    take_cached_block(size).or_else(|| finish_allocation(unsafe { libc::malloc(size.max(1)) }))
}

#[inline]
pub fn allocate_zeroed(size: usize) -> Option<NonNull<u8>> {
    if size >= MIN_COUNTED_SIZE {
        // SAFETY: `calloc` accepts any size.
        return finish_allocation(unsafe { libc::calloc(1, size) });
    }
    // `calloc` bypasses the thread's cache of small blocks, and the compiler would turn these two calls into it.
    // SAFETY: the block has `size` bytes.
    std::hint::black_box(allocate_bytes(size)).inspect(|block| unsafe { block.write_bytes(0, size) })
}

/// # Safety
/// `block` must be null or a live allocation of this allocator.
pub unsafe fn reallocate_bytes(block: *mut u8, size: usize) -> Option<NonNull<u8>> {
    count_block(block.cast(), -1);
    // SAFETY: the caller guarantees that `block` can be reallocated.
    let new_block = finish_allocation(unsafe { libc::realloc(block.cast(), size.max(1)) });
    if new_block.is_none() {
        count_block(block.cast(), 1);
    }
    new_block
}

/// # Safety
/// `block` must be null or a live allocation of this allocator.
#[inline]
pub unsafe fn free_bytes(block: *mut u8) {
    let size = count_block(block.cast(), -1);
    if (SIZE_STEP + SIZE_OFFSET..MIN_COUNTED_SIZE).contains(&size)
        && holds_gil()
        && CACHED_BYTES.get() < MAX_CACHED_BYTES
    {
        let size_class = (size - SIZE_OFFSET) / SIZE_STEP;
        CACHED_BYTES.update(|count| count + (size_class + 1) * SIZE_STEP);
        // SAFETY: the caller no longer uses the block, which is aligned and has more than one word.
        return unsafe { block.cast::<usize>().write(FREE_LISTS[size_class].replace(block.expose_provenance())) };
    }
    // SAFETY: the caller guarantees that `block` can be freed.
    unsafe { libc::free(block.cast()) }
}

/// Unwraps an allocation for a caller that cannot report failure.
#[inline(always)]
pub fn allocate_or_abort<T>(allocation: Option<T>) -> T {
    allocation.unwrap_or_else(|| gantry_runtime::gc::abort_out_of_memory())
}
