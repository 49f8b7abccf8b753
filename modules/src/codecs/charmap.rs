//! Encodings defined by a character mapping table.

use super::{Codecs, DecodeResult, EncodeResult, ErrorHandlerName};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::{Decoder, Encoder};

const UNDEFINED_MESSAGE: &str = "character maps to <undefined>";
/// Marks an undefined byte in a decoding table.
const NO_CHARACTER: char = '\u{fffe}';

/// Returns `mapping[key]`, or `None` if `key` is missing or maps to None.
fn lookup_mapping(vm: &Vm, mapping: Value, key: u32) -> PyResult<Option<Value>> {
    let mapped_value = vm.catch_exception::<exc::LookupError, _>(vm.get_item_opt(mapping, key.into_value()))?;
    Ok(mapped_value.flatten().and_then(Value::to_option))
}

fn decode_byte(vm: &Vm, mapping: Value, byte: u8) -> PyResult<Option<Gc<Str>>> {
    let Some(mapped_value) = lookup_mapping(vm, mapping, byte.into())? else { return Ok(None) };
    let text = match mapped_value.downcast::<Str>() {
        Some(text) => text,
        None if Int::is_int(mapped_value) => Int::to_i64(mapped_value)
            .and_then(|code| CodePoint::from_u32(code.try_into().ok()?))
            .map(Str::from_code_point)
            .ok_or_else(|| vm.type_error("character mapping must be in range(0x110000)"))?,
        None => return Err(vm.type_error("character mapping must return integer, None or str")),
    };
    Ok((text.len() != 1 || text.code_point_at(0) != NO_CHARACTER).then_some(text))
}

fn encode_character(vm: &Vm, mapping: Value, character: CodePoint, output: &mut Vec<u8>) -> PyResult<bool> {
    let Some(mapped_value) = lookup_mapping(vm, mapping, character.to_u32())? else { return Ok(false) };
    match (mapped_value.downcast::<Bytes>(), Int::to_i64(mapped_value).map(u8::try_from)) {
        (Some(bytes), _) => output.extend(bytes.as_slice()),
        (_, Some(Ok(byte))) => output.push(byte),
        _ if Int::is_int(mapped_value) => return Err(vm.type_error("character mapping must be in range(256)")),
        _ => {
            let type_name = mapped_value.type_name();
            return Err(vm.type_error(format!("character mapping must return integer, bytes or None, not {type_name}")));
        }
    }
    Ok(true)
}

#[py_functions(CHARMAP)]
impl Codecs {
    #[py(signature = (data, errors = ErrorHandlerName::NONE, mapping = Value::NONE, /))]
    fn charmap_decode(vm: &Vm, data: Buffer, errors: ErrorHandlerName, mapping: Value) -> DecodeResult {
        if mapping.is_none() {
            return Codecs::latin_1_decode(vm, data, OrNone(None));
        }
        let table =
            mapping.downcast_exact::<Str>().map(|table| table.as_wtf8().code_points().take(256).collect::<Vec<_>>());
        let mut decoder = Decoder::new(vm, &data, "charmap", errors.0);
        while let Some(&byte) = decoder.remaining_input().first() {
            let decode_result = match &table {
                Some(table) => table
                    .get(usize::from(byte))
                    .filter(|&&character| character != NO_CHARACTER)
                    .map(|&character| decoder.output.push_char(character)),
                None => decode_byte(vm, mapping, byte)?.map(|text| decoder.output.push(text.as_bytes())),
            };
            match decode_result {
                Some(()) => decoder.position += 1,
                None => decoder.handle_error(1, UNDEFINED_MESSAGE)?,
            }
        }
        Ok((decoder.finish()?.0, data.len()))
    }

    #[py(signature = (str, errors = ErrorHandlerName::NONE, mapping = Value::NONE, /))]
    fn charmap_encode(vm: &Vm, text: Gc<Str>, errors: ErrorHandlerName, mapping: Value) -> EncodeResult {
        if mapping.is_none() {
            return Codecs::latin_1_encode(vm, text, errors);
        }
        let encoder = Encoder::new(vm, text, "charmap", errors.0, UNDEFINED_MESSAGE);
        // Lookups in an exact dict are deterministic, so their results are stored in a direct-mapped cache.
        let (is_cacheable, mut cache) = (mapping.downcast_exact::<Dict>().is_some(), [(u32::MAX, 0); 128]);
        let encode_with_cache = |character: CodePoint, output: &mut Vec<u8>| {
            let (cache_entry, start) = (&mut cache[character.to_u32() as usize % 128], output.len());
            if cache_entry.0 == character.to_u32() {
                output.push(cache_entry.1);
                return Ok(true);
            }
            let is_mapped = encode_character(vm, mapping, character, output)?;
            if is_cacheable && let [byte] = output[start..] {
                *cache_entry = (character.to_u32(), byte);
            }
            Ok(is_mapped)
        };
        Ok((encoder.encode_with(encode_with_cache)?, text.len()))
    }

    /// Returns the encoding table that is the inverse of the decoding table `map`.
    fn charmap_build(vm: &Vm, map: Gc<Str>) -> PyResult<Gc<Dict>> {
        if map.is_empty() {
            return Err(vm.type_error("bad argument type for built-in operation"));
        }
        let table = Dict::new();
        for (byte, character) in
            (0..=u8::MAX).zip(map.as_wtf8().code_points()).filter(|&(_, character)| character != NO_CHARACTER)
        {
            table.set(vm, character.to_u32().into_value(), byte.into_value())?;
        }
        Ok(table)
    }
}
