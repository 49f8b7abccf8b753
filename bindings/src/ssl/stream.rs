//! A connection's operations: the handshake, reads, writes and the shutdown, with timeouts and signal handling.

use super::connection::Connection;
use super::error::{self, EofError, ErrorQueue, SSL_ERROR_EOF, SslError, raise_ssl_error};
use super::owned_lock::OwnedLockGuard;
use super::transport::{Endpoint, Transport};
use super::{callbacks, ffi};
use foreign_types::{ForeignType, ForeignTypeRef};
use gantry_modules::os::timeout::{Deadline, to_duration};
use gantry_modules::os::{self, Fd, convert_argument};
use gantry_runtime::prelude::*;
use openssl::ssl::{Ssl, SslRef};
use rustix::event::{PollFd, PollFlags};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::PoisonError;
use std::time::Duration;

/// The index of the data of an `SSL` that OpenSSL reserves for the application.
const APPLICATION_DATA_INDEX: c_int = 0;

/// The maximum size of a record's plaintext.
const RECORD_SIZE: usize = ffi::SSL3_RT_MAX_PLAIN_LENGTH;

/// The most records that one read decrypts, which bounds the time for which it holds the GIL.
const MAX_RECORDS_PER_READ: usize = 32;

/// The most data that a connection over memory buffers encrypts while holding the GIL. It takes microseconds.
const MAX_WRITE_SIZE_WITH_GIL: usize = 4 * RECORD_SIZE;

/// The methods of `_socket.socket`. A subclass's are bypassed, since eventlet's `gettimeout` is not the descriptor's.
#[derive(Clone, Copy, Trace)]
struct SocketClass {
    class: Gc<Class>,
    fileno: Value,
    gettimeout: Value,
}

fn get_socket_class(vm: &Vm) -> PyResult<SocketClass> {
    static SOCKET_CLASS: Root<SocketClass> = Root::new();
    SOCKET_CLASS.get_or_try_init(|| {
        let class = vm.get_attr(vm.import("_socket")?, name!("SocketType"))?;
        let (fileno, gettimeout) = (vm.get_attr(class, name!("fileno"))?, vm.get_attr(class, name!("gettimeout"))?);
        Ok(SocketClass { class: convert_argument(vm, class)?, fileno, gettimeout })
    })
}

pub fn check_socket(vm: &Vm, socket: Value) -> PyResult<()> {
    if socket.has_class(get_socket_class(vm)?.class) {
        return Ok(());
    }
    Err(vm.type_error(format!("_wrap_socket() argument 'sock' must be _socket.socket, not {}", socket.type_name())))
}

/// The socket of one method call, and the call's deadline.
#[derive(Clone, Copy)]
struct SocketCall {
    socket: Value,
    /// `None` if the socket is non-blocking.
    deadline: Option<Deadline>,
}

impl SocketCall {
    fn new(vm: &Vm, socket: Value) -> PyResult<SocketCall> {
        let timeout = vm.call(get_socket_class(vm)?.gettimeout, &[socket])?.to_option();
        let timeout = timeout.map(|seconds| to_duration(vm, seconds, "timeout")).transpose()?;
        Ok(SocketCall { socket, deadline: (timeout != Some(Duration::ZERO)).then(|| Deadline::from_timeout(timeout)) })
    }

    fn get_fd(self, vm: &Vm) -> PyResult<c_int> {
        convert_argument(vm, vm.call(get_socket_class(vm)?.fileno, &[self.socket])?)
    }

    /// Waits for `events` on the socket. Returns false if `deadline` expires.
    fn wait_until_ready(self, vm: &Vm, events: PollFlags, deadline: Deadline) -> PyResult<bool> {
        let fd = Fd(self.get_fd(vm)?);
        if fd.0 < 0 {
            return Err(raise_ssl_error(vm, "Underlying socket has been closed."));
        }
        let wait = || gantry_modules::wait_for_descriptors(vm, &mut [PollFd::new(&fd, events)], deadline);
        Ok(!deadline.has_expired() && vm.with_native_root(self.socket, wait)? > 0)
    }
}

