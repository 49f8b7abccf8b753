//! Translates a plan's steps. The dispatch rules that select them are implemented only in the runtime.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use super::virtuals::FieldValue;
use crate::ir::{ExitReason, Layout, NodeId, Op, Rep, Resume, Width};
use crate::runtime_calls;
use gantry_compiler::Instr;
use gantry_interp::Function;
use gantry_interp::interpreter::execute::ResultUse;
use gantry_runtime::dispatch::plan::{Arg, Operation, Plan, ResultConversion, ResultGuard, ResultOutput, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::object::FieldLocation;
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;
use gantry_runtime::{Shape, ShapeId};
use std::mem::offset_of;

impl Builder<'_> {
    /// Translates `plan`. `operands` must be known to have its shapes.
    pub(super) fn translate_plan(&mut self, plan: Gc<Plan>, operands: &[NodeId]) {
        if self.is_translatable(plan) || self.is_caught_attribute_miss(plan, 0) {
            self.translate_step(plan, 0, operands)
        } else {
            self.emit_generic_dispatch(plan.selector(), operands)
        }
    }

    /// Returns whether the steps of `plan` from `index` on find no attribute, and the AttributeError can stay virtual.
    fn is_caught_attribute_miss(&mut self, plan: Gc<Plan>, index: usize) -> bool {
        let is_unbound_watchpoint =
            |step: &Step| matches!(step, Step::WatchpointCell(watchpoint) if watchpoint.get().is_none());
        plan.selector().operation() == Operation::GetAttr
            && plan.steps()[index..].iter().all(is_unbound_watchpoint)
            && self.find_catch_target::<exc::AttributeError>().is_some()
    }

    pub(super) fn translate_missing_attribute(&mut self, object: NodeId, name: NodeId) {
        match self.find_catch_target::<exc::AttributeError>() {
            Some(catch_target) => self.jump_to_handler(catch_target, &[object, name]),
            None => self.emit_raise(),
        }
    }

    fn is_translatable(&self, plan: Gc<Plan>) -> bool {
        let is_pattern = matches!(self.get_instruction(), Instr::MatchArg { .. } | Instr::MatchAttr { .. });
        for step in plan.steps() {
            match *step {
                Step::WatchpointCell(watchpoint) if watchpoint.get().is_none() => {}
                Step::Slot(_) | Step::DictEntry(_) => return true,
                Step::SetDictEntry(_) => return self.get_failure_counts().other_count == 0,
                Step::Getter(..) => return !plan.has_getattr_fallback() && !is_pattern,
                Step::Call { callee, conversion, .. } => {
                    let rule = conversion.get_rule();
                    // StopIteration causes a deoptimization unless an inlined `__next__` raises it.
                    let raises_stop_iteration = rule.catches_stop_iteration
                        && !callee.value.downcast::<Function>().is_some_and(|next| {
                            !self.raises_often(next.code_block()) && self.should_inline(next.code_block(), &[])
                        });
                    if !callee.is_unbound_method
                        || is_pattern
                        || raises_stop_iteration
                        || matches!(rule.guard, ResultGuard::HashCode | ResultGuard::Native(_))
                    {
                        return false;
                    }
                    if !rule.may_fall_through() {
                        return true;
                    }
                }
                Step::Setter(_) | Step::SlowPath(_) | Step::AddField(FieldLocation::Overflow { .. }, _) => {
                    return false;
                }
                _ => return true,
            }
        }
        plan.steps().iter().any(|step| matches!(step, Step::Call { .. }))
    }

    fn get_step_argument(&mut self, arg: Arg, operands: &[NodeId]) -> NodeId {
        match arg {
            Arg::Operand(index) => self.resolve_node(operands[usize::from(index)]),
            Arg::Constant(value) => self.get_constant(value),
        }
    }

    pub(super) fn translate_step(&mut self, plan: Gc<Plan>, index: usize, operands: &[NodeId]) {
        let object = operands[0];
        let Some(&step) = plan.steps().get(index) else {
            if plan.selector().operation() != Operation::GetAttr {
                return self.emit_raise();
            }
            let name = self.get_constant(plan.selector().name());
            return self.translate_missing_attribute(object, name);
        };
        let value = match step {
            Step::Return(arg) => self.get_step_argument(arg, operands),
            Step::WatchpointCell(watchpoint) if watchpoint.get().is_none() => {
                self.add_assumption(watchpoint);
                return self.translate_step(plan, index + 1, operands);
            }
            Step::WatchpointCell(watchpoint) => self.emit_watchpoint_read(watchpoint),
            Step::Field(FieldLocation::Inline(offset)) => {
                self.emit_load(object, FieldAccess::from_instance_field(offset))
            }
            Step::Field(FieldLocation::Overflow { array_offset, index }) => {
                let (array, index) = (
                    self.emit_load(object, FieldAccess::from_instance_field(array_offset)),
                    self.get_int_constant(index.into()),
                );
                self.load_slot(array, index, AliasSet::OVERFLOW_FIELDS)
            }
            Step::Slot(offset) => {
                let value = self.emit_load(object, FieldAccess::from_instance_field(offset));
                return self.finish_if_present(value, plan, index, operands);
            }
            Step::DictEntry(offset) => {
                let (dict, name) = self.load_dict_and_name(plan, object, offset);
                let value = match plan.steps().get(index + 1) {
                    Some(Step::Bind { .. }) => {
                        self.emit_leaf_call(runtime_calls::FIND_NAME, &[dict, name], Rep::Tagged)
                    }
                    _ => self.emit_entry_load(runtime_calls::GET_DICT_ENTRY, dict, name),
                };
                return self.finish_if_present(value, plan, index, operands);
            }
            Step::SetDictEntry(offset) => {
                let (dict, name) = self.load_dict_and_name(plan, object, offset);
                self.emit_entry_store(runtime_calls::SET_HINTED_DICT_ITEM, dict, name, operands[1]);
                self.get_none_constant()
            }
            Step::Getter(getter, _) if !plan.has_getattr_fallback() => {
                let arguments = [self.get_address_constant(getter as usize, "getter"), self.emit_tagged(object)];
                return self.finish_with_call(runtime_calls::CALL_GETTER, &arguments);
            }
            Step::Bind { function, receiver } => {
                let receiver = self.get_step_argument(receiver, operands);
                return self.translate_method_binding(function, receiver);
            }
            Step::SetField(FieldLocation::Inline(offset)) => {
                self.emit_store(object, FieldAccess::from_instance_field(offset), operands[1]);
                self.get_none_constant()
            }
            Step::SetField(FieldLocation::Overflow { array_offset, index }) => {
                let (array, index) = (
                    self.emit_load(object, FieldAccess::from_instance_field(array_offset)),
                    self.get_int_constant(index.into()),
                );
                self.store_slot(array, index, AliasSet::OVERFLOW_FIELDS, operands[1]);
                self.get_none_constant()
            }
            Step::AddField(FieldLocation::Inline(offset), new_shape) => {
                self.emit_store(object, FieldAccess::from_instance_field(offset), operands[1]);
                self.emit_shape_transition(object, new_shape);
                self.get_none_constant()
            }
            Step::Call { callee, args, count, conversion } => {
                let arguments: Vec<_> =
                    args[..count.into()].iter().map(|&arg| self.get_step_argument(arg, operands)).collect();
                if conversion != ResultConversion::Return || plan.has_getattr_fallback() {
                    self.push_continuation(Resume::Step(plan, index), operands);
                }
                if self.try_inline_comparison(plan, callee.value, &arguments) {
                    return;
                }
                let callee = self.get_constant(callee.value);
                return self.emit_call(callee, &arguments, None);
            }
            Step::NativeNext(..) => return self.advance_iterator(object),
            Step::Number => return self.translate_arithmetic(plan, operands),
            Step::Identical(negate) => {
                let is_identical = self.emit_identity_test(object, operands[1]);
                if negate { self.emit_not(is_identical) } else { is_identical }
            }
            _ if self.is_restartable() => return self.emit_generic_dispatch(plan.selector(), operands),
            _ => return self.emit_deopt(ExitReason::UnexpectedResult),
        };
        self.finish_instruction(value);
    }

    fn load_dict_and_name(&mut self, plan: Gc<Plan>, object: NodeId, offset: u32) -> (NodeId, NodeId) {
        (self.emit_load(object, FieldAccess::from_instance_field(offset)), self.get_constant(plan.selector().name()))
    }

    /// Completes the instruction with `value` if it is not null. Otherwise translates the next step if that is likely
    /// to be reached, or deoptimizes.
    fn finish_if_present(&mut self, value: NodeId, plan: Gc<Plan>, index: usize, operands: &[NodeId]) {
        let is_present = self.emit_is_non_null(value);
        let next_step = plan.steps().get(index + 1);
        if matches!(next_step, Some(Step::Return(_) | Step::Bind { .. } | Step::WatchpointCell(_)))
            || self.is_caught_attribute_miss(plan, index + 1)
        {
            let if_present = |this: &mut Self| {
                if matches!(next_step, Some(Step::Bind { .. })) && !this.get_failure_counts().has_failed() {
                    this.emit_deopt(ExitReason::NewShape)
                } else {
                    this.finish_instruction(value)
                }
            };
            return self.emit_if_else(is_present, if_present, |this| this.translate_step(plan, index + 1, operands));
        }
        if self.get_failure_counts().other_count > 0 || self.needs_exception_edge() {
            let if_absent = |this: &mut Self| this.emit_generic_dispatch(plan.selector(), operands);
            return self.emit_if_else(is_present, |this| this.finish_instruction(value), if_absent);
        }
        self.emit_guard(is_present, ExitReason::Unbound);
        self.finish_instruction(value);
    }

    fn translate_method_binding(&mut self, function: Value, receiver: NodeId) {
        let callee = self.get_constant(function);
        match ResultUse::from_instruction(&self.get_instruction()) {
            ResultUse::StoreMethod(dst) => self.set_method_result(dst, callee, receiver),
            _ if function.is::<NativeFunction>() => {
                let receiver = self.emit_tagged(receiver);
                let bound = self.emit_leaf_call(runtime_calls::BIND_METHOD, &[callee, receiver], Rep::Tagged);
                self.finish_instruction(bound)
            }
            _ => {
                let method = self.create_bound_method(callee, receiver);
                self.finish_instruction(method)
            }
        }
    }

    pub(super) fn create_bound_method(&mut self, function: NodeId, receiver: NodeId) -> NodeId {
        let entry =
            (size_of::<Header>(), FieldValue::Raw(self.get_address_constant(Method::ENTRY as usize, "call_method")));
        self.create_virtual_builtin::<Method>(&[
            entry,
            (offset_of!(Method, function), FieldValue::Value(function)),
            (offset_of!(Method, receiver), FieldValue::Value(receiver)),
        ])
    }

    fn emit_shape_transition(&mut self, object: NodeId, new_shape: Gc<Shape>) {
        let object = self.resolve_node(object);
        self.keep_alive(new_shape);
        self.state.snapshot = None;
        if let Some(Layout::Words { header, .. }) = self.state.objects.get_mut(&object).map(|object| &mut object.layout)
        {
            *header = new_shape.header_template().bits();
            return;
        }
        let id = self.get_int_constant(new_shape.id().as_u32().into());
        self.emit_node(Op::Store(Width::U32, 0), &[object, id], Rep::Int);
        self.state.facts.invalidate_aliases(AliasSet::SHAPES);
        self.record_shapes(object, &[new_shape.id()]);
    }

    /// Applies the `ResultRule` of step `index` to `result`.
    pub(super) fn translate_result_conversion(
        &mut self,
        plan: Gc<Plan>,
        index: usize,
        operands: &[NodeId],
        result: NodeId,
    ) {
        let rule = plan.steps()[index].get_conversion().get_rule();
        let convert_result = |this: &mut Self| {
            let result = this.guard_result(rule.guard, result);
            let output = match rule.output {
                ResultOutput::Result => result,
                ResultOutput::None => this.get_none_constant(),
                ResultOutput::Not => this.emit_not(result),
                ResultOutput::IsNonZero => this.emit_compare_immediate(CompareOp::Ne, result, 0),
                ResultOutput::ToFloat => this.convert_to_float(result),
                ResultOutput::Key => {
                    let mut operands = operands.to_vec();
                    operands[1] = result;
                    this.guard_shapes(operands[0], plan.shapes().map(|shapes| shapes.0.id()).as_slice());
                    return this.translate_step(plan, index + 1, &operands);
                }
            };
            this.finish_instruction(output)
        };
        if !rule.skips_not_implemented {
            return convert_result(self);
        }
        let is_not_implemented = self.emit_is_constant(result, Value::NOT_IMPLEMENTED);
        let try_next_step = |this: &mut Self| {
            if this.get_known_value(result).is_none() && !this.get_failure_counts().has_failed() {
                return this.emit_deopt(ExitReason::UnexpectedResult);
            }
            this.recheck_shapes(plan, operands);
            this.translate_step(plan, index + 1, operands)
        };
        self.emit_if_else(is_not_implemented, try_next_step, convert_result)
    }

    /// Deoptimizes unless `result` passes `guard`. Returns it unboxed if `guard` requires an int or a truth value.
    fn guard_result(&mut self, guard: ResultGuard, result: NodeId) -> NodeId {
        match guard {
            ResultGuard::Any => {}
            ResultGuard::Truth => return self.emit_simple_truth_test(result, true),
            ResultGuard::Shape(shape) => {
                self.guard_shapes(result, &[shape]);
                if shape == ShapeId::SMALL_INT {
                    return self.unbox_int(result);
                }
            }
            ResultGuard::NonNegativeInt => {
                let number = self.unbox_int(result);
                self.guard_compare(CompareOp::Ge, number, 0, ExitReason::UnexpectedResult);
                return number;
            }
            ResultGuard::Iterator => {
                let next_watchpoint =
                    self.get_known_shape(result).map(|shape| shape.get().class().get_watchpoint(name!("__next__")));
                match next_watchpoint.filter(|next| next.get().is_some()) {
                    Some(next) => self.add_assumption(next),
                    None => {
                        let iterator = self.emit_tagged(result);
                        self.emit_guarded_call(
                            runtime_calls::CHECK_ITERATOR,
                            &[iterator],
                            ExitReason::UnexpectedResult,
                        );
                    }
                }
            }
            ResultGuard::HashCode | ResultGuard::Native(_) => self.emit_deopt(ExitReason::UnexpectedResult),
        }
        result
    }

    /// Guards the shapes of `operands` again, since an earlier step may have changed their classes.
    fn recheck_shapes(&mut self, plan: Gc<Plan>, operands: &[NodeId]) {
        if let Some((first, second)) = plan.shapes() {
            self.guard_shapes(operands[0], &[first.id()]);
            second.inspect(|second| self.guard_shapes(operands[1], &[second.id()]));
        }
    }

    /// Emits the condition `bool(value) == expected`. Deoptimizes unless `value` is a bool or is known to be a small
    /// int.
    pub(super) fn emit_simple_truth_test(&mut self, value: NodeId, expected: bool) -> NodeId {
        let truth = if self.has_only_shape(value, ShapeId::SMALL_INT) {
            let number = self.unbox_int(value);
            self.emit_compare_immediate(CompareOp::Ne, number, 0)
        } else {
            self.guard_shapes(value, &[gantry_runtime::Kind::Bool.shape()]);
            self.unbox_bool(value)
        };
        if expected { truth } else { self.emit_not(truth) }
    }

    /// Inlines a comparison of two strs or tuples, or a containment test on a str or a known tuple, instead of calling
    /// `method`. Returns whether it completed the instruction.
    fn try_inline_comparison(&mut self, plan: Gc<Plan>, method: Value, arguments: &[NodeId]) -> bool {
        let result = match (plan.selector().operation(), NativeFunction::get_def(method)) {
            (Operation::Compare, Some(def)) => {
                let op = CompareOp::ALL.iter().copied().find(|op| op.method().eq_str(def.name));
                match op {
                    Some(op) if NativeFunction::is_method_of::<Str>(Some(method)) => {
                        self.compare_strs(op, arguments[0], arguments[1])
                    }
                    Some(op) if NativeFunction::is_method_of::<Tuple>(Some(method)) => {
                        self.compare_tuples(op, arguments[0], arguments[1])
                    }
                    _ => None,
                }
            }
            (Operation::Contains, Some(def))
                if def.name == "__contains__" && NativeFunction::is_method_of::<Tuple>(Some(method)) =>
            {
                self.emit_tuple_contains(arguments[0], arguments[1])
            }
            (Operation::Contains, Some(def))
                if def.name == "__contains__" && self.are_strs(arguments[0], arguments[1]) =>
            {
                Some(self.emit_substring_test(arguments[0], arguments[1]))
            }
            _ => None,
        };
        result.map(|result| self.finish_instruction(result)).is_some()
    }
}
