//! Parsing and formatting of decimal numbers.

use super::digits;
use super::long_coefficient::MIN_TEXT_LENGTH;
use super::number::{Number, NumberKind};
use super::rounding::Settings;
use gantry_runtime::format::{Align, FormatSpec, NumberSeparators, OutputBuffer};
use gantry_runtime::prelude::*;
use gantry_runtime::types::number::to_decimal_digit;
use gantry_runtime::unicode::is_space;
use std::borrow::Cow;

/// A number with a lower adjusted exponent is formatted in exponential notation.
const MIN_POSITIONAL_EXPONENT: i64 = -6;

/// Maps Unicode digits and whitespace in `text` to ASCII. If `is_lenient`, removes underscores and outer whitespace.
fn normalize_to_ascii(text: Gc<Str>, is_lenient: bool) -> Cow<'static, [u8]> {
    if text.as_bytes().iter().all(|&byte| byte.is_ascii_graphic() && byte != b'_') {
        return text.as_bytes().into();
    }
    let translate = |character: CodePoint| match to_decimal_digit(character) {
        Some(digit) => b'0' + digit,
        None if is_space(character) => b' ',
        None => u8::try_from(character.to_u32()).unwrap_or(b'?'),
    };
    let ascii_bytes: Vec<u8> = text.as_wtf8().code_points().map(translate).collect();
    if is_lenient {
        ascii_bytes.trim_ascii().iter().copied().filter(|&byte| byte != b'_').collect()
    } else {
        ascii_bytes.into()
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn parse_special(text: &[u8], is_negative: bool) -> Option<Number> {
    let (keyword, payload) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let kind = match (&*keyword.to_ascii_lowercase(), split_digits(payload)) {
        (b"inf" | b"infinity", ([], [])) => NumberKind::Infinite,
        (b"nan", (_, [])) => NumberKind::QuietNan,
        (b"snan", (_, [])) => NumberKind::SignalingNan,
        _ => return None,
    };
    Some(Number { coefficient: digits::parse_digits([payload, &[]]), ..Number::special(kind, is_negative) })
}

/// The parsed components of a finite number's literal.
struct Literal<'a> {
    is_negative: bool,
    /// The digits before and after the point.
    digits: [&'a [u8]; 2],
    /// The exponent of the last digit.
    exponent: i64,
}

#[inline(always)]
fn parse_finite(text: &[u8]) -> Option<Literal<'_>> {
    let (is_negative, unsigned) = split_sign(text);
    let (integer_part, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent = match rest {
        _ if integer_part.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', rest @ ..] => {
            let (is_negative, rest) = split_sign(rest);
            let (digits @ [_, ..], []) = split_digits(rest) else { return None };
            let append_digit = |value: i64, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
            digits.iter().fold(0, append_digit).min(Number::OUT_OF_RANGE_EXPONENT) * if is_negative { -1 } else { 1 }
        }
        _ => return None,
    };
    Some(Literal { is_negative, digits: [integer_part, fraction], exponent: exponent - fraction.len() as i64 })
}

/// Parses `text` as a finite number, an infinity or a NaN. Returns `None` if its syntax is invalid.
pub fn parse_number(text: Gc<Str>, is_lenient: bool) -> Option<Number> {
    let text = normalize_to_ascii(text, is_lenient);
    match parse_finite(&text) {
        Some(literal) => {
            Some(Number::finite(literal.is_negative, digits::parse_digits(literal.digits), literal.exponent))
        }
        None => {
            let (is_negative, unsigned) = split_sign(&text);
            parse_special(unsigned, is_negative)
        }
    }
}

/// A finite nonzero number whose coefficient has not been converted to binary.
pub struct LongLiteral {
    pub is_negative: bool,
    /// The coefficient's ASCII digits, without leading zeros.
    pub digits: Vec<u8>,
    pub exponent: i64,
}

