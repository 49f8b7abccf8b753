//! Loops: peeling, which hoists the guards and loads of the first iteration, and speculation about the loop header's
//! state.

use super::hints::LoopSpeculationFailure;
use super::state::{AbstractState, AliasSet};
use super::{Builder, hash_key};
use crate::ir::{BlockId, ExitReason, NodeId, Op, Range, Rep, Shapes, Terminator, VirtualObject};
use gantry_compiler::{Instr, Pc, Reg};
use rustc_hash::{FxHashMap, FxHashSet};

/// An iteration with more nodes than this is not peeled.
const MAX_PEELED_NODES: usize = 450;
/// No loop is peeled once the graph has more nodes than this.
const PEELING_BUDGET: usize = 1500;
/// The limits for unrolling a loop over a tuple of known length: `(iteration_count, nodes_per_iteration)`.
const UNROLL_LIMITS: (usize, usize) = (8, 150);

/// The loops that enclose the current path.
#[derive(Default)]
pub struct LoopNesting {
    /// The number of enclosing loops in the graph.
    depth: u8,
    /// The number of enclosing loops and peeled iterations.
    level: usize,
}

impl LoopNesting {
    pub fn depth(&self) -> u8 {
        self.depth
    }
}

/// The state at a loop header, which each back edge must match.
struct LoopHeader {
    key: u64,
    block: BlockId,
    roots: Vec<NodeId>,
    objects: FxHashMap<NodeId, VirtualObject>,
    /// The index and assumed shapes of each phi, by location key.
    phis: FxHashMap<u64, (usize, Option<Shapes>)>,
    spilled_locals: Vec<(Reg, NodeId)>,
    is_peeled: bool,
}

