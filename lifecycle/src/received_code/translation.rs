//! Creates a code object from the fields of a CPython one.

use gantry_compiler::{CodeUnit, Constant};
use gantry_interp::Code;
use gantry_interp::objects::code_replace::{CodeOverrides, FIELD_NAMES, convert_constants, get_field_index};
use gantry_runtime::prelude::*;
use gantry_translator::{Bytecode, Convention, Translation};
use std::sync::Arc;

/// `fields` must have every field, except that `co_freevars` and `co_cellvars` are optional.
pub fn translate_code(vm: &Vm, fields: &CodeOverrides) -> PyResult<Gc<Code>> {
    translate_with_convention(vm, fields, Convention::Standard)
}

/// Returns the translation of `constant` that takes a cursor, if `constant` is a generator expression from CPython.
fn translate_generator_expression(vm: &Vm, constant: Value) -> PyResult<Option<Gc<Code>>> {
    let has_iterator_parameter = |code: &Gc<Code>| code.unit().locals.first().is_some_and(|local| local.name == ".0");
    let fields = constant.downcast().filter(has_iterator_parameter).and_then(|code| code.get_original_fields());
    let Some(fields) = fields else { return Ok(None) };
    let fields = CodeOverrides::from_positional(vm, fields.as_slice())?;
    // One that starts with `async for` has no such translation.
    vm.catch_exception::<exc::ValueError, _>(translate_with_convention(vm, &fields, Convention::Cursor))
}

/// Returns the fields as the code object's attributes report them: with exact types, and with names interned.
fn normalize_fields(vm: &Vm, fields: &CodeOverrides) -> PyResult<Gc<Tuple>> {
    let normalize_constant = |value: Value| match value.downcast_exact::<Str>() {
        Some(text) if text.as_bytes().iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
            Name::intern(text).as_value()
        }
        _ => value,
    };
    let normalize_field = |field: &str| -> PyResult {
        Ok(match field {
            "co_code" | "co_linetable" | "co_exceptiontable" => fields.get::<Gc<Bytes>>(vm, field)?.into_value(),
            "co_filename" | "co_name" | "co_qualname" => fields.get::<Gc<Str>>(vm, field)?.into_value(),
            "co_consts" => {
                let constants = fields.get(vm, field)?.unwrap_or(Tuple::empty());
                Tuple::new(&constants.iter().map(normalize_constant).collect::<ValueVec>()).as_value()
            }
            "co_names" | "co_varnames" | "co_freevars" | "co_cellvars" => {
                let names = fields.get_names(vm, field)?.unwrap_or_default();
                Tuple::new(&names.iter().map(|name| Name::new(name.as_str()).as_value()).collect::<ValueVec>())
                    .as_value()
            }
            _ => fields.get_unsigned(vm, field)?.into_value(),
        })
    };
    Ok(Tuple::new(&FIELD_NAMES.into_iter().map(normalize_field).collect::<PyResult<ValueVec>>()?))
}

/// Returns whether code units nest more than `depth` levels inside `unit`.
fn is_nested_deeper(unit: &CodeUnit, depth: usize) -> bool {
    let mut level = vec![unit];
    for _ in 0..=depth {
        let constants = level.iter().flat_map(|unit| unit.constants.iter());
        level = constants
            .filter_map(|constant| if let Constant::Code(nested) = constant { Some(&**nested) } else { None })
            .collect();
        level.sort_by_key(|&unit| std::ptr::from_ref(unit));
        level.dedup_by_key(|unit| std::ptr::from_ref(*unit));
        if level.is_empty() {
            return false;
        }
    }
    true
}

fn translate_with_convention(vm: &Vm, fields: &CodeOverrides, convention: Convention) -> PyResult<Gc<Code>> {
    /// Serializing or freeing a code unit is recursive.
    const MAX_NESTING_DEPTH: usize = 1000;
    vm.check_stack()?;
    let original = normalize_fields(vm, fields)?;
    let get_field = |name| original.as_slice()[get_field_index(name)];
    let get_number = |name| Int::to_i64(get_field(name)).unwrap_or(0) as u32;
    let get_text = |name| get_field(name).downcast::<Str>().unwrap_or(Str::empty());
    let get_bytes = |name| get_field(name).downcast::<Bytes>().map_or(&[][..], |bytes| bytes.as_slice());
    let get_tuple = |name| get_field(name).downcast::<Tuple>().unwrap_or(Tuple::empty());
    let get_names = |name| fields.get_names(vm, name).map(Option::unwrap_or_default);
    if get_number("co_nlocals") as usize != get_tuple("co_varnames").len() {
        return Err(vm.value_error("code: co_nlocals != len(co_varnames)"));
    }

    let (constants, has_placeholders) = convert_constants(vm, get_tuple("co_consts"))?;
    let (mut values, mut generator_expressions) = (get_tuple("co_consts").iter().collect::<ValueVec>(), Vec::new());
    for (index, constant) in (0..).zip(get_tuple("co_consts").iter()) {
        if let Some(code) = translate_generator_expression(vm, constant)? {
            values.push(code.as_value());
            generator_expressions.push((index, code.clone_unit_arc()));
        }
    }
    let bytecode = Bytecode {
        name: get_text("co_name").to_string(),
        qualified_name: get_text("co_qualname").to_string(),
        first_line: get_number("co_firstlineno"),
        flags: get_number("co_flags"),
        positional_count: get_number("co_argcount"),
        positional_only_count: get_number("co_posonlyargcount"),
        keyword_only_count: get_number("co_kwonlyargcount"),
        code: get_bytes("co_code"),
        line_table: get_bytes("co_linetable"),
        exception_table: get_bytes("co_exceptiontable"),
        constants,
        names: get_names("co_names")?,
        variable_names: get_names("co_varnames")?,
        cell_names: get_names("co_cellvars")?,
        free_names: get_names("co_freevars")?,
        generator_expressions,
    };
    let Translation { unit, offsets } = gantry_translator::translate(&bytecode, convention).map_err(|reason| {
        vm.value_error(format!("the bytecode of {} is malformed, or not from CPython 3.14: {reason}", bytecode.name))
    })?;
    if is_nested_deeper(&unit, MAX_NESTING_DEPTH) {
        return Err(vm.value_error(format!("code: co_consts nests code more than {MAX_NESTING_DEPTH} levels deep")));
    }

    let code = Code::new(Arc::new(unit), get_text("co_filename"));
    let added_constants = &code.unit().constants[values.len()..];
    added_constants.iter().for_each(|constant| values.push(code.convert_constant(constant)));
    code.set_constants(&values);
    code.has_placeholder_constants.set(has_placeholders);
    code.set_original(original, offsets);
    Ok(code)
}
