//! The error indicator, and the exception that is being handled.

use crate::boundary::{decode_utf8, raise_c_error};
use crate::prelude::*;
use crate::thread_state::{PyThreadState, get_thread_state};

fn get_state() -> &'static PyThreadState {
    get_thread_state(Vm::current())
}

/// Converts the error indicator to a raised exception. Returns `Ok` if it is not set.
pub fn check_error_indicator(vm: &Vm) -> PyResult<()> {
    get_thread_state(vm).take_error().map_or(Ok(()), |error| Err(raise_c_error(vm, error)))
}

/// Returns `value` if it is an instance of `class`, and otherwise an instance whose arguments it supplies.
pub fn create_exception(vm: &Vm, class: Value, value: Option<Value>) -> PyResult<Gc<BaseException>> {
    let Some(class) = class.downcast::<Class>().filter(|class| class.is_subclass_of(BaseException::class())) else {
        return Err(vm.error::<exc::SystemError>(format!(
            "_PyErr_SetObject: exception {} is not a BaseException subclass",
            vm.repr(class)?
        )));
    };
    let instance = match value.and_then(Value::to_option) {
        Some(value) if value.has_class(class) => value,
        Some(value) if let Some(arguments) = value.downcast::<Tuple>() => {
            vm.call(class.as_value(), arguments.as_slice())?
        }
        value => vm.call(class.as_value(), value.as_slice())?,
    };
    instance.downcast().ok_or_else(|| {
        let (class, actual) = (class.get_repr_name(), instance.type_name());
        vm.type_error(format!(
            "calling <class '{class}'> should have returned an instance of BaseException, not {actual}"
        ))
    })
}

/// Raises an instance of `class`, replacing any error that is set.
pub fn raise_object(vm: &Vm, class: Value, value: Option<Value>) -> Raised {
    drop(get_thread_state(vm).take_error());
    create_exception(vm, class, value).map_or_else(|raised| raised, |exception| vm.raise(exception))
}

#[c_api]
fn PyErr_SetObject(vm: &Vm, class: Value, value: Option<Value>) -> PyResult<()> {
    Err(raise_object(vm, class, value))
}

#[c_api]
fn PyErr_SetNone(vm: &Vm, class: Value) -> PyResult<()> {
    Err(raise_object(vm, class, None))
}

#[c_api]
fn PyErr_SetString(vm: &Vm, class: Value, message: &CStr) -> PyResult<()> {
    Err(raise_object(vm, class, Some(decode_utf8(vm, message.to_bytes())?.as_value())))
}

#[c_api]
fn PyErr_NoMemory(vm: &Vm) -> PyResult {
    Err(vm.memory_error())
}

#[c_api]
fn PyErr_BadArgument(vm: &Vm) -> PyResult<crate::boundary::Success> {
    Err(vm.type_error("bad argument type for built-in operation"))
}

#[c_api]
fn PyErr_BadInternalCall(vm: &Vm) -> PyResult<()> {
    Err(raise_bad_argument(vm))
}

