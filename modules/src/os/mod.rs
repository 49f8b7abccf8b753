//! Shared support for modules that make system calls: error handling, blocking calls, paths and timeouts.

mod descriptor;
mod futex;
pub mod library;
mod native_state;
pub mod path;
pub mod syscalls;
pub mod timeout;

pub use descriptor::{DirFd, Fd, FileDescriptor, warn_if_bool};
pub use futex::RawLock;
pub use native_state::{NativeSize, NativeState};

use gantry_runtime::Likelihood;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, WritableBuffer};

/// The minimum input size for which the GIL is released. Hashing fewer bytes costs less than a GIL handoff.
pub const MIN_SIZE_WITHOUT_GIL: usize = 2048;

/// Runs `process`, which reads `size` bytes. Releases the GIL if `size` is at least `MIN_SIZE_WITHOUT_GIL`.
pub fn run_without_gil_if_large<R>(size: usize, process: impl FnOnce() -> R + Send) -> R {
    if size < MIN_SIZE_WITHOUT_GIL { process() } else { Vm::current().without_gil(process) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type OsResult<T> = Result<T, Errno>;

impl Errno {
    pub fn last() -> Errno {
        std::io::Error::last_os_error().into()
    }

    #[cold]
    pub fn raise(self, vm: &Vm) -> Raised {
        vm.os_error(self.0)
    }

    #[cold]
    pub fn raise_with_filename(self, vm: &Vm, filename: Value) -> Raised {
        vm.os_error_with_filename(self.0, filename)
    }
}

impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Errno {
        Errno(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

impl From<rustix::io::Errno> for Errno {
    fn from(errno: rustix::io::Errno) -> Errno {
        Errno(errno.raw_os_error())
    }
}

/// The outcome of a system call: a `Result`, or the return value of a C function that returns -1 on failure.
pub trait SyscallStatus: Sized {
    type Output;

    /// For a C function, this must be called immediately after it, before `errno` changes.
    fn to_os_result(self) -> OsResult<Self::Output>;

    #[inline]
    fn or_raise(self, vm: &Vm) -> PyResult<Self::Output> {
        self.to_os_result().map_err(|errno| errno.raise(vm))
    }

    #[inline]
    fn check_success(self, vm: &Vm) -> PyResult<()> {
        self.or_raise(vm).map(drop)
    }
}

impl<T, E: Into<Errno>> SyscallStatus for Result<T, E> {
    type Output = T;

    #[inline]
    fn to_os_result(self) -> OsResult<T> {
        self.map_err(E::into)
    }
}

macro_rules! impl_syscall_status {
    ($($integer:ty),*) => {$(
        impl SyscallStatus for $integer {
            type Output = Self;

            #[inline]
            fn to_os_result(self) -> OsResult<Self> {
                if self == -1 { Err(Errno::last()) } else { Ok(self) }
            }
        }
    )*};
}
impl_syscall_status!(i32, i64, isize);

/// Raises OSError if `code` is nonzero. For C functions that return an error code instead of setting `errno`.
pub fn check_error_code(vm: &Vm, code: i32) -> PyResult<()> {
    if code == 0 { Ok(()) } else { Err(Errno(code).raise(vm)) }
}

/// Returns the likelihood that an unreachable object holds the resource that `errno` reports as unavailable, or `None`
/// if finalization cannot resolve `errno`.
fn estimate_likelihood(Errno(errno): Errno) -> Option<Likelihood> {
    match errno {
        libc::EMFILE | libc::ENFILE => Some(Likelihood::Certain),
        libc::EADDRINUSE | libc::ETXTBSY | libc::EBUSY | libc::ENOSPC | libc::EDQUOT | libc::ENOMEM => {
            Some(Likelihood::Likely)
        }
        _ => None,
    }
}

/// Finalizes unreachable objects and retries `attempt`, until it no longer fails with `errno` or `likelihood` permits
/// no further collection.
#[cold]
pub fn retry_after_finalizers<T>(
    vm: &Vm,
    errno: Errno,
    likelihood: Likelihood,
    mut attempt: impl FnMut() -> OsResult<T>,
) -> OsResult<T> {
    let mut result = Err(errno);
    vm.finalize_until(likelihood, || {
        result = attempt();
        result.as_ref().err() != Some(&errno)
    });
    result
}

/// Runs the system call `call` without the GIL. Retries on EINTR unless a signal handler raises, and on an error that
/// finalizing unreachable objects may resolve. `may_wait` is true if `call` can block indefinitely.
#[inline]
pub fn retry_syscall_without_flush<T: SyscallStatus>(
    vm: &Vm,
    may_wait: bool,
    mut call: impl FnMut() -> T + Send,
) -> PyResult<OsResult<T::Output>> {
    let mut attempt = || match may_wait {
        true => vm.wait_without_gil(|| call().to_os_result()),
        false => vm.without_gil(|| call().to_os_result()),
    };
    loop {
        let result = attempt().or_else(|errno| match estimate_likelihood(errno) {
            Some(likelihood) => retry_after_finalizers(vm, errno, likelihood, &mut attempt),
            None => Err(errno),
        });
        match result {
            Err(Errno(libc::EINTR)) => crate::signal::run_handlers(vm)?,
            result => return Ok(result),
        }
    }
}

/// Finalizes unreachable files if no file descriptor is available. Called before a libc function that opens files but
/// does not report EMFILE.
pub fn ensure_free_descriptor(vm: &Vm) {
    let probe = || std::fs::File::open("/").map(drop).map_err(Errno::from);
    if let Err(errno @ Errno(libc::EMFILE | libc::ENFILE)) = probe() {
        _ = retry_after_finalizers(vm, errno, Likelihood::Certain, probe);
    }
}

/// Like `retry_syscall_without_flush`, but flushes buffered files first. For a `call` that could make the unflushed
/// data of an unreachable file observable.
pub fn retry_syscall<T: SyscallStatus>(vm: &Vm, call: impl FnMut() -> T + Send) -> PyResult<OsResult<T::Output>> {
    retry_blocking_syscall(vm, false, call)
}

/// Like `retry_syscall`, but `may_wait` specifies whether `call` can block indefinitely.
pub fn retry_blocking_syscall<T: SyscallStatus>(
    vm: &Vm,
    may_wait: bool,
    call: impl FnMut() -> T + Send,
) -> PyResult<OsResult<T::Output>> {
    crate::io::flush_files();
    retry_syscall_without_flush(vm, may_wait, call)
}

/// Like `call_blocking`, for a `call` that blocks on another thread, another process or a timeout.
pub fn call_blocking_unbounded<T: SyscallStatus>(vm: &Vm, call: impl FnMut() -> T + Send) -> PyResult<T::Output> {
    retry_blocking_syscall(vm, true, call)?.or_raise(vm)
}

/// Like `retry_syscall`, but raises OSError on failure.
pub fn call_blocking<T: SyscallStatus>(vm: &Vm, call: impl FnMut() -> T + Send) -> PyResult<T::Output> {
    retry_syscall(vm, call)?.or_raise(vm)
}

/// Converts EAGAIN to `None`, and raises OSError for any other error in `result`.
pub fn handle_would_block<T>(vm: &Vm, result: OsResult<T>) -> PyResult<Option<T>> {
    match result {
        Err(Errno(libc::EAGAIN)) => Ok(None),
        result => result.map(Some).map_err(|errno| errno.raise(vm)),
    }
}

/// Raises `E(*args)`.
#[cold]
pub fn raise_with_args<E: PyClass>(vm: &Vm, args: &[Value]) -> Raised {
    raise_instance(vm, E::class().as_value(), args)
}

#[cold]
pub fn raise_instance(vm: &Vm, class: Value, args: &[Value]) -> Raised {
    match vm.call(class, args).map(Value::downcast) {
        Ok(Some(exception)) => vm.raise(exception),
        Ok(None) => vm.type_error("exceptions must derive from BaseException"),
        Err(raised) => raised,
    }
}

/// Passes an exception in `result` to the unraisable hook, with a message that names `context` and `object`.
pub fn report_unraisable<T>(vm: &Vm, result: PyResult<T>, context: &str, object: Value) {
    let Err(raised) = result else { return };
    let exception = vm.catch(raised);
    let object_repr = vm.repr(object).map_or_else(|_| "<object repr() failed>".into(), |text| text.to_string());
    (vm.hooks().report_unraisable)(
        vm,
        exception,
        Some(&format!("Exception ignored {context} {object_repr}")),
        Value::NONE,
    );
}

/// Allocates an empty vector with a user-controlled `capacity`. Raises MemoryError if the allocation fails.
pub fn try_allocate_vec<T>(vm: &Vm, capacity: usize) -> PyResult<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| vm.memory_error())?;
    Ok(items)
}

pub fn collect_list<T: IntoValue>(items: impl IntoIterator<Item = T>) -> Gc<List> {
    let list = List::new();
    items.into_iter().for_each(|item| list.push(item.into_value()));
    list
}

/// Converts `value` by the rules for a parameter of type `T`. Raises TypeError if it has the wrong type.
pub fn convert_argument<T: FromValue>(vm: &Vm, value: Value) -> PyResult<T> {
    T::from_value(vm, value)?.ok_or_else(|| {
        vm.type_error(format!("argument must be {}, not {}", T::describe_expected_type(), value.type_name()))
    })
}

/// Converts every item of `iterable` to `T`, which must contain no heap references.
pub fn convert_items<T: FromValue + Send>(vm: &Vm, iterable: Value) -> PyResult<Vec<T>> {
    vm.to_tuple(iterable)?.iter().map(|item| convert_argument(vm, item)).collect()
}

/// Issues a ResourceWarning that starts with `description`, for the unclosed object `source`.
pub fn warn_unclosed(vm: &Vm, description: &str, source: Value) -> PyResult<()> {
    (vm.hooks().warn_unclosed)(vm, &format!("{description} {}", vm.repr(source)?), source)
}

/// Adds C constants to a module under their own names, or as `NAME = value`.
macro_rules! add_constants {
    ($module:expr; $($name:ident $(= $value:expr)?),* $(,)?) => {
        for &(name, value) in &[$((stringify!($name), $crate::os::add_constants!(@value $name $($value)?) as i64)),*] {
            $module.add(name, value);
        }
    };
    (@value $name:ident) => { libc::$name };
    (@value $name:ident $value:expr) => { $value };
}
pub(crate) use add_constants;

/// Creates an exception class at run time. For classes with multiple `bases`.
pub fn create_exception_class(vm: &Vm, module: &str, name: &str, bases: &[Gc<Class>]) -> PyResult {
    let namespace = Dict::new();
    namespace.set_name(name!("__module__"), module.into_value());
    let bases = collect_list(bases.iter().copied()).to_tuple();
    vm.call(Class::class().as_value(), &[name.into_value(), bases.as_value(), namespace.as_value()])
}

/// Raises `E`, a subclass of OSError, with `errno` and its message.
pub fn raise_errno_as<E: PyClass>(vm: &Vm, errno: Errno) -> Raised {
    raise_with_args::<E>(vm, &[errno.0.into_value(), exc::OSError::get_error_message(errno.0).into_value()])
}

/// Concatenates the contents of the iterable `buffers`.
pub fn gather_buffers(vm: &Vm, buffers: Value) -> PyResult<Vec<u8>> {
    let mut data = Vec::new();
    vm.for_each(buffers, |buffer| {
        let buffer = Buffer::new(vm, buffer)?;
        data.try_reserve(buffer.len()).map(|()| data.extend_from_slice(&buffer)).map_err(|_| vm.memory_error())
    })?;
    Ok(data)
}

/// Calls `read` with one temporary buffer, and copies the data to `buffers` in order. Returns the result of `read`.
pub fn scatter_read(vm: &Vm, buffers: Value, read: impl FnOnce(&mut [u8]) -> PyResult<usize>) -> PyResult<usize> {
    let buffers = vm.to_tuple(buffers)?;
    let size =
        buffers.iter().map(|buffer| Ok(convert_argument::<WritableBuffer>(vm, buffer)?.len())).sum::<PyResult<_>>()?;
    let mut data = try_allocate_vec(vm, size)?;
    data.resize(size, 0);
    let count = read(&mut data)?;
    let mut remaining = &data[..size.min(count)];
    for buffer in buffers.iter() {
        // Reading from a slice cannot fail.
        _ = std::io::Read::read(&mut remaining, &mut convert_argument::<WritableBuffer>(vm, buffer)?);
    }
    Ok(count)
}
