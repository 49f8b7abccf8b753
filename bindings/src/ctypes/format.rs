//! The `_type_` codes of the simple types, and the conversions between their bytes and Python values.

use super::abi::Scalar;
use super::memory::{Address, RawValue, WIDE_CHAR_SIZE, decode_wide_string, encode_wide_string, truncate_int};
use super::{long_double, python_api};
use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex64;

pub const TYPE_CODES: &str = "cbBhHiIlLdDFGfuzZqQPOv?g";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub code: u8,
    pub scalar: Scalar,
    /// Whether the byte order is the opposite of the machine's.
    pub is_swapped: bool,
}

/// The bytes of a converted value, and the object that they point into.
pub type EncodedValue = (RawValue, Option<Value>);

impl Format {
    pub const INT: Format = Format { code: b'i', scalar: Scalar::I32, is_swapped: false };
    pub const CHAR_POINTER: Format = Format { code: b'z', scalar: Scalar::Pointer, is_swapped: false };
    pub const WIDE_CHAR_POINTER: Format = Format { code: b'Z', ..Format::CHAR_POINTER };
    pub const VOID_POINTER: Format = Format { code: b'P', ..Format::CHAR_POINTER };

    pub fn from_code(code: u8) -> Option<Format> {
        let scalar = match code {
            b'b' | b'c' => Scalar::I8,
            b'B' | b'?' => Scalar::U8,
            b'h' | b'v' => Scalar::I16,
            b'H' => Scalar::U16,
            b'i' | b'u' => Scalar::I32,
            b'I' => Scalar::U32,
            b'l' | b'q' => Scalar::I64,
            b'L' | b'Q' => Scalar::U64,
            b'z' | b'Z' | b'P' | b'O' => Scalar::Pointer,
            b'f' => Scalar::F32,
            b'd' => Scalar::F64,
            b'g' => Scalar::LongDouble,
            b'F' => Scalar::ComplexF32,
            b'D' => Scalar::ComplexF64,
            b'G' => Scalar::ComplexLongDouble,
            _ => return None,
        };
        Some(Format { code, scalar, is_swapped: false })
    }

    #[inline]
    pub fn size(self) -> usize {
        self.scalar.size()
    }

    pub fn has_swapped_form(self) -> bool {
        b"bBhHiIlLqQfdFD?".contains(&self.code)
    }

    pub fn allows_bit_field(self) -> bool {
        self.scalar.is_integer() && !b"cu".contains(&self.code)
    }

    /// Returns the PEP 3118 format, whose codes have standard sizes.
    pub fn get_buffer_format(self) -> String {
        let code = match self.code {
            b'l' => 'q',
            b'L' => 'Q',
            code => code.into(),
        };
        format!("{}{code}", if self.is_swapped { '>' } else { '<' })
    }

    /// Converts between this format's byte order and the machine's.
    #[inline]
    fn reorder_bytes(self, mut value: RawValue) -> RawValue {
        if self.is_swapped {
            value.0[..self.size()].chunks_mut(self.scalar.get_component().size()).for_each(<[u8]>::reverse);
        }
        value
    }

    #[inline]
    pub fn load(self, vm: &Vm, address: Address) -> PyResult {
        self.decode_native(vm, self.reorder_bytes(address.read_value(self.size())))
    }

    /// Stores `value` at `address`, and returns the object that must stay alive as long as it is stored there.
    #[inline]
    pub fn store(self, vm: &Vm, address: Address, value: Value) -> PyResult<Option<Value>> {
        let (raw_value, referent) = self.encode(vm, value)?;
        address.write_bytes(&raw_value.0[..self.size()]);
        Ok(referent)
    }

    pub fn load_bits(self, vm: &Vm, address: Address, bit_offset: u32, bit_count: u32) -> PyResult {
        let word = self.reorder_bytes(address.read_value(self.size())).to_word();
        self.decode_native(vm, RawValue::from_word(self.scalar.extend_bits(word >> bit_offset, bit_count)))
    }

    pub fn store_bits(self, vm: &Vm, address: Address, bit_offset: u32, bit_count: u32, value: Value) -> PyResult<()> {
        let bits = self.encode_native(vm, value)?.0.to_word() << bit_offset;
        let mask = u64::MAX >> (u64::BITS - bit_count) << bit_offset;
        let word = self.reorder_bytes(address.read_value(self.size())).to_word() & !mask | bits & mask;
        address.write_bytes(&self.reorder_bytes(RawValue::from_word(word)).0[..self.size()]);
        Ok(())
    }

    #[inline]
    pub fn encode(self, vm: &Vm, value: Value) -> PyResult<EncodedValue> {
        self.encode_native(vm, value).map(|(raw_value, referent)| (self.reorder_bytes(raw_value), referent))
    }

