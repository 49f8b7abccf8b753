//! Interprets the blocks abstractly, in layout order, and emits register instructions.

mod calls;
mod collections;
mod control;
mod exceptions;
mod names;
mod operands;
mod operations;
mod patterns;

use crate::decode::Instruction;
use crate::finish::create_provisional_position;
use crate::layout::{BlockId, Layout};
use crate::stack::Slot;
use crate::variables::{MAX_HOME, Variables};
use crate::{Bytecode, Convention, Result, ensure};
use control::{BlockState, Label};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{CodeUnit, ConstIndex, Constant, Handler, Instr, LocalKind, Pc, Reg};
use rustc_hash::FxHashMap;

/// The limit on the stack depth, and so on the operand count of one instruction.
const MAX_DEPTH: usize = MAX_HOME / 2;

struct Builder<'a> {
    bytecode: &'a Bytecode<'a>,
    instructions: &'a [Instruction],
    layout: &'a Layout,
    variables: Variables<'a>,
    /// Whether generator expressions are called under `Convention::Cursor`.
    passes_cursors: bool,
    /// Until `resolve_labels`, its jump targets are labels rather than pcs.
    unit: CodeUnit,
    /// The block that handles each emitted instruction's exceptions.
    handler_blocks: Vec<Option<BlockId>>,
    labels: Vec<Pc>,
    blocks: Vec<BlockState>,
    int_constants: FxHashMap<u32, ConstIndex>,
    /// The index of the CPython instruction being translated.
    index: usize,
    /// The block that follows the current one in the layout.
    next_block: Option<BlockId>,
    stack: Vec<Slot>,
    is_reachable: bool,
    /// The line of the last instruction, if it is the same on every path.
    line: Option<u32>,
    /// The pc of the last label. Another path can skip the instructions before it, so they cannot be rewritten.
    last_label_pc: Pc,
}

pub fn build_unit(
    bytecode: &Bytecode,
    instructions: &[Instruction],
    layout: &Layout,
    convention: Convention,
    passes_cursors: bool,
) -> Result<CodeUnit> {
    let variables = Variables::assign(bytecode, instructions, convention)?;
    // Keeping both translations of a generator expression would double the unit's size at each level of nesting.
    let mut constants = bytecode.constants.clone();
    for (index, unit) in &bytecode.generator_expressions {
        constants.push(Constant::Code(unit.clone()));
        let unused_index = if passes_cursors { *index as usize } else { constants.len() - 1 };
        constants[unused_index] = Constant::None;
    }
    let unit = CodeUnit {
        name: bytecode.name.clone(),
        qualified_name: bytecode.qualified_name.clone(),
        first_line: bytecode.first_line,
        flags: bytecode.flags,
        positional_count: variables.positional_count,
        positional_only_count: bytecode.positional_only_count as u16,
        keyword_only_count: bytecode.keyword_only_count as u16,
        locals: variables.locals.clone().into(),
        free_variables: bytecode.free_names.clone(),
        register_count: variables.locals.len() as u16,
        constants: constants.into(),
        names: bytecode.names.clone().into(),
        ..CodeUnit::default()
    };
    let mut builder = Builder {
        bytecode,
        instructions,
        layout,
        variables,
        passes_cursors,
        unit,
        handler_blocks: Vec::new(),
        labels: Vec::new(),
        blocks: layout.blocks.iter().map(|_| BlockState::default()).collect(),
        int_constants: FxHashMap::default(),
        index: 0,
        next_block: None,
        stack: Vec::new(),
        is_reachable: true,
        line: None,
        last_label_pc: 0,
    };
    builder.emit_cells();
    for (position, &block) in layout.order.iter().enumerate() {
        builder.next_block = layout.order.get(position + 1).copied();
        builder.translate_block(block).map_err(|reason| format!("{reason} at offset {}", builder.source().offset))?;
    }
    Ok(builder.resolve_labels())
}

