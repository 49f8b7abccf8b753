//! Translates inline caches to guards: selects the shapes to expect at a site, and the plan for each.

use super::Builder;
use super::shapes::FallbackKind;
use crate::ir::{ExitReason, NodeId, Shapes};
use crate::runtime_calls;
use gantry_compiler::{Instr, Reg};
use gantry_interp::Function;
use gantry_interp::feedback::{FeedbackFlags, FeedbackKind};
use gantry_runtime::dispatch::plan::{self, Operation, Plan, Selector, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::super_object::Super;
use gantry_runtime::{Intrinsic, Kind, Shape, ShapeId};

/// The shapes of the first two operands.
pub type ShapeKey = (ShapeId, Option<ShapeId>);

fn deduplicate_shapes(shapes: impl Iterator<Item = ShapeId>) -> Shapes {
    shapes.fold(Shapes::new(), |mut unique, shape| {
        if !unique.contains(&shape) {
            unique.push(shape);
        }
        unique
    })
}

/// Returns whether `plan` applies to any second operand, and its steps do not depend on that operand's shape.
fn ignores_second_operand(plan: Gc<Plan>) -> bool {
    let is_item = matches!(plan.selector().operation(), Operation::GetItem | Operation::SetItem | Operation::Contains);
    let intrinsic = plan.target().and_then(NativeFunction::get_intrinsic);
    let is_hashed = matches!(
        intrinsic,
        None | Some(Intrinsic::DictGetItem | Intrinsic::DictSetItem | Intrinsic::DictContains | Intrinsic::SetContains)
    );
    is_item && plan.steps().len() == 1 && is_hashed
}

/// Returns whether `plan` starts by calling a Python function, and no later call needs descriptor binding.
fn calls_python_method(plan: Gc<Plan>) -> bool {
    matches!(plan.steps(), [Step::Call { callee, .. }, ..] if callee.value.is::<Function>())
        && !plan.steps().iter().any(|step| matches!(step, Step::Call { callee, .. } if !callee.is_unbound_method))
}

/// The plans of an operation for the expected shapes of its operands, each of which calls a Python method.
pub struct MethodPlans {
    second_shape: Option<ShapeId>,
    /// The shape of the first operand for each of `plans`.
    groups: Vec<Shapes>,
    // UNTRACED: collection is disabled while the graph is built.
    plans: Vec<Gc<Plan>>,
}

impl Builder<'_> {
    /// Returns the keys of the plans in the site's inline cache, most frequent first.
    pub(super) fn get_cached_shape_keys(&self) -> Vec<ShapeKey> {
        Self::sort_shape_keys(self.get_site().iter_targets(FeedbackKind::Plan))
    }

    fn sort_shape_keys(plans: impl Iterator<Item = (Value, u32)>) -> Vec<ShapeKey> {
        let mut cases: Vec<_> =
            plans.filter_map(|(plan, count)| Some((plan.downcast::<Plan>()?.shapes()?, count))).collect();
        cases.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        cases.into_iter().map(|((first, second), _)| (first.id(), second.map(|shape| shape.id()))).collect()
    }

    /// Returns the shapes recorded for argument `index`, which is 0 or 1, if the current instruction calls the builtin
    /// directly.
    pub(super) fn get_argument_shapes(&self, index: u8) -> Shapes {
        let is_direct =
            matches!(self.get_instruction(), Instr::Call { .. } | Instr::CallMethod { .. }) && self.is_restartable();
        let cases = self
            .get_site()
            .iter_targets(FeedbackKind::Argument(index))
            .filter(|_| is_direct && self.get_site().is_monomorphic(FeedbackKind::Callee));
        cases.filter_map(|(shape, _)| shape.downcast::<Shape>()).map(|shape| shape.id()).collect()
    }

    /// Returns whether the instruction has had no side effect and has no pending continuation, so that the next result
    /// is its own.
    pub(super) fn is_restartable(&self) -> bool {
        self.state.checkpoint.is_none() && self.frame().continuations.is_empty()
    }

    pub(super) fn get_fallback_kind(&self) -> FallbackKind {
        let is_megamorphic = self.has_feedback_flag(FeedbackFlags::MEGAMORPHIC | FeedbackFlags::MEGAMORPHIC_ARGUMENTS)
            || self.get_failure_counts().is_megamorphic();
        if is_megamorphic { FallbackKind::Generic } else { FallbackKind::Deoptimize }
    }

    pub(super) fn resolve_plan(&mut self, selector: Selector, (first, second): ShapeKey) -> Gc<Plan> {
        let plan =
            plan::lookup_by_shapes(selector, first.get(), second.filter(|_| selector.has_two_keys()).map(ShapeId::get));
        self.keep_alive(plan);
        self.add_assumption(plan.get_watchpoint());
        plan
    }

    pub(super) fn dispatch_with_feedback(&mut self, selector: Selector, operands: &[NodeId]) {
        let keys = Self::sort_shape_keys(self.get_site().iter_dominant_targets(FeedbackKind::Plan));
        self.emit_dispatch(selector, operands, &keys);
    }

    /// Returns the shapes to speculate on for `value`: its known shape, or else the possible ones among
    /// `observed_shapes`.
    pub(super) fn get_expected_shapes(
        &mut self,
        value: NodeId,
        observed_shapes: impl Iterator<Item = ShapeId>,
    ) -> Shapes {
        if let Some(shape) = self.get_known_shape(value) {
            return Shapes::from([shape]);
        }
        if let Some(constant) = self.get_known_value(value) {
            return Shapes::from([constant.shape_id()]);
        }
        let observed_shapes = deduplicate_shapes(observed_shapes.filter(|&shape| self.may_have_shape(value, shape)));
        if observed_shapes.is_empty() { self.get_known_shapes(value).unwrap_or_default() } else { observed_shapes }
    }

    pub(super) fn emit_dispatch(&mut self, selector: Selector, operands: &[NodeId], keys: &[ShapeKey]) {
        let first_shapes = self.get_expected_shapes(operands[0], keys.iter().map(|key| key.0));
        let second = selector.has_two_keys().then(|| self.get_known_shape(operands[1]));
        if let None | Some(Some(_)) = second {
            let plans = first_shapes
                .iter()
                .map(|&first| (first, self.resolve_plan(selector, (first, second.flatten()))))
                .collect();
            return self.emit_plan_switch(selector, operands, 0, plans);
        }
        let groups: Vec<_> = first_shapes.iter().map(|&first| Shapes::from([first])).collect();
        self.emit_operand_switch(selector, operands, 0, &groups, &mut |this, index| {
            let first = first_shapes[index];
            let matching_keys: Vec<_> = keys.iter().filter(|key| key.0 == first).collect();
            // A site that mixes ints and floats is likely to encounter the other combinations too.
            let is_number = first == ShapeId::SMALL_INT || first == Kind::Float.shape();
            let observed_keys =
                if matching_keys.is_empty() || is_number { keys.iter().collect() } else { matching_keys };
            let second_shapes =
                this.get_expected_shapes(operands[1], observed_keys.into_iter().filter_map(|key| key.1));
            let sample_plan =
                this.resolve_plan(selector, (first, second_shapes.first().copied().or(Some(ShapeId::SMALL_INT))));
            if ignores_second_operand(sample_plan) {
                return this.translate_plan(sample_plan, operands);
            }
            let plans = second_shapes
                .iter()
                .map(|&second| (second, this.resolve_plan(selector, (first, Some(second)))))
                .collect();
            this.emit_plan_switch(selector, operands, 1, plans);
        });
    }

    /// Resolves `selector` for the expected shapes of `operands`, given the `observed_shapes` of the first two. Returns
    /// `None` unless every plan calls a Python method, since the runtime's fast paths handle builtin types better.
    pub(super) fn resolve_method_plans(
        &mut self,
        selector: Selector,
        operands: &[NodeId],
        [first_shapes, second_shapes]: [Shapes; 2],
    ) -> Option<MethodPlans> {
        let second_shape = match selector.has_two_keys() {
            true if let [shape] = self.get_expected_shapes(operands[1], second_shapes.into_iter())[..] => Some(shape),
            true => return None,
            false => None,
        };
        let shapes = self.get_expected_shapes(operands[0], first_shapes.into_iter());
        self.keep_alive(selector.name());
        let resolve_plan =
            |&shape| Some(self.resolve_plan(selector, (shape, second_shape))).filter(|&plan| calls_python_method(plan));
        let plans: Vec<_> = shapes.iter().map(resolve_plan).collect::<Option<_>>()?;
        let groups = shapes.iter().map(|&shape| Shapes::from([shape])).collect();
        (!plans.is_empty()).then_some(MethodPlans { second_shape, groups, plans })
    }

    /// Emits a switch that translates each of `method_plans`. Any other shape of `operands[0]` is handled by
    /// `emit_fallback`, or deoptimizes if that is `None`.
    pub(super) fn translate_method_plans(
        &mut self,
        MethodPlans { second_shape, groups, plans }: MethodPlans,
        operands: &[NodeId],
        emit_fallback: Option<&dyn Fn(&mut Self)>,
    ) {
        second_shape.inspect(|&shape| self.guard_shapes(operands[1], &[shape]));
        let fallback = if emit_fallback.is_some() { FallbackKind::Generic } else { FallbackKind::Deoptimize };
        self.emit_shape_switch(operands[0], &groups, fallback, &mut |this, index| match (index, emit_fallback) {
            (Some(index), _) => this.translate_step(plans[index], 0, operands),
            (None, Some(emit_fallback)) => emit_fallback(this),
            (None, None) => this.emit_deopt(ExitReason::NewShape),
        });
    }

    /// Emits a switch on the shape of `operands[operand_index]`. Shapes with equivalent plans share an arm.
    // UNTRACED: collection is disabled while the graph is built.
    fn emit_plan_switch(
        &mut self,
        selector: Selector,
        operands: &[NodeId],
        operand_index: usize,
        plans: Vec<(ShapeId, Gc<Plan>)>,
    ) {
        // UNTRACED: collection is disabled while the graph is built.
        let (mut groups, mut group_plans) = (Vec::<Shapes>::new(), Vec::<Gc<Plan>>::new());
        for (shape, plan) in plans {
            match group_plans.iter().position(
                |other| matches!((plan.steps(), other.steps()), ([step], [other]) if step.is_equivalent(other)),
            ) {
                Some(index) => groups[index].push(shape),
                None => {
                    groups.push(Shapes::from([shape]));
                    group_plans.push(plan);
                }
            }
        }
        self.emit_operand_switch(selector, operands, operand_index, &groups, &mut |this, index| {
            this.translate_plan(group_plans[index], operands)
        });
    }

    fn emit_operand_switch(
        &mut self,
        selector: Selector,
        operands: &[NodeId],
        operand_index: usize,
        groups: &[Shapes],
        build_arm: &mut dyn FnMut(&mut Self, usize),
    ) {
        let fallback = if groups.is_empty() { FallbackKind::Generic } else { self.get_fallback_kind() };
        let is_arithmetic = matches!(
            selector.operation(),
            Operation::Binary | Operation::InPlace | Operation::Compare | Operation::Unary
        );
        // Unboxing includes the shape check.
        if is_arithmetic
            && fallback == FallbackKind::Deoptimize
            && groups.len() == 1
            && groups[0][..] == [Kind::Float.shape()]
        {
            self.unbox_float(operands[operand_index]);
        }
        self.emit_shape_switch(operands[operand_index], groups, fallback, &mut |this, index| match index {
            Some(index) => build_arm(this, index),
            None => {
                if !groups.is_empty() && !this.has_feedback_flag(FeedbackFlags::MEGAMORPHIC) {
                    this.mark_block_cold();
                }
                this.emit_generic_dispatch(selector, operands)
            }
        });
    }

    /// Emits a call that resolves the plan at run time.
    pub(super) fn emit_generic_dispatch(&mut self, selector: Selector, operands: &[NodeId]) {
        self.keep_alive(selector.name());
        match self.get_instruction() {
            Instr::LoadMethod { dst, .. } => self.load_method_with_cache(dst, selector, operands[0]),
            Instr::LoadSuper { .. }
            | Instr::LoadContextMethod { .. }
            | Instr::MatchArg { .. }
            | Instr::MatchAttr { .. }
            | Instr::ForStart { .. } => self.translate_generic(),
            _ if selector.operation() == Operation::GetAttr => self.load_attribute_with_cache(selector, operands[0]),
            _ if selector.operation() == Operation::Truth => self.test_truth_with_cache(operands[0]),
            _ if selector.operation() == Operation::Next => {
                self.finish_with_tagged_call(runtime_calls::ADVANCE_ITERATOR, &operands[..1])
            }
            _ => self.finish_with_dispatch(selector, operands),
        }
    }

    pub(super) fn finish_with_dispatch(&mut self, selector: Selector, operands: &[NodeId]) {
        let bits = self.get_address_constant(selector.bits() as usize, "selector");
        let values: Vec<_> = (0..3).map(|index| self.emit_tagged(operands[index.min(operands.len() - 1)])).collect();
        self.finish_with_call(runtime_calls::DISPATCH, &[&[bits], &values[..]].concat())
    }

    pub(super) fn set_method_result(&mut self, dst: Reg, callee: NodeId, receiver: NodeId) {
        self.set_register(dst + 1, receiver);
        self.set_result(dst, callee);
    }

    /// Emits a truth test of `value`. The interpreter records no feedback for bools and None, so a site without
    /// feedback is assumed to test bools, and any other site is assumed to test None too.
    pub(super) fn translate_truth_test(&mut self, value: NodeId) {
        let mut keys = self.get_cached_shape_keys();
        let (has_feedback, has_failed) = (!keys.is_empty(), self.get_failure_counts().has_failed());
        keys.extend((!has_feedback || has_failed).then_some((Kind::Bool.shape(), None)));
        keys.extend((has_feedback || has_failed).then_some((Kind::None.shape(), None)));
        if self.has_feedback_flag(FeedbackFlags::MEGAMORPHIC) {
            keys.retain(|key| !key.0.get().can_transition());
        }
        self.emit_dispatch(Selector::new(Operation::Truth), &[value], &keys);
    }

    pub(super) fn load_super(&mut self, first: Reg, name: Name) {
        let is_builtin = self.emit_is_constant(self.get_register(first), Super::class().as_value());
        self.emit_guard(is_builtin, ExitReason::NewCallee);
        self.dispatch_with_feedback(
            Selector::with_name(Operation::GetSuper, name),
            &[self.get_register(first + 2), self.get_register(first + 1)],
        );
    }

    pub(super) fn load_context_method(&mut self, manager: NodeId) {
        let plan = self
            .get_site()
            .iter_targets(FeedbackKind::Plan)
            .find_map(|(plan, _)| plan.downcast::<Plan>().filter(|plan| plan.is_valid()));
        match plan.filter(|plan| matches!(plan.steps(), [Step::Bind { .. }])) {
            Some(plan) => self.dispatch_with_feedback(plan.selector(), &[manager]),
            None => self.translate_generic(),
        }
    }
}
