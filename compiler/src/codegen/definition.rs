//! Functions, lambdas and classes.

use super::CodeGenerator;
use super::call::is_direct_call;
use super::emit::Arg;
use crate::scope::{CLASS_CELL, CLASS_DICT_CELL, ScopeKind, TYPE_PARAMS};
use crate::{CallShape, Constant, Helper, Instr, NAMESPACE_REGISTER, Reg, flags, literal};
use ruff_python_ast::name::Name;
use ruff_python_ast::{
    Decorator, Expr, ExprLambda, Identifier, Keyword, Parameters, Stmt, StmtClassDef, StmtFunctionDef,
};
use ruff_text_size::{Ranged, TextRange};
use std::sync::Arc;

/// The registers that hold a function's default values, and the helpers that attach them.
type Defaults = [Option<(Helper, Reg)>; 2];

impl<'a> CodeGenerator<'a> {
    /// Finishes the nested code unit `body`, and creates a function from it in a new temporary.
    pub fn push_function(&mut self, body: CodeGenerator<'a>) -> Reg {
        let cells = self.next_temporary;
        for name in &body.get_unit_scope().free_variables {
            self.push_cell(name);
        }
        let code = self.intern_constant(Constant::Code(Arc::new(body.finish())));
        self.emit(Instr::MakeFunction { dst: cells, code, cells });
        self.next_temporary = cells;
        self.allocate_temporary()
    }

    fn declare_parameters(&mut self, parameters: &Parameters) {
        self.unit.positional_only_count = parameters.posonlyargs.len() as u16;
        self.unit.positional_count = (parameters.posonlyargs.len() + parameters.args.len()) as u16;
        self.unit.keyword_only_count = parameters.kwonlyargs.len() as u16;
        self.unit.flags |= parameters.vararg.as_ref().map_or(0, |_| flags::VAR_ARGS);
        self.unit.flags |= parameters.kwarg.as_ref().map_or(0, |_| flags::VAR_KEYWORDS);
    }

    fn push_defaults(&mut self, parameters: &'a Parameters) -> Defaults {
        let positional = parameters.posonlyargs.iter().chain(&parameters.args);
        let positional: Vec<_> = positional.filter_map(|parameter| parameter.default.as_deref()).collect();
        let tuple = (!positional.is_empty()).then(|| {
            match self.create_constant_folder().fold_expressions(positional.iter().copied()) {
                Some(constants) => self.push_constant(Constant::Tuple(constants)),
                None => {
                    let first = self.next_temporary;
                    positional.iter().for_each(|default| _ = self.push_expression(default));
                    self.collapse_to_tuple(first)
                }
            }
        });
        let keyword_defaults: Vec<_> = (parameters.kwonlyargs.iter())
            .filter_map(|keyword_only| {
                Some((self.create_mangled_constant(&keyword_only.parameter.name.id), keyword_only.default.as_deref()?))
            })
            .collect();
        let dict = (!keyword_defaults.is_empty()).then(|| self.push_dict_with_constant_keys(keyword_defaults));
        [tuple.map(|tuple| (Helper::SetDefaults, tuple)), dict.map(|dict| (Helper::SetKeywordDefaults, dict))]
    }

    /// Replaces the temporaries from `first` up with a tuple of them.
    pub fn collapse_to_tuple(&mut self, first: Reg) -> Reg {
        self.emit(Instr::BuildTuple { dst: first, first, count: self.next_temporary - first });
        self.next_temporary = first;
        self.allocate_temporary()
    }

    fn attach_defaults(&mut self, function: Reg, defaults: Defaults) {
        for (helper, values) in defaults.into_iter().flatten() {
            self.emit_void_helper(helper, [Arg::Reg(function), Arg::Reg(values)]);
        }
    }

    pub fn compile_lambda(&mut self, expr: &'a Expr, lambda: &'a ExprLambda, dst: Reg) {
        let mut body =
            self.create_child(self.context.scopes.get_node_scope(expr, ScopeKind::Function), "<lambda>", lambda.range);
        let mut defaults = Defaults::default();
        if let Some(parameters) = &lambda.parameters {
            defaults = self.push_defaults(parameters);
            body.declare_parameters(parameters);
        }
        body.with_range(&*lambda.body, |body| body.compile_return_value(&lambda.body));
        let function = self.push_function(body);
        self.attach_defaults(function, defaults);
        self.emit_move(dst, function);
    }

    /// Applies `decorators` to the value that `define` creates, and binds the result to `name`.
    fn compile_decorated_definition(
        &mut self,
        decorators: &'a [Decorator],
        name: &Identifier,
        define: impl FnOnce(&mut Self) -> Reg,
    ) {
        if let (Some(full_range), false) = (self.range, decorators.is_empty()) {
            // Ruff's range starts at the first decorator, and CPython's at the keyword.
            let keyword_start = self.context.source.get_indentation_end(name.start());
            self.range = Some(TextRange::new(keyword_start.min(full_range.end()), full_range.end()));
        }
        let mut call_bases = Vec::new();
        for decorator in decorators {
            call_bases.push(self.push_expression(&decorator.expression));
            self.allocate_temporary();
        }
        let mut value = define(self);
        for (decorator, base) in decorators.iter().zip(call_bases).rev() {
            self.with_range(&decorator.expression, |this| {
                this.emit_move(base + 2, value);
                this.emit(Instr::Call { dst: base, call: CallShape { base, count: 1, keywords: None } });
            });
            value = base;
        }
        self.store_name(&name.id, value);
    }

