//! `super(start_class, receiver).name`.

use super::{ClassLookup, DescriptorAccess};
use crate::prelude::*;

/// The second argument of `super`, described by its classes.
#[derive(Clone, Copy)]
pub(crate) struct SuperReceiver {
    /// The receiver itself, if it is a class.
    pub as_class: Option<Gc<Class>>,
    pub class: Gc<Class>,
}

impl SuperReceiver {
    #[inline]
    pub fn from_value(receiver: Value) -> Self {
        SuperReceiver { as_class: receiver.downcast(), class: receiver.class() }
    }

    /// Returns the class whose MRO is searched, or `None` if only the receiver's `__class__` attribute can supply it.
    #[inline]
    pub fn select_owner(self, start_class: Gc<Class>) -> Option<Gc<Class>> {
        self.as_class.into_iter().chain([self.class]).find(|class| class.is_subclass_of(start_class))
    }

    /// Finds `name` after `start_class` in the MRO of `owner`. Returns `None` if `name` refers to an attribute of the
    /// `super` object itself.
    #[inline]
    pub fn find_attribute(
        self,
        lookup: &mut impl ClassLookup,
        owner: Gc<Class>,
        start_class: Gc<Class>,
        name: Name,
    ) -> Option<DescriptorAccess> {
        if name == name!("__class__") {
            return None;
        }
        let attribute = lookup_in_mro_after(lookup, owner, start_class, name)?;
        let instance_class = (self.as_class != Some(owner)).then_some(self.class);
        Some(DescriptorAccess { attribute, instance_class, owner })
    }
}

/// Looks up `name` in the classes that follow `start_class` in the MRO of `owner`.
pub(crate) fn lookup_in_mro_after(
    lookup: &mut impl ClassLookup,
    owner: Gc<Class>,
    start_class: Gc<Class>,
    name: Name,
) -> Option<Value> {
    owner.mro().skip_while(|base| *base != start_class).skip(1).find_map(|base| lookup.lookup_own(base, name))
}
