//! Argument conversion for `complex()`.

use super::{Complex, Complex64};
use crate::native::Member;
use crate::prelude::*;
use crate::types::number::literal::{remove_underscores, transliterate_to_ascii, trim_whitespace};

/// Converts `source`, a string or any number.
pub fn from_single_argument(vm: &Vm, source: Value) -> PyResult<Complex64> {
    if source.is::<Str>() {
        let text = transliterate_to_ascii(vm, source)?.unwrap_or_default();
        let Some(text) = remove_underscores(&text, 10) else {
            return Err(vm.value_error(format!("could not convert string to complex: {}", vm.repr(source)?)));
        };
        return parse_complex(&text).ok_or_else(|| vm.value_error("complex() arg is a malformed string"));
    }
    if let Some(number) = vm.coerce_to_complex(source)? {
        return Ok(number);
    }
    vm.coerce_to_float(source)?.map(Complex64::from_real).ok_or_else(|| {
        vm.type_error(format!("complex() argument must be a string or a number, not {}", source.type_name()))
    })
}

fn parse_complex(text: &str) -> Option<Complex64> {
    let text = trim_whitespace(text);
    let text = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).map_or(text, trim_whitespace);
    let Some(text) = text.strip_suffix(['j', 'J']) else { return text.parse().ok().map(Complex64::from_real) };
    let sign_index =
        text.rmatch_indices(['+', '-']).map(|(index, _)| index).find(|&index| !text[..index].ends_with(['e', 'E']));
    let (real, imaginary) = text.split_at(sign_index.unwrap_or(0));
    let im = match imaginary {
        "" | "+" => 1.0,
        "-" => -1.0,
        _ => imaginary.parse().ok()?,
    };
    Some(Complex64::new(if real.is_empty() { 0.0 } else { real.parse().ok()? }, im))
}

/// The `complex(real, imag)` form, which differs from `from_single_argument` even if only `real` is passed by keyword.
struct TwoArgumentConstructor;

#[py_functions]
impl TwoArgumentConstructor {
    #[py(signature = (real = Value::int(0), imag))]
    fn complex(vm: &Vm, real: Value, imag: Option<Value>) -> PyResult<Complex64> {
        from_parts(vm, real, imag)
    }
}

pub fn from_arguments(vm: &Vm, args: Args) -> PyResult<Complex64> {
    let [Member::Function(constructor)] = TwoArgumentConstructor::MEMBERS else {
        unreachable!("`MEMBERS` has exactly one function")
    };
    vm.to_complex(vm.call_entry(constructor.entry, Value::NONE, args)?)
}

/// Returns `real + imag * 1j`. Either argument may itself be complex, which emits a DeprecationWarning.
fn from_parts(vm: &Vm, real: Value, imag: Option<Value>) -> PyResult<Complex64> {
    let format_error_message =
        |name, part: Value| format!("complex() argument '{name}' must be a real number, not {}", part.type_name());
    let is_real = |part: Value| part.class().lookup(name!("__float__")).is_some() || vm.has_index(part);
    let to_float = |part: Value| vm.coerce_to_float(part).map(Option::unwrap_or_default);
    let complex_real = if real.is_object() { vm.coerce_to_complex(real)? } else { None };
    if complex_real.is_none() && !is_real(real) {
        return Err(vm.type_error(format_error_message("real", real)));
    }
    if let Some(imag) = imag.filter(|&imag| imag.is_object() && !imag.is::<Complex>() && !is_real(imag)) {
        return Err(vm.type_error(format_error_message("imag", imag)));
    }
    if complex_real.is_some() && !is_real(real) {
        vm.warn::<exc::DeprecationWarning>(&format_error_message("real", real))?;
    }
    let mut sum = complex_real.map_or_else(|| to_float(real).map(Complex64::from_real), Ok)?;
    let Some(imag) = imag else { return Ok(sum) };
    let im = match imag.downcast::<Complex>() {
        Some(complex) => {
            vm.warn::<exc::DeprecationWarning>(&format_error_message("imag", imag))?;
            sum.re -= complex.value.im;
            complex.value.re
        }
        None => to_float(imag)?,
    };
    Ok(Complex64::new(sum.re, if complex_real.is_some() { im + sum.im } else { im }))
}