impl LongLiteral {
    /// Returns `None` unless `value` is a string of at least `MIN_TEXT_LENGTH` bytes that denotes a finite nonzero
    /// number.
    #[inline]
    pub fn parse(value: Value, is_lenient: bool) -> Option<LongLiteral> {
        let text =
            normalize_to_ascii(value.downcast::<Str>().filter(|text| text.byte_len() >= MIN_TEXT_LENGTH)?, is_lenient);
        let Literal { is_negative, digits, exponent } = parse_finite(&text)?;
        let mut digits = digits.concat();
        digits.drain(..digits.iter().position(|&digit| digit != b'0')?);
        Some(LongLiteral { is_negative, digits, exponent })
    }

    /// Returns the number truncated to `precision` digits plus a guard digit and a sticky digit, which does not change
    /// the result of rounding to at most `precision` digits.
    pub fn truncate_for_rounding(&self, precision: i64) -> Number {
        let (retained, discarded) = self.digits.split_at(self.digits.len().min(precision as usize + 1));
        let sticky_digit: &[u8] = match discarded {
            [] => b"",
            _ if discarded.iter().all(|&digit| digit == b'0') => b"0",
            _ => b"1",
        };
        let exponent = self.exponent + (discarded.len() - sticky_digit.len()) as i64;
        Number::finite(self.is_negative, digits::parse_digits([retained, sticky_digit]), exponent)
    }
}

/// The position of the decimal point, and the format of the exponent.
#[derive(Clone, Copy)]
struct Layout {
    /// The number of digits before the decimal point. If negative, that many zeros follow the point.
    point_position: i64,
    exponent_letter: u8,
    always_has_exponent: bool,
    always_has_point: bool,
}

impl Layout {
    fn for_general_format(number: &Number, exponent_letter: u8) -> Layout {
        Layout::from_exponents(number.exponent, number.adjusted_exponent(), exponent_letter)
    }

    /// Creates the general layout. `exponent` is that of the last digit, and `adjusted_exponent` that of the first.
    fn from_exponents(exponent: i64, adjusted_exponent: i64, exponent_letter: u8) -> Layout {
        let point_position =
            if exponent <= 0 && adjusted_exponent >= MIN_POSITIONAL_EXPONENT { adjusted_exponent + 1 } else { 1 };
        Layout { point_position, exponent_letter, always_has_exponent: false, always_has_point: false }
    }

    /// Appends `number` to `output` without its sign.
    fn write_magnitude(self, vm: &Vm, output: &mut OutputBuffer, number: &Number) -> PyResult<()> {
        let mut itoa_buffer = itoa::Buffer::new();
        let big_digits;
        let digits: &[u8] = match u64::try_from(&number.coefficient) {
            Ok(small_coefficient) => itoa_buffer.format(small_coefficient).as_bytes(),
            Err(_) => {
                big_digits = digits::to_text(&number.coefficient);
                &big_digits
            }
        };
        if !number.is_finite() {
            output.push(if number.is_infinite() {
                "Infinity"
            } else if number.is_signaling() {
                "sNaN"
            } else {
                "NaN"
            });
            output.push(if number.coefficient.is_zero() { &[][..] } else { digits });
            return Ok(());
        }
        self.write_digits(vm, output, digits, number.exponent)
    }

    #[inline(always)]
    fn write_digits(self, vm: &Vm, output: &mut OutputBuffer, digits: &[u8], exponent: i64) -> PyResult<()> {
        let digit_count = digits.len() as i64;
        let (integer_digits, fraction_digits) = digits.split_at(self.point_position.clamp(0, digit_count) as usize);
        output.push(if integer_digits.is_empty() { b"0" } else { integer_digits });
        output.push_repeated(vm, b"0", (self.point_position - digit_count).max(0) as usize)?;
        output.push(if fraction_digits.is_empty() && !self.always_has_point { "" } else { "." });
        output.push_repeated(vm, b"0", (-self.point_position).max(0) as usize)?;
        output.push(fraction_digits);
        let exponent = exponent + digit_count - self.point_position;
        if exponent != 0 || self.always_has_exponent {
            output.push([self.exponent_letter, if exponent < 0 { b'-' } else { b'+' }]);
            output.push(itoa::Buffer::new().format(exponent.abs()));
        }
        Ok(())
    }
}

