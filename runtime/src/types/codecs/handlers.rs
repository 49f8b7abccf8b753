//! The standard error handlers: the fast paths that codecs call directly, and the Python functions of an exception.

use super::utf::ByteOrder;
use crate::format::OutputBuffer;
use crate::prelude::*;
use crate::types::str::{decode_char_at, write_escape};
use std::fmt::Write;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StandardHandler {
    Ignore,
    Replace,
    BackslashReplace,
    XmlCharRefReplace,
    NameReplace,
    SurrogateEscape,
    SurrogatePass,
}

pub(super) enum Replacement {
    Text(Wtf8Buf),
    Bytes(Vec<u8>),
}

/// Returns the byte that `surrogateescape` encoded as `character`, if any.
pub(super) fn get_escaped_byte(character: CodePoint) -> Option<u8> {
    matches!(character.to_u32(), 0xdc80..=0xdcff).then_some(character.to_u32() as u8)
}

/// Returns the size in bytes of a surrogate in `encoding`, and the byte order unless `encoding` is UTF-8.
fn get_surrogate_format(encoding: &str) -> Option<(usize, Option<ByteOrder>)> {
    Some(match encoding.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "cp65001" => (3, None),
        "utf16" => (2, Some(ByteOrder::NATIVE)),
        "utf16le" => (2, Some(ByteOrder::Little)),
        "utf16be" => (2, Some(ByteOrder::Big)),
        "utf32" => (4, Some(ByteOrder::NATIVE)),
        "utf32le" => (4, Some(ByteOrder::Little)),
        "utf32be" => (4, Some(ByteOrder::Big)),
        _ => return None,
    })
}

fn is_surrogate(character: &CodePoint) -> bool {
    character.to_char().is_none()
}

impl StandardHandler {
    pub fn from_name(errors: &str) -> Option<StandardHandler> {
        Some(match errors {
            "ignore" => StandardHandler::Ignore,
            "replace" => StandardHandler::Replace,
            "backslashreplace" => StandardHandler::BackslashReplace,
            "xmlcharrefreplace" => StandardHandler::XmlCharRefReplace,
            "namereplace" => StandardHandler::NameReplace,
            "surrogateescape" => StandardHandler::SurrogateEscape,
            "surrogatepass" => StandardHandler::SurrogatePass,
            _ => return None,
        })
    }

    /// Appends the replacement for `input[range]` to `output`, and returns the position at which to resume. Returns
    /// `None` if this handler does not apply.
    pub(super) fn decode(
        self,
        input: &[u8],
        range: Range<usize>,
        encoding: &str,
        output: &mut OutputBuffer,
    ) -> Option<usize> {
        let invalid_bytes = input.get(range.clone()).unwrap_or_default();
        match self {
            StandardHandler::Ignore => {}
            StandardHandler::Replace => output.push_char(char::REPLACEMENT_CHARACTER),
            StandardHandler::BackslashReplace => {
                invalid_bytes.iter().for_each(|&byte| write_escape(output, byte.into()))
            }
            StandardHandler::SurrogateEscape => {
                let count = invalid_bytes.iter().take(4).take_while(|byte| !byte.is_ascii()).count();
                output.extend(invalid_bytes[..count].iter().map(|&byte| CodePoint::from(0xdc00 + u16::from(byte))));
                return (count > 0).then_some(range.start + count);
            }
            StandardHandler::SurrogatePass => {
                let (byte_count, byte_order) = get_surrogate_format(encoding)?;
                let bytes = input.get(range.start..range.start + byte_count)?;
                let character = match byte_order {
                    Some(byte_order) => CodePoint::from_u32(byte_order.read_code_unit(bytes)),
                    None => matches!(bytes, [0xed, 0xa0..0xc0, 0x80..0xc0]).then(|| decode_char_at(bytes, 0).0),
                };
                output.push_char(character.filter(is_surrogate)?);
                return Some(range.start + byte_count);
            }
            StandardHandler::XmlCharRefReplace | StandardHandler::NameReplace => return None,
        }
        Some(range.end)
    }

    /// Returns the replacement for the unencodable characters in `range`, or `None` if this handler does not apply.
    pub(super) fn encode(self, text: Gc<Str>, range: Range<usize>, encoding: &str) -> Option<Replacement> {
        let characters = text.as_wtf8()[text.get_byte_offset(range.start)..].code_points().take(range.len());
        let mut output = Wtf8Buf::new();
        match self {
            StandardHandler::Ignore => {}
            StandardHandler::Replace => characters.for_each(|_| output.push_char('?')),
            StandardHandler::BackslashReplace => characters.for_each(|character| write_escape(&mut output, character)),
            StandardHandler::XmlCharRefReplace => {
                characters.for_each(|character| _ = write!(output, "&#{};", character.to_u32()))
            }
            StandardHandler::NameReplace => {
                characters.for_each(|character| match crate::unicode::get_character_name(character) {
                    Some(name) => _ = write!(output, "\\N{{{name}}}"),
                    None => write_escape(&mut output, character),
                })
            }
            StandardHandler::SurrogateEscape => {
                return characters.map(get_escaped_byte).collect::<Option<_>>().map(Replacement::Bytes);
            }
            StandardHandler::SurrogatePass => {
                let ((byte_count, byte_order), mut bytes) = (get_surrogate_format(encoding)?, Vec::new());
                for character in characters {
                    match Some(character).filter(is_surrogate).map(|_| byte_order)? {
                        Some(byte_order) => byte_order.write_code_unit(&mut bytes, character.to_u32(), byte_count),
                        None => bytes.extend(character.encode_wtf8(&mut [0; 4]).as_bytes()),
                    }
                }
                return Some(Replacement::Bytes(bytes));
            }
        }
        Some(Replacement::Text(output))
    }