#[c_api]
fn _PyErr_BadInternalCall(vm: &Vm, file: &CStr, line: c_int) -> PyResult<()> {
    Err(vm.error::<exc::SystemError>(format!("{}:{line}: bad argument to internal function", file.to_string_lossy())))
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_Occurred() -> Option<TypePtr> {
    get_state().current_exception.get().map(Ptr::get_type)
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_Clear() {
    drop(get_state().take_error());
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_GetRaisedException() -> Option<Owned> {
    get_state().take_error()
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_SetRaisedException(exception: Option<Owned>) {
    get_state().set_error(exception);
}

/// Stores new references to the class of `exception`, to it and to its traceback.
fn store_triple(exception: Option<Value>, [class, value, traceback]: [Out<Option<Ptr>>; 3]) {
    class.store(exception.map(|exception| exception.class().as_value()));
    value.store(exception);
    traceback.store(exception.and_then(|exception| exception.downcast::<BaseException>()?.traceback.get()));
}

#[c_api]
fn PyErr_Fetch(vm: &Vm, class: Out<Option<Ptr>>, value: Out<Option<Ptr>>, traceback: Out<Option<Ptr>>) {
    store_triple(get_thread_state(vm).take_error().map(import_owned), [class, value, traceback]);
}

#[c_api]
fn PyErr_Restore(vm: &Vm, class: Option<Owned>, value: Option<Owned>, traceback: Option<Owned>) -> PyResult<()> {
    drop(get_thread_state(vm).take_error());
    let Some(class) = class else { return Ok(()) };
    let exception = create_exception(vm, import_owned(class), value.map(import_owned))?;
    vm.set_attr(exception.as_value(), name!("__traceback__"), traceback.map(import_owned).into_value())?;
    Err(vm.reraise(exception))
}

#[c_api]
fn PyErr_NormalizeException(vm: &Vm, class: &Reference, value: &Reference, _traceback: Out<Option<Ptr>>) {
    let is_exception_class =
        |class: &Value| class.downcast::<Class>().is_some_and(|class| class.is_subclass_of(BaseException::class()));
    let Some(original_class) = class.get().map(import).filter(is_exception_class) else { return };
    let exception = create_exception(vm, original_class, value.get().map(import))
        .unwrap_or_else(|raised| vm.catch(raised))
        .as_value();
    replace_reference(class, Some(export(exception.class().as_value())));
    replace_reference(value, Some(export(exception)));
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_GivenExceptionMatches(error: Option<Ptr>, expected: Option<Ptr>) -> c_int {
    let Some((error, expected)) = error.zip(expected) else { return 0 };
    if let Some(alternatives) = expected.downcast::<PyTupleObject>() {
        return alternatives
            .items()
            .iter()
            .any(|item| PyErr_GivenExceptionMatches(Some(error), item.get()) != 0)
            .into();
    }
    let error = if error.downcast::<PyBaseExceptionObject>().is_some() { error.get_type().as_object() } else { error };
    let classes = error.downcast::<PyTypeObject>().zip(expected.downcast());
    classes.map_or(error == expected, |(error, expected)| error.is_subtype_of(expected)).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_ExceptionMatches(expected: Option<Ptr>) -> c_int {
    PyErr_GivenExceptionMatches(get_state().current_exception.get(), expected)
}

#[c_api]
fn PyErr_GetHandledException(vm: &Vm) -> Option<Value> {
    vm.handled_exception.get().to_option()
}

/// Writes the thread state, which mypyc reads. `#[c_api]` would hide that while C code is handling an exception.
#[unsafe(no_mangle)]
extern "C" fn PyErr_SetHandledException(exception: Option<Ptr>) {
    let exception = exception.filter(|exception| exception.downcast::<PyBaseExceptionObject>().is_some());
    if exception.is_none() {
        Vm::current().handled_exception.set(Value::NONE);
    }
    get_state().exc_info.get().map(|item| replace_reference(&item.exc_value, exception.map(Ptr::new_reference)));
}

#[c_api]
fn PyErr_GetExcInfo(vm: &Vm, class: Out<Option<Ptr>>, value: Out<Option<Ptr>>, traceback: Out<Option<Ptr>>) {
    store_triple(PyErr_GetHandledException(vm), [class, value, traceback]);
}

#[unsafe(no_mangle)]
extern "C" fn PyErr_SetExcInfo(_class: Option<Owned>, value: Option<Owned>, _traceback: Option<Owned>) {
    PyErr_SetHandledException(value.as_ref().map(Owned::as_ptr));
}

/// Makes `context` the error, or the context of the error that is set.
#[c_api]
fn _PyErr_ChainExceptions1(vm: &Vm, context: Option<Owned>) -> PyResult<()> {
    let Some(context) = context else { return Ok(()) };
    let result = check_error_indicator(vm);
    match (result, import_owned(context).downcast()) {
        (Err(raised), Some(context)) => {
            vm.get_pending_exception(&raised).set_context(context);
            Err(raised)
        }
        (result, context) => context.map_or(result, |context| Err(vm.reraise(context))),
    }
}
