//! The exception classes, and the conversion of OpenSSL's error queue to exceptions.

use super::ffi;
use gantry_runtime::prelude::*;
use openssl::error::ErrorStack;
use std::ffi::{c_int, c_ulong};

pub const SSL_ERROR_EOF: c_int = 8;
pub const SSL_ERROR_INVALID_ERROR_CODE: c_int = 10;

/// An error from the TLS implementation.
#[py_class(name = "SSLError", module = "ssl", base = exc::OSError, subclassable)]
pub struct SslError;

#[py_methods]
impl SslError {
    fn __str__(this: Value, vm: &Vm) -> PyResult<Gc<Str>> {
        match vm.get_attr(this, name!("strerror"))?.downcast() {
            Some(message) => Ok(message),
            None => vm.str(vm.get_attr(this, name!("args"))?),
        }
    }
}

/// The peer closed the TLS connection cleanly.
#[py_class(name = "SSLZeroReturnError", module = "ssl", base = SslError, subclassable)]
pub struct ZeroReturnError;

/// A non-blocking connection must receive more data before the operation can complete.
#[py_class(name = "SSLWantReadError", module = "ssl", base = SslError, subclassable)]
pub struct WantReadError;

/// A non-blocking connection must send more data before the operation can complete.
#[py_class(name = "SSLWantWriteError", module = "ssl", base = SslError, subclassable)]
pub struct WantWriteError;

/// A system call failed during a TLS operation.
#[py_class(name = "SSLSyscallError", module = "ssl", base = SslError, subclassable)]
pub struct SyscallError;

/// The transport was closed without a TLS shutdown.
#[py_class(name = "SSLEOFError", module = "ssl", base = SslError, subclassable)]
pub struct EofError;

/// Returns `SSLCertVerificationError`, which is created at run time because it has two bases.
pub fn get_verification_error_class(vm: &Vm) -> PyResult {
    static CLASS: Root<Value> = Root::new();
    let bases = [SslError::class(), exc::ValueError::class()];
    CLASS.get_or_try_init(|| gantry_modules::os::create_exception_class(vm, "ssl", "SSLCertVerificationError", &bases))
}

/// The significant entries of a thread's OpenSSL error queue.
///
/// `ErrorStack` panics on an entry whose detail is not UTF-8, so calls that pass a path or process a peer's data use
/// `ErrorQueue::take` instead of the `openssl` crate's wrappers.
#[derive(Clone, Copy, Default)]
pub struct ErrorQueue {
    /// The packed code of the last entry that is not a system error, or 0.
    code: c_ulong,
    errno: Option<i32>,
}

impl FromIterator<c_ulong> for ErrorQueue {
    fn from_iter<I: IntoIterator<Item = c_ulong>>(codes: I) -> Self {
        codes.into_iter().fold(ErrorQueue::default(), |queue, code| match ffi::ERR_SYSTEM_ERROR(code) {
            true => ErrorQueue { errno: Some((code & ffi::ERR_SYSTEM_MASK) as i32), ..queue },
            false => ErrorQueue { code, ..queue },
        })
    }
}

impl From<ErrorStack> for ErrorQueue {
    fn from(stack: ErrorStack) -> Self {
        stack.errors().iter().map(openssl::error::Error::code).collect()
    }
}

impl ErrorQueue {
    /// Empties the current thread's queue.
    pub fn take() -> ErrorQueue {
        // SAFETY: the function has no preconditions.
        std::iter::repeat_with(|| unsafe { ffi::ERR_get_error() }).take_while(|&code| code != 0).collect()
    }

    /// Converts `status`, the result of an OpenSSL function that returns a positive number on success.
    pub fn check_status(status: c_int) -> Result<(), ErrorQueue> {
        if status > 0 { Ok(()) } else { Err(ErrorQueue::take()) }
    }

    pub fn is_empty(self) -> bool {
        self.code == 0
    }

