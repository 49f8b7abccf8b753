//! `_lsprof`, the deterministic profiler under `cProfile`. It is a `sys.monitoring` tool whose listener is native.

mod call_graph;

use call_graph::{CallGraph, Totals};
use gantry_interp::Code;
use gantry_interp::tracing::{Event, monitoring};
use gantry_runtime::native::{MethodDescriptor, NativeFunction};
use gantry_runtime::prelude::*;
use gantry_runtime::types::struct_sequence::StructSequence;
use rustix::time::{ClockId, clock_gettime};
use std::cell::RefCell;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_lsprof",
    doc: "The profiler that cProfile uses.",
    functions: &[],
    classes: &[Profiler::class, ProfilerEntry::class, ProfilerSubentry::class],
    init: |_, _| Ok(()),
};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
const EVENTS: [Event; 7] =
    [Event::Start, Event::Resume, Event::Throw, Event::Return, Event::Yield, Event::Unwind, Event::Call];

gantry_runtime::struct_sequence! {
    /// The totals of one function.
    struct ProfilerEntry = "_lsprof"."profiler_entry" {
        items: [code, callcount, reccallcount, totaltime, inlinetime, calls]
    }
}

gantry_runtime::struct_sequence! {
    /// The totals of the calls from one function to another.
    struct ProfilerSubentry = "_lsprof"."profiler_subentry" {
        items: [code, callcount, reccallcount, totaltime, inlinetime]
    }
}

/// Counts and times the calls of each function. `timer` returns seconds, or an integer count of `timeunit` seconds.
///
/// Signature: `(timer=None, timeunit=0.0, subcalls=True, builtins=True)`
#[py_class(module = "_lsprof", subclassable, custom_trace)]
struct Profiler {
    header: Header,
    timer: Field<Option<Value>>,
    /// The code object or the description of each function in `graph`.
    labels: Field<Gc<List>>,
    /// Never borrowed across an allocation or a call.
    graph: RefCell<CallGraph>,
    time_unit: Cell<f64>,
    records_subcalls: Cell<bool>,
    records_builtins: Cell<bool>,
    is_enabled: Cell<bool>,
    is_in_timer: Cell<bool>,
}

// SAFETY: `timer` and `labels` are the only references.
unsafe impl Trace for Profiler {
    fn trace(&self, tracer: &mut Tracer) {
        (self.timer.get(), self.labels.get()).trace(tracer);
        tracer.report_external_bytes(self.graph.borrow().get_native_size());
    }
}

/// Returns the native function and its receiver, if a call to `callee` is a call to a builtin function or method.
fn resolve_builtin(callee: Value, first_argument: Value) -> Option<(Gc<NativeFunction>, Option<Value>)> {
    let function = callee.downcast::<NativeFunction>()?;
    if callee.class().is::<MethodDescriptor>() {
        let is_bindable = function.owner.downcast().is_some_and(|owner| first_argument.has_class(owner));
        return is_bindable.then_some((function, Some(first_argument)));
    }
    callee.class().is_subclass_of(NativeFunction::class()).then_some((function, function.receiver))
}

/// Returns the text that `pstats` shows for a builtin. Runs no Python code.
fn describe_builtin(function: Gc<NativeFunction>, receiver: Option<Value>) -> String {
    let name = function.def.name;
    let is_method = |receiver: Value| receiver.class().lookup(Name::new(name)).is_some();
    let module_name = function.owner.downcast::<Module>().and_then(|module| module.dict().get_name(name!("__name__")));
    match (function.owner.downcast::<Class>(), module_name.and_then(Value::downcast::<Str>)) {
        (Some(class), _) if receiver.is_some_and(is_method) => {
            format!("<method '{name}' of '{}' objects>", class.get_display_name())
        }
        (_, Some(module_name)) => format!("<built-in method {module_name}.{name}>"),
        _ => format!("<built-in method {name}>"),
    }
}

fn handle_event(vm: &Vm, listener: Value, event: Event, code: Gc<Code>, event_args: &[Value]) {
    let Some(profiler) = listener.downcast::<Profiler>() else { return };
    match (event, event_args) {
        (Event::Start | Event::Resume | Event::Throw, _) => profiler.enter_code(vm, code.as_value()),
        (Event::Return | Event::Yield | Event::Unwind, _) => profiler.exit_call(vm),
        (Event::Call, &[callee, first_argument]) => profiler.enter_builtin(vm, callee, first_argument),
        (_, &[callee, first_argument]) => profiler.exit_builtin(vm, callee, first_argument),
        _ => {}
    }
}

