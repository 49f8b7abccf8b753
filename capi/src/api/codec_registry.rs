//! The codec registry and the standard error handlers.

use super::support::*;
use crate::prelude::*;
use gantry_runtime::types::codecs::registry;

#[c_api]
fn PyCodec_Register(vm: &Vm, search_function: Value) -> PyResult<()> {
    registry::register_search_function(vm, search_function)
}

#[c_api]
fn PyCodec_Unregister(search_function: Value) {
    registry::unregister_search_function(search_function);
}

fn require_encoding<'a>(vm: &Vm, encoding: Option<&'a CStr>) -> PyResult<&'a CStr> {
    encoding.ok_or_else(|| vm.type_error("bad argument type for built-in operation"))
}

fn lookup_codec(vm: &Vm, encoding: Option<&CStr>) -> PyResult<Gc<Tuple>> {
    registry::lookup_codec(vm, get_name_or(vm, Some(require_encoding(vm, encoding)?), "")?)
}

#[c_api]
fn PyCodec_KnownEncoding(vm: &Vm, encoding: Option<&CStr>) -> bool {
    lookup_codec(vm, encoding).map_err(|raised| vm.catch(raised)).is_ok()
}

fn convert_object(vm: &Vm, function: &str, object: Value, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    let encoding = Some(require_encoding(vm, encoding)?);
    let arguments = [object, decode_optional_text(vm, encoding)?, decode_optional_text(vm, errors)?];
    call_module_function(vm, "_codecs", function, &arguments[..2 + usize::from(errors.is_some())])
}

#[c_api]
fn PyCodec_Encode(vm: &Vm, object: Value, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    convert_object(vm, "encode", object, encoding, errors)
}

#[c_api]
fn PyCodec_Decode(vm: &Vm, object: Value, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    convert_object(vm, "decode", object, encoding, errors)
}

#[c_api]
fn PyCodec_Encoder(vm: &Vm, encoding: Option<&CStr>) -> PyResult {
    Ok(lookup_codec(vm, encoding)?.as_slice()[0])
}

#[c_api]
fn PyCodec_Decoder(vm: &Vm, encoding: Option<&CStr>) -> PyResult {
    Ok(lookup_codec(vm, encoding)?.as_slice()[1])
}

fn call_factory(vm: &Vm, factory: Value, stream: Option<Value>, errors: Option<&CStr>) -> PyResult {
    vm.call(factory, &stream.into_iter().chain(decode_optional_text(vm, errors)?.to_option()).collect::<ValueVec>())
}

#[c_api]
fn PyCodec_IncrementalEncoder(vm: &Vm, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    call_factory(vm, vm.get_attr(lookup_codec(vm, encoding)?.as_value(), name!("incrementalencoder"))?, None, errors)
}

#[c_api]
fn PyCodec_IncrementalDecoder(vm: &Vm, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    call_factory(vm, vm.get_attr(lookup_codec(vm, encoding)?.as_value(), name!("incrementaldecoder"))?, None, errors)
}

#[c_api]
fn PyCodec_StreamReader(vm: &Vm, encoding: Option<&CStr>, stream: Value, errors: Option<&CStr>) -> PyResult {
    call_factory(vm, lookup_codec(vm, encoding)?.as_slice()[2], Some(stream), errors)
}

#[c_api]
fn PyCodec_StreamWriter(vm: &Vm, encoding: Option<&CStr>, stream: Value, errors: Option<&CStr>) -> PyResult {
    call_factory(vm, lookup_codec(vm, encoding)?.as_slice()[3], Some(stream), errors)
}

#[c_api]
fn PyCodec_RegisterError(vm: &Vm, name: &CStr, handler: Value) -> PyResult<()> {
    call_module_function(vm, "_codecs", "register_error", &[decode_text(vm, name)?, handler]).map(drop)
}

#[c_api]
fn PyCodec_LookupError(vm: &Vm, name: Option<&CStr>) -> PyResult {
    registry::lookup_error_handler(vm, get_name_or(vm, name, "strict")?)
}

macro_rules! define_handlers {
    ($($symbol:ident = $name:literal),*) => {$(
        #[c_api]
        fn $symbol(vm: &Vm, error: Value) -> PyResult {
            // `codecs` keeps the standard handler even if its name is registered again.
            call_module_function(vm, "codecs", concat!($name, "_errors"), &[error])
        }
    )*};
}
define_handlers!(
    PyCodec_StrictErrors = "strict",
    PyCodec_IgnoreErrors = "ignore",
    PyCodec_ReplaceErrors = "replace",
    PyCodec_XMLCharRefReplaceErrors = "xmlcharrefreplace",
    PyCodec_BackslashReplaceErrors = "backslashreplace",
    PyCodec_NameReplaceErrors = "namereplace"
);
