//! `types.SimpleNamespace`.

use crate::object::attributes;
use crate::prelude::*;

/// An object that stores arbitrary attributes.
#[py_class(module = "types", subclassable, dict, unhashable)]
pub struct SimpleNamespace {
    header: Header,
}

impl SimpleNamespace {
    pub fn new(attributes: &[(&str, Value)]) -> Gc<Self> {
        let namespace = SimpleNamespace { header: Header::new() }.alloc();
        attributes.iter().for_each(|&(name, value)| namespace.set_attribute(Name::new(name), value));
        namespace
    }

    pub fn set_attribute(&self, name: Name, value: impl IntoValue) {
        attributes::set(self.as_value(), name, value.into_value());
    }

    fn set_attributes_from(&self, vm: &Vm, source: Gc<Dict>) -> PyResult<()> {
        let mut names = source.iter().map(|(name, _)| name);
        if !names.all(Value::is::<Str>) {
            return Err(vm.type_error("keywords must be strings"));
        }
        let named_values = source.iter().filter_map(|(name, value)| Some((Name::intern(name.downcast()?), value)));
        named_values.for_each(|(name, value)| self.set_attribute(name, value));
        Ok(())
    }

    fn get_attribute_dict(&self) -> Gc<Dict> {
        attributes::get_existing_dict(self.as_value()).unwrap_or_else(|| attributes::copy_to_dict(self.as_value()))
    }
}

#[py_methods]
impl SimpleNamespace {
    fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
        SimpleNamespace { header: Header::new() }.alloc_as(class)
    }

    /// Signature: `(mapping_or_iterable=(), /, **kwargs)`
    fn __init__(&self, vm: &Vm, mapping_or_iterable: Option<Value>, keywords: Keywords) -> PyResult<()> {
        if let Some(source) = mapping_or_iterable {
            let source = vm.call(Dict::class().as_value(), &[source])?;
            source.downcast().map_or(Ok(()), |source| self.set_attributes_from(vm, source))?;
        }
        keywords.iter().for_each(|(name, value)| self.set_attribute(name, value));
        Ok(())
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<SimpleNamespace>) -> PyResult {
        vm.compare(op, self.get_attribute_dict().as_value(), value.get_attribute_dict().as_value())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let class = self.as_value().class();
        let name = if class.is::<Self>() { "namespace".into() } else { class.get_display_name() };
        let pairs = vm.with_repr_guard(self.as_value(), || {
            let pairs = attributes::copy_to_dict(self.as_value()).iter();
            let named_values =
                pairs.filter_map(|(key, value)| Some((key.downcast::<Str>().filter(|key| !key.is_empty())?, value)));
            named_values.map(|(key, value)| Ok(format!("{key}={}", vm.repr(value)?))).collect::<PyResult<Vec<_>>>()
        })?;
        Ok(format!("{name}({})", pairs.map_or("...".into(), |pairs| pairs.join(", "))))
    }

    fn __reduce__(&self) -> Value {
        (self.as_value().class(), Tuple::empty(), self.get_attribute_dict()).into_value()
    }

    /// Returns a copy whose attributes are overridden by the keyword arguments.
    fn __replace__(&self, vm: &Vm, args: Args) -> PyResult {
        if !args.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        let class = self.as_value().class();
        let instance = vm.call(class.as_value(), &[])?;
        let copy = instance.downcast::<Self>().ok_or_else(|| {
            let (class, instance_class) = (class.get_full_name(), instance.class().get_full_name());
            vm.type_error(format!(
                "expect types.SimpleNamespace type, but {class}() returned '{instance_class}' object"
            ))
        })?;
        copy.set_attributes_from(vm, self.get_attribute_dict())?;
        args.keywords().for_each(|(name, value)| copy.set_attribute(name, value));
        Ok(instance)
    }
}
