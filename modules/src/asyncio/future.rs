//! `Future`.

use super::future_iterator::FutureIterator;
use super::task::TaskState;
use super::{call_module_function, call_with_keyword, raise_exception, raise_invalid_state, thread_state};
use crate::contextvars::Context;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, Trace)]
pub enum State {
    Pending,
    /// Holds the CancelledError that terminated a task, until `_make_cancelled_error` takes it.
    Cancelled(Option<Value>),
    Returned(Value),
    /// Holds the exception and its traceback at the time of `set_exception`.
    Raised(Gc<BaseException>, Option<Value>),
}

/// The eventual result of an asynchronous operation.
#[py_class(module = "_asyncio", subclassable, dict, weakrefable, members = [MEMBERS, ATTRIBUTES, GENERIC])]
pub struct Future {
    header: Header,
    /// None until `__init__`.
    pub event_loop: Field<Value>,
    pub state: Field<State>,
    /// A flat list of (callback, context) pairs.
    callbacks: Field<Option<Gc<List>>>,
    /// The future that awaits this one, or a set if there are several.
    waiters: Field<Option<Value>>,
    pub cancel_message: Field<Value>,
    source_traceback: Field<Value>,
    /// `None` unless this future is a task.
    pub task_state: Field<Option<Gc<TaskState>>>,
    pub is_blocking: Cell<bool>,
    /// Whether the exception has not been retrieved, in which case `__del__` logs it.
    pub has_unretrieved_exception: Cell<bool>,
    is_finalizer_registered: Cell<bool>,
}

gantry_runtime::impl_generic_classes!(Future);

impl Future {
    /// Returns `event_loop`. Raises RuntimeError if the future is not initialized.
    pub fn require_loop(&self, vm: &Vm) -> PyResult {
        self.event_loop.get().to_option().ok_or_else(|| vm.runtime_error("Future object is not initialized."))
    }

    /// Schedules `callback` on the event loop, to be called in `context` with the optional `argument`.
    pub fn call_soon(&self, vm: &Vm, callback: Value, argument: Option<Value>, context: Value) -> PyResult<()> {
        let values: ValueVec = [Some(callback), argument, Some(context)].into_iter().flatten().collect();
        call_with_keyword(vm, self.event_loop.get(), name!("call_soon"), &values, name!("context")).map(drop)
    }

    /// Registers `__del__` with the collector. This is done lazily, since most futures have nothing to log.
    pub fn register_finalizer(&self) {
        if !self.is_finalizer_registered.replace(true) && !self.as_value().class().has_finalizer() {
            gc::register_finalizer(self.as_value());
        }
    }

    fn check_pending(&self, vm: &Vm) -> PyResult<()> {
        self.require_loop(vm)?;
        if self.done() { Err(raise_invalid_state(vm, "invalid state")) } else { Ok(()) }
    }

    fn complete_with_state(&self, vm: &Vm, state: State) -> PyResult<()> {
        self.state.set(self, state);
        let Some(callbacks) = self.callbacks.take() else { return Ok(()) };
        iter_callback_pairs(callbacks)
            .try_for_each(|(callback, context)| self.call_soon(vm, callback, Some(self.as_value()), context))
    }

    /// Cancels the future, and returns false if it is already done. `cause` is the CancelledError that ended a task.
    pub fn cancel_with_message(&self, vm: &Vm, message: Value, cause: Option<Value>) -> PyResult<bool> {
        self.require_loop(vm)?;
        self.has_unretrieved_exception.set(false);
        if self.done() {
            return Ok(false);
        }
        self.cancel_message.set(self, message);
        self.complete_with_state(vm, State::Cancelled(cause)).map(|()| true)
    }

    /// Passes `message` and `details` to the loop's exception handler, for an error detected during finalization.
    pub fn call_exception_handler(&self, vm: &Vm, message: String, details: &[(Name, Value)]) -> PyResult<()> {
        let context = Dict::new();
        context.set_name(name!("message"), message.into_value());
        details.iter().for_each(|&(key, value)| context.set_name(key, value));
        self.source_traceback.get().to_option().inspect(|&stack| context.set_name(name!("source_traceback"), stack));
        vm.call_method(self.event_loop.get(), name!("call_exception_handler"), &[context.as_value()]).map(drop)
    }
}

