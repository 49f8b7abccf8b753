//! Attributes and descriptors.

use crate::dispatch::plan::{self, GlobalCache, Operation, PlanCache, Selector};
use crate::dispatch::rules::{Binding, DescriptorAccess, DirectLookup};
use crate::object::attributes;
use crate::prelude::*;

impl Vm {
    #[inline]
    pub fn get_attr(&self, object: Value, name: Name) -> PyResult {
        self.dispatch_named(Operation::GetAttr, name, &[object])
    }

    /// Like `get_attr`, but returns `None` if there is no such attribute, usually without allocating an exception.
    pub fn get_attr_opt(&self, object: Value, name: Name) -> PyResult<Option<Value>> {
        let result =
            plan::lookup(Selector::with_name(Operation::GetAttr, name), &[object]).run_optional(self, &[object]);
        std::hint::black_box(name);
        Ok(self.catch_exception::<exc::AttributeError, _>(result)?.flatten())
    }

    /// Implements `object.__getattribute__`, and `type.__getattribute__` if `object` is a class.
    pub fn generic_get_attr(&self, object: Value, name: Name) -> PyResult {
        self.dispatch_named(Operation::GenericGetAttr, name, &[object])
    }

    #[inline]
    pub fn set_attr(&self, object: Value, name: Name, value: Value) -> PyResult<()> {
        self.dispatch_named(Operation::SetAttr, name, &[object, value]).map(drop)
    }

    /// Implements `object.__setattr__`.
    pub fn generic_set_attr(&self, object: Value, name: Name, value: Value) -> PyResult<()> {
        self.dispatch_named(Operation::GenericSetAttr, name, &[object, value]).map(drop)
    }

    pub fn delete_attr(&self, object: Value, name: Name) -> PyResult<()> {
        self.delete_attr_with_cache(GlobalCache, object, name)
    }

    #[inline]
    pub fn delete_attr_with_cache(&self, cache: impl PlanCache, object: Value, name: Name) -> PyResult<()> {
        let plan = cache.get_plan(Selector::with_name(Operation::DeleteAttr, name), &[object]);
        if plan.deletes_own_attribute() && attributes::delete(object, name) {
            return Ok(());
        }
        let result = plan.run(self, &[object]);
        std::hint::black_box(name);
        result.map(drop)
    }

    /// Implements `object.__delattr__`.
    pub fn generic_delete_attr(&self, object: Value, name: Name) -> PyResult<()> {
        self.dispatch_named(Operation::GenericDeleteAttr, name, &[object]).map(drop)
    }

    #[inline]
    fn dispatch_named(&self, operation: Operation, name: Name, operands: &[Value]) -> PyResult {
        let result = self.dispatch(Selector::with_name(operation, name), operands);
        // The collector cannot trace the name packed in a `Selector`, so keep `name` on the stack.
        std::hint::black_box(name);
        result
    }

    /// Applies the descriptor protocol to `attribute`, which was found on `class`. `instance` is `None` for an access
    /// through the class itself.
    pub fn call_descriptor_get(&self, attribute: Value, instance: Option<Value>, class: Gc<Class>) -> PyResult {
        let access = DescriptorAccess { attribute, instance_class: instance.map(Value::class), owner: class };
        self.bind_descriptor(access, instance.into_value())
    }

    /// Performs `access`. `instance` is ignored unless `access` has an instance class.
    pub(crate) fn bind_descriptor(&self, access: DescriptorAccess, instance: Value) -> PyResult {
        match access.select_binding(&mut DirectLookup) {
            Binding::Constant(value) => Ok(value),
            Binding::Method(function) => Ok(plan::bind_method(function, instance)),
            Binding::ClassMethod(function) => Ok(plan::bind_method(function, access.owner.as_value())),
            Binding::Get(get) => {
                self.check_stack()?;
                let instance = access.instance_class.map(|_| instance).into_value();
                self.call(get, &[access.attribute, instance, access.owner.as_value()])
            }
        }
    }

    /// Looks up the special method `name` on the class of `object`, and binds it.
    pub fn get_special_method(&self, object: Value, name: Name) -> PyResult<Option<Value>> {
        let class = object.class();
        class.lookup(name).map(|method| self.call_descriptor_get(method, Some(object), class)).transpose()
    }

    #[cold]
    pub fn raise_no_attribute(&self, object: Value, name: Name) -> Raised {
        let message = match (object.downcast::<Class>(), object.downcast::<Module>()) {
            (Some(class), _) => format!("type object '{}' has no attribute '{name}'", class.get_display_name()),
            (_, Some(module)) => module.format_missing_attribute(self, name),
            _ => format!("'{}' object has no attribute '{name}'", object.type_name()),
        };
        self.raise_attribute_error(object, name, message)
    }

    #[cold]
    pub fn raise_attribute_error(&self, object: Value, name: Name, message: String) -> Raised {
        let error = BaseException::new(exc::AttributeError::class(), &[message.into_value()]);
        attributes::set_slot(error.as_value(), exc::AttributeError::NAME, Some(name.as_value()));
        attributes::set_slot(error.as_value(), exc::AttributeError::OBJECT, Some(object));
        self.raise(error)
    }
}
