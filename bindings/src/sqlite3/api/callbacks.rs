//! Registers Python callables with SQLite. Each C callback reacquires the GIL and forwards to `sqlite3::functions`.
//!
//! Invariant: the user data of each callback is a `Callback` in `Database::callbacks`, which is removed only after
//! SQLite has accepted its replacement. A running `Callback` is also on the native stack.

use super::{Guard, SqlResult, SqlValue, borrow_bytes, borrow_c_string, call_without_gil};
use crate::sqlite3::functions::{self, FunctionError};
use crate::sqlite3::values::to_python;
use gantry_runtime::prelude::*;
use libsqlite3_sys::{self as ffi, sqlite3_context as Context, sqlite3_value};
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

#[heap_object]
pub struct Callback {
    header: Header,
    callable: Value,
    /// Keeps alive the running aggregates, by the address of the SQLite context that also stores each.
    instances: TracedCell<HashMap<usize, Value>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FunctionKind {
    Scalar { is_deterministic: bool },
    Aggregate,
    Window,
}

#[derive(Clone, Copy)]
pub enum Hook {
    Authorizer,
    Progress { instruction_count: c_int },
    Trace,
}

impl Guard<'_> {
    /// Calls `register` with the user data for `callable`, which is null for `None`. On success, it replaces the
    /// callback that was registered under `key`.
    fn register(
        &self,
        key: String,
        callable: Option<Value>,
        register: impl FnOnce(*mut c_void) -> c_int,
    ) -> SqlResult<()> {
        let callback = callable.map(|callable| {
            Callback { header: Header::new(), callable, instances: TracedCell::new(HashMap::new()) }.alloc()
        });
        let data = callback.map_or(null_mut(), |callback| callback.as_ptr().cast_mut().cast());
        self.check_code(call_without_gil(self.vm, || register(data)))?;
        self.database.callbacks.update(self.database, |callbacks| match callback {
            Some(callback) => callbacks.insert(key, callback),
            None => callbacks.remove(&key),
        });
        Ok(())
    }

    /// Defines an SQL function, or removes it if `callable` is `None`.
    pub fn set_function(
        &mut self,
        name: &CStr,
        arity: c_int,
        kind: FunctionKind,
        callable: Option<Value>,
    ) -> SqlResult<()> {
        let key = format!("function {arity} {}", name.to_string_lossy().to_ascii_lowercase());
        let (raw, name, utf8) = (self.raw, name.as_ptr(), ffi::SQLITE_UTF8);
        // SAFETY: the connection is open, `name` is a C string, and the callbacks expect a `Callback` as `data`.
        self.register(key, callable, |data| unsafe {
            match kind {
                _ if data.is_null() => {
                    ffi::sqlite3_create_function_v2(raw, name, arity, utf8, data, None, None, None, None)
                }
                FunctionKind::Scalar { is_deterministic } => {
                    let flags = if is_deterministic { utf8 | ffi::SQLITE_DETERMINISTIC } else { utf8 };
                    ffi::sqlite3_create_function_v2(raw, name, arity, flags, data, Some(call_scalar), None, None, None)
                }
                FunctionKind::Aggregate | FunctionKind::Window => {
                    let is_window = kind == FunctionKind::Window;
                    let (value, inverse) =
                        (is_window.then_some(call_value as _), is_window.then_some(call_inverse as _));
                    let (step, finalize) = (Some(call_step as _), Some(call_finalize as _));
                    ffi::sqlite3_create_window_function(
                        raw, name, arity, utf8, data, step, finalize, value, inverse, None,
                    )
                }
            }
        })
    }

    /// Defines a collation, or removes it if `callable` is `None`.
    pub fn set_collation(&mut self, name: &CStr, callable: Option<Value>) -> SqlResult<()> {
        let (raw, key) = (self.raw, format!("collation {}", name.to_string_lossy().to_ascii_lowercase()));
        // SAFETY: as in `set_function`.
        self.register(key, callable, |data| unsafe {
            let compare = (!data.is_null()).then_some(call_collation as _);
            ffi::sqlite3_create_collation_v2(raw, name.as_ptr(), ffi::SQLITE_UTF8, data, compare, None)
        })
    }

