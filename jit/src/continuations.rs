//! The meaning of each continuation. The frontend evaluates `Resume::apply` on IR nodes, and the deoptimizer on values.

use crate::deopt::consumer::Consumer;
use crate::ir::{Continuation, Resume};
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::FunctionDef;
use gantry_runtime::prelude::*;

/// The primitives of continuations. Each method that returns an `Outcome` completes the continuation.
pub trait Evaluator: Sized {
    type Value: Copy;
    type Outcome;

    /// Returns the continuations that will receive the result of this one.
    fn get_outer_continuations(&self) -> &[Continuation];

    /// Passes `result` to the next continuation.
    fn finish(&mut self, result: Self::Value) -> Self::Outcome;

    /// Passes `Value::EXHAUSTED` to the next continuation.
    fn finish_iteration(&mut self) -> Self::Outcome;

    /// Suspends the frame, which yields `value`.
    fn suspend(&mut self, value: Self::Value) -> Self::Outcome;

    fn branch_on_none(
        &mut self,
        value: Self::Value,
        if_none: impl FnOnce(&mut Self) -> Self::Outcome,
        otherwise: impl FnOnce(&mut Self) -> Self::Outcome,
    ) -> Self::Outcome;

    /// Calls `if_item` with `item` unless it is `Value::EXHAUSTED`.
    fn branch_on_item(
        &mut self,
        item: Self::Value,
        if_item: impl FnOnce(&mut Self, Self::Value) -> Self::Outcome,
        if_exhausted: impl FnOnce(&mut Self) -> Self::Outcome,
    ) -> Self::Outcome;

    /// Calls either function with `result`, according to how the inlined frame of `generator` produced it.
    fn branch_on_generator(
        &mut self,
        generator: Self::Value,
        result: Self::Value,
        if_yielded: impl FnOnce(&mut Self, Self::Value) -> Self::Outcome,
        if_returned: impl FnOnce(&mut Self, Self::Value) -> Self::Outcome,
    ) -> Self::Outcome;

    /// Like `branch_on_generator`, for the result of `runtime_calls::DELEGATE`.
    fn branch_on_delegate(
        &mut self,
        result: Self::Value,
        if_yielded: impl FnOnce(&mut Self, Self::Value) -> Self::Outcome,
        if_returned: impl FnOnce(&mut Self, Self::Value) -> Self::Outcome,
    ) -> Self::Outcome;

    /// Raises StopIteration, with a generator's `return_value` if there is one.
    fn raise_stop_iteration(&mut self, return_value: Option<Self::Value>) -> Self::Outcome;

    fn raise_key_error(&mut self, key: Self::Value) -> Self::Outcome;

    /// `Plan::resume`.
    fn resume_plan(
        &mut self,
        plan: Gc<Plan>,
        index: usize,
        operands: &[Self::Value],
        result: Self::Value,
    ) -> Self::Outcome;

    /// `Vm::initialize_instance`. `new_arguments` holds the class, then the arguments.
    fn initialize_instance(
        &mut self,
        plan: Gc<Plan>,
        instance: Self::Value,
        new_arguments: &[Self::Value],
    ) -> Self::Outcome;

    /// `Vm::check_init_result`.
    fn check_init_result(&mut self, instance: Self::Value, result: Self::Value) -> Self::Outcome;

    /// `Enumerate::pair_with_count`.
    fn pair_with_count(&mut self, enumerate: Self::Value, item: Self::Value) -> Self::Outcome;

    /// Continues the `zip` or `map` in `adapter_and_items[0]`, after the items that follow it and then `item`, which is
    /// `None` if its source iterator is exhausted.
    fn resume_adapter(&mut self, adapter_and_items: &[Self::Value], item: Option<Self::Value>) -> Self::Outcome;

    /// Continues `consumer` with `item`, which is `None` if the iterator is exhausted. `values` is as for
    /// `Resume::Consume`.
    fn resume_consumer(
        &mut self,
        consumer: Consumer,
        values: &[Self::Value],
        item: Option<Self::Value>,
    ) -> Self::Outcome;

