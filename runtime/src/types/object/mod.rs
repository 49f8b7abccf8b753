//! `object`.

mod pickling;

use crate::dispatch::protocol::compute_identity_hash;
use crate::native::NativeFunction;
use crate::object::attributes;
use crate::prelude::*;
use crate::types::descriptor::GetSet;
use crate::{ClassFlags, Shape};

/// The base of all classes.
#[py_class(name = "object", kind = Object, subclassable, members = [MEMBERS, PICKLING])]
pub struct Object {
    header: Header,
}

impl Object {
    #[inline]
    pub fn with_shape(shape: Gc<Shape>) -> Value {
        Object { header: Header::new() }.alloc_with_shape(shape, 0).as_value()
    }

    /// Raises TypeError if `object.__new__` cannot create an instance of `class`.
    #[inline]
    pub fn check_construction(vm: &Vm, class: Gc<Class>, has_arguments: bool) -> PyResult<()> {
        if has_arguments && overrides_object_method(class, name!("__new__")) {
            Err(vm.type_error("object.__new__() takes exactly one argument (the type to instantiate)"))
        } else if has_arguments && !overrides_object_method(class, name!("__init__")) {
            Err(vm.type_error(format!("{}() takes no arguments", class.get_display_name())))
        } else if class.has_flag(ClassFlags::ABSTRACT) {
            Err(vm.type_error(format_abstract_class_error(vm, class)?))
        } else {
            Ok(())
        }
    }
}

fn overrides_object_method(class: Gc<Class>, method: Name) -> bool {
    !NativeFunction::is_method_of::<Object>(class.lookup(method))
}

