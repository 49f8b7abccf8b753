//! The socket object: creation, connection, options and timeouts. A timeout puts the descriptor in non-blocking mode.

use super::address::Address;
use crate::os::timeout::Deadline;
use crate::os::{self, Errno, Fd, OsResult, SyscallStatus};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use rustix::event::{PollFd, PollFlags};
use socket2::SockRef;
use std::net::Shutdown;
use std::os::fd::IntoRawFd;
use std::time::Duration;

const MAX_OPTION_SIZE: i32 = 1024;

fn read_option(fd: i32, level: i32, option: i32, size: usize) -> OsResult<Vec<u8>> {
    let (mut value, mut length) = (vec![0u8; size], size as u32);
    // SAFETY: `length` is the size of the buffer `value`.
    unsafe { libc::getsockopt(fd, level, option, value.as_mut_ptr().cast(), &mut length) }.to_os_result()?;
    value.truncate(length as usize);
    Ok(value)
}

fn read_int_option(fd: i32, level: i32, option: i32) -> OsResult<i32> {
    let value = read_option(fd, level, option, size_of::<i32>())?;
    Ok(value
        .first_chunk()
        .map_or_else(|| value.first().copied().unwrap_or(0).into(), |&bytes| i32::from_ne_bytes(bytes)))
}

/// A communication endpoint.
#[py_class(name = "socket", module = "_socket", system, subclassable, members = [MEMBERS, TRANSFER])]
pub struct Socket {
    header: Header,
    fd: Cell<i32>,
    family: Cell<i32>,
    kind: Cell<i32>,
    protocol: Cell<i32>,
    #[untraced]
    timeout: Cell<Option<Duration>>,
}

impl Socket {
    pub fn init_from_fd(&self, vm: &Vm, fd: i32, [family, kind, protocol]: [i32; 3]) -> PyResult<()> {
        self.fd.set(fd);
        self.family.set(family);
        self.kind.set(kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC));
        self.protocol.set(protocol);
        self.timeout.set(None);
        let timeout = if kind & libc::SOCK_NONBLOCK != 0 { Some(Duration::ZERO) } else { super::DEFAULT_TIMEOUT.get() };
        if timeout.is_some() { self.set_timeout(vm, timeout) } else { Ok(()) }
    }

    fn set_timeout(&self, vm: &Vm, timeout: Option<Duration>) -> PyResult<()> {
        self.timeout.set(timeout);
        self.get_fd().set_blocking(timeout.is_none()).or_raise(vm)
    }

    fn get_fd(&self) -> Fd {
        Fd(self.fd.get())
    }

    /// Converts `address` for the method `caller`, and then raises the audit `event`.
    pub fn parse_address(&self, vm: &Vm, address: Value, caller: &str, event: &str) -> PyResult<Address> {
        let parsed = Address::parse(vm, self.family(), self.proto(), address, caller)?;
        vm.audit(event, || [self.as_value(), address]).and(Ok(parsed))
    }

    /// Returns the deadline of an operation that starts now, or `None` unless the socket has a nonzero timeout.
    pub fn compute_deadline(&self) -> Option<Deadline> {
        self.timeout.get().filter(|timeout| !timeout.is_zero()).map(|timeout| Deadline::from_timeout(Some(timeout)))
    }

    fn wait_until_ready(&self, vm: &Vm, events: PollFlags, deadline: Deadline) -> PyResult<bool> {
        Ok(crate::select::wait_for_descriptors(vm, &mut [PollFd::new(&self.get_fd(), events)], deadline)? > 0)
    }

    /// Runs `call` on the descriptor. On EAGAIN, waits for `events` and retries until `deadline` expires.
    pub fn call_with_deadline<T: SyscallStatus>(
        &self,
        vm: &Vm,
        events: PollFlags,
        deadline: Option<Deadline>,
        mut call: impl FnMut(Fd) -> T + Send,
    ) -> PyResult<T::Output> {
        loop {
            let fd = self.get_fd();
            match (os::retry_blocking_syscall(vm, self.timeout.get().is_none(), || call(fd))?, deadline) {
                (Err(Errno(libc::EAGAIN)), Some(deadline)) if self.wait_until_ready(vm, events, deadline)? => {}
                (Err(Errno(libc::EAGAIN)), Some(_)) => return Err(raise_timeout_error(vm)),
                (result, _) => return result.map_err(|errno| errno.raise(vm)),
            }
        }
    }

    /// Connects to `address`. Returns 0 or an error number, or `None` if the timeout expired.
    fn try_connect(&self, vm: &Vm, address: Value, caller: &str) -> PyResult<Option<i32>> {
        let (address, fd, deadline) =
            (self.parse_address(vm, address, caller, "socket.connect")?, self.get_fd(), self.compute_deadline());
        crate::io::flush_files();
        let connect = || SockRef::from(&fd).connect(&address.0).to_os_result();
        let result = if self.timeout.get().is_none() { vm.wait_without_gil(connect) } else { vm.without_gil(connect) };
        let deadline = match (result, deadline) {
            (Ok(_), _) => return Ok(Some(0)),
            // The connection attempt continues asynchronously.
            (Err(Errno(libc::EINPROGRESS | libc::EINTR)), Some(deadline)) => deadline,
            (Err(Errno(libc::EINTR)), None) if self.getblocking() => Deadline::NEVER,
            (Err(Errno(errno)), _) => return Ok(Some(errno)),
        };
        let get_socket_error =
            || read_int_option(fd.0, libc::SOL_SOCKET, libc::SO_ERROR).unwrap_or_else(|errno| errno.0);
        Ok(self.wait_until_ready(vm, PollFlags::OUT, deadline)?.then(get_socket_error))
    }

    /// Returns whether the integer options at `level` have 64 bits.
    fn is_vsock_option(&self, level: i32) -> bool {
        self.family() == libc::AF_VSOCK && level == libc::AF_VSOCK
    }

    fn query_address(&self, vm: &Vm, query: fn(&socket2::Socket) -> std::io::Result<socket2::SockAddr>) -> PyResult {
        Ok(Address(query(&SockRef::from(&self.get_fd())).or_raise(vm)?).to_object(self.proto()))
    }
}

