//! Lays out the control flow of the wordcode, and assembles it.

use super::opcode::*;
use super::stack::{StackUsage, plan_stack};
use super::variables::VariableTable;
use super::{Anchors, Branch, NO_LINE, Span, Wordcode, discards_line, get_entry_position};
use gantry_compiler::{CodeUnit, Instr, Liveness, Pc, Position, flags};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub enum Label {
    /// An instruction, at its index in the unit's order.
    Original(Pc),
    /// The copy of a synthetic instruction for a line.
    Copy(Pc, u32),
    /// The `END_FOR` of the `ForNext` at this `Pc`.
    LoopExit(Pc),
    Word(u32),
}

/// An opcode, without its `EXTENDED_ARG` prefixes and its inline caches.
struct Word {
    opcode: Opcode,
    argument: u32,
    /// If there is one, it determines `argument`.
    target: Option<Label>,
    position: Option<Position>,
    pc: Option<Pc>,
}

/// A `Branch` in word indices. Its right destination is `right_distance` words after `right`.
struct PendingBranch {
    pc: Pc,
    source: u32,
    left: u32,
    right: Label,
    right_distance: u32,
}

pub struct Translator<'a> {
    pub(super) unit: &'a CodeUnit,
    pub(super) liveness: Liveness,
    pub(super) usages: Vec<StackUsage>,
    pub(super) variables: VariableTable<'a>,
    /// The line of each original instruction.
    lines: Vec<u32>,
    words: Vec<Word>,
    /// The instruction and the position that the next word receives.
    pc: Option<Pc>,
    position: Option<Position>,
    originals: Vec<Anchors>,
    copies: FxHashMap<(Pc, u32), Anchors>,
    /// The copies that a label refers to.
    requested_copies: Vec<(Pc, u32)>,
    /// The `ForNext` instructions that exit to each `Pc`.
    loops_by_exit: FxHashMap<Pc, Vec<Pc>>,
    loop_exit_indices: FxHashMap<Pc, u32>,
    /// The index of the `END_SEND` that each `EndAsyncFor` refers to.
    end_send_indices: FxHashMap<Pc, u32>,
    branches: Vec<PendingBranch>,
}

/// Returns the number of leading `MakeCell` instructions, which precede the entry point.
fn count_cell_initializers(unit: &CodeUnit) -> usize {
    let instructions = unit.instructions.iter().zip(&unit.positions);
    instructions
        .take_while(|(instruction, position)| matches!(instruction, Instr::MakeCell { .. }) && position.is_synthetic())
        .count()
}

/// Returns the line of each instruction. A synthetic one has the line of the previous instruction if that falls through,
/// otherwise that of the last jump to it.
fn compute_lines(unit: &CodeUnit) -> Vec<u32> {
    let (mut lines, mut previous_line) = (vec![NO_LINE; unit.instructions.len()], Some(unit.first_line));
    for (pc, instruction) in unit.instructions.iter().enumerate().skip(count_cell_initializers(unit)) {
        lines[pc] = match unit.positions[pc] {
            position if !position.is_synthetic() => position.line,
            _ if discards_line(instruction) => NO_LINE,
            _ => previous_line.unwrap_or(lines[pc]),
        };
        previous_line = instruction.falls_through().then_some(lines[pc]);
        if let Some(target) = instruction.get_jump_target().filter(|&target| target as usize > pc) {
            lines[target as usize] = lines[pc];
        }
    }
    lines
}

pub fn translate_unit(unit: &CodeUnit) -> Wordcode {
    let liveness = Liveness::compute(unit);
    let mut translator = Translator {
        unit,
        usages: plan_stack(unit, &liveness),
        liveness,
        variables: VariableTable::new(unit),
        lines: compute_lines(unit),
        words: Vec::new(),
        pc: None,
        position: None,
        originals: Vec::with_capacity(unit.instructions.len()),
        copies: FxHashMap::default(),
        requested_copies: Vec::new(),
        loops_by_exit: FxHashMap::default(),
        loop_exit_indices: FxHashMap::default(),
        end_send_indices: FxHashMap::default(),
        branches: Vec::new(),
    };
    if !unit.free_variables.is_empty() {
        translator.emit(COPY_FREE_VARS, unit.free_variables.len() as u32);
    }
    let entry_pc = count_cell_initializers(unit) as Pc;
    (0..entry_pc).for_each(|pc| translator.emit_original(pc));
    let entry_index = translator.emit_entry_point();
    (entry_pc..unit.instructions.len() as Pc).for_each(|pc| translator.emit_original(pc));
    while let Some((pc, line)) = translator.requested_copies.pop() {
        translator.emit_copies(pc, line);
    }
    translator.assemble(entry_index)
}

