//! A function's `f_locals`: a mapping that reads and writes the frame's variables (PEP 667).

use super::frame_object::FrameObject;
use crate::frame::variables::Variable;
use gantry_compiler::flags;
use gantry_runtime::prelude::*;

#[py_class(name = "FrameLocalsProxy", mapping, unhashable)]
pub struct FrameLocals {
    header: Header,
    frame: Gc<FrameObject>,
}

impl FrameLocals {
    pub fn new(frame: Gc<FrameObject>) -> Gc<Self> {
        FrameLocals { header: Header::new(), frame }.alloc()
    }

    /// Returns the variable named `key`. Use the result before any Python code runs, which could pop the frame.
    fn find_variable(&self, vm: &Vm, key: Value) -> PyResult<Option<Variable>> {
        let name = match key.downcast_exact::<Str>() {
            Some(name) => Name::intern(name),
            None => {
                let (hash, names) =
                    (vm.hash(key)?, self.frame.get_frame(vm).iter_variables().map(|(name, _)| name.as_value()));
                let match_name = |name: Value| Ok((vm.hash(name)? == hash && vm.is_equal(name, key)?).then_some(name));
                let matched_name = vm.find_map(names.collect::<Gc<List>>().as_value(), match_name)?;
                let Some(name) = matched_name.and_then(Value::downcast) else { return Ok(None) };
                Name::intern(name)
            }
        };
        Ok(self
            .frame
            .get_frame(vm)
            .iter_variables()
            .filter(|&(other, _)| other == name)
            .last()
            .map(|(_, variable)| variable))
    }

    fn lookup_value(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        match self.find_variable(vm, key)?.and_then(Variable::get) {
            None => self.frame.extra_locals.get().map_or(Ok(None), |extra_locals| extra_locals.get(vm, key)),
            value => Ok(value),
        }
    }

    fn is_function(&self) -> bool {
        self.frame.get_frame_unsynchronized().code_block.unit().has_flag(flags::OPTIMIZED)
    }

    fn remove(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        if self.find_variable(vm, key)?.is_some() && self.is_function() {
            return Err(vm.value_error("cannot remove local variables from FrameLocalsProxy"));
        }
        self.frame.extra_locals.get().map_or(Ok(None), |extra_locals| extra_locals.remove(vm, key))
    }

    /// Returns `other` if it is a dict, a snapshot of it if it is a `FrameLocals`, and otherwise `None`.
    fn convert_to_dict(vm: &Vm, other: Value) -> PyResult<Option<Gc<Dict>>> {
        other.downcast::<FrameLocals>().map_or(Ok(other.downcast()), |proxy| proxy.copy(vm).map(Some))
    }

    fn merge_mappings(vm: &Vm, left: Value, right: Value) -> PyResult {
        let (Some(left), Some(right)) = (Self::convert_to_dict(vm, left)?, Self::convert_to_dict(vm, right)?) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        let merged = left.copy();
        merged.merge_dict(vm, right).map(|()| merged.as_value())
    }
}

#[py_methods]
impl FrameLocals {
    /// Signature: `None`
    fn __new__(_: Gc<Class>, vm: &Vm, frame: Value) -> PyResult<Gc<Self>> {
        frame.downcast().map(Self::new).ok_or_else(|| vm.type_error(format!("expect frame, not {}", frame.type_name())))
    }

    /// Signature: `($self, object, /)`
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match self.lookup_value(vm, key)? {
            Some(value) => Ok(value),
            None => Err(vm.key_error(format!("local variable '{}' is not defined", vm.repr(key)?))),
        }
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        if let Some(variable) = self.find_variable(vm, key)?.filter(|_| self.is_function()) {
            variable.set(value);
            return Ok(());
        }
        let extra_locals = self.frame.extra_locals.get().unwrap_or_else(Dict::new);
        self.frame.extra_locals.set(self.frame, Some(extra_locals));
        extra_locals.set(vm, key, value)
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.pop(vm, key, None).map(drop)
    }

    /// Signature: `($self, object, /)`
    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.lookup_value(vm, key)?.is_some())
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        Ok(self.copy(vm)?.len())
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        vm.iter(self.keys(vm)?.as_value())
    }

    fn __reversed__(&self, vm: &Vm) -> PyResult<Gc<List>> {
        Ok(self.keys(vm)?.to_tuple().iter().rev().collect())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        let repr = vm.with_repr_guard(self.as_value(), || vm.repr(self.copy(vm)?.as_value()))?;
        Ok(repr.unwrap_or_else(|| Str::new("{...}")))
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Value) -> PyResult {
        match other.downcast::<FrameLocals>() {
            Some(other) => Ok(Value::bool((self.frame == other.frame) == (op == CompareOp::Eq))),
            None if other.is::<Dict>() => vm.compare(op, self.copy(vm)?.as_value(), other),
            None => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __or__(&self, vm: &Vm, other: Value) -> PyResult {
        Self::merge_mappings(vm, self.as_value(), other)
    }

    fn __ror__(&self, vm: &Vm, other: Value) -> PyResult {
        Self::merge_mappings(vm, other, self.as_value())
    }

    fn __ior__(&self, vm: &Vm, other: Value) -> PyResult {
        match other.is::<Dict>() || other.is::<FrameLocals>() {
            true => self.update(vm, other).map(|()| self.as_value()),
            false => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    /// Assigns every item of a dict or of another proxy.
    #[py(signature = (object, /))]
    fn update(&self, vm: &Vm, other: Value) -> PyResult<()> {
        if !other.is::<Dict>() && !other.is::<FrameLocals>() {
            return Err(vm.type_error("update() argument must be dict or another FrameLocalsProxy"));
        }
        let keys = vm.to_list(vm.call_method(other, name!("keys"), &[])?)?;
        keys.iter().try_for_each(|key| self.__setitem__(vm, key, vm.get_item(other, key)?))
    }

    /// Returns a dict with a snapshot of the current items.
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let snapshot = Dict::new();
        self.frame.get_frame(vm).copy_variables(vm, snapshot).map(|()| snapshot)
    }

    /// Returns a list of the variable names.
    fn keys(&self, vm: &Vm) -> PyResult<Gc<List>> {
        Ok(self.copy(vm)?.iter().map(|(key, _)| key).collect())
    }

    /// Returns a list of the variable values.
    fn values(&self, vm: &Vm) -> PyResult<Gc<List>> {
        Ok(self.copy(vm)?.iter().map(|(_, value)| value).collect())
    }

    /// Returns a list of `(name, value)` pairs.
    fn items(&self, vm: &Vm) -> PyResult<Gc<List>> {
        Ok(self.copy(vm)?.iter().map(IntoValue::into_value).collect())
    }

    /// Returns the value for `key`, or `default` if it is unbound.
    fn get(&self, vm: &Vm, key: Value, default: Option<Value>) -> PyResult<Option<Value>> {
        Ok(self.lookup_value(vm, key)?.or(default))
    }

    /// Returns the value for `key`, first setting it to `default` if it is unbound.
    fn setdefault(&self, vm: &Vm, key: Value, default: Option<Value>) -> PyResult {
        let default = default.into_value();
        self.lookup_value(vm, key)?.map_or_else(|| self.__setitem__(vm, key, default).map(|()| default), Ok)
    }

    /// Removes `key` and returns its value. Raises ValueError if `key` is a local variable of the function.
    fn pop(&self, vm: &Vm, key: Value, default: Option<Value>) -> PyResult {
        self.remove(vm, key)?.or(default).ok_or_else(|| vm.key_error(key))
    }
}
