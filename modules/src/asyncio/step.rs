//! Running a task's coroutine from one suspension to the next.

use super::future::{self, Future};
use super::task::Task;
use super::thread_state::Functions as ThreadFunctions;
use super::{bind_hidden_method, call_with_keyword, get_exception_class, raise_invalid_state, registry};
use gantry_interp::Generator;
use gantry_interp::objects::generator::{SendResult, convert_to_send_result, send_to_iterator};
use gantry_runtime::prelude::*;

/// Indices into `Task::CALLBACKS`, the methods that an event loop or a context calls.
const STEP: usize = 0;
const WAKEUP: usize = 1;
const FIRST_STEP: usize = 2;

#[py_methods(CALLBACKS)]
impl Task {
    fn task_step(this: Gc<Future>, vm: &Vm, exception: Option<Value>) -> PyResult<()> {
        let event_loop = this.event_loop.get();
        ThreadFunctions::_enter_task(vm, event_loop, this.as_value())?;
        vm.run_finally(this.run_step(vm, exception), || ThreadFunctions::_leave_task(vm, event_loop, this.as_value()))
    }

    fn task_wakeup(this: Gc<Future>, vm: &Vm, awaited_future: Value) -> PyResult<()> {
        future::Functions::future_discard_from_awaited_by(vm, awaited_future, this.as_value())?;
        let result = match awaited_future.downcast_exact::<Future>() {
            Some(future) => future.result(vm),
            None => vm.call_method(awaited_future, name!("result"), &[]),
        };
        Task::task_step(this, vm, result.err().map(|raised| vm.catch(raised).as_value()))
    }

    fn task_first_step(this: Gc<Future>, vm: &Vm) -> PyResult<()> {
        this.run_step(vm, None)
    }
}

fn is_cancellation(vm: &Vm, exception: Value) -> PyResult<bool> {
    Ok(get_exception_class(vm, name!("CancelledError"))?
        .downcast::<Class>()
        .is_some_and(|class| exception.has_class(class)))
}

impl Future {
    /// Schedules the task's next step. If `exception` is given, that step throws it into the coroutine.
    pub fn schedule_step(&self, vm: &Vm, exception: Option<Value>) -> PyResult<()> {
        self.call_soon(
            vm,
            bind_hidden_method(&Task::CALLBACKS[STEP], self.as_value()),
            exception,
            self.require_task_state(vm)?.context,
        )
    }

    pub fn start_eagerly(&self, vm: &Vm) -> PyResult<()> {
        let (task_state, event_loop) = (self.require_task_state(vm)?, self.event_loop.get());
        let previous_task = ThreadFunctions::_swap_current_task(vm, event_loop, self.as_value())?;
        let result = vm.call_method(
            task_state.context,
            name!("run"),
            &[bind_hidden_method(&Task::CALLBACKS[FIRST_STEP], self.as_value())],
        );
        if self.done() {
            task_state.coroutine.set(task_state, Value::NONE);
        }
        vm.run_finally(result, || ThreadFunctions::_swap_current_task(vm, event_loop, previous_task)).map(drop)
    }

    fn run_step(&self, vm: &Vm, mut exception: Option<Value>) -> PyResult<()> {
        let task_state = self.require_task_state(vm)?;
        if self.done() {
            let (task, exception) = (vm.repr(self.as_value())?, vm.repr(exception.into_value())?);
            return Err(raise_invalid_state(vm, format!("__step(): already done: {task} {exception}")));
        }
        if task_state.must_cancel.replace(false)
            && !exception.map_or(Ok(false), |exception| is_cancellation(vm, exception))?
        {
            exception = Some(self._make_cancelled_error(vm)?);
        }
        task_state.awaited_future.set(task_state, Value::NONE);
        let step = match (task_state.coroutine.get(), exception) {
            (coroutine, Some(exception)) => {
                convert_to_send_result(vm, vm.call_method(coroutine, name!("throw"), &[exception]))
            }
            (coroutine, None) if coroutine.is::<Generator>() => send_to_iterator(vm, coroutine, Value::NONE),
            (coroutine, None) => convert_to_send_result(vm, vm.call_method(coroutine, name!("send"), &[Value::NONE])),
        };
        match step {
            Ok(SendResult::Yielded(awaited_future)) if awaited_future.is_none() => self.schedule_step(vm, None),
            Ok(SendResult::Yielded(awaited_future)) => match self.validate_awaited(vm, awaited_future)? {
                Some(message) => {
                    let error = BaseException::new(exc::RuntimeError::class(), &[message.into_value()]);
                    self.schedule_step(vm, Some(error.as_value()))
                }
                None => self.await_future(vm, awaited_future),
            },
            Ok(SendResult::Returned(_)) if task_state.must_cancel.replace(false) => {
                self.cancel_with_message(vm, self.cancel_message.get(), None).map(drop)
            }
            Ok(SendResult::Returned(result)) => self.set_result(vm, result),
            Err(raised) => self.complete_with_exception(vm, vm.catch(raised)),
        }
    }

