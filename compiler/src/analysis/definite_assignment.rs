//! Definite assignment: finds the `CheckBound`s that cannot fail.

use super::bit_matrix::{BitMatrix, set_bit, test_bit, union_bits};
use crate::{CodeUnit, Instr, Pc, Reg};

pub(crate) fn find_redundant_checks(unit: &CodeUnit) -> Vec<Pc> {
    if !unit.instructions.iter().any(|instr| matches!(instr, Instr::CheckBound { .. })) {
        return Vec::new();
    }
    // Each jump or handler target has a row: the locals that may be unbound on entry to it.
    let mut row_indices = vec![None; unit.instructions.len()];
    let mut row_count = 0u32;
    for target in unit
        .instructions
        .iter()
        .filter_map(Instr::get_jump_target)
        .chain(unit.handlers.iter().map(|handler| handler.target))
    {
        row_indices[target as usize].get_or_insert_with(|| {
            row_count += 1;
            row_count - 1
        });
    }
    let mut unbound_at_target = BitMatrix::new(row_count as usize, unit.locals.len());
    let mut unbound = unbound_at_target.create_empty_row();
    let mut redundant_checks = Vec::new();
    let mut header_changed = true;
    while std::mem::take(&mut header_changed) {
        redundant_checks.clear();
        (unit.parameter_count()..unit.locals.len()).for_each(|local| set_bit(&mut unbound, local as Reg, true));
        for (pc, instr) in (0..).zip(&unit.instructions) {
            if let Some(row_index) = row_indices[pc as usize] {
                unbound_at_target.union_row(row_index as usize, &unbound);
                union_bits(&mut unbound, unbound_at_target.get_row(row_index as usize));
            }
            let is_redundant = matches!(*instr, Instr::CheckBound { local } if !test_bit(&unbound, local));
            if is_redundant {
                redundant_checks.push(pc);
                continue;
            }
            let mut propagate_to = |target: Pc| {
                row_indices[target as usize]
                    .is_some_and(|row_index| unbound_at_target.union_row(row_index as usize, &unbound))
            };
            if let Some(handler) = unit.find_handler(pc).filter(|_| instr.can_raise()) {
                propagate_to(handler.target);
            }
            if let Some(target) = instr.get_jump_target() {
                header_changed |= propagate_to(target) && target <= pc;
            }
            match *instr {
                Instr::Clear { reg } => set_bit(&mut unbound, reg, true),
                Instr::CheckBound { local } => set_bit(&mut unbound, local, false),
                _ if instr.falls_through() => instr.for_each_write(|reg| set_bit(&mut unbound, reg, false)),
                _ => unbound.fill(0),
            }
        }
    }
    redundant_checks
}