fn raise_timeout_error(vm: &Vm) -> Raised {
    os::raise_with_args::<exc::TimeoutError>(vm, &["timed out".into_value()])
}

#[py_methods]
impl Socket {
    pub fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let [fd, family, kind, protocol] = [-1, 0, 0, 0].map(Cell::new);
        let socket =
            Socket { header: Header::new(), fd, family, kind, protocol, timeout: Cell::new(None) }.alloc_as(class);
        if class.is_builtin() {
            gc::register_late_finalizer(socket.as_value());
        }
        socket
    }

    #[py(signature = (family = -1, r#type = -1, proto = -1, fileno))]
    fn __init__(&self, vm: &Vm, family: i32, kind: i32, proto: i32, fileno: OrNone<i32>) -> PyResult<()> {
        vm.audit("socket.__new__", || [self.as_value(), family.into_value(), kind.into_value(), proto.into_value()])?;
        let mut parameters = [family, kind, proto];
        let unspecified = parameters.iter_mut().zip(0..).filter(|(parameter, _)| **parameter == -1);
        let fd = match fileno.0 {
            Some(..0) => return Err(vm.value_error("negative file descriptor")),
            Some(fd) => {
                let query_option =
                    |option| read_int_option(fd, libc::SOL_SOCKET, option).map_err(|errno| errno.raise(vm));
                let actual =
                    [query_option(libc::SO_DOMAIN)?, query_option(libc::SO_TYPE)?, query_option(libc::SO_PROTOCOL)?];
                unspecified.for_each(|(parameter, index)| *parameter = actual[index]);
                fd
            }
            None => {
                unspecified.for_each(|(parameter, index)| *parameter = [libc::AF_INET, libc::SOCK_STREAM, 0][index]);
                let [family, kind, proto] = parameters;
                os::call_blocking(vm, || socket2::Socket::new(family.into(), kind.into(), Some(proto.into())))?
                    .into_raw_fd()
            }
        };
        self.init_from_fd(vm, fd, parameters)
    }

    /// Returns the file descriptor, or -1 if the socket is closed.
    pub fn fileno(&self) -> i32 {
        self.fd.get()
    }

    /// Releases ownership of the file descriptor without closing it, and returns it.
    fn detach(&self) -> i32 {
        self.fd.replace(-1)
    }

    /// Closes the socket. Has no effect if it is already closed.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        if self.fileno() < 0 { Ok(()) } else { super::close_socket(vm, self.detach()) }
    }

    fn __del__(&self, vm: &Vm) -> PyResult<()> {
        if self.fileno() >= 0 {
            os::report_unraisable(
                vm,
                os::warn_unclosed(vm, "unclosed", self.as_value()),
                "while finalizing socket",
                self.as_value(),
            );
        }
        vm.catch_exception::<exc::OSError, _>(self.close(vm)).map(drop)
    }

    /// Binds the socket to a local address.
    #[py(signature = (object, /))]
    fn bind(&self, vm: &Vm, address: Value) -> PyResult<()> {
        let (address, fd) = (self.parse_address(vm, address, "bind", "socket.bind")?, self.get_fd());
        os::call_blocking(vm, || SockRef::from(&fd).bind(&address.0))
    }

    /// Starts listening, with a queue of at most `backlog` connections for `accept`.
    #[py(signature = (backlog = 128, /))]
    fn listen(&self, vm: &Vm, backlog: i32) -> PyResult<()> {
        rustix::net::listen(self.get_fd(), backlog.max(0)).or_raise(vm)
    }

    /// Waits for a connection. Returns its file descriptor and the peer's address.
    fn _accept(&self, vm: &Vm) -> PyResult<(Fd, Option<Value>)> {
        // The kernel fails to accept an AF_ALG connection if the peer's address is requested.
        let has_peer = self.family() != libc::AF_ALG;
        let accept = |fd: Fd| -> OsResult<_> {
            Ok(match has_peer {
                true => {
                    SockRef::from(&fd).accept().map(|(socket, peer)| (Fd(socket.into_raw_fd()), Some(Address(peer))))?
                }
                false => (rustix::net::accept_with(fd, rustix::net::SocketFlags::CLOEXEC)?.into(), None),
            })
        };
        let (fd, peer) = self.call_with_deadline(vm, PollFlags::IN, self.compute_deadline(), accept)?;
        Ok((fd, peer.map(|peer| peer.to_object(self.proto()))))
    }

    /// Connects the socket to an address.
    #[py(signature = (object, /))]
    fn connect(&self, vm: &Vm, address: Value) -> PyResult<()> {
        os::check_error_code(vm, self.try_connect(vm, address, "connect")?.ok_or_else(|| raise_timeout_error(vm))?)
    }

    /// Connects like `connect`, but returns 0 or the error number instead of raising OSError.
    #[py(signature = (object, /))]
    fn connect_ex(&self, vm: &Vm, address: Value) -> PyResult<i32> {
        Ok(self.try_connect(vm, address, "connect_ex")?.unwrap_or(libc::EAGAIN))
    }

    /// Disables receiving, sending or both, according to a `SHUT_` constant.
    #[py(signature = (object, /))]
    fn shutdown(&self, vm: &Vm, how: i32) -> PyResult<()> {
        let how = [Shutdown::Read, Shutdown::Write, Shutdown::Both]
            .get(how as usize)
            .ok_or(Errno(libc::EINVAL))
            .or_raise(vm)?;
        SockRef::from(&self.get_fd()).shutdown(*how).or_raise(vm)
    }

    /// Returns the local address.
    fn getsockname(&self, vm: &Vm) -> PyResult {
        self.query_address(vm, socket2::Socket::local_addr)
    }

    /// Returns the peer's address.
    fn getpeername(&self, vm: &Vm) -> PyResult {
        self.query_address(vm, socket2::Socket::peer_addr)
    }

    /// Returns the value of `option` at `level`: an int if `buflen` is 0, and otherwise at most `buflen` bytes.
    #[py(signature = (level, option, buflen = 0, /))]
    fn getsockopt(&self, vm: &Vm, level: i32, option: i32, buflen: i32) -> PyResult {
        let value = match buflen {
            0 if self.is_vsock_option(level) => read_option(self.fileno(), level, option, size_of::<u64>())
                .map(|value| value.first_chunk().copied().map_or(0, u64::from_ne_bytes).into_value()),
            0 => read_int_option(self.fileno(), level, option).map(i32::into_value),
            1..=MAX_OPTION_SIZE => {
                read_option(self.fileno(), level, option, buflen as usize).map(|value| Bytes::new(&value).as_value())
            }
            _ => return Err(vm.error::<exc::OSError>("getsockopt buflen out of range")),
        };
        value.map_err(|errno| errno.raise(vm))
    }

    /// Sets `option` at `level` to `value`, an int or a bytes-like object. If `value` is None, passes only `optlen`.
    fn setsockopt(&self, vm: &Vm, level: i32, option: i32, value: Value, optlen: Option<u32>) -> PyResult<()> {
        let bytes = match optlen {
            Some(_) if value.is_none() => None,
            Some(_) => return Err(vm.type_error("setsockopt() takes exactly 3 arguments (4 given)")),
            None if !vm.has_index(value) => Some(Buffer::new(vm, value)?.to_vec()),
            None if self.is_vsock_option(level) => Some(os::convert_argument::<u64>(vm, value)?.to_ne_bytes().to_vec()),
            None => Some(os::convert_argument::<i32>(vm, value)?.to_ne_bytes().to_vec()),
        };
        let (pointer, length) = bytes
            .as_ref()
            .map_or((std::ptr::null(), optlen.unwrap_or(0)), |bytes| (bytes.as_ptr(), bytes.len() as u32));
        // SAFETY: `pointer` is valid for reads of `length` bytes, or is null, which the kernel checks.
        unsafe { libc::setsockopt(self.fileno(), level, option, pointer.cast(), length) }.check_success(vm)
    }

    /// Sets the timeout of blocking operations to a number of seconds. None disables it.
    #[py(signature = (object, /))]
    fn settimeout(&self, vm: &Vm, timeout: Value) -> PyResult<()> {
        self.set_timeout(vm, super::parse_timeout(vm, timeout)?)
    }

    /// Returns the timeout of blocking operations in seconds, or None if there is none.
    fn gettimeout(&self) -> Option<f64> {
        self.timeout.get().map(|timeout| timeout.as_secs_f64())
    }

    /// Sets blocking mode without a timeout if the argument is true, and otherwise non-blocking mode.
    #[py(signature = (object, /))]
    fn setblocking(&self, vm: &Vm, flag: bool) -> PyResult<()> {
        self.set_timeout(vm, (!flag).then_some(Duration::ZERO))
    }

    /// Returns whether the socket is in blocking mode, with or without a timeout.
    fn getblocking(&self) -> bool {
        self.timeout.get() != Some(Duration::ZERO)
    }

    #[py(getter)]
    pub fn family(&self) -> i32 {
        self.family.get()
    }

    #[py(getter)]
    fn r#type(&self) -> i32 {
        self.kind.get()
    }

    #[py(getter)]
    pub fn proto(&self) -> i32 {
        self.protocol.get()
    }

    #[py(getter)]
    fn timeout(&self) -> Option<f64> {
        self.gettimeout()
    }

    fn __repr__(&self) -> String {
        format!(
            "<socket object, fd={}, family={}, type={}, proto={}>",
            self.fileno(),
            self.family(),
            self.r#type(),
            self.proto()
        )
    }
}
