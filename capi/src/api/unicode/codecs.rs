//! Encoding and decoding strings.

use super::access::reject_null_character;
use super::create::{create_from_units, create_from_utf8};
use crate::api::support::*;
use crate::boundary::{IntoC, Success};
use crate::prelude::*;
use gantry_runtime::types::codecs::{self, utf};

/// The result of an `O&` converter that must be called again to release its output after a failure.
pub const CLEANUP_SUPPORTED: c_int = 0x2_0000;

#[c_api]
pub fn PyUnicode_AsEncodedString(
    vm: &Vm,
    string: StrStruct,
    encoding: Option<&CStr>,
    errors: Option<&CStr>,
) -> PyResult<Gc<Bytes>> {
    codecs::encode(vm, string.to_str(), get_name_or(vm, encoding, "utf-8")?, get_name_or(vm, errors, "strict")?)
}

#[c_api]
fn PyUnicode_Decode(
    vm: &Vm,
    data: CArray<u8>,
    len: isize,
    encoding: Option<&CStr>,
    errors: Option<&CStr>,
) -> PyResult<Gc<Str>> {
    codecs::decode(
        vm,
        data.to_checked_slice(vm, len)?,
        get_name_or(vm, encoding, "utf-8")?,
        get_name_or(vm, errors, "strict")?,
    )
}

#[c_api]
fn PyUnicode_FromEncodedObject(vm: &Vm, object: Value, encoding: Option<&CStr>, errors: Option<&CStr>) -> PyResult {
    let (encoding, errors) = (get_name_or(vm, encoding, "utf-8")?, get_name_or(vm, errors, "strict")?);
    vm.call(Str::class().as_value(), &[object, encoding.into_value(), errors.into_value()])
}

#[c_api]
fn PyUnicode_GetDefaultEncoding() -> *const c_char {
    c"utf-8".as_ptr()
}

/// Calls `function` of `_codecs`, and returns the items of its result.
pub fn call_codec(
    vm: &Vm,
    function: &str,
    input: Value,
    errors: Option<&CStr>,
    options: &[Value],
) -> PyResult<Gc<Tuple>> {
    let arguments: ValueVec =
        [input, decode_optional_text(vm, errors)?].into_iter().chain(options.iter().copied()).collect();
    vm.to_tuple(call_module_function(vm, "_codecs", function, &arguments)?)
}

pub fn copy_input(vm: &Vm, data: &CArray<u8>, len: isize) -> PyResult {
    Ok(Bytes::try_new(vm, data.to_checked_slice(vm, len)?)?.as_value())
}

macro_rules! define_encoders {
    ($($symbol:ident = $encoding:literal),*) => {$(
        #[c_api]
        fn $symbol(vm: &Vm, string: StrStruct) -> PyResult<Gc<Bytes>> {
            codecs::encode(vm, string.to_str(), $encoding, "strict")
        }
    )*};
}
define_encoders!(
    PyUnicode_AsASCIIString = "ascii",
    PyUnicode_AsLatin1String = "latin-1",
    PyUnicode_AsUTF16String = "utf-16",
    PyUnicode_AsUTF32String = "utf-32",
    PyUnicode_AsUnicodeEscapeString = "unicode-escape",
    PyUnicode_AsRawUnicodeEscapeString = "raw-unicode-escape"
);

#[c_api]
fn PyUnicode_AsUTF8String(vm: &Vm, string: StrStruct) -> PyResult<Owned> {
    crate::link::text::create_bytes(vm, string.0.to_utf8(vm)?)
}

macro_rules! define_decoders {
    ($($symbol:ident = $function:literal),*) => {$(
        #[c_api]
        fn $symbol(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>) -> PyResult {
            Ok(call_codec(vm, $function, copy_input(vm, &data, len)?, errors, &[Value::TRUE])?.as_slice()[0])
        }
    )*};
}
define_decoders!(
    PyUnicode_DecodeUTF7 = "utf_7_decode",
    PyUnicode_DecodeUnicodeEscape = "unicode_escape_decode",
    PyUnicode_DecodeRawUnicodeEscape = "raw_unicode_escape_decode"
);

#[c_api]
fn PyUnicode_DecodeUTF7Stateful(
    vm: &Vm,
    data: CArray<u8>,
    len: isize,
    errors: Option<&CStr>,
    consumed: Out<isize>,
) -> PyResult {
    let result =
        call_codec(vm, "utf_7_decode", copy_input(vm, &data, len)?, errors, &[consumed.is_none().into_value()])?;
    consumed.store(vm.to_clamped_size(result.as_slice()[1])?);
    Ok(result.as_slice()[0])
}

