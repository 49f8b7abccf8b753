//! `sys.monitoring`.

use super::instrumentation::update_instrumentation;
use super::{Event, get_line, get_offset};
use crate::objects::wordcode::Anchor;
use crate::{Code, Frame};
use gantry_compiler::Pc;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::types::namespace::SimpleNamespace;
use rustc_hash::FxHashMap;

pub const PROFILER_ID: i32 = 2;
const TOOL_COUNT: usize = 6;
/// Indexed by event bit.
#[rustfmt::skip]
const EVENT_NAMES: &[&str] = &[
    "PY_START", "PY_RESUME", "PY_RETURN", "PY_YIELD", "CALL", "LINE", "INSTRUCTION", "JUMP", "BRANCH_LEFT",
    "BRANCH_RIGHT", "STOP_ITERATION", "RAISE", "EXCEPTION_HANDLED", "PY_UNWIND", "PY_THROW", "RERAISE", "C_RETURN",
    "C_RAISE", "BRANCH",
];
/// The events tied to an instruction, which can be enabled per code object or disabled at one instruction.
const LOCAL_EVENT_MASK: u32 = Event::Raise.bit() - 1;
/// These events are enabled and disabled together with `CALL`.
const NATIVE_EXIT_MASK: u32 = Event::NativeReturn.bit() | Event::NativeRaise.bit();
/// `BRANCH`, an alias for both `BRANCH_LEFT` and `BRANCH_RIGHT`.
const LEGACY_BRANCH_BIT: u32 = 1 << (EVENT_NAMES.len() - 1);
const BRANCH_MASK: u32 = Event::BranchLeft.bit() | Event::BranchRight.bit();

/// Receives the listener object, the event, its code, and the callback's arguments after the offset.
pub type NativeCallback = fn(&Vm, Value, Event, Gc<Code>, &[Value]);

/// A tool whose listener is a Rust function. Its `Tool` has only a name.
#[derive(Clone, Copy)]
struct NativeTool {
    id: i32,
    events: u32,
    callback: NativeCallback,
}

struct Tool {
    name: Root<Gc<Str>>,
    callbacks: [Root<Value>; EVENT_NAMES.len()],
    events: Global<Cell<u32>>,
    /// The number of code objects with local events for this tool.
    code_count: Global<Cell<usize>>,
    /// Incremented when the tool is cleared, which invalidates its entries in every `LocalEvents`.
    generation: Global<Cell<u32>>,
}

static TOOLS: [Tool; TOOL_COUNT] = [const {
    Tool {
        name: Root::new(),
        callbacks: [const { Root::new() }; EVENT_NAMES.len()],
        events: Global::new(Cell::new(0)),
        code_count: Global::new(Cell::new(0)),
        generation: Global::new(Cell::new(0)),
    }
}; TOOL_COUNT];
static NATIVE_TOOL: Global<Cell<Option<NativeTool>>> = Global::new(Cell::new(None));
static NATIVE_LISTENER: Root<Value> = Root::new();
static RESTART_COUNT: Global<Cell<u32>> = Global::new(Cell::new(0));
static SENTINELS: [Root<Value>; 2] = [const { Root::new() }; 2];

/// The monitoring state of one code object.
#[derive(Default)]
pub(crate) struct LocalEvents {
    /// The generation and event mask of each tool.
    events: [(u32, u32); TOOL_COUNT],
    /// Maps a tool id, event, instruction and line to the value of `RESTART_COUNT` when the tool disabled it there.
    disabled: FxHashMap<(usize, Event, Option<Pc>, u32), u32>,
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "sys.monitoring",
    doc: "",
    functions: &[MonitoringFunctions::MEMBERS],
    classes: &[],
    init: |_, module| {
        let events = SimpleNamespace::new(&[("NO_EVENTS", Value::int(0))]);
        EVENT_NAMES.iter().enumerate().for_each(|(bit, name)| events.set_attribute(Name::new(name), 1 << bit));
        module.add("events", events);
        for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", PROFILER_ID), ("OPTIMIZER_ID", 5)] {
            module.add(name, id);
        }
        module.add("DISABLE", get_disable_sentinel());
        module.add("MISSING", get_missing_sentinel());
        Ok(())
    },
};

fn get_sentinel(index: usize) -> Value {
    SENTINELS[index].get_or_init(|| Object::with_shape(Object::class().instance_shape()))
}

fn get_disable_sentinel() -> Value {
    get_sentinel(0)
}

pub(super) fn get_missing_sentinel() -> Value {
    get_sentinel(1)
}

fn get_local_event_mask(code: Gc<Code>, id: usize) -> u32 {
    let entry = code.local_events.borrow().as_ref().map(|local| local.events[id]);
    entry.filter(|&(generation, _)| generation == TOOLS[id].generation.get()).map_or(0, |(_, events)| events)
}

pub(super) fn has_active_tools() -> bool {
    NATIVE_TOOL.get().is_some() || TOOLS.iter().any(|tool| tool.events.get() != 0 || tool.code_count.get() != 0)
}

