//! Dispatches on the statement kind, and generates code for the simple statements.

use super::CodeGenerator;
use super::emit::Arg;
use crate::scope::ScopeId;
use crate::{CallShape, Constant, Helper, Instr, Mode, NAMESPACE_REGISTER, Reg, literal};
use ruff_python_ast::name::Name;
use ruff_python_ast::{Alias, Expr, Stmt, StmtAssert, StmtIf, StmtImportFrom};

impl<'a> CodeGenerator<'a> {
    pub fn compile_statements(&mut self, body: &'a [Stmt]) {
        for statement in body {
            if self.context.diagnostics.has_failed() {
                return;
            }
            self.with_range(statement, |this| this.with_temporary_scope(|this| this.compile_statement(statement)));
        }
    }

    fn compile_statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Expr(node) => self.compile_expression_statement(&node.value),
            Stmt::Assign(node) => self.compile_assignment(&node.targets, &node.value),
            Stmt::AugAssign(node) => self.compile_augmented_assignment(node),
            Stmt::AnnAssign(node) => self.compile_annotated_assignment(node),
            Stmt::Delete(node) => node.targets.iter().for_each(|target| self.delete_target(target)),
            Stmt::If(node) => self.compile_if(node),
            Stmt::While(node) => self.compile_while(node),
            Stmt::For(node) => self.compile_for(node),
            Stmt::Break(_) | Stmt::Continue(_) => self.compile_break_or_continue(statement),
            Stmt::Return(node) => self.compile_return(node),
            Stmt::Try(node) => self.compile_try(node),
            Stmt::With(node) => self.compile_with(node, &node.items),
            Stmt::Match(node) => self.compile_match(node),
            Stmt::Raise(node) => {
                let exception =
                    node.exc.as_deref().map(|exception| self.evaluate_preserved(exception, node.cause.as_deref()));
                let cause = node.cause.as_deref().map(|cause| self.evaluate_to_register(cause));
                self.emit(Instr::Raise { exception, cause });
            }
            Stmt::Assert(node) if self.context.options.optimize == 0 => self.compile_assert(node),
            Stmt::Import(node) => {
                node.names.iter().for_each(|alias| self.with_temporary_scope(|this| this.compile_import(alias)))
            }
            Stmt::ImportFrom(node) => self.compile_import_from(node),
            Stmt::FunctionDef(node) => self.compile_function_definition(node),
            Stmt::ClassDef(node) => self.compile_class_definition(node),
            Stmt::TypeAlias(node) => self.compile_type_alias(node),
            Stmt::Pass(_) => self.emit(Instr::Nop),
            Stmt::Assert(_) | Stmt::Global(_) | Stmt::Nonlocal(_) => {}
            Stmt::IpyEscapeCommand(_) => self.report_error(statement, "invalid syntax"),
        }
    }

    fn compile_expression_statement(&mut self, expr: &'a Expr) {
        if self.context.mode == Mode::Single && self.unit_scope == ScopeId::MODULE {
            self.emit_void_helper(Helper::Display, [Arg::Expr(expr)]);
        } else if expr.is_literal_expr() {
            self.emit(Instr::Nop);
        } else {
            self.push_expression(expr);
        }
    }

    fn compile_if(&mut self, statement: &'a StmtIf) {
        let end_label = self.create_label();
        let other_clauses = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        for (test, body) in [(Some(&*statement.test), &statement.body)].into_iter().chain(other_clauses) {
            let next_label = self.create_label();
            if let Some(test) = test {
                self.emit_conditional_jump(test, false, next_label);
            }
            self.compile_statements(body);
            self.emit_jump(end_label);
            self.bind_label(next_label);
        }
        self.bind_label(end_label);
    }

    fn compile_assert(&mut self, statement: &'a StmtAssert) {
        let success_label = self.create_label();
        self.emit_conditional_jump(&statement.test, true, success_label);
        let error = self.push_helper(Helper::LoadAssertionError, []);
        if let Some(message) = &statement.msg {
            self.allocate_temporary();
            self.push_expression(message);
            self.emit(Instr::Call { dst: error, call: CallShape { base: error, count: 1, keywords: None } });
        }
        self.with_range(&*statement.test, |this| this.emit(Instr::Raise { exception: Some(error), cause: None }));
        self.bind_label(success_label);
    }

    fn push_module(&mut self, name: &Name, from_list: Constant, level: u32) -> Reg {
        let namespace = if self.get_unit_scope().kind.has_namespace() {
            Arg::Reg(NAMESPACE_REGISTER)
        } else {
            Arg::Const(Constant::None)
        };
        let [name, from_list, level] =
            [self.create_name_operand(name), from_list, Constant::Int(level.into())].map(Arg::Const);
        self.push_helper(Helper::ImportName, [name, from_list, level, namespace])
    }

    fn compile_import(&mut self, alias: &Alias) {
        let module = self.push_module(&alias.name.id, Constant::None, 0);
        let mut path = alias.name.split('.');
        let package = Name::new(path.next().unwrap_or_default());
        let Some(name) = &alias.asname else { return self.store_name(&package, module) };
        for part in path {
            self.intern_name(Name::new(part));
            self.emit_helper(Helper::ImportFrom, module, [Arg::Reg(module), Arg::from_text(part)]);
        }
        self.store_name(&name.id, module);
    }

    fn compile_import_from(&mut self, import: &StmtImportFrom) {
        let from_list =
            Constant::Tuple(import.names.iter().map(|alias| literal::create_str_constant(&alias.name)).collect());
        let name = import.module.as_ref().map(|module| module.id.clone()).unwrap_or_default();
        let module = self.push_module(&name, from_list, import.level);
        for alias in &import.names {
            if alias.name.as_str() == "*" {
                return self.emit_void_helper(Helper::ImportStar, [Arg::Reg(module), Arg::Reg(NAMESPACE_REGISTER)]);
            }
            let (value, name) = (self.get_scratch_register(), self.create_name_operand(&alias.name.id));
            self.emit_helper(Helper::ImportFrom, value, [Arg::Reg(module), Arg::Const(name)]);
            self.store_name(&alias.asname.as_ref().unwrap_or(&alias.name).id, value);
        }
    }
}
