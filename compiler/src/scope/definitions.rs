//! Collects the scopes of functions, classes, type parameters and annotations.

use super::collect::Collector;
use super::{
    Annotation, CLASS_DICT_CELL, CONDITIONAL_ANNOTATIONS, FORMAT_PARAMETER, Mangling, ScopeId, ScopeKind, TYPE_PARAMS,
    get_node_address, iter_function_annotations, usage,
};
use crate::{flags, lint};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{
    Expr, Parameters, StmtAnnAssign, StmtClassDef, StmtFunctionDef, StmtTypeAlias, TypeParam, TypeParams,
};

impl<'a> Collector<'a> {
    fn has_future_annotations(&self) -> bool {
        self.options.future_flags & flags::FUTURE_ANNOTATIONS != 0
    }

    pub fn collect_function(&mut self, function: &'a StmtFunctionDef) {
        self.bind_name(&function.name);
        function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.collect_defaults(&function.parameters);
        self.with_type_params(&function.name, function.type_params.as_deref(), None, |this| {
            if iter_function_annotations(function).next().is_some() {
                let annotate_scope = this.create_node_scope(function, ScopeKind::Annotations, "an annotation");
                let is_evaluated = !this.has_future_annotations();
                if !is_evaluated {
                    this.scopes[annotate_scope].visible_class = None;
                }
                this.initialize_evaluator(annotate_scope);
                for (_, annotation) in iter_function_annotations(function) {
                    this.collect_annotation(annotation, is_evaluated.then_some(annotate_scope));
                }
            }
            let body = this.create_node_scope(function, ScopeKind::Function, "function");
            this.set_scope_name(body, &function.name, &function.name);
            this.with_scope(body, |this| {
                this.current_scope_mut().is_async = function.is_async;
                this.collect_parameters(&function.parameters);
                this.visit_body(&function.body);
            });
        });
    }

    pub fn collect_defaults(&mut self, parameters: &'a Parameters) {
        for default in parameters.iter_non_variadic_params().filter_map(|parameter| parameter.default.as_deref()) {
            self.visit_expr(default);
        }
    }

    /// Records `parameters` in register order.
    pub fn collect_parameters(&mut self, parameters: &'a Parameters) {
        let non_variadic = parameters.iter_non_variadic_params().map(|entry| &entry.parameter);
        for parameter in non_variadic.chain(parameters.vararg.as_deref()).chain(parameters.kwarg.as_deref()) {
            let name = &parameter.name;
            let mangled_name = self.current_scope_mut().mangle_name(&name.id);
            if self.current_scope_mut().find_symbol(&mangled_name).is_some() {
                self.diagnostics.report_error(name, format!("duplicate argument '{name}' in function definition"));
            }
            self.record_usage(&name.id, usage::PARAMETER, name.range);
        }
    }

    pub fn collect_class(&mut self, class: &'a StmtClassDef) {
        self.bind_name(&class.name);
        class.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.with_type_params(&class.name, class.type_params.as_deref(), Some(class), |this| {
            if let Some(arguments) = &class.arguments {
                lint::check_keywords(arguments, this.diagnostics);
                this.visit_arguments(arguments);
            }
            let body = this.create_node_scope(class, ScopeKind::Class, "class");
            this.set_scope_name(body, &class.name, &class.name);
            this.with_scope(body, |this| {
                this.current_scope_mut().mangling =
                    Mangling { class_name: Some(class.name.id.clone()), mangled_names: None };
                if class.type_params.is_some() {
                    this.record_implicit_usage(TYPE_PARAMS, usage::READ);
                }
                this.visit_body(&class.body);
            });
        });
    }

    pub fn collect_type_alias(&mut self, alias: &'a StmtTypeAlias) {
        self.visit_expr(&alias.name);
        let name = alias.name.as_name_expr().map_or("", |name| &name.id);
        self.with_type_params(name, alias.type_params.as_deref(), None, |this| {
            this.collect_evaluator(name, &alias.value, "a type alias")
        });
    }

    fn with_type_params(
        &mut self,
        name: &str,
        params: Option<&'a TypeParams>,
        class: Option<&'a StmtClassDef>,
        visit: impl FnOnce(&mut Self),
    ) {
        let Some(params) = params else { return visit(self) };
        let scope = self.create_node_scope(params, ScopeKind::TypeParams, "the definition of a generic");
        self.set_scope_name(scope, name, params);
        self.with_scope(scope, |this| {
            this.capture_visible_class();
            if let Some(class) = class {
                let mangled_names = params.iter().map(|param| param.name().id.clone()).collect();
                this.current_scope_mut().mangling =
                    Mangling { class_name: Some(class.name.id.clone()), mangled_names: Some(mangled_names) };
                this.record_implicit_usage(TYPE_PARAMS, usage::BOUND);
            }
            let mut has_previous_default = false;
            for param in params.iter() {
                this.collect_type_param(param);
                if has_previous_default && param.default().is_none() {
                    let message =
                        format!("non-default type parameter '{}' follows default type parameter", param.name());
                    this.diagnostics.report_error(param, message);
                }
                has_previous_default |= param.default().is_some();
            }
            visit(this);
        });
    }