/// Formats `number` in scientific notation or, if `is_engineering`, with an exponent that is a multiple of three.
pub fn format_scientific(vm: &Vm, number: &Number, capitals: bool, is_engineering: bool) -> PyResult<Gc<Str>> {
    let (mut layout, mut output) =
        (Layout::for_general_format(number, if capitals { b'E' } else { b'e' }), OutputBuffer::new());
    if is_engineering && layout.point_position != number.adjusted_exponent() + 1 {
        // Zero has no digits to move before the point, so its exponent is rounded up.
        layout.point_position = if number.is_zero() {
            1 - (-number.exponent).rem_euclid(3)
        } else {
            1 + number.adjusted_exponent().rem_euclid(3)
        };
    }
    output.push(if number.is_negative { "-" } else { "" });
    layout.write_magnitude(vm, &mut output, number)?;
    output.to_str(vm)
}

/// Formats a finite number in scientific notation, from the ASCII `digits` of its coefficient.
pub fn format_scientific_from_digits(
    vm: &Vm,
    is_negative: bool,
    digits: &[u8],
    exponent: i64,
    capitals: bool,
) -> PyResult<Gc<Str>> {
    let (adjusted_exponent, mut output) = (exponent + digits.len() as i64 - 1, OutputBuffer::new());
    output.push(if is_negative { "-" } else { "" });
    Layout::from_exponents(exponent, adjusted_exponent, if capitals { b'E' } else { b'e' }).write_digits(
        vm,
        &mut output,
        digits,
        exponent,
    )?;
    output.to_str(vm)
}

/// Rounds the finite `number` according to `spec`, and returns it with its layout.
fn round_for_format(vm: &Vm, number: Number, spec: &FormatSpec, settings: &Settings) -> PyResult<(Number, Layout)> {
    let (rounding, precision) =
        (settings.rounding, spec.precision.map(|digits| digits.min(Number::OUT_OF_RANGE_EXPONENT as usize) as i64));
    let is_capital = if spec.kind == '\0' { settings.capitals } else { spec.kind.is_uppercase() };
    let create_general_layout = |number: &Number| Layout {
        always_has_point: spec.alternate,
        ..Layout::for_general_format(number, if is_capital { b'E' } else { b'e' })
    };
    Ok(match spec.kind {
        'f' | 'F' | '%' => {
            let number = Number { exponent: number.exponent + if spec.kind == '%' { 2 } else { 0 }, ..number };
            let default_exponent = if number.is_zero() { number.exponent.min(0) } else { number.exponent };
            let number = rounding.rescale(vm, &number, precision.map_or(default_exponent, |places| -places))?.0;
            let layout = Layout { point_position: number.adjusted_exponent() + 1, ..create_general_layout(&number) };
            (number, layout)
        }
        'e' | 'E' => {
            let (number, point_position) = match precision {
                Some(places) if number.is_zero() => (number, 1 - places),
                Some(places) => {
                    let rounded = rounding.round_to_precision(number, places + 1).0;
                    (rounding.rescale(vm, &rounded, rounded.adjusted_exponent() - places)?.0, 1)
                }
                None => (number, 1),
            };
            let layout = Layout { point_position, always_has_exponent: true, ..create_general_layout(&number) };
            (number, layout)
        }
        _ => {
            let number = rounding.round_to_precision(number, precision.unwrap_or(i64::MAX).max(1)).0;
            let layout = create_general_layout(&number);
            (number, layout)
        }
    })
}

