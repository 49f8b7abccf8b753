//! `try` and `with`.

use super::CodeGenerator;
use super::control::BlockKind;
use super::emit::{Arg, CatchTarget, Label};
use crate::{AwaitSource, CallShape, ContextMethod, Helper, Instr, Reg};
use ruff_python_ast::{ExceptHandler, ExceptHandlerExceptHandler, StmtTry, StmtWith, WithItem};
use ruff_text_size::{Ranged, TextRange};

/// An exception handler whose code has not been generated yet.
struct PendingHandler {
    catch_target: CatchTarget,
    /// The source range of the instruction that enters the handler, or `None` if it is synthetic.
    range: Option<TextRange>,
    /// The exception may have left `comprehension_variables[first_variable_index..]` bound.
    first_variable_index: usize,
}

impl<'a> CodeGenerator<'a> {
    /// Emits a block of `kind` whose exceptions are caught and stored in the next free temporary.
    fn emit_protected_block(&mut self, kind: BlockKind<'a>, generate: impl FnOnce(&mut Self)) -> PendingHandler {
        let catch_target = CatchTarget { label: self.create_label(), exception: self.get_scratch_register() };
        let first_variable_index = self.comprehension_variables.len();
        self.with_block(kind, Some(catch_target), |this| this.with_temporary_scope(generate));
        PendingHandler { catch_target, range: None, first_variable_index }
    }

    /// Starts the code of `pending_handler`, and allocates the temporary that holds its exception.
    fn begin_handler(&mut self, pending_handler: PendingHandler) -> Reg {
        self.bind_label(pending_handler.catch_target.label);
        for reg in self.comprehension_variables.split_off(pending_handler.first_variable_index) {
            self.emit_synthetic(Instr::Clear { reg });
            self.comprehension_variables.push(reg);
        }
        self.allocate_temporary()
    }

    /// Emits a handler during which its exception is the handled exception. `generate` receives the registers of the
    /// exception and the saved exception, and must not fall through: it either raises, or emits `PopHandled` and jumps.
    fn emit_handler(&mut self, pending_handler: PendingHandler, generate: impl FnOnce(&mut Self, Reg, Reg)) {
        self.with_temporary_scope(|this| {
            let range = pending_handler.range;
            let (exception, saved) = (this.begin_handler(pending_handler), this.allocate_temporary());
            this.emit_with_range(range, Instr::PushHandled { saved, exception });
            let cleanup_handler = this
                .emit_protected_block(BlockKind::ExceptionHandler { saved }, |this| generate(this, exception, saved));
            this.bind_label(cleanup_handler.catch_target.label);
            this.emit_synthetic(Instr::PopHandled { saved });
            this.emit_synthetic(Instr::Reraise {
                exception: cleanup_handler.catch_target.exception,
                restores_position: true,
            });
        });
    }

    pub fn compile_try(&mut self, statement: &'a StmtTry) {
        self.emit(Instr::Nop);
        if statement.finalbody.is_empty() {
            return self.compile_try_except(statement);
        }
        let end_label = self.create_label();
        let pending_handler = self
            .emit_protected_block(BlockKind::Finally(&statement.finalbody), |this| this.compile_try_except(statement));
        self.compile_statements(&statement.finalbody);
        self.emit_jump(end_label);
        self.emit_handler(pending_handler, |this, exception, _| {
            this.compile_statements(&statement.finalbody);
            this.emit_synthetic(Instr::Reraise { exception, restores_position: false });
        });
        self.bind_label(end_label);
    }