    fn collect_type_param(&mut self, param: &'a TypeParam) {
        let name = param.name();
        let mangled_name = self.current_scope_mut().mangle_name(&name.id);
        if name.as_str() == CLASS_DICT_CELL {
            self.diagnostics.report_error(param, format!("reserved name '{name}' cannot be used for type parameter"));
        } else if self.current_scope_mut().get_usage(&mangled_name) & usage::BOUND != 0 {
            self.diagnostics.report_error(param, format!("duplicate type parameter '{name}'"));
        }
        self.record_usage(&name.id, usage::BOUND | usage::TYPE_PARAMETER, name.range);
        let description = match param {
            TypeParam::TypeVar(variable) => {
                if let Some(bound) = &variable.bound {
                    self.collect_evaluator(
                        name,
                        bound,
                        if bound.is_tuple_expr() { "a TypeVar constraint" } else { "a TypeVar bound" },
                    );
                }
                "a TypeVar default"
            }
            TypeParam::TypeVarTuple(_) => "a TypeVarTuple default",
            TypeParam::ParamSpec(_) => "a ParamSpec default",
        };
        if let Some(default) = param.default() {
            self.collect_evaluator(name, default, description);
        }
    }

    fn collect_evaluator(&mut self, name: &str, value: &'a Expr, description: &'static str) {
        let scope = self.create_node_scope(value, ScopeKind::Evaluator, description);
        self.set_scope_name(scope, name, value);
        self.initialize_evaluator(scope);
        self.with_scope(scope, |this| this.visit_expr(value));
    }

    fn initialize_evaluator(&mut self, scope: ScopeId) {
        self.with_scope(scope, |this| {
            this.record_implicit_usage(FORMAT_PARAMETER, usage::PARAMETER);
            this.capture_visible_class();
        });
    }

    fn capture_visible_class(&mut self) {
        if self.current_scope_mut().visible_class.is_some() {
            self.record_implicit_usage(CLASS_DICT_CELL, usage::READ);
        }
    }

    /// Visits `annotation` in the scope `evaluator`. If that is `None`, the annotation is only checked for errors.
    fn collect_annotation(&mut self, annotation: &'a Expr, evaluator: Option<ScopeId>) {
        let scope = evaluator.unwrap_or_else(|| {
            let scope = self.create_scope(ScopeKind::Annotations, "an annotation");
            self.scopes[scope].is_unevaluated = true;
            scope
        });
        self.with_scope(scope, |this| this.visit_expr(annotation));
    }

    pub fn collect_annotated_assignment(&mut self, assignment: &'a StmtAnnAssign) {
        let mut evaluator = None;
        match &*assignment.target {
            Expr::Name(target) if assignment.simple => {
                let name = self.current_scope_mut().mangle_name(&target.id);
                let previous_usage = self.current_scope_mut().get_usage(&name);
                if previous_usage & (usage::GLOBAL | usage::NONLOCAL) != 0 && self.current_scope != ScopeId::MODULE {
                    let keyword = if previous_usage & usage::GLOBAL != 0 { "global" } else { "nonlocal" };
                    self.diagnostics
                        .report_error(assignment, format!("annotated name '{}' can't be {keyword}", target.id));
                }
                self.record_usage(&target.id, usage::BOUND | usage::ANNOTATED, target.range);
                if self.current_scope_mut().kind.has_namespace() {
                    let value = &*assignment.annotation;
                    let is_deferred = !self.has_future_annotations();
                    evaluator = is_deferred.then(|| self.get_or_create_annotate_scope());
                    let condition = evaluator.and_then(|evaluator| self.allocate_condition(value, evaluator));
                    self.current_scope_mut().annotations.push(Annotation { name, value, condition });
                }
            }
            Expr::Name(_) if assignment.value.is_none() => {}
            target => self.visit_expr(target),
        }
        self.collect_annotation(&assignment.annotation, evaluator);
        if let Some(value) = &assignment.value {
            self.visit_expr(value);
        }
    }

    fn get_or_create_annotate_scope(&mut self) -> ScopeId {
        self.current_scope_mut().annotate_scope.unwrap_or_else(|| {
            let scope = self.create_scope(ScopeKind::Annotations, "an annotation");
            self.initialize_evaluator(scope);
            *self.current_scope_mut().annotate_scope.insert(scope)
        })
    }

    /// Returns the key of `annotation` in `CONDITIONAL_ANNOTATIONS` if it is conditional. All module annotations are,
    /// because they can be read while the module is partially executed.
    fn allocate_condition(&mut self, annotation: &Expr, evaluator: ScopeId) -> Option<i64> {
        if self.current_scope != ScopeId::MODULE && !self.context.in_compound_statement {
            return None;
        }
        let previous = self.current_scope_mut().annotations.iter().rev().find_map(|annotation| annotation.condition);
        let condition = previous.map_or(0, |previous| previous + 1);
        self.scopes.conditions.insert(get_node_address(annotation), condition);
        self.with_scope(evaluator, |this| this.record_implicit_usage(CONDITIONAL_ANNOTATIONS, usage::READ));
        Some(condition)
    }
}
