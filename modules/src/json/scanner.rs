//! Parses JSON text into Python objects. Positions are byte offsets, converted to character indices for Python code.

use super::{expect_str_argument, raise_decode_error, strings};
use gantry_runtime::prelude::*;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The size of `key_cache`, which lets JSON objects share key strings and their cached hashes.
const KEY_CACHE_SIZE: usize = 256;
/// Every integer with at most this many digits fits in a small int.
const SMALL_INT_DIGITS: usize = 18;

/// Parses one JSON value at an index of a string.
#[py_class(module = "_json")]
pub struct Scanner {
    header: Header,
    strict: bool,
    object_hook: Value,
    object_pairs_hook: Value,
    parse_float: Value,
    parse_int: Value,
    parse_constant: Value,
}

#[py_methods]
impl Scanner {
    /// Signature: `None`
    #[py(signature = (context))]
    fn __new__(_: Gc<Class>, vm: &Vm, context: Value) -> PyResult<Gc<Self>> {
        let scanner = Scanner {
            header: Header::new(),
            strict: vm.is_truthy(vm.get_attr(context, name!("strict"))?)?,
            object_hook: vm.get_attr(context, name!("object_hook"))?,
            object_pairs_hook: vm.get_attr(context, name!("object_pairs_hook"))?,
            parse_float: vm.get_attr(context, name!("parse_float"))?,
            parse_int: vm.get_attr(context, name!("parse_int"))?,
            parse_constant: vm.get_attr(context, name!("parse_constant"))?,
        };
        Ok(scanner.alloc())
    }

    #[py(signature = (string, idx))]
    fn __call__(&self, vm: &Vm, string: Value, start: isize) -> PyResult<(Value, usize)> {
        let source = expect_str_argument(vm, string)?;
        let start = usize::try_from(start).map_err(|_| vm.value_error("idx cannot be negative"))?;
        if start > source.len() {
            return Err(raise_expecting_value(vm, start));
        }
        let (bytes, offset) = (source.as_bytes(), source.get_byte_offset(start));
        let mut reader = Reader { vm, options: self, source, bytes, offset, key_cache: [None; KEY_CACHE_SIZE] };
        Ok((reader.parse_value()?, source.get_char_index(reader.offset)))
    }
}

/// Raises `StopIteration(index)`, which `json.JSONDecoder` converts to JSONDecodeError.
fn raise_expecting_value(vm: &Vm, index: usize) -> Raised {
    vm.raise_call(exc::StopIteration::class(), &[index.into_value()])
}

struct Reader<'a> {
    vm: &'a Vm,
    options: &'a Scanner,
    source: Gc<Str>,
    bytes: &'a [u8],
    offset: usize,
    key_cache: [Option<Gc<Str>>; KEY_CACHE_SIZE],
}