enum Operation<'a> {
    Handshake,
    Read(&'a mut [MaybeUninit<u8>]),
    Write(&'a [u8]),
    Shutdown,
}

/// The reason why an operation did not complete.
struct Failure {
    /// The result of `SSL_get_error`.
    code: c_int,
    errors: ErrorQueue,
    transport_errno: Option<i32>,
}

impl Operation<'_> {
    /// Advances the operation as far as possible without blocking. Returns the number of bytes transferred.
    ///
    /// # Safety
    /// The caller must hold the `ssl_lock` of the connection that owns `ssl`.
    unsafe fn attempt(&mut self, ssl: &Ssl, fd: Option<c_int>) -> Result<usize, Failure> {
        let (ssl, mut count) = (ssl.as_ptr(), 0);
        // SAFETY: the lock grants exclusive access to `ssl` and its transport, and each buffer has the length passed.
        unsafe {
            let bio = ffi::SSL_get_rbio(ssl);
            if let Some(fd) = fd {
                Transport::from_bio(bio).endpoint = Endpoint::Socket(fd);
            }
            // `SSL_get_error` would attribute a stale entry to this operation.
            if ffi::ERR_peek_last_error() != 0 {
                ffi::ERR_clear_error();
            }
            let status = match self {
                Operation::Handshake => ffi::SSL_do_handshake(ssl),
                Operation::Read(buffer) => ffi::SSL_read_ex(ssl, buffer.as_mut_ptr().cast(), buffer.len(), &mut count),
                Operation::Write(data) => ffi::SSL_write_ex(ssl, data.as_ptr().cast(), data.len(), &mut count),
                // The first call returns 0 after sending close_notify, and the second receives the peer's.
                Operation::Shutdown => match ffi::SSL_shutdown(ssl) {
                    0 => Some(ffi::SSL_shutdown(ssl)).filter(|&status| status != 0).unwrap_or(1),
                    status => status,
                },
            };
            let transport_errno = Transport::from_bio(bio).error.take().map(|errno| errno.raw_os_error());
            if status > 0 {
                if let Operation::Read(_) = self {
                    Transport::from_bio(bio).record_plaintext(count);
                }
                return Ok(count);
            }
            Err(Failure { code: ffi::SSL_get_error(ssl, status), errors: ErrorQueue::take(), transport_errno })
        }
    }

    fn raise_timeout(&self, vm: &Vm, events: PollFlags) -> Raised {
        let name = match self {
            Operation::Handshake => "handshake",
            Operation::Read(_) => "read",
            Operation::Shutdown if events == PollFlags::IN => "read",
            Operation::Write(_) | Operation::Shutdown => "write",
        };
        os::raise_with_args::<exc::TimeoutError>(vm, &[format!("The {name} operation timed out").into_value()])
    }
}

/// Views `buffer` as the output of a read, which stores only initialized bytes.
fn as_output(buffer: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the types have the same layout, and only OpenSSL writes through the result.
    unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), buffer.len()) }
}

fn raise_reentrant_call(vm: &Vm) -> Raised {
    vm.error::<exc::RuntimeError>("reentrant call on a TLS connection")
}

fn raise_eof_error(vm: &Vm, errors: ErrorQueue) -> Raised {
    errors.raise_as::<EofError>(vm, SSL_ERROR_EOF, Some("EOF occurred in violation of protocol"))
}

impl Connection {
    /// Returns the connection whose operation is running `ssl`, or `None` if that operation has released the GIL.
    ///
    /// # Safety
    /// `ssl` must be the argument of the running OpenSSL callback.
    pub unsafe fn get_caller(ssl: *mut ffi::SSL) -> Option<Gc<Connection>> {
        // SAFETY: `attempt_operation` sets the data only while it holds the GIL and a reference to the connection.
        unsafe { ffi::SSL_get_ex_data(ssl, APPLICATION_DATA_INDEX).cast::<Connection>().as_ref() }.map(Payload::as_gc)
    }

