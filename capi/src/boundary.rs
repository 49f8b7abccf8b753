//! The transitions between C and Rust, and the conversions of arguments and results that `#[c_api]` applies.

use crate::link::array::adopt_resized_arrays;
use crate::link::export_result;
use crate::link::list::share_pending_lists;
use crate::prelude::*;
use crate::thread_state::{ExceptionStackItem, PyThreadState, get_thread_state};
use gantry_runtime::gc::SavedRegisters;

/// Runs the body of an API function. The calling thread must hold the GIL.
#[inline(always)]
pub fn enter<R: IntoC>(body: impl FnOnce(&'static Vm) -> PyResult<R>) -> R::Raw {
    let vm = Vm::current();
    adopt_resized_arrays();
    let state = get_thread_state(vm);
    let inner_item = ExceptionStackItem::default();
    let outer_context = state.may_be_handling_exception().then(|| enter_handler(vm, state, &inner_item));
    let result = body(vm).into_c(vm);
    if let Some((outer_item, handled_exception)) = outer_context {
        state.exc_info.set(outer_item);
        vm.handled_exception.set(handled_exception);
    }
    share_pending_lists();
    result
}

/// Makes the exception that C code is handling visible to Python code, and hides it from nested C code.
#[cold]
fn enter_handler(
    vm: &Vm,
    state: &PyThreadState,
    inner_item: &ExceptionStackItem,
) -> (Option<Ptr<ExceptionStackItem>>, Value) {
    let outer_exception = vm.handled_exception.get();
    vm.handled_exception.set(state.find_handled_exception().unwrap_or(outer_exception));
    // SAFETY: `enter` restores `exc_info` before `inner_item` goes out of scope.
    let inner_item = unsafe { Ptr::from_raw(std::ptr::from_ref(inner_item).cast_mut()) };
    (state.exc_info.replace(inner_item), outer_exception)
}

/// Runs `call`, which calls C code, without touching the error indicator.
#[inline(always)]
pub fn run_c<R>(call: impl FnOnce() -> R) -> R {
    share_pending_lists();
    // C code may release the GIL and then return from the function that saved these registers.
    let registers = SavedRegisters::capture();
    std::hint::black_box(&registers);
    let result = call();
    std::hint::black_box(&registers);
    adopt_resized_arrays();
    result
}

/// Runs `call`, which calls C code, and raises the exception that it leaves in the error indicator.
#[inline(always)]
pub fn call_c<R>(vm: &Vm, call: impl FnOnce() -> R) -> PyResult<R> {
    vm.check_stack()?;
    let state = get_thread_state(vm);
    let outer_error = state.current_exception.take();
    let result = run_c(call);
    if let Some(item) = state.exc_info.get().filter(|item| item.exc_value.get().is_some()) {
        adopt_handled_exception(vm, &item);
    }
    match state.current_exception.replace(outer_error) {
        None => Ok(result),
        Some(error) => {
            drop(result);
            Err(raise_c_error(vm, Owned::adopt(error)))
        }
    }
}

/// Makes the exception that C code has left as the handled one that of the calling Python code.
#[cold]
fn adopt_handled_exception(vm: &Vm, item: &ExceptionStackItem) {
    let exception = replace_reference(&item.exc_value, None).map(import_owned);
    exception.filter(|value| value.is::<BaseException>()).inspect(|&value| vm.handled_exception.set(value));
}

#[cold]
pub fn raise_c_error(vm: &Vm, error: Owned) -> Raised {
    match import_owned(error).downcast() {
        Some(exception) => vm.reraise(exception),
        None => vm.error::<exc::SystemError>("the error indicator does not hold an exception"),
    }
}

#[cold]
pub fn raise_missing_error(vm: &Vm) -> Raised {
    vm.error::<exc::SystemError>("error return without exception set")
}

/// Like `call_c`, for a function that returns null on failure.
#[inline(always)]
pub fn call_for_object(vm: &Vm, call: impl FnOnce() -> Option<Owned>) -> PyResult<Owned> {
    call_c(vm, call)?.ok_or_else(|| raise_missing_error(vm))
}

/// Like `call_c`, for a function that returns a negative number on failure.
#[inline(always)]
pub fn call_for_status<T: Default + PartialOrd>(vm: &Vm, call: impl FnOnce() -> T) -> PyResult<T> {
    Some(call_c(vm, call)?).filter(|status| *status >= T::default()).ok_or_else(|| raise_missing_error(vm))
}

#[cold]
pub fn raise_bad_argument(vm: &Vm) -> Raised {
    vm.error::<exc::SystemError>("bad argument to internal function")
}

#[cold]
fn raise_null_argument(vm: &Vm) -> Raised {
    // A null argument is usually the unchecked result of a call that failed.
    match get_thread_state(vm).take_error() {
        Some(error) => raise_c_error(vm, error),
        None => vm.error::<exc::SystemError>("null argument to internal routine"),
    }
}

#[cold]
fn set_error(vm: &Vm, raised: Raised) {
    get_thread_state(vm).set_error(Some(export(vm.catch(raised).as_value())));
}

/// An optional output parameter.
pub type Out<T> = Option<&'static Cell<T>>;

pub trait Store<T> {
    fn store(self, value: T);
}

impl<T: Copy> Store<T> for Out<T> {
    #[inline(always)]
    fn store(self, value: T) {
        self.inspect(|target| target.set(value));
    }
}

/// Stores a new reference, or null.
impl Store<Option<Value>> for Out<Option<Ptr>> {
    #[inline(always)]
    fn store(self, value: Option<Value>) {
        self.inspect(|target| target.set(value.map(|value| export_result(value).into_ptr())));
    }
}

/// An array parameter whose length is another parameter.
#[repr(transparent)]
pub struct CArray<T>(pub *const T);

impl<T> CArray<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Returns the items. `len` must be the length that the C caller passed. A null array is empty.
    #[inline(always)]
    pub fn as_slice(&self, len: usize) -> &'static [T] {
        // SAFETY: the C API requires the array to have `len` items.
        if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, len) } }
    }
}

