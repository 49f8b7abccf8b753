//! `str.translate` and its tables.

use super::decode_char_at;
use crate::format::OutputBuffer;
use crate::prelude::*;

fn to_ordinal(character: CodePoint) -> Value {
    character.to_u32().into_value()
}

/// Returns the possibly empty replacement string for `character`, or `None` if `table` does not map it.
fn lookup_replacement(vm: &Vm, table: Value, character: CodePoint) -> PyResult<Option<Gc<Str>>> {
    let mapped_value = vm.catch_exception::<exc::LookupError, _>(vm.get_item_opt(table, to_ordinal(character)))?;
    let Some(mapped_value) = mapped_value.flatten() else { return Ok(None) };
    if !Int::is_int(mapped_value) {
        let replacement = if mapped_value.is_none() { Some(Str::empty()) } else { mapped_value.downcast() };
        return replacement
            .map(Some)
            .ok_or_else(|| vm.type_error("character mapping must return integer, None or str"));
    }
    match Int::to_i64(mapped_value).and_then(|code| CodePoint::from_u32(code.try_into().ok()?)) {
        Some(character) => Ok(Some(Str::from_code_point(character))),
        None => Err(vm.value_error("character mapping must be in range(0x110000)")),
    }
}

/// Cached results of translation table lookups for ASCII characters.
struct AsciiTranslationCache {
    replacements: [Option<Gc<Str>>; 128],
    /// For each input byte, its replacement byte, `REMOVED` or `NO_BYTE`.
    bytes: [u8; 256],
}

impl AsciiTranslationCache {
    const REMOVED: u8 = 0x80;
    const NO_BYTE: u8 = 0xff;

    fn new() -> Self {
        AsciiTranslationCache { replacements: [None; 128], bytes: [Self::NO_BYTE; 256] }
    }

    fn cache_replacement(&mut self, byte: u8, replacement: Option<Gc<Str>>) -> Gc<Str> {
        let text = replacement.unwrap_or_else(|| Str::from_ascii_char(byte));
        self.bytes[usize::from(byte)] = match *text.as_bytes() {
            [] => Self::REMOVED,
            [single_byte] => single_byte,
            _ => Self::NO_BYTE,
        };
        *self.replacements[usize::from(byte)].insert(text)
    }

    /// Translates `text` up to the first byte whose entry in `bytes` is `NO_BYTE`. Returns the remaining input.
    #[inline]
    fn translate_cached_prefix<'a>(&self, output: &mut OutputBuffer, mut text: &'a [u8]) -> &'a [u8] {
        let mut block = [0; 32];
        loop {
            let (mut read_count, mut written_count) = (0, 0);
            for byte in text.iter().take(block.len()).map(|&byte| self.bytes[usize::from(byte)]) {
                if byte == Self::NO_BYTE {
                    break;
                }
                block[written_count % 32] = byte;
                (read_count, written_count) = (read_count + 1, written_count + usize::from(byte != Self::REMOVED));
            }
            output.push(&block[..written_count]);
            text = &text[read_count..];
            if read_count < block.len() {
                return text;
            }
        }
    }
}

fn create_table_from_dict(vm: &Vm, source: Value) -> PyResult<Gc<Dict>> {
    let source = (source.downcast_exact::<Dict>())
        .ok_or_else(|| vm.type_error("if you give only one argument to maketrans it must be a dict"))?;
    let table = Dict::new();
    for (key, value) in source.iter() {
        let key = match key.downcast::<Str>() {
            Some(text) if text.len() == 1 => to_ordinal(text.code_point_at(0)),
            Some(_) => return Err(vm.value_error("string keys in translate table must be of length 1")),
            None if Int::is_int(key) => key,
            None => return Err(vm.type_error("keys in translate table must be strings or integers")),
        };
        table.set(vm, key, value)?;
    }
    Ok(table)
}

#[py_methods(TRANSLATE)]
impl Str {
    /// Returns a copy in which characters are replaced or removed according to `table`, which is indexed by code point.
    fn translate(&self, vm: &Vm, table: Value) -> PyResult<Gc<Str>> {
        let (mut output, mut ascii_cache) =
            (OutputBuffer::with_capacity(vm, self.byte_len())?, AsciiTranslationCache::new());
        let mut remaining_input = self.as_bytes();
        loop {
            remaining_input = ascii_cache.translate_cached_prefix(&mut output, remaining_input);
            let Some(&byte) = remaining_input.first() else { return output.to_str(vm) };
            let (character, byte_count) = decode_char_at(remaining_input, 0);
            let replacement = match ascii_cache.replacements.get(usize::from(byte)) {
                Some(&Some(cached)) => Some(cached),
                Some(None) => Some(ascii_cache.cache_replacement(byte, lookup_replacement(vm, table, character)?)),
                None => lookup_replacement(vm, table, character)?,
            };
            output.try_push(vm, replacement.map_or(&remaining_input[..byte_count], |text| text.as_bytes()))?;
            remaining_input = &remaining_input[byte_count..];
        }
    }

    /// Returns a table for `translate`. It converts the dict `x`, or maps the characters of `x` to those of `y` and
    /// removes those of `z`.
    #[py(staticmethod)]
    fn maketrans(vm: &Vm, x: Value, y: Option<Gc<Str>>, z: Option<Gc<Str>>) -> PyResult<Gc<Dict>> {
        let Some(to_chars) = y else { return create_table_from_dict(vm, x) };
        let from_chars = (x.downcast::<Str>())
            .ok_or_else(|| vm.type_error("first maketrans argument must be a string if there is a second argument"))?;
        if from_chars.len() != to_chars.len() {
            return Err(vm.value_error("the first two maketrans arguments must have equal length"));
        }
        let (table, iter_ordinals) = (Dict::new(), |text: Gc<Str>| text.as_wtf8().code_points().map(to_ordinal));
        let removed = z.into_iter().flat_map(iter_ordinals).map(|key| (key, Value::NONE));
        iter_ordinals(from_chars)
            .zip(iter_ordinals(to_chars))
            .chain(removed)
            .try_for_each(|(key, value)| table.set(vm, key, value))?;
        Ok(table)
    }
}
