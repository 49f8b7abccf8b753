//! Loops, and the statements that exit blocks early.
//!
//! `break`, `continue` and `return` each emit their own copy of the cleanup code of every block that they exit.

use super::CodeGenerator;
use super::emit::{Arg, CatchTarget, Label};
use crate::scope::ScopeKind;
use crate::{CURSOR_REGISTERS, Constant, Helper, Instr, Reg};
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, Stmt, StmtFor, StmtReturn, StmtWhile};
use ruff_text_size::{Ranged, TextRange};

const EXCEPT_STAR_EXIT_MESSAGE: &str = "'break', 'continue' and 'return' cannot appear in an except* block";

const MAX_BLOCK_DEPTH: usize = 21;

/// An entry in the stack of control-flow blocks that enclose the code being generated.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    kind: BlockKind<'a>,
    outer_catch_target: Option<CatchTarget>,
}

#[derive(Clone, Copy)]
pub(super) enum BlockKind<'a> {
    Loop {
        header: Label,
        exit: Label,
        /// The test of a `while True`. It has no instruction, so each back edge has its source range.
        constant_test: Option<TextRange>,
    },
    /// The body of a `try` with `except` clauses.
    Try,
    /// The part of a `try` statement that this `finally` body protects.
    Finally(&'a [Stmt]),
    /// An exception is being handled.
    ExceptionHandler {
        saved: Reg,
    },
    /// The body of an `except ... as name`.
    NamedException(&'a Name),
    ExceptStar,
    With {
        exit: Reg,
        is_async: bool,
        range: TextRange,
    },
}

impl<'a> CodeGenerator<'a> {
    /// Calls `generate` inside a block of `kind`. Its exceptions go to `catch_target`, or else to the outer handler.
    pub fn with_block(
        &mut self,
        kind: BlockKind<'a>,
        catch_target: Option<CatchTarget>,
        generate: impl FnOnce(&mut Self),
    ) {
        if self.blocks.len() >= MAX_BLOCK_DEPTH {
            return self.report_error(self.range.unwrap_or_default(), "too many statically nested blocks");
        }
        let outer_catch_target = self.catch_target;
        self.blocks.push(Block { kind, outer_catch_target });
        self.catch_target = catch_target.or(outer_catch_target);
        generate(self);
        self.blocks.pop();
        self.catch_target = outer_catch_target;
    }

    pub fn find_outermost_saved_exception(&self) -> Option<Reg> {
        self.blocks.iter().find_map(|block| match block.kind {
            BlockKind::ExceptionHandler { saved } => Some(saved),
            _ => None,
        })
    }

    /// Emits the code that runs when control exits a block of `kind` other than by an exception.
    pub fn emit_block_cleanup(&mut self, kind: BlockKind<'a>) {
        match kind {
            BlockKind::Loop { .. } | BlockKind::Try => {}
            BlockKind::Finally(body) => self.compile_statements(body),
            BlockKind::ExceptionHandler { saved } => self.emit_synthetic(Instr::PopHandled { saved }),
            BlockKind::NamedException(name) => {
                let range = self.range.take();
                self.unbind_name(name);
                self.range = range;
            }
            BlockKind::With { exit, is_async, range } => self.with_range(range, |this| {
                (exit + 2..exit + 5).for_each(|argument| this.load_constant(argument, Constant::None));
                this.emit_exit_call(exit, is_async);
            }),
            BlockKind::ExceptStar => self.report_error(self.range.unwrap_or_default(), EXCEPT_STAR_EXIT_MESSAGE),
        }
    }

    /// Emits the cleanup of all but the outermost `depth` blocks, then calls `emit_exit`.
    fn unwind_blocks(&mut self, depth: usize, emit_exit: impl FnOnce(&mut Self)) {
        if depth == self.blocks.len() {
            return emit_exit(self);
        }
        let (blocks, catch_target) = (self.blocks.clone(), self.catch_target);
        let cleanup_has_lines =
            blocks[depth..].iter().any(|block| matches!(block.kind, BlockKind::Finally(_) | BlockKind::With { .. }));
        while self.blocks.len() > depth
            && let Some(block) = self.blocks.pop()
        {
            self.catch_target = block.outer_catch_target;
            self.emit_block_cleanup(block.kind);
        }
        // A debugger must not report the statement's line again after the lines of the cleanup code.
        let range = self.range;
        self.range = range.filter(|_| !cleanup_has_lines);
        emit_exit(self);
        (self.blocks, self.catch_target, self.range) = (blocks, catch_target, range);
    }

    pub fn compile_break_or_continue(&mut self, statement: &Stmt) {
        let is_break = statement.is_break_stmt();
        let innermost_loop = self.blocks.iter().enumerate().rev().find_map(|(depth, block)| match block.kind {
            BlockKind::Loop { exit, .. } if is_break => Some((depth, Instr::Jump { target: exit }, None)),
            BlockKind::Loop { header, constant_test, .. } => Some((depth, Instr::Loop { header }, constant_test)),
            _ => None,
        });
        let Some((depth, instr, range)) = innermost_loop else {
            if self.blocks.iter().any(|block| matches!(block.kind, BlockKind::ExceptStar)) {
                return self.report_error(statement, EXCEPT_STAR_EXIT_MESSAGE);
            }
            return self.report_error(
                statement,
                if is_break { "'break' outside loop" } else { "'continue' not properly in loop" },
            );
        };
        self.emit(Instr::Nop);
        self.unwind_blocks(depth + 1, |this| this.emit_with_range(range.or(this.range), instr));
    }

    pub fn compile_return(&mut self, statement: &'a StmtReturn) {
        let scope = self.get_unit_scope();
        if scope.kind != ScopeKind::Function {
            return self.report_error(statement, "'return' outside function");
        }
        match &statement.value {
            Some(_) if scope.is_async && scope.is_generator => {
                self.report_error(statement, "'return' with value in async generator");
            }
            Some(value) => self.compile_return_value(value),
            None => {
                let src = self.push_constant(Constant::None);
                self.unwind_blocks(0, |this| this.emit(Instr::Return { src }));
            }
        }
    }

    pub fn compile_return_value(&mut self, value: &'a Expr) {
        let cleanup_may_rebind = self.blocks.iter().any(|block| {
            matches!(block.kind, BlockKind::Finally(_) | BlockKind::NamedException(_) | BlockKind::With { .. })
        });
        let src = if cleanup_may_rebind { self.push_expression(value) } else { self.evaluate_to_register(value) };
        self.unwind_blocks(0, |this| this.emit(Instr::Return { src }));
    }

    fn emit_loop_header(&mut self) -> Label {
        let header = self.create_label();
        self.bind_label(header);
        // Separates this header from that of a directly nested loop. The optimizer removes it if there is none.
        self.emit_synthetic(Instr::Nop);
        header
    }

    pub fn compile_while(&mut self, statement: &'a StmtWhile) {
        let (exhausted_label, exit) = (self.create_label(), self.create_label());
        let is_infinite = self
            .create_constant_folder()
            .fold_expression(&statement.test)
            .is_some_and(|test| crate::fold::is_truthy(&test));
        if is_infinite {
            self.with_range(&*statement.test, |this| this.emit(Instr::Nop));
        }
        let header = self.emit_loop_header();
        if !is_infinite {
            self.emit_conditional_jump(&statement.test, false, exhausted_label);
        }
        let constant_test = is_infinite.then(|| statement.test.range());
        self.with_block(BlockKind::Loop { header, exit, constant_test }, None, |this| {
            this.compile_statements(&statement.body)
        });
        self.emit_with_range(constant_test, Instr::Loop { header });
        self.bind_label(exhausted_label);
        self.compile_statements(&statement.orelse);
        self.bind_label(exit);
    }

    pub fn compile_for(&mut self, statement: &'a StmtFor) {
        let exit = self.create_label();
        self.with_temporary_scope(|this| {
            let cursor = this.push_cursor(&statement.iter, statement.is_async);
            this.emit_iteration_loop(
                cursor,
                statement.is_async,
                &statement.target,
                statement.iter.range(),
                |this, header| {
                    this.with_block(BlockKind::Loop { header, exit, constant_test: None }, None, |this| {
                        this.compile_statements(&statement.body)
                    });
                    this.emit_synthetic(Instr::Loop { header });
                },
            );
        });
        self.compile_statements(&statement.orelse);
        self.bind_label(exit);
    }

    /// Pushes a cursor over `iterable`. If `is_async`, the cursor is one register, which holds the iterator.
    pub fn push_cursor(&mut self, iterable: &'a Expr, is_async: bool) -> Reg {
        self.with_range(iterable, |this| {
            if is_async {
                return this.push_helper(Helper::AsyncIterator, [Arg::Expr(iterable)]);
            }
            let iterable = this.with_temporary_scope(|this| this.evaluate_read_only_collection(iterable));
            let cursor = this.allocate_temporaries(CURSOR_REGISTERS.into());
            this.emit(Instr::ForStart { cursor, iterable });
            cursor
        })
    }

    /// Emits a loop that assigns each item of `cursor` to `target`. `emit_body` receives the header's label, and
    /// emits the back edge.
    pub fn emit_iteration_loop(
        &mut self,
        cursor: Reg,
        is_async: bool,
        target: &'a Expr,
        range: TextRange,
        emit_body: impl FnOnce(&mut Self, Label),
    ) {
        let (header, exhausted_label, exception_register) =
            (self.emit_loop_header(), self.create_label(), self.get_scratch_register());
        self.with_temporary_scope(|this| {
            let dst = this.get_local_register(target).unwrap_or_else(|| this.allocate_temporary());
            this.with_range(range, |this| {
                if is_async {
                    let outer_catch_target = this
                        .catch_target
                        .replace(CatchTarget { label: exhausted_label, exception: exception_register });
                    this.emit_delegate(Helper::AsyncNext, Arg::Reg(cursor), dst);
                    this.catch_target = outer_catch_target;
                } else {
                    this.emit(Instr::ForNext { dst, cursor, exit_target: exhausted_label });
                }
            });
            this.assign_target(target, dst);
        });
        emit_body(self, header);
        self.bind_label(exhausted_label);
        if is_async {
            self.with_range(range, |this| this.emit_void_helper(Helper::EndAsyncFor, [Arg::Reg(exception_register)]));
        }
    }
}
