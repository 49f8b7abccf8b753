//! Instructions, labels, temporaries and handler ranges.

use super::CodeGenerator;
use crate::optimize::{NO_LINE, optimize};
use crate::{CodeUnit, Constant, Handler, Helper, Instr, MAX_REGISTERS, Pc, Position, Reg, literal};
use ruff_python_ast::Expr;
use ruff_text_size::{Ranged, TextRange};

/// Limits code size, which grows exponentially with the nesting depth of `finally` blocks.
const MAX_INSTRUCTIONS: usize = 1 << 22;

/// A symbolic jump target, which `finish` resolves to a pc.
pub(super) type Label = Pc;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct CatchTarget {
    pub label: Label,
    pub exception: Reg,
}

/// An operand of a `Helper`.
pub(super) enum Arg<'a> {
    Reg(Reg),
    Const(Constant),
    Expr(&'a Expr),
}

impl Arg<'_> {
    pub fn from_text(value: &str) -> Self {
        Arg::Const(literal::create_str_constant(value))
    }
}

impl<'a> CodeGenerator<'a> {
    pub fn emit(&mut self, instr: Instr) {
        let pc = self.unit.instructions.len() as Pc;
        if pc as usize >= MAX_INSTRUCTIONS {
            return self.report_error(self.range.unwrap_or_default(), "code is too large to compile");
        }
        self.unit.instructions.push(instr);
        self.unit.positions.push(match self.range {
            Some(range) => self.context.source.get_position(range),
            None => Position { line: NO_LINE, ..Position::default() },
        });
        if let Some(CatchTarget { label, exception }) = self.catch_target {
            match self.unit.handlers.last_mut() {
                Some(last) if last.end == pc && last.target == label => last.end += 1,
                _ => self.unit.handlers.push(Handler { start: pc, end: pc + 1, target: label, exception }),
            }
        }
    }

    /// Emits `instr` without a source position, so that a debugger does not stop at it.
    pub fn emit_synthetic(&mut self, instr: Instr) {
        self.emit_with_range(None, instr);
    }

    pub fn emit_with_range(&mut self, range: Option<TextRange>, instr: Instr) {
        let outer_range = std::mem::replace(&mut self.range, range);
        self.emit(instr);
        self.range = outer_range;
    }

    /// Records the line of `node`, which needs no instruction, if it is part of a multi-line construct. A trace function
    /// receives a line event for it.
    pub fn emit_line_marker(&mut self, node: impl Ranged) {
        if self.emits_line_markers && self.range.is_some_and(|range| self.context.source.is_multiline(range)) {
            self.with_range(node, |this| this.emit(Instr::Nop));
        }
    }

    /// Calls `generate`, and assigns the source range of `node` to the instructions that it emits.
    pub fn with_range<T>(&mut self, node: impl Ranged, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outer_range = self.range.replace(node.range());
        let result = generate(self);
        self.range = outer_range;
        result
    }

    pub fn create_label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() as Label - 1
    }

    pub fn bind_label(&mut self, label: Label) {
        self.labels[label as usize] = self.unit.instructions.len() as Pc;
    }

    pub fn emit_jump(&mut self, target: Label) {
        self.emit_synthetic(Instr::Jump { target });
    }

    pub fn allocate_temporaries(&mut self, count: usize) -> Reg {
        let first = self.next_temporary;
        if usize::from(first) + count > MAX_REGISTERS {
            self.report_error(self.range.unwrap_or_default(), "too many values in one function");
            return first;
        }
        self.next_temporary += count as u16;
        self.unit.register_count = self.unit.register_count.max(self.next_temporary);
        first
    }

    pub fn allocate_temporary(&mut self) -> Reg {
        self.allocate_temporaries(1)
    }

    /// Calls `generate`, then frees the temporaries that it allocated.
    pub fn with_temporary_scope<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let stack_top = self.next_temporary;
        let result = generate(self);
        self.next_temporary = stack_top;
        result
    }

    /// Returns the next free temporary without reserving it, for a result that is unused or is consumed immediately.
    pub fn get_scratch_register(&mut self) -> Reg {
        self.with_temporary_scope(Self::allocate_temporary)
    }

    pub fn emit_move(&mut self, dst: Reg, src: Reg) {
        if dst != src {
            self.emit(Instr::Move { dst, src });
        }
    }

    pub fn load_constant(&mut self, dst: Reg, constant: Constant) {
        let constant = self.intern_constant(constant);
        self.emit(Instr::LoadConst { dst, constant });
    }

    pub fn push_constant(&mut self, constant: Constant) -> Reg {
        let dst = self.allocate_temporary();
        self.load_constant(dst, constant);
        dst
    }

    pub fn push_copy(&mut self, src: Reg) -> Reg {
        let dst = self.allocate_temporary();
        self.emit_move(dst, src);
        dst
    }

    /// Emits `helper` with the temporaries from `first` up as its operands, and frees them.
    pub fn emit_helper_on_stack(&mut self, helper: Helper, dst: Reg, first: Reg) {
        self.emit(Instr::Helper { helper, dst, first, count: self.next_temporary - first });
        self.next_temporary = first;
    }

    pub fn emit_helper<const N: usize>(&mut self, helper: Helper, dst: Reg, args: [Arg<'a>; N]) {
        let stack_top = self.next_temporary;
        // Leading operands in consecutive registers need no copy, if the remaining operands can directly follow them.
        let (mut first, mut in_place_count) = (stack_top, 0);
        if let Some(&Arg::Reg(start)) = args.first() {
            let consecutive_count = args
                .iter()
                .zip(start..)
                .take_while(|(arg, reg)| matches!(arg, Arg::Reg(arg_reg) if arg_reg == reg))
                .count();
            if consecutive_count == N || usize::from(start) + consecutive_count == usize::from(stack_top) {
                (first, in_place_count) = (start, consecutive_count);
            }
        }
        for arg in args.into_iter().skip(in_place_count) {
            match arg {
                Arg::Reg(src) => _ = self.push_copy(src),
                Arg::Const(constant) => _ = self.push_constant(constant),
                Arg::Expr(expr) if N == 1 => first = self.evaluate_to_register(expr),
                Arg::Expr(expr) => _ = self.push_expression(expr),
            }
        }
        self.emit(Instr::Helper { helper, dst, first, count: N as u16 });
        self.next_temporary = stack_top;
    }

    /// Emits `helper` with `args`, and returns the new temporary that holds its result.
    pub fn push_helper<const N: usize>(&mut self, helper: Helper, args: [Arg<'a>; N]) -> Reg {
        let dst = self.get_scratch_register();
        self.emit_helper(helper, dst, args);
        self.allocate_temporary()
    }

    /// Emits `helper` with `args` for its side effect, and discards the result.
    pub fn emit_void_helper<const N: usize>(&mut self, helper: Helper, args: [Arg<'a>; N]) {
        let dst = self.get_scratch_register();
        self.emit_helper(helper, dst, args);
    }

    pub fn finish(mut self) -> CodeUnit {
        if !self.context.diagnostics.has_failed() {
            let handler_targets = self.unit.handlers.iter_mut().map(|handler| &mut handler.target);
            for target in
                self.unit.instructions.iter_mut().filter_map(Instr::get_jump_target_mut).chain(handler_targets)
            {
                *target = self.labels[*target as usize];
            }
            optimize(&mut self.unit);
        }
        self.unit
    }
}
