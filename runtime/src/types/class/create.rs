//! `type.__new__`.

use super::hierarchy::{compute_c3_linearization, find_most_derived_metaclass};
use super::layout::{LayoutExtension, find_best_base};
use crate::dispatch::rules::{DirectLookup, lookup_in_mro_after};
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::cell::ClosureCell;
use crate::types::descriptor::{ClassMethod, GetSet, SlotDescriptor, StaticMethod};
use crate::{ClassFlags, extension};

/// The expected field count of a class whose methods assign no attribute of `self`.
const DEFAULT_EXPECTED_FIELD_COUNT: usize = 4;
const EXTENSION_FLAGS: ClassFlags = ClassFlags::EXTENSION_BASE.union(ClassFlags::EXTENSION_NEW);

/// The location of a `__slots__` entry.
#[derive(Clone, Copy)]
enum SlotLocation {
    /// An index among the object's slots.
    Managed(u32),
    /// An offset in the object's C struct.
    Native(u32),
}

fn downcast_argument<T: Payload + PyClass>(vm: &Vm, args: &[Value], index: usize) -> PyResult<Gc<T>> {
    args[index].downcast().ok_or_else(|| {
        let actual = if args[index].is_none() { "None".into() } else { args[index].type_name() };
        vm.type_error(format!("type.__new__() argument {} must be {}, not {actual}", index + 1, T::class().name()))
    })
}

pub(super) fn create_class(vm: &Vm, metaclass: Gc<Class>, args: Args) -> PyResult {
    let positional_args = args.positional();
    if positional_args.len() != 3 {
        return Err(
            vm.type_error(format!("type.__new__() takes exactly 3 arguments ({} given)", positional_args.len()))
        );
    }
    let (name, bases) =
        (downcast_argument::<Str>(vm, positional_args, 0)?, downcast_argument::<Tuple>(vm, positional_args, 1)?);
    downcast_argument::<Dict>(vm, positional_args, 2)?;
    for base in bases.iter().filter(|base| !base.is::<Class>()) {
        if vm.get_attr_opt(base, name!("__mro_entries__"))?.is_some() {
            return Err(vm.type_error("type() doesn't support MRO entry resolution; use types.new_class()"));
        }
    }
    let derived_metaclass = find_most_derived_metaclass(vm, metaclass, bases)?;
    if derived_metaclass != metaclass
        && !NativeFunction::is_method_of::<Class>(derived_metaclass.lookup(name!("__new__")))
    {
        let new_method = vm.get_attr(derived_metaclass.as_value(), name!("__new__"))?;
        return args.with_first(derived_metaclass.as_value(), |args| vm.call_args(new_method, args));
    }
    let bases = if bases.is_empty() { Tuple::new(&[Object::class().as_value()]) } else { bases };
    let namespace = Dict::new();
    namespace.merge(vm, positional_args[2])?;
    let class = build_class(vm, derived_metaclass, name, bases, namespace)?;
    if class.dict().iter().any(|(key, _)| !key.is::<Str>()) {
        vm.warn::<exc::RuntimeWarning>(&format!("non-string key in the __dict__ of class {name}"))?;
    }
    call_set_name_hooks(vm, class)?;
    let hook = lookup_in_mro_after(&mut DirectLookup, class, class, name!("__init_subclass__"));
    // A custom MRO may have no entry after `class`.
    let hook = hook.or_else(|| Object::class().lookup(name!("__init_subclass__"))).into_value();
    vm.call_args(vm.call_descriptor_get(hook, None, class)?, args.skip(3))?;
    Ok(class.as_value())
}

pub(super) fn check_name(vm: &Vm, name: Gc<Str>) -> PyResult<()> {
    check_encodable(vm, name)?;
    match name.as_bytes().contains(&0) {
        true => Err(vm.value_error("type name must not contain null characters")),
        false => Ok(()),
    }
}

fn check_encodable(vm: &Vm, text: Gc<Str>) -> PyResult<()> {
    match text.as_str() {
        Some(_) => Ok(()),
        None => vm.call_method(Name::intern(text).as_value(), name!("encode"), &[]).map(drop),
    }
}

fn build_class(vm: &Vm, metaclass: Gc<Class>, name: Gc<Str>, bases: Gc<Tuple>, dict: Gc<Dict>) -> PyResult<Gc<Class>> {
    let base = find_best_base(vm, bases)?;
    let layout_extension = LayoutExtension::from_namespace(vm, name, base, bases, dict)?;
    check_name(vm, name)?;
    let qualified_name = take_qualified_name(vm, dict)?.unwrap_or(name);
    complete_namespace(vm, dict)?;
    let class_cell = take_cell(vm, dict, name!("__classcell__"))?;
    take_cell(vm, dict, name!("__classdictcell__"))?.inspect(|cell| cell.set(Some(dict.as_value())));

    let (mut layout, slot_count) = (base.layout(), layout_extension.slots.len() as u32);
    let base_flags = bases.iter().filter_map(Value::downcast::<Class>).map(|base| base.flags()).collect::<ClassFlags>();
    let mut flags = base.flags() & ClassFlags::INHERITED_BY_SUBCLASSES | base_flags & EXTENSION_FLAGS;
    flags |= layout_extension.flags | ClassFlags::SUBCLASSABLE;
    let first_slot = if flags.contains(ClassFlags::EXTENSION_BASE) && slot_count > 0 {
        // C code finds these slots by their offsets, so they are in the C struct.
        let first_offset = extension::expect_runtime().get_type_info(base).basic_size.next_multiple_of(8);
        layout.native_size = first_offset + slot_count * 8;
        SlotLocation::Native(first_offset)
    } else {
        layout.slot_count += slot_count;
        SlotLocation::Managed(base.layout().slot_count)
    };
    let class = Class::new(metaclass, name, dict, layout, flags, estimate_field_count(dict, bases));
    class.qualified_name.set(class, qualified_name);
    add_descriptors(class, &layout_extension, first_slot);
    class_cell.inspect(|cell| cell.set(Some(class.as_value())));

    if class.has_custom_mro() {
        class.set_bases(Some(base), bases);
        // On failure, the class must not stay in any subclass list. It keeps its layout base, since Python code may
        // still hold a reference to it.
        class.update_mro(vm).inspect_err(|_| class.set_bases(Some(base), Tuple::empty()))?;
    } else {
        let mro = compute_c3_linearization(vm, class, bases)?;
        class.set_bases(Some(base), bases);
        class.set_mro(mro);
    }
    class.inherit_collection_flags();
    Ok(class)
}

