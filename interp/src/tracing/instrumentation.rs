//! Selects the events that each code block must report, and routes the instructions that cause them to `step`.

use super::hooks::ThreadHooks;
use super::{Event, IS_ENABLED, monitoring};
use crate::feedback::tier;
use crate::interpreter::quicken;
use crate::interpreter::slot::{Op, Slot};
use crate::{CodeBlock, Frame, frame};
use gantry_compiler::{Instr, Pc};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;

/// The events that need every instruction to be single-stepped.
pub(super) const STEP_EVENTS: u32 = RETURN_LINE_BIT
    | Event::mask(&[Event::Line, Event::Instruction, Event::Jump, Event::BranchLeft, Event::BranchRight]);
/// Not an event: it requests the line of an implicit `return`, which depends on the path to it.
const RETURN_LINE_BIT: u32 = 1 << 30;
/// Not an event: it requests that `Frame::ip` be up to date at each allocation.
const ALLOCATION_BIT: u32 = 1 << 31;

/// Incremented whenever the set of listeners changes.
static VERSION: Global<Cell<u32>> = Global::new(Cell::new(0));
/// The last `VERSION` at which there was no listener.
static LAST_DISABLED_VERSION: Global<Cell<u32>> = Global::new(Cell::new(0));
/// The events that apply to all code, apart from those of `sys.monitoring`.
static SHARED_EVENTS: Global<Cell<u32>> = Global::new(Cell::new(0));
static HAS_MONITORING_TOOLS: Global<Cell<bool>> = Global::new(Cell::new(false));
static TRACES_ALLOCATIONS: Global<Cell<bool>> = Global::new(Cell::new(false));

/// The event mask for which a code block's slots were instrumented at a `VERSION`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Instrumentation {
    version: u32,
    events: u32,
    /// The subset of `events` for which a listener is a Python callable.
    python_events: u32,
}

/// Returns the mask of the events that any listener requires from `code_block`, whose slots it instruments for them.
#[inline]
pub(super) fn get_events(code_block: Gc<CodeBlock>) -> u32 {
    let instrumentation = code_block.instrumentation.get();
    if instrumentation.version == VERSION.get() { instrumentation.events } else { instrument_code_block(code_block) }
}

#[inline]
pub(super) fn has_monitoring_tools() -> bool {
    HAS_MONITORING_TOOLS.get()
}

/// Returns the subset of the last result of `get_events` for which a listener is a Python callable.
#[inline]
pub(super) fn get_python_events(code_block: Gc<CodeBlock>) -> u32 {
    code_block.instrumentation.get().python_events
}

#[inline]
fn needs_instrumentation(instruction: &Instr, events: u32) -> bool {
    use Instr::*;
    let instruction_events = match instruction {
        // The dispatch loop checks for tracing at a suspension. A back edge leads to an instrumented header.
        Loop { .. } | Yield { .. } | Delegate { .. } => return false,
        Call { .. } | CallMethod { .. } | CallStar { .. } => Event::Call.bit() | ALLOCATION_BIT,
        Return { .. } => Event::Return.bit(),
        ForNext { .. } => Event::Raise.bit(),
        BuildTuple { .. } | BuildList { .. } | BuildSlice { .. } | ListAppend { .. } => ALLOCATION_BIT,
        _ => 0,
    };
    events & (instruction_events | STEP_EVENTS) != 0
}

/// Each slot keeps its operands, which a call in progress still needs.
#[cold]
fn instrument_code_block(code_block: Gc<CodeBlock>) -> u32 {
    let code = code_block.code;
    let python_events = SHARED_EVENTS.get() | monitoring::get_event_mask(code);
    let mut events = python_events | monitoring::get_native_event_mask();
    let observes_return_line = python_events & (Event::Return.bit() | STEP_EVENTS) == Event::Return.bit();
    if observes_return_line && code.get_wordcode().has_shared_return(code.unit()) {
        events |= RETURN_LINE_BIT;
    }
    let previous =
        code_block.instrumentation.replace(Instrumentation { version: VERSION.get(), events, python_events });
    // The JIT may have reset slots if tracing was disabled in between, so an equal mask is not enough to skip this.
    if events & !previous.events != 0 || previous.version <= LAST_DISABLED_VERSION.get() {
        for (pc, instruction) in (0..).zip(&code_block.unit().instructions) {
            if needs_instrumentation(instruction, events) {
                code_block.get_slot(pc).update(|slot| Slot { op: Op::Traced, ..slot });
            }
        }
    }
    events
}

/// Restores the `Op::Traced` slot at `pc`, unless a listener still needs it.
#[inline]
pub(super) fn restore_slot_if_unneeded(code_block: Gc<CodeBlock>, pc: Pc) {
    if !needs_instrumentation(&code_block.unit().instructions[pc as usize], get_events(code_block)) {
        let initial_slot = quicken::create_initial_slot(code_block, pc);
        let keeps_destination = initial_slot.op == Op::Generic;
        let slot = code_block.get_slot(pc as isize);
        slot.set(if keeps_destination { Slot { a: slot.get().a, ..initial_slot } } else { initial_slot });
    }
}

/// Sets whether each frame's `ip` must be up to date at every allocation, as `tracemalloc` requires.
pub fn set_allocation_tracing(vm: &Vm, is_enabled: bool) {
    TRACES_ALLOCATIONS.set(is_enabled);
    update_instrumentation(vm);
}

/// Makes each call and resumption on `thread` take the slow path, which leads to `step`, while tracing is enabled.
pub(super) fn update_call_path(thread: &Vm) {
    thread.fast_call_limit.set(if IS_ENABLED.get() { 0 } else { thread.value_stack_limit.get() });
}

/// Enables or disables tracing, and instruments the running frames. Must be called after the set of listeners changes.
pub(super) fn update_instrumentation(vm: &Vm) {
    let mut shared_events = if TRACES_ALLOCATIONS.get() { ALLOCATION_BIT } else { 0 };
    Vm::for_each_thread(|thread| shared_events |= ThreadHooks::get_or_create(thread).get_event_mask());
    SHARED_EVENTS.set(shared_events);
    VERSION.set(VERSION.get() + 1);
    HAS_MONITORING_TOOLS.set(monitoring::has_active_tools());
    let was_enabled = IS_ENABLED.replace(shared_events != 0 || has_monitoring_tools());
    Vm::for_each_thread(update_call_path);
    if !IS_ENABLED.get() {
        return LAST_DISABLED_VERSION.set(VERSION.get());
    }
    Vm::for_each_thread(|thread| iter_materialized_frames(thread).for_each(drop));
    if !was_enabled {
        tier::get_jit_compiler().inspect(|compiler| compiler.discard_all_code(vm));
    }
    Vm::for_each_thread(refresh_frames);
    gantry_runtime::Fiber::invalidate_suspended_frames();
}

/// Materializes the frames of `thread`, and instruments them for the current listeners.
pub fn refresh_frames(thread: &Vm) {
    let is_stepped = |frame: &&Frame| IS_ENABLED.get() && get_events(frame.code_block) & STEP_EVENTS != 0;
    for frame in iter_materialized_frames(thread).filter(is_stepped) {
        let line = frame.get_started_pc().map(|_| super::get_line(frame));
        frame.get_or_create_object().traced_line.update(|traced_line| traced_line.or(line));
    }
}

/// Iterates over the frames of `thread`, materializing compiled activations as it reaches them.
fn iter_materialized_frames(thread: &Vm) -> impl Iterator<Item = &'static Frame> {
    std::iter::successors(frame::get_frame(thread, 0), move |frame| frame.materialize_caller(thread))
}
