//! The object protocol.

use super::unicode::create::{Identifier, decode_identifier};
use crate::boundary::to_attribute_name;
use crate::link::{import_class, table::find_value};
use crate::prelude::*;
use crate::types::statics::find_singleton;
use gantry_runtime::Global;
use gantry_runtime::object::attributes;
use gantry_runtime::types::descriptor::GetSet;

/// Calls the builtin function `name`, as the module defines it.
pub fn call_builtin(vm: &Vm, name: Name, arguments: &[Value]) -> PyResult {
    vm.call_method(vm.import("builtins")?, name, arguments)
}

/// Stores `result` in `output`, and returns whether there is one. Stores null on failure.
pub fn store_optional(output: Out<Option<Ptr>>, result: PyResult<Option<Value>>) -> PyResult<bool> {
    output.store(result.as_ref().ok().copied().flatten());
    result.map(|value| value.is_some())
}

/// Returns false if `result` is an error, which is reported as unraisable. `context` completes "Exception ignored in".
pub fn ignore_error(vm: &Vm, result: PyResult<bool>, context: &str) -> bool {
    result.unwrap_or_else(|raised| {
        (vm.hooks().report_unraisable)(
            vm,
            vm.catch(raised),
            Some(&format!("Exception ignored in {context}")),
            Value::NONE,
        );
        false
    })
}

#[c_api]
fn PyObject_GetAttr(vm: &Vm, object: Value, name: Name) -> PyResult {
    vm.get_attr(object, name)
}

#[c_api]
fn PyObject_GetAttrString(vm: &Vm, object: Value, name: CName) -> PyResult {
    vm.get_attr(object, name.0)
}

#[c_api]
fn _PyObject_GetAttrId(vm: &Vm, object: Value, identifier: &Identifier) -> PyResult {
    vm.get_attr(object, decode_identifier(vm, identifier)?)
}

#[c_api]
fn PyObject_GetOptionalAttr(vm: &Vm, object: Value, name: Value, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_optional(output, to_attribute_name(vm, name).and_then(|name| vm.get_attr_opt(object, name)))
}

#[c_api]
fn PyObject_GetOptionalAttrString(vm: &Vm, object: Value, name: &CStr, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_optional(output, crate::boundary::decode_name(vm, name).and_then(|name| vm.get_attr_opt(object, name)))
}

#[c_api]
fn PyObject_HasAttrWithError(vm: &Vm, object: Value, name: Value) -> PyResult<bool> {
    PyObject_GetOptionalAttr(vm, object, name, None)
}

#[c_api]
fn PyObject_HasAttrStringWithError(vm: &Vm, object: Value, name: &CStr) -> PyResult<bool> {
    PyObject_GetOptionalAttrString(vm, object, name, None)
}

#[c_api]
fn PyObject_HasAttr(vm: &Vm, object: Value, name: Value) -> bool {
    ignore_error(vm, PyObject_HasAttrWithError(vm, object, name), "PyObject_HasAttr()")
}

#[c_api]
fn PyObject_HasAttrString(vm: &Vm, object: Value, name: &CStr) -> bool {
    ignore_error(vm, PyObject_HasAttrStringWithError(vm, object, name), "PyObject_HasAttrString()")
}

#[c_api]
fn PyObject_SetAttr(vm: &Vm, object: Ptr, name: Name, value: Option<Value>) -> PyResult<()> {
    // mypyc sets an attribute of a type whose bases it has yet to set, so importing the type would be premature.
    if let Some((class, value)) = object.downcast::<PyTypeObject>().zip(value).filter(|_| find_value(object).is_none())
    {
        let dict = class.tp_dict.get().and_then(|dict| import(dict).downcast()).unwrap_or_else(Dict::new);
        dict.set_name(name, value);
        replace_reference(&class.tp_dict, Some(export(dict.as_value())));
        return Ok(());
    }
    let object = import(object);
    value.map_or_else(|| vm.delete_attr(object, name), |value| vm.set_attr(object, name, value))
}

#[c_api]
fn PyObject_SetAttrString(vm: &Vm, object: Ptr, name: CName, value: Option<Value>) -> PyResult<()> {
    PyObject_SetAttr(vm, object, name.0, value)
}

#[c_api]
fn PyObject_DelAttr(vm: &Vm, object: Value, name: Name) -> PyResult<()> {
    vm.delete_attr(object, name)
}