#[py_methods]
impl Object {
    #[py(intrinsic = ObjectNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        Object::check_construction(vm, class, !args.is_empty())?;
        if class.has_flag(ClassFlags::EXTENSION_NEW) {
            let name = class.get_display_name();
            return Err(vm.type_error(format!("object.__new__({name}) is not safe, use {name}.__new__()")));
        }
        Ok(Object::with_shape(class.instance_shape()))
    }

    #[py(intrinsic = ObjectInit)]
    fn __init__(this: Value, vm: &Vm, args: Args) -> PyResult<()> {
        let reported_class = match this.class() {
            _ if args.is_empty() => return Ok(()),
            class if overrides_object_method(class, name!("__init__")) => Object::class(),
            class if !overrides_object_method(class, name!("__new__")) && class.is_instantiable() => class,
            _ => return Ok(()),
        };
        let name = reported_class.get_display_name();
        Err(vm.type_error(format!("{name}.__init__() takes exactly one argument (the instance to initialize)")))
    }

    fn __getattribute__(this: Value, vm: &Vm, name: Name) -> PyResult {
        // `object.__getattribute__` on a class neither searches its bases nor binds descriptors in its own dict.
        if let Some(class) = this.downcast::<Class>() {
            let metaclass_attribute = this.class().lookup(name);
            return match (class.dict().get_name(name), metaclass_attribute) {
                (Some(own_attribute), _) if !metaclass_attribute.is_some_and(Value::is_data_descriptor) => {
                    Ok(own_attribute)
                }
                (_, Some(metaclass_attribute)) => vm.call_descriptor_get(metaclass_attribute, Some(this), this.class()),
                _ => Err(vm.raise_no_attribute(this, name)),
            };
        }
        vm.generic_get_attr(this, name)
    }

    #[py(intrinsic = ObjectSetAttr)]
    fn __setattr__(this: Value, vm: &Vm, name: Name, value: Value) -> PyResult<()> {
        reject_class_receiver(vm, this, "__setattr__")?;
        vm.generic_set_attr(this, name, value)
    }

    fn __delattr__(this: Value, vm: &Vm, name: Name) -> PyResult<()> {
        reject_class_receiver(vm, this, "__delattr__")?;
        vm.generic_delete_attr(this, name)
    }

    fn __compare__(this: Value, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
        match op {
            CompareOp::Eq if this == value => Ok(Value::TRUE),
            CompareOp::Ne => match vm.call_special(this, name!("__eq__"), &[value])? {
                Some(equal) if equal != Value::NOT_IMPLEMENTED => Ok(Value::bool(!vm.is_truthy(equal)?)),
                _ => Ok(Value::NOT_IMPLEMENTED),
            },
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __hash__(this: Value) -> i64 {
        compute_identity_hash(this)
    }

    fn __repr__(this: Value) -> String {
        format!("<{} object at {:#x}>", this.class().get_repr_name(), this.get_identity())
    }

    fn __str__(this: Value, vm: &Vm) -> PyResult<Option<Value>> {
        vm.with_recursion_guard(" while getting the str of an object", || vm.call_special(this, name!("__repr__"), &[]))
    }

    /// Returns `str(self)`. Raises TypeError if `format_spec` is not empty.
    fn __format__(this: Value, vm: &Vm, format_spec: Gc<Str>) -> PyResult<Gc<Str>> {
        match format_spec.is_empty() {
            true => vm.str(this),
            false => Err(vm.type_error(format!("unsupported format string passed to {}.__format__", this.type_name()))),
        }
    }

    /// Returns the attribute names of the object, its class and that class's bases.
    fn __dir__(this: Value, vm: &Vm) -> PyResult<Gc<List>> {
        let class = this.class();
        let has_default_dict = !overrides_object_method(class, name!("__getattribute__"))
            && class.lookup(name!("__dict__")).is_some_and(|descriptor| descriptor.is::<GetSet>());
        let names = match has_default_dict {
            true => attributes::copy_to_dict(this),
            false => vm
                .get_attr_opt(this, name!("__dict__"))?
                .and_then(Value::downcast::<Dict>)
                .map_or_else(Dict::new, |dict| dict.copy()),
        };
        if let Some(class) = vm.get_attr_opt(this, name!("__class__"))? {
            add_class_names(vm, names, class)?;
        }
        Ok(collect_keys(names))
    }

    /// Returns the object's size in bytes.
    fn __sizeof__(this: Value) -> usize {
        this.shape().instance_size() + this.downcast::<Tuple>().map_or(0, |tuple| tuple.len() * 8)
    }

    /// Called when a subclass is created. This default implementation has no effect.
    /// Signature: `($type, /)`
    #[py(classmethod)]
    fn __init_subclass__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<()> {
        let message_suffix = match args.names() {
            _ if args.is_empty() => return Ok(()),
            Some(_) => "no keyword arguments".into(),
            None => format!("no arguments ({} given)", args.values().len()),
        };
        Err(vm.type_error(format!("{}.__init_subclass__() takes {message_suffix}", class.qualified_name())))
    }

    /// Lets an abstract base class customize `issubclass`. This default implementation returns NotImplemented.
    #[py(classmethod, signature = (object, /))]
    fn __subclasshook__(_class: Gc<Class>, _object: Value) -> Value {
        Value::NOT_IMPLEMENTED
    }

    /// The object's class.
    #[py(getter)]
    fn __class__(this: Value) -> Gc<Class> {
        this.class()
    }

    #[py(setter)]
    fn set___class__(this: Value, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete __class__ attribute"))?;
        let raise_wrong_type =
            || vm.type_error(format!("__class__ must be set to a class, not '{}' object", value.type_name()));
        let new_class = value.downcast::<Class>().ok_or_else(raise_wrong_type)?;
        vm.audit_attribute_write(this, "__class__", Some(value))?;
        let old_class = this.class();
        let are_modules = old_class.layout().has_payload::<Module>() && new_class.layout().has_payload::<Module>();
        if !are_modules && (old_class.is_builtin() || new_class.is_builtin()) {
            return Err(vm.type_error("__class__ assignment only supported for mutable types or ModuleType subclasses"));
        }
        old_class.check_layout_compatible(vm, new_class, "__class__")?;
        this.downcast::<Class>().inspect(|class| class.invalidate_all_lookups());
        old_class.invalidate_instance_class(this);
        attributes::set_class(this, new_class);
        Ok(())
    }
}

fn reject_class_receiver(vm: &Vm, object: Value, method: &str) -> PyResult<()> {
    match object.is::<Class>() {
        true => Err(vm.type_error(format!("can't apply this {method} to {} object", object.type_name()))),
        false => Ok(()),
    }
}

fn format_abstract_class_error(vm: &Vm, class: Gc<Class>) -> PyResult<String> {
    let mut names = Vec::new();
    vm.for_each(vm.get_attr(class.as_value(), name!("__abstractmethods__"))?, |name| {
        vm.str(name).map(|name| names.push(name.to_string()))
    })?;
    names.sort();
    let (class, plural, names) = (class.get_display_name(), if names.len() > 1 { "s" } else { "" }, names.join("', '"));
    Ok(format!(
        "Can't instantiate abstract class {class} without an implementation for abstract method{plural} '{names}'"
    ))
}

/// Adds the keys of `class.__dict__` to `names`, and recurses into `class.__bases__`.
pub(crate) fn add_class_names(vm: &Vm, names: Gc<Dict>, class: Value) -> PyResult<()> {
    add_unvisited_class_names(vm, names, class, &mut ValueVec::new())
}

/// Implements `add_class_names`. Skips `completed_classes`, whose own and inherited names have already been added.
fn add_unvisited_class_names(vm: &Vm, names: Gc<Dict>, class: Value, completed_classes: &mut ValueVec) -> PyResult<()> {
    if completed_classes.contains(&class) {
        return Ok(());
    }
    if let Some(class_dict) = vm.get_attr_opt(class, name!("__dict__"))? {
        vm.for_each(vm.call_method(class_dict, name!("keys"), &[])?, |name| names.set(vm, name, Value::NONE))?;
    }
    let Some(bases) = vm.get_attr_opt(class, name!("__bases__"))? else { return Ok(()) };
    vm.with_recursion_guard(" in __dir__", || {
        (0..vm.len(bases)?).try_for_each(|index| {
            add_unvisited_class_names(vm, names, vm.get_item(bases, index.into_value())?, completed_classes)
        })
    })?;
    completed_classes.push(class);
    Ok(())
}

pub(crate) fn collect_keys(dict: Gc<Dict>) -> Gc<List> {
    let keys = List::with_capacity(dict.len());
    dict.iter().for_each(|(key, _)| keys.push(key));
    keys
}
