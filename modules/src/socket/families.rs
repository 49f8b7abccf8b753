//! The addresses of Linux's own families. Each is built and read at the field offsets of the kernel's `sockaddr_*`.

use super::address::Address;
use super::interfaces;
use crate::os;
use crate::os::path::{self, EncodedPath};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use libc::{AF_ALG, AF_BLUETOOTH, AF_CAN, AF_NETLINK, AF_PACKET, AF_TIPC, AF_VSOCK, CAN_ISOTP, CAN_J1939};
use std::ops::RangeInclusive;

pub const AF_QIPCRTR: i32 = 42;

const TIPC_ADDR_NAMESEQ: u8 = 1;
const TIPC_ADDR_NAME: u8 = 2;
const TIPC_ADDR_ID: u8 = 3;
const TIPC_CLUSTER_SCOPE: u8 = 2;

/// The Bluetooth protocols.
pub mod bluetooth {
    pub const L2CAP: i32 = 0;
    pub const HCI: i32 = 1;
    pub const SCO: i32 = 2;
    pub const RFCOMM: i32 = 3;
}

/// Returns the items of the address `value`. Raises TypeError unless it is a tuple with a length in `lengths`.
pub fn unpack_tuple(
    vm: &Vm,
    value: Value,
    caller: &str,
    family_name: &str,
    lengths: RangeInclusive<usize>,
    expected_form: &str,
) -> PyResult<&'static [Value]> {
    match value.downcast::<Tuple>() {
        Some(tuple) if lengths.contains(&tuple.len()) => Ok(tuple.as_slice()),
        Some(_) => Err(vm.type_error(format!("{family_name} address must be {expected_form}"))),
        None => {
            Err(vm.type_error(format!("{caller}(): {family_name} address must be tuple, not {}", value.type_name())))
        }
    }
}

/// The items of an address tuple.
struct Fields<'a> {
    vm: &'a Vm,
    items: &'a [Value],
}

impl Fields<'_> {
    /// Returns the low `N` bytes of the integer at `index`, in native byte order. An omitted item is 0.
    fn pack_integer<const N: usize>(&self, index: usize) -> PyResult<[u8; N]> {
        const { assert!(cfg!(target_endian = "little")) };
        let number = self.vm.to_index(self.items.get(index).copied().unwrap_or(Value::int(0)))?;
        let bits = Int::to_i64(number).map_or_else(|| os::convert_argument(self.vm, number), |bits| Ok(bits as u64))?;
        Ok(std::array::from_fn(|index| bits.to_le_bytes()[index]))
    }

    /// Returns the index of the interface that the first item names. An empty name, which means any interface, is 0.
    fn pack_interface(&self) -> PyResult<[u8; 4]> {
        let name = EncodedPath::new(self.vm, self.items[0])?.0;
        Ok(if name.is_empty() { 0 } else { interfaces::find_index(self.vm, &name)? }.to_ne_bytes())
    }

    /// Returns the string at `index`, padded with at least one null byte.
    fn pack_string<const N: usize>(&self, index: usize, description: &str) -> PyResult<[u8; N]> {
        let text = path::to_c_string(self.vm, os::convert_argument(self.vm, self.items[index])?)?;
        match text.as_bytes() {
            text if text.len() < N => Ok(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))),
            _ => Err(self.vm.value_error(format!("{description} too long."))),
        }
    }

    /// Parses the first item, such as `12:23:34:45:56:67`. The kernel stores the bytes in reverse order.
    fn pack_bluetooth_device(&self) -> PyResult<[u8; 6]> {
        let text = String::from_utf8_lossy(path::to_bytes(self.vm, self.items[0])?);
        let bytes: Option<Vec<_>> = text.rsplit(':').map(|part| u8::from_str_radix(part, 16).ok()).collect();
        bytes
            .and_then(|bytes| bytes.try_into().ok())
            .ok_or_else(|| self.vm.error::<exc::OSError>("bad bluetooth address"))
    }
}

fn pack_packet(fields: Fields, caller: &str) -> PyResult<Vec<u8>> {
    let Fields { vm, items } = fields;
    let protocol = u16::try_from(vm.to_clamped_size(items[1])?)
        .map_err(|_| vm.overflow_error(format!("{caller}(): proto must be 0-65535.")))?;
    let mut hardware_address =
        items.get(4).map_or(Ok(Vec::new()), |&item| Buffer::new(vm, item).map(|buffer| buffer.to_vec()))?;
    let length = hardware_address.len();
    if length > 8 {
        return Err(vm.value_error("Hardware address must be 8 bytes or less"));
    }
    hardware_address.resize(8, 0);
    let (packet_type, hardware_type) = (fields.pack_integer::<1>(2)?, fields.pack_integer::<2>(3)?);
    Ok([
        &protocol.to_be_bytes()[..],
        &fields.pack_interface()?,
        &hardware_type,
        &packet_type,
        &[length as u8],
        &hardware_address,
    ]
    .concat())
}

