//! `str.format` and `str.format_map`, with the parsers that `_string` exposes.

use super::OutputBuffer;
use super::spec::{Cursor, escape_format_char};
use crate::prelude::*;

/// A format spec may contain replacement fields, but their own specs may not.
const MAX_NESTING: usize = 2;

/// `{name!conversion:spec}`
pub struct ReplacementField<'a> {
    pub name: &'a Wtf8,
    pub conversion: Option<CodePoint>,
    pub spec: &'a Wtf8,
}

/// The unparsed remainder of a template.
pub struct Template<'a>(pub &'a Wtf8);

impl<'a> Template<'a> {
    /// Returns the next literal text, and the replacement field that follows it, if any.
    pub fn parse_next_segment(&mut self, vm: &Vm) -> PyResult<Option<(&'a Wtf8, Option<ReplacementField<'a>>)>> {
        let (text, bytes) = (self.0, self.0.as_bytes());
        let Some(offset) = bytes.iter().position(|&byte| byte == b'{' || byte == b'}') else {
            return Ok((!text.is_empty()).then(|| (std::mem::take(&mut self.0), None)));
        };
        match (bytes[offset], bytes.get(offset + 1)) {
            (brace, Some(&next)) if next == brace => {
                self.0 = &text[offset + 2..];
                Ok(Some((&text[..offset + 1], None)))
            }
            (b'{', Some(_)) => {
                self.0 = &text[offset + 1..];
                Ok(Some((&text[..offset], Some(self.parse_field().map_err(|message| vm.value_error(message))?))))
            }
            (brace, _) => Err(vm.value_error(format!("Single '{}' encountered in format string", char::from(brace)))),
        }
    }

    fn parse_field(&mut self) -> Result<ReplacementField<'a>, &'static str> {
        let (text, bytes) = (self.0, self.0.as_bytes());
        let mut in_index = false;
        let mut is_name_end = |&byte: &u8| {
            in_index = if in_index { byte != b']' } else { byte == b'[' };
            !in_index && matches!(byte, b'{' | b'}' | b':' | b'!')
        };
        let mut offset = bytes.iter().position(&mut is_name_end).ok_or("expected '}' before end of string")?;
        let mut field = ReplacementField { name: &text[..offset], conversion: None, spec: Default::default() };
        if bytes[offset] == b'{' {
            return Err("unexpected '{' in field name");
        }
        if bytes[offset] == b'!' {
            let conversion = Cursor(&bytes[offset + 1..]).peek();
            let (conversion, size) = conversion.ok_or("end of string while looking for conversion specifier")?;
            (field.conversion, offset) = ((conversion != '\0').then_some(conversion), offset + 1 + size);
            if bytes.get(offset).is_some_and(|next| !b":}".contains(next)) {
                return Err("expected ':' after conversion specifier");
            }
        }
        let mut depth = 1;
        let is_closing_brace = |&byte: &u8| {
            depth += isize::from(byte == b'{') - isize::from(byte == b'}');
            depth == 0
        };
        let end = offset + bytes[offset..].iter().position(is_closing_brace).ok_or("unmatched '{' in format spec")?;
        field.spec = &text[end.min(offset + 1)..end];
        self.0 = &text[end + 1..];
        Ok(field)
    }
}

/// The `.attribute` and `[key]` parts that follow the start of a field's name.
pub struct Accessors<'a>(pub &'a Wtf8);

impl<'a> Accessors<'a> {
    /// Consumes and returns the text up to the next accessor.
    pub fn take_name(&mut self) -> &'a Wtf8 {
        let text = self.0;
        let end = text.as_bytes().iter().position(|&byte| byte == b'.' || byte == b'[').unwrap_or(text.len());
        self.0 = &text[end..];
        &text[..end]
    }

    /// Parses the next accessor. Returns whether it is an attribute access, and its name or key.
    pub fn parse_next_accessor(&mut self, vm: &Vm) -> PyResult<Option<(bool, Value)>> {
        let (text, bytes) = (self.0, self.0.as_bytes());
        let name = match bytes.first() {
            None => return Ok(None),
            Some(b'.') => {
                self.0 = &text[1..];
                self.take_name()
            }
            Some(b'[') => {
                let end = bytes.iter().position(|&byte| byte == b']');
                let end = end.ok_or_else(|| vm.value_error("Missing ']' in format string"))?;
                self.0 = &text[end + 1..];
                &text[1..end]
            }
            Some(_) => return Err(vm.value_error("Only '.' or '[' may follow ']' in format field specifier")),
        };
        match bytes[0] {
            _ if name.is_empty() => Err(vm.value_error("Empty attribute in format string")),
            b'.' => Ok(Some((true, name.into_value()))),
            _ => Ok(Some((false, parse_index_or_key(vm, name)?))),
        }
    }
}

fn parse_index(vm: &Vm, name: &Wtf8) -> PyResult<Option<usize>> {
    let mut cursor = Cursor(name.as_bytes());
    Ok(cursor.parse_number(vm)?.filter(|_| cursor.0.is_empty()))
}

/// Returns `name` as an int if it consists of digits, and otherwise as a string.
pub fn parse_index_or_key(vm: &Vm, name: &Wtf8) -> PyResult {
    Ok(parse_index(vm, name)?.map_or_else(|| name.into_value(), IntoValue::into_value))
}

#[derive(Clone, Copy)]
enum Arguments<'a> {
    Call(Args<'a>),
    Mapping(Value),
}

