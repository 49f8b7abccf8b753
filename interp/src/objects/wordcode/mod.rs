//! A translation of a `CodeUnit` to CPython 3.14's instruction format, which provides `co_code` and offsets into it.
//!
//! Gantry never executes the wordcode, and builds it only when a program requests it. Tools read its names, constants,
//! lines and control flow. It has CPython's encoding, but not the instruction sequence that CPython's compiler selects.
//!
//! Code that was translated from CPython's bytecode has that bytecode as its wordcode instead.
//!
//! A synthetic instruction has the line of the path that reached it. One that paths from several lines reach, such as
//! an implicit `return None`, has a copy for each line, so an offset depends on both a `Pc` and a line.

mod layout;
mod operations;
mod stack;
pub(super) mod tables;
pub(super) mod variables;

use gantry_compiler::cpython::{Anchors, Branch, OffsetMap, line_table, opcode};
use gantry_compiler::{CodeUnit, Helper, Instr, Pc, Position};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The line of an instruction that belongs to no source line.
pub const NO_LINE: u32 = 0;

/// The distances in bytes from the `SEND` of a `Delegate` to its `YIELD_VALUE`, `RESUME` and `END_SEND`.
const DELEGATE_DISTANCES: [u32; 3] = [4, 6, 10];

/// Selects one of the offsets in the translation of an instruction.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    /// The first opcode, which usually loads an operand.
    Start,
    /// The opcode that performs the operation.
    Operation,
    /// The opcode that receives the operation's result.
    Result,
    Yield,
    Resume,
    Offset(u32),
}

/// Consecutive offsets that have the same source position and come from the same instruction.
pub(super) struct Span {
    pub offsets: Range<u32>,
    pub position: Option<Position>,
    pc: Option<Pc>,
}

pub struct Wordcode {
    pub bytes: Vec<u8>,
    /// The offset of the first `RESUME`.
    entry_offset: u32,
    /// Indexed by `Pc`.
    anchors: Vec<Anchors>,
    /// The copies of synthetic instructions, keyed by `Pc` and line.
    copies: FxHashMap<(Pc, u32), Anchors>,
    spans: Vec<Span>,
    /// Sorted by `pc`.
    pub branches: Vec<Branch>,
}

/// Returns the source position of the entry point of `unit`, which precedes its first instruction.
pub fn get_entry_position(unit: &CodeUnit) -> Position {
    let line = if unit.name == "<module>" { 0 } else { unit.first_line };
    Position { line, end_line: unit.first_line, column: 0, end_column: 0 }
}

/// Returns whether `instruction` and the synthetic instructions that follow it have `NO_LINE`, on every path.
pub fn discards_line(instruction: &Instr) -> bool {
    matches!(instruction, Instr::Helper { helper: Helper::MergeExceptionGroups, .. })
}

/// Returns the `EndAsyncFor` of the loop whose next item the `Delegate` at `pc` awaits, if it awaits one.
fn find_async_for_exit(unit: &CodeUnit, pc: Pc) -> Option<Pc> {
    let target = unit.find_handler(pc)?.target;
    matches!(unit.instructions[target as usize], Instr::Helper { helper: Helper::EndAsyncFor, .. }).then_some(target)
}

impl Wordcode {
    /// `unit` must be valid, as `gantry_compiler::verify` defines it.
    pub fn from_unit(unit: &CodeUnit) -> Wordcode {
        layout::translate_unit(unit)
    }

    /// Describes `bytes` and `line_table`, the CPython bytecode that `unit` was translated from.
    pub fn from_original(unit: &CodeUnit, bytes: &[u8], line_table: &[u8], offsets: OffsetMap) -> Wordcode {
        let OffsetMap { entry_offset, anchors, branches } = offsets;
        let pcs: FxHashMap<_, _> = anchors.iter().map(|anchors| anchors.operation).zip(0..).collect();
        let positions = line_table::iter_word_positions(line_table, unit.first_line);
        let mut spans = Vec::<Span>::new();
        for (offset, position) in (0..bytes.len() as u32).step_by(2).zip(positions) {
            match (spans.last_mut(), pcs.get(&offset).copied()) {
                (Some(span), None) if span.position == position => span.offsets.end += 2,
                (_, pc) => spans.push(Span { offsets: offset..offset + 2, position, pc }),
            }
        }
        Wordcode { bytes: bytes.to_vec(), entry_offset, anchors, copies: FxHashMap::default(), spans, branches }
    }

    pub fn get_native_size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.anchors) + size_of_val(&*self.spans) + size_of_val(&*self.branches)
    }

    /// Returns the offset of `anchor` in the instruction at `pc` when a path from `line` reaches it. Returns the offset
    /// of the entry point if `pc` is `None`.
    pub fn get_offset(&self, unit: &CodeUnit, pc: Option<Pc>, line: u32, anchor: Anchor) -> u32 {
        let Some(pc) = pc else { return self.entry_offset };
        let anchors = self.copies.get(&(pc, line)).unwrap_or(&self.anchors[pc as usize]);
        let [yield_distance, resume_distance, result_distance] = DELEGATE_DISTANCES;
        match (anchor, unit.instructions[pc as usize]) {
            (Anchor::Offset(offset), _) => offset,
            (Anchor::Start, _) => anchors.start,
            (Anchor::Yield, Instr::Delegate { .. }) => anchors.operation + yield_distance,
            (Anchor::Resume, Instr::Delegate { .. }) => anchors.operation + resume_distance,
            (Anchor::Result, Instr::Delegate { .. }) => anchors.operation + result_distance,
            // A generator that has yielded is at the following `RESUME`.
            (Anchor::Operation | Anchor::Resume, Instr::Yield { .. }) | (Anchor::Result, _) => anchors.result,
            _ => anchors.operation,
        }
    }

    /// Returns whether paths from different lines reach one implicit `return`.
    pub fn has_shared_return(&self, unit: &CodeUnit) -> bool {
        self.copies.keys().any(|&(pc, _)| matches!(unit.instructions[pc as usize], Instr::Return { .. }))
    }

    /// Returns the branch that the instruction at `pc` takes, if it takes one.
    pub fn find_branch(&self, unit: &CodeUnit, pc: Pc) -> Option<Branch> {
        if let Instr::Helper { helper: Helper::EndAsyncFor, .. } = unit.instructions[pc as usize] {
            return self.branches.iter().copied().find(|branch| find_async_for_exit(unit, branch.pc) == Some(pc));
        }
        self.branches.binary_search_by_key(&pc, |branch| branch.pc).ok().map(|index| self.branches[index])
    }

    /// Returns the instruction that contains `offset`, or `None` if `offset` is in the entry point or out of range.
    pub fn find_pc(&self, offset: u32) -> Option<Pc> {
        self.spans.get(self.spans.partition_point(|span| span.offsets.end <= offset))?.pc
    }

    /// Returns the spans that the line table covers: all of them, or none if `replace` has emptied the table.
    pub(super) fn get_located_spans(&self, unit: &CodeUnit) -> &[Span] {
        if unit.positions.iter().all(|&position| position == Position::default()) { &[] } else { &self.spans }
    }
}
