//! `Task`: a future whose result is that of a coroutine.

use super::future::{Future, require_assigned_value};
use super::{call_module_function, call_with_keyword, registry};
use crate::contextvars::Context;
use gantry_interp::objects::generator::Coroutine;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;

static TASK_NAME_COUNTER: Global<Cell<i64>> = Global::new(Cell::new(0));

/// Runs a coroutine on an event loop.
#[py_class(module = "_asyncio", base = Future, subclassable)]
pub struct Task;

/// The state that a task has in addition to the fields of `Future`.
#[heap_object]
pub struct TaskState {
    header: Header,
    /// None after the task has completed eagerly.
    pub coroutine: Field<Value>,
    pub context: Value,
    /// A string, or the integer N from which `get_name` formats "Task-N".
    name: Field<Value>,
    /// The future that the task is awaiting, or None.
    pub awaited_future: Field<Value>,
    cancel_request_count: Cell<usize>,
    pub must_cancel: Cell<bool>,
    log_destroy_pending: Cell<bool>,
}

impl Future {
    pub fn require_task_state(&self, vm: &Vm) -> PyResult<Gc<TaskState>> {
        self.task_state.get().ok_or_else(|| vm.runtime_error("Future object is not initialized."))
    }
}

impl TaskState {
    /// Propagates a cancellation to `awaited_future`, and returns whether that future was cancelled.
    pub fn cancel_awaited(&self, vm: &Vm, message: Value) -> PyResult<bool> {
        let Some(awaited_future) = self.awaited_future.get().to_option() else { return Ok(false) };
        vm.is_truthy(vm.with_recursion_guard("", || {
            call_with_keyword(vm, awaited_future, name!("cancel"), &[message], name!("msg"))
        })?)
    }
}

#[py_methods]
impl Task {
    #[py(signature = (coro, *, loop, name, context, eager_start = false))]
    fn __init__(
        this: Gc<Future>,
        vm: &Vm,
        coroutine: Value,
        event_loop: OrNone<Value>,
        name: OrNone<Value>,
        context: OrNone<Value>,
        eager_start: bool,
    ) -> PyResult<()> {
        this.__init__(vm, event_loop)?;
        if !coroutine.class().is::<Coroutine>()
            && !vm.is_truthy(call_module_function(vm, "asyncio.coroutines", name!("iscoroutine"), &[coroutine])?)?
        {
            return Err(vm.type_error(format!("a coroutine was expected, got {}", vm.repr(coroutine)?)));
        }
        let name = match name.0 {
            Some(name) => vm.str(name)?.as_value(),
            None => Value::int(TASK_NAME_COUNTER.replace(TASK_NAME_COUNTER.get() + 1) + 1),
        };
        let task_state = TaskState {
            header: Header::new(),
            coroutine: Field::new(coroutine),
            context: context.0.unwrap_or_else(|| Context::copy_current(vm).as_value()),
            name: Field::new(name),
            awaited_future: Field::new(Value::NONE),
            cancel_request_count: Cell::new(0),
            must_cancel: Cell::new(false),
            log_destroy_pending: Cell::new(true),
        };
        this.task_state.set(this, Some(task_state.alloc()));
        this.register_finalizer();
        if eager_start && vm.is_truthy(vm.call_method(this.event_loop.get(), name!("is_running"), &[])?)? {
            registry::add_task(this);
            return this.start_eagerly(vm);
        }
        this.schedule_step(vm, None).map(|()| registry::add_task(this))
    }

    fn __repr__(this: Gc<Future>, vm: &Vm) -> PyResult {
        this.require_loop(vm)?;
        call_module_function(vm, "asyncio.base_tasks", name!("_task_repr"), &[this.as_value()])
    }

    fn __del__(this: Gc<Future>, vm: &Vm) -> PyResult<()> {
        match !this.done() && this.task_state.get().is_some_and(|task_state| task_state.log_destroy_pending.get()) {
            true => this.call_exception_handler(
                vm,
                "Task was destroyed but it is pending!".into(),
                &[(name!("task"), this.as_value())],
            ),
            false => this.__del__(vm),
        }
    }

    /// Raises RuntimeError: only the coroutine sets a task's result.
    fn set_result(_this: Gc<Future>, vm: &Vm, _result: Value) -> PyResult {
        Err(vm.runtime_error("Task does not support set_result operation"))
    }

