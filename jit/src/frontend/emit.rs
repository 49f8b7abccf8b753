//! Emits nodes, with constant folding, range analysis and global value numbering.

use super::Builder;
use super::state::AbstractState;
use crate::ir::{ExitReason, FloatOp, Inputs, IntOp, Node, NodeId, Op, Range, Rep, Terminator};
use crate::runtime_calls::RuntimeHelper;
use gantry_runtime::prelude::*;

impl Builder<'_> {
    /// Creates a node without scheduling it in a block.
    pub(super) fn create_node(&mut self, op: Op, inputs: &[NodeId], rep: Rep, range: Range) -> NodeId {
        self.graph.nodes.push(Node { op, inputs: Inputs::from(inputs), rep, range, exit: None, origin: self.origin });
        NodeId(self.graph.nodes.len() as u32 - 1)
    }

    pub(super) fn intern_node(&mut self, op: Op, rep: Rep) -> NodeId {
        if let Some(existing) = self.value_numbering.find_interned_node(op, rep) {
            return existing;
        }
        let range = if let Op::Const(bits) = op { Range::new(bits as i64, bits as i64) } else { Range::ANY };
        let node = self.create_node(op, &[], rep, range);
        self.value_numbering.record_interned_node(op, rep, node);
        node
    }

    pub(super) fn emit_with_range(&mut self, op: Op, inputs: &[NodeId], rep: Rep, range: Range) -> NodeId {
        let node = self.create_node(op, inputs, rep, range);
        if self.state.is_reachable {
            self.graph[self.state.block].nodes.push(node);
        }
        node
    }

    pub(super) fn emit_node(&mut self, op: Op, inputs: &[NodeId], rep: Rep) -> NodeId {
        self.emit_with_range(op, inputs, rep, Range::ANY)
    }

    /// Emits a node whose value depends only on `inputs`, or reuses an equivalent dominating node.
    pub(super) fn emit_pure(&mut self, op: Op, inputs: &[NodeId], rep: Rep, range: Range) -> NodeId {
        self.find_value_number(op, inputs).filter(|&existing| self.graph[existing].rep == rep).unwrap_or_else(|| {
            let node = self.emit_with_range(op, inputs, rep, range);
            self.record_value_number(op, inputs, node);
            node
        })
    }

    pub(super) fn find_value_number(&self, op: Op, inputs: &[NodeId]) -> Option<NodeId> {
        self.value_numbering.find_node(self.state.block, op, inputs)
    }

    pub(super) fn record_value_number(&mut self, op: Op, inputs: &[NodeId], node: NodeId) {
        if self.state.is_reachable {
            self.value_numbering.record_node(self.state.block, op, inputs, node);
        }
    }

    pub(super) fn resolve_node(&self, value: NodeId) -> NodeId {
        self.state.resolve_node(value)
    }

    pub(super) fn get_rep(&self, value: NodeId) -> Rep {
        self.graph[value].rep
    }

    pub(super) fn get_range(&self, value: NodeId) -> Range {
        self.graph[value].range
    }

    pub(super) fn get_vm_argument(&mut self) -> NodeId {
        self.intern_node(Op::Argument(0), Rep::Int)
    }

    pub(super) fn get_unbound_constant(&mut self) -> NodeId {
        self.intern_node(Op::Const(0), Rep::Tagged)
    }

    pub(super) fn get_int_constant(&mut self, number: i64) -> NodeId {
        self.intern_node(Op::Const(number as u64), Rep::Int)
    }

    pub(super) fn get_float_constant(&mut self, number: f64) -> NodeId {
        self.intern_node(Op::Const(number.to_bits()), Rep::Float)
    }

    pub(super) fn get_bool_constant(&mut self, flag: bool) -> NodeId {
        self.intern_node(Op::Const(flag.into()), Rep::Bool)
    }

    pub(super) fn get_none_constant(&mut self) -> NodeId {
        self.get_constant(Value::NONE)
    }

    /// Returns a constant for `raw_address`, which is not a heap object. Dumps print it as `label`.
    pub(super) fn get_address_constant(&mut self, raw_address: usize, label: &'static str) -> NodeId {
        let node = self.get_int_constant(raw_address as i64);
        self.graph.labels.insert(node, label);
        node
    }

    pub(super) fn get_constant(&mut self, value: impl IntoValue) -> NodeId {
        let value = value.into_value();
        match (value.as_small_int(), value.as_tagged_float(), value.as_bool()) {
            (Some(number), ..) => self.get_int_constant(number),
            (_, Some(number), _) => self.get_float_constant(number),
            (.., Some(flag)) => self.get_bool_constant(flag),
            _ => self.get_tagged_constant(value),
        }
    }

    fn get_tagged_constant(&mut self, value: Value) -> NodeId {
        self.keep_alive(value);
        self.intern_node(Op::Const(value.bits()), Rep::Tagged)
    }

    pub(super) fn get_known_bits(&self, node: NodeId) -> Option<u64> {
        match self.graph[node].op {
            Op::Const(bits) => Some(bits),
            _ if self.get_rep(node) == Rep::Bool => {
                self.value_numbering.find_condition(self.state.block, node).map(u64::from)
            }
            _ => None,
        }
    }

    pub(super) fn get_known_int(&self, node: NodeId) -> Option<i64> {
        self.get_known_bits(node).filter(|_| self.get_rep(node) == Rep::Int).map(|bits| bits as i64)
    }

    /// Returns the Python value of `node`, if it is known at compile time.
    pub(super) fn get_known_value(&self, node: NodeId) -> Option<Value> {
        let node = self.resolve_node(node);
        let Some(bits) = self.get_known_bits(node) else { return self.get_singleton_value(node) };
        match self.get_rep(node) {
            // SAFETY: a non-zero tagged constant is a valid `Value` that the builder keeps alive.
            Rep::Tagged => (bits != 0).then(|| unsafe { Value::from_bits(bits) }),
            Rep::Int => Value::small_int(bits as i64),
            Rep::Float => Some(f64::from_bits(bits)).filter(|number| !number.is_nan()).map(Value::float),
            Rep::Bool => Some(Value::bool(bits != 0)),
        }
    }

    /// Returns `value` as a tagged word that may escape, boxing or materializing it if necessary.
    pub(super) fn emit_tagged(&mut self, value: NodeId) -> NodeId {
        let value = self.resolve_node(value);
        let node = &self.graph[value];
        match (node.op, node.rep) {
            (Op::Virtual, _) => self.materialize_virtual(value),
            (_, Rep::Tagged) => value,
            (Op::UnboxInt | Op::UnboxFloat, _) => node.inputs[0],
            (_, rep) => match self.get_known_value(value) {
                Some(constant) => self.get_tagged_constant(constant),
                None => {
                    let boxed = self.emit_pure(Op::Box, &[value], Rep::Tagged, Range::ANY);
                    // A NaN has an observable identity, so from here on the frames must reference `boxed`.
                    if rep == Rep::Float {
                        self.state.replacements.insert(value, boxed);
                        self.state.snapshot = None;
                    }
                    boxed
                }
            },
        }
    }

    /// Emits a wrapping integer operation. The result's range is `Range::ANY` if it may wrap.
    pub(super) fn emit_int_op(&mut self, op: IntOp, left: NodeId, right: NodeId) -> NodeId {
        let range = compute_result_range(op, self.get_range(left), self.get_range(right));
        match (op, self.get_known_int(left), self.get_known_int(right)) {
            (_, Some(left), Some(right)) => self.get_int_constant(evaluate_int_op(op, left, right)),
            (IntOp::Add | IntOp::Sub | IntOp::Or | IntOp::Xor | IntOp::ShiftLeft | IntOp::ShiftRight, _, Some(0))
            | (IntOp::Mul | IntOp::Div, _, Some(1)) => left,
            (IntOp::Add | IntOp::Or | IntOp::Xor, Some(0), _) | (IntOp::Mul, Some(1), _) => right,
            _ if range.low == range.high => self.get_int_constant(range.low),
            _ => self.emit_pure(Op::Int(op), &[left, right], Rep::Int, range),
        }
    }

    pub(super) fn emit_int_op_immediate(&mut self, op: IntOp, left: NodeId, right: i64) -> NodeId {
        let right = self.get_int_constant(right);
        self.emit_int_op(op, left, right)
    }

    /// Returns `value` with its range narrowed to `range`, which the caller has proved.
    pub(super) fn narrow_range(&mut self, value: NodeId, range: Range) -> NodeId {
        if self.get_range(value).is_within(range) {
            return value;
        }
        let narrowed = self.get_range(value).intersection(range);
        let existing = self
            .find_value_number(Op::Cast, &[value])
            .filter(|&cast| self.get_rep(cast) == Rep::Int && self.get_range(cast).is_within(narrowed));
        existing.unwrap_or_else(|| {
            let cast = self.emit_with_range(Op::Cast, &[value], Rep::Int, narrowed);
            self.record_value_number(Op::Cast, &[value], cast);
            cast
        })
    }

    /// Reinterprets the tagged word `value` as an integer.
    pub(super) fn emit_word_cast(&mut self, value: NodeId) -> NodeId {
        self.emit_pure(Op::Cast, &[value], Rep::Int, Range::ANY)
    }

    /// Emits the float operation `op`. Each evaluation that produces NaN creates a distinct object, and a node is boxed
    /// at most once. A common subexpression therefore becomes a `Cast` of the earlier node, which needs no machine
    /// instruction.
    pub(super) fn emit_float_op(&mut self, op: FloatOp, inputs: &[NodeId]) -> NodeId {
        let inputs: Inputs = inputs.iter().map(|&input| self.strip_float_cast(input)).collect();
        match self.find_value_number(Op::Float(op), &inputs) {
            Some(existing) => self.emit_node(Op::Cast, &[existing], Rep::Float),
            None => self.emit_pure(Op::Float(op), &inputs, Rep::Float, Range::ANY),
        }
    }

    /// Returns the node that computes `value`, for a use that cannot observe its identity.
    pub(super) fn strip_float_cast(&self, value: NodeId) -> NodeId {
        match &self.graph[value] {
            Node { op: Op::Cast, rep: Rep::Float, inputs, .. } => inputs[0],
            _ => value,
        }
    }

    pub(super) fn emit_compare(&mut self, op: CompareOp, left: NodeId, right: NodeId) -> NodeId {
        let (left, right) = (self.strip_float_cast(left), self.strip_float_cast(right));
        let (left_range, right_range) = (self.get_range(left), self.get_range(right));
        if self.get_rep(left) != Rep::Float {
            let is_same = left == right;
            let possible_orderings = [
                left_range.low < right_range.high && !is_same,
                left_range.low <= right_range.high && right_range.low <= left_range.high,
                left_range.high > right_range.low && !is_same,
            ];
            let possible_orderings = possible_orderings
                .iter()
                .zip(0..)
                .fold(0, |mask, (&is_possible, bit)| mask | u8::from(is_possible) << bit);
            if possible_orderings & op.to_ordering_mask() == 0 || possible_orderings & !op.to_ordering_mask() == 0 {
                return self.get_bool_constant(possible_orderings & op.to_ordering_mask() != 0);
            }
        }
        match op {
            CompareOp::Ne => {
                let equal = self.emit_compare(CompareOp::Eq, left, right);
                self.emit_not(equal)
            }
            _ => self.emit_pure(Op::Compare(op), &[left, right], Rep::Bool, Range::ANY),
        }
    }

    pub(super) fn emit_compare_immediate(&mut self, op: CompareOp, left: NodeId, right: i64) -> NodeId {
        let right = self.get_int_constant(right);
        self.emit_compare(op, left, right)
    }

    /// Emits the condition `0 <= index < length`.
    pub(super) fn emit_in_bounds_check(&mut self, index: NodeId, length: NodeId) -> NodeId {
        match self.get_range(index).low >= 0 {
            true => self.emit_compare(CompareOp::Lt, index, length),
            false if self.get_range(index).high < 0 => self.get_bool_constant(false),
            false => self.emit_pure(Op::Below, &[index, length], Rep::Bool, Range::ANY),
        }
    }

    pub(super) fn emit_not(&mut self, condition: NodeId) -> NodeId {
        match (self.get_known_bits(condition), &self.graph[condition]) {
            (Some(bits), _) => self.get_bool_constant(bits == 0),
            (_, Node { op: Op::Not, inputs, .. }) => inputs[0],
            _ => self.emit_pure(Op::Not, &[condition], Rep::Bool, Range::ANY),
        }
    }

    pub(super) fn emit_select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        match self.get_known_bits(condition) {
            Some(bits) => [if_false, if_true][bits as usize],
            None => self.emit_pure(
                Op::Select,
                &[condition, if_true, if_false],
                self.get_rep(if_true),
                self.get_range(if_true).union(self.get_range(if_false)),
            ),
        }
    }

    /// Returns the operand of `condition` and false if it is a `Not`, or else `condition` and true.
    pub(super) fn strip_negation(&self, condition: NodeId) -> (NodeId, bool) {
        if self.graph[condition].op == Op::Not { (self.graph[condition].inputs[0], false) } else { (condition, true) }
    }

    /// Branches on `condition`, continues on the true path, which may be unreachable, and returns the false path's
    /// state.
    pub(super) fn emit_branch(&mut self, condition: NodeId) -> Option<AbstractState> {
        let (condition, polarity) = self.strip_negation(condition);
        let mut else_state = match self.get_known_bits(condition) {
            _ if !self.state.is_reachable => return None,
            Some(bits) if (bits != 0) == polarity => return None,
            Some(_) => {
                let else_state = self.state.clone();
                self.state.is_reachable = false;
                return Some(else_state);
            }
            None => self.state.clone(),
        };
        let then_block = self.create_block();
        else_state.block = self.create_block();
        let (if_true, if_false) =
            if polarity { (then_block, else_state.block) } else { (else_state.block, then_block) };
        self.graph[self.state.block].terminator = Terminator::Branch { condition, if_true, if_false };
        self.value_numbering.record_condition(if_true, condition, true);
        self.value_numbering.record_condition(if_false, condition, false);
        self.state.block = then_block;
        Some(else_state)
    }

    /// Calls `if_true` and `if_false` to build each reachable arm of a branch on `condition`. Both must terminate their
    /// paths.
    pub(super) fn emit_if_else(
        &mut self,
        condition: NodeId,
        if_true: impl FnOnce(&mut Self),
        if_false: impl FnOnce(&mut Self),
    ) {
        let (else_state, origin) = (self.emit_branch(condition), self.origin);
        if self.state.is_reachable {
            if_true(self);
        }
        if let Some(else_state) = else_state {
            (self.state, self.origin) = (else_state, origin);
            if_false(self);
        }
    }

    pub(super) fn terminate_block(&mut self, terminator: Terminator) {
        if std::mem::replace(&mut self.state.is_reachable, false) {
            self.graph[self.state.block].terminator = terminator;
        }
    }

    pub(super) fn mark_block_cold(&mut self) {
        if self.state.is_reachable {
            self.graph[self.state.block].is_cold = true;
        }
    }

    /// Emits a call to `helper`, which must neither run Python code nor raise.
    pub(super) fn emit_leaf_call(&mut self, helper: RuntimeHelper, arguments: &[NodeId], rep: Rep) -> NodeId {
        let target = self.get_address_constant(helper.address(), helper.name);
        self.emit_node(Op::Call, &[&[target], arguments].concat(), rep)
    }

    /// Emits an integer that is `fast_value`, or the result of a slow-path call to `helper` if `condition` is true.
    pub(super) fn emit_cold_call(
        &mut self,
        condition: NodeId,
        fast_value: NodeId,
        helper: RuntimeHelper,
        arguments: [NodeId; 2],
        range: Range,
    ) -> NodeId {
        let (target, object) =
            (self.get_address_constant(helper.address(), helper.name), self.emit_tagged(arguments[0]));
        self.emit_with_range(Op::ColdCall, &[condition, fast_value, target, object, arguments[1]], Rep::Int, range)
    }

    /// Emits a call to `helper`, which returns null without side effects if it cannot complete, and deoptimizes on
    /// null.
    pub(super) fn emit_guarded_call(
        &mut self,
        helper: RuntimeHelper,
        arguments: &[NodeId],
        reason: ExitReason,
    ) -> NodeId {
        let result = self.emit_leaf_call(helper, arguments, Rep::Tagged);
        self.guard_non_null(result, reason);
        result
    }

    /// Like `emit_guarded_call`, for a `helper` with side effects: the instruction must not be restarted after it
    /// succeeds.
    pub(super) fn emit_guarded_mutation(
        &mut self,
        helper: RuntimeHelper,
        arguments: &[NodeId],
        reason: ExitReason,
    ) -> NodeId {
        let result = self.emit_leaf_call(helper, arguments, Rep::Tagged);
        self.emit_with_exit(Op::GuardHelperSucceeded, &[result], Rep::Bool, reason);
        result
    }
}

