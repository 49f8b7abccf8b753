//! `PyUnicode_FromFormat` and `PyBytes_FromFormat`.

use super::create::PyUnicode_FromWideChar;
use crate::api::support::*;
use crate::link::text::create_bytes;
use crate::prelude::*;
use gantry_runtime::types::codecs::utf::decode_utf_8;
use std::ffi::VaList;

/// A conversion specification.
#[derive(Default)]
struct Specification<'a> {
    is_left_aligned: bool,
    is_zero_padded: bool,
    is_alternate: bool,
    width: usize,
    precision: Option<usize>,
    size_modifier: &'a [u8],
    /// Zero at the end of the format.
    conversion: u8,
}

fn take_while<'a>(format: &mut &'a [u8], predicate: impl Fn(&u8) -> bool) -> &'a [u8] {
    let prefix;
    (prefix, *format) = format.split_at(format.iter().take_while(|byte| predicate(byte)).count());
    prefix
}

fn skip_byte(format: &mut &[u8], byte: u8) -> bool {
    format.strip_prefix(&[byte]).map(|rest| *format = rest).is_some()
}

fn parse_count(vm: &Vm, format: &mut &[u8], arguments: &mut VaList, name: &str) -> PyResult<Option<isize>> {
    if skip_byte(format, b'*') {
        return Ok(Some(arguments.read_int() as isize));
    }
    let digits = String::from_utf8_lossy(take_while(format, u8::is_ascii_digit));
    (!digits.is_empty()).then(|| digits.parse().map_err(|_| vm.value_error(format!("{name} too big")))).transpose()
}

impl<'a> Specification<'a> {
    /// Consumes a specification, starting at its `%`.
    fn parse(vm: &Vm, format: &mut &'a [u8], arguments: &mut VaList) -> PyResult<Self> {
        skip_byte(format, b'%');
        let flags = take_while(format, |byte| b"-0#".contains(byte));
        let width = parse_count(vm, format, arguments, "width")?.unwrap_or(0);
        let precision = if skip_byte(format, b'.') { parse_count(vm, format, arguments, "precision")? } else { None };
        Ok(Specification {
            is_left_aligned: flags.contains(&b'-') || width < 0,
            is_zero_padded: flags.contains(&b'0'),
            is_alternate: flags.contains(&b'#'),
            width: width.unsigned_abs(),
            precision: precision.and_then(|precision| precision.try_into().ok()),
            size_modifier: take_while(format, |byte| b"lztj".contains(byte)),
            conversion: format.split_off_first().copied().unwrap_or(0),
        })
    }

    /// Returns the sign and the digits of the next argument.
    fn read_integer(&self, arguments: &mut VaList) -> (&'static str, String) {
        let number = match (matches!(self.conversion, b'd' | b'i'), self.size_modifier.is_empty()) {
            (true, true) => i128::from(arguments.read_int()),
            (true, false) => arguments.read_long().into(),
            (false, true) => (arguments.read_int() as u32).into(),
            (false, false) => (arguments.read_long() as u64).into(),
        };
        let digits = match self.conversion {
            b'o' => format!("{number:o}"),
            b'x' => format!("{number:x}"),
            b'X' => format!("{number:X}"),
            _ => number.unsigned_abs().to_string(),
        };
        (if number < 0 { "-" } else { "" }, digits)
    }

    fn read_c_string(&self, vm: &Vm, arguments: &mut VaList) -> PyResult<Gc<Str>> {
        let (pointer, limit) = (arguments.read_pointer::<u8>().cast_const(), self.precision.unwrap_or(usize::MAX));
        if self.size_modifier.is_empty() {
            // A character that the precision cuts is dropped.
            let bytes = CArray(pointer).as_terminated(limit);
            return Ok(decode_utf_8(vm, bytes, "replace", bytes.len() < limit)?.0);
        }
        let len = CArray(pointer.cast::<u32>()).as_terminated(limit).len();
        vm.str(import_owned(PyUnicode_FromWideChar(vm, CArray(pointer.cast()), len as isize)?))
    }

    fn format_type_name(&self, vm: &Vm, class: Value) -> PyResult<Gc<Str>> {
        let (module, name) =
            (vm.get_attr(class, name!("__module__"))?, vm.str(vm.get_attr(class, name!("__qualname__"))?)?);
        let module = module.downcast::<Str>().filter(|module| !module.eq_str("builtins") && !module.eq_str("__main__"));
        Ok(module.map_or(name, |module| {
            Str::new(format!("{module}{}{name}", if self.is_alternate { ':' } else { '.' }).as_str())
        }))
    }

