//! `_string`: the parsers of `str.format`, for `string.Formatter`.

use gantry_runtime::format::template::{Accessors, Template, parse_index_or_key};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_string",
    doc: "The parsers of str.format.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

/// Iterates over the segments of a format string, or over the accessors of a field name.
#[py_class(name = "formatteriterator")]
struct Parser {
    header: Header,
    reads_accessors: bool,
    text: Gc<Str>,
    remaining_length: Cell<usize>,
}

impl Parser {
    fn new(reads_accessors: bool, text: Gc<Str>, remaining_length: usize) -> Gc<Self> {
        Parser { header: Header::new(), reads_accessors, text, remaining_length: Cell::new(remaining_length) }.alloc()
    }

    fn get_remaining_text(&self) -> &'static Wtf8 {
        &self.text.as_wtf8()[self.text.byte_len() - self.remaining_length.get()..]
    }

    fn next_segment(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut template = Template(self.get_remaining_text());
        let segment = template.parse_next_segment(vm)?;
        self.remaining_length.set(template.0.len());
        Ok(segment.map(|(literal, field)| match field {
            Some(field) => (literal, field.name, field.spec, field.conversion.map(Str::from_code_point)).into_value(),
            None => (literal, (), (), ()).into_value(),
        }))
    }

    fn next_accessor(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut accessors = Accessors(self.get_remaining_text());
        let accessor = accessors.parse_next_accessor(vm)?;
        self.remaining_length.set(accessors.0.len());
        Ok(accessor.map(IntoValue::into_value))
    }
}

#[py_methods]
impl Parser {
    #[py(intrinsic = IterSelf)]
    fn __iter__(this: Gc<Parser>) -> Gc<Self> {
        this
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if self.reads_accessors { self.next_accessor(vm) } else { self.next_segment(vm) }
    }
}

fn expect_text(vm: &Vm, value: Value) -> PyResult<Gc<Str>> {
    value.downcast().ok_or_else(|| vm.type_error(format!("expected str, got {}", value.type_name())))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns an iterator of `(literal, field name, spec, conversion)` for the format string `template`.
    #[py(signature = (object, /))]
    fn formatter_parser(vm: &Vm, template: Value) -> PyResult<Gc<Parser>> {
        expect_text(vm, template).map(|text| Parser::new(false, text, text.byte_len()))
    }

    /// Splits the field name `name` into its first component and an iterator of `(is attribute, name or key)`.
    #[py(signature = (object, /))]
    fn formatter_field_name_split(vm: &Vm, name: Value) -> PyResult<(Value, Gc<Parser>)> {
        let text = expect_text(vm, name)?;
        let mut accessors = Accessors(text.as_wtf8());
        let first = parse_index_or_key(vm, accessors.take_name())?;
        Ok((first, Parser::new(true, text, accessors.0.len())))
    }
}