fn evaluate_int_op(op: IntOp, left: i64, right: i64) -> i64 {
    match op {
        IntOp::Add => left.wrapping_add(right),
        IntOp::Sub => left.wrapping_sub(right),
        IntOp::Mul => left.wrapping_mul(right),
        IntOp::Div => left.checked_div(right).unwrap_or(0),
        IntOp::Rem => left.checked_rem(right).unwrap_or(0),
        IntOp::And => left & right,
        IntOp::Or => left | right,
        IntOp::Xor => left ^ right,
        IntOp::ShiftLeft => left.wrapping_shl(right as u32),
        IntOp::ShiftRight => left.wrapping_shr(right as u32),
    }
}

/// Returns the range of `left op right`, or `Range::ANY` if the operation may wrap.
pub(super) fn compute_result_range(op: IntOp, left: Range, right: Range) -> Range {
    let combine_bounds = |combine: fn(i64, i64) -> Option<i64>| {
        let pairs = [(left.low, right.low), (left.low, right.high), (left.high, right.low), (left.high, right.high)];
        let points = pairs.map(|(a, b)| combine(a, b).map_or(Range::ANY, |point| Range::new(point, point)));
        points.into_iter().fold(points[0], Range::union)
    };
    let is_valid_shift_count = right.is_within(Range::new(0, 63));
    // Every bit above `magnitude_mask` is a copy of the sign bit in both operands.
    let combined = left.union(right);
    let magnitude_mask =
        (u64::MAX.checked_shr((combined.high.max(0) | !combined.low.min(-1)).leading_zeros()).unwrap_or(0)) as i64;
    match op {
        IntOp::Add => combine_bounds(i64::checked_add),
        IntOp::Sub => combine_bounds(i64::checked_sub),
        IntOp::Mul => combine_bounds(i64::checked_mul),
        IntOp::Div if left.low >= 0 => Range::new(0, left.high / right.low.max(1)),
        IntOp::Rem if right.high > 0 => Range::new(0, right.high - 1),
        IntOp::And if left.low >= 0 || right.low >= 0 => Range::new(
            0,
            [left, right].iter().filter(|range| range.low >= 0).fold(i64::MAX, |high, range| high.min(range.high)),
        ),
        IntOp::And | IntOp::Or | IntOp::Xor => {
            Range::new(if combined.low >= 0 { 0 } else { !magnitude_mask }, magnitude_mask)
        }
        IntOp::ShiftLeft if is_valid_shift_count => combine_bounds(|number, count| {
            number.checked_mul(1i64.checked_shl(count as u32).filter(|&factor| factor > 0)?)
        }),
        // On an unreachable path `right` may be empty, and its bounds outside the valid counts.
        IntOp::ShiftRight if is_valid_shift_count => {
            combine_bounds(|number, count| number.checked_shr(count.try_into().ok()?))
        }
        _ => Range::ANY,
    }
}

#[cfg(test)]
mod tests;
