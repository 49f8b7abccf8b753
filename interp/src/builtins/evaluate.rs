//! The builtins that compile code, execute it, or inspect their caller's frame.

use super::compile::{self, Mode, Options};
use crate::{Code, Frame, Function, ast, builtins, frame};
use gantry_compiler::flags;
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

/// The flags that `compile()` accepts in addition to the `__future__` feature flags.
pub mod compile_flags {
    pub const DONT_IMPLY_DEDENT: u32 = 0x200;
    pub const ONLY_AST: u32 = 0x400;
    pub const TYPE_COMMENTS: u32 = 0x1000;
    pub const ALLOW_TOP_LEVEL_AWAIT: u32 = 0x2000;
    pub const ALLOW_INCOMPLETE_INPUT: u32 = 0x4000;
    pub const OPTIMIZED_AST: u32 = 0x8000 | ONLY_AST;
    pub const ALL: u32 =
        DONT_IMPLY_DEDENT | TYPE_COMMENTS | ALLOW_TOP_LEVEL_AWAIT | ALLOW_INCOMPLETE_INPUT | OPTIMIZED_AST;
}

fn get_caller_frame(vm: &Vm) -> PyResult<&'static Frame> {
    frame::get_frame(vm, 0).ok_or_else(|| vm.error::<exc::SystemError>("frame does not exist"))
}

fn get_inherited_options(vm: &Vm) -> Options {
    let future_flags =
        frame::get_current_code_block(vm).map_or(0, |code_block| code_block.unit().flags & flags::FUTURE_FEATURES);
    Options { future_flags, ..compile::get_default_options() }
}

fn is_mapping(value: Value) -> bool {
    value.class().lookup(name!("__getitem__")).is_some()
}

/// Returns the `globals` and `locals` for `exec` or `eval`, which default to the caller's.
fn resolve_scopes(vm: &Vm, globals: Option<Gc<Dict>>, locals: Option<Value>) -> PyResult<(Gc<Dict>, Value)> {
    vm.initialize_namespaces()?;
    let (globals, locals) = match (globals, locals) {
        (Some(globals), locals) => (globals, locals.unwrap_or(globals.as_value())),
        (None, Some(locals)) => (EvaluationFunctions::globals(vm)?, locals),
        (None, None) => (EvaluationFunctions::globals(vm)?, get_caller_frame(vm)?.get_locals(vm)?),
    };
    if globals.get_name(name!("__builtins__")).is_none() {
        globals.set_name(name!("__builtins__"), get_current_builtins(vm));
    }
    Ok((globals, locals))
}

pub(crate) fn get_current_builtins(vm: &Vm) -> Value {
    frame::get_current_code_block(vm)
        .map_or_else(|| builtins::get_module().dict().as_value(), |code_block| code_block.builtins)
}

fn get_or_compile_code(vm: &Vm, source: Value, mode: Mode, function_name: &str) -> PyResult<Gc<Code>> {
    if let Some(code) = source.downcast() {
        return Ok(code);
    }
    let filename = name!("<string>").as_str_object();
    let text = compile::get_source_text(vm, source, filename)?
        .ok_or_else(|| vm.type_error(format!("{function_name}() arg 1 must be a string, bytes or code object")))?;
    let text = if mode == Mode::Eval { text.trim_start_matches([' ', '\t']) } else { &text };
    compile::compile_text(vm, text, filename, mode, &get_inherited_options(vm))
}

fn run_in_scopes(vm: &Vm, code: Gc<Code>, (globals, locals): (Gc<Dict>, Value), closure: Gc<Tuple>) -> PyResult {
    vm.audit("exec", || [code.as_value()])?;
    let code_block =
        code.get_code_block(globals, builtins::get_from_globals(globals).unwrap_or_else(|| get_current_builtins(vm)));
    let namespace = (!code.unit().has_flag(flags::OPTIMIZED)).then_some(locals);
    vm.call(Function::new(code_block, closure).as_value(), namespace.as_slice())
}

pub struct EvaluationFunctions;