    /// Installs `hook`, or removes it if `callable` is `None`.
    pub fn set_hook(&mut self, hook: Hook, callable: Option<Value>) -> SqlResult<()> {
        let (raw, is_set) = (self.raw, callable.is_some());
        let key = match hook {
            Hook::Authorizer => "authorizer",
            Hook::Progress { .. } => "progress",
            Hook::Trace => "trace",
        };
        // SAFETY: as in `set_function`.
        self.register(key.into(), callable, |data| unsafe {
            match hook {
                Hook::Authorizer => ffi::sqlite3_set_authorizer(raw, is_set.then_some(call_authorizer as _), data),
                Hook::Progress { instruction_count } => {
                    ffi::sqlite3_progress_handler(raw, instruction_count, is_set.then_some(call_progress as _), data);
                    ffi::SQLITE_OK
                }
                Hook::Trace => {
                    ffi::sqlite3_trace_v2(raw, ffi::SQLITE_TRACE_STMT, is_set.then_some(call_trace as _), data)
                }
            }
        })
    }
}

/// Runs `operation` with the GIL. Returns `None` on a thread that has no `Vm`, such as a worker of SQLite's sorter.
///
/// # Safety
/// `data` must be the user data of a registered callback.
#[inline]
unsafe fn enter_python<R>(data: *mut c_void, operation: impl FnOnce(&Vm, Gc<Callback>) -> R) -> Option<R> {
    let mut result = None;
    Vm::attach(|vm| {
        // SAFETY: the caller guarantees that `data` points at a live `Callback`.
        let callback = unsafe { Gc::from_raw(data.cast::<Callback>()) };
        // A statement that is reset while an exception propagates finalizes its aggregates.
        vm.with_saved_exception(|| result = Some(operation(vm, callback)));
    });
    result
}

/// One call of an SQL function.
#[derive(Clone, Copy)]
struct Call<'a> {
    vm: &'a Vm,
    callback: Gc<Callback>,
    context: *mut Context,
    arguments: &'a [*mut sqlite3_value],
}

impl Call<'_> {
    fn convert_arguments(self) -> PyResult<ValueVec> {
        let mut values = ValueVec::new();
        for &argument in self.arguments {
            // SAFETY: an argument is valid during its call.
            let value = unsafe { SqlValue::from_raw(argument) }.ok_or_else(|| self.vm.memory_error())?;
            values.push(to_python(self.vm, value)?);
        }
        Ok(values)
    }

    /// Returns the aggregate's storage, which is zeroed at first. Returns `None` if it does not exist, and either
    /// `may_allocate` is false or allocation fails.
    fn get_instance_slot(&self, may_allocate: bool) -> Option<&Cell<Option<Value>>> {
        let size = if may_allocate { size_of::<Value>() as c_int } else { 0 };
        // SAFETY: the allocation is aligned and lasts until the aggregate is finalized. Zero is `None`.
        unsafe { ffi::sqlite3_aggregate_context(self.context, size).cast::<Cell<Option<Value>>>().as_ref() }
    }

    fn get_or_create_instance(self) -> Result<Value, FunctionError> {
        let slot = self.get_instance_slot(true).ok_or(FunctionError::OutOfMemory)?;
        if let Some(instance) = slot.get() {
            return Ok(instance);
        }
        let instance = functions::create_aggregate(self.vm, self.callback.callable)?;
        let key = std::ptr::from_ref(slot).addr();
        self.callback.instances.update(self.callback, |instances| instances.insert(key, instance));
        slot.set(Some(instance));
        Ok(instance)
    }

    fn take_instance(self) -> Option<Value> {
        let slot = self.get_instance_slot(false)?;
        slot.set(None);
        self.callback.instances.update(self.callback, |instances| instances.remove(&std::ptr::from_ref(slot).addr()))
    }

    fn accumulate(self, method: Name) -> Result<Option<SqlValue<'static>>, FunctionError> {
        let instance = self.get_or_create_instance()?;
        functions::accumulate(self.vm, self.callback.callable, instance, method, self.convert_arguments()).and(Ok(None))
    }
}

