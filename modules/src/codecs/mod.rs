//! `_codecs`: the codec registry, and the functions that implement the standard encodings.

mod charmap;
mod escape;
pub mod multibyte;
mod utf7;

use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::registry::{self, Direction};
use gantry_runtime::types::codecs::utf::{self, ByteOrder};
use gantry_runtime::types::codecs::{self, StandardHandler};

/// The output, and the length of the input consumed.
type EncodeResult = PyResult<(Gc<Bytes>, usize)>;
type DecodeResult = PyResult<(Gc<Str>, usize)>;

/// The name of an error handler. None converts to "strict".
#[derive(Clone, Copy)]
struct ErrorHandlerName(&'static str);

const STRICT: ErrorHandlerName = ErrorHandlerName("strict");

impl ErrorHandlerName {
    /// The handler that `errors=None` selects.
    const NONE: Self = STRICT;
}

impl FromValue for ErrorHandlerName {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(OrNone::from_value(vm, value)?.map(|name| name.0.map_or(STRICT, ErrorHandlerName)))
    }

    fn describe_expected_type() -> String {
        OrNone::<&str>::describe_expected_type()
    }
}

/// A bytes-like object, or a string as UTF-8.
struct ReadableBuffer(Buffer);

impl FromValue for ReadableBuffer {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(Some(ReadableBuffer(match value.downcast::<Str>() {
            Some(text) => Buffer::from_immutable(value, text.to_utf8(vm)?.as_bytes()),
            None => Buffer::new(vm, value)?,
        })))
    }
}

struct Codecs;

#[py_functions(REGISTRY)]
impl Codecs {
    /// Registers `search_function`, which maps an encoding name to a codec.
    fn register(vm: &Vm, search_function: Value) -> PyResult<()> {
        registry::register_search_function(vm, search_function)
    }

    /// Removes `search_function` from the registry.
    fn unregister(search_function: Value) {
        registry::unregister_search_function(search_function);
    }

    /// Returns the `CodecInfo` for `encoding`.
    fn lookup(vm: &Vm, encoding: &'static str) -> PyResult<Gc<Tuple>> {
        registry::lookup_codec(vm, encoding)
    }

    /// Encodes `obj` with the codec registered for `encoding`.
    /// Signature: `($module, /, obj, encoding='utf-8', errors='strict')`
    #[py(signature = (obj, encoding = "utf-8", errors))]
    fn encode(vm: &Vm, obj: Value, encoding: &'static str, errors: Option<&'static str>) -> PyResult {
        Direction::Encode.call_codec(vm, registry::lookup_codec(vm, encoding)?, obj, encoding, errors)
    }

    /// Decodes `obj` with the codec registered for `encoding`.
    /// Signature: `($module, /, obj, encoding='utf-8', errors='strict')`
    #[py(signature = (obj, encoding = "utf-8", errors))]
    fn decode(vm: &Vm, obj: Value, encoding: &'static str, errors: Option<&'static str>) -> PyResult {
        Direction::Decode.call_codec(vm, registry::lookup_codec(vm, encoding)?, obj, encoding, errors)
    }

    /// Registers `handler` as the error handler named `errors`.
    fn register_error(vm: &Vm, errors: &'static str, handler: Value) -> PyResult<()> {
        if !handler.is_callable() {
            return Err(vm.type_error("handler must be callable"));
        }
        registry::get_error_handlers().set_name(Name::new(errors), handler);
        Ok(())
    }

    /// Removes the error handler named `errors`, and returns whether it was registered.
    fn _unregister_error(vm: &Vm, errors: &'static str) -> PyResult<bool> {
        if errors == STRICT.0 || StandardHandler::from_name(errors).is_some() {
            return Err(vm.value_error(format!("cannot un-register built-in error handler '{errors}'")));
        }
        Ok(registry::get_error_handlers().remove_name(Name::new(errors)).is_some())
    }

    /// Returns the error handler registered as `name`.
    fn lookup_error(vm: &Vm, name: &'static str) -> PyResult {
        registry::lookup_error_handler(vm, name)
    }
}

#[py_functions(SIMPLE)]
impl Codecs {
    #[py(signature = (str, errors = ErrorHandlerName::NONE, /))]
    fn ascii_encode(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName) -> EncodeResult {
        Ok((codecs::encode_single_byte(vm, text, 128, errors.0)?, text.len()))
    }