/// A parameter or result that needs no conversion, such as a function pointer.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Raw<T>(pub T);

/// A parameter type of an API function.
pub trait FromC: Sized {
    type Raw;

    fn from_c(vm: &Vm, raw: Self::Raw) -> PyResult<Self>;
}

/// A result type of an API function.
pub trait IntoC {
    type Raw;
    /// The result of a call that raises an exception.
    const ERROR: Self::Raw;

    fn into_c(self, vm: &Vm) -> Self::Raw;
}

macro_rules! impl_from_c {
    ($([$($generics:tt)*] $target:ty: $raw_type:ty = |$vm:pat_param, $raw:pat_param| $conversion:expr;)*) => {$(
        impl<$($generics)*> FromC for $target {
            type Raw = $raw_type;

            #[inline(always)]
            fn from_c($vm: &Vm, $raw: $raw_type) -> PyResult<Self> {
                $conversion
            }
        }
    )*};
}

fn convert_c_string(pointer: *const c_char) -> Option<&'static CStr> {
    // SAFETY: the C API requires a string parameter to be null or terminated, and to outlive the call.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
}

impl_from_c! {
    [] Value: Option<Ptr> = |vm, raw| raw.map(import).ok_or_else(|| raise_null_argument(vm));
    [] Option<Value>: Option<Ptr> = |_, raw| Ok(raw.map(import));
    [T: Payload] Gc<T>: Option<Ptr> = |vm, raw| Value::from_c(vm, raw)?.downcast().ok_or_else(|| raise_bad_argument(vm));
    [] Name: Option<Ptr> = |vm, raw| to_attribute_name(vm, Value::from_c(vm, raw)?);
    [T: ObjectStruct] Ptr<T>: Option<Ptr> =
        |vm, raw| raw.ok_or_else(|| raise_null_argument(vm))?.downcast().ok_or_else(|| raise_bad_argument(vm));
    [T] Option<Ptr<T>>: Self = |_, raw| Ok(raw);
    [] Owned: Option<Owned> = |vm, raw| raw.ok_or_else(|| raise_null_argument(vm));
    [] Option<Owned>: Self = |_, raw| Ok(raw);
    [] &CStr: *const c_char = |vm, raw| convert_c_string(raw).ok_or_else(|| raise_null_argument(vm));
    [] Option<&CStr>: *const c_char = |_, raw| Ok(convert_c_string(raw));
    [] CName: *const c_char = |vm, raw| decode_name(vm, <&CStr>::from_c(vm, raw)?).map(CName);
    [T: 'static] &T: Option<&'static T> = |vm, raw| raw.ok_or_else(|| raise_null_argument(vm));
    [T: 'static] Option<&T>: Option<&'static T> = |_, raw| Ok(raw);
    [T] *const T: Self = |_, raw| Ok(raw);
    [T] *mut T: Self = |_, raw| Ok(raw);
    [T] CArray<T>: Self = |_, raw| Ok(raw);
    [T] Raw<T>: Self = |_, raw| Ok(raw);
    [] bool: c_int = |_, raw| Ok(raw != 0);
}

pub fn to_attribute_name(vm: &Vm, name: Value) -> PyResult<Name> {
    let raise_wrong_type = || vm.type_error(format!("attribute name must be string, not '{}'", name.type_name()));
    name.downcast().map(Name::intern).ok_or_else(raise_wrong_type)
}

/// A name that C code passes as a UTF-8 string.
#[derive(Clone, Copy)]
pub struct CName(pub Name);

pub fn decode_utf8(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<Str>> {
    Str::from_utf8(vm, bytes).unwrap_or_else(|| gantry_runtime::types::codecs::decode(vm, bytes, "utf-8", "strict"))
}

pub fn decode_name(vm: &Vm, name: &CStr) -> PyResult<Name> {
    name.to_str().map(Name::new).or_else(|_| decode_utf8(vm, name.to_bytes()).map(Name::intern))
}

macro_rules! impl_into_c {
    ($([$($generics:tt)*] $source:ty: $raw_type:ty, $error:expr => |$result:pat_param| $conversion:expr;)*) => {$(
        impl<$($generics)*> IntoC for $source {
            type Raw = $raw_type;
            const ERROR: $raw_type = $error;

            #[inline(always)]
            fn into_c(self, _: &Vm) -> $raw_type {
                let $result = self;
                $conversion
            }
        }
    )*};
}

// A `Value` or an `Owned` is returned as a new reference, and a `Ptr` as a borrowed one. `None` is null without an error.
impl_into_c! {
    [] (): c_int, -1 => |()| 0;
    [] bool: c_int, -1 => |result| result.into();
    [] Value: Option<Owned>, None => |result| Some(export_result(result));
    [] Option<Value>: Option<Owned>, None => |result| result.map(export_result);
    [T: Payload] Gc<T>: Option<Owned>, None => |result| Some(export(result.as_value()));
    [] Owned: Option<Owned>, None => |result| Some(result);
    [] Option<Owned>: Option<Owned>, None => |result| result;
    [T] Ptr<T>: Option<Ptr<T>>, None => |result| Some(result);
    [T] Option<Ptr<T>>: Option<Ptr<T>>, None => |result| result;
    [T] *const T: Self, std::ptr::null() => |result| result;
    [T] *mut T: Self, std::ptr::null_mut() => |result| result;
    [T] Raw<Option<T>>: Option<T>, None => |result| result.0;
    [] Success: c_int, 0 => |Success| 1;
}

/// The result of a function that returns 1 on success and 0 on failure, as the argument parsers do.
pub struct Success;

macro_rules! impl_number_conversions {
    ($($number:ty = $error:expr),*) => {$(
        impl_from_c!([] $number: Self = |_, raw| Ok(raw););
        impl_into_c!([] $number: Self, $error => |result| result;);
    )*};
}
impl_number_conversions!(i32 = -1, i64 = -1, isize = -1, u8 = !0, u32 = !0, u64 = !0, usize = !0, f64 = -1.0);

impl<T: IntoC> IntoC for PyResult<T> {
    type Raw = T::Raw;
    const ERROR: T::Raw = T::ERROR;

    #[inline(always)]
    fn into_c(self, vm: &Vm) -> T::Raw {
        match self {
            Ok(result) => result.into_c(vm),
            Err(raised) => {
                set_error(vm, raised);
                T::ERROR
            }
        }
    }
}
