//! The methods and attributes of greenlets.

use super::switch::Message;
use super::{Greenlet, GreenletExit, UnswitchableGreenlet, expect_greenlet};
use crate::prelude::*;
use gantry_interp::frame::{self, Frame};
use gantry_interp::objects::frame_object::FrameObject;
use gantry_interp::objects::generator_control::create_thrown_exception;
use gantry_modules::contextvars::Context;
use gantry_runtime::FiberState;
use gantry_runtime::object::attributes;

impl Greenlet {
    pub(super) fn change_parent(&self, vm: &Vm, parent: Value) -> PyResult<()> {
        if self.is_main() {
            return Err(vm.attribute_error("cannot set the parent of a main greenlet"));
        }
        let parent = expect_greenlet(vm, parent)?;
        if parent.iter_lineage().any(|ancestor| ancestor == self.as_gc()) {
            return Err(vm.value_error("cyclic parent chain"));
        } else if self.is_started() && parent.find_main() != self.find_main() {
            return Err(vm.value_error("parent cannot be on a different thread"));
        }
        self.parent.set(self, Some(parent));
        Ok(())
    }

    pub(super) fn format_description(&self, vm: &Vm) -> String {
        let state = match () {
            _ if self.has_thread_exited() => "(thread exited) dead",
            _ if !self.is_started() => "pending",
            _ if !self.is_active() => "dead",
            _ if self.is_current(vm) => "current active started",
            _ => "suspended active started",
        };
        let role = if self.is_main() && self.is_active() { " main" } else { "" };
        let (class_name, address) = (self.as_value().class().get_display_name(), self.as_value().get_identity());
        let thread = self.fiber.get().map_or(0, |fiber| fiber.get_root().as_value().bits());
        format!("<{class_name} object at {address:#x} (otid={thread:#x}) {state}{role}>")
    }

    /// Raises ValueError if another thread is running `self`, and so has its context.
    fn check_context_access(&self, vm: &Vm, operation: &str) -> PyResult<()> {
        if !self.is_current(vm) && self.fiber.get().is_some_and(|fiber| fiber.get_state() == FiberState::Running) {
            let message = format!("cannot {operation} context of a greenlet that is running in a different thread");
            return Err(vm.value_error(message));
        }
        Ok(())
    }

    fn check_not_main(&self, vm: &Vm) -> PyResult<()> {
        if self.is_main() { Err(vm.attribute_error("Main greenlets do not have a run attribute.")) } else { Ok(()) }
    }
}

#[py_methods]
impl Greenlet {
    pub(super) fn __new__(class: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<Gc<Self>> {
        Object::check_construction(vm, class, false)?;
        Ok(Greenlet { parent: Field::new(Some(Greenlet::get_current(vm))), ..Greenlet::default() }.alloc_as(class))
    }

    /// Signature: `None`
    #[py(signature = (run, parent))]
    pub(super) fn __init__(&self, vm: &Vm, run: Option<Value>, parent: OrNone<Value>) -> PyResult<()> {
        if run.is_some() {
            self.set_run(vm, run)?;
        }
        parent.0.map_or(Ok(()), |parent| self.change_parent(vm, parent))
    }

    fn __repr__(&self, vm: &Vm) -> String {
        self.format_description(vm)
    }

    fn __bool__(&self) -> bool {
        self.is_active()
    }

    /// Raises TypeError, since a call stack cannot be copied or pickled.
    fn __getstate__(&self, vm: &Vm) -> PyResult {
        Err(vm.type_error(format!("cannot serialize '{}' object", self.as_value().class().get_display_name())))
    }

    /// Starts this greenlet with the given arguments, or resumes it with them as the result of its own `switch` call.
    /// Signature: `None`
    fn switch(&self, vm: &Vm, positional: &[Value], keywords: Keywords) -> PyResult {
        self.send(vm, Message::from_arguments(positional, (!keywords.is_empty()).then(|| keywords.to_dict())))
    }

    /// Switches to this greenlet, and raises an exception in it. The default is GreenletExit.
    /// Signature: `None`
    pub(super) fn throw(
        &self,
        vm: &Vm,
        exception_type: Option<Value>,
        value: Option<Value>,
        traceback: Option<Value>,
    ) -> PyResult {
        let arguments =
            [exception_type.unwrap_or(GreenletExit::class().as_value()), value.into_value(), traceback.into_value()];
        self.send_exception(vm, create_thrown_exception(vm, &arguments, "classes, or instances")?)
    }

    #[py(getter, name = "__dict__")]
    fn get_instance_dict(&self) -> Option<Gc<Dict>> {
        attributes::materialize_dict(self.as_value())
    }

    #[py(setter, name = "__dict__")]
    fn set_instance_dict(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("__dict__ may not be deleted"))?;
        let dict = value.downcast().ok_or_else(|| vm.type_error("__dict__ must be a dictionary"))?;
        attributes::replace_dict(self.as_value(), Some(dict));
        Ok(())
    }