#[py_functions]
impl EvaluationFunctions {
    /// Executes `source`, a string, bytes or code object, with the given `globals` and `locals`.
    #[py(signature = (source, /, globals = Value::NONE, locals = Value::NONE, *, closure = Value::NONE))]
    fn exec(vm: &Vm, source: Value, globals: Value, locals: Value, closure: Value) -> PyResult<()> {
        if !globals.is_none() && !globals.is::<Dict>() {
            return Err(vm.type_error(format!("exec() globals must be a dict, not {}", globals.type_name())));
        }
        if !locals.is_none() && !is_mapping(locals) {
            return Err(vm.type_error(format!("locals must be a mapping or None, not {}", locals.type_name())));
        }
        let scopes = resolve_scopes(vm, globals.downcast(), locals.to_option())?;
        if !closure.is_none() && !source.is::<Code>() {
            return Err(vm.type_error("closure can only be used when source is a code object"));
        }
        let code = get_or_compile_code(vm, source, Mode::Exec, "exec")?;
        let cells = match code.unit().free_variables.len() {
            0 if closure.is_none() => Tuple::empty(),
            0 => return Err(vm.type_error("cannot use a closure with this code object")),
            count => (closure.downcast_exact::<Tuple>())
                .filter(|cells| cells.len() == count && cells.iter().all(Value::is::<ClosureCell>))
                .ok_or_else(|| vm.type_error(format!("code object requires a closure of exactly length {count}")))?,
        };
        run_in_scopes(vm, code, scopes, cells).map(drop)
    }

    /// Returns the value of the expression `source`, a string, bytes or code object.
    #[py(signature = (source, /, globals = Value::NONE, locals = Value::NONE))]
    fn eval(vm: &Vm, source: Value, globals: Value, locals: Value) -> PyResult {
        if !locals.is_none() && !is_mapping(locals) {
            return Err(vm.type_error("locals must be a mapping"));
        }
        if !globals.is_none() && !globals.is::<Dict>() {
            return Err(vm.type_error(match is_mapping(globals) {
                true => "globals must be a real dict; try eval(expr, {}, mapping)",
                false => "globals must be a dict",
            }));
        }
        let scopes = resolve_scopes(vm, globals.downcast(), locals.to_option())?;
        let code = get_or_compile_code(vm, source, Mode::Eval, "eval")?;
        if !code.unit().free_variables.is_empty() {
            return Err(vm.type_error("code object passed to eval() may not contain free variables"));
        }
        run_in_scopes(vm, code, scopes, Tuple::empty())
    }

