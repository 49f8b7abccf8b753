//! Intrinsics: inline implementations of builtin functions and classes.

use crate::deopt::consumer::Consumer;
use crate::frontend::Builder;
use crate::frontend::dispatch::MethodPlans;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::ir::{ExitReason, FloatOp, IntOp, NodeId, Op, Range, Rep, Resume, Shapes, Width};
use crate::runtime_calls;
use gantry_interp::feedback::lookup_misses::stops_without_value;
use gantry_runtime::builtins::accumulators::{Extremum, Quantifier};
use gantry_runtime::dispatch::plan::{Operation, Selector, Step};
use gantry_runtime::prelude::*;
use gantry_runtime::{Intrinsic, Kind, Shape, ShapeId};

pub const NUMBER_SHAPES: [ShapeId; 2] = [ShapeId::SMALL_INT, Kind::Float.shape()];

fn get_float_helper(intrinsic: Intrinsic) -> Option<runtime_calls::RuntimeHelper> {
    match intrinsic {
        Intrinsic::Sin => Some(runtime_calls::SIN),
        Intrinsic::Cos => Some(runtime_calls::COS),
        Intrinsic::Exp => Some(runtime_calls::EXP),
        Intrinsic::Log => Some(runtime_calls::LOG),
        _ => None,
    }
}