    /// Returns the text of a conversion that is truncated to the precision, or `None` if it is invalid.
    fn read_text(&self, vm: &Vm, arguments: &mut VaList) -> PyResult<Option<Gc<Str>>> {
        let to_str = |object: Option<Ptr>| Ok(require_str(vm, object.ok_or_else(|| raise_bad_argument(vm))?)?.to_str());
        match (self.conversion, self.size_modifier) {
            (b's', b"" | b"l") => self.read_c_string(vm, arguments),
            (b'V', b"" | b"l") => match arguments.read_object() {
                None => self.read_c_string(vm, arguments),
                object => {
                    arguments.read_pointer::<u8>();
                    to_str(object)
                }
            },
            (b'U', b"") => to_str(arguments.read_object()),
            (b'S' | b'R' | b'A' | b'T' | b'N', b"") => match (self.conversion, arguments.read_object()) {
                (_, None) => Ok(Str::new("<NULL>")),
                (b'S', Some(object)) => vm.str(import(object)),
                (b'R', Some(object)) => vm.repr(import(object)),
                (b'A', Some(object)) => vm.format_ascii_repr(import(object)),
                (b'T', Some(object)) => self.format_type_name(vm, import(object.get_type().as_object())),
                (_, Some(object)) if import(object).is::<Class>() => self.format_type_name(vm, import(object)),
                _ => Err(vm.type_error("%N argument must be a type")),
            },
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn write_padded(&self, output: &mut Wtf8Buf, text: &Wtf8, limit: usize) {
        let characters = || text.code_points().take(limit);
        let padding = " ".repeat(self.width.saturating_sub(characters().count()));
        output.push_str(if self.is_left_aligned { "" } else { &padding });
        characters().for_each(|character| output.push(character));
        output.push_str(if self.is_left_aligned { &padding } else { "" });
    }

    /// Writes the next argument. Returns false if the specification is invalid.
    fn write(&self, vm: &Vm, output: &mut Wtf8Buf, arguments: &mut VaList) -> PyResult<bool> {
        let is_plain = self.width == 0 && self.precision.is_none() && self.size_modifier.is_empty();
        match self.conversion {
            b'c' if is_plain => {
                let raise_overflow = || vm.error::<exc::OverflowError>("character argument not in range(0x110000)");
                output.push(CodePoint::from_u32(arguments.read_int() as u32).ok_or_else(raise_overflow)?);
            }
            b'p' if is_plain => output.push_str(&format!("{:#x}", arguments.read_long())),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let (sign, digits) = self.read_integer(arguments);
                let padded_len = if self.is_zero_padded && !self.is_left_aligned {
                    self.width.saturating_sub(sign.len())
                } else {
                    0
                };
                let zeros = "0".repeat(padded_len.max(self.precision.unwrap_or(0)).saturating_sub(digits.len()));
                self.write_padded(output, format!("{sign}{zeros}{digits}").as_str().as_ref(), usize::MAX);
            }
            _ => {
                let Some(text) = self.read_text(vm, arguments)? else { return Ok(false) };
                self.write_padded(output, text.as_wtf8(), self.precision.unwrap_or(usize::MAX));
            }
        }
        Ok(true)
    }
}

pub fn format_text(vm: &Vm, format: &CStr, arguments: &mut VaList) -> PyResult<Gc<Str>> {
    let (mut format, mut output) = (format.to_bytes(), Wtf8Buf::new());
    loop {
        output.push_str(&String::from_utf8_lossy(take_while(&mut format, |&byte| byte != b'%' && byte.is_ascii())));
        match format {
            [] => return Str::try_new(vm, &output),
            [b'%', b'%', rest @ ..] => {
                output.push_str("%");
                format = rest;
            }
            remainder @ [b'%', ..] => {
                if !Specification::parse(vm, &mut format, arguments)?.write(vm, &mut output, arguments)? {
                    return Err(raise_system_error(
                        vm,
                        format!("invalid format string: {}", String::from_utf8_lossy(remainder)),
                    ));
                }
            }
            [byte, ..] => {
                let expectation = "PyUnicode_FromFormatV() expects an ASCII-encoded format string";
                return Err(vm.value_error(format!("{expectation}, got a non-ASCII byte: {byte:#04x}")));
            }
        }
    }
}

#[c_api(variadic)]
fn PyUnicode_FromFormat(vm: &Vm, format: &CStr, arguments: &mut VaList) -> PyResult<Owned> {
    create_str(vm, format_text(vm, format, arguments)?.as_wtf8())
}

#[c_api]
fn PyUnicode_FromFormatV(vm: &Vm, format: &CStr, mut arguments: VaList) -> PyResult<Owned> {
    PyUnicode_FromFormat(vm, format, &mut arguments)
}

#[c_api(variadic)]
fn PyBytes_FromFormat(vm: &Vm, format: &CStr, arguments: &mut VaList) -> PyResult<Owned> {
    let (mut format, mut output) = (format.to_bytes(), Vec::new());
    loop {
        output.extend(take_while(&mut format, |&byte| byte != b'%'));
        let remainder = format;
        let specification = Specification::parse(vm, &mut format, arguments)?;
        match specification.conversion {
            b'%' => output.push(b'%'),
            b'c' => output.push(u8::try_from(arguments.read_int()).map_err(|_| {
                vm.error::<exc::OverflowError>("PyBytes_FromFormatV(): %c format expects an integer in range [0; 255]")
            })?),
            b'd' | b'i' | b'u' | b'x' => {
                let (sign, digits) = specification.read_integer(arguments);
                output.extend(sign.bytes().chain(digits.bytes()));
            }
            b'p' => output.extend(format!("{:#x}", arguments.read_long()).bytes()),
            b's' => {
                let limit = specification.precision.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
                output.extend(CArray(arguments.read_pointer::<u8>()).as_terminated(limit));
            }
            // The rest of the format is copied after an unknown conversion.
            _ => return create_bytes(vm, &[&output, remainder].concat()),
        }
    }
}

#[c_api]
fn PyBytes_FromFormatV(vm: &Vm, format: &CStr, mut arguments: VaList) -> PyResult<Owned> {
    PyBytes_FromFormat(vm, format, &mut arguments)
}