    fn handle_exception(self, vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        let is_decoding = error.has_class(exc::UnicodeDecodeError::class());
        let is_translating = error.has_class(exc::UnicodeTranslateError::class());
        let is_applicable = match self {
            _ if error.has_class(exc::UnicodeEncodeError::class()) => true,
            StandardHandler::Ignore | StandardHandler::Replace | StandardHandler::BackslashReplace => {
                is_decoding || is_translating
            }
            StandardHandler::SurrogateEscape | StandardHandler::SurrogatePass => is_decoding,
            StandardHandler::XmlCharRefReplace | StandardHandler::NameReplace => false,
        };
        if !is_applicable {
            return Err(vm.type_error(format!("don't know how to handle {} in error callback", error.type_name())));
        }
        let encoding = match self {
            StandardHandler::SurrogatePass => vm.str(vm.generic_get_attr(error, name!("encoding"))?)?.to_string(),
            _ => String::new(),
        };
        let result = if is_decoding {
            let (input, mut output) = (get_error_object::<Bytes>(vm, error)?.as_slice(), OutputBuffer::new());
            self.decode(input, get_error_range(vm, error, input.len())?, &encoding, &mut output)
                .map(|end| (output.as_wtf8().into_value(), end))
        } else {
            let text = get_error_object::<Str>(vm, error)?;
            let range = get_error_range(vm, error, text.len())?;
            self.encode(text, range.clone(), &encoding).map(|replacement| match replacement {
                _ if is_translating && self == StandardHandler::Replace => {
                    ("\u{fffd}".repeat(range.len()).into_value(), range.end)
                }
                Replacement::Text(text) => (text.into_value(), range.end),
                Replacement::Bytes(bytes) => (bytes.into_value(), range.end),
            })
        };
        result.map_or_else(|| Handlers::strict_errors(vm, error), Ok)
    }
}

/// Returns the `object` attribute of the UnicodeError `error`: the text or bytes being converted.
pub(super) fn get_error_object<T: Payload + PyClass>(vm: &Vm, error: Value) -> PyResult<Gc<T>> {
    let object = vm.generic_get_attr(error, name!("object"))?;
    object.downcast().ok_or_else(|| match (object.is_none(), T::class().is::<Str>()) {
        (true, _) => vm.type_error("UnicodeError 'object' attribute is not set"),
        (_, true) => vm.type_error("UnicodeError 'object' attribute must be a string"),
        (_, false) => vm.type_error("UnicodeError 'object' attribute must be a bytes"),
    })
}

/// Returns the `start..end` range of the UnicodeError `error`, clamped to an object of size `length`.
fn get_error_range(vm: &Vm, error: Value, length: usize) -> PyResult<Range<usize>> {
    let get_bound = |name| Ok(vm.to_clamped_size(vm.generic_get_attr(error, name)?)?.max(0) as usize);
    Ok(get_bound(name!("start"))?.min(length.saturating_sub(1))..get_bound(name!("end"))?.max(1).min(length))
}

pub(super) struct Handlers;

#[py_functions]
impl Handlers {
    /// Raises `error`.
    fn strict_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        Err(error
            .downcast()
            .map_or_else(|| vm.type_error("codec must pass exception instance"), |error| vm.raise(error)))
    }

    /// Skips the input that cannot be converted.
    fn ignore_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::Ignore.handle_exception(vm, error)
    }

    /// Substitutes a replacement character for the input that cannot be converted.
    fn replace_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::Replace.handle_exception(vm, error)
    }

    /// Substitutes backslash escapes for the input that cannot be converted.
    fn backslashreplace_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::BackslashReplace.handle_exception(vm, error)
    }

    /// Substitutes XML character references for unencodable characters.
    fn xmlcharrefreplace_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::XmlCharRefReplace.handle_exception(vm, error)
    }

    /// Substitutes escapes with Unicode character names for unencodable characters.
    fn namereplace_errors(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::NameReplace.handle_exception(vm, error)
    }

    /// Decodes invalid bytes as lone surrogates, and encodes those surrogates as the original bytes.
    fn surrogateescape(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::SurrogateEscape.handle_exception(vm, error)
    }

    /// Allows lone surrogates in UTF-8, UTF-16 and UTF-32.
    fn surrogatepass(vm: &Vm, error: Value) -> PyResult<(Value, usize)> {
        StandardHandler::SurrogatePass.handle_exception(vm, error)
    }
}