    /// Compiles `source` to a code object, or to an AST if `flags` includes `ast.PyCF_ONLY_AST`.
    #[py(signature = (
        source, filename, mode, flags = 0, dont_inherit = false, optimize = -1, *, _feature_version = -1
    ))]
    fn compile(
        vm: &Vm,
        source: Value,
        filename: Value,
        mode: &'static str,
        flags: i32,
        dont_inherit: bool,
        optimize: i32,
        feature_version: i32,
    ) -> PyResult {
        let (filename, bits) = (compile::path_to_filename(vm, filename)?, flags as u32);
        if bits & !(compile_flags::ALL | flags::FUTURE_FEATURES | flags::NESTED) != 0 {
            return Err(vm.value_error("compile(): unrecognised flags"));
        }
        if !(-1..=2).contains(&optimize) {
            return Err(vm.value_error("compile(): invalid optimize value"));
        }
        let inherited = if dont_inherit { compile::get_default_options() } else { get_inherited_options(vm) };
        let options = Options {
            optimize: u8::try_from(optimize).unwrap_or(inherited.optimize),
            future_flags: inherited.future_flags | bits & flags::FUTURE_FEATURES,
            top_level_await: bits & compile_flags::ALLOW_TOP_LEVEL_AWAIT != 0,
        };
        let is_ast_requested = bits & compile_flags::ONLY_AST != 0;
        let get_text = || {
            compile::get_source_text(vm, source, filename)?
                .ok_or_else(|| vm.type_error("compile() arg 1 must be a string, bytes or AST object"))
        };
        let mode = match (Mode::from_name(mode), mode == "func_type", is_ast_requested) {
            (Some(mode), ..) => mode,
            (_, true, true) if ast::is_node(source) => return ast::copy_ast(vm, source, None, &options, bits),
            (_, true, true) => return ast::parse_signature(vm, &get_text()?, filename),
            (_, true, false) => return Err(vm.value_error("compile() mode 'func_type' requires flag PyCF_ONLY_AST")),
            (.., true) => return Err(vm.value_error("compile() mode must be 'exec', 'eval', 'single' or 'func_type'")),
            _ => return Err(vm.value_error("compile() mode must be 'exec', 'eval' or 'single'")),
        };
        if ast::is_node(source) {
            vm.audit("compile", || [source, Value::NONE])?;
            return match is_ast_requested {
                true => ast::copy_ast(vm, source, Some(mode), &options, bits),
                false => ast::compile_ast(vm, source, filename, mode, &options).map(|code| code.as_value()),
            };
        }
        let text = get_text()?;
        let needs_newline = bits & compile_flags::DONT_IMPLY_DEDENT != 0;
        if bits & compile_flags::ALLOW_INCOMPLETE_INPUT != 0
            && gantry_compiler::is_incomplete(&text, mode, needs_newline)
        {
            return Err(compile::raise_incomplete_input(vm, &text, filename));
        }
        if let Some(minor_version) =
            u8::try_from(feature_version).ok().filter(|&minor_version| is_ast_requested && minor_version < 14)
        {
            let result = gantry_compiler::check_version(&text, mode, minor_version);
            result.map_err(|error| compile::raise_parse_error(vm, error, &text, filename, mode))?;
        }
        match is_ast_requested {
            true => compile::audit_source(vm, &text, filename)
                .and_then(|()| ast::parse_to_ast(vm, &text, filename, mode, &options, bits)),
            false => compile::compile_text(vm, &text, filename, mode, &options).map(|code| code.as_value()),
        }
    }

    /// Returns the dict of the caller's global variables.
    fn globals(vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.initialize_namespaces()?;
        crate::objects::shared_code::get_current_globals(vm).map_or_else(|| Ok(get_caller_frame(vm)?.get_globals()), Ok)
    }

    /// Returns the caller's local variables. In a function, the result is a snapshot.
    fn locals(vm: &Vm) -> PyResult {
        get_caller_frame(vm)?.get_locals(vm)
    }

    /// Returns `object.__dict__`, or the caller's local variables if `object` is omitted.
    fn vars(vm: &Vm, object: Option<Value>) -> PyResult {
        let Some(object) = object else { return Self::locals(vm) };
        vm.get_attr_opt(object, name!("__dict__"))?
            .ok_or_else(|| vm.type_error("vars() argument must have __dict__ attribute"))
    }

    /// Returns the sorted attribute names of `object`, or the caller's local variable names if `object` is omitted.
    fn dir(vm: &Vm, object: Option<Value>) -> PyResult<Gc<List>> {
        let names = match object {
            Some(object) => (vm.call_special(object, name!("__dir__"), &[])?)
                .ok_or_else(|| vm.type_error("object does not provide __dir__"))?,
            None => vm.call_method(Self::locals(vm)?, name!("keys"), &[])?,
        };
        let sorted = List::new();
        sorted.extend_from_iterable(vm, names)?;
        vm.call_method(sorted.as_value(), name!("sort"), &[])?;
        Ok(sorted)
    }

    /// Calls `sys.breakpointhook` with the given arguments. The default hook starts the debugger.
    /// Signature: `($module, /, *args, **kws)`
    fn breakpoint(vm: &Vm, args: Args) -> PyResult {
        let hook = vm.get_attr_opt(vm.import("sys")?, name!("breakpointhook"))?;
        let hook = hook.ok_or_else(|| vm.runtime_error("lost sys.breakpointhook"))?;
        vm.audit("builtins.breakpoint", || [hook])?;
        vm.call_args(hook, args)
    }
}
