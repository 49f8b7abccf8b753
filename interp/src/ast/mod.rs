//! The `_ast` module, and the paths of `compile()` that accept or return AST objects.

mod classes;
mod convert;
mod node;

use crate::Code;
use crate::builtins::compile;
use crate::builtins::evaluate::compile_flags;
use gantry_compiler::syntax::{self, AstError, FlatAst, Kind};
use gantry_compiler::{Mode, Options};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_ast",
    doc: "",
    functions: &[],
    classes: &[node::Ast::class],
    init: |vm, module| {
        classes::NodeClasses::get(vm)?.iter_classes().for_each(|class| module.add(class.name().as_wtf8(), class));
        module.add("PyCF_ONLY_AST", compile_flags::ONLY_AST);
        module.add("PyCF_TYPE_COMMENTS", compile_flags::TYPE_COMMENTS);
        module.add("PyCF_ALLOW_TOP_LEVEL_AWAIT", compile_flags::ALLOW_TOP_LEVEL_AWAIT);
        module.add("PyCF_OPTIMIZED_AST", compile_flags::OPTIMIZED_AST);
        Ok(())
    },
};

pub(crate) fn is_node(value: Value) -> bool {
    value.has_class(node::Ast::class())
}

/// Applies the optimizations that `options` and `flags`, the argument of `compile()`, select.
fn optimize_ast(flat_ast: FlatAst, options: &Options, flags: u32) -> FlatAst {
    syntax::optimize_tree(flat_ast, options, flags & compile_flags::OPTIMIZED_AST == compile_flags::OPTIMIZED_AST)
}

pub(crate) fn parse_to_ast(
    vm: &Vm,
    source: &str,
    filename: Gc<Str>,
    mode: Mode,
    options: &Options,
    flags: u32,
) -> PyResult {
    let type_comments = flags & compile_flags::TYPE_COMMENTS != 0;
    let tree = compile::parse_source(vm, source, filename, mode)?;
    let exported = vm.run_on_thread_stack(move || syntax::export_tree(&tree, mode, type_comments));
    let (flat_ast, warnings) =
        exported.map_err(|error| compile::raise_parse_error(vm, error, source, filename, mode))?;
    warnings.into_iter().try_for_each(|warning| compile::emit_warning(vm, warning, filename))?;
    convert::convert_to_objects(vm, &optimize_ast(flat_ast, options, flags), filename)
}

/// Parses `source` in `func_type` mode.
pub(crate) fn parse_signature(vm: &Vm, source: &str, filename: Gc<Str>) -> PyResult {
    let raise_invalid_syntax = || vm.error::<exc::SyntaxError>("invalid syntax");
    let expression = syntax::rewrite_signature_as_expression(source).ok_or_else(raise_invalid_syntax)?;
    let flat_ast = syntax::export_signature(&compile::parse_source(vm, &expression, filename, Mode::Eval)?)
        .ok_or_else(raise_invalid_syntax)?;
    convert::convert_to_objects(vm, &flat_ast, filename)
}

fn get_root_kind(mode: Mode) -> Kind {
    match mode {
        Mode::Exec => Kind::Module,
        Mode::Eval => Kind::Expression,
        Mode::Single => Kind::Interactive,
    }
}

/// Validates the node types under `root` and returns a copy. A `mode` of `None` means `func_type`.
pub(crate) fn copy_ast(vm: &Vm, root: Value, mode: Option<Mode>, options: &Options, flags: u32) -> PyResult {
    let flat_ast = convert::convert_from_objects(vm, root, mode.map_or(Kind::FunctionType, get_root_kind))?;
    convert::convert_to_objects(vm, &optimize_ast(flat_ast, options, flags), Str::empty())
}

pub(crate) fn compile_ast(
    vm: &Vm,
    root: Value,
    filename: Gc<Str>,
    mode: Mode,
    options: &Options,
) -> PyResult<Gc<Code>> {
    let result =
        match syntax::compile_ast(&convert::convert_from_objects(vm, root, get_root_kind(mode))?, mode, options) {
            Ok(compiled) => Ok(compiled),
            Err(AstError::Syntax(error)) => Err(error),
            Err(AstError::Value(message)) => return Err(vm.value_error(message)),
            Err(AstError::Type(message)) => return Err(vm.type_error(message)),
        };
    compile::finish_compilation(vm, result, filename)
}