impl Profiler {
    /// Returns the time in units of `time_unit` if it is positive and there is a `timer`, otherwise in nanoseconds.
    #[inline]
    fn read_time(&self, vm: &Vm) -> i64 {
        let Some(timer) = self.timer.get() else {
            let time = clock_gettime(ClockId::Monotonic);
            return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
        };
        self.call_timer(vm, timer).unwrap_or_else(|raised| {
            let message = "Exception ignored while calling _lsprof timer";
            (vm.hooks().report_unraisable)(vm, vm.catch(raised), Some(message), timer);
            0
        })
    }

    fn call_timer(&self, vm: &Vm, timer: Value) -> PyResult<i64> {
        self.is_in_timer.set(true);
        let result = vm.call(timer, &[]);
        self.is_in_timer.set(false);
        match self.time_unit.get() > 0.0 {
            true => Ok(vm.to_size::<exc::OverflowError>(result?)? as i64),
            false => Ok((vm.to_float(result?)? * NANOSECONDS_PER_SECOND as f64).floor() as i64),
        }
    }

    fn check_not_in_timer(&self, vm: &Vm, operation: &str) -> PyResult<()> {
        match self.is_in_timer.get() {
            true => Err(vm.runtime_error(format!("cannot {operation} profiler in external timer"))),
            false => Ok(()),
        }
    }

    #[inline]
    fn enter_call(&self, vm: &Vm, key: usize, create_label: impl FnOnce() -> Value) {
        // The timer runs first, since Python code could clear the graph.
        let time = self.read_time(vm);
        let known_function = self.graph.borrow().find_function(key);
        let function = known_function.unwrap_or_else(|| {
            self.labels.get().push(create_label());
            gantry_runtime::gc::record_external_allocation(size_of::<Totals>());
            self.graph.borrow_mut().add_function(key)
        });
        self.graph.borrow_mut().push_call(vm.thread_id(), function, self.records_subcalls.get(), time);
    }

    fn exit_call(&self, vm: &Vm) {
        if self.graph.borrow().has_active_call(vm.thread_id()) {
            let time = self.read_time(vm);
            self.graph.borrow_mut().pop_call(vm.thread_id(), time);
        }
    }

    fn enter_code(&self, vm: &Vm, code: Value) {
        self.enter_call(vm, code.bits() as usize, || code);
    }

    fn enter_builtin(&self, vm: &Vm, callee: Value, first_argument: Value) {
        if let Some((function, receiver)) =
            resolve_builtin(callee, first_argument).filter(|_| self.records_builtins.get())
        {
            let key = std::ptr::from_ref(function.def).addr();
            self.enter_call(vm, key, || describe_builtin(function, receiver).into_value());
        }
    }

    fn exit_builtin(&self, vm: &Vm, callee: Value, first_argument: Value) {
        if self.records_builtins.get() && resolve_builtin(callee, first_argument).is_some() {
            self.exit_call(vm);
        }
    }

    /// Returns the first five fields of an entry or a subentry.
    fn convert_totals(&self, label: Value, totals: Totals) -> ValueVec {
        let unit = Some(self.time_unit.get()).filter(|&unit| unit > 0.0 && self.timer.get().is_some());
        let to_seconds = |time: i64| Value::float(time as f64 * unit.unwrap_or(1.0 / NANOSECONDS_PER_SECOND as f64));
        let counts = [totals.call_count, totals.recursive_call_count].map(IntoValue::into_value);
        [label].into_iter().chain(counts).chain([totals.total_time, totals.inline_time].map(to_seconds)).collect()
    }
}

