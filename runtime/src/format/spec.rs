//! `[[fill]align][sign][z][#][0][width][grouping][.[precision][grouping]][type]`

use super::OutputBuffer;
use crate::prelude::*;
use crate::types::number::to_decimal_digit;

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
    Center,
    AfterSign,
}

#[derive(Clone, Copy)]
pub struct FormatSpec {
    pub fill: CodePoint,
    pub align: Align,
    /// `+`, `-` or a space.
    pub sign: Option<u8>,
    pub coerce_negative_zero: bool,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<u8>,
    pub precision: Option<usize>,
    pub fraction_grouping: Option<u8>,
    /// The presentation type, or NUL.
    pub kind: char,
}

/// The unparsed remainder of a format spec or a `%` template.
pub struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    // `contains` would call `memchr`, which costs more than these few comparisons.
    #[allow(clippy::manual_contains)]
    #[inline(always)]
    pub fn consume_one_of(&mut self, accepted_bytes: &[u8]) -> Option<u8> {
        let (&first, rest) =
            self.0.split_first().filter(|&(first, _)| accepted_bytes.iter().any(|byte| byte == first))?;
        self.0 = rest;
        Some(first)
    }

    /// Returns the next character and its size in bytes, without consuming it.
    #[inline]
    pub fn peek(&self) -> Option<(CodePoint, usize)> {
        let first = *self.0.first()?;
        match first.leading_ones() as usize {
            0 => Some((first.into(), 1)),
            size => Some((Wtf8::from_bytes(self.0.get(..size)?)?.code_points().next()?, size)),
        }
    }

    /// Parses a decimal number whose digits may be from any Unicode script.
    #[inline]
    pub fn parse_number(&mut self, vm: &Vm) -> PyResult<Option<usize>> {
        let mut number = None;
        while let Some((digit, size)) = self.peek().and_then(|(next, size)| Some((to_decimal_digit(next)?, size))) {
            let next_number =
                number.unwrap_or(0isize).checked_mul(10).and_then(|shifted| shifted.checked_add(digit.into()));
            number = Some(next_number.ok_or_else(|| vm.value_error("Too many decimal digits in format string"))?);
            self.0 = &self.0[size..];
        }
        Ok(number.map(isize::cast_unsigned))
    }

    fn parse_grouping(&mut self, vm: &Vm) -> PyResult<Option<u8>> {
        let separator = self.consume_one_of(b",_");
        match separator.and_then(|first| self.consume_one_of(if first == b',' { b"_" } else { b"," })) {
            Some(_) => Err(vm.value_error("Cannot specify both ',' and '_'.")),
            None => Ok(separator),
        }
    }
}

/// Returns `character` as shown in format error messages: hex-escaped if it is a space, a control code or not ASCII.
pub fn escape_format_char(character: CodePoint) -> String {
    match character.to_u32() {
        33..128 => character.to_string(),
        code => format!("\\x{code:x}"),
    }
}

impl FormatSpec {
    pub fn new(align: Align, kind: char) -> FormatSpec {
        FormatSpec {
            fill: ' '.into(),
            align,
            sign: None,
            coerce_negative_zero: false,
            alternate: false,
            width: 0,
            grouping: None,
            precision: None,
            fraction_grouping: None,
            kind,
        }
    }

