//! `classmethod` and `staticmethod`.

use crate::object::attributes;
use crate::prelude::*;
use crate::types::method::Method;

/// Wraps a function so that it receives the class, not the instance, as its first argument.
#[py_class(name = "classmethod", subclassable, dict, members = [MEMBERS, SHARED, GENERIC])]
pub struct ClassMethod {
    header: Header,
    function: Field<Option<Value>>,
}

/// Wraps a function so that it receives no implicit first argument.
#[py_class(name = "staticmethod", subclassable, dict, members = [MEMBERS, SHARED, GENERIC])]
pub struct StaticMethod {
    header: Header,
    function: Field<Option<Value>>,
}

crate::impl_generic_classes!(ClassMethod, StaticMethod);

#[py_methods]
impl ClassMethod {
    fn __get__(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult<Gc<Method>> {
        Ok(Method::new(self.require_function(vm)?, vm.parse_get_arguments(instance, owner)?.1))
    }
}

impl StaticMethod {
    pub fn new(function: Value) -> Gc<Self> {
        StaticMethod { header: Header::new(), function: Field::new(Some(function)) }.alloc()
    }
}

#[py_methods]
impl StaticMethod {
    fn __get__(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult {
        vm.parse_get_arguments(instance, owner).and_then(|_| self.require_function(vm))
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        vm.call_args(self.require_function(vm)?, args)
    }
}

fn copy_function_metadata(vm: &Vm, wrapper: Value, function: Value) -> PyResult<()> {
    for name in [name!("__module__"), name!("__name__"), name!("__qualname__"), name!("__doc__")] {
        if let Some(value) = vm.get_attr_opt(function, name)? {
            vm.set_attr(wrapper, name, value)?;
        }
    }
    Ok(())
}

/// Returns the attribute `name` of `wrapper`. The first read copies it from `function`.
fn get_or_copy_attribute(vm: &Vm, wrapper: Value, function: Option<Value>, name: Name) -> PyResult {
    match attributes::get(wrapper, name) {
        Some(value) => Ok(value),
        None => vm.get_attr(function.into_value(), name).inspect(|&value| _ = attributes::set(wrapper, name, value)),
    }
}

fn set_or_delete_attribute(vm: &Vm, wrapper: Value, name: Name, value: Option<Value>) -> PyResult<()> {
    let succeeded =
        value.map_or_else(|| attributes::delete(wrapper, name), |value| attributes::set(wrapper, name, value));
    if succeeded { Ok(()) } else { Err(vm.raise_no_attribute(wrapper, name)) }
}

macro_rules! impl_shared_methods {
    ($($wrapper:ident),*) => {$(
        impl $wrapper {
            /// Returns the wrapped function, or `None` until `__init__` has run.
            pub fn function(&self) -> Option<Value> {
                self.function.get()
            }

            fn require_function(&self, vm: &Vm) -> PyResult {
                self.function()
                    .ok_or_else(|| vm.runtime_error(format!("uninitialized {} object", Self::class().name())))
            }
        }

        #[py_methods(SHARED)]
        impl $wrapper {
            fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
                Self { header: Header::new(), function: Field::default() }.alloc_as(class)
            }

            fn __init__(&self, vm: &Vm, function: Value) -> PyResult<()> {
                if self.function().is_some() {
                    Class::invalidate_all_class_lookups();
                }
                self.function.set(self, Some(function));
                copy_function_metadata(vm, self.as_value(), function)
            }

            fn __repr__(&self, vm: &Vm) -> PyResult<String> {
                Ok(format!("<{}({})>", Self::class().name(), vm.repr(self.function().into_value())?))
            }

            #[py(member)]
            fn __func__(&self) -> Option<Value> {
                self.function()
            }

            #[py(member)]
            fn __wrapped__(&self) -> Option<Value> {
                self.function()
            }

            #[py(getter)]
            fn __isabstractmethod__(&self, vm: &Vm) -> PyResult<bool> {
                vm.is_abstract_method(self.function().into_value())
            }

            #[py(getter)]
            fn __annotations__(&self, vm: &Vm) -> PyResult {
                get_or_copy_attribute(vm, self.as_value(), self.function(), name!("__annotations__"))
            }

            #[py(setter)]
            fn set___annotations__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                set_or_delete_attribute(vm, self.as_value(), name!("__annotations__"), value)
            }

            #[py(getter)]
            fn __annotate__(&self, vm: &Vm) -> PyResult {
                get_or_copy_attribute(vm, self.as_value(), self.function(), name!("__annotate__"))
            }

            #[py(setter)]
            fn set___annotate__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                set_or_delete_attribute(vm, self.as_value(), name!("__annotate__"), value)
            }
        }
    )*};
}
impl_shared_methods!(ClassMethod, StaticMethod);
