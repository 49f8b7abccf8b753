//! Generators, coroutines and async generators: one payload that owns a frame.

use super::async_generator::AsyncGeneratorAwaitable;
use crate::feedback::tier::{self, ResumeInInterpreter};
use crate::frame::FrameFlags;
use crate::interpreter::slot::{Op, Slot};
use crate::{CodeBlock, Frame, Function, run_frame, run_with_exception, tracing};
use gantry_compiler::flags;
use gantry_runtime::gc::{register_finalizer, write_barrier};
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum GeneratorState {
    /// At its `Start` slot, or at a `Yield` or `Delegate`.
    Suspended,
    Running,
    Finished,
    /// Linked to the generator that delegates to it, whose state it shares: see `delegation`.
    Chained,
}

#[py_class(name = "generator", kind = Generator, tail, weakrefable, members = [MEMBERS, COMMON, CONTROL, GENERIC])]
pub struct Generator {
    header: Header,
    #[untraced]
    pub(super) state: Cell<GeneratorState>,
    /// Whether the generator is registered for finalization, which calls `__del__`.
    is_finalizable: Cell<bool>,
    /// Identifies the suspended chain of which this is the root, or is zero.
    pub(super) chain_number: Cell<u32>,
    /// A lazily allocated `GeneratorDetails`: overridden names, and an async generator's hooks.
    pub details: Field<Option<Value>>,
    /// Must be the last field, so that its registers are the object's tail.
    pub frame: Frame,
}

#[py_class(name = "coroutine", payload = Generator, weakrefable, members = [MEMBERS, COMMON, CONTROL, GENERIC])]
pub struct Coroutine;

#[py_class(name = "async_generator", payload = Generator, weakrefable, members = [MEMBERS, COMMON, GENERIC])]
pub struct AsyncGenerator;

#[derive(Clone, Copy)]
pub enum SendResult {
    Yielded(Value),
    Returned(Value),
}

/// The `BoundEntry` of a generator, coroutine or async generator function.
pub(crate) unsafe extern "C" fn create_generator(vm: &Vm, function: Gc<Function>, arguments: *const Value) -> PyResult {
    let code_block = function.code_block();
    let generator = Generator::new_unstarted(function, code_block);
    for (index, register) in generator.frame.registers()[..code_block.parameter_count.into()].iter().enumerate() {
        // SAFETY: a `BoundEntry` receives all the parameters. The generator is new, so it needs no write barrier.
        unsafe { register.as_ptr().write_volatile(Some(*arguments.add(index))) };
    }
    if code_block.code.remaining_await_checks.get() > 0 {
        generator.track_coroutine(vm);
    }
    Ok(generator.as_value())
}

