//! `greenlet._greenlet`, which replaces the extension module of the installed `greenlet` package.
//!
//! That module copies native stacks to memory that the collector does not scan, and switches CPython's frames. Here
//! each greenlet runs on a `Fiber`.

mod attributes;
mod capsule;
mod switch;

use crate::prelude::*;
use gantry_modules::contextvars::Context;
use gantry_runtime::{Fiber, FiberState, Global};
use switch::Message;

pub static MODULE: ModuleDef = ModuleDef {
    name: "greenlet._greenlet",
    doc: "Coroutines that each have their own call stack.",
    functions: &[Functions::MEMBERS],
    classes: &[Greenlet::class, UnswitchableGreenlet::class, GreenletError::class, GreenletExit::class],
    init: |vm, module| {
        for feature in ["GC", "TRACING", "CONTEXT_VARS", "STANDARD_THREADING"] {
            module.add(format!("GREENLET_USE_{feature}").as_str(), 1);
        }
        module.add("CLOCKS_PER_SEC", 1_000_000);
        module.add("_C_API", capsule::create_capsule(vm)?);
        for name in ["getcurrent", "error", "GreenletExit", "settrace", "gettrace"].map(Name::new) {
            Greenlet::class().dict().set_name(name, module.dict().get_name(name).into_value());
        }
        Greenlet::class().invalidate_all_lookups();
        Ok(())
    },
};

static IS_OPTIONAL_CLEANUP_ENABLED: Global<Cell<bool>> = Global::new(Cell::new(true));

/// A switch is not possible.
#[py_class(name = "error", module = "greenlet", base = exc::Exception, subclassable)]
struct GreenletError;

/// Ends a greenlet without propagating to its parent.
#[py_class(module = "greenlet", base = BaseException, subclassable)]
struct GreenletExit;

/// A coroutine that calls `run` on its own call stack. When that call ends, `parent` continues.
#[py_class(name = "greenlet", module = "greenlet", subclassable, dict, weakrefable)]
#[derive(Default)]
pub struct Greenlet {
    header: Header,
    /// The `run` attribute, until the greenlet starts. Then the callable to run, until it is called.
    callable: Field<Option<Value>>,
    /// `None` for a thread's main greenlet. The chain of parents has no cycle.
    parent: Field<Option<Gc<Greenlet>>>,
    /// `None` until the greenlet starts.
    fiber: Field<Option<Gc<Fiber>>>,
    /// The `contextvars` context, while the greenlet is not running.
    context: Field<Option<Gc<Context>>>,
    /// What a switch that is in progress delivers to this greenlet, and the origin of that switch if it is traced.
    delivery: Field<Option<(Message, Option<Gc<Greenlet>>)>>,
    /// For a main greenlet: its thread's `settrace` callback.
    trace_function: Field<Option<Value>>,
    /// Set when `callable` has returned. The fiber then still runs, to find the greenlet that continues.
    has_returned: Cell<bool>,
    /// Whether the greenlet was unreachable, and was suspended again after it had received GreenletExit.
    has_ignored_exit: Cell<bool>,
    /// The faults that an `UnswitchableGreenlet` injects into a switch to it.
    injects_switch_error: Cell<bool>,
    injects_fatal_error: Cell<bool>,
}

/// A greenlet that can simulate a failed stack switch, for tests of error handling.
#[py_class(module = "greenlet._greenlet", base = Greenlet, subclassable)]
struct UnswitchableGreenlet;

impl Greenlet {
    fn from_fiber(fiber: Gc<Fiber>) -> Gc<Greenlet> {
        fiber.owner.downcast().expect("every fiber belongs to a greenlet")
    }

    /// Returns the running greenlet. Creates the thread's main greenlet on first use.
    #[inline]
    fn get_current(vm: &Vm) -> Gc<Greenlet> {
        vm.get_current_fiber().map(Greenlet::from_fiber).unwrap_or_else(|| {
            let main = Greenlet::default().alloc_as(Greenlet::class());
            main.fiber.set(main, Some(Fiber::create_root(vm, main.as_value(), &switch::FIBER_HOOKS)));
            main
        })
    }

    fn is_current(&self, vm: &Vm) -> bool {
        self.is_started() && self.fiber.get() == vm.get_current_fiber()
    }

    fn is_main(&self) -> bool {
        self.parent.get().is_none()
    }

    fn is_started(&self) -> bool {
        self.fiber.get().is_some()
    }

    /// Returns whether the greenlet has started and has not finished.
    fn is_active(&self) -> bool {
        !self.has_returned.get() && self.fiber.get().is_some_and(|fiber| fiber.get_state() != FiberState::Finished)
    }

    fn has_thread_exited(&self) -> bool {
        self.fiber.get().is_some_and(|fiber| fiber.has_thread_exited())
    }

    /// Iterates over `self` and its ancestors.
    fn iter_lineage(&self) -> impl Iterator<Item = Gc<Greenlet>> + use<> {
        std::iter::successors(Some(self.as_gc()), |greenlet| greenlet.parent.get())
    }

    /// Returns the main greenlet of the thread on which `self` runs, or would start.
    fn find_main(&self) -> Gc<Greenlet> {
        let fiber = self.iter_lineage().find_map(|greenlet| greenlet.fiber.get());
        Greenlet::from_fiber(fiber.expect("a main greenlet is started").get_root())
    }
}

fn expect_greenlet(vm: &Vm, value: Value) -> PyResult<Gc<Greenlet>> {
    let format_message = || format!("GreenletChecker: Expected any type of greenlet, not {}", value.type_name());
    value.downcast().ok_or_else(|| vm.type_error(format_message()))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the running greenlet.
    fn getcurrent(vm: &Vm) -> PyResult<Gc<Greenlet>> {
        if vm.is_finalizing() {
            Err(vm.runtime_error("greenlet is being finalized"))
        } else {
            Ok(Greenlet::get_current(vm))
        }
    }

    /// Makes this thread call `callback(event, (origin, target))` after each switch. Returns the previous callback.
    fn settrace(vm: &Vm, callback: Value) -> Option<Value> {
        let main = Greenlet::get_current(vm).find_main();
        let previous_callback = main.trace_function.get();
        main.trace_function.set(main, callback.to_option());
        previous_callback
    }

    /// Returns this thread's `settrace` callback, or None.
    fn gettrace(vm: &Vm) -> Option<Value> {
        Greenlet::get_current(vm).find_main().trace_function.get()
    }

    /// Stores `value` under `key` in the dict that `PyThreadState_GetDict` returns.
    fn set_thread_local(vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        crate::api::thread::get_thread_dict(vm).set(vm, key, value)
    }

    /// Returns the number of exited threads whose state is still to be released. A thread releases its own.
    fn get_pending_cleanup_count() -> usize {
        0
    }

    /// Returns the number of running threads that have a main greenlet.
    fn get_total_main_greenlets() -> usize {
        let mut main_count = 0;
        Vm::for_each_thread(|thread| main_count += usize::from(thread.get_current_fiber().is_some()));
        main_count
    }

    /// Returns the time spent searching for the leaked greenlets of exited threads, or None if that is disabled. The
    /// collector frees them without a search.
    fn get_clocks_used_doing_optional_cleanup() -> Option<usize> {
        IS_OPTIONAL_CLEANUP_ENABLED.get().then_some(0)
    }

    /// Sets whether `get_clocks_used_doing_optional_cleanup` returns a number.
    #[py(signature = (object, /))]
    fn enable_optional_cleanup(is_enabled: bool) {
        IS_OPTIONAL_CLEANUP_ENABLED.set(is_enabled);
    }
}