/// Returns `punctuation` with the fields that `overrides` specifies replaced.
fn apply_punctuation_overrides(
    vm: &Vm,
    mut punctuation: NumberSeparators,
    overrides: Gc<Dict>,
) -> PyResult<NumberSeparators> {
    let get_override = |key: Name, is_valid: fn(&str) -> bool| match overrides.get_name(key).map(Value::downcast::<Str>)
    {
        Some(None) => Err(vm.type_error("bad argument type for built-in operation")),
        Some(Some(text)) => Some(text.to_utf8(vm)?)
            .filter(|text| is_valid(text))
            .map(|text| Some(text.to_owned()))
            .ok_or_else(|| vm.value_error("invalid override dict")),
        None => Ok(None),
    };
    if let Some(point) = get_override(name!("decimal_point"), |text| (1..=4).contains(&text.len()))? {
        punctuation.decimal_point = point.into();
    }
    if let Some(separator) = get_override(name!("thousands_sep"), |text| text.len() <= 4)? {
        punctuation.group_separator = separator.into();
    }
    if let Some(sizes) = get_override(name!("grouping"), str::is_ascii)? {
        punctuation.group_sizes = sizes.bytes().take_while(|&size| size != 0).collect();
    }
    Ok(punctuation)
}

/// Returns `format(subject, text)`, where `subject` has the value `number`.
pub fn format_with_spec(
    vm: &Vm,
    (subject, number): (Value, Number),
    text: Gc<Str>,
    settings: &Settings,
    overrides: Option<Gc<Dict>>,
) -> PyResult<Gc<Str>> {
    let raise_invalid_format = || vm.value_error("invalid format string");
    let parsed = FormatSpec::new(Align::Right, '\0').parse(vm, text.as_wtf8(), subject, "\0eEfFgGnN%");
    let mut spec = vm.catch_exception::<exc::ValueError, _>(parsed)?.ok_or_else(raise_invalid_format)?;
    let is_align =
        |index: usize| index < text.len() && matches!(text.code_point_at(index).to_char_lossy(), '<' | '>' | '=' | '^');
    let pads_digits = spec.fill == '0' && !is_align(1);
    if pads_digits && is_align(0) || spec.width > Settings::MAX_CONTEXT.precision as usize {
        return Err(raise_invalid_format());
    }
    if spec.kind == 'N' {
        vm.warn::<exc::DeprecationWarning>("Format specifier 'N' is deprecated and slated for removal in Python 3.18")?;
    }
    let (number, layout) = match number.is_finite() {
        true => round_for_format(vm, number, &spec, settings)?,
        false => (number.clone(), Layout::for_general_format(&number, b'E')),
    };
    let (mut magnitude, mut body, mut output) = (OutputBuffer::new(), OutputBuffer::new(), OutputBuffer::new());
    layout.write_magnitude(vm, &mut magnitude, &number)?;
    magnitude.push(if spec.kind == '%' { "%" } else { "" });
    spec.kind = if matches!(spec.kind, 'n' | 'N') { 'n' } else { 'f' };
    let punctuation = NumberSeparators::from_spec(&spec);
    let punctuation = if let Some(overrides) = overrides {
        apply_punctuation_overrides(vm, punctuation, overrides)?
    } else {
        punctuation
    };
    let prefix = [spec.get_sign_text(number.is_negative && !(spec.coerce_negative_zero && number.is_zero())), ""];
    if number.is_finite() && (pads_digits || spec.fill != '0') {
        output.push_number_with_separators(vm, &spec, &punctuation, prefix, &magnitude)?;
    } else {
        body.push_number_with_separators(vm, &FormatSpec { width: 0, ..spec }, &punctuation, ["", ""], &magnitude)?;
        let spec = if pads_digits { FormatSpec { fill: ' '.into(), align: Align::Right, ..spec } } else { spec };
        output.push_padded(vm, &spec, prefix, &body, gantry_runtime::types::str::count_chars(&body))?;
    }
    output.to_str(vm)
}