    fn compile_try_except(&mut self, statement: &'a StmtTry) {
        if statement.handlers.is_empty() {
            return self.compile_statements(&statement.body);
        }
        let end_label = self.create_label();
        let pending_handler =
            self.emit_protected_block(BlockKind::Try, |this| this.compile_statements(&statement.body));
        self.compile_statements(&statement.orelse);
        self.emit_jump(end_label);
        self.emit_handler(pending_handler, |this, exception, saved| {
            if statement.is_star {
                return this.compile_except_star_clauses(&statement.handlers, exception, saved, end_label);
            }
            for (index, ExceptHandler::ExceptHandler(clause)) in statement.handlers.iter().enumerate() {
                if clause.type_.is_none() && index + 1 < statement.handlers.len() {
                    this.report_error(clause, "default 'except:' must be last");
                }
                this.with_range(clause, |this| this.compile_except_clause(clause, exception, saved, end_label));
            }
            this.emit_synthetic(Instr::Reraise { exception, restores_position: false });
        });
        self.bind_label(end_label);
    }

    fn compile_except_clause(
        &mut self,
        clause: &'a ExceptHandlerExceptHandler,
        exception: Reg,
        saved: Reg,
        end_label: Label,
    ) {
        let next_label = self.create_label();
        match &clause.type_ {
            Some(class) => {
                let condition = self.get_scratch_register();
                self.emits_line_markers = false;
                self.emit_helper(Helper::ExceptionMatches, condition, [Arg::Reg(exception), Arg::Expr(class)]);
                self.emits_line_markers = true;
                self.emit(Instr::JumpIf { condition, expected: false, target: next_label });
            }
            None => self.emit(Instr::Nop),
        }
        self.compile_clause_body(clause, exception, saved, end_label);
        self.bind_label(next_label);
    }

    /// Emits the body of `clause` with its name bound to `exception`, then restores `saved` and jumps to `end_label`.
    fn compile_clause_body(
        &mut self,
        clause: &'a ExceptHandlerExceptHandler,
        exception: Reg,
        saved: Reg,
        end_label: Label,
    ) {
        let Some(name) = &clause.name else {
            self.compile_statements(&clause.body);
            self.emit_block_cleanup(BlockKind::ExceptionHandler { saved });
            return self.emit_jump(end_label);
        };
        let named_block = BlockKind::NamedException(&name.id);
        self.store_name(&name.id, exception);
        let cleanup_handler = self.emit_protected_block(named_block, |this| this.compile_statements(&clause.body));
        self.emit_block_cleanup(named_block);
        self.emit_block_cleanup(BlockKind::ExceptionHandler { saved });
        self.emit_jump(end_label);
        self.with_temporary_scope(|this| {
            this.bind_label(cleanup_handler.catch_target.label);
            let exception = this.allocate_temporary();
            this.emit_block_cleanup(named_block);
            this.emit_synthetic(Instr::Reraise { exception, restores_position: true });
        });
    }

    fn compile_except_star_clauses(
        &mut self,
        clauses: &'a [ExceptHandler],
        original: Reg,
        saved: Reg,
        end_label: Label,
    ) {
        let [raised_list, inner_saved, matched] = [(); 3].map(|()| self.allocate_temporary());
        self.emit_synthetic(Instr::BuildList { dst: raised_list, first: raised_list, count: 0 });
        let unmatched = self.allocate_temporary();
        self.emit_synthetic(Instr::Move { dst: unmatched, src: original });
        for ExceptHandler::ExceptHandler(clause) in clauses {
            let Some(class) = &clause.type_ else {
                return self.report_error(clause, "expected one or more exception types");
            };
            self.range = Some(clause.range);
            let (next_label, pair) = (self.create_label(), self.get_scratch_register());
            self.emit_helper(Helper::SplitExceptionGroup, pair, [Arg::Reg(unmatched), Arg::Expr(class)]);
            self.emit(Instr::Unpack { first: matched, count: 2, src: pair });
            self.emit(Instr::JumpIfNone { src: matched, expected: true, target: next_label });
            self.emit(Instr::PushHandled { saved: inner_saved, exception: matched });
            let cleanup_handler = self.emit_protected_block(BlockKind::ExceptStar, |this| {
                this.compile_clause_body(clause, matched, inner_saved, next_label)
            });
            let src = self.with_temporary_scope(|this| this.begin_handler(cleanup_handler));
            self.emit_synthetic(Instr::PopHandled { saved: inner_saved });
            self.emit_synthetic(Instr::ListAppend { list: raised_list, src });
            self.bind_label(next_label);
        }
        self.range = None;
        let all_handled_label = self.create_label();
        self.emit(Instr::ListAppend { list: raised_list, src: unmatched });
        let exception = self.push_helper(Helper::MergeExceptionGroups, [Arg::Reg(original), Arg::Reg(raised_list)]);
        self.emit(Instr::JumpIfNone { src: exception, expected: true, target: all_handled_label });
        self.emit(Instr::Reraise { exception, restores_position: false });
        self.bind_label(all_handled_label);
        self.emit(Instr::PopHandled { saved });
        self.emit_jump(end_label);
    }

