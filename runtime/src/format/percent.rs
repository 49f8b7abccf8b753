//! `%` formatting, for `str`, `bytes` and `bytearray`.

use super::OutputBuffer;
use super::spec::{Align, Cursor, FormatSpec};
use super::values::to_code_point;
use crate::prelude::*;
use crate::types::buffer::Buffer;

/// The state for formatting one template. `IS_BYTES` is true for `bytes` and `bytearray`, and false for `str`.
struct PercentFormatter<'a, const IS_BYTES: bool> {
    vm: &'a Vm,
    template: &'a [u8],
    cursor: Cursor<'a>,
    /// The unconsumed right operand if it is not a tuple, or the value of the last `%(key)`.
    single_argument: Option<Value>,
    remaining_arguments: &'a [Value],
    mapping: Option<Value>,
    output: &'a mut OutputBuffer,
}

impl<'a, const IS_BYTES: bool> PercentFormatter<'a, IS_BYTES> {
    fn format_template(vm: &'a Vm, template: &'a [u8], arguments: Value, output: &'a mut OutputBuffer) -> PyResult<()> {
        let items = arguments.downcast::<Tuple>().map(|tuple| tuple.as_slice());
        let is_scalar = super::has_builtin_format(arguments)
            || arguments.is::<Str>()
            || IS_BYTES && (arguments.is::<Bytes>() || arguments.is::<ByteArray>());
        let has_getitem =
            || arguments.downcast_exact::<Dict>().is_some() || arguments.class().lookup(name!("__getitem__")).is_some();
        let is_mapping = items.is_none() && !is_scalar && has_getitem();
        let mut formatter = Self {
            vm,
            template,
            cursor: Cursor(template),
            single_argument: items.is_none().then_some(arguments),
            remaining_arguments: items.unwrap_or_default(),
            mapping: is_mapping.then_some(arguments),
            output,
        };
        while let Some(offset) = formatter.cursor.0.iter().position(|&byte| byte == b'%') {
            formatter.output.push(&formatter.cursor.0[..offset]);
            formatter.cursor.0 = &formatter.cursor.0[offset + 1..];
            let is_keyed = formatter.cursor.consume_one_of(b"(").is_some();
            if is_keyed {
                formatter.parse_mapping_key()?;
            }
            if formatter.try_convert_simple(is_keyed)? {
                formatter.cursor.0 = &formatter.cursor.0[1..];
            } else {
                formatter.convert_argument()?;
            }
        }
        if !is_mapping && (formatter.single_argument.is_some() || !formatter.remaining_arguments.is_empty()) {
            let kind = if IS_BYTES { "bytes" } else { "string" };
            return Err(vm.type_error(format!("not all arguments converted during {kind} formatting")));
        }
        formatter.output.push(formatter.cursor.0);
        Ok(())
    }