/// Runs `operation`, and stores its result, if any, or its error in `context`.
///
/// # Safety
/// The first three arguments must be those that SQLite passed to a function that `set_function` registered.
#[inline]
unsafe fn run_function(
    context: *mut Context,
    count: c_int,
    arguments: *mut *mut sqlite3_value,
    operation: impl FnOnce(Call) -> Result<Option<SqlValue<'static>>, FunctionError>,
) {
    // SAFETY: the caller guarantees that `context` is valid and that `arguments` has `count` values.
    unsafe {
        let arguments = if count == 0 { &[][..] } else { std::slice::from_raw_parts(arguments, count as usize) };
        enter_python(ffi::sqlite3_user_data(context), |vm, callback| {
            match operation(Call { vm, callback, context, arguments }) {
                Ok(None) => {}
                Ok(Some(result)) => result.store_result(context),
                Err(FunctionError::OutOfMemory) => ffi::sqlite3_result_error_nomem(context),
                Err(FunctionError::TooBig) => ffi::sqlite3_result_error_toobig(context),
                Err(FunctionError::Other(message)) => {
                    ffi::sqlite3_result_error(context, message.as_ptr().cast(), message.len() as c_int)
                }
            }
        });
    }
}

unsafe extern "C" fn call_scalar(context: *mut Context, count: c_int, arguments: *mut *mut sqlite3_value) {
    let operation =
        |call: Call| functions::call_scalar(call.vm, call.callback.callable, call.convert_arguments()).map(Some);
    // SAFETY: these are SQLite's arguments.
    unsafe { run_function(context, count, arguments, operation) }
}

unsafe extern "C" fn call_step(context: *mut Context, count: c_int, arguments: *mut *mut sqlite3_value) {
    // SAFETY: these are SQLite's arguments.
    unsafe { run_function(context, count, arguments, |call| call.accumulate(name!("step"))) }
}

unsafe extern "C" fn call_inverse(context: *mut Context, count: c_int, arguments: *mut *mut sqlite3_value) {
    // SAFETY: these are SQLite's arguments.
    unsafe { run_function(context, count, arguments, |call| call.accumulate(name!("inverse"))) }
}

unsafe extern "C" fn call_value(context: *mut Context) {
    let operation = |call: Call| {
        functions::get_result(call.vm, call.callback.callable, call.get_or_create_instance()?, name!("value")).map(Some)
    };
    // SAFETY: `context` is SQLite's argument.
    unsafe { run_function(context, 0, null_mut(), operation) }
}

unsafe extern "C" fn call_finalize(context: *mut Context) {
    let operation = |call: Call| {
        let finalize = |instance| functions::get_result(call.vm, call.callback.callable, instance, name!("finalize"));
        call.take_instance().map(finalize).transpose()
    };
    // SAFETY: `context` is SQLite's argument.
    unsafe { run_function(context, 0, null_mut(), operation) }
}

unsafe extern "C" fn call_collation(
    data: *mut c_void,
    left_length: c_int,
    left: *const c_void,
    right_length: c_int,
    right: *const c_void,
) -> c_int {
    // SAFETY: SQLite passes the user data, and two strings with their lengths.
    unsafe {
        let texts =
            [borrow_bytes(left.cast(), left_length as usize), borrow_bytes(right.cast(), right_length as usize)];
        enter_python(data, |vm, callback| functions::compare(vm, callback.callable, texts)).unwrap_or(0)
    }
}

unsafe extern "C" fn call_authorizer(
    data: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes the user data, and four C strings that may be null.
    unsafe {
        let details = [first, second, schema, trigger].map(|text| borrow_c_string(text));
        enter_python(data, |vm, callback| functions::authorize(vm, callback.callable, action, details))
            .unwrap_or(ffi::SQLITE_DENY)
    }
}

unsafe extern "C" fn call_progress(data: *mut c_void) -> c_int {
    // SAFETY: SQLite passes the user data.
    unsafe { enter_python(data, |vm, callback| functions::should_abort(vm, callback.callable).into()).unwrap_or(0) }
}

unsafe extern "C" fn call_trace(_: c_uint, data: *mut c_void, statement: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: for `SQLITE_TRACE_STMT`, SQLite passes the user data and the statement. The caller owns `expanded`.
    unsafe {
        let expanded = ffi::sqlite3_expanded_sql(statement.cast());
        let original = borrow_c_string(ffi::sqlite3_sql(statement.cast())).unwrap_or_default();
        enter_python(data, |vm, callback| functions::trace(vm, callback.callable, borrow_c_string(expanded), original));
        ffi::sqlite3_free(expanded.cast());
    }
    0
}
