//! Creates the classes that C extensions define.

use super::hierarchy::compute_c3_linearization;
use crate::ClassFlags;
use crate::object::Layout;
use crate::prelude::*;

/// What a C type declares about its class.
pub struct ExtensionClassSpec {
    pub metaclass: Gc<Class>,
    pub name: Gc<Str>,
    pub qualified_name: Option<Gc<Str>>,
    pub base: Gc<Class>,
    pub bases: Gc<Tuple>,
    pub dict: Gc<Dict>,
    pub flags: ClassFlags,
    /// The size of the C struct, if the type adds fields to that of `base`.
    pub extended_size: Option<u32>,
}

impl Class {
    /// Creates a class without calling its metaclass or any hook, as `PyType_Ready` does.
    pub fn from_extension(vm: &Vm, spec: ExtensionClassSpec) -> PyResult<Gc<Class>> {
        let ExtensionClassSpec { metaclass, name, qualified_name, base, bases, dict, flags, extended_size } = spec;
        // C code chooses `base`, which need not be the base that has a payload.
        let candidates = [base].into_iter().chain(bases.iter().filter_map(Value::downcast::<Class>));
        let payload_base = candidates.into_iter().find(|class| !class.layout().has_payload::<Object>()).unwrap_or(base);
        let native_size = extended_size.unwrap_or(base.layout().native_size);
        let layout = Layout { native_size, ..payload_base.layout() };
        let inherited_flags = (base.flags() | payload_base.flags()) & ClassFlags::INHERITED_BY_SUBCLASSES;
        let flags = flags | inherited_flags | ClassFlags::EXTENSION | ClassFlags::EXTENSION_BASE;
        let class = Class::new(metaclass, name, dict, layout, flags, 0);
        class.qualified_name.set(class, qualified_name.unwrap_or(name));
        let mro = compute_c3_linearization(vm, class, bases)?;
        class.set_bases(Some(base), bases);
        class.set_mro(mro);
        class.inherit_collection_flags();
        Ok(class)
    }

    pub fn find_best_base(vm: &Vm, bases: Gc<Tuple>) -> PyResult<Gc<Class>> {
        super::layout::find_best_base(vm, bases)
    }
}
