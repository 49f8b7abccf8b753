//! Raising particular exceptions, and accessing exception objects.

use super::errors::{check_error_indicator, create_exception, raise_object};
use super::support::*;
use super::unicode::codecs::decode_path;
use super::unicode::format::format_text;
use crate::prelude::*;
use crate::thread_state::get_thread_state;
use std::ffi::VaList;

#[c_api(variadic)]
fn PyErr_Format(vm: &Vm, class: Value, format: &CStr, arguments: &mut VaList) -> PyResult {
    // An argument may be borrowed from the error that is replaced.
    let _old_error = get_thread_state(vm).take_error();
    Err(raise_object(vm, class, Some(format_text(vm, format, arguments)?.as_value())))
}

#[c_api]
fn PyErr_FormatV(vm: &Vm, class: Value, format: &CStr, mut arguments: VaList) -> PyResult {
    PyErr_Format(vm, class, format, &mut arguments)
}

/// Clears the error indicator, and returns its exception.
pub fn take_exception(vm: &Vm) -> Option<Gc<BaseException>> {
    check_error_indicator(vm).err().map(|raised| vm.catch(raised))
}

#[c_api(variadic)]
fn _PyErr_FormatFromCause(vm: &Vm, class: Value, format: &CStr, arguments: &mut VaList) -> PyResult {
    let cause = take_exception(vm);
    PyErr_Format(vm, class, format, arguments).inspect_err(|raised| {
        let exception = vm.get_pending_exception(raised);
        exception.set_cause(cause);
        cause.inspect(|&cause| exception.set_context(cause));
    })
}

#[c_api]
fn _PyErr_SetKeyError(vm: &Vm, key: Value) -> PyResult<()> {
    Err(vm.raise_call(exc::KeyError::class(), &[key]))
}

fn get_errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

fn raise_errno(vm: &Vm, errno: i32, class: Ptr, filename: Option<Value>, filename2: Option<Value>) -> PyResult {
    if errno == libc::EINTR {
        PyErr_CheckSignals(vm)?;
    }
    let message = if errno == 0 {
        "Error".into_value()
    } else {
        call_module_function(vm, "posix", "strerror", &[errno.into_value()])?
    };
    let arguments = [errno.into_value(), message, filename.into_value(), Value::int(0), filename2.into_value()];
    let count = filename.map_or(2, |_| filename2.map_or(3, |_| 5));
    let exception = vm.call(import(class), &arguments[..count])?;
    Err(raise_object(vm, exception.class().as_value(), Some(exception)))
}

// These read `errno` before they import any argument, which could change it.
#[c_api]
fn PyErr_SetFromErrnoWithFilenameObjects(
    vm: &Vm,
    class: Ptr,
    filename: Option<Ptr>,
    filename2: Option<Ptr>,
) -> PyResult {
    raise_errno(vm, get_errno(), class, filename.map(import), filename2.map(import))
}

#[c_api]
fn PyErr_SetFromErrnoWithFilenameObject(vm: &Vm, class: Ptr, filename: Option<Ptr>) -> PyResult {
    PyErr_SetFromErrnoWithFilenameObjects(vm, class, filename, None)
}

#[c_api]
fn PyErr_SetFromErrnoWithFilename(vm: &Vm, class: Ptr, filename: Option<&CStr>) -> PyResult {
    let errno = get_errno();
    let filename = filename.map(|filename| decode_path(vm, filename.to_bytes())).transpose()?;
    raise_errno(vm, errno, class, filename.map(|filename| filename.as_value()), None)
}

#[c_api]
fn PyErr_SetFromErrno(vm: &Vm, class: Ptr) -> PyResult {
    raise_errno(vm, get_errno(), class, None, None)
}

#[c_api]
fn PyErr_SetImportErrorSubclass(
    vm: &Vm,
    class: Value,
    message: Option<Value>,
    name: Option<Value>,
    path: Option<Value>,
) -> PyResult {
    if !vm.is_subclass(class, exc::ImportError::class().as_value())? {
        return Err(vm.type_error("expected a subclass of ImportError"));
    }
    let (message, keywords) = (message.ok_or_else(|| vm.type_error("expected a message argument"))?, Dict::new());
    keywords.set_name(name!("name"), name.into_value());
    keywords.set_name(name!("path"), path.into_value());
    Err(raise_object(vm, class, Some(vm.call_with_dict(class, &[message], Some(keywords))?)))
}

