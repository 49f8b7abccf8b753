//! Lazily evaluated expressions: annotations, type aliases, and the bounds and defaults of type parameters.

use super::CodeGenerator;
use super::emit::Arg;
use crate::scope::{CONDITIONAL_ANNOTATIONS, ScopeId, ScopeKind, iter_function_annotations};
use crate::unparse::unparse;
use crate::{CallShape, CompareOperator, Constant, Helper, Instr, NAMESPACE_REGISTER, Reg, flags, literal};
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, StmtAnnAssign, StmtFunctionDef, StmtTypeAlias, TypeParam, TypeParams};
use ruff_text_size::{Ranged, TextRange};

/// The members of `annotationlib.Format` that compiled evaluators support.
const FORMAT_VALUE: i64 = 1;
const FORMAT_VALUE_WITH_FAKE_GLOBALS: i64 = 2;

impl<'a> CodeGenerator<'a> {
    /// Starts a function with one parameter, `format`, that raises NotImplementedError for an unsupported format.
    fn create_evaluator(&self, scope: ScopeId, name: &str, range: TextRange) -> CodeGenerator<'a> {
        let mut body = self.create_child(scope, name, range);
        body.unit.positional_count = 1;
        body.unit.positional_only_count = 1;
        let (supported_label, dst) = (body.create_label(), body.get_scratch_register());
        let right = body.create_constant_operand(Constant::Int(FORMAT_VALUE_WITH_FAKE_GLOBALS));
        body.emit(Instr::Compare { op: CompareOperator::Gt, dst, left: 0, right });
        body.emit(Instr::JumpIf { condition: dst, expected: false, target: supported_label });
        body.emit_helper(Helper::LoadNotImplementedError, dst, []);
        body.emit(Instr::Raise { exception: Some(dst), cause: None });
        body.bind_label(supported_label);
        body
    }

    fn push_annotation(&mut self, annotation: &'a Expr) -> Reg {
        if self.unit.has_flag(flags::FUTURE_ANNOTATIONS) {
            return self.push_constant(literal::create_str_constant(&unparse(annotation, self.context.source)));
        }
        self.push_type_expression(annotation)
    }

    /// Pushes `expr`. A starred expression `*Ts` evaluates to the single item that `Ts` yields.
    fn push_type_expression(&mut self, expr: &'a Expr) -> Reg {
        let Expr::Starred(starred) = expr else { return self.push_expression(expr) };
        let src = self.push_expression(&starred.value);
        self.emit(Instr::Unpack { first: src, count: 1, src });
        src
    }

    /// Creates an `__annotate__` function from the key, value and condition of each of `annotations`.
    fn push_annotate_function(
        &mut self,
        scope: ScopeId,
        function_name: Option<&str>,
        range: TextRange,
        annotations: impl Iterator<Item = (Constant, &'a Expr, Option<i64>)>,
    ) -> Reg {
        let mut body = self.create_evaluator(scope, "__annotate__", range);
        if let Some(function_name) = function_name {
            let prefix = if self.is_declared_global(function_name) { "" } else { &self.name_prefix };
            body.unit.qualified_name = format!("{prefix}{function_name}.__annotate__");
        }
        let dict = body.allocate_temporary();
        body.emit(Instr::BuildDict { dst: dict, first: dict, pair_count: 0 });
        for (key, value, condition) in annotations {
            let skip_label = body.create_label();
            if let Some(condition) = condition {
                let (item, container) = body.with_temporary_scope(|body| {
                    (body.push_constant(Constant::Int(condition)), body.push_name(&CONDITIONAL_ANNOTATIONS.into()))
                });
                body.emit(Instr::Contains { dst: item, item, container, negate: false });
                body.emit(Instr::JumpIf { condition: item, expected: false, target: skip_label });
            }
            let (src, key) = body.with_temporary_scope(|body| (body.push_annotation(value), body.push_constant(key)));
            body.emit(Instr::DictInsert { dict, key, src });
            body.bind_label(skip_label);
        }
        body.emit(Instr::Return { src: dict });
        self.push_function(body)
    }

    pub fn attach_annotations(&mut self, definition: &'a StmtFunctionDef, function: Reg) {
        if iter_function_annotations(definition).next().is_none() {
            return;
        }
        let (scope, outer_scope) =
            (self.context.scopes.get_node_scope(definition, ScopeKind::Annotations), self.get_current_scope());
        let annotations = iter_function_annotations(definition)
            .map(|(name, value)| (literal::create_str_constant(&outer_scope.mangle_name(&name)), value, None));
        self.with_temporary_scope(|this| {
            let annotate = this.push_annotate_function(
                scope,
                Some(&definition.name),
                this.range.unwrap_or(definition.range),
                annotations,
            );
            this.emit_void_helper(Helper::SetAnnotate, [Arg::Reg(function), Arg::Reg(annotate)]);
        });
    }

    /// Prepares a module or class for its annotated assignments.
    pub fn initialize_variable_annotations(&mut self, range: TextRange) {
        let scope = self.get_unit_scope();
        if scope.annotations.is_empty() {
            return;
        }
        if self.unit.has_flag(flags::FUTURE_ANNOTATIONS) {
            return self.emit_void_helper(Helper::SetUpAnnotations, [Arg::Reg(NAMESPACE_REGISTER)]);
        }
        let src = self.get_scratch_register();
        if scope.kind == ScopeKind::Module {
            self.store_annotate_function("__annotate__", range);
            self.emit_helper(Helper::BuildSet, src, []);
            self.store_special_name(CONDITIONAL_ANNOTATIONS, src);
        } else if let Some(cell) = scope.find_class_cell(CONDITIONAL_ANNOTATIONS) {
            self.emit_helper(Helper::BuildSet, src, []);
            self.emit(Instr::StoreCell { cell, src });
        }
    }

    pub fn store_annotate_function(&mut self, name: &'static str, range: TextRange) {
        let scope = self.get_unit_scope();
        let Some(annotate) = scope.annotate_scope else { return };
        let annotations = scope
            .annotations
            .iter()
            .map(|annotation| (literal::create_str_constant(&annotation.name), annotation.value, annotation.condition));
        let function =
            self.with_temporary_scope(|this| this.push_annotate_function(annotate, None, range, annotations));
        self.store_special_name(name, function);
    }

    pub fn compile_annotated_assignment(&mut self, statement: &'a StmtAnnAssign) {
        match (&statement.value, &*statement.target) {
            (Some(value), target) => self.compile_assignment(std::slice::from_ref(target), value),
            (None, Expr::Attribute(attribute)) => _ = self.push_expression(&attribute.value),
            (None, Expr::Subscript(subscript)) => {
                self.push_expression(&subscript.value);
                self.push_expression(&subscript.slice);
            }
            (None, _) => {}
        }
        let scope = self.get_unit_scope();
        if let Some(condition) = self.context.scopes.get_annotation_condition(&statement.annotation) {
            let set = self.allocate_temporary();
            match scope.find_class_cell(CONDITIONAL_ANNOTATIONS) {
                Some(cell) => self.emit(Instr::LoadCell { dst: set, cell }),
                None => self.load_name(&CONDITIONAL_ANNOTATIONS.into(), set),
            }
            let src = self.push_constant(Constant::Int(condition));
            self.emit(Instr::SetAdd { set, src });
        } else if let Expr::Name(target) = &*statement.target
            && statement.simple
            && scope.kind.has_namespace()
            && self.unit.has_flag(flags::FUTURE_ANNOTATIONS)
        {
            let src = self.push_annotation(&statement.annotation);
            let object = self.push_name(&Name::new_static("__annotations__"));
            let key = self.create_constant_operand(self.create_mangled_constant(&target.id));
            self.emit(Instr::StoreItem { object, key, src });
        }
    }

    fn push_lazy_evaluator(&mut self, value: &'a Expr, name: &str) -> Reg {
        let mut body =
            self.create_evaluator(self.context.scopes.get_node_scope(value, ScopeKind::Evaluator), name, value.range());
        let src = body.push_type_expression(value);
        body.emit(Instr::Return { src });
        let function = self.push_function(body);
        let defaults = Constant::Tuple(vec![Constant::Int(FORMAT_VALUE)]);
        self.emit_void_helper(Helper::SetDefaults, [Arg::Reg(function), Arg::Const(defaults)]);
        function
    }

    /// Calls `define` in a scope that binds `params`. `define` receives the register of the type parameter tuple, and
    /// returns the register of its result.
    pub fn push_generic_definition(
        &mut self,
        params: &'a TypeParams,
        name: &str,
        range: TextRange,
        define: impl FnOnce(&mut Self, Reg) -> Reg,
    ) -> Reg {
        let scope = self.context.scopes.get_node_scope(params, ScopeKind::TypeParams);
        let mut body = self.create_child(scope, &format!("<generic parameters of {name}>"), range);
        body.range = self.range;
        let first = body.next_temporary;
        for param in params.iter() {
            body.with_range(param, |body| body.push_type_param(param));
        }
        let tuple = body.collapse_to_tuple(first);
        let src = define(&mut body, tuple);
        body.emit(Instr::Return { src });

        let base = self.push_function(body);
        self.get_scratch_register();
        self.emit(Instr::Call { dst: base, call: CallShape { base, count: 0, keywords: None } });
        base
    }

    fn push_type_param(&mut self, param: &'a TypeParam) {
        let name = param.name();
        let result = self.push_constant(literal::create_str_constant(name));
        let helper = match param {
            TypeParam::TypeVar(variable) => {
                match &variable.bound {
                    Some(bound) => self.push_lazy_evaluator(bound, name),
                    None => self.push_constant(Constant::None),
                };
                Helper::MakeTypeVar { constrained: variable.bound.as_deref().is_some_and(Expr::is_tuple_expr) }
            }
            TypeParam::ParamSpec(_) => Helper::MakeParamSpec,
            TypeParam::TypeVarTuple(_) => Helper::MakeTypeVarTuple,
        };
        self.emit_helper_on_stack(helper, result, result);
        self.allocate_temporary();
        if let Some(default) = param.default() {
            self.with_temporary_scope(|this| {
                let evaluator = this.push_lazy_evaluator(default, name);
                this.emit_void_helper(Helper::SetTypeParamDefault, [Arg::Reg(result), Arg::Reg(evaluator)]);
            });
        }
        self.store_name(&name.id, result);
    }

    pub fn compile_type_alias(&mut self, alias: &'a StmtTypeAlias) {
        let Expr::Name(name) = &*alias.name else { return self.report_error(alias, "invalid syntax") };
        let define = |this: &mut Self, params: Arg<'a>| {
            let evaluator = this.push_lazy_evaluator(&alias.value, &name.id);
            this.push_helper(Helper::MakeTypeAlias, [Arg::from_text(&name.id), params, Arg::Reg(evaluator)])
        };
        let result = match &alias.type_params {
            Some(params) => self
                .push_generic_definition(params, &name.id, alias.range, |this, params| define(this, Arg::Reg(params))),
            None => define(self, Arg::Const(Constant::None)),
        };
        self.store_name(&name.id, result);
    }
}