fn pack_tipc(fields: Fields) -> PyResult<Vec<u8>> {
    let [kind] = fields.pack_integer(0)?;
    let [scope] = if fields.items.len() > 4 { fields.pack_integer(4)? } else { [TIPC_CLUSTER_SCOPE] };
    let [first, second, third] = [fields.pack_integer::<4>(1)?, fields.pack_integer(2)?, fields.pack_integer(3)?];
    let words = match kind {
        TIPC_ADDR_NAMESEQ => [first, second, third],
        TIPC_ADDR_NAME => [first, second, [0; 4]],
        TIPC_ADDR_ID => [second, first, [0; 4]],
        _ => return Err(fields.vm.type_error("Invalid address type")),
    };
    Ok([&[kind, scope], words.as_flattened()].concat())
}

/// Converts `value` to an address of `family`. `caller` is the method's name, for error messages.
pub fn parse_address(vm: &Vm, family: i32, protocol: i32, value: Value, caller: &str) -> PyResult<Address> {
    let unpack = |family_name, lengths, expected_form| {
        unpack_tuple(vm, value, caller, family_name, lengths, expected_form).map(|items| Fields { vm, items })
    };
    let single_field = Fields { vm, items: &[value] };
    let raise_unknown_protocol = |name| vm.error::<exc::OSError>(format!("{caller}(): {name} protocol"));
    // The bytes after the family field. A pair of zeros is padding.
    let body = match (family, protocol) {
        (AF_NETLINK, _) => {
            let fields = unpack("AF_NETLINK", 2..=2, "a pair (pid, groups)")?;
            [&[0; 2][..], &fields.pack_integer::<4>(0)?, &fields.pack_integer::<4>(1)?].concat()
        }
        (AF_QIPCRTR, _) => {
            let fields = unpack("AF_QIPCRTR", 2..=2, "a pair (node, port)")?;
            [&[0; 2][..], &fields.pack_integer::<4>(0)?, &fields.pack_integer::<4>(1)?].concat()
        }
        (AF_VSOCK, _) => {
            let fields = unpack("AF_VSOCK", 2..=2, "a pair (cid, port)")?;
            [&[0; 2][..], &fields.pack_integer::<4>(1)?, &fields.pack_integer::<4>(0)?, &[0; 4]].concat()
        }
        (AF_PACKET, _) => pack_packet(unpack("AF_PACKET", 2..=5, "a tuple of two to five elements")?, caller)?,
        (AF_TIPC, _) => pack_tipc(unpack("AF_TIPC", 4..=5, "a tuple (addr_type, v1, v2, v3[, scope])")?)?,
        (AF_ALG, _) => {
            let fields = unpack("AF_ALG", 2..=4, "a tuple (type, name[, feat[, mask]])")?;
            let (kind, name) =
                (fields.pack_string::<14>(0, "AF_ALG type")?, fields.pack_string::<64>(1, "AF_ALG name")?);
            [&kind[..], &fields.pack_integer::<4>(2)?, &fields.pack_integer::<4>(3)?, &name].concat()
        }
        (AF_CAN, libc::CAN_RAW | libc::CAN_BCM) => {
            [&[0; 2][..], &unpack("AF_CAN", 1..=1, "a tuple (interface, )")?.pack_interface()?, &[0; 16]].concat()
        }
        (AF_CAN, CAN_ISOTP) => {
            let fields = unpack("AF_CAN", 3..=3, "a tuple (interface, rx_addr, tx_addr)")?;
            [
                &[0; 2][..],
                &fields.pack_interface()?,
                &fields.pack_integer::<4>(1)?,
                &fields.pack_integer::<4>(2)?,
                &[0; 8],
            ]
            .concat()
        }
        (AF_CAN, CAN_J1939) => {
            let fields = unpack("AF_CAN", 4..=4, "a tuple (interface, name, pgn, addr)")?;
            let (name, group) = (fields.pack_integer::<8>(1)?, fields.pack_integer::<4>(2)?);
            [&[0; 2][..], &fields.pack_interface()?, &name, &group, &fields.pack_integer::<1>(3)?, &[0; 3]].concat()
        }
        (AF_CAN, _) => return Err(raise_unknown_protocol("unsupported CAN")),
        (AF_BLUETOOTH, bluetooth::L2CAP) => {
            let fields = unpack("AF_BLUETOOTH", 2..=4, "a tuple (bdaddr, psm[, cid[, bdaddr_type]])")?;
            let (service, channel) = (fields.pack_integer::<2>(1)?, fields.pack_integer::<2>(2)?);
            [&service[..], &fields.pack_bluetooth_device()?, &channel, &fields.pack_integer::<1>(3)?, &[0]].concat()
        }
        (AF_BLUETOOTH, bluetooth::RFCOMM) => {
            let fields = unpack("AF_BLUETOOTH", 2..=2, "a pair (bdaddr, channel)")?;
            [&fields.pack_bluetooth_device()?[..], &fields.pack_integer::<1>(1)?, &[0]].concat()
        }
        (AF_BLUETOOTH, bluetooth::HCI) => {
            let fields = if vm.has_index(value) {
                single_field
            } else {
                unpack("AF_BLUETOOTH", 1..=2, "a tuple (device_id[, channel])")?
            };
            [fields.pack_integer::<2>(0)?, fields.pack_integer(1)?].concat()
        }
        (AF_BLUETOOTH, bluetooth::SCO) => single_field.pack_bluetooth_device()?.to_vec(),
        (AF_BLUETOOTH, _) => return Err(raise_unknown_protocol("unknown Bluetooth")),
        _ => return Err(vm.error::<exc::OSError>(format!("{caller}(): bad family"))),
    };
    Ok(Address::from_parts(&[&(family as u16).to_ne_bytes(), &body]))
}

