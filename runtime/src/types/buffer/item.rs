//! The C types of the items in an `array` or a `memoryview`.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ItemType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    F16,
    Bool,
    /// One byte, loaded as `bytes`.
    Char,
    /// Four bytes, loaded as `str`.
    CodePoint,
    /// Any other format, such as a structure. The view has the item size, and cannot load or store an item.
    Opaque,
}

#[inline(always)]
fn read_bytes<const N: usize>(item: &[u8]) -> [u8; N] {
    item.first_chunk().copied().unwrap_or([0; N])
}

impl ItemType {
    pub fn from_discriminant(discriminant: i64) -> Option<ItemType> {
        use ItemType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, F16, Bool, Char, CodePoint, Opaque]
            .into_iter()
            .find(|&item_type| item_type as i64 == discriminant)
    }

    /// Returns the native type for a `type_code` of the `struct` or `array` module.
    pub fn from_code(type_code: u8) -> Option<ItemType> {
        Some(match type_code {
            b'B' => ItemType::U8,
            b'b' => ItemType::I8,
            b'H' => ItemType::U16,
            b'h' => ItemType::I16,
            b'I' => ItemType::U32,
            b'i' => ItemType::I32,
            b'L' | b'Q' | b'N' | b'P' => ItemType::U64,
            b'l' | b'q' | b'n' => ItemType::I64,
            b'e' => ItemType::F16,
            b'f' => ItemType::F32,
            b'd' => ItemType::F64,
            b'?' => ItemType::Bool,
            b'c' => ItemType::Char,
            b'u' | b'w' => ItemType::CodePoint,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            ItemType::U8 | ItemType::I8 | ItemType::Bool | ItemType::Char | ItemType::Opaque => 1,
            ItemType::U16 | ItemType::I16 | ItemType::F16 => 2,
            ItemType::U32 | ItemType::I32 | ItemType::F32 | ItemType::CodePoint => 4,
            ItemType::U64 | ItemType::I64 | ItemType::F64 => 8,
        }
    }

    /// Returns the range of representable values, or `None` if this is not an integer type.
    #[inline(always)]
    pub fn get_integer_range(self) -> Option<std::ops::RangeInclusive<i128>> {
        let bit_count = self.size() * 8;
        match self {
            ItemType::U8 | ItemType::U16 | ItemType::U32 | ItemType::U64 => Some(0..=(1 << bit_count) - 1),
            ItemType::I8 | ItemType::I16 | ItemType::I32 | ItemType::I64 => {
                Some(-(1 << (bit_count - 1))..=(1 << (bit_count - 1)) - 1)
            }
            _ => None,
        }
    }

    /// Converts `value` with `__index__`, for a check against `get_integer_range`. Saturates at the bounds of `i128`.
    #[inline(always)]
    pub fn index_to_i128(vm: &Vm, value: Value) -> PyResult<i128> {
        if let Some(number) = value.as_small_int() {
            return Ok(number.into());
        }
        let number = Int::to_big(vm.to_index(value)?);
        Ok(i128::try_from(&number).unwrap_or(if number < 0.into() { i128::MIN } else { i128::MAX }))
    }

    /// Loads a value from the start of `item`, in native byte order.
    #[inline(always)]
    pub fn load(self, vm: &Vm, item: &[u8]) -> PyResult {
        Ok(match self {
            ItemType::U8 => item[0].into_value(),
            ItemType::I8 => Value::wrapping_int((item[0] as i8).into()),
            ItemType::U16 => u16::from_ne_bytes(read_bytes(item)).into_value(),
            ItemType::I16 => Value::wrapping_int(i16::from_ne_bytes(read_bytes(item)).into()),
            ItemType::U32 => u32::from_ne_bytes(read_bytes(item)).into_value(),
            ItemType::I32 => i32::from_ne_bytes(read_bytes(item)).into_value(),
            ItemType::U64 => u64::from_ne_bytes(read_bytes(item)).into_value(),
            ItemType::I64 => i64::from_ne_bytes(read_bytes(item)).into_value(),
            ItemType::F16 => Value::float(f16_to_f64(u16::from_ne_bytes(read_bytes(item)))),
            ItemType::F32 => Value::float(f32::from_ne_bytes(read_bytes(item)).into()),
            ItemType::F64 => Value::float(f64::from_ne_bytes(read_bytes(item))),
            ItemType::Bool => Value::bool(item[0] != 0),
            ItemType::Char | ItemType::Opaque => Bytes::new(&item[..1]).as_value(),
            ItemType::CodePoint => Str::from_code_point(ItemType::load_code_point(vm, item)?).as_value(),
        })
    }

    pub fn load_code_point(vm: &Vm, item: &[u8]) -> PyResult<CodePoint> {
        let code_point = u32::from_ne_bytes(read_bytes(item));
        CodePoint::from_u32(code_point)
            .ok_or_else(|| vm.value_error(format!("character U+{code_point:x} is not in range [U+0000; U+10ffff]")))
    }

    /// Writes the low `self.size()` bytes of `bits` to the start of `item`, in native byte order.
    #[inline(always)]
    pub fn store(self, item: &mut [u8], bits: u64) {
        match self.size() {
            1 => item[0] = bits as u8,
            2 => item[..2].copy_from_slice(&(bits as u16).to_ne_bytes()),
            4 => item[..4].copy_from_slice(&(bits as u32).to_ne_bytes()),
            _ => item[..8].copy_from_slice(&bits.to_ne_bytes()),
        }
    }
}

const F16_INFINITY: u16 = 0x7c00;
/// The difference between the fraction widths of `f64` and `f16`, in bits.
const F16_FRACTION_SHIFT: u32 = 42;

pub fn f16_to_f64(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), bits & 0x3ff);
    let magnitude = match exponent {
        0x1f => f64::from_bits(f64::INFINITY.to_bits() | u64::from(fraction) << F16_FRACTION_SHIFT),
        0 => f64::from(fraction) * 2f64.powi(-24),
        _ => f64::from(fraction | 0x400) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

/// Converts `number` to half precision, rounding ties to even. Returns `None` if a finite `number` overflows.
pub fn f16_from_f64(number: f64) -> Option<u16> {
    let sign = u16::from(number.is_sign_negative()) << 15;
    if !number.is_finite() {
        let payload = (number.to_bits() >> F16_FRACTION_SHIFT) as u16 & 0x3ff;
        return Some(sign | F16_INFINITY | if number.is_nan() && payload == 0 { 0x200 } else { payload });
    }
    let exponent = ((number.abs().to_bits() >> 52) as i32 - 1023).max(-14);
    // The implicit leading bit, and any carry from rounding, add to the exponent field.
    let bits = ((exponent + 14) << 10) + (number.abs() * 2f64.powi(10 - exponent)).round_ties_even() as i32;
    (bits < F16_INFINITY.into()).then_some(sign | bits as u16)
}