    pub fn has_ssl_reason(self, reason: c_int) -> bool {
        ffi::ERR_GET_LIB(self.code) == ffi::ERR_LIB_SSL && ffi::ERR_GET_REASON(self.code) == reason
    }

    fn get_library_name(self) -> Option<&'static str> {
        Some(match ffi::ERR_GET_LIB(self.code) {
            3 => "BN",
            4 => "RSA",
            5 => "DH",
            6 => "EVP",
            7 => "BUF",
            8 => "OBJ",
            9 => "PEM",
            10 => "DSA",
            11 => "X509",
            13 => "ASN1",
            14 => "CONF",
            15 => "CRYPTO",
            16 => "EC",
            20 => "SSL",
            32 => "BIO",
            34 => "X509V3",
            35 => "PKCS12",
            36 => "RAND",
            40 => "UI",
            44 => "OSSL_STORE",
            57 => "PROV",
            59 => "OSSL_ENCODER",
            60 => "OSSL_DECODER",
            _ => return None,
        })
    }

    fn get_reason_text(self) -> Option<&'static str> {
        // SAFETY: OpenSSL returns null or a static string.
        (!self.is_empty()).then(|| unsafe { ffi::borrow_text(ffi::ERR_reason_error_string(self.code)) })?
    }

    /// Returns the reason's mnemonic, from which OpenSSL derives the reason's text.
    fn get_reason_name(self) -> Option<String> {
        let text = self.get_reason_text().filter(|_| ffi::ERR_GET_REASON(self.code) & ffi::ERR_RFLAG_COMMON == 0)?;
        Some(text.replace([' ', '-'], "_").to_ascii_uppercase())
    }

    /// Creates an instance of `class`. `description` replaces the reason's text, and `suffix` follows it.
    pub fn create_exception(
        self,
        vm: &Vm,
        class: Value,
        errno: c_int,
        description: Option<&str>,
        suffix: &str,
    ) -> PyResult<Gc<BaseException>> {
        let (library, reason) = (self.get_library_name(), self.get_reason_name());
        let description = description.or(self.get_reason_text()).unwrap_or("unknown error");
        let message = match (library, &reason) {
            (Some(library), Some(reason)) => format!("[{library}: {reason}] {description}{suffix}"),
            (Some(library), None) => format!("[{library}] {description}{suffix}"),
            (None, _) => [description, suffix].concat(),
        };
        let exception = vm.call(class, &[errno.into_value(), message.into_value()])?;
        vm.set_attr(exception, name!("reason"), reason.into_value())?;
        vm.set_attr(exception, name!("library"), library.into_value())?;
        exception.downcast().ok_or_else(|| vm.type_error("exceptions must derive from BaseException"))
    }

    pub fn raise_as<E: PyClass>(self, vm: &Vm, errno: c_int, description: Option<&str>) -> Raised {
        match self.create_exception(vm, E::class().as_value(), errno, description, "") {
            Ok(exception) => vm.raise(exception),
            Err(raised) => raised,
        }
    }

    /// Raises OSError if a system call failed, and otherwise SSLError.
    pub fn raise(self, vm: &Vm) -> Raised {
        match self.errno {
            Some(errno) => vm.os_error(errno),
            None => self.raise_as::<SslError>(vm, ffi::ERR_GET_REASON(self.code), None),
        }
    }
}

/// Raises SSLError for a failure that OpenSSL did not report.
pub fn raise_ssl_error(vm: &Vm, message: &str) -> Raised {
    ErrorQueue::default().raise_as::<SslError>(vm, 0, Some(message))
}

pub trait OrRaise<T> {
    fn or_raise(self, vm: &Vm) -> PyResult<T>;
}

impl<T, E: Into<ErrorQueue>> OrRaise<T> for Result<T, E> {
    fn or_raise(self, vm: &Vm) -> PyResult<T> {
        self.map_err(|error| error.into().raise(vm))
    }
}
