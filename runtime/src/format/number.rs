//! Number layout: digit grouping, locale conventions, sign and padding.

use super::OutputBuffer;
use super::spec::{Align, FormatSpec};
use crate::prelude::*;
use crate::types::str::count_chars;
use std::borrow::Cow;
use std::ffi::{CStr, c_char};

pub struct NumberSeparators {
    pub decimal_point: Cow<'static, str>,
    pub group_separator: Cow<'static, str>,
    /// Digit group sizes, from the right. The last size repeats, unless it is `c_char::MAX`, which ends grouping.
    pub group_sizes: Cow<'static, [u8]>,
}

impl NumberSeparators {
    pub fn from_spec(spec: &FormatSpec) -> Self {
        let separator = if spec.grouping == Some(b'_') { "_" } else { "," };
        let group_sizes: &[u8] = match (spec.grouping, spec.kind) {
            (_, 'n') => return Self::from_locale(),
            (None, _) => &[],
            (_, 'b' | 'o' | 'x' | 'X') => &[4],
            _ => &[3],
        };
        NumberSeparators {
            decimal_point: ".".into(),
            group_separator: separator.into(),
            group_sizes: group_sizes.into(),
        }
    }

    fn from_locale() -> Self {
        // SAFETY: `localeconv` returns a valid struct of C strings, which are copied before the locale can change.
        let [decimal_point, separator, group_sizes] = unsafe {
            let locale = &*libc::localeconv();
            [locale.decimal_point, locale.thousands_sep, locale.grouping].map(|text| CStr::from_ptr(text))
        };
        NumberSeparators {
            decimal_point: decimal_point.to_string_lossy().into_owned().into(),
            group_separator: separator.to_string_lossy().into_owned().into(),
            group_sizes: group_sizes.to_bytes().to_vec().into(),
        }
    }

    /// Writes the integer `digits` with group separators to `output`, which must be empty, and pads them with zeros to
    /// `width` characters. Returns the number of characters written.
    fn write_grouped_digits(&self, vm: &Vm, output: &mut OutputBuffer, digits: &[u8], width: usize) -> PyResult<usize> {
        let mut sizes = self.group_sizes.iter().copied();
        let (mut group_size, mut digits_in_group, mut char_count) =
            (sizes.next().filter(|&group_size| group_size < c_char::MAX as u8), 0u8, 0);
        let mut digits = digits.iter().rev().copied();
        output.reserve(vm, width.max(digits.len()).saturating_mul(1 + self.group_separator.len()))?;
        while let Some(digit) = digits.next().or((char_count < width).then_some(b'0')) {
            if group_size == Some(digits_in_group) {
                self.group_separator.bytes().rev().for_each(|byte| output.push_byte(byte));
                char_count += count_chars(self.group_separator.as_bytes());
                (group_size, digits_in_group) =
                    (sizes.next().or(group_size).filter(|&group_size| group_size < c_char::MAX as u8), 0);
            }
            output.push_byte(digit);
            (char_count, digits_in_group) = (char_count + 1, digits_in_group.wrapping_add(1));
        }
        output.0.reverse();
        Ok(char_count)
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl OutputBuffer {
    /// Appends a number, given its `sign_and_prefix` and the ASCII text of its `magnitude`.
    #[inline]
    pub(super) fn push_number(
        &mut self,
        vm: &Vm,
        spec: &FormatSpec,
        sign_and_prefix: [&str; 2],
        magnitude: &[u8],
    ) -> PyResult<()> {
        if spec.grouping.is_none() && spec.fraction_grouping.is_none() && spec.kind != 'n' {
            return self.push_padded(vm, spec, sign_and_prefix, magnitude, magnitude.len());
        }
        self.push_number_with_separators(vm, spec, &NumberSeparators::from_spec(spec), sign_and_prefix, magnitude)
    }

    /// Like `push_number`, but uses `separators` instead of those that `spec` selects.
    pub fn push_number_with_separators(
        &mut self,
        vm: &Vm,
        spec: &FormatSpec,
        separators: &NumberSeparators,
        sign_and_prefix: [&str; 2],
        magnitude: &[u8],
    ) -> PyResult<()> {
        let (integer_digits, mut rest) =
            if matches!(spec.kind, 'x' | 'X') { (magnitude, &[][..]) } else { split_digits(magnitude) };
        let mut tail = OutputBuffer::new();
        if let Some((fraction, suffix)) = rest.strip_prefix(b".").map(split_digits) {
            tail.push(&*separators.decimal_point);
            for (index, group) in fraction.chunks(3).enumerate() {
                spec.fraction_grouping.filter(|_| index > 0).inspect(|&separator| tail.push_byte(separator));
                tail.push(group);
            }
            rest = suffix;
        }
        tail.push(rest);
        let tail_len = count_chars(&tail);
        let is_padding_grouped = spec.fill == '0' && spec.align == Align::AfterSign && !integer_digits.is_empty();
        let width = if is_padding_grouped {
            spec.width.saturating_sub(sign_and_prefix[0].len() + sign_and_prefix[1].len() + tail_len)
        } else {
            0
        };
        let mut body = OutputBuffer::new();
        let integer_len = separators.write_grouped_digits(vm, &mut body, integer_digits, width)?;
        body.push(&*tail);
        self.push_padded(vm, spec, sign_and_prefix, &body, integer_len + tail_len)
    }
}
