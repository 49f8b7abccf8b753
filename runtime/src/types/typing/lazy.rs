//! Lazily evaluated bounds, defaults and alias values of the type parameter syntax.

use crate::prelude::*;
use crate::types::generic_alias::parameters::{format_type_repr, join_type_reprs};
use std::ops::Deref;

const VALUE_FORMAT: i32 = 1;
const STRING_FORMAT: i32 = 4;

/// An optional value, which `evaluator` computes on first access if it is set.
#[derive(Default, Trace)]
pub struct LazyValue {
    value: Field<Option<Value>>,
    evaluator: Field<Option<Value>>,
}

impl LazyValue {
    pub fn from_value(value: Option<Value>) -> Self {
        LazyValue { value: Field::new(value), evaluator: Field::default() }
    }

    pub fn from_evaluator(evaluator: Option<Value>) -> Self {
        LazyValue { value: Field::default(), evaluator: Field::new(evaluator) }
    }

    pub(super) fn set_evaluator(&self, owner: impl Deref<Target: Payload> + Copy, evaluator: Value) {
        self.value.set(owner, None);
        self.evaluator.set(owner, Some(evaluator));
    }

    pub(super) fn has_evaluator(&self) -> bool {
        self.evaluator.get().is_some()
    }

    pub(super) fn get_or_evaluate(
        &self,
        vm: &Vm,
        owner: impl Deref<Target: Payload> + Copy,
    ) -> PyResult<Option<Value>> {
        if let (None, Some(evaluator)) = (self.value.get(), self.evaluator.get()) {
            self.value.set(owner, Some(vm.call(evaluator, &[VALUE_FORMAT.into_value()])?));
        }
        Ok(self.value.get())
    }

    /// Returns a callable that takes an annotation format and returns the value.
    pub(super) fn get_evaluator(&self) -> Option<Value> {
        let create_constant_evaluator = |value| ConstantEvaluator { header: Header::new(), value }.alloc().as_value();
        self.evaluator.get().or_else(|| self.value.get().map(create_constant_evaluator))
    }
}

#[py_class(name = "_ConstEvaluator", module = "_typing")]
struct ConstantEvaluator {
    header: Header,
    value: Value,
}

#[py_methods]
impl ConstantEvaluator {
    fn __call__(&self, vm: &Vm, format: i32) -> PyResult {
        Ok(match self.value.downcast::<Tuple>() {
            _ if format != STRING_FORMAT => self.value,
            Some(items) => format!("({})", join_type_reprs(vm, items.iter(), ", ")?).into_value(),
            None => format_type_repr(vm, self.value)?.into_value(),
        })
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("<constevaluator {}>", vm.repr(self.value)?))
    }
}