fn iter_callback_pairs(callbacks: Gc<List>) -> impl Iterator<Item = (Value, Value)> {
    (0..).map_while(move |index| callbacks.get(index * 2).zip(callbacks.get(index * 2 + 1)))
}

#[py_methods]
impl Future {
    pub fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Future> {
        let create_none_field = || Field::new(Value::NONE);
        let future = Future {
            header: Header::new(),
            event_loop: create_none_field(),
            state: Field::new(State::Pending),
            callbacks: Field::default(),
            waiters: Field::default(),
            cancel_message: create_none_field(),
            source_traceback: create_none_field(),
            task_state: Field::default(),
            is_blocking: false.into(),
            has_unretrieved_exception: false.into(),
            is_finalizer_registered: false.into(),
        };
        future.alloc_as(class)
    }

    #[py(signature = (*, loop))]
    pub fn __init__(&self, vm: &Vm, event_loop: OrNone<Value>) -> PyResult<()> {
        self.state.set(self, State::Pending);
        self.callbacks.take();
        self.waiters.take();
        [&self.is_blocking, &self.has_unretrieved_exception].into_iter().for_each(|flag| flag.set(false));
        self.event_loop.set(self, event_loop.0.map_or_else(|| thread_state::Functions::get_event_loop(vm), Ok)?);
        if vm.is_truthy(vm.call_method(self.event_loop.get(), name!("get_debug"), &[])?)? && !vm.is_finalizing() {
            self.source_traceback.set(self, call_module_function(vm, "traceback", name!("extract_stack"), &[])?);
        }
        Ok(())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult {
        self.require_loop(vm)?;
        call_module_function(vm, "asyncio.base_futures", name!("_future_repr"), &[self.as_value()])
    }

    #[py(alias = "__iter__")]
    fn __await__(&self, vm: &Vm) -> PyResult<Gc<FutureIterator>> {
        self.require_loop(vm).map(|_| FutureIterator::new(self.as_gc()))
    }

    pub fn __del__(&self, vm: &Vm) -> PyResult<()> {
        let (State::Raised(exception, _), true) = (self.state.get(), self.has_unretrieved_exception.replace(false))
        else {
            return Ok(());
        };
        let message = format!("{} exception was never retrieved", self.as_value().class().name());
        self.call_exception_handler(
            vm,
            message,
            &[(name!("exception"), exception.as_value()), (name!("future"), self.as_value())],
        )
    }

    /// Returns the future's event loop.
    fn get_loop(&self, vm: &Vm) -> PyResult {
        self.require_loop(vm)
    }

    /// Returns whether the future has a result or an exception, or was cancelled.
    pub fn done(&self) -> bool {
        !matches!(self.state.get(), State::Pending)
    }

    /// Returns whether the future was cancelled.
    fn cancelled(&self) -> bool {
        matches!(self.state.get(), State::Cancelled(_))
    }

    /// Returns the result. Raises the future's exception, CancelledError, or InvalidStateError if it is pending.
    pub fn result(&self, vm: &Vm) -> PyResult {
        match self.state.get() {
            State::Returned(result) => Ok(result),
            State::Raised(exception, traceback) => {
                self.has_unretrieved_exception.set(false);
                exception.traceback.set(exception, traceback);
                Err(vm.raise(exception))
            }
            State::Cancelled(_) => Err(raise_exception(vm, self._make_cancelled_error(vm)?)),
            State::Pending if self.event_loop.get().is_none() => {
                Err(raise_invalid_state(vm, "Future object is not initialized."))
            }
            State::Pending => Err(raise_invalid_state(vm, "Result is not set.")),
        }
    }

    /// Returns the exception, or None. Raises CancelledError if cancelled, or InvalidStateError if pending.
    fn exception(&self, vm: &Vm) -> PyResult {
        match self.state.get() {
            State::Raised(exception, _) => {
                self.has_unretrieved_exception.set(false);
                Ok(exception.as_value())
            }
            State::Pending if !self.event_loop.get().is_none() => Err(raise_invalid_state(vm, "Exception is not set.")),
            _ => self.result(vm).map(|_| Value::NONE),
        }
    }

    /// Completes the future with `result`.
    pub fn set_result(&self, vm: &Vm, result: Value) -> PyResult<()> {
        self.check_pending(vm).and_then(|()| self.complete_with_state(vm, State::Returned(result)))
    }

    /// Completes the future with `exception`, which is instantiated if it is a class.
    pub fn set_exception(&self, vm: &Vm, exception: Value) -> PyResult<()> {
        self.check_pending(vm)?;
        let is_class = exception.downcast::<Class>().is_some_and(|class| class.is_subclass_of(BaseException::class()));
        let exception = if is_class { vm.call(exception, &[])? } else { exception };
        self.check_pending(vm)?;
        let mut exception: Gc<BaseException> =
            exception.downcast().ok_or_else(|| vm.type_error("invalid exception object"))?;
        if exception.as_value().has_class(exc::StopIteration::class()) {
            let message = "StopIteration interacts badly with generators and cannot be raised into a Future";
            let replacement = BaseException::new(exc::RuntimeError::class(), &[message.into_value()]);
            replacement.set_cause(Some(exception));
            replacement.set_context(exception);
            exception = replacement;
        }
        self.complete_with_state(vm, State::Raised(exception, exception.traceback.get()))?;
        self.has_unretrieved_exception.set(true);
        self.register_finalizer();
        Ok(())
    }

    /// Cancels the future and returns True, or returns False if it is already done.
    #[py(signature = (msg = Value::NONE))]
    fn cancel(&self, vm: &Vm, message: Value) -> PyResult<bool> {
        self.cancel_with_message(vm, message, None)
    }

    /// Returns the CancelledError to raise when the cancelled future is awaited.
    pub fn _make_cancelled_error(&self, vm: &Vm) -> PyResult {
        if let State::Cancelled(Some(cause)) = self.state.get() {
            self.state.set(self, State::Cancelled(None));
            return Ok(cause);
        }
        call_module_function(
            vm,
            "asyncio.exceptions",
            name!("CancelledError"),
            self.cancel_message.get().to_option().as_slice(),
        )
    }

    /// Registers `fn` to be called with the future when that is done.
    #[py(signature = (fn, /, *, context))]
    pub fn add_done_callback(&self, vm: &Vm, callback: Value, context: Option<Value>) -> PyResult<()> {
        if self.event_loop.get().is_none() {
            return Err(vm.runtime_error("uninitialized Future object"));
        }
        let context = context.unwrap_or_else(|| Context::copy_current(vm).as_value());
        if self.done() {
            return self.call_soon(vm, callback, Some(self.as_value()), context);
        }
        match self.callbacks.get() {
            Some(callbacks) => callbacks
                .reserve(vm, 2)
                .map(|()| [callback, context].into_iter().for_each(|value| callbacks.push(value)))?,
            None => self.callbacks.set(self, Some(List::from_slice(&[callback, context]))),
        }
        Ok(())
    }

    /// Removes every callback equal to `fn`, and returns the number removed.
    fn remove_done_callback(&self, vm: &Vm, r#fn: Value) -> PyResult<usize> {
        self.require_loop(vm)?;
        let (Some(callbacks), remaining_callbacks) = (self.callbacks.get(), List::new()) else { return Ok(0) };
        let mut removed_count = 0;
        for (callback, context) in iter_callback_pairs(callbacks) {
            match vm.is_equal(callback, r#fn)? {
                true => removed_count += 1,
                false => [callback, context].into_iter().for_each(|value| remaining_callbacks.push(value)),
            }
        }
        // A user-defined `__eq__` may have completed the future or replaced `self.callbacks`.
        if self.callbacks.get().is_some_and(|current| current == callbacks) {
            self.callbacks
                .set(self, Some(remaining_callbacks).filter(|remaining_callbacks| !remaining_callbacks.is_empty()));
        }
        Ok(removed_count)
    }
}

pub fn require_assigned_value(vm: &Vm, value: Option<Value>) -> PyResult {
    value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))
}

