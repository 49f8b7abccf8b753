//! Collects the names and scopes in expressions, and rejects expressions that are invalid in their scope.

use super::collect::Collector;
use super::{CLASS_CELL, ScopeKind, usage};
use crate::lint::describe_expression;
use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{Comprehension, Expr, ExprAttribute, ExprContext, ExprName, ExprNamed};
use ruff_text_size::Ranged;

const ASYNC_COMPREHENSION_MESSAGE: &str = "asynchronous comprehension outside of an asynchronous function";

impl<'a> Collector<'a> {
    pub fn collect_expression(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) => self.collect_name(name),
            Expr::Attribute(attribute) => self.collect_attribute(attribute),
            Expr::Named(named) => self.collect_named_expression(named),
            Expr::Lambda(lambda) => {
                lambda.parameters.iter().for_each(|parameters| self.collect_defaults(parameters));
                let scope = self.create_node_scope(expr, ScopeKind::Function, "lambda");
                self.with_scope(scope, |this| {
                    lambda.parameters.iter().for_each(|parameters| this.collect_parameters(parameters));
                    this.visit_expr(&lambda.body);
                });
            }
            Expr::ListComp(node) => self.collect_comprehension(expr, &node.generators, None, &node.elt),
            Expr::SetComp(node) => self.collect_comprehension(expr, &node.generators, None, &node.elt),
            Expr::DictComp(node) => {
                self.collect_comprehension(expr, &node.generators, node.key.as_deref(), &node.value)
            }
            Expr::Generator(node) => self.collect_comprehension(expr, &node.generators, None, &node.elt),
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                self.check_yield(expr);
                walk_expr(self, expr);
            }
            Expr::Await(_) => {
                self.check_await(expr);
                walk_expr(self, expr);
            }
            _ => walk_expr(self, expr),
        }
    }

    fn collect_name(&mut self, name: &ExprName) {
        let usage = match name.ctx {
            ExprContext::Store if self.context.in_comprehension_target => {
                let mangled_name = self.current_scope_mut().mangle_name(&name.id);
                if self.current_scope_mut().get_usage(&mangled_name) & usage::WALRUS_TARGET != 0 {
                    let message =
                        format!("comprehension inner loop cannot rebind assignment expression target '{}'", name.id);
                    self.diagnostics.report_error(name, message);
                }
                usage::BOUND | usage::ITERATION_VARIABLE
            }
            ExprContext::Store => usage::BOUND,
            ExprContext::Del => usage::BOUND | usage::DELETED,
            ExprContext::Load | ExprContext::Invalid => usage::READ,
        };
        self.record_usage(&name.id, usage, name.range);
        if usage == usage::READ && name.id == "super" && !self.current_scope_mut().kind.has_namespace() {
            self.record_implicit_usage(CLASS_CELL, usage::READ);
        }
    }

    fn collect_attribute(&mut self, attribute: &'a ExprAttribute) {
        if attribute.ctx == ExprContext::Store {
            self.check_assignable(&attribute.attr, false, attribute.range);
            if attribute.value.as_name_expr().is_some_and(|object| object.id == "self") {
                let unit = self.scopes.find_enclosing_unit(self.current_scope);
                let class =
                    self.scopes.iter_ancestors(unit).skip(1).find(|&id| self.scopes[id].kind == ScopeKind::Class);
                if let Some(class) = class {
                    self.scopes[class].static_attributes.insert(attribute.attr.as_str());
                }
            }
        }
        self.visit_expr(&attribute.value);
    }

    fn reject_in_annotation_scope(&self, description: &str, location: impl Ranged) {
        let scope = &self.scopes[self.current_scope];
        if scope.kind.is_annotation_scope() {
            self.diagnostics
                .report_error(location, format!("{description} cannot be used within {}", scope.description));
        }
    }

    fn check_yield(&mut self, expr: &Expr) {
        self.reject_in_annotation_scope("yield expression", expr);
        let scope = &mut self.scopes[self.current_scope];
        let keyword = if expr.is_yield_expr() { "yield" } else { "yield from" };
        if scope.kind.is_comprehension() {
            self.diagnostics.report_error(expr, format!("'yield' inside {}", scope.description));
        } else if scope.kind != ScopeKind::Function {
            self.diagnostics.report_error(expr, format!("'{keyword}' outside function"));
        } else if scope.is_async && expr.is_yield_from_expr() {
            self.diagnostics.report_error(expr, "'yield from' inside async function");
        }
        scope.is_generator = true;
    }

    fn check_await(&mut self, expr: &Expr) {
        self.reject_in_annotation_scope("await expression", expr);
        if !self.try_enable_await() {
            let message = match self.current_scope_mut().kind {
                ScopeKind::InlinedComprehension => ASYNC_COMPREHENSION_MESSAGE,
                ScopeKind::Function => "'await' outside async function",
                _ => "'await' outside function",
            };
            self.diagnostics.report_error(expr, message);
        }
    }

    fn collect_named_expression(&mut self, named: &'a ExprNamed) {
        self.reject_in_annotation_scope("named expression", named);
        if self.context.in_comprehension_iterable {
            self.diagnostics
                .report_error(named, "assignment expression cannot be used in a comprehension iterable expression");
        }
        self.visit_expr(&named.value);
        match &*named.target {
            Expr::Name(target) if self.current_scope_mut().kind.is_comprehension() => {
                self.bind_outside_comprehension(target)
            }
            target => self.visit_expr(target),
        }
    }

    fn bind_outside_comprehension(&mut self, target: &ExprName) {
        self.check_assignable(&target.id, false, target.range);
        let name = self.current_scope_mut().mangle_name(&target.id);
        let mut binding_scope = self.current_scope;
        while let (true, Some(parent)) =
            (self.scopes[binding_scope].kind.is_comprehension(), self.scopes[binding_scope].parent)
        {
            if self.scopes[binding_scope].get_usage(&name) & usage::ITERATION_VARIABLE != 0 {
                let message =
                    format!("assignment expression cannot rebind comprehension iteration variable '{}'", target.id);
                self.diagnostics.report_error(target, message);
            }
            binding_scope = parent;
        }
        let report_invalid_scope = |scope_description| {
            self.diagnostics.report_error(
                target,
                format!("assignment expression within a comprehension cannot be used {scope_description}"),
            );
            0
        };
        let global_flag = match self.scopes[binding_scope].kind {
            ScopeKind::Module => usage::GLOBAL,
            ScopeKind::Class => report_invalid_scope("in a class body"),
            ScopeKind::TypeParams => report_invalid_scope("within the definition of a generic"),
            ScopeKind::Evaluator if self.scopes[binding_scope].description == "a type alias" => {
                report_invalid_scope("in a type alias")
            }
            ScopeKind::Evaluator => report_invalid_scope("in a TypeVar bound"),
            ScopeKind::Annotations => report_invalid_scope("within an annotation"),
            _ => self.scopes[binding_scope].get_usage(&name) & usage::GLOBAL,
        };
        self.scopes[binding_scope].record_usage(name.clone(), usage::BOUND | global_flag, target.range);
        self.current_scope_mut().record_usage(name, usage::WALRUS_TARGET | global_flag, target.range);
    }

    fn collect_comprehension(
        &mut self,
        expr: &'a Expr,
        clauses: &'a [Comprehension],
        key: Option<&'a Expr>,
        item: &'a Expr,
    ) {
        let Some(outermost) = clauses.first() else {
            return self.diagnostics.report_error(expr, "comprehension with no generators");
        };
        self.collect_comprehension_iterable(&outermost.iter);
        let kind = if expr.is_generator_expr() { ScopeKind::Generator } else { ScopeKind::InlinedComprehension };
        let scope = self.create_node_scope(expr, kind, describe_expression(expr));
        self.with_scope(scope, |this| {
            if kind == ScopeKind::Generator {
                this.current_scope_mut().is_generator = true;
                let hidden_parameters: &[_] = if outermost.is_async { &[".0"] } else { &[".0", ".1", ".2"] };
                hidden_parameters.iter().for_each(|name| this.record_implicit_usage(name, usage::PARAMETER));
            }
            // Code generation nests one level per clause.
            this.with_nesting(clauses.len(), expr.range(), |this| {
                for (index, clause) in clauses.iter().enumerate() {
                    if clause.is_async && !this.try_enable_await() {
                        this.diagnostics.report_error(expr, ASYNC_COMPREHENSION_MESSAGE);
                    }
                    this.context.in_comprehension_target = true;
                    this.visit_expr(&clause.target);
                    this.context.in_comprehension_target = false;
                    if index > 0 {
                        this.collect_comprehension_iterable(&clause.iter);
                    }
                    clause.ifs.iter().for_each(|test| this.visit_expr(test));
                }
                key.into_iter().chain([item]).for_each(|part| this.visit_expr(part));
            });
        });
    }

    fn collect_comprehension_iterable(&mut self, iterable: &'a Expr) {
        let was_in_iterable = std::mem::replace(&mut self.context.in_comprehension_iterable, true);
        self.visit_expr(iterable);
        self.context.in_comprehension_iterable = was_in_iterable;
    }
}