impl Reader<'_> {
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.bytes.get(self.offset).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn consume_byte(&mut self, byte: u8) -> bool {
        let is_match = self.peek() == byte;
        self.offset += usize::from(is_match);
        is_match
    }

    fn consume_literal(&mut self, literal: &str) -> bool {
        let is_match = self.bytes[self.offset..].starts_with(literal.as_bytes());
        self.offset += if is_match { literal.len() } else { 0 };
        is_match
    }

    #[inline(always)]
    fn skip_whitespace(&mut self) {
        while matches!(self.peek(), b' ' | b'\t' | b'\n' | b'\r') {
            self.offset += 1;
        }
    }

    #[inline(always)]
    fn expect_byte(&mut self, byte: u8, message: &str) -> PyResult<()> {
        if self.consume_byte(byte) {
            Ok(())
        } else {
            Err(raise_decode_error(self.vm, message, self.source, self.offset))
        }
    }

    fn parse_value(&mut self) -> PyResult {
        let vm = self.vm;
        match self.peek() {
            b'"' => {
                let (text, end) = strings::parse_string_literal(vm, self.source, self.offset + 1, self.options.strict)?;
                self.offset = end;
                Ok(Str::new(&*text).as_value())
            }
            b'{' => {
                vm.with_recursion_guard(" while decoding a JSON object from a unicode string", || self.parse_object())
            }
            b'[' => {
                vm.with_recursion_guard(" while decoding a JSON array from a unicode string", || self.parse_array())
            }
            b'n' if self.consume_literal("null") => Ok(Value::NONE),
            b't' if self.consume_literal("true") => Ok(Value::TRUE),
            b'f' if self.consume_literal("false") => Ok(Value::FALSE),
            _ => self.parse_number(),
        }
    }

    /// Parses an array or object from its opening bracket to `close_bracket`, calling `parse_member` for each member.
    #[inline(always)]
    fn parse_members(
        &mut self,
        close_bracket: u8,
        mut parse_member: impl FnMut(&mut Self) -> PyResult<()>,
    ) -> PyResult<()> {
        self.offset += 1;
        self.skip_whitespace();
        if self.consume_byte(close_bracket) {
            return Ok(());
        }
        loop {
            parse_member(self)?;
            self.skip_whitespace();
            if self.consume_byte(close_bracket) {
                return Ok(());
            }
            let comma_offset = self.offset;
            self.expect_byte(b',', "Expecting ',' delimiter")?;
            self.skip_whitespace();
            if self.peek() == close_bracket {
                let message = format!(
                    "Illegal trailing comma before end of {}",
                    if close_bracket == b']' { "array" } else { "object" }
                );
                return Err(raise_decode_error(self.vm, &message, self.source, comma_offset));
            }
        }
    }

    fn parse_array(&mut self) -> PyResult {
        let list = List::new();
        self.parse_members(b']', |reader| list.append(reader.vm, reader.parse_value()?)).map(|()| list.as_value())
    }

    fn parse_object(&mut self) -> PyResult {
        let vm = self.vm;
        if let Some(hook) = self.options.object_pairs_hook.to_option() {
            let pairs = List::new();
            self.parse_members(b'}', |reader| pairs.append(vm, reader.parse_pair()?.into_value()))?;
            return vm.call(hook, &[pairs.as_value()]);
        }
        let dict = Dict::new();
        self.parse_members(b'}', |reader| reader.parse_pair().and_then(|(key, value)| dict.set(vm, key, value)))?;
        self.options.object_hook.to_option().map_or(Ok(dict.as_value()), |hook| vm.call(hook, &[dict.as_value()]))
    }

    #[inline]
    fn parse_pair(&mut self) -> PyResult<(Value, Value)> {
        self.expect_byte(b'"', "Expecting property name enclosed in double quotes")?;
        let (text, end) = strings::parse_string_literal(self.vm, self.source, self.offset, self.options.strict)?;
        self.offset = end;
        // A collision only evicts an entry, so the index needs no keyed hash.
        let cached = &mut self.key_cache[FxBuildHasher.hash_one(text.as_bytes()) as usize % KEY_CACHE_SIZE];
        let key = cached.filter(|key| key.as_bytes() == text.as_bytes()).unwrap_or_else(|| Str::new(&*text));
        *cached = Some(key);
        self.skip_whitespace();
        self.expect_byte(b':', "Expecting ':' delimiter")?;
        self.skip_whitespace();
        Ok((key.as_value(), self.parse_value()?))
    }

    /// Returns the offset after the run of digits at `start`, or `None` if there is no digit at `start`.
    #[inline(always)]
    fn find_digits_end(&self, start: usize) -> Option<usize> {
        let count = self.bytes.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    }

    fn parse_number(&mut self) -> PyResult {
        let (vm, start) = (self.vm, self.offset);
        let first_digit = start + usize::from(self.peek() == b'-');
        let Some(integer_end) = self.find_digits_end(first_digit) else {
            return match ["NaN", "Infinity", "-Infinity"].into_iter().find(|literal| self.consume_literal(literal)) {
                Some(literal) => vm.call(self.options.parse_constant, &[literal.into_value()]),
                None => Err(raise_expecting_value(vm, self.source.get_char_index(start))),
            };
        };
        let integer_end = if self.bytes[first_digit] == b'0' { first_digit + 1 } else { integer_end };
        self.offset = integer_end;
        if self.peek() == b'.' {
            self.offset = self.find_digits_end(self.offset + 1).unwrap_or(self.offset);
        }
        if matches!(self.peek(), b'e' | b'E') {
            let has_sign = matches!(self.bytes.get(self.offset + 1), Some(b'+' | b'-'));
            self.offset = self.find_digits_end(self.offset + 1 + usize::from(has_sign)).unwrap_or(self.offset);
        }
        let parser = if self.offset == integer_end { self.options.parse_int } else { self.options.parse_float };
        let text = str::from_utf8(&self.bytes[start..self.offset]).unwrap_or_default();
        let parsed = match self.offset == integer_end {
            true if parser == Int::class().as_value() && text.len() <= SMALL_INT_DIGITS => {
                text.parse().ok().map(Value::int)
            }
            false if parser == Float::class().as_value() => text.parse().ok().map(Value::float),
            _ => None,
        };
        parsed.map_or_else(|| vm.call(parser, &[text.into_value()]), Ok)
    }
}
