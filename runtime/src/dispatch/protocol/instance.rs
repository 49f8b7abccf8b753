//! `isinstance` and `issubclass`, including their hooks and class-like objects, and the checks for class patterns.

use super::MemberTest;
use crate::dispatch::plan::{GlobalCache, Operation, Selector};
use crate::dispatch::rules::MatchArgs;
use crate::prelude::*;
use crate::types::union::Union;

fn get_members(class_info: Value) -> Option<&'static [Value]> {
    class_info
        .downcast::<Tuple>()
        .map(|tuple| tuple.as_slice())
        .or_else(|| class_info.downcast::<Union>().map(|union| union.members()))
}

impl Vm {
    #[inline]
    pub fn is_instance(&self, object: Value, class_info: Value) -> PyResult<bool> {
        if class_info.is::<Tuple>() {
            return self.is_instance_slow(object, class_info);
        }
        Ok(self.dispatch(Selector::new(Operation::IsInstance), &[object, class_info])? == Value::TRUE)
    }

    pub(crate) fn is_instance_slow(&self, object: Value, class_info: Value) -> PyResult<bool> {
        const CONTEXT: &str = " in __instancecheck__";
        if let Some(members) = get_members(class_info) {
            return self.search_classes(members, CONTEXT, |member| self.is_instance(object, member));
        }
        match self
            .with_recursion_guard(CONTEXT, || self.call_special(class_info, name!("__instancecheck__"), &[object]))?
        {
            Some(result) => self.is_truthy(result),
            None => self.default_is_instance(object, class_info),
        }
    }

    /// Implements `type.__instancecheck__`.
    pub fn default_is_instance(&self, object: Value, class: Value) -> PyResult<bool> {
        if let Some(class) = class.downcast::<Class>() {
            let get_reported_class =
                || Ok(self.get_attr_opt(object, name!("__class__"))?.and_then(Value::downcast::<Class>));
            return Ok(object.has_class(class)
                || get_reported_class()?.is_some_and(|reported_class| reported_class.is_subclass_of(class)));
        }
        self.require_bases(class, "isinstance() arg 2 must be a type, a tuple of types, or a union")?;
        self.get_attr_opt(object, name!("__class__"))?
            .map_or(Ok(false), |reported_class| self.inherits_through_bases(reported_class, class))
    }

    pub fn is_subclass(&self, derived: Value, class_info: Value) -> PyResult<bool> {
        const CONTEXT: &str = " in __subclasscheck__";
        if class_info.class().is::<Class>() {
            return Ok(derived == class_info || self.default_is_subclass(derived, class_info)?);
        }
        if let Some(members) = get_members(class_info) {
            return self.search_classes(members, CONTEXT, |member| self.is_subclass(derived, member));
        }
        let (selector, operands) = (Selector::new(Operation::IsSubclass), [class_info, derived]);
        let result = self.with_recursion_guard(CONTEXT, || self.dispatch_with_cache(GlobalCache, selector, &operands));
        Ok(result? == Value::TRUE)
    }

    /// Implements `type.__subclasscheck__`.
    pub fn default_is_subclass(&self, derived: Value, class: Value) -> PyResult<bool> {
        if let (Some(derived), Some(class)) = (derived.downcast::<Class>(), class.downcast::<Class>()) {
            return Ok(derived.is_subclass_of(class));
        }
        self.require_bases(derived, "issubclass() arg 1 must be a class")?;
        if !class.is::<Union>() {
            self.require_bases(class, "issubclass() arg 2 must be a class, a tuple of classes, or a union")?;
        }
        self.inherits_through_bases(derived, class)
    }

    /// Returns `class.__bases__` if it is a tuple. Any object with such an attribute is accepted as a class.
    fn get_bases(&self, class: Value) -> PyResult<Option<Gc<Tuple>>> {
        Ok(self.get_attr_opt(class, name!("__bases__"))?.and_then(Value::downcast))
    }

    fn require_bases(&self, class: Value, message: &str) -> PyResult<()> {
        self.get_bases(class)?.map(drop).ok_or_else(|| self.type_error(message))
    }

    fn inherits_through_bases(&self, mut derived: Value, class: Value) -> PyResult<bool> {
        while derived != class {
            self.poll()?;
            match self.get_bases(derived)?.map_or(&[][..], |tuple| tuple.as_slice()) {
                &[single_base] => derived = single_base,
                bases => {
                    let mut test_base = |&base: &Value| self.inherits_through_bases(base, class).map(MemberTest::Done);
                    return self.search_class_tuple(bases, " in __issubclass__", &mut test_base);
                }
            }
        }
        Ok(true)
    }

    /// Reads the `__match_args__` of `class`, for a pattern with `count` positional sub-patterns.
    pub fn get_match_args(&self, class: Gc<Class>, count: usize) -> PyResult<MatchArgs> {
        let attribute = self.get_attr_opt(class.as_value(), name!("__match_args__"))?;
        MatchArgs::parse(class, attribute, count).map_err(|error| error.raise(self, class))
    }
}
