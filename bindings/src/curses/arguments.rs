//! Conversions of arguments: characters, strings, attributes and optional coordinates.

use super::library::NarrowCell;
use gantry_modules::os::convert_argument;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use std::ffi::{CString, c_int};
use std::ops::RangeInclusive;

pub const CHARACTER_MASK: u32 = 0xff;
pub const COLOR_MASK: u32 = 0xff00;

/// A parameter type: a set of attributes, truncated to the size of `attr_t`.
#[derive(Clone, Copy, Default)]
pub struct Attributes(pub u32);

impl Attributes {
    pub fn get_pair_number(self) -> i16 {
        ((self.0 & COLOR_MASK) >> 8) as i16
    }
}

impl FromValue for Attributes {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(i64::from_value(vm, value)?.map(|bits| Attributes(bits as u32)))
    }
}

/// Returns the character if `value` is a `str`, which must then have length 1.
pub fn get_single_char(vm: &Vm, value: Value) -> PyResult<Option<u32>> {
    match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => Ok(Some(text.code_point_at(0).to_u32())),
        Some(text) => Err(raise_not_character(vm, format!("a str of length {}", text.len()))),
        None => Ok(None),
    }
}

fn raise_not_character(vm: &Vm, actual: String) -> Raised {
    vm.type_error(format!("expect int or bytes or str of length 1, got {actual}"))
}

/// Converts an int, a byte, or a character that is one byte in `encoding`.
pub fn to_narrow_cell(vm: &Vm, value: Value, encoding: &str) -> PyResult<NarrowCell> {
    let number = match get_single_char(vm, value)? {
        Some(code_point @ ..0x80) => Some(code_point.into()),
        Some(_) => match *codecs::encode(vm, vm.str(value)?, encoding, "strict")?.as_slice() {
            [byte] => Some(byte.into()),
            _ => None,
        },
        None if let Some(bytes) = value.downcast::<Bytes>() => match *bytes.as_slice() {
            [byte] => Some(byte.into()),
            _ => return Err(raise_not_character(vm, format!("a bytes of length {}", bytes.len()))),
        },
        None if Int::is_int(value) => {
            Some(Int::to_i64(value).ok_or_else(|| vm.overflow_error("int doesn't fit in long"))?)
        }
        None => return Err(raise_not_character(vm, value.type_name())),
    };
    number.and_then(|number: i64| number.try_into().ok()).ok_or_else(|| vm.overflow_error("byte doesn't fit in chtype"))
}

pub fn to_c_string(vm: &Vm, bytes: &[u8]) -> PyResult<CString> {
    CString::new(bytes).map_err(|_| vm.value_error("embedded null byte"))
}

/// A null-terminated string.
pub enum Text {
    Narrow(CString),
    Wide(Vec<u32>),
}

impl Text {
    pub fn new(vm: &Vm, value: Value) -> PyResult<Text> {
        match (value.downcast::<Str>(), value.downcast::<Bytes>()) {
            (Some(text), _) if text.as_bytes().contains(&0) => Err(vm.value_error("embedded null character")),
            (Some(text), _) => Ok(Text::Wide(text.as_wtf8().code_points().map(CodePoint::to_u32).chain([0]).collect())),
            (_, Some(bytes)) => Ok(Text::Narrow(to_c_string(vm, bytes.as_slice())?)),
            _ => Err(vm.type_error(format!("expect bytes or str, got {}", value.type_name()))),
        }
    }
}

pub fn to_ints<const N: usize>(vm: &Vm, values: &[Value]) -> PyResult<[c_int; N]> {
    let mut numbers = [0; N];
    for (number, &value) in numbers.iter_mut().zip(values) {
        *number = convert_argument(vm, value)?;
    }
    Ok(numbers)
}

/// Converts `number` to a C `short`.
pub fn to_short(vm: &Vm, number: c_int) -> PyResult<i16> {
    let comparison = if number < 0 { "less than minimum" } else { "greater than maximum" };
    number.try_into().map_err(|_| vm.overflow_error(format!("signed short integer is {comparison}")))
}

pub fn raise_argument_count(vm: &Vm, method_name: &str, counts: RangeInclusive<usize>) -> Raised {
    vm.type_error(format!("_curses.window.{method_name} requires {} to {} arguments", counts.start(), counts.end()))
}

/// The arguments of a method with the signature `([y, x,] required...[, optional])`.
pub struct PositionedArguments<const N: usize> {
    pub position: Option<[c_int; 2]>,
    pub required: [Value; N],
    pub optional: Option<Value>,
}

impl<const N: usize> PositionedArguments<N> {
    pub fn parse(vm: &Vm, method_name: &str, values: &[Value]) -> PyResult<Self> {
        let (position, rest) = values.split_at(if values.len() >= N + 2 { 2 } else { 0 });
        let Some((&required, optional @ ([] | [_]))) = rest.split_first_chunk() else {
            return Err(raise_argument_count(vm, method_name, N..=N + 3));
        };
        let position = (!position.is_empty()).then(|| to_ints(vm, position)).transpose()?;
        Ok(PositionedArguments { position, required, optional: optional.first().copied() })
    }

    pub fn get_attributes(&self, vm: &Vm) -> PyResult<Option<Attributes>> {
        self.optional.map(|attributes| convert_argument(vm, attributes)).transpose()
    }
}

/// Parses the arguments of a method with the signature `([y, x])`.
pub fn parse_position(vm: &Vm, method_name: &str, values: &[Value]) -> PyResult<Option<[c_int; 2]>> {
    match values.len() {
        0 => Ok(None),
        2 => to_ints(vm, values).map(Some),
        _ => Err(raise_argument_count(vm, method_name, 0..=2)),
    }
}
