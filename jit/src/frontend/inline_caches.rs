//! Data inline caches: inline probes of the global plan cache at megamorphic sites, and of a dict entry's last position.
//! They read mutable data, so no code is patched.

use super::Builder;
use super::state::AliasSet;
use crate::ir::{ExitReason, IntOp, NodeId, Op, ProbeKind, Range, Rep};
use crate::runtime_calls::{self, PositionHint, RuntimeHelper};
use gantry_interp::feedback::FeedbackKind;
use gantry_runtime::Kind;
use gantry_runtime::dispatch::plan::{Operation, Plan, PrimaryCacheIndex, Selector, Step};
use gantry_runtime::prelude::*;

impl Builder<'_> {
    pub(super) fn emit_shape_id(&mut self, object: NodeId) -> NodeId {
        if let Some(shape) = self.get_known_shape(object) {
            self.keep_alive(shape.get());
            return self.get_int_constant(shape.as_u32().into());
        }
        let (is_object, object) = (self.is_known_object(object), self.emit_tagged(object));
        self.emit_with_range(Op::ShapeOf { is_object }, &[object], Rep::Int, Range::new(0, u32::MAX.into()))
    }

    /// Emits the result of the cached plan for `selector` and `operands` if its fast path is of `kind`, and otherwise
    /// of `helper(selector, operands[0], last operand)`, which is null if it would run Python code.
    fn emit_plan_probe(
        &mut self,
        kind: ProbeKind,
        selector: Selector,
        operands: &[NodeId],
        helper: RuntimeHelper,
    ) -> NodeId {
        self.keep_alive(selector.name());
        let [first, last] = [operands[0], operands[operands.len() - 1]].map(|operand| self.emit_tagged(operand));
        let mut key = self.emit_shape_id(first);
        let selector_term = PrimaryCacheIndex::get_selector_term(selector) as usize;
        let mut index = self.get_address_constant(selector_term, "selector_hash");
        if selector.has_two_keys() {
            let second_shape = self.emit_shape_id(last);
            let term =
                self.emit_int_op_immediate(IntOp::Mul, second_shape, PrimaryCacheIndex::SECOND_SHAPE_FACTOR as i64);
            index = self.emit_int_op(IntOp::Add, index, term);
            index = self.emit_int_op(IntOp::Add, index, key);
            let high_word = self.emit_int_op_immediate(IntOp::ShiftLeft, second_shape, 32);
            key = self.emit_int_op(IntOp::Or, key, high_word);
        } else {
            index = self.emit_int_op(IntOp::Add, index, key);
        }
        let inputs = [
            index,
            key,
            self.get_address_constant(helper.address(), helper.name),
            self.get_address_constant(selector.bits() as usize, "selector"),
            first,
            last,
        ];
        self.emit_node(Op::ProbePlanCache(kind), &inputs, Rep::Tagged)
    }

    /// Returns the number of the site's cached plans that satisfy `predicate`, and the number that do not.
    fn count_cached_plans(&self, predicate: impl Fn(&[Step]) -> bool) -> (usize, usize) {
        let plans = self.get_site().iter_targets(FeedbackKind::Plan).filter_map(|(plan, _)| plan.downcast::<Plan>());
        plans.filter(|plan| plan.is_valid()).fold((0, 0), |(hit_count, miss_count), plan| {
            match predicate(plan.steps()) {
                true => (hit_count + 1, miss_count),
                false => (hit_count, miss_count + 1),
            }
        })
    }

    /// Calls `finish` with the result of `emit_probe` unless that is null, and otherwise `emit_fallback`. The probe is
    /// omitted if `is_hit` holds for none of the site's plans. If it holds for all, a miss deoptimizes, so that the
    /// instruction makes no call that discards the known facts.
    fn translate_probe(
        &mut self,
        is_hit: impl Fn(&[Step]) -> bool,
        emit_probe: impl FnOnce(&mut Self) -> NodeId,
        finish: impl FnOnce(&mut Self, NodeId),
        emit_fallback: impl FnOnce(&mut Self),
    ) {
        let (hit_count, miss_count) = self.count_cached_plans(is_hit);
        if hit_count == 0 && miss_count > 0 {
            return emit_fallback(self);
        }
        let result = emit_probe(self);
        if hit_count > 0
            && miss_count == 0
            && self.get_failure_counts().other_count == 0
            && !self.needs_exception_edge()
        {
            self.guard_non_null(result, ExitReason::OutOfDomain);
            return finish(self, result);
        }
        let is_present = self.emit_is_non_null(result);
        self.emit_if_else(is_present, |this| finish(this, result), emit_fallback)
    }

    fn finish_with_get_attr(&mut self, selector: Selector, object: NodeId) {
        let arguments = [self.get_address_constant(selector.bits() as usize, "selector"), self.emit_tagged(object)];
        self.finish_with_call(runtime_calls::GET_ATTR, &arguments)
    }

    pub(super) fn load_attribute_with_cache(&mut self, selector: Selector, object: NodeId) {
        self.translate_probe(
            |steps| steps.first().is_some_and(Step::is_pure_load),
            |this| this.emit_plan_probe(ProbeKind::Attribute, selector, &[object], runtime_calls::PEEK_VALUE),
            Self::finish_instruction,
            |this| this.finish_with_get_attr(selector, object),
        )
    }

    pub(super) fn load_method_with_cache(&mut self, dst: gantry_compiler::Reg, selector: Selector, object: NodeId) {
        use gantry_runtime::dispatch::plan::Arg::Operand;
        self.translate_probe(
            |steps| {
                matches!(
                    steps,
                    [Step::Bind { receiver: Operand(0), .. }, ..]
                        | [Step::DictEntry(_), Step::Bind { receiver: Operand(0), .. }, ..]
                )
            },
            |this| this.emit_plan_probe(ProbeKind::Method, selector, &[object], runtime_calls::PEEK_METHOD),
            |this, method| {
                this.assume_non_null(object);
                this.set_method_result(dst, method, object)
            },
            |this| this.finish_with_get_attr(selector, object),
        )
    }

    /// Emits `getattr(object, name)`, `Value::EXHAUSTED` if that is missing, or null if it would run Python code.
    pub(super) fn emit_optional_attribute_probe(&mut self, object: NodeId, name: Name) -> NodeId {
        let selector = Selector::with_name(Operation::GetAttr, name);
        self.emit_plan_probe(ProbeKind::Attribute, selector, &[object], runtime_calls::PEEK_OPTIONAL_VALUE)
    }

    pub(super) fn test_truth_with_cache(&mut self, object: NodeId) {
        let selector = Selector::new(Operation::Truth);
        let truth = self.emit_plan_probe(ProbeKind::Constant, selector, &[object], runtime_calls::PEEK_TRUTH);
        let is_known = self.emit_is_non_null(truth);
        self.emit_if_else(
            is_known,
            |this| this.finish_with_bool(truth),
            |this| this.finish_with_dispatch(selector, &[object]),
        )
    }

    /// Emits `isinstance(object, class_info)`, or null if that would run Python code.
    pub(super) fn emit_instance_probe(&mut self, object: NodeId, class_info: NodeId) -> NodeId {
        let (selector, helper) = (Selector::new(Operation::IsInstance), runtime_calls::PEEK_IS_INSTANCE);
        if !self.has_only_shape(class_info, Kind::Tuple.shape()) {
            return self.emit_plan_probe(ProbeKind::Constant, selector, &[object, class_info], helper);
        }
        let selector = self.get_address_constant(selector.bits() as usize, "selector");
        let arguments = [selector, self.emit_tagged(object), self.fold_constant_tuple(class_info)];
        self.emit_leaf_call(helper, &arguments, Rep::Tagged)
    }

    /// Completes the instruction with `value`, which must be a bool.
    pub(super) fn finish_with_bool(&mut self, value: NodeId) {
        let truth = self.unbox_bool(value);
        self.finish_instruction(truth)
    }

    /// Returns `[helper, dict, key, hint]`, with a new `PositionHint`.
    fn create_entry_inputs(&mut self, helper: RuntimeHelper, dict: NodeId, key: NodeId) -> [NodeId; 4] {
        let hint = PositionHint::default().alloc();
        self.keep_alive(hint);
        let hint = self.get_address_constant(hint.as_value().bits() as usize, "position_hint");
        [self.get_address_constant(helper.address(), helper.name), self.emit_tagged(dict), self.emit_tagged(key), hint]
    }

    /// Emits the value of `key` if it is at the position where this code last found it in `dict`, which may be null.
    /// Otherwise the result is that of `helper(dict, key, hint)`.
    pub(super) fn emit_entry_load(&mut self, helper: RuntimeHelper, dict: NodeId, key: NodeId) -> NodeId {
        let inputs = self.create_entry_inputs(helper, dict, key);
        self.emit_node(Op::LoadDictEntry { is_object: self.is_known_object(dict) }, &inputs, Rep::Tagged)
    }

    /// Like `emit_entry_load`, but stores `value`. Deoptimizes if `helper` returns null.
    pub(super) fn emit_entry_store(&mut self, helper: RuntimeHelper, dict: NodeId, key: NodeId, value: NodeId) {
        let inputs = [&self.create_entry_inputs(helper, dict, key)[..], &[self.emit_tagged(value)]].concat();
        let result = self.emit_node(Op::StoreDictEntry { is_object: self.is_known_object(dict) }, &inputs, Rep::Tagged);
        self.emit_with_exit(Op::GuardHelperSucceeded, &[result], Rep::Bool, ExitReason::OutOfDomain);
        self.state.facts.invalidate_aliases(AliasSet::DICT);
    }
}
