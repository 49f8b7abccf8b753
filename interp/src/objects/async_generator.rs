//! The methods of async generators, and the awaitables that they return.

use super::generator::{AsyncGenerator, Generator, GeneratorState, SendResult};
use super::generator_control::{GeneratorExitMode, check_throw_arguments};
use crate::interpreter::slot::Op;
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum AsyncMethod {
    Send,
    Throw,
    Close,
}

#[derive(Clone, Copy, PartialEq)]
enum AwaitableState {
    New,
    Started,
    Finished,
}

/// An awaitable that runs an async generator to its next `yield`, forwarding the values yielded by its `await`s.
#[py_class(name = "async_generator_asend")]
pub struct AsyncGeneratorAwaitable {
    header: Header,
    #[untraced]
    method: AsyncMethod,
    #[untraced]
    state: Cell<AwaitableState>,
    generator: Gc<Generator>,
    /// The value to send, or a tuple of the arguments to throw.
    argument: Value,
}

#[py_class(name = "async_generator_athrow", payload = AsyncGeneratorAwaitable)]
pub struct AsyncGeneratorThrow;

fn raise_without_arguments<E: PyClass>(vm: &Vm) -> Raised {
    vm.raise(BaseException::new(E::class(), &[]))
}

impl AsyncGeneratorAwaitable {
    /// Implements `generator.__anext__()`.
    #[inline]
    pub(super) fn for_next_item(vm: &Vm, generator: Gc<Generator>) -> PyResult {
        Self::new(vm, generator, AsyncMethod::Send, Value::NONE).map(|awaitable| awaitable.as_value())
    }

    #[inline(always)]
    fn new(
        vm: &Vm,
        generator: Gc<Generator>,
        method: AsyncMethod,
        argument: Value,
    ) -> PyResult<Gc<AsyncGeneratorAwaitable>> {
        let details = generator.get_or_create_details();
        if !details.are_hooks_initialized.replace(true) {
            let [first_iteration_hook, finalizer] = crate::builtins::sys::get_async_generator_hooks(vm);
            details.finalizer.set(details, finalizer.inspect(|_| generator.register_finalizer()));
            first_iteration_hook.map(|hook| vm.call(hook, &[generator.as_value()])).transpose()?;
        }
        let class =
            if method == AsyncMethod::Send { AsyncGeneratorAwaitable::class() } else { AsyncGeneratorThrow::class() };
        Ok(AsyncGeneratorAwaitable {
            header: Header::new(),
            method,
            state: Cell::new(AwaitableState::New),
            generator,
            argument,
        }
        .alloc_as(class))
    }

    /// Raises RuntimeError if the awaitable cannot be resumed. Otherwise returns whether its state is `New`.
    #[inline(always)]
    fn check_can_resume(&self, vm: &Vm) -> PyResult<bool> {
        let message = match (self.state.get(), self.method) {
            (AwaitableState::Finished, AsyncMethod::Send) => "cannot reuse already awaited __anext__()/asend()",
            (AwaitableState::Finished, _) => "cannot reuse already awaited aclose()/athrow()",
            (AwaitableState::Started, _) => return Ok(false),
            _ if !self.generator.get_or_create_details().is_awaited.get() => return Ok(true),
            (_, AsyncMethod::Send) => "anext(): asynchronous generator is already running",
            (_, AsyncMethod::Throw) => "athrow(): asynchronous generator is already running",
            (_, AsyncMethod::Close) => "aclose(): asynchronous generator is already running",
        };
        self.state.set(AwaitableState::Finished);
        Err(vm.runtime_error(message))
    }

    /// Applies `operation` to the generator. An item that the generator yields becomes the awaitable's return value.
    fn run_generator(
        &self,
        vm: &Vm,
        operation: impl FnOnce(&Generator) -> PyResult<SendResult>,
    ) -> PyResult<SendResult> {
        let details = self.generator.get_or_create_details();
        self.state.set(AwaitableState::Started);
        details.is_awaited.set(true);
        let result = operation(&self.generator);
        if matches!(result, Ok(SendResult::Yielded(_))) && self.generator.get_current_slot().op == Op::Delegate {
            return result;
        }
        self.state.set(AwaitableState::Finished);
        details.is_awaited.set(false);
        match (result, self.method == AsyncMethod::Close) {
            (Ok(SendResult::Yielded(_)), true) => Err(vm.runtime_error("async generator ignored GeneratorExit")),
            (Ok(SendResult::Yielded(item)), false) => Ok(SendResult::Returned(item)),
            (Ok(SendResult::Returned(_)), true) => Ok(SendResult::Returned(Value::NONE)),
            (Ok(SendResult::Returned(_)), false) => Err(raise_without_arguments::<exc::StopAsyncIteration>(vm)),
            (Err(raised), true) => suppress_exit_exceptions(vm, raised).map(SendResult::Returned),
            (Err(raised), false) => Err(raised),
        }
    }

