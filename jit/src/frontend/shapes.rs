//! Shape inference, shape guards and shape switches.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use crate::ir::{ExitReason, IntOp, Layout, NodeId, Op, Range, Rep, Shapes, Terminator, Width};
use gantry_runtime::prelude::*;
use gantry_runtime::{Kind, ShapeId};

const MAX_SHAPES: usize = 12;

pub fn is_object_shape(shape: ShapeId) -> bool {
    shape != ShapeId::SMALL_INT && shape != Kind::Float.shape()
}

/// Returns the union of `first` and `second`, or `None` if it provides no shape information.
pub fn union_shapes(first: &Shapes, second: &Shapes) -> Option<Shapes> {
    if first == second {
        return Some(first.clone());
    }
    let mut merged = first.clone();
    merged.extend(second.iter().copied().filter(|shape| !first.contains(shape)));
    match first.is_empty() || second.is_empty() || merged.len() > MAX_SHAPES {
        true => merged.iter().all(|&shape| is_object_shape(shape)).then(Shapes::new),
        false => Some(merged),
    }
}

fn create_singleton_set(shape: ShapeId) -> Option<Shapes> {
    Some(Shapes::from([shape]))
}

/// How to handle a value that has none of the expected shapes.
#[derive(Clone, Copy, PartialEq)]
pub enum FallbackKind {
    Deoptimize,
    Generic,
}

