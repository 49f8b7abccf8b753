//! The OpenSSL `BIO` through which a connection sends and receives encrypted data. It never blocks.

use super::ffi;
use super::memory_bio::SharedQueue;
use rustix::fd::BorrowedFd;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use std::ffi::{c_char, c_int, c_long, c_void};
use std::sync::OnceLock;

pub enum Endpoint {
    /// A file descriptor, which is negative if the socket has been closed.
    Socket(c_int),
    Memory {
        incoming: SharedQueue,
        outgoing: SharedQueue,
    },
}

pub struct Transport {
    pub endpoint: Endpoint,
    /// The last failure other than EAGAIN.
    pub error: Option<Errno>,
    is_at_eof: bool,
    /// The number of bytes that OpenSSL has received since it last returned plaintext.
    partial_record_size: usize,
    /// The encrypted size of the last record if its plaintext had the maximum size, and otherwise 0.
    full_record_size: usize,
}

/// Runs `call` on the descriptor `fd`.
fn call_with_fd(fd: c_int, call: impl FnOnce(BorrowedFd) -> Result<usize, Errno>) -> Result<usize, Errno> {
    // SAFETY: `fd` is not negative, and is what the socket object returned for this operation.
    if fd < 0 { Err(Errno::BADF) } else { call(unsafe { BorrowedFd::borrow_raw(fd) }) }
}

impl Transport {
    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let count = match &self.endpoint {
            Endpoint::Socket(fd) => call_with_fd(*fd, |fd| Ok(rustix::net::recv(fd, buffer, RecvFlags::DONTWAIT)?.0))?,
            Endpoint::Memory { incoming, .. } => {
                let mut queue = incoming.lock();
                Some(queue.pop_into(buffer)).filter(|&count| count > 0 || queue.is_closed).ok_or(Errno::AGAIN)?
            }
        };
        self.is_at_eof = count == 0;
        self.partial_record_size += count;
        Ok(count)
    }

    /// Records that OpenSSL has returned `size` bytes of plaintext.
    pub fn record_plaintext(&mut self, size: usize) {
        let record_size = std::mem::take(&mut self.partial_record_size);
        self.full_record_size = if size == ffi::SSL3_RT_MAX_PLAIN_LENGTH { record_size } else { 0 };
    }

    /// Predicts how many records of the maximum size can be read from memory, assuming that a bulk transfer continues.
    pub fn predict_full_record_count(&self) -> usize {
        let Endpoint::Memory { incoming, .. } = &self.endpoint else { return 0 };
        (self.partial_record_size + incoming.lock().get_size()).checked_div(self.full_record_size).unwrap_or(0)
    }

    fn send(&self, data: &[u8]) -> Result<usize, Errno> {
        match &self.endpoint {
            Endpoint::Socket(fd) => {
                call_with_fd(*fd, |fd| rustix::net::send(fd, data, SendFlags::DONTWAIT | SendFlags::NOSIGNAL))
            }
            Endpoint::Memory { outgoing, .. } => {
                outgoing.lock().try_push(data).then_some(data.len()).ok_or(Errno::NOMEM)
            }
        }
    }

    /// Creates a `BIO` that owns a transport for `endpoint`. Returns null if out of memory.
    pub fn create_bio(endpoint: Endpoint) -> *mut ffi::BIO {
        // SAFETY: the method is static, and `destroy_bio` frees the transport.
        unsafe {
            let bio = ffi::BIO_new(get_method());
            if !bio.is_null() {
                let transport = Box::new(Transport {
                    endpoint,
                    error: None,
                    is_at_eof: false,
                    partial_record_size: 0,
                    full_record_size: 0,
                });
                ffi::BIO_set_data(bio, Box::into_raw(transport).cast());
                ffi::BIO_set_init(bio, 1);
            }
            bio
        }
    }

    /// # Safety
    /// `bio` must be a result of `create_bio`, and the caller must have exclusive access to it for `'a`.
    pub unsafe fn from_bio<'a>(bio: *mut ffi::BIO) -> &'a mut Transport {
        // SAFETY: `create_bio` stored a transport as the data.
        unsafe { &mut *ffi::BIO_get_data(bio).cast() }
    }
}

fn get_method() -> *const ffi::BIO_METHOD {
    static METHOD_ADDRESS: OnceLock<usize> = OnceLock::new();
    // SAFETY: the method is initialized before it is published, and is never freed.
    *METHOD_ADDRESS.get_or_init(|| unsafe {
        let method = ffi::BIO_meth_new(ffi::BIO_TYPE_NONE, c"gantry".as_ptr());
        assert!(!method.is_null(), "out of memory");
        ffi::BIO_meth_set_read__fixed_rust(method, Some(read_bio));
        ffi::BIO_meth_set_write__fixed_rust(method, Some(write_bio));
        ffi::BIO_meth_set_ctrl__fixed_rust(method, Some(control_bio));
        ffi::BIO_meth_set_destroy__fixed_rust(method, Some(destroy_bio));
        method as usize
    }) as *const _
}

/// Runs `transfer` on the transport of `bio`, and converts its result. Calls `request_retry` if it would block.
unsafe fn run_transfer(
    bio: *mut ffi::BIO,
    request_retry: unsafe fn(*mut ffi::BIO),
    transfer: impl FnOnce(&mut Transport) -> Result<usize, Errno>,
) -> c_int {
    // SAFETY: OpenSSL calls a `BIO` only during an operation, which holds the connection's lock.
    unsafe {
        let transport = Transport::from_bio(bio);
        ffi::BIO_clear_retry_flags(bio);
        match transfer(transport) {
            Ok(count) => return count as c_int,
            Err(Errno::AGAIN | Errno::INTR) => request_retry(bio),
            Err(errno) => transport.error = Some(errno),
        }
    }
    -1
}

unsafe extern "C" fn read_bio(bio: *mut ffi::BIO, buffer: *mut c_char, size: c_int) -> c_int {
    // SAFETY: OpenSSL passes a buffer of `size` bytes, which is only written.
    unsafe {
        let buffer = std::slice::from_raw_parts_mut(buffer.cast(), size as usize);
        run_transfer(bio, ffi::BIO_set_retry_read, |transport| transport.receive(buffer))
    }
}

unsafe extern "C" fn write_bio(bio: *mut ffi::BIO, data: *const c_char, size: c_int) -> c_int {
    // SAFETY: OpenSSL passes `size` bytes at `data`.
    unsafe {
        let data = std::slice::from_raw_parts(data.cast(), size as usize);
        run_transfer(bio, ffi::BIO_set_retry_write, |transport| transport.send(data))
    }
}

unsafe extern "C" fn control_bio(bio: *mut ffi::BIO, command: c_int, _: c_long, _: *mut c_void) -> c_long {
    match command {
        ffi::BIO_CTRL_FLUSH => 1,
        // SAFETY: as in `run_transfer`.
        ffi::BIO_CTRL_EOF => unsafe { Transport::from_bio(bio) }.is_at_eof.into(),
        _ => ffi::UNSUPPORTED_COMMAND,
    }
}

unsafe extern "C" fn destroy_bio(bio: *mut ffi::BIO) -> c_int {
    // SAFETY: `create_bio` boxed the transport, and OpenSSL destroys a `BIO` once.
    drop(unsafe { Box::from_raw(ffi::BIO_get_data(bio).cast::<Transport>()) });
    1
}
