//! File objects.

use super::errors::check_error_indicator;
use super::support::*;
use super::unicode::codecs::encode_path_like;
use crate::prelude::*;

#[c_api]
fn PyFile_FromFd(
    vm: &Vm,
    descriptor: c_int,
    _name: *const c_char,
    mode: &CStr,
    buffering: c_int,
    encoding: Option<&CStr>,
    errors: Option<&CStr>,
    newline: Option<&CStr>,
    closes_descriptor: bool,
) -> PyResult {
    let decode = |text| decode_optional_text(vm, text);
    let arguments = [
        descriptor.into_value(),
        decode(Some(mode))?,
        buffering.into_value(),
        decode(encoding)?,
        decode(errors)?,
        decode(newline)?,
        closes_descriptor.into_value(),
    ];
    call_module_function(vm, "_io", "open", &arguments)
}

/// A negative `limit` strips the newline, and raises EOFError at the end of the file.
#[c_api]
fn PyFile_GetLine(vm: &Vm, file: Value, limit: c_int) -> PyResult {
    let line = vm.call_method(file, name!("readline"), (limit > 0).then(|| limit.into_value()).as_slice())?;
    let newline = match () {
        () if line.is::<Str>() => "\n".into_value(),
        () if line.is::<Bytes>() => Bytes::new(b"\n").as_value(),
        () => return Err(vm.type_error("object.readline() returned non-string")),
    };
    match limit {
        0.. => Ok(line),
        _ if vm.len(line)? == 0 => Err(vm.error::<exc::EOFError>("EOF when reading a line")),
        _ => vm.call_method(line, name!("removesuffix"), &[newline]),
    }
}

#[c_api]
fn PyFile_WriteObject(vm: &Vm, object: Option<Value>, file: Option<Value>, flags: c_int) -> PyResult<()> {
    const PRINT_RAW: c_int = 1;
    let write = vm.get_attr(file.ok_or_else(|| vm.type_error("writeobject with NULL file"))?, name!("write"))?;
    let text = match object {
        None => Str::new("<NULL>"),
        Some(object) if flags & PRINT_RAW != 0 => vm.str(object)?,
        Some(object) => vm.repr(object)?,
    };
    vm.call(write, &[text.as_value()]).map(drop)
}

#[c_api]
fn PyFile_WriteString(vm: &Vm, text: &CStr, file: Option<Value>) -> PyResult<()> {
    check_error_indicator(vm)?;
    let file = file.ok_or_else(|| raise_system_error(vm, "null file for PyFile_WriteString"))?;
    vm.call_method(file, name!("write"), &[decode_text(vm, text)?]).map(drop)
}

#[c_api]
fn PyFile_OpenCodeObject(vm: &Vm, path: Value) -> PyResult {
    call_module_function(vm, "_io", "open_code", &[path])
}

#[c_api]
fn PyFile_OpenCode(vm: &Vm, path: &CStr) -> PyResult {
    PyFile_OpenCodeObject(vm, decode_text(vm, path)?)
}

#[c_api]
fn PyObject_AsFileDescriptor(vm: &Vm, object: Value) -> PyResult<c_int> {
    if object == Value::TRUE || object == Value::FALSE {
        vm.warn::<exc::RuntimeWarning>("bool is used as a file descriptor")?;
    }
    let number = if Int::is_int(object) {
        object
    } else {
        let method = vm.get_attr_opt(object, name!("fileno"))?;
        let method = method.ok_or_else(|| vm.type_error("argument must be an int, or have a fileno() method."))?;
        Some(vm.call(method, &[])?)
            .filter(|&number| Int::is_int(number))
            .ok_or_else(|| vm.type_error("fileno() returned a non-integer"))?
    };
    match Int::to_i64(number).and_then(|number| c_int::try_from(number).ok()) {
        None => Err(vm.error::<exc::OverflowError>("Python int too large to convert to C int")),
        Some(descriptor @ ..0) => {
            Err(vm.value_error(format!("file descriptor cannot be a negative integer ({descriptor})")))
        }
        Some(descriptor) => Ok(descriptor),
    }
}

#[c_api(alias = "_Py_fopen_obj")]
fn Py_fopen(vm: &Vm, path: Value, mode: &CStr) -> PyResult<*mut libc::FILE> {
    let mode_text = decode_text(vm, mode)?;
    vm.audit("open", || [path, mode_text, Value::int(0)])?;
    // `e` makes the descriptor non-inheritable.
    let (name, mode) = ([encode_path_like(vm, path)?.as_slice(), b"\0"].concat(), [mode.to_bytes(), b"e\0"].concat());
    loop {
        let (address, errno) = vm.without_gil(|| {
            // SAFETY: both strings are terminated.
            let file = unsafe { libc::fopen(name.as_ptr().cast(), mode.as_ptr().cast()) };
            (file.expose_provenance(), std::io::Error::last_os_error().raw_os_error().unwrap_or(0))
        });
        match (address, errno) {
            (0, libc::EINTR) => gantry_modules::signal::run_handlers(vm)?,
            (0, _) => return Err(vm.os_error_with_filename(errno, path)),
            _ => return Ok(std::ptr::with_exposed_provenance_mut(address)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn Py_fclose(file: *mut libc::FILE) -> c_int {
    // SAFETY: C code passes an open stream.
    unsafe { libc::fclose(file) }
}
