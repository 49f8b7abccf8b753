//! Code objects, functions, frames and tracebacks. Extensions create these to appear in tracebacks and signatures.

use crate::api::errors::check_error_indicator;
use crate::boundary::Success;
use crate::prelude::*;
use gantry_compiler::{Local, LocalKind, Mode, flags};
use gantry_interp::builtins::{self, compile};
use gantry_interp::frame::{self, HeapFrame};
use gantry_interp::objects::{code::Code, frame_object::FrameObject, function::Function, traceback::Traceback};
use std::sync::Arc;

/// Returns a function's code that raises when it runs, and that has no locals.
fn get_template(vm: &Vm) -> PyResult<Gc<Code>> {
    static TEMPLATE: Root<Gc<Code>> = Root::new();
    TEMPLATE.get_or_try_init(|| {
        let source = "def template(): raise NotImplementedError('code that a C extension created cannot be executed')";
        let module = compile::compile_text(vm, source, Str::empty(), Mode::Exec, &Default::default())?;
        module.get_constants().iter().find_map(Value::downcast).ok_or_else(|| raise_bad_argument(vm))
    })
}

/// Creates code that only describes a C function. `counts` are the positional, positional-only and keyword-only counts.
fn create_code(
    vm: &Vm,
    counts: [c_int; 3],
    code_flags: u32,
    variables: Gc<Tuple>,
    names: [Gc<Str>; 3],
    first_line: c_int,
) -> PyResult<Gc<Code>> {
    let ([filename, name, qualified_name], mut unit) = (names, get_template(vm)?.unit().clone());
    let to_local = |name: Value| Some(Local { name: name.downcast::<Str>()?.to_string(), kind: LocalKind::Register });
    let locals: Option<Vec<_>> = variables.iter().map(to_local).collect();
    *unit.locals = locals.ok_or_else(|| raise_bad_argument(vm))?;
    let to_count = |count: usize| u16::try_from(count).map_err(|_| raise_bad_argument(vm));
    unit.register_count = to_count(usize::from(unit.register_count) + unit.locals.len())?;
    unit.positional_count = to_count(counts[0] as usize)?;
    unit.positional_only_count = to_count(counts[1] as usize)?;
    unit.keyword_only_count = to_count(counts[2] as usize)?;
    unit.flags = code_flags & !flags::HAS_DOCSTRING | flags::OPTIMIZED;
    (unit.name, unit.qualified_name, unit.first_line) =
        (name.to_string(), qualified_name.to_string(), first_line.max(0) as u32);
    unit.positions
        .iter_mut()
        .for_each(|position| (position.line, position.end_line) = (unit.first_line, unit.first_line));
    if unit.parameter_count() > unit.locals.len() {
        return Err(vm.value_error("code: co_varnames is too small"));
    }
    Ok(Code::new(Arc::new(unit), filename))
}

#[c_api]
fn PyCode_NewEmpty(vm: &Vm, filename: &CStr, name: CName, first_line: c_int) -> PyResult<Gc<Code>> {
    let filename = gantry_modules::os::path::decode(filename.to_bytes());
    let name = name.0.as_str_object();
    create_code(vm, [0; 3], 0, Tuple::empty(), [filename, name, name], first_line)
}

#[c_api]
fn PyUnstable_Code_NewWithPosOnlyArgs(
    vm: &Vm,
    positional_count: c_int,
    positional_only_count: c_int,
    keyword_only_count: c_int,
    _local_count: c_int,
    _stack_size: c_int,
    code_flags: u32,
    _bytecode: Ptr,
    _constants: Ptr,
    _names: Ptr,
    variables: Gc<Tuple>,
    _free_variables: Ptr,
    _cell_variables: Ptr,
    filename: Gc<Str>,
    name: Gc<Str>,
    qualified_name: Gc<Str>,
    first_line: c_int,
) -> PyResult<Gc<Code>> {
    let counts = [positional_count, positional_only_count, keyword_only_count];
    create_code(vm, counts, code_flags, variables, [filename, name, qualified_name], first_line)
}

/// Defines functions that return a new reference to an attribute, or null if it is None.
macro_rules! define_attribute_getters {
    ($($function:ident: $class:ty = $attribute:literal;)*) => {$(
        #[c_api]
        fn $function(vm: &Vm, object: Gc<$class>) -> PyResult<Option<Value>> {
            vm.get_attr(object.as_value(), name!($attribute)).map(Value::to_option)
        }
    )*};
}

