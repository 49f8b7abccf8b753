//! Checks that a code unit satisfies the invariants stated in `bytecode.rs`.

use super::{Liveness, find_redundant_checks};
use crate::{CURSOR_REGISTERS, CodeUnit, Constant, Instr, MAX_REGISTERS, Operand, Pc, Reg, flags};
use std::collections::{BTreeMap, BTreeSet};

/// Returns a description of the first violated invariant in `unit` or in its nested code units.
pub fn verify(unit: &CodeUnit) -> Result<(), String> {
    verify_without_nested(unit)?;
    unit.constants.iter().try_for_each(|constant| match constant {
        Constant::Code(nested) => verify(nested),
        _ => Ok(()),
    })
}

/// Like `verify`, for a `unit` whose nested code units are known to be valid.
pub fn verify_without_nested(unit: &CodeUnit) -> Result<(), String> {
    // The length of a malformed vector is zero only once it has been decoded.
    _ = (&*unit.locals, &*unit.instructions, &*unit.positions, &*unit.handlers, &*unit.constants, &*unit.names);
    let checks = [
        check_layout,
        check_register_ranges,
        check_operands,
        check_keywords,
        check_loops,
        check_temporaries,
        check_locals,
    ];
    checks.iter().try_for_each(|check| check(unit)).map_err(|message| format!("{}: {message}", unit.qualified_name))
}

fn ensure(condition: bool, pc: Pc, message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(format!("{message} at {pc}")) }
}

fn check_layout(unit: &CodeUnit) -> Result<(), String> {
    let end = unit.instructions.len() as Pc;
    let sizes = [unit.parameter_count(), unit.locals.len(), unit.register_count.into(), MAX_REGISTERS];
    ensure(sizes.is_sorted(), 0, "inconsistent register counts")?;
    ensure(unit.positional_only_count <= unit.positional_count, 0, "too many positional-only parameters")?;
    ensure(unit.has_flag(flags::OPTIMIZED) || unit.positional_count > 0, 0, "no namespace parameter")?;
    let has_suspension =
        unit.instructions.iter().any(|instr| matches!(instr, Instr::Yield { .. } | Instr::Delegate { .. }));
    let generator_flag_count =
        (unit.flags & (flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR)).count_ones();
    ensure(generator_flag_count > 0 || !has_suspension, 0, "Yield or Delegate without a generator or coroutine flag")?;
    ensure(unit.positions.len() == unit.instructions.len(), 0, "position count differs from instruction count")?;
    let is_terminated = unit.instructions.last().is_some_and(|last_instr| !last_instr.falls_through());
    ensure(is_terminated, end, "last instruction falls through")?;
    let mut previous_end = 0;
    for handler in &unit.handlers {
        ensure(previous_end <= handler.start && handler.start < handler.end, handler.start, "unsorted handler")?;
        ensure((handler.end..end).contains(&handler.target), handler.start, "handler does not follow its range")?;
        ensure(handler.exception < unit.register_count, handler.start, "register out of range")?;
        previous_end = handler.end;
    }
    Ok(())
}

/// Checks the consecutive registers that an instruction uses, which `check_operands` misses if the range is empty or its
/// end overflows.
fn check_register_ranges(unit: &CodeUnit) -> Result<(), String> {
    use Instr::*;
    for (pc, instr) in (0..).zip(&unit.instructions) {
        let (first, count) = match *instr {
            Call { call, .. } | CallMethod { call, .. } => (call.base, usize::from(call.count) + 2),
            BuildTuple { first, count, .. } | BuildList { first, count, .. } | Unpack { first, count, .. } => {
                (first, count.into())
            }
            Helper { helper, first, count, .. } => {
                ensure(count >= helper.get_min_operand_count(), pc, "too few operands")?;
                (first, count.into())
            }
            BuildDict { first, pair_count, .. } => (first, usize::from(pair_count) * 2),
            BuildSlice { first, .. } | LoadSuper { first, .. } => (first, 3),
            ForStart { cursor, .. } | ForNext { cursor, .. } => (cursor, CURSOR_REGISTERS.into()),
            MakeFunction { cells, .. } => (cells, 0),
            _ => continue,
        };
        ensure(usize::from(first) + count <= unit.register_count.into(), pc, "register range out of bounds")?;
    }
    Ok(())
}

