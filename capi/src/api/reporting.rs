//! Printing exceptions, warnings, writing to the standard streams, and audit events.

use super::build_value::Py_BuildValue;
use super::exceptions::take_exception;
use super::support::*;
use super::unicode::codecs::decode_path;
use super::unicode::format::format_text;
use crate::prelude::*;
use gantry_interp::builtins::report::print_exception;
use std::ffi::VaList;
use std::io::Write;

#[c_api]
fn PyErr_WriteUnraisable(vm: &Vm, object: Option<Value>) {
    take_exception(vm).inspect(|&exception| (vm.hooks().report_unraisable)(vm, exception, None, object.into_value()));
}

#[c_api(variadic)]
fn PyErr_FormatUnraisable(vm: &Vm, format: Option<&CStr>, arguments: &mut VaList) {
    let Some(exception) = take_exception(vm) else { return };
    let message = format.and_then(|format| format_text(vm, format, arguments).map_err(|raised| vm.catch(raised)).ok());
    let message = message.map(|message| message.to_string());
    let message = message.as_deref().map(|message| message.strip_suffix(':').unwrap_or(message));
    (vm.hooks().report_unraisable)(vm, exception, message, Value::NONE);
}

#[c_api]
fn PyErr_DisplayException(vm: &Vm, exception: Value) {
    match exception.downcast() {
        Some(exception) => print_exception(vm, exception),
        None => write_stderr(
            vm,
            &format!("TypeError: print_exception(): Exception expected for value, {} found\n", exception.type_name()),
        ),
    }
}

#[c_api]
fn PyErr_Display(vm: &Vm, _class: Option<Ptr>, exception: Value, traceback: Option<Value>) {
    if let Some(exception) =
        exception.downcast::<BaseException>().filter(|exception| exception.traceback.get().is_none())
    {
        exception
            .traceback
            .set(exception, traceback.filter(|value| value.is::<gantry_interp::objects::traceback::Traceback>()));
    }
    PyErr_DisplayException(vm, exception);
}

#[c_api]
fn PyErr_PrintEx(vm: &Vm, sets_last_exception: bool) {
    take_exception(vm).inspect(|&exception| (vm.hooks().report_uncaught)(vm, exception, sets_last_exception));
}

#[c_api]
fn PyErr_Print(vm: &Vm) {
    PyErr_PrintEx(vm, true);
}

#[c_api]
fn Py_Exit(vm: &Vm, status: c_int) {
    (vm.hooks().report_uncaught)(vm, vm.catch(vm.error::<exc::SystemExit>(status)), false);
}

fn get_category(category: Option<Value>) -> Value {
    category.unwrap_or(exc::RuntimeWarning::class().as_value())
}

fn issue_warning(
    vm: &Vm,
    category: Option<Value>,
    message: Value,
    stack_level: isize,
    source: Option<Value>,
) -> PyResult<()> {
    let arguments = [message, get_category(category), stack_level.into_value(), source.into_value()];
    call_module_function(vm, "_warnings", "warn", &arguments).map(drop)
}

#[c_api]
fn PyErr_WarnEx(vm: &Vm, category: Option<Value>, message: &CStr, stack_level: isize) -> PyResult<()> {
    issue_warning(vm, category, decode_text(vm, message)?, stack_level, None)
}

#[c_api(variadic)]
fn PyErr_WarnFormat(
    vm: &Vm,
    category: Option<Value>,
    stack_level: isize,
    format: &CStr,
    arguments: &mut VaList,
) -> PyResult<()> {
    issue_warning(vm, category, format_text(vm, format, arguments)?.as_value(), stack_level, None)
}

#[c_api(variadic)]
fn PyErr_ResourceWarning(
    vm: &Vm,
    source: Option<Value>,
    stack_level: isize,
    format: &CStr,
    arguments: &mut VaList,
) -> PyResult<()> {
    let category = exc::ResourceWarning::class().as_value();
    issue_warning(vm, Some(category), format_text(vm, format, arguments)?.as_value(), stack_level, source)
}

#[c_api]
fn PyErr_WarnExplicitObject(
    vm: &Vm,
    category: Option<Value>,
    message: Value,
    filename: Value,
    line: c_int,
    module: Option<Value>,
    registry: Option<Value>,
) -> PyResult<()> {
    let keywords = Dict::new();
    module.inspect(|&module| keywords.set_name(name!("module"), module));
    keywords.set_name(name!("registry"), registry.into_value());
    let function = vm.get_attr(vm.import("_warnings")?, name!("warn_explicit"))?;
    vm.call_with_dict(function, &[message, get_category(category), filename, line.into_value()], Some(keywords))
        .map(drop)
}