impl Builder<'_> {
    /// Inlines a call to `builtin`. Returns false, having emitted no side effect, if there is no fast path.
    pub(in crate::frontend) fn try_inline_intrinsic(&mut self, builtin: Intrinsic, arguments: &[NodeId]) -> bool {
        if let (Intrinsic::GetAttr | Intrinsic::HasAttr, &[_, name, ..]) = (builtin, arguments) {
            self.intern_concatenation(name);
        }
        let name =
            arguments.get(1).and_then(|&name| self.get_known_value(name)?.downcast_exact::<Str>()).map(Name::intern);
        match (builtin, arguments, name) {
            (Intrinsic::Len, &[_], _) => self.dispatch_on_first_argument(Selector::new(Operation::Len), arguments),
            (Intrinsic::Iter, &[_], _) => self.dispatch_on_first_argument(Selector::new(Operation::Iter), arguments),
            (Intrinsic::Abs, &[_], _) => {
                self.dispatch_on_first_argument(Selector::with_detail(Operation::Unary, UnaryOp::Abs as u8), arguments)
            }
            (Intrinsic::GetAttr, &[object, _], Some(name)) => {
                self.dispatch_on_first_argument(Selector::with_name(Operation::GetAttr, name), &[object])
            }
            (Intrinsic::SetAttr, &[object, _, value], Some(name)) => {
                self.dispatch_on_first_argument(Selector::with_name(Operation::SetAttr, name), &[object, value])
            }
            (Intrinsic::GetAttr, &[object, _, default], Some(name)) => {
                return self.try_inline_optional_getattr(object, name, Some(default));
            }
            (Intrinsic::HasAttr, &[object, _], Some(name)) => {
                return self.try_inline_optional_getattr(object, name, None);
            }
            (Intrinsic::GetAttr, &[object, name, ref default @ ..], None)
                if default.len() <= 1 && self.has_only_shape(name, Kind::Str.shape()) && self.is_restartable() =>
            {
                self.translate_dynamic_getattr(object, name, default.first().copied())
            }
            (Intrinsic::IsInstance, &[object, class_info], _) => {
                let observed_shapes = self.get_argument_shapes(0);
                if self.has_custom_instance_check(object, class_info, &observed_shapes) {
                    self.dispatch_on_first_argument(Selector::new(Operation::IsInstance), arguments)
                } else {
                    self.translate_is_instance(object, class_info, &observed_shapes)
                }
            }
            (Intrinsic::Next, &[iterator, ref default @ ..], _) if default.len() <= 1 => {
                return self.try_inline_next(iterator, default);
            }
            (Intrinsic::GeneratorSend, &[generator, sent_value], _) => {
                return self.has_only_shape(generator, Kind::Generator.shape())
                    && self.try_inline_resume(generator, sent_value, Resume::GeneratorSend);
            }
            (Intrinsic::Sum | Intrinsic::Min | Intrinsic::Max, &[iterable], _) => {
                return self.try_inline_reduction(builtin, iterable);
            }
            (Intrinsic::Repr, &[_], _) => {
                return self.try_inline_python_method(Selector::new(Operation::Repr), arguments, 0);
            }
            (Intrinsic::Format, &[value, ref spec @ ..], _)
                if spec.len() <= 1 && spec.iter().all(|&spec| self.has_only_shape(spec, Kind::Str.shape())) =>
            {
                let spec = spec.first().copied().unwrap_or_else(|| self.get_constant(Str::empty()));
                return self.try_inline_python_method(Selector::new(Operation::Format), &[value, spec], 0);
            }
            (Intrinsic::DelAttr, &[object, _], Some(name)) => {
                return self.try_inline_python_method(Selector::with_name(Operation::DeleteAttr, name), &[object], 0);
            }
            (Intrinsic::IsSubclass, &[derived, class_info], _) if self.is_known_class(class_info) => {
                return self.try_inline_python_method(Selector::new(Operation::IsSubclass), &[class_info, derived], 1);
            }
            (Intrinsic::Pow, &[_, _, modulus], _) => return self.try_inline_modular_pow(arguments, modulus),
            (Intrinsic::TupleNew, &[class, items], _) => return self.try_inline_tuple_new(class, items),
            (Intrinsic::ObjectSetAttr, &[object, _, value], Some(name)) => {
                if self
                    .speculate_argument_shape(arguments, 0, &[])
                    .is_none_or(|shape| shape.get().has_payload::<Class>())
                {
                    return false;
                }
                self.dispatch_on_first_argument(Selector::with_name(Operation::GenericSetAttr, name), &[object, value])
            }
            (Intrinsic::ObjectNew, &[class], _) => return self.try_inline_object_new(class),
            (Intrinsic::Any, &[iterable], _) => {
                return self.try_inline_consumer(Consumer::Quantifier(Quantifier::Any), iterable);
            }
            (Intrinsic::All, &[iterable], _) => {
                return self.try_inline_consumer(Consumer::Quantifier(Quantifier::All), iterable);
            }
            (Intrinsic::ObjectInit, &[_], _) => self.finish_with_none(),
            (Intrinsic::IterSelf, &[_], _) => return false,
            (Intrinsic::Collect, ..) if self.is_restartable() => self.emit_deopt(ExitReason::FrameInspected),
            _ => match self.try_inline_numeric_intrinsic(builtin, arguments) {
                Some(result) => self.finish_instruction(result),
                None => return self.try_inline_container_method(builtin, arguments),
            },
        }
        true
    }

    /// Translates a builtin that is a single dispatch of `selector` on `operands[0]`.
    pub(in crate::frontend) fn dispatch_on_first_argument(&mut self, selector: Selector, operands: &[NodeId]) {
        let keys: Vec<_> = self.get_argument_shapes(0).into_iter().map(|shape| (shape, None)).collect();
        self.keep_alive(selector.name());
        self.emit_dispatch(selector, operands, &keys);
    }

    /// Translates a builtin that dispatches `selector` on `operands`, the first of which is its argument at
    /// `argument_index`. Returns false, emitting nothing, unless the method is a Python function for every expected shape.
    pub(super) fn try_inline_python_method(
        &mut self,
        selector: Selector,
        operands: &[NodeId],
        argument_index: u8,
    ) -> bool {
        let plans = self.resolve_argument_plans(selector, operands, argument_index);
        plans.map(|plans| self.translate_method_plans(plans, operands, None)).is_some()
    }

    fn resolve_argument_plans(
        &mut self,
        selector: Selector,
        operands: &[NodeId],
        argument_index: u8,
    ) -> Option<MethodPlans> {
        let observed_shapes = [argument_index, argument_index + 1].map(|index| self.get_argument_shapes(index));
        let can_speculate = !self.get_failure_counts().is_megamorphic();
        can_speculate.then(|| self.resolve_method_plans(selector, operands, observed_shapes))?
    }

    fn is_known_class(&self, value: NodeId) -> bool {
        self.get_known_value(value).is_some_and(|value| value.is::<Class>())
    }

    fn try_inline_modular_pow(&mut self, arguments: &[NodeId], modulus: NodeId) -> bool {
        if self.get_failure_counts().other_count > 0 {
            return false;
        }
        let Some(plans) = self.resolve_argument_plans(Selector::new(Operation::ModularPow), arguments, 0) else {
            return false;
        };
        let is_none = self.emit_is_constant(modulus, Value::NONE);
        let has_modulus = self.emit_not(is_none);
        self.emit_guard(has_modulus, ExitReason::OutOfDomain);
        self.translate_method_plans(plans, arguments, None);
        true
    }

    /// Guards and returns the single known or observed shape of `arguments[index]`. Returns `None` if there is no
    /// single shape, or if `allowed_shapes` is non-empty and excludes it.
    pub(in crate::frontend) fn speculate_argument_shape(
        &mut self,
        arguments: &[NodeId],
        index: usize,
        allowed_shapes: &[ShapeId],
    ) -> Option<ShapeId> {
        let observed_shapes = self.get_argument_shapes(index as u8);
        let [shape] = self.get_expected_shapes(arguments[index], observed_shapes.into_iter())[..] else { return None };
        if !allowed_shapes.is_empty() && !allowed_shapes.contains(&shape) || self.get_failure_counts().is_megamorphic()
        {
            return None;
        }
        if shape == Kind::Float.shape() {
            self.unbox_float(arguments[index]);
        } else {
            self.guard_shapes(arguments[index], &[shape])
        }
        Some(shape)
    }

    fn speculate_float_argument(&mut self, arguments: &[NodeId]) -> Option<NodeId> {
        self.speculate_argument_shape(arguments, 0, &NUMBER_SHAPES).map(|_| self.convert_to_float(arguments[0]))
    }

    /// Emits `int(number)` for a float. Deoptimizes unless its magnitude is below 2^61.
    pub(in crate::frontend) fn emit_float_truncation(&mut self, number: NodeId) -> NodeId {
        let number = self.unbox_float(number);
        let magnitude = self.emit_float_op(FloatOp::Abs, &[number]);
        self.guard_float_compare(CompareOp::Lt, magnitude, (1u64 << 61) as f64);
        self.emit_pure(Op::Convert, &[self.strip_float_cast(number)], Rep::Int, Range::new(-(1 << 61), 1 << 61))
    }

    fn try_inline_numeric_intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> Option<NodeId> {
        Some(match (intrinsic, arguments) {
            _ if self.get_failure_counts().other_count > 0 => return None,
            (Intrinsic::Min | Intrinsic::Max, &[first, ref others @ ..]) if !others.is_empty() => {
                let speculate_shape = |index| self.speculate_argument_shape(arguments, index, &NUMBER_SHAPES);
                let shapes = (0..arguments.len()).map(speculate_shape).collect::<Option<Vec<_>>>()?;
                let is_uniform = shapes.iter().all(|&shape| shape == shapes[0]);
                let are_unboxed = arguments.iter().all(|&value| self.graph[self.resolve_node(value)].op != Op::Box);
                let convert = match shapes[0] {
                    ShapeId::SMALL_INT if is_uniform => Self::unbox_int,
                    _ if is_uniform && are_unboxed => Self::unbox_float,
                    _ if others.len() == 1 => Self::emit_tagged,
                    _ => return None,
                };
                // A NaN is the result only if it is the first argument, whose identity must then be preserved.
                if self.get_rep(self.resolve_node(first)) == Rep::Float {
                    self.guard_not_nan(self.resolve_node(first));
                }
                let extremum = if intrinsic == Intrinsic::Min { Extremum::Min } else { Extremum::Max };
                others.iter().fold(first, |best, &candidate| {
                    let (op, left, right) = extremum.get_replacement_test(best, candidate);
                    let should_replace = self.compare_numbers(op, left, right);
                    let (best, candidate) = (convert(self, best), convert(self, candidate));
                    self.emit_select(should_replace, candidate, best)
                })
            }
            (Intrinsic::DivMod, &[dividend, divisor]) => {
                (0..2).try_for_each(|index| {
                    self.speculate_argument_shape(arguments, index, &NUMBER_SHAPES[..1]).map(drop)
                })?;
                let (dividend, divisor) = (self.unbox_int(dividend), self.unbox_int(divisor));
                let parts =
                    [BinaryOp::FloorDiv, BinaryOp::Mod].map(|op| self.emit_floor_division(op, dividend, divisor));
                self.create_tuple(&parts)
            }
            (Intrinsic::Sqrt, [_]) => {
                let number = self.speculate_float_argument(arguments)?;
                self.guard_float_compare(CompareOp::Ge, number, 0.0);
                self.emit_float_op(FloatOp::Sqrt, &[number])
            }
            (Intrinsic::Fabs, [_]) => {
                self.speculate_float_argument(arguments).map(|number| self.emit_float_op(FloatOp::Abs, &[number]))?
            }
            (_, [_]) if let Some(helper) = get_float_helper(intrinsic) => {
                self.speculate_float_argument(arguments).map(|number| self.emit_float_helper_call(helper, &[number]))?
            }
            (Intrinsic::Floor | Intrinsic::Ceil, &[number]) => {
                match self.speculate_argument_shape(arguments, 0, &NUMBER_SHAPES)? {
                    ShapeId::SMALL_INT => number,
                    _ => {
                        let (number, truncated) = (self.unbox_float(number), self.emit_float_truncation(number));
                        let (op, step) =
                            if intrinsic == Intrinsic::Floor { (CompareOp::Gt, -1) } else { (CompareOp::Lt, 1) };
                        let (rounded, next) =
                            (self.convert_to_float(truncated), self.emit_int_op_immediate(IntOp::Add, truncated, step));
                        let needs_adjustment = self.emit_compare(op, rounded, number);
                        self.emit_select(needs_adjustment, next, truncated)
                    }
                }
            }
            (Intrinsic::Chr, &[code]) => {
                self.speculate_argument_shape(arguments, 0, &NUMBER_SHAPES[..1]).map(|_| self.emit_chr(code))?
            }
            (Intrinsic::Callable, [_]) => {
                let shape = self.speculate_argument_shape(arguments, 0, &[])?;
                let plan = self.resolve_plan(Selector::new(Operation::Call), (shape, None));
                self.get_bool_constant(
                    shape.get().header_template().has_flag(Header::CALLABLE) || !plan.steps().is_empty(),
                )
            }
            (Intrinsic::Hash, &[number]) => {
                self.speculate_argument_shape(arguments, 0, &NUMBER_SHAPES[..1])?;
                let number = self.unbox_int(number);
                self.guard_in_range(number, Range::new(0, (1 << 61) - 2), ExitReason::OutOfDomain)
            }
            (Intrinsic::Ord, &[text]) => {
                self.speculate_argument_shape(arguments, 0, &[Kind::Str.shape()]).map(|_| self.emit_ord(text))?
            }
            _ => return None,
        })
    }

    fn try_inline_next(&mut self, iterator: NodeId, default: &[NodeId]) -> bool {
        // Without a default, `next` must propagate the same StopIteration object that the iterator raised.
        let is_virtual_builtin = self.get_virtual_object(iterator).is_some()
            && self.get_known_shape(iterator).is_some_and(|shape| shape.get().class().is_builtin());
        let is_generator = self.has_only_shape(iterator, Kind::Generator.shape());
        if !self.is_restartable() || self.get_failure_counts().has_failed() {
            return false;
        }
        let discards_stop_iteration =
            !default.is_empty() || is_virtual_builtin && is_generator && self.can_resume_inline(iterator);
        if !discards_stop_iteration && self.find_catch_target::<exc::StopIteration>().is_none() {
            return false;
        }
        let Some(shape) = self.speculate_argument_shape(&[iterator], 0, &[]) else { return false };
        if self.resolve_plan(Selector::new(Operation::Next), (shape, None)).steps().is_empty()
            || !discards_stop_iteration && !stops_without_value(shape.get().class())
        {
            return false;
        }
        self.push_continuation(Resume::Next, default);
        if !discards_stop_iteration && shape == Kind::Generator.shape() {
            self.finish_with_tagged_call(runtime_calls::ADVANCE_GENERATOR, &[iterator]);
        } else {
            self.emit_dispatch(Selector::new(Operation::Next), &[iterator], &[(shape, None)]);
        }
        true
    }

    /// Inlines `getattr` with `default`, or `hasattr` if `default` is `None`, provided that the lookup runs no Python
    /// code.
    fn try_inline_optional_getattr(&mut self, object: NodeId, name: Name, default: Option<NodeId>) -> bool {
        let (selector, observed_shapes) = (Selector::with_name(Operation::GetAttr, name), self.get_argument_shapes(0));
        let shapes = self.get_expected_shapes(object, observed_shapes.into_iter());
        let plans: Vec<_> = shapes.iter().map(|&shape| self.resolve_plan(selector, (shape, None))).collect();
        let is_side_effect_free =
            |steps: &[Step]| matches!(steps, [] | [Step::Field(_) | Step::Return(_) | Step::Bind { .. }, ..]);
        if plans.is_empty()
            || !plans.iter().all(|plan| is_side_effect_free(plan.steps()))
            || self.get_fallback_kind() != crate::frontend::shapes::FallbackKind::Deoptimize
        {
            let can_probe = self.get_failure_counts().other_count == 0
                && plans.iter().all(|plan| plan.steps().iter().take(2).all(Step::is_pure_load));
            return can_probe.then(|| self.probe_optional_attribute(object, name, default)).is_some();
        }
        let groups: Vec<_> = shapes.iter().map(|&shape| Shapes::from([shape])).collect();
        self.emit_shape_switch(object, &groups, self.get_fallback_kind(), &mut |this, index| match (
            index.map(|index| plans[index]).filter(|plan| !plan.steps().is_empty()),
            default,
        ) {
            (Some(plan), Some(_)) => this.translate_step(plan, 0, &[object]),
            (None, Some(default)) => this.finish_instruction(default),
            (plan, None) => {
                let has_attribute = this.get_bool_constant(plan.is_some());
                this.finish_instruction(has_attribute)
            }
        });
        true
    }

    fn probe_optional_attribute(&mut self, object: NodeId, name: Name, default: Option<NodeId>) {
        let value = self.emit_optional_attribute_probe(object, name);
        self.guard_non_null(value, ExitReason::OutOfDomain);
        let is_absent = self.emit_is_constant(value, Value::EXHAUSTED);
        let is_present = self.emit_not(is_absent);
        match default {
            Some(default) => self.emit_if_else(
                is_present,
                |this| this.finish_instruction(value),
                |this| this.finish_instruction(default),
            ),
            None => self.finish_instruction(is_present),
        }
    }

    /// Translates `getattr` with a non-constant `name`. A method is bound as a virtual object.
    fn translate_dynamic_getattr(&mut self, object: NodeId, name: NodeId, default: Option<NodeId>) {
        let arguments = [self.emit_tagged(object), self.emit_tagged(name)];
        let function = self.emit_leaf_call(runtime_calls::PEEK_METHOD_BY_NAME, &arguments, Rep::Tagged);
        let (is_resolved, is_absent) =
            (self.emit_is_non_null(function), self.emit_is_constant(function, Value::EXHAUSTED));
        let if_unresolved = |this: &mut Self| {
            let default = default.unwrap_or_else(|| this.get_unbound_constant());
            if this.get_failure_counts().has_failed() {
                this.finish_with_tagged_call(runtime_calls::GET_ATTR_BY_NAME, &[object, name, default])
            } else {
                this.emit_deopt(ExitReason::NewShape)
            }
        };
        let if_method = |this: &mut Self| {
            let method = this.create_bound_method(function, object);
            this.finish_instruction(method)
        };
        self.emit_if_else(
            is_resolved,
            |this| {
                this.emit_if_else(
                    is_absent,
                    |this| match default {
                        Some(default) => this.finish_instruction(default),
                        None => this.translate_missing_attribute(object, name),
                    },
                    if_method,
                )
            },
            if_unresolved,
        );
    }

    /// Calls `emit_call` once for each combination of int and float shapes observed for the first two `arguments`, from
    /// `index` on.
    pub(in crate::frontend) fn specialize_numeric_arguments(
        &mut self,
        arguments: &[NodeId],
        index: usize,
        emit_call: &mut dyn FnMut(&mut Self),
    ) {
        let Some(&argument) = arguments.get(index).filter(|_| index < 2) else { return emit_call(self) };
        let observed_shapes = self.get_argument_shapes(index as u8);
        let shapes = self.get_expected_shapes(argument, observed_shapes.into_iter());
        if shapes.len() != 2
            || !shapes.iter().all(|shape| NUMBER_SHAPES.contains(shape))
            || self.get_failure_counts().is_megamorphic()
        {
            return self.specialize_numeric_arguments(arguments, index + 1, emit_call);
        }
        let groups = NUMBER_SHAPES.map(|shape| Shapes::from([shape]));
        self.emit_shape_switch(argument, &groups, crate::frontend::shapes::FallbackKind::Deoptimize, &mut |this, _| {
            this.specialize_numeric_arguments(arguments, index + 1, emit_call)
        });
    }

    /// Emits `type(object)`.
    pub(in crate::frontend) fn emit_type_of(&mut self, object: NodeId) -> NodeId {
        if let Some(shape) = self.get_known_shape(object).or_else(|| self.speculate_argument_shape(&[object], 0, &[])) {
            return self.get_constant(shape.get().class());
        }
        self.load_class(object)
    }

    pub(in crate::frontend) fn load_class(&mut self, object: NodeId) -> NodeId {
        let id = self.emit_shape_id(object);
        let table = self.get_address_constant(ShapeId::get_table_address(), "shapes");
        let (table, byte_offset) =
            (self.emit_uncached_load(table, Width::Word, 0), self.emit_int_op_immediate(IntOp::Mul, id, 8));
        let entry = self.emit_int_op(IntOp::Add, table, byte_offset);
        let shape = self.emit_untracked_load(entry, 0);
        let class = self.emit_load(shape, FieldAccess::from_tagged_field(Shape::CLASS_OFFSET, AliasSet::IMMUTABLE));
        self.record_shapes(class, &[]);
        class
    }
}