fn check_operands(unit: &CodeUnit) -> Result<(), String> {
    use Instr::*;
    for (pc, instr) in (0..).zip(&unit.instructions) {
        let mut in_range = true;
        instr.for_each_read(unit, |reg| in_range &= reg < unit.register_count);
        instr.for_each_write(|reg| in_range &= reg < unit.register_count);
        let get_constant = |index: u32| unit.constants.get(index as usize);
        in_range &= match *instr {
            LoadConst { constant: index, .. } => get_constant(index).is_some(),
            MakeFunction { code, .. } => matches!(get_constant(code), Some(Constant::Code(_))),
            Binary { right: Operand::Const(index), .. }
            | InPlace { right: Operand::Const(index), .. }
            | Compare { right: Operand::Const(index), .. }
            | Is { right: Operand::Const(index), .. }
            | LoadItem { key: Operand::Const(index), .. }
            | StoreItem { key: Operand::Const(index), .. } => get_constant(index.into()).is_some(),
            _ if let Some(name) = instr.get_name_index() => (name as usize) < unit.names.len(),
            LoadFree { index, .. } | StoreFree { index, .. } | LoadFreeCell { index, .. } => {
                usize::from(index) < unit.free_variables.len()
            }
            CheckBound { local }
            | MakeCell { local }
            | LoadCell { cell: local, .. }
            | StoreCell { cell: local, .. } => usize::from(local) < unit.locals.len(),
            _ => true,
        };
        ensure(in_range, pc, "operand out of range")?;
        if let Some(target) = instr.get_jump_target() {
            ensure((target as usize) < unit.instructions.len(), pc, "jump out of range")?;
            ensure((target <= pc) == matches!(instr, Loop { .. }), pc, "forward Loop or backward jump")?;
        }
    }
    Ok(())
}

fn check_keywords(unit: &CodeUnit) -> Result<(), String> {
    for (pc, instr) in (0..).zip(&unit.instructions) {
        let Some(index) = instr.get_keywords() else { continue };
        let Some(Constant::Tuple(names)) = unit.constants.get(index as usize) else {
            return ensure(false, pc, "keyword names are not a tuple");
        };
        let mut unique_names = BTreeSet::new();
        let are_distinct = names.iter().all(|name| matches!(name, Constant::Str(text) if unique_names.insert(text)));
        ensure(are_distinct, pc, "keyword names are not distinct strings")?;
        if let Instr::Call { call, .. } | Instr::CallMethod { call, .. } = instr {
            ensure((1..=call.count.into()).contains(&names.len()), pc, "keyword name count out of range")?;
        }
    }
    Ok(())
}

fn check_loops(unit: &CodeUnit) -> Result<(), String> {
    let mut loop_ends = BTreeMap::new();
    for (pc, instr) in (0..).zip(&unit.instructions) {
        if let Instr::Loop { header } = *instr {
            loop_ends.insert(header, pc);
        }
    }
    // For each instruction, the header of the innermost loop that contains it. A header is not part of its own loop.
    let mut enclosing_headers = Vec::with_capacity(unit.instructions.len());
    let mut open_loops: Vec<(Pc, Pc)> = Vec::new();
    for pc in 0..unit.instructions.len() as Pc {
        while open_loops.pop_if(|&mut (_, loop_end)| loop_end < pc).is_some() {}
        enclosing_headers.push(open_loops.last().map(|&(header, _)| header));
        if let Some(&loop_end) = loop_ends.get(&pc) {
            ensure(open_loops.last().is_none_or(|&(_, outer_end)| loop_end < outer_end), pc, "loops overlap")?;
            open_loops.push((pc, loop_end));
        }
    }
    for (pc, instr) in (0..).zip(&unit.instructions) {
        let handler = unit.find_handler(pc).map(|handler| handler.target);
        for target in instr.get_jump_target().into_iter().chain(handler) {
            ensure(
                enclosing_headers[target as usize].is_none_or(|header| header <= pc),
                pc,
                "enters a loop past its header",
            )?;
        }
    }
    Ok(())
}

fn check_temporaries(unit: &CodeUnit) -> Result<(), String> {
    let liveness = Liveness::compute(unit);
    match (unit.locals.len() as Reg..unit.register_count).find(|&reg| liveness.is_live(0, reg)) {
        Some(reg) => Err(format!("temporary {reg} may be read before it is written")),
        None => Ok(()),
    }
}

/// Inserts a `CheckBound` before every read of a local, and fails unless all of them are redundant.
fn check_locals(unit: &CodeUnit) -> Result<(), String> {
    let mut instrumented_unit = CodeUnit { instructions: Vec::new().into(), ..unit.clone() };
    let (mut new_pcs, mut probes) = (Vec::new(), Vec::new());
    for (pc, instr) in (0..).zip(&unit.instructions) {
        new_pcs.push(instrumented_unit.instructions.len() as Pc);
        if !matches!(instr, Instr::CheckBound { .. } | Instr::MakeCell { .. }) {
            instr.for_each_read(unit, |local| {
                if usize::from(local) < unit.locals.len() {
                    probes.push((instrumented_unit.instructions.len() as Pc, pc));
                    instrumented_unit.instructions.push(Instr::CheckBound { local });
                }
            });
        }
        instrumented_unit.instructions.push(*instr);
    }
    new_pcs.push(instrumented_unit.instructions.len() as Pc);
    let handler_pcs = instrumented_unit
        .handlers
        .iter_mut()
        .flat_map(|handler| [&mut handler.start, &mut handler.end, &mut handler.target]);
    for pc in instrumented_unit.instructions.iter_mut().filter_map(Instr::get_jump_target_mut).chain(handler_pcs) {
        *pc = new_pcs[*pc as usize];
    }
    let redundant_checks = find_redundant_checks(&instrumented_unit);
    probes.iter().try_for_each(|(probe, pc)| {
        ensure(redundant_checks.binary_search(probe).is_ok(), *pc, "reads an unbound local")
    })
}
