//! The builtin descriptors. Plans read their fields directly, so mutating one must invalidate the dependent plans.

mod native;
mod property;
mod tuple_field;
mod wrappers;

pub use native::{GetSet, SlotDescriptor};
pub use property::Property;
pub use tuple_field::TupleGetter;
pub use wrappers::{ClassMethod, StaticMethod};

use crate::Kind;
use crate::dispatch::rules::{self, DirectLookup};
use crate::prelude::*;

impl Value {
    /// Returns whether this value, as a class attribute, takes precedence over an instance attribute.
    pub fn is_data_descriptor(self) -> bool {
        rules::is_data_descriptor(&mut DirectLookup, self)
    }

    #[inline]
    pub fn is_python_function(self) -> bool {
        self.header().is_some_and(|header| header.kind() == Kind::Function as u16)
    }
}

impl Vm {
    /// Validates the arguments of `__get__`, and returns the instance, if any, and the owner.
    pub fn parse_get_arguments(&self, instance: Value, owner: OrNone<Value>) -> PyResult<(Option<Value>, Value)> {
        let instance = instance.to_option();
        let owner = owner.0.or_else(|| instance.map(|instance| instance.class().as_value()));
        Ok((instance, owner.ok_or_else(|| self.type_error("__get__(None, None) is invalid"))?))
    }

    pub fn has_true_attr(&self, object: Value, name: Name) -> PyResult<bool> {
        self.get_attr_opt(object, name)?.map_or(Ok(false), |flag| self.is_truthy(flag))
    }

    pub fn is_abstract_method(&self, object: Value) -> PyResult<bool> {
        self.has_true_attr(object, name!("__isabstractmethod__"))
    }

    /// Returns the `__reduce__` result for an object that is unpickled as `getattr(owner, name)`.
    pub fn reduce_to_attribute(&self, owner: Value, name: impl IntoValue) -> PyResult {
        Ok((self.get_builtin(name!("getattr"))?, (owner, name)).into_value())
    }
}