#[c_api]
fn PyErr_SetImportError(vm: &Vm, message: Option<Value>, name: Option<Value>, path: Option<Value>) -> PyResult {
    PyErr_SetImportErrorSubclass(vm, exc::ImportError::class().as_value(), message, name, path)
}

#[c_api]
fn PyErr_NewExceptionWithDoc(
    vm: &Vm,
    name: &CStr,
    doc: Option<&CStr>,
    base: Option<Value>,
    namespace: Option<Value>,
) -> PyResult {
    let name = get_name_or(vm, Some(name), "")?;
    let (module, name) =
        name.rsplit_once('.').ok_or_else(|| raise_system_error(vm, "PyErr_NewException: name must be module.class"))?;
    let namespace =
        namespace.map_or_else(|| Some(Dict::new()), Value::downcast).ok_or_else(|| raise_bad_argument(vm))?;
    if let Some(doc) = doc {
        namespace.set_name(name!("__doc__"), decode_text(vm, doc)?);
    }
    if namespace.get_name(name!("__module__")).is_none() {
        namespace.set_name(name!("__module__"), module.into_value());
    }
    let base = base.unwrap_or(exc::Exception::class().as_value());
    let bases = if base.is::<Tuple>() { base } else { Tuple::new(&[base]).as_value() };
    vm.call(Class::class().as_value(), &[name.into_value(), bases, namespace.as_value()])
}

#[c_api]
fn PyErr_NewException(vm: &Vm, name: &CStr, base: Option<Value>, namespace: Option<Value>) -> PyResult {
    PyErr_NewExceptionWithDoc(vm, name, None, base, namespace)
}

#[c_api]
fn PyExceptionClass_Name(class: TypePtr) -> *const c_char {
    class.tp_name.get()
}

#[c_api]
fn PyException_GetTraceback(exception: Ptr<PyBaseExceptionObject>) -> Option<Value> {
    let traceback = import(exception.as_object()).downcast::<BaseException>()?.traceback.get();
    // Cython compares this field with the traceback that it is about to set.
    replace_reference(&exception.traceback, traceback.map(export));
    traceback
}

#[c_api]
fn PyException_SetTraceback(vm: &Vm, exception: Ptr<PyBaseExceptionObject>, traceback: Option<Value>) -> PyResult<()> {
    let traceback = traceback.ok_or_else(|| vm.type_error("__traceback__ may not be deleted"))?;
    let descriptor = BaseException::class().lookup(name!("__traceback__")).into_value();
    vm.call_method(descriptor, name!("__set__"), &[import(exception.as_object()), traceback])?;
    PyException_GetTraceback(exception);
    Ok(())
}

#[c_api]
fn PyException_GetCause(exception: Gc<BaseException>) -> Option<Value> {
    exception.cause.get().map(|cause| cause.as_value())
}

#[c_api]
fn PyException_SetCause(exception: Gc<BaseException>, cause: Option<Owned>) {
    exception.set_cause(cause.map(import_owned).and_then(Value::downcast));
}

#[c_api]
fn PyException_GetContext(exception: Gc<BaseException>) -> Option<Value> {
    exception.context.get().map(|context| context.as_value())
}

#[c_api]
fn PyException_SetContext(exception: Gc<BaseException>, context: Option<Owned>) {
    exception.context.set(exception, context.map(import_owned).and_then(Value::downcast));
}

#[c_api]
fn PyException_GetArgs(exception: Gc<BaseException>) -> Gc<Tuple> {
    exception.args.get()
}

#[c_api]
fn PyException_SetArgs(object: Ptr<PyBaseExceptionObject>, arguments: Gc<Tuple>) {
    import(object.as_object())
        .downcast::<BaseException>()
        .inspect(|&exception| exception.args.set(exception, arguments));
    replace_reference(&object.args, Some(export(arguments.as_value())));
}