impl Generator {
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Generator, state);
    pub const FRAME_OFFSET: usize = std::mem::offset_of!(Generator, frame);
    pub const FRAME_FLAGS: FrameFlags = FrameFlags::IN_GENERATOR.union(FrameFlags::OUTERMOST);

    pub fn select_class(code_block: Gc<CodeBlock>) -> Gc<Class> {
        match code_block.unit().flags {
            bits if bits & flags::COROUTINE != 0 => Coroutine::class(),
            bits if bits & flags::ASYNC_GENERATOR != 0 => AsyncGenerator::class(),
            _ => Generator::class(),
        }
    }

    #[inline]
    fn new_unstarted(function: Gc<Function>, code_block: Gc<CodeBlock>) -> Gc<Generator> {
        Generator {
            header: Header::new(),
            state: Cell::new(GeneratorState::Suspended),
            is_finalizable: Cell::new(false),
            chain_number: Cell::new(0),
            details: Field::default(),
            frame: Frame::new(function, code_block, code_block.get_slot(-1), Generator::FRAME_FLAGS),
        }
        .alloc_with_shape(
            Generator::select_class(code_block).instance_shape(),
            code_block.frame_size as usize - size_of::<Frame>(),
        )
    }

    /// Returns the state that Python code observes, which is never `Chained`.
    #[inline]
    pub fn get_state(&self) -> GeneratorState {
        self.find_chain_root().state.get()
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.get_state() == GeneratorState::Running
    }

    #[inline]
    pub fn is_coroutine(&self) -> bool {
        self.frame.code_block.unit().has_flag(flags::COROUTINE)
    }

    /// Returns the slot at which the generator is suspended.
    #[inline(always)]
    pub fn get_current_slot(&self) -> Slot {
        // SAFETY: a frame's `ip` points to one of the slots of its code block.
        unsafe { (*self.frame.ip.get()).get() }
    }

    /// Returns the iterator that a suspended `yield from` or `await` is delegating to.
    pub fn get_delegate(&self) -> Option<Value> {
        let is_delegating = self.get_state() == GeneratorState::Suspended && self.get_current_slot().op == Op::Delegate;
        is_delegating.then(|| self.frame.registers()[usize::from(self.get_current_slot().b)].get()).flatten()
    }

    /// Returns the name of this kind of object for error messages.
    pub fn get_kind_name(&self) -> &'static str {
        match self.frame.code_block.unit().flags {
            bits if bits & flags::COROUTINE != 0 => "coroutine",
            bits if bits & flags::ASYNC_GENERATOR != 0 => "async generator",
            _ => "generator",
        }
    }

    /// Registers the generator so that `__del__` is called when it becomes unreachable.
    pub fn register_finalizer(&self) {
        if !self.is_finalizable.replace(true) {
            register_finalizer(self.as_value());
        }
    }

    /// Sends `sent_value` to the generator, and runs it until it suspends or finishes.
    #[inline]
    pub fn resume(&self, vm: &Vm, sent_value: Value) -> PyResult<SendResult> {
        let slot = self.get_current_slot();
        if self.state.get() != GeneratorState::Suspended
            || slot.op == Op::Start && !sent_value.is_none()
            || !Frame::can_enter(vm)
        {
            return self.resume_slow(vm, sent_value);
        }
        self.enter_frame(vm, slot);
        self.run_entered(vm, slot, sent_value)
    }

    #[cold]
    fn resume_slow(&self, vm: &Vm, sent_value: Value) -> PyResult<SendResult> {
        Frame::check_can_enter(vm)?;
        self.release_chain();
        match self.state.get() {
            GeneratorState::Running | GeneratorState::Chained => Err(self.raise_already_running(vm)),
            GeneratorState::Finished if self.is_coroutine() => {
                Err(vm.runtime_error("cannot reuse already awaited coroutine"))
            }
            GeneratorState::Finished => Ok(SendResult::Returned(Value::NONE)),
            GeneratorState::Suspended if self.get_current_slot().op == Op::Start && !sent_value.is_none() => {
                Err(vm.type_error(format!("can't send non-None value to a just-started {}", self.get_kind_name())))
            }
            GeneratorState::Suspended if tracing::is_enabled() => self.resume_traced(vm, sent_value),
            GeneratorState::Suspended => {
                self.enter_frame(vm, self.get_current_slot());
                self.run_entered(vm, self.get_current_slot(), sent_value)
            }
        }
    }

    /// Resumes the generator and emits its events. A `Delegate` is executed again, so that each frame in a chain of
    /// delegating generators reports its own resumption and yield.
    fn resume_traced(&self, vm: &Vm, sent_value: Value) -> PyResult<SendResult> {
        let (frame, slot) = (&self.as_gc().payload().frame, self.get_current_slot());
        self.enter_frame(vm, slot);
        if let Err(raised) = tracing::on_resume(vm, frame) {
            return self.run_entered_with_result(vm, Err(raised));
        }
        if slot.op != Op::Start {
            frame.registers()[usize::from(slot.a)].set(Some(sent_value));
        }
        if slot.op != Op::Delegate {
            frame.ip.set(frame.ip.get().wrapping_add(1));
        }
        self.complete_resume(vm, run_frame(vm, frame))
    }

    pub fn raise_already_running(&self, vm: &Vm) -> Raised {
        vm.value_error(format!("{} already executing", self.get_kind_name()))
    }

    /// Marks a suspended generator as running, and links its frame.
    #[inline(always)]
    pub(crate) fn enter_frame(&self, vm: &Vm, slot: Slot) {
        self.state.set(GeneratorState::Running);
        self.frame.link_to_stack(vm);
        swap_handled_exception(vm, &self.frame, slot);
    }

    #[inline(always)]
    fn run_entered(&self, vm: &Vm, slot: Slot, sent_value: Value) -> PyResult<SendResult> {
        match slot.op {
            Op::Delegate => self.resume_delegate(vm, sent_value),
            _ => self.run_after_slot(vm, slot, sent_value),
        }
    }

    /// Continues an entered generator whose delegate has finished with `result`.
    #[inline(always)]
    pub(super) fn continue_after_delegate(&self, vm: &Vm, result: PyResult) -> PyResult<SendResult> {
        match result {
            Ok(value) => self.run_after_slot(vm, self.get_current_slot(), value),
            Err(_) => self.run_entered_with_result(vm, result),
        }
    }

    /// Runs an entered generator from the instruction after `slot`, whose result is `sent_value`.
    #[inline(always)]
    fn run_after_slot(&self, vm: &Vm, mut slot: Slot, sent_value: Value) -> PyResult<SendResult> {
        let (frame, code_block) = (&self.frame, self.frame.code_block);
        if slot.op != Op::Start {
            frame.registers()[usize::from(slot.a)].set(Some(sent_value));
        }
        if slot.payload == 0 {
            code_block.hotness_counter.set(code_block.hotness_counter.get() - 1);
            if code_block.hotness_counter.get() <= 0 {
                tier::on_hotness_threshold(vm, code_block, Some((frame, code_block.get_slot_position(frame.ip.get()))));
                slot = self.get_current_slot();
            }
        }
        frame.ip.set(frame.ip.get().wrapping_add(1));
        // SAFETY: `entry` was compiled for this code block at this resumption point.
        let result = match slot.frame_entry().map(|entry| unsafe { entry(vm, frame) }) {
            None => run_frame(vm, frame),
            Some(Ok(value)) if value == ResumeInInterpreter::VALUE => run_frame(vm, frame),
            Some(Ok(value)) => {
                frame.pop(vm);
                Ok(value)
            }
            Some(Err(raised)) => run_with_exception(vm, raised),
        };
        self.complete_resume(vm, result)
    }

    /// Continues an entered generator with `resume_result`: the value that completes its `Delegate`, or an exception to
    /// raise at its suspension point.
    pub(crate) fn run_entered_with_result(&self, vm: &Vm, resume_result: PyResult) -> PyResult<SendResult> {
        let result = match resume_result {
            Ok(value) => {
                self.frame.registers()[usize::from(self.get_current_slot().a)].set(Some(value));
                self.frame.ip.set(self.frame.ip.get().wrapping_add(1));
                run_frame(vm, &self.frame)
            }
            Err(raised) => run_with_exception(vm, raised),
        };
        self.complete_resume(vm, result)
    }

    #[inline(always)]
    pub fn complete_resume(&self, vm: &Vm, result: PyResult) -> PyResult<SendResult> {
        match result {
            Ok(value) if self.state.get() == GeneratorState::Suspended => Ok(SendResult::Yielded(value)),
            result => {
                self.mark_finished();
                result.map(SendResult::Returned).map_err(|raised| self.convert_stop_iteration(vm, raised))
            }
        }
    }

    /// Marks an unlinked generator as finished, and clears its registers.
    pub fn mark_finished(&self) {
        self.state.set(GeneratorState::Finished);
        if let Some(object) = self.frame.get_existing_object() {
            object.copy_frame_to_heap();
            self.frame.set_object(None);
        }
        self.frame.registers().iter().for_each(|register| register.set(None));
        write_barrier(self.header());
    }

    /// Converts a StopIteration, or an async generator's StopAsyncIteration, that propagates out of the generator to
    /// RuntimeError (PEP 479). It would otherwise be indistinguishable from normal exhaustion.
    #[cold]
    pub fn convert_stop_iteration(&self, vm: &Vm, raised: Raised) -> Raised {
        let exception = vm.get_pending_exception(&raised);
        let is_async = self.frame.code_block.unit().has_flag(flags::ASYNC_GENERATOR);
        let exception_name = match exception.as_value() {
            value if value.has_class(exc::StopIteration::class()) => "StopIteration",
            value if is_async && value.has_class(exc::StopAsyncIteration::class()) => "StopAsyncIteration",
            _ => return raised,
        };
        let error = BaseException::new(
            exc::RuntimeError::class(),
            &[format!("{} raised {exception_name}", self.get_kind_name()).into_value()],
        );
        error.cause.set(error, Some(exception));
        error.context.set(error, Some(exception));
        error.suppress_context.set(true);
        vm.reraise(error)
    }
}

