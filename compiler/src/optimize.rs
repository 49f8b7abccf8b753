//! Peephole optimization: jump threading and the removal of unreachable or redundant instructions.

use crate::analysis::find_redundant_checks;
use crate::{CodeUnit, Handler, Instr, Pc};

/// The line number of a synthetic instruction. `inherit_positions` replaces it with a predecessor's line.
pub(crate) const NO_LINE: u32 = 0;

/// Optimizes `unit`, in which a synthetic instruction has line 0.
pub fn optimize(unit: &mut CodeUnit) {
    thread_jumps(unit);
    let mut is_kept = compute_reachability(unit);
    keep_handlers_inside_loops(unit, &mut is_kept);
    for pc in find_redundant_checks(unit) {
        is_kept[pc as usize] = false;
    }
    remove_redundant_instructions(unit, &mut is_kept);
    remove_repeated_line_markers(unit, &mut is_kept);
    separate_loop_headers(unit, &mut is_kept);
    inherit_positions(unit, &is_kept);
    compact_instructions(unit, &is_kept);
}

/// Returns, indexed by loop header, the pc of the last `Loop` to it for which `should_include(pc)` is true.
fn find_loop_ends(instructions: &[Instr], should_include: impl Fn(usize) -> bool) -> Vec<Option<Pc>> {
    let mut loop_ends = vec![None; instructions.len()];
    for (pc, instr) in instructions.iter().enumerate() {
        if let Instr::Loop { header } = *instr
            && should_include(pc)
        {
            loop_ends[header as usize] = Some(pc as Pc);
        }
    }
    loop_ends
}

fn thread_jumps(unit: &mut CodeUnit) {
    let loop_ends = find_loop_ends(&unit.instructions, |_| true);
    let mut open_loops: Vec<Pc> = Vec::new();
    // Iterating in reverse means that the target of each forward jump has already been threaded.
    for pc in (0..unit.instructions.len()).rev() {
        while open_loops.pop_if(|header| *header as usize > pc).is_some() {}
        let mut instr = unit.instructions[pc];
        if let Instr::Loop { header } = instr {
            open_loops.extend((loop_ends[header as usize] == Some(pc as Pc)).then_some(header));
            continue;
        }
        let Some(target) = instr.get_jump_target_mut() else { continue };
        let adds_no_line =
            |other_pc: Pc| [NO_LINE, unit.positions[pc].line].contains(&unit.positions[other_pc as usize].line);
        // Threading through a loop header would create a second entry into that loop.
        if let Instr::Jump { target: final_target } = unit.instructions[*target as usize]
            && loop_ends[*target as usize].is_none()
            && adds_no_line(*target)
        {
            *target = final_target;
        }
        if let Instr::Jump { target } = instr {
            let find_handler_target = |pc| unit.find_handler(pc).map(|handler| handler.target);
            let target_instr = unit.instructions[target as usize];
            let can_copy = match target_instr {
                Instr::Loop { header } => {
                    open_loops.last() == Some(&header) && find_handler_target(target) == find_handler_target(pc as Pc)
                }
                Instr::Return { .. } => true,
                _ => false,
            };
            // The copy has one position, so it cannot replace a jump that is on a different line.
            if can_copy && (unit.positions[pc].line == NO_LINE || adds_no_line(target)) {
                instr = target_instr;
                if !adds_no_line(target) {
                    unit.positions[pc] = unit.positions[target as usize];
                }
            }
        }
        unit.instructions[pc] = instr;
    }
}

/// Returns whether the handler at `target` runs source code, unlike one that only restores state and re-raises.
fn starts_clause(unit: &CodeUnit, target: Pc) -> bool {
    let first_instr = unit.instructions[target as usize..].iter().find(|instr| !matches!(instr, Instr::Clear { .. }));
    matches!(first_instr, Some(Instr::PushHandled { .. }))
}

/// Returns whether each instruction is reachable. One pass suffices, as `Loop` only targets reachable instructions.
fn compute_reachability(unit: &CodeUnit) -> Vec<bool> {
    let mut is_reachable = vec![false; unit.instructions.len()];
    is_reachable[0] = true;
    for (pc, instr) in (0..).zip(&unit.instructions) {
        if is_reachable[pc as usize] {
            let next = instr.falls_through().then_some(pc + 1);
            let handler = unit.find_handler(pc).map(|handler| handler.target);
            // A coverage tool counts the lines of an `except` clause even if nothing can raise.
            let handler = handler.filter(|&target| instr.can_raise() || starts_clause(unit, target));
            for successor in [next, instr.get_jump_target(), handler].into_iter().flatten() {
                is_reachable[successor as usize] = true;
            }
        }
    }
    is_reachable
}

/// Keeps a loop's last `Loop`, even if it is unreachable, when a handler would otherwise be outside the loop.
fn keep_handlers_inside_loops(unit: &CodeUnit, is_kept: &mut [bool]) {
    if unit.handlers.is_empty() {
        return;
    }
    let (emitted_ends, reachable_ends) =
        (find_loop_ends(&unit.instructions, |_| true), find_loop_ends(&unit.instructions, |pc| is_kept[pc]));
    for end_pair in reachable_ends.into_iter().zip(emitted_ends) {
        if let (Some(reachable_end), Some(emitted_end)) = end_pair
            && reachable_end < emitted_end
        {
            let mut targets = unit.handlers.iter().map(|handler| handler.target);
            is_kept[emitted_end as usize] =
                targets.any(|target| (reachable_end..emitted_end).contains(&target) && is_kept[target as usize]);
        }
    }
}

