//! The rules that are applied both ahead of time, by a resolver or the JIT, and at run time. None runs Python code.

mod descriptor;
mod match_args;
mod super_lookup;

pub(crate) use descriptor::{Binding, DescriptorAccess, is_data_descriptor, is_unbound_method};
pub use match_args::{MatchArgs, MatchArgsError};
pub(crate) use super_lookup::{SuperReceiver, lookup_in_mro_after};

use super::plan::Callee;
use crate::native::NativeFunction;
use crate::prelude::*;

/// The reads that a rule makes. A resolver records each one as a dependency of its plan.
pub(crate) trait ClassLookup {
    /// Looks up `name` in the MRO of `class`.
    fn lookup(&mut self, class: Gc<Class>, name: Name) -> Option<Value>;

    /// Looks up `name` in the dict of `class` only.
    fn lookup_own(&mut self, class: Gc<Class>, name: Name) -> Option<Value>;

    /// Returns the class of `attribute`, which is a class attribute.
    fn get_class(&mut self, attribute: Value) -> Gc<Class>;

    #[inline]
    fn lookup_method(&mut self, class: Gc<Class>, name: Name) -> Option<Callee> {
        let value = self.lookup(class, name)?;
        Some(Callee { value, is_unbound_method: is_unbound_method(value), name: Some(name) })
    }
}

/// A `ClassLookup` for results that are used at once, and so need no dependencies.
pub(crate) struct DirectLookup;

impl ClassLookup for DirectLookup {
    #[inline]
    fn lookup(&mut self, class: Gc<Class>, name: Name) -> Option<Value> {
        class.lookup(name)
    }

    #[inline]
    fn lookup_own(&mut self, class: Gc<Class>, name: Name) -> Option<Value> {
        class.dict().get_name(name)
    }

    #[inline]
    fn get_class(&mut self, attribute: Value) -> Gc<Class> {
        attribute.class()
    }
}

/// Returns the `__init__` to call on a new instance of `class`. `object.__init__` is omitted: it rejects arguments only
/// if they were not meant for `__new__`, which has accepted them.
#[inline]
pub(crate) fn find_init_method(lookup: &mut impl ClassLookup, class: Gc<Class>) -> Option<Callee> {
    let init = lookup.lookup_method(class, name!("__init__"))?;
    (!NativeFunction::is_method_of::<Object>(Some(init.value))).then_some(init)
}