#[py_methods(ATTRIBUTES)]
impl Future {
    #[py(getter)]
    fn _state(&self, vm: &Vm) -> PyResult<Name> {
        self.require_loop(vm).map(|_| match self.state.get() {
            State::Pending => name!("PENDING"),
            State::Cancelled(_) => name!("CANCELLED"),
            _ => name!("FINISHED"),
        })
    }

    #[py(getter)]
    fn _loop(&self) -> Value {
        self.event_loop.get()
    }

    #[py(getter)]
    fn _callbacks(&self, vm: &Vm) -> PyResult<Option<Gc<List>>> {
        self.require_loop(vm).map(|_| {
            self.callbacks.get().map(|callbacks| iter_callback_pairs(callbacks).map(IntoValue::into_value).collect())
        })
    }

    #[py(getter)]
    fn _result(&self, vm: &Vm) -> PyResult {
        self.require_loop(vm).map(|_| if let State::Returned(result) = self.state.get() { result } else { Value::NONE })
    }

    #[py(getter)]
    fn _exception(&self, vm: &Vm) -> PyResult {
        self.require_loop(vm)
            .map(|_| if let State::Raised(error, _) = self.state.get() { error.as_value() } else { Value::NONE })
    }

    #[py(getter)]
    fn _source_traceback(&self) -> Value {
        self.source_traceback.get()
    }