    /// Parses `text`, overriding the defaults in `self`, which are those for the type of `value`. `allowed_kinds` lists
    /// the presentation types that `value` supports.
    #[inline]
    pub fn parse(mut self, vm: &Vm, text: &Wtf8, value: Value, allowed_kinds: &str) -> PyResult<FormatSpec> {
        let mut cursor = Cursor(text.as_bytes());
        let fill = cursor
            .peek()
            .filter(|&(_, size)| cursor.0.get(size).is_some_and(|next| matches!(next, b'<' | b'>' | b'^' | b'=')));
        if let Some((fill, size)) = fill {
            (self.fill, cursor.0) = (fill, &cursor.0[size..]);
        }
        let align = cursor.consume_one_of(b"<>^=");
        self.sign = cursor.consume_one_of(b"+- ");
        self.coerce_negative_zero = cursor.consume_one_of(b"z").is_some();
        self.alternate = cursor.consume_one_of(b"#").is_some();
        let pads_with_zeros = fill.is_none() && cursor.consume_one_of(b"0").is_some();
        if pads_with_zeros {
            self.fill = '0'.into();
        }
        self.align = match align {
            Some(b'<') => Align::Left,
            Some(b'>') => Align::Right,
            Some(b'^') => Align::Center,
            Some(_) => Align::AfterSign,
            None if pads_with_zeros && self.align == Align::Right => Align::AfterSign,
            None => self.align,
        };
        self.width = cursor.parse_number(vm)?.unwrap_or(0);
        self.grouping = cursor.parse_grouping(vm)?;
        if cursor.consume_one_of(b".").is_some() {
            (self.precision, self.fraction_grouping) = (cursor.parse_number(vm)?, cursor.parse_grouping(vm)?);
            if self.precision.is_none() && self.fraction_grouping.is_none() {
                return Err(vm.value_error("Format specifier missing precision"));
            }
        }
        let kind = match cursor.peek() {
            Some((kind, size)) if size == cursor.0.len() => kind,
            Some(_) => {
                let type_name = value.type_name();
                return Err(
                    vm.value_error(format!("Invalid format specifier '{text}' for object of type '{type_name}'"))
                );
            }
            None => self.kind.into(),
        };
        self.kind = kind.to_char_lossy();
        if let Some(separator) = self.find_invalid_separator() {
            return Err(vm.value_error(format!(
                "Cannot specify '{}' with '{}'.",
                char::from(separator),
                escape_format_char(kind)
            )));
        }
        if !allowed_kinds.chars().any(|allowed| allowed == self.kind) {
            let (kind, type_name) = (escape_format_char(kind), value.type_name());
            return Err(vm.value_error(format!("Unknown format code '{kind}' for object of type '{type_name}'")));
        }
        Ok(self)
    }

    fn find_invalid_separator(&self) -> Option<u8> {
        let is_allowed = |separator: u8| match self.kind {
            'd'..='g' | 'E'..='G' | '%' | '\0' => true,
            other => separator == b'_' && matches!(other, 'b' | 'o' | 'x' | 'X'),
        };
        self.grouping
            .filter(|&separator| !is_allowed(separator))
            .or(self.fraction_grouping.filter(|_| self.kind == 'n'))
    }

    pub fn get_sign_text(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.sign) {
            (true, _) => "-",
            (_, Some(b'+')) => "+",
            (_, Some(b' ')) => " ",
            _ => "",
        }
    }
}

impl OutputBuffer {
    /// Appends `sign_and_prefix` and `body`, which has `char_count` characters, padded to `spec.width`.
    #[inline]
    pub fn push_padded(
        &mut self,
        vm: &Vm,
        spec: &FormatSpec,
        sign_and_prefix: [&str; 2],
        body: &[u8],
        char_count: usize,
    ) -> PyResult<()> {
        let padding = spec.width.saturating_sub(sign_and_prefix[0].len() + sign_and_prefix[1].len() + char_count);
        if padding == 0 {
            [sign_and_prefix[0].as_bytes(), sign_and_prefix[1].as_bytes(), body]
                .into_iter()
                .for_each(|part| self.push(part));
            return Ok(());
        }
        let (leading_padding, inner_padding) = match spec.align {
            Align::Left => (0, 0),
            Align::Right => (padding, 0),
            Align::Center => (padding / 2, 0),
            Align::AfterSign => (0, padding),
        };
        let mut fill = [0; 4];
        let fill = spec.fill.encode_wtf8(&mut fill).as_bytes();
        self.push_repeated(vm, fill, leading_padding)?;
        sign_and_prefix.iter().filter(|part| !part.is_empty()).for_each(|part| self.push(part));
        self.push_repeated(vm, fill, inner_padding)?;
        self.push(body);
        self.push_repeated(vm, fill, padding - leading_padding - inner_padding)
    }

    /// Appends `text`, truncated to `spec.precision` and padded to `spec.width`.
    #[inline]
    pub(super) fn push_text(&mut self, vm: &Vm, spec: &FormatSpec, text: Gc<Str>) -> PyResult<()> {
        let char_count = text.len().min(spec.precision.unwrap_or(usize::MAX));
        self.push_padded(vm, spec, ["", ""], &text.as_bytes()[..text.get_byte_offset(char_count)], char_count)
    }
}
