//! Events for debuggers, profilers and coverage tools: `sys.settrace`, `sys.setprofile` and `sys.monitoring`.
//!
//! While any listener is registered, compiled code is discarded, and each frame starts and resumes in `step`. It returns
//! there at each slot that `instrumentation` has replaced with `Op::Traced`. A profiler needs only the calls and
//! returns, so the other instructions keep their specialized handlers. Line and branch events need every instruction.

pub mod hooks;
pub mod instrumentation;
mod jump;
pub mod monitoring;
pub(crate) mod step;

use crate::Frame;
use crate::objects::frame_object::FrameObject;
use crate::objects::wordcode::{Anchor, NO_LINE};
use gantry_compiler::Instr;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use hooks::ThreadHooks;
use instrumentation::STEP_EVENTS;

static IS_ENABLED: Global<Cell<bool>> = Global::new(Cell::new(false));

/// A tracing event. The variants are in the order of the bits in `sys.monitoring.events`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    Start,
    Resume,
    Return,
    Yield,
    Call,
    Line,
    Instruction,
    Jump,
    BranchLeft,
    BranchRight,
    StopIteration,
    Raise,
    Handled,
    Unwind,
    Throw,
    Reraise,
    NativeReturn,
    NativeRaise,
}

impl Event {
    const fn bit(self) -> u32 {
        1 << self as u32
    }

    const fn mask(events: &[Event]) -> u32 {
        match events {
            [] => 0,
            [first, rest @ ..] => first.bit() | Event::mask(rest),
        }
    }

    /// Returns the event that enables and disables this one.
    #[inline]
    fn get_controlling_event(self) -> Event {
        if matches!(self, Event::NativeReturn | Event::NativeRaise) { Event::Call } else { self }
    }

    #[inline]
    fn get_default_anchor(self) -> Anchor {
        match self {
            Event::Line | Event::Instruction => Anchor::Start,
            Event::Resume | Event::Throw => Anchor::Resume,
            Event::Yield => Anchor::Yield,
            Event::StopIteration => Anchor::Result,
            _ => Anchor::Operation,
        }
    }
}

/// The event that a listener is handling.
#[derive(Clone, Copy)]
struct CurrentEvent {
    frame_address: usize,
    event: Event,
    anchor: Anchor,
}

/// Returns the line of `frame`. That of a synthetic instruction depends on the path, which only stepping records.
fn get_line(frame: &Frame) -> u32 {
    let position = frame.code_block.code.get_position(frame.get_started_pc());
    let object = frame.get_existing_object().filter(|_| position.is_synthetic());
    object.and_then(|object| object.traced_line.get()).unwrap_or(position.line)
}

fn get_offset(frame: &Frame, anchor: Anchor) -> u32 {
    frame.code_block.code.get_offset(frame.get_started_pc(), get_line(frame), anchor)
}

fn find_current_event(vm: &Vm, frame: &Frame) -> Option<CurrentEvent> {
    let current_event = is_enabled().then(|| ThreadHooks::get_or_create(vm).current_event.get())?;
    current_event.filter(|current_event| current_event.frame_address == frame.address())
}

impl FrameObject {
    pub fn get_current_offset(&self, vm: &Vm) -> u32 {
        let frame = self.get_frame_at_position(vm);
        let is_suspended = !self.is_running() && !self.is_finished();
        let anchor = find_current_event(vm, frame).map(|current_event| current_event.anchor);
        get_offset(frame, anchor.unwrap_or(if is_suspended { Anchor::Resume } else { Anchor::Operation }))
    }

    pub fn get_current_line(&self, vm: &Vm) -> Option<u32> {
        let frame = self.get_frame_at_position(vm);
        // A module's entry point, and all of an empty module, are on line 0.
        let is_synthetic = frame.code_block.code.get_position(frame.get_started_pc()).is_synthetic();
        Some(get_line(frame)).filter(|&line| line != NO_LINE || !is_synthetic)
    }

    /// Moves the frame to `line`. Raises ValueError unless a listener is handling an event that allows it.
    pub(crate) fn jump_to_line(&self, vm: &Vm, line: i32) -> PyResult<()> {
        let frame = self.get_frame(vm);
        let current_event = ThreadHooks::get_or_create(vm).current_event.get();
        let current_event = current_event.filter(|current_event| current_event.frame_address == frame.address());
        Err(vm.value_error(match current_event.map(|current_event| current_event.event) {
            Some(Event::Line | Event::Jump | Event::BranchLeft | Event::BranchRight | Event::Yield) => {
                return jump::jump_to_line(vm, frame, line).map(|()| self.traced_line.set(Some(get_line(frame))));
            }
            Some(Event::Start) => "can't jump from the 'call' trace event of a new frame",
            Some(Event::Call | Event::NativeReturn) => "can't jump during a call",
            Some(_) => "can only jump from a 'line' trace event",
            None => "f_lineno can only be set in a trace function",
        }))
    }
}

#[inline(always)]
pub fn is_enabled() -> bool {
    IS_ENABLED.get()
}

/// Returns whether a listener would observe it if `frame` repeated a call.
pub(crate) fn reports_calls(frame: &Frame) -> bool {
    instrumentation::get_events(frame.code_block) & Event::Call.bit() != 0
}

/// Sends the events of one frame to the listeners.
#[derive(Clone, Copy)]
struct Emitter<'a> {
    vm: &'a Vm,
    frame: &'static Frame,
    hooks: Gc<ThreadHooks>,
}