/// Returns the mask of the global and local events that tool `id` has enabled for `code`.
#[inline]
fn get_tool_event_mask(code: Gc<Code>, id: usize) -> u32 {
    TOOLS[id].events.get() | if TOOLS[id].code_count.get() == 0 { 0 } else { get_local_event_mask(code, id) }
}

pub(super) fn get_event_mask(code: Gc<Code>) -> u32 {
    (0..TOOL_COUNT).fold(0, |mask, id| mask | get_tool_event_mask(code, id))
}

pub(super) fn get_native_event_mask() -> u32 {
    NATIVE_TOOL.get().map_or(0, |tool| tool.events)
}

#[inline]
pub(super) fn invoke_native_callback(vm: &Vm, frame: &Frame, event: Event, event_args: &[Value]) {
    if let Some((tool, listener)) = NATIVE_TOOL.get().zip(NATIVE_LISTENER.get())
        && tool.events & event.get_controlling_event().bit() != 0
    {
        (tool.callback)(vm, listener, event, frame.code_block.code, event_args);
    }
}

pub(super) fn invoke_callbacks(
    vm: &Vm,
    frame: &Frame,
    event: Event,
    anchor: Anchor,
    event_args: &[Value],
) -> PyResult<()> {
    let (code, bit) = (frame.code_block.code, event.get_controlling_event().bit());
    for (id, tool) in TOOLS.iter().enumerate().rev().filter(|&(id, _)| get_tool_event_mask(code, id) & bit != 0) {
        if let Some(callback) = tool.callbacks[event as usize].get() {
            invoke_callback(vm, frame, (id, callback), event, anchor, event_args)?;
        }
    }
    Ok(())
}

/// Calls `callback`, unless tool `id` has disabled `event` at the instruction of `frame`.
fn invoke_callback(
    vm: &Vm,
    frame: &Frame,
    (id, callback): (usize, Value),
    event: Event,
    anchor: Anchor,
    event_args: &[Value],
) -> PyResult<()> {
    let (code, line) = (frame.code_block.code, get_line(frame));
    let key = (id, event.get_controlling_event(), frame.get_started_pc(), line);
    if code.local_events.borrow().as_ref().is_some_and(|local| local.disabled.get(&key) == Some(&RESTART_COUNT.get())) {
        return Ok(());
    }
    let line_or_offset = if event == Event::Line { line } else { get_offset(frame, anchor) };
    let mut args = ValueVec::with_first(code.as_value(), &[line_or_offset.into_value()]);
    args.extend_from_slice(event_args);
    if vm.call(callback, &args)? != get_disable_sentinel() {
        return Ok(());
    }
    if event.bit() & LOCAL_EVENT_MASK == 0 {
        TOOLS[id].callbacks[event as usize].set(None);
        return Err(vm.value_error(format!("Cannot disable {} events. Callback removed.", EVENT_NAMES[event as usize])));
    }
    code.local_events.borrow_mut().get_or_insert_default().disabled.insert(key, RESTART_COUNT.get());
    Ok(())
}

/// Reserves tool `id` as `name`, and sends `events` to `callback` with `listener`, without a Python-level call.
/// There can be one such tool at a time.
pub fn start_native_tool(
    vm: &Vm,
    id: i32,
    name: &str,
    events: &[Event],
    listener: Value,
    callback: NativeCallback,
) -> PyResult<()> {
    MonitoringFunctions::use_tool_id(vm, id, Str::new(name))?;
    NATIVE_TOOL.set(Some(NativeTool { id, events: Event::mask(events), callback }));
    NATIVE_LISTENER.set(Some(listener));
    update_instrumentation(vm);
    Ok(())
}

pub fn stop_native_tool(vm: &Vm, id: i32) -> PyResult<()> {
    MonitoringFunctions::free_tool_id(vm, id)
}

fn lookup_tool(vm: &Vm, id: i32) -> PyResult<&'static Tool> {
    TOOLS.get(id as usize).ok_or_else(|| vm.value_error(format!("invalid tool {id} (must be between 0 and 5)")))
}

fn expand_branches(events: u32) -> u32 {
    if events & LEGACY_BRANCH_BIT != 0 { events & !LEGACY_BRANCH_BIT | BRANCH_MASK } else { events }
}

/// Validates the event mask `events` for tool `id`, and returns it without the bits that `CALL` implies.
fn validate_events(vm: &Vm, id: i32, events: i32, allowed_mask: u32, kind: &str) -> PyResult<u32> {
    let (is_in_use, bits) = (lookup_tool(vm, id)?.name.get().is_some(), expand_branches(events as u32));
    let call_event_mask = NATIVE_EXIT_MASK | Event::Call.bit();
    Err(vm.value_error(if bits & !(allowed_mask | NATIVE_EXIT_MASK) != 0 {
        format!("invalid {kind} set {events:#x}")
    } else if bits & NATIVE_EXIT_MASK != 0 && bits & call_event_mask != call_event_mask {
        "cannot set C_RETURN or C_RAISE events independently".into()
    } else if !is_in_use {
        format!("tool {id} is not in use")
    } else {
        return Ok(bits & !NATIVE_EXIT_MASK);
    }))
}

