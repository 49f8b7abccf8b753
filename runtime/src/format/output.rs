//! The buffer that formatted text is written to.

use crate::prelude::*;
use crate::types::str::decode_char_at;
use crate::types::text::raw;
use smallvec::SmallVec;

/// A growable buffer of text or bytes. Short contents are stored inline, on the stack.
#[derive(Default)]
pub struct OutputBuffer(pub(super) SmallVec<u8, 128>);

impl OutputBuffer {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(vm: &Vm, capacity: usize) -> PyResult<Self> {
        let mut output = Self::new();
        output.reserve(vm, capacity).map(|()| output)
    }

    #[inline(always)]
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        let (text, len) = (text.as_ref(), self.len());
        if text.len() > self.0.capacity() - len {
            return self.grow_and_push(text);
        }
        // SAFETY: the capacity is at least `len + text.len()`, and the copy initializes the bytes up to that length.
        unsafe {
            raw::copy_to(self.0.as_mut_ptr().add(len), text);
            self.0.set_len(len + text.len());
        }
    }

    #[cold]
    fn grow_and_push(&mut self, text: &[u8]) {
        self.0.extend_from_slice_copy(text);
    }

    #[inline(always)]
    pub fn push_byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    #[inline(always)]
    pub fn push_char(&mut self, character: impl Into<CodePoint>) {
        let code = character.into().to_u32();
        let (leading_byte, continuation_byte) =
            (|tag: u8, shift: u32| tag | (code >> shift) as u8, |shift: u32| 0x80 | (code >> shift) as u8 & 0x3f);
        match code {
            ..0x80 => self.push_byte(code as u8),
            0x80..0x800 => self.push([leading_byte(0xc0, 6), continuation_byte(0)]),
            0x800..0x10000 => self.push([leading_byte(0xe0, 12), continuation_byte(6), continuation_byte(0)]),
            _ => self.push([leading_byte(0xf0, 18), continuation_byte(12), continuation_byte(6), continuation_byte(0)]),
        }
    }

    /// Appends `text`, calling `escape` for each character whose first byte satisfies `is_special`, which should be
    /// branch-free.
    #[inline(always)]
    pub fn push_escaped(&mut self, text: &Str, is_special: impl Fn(u8) -> bool, escape: impl Fn(&mut Self, CodePoint)) {
        let mut rest = text.as_bytes();
        while let Some(offset) = raw::find_matching_byte(rest, &is_special) {
            let (character, size) = decode_char_at(rest, offset);
            self.push(&rest[..offset]);
            escape(self, character);
            rest = &rest[offset + size..];
        }
        self.push(rest);
    }

    /// Reserves `additional` bytes, or raises MemoryError. Use it when the program controls the size.
    #[inline]
    pub fn reserve(&mut self, vm: &Vm, additional: usize) -> PyResult<()> {
        if additional <= self.0.capacity() - self.len() { Ok(()) } else { self.grow(vm, additional) }
    }

    #[cold]
    fn grow(&mut self, vm: &Vm, additional: usize) -> PyResult<()> {
        if additional <= Str::MAX_BYTES && self.0.try_reserve(additional).is_ok() {
            Ok(())
        } else {
            Err(vm.memory_error())
        }
    }

    #[inline]
    pub fn try_push(&mut self, vm: &Vm, text: &[u8]) -> PyResult<()> {
        self.reserve(vm, text.len()).map(|()| self.push(text))
    }

    #[inline]
    pub fn push_repeated(&mut self, vm: &Vm, pattern: &[u8], count: usize) -> PyResult<()> {
        if count > 0 {
            self.reserve(vm, pattern.len().saturating_mul(count))?;
            match *pattern {
                [byte] if count <= 32 => self.push(&[byte; 32][..count]),
                [byte] => self.0.resize(self.len() + count, byte),
                _ => (0..count).for_each(|_| self.push(pattern)),
            }
        }
        Ok(())
    }

    /// Appends `str(value)`.
    #[inline]
    pub fn push_str_value(&mut self, vm: &Vm, value: Value) -> PyResult<()> {
        match (value.as_small_int(), value.as_tagged_float()) {
            (Some(number), _) => self.push(itoa::Buffer::new().format(number)),
            (_, Some(number)) => self.push_float_repr(number),
            _ => return self.try_push(vm, vm.str(value)?.as_bytes()),
        }
        Ok(())
    }

    /// Appends `repr(value)`.
    pub fn push_repr(&mut self, vm: &Vm, value: Value) -> PyResult<()> {
        match value.downcast_exact::<Str>() {
            Some(text) => self.push_quoted(vm, text),
            None => {
                self.push_str_value(vm, if value.is_object() { vm.repr(value)?.to_exact().as_value() } else { value })
            }
        }
    }

    /// Appends `format(value, spec)`.
    #[inline]
    pub fn push_formatted(&mut self, vm: &Vm, value: Value, spec: &Wtf8) -> PyResult<()> {
        match (super::has_builtin_format(value), spec.is_empty()) {
            (true, true) => self.push_str_value(vm, value),
            (true, false) => self.push_builtin(vm, value, spec),
            (false, _) => vm.format(value, Str::new(spec)).and_then(|text| self.try_push(vm, text.as_bytes())),
        }
    }

    /// Returns the contents as text. Panics if they are not valid WTF-8.
    pub(crate) fn as_wtf8(&self) -> &Wtf8 {
        if self.is_ascii() {
            // SAFETY: ASCII is valid WTF-8.
            return unsafe { Wtf8::from_bytes_unchecked(self) };
        }
        Wtf8::from_bytes(self).expect("the buffer contains only complete WTF-8 sequences")
    }

    #[inline]
    pub fn to_str(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        Str::from_utf8(vm, self).unwrap_or_else(|| Str::try_new(vm, self.as_wtf8()))
    }
}

impl std::ops::Deref for OutputBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl std::fmt::Write for OutputBuffer {
    #[inline]
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push(text);
        Ok(())
    }

    #[inline]
    fn write_char(&mut self, character: char) -> std::fmt::Result {
        self.push_char(character);
        Ok(())
    }
}

impl<C: Into<CodePoint>> Extend<C> for OutputBuffer {
    #[inline]
    fn extend<I: IntoIterator<Item = C>>(&mut self, characters: I) {
        characters.into_iter().for_each(|character| self.push_char(character));
    }
}
