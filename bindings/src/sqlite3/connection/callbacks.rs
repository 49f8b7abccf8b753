//! The methods that register functions, collations and hooks.

use super::Connection;
use crate::sqlite3::api::{FunctionKind, Hook};
use crate::sqlite3::errors::{OperationalError, raise_programming_error};
use crate::sqlite3::reclaim::run_with_retry;
use crate::sqlite3::to_c_string;
use gantry_runtime::prelude::*;
use libsqlite3_sys as ffi;

impl Connection {
    /// `arity` is the argument count, with the name of the parameter that supplied it.
    fn set_function(
        &self,
        vm: &Vm,
        name: &str,
        arity: (&str, i32),
        kind: FunctionKind,
        callable: Option<Value>,
    ) -> PyResult<()> {
        let (database, name, (parameter_name, count)) = (self.get_database(vm)?, to_c_string(name), arity);
        let limit = self.replace_limit(vm, ffi::SQLITE_LIMIT_FUNCTION_ARG, -1)?;
        if !(-1..=limit).contains(&count) {
            return Err(raise_programming_error(
                vm,
                format!("'{parameter_name}' must be between -1 and {limit}, not {count}"),
            ));
        }
        let result = run_with_retry(vm, &database, |guard| guard.set_function(&name, count, kind, callable));
        vm.catch_exception::<crate::sqlite3::errors::Error, _>(result)?.ok_or_else(|| match kind {
            FunctionKind::Scalar { .. } => vm.error::<OperationalError>("Error creating function"),
            FunctionKind::Aggregate => vm.error::<OperationalError>("Error creating aggregate"),
            FunctionKind::Window => raise_programming_error(vm, "Error creating window function"),
        })
    }

    fn set_hook(&self, vm: &Vm, hook: Hook, callable: Value) -> PyResult<()> {
        self.get_database(vm)?.lock(vm)?.set_hook(hook, callable.to_option()).map_err(|error| error.raise(vm))
    }
}

#[py_methods(CALLBACKS)]
impl Connection {
    /// Defines an aggregate window function, or removes it if `aggregate_class` is None. The class has the methods
    /// `step`, `inverse`, `value` and `finalize`.
    fn create_window_function(
        &self,
        vm: &Vm,
        name: &'static str,
        num_params: i32,
        aggregate_class: Value,
    ) -> PyResult<()> {
        self.set_function(vm, name, ("num_params", num_params), FunctionKind::Window, aggregate_class.to_option())
    }

    /// Defines a collation, or removes it if `callback` is None. `callback(a, b)` returns an int whose sign is the
    /// order.
    fn create_collation(&self, vm: &Vm, name: &'static str, callback: Value) -> PyResult<()> {
        let (database, name) = (self.get_database(vm)?, to_c_string(name));
        if !callback.is_none() && !callback.is_callable() {
            return Err(vm.type_error("parameter must be callable"));
        }
        run_with_retry(vm, &database, |guard| guard.set_collation(&name, callback.to_option()))
    }
}

// `deprecations` exports these methods.
#[py_methods(DEPRECATED_KEYWORDS)]
impl Connection {
    #[py(name = "create_function", signature = (name, narg, func, *, deterministic = false))]
    fn define_function(
        &self,
        vm: &Vm,
        name: &'static str,
        count: i32,
        function: Value,
        is_deterministic: bool,
    ) -> PyResult<()> {
        self.set_function(vm, name, ("narg", count), FunctionKind::Scalar { is_deterministic }, Some(function))
    }

    #[py(name = "create_aggregate", signature = (name, n_arg, aggregate_class))]
    fn define_aggregate(&self, vm: &Vm, name: &'static str, count: i32, class: Value) -> PyResult<()> {
        self.set_function(vm, name, ("n_arg", count), FunctionKind::Aggregate, Some(class))
    }

    #[py(name = "set_authorizer", signature = (authorizer_callback))]
    fn install_authorizer(&self, vm: &Vm, callback: Value) -> PyResult<()> {
        self.set_hook(vm, Hook::Authorizer, callback)
    }

    #[py(name = "set_progress_handler", signature = (progress_handler, n))]
    fn install_progress_handler(&self, vm: &Vm, handler: Value, instruction_count: i32) -> PyResult<()> {
        self.set_hook(vm, Hook::Progress { instruction_count }, handler)
    }

    #[py(name = "set_trace_callback", signature = (trace_callback))]
    fn install_trace_callback(&self, vm: &Vm, callback: Value) -> PyResult<()> {
        self.set_hook(vm, Hook::Trace, callback)
    }
}
