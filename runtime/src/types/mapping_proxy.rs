//! `mappingproxy`.

use crate::prelude::*;

/// A read-only view of a mapping.
#[py_class(name = "mappingproxy", members = [MEMBERS, GENERIC], mapping)]
pub struct MappingProxy {
    header: Header,
    pub mapping: Value,
}

crate::impl_generic_classes!(MappingProxy);

impl MappingProxy {
    pub fn new(mapping: impl IntoValue) -> Gc<Self> {
        MappingProxy { header: Header::new(), mapping: mapping.into_value() }.alloc()
    }

    fn forward_call(&self, vm: &Vm, method: Name, args: &[Value]) -> PyResult {
        vm.check_stack()?;
        vm.call_method(self.mapping, method, args)
    }
}

#[py_methods]
impl MappingProxy {
    #[py(signature = (mapping))]
    fn __new__(_: Gc<Class>, vm: &Vm, mapping: Value) -> PyResult<Gc<Self>> {
        if mapping.class().lookup(name!("__getitem__")).is_none() || mapping.is::<List>() || mapping.is::<Tuple>() {
            return Err(
                vm.type_error(format!("mappingproxy() argument must be a mapping, not {}", mapping.type_name()))
            );
        }
        Ok(MappingProxy::new(mapping))
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        vm.check_stack().and_then(|()| vm.len(self.mapping))
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        vm.check_stack().and_then(|()| vm.get_item(self.mapping, key))
    }

    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        match self.mapping.downcast_exact::<Dict>() {
            Some(dict) => Ok(dict.get(vm, key)?.is_some()),
            None => vm.check_stack().and_then(|()| vm.contains(self.mapping, key)),
        }
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        vm.check_stack().and_then(|()| vm.iter(self.mapping))
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        vm.check_stack().and_then(|()| vm.hash(self.mapping))
    }

    fn __reversed__(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("__reversed__"), &[])
    }

    fn __str__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        vm.str(self.mapping)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        vm.join_reprs("mappingproxy(", [self.mapping], ")")
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Value) -> PyResult {
        vm.compare(op, self.mapping, other)
    }

    #[py(operators(Or))]
    fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        let unwrap_proxy = |operand: Value| operand.downcast::<MappingProxy>().map_or(operand, |proxy| proxy.mapping);
        vm.check_stack().and_then(|()| vm.apply_binary_op(op, unwrap_proxy(left), unwrap_proxy(right)))
    }

    fn __ior__(&self, vm: &Vm, _other: Value) -> PyResult {
        Err(vm.type_error("'|=' is not supported by mappingproxy; use '|' instead"))
    }

    /// Returns the value for `key`, or `default` if `key` is absent.
    #[py(signature = (key, default = Value::NONE, /))]
    fn get(&self, vm: &Vm, key: Value, default: Value) -> PyResult {
        match self.mapping.downcast_exact::<Dict>() {
            Some(dict) => Ok(dict.get(vm, key)?.unwrap_or(default)),
            None => self.forward_call(vm, name!("get"), &[key, default]),
        }
    }

    /// Returns a view of the keys.
    fn keys(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("keys"), &[])
    }

    /// Returns a view of the values.
    fn values(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("values"), &[])
    }

    /// Returns a view of the `(key, value)` pairs.
    fn items(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("items"), &[])
    }

    /// Returns a shallow copy of the underlying mapping.
    fn copy(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("copy"), &[])
    }
}
