//! The functions of `sys`, except for its hooks and the frame functions.

use crate::Config;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::MAX_STR_DIGITS_THRESHOLD;
use std::time::Duration;

/// The count that CPython reports for `None` and its other immortal objects.
const IMMORTAL_REFERENCE_COUNT: u32 = 3 << 30;
/// Too large for a library to conclude that it has the only reference, and small enough to be used as a loop count.
const NOMINAL_REFERENCE_COUNT: u32 = 32;

fn get_object_size(vm: &Vm, object: Value) -> PyResult<isize> {
    let size = vm.call_special(object, name!("__sizeof__"), &[])?;
    let size = size.ok_or_else(|| vm.type_error(format!("Type {} doesn't define __sizeof__", object.type_name())))?;
    if !Int::is_int(size) {
        return Err(vm.type_error("an integer is required"));
    }
    let size = vm.to_size::<exc::OverflowError>(size)?;
    if size < 0 { Err(vm.value_error("__sizeof__() should return >= 0")) } else { Ok(size) }
}

pub struct SysFunctions;

#[py_functions]
impl SysFunctions {
    /// Terminates the program by raising `SystemExit(status)`.
    #[py(signature = (status = Value::NONE, /))]
    fn exit(vm: &Vm, status: Value) -> PyResult {
        let arguments = status.downcast::<Tuple>().unwrap_or_else(|| Tuple::new(status.to_option().as_slice()));
        let exception = vm.call(exc::SystemExit::class().as_value(), arguments.as_slice())?;
        exception.downcast().map_or(Ok(exception), |exception| Err(vm.raise(exception)))
    }

    /// Returns the `dlopen` flags with which extension modules are loaded.
    fn getdlopenflags() -> i32 {
        gantry_capi::DLOPEN_FLAGS.get()
    }

    /// Sets the `dlopen` flags with which extension modules are loaded.
    #[py(signature = (flags, /))]
    fn setdlopenflags(flags: i32) {
        gantry_capi::DLOPEN_FLAGS.set(flags);
    }

    /// Returns the exception being handled, or None.
    fn exception(vm: &Vm) -> Value {
        vm.handled_exception.get()
    }

    /// Returns the class, value and traceback of the exception being handled.
    fn exc_info(vm: &Vm) -> (Option<Gc<Class>>, Value, Option<Value>) {
        let handled = vm.handled_exception.get();
        let traceback = handled.downcast::<BaseException>().and_then(|exception| exception.traceback.get());
        (handled.to_option().map(Value::class), handled, traceback)
    }

    /// Returns a dict from each thread's identifier to the exception that it is handling.
    fn _current_exceptions(vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.audit("sys._current_exceptions", || [])?;
        let (mut pairs, exceptions) = (ValueVec::new(), Dict::new());
        Vm::for_each_program_thread(|thread| {
            pairs.extend([thread.thread_id().into_value(), thread.handled_exception.get()])
        });
        pairs.chunks(2).try_for_each(|pair| exceptions.set(vm, pair[0], pair[1]))?;
        Ok(exceptions)
    }

    /// Returns the interned string that equals `string`.
    fn intern(vm: &Vm, string: Gc<Str>) -> PyResult<Name> {
        let interned = string.as_value().downcast_exact().map(Name::intern);
        interned.ok_or_else(|| vm.type_error("can't intern subclass of string"))
    }

    /// Returns whether `string` is interned.
    fn _is_interned(string: Gc<Str>) -> bool {
        string.is_interned()
    }

    /// Returns a constant, since objects have no reference counts. It is larger for an object that is never freed.
    #[py(signature = (object, /))]
    fn getrefcount(object: Value) -> u32 {
        let is_immortal = gantry_runtime::gc::get_heap_offset(object).is_none()
            || object.downcast::<Class>().is_some_and(|class| class.is_builtin());
        if is_immortal { IMMORTAL_REFERENCE_COUNT } else { NOMINAL_REFERENCE_COUNT }
    }

    /// Returns the number of objects in the heap, including the unreachable ones that have not been collected yet.
    fn getallocatedblocks() -> usize {
        gantry_runtime::gc::count_objects()
    }

    /// Returns the maximum depth of Python calls.
    fn getrecursionlimit(vm: &Vm) -> usize {
        vm.recursion_limit()
    }

