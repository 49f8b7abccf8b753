//! Instance layout compatibility between classes, and the layout that `__slots__` adds.

use crate::prelude::*;
use crate::types::descriptor::SlotDescriptor;
use crate::{ClassFlags, Kind};

const STORAGE_FLAGS: ClassFlags = ClassFlags::DICT.union(ClassFlags::WEAKREFABLE);

impl Class {
    /// Iterates over the class, the base whose layout it extends, and so on up to `object`.
    pub fn iter_base_chain(&self) -> impl Iterator<Item = Gc<Class>> + use<> {
        std::iter::successors(Some(self.as_gc()), |class| class.base())
    }

    pub(super) fn extends_layout_of(&self, other: Gc<Class>) -> bool {
        self.iter_base_chain().any(|class| class == other)
    }

    fn has_same_fields(&self, other: Gc<Class>) -> bool {
        let (own_layout, other_layout) = (self.layout(), other.layout());
        std::ptr::eq(own_layout.payload, other_layout.payload)
            && (own_layout.slot_count, own_layout.native_size) == (other_layout.slot_count, other_layout.native_size)
    }

    /// Returns the nearest class in the base chain that changed the payload or added slots.
    pub(super) fn find_solid_base(&self) -> Gc<Class> {
        self.iter_base_chain()
            .find(|class| class.base().is_none_or(|base| !class.has_same_fields(base)))
            .unwrap_or(self.as_gc())
    }

    pub(super) fn instances_have_dict(&self) -> bool {
        self.has_flag(ClassFlags::DICT) || self.layout().has_payload::<Class>()
    }

    /// Returns `__itemsize__`. It is nonzero for classes whose instances are variable-sized in CPython, which restricts
    /// the `__slots__` of their subclasses.
    pub(super) fn get_item_size(&self) -> u32 {
        match self.layout().payload.fixed_kind {
            Some(Kind::Bytes) => 1,
            Some(Kind::Int | Kind::Bool) => 4,
            Some(Kind::Tuple | Kind::Class) => 8,
            _ => self.get_extension_info().map_or(0, |info| info.item_size),
        }
    }

    fn has_same_layout(&self, other: Gc<Class>) -> bool {
        self.has_same_fields(other) && self.flags() & STORAGE_FLAGS == other.flags() & STORAGE_FLAGS
    }

    fn iter_own_slots(&self) -> impl Iterator<Item = (Name, u32)> {
        let slots = self.dict().iter().filter_map(|(_, value)| value.downcast::<SlotDescriptor>());
        slots.filter(|slot| slot.owner == self.as_gc()).map(|slot| (slot.name, slot.index))
    }

    /// Raises TypeError unless this class and `new_class` have compatible instance layouts. `attribute` is the name of
    /// the attribute being assigned, for the message.
    pub(crate) fn check_layout_compatible(&self, vm: &Vm, new_class: Gc<Class>, attribute: &str) -> PyResult<()> {
        let find_layout_origin = |class: Gc<Class>| {
            let changes_layout = |class: &Gc<Class>| {
                class.is_immutable() || class.base().is_none_or(|base| !class.has_same_layout(base))
            };
            class.iter_base_chain().find(changes_layout).unwrap_or(class.as_gc())
        };
        let (old_origin, new_origin) = (find_layout_origin(self.as_gc()), find_layout_origin(new_class));
        let have_same_base_and_slots = !old_origin.is_builtin()
            && !new_origin.is_builtin()
            && old_origin.base().into_value() == new_origin.base().into_value()
            && old_origin.iter_own_slots().eq(new_origin.iter_own_slots());
        let are_compatible_builtins = old_origin.is_builtin()
            && new_origin.is_builtin()
            && old_origin.find_solid_base() == new_origin.find_solid_base();
        if self.has_same_layout(new_class)
            && (have_same_base_and_slots || are_compatible_builtins || old_origin == new_origin)
        {
            return Ok(());
        }
        let is_gc_type = |class: Gc<Class>| !class.is::<Object>();
        let mismatch_kind =
            if is_gc_type(self.as_gc()) == is_gc_type(new_class) { "object layout" } else { "deallocator" };
        let (old_name, new_name) = (self.get_display_name(), new_class.get_display_name());
        Err(vm.type_error(format!("{attribute} assignment: '{new_name}' {mismatch_kind} differs from '{old_name}'")))
    }
}

