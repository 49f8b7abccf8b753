//! The call protocol. The functions that take a format string are in `build_value`.

use crate::function::{
    self, call_with_tuple, call_with_vector, get_vector, with_imported_vector, with_unpacked_keywords,
};
use crate::link::{export_result, table::find_value};
use crate::prelude::*;
use gantry_runtime::ClassFlags;
use smallvec::SmallVec;
use std::ffi::VaList;

#[c_api(alias = "PyCFunction_Call", alias = "PyEval_CallObjectWithKeywords")]
fn PyObject_Call(vm: &Vm, callee: Ptr, arguments: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    call_with_tuple(vm, callee, arguments, keywords)
}

#[c_api]
fn PyObject_CallObject(vm: &Vm, callee: Ptr, arguments: Option<Ptr>) -> PyResult<Owned> {
    call_with_tuple(vm, callee, arguments, None)
}

#[c_api]
fn PyObject_CallNoArgs(vm: &Vm, callee: Ptr) -> PyResult<Owned> {
    call_with_vector(vm, callee, &[], None)
}

#[c_api]
fn PyObject_CallOneArg(vm: &Vm, callee: Ptr, argument: Ptr) -> PyResult<Owned> {
    call_with_vector(vm, callee, &[argument], None)
}

#[c_api]
fn PyObject_Vectorcall(
    vm: &Vm,
    callee: Ptr,
    arguments: CArray<Ptr>,
    count: usize,
    names: Option<Ptr>,
) -> PyResult<Owned> {
    call_with_vector(vm, callee, get_vector(vm, &arguments, count, names)?, names)
}

#[c_api]
fn PyObject_VectorcallDict(
    vm: &Vm,
    callee: Ptr,
    arguments: CArray<Ptr>,
    count: usize,
    keywords: Option<Ptr>,
) -> PyResult<Owned> {
    let positional = get_vector(vm, &arguments, count, None)?;
    with_unpacked_keywords(vm, positional, keywords, |arguments, names| call_with_vector(vm, callee, arguments, names))
}

#[c_api]
fn _PyObject_MakeTpCall(
    vm: &Vm,
    _state: *mut c_void,
    callee: Ptr,
    arguments: CArray<Ptr>,
    count: usize,
    keywords: Option<Ptr>,
) -> PyResult<Owned> {
    match keywords.and_then(Ptr::downcast::<PyDictObject>) {
        Some(_) => PyObject_VectorcallDict(vm, callee, arguments, count, keywords),
        None => PyObject_Vectorcall(vm, callee, arguments, count, keywords),
    }
}

/// Calls the method `name` of the first of `arguments`.
fn call_method(vm: &Vm, name: Name, arguments: &[Ptr], names: Option<Ptr>) -> PyResult<Owned> {
    let (&receiver, other_arguments) = arguments.split_first().ok_or_else(|| raise_bad_argument(vm))?;
    let receiver = import(receiver);
    // A link would delay the destructor of a temporary that only C code sees.
    let is_temporary = |&object: &Ptr| object.get_type().kind() == StructKind::Opaque && find_value(object).is_none();
    if receiver.class().has_flag(ClassFlags::EXTENSION_BASE) && other_arguments.iter().any(is_temporary) {
        return call_with_vector(vm, export(vm.get_attr(receiver, name)?).as_ptr(), other_arguments, names);
    }
    with_imported_vector(vm, arguments, names, |args| match args.names() {
        None => vm.call_method(receiver, name, args.skip(1).values()),
        Some(_) => vm.call_args(vm.get_attr(receiver, name)?, args.skip(1)),
    })
    .map(export_result)
}

#[c_api]
fn PyObject_VectorcallMethod(
    vm: &Vm,
    name: Name,
    arguments: CArray<Ptr>,
    count: usize,
    names: Option<Ptr>,
) -> PyResult<Owned> {
    call_method(vm, name, get_vector(vm, &arguments, count, names)?, names)
}

/// Reads objects from `arguments` up to a null pointer.
fn iter_objects(arguments: &mut VaList) -> impl Iterator<Item = Ptr> {
    // SAFETY: the C API requires the arguments to be objects followed by null.
    std::iter::from_fn(move || unsafe { Ptr::from_raw(arguments.next_arg()) })
}

#[c_api(variadic)]
fn PyObject_CallFunctionObjArgs(vm: &Vm, callee: Ptr, arguments: &mut VaList) -> PyResult<Owned> {
    call_with_vector(vm, callee, &iter_objects(arguments).collect::<SmallVec<_, 8>>(), None)
}

#[c_api(variadic)]
fn PyObject_CallMethodObjArgs(vm: &Vm, receiver: Ptr, name: Name, arguments: &mut VaList) -> PyResult<Owned> {
    call_method(vm, name, &[receiver].into_iter().chain(iter_objects(arguments)).collect::<SmallVec<_, 8>>(), None)
}

#[c_api]
fn PyVectorcall_Call(vm: &Vm, callee: Ptr, arguments: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    let raise_unsupported =
        || vm.type_error(format!("'{}' object does not support vectorcall", callee.get_type().name()));
    let vectorcall = function::get_stored_vectorcall(callee).ok_or_else(raise_unsupported)?;
    let positional = function::get_tuple_items(vm, arguments)?;
    with_unpacked_keywords(vm, positional, keywords, |arguments, names| {
        call_for_object(vm, || vectorcall(callee, arguments.as_ptr(), positional.len(), names))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PyVectorcall_Function(callee: Ptr) -> Option<VectorcallFn> {
    function::get_vectorcall(callee)
}

#[unsafe(no_mangle)]
extern "C" fn PyVectorcall_NARGS(count_and_flag: usize) -> usize {
    count_and_flag & !VECTORCALL_ARGUMENTS_OFFSET
}
