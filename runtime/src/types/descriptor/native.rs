//! The descriptors of native attributes and of slots.

use crate::native::{GetFn, SetFn, raise_wrong_receiver};
use crate::object::attributes;
use crate::prelude::*;

/// An attribute that native code computes.
#[py_class(name = "getset_descriptor", members = [MEMBERS, SHARED])]
pub struct GetSet {
    header: Header,
    pub owner: Gc<Class>,
    pub name: Name,
    #[untraced]
    pub get: GetFn,
    #[untraced]
    pub set: Option<SetFn>,
    #[untraced(unsafe = "a string literal")]
    pub doc: &'static str,
}

impl GetSet {
    pub fn new(owner: Gc<Class>, name: Name, get: GetFn, set: Option<SetFn>, doc: &'static str) -> Gc<Self> {
        GetSet { header: Header::new(), owner, name, get, set, doc }.alloc()
    }

    /// Creates the `__dict__` descriptor for `owner`, the first class in a hierarchy whose instances have a dict.
    pub fn create_dict_descriptor(owner: Gc<Class>) -> Gc<Self> {
        let get: GetFn = |vm, object| match attributes::materialize_dict(object) {
            Some(dict) => Ok(dict.as_value()),
            None if object.is::<Class>() => vm.call_descriptor_get(
                Class::class().lookup(name!("__dict__")).into_value(),
                Some(object),
                object.class(),
            ),
            None => Err(vm.attribute_error("This object has no __dict__")),
        };
        Self::new(owner, name!("__dict__"), get, Some(set_instance_dict), "dictionary for instance variables")
    }

    /// Creates the `__weakref__` descriptor for `owner`, the first class in a hierarchy that supports weak references.
    pub fn create_weakref_descriptor(owner: Gc<Class>) -> Gc<Self> {
        let get: GetFn = |_, object| Ok(crate::types::weak::list_references_to(object).get(0).into_value());
        Self::new(owner, name!("__weakref__"), get, None, "list of weak references to the object")
    }

    fn get_value(&self, vm: &Vm, object: Value) -> PyResult {
        (self.get)(vm, object)
    }

    fn set_value(&self, vm: &Vm, object: Value, value: Option<Value>) -> PyResult {
        let (name, owner) = (self.name, self.owner);
        match self.set {
            Some(set) => set(vm, object, value),
            None => Err(vm.attribute_error(format!(
                "attribute '{name}' of '{}' objects is not writable",
                owner.get_display_name()
            ))),
        }
    }
}

fn set_instance_dict(vm: &Vm, object: Value, value: Option<Value>) -> PyResult {
    if object.is::<Class>() || object.is::<Module>() {
        return Err(vm.attribute_error("readonly attribute"));
    }
    let has_native_dict =
        || object.class().iter_base_chain().any(|class| class.is_builtin() && class.has_flag(crate::ClassFlags::DICT));
    if value.is_none() && has_native_dict() {
        return Err(vm.type_error("cannot delete __dict__"));
    }
    let raise_wrong_type =
        |value: Value| vm.type_error(format!("__dict__ must be set to a dictionary, not a '{}'", value.type_name()));
    if !object.class().has_flag(crate::ClassFlags::DICT) {
        return Err(vm.attribute_error("This object has no __dict__"));
    }
    attributes::replace_dict(
        object,
        value.map(|value| value.downcast().ok_or_else(|| raise_wrong_type(value))).transpose()?,
    );
    Ok(Value::NONE)
}

#[py_methods]
impl GetSet {
    #[py(getter)]
    fn __doc__(&self) -> Option<&'static str> {
        Some(self.doc).filter(|doc| !doc.is_empty())
    }
}

/// One of a class's `__slots__`, or a native class's field.
#[py_class(name = "member_descriptor", members = [MEMBERS, SHARED])]
pub struct SlotDescriptor {
    header: Header,
    pub owner: Gc<Class>,
    pub name: Name,
    pub index: u32,
    pub defaults_to_none: bool,
}

impl SlotDescriptor {
    pub fn new(owner: Gc<Class>, name: Name, index: u32, defaults_to_none: bool) -> Gc<Self> {
        SlotDescriptor { header: Header::new(), owner, name, index, defaults_to_none }.alloc()
    }

    fn get_value(&self, vm: &Vm, object: Value) -> PyResult {
        attributes::get_slot(object, self.index).or(self.defaults_to_none.then_some(Value::NONE)).ok_or_else(|| {
            let message = format!("'{}' object has no attribute '{}'", object.class().get_full_name(), self.name);
            vm.raise_attribute_error(object, self.name, message)
        })
    }

    fn set_value(&self, vm: &Vm, object: Value, value: Option<Value>) -> PyResult {
        if value.is_none() && !self.defaults_to_none && attributes::get_slot(object, self.index).is_none() {
            return Err(vm.attribute_error(self.name));
        }
        attributes::set_slot(object, self.index, value);
        Ok(Value::NONE)
    }
}

#[py_methods]
impl SlotDescriptor {
    #[py(getter)]
    fn __doc__(&self) -> Option<&'static str> {
        self.owner.def()?.iter_fields().find(|&(name, _)| Name::new(name) == self.name)?.1
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        vm.reduce_to_attribute(self.owner.as_value(), self.name)
    }
}

macro_rules! impl_shared_methods {
    ($($descriptor:ident is $kind_name:literal),*) => {$(
        impl $descriptor {
            fn check_receiver(&self, vm: &Vm, object: Value) -> PyResult {
                match object.has_class(self.owner) {
                    true => Ok(object),
                    false => Err(raise_wrong_receiver(vm, &self.name.to_string(), self.owner, object)),
                }
            }
        }

        #[py_methods(SHARED)]
        impl $descriptor {
            fn __get__(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult {
                match vm.parse_get_arguments(instance, owner)? {
                    (Some(instance), _) => self.get_value(vm, self.check_receiver(vm, instance)?),
                    (None, _) => Ok(self.as_value()),
                }
            }

            fn __set__(&self, vm: &Vm, instance: Value, value: Value) -> PyResult {
                self.set_value(vm, self.check_receiver(vm, instance)?, Some(value))
            }

            fn __delete__(&self, vm: &Vm, instance: Value) -> PyResult {
                self.set_value(vm, self.check_receiver(vm, instance)?, None)
            }

            fn __repr__(&self) -> String {
                format!("<{} '{}' of '{}' objects>", $kind_name, self.name, self.owner.get_display_name())
            }

            #[py(member)]
            fn __name__(&self) -> Name {
                self.name
            }

            #[py(getter)]
            fn __qualname__(&self) -> String {
                format!("{}.{}", self.owner.qualified_name(), self.name)
            }

            #[py(member)]
            fn __objclass__(&self) -> Gc<Class> {
                self.owner
            }
        }
    )*};
}
impl_shared_methods!(GetSet is "attribute", SlotDescriptor is "member");