    /// Converts `value`, which is in the machine's byte order.
    #[inline]
    pub fn decode_native(self, vm: &Vm, value: RawValue) -> PyResult {
        let (address, component) = (value.to_address(), self.scalar.get_component());
        let get_integer = || self.scalar.extend_bits(value.to_word(), self.size() as u32 * 8);
        Ok(match self.code {
            b'b' | b'h' | b'i' | b'l' | b'q' => Value::int(get_integer() as i64),
            b'B' | b'H' | b'I' | b'L' | b'Q' => get_integer().into_value(),
            b'?' | b'v' => Value::bool(get_integer() != 0),
            b'f' | b'd' | b'g' => Value::float(decode_float(component, &value, 0)),
            b'c' => Bytes::new(&value.0[..1]).as_value(),
            b'u' => decode_wide_string(vm, &value.0[..WIDE_CHAR_SIZE])?.as_value(),
            b'O' if address.is_null() => return Err(vm.value_error("PyObject is NULL")),
            b'O' => python_api::from_object_pointer(address),
            b'P' | b'z' | b'Z' if address.is_null() => Value::NONE,
            b'P' => address.into_value(),
            b'z' => Bytes::try_new(vm, address.get_c_string())?.as_value(),
            b'Z' => {
                let char_count = address.count_chars(WIDE_CHAR_SIZE, usize::MAX);
                decode_wide_string(vm, address.get_bytes(char_count * WIDE_CHAR_SIZE))?.as_value()
            }
            _ => Complex64::new(decode_float(component, &value, 0), decode_float(component, &value, component.size()))
                .into_value(),
        })
    }

    /// Converts `value` to the machine's byte order. An integer is extended to 64 bits.
    #[inline]
    pub fn encode_native(self, vm: &Vm, value: Value) -> PyResult<EncodedValue> {
        let word = match self.code {
            b'?' => vm.is_truthy(value)?.into(),
            b'v' => u64::from(vm.is_truthy(value)?).wrapping_neg(),
            b'c' => encode_char(vm, value)?.into(),
            b'u' => encode_wide_char(vm, value)?.into(),
            b'f' | b'd' | b'g' => return Ok((encode_floats(self.scalar, &[vm.to_float(value)?]), None)),
            b'F' | b'D' | b'G' => {
                let number = vm.to_complex(value)?;
                return Ok((encode_floats(self.scalar.get_component(), &[number.re, number.im]), None));
            }
            b'O' => {
                let (pointer, owner) = python_api::to_object_pointer(vm, value)?;
                return Ok((RawValue::from_address(pointer), Some(owner)));
            }
            b'z' | b'Z' | b'P' => return self.encode_pointer(vm, value),
            _ => truncate_int(vm.to_index(value)?),
        };
        Ok((RawValue::from_word(self.scalar.extend_bits(word, self.size() as u32 * 8)), None))
    }

    fn encode_pointer(self, vm: &Vm, value: Value) -> PyResult<EncodedValue> {
        if let Some(address) = if value.is_none() { Some(Address::NULL) } else { Address::from_int(value) } {
            return Ok((RawValue::from_address(address), None));
        }
        let raise_type_error = |expected: &str| {
            vm.type_error(format!("{expected} or integer address expected instead of {} instance", value.type_name()))
        };
        let bytes = match self.code {
            b'z' => value.downcast::<Bytes>().ok_or_else(|| raise_type_error("bytes"))?,
            b'Z' => encode_wide_string(vm, value.downcast().ok_or_else(|| raise_type_error("unicode string"))?)?,
            _ => return Err(vm.type_error("cannot be converted to pointer")),
        };
        Ok((RawValue::from_address(Address::from_ptr(bytes.as_c_string())), Some(bytes.as_value())))
    }
}

#[inline]
fn decode_float(scalar: Scalar, value: &RawValue, offset: usize) -> f64 {
    match scalar {
        Scalar::F32 => f32::from_ne_bytes(value.get_chunk(offset)).into(),
        Scalar::F64 => f64::from_ne_bytes(value.get_chunk(offset)),
        _ => long_double::decode(value.get_chunk(offset)),
    }
}

#[inline]
fn encode_floats(scalar: Scalar, numbers: &[f64]) -> RawValue {
    let mut value = RawValue::default();
    for (target, &number) in value.0.chunks_exact_mut(scalar.size()).zip(numbers) {
        match scalar {
            Scalar::F32 => target.copy_from_slice(&(number as f32).to_ne_bytes()),
            Scalar::F64 => target.copy_from_slice(&number.to_ne_bytes()),
            _ => target.copy_from_slice(&long_double::encode(number)),
        }
    }
    value
}

fn encode_char(vm: &Vm, value: Value) -> PyResult<u8> {
    if Int::is_int(value) {
        let byte = Int::to_i64(value).and_then(|number| u8::try_from(number).ok());
        return byte.ok_or_else(|| vm.type_error("integer not in range(256)"));
    }
    let bytes = value.downcast::<Bytes>().map(|bytes| ("bytes", bytes.as_slice()));
    let actual = match bytes.or_else(|| Some(("bytearray", value.downcast::<ByteArray>()?.as_slice()))) {
        Some((_, &[byte])) => return Ok(byte),
        Some((type_name, bytes)) => format!("{type_name} of length {}", bytes.len()),
        None => value.class().get_full_name(),
    };
    Err(vm.type_error(format!("one character bytes, bytearray, or an integer in range(256) expected, not {actual}")))
}

fn encode_wide_char(vm: &Vm, value: Value) -> PyResult<u32> {
    let actual = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.code_point_at(0).to_u32()),
        Some(text) => format!("a string of length {}", text.len()),
        None => format!("instance of {}", value.class().get_full_name()),
    };
    Err(vm.type_error(format!("a unicode character expected, not {actual}")))
}