#[inline(always)]
fn swap_handled_exception(vm: &Vm, frame: &Frame, slot: Slot) {
    if slot.x != 0 {
        let saved = &frame.registers()[usize::from(slot.c)];
        saved.set(Some(vm.handled_exception.replace(saved.get().into_value())));
    }
}

/// Marks the generator that owns `frame` as suspended at `frame.ip`. The caller then pops the frame.
#[inline(always)]
pub fn suspend_generator(vm: &Vm, frame: &Frame) {
    let Some(generator) = frame.generator() else { return };
    generator.state.set(GeneratorState::Suspended);
    swap_handled_exception(vm, frame, generator.get_current_slot());
    if !generator.is_finalizable.get() && needs_closing(frame.code_block) {
        generator.register_finalizer();
    }
}

/// Returns whether a suspended generator of `code_block` has exception handlers that finalization could run.
#[inline]
pub fn needs_closing(code_block: Gc<CodeBlock>) -> bool {
    !code_block.unit().handlers.is_empty()
}

/// Sends `sent_value` to `iterator`, as one step of `yield from` or `await`.
#[inline]
pub fn send_to_iterator(vm: &Vm, iterator: Value, sent_value: Value) -> PyResult<SendResult> {
    match iterator.downcast::<Generator>() {
        Some(generator) => generator.resume(vm, sent_value),
        None if let Some(awaitable) = iterator.downcast::<AsyncGeneratorAwaitable>() => {
            awaitable.resume_awaitable(vm, sent_value)
        }
        None => convert_to_send_result(vm, vm.send(iterator, sent_value)),
    }
}

