//! Collection, substitution and formatting of the type variables in the arguments of aliases and unions.

use crate::prelude::*;
use crate::types::singletons::NoneType;

/// Returns the items of `argument` if it is a tuple or list, as nested in the arguments of `Callable` and `ParamSpec`.
fn get_nested_arguments(argument: Value) -> Option<Gc<Tuple>> {
    argument.downcast().or_else(|| argument.downcast::<List>().map(|list| list.to_tuple()))
}

/// Converts the subscript `key` to a tuple of arguments.
pub fn as_arguments(key: Value) -> Gc<Tuple> {
    key.downcast().unwrap_or_else(|| Tuple::new(&[key]))
}

fn get_parameters_attribute(vm: &Vm, argument: Value) -> PyResult<Option<Gc<Tuple>>> {
    Ok(vm.get_attr_opt(argument, name!("__parameters__"))?.and_then(Value::downcast))
}

/// Returns the distinct type variables in `args`, in order of first occurrence.
pub fn collect_parameters(vm: &Vm, args: Gc<Tuple>) -> PyResult<Gc<Tuple>> {
    let mut parameters = ValueVec::new();
    for argument in args.iter().filter(|argument| !argument.is::<Class>()) {
        let nested_parameters =
            match (vm.get_attr_opt(argument, name!("__typing_subst__"))?, get_nested_arguments(argument)) {
                (Some(_), _) => Some(Tuple::new(&[argument])),
                (_, Some(items)) => {
                    Some(vm.with_recursion_guard(" in __parameters__", || collect_parameters(vm, items))?)
                }
                _ => get_parameters_attribute(vm, argument)?,
            };
        for parameter in nested_parameters.into_iter().flat_map(|tuple| tuple.iter()) {
            if !parameters.contains(&parameter) {
                parameters.push(parameter);
            }
        }
    }
    Ok(Tuple::new(&parameters))
}

/// Returns the arguments in `key`, with each `*tuple[A, B]` unpacked.
fn unpack_arguments(vm: &Vm, key: Value) -> PyResult<Gc<Tuple>> {
    let mut items = ValueVec::new();
    for item in as_arguments(key).iter() {
        let unpacked_args =
            if item.is::<Class>() { None } else { vm.get_attr_opt(item, name!("__typing_unpacked_tuple_args__"))? };
        match unpacked_args
            .and_then(Value::downcast::<Tuple>)
            .filter(|unpacked_args| unpacked_args.iter().next_back() != Some(Value::ELLIPSIS))
        {
            Some(unpacked_args) => items.extend(unpacked_args.iter()),
            None => items.push(item),
        }
    }
    Ok(Tuple::new(&items))
}

/// Returns the `__args__` of `generic[key]`: `args`, with `parameters` replaced by the arguments in `key`.
pub fn substitute_parameters(
    vm: &Vm,
    generic: Value,
    args: Gc<Tuple>,
    parameters: Gc<Tuple>,
    key: Value,
) -> PyResult<Gc<Tuple>> {
    if parameters.is_empty() {
        return Err(vm.type_error(format!("{} is not a generic class", vm.repr(generic)?)));
    }
    let mut type_arguments = unpack_arguments(vm, key)?;
    for parameter in parameters.iter() {
        if let Some(prepare) = vm.get_attr_opt(parameter, name!("__typing_prepare_subst__"))?.and_then(Value::to_option)
        {
            type_arguments = as_arguments(vm.call(prepare, &[generic, type_arguments.as_value()])?);
        }
    }
    let (actual_count, expected_count) = (type_arguments.len(), parameters.len());
    if actual_count != expected_count {
        let (quantifier, generic) = (if actual_count > expected_count { "many" } else { "few" }, vm.repr(generic)?);
        return Err(vm.type_error(format!(
            "Too {quantifier} arguments for {generic}; actual {actual_count}, expected {expected_count}"
        )));
    }
    Substitution { parameters: parameters.as_gc(), type_arguments }.apply_to_all(vm, args)
}

