//! The filesystem encoding of paths and other OS strings: UTF-8 with the `surrogateescape` error handler.

use super::descriptor::to_descriptor;
use super::syscalls::CStrPtr;
use super::{Errno, Fd, SyscallStatus};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use std::ffi::{CStr, CString};

pub fn decode(bytes: &[u8]) -> Gc<Str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Str::new(text);
    }
    let mut text = Wtf8Buf::with_capacity(bytes.len() * 2);
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|&byte| text.push(CodePoint::from(0xdc00 + u16::from(byte))));
    }
    Str::new(text)
}

/// Decodes the null-terminated string in a fixed-size C `array`.
pub fn decode_array(array: &[libc::c_char]) -> Gc<Str> {
    decode(&array.iter().map(|unit| unit.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect::<Vec<_>>())
}

pub fn encode(vm: &Vm, text: Gc<Str>) -> PyResult<&'static [u8]> {
    match text.as_str() {
        Some(text) => Ok(text.as_bytes()),
        None => Ok(codecs::encode(vm, text, "utf-8", "surrogateescape")?.as_slice()),
    }
}

fn is_str_or_bytes(value: Value) -> bool {
    value.is::<Str>() || value.is::<Bytes>()
}

/// Like `fspath`, but returns `None` if `value` is not path-like.
fn try_fspath(vm: &Vm, value: Value) -> PyResult<Option<Value>> {
    if is_str_or_bytes(value) {
        return Ok(Some(value));
    }
    let Some(method) = vm.get_special_method(value, name!("__fspath__"))?.and_then(Value::to_option) else {
        return Ok(None);
    };
    match vm.call(method, &[])? {
        path if is_str_or_bytes(path) => Ok(Some(path)),
        other => {
            let (class_name, result_type) = (value.class().name(), other.class().name());
            Err(vm.type_error(format!("expected {class_name}.__fspath__() to return str or bytes, not {result_type}")))
        }
    }
}

/// Returns `os.fspath(value)`.
pub fn fspath(vm: &Vm, value: Value) -> PyResult {
    try_fspath(vm, value)?.ok_or_else(|| {
        vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", value.class().name()))
    })
}

/// Returns the bytes of `os.fsencode(value)`.
pub fn to_bytes(vm: &Vm, value: Value) -> PyResult<&'static [u8]> {
    let path = fspath(vm, value)?;
    path.downcast::<Str>()
        .map_or_else(|| Ok(path.downcast::<Bytes>().map_or(&[][..], |bytes| bytes.as_slice())), |text| encode(vm, text))
}

/// A parameter type: a path-like object, encoded as a C string.
pub struct EncodedPath(pub CString);

impl EncodedPath {
    pub fn new(vm: &Vm, value: Value) -> PyResult<EncodedPath> {
        CString::new(to_bytes(vm, value)?).map(EncodedPath).map_err(|_| vm.value_error("embedded null byte"))
    }

    pub fn as_c_str_ptr(&self) -> CStrPtr<'_> {
        CStrPtr::new(&self.0)
    }

    pub fn to_bytes_object(&self) -> Value {
        Bytes::new(self.0.as_bytes()).as_value()
    }
}

impl FromValue for EncodedPath {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        EncodedPath::new(vm, value).map(Some)
    }
}

/// Encodes `text` as a C string. Raises ValueError if it contains a null character.
pub fn to_c_string(vm: &Vm, text: Gc<Str>) -> PyResult<CString> {
    CString::new(encode(vm, text)?).map_err(|_| vm.value_error("embedded null character"))
}

/// A path or file descriptor argument. Must stay on the stack, where the collector can find `object`.
pub struct Path {
    /// The `str`, `bytes` or descriptor object, for error messages.
    pub object: Value,
    pub encoded: CString,
    pub fd: Option<Fd>,
}

impl Path {
    /// Parses a path-like `value`. `error_context` is the function name and the parameter name, for error messages.
    pub fn new(vm: &Vm, value: Value, error_context: (&str, &str)) -> PyResult<Path> {
        Path::parse(vm, value, error_context, "string, bytes or os.PathLike")
    }

    pub fn from_path_or_fd(vm: &Vm, value: Value, error_context: (&str, &str)) -> PyResult<Path> {
        Path::parse_path_or_fd(vm, value, error_context, "string, bytes, os.PathLike or integer")
    }

    /// Like `from_path_or_fd`, but a `value` of None selects the current directory.
    pub fn from_optional_path_or_fd(vm: &Vm, value: Value, error_context: (&str, &str)) -> PyResult<Path> {
        match value.is_none() {
            true => Ok(Path { object: value, encoded: c".".into(), fd: None }),
            false => Path::parse_path_or_fd(vm, value, error_context, "string, bytes, os.PathLike, integer or None"),
        }
    }

    fn parse_path_or_fd(vm: &Vm, value: Value, error_context: (&str, &str), expected: &str) -> PyResult<Path> {
        if is_str_or_bytes(value) || !vm.has_index(value) {
            return Path::parse(vm, value, error_context, expected);
        }
        Ok(Path { object: value, encoded: CString::default(), fd: Some(to_descriptor(vm, value)?) })
    }

    fn parse(vm: &Vm, value: Value, (function, parameter): (&str, &str), expected: &str) -> PyResult<Path> {
        let object = try_fspath(vm, value)?.ok_or_else(|| {
            vm.type_error(format!("{function}: {parameter} should be {expected}, not {}", value.class().name()))
        })?;
        let encoded = CString::new(to_bytes(vm, object)?)
            .map_err(|_| vm.value_error(format!("{function}: embedded null character in {parameter}")))?;
        Ok(Path { object, encoded, fd: None })
    }

    pub fn is_bytes(&self) -> bool {
        self.object.is::<Bytes>()
    }

    /// Converts `name` to `bytes` if this path is `bytes`, and to `str` otherwise.
    pub fn create_name_object(&self, name: &[u8]) -> Value {
        if self.is_bytes() { Bytes::new(name).as_value() } else { decode(name).as_value() }
    }

    pub fn as_c_str_ptr(&self) -> CStrPtr<'_> {
        CStrPtr::new(&self.encoded)
    }

    pub fn raise_error(&self, vm: &Vm, errno: Errno) -> Raised {
        super::library::translate_errno(errno, self.encoded.as_bytes()).raise_with_filename(vm, self.object)
    }

    /// Runs the system call `call` on this path. On failure, raises OSError with this path as its `filename`.
    pub fn call_with_path<T: SyscallStatus>(
        &self,
        vm: &Vm,
        mut call: impl FnMut(&CStr) -> T + Send,
    ) -> PyResult<T::Output> {
        let path = &self.encoded;
        super::retry_syscall(vm, || call(path))?.map_err(|errno| self.raise_error(vm, errno))
    }

    /// Like `call_with_path`, but runs `call_with_fd` if `self.fd` is set, and `call_with_name` otherwise.
    pub fn call_with_fd_or_path<T: SyscallStatus>(
        &self,
        vm: &Vm,
        call_with_fd: impl Fn(Fd) -> T + Sync,
        call_with_name: impl Fn(&CStr) -> T + Sync,
    ) -> PyResult<T::Output> {
        let fd = self.fd;
        self.call_with_path(vm, |name| fd.map_or_else(|| call_with_name(name), &call_with_fd))
    }
}