    /// Acquires `ssl_lock` for a change that OpenSSL does not allow during a callback.
    pub fn lock_for_operation(&self, vm: &Vm) -> PyResult<OwnedLockGuard<'_>> {
        self.ssl_lock.acquire(vm).ok_or_else(|| raise_reentrant_call(vm))
    }

    /// Returns `None` for a connection over memory buffers.
    fn begin_call(&self, vm: &Vm) -> PyResult<Option<SocketCall>> {
        if self.has_unexpected_eof.get() {
            return Err(raise_eof_error(vm, ErrorQueue::default()));
        }
        let Some(reference) = self.socket else { return Ok(None) };
        let socket = reference.target().ok_or_else(|| raise_ssl_error(vm, "Underlying socket connection gone"))?;
        gantry_modules::io::flush_files();
        SocketCall::new(vm, socket).map(Some)
    }

    /// Runs `Operation::attempt`, without the GIL unless it is brief or may call Python code.
    fn attempt_operation(
        &self,
        vm: &Vm,
        operation: &mut Operation,
        call: Option<SocketCall>,
    ) -> PyResult<Result<usize, Failure>> {
        let _guard = self.lock_for_operation(vm)?;
        let fd = call.map(|call| call.get_fd(vm)).transpose()?;
        let (ssl, context) = (&self.ssl, self.context.get().payload());
        let (is_in_handshake, has_message_callback) =
            (!ssl.is_init_finished(), context.callbacks.has_message_callback());
        let is_large_write = matches!(operation, Operation::Write(data) if data.len() > MAX_WRITE_SIZE_WITH_GIL);
        // SAFETY: this thread holds `ssl_lock`.
        let mut attempt = || unsafe { operation.attempt(ssl, fd) };
        if has_message_callback || is_in_handshake && context.callbacks.has_handshake_callback() {
            // SAFETY: this thread holds `ssl_lock`, and the pointer to `self` is removed before `self` can be freed.
            let set_caller = |caller: *const c_void| unsafe {
                ffi::SSL_set_msg_callback(ssl.as_ptr(), (!caller.is_null()).then_some(callbacks::handle_message));
                ffi::SSL_set_ex_data(ssl.as_ptr(), APPLICATION_DATA_INDEX, caller.cast_mut());
            };
            set_caller(std::ptr::from_ref(self).cast());
            let result = attempt();
            set_caller(std::ptr::null());
            return self.callback_exception.take().map_or(Ok(result), |exception| Err(vm.raise(exception)));
        }
        if fd.is_none() && !is_in_handshake && !is_large_write {
            return Ok(attempt());
        }
        let configuration_lock = &context.configuration_lock;
        Ok(vm.without_gil(|| {
            let _guard = configuration_lock.read().unwrap_or_else(PoisonError::into_inner);
            attempt()
        }))
    }

    /// Completes `operation`, waiting for the socket if it is blocking. Returns the number of bytes transferred.
    fn run_operation(&self, vm: &Vm, mut operation: Operation, call: Option<SocketCall>) -> PyResult<usize> {
        loop {
            let failure = match self.attempt_operation(vm, &mut operation, call)? {
                Ok(count) => return Ok(count),
                Err(failure) => failure,
            };
            let events = match failure.code {
                ffi::SSL_ERROR_WANT_READ => PollFlags::IN,
                ffi::SSL_ERROR_WANT_WRITE => PollFlags::OUT,
                ffi::SSL_ERROR_ZERO_RETURN
                    if matches!(operation, Operation::Read(_)) && !self.has_sent_shutdown(vm) =>
                {
                    return Ok(0);
                }
                _ => return Err(self.raise_failure(vm, failure)),
            };
            let Some(call @ SocketCall { deadline: Some(deadline), .. }) = call else {
                return Err(self.raise_failure(vm, failure));
            };
            if !call.wait_until_ready(vm, events, deadline)? {
                return Err(operation.raise_timeout(vm, events));
            }
        }
    }

    fn has_sent_shutdown(&self, vm: &Vm) -> bool {
        // SAFETY: the function only reads `ssl`.
        self.with_ssl(vm, |ssl| unsafe { ffi::SSL_get_shutdown(ssl.as_ptr()) }) & ffi::SSL_SENT_SHUTDOWN != 0
    }

    fn create_verification_error(&self, vm: &Vm, errors: ErrorQueue) -> PyResult<Gc<BaseException>> {
        let result = self.with_ssl(vm, |ssl| ssl.verify_result());
        let hostname = self.server_hostname.and_then(|hostname| hostname.as_str()).unwrap_or_default();
        let message = match result.as_raw() {
            ffi::X509_V_ERR_HOSTNAME_MISMATCH => {
                format!("Hostname mismatch, certificate is not valid for '{hostname}'.")
            }
            ffi::X509_V_ERR_IP_ADDRESS_MISMATCH => {
                format!("IP address mismatch, certificate is not valid for '{hostname}'.")
            }
            _ => result.error_string().into(),
        };
        let class = error::get_verification_error_class(vm)?;
        let exception = errors.create_exception(vm, class, ffi::SSL_ERROR_SSL, None, &format!(": {message}"))?;
        vm.set_attr(exception.as_value(), name!("verify_message"), message.into_value())?;
        vm.set_attr(exception.as_value(), name!("verify_code"), result.as_raw().into_value())?;
        Ok(exception)
    }

    fn raise_failure(&self, vm: &Vm, Failure { code, errors, transport_errno }: Failure) -> Raised {
        match (code, transport_errno) {
            (ffi::SSL_ERROR_WANT_READ, _) => {
                errors.raise_as::<error::WantReadError>(vm, code, Some("The operation did not complete (read)"))
            }
            (ffi::SSL_ERROR_WANT_WRITE, _) => {
                errors.raise_as::<error::WantWriteError>(vm, code, Some("The operation did not complete (write)"))
            }
            (ffi::SSL_ERROR_ZERO_RETURN, _) => {
                errors.raise_as::<error::ZeroReturnError>(vm, code, Some("TLS/SSL connection has been closed (EOF)"))
            }
            _ if errors.has_ssl_reason(ffi::SSL_R_CERTIFICATE_VERIFY_FAILED) => {
                self.create_verification_error(vm, errors).map_or_else(|raised| raised, |exception| vm.raise(exception))
            }
            _ if errors.has_ssl_reason(ffi::SSL_R_UNEXPECTED_EOF_WHILE_READING) => {
                self.has_unexpected_eof.set(true);
                raise_eof_error(vm, errors)
            }
            (ffi::SSL_ERROR_SYSCALL, Some(errno)) => vm.os_error(errno),
            (ffi::SSL_ERROR_SYSCALL, None) if errors.is_empty() => raise_eof_error(vm, errors),
            (ffi::SSL_ERROR_SYSCALL, None) => errors.raise_as::<error::SyscallError>(vm, code, None),
            _ if errors.is_empty() => {
                errors.raise_as::<SslError>(vm, code, Some("A failure in the SSL library occurred"))
            }
            _ => errors.raise_as::<SslError>(vm, code, None),
        }
    }

    /// Reads at most one record into `buffer`.
    fn read_into(&self, vm: &Vm, buffer: &mut [MaybeUninit<u8>]) -> PyResult<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.deferred_read_error.take().map_or(Ok(()), |exception| Err(vm.raise(exception)))?;
        self.run_operation(vm, Operation::Read(buffer), self.begin_call(vm)?)
    }

    /// Reads at most `max_size` bytes of one record.
    // Keeps the buffer out of the frame of `read`.
    #[inline(never)]
    fn read_record(&self, vm: &Vm, max_size: usize) -> PyResult<Gc<Bytes>> {
        let mut record = [MaybeUninit::uninit(); RECORD_SIZE];
        let count = self.read_into(vm, &mut record[..max_size.min(RECORD_SIZE)])?;
        // SAFETY: OpenSSL has written `count` bytes.
        Bytes::try_new(vm, unsafe { record[..count].assume_init_ref() })
    }

    /// Reads records into `output` until it is full or one is short, since that may end the peer's message.
    fn read_records_into(&self, vm: &Vm, output: &mut [u8]) -> PyResult<usize> {
        let mut total_size = 0;
        for chunk in output.chunks_mut(RECORD_SIZE) {
            match self.read_into(vm, as_output(chunk)) {
                Ok(RECORD_SIZE) => total_size += RECORD_SIZE,
                Ok(size) => return Ok(total_size + size),
                Err(raised) if total_size == 0 => return Err(raised),
                Err(raised) => {
                    let is_failure = |error: &Gc<BaseException>| !error.as_value().class().is::<error::WantReadError>();
                    self.deferred_read_error.set(self, Some(vm.catch(raised)).filter(is_failure));
                    break;
                }
            }
        }
        Ok(total_size)
    }

    /// Reads at most `max_size` bytes. During a bulk transfer over memory buffers, decrypts the available records
    /// directly into the result, which saves asyncio a call and two copies for each.
    fn read_bytes(&self, vm: &Vm, max_size: usize) -> PyResult<Gc<Bytes>> {
        // SAFETY: the `BIO` is a transport, and `with_ssl` grants exclusive access to it.
        let predict_count = |ssl: &mut SslRef| unsafe {
            Transport::from_bio(ffi::SSL_get_rbio(ssl.as_ptr())).predict_full_record_count()
        };
        let record_count = self.with_ssl(vm, predict_count).min(max_size / RECORD_SIZE).min(MAX_RECORDS_PER_READ);
        if record_count == 0 {
            return self.read_record(vm, max_size);
        }
        let mut size = Ok(0);
        let bytes =
            Bytes::try_overwrite(record_count * RECORD_SIZE, |output| size = self.read_records_into(vm, output));
        bytes.ok_or_else(|| vm.memory_error())?.get_subrange(vm, 0..size?)
    }
}