impl<'a> Builder<'a> {
    fn source(&self) -> &'a Instruction {
        &self.instructions[self.index]
    }

    /// Returns the instructions after the current one in its block.
    fn get_followers(&self) -> &'a [Instruction] {
        &self.instructions[self.index + 1..self.layout.blocks[self.layout.block_ids[self.index]].instructions.end]
    }

    fn get_next_opcode(&self) -> Option<Opcode> {
        self.instructions.get(self.index + 1).map(|next| next.opcode)
    }

    fn emit_cells(&mut self) {
        for local in 0..self.variables.locals.len() as Reg {
            if self.variables.locals[usize::from(local)].kind == LocalKind::Cell {
                self.emit_synthetic(Instr::MakeCell { local });
            }
        }
    }

    fn translate_block(&mut self, block: BlockId) -> Result<()> {
        let indices = self.layout.blocks[block].instructions.clone();
        self.index = indices.start;
        self.enter_block(block)?;
        if !self.is_reachable {
            return Ok(());
        }
        let mut next_index = indices.start;
        while next_index < indices.end {
            self.index = next_index;
            ensure(self.stack.len() < MAX_DEPTH && usize::from(self.get_top()) < MAX_HOME, "stack overflow")?;
            let Instruction { opcode, argument, handler, .. } = *self.source();
            // A handler expects its slots in their home registers. The excluded instructions may rearrange them.
            if let Some(handler) = handler.filter(|_| !matches!(opcode, SWAP | COPY | POP_TOP | NOP)) {
                self.move_home_where(|index, _| index < handler.depth);
            }
            self.translate_instruction(opcode, argument)?;
            if self.is_reachable {
                self.mark_line();
            }
            // An instruction that consumes its followers advances `index`.
            next_index = self.index + 1;
        }
        if self.source().falls_through() { self.jump_to(block + 1) } else { Ok(()) }
    }

    /// Emits a `Nop` if the current line has no instruction yet, so that a trace function receives its line event.
    fn mark_line(&mut self) {
        if self.source().position.is_some_and(|position| Some(position.line) != self.line) {
            self.emit_unprotected(Instr::Nop);
        }
    }

    /// Emits `instruction`, whose operands have been popped and whose results have not been pushed.
    fn emit(&mut self, instruction: Instr) -> Result<()> {
        let handler = self.source().handler.filter(|_| instruction.can_raise());
        let handler_block = handler.map(|handler| self.add_exception_edge(handler)).transpose()?;
        self.emit_unprotected(instruction);
        *self.handler_blocks.last_mut().expect("an instruction has been emitted") = handler_block;
        Ok(())
    }

    /// Emits `instruction` without an exception handler.
    fn emit_unprotected(&mut self, instruction: Instr) {
        self.emit_synthetic(instruction);
        if let Some(position) = self.source().position {
            self.line = Some(position.line);
            let pc = self.unit.positions.len() - 1;
            self.unit.positions[pc] = create_provisional_position(Some(position), self.index);
        }
    }

    /// Emits `instruction` without an exception handler or a source position.
    fn emit_synthetic(&mut self, instruction: Instr) {
        let mut register_count = self.unit.register_count;
        if let Instr::Call { call, .. } = instruction {
            register_count = register_count.max(call.base + 2);
        }
        instruction.for_each_write(|register| register_count = register_count.max(register + 1));
        self.unit.register_count = register_count;
        self.unit.instructions.push(instruction);
        self.unit.positions.push(create_provisional_position(None, self.index));
        self.handler_blocks.push(None);
        self.is_reachable = instruction.falls_through();
    }

    fn create_label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() as Label - 1
    }

    fn bind_label(&mut self, label: Label) {
        self.last_label_pc = self.unit.instructions.len() as Pc;
        self.labels[label as usize] = self.last_label_pc;
        self.is_reachable = true;
    }

    fn resolve_labels(mut self) -> CodeUnit {
        for target in self.unit.instructions.iter_mut().filter_map(Instr::get_jump_target_mut) {
            *target = self.labels[*target as usize];
        }
        // An entry extends over the instructions that cannot raise, up to the next one that has the same handler.
        let mut previous_block = None;
        for (pc, &block) in (0..).zip(&self.handler_blocks) {
            if !self.unit.instructions[pc as usize].can_raise() {
                continue;
            }
            if let Some((label, exception)) = block.and_then(|block| self.blocks[block].catch_target) {
                match self.unit.handlers.last_mut().filter(|_| block == previous_block) {
                    Some(handler) => handler.end = pc + 1,
                    None => {
                        let target = self.labels[label as usize];
                        self.unit.handlers.push(Handler { start: pc, end: pc + 1, target, exception });
                    }
                }
            }
            previous_block = block;
        }
        self.unit
    }
}
