//! Trace and profile functions written in C, installed through `sys.settrace` and `sys.setprofile`.

use super::support::call_module_function;
use crate::prelude::*;
use gantry_interp::objects::frame_object::FrameObject;

type TraceFn = extern "C" fn(Option<Ptr>, Ptr, c_int, Ptr) -> c_int;

/// The offsets of two fields of CPython's internal frame struct, which tracers such as coverage.py's write.
const F_TRACE_OFFSET: usize = 32;
const F_TRACE_LINES_OFFSET: usize = 44;

/// Adapts a `Py_tracefunc` to the signature of a Python trace function.
#[py_class(name = "c_trace_function", callable)]
struct CTraceFunction {
    header: Header,
    #[untraced]
    entry: gantry_runtime::native::Entry,
    #[untraced]
    function: TraceFn,
    context: Option<Value>,
}

/// Returns the value of `PyTrace_CALL` or another constant for the name `event`.
fn find_event_number(event: Name) -> Option<usize> {
    let frame_events = [name!("call"), name!("exception"), name!("line"), name!("return")];
    let get_other_events = || [name!("c_call"), name!("c_exception"), name!("c_return"), name!("opcode")];
    frame_events.into_iter().chain(std::iter::once_with(get_other_events).flatten()).position(|name| name == event)
}

#[py_methods]
impl CTraceFunction {
    /// Returns `self`, which then receives the frame's other events.
    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        let (frame, event_number, argument) = match *args.values() {
            [frame, event, argument]
                if args.names().is_none()
                    && let Some(frame) = frame.downcast::<FrameObject>()
                    && let Some(event_number) = event.downcast().map(Name::intern).and_then(find_event_number) =>
            {
                (frame, event_number, argument)
            }
            _ => return Err(vm.type_error("expected a frame, the name of a trace event and its argument")),
        };
        let (context, frame_struct, argument) = (self.context.map(export), export(frame.as_value()), export(argument));
        let (context, frame_struct) = (context.as_ref().map(Owned::as_ptr), frame_struct.as_ptr());
        // SAFETY: the struct of a frame is zero-initialized, and `PyFrame_Type`'s size covers both fields.
        let (local_trace, traces_lines): (&Reference, &Cell<u8>) =
            unsafe { (frame_struct.get_field_at(F_TRACE_OFFSET), frame_struct.get_field_at(F_TRACE_LINES_OFFSET)) };
        traces_lines.set(1);
        let status =
            call_for_status(vm, || (self.function)(context, frame_struct, event_number as c_int, argument.as_ptr()));
        // The struct's destructor does not know this reference.
        drop(replace_reference(local_trace, None));
        status?;
        if traces_lines.get() == 0 {
            vm.set_attr(frame.as_value(), name!("f_trace_lines"), Value::FALSE)?;
        }
        Ok(self.as_value())
    }
}

/// Passes `function`, or None if it is null, to the function of `sys` named `setter`.
fn install_hook(vm: &Vm, setter: &str, function: Raw<Option<TraceFn>>, context: Option<Value>) -> PyResult<()> {
    let entry = gantry_runtime::entry_point!(CTraceFunction::__call__);
    let hook = function.0.map(|function| CTraceFunction { header: Header::new(), entry, function, context }.alloc());
    call_module_function(vm, "sys", setter, &[hook.into_value()]).map(drop)
}

#[c_api]
fn PyEval_SetTrace(vm: &Vm, function: Raw<Option<TraceFn>>, context: Option<Value>) -> PyResult<()> {
    install_hook(vm, "settrace", function, context)
}

#[c_api]
fn PyEval_SetProfile(vm: &Vm, function: Raw<Option<TraceFn>>, context: Option<Value>) -> PyResult<()> {
    install_hook(vm, "setprofile", function, context)
}

#[c_api]
fn PyEval_SetTraceAllThreads(vm: &Vm, function: Raw<Option<TraceFn>>, context: Option<Value>) -> PyResult<()> {
    install_hook(vm, "_settraceallthreads", function, context)
}

#[c_api]
fn PyEval_SetProfileAllThreads(vm: &Vm, function: Raw<Option<TraceFn>>, context: Option<Value>) -> PyResult<()> {
    install_hook(vm, "_setprofileallthreads", function, context)
}
