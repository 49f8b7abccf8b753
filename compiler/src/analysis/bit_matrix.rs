//! A bit matrix: one set of registers per row, in a single allocation.

use crate::Reg;

#[derive(Clone, Debug)]
pub(super) struct BitMatrix {
    words: Vec<u64>,
    words_per_row: usize,
}

impl BitMatrix {
    pub fn new(row_count: usize, register_count: usize) -> Self {
        let words_per_row = register_count.div_ceil(64);
        BitMatrix { words: vec![0; row_count * words_per_row], words_per_row }
    }

    /// Returns an empty set of the same size as a row.
    pub fn create_empty_row(&self) -> Vec<u64> {
        vec![0; self.words_per_row]
    }

    pub fn get_row(&self, row_index: usize) -> &[u64] {
        &self.words[row_index * self.words_per_row..][..self.words_per_row]
    }

    /// Adds the members of `set` to row `row_index`, and returns whether the row changed.
    pub fn union_row(&mut self, row_index: usize, set: &[u64]) -> bool {
        union_bits(&mut self.words[row_index * self.words_per_row..][..self.words_per_row], set)
    }
}

pub(super) fn union_bits(set: &mut [u64], other: &[u64]) -> bool {
    let mut changed = false;
    for (word, other) in set.iter_mut().zip(other) {
        changed |= other & !*word != 0;
        *word |= other;
    }
    changed
}

pub(super) fn test_bit(set: &[u64], reg: Reg) -> bool {
    set.get(usize::from(reg / 64)).is_some_and(|word| word >> (reg % 64) & 1 != 0)
}

/// Sets the bit for `reg` to `is_member`. Does nothing if `reg` is out of range for `set`.
pub(super) fn set_bit(set: &mut [u64], reg: Reg, is_member: bool) {
    if let Some(word) = set.get_mut(usize::from(reg / 64)) {
        *word = *word & !(1 << (reg % 64)) | u64::from(is_member) << (reg % 64);
    }
}