/// Converts `address` to a Python object. Returns `None` if its family or `protocol` is unknown.
pub fn convert_address(address: &Address, protocol: i32) -> Option<Value> {
    let bytes = address.get_storage();
    let read_u16 = |offset| u16::from_ne_bytes(address.read_field(offset));
    let read_u32 = |offset| u32::from_ne_bytes(address.read_field(offset));
    let read_string =
        |range: std::ops::Range<usize>| path::decode(bytes[range].split(|&byte| byte == 0).next().unwrap_or_default());
    let read_interface = || interfaces::find_name(read_u32(4)).unwrap_or_else(|_| Str::empty());
    let read_device = |offset| {
        address.read_field::<6>(offset).iter().rev().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    };
    Some(match (address.family(), protocol) {
        (AF_NETLINK | AF_QIPCRTR, _) => (read_u32(4), read_u32(8)).into_value(),
        (AF_VSOCK, _) => (read_u32(8), read_u32(4)).into_value(),
        (AF_PACKET, _) => {
            let hardware_address = Bytes::new(&bytes[12..bytes.len().min(12 + usize::from(bytes[11]))]);
            (read_interface(), u16::from_be(read_u16(2)), bytes[10], read_u16(8), hardware_address).into_value()
        }
        (AF_TIPC, _) => {
            let [first, second, third] = match bytes[2] {
                TIPC_ADDR_NAMESEQ => [read_u32(4), read_u32(8), read_u32(12)],
                TIPC_ADDR_NAME => [read_u32(4), read_u32(8), read_u32(8)],
                TIPC_ADDR_ID => [read_u32(8), read_u32(4), 0],
                _ => return None,
            };
            (bytes[2], first, second, third, bytes[3]).into_value()
        }
        (AF_ALG, _) => (read_string(2..16), read_string(24..88), read_u32(16), read_u32(20)).into_value(),
        (AF_CAN, CAN_ISOTP) => (read_interface(), read_u32(8), read_u32(12)).into_value(),
        (AF_CAN, CAN_J1939) => {
            (read_interface(), u64::from_ne_bytes(address.read_field(8)), read_u32(16), bytes[20]).into_value()
        }
        (AF_CAN, _) => (read_interface(),).into_value(),
        (AF_BLUETOOTH, bluetooth::L2CAP) => match (read_device(4), read_u16(2), read_u16(10), bytes[12]) {
            (device, service, 0, 0) => (device, service).into_value(),
            (device, service, channel, 0) => (device, service, channel).into_value(),
            fields => fields.into_value(),
        },
        (AF_BLUETOOTH, bluetooth::RFCOMM) => (read_device(2), bytes[8]).into_value(),
        (AF_BLUETOOTH, bluetooth::HCI) if read_u16(4) == 0 => read_u16(2).into_value(),
        (AF_BLUETOOTH, bluetooth::HCI) => (read_u16(2), read_u16(4)).into_value(),
        (AF_BLUETOOTH, bluetooth::SCO) => read_device(2).into_value(),
        _ => return None,
    })
}
