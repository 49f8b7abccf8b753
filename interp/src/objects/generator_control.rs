//! Throwing into generators, closing them and finalizing them.

use super::generator::{Generator, GeneratorState, SendResult, convert_to_send_result, suspend_generator};
use super::traceback::Traceback;
use crate::interpreter::slot::Op;
use crate::{Frame, tracing};
use gantry_runtime::prelude::*;

/// Rarely used generator state, allocated on demand.
#[heap_object]
#[derive(Default)]
pub struct GeneratorDetails {
    header: Header,
    pub name: Field<Option<Gc<Str>>>,
    pub qualified_name: Field<Option<Gc<Str>>>,
    /// The call stack that created a coroutine, for `cr_origin`.
    pub origin: Field<Option<Gc<Tuple>>>,
    /// This field and the following ones apply only to async generators.
    pub finalizer: Field<Option<Value>>,
    pub are_hooks_initialized: Cell<bool>,
    pub is_closed: Cell<bool>,
    /// Whether one of its awaitables is in progress.
    pub is_awaited: Cell<bool>,
}

/// How a GeneratorExit is forwarded to the iterator that a generator is delegating to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GeneratorExitMode {
    Close,
    /// Used by `aclose`, so that an async generator can await during cleanup.
    Throw,
}

/// Validates the number of `args` passed to `method`, which is `throw` or `athrow`.
pub(super) fn check_throw_arguments(vm: &Vm, method: &str, args: &[Value]) -> PyResult<()> {
    match args.len() {
        0 => Err(vm.type_error(format!("{method} expected at least 1 argument, got 0"))),
        1 => Ok(()),
        2 | 3 => vm.warn::<exc::DeprecationWarning>(&format!(
            "the (type, exc, tb) signature of {method}() is deprecated, use the single-arg signature instead."
        )),
        count => Err(vm.type_error(format!("{method} expected at most 3 arguments, got {count}"))),
    }
}

fn as_exception_class(value: Value) -> Option<Gc<Class>> {
    value.downcast::<Class>().filter(|class| class.layout().has_payload::<BaseException>())
}

/// Creates the exception for `throw(exception_type, value, traceback)`. If its constructor raises, returns that
/// exception instead. `expected_kinds` describes the valid exception types, for an error message.
pub fn create_thrown_exception(vm: &Vm, args: &[Value], expected_kinds: &str) -> PyResult<Gc<BaseException>> {
    let [exception_type, value, traceback] = std::array::from_fn(|index| args.get(index).copied().into_value());
    if !traceback.is_none() && !traceback.is::<Traceback>() {
        return Err(vm.type_error("throw() third argument must be a traceback object"));
    }
    let exception = match (as_exception_class(exception_type), exception_type.downcast::<BaseException>()) {
        (Some(class), _) => instantiate_exception(vm, class, value).unwrap_or_else(|raised| vm.catch(raised)),
        (_, Some(exception)) if value.is_none() => exception,
        (_, Some(_)) => return Err(vm.type_error("instance exception may not have a separate value")),
        _ => {
            let type_name = exception_type.type_name();
            return Err(vm.type_error(format!("exceptions must be {expected_kinds}, not {type_name}")));
        }
    };
    traceback.to_option().inspect(|_| exception.traceback.set(exception, Some(traceback)));
    Ok(exception)
}

fn instantiate_exception(vm: &Vm, class: Gc<Class>, value: Value) -> PyResult<Gc<BaseException>> {
    let instance = match value.downcast::<Tuple>() {
        _ if value.has_class(class) => value,
        Some(args) => vm.call(class.as_value(), args.as_slice())?,
        None => vm.call(class.as_value(), value.to_option().as_slice())?,
    };
    instance.downcast().ok_or_else(|| {
        let (class, actual) = (class.get_display_name(), instance.type_name());
        vm.type_error(format!(
            "calling <class '{class}'> should have returned an instance of BaseException, not {actual}"
        ))
    })
}

fn is_generator_exit(exception_type: Value) -> bool {
    as_exception_class(exception_type).unwrap_or(exception_type.class()).is_subclass_of(exc::GeneratorExit::class())
}

/// Reports `raised`, which has no caller to propagate to, through the unraisable hook.
pub(super) fn report_unraisable(vm: &Vm, raised: Raised, operation: &str, object: Value) {
    let exception = vm.catch(raised);
    let object_repr =
        vm.repr(object).map_err(|raised| vm.catch(raised)).map_or_else(|_| object.type_name(), |text| text.to_string());
    (vm.hooks().report_unraisable)(
        vm,
        exception,
        Some(&format!("Exception ignored while {operation} {object_repr}")),
        Value::NONE,
    );
}

fn close_delegate(vm: &Vm, iterator: Value) -> PyResult<()> {
    if let Some(generator) = iterator.downcast::<Generator>() {
        return generator.close(vm).map(drop);
    }
    let method = vm.get_attr_opt(iterator, name!("close")).unwrap_or_else(|raised| {
        report_unraisable(vm, raised, "closing generator", iterator);
        None
    });
    method.map_or(Ok(()), |method| vm.call(method, &[]).map(drop))
}

impl Generator {
    pub(super) fn get_existing_details(&self) -> Option<Gc<GeneratorDetails>> {
        self.details.get()?.downcast()
    }

    pub(super) fn get_or_create_details(&self) -> Gc<GeneratorDetails> {
        self.get_existing_details().unwrap_or_else(|| {
            let details = GeneratorDetails::default().alloc();
            self.details.set(self, Some(details.as_value()));
            details
        })
    }

    pub fn has_started(&self) -> bool {
        self.state.get() != GeneratorState::Suspended || self.get_current_slot().op != Op::Start
    }

