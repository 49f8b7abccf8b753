//! Calls the program's SQL functions, collations and hooks. SQLite cannot propagate their exceptions.

use super::api::SqlValue;
use super::errors::{DataError, raise_programming_error};
use super::values::{decode_text, normalize, to_sql};
use gantry_modules::os::{convert_argument, report_unraisable};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use libsqlite3_sys as ffi;

/// Whether an exception in a callback is passed to `sys.unraisablehook`.
pub static TRACEBACKS_ENABLED: Global<Cell<bool>> = Global::new(Cell::new(false));

/// The failure that an SQL function reports to SQLite.
pub enum FunctionError {
    OutOfMemory,
    TooBig,
    Other(String),
}

#[cold]
fn discard_exception(vm: &Vm, callable: Value, raised: Raised) {
    match TRACEBACKS_ENABLED.get() {
        true => report_unraisable::<()>(vm, Err(raised), "on sqlite3 callback", callable),
        false => _ = vm.catch(raised),
    }
}

#[cold]
fn convert_exception(vm: &Vm, callable: Value, raised: Raised, message: String) -> FunctionError {
    let exception = vm.get_pending_exception(&raised).as_value();
    discard_exception(vm, callable, raised);
    if exception.has_class(exc::MemoryError::class()) {
        FunctionError::OutOfMemory
    } else if exception.has_class(exc::OverflowError::class()) {
        FunctionError::TooBig
    } else {
        FunctionError::Other(message)
    }
}

#[cold]
fn convert_method_exception(vm: &Vm, class: Value, method: Name, raised: Raised) -> FunctionError {
    let exception = vm.get_pending_exception(&raised).as_value();
    let is_missing = exception.has_class(exc::AttributeError::class()) && !has_method(class, method);
    let problem = if is_missing { "not defined" } else { "raised error" };
    convert_exception(vm, class, raised, format!("user-defined aggregate's '{method}' method {problem}"))
}

fn has_method(class: Value, method: Name) -> bool {
    class.downcast::<Class>().is_some_and(|class| class.lookup(method).is_some())
}

fn convert_result(vm: &Vm, result: Value) -> PyResult<SqlValue<'static>> {
    let converted = match to_sql(result) {
        None => normalize(vm, result)?.and_then(to_sql),
        converted => converted,
    };
    converted.ok_or_else(|| {
        let type_name = result.type_name();
        raise_programming_error(vm, format!("User-defined functions cannot return '{type_name}' values to SQLite"))
    })
}

pub fn call_scalar(
    vm: &Vm,
    function: Value,
    arguments: PyResult<ValueVec>,
) -> Result<SqlValue<'static>, FunctionError> {
    arguments
        .and_then(|arguments| convert_result(vm, vm.call(function, &arguments)?))
        .map_err(|raised| convert_exception(vm, function, raised, "user-defined function raised exception".into()))
}

pub fn create_aggregate(vm: &Vm, class: Value) -> Result<Value, FunctionError> {
    let message = "user-defined aggregate's '__init__' method raised error";
    vm.call(class, &[]).map_err(|raised| convert_exception(vm, class, raised, message.into()))
}

/// Calls `step` or `inverse`.
pub fn accumulate(
    vm: &Vm,
    class: Value,
    instance: Value,
    method: Name,
    arguments: PyResult<ValueVec>,
) -> Result<Value, FunctionError> {
    arguments
        .and_then(|arguments| vm.call_method(instance, method, &arguments))
        .map_err(|raised| convert_method_exception(vm, class, method, raised))
}

/// Calls `value` or `finalize`.
pub fn get_result(vm: &Vm, class: Value, instance: Value, method: Name) -> Result<SqlValue<'static>, FunctionError> {
    vm.call_method(instance, method, &[])
        .and_then(|result| convert_result(vm, result))
        .map_err(|raised| convert_method_exception(vm, class, method, raised))
}

/// Returns the result of `call`, or `default` if it raises.
fn call_hook<T>(vm: &Vm, hook: Value, default: T, call: impl FnOnce() -> PyResult<T>) -> T {
    call().map_err(|raised| discard_exception(vm, hook, raised)).unwrap_or(default)
}

pub fn compare(vm: &Vm, collation: Value, [left, right]: [&[u8]; 2]) -> i32 {
    call_hook(vm, collation, 0, || {
        let order = vm.to_index(vm.call(collation, &[decode_text(vm, left)?, decode_text(vm, right)?])?)?;
        Ok(if Int::is_negative(order) { -1 } else { i32::from(Int::to_i64(order) != Some(0)) })
    })
}

pub fn authorize(vm: &Vm, authorizer: Value, action: i32, details: [Option<&[u8]>; 4]) -> i32 {
    call_hook(vm, authorizer, ffi::SQLITE_DENY, || {
        let mut arguments = ValueVec::with_first(action.into_value(), &[]);
        for detail in details {
            arguments.push(detail.map_or(Ok(Value::NONE), |text| decode_text(vm, text))?);
        }
        let result_code = vm.call(authorizer, &arguments)?;
        if Int::is_int(result_code) { convert_argument(vm, result_code) } else { Ok(ffi::SQLITE_DENY) }
    })
}

pub fn should_abort(vm: &Vm, progress_handler: Value) -> bool {
    call_hook(vm, progress_handler, true, || vm.is_truthy(vm.call(progress_handler, &[])?))
}

/// `expanded_sql` has the values of the parameters, and is `None` if that made it too long.
pub fn trace(vm: &Vm, callback: Value, expanded_sql: Option<&[u8]>, original_sql: &[u8]) {
    if expanded_sql.is_none() {
        discard_exception(vm, callback, vm.error::<DataError>("Expanded SQL string exceeds the maximum string length"));
    }
    let sql = expanded_sql.unwrap_or(original_sql);
    call_hook(vm, callback, Value::NONE, || vm.call(callback, &[decode_text(vm, sql)?]));
}
