//! Assigns registers to a code object's variables.
//!
//! CPython numbers its variables in the order `co_varnames`, the other `co_cellvars`, `co_freevars`. An inlined
//! comprehension saves a variable on the stack and reuses it. In Gantry it has a register of its own.

use crate::decode::Instruction;
use crate::idioms::SHADOW_WITH_CELL;
use crate::{Bytecode, Convention, Result, ensure};
use gantry_compiler::cpython::opcode::LOAD_FAST_AND_CLEAR;
use gantry_compiler::{CURSOR_REGISTERS, Local, LocalKind, MAX_REGISTERS, Reg, flags};
use rustc_hash::{FxHashMap, FxHashSet};

/// The limit on the number of variables, and on the home of a stack slot. The rest of `MAX_REGISTERS` is for the
/// operands of one instruction.
pub const MAX_HOME: usize = MAX_REGISTERS / 2;

#[derive(Clone, Copy)]
pub enum Location {
    Register(Reg),
    Cell(Reg),
    Free(u16),
    /// The parameter of a generator expression under `Convention::Cursor`.
    Cursor,
}

pub struct Variables<'a> {
    pub locals: Vec<Local>,
    /// The number of positional parameters, including hidden ones.
    pub positional_count: u16,
    /// Indexed by CPython's variable number.
    pub entries: Vec<(&'a String, Location)>,
    /// The register of each comprehension variable, by the index of the instruction that saves the outer variable.
    pub comprehension_registers: FxHashMap<usize, Reg>,
}

impl<'a> Variables<'a> {
    pub fn assign(bytecode: &'a Bytecode, instructions: &[Instruction], convention: Convention) -> Result<Self> {
        let Bytecode { variable_names, cell_names, free_names, .. } = bytecode;
        let parameter_count = bytecode.positional_count as usize
            + bytecode.keyword_only_count as usize
            + (bytecode.flags & (flags::VAR_ARGS | flags::VAR_KEYWORDS)).count_ones() as usize;
        ensure(parameter_count <= variable_names.len(), "co_varnames is too small")?;
        ensure(bytecode.positional_only_count <= bytecode.positional_count, "co_posonlyargcount exceeds co_argcount")?;
        ensure(variable_names.len() + cell_names.len() + free_names.len() < MAX_HOME, "it has too many variables")?;

        let (mut locals, mut entries) = (Vec::new(), Vec::new());
        let mut positional_count = bytecode.positional_count as u16;
        let create_hidden_local = |name: &str| Local { name: name.to_owned(), kind: LocalKind::Hidden };
        if bytecode.flags & flags::OPTIMIZED == 0 {
            ensure(parameter_count == 0, "it has parameters, but co_flags lacks CO_OPTIMIZED")?;
            locals.push(create_hidden_local(".namespace"));
            positional_count = 1;
        } else if convention == Convention::Cursor {
            ensure(bytecode.is_generator_expression(), "it is not a generator expression")?;
            locals.extend((0..CURSOR_REGISTERS).map(|index| create_hidden_local(&format!(".{index}"))));
            entries.push((&variable_names[0], Location::Cursor));
            positional_count = CURSOR_REGISTERS;
        }
        let (variable_set, cell_set) = (FxHashSet::from_iter(variable_names), FxHashSet::from_iter(cell_names));
        let other_cells = cell_names.iter().filter(|name| !variable_set.contains(name));
        for name in variable_names[entries.len()..].iter().chain(other_cells) {
            let (register, is_cell) = (locals.len() as Reg, cell_set.contains(name));
            entries.push((name, if is_cell { Location::Cell(register) } else { Location::Register(register) }));
            locals
                .push(Local { name: name.clone(), kind: if is_cell { LocalKind::Cell } else { LocalKind::Register } });
        }
        entries.extend(free_names.iter().zip((0..).map(Location::Free)));

        let mut comprehension_registers = FxHashMap::default();
        for (index, instruction) in instructions.iter().enumerate() {
            let kind = match instruction.opcode {
                LOAD_FAST_AND_CLEAR => LocalKind::Comprehension,
                SHADOW_WITH_CELL => LocalKind::ComprehensionCell,
                _ => continue,
            };
            let &(name, _) = entries.get(instruction.argument as usize).ok_or("a variable index is out of range")?;
            ensure(locals.len() < MAX_HOME, "it has too many variables")?;
            comprehension_registers.insert(index, locals.len() as Reg);
            locals.push(Local { name: name.clone(), kind });
        }
        Ok(Variables { locals, positional_count, entries, comprehension_registers })
    }
}