define_attribute_getters! {
    PyCode_GetCode: Code = "co_code";
    PyCode_GetVarnames: Code = "co_varnames";
    PyCode_GetCellvars: Code = "co_cellvars";
    PyCode_GetFreevars: Code = "co_freevars";
    PyFrame_GetBack: FrameObject = "f_back";
    PyFrame_GetBuiltins: FrameObject = "f_builtins";
    PyFrame_GetGenerator: FrameObject = "f_generator";
    PyFrame_GetGlobals: FrameObject = "f_globals";
    PyFrame_GetLocals: FrameObject = "f_locals";
    PyGen_GetCode: gantry_interp::objects::generator::Generator = "gi_code";
}

/// Defines functions that borrow and, optionally, assign an attribute of a function.
macro_rules! define_function_accessors {
    ($($getter:ident $($setter:ident)? = $attribute:literal;)*) => {$(
        const _: () = {
            const ATTRIBUTE: &str = $attribute;

            #[c_api]
            fn $getter(vm: &Vm, function: Gc<Function>) -> PyResult<Option<Ptr>> {
                Ok(vm.get_attr(function.as_value(), name!(ATTRIBUTE))?.to_option().map(lend))
            }

            $(
                #[c_api]
                fn $setter(vm: &Vm, function: Gc<Function>, value: Value) -> PyResult<()> {
                    let result = vm.set_attr(function.as_value(), name!(ATTRIBUTE), value);
                    vm.catch_exception::<exc::TypeError, _>(result)?.ok_or_else(|| raise_bad_argument(vm))
                }
            )?
        };
    )*};
}

define_function_accessors! {
    PyFunction_GetCode = "__code__";
    PyFunction_GetGlobals = "__globals__";
    PyFunction_GetModule = "__module__";
    PyFunction_GetClosure = "__closure__";
    PyFunction_GetDefaults PyFunction_SetDefaults = "__defaults__";
    PyFunction_GetKwDefaults PyFunction_SetKwDefaults = "__kwdefaults__";
    PyFunction_GetAnnotations PyFunction_SetAnnotations = "__annotations__";
}

#[c_api]
fn PyFunction_New(vm: &Vm, code: Value, globals: Value) -> PyResult {
    vm.call(Function::class().as_value(), &[code, globals])
}

#[c_api]
fn PyFunction_NewWithQualName(vm: &Vm, code: Value, globals: Value, qualified_name: Option<Value>) -> PyResult {
    let function = PyFunction_New(vm, code, globals)?;
    qualified_name.map_or(Ok(()), |name| vm.set_attr(function, name!("__qualname__"), name)).map(|()| function)
}

/// A part of the position that is unknown is -1.
#[c_api]
fn PyCode_Addr2Location(
    vm: &Vm,
    code: Gc<Code>,
    offset: c_int,
    line: &Cell<c_int>,
    column: &Cell<c_int>,
    end_line: &Cell<c_int>,
    end_column: &Cell<c_int>,
) -> PyResult<Success> {
    let positions = vm.to_tuple(vm.call_method(code.as_value(), name!("co_positions"), &[])?)?;
    let first_line = Value::int(code.unit().first_line.into());
    let position = match usize::try_from(offset) {
        Ok(offset) => positions.get(offset / 2).and_then(Value::downcast).ok_or_else(|| raise_bad_argument(vm))?,
        Err(_) => Tuple::new(&[first_line, first_line, Value::int(0), Value::int(0)]),
    };
    for (output, part) in [line, end_line, column, end_column].into_iter().zip(position.iter()) {
        output.set(part.as_small_int().unwrap_or(-1) as c_int);
    }
    Ok(Success)
}

/// Has no effect, since `f_locals` writes through to the frame.
#[c_api(alias = "PyFrame_FastToLocalsWithError", alias = "PyFrame_LocalsToFast")]
fn PyFrame_FastToLocals(_frame: Option<Ptr>) {}

#[c_api]
fn PyCode_Addr2Line(vm: &Vm, code: Gc<Code>, offset: c_int) -> PyResult<i64> {
    let find_line = |range: Value| {
        let &[start, end, line] = range.downcast::<Tuple>()?.as_slice() else { return None };
        (start.as_small_int()?..end.as_small_int()?).contains(&offset.into()).then(|| line.as_small_int().unwrap_or(-1))
    };
    let ranges = vm.to_tuple(vm.call_method(code.as_value(), name!("co_lines"), &[])?)?;
    Ok(if offset < 0 { code.unit().first_line.into() } else { ranges.iter().find_map(find_line).unwrap_or(-1) })
}