impl Builder<'_> {
    /// Returns the possible shapes of `value`, if known. An empty set means a heap object of unknown shape.
    pub(super) fn get_known_shapes(&self, value: NodeId) -> Option<Shapes> {
        let value = self.resolve_node(value);
        let node = &self.graph[value];
        match (node.op, node.rep) {
            (_, Rep::Int) => create_singleton_set(ShapeId::SMALL_INT),
            (_, Rep::Float) => create_singleton_set(Kind::Float.shape()),
            (_, Rep::Bool) => create_singleton_set(Kind::Bool.shape()),
            (Op::Box, _) => create_singleton_set(
                [ShapeId::SMALL_INT, Kind::Float.shape(), Kind::Bool.shape()]
                    [self.get_rep(node.inputs[0]) as usize - 1],
            ),
            (Op::Virtual, _) => match self.state.objects.get(&value)?.layout {
                // SAFETY: the graph keeps the shapes of its virtual objects alive.
                Layout::Words { header, .. } => Some(unsafe { ShapeId::from_header(header) }.into_iter().collect()),
                Layout::Keywords(_) => create_singleton_set(Kind::Dict.shape()),
            },
            (Op::Const(0), _) => None,
            (Op::Const(_), _) => {
                let constant = self.get_known_value(value)?;
                // SAFETY: `constant` is live, and keeps its shape alive.
                match unsafe { ShapeId::from_header(constant.shape_id().as_u32().into()) } {
                    Some(shape) if !shape.get().can_transition() => create_singleton_set(shape),
                    _ => Some(self.state.facts.shapes.get(&value).cloned().unwrap_or_default()),
                }
            }
            _ => self.state.facts.shapes.get(&value).cloned(),
        }
    }

    /// Returns the shape of `value` if only one is possible. For a constant class, assumes its current shape, since
    /// assigning its `__class__` fires a watchpoint.
    pub(super) fn get_known_shape(&mut self, value: NodeId) -> Option<ShapeId> {
        if let Some(class) = self.get_known_value(value).and_then(Value::downcast::<Class>) {
            if !class.is_builtin() {
                self.add_assumption(class.get_watchpoint(name!("__class__")));
            }
            return Some(class.as_value().shape_id());
        }
        self.get_known_shapes(value).filter(|shapes| shapes.len() == 1).map(|shapes| shapes[0])
    }

    pub(super) fn has_only_shape(&self, value: NodeId, shape: ShapeId) -> bool {
        self.get_known_shapes(value).is_some_and(|shapes| shapes[..] == [shape])
    }

    pub(super) fn may_have_shape(&self, value: NodeId, shape: ShapeId) -> bool {
        self.get_known_shapes(value)
            .is_none_or(|shapes| if shapes.is_empty() { is_object_shape(shape) } else { shapes.contains(&shape) })
    }

    pub(super) fn get_singleton_value(&self, value: NodeId) -> Option<Value> {
        match self.state.facts.shapes.get(&value)?[..] {
            [shape] if shape == Kind::None.shape() => Some(Value::NONE),
            [shape] => shape.get().owner(),
            _ => None,
        }
    }

    pub(super) fn is_known_object(&self, value: NodeId) -> bool {
        self.get_known_shapes(value).is_some_and(|shapes| shapes.iter().all(|&shape| is_object_shape(shape)))
    }

    pub(super) fn record_shapes(&mut self, value: NodeId, shapes: &[ShapeId]) {
        shapes.iter().for_each(|shape| self.keep_alive(shape.get()));
        self.state.facts.shapes.insert(self.resolve_node(value), shapes.into());
    }

    pub(super) fn guard_shapes(&mut self, value: NodeId, shapes: &[ShapeId]) {
        let value = self.resolve_node(value);
        if let Some(inferred_shape) = self.get_known_shape(value) {
            if !shapes.contains(&inferred_shape) {
                self.emit_deopt(ExitReason::NewShape);
            }
            return;
        }
        let possible_shapes: Shapes =
            shapes.iter().copied().filter(|&shape| self.may_have_shape(value, shape)).collect();
        if possible_shapes.is_empty() {
            return self.emit_deopt(ExitReason::NewShape);
        }
        if self.get_known_shapes(value).is_none_or(|inferred_shapes| inferred_shapes.len() != possible_shapes.len()) {
            self.graph.shape_sets.push(possible_shapes.clone());
            let op =
                Op::GuardShape { set: self.graph.shape_sets.len() as u32 - 1, is_object: self.is_known_object(value) };
            self.emit_with_exit(op, &[value], Rep::Bool, ExitReason::NewShape);
            self.record_shapes(value, &possible_shapes);
        }
    }

    /// Calls `build_arm` with `Some(index)` for each of `groups` that `value` may belong to, and with `None` for the
    /// remaining shapes unless `fallback` is `Deoptimize`. Each arm must terminate its path.
    pub(super) fn emit_shape_switch(
        &mut self,
        value: NodeId,
        groups: &[Shapes],
        fallback: FallbackKind,
        build_arm: &mut dyn FnMut(&mut Self, Option<usize>),
    ) {
        let value = self.resolve_node(value);
        if let Some(shape) = self.get_known_shape(value) {
            return match groups.iter().position(|group| group.contains(&shape)) {
                None if fallback == FallbackKind::Deoptimize => self.emit_deopt(ExitReason::NewShape),
                index => build_arm(self, index),
            };
        }
        let filter_possible_shapes = |group: &Shapes| {
            group.iter().copied().filter(|&shape| self.may_have_shape(value, shape)).collect::<Shapes>()
        };
        let mut arms: Vec<_> = groups
            .iter()
            .map(filter_possible_shapes)
            .zip((0..).map(Some))
            .filter(|(group, _)| !group.is_empty())
            .collect();
        let inferred_shapes = self.get_known_shapes(value).filter(|inferred_shapes| !inferred_shapes.is_empty());
        let remaining_shapes = inferred_shapes.map(|inferred_shapes| {
            inferred_shapes
                .into_iter()
                .filter(|shape| arms.iter().all(|arm| !arm.0.contains(shape)))
                .collect::<Shapes>()
        });
        let is_exhaustive = remaining_shapes.as_ref().is_some_and(Shapes::is_empty);
        match &arms[..] {
            _ if !self.state.is_reachable => return,
            [] if fallback == FallbackKind::Deoptimize => return self.emit_deopt(ExitReason::NewShape),
            [] => return build_arm(self, None),
            [(shapes, index)] if is_exhaustive || fallback == FallbackKind::Deoptimize => {
                self.guard_shapes(value, shapes);
                return build_arm(self, *index);
            }
            _ if !is_exhaustive => arms.push((remaining_shapes.unwrap_or_default(), None)),
            _ => {}
        }
        let blocks: Vec<_> = arms.iter().map(|_| self.create_block()).collect();
        let (origin, last_index) = (self.origin, arms.len() - 1);
        let cases = arms.iter().map(|arm| arm.0.clone()).zip(blocks.iter().copied()).take(last_index).collect();
        self.graph[self.state.block].terminator = Terminator::Switch {
            value,
            is_object: self.is_known_object(value),
            arms: cases,
            default_block: blocks[last_index],
        };
        let arm_states = std::iter::repeat_n(std::mem::take(&mut self.state), arms.len());
        for (((shapes, index), block), arm_state) in arms.into_iter().zip(blocks).zip(arm_states) {
            (self.state, self.origin) = (arm_state, origin);
            self.state.block = block;
            if !shapes.is_empty() {
                self.record_shapes(value, &shapes);
            }
            if index.is_none() && fallback == FallbackKind::Deoptimize {
                self.emit_deopt(ExitReason::NewShape)
            } else {
                build_arm(self, index)
            }
        }
    }

    /// Deoptimizes unless `value` has a `T` payload, as instances of that class and its subclasses do.
    pub(super) fn guard_payload<T: Payload>(&mut self, value: NodeId) {
        let inferred_shapes = self.get_known_shapes(value);
        if let Some(shapes) = inferred_shapes.filter(|shapes| {
            !shapes.is_empty()
                && shapes.iter().all(|shape| shape.get().has_payload::<T>() == shapes[0].get().has_payload::<T>())
        }) {
            if !shapes[0].get().has_payload::<T>() {
                self.emit_deopt(ExitReason::NewShape);
            }
            return;
        }
        let value = self.emit_tagged(value);
        if !self.is_known_object(value) {
            let word = self.emit_word_cast(value);
            let tag = self.emit_int_op_immediate(IntOp::And, word, Value::TAG_MASK as i64);
            self.guard_compare(CompareOp::Eq, tag, 0, ExitReason::NewShape);
            self.record_shapes(value, &[]);
        }
        let kind =
            self.emit_load(value, FieldAccess::from_raw_field(Header::KIND_OFFSET, Width::U16, AliasSet::IMMUTABLE));
        self.guard_compare(CompareOp::Eq, kind, T::kind().into(), ExitReason::NewShape);
    }

    /// Unboxes `value` to an integer. Deoptimizes unless it is a small int or a known bool.
    pub(super) fn unbox_int(&mut self, value: NodeId) -> NodeId {
        let value = self.resolve_node(value);
        if self.has_only_shape(value, Kind::Bool.shape()) {
            let condition = self.unbox_bool(value);
            return match self.get_known_bits(condition) {
                Some(bits) => self.get_int_constant(bits as i64),
                None => self.emit_pure(Op::Convert, &[condition], Rep::Int, Range::new(0, 1)),
            };
        }
        self.guard_shapes(value, &[ShapeId::SMALL_INT]);
        match (self.graph[value].op, self.get_rep(value)) {
            _ if !self.state.is_reachable => self.get_int_constant(0),
            (_, Rep::Int) => value,
            (Op::Box, _) => self.graph[value].inputs[0],
            (Op::Const(bits), _) => self.get_int_constant(bits as i64 >> 1),
            _ => self.emit_pure(Op::UnboxInt, &[value], Rep::Int, Range::SMALL_INT),
        }
    }

    /// Unboxes `value` to a float. Deoptimizes unless it is an exact float.
    pub(super) fn unbox_float(&mut self, value: NodeId) -> NodeId {
        let value = self.resolve_node(value);
        let constant = self.get_known_value(value).and_then(Value::as_float).filter(|number| !number.is_nan());
        if !self.may_have_shape(value, Kind::Float.shape()) {
            self.emit_deopt(ExitReason::NewShape);
        }
        match (self.graph[value].op, self.get_rep(value), constant) {
            _ if !self.state.is_reachable => self.get_float_constant(0.0),
            (_, Rep::Float, _) => value,
            (Op::Box, ..) => self.graph[value].inputs[0],
            (.., Some(number)) => self.get_float_constant(number),
            _ => self.find_value_number(Op::UnboxFloat, &[value]).unwrap_or_else(|| {
                let number = self.emit_with_exit(Op::UnboxFloat, &[value], Rep::Float, ExitReason::NewShape);
                if self.get_failure_counts().has_failed() || Float::is_boxing_frequent() {
                    self.graph.heap_float_unboxes.insert(number);
                }
                self.record_value_number(Op::UnboxFloat, &[value], number);
                self.record_shapes(value, &[Kind::Float.shape()]);
                number
            }),
        }
    }

    /// Converts `value`, which must be a bool, to a condition.
    pub(super) fn unbox_bool(&mut self, value: NodeId) -> NodeId {
        let value = self.resolve_node(value);
        match (self.graph[value].op, self.get_rep(value)) {
            (_, Rep::Bool) => value,
            (Op::Box, _) if self.get_rep(self.graph[value].inputs[0]) == Rep::Bool => self.graph[value].inputs[0],
            _ => {
                let true_constant = self.get_bool_constant(true);
                let (value, true_constant) = (self.emit_tagged(value), self.emit_tagged(true_constant));
                self.emit_compare(CompareOp::Eq, value, true_constant)
            }
        }
    }

    /// Emits `left is right`.
    pub(super) fn emit_identity_test(&mut self, left: NodeId, right: NodeId) -> NodeId {
        let (left, right) = (self.resolve_node(left), self.resolve_node(right));
        let is_disjoint = self
            .get_known_shapes(left)
            .is_some_and(|shapes| !shapes.is_empty() && shapes.iter().all(|&shape| !self.may_have_shape(right, shape)))
            || self.get_known_shapes(right).is_some_and(|shapes| {
                !shapes.is_empty() && shapes.iter().all(|&shape| !self.may_have_shape(left, shape))
            });
        let is_virtual = |value: NodeId| self.state.objects.contains_key(&value);
        if left == right || is_disjoint || is_virtual(left) || is_virtual(right) {
            return self.get_bool_constant(left == right);
        }
        if self.get_rep(left) == self.get_rep(right) && self.get_rep(left) == Rep::Int {
            return self.emit_compare(CompareOp::Eq, left, right);
        }
        let (left, right) = (self.emit_tagged(left), self.emit_tagged(right));
        self.emit_compare(CompareOp::Eq, left, right)
    }

    pub(super) fn emit_is_constant(&mut self, value: NodeId, constant: Value) -> NodeId {
        let constant = self.get_constant(constant);
        self.emit_identity_test(value, constant)
    }
}
