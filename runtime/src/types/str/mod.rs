//! `str`: UTF-8 in which lone surrogates are allowed.
//!
//! The bytes are stored inline after the payload, or at the start of a `ByteArrayStore` that longer strings may share.

pub mod iterator;
mod methods;
mod offsets;
mod repr;
mod translate;

pub use offsets::{count_chars, find_previous_char_start};
pub use repr::{select_quote, write_escape, write_short_escape};

use super::slice::SliceSpan;
use super::text::hash::hash_text;
use super::text::{append_buffer, raw};
use crate::format::OutputBuffer;
use crate::gc::allocate_or_abort;
use crate::prelude::*;
use crate::{ByteArrayStore, ValueArray};

/// The number of cache entries for single-character strings above Latin-1.
const CHAR_CACHE_SIZE: usize = 1024;

/// An immutable sequence of Unicode code points.
#[py_class(
    name = "str", kind = Str, subclassable, match_self, custom_trace,
    members = [MEMBERS, SHARED, UNICODE, TRANSLATE, FORMATTING]
)]
pub struct Str {
    header: Header,
    data: *const u8,
    len: u32,
    byte_len: u32,
    /// Zero until computed.
    hash: Cell<i64>,
    offsets: Field<Option<Gc<ByteArrayStore>>>,
}

// SAFETY: `data` points into this object or into the store. The store and `offsets` are traced.
unsafe impl Trace for Str {
    #[inline]
    fn trace(&self, tracer: &mut Tracer) {
        (self.get_store(), self.offsets.get()).trace(tracer);
    }
}

/// Returns the code point that starts at `offset` in the WTF-8 `bytes`, and its length in bytes.
#[inline(always)]
pub fn decode_char_at(bytes: &[u8], offset: usize) -> (CodePoint, usize) {
    let leading_byte = u32::from(bytes[offset]);
    let read_continuation = |distance: usize| u32::from(bytes[offset + distance] & 0x3f);
    let (code, byte_count) = match leading_byte {
        ..0x80 => (leading_byte, 1),
        0x80..0xe0 => ((leading_byte & 0x1f) << 6 | read_continuation(1), 2),
        0xe0..0xf0 => ((leading_byte & 0xf) << 12 | read_continuation(1) << 6 | read_continuation(2), 3),
        _ => (
            (leading_byte & 7) << 18 | read_continuation(1) << 12 | read_continuation(2) << 6 | read_continuation(3),
            4,
        ),
    };
    (CodePoint::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER.into()), byte_count)
}

