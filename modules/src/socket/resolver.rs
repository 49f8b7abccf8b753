//! Name resolution for hosts and services, and conversion of numeric addresses.

use super::address::{Address, encode_host, format_host, parse_numeric_host};
use super::host_entry::{HostEntry, Query, lookup_host};
use crate::os::path::{self, EncodedPath};
use crate::os::syscalls::{self, CStrPtr, LibcString, Zeroable};
use crate::os::{self, Errno};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use libc::{AF_INET, AF_INET6};
use std::ffi::{CStr, CString};

#[py_class(name = "gaierror", module = "socket", base = exc::OSError, subclassable)]
pub struct ResolverError;

#[py_class(name = "herror", module = "socket", base = exc::OSError, subclassable)]
pub struct HostError;

// The returned entries are valid until the next lookup, which cannot start while this thread holds the GIL.
unsafe extern "C" {
    safe fn gai_strerror(code: i32) -> LibcString;
    safe fn getservbyname(name: CStrPtr, protocol: Option<CStrPtr>) -> Option<&'static libc::servent>;
    safe fn getservbyport(port: i32, protocol: Option<CStrPtr>) -> Option<&'static libc::servent>;
    safe fn getprotobyname(name: CStrPtr) -> Option<&'static libc::protoent>;
    safe fn inet_aton(text: CStrPtr, address: &mut u32) -> i32;
}

pub struct AddressInfo {
    pub address: Address,
    kind: i32,
    protocol: i32,
    canonical_name: Vec<u8>,
}

fn check_resolver_status(vm: &Vm, (code, errno): (i32, Errno)) -> PyResult<()> {
    match code {
        0 => Ok(()),
        libc::EAI_SYSTEM => Err(errno.raise(vm)),
        _ => {
            let message = path::decode(&gai_strerror(code).to_vec().unwrap_or_default());
            Err(os::raise_with_args::<ResolverError>(vm, &[code.into_value(), message.as_value()]))
        }
    }
}

/// Calls `getaddrinfo`. `hints` is `[family, socket type, protocol, flags]`.
pub fn resolve_addresses(
    vm: &Vm,
    host: Option<&CStr>,
    service: Option<&CStr>,
    hints: [i32; 4],
) -> PyResult<Vec<AddressInfo>> {
    let mut results = Vec::new();
    crate::os::ensure_free_descriptor(vm);
    let status = vm.without_gil(|| {
        let [ai_family, ai_socktype, ai_protocol, ai_flags] = hints;
        let hints = libc::addrinfo { ai_family, ai_socktype, ai_protocol, ai_flags, ..Zeroable::zeroed() };
        let (to_pointer, mut first) =
            (|text: Option<&CStr>| text.map_or(std::ptr::null(), CStr::as_ptr), std::ptr::null_mut());
        // SAFETY: `host` and `service` are passed as null or as C strings, and the list is copied before it is freed.
        unsafe {
            let status = (libc::getaddrinfo(to_pointer(host), to_pointer(service), &hints, &mut first), Errno::last());
            results.extend(std::iter::successors(first.as_ref(), |info| info.ai_next.as_ref()).map(|info| {
                AddressInfo {
                    address: Address::from_parts(&[std::slice::from_raw_parts(
                        info.ai_addr.cast(),
                        info.ai_addrlen as usize,
                    )]),
                    kind: info.ai_socktype,
                    protocol: info.ai_protocol,
                    canonical_name: syscalls::copy_c_string(info.ai_canonname).unwrap_or_default(),
                }
            }));
            libc::freeaddrinfo(first);
            status
        }
    });
    check_resolver_status(vm, status).and(Ok(results))
}

fn get_name_info(vm: &Vm, address: Address, flags: i32) -> PyResult<(Gc<Str>, Gc<Str>)> {
    let (mut host, mut service) = ([0; libc::NI_MAXHOST as usize], [0; 32]);
    crate::os::ensure_free_descriptor(vm);
    let status = vm.without_gil(|| {
        let ((raw, length), sizes) =
            ((address.0.as_ptr().cast(), address.0.len()), (host.len() as u32, service.len() as u32));
        // SAFETY: each of `raw`, `host` and `service` is passed with the length of its own buffer.
        let code =
            unsafe { libc::getnameinfo(raw, length, host.as_mut_ptr(), sizes.0, service.as_mut_ptr(), sizes.1, flags) };
        (code, Errno::last())
    });
    check_resolver_status(vm, status).map(|()| (path::decode_array(&host), path::decode_array(&service)))
}

