//! `_io`: raw, buffered, text and in-memory streams.

mod base;
mod buffered;
mod bytes;
mod embedded_reader;
mod file;
mod flush_registry;
mod newlines;
mod open;
mod string;
mod text;
mod writers;

pub use flush_registry::{flush_all, flush_files};
pub use open::{Options, create_standard_streams, get_default_encoding, set_options};
pub use writers::{
    SPAWN_HOOK, finalize_before_exit, finalize_file_writers, finalize_path_writers, flush_before_spawn,
    mark_writers_inherited,
};

use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;

const DEFAULT_BUFFER_SIZE: usize = 128 * 1024;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_io",
    doc: "The stream classes that the io module exports.",
    functions: &[open::Functions::MEMBERS],
    classes: &[
        base::IOBase::class,
        base::RawIOBase::class,
        base::BufferedIOBase::class,
        base::TextIOBase::class,
        file::FileIO::class,
        buffered::BufferedReader::class,
        buffered::BufferedWriter::class,
        buffered::BufferedRandom::class,
        buffered::BufferedRWPair::class,
        text::TextIOWrapper::class,
        newlines::IncrementalNewlineDecoder::class,
        string::StringIO::class,
        bytes::BytesIO::class,
        exc::BlockingIOError::class,
    ],
    init: |vm, module| {
        module.mark_as_system();
        module.add("DEFAULT_BUFFER_SIZE", DEFAULT_BUFFER_SIZE);
        module.add("UnsupportedOperation", get_unsupported_operation_class(vm)?);
        Ok(())
    },
};

fn get_unsupported_operation_class(vm: &Vm) -> PyResult {
    static CLASS: Root<Value> = Root::new();
    CLASS.get_or_try_init(|| {
        crate::os::create_exception_class(
            vm,
            "io",
            "UnsupportedOperation",
            &[exc::OSError::class(), exc::ValueError::class()],
        )
    })
}

#[cold]
fn raise_unsupported(vm: &Vm, message: &str) -> Raised {
    match get_unsupported_operation_class(vm) {
        Ok(class) => crate::os::raise_instance(vm, class, &[message.into_value()]),
        Err(raised) => raised,
    }
}

#[cold]
fn raise_closed_error(vm: &Vm) -> Raised {
    vm.value_error("I/O operation on closed file.")
}

fn raise_pickle_error(vm: &Vm, stream: Value) -> PyResult {
    Err(vm.type_error(format!("cannot pickle '{}' instances", stream.class().name())))
}

/// Reduces `stream` as protocol 2 does, even for an older `protocol`. The default reduction for those would pickle an
/// instance of the native base class, which has no state.
fn reduce_stream(vm: &Vm, stream: Value, protocol: i32) -> PyResult {
    vm.call_method(Object::class().as_value(), name!("__reduce_ex__"), &[stream, protocol.max(2).into_value()])
}

/// A parameter type: the maximum size of a read. None or a negative value means unlimited.
#[derive(Clone, Copy)]
struct SizeLimit(isize);

impl SizeLimit {
    const NONE: SizeLimit = SizeLimit(-1);

    #[inline]
    fn get(self) -> Option<usize> {
        self.0.try_into().ok()
    }

    #[inline]
    fn or_max(self) -> usize {
        self.get().unwrap_or(usize::MAX)
    }
}

impl FromValue for SizeLimit {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.is_none() {
            true => Ok(Some(SizeLimit::NONE)),
            false if value.is_small_int() || vm.has_index(value) => {
                Ok(Some(SizeLimit(vm.to_size::<exc::OverflowError>(value)?)))
            }
            false => Err(vm.type_error(format!("argument should be integer or None, not '{}'", value.type_name()))),
        }
    }
}

/// Calls `method` on `stream`, and retries while it raises InterruptedError.
fn call_with_eintr_retry(vm: &Vm, stream: Value, method: Name, args: &[Value]) -> PyResult {
    loop {
        match vm.call_method(stream, method, args) {
            Err(raised) if vm.get_pending_exception(&raised).as_value().has_class(exc::InterruptedError::class()) => {
                vm.catch(raised);
            }
            result => return result,
        }
    }
}

/// Returns whether the finalizer is closing `stream`.
fn is_finalizing(stream: Value) -> bool {
    attributes::get(stream, name!("_finalizing")) == Some(Value::TRUE)
}

