//! String formatting: the format-spec mini-language, `str.format` and `%`.

mod float;
mod number;
mod output;
mod percent;
mod spec;
pub mod template;
mod values;

pub use float::{format_float_repr, round_to_digits};
pub use number::NumberSeparators;
pub use output::OutputBuffer;
pub use spec::{Align, FormatSpec};
pub(crate) use values::format_complex_repr;

use crate::prelude::*;

/// Implements `__format__` for `str`, `int`, `float` and `complex`.
pub fn format_builtin(vm: &Vm, value: Value, spec: Gc<Str>) -> PyResult<Gc<Str>> {
    if spec.is_empty() {
        return vm.str(value);
    }
    let mut output = OutputBuffer::new();
    output.push_builtin(vm, value, spec.as_wtf8())?;
    output.to_str(vm)
}

/// Returns `repr(value)` if `value` is a small int or a tagged float.
#[inline]
pub fn format_tagged_repr(value: Value) -> Option<Gc<Str>> {
    match value.as_small_int() {
        Some(number) => Some(Str::new(itoa::Buffer::new().format(number))),
        None => value.as_tagged_float().map(format_float_repr),
    }
}

/// Returns whether `value` is a tagged number or an exact `str`, whose `__format__` is always `format_builtin`.
#[inline]
pub fn has_builtin_format(value: Value) -> bool {
    !value.is_object() || value.downcast_exact::<Str>().is_some()
}
