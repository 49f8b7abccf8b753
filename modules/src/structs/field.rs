//! Reading and writing the fields of a record.

use super::Error;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{ItemType, f16_from_f64};
use gantry_runtime::types::complex::Complex;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LayoutMode {
    /// Uses the sizes and alignment of C.
    Native,
    Standard {
        is_big_endian: bool,
    },
}

#[derive(Clone, Copy)]
enum Kind {
    Scalar(ItemType),
    Complex(ItemType),
    Bytes,
    /// A length byte, then that many bytes.
    Pascal,
}

/// `count` consecutive fields of one type. Padding is a run whose `count` is 0.
pub struct FieldRun {
    kind: Kind,
    code: u8,
    mode: LayoutMode,
    start: usize,
    size: usize,
    pub count: usize,
}

/// An `f32` NaN's payload is shifted explicitly, since hardware conversion would turn a signaling NaN into a quiet NaN.
const F32_SHIFT: u32 = 29;
const F32_FRACTION: u32 = (1 << 23) - 1;

fn to_f32_bits(number: f64) -> u32 {
    let (bits, payload) = ((number as f32).to_bits(), (number.to_bits() >> F32_SHIFT) as u32 & F32_FRACTION);
    if number.is_nan() && payload != 0 { bits & !F32_FRACTION | payload } else { bits }
}

fn from_f32_bits(bits: u32) -> f64 {
    let number = f64::from(f32::from_bits(bits));
    let without_fraction = number.to_bits() >> 52 << 52;
    if number.is_nan() {
        f64::from_bits(without_fraction | u64::from(bits & F32_FRACTION) << F32_SHIFT)
    } else {
        number
    }
}

impl FieldRun {
    /// Creates the run for the format character `code` with the repeat `count`. It starts at `offset`, rounded up to
    /// its alignment. Returns `None` if `code` is invalid in `mode`.
    pub fn new(code: u8, count: usize, mode: LayoutMode, offset: usize) -> Option<FieldRun> {
        let (kind, size, count) = match (code, mode) {
            (b'x', _) => (Kind::Bytes, count, 0),
            (b's', _) => (Kind::Bytes, count, 1),
            (b'p', _) => (Kind::Pascal, count, 1),
            (b'F', _) => (Kind::Complex(ItemType::F32), 8, count),
            (b'D', _) => (Kind::Complex(ItemType::F64), 16, count),
            (b'l', LayoutMode::Standard { .. }) => (Kind::Scalar(ItemType::I32), 4, count),
            (b'L', LayoutMode::Standard { .. }) => (Kind::Scalar(ItemType::U32), 4, count),
            (b'n' | b'N' | b'P', LayoutMode::Standard { .. }) | (b'u' | b'w', _) => return None,
            _ => ItemType::from_code(code).map(|item| (Kind::Scalar(item), item.size(), count))?,
        };
        let start = match (kind, mode) {
            (Kind::Scalar(item) | Kind::Complex(item), LayoutMode::Native) => offset.next_multiple_of(item.size()),
            _ => offset,
        };
        Some(FieldRun { kind, code, mode, start, size, count })
    }

    pub fn compute_end_offset(&self) -> Option<usize> {
        self.size.checked_mul(if self.code == b'x' { 1 } else { self.count })?.checked_add(self.start)
    }