    #[py(signature = (data, errors = ErrorHandlerName::NONE, /))]
    fn ascii_decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName) -> DecodeResult {
        Ok((codecs::decode_ascii(vm, &data, errors.0)?, data.len()))
    }

    #[py(signature = (str, errors = ErrorHandlerName::NONE, /))]
    fn latin_1_encode(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName) -> EncodeResult {
        Ok((codecs::encode_single_byte(vm, text, 256, errors.0)?, text.len()))
    }

    fn latin_1_decode(vm: &Vm, data: Buffer, _errors: OrNone<&'static str>) -> DecodeResult {
        Ok((codecs::decode_latin_1(vm, &data)?, data.len()))
    }

    #[py(signature = (str, errors = ErrorHandlerName::NONE, /))]
    fn utf_8_encode(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName) -> EncodeResult {
        Ok((utf::encode_utf_8(vm, text, errors.0)?, text.len()))
    }

    #[py(signature = (data, errors = ErrorHandlerName::NONE, final = false, /))]
    fn utf_8_decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName, is_final: bool) -> DecodeResult {
        utf::decode_utf_8(vm, &data, errors.0, is_final)
    }

    fn readbuffer_encode(vm: &Vm, data: ReadableBuffer, _errors: OrNone<&'static str>) -> EncodeResult {
        Ok((data.0.to_bytes(vm)?, data.0.len()))
    }
}

/// Returns little-endian for a negative `sign`, big-endian for a positive one, and `None` (use a BOM) for zero.
fn parse_byte_order(sign: i32) -> Option<ByteOrder> {
    (sign != 0).then_some(if sign < 0 { ByteOrder::Little } else { ByteOrder::Big })
}

macro_rules! define_wide_codecs {
    (
        $table:ident, $unit:literal, $encode:ident, $decode:ident, $ex_decode:ident,
        $($order:ident $encode_with_order:ident $decode_with_order:ident),*
    ) => {
        #[py_functions($table)]
        impl Codecs {
            #[py(signature = (str, errors = ErrorHandlerName::NONE, byteorder = 0, /))]
            fn $encode(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName, order: i32) -> EncodeResult {
                Ok((utf::encode_wide(vm, text, $unit, parse_byte_order(order), errors.0)?, text.len()))
            }

            #[py(signature = (data, errors = ErrorHandlerName::NONE, final = false, /))]
            fn $decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName, is_final: bool) -> DecodeResult {
                utf::decode_wide(vm, &data, $unit, None, errors.0, is_final).map(|(text, size, _)| (text, size))
            }

            #[py(signature = (data, errors = ErrorHandlerName::NONE, byteorder = 0, final = false, /))]
            fn $ex_decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName, order: i32, is_final: bool) -> PyResult {
                let (text, size, order) =
                    utf::decode_wide(vm, &data, $unit, parse_byte_order(order), errors.0, is_final)?;
                Ok((text, size, order.map_or(0, |order| if order == ByteOrder::Little { -1 } else { 1 })).into_value())
            }

            $(
                #[py(signature = (str, errors = ErrorHandlerName::NONE, /))]
                fn $encode_with_order(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName) -> EncodeResult {
                    Ok((utf::encode_wide(vm, text, $unit, Some(ByteOrder::$order), errors.0)?, text.len()))
                }

                #[py(signature = (data, errors = ErrorHandlerName::NONE, final = false, /))]
                fn $decode_with_order(
                    vm: &Vm,
                    data: Buffer,
                    errors: ErrorHandlerName,
                    is_final: bool,
                ) -> DecodeResult {
                    let decoded = utf::decode_wide(vm, &data, $unit, Some(ByteOrder::$order), errors.0, is_final)?;
                    Ok((decoded.0, decoded.1))
                }
            )*
        }
    };
}

define_wide_codecs! {
    UTF_16, 2, utf_16_encode, utf_16_decode, utf_16_ex_decode,
    Little utf_16_le_encode utf_16_le_decode, Big utf_16_be_encode utf_16_be_decode
}
define_wide_codecs! {
    UTF_32, 4, utf_32_encode, utf_32_decode, utf_32_ex_decode,
    Little utf_32_le_encode utf_32_le_decode, Big utf_32_be_encode utf_32_be_decode
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_codecs",
    doc: "The codec registry and the builtin codecs.",
    functions: &[
        Codecs::REGISTRY,
        Codecs::SIMPLE,
        Codecs::UTF_16,
        Codecs::UTF_32,
        Codecs::UTF_7,
        Codecs::CHARMAP,
        Codecs::ESCAPE,
    ],
    classes: &[],
    init: |_, _| Ok(()),
};
