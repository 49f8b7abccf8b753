//! Conversion of socket addresses between Python objects and `sockaddr`.

use super::families;
use super::resolver::resolve_addresses;
use crate::os::path;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use libc::{AF_INET, AF_INET6, AF_UNIX};
use socket2::{SockAddr, SockAddrStorage};
use std::ffi::CString;
use std::net::{Ipv4Addr, Ipv6Addr};

pub const CAPACITY: usize = size_of::<libc::sockaddr_storage>();
const MAX_UNIX_PATH: usize = 108;

/// A `sockaddr` of any family. All `CAPACITY` bytes of its storage are initialized.
pub struct Address(pub SockAddr);

/// Encodes `host`, a host name or numeric address, as a C string for the resolver.
pub fn encode_host(vm: &Vm, host: Value) -> PyResult<CString> {
    let bytes = match host.downcast::<Str>() {
        Some(text) if text.is_ascii() => text.as_bytes(),
        Some(text) => gantry_runtime::types::codecs::encode(vm, text, "idna", "strict")?.as_slice(),
        None if host.is::<Bytes>() || host.is::<ByteArray>() => Buffer::new(vm, host)?.to_bytes(vm)?.as_slice(),
        None => return Err(vm.type_error(format!("str, bytes or bytearray expected, not {}", host.type_name()))),
    };
    CString::new(bytes).map_err(|_| vm.type_error("host name must not contain null character"))
}

/// Formats `bytes` as an IPv4 address (4 bytes) or an IPv6 address (16 bytes). Returns `None` for any other length.
pub fn format_host(bytes: &[u8]) -> Option<String> {
    let ipv4_text = <[u8; 4]>::try_from(bytes).map(|bytes| Ipv4Addr::from(bytes).to_string());
    ipv4_text.or_else(|_| <[u8; 16]>::try_from(bytes).map(|bytes| Ipv6Addr::from(bytes).to_string())).ok()
}

pub fn parse_numeric_host(family: i32, text: &str) -> Option<Vec<u8>> {
    match family {
        AF_INET6 => text.parse().ok().map(|host: Ipv6Addr| host.octets().to_vec()),
        _ => text.parse().ok().map(|host: Ipv4Addr| host.octets().to_vec()),
    }
}

impl Address {
    /// Creates the address whose C struct is the concatenation of `parts`.
    pub fn from_parts(parts: &[&[u8]]) -> Address {
        let (mut storage, mut length) = (SockAddrStorage::zeroed(), 0);
        // SAFETY: the array has the size of the storage, for which any bytes are valid. `length` does not exceed that.
        unsafe {
            for (target, &byte) in storage.view_as::<[u8; CAPACITY]>().iter_mut().zip(parts.iter().copied().flatten()) {
                *target = byte;
                length += 1;
            }
            Address(SockAddr::new(storage, length))
        }
    }

    /// Returns the whole storage, which is zero after the address.
    pub fn get_storage(&self) -> &[u8; CAPACITY] {
        // SAFETY: the storage has `CAPACITY` initialized bytes.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn read_field<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.get_storage()[offset + index])
    }

    pub fn family(&self) -> i32 {
        self.0.family().into()
    }

    /// Returns the IP address: 4 bytes for IPv4, or 16 for IPv6.
    pub fn host(&self) -> &[u8] {
        if self.family() == AF_INET6 { &self.get_storage()[8..24] } else { &self.get_storage()[4..8] }
    }

    fn from_inet_parts(family: i32, host: &[u8], port: u16, flow_info: u32, scope_id: u32) -> Address {
        let (family_field, port) = ((family as u16).to_ne_bytes(), port.to_be_bytes());
        match family {
            AF_INET6 => {
                Address::from_parts(&[&family_field, &port, &flow_info.to_be_bytes(), host, &scope_id.to_ne_bytes()])
            }
            _ => Address::from_parts(&[&family_field, &port, host, &[0; 8]]),
        }
    }

