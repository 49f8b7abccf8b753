//! Descriptor binding: the result of reading a class attribute through an instance or through the class.

use super::ClassLookup;
use crate::native::{FunctionKind, NativeFunction};
use crate::prelude::*;
use crate::types::descriptor::{ClassMethod, StaticMethod};

/// A read of `attribute`, which was found in the MRO of `owner`.
#[derive(Clone, Copy)]
pub(crate) struct DescriptorAccess {
    pub attribute: Value,
    /// The class of the instance, or `None` if the attribute is read from `owner` itself.
    pub instance_class: Option<Gc<Class>>,
    pub owner: Gc<Class>,
}

/// The result of a `DescriptorAccess`.
pub(crate) enum Binding {
    Constant(Value),
    /// The function, bound to the instance.
    Method(Value),
    /// The function, bound to the owner.
    ClassMethod(Value),
    /// The result of calling this `__get__` with the attribute, the instance or None, and the owner.
    Get(Value),
}

impl DescriptorAccess {
    #[inline]
    pub fn select_binding(self, lookup: &mut impl ClassLookup) -> Binding {
        let attribute = self.attribute;
        // The `__get__` of a native method raises TypeError for an unrelated class.
        let applies_to = |class: Gc<Class>| {
            attribute.downcast::<NativeFunction>().is_none_or(|native| class.is_subclass_of(native.get_owner_class()))
        };
        if is_unbound_method(attribute) {
            match self.instance_class {
                None => return Binding::Constant(attribute),
                Some(class) if applies_to(class) => return Binding::Method(attribute),
                Some(_) => {}
            }
        } else if NativeFunction::get_def(attribute).is_some_and(|def| def.kind == FunctionKind::ClassMethod)
            && applies_to(self.owner)
        {
            return Binding::ClassMethod(attribute);
        } else if let Some(function) = attribute.downcast_exact::<ClassMethod>().and_then(|method| method.function())
            && !function.is::<NativeFunction>()
        {
            return Binding::ClassMethod(function);
        } else if let Some(function) = attribute.downcast_exact::<StaticMethod>().and_then(|method| method.function()) {
            return Binding::Constant(function);
        }
        let class = lookup.get_class(attribute);
        lookup.lookup(class, name!("__get__")).map_or(Binding::Constant(attribute), Binding::Get)
    }
}

/// Returns whether `value` is a method that binds by passing the instance as its first argument.
#[inline]
pub(crate) fn is_unbound_method(value: Value) -> bool {
    value.is_python_function() || NativeFunction::get_def(value).is_some_and(|def| def.kind == FunctionKind::Method)
}

/// Returns whether the class attribute `attribute` intercepts assignment and deletion.
pub(crate) fn is_data_descriptor(lookup: &mut impl ClassLookup, attribute: Value) -> bool {
    let class = lookup.get_class(attribute);
    [name!("__set__"), name!("__delete__")].into_iter().any(|method| lookup.lookup(class, method).is_some())
}
