//! The structure of a `PyArg_Parse` format.

use crate::api::support::raise_system_error;
use crate::prelude::*;
use std::borrow::Cow;

pub struct Format<'a> {
    pub units: &'a [u8],
    /// The function's name, which follows `:`.
    name: Option<&'a [u8]>,
    /// The replacement for error messages, which follows `;`.
    message: Option<&'a [u8]>,
}

impl<'a> Format<'a> {
    pub fn new(format: &'a CStr) -> Self {
        let format = format.to_bytes();
        let (units, suffix) =
            format.split_at(format.iter().position(|byte| matches!(byte, b':' | b';')).unwrap_or(format.len()));
        Format { units, name: suffix.strip_prefix(b":"), message: suffix.strip_prefix(b";") }
    }

    pub fn from_name(name: Option<&'a CStr>) -> Self {
        Format { units: &[], name: name.map(CStr::to_bytes), message: None }
    }

    /// Returns `name()`, or `default` if the format has no name.
    pub fn format_name(&self, default: &str) -> String {
        self.name.map_or_else(|| default.to_owned(), |name| format!("{}()", String::from_utf8_lossy(name)))
    }

    pub fn get_message(&self) -> Option<Cow<'a, str>> {
        self.message.map(String::from_utf8_lossy)
    }

    /// Returns the minimum and the maximum number of arguments.
    pub fn count_arguments(&self, vm: &Vm) -> PyResult<(usize, usize)> {
        let (mut units, mut min_count, mut count) = (self.units, None, 0);
        while let [code, rest @ ..] = units {
            if *code == b'|' {
                (units, min_count) = (rest, Some(count));
            } else {
                take_unit(&mut units).ok_or_else(|| raise_system_error(vm, "missing ')' in getargs format"))?;
                count += 1;
            }
        }
        Ok((min_count.unwrap_or(count), count))
    }
}

/// Consumes the unit of one argument, with its modifiers or nested units. Returns `None` if it is incomplete.
#[inline]
pub fn take_unit<'a>(units: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = match units {
        [b'(', ..] => {
            let mut depth = 0;
            1 + units.iter().position(|&byte| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            })?
        }
        [b'e', b's' | b't', b'#', ..] => 3,
        [b'e', _, ..] | [b'O', b'!' | b'&', ..] | [b's' | b'y' | b'z', b'#' | b'*', ..] | [b'w', b'*', ..] => 2,
        _ => 1,
    };
    units.split_off(..len)
}

pub fn iter_units(mut units: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take_unit(&mut units))
}

/// Returns the number of C arguments that `unit` takes, or `None` if it is invalid.
pub fn count_outputs(unit: &[u8]) -> Option<usize> {
    match unit {
        [b'(', nested @ .., b')'] => iter_units(nested).map(count_outputs).sum(),
        [code] => b"bBhHiIlkLKncCfdDpsyzSYUO".contains(code).then_some(1),
        [b'e', code] if !b"st".contains(code) => None,
        [_, b'*'] => Some(1),
        _ => Some(unit.len()),
    }
}

/// Returns whether `unit` stores a borrowed reference, or a pointer into its argument.
pub fn is_borrowing(unit: &[u8]) -> bool {
    match unit {
        [b'(', nested @ .., b')'] => iter_units(nested).any(is_borrowing),
        [_, b'*' | b'&'] => false,
        _ => unit.first().is_some_and(|code| b"SUYOsyz".contains(code)),
    }
}

pub fn get_plural_suffix(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
