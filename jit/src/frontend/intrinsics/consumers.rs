//! Inlines `sum`, `any`, `list` and similar builtins over a virtual generator, `zip` or `map` as loops.

use crate::deopt::consumer::Consumer;
use crate::frontend::calls::KeywordNames;
use crate::frontend::state::{AbstractState, AliasSet};
use crate::frontend::{Builder, hash_key};
use crate::ir::{ExitReason, FloatOp, IntOp, NodeId, Rep, Resume, Shapes};
use crate::runtime_calls;
use gantry_interp::feedback::FeedbackKind;
use gantry_runtime::builtins::accumulators::{CompensatedSum, Extremum, FloatArithmetic, SumKind};
use gantry_runtime::dispatch::plan::{Operation, Selector};
use gantry_runtime::native::FunctionDef;
use gantry_runtime::prelude::*;
use gantry_runtime::{Intrinsic, Kind, Shape, ShapeId};
use rustc_hash::FxHashSet;

/// Returns whether `sum` uses generic addition for a total of `shape`, rather than a fast path for builtin numbers.
fn uses_generic_addition(shape: ShapeId) -> bool {
    SumKind::from_class(shape.get().class()) == SumKind::Other
}

impl FloatArithmetic for Builder<'_> {
    type Float = NodeId;

    fn add_floats(&mut self, left: NodeId, right: NodeId) -> NodeId {
        self.emit_float_op(FloatOp::Add, &[left, right])
    }

    fn subtract_floats(&mut self, left: NodeId, right: NodeId) -> NodeId {
        self.emit_float_op(FloatOp::Sub, &[left, right])
    }

    fn check_rounding_error(&mut self, error: NodeId, _: [NodeId; 2]) -> NodeId {
        self.guard_float_compare(CompareOp::Lt, error, f64::INFINITY);
        error
    }

    /// Each error has been guarded to be finite, and a sum that starts at 0.0 is never -0.0.
    fn can_apply_compensation(&self, _: NodeId) -> bool {
        true
    }
}

/// The `Consumer` loops that enclose the current path.
#[derive(Default)]
pub struct ConsumerLoops {
    /// The back-edge states of each loop, outermost first.
    back_edges: Vec<Vec<AbstractState>>,
}

impl ConsumerLoops {
    fn enter_loop(&mut self) {
        self.back_edges.push(Vec::new());
    }

    /// Records a back edge of the innermost loop. `state` is `None` if the edge is unreachable.
    fn add_back_edge(&mut self, state: Option<AbstractState>) {
        if let Some(states) = self.back_edges.last_mut() {
            states.extend(state);
        }
    }

    /// Returns the back-edge states of the innermost loop, and removes it.
    fn exit_loop(&mut self) -> Vec<AbstractState> {
        self.back_edges.pop().unwrap_or_default()
    }
}

