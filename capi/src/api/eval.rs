//! Compiling and running Python code, and reflection on the running frame.

use super::code::get_current_frame;
use super::object::call_builtin;
use crate::prelude::*;
use gantry_interp::builtins;
use gantry_interp::objects::code::Code;

/// The first field of `PyCompilerFlags`.
type CompilerFlags = Option<&'static Cell<c_int>>;

/// The flags that only say how C code's source text is encoded.
const SOURCE_ENCODING_FLAGS: c_int = 0x900;

fn get_mode_name(vm: &Vm, start_symbol: c_int) -> PyResult {
    let modes = [(256, "single"), (257, "exec"), (258, "eval"), (345, "func_type")];
    let mode = modes.iter().find(|(symbol, _)| *symbol == start_symbol);
    mode.map(|(_, name)| name.into_value())
        .ok_or_else(|| vm.value_error(format!("unsupported start symbol {start_symbol}")))
}

#[c_api]
fn Py_CompileStringObject(
    vm: &Vm,
    source: &CStr,
    filename: Value,
    start_symbol: c_int,
    flags: CompilerFlags,
    optimize: c_int,
) -> PyResult {
    let flags = flags.map_or(0, Cell::get) & !SOURCE_ENCODING_FLAGS;
    let arguments = [
        source.to_bytes().into_value(),
        filename,
        get_mode_name(vm, start_symbol)?,
        flags.into_value(),
        Value::TRUE,
        optimize.into_value(),
    ];
    call_builtin(vm, name!("compile"), &arguments)
}

#[c_api]
fn Py_CompileStringExFlags(
    vm: &Vm,
    source: &CStr,
    filename: &CStr,
    start_symbol: c_int,
    flags: CompilerFlags,
    optimize: c_int,
) -> PyResult {
    let filename = gantry_modules::os::path::decode(filename.to_bytes());
    Py_CompileStringObject(vm, source, filename.as_value(), start_symbol, flags, optimize)
}

#[c_api]
fn Py_CompileStringFlags(
    vm: &Vm,
    source: &CStr,
    filename: &CStr,
    start_symbol: c_int,
    flags: CompilerFlags,
) -> PyResult {
    Py_CompileStringExFlags(vm, source, filename, start_symbol, flags, -1)
}

#[c_api]
fn Py_CompileString(vm: &Vm, source: &CStr, filename: &CStr, start_symbol: c_int) -> PyResult {
    Py_CompileStringFlags(vm, source, filename, start_symbol, None)
}

#[c_api]
pub fn PyEval_EvalCode(vm: &Vm, code: Gc<Code>, globals: Gc<Dict>, locals: Option<Value>) -> PyResult {
    call_builtin(vm, name!("eval"), &[code.as_value(), globals.as_value(), locals.into_value()])
}

#[c_api]
fn PyRun_StringFlags(
    vm: &Vm,
    source: &CStr,
    start_symbol: c_int,
    globals: Gc<Dict>,
    locals: Option<Value>,
    flags: CompilerFlags,
) -> PyResult {
    let code = Py_CompileStringFlags(vm, source, c"<string>", start_symbol, flags)?;
    PyEval_EvalCode(vm, code.downcast().ok_or_else(|| raise_bad_argument(vm))?, globals, locals)
}

#[c_api]
fn PyRun_String(vm: &Vm, source: &CStr, start_symbol: c_int, globals: Gc<Dict>, locals: Option<Value>) -> PyResult {
    PyRun_StringFlags(vm, source, start_symbol, globals, locals, None)
}

/// Prints an exception instead of leaving it set.
#[c_api]
fn PyRun_SimpleStringFlags(vm: &Vm, source: &CStr, flags: CompilerFlags) -> PyResult<c_int> {
    let main_module = vm.import("__main__")?.downcast::<Module>().ok_or_else(|| raise_bad_argument(vm))?;
    let Err(raised) = PyRun_StringFlags(vm, source, 257, main_module.dict(), None, flags) else { return Ok(0) };
    (vm.hooks().report_uncaught)(vm, vm.catch(raised), true);
    Ok(-1)
}

#[c_api]
fn PyRun_SimpleString(vm: &Vm, source: &CStr) -> PyResult<c_int> {
    PyRun_SimpleStringFlags(vm, source, None)
}

#[c_api]
fn PyEval_GetFrame(vm: &Vm) -> Option<Ptr> {
    get_current_frame(vm).map(lend)
}

#[c_api]
pub fn PyEval_GetFrameGlobals(vm: &Vm) -> Option<Value> {
    (vm.hooks().get_globals)(vm).map(|globals| globals.as_value())
}

#[c_api]
fn PyEval_GetGlobals(vm: &Vm) -> Option<Ptr> {
    PyEval_GetFrameGlobals(vm).map(lend)
}

#[c_api]
pub fn PyEval_GetFrameBuiltins(vm: &Vm) -> Value {
    let builtins = (vm.hooks().get_globals)(vm).and_then(builtins::get_from_globals);
    builtins.unwrap_or(builtins::get_module().dict().as_value())
}

#[c_api]
fn PyEval_GetBuiltins(vm: &Vm) -> Ptr {
    lend(PyEval_GetFrameBuiltins(vm))
}

#[c_api]
fn PyEval_GetFrameLocals(vm: &Vm) -> PyResult {
    call_builtin(vm, name!("locals"), &[])
}

/// The result lives until the thread's next call.
#[c_api]
fn PyEval_GetLocals(vm: &Vm) -> PyResult<Ptr> {
    let locals = PyEval_GetFrameLocals(vm)?;
    vm.get_thread_locals().set_name(name!("PyEval_GetLocals"), locals);
    Ok(lend(locals))
}

#[c_api]
fn PyEval_GetFuncName(vm: &Vm, function: Ptr) -> PyResult<*const u8> {
    let has_name =
        matches!(function.get_type().kind(), StructKind::Function | StructKind::Method | StructKind::CFunction);
    match has_name.then(|| vm.get_attr(import(function), name!("__name__"))).transpose()?.and_then(Value::downcast) {
        Some(name) => {
            // The attribute may be a new string, so the result needs an owner.
            let name = Name::intern(name);
            export(name.as_value()).into_immortal();
            super::module::lend_utf8(vm, name.as_str_object())
        }
        None => Ok(function.get_type().tp_name.get().cast()),
    }
}

#[c_api]
fn PyEval_GetFuncDesc(function: Ptr) -> *const c_char {
    let is_function =
        matches!(function.get_type().kind(), StructKind::Function | StructKind::Method | StructKind::CFunction);
    if is_function { c"()" } else { c" object" }.as_ptr()
}

#[c_api]
fn Py_GetRecursionLimit(vm: &Vm) -> c_int {
    vm.recursion_limit() as c_int
}

#[c_api]
fn Py_SetRecursionLimit(vm: &Vm, limit: c_int) {
    vm.set_recursion_limit(limit.max(1) as usize);
}
