//! `isinstance`, `issubclass`, and the attributes of class patterns.

use super::attribute::is_generic_getattribute;
use super::resolver::{FIRST, Resolver, SECOND};
use super::{ResultConversion, SlowPath, Step};
use crate::dispatch::rules::{ClassLookup, MatchArgs};
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::abc::AbcData;
use crate::types::descriptor::GetSet;
use crate::types::union::Union;

static GENERIC_INSTANCE_CHECK: SlowPath = SlowPath {
    name: "members in order, __class__ and __bases__",
    run: |vm, _, operands| vm.is_instance_slow(operands[0], operands[1]).map(|result| Some(Value::bool(result))),
};
static DEFAULT_SUBCLASS_CHECK: SlowPath = SlowPath {
    name: "MRO and __bases__",
    run: |vm, _, operands| vm.default_is_subclass(operands[1], operands[0]).map(|result| Some(Value::bool(result))),
};
static MATCH_ARG_BY_NAME: SlowPath = SlowPath {
    name: "__match_args__",
    run: |vm, selector, operands| {
        let Some(class) = operands[1].downcast::<Class>() else { return Ok(None) };
        let name = vm.get_match_args(class, selector.detail() + 1)?.get_name(selector.detail());
        match name.map_err(|error| error.raise(vm, class))? {
            Some(name) => vm.get_attr_opt(operands[0], name),
            None => Ok(Some(operands[0])),
        }
    },
};

impl Resolver {
    pub fn resolve_is_instance(&mut self) {
        let Some(target) = self.second_shape.owner() else { return self.push_slow_path(&GENERIC_INSTANCE_CHECK) };
        if target == self.first_shape.class().as_value() {
            return self.push_constant(Value::TRUE);
        }
        let members = target.downcast::<Union>().map_or(std::slice::from_ref(&target), |union| union.members());
        for &member in members {
            match self.fold_is_instance(member) {
                Some(true) => return self.push_constant(Value::TRUE),
                Some(false) => {}
                None => {
                    return match self.lookup_method(target.class(), name!("__instancecheck__")) {
                        Some(hook) if !NativeFunction::is_method_of::<Class>(Some(hook.value)) => {
                            self.push_call(hook, &[SECOND, FIRST], ResultConversion::Truth)
                        }
                        _ => self.push_slow_path(&GENERIC_INSTANCE_CHECK),
                    };
                }
            }
        }
        self.push_constant(Value::FALSE);
    }

    /// Returns `isinstance(operand, target)` for the first operand, or `None` if a user-defined `__instancecheck__` or
    /// `__class__` could change it.
    fn fold_is_instance(&mut self, target: Value) -> Option<bool> {
        let (class, target) = (self.first_shape.class(), target.downcast::<Class>()?);
        if class == target {
            return Some(true);
        }
        // Assigning `target.__class__` also invalidates the lookups in `target`.
        self.depend_on_hierarchy(target);
        let instance_check = self.lookup(target.as_value().class(), name!("__instancecheck__"));
        let has_default_class_attribute = self.has_default_class_attribute();
        if AbcData::is_standard_instance_check(instance_check) && has_default_class_attribute {
            let (result, watchpoint) =
                self.lookup(target, name!("_abc_impl"))?.downcast::<AbcData>()?.watch_cached_result(class);
            self.depend_on_watchpoint(watchpoint);
            return result;
        }
        let is_subclass = class.is_subclass_of(target);
        (NativeFunction::is_method_of::<Class>(instance_check) && (is_subclass || has_default_class_attribute))
            .then_some(is_subclass)
    }

    /// Returns whether the first operand's `__class__` attribute is guaranteed to equal its type.
    fn has_default_class_attribute(&mut self) -> bool {
        let class = self.first_shape.class();
        let class_descriptor = self.lookup(class, name!("__class__")).and_then(Value::downcast::<GetSet>);
        let hook = self.lookup(class, name!("__getattribute__"));
        class_descriptor.is_some_and(|class_descriptor| class_descriptor.owner.is::<Object>())
            && hook.is_some_and(|hook| is_generic_getattribute(hook, self.first_shape.storage()))
    }

    /// Resolves `issubclass` for a first operand that is neither a tuple nor a union.
    pub fn resolve_is_subclass(&mut self) {
        match self.lookup_method(self.first_shape.class(), name!("__subclasscheck__")) {
            Some(hook) => self.push_call(hook, &[FIRST, SECOND], ResultConversion::Truth),
            None => self.push_slow_path(&DEFAULT_SUBCLASS_CHECK),
        }
    }

    pub fn resolve_match_arg(&mut self) {
        let (class, index) = (self.second_shape.owner().and_then(Value::downcast::<Class>), self.selector.detail());
        let match_args = class.and_then(|class| MatchArgs::resolve(class, index + 1, |name| self.lookup(class, name)));
        let name = match match_args.map(|match_args| match_args.get_name(index)) {
            Some(Ok(None)) => return self.push_step(Step::Return(FIRST)),
            Some(Ok(name)) => name,
            _ => None,
        };
        let has_default_lookup = |resolver: &mut Self, name: Name| {
            let subject = resolver.first_shape.class();
            NativeFunction::is_method_of::<Object>(resolver.lookup(subject, name!("__getattribute__")))
                && resolver.lookup(subject, name).is_none_or(Class::is_non_descriptor)
        };
        match name.filter(|&name| has_default_lookup(self, name)).and_then(|name| self.first_shape.find_field(name)) {
            Some(location) => self.push_step(Step::Field(location)),
            None => self.push_slow_path(&MATCH_ARG_BY_NAME),
        }
    }
}
