//! Reading from a `TextIOWrapper`, a chunk at a time.

use super::TextIOWrapper;
use super::codec::{Codec, DecoderState};
use crate::io::newlines::Newline;
use crate::io::{SizeLimit, call_readline, call_with_eintr_retry, raise_unsupported};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;

/// The most recently decoded text.
#[derive(Default)]
pub struct Chunk {
    pub text: Wtf8Buf,
    /// The number of bytes of `text` that have been read.
    pub consumed_count: usize,
    /// The decoder's flags before this chunk, and all input since then. `tell` decodes that input again.
    pub snapshot: Option<DecoderState>,
}

impl Chunk {
    #[inline]
    fn unread_text(&self) -> &Wtf8 {
        &self.text[self.consumed_count..]
    }

    #[inline]
    fn consume(&mut self, length: usize) -> &Wtf8 {
        self.consumed_count += length;
        &self.text[self.consumed_count - length..self.consumed_count]
    }
}

/// Returns the byte length of the first `remaining_chars` characters of `text`, and subtracts the number of characters
/// measured from `remaining_chars`. `usize::MAX` means unlimited.
#[inline]
fn measure_prefix(text: &Wtf8, remaining_chars: &mut usize) -> usize {
    if *remaining_chars == usize::MAX {
        return text.len();
    }
    for (offset, _) in text.code_point_indices() {
        if *remaining_chars == 0 {
            return offset;
        }
        *remaining_chars -= 1;
    }
    text.len()
}

fn to_str(vm: &Vm, text: &Wtf8) -> PyResult<Gc<Str>> {
    if text.len() > Str::MAX_BYTES { Err(vm.memory_error()) } else { Ok(Str::new(text)) }
}

fn expect_input(vm: &Vm, method: Name, input: Value) -> PyResult<Buffer> {
    if input.is_none() {
        return Err(crate::os::raise_with_args::<exc::BlockingIOError>(vm, &["Read returned None.".into_value()]));
    }
    Buffer::try_new(vm, input)?.ok_or_else(|| {
        let actual = input.type_name();
        vm.type_error(format!("underlying {method}() should have returned a bytes-like object, not '{actual}'"))
    })
}

impl TextIOWrapper {
    #[inline]
    fn begin_read(&self, vm: &Vm) -> PyResult<Gc<Codec>> {
        let codec = self.begin_operation(vm)?;
        if !codec.can_read {
            return Err(raise_unsupported(vm, "not readable"));
        }
        self.write_pending(vm).and(Ok(codec))
    }

    /// Reads and decodes the next chunk into `self.chunk`. Returns false at EOF.
    fn read_chunk(&self, vm: &Vm, codec: Gc<Codec>, min_size: usize) -> PyResult<bool> {
        let mut snapshot = self.can_tell.get().then(|| codec.get_state(vm)).transpose()?;
        let method = if self.has_read1.get() { name!("read1") } else { name!("read") };
        let size = self.chunk_size.get().max(min_size).into_value();
        let input =
            vm.with_recursion_guard("", || call_with_eintr_retry(vm, self.get_attached_buffer(vm)?, method, &[size]))?;
        let input = expect_input(vm, method, input)?;
        let text = codec.decode(vm, &input, input.is_empty())?.into_owned();
        snapshot.iter_mut().for_each(|snapshot| snapshot.undecoded.extend_from_slice(&input));
        let has_more = !input.is_empty() || !text.is_empty();
        self.chunk.replace(Some(Chunk { text, consumed_count: 0, snapshot }));
        Ok(has_more)
    }

    fn read_all(&self, vm: &Vm, codec: Gc<Codec>) -> PyResult<Gc<Str>> {
        let input = expect_input(vm, name!("read"), self.call_buffer_method(vm, name!("read"), &[])?)?;
        let decoded = codec.decode(vm, &input, true)?;
        match self.chunk.take().filter(|chunk| !chunk.unread_text().is_empty()) {
            Some(chunk) => to_str(vm, &[chunk.unread_text(), &decoded].into_iter().collect::<Wtf8Buf>()),
            None => to_str(vm, &decoded),
        }
    }

    /// Reads up to `remaining_chars` characters. If `newline` is set, stops after the first line terminator.
    #[inline]
    fn read_until(
        &self,
        vm: &Vm,
        codec: Gc<Codec>,
        mut remaining_chars: usize,
        newline: Option<Newline>,
    ) -> PyResult<Gc<Str>> {
        let mut result = Wtf8Buf::new();
        loop {
            if let Some(chunk) = &mut *self.chunk.borrow_mut() {
                let unread = chunk.unread_text();
                // Bound the search by `remaining_chars`, or repeated short reads of a long line take quadratic time.
                let bytes = &unread.as_bytes()[..unread.len().min(remaining_chars.saturating_mul(4))];
                let line_length = match newline {
                    Some(Newline::CrLf) if result.as_bytes().ends_with(b"\r") && bytes.starts_with(b"\n") => Some(1),
                    newline => newline.and_then(|newline| newline.find_line_length(bytes)),
                };
                let length = measure_prefix(&unread[..line_length.unwrap_or(unread.len())], &mut remaining_chars);
                let (fragment, is_complete) = (chunk.consume(length), line_length.is_some() || remaining_chars == 0);
                if is_complete && result.is_empty() {
                    return to_str(vm, fragment);
                }
                result.try_reserve(fragment.len()).map_err(|_| vm.memory_error())?;
                result.push_wtf8(fragment);
                if is_complete {
                    break;
                }
            }
            if remaining_chars == 0 {
                break;
            }
            if !self.read_chunk(vm, codec, if newline.is_some() { 0 } else { remaining_chars.min(1 << 20) })? {
                if newline.is_some() {
                    self.chunk.take();
                }
                break;
            }
        }
        to_str(vm, &result)
    }
}

#[py_methods(READING)]
impl TextIOWrapper {
    /// Read `size` characters, or fewer at EOF.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn read(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Str>> {
        let codec = self.begin_read(vm)?;
        size.get().map_or_else(|| self.read_all(vm, codec), |size| self.read_until(vm, codec, size, None))
    }

    /// Read one line, of at most `size` characters.
    #[py(signature = (size = -1, /))]
    fn readline(&self, vm: &Vm, size: isize) -> PyResult<Gc<Str>> {
        let codec = self.begin_read(vm)?;
        self.read_until(vm, codec, SizeLimit(size).or_max(), Some(codec.newline))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.get_attached_buffer(vm)?;
        self.can_tell.set(false);
        let is_subclass = self.header.has_flag(Header::USER_CLASS);
        let line = if is_subclass { call_readline::<Str>(vm, self.as_value())? } else { self.readline(vm, -1)? };
        if line.is_empty() {
            self.chunk.borrow_mut().iter_mut().for_each(|chunk| chunk.snapshot = None);
            self.can_tell.set(self.can_seek.get());
        }
        Ok((!line.is_empty()).then(|| line.as_value()))
    }
}
