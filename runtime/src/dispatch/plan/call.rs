//! Calls of classes, and of instances with `__call__`.

use super::resolver::Resolver;
use super::{Callee, Plan, Step};
use crate::dispatch::rules::{ClassLookup, find_init_method};
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::descriptor::StaticMethod;

impl Resolver {
    pub fn resolve_call(&mut self) {
        let Some(hook) = self.lookup_method(self.first_shape.class(), name!("__call__")) else { return };
        if NativeFunction::is_method_of::<Class>(Some(hook.value)) {
            self.resolve_instantiation();
        }
        if self.step_count() == 0 {
            self.push_step(Step::Forward(hook));
        }
    }

    /// Resolves `type.__call__`. Pushes no step unless the first operand is a class that can be instantiated.
    pub fn resolve_instantiation(&mut self) {
        let Some(class) = self.first_shape.owner().and_then(Value::downcast::<Class>) else { return };
        if class.is::<Class>() {
            return self.push_step(Step::TypeOf);
        }
        let Some(new) = self.lookup(class, name!("__new__")) else { return };
        let init = find_init_method(self, class);
        if NativeFunction::is_method_of::<Object>(Some(new)) && class.has_default_allocation() {
            return self.push_step(Step::Construct { shape: class.instance_shape(), init });
        }
        let new = match new.is::<NativeFunction>() {
            true if !class.is_instantiable() => return,
            true => Some(new),
            false => self.resolve_python_new(new),
        };
        self.push_step(match new {
            Some(new) if init.is_none_or(|init| init.is_unbound_method) => {
                Step::New { new, init: init.map(|init| init.value) }
            }
            _ => Step::Instantiate { new },
        });
    }

    /// Returns the function wrapped by `new`, a Python-defined `__new__`, unless the metaclass can affect its lookup.
    fn resolve_python_new(&mut self, new: Value) -> Option<Value> {
        let metaclass = self.first_shape.class();
        let has_default_lookup =
            NativeFunction::is_method_of::<Class>(self.lookup(metaclass, name!("__getattribute__")))
                && self.lookup(metaclass, name!("__new__")).is_some_and(|metaclass_new| {
                    metaclass_new.is::<NativeFunction>() || metaclass_new.is::<StaticMethod>()
                });
        new.downcast_exact::<StaticMethod>()?
            .function()
            .filter(|function| has_default_lookup && !function.is::<NativeFunction>())
    }
}

impl Plan {
    /// Runs a valid plan for `Operation::Call` or `Operation::Instantiate`.
    pub fn call(&self, vm: &Vm, callee: Value, args: Args) -> PyResult {
        vm.check_stack()?;
        match self.steps().first().copied() {
            Some(Step::Forward(hook)) => {
                vm.with_recursion_guard(" while calling a Python object", || hook.call(vm, callee, args))
            }
            Some(Step::Construct { shape, init }) => {
                if init.is_none() && !args.is_empty() {
                    // `object.__new__` raises the error.
                    return instantiate(vm, callee, Object::class().lookup(name!("__new__")), args);
                }
                let instance = Object::with_shape(shape);
                init.map_or(Ok(instance), |init| vm.check_init_result(instance, init.call(vm, instance, args)?))
            }
            Some(Step::New { new, init }) => {
                let instance = args.with_first(callee, |args| vm.call_args(new, args))?;
                match init {
                    _ if instance.class().as_value() != callee || !self.is_valid() => {
                        vm.initialize_instance(callee, instance, args)
                    }
                    Some(init) => {
                        vm.check_init_result(instance, args.with_first(instance, |args| vm.call_args(init, args))?)
                    }
                    None => Ok(instance),
                }
            }
            Some(Step::Instantiate { new }) => instantiate(vm, callee, new, args),
            Some(Step::TypeOf) => match args.positional() {
                [_] if args.names().is_some() => Err(vm.type_error("type() takes no keyword arguments")),
                [object] => Ok(object.class().as_value()),
                [_, _, _] => instantiate(vm, callee, Class::class().lookup(name!("__new__")), args),
                _ => Err(vm.type_error("type() takes 1 or 3 arguments")),
            },
            _ => Err(self.selector.raise_unsupported(vm, &[callee])),
        }
    }
}

/// Executes `Step::Instantiate`.
#[inline(never)]
fn instantiate(vm: &Vm, class: Value, new: Option<Value>, args: Args) -> PyResult {
    vm.with_recursion_guard(" while calling a Python object", || {
        let new = new.map_or_else(|| vm.get_attr(class, name!("__new__")), Ok)?;
        let instance = args.with_first(class, |args| vm.call_args(new, args))?;
        vm.initialize_instance(class, instance, args)
    })
}

impl Callee {
    #[inline]
    pub fn call(&self, vm: &Vm, receiver: Value, args: Args) -> PyResult {
        match self.is_unbound_method {
            true => args.with_first(receiver, |args| vm.call_args(self.value, args)),
            false => vm.call_descriptor(self.value, receiver, args),
        }
    }
}
