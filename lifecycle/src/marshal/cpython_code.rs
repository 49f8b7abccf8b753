//! Code objects in CPython's format.
//!
//! It has one tuple of all the variable names, with a byte of flags for each, instead of `co_varnames`, `co_cellvars`
//! and `co_freevars`.

use super::read::Reader;
use super::tag;
use super::write::Writer;
use crate::received_code;
use gantry_compiler::flags;
use gantry_interp::Code;
use gantry_interp::objects::code_replace::{CodeOverrides, FIELD_NAMES, audit_new_code, get_field_index};
use gantry_runtime::prelude::*;

/// A part of a marshalled code object.
#[derive(Clone, Copy)]
enum Part {
    /// A field that is written as four bytes.
    Int(&'static str),
    Object(&'static str),
    Variables,
}

#[rustfmt::skip]
const PARTS: [Part; 15] = {
    use Part::*;
    [
        Int("co_argcount"), Int("co_posonlyargcount"), Int("co_kwonlyargcount"), Int("co_stacksize"), Int("co_flags"),
        Object("co_code"), Object("co_consts"), Object("co_names"), Variables, Object("co_filename"), Object("co_name"),
        Object("co_qualname"), Int("co_firstlineno"), Object("co_linetable"), Object("co_exceptiontable"),
    ]
};

/// The flags of a variable.
mod kind {
    pub const POSITIONAL: u8 = 0x02;
    pub const KEYWORD: u8 = 0x04;
    pub const VARIADIC: u8 = 0x08;
    /// A variable of a comprehension that is inlined in a module or class.
    pub const HIDDEN: u8 = 0x10;
    pub const LOCAL: u8 = 0x20;
    pub const CELL: u8 = 0x40;
    pub const FREE: u8 = 0x80;
}

impl Reader<'_> {
    pub(super) fn read_cpython_code(&mut self, vm: &Vm) -> PyResult<Gc<Code>> {
        let (mut fields, mut variable_names) = ([Value::NONE; FIELD_NAMES.len()], Value::NONE);
        for part in PARTS {
            match part {
                Part::Int(name) => fields[get_field_index(name)] = i32::from_le_bytes(self.read_array()?).into_value(),
                Part::Object(name) => fields[get_field_index(name)] = self.read_value("object")?,
                Part::Variables => {
                    let (names, kinds) = (self.read_value("object")?, self.read_value("object")?);
                    let variables = names.downcast::<Tuple>().zip(kinds.downcast::<Bytes>());
                    let (names, kinds) = (variables.filter(|(names, kinds)| names.len() == kinds.as_slice().len()))
                        .ok_or_else(|| self.raise_bad_data("the code is malformed, or not from CPython 3.14"))?;
                    let groups =
                        [("co_varnames", kind::LOCAL), ("co_cellvars", kind::CELL), ("co_freevars", kind::FREE)];
                    for (field, flag) in groups {
                        let group = names.iter().zip(kinds.as_slice()).filter(|&(_, kind)| kind & flag != 0);
                        let group: ValueVec = group.map(|(name, _)| name).collect();
                        fields[get_field_index(field)] = Tuple::new(&group).as_value();
                        if flag == kind::LOCAL {
                            fields[get_field_index("co_nlocals")] = group.len().into_value();
                        }
                    }
                    variable_names = names.as_value();
                }
            }
        }
        let code = received_code::translate_code(vm, &CodeOverrides::from_positional(vm, &fields)?)?;
        if !vm.is_equal(Tuple::new(&code.list_variable_names()).as_value(), variable_names)? {
            return Err(self.raise_bad_data("the variables of the code are out of order"));
        }
        audit_new_code(vm, code).and(Ok(code))
    }
}

fn compute_variable_kinds(code: Gc<Code>, names: &[Value]) -> Vec<u8> {
    let unit = code.unit();
    let get_names = |field| code.get_original::<Tuple>(field).unwrap_or(Tuple::empty());
    let positional_count = code.get_original_value("co_argcount").and_then(Int::to_i64).unwrap_or(0) as usize;
    let positional_only_count = usize::from(unit.positional_only_count);
    let parameter_groups = [
        (kind::POSITIONAL, positional_only_count),
        (kind::POSITIONAL | kind::KEYWORD, positional_count - positional_only_count),
        (kind::KEYWORD, unit.keyword_only_count.into()),
        (kind::VARIADIC | kind::POSITIONAL, unit.has_flag(flags::VAR_ARGS).into()),
        (kind::VARIADIC | kind::KEYWORD, unit.has_flag(flags::VAR_KEYWORDS).into()),
    ];
    let parameter_kinds = parameter_groups.into_iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, count));
    let local_kind = if unit.has_flag(flags::OPTIMIZED) { kind::LOCAL } else { kind::LOCAL | kind::HIDDEN };
    let (local_count, cells) = (get_names("co_varnames").len(), get_names("co_cellvars"));
    let first_free_index = names.len() - unit.free_variables.len();
    let kinds = names.iter().enumerate().zip(parameter_kinds.chain(std::iter::repeat(0)));
    let compute_kind = |((index, name), parameter_kind): ((usize, &Value), u8)| match index {
        _ if index >= first_free_index => kind::FREE,
        _ if index >= local_count => kind::CELL,
        _ if cells.as_slice().contains(name) => local_kind | parameter_kind | kind::CELL,
        _ => local_kind | parameter_kind,
    };
    kinds.map(compute_kind).collect()
}

impl Writer<'_> {
    /// Writes the CPython code that `code` is a translation of.
    pub(super) fn write_cpython_code(&mut self, code: Gc<Code>) -> PyResult<()> {
        let get_field = |name| code.get_original_value(name).unwrap_or(Value::NONE);
        self.output.push(tag::CPYTHON_CODE);
        for part in PARTS {
            match part {
                Part::Int(name) => self.output.extend((Int::to_i64(get_field(name)).unwrap_or(0) as i32).to_le_bytes()),
                Part::Object(name) => self.write_value(get_field(name))?,
                Part::Variables => {
                    let names = code.list_variable_names();
                    self.write_value(Tuple::new(&names).as_value())?;
                    self.write_value(Bytes::new(&compute_variable_kinds(code, &names)).as_value())?;
                }
            }
        }
        Ok(())
    }
}