    /// Sets the maximum depth of Python calls to `limit`.
    fn setrecursionlimit(vm: &Vm, limit: i32) -> PyResult<()> {
        let depth = vm.recursion_limit() as isize - vm.remaining_depth.get();
        if limit < 1 {
            return Err(vm.value_error("recursion limit must be greater or equal than 1"));
        }
        if depth >= limit as isize {
            return Err(vm.error::<exc::RecursionError>(format!(
                "cannot set the recursion limit to {limit} at the recursion depth {depth}: the limit is too low"
            )));
        }
        vm.set_recursion_limit(limit as usize);
        Ok(())
    }

    /// Returns the number of seconds for which a thread may hold the GIL while another waits for it.
    fn getswitchinterval() -> f64 {
        Vm::switch_interval().as_secs_f64()
    }

    /// Sets the `interval`, in seconds, for which a thread may hold the GIL while another waits for it.
    fn setswitchinterval(vm: &Vm, interval: f64) -> PyResult<()> {
        if interval <= 0.0 {
            return Err(vm.value_error("switch interval must be strictly positive"));
        }
        Vm::set_switch_interval(Duration::try_from_secs_f64(interval).unwrap_or(Duration::MAX));
        Ok(())
    }

    /// Returns the maximum digit count for conversion between int and decimal string, or 0 if there is no limit.
    fn get_int_max_str_digits() -> usize {
        gantry_runtime::get_settings().max_str_digits.get()
    }

    /// Sets the maximum digit count for conversion between int and decimal string to `maxdigits`.
    #[py(signature = (maxdigits))]
    fn set_int_max_str_digits(vm: &Vm, maxdigits: i32) -> PyResult<()> {
        let limit = usize::try_from(maxdigits).ok().filter(|&limit| limit == 0 || limit >= MAX_STR_DIGITS_THRESHOLD);
        let raise_invalid_limit =
            || vm.value_error(format!("maxdigits must be 0 or larger than {MAX_STR_DIGITS_THRESHOLD}"));
        gantry_runtime::get_settings().max_str_digits.set(limit.ok_or_else(raise_invalid_limit)?);
        Ok(())
    }

    /// Returns the size of `object` in bytes, excluding the objects that it refers to.
    #[py(signature = (object, default))]
    fn getsizeof(vm: &Vm, object: Value, default: Option<Value>) -> PyResult {
        let size = get_object_size(vm, object).map(isize::into_value);
        match default {
            Some(default) => Ok(vm.catch_exception::<exc::TypeError, _>(size)?.unwrap_or(default)),
            None => size,
        }
    }

    /// Returns the encoding that converts file names between str and bytes.
    #[py(alias = "getfilesystemencoding")]
    fn getdefaultencoding() -> &'static str {
        "utf-8"
    }

    /// Returns the error handler that converts file names between str and bytes.
    fn getfilesystemencodeerrors() -> &'static str {
        "surrogateescape"
    }

    /// Returns whether the interpreter is shutting down.
    fn is_finalizing(vm: &Vm) -> bool {
        vm.is_finalizing()
    }

    /// Returns whether the GIL is enabled.
    fn _is_gil_enabled() -> bool {
        true
    }

    /// Returns whether a stack profiler trampoline is active.
    #[py(alias = "is_stack_trampoline_active")]
    fn is_remote_debug_enabled() -> bool {
        false
    }

    /// Returns the value of `-X cpu_count` or `PYTHON_CPU_COUNT`, or -1 if neither is set.
    fn _get_cpu_count_config() -> i32 {
        Config::get().cpu_count.unwrap_or(-1)
    }

    /// Runs the line-by-line REPL until the end of input.
    fn _baserepl(vm: &Vm) -> PyResult<()> {
        super::run_basic_repl(vm)
    }

    /// Has no effect, since no internal cache keeps an object alive.
    #[py(alias = "_clear_type_cache")]
    fn _clear_internal_caches() {}

    /// Removes the `__dict__` and `__weakref__` descriptors of `class`, for `dataclasses`.
    #[py(signature = (type, /))]
    fn _clear_type_descriptors(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
        if class.is_builtin() {
            return Err(vm.type_error("argument is immutable"));
        }
        for name in [name!("__dict__"), name!("__weakref__")] {
            class.set_own_attribute(name, None);
        }
        Ok(())
    }
}
