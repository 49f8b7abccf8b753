//! The builtin functions for numbers and formatting.

use crate::format::OutputBuffer;
use crate::prelude::*;
use crate::types::int;

fn format_with_radix_prefix(vm: &Vm, integer: Value, kind: char) -> PyResult<Gc<Str>> {
    let mut output = OutputBuffer::new();
    output.push_with_radix_prefix(vm, vm.to_index(integer)?, kind)?;
    output.to_str(vm)
}

pub struct Numeric;

#[py_functions]
impl Numeric {
    /// Computes the absolute value of `x`.
    #[py(intrinsic = Abs)]
    fn abs(vm: &Vm, x: Value) -> PyResult {
        match x.as_tagged_float() {
            Some(number) => Ok(Value::float(number.abs())),
            None if x.is_small_int() => Ok(int::apply_unary_op(UnaryOp::Abs, x)),
            None => vm.apply_unary_op(UnaryOp::Abs, x),
        }
    }

    /// Returns the pair `(x // y, x % y)`.
    #[py(intrinsic = DivMod)]
    fn divmod(vm: &Vm, x: Value, y: Value) -> PyResult {
        vm.apply_binary_op(BinaryOp::DivMod, x, y)
    }

    /// Computes `base ** exp`, modulo `mod` unless that is None.
    #[py(signature = (base, exp, mod = Value::NONE), intrinsic = Pow)]
    fn pow(vm: &Vm, base: Value, exponent: Value, modulus: Value) -> PyResult {
        vm.apply_ternary_pow(base, exponent, modulus)
    }

    /// Rounds `number` to `ndigits` decimal places, or to an int if `ndigits` is None.
    #[py(signature = (number, ndigits))]
    fn round(vm: &Vm, number: Value, ndigits: OrNone<Value>) -> PyResult {
        match number.as_tagged_float() {
            Some(number) => Float::__round__(number, vm, ndigits),
            None if number.is_small_int() => Int::__round__(number, vm, ndigits),
            None => vm
                .call_special(number, name!("__round__"), ndigits.0.as_slice())?
                .ok_or_else(|| vm.type_error(format!("type {} doesn't define __round__ method", number.type_name()))),
        }
    }

    /// Formats `integer` in binary, with the prefix `0b`.
    #[py(signature = (number, /))]
    fn bin(vm: &Vm, integer: Value) -> PyResult<Gc<Str>> {
        format_with_radix_prefix(vm, integer, 'b')
    }

    /// Formats `integer` in octal, with the prefix `0o`.
    #[py(signature = (number, /))]
    fn oct(vm: &Vm, integer: Value) -> PyResult<Gc<Str>> {
        format_with_radix_prefix(vm, integer, 'o')
    }

    /// Formats `integer` in hexadecimal, with the prefix `0x`.
    #[py(signature = (number, /))]
    fn hex(vm: &Vm, integer: Value) -> PyResult<Gc<Str>> {
        format_with_radix_prefix(vm, integer, 'x')
    }

    /// Formats `value` according to `format_spec`, by calling its `__format__` method.
    #[py(signature = (value, format_spec = Str::empty(), /), intrinsic = Format)]
    fn format(vm: &Vm, value: Value, spec: Gc<Str>) -> PyResult<Gc<Str>> {
        vm.format(value, spec)
    }
}
