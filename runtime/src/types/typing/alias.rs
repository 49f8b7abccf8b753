//! `typing.TypeAliasType`, which a `type` statement creates.

use super::{LazyValue, NoDefault, TypeVar, unpack_type_var_tuples};
use crate::prelude::*;
use crate::types::generic_alias::GenericAlias;
use crate::types::union::Union;

/// A named alias for a type, with optional type parameters.
#[py_class(name = "TypeAliasType", module = "typing")]
pub struct TypeAlias {
    header: Header,
    name: Gc<Str>,
    parameters: Gc<Tuple>,
    value: LazyValue,
    module: Option<Value>,
}

impl TypeAlias {
    pub fn new(vm: &Vm, name: Gc<Str>, parameters: Option<Gc<Tuple>>, value: LazyValue) -> Gc<Self> {
        let parameters = parameters.unwrap_or(Tuple::empty());
        TypeAlias { header: Header::new(), name, parameters, value, module: vm.get_current_module_name() }.alloc()
    }
}

fn check_parameters(vm: &Vm, parameters: Value) -> PyResult<Gc<Tuple>> {
    let parameters = parameters.downcast::<Tuple>().ok_or_else(|| vm.type_error("type_params must be a tuple"))?;
    let mut previous_has_default = false;
    for parameter in parameters.iter() {
        if !parameter.is::<TypeVar>() {
            return Err(vm.type_error(format!("Expected a type param, got {}", vm.repr(parameter)?)));
        }
        let has_default = vm.get_attr(parameter, name!("__default__"))? != NoDefault::get();
        if previous_has_default && !has_default {
            let parameter = vm.repr(parameter)?;
            return Err(
                vm.type_error(format!("non-default type parameter '{parameter}' follows default type parameter"))
            );
        }
        previous_has_default = has_default;
    }
    Ok(parameters)
}

#[py_methods]
impl TypeAlias {
    #[py(signature = (name, value, *, type_params))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        name: Gc<Str>,
        value: Value,
        type_params: Option<Value>,
    ) -> PyResult<Gc<Self>> {
        let parameters = type_params.map(|parameters| check_parameters(vm, parameters)).transpose()?;
        Ok(Self::new(vm, name, parameters, LazyValue::from_value(Some(value))))
    }

    fn __repr__(&self) -> Gc<Str> {
        self.name
    }

    fn __reduce__(&self) -> Gc<Str> {
        self.name
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match self.parameters.is_empty() {
            true => Err(vm.type_error("Only generic type aliases are subscriptable")),
            false => Ok(GenericAlias::from_subscript(self.as_value(), key)),
        }
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        vm.iter((super::create_unpack(vm, self.as_value())?,).into_value())
    }

    #[py(operators(Or))]
    fn apply_or_operator(vm: &Vm, _: BinaryOp, left: Value, right: Value) -> PyResult {
        Union::from_type_operands(vm, left, right)
    }

    #[py(member)]
    fn __name__(&self) -> Gc<Str> {
        self.name
    }

    #[py(getter)]
    fn __module__(&self) -> Option<Value> {
        self.module
    }

    #[py(getter)]
    fn __value__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.value.get_or_evaluate(vm, self)
    }

    #[py(getter)]
    fn evaluate_value(&self) -> Option<Value> {
        self.value.get_evaluator()
    }

    #[py(getter)]
    fn __type_params__(&self) -> Gc<Tuple> {
        self.parameters
    }

    #[py(getter)]
    fn __parameters__(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        unpack_type_var_tuples(vm, self.parameters)
    }
}
