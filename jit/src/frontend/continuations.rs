//! Evaluates an instruction's pending continuations on IR nodes, and stores the instruction's result.

use super::Builder;
use super::calls::KeywordNames;
use crate::continuations::Evaluator;
use crate::deopt::consumer::Consumer;
use crate::ir::{Continuation, ExitReason, NodeId};
use gantry_interp::interpreter::execute::ResultUse;
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::FunctionDef;
use gantry_runtime::{Gc, Kind, Value, exc};

impl Builder<'_> {
    /// Completes the instruction on the current path, by passing `result` through its continuations.
    pub(super) fn finish_instruction(&mut self, result: NodeId) {
        if !self.state.is_reachable {
            return;
        }
        let result = self.resolve_node(result);
        let continuations = self.frame().continuations.clone();
        let Some(Continuation { resume, values }) = self.frame_mut().continuations.pop() else {
            return self.store_instruction_result(result);
        };
        self.state.checkpoint = Some((continuations, result));
        let values: Vec<_> = values.iter().map(|&value| self.resolve_node(value)).collect();
        resume.apply(self, &values, result)
    }

    pub(super) fn finish_exhausted(&mut self) {
        let exhausted = self.get_constant(Value::EXHAUSTED);
        self.finish_instruction(exhausted);
    }

    pub(super) fn branch_on_exhaustion(
        &mut self,
        item: NodeId,
        if_item: impl FnOnce(&mut Self, NodeId),
        if_exhausted: impl FnOnce(&mut Self),
    ) {
        // Only a constant or a call's result can be the `Value::EXHAUSTED` sentinel.
        let may_be_sentinel = matches!(self.graph[item].op, crate::ir::Op::Const(_) | crate::ir::Op::Call)
            && self.may_have_shape(item, Kind::None.shape());
        let is_exhausted =
            if may_be_sentinel { self.emit_is_constant(item, Value::EXHAUSTED) } else { self.get_bool_constant(false) };
        let has_item = self.emit_not(is_exhausted);
        self.emit_if_else(has_item, |this| if_item(this, item), if_exhausted);
    }

    fn store_instruction_result(&mut self, result: NodeId) {
        match ResultUse::from_instruction(&self.get_instruction()) {
            ResultUse::Discard => self.fall_through(),
            ResultUse::Store(dst) => self.set_result(dst, result),
            ResultUse::StoreTruth { dst, negate } => {
                let truth = self.unbox_bool(result);
                let condition = if negate { self.emit_not(truth) } else { truth };
                self.set_result(dst, condition)
            }
            ResultUse::StoreMethod(dst) => {
                let no_receiver = self.get_unbound_constant();
                self.set_method_result(dst, result, no_receiver)
            }
            ResultUse::StoreCursor(cursor) => {
                let none = self.get_none_constant();
                self.set_cursor_result(cursor, [result, none, none])
            }
            ResultUse::StoreOrJump { dst, target } => {
                self.branch_on_exhaustion(result, |this, item| this.set_result(dst, item), |this| this.jump_to(target))
            }
            ResultUse::Branch { expected, target } => {
                let (truth, next) = (self.unbox_bool(result), self.pc() + 1);
                let [if_true, if_false] = if expected { [target, next] } else { [next, target] };
                self.emit_if_else(truth, |this| this.jump_to(if_true), |this| this.jump_to(if_false))
            }
        }
    }
}

/// Each `Outcome` terminates the current path. A primitive deoptimizes in the cases that it does not compile.
impl Evaluator for Builder<'_> {
    type Value = NodeId;
    type Outcome = ();

    fn get_outer_continuations(&self) -> &[Continuation] {
        &self.frame().continuations
    }

    fn finish(&mut self, result: NodeId) {
        self.finish_instruction(result)
    }

    fn finish_iteration(&mut self) {
        self.finish_exhausted()
    }

    fn suspend(&mut self, value: NodeId) {
        self.translate_suspension(value)
    }

    fn branch_on_none(&mut self, value: NodeId, if_none: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let is_none = self.emit_is_constant(value, Value::NONE);
        self.emit_if_else(is_none, if_none, otherwise)
    }

    fn branch_on_item(
        &mut self,
        item: NodeId,
        if_item: impl FnOnce(&mut Self, NodeId),
        if_exhausted: impl FnOnce(&mut Self),
    ) {
        self.branch_on_exhaustion(item, if_item, if_exhausted)
    }

    fn branch_on_generator(
        &mut self,
        generator: NodeId,
        result: NodeId,
        if_yielded: impl FnOnce(&mut Self, NodeId),
        if_returned: impl FnOnce(&mut Self, NodeId),
    ) {
        if self.is_suspended(generator) { if_yielded(self, result) } else { if_returned(self, result) }
    }

    fn branch_on_delegate(
        &mut self,
        result: NodeId,
        if_yielded: impl FnOnce(&mut Self, NodeId),
        if_returned: impl FnOnce(&mut Self, NodeId),
    ) {
        self.emit_delegate_branch(|this| if_yielded(this, result), |this| if_returned(this, result))
    }

    fn raise_stop_iteration(&mut self, return_value: Option<NodeId>) {
        match return_value {
            None if let Some(target) = self.find_catch_target::<exc::StopIteration>() => {
                self.jump_to_handler(target, &[])
            }
            _ => self.emit_raise(),
        }
    }

    fn raise_key_error(&mut self, key: NodeId) {
        self.translate_missing_key(key)
    }

    fn resume_plan(&mut self, plan: Gc<Plan>, index: usize, operands: &[NodeId], result: NodeId) {
        self.translate_result_conversion(plan, index, operands, result)
    }

    fn initialize_instance(&mut self, plan: Gc<Plan>, instance: NodeId, new_arguments: &[NodeId]) {
        self.continue_after_new(plan, instance, new_arguments)
    }

    fn check_init_result(&mut self, instance: NodeId, result: NodeId) {
        let is_none = self.emit_is_constant(result, Value::NONE);
        self.emit_guard(is_none, ExitReason::UnexpectedResult);
        self.finish_instruction(instance)
    }

    fn pair_with_count(&mut self, enumerate: NodeId, item: NodeId) {
        self.finish_enumerate_item(enumerate, item)
    }

    fn resume_adapter(&mut self, adapter_and_items: &[NodeId], item: Option<NodeId>) {
        match item {
            Some(item) => self.advance_zip_or_map(&[adapter_and_items, &[item]].concat()),
            None => self.finish_exhausted_zip(adapter_and_items),
        }
    }

    fn resume_consumer(&mut self, consumer: Consumer, values: &[NodeId], item: Option<NodeId>) {
        match item {
            Some(item) => self.accumulate_item(consumer, values, item),
            None => self.finish_consumer(consumer, values),
        }
    }

    fn resume_sum(&mut self, values: &[NodeId], total: NodeId) {
        self.continue_object_sum(values[0], total)
    }

    fn call_builtin(
        &mut self,
        def: &'static FunctionDef,
        arguments: impl Iterator<Item = NodeId>,
        names: KeywordNames,
    ) {
        self.call_native_entry(def, &arguments.collect::<Vec<_>>(), names)
    }
}