impl Str {
    pub const INDEX_ERROR_MESSAGE: &str = "string index out of range";
    pub const DATA_OFFSET: usize = std::mem::offset_of!(Str, data);
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Str, len);
    pub const BYTE_LEN_OFFSET: usize = std::mem::offset_of!(Str, byte_len);
    pub const HASH_OFFSET: usize = std::mem::offset_of!(Str, hash);
    pub const MAX_BYTES: usize = ByteArrayStore::MAX_CAPACITY;

    pub const INTERNED: u8 = Header::PAYLOAD_FLAGS[0];
    const HAS_STORE: u8 = Header::PAYLOAD_FLAGS[1];
    const CONCATENATED: u8 = Header::PAYLOAD_FLAGS[2];

    #[inline]
    pub fn new(text: impl AsRef<Wtf8>) -> Gc<Str> {
        let text = text.as_ref();
        match *text.as_bytes() {
            [] => Str::empty(),
            [byte] => Str::from_ascii_char(byte),
            ref bytes => allocate_or_abort(move || Str::try_from_parts(&[text], count_chars(bytes))),
        }
    }

    /// Like `new`, but raises MemoryError if allocation fails. Use it when the Python program controls the size.
    #[inline]
    pub fn try_new(vm: &Vm, text: &Wtf8) -> PyResult<Gc<Str>> {
        match text.len() {
            0 | 1 => Ok(Str::new(text)),
            _ => Str::try_from_parts(&[text], count_chars(text.as_bytes())).ok_or_else(|| vm.memory_error()),
        }
    }

    /// Returns the bytes in `range` as an exact `str`. Both ends of `range` must be character boundaries.
    #[inline]
    pub fn substring(&self, range: std::ops::Range<usize>) -> Gc<Str> {
        let bytes = &self.as_bytes()[range.clone()];
        match *bytes {
            _ if bytes.len() == self.byte_len() && !self.header.has_flag(Header::USER_CLASS) => self.as_gc(),
            [_, _, ..] if self.is_ascii() => {
                // SAFETY: `bytes` is a slice of ASCII text, so it has `bytes.len()` valid characters.
                allocate_or_abort(move || unsafe {
                    Str::try_write(bytes.len(), bytes.len(), |target| raw::copy_bytes(target, bytes))
                })
            }
            _ => Str::new(&self.as_wtf8()[range]),
        }
    }

    /// Returns `self`, or an exact `str` copy if `self` is an instance of a subclass.
    #[inline]
    pub fn to_exact(&self) -> Gc<Str> {
        self.substring(0..self.byte_len())
    }

    pub(super) fn slice_with_step(&self, vm: &Vm, span: SliceSpan) -> PyResult<Gc<Str>> {
        if span.step == -1 && span.count > 1 {
            let (start, end) = (
                self.get_byte_offset(span.start as usize + 1 - span.count),
                self.get_byte_offset(span.start as usize + 1),
            );
            let source = &self.as_bytes()[start..end];
            // SAFETY: `source` is `span.count` complete characters, which `reverse_chars` only reorders.
            let reversed = unsafe { Str::try_write(span.count, source.len(), |target| reverse_chars(target, source)) };
            return reversed.ok_or_else(|| vm.memory_error());
        }
        let (start, step) = (span.start.max(0) as usize, span.step.unsigned_abs());
        let mut output = OutputBuffer::with_capacity(vm, span.count)?;
        match span.step {
            1..=8 => output
                .extend(self.as_wtf8()[self.get_byte_offset(start)..].code_points().step_by(step).take(span.count)),
            _ => output.extend(span.iter_indices().map(|index| self.code_point_at(index))),
        }
        output.to_str(vm)
    }

    #[inline]
    pub fn code_point_at(&self, index: usize) -> CodePoint {
        decode_char_at(self.as_bytes(), self.get_byte_offset(index)).0
    }

    #[inline]
    pub fn empty() -> Gc<Str> {
        static EMPTY: Root<Gc<Str>> = Root::new();
        EMPTY.get_or_init(|| Str::create_interned(""))
    }

    /// Returns the interned single-character string for the ASCII `byte`.
    #[inline]
    pub fn from_ascii_char(byte: u8) -> Gc<Str> {
        static CHARS: [Root<Gc<Str>>; 128] = [const { Root::new() }; 128];
        CHARS[usize::from(byte & 0x7f)]
            .get_or_init(|| Str::create_interned(char::from(byte & 0x7f).encode_utf8(&mut [0; 4])))
    }

    fn create_interned(text: &str) -> Gc<Str> {
        Name::intern(allocate_or_abort(move || Str::try_from_parts(&[text.as_ref()], text.len()))).as_str_object()
    }

    #[inline]
    pub fn from_code_point(character: CodePoint) -> Gc<Str> {
        match character.to_u32() {
            code @ ..0x80 => Str::from_ascii_char(code as u8),
            _ => Str::from_non_ascii_char(character),
        }
    }

    /// Returns a cached single-character string. Each Latin-1 character has a dedicated entry, and the others share
    /// `CHAR_CACHE_SIZE` direct-mapped entries.
    fn from_non_ascii_char(character: CodePoint) -> Gc<Str> {
        static CACHE: Root<Gc<ValueArray>> = Root::new();
        let (cache, code) =
            (CACHE.get_or_init(|| ValueArray::new(0x100 + CHAR_CACHE_SIZE)), character.to_u32() as usize);
        let cache_index = if code < 0x100 { code } else { 0x100 + code % CHAR_CACHE_SIZE };
        let cached = cache.get(cache_index).and_then(Value::downcast::<Str>);
        cached.filter(|cached| decode_char_at(cached.as_bytes(), 0).0 == character).unwrap_or_else(|| {
            let text = Str::new(&*character.encode_wtf8(&mut [0; 4]));
            cache.set(cache_index, text.as_value());
            text
        })
    }

    /// Creates a string from `bytes`. Returns `None` if they are not ASCII.
    #[inline]
    pub fn from_ascii(vm: &Vm, bytes: &[u8]) -> Option<PyResult<Gc<Str>>> {
        bytes.is_ascii().then(|| match *bytes {
            [] => Ok(Str::empty()),
            [byte] => Ok(Str::from_ascii_char(byte)),
            // SAFETY: `bytes.is_ascii()` was checked above, so `bytes` has `bytes.len()` valid characters.
            _ => unsafe { Str::try_write(bytes.len(), bytes.len(), |target| raw::copy_bytes(target, bytes)) }
                .ok_or_else(|| vm.memory_error()),
        })
    }

    /// Creates a string from `bytes`. Returns `None` if they are not valid UTF-8.
    #[inline]
    pub fn from_utf8(vm: &Vm, bytes: &[u8]) -> Option<PyResult<Gc<Str>>> {
        Str::from_ascii(vm, bytes).or_else(|| Some(Str::try_new(vm, simdutf8::basic::from_utf8(bytes).ok()?.as_ref())))
    }

    #[inline]
    fn create_payload(data: *const u8, len: usize, byte_len: usize) -> Str {
        let (len, byte_len) = (len as u32, byte_len as u32);
        Str { header: Header::new(), data, len, byte_len, hash: Cell::new(0), offsets: Field::default() }
    }

    /// Concatenates `parts`, which have `len` characters in total. Returns `None` if allocation fails.
    #[inline]
    pub fn try_from_parts(parts: &[&Wtf8], len: usize) -> Option<Gc<Str>> {
        let byte_len = parts.iter().map(|part| part.len()).sum();
        // SAFETY: `parts` are valid WTF-8, and their lengths sum to `byte_len`.
        unsafe {
            Str::try_write(len, byte_len, |buffer| raw::copy_parts(buffer, parts.iter().map(|part| part.as_bytes())))
        }
    }

    /// Allocates a string of `byte_len` bytes, which `write` initializes. Returns `None` if allocation fails.
    ///
    /// # Safety
    /// `write` must fill the buffer with valid WTF-8 of `len` characters, and must not allocate.
    #[inline]
    pub unsafe fn try_write(len: usize, byte_len: usize, write: impl FnOnce(&mut [u8])) -> Option<Gc<Str>> {
        if byte_len > Str::MAX_BYTES {
            return None;
        }
        let address =
            Str::create_payload(std::ptr::null(), len, byte_len).alloc_with_extra(byte_len)?.as_value().bits() as usize;
        let (text, data) = (address as *mut Str, (address + size_of::<Str>()) as *mut u8);
        // SAFETY: the object is new and unshared, with `byte_len` zeroed bytes after it.
        unsafe {
            (*text).data = data;
            write(std::slice::from_raw_parts_mut(data, byte_len));
            Some(Gc::from_raw(text))
        }
    }

    /// Creates an instance of the subclass `class` with a copy of `text`.
    pub fn with_class(class: Gc<Class>, text: Gc<Str>) -> Gc<Str> {
        let store = ByteArrayStore::new(text.byte_len());
        append_buffer::append(store, text.as_bytes());
        Str::create_payload(store.data(), text.len(), text.byte_len()).alloc_as(class).with_flags(Str::HAS_STORE)
    }

    fn with_flags(&self, flags: u8) -> Gc<Str> {
        self.header.set_flag(flags, true);
        self.as_gc()
    }

    #[inline]
    fn get_store(&self) -> Option<Gc<ByteArrayStore>> {
        // SAFETY: `HAS_STORE` is set only if `data` points to the first byte of a `ByteArrayStore`.
        self.header.has_flag(Str::HAS_STORE).then(|| unsafe { append_buffer::get_store_from_data(self.data) })
    }

    /// Returns `self + other` as an exact `str`, or `None` if allocation fails.
    #[inline]
    pub fn concat(&self, other: Gc<Str>) -> Option<Gc<Str>> {
        let (len, byte_len) = (self.len() + other.len(), self.byte_len() + other.byte_len());
        if byte_len < append_buffer::MIN_GROWABLE_LEN || !self.header.has_flag(Str::CONCATENATED) {
            return Some(Str::try_from_parts(&[self.as_wtf8(), other.as_wtf8()], len)?.with_flags(Str::CONCATENATED));
        }
        let store = append_buffer::concat_into_store(self.get_store(), self.as_bytes(), other.as_bytes())?;
        let offsets = Field::new(self.offsets.get().filter(|_| std::ptr::eq(self.data, store.data())));
        Some(
            Str { offsets, ..Str::create_payload(store.data(), len, byte_len) }
                .alloc()
                .with_flags(Str::HAS_STORE | Str::CONCATENATED),
        )
    }

    /// Returns the length in code points.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn byte_len(&self) -> usize {
        self.byte_len as usize
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.len == self.byte_len
    }

    #[inline(always)]
    pub fn is_interned(&self) -> bool {
        self.header.has_flag(Str::INTERNED)
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &'static [u8] {
        // SAFETY: `data` points to `byte_len` immutable bytes, which conservative stack scanning keeps alive.
        unsafe { std::slice::from_raw_parts(self.data, self.byte_len()) }
    }

    #[inline(always)]
    pub fn as_wtf8(&self) -> &'static Wtf8 {
        // SAFETY: every constructor requires valid WTF-8.
        unsafe { Wtf8::from_bytes_unchecked(self.as_bytes()) }
    }

    /// Returns the text as UTF-8, or `None` if it contains a surrogate.
    #[inline]
    pub fn as_str(&self) -> Option<&'static str> {
        if self.is_ascii() {
            // SAFETY: `is_ascii` was checked above, and ASCII is valid UTF-8.
            Some(unsafe { str::from_utf8_unchecked(self.as_bytes()) })
        } else {
            simdutf8::basic::from_utf8(self.as_bytes()).ok()
        }
    }

    #[inline]
    pub fn eq_str(&self, text: &str) -> bool {
        raw::bytes_equal(self.as_bytes(), text.as_bytes())
    }

    #[inline]
    pub fn char_at(&self, index: usize) -> Gc<Str> {
        match self.is_ascii() {
            true => Str::from_ascii_char(self.as_bytes()[index]),
            false => Str::from_code_point(self.code_point_at(index)),
        }
    }

    /// Stores a hash that the caller has already computed for the same text.
    #[inline]
    pub(crate) fn set_hash(&self, hash: i64) {
        debug_assert_eq!(hash, hash_text(self.as_wtf8()));
        self.hash.set(hash);
    }

    #[inline(always)]
    pub fn hash(&self) -> i64 {
        if self.hash.get() == 0 { self.compute_hash() } else { self.hash.get() }
    }

    #[inline(never)]
    fn compute_hash(&self) -> i64 {
        self.hash.set(hash_text(self.as_wtf8()));
        self.hash.get()
    }

    #[inline]
    pub fn equals(&self, other: Gc<Str>) -> bool {
        self.as_gc() == other
            || !(self.is_interned() && other.is_interned()) && raw::bytes_equal(self.as_bytes(), other.as_bytes())
    }

    #[inline]
    pub fn compare(&self, op: CompareOp, other: Gc<Str>) -> bool {
        match op {
            CompareOp::Eq | CompareOp::Ne => self.equals(other) == (op == CompareOp::Eq),
            _ => op.test_ordering(self.as_bytes().cmp(other.as_bytes())),
        }
    }
}

fn reverse_chars(target: &mut [u8], source: &[u8]) {
    target.iter_mut().zip(source.iter().rev()).for_each(|(target, &byte)| *target = byte);
    // The bytes of each multi-byte character are now reversed, so restore their order.
    let mut offset = 0;
    while let Some(start) =
        raw::find_matching_byte(&target[offset..], |byte| !byte.is_ascii()).map(|distance| offset + distance)
    {
        offset = start + 2 + target[start + 1..].iter().take_while(|&&byte| byte < 0xc0).count();
        target.swap(start, offset - 1);
        if offset - start == 4 {
            target.swap(start + 1, start + 2);
        }
    }
}

/// Surrogates are formatted as U+FFFD.
impl std::fmt::Display for Str {
    fn fmt(&self, output: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        output.pad(&self.as_wtf8().to_string_lossy())
    }
}

impl AsRef<Wtf8> for Str {
    fn as_ref(&self) -> &Wtf8 {
        self.as_wtf8()
    }
}
