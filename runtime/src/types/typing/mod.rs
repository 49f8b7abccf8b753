//! The `typing` objects that Python syntax creates. Complex operations are delegated to the `typing` module.

mod alias;
mod lazy;
mod variables;

pub use alias::TypeAlias;
pub use lazy::LazyValue;
pub use variables::{ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeVar, TypeVarTuple};

use crate::prelude::*;
use crate::types::singletons::NoneType;

/// Calls the function `function_name` of the `typing` module.
fn call_typing_function(vm: &Vm, function_name: Name, args: Args) -> PyResult {
    vm.call_args(vm.get_attr(vm.import("typing")?, function_name)?, args)
}

/// Converts `value` to a type: None becomes `NoneType`, and a string becomes a forward reference.
pub(crate) fn check_type(vm: &Vm, value: Value, error_message: &str) -> PyResult {
    match value.is_none() {
        true => Ok(NoneType::class().as_value()),
        false => call_typing_function(vm, name!("_type_check"), [value, error_message.into_value()][..].into()),
    }
}

/// Returns `Unpack[variable]`.
fn create_unpack(vm: &Vm, variable: Value) -> PyResult {
    vm.get_item(vm.get_attr(vm.import("typing")?, name!("Unpack"))?, variable)
}

/// Returns `parameters` as subscript arguments, with each `TypeVarTuple` wrapped in `Unpack`.
fn unpack_type_var_tuples(vm: &Vm, parameters: Gc<Tuple>) -> PyResult<Gc<Tuple>> {
    let unpack_if_variadic = |parameter: Value| {
        if parameter.class().is::<TypeVarTuple>() { create_unpack(vm, parameter) } else { Ok(parameter) }
    };
    Ok(Tuple::new(&parameters.iter().map(unpack_if_variadic).collect::<PyResult<ValueVec>>()?))
}

/// The base of classes that have type parameters.
#[py_class(module = "typing", subclassable)]
pub struct Generic;

impl Generic {
    /// Returns `Generic[*parameters]`, the implicit base of `class C[*parameters]`.
    pub fn create_alias(vm: &Vm, parameters: Gc<Tuple>) -> PyResult {
        let args = [Self::class().as_value(), unpack_type_var_tuples(vm, parameters)?.as_value()];
        call_typing_function(vm, name!("_GenericAlias"), args[..].into())
    }
}

#[py_methods]
impl Generic {
    /// Returns an alias of the class with the given type arguments.
    /// Signature: `None`
    #[py(classmethod)]
    fn __class_getitem__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        args.with_first(class.as_value(), |args| call_typing_function(vm, name!("_generic_class_getitem"), args))
    }

    /// Computes the type parameters of a new subclass.
    /// Signature: `None`
    #[py(classmethod)]
    fn __init_subclass__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        args.with_first(class.as_value(), |args| call_typing_function(vm, name!("_generic_init_subclass"), args))
    }
}

/// The class of `NoDefault`, which marks a type parameter without a default.
#[py_class(name = "NoDefaultType")]
pub struct NoDefault {
    header: Header,
}

impl NoDefault {
    pub fn get() -> Value {
        static INSTANCE: Root<Value> = Root::new();
        INSTANCE.get_or_init(|| NoDefault { header: Header::new() }.alloc().as_value())
    }
}

#[py_methods]
impl NoDefault {
    /// Signature: `()`
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        if args.is_empty() { Ok(Self::get()) } else { Err(vm.type_error("NoDefaultType takes no arguments")) }
    }

    fn __repr__(&self) -> &'static str {
        "typing.NoDefault"
    }

    fn __reduce__(&self) -> &'static str {
        "NoDefault"
    }
}