#[derive(Clone, Copy)]
enum Numbering {
    Undecided,
    Automatic { next: usize },
    Manual,
}

struct Renderer<'a> {
    vm: &'a Vm,
    arguments: Arguments<'a>,
    numbering: Numbering,
}

impl Renderer<'_> {
    fn render_to_str(vm: &Vm, template: Gc<Str>, arguments: Arguments) -> PyResult<Gc<Str>> {
        let mut output = OutputBuffer::new();
        Renderer { vm, arguments, numbering: Numbering::Undecided }.render(&mut output, template.as_wtf8(), 0)?;
        output.to_str(vm)
    }

    fn render(&mut self, output: &mut OutputBuffer, template: &Wtf8, depth: usize) -> PyResult<()> {
        let (vm, mut template) = (self.vm, Template(template));
        if depth == MAX_NESTING {
            return Err(vm.value_error("Max string recursion exceeded"));
        }
        while let Some((literal, field)) = template.parse_next_segment(vm)? {
            output.push(literal);
            let Some(field) = field else { continue };
            let value = self.evaluate_field(field.name)?;
            let value = match field.conversion {
                None => value,
                Some(conversion) if conversion == 'r' => vm.repr(value)?.as_value(),
                Some(conversion) if conversion == 's' => vm.str(value)?.as_value(),
                Some(conversion) if conversion == 'a' => vm.format_ascii_repr(value)?.as_value(),
                Some(other) => {
                    return Err(vm.value_error(format!("Unknown conversion specifier {}", escape_format_char(other))));
                }
            };
            if field.spec.as_bytes().contains(&b'{') {
                let mut spec = OutputBuffer::new();
                self.render(&mut spec, field.spec, depth + 1)?;
                output.push_formatted(vm, value, spec.as_wtf8())?;
            } else {
                output.push_formatted(vm, value, field.spec)?;
            }
        }
        Ok(())
    }

    fn evaluate_field(&mut self, name: &Wtf8) -> PyResult {
        let (vm, mut accessors) = (self.vm, Accessors(name));
        let first_name = accessors.take_name();
        let mut value = match (self.resolve_argument_index(first_name)?, self.arguments) {
            (Some(index), Arguments::Call(args)) => *args.positional().get(index).ok_or_else(|| {
                vm.index_error(format!("Replacement index {index} out of range for positional args tuple"))
            })?,
            (Some(_), Arguments::Mapping(_)) => return Err(vm.value_error("Format string contains positional fields")),
            (None, Arguments::Call(args)) => {
                args.keywords()
                    .find(|(name, _)| name.as_wtf8() == first_name)
                    .ok_or_else(|| vm.key_error(first_name))?
                    .1
            }
            (None, Arguments::Mapping(mapping)) => vm.get_item(mapping, first_name.into_value())?,
        };
        while let Some((is_attribute, key)) = accessors.parse_next_accessor(vm)? {
            value = match key.downcast::<Str>().filter(|_| is_attribute) {
                Some(name) => vm.get_attr(value, Name::intern(name))?,
                None => vm.get_item(value, key)?,
            };
        }
        Ok(value)
    }

    /// Returns the index of the positional argument that `first_name` selects, or `None` if it is a keyword.
    fn resolve_argument_index(&mut self, first_name: &Wtf8) -> PyResult<Option<usize>> {
        const AUTOMATIC: &str = "automatic field numbering";
        const MANUAL: &str = "manual field specification";
        let raise_switch_error = |from, to| Err(self.vm.value_error(format!("cannot switch from {from} to {to}")));
        let (numbering, index) = match (parse_index(self.vm, first_name)?, self.numbering) {
            (Some(_), Numbering::Automatic { .. }) => return raise_switch_error(AUTOMATIC, MANUAL),
            (Some(index), _) => (Numbering::Manual, index),
            _ if !first_name.is_empty() => return Ok(None),
            (None, Numbering::Manual) => return raise_switch_error(MANUAL, AUTOMATIC),
            (None, Numbering::Undecided) => (Numbering::Automatic { next: 1 }, 0),
            (None, Numbering::Automatic { next }) => (Numbering::Automatic { next: next + 1 }, next),
        };
        self.numbering = numbering;
        Ok(Some(index))
    }
}

#[py_methods(FORMATTING)]
impl Str {
    /// Returns the string with each `{field}` replaced by a formatted argument.
    fn format(&self, vm: &Vm, args: Args) -> PyResult<Gc<Str>> {
        Renderer::render_to_str(vm, self.as_gc(), Arguments::Call(args))
    }

    /// Like `format`, but looks up the fields in `mapping`.
    fn format_map(&self, vm: &Vm, mapping: Value) -> PyResult<Gc<Str>> {
        Renderer::render_to_str(vm, self.as_gc(), Arguments::Mapping(mapping))
    }

    /// Formats the string according to `format_spec`.
    fn __format__(&self, vm: &Vm, format_spec: Gc<Str>) -> PyResult<Gc<Str>> {
        super::format_builtin(vm, self.as_value(), format_spec)
    }

    #[py(operators(Mod))]
    fn interpolate(vm: &Vm, _: BinaryOp, template: Value, arguments: Value) -> PyResult {
        let Some(template) = template.downcast::<Str>() else { return Ok(Value::NOT_IMPLEMENTED) };
        super::percent::interpolate_text(vm, template, arguments).map(|text| text.as_value())
    }
}
