//! Evaluates an instruction's pending continuations on values.

use super::consumer::{self, Consumer};
use crate::continuations::Evaluator;
use crate::ir::{Continuation, Resume};
use crate::runtime_calls;
use gantry_interp::Generator;
use gantry_interp::objects::generator::SendResult;
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::FunctionDef;
use gantry_runtime::prelude::*;
use gantry_runtime::types::iterator::Enumerate;

/// The result of an instruction's last continuation.
pub enum Completion {
    /// The instruction's result.
    Finished(Value),
    /// The frame suspends, yielding the given value.
    Yielded(Value),
}

/// Passes `result` through `continuations`, popping their values from `saved_values`.
pub fn run_continuations(
    vm: &Vm,
    continuations: &[Continuation],
    saved_values: Gc<List>,
    mut result: PyResult,
) -> PyResult<Completion> {
    let mut evaluator = ValueEvaluator { vm, outer_continuations: continuations, has_yielded: false };
    while let Some(continuation) = evaluator.outer_continuations.split_off_last() {
        let mut values: ValueVec = continuation.values.iter().filter_map(|_| saved_values.pop()).collect();
        values.reverse();
        result = match result {
            Ok(result) => continuation.resume.apply(&mut evaluator, &values, result),
            Err(raised) => evaluator.handle_exception(continuation.resume, &values, raised),
        };
    }
    result.map(if evaluator.has_yielded { Completion::Yielded } else { Completion::Finished })
}

struct ValueEvaluator<'a> {
    vm: &'a Vm,
    outer_continuations: &'a [Continuation],
    has_yielded: bool,
}

impl ValueEvaluator<'_> {
    /// Completes a continuation whose call has raised. An exception edge never crosses one that `handles_exceptions`.
    fn handle_exception(&mut self, resume: Resume, values: &[Value], raised: Raised) -> PyResult {
        match resume {
            _ if !resume.handles_exceptions() => Err(raised),
            Resume::Step(plan, index) => self.run_remaining_steps(plan, index, values, Err(raised)),
            Resume::ZipItem | Resume::MapCall => resume.apply(self, values, self.vm.catch_stop_iteration(raised)?),
            _ => self.complete_resume(values[0], Err(raised))?.into_result(self.vm),
        }
    }

    fn run_remaining_steps(&self, plan: Gc<Plan>, index: usize, operands: &[Value], result: PyResult) -> PyResult {
        plan.resume(self.vm, index, operands, result)?
            .ok_or_else(|| plan.selector().raise_unsupported(self.vm, operands))
    }

    fn complete_resume(&self, generator: Value, result: PyResult) -> PyResult<SendResult> {
        generator.downcast::<Generator>().expect("expected a generator").complete_resume(self.vm, result)
    }
}

impl Evaluator for ValueEvaluator<'_> {
    type Value = Value;
    type Outcome = PyResult;

    fn get_outer_continuations(&self) -> &[Continuation] {
        self.outer_continuations
    }

    fn finish(&mut self, result: Value) -> PyResult {
        Ok(result)
    }

    fn finish_iteration(&mut self) -> PyResult {
        Ok(Value::EXHAUSTED)
    }

    fn suspend(&mut self, value: Value) -> PyResult {
        self.has_yielded = true;
        Ok(value)
    }

    fn branch_on_none(
        &mut self,
        value: Value,
        if_none: impl FnOnce(&mut Self) -> PyResult,
        otherwise: impl FnOnce(&mut Self) -> PyResult,
    ) -> PyResult {
        if value.is_none() { if_none(self) } else { otherwise(self) }
    }

    fn branch_on_item(
        &mut self,
        item: Value,
        if_item: impl FnOnce(&mut Self, Value) -> PyResult,
        if_exhausted: impl FnOnce(&mut Self) -> PyResult,
    ) -> PyResult {
        if item == Value::EXHAUSTED { if_exhausted(self) } else { if_item(self, item) }
    }

    fn branch_on_generator(
        &mut self,
        generator: Value,
        result: Value,
        if_yielded: impl FnOnce(&mut Self, Value) -> PyResult,
        if_returned: impl FnOnce(&mut Self, Value) -> PyResult,
    ) -> PyResult {
        match self.complete_resume(generator, Ok(result))? {
            SendResult::Yielded(value) => if_yielded(self, value),
            SendResult::Returned(value) => if_returned(self, value),
        }
    }

    fn branch_on_delegate(
        &mut self,
        result: Value,
        if_yielded: impl FnOnce(&mut Self, Value) -> PyResult,
        if_returned: impl FnOnce(&mut Self, Value) -> PyResult,
    ) -> PyResult {
        if runtime_calls::DELEGATE_YIELDED.get() { if_yielded(self, result) } else { if_returned(self, result) }
    }

    fn raise_stop_iteration(&mut self, return_value: Option<Value>) -> PyResult {
        SendResult::Returned(return_value.into_value()).into_result(self.vm)
    }

    fn raise_key_error(&mut self, key: Value) -> PyResult {
        Err(self.vm.key_error(key))
    }

    fn resume_plan(&mut self, plan: Gc<Plan>, index: usize, operands: &[Value], result: Value) -> PyResult {
        self.run_remaining_steps(plan, index, operands, Ok(result))
    }

    fn initialize_instance(&mut self, _: Gc<Plan>, instance: Value, new_arguments: &[Value]) -> PyResult {
        self.vm.initialize_instance(new_arguments[0], instance, new_arguments[1..].into())
    }

    fn check_init_result(&mut self, instance: Value, result: Value) -> PyResult {
        self.vm.check_init_result(instance, result)
    }

    fn pair_with_count(&mut self, enumerate: Value, item: Value) -> PyResult {
        enumerate.downcast::<Enumerate>().expect("expected an enumerate").pair_with_count(self.vm, item)
    }

    fn resume_adapter(&mut self, adapter_and_items: &[Value], item: Option<Value>) -> PyResult {
        let items: ValueVec =
            adapter_and_items[1..].iter().copied().chain([item.unwrap_or(Value::EXHAUSTED)]).collect();
        runtime_calls::complete_zip_items(self.vm, adapter_and_items[0], &items)
            .or_else(|raised| self.vm.catch_stop_iteration(raised))
    }

    fn resume_consumer(&mut self, consumer: Consumer, values: &[Value], item: Option<Value>) -> PyResult {
        consumer.consume_remaining_items(self.vm, values[0], &values[1..], item)
    }

    fn resume_sum(&mut self, values: &[Value], total: Value) -> PyResult {
        consumer::resume_sum(self.vm, values, total)
    }

    fn call_builtin(
        &mut self,
        def: &'static FunctionDef,
        arguments: impl Iterator<Item = Value>,
        names: Option<Gc<Tuple>>,
    ) -> PyResult {
        self.vm.call_entry(def.entry, def.get_callee(), Args::new(&arguments.collect::<ValueVec>(), names))
    }
}
