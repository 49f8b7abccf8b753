//! Getting, setting and deleting attributes: descriptors, instance storage, hooks and `super`.

use super::resolver::{FIRST, Resolver, SECOND};
use super::{Arg, Callee, ResultConversion, SlowPath, Step};
use crate::dispatch::rules::{Binding, ClassLookup, DescriptorAccess, SuperReceiver, is_data_descriptor};
use crate::native::NativeFunction;
use crate::object::{FieldLocation, Storage, attributes, lazy_init};
use crate::prelude::*;
use crate::types::descriptor::{GetSet, Property, SlotDescriptor, TupleGetter};

static GET_OWN_ATTRIBUTE: SlowPath = SlowPath {
    name: "instance dict",
    run: |_, selector, operands| Ok(selector.name().and_then(|name| attributes::get(operands[0], name))),
};
static SET_OWN_ATTRIBUTE: SlowPath = SlowPath {
    name: "instance dict",
    run: |_, selector, operands| {
        Ok(selector.name().is_some_and(|name| attributes::set(operands[0], name, operands[1])).then_some(Value::NONE))
    },
};
static DELETE_OWN_ATTRIBUTE: SlowPath = SlowPath {
    name: "instance dict",
    run: |_, selector, operands| {
        Ok(selector.name().is_some_and(|name| attributes::delete(operands[0], name)).then_some(Value::NONE))
    },
};
static MODULE_GETATTR: SlowPath = SlowPath {
    name: "module __getattr__",
    run: |vm, selector, operands| {
        let hook = attributes::get(operands[0], name!("__getattr__"));
        hook.map(|hook| vm.call(hook, &[selector.name().into_value()])).transpose()
    },
};
static INITIALIZE_NAMESPACES: SlowPath =
    SlowPath { name: "lazy initialization", run: |vm, _, _| vm.initialize_namespaces().map(|()| None) };
static GENERIC_SUPER: SlowPath = SlowPath {
    name: "super object",
    run: |vm, selector, operands| {
        let proxy = vm.call(crate::types::super_object::Super::class().as_value(), &[operands[1], operands[0]])?;
        selector.name().map(|name| vm.get_attr(proxy, name)).transpose()
    },
};

impl super::Plan {
    #[inline]
    pub(crate) fn deletes_own_attribute(&self) -> bool {
        matches!(self.steps(), [Step::SlowPath(slow_path)] if std::ptr::eq(*slow_path, &DELETE_OWN_ATTRIBUTE))
    }
}

impl Resolver {
    pub fn resolve_get_attr(&mut self, name: Name) {
        let class = self.first_shape.class();
        match self.lookup_method(class, name!("__getattribute__")) {
            Some(hook) if !is_generic_getattribute(hook.value, self.first_shape.storage()) => {
                self.push_call(hook, &[FIRST, Arg::Constant(name.as_value())], ResultConversion::Return)
            }
            _ => self.resolve_generic_get_attr(name),
        }
        if let Some(hook) = self.lookup_method(class, name!("__getattr__")) {
            self.has_getattr_fallback = true;
            self.push_call(hook, &[FIRST, Arg::Constant(name.as_value())], ResultConversion::Return);
        }
    }

    /// Makes the plan of an operation on a module run the lazy initializer, which invalidates the plan.
    fn add_lazy_init_barrier(&mut self) {
        if self.first_shape.storage() == Storage::Module && lazy_init::is_pending() {
            self.depend_on_watchpoint(lazy_init::get_watchpoint());
            self.push_slow_path(&INITIALIZE_NAMESPACES);
        }
    }

    pub fn resolve_generic_get_attr(&mut self, name: Name) {
        if lazy_init::is_name_pending(name) {
            self.add_lazy_init_barrier();
        }
        let class = self.first_shape.class();
        let class_value = self.get_watchpoint(class, name).get();
        if class_value.is_some_and(|value| is_data_descriptor(self, value) && self.has_get_method(value)) {
            return self.resolve_class_attribute(class, name, Some(class));
        }
        match (self.first_shape.storage(), self.first_shape.owner()) {
            (Storage::Fields, _) => {
                if let Some(location) = self.first_shape.find_field(name) {
                    return self.push_step(Step::Field(location));
                }
            }
            (Storage::Dict, _) if self.first_shape.has_payload::<Tuple>() => self.push_slow_path(&GET_OWN_ATTRIBUTE),
            (Storage::Dict, _) => self.push_step(Step::DictEntry(self.first_shape.area_offset())),
            (Storage::Module, Some(owner)) => {
                match attributes::get_existing_dict(owner).and_then(|dict| dict.try_get_or_create_watchpoint(name)) {
                    Some(watchpoint) => self.push_step(Step::WatchpointCell(watchpoint)),
                    None => self.push_slow_path(&GET_OWN_ATTRIBUTE),
                }
                if class_value.is_none() {
                    self.push_slow_path(&MODULE_GETATTR);
                }
            }
            (Storage::Class, Some(owner)) => {
                if let Some(owner_class) = owner
                    .downcast::<Class>()
                    .filter(|owner_class| self.get_watchpoint(*owner_class, name).get().is_some())
                {
                    return self.resolve_class_attribute(owner_class, name, None);
                }
            }
            _ => {}
        }
        self.resolve_class_attribute(class, name, Some(class));
    }