    fn complete_with_exception(&self, vm: &Vm, exception: Gc<BaseException>) -> PyResult<()> {
        let error = exception.as_value();
        if is_cancellation(vm, error)? {
            return self.cancel_with_message(vm, Value::NONE, Some(error)).map(drop);
        }
        self.set_exception(vm, error)?;
        let is_exit_exception =
            error.has_class(exc::KeyboardInterrupt::class()) || error.has_class(exc::SystemExit::class());
        if is_exit_exception { Err(vm.reraise(exception)) } else { Ok(()) }
    }

    /// Returns an error message if the task cannot await `awaited_future`, the value that its coroutine yielded.
    fn validate_awaited(&self, vm: &Vm, awaited_future: Value) -> PyResult<Option<String>> {
        let is_blocking = match awaited_future.downcast_exact::<Future>() {
            Some(future) => Some(future.is_blocking.get()),
            None => {
                let flag =
                    vm.get_attr_opt(awaited_future, name!("_asyncio_future_blocking"))?.and_then(Value::to_option);
                flag.map(|flag| vm.is_truthy(flag)).transpose()?
            }
        };
        let (task_repr, awaited_repr) = (|| vm.repr(self.as_value()), || vm.repr(awaited_future));
        Ok(Some(match is_blocking {
            None if awaited_future.class().is::<Generator>() => {
                format!(
                    "yield was used instead of yield from for generator in task {} with {}",
                    task_repr()?,
                    awaited_repr()?
                )
            }
            None => format!("Task got bad yield: {}", awaited_repr()?),
            Some(_) if registry::get_future_loop(vm, awaited_future)? != self.event_loop.get() => {
                format!("Task {} got Future {} attached to a different loop", task_repr()?, awaited_repr()?)
            }
            Some(false) => {
                format!("yield was used instead of yield from in task {} with {}", task_repr()?, awaited_repr()?)
            }
            Some(true) if awaited_future == self.as_value() => format!("Task cannot await on itself: {}", task_repr()?),
            Some(true) => return Ok(None),
        }))
    }

    fn await_future(&self, vm: &Vm, awaited_future: Value) -> PyResult<()> {
        let (task_state, wakeup) =
            (self.require_task_state(vm)?, bind_hidden_method(&Task::CALLBACKS[WAKEUP], self.as_value()));
        future::Functions::future_add_to_awaited_by(vm, awaited_future, self.as_value())?;
        if let Some(future) = awaited_future.downcast_exact::<Future>() {
            future.is_blocking.set(false);
            future.add_done_callback(vm, wakeup, Some(task_state.context))?;
        } else {
            vm.set_attr(awaited_future, name!("_asyncio_future_blocking"), Value::FALSE)?;
            call_with_keyword(
                vm,
                awaited_future,
                name!("add_done_callback"),
                &[wakeup, task_state.context],
                name!("context"),
            )?;
        }
        task_state.awaited_future.set(task_state, awaited_future);
        if task_state.must_cancel.get() && task_state.cancel_awaited(vm, self.cancel_message.get())? {
            task_state.must_cancel.set(false);
        }
        Ok(())
    }
}