    pub fn compile_function_definition(&mut self, function: &'a StmtFunctionDef) {
        self.compile_decorated_definition(&function.decorator_list, &function.name, |this| {
            let defaults = this.push_defaults(&function.parameters);
            let result = match &function.type_params {
                None => this.push_non_generic_function(function),
                Some(params) => this.push_generic_definition(params, &function.name, function.range, |this, params| {
                    let result = this.push_non_generic_function(function);
                    this.emit_void_helper(Helper::SetTypeParams, [Arg::Reg(result), Arg::Reg(params)]);
                    result
                }),
            };
            this.attach_defaults(result, defaults);
            result
        });
    }

    fn push_non_generic_function(&mut self, function: &'a StmtFunctionDef) -> Reg {
        let scope = self.context.scopes.get_node_scope(function, ScopeKind::Function);
        let mut body = self.create_child(scope, &function.name, function.range);
        body.declare_parameters(&function.parameters);
        let (docstring, statements) = self.split_docstring(&function.body);
        if let Some(docstring) = docstring {
            body.intern_constant(docstring);
            body.unit.flags |= flags::HAS_DOCSTRING;
        }
        body.compile_statements(statements);
        body.emit_return_none();
        let result = self.push_function(body);
        self.attach_annotations(function, result);
        result
    }

    fn split_docstring(&self, body: &'a [Stmt]) -> (Option<Constant>, &'a [Stmt]) {
        let Some(docstring) = literal::find_docstring(body) else { return (None, body) };
        let create_docstring =
            || Constant::Str(literal::dedent_docstring(&literal::decode_string(docstring, self.context.source)));
        ((self.context.options.optimize < 2).then(create_docstring), &body[1..])
    }

    /// Stores a module's or class's `__doc__`, and returns the statements of `body` after the docstring.
    pub fn store_docstring(&mut self, body: &'a [Stmt]) -> &'a [Stmt] {
        let (docstring, rest) = self.split_docstring(body);
        if let Some(docstring) = docstring {
            self.with_range(&body[0], |this| this.store_special_constant("__doc__", docstring));
        }
        rest
    }

    pub fn compile_class_definition(&mut self, class: &'a StmtClassDef) {
        self.compile_decorated_definition(&class.decorator_list, &class.name, |this| match &class.type_params {
            None => this.push_class(class, None),
            Some(params) => this.push_generic_definition(params, &class.name, class.range, |this, params| {
                this.store_special_name(TYPE_PARAMS, params);
                let generic_base = this.push_helper(Helper::SubscriptGeneric, [Arg::Reg(params)]);
                this.push_class(class, Some(generic_base))
            }),
        });
    }

    fn push_class(&mut self, class: &'a StmtClassDef, generic_base: Option<Reg>) -> Reg {
        let mut body =
            self.create_child(self.context.scopes.get_node_scope(class, ScopeKind::Class), &class.name, class.range);
        body.compile_class_body(class);
        let (bases, keywords): (&[Expr], &[Keyword]) = match &class.arguments {
            Some(arguments) => (&arguments.args, &arguments.keywords),
            None => (&[], &[]),
        };
        let base = self.push_helper(Helper::LoadBuildClass, []);
        let list = self.allocate_temporary();
        let first = self.push_function(body);
        self.push_constant(literal::create_str_constant(&class.name));
        if is_direct_call(bases, keywords) {
            bases.iter().for_each(|base_class| _ = self.push_expression(base_class));
            if let Some(generic_base) = generic_base {
                self.push_copy(generic_base);
            }
            let call = self.push_keywords(base, keywords);
            self.emit(Instr::Call { dst: base, call });
        } else {
            self.emit(Instr::BuildList { dst: list, first, count: 2 });
            self.add_items(list, bases, Helper::ListExtend, |list, src| Instr::ListAppend { list, src });
            if let Some(src) = generic_base {
                self.emit(Instr::ListAppend { list, src });
            }
            let kwargs = self.build_keyword_mapping(keywords, base);
            self.emit(Instr::CallStar { dst: base, callee: base, args: list, kwargs });
        }
        base
    }

    fn compile_class_body(&mut self, class: &'a StmtClassDef) {
        let scope = self.get_unit_scope();
        self.range = Some(TextRange::empty(class.start()));
        let scratch = self.get_scratch_register();
        self.load_name(&Name::new_static("__name__"), scratch);
        self.store_special_name("__module__", scratch);
        self.store_special_constant("__qualname__", literal::create_str_constant(&self.unit.qualified_name));
        self.store_special_constant("__firstlineno__", Constant::Int(self.unit.first_line.into()));
        if class.type_params.is_some() {
            self.load_name(&Name::new_static(TYPE_PARAMS), scratch);
            self.store_special_name("__type_params__", scratch);
        }
        if let Some(cell) = scope.find_class_cell(CLASS_DICT_CELL) {
            self.emit(Instr::StoreCell { cell, src: NAMESPACE_REGISTER });
        }
        self.initialize_variable_annotations(class.range);
        let statements = self.store_docstring(&class.body);
        self.compile_statements(statements);

        self.range = Some(TextRange::empty(class.start()));
        self.store_annotate_function("__annotate_func__", class.range);
        self.range = None;
        let attributes = scope.static_attributes.iter().map(|name| literal::create_str_constant(name)).collect();
        self.store_special_constant("__static_attributes__", Constant::Tuple(attributes));
        if let Some(cell) = scope.find_class_cell(CLASS_DICT_CELL) {
            self.store_special_name("__classdictcell__", cell);
        }
        let Some(cell) = scope.find_class_cell(CLASS_CELL) else { return self.emit_return_none() };
        self.store_special_name("__classcell__", cell);
        self.emit(Instr::Return { src: cell });
    }
}
