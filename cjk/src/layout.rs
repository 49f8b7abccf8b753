//! The table format, which the build script shares.
//!
//! A code is a sequence of one or two bytes as a big-endian `u16`. A three-byte EUC-JP sequence is represented by its
//! last two bytes, with the high bit of the first cleared.

use std::ops::Range;

/// The number of entries in a block of a trie.
pub const BLOCK_SIZE: usize = 64;
/// A decoded value in this range, which is that of the surrogates, is an index into a table's `long_entries`.
pub const LONG_ENTRIES: Range<u16> = 0xd800..0xe000;
pub const THREE_BYTE_LEAD: u8 = 0x8f;
/// The EUC codes that the 2004 edition of JIS X 0213 added.
pub const ADDITIONS_OF_2004: [u16; 10] =
    [0xaea1, 0xaffe, 0xcfd4, 0xcffe, 0xf4a7, 0xfefa, 0xfefb, 0xfefc, 0xfefd, 0xfefe];

#[inline]
pub fn write_code(code: u16, output: &mut Vec<u8>) {
    match code.to_be_bytes() {
        [0, byte] => output.push(byte),
        [first @ ..0x80, second] => output.extend_from_slice(&[THREE_BYTE_LEAD, first | 0x80, second]),
        pair => output.extend_from_slice(&pair),
    }
}

/// Returns whether `code` is in plane 2 of JIS X 0213, which occupies the rows that JIS X 0212 does not use.
pub fn is_in_plane_2(code: u16) -> bool {
    matches!(code >> 8, 0x21 | 0x23..=0x25 | 0x28 | 0x2c..=0x2f | 0x6e..=0x7e)
}

/// Converts a JIS X 0213 `code` from EUC to Shift JIS.
pub fn convert_to_shift_jis(code: u16) -> u16 {
    let (row, cell) = ((code >> 8 & 0x7f) - 0x20, (code & 0x7f) - 0x20);
    let lead_byte = match (code >= 0x8000, row) {
        (true, ..63) => (row + 0x101) / 2,
        (true, _) => (row + 0x181) / 2,
        (false, ..78) => (row + 0x1df) / 2 - row / 8 * 3,
        (false, _) => (row + 0x19b) / 2,
    };
    lead_byte << 8 | if row % 2 == 1 { cell + 0x3f + u16::from(cell >= 64) } else { cell + 0x9e }
}