#[c_api]
pub fn PyUnicode_DecodeUTF8Stateful(
    vm: &Vm,
    data: CArray<u8>,
    len: isize,
    errors: Option<&CStr>,
    consumed: Out<usize>,
) -> PyResult<Owned> {
    let bytes = data.to_checked_slice(vm, len)?;
    if let Ok(text) = str::from_utf8(bytes) {
        consumed.store(bytes.len());
        return create_str(vm, text.as_ref());
    }
    let (text, byte_count) = utf::decode_utf_8(vm, bytes, get_name_or(vm, errors, "strict")?, consumed.is_none())?;
    consumed.store(byte_count);
    create_str(vm, text.as_wtf8())
}

#[c_api]
fn PyUnicode_DecodeUTF8(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>) -> PyResult<Owned> {
    PyUnicode_DecodeUTF8Stateful(vm, data, len, errors, None)
}

#[c_api]
fn PyUnicode_DecodeLatin1(vm: &Vm, data: CArray<u8>, len: isize, _errors: *const c_char) -> PyResult<Owned> {
    create_from_units(vm, data.to_checked_slice(vm, len)?)
}

#[c_api]
fn PyUnicode_DecodeASCII(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>) -> PyResult<Owned> {
    match data.to_checked_slice(vm, len)? {
        bytes if bytes.is_ascii() => create_from_utf8(vm, bytes),
        bytes => create_str(vm, codecs::decode_ascii(vm, bytes, get_name_or(vm, errors, "strict")?)?.as_wtf8()),
    }
}

macro_rules! define_wide_decoders {
    ($($symbol:ident, $stateful_symbol:ident = $function:literal;)*) => {$(
        #[c_api]
        fn $stateful_symbol(
            vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>, byte_order: Out<c_int>, consumed: Out<isize>,
        ) -> PyResult {
            let options = [Value::int(byte_order.map_or(0, Cell::get).into()), consumed.is_none().into_value()];
            let result = call_codec(vm, $function, copy_input(vm, &data, len)?, errors, &options)?;
            consumed.store(vm.to_clamped_size(result.as_slice()[1])?);
            byte_order.store(vm.to_clamped_size(result.as_slice()[2])? as c_int);
            Ok(result.as_slice()[0])
        }

        #[c_api]
        fn $symbol(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>, byte_order: Out<c_int>) -> PyResult {
            $stateful_symbol(vm, data, len, errors, byte_order, None)
        }
    )*};
}
define_wide_decoders! {
    PyUnicode_DecodeUTF16, PyUnicode_DecodeUTF16Stateful = "utf_16_ex_decode";
    PyUnicode_DecodeUTF32, PyUnicode_DecodeUTF32Stateful = "utf_32_ex_decode";
}

#[c_api]
fn PyUnicode_DecodeCharmap(
    vm: &Vm,
    data: CArray<u8>,
    len: isize,
    mapping: Option<Value>,
    errors: Option<&CStr>,
) -> PyResult {
    Ok(call_codec(vm, "charmap_decode", copy_input(vm, &data, len)?, errors, &[mapping.into_value()])?.as_slice()[0])
}

#[c_api]
fn PyUnicode_AsCharmapString(vm: &Vm, string: StrStruct, mapping: Option<Value>) -> PyResult {
    let mapping = mapping.ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
    Ok(call_codec(vm, "charmap_encode", string.to_value(), None, &[mapping])?.as_slice()[0])
}

#[c_api]
fn PyUnicode_BuildEncodingMap(vm: &Vm, table: StrStruct) -> PyResult {
    call_module_function(vm, "_codecs", "charmap_build", &[table.to_value()])
}

fn query_encoding(vm: &Vm, module: &str, function: &str) -> PyResult<String> {
    Ok(vm.str(call_module_function(vm, module, function, &[])?)?.to_string())
}

