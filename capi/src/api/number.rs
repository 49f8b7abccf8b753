//! The number protocol.

use super::object::call_builtin;
use crate::prelude::*;
use crate::types::slots::Slot;
use crate::types::statics::{PyFloat_Type, PyLong_Type};

macro_rules! define_binary_operators {
    ($($op:ident: $name:ident $(, $in_place_name:ident)?;)*) => {$(
        #[c_api]
        fn $name(vm: &Vm, left: Value, right: Value) -> PyResult {
            vm.apply_binary_op(BinaryOp::$op, left, right)
        }

        $(#[c_api]
        fn $in_place_name(vm: &Vm, left: Value, right: Value) -> PyResult {
            vm.apply_in_place_op(BinaryOp::$op, left, right)
        })?
    )*};
}

define_binary_operators! {
    Add: PyNumber_Add, PyNumber_InPlaceAdd;
    Sub: PyNumber_Subtract, PyNumber_InPlaceSubtract;
    Mul: PyNumber_Multiply, PyNumber_InPlaceMultiply;
    MatMul: PyNumber_MatrixMultiply, PyNumber_InPlaceMatrixMultiply;
    TrueDiv: PyNumber_TrueDivide, PyNumber_InPlaceTrueDivide;
    FloorDiv: PyNumber_FloorDivide, PyNumber_InPlaceFloorDivide;
    Mod: PyNumber_Remainder, PyNumber_InPlaceRemainder;
    LShift: PyNumber_Lshift, PyNumber_InPlaceLshift;
    RShift: PyNumber_Rshift, PyNumber_InPlaceRshift;
    And: PyNumber_And, PyNumber_InPlaceAnd;
    Or: PyNumber_Or, PyNumber_InPlaceOr;
    Xor: PyNumber_Xor, PyNumber_InPlaceXor;
    DivMod: PyNumber_Divmod;
}

macro_rules! define_unary_operators {
    ($($op:ident: $name:ident),*) => {$(
        #[c_api]
        fn $name(vm: &Vm, operand: Value) -> PyResult {
            vm.apply_unary_op(UnaryOp::$op, operand)
        }
    )*};
}

define_unary_operators!(Neg: PyNumber_Negative, Pos: PyNumber_Positive, Invert: PyNumber_Invert, Abs: PyNumber_Absolute);

#[c_api]
fn PyNumber_Power(vm: &Vm, base: Value, exponent: Value, modulus: Value) -> PyResult {
    vm.apply_ternary_pow(base, exponent, modulus)
}

#[c_api]
fn PyNumber_InPlacePower(vm: &Vm, base: Value, exponent: Value, modulus: Value) -> PyResult {
    if modulus.is_none() {
        return vm.apply_in_place_op(BinaryOp::Pow, base, exponent);
    }
    // `__ipow__` does not receive the modulus.
    let result = vm.call_special(base, name!("__ipow__"), &[exponent])?;
    result
        .filter(|&result| result != Value::NOT_IMPLEMENTED)
        .map_or_else(|| vm.apply_ternary_pow(base, exponent, modulus), Ok)
}

#[unsafe(no_mangle)]
extern "C" fn PyNumber_Check(object: Option<Ptr>) -> c_int {
    let is_number = |class: TypePtr| {
        class.kind() == StructKind::Complex
            || [Slot::INDEX, Slot::INT, Slot::FLOAT].iter().any(|slot| slot.get(class).is_some())
    };
    object.map(Ptr::get_type).is_some_and(is_number).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyIndex_Check(object: Ptr) -> c_int {
    Slot::INDEX.get(object.get_type()).is_some().into()
}

/// Returns `object` if its type is exactly `class`, and otherwise the result of `convert`.
pub fn convert_unless_exact(
    object: Ptr,
    class: &'static PyHeapTypeObject,
    convert: impl FnOnce(Value) -> PyResult,
) -> PyResult<Owned> {
    if object.get_type() == class.as_type() { Ok(object.new_reference()) } else { convert(import(object)).map(export) }
}

#[c_api]
fn PyNumber_Index(vm: &Vm, object: Ptr) -> PyResult<Owned> {
    convert_unless_exact(object, &PyLong_Type, |value| vm.to_exact_index(value))
}

#[c_api]
fn _PyNumber_Index(vm: &Vm, object: Value) -> PyResult {
    vm.to_index(object)
}

#[c_api]
fn PyNumber_Long(vm: &Vm, object: Ptr) -> PyResult<Owned> {
    convert_unless_exact(object, &PyLong_Type, |value| vm.call(Int::class().as_value(), &[value]))
}

#[c_api]
fn PyNumber_Float(vm: &Vm, object: Ptr) -> PyResult<Owned> {
    convert_unless_exact(object, &PyFloat_Type, |value| vm.call(Float::class().as_value(), &[value]))
}

#[c_api]
fn PyNumber_AsSsize_t(vm: &Vm, object: Ptr, overflow_class: Option<Ptr>) -> PyResult<isize> {
    if let Some(size) = object.downcast::<PyLongObject>().and_then(|number| number.to_i64()) {
        return Ok(size as isize);
    }
    let Some(class) = overflow_class else { return vm.to_clamped_size(import(object)) };
    Int::to_i64(vm.to_index(import(object))?).map(|size| size as isize).ok_or_else(|| {
        let message = format!("cannot fit '{}' into an index-sized integer", object.get_type().name());
        super::errors::raise_object(vm, import(class), Some(message.into_value()))
    })
}

#[c_api]
fn PyNumber_ToBase(vm: &Vm, number: Value, base: c_int) -> PyResult {
    let function = match base {
        2 => name!("bin"),
        8 => name!("oct"),
        10 => name!("repr"),
        16 => name!("hex"),
        _ => return Err(vm.error::<exc::SystemError>("PyNumber_ToBase: base must be 2, 8, 10 or 16")),
    };
    call_builtin(vm, function, &[vm.to_exact_index(number)?])
}