/// Returns the element of `bases` whose layout the new class extends.
pub(super) fn find_best_base(vm: &Vm, bases: Gc<Tuple>) -> PyResult<Gc<Class>> {
    let mut best_base: Option<Gc<Class>> = None;
    for base in bases.iter() {
        let base = base.downcast::<Class>().ok_or_else(|| vm.type_error("bases must be types"))?;
        if !base.has_flag(ClassFlags::SUBCLASSABLE) {
            return Err(vm.type_error(format!("type '{}' is not an acceptable base type", base.get_display_name())));
        }
        match best_base {
            Some(best_base) if best_base.extends_layout_of(base.find_solid_base()) => {}
            Some(best_base) if !base.extends_layout_of(best_base.find_solid_base()) => {
                return Err(vm.type_error("multiple bases have instance lay-out conflict"));
            }
            _ => best_base = Some(base),
        }
    }
    Ok(best_base.unwrap_or(Object::class()))
}

/// The slots and flags that a new class adds to the instance layout of its best base.
pub(super) struct LayoutExtension {
    /// The slot names, mangled and sorted.
    pub slots: ValueVec,
    /// A subset of `DICT` and `WEAKREFABLE`.
    pub flags: ClassFlags,
}

impl LayoutExtension {
    pub fn from_namespace(
        vm: &Vm,
        class_name: Gc<Str>,
        base: Gc<Class>,
        bases: Gc<Tuple>,
        namespace: Gc<Dict>,
    ) -> PyResult<Self> {
        let mut allowed_flags = ClassFlags::empty();
        allowed_flags.set(ClassFlags::DICT, !base.instances_have_dict());
        allowed_flags
            .set(ClassFlags::WEAKREFABLE, !base.has_flag(ClassFlags::WEAKREFABLE) && base.get_item_size() == 0);
        let declared_slots = match namespace.get_name(name!("__slots__")) {
            None => return Ok(LayoutExtension { slots: ValueVec::new(), flags: allowed_flags }),
            Some(name) if name.is::<Str>() => Tuple::new(&[name]),
            Some(names) => vm.to_tuple(names)?,
        };
        if !declared_slots.is_empty() && base.get_item_size() != 0 {
            let base = base.get_display_name();
            return Err(vm.type_error(format!("nonempty __slots__ not supported for subtype of '{base}'")));
        }
        let (mut flags, mut names) = (ClassFlags::empty(), Vec::new());
        for item in declared_slots.iter() {
            let name = validate_slot_name(vm, item)?;
            let (flag, error_message) = match name {
                "__dict__" => (ClassFlags::DICT, "__dict__ slot disallowed: we already got one"),
                "__weakref__" => (ClassFlags::WEAKREFABLE, "__weakref__ slot disallowed: we already got one"),
                _ => {
                    names.push(mangle_name(&class_name.to_string(), name));
                    continue;
                }
            };
            if !(allowed_flags - flags).contains(flag) {
                return Err(vm.type_error(error_message));
            }
            flags |= flag;
        }
        let is_consumed = |name: &str| ["__qualname__", "__classcell__", "__classdictcell__"].contains(&name);
        if let Some(name) =
            names.iter().find(|name| !is_consumed(name) && namespace.get_name(Name::new(name.as_str())).is_some())
        {
            return Err(vm.value_error(format!("'{name}' in __slots__ conflicts with class variable")));
        }
        names.sort();
        flags |= bases.iter().filter_map(Value::downcast::<Class>).map(|class| class.flags()).collect::<ClassFlags>()
            & allowed_flags;
        Ok(LayoutExtension { slots: names.iter().map(|name| Name::new(name.as_str()).as_value()).collect(), flags })
    }
}

fn validate_slot_name(vm: &Vm, item: Value) -> PyResult<&'static str> {
    let raise_wrong_type = || vm.type_error(format!("__slots__ items must be strings, not '{}'", item.type_name()));
    let name = item.downcast::<Str>().ok_or_else(raise_wrong_type)?;
    let is_identifier = vm.call_method(Name::intern(name).as_value(), name!("isidentifier"), &[])? == Value::TRUE;
    name.as_str().filter(|_| is_identifier).ok_or_else(|| vm.type_error("__slots__ must be identifiers"))
}

fn mangle_name(class_name: &str, name: &str) -> String {
    match class_name.trim_start_matches('_') {
        class if !class.is_empty() && name.starts_with("__") && !name.ends_with("__") => format!("_{class}{name}"),
        _ => name.into(),
    }
}