impl Translator<'_> {
    pub(super) fn get_next_index(&self) -> u32 {
        self.words.len() as u32
    }

    fn get_line(&self) -> u32 {
        self.position.map_or(NO_LINE, |position| position.line)
    }

    /// Returns whether the next word is on a different line than the previous one.
    pub(super) fn starts_line(&self) -> bool {
        self.words.last().and_then(|word| word.position).map_or(NO_LINE, |position| position.line) != self.get_line()
    }

    /// Emits a word, and returns its index.
    pub(super) fn emit(&mut self, opcode: Opcode, argument: u32) -> u32 {
        self.words.push(Word { opcode, argument, target: None, position: self.position, pc: self.pc });
        self.get_next_index() - 1
    }

    pub(super) fn emit_jump(&mut self, opcode: Opcode, target: Label) -> u32 {
        let index = self.emit(opcode, 0);
        self.words[index as usize].target = Some(target);
        index
    }

    pub(super) fn emit_branch(&mut self, pc: Pc, opcode: Opcode, target: Pc) -> u32 {
        let right = self.create_label(target);
        let source = self.emit_jump(opcode, right);
        let left = self.emit(NOT_TAKEN, 0) + 1;
        self.branches.push(PendingBranch { pc, source, left, right, right_distance: 0 });
        source
    }

    pub(super) fn emit_for_iter(&mut self, pc: Pc, exit_target: Pc) -> u32 {
        self.loops_by_exit.entry(exit_target).or_default().push(pc);
        let right = Label::LoopExit(pc);
        let source = self.emit_jump(FOR_ITER, right);
        self.branches.push(PendingBranch { pc, source, left: source + 1, right, right_distance: 2 });
        source
    }

    pub(super) fn emit_async_for_branch(&mut self, pc: Pc, source: u32, exit_pc: Pc) {
        self.end_send_indices.insert(exit_pc, source);
        let left = self.emit(NOT_TAKEN, 0) + 1;
        self.branches.push(PendingBranch { pc, source, left, right: Label::Original(exit_pc), right_distance: 1 });
    }

    pub(super) fn emit_end_async_for(&mut self, pc: Pc) -> u32 {
        let source = self.end_send_indices.get(&pc).copied().unwrap_or(self.get_next_index());
        self.emit_jump(END_ASYNC_FOR, Label::Word(source))
    }

    /// Returns whether the instruction at `pc` needs a copy for a path from the current line. A conditional jump has no
    /// copies, since it could not jump back to an original.
    fn needs_copy(&self, pc: Pc) -> bool {
        let instruction = &self.unit.instructions[pc as usize];
        let is_conditional = instruction.falls_through() && instruction.get_jump_target().is_some()
            || matches!(instruction, Instr::Delegate { .. });
        self.unit.positions[pc as usize].is_synthetic()
            && self.lines[pc as usize] != self.get_line()
            && !is_conditional
            && !discards_line(instruction)
    }

    /// Returns the label of the instruction at `pc` for a jump from the current line.
    pub(super) fn create_label(&mut self, pc: Pc) -> Label {
        if !self.needs_copy(pc) {
            return Label::Original(pc);
        }
        self.requested_copies.push((pc, self.get_line()));
        Label::Copy(pc, self.get_line())
    }

    /// Attributes the following words to the instruction at `pc`, which is on `line` if it is synthetic.
    fn select_instruction(&mut self, pc: Pc, line: u32) {
        let position = self.unit.positions[pc as usize];
        self.pc = Some(pc);
        self.position = match position.is_synthetic() {
            true => (line != NO_LINE).then_some(Position { line, ..Position::default() }),
            false => Some(position),
        };
    }

    /// Returns the index of the `RESUME`.
    fn emit_entry_point(&mut self) -> u32 {
        (self.pc, self.position) = (None, Some(get_entry_position(self.unit)));
        if self.unit.has_flag(flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR) {
            self.emit(RETURN_GENERATOR, 0);
            self.emit(POP_TOP, 0);
        }
        self.emit(RESUME, 0)
    }

    fn emit_original(&mut self, pc: Pc) {
        if let Some(loop_pcs) = self.loops_by_exit.remove(&pc) {
            self.emit_loop_exits(&loop_pcs, pc);
        }
        self.select_instruction(pc, self.lines[pc as usize]);
        let anchors = self.emit_instruction(pc);
        self.originals.push(anchors);
    }

    /// Emits the code that pops the iterator of each `ForNext` in `loop_pcs`, and continues at `exit_pc`.
    fn emit_loop_exits(&mut self, loop_pcs: &[Pc], exit_pc: Pc) {
        if self.unit.instructions[exit_pc as usize - 1].falls_through() {
            self.emit_jump(JUMP_FORWARD, Label::Original(exit_pc));
        }
        for &loop_pc in loop_pcs {
            self.select_instruction(loop_pc, self.lines[loop_pc as usize]);
            let index = self.emit(END_FOR, 0);
            self.loop_exit_indices.insert(loop_pc, index);
            self.emit(POP_ITER, 0);
            if self.needs_copy(exit_pc) || loop_pcs.last() != Some(&loop_pc) {
                let label = self.create_label(exit_pc);
                self.emit_jump(JUMP_FORWARD, label);
            }
        }
    }

    /// Copies the synthetic instructions from `first_pc` for `line`, up to one that needs no copy or already has one.
    fn emit_copies(&mut self, first_pc: Pc, line: u32) {
        let mut pc = first_pc;
        while !self.copies.contains_key(&(pc, line)) {
            self.select_instruction(pc, line);
            let anchors = self.emit_instruction(pc);
            self.copies.insert((pc, line), anchors);
            if !self.unit.instructions[pc as usize].falls_through() {
                return;
            }
            pc += 1;
            if !self.needs_copy(pc) || self.copies.contains_key(&(pc, line)) {
                let label = self.create_label(pc);
                self.emit_jump(JUMP_FORWARD, label);
                return;
            }
        }
    }

    fn resolve_label(&self, label: Label) -> u32 {
        match label {
            Label::Original(pc) => self.originals[pc as usize].start,
            Label::Copy(pc, line) => self.copies[&(pc, line)].start,
            Label::LoopExit(pc) => self.loop_exit_indices[&pc],
            Label::Word(index) => index,
        }
    }

    /// Sets the arguments of the jumps. Returns the start offset of each word, followed by the end offset of the last.
    fn resolve_jumps(&mut self) -> Vec<u32> {
        let targets = self.words.iter().enumerate();
        let jumps: Vec<_> =
            targets.filter_map(|(index, word)| Some((index, self.resolve_label(word.target?) as usize))).collect();
        for &(index, target) in &jumps {
            if self.words[index].opcode == JUMP_FORWARD && target <= index {
                self.words[index].opcode = JUMP_BACKWARD_NO_INTERRUPT;
            }
        }
        // A longer jump may need another prefix, which can only lengthen the other jumps.
        loop {
            let mut offsets = vec![0];
            for word in &self.words {
                offsets
                    .push(offsets[offsets.len() - 1] + 2 * (word.count_prefixes() + 1 + get_cache_count(word.opcode)));
            }
            let mut has_grown = false;
            for &(index, target) in &jumps {
                let (word, prefix_count) = (&self.words[index], self.words[index].count_prefixes());
                let argument = u32::abs_diff(offsets[index + 1], offsets[target]) / 2;
                self.words[index] = Word { argument, ..*word };
                has_grown |= self.words[index].count_prefixes() != prefix_count;
            }
            if !has_grown {
                return offsets;
            }
        }
    }

    fn assemble(mut self, entry_index: u32) -> Wordcode {
        let offsets = self.resolve_jumps();
        let (mut bytes, mut spans) = (Vec::new(), Vec::<Span>::new());
        for (word, &[start, end]) in self.words.iter().zip(offsets.array_windows()) {
            let [high @ .., low] = word.argument.to_be_bytes();
            bytes.extend(high.into_iter().skip_while(|&byte| byte == 0).flat_map(|byte| [EXTENDED_ARG, byte]));
            bytes.extend([word.opcode, low]);
            bytes.resize(end as usize, 0);
            match spans.last_mut() {
                Some(span) if (span.pc, span.position) == (word.pc, word.position) => span.offsets.end = end,
                _ => spans.push(Span { offsets: start..end, position: word.position, pc: word.pc }),
            }
        }
        let get_start = |index: u32| offsets[index as usize];
        let get_opcode_offset = |index: u32| get_start(index) + 2 * self.words[index as usize].count_prefixes();
        // The last word of the code has no successor that could receive its result.
        let get_result_offset = |index: u32| get_start(index.min(self.get_next_index() - 1));
        let convert_anchors = |anchors: &Anchors| Anchors {
            start: get_start(anchors.start),
            operation: get_opcode_offset(anchors.operation),
            result: get_result_offset(anchors.result),
        };
        let convert_branch = |branch: &PendingBranch| Branch {
            pc: branch.pc,
            source: get_opcode_offset(branch.source),
            left: get_start(branch.left),
            right: get_start(self.resolve_label(branch.right) + branch.right_distance),
        };
        Wordcode {
            bytes,
            entry_offset: get_start(entry_index),
            anchors: self.originals.iter().map(convert_anchors).collect(),
            copies: self.copies.iter().map(|(&key, anchors)| (key, convert_anchors(anchors))).collect(),
            spans,
            branches: self.branches.iter().map(convert_branch).collect(),
        }
    }
}

impl Word {
    fn count_prefixes(&self) -> u32 {
        self.argument.checked_ilog2().map_or(0, |bit| bit / 8)
    }
}
