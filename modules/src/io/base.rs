//! The abstract stream classes. Their default methods call the methods that a subclass implements.

use super::{
    DEFAULT_BUFFER_SIZE, SizeLimit, call_with_eintr_retry, flush_registry, raise_closed_error, raise_unsupported,
};
use crate::os::report_unraisable;
use gantry_runtime::native::Member;
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::WritableBuffer;

/// The base of all streams.
#[py_class(
    name = "_IOBase", module = "_io", system, subclassable, dict, weakrefable,
    members = [MEMBERS, UNSUPPORTED, DEFAULTS]
)]
pub struct IOBase;

impl IOBase {
    const DEFAULTS: &[Member] = &[Member::Attribute("_finalizing", |_| Value::FALSE)];
}

/// The base of unbuffered binary streams.
#[py_class(name = "_RawIOBase", module = "_io", system, base = IOBase, subclassable)]
pub struct RawIOBase;

/// The base of buffered binary streams.
#[py_class(
    name = "_BufferedIOBase", module = "_io", system, base = IOBase, subclassable,
    members = [MEMBERS, UNSUPPORTED]
)]
pub struct BufferedIOBase;

/// The base of text streams.
#[py_class(name = "_TextIOBase", module = "_io", system, base = IOBase, subclassable, members = [MEMBERS, UNSUPPORTED])]
pub struct TextIOBase;

/// Raises UnsupportedOperation unless the method `capability` (`readable`, `writable` or `seekable`) returns True.
pub fn require_capability(vm: &Vm, stream: Value, capability: Name) -> PyResult<bool> {
    match vm.call_method(stream, capability, &[])? {
        result if result == Value::TRUE => Ok(true),
        _ => Err(raise_unsupported(vm, &format!("File or stream is not {capability}."))),
    }
}

fn expect_bytes(vm: &Vm, value: Value, message: &str) -> PyResult<&'static [u8]> {
    let raise_wrong_type = || vm.error::<exc::OSError>(format!("{message}, not '{}'", value.type_name()));
    value.downcast::<Bytes>().map(|bytes| bytes.as_slice()).ok_or_else(raise_wrong_type)
}

/// Closes an unreachable `stream`.
fn finalize_stream(vm: &Vm, stream: Value) {
    let closed = vm.get_attr(stream, name!("closed")).and_then(|closed| vm.is_truthy(closed));
    if closed.map_err(|raised| vm.catch(raised)).unwrap_or(true) {
        return;
    }
    // Keep the standard streams open at shutdown, since later finalizers may write to them.
    if vm.is_finalizing() && super::is_standard_stream(stream) {
        return flush_registry::flush_ignoring_errors(vm, stream);
    }
    flush_registry::flush_wrappers_of(vm, stream);
    attributes::set(stream, name!("_finalizing"), Value::TRUE);
    report_unraisable(vm, vm.call_method(stream, name!("close"), &[]), "while finalizing file", stream);
}

