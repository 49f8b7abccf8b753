use super::{ALIGNMENT, CHUNK_SIZE, CodeMemory, FREE_RANGES};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Empties the arena and returns a lock that substitutes for the GIL.
fn lock_empty_arena() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    let guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    FREE_RANGES.borrow_mut().clear();
    guard
}

fn install_code(byte: u8, size: usize) -> CodeMemory {
    CodeMemory::new(&vec![byte; size]).unwrap()
}

fn read_code(memory: &CodeMemory) -> &[u8] {
    // SAFETY: arena pages are readable, and `memory` owns these bytes.
    unsafe { std::slice::from_raw_parts(memory.address(), memory.size()) }
}

fn list_free_sizes() -> Vec<usize> {
    FREE_RANGES.borrow().iter().map(|(start, end)| end - start).collect()
}

#[test]
fn code_is_packed_at_aligned_addresses() {
    let _guard = lock_empty_arena();
    let blocks = [1, ALIGNMENT, ALIGNMENT + 1, 1].map(|size| install_code(1, size));
    assert_eq!(blocks.each_ref().map(|block| block.address - blocks[0].address), [0, 1, 2, 4].map(|n| n * ALIGNMENT));
}

#[test]
fn first_free_range_that_fits_is_reused() {
    let _guard = lock_empty_arena();
    let [small, _first_separator, large, _second_separator] = [64, 64, 256, 64].map(|size| install_code(1, size));
    let expected = [large.address, small.address, large.address + 128];
    drop((small, large));
    assert_eq!([128, 64, 128].map(|size| install_code(2, size)).map(|block| block.address), expected);
}

#[test]
fn freed_range_merges_with_both_neighbors() {
    let _guard = lock_empty_arena();
    let [first, second, third, _last] = [64; 4].map(|size| install_code(1, size));
    drop((first, third));
    assert_eq!(list_free_sizes(), [64, 64, CHUNK_SIZE - 256]);
    drop(second);
    assert_eq!(list_free_sizes(), [192, CHUNK_SIZE - 256]);
}

#[test]
fn code_larger_than_a_chunk_grows_the_arena_by_whole_chunks() {
    let _guard = lock_empty_arena();
    let _code = install_code(1, CHUNK_SIZE + 1);
    assert_eq!(list_free_sizes(), [CHUNK_SIZE - ALIGNMENT]);
}

#[test]
fn installing_and_freeing_code_preserves_adjacent_code() {
    let _guard = lock_empty_arena();
    let (mut random, mut live_blocks) = (fastrand::Rng::with_seed(1), Vec::new());
    for step in 0..600 {
        if live_blocks.len() > random.usize(..24) {
            live_blocks.swap_remove(random.usize(..live_blocks.len()));
        } else {
            let code = vec![random.u8(1..); 1 + (random.usize(..20_000) >> random.u32(..8))];
            live_blocks.push((CodeMemory::new(&code).unwrap(), code));
        }
        assert!(live_blocks.iter().all(|(memory, code)| read_code(memory) == code), "step {step}");
    }
    live_blocks.clear();
    assert_eq!(list_free_sizes(), [CHUNK_SIZE]);
}
