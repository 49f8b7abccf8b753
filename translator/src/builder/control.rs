//! Jumps, loops, and the merging of stacks where paths meet.

use super::Builder;
use crate::decode::Handler;
use crate::layout::BlockId;
use crate::stack::{Slot, Value, merge_stacks};
use crate::{Result, ensure};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{Helper, Instr, Pc, Reg};

/// A symbolic jump target, which `resolve_labels` replaces with a pc.
pub type Label = Pc;

/// A jump to a block that has not been translated yet.
struct Edge {
    label: Label,
    stack: Vec<Slot>,
    line: Option<u32>,
}

#[derive(Default)]
pub struct BlockState {
    edges: Vec<Edge>,
    /// For an exception handler: its table entry, and the slots that all the raising instructions agree on.
    exception_edge: Option<(Handler, Vec<Slot>)>,
    /// For a translated exception handler: its label, and the register that receives the exception.
    pub catch_target: Option<(Label, Reg)>,
    /// For a translated loop header: its label, and the stack that back edges must provide.
    loop_entry: Option<(Label, Vec<Slot>)>,
}

/// Returns the moves that convert the stack `from` to the stack `to`.
fn compute_moves(from: &[Slot], to: &[Slot]) -> Result<Vec<(Reg, Value)>> {
    ensure(from.len() == to.len(), "paths with different stack depths meet")?;
    let changed_slots = from.iter().zip(to).filter(|(from, to)| from != to && to.value != Value::Unavailable);
    let compute_move = |(from, to): (&Slot, &Slot)| match (from.value, to.value) {
        (Value::Temporary(_, actual), Value::Temporary(_, expected)) if actual == expected => Ok((to.home, from.value)),
        (value, Value::Temporary(_, None)) if value.is_object() => Ok((to.home, value)),
        _ => Err("paths with incompatible stacks meet".to_owned()),
    };
    let is_needed =
        |result: &Result<(Reg, Value)>| !matches!(result, Ok((dst, src)) if src.get_register() == Some(*dst));
    changed_slots.map(compute_move).filter(is_needed).collect()
}

