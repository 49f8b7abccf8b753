//! Each thread's trace and profile functions.

use super::instrumentation::update_instrumentation;
use super::{CurrentEvent, Event, get_line, monitoring};
use crate::Frame;
use gantry_compiler::Instr;
use gantry_runtime::native::{MethodDescriptor, NativeFunction};
use gantry_runtime::prelude::*;

const FRAME_EVENTS: u32 =
    Event::mask(&[Event::Start, Event::Resume, Event::Throw, Event::Return, Event::Yield, Event::Unwind]);
const TRACE_EVENTS: u32 =
    FRAME_EVENTS | Event::mask(&[Event::Line, Event::Instruction, Event::Jump, Event::Raise, Event::StopIteration]);
const PROFILE_EVENTS: u32 = FRAME_EVENTS | Event::Call.bit();

#[heap_object]
#[derive(Default)]
pub(super) struct ThreadHooks {
    header: Header,
    trace_function: Field<Option<Value>>,
    profile_function: Field<Option<Value>>,
    /// Whether a listener is running. Its own code emits no events.
    pub is_in_callback: Cell<bool>,
    #[untraced]
    pub current_event: Cell<Option<CurrentEvent>>,
}

impl ThreadHooks {
    #[inline]
    pub fn get_or_create(thread: &Vm) -> Gc<ThreadHooks> {
        thread.tracing_state.get().and_then(Value::downcast).unwrap_or_else(|| {
            std::hint::cold_path();
            let hooks = ThreadHooks::default().alloc();
            thread.tracing_state.set(Some(hooks.as_value()));
            hooks
        })
    }

    pub fn get_event_mask(&self) -> u32 {
        self.trace_function.get().map_or(0, |_| TRACE_EVENTS)
            | self.profile_function.get().map_or(0, |_| PROFILE_EVENTS)
    }

    /// Calls the trace and profile functions for `event`. A function that raises is uninstalled.
    pub fn invoke_hooks(&self, vm: &Vm, frame: &'static Frame, event: Event, event_args: &[Value]) -> PyResult<()> {
        let remove_hook = |hook: &Field<Option<Value>>| {
            hook.take();
            update_instrumentation(vm);
        };
        if let Some(global_trace) = self.trace_function.get() {
            call_trace_function(vm, global_trace, frame, event, event_args)
                .inspect_err(|_| remove_hook(&self.trace_function))?;
        }
        if let Some(function) = self.profile_function.get() {
            call_profile_function(vm, function, frame, event, event_args)
                .inspect_err(|_| remove_hook(&self.profile_function))?;
        }
        Ok(())
    }
}

/// Returns the name and argument of `event` if it is reported to both trace and profile functions.
fn convert_call_or_return_event(event: Event, event_args: &[Value]) -> Option<(Name, Value)> {
    match event {
        Event::Start | Event::Resume | Event::Throw => Some((name!("call"), Value::NONE)),
        Event::Return | Event::Yield => Some((name!("return"), event_args[0])),
        Event::Unwind => Some((name!("return"), Value::NONE)),
        _ => None,
    }
}

fn is_same_line_back_edge(frame: &Frame) -> bool {
    let (unit, pc) = (frame.code_block.unit(), frame.pc() as usize);
    matches!(unit.instructions[pc], Instr::Loop { header }
        if unit.positions[header as usize].line == get_line(frame))
}

fn call_trace_function(
    vm: &Vm,
    global_trace: Value,
    frame: &'static Frame,
    event: Event,
    event_args: &[Value],
) -> PyResult<()> {
    let object = frame.get_or_create_object();
    let (name, argument) = match event {
        _ if let Some(name_and_argument) = convert_call_or_return_event(event, event_args) => name_and_argument,
        Event::Line if object.traces_lines.get() => (name!("line"), Value::NONE),
        Event::Jump if object.traces_lines.get() && is_same_line_back_edge(frame) => (name!("line"), Value::NONE),
        Event::Instruction if object.traces_opcodes.get() => (name!("opcode"), Value::NONE),
        Event::Raise | Event::StopIteration => {
            let traceback = event_args[0].downcast::<BaseException>().and_then(|exception| exception.traceback.get());
            (name!("exception"), (event_args[0].class(), event_args[0], traceback).into_value())
        }
        _ => return Ok(()),
    };
    let Some(function) = (name == name!("call")).then_some(global_trace).or(object.trace_function.get()) else {
        return Ok(());
    };
    let local_trace = vm
        .call(function, &[object.as_value(), name.as_value(), argument])
        .inspect_err(|_| _ = object.trace_function.take())?;
    object.trace_function.set(object, local_trace.to_option().or(object.trace_function.get()));
    Ok(())
}

