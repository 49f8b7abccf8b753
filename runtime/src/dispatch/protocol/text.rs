//! `repr`, `str` and `format`.

use crate::dispatch::plan::{GlobalCache, Operation, PlanCache, Selector};
use crate::format;
use crate::prelude::*;

#[inline]
fn expect_str(result: Value) -> Gc<Str> {
    result.downcast().expect("the plan's result conversion guarantees a str")
}

impl Vm {
    pub fn repr(&self, object: Value) -> PyResult<Gc<Str>> {
        self.convert_to_str(object, Operation::Repr, " while getting the repr of an object")
    }

    #[inline]
    pub fn str(&self, object: Value) -> PyResult<Gc<Str>> {
        match object.downcast_exact() {
            Some(text) => Ok(text),
            None => self.convert_to_str(object, Operation::Str, " while getting the str of an object"),
        }
    }

    fn convert_to_str(&self, object: Value, operation: Operation, context: &str) -> PyResult<Gc<Str>> {
        if let Some(text) = format::format_tagged_repr(object) {
            return Ok(text);
        }
        let selector = Selector::new(operation);
        self.with_recursion_guard(context, || self.dispatch_with_cache(GlobalCache, selector, &[object]))
            .map(expect_str)
    }

    pub fn format(&self, object: Value, spec: Gc<Str>) -> PyResult<Gc<Str>> {
        self.format_with_cache(GlobalCache, object, spec)
    }

    #[inline]
    pub fn format_with_cache(&self, cache: impl PlanCache, object: Value, spec: Gc<Str>) -> PyResult<Gc<Str>> {
        if format::has_builtin_format(object) {
            return format::format_builtin(self, object, spec);
        }
        self.dispatch_with_cache(cache, Selector::new(Operation::Format), &[object, spec.as_value()]).map(expect_str)
    }
}