impl Builder<'_> {
    /// Records that the instruction being emitted can raise to `handler`, and returns the block of `handler`.
    pub(super) fn add_exception_edge(&mut self, handler: Handler) -> Result<BlockId> {
        let kept_slots = self.stack.get(..handler.depth).ok_or("the stack is shallower than its handler's depth")?;
        let block = self.layout.block_ids[handler.target];
        let (first_handler, slots) =
            self.blocks[block].exception_edge.get_or_insert_with(|| (handler, kept_slots.into()));
        ensure(*first_handler == handler, "entries of co_exceptiontable disagree about one handler")?;
        // An exception edge has nowhere to put moves.
        for (slot, _) in slots.iter_mut().zip(kept_slots).filter(|(slot, other)| *slot != *other) {
            *slot = Slot::UNAVAILABLE;
        }
        Ok(block)
    }

    /// Converts the exception edges to `block`, if there are any, to an ordinary edge that has pushed the exception.
    fn create_handler_edge(&mut self, block: BlockId) -> Option<Edge> {
        let (handler, mut stack) = self.blocks[block].exception_edge.take()?;
        // The register below the exception is for `PUSH_EXC_INFO`.
        let (label, exception) = (self.create_label(), self.find_top(&stack) + 1);
        stack.extend(handler.pushes_offset.then_some(Slot::UNAVAILABLE));
        stack.push(Slot::from_temporary(exception));
        self.unit.register_count = self.unit.register_count.max(exception + 1);
        self.blocks[block].catch_target = Some((label, exception));
        Some(Edge { label, stack, line: None })
    }

    /// Merges the paths that reach `block`. Afterwards `is_reachable` is false if there are none.
    pub(super) fn enter_block(&mut self, block: BlockId) -> Result<()> {
        let mut edges = std::mem::take(&mut self.blocks[block].edges);
        edges.extend(self.create_handler_edge(block));
        if !edges.is_empty() {
            self.merge_edges(edges)?;
        }
        if self.is_reachable && self.layout.blocks[block].is_loop_header() {
            self.move_home_where(|_, _| true);
            if self.source().opcode == FOR_ITER {
                self.convert_to_cursor()?;
            }
            let label = self.create_label();
            self.bind_label(label);
            // Separates this header from that of a directly nested loop. The optimizer removes it if there is none.
            self.emit_synthetic(Instr::Nop);
            self.blocks[block].loop_entry = Some((label, self.stack.clone()));
            self.line = None;
        }
        Ok(())
    }

    fn merge_edges(&mut self, edges: Vec<Edge>) -> Result<()> {
        let fallthrough = self.is_reachable.then_some((self.stack.as_slice(), self.line));
        let (stacks, lines): (Vec<_>, Vec<_>) =
            edges.iter().map(|edge| (edge.stack.as_slice(), edge.line)).chain(fallthrough).unzip();
        let merged_stack = merge_stacks(&stacks)?;
        let merged_line = lines[0].filter(|&line| lines.iter().all(|&other| other == Some(line)));
        let scratch = stacks.iter().map(|stack| self.find_top(stack)).fold(0, Reg::max);
        if self.is_reachable {
            self.emit_moves(compute_moves(&self.stack, &merged_stack)?, scratch, Builder::emit_synthetic);
        }
        let mut block_labels = vec![self.create_label()];
        for Edge { label, stack, .. } in edges {
            let moves = compute_moves(&stack, &merged_stack)?;
            if moves.is_empty() {
                block_labels.push(label);
                continue;
            }
            if self.is_reachable {
                self.emit_synthetic(Instr::Jump { target: block_labels[0] });
            }
            self.bind_label(label);
            self.emit_moves(moves, scratch, Builder::emit_synthetic);
        }
        block_labels.into_iter().for_each(|label| self.bind_label(label));
        (self.stack, self.line) = (merged_stack, merged_line);
        Ok(())
    }

    /// Returns a label that continues at `block`, which has not been translated yet, with the current stack.
    fn add_edge(&mut self, block: BlockId) -> Label {
        let label = self.create_label();
        self.blocks[block].edges.push(Edge { label, stack: self.stack.clone(), line: self.line });
        label
    }

    /// Ends the current block, and continues at `block`.
    pub(super) fn jump_to(&mut self, block: BlockId) -> Result<()> {
        if let Some((header, header_stack)) = self.blocks[block].loop_entry.clone() {
            let scratch = self.get_top().max(self.find_top(&header_stack));
            self.emit_moves(compute_moves(&self.stack, &header_stack)?, scratch, Builder::emit_unprotected);
            self.stack = header_stack;
            return self.emit(Instr::Loop { header });
        }
        if self.next_block != Some(block) {
            // The top slot is usually the value of a conditional expression, which the merge would have to move.
            let depth = self.stack.len();
            self.move_home_where(|index, value| index + 1 == depth && !matches!(value, Value::Temporary(..)));
            let target = self.add_edge(block);
            self.emit_synthetic(Instr::Jump { target });
        }
        Ok(())
    }

    pub(super) fn get_target_block(&self) -> BlockId {
        self.layout.block_ids[self.source().target.expect("`decode` resolves the target of every jump")]
    }

    /// Emits `branch` as a conditional jump to the current instruction's target, where `pushed` is on the stack.
    pub(super) fn emit_branch(&mut self, mut branch: Instr, pushed: Option<Value>) -> Result<()> {
        let (block, label) = (self.get_target_block(), self.create_label());
        *branch.get_jump_target_mut().expect("`branch` is a jump") = label;
        self.emit(branch)?;
        let mut stack = self.stack.clone();
        stack.extend(pushed.map(|value| Slot { value, home: self.get_top() }));
        if self.blocks[block].loop_entry.is_none() {
            self.blocks[block].edges.push(Edge { label, stack, line: self.line });
            return Ok(());
        }
        let (not_taken_label, not_taken_stack) = (self.create_label(), std::mem::replace(&mut self.stack, stack));
        self.emit_synthetic(Instr::Jump { target: not_taken_label });
        self.bind_label(label);
        self.jump_to(block)?;
        self.bind_label(not_taken_label);
        self.stack = not_taken_stack;
        Ok(())
    }

    pub(super) fn translate_conditional_jump(&mut self, opcode: Opcode) -> Result<()> {
        let (src, target) = (self.pop_register()?, 0);
        let branch = match opcode {
            POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE => {
                Instr::JumpIf { condition: src, expected: opcode == POP_JUMP_IF_TRUE, target }
            }
            _ => Instr::JumpIfNone { src, expected: opcode == POP_JUMP_IF_NONE, target },
        };
        self.emit_branch(branch, None)
    }

    /// Replaces the iterable on top of the stack with a cursor, unless it is one. Returns the cursor.
    fn convert_to_cursor(&mut self) -> Result<Reg> {
        if let Value::Cursor(cursor) = self.peek(1)?.value {
            return Ok(cursor);
        }
        let iterable = self.pop_register()?;
        let cursor = self.get_top();
        self.emit(Instr::ForStart { cursor, iterable })?;
        self.push(Value::Cursor(cursor));
        Ok(cursor)
    }

    pub(super) fn translate_get_iter(&mut self) -> Result<()> {
        let starts_loop = match self.get_next_opcode() {
            Some(CALL) => self.peek(2)?.value == Value::CursorFunction,
            opcode => !matches!(opcode, Some(STORE_FAST | STORE_NAME | STORE_GLOBAL | STORE_DEREF | RETURN_VALUE)),
        };
        if starts_loop { self.convert_to_cursor().map(drop) } else { self.apply_helper(Helper::YieldFromIterator, 1) }
    }

    pub(super) fn translate_for_iter(&mut self) -> Result<()> {
        let cursor = self.convert_to_cursor()?;
        let dst = self.get_top();
        // `END_FOR` pops a slot that the exhausted iterator has not produced.
        self.emit_branch(Instr::ForNext { dst, cursor, exit_target: 0 }, Some(Value::Unavailable))?;
        self.push(Value::Temporary(dst, None));
        Ok(())
    }

    /// Returns the register of the outermost saved exception, which a suspension swaps with the handled exception.
    fn prepare_suspension(&mut self) -> Option<Reg> {
        self.copy_locals();
        let as_saved = |slot: &Slot| if let Value::SavedException(saved) = slot.value { Some(saved) } else { None };
        self.stack.iter().find_map(as_saved)
    }

    pub(super) fn translate_yield(&mut self) -> Result<()> {
        let src = self.pop_register()?;
        let saved_exception = self.prepare_suspension();
        self.emit_result(|dst| Instr::Yield { dst, src, saved_exception })
    }

    /// Applies `helper`, which returns the iterator for a `DELEGATE`, and leaves the register below that for the result.
    pub(super) fn translate_get_awaitable(&mut self, helper: Helper, first: Reg) -> Result<()> {
        let dst = self.get_top() + 1;
        self.emit(Instr::Helper { helper, dst, first, count: 1 })?;
        self.stack.push(Slot::from_temporary(dst));
        Ok(())
    }

    pub(super) fn translate_delegate(&mut self) -> Result<()> {
        let (sent, iterator) = (self.pop_object()?, self.pop_object()?);
        let value = if self.get_top() < iterator.home { self.get_top() } else { self.get_top().max(sent.home) };
        let iterator = self.move_home(iterator).home;
        ensure(value != iterator, "the operands of SEND are out of order")?;
        self.emit_load(value, sent.value);
        let saved_exception = self.prepare_suspension();
        self.emit(Instr::Delegate { value, iterator, saved_exception })?;
        self.stack.push(Slot::from_temporary(value));
        Ok(())
    }
}