#[c_api]
fn PyErr_WarnExplicit(
    vm: &Vm,
    category: Option<Value>,
    message: &CStr,
    filename: &CStr,
    line: c_int,
    module: Option<&CStr>,
    registry: Option<Value>,
) -> PyResult<()> {
    let (filename, module) =
        (decode_path(vm, filename.to_bytes())?.as_value(), decode_optional_text(vm, module)?.to_option());
    PyErr_WarnExplicitObject(vm, category, decode_text(vm, message)?, filename, line, module, registry)
}

#[c_api(variadic)]
fn PyErr_WarnExplicitFormat(
    vm: &Vm,
    category: Option<Value>,
    filename: &CStr,
    line: c_int,
    module: Option<&CStr>,
    registry: Option<Value>,
    format: &CStr,
    arguments: &mut VaList,
) -> PyResult<()> {
    let (filename, module) =
        (decode_path(vm, filename.to_bytes())?.as_value(), decode_optional_text(vm, module)?.to_option());
    PyErr_WarnExplicitObject(
        vm,
        category,
        format_text(vm, format, arguments)?.as_value(),
        filename,
        line,
        module,
        registry,
    )
}

fn call_stream_method(vm: &Vm, stream: Name, method: Name, arguments: &[Value]) -> PyResult {
    vm.call_method(vm.get_attr(vm.import("sys")?, stream)?, method, arguments)
}

/// Writes `text` to `stream` of `sys`, or to the process's stream if that fails.
fn write_stream(vm: &Vm, stream: Name, text: Gc<Str>) {
    if call_stream_method(vm, stream, name!("write"), &[text.as_value()]).map_err(|raised| vm.catch(raised)).is_err() {
        let mut stdout = std::io::stdout();
        let fallback: &mut dyn Write = if stream == name!("stdout") { &mut stdout } else { &mut std::io::stderr() };
        _ = fallback.write_all(text.as_bytes()).and_then(|()| fallback.flush());
    }
}

fn write_stderr(vm: &Vm, text: &str) {
    write_stream(vm, name!("stderr"), Str::new(text));
}

fn write_printf(vm: &Vm, stream: Name, format: &CStr, arguments: &mut VaList) {
    let mut buffer = [0; 1001];
    // SAFETY: the size is that of `buffer`, and C code passes the arguments that `format` declares.
    let len = unsafe {
        super::c_strings::PyOS_vsnprintf(buffer.as_mut_ptr(), buffer.len(), format.as_ptr(), arguments.clone())
    } as usize;
    let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
    write_stream(
        vm,
        stream,
        Str::new(format!("{text}{}", if len < buffer.len() { "" } else { "... truncated" }).as_str()),
    );
}

fn write_formatted(vm: &Vm, stream: Name, format: &CStr, arguments: &mut VaList) {
    _ = format_text(vm, format, arguments)
        .map(|text| write_stream(vm, stream, text))
        .map_err(|raised| vm.catch(raised));
}

#[c_api(variadic)]
fn PySys_WriteStdout(vm: &Vm, format: &CStr, arguments: &mut VaList) {
    write_printf(vm, name!("stdout"), format, arguments);
}

#[c_api(variadic)]
fn PySys_WriteStderr(vm: &Vm, format: &CStr, arguments: &mut VaList) {
    write_printf(vm, name!("stderr"), format, arguments);
}

#[c_api(variadic)]
fn PySys_FormatStdout(vm: &Vm, format: &CStr, arguments: &mut VaList) {
    write_formatted(vm, name!("stdout"), format, arguments);
}

#[c_api(variadic)]
fn PySys_FormatStderr(vm: &Vm, format: &CStr, arguments: &mut VaList) {
    write_formatted(vm, name!("stderr"), format, arguments);
}

#[c_api]
fn PySys_AuditTuple(vm: &Vm, event: &CStr, arguments: Option<Value>) -> PyResult<()> {
    let downcast = |value: Value| {
        value.downcast::<Tuple>().ok_or_else(|| vm.type_error(format!("args must be tuple, got {}", value.type_name())))
    };
    let arguments = arguments.map(downcast).transpose()?;
    vm.audit(&event.to_string_lossy(), || arguments.map_or(&[][..], |tuple| tuple.as_slice()))
}

#[c_api(variadic)]
fn PySys_Audit(vm: &Vm, event: &CStr, format: Option<&CStr>, arguments: &mut VaList) -> PyResult<()> {
    let value =
        format.filter(|format| !format.is_empty()).map(|format| Py_BuildValue(vm, format, arguments)).transpose()?;
    let to_tuple = |value: Value| if value.is::<Tuple>() { value } else { Tuple::new(&[value]).as_value() };
    PySys_AuditTuple(vm, event, value.map(import_owned).map(to_tuple))
}