fn decode_name(name: &EncodedPath) -> Value {
    path::decode(name.0.as_bytes()).as_value()
}

fn raise_os_error(vm: &Vm, message: &str) -> Raised {
    vm.error::<exc::OSError>(message)
}

/// Converts `number` to `T`. Raises ValueError if it is negative, and OverflowError if it is too large.
pub fn to_unsigned<T: TryFrom<isize>>(vm: &Vm, number: Value) -> PyResult<T> {
    match vm.to_clamped_size(number)? {
        ..0 => Err(vm.value_error("Cannot convert negative int")),
        number => T::try_from(number)
            .map_err(|_| vm.overflow_error(format!("Python int too large for C uint{}_t", size_of::<T>() * 8))),
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Resolves `host` and `port` to a list of `(family, type, proto, canonname, sockaddr)`.
    #[py(signature = (host, port, family = 0, r#type = 0, proto = 0, flags = 0))]
    fn getaddrinfo(
        vm: &Vm,
        host: Value,
        port: Value,
        family: i32,
        kind: i32,
        proto: i32,
        flags: i32,
    ) -> PyResult<Gc<List>> {
        if !host.is_none() && !host.is::<Str>() && !host.is::<Bytes>() {
            return Err(vm.type_error("getaddrinfo() argument 1 must be string or None"));
        }
        let name = host.to_option().map(|host| encode_host(vm, host)).transpose()?;
        let service = match port.to_option() {
            Some(port) if vm.has_index(port) => Some(path::to_c_string(vm, vm.str(vm.to_index(port)?)?)?),
            Some(port) if port.is::<Str>() || port.is::<Bytes>() => Some(EncodedPath::new(vm, port)?.0),
            Some(_) => return Err(raise_os_error(vm, "Int or String expected")),
            None => None,
        };
        vm.audit("socket.getaddrinfo", || [host, port, family.into_value(), kind.into_value(), proto.into_value()])?;
        let entries = resolve_addresses(vm, name.as_deref(), service.as_deref(), [family, kind, proto, flags])?;
        Ok(os::collect_list(entries.iter().map(|entry| {
            (
                entry.address.family(),
                entry.kind,
                entry.protocol,
                path::decode(&entry.canonical_name),
                entry.address.to_object(0),
            )
        })))
    }

    /// Resolves `sockaddr` to `(host name, service name)`.
    fn getnameinfo(vm: &Vm, sockaddr: Gc<Tuple>, flags: i32) -> PyResult<(Gc<Str>, Gc<Str>)> {
        vm.audit("socket.getnameinfo", || [sockaddr.as_value()])?;
        let host = sockaddr.get(0).ok_or_else(|| vm.type_error("getnameinfo(): illegal sockaddr argument"))?;
        let entries =
            resolve_addresses(vm, Some(&encode_host(vm, host)?), None, [0, libc::SOCK_DGRAM, 0, libc::AI_NUMERICHOST])?;
        let family = entries.first().map_or(AF_INET, |entry| entry.address.family());
        get_name_info(vm, Address::parse(vm, family, 0, sockaddr.as_value(), "getnameinfo")?, flags)
    }

    /// Resolves `host` to an IPv4 address.
    fn gethostbyname(vm: &Vm, host: Value) -> PyResult<Option<String>> {
        vm.audit("socket.gethostbyname", || [host])?;
        Ok(format_host(Address::resolve_host(vm, AF_INET, host)?.host()))
    }

    /// Resolves `host` to `(primary name, aliases, IPv4 addresses)`.
    fn gethostbyname_ex(vm: &Vm, host: Value) -> PyResult<HostEntry> {
        vm.audit("socket.gethostbyname", || [host])?;
        // Raise `gaierror` instead of `herror` for an unknown `host`, as `gethostbyname` does.
        Address::resolve_host(vm, AF_INET, host)?;
        lookup_host(vm, Query::Name(&encode_host(vm, host)?))
    }

    /// Performs a reverse lookup of the address `host`. Returns `(primary name, aliases, addresses)`.
    fn gethostbyaddr(vm: &Vm, host: Value) -> PyResult<HostEntry> {
        vm.audit("socket.gethostbyaddr", || [host])?;
        lookup_host(vm, Query::Address(&Address::resolve_host(vm, libc::AF_UNSPEC, host)?))
    }

    /// Returns the port number of the service `name`.
    fn getservbyname(vm: &Vm, name: EncodedPath, protocol: Option<EncodedPath>) -> PyResult<u16> {
        vm.audit("socket.getservbyname", || [decode_name(&name), protocol.as_ref().map(decode_name).into_value()])?;
        crate::os::ensure_free_descriptor(vm);
        let service = getservbyname(name.as_c_str_ptr(), protocol.as_ref().map(EncodedPath::as_c_str_ptr));
        service
            .map(|service| u16::from_be(service.s_port as u16))
            .ok_or_else(|| raise_os_error(vm, "service/proto not found"))
    }

    /// Returns the service name of `port`.
    fn getservbyport(vm: &Vm, port: i32, protocol: Option<EncodedPath>) -> PyResult<Gc<Str>> {
        let port = u16::try_from(port).map_err(|_| vm.overflow_error("getservbyport: port must be 0-65535."))?;
        vm.audit("socket.getservbyport", || [port.into_value(), protocol.as_ref().map(decode_name).into_value()])?;
        crate::os::ensure_free_descriptor(vm);
        let service = getservbyport(port.to_be().into(), protocol.as_ref().map(EncodedPath::as_c_str_ptr));
        // SAFETY: `s_name` is a C string in an entry that the C library has just returned.
        let name = service.and_then(|service| unsafe { syscalls::copy_c_string(service.s_name) });
        name.map(|name| path::decode(&name)).ok_or_else(|| raise_os_error(vm, "port/proto not found"))
    }

    /// Returns the number of the protocol `name`.
    fn getprotobyname(vm: &Vm, name: EncodedPath) -> PyResult<i32> {
        crate::os::ensure_free_descriptor(vm);
        getprotobyname(name.as_c_str_ptr())
            .map(|protocol| protocol.p_proto)
            .ok_or_else(|| raise_os_error(vm, "protocol not found"))
    }

    /// Converts the 16-bit `integer` between host and network byte order.
    #[py(alias = "ntohs")]
    fn htons(vm: &Vm, integer: Value) -> PyResult<u16> {
        to_unsigned(vm, integer).map(u16::to_be)
    }

    /// Converts the 32-bit `integer` between host and network byte order.
    #[py(alias = "ntohl")]
    fn htonl(vm: &Vm, integer: Value) -> PyResult<u32> {
        to_unsigned(vm, integer).map(u32::to_be)
    }

    /// Parses `ip_addr`, an IPv4 address in any numbers-and-dots notation, to 4 packed bytes.
    fn inet_aton(vm: &Vm, ip_addr: Gc<Str>) -> PyResult<Gc<Bytes>> {
        let (text, mut address): (CString, _) = (path::to_c_string(vm, ip_addr)?, 0);
        match inet_aton(CStrPtr::new(&text), &mut address) {
            0 => Err(raise_os_error(vm, "illegal IP address string passed to inet_aton")),
            _ => Ok(Bytes::new(&address.to_ne_bytes())),
        }
    }

    /// Formats `packed_ip`, a 4-byte IPv4 address, as a string.
    fn inet_ntoa(vm: &Vm, packed_ip: Buffer) -> PyResult<String> {
        format_host(&packed_ip)
            .filter(|_| packed_ip.len() == 4)
            .ok_or_else(|| raise_os_error(vm, "packed IP wrong length"))
    }

    /// Parses `text`, an IPv4 or IPv6 address according to `family`, to packed bytes.
    fn inet_pton(vm: &Vm, family: i32, text: Gc<Str>) -> PyResult<Gc<Bytes>> {
        if family != AF_INET && family != AF_INET6 {
            return Err(Errno(libc::EAFNOSUPPORT).raise(vm));
        }
        let host = parse_numeric_host(family, text.to_utf8(vm)?);
        host.map(|host| Bytes::new(&host))
            .ok_or_else(|| raise_os_error(vm, "illegal IP address string passed to inet_pton"))
    }

    /// Formats `packed`, an IPv4 or IPv6 address according to `family`, as a string.
    fn inet_ntop(vm: &Vm, family: i32, packed: Buffer) -> PyResult<Option<String>> {
        match (family, packed.len()) {
            (AF_INET, 4) | (AF_INET6, 16) => Ok(format_host(&packed)),
            (AF_INET | AF_INET6, _) => Err(vm.value_error("invalid length of packed IP address string")),
            _ => Err(vm.value_error(format!("unknown address family {family}"))),
        }
    }
}
