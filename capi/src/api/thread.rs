//! Thread states and the GIL.

use crate::link::list::share_pending_lists;
use crate::prelude::*;
use crate::thread_state::{INTERPRETER_STATE, PyThreadState, get_thread_state};
use gantry_runtime::Attachment;
use std::cell::RefCell;

thread_local! {
    /// What each unreleased `PyGILState_Ensure` of this thread did, and whether it created the thread's `Vm`.
    pub static ATTACHMENTS: RefCell<Vec<(Attachment, bool)>> = const { RefCell::new(Vec::new()) };
}

const GIL_WAS_LOCKED: c_int = 0;
const GIL_WAS_UNLOCKED: c_int = 1;

fn find_attached_vm() -> Option<&'static Vm> {
    Vm::get_for_calling_thread().filter(|vm| vm.is_attached())
}

#[unsafe(no_mangle)]
pub extern "C" fn PyEval_SaveThread() -> &'static PyThreadState {
    let vm = Vm::current();
    let state = get_thread_state(vm);
    crate::link::array::adopt_resized_arrays();
    // SAFETY: C code accesses no object until it restores the thread, and `run_c` has saved Rust's registers.
    unsafe { vm.detach_thread() };
    state
}

#[unsafe(no_mangle)]
pub extern "C" fn PyEval_RestoreThread(_state: Option<&PyThreadState>) {
    Vm::get_for_calling_thread().inspect(|vm| vm.reattach_thread());
    share_pending_lists();
}

#[unsafe(no_mangle)]
pub extern "C" fn PyGILState_Ensure() -> c_int {
    if find_attached_vm().is_some() {
        return GIL_WAS_LOCKED;
    }
    let is_foreign_thread = Vm::get_for_calling_thread().is_none();
    // A thread that asks during shutdown waits forever, as in CPython.
    let Some(attachment) = Attachment::acquire() else {
        loop {
            std::thread::park();
        }
    };
    ATTACHMENTS.with_borrow_mut(|attachments| attachments.push((attachment, is_foreign_thread)));
    share_pending_lists();
    GIL_WAS_UNLOCKED
}

#[unsafe(no_mangle)]
pub extern "C" fn PyGILState_Release(previous_state: c_int) {
    if previous_state == GIL_WAS_UNLOCKED
        && let Some((attachment, is_foreign_thread)) = ATTACHMENTS.with_borrow_mut(Vec::pop)
    {
        if is_foreign_thread {
            let vm = Vm::current();
            drop(get_thread_state(vm).take_error());
            gantry_modules::remove_thread_dicts(vm, |thread_id| thread_id == vm.thread_id());
        }
        drop(attachment);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn PyGILState_Check() -> c_int {
    find_attached_vm().is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn PyGILState_GetThisThreadState() -> Option<&'static PyThreadState> {
    Vm::get_for_calling_thread().map(get_thread_state)
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_GetUnchecked() -> Option<&'static PyThreadState> {
    find_attached_vm().map(get_thread_state)
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_Get() -> &'static PyThreadState {
    get_thread_state(Vm::current())
}

#[unsafe(no_mangle)]
extern "C" fn _PyThreadState_GetCurrent() -> Option<&'static PyThreadState> {
    PyThreadState_GetUnchecked()
}

/// Returns the calling thread's only state. A thread that C code started has a `Vm` only while it holds the GIL.
#[unsafe(no_mangle)]
extern "C" fn PyThreadState_New(_interpreter: *const c_void) -> &'static PyThreadState {
    crate::thread_state::get_state_of_calling_thread()
}

#[unsafe(no_mangle)]
extern "C" fn PyEval_AcquireThread(state: Option<&PyThreadState>) {
    if Vm::get_for_calling_thread().is_some() { PyEval_RestoreThread(state) } else { _ = PyGILState_Ensure() }
}

#[unsafe(no_mangle)]
extern "C" fn PyEval_ReleaseThread(_state: Option<&PyThreadState>) {
    PyEval_SaveThread();
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_Swap(state: Option<&PyThreadState>) -> Option<&'static PyThreadState> {
    let previous_state = PyThreadState_GetUnchecked();
    match (previous_state, state) {
        (Some(_), None) => PyEval_ReleaseThread(previous_state),
        (None, Some(_)) => PyEval_AcquireThread(state),
        _ => {}
    }
    previous_state
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_Clear(state: &PyThreadState) {
    drop(state.take_error());
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_DeleteCurrent() {
    PyGILState_Release(GIL_WAS_UNLOCKED);
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_Delete(state: &PyThreadState) {
    let is_own_state = std::ptr::eq(state, crate::thread_state::get_state_of_calling_thread());
    if is_own_state && find_attached_vm().is_none() && ATTACHMENTS.with_borrow(|attachments| !attachments.is_empty()) {
        PyEval_RestoreThread(Some(state));
        PyThreadState_DeleteCurrent();
    }
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_GetID(state: &PyThreadState) -> u64 {
    state.id.get()
}

pub fn get_thread_dict(vm: &Vm) -> Gc<Dict> {
    let (locals, key) = (vm.get_thread_locals(), name!("PyThreadState_GetDict"));
    let dict = locals.get_name(key).and_then(Value::downcast).unwrap_or_else(Dict::new);
    locals.set_name(key, dict.as_value());
    dict
}

#[c_api]
fn PyThreadState_GetDict(vm: &Vm) -> Ptr {
    lend(get_thread_dict(vm).as_value())
}

#[unsafe(no_mangle)]
extern "C" fn PyInterpreterState_Get() -> *const u64 {
    INTERPRETER_STATE.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn PyInterpreterState_Main() -> *const u64 {
    PyInterpreterState_Get()
}

#[unsafe(no_mangle)]
extern "C" fn PyInterpreterState_Head() -> *const u64 {
    PyInterpreterState_Get()
}

#[unsafe(no_mangle)]
extern "C" fn PyInterpreterState_Next(_interpreter: *const c_void) -> *const u64 {
    std::ptr::null()
}

#[unsafe(no_mangle)]
extern "C" fn PyThreadState_GetInterpreter(_state: *const c_void) -> *const u64 {
    PyInterpreterState_Get()
}

/// Returns the id of the main interpreter.
#[unsafe(no_mangle)]
extern "C" fn PyInterpreterState_GetID(_interpreter: *const c_void) -> i64 {
    0
}

#[c_api]
fn PyInterpreterState_GetDict(_interpreter: *const c_void) -> Ptr {
    static DICT: Root<Gc<Dict>> = Root::new();
    lend(DICT.get_or_init(Dict::new).as_value())
}

/// Has no effect, since the GIL exists once an extension is loaded.
#[unsafe(no_mangle)]
extern "C" fn PyEval_InitThreads() {}

#[unsafe(no_mangle)]
extern "C" fn PyEval_ThreadsInitialized() -> c_int {
    1
}

/// Has no effect, as in any process that is already initialized.
#[unsafe(no_mangle)]
extern "C" fn Py_Initialize() {}

#[unsafe(no_mangle)]
extern "C" fn Py_InitializeEx(_installs_signal_handlers: c_int) {}

#[unsafe(no_mangle)]
extern "C" fn Py_IsInitialized() -> c_int {
    1
}

#[unsafe(no_mangle)]
extern "C" fn Py_IsFinalizing() -> c_int {
    Vm::has_started_finalizing().into()
}