    /// Handles the common one-character conversions, which need no `FormatSpec`. Returns false for any other.
    #[inline(always)]
    fn try_convert_simple(&mut self, is_keyed: bool) -> PyResult<bool> {
        let next = self.single_argument.or(self.remaining_arguments.first().copied());
        match (self.cursor.0.first(), next) {
            (Some(b'%'), _) if !is_keyed => self.output.push_byte(b'%'),
            (Some(b's'), Some(_)) if !IS_BYTES => {
                self.take_argument().and_then(|argument| self.output.push_str_value(self.vm, argument))?
            }
            (Some(b'r'), Some(_)) if !IS_BYTES => {
                self.take_argument().and_then(|argument| self.output.push_repr(self.vm, argument))?
            }
            (Some(b'd'), Some(number)) if number.is_small_int() => {
                self.take_argument().and_then(|argument| self.output.push_str_value(self.vm, argument))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn take_argument(&mut self) -> PyResult {
        let next = self.single_argument.take().or_else(|| self.remaining_arguments.split_off_first().copied());
        next.ok_or_else(|| self.vm.type_error("not enough arguments for format string"))
    }

    /// Parses `key)`, and sets `single_argument` to `mapping[key]`.
    fn parse_mapping_key(&mut self) -> PyResult<()> {
        let (vm, rest) = (self.vm, self.cursor.0);
        let mapping = self.mapping.ok_or_else(|| vm.type_error("format requires a mapping"))?;
        let mut depth = 1;
        let end = rest.iter().position(|&byte| {
            depth += isize::from(byte == b'(') - isize::from(byte == b')');
            depth == 0
        });
        let end = end.ok_or_else(|| vm.value_error("incomplete format key"))?;
        let key = if IS_BYTES {
            Bytes::new(&rest[..end]).as_value()
        } else {
            Str::from_ascii(vm, &rest[..end])
                .transpose()?
                .map_or_else(|| Wtf8::from_bytes(&rest[..end]).into_value(), |text| text.as_value())
        };
        let value = mapping.downcast_exact::<Dict>().map(|dict| dict.get(vm, key)).transpose()?.flatten();
        (self.single_argument, self.cursor.0) =
            (Some(value.map_or_else(|| vm.get_item(mapping, key), Ok)?), &rest[end + 1..]);
        Ok(())
    }

    /// Parses a width or a precision: either digits, or `*`, which consumes the next argument.
    fn parse_size<T: FromValue + TryFrom<i64> + Default>(&mut self, field_name: &str) -> PyResult<T> {
        if self.cursor.consume_one_of(b"*").is_some() {
            let argument = self.take_argument()?;
            let size = if Int::is_int(argument) { T::from_value(self.vm, argument)? } else { None };
            return size.ok_or_else(|| self.vm.type_error("* wants int"));
        }
        let mut size = Some(0i64);
        while let Some(digit) = self.cursor.consume_one_of(b"0123456789") {
            size = size.and_then(|size| size.checked_mul(10)?.checked_add((digit - b'0').into()));
        }
        size.and_then(|size| size.try_into().ok()).ok_or_else(|| self.vm.value_error(format!("{field_name} too big")))
    }

    /// Parses the flags, width and precision.
    fn parse_modifiers(&mut self) -> PyResult<FormatSpec> {
        let mut spec = FormatSpec::new(Align::Right, '\0');
        if self.cursor.0.first().is_some_and(|next| matches!(next, b's' | b'd' | b'r')) {
            return Ok(spec);
        }
        while let Some(flag) = self.cursor.consume_one_of(b"-+ #0") {
            match flag {
                b'-' => spec.align = Align::Left,
                b'0' if spec.align == Align::Right => spec.align = Align::AfterSign,
                b'#' => spec.alternate = true,
                b'+' | b' ' => spec.sign = spec.sign.max(Some(flag)),
                _ => {}
            }
        }
        let width: isize = self.parse_size("width")?;
        spec.width = width.unsigned_abs();
        if width < 0 {
            spec.align = Align::Left;
        }
        if self.cursor.consume_one_of(b".").is_some() {
            spec.precision = Some(self.parse_size::<i32>(if IS_BYTES { "prec" } else { "precision" })?.max(0) as usize);
        }
        self.cursor.consume_one_of(b"hlL");
        Ok(spec)
    }

    fn convert_argument(&mut self) -> PyResult<()> {
        let (vm, mut spec) = (self.vm, self.parse_modifiers()?);
        let kind = *self.cursor.0.first().ok_or_else(|| vm.value_error("incomplete format"))?;
        let argument = self.take_argument()?;
        spec.kind = kind.into();
        if spec.align == Align::AfterSign && !b"sbrac".contains(&kind) {
            spec.fill = '0'.into();
        }
        match kind {
            b's' | b'b' if IS_BYTES => self.push_bytes(&spec, &self.convert_to_bytes(argument)?)?,
            b's' if spec.width == 0 && spec.precision.is_none() => self.output.push_str_value(vm, argument)?,
            b's' => self.output.push_text(vm, &spec, vm.str(argument)?)?,
            b'r' if !IS_BYTES => self.output.push_text(vm, &spec, vm.repr(argument)?)?,
            b'r' | b'a' => self.output.push_text(vm, &spec, vm.format_ascii_repr(argument)?)?,
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => self.push_integer(&spec, argument)?,
            b'e'..=b'g' | b'E'..=b'G' => self.output.push_float(vm, &spec, self.convert_to_float(argument)?, false)?,
            b'c' if IS_BYTES => self.output.push_padded(vm, &spec, ["", ""], &[self.convert_to_byte(argument)?], 1)?,
            b'c' => self.output.push_padded(vm, &spec, ["", ""], self.convert_to_character(argument)?.as_bytes(), 1)?,
            _ => return Err(self.raise_unsupported_character(kind)),
        }
        self.cursor.0 = &self.cursor.0[1..];
        Ok(())
    }

    #[cold]
    fn raise_unsupported_character(&self, first_byte: u8) -> Raised {
        let prefix = &self.template[..self.template.len() - self.cursor.0.len()];
        let (code, index) = match (Wtf8::from_bytes(prefix), self.cursor.peek()) {
            (Some(prefix), Some((character, _))) if !IS_BYTES => (character.to_u32(), prefix.code_points().count()),
            _ => (first_byte.into(), prefix.len()),
        };
        let display_char = if IS_BYTES || (31..127).contains(&code) { char::from(first_byte) } else { '?' };
        self.vm.value_error(format!("unsupported format character '{display_char}' ({code:#x}) at index {index}"))
    }

    fn push_integer(&mut self, spec: &FormatSpec, argument: Value) -> PyResult<()> {
        let (vm, is_decimal) = (self.vm, matches!(spec.kind, 'd' | 'i' | 'u'));
        let number = match Int::is_int(argument) {
            true => Some(argument),
            false if is_decimal => vm.catch_exception::<exc::TypeError, _>(vm.coerce_to_int(argument))?.flatten(),
            false => vm.catch_exception::<exc::TypeError, _>(vm.to_index(argument))?,
        };
        let number = number.ok_or_else(|| {
            let expected = if is_decimal { "a real number" } else { "an integer" };
            vm.type_error(format!("%{} format: {expected} is required, not {}", spec.kind, argument.type_name()))
        })?;
        if spec.precision.is_some_and(|precision| precision > i32::MAX as usize - 3) {
            return Err(vm.overflow_error("precision too large"));
        }
        self.output.push_digits(vm, spec, number)
    }

    fn convert_to_float(&self, argument: Value) -> PyResult<f64> {
        self.vm.to_float(argument).map_err(|raised| match IS_BYTES {
            true => {
                self.vm.catch(raised);
                self.vm.type_error(format!("float argument required, not {}", argument.type_name()))
            }
            false => raised,
        })
    }

    fn push_bytes(&mut self, spec: &FormatSpec, bytes: &[u8]) -> PyResult<()> {
        let len = bytes.len().min(spec.precision.unwrap_or(usize::MAX));
        self.output.push_padded(self.vm, spec, ["", ""], &bytes[..len], len)
    }

    fn convert_to_bytes(&self, argument: Value) -> PyResult<Buffer> {
        let (vm, class) = (self.vm, argument.class());
        if argument.is::<Bytes>() || argument.is::<ByteArray>() {
            return Buffer::new(vm, argument);
        }
        if class.lookup(name!("__bytes__")).is_none() && !crate::types::buffer::is_bytes_like(argument) {
            return Err(vm.type_error(format!(
                "%b requires a bytes-like object, or an object that implements __bytes__, not '{}'",
                argument.type_name()
            )));
        }
        Buffer::new(vm, vm.call(Bytes::class().as_value(), &[argument])?)
    }

    fn convert_to_byte(&self, argument: Value) -> PyResult<u8> {
        let vm = self.vm;
        let bytes = argument.downcast::<Bytes>().map(|bytes| ("bytes", bytes.as_slice()));
        let actual = match bytes.or(argument.downcast::<ByteArray>().map(|array| ("bytearray", array.as_slice()))) {
            Some((_, &[byte])) => return Ok(byte),
            Some((class, bytes)) => format!("a {class} object of length {}", bytes.len()),
            None if vm.has_index(argument) => {
                let byte = u8::try_from(vm.to_clamped_size(argument)?);
                return byte.map_err(|_| vm.overflow_error("%c arg not in range(256)"));
            }
            None => argument.class().get_full_name(),
        };
        Err(vm.type_error(format!("%c requires an integer in range(256) or a single byte, not {actual}")))
    }

    fn convert_to_character(&self, argument: Value) -> PyResult<Gc<Str>> {
        let vm = self.vm;
        let actual = match argument.downcast::<Str>() {
            Some(text) if text.len() == 1 => return Ok(text),
            Some(text) => format!("a string of length {}", text.len()),
            None => match vm.catch_exception::<exc::TypeError, _>(vm.to_clamped_size(argument))? {
                Some(number) => return to_code_point(vm, number as i64).map(Str::from_code_point),
                None => argument.class().get_full_name(),
            },
        };
        Err(vm.type_error(format!("%c requires an int or a unicode character, not {actual}")))
    }
}

pub(super) fn interpolate_text(vm: &Vm, template: Gc<Str>, arguments: Value) -> PyResult<Gc<Str>> {
    if template.eq_str("%s") && arguments.downcast_exact::<Str>().is_some() {
        return vm.str(arguments);
    }
    let mut output = OutputBuffer::new();
    PercentFormatter::<false>::format_template(vm, template.as_bytes(), arguments, &mut output)?;
    output.to_str(vm)
}

#[py_methods(FORMATTING)]
impl Bytes {
    #[py(operators(Mod))]
    fn interpolate(vm: &Vm, _: BinaryOp, template: Value, arguments: Value) -> PyResult {
        let Some(template) = template.downcast::<Bytes>() else { return Ok(Value::NOT_IMPLEMENTED) };
        let mut output = OutputBuffer::new();
        PercentFormatter::<true>::format_template(vm, template.as_slice(), arguments, &mut output)?;
        Bytes::try_new(vm, &output).map(|bytes| bytes.as_value())
    }
}

#[py_methods(FORMATTING)]
impl ByteArray {
    #[py(operators(Mod))]
    fn interpolate(vm: &Vm, _: BinaryOp, template: Value, arguments: Value) -> PyResult {
        let Some(template) = template.downcast::<ByteArray>() else { return Ok(Value::NOT_IMPLEMENTED) };
        let mut output = OutputBuffer::new();
        PercentFormatter::<true>::format_template(vm, &Buffer::from_resizable(&*template), arguments, &mut output)?;
        ByteArray::try_new(vm, &output).map(|array| array.as_value())
    }
}