    #[inline]
    pub fn iter_field_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count).map(|index| self.start + index * self.size..self.start + (index + 1) * self.size)
    }

    #[inline(always)]
    fn is_swapped(&self) -> bool {
        self.mode == LayoutMode::Standard { is_big_endian: cfg!(target_endian = "little") }
    }

    #[inline(always)]
    fn read_scalar(&self, vm: &Vm, item: ItemType, field: &[u8]) -> PyResult {
        let mut swapped = [0; 8];
        let field = match self.is_swapped() {
            true => {
                swapped.iter_mut().zip(field.iter().rev()).for_each(|(target, &byte)| *target = byte);
                &swapped
            }
            false => field,
        };
        match (item, field.first_chunk()) {
            (ItemType::F32, Some(&bits)) => Ok(Value::float(from_f32_bits(u32::from_ne_bytes(bits)))),
            _ => item.load(vm, field),
        }
    }

    #[inline]
    pub fn read(&self, vm: &Vm, field: &[u8]) -> PyResult {
        match (self.kind, field) {
            (Kind::Scalar(item), _) => self.read_scalar(vm, item, field),
            (Kind::Complex(item), _) => {
                let (real, imaginary) = field.split_at(item.size());
                let read_part = |field| vm.to_float(self.read_scalar(vm, item, field)?);
                Ok(Complex::new(read_part(real)?, read_part(imaginary)?).into_value())
            }
            (Kind::Pascal, [length, rest @ ..]) => Ok(rest[..rest.len().min((*length).into())].into_value()),
            (Kind::Bytes | Kind::Pascal, _) => Bytes::try_new(vm, field).map(|bytes| bytes.as_value()),
        }
    }

    fn encode_float(vm: &Vm, item: ItemType, number: f64) -> PyResult<u64> {
        let fits_in_f32 = || (number as f32).is_finite() || !number.is_finite();
        let (bits, code) = match item {
            ItemType::F16 => (f16_from_f64(number).map(u64::from), 'e'),
            ItemType::F32 => (fits_in_f32().then(|| to_f32_bits(number).into()), 'f'),
            _ => (Some(number.to_bits()), 'd'),
        };
        bits.ok_or_else(|| vm.overflow_error(format!("float too large to pack with {code} format")))
    }

    #[inline(always)]
    fn encode_scalar(&self, vm: &Vm, item: ItemType, value: Value) -> PyResult<u64> {
        let raise_struct_error = |message: &str| vm.error::<Error>(message);
        match (item.get_integer_range(), item) {
            (Some(_), _) if !vm.has_index(value) => Err(raise_struct_error("required argument is not an integer")),
            (Some(range), _) => match ItemType::index_to_i128(vm, value)? {
                number if range.contains(&number) || self.code == b'P' && i64::try_from(number).is_ok() => {
                    Ok(number as u64)
                }
                _ if self.code == b'P' => Err(raise_struct_error("int too large to convert")),
                _ => {
                    let (code, (low, high)) = (char::from(self.code), range.into_inner());
                    Err(raise_struct_error(&format!("'{code}' format requires {low} <= number <= {high}")))
                }
            },
            (_, ItemType::Bool) => vm.is_truthy(value).map(u64::from),
            (_, ItemType::Char) => match value.downcast::<Bytes>().map(|bytes| bytes.as_slice()) {
                Some(&[byte]) => Ok(byte.into()),
                _ => Err(raise_struct_error("char format requires a bytes object of length 1")),
            },
            _ => {
                let number = vm.catch_exception::<exc::Exception, _>(vm.to_float(value))?;
                FieldRun::encode_float(
                    vm,
                    item,
                    number.ok_or_else(|| raise_struct_error("required argument is not a float"))?,
                )
            }
        }
    }

    #[inline(always)]
    fn store(&self, item: ItemType, field: &mut [u8], bits: u64) {
        item.store(field, if self.is_swapped() { bits.swap_bytes() >> (64 - item.size() * 8) } else { bits });
    }

    /// Packs `value` into `field`, which must be zero-filled.
    #[inline]
    pub fn write(&self, vm: &Vm, field: &mut [u8], value: Value) -> PyResult<()> {
        match self.kind {
            Kind::Scalar(item) => self.store(item, field, self.encode_scalar(vm, item, value)?),
            Kind::Complex(item) => {
                let number = vm.catch_exception::<exc::Exception, _>(vm.to_complex(value))?;
                let number = number.ok_or_else(|| vm.error::<Error>("required argument is not a complex"))?;
                for (field, part) in field.chunks_mut(item.size()).zip([number.re, number.im]) {
                    let may_overflow = self.mode == LayoutMode::Native && item == ItemType::F32;
                    self.store(
                        item,
                        field,
                        if may_overflow { to_f32_bits(part).into() } else { FieldRun::encode_float(vm, item, part)? },
                    );
                }
            }
            Kind::Bytes | Kind::Pascal => {
                let bytes = value
                    .downcast::<Bytes>()
                    .map(|bytes| bytes.as_slice())
                    .or(value.downcast::<ByteArray>().map(|array| array.as_slice()));
                let format_message = || format!("argument for '{}' must be a bytes object", char::from(self.code));
                let bytes = bytes.ok_or_else(|| vm.error::<Error>(format_message()))?;
                let (length, data) = field.split_at_mut(field.len().min(matches!(self.kind, Kind::Pascal).into()));
                data.iter_mut().zip(bytes).for_each(|(target, &byte)| *target = byte);
                length.fill(bytes.len().min(data.len()).min(255) as u8);
            }
        }
        Ok(())
    }
}