impl<'a> Emitter<'a> {
    #[inline]
    fn new(vm: &'a Vm, frame: &'static Frame) -> Self {
        Emitter { vm, frame, hooks: ThreadHooks::get_or_create(vm) }
    }

    /// Returns whether any of the events in `mask` may have a listener. A listener's own code has none.
    #[inline]
    fn has_listener(self, mask: u32) -> bool {
        !self.hooks.is_in_callback.get() && instrumentation::get_events(self.frame.code_block) & mask != 0
    }

    /// `event_args` are the monitoring callback's arguments after the code and the offset.
    #[inline]
    fn emit(self, event: Event, event_args: &[Value]) -> PyResult<()> {
        self.emit_at(event, event.get_default_anchor(), event_args)
    }

    #[inline]
    fn emit_at(self, event: Event, anchor: Anchor, event_args: &[Value]) -> PyResult<()> {
        let bit = event.get_controlling_event().bit();
        if !self.has_listener(bit) {
            return Ok(());
        }
        self.hooks.is_in_callback.set(true);
        let result = if self.has_python_listener(bit) {
            self.invoke_python_listeners(event, anchor, event_args)
        } else {
            Ok(())
        };
        if result.is_ok() {
            monitoring::invoke_native_callback(self.vm, self.frame, event, event_args);
        }
        self.hooks.is_in_callback.set(false);
        result
    }

    /// Must follow a call to `has_listener`.
    #[inline]
    fn has_python_listener(self, mask: u32) -> bool {
        instrumentation::get_python_events(self.frame.code_block) & mask != 0
    }

    #[inline(never)]
    fn invoke_python_listeners(self, event: Event, anchor: Anchor, event_args: &[Value]) -> PyResult<()> {
        let Emitter { vm, frame, hooks } = self;
        let outer_event =
            hooks.current_event.replace(Some(CurrentEvent { frame_address: frame.address(), event, anchor }));
        let result =
            hooks.invoke_hooks(vm, frame, event, event_args).and_then(
                |()| match instrumentation::has_monitoring_tools() {
                    true => monitoring::invoke_callbacks(vm, frame, event, anchor, event_args),
                    false => Ok(()),
                },
            );
        hooks.current_event.set(outer_event);
        result
    }

    /// Emits `event` for `exception`. Returns `exception`, or the exception that a listener raised instead.
    fn emit_exception(self, event: Event, exception: Gc<BaseException>) -> Gc<BaseException> {
        self.emit(event, &[exception.as_value()]).map_or_else(|raised| self.vm.catch(raised), |()| exception)
    }

    fn create_stop_iteration(self, value: Value) -> PyResult {
        self.vm.call(exc::StopIteration::class().as_value(), value.to_option().as_slice())
    }

    /// Records the line at which a generator resumes, which needs no line event.
    fn record_resumption_line(self) {
        if self.has_listener(STEP_EVENTS) {
            let line = self.frame.get_started_pc().map(|_| get_line(self.frame));
            self.frame.get_or_create_object().traced_line.set(line);
        }
    }

    fn is_at_delegate(self) -> bool {
        let instructions = &self.frame.code_block.unit().instructions;
        self.frame.get_started_pc().is_some_and(|pc| matches!(instructions[pc as usize], Instr::Delegate { .. }))
    }
}

/// Emits the event for a generator that has been entered, and is still at its suspension point.
pub(crate) fn on_resume(vm: &Vm, frame: &'static Frame) -> PyResult<()> {
    let emitter = Emitter::new(vm, frame);
    emitter.record_resumption_line();
    emitter.emit(if frame.get_started_pc().is_some() { Event::Resume } else { Event::Start }, &[])
}

/// Emits the events for a generator that `throw` has entered. `result` is the exception to raise in it, or the value
/// that its delegate returned. Returns `result`, or the exception that a listener raised instead.
#[cold]
pub(crate) fn on_throw(vm: &Vm, frame: &'static Frame, result: PyResult) -> PyResult {
    let emitter = Emitter::new(vm, frame);
    // CPython reports the line of a `Delegate` again, for its `CLEANUP_THROW`.
    if !emitter.is_at_delegate() {
        emitter.record_resumption_line();
    }
    let value = result.map_err(|raised| vm.reraise(emitter.emit_exception(Event::Throw, vm.catch(raised))))?;
    let stop_iteration = emitter.create_stop_iteration(value)?;
    [Event::Throw, Event::Raise].into_iter().try_for_each(|event| emitter.emit(event, &[stop_iteration]))?;
    Ok(value)
}

/// Emits the events for `exception` reaching `frame`, and returns the exception to propagate.
#[cold]
pub(crate) fn on_exception(
    vm: &Vm,
    frame: &'static Frame,
    mut exception: Gc<BaseException>,
    is_reraise: bool,
    is_caught: bool,
) -> Gc<BaseException> {
    let emitter = Emitter::new(vm, frame);
    exception = emitter.emit_exception(if is_reraise { Event::Reraise } else { Event::Raise }, exception);
    if emitter.has_listener(STEP_EVENTS)
        && emitter.is_at_delegate()
        && frame.get_or_create_object().traced_line.get().is_none()
    {
        emitter.record_resumption_line();
        exception = emitter.emit(Event::Line, &[]).map_or_else(|raised| vm.catch(raised), |()| exception);
    }
    emitter.emit_exception(if is_caught { Event::Handled } else { Event::Unwind }, exception)
}