impl Builder<'_> {
    pub(super) fn build_loop(&mut self, scope: usize, header: Pc, end: Pc, mut entries: Vec<AbstractState>) {
        let code_block = self.scopes[scope].code_block();
        let mut written_registers = FxHashSet::default();
        for instruction in &code_block.unit().instructions[header as usize..=end as usize] {
            instruction.for_each_write(|register| _ = written_registers.insert(register));
        }
        let is_innermost = self.scopes[scope].is_innermost_loop(header, end);
        let build_iteration = |this: &mut Self| {
            this.translate_current_instruction();
            this.translate_until(scope, end);
            this.scopes[scope].take_back_edges(header).unwrap_or_default()
        };
        let key = hash_key((self.scopes[scope].key(), header));
        self.merge_states(entries);
        let must_peel = self.iterates_virtual_generator();
        let (level, mut observed_writes) = (self.loop_nesting.level, None);
        for iteration_index in 0.. {
            let initial_node_count = self.graph.nodes.len();
            let is_unrolling = iteration_index < UNROLL_LIMITS.0 && self.iterates_known_tuple();
            let should_peel = iteration_index == 0 && (is_innermost || must_peel) || is_unrolling;
            if !should_peel
                || initial_node_count * (if must_peel { 1 } else { self.inline_budget_divisor }) > PEELING_BUDGET
                || self.hints.has_failure(key, LoopSpeculationFailure::TOO_LARGE)
            {
                break;
            }
            self.state.facts.clobbered.resize(level, AliasSet::ALL);
            self.state.facts.clobbered.push(AliasSet::default());
            self.loop_nesting.level += 1;
            entries = build_iteration(self);
            self.loop_nesting.level -= 1;
            let node_count = self.graph.nodes.len() - initial_node_count;
            if entries.is_empty() {
                return;
            }
            self.merge_states(entries);
            observed_writes = self.state.facts.clobbered.get(level).copied();
            if node_count > MAX_PEELED_NODES && !must_peel {
                self.hints.record_failure(key, LoopSpeculationFailure::TOO_LARGE);
            }
            if node_count > UNROLL_LIMITS.1 {
                break;
            }
        }
        self.emit_loop(key, &written_registers, observed_writes, &mut |this| {
            this.emit_poll();
            build_iteration(this)
        });
    }

    pub(super) fn emit_poll(&mut self) {
        self.emit_with_exit(Op::Poll, &[], Rep::Int, ExitReason::Poll);
    }

    fn iterates_known_tuple(&mut self) -> bool {
        let Instr::ForNext { cursor, .. } = self.get_instruction() else { return false };
        let is_index_known = self.get_known_int(self.get_register(cursor + 1)).is_some();
        is_index_known
            && self.get_tuple_items(self.get_register(cursor)).is_some_and(|items| items.len() < UNROLL_LIMITS.0)
    }

    /// Emits a loop from the current path. `build_iteration` builds its body and returns the back-edge states.
    /// `observed_writes` is the alias set that a peeled iteration wrote. If it is `None`, the header uses conservative
    /// assumptions, which saves passes.
    pub(super) fn emit_loop(
        &mut self,
        key: u64,
        written_registers: &FxHashSet<Reg>,
        observed_writes: Option<AliasSet>,
        build_iteration: &mut dyn FnMut(&mut Self) -> Vec<AbstractState>,
    ) {
        self.clear_dead_temporaries();
        let spilled_locals: Vec<_> =
            self.find_dead_locals().into_iter().filter(|register| written_registers.contains(register)).collect();
        for &register in &spilled_locals {
            self.spill_local(register);
            if observed_writes.is_none()
                || self.hints.has_failure(hash_key((key, register, "spilled")), LoopSpeculationFailure::CHANGES_SHAPE)
            {
                self.spill_local_with_descriptor(register);
            }
        }
        let spilled_locals =
            spilled_locals.into_iter().map(|register| (register, self.get_register(register))).collect();
        let first_register =
            self.state.collect_roots().len() - self.frame().registers.len() - self.count_continuation_values();
        let is_written_root = |index: usize| {
            index.checked_sub(first_register).is_some_and(|register| written_registers.contains(&(register as Reg)))
        };
        self.materialize_escaping_objects(key);

        self.loop_nesting.depth += 1;
        let mut header = LoopHeader {
            key,
            block: self.create_block(),
            roots: Vec::new(),
            objects: FxHashMap::default(),
            phis: FxHashMap::default(),
            spilled_locals,
            is_peeled: observed_writes.is_some(),
        };
        let mut inputs = Vec::new();
        for (index, root) in self.state.collect_roots().into_iter().enumerate() {
            let is_live = self.graph[root].op != Op::Const(0) || self.get_rep(root) != Rep::Tagged;
            let value = self.create_header_value(
                &mut header,
                hash_key((key, index)),
                root,
                is_written_root(index) && is_live,
                &mut inputs,
            );
            header.roots.push(value);
        }
        self.graph[self.state.block].terminator = Terminator::Jump(header.block, inputs);
        self.state.roots_mut().zip(&header.roots).for_each(|(root, &value)| *root = value);
        (self.state.block, self.state.objects, self.state.snapshot) = (header.block, header.objects.clone(), None);
        self.state.replacements.clear();

        let (assumed_writes, level) = (self.hints.get_assumed_writes(key, observed_writes), self.loop_nesting.level);
        self.loop_nesting.level += 1;
        self.state.facts.invalidate_aliases(assumed_writes);
        self.state.facts.clobbered.resize(level, AliasSet::ALL);
        self.state.facts.clobbered.push(AliasSet::default());
        for (phi, shapes) in header.phis.values() {
            self.state.facts.shapes.extend(shapes.clone().map(|shapes| (self.graph[header.block].phis[*phi], shapes)));
        }

        for edge in build_iteration(self) {
            self.state = edge;
            let actual_writes = self.state.facts.clobbered.get(level).copied().unwrap_or(AliasSet::ALL);
            if actual_writes.0 & !assumed_writes.0 != 0 {
                self.hints.record_writes(key, actual_writes);
            }
            self.emit_back_edge(&header);
        }
        (self.loop_nesting.depth, self.loop_nesting.level) = (self.loop_nesting.depth - 1, level);
    }

    fn count_continuation_values(&self) -> usize {
        self.frame().continuations.iter().map(|continuation| continuation.values.len()).sum()
    }

    /// Materializes, before the loop, the virtual objects that escape inside it.
    fn materialize_escaping_objects(&mut self, key: u64) {
        let mut worklist: Vec<_> = self
            .state
            .collect_roots()
            .into_iter()
            .enumerate()
            .map(|(index, root)| (hash_key((key, index)), root))
            .collect();
        worklist.reverse();
        let mut visited = FxHashSet::default();
        while let Some((location_key, value)) = worklist.pop() {
            let Some(object) = self.get_virtual_object(value) else { continue };
            if self.hints.has_failure(location_key, LoopSpeculationFailure::ESCAPES)
                && !self.is_running_generator(value)
            {
                self.materialize_virtual(value);
            } else if visited.insert(value) {
                worklist.extend(
                    object
                        .fields
                        .iter()
                        .enumerate()
                        .rev()
                        .map(|(index, &field)| (hash_key((location_key, index)), field)),
                );
            }
        }
    }

    /// Returns the node that represents `value` at the loop header: a new phi if it may vary, or else `value`.
    fn create_header_value(
        &mut self,
        header: &mut LoopHeader,
        location_key: u64,
        value: NodeId,
        may_vary: bool,
        inputs: &mut Vec<NodeId>,
    ) -> NodeId {
        let value = self.resolve_node(value);
        if let Some(mut object) = self.state.objects.get(&value).cloned() {
            if let std::collections::hash_map::Entry::Vacant(entry) = header.objects.entry(value) {
                entry.insert(object.clone());
                for (index, field) in object.fields.iter_mut().enumerate() {
                    *field = self.create_header_value(header, hash_key((location_key, index)), *field, false, inputs);
                }
                header.objects.insert(value, object);
            }
            return value;
        }
        let is_spilled = matches!(self.graph[value].op, Op::Spilled(_) | Op::SpillSlot(_) | Op::InOsrFrame);
        let is_cursor_part = may_vary && self.is_invariant_cursor_register(value);
        if is_spilled
            || !(may_vary && !is_cursor_part || self.hints.has_failure(location_key, LoopSpeculationFailure::VARIES))
        {
            return value;
        }
        let rep = if self.hints.has_failure(location_key, LoopSpeculationFailure::CHANGES_REP) {
            Rep::Tagged
        } else {
            self.get_preferred_rep(value)
        };
        let shapes = self.get_known_shapes(value).filter(|_| {
            rep == Rep::Tagged
                && header.is_peeled
                && !self.hints.has_failure(location_key, LoopSpeculationFailure::CHANGES_SHAPE)
        });
        let input = self.convert_to_rep(value, rep);
        let range = match rep {
            Rep::Int
                if self.get_range(input).low >= 0
                    && (header.is_peeled || self.is_loop_counter(value))
                    && !self.hints.has_failure(location_key, LoopSpeculationFailure::BECOMES_NEGATIVE) =>
            {
                Range::new(0, Range::SMALL_INT.high)
            }
            Rep::Int => Range::SMALL_INT,
            _ => Range::ANY,
        };
        let phi = self.create_node(Op::Phi, &[], rep, range);
        header.phis.insert(location_key, (inputs.len(), shapes));
        self.graph[header.block].phis.push(phi);
        inputs.push(input);
        phi
    }

    fn is_loop_counter(&self, value: NodeId) -> bool {
        matches!(self.get_instruction(), Instr::ForNext { cursor, .. } if self.get_register(cursor) == value)
    }

    /// Returns whether `value` is a loop-invariant part of the cursor. `ForNext` is treated as writing all three cursor
    /// registers, although it changes at most one.
    fn is_invariant_cursor_register(&self, value: NodeId) -> bool {
        let Instr::ForNext { cursor, .. } = self.get_instruction() else { return false };
        let counter = if self.has_only_shape(self.get_register(cursor), gantry_runtime::ShapeId::SMALL_INT) {
            cursor
        } else {
            cursor + 1
        };
        (cursor..cursor + 3).any(|register| {
            (register != counter || self.get_rep(value) == Rep::Tagged) && self.get_register(register) == value
        })
    }

    /// Jumps from the current path to `header`, and records a failure for each header assumption that the path
    /// violates.
    fn emit_back_edge(&mut self, header: &LoopHeader) {
        self.clear_dead_temporaries();
        for &(register, expected) in &header.spilled_locals {
            if !matches!(self.graph[expected].op, Op::SpillSlot(_)) {
                self.spill_local_with_descriptor(register);
            } else if self.spill_local(register) != expected {
                self.hints
                    .record_failure(hash_key((header.key, register, "spilled")), LoopSpeculationFailure::CHANGES_SHAPE);
                self.set_register(register, expected);
            }
        }
        let mut phi_inputs = Vec::new();
        // Materializing one object may materialize others that have already been compared.
        loop {
            let (mut matched, initial_object_count) = (FxHashMap::default(), self.state.objects.len());
            phi_inputs.clear();
            for (index, (&expected, actual)) in header.roots.iter().zip(self.state.collect_roots()).enumerate() {
                self.compare_with_header(
                    header,
                    hash_key((header.key, index)),
                    expected,
                    actual,
                    &mut matched,
                    &mut phi_inputs,
                );
            }
            if self.state.objects.len() == initial_object_count {
                break;
            }
        }
        let phis = self.graph[header.block].phis.clone();
        let mut inputs = phis.clone();
        for (location_key, actual) in phi_inputs {
            let (index, shapes) = &header.phis[&location_key];
            let (rep, actual) = (self.get_rep(phis[*index]), self.resolve_node(actual));
            if rep != Rep::Tagged && self.get_preferred_rep(actual) != rep {
                self.hints.record_failure(location_key, LoopSpeculationFailure::CHANGES_REP);
                continue;
            }
            let is_compatible = |assumed_shapes: &Shapes| {
                self.get_known_shapes(actual)
                    .and_then(|actual_shapes| super::shapes::union_shapes(assumed_shapes, &actual_shapes))
                    .as_ref()
                    == Some(assumed_shapes)
            };
            if !shapes.as_ref().is_none_or(is_compatible) {
                self.hints.record_failure(location_key, LoopSpeculationFailure::CHANGES_SHAPE);
            }
            inputs[*index] = self.convert_to_rep(actual, rep);
            if rep == Rep::Int && self.get_range(inputs[*index]).low < 0 && self.get_range(phis[*index]).low == 0 {
                self.hints.record_failure(location_key, LoopSpeculationFailure::BECOMES_NEGATIVE);
            }
        }
        self.terminate_block(Terminator::Jump(header.block, inputs));
    }

    fn compare_with_header(
        &mut self,
        header: &LoopHeader,
        location_key: u64,
        expected: NodeId,
        actual: NodeId,
        matched: &mut FxHashMap<NodeId, NodeId>,
        phi_inputs: &mut Vec<(u64, NodeId)>,
    ) {
        let actual = self.resolve_node(actual);
        let Some(object) = header.objects.get(&expected) else {
            if header.phis.contains_key(&location_key) {
                let is_virtual = self.state.objects.contains_key(&actual);
                phi_inputs.push((location_key, if is_virtual { self.materialize_virtual(actual) } else { actual }));
            } else if actual != expected && self.resolve_node(expected) != actual {
                self.hints.record_failure(location_key, LoopSpeculationFailure::VARIES);
            }
            return;
        };
        let actual_object = self
            .state
            .objects
            .get(&actual)
            .filter(|actual_object| self.are_virtuals_compatible(actual_object, object))
            .cloned();
        match (matched.get(&expected), actual_object) {
            (Some(&counterpart), _) if counterpart == actual => {}
            (None, Some(actual_object)) if matched.values().all(|&counterpart| counterpart != actual) => {
                matched.insert(expected, actual);
                for (index, (&expected, actual)) in object.fields.iter().zip(actual_object.fields).enumerate() {
                    self.compare_with_header(
                        header,
                        hash_key((location_key, index)),
                        expected,
                        actual,
                        matched,
                        phi_inputs,
                    );
                }
            }
            _ => self.hints.record_failure(location_key, LoopSpeculationFailure::ESCAPES),
        }
    }
}
