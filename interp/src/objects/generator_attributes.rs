//! The Python attributes and methods of generators and coroutines, including those shared with async generators.

use super::frame_object::FrameObject;
use super::function_attributes::parse_required_attribute;
use super::generator::{AsyncGenerator, Coroutine, Generator, GeneratorState};
use super::generator_control::{GeneratorExitMode, check_throw_arguments};
use crate::{Code, frame};
use gantry_runtime::prelude::*;

/// The number of coroutines per code object that get the "never awaited" check. Later coroutines have no overhead.
pub(super) const MAX_AWAIT_CHECKS: u8 = 100;

impl Generator {
    pub(super) fn get_qualified_name(&self) -> Gc<Str> {
        let overridden_name = self.get_existing_details().and_then(|details| details.qualified_name.get());
        overridden_name.unwrap_or_else(|| self.frame.function.get_qualified_name())
    }

    /// Enables the "never awaited" warning for a new coroutine, and records `cr_origin` if origin tracking is enabled.
    #[cold]
    pub(super) fn track_coroutine(&self, vm: &Vm) {
        self.register_finalizer();
        let (depth, remaining_checks) =
            (crate::builtins::sys::get_origin_tracking_depth(vm), &self.frame.code_block.code.remaining_await_checks);
        if depth == 0 {
            return remaining_checks.set(remaining_checks.get() - 1);
        }
        let callers = std::iter::successors(frame::get_frame(vm, 0), |frame| frame.materialize_caller(vm));
        let origin = callers.take(depth).map(|frame| {
            let code = frame.code_block.code;
            (code.filename, code.get_position(frame.get_started_pc()).line, code.unit().name.as_str()).into_value()
        });
        let origin = Tuple::new(&origin.collect::<ValueVec>());
        self.get_or_create_details().origin.set(self.get_or_create_details(), Some(origin));
    }
}

macro_rules! define_common_attributes {
    ($class:ident, $frame:ident, $code:ident, $suspended:ident, $delegate:ident) => {
        #[py_methods(COMMON)]
        impl $class {
            fn __repr__(this: Gc<Generator>) -> String {
                let object = this.as_value();
                format!("<{} object {} at {:#x}>", object.type_name(), this.get_qualified_name(), object.bits())
            }

            fn __del__(this: Gc<Generator>, vm: &Vm) {
                this.finalize(vm);
            }

            /// The name, which defaults to the function's.
            #[py(getter)]
            fn __name__(this: Gc<Generator>) -> Gc<Str> {
                let overridden_name = this.get_existing_details().and_then(|details| details.name.get());
                overridden_name.unwrap_or_else(|| this.frame.function.get_or_create_details().name.get())
            }

            #[py(setter)]
            fn set___name__(this: Gc<Generator>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                let name = parse_required_attribute(vm, value, "__name__", "string object")?;
                this.get_or_create_details().name.set(this.get_or_create_details(), Some(name));
                Ok(())
            }

            /// The qualified name, which defaults to the function's.
            #[py(getter)]
            fn __qualname__(this: Gc<Generator>) -> Gc<Str> {
                this.get_qualified_name()
            }

            #[py(setter)]
            fn set___qualname__(this: Gc<Generator>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                let name = parse_required_attribute(vm, value, "__qualname__", "string object")?;
                this.get_or_create_details().qualified_name.set(this.get_or_create_details(), Some(name));
                Ok(())
            }

            #[py(getter)]
            fn $frame(this: Gc<Generator>, vm: &Vm) -> PyResult<Option<Gc<FrameObject>>> {
                vm.audit_attribute_read(this.as_value(), stringify!($frame))?;
                Ok((this.state.get() != GeneratorState::Finished).then(|| this.frame.get_or_create_object()))
            }

            #[py(getter)]
            fn $code(this: Gc<Generator>, vm: &Vm) -> PyResult<Gc<Code>> {
                vm.audit_attribute_read(this.as_value(), stringify!($code)).map(|()| this.frame.code_block.code)
            }

            #[py(getter)]
            fn $suspended(this: Gc<Generator>) -> bool {
                this.get_state() == GeneratorState::Suspended && this.has_started()
            }

            /// The object that `yield from` or `await` is suspended on, or None.
            #[py(getter)]
            fn $delegate(this: Gc<Generator>) -> Option<Value> {
                this.get_delegate()
            }
        }
    };
}

gantry_runtime::impl_generic_classes!(Generator, Coroutine, AsyncGenerator);
define_common_attributes!(Generator, gi_frame, gi_code, gi_suspended, gi_yieldfrom);
define_common_attributes!(Coroutine, cr_frame, cr_code, cr_suspended, cr_await);
define_common_attributes!(AsyncGenerator, ag_frame, ag_code, ag_suspended, ag_await);

#[py_methods(CONTROL)]
impl Generator {
    /// Raises an exception at the generator's suspension point, and returns the next value that it yields.
    /// Signature: `None`
    #[py(name = "throw")]
    fn throw_method(&self, vm: &Vm, args: &[Value]) -> PyResult {
        check_throw_arguments(vm, "throw", args)?;
        self.throw(vm, args, GeneratorExitMode::Close)?.into_result(vm)
    }

    /// Raises GeneratorExit at the generator's suspension point.
    #[py(name = "close")]
    fn close_method(&self, vm: &Vm) -> PyResult {
        self.close(vm)
    }

    #[py(getter)]
    fn gi_running(&self) -> bool {
        self.is_running()
    }
}

#[py_methods(CONTROL)]
impl Coroutine {
    fn __await__(this: Gc<Generator>) -> Gc<CoroutineWrapper> {
        CoroutineWrapper { header: Header::new(), coroutine: this }.alloc()
    }

    /// Raises an exception at the coroutine's suspension point, and returns the next value that it yields.
    /// Signature: `None`
    fn throw(this: Gc<Generator>, vm: &Vm, args: &[Value]) -> PyResult {
        this.throw_method(vm, args)
    }

    /// Raises GeneratorExit at the coroutine's suspension point.
    fn close(this: Gc<Generator>, vm: &Vm) -> PyResult {
        this.close(vm)
    }

    #[py(getter)]
    fn cr_running(this: Gc<Generator>) -> bool {
        this.is_running()
    }

    #[py(getter)]
    fn cr_origin(this: Gc<Generator>) -> Option<Gc<Tuple>> {
        this.get_existing_details()?.origin.get()
    }
}

/// The iterator returned by a coroutine's `__await__`.
#[py_class(name = "coroutine_wrapper")]
pub struct CoroutineWrapper {
    header: Header,
    coroutine: Gc<Generator>,
}

#[py_methods]
impl CoroutineWrapper {
    #[py(intrinsic = IterSelf)]
    fn __iter__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.send(vm, Value::NONE).map(Some)
    }

    /// Calls `send` on the wrapped coroutine.
    fn send(&self, vm: &Vm, value: Value) -> PyResult {
        self.coroutine.resume(vm, value)?.into_result(vm)
    }

    /// Calls `throw` on the wrapped coroutine.
    fn throw(&self, vm: &Vm, args: &[Value]) -> PyResult {
        self.coroutine.throw_method(vm, args)
    }

    /// Calls `close` on the wrapped coroutine.
    fn close(&self, vm: &Vm) -> PyResult {
        self.coroutine.close(vm)
    }
}