    pub fn resolve_get_special(&mut self, name: Name) {
        let class = self.first_shape.class();
        self.resolve_class_attribute(class, name, Some(class));
    }

    pub fn resolve_get_super(&mut self, name: Name) {
        let as_class = self.first_shape.owner().and_then(Value::downcast);
        let receiver = SuperReceiver { as_class, class: self.first_shape.class() };
        if let Some(start_class) = self.second_shape.owner().and_then(Value::downcast::<Class>)
            && let Some(owner) = receiver.select_owner(start_class)
        {
            self.depend_on_hierarchy(owner);
            if let Some(access) = receiver.find_attribute(self, owner, start_class, name) {
                return self.resolve_descriptor_get(access);
            }
        }
        self.push_slow_path(&GENERIC_SUPER);
    }

    fn has_get_method(&mut self, attribute: Value) -> bool {
        let class = self.get_class(attribute);
        self.lookup(class, name!("__get__")).is_some()
    }

    /// Resolves a read of the attribute `name` of `owner`. `instance_class` is as in `DescriptorAccess`.
    fn resolve_class_attribute(&mut self, owner: Gc<Class>, name: Name, instance_class: Option<Gc<Class>>) {
        let watchpoint = self.get_watchpoint(owner, name);
        match watchpoint.get() {
            Some(attribute) if Class::is_non_descriptor(attribute) && !owner.is_builtin() => {
                self.push_step(Step::WatchpointCell(watchpoint))
            }
            Some(attribute) => self.resolve_descriptor_get(DescriptorAccess { attribute, instance_class, owner }),
            None => {}
        }
    }

    /// Pushes the steps of `access`, whose instance, if any, is the first operand.
    fn resolve_descriptor_get(&mut self, access: DescriptorAccess) {
        let (owner, has_instance) = (Arg::Constant(access.owner.as_value()), access.instance_class.is_some());
        match access.select_binding(self) {
            Binding::Constant(value) => self.push_constant(value),
            Binding::Method(function) => self.push_step(Step::Bind { function, receiver: FIRST }),
            Binding::ClassMethod(function) => self.push_step(Step::Bind { function, receiver: owner }),
            Binding::Get(_) if has_instance && self.try_inline_builtin_get(access.attribute) => {}
            Binding::Get(get) => {
                let instance = if has_instance { FIRST } else { Arg::Constant(Value::NONE) };
                let args = [Arg::Constant(access.attribute), instance, owner];
                self.push_direct_call(get, &args, ResultConversion::Return)
            }
        }
    }

    /// Pushes the steps that the `__get__` of a builtin `descriptor` performs on the first operand. Returns false if
    /// `__get__` must be called.
    fn try_inline_builtin_get(&mut self, descriptor: Value) -> bool {
        let class = self.first_shape.class();
        if let Some(getter) = descriptor.downcast_exact::<Property>().and_then(|property| property.getter_function()) {
            self.push_direct_call(getter, &[FIRST], ResultConversion::Return);
        } else if let Some(getset) = descriptor.downcast::<GetSet>()
            && (class.is_builtin() || class.is_subclass_of(getset.owner))
        {
            match getset.name == name!("__class__") && getset.owner.is::<Object>() {
                true => self.push_constant(class.as_value()),
                false => self.push_step(Step::Getter(getset.get, getset.name)),
            }
        } else if let Some(field) = descriptor.downcast::<TupleGetter>()
            && field.index >= 0
            && self.first_shape.has_payload::<Tuple>()
            && let Some(get_item) = Tuple::class().lookup(name!("__getitem__"))
        {
            let index = Arg::Constant(field.index.into_value());
            self.push_direct_call(get_item, &[FIRST, index], ResultConversion::Return);
        } else if let Some(slot) = self.as_fixed_slot(descriptor) {
            self.push_step(Step::Slot(class.layout().get_slot_offset(slot.index)));
            if slot.defaults_to_none {
                self.push_constant(Value::NONE);
            }
        } else {
            return false;
        }
        true
    }

