//! `binascii`: binary-to-ASCII encodings and checksums.

pub mod base64;
mod quoted_printable;

use gantry_runtime::prelude::*;
use gantry_runtime::types::bytes::{read_hex_pairs, to_hex};

#[py_class(module = "binascii", base = exc::ValueError, subclassable)]
pub struct Error;

#[py_class(module = "binascii", base = exc::Exception, subclassable)]
pub struct Incomplete;

/// A bytes-like object or an ASCII string.
struct AsciiBuffer(Buffer);

impl FromValue for AsciiBuffer {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        let bytes = match value.downcast::<Str>() {
            Some(text) if text.is_ascii() => Some(Buffer::from_immutable(value, text.as_bytes())),
            Some(_) => return Err(vm.value_error("string argument should contain only ASCII characters")),
            None => vm.catch_exception::<exc::Exception, _>(Buffer::try_new(vm, value))?.flatten(),
        };
        bytes.map(|bytes| Some(AsciiBuffer(bytes))).ok_or_else(|| {
            vm.type_error(format!("argument should be bytes, buffer or ASCII string, not '{}'", value.type_name()))
        })
    }
}

fn decode_hex_pair(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// Returns the low 32 bits of `value`, an integer of any size.
fn parse_checksum_argument(vm: &Vm, value: Value) -> PyResult<u32> {
    Ok(Int::to_i64(vm.apply_binary_op(BinaryOp::And, vm.to_exact_index(value)?, u32::MAX.into_value())?)
        .unwrap_or_default() as u32)
}

struct Binascii;

#[py_functions]
impl Binascii {
    /// Encodes `data` as two hexadecimal digits per byte, with `sep` between groups of `bytes_per_sep` bytes.
    #[py(alias = "hexlify", signature = (data, sep, bytes_per_sep = 1))]
    fn b2a_hex(vm: &Vm, data: Buffer, sep: Option<Value>, bytes_per_sep: i32) -> PyResult<Gc<Bytes>> {
        Bytes::try_new(vm, to_hex(vm, &data, sep, bytes_per_sep)?.as_bytes())
    }

    /// Decodes the pairs of hexadecimal digits in `hexstr`.
    #[py(alias = "unhexlify")]
    fn a2b_hex(vm: &Vm, hexstr: AsciiBuffer) -> PyResult<Gc<Bytes>> {
        if !hexstr.0.len().is_multiple_of(2) {
            return Err(vm.error::<Error>("Odd-length string"));
        }
        let mut decoded_count = 0;
        let bytes = Bytes::try_write(hexstr.0.len() / 2, |output| decoded_count = read_hex_pairs(output, &hexstr.0));
        let bytes = Some(bytes.ok_or_else(|| vm.memory_error())?).filter(|bytes| bytes.len() == decoded_count);
        bytes.ok_or_else(|| vm.error::<Error>("Non-hexadecimal digit found"))
    }

    /// Returns the CRC-32 of `data`, with `crc` as the initial value.
    #[py(signature = (data, crc = Value::int(0), /))]
    fn crc32(vm: &Vm, data: Buffer, crc: Value) -> PyResult<u32> {
        let mut hasher = crc32fast::Hasher::new_with_initial(parse_checksum_argument(vm, crc)?);
        hasher.update(&data);
        Ok(hasher.finalize())
    }

    /// Returns the 16-bit CRC-CCITT of `data`, with `crc` as the initial value.
    fn crc_hqx(vm: &Vm, data: Buffer, crc: Value) -> PyResult<u16> {
        Ok(data.iter().fold(parse_checksum_argument(vm, crc)? as u16, |crc, &byte| {
            // Eight steps of the polynomial x^16 + x^12 + x^5 + 1 at once.
            let high_byte = crc >> 8 ^ u16::from(byte);
            let high_byte = high_byte ^ high_byte >> 4;
            crc << 8 ^ high_byte << 12 ^ high_byte << 5 ^ high_byte
        }))
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "binascii",
    doc: "Conversions between binary data and ASCII text.",
    functions: &[Binascii::MEMBERS, Binascii::BASE_64, Binascii::QUOTED_PRINTABLE],
    classes: &[Error::class, Incomplete::class],
    init: |_, _| Ok(()),
};
