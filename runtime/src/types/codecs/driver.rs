//! Error handling shared by all codecs: call the error handler, and resume at the position that it returns.

use super::handlers::{Replacement, StandardHandler};
use super::registry;
use crate::format::OutputBuffer;
use crate::prelude::*;
use std::ops::Range;

/// The handler that `errors` names, and the exception that is reused for each call of it.
struct ErrorContext<'a> {
    vm: &'a Vm,
    encoding: &'a str,
    errors: &'a str,
    exception: Option<Gc<BaseException>>,
}

impl ErrorContext<'_> {
    fn prepare_exception<E: PyClass>(
        &mut self,
        get_object: impl FnOnce() -> Value,
        range: Range<usize>,
        reason: &str,
    ) -> PyResult<Gc<BaseException>> {
        let (vm, details) = (self.vm, [range.start.into_value(), range.end.into_value(), reason.into_value()]);
        if let Some(exception) = self.exception {
            let mut fields = [name!("start"), name!("end"), name!("reason")].into_iter().zip(details);
            return fields
                .try_for_each(|(name, value)| vm.set_attr(exception.as_value(), name, value))
                .map(|()| exception);
        }
        let arguments = [self.encoding.into_value(), get_object(), details[0], details[1], details[2]];
        self.exception = vm.call(E::class().as_value(), &arguments)?.downcast();
        self.exception.ok_or_else(|| vm.type_error("exceptions must derive from BaseException"))
    }

    /// Calls the error handler with `exception`, and returns its replacement and resume position. `error_message`
    /// starts the TypeError message for an invalid result.
    fn call_handler(
        &self,
        exception: Gc<BaseException>,
        is_valid_replacement: fn(Value) -> bool,
        error_message: &str,
    ) -> PyResult<(Value, isize)> {
        let vm = self.vm;
        if self.errors == "strict" {
            return Err(vm.raise(exception));
        }
        let result = vm.call(registry::lookup_error_handler(vm, self.errors)?, &[exception.as_value()])?;
        match result.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
            Some(&[replacement, position]) if is_valid_replacement(replacement) => {
                Ok((replacement, vm.to_size::<exc::OverflowError>(position)?))
            }
            _ => Err(vm.type_error(format!("{error_message} tuple"))),
        }
    }

    fn resolve_resume_position(&self, position: isize, length: usize) -> PyResult<usize> {
        let position = if position < 0 { position + length as isize } else { position };
        let valid_position = usize::try_from(position).ok().filter(|&position| position <= length);
        valid_position
            .ok_or_else(|| self.vm.index_error(format!("position {position} from error handler out of bounds")))
    }
}

pub struct Decoder<'a> {
    error_context: ErrorContext<'a>,
    input: &'a [u8],
    /// The length of the initial input. A handler may replace `input` with one of a different length.
    original_size: usize,
    pub position: usize,
    pub output: OutputBuffer,
}

impl<'a> Decoder<'a> {
    pub fn new(vm: &'a Vm, input: &'a [u8], encoding: &'a str, errors: &'a str) -> Self {
        let error_context = ErrorContext { vm, encoding, errors, exception: None };
        Decoder { error_context, input, original_size: input.len(), position: 0, output: OutputBuffer::new() }
    }

    /// Returns the input from `position` onward.
    #[inline]
    pub fn remaining_input(&self) -> &'a [u8] {
        &self.input[self.position..]
    }

    /// Appends `character` to the output, and consumes the `byte_count` input bytes that encode it.
    #[inline(always)]
    pub fn emit_char(&mut self, character: CodePoint, byte_count: usize) {
        self.output.push_char(character);
        self.position += byte_count;
    }

    /// Handles the next `byte_count` bytes, which are invalid. The handler may change `position` or replace `input`.
    pub fn handle_error(&mut self, byte_count: usize, reason: &str) -> PyResult<()> {
        let (vm, range) = (self.error_context.vm, self.position..self.position + byte_count);
        let standard_handler = StandardHandler::from_name(self.error_context.errors);
        let encoding = self.error_context.encoding;
        if let Some(end) =
            standard_handler.and_then(|handler| handler.decode(self.input, range.clone(), encoding, &mut self.output))
        {
            self.position = end;
            return Ok(());
        }
        let exception = self.error_context.prepare_exception::<exc::UnicodeDecodeError>(
            || self.input.into_value(),
            range,
            reason,
        )?;
        let (replacement, position) = self.error_context.call_handler(
            exception,
            Value::is::<Str>,
            "decoding error handler must return (str, int)",
        )?;
        self.input = super::handlers::get_error_object::<Bytes>(vm, exception.as_value())?.as_slice();
        self.position = self.error_context.resolve_resume_position(position, self.input.len())?;
        self.output.push(replacement.downcast::<Str>().map_or(&[][..], |text| text.as_bytes()));
        Ok(())
    }

    /// Returns the decoded text and the number of bytes consumed.
    pub fn finish(self) -> PyResult<(Gc<Str>, usize)> {
        let consumed_byte_count = if self.remaining_input().is_empty() { self.original_size } else { self.position };
        Ok((self.output.to_str(self.error_context.vm)?, consumed_byte_count))
    }
}

