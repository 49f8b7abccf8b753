//! `super`.

use crate::dispatch::rules::{DirectLookup, SuperReceiver};
use crate::prelude::*;

/// A proxy for an object, whose attribute lookup starts after a given class in the MRO.
#[py_class(name = "super", subclassable)]
pub struct Super {
    header: Header,
    this_class: Field<Option<Gc<Class>>>,
    /// The object, and the class whose MRO is searched.
    binding: Field<Option<(Value, Gc<Class>)>>,
}

fn resolve_self_class(vm: &Vm, this_class: Gc<Class>, object: Value) -> PyResult<Gc<Class>> {
    let is_subclass = |class: &Gc<Class>| class.is_subclass_of(this_class);
    let receiver = SuperReceiver::from_value(object);
    if let Some(class) = receiver.select_owner(this_class) {
        return Ok(class);
    }
    vm.get_attr_opt(object, name!("__class__"))?.and_then(Value::downcast).filter(is_subclass).ok_or_else(|| {
        let (object_kind, class) = receiver.as_class.map_or(("instance of", object.class()), |class| ("type", class));
        vm.type_error(format!(
            "super(type, obj): obj ({object_kind} {}) is not an instance or subtype of type ({}).",
            class.get_display_name(),
            this_class.get_display_name()
        ))
    })
}

#[py_methods]
impl Super {
    fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
        Super { header: Header::new(), this_class: Field::default(), binding: Field::default() }.alloc_as(class)
    }

    fn __init__(&self, vm: &Vm, args: Args) -> PyResult<()> {
        let (this_class, object) = match *args.values() {
            _ if args.names().is_some() => return Err(vm.type_error("super() takes no keyword arguments")),
            [] => (vm.hooks().get_implicit_super)(vm)?,
            [this_class] => (this_class, Value::NONE),
            [this_class, object] => (this_class, object),
            ref arguments => {
                return Err(vm.type_error(format!("super() expected at most 2 arguments, got {}", arguments.len())));
            }
        };
        let raise_wrong_type =
            || vm.type_error(format!("super() argument 1 must be a type, not {}", this_class.type_name()));
        let this_class = this_class.downcast::<Class>().ok_or_else(raise_wrong_type)?;
        let binding =
            object.to_option().map(|object| Ok((object, resolve_self_class(vm, this_class, object)?))).transpose()?;
        self.this_class.set(self, Some(this_class));
        self.binding.set(self, binding);
        Ok(())
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        if let (Some(this_class), Some((object, class))) = (self.this_class.get(), self.binding.get())
            && let Some(access) =
                SuperReceiver::from_value(object).find_attribute(&mut DirectLookup, class, this_class, name)
        {
            return vm.bind_descriptor(access, object);
        }
        vm.generic_get_attr(self.as_value(), name)
    }

    #[py(signature = (instance, owner, /))]
    fn __get__(&self, vm: &Vm, instance: Value, _owner: Option<Value>) -> PyResult {
        match self.this_class.get().filter(|_| !instance.is_none() && self.binding.get().is_none()) {
            Some(this_class) => vm.call(self.as_value().class().as_value(), &[this_class.as_value(), instance]),
            None => Ok(self.as_value()),
        }
    }

    fn __repr__(&self) -> String {
        let this_class = self.this_class.get().map_or("NULL".into(), |class| class.get_display_name());
        let object =
            self.__self_class__().map_or("NULL".into(), |class| format!("<{} object>", class.get_display_name()));
        format!("<super: <class '{this_class}'>, {object}>")
    }

    /// The class after which the search starts.
    #[py(member)]
    fn __thisclass__(&self) -> Option<Gc<Class>> {
        self.this_class.get()
    }

    /// The object that methods are bound to.
    #[py(member)]
    fn __self__(&self) -> Option<Value> {
        self.binding.get().map(|(object, _)| object)
    }

    /// The class whose MRO is searched.
    #[py(member)]
    fn __self_class__(&self) -> Option<Gc<Class>> {
        self.binding.get().map(|(_, class)| class)
    }
}