    /// The callable that the first switch calls. A greenlet that has started has none.
    #[py(getter)]
    fn run(&self, vm: &Vm) -> PyResult {
        self.check_not_main(vm)?;
        self.callable.get().filter(|_| !self.is_started()).ok_or_else(|| vm.attribute_error("run"))
    }

    #[py(setter)]
    fn set_run(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.check_not_main(vm)?;
        if self.is_started() {
            return Err(vm.attribute_error("run cannot be set after the start of the greenlet"));
        }
        self.callable.set(self, value);
        Ok(())
    }

    /// The greenlet that continues when this one finishes, or None for a main greenlet.
    #[py(getter)]
    fn parent(&self) -> Option<Gc<Greenlet>> {
        self.parent.get()
    }

    #[py(setter)]
    fn set_parent(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.change_parent(vm, value.ok_or_else(|| vm.attribute_error("can't delete attribute"))?)
    }

    /// The innermost frame of a suspended greenlet, or None.
    #[py(getter)]
    fn gr_frame(&self, vm: &Vm) -> Option<Gc<FrameObject>> {
        let fiber = self.fiber.get().filter(|fiber| fiber.is_suspended())?;
        fiber.with_frames(vm, || frame::get_frame(vm, 0).map(Frame::get_or_create_object))
    }

    /// The `contextvars.Context` in which the greenlet runs, or None until it needs one.
    #[py(getter)]
    fn gr_context(&self, vm: &Vm) -> PyResult<Option<Gc<Context>>> {
        self.check_context_access(vm, "get")?;
        Ok(if self.is_current(vm) { Context::find_current(vm) } else { self.context.get() })
    }

    #[py(setter)]
    fn set_gr_context(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.attribute_error("can't delete context attribute"))?;
        let raise_wrong_type = || vm.type_error("greenlet context must be a contextvars.Context or None");
        let context = value.to_option().map(|value| value.downcast().ok_or_else(raise_wrong_type)).transpose()?;
        self.check_context_access(vm, "set")?;
        match self.is_current(vm) {
            true => _ = Context::replace_current(vm, context),
            false => self.context.set(self, context),
        }
        Ok(())
    }

    /// Whether the greenlet has finished, or has started on a thread that has exited.
    #[py(getter)]
    fn dead(&self) -> bool {
        self.is_started() && !self.is_active() || self.has_thread_exited()
    }

    /// The number of bytes of native stack that a suspended greenlet uses.
    #[py(getter)]
    fn _stack_saved(&self) -> usize {
        self.fiber.get().map_or(0, |fiber| fiber.get_suspended_stack_size())
    }
}

fn parse_fault_flag(vm: &Vm, value: Option<Value>) -> PyResult<bool> {
    vm.is_truthy(value.ok_or_else(|| vm.attribute_error("can't delete attribute"))?)
}

#[py_methods]
impl UnswitchableGreenlet {
    /// Whether a switch to this greenlet raises SystemError.
    #[py(getter)]
    fn force_switch_error(this: Gc<Greenlet>) -> bool {
        this.injects_switch_error.get()
    }

    #[py(setter)]
    fn set_force_switch_error(this: Gc<Greenlet>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        parse_fault_flag(vm, value).map(|is_enabled| this.injects_switch_error.set(is_enabled))
    }

    /// Whether a switch to this greenlet aborts the process.
    #[py(getter)]
    fn force_slp_switch_error(this: Gc<Greenlet>) -> bool {
        this.injects_fatal_error.get()
    }

    #[py(setter)]
    fn set_force_slp_switch_error(this: Gc<Greenlet>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        parse_fault_flag(vm, value).map(|is_enabled| this.injects_fatal_error.set(is_enabled))
    }
}