    /// Compiles the first of `items`, with the remaining items and the body of `statement` nested inside it.
    pub fn compile_with(&mut self, statement: &'a StmtWith, items: &'a [WithItem]) {
        let [item, inner_items @ ..] = items else { return self.compile_statements(&statement.body) };
        let (is_async, range) = (statement.is_async, item.context_expr.range());
        let [enter_method, exit_method] = match is_async {
            true => [ContextMethod::AsyncEnter, ContextMethod::AsyncExit],
            false => [ContextMethod::Enter, ContextMethod::Exit],
        };
        self.range = Some(range);
        // An absent receiver cannot be moved, so the exit method is called from the registers that it is loaded into,
        // followed by three for its arguments. Until then, the call of the enter method reuses those three.
        let exit = self.allocate_temporaries(2);
        let object = self.with_temporary_scope(|this| this.evaluate_to_register(&item.context_expr));
        let enter_result = self.allocate_temporaries(3);
        self.emit(Instr::LoadContextMethod { dst: exit, object, method: exit_method });
        self.emit(Instr::LoadContextMethod { dst: enter_result, object, method: enter_method });
        self.emit(Instr::CallMethod {
            dst: enter_result,
            call: CallShape { base: enter_result, count: 0, keywords: None },
        });
        if is_async {
            self.emit_delegate(Helper::AwaitIterator(AwaitSource::AsyncEnter), Arg::Reg(enter_result), enter_result);
        }

        let (block, end_label) = (BlockKind::With { exit, is_async, range }, self.create_label());
        let pending_handler = self.emit_protected_block(block, |this| {
            if let Some(target) = &item.optional_vars {
                this.assign_target(target, enter_result);
            }
            this.compile_with(statement, inner_items);
        });
        self.range = Some(range);
        self.emit_block_cleanup(block);
        self.emit_jump(end_label);
        self.emit_handler(PendingHandler { range: Some(range), ..pending_handler }, |this, exception, saved| {
            let suppressed_label = this.create_label();
            let src = this.push_helper(Helper::ExceptionInfo, [Arg::Reg(exception)]);
            this.emit(Instr::Unpack { first: exit + 2, count: 3, src });
            this.emit_exit_call(exit, is_async);
            this.emit(Instr::JumpIf { condition: exit, expected: true, target: suppressed_label });
            this.emit(Instr::Reraise { exception, restores_position: true });
            this.bind_label(suppressed_label);
            this.emit(Instr::PopHandled { saved });
            this.emit_jump(end_label);
        });
        self.bind_label(end_label);
    }

    /// Calls the exit method at register `exit`, and stores the result in `exit`.
    pub fn emit_exit_call(&mut self, exit: Reg, is_async: bool) {
        self.emit(Instr::CallMethod { dst: exit, call: CallShape { base: exit, count: 3, keywords: None } });
        if is_async {
            self.emit_delegate(Helper::AwaitIterator(AwaitSource::AsyncExit), Arg::Reg(exit), exit);
        }
    }
}
