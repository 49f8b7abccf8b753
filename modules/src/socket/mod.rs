//! `_socket`: sockets, and name resolution.

mod address;
mod constants;
mod families;
mod host_entry;
mod interfaces;
mod object;
mod resolver;
mod transfer;

use crate::os::timeout::{self, NANOS_PER_SECOND};
use crate::os::{self, Errno, Fd};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use object::Socket;
use std::os::fd::IntoRawFd;
use std::time::Duration;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_socket",
    doc: "Sockets, and name resolution for hosts and services.",
    functions: &[
        Functions::MEMBERS,
        interfaces::Functions::MEMBERS,
        resolver::Functions::MEMBERS,
        transfer::Functions::MEMBERS,
    ],
    classes: &[Socket::class, resolver::ResolverError::class, resolver::HostError::class],
    init,
};

static DEFAULT_TIMEOUT: Global<Cell<Option<Duration>>> = Global::new(Cell::new(None));

fn init(_: &Vm, module: Gc<Module>) -> PyResult<()> {
    module.mark_as_system();
    constants::add_all(module);
    module.add("SocketType", Socket::class());
    module.add("error", exc::OSError::class());
    module.add("timeout", exc::TimeoutError::class());
    module.add("has_ipv6", true);
    Ok(())
}

fn parse_timeout(vm: &Vm, seconds: Value) -> PyResult<Option<Duration>> {
    let nanos = seconds.to_option().map(|seconds| timeout::to_nanos(vm, seconds, NANOS_PER_SECOND)).transpose()?;
    let nanos = nanos.map(u64::try_from).transpose().map_err(|_| vm.value_error("Timeout value out of range"))?;
    Ok(nanos.map(Duration::from_nanos))
}

fn close_socket(vm: &Vm, fd: i32) -> PyResult<()> {
    match vm.without_gil(|| Fd(fd).close()) {
        Ok(_) | Err(Errno(libc::ECONNRESET)) => Ok(()),
        Err(errno) => Err(errno.raise(vm)),
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Creates two sockets that are connected to each other.
    #[py(signature = (family = libc::AF_UNIX, kind = libc::SOCK_STREAM, proto = 0, /))]
    fn socketpair(vm: &Vm, family: i32, kind: i32, proto: i32) -> PyResult<(Gc<Socket>, Gc<Socket>)> {
        let (first, second) =
            os::call_blocking(vm, || socket2::Socket::pair(family.into(), kind.into(), Some(proto.into())))?;
        let fds = [first, second].map(IntoRawFd::into_raw_fd);
        let wrap_fd = |fd| {
            let socket = Socket::__new__(Socket::class(), Args::EMPTY);
            socket.init_from_fd(vm, fd, [family, kind, proto]).and(Ok(socket))
        };
        Ok((wrap_fd(fds[0])?, wrap_fd(fds[1])?))
    }

    /// Returns the default timeout of new sockets in seconds, or None if there is none.
    fn getdefaulttimeout() -> Option<f64> {
        DEFAULT_TIMEOUT.get().map(|timeout| timeout.as_secs_f64())
    }

    /// Sets the default timeout of new sockets to a number of seconds. None disables it.
    #[py(signature = (object, /))]
    fn setdefaulttimeout(vm: &Vm, timeout: Value) -> PyResult<()> {
        parse_timeout(vm, timeout).map(|timeout| DEFAULT_TIMEOUT.set(timeout))
    }

    /// Closes a socket descriptor.
    #[py(signature = (object, /))]
    fn close(vm: &Vm, fd: i32) -> PyResult<()> {
        close_socket(vm, fd)
    }

    /// Duplicates a socket descriptor and returns the new descriptor.
    #[py(signature = (object, /))]
    fn dup(vm: &Vm, fd: Fd) -> PyResult<Fd> {
        os::call_blocking(vm, || fd.duplicate(0))
    }
}