#[c_api]
fn PyUnstable_Exc_PrepReraiseStar(vm: &Vm, original: Value, exceptions: Value) -> PyResult {
    if !original.is::<BaseException>() {
        return Err(vm.type_error("orig must be an exception instance"));
    }
    let exceptions =
        exceptions.downcast::<List>().ok_or_else(|| vm.type_error("excs must be a list of exception instances"))?;
    if let Some(index) = exceptions.iter().position(|item| !item.is_none() && !item.is::<BaseException>()) {
        return Err(vm.type_error(format!("item {index} of excs is not an exception")));
    }
    if original.downcast::<BaseException>().is_some_and(|original| original.traceback.get().is_none()) {
        return Err(vm.value_error("orig must be a raised exception"));
    }
    vm.merge_exception_groups(original, exceptions)
}

#[c_api]
fn _PyGen_FetchStopIterationValue(vm: &Vm, output: Out<Option<Ptr>>) -> PyResult<()> {
    let value = check_error_indicator(vm).map(|()| Value::NONE).or_else(|raised| vm.catch_stop_iteration(raised))?;
    output.store(Some(value));
    Ok(())
}

/// Returns zero, although it sets the error indicator.
#[c_api]
fn _PyGen_SetStopIterationValue(vm: &Vm, value: Value) -> PyResult<()> {
    let exception =
        create_exception(vm, exc::StopIteration::class().as_value(), Some(Tuple::new(&[value]).as_value()))?;
    get_thread_state(vm).set_error(Some(export(vm.catch(vm.raise(exception)).as_value())));
    Ok(())
}

#[c_api]
fn PyErr_CheckSignals(vm: &Vm) -> PyResult<()> {
    gantry_modules::signal::run_handlers(vm)
}

/// Async-signal-safe, and needs no GIL.
#[unsafe(no_mangle)]
extern "C" fn PyErr_SetInterruptEx(signal: c_int) -> c_int {
    if !(1..=libc::SIGRTMAX()).contains(&signal) {
        return -1;
    }
    gantry_modules::signal::handle_signal(signal);
    0
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_SetInterrupt() {
    PyErr_SetInterruptEx(libc::SIGINT);
}

#[c_api]
fn PyErr_RangedSyntaxLocationObject(
    vm: &Vm,
    filename: Option<Value>,
    line: c_int,
    column: c_int,
    end_line: c_int,
    end_column: c_int,
) -> PyResult<()> {
    let Some(exception) = take_exception(vm) else { return Ok(()) };
    let to_value = |number: c_int| (number >= 0).then_some(number).into_value();
    let set_attribute =
        |name, value| _ = vm.set_attr(exception.as_value(), name, value).map_err(|raised| vm.catch(raised));
    set_attribute(name!("lineno"), line.into_value());
    set_attribute(name!("offset"), to_value(column));
    set_attribute(name!("end_lineno"), to_value(end_line));
    set_attribute(name!("end_offset"), to_value(end_column));
    if let Some(filename) = filename {
        set_attribute(name!("filename"), filename);
        let text = call_module_function(vm, "linecache", "getline", &[filename, line.into_value()])
            .map_err(|raised| vm.catch(raised));
        text.ok()
            .filter(|text| text.downcast::<Str>().is_some_and(|text| !text.is_empty()))
            .inspect(|&text| set_attribute(name!("text"), text));
    }
    for (name, default) in
        [(name!("msg"), vm.str(exception.as_value())?.as_value()), (name!("print_file_and_line"), Value::NONE)]
    {
        if vm.get_attr_opt(exception.as_value(), name)?.is_none() {
            set_attribute(name, default);
        }
    }
    Err(vm.reraise(exception))
}

#[c_api]
fn PyErr_SyntaxLocationObject(vm: &Vm, filename: Option<Value>, line: c_int, column: c_int) -> PyResult<()> {
    PyErr_RangedSyntaxLocationObject(vm, filename, line, column, line, -1)
}

#[c_api]
fn PyErr_SyntaxLocationEx(vm: &Vm, filename: Option<&CStr>, line: c_int, column: c_int) -> PyResult<()> {
    let filename = filename.map(|filename| decode_path(vm, filename.to_bytes())).transpose()?;
    PyErr_SyntaxLocationObject(vm, filename.map(|filename| filename.as_value()), line, column)
}

#[c_api]
fn PyErr_SyntaxLocation(vm: &Vm, filename: Option<&CStr>, line: c_int) -> PyResult<()> {
    PyErr_SyntaxLocationEx(vm, filename, line, -1)
}
