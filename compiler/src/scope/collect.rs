//! The AST traversal that records each scope's usage of each name, and rejects statements invalid in their context.

use super::{Scope, ScopeId, ScopeKind, Scopes, get_node_address, usage};
use crate::diagnostics::Diagnostics;
use crate::{Options, future, lint};
use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_pattern, walk_stmt};
use ruff_python_ast::{Alias, ExceptHandler, Expr, Identifier, Mod, Pattern, Stmt, StmtImportFrom};
use ruff_text_size::{Ranged, TextRange, TextSize};

/// Later passes recurse without stack checks, on a stack sized for the depth that this pass measures.
const MAX_NESTING_DEPTH: usize = 6000;
const STACK_RED_ZONE: usize = 128 << 10;
const STACK_SEGMENT_SIZE: usize = 1 << 20;

pub(super) struct Collector<'a> {
    pub scopes: Scopes<'a>,
    pub current_scope: ScopeId,
    pub options: &'a Options,
    pub diagnostics: &'a Diagnostics<'a>,
    pub context: VisitContext,
    depth: usize,
    future_imports_end: TextSize,
    declared_globals: Vec<Name>,
}

/// The syntactic context of the node being visited, within its scope.
#[derive(Clone, Copy, Default)]
pub(super) struct VisitContext {
    pub in_compound_statement: bool,
    pub in_comprehension_iterable: bool,
    pub in_comprehension_target: bool,
}

pub(super) fn collect_scopes<'a>(tree: &'a Mod, options: &'a Options, diagnostics: &'a Diagnostics<'a>) -> Scopes<'a> {
    let mut collector = Collector {
        scopes: Scopes {
            scopes: vec![Scope::default()],
            ids_by_node: Default::default(),
            conditions: Default::default(),
            nesting_depth: 0,
        },
        current_scope: ScopeId::MODULE,
        options,
        diagnostics,
        context: VisitContext::default(),
        depth: 0,
        future_imports_end: future::iter_leading_imports(tree).last().map(Ranged::end).unwrap_or_default(),
        declared_globals: Vec::new(),
    };
    match tree {
        Mod::Module(module) => collector.visit_body(&module.body),
        Mod::Expression(expression) => collector.visit_expr(&expression.body),
    }
    // A `global` declaration in any scope also applies to module-level code, which is observable through `exec`.
    for name in collector.declared_globals {
        collector.scopes[ScopeId::MODULE].record_usage(name, usage::GLOBAL, TextRange::default());
    }
    collector.scopes
}

