//! Generates bytecode from the syntax tree, with one `CodeGenerator` per code unit.
//!
//! Temporaries form a stack. A register from `allocate_temporary`, `push_expression` or `evaluate_to_register` stays
//! allocated until the enclosing `with_temporary_scope`, statement or expression ends.

mod annotations;
mod assignment;
mod call;
mod comprehension;
mod condition;
mod control;
mod definition;
mod display;
mod emit;
mod exceptions;
mod expression;
mod names;
mod pattern;
mod pool;
mod statement;
mod strings;

use crate::diagnostics::Diagnostics;
use crate::fold::ConstantFolder;
use crate::scope::{Scope, ScopeId, ScopeKind, Scopes};
use crate::source::Source;
use crate::{CodeUnit, Constant, Instr, LocalKind, Mode, Options, Pc, Position, Reg, flags};
use control::Block;
use emit::CatchTarget;
use pool::Pools;
use ruff_python_ast::Mod;
use ruff_text_size::{Ranged, TextRange};

/// The state shared by all the code units of one compilation.
pub(crate) struct Context<'a> {
    pub source: &'a Source<'a>,
    pub scopes: &'a Scopes<'a>,
    pub diagnostics: &'a Diagnostics<'a>,
    pub options: &'a Options,
    pub mode: Mode,
}

struct CodeGenerator<'a> {
    context: &'a Context<'a>,
    /// Until `finish`, its jump and handler targets are labels rather than pcs.
    unit: CodeUnit,
    unit_scope: ScopeId,
    /// `unit_scope`, or a comprehension inlined into it.
    scope: ScopeId,
    /// The prefix of the qualified names of nested code units.
    name_prefix: String,
    pools: Pools,
    labels: Vec<Pc>,
    next_temporary: Reg,
    /// The source range of the instructions being emitted, or `None` if they are synthetic.
    range: Option<TextRange>,
    /// False in the class expression of an `except` clause, where the JIT takes a `Nop` for a bare `except`.
    emits_line_markers: bool,
    /// The handler for exceptions raised by the instructions being emitted.
    catch_target: Option<CatchTarget>,
    blocks: Vec<Block<'a>>,
    /// The registers of all comprehension variables emitted so far, which exception handlers must unbind.
    comprehension_variables: Vec<Reg>,
}

pub(crate) fn generate_module<'a>(tree: &'a Mod, context: &'a Context<'a>) -> CodeUnit {
    let mut generator = CodeGenerator::new(context, ScopeId::MODULE, "<module>", "", 1);
    match tree {
        Mod::Expression(expression) => {
            generator.range = Some(expression.body.range());
            generator.compile_return_value(&expression.body);
        }
        Mod::Module(module) => {
            let first_range = module.body.first().map(Ranged::range).unwrap_or_default();
            generator.with_range(first_range, |this| this.initialize_variable_annotations(first_range));
            let body = match context.mode {
                Mode::Single => &module.body,
                Mode::Exec | Mode::Eval => generator.store_docstring(&module.body),
            };
            generator.compile_statements(body);
            generator.emit_return_none();
        }
    }
    let mut unit = generator.finish();
    // A debugger that runs an empty file waits for a line event, which CPython reports for line 0.
    if matches!(tree, Mod::Module(module) if module.body.is_empty()) {
        unit.positions.fill(Position { end_line: 1, ..Position::default() });
    }
    unit
}

impl<'a> CodeGenerator<'a> {
    fn new(context: &'a Context<'a>, id: ScopeId, name: &str, prefix: &str, first_line: u32) -> Self {
        let scope = &context.scopes[id];
        let qualified_name = format!("{prefix}{name}");
        let name_prefix = match scope.kind {
            ScopeKind::Module => String::new(),
            ScopeKind::Function => format!("{qualified_name}.<locals>."),
            ScopeKind::Class | ScopeKind::Generator => format!("{qualified_name}."),
            _ => prefix.to_owned(),
        };
        let unit = CodeUnit {
            name: name.to_owned(),
            qualified_name,
            first_line,
            flags: compute_scope_flags(context.scopes, id) | context.options.future_flags & flags::FUTURE_FEATURES,
            positional_count: scope.kind.has_namespace().into(),
            locals: scope.locals.clone().into(),
            free_variables: scope.free_variables.iter().map(ToString::to_string).collect(),
            register_count: scope.locals.len() as u16,
            ..CodeUnit::default()
        };
        let mut generator = CodeGenerator {
            context,
            next_temporary: unit.register_count,
            unit,
            unit_scope: id,
            scope: id,
            name_prefix,
            pools: Pools::default(),
            labels: Vec::new(),
            range: None,
            emits_line_markers: true,
            catch_target: None,
            blocks: Vec::new(),
            comprehension_variables: Vec::new(),
        };
        for (local, _) in (0..).zip(&scope.locals).filter(|(_, local)| local.kind == LocalKind::Cell) {
            generator.emit(Instr::MakeCell { local });
        }
        generator
    }

    /// Creates the generator for a nested code unit whose source is `range`.
    fn create_child(&self, scope: ScopeId, name: &str, range: TextRange) -> CodeGenerator<'a> {
        let is_named = matches!(self.context.scopes[scope].kind, ScopeKind::Function | ScopeKind::Class);
        let prefix = if is_named && self.is_declared_global(name) { "" } else { &self.name_prefix };
        let mut child =
            CodeGenerator::new(self.context, scope, name, prefix, self.context.source.get_line(range.start()));
        if self.get_unit_scope().kind.is_annotation_scope() && child.get_unit_scope().kind.is_annotation_scope() {
            // A qualified name skips one annotation scope, but not two.
            child.name_prefix = format!("{}.", self.unit.qualified_name);
        }
        child.range = Some(range);
        child
    }

    fn get_current_scope(&self) -> &'a Scope<'a> {
        &self.context.scopes[self.scope]
    }

    fn get_unit_scope(&self) -> &'a Scope<'a> {
        &self.context.scopes[self.unit_scope]
    }

    fn create_constant_folder(&self) -> ConstantFolder<'a> {
        ConstantFolder { source: self.context.source, debug: self.context.options.optimize == 0 }
    }

    fn report_error(&self, location: impl Ranged, message: impl Into<String>) {
        self.context.diagnostics.report_error(location, message);
    }

    /// Emits the implicit `return None` at the end of a code unit.
    fn emit_return_none(&mut self) {
        self.range = None;
        let src = self.push_constant(Constant::None);
        self.emit(Instr::Return { src });
    }
}

fn compute_scope_flags(scopes: &Scopes, id: ScopeId) -> u32 {
    let scope = &scopes[id];
    let mut code_flags = match (scope.is_generator, scope.is_async) {
        (true, true) => flags::ASYNC_GENERATOR,
        (true, false) => flags::GENERATOR,
        (false, true) => flags::COROUTINE,
        (false, false) => 0,
    };
    if !scope.kind.has_namespace() {
        code_flags |= flags::OPTIMIZED | flags::NEW_LOCALS;
        if scopes.iter_ancestors(id).skip(1).any(|outer| !scopes[outer].kind.has_namespace()) {
            code_flags |= flags::NESTED;
        }
        let in_class = scope.parent.is_some_and(|parent| scopes[parent].kind == ScopeKind::Class);
        if in_class && !scope.kind.is_annotation_scope() {
            code_flags |= flags::METHOD;
        }
    }
    code_flags
}
