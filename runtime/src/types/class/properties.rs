//! The attributes that `type` defines for every class.

use super::create::check_name;
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::mapping_proxy::MappingProxy;
use crate::{ClassFlags, Kind};

/// The offset of `tp_dict` in a `PyTypeObject`. Cython's stable-ABI modules find a type's dict by `type.__dictoffset__`.
const TYPE_DICT_OFFSET: i32 = 264;
/// The bit index in `__flags__` that corresponds to each class flag.
const FLAG_BITS: [(ClassFlags, u32); 5] = [
    (ClassFlags::SEQUENCE, 5),
    (ClassFlags::MAPPING, 6),
    (ClassFlags::SUBCLASSABLE, 10),
    (ClassFlags::ABSTRACT, 20),
    (ClassFlags::MATCH_SELF, 22),
];

impl ClassFlags {
    /// Returns the flags that correspond to `bits`, which has the format of `__flags__`.
    pub fn from_type_flags(bits: i64) -> ClassFlags {
        FLAG_BITS.iter().filter(|(_, bit)| bits >> bit & 1 == 1).map(|&(flag, _)| flag).collect()
    }
}

impl Class {
    /// Validates an assignment of `value` to `name`, an attribute that cannot be deleted, and returns the value.
    pub(super) fn check_required_attribute(&self, vm: &Vm, name: Name, value: Option<Value>) -> PyResult {
        self.check_mutable(vm, name)?;
        let class = self.get_display_name();
        let raise_deletion_error =
            || vm.type_error(format!("cannot delete '{name}' attribute of immutable type '{class}'"));
        let value = value.ok_or_else(raise_deletion_error)?;
        vm.audit("object.__setattr__", || [self.as_value(), name.as_value(), value]).and(Ok(value))
    }

    fn check_required_str_attribute(&self, vm: &Vm, name: Name, value: Option<Value>) -> PyResult<Gc<Str>> {
        let value = self.check_required_attribute(vm, name, value)?;
        value.downcast().ok_or_else(|| {
            let (class, type_name) = (self.get_display_name(), value.type_name());
            vm.type_error(format!("can only assign string to {class}.{name}, not '{type_name}'"))
        })
    }

    fn set_required_attribute(&self, vm: &Vm, name: Name, value: Option<Value>) -> PyResult<()> {
        self.check_required_attribute(vm, name, value).map(|value| self.set_own_attribute(name, Some(value)))
    }

    /// Returns `name` from the dict of a Python class. Returns `None` for a builtin class, since the dict of `type`
    /// holds the descriptors under these names.
    fn get_own_attribute(&self, name: Name) -> Option<Value> {
        self.dict().get_name(name).filter(|_| !self.is_builtin())
    }
}

#[py_methods(PROPERTIES)]
impl Class {
    #[py(getter)]
    fn __name__(&self) -> Gc<Str> {
        self.name()
    }