    /// Raises RuntimeError: only the coroutine sets a task's exception.
    fn set_exception(_this: Gc<Future>, vm: &Vm, _exception: Value) -> PyResult {
        Err(vm.runtime_error("Task does not support set_exception operation"))
    }

    /// Requests that CancelledError be thrown into the coroutine, which may catch it. Returns False if already done.
    #[py(signature = (msg = Value::NONE))]
    fn cancel(this: Gc<Future>, vm: &Vm, message: Value) -> PyResult<bool> {
        this.has_unretrieved_exception.set(false);
        if this.done() {
            return Ok(false);
        }
        let task_state = this.require_task_state(vm)?;
        task_state.cancel_request_count.update(|count| count + 1);
        if !task_state.cancel_awaited(vm, message)? {
            task_state.must_cancel.set(true);
            this.cancel_message.set(this, message);
        }
        Ok(true)
    }

    /// Returns the number of `cancel` calls that `uncancel` has not reverted.
    fn cancelling(this: Gc<Future>) -> usize {
        this.task_state.get().map_or(0, |task_state| task_state.cancel_request_count.get())
    }

    /// Reverts one `cancel` call, and returns the number of remaining cancellation requests.
    fn uncancel(this: Gc<Future>) -> usize {
        if let Some(task_state) = this.task_state.get().filter(|task_state| task_state.cancel_request_count.get() > 0) {
            task_state.cancel_request_count.update(|count| count - 1);
            task_state.must_cancel.update(|must_cancel| must_cancel && task_state.cancel_request_count.get() > 0);
        }
        Task::cancelling(this)
    }

    /// Returns up to `limit` frames of the coroutine, or of the traceback of the exception that terminated it.
    #[py(signature = (*, limit = Value::NONE))]
    fn get_stack(this: Gc<Future>, vm: &Vm, limit: Value) -> PyResult {
        call_module_function(vm, "asyncio.base_tasks", name!("_task_get_stack"), &[this.as_value(), limit])
    }

    /// Prints the result of `get_stack` to `file`.
    #[py(signature = (*, limit = Value::NONE, file = Value::NONE))]
    fn print_stack(this: Gc<Future>, vm: &Vm, limit: Value, file: Value) -> PyResult {
        call_module_function(vm, "asyncio.base_tasks", name!("_task_print_stack"), &[this.as_value(), limit, file])
    }

    /// Returns the wrapped coroutine.
    fn get_coro(this: Gc<Future>) -> Option<Value> {
        this.task_state.get().map(|task_state| task_state.coroutine.get())
    }

    /// Returns the context that the coroutine runs in.
    fn get_context(this: Gc<Future>) -> Option<Value> {
        this.task_state.get().map(|task_state| task_state.context)
    }

    /// Returns the task's name.
    fn get_name(this: Gc<Future>) -> Option<Value> {
        let task_state = this.task_state.get()?;
        task_state
            .name
            .get()
            .as_small_int()
            .inspect(|number| task_state.name.set(task_state, format!("Task-{number}").into_value()));
        Some(task_state.name.get())
    }

    /// Sets the task's name to `str(value)`.
    fn set_name(this: Gc<Future>, vm: &Vm, value: Value) -> PyResult<()> {
        let task_state = this.require_task_state(vm)?;
        vm.str(value).map(|name| task_state.name.set(task_state, name.as_value()))
    }

    #[py(getter)]
    fn _coro(this: Gc<Future>) -> Option<Value> {
        Task::get_coro(this)
    }

    #[py(getter)]
    fn _fut_waiter(this: Gc<Future>) -> Option<Value> {
        this.task_state.get().map(|task_state| task_state.awaited_future.get())
    }

    #[py(getter)]
    fn _must_cancel(this: Gc<Future>) -> bool {
        this.task_state.get().is_some_and(|task_state| task_state.must_cancel.get())
    }

    #[py(getter)]
    fn _log_destroy_pending(this: Gc<Future>) -> bool {
        this.task_state.get().is_some_and(|task_state| task_state.log_destroy_pending.get())
    }

    #[py(setter)]
    fn set__log_destroy_pending(this: Gc<Future>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let should_log = vm.is_truthy(require_assigned_value(vm, value)?)?;
        this.task_state.get().inspect(|task_state| task_state.log_destroy_pending.set(should_log));
        Ok(())
    }
}