fn call_profile_function(
    vm: &Vm,
    function: Value,
    frame: &'static Frame,
    event: Event,
    event_args: &[Value],
) -> PyResult<()> {
    let name = match event {
        _ if let Some((name, argument)) = convert_call_or_return_event(event, event_args) => {
            return vm.call(function, &[frame.get_or_create_object().as_value(), name.as_value(), argument]).map(drop);
        }
        Event::Call => name!("c_call"),
        Event::NativeReturn => name!("c_return"),
        Event::NativeRaise => name!("c_exception"),
        _ => return Ok(()),
    };
    let builtin = match *event_args {
        [callee, first_argument]
            if callee.class().is::<MethodDescriptor>() && first_argument != monitoring::get_missing_sentinel() =>
        {
            vm.catch_exception::<exc::TypeError, _>(vm.call_descriptor_get(
                callee,
                Some(first_argument),
                first_argument.class(),
            ))?
        }
        [callee, _] if callee.class().is_subclass_of(NativeFunction::class()) => Some(callee),
        _ => None,
    };
    builtin.map_or(Ok(()), |builtin| {
        vm.call(function, &[frame.get_or_create_object().as_value(), name.as_value(), builtin]).map(drop)
    })
}

/// Calls the audit hook `hook`, which emits no events unless its `__cantrace__` is true. Implements
/// `Hooks::call_audit_hook`.
pub fn call_audit_hook(vm: &Vm, hook: Value, arguments: &[Value]) -> PyResult {
    let can_trace = vm.get_attr_opt(hook, name!("__cantrace__"))?.map_or(Ok(false), |flag| vm.is_truthy(flag))?;
    if can_trace { vm.call(hook, arguments) } else { call_without_events(vm, hook, arguments) }
}

/// Calls `function` as a listener, whose code emits no events.
pub fn call_without_events(vm: &Vm, function: Value, arguments: &[Value]) -> PyResult {
    let hooks = ThreadHooks::get_or_create(vm);
    let was_in_callback = hooks.is_in_callback.replace(true);
    let result = vm.call(function, arguments);
    hooks.is_in_callback.set(was_in_callback);
    result
}

/// The tracing and profiling functions that the `sys` module includes.
pub struct HookFunctions;

fn install_hook(thread: &Vm, select_field: fn(&ThreadHooks) -> &Field<Option<Value>>, function: Value) {
    let hooks = ThreadHooks::get_or_create(thread);
    select_field(&hooks).set(hooks, function.to_option());
}

#[py_functions]
impl HookFunctions {
    /// Sets this thread's trace function, which is called for each new frame and returns its local trace function.
    fn settrace(vm: &Vm, function: Value) -> PyResult<()> {
        vm.audit("sys.settrace", || [])?;
        install_hook(vm, |hooks| &hooks.trace_function, function);
        update_instrumentation(vm);
        Ok(())
    }

    /// Sets this thread's profile function, which is called for each call and return.
    fn setprofile(vm: &Vm, function: Value) -> PyResult<()> {
        vm.audit("sys.setprofile", || [])?;
        install_hook(vm, |hooks| &hooks.profile_function, function);
        update_instrumentation(vm);
        Ok(())
    }

    /// Applies `settrace` to every running thread.
    fn _settraceallthreads(vm: &Vm, function: Value) -> PyResult<()> {
        vm.audit("sys.settrace", || [])?;
        Vm::for_each_thread(|thread| install_hook(thread, |hooks| &hooks.trace_function, function));
        update_instrumentation(vm);
        Ok(())
    }

    /// Applies `setprofile` to every running thread.
    fn _setprofileallthreads(vm: &Vm, function: Value) -> PyResult<()> {
        vm.audit("sys.setprofile", || [])?;
        Vm::for_each_thread(|thread| install_hook(thread, |hooks| &hooks.profile_function, function));
        update_instrumentation(vm);
        Ok(())
    }

    /// Returns this thread's trace function, or None.
    fn gettrace(vm: &Vm) -> Option<Value> {
        ThreadHooks::get_or_create(vm).trace_function.get()
    }

    /// Returns this thread's profile function, or None.
    fn getprofile(vm: &Vm) -> Option<Value> {
        ThreadHooks::get_or_create(vm).profile_function.get()
    }

    /// Calls a function with a tuple of arguments, with tracing enabled even inside a trace function.
    #[py(signature = (func, args, /))]
    fn call_tracing(vm: &Vm, function: Value, arguments: Gc<Tuple>) -> PyResult {
        let was_in_callback = ThreadHooks::get_or_create(vm).is_in_callback.replace(false);
        let result = vm.call(function, arguments.as_slice());
        ThreadHooks::get_or_create(vm).is_in_callback.set(was_in_callback);
        result
    }
}