impl Builder<'_> {
    fn can_inline_consumer(&mut self, iterable: NodeId) -> bool {
        let is_inlinable = self.has_only_shape(iterable, Kind::Generator.shape()) && self.can_resume_inline(iterable)
            || self.is_simple_zip_or_map(iterable);
        is_inlinable && self.is_restartable() && !self.get_failure_counts().has_failed()
    }

    fn get_result_shapes(&self) -> Shapes {
        self.get_site()
            .iter_targets(FeedbackKind::Result)
            .filter_map(|(shape, _)| shape.downcast::<Shape>())
            .map(|shape| shape.id())
            .collect()
    }

    /// Inlines `sum`, `min` or `max`, specialized for the site's observed result shapes. Returns false, emitting
    /// nothing, if it cannot.
    pub(in crate::frontend) fn try_inline_reduction(&mut self, intrinsic: Intrinsic, iterable: NodeId) -> bool {
        let observed_shapes = self.get_result_shapes();
        let is_float = observed_shapes.contains(&Kind::Float.shape());
        let consumer = match intrinsic {
            Intrinsic::Sum if observed_shapes.iter().any(|&shape| uses_generic_addition(shape)) => Consumer::ObjectSum,
            Intrinsic::Sum if is_float => Consumer::FloatSum,
            Intrinsic::Sum => Consumer::IntSum,
            _ if !is_float && observed_shapes[..] != [ShapeId::SMALL_INT] => return false,
            Intrinsic::Min => Consumer::MinMax { extremum: Extremum::Min, is_float },
            _ => Consumer::MinMax { extremum: Extremum::Max, is_float },
        };
        self.try_inline_consumer(consumer, iterable)
    }

    /// If `def` starts by converting an argument to a list, builds that list in an inlined loop and then calls `def`.
    /// Returns whether it did.
    pub(in crate::frontend) fn try_inline_list_argument(
        &mut self,
        def: &'static FunctionDef,
        arguments: &[NodeId],
        names: KeywordNames,
    ) -> bool {
        let argument_index = match (def.intrinsic, arguments.len() - names.map_or(0, |tuple| tuple.len())) {
            (Some(Intrinsic::Sorted), 1) => 0,
            (Some(Intrinsic::Join), 2) if self.has_only_shape(arguments[0], Kind::Str.shape()) => 1,
            _ => return false,
        };
        let can_inline = self.can_inline_consumer(arguments[argument_index]);
        if can_inline {
            let mut other_arguments = arguments.to_vec();
            let iterable = other_arguments.remove(argument_index);
            self.push_continuation(Resume::PassList(def, argument_index as u8, names), &other_arguments);
            self.emit_consumer_loop(Consumer::List, iterable);
        }
        can_inline
    }

    /// Inlines `consumer` over `iterable`. Returns false, emitting nothing, unless the iteration can be inlined.
    pub(in crate::frontend) fn try_inline_consumer(&mut self, consumer: Consumer, iterable: NodeId) -> bool {
        let can_inline = self.can_inline_consumer(iterable);
        if can_inline {
            self.emit_consumer_loop(consumer, iterable);
        }
        can_inline
    }

    fn emit_consumer_loop(&mut self, consumer: Consumer, iterable: NodeId) {
        let accumulators = match consumer {
            Consumer::Quantifier(_) => vec![],
            Consumer::IntSum | Consumer::ObjectSum => vec![self.get_int_constant(0)],
            Consumer::FloatSum => vec![self.get_int_constant(0), self.get_float_constant(0.0)],
            Consumer::MinMax { .. } => vec![self.get_none_constant()],
            Consumer::List | Consumer::Tuple => vec![self.emit_leaf_call(runtime_calls::NEW_LIST, &[], Rep::Tagged)],
            Consumer::Set => vec![self.emit_leaf_call(runtime_calls::NEW_SET, &[], Rep::Tagged)],
        };
        let key = hash_key((self.scope().key(), self.pc(), "consumer"));
        self.push_continuation(Resume::Consume(consumer), &[&[iterable], &accumulators[..]].concat());
        let origin = self.origin;
        let mut build_iteration = |this: &mut Self| {
            this.origin = origin;
            this.consumer_loops.enter_loop();
            if let Some(continuation) = this.frame().continuations.last() {
                this.advance_iterator(continuation.values[0]);
            }
            this.consumer_loops.exit_loop()
        };
        // The first iteration is peeled: it runs the generator from its start to the `yield` where later iterations
        // resume.
        let entries = build_iteration(self);
        if !entries.is_empty() {
            self.merge_states(entries);
            self.emit_loop(key, &FxHashSet::default(), Some(AliasSet::default()), &mut build_iteration);
        }
    }

    /// Terminates the path with a back edge that fetches the next item from the iterator `values[0]`.
    fn emit_consumer_back_edge(&mut self, consumer: Consumer, values: &[NodeId]) {
        self.push_continuation(Resume::Consume(consumer), values);
        let edge = self.take_state_at(self.pc());
        self.consumer_loops.add_back_edge(edge);
    }

    pub(in crate::frontend) fn accumulate_item(&mut self, consumer: Consumer, values: &[NodeId], item: NodeId) {
        // An inlined generator polls when it resumes.
        if !self.has_only_shape(values[0], Kind::Generator.shape()) {
            self.emit_poll();
        }
        let mut values = values.to_vec();
        match consumer {
            Consumer::IntSum => {
                let (total, number) = (self.unbox_int(values[1]), self.unbox_int(item));
                values[1] = self.emit_checked_int_op(IntOp::Add, total, number);
            }
            // The first addition, to the int 0, is exact.
            Consumer::FloatSum if self.get_known_int(values[1]).is_some() => {
                let (zero, term) = (self.get_float_constant(0.0), self.unbox_float(item));
                values[1] = self.add_floats(zero, term);
            }
            Consumer::FloatSum => {
                let (mut total, term) = (self.unbox_compensated_sum(&values), self.unbox_float(item));
                total.add_term(self, term);
                (values[1], values[2]) = (total.sum, total.compensation);
            }
            Consumer::ObjectSum => {
                let keys: Vec<_> = self.get_result_shapes().into_iter().map(|shape| (shape, Some(shape))).collect();
                self.push_continuation(Resume::Accumulate, &[values[0], values[1], item]);
                return self.emit_dispatch(
                    Selector::with_detail(Operation::Binary, BinaryOp::Add as u8),
                    &[values[1], item],
                    &keys,
                );
            }
            Consumer::MinMax { extremum, is_float } => {
                let unbox = if is_float { Self::unbox_float } else { Self::unbox_int };
                self.guard_shapes(item, &[if is_float { Kind::Float.shape() } else { ShapeId::SMALL_INT }]);
                let number = unbox(self, item);
                if is_float {
                    self.guard_float_compare(CompareOp::Le, number, f64::INFINITY);
                }
                let best =
                    if self.get_known_value(values[1]) == Some(Value::NONE) { number } else { unbox(self, values[1]) };
                let (op, left, right) = extremum.get_replacement_test(best, number);
                let should_replace = self.emit_compare(op, left, right);
                values[1] = self.emit_select(should_replace, number, best);
            }
            Consumer::Quantifier(quantifier) => {
                let short_circuits = self.emit_simple_truth_test(item, quantifier.get_short_circuit_truth());
                let result = self.get_bool_constant(quantifier.get_result(true));
                return self.emit_if_else(
                    short_circuits,
                    |this| this.finish_instruction(result),
                    |this| this.emit_consumer_back_edge(consumer, &values),
                );
            }
            Consumer::List | Consumer::Tuple => self.emit_list_append(values[1], item),
            Consumer::Set => {
                let arguments = [self.get_vm_argument(), values[1], self.emit_tagged(item)];
                self.emit_guarded_mutation(runtime_calls::ADD_SIMPLE_SET_ITEM, &arguments, ExitReason::OutOfDomain);
            }
        }
        self.emit_consumer_back_edge(consumer, &values);
    }

    /// Returns the accumulators of `Consumer::FloatSum` after its first item.
    fn unbox_compensated_sum(&mut self, values: &[NodeId]) -> CompensatedSum<NodeId> {
        CompensatedSum { sum: self.unbox_float(values[1]), compensation: self.unbox_float(values[2]) }
    }

    pub(in crate::frontend) fn continue_object_sum(&mut self, iterator: NodeId, total: NodeId) {
        let known_shapes = self.get_known_shapes(total).filter(|known_shapes| !known_shapes.is_empty());
        let mut shapes = known_shapes.unwrap_or_else(|| self.get_result_shapes());
        shapes.retain(|shape| uses_generic_addition(*shape));
        self.guard_shapes(total, &shapes);
        self.emit_consumer_back_edge(Consumer::ObjectSum, &[iterator, total]);
    }

    pub(in crate::frontend) fn finish_consumer(&mut self, consumer: Consumer, values: &[NodeId]) {
        let (result, shape) = match consumer {
            Consumer::Quantifier(quantifier) => (self.get_bool_constant(quantifier.get_result(false)), None),
            Consumer::FloatSum if self.get_known_int(values[1]).is_none() => {
                (self.unbox_compensated_sum(values).compute_total(self), None)
            }
            Consumer::MinMax { .. } if self.get_known_value(values[1]) == Some(Value::NONE) => {
                return self.emit_deopt(ExitReason::Raise);
            }
            Consumer::Tuple => {
                (self.emit_leaf_call(runtime_calls::LIST_TO_TUPLE, &[values[1]], Rep::Tagged), Some(Kind::Tuple))
            }
            Consumer::List => (values[1], Some(Kind::List)),
            Consumer::Set => (values[1], Some(Kind::Set)),
            _ => (values[1], None),
        };
        shape.inspect(|kind| self.record_shapes(result, &[kind.shape()]));
        self.finish_instruction(result)
    }
}
