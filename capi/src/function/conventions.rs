//! The calling conventions of C functions and of callable objects.

use super::arguments::*;
use crate::link::import_class;
use crate::prelude::*;
use crate::types::slots::{SLOT_RULES, Slot};
use method_flags::*;
use smallvec::SmallVec;

const FASTCALL_KEYWORDS: c_int = FASTCALL | KEYWORDS;
const VARARGS_KEYWORDS: c_int = VARARGS | KEYWORDS;
const METHOD_FASTCALL_KEYWORDS: c_int = METHOD | FASTCALL | KEYWORDS;

pub(super) fn is_supported(flags: c_int) -> bool {
    [NO_ARGS, ONE_ARG, VARARGS, VARARGS_KEYWORDS, FASTCALL, FASTCALL_KEYWORDS, METHOD_FASTCALL_KEYWORDS]
        .contains(&(flags & CONVENTION_MASK))
}

pub(super) struct MethodCall {
    pub method: Ptr<PyMethodDef>,
    pub receiver: Option<Ptr>,
    pub owner: Option<TypePtr>,
}

impl MethodCall {
    /// Returns the C function. `F` must be the signature that the method's flags declare.
    #[inline(always)]
    fn get_function<F: Copy>(&self) -> F {
        // SAFETY: each arm of `call` names the signature of its convention.
        unsafe { std::mem::transmute_copy(&self.method.ml_meth.get()) }
    }

    #[cold]
    fn raise_bad_arguments(&self, vm: &Vm, problem: &str) -> Raised {
        let get_module_name =
            || import(self.receiver?).downcast::<Module>()?.dict().get_name(name!("__name__"))?.downcast();
        let prefix = self.owner.map(|owner| import_class(owner).qualified_name()).or_else(get_module_name);
        let prefix = prefix.map(|prefix: Gc<Str>| format!("{prefix}.")).unwrap_or_default();
        vm.type_error(format!("{prefix}{}() takes {problem}", read_c_string(self.method.ml_name).unwrap_or_default()))
    }

    /// Like `call_for_object`, but names the function if it returns null without an error.
    #[inline(always)]
    fn call_checked(&self, vm: &Vm, call: impl FnOnce() -> Option<Owned>) -> PyResult<Owned> {
        call_c(vm, call)?.ok_or_else(|| {
            let name = read_c_string(self.method.ml_name).unwrap_or_default();
            vm.error::<exc::SystemError>(format!(
                "<built-in function {name}> returned NULL without setting an exception"
            ))
        })
    }

    #[inline]
    pub fn call(&self, vm: &Vm, arguments: &[Ptr], names: Option<Ptr>) -> PyResult<Owned> {
        type Argument = Option<Ptr>;
        let (this, flags) = (self.receiver, self.method.ml_flags);
        let name_count = get_tuple_items(vm, names)?.len();
        let (names, count) = (names.filter(|_| name_count > 0), arguments.len() - name_count);
        if names.is_some() && flags & KEYWORDS == 0 {
            return Err(self.raise_bad_arguments(vm, "no keyword arguments"));
        }
        match flags & CONVENTION_MASK {
            NO_ARGS if count != 0 => Err(self.raise_bad_arguments(vm, &format!("no arguments ({count} given)"))),
            ONE_ARG if count != 1 => {
                Err(self.raise_bad_arguments(vm, &format!("exactly one argument ({count} given)")))
            }
            NO_ARGS | ONE_ARG => {
                let function = self.get_function::<extern "C" fn(Argument, Argument) -> Option<Owned>>();
                self.call_checked(vm, || function(this, arguments.first().copied()))
            }
            // A function without keywords ignores the last argument.
            FASTCALL | FASTCALL_KEYWORDS => {
                let function =
                    self.get_function::<extern "C" fn(Argument, *const Ptr, usize, Argument) -> Option<Owned>>();
                self.call_checked(vm, || function(this, arguments.as_ptr(), count, names))
            }
            METHOD_FASTCALL_KEYWORDS => {
                let function = self.get_function::<extern "C" fn(
                    Argument,
                    Option<TypePtr>,
                    *const Ptr,
                    usize,
                    Argument,
                ) -> Option<Owned>>();
                self.call_checked(vm, || function(this, self.owner, arguments.as_ptr(), count, names))
            }
            _ => {
                let (tuple, keywords) = pack_arguments(vm, arguments, names)?;
                let function = self.get_function::<extern "C" fn(Argument, Ptr, Argument) -> Option<Owned>>();
                self.call_checked(vm, || function(this, tuple.as_ptr(), keywords.as_ref().map(Owned::as_ptr)))
            }
        }
    }
}