impl<'a> Collector<'a> {
    pub fn current_scope_mut(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.current_scope]
    }

    /// Creates a child of the current scope.
    pub fn create_scope(&mut self, kind: ScopeKind, description: &'static str) -> ScopeId {
        let parent = &self.scopes[self.current_scope];
        let class = if parent.kind == ScopeKind::Class { Some(self.current_scope) } else { parent.visible_class };
        let scope = Scope {
            kind,
            description,
            parent: Some(self.current_scope),
            mangling: parent.mangling.clone(),
            is_unevaluated: parent.is_unevaluated,
            visible_class: class.filter(|_| kind.is_annotation_scope()),
            ..Scope::default()
        };
        self.scopes.scopes.push(scope);
        ScopeId(self.scopes.scopes.len() - 1)
    }

    /// Creates a scope that code generation can look up by `node` and `kind`.
    pub fn create_node_scope(&mut self, node: &impl Ranged, kind: ScopeKind, description: &'static str) -> ScopeId {
        let scope = self.create_scope(kind, description);
        self.scopes[scope].start = node.start();
        self.scopes.ids_by_node.insert((get_node_address(node), kind as u8), scope);
        scope
    }

    pub fn set_scope_name(&mut self, scope: ScopeId, name: &str, location: impl Ranged) {
        (self.scopes[scope].name, self.scopes[scope].start) = (Name::new(name), location.start());
    }

    pub fn with_scope(&mut self, scope: ScopeId, visit: impl FnOnce(&mut Self)) {
        let outer_state = (self.current_scope, self.context);
        self.current_scope = scope;
        self.context.in_compound_statement = false;
        self.context.in_comprehension_target = false;
        visit(self);
        (self.current_scope, self.context) = outer_state;
    }

    pub fn record_usage(&mut self, name: &Name, usage: u16, range: TextRange) {
        if usage != usage::READ {
            self.check_assignable(name, usage & usage::DELETED != 0, range);
        }
        let name = self.current_scope_mut().mangle_name(name);
        self.current_scope_mut().record_usage(name, usage, range);
    }

    /// Records `usage` of the compiler-generated `name`.
    pub fn record_implicit_usage(&mut self, name: &'static str, usage: u16) {
        self.current_scope_mut().record_usage(Name::new_static(name), usage, TextRange::default());
    }

    pub fn bind_name(&mut self, name: &Identifier) {
        self.record_usage(&name.id, usage::BOUND, name.range);
    }

    pub fn check_assignable(&self, name: &str, is_deletion: bool, range: TextRange) {
        if name == "__debug__" {
            self.diagnostics.report_error(
                range,
                if is_deletion { "cannot delete __debug__" } else { "cannot assign to __debug__" },
            );
        }
    }

    /// Returns whether the current unit may await. Marks a generator expression as asynchronous, and also a module
    /// if `top_level_await` is set.
    pub fn try_enable_await(&mut self) -> bool {
        let unit = self.scopes.find_enclosing_unit(self.current_scope);
        let unit = &mut self.scopes[unit];
        unit.is_async |=
            unit.kind == ScopeKind::Generator || (unit.kind == ScopeKind::Module && self.options.top_level_await);
        unit.is_async
    }

    pub fn with_nesting(&mut self, level_count: usize, range: TextRange, visit: impl FnOnce(&mut Self)) {
        if self.depth + level_count > MAX_NESTING_DEPTH {
            let message = "maximum recursion depth exceeded during compilation";
            return self.diagnostics.report_error_with_kind(crate::SyntaxErrorKind::Recursion, range, message);
        }
        self.depth += level_count;
        self.scopes.nesting_depth = self.scopes.nesting_depth.max(self.depth);
        stacker::maybe_grow(STACK_RED_ZONE, STACK_SEGMENT_SIZE, || visit(self));
        self.depth -= level_count;
    }

    fn collect_statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.collect_function(function),
            Stmt::ClassDef(class) => self.collect_class(class),
            Stmt::TypeAlias(alias) => self.collect_type_alias(alias),
            Stmt::AnnAssign(assignment) => self.collect_annotated_assignment(assignment),
            Stmt::Global(global) => self.declare_names(&global.names, usage::GLOBAL, global.range),
            Stmt::Nonlocal(nonlocal) => self.declare_names(&nonlocal.names, usage::NONLOCAL, nonlocal.range),
            Stmt::ImportFrom(import) => self.collect_import_from(import),
            Stmt::For(_) | Stmt::While(_) | Stmt::If(_) | Stmt::With(_) | Stmt::Match(_) | Stmt::Try(_) => {
                self.collect_compound_statement(statement);
            }
            Stmt::AugAssign(assignment) if let Expr::Attribute(target) = &*assignment.target => {
                self.visit_expr(&target.value);
                self.visit_expr(&assignment.value);
            }
            Stmt::Assert(assert) if assert.test.as_tuple_expr().is_some_and(|tuple| !tuple.elts.is_empty()) => {
                self.diagnostics.report_warning(assert, "assertion is always true, perhaps remove parentheses?");
                walk_stmt(self, statement);
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn collect_compound_statement(&mut self, statement: &'a Stmt) {
        let mut extra_depth = 0;
        match statement {
            Stmt::For(node) if node.is_async && !self.try_enable_await() => {
                self.diagnostics.report_error(node, "'async for' outside async function");
            }
            Stmt::With(node) if node.is_async && !self.try_enable_await() => {
                self.diagnostics.report_error(node, "'async with' outside async function");
            }
            Stmt::With(node) => extra_depth = node.items.len(),
            _ => {}
        }
        let was_compound = std::mem::replace(&mut self.context.in_compound_statement, true);
        self.with_nesting(extra_depth, statement.range(), |this| match statement {
            // Ruff's `walk_stmt` visits each `elif` test twice.
            Stmt::If(node) => {
                this.visit_expr(&node.test);
                this.visit_body(&node.body);
                for clause in &node.elif_else_clauses {
                    clause.test.iter().for_each(|test| this.visit_expr(test));
                    this.visit_body(&clause.body);
                }
            }
            _ => walk_stmt(this, statement),
        });
        self.context.in_compound_statement = was_compound;
        if let Stmt::Try(node) = statement {
            lint::check_finally(&node.finalbody, self.diagnostics);
        }
    }

    fn declare_names(&mut self, names: &[Identifier], declaration: u16, range: TextRange) {
        let keyword = if declaration == usage::GLOBAL { "global" } else { "nonlocal" };
        for name in names {
            let mangled_name = self.current_scope_mut().mangle_name(&name.id);
            let previous_usage = self.current_scope_mut().get_usage(&mangled_name);
            let message = if previous_usage & usage::PARAMETER != 0 {
                format!("name '{name}' is parameter and {keyword}")
            } else if previous_usage & usage::READ != 0 {
                format!("name '{name}' is used prior to {keyword} declaration")
            } else if previous_usage & usage::ANNOTATED != 0 {
                format!("annotated name '{name}' can't be {keyword}")
            } else if previous_usage & usage::BOUND != 0 {
                format!("name '{name}' is assigned to before {keyword} declaration")
            } else if declaration == usage::NONLOCAL && self.current_scope == ScopeId::MODULE {
                "nonlocal declaration not allowed at module level".to_owned()
            } else {
                if declaration == usage::GLOBAL {
                    self.declared_globals.push(mangled_name.clone());
                }
                self.current_scope_mut().record_usage(mangled_name, declaration, range);
                continue;
            };
            self.diagnostics.report_error(range, message);
        }
    }

    fn collect_import_from(&mut self, import: &'a StmtImportFrom) {
        if future::is_future_import(import) && import.end() > self.future_imports_end {
            self.diagnostics.report_error(import, "from __future__ imports must occur at the beginning of the file");
        }
        import.names.iter().for_each(|alias| self.visit_alias(alias));
    }
}

