//! Wrappers that warn about the ways of passing arguments that Python 3.15 removes. A bound signature does not show how
//! its arguments were passed, so each wrapper forwards them to an implementation that is not exported.

use super::Connection;
use gantry_runtime::native::{FunctionDef, Member};
use gantry_runtime::prelude::*;

fn find_implementation(name: &str) -> &'static FunctionDef {
    let mut members = Connection::CONSTRUCTOR.iter().chain(Connection::DEPRECATED_KEYWORDS);
    let implementation = members.find_map(|member| match *member {
        Member::Function(def) if def.name == name => Some(def),
        _ => None,
    });
    implementation.expect("every wrapper has an implementation")
}

fn forward_call(vm: &Vm, def: &FunctionDef, this: Value, arguments: Args) -> PyResult {
    arguments.with_first(this, |arguments| vm.call_entry(def.entry, Value::NONE, arguments))
}

pub fn warn_if_options_are_positional(vm: &Vm, function_name: &str, arguments: Args) -> PyResult<()> {
    if arguments.positional().len() <= 1 {
        return Ok(());
    }
    vm.warn::<exc::DeprecationWarning>(&format!(
        "Passing more than 1 positional argument to {function_name}() is deprecated. Parameters 'timeout', \
         'detect_types', 'isolation_level', 'check_same_thread', 'factory', 'cached_statements' and 'uri' will become \
         keyword-only parameters in Python 3.15."
    ))
}

/// Calls the method `name`, and warns if any of its first `count` parameters is passed by keyword.
fn call_positional_method(vm: &Vm, name: &str, count: usize, this: Value, arguments: Args) -> PyResult {
    let def = find_implementation(name);
    let deprecated_names = &def.signature.names[..count];
    if arguments.keywords().any(|(keyword, _)| deprecated_names.iter().any(|name| keyword.eq_str(name))) {
        let (plural, names) = match deprecated_names {
            [others @ .., last] if !others.is_empty() => ("s", format!("'{}' and '{last}'", others.join("', '"))),
            names => ("", format!("'{}'", names.concat())),
        };
        vm.warn::<exc::DeprecationWarning>(&format!(
            "Passing keyword argument{plural} {names} to _sqlite3.Connection.{name}() is deprecated. \
             Parameter{plural} {names} will become positional-only in Python 3.15."
        ))?;
    }
    forward_call(vm, def, this, arguments)
}

#[py_methods(DEPRECATIONS)]
impl Connection {
    fn __init__(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        warn_if_options_are_positional(vm, "_sqlite3.Connection", arguments)?;
        forward_call(vm, find_implementation("__init__"), this, arguments)
    }

    /// Defines the SQL function `name`, which takes `narg` arguments, or any number if that is -1.
    ///
    /// Signature: `($self, /, name, narg, func, *, deterministic=False)`
    fn create_function(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        call_positional_method(vm, "create_function", 3, this, arguments)
    }

    /// Defines the aggregate function `name`. `aggregate_class` has the methods `step` and `finalize`.
    ///
    /// Signature: `($self, /, name, n_arg, aggregate_class)`
    fn create_aggregate(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        call_positional_method(vm, "create_aggregate", 3, this, arguments)
    }

    /// Sets the callable that permits or denies each access as a statement is compiled. None removes it.
    ///
    /// Signature: `($self, /, authorizer_callback)`
    fn set_authorizer(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        call_positional_method(vm, "set_authorizer", 1, this, arguments)
    }

    /// Sets the callable that runs every `n` SQLite instructions, and aborts the statement by returning true. None
    /// removes it.
    ///
    /// Signature: `($self, /, progress_handler, n)`
    fn set_progress_handler(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        call_positional_method(vm, "set_progress_handler", 1, this, arguments)
    }

    /// Sets the callable that receives the text of each statement as it starts. None removes it.
    ///
    /// Signature: `($self, /, trace_callback)`
    fn set_trace_callback(this: Value, vm: &Vm, arguments: Args) -> PyResult {
        call_positional_method(vm, "set_trace_callback", 1, this, arguments)
    }
}