/// The `vectorcall` of an extension's function.
#[c_api(slot)]
fn call_function_struct(
    vm: &Vm,
    function: Ptr<PyCFunctionObject>,
    arguments: CArray<Ptr>,
    count: usize,
    names: Option<Ptr>,
) -> PyResult<Owned> {
    let method = function.m_ml.get().ok_or_else(|| raise_bad_argument(vm))?;
    let call =
        MethodCall { method, receiver: function.m_self.get(), owner: function.mm_class.get().and_then(Ptr::downcast) };
    call.call(vm, get_vector(vm, &arguments, count, names)?, names)
}

/// The `vectorcall` of a managed callable.
#[c_api(slot)]
pub fn call_managed(vm: &Vm, callee: Value, arguments: CArray<Ptr>, count: usize, names: Option<Ptr>) -> PyResult {
    with_imported_vector(vm, get_vector(vm, &arguments, count, names)?, names, |args| vm.call_args(callee, args))
}

pub(super) extern "C" fn vectorcall_function(
    callee: Ptr,
    arguments: *const Ptr,
    count: usize,
    names: Option<Ptr>,
) -> Option<Owned> {
    call_function_struct::entry(Some(callee), CArray(arguments), count, names)
}

pub extern "C" fn vectorcall_managed(
    callee: Ptr,
    arguments: *const Ptr,
    count: usize,
    names: Option<Ptr>,
) -> Option<Owned> {
    call_managed::entry(Some(callee), CArray(arguments), count, names)
}

/// Returns the vectorcall function that `callee` stores, regardless of its type's flags.
pub fn get_stored_vectorcall(callee: Ptr) -> Option<VectorcallFn> {
    let offset = Some(callee.get_type().tp_vectorcall_offset.get()).filter(|&offset| offset > 0)?;
    // SAFETY: a positive `tp_vectorcall_offset` is the offset of a function pointer.
    unsafe { callee.get_field_at::<Cell<Option<VectorcallFn>>>(offset as usize) }.get()
}

pub fn get_vectorcall(callee: Ptr) -> Option<VectorcallFn> {
    callee.get_type().has_flag(type_flags::HAVE_VECTORCALL).then(|| get_stored_vectorcall(callee))?
}

/// Returns the `tp_call` of `callee`, if it is an extension's own.
fn get_extension_call(callee: Ptr) -> Option<TernaryFn> {
    let is_trampoline = |call: &TernaryFn| {
        SLOT_RULES.iter().any(|rule| rule.slot == Slot::CALL && rule.trampolines.contains(&(*call as *const ())))
    };
    callee.get_type().tp_call.get().filter(|call| !is_trampoline(call))
}

/// Returns the function and the receiver of `callee`, if it is a bound method of an extension's callable.
fn unpack_extension_method(callee: Ptr) -> Option<(Ptr, Ptr)> {
    let method = callee.downcast::<PyMethodObject>()?;
    method.im_func.get().filter(|&function| get_extension_call(function).is_some()).zip(method.im_self.get())
}

/// Calls any object. An extension's callable is called directly, so that its arguments need no managed objects.
pub fn call_with_vector(vm: &Vm, callee: Ptr, arguments: &[Ptr], names: Option<Ptr>) -> PyResult<Owned> {
    if let Some(vectorcall) =
        get_vectorcall(callee).filter(|&call| call as *const () != vectorcall_managed as *const ())
    {
        let count = arguments.len() - get_tuple_items(vm, names)?.len();
        call_for_object(vm, || vectorcall(callee, arguments.as_ptr(), count, names))
    } else if let Some(call) = get_extension_call(callee) {
        let (tuple, keywords) = pack_arguments(vm, arguments, names)?;
        call_for_object(vm, || call(callee, Some(tuple.as_ptr()), keywords.as_ref().map(Owned::as_ptr)))
    } else if let Some((function, receiver)) = unpack_extension_method(callee) {
        let arguments: SmallVec<Ptr, 8> = [receiver].into_iter().chain(arguments.iter().copied()).collect();
        call_with_vector(vm, function, &arguments, names)
    } else {
        with_imported_vector(vm, arguments, names, |args| vm.call_args(import(callee), args)).map(export)
    }
}

/// Like `call_with_vector`. `tuple` and `keywords` may be null.
pub fn call_with_tuple(vm: &Vm, callee: Ptr, tuple: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    let positional = get_tuple_items(vm, tuple)?;
    match get_extension_call(callee).filter(|_| tuple.is_some() && get_vectorcall(callee).is_none()) {
        Some(call) => call_for_object(vm, || call(callee, tuple, keywords)),
        None => with_unpacked_keywords(vm, positional, keywords, |arguments, names| {
            call_with_vector(vm, callee, arguments, names)
        }),
    }
}

/// Calls `callee`, whose type has its own `tp_call`, on behalf of Python code.
pub fn call_object(vm: &Vm, callee: Ptr, args: Args) -> PyResult<Owned> {
    let (arguments, names) = (export_arguments(args.values()), args.names().map(|names| export(names.as_value())));
    call_with_vector(vm, callee, Owned::as_ptr_slice(&arguments), names.as_ref().map(Owned::as_ptr))
}