#[c_api]
fn PyObject_DelAttrString(vm: &Vm, object: Value, name: CName) -> PyResult<()> {
    vm.delete_attr(object, name.0)
}

#[c_api]
pub fn PyObject_GenericGetAttr(vm: &Vm, object: Value, name: Name) -> PyResult {
    let metaclass_attribute = || object.class().lookup(name);
    match object.downcast::<Class>().filter(|_| !metaclass_attribute().is_some_and(Value::is_data_descriptor)) {
        // Extensions use this to read a class's own attribute, without those of its bases.
        Some(class) => match (class.dict().get_name(name), metaclass_attribute()) {
            (Some(value), _) => Ok(value),
            (None, Some(descriptor)) => vm.call_descriptor_get(descriptor, Some(object), object.class()),
            (None, None) => Err(vm.raise_no_attribute(object, name)),
        },
        None => vm.generic_get_attr(object, name),
    }
}

#[c_api]
fn _PyObject_GenericGetAttrWithDict(
    vm: &Vm,
    object: Value,
    name: Name,
    dict: Option<Value>,
    suppress: bool,
) -> PyResult<Option<Value>> {
    if let Some(value) = dict.and_then(|dict| dict.downcast::<Dict>()?.get_name(name)) {
        return Ok(Some(value));
    }
    let result = vm.generic_get_attr(object, name);
    if suppress { vm.catch_exception::<exc::AttributeError, _>(result) } else { result.map(Some) }
}

#[c_api]
pub fn PyObject_GenericSetAttr(vm: &Vm, object: Value, name: Name, value: Option<Value>) -> PyResult<()> {
    if let Some(class) =
        object.downcast::<Class>().filter(|_| !object.class().lookup(name).is_some_and(Value::is_data_descriptor))
    {
        // Extensions use this to add attributes to their immutable types.
        class.set_own_attribute(name, value);
        return Ok(());
    }
    value.map_or_else(|| vm.generic_delete_attr(object, name), |value| vm.generic_set_attr(object, name, value))
}

#[c_api]
fn PyObject_GenericGetDict(vm: &Vm, object: Value, _closure: *mut c_void) -> PyResult<Gc<Dict>> {
    crate::types::python_slots::copy_to_struct(object);
    let dict = object.downcast::<Class>().map(|class| class.dict()).or_else(|| attributes::materialize_dict(object));
    dict.ok_or_else(|| vm.attribute_error("This object has no __dict__"))
}

#[c_api]
fn PyObject_GenericSetDict(vm: &Vm, object: Ptr, dict: Option<Value>, _closure: *mut c_void) -> PyResult<()> {
    let value = import(object);
    PyObject_GenericGetDict(vm, value, std::ptr::null_mut())?;
    let dict = dict.ok_or_else(|| vm.type_error("cannot delete __dict__"))?;
    GetSet::create_dict_descriptor(value.class()).set.map(|set| set(vm, value, Some(dict))).transpose()?;
    crate::link::fields::get_dict_field(object).map(|field| replace_reference(field, Some(export(dict))));
    Ok(())
}

/// Unless the struct has a field for the dict, the result is valid only until the next call, and only for reading.
#[c_api]
fn _PyObject_GetDictPtr(vm: &Vm, object: Ptr) -> *const Reference {
    static LAST_DICT: Global<Reference> = Global::new(Cell::new(None));
    let get_managed_dict = || {
        let dict = PyObject_GenericGetDict(vm, import(object), std::ptr::null_mut()).map_err(|raised| vm.catch(raised));
        LAST_DICT.set(Some(lend(dict.ok()?.as_value())));
        Some(&*LAST_DICT)
    };
    crate::link::fields::get_dict_field(object).or_else(get_managed_dict).map_or(std::ptr::null(), std::ptr::from_ref)
}

#[c_api]
fn PyObject_Repr(vm: &Vm, object: Option<Value>) -> PyResult<Gc<Str>> {
    object.map_or_else(|| Ok(Str::new("<NULL>")), |object| vm.repr(object))
}

#[c_api]
fn PyObject_Str(vm: &Vm, object: Option<Value>) -> PyResult<Gc<Str>> {
    object.map_or_else(|| Ok(Str::new("<NULL>")), |object| vm.str(object))
}

#[c_api]
fn PyObject_ASCII(vm: &Vm, object: Option<Value>) -> PyResult {
    object.map_or_else(|| Ok("<NULL>".into_value()), |object| call_builtin(vm, name!("ascii"), &[object]))
}

