//! `_json`: the scanner and the encoder that the `json` package uses.

mod encoder;
mod scanner;
mod strings;

use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_json",
    doc: "Native implementations of the json package's scanner and encoder.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("make_scanner", scanner::Scanner::class());
        module.add("make_encoder", encoder::Encoder::class());
        Ok(())
    },
};

struct Functions;

fn expect_str_argument(vm: &Vm, value: Value) -> PyResult<Gc<Str>> {
    value.downcast().ok_or_else(|| vm.type_error(format!("first argument must be a string, not {}", value.type_name())))
}

/// Raises JSONDecodeError with `message` for the character at byte `offset` of `source`.
#[cold]
fn raise_decode_error(vm: &Vm, message: &str, source: Gc<Str>, offset: usize) -> Raised {
    let arguments = [message.into_value(), source.as_value(), source.get_char_index(offset).into_value()];
    let class = vm.import("json.decoder").and_then(|module| vm.get_attr(module, name!("JSONDecodeError")));
    class.map_or_else(
        |raised| raised,
        |class| vm.raise_call(class.downcast().unwrap_or(exc::ValueError::class()), &arguments),
    )
}

fn encode_string(vm: &Vm, text: Value, ascii_only: bool) -> PyResult<Gc<Str>> {
    let mut output = OutputBuffer::new();
    strings::write_string_literal(vm, &mut output, expect_str_argument(vm, text)?, ascii_only)
        .and_then(|()| output.to_str(vm))
}

#[py_functions]
impl Functions {
    /// Decode the JSON string whose contents start at index `end`. Return it and the index after its closing quote.
    /// Signature: `None`
    #[py(signature = (string, end, strict = true, /))]
    fn scanstring(vm: &Vm, string: Value, end: isize, strict: bool) -> PyResult<(Gc<Str>, usize)> {
        let source = expect_str_argument(vm, string)?;
        let start = usize::try_from(end).ok().filter(|&start| start <= source.len());
        let start = source.get_byte_offset(start.ok_or_else(|| vm.value_error("end is out of bounds"))?);
        let (text, end) = strings::parse_string_literal(vm, source, start, strict)?;
        Ok((Str::new(&*text), source.get_char_index(end)))
    }

    /// Encode `string` as a JSON string literal.
    #[py(signature = (object, /))]
    fn encode_basestring(vm: &Vm, string: Value) -> PyResult<Gc<Str>> {
        encode_string(vm, string, false)
    }

    /// Encode `string` as a JSON string literal, escaping all non-ASCII characters.
    #[py(signature = (object, /))]
    fn encode_basestring_ascii(vm: &Vm, string: Value) -> PyResult<Gc<Str>> {
        encode_string(vm, string, true)
    }
}
