//! `property`.

use crate::prelude::*;

/// An attribute implemented by getter, setter and deleter functions.
#[py_class(name = "property", subclassable)]
pub struct Property {
    header: Header,
    getter: Field<Option<Value>>,
    setter: Field<Option<Value>>,
    deleter: Field<Option<Value>>,
    doc: Field<Option<Value>>,
    name: Field<Option<Value>>,
    /// Whether the docstring was copied from the getter. If so, a copy with a new getter uses that getter's docstring.
    has_getter_doc: Cell<bool>,
}

impl Property {
    pub fn getter_function(&self) -> Option<Value> {
        self.getter.get()
    }

    pub fn setter_function(&self) -> Option<Value> {
        self.setter.get()
    }

    fn get_accessors(&self) -> [Option<Value>; 3] {
        [self.getter.get(), self.setter.get(), self.deleter.get()]
    }

    fn resolve_name(&self, vm: &Vm) -> PyResult<Option<Value>> {
        match (self.name.get(), self.getter.get()) {
            (None, Some(getter)) => vm.get_attr_opt(getter, name!("__name__")),
            (name, _) => Ok(name),
        }
    }

    fn call_accessor(&self, vm: &Vm, function: Option<Value>, accessor_kind: &str, args: &[Value]) -> PyResult {
        if let Some(function) = function {
            return vm.call(function, args);
        }
        let name = self.resolve_name(vm)?.map(|name| vm.repr(name)).transpose()?;
        let name = name.map(|name| format!(" {name}")).unwrap_or_default();
        let class = vm.repr(args[0].class().qualified_name().as_value())?;
        Err(vm.attribute_error(format!("property{name} of {class} object has no {accessor_kind}")))
    }

    fn copy_with_accessor(&self, vm: &Vm, index: usize, function: Value) -> PyResult {
        let mut accessors = self.get_accessors();
        accessors[index] = function.to_option().or(accessors[index]);
        let doc = self.doc.get().filter(|_| !(self.has_getter_doc.get() && accessors[0].is_some()));
        let [getter, setter, deleter] = accessors.map(Option::into_value);
        let copy = vm.call(self.as_value().class().as_value(), &[getter, setter, deleter, doc.into_value()])?;
        copy.downcast::<Property>().inspect(|copy| copy.name.set(*copy, self.name.get()));
        Ok(copy)
    }

    /// Stores `doc`. A subclass's own `__doc__` shadows the descriptor, so its instances store `doc` as an attribute.
    fn store_doc(&self, vm: &Vm, doc: Option<Value>) -> PyResult<()> {
        let is_exact = self.as_value().class().is::<Property>();
        self.doc.set(self, doc.filter(|_| is_exact));
        let set_doc_attribute = || vm.set_attr(self.as_value(), name!("__doc__"), doc.into_value());
        match (is_exact, self.has_getter_doc.get()) {
            (true, _) => Ok(()),
            (_, true) => set_doc_attribute(),
            _ => vm.catch_exception::<exc::AttributeError, _>(set_doc_attribute()).map(drop),
        }
    }
}

#[py_methods]
impl Property {
    fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
        let [getter, setter, deleter, doc, name] = std::array::from_fn(|_| Field::default());
        Property { header: Header::new(), getter, setter, deleter, doc, name, has_getter_doc: Cell::new(false) }
            .alloc_as(class)
    }

    #[py(signature = (fget, fset, fdel, doc))]
    fn __init__(
        &self,
        vm: &Vm,
        fget: OrNone<Value>,
        fset: OrNone<Value>,
        fdel: OrNone<Value>,
        doc: OrNone<Value>,
    ) -> PyResult<()> {
        if self.getter.get().or(self.setter.get()).is_some() {
            Class::invalidate_all_class_lookups();
        }
        self.getter.set(self, fget.0);
        self.setter.set(self, fset.0);
        self.deleter.set(self, fdel.0);
        self.name.set(self, None);
        let getter_doc = match (doc.0, fget.0) {
            (None, Some(getter)) => vm.get_attr_opt(getter, name!("__doc__"))?.and_then(Value::to_option),
            _ => None,
        };
        self.has_getter_doc.set(getter_doc.is_some());
        self.store_doc(vm, doc.0.or(getter_doc))
    }

    fn __get__(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult {
        match vm.parse_get_arguments(instance, owner)? {
            (Some(instance), _) => self.call_accessor(vm, self.getter.get(), "getter", &[instance]),
            (None, _) => Ok(self.as_value()),
        }
    }

    fn __set__(&self, vm: &Vm, instance: Value, value: Value) -> PyResult<()> {
        self.call_accessor(vm, self.setter.get(), "setter", &[instance, value]).map(drop)
    }

    fn __delete__(&self, vm: &Vm, instance: Value) -> PyResult<()> {
        self.call_accessor(vm, self.deleter.get(), "deleter", &[instance]).map(drop)
    }

    /// Records the attribute name of the property in its class.
    /// Signature: `($self, owner, name, /)`
    fn __set_name__(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        let &[_, name] = args else {
            return Err(
                vm.type_error(format!("__set_name__() takes 2 positional arguments but {} were given", args.len()))
            );
        };
        self.name.set(self, Some(name));
        Ok(())
    }

    /// Returns a copy of the property with `object` as its getter.
    fn getter(&self, vm: &Vm, object: Value) -> PyResult {
        self.copy_with_accessor(vm, 0, object)
    }

    /// Returns a copy of the property with `object` as its setter.
    fn setter(&self, vm: &Vm, object: Value) -> PyResult {
        self.copy_with_accessor(vm, 1, object)
    }

    /// Returns a copy of the property with `object` as its deleter.
    fn deleter(&self, vm: &Vm, object: Value) -> PyResult {
        self.copy_with_accessor(vm, 2, object)
    }

    #[py(member)]
    fn fget(&self) -> Option<Value> {
        self.getter.get()
    }

    #[py(member)]
    fn fset(&self) -> Option<Value> {
        self.setter.get()
    }

    #[py(member)]
    fn fdel(&self) -> Option<Value> {
        self.deleter.get()
    }

    #[py(getter)]
    fn __doc__(&self) -> Option<Value> {
        self.doc.get()
    }

    #[py(setter)]
    fn set___doc__(&self, value: Option<Value>) {
        self.doc.set(self, value);
    }

    #[py(getter)]
    fn __name__(&self, vm: &Vm) -> PyResult {
        self.resolve_name(vm)?.ok_or_else(|| vm.attribute_error("'property' object has no attribute '__name__'"))
    }

    #[py(setter)]
    fn set___name__(&self, value: Option<Value>) {
        self.name.set(self, value);
    }

    #[py(getter)]
    fn __isabstractmethod__(&self, vm: &Vm) -> PyResult<bool> {
        self.get_accessors()
            .into_iter()
            .flatten()
            .try_fold(false, |is_abstract, function| Ok(is_abstract || vm.is_abstract_method(function)?))
    }
}
