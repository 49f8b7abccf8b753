//! Switching: which greenlet continues, and what it receives.

use super::{Greenlet, GreenletError, GreenletExit};
use crate::prelude::*;
use crate::thread_state::{get_thread_state, with_saved_c_state};
use gantry_interp::frame;
use gantry_interp::tracing::instrumentation;
use gantry_modules::contextvars::Context;
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::{Fiber, FiberHooks};

pub(super) static FIBER_HOOKS: FiberHooks = FiberHooks {
    run: run_greenlet,
    finalize: finalize_greenlet,
    refresh_frames: instrumentation::refresh_frames,
    pop_frames: frame::pop_all_frames,
};

/// What a switch delivers.
#[derive(Clone, Copy, Trace)]
pub(super) enum Message {
    /// One positional argument, which needs no tuple.
    Single(Value),
    Arguments(Gc<Tuple>, Option<Gc<Dict>>),
    Exception(Gc<BaseException>),
}

impl Message {
    pub fn from_arguments(positional: &[Value], keywords: Option<Gc<Dict>>) -> Message {
        match (positional, keywords.filter(|keywords| !keywords.is_empty())) {
            (&[value], None) => Message::Single(value),
            (_, keywords) => Message::Arguments(Tuple::new(positional), keywords),
        }
    }

    /// Returns what the parent of a greenlet that ends with `exception` receives.
    fn from_uncaught(exception: Gc<BaseException>) -> Message {
        match exception.as_value().has_class(GreenletExit::class()) {
            true => Message::Single(exception.as_value()),
            false => Message::Exception(exception),
        }
    }

    /// Returns the result of the `switch` call in which the receiver was suspended.
    fn into_result(self, vm: &Vm) -> PyResult {
        match self {
            Message::Single(value) => Ok(value),
            Message::Arguments(positional, None) => Ok(positional.as_value()),
            Message::Arguments(positional, Some(keywords)) if positional.is_empty() => Ok(keywords.as_value()),
            Message::Arguments(positional, Some(keywords)) => Ok((positional, keywords).into_value()),
            Message::Exception(exception) => Err(vm.reraise(exception)),
        }
    }
}

impl Greenlet {
    /// Delivers `message` to `self` or, if it has finished, to its nearest unfinished ancestor. Returns or raises what
    /// the calling greenlet receives next.
    pub(super) fn send(&self, vm: &Vm, message: Message) -> PyResult {
        vm.check_stack()?;
        let current = Greenlet::get_current(vm);
        let fiber = self.find_target(vm, current)?.deliver(vm, current, message);
        if fiber.is_suspended() {
            with_saved_c_state(vm, || fiber.resume(vm));
        }
        current.receive(vm).into_result(vm)
    }

    pub(super) fn send_exception(&self, vm: &Vm, exception: Gc<BaseException>) -> PyResult {
        let has_finished = self.is_started() && !self.is_active();
        self.send(vm, if has_finished { Message::from_uncaught(exception) } else { Message::Exception(exception) })
    }

    /// Raises `greenlet.error` unless `self` belongs to the thread of `current`.
    fn check_thread(&self, vm: &Vm, current: Gc<Greenlet>) -> PyResult<()> {
        let (expected_main, current_main) = (self.find_main(), current.find_main());
        if expected_main == current_main {
            return Ok(());
        }
        Err(vm.error::<GreenletError>(if expected_main.has_thread_exited() {
            "cannot switch to a different thread (which happens to have exited)".into()
        } else {
            let (current, expected) = (vm.repr(current_main.as_value())?, vm.repr(expected_main.as_value())?);
            format!("Cannot switch to a different thread\n\tCurrent:  {current}\n\tExpected: {expected}")
        }))
    }

    /// Returns the active greenlet of this thread that a switch to `self` resumes, and gives it a fiber if it has none.
    fn find_target(&self, vm: &Vm, current: Gc<Greenlet>) -> PyResult<Gc<Greenlet>> {
        let mut target = self.as_gc();
        loop {
            target.check_thread(vm, current)?;
            if target.is_active() {
                return target.check_injected_faults(vm, "a running greenlet").map(|()| target);
            } else if target.is_started() {
                target = target.parent.get().expect("the main greenlet of a running thread is active");
                continue;
            }
            // The lookup may run Python code that starts `target`, or moves it to another thread.
            let callable = vm.get_attr(target.as_value(), name!("run"))?;
            target.check_thread(vm, current)?;
            if !target.is_started() {
                target.check_injected_faults(vm, "a greenlet for the first time")?;
                let fiber = current.fiber.get().and_then(|fiber| fiber.create_sibling(target.as_value()));
                target.fiber.set(target, Some(fiber.ok_or_else(|| vm.memory_error())?));
                target.callable.set(target, Some(callable));
                return Ok(target);
            }
        }
    }

