//! `type`: calling classes, and getting and setting their attributes.

mod annotations;
mod create;
mod extension;
mod hierarchy;
mod layout;
mod properties;

pub use annotations::{call_annotate, check_annotate};
pub use extension::ExtensionClassSpec;
pub use hierarchy::find_most_derived_metaclass;

use crate::ClassFlags;
use crate::dispatch::plan::{self, Operation, Selector};
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::object::{add_class_names, collect_keys};
use crate::types::union::Union;

impl Class {
    /// Returns `__module__`, which a Python class may omit or set to any value.
    pub fn get_module(&self) -> Option<Value> {
        // A static C type's module is part of its name, so its instances have no `__module__`.
        if let Some(info) = self.get_own_extension_info().filter(|info| info.is_static) {
            return Some(Name::new(info.name.rsplit_once('.').map_or("builtins", |(module, _)| module)).as_value());
        }
        self.def()
            .map_or_else(|| self.dict().get_name(name!("__module__")), |def| Some(Name::new(def.module).as_value()))
    }

    fn qualify_with_module(&self, omitted_modules: &[&str]) -> Option<String> {
        let module = self
            .get_module()?
            .downcast::<Str>()
            .filter(|module| !omitted_modules.iter().any(|name| module.eq_str(name)))?;
        Some(format!("{module}.{}", self.qualified_name()))
    }

    /// Returns the name used in the `repr` of the class and its instances.
    pub fn get_repr_name(&self) -> String {
        self.qualify_with_module(&["builtins"]).unwrap_or_else(|| self.get_display_name())
    }

    /// Returns the qualified name, prefixed with the module name unless that is `builtins` or `__main__`.
    pub fn get_full_name(&self) -> String {
        self.qualify_with_module(&["builtins", "__main__"]).unwrap_or_else(|| self.qualified_name().to_string())
    }

    /// Returns whether the class has a `__new__` that can create its instances.
    pub fn is_instantiable(&self) -> bool {
        let is_subclassable_object = self.layout().has_payload::<Object>() && self.has_flag(ClassFlags::SUBCLASSABLE);
        let inherits_from_object = || {
            let builtin_base = self.iter_base_chain().find(|class| class.is_builtin());
            [Some(self.as_gc()), builtin_base]
                .iter()
                .flatten()
                .all(|class| NativeFunction::is_method_of::<Object>(class.lookup(name!("__new__"))))
        };
        is_subclassable_object || !inherits_from_object()
    }

    /// Returns whether `object.__new__(self)` does nothing but allocate an `Object` of the instance shape.
    pub fn has_default_allocation(&self) -> bool {
        self.layout().has_payload::<Object>()
            && (!self.is_builtin() || self.is::<Object>())
            && !self.flags().intersects(ClassFlags::ABSTRACT | ClassFlags::EXTENSION_NEW)
    }

    /// Invalidates every plan that depends on a Python class.
    pub fn invalidate_all_class_lookups() {
        Object::class().visit_hierarchy(|class| {
            if !class.is::<Object>() {
                class.invalidate_all_lookups();
            }
        });
    }

    fn check_mutable(&self, vm: &Vm, name: Name) -> PyResult<()> {
        if !self.is_immutable() {
            return Ok(());
        }
        let name = vm.repr(name.as_value())?;
        Err(vm.type_error(format!("cannot set {name} attribute of immutable type '{}'", self.get_display_name())))
    }

    fn set_or_delete_attribute(&self, vm: &Vm, name: Name, value: Option<Value>) -> PyResult<()> {
        self.check_mutable(vm, name)?;
        let this = self.as_value();
        if this.class().lookup(name).is_some_and(Value::is_data_descriptor) {
            return match value {
                Some(value) => vm.generic_set_attr(this, name, value),
                None => vm.generic_delete_attr(this, name),
            };
        }
        if value.is_none() && self.dict().get_name(name).is_none() {
            return Err(vm.raise_no_attribute(this, name));
        }
        self.set_own_attribute(name, value);
        Ok(())
    }
}

#[py_methods]
impl Class {
    fn __new__(metaclass: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        create::create_class(vm, metaclass, args)
    }

    fn __init__(&self, vm: &Vm, args: Args) -> PyResult<()> {
        match args.positional().len() {
            1 if args.names().is_some() => Err(vm.type_error("type.__init__() takes no keyword arguments")),
            1 | 3 => Ok(()),
            _ => Err(vm.type_error("type.__init__() takes 1 or 3 arguments")),
        }
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        plan::lookup(Selector::new(Operation::Instantiate), &[self.as_value()]).call(vm, self.as_value(), args)
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        vm.generic_get_attr(self.as_value(), name)
    }

    fn __setattr__(&self, vm: &Vm, name: Name, value: Value) -> PyResult<()> {
        self.set_or_delete_attribute(vm, name, Some(value))
    }

    fn __delattr__(&self, vm: &Vm, name: Name) -> PyResult<()> {
        self.set_or_delete_attribute(vm, name, None)
    }

    fn __repr__(&self) -> String {
        format!("<class '{}'>", self.get_repr_name())
    }

    #[py(operators(Or))]
    fn create_union(vm: &Vm, _: BinaryOp, left: Value, right: Value) -> PyResult {
        Union::from_type_operands(vm, left, right)
    }

    /// Returns whether `instance` is an instance of this class.
    fn __instancecheck__(&self, vm: &Vm, instance: Value) -> PyResult<bool> {
        vm.default_is_instance(instance, self.as_value())
    }

    /// Returns whether `subclass` inherits from this class.
    fn __subclasscheck__(&self, vm: &Vm, subclass: Value) -> PyResult<bool> {
        vm.default_is_subclass(subclass, self.as_value())
    }

    /// Returns the direct subclasses that have not been garbage-collected.
    fn __subclasses__(&self) -> Gc<List> {
        List::from_slice(&self.list_subclasses())
    }

    /// Computes the method resolution order of the class by C3 linearization.
    #[py(name = "mro")]
    fn compute_mro(&self, vm: &Vm) -> PyResult<Gc<List>> {
        Ok(List::from_slice(hierarchy::compute_c3_linearization(vm, self.as_gc(), self.bases())?.as_slice()))
    }

    /// Returns the namespace in which a class body is executed.
    /// Signature: `($cls, name, bases, /, **kwds)`
    #[py(classmethod)]
    fn __prepare__(_metaclass: Gc<Class>, _args: Args) -> Gc<Dict> {
        Dict::new()
    }

    /// Returns the names of the class's attributes, including inherited ones.
    fn __dir__(&self, vm: &Vm) -> PyResult<Gc<List>> {
        let names = Dict::new();
        add_class_names(vm, names, self.as_value())?;
        Ok(collect_keys(names))
    }

    /// Returns the size of the class object in bytes.
    fn __sizeof__(&self) -> usize {
        size_of::<Class>()
    }
}