#[c_api]
fn PyFrame_New(_state: *const c_void, code: Gc<Code>, globals: Gc<Dict>, _locals: Option<Ptr>) -> Gc<FrameObject> {
    let code_block = code.get_code_block(
        globals,
        builtins::get_from_globals(globals).unwrap_or(builtins::get_module().dict().as_value()),
    );
    HeapFrame::new(Function::new(code_block, Tuple::empty()), code_block, 0).frame.get_or_create_object()
}

fn import_frame(vm: &Vm, frame: Ptr<PyFrameObject>) -> PyResult<Gc<FrameObject>> {
    import(frame.as_object()).downcast().ok_or_else(|| raise_bad_argument(vm))
}

#[c_api]
fn PyFrame_GetCode(frame: Gc<FrameObject>) -> Gc<Code> {
    frame.get_frame_unsynchronized().code_block.code
}

/// Cython assigns `f_lineno` in the struct of a frame that it has created.
#[c_api]
fn PyFrame_GetLineNumber(vm: &Vm, frame: Ptr<PyFrameObject>) -> PyResult<i64> {
    if frame.f_lineno.get() > 0 {
        Ok(frame.f_lineno.get().into())
    } else {
        Ok(import_frame(vm, frame)?.get_current_line(vm).map_or(-1, i64::from))
    }
}

#[c_api]
fn PyFrame_GetLasti(vm: &Vm, frame: Ptr<PyFrameObject>) -> PyResult<i64> {
    Ok(import_frame(vm, frame)?.get_current_offset(vm).into())
}

#[c_api]
fn PyFrame_GetVar(vm: &Vm, frame: Gc<FrameObject>, name: Value) -> PyResult {
    if !name.is::<Str>() {
        return Err(vm.type_error(format!("name must be str, not {}", name.type_name())));
    }
    match vm.get_item_opt(vm.get_attr(frame.as_value(), name!("f_locals"))?, name)? {
        Some(value) => Ok(value),
        None => Err(vm.error::<exc::NameError>(format!("variable {} does not exist", vm.repr(name)?))),
    }
}

#[c_api]
fn PyFrame_GetVarString(vm: &Vm, frame: Gc<FrameObject>, name: CName) -> PyResult {
    PyFrame_GetVar(vm, frame, name.0.as_value())
}

pub fn get_current_frame(vm: &Vm) -> Option<Value> {
    frame::get_frame(vm, 0).map(|frame| frame.get_or_create_object().as_value())
}

#[c_api]
fn PyThreadState_GetFrame(vm: &Vm, _state: *const c_void) -> Option<Value> {
    get_current_frame(vm)
}

/// Adds `frame` to the traceback of the error that is set, and leaves that set.
#[c_api]
fn PyTraceBack_Here(vm: &Vm, frame: Ptr<PyFrameObject>) -> PyResult<()> {
    let Err(raised) = check_error_indicator(vm) else { return Err(raise_bad_argument(vm)) };
    let exception = vm.catch(raised);
    let line = Value::int(PyFrame_GetLineNumber(vm, frame)?);
    // The offset -1 has no columns, so the report shows only the line.
    let arguments = [exception.traceback.get().into_value(), import(frame.as_object()), Value::int(-1), line];
    let traceback = vm.call(Traceback::class().as_value(), &arguments)?;
    exception.traceback.set(exception, Some(traceback));
    crate::thread_state::get_thread_state(vm).set_error(Some(export(exception.as_value())));
    Ok(())
}

#[c_api]
fn _PyTraceback_Add(vm: &Vm, function: CName, filename: &CStr, line: c_int) -> PyResult<()> {
    let frame = PyFrame_New(std::ptr::null(), PyCode_NewEmpty(vm, filename, function, line)?, Dict::new(), None);
    PyTraceBack_Here(vm, lend(frame.as_value()).downcast().ok_or_else(|| raise_bad_argument(vm))?)
}

#[c_api]
fn PyTraceBack_Print(vm: &Vm, traceback: Gc<Traceback>, file: Value) -> PyResult<()> {
    vm.call_method(file, name!("write"), &["Traceback (most recent call last):\n".into_value()])?;
    vm.call_method(vm.import("traceback")?, name!("print_tb"), &[traceback.as_value(), Value::NONE, file]).map(drop)
}
