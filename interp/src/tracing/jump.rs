//! Moves a paused frame to another line, as a debugger does by setting `f_lineno`.
//!
//! The interpreter assumes that each register it reads holds the value that the bytecode compiler intended. A jump
//! target is therefore valid only if its live temporaries are also live at the current instruction, in the same roles.

use crate::Frame;
use gantry_compiler::{CodeUnit, Helper, Instr, LocalKind, Pc, Reg};
use gantry_runtime::prelude::*;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, PartialEq)]
enum RegisterRole {
    /// One of the registers of a `for` loop's state.
    Cursor(Reg),
    AsyncIterator,
    /// A context manager's exit method, or its receiver.
    ExitMethod(Reg),
    CaughtException,
    /// The exception that was being handled before the caught one.
    SavedException,
    /// Any other value, identified by the instruction that defines it or by the control-flow merge point.
    Other(Pc),
}

/// Returns the role of each register on entry to each instruction in `query_pcs`.
fn compute_roles(unit: &CodeUnit, query_pcs: &[Pc]) -> HashMap<Pc, Vec<RegisterRole>> {
    let (mut roles_by_pc, mut incoming_roles) = (HashMap::new(), HashMap::<Pc, Vec<RegisterRole>>::new());
    let merge_roles = |incoming_roles: &mut HashMap<Pc, Vec<RegisterRole>>, target: Pc, roles: &[RegisterRole]| {
        let merged_roles = incoming_roles.entry(target).or_insert_with(|| roles.to_vec());
        merged_roles
            .iter_mut()
            .zip(roles)
            .filter(|(old, new)| *old != *new)
            .for_each(|(old, _)| *old = RegisterRole::Other(target));
    };
    merge_roles(&mut incoming_roles, 0, &vec![RegisterRole::Other(0); unit.register_count.into()]);
    // Temporaries that are live at a loop header are defined before the loop, so one forward pass is sufficient.
    for (pc, instruction) in (0..).zip(&unit.instructions) {
        let Some(mut roles) = incoming_roles.remove(&pc) else { continue };
        roles_by_pc.extend(query_pcs.contains(&pc).then(|| (pc, roles.clone())));
        if let Some(handler) = unit.find_handler(pc) {
            let mut roles = roles.clone();
            roles[usize::from(handler.exception)] = RegisterRole::CaughtException;
            merge_roles(&mut incoming_roles, handler.target, &roles);
        }
        instruction
            .get_jump_target()
            .filter(|&target| target > pc)
            .inspect(|&target| merge_roles(&mut incoming_roles, target, &roles));
        instruction.for_each_write(|register| {
            roles[usize::from(register)] = match *instruction {
                Instr::ForStart { cursor, .. } => RegisterRole::Cursor(register - cursor),
                Instr::ForNext { dst, .. } if register != dst => return,
                Instr::LoadContextMethod { dst, .. } => RegisterRole::ExitMethod(register - dst),
                Instr::Helper { helper: Helper::AsyncIterator, .. } => RegisterRole::AsyncIterator,
                Instr::PushHandled { .. } => RegisterRole::SavedException,
                _ => RegisterRole::Other(pc),
            }
        });
        if instruction.falls_through() {
            merge_roles(&mut incoming_roles, pc + 1, &roles);
        }
    }
    roles_by_pc
}

/// Returns the instructions that start the first line at or after `requested_line` that has code.
fn find_line_starts(vm: &Vm, unit: &CodeUnit, requested_line: i32) -> PyResult<Vec<Pc>> {
    let raise_out_of_range =
        |relation| vm.value_error(format!("line {requested_line} comes {relation} the current code block"));
    let requested_line = u32::try_from(requested_line)
        .ok()
        .filter(|&line| line >= unit.first_line)
        .ok_or_else(|| raise_out_of_range("before"))?;
    let source_positions: Vec<_> =
        (0..).zip(&unit.positions).filter(|(_, position)| !position.is_synthetic()).collect();
    let lines = source_positions.iter().map(|(_, position)| position.line);
    let line = lines.filter(|&line| line >= requested_line).min().ok_or_else(|| raise_out_of_range("after"))?;
    let runs = source_positions.chunk_by(|(_, first), (_, second)| first.line == second.line);
    Ok(runs.filter(|run| run[0].1.line == line).map(|run| run[0].0).collect())
}

