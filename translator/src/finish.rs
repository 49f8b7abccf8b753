//! Optimizes and verifies the unit from `builder`, and maps its instructions to the original offsets.

use crate::decode::Instruction;
use crate::{Result, Translation};
use gantry_compiler::cpython::{Anchors, Branch, OffsetMap};
use gantry_compiler::{CodeUnit, Helper, Instr, Liveness, Pc, Position};

/// Returns the position that `builder` gives an instruction. Its column is `source_index`, the index of the CPython
/// instruction, which the optimizer thus preserves when it moves or removes instructions.
pub fn create_provisional_position(position: Option<Position>, source_index: usize) -> Position {
    Position { column: source_index as u32, end_column: 0, ..position.unwrap_or_default() }
}

pub fn finish_unit(mut unit: CodeUnit, sources: &[Instruction], entry_offset: u32) -> Result<Translation> {
    remove_dead_moves(&mut unit);
    gantry_compiler::optimize(&mut unit);
    let mut offsets = OffsetMap { entry_offset, anchors: Vec::new(), branches: Vec::new() };
    let source_indices: Vec<_> = unit.positions.iter().map(|position| position.column as usize).collect();
    for (pc, source) in (0..).zip(source_indices.iter().map(|&index| &sources[index])) {
        let position = &mut unit.positions[pc as usize];
        let original_position = source.position.filter(|_| !position.is_synthetic());
        *position = original_position.unwrap_or(Position { line: position.line, ..Position::default() });
        offsets.anchors.push(Anchors { start: source.start, operation: source.offset, result: source.end });
        if let Some(index) = find_branch_source(&unit, pc)
            && let Some([source, left, right]) = sources[source_indices[index as usize]].branch
        {
            offsets.branches.push(Branch { pc, source, left, right });
        }
    }
    gantry_compiler::verify_without_nested(&unit)?;
    Ok(Translation { unit, offsets })
}

/// If the instruction at `pc` is a branch, returns the instruction whose source has the offsets of that branch.
fn find_branch_source(unit: &CodeUnit, pc: Pc) -> Option<Pc> {
    match unit.instructions[pc as usize] {
        Instr::JumpIf { .. } | Instr::JumpIfNone { .. } | Instr::ForNext { .. } => Some(pc),
        Instr::Delegate { .. } => unit.find_handler(pc).map(|handler| handler.target).filter(|&target| {
            matches!(unit.instructions[target as usize], Instr::Helper { helper: Helper::EndAsyncFor, .. })
        }),
        _ => None,
    }
}

/// Removes the moves for stack slots that are only popped afterwards, such as those of a pattern that has not matched.
fn remove_dead_moves(unit: &mut CodeUnit) {
    let (liveness, local_count) = (Liveness::compute(unit), unit.locals.len());
    for (pc, instruction) in (0..).zip(unit.instructions.iter_mut()) {
        if let Instr::Move { dst, .. } | Instr::LoadConst { dst, .. } = *instruction
            && usize::from(dst) >= local_count
            && !liveness.is_live(pc + 1, dst)
        {
            *instruction = Instr::Nop;
        }
    }
}