impl<'a> Visitor<'a> for Collector<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.with_nesting(1, statement.range(), |this| this.collect_statement(statement));
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        lint::check_expr(expr, self.diagnostics);
        self.with_nesting(1, expr.range(), |this| this.collect_expression(expr));
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        if name.as_str() != "*" {
            let package = name.split('.').next().unwrap_or_default();
            self.record_usage(&Name::new(package), usage::IMPORTED, alias.range);
        } else if self.current_scope != ScopeId::MODULE {
            self.diagnostics.report_error(alias, "import * only allowed at module level");
        }
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        if let Some(name) = &clause.name {
            self.bind_name(name);
            self.record_usage(&name.id, usage::DELETED, name.range);
        }
        walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.with_nesting(1, pattern.range(), |this| walk_pattern(this, pattern));
        let capture = match pattern {
            Pattern::MatchAs(node) => node.name.as_ref(),
            Pattern::MatchStar(node) => node.name.as_ref(),
            Pattern::MatchMapping(node) => node.rest(),
            Pattern::MatchClass(node) => {
                for keyword in crate::syntax::iter_keyword_patterns(&node.arguments) {
                    self.check_assignable(&keyword.attr, false, keyword.range);
                }
                None
            }
            _ => None,
        };
        if let Some(name) = capture {
            self.bind_name(name);
        }
    }
}
