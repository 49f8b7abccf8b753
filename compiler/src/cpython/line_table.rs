//! The encoding of `co_linetable`. `co_exceptiontable` uses the same flag bits.

use crate::Position;

/// The bit that marks the first byte of an entry, in both tables.
pub const ENTRY_BIT: u8 = 0x80;
/// The continuation bit of a varint's byte. The 6 bits below it are data.
pub const CONTINUATION_BIT: u8 = 0x40;
pub const DATA_MASK: u8 = CONTINUATION_BIT - 1;
pub const MAX_ENTRY_WORDS: u32 = 8;

// The kinds of line table entry. Each kind below `FIRST_ONE_LINE_KIND` packs two columns on the current line.
const FIRST_ONE_LINE_KIND: u8 = 10;
pub const NO_COLUMNS_KIND: u8 = 13;
pub const LONG_KIND: u8 = 14;
pub const NO_LOCATION_KIND: u8 = 15;

fn read_varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut number = 0;
    for shift in (0..u32::BITS).step_by(6) {
        let byte = bytes.next()?;
        number |= u32::from(byte & DATA_MASK) << shift;
        if byte & CONTINUATION_BIT == 0 {
            return Some(number);
        }
    }
    None
}

/// Reads one line table entry and updates `line`. Returns its word count and position, or `None` if it is incomplete.
fn read_line_entry(bytes: &mut impl Iterator<Item = u8>, line: &mut u32) -> Option<(usize, Option<Position>)> {
    let header = bytes.next()?;
    let (kind, word_count) = (header >> 3 & 15, usize::from(header & 7) + 1);
    if let NO_COLUMNS_KIND | LONG_KIND = kind {
        let delta = read_varint(bytes)?;
        *line = if delta & 1 == 0 { line.saturating_add(delta >> 1) } else { line.saturating_sub(delta >> 1) };
    }
    let (extra_line_count, column, end_column) = match kind {
        NO_LOCATION_KIND => return Some((word_count, None)),
        NO_COLUMNS_KIND => return Some((word_count, Some(Position { line: *line, ..Position::default() }))),
        LONG_KIND => {
            (read_varint(bytes)?, read_varint(bytes)?.saturating_sub(1), read_varint(bytes)?.saturating_sub(1))
        }
        FIRST_ONE_LINE_KIND.. => {
            *line = line.saturating_add((kind - FIRST_ONE_LINE_KIND).into());
            (0, bytes.next()?.into(), bytes.next()?.into())
        }
        _ => {
            let columns = bytes.next()?;
            let column = u32::from(kind << 3 | columns >> 4 & 7);
            (0, column, column + u32::from(columns & 15))
        }
    };
    Some((
        word_count,
        Some(Position { line: *line, end_line: line.saturating_add(extra_line_count), column, end_column }),
    ))
}

/// Iterates over the position of each 2-byte word of the code. One that has no columns also has no `end_line`.
pub fn iter_word_positions(table: &[u8], first_line: u32) -> impl Iterator<Item = Option<Position>> {
    let (mut bytes, mut line) = (table.iter().copied(), first_line);
    let entries = std::iter::from_fn(move || read_line_entry(&mut bytes, &mut line));
    entries.flat_map(|(word_count, position)| std::iter::repeat_n(position, word_count))
}
