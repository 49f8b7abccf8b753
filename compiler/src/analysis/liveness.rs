//! Liveness analysis: the registers whose current value a later instruction may read.

use super::bit_matrix::{BitMatrix, set_bit, test_bit, union_bits};
use crate::{CodeUnit, Instr, Pc, Reg};

/// Accounts only for reads by instructions: `locals()` and `f_locals` can also read named locals that are dead.
#[derive(Clone, Debug)]
pub struct Liveness {
    live_in: BitMatrix,
}

impl Liveness {
    pub fn compute(unit: &CodeUnit) -> Liveness {
        let instruction_count = unit.instructions.len();
        let mut live_in = BitMatrix::new(instruction_count + 1, unit.register_count.into());
        let mut live = live_in.create_empty_row();
        // Only `Loop` jumps backward, so the fixed point is reached when no `Loop` gains a register from its header.
        let mut loop_changed = true;
        while std::mem::take(&mut loop_changed) {
            for (pc, instr) in unit.instructions.iter().enumerate().rev() {
                live.fill(0);
                if instr.can_raise()
                    && let Some(handler) = unit.find_handler(pc as Pc)
                {
                    union_bits(&mut live, live_in.get_row(handler.target as usize));
                    set_bit(&mut live, handler.exception, false);
                    live_in.union_row(pc, &live);
                    live.fill(0);
                }
                if instr.falls_through() {
                    union_bits(&mut live, live_in.get_row(pc + 1));
                    instr.for_each_write(|reg| set_bit(&mut live, reg, false));
                }
                if let Some(target) = instr.get_jump_target() {
                    union_bits(&mut live, live_in.get_row(target as usize));
                }
                instr.for_each_read(unit, |reg| set_bit(&mut live, reg, true));
                live_in.union_row(pc, &live);
            }
            for (pc, instr) in unit.instructions.iter().enumerate() {
                if let Instr::Loop { header } = *instr {
                    live.copy_from_slice(live_in.get_row(header as usize));
                    loop_changed |= live_in.union_row(pc, &live);
                }
            }
        }
        Liveness { live_in }
    }

    /// Returns whether `reg` is live on entry to `pc`, including along the paths through exception handlers.
    pub fn is_live(&self, pc: Pc, reg: Reg) -> bool {
        test_bit(self.live_in.get_row(pc as usize), reg)
    }
}
