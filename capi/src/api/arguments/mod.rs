//! Argument parsing. This file has the functions for positional arguments.

mod convert;
mod format;
mod keywords;

use super::support::*;
use crate::boundary::Success;
use crate::function::get_tuple_items;
use crate::prelude::*;
use convert::{Converter, get_type_name};
use format::{Format, get_plural_suffix, iter_units};
use std::ffi::VaList;

fn parse_positional(vm: &Vm, arguments: &[Ptr], format: &CStr, outputs: &mut VaList) -> PyResult<Success> {
    let (format, count) = (Format::new(format), arguments.len());
    let (min_count, max_count) = format.count_arguments(vm)?;
    if count < min_count || count > max_count {
        let (bound, limit) = if count < min_count { ("at least", min_count) } else { ("at most", max_count) };
        let (name, bound) = (format.format_name("function"), if min_count == max_count { "exactly" } else { bound });
        let message = format!("{name} takes {bound} {limit} argument{} ({count} given)", get_plural_suffix(limit));
        return Err(vm.type_error(format.get_message().map_or(message, String::from)));
    }
    Converter::run(vm, &format, outputs, |converter| {
        let units = iter_units(format.units).filter(|&unit| unit != b"|");
        (1..)
            .zip(units.zip(arguments))
            .try_for_each(|(position, (unit, &object))| converter.convert_argument(position, unit, object))
    })
}

fn get_arguments(vm: &Vm, tuple: Ptr) -> PyResult<&'static [Ptr]> {
    let items = tuple.downcast::<PyTupleObject>().and_then(|tuple| tuple.as_filled_slice());
    items.ok_or_else(|| raise_system_error(vm, "new style getargs format but argument is not a tuple"))
}

#[c_api(variadic, alias = "_PyArg_ParseTuple_SizeT")]
fn PyArg_ParseTuple(vm: &Vm, arguments: Ptr, format: &CStr, outputs: &mut VaList) -> PyResult<Success> {
    parse_positional(vm, get_arguments(vm, arguments)?, format, outputs)
}

#[c_api(alias = "_PyArg_VaParse_SizeT")]
fn PyArg_VaParse(vm: &Vm, arguments: Ptr, format: &CStr, outputs: VaList) -> PyResult<Success> {
    PyArg_ParseTuple(vm, arguments, format, &mut outputs.clone())
}

#[c_api(variadic)]
fn _PyArg_ParseStack(
    vm: &Vm,
    arguments: CArray<Ptr>,
    count: usize,
    format: &CStr,
    outputs: &mut VaList,
) -> PyResult<Success> {
    parse_positional(vm, arguments.as_slice(count), format, outputs)
}

#[c_api(variadic, alias = "_PyArg_Parse_SizeT")]
fn PyArg_Parse(vm: &Vm, object: Option<Ptr>, format: &CStr, outputs: &mut VaList) -> PyResult<Success> {
    let format = Format::new(format);
    match (format.count_arguments(vm)?, object) {
        ((_, 0), None) => Ok(Success),
        ((_, 0), Some(_)) => Err(vm.type_error(format!("{} takes no arguments", format.format_name("function")))),
        ((1, 1), None) => Err(vm.type_error(format!("{} takes at least one argument", format.format_name("function")))),
        ((1, 1), Some(object)) => Converter::run(vm, &format, outputs, |converter| {
            iter_units(format.units).take(1).try_for_each(|unit| converter.convert_argument(0, unit, object))
        }),
        _ => Err(raise_system_error(vm, "old style getargs format uses new features")),
    }
}

#[c_api]
fn _PyArg_CheckPositional(
    vm: &Vm,
    name: Option<&CStr>,
    count: usize,
    min_count: usize,
    max_count: usize,
) -> PyResult<Success> {
    if (min_count..=max_count).contains(&count) {
        return Ok(Success);
    }
    let (bound, limit) = if count < min_count { ("at least ", min_count) } else { ("at most ", max_count) };
    let (bound, suffix) = (if min_count == max_count { "" } else { bound }, get_plural_suffix(limit));
    Err(vm.type_error(match name.map(CStr::to_string_lossy) {
        Some(name) => format!("{name} expected {bound}{limit} argument{suffix}, got {count}"),
        None => format!("unpacked tuple should have {bound}{limit} element{suffix}, but has {count}"),
    }))
}

#[c_api(variadic)]
fn PyArg_UnpackTuple(
    vm: &Vm,
    arguments: Ptr,
    name: Option<&CStr>,
    min_count: usize,
    max_count: usize,
    outputs: &mut VaList,
) -> PyResult<Success> {
    let raise_wrong_type = || raise_system_error(vm, "PyArg_UnpackTuple() argument list is not a tuple");
    let items = arguments.downcast::<PyTupleObject>().ok_or_else(raise_wrong_type)?.items();
    _PyArg_CheckPositional(vm, name, items.len(), min_count, max_count)?;
    items.iter().for_each(|item| outputs.write_output(item.get()));
    Ok(Success)
}

#[c_api]
fn _PyArg_BadArgument(vm: &Vm, function: &CStr, parameter: &CStr, expected: &CStr, object: Ptr) -> PyResult<()> {
    let [function, parameter, expected] = [function, parameter, expected].map(CStr::to_string_lossy);
    Err(vm.type_error(format!("{function}() {parameter} must be {expected}, not {}", get_type_name(object))))
}

fn require_empty(vm: &Vm, is_empty: bool, function: &CStr, kind: &str) -> PyResult<Success> {
    is_empty
        .then_some(Success)
        .ok_or_else(|| vm.type_error(format!("{}() takes no {kind} arguments", function.to_string_lossy())))
}

#[c_api]
fn _PyArg_NoPositional(vm: &Vm, function: &CStr, arguments: Option<Ptr>) -> PyResult<Success> {
    require_empty(vm, get_tuple_items(vm, arguments)?.is_empty(), function, "positional")
}

#[c_api]
fn _PyArg_NoKeywords(vm: &Vm, function: &CStr, keywords: Option<Ptr>) -> PyResult<Success> {
    require_empty(vm, crate::function::import_keywords(vm, keywords)?.is_none(), function, "keyword")
}

#[c_api]
fn PyArg_ValidateKeywordArguments(vm: &Vm, keywords: Gc<Dict>) -> PyResult<Success> {
    keywords
        .iter()
        .all(|(key, _)| key.is::<Str>())
        .then_some(Success)
        .ok_or_else(|| vm.type_error("keywords must be strings"))
}