#[c_api]
fn PyObject_Bytes(vm: &Vm, object: Option<Value>) -> PyResult {
    match object {
        None => Ok(Bytes::new(b"<NULL>").as_value()),
        // Unlike `bytes`, this does not take an int as a length.
        Some(object)
            if object.class().lookup(name!("__bytes__")).is_none()
                && (vm.has_index(object) || object.is::<Str>())
                && !gantry_runtime::types::buffer::is_bytes_like(object) =>
        {
            Err(vm.type_error(format!("cannot convert '{}' object to bytes", object.type_name())))
        }
        Some(object) => vm.call(Bytes::class().as_value(), &[object]),
    }
}

#[c_api]
fn PyObject_Format(vm: &Vm, object: Value, spec: Option<Value>) -> PyResult<Gc<Str>> {
    let raise_wrong_type = |spec: Value| {
        vm.error::<exc::SystemError>(format!("Format specifier must be a string, not {}", spec.type_name()))
    };
    vm.format(object, spec.map_or(Ok(Str::empty()), |spec| spec.downcast().ok_or_else(|| raise_wrong_type(spec)))?)
}

#[c_api]
fn PyObject_Print(vm: &Vm, object: Option<Ptr>, file: *mut libc::FILE, is_raw: bool) -> PyResult<()> {
    let text = match object {
        None => Str::new("<nil>"),
        Some(object) if object.refcount.get() == 0 => Str::new(format!("<refcnt 0 at {:p}>", object.as_raw()).as_str()),
        Some(object) if is_raw => vm.str(import(object))?,
        Some(object) => vm.repr(import(object))?,
    };
    let bytes = text.to_utf8(vm)?.as_bytes();
    // SAFETY: the C API requires `file` to be an open stream.
    let written_count = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), file) };
    if written_count == bytes.len() { Ok(()) } else { Err(gantry_modules::os::Errno::last().raise(vm)) }
}

fn to_compare_op(vm: &Vm, operator: c_int) -> PyResult<CompareOp> {
    CompareOp::ALL.get(operator as usize).copied().ok_or_else(|| raise_bad_argument(vm))
}

#[c_api]
fn PyObject_RichCompare(vm: &Vm, left: Value, right: Value, operator: c_int) -> PyResult {
    vm.compare(to_compare_op(vm, operator)?, left, right)
}

#[c_api]
fn PyObject_RichCompareBool(vm: &Vm, left: Ptr, right: Ptr, operator: c_int) -> PyResult<bool> {
    match to_compare_op(vm, operator)? {
        op if left == right && op.is_equality() => Ok(op == CompareOp::Eq),
        op => vm.is_truthy(vm.compare(op, import(left), import(right))?),
    }
}

#[c_api]
fn PyObject_Hash(vm: &Vm, object: Ptr) -> PyResult<i64> {
    let hash = vm.hash(import(object))?;
    // Cython reads the cached hash of a keyword name.
    let string =
        object.downcast::<PyUnicodeObject>().filter(|_| object.get_type().has_flag(type_flags::STATIC_BUILTIN));
    string.inspect(|string| string.hash.set(hash));
    Ok(hash)
}

#[c_api]
pub fn PyObject_GenericHash(object: Value) -> i64 {
    gantry_runtime::dispatch::protocol::compute_identity_hash(object)
}

#[c_api]
pub fn PyObject_HashNotImplemented(vm: &Vm, object: Ptr) -> PyResult<i64> {
    Err(vm.type_error(format!("unhashable type: '{}'", object.get_type().name())))
}

#[c_api]
fn PyObject_IsTrue(vm: &Vm, object: Value) -> PyResult<bool> {
    vm.is_truthy(object)
}

#[c_api]
fn PyObject_Not(vm: &Vm, object: Value) -> PyResult<bool> {
    vm.is_truthy(object).map(|is_true| !is_true)
}

#[c_api]
fn PyObject_Type(object: Ptr) -> Owned {
    object.get_type().new_reference()
}

#[c_api]
fn PyObject_IsInstance(vm: &Vm, object: Ptr, class_info: Ptr) -> PyResult<bool> {
    Ok(object.get_type().as_object() == class_info || vm.is_instance(import(object), import(class_info))?)
}

