//! Applies a format spec to a `str`, `int`, `float` or `complex`.

use super::OutputBuffer;
use super::spec::{Align, FormatSpec};
use crate::prelude::*;
use crate::types::complex::{Complex, Complex64};
use crate::types::int;

fn reject_options(vm: &Vm, invalid_options: &[(bool, &str)], context: &str) -> PyResult<()> {
    match invalid_options.iter().find(|(is_set, _)| *is_set) {
        Some((_, option_name)) => Err(vm.value_error(format!("{option_name} not allowed {context}"))),
        None => Ok(()),
    }
}

pub(super) fn to_code_point(vm: &Vm, number: i64) -> PyResult<CodePoint> {
    let code_point = u32::try_from(number).ok().and_then(CodePoint::from_u32);
    code_point.ok_or_else(|| vm.overflow_error("%c arg not in range(0x110000)"))
}

pub fn format_complex_repr(vm: &Vm, number: Complex64) -> PyResult<Gc<Str>> {
    let mut output = OutputBuffer::new();
    output.push_complex(vm, &FormatSpec::new(Align::Right, '\0'), number)?;
    output.to_str(vm)
}

impl OutputBuffer {
    /// Appends `value`, a string or a number, as formatted by the `__format__` of its builtin class.
    pub(super) fn push_builtin(&mut self, vm: &Vm, value: Value, spec: &Wtf8) -> PyResult<()> {
        let parse = |align, kind, allowed_kinds| FormatSpec::new(align, kind).parse(vm, spec, value, allowed_kinds);
        if let Some(number) = value.as_float() {
            self.push_float(vm, &parse(Align::Right, '\0', "f\0eEFgGn%")?, number, true)
        } else if let Some(text) = value.downcast::<Str>() {
            self.push_string(vm, &parse(Align::Left, 's', "s")?, text)
        } else if let Some(complex) = value.downcast::<Complex>() {
            self.push_complex(vm, &parse(Align::Right, '\0', "f\0eEFgGn")?, complex.value)
        } else {
            self.push_integer(vm, &parse(Align::Right, 'd', "dxXbocneEfFgG%")?, value)
        }
    }

    fn push_string(&mut self, vm: &Vm, spec: &FormatSpec, text: Gc<Str>) -> PyResult<()> {
        let invalid_options = [
            (spec.sign == Some(b' '), "Space"),
            (spec.sign.is_some(), "Sign"),
            (spec.coerce_negative_zero, "Negative zero coercion (z)"),
            (spec.alternate, "Alternate form (#)"),
            (spec.align == Align::AfterSign, "'=' alignment"),
        ];
        reject_options(vm, &invalid_options, "in string format specifier")?;
        self.push_text(vm, spec, text)
    }

    fn push_integer(&mut self, vm: &Vm, spec: &FormatSpec, number: Value) -> PyResult<()> {
        if matches!(spec.kind, 'e'..='g' | 'E'..='G' | '%') {
            return self.push_float(vm, spec, vm.to_float(number)?, false);
        }
        let invalid_options =
            [(spec.precision.is_some(), "Precision"), (spec.coerce_negative_zero, "Negative zero coercion (z)")];
        reject_options(vm, &invalid_options, "in integer format specifier")?;
        if spec.kind != 'c' {
            return self.push_digits(vm, spec, number);
        }
        let invalid_options = [(spec.sign.is_some(), "Sign"), (spec.alternate, "Alternate form (#)")];
        reject_options(vm, &invalid_options, "with integer format specifier 'c'")?;
        let character = to_code_point(vm, i64::from_value(vm, number)?.unwrap_or_default())?;
        self.push_padded(vm, spec, ["", ""], character.encode_wtf8(&mut [0; 4]).as_bytes(), 1)
    }

    /// Appends the int `number` in the radix that `spec.kind` selects. `spec.precision` is the minimum digit count.
    pub(super) fn push_digits(&mut self, vm: &Vm, spec: &FormatSpec, number: Value) -> PyResult<()> {
        let (radix, prefix) = match spec.kind {
            'b' => (2, "0b"),
            'o' => (8, "0o"),
            'x' => (16, "0x"),
            'X' => (16, "0X"),
            _ => (10, ""),
        };
        let mut digits = OutputBuffer::new();
        int::write_magnitude(vm, &mut digits, number, radix)?;
        if spec.kind == 'X' {
            digits.0.make_ascii_uppercase();
        }
        if let Some(min_digits) = spec.precision.filter(|&min_digits| min_digits > digits.len()) {
            let digit_count = digits.len();
            digits.push_repeated(vm, b"0", min_digits - digit_count)?;
            digits.0.rotate_left(digit_count);
        }
        let sign_and_prefix = [spec.get_sign_text(Int::is_negative(number)), if spec.alternate { prefix } else { "" }];
        self.push_number(vm, spec, sign_and_prefix, &digits)
    }

    /// Appends `bin(number)`, `oct(number)` or `hex(number)`, for a `kind` of `b`, `o` or `x`.
    pub(crate) fn push_with_radix_prefix(&mut self, vm: &Vm, number: Value, kind: char) -> PyResult<()> {
        self.push_digits(vm, &FormatSpec { alternate: true, ..FormatSpec::new(Align::Right, kind) }, number)
    }

    fn push_complex(&mut self, vm: &Vm, spec: &FormatSpec, number: Complex64) -> PyResult<()> {
        let invalid_options =
            [(spec.fill == '0', "Zero padding is"), (spec.align == Align::AfterSign, "'=' alignment flag is")];
        reject_options(vm, &invalid_options, "in complex format specifier")?;
        let (mut text, mut component_spec) = (OutputBuffer::new(), FormatSpec { width: 0, ..*spec });
        let has_real_part = spec.kind != '\0' || number.re.to_bits() != 0;
        let is_parenthesized = spec.kind == '\0' && has_real_part;
        if has_real_part {
            text.push(if is_parenthesized { "(" } else { "" });
            text.push_float(vm, &component_spec, number.re, false)?;
            component_spec.sign = Some(b'+');
        }
        text.push_float(vm, &component_spec, number.im, false)?;
        text.push(if is_parenthesized { "j)" } else { "j" });
        self.push_padded(vm, spec, ["", ""], &text, text.as_wtf8().code_points().count())
    }
}
