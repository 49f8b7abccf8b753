use super::*;
use crate::testing::run_on_vm;

/// A block that the collector does not own, whose cells are marked by the test. No test collects while it exists.
struct TestBlock {
    start: usize,
}

impl TestBlock {
    fn new(cell_size: usize, marked_indices: impl IntoIterator<Item = usize>) -> TestBlock {
        let start = get_region().allocate_blocks(1).unwrap();
        get_region().get_block(start).cell_size.set(cell_size);
        marked_indices.into_iter().for_each(|index| _ = get_region().mark(start + index * cell_size));
        TestBlock { start }
    }

    /// Sweeps the block with a new allocator. Returns the idle bytes, and whether the block is queued for reuse.
    fn sweep(&self, is_major: bool) -> (usize, bool) {
        let size_classes = std::array::from_fn(|_| SizeClass { current_block: 0, partial_blocks: Vec::new() });
        let mut allocator = Allocator { size_classes, active_blocks: Vec::new() };
        let size_class = get_size_class(get_region().get_block(self.start).cell_size.get());
        let idle_bytes = allocator.sweep_block(self.start, is_major);
        (idle_bytes, allocator.size_classes[size_class].partial_blocks == [self.start])
    }
}

impl Drop for TestBlock {
    fn drop(&mut self) {
        get_region().get_mark_words(self.start).iter().for_each(|word| word.set(0));
        get_region().release_blocks(self.start);
    }
}

#[test]
fn each_size_gets_the_smallest_class_that_fits() {
    for size in 0..=MAX_SMALL_SIZE {
        let expected = CLASS_SIZES.into_iter().filter(|&class_size| class_size >= size).min();
        assert_eq!(Some(round_up_to_cell_size(size)), expected, "size {size}");
    }
}

#[test]
fn size_classes_are_aligned_and_waste_little_of_a_block() {
    for cell_size in CLASS_SIZES {
        assert!(cell_size.is_multiple_of(GRANULE) && BLOCK_SIZE % cell_size <= BLOCK_SIZE / 50, "{cell_size}");
    }
}

#[test]
fn free_runs_are_exactly_the_gaps_between_marked_cells() {
    run_on_vm(|_| {
        let mut random = fastrand::Rng::with_seed(1);
        for (cell_size, percentage) in
            CLASS_SIZES.into_iter().flat_map(|size| [0, 2, 50, 100].map(|percentage| (size, percentage)))
        {
            let is_marked: Vec<_> = (0..BLOCK_SIZE / cell_size).map(|_| random.u32(..100) < percentage).collect();
            let block = TestBlock::new(cell_size, (0..is_marked.len()).filter(|&index| is_marked[index]));
            let (mut expected, mut address) = (Vec::new(), block.start);
            for cells in is_marked.chunk_by(|left, right| left == right) {
                let end = address + cells.len() * cell_size;
                expected.extend((!cells[0]).then_some((address, end)));
                address = end;
            }
            let runs = std::iter::from_fn(|| claim_run(block.start, cell_size)).take(BLOCK_SIZE);
            assert_eq!(runs.collect::<Vec<_>>(), expected, "cell size {cell_size}, {percentage}% marked");
        }
    });
}

#[test]
fn claiming_a_run_zeroes_it_and_preserves_the_survivors() {
    run_on_vm(|_| {
        let block = TestBlock::new(48, [0, 3]);
        fill_memory(block.start, BLOCK_SIZE, 0xff);
        block.sweep(true);
        claim_run(block.start, 48).unwrap();
        // SAFETY: the test owns the block, and does not write to it after this.
        let bytes = unsafe { std::slice::from_raw_parts(block.start as *const u8, 4 * 48) };
        assert_eq!(bytes, [[0xff; 48], [0; 48], [0; 48], [0xff; 48]].as_flattened());
    });
}

#[test]
fn sweep_frees_a_block_without_survivors() {
    run_on_vm(|_| {
        let block = TestBlock::new(64, []);
        assert_eq!(block.sweep(false), (0, false));
        assert_eq!(TestBlock::new(64, []).start, block.start);
    });
}

#[test]
fn sweep_reuses_a_block_that_is_at_most_three_quarters_full() {
    run_on_vm(|_| {
        assert_eq!(TestBlock::new(64, 0..192).sweep(false), (0, true));
        assert_eq!(TestBlock::new(64, 0..193).sweep(false), (0, false));
    });
}

#[test]
fn fragmented_block_is_idle_until_a_major_collection() {
    run_on_vm(|_| {
        let block = TestBlock::new(64, (0..256).step_by(2));
        assert_eq!(block.sweep(false), (BLOCK_SIZE / 2, false));
        assert_eq!(block.sweep(true), (0, true));
    });
}

#[test]
fn interior_pointers_resolve_to_their_cell() {
    run_on_vm(|_| {
        for size in [16, 100, MAX_SMALL_SIZE, MAX_SMALL_SIZE + 1, 3 * BLOCK_SIZE + 16] {
            let cell = allocate(size).addr();
            for offset in [0, size / 2, size - 1] {
                assert_eq!(
                    get_region().find_containing_cell(cell + offset),
                    Some(cell),
                    "size {size}, offset {offset}"
                );
            }
        }
    });
}

#[test]
fn unallocated_part_of_a_released_run_is_not_a_cell() {
    run_on_vm(|_| {
        let (run, cell_size) = (&get_heap().free_runs[get_size_class(32)], get_free_run(32).1);
        let mut cell = allocate(cell_size).addr();
        while run.cursor.get() == run.limit.get() {
            cell = allocate(cell_size).addr();
        }
        get_heap().allocator.borrow_mut().release_free_runs();
        assert_eq!(get_region().find_containing_cell(cell), Some(cell));
        assert_eq!(get_region().find_containing_cell(cell + cell_size), None);
    });
}

#[test]
fn allocation_larger_than_the_heap_fails() {
    run_on_vm(|_| assert_eq!([1 << 60, usize::MAX].map(try_allocate), [None, None]));
}