    /// Sends `sent_value` to the awaitable, as one step of `await`.
    #[inline(never)]
    pub(super) fn resume_awaitable(&self, vm: &Vm, sent_value: Value) -> PyResult<SendResult> {
        let is_finished = self.generator.state.get() == GeneratorState::Finished;
        if self.method != AsyncMethod::Send
            && is_finished
            && self.state.replace(AwaitableState::Finished) != AwaitableState::Finished
        {
            return Ok(SendResult::Returned(Value::NONE));
        }
        let is_new = self.check_can_resume(vm)?;
        if self.method == AsyncMethod::Send || !is_new {
            let sent_value = if is_new && sent_value.is_none() { self.argument } else { sent_value };
            return self.run_generator(vm, |generator| generator.resume(vm, sent_value));
        }
        let is_closed = &self.generator.get_or_create_details().is_closed;
        if is_closed.get() {
            self.state.set(AwaitableState::Finished);
            return Err(raise_without_arguments::<exc::StopAsyncIteration>(vm));
        }
        if !sent_value.is_none() {
            return Err(vm.runtime_error("can't send non-None value to a just-started coroutine"));
        }
        is_closed.set(self.method == AsyncMethod::Close);
        let args = self.argument.downcast().unwrap_or(Tuple::empty());
        self.run_generator(vm, |generator| generator.throw(vm, args.as_slice(), GeneratorExitMode::Throw))
    }

    fn throw_into_generator(&self, vm: &Vm, args: &[Value]) -> PyResult<SendResult> {
        self.check_can_resume(vm)?;
        self.run_generator(vm, |generator| generator.throw(vm, args, GeneratorExitMode::Close))
    }
}

/// Returns None if `raised` is StopAsyncIteration or GeneratorExit, which end an async generator normally.
fn suppress_exit_exceptions(vm: &Vm, raised: Raised) -> PyResult {
    let result = vm.catch_exception::<exc::StopAsyncIteration, Value>(Err(raised));
    vm.catch_exception::<exc::GeneratorExit, _>(result).map(|_| Value::NONE)
}

macro_rules! define_awaitable_methods {
    ($($class:ident),*) => {$(
        #[py_methods]
        impl $class {
            #[py(intrinsic = IterSelf, alias = "__await__")]
            fn __iter__(this: Value) -> Value {
                this
            }

            fn __next__(this: Gc<AsyncGeneratorAwaitable>, vm: &Vm) -> PyResult<Option<Value>> {
                Self::send(this, vm, Value::NONE).map(Some)
            }

            /// Resumes the awaitable with a value, and returns the next value yielded by an `await` in the generator.
            fn send(this: Gc<AsyncGeneratorAwaitable>, vm: &Vm, value: Value) -> PyResult {
                this.resume_awaitable(vm, value)?.into_result(vm)
            }

            /// Throws an exception into the generator, and returns the next value yielded by an `await` in it.
            fn throw(this: Gc<AsyncGeneratorAwaitable>, vm: &Vm, args: &[Value]) -> PyResult {
                check_throw_arguments(vm, "throw", args)?;
                this.throw_into_generator(vm, args)?.into_result(vm)
            }

            /// Raises GeneratorExit in the generator, unless this awaitable has finished.
            fn close(this: Gc<AsyncGeneratorAwaitable>, vm: &Vm) -> PyResult {
                if this.state.get() == AwaitableState::Finished {
                    return Ok(Value::NONE);
                }
                match this.throw_into_generator(vm, &[exc::GeneratorExit::class().as_value()]) {
                    Ok(SendResult::Yielded(_)) => Err(vm.runtime_error("coroutine ignored GeneratorExit")),
                    Ok(SendResult::Returned(_)) => Ok(Value::NONE),
                    Err(raised) => suppress_exit_exceptions(vm, raised),
                }
            }
        }
    )*};
}

define_awaitable_methods!(AsyncGeneratorAwaitable, AsyncGeneratorThrow);

#[py_methods]
impl AsyncGenerator {
    fn __aiter__(this: Value) -> Value {
        this
    }

    fn __anext__(this: Gc<Generator>, vm: &Vm) -> PyResult {
        AsyncGeneratorAwaitable::for_next_item(vm, this)
    }

    /// Returns an awaitable that resumes the generator with a value. Its result is the next value yielded.
    #[py(signature = (object, /))]
    fn asend(this: Gc<Generator>, vm: &Vm, value: Value) -> PyResult<Gc<AsyncGeneratorAwaitable>> {
        AsyncGeneratorAwaitable::new(vm, this, AsyncMethod::Send, value)
    }

    /// Returns an awaitable that raises an exception in the generator. Its result is the next value yielded.
    /// Signature: `None`
    fn athrow(this: Gc<Generator>, vm: &Vm, args: &[Value]) -> PyResult<Gc<AsyncGeneratorAwaitable>> {
        check_throw_arguments(vm, "athrow", args)?;
        AsyncGeneratorAwaitable::new(vm, this, AsyncMethod::Throw, Tuple::new(args).as_value())
    }

    /// Returns an awaitable that raises GeneratorExit in the generator.
    fn aclose(this: Gc<Generator>, vm: &Vm) -> PyResult<Gc<AsyncGeneratorAwaitable>> {
        AsyncGeneratorAwaitable::new(vm, this, AsyncMethod::Close, (exc::GeneratorExit::class(),).into_value())
    }

    #[py(getter)]
    fn ag_running(this: Gc<Generator>) -> bool {
        this.get_existing_details().is_some_and(|details| details.is_awaited.get())
    }
}