pub struct Encoder<'a> {
    error_context: ErrorContext<'a>,
    text: Gc<Str>,
    reason: &'a str,
    /// The size of a code unit in bytes.
    pub code_unit_size: usize,
    /// Whether a handler's replacement text must be ASCII.
    pub requires_ascii_replacement: bool,
    /// Whether consecutive unencodable characters are reported as one error.
    pub merges_adjacent_errors: bool,
    pub output: Vec<u8>,
}

impl<'a> Encoder<'a> {
    /// Creates an encoder. `reason` is the `reason` attribute of any UnicodeEncodeError that it raises.
    pub fn new(vm: &'a Vm, text: Gc<Str>, encoding: &'a str, errors: &'a str, reason: &'a str) -> Self {
        let error_context = ErrorContext { vm, encoding, errors, exception: None };
        let (text, output) = (text.as_gc(), Vec::new());
        Encoder {
            error_context,
            text,
            reason,
            code_unit_size: 1,
            requires_ascii_replacement: false,
            merges_adjacent_errors: true,
            output,
        }
    }

    /// Encodes the text. `encode_char` appends the bytes of one character, or returns false if it is unencodable.
    #[inline]
    pub fn encode_with(
        mut self,
        mut encode_char: impl FnMut(CodePoint, &mut Vec<u8>) -> PyResult<bool>,
    ) -> PyResult<Gc<Bytes>> {
        self.output
            .try_reserve(self.text.len() * self.code_unit_size)
            .map_err(|_| self.error_context.vm.memory_error())?;
        let mut index = 0;
        let mut characters = self.text.as_wtf8().code_points();
        while let Some(character) = characters.next() {
            if encode_char(character, &mut self.output)? {
                index += 1;
                continue;
            }
            let mut end = index + 1;
            for next_character in characters.by_ref().take(if self.merges_adjacent_errors { usize::MAX } else { 0 }) {
                if encode_char(next_character, &mut Vec::new())? {
                    break;
                }
                end += 1;
            }
            index = self.handle_error(index..end, &mut encode_char)?;
            characters = self.text.as_wtf8()[self.text.get_byte_offset(index)..].code_points();
        }
        Bytes::try_new(self.error_context.vm, &self.output)
    }

    fn prepare_exception(&mut self, range: Range<usize>) -> PyResult<Gc<BaseException>> {
        self.error_context.prepare_exception::<exc::UnicodeEncodeError>(|| self.text.as_value(), range, self.reason)
    }

    fn request_replacement(&mut self, range: Range<usize>) -> PyResult<(Replacement, usize)> {
        let (vm, exception) = (self.error_context.vm, self.prepare_exception(range)?);
        let is_str_or_bytes = |value: Value| value.is::<Str>() || value.is::<Bytes>();
        let (replacement, position) = self.error_context.call_handler(
            exception,
            is_str_or_bytes,
            "encoding error handler must return (str/bytes, int)",
        )?;
        let replacement = match replacement.downcast::<Str>() {
            Some(text) => Replacement::Text(text.as_wtf8().to_owned()),
            None => Replacement::Bytes(Buffer::new(vm, replacement)?.to_vec()),
        };
        Ok((replacement, self.error_context.resolve_resume_position(position, self.text.len())?))
    }

    /// Handles the unencodable characters in `range`, and returns the index at which to resume.
    fn handle_error(
        &mut self,
        mut range: Range<usize>,
        encode_char: &mut dyn FnMut(CodePoint, &mut Vec<u8>) -> PyResult<bool>,
    ) -> PyResult<usize> {
        let standard_handler = StandardHandler::from_name(self.error_context.errors);
        // The error is reported from the first character that is not an escaped byte.
        while standard_handler == Some(StandardHandler::SurrogateEscape)
            && self.code_unit_size == 1
            && range.len() > 1
            && let Some(byte) = super::handlers::get_escaped_byte(self.text.code_point_at(range.start))
        {
            self.output.push(byte);
            range.start += 1;
        }
        let (replacement, resume_index) = match standard_handler
            .and_then(|handler| handler.encode(self.text, range.clone(), self.error_context.encoding))
        {
            Some(replacement) => (replacement, range.end),
            None => self.request_replacement(range.clone())?,
        };
        let is_usable = match replacement {
            Replacement::Bytes(bytes) => {
                self.output.extend(&bytes);
                bytes.len().is_multiple_of(self.code_unit_size)
            }
            Replacement::Text(text) if self.requires_ascii_replacement && !text.is_ascii() => false,
            Replacement::Text(text) => text.code_points().try_fold(true, |all_encoded, character| {
                Ok(all_encoded && encode_char(character, &mut self.output)?)
            })?,
        };
        if is_usable { Ok(resume_index) } else { Err(self.error_context.vm.raise(self.prepare_exception(range)?)) }
    }
}