/// Removes jumps to the next instruction, and each `Nop` that has no line or the same line as the next instruction.
fn remove_redundant_instructions(unit: &mut CodeUnit, is_kept: &mut [bool]) {
    let mut next_kept_pc = unit.instructions.len();
    for pc in (0..unit.instructions.len()).rev() {
        if matches!(unit.instructions[pc], Instr::Jump { target } if target as usize <= next_kept_pc) {
            unit.instructions[pc] = Instr::Nop;
        }
        if is_kept[pc] && unit.instructions[pc] == Instr::Nop {
            let line = unit.positions[pc].line;
            match unit.positions.get_mut(next_kept_pc) {
                _ if line == NO_LINE => is_kept[pc] = false,
                Some(next) => is_kept[pc] = next.line != line,
                None => {}
            }
        }
        if is_kept[pc] {
            next_kept_pc = pc;
        }
    }
}

/// Removes each `Nop` whose only predecessor is on the same line.
fn remove_repeated_line_markers(unit: &CodeUnit, is_kept: &mut [bool]) {
    let mut is_target = vec![false; unit.instructions.len()];
    let jumps = unit.instructions.iter().zip(&*is_kept).filter(|(_, is_kept)| **is_kept);
    let jump_targets = jumps.filter_map(|(instr, _)| instr.get_jump_target());
    jump_targets.chain(unit.handlers.iter().map(|handler| handler.target)).for_each(|pc| is_target[pc as usize] = true);
    let mut previous_line = NO_LINE;
    for (pc, instr) in unit.instructions.iter().enumerate() {
        if is_target[pc] {
            previous_line = NO_LINE;
        }
        if is_kept[pc] {
            is_kept[pc] = *instr != Instr::Nop || unit.positions[pc].line != previous_line;
            previous_line = unit.positions[pc].line;
        }
    }
}

/// Keeps a removed loop header as a `Nop` if the next kept instruction, which would replace it, is also a header.
fn separate_loop_headers(unit: &mut CodeUnit, is_kept: &mut [bool]) {
    let loop_ends = find_loop_ends(&unit.instructions, |pc| is_kept[pc]);
    let mut next_is_header = false;
    for pc in (0..unit.instructions.len()).rev() {
        let is_header = loop_ends[pc].is_some();
        if is_header && !is_kept[pc] && next_is_header {
            unit.instructions[pc] = Instr::Nop;
            is_kept[pc] = true;
        }
        next_is_header = is_header || (next_is_header && !is_kept[pc]);
    }
}

/// Assigns each instruction whose line is `NO_LINE` the line of its predecessor.
fn inherit_positions(unit: &mut CodeUnit, is_kept: &[bool]) {
    let mut jump_source_lines = rustc_hash::FxHashMap::default();
    let mut previous_line = unit.first_line;
    let mut has_fallthrough_predecessor = true;
    for pc in (0..unit.instructions.len()).filter(|&pc| is_kept[pc]) {
        if unit.positions[pc].line == NO_LINE {
            unit.positions[pc].line =
                jump_source_lines.get(&pc).filter(|_| !has_fallthrough_predecessor).copied().unwrap_or(previous_line);
        }
        previous_line = unit.positions[pc].line;
        has_fallthrough_predecessor = unit.instructions[pc].falls_through();
        if let Some(target) = unit.instructions[pc].get_jump_target()
            && unit.positions[target as usize].line == NO_LINE
        {
            jump_source_lines.insert(target as usize, previous_line);
        }
    }
}

fn compact_instructions(unit: &mut CodeUnit, is_kept: &[bool]) {
    let mut new_pcs = Vec::with_capacity(is_kept.len() + 1);
    let mut kept_count = 0;
    for (pc, &should_keep) in is_kept.iter().enumerate() {
        new_pcs.push(kept_count as Pc);
        if should_keep {
            unit.instructions[kept_count] = unit.instructions[pc];
            unit.positions[kept_count] = unit.positions[pc];
            kept_count += 1;
        }
    }
    new_pcs.push(kept_count as Pc);
    unit.instructions.truncate(kept_count);
    unit.instructions.shrink_to_fit();
    unit.positions.truncate(kept_count);
    unit.positions.shrink_to_fit();
    for target in unit.instructions.iter_mut().filter_map(Instr::get_jump_target_mut) {
        *target = new_pcs[*target as usize];
    }
    for old_handler in std::mem::take(&mut *unit.handlers) {
        let [start, end, target] =
            [old_handler.start, old_handler.end, old_handler.target].map(|pc| new_pcs[pc as usize]);
        // If no covered instruction can raise, the handler's code may have been removed.
        if unit.instructions[start as usize..end as usize].iter().any(Instr::can_raise) {
            unit.handlers.push(Handler { start, end, target, exception: old_handler.exception });
        }
    }
}