pub fn decode_path(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<Str>> {
    Str::from_ascii(vm, bytes).unwrap_or_else(|| {
        codecs::decode(vm, bytes, &query_encoding(vm, "sys", "getfilesystemencoding")?, "surrogateescape")
    })
}

#[c_api]
fn PyUnicode_DecodeFSDefault(vm: &Vm, path: &CStr) -> PyResult<Gc<Str>> {
    decode_path(vm, path.to_bytes())
}

#[c_api]
fn PyUnicode_DecodeFSDefaultAndSize(vm: &Vm, data: CArray<u8>, len: isize) -> PyResult<Gc<Str>> {
    decode_path(vm, data.to_checked_slice(vm, len)?)
}

#[c_api]
fn PyUnicode_EncodeFSDefault(vm: &Vm, string: StrStruct) -> PyResult<Gc<Bytes>> {
    codecs::encode(vm, string.to_str(), &query_encoding(vm, "sys", "getfilesystemencoding")?, "surrogateescape")
}

#[c_api]
fn PyOS_FSPath(vm: &Vm, path: Value) -> PyResult {
    call_module_function(vm, "posix", "fspath", &[path])
}

/// The result of an `O&` converter whose output is a new reference.
pub struct Converted;

impl IntoC for Converted {
    type Raw = c_int;
    const ERROR: c_int = Success::ERROR;

    fn into_c(self, _: &Vm) -> c_int {
        CLEANUP_SUPPORTED
    }
}

/// Returns `path`, a path-like object, as bytes without a null byte.
pub fn encode_path_like(vm: &Vm, path: Value) -> PyResult<Gc<Bytes>> {
    let path = PyOS_FSPath(vm, path)?;
    let bytes = match path.downcast::<Bytes>() {
        Some(bytes) => bytes,
        None => PyUnicode_EncodeFSDefault(vm, require_str(vm, export(path).as_ptr())?)?,
    };
    if bytes.as_slice().contains(&0) { Err(vm.value_error("embedded null byte")) } else { Ok(bytes) }
}

#[c_api]
fn PyUnicode_FSConverter(vm: &Vm, path: Option<Value>, output: &Reference) -> PyResult<Converted> {
    match path {
        Some(path) => output.set(Some(export(encode_path_like(vm, path)?.as_value()).into_ptr())),
        None => drop(replace_reference(output, None)),
    }
    Ok(Converted)
}

#[c_api]
fn PyUnicode_FSDecoder(vm: &Vm, path: Option<Value>, output: &Reference) -> PyResult<Converted> {
    let Some(path) = path else {
        replace_reference(output, None);
        return Ok(Converted);
    };
    let path = PyOS_FSPath(vm, path)?;
    let text = path.downcast::<Bytes>().map_or_else(
        || path.downcast().ok_or_else(|| raise_bad_argument(vm)),
        |bytes| decode_path(vm, bytes.as_slice()),
    )?;
    reject_null_character(vm, text.as_bytes().contains(&0))?;
    output.set(Some(export(text.as_value()).into_ptr()));
    Ok(Converted)
}

fn get_locale_handler<'a>(vm: &Vm, errors: Option<&'a CStr>) -> PyResult<&'a str> {
    let errors =
        Some(get_name_or(vm, errors, "strict")?).filter(|errors| matches!(*errors, "strict" | "surrogateescape"));
    errors.ok_or_else(|| vm.value_error("unsupported error handler"))
}

#[c_api]
fn PyUnicode_DecodeLocaleAndSize(vm: &Vm, data: CArray<u8>, len: isize, errors: Option<&CStr>) -> PyResult<Gc<Str>> {
    match data.to_checked_slice(vm, len)? {
        bytes if bytes.contains(&0) => Err(vm.value_error("embedded null byte")),
        bytes => {
            codecs::decode(vm, bytes, &query_encoding(vm, "_locale", "getencoding")?, get_locale_handler(vm, errors)?)
        }
    }
}

#[c_api]
fn PyUnicode_DecodeLocale(vm: &Vm, text: &CStr, errors: Option<&CStr>) -> PyResult<Gc<Str>> {
    PyUnicode_DecodeLocaleAndSize(vm, CArray(text.as_ptr().cast()), text.count_bytes() as isize, errors)
}

#[c_api]
fn PyUnicode_EncodeLocale(vm: &Vm, string: StrStruct, errors: Option<&CStr>) -> PyResult<Gc<Bytes>> {
    let text = string.to_str();
    reject_null_character(vm, text.as_bytes().contains(&0))?;
    codecs::encode(vm, text, &query_encoding(vm, "_locale", "getencoding")?, get_locale_handler(vm, errors)?)
}

/// Uses UTF-8 with `surrogateescape`, since it may run without the GIL.
#[unsafe(no_mangle)]
extern "C" fn Py_DecodeLocale(text: CArray<u8>, len: Out<usize>) -> *mut u32 {
    let mut characters = Vec::new();
    for chunk in text.as_terminated(usize::MAX).utf8_chunks() {
        characters.extend(
            chunk.valid().chars().map(u32::from).chain(chunk.invalid().iter().map(|&byte| 0xdc00 + u32::from(byte))),
        );
    }
    len.store(characters.len());
    allocate_wide_string(characters.into_iter()).unwrap_or_default()
}

/// The inverse of `Py_DecodeLocale`.
#[unsafe(no_mangle)]
extern "C" fn Py_EncodeLocale(text: CArray<u32>, error_index: Out<usize>) -> *mut u8 {
    let mut bytes = Vec::new();
    for (index, &unit) in text.as_terminated(usize::MAX).iter().enumerate() {
        match char::from_u32(unit) {
            Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None if (0xdc80..=0xdcff).contains(&unit) => bytes.push(unit as u8),
            None => {
                error_index.store(index);
                return std::ptr::null_mut();
            }
        }
    }
    error_index.store(usize::MAX);
    crate::link::text::copy_terminated(&bytes).unwrap_or_default()
}