#[c_api]
fn PyObject_IsSubclass(vm: &Vm, derived: Value, class_info: Value) -> PyResult<bool> {
    vm.is_subclass(derived, class_info)
}

#[c_api]
fn PyObject_Dir(vm: &Vm, object: Option<Value>) -> PyResult {
    call_builtin(vm, name!("dir"), object.as_slice())
}

#[c_api]
fn PyObject_SelfIter(object: Ptr) -> Owned {
    object.new_reference()
}

#[c_api]
fn _PyObject_NextNotImplemented(vm: &Vm, object: Ptr) -> PyResult {
    Err(vm.type_error(format!("'{}' object is not iterable", object.get_type().name())))
}

#[c_api]
fn PyCallable_Check(object: Option<Ptr>) -> bool {
    object.is_some_and(|object| object.get_type().tp_call.get().is_some())
}

#[c_api]
fn PyObject_GetItemData(vm: &Vm, object: Ptr) -> PyResult<*mut u8> {
    let class = object.get_type();
    if !class.has_flag(type_flags::ITEMS_AT_END) {
        return Err(vm.type_error(format!("type {} does not have Py_TPFLAGS_ITEMS_AT_END", class.name())));
    }
    Ok(object.get_address_at(class.tp_basicsize.get() as usize))
}

#[c_api]
fn _PyObject_LookupSpecial(vm: &Vm, object: Value, name: Name) -> PyResult<Option<Value>> {
    vm.get_special_method(object, name)
}

#[c_api]
fn _PyType_Lookup(class: TypePtr, name: Name) -> Option<Ptr> {
    find_value(class.as_object()).and_then(|_| import_class(class).lookup(name)).map(lend)
}

#[c_api]
fn _PyType_LookupRef(class: Gc<Class>, name: Name) -> Option<Value> {
    class.lookup(name)
}

#[c_api]
fn Py_GetConstant(vm: &Vm, id: u32) -> PyResult<Owned> {
    let constants = [
        Value::NONE,
        Value::FALSE,
        Value::TRUE,
        Value::ELLIPSIS,
        Value::NOT_IMPLEMENTED,
        Value::int(0),
        Value::int(1),
        Str::empty().as_value(),
        Bytes::empty().as_value(),
        Tuple::empty().as_value(),
    ];
    let constant = constants.get(id as usize).ok_or_else(|| raise_bad_argument(vm))?;
    Ok(Owned::adopt(export(*constant).into_immortal()))
}

#[c_api]
fn Py_GetConstantBorrowed(vm: &Vm, id: u32) -> PyResult<Ptr> {
    Py_GetConstant(vm, id).map(Owned::into_ptr)
}

#[c_api]
fn Py_Is(left: Option<Ptr>, right: Option<Ptr>) -> bool {
    left == right
}

#[c_api]
fn Py_IsNone(object: Option<Ptr>) -> bool {
    object == find_singleton(Value::NONE)
}

#[c_api]
fn Py_IsTrue(object: Option<Ptr>) -> bool {
    object == find_singleton(Value::TRUE)
}

#[c_api]
fn Py_IsFalse(object: Option<Ptr>) -> bool {
    object == find_singleton(Value::FALSE)
}

/// The objects whose `repr` C code is computing, with the thread of each.
static REPR_STACK: Global<std::cell::RefCell<Vec<(u64, Ptr)>>> = Global::new(std::cell::RefCell::new(Vec::new()));

#[c_api]
fn Py_ReprEnter(vm: &Vm, object: Ptr) -> bool {
    let (mut stack, entry) = (REPR_STACK.borrow_mut(), (vm.thread_id(), object));
    stack.contains(&entry) || {
        stack.push(entry);
        false
    }
}

#[c_api]
fn Py_ReprLeave(vm: &Vm, object: Ptr) {
    REPR_STACK.borrow_mut().retain(|&entry| entry != (vm.thread_id(), object));
}

#[c_api]
fn Py_EnterRecursiveCall(vm: &Vm, context: *const c_char) -> PyResult<()> {
    // The context is decoded only on failure, since extensions call this for each call and each nested value.
    vm.enter_native_recursion("").map_err(|raised| {
        vm.catch(raised);
        vm.raise_recursion_error(read_c_string(context).unwrap_or_default())
    })
}

#[unsafe(no_mangle)]
extern "C" fn Py_LeaveRecursiveCall() {
    Vm::current().leave_native_recursion();
}