/// Converts the `result` of an iterator's `send`, `throw` or `__next__`, mapping StopIteration to `Returned`.
pub fn convert_to_send_result(vm: &Vm, result: PyResult) -> PyResult<SendResult> {
    match result {
        Err(raised) if vm.get_pending_exception(&raised).as_value().has_class(exc::StopIteration::class()) => {
            Ok(SendResult::Returned(
                attributes::get_slot(vm.catch(raised).as_value(), exc::StopIteration::VALUE).into_value(),
            ))
        }
        result => result.map(SendResult::Yielded),
    }
}

impl SendResult {
    /// Converts to the result of the Python `send` method, which raises StopIteration for `Returned`.
    pub fn into_result(self, vm: &Vm) -> PyResult {
        match self {
            SendResult::Yielded(value) => Ok(value),
            SendResult::Returned(value) => {
                let stop_iteration = BaseException::new(exc::StopIteration::class(), value.to_option().as_slice());
                attributes::set_slot(stop_iteration.as_value(), exc::StopIteration::VALUE, Some(value));
                // As in CPython, a StopIteration with a value has no `__context__`.
                Err(if value.is_none() { vm.raise(stop_iteration) } else { vm.reraise(stop_iteration) })
            }
        }
    }
}

pub fn get_yield_from_iterator(vm: &Vm, code_block: Gc<CodeBlock>, iterable: Value) -> PyResult {
    match iterable.downcast::<Generator>().filter(|_| !iterable.class().is::<AsyncGenerator>()) {
        Some(generator)
            if generator.is_coroutine()
                && !code_block.unit().has_flag(flags::COROUTINE | flags::ITERABLE_COROUTINE) =>
        {
            Err(vm.type_error("cannot 'yield from' a coroutine object in a non-coroutine generator"))
        }
        Some(_) => Ok(iterable),
        None => vm.iter(iterable),
    }
}

#[py_methods]
impl Generator {
    #[py(intrinsic = IterSelf)]
    fn __iter__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if self.as_value().shape_id() != gantry_runtime::Kind::Generator.shape() {
            return Err(vm.type_error(format!("'{}' object is not an iterator", self.as_value().type_name())));
        }
        match self.resume(vm, Value::NONE)? {
            SendResult::Returned(value) if value.is_none() => Ok(None),
            send_result => send_result.into_result(vm).map(Some),
        }
    }

    /// Resumes the generator with a value, and returns the next value that it yields.
    #[py(intrinsic = GeneratorSend, signature = (object, /))]
    fn send(&self, vm: &Vm, value: Value) -> PyResult {
        self.resume(vm, value)?.into_result(vm)
    }
}

#[py_methods]
impl Coroutine {
    /// Resumes the coroutine with a value, and returns the next value that it yields.
    #[py(signature = (object, /))]
    fn send(this: Gc<Generator>, vm: &Vm, value: Value) -> PyResult {
        this.resume(vm, value)?.into_result(vm)
    }
}
