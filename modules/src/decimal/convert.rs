//! Conversion of Python values to `Number`.

use super::context::Context;
use super::digits;
use super::number::{Number, NumberKind};
use super::object::Decimal;
use super::rounding::{NumberResult, Operation, Settings};
use super::signals::Signals;
use super::text;
use gantry_runtime::prelude::*;

/// Converts `value` if it is a `Decimal` or an int, the types that operators accept.
#[inline]
pub fn to_operand(value: Value) -> Option<Number> {
    match value.downcast::<Decimal>() {
        Some(decimal) => Some(decimal.to_number()),
        None => Int::as_big(value).map(|int| Number::from_integer(int.into_owned())),
    }
}

pub fn raise_unsupported_conversion(vm: &Vm, value: Value) -> Raised {
    vm.type_error(format!("conversion from {} to Decimal is not supported", value.type_name()))
}

#[inline]
pub fn require_operand(vm: &Vm, value: Value) -> NumberResult {
    to_operand(value).ok_or_else(|| raise_unsupported_conversion(vm, value))
}

pub fn from_real(vm: &Vm, value: Value) -> NumberResult {
    let convert_int = || to_operand(value).filter(|_| Int::is_int(value));
    value
        .as_float()
        .map(Number::from_float)
        .or_else(convert_int)
        .ok_or_else(|| vm.type_error("argument must be int or float"))
}

fn as_sequence(value: Value) -> Option<Gc<Tuple>> {
    value.downcast().or_else(|| value.downcast::<List>().map(|list| list.to_tuple()))
}

/// Converts `parts`, a tuple of sign, digits and exponent.
fn from_parts(vm: &Vm, parts: Gc<Tuple>) -> NumberResult {
    let &[sign, digits, exponent] = parts.as_slice() else {
        return Err(vm.value_error("argument must be a sequence of length 3"));
    };
    let Some(sign @ 0..=1) = Int::to_i64(sign) else {
        return Err(vm.value_error("sign must be an integer with the value 0 or 1"));
    };
    let (kind, exponent) = match exponent.downcast::<Str>().map(|text| text.as_bytes()) {
        Some(b"F") => (NumberKind::Infinite, 0),
        Some(b"n") => (NumberKind::QuietNan, 0),
        Some(b"N") => (NumberKind::SignalingNan, 0),
        Some(_) => return Err(vm.value_error("string argument in the third position must be 'F', 'n' or 'N'")),
        None if Int::is_int(exponent) => {
            (NumberKind::Finite, isize::from_value(vm, exponent)?.unwrap_or_default() as i64)
        }
        None => return Err(vm.value_error("exponent must be an integer")),
    };
    let to_ascii_digit =
        |item: Value| Int::to_i64(item).filter(|digit| (0..10).contains(digit)).map(|digit| b'0' + digit as u8);
    let digits: Option<Vec<u8>> = as_sequence(digits).and_then(|digits| digits.iter().map(to_ascii_digit).collect());
    let digits = digits.ok_or_else(|| vm.value_error("coefficient must be a tuple of digits"))?;
    let coefficient = digits::parse_digits([if kind == NumberKind::Infinite { &[] } else { &digits }, &[]]);
    Ok(Number {
        kind,
        is_negative: sign == 1,
        coefficient,
        exponent: exponent.clamp(-Number::OUT_OF_RANGE_EXPONENT, Number::OUT_OF_RANGE_EXPONENT),
    })
}

/// Converts the constructor argument `value` without rounding. Returns `None` for a string with invalid syntax.
fn parse_constructor_argument(
    vm: &Vm,
    context: Gc<Context>,
    value: Value,
    is_lenient: bool,
) -> PyResult<Option<Number>> {
    if let Some(text) = value.downcast::<Str>() {
        return Ok(text::parse_number(text, is_lenient));
    }
    if let Some(float) = value.as_float() {
        return context.signal_conditions(vm, Signals::FLOAT_OPERATION).map(|()| Some(Number::from_float(float)));
    }
    as_sequence(value).map_or_else(|| require_operand(vm, value), |parts| from_parts(vm, parts)).map(Some)
}

/// Implements `Decimal(value)`.
pub fn convert_exact(vm: &Vm, context: Gc<Context>, value: Value) -> NumberResult {
    let mut operation = Operation::new(vm, Settings::MAX_CONTEXT);
    let condition = match parse_constructor_argument(vm, context, value, true)?
        .map(|number| operation.finalize_result(number))
        .transpose()?
    {
        Some(number) if (operation.conditions - Signals::SUBNORMAL).is_empty() => return Ok(number),
        Some(_) => Signals::INVALID_OPERATION,
        None => Signals::CONVERSION_SYNTAX,
    };
    context.signal_conditions(vm, condition).map(|()| Number::NAN)
}

/// Implements `context.create_decimal(value)`.
pub fn convert_rounded(vm: &Vm, context: Gc<Context>, value: Value) -> NumberResult {
    let number = match text::LongLiteral::parse(value, false) {
        Some(literal) => Some(literal.truncate_for_rounding(context.settings.get().precision)),
        None => parse_constructor_argument(vm, context, value, false)?,
    };
    context.run_operation(vm, |operation| {
        let payload_fits =
            |nan: &Number| nan.coefficient.is_zero() || nan.digit_count() <= operation.settings.max_payload_digits();
        match number.filter(|number| !number.is_nan() || payload_fits(number)) {
            Some(number) => operation.finalize_result(number),
            None => operation.signal_nan_condition(Signals::CONVERSION_SYNTAX),
        }
    })
}
