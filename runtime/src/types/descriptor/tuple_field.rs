//! The field descriptors of named tuples.

use crate::prelude::*;

/// The descriptor of a named tuple's field.
#[py_class(name = "_tuplegetter", module = "collections")]
pub struct TupleGetter {
    header: Header,
    pub(crate) index: isize,
    doc: Field<Value>,
}

#[py_methods]
impl TupleGetter {
    /// Signature: `None`
    fn __new__(_: Gc<Class>, index: isize, doc: Value) -> Gc<Self> {
        TupleGetter { header: Header::new(), index, doc: Field::new(doc) }.alloc()
    }

    fn __get__(&self, vm: &Vm, instance: Value, _owner: Option<Value>) -> PyResult {
        match instance.downcast::<Tuple>() {
            Some(tuple) => tuple.get(self.index as usize).ok_or_else(|| vm.index_error(Tuple::INDEX_ERROR_MESSAGE)),
            None if instance.is_none() => Ok(self.as_value()),
            None => Err(vm.type_error(format!(
                "descriptor for index '{}' for tuple subclasses doesn't apply to a '{}' object",
                self.index,
                instance.type_name()
            ))),
        }
    }

    fn __set__(&self, vm: &Vm, _instance: Value, _value: Value) -> PyResult {
        Err(vm.attribute_error("can't set attribute"))
    }

    fn __delete__(&self, vm: &Vm, _instance: Value) -> PyResult {
        Err(vm.attribute_error("can't delete attribute"))
    }

    #[py(getter)]
    fn __doc__(&self) -> Value {
        self.doc.get()
    }

    #[py(setter)]
    fn set___doc__(&self, _: &Vm, doc: Option<Value>) {
        self.doc.set(self, doc.into_value());
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        vm.join_reprs("_tuplegetter(", [self.index.into_value(), self.doc.get()], ")")
    }

    fn __reduce__(&self) -> (Gc<Class>, (isize, Value)) {
        (Self::class(), (self.index, self.doc.get()))
    }
}
