//! Per-thread VM state: the stacks, the pending exception and safepoint polls.

mod attach;
mod audit;
pub(crate) mod fiber;
mod finalizers;
mod gil;
pub(crate) mod global;
mod idle;
mod spawn;

pub use attach::Attachment;
pub use finalizers::{Likelihood, ThreadSerial};

use crate::gc::{self, SavedRegisters};
use crate::prelude::*;
use crate::state::RUNTIME;
use std::cell::{OnceCell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Marks that an exception is pending. The exception is stored in the `Vm`, so that `PyResult<Value>` is one word.
#[derive(Debug)]
pub struct Raised(());

pub type PyResult<T = Value> = Result<T, Raised>;

const _: () = assert!(size_of::<PyResult>() == 8);

type RegisterVisitor<'a> = &'a mut dyn FnMut(&Cell<Option<Value>>);

/// Callbacks from the runtime into the interpreter, which the runtime cannot depend on.
pub struct Hooks {
    /// Traces the references that a thread's frames hold outside its stacks.
    pub trace_frames: fn(&Vm, &mut Tracer),
    /// Visits each register of a thread's interpreted frames that no later instruction reads.
    pub for_each_dead_temporary: fn(&Vm, RegisterVisitor),
    /// Materializes an interpreter frame for every activation of compiled code.
    pub materialize_frames: fn(&Vm),
    /// For a thread that waits in a system function, with its frames materialized: returns the address, if any, below
    /// which every reference on its native stack is stale or also held by a frame.
    pub find_redundant_stack_end: fn(&Vm) -> Option<usize>,
    /// Returns the globals of the running Python function.
    pub get_globals: fn(&Vm) -> Option<Gc<Dict>>,
    /// Returns the class and instance for a zero-argument `super()` in the running Python function.
    pub get_implicit_super: fn(&Vm) -> PyResult<(Value, Value)>,
    /// Returns whether the value is a coroutine, or a generator decorated with `types.coroutine`.
    pub is_coroutine: fn(Value) -> bool,
    /// Imports a module by its absolute dotted name.
    pub import: fn(&Vm, &str) -> PyResult,
    /// Returns `sys.modules[name]`, even if the module is only partially initialized.
    pub get_loaded_module: fn(Name) -> Option<Value>,
    /// Reports an unraisable exception. Arguments: `(exception, message, object)`.
    pub report_unraisable: fn(&Vm, Gc<BaseException>, Option<&str>, Value),
    /// Reports an exception as if it were uncaught, so that a SystemExit ends the process. Arguments:
    /// `(exception, sets_last_exception)`.
    pub report_uncaught: fn(&Vm, Gc<BaseException>, bool),
    /// Issues a warning: `(category, message, stack level)`.
    pub warn: fn(&Vm, Gc<Class>, &str, usize) -> PyResult<()>,
    /// Issues a ResourceWarning: `(message, source)`, where `source` is the object that was not closed.
    pub warn_unclosed: fn(&Vm, &str, Value) -> PyResult<()>,
    /// Calls an audit hook with its arguments.
    pub call_audit_hook: fn(&Vm, Value, &[Value]) -> PyResult,
    /// Runs pending signal handlers and yields the GIL if another thread has requested it.
    pub poll: fn(&Vm) -> PyResult<()>,
}

/// Nesting depth allowed to `repr`, `==` and other native recursion, in addition to the Python recursion limit.
const NATIVE_DEPTH_LIMIT: usize = 10_000;
const DEFAULT_RECURSION_LIMIT: usize = 1000;

#[repr(C)]
pub struct Vm {
    /// The innermost activation. Opaque to the runtime; the interpreter defines its encoding.
    pub frame: Cell<usize>,
    /// The number of nested Python calls remaining before the recursion limit.
    pub remaining_depth: Cell<isize>,
    /// The lowest usable stack address, or `POLL_REQUESTED`, so that one comparison detects overflow and poll requests.
    pub stack_limit: AtomicUsize,
    /// The first free word of the value stack.
    pub value_stack_top: Cell<usize>,
    pub value_stack_limit: Cell<usize>,
    /// `value_stack_limit`, or zero while tracing, so that one comparison also sends every call to the slow path.
    pub fast_call_limit: Cell<usize>,
    /// The value of `sys.exception()`.
    pub handled_exception: Cell<Value>,
    pending_exception: Cell<Option<Gc<BaseException>>>,
    min_stack_address: Cell<usize>,
    stack_base: Cell<usize>,
    value_stack_base: Cell<usize>,
    /// Owns the memory of the thread's own value stack.
    _value_stack: memmap2::MmapMut,
    native_depth: Cell<usize>,
    /// The innermost dispatch loop. Opaque to the runtime; the interpreter defines its encoding.
    pub dispatch_entry: Cell<usize>,
    pub(crate) finalization: finalizers::FinalizationState,
    /// Containers whose `repr` is in progress.
    repr_stack: RefCell<ValueVec>,
    /// Per-thread state of native modules.
    thread_local_dict: Cell<Option<Gc<Dict>>>,
    /// The thread's trace and profile functions. Opaque to the runtime; the interpreter defines its type.
    pub tracing_state: Cell<Option<Value>>,
    pub saved_registers: Cell<SavedRegisters>,
    /// Set while the thread runs without the GIL. Only this thread accesses it.
    released_gil: Cell<Option<&'static gil::Gil>>,
    thread_id: Cell<u64>,
    /// The address of the C API's `PyThreadState`, or zero.
    pub extension_state: Cell<usize>,
    /// The address of the instruction that the interpreter dispatched last. Updated only while the program is profiled.
    pub profiled_ip: Cell<usize>,
    current_fiber: Cell<Option<Gc<fiber::Fiber>>>,
}

/// The extent of a native stack and a value stack. The fields are those of `Vm`.
#[derive(Clone, Copy)]
pub(crate) struct StackBounds {
    min_stack_address: usize,
    pub stack_base: usize,
    pub value_stack_base: usize,
    value_stack_limit: usize,
}

/// The state that all threads share.
pub(crate) struct Threads {
    hooks: OnceCell<&'static Hooks>,
    all: RefCell<Vec<&'static Vm>>,
    /// The thread that holds the GIL.
    current: Cell<Option<&'static Vm>>,
    gil: Cell<Option<&'static gil::Gil>>,
    monitor: Cell<Option<&'static idle::Monitor>>,
    recursion_limit: Cell<usize>,
    last_serial: Cell<u64>,
    is_finalizing: Cell<bool>,
}

impl Threads {
    pub const fn new() -> Self {
        Threads {
            hooks: OnceCell::new(),
            all: RefCell::new(Vec::new()),
            current: Cell::new(None),
            gil: Cell::new(None),
            monitor: Cell::new(None),
            recursion_limit: Cell::new(DEFAULT_RECURSION_LIMIT),
            last_serial: Cell::new(0),
            is_finalizing: Cell::new(false),
        }
    }
}

/// Returns the `Vm` of the thread that holds the GIL.
pub(crate) fn get_current_vm() -> &'static Vm {
    RUNTIME.threads.current.get().expect("the current thread must have a running Vm")
}