#[py_methods]
impl Profiler {
    fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
        Profiler {
            header: Header::new(),
            timer: Field::default(),
            labels: Field::new(List::new()),
            graph: RefCell::default(),
            time_unit: Cell::new(0.0),
            records_subcalls: Cell::new(false),
            records_builtins: Cell::new(false),
            is_enabled: Cell::new(false),
            is_in_timer: Cell::new(false),
        }
        .alloc_as(class)
    }

    #[py(signature = (timer = Value::NONE, timeunit = 0.0, subcalls = true, builtins = true))]
    fn __init__(&self, timer: Value, timeunit: f64, subcalls: bool, builtins: bool) {
        self.timer.set(self, timer.to_option());
        self.time_unit.set(timeunit);
        self.records_subcalls.set(subcalls);
        self.records_builtins.set(builtins);
    }

    /// Starts recording. `subcalls` adds totals for each caller, and `builtins` adds the builtin functions.
    #[py(signature = (subcalls = true, builtins = true))]
    fn enable(&self, vm: &Vm, subcalls: bool, builtins: bool) -> PyResult<()> {
        monitoring::start_native_tool(vm, monitoring::PROFILER_ID, "cProfile", &EVENTS, self.as_value(), handle_event)?;
        self.records_subcalls.set(subcalls);
        self.records_builtins.set(builtins);
        self.is_enabled.set(true);
        Ok(())
    }

    /// Stops recording, and ends the calls that are in progress.
    fn disable(&self, vm: &Vm) -> PyResult<()> {
        self.check_not_in_timer(vm, "disable")?;
        if self.is_enabled.replace(false) {
            monitoring::stop_native_tool(vm, monitoring::PROFILER_ID)?;
        }
        let thread_ids = self.graph.borrow().list_active_calls();
        for thread_id in thread_ids {
            let time = self.read_time(vm);
            self.graph.borrow_mut().pop_call(thread_id, time);
        }
        Ok(())
    }

    /// Discards everything that has been recorded.
    fn clear(&self, vm: &Vm) -> PyResult<()> {
        self.check_not_in_timer(vm, "clear")?;
        self.labels.set(self, List::new());
        self.graph.take();
        Ok(())
    }

    /// Returns a `profiler_entry` for each function that has completed a call.
    fn getstats(&self) -> Gc<List> {
        let (functions, mut edges) = (self.graph.borrow().functions.clone(), self.graph.borrow().edges.clone());
        edges.sort_by_key(|edge| edge.caller);
        let get_label = |function| self.labels.get().get(function).into_value();
        let completed_functions = functions.into_iter().enumerate().filter(|(_, totals)| totals.call_count > 0);
        let create_entry = |(function, totals)| {
            let [start, end] = [function, function + 1].map(|bound| edges.partition_point(|edge| edge.caller < bound));
            let subentries = edges[start..end]
                .iter()
                .map(|edge| ProfilerSubentry::new(&self.convert_totals(get_label(edge.callee), edge.totals)));
            let mut fields = self.convert_totals(get_label(function), totals);
            fields.push((start < end).then(|| subentries.collect::<Gc<List>>()).into_value());
            ProfilerEntry::new(&fields)
        };
        completed_functions.map(create_entry).collect()
    }

    /// Records a `PY_START` or `PY_RESUME` event.
    #[py(signature = (code, instruction_offset, /))]
    fn _pystart_callback(&self, vm: &Vm, code: Value, _instruction_offset: Value) {
        self.enter_code(vm, code);
    }

    /// Records a `PY_THROW` event.
    #[py(signature = (code, instruction_offset, exception, /))]
    fn _pythrow_callback(&self, vm: &Vm, code: Value, _instruction_offset: Value, _exception: Value) {
        self.enter_code(vm, code);
    }

    /// Records a `PY_RETURN`, `PY_YIELD` or `PY_UNWIND` event.
    #[py(signature = (code, instruction_offset, retval, /))]
    fn _pyreturn_callback(&self, vm: &Vm, _code: Value, _instruction_offset: Value, _retval: Value) {
        self.exit_call(vm);
    }

    /// Records a `CALL` event.
    #[py(signature = (code, instruction_offset, callable, self_arg, /))]
    fn _ccall_callback(&self, vm: &Vm, _code: Value, _instruction_offset: Value, callable: Value, self_arg: Value) {
        self.enter_builtin(vm, callable, self_arg);
    }

    /// Records a `C_RETURN` or `C_RAISE` event.
    #[py(signature = (code, instruction_offset, callable, self_arg, /))]
    fn _creturn_callback(&self, vm: &Vm, _code: Value, _instruction_offset: Value, callable: Value, self_arg: Value) {
        self.exit_builtin(vm, callable, self_arg);
    }
}
