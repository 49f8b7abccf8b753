//! Inline byte copying, comparison and scanning. Most strings are so short that a C library call would dominate.

/// # Safety
/// `target` must be valid for writes of `source.len()` bytes, and must not overlap `source`.
#[inline(always)]
pub unsafe fn copy_to(target: *mut u8, source: &[u8]) {
    let len = source.len();
    // SAFETY: the caller guarantees that `target` has `len` bytes outside `source`, and each call stays in `0..len`.
    let copy_range = |offset: usize, byte_count: usize| unsafe {
        target.add(offset).copy_from_nonoverlapping(source.as_ptr().add(offset), byte_count)
    };
    let copy_both_ends =
        |byte_count: usize| [0, len - byte_count].into_iter().for_each(|offset| copy_range(offset, byte_count));
    match len {
        1..4 => [0, len / 2, len - 1].into_iter().for_each(|offset| copy_range(offset, 1)),
        4..8 => copy_both_ends(4),
        8..16 => copy_both_ends(8),
        16..=32 => copy_both_ends(16),
        0 => {}
        _ => copy_range(0, len),
    }
}

/// Copies `source` to the start of `target`.
#[inline(always)]
pub fn copy_bytes(target: &mut [u8], source: &[u8]) {
    // SAFETY: `target` is sliced to `source.len()` bytes, and cannot overlap `source` since it is borrowed exclusively.
    unsafe { copy_to(target[..source.len()].as_mut_ptr(), source) }
}

/// Fills `target` with the concatenation of `parts`.
#[inline(always)]
pub fn copy_parts<'a>(mut target: &mut [u8], parts: impl IntoIterator<Item = &'a [u8]>) {
    for part in parts {
        let (chunk, remaining_output) = target.split_at_mut(part.len());
        copy_bytes(chunk, part);
        target = remaining_output;
    }
}

#[inline(always)]
pub fn bytes_equal(left: &[u8], right: &[u8]) -> bool {
    fn get_end_chunks<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    match left.len() {
        len if len != right.len() => false,
        len @ 1..4 => [0, len / 2, len - 1].into_iter().all(|offset| left[offset] == right[offset]),
        4..8 => get_end_chunks::<4>(left) == get_end_chunks::<4>(right),
        8..=16 => get_end_chunks::<8>(left) == get_end_chunks::<8>(right),
        _ => left == right,
    }
}

/// Returns the offset of the first byte that satisfies `predicate`, which should be branch-free.
#[inline(always)]
pub fn find_matching_byte(bytes: &[u8], predicate: impl Fn(u8) -> bool) -> Option<usize> {
    let skipped_len = bytes.as_chunks::<16>().0.iter().take_while(|block| has_no_match(block, &predicate)).count() * 16;
    let tail_has_no_match = match bytes.len() {
        ..4 => false,
        4..8 => ends_have_no_match::<4>(bytes, &predicate),
        8..16 => ends_have_no_match::<8>(bytes, &predicate),
        len => len - skipped_len < 16 && bytes.last_chunk::<16>().is_some_and(|block| has_no_match(block, &predicate)),
    };
    if tail_has_no_match {
        None
    } else {
        bytes[skipped_len..].iter().position(|&byte| predicate(byte)).map(|offset| skipped_len + offset)
    }
}

/// Returns whether no byte of `block` satisfies `predicate`. It has no early exit, so that it is vectorized.
#[inline(always)]
fn has_no_match<const N: usize>(block: &[u8; N], predicate: impl Fn(u8) -> bool) -> bool {
    !block.iter().fold(false, |has_match, &byte| has_match | predicate(byte))
}

#[inline(always)]
fn ends_have_no_match<const N: usize>(bytes: &[u8], predicate: impl Fn(u8) -> bool) -> bool {
    bytes
        .first_chunk::<N>()
        .zip(bytes.last_chunk::<N>())
        .is_some_and(|(first, last)| has_no_match(first, &predicate) & has_no_match(last, &predicate))
}

/// Returns the number of `bytes` that satisfy `predicate`, which should be branch-free.
#[inline(always)]
pub fn count_matching_bytes(bytes: &[u8], predicate: impl Fn(u8) -> bool) -> usize {
    // The count for one block fits in a `u8`, so a vector instruction can add many bytes at once.
    let count_in_block =
        |block: &[u8]| usize::from(block.iter().fold(0u8, |count, &byte| count + u8::from(predicate(byte))));
    let (blocks, remainder) = bytes.as_chunks::<128>();
    blocks.iter().map(|block| count_in_block(block)).sum::<usize>() + count_in_block(remainder)
}