    /// Continues `sum` with a new `total`. `values` is as for `Resume::Accumulate`.
    fn resume_sum(&mut self, values: &[Self::Value], total: Self::Value) -> Self::Outcome;

    fn call_builtin(
        &mut self,
        def: &'static FunctionDef,
        arguments: impl Iterator<Item = Self::Value>,
        names: Option<Gc<Tuple>>,
    ) -> Self::Outcome;
}

/// Returns whether the StopIteration object of an exhausted iterator is observable through `continuations`: `next()`
/// without a default propagates it.
pub fn propagates_stop_iteration(continuations: &[Continuation]) -> bool {
    continuations.iter().any(|other| matches!(other.resume, Resume::Next) && other.values.is_empty())
}

impl Resume {
    /// Returns whether the continuation does more with an exception from its call than propagate it.
    pub fn handles_exceptions(self) -> bool {
        match self {
            Resume::Step(plan, index) => {
                plan.has_getattr_fallback() || plan.steps()[index].get_conversion().get_rule().catches_stop_iteration
            }
            Resume::ZipItem | Resume::MapCall => true,
            Resume::GeneratorItem | Resume::GeneratorSend | Resume::GeneratorDelegate => true,
            _ => false,
        }
    }

    /// Completes the continuation, whose saved values are `values`, after its call has returned `result`.
    pub fn apply<E: Evaluator>(self, evaluator: &mut E, values: &[E::Value], result: E::Value) -> E::Outcome {
        match self {
            Resume::Step(plan, index) => evaluator.resume_plan(plan, index, values, result),
            Resume::AfterNew(plan) => evaluator.initialize_instance(plan, result, values),
            Resume::Initialize => evaluator.check_init_result(values[0], result),
            Resume::Next => evaluator.branch_on_item(result, E::finish, |evaluator| match values.first() {
                Some(&default) => evaluator.finish(default),
                None => evaluator.raise_stop_iteration(None),
            }),
            Resume::Lookup => {
                evaluator.branch_on_item(result, E::finish, |evaluator| evaluator.raise_key_error(values[0]))
            }
            Resume::Enumerate => evaluator.branch_on_item(
                result,
                |evaluator, item| evaluator.pair_with_count(values[0], item),
                E::finish_iteration,
            ),
            Resume::ZipItem => evaluator.branch_on_item(
                result,
                |evaluator, item| evaluator.resume_adapter(values, Some(item)),
                |evaluator| evaluator.resume_adapter(values, None),
            ),
            Resume::MapCall => evaluator.finish(result),
            Resume::GeneratorItem => evaluator.branch_on_generator(values[0], result, E::finish, finish_generator),
            Resume::GeneratorSend => evaluator.branch_on_generator(values[0], result, E::finish, |evaluator, value| {
                evaluator.raise_stop_iteration(Some(value))
            }),
            Resume::GeneratorDelegate => evaluator.branch_on_generator(values[0], result, E::suspend, E::finish),
            Resume::Delegate => evaluator.branch_on_delegate(result, E::suspend, E::finish),
            Resume::Consume(consumer) => evaluator.branch_on_item(
                result,
                |evaluator, item| evaluator.resume_consumer(consumer, values, Some(item)),
                |evaluator| evaluator.resume_consumer(consumer, values, None),
            ),
            Resume::Accumulate => evaluator.resume_sum(values, result),
            Resume::PassList(def, index, names) => {
                let (before, after) = values.split_at(index.into());
                evaluator.call_builtin(def, before.iter().chain([&result]).chain(after).copied(), names)
            }
        }
    }
}

/// Ends an iteration over a generator that has returned `return_value`.
fn finish_generator<E: Evaluator>(evaluator: &mut E, return_value: E::Value) -> E::Outcome {
    if !propagates_stop_iteration(evaluator.get_outer_continuations()) {
        return evaluator.finish_iteration();
    }
    let raise_return_value = |evaluator: &mut E| evaluator.raise_stop_iteration(Some(return_value));
    evaluator.branch_on_none(return_value, E::finish_iteration, raise_return_value)
}