    fn check_injected_faults(&self, vm: &Vm, target_description: &str) -> PyResult<()> {
        if self.injects_switch_error.get() {
            return Err(vm.error::<exc::SystemError>(format!("Failed to switch stacks into {target_description}.")));
        } else if self.injects_fatal_error.get() {
            crate::api::process::Py_FatalError(c"greenlet: force_slp_switch_error simulates a failed switch".as_ptr());
        }
        Ok(())
    }

    /// Prepares the switch from `origin` to the active `self`, and returns the fiber to resume.
    fn deliver(&self, vm: &Vm, origin: Gc<Greenlet>, message: Message) -> Gc<Fiber> {
        if origin != self.as_gc() {
            origin.context.set(origin, Context::replace_current(vm, self.context.take()));
        }
        // Otherwise a stale copy of `origin` on the receiver's stack could keep it reachable.
        let traced_origin = self.find_main().trace_function.get().map(|_| origin);
        self.delivery.set(self, Some((message, traced_origin)));
        self.has_ignored_exit.set(false);
        self.fiber.get().expect("an active greenlet has a fiber")
    }

    /// Completes a switch to `self`. If the trace function raises, removes it and returns its exception instead.
    fn receive(&self, vm: &Vm) -> Message {
        let (message, traced_origin) = self.delivery.take().expect("`deliver` precedes each switch");
        let main = self.find_main();
        let Some((origin, function)) = traced_origin.zip(main.trace_function.get()) else { return message };
        let event = if matches!(message, Message::Exception(_)) { name!("throw") } else { name!("switch") };
        let arguments = [event.as_value(), (origin, self.as_gc()).into_value()];
        match gantry_interp::tracing::hooks::call_without_events(vm, function, &arguments) {
            Ok(_) => message,
            Err(raised) => {
                main.trace_function.take();
                Message::Exception(vm.catch(raised))
            }
        }
    }

    /// Calls the greenlet's callable with the arguments of the first switch to it.
    #[inline(never)]
    fn call_callable(&self, vm: &Vm) -> PyResult {
        let callable = self.callable.take().into_value();
        match self.receive(vm) {
            Message::Single(value) => vm.call(callable, &[value]),
            Message::Arguments(positional, keywords) => vm.call_with_dict(callable, positional.as_slice(), keywords),
            Message::Exception(exception) => Err(vm.reraise(exception)),
        }
    }
}

/// Implements `FiberHooks::run`.
fn run_greenlet(vm: &Vm, owner: Value) -> Gc<Fiber> {
    let greenlet = owner.downcast::<Greenlet>().expect("every fiber belongs to a greenlet");
    let result = greenlet.call_callable(vm);
    let mut message = result.map_or_else(|raised| Message::from_uncaught(vm.catch(raised)), Message::Single);
    drop(replace_reference(&get_thread_state(vm).exc_state.exc_value, None));
    greenlet.has_returned.set(true);
    let mut ancestor = greenlet.parent.get();
    // The exception of a parent that cannot be started goes to the next ancestor.
    while let Some(parent) = ancestor {
        match parent.find_target(vm, greenlet) {
            Ok(target) => return target.deliver(vm, greenlet, message),
            Err(raised) => (message, ancestor) = (Message::Exception(vm.catch(raised)), parent.parent.get()),
        }
    }
    greenlet.find_main().deliver(vm, greenlet, message)
}

/// Raises GreenletExit in an unreachable greenlet, or discards it if it cannot exit. Implements `FiberHooks::finalize`.
fn finalize_greenlet(vm: &Vm, fiber: Gc<Fiber>) {
    let greenlet = Greenlet::from_fiber(fiber);
    if greenlet.has_thread_exited() || !greenlet.is_active() {
        return fiber.discard(vm);
    } else if greenlet.has_ignored_exit.get() {
        let description = greenlet.format_description(vm);
        fiber.discard(vm);
        return write_sys_stderr(vm, format!("GreenletExit did not kill {description}\n"));
    }
    // As the parent, the calling greenlet continues when `greenlet` finishes.
    let original_parent = greenlet.parent.get().into_value();
    let result = greenlet
        .change_parent(vm, Greenlet::get_current(vm).as_value())
        .and_then(|()| greenlet.send_exception(vm, BaseException::new(GreenletExit::class(), &[])))
        .map_err(|raised| vm.catch(raised));
    greenlet.has_ignored_exit.set(true);
    _ = greenlet.change_parent(vm, original_parent).map_err(|raised| vm.catch(raised));
    if let Err(exception) = result {
        (vm.hooks().report_unraisable)(vm, exception, None, greenlet.as_value());
    }
}