    /// Returns `value` if it is a slot descriptor for a fixed offset in the first operand.
    fn as_fixed_slot(&self, value: Value) -> Option<Gc<SlotDescriptor>> {
        let is_applicable = |slot: &Gc<SlotDescriptor>| self.first_shape.class().is_subclass_of(slot.owner);
        value.downcast().filter(is_applicable).filter(|_| !self.first_shape.has_payload::<Tuple>())
    }

    /// Returns the first operand's `hook_name` method, unless the generic rule implements it.
    fn find_write_hook(&mut self, hook_name: Name) -> Option<Callee> {
        let is_class = self.first_shape.storage() == Storage::Class;
        self.lookup_method(self.first_shape.class(), hook_name)
            .filter(|hook| is_class || !NativeFunction::is_method_of::<Object>(Some(hook.value)))
    }

    fn find_data_descriptor(&mut self, name: Name) -> Option<Value> {
        let attribute = self.get_watchpoint(self.first_shape.class(), name).get()?;
        is_data_descriptor(self, attribute).then_some(attribute)
    }

    /// Pushes a call of the `method_name` method of `descriptor`, if it has one. `args[0]` is `descriptor`.
    fn push_descriptor_call(&mut self, descriptor: Value, method_name: Name, args: &[Arg]) {
        if let Some(method) = self.lookup_method(descriptor.class(), method_name) {
            self.push_call(method, args, ResultConversion::Discard);
        }
    }

    pub fn resolve_delete_attr(&mut self, name: Name) {
        match self.find_write_hook(name!("__delattr__")) {
            Some(hook) => self.push_call(hook, &[FIRST, Arg::Constant(name.as_value())], ResultConversion::Discard),
            None => self.resolve_generic_delete_attr(name),
        }
    }

    pub fn resolve_generic_delete_attr(&mut self, name: Name) {
        self.add_lazy_init_barrier();
        match self.find_data_descriptor(name) {
            Some(descriptor) => {
                self.push_descriptor_call(descriptor, name!("__delete__"), &[Arg::Constant(descriptor), FIRST])
            }
            None => self.push_slow_path(&DELETE_OWN_ATTRIBUTE),
        }
    }

    pub fn resolve_set_attr(&mut self, name: Name) {
        match self.find_write_hook(name!("__setattr__")) {
            Some(hook) => {
                self.push_call(hook, &[FIRST, Arg::Constant(name.as_value()), SECOND], ResultConversion::Discard)
            }
            None => self.resolve_generic_set_attr(name),
        }
    }

    pub fn resolve_generic_set_attr(&mut self, name: Name) {
        self.add_lazy_init_barrier();
        let class = self.first_shape.class();
        if let Some(descriptor) = self.find_data_descriptor(name) {
            let native = descriptor.downcast::<GetSet>().filter(|getset| class.is_subclass_of(getset.owner));
            if let Some(slot) = self.as_fixed_slot(descriptor) {
                self.push_step(Step::SetField(FieldLocation::Inline(class.layout().get_slot_offset(slot.index))));
            } else if let Some(set) = native.and_then(|getset| getset.set) {
                self.push_step(Step::Setter(set));
            } else if let Some(setter) =
                descriptor.downcast_exact::<Property>().and_then(|property| property.setter_function())
            {
                self.push_direct_call(setter, &[FIRST, SECOND], ResultConversion::Discard);
            } else {
                self.push_descriptor_call(descriptor, name!("__set__"), &[Arg::Constant(descriptor), FIRST, SECOND]);
            }
            return;
        }
        let has_fields = self.first_shape.storage() == Storage::Fields;
        if let Some(location) = self.first_shape.find_field(name) {
            self.push_step(Step::SetField(location));
        } else if let Some(next_shape) = has_fields.then(|| self.first_shape.with_field(name)).flatten() {
            self.push_step(Step::AddField(self.first_shape.get_next_location(), next_shape));
        } else {
            if self.first_shape.storage() == Storage::Dict && !self.first_shape.has_payload::<Tuple>() {
                self.push_step(Step::SetDictEntry(self.first_shape.area_offset()));
            }
            self.push_slow_path(&SET_OWN_ATTRIBUTE);
        }
    }
}

/// Returns whether `hook` is the builtin `__getattribute__` that `resolve_generic_get_attr` implements for `storage`.
pub(super) fn is_generic_getattribute(hook: Value, storage: Storage) -> bool {
    match storage {
        Storage::Class => NativeFunction::is_method_of::<Class>(Some(hook)),
        Storage::Module if NativeFunction::is_method_of::<Module>(Some(hook)) => true,
        _ => NativeFunction::is_method_of::<Object>(Some(hook)),
    }
}
