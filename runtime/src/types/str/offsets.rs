//! Conversion between character indices and byte offsets. A non-ASCII string gets a table of every `STRIDE`th offset
//! when it is first indexed. Strings that extend one another in place share the table, whose `used_len` is its entry
//! count.

use crate::ByteArrayStore;
use crate::prelude::*;
use crate::types::text::raw;

const STRIDE: usize = 16;
/// For indices and offsets below this, a linear scan is faster than building the offset table.
const MAX_LINEAR_SCAN_LEN: usize = 96;

#[inline(always)]
fn is_char_start(byte: u8) -> bool {
    byte as i8 >= -0x40
}

#[inline]
pub fn count_chars(bytes: &[u8]) -> usize {
    if bytes.is_ascii() { bytes.len() } else { raw::count_matching_bytes(bytes, is_char_start) }
}

/// Returns the start offset of the character that ends at `offset` in `bytes`.
#[inline(always)]
pub fn find_previous_char_start(bytes: &[u8], offset: usize) -> usize {
    bytes[..offset].iter().rposition(|&byte| is_char_start(byte)).unwrap_or(0)
}

/// Returns the byte offset that is `count` characters after `offset`.
#[inline(always)]
fn skip_chars(bytes: &[u8], mut offset: usize, mut count: usize) -> usize {
    const LOW_BITS: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(&word) = bytes[offset..].first_chunk() {
        let word = u64::from_le_bytes(word);
        // Byte `i` of `prefix_counts` is the number of characters that start in bytes `0..=i` of `word`.
        let prefix_counts = ((!word >> 7 | word >> 6) & LOW_BITS).wrapping_mul(LOW_BITS);
        let Some(remaining_count) = count.checked_sub((prefix_counts >> 56) as usize) else {
            let exceeded_mask = (prefix_counts + (0x7f - count as u64) * LOW_BITS) & LOW_BITS << 7;
            return offset + exceeded_mask.trailing_zeros() as usize / 8;
        };
        (offset, count) = (offset + 8, remaining_count);
    }
    (offset..bytes.len()).filter(|&offset| is_char_start(bytes[offset])).nth(count).unwrap_or(bytes.len())
}

impl Str {
    /// Returns the byte offset of the character at `index`, which must not exceed `len`. Takes constant time.
    #[inline]
    pub fn get_byte_offset(&self, index: usize) -> usize {
        if self.is_ascii() { index } else { self.search_offset(index) }
    }

    fn search_offset(&self, index: usize) -> usize {
        let bytes = self.as_bytes();
        match self.len() - index {
            from_end if from_end <= 4 => {
                (0..from_end).fold(bytes.len(), |offset, _| find_previous_char_start(bytes, offset))
            }
            _ if index < MAX_LINEAR_SCAN_LEN => skip_chars(bytes, 0, index),
            _ => skip_chars(bytes, self.get_offset_table()[index / STRIDE].get() as usize, index % STRIDE),
        }
    }

    #[inline(always)]
    fn get_offset_table(&self) -> &'static [Cell<u32>] {
        let entry_count = self.len().div_ceil(STRIDE);
        let complete_table = self.offsets.get().filter(|table| table.used_len.get() as usize >= entry_count);
        &complete_table.unwrap_or_else(|| self.complete_offset_table(entry_count)).words()[..entry_count]
    }

    #[inline(never)]
    fn complete_offset_table(&self, entry_count: usize) -> Gc<ByteArrayStore> {
        let max_char_count = self.len() + self.get_store().map_or(0, |store| store.capacity() - self.byte_len());
        let table = self.offsets.get().unwrap_or_else(|| ByteArrayStore::new(max_char_count.div_ceil(STRIDE) * 4));
        self.offsets.set(self, Some(table));
        let valid_count = (table.used_len.replace(entry_count as u32) as usize).max(1);
        for pair in table.words()[valid_count - 1..entry_count].windows(2) {
            pair[1].set(skip_chars(self.as_bytes(), pair[0].get() as usize, STRIDE) as u32);
        }
        table
    }

    /// Returns the index of the character that starts at the byte `offset`.
    #[inline]
    pub fn get_char_index(&self, offset: usize) -> usize {
        if self.is_ascii() { offset } else { self.search_index(offset) }
    }

    fn search_index(&self, offset: usize) -> usize {
        let count_from = |start: usize| raw::count_matching_bytes(&self.as_bytes()[start..offset], is_char_start);
        if offset < MAX_LINEAR_SCAN_LEN {
            return count_from(0);
        }
        // Multi-byte characters are usually rare or evenly distributed, so interpolate and then search exponentially.
        let (table, is_before) = (self.get_offset_table(), |start: &Cell<u32>| start.get() as usize <= offset);
        let (estimated_entry, mut radius) = (offset * self.len() / self.byte_len() / STRIDE, 1);
        while table.get(estimated_entry + radius).is_some_and(is_before)
            || !is_before(&table[estimated_entry.saturating_sub(radius)])
        {
            radius *= 4;
        }
        let low = estimated_entry.saturating_sub(radius);
        let entry = low + table[low..table.len().min(estimated_entry + radius)].partition_point(is_before) - 1;
        entry * STRIDE + count_from(table[entry].get() as usize)
    }
}
