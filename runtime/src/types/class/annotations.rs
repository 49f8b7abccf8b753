//! A class's lazily evaluated annotations.

use crate::prelude::*;

/// Evaluates the annotations of a class, function or module, given its `__annotate__`.
pub fn call_annotate(vm: &Vm, annotate: Value) -> PyResult {
    if !annotate.is_callable() {
        return Ok(Dict::new().as_value());
    }
    match vm.call(annotate, &[Value::int(1)])? {
        annotations if annotations.is::<Dict>() => Ok(annotations),
        other => Err(vm.type_error(format!("__annotate__ returned non-dict of type '{}'", other.type_name()))),
    }
}

/// Validates a `value` that is assigned to `__annotate__`.
pub fn check_annotate(vm: &Vm, value: Option<Value>) -> PyResult {
    match value {
        None => Err(vm.type_error("cannot delete __annotate__ attribute")),
        Some(value) if value.is_none() || value.is_callable() => Ok(value),
        Some(_) => Err(vm.type_error("__annotate__ must be callable or None")),
    }
}

impl Class {
    /// Returns the attribute that the class body defined as `public_name`, or else the one stored as `private_name`.
    /// If neither exists, stores the result of `create_default` as `private_name`.
    fn get_or_init_attribute(
        &self,
        vm: &Vm,
        public_name: Name,
        private_name: Name,
        create_default: impl FnOnce() -> PyResult,
    ) -> PyResult {
        if self.is_builtin() {
            return Err(vm.raise_no_attribute(self.as_value(), public_name));
        }
        match self.dict().get_name(public_name).or_else(|| self.dict().get_name(private_name)) {
            Some(value) => vm.call_descriptor_get(value, None, self.as_gc()),
            None => create_default().inspect(|&value| self.set_own_attribute(private_name, Some(value))),
        }
    }
}

#[py_methods(ANNOTATIONS)]
impl Class {
    #[py(getter)]
    fn __annotate__(&self, vm: &Vm) -> PyResult {
        self.get_or_init_attribute(vm, name!("__annotate__"), name!("__annotate_func__"), || Ok(Value::NONE))
    }

    #[py(setter)]
    fn set___annotate__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.check_mutable(vm, name!("__annotate__"))?;
        let annotate = check_annotate(vm, value)?;
        self.set_own_attribute(name!("__annotate_func__"), Some(annotate));
        if !annotate.is_none() {
            self.set_own_attribute(name!("__annotations_cache__"), None);
        }
        Ok(())
    }

    #[py(getter)]
    fn __annotations__(&self, vm: &Vm) -> PyResult {
        self.get_or_init_attribute(vm, name!("__annotations__"), name!("__annotations_cache__"), || {
            call_annotate(vm, vm.get_attr(self.as_value(), name!("__annotate__"))?)
        })
    }

    #[py(setter)]
    fn set___annotations__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let (public_name, cache_name) = (name!("__annotations__"), name!("__annotations_cache__"));
        self.check_mutable(vm, public_name)?;
        let target_name = if self.dict().get_name(public_name).is_some() { public_name } else { cache_name };
        if value.is_none() && self.dict().get_name(target_name).is_none() {
            return Err(vm.attribute_error(public_name));
        }
        for stale_name in [cache_name, name!("__annotate_func__"), name!("__annotate__")] {
            self.set_own_attribute(stale_name, None);
        }
        self.set_own_attribute(target_name, value);
        Ok(())
    }
}
