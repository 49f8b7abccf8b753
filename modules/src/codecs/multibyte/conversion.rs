//! One call of a multibyte codec, with its error handling.

use gantry_cjk::{Codec, DecodeError, State};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::registry;
use gantry_runtime::types::str::decode_char_at;
use std::ops::Range;

const ILLEGAL_SEQUENCE_MESSAGE: &str = "illegal multibyte sequence";
const INCOMPLETE_SEQUENCE_MESSAGE: &str = "incomplete multibyte sequence";
/// The longest encoding of one character: EUC-KR's four jamo, or a designation, a shift and a code.
const MAX_CHARACTER_SIZE: usize = 8;
/// The longest UTF-8 text per input byte.
const MAX_TEXT_SIZE_PER_BYTE: usize = 3;

pub struct Conversion<'a> {
    vm: &'a Vm,
    codec: &'a Codec,
    /// An error handler may read or replace the state, so it is stored before each call of one.
    state: &'a Cell<State>,
    errors: &'a str,
    /// The exception that is reused for each call of the error handler.
    exception: Option<Value>,
}

/// Creates a UnicodeEncodeError if `input` is a string, and a UnicodeDecodeError otherwise.
pub fn create_error(vm: &Vm, codec: &Codec, input: Value, range: Range<usize>, reason: &str) -> PyResult {
    let class = if input.is::<Str>() { exc::UnicodeEncodeError::class() } else { exc::UnicodeDecodeError::class() };
    let (start, end) = (range.start.into_value(), range.end.into_value());
    vm.call(class.as_value(), &[codec.name.into_value(), input, start, end, reason.into_value()])
}

pub fn raise_error(vm: &Vm, error: PyResult) -> Raised {
    match error.map(Value::downcast::<BaseException>) {
        Ok(Some(exception)) => vm.raise(exception),
        Ok(None) => vm.type_error("exceptions must derive from BaseException"),
        Err(raised) => raised,
    }
}

impl<'a> Conversion<'a> {
    pub fn new(vm: &'a Vm, codec: &'a Codec, state: &'a Cell<State>, errors: &'a str) -> Self {
        Conversion { vm, codec, state, errors, exception: None }
    }

    fn update_state<R>(&self, operation: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.get();
        let result = operation(&mut state);
        self.state.set(state);
        result
    }