#[py_methods(STREAM)]
impl Connection {
    /// Perform the TLS handshake.
    fn do_handshake(&self, vm: &Vm) -> PyResult<()> {
        self.run_operation(vm, Operation::Handshake, self.begin_call(vm)?).map(drop)
    }

    /// Return at most `size` decrypted bytes. With a `buffer`, store them there and return their count.
    fn read(&self, vm: &Vm, size: isize, buffer: Option<WritableBuffer>) -> PyResult {
        let Some(mut buffer) = buffer else {
            let max_size = usize::try_from(size).map_err(|_| vm.value_error("size should not be negative"))?;
            return Ok(self.read_bytes(vm, max_size)?.as_value());
        };
        let length = if size > 0 { buffer.len().min(size as usize) } else { buffer.len() };
        Ok(self.read_into(vm, as_output(&mut buffer[..length]))?.into_value())
    }

    /// Encrypt and send the bytes `b`, and return their count.
    fn write(&self, vm: &Vm, b: Buffer) -> PyResult<usize> {
        let (call, operation) = (self.begin_call(vm)?, Operation::Write(&b));
        if self.write_lock.is_held_by(vm) {
            return Err(raise_reentrant_call(vm));
        }
        let deadline = call.and_then(|call| call.deadline).unwrap_or(Deadline::NEVER);
        let guard = self.write_lock.acquire_before(vm, deadline)?;
        let _guard = guard.ok_or_else(|| operation.raise_timeout(vm, PollFlags::OUT))?;
        let result = self.run_operation(vm, operation, call);
        self.outgoing.inspect(|outgoing| outgoing.update_footprint());
        result
    }

    /// Exchange close_notify alerts with the peer. Return the socket, or None for a connection over memory buffers.
    fn shutdown(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let call = self.begin_call(vm)?;
        self.run_operation(vm, Operation::Shutdown, call)?;
        Ok(call.map(|call| call.socket))
    }
}
