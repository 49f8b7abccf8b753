//! `co_linetable` and `co_exceptiontable`, in CPython's formats.

use super::{Span, Wordcode};
use gantry_compiler::cpython::line_table::*;
use gantry_compiler::{CodeUnit, Position};

fn write_varint(table: &mut Vec<u8>, mut number: u64) {
    while number > DATA_MASK.into() {
        table.push(CONTINUATION_BIT | number as u8 & DATA_MASK);
        number >>= 6;
    }
    table.push(number as u8);
}

impl Wordcode {
    pub fn encode_line_table(&self, unit: &CodeUnit) -> Vec<u8> {
        let (mut table, mut line) = (Vec::new(), unit.first_line);
        for Span { offsets, position, .. } in self.get_located_spans(unit) {
            let kind = position
                .map_or(NO_LOCATION_KIND, |position| if position.is_synthetic() { NO_COLUMNS_KIND } else { LONG_KIND });
            for start in offsets.clone().step_by(2 * MAX_ENTRY_WORDS as usize) {
                let word_count = ((offsets.end - start) / 2).min(MAX_ENTRY_WORDS);
                table.push(ENTRY_BIT | kind << 3 | (word_count - 1) as u8);
                let Some(position) = position else { continue };
                write_varint(
                    &mut table,
                    u64::from(position.line.abs_diff(line)) << 1 | u64::from(position.line < line),
                );
                line = position.line;
                if kind == LONG_KIND {
                    write_varint(&mut table, position.end_line.saturating_sub(line).into());
                    write_varint(&mut table, u64::from(position.column) + 1);
                    write_varint(&mut table, u64::from(position.end_column) + 1);
                }
            }
        }
        table
    }

    /// Returns the position that the line table `table` assigns to each instruction of `unit`.
    pub fn decode_line_table(&self, unit: &CodeUnit, table: &[u8]) -> Vec<Position> {
        let positions: Vec<_> = iter_word_positions(table, unit.first_line).take(self.bytes.len() / 2).collect();
        let instructions = self.anchors.iter().zip(&unit.positions);
        instructions
            .map(|(anchors, old_position)| {
                let position = positions.get(anchors.operation as usize / 2).copied().flatten().unwrap_or_default();
                if old_position.is_synthetic() {
                    Position { line: position.line, ..Position::default() }
                } else {
                    Position { end_line: position.end_line.max(position.line), ..position }
                }
            })
            .collect()
    }

    pub fn encode_exception_table(&self, unit: &CodeUnit) -> Vec<u8> {
        let find_target = |span: &Span| Some(unit.find_handler(span.pc?)?.target);
        let mut table = Vec::new();
        for spans in self.spans.chunk_by(|first, second| find_target(first) == find_target(second)) {
            let Some(target) = find_target(&spans[0]) else { continue };
            let (start, end) = (spans[0].offsets.start, spans[spans.len() - 1].offsets.end);
            let entry_index = table.len();
            // The last field is the stack depth. Unlike the line table's, these varints are big-endian.
            for number in [start / 2, (end - start) / 2, self.anchors[target as usize].start / 2, 0] {
                let leading_shifts = (1..=number.checked_ilog2().unwrap_or(0) / 6).rev().map(|index| index * 6);
                table.extend(leading_shifts.map(|shift| CONTINUATION_BIT | (number >> shift) as u8 & DATA_MASK));
                table.push(number as u8 & DATA_MASK);
            }
            table[entry_index] |= ENTRY_BIT;
        }
        table
    }
}
