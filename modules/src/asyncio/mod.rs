//! `_asyncio`: futures, tasks, and each thread's running loop and current task.

mod future;
mod future_iterator;
mod registry;
mod step;
mod task;
mod thread_state;

use gantry_runtime::native::{Member, NativeFunction};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_asyncio",
    doc: "Native accelerators for the asyncio package.",
    functions: &[thread_state::Functions::MEMBERS, registry::Functions::MEMBERS, future::Functions::MEMBERS],
    classes: &[future::Future::class, task::Task::class],
    init: |_, _| Ok(()),
};

/// Imports `module` and calls its `function` with `arguments`.
fn call_module_function(vm: &Vm, module: &str, function: Name, arguments: &[Value]) -> PyResult {
    vm.call_method(vm.import(module)?, function, arguments)
}

fn get_exception_class(vm: &Vm, name: Name) -> PyResult {
    vm.get_attr(vm.import("asyncio.exceptions")?, name)
}

fn raise_invalid_state(vm: &Vm, message: impl IntoValue) -> Raised {
    let result = call_module_function(vm, "asyncio.exceptions", name!("InvalidStateError"), &[message.into_value()]);
    result.map_or_else(|raised| raised, |error| raise_exception(vm, error))
}

fn raise_exception(vm: &Vm, error: Value) -> Raised {
    error.downcast().map_or_else(|| vm.type_error("exceptions must derive from BaseException"), |error| vm.raise(error))
}

/// Calls `object.method(*values)`, passing the last of `values` as the keyword argument `keyword`.
fn call_with_keyword(vm: &Vm, object: Value, method: Name, values: &[Value], keyword: Name) -> PyResult {
    vm.call_args(vm.get_attr(object, method)?, Args::new(values, Some(Tuple::new(&[keyword.as_value()]))))
}

/// Binds `member`, a `Task` method that is not in the class's dict, to `receiver`.
fn bind_hidden_method(member: &Member, receiver: Value) -> Value {
    let Member::Function(def) = member else { unreachable!("`member` must be a function") };
    NativeFunction::new_bound(def, task::Task::class().as_value(), receiver).as_value()
}