struct Substitution {
    parameters: Gc<Tuple>,
    type_arguments: Gc<Tuple>,
}

impl Substitution {
    fn find_type_argument(&self, parameter: Value) -> Option<Value> {
        self.type_arguments.get(self.parameters.iter().position(|other| other == parameter)?)
    }

    fn apply_to_all(&self, vm: &Vm, args: Gc<Tuple>) -> PyResult<Gc<Tuple>> {
        let mut results = ValueVec::new();
        for argument in args.iter() {
            if argument.is::<Class>() {
                results.push(argument);
            } else if let Some(items) = get_nested_arguments(argument) {
                let items = vm.with_recursion_guard(" in a substitution", || self.apply_to_all(vm, items))?;
                results.push(if argument.is::<List>() {
                    List::from_slice(items.as_slice()).as_value()
                } else {
                    items.as_value()
                });
            } else if vm.has_true_attr(argument, name!("__typing_is_unpacked_typevartuple__"))? {
                let result = self.apply(vm, argument)?;
                let raise_wrong_type = || {
                    let (argument_type, result_type) =
                        (argument.class().get_full_name(), result.class().get_full_name());
                    vm.type_error(format!(
                        "expected __typing_subst__ of {argument_type} objects to return a tuple, not {result_type}"
                    ))
                };
                results.extend(result.downcast::<Tuple>().ok_or_else(raise_wrong_type)?.iter());
            } else {
                results.push(self.apply(vm, argument)?);
            }
        }
        Ok(Tuple::new(&results))
    }

    fn apply(&self, vm: &Vm, argument: Value) -> PyResult {
        if let Some(hook) = vm.get_attr_opt(argument, name!("__typing_subst__"))? {
            let Some(value) = self.find_type_argument(argument) else {
                let argument = vm.repr(argument)?;
                return Err(
                    vm.type_error(format!("argument {argument} with __typing_subst__ was not found in __parameters__"))
                );
            };
            return vm.call(hook, &[value]);
        }
        let Some(nested_parameters) =
            get_parameters_attribute(vm, argument)?.filter(|nested_parameters| !nested_parameters.is_empty())
        else {
            return Ok(argument);
        };
        let mut values = ValueVec::new();
        for parameter in nested_parameters.iter() {
            let value = self.find_type_argument(parameter).unwrap_or(parameter);
            // Of the type variables, only a `TypeVarTuple` is iterable.
            match value.downcast::<Tuple>().filter(|_| parameter.class().lookup(name!("__iter__")).is_some()) {
                Some(variadic_values) => values.extend(variadic_values.iter()),
                None => values.push(value),
            }
        }
        vm.get_item(argument, Tuple::new(&values).as_value())
    }
}

/// Formats the type `value` in annotation syntax.
pub fn format_type_repr(vm: &Vm, value: Value) -> PyResult<String> {
    if value == Value::ELLIPSIS {
        return Ok("...".into());
    }
    if value == NoneType::class().as_value() {
        return Ok("None".into());
    }
    let is_alias =
        vm.get_attr_opt(value, name!("__origin__"))?.is_some() && vm.get_attr_opt(value, name!("__args__"))?.is_some();
    if !is_alias
        && let Some(name) = vm.get_attr_opt(value, name!("__qualname__"))?
        && let Some(module) = vm.get_attr_opt(value, name!("__module__"))?.and_then(Value::to_option)
    {
        let (module, name) = (vm.str(module)?, vm.str(name)?);
        return Ok(if module.eq_str("builtins") { name.to_string() } else { format!("{module}.{name}") });
    }
    vm.repr(value).map(|text| text.to_string())
}

pub fn join_type_reprs(vm: &Vm, values: impl Iterator<Item = Value>, separator: &str) -> PyResult<String> {
    Ok(values.map(|value| format_type_repr(vm, value)).collect::<PyResult<Vec<_>>>()?.join(separator))
}
