//! Bound methods.

use crate::dispatch::protocol::compute_identity_hash;
use crate::native::Entry;
use crate::prelude::*;

/// A function that is bound to its first argument.
#[py_class(name = "method", kind = Method, callable, weakrefable)]
pub struct Method {
    header: Header,
    #[untraced]
    entry: Entry,
    pub function: Value,
    pub receiver: Value,
}

impl Method {
    pub const ENTRY: Entry = call_bound_method;

    #[inline]
    pub fn new(function: Value, receiver: Value) -> Gc<Self> {
        Method { header: Header::new(), entry: call_bound_method, function, receiver }.alloc()
    }
}

unsafe extern "C" fn call_bound_method(
    vm: &Vm,
    callee: Value,
    values: *const Value,
    value_count: usize,
    keyword_names: Option<Gc<Tuple>>,
) -> PyResult {
    let Some(method) = callee.downcast::<Method>() else { unreachable!("`callee` is not a `Method`") };
    vm.check_stack()?;
    // SAFETY: every `Entry` is called with `value_count` values at `values`.
    unsafe { Args::from_raw(values, value_count, keyword_names) }
        .with_first(method.receiver, |args| vm.call_args(method.function, args))
}

#[py_methods]
impl Method {
    fn __new__(_class: Gc<Class>, vm: &Vm, function: Value, instance: Value) -> PyResult<Gc<Self>> {
        if !function.is_callable() {
            return Err(vm.type_error("first argument must be callable"));
        }
        let instance = instance.to_option().ok_or_else(|| vm.type_error("instance must not be None"))?;
        Ok(Method::new(function, instance))
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        vm.call_args(self.as_value(), args)
    }

    #[py(signature = (instance, owner, /))]
    fn __get__(&self, _instance: Value, _owner: Option<Value>) -> Value {
        self.as_value()
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        match Self::class().lookup(name) {
            Some(_) => vm.generic_get_attr(self.as_value(), name),
            None => vm.check_stack().and_then(|()| vm.get_attr(self.function, name)),
        }
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<Method>) -> PyResult<bool> {
        Ok((vm.is_equal(self.function, value.function)? && self.receiver == value.receiver) == (op == CompareOp::Eq))
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        vm.check_stack()?;
        Ok(compute_identity_hash(self.receiver) ^ vm.hash(self.function)?)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let name = match vm.get_attr_opt(self.function, name!("__qualname__"))? {
            None => vm.get_attr_opt(self.function, name!("__name__"))?,
            name => name,
        };
        let name = name.and_then(Value::downcast::<Str>).map_or("?".into(), |text| text.to_string());
        Ok(format!("<bound method {name} of {}>", vm.repr(self.receiver)?))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        vm.reduce_to_attribute(self.receiver, vm.get_attr(self.function, name!("__name__"))?)
    }

    /// The underlying function.
    #[py(member)]
    fn __func__(&self) -> Value {
        self.function
    }

    /// The receiver, which is passed as the first argument.
    #[py(member)]
    fn __self__(&self) -> Value {
        self.receiver
    }

    #[py(getter)]
    fn __doc__(&self, vm: &Vm) -> PyResult {
        vm.check_stack().and_then(|()| vm.get_attr(self.function, name!("__doc__")))
    }
}