pub(crate) fn for_each_vm(mut visit: impl FnMut(&Vm)) {
    RUNTIME.threads.all.borrow().iter().for_each(|vm| visit(vm));
}

pub(crate) fn trace_roots(tracer: &mut Tracer) {
    crate::object::trace_names(tracer);
    crate::dispatch::plan::trace_cache(tracer);
    trace_thread_and_static_roots(tracer);
    if !gc::is_promotion_deferred() {
        RUNTIME.heap.static_roots.clear_dirty_flags();
    }
}

pub(crate) fn trace_thread_and_static_roots(tracer: &mut Tracer) {
    RUNTIME.heap.static_roots.trace(tracer);
    RUNTIME.fibers.unreachable.borrow().trace(tracer);
    for_each_vm(|vm| {
        (vm.handled_exception.get(), vm.pending_exception.get()).trace(tracer);
        (vm.thread_local_dict.get(), vm.finalization.native_root.get()).trace(tracer);
        (vm.tracing_state.get(), vm.current_fiber.get()).trace(tracer);
        (vm.hooks().trace_frames)(vm, tracer);
    });
}

#[inline(always)]
fn get_stack_pointer() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

impl Vm {
    pub const POLL_REQUESTED: usize = usize::MAX;

    /// Returns the `Vm` of the thread that holds the GIL, for callers that have no `vm` parameter.
    pub fn current() -> &'static Vm {
        get_current_vm()
    }

    #[inline]
    pub fn hooks(&self) -> &'static Hooks {
        RUNTIME.threads.hooks.get().expect("Vm::start sets the hooks")
    }

    pub(crate) fn stack_base(&self) -> usize {
        self.stack_base.get()
    }

    fn get_stack_bounds(&self) -> StackBounds {
        StackBounds {
            min_stack_address: self.min_stack_address.get(),
            stack_base: self.stack_base.get(),
            value_stack_base: self.value_stack_base.get(),
            value_stack_limit: self.value_stack_limit.get(),
        }
    }

    /// Switches the limits to other stacks, without losing a poll request or enabling fast calls while tracing.
    #[inline]
    fn set_stack_bounds(&self, bounds: StackBounds) {
        let (previous_limit, limit) =
            (self.min_stack_address.replace(bounds.min_stack_address), bounds.min_stack_address);
        _ = self.stack_limit.compare_exchange(previous_limit, limit, Ordering::Relaxed, Ordering::Relaxed);
        self.stack_base.set(bounds.stack_base);
        self.value_stack_base.set(bounds.value_stack_base);
        self.value_stack_limit.set(bounds.value_stack_limit);
        self.fast_call_limit.update(|limit| if limit == 0 { 0 } else { bounds.value_stack_limit });
    }

    /// Clears the dead temporaries of this thread's frames, so that they are not roots.
    pub fn drop_temporaries(&self) {
        (self.hooks().for_each_dead_temporary)(self, &mut |register| register.set(None));
    }

    pub(crate) fn get_used_value_stack(&self) -> std::ops::Range<usize> {
        self.value_stack_base.get()..self.value_stack_top.get()
    }

    pub(crate) fn get_used_stack_bytes(&self) -> usize {
        self.stack_base.get() - self.saved_registers.get().stack_pointer + self.get_used_value_stack().len()
    }

    /// Returns the dict that holds native modules' per-thread state, creating it on first use.
    pub fn get_thread_locals(&self) -> Gc<Dict> {
        self.thread_local_dict.get().unwrap_or_else(|| {
            self.thread_local_dict.set(Some(Dict::new().hide_from_python()));
            self.get_thread_locals()
        })
    }

    /// Sets `exception` as pending without modifying it. `Vm::raise` also sets its `__context__`.
    #[inline]
    pub fn reraise(&self, exception: Gc<BaseException>) -> Raised {
        self.pending_exception.set(Some(exception));
        Raised(())
    }

    /// Returns a `Raised` for an exception that is already pending, as signaled by a raw return value.
    #[inline]
    pub fn assume_raised(&self) -> Raised {
        Raised(())
    }

    /// Returns the pending exception without clearing it.
    #[inline]
    pub fn get_pending_exception(&self, _: &Raised) -> Gc<BaseException> {
        self.pending_exception.get().expect("Raised implies a pending exception")
    }

    #[inline]
    pub fn catch(&self, _: Raised) -> Gc<BaseException> {
        self.pending_exception.take().expect("Raised implies a pending exception")
    }

    /// Clears and returns the pending exception, for a caller that has no `Raised`, such as one that called C code.
    pub fn take_pending_exception(&self) -> Option<Gc<BaseException>> {
        self.pending_exception.take()
    }

    /// Saves and clears the pending exception, runs `operation`, then restores it. Lets a destructor run Python code
    /// while an exception is propagating.
    pub fn with_saved_exception(&self, operation: impl FnOnce()) {
        let saved_exception = self.pending_exception.take();
        operation();
        self.pending_exception.set(saved_exception);
    }

    /// Returns `Ok(None)` and clears the pending exception if `result` failed with an instance of `E`.
    #[inline]
    pub fn catch_exception<E: PyClass, T>(&self, result: PyResult<T>) -> PyResult<Option<T>> {
        match result {
            Err(raised) if self.get_pending_exception(&raised).as_value().has_class(E::class()) => {
                self.catch(raised);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    pub fn recursion_limit(&self) -> usize {
        RUNTIME.threads.recursion_limit.get()
    }

    pub fn set_recursion_limit(&self, limit: usize) {
        let delta = limit as isize - RUNTIME.threads.recursion_limit.replace(limit) as isize;
        for_each_vm(|vm| vm.remaining_depth.set(vm.remaining_depth.get() + delta));
    }

    #[inline(always)]
    pub fn check_stack(&self) -> PyResult<()> {
        if get_stack_pointer() < self.min_stack_address.get() { Err(self.raise_recursion_error("")) } else { Ok(()) }
    }

    #[cold]
    pub fn raise_recursion_error(&self, context: &str) -> Raised {
        self.error::<exc::RecursionError>(format!("maximum recursion depth exceeded{context}"))
    }

    /// Runs `operation`, which recurses natively over program data, or raises RecursionError if nested too deeply.
    /// `context` is the suffix of the error message, such as `" in comparison"`.
    #[inline]
    pub fn with_recursion_guard<T>(&self, context: &str, operation: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let depth = self.native_depth.get();
        self.enter_native_recursion(context)?;
        let result = operation();
        self.native_depth.set(depth);
        result
    }

    /// The first half of `with_recursion_guard`. If it succeeds, the caller must call `leave_native_recursion`.
    #[inline(always)]
    pub fn enter_native_recursion(&self, context: &str) -> PyResult<()> {
        let depth = self.native_depth.get();
        if get_stack_pointer() < self.min_stack_address.get()
            || depth > NATIVE_DEPTH_LIMIT + RUNTIME.threads.recursion_limit.get()
        {
            return Err(self.raise_recursion_error(context));
        }
        self.native_depth.set(depth + 1);
        Ok(())
    }

    pub fn leave_native_recursion(&self) {
        self.native_depth.update(|depth| depth.saturating_sub(1));
    }

    /// Runs `operation`, or returns `None` if the `repr` of `container` is already in progress on this thread.
    pub fn with_repr_guard<T>(&self, container: Value, operation: impl FnOnce() -> PyResult<T>) -> PyResult<Option<T>> {
        if self.repr_stack.borrow().contains(&container) {
            return Ok(None);
        }
        self.repr_stack.borrow_mut().push(container);
        let result = operation();
        let mut repr_stack = self.repr_stack.borrow_mut();
        repr_stack.pop();
        if repr_stack.is_empty() {
            *repr_stack = ValueVec::new();
        }
        result.map(Some)
    }

    /// Requests a safepoint poll. Async-signal-safe, and may be called from any thread.
    pub fn request_poll(&self) {
        self.stack_limit.store(Self::POLL_REQUESTED, Ordering::Relaxed);
    }

    /// Returns whether a poll has been requested or the native stack is about to overflow.
    #[inline(always)]
    pub fn is_interrupted(&self) -> bool {
        get_stack_pointer() < self.stack_limit.load(Ordering::Relaxed)
    }

    /// Runs any pending finalizers and signal handlers. Long native loops should call this.
    #[inline(always)]
    pub fn poll(&self) -> PyResult<()> {
        if self.is_interrupted() { self.service_poll() } else { Ok(()) }
    }

    #[cold]
    fn service_poll(&self) -> PyResult<()> {
        self.check_stack()?;
        self.stack_limit.store(self.min_stack_address.get(), Ordering::SeqCst);
        if gc::is_memory_error_pending() {
            // Finalizers and signal handlers are postponed to the next poll.
            self.request_poll();
            return Err(self.memory_error());
        }
        if gc::decrement_root_cleanup_polls() {
            self.request_poll();
        }
        gc::run_observed_collection(self);
        self.run_finalizers_at_poll();
        crate::extension::get_runtime().map_or(Ok(()), |extensions| extensions.run_pending_calls(self))?;
        (self.hooks().poll)(self)
    }

    pub fn import(&self, module: &str) -> PyResult {
        (self.hooks().import)(self, module)
    }

    pub fn warn<Category: PyClass>(&self, message: &str) -> PyResult<()> {
        (self.hooks().warn)(self, Category::class(), message, 1)
    }
}