/// Calls `inner._dealloc_warn`, so that the innermost stream emits a ResourceWarning for the unclosed `source`.
fn warn_unclosed(vm: &Vm, inner: Value, source: Value) {
    if let Err(raised) = vm.call_method(inner, name!("_dealloc_warn"), &[source]) {
        vm.catch(raised);
    }
}

/// Returns `stream.closed`. Skips the attribute lookup if `stream` and its raw stream are builtin.
#[inline]
fn is_closed(vm: &Vm, stream: Value) -> PyResult<bool> {
    match get_underlying_file(stream) {
        Some(file) => Ok(file.is_closed()),
        None => vm.with_recursion_guard("", || vm.is_truthy(vm.get_attr(stream, name!("closed"))?)),
    }
}

/// Returns `stream` if it is an exact `FileIO`, or the exact `FileIO` that a builtin buffered `stream` wraps.
#[inline]
fn get_underlying_file(stream: Value) -> Option<Gc<file::FileIO>> {
    stream.downcast_exact::<buffered::Buffered>().map_or(stream.downcast_exact(), |buffered| buffered.get_raw_file())
}

fn is_standard_stream(stream: Value) -> bool {
    let binary_stream = stream.downcast::<text::TextIOWrapper>().and_then(|wrapper| wrapper.buffer()).unwrap_or(stream);
    get_underlying_file(binary_stream).is_some_and(|file| file.is_standard_stream.get())
}

/// Formats the attribute `name` as ` name='x'`. Returns an empty string if `stream` has no such attribute.
fn format_attribute(vm: &Vm, stream: Value, name: Name) -> PyResult<String> {
    let Some(value) = vm.catch_exception::<exc::ValueError, _>(vm.get_attr_opt(stream, name))?.flatten() else {
        return Ok(String::new());
    };
    let value_repr = vm.with_repr_guard(stream, || vm.repr(value))?;
    let value_repr =
        value_repr.ok_or_else(|| vm.runtime_error(format!("reentrant call inside {}.__repr__", stream.type_name())));
    Ok(format!(" {name}={}", value_repr?))
}

/// Returns a copy of an in-memory stream's instance attributes for `__getstate__`, or `None` if there are none.
fn snapshot_attributes(stream: Value) -> Option<Gc<Dict>> {
    Some(attributes::copy_to_dict(stream)).filter(|saved| !saved.is_empty())
}

/// Copies the dict `saved` to the attributes of `stream`. `ordinal` is its position in the state, for error messages.
fn restore_attributes(vm: &Vm, stream: Value, saved: Value, ordinal: &str) -> PyResult<()> {
    match (saved.downcast::<Dict>(), attributes::materialize_dict(stream)) {
        (Some(saved), Some(instance_dict)) => {
            saved.iter().try_for_each(|(key, value)| instance_dict.set(vm, key, value))
        }
        _ if saved.is_none() => Ok(()),
        _ => Err(vm.type_error(format!("{ordinal} item of state should be a dict, got a {}", saved.type_name()))),
    }
}

/// Returns the first `N` items of an in-memory stream's pickled `state`.
fn unpack_state<const N: usize>(vm: &Vm, stream: Value, state: Value) -> PyResult<[Value; N]> {
    state.downcast::<Tuple>().and_then(|state| state.as_slice().first_chunk().copied()).ok_or_else(|| {
        let (class, actual) = (stream.type_name(), state.type_name());
        vm.type_error(format!("{class}.__setstate__ argument should be {N}-tuple, got {actual}"))
    })
}

fn restore_position(vm: &Vm, saved: Value, ordinal: &str) -> PyResult<usize> {
    if !Int::is_int(saved) {
        return Err(vm.type_error(format!("{ordinal} item of state must be an integer, not {}", saved.type_name())));
    }
    let position: isize = crate::os::convert_argument(vm, saved)?;
    position.try_into().map_err(|_| vm.value_error("position value cannot be negative"))
}

/// Calls `stream.readline()`, which a subclass may override. Raises OSError if the result is not a `Line`.
fn call_readline<Line: Payload + PyClass>(vm: &Vm, stream: Value) -> PyResult<Gc<Line>> {
    let line = vm.call_method(stream, name!("readline"), &[])?;
    line.downcast().ok_or_else(|| {
        let (expected, actual) = (Line::class().name(), line.type_name());
        vm.error::<exc::OSError>(format!("readline() should have returned a {expected} object, not '{actual}'"))
    })
}