struct MonitoringFunctions;

#[py_functions]
impl MonitoringFunctions {
    /// Reserves a tool identifier under the given name. Raises ValueError if it is already in use.
    fn use_tool_id(vm: &Vm, id: i32, name: Gc<Str>) -> PyResult<()> {
        if lookup_tool(vm, id)?.name.get().is_some() {
            return Err(vm.value_error(format!("tool {id} is already in use")));
        }
        lookup_tool(vm, id).map(|tool| tool.name.set(Some(name)))
    }

    /// Clears a tool and releases its identifier.
    fn free_tool_id(vm: &Vm, id: i32) -> PyResult<()> {
        lookup_tool(vm, id)?.name.set(None);
        Self::clear_tool_id(vm, id)
    }

    /// Removes all of a tool's events and callbacks.
    fn clear_tool_id(vm: &Vm, id: i32) -> PyResult<()> {
        let tool = lookup_tool(vm, id)?;
        tool.callbacks.iter().for_each(|callback| callback.set(None));
        if NATIVE_TOOL.get().is_some_and(|native_tool| native_tool.id == id) {
            NATIVE_TOOL.set(None);
            NATIVE_LISTENER.set(None);
        }
        tool.events.set(0);
        tool.code_count.set(0);
        tool.generation.set(tool.generation.get() + 1);
        update_instrumentation(vm);
        Ok(())
    }

    /// Returns the name registered for a tool identifier, or None.
    fn get_tool(vm: &Vm, id: i32) -> PyResult<Option<Gc<Str>>> {
        lookup_tool(vm, id).map(|tool| tool.name.get())
    }

    /// Returns a tool's global event mask.
    fn get_events(vm: &Vm, id: i32) -> PyResult<u32> {
        lookup_tool(vm, id).map(|tool| tool.events.get())
    }

    /// Sets a tool's global event mask, which applies to all code.
    fn set_events(vm: &Vm, id: i32, events: i32) -> PyResult<()> {
        lookup_tool(vm, id)?.events.set(validate_events(vm, id, events, LEGACY_BRANCH_BIT - 1, "event")?);
        update_instrumentation(vm);
        Ok(())
    }

    /// Returns a tool's local event mask for a code object.
    fn get_local_events(vm: &Vm, id: i32, code: Gc<Code>) -> PyResult<u32> {
        lookup_tool(vm, id).map(|_| get_local_event_mask(code, id as usize))
    }

    /// Sets a tool's local event mask for a code object, which adds to its global event mask.
    fn set_local_events(vm: &Vm, id: i32, code: Gc<Code>, events: i32) -> PyResult<()> {
        let (events, tool) = (validate_events(vm, id, events, LOCAL_EVENT_MASK, "local event")?, lookup_tool(vm, id)?);
        tool.code_count.set(
            tool.code_count.get() + usize::from(events != 0)
                - usize::from(get_local_event_mask(code, id as usize) != 0),
        );
        code.local_events.borrow_mut().get_or_insert_default().events[id as usize] = (tool.generation.get(), events);
        update_instrumentation(vm);
        Ok(())
    }

    /// Sets a tool's callback for one event, and returns the previous callback.
    fn register_callback(vm: &Vm, id: i32, event: i32, callback: Value) -> PyResult<Option<Value>> {
        let callbacks = &lookup_tool(vm, id)?.callbacks;
        if event.count_ones() != 1 {
            return Err(vm.value_error("The callback can only be set for one event at a time"));
        }
        let callback_slot = callbacks
            .get(event.trailing_zeros() as usize)
            .ok_or_else(|| vm.value_error(format!("invalid event {event}")))?;
        vm.audit("sys.monitoring.register_callback", || [callback])?;
        let (previous, affected_mask) = (callback_slot.get(), event as u32 | expand_branches(event as u32));
        let slots = callbacks.iter().enumerate().filter(|(bit, _)| affected_mask >> bit & 1 == 1);
        slots.for_each(|(_, slot)| slot.set(callback.to_option()));
        Ok(previous)
    }

    /// Returns a dict from each event name to a bit mask of the tools that have enabled that event globally.
    fn _all_events() -> Gc<Dict> {
        let listeners = Dict::new();
        for (bit, name) in EVENT_NAMES.iter().enumerate() {
            if let tools @ 1.. = (0..TOOL_COUNT).map(|id| (TOOLS[id].events.get() >> bit & 1) << id).sum::<u32>() {
                listeners.set_name(Name::new(name), tools.into_value());
            }
        }
        listeners
    }

    /// Re-enables all events that callbacks have disabled by returning `DISABLE`.
    fn restart_events() {
        RESTART_COUNT.set(RESTART_COUNT.get() + 1);
    }
}