    /// Calls the error handler for `range` of an input of `length` items. Returns the replacement, which is a string or,
    /// if `is_encoding`, bytes, and the index at which to resume.
    fn call_handler(
        &mut self,
        is_encoding: bool,
        get_input: impl FnOnce() -> Value,
        length: usize,
        range: Range<usize>,
        reason: &str,
    ) -> PyResult<(Value, usize)> {
        let vm = self.vm;
        match self.errors {
            "ignore" => return Ok((Str::empty().as_value(), range.end)),
            "replace" => return Ok((if is_encoding { "?" } else { "\u{fffd}" }.into_value(), range.end)),
            _ => {}
        }
        let exception = match self.exception {
            Some(exception) => {
                vm.set_attr(exception, name!("start"), range.start.into_value())?;
                vm.set_attr(exception, name!("end"), range.end.into_value())?;
                vm.set_attr(exception, name!("reason"), reason.into_value())?;
                exception
            }
            None => *self.exception.insert(create_error(vm, self.codec, get_input(), range, reason)?),
        };
        if self.errors == "strict" {
            return Err(raise_error(vm, Ok(exception)));
        }
        let result = vm.call(registry::lookup_error_handler(vm, self.errors)?, &[exception])?;
        let (replacement, position) = match result.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
            Some(&[replacement, position])
                if (replacement.is::<Str>() || is_encoding && replacement.is::<Bytes>()) && Int::is_int(position) =>
            {
                (replacement, Int::to_i64(position))
            }
            _ => {
                let direction = if is_encoding { "encoding" } else { "decoding" };
                return Err(vm.type_error(format!("{direction} error handler must return (str, int) tuple")));
            }
        };
        let position = position.map_or(-1, |position| if position < 0 { position + length as i64 } else { position });
        match usize::try_from(position) {
            Ok(index) if index <= length => Ok((replacement, index)),
            _ => Err(vm.index_error(format!("position {position} from error handler out of bounds"))),
        }
    }

    /// Returns the encoding of `text`, and its unconsumed suffix. If `is_final`, the suffix is empty and the output ends
    /// in the initial shift state.
    pub fn encode(mut self, text: Gc<Str>, is_final: bool) -> PyResult<(Gc<Bytes>, Gc<Str>)> {
        let mut output = Vec::new();
        let offset = self.append_encoded(text, is_final, &mut output)?;
        if is_final {
            self.update_state(|state| self.codec.reset_encoder(state, &mut output));
        }
        Ok((Bytes::try_new(self.vm, &output)?, text.substring(offset..text.byte_len())))
    }

    /// Appends the encoding of `text` to `output`, and returns the byte offset at which it stopped.
    fn append_encoded(&mut self, text: Gc<Str>, is_final: bool, output: &mut Vec<u8>) -> PyResult<usize> {
        let (vm, codec, bytes) = (self.vm, self.codec, text.as_bytes());
        let (mut offset, mut state) = (0, self.state.get());
        output.try_reserve(bytes.len()).map_err(|_| vm.memory_error())?;
        while offset < bytes.len() {
            output.try_reserve(MAX_CHARACTER_SIZE).map_err(|_| vm.memory_error())?;
            let (character, width) = decode_char_at(bytes, offset);
            let (character, next_offset) = (character.to_u32(), offset + width);
            if codec.starts_pair(character) {
                if next_offset < bytes.len() {
                    let (next, next_width) = decode_char_at(bytes, next_offset);
                    if codec.encode_pair(&mut state, [character, next.to_u32()], output) {
                        offset = next_offset + next_width;
                        continue;
                    }
                } else if !is_final {
                    break;
                }
            }
            if codec.encode_character(&mut state, character, output) {
                offset = next_offset;
                continue;
            }
            self.state.set(state);
            let index = text.get_char_index(offset);
            let (replacement, resume_index) =
                self.call_handler(true, || text.as_value(), text.len(), index..index + 1, ILLEGAL_SEQUENCE_MESSAGE)?;
            if let Some(replacement) = replacement.downcast::<Str>() {
                Conversion::new(vm, codec, self.state, "strict").append_encoded(replacement, true, output)?;
            } else if let Some(replacement) = replacement.downcast::<Bytes>() {
                output.try_reserve(replacement.len()).map_err(|_| vm.memory_error())?;
                output.extend_from_slice(replacement.as_slice());
            }
            (offset, state) = (text.get_byte_offset(resume_index), self.state.get());
        }
        self.state.set(state);
        Ok(offset)
    }

    /// Returns the text of `input`, and the number of bytes consumed. Unless `is_final`, an incomplete trailing sequence
    /// is not consumed.
    pub fn decode(mut self, input: &[u8], is_final: bool) -> PyResult<(Gc<Str>, usize)> {
        let (vm, mut offset) = (self.vm, 0);
        // A replacement may contain surrogates, so the text before it moves from `segment` to `prefix`.
        let (mut prefix, mut segment) = (gantry_runtime::format::OutputBuffer::new(), String::new());
        segment.try_reserve(input.len() * MAX_TEXT_SIZE_PER_BYTE).map_err(|_| vm.memory_error())?;
        while let Err(error) = self.update_state(|state| self.codec.decode(state, input, &mut offset, &mut segment)) {
            let (end, reason) = match error {
                DecodeError::Invalid(length) => (offset + length, ILLEGAL_SEQUENCE_MESSAGE),
                DecodeError::Incomplete if is_final => (input.len(), INCOMPLETE_SEQUENCE_MESSAGE),
                DecodeError::Incomplete => break,
            };
            let replacement;
            (replacement, offset) =
                self.call_handler(false, || input.into_value(), input.len(), offset..end, reason)?;
            prefix.try_push(vm, segment.as_bytes())?;
            prefix.try_push(vm, replacement.downcast::<Str>().map_or(&[][..], |text| text.as_bytes()))?;
            segment.clear();
        }
        if prefix.is_empty() {
            return Ok((Str::try_new(vm, segment.as_str().as_ref())?, offset));
        }
        prefix.try_push(vm, segment.as_bytes())?;
        Ok((prefix.to_str(vm)?, offset))
    }
}
