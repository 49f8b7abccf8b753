//! Each thread's running event loop and current task.

use super::call_module_function;
use gantry_runtime::prelude::*;

#[heap_object]
pub struct ThreadState {
    header: Header,
    event_loop: Field<Value>,
    task: Field<Value>,
}

impl ThreadState {
    fn get_or_create(vm: &Vm) -> Gc<ThreadState> {
        vm.get_thread_locals().get_name(name!("asyncio")).and_then(Value::downcast).unwrap_or_else(|| {
            let state = ThreadState {
                header: Header::new(),
                event_loop: Field::new(Value::NONE),
                task: Field::new(Value::NONE),
            }
            .alloc();
            vm.get_thread_locals().set_name(name!("asyncio"), state.as_value());
            state
        })
    }

    /// Returns the current thread's state. Raises RuntimeError if `event_loop` is not its running loop.
    fn require_running_loop(vm: &Vm, event_loop: Value) -> PyResult<Gc<ThreadState>> {
        let state = ThreadState::get_or_create(vm);
        match state.event_loop.get() == event_loop {
            true => Ok(state),
            false => Err(vm.runtime_error(format!("{} is not the running loop", vm.repr(event_loop)?))),
        }
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the current thread's running loop, or None.
    fn _get_running_loop(vm: &Vm) -> Value {
        ThreadState::get_or_create(vm).event_loop.get()
    }

    /// Sets the current thread's running loop to `loop`.
    fn _set_running_loop(vm: &Vm, r#loop: Value) {
        let state = ThreadState::get_or_create(vm);
        state.event_loop.set(state, r#loop);
    }

    /// Returns the current thread's running loop. Raises RuntimeError if there is none.
    pub fn get_running_loop(vm: &Vm) -> PyResult {
        Self::_get_running_loop(vm).to_option().ok_or_else(|| vm.runtime_error("no running event loop"))
    }

    /// Returns the running loop or, if there is none, the event loop policy's loop for the current thread.
    pub fn get_event_loop(vm: &Vm) -> PyResult {
        let get_policy_loop = || {
            let policy = call_module_function(vm, "asyncio.events", name!("_get_event_loop_policy"), &[])?;
            vm.call_method(policy, name!("get_event_loop"), &[])
        };
        Self::_get_running_loop(vm).to_option().map_or_else(get_policy_loop, Ok)
    }

    /// Returns the current task of `loop`, or None.
    #[py(signature = (loop))]
    fn current_task(vm: &Vm, event_loop: OrNone<Value>) -> PyResult {
        let event_loop = event_loop.0.map_or_else(|| Self::get_running_loop(vm), Ok)?;
        let mut matching_state =
            Some(ThreadState::get_or_create(vm)).filter(|state| state.event_loop.get() == event_loop);
        if matching_state.is_none() {
            Vm::for_each_thread(|thread| {
                matching_state = matching_state
                    .or(Some(ThreadState::get_or_create(thread)).filter(|state| state.event_loop.get() == event_loop))
            });
        }
        Ok(matching_state.map_or(Value::NONE, |state| state.task.get()))
    }

    /// Sets the current task of `loop` to `task`. Raises RuntimeError if it already has one.
    #[py(signature = (loop, task))]
    pub fn _enter_task(vm: &Vm, event_loop: Value, task: Value) -> PyResult<()> {
        let state = ThreadState::require_running_loop(vm, event_loop)?;
        if let Some(current_task) = state.task.get().to_option() {
            let (task, current_task) = (vm.repr(task)?, vm.repr(current_task)?);
            return Err(vm.runtime_error(format!(
                "Cannot enter into task {task} while another task {current_task} is being executed."
            )));
        }
        state.task.set(state, task);
        Ok(())
    }

    /// Clears the current task of `loop`. Raises RuntimeError if that is not `task`.
    #[py(signature = (loop, task))]
    pub fn _leave_task(vm: &Vm, event_loop: Value, task: Value) -> PyResult<()> {
        let state = ThreadState::require_running_loop(vm, event_loop)?;
        if state.task.get() != task {
            let (task, current_task) = (vm.repr(task)?, vm.repr(state.task.get())?);
            return Err(
                vm.runtime_error(format!("Invalid attempt to leave task {task} while task {current_task} is entered."))
            );
        }
        state.task.set(state, Value::NONE);
        Ok(())
    }

    /// Sets the current task of `loop` to `task`, and returns the previous one.
    #[py(signature = (loop, task))]
    pub fn _swap_current_task(vm: &Vm, event_loop: Value, task: Value) -> PyResult {
        let state = ThreadState::require_running_loop(vm, event_loop)?;
        let previous_task = state.task.get();
        state.task.set(state, task);
        Ok(previous_task)
    }
}