impl Class {
    pub(super) fn inherit_collection_flags(&self) {
        let mut inherited_flags = self.mro().map(|ancestor| ancestor.flags() & ClassFlags::COLLECTION);
        inherited_flags.find(|flags| !flags.is_empty()).inspect(|&flags| self.set_flag(flags, true));
    }
}

fn take_qualified_name(vm: &Vm, dict: Gc<Dict>) -> PyResult<Option<Gc<Str>>> {
    let raise_wrong_type =
        |name: Value| vm.type_error(format!("type __qualname__ must be a str, not {}", name.type_name()));
    dict.remove_name(name!("__qualname__"))
        .map(|name| name.downcast().ok_or_else(|| raise_wrong_type(name)))
        .transpose()
}

fn take_cell(vm: &Vm, dict: Gc<Dict>, name: Name) -> PyResult<Option<Gc<ClosureCell>>> {
    let raise_wrong_type = |cell: Value| {
        vm.type_error(format!("{name} must be a nonlocal cell, not <class '{}'>", cell.class().get_repr_name()))
    };
    dict.remove_name(name).map(|cell| cell.downcast().ok_or_else(|| raise_wrong_type(cell))).transpose()
}

/// Adds `__module__` to `dict`, and wraps the functions that are implicitly static methods or class methods.
fn complete_namespace(vm: &Vm, dict: Gc<Dict>) -> PyResult<()> {
    if dict.get_name(name!("__module__")).is_none()
        && let Some(module) = vm.get_current_module_name()
    {
        dict.set_name(name!("__module__"), module);
    }
    if let Some(doc) = dict.get_name(name!("__doc__")).and_then(Value::downcast) {
        check_encodable(vm, doc)?;
    }
    for name in [name!("__new__"), name!("__init_subclass__"), name!("__class_getitem__")] {
        let wrapper = if name == name!("__new__") { StaticMethod::class() } else { ClassMethod::class() };
        if let Some(function) = dict.get_name(name).filter(|value| value.is_python_function()) {
            dict.set_name(name, vm.call(wrapper.as_value(), &[function])?);
        }
    }
    Ok(())
}

fn add_descriptors(class: Gc<Class>, layout_extension: &LayoutExtension, first_slot: SlotLocation) {
    let set_default = |name: Name, value: Value| {
        if class.dict().get_name(name).is_none() {
            class.dict().set_name(name, value);
        }
    };
    for (index, name) in (0..).zip(layout_extension.slots.iter().filter_map(|name| name.downcast()).map(Name::intern)) {
        let descriptor = match first_slot {
            SlotLocation::Managed(first_index) => {
                SlotDescriptor::new(class, name, first_index + index, false).as_value()
            }
            SlotLocation::Native(first_offset) => {
                extension::expect_runtime().create_slot_descriptor(class, name, first_offset + index * 8)
            }
        };
        set_default(name, descriptor);
    }
    if layout_extension.flags.contains(ClassFlags::DICT) {
        set_default(name!("__dict__"), GetSet::create_dict_descriptor(class).as_value());
    }
    if layout_extension.flags.contains(ClassFlags::WEAKREFABLE) {
        set_default(name!("__weakref__"), GetSet::create_weakref_descriptor(class).as_value());
    }
    set_default(name!("__doc__"), Value::NONE);
    if class.dict().get_name(name!("__eq__")).is_some() {
        set_default(name!("__hash__"), Value::NONE);
    }
}

fn estimate_field_count(dict: Gc<Dict>, bases: Gc<Tuple>) -> usize {
    let ancestors = bases.iter().filter_map(Value::downcast::<Class>).flat_map(|class| class.mro());
    let dicts = ancestors.filter(|class| !class.is_builtin()).map(|class| class.dict()).chain([dict]);
    let tuples = dicts.filter_map(|dict| dict.get_name(name!("__static_attributes__"))?.downcast::<Tuple>());
    let names = tuples.flat_map(|tuple| tuple.iter()).filter_map(Value::downcast::<Str>).map(|text| text.as_bytes());
    match names.collect::<rustc_hash::FxHashSet<_>>().len() {
        0 => DEFAULT_EXPECTED_FIELD_COUNT,
        count => count,
    }
}

/// Calls each attribute's `__set_name__`.
fn call_set_name_hooks(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
    for (name, value) in class.dict().copy().iter() {
        if let Err(raised) = vm.call_special(value, name!("__set_name__"), &[class.as_value(), name]) {
            return Err(vm.add_exception_note(raised, || {
                let (type_name, name) = (value.type_name(), vm.repr(name)?);
                Ok(format!(
                    "Error calling __set_name__ on '{type_name}' instance {name} in '{}'",
                    class.get_display_name()
                ))
            }));
        }
    }
    Ok(())
}