    #[py(getter)]
    fn _asyncio_awaited_by(&self, vm: &Vm) -> PyResult<Option<Gc<Set>>> {
        let (Some(waiters), frozen_set) = (self.waiters.get(), Set::new_frozen()) else { return Ok(None) };
        if waiters.is::<Set>() { frozen_set.update(vm, waiters) } else { frozen_set.add(vm, waiters) }
            .map(|()| Some(frozen_set))
    }

    #[py(getter)]
    fn _asyncio_future_blocking(&self) -> bool {
        self.is_blocking.get()
    }

    #[py(setter)]
    fn set__asyncio_future_blocking(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.require_loop(vm)?;
        vm.is_truthy(require_assigned_value(vm, value)?).map(|is_blocking| self.is_blocking.set(is_blocking))
    }

    #[py(getter)]
    fn _log_traceback(&self, vm: &Vm) -> PyResult<bool> {
        self.require_loop(vm).map(|_| self.has_unretrieved_exception.get())
    }

    #[py(setter)]
    fn set__log_traceback(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        if vm.is_truthy(require_assigned_value(vm, value)?)? {
            return Err(vm.value_error("_log_traceback can only be set to False"));
        }
        self.has_unretrieved_exception.set(false);
        Ok(())
    }

    #[py(getter)]
    fn _cancel_message(&self) -> Value {
        self.cancel_message.get()
    }

    #[py(setter)]
    fn set__cancel_message(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_assigned_value(vm, value).map(|message| self.cancel_message.set(self, message))
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Records that `waiter` awaits `fut`.
    pub fn future_add_to_awaited_by(vm: &Vm, fut: Value, waiter: Value) -> PyResult<()> {
        let Some(future) = fut.downcast::<Future>().filter(|_| waiter.is::<Future>()) else { return Ok(()) };
        let waiters = match future.waiters.get() {
            Some(waiter_set) if let Some(waiter_set) = waiter_set.downcast::<Set>() => {
                return waiter_set.add(vm, waiter);
            }
            Some(first_waiter) => Set::from_iterable(vm, (first_waiter, waiter).into_value())?.as_value(),
            None => waiter,
        };
        future.waiters.set(future, Some(waiters));
        Ok(())
    }

    /// Records that `waiter` no longer awaits `fut`.
    pub fn future_discard_from_awaited_by(vm: &Vm, fut: Value, waiter: Value) -> PyResult<()> {
        let Some(future) = fut.downcast::<Future>().filter(|_| waiter.is::<Future>()) else { return Ok(()) };
        match future.waiters.get() {
            Some(waiter_set) if let Some(waiter_set) = waiter_set.downcast::<Set>() => {
                _ = waiter_set.discard(vm, waiter)?
            }
            Some(single_waiter) if single_waiter == waiter => _ = future.waiters.take(),
            _ => {}
        }
        Ok(())
    }
}
