//! Source text, and the translation of its byte offsets to lines and columns.

use crate::{Constant, Position};
use ruff_python_ast::AtomicNodeIndex;
use ruff_text_size::{TextRange, TextSize};
use std::collections::BTreeMap;

/// Columns in a programmatically built AST are clamped to this value.
const MAX_COLUMN: u32 = 1 << 20;

pub(crate) struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<u32>,
    /// A programmatically built AST has no `text`. `line_numbers` lists the lines that it refers to, and
    /// `attached_constants` holds the values of its literals, by node index.
    line_numbers: Vec<u32>,
    attached_constants: Vec<Constant>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let offsets_after_newlines = text.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
        let line_starts = std::iter::once(0).chain(offsets_after_newlines).collect();
        Source { text, line_starts, line_numbers: Vec::new(), attached_constants: Vec::new() }
    }

    /// Creates a source without text, whose lines are just long enough for `positions`. Returns `None` if the offsets
    /// overflow `u32`.
    pub fn from_positions(positions: impl Iterator<Item = Position>) -> Option<Self> {
        let mut widths = BTreeMap::from([(0, 0), (1, 0)]);
        for (line, column) in
            positions.flat_map(|position| [(position.line, position.column), (position.end_line, position.end_column)])
        {
            let width = widths.entry(line).or_default();
            *width = column.clamp(*width, MAX_COLUMN);
        }
        let (mut line_starts, mut end) = (Vec::new(), 0u32);
        for width in widths.values() {
            line_starts.push(end);
            end = end.checked_add(width + 1)?;
        }
        Some(Source {
            text: "",
            line_starts,
            line_numbers: widths.into_keys().collect(),
            attached_constants: Vec::new(),
        })
    }

    /// Returns the range of `position`, which must have been passed to `from_positions`. Inverse of `get_position`.
    pub fn get_range(&self, position: Position) -> TextRange {
        let to_offset = |line, column: u32| {
            let start = self.line_numbers.binary_search(&line).map_or(0, |index| self.line_starts[index]);
            TextSize::new(start + column.min(MAX_COLUMN))
        };
        TextRange::empty(to_offset(position.line, position.column))
            .cover_offset(to_offset(position.end_line, position.end_column))
    }

    pub fn attach_constant(&mut self, node: &AtomicNodeIndex, value: &Constant) {
        node.set((self.attached_constants.len() as u32).into());
        self.attached_constants.push(value.clone());
    }

    pub fn get_attached_constant(&self, node: &AtomicNodeIndex) -> Option<&Constant> {
        self.attached_constants.get(node.load().as_u32()? as usize)
    }

    /// Returns the text in `range`, or `""` if it is out of bounds, as is possible in a programmatically built AST.
    pub fn get_text(&self, range: TextRange) -> &'a str {
        self.text.get(range.start().to_usize()..range.end().to_usize()).unwrap_or("")
    }

    fn get_line_index(&self, offset: TextSize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset.to_u32()) - 1
    }

    fn get_line_number(&self, index: usize) -> u32 {
        self.line_numbers.get(index).copied().unwrap_or(index as u32 + 1)
    }

    pub fn get_line(&self, offset: TextSize) -> u32 {
        self.get_line_number(self.get_line_index(offset))
    }

    pub fn get_line_start(&self, offset: TextSize) -> TextSize {
        TextSize::new(self.line_starts[self.get_line_index(offset)])
    }

    pub fn is_multiline(&self, range: TextRange) -> bool {
        self.get_line_start(range.end()) > range.start()
    }

    /// Returns the text of the 1-based `line`, without its newline.
    pub fn get_line_text(&self, line: u32) -> &'a str {
        let start = self.line_starts.get((line as usize).wrapping_sub(1));
        start.and_then(|&start| self.text[start as usize..].lines().next()).unwrap_or("")
    }

    /// Returns the offset at which the indentation ends on the line that contains `offset`.
    pub fn get_indentation_end(&self, offset: TextSize) -> TextSize {
        let line_prefix = self.get_text(TextRange::new(self.get_line_start(offset), offset));
        offset - TextSize::of(line_prefix.trim_start())
    }

    pub fn get_position(&self, range: TextRange) -> Position {
        let first_index = self.get_line_index(range.start());
        let ends_on_same_line =
            self.line_starts.get(first_index + 1).is_none_or(|&next_start| range.end().to_u32() < next_start);
        let last_index = if ends_on_same_line { first_index } else { self.get_line_index(range.end()) };
        Position {
            line: self.get_line_number(first_index),
            end_line: self.get_line_number(last_index),
            column: range.start().to_u32() - self.line_starts[first_index],
            end_column: range.end().to_u32() - self.line_starts[last_index],
        }
    }
}
