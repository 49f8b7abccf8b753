//! Floats.

use crate::link::numbers::create_float;
use crate::prelude::*;
use gantry_runtime::types::buffer::{f16_from_f64, f16_to_f64};

#[unsafe(no_mangle)]
extern "C" fn PyFloat_FromDouble(number: f64) -> Owned {
    create_float(number)
}

#[c_api]
fn PyFloat_FromString(vm: &Vm, text: Value) -> PyResult {
    let raise_wrong_type =
        || vm.type_error(format!("float() argument must be a string or a real number, not '{}'", text.type_name()));
    // A subclass's `__float__` is ignored.
    let source = match text.downcast::<Str>() {
        Some(text) => Str::new(text.as_wtf8()).as_value(),
        None => Bytes::new(&Buffer::try_export(vm, text)?.ok_or_else(raise_wrong_type)?).as_value(),
    };
    vm.call(Float::class().as_value(), &[source])
}

#[c_api]
fn PyFloat_AsDouble(vm: &Vm, object: Option<Ptr>) -> PyResult<f64> {
    let object = object.ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
    object.downcast::<PyFloatObject>().map_or_else(|| vm.to_float(import(object)), |float| Ok(float.ob_fval.get()))
}

#[c_api]
fn PyFloat_GetInfo(vm: &Vm) -> PyResult {
    vm.get_attr(vm.import("sys")?, name!("float_info"))
}

#[unsafe(no_mangle)]
extern "C" fn PyFloat_GetMax() -> f64 {
    f64::MAX
}

#[unsafe(no_mangle)]
extern "C" fn PyFloat_GetMin() -> f64 {
    f64::MIN_POSITIVE
}

/// Converts between little-endian order and the requested one.
fn reorder_bytes<const N: usize>(mut bytes: [u8; N], is_little_endian: bool) -> [u8; N] {
    if !is_little_endian {
        bytes.reverse();
    }
    bytes
}

fn raise_too_large(vm: &Vm, format_code: char) -> Raised {
    vm.overflow_error(format!("float too large to pack with {format_code} format"))
}

/// Converts a NaN with the `_struct` module, since a cast would not preserve its payload.
fn convert_nan(vm: &Vm, function: Name, argument: Value) -> PyResult {
    vm.call_method(vm.import("_struct")?, function, &["<f".into_value(), argument])
}

#[c_api]
fn PyFloat_Pack2(vm: &Vm, number: f64, target: &Cell<[u8; 2]>, is_little_endian: bool) -> PyResult<()> {
    let bits = f16_from_f64(number).ok_or_else(|| raise_too_large(vm, 'e'))?;
    target.set(reorder_bytes(bits.to_le_bytes(), is_little_endian));
    Ok(())
}

#[c_api]
fn PyFloat_Pack4(vm: &Vm, number: f64, target: &Cell<[u8; 4]>, is_little_endian: bool) -> PyResult<()> {
    let mut bytes = (number as f32).to_le_bytes();
    if number.is_nan() {
        let packed = Buffer::new(vm, convert_nan(vm, name!("pack"), Value::float(number))?)?;
        bytes = packed.as_slice().try_into().unwrap_or(bytes);
    } else if number.is_finite() && (number as f32).is_infinite() {
        return Err(raise_too_large(vm, 'f'));
    }
    target.set(reorder_bytes(bytes, is_little_endian));
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PyFloat_Pack8(number: f64, target: &Cell<[u8; 8]>, is_little_endian: c_int) -> c_int {
    target.set(reorder_bytes(number.to_le_bytes(), is_little_endian != 0));
    0
}

#[unsafe(no_mangle)]
extern "C" fn PyFloat_Unpack2(source: &[u8; 2], is_little_endian: c_int) -> f64 {
    f16_to_f64(u16::from_le_bytes(reorder_bytes(*source, is_little_endian != 0)))
}

#[c_api]
fn PyFloat_Unpack4(vm: &Vm, source: &[u8; 4], is_little_endian: bool) -> PyResult<f64> {
    let bytes = reorder_bytes(*source, is_little_endian);
    if !f32::from_le_bytes(bytes).is_nan() {
        return Ok(f32::from_le_bytes(bytes).into());
    }
    vm.to_float(vm.get_item(convert_nan(vm, name!("unpack"), Bytes::new(&bytes).as_value())?, Value::int(0))?)
}

#[unsafe(no_mangle)]
extern "C" fn PyFloat_Unpack8(source: &[u8; 8], is_little_endian: c_int) -> f64 {
    f64::from_le_bytes(reorder_bytes(*source, is_little_endian != 0))
}
