//! The attributes of the subclasses of `UnicodeError`.

use super::codecs::copy_input;
use crate::api::support::decode_text;
use crate::prelude::*;

#[c_api]
fn PyUnicodeDecodeError_Create(
    vm: &Vm,
    encoding: &CStr,
    data: CArray<u8>,
    len: isize,
    start: isize,
    end: isize,
    reason: &CStr,
) -> PyResult {
    let arguments = [
        decode_text(vm, encoding)?,
        copy_input(vm, &data, len)?,
        start.into_value(),
        end.into_value(),
        decode_text(vm, reason)?,
    ];
    vm.call(exc::UnicodeDecodeError::class().as_value(), &arguments)
}

fn check_error_class<E: PyClass>(vm: &Vm, error: Value) -> PyResult {
    let raise_wrong_type =
        || vm.type_error(format!("expecting a {} object, got {}", E::class().get_repr_name(), error.type_name()));
    Some(error).filter(|error| error.has_class(exc::UnicodeError::class())).ok_or_else(raise_wrong_type)
}

/// Returns the attribute `name`, a `T`, of `error`, an `E`.
fn get_error_attribute<E: PyClass, T: PyClass>(vm: &Vm, error: Value, name: Name) -> PyResult {
    match vm.get_attr(check_error_class::<E>(vm, error)?, name)? {
        value if value.has_class(T::class()) => Ok(value),
        value if value.is_none() => Err(vm.type_error(format!("UnicodeError '{name}' attribute is not set"))),
        _ => {
            let expected = if T::class() == Bytes::class() { "bytes" } else { "string" };
            Err(vm.type_error(format!("UnicodeError '{name}' attribute must be a {expected}")))
        }
    }
}

macro_rules! define_unicode_error_accessors {
    ($class:ident, $input:ident: $get_object:ident, $get_reason:ident, $set_reason:ident, $get_start:ident,
     $set_start:ident, $get_end:ident, $set_end:ident $(, $get_encoding:ident)?) => {
        $(#[c_api]
        fn $get_encoding(vm: &Vm, error: Value) -> PyResult {
            get_error_attribute::<exc::$class, Str>(vm, error, name!("encoding"))
        })?

        #[c_api]
        fn $get_object(vm: &Vm, error: Value) -> PyResult {
            get_error_attribute::<exc::$class, $input>(vm, error, name!("object"))
        }

        #[c_api]
        fn $get_reason(vm: &Vm, error: Value) -> PyResult {
            get_error_attribute::<exc::$class, Str>(vm, error, name!("reason"))
        }

        #[c_api]
        fn $set_reason(vm: &Vm, error: Value, reason: &CStr) -> PyResult<()> {
            vm.set_attr(check_error_class::<exc::$class>(vm, error)?, name!("reason"), decode_text(vm, reason)?)
        }

        #[c_api]
        fn $get_start(vm: &Vm, error: Value, start: Out<isize>) -> PyResult<()> {
            let len = vm.len($get_object(vm, error)?)? as isize;
            start.store(vm.to_clamped_size(vm.get_attr(error, name!("start"))?)?.min(len - 1).max(0));
            Ok(())
        }

        #[c_api]
        fn $get_end(vm: &Vm, error: Value, end: Out<isize>) -> PyResult<()> {
            let len = vm.len($get_object(vm, error)?)? as isize;
            end.store(vm.to_clamped_size(vm.get_attr(error, name!("end"))?)?.max(1).min(len));
            Ok(())
        }

        #[c_api]
        fn $set_start(vm: &Vm, error: Value, start: isize) -> PyResult<()> {
            vm.set_attr(check_error_class::<exc::$class>(vm, error)?, name!("start"), start.into_value())
        }

        #[c_api]
        fn $set_end(vm: &Vm, error: Value, end: isize) -> PyResult<()> {
            vm.set_attr(check_error_class::<exc::$class>(vm, error)?, name!("end"), end.into_value())
        }
    };
}
define_unicode_error_accessors!(
    UnicodeDecodeError, Bytes: PyUnicodeDecodeError_GetObject, PyUnicodeDecodeError_GetReason,
    PyUnicodeDecodeError_SetReason, PyUnicodeDecodeError_GetStart, PyUnicodeDecodeError_SetStart,
    PyUnicodeDecodeError_GetEnd, PyUnicodeDecodeError_SetEnd, PyUnicodeDecodeError_GetEncoding
);
define_unicode_error_accessors!(
    UnicodeEncodeError, Str: PyUnicodeEncodeError_GetObject, PyUnicodeEncodeError_GetReason,
    PyUnicodeEncodeError_SetReason, PyUnicodeEncodeError_GetStart, PyUnicodeEncodeError_SetStart,
    PyUnicodeEncodeError_GetEnd, PyUnicodeEncodeError_SetEnd, PyUnicodeEncodeError_GetEncoding
);
define_unicode_error_accessors!(
    UnicodeTranslateError, Str: PyUnicodeTranslateError_GetObject, PyUnicodeTranslateError_GetReason,
    PyUnicodeTranslateError_SetReason, PyUnicodeTranslateError_GetStart, PyUnicodeTranslateError_SetStart,
    PyUnicodeTranslateError_GetEnd, PyUnicodeTranslateError_SetEnd
);