    #[py(setter)]
    fn set___name__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let name = self.check_required_str_attribute(vm, name!("__name__"), value)?;
        check_name(vm, name).map(|()| self.name.set(self, name))
    }

    #[py(getter)]
    fn __qualname__(&self) -> Gc<Str> {
        self.qualified_name()
    }

    #[py(setter)]
    fn set___qualname__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.check_required_str_attribute(vm, name!("__qualname__"), value)
            .map(|name| self.qualified_name.set(self, name))
    }

    #[py(getter)]
    fn __module__(&self, vm: &Vm) -> PyResult {
        self.get_module().ok_or_else(|| vm.attribute_error("__module__"))
    }

    #[py(setter)]
    fn set___module__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.set_required_attribute(vm, name!("__module__"), value)
            .map(|()| self.set_own_attribute(name!("__firstlineno__"), None))
    }

    #[py(getter)]
    fn __doc__(&self, vm: &Vm) -> PyResult {
        if self.get_own_extension_info().is_some_and(|info| info.is_static)
            && let Some(doc) = self.get_extension_documentation().text
        {
            return Ok(doc.into_value());
        }
        match (self.def(), self.get_own_attribute(name!("__doc__"))) {
            (Some(def), _) if !def.doc.is_empty() => Ok(def.doc.into_value()),
            (_, Some(doc)) => vm.call_descriptor_get(doc, None, self.as_gc()),
            _ => Ok(Value::NONE),
        }
    }

    #[py(setter)]
    fn set___doc__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.set_required_attribute(vm, name!("__doc__"), value)
    }

    #[py(getter)]
    fn __text_signature__(&self) -> Option<String> {
        if self.is::<Object>() {
            return Some("()".into());
        }
        if self.has_flag(ClassFlags::EXTENSION) {
            return self.get_extension_documentation().text_signature;
        }
        if !self.is_builtin() {
            // The docstring of a Python class may start with "Name(parameters)\n--\n\n".
            let doc = self.get_own_attribute(name!("__doc__"))?.downcast::<Str>()?;
            let (signature, _) = doc.as_str()?.strip_prefix(&self.name().to_string())?.split_once("\n--\n\n")?;
            let is_valid = signature.starts_with('(') && signature.ends_with(')') && !signature.contains("\n\n");
            return is_valid.then(|| signature.into());
        }
        let constructors = [name!("__init__"), name!("__new__")].map(|name| self.dict().get_name(name));
        let defs = constructors.into_iter().flatten().filter_map(NativeFunction::get_def);
        crate::native::FunctionDef::format_class_signature(defs)
    }

    #[py(getter)]
    fn __type_params__(&self) -> Value {
        self.get_own_attribute(name!("__type_params__")).unwrap_or(Tuple::empty().as_value())
    }

    #[py(setter)]
    fn set___type_params__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.set_required_attribute(vm, name!("__type_params__"), value)
    }

    #[py(getter)]
    fn __abstractmethods__(&self, vm: &Vm) -> PyResult {
        self.get_own_attribute(name!("__abstractmethods__")).ok_or_else(|| vm.attribute_error("__abstractmethods__"))
    }

    #[py(setter)]
    fn set___abstractmethods__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.check_mutable(vm, name!("__abstractmethods__"))?;
        let is_abstract = match value {
            Some(names) => vm.is_truthy(names)?,
            None => self.__abstractmethods__(vm).map(|_| false)?,
        };
        self.set_own_attribute(name!("__abstractmethods__"), value);
        self.set_flag(ClassFlags::ABSTRACT, is_abstract);
        Ok(())
    }

    #[py(getter)]
    fn __dict__(&self) -> Value {
        MappingProxy::new(self.dict().as_value()).into_value()
    }

    #[py(member)]
    fn __base__(&self) -> Option<Gc<Class>> {
        self.base()
    }

    #[py(getter)]
    fn __bases__(&self) -> Gc<Tuple> {
        self.bases()
    }

    #[py(setter)]
    fn set___bases__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.replace_bases(vm, self.check_required_attribute(vm, name!("__bases__"), value)?)
    }

    #[py(getter)]
    fn __mro__(&self) -> Option<Gc<Tuple>> {
        Some(self.mro_tuple()).filter(|mro| !mro.is_empty())
    }

    #[py(member)]
    fn __flags__(&self) -> u32 {
        let extension_flags = self.get_extension_info().map_or(0, |info| info.flags as u32);
        if self.has_flag(ClassFlags::EXTENSION) {
            return extension_flags;
        }
        let subclass_bit = match self.layout().payload.fixed_kind {
            Some(Kind::Int | Kind::Bool) => Some(24),
            Some(Kind::List) => Some(25),
            Some(Kind::Tuple) => Some(26),
            Some(Kind::Bytes) => Some(27),
            Some(Kind::Str) => Some(28),
            Some(Kind::Dict) => Some(29),
            Some(Kind::Exception) => Some(30),
            Some(Kind::Class) => Some(31),
            _ => None,
        };
        let (uninstantiable, immutable, heap_type, ready, has_gc) = (7, 8, 9, 12, 14);
        // `copyreg` assumes that a class that is not a heap type has native instance state.
        let is_stateless = self.layout().has_payload::<Object>() && !self.is::<Object>();
        let origin_bits = match self.is_builtin() {
            true if is_stateless => &[immutable, heap_type, ready][..],
            true => &[immutable, ready],
            false => &[heap_type, ready, has_gc],
        };
        let flag_bits = FLAG_BITS.iter().filter(|(flag, _)| self.has_flag(*flag)).map(|&(_, bit)| bit);
        let other_bits = subclass_bit.into_iter().chain((!self.is_instantiable()).then_some(uninstantiable));
        let bits = flag_bits.chain(other_bits).chain(origin_bits.iter().copied());
        bits.fold(extension_flags, |flags, bit| flags | 1 << bit)
    }

    #[py(member)]
    fn __basicsize__(&self) -> u32 {
        self.get_extension_info().map_or(self.layout().get_slots_end(), |info| info.basic_size)
    }

    #[py(member)]
    fn __itemsize__(&self) -> u32 {
        self.get_item_size()
    }

    /// The offset of `tp_dict` for a metaclass. Otherwise -1 if instances have a `__dict__`, or else 0.
    #[py(member)]
    fn __dictoffset__(&self) -> i32 {
        match self.layout().payload.fixed_kind {
            Some(Kind::Class) => TYPE_DICT_OFFSET,
            _ => -i32::from(self.instances_have_dict()),
        }
    }

    /// -1 if instances can be weakly referenced, or else 0.
    #[py(member)]
    fn __weakrefoffset__(&self) -> i32 {
        -i32::from(self.has_flag(ClassFlags::WEAKREFABLE))
    }
}