    /// Calls `callback` with the suspended generator marked as running, then suspends it again at the same slot.
    fn with_running_state<T>(&self, vm: &Vm, callback: impl FnOnce() -> T) -> T {
        self.release_chain();
        self.enter_frame(vm, self.get_current_slot());
        let result = callback();
        suspend_generator(vm, &self.frame);
        self.frame.pop(vm);
        result
    }

    /// Like `run_entered_with_result`, for a generator that `throw` has entered.
    fn run_thrown(&self, vm: &Vm, mut resume_result: PyResult) -> PyResult<SendResult> {
        if tracing::is_enabled() {
            resume_result = tracing::on_throw(vm, &self.as_gc().payload().frame, resume_result);
        }
        self.run_entered_with_result(vm, resume_result)
    }

    /// Raises `exception` at the generator's suspension point.
    fn raise_in_frame(&self, vm: &Vm, exception: Gc<BaseException>) -> PyResult<SendResult> {
        self.release_chain();
        match self.state.get() {
            GeneratorState::Running | GeneratorState::Chained => Err(self.raise_already_running(vm)),
            GeneratorState::Finished if self.is_coroutine() => {
                Err(vm.runtime_error("cannot reuse already awaited coroutine"))
            }
            GeneratorState::Finished => Err(vm.reraise(exception)),
            GeneratorState::Suspended => {
                let slot = self.get_current_slot();
                self.enter_frame(vm, slot);
                // Only an exception that the generator itself is handling becomes the context.
                let raised = if slot.x != 0 { vm.raise(exception) } else { vm.reraise(exception) };
                let resume_result = match slot.op {
                    Op::Delegate => convert_to_send_result(vm, Err(raised)).map(SendResult::value),
                    _ => Err(raised),
                };
                self.run_thrown(vm, resume_result)
            }
        }
    }

    /// Implements `throw`. The method's `args` are forwarded unchanged to the iterator being delegated to, if any.
    pub(super) fn throw(&self, vm: &Vm, args: &[Value], exit_mode: GeneratorExitMode) -> PyResult<SendResult> {
        Frame::check_can_enter(vm)?;
        let resume_result = match self.get_delegate() {
            None => None,
            Some(iterator)
                if exit_mode == GeneratorExitMode::Close && args.first().copied().is_some_and(is_generator_exit) =>
            {
                self.with_running_state(vm, || close_delegate(vm, iterator)).err().map(Err)
            }
            Some(iterator) => match iterator.downcast::<Generator>() {
                Some(delegate_generator) => {
                    Some(self.with_running_state(vm, || delegate_generator.throw(vm, args, exit_mode)))
                }
                None => self.with_running_state(vm, || {
                    let method = vm.get_attr_opt(iterator, name!("throw"))?;
                    Ok(method.map(|method| convert_to_send_result(vm, vm.call(method, args))))
                })?,
            },
        };
        match resume_result {
            None => {
                let expected_kinds = "classes or instances deriving from BaseException";
                self.raise_in_frame(vm, create_thrown_exception(vm, args, expected_kinds)?)
            }
            Some(Err(raised)) => self.raise_in_frame(vm, vm.catch(raised)),
            Some(Ok(SendResult::Returned(value))) => {
                self.enter_frame(vm, self.get_current_slot());
                self.run_thrown(vm, Ok(value))
            }
            Some(yielded) => yielded,
        }
    }

    /// Closes the generator. Returns its return value if it catches the GeneratorExit, otherwise None.
    pub fn close(&self, vm: &Vm) -> PyResult {
        if self.state.get() == GeneratorState::Finished {
            return Ok(Value::NONE);
        }
        let has_no_handler =
            || self.get_delegate().is_none() && self.frame.code_block.unit().find_handler(self.frame.pc()).is_none();
        if !self.has_started() || !self.is_running() && has_no_handler() && !tracing::is_enabled() {
            self.mark_finished();
            return Ok(Value::NONE);
        }
        let generator_exit = BaseException::new(exc::GeneratorExit::class(), &[]);
        vm.handled_exception.get().downcast().inspect(|&handled| generator_exit.set_context(handled));
        match vm.catch_exception::<exc::GeneratorExit, _>(self.throw(
            vm,
            &[generator_exit.as_value()],
            GeneratorExitMode::Close,
        ))? {
            Some(SendResult::Yielded(_)) => {
                Err(vm.runtime_error(format!("{} ignored GeneratorExit", self.get_kind_name())))
            }
            send_result => Ok(send_result.map(SendResult::value).into_value()),
        }
    }

    pub(super) fn finalize(&self, vm: &Vm) {
        let details = self.get_existing_details().filter(|details| !details.is_closed.get());
        let (result, operation) = match details.and_then(|details| details.finalizer.get()) {
            _ if self.state.get() == GeneratorState::Finished => return,
            Some(finalizer) => (vm.call(finalizer, &[self.as_value()]), "finalizing generator"),
            None if self.is_coroutine() && !self.has_started() => (self.warn_never_awaited(vm), "finalizing coroutine"),
            None => (self.close(vm), "closing generator"),
        };
        if let Err(raised) = result {
            report_unraisable(vm, raised, operation, self.as_value());
        }
    }

    fn warn_never_awaited(&self, vm: &Vm) -> PyResult {
        if self.get_existing_details().is_some_and(|details| details.origin.get().is_some()) {
            return vm.call_method(vm.import("warnings")?, name!("_warn_unawaited_coroutine"), &[self.as_value()]);
        }
        let message = format!("coroutine '{}' was never awaited", self.get_qualified_name());
        vm.warn::<exc::RuntimeWarning>(&message).map(IntoValue::into_value)
    }
}

impl SendResult {
    pub fn value(self) -> Value {
        let (SendResult::Yielded(value) | SendResult::Returned(value)) = self;
        value
    }
}
