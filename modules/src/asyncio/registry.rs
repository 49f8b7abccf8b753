//! The registry of pending tasks, which holds weak references.

use super::future::Future;
use super::{call_module_function, thread_state};
use gantry_runtime::gc::write_barrier;
use gantry_runtime::prelude::*;
use gantry_runtime::{Survivors, SweepWeak};
use std::cell::RefCell;

#[heap_object(weak, custom_trace)]
struct NativeTasks {
    header: Header,
    // UNTRACED: weak. `sweep_weak` removes the dead tasks.
    tasks: RefCell<Vec<Gc<Future>>>,
}

// SAFETY: `tasks` is weak, and `sweep_weak` removes the dead ones.
unsafe impl Trace for NativeTasks {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.defer_weak(self);
    }
}

impl SweepWeak for NativeTasks {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        self.tasks.borrow_mut().retain(|task| survivors.contains(task.as_value()) && !task.done());
    }
}

fn get_native_tasks() -> Gc<NativeTasks> {
    static TASKS: Root<Gc<NativeTasks>> = Root::new();
    TASKS.get_or_init(|| NativeTasks { header: Header::new(), tasks: RefCell::default() }.alloc())
}

/// A `WeakSet` of the tasks that are not native `Task` instances.
static SCHEDULED_TASKS: Root<Value> = Root::new();
/// The non-native tasks that are executing their first step eagerly.
static EAGER_TASKS: Root<Gc<Set>> = Root::new();

fn get_scheduled_tasks(vm: &Vm) -> PyResult {
    SCHEDULED_TASKS.get_or_try_init(|| call_module_function(vm, "weakref", name!("WeakSet"), &[]))
}

pub fn add_task(task: Gc<Future>) {
    let registry = get_native_tasks();
    registry.tasks.borrow_mut().push(task.as_gc());
    write_barrier(&registry.header);
}

fn as_native_task(task: Value) -> Option<Gc<Future>> {
    task.downcast::<Future>().filter(|future| future.task_state.get().is_some())
}

fn remove_task(task: Gc<Future>) {
    get_native_tasks().tasks.borrow_mut().retain(|other| *other != task);
}

/// Returns the event loop of `future`, which may be any future-like object.
pub fn get_future_loop(vm: &Vm, future: Value) -> PyResult {
    if let Some(future) = future.downcast_exact::<Future>() {
        return Ok(future.event_loop.get());
    }
    vm.get_attr_opt(future, name!("get_loop"))?
        .map_or_else(|| vm.get_attr(future, name!("_loop")), |get_loop| vm.call(get_loop, &[]))
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the set of pending tasks of `loop`, which defaults to the running loop.
    #[py(signature = (loop))]
    fn all_tasks(vm: &Vm, event_loop: OrNone<Value>) -> PyResult<Gc<Set>> {
        let event_loop = event_loop.0.map_or_else(|| thread_state::Functions::get_running_loop(vm), Ok)?;
        // An allocation may trigger a collection, which mutates the registry, so reserve the capacity before iterating.
        let task_count = get_native_tasks().tasks.borrow().len();
        let (candidates, pending_tasks) = (List::with_capacity(task_count), Set::new());
        get_native_tasks().tasks.borrow().iter().for_each(|task| candidates.push(task.as_value()));
        for task_set in [EAGER_TASKS.get().map(|set| set.as_value()), SCHEDULED_TASKS.get()].into_iter().flatten() {
            candidates.extend_from_iterable(vm, task_set)?;
        }
        for task in candidates.iter() {
            if !vm.is_truthy(vm.call_method(task, name!("done"), &[])?)? && get_future_loop(vm, task)? == event_loop {
                pending_tasks.add(vm, task)?;
            }
        }
        Ok(pending_tasks)
    }

    /// Adds `task` to the registry that `all_tasks` reads.
    #[py(signature = (task))]
    fn _register_task(vm: &Vm, task: Value) -> PyResult<()> {
        as_native_task(task)
            .map(add_task)
            .map_or_else(|| vm.call_method(get_scheduled_tasks(vm)?, name!("add"), &[task]).map(drop), Ok)
    }

    /// Removes `task` from the registry.
    #[py(signature = (task))]
    fn _unregister_task(vm: &Vm, task: Value) -> PyResult<()> {
        as_native_task(task)
            .map(remove_task)
            .map_or_else(|| vm.call_method(get_scheduled_tasks(vm)?, name!("discard"), &[task]).map(drop), Ok)
    }

    /// Adds `task`, which is executing its first step eagerly, to the registry that `all_tasks` reads.
    #[py(signature = (task))]
    fn _register_eager_task(vm: &Vm, task: Value) -> PyResult<()> {
        EAGER_TASKS.get_or_init(Set::new).add(vm, task)
    }

    /// Removes `task` from the registry of eager tasks.
    #[py(signature = (task))]
    fn _unregister_eager_task(vm: &Vm, task: Value) -> PyResult<()> {
        EAGER_TASKS.get_or_init(Set::new).discard(vm, task).map(drop)
    }
}
