//! The abstract object protocols, as methods of `Vm`. Each has fast paths for common builtin types, then runs a plan.

mod asynchronous;
mod attribute;
mod call;
mod class_info;
mod container;
mod instance;
mod iteration;
mod operator;
mod operators;
mod text;

pub use class_info::{MemberTest, get_class_tuple_members};
pub use container::is_sequence_class;
pub use operator::{compute_identity_hash, try_hash_fast};
pub use operators::{BinaryOp, CompareOp, UnaryOp};

use super::plan::{self, Plan, PlanCache, Selector};
use crate::prelude::*;

impl Vm {
    /// Looks up and runs the plan for `selector` and `operands`. This is the generic path of every operation.
    #[inline(always)]
    pub fn dispatch(&self, selector: Selector, operands: &[Value]) -> PyResult {
        // SAFETY: the plan was just looked up for `operands`, so its key matches them.
        let result = unsafe { plan::lookup(selector, operands).run_unchecked(self, operands) };
        result?.ok_or_else(|| selector.raise_unsupported(self, operands))
    }

    /// Like `dispatch`, but takes the plan from `cache`, and returns `None` if every step falls through.
    #[inline(always)]
    pub fn try_dispatch(
        &self,
        cache: impl PlanCache,
        selector: Selector,
        operands: &[Value],
    ) -> PyResult<Option<Value>> {
        // SAFETY: `PlanCache` guarantees that the plan's key matches `operands`.
        unsafe { self.run_plan(cache.get_plan(selector, operands), operands) }
    }

    /// Like `dispatch`, but takes the plan from `cache`.
    #[inline(always)]
    pub fn dispatch_with_cache(&self, cache: impl PlanCache, selector: Selector, operands: &[Value]) -> PyResult {
        self.try_dispatch(cache, selector, operands)?.ok_or_else(|| selector.raise_unsupported(self, operands))
    }

    /// # Safety
    /// The key of `plan` must match the shapes of `operands`.
    #[inline(never)]
    unsafe fn run_plan(&self, plan: Gc<Plan>, operands: &[Value]) -> PyResult<Option<Value>> {
        self.check_stack()?;
        // SAFETY: the caller guarantees that the key of `plan` matches `operands`.
        unsafe { plan.run_unchecked(self, operands) }
    }
}