/// Binds unbound locals to None. The compiler omits `CheckBound` for locals bound on all paths, and a jump adds a path.
fn bind_locals(vm: &Vm, frame: &Frame) -> PyResult<()> {
    let locals = frame.code_block.unit().locals.iter().zip(frame.registers());
    let iter_unbound =
        || locals.clone().filter(|(local, register)| local.kind == LocalKind::Register && register.get().is_none());
    // CPython also counts the variables of inlined comprehensions, which are always bound before they are read.
    let is_counted = |kind| matches!(kind, LocalKind::Register | LocalKind::Comprehension);
    let get_names = |is_bound: bool| {
        let selected =
            locals.clone().filter(|(local, register)| is_counted(local.kind) && register.get().is_some() == is_bound);
        selected.map(|(local, _)| &local.name).collect::<HashSet<_>>()
    };
    match get_names(false).difference(&get_names(true)).count() {
        0 => {}
        1 => vm.warn::<exc::RuntimeWarning>("assigning None to 1 unbound local")?,
        count => vm.warn::<exc::RuntimeWarning>(&format!("assigning None to {count} unbound locals"))?,
    }
    iter_unbound().for_each(|(_, register)| register.set(Some(Value::NONE)));
    Ok(())
}

/// Moves `frame`, which must be paused before an instruction, to `line`.
pub(super) fn jump_to_line(vm: &Vm, frame: &Frame, line: i32) -> PyResult<()> {
    let (code_block, unit, source_pc) = (frame.code_block, frame.code_block.unit(), frame.pc());
    let targets = find_line_starts(vm, unit, line)?;
    let roles = compute_roles(unit, &[&targets[..], &[source_pc]].concat());
    let get_live_temporaries = |pc: Pc| {
        let temporaries = (code_block.local_count..unit.register_count)
            .filter(|&register| code_block.get_liveness().is_live(pc, register));
        roles
            .get(&pc)
            .map(|roles| temporaries.map(|register| (register, roles[usize::from(register)])).collect::<Vec<_>>())
    };
    let available =
        get_live_temporaries(source_pc).ok_or_else(|| vm.value_error("can't jump from unreachable code"))?;
    let has_unbound_local = |target: Pc| {
        (0..).zip(unit.locals.iter().zip(frame.registers())).any(|(index, (local, register))| {
            local.kind != LocalKind::Register
                && register.get().is_none()
                && code_block.get_liveness().is_live(target, index)
        })
    };
    let check_target = |&target: &Pc| {
        let required = get_live_temporaries(target).ok_or("cannot find bytecode for specified line")?;
        match required.iter().rfind(|temporary| !available.contains(temporary)) {
            None if !has_unbound_local(target) => Ok((target, required)),
            Some((_, RegisterRole::Cursor(_) | RegisterRole::AsyncIterator)) => {
                Err("can't jump into the body of a for loop")
            }
            Some((_, RegisterRole::CaughtException | RegisterRole::SavedException)) => {
                Err("can't jump into an 'except' block as there's no exception")
            }
            _ => Err("incompatible stacks"),
        }
    };
    // A `finally` block is duplicated for each entry path. Select the copy with the most live temporaries.
    let best_candidate = targets
        .iter()
        .rev()
        .map(check_target)
        .max_by_key(|candidate| candidate.as_ref().ok().map(|(_, required)| required.len()));
    let (target, required) =
        best_candidate.unwrap_or(Err("incompatible stacks")).map_err(|message| vm.value_error(message))?;
    bind_locals(vm, frame)?;
    if let Some(&(saved_register, _)) =
        available.iter().find(|temporary| temporary.1 == RegisterRole::SavedException && !required.contains(temporary))
    {
        vm.handled_exception.set(frame.registers()[usize::from(saved_register)].get().into_value());
    }
    frame.ip.set(code_block.get_ip(target));
    Ok(())
}