    /// Resolves `host` to its first address in `family`, with port 0.
    pub fn resolve_host(vm: &Vm, family: i32, host: Value) -> PyResult<Address> {
        let name = encode_host(vm, host)?;
        let numeric = match (name.to_str().unwrap_or("?"), family) {
            ("", AF_INET6) => Some(vec![0; 16]),
            ("", _) => Some(vec![0; 4]),
            ("<broadcast>", AF_INET) => Some(vec![255; 4]),
            (text, _) => parse_numeric_host(family, text),
        };
        match numeric {
            Some(host) => {
                Ok(Address::from_inet_parts(if host.len() == 4 { AF_INET } else { AF_INET6 }, &host, 0, 0, 0))
            }
            None => Ok(resolve_addresses(vm, Some(&name), None, [family, 0, 0, 0])?
                .into_iter()
                .next()
                .map_or_else(|| Address::from_parts(&[]), |entry| entry.address)),
        }
    }

    pub fn parse(vm: &Vm, family: i32, protocol: i32, value: Value, caller: &str) -> PyResult<Address> {
        match family {
            AF_UNIX => Address::parse_unix(vm, value),
            AF_INET | AF_INET6 => Address::parse_internet(vm, family, value, caller),
            libc::AF_RDS => Address::parse_internet(vm, AF_INET, value, caller),
            _ => families::parse_address(vm, family, protocol, value, caller),
        }
    }

    fn parse_unix(vm: &Vm, value: Value) -> PyResult<Address> {
        let name = match value.downcast::<Str>() {
            Some(text) => path::encode(vm, text)?,
            None => Buffer::new(vm, value)?.to_bytes(vm)?.as_slice(),
        };
        // A name that is empty or starts with a null byte is not a file path, and has no terminator.
        let terminator: &[u8] = if name.first().is_some_and(|&first| first != 0) { &[0] } else { &[] };
        if name.len() + terminator.len() > MAX_UNIX_PATH {
            return Err(vm.error::<exc::OSError>("AF_UNIX path too long"));
        }
        Ok(Address::from_parts(&[&(AF_UNIX as u16).to_ne_bytes(), name, terminator]))
    }

    fn parse_internet(vm: &Vm, family: i32, value: Value, caller: &str) -> PyResult<Address> {
        let (family_name, expected_form, max_optional_fields) = match family {
            AF_INET => ("AF_INET", "a pair (host, port)", 0),
            _ => ("AF_INET6", "a tuple (host, port[, flowinfo[, scopeid]])", 2),
        };
        let fields =
            families::unpack_tuple(vm, value, caller, family_name, 2..=2 + max_optional_fields, expected_form)?;
        let (host, port, optional_fields) = (fields[0], fields[1], &fields[2..]);
        let parse_bounded = |number: Option<&Value>, name: &str, max_value: u32| {
            let number = number.map_or(Ok(0), |&number| vm.to_clamped_size(number))?;
            let raise_range_error = || vm.overflow_error(format!("{caller}(): {name} must be 0-{max_value}."));
            u32::try_from(number).ok().filter(|&number| number <= max_value).ok_or_else(raise_range_error)
        };
        let port = parse_bounded(Some(&port), "port", u16::MAX.into())? as u16;
        let (flow_info, scope_id) = (
            parse_bounded(optional_fields.first(), "flowinfo", 0xfffff)?,
            parse_bounded(optional_fields.get(1), "scope_id", u32::MAX)?,
        );
        Ok(Address::from_inet_parts(family, Address::resolve_host(vm, family, host)?.host(), port, flow_info, scope_id))
    }

    /// Converts the address of a socket whose protocol is `protocol` to a Python object.
    pub fn to_object(&self, protocol: i32) -> Value {
        let Some(rest) = self.get_storage().get(2..CAPACITY.min(self.0.len() as usize)) else { return Value::NONE };
        let port = u16::from_be_bytes(self.read_field(2));
        match (self.family(), rest) {
            (AF_INET, _) => (format_host(self.host()), port).into_value(),
            (AF_INET6, _) => {
                let (flow_info, scope_id) =
                    (u32::from_be_bytes(self.read_field(4)), u32::from_ne_bytes(self.read_field(24)));
                (format_host(self.host()), port, flow_info, scope_id).into_value()
            }
            (AF_UNIX, [0, ..]) => Bytes::new(rest).as_value(),
            (AF_UNIX, _) => path::decode(rest.split(|&byte| byte == 0).next().unwrap_or_default()).as_value(),
            (family, _) => {
                families::convert_address(self, protocol).unwrap_or_else(|| (family, Bytes::new(rest)).into_value())
            }
        }
    }
}