/// Defines the member table `UNSUPPORTED`, whose methods convert their arguments and raise UnsupportedOperation.
macro_rules! define_unsupported_methods {
    ($class:ident: $($(#[$($attribute:tt)*])* fn $name:ident($($parameters:tt)*);)*) => {
        #[py_methods(UNSUPPORTED)]
        impl $class {$(
            $(#[$($attribute)*])*
            fn $name(_this: Value, vm: &Vm, $($parameters)*) -> PyResult {
                Err(raise_unsupported(vm, stringify!($name)))
            }
        )*}
    };
}

define_unsupported_methods! { IOBase:
    /// Set the position to `offset` relative to `whence`, and return the new position.
    #[py(signature = (offset, whence = 0, /))]
    fn seek(_offset: i64, _whence: i32);
    /// Resize the stream to `size` bytes (default: the current position).
    #[py(signature = (size, /))]
    fn truncate(_size: OrNone<Value>);
    /// Return the stream's file descriptor.
    fn fileno();
}

#[py_methods]
impl IOBase {
    /// Return the stream position.
    fn tell(this: Value, vm: &Vm) -> PyResult {
        vm.call_method(this, name!("seek"), &[Value::int(0), Value::int(1)])
    }

    /// Write any buffered data to the underlying stream.
    fn flush(this: Value, vm: &Vm) -> PyResult<()> {
        if Self::closed(this) { Err(raise_closed_error(vm)) } else { Ok(()) }
    }

    /// Flush and close the stream. Do nothing if it is already closed.
    pub fn close(this: Value, vm: &Vm) -> PyResult {
        if Self::closed(this) {
            return Ok(Value::NONE);
        }
        let flush_result = vm.call_method(this, name!("flush"), &[]);
        attributes::set(this, name!("__IOBase_closed"), Value::TRUE);
        flush_result.and(Ok(Value::NONE))
    }

    #[py(getter)]
    fn closed(this: Value) -> bool {
        attributes::get(this, name!("__IOBase_closed")).is_some()
    }

    fn __del__(this: Value, vm: &Vm) {
        finalize_stream(vm, this);
    }

    /// Return whether the stream supports this operation. The default is False.
    #[py(alias = "readable", alias = "writable")]
    fn seekable(_this: Value) -> bool {
        false
    }

    /// Raise ValueError if the stream is closed. Signature: `($self, /)`
    fn _checkClosed(this: Value, vm: &Vm, _message: Option<Value>) -> PyResult<()> {
        match vm.get_attr_opt(this, name!("closed"))? {
            Some(closed) if vm.is_truthy(closed)? => Err(raise_closed_error(vm)),
            _ => Ok(()),
        }
    }

    fn _checkSeekable(this: Value, vm: &Vm) -> PyResult<bool> {
        require_capability(vm, this, name!("seekable"))
    }

    fn _checkReadable(this: Value, vm: &Vm) -> PyResult<bool> {
        require_capability(vm, this, name!("readable"))
    }

    fn _checkWritable(this: Value, vm: &Vm) -> PyResult<bool> {
        require_capability(vm, this, name!("writable"))
    }

    /// Return whether the stream is connected to a terminal.
    fn isatty(this: Value, vm: &Vm) -> PyResult<bool> {
        Self::_checkClosed(this, vm, None).and(Ok(false))
    }

    #[py(alias = "__iter__")]
    fn __enter__(this: Value, vm: &Vm) -> PyResult {
        Self::_checkClosed(this, vm, None).and(Ok(this))
    }

    fn __next__(this: Value, vm: &Vm) -> PyResult<Option<Value>> {
        let line = vm.call_method(this, name!("readline"), &[])?;
        Ok((vm.len(line)? > 0).then_some(line))
    }

    fn __exit__(this: Value, vm: &Vm, _exc_info: &[Value]) -> PyResult {
        vm.call_method(this, name!("close"), &[])
    }

    /// Read one line, of at most `size` bytes.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn readline(this: Value, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Bytes>> {
        let can_peek = vm.get_attr_opt(this, name!("peek"))?.is_some();
        let mut line = Vec::new();
        while line.len() < size.or_max() && line.last() != Some(&b'\n') {
            let mut count = 1;
            if can_peek {
                let peeked = call_with_eintr_retry(vm, this, name!("peek"), &[Value::int(1)])?;
                let peeked = expect_bytes(vm, peeked, "peek() should have returned a bytes object")?;
                count = memchr::memchr(b'\n', peeked).map_or(peeked.len(), |index| index + 1);
                count = count.clamp(1, size.or_max() - line.len());
            }
            let chunk = call_with_eintr_retry(vm, this, name!("read"), &[count.into_value()])?;
            match expect_bytes(vm, chunk, "read() should have returned a bytes object")? {
                [] => break,
                chunk => line.extend_from_slice(chunk),
            }
        }
        Bytes::try_new(vm, &line)
    }

    /// Return a list of the remaining lines. Stop once their total length exceeds a positive `hint`.
    #[py(signature = (hint = SizeLimit(-1), /))]
    fn readlines(this: Value, vm: &Vm, hint: SizeLimit) -> PyResult<Gc<List>> {
        let Some(hint) = hint.get().filter(|&hint| hint > 0) else { return vm.to_list(this) };
        let (lines, iterator, mut total_length) = (List::new(), vm.iter(this)?, 0);
        while total_length <= hint
            && let Some(line) = vm.next(iterator)?
        {
            lines.push(line);
            total_length = total_length.saturating_add(vm.len(line)?);
        }
        Ok(lines)
    }

    /// Write each item of `lines`, without adding line terminators.
    fn writelines(this: Value, vm: &Vm, lines: Value) -> PyResult<()> {
        Self::_checkClosed(this, vm, None)?;
        vm.for_each(lines, |line| call_with_eintr_retry(vm, this, name!("write"), &[line]).map(drop))
    }
}

#[py_methods]
impl RawIOBase {
    /// Read up to `size` bytes with one call of `readinto`.
    #[py(signature = (size = -1, /))]
    fn read(this: Value, vm: &Vm, size: isize) -> PyResult {
        let Ok(size) = usize::try_from(size) else { return vm.call_method(this, name!("readall"), &[]) };
        let target = super::bytes::create_zeroed_array(vm, size)?;
        let Some(count) = vm.call_method(this, name!("readinto"), &[target.as_value()])?.to_option() else {
            return Ok(Value::NONE);
        };
        let count = vm.to_size::<exc::ValueError>(count)?;
        match target.as_slice().get(..count as usize) {
            Some(data) => Ok(Bytes::try_new(vm, data)?.as_value()),
            None => Err(vm.value_error(format!("readinto returned {count} outside buffer size {}", target.len()))),
        }
    }

    /// Read and return all bytes up to EOF.
    fn readall(this: Value, vm: &Vm) -> PyResult {
        read_to_end(vm, Vec::new(), || {
            call_with_eintr_retry(vm, this, name!("read"), &[DEFAULT_BUFFER_SIZE.into_value()])
        })
    }

    #[py(alias = "write")]
    fn readinto(_this: Value, vm: &Vm, _arguments: &[Value]) -> PyResult {
        Err(crate::os::raise_with_args::<exc::NotImplementedError>(vm, &[]))
    }
}

/// Appends the results of `read` to `data` until EOF. Returns None if `read` would block and `data` is empty.
pub fn read_to_end(vm: &Vm, mut data: Vec<u8>, mut read: impl FnMut() -> PyResult) -> PyResult {
    loop {
        let chunk = read()?;
        match chunk.downcast::<Bytes>() {
            Some(chunk) if !chunk.is_empty() => {
                data.try_reserve(chunk.len()).map_err(|_| vm.memory_error())?;
                data.extend_from_slice(chunk.as_slice());
            }
            None if !chunk.is_none() => return Err(vm.type_error("read() should return bytes")),
            _ if data.is_empty() => return Ok(chunk),
            _ => return Ok(Bytes::try_new(vm, &data)?.as_value()),
        }
    }
}

fn read_into(vm: &Vm, stream: Value, method: Name, target: &mut [u8]) -> PyResult<usize> {
    let data = vm.call_method(stream, method, &[target.len().into_value()])?;
    let data = data
        .downcast::<Bytes>()
        .map(|bytes| bytes.as_slice())
        .ok_or_else(|| vm.type_error("read() should return bytes"))?;
    let (requested_count, count) = (target.len(), data.len());
    let raise_length_error = || {
        vm.value_error(format!("read() returned too much data: {requested_count} bytes requested, {count} returned"))
    };
    target.get_mut(..count).ok_or_else(raise_length_error)?.copy_from_slice(data);
    Ok(count)
}

define_unsupported_methods! { BufferedIOBase:
    /// Detach and return the raw stream.
    fn detach();
    /// Read `size` bytes, or fewer at EOF.
    #[py(signature = (size = Value::int(-1), /))]
    fn read(_size: Value);
    /// Like `read`, but calls the raw stream no more than once.
    #[py(signature = (size = Value::int(-1), /))]
    fn read1(_size: Value);
    /// Write all of `b`, and return the byte count.
    #[py(signature = (b, /))]
    fn write(_data: Value);
}

#[py_methods]
impl BufferedIOBase {
    fn readinto(this: Value, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<usize> {
        read_into(vm, this, name!("read"), &mut buffer)
    }

    fn readinto1(this: Value, vm: &Vm, mut buffer: WritableBuffer) -> PyResult<usize> {
        read_into(vm, this, name!("read1"), &mut buffer)
    }
}

define_unsupported_methods! { TextIOBase:
    /// Detach and return the binary stream.
    fn detach();
    /// Read `size` characters, or fewer at EOF.
    #[py(signature = (size = Value::int(-1), /))]
    fn read(_size: Value);
    /// Read one line, of at most `size` characters.
    #[py(signature = (size = Value::int(-1), /))]
    fn readline(_size: Value);
    /// Write `s`, and return the character count.
    #[py(signature = (s, /))]
    fn write(_text: Gc<Str>);
}

#[py_methods]
impl TextIOBase {
    /// The name of the encoding, if there is one.
    #[py(getter)]
    fn encoding(_this: Value) {}

    /// The line terminators that have been read, if the stream tracks them.
    #[py(getter)]
    fn newlines(_this: Value) {}

    /// The name of the codec error handler, if there is one.
    #[py(getter)]
    fn errors(_this: Value) {}
}
