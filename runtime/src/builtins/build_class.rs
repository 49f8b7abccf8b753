//! `__build_class__`, which implements the `class` statement.

use crate::prelude::*;
use crate::types::cell::ClosureCell;
use crate::types::class::find_most_derived_metaclass;

pub struct BuildClass;

#[py_functions]
impl BuildClass {
    /// Executes a class body and passes its namespace to the metaclass.
    /// Signature: `None`
    fn __build_class__(vm: &Vm, args: Args) -> PyResult {
        let &[body, name, ref original_bases @ ..] = args.positional() else {
            return Err(vm.type_error("__build_class__: not enough arguments"));
        };
        if !body.is_python_function() {
            return Err(vm.type_error("__build_class__: func must be a function"));
        }
        if !name.is::<Str>() {
            return Err(vm.type_error("__build_class__: name is not a string"));
        }
        let resolved_bases = resolve_bases(vm, Tuple::new(original_bases))?;
        let bases = resolved_bases.unwrap_or_else(|| Tuple::new(original_bases));
        let keywords = Keywords::from(args).to_dict();
        let get_default_metaclass = || bases.get(0).map_or(Class::class(), Value::class).as_value();
        let mut metaclass = keywords.remove_name(name!("metaclass")).unwrap_or_else(get_default_metaclass);
        if let Some(class) = metaclass.downcast() {
            metaclass = find_most_derived_metaclass(vm, class, bases)?.as_value();
        }

        let namespace = prepare_namespace(vm, metaclass, &[name, bases.as_value()], keywords)?;
        let cell = vm.call(body, &[namespace])?;
        if resolved_bases.is_some() {
            vm.set_item(namespace, name!("__orig_bases__").as_value(), Tuple::new(original_bases).as_value())?;
        }
        let class = vm.call_with_dict(metaclass, &[name, bases.as_value(), namespace], Some(keywords))?;
        match cell.downcast::<ClosureCell>().filter(|_| class.is::<Class>()).map(|cell| cell.get()) {
            Some(None) => Err(vm.runtime_error(format!(
                "__class__ not set defining {} as {}. Was __classcell__ propagated to type.__new__?",
                vm.repr(name)?,
                vm.repr(class)?
            ))),
            Some(Some(other)) if other != class => {
                let (other, name, class) = (vm.repr(other)?, vm.repr(name)?, vm.repr(class)?);
                Err(vm.type_error(format!("__class__ set to {other} defining {name} as {class}")))
            }
            _ => Ok(class),
        }
    }
}

/// Expands `original_bases` through `__mro_entries__`. Returns `None` if no base defines it.
fn resolve_bases(vm: &Vm, original_bases: Gc<Tuple>) -> PyResult<Option<Gc<Tuple>>> {
    let (mut bases, mut is_changed) = (ValueVec::new(), false);
    for base in original_bases.iter() {
        match if base.is::<Class>() { None } else { vm.get_attr_opt(base, name!("__mro_entries__"))? } {
            Some(hook) => {
                let entries = vm.call(hook, &[original_bases.as_value()])?.downcast::<Tuple>();
                bases.extend(entries.ok_or_else(|| vm.type_error("__mro_entries__ must return a tuple"))?.iter());
                is_changed = true;
            }
            None => bases.push(base),
        }
    }
    Ok(is_changed.then(|| Tuple::new(&bases)))
}

fn prepare_namespace(vm: &Vm, metaclass: Value, args: &[Value], keywords: Gc<Dict>) -> PyResult {
    let Some(hook) = vm.get_attr_opt(metaclass, name!("__prepare__"))? else { return Ok(Dict::new().as_value()) };
    let namespace = vm.call_with_dict(hook, args, Some(keywords))?;
    if namespace.class().lookup(name!("__getitem__")).is_none() {
        let metaclass = metaclass.downcast::<Class>().map_or("<metaclass>".into(), |class| class.get_display_name());
        let type_name = namespace.type_name();
        return Err(vm.type_error(format!("{metaclass}.__prepare__() must return a mapping, not {type_name}")));
    }
    Ok(namespace)
}
