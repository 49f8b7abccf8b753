//! C structs to managed values.

use super::table::{create_link, find_value};
use super::{datetime, fields, list};
use crate::memory::allocate_or_abort;
use crate::prelude::*;
use gantry_runtime::types::complex::Complex;

/// Deeper lists are linked and converted on first use, so that conversion does not overflow the stack.
const MAX_EAGER_DEPTH: u32 = 200;

/// Returns the value of `object`, and links the two. Runs no Python code.
#[inline]
pub fn import(object: Ptr) -> Value {
    super::byte_array::apply_truncation(object);
    object.downcast().inspect(|&view| crate::api::buffer::apply_narrowing(view));
    match find_value(object) {
        Some(value) if object.get_type().tp_dictoffset.get() <= 0 => value,
        Some(value) => {
            fields::share_instance_dict(object, value);
            value
        }
        None => import_unlinked(object),
    }
}

pub fn import_class(class: TypePtr) -> Gc<Class> {
    import(class.as_object()).downcast().unwrap_or(Object::class())
}

/// Returns the value of `object`, if that needs no allocation.
#[inline]
pub(super) fn import_without_allocation(object: Ptr) -> Option<Value> {
    find_value(object).or_else(|| convert_exact_number(object).filter(|number| !number.is_object()))
}

#[inline]
fn convert_exact_number(object: Ptr) -> Option<Value> {
    Some(()).filter(|()| object.get_type().has_flag(type_flags::STATIC_BUILTIN))?;
    let convert_float = || object.downcast::<PyFloatObject>().map(|float| Value::float(float.ob_fval.get()));
    object.downcast::<PyLongObject>().map(|number| number.to_value()).or_else(convert_float)
}

/// Like `import`, and releases the reference. A builtin that nothing else references is converted without a link.
#[inline]
pub fn import_owned(object: Owned) -> Value {
    import_unique(object.as_ptr(), 0)
}

/// Imports `object`, to which the caller holds a reference that it is about to release.
fn import_unique(object: Ptr, depth: u32) -> Value {
    let class = object.get_type();
    if object.refcount.get() != 1 || !class.has_flag(type_flags::STATIC_BUILTIN) || depth > MAX_EAGER_DEPTH {
        return import(object);
    }
    let import_item = |item: &Reference| item.get().map_or(Value::NONE, |item| import_unique(item, depth + 1));
    if let Some(list) = object.downcast::<PyListObject>() {
        list.items().iter().map(import_item).collect::<Gc<List>>().as_value()
    } else if let Some(tuple) = object.downcast::<PyTupleObject>().filter(|tuple| tuple.as_filled_slice().is_some()) {
        Tuple::new(&tuple.items().iter().map(import_item).collect::<ValueVec>()).as_value()
    } else {
        convert_exact_leaf(object).unwrap_or_else(|| import(object))
    }
}

/// Converts an exact int, float, str or bytes.
#[inline]
fn convert_exact_leaf(object: Ptr) -> Option<Value> {
    Some(()).filter(|()| object.get_type().has_flag(type_flags::STATIC_BUILTIN))?;
    convert_exact_number(object)
        .or_else(|| object.downcast::<PyUnicodeObject>().map(|string| string.to_str().as_value()))
        .or_else(|| object.downcast::<PyBytesObject>().map(|bytes| Bytes::new(bytes.as_slice()).as_value()))
}

fn import_unlinked(object: Ptr) -> Value {
    let class = object.get_type();
    if let Some(new_type) = object.downcast::<PyTypeObject>() {
        return crate::types::ready::import_unready_type(new_type);
    }
    let value = convert_exact_leaf(object).unwrap_or_else(|| create_value(object, import_class(class)));
    // A tagged number has no identity, and a cached object, such as the empty tuple, may have another struct.
    if value.header().is_some_and(|header| !header.is_linked()) {
        create_link(value, object, !class.has_flag(type_flags::STATIC_BUILTIN));
        match value.downcast::<List>().zip(object.downcast()) {
            Some((list, array)) => list::mark_shared(list, array),
            None => fields::update_after_import(object, value),
        }
        fields::share_instance_dict(object, value);
    }
    value
}

/// Creates the instance of `class` that represents `object`.
fn create_value(object: Ptr, class: Gc<Class>) -> Value {
    if class.layout().has_payload::<Object>() {
        return Object::with_shape(class.instance_shape());
    }
    if let Some(tuple) = object.downcast::<PyTupleObject>() {
        let items: ValueVec = tuple.items().iter().map(|item| item.get().map_or(Value::NONE, import)).collect();
        return Tuple::with_class(class, &items).as_value();
    }
    if let Some(number) = object.downcast::<PyLongObject>() {
        return Int::with_class(class, number.to_value());
    }
    if let Some(string) = object.downcast::<PyUnicodeObject>() {
        return Str::with_class(class, string.to_str()).as_value();
    }
    if let Some(bytes) = object.downcast::<PyBytesObject>() {
        return allocate_or_abort(Bytes::with_class(class, bytes.as_slice())).as_value();
    }
    if let Some(items) = object.downcast::<PyArrayObject>() {
        let array = call_builtin_constructor(class, &[items.get_type_code()]);
        array.downcast().inspect(|&array| items.lend_items(array));
        return array;
    }
    let view = object.downcast::<PyWrapperObject>().filter(|_| object.get_type().kind() == StructKind::DictView);
    if let Some(dict) = view.and_then(|view| view.wrapped.get()) {
        // mypyc allocates views itself. Their classes are named for the methods that create them.
        let method_name = Name::new(object.get_type().name().trim_start_matches("dict_"));
        return call_constructor(class, Dict::class().lookup(method_name).into_value(), &[import(dict)]);
    }
    let argument = if let Some(float) = object.downcast::<PyFloatObject>() {
        Some(Value::float(float.ob_fval.get()))
    } else {
        object.downcast::<PyComplexObject>().map(|number| Complex::new(number.real.get(), number.imag.get()).as_value())
    };
    let arguments = datetime::read_constructor_arguments(object).unwrap_or_else(|| argument.into_iter().collect());
    call_builtin_constructor(class, &arguments)
}

/// Creates an instance of `class` with the `__new__` of its builtin base, for a struct that C code only allocated.
fn call_builtin_constructor(class: Gc<Class>, arguments: &[Value]) -> Value {
    let base = class.mro().find(|base| base.is_builtin() && !base.layout().has_payload::<Object>());
    let constructor = base.and_then(|base| base.lookup(name!("__new__"))).into_value();
    call_constructor(class, constructor, &ValueVec::with_first(class.as_value(), arguments))
}

/// Calls a native `constructor` of `class`. If it fails, reports that and returns a bare object.
fn call_constructor(class: Gc<Class>, constructor: Value, arguments: &[Value]) -> Value {
    let (vm, mut instance) = (Vm::current(), Value::NONE);
    vm.with_saved_exception(|| match vm.call(constructor, arguments) {
        Ok(result) => instance = result,
        Err(raised) => {
            let message = "Exception ignored while converting an extension's object";
            (vm.hooks().report_unraisable)(vm, vm.catch(raised), Some(message), class.as_value());
            instance = Object::with_shape(Object::class().instance_shape());
        }
    });
    instance
}
