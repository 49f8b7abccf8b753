//! Lookup in the two-level tries that the build script generates. Zero marks an unmapped entry.

use crate::layout::{BLOCK_SIZE, LONG_ENTRIES};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

pub struct Table {
    /// The block indexes of the trie from a code to its character.
    characters: &'static [u16],
    /// Each entry is a supplementary character followed by zero, or two characters.
    long_entries: &'static [[u32; 2]],
    /// The block indexes of the trie from a character to its code.
    codes: &'static [u16],
    /// The sorted pairs of characters that encode as one code.
    pairs: &'static [([u32; 2], u16)],
}

#[inline]
fn look_up_trie(block_indexes: &[u16], key: usize) -> Option<u16> {
    let block = &BLOCKS[usize::from(*block_indexes.get(key / BLOCK_SIZE)?)];
    Some(block[key % BLOCK_SIZE]).filter(|&value| value != 0)
}

impl Table {
    /// Appends the text of `code` to `output`. Returns false if `code` is unmapped.
    #[inline]
    pub fn decode(&self, code: u16, output: &mut String) -> bool {
        let Some(value) = look_up_trie(self.characters, code.into()) else { return false };
        match char::from_u32(value.into()) {
            Some(character) => output.push(character),
            None => {
                let entry = self.long_entries[usize::from(value - LONG_ENTRIES.start)];
                output.extend(entry.into_iter().filter(|&character| character != 0).filter_map(char::from_u32));
            }
        }
        true
    }

    #[inline]
    pub fn encode(&self, character: u32) -> Option<u16> {
        look_up_trie(self.codes, character as usize)
    }

    /// Returns whether `character` is the first of a pair that encodes as one code.
    #[inline]
    pub fn starts_pair(&self, character: u32) -> bool {
        self.pairs.last().is_some_and(|(pair, _)| character <= pair[0])
            && self.pairs.binary_search_by_key(&character, |(pair, _)| pair[0]).is_ok()
    }

    pub fn encode_pair(&self, pair: [u32; 2]) -> Option<u16> {
        Some(self.pairs[self.pairs.binary_search_by_key(&pair, |&(pair, _)| pair).ok()?].1)
    }
}
