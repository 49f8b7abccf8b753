//! Collects and binds the parameters of a statement.

use super::api::{Guard, SqlResult, SqlValue};
use super::errors::raise_programming_error;
use super::statement::Statement;
use super::values::{PrepareProtocol, adapt, is_directly_bindable, normalize, to_sql};
use gantry_runtime::dispatch::protocol::is_sequence_class;
use gantry_runtime::prelude::*;

/// Appends a value for each parameter of `statement` to `values`, from the sequence or dict `parameters`. This can run
/// Python code, so it precedes locking the connection.
#[inline]
pub fn collect_parameters(vm: &Vm, statement: &Statement, parameters: Value, values: &mut ValueVec) -> PyResult<()> {
    if let Some(tuple) = parameters.downcast_exact::<Tuple>() {
        check_sequence(vm, statement, tuple.len())?;
        tuple.iter().try_for_each(|parameter| push_parameter(vm, values, parameter))
    } else if parameters.is::<Dict>() {
        collect_named(vm, statement, parameters, values)
    } else if parameters.downcast_exact::<List>().is_some() || is_sequence_class(parameters.class()) {
        let length = vm.len(parameters)?;
        check_sequence(vm, statement, length)?;
        (0..length).try_for_each(|index| {
            let item = parameters.downcast_exact::<List>().and_then(|list| list.get(index));
            push_parameter(vm, values, item.map_or_else(|| vm.get_item(parameters, index.into_value()), Ok)?)
        })
    } else {
        Err(raise_programming_error(vm, "parameters are of unsupported type"))
    }
}

#[inline]
fn check_sequence(vm: &Vm, statement: &Statement, length: usize) -> PyResult<()> {
    let expected = statement.parameter_names.len();
    let message = match statement.first_named_index {
        _ if length != expected => format!(
            "Incorrect number of bindings supplied. The current statement uses {expected}, and there are {length} \
             supplied."
        ),
        Some(index) => format!(
            "Binding {} ('{}') is a named parameter, but you supplied a sequence which requires nameless (qmark) \
             placeholders.",
            index + 1,
            vm.str(statement.parameter_names.as_slice()[index])?
        ),
        None => return Ok(()),
    };
    Err(raise_programming_error(vm, message))
}

fn collect_named(vm: &Vm, statement: &Statement, mapping: Value, values: &mut ValueVec) -> PyResult<()> {
    for (position, key) in (1..).zip(statement.parameter_keys.iter()) {
        let Some(name) = key.downcast::<Str>() else {
            let message =
                format!("Binding {position} has no name, but you supplied a dictionary (which has only names).");
            return Err(raise_programming_error(vm, message));
        };
        let parameter = vm.get_item_opt(mapping, key)?.ok_or_else(|| {
            raise_programming_error(vm, format!("You did not supply a value for binding parameter :{name}."))
        })?;
        push_parameter(vm, values, parameter)?;
    }
    Ok(())
}

#[inline]
fn push_parameter(vm: &Vm, values: &mut ValueVec, parameter: Value) -> PyResult<()> {
    values.push(if is_directly_bindable(parameter) {
        parameter
    } else {
        adapt_parameter(vm, parameter, values.len())?
    });
    Ok(())
}

fn adapt_parameter(vm: &Vm, parameter: Value, index: usize) -> PyResult {
    let adapted = adapt(vm, parameter, PrepareProtocol::class().as_value())?.unwrap_or(parameter);
    normalize(vm, adapted)?.ok_or_else(|| {
        let (position, type_name) = (index + 1, adapted.type_name());
        raise_programming_error(vm, format!("Error binding parameter {position}: type '{type_name}' is not supported"))
    })
}

/// Binds `values`, which `collect_parameters` has produced.
#[inline]
pub fn bind_parameters(guard: &mut Guard, statement: &Statement, values: &[Value]) -> SqlResult<()> {
    let mut values = values.iter().enumerate();
    values.try_for_each(|(index, &value)| guard.bind(&statement.raw, index, to_sql(value).unwrap_or(SqlValue::Null)))
}
