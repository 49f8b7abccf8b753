//! `PyThreadState`. While C code runs, it holds the raised exception, and any exception that C code is handling.

use crate::api::context::replace_outer_contexts;
use crate::api::thread::ATTACHMENTS;
use crate::memory::DEALLOCATING;
use crate::prelude::*;
use std::sync::atomic::{AtomicU64, Ordering};

/// CPython's `_PyErr_StackItem`. Cython's generators push their own.
#[derive(Default)]
#[repr(C)]
pub struct ExceptionStackItem {
    pub exc_value: Reference,
    pub previous_item: Cell<Option<Ptr<ExceptionStackItem>>>,
}

#[repr(C)]
pub struct PyThreadState {
    _previous_and_next: [usize; 2],
    pub interp: Cell<*const c_void>,
    _status_and_tracing: [usize; 11],
    pub current_exception: Reference,
    pub exc_info: Cell<Option<Ptr<ExceptionStackItem>>>,
    _dict: usize,
    pub gilstate_counter: Cell<c_int>,
    _async_exc: usize,
    pub thread_id: Cell<u64>,
    _counters: [usize; 8],
    pub id: Cell<u64>,
    _data_stack: [usize; 3],
    pub exc_state: ExceptionStackItem,
    _remainder: [usize; 70],

    /// The number of nested `tp_dealloc` calls.
    pub deallocation_depth: Cell<u32>,
}

assert_layout!(PyThreadState, 840);

/// The only `PyInterpreterState`, which is opaque.
pub static INTERPRETER_STATE: [u64; 32] = [0; 32];

thread_local! {
    // SAFETY: zero is a valid value of every field.
    static STATE: Box<PyThreadState> = Box::new(unsafe { std::mem::zeroed() });
}

#[inline(always)]
pub fn get_thread_state(vm: &Vm) -> &'static PyThreadState {
    let state = vm.extension_state.get() as *const PyThreadState;
    // SAFETY: the address is zero or that of the thread's `STATE`, which outlives its `Vm`.
    unsafe { state.as_ref() }.unwrap_or_else(|| initialize_thread_state(vm))
}

#[cold]
fn initialize_thread_state(vm: &Vm) -> &'static PyThreadState {
    let state = get_state_of_calling_thread();
    vm.extension_state.set(std::ptr::from_ref(state).expose_provenance());
    state
}

/// Needs neither the GIL nor a `Vm`.
pub fn get_state_of_calling_thread() -> &'static PyThreadState {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    // SAFETY: the box lives until the thread exits, and no other thread uses it.
    let state = unsafe { &*STATE.with(|state| std::ptr::from_ref::<PyThreadState>(state)) };
    if state.id.get() == 0 {
        state.id.set(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1);
        state.interp.set(INTERPRETER_STATE.as_ptr().cast());
        state.exc_info.set(Some(Ptr::from_ref(&state.exc_state)));
        state.gilstate_counter.set(1);
        // SAFETY: `pthread_self` has no preconditions.
        state.thread_id.set(unsafe { libc::pthread_self() });
    }
    state
}

/// Runs `switch`, which suspends the running fiber, without the state that belongs to that fiber's C calls.
#[inline]
pub fn with_saved_c_state(vm: &Vm, switch: impl FnOnce()) {
    let state = get_thread_state(vm);
    let outer_contexts = replace_outer_contexts(vm, None);
    let (error, handled_exception) = (state.current_exception.take(), state.exc_state.exc_value.take());
    let exception_stack = state.exc_info.replace(Some(Ptr::from_ref(&state.exc_state)));
    let (deallocation_depth, deallocating_object) = (state.deallocation_depth.take(), DEALLOCATING.take());
    let attachments = ATTACHMENTS.take();
    switch();
    ATTACHMENTS.set(attachments);
    state.deallocation_depth.set(deallocation_depth);
    DEALLOCATING.set(deallocating_object);
    state.exc_info.set(exception_stack);
    state.current_exception.set(error);
    state.exc_state.exc_value.set(handled_exception);
    replace_outer_contexts(vm, outer_contexts);
}

impl PyThreadState {
    /// Makes `exception` the error indicator.
    pub fn set_error(&self, exception: Option<Owned>) {
        drop(replace_reference(&self.current_exception, exception));
    }

    pub fn take_error(&self) -> Option<Owned> {
        replace_reference(&self.current_exception, None)
    }

    #[inline(always)]
    pub fn may_be_handling_exception(&self) -> bool {
        self.exc_info.get().is_some_and(|item| item.exc_value.get().is_some() || item.previous_item.get().is_some())
    }

    /// Returns the innermost exception that C code is handling.
    pub fn find_handled_exception(&self) -> Option<Value> {
        let items = std::iter::successors(self.exc_info.get(), |item| item.previous_item.get());
        items.filter_map(|item| item.exc_value.get().map(import)).find(|value| value.is::<BaseException>())
    }
}
