//! Control-flow merges: creates phis, merges virtual objects, and spills dead locals that only a debugger can read.

use super::Builder;
use super::state::{AbstractState, FrameState};
use crate::ir::{NodeId, Op, Range, Rep, Shapes, SpilledLocal, Terminator, VirtualObject};
use gantry_compiler::{Instr, Pc, Reg};
use gantry_interp::Frame;
use gantry_runtime::{Kind, ShapeId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The maximum number of instructions duplicated to keep paths that loaded different methods separate until the call.
const MAX_TAIL_DUPLICATION_LENGTH: usize = 6;
/// Above this count, a merge keeps shape facts only for the values that the state still references.
const MAX_TRACKED_SHAPES: usize = 48;
const MAX_NUMERIC_PATHS: usize = 4;
const MAX_SPILLED_WORDS: usize = 32;

/// Matches virtual objects across paths. Each group has one object from each path.
#[derive(Default)]
struct VirtualObjectMatching {
    matched_groups: FxHashMap<Vec<NodeId>, NodeId>,
    matched_objects: FxHashMap<(usize, NodeId), NodeId>,
}

/// The spill slot of each `(inline_depth, register, word)`, which all paths share.
#[derive(Default)]
pub struct SpillSlots(FxHashMap<(usize, Reg, u32), u32>);

impl Builder<'_> {
    /// Runs `callback` with `state` as the current state.
    pub(super) fn with_state<R>(&mut self, state: &mut AbstractState, callback: impl FnOnce(&mut Self) -> R) -> R {
        std::mem::swap(&mut self.state, state);
        let result = callback(self);
        std::mem::swap(&mut self.state, state);
        result
    }

    /// Groups the `states` that reach one instruction by the representations of their temporaries, or by a constant
    /// that determines an upcoming branch or callee.
    pub(super) fn partition_for_tail_duplication(&mut self, mut states: Vec<AbstractState>) -> Vec<Vec<AbstractState>> {
        if states.iter().any(|state| state.virtual_exception != states[0].virtual_exception) {
            let exceptions = states.iter().map(|state| state.virtual_exception).collect();
            return group_states_by_key(states, exceptions);
        }
        if states.len() > 1
            && let Some(float_masks) = self.compute_float_masks(&mut states)
        {
            return group_states_by_key(states, float_masks);
        }
        let frame = states[0].frames.last().filter(|_| states.len() > 1);
        let Some(register) =
            frame.and_then(|frame| find_dispatch_register(&frame.code_block.unit().instructions, frame.pc))
        else {
            return vec![states];
        };
        let values = states.iter().map(|state| state.frames.last().map(|frame| frame.registers[usize::from(register)]));
        let keys = values.map(|value| value.filter(|&value| matches!(self.graph[value].op, Op::Const(_)))).collect();
        group_states_by_key(states, keys)
    }

    /// Inside an arithmetic expression, returns a mask of each state's float temporaries. Merging an int with a float
    /// would box both, only to check their types again.
    fn compute_float_masks(&mut self, states: &mut [AbstractState]) -> Option<Vec<u64>> {
        let frame = states[0].frames.last()?;
        let is_arithmetic = matches!(
            frame.code_block.unit().instructions[frame.pc as usize],
            Instr::Binary { .. } | Instr::InPlace { .. } | Instr::Compare { .. } | Instr::LoadAttr { .. }
        );
        let temporaries = (frame.code_block.local_count..frame.registers.len() as Reg)
            .filter(|&register| is_arithmetic && frame.is_register_live(register, false));
        let temporaries: Vec<_> = temporaries.take(64).map(usize::from).collect();
        let compute_float_mask = |frame: &FrameState| {
            temporaries
                .iter()
                .fold(0, |mask, &register| mask << 1 | u64::from(self.get_rep(frame.registers[register]) == Rep::Float))
        };
        let float_masks: Vec<_> =
            states.iter().filter_map(|state| state.frames.last().map(compute_float_mask)).collect();
        let distinct_count = float_masks.iter().collect::<FxHashSet<_>>().len();
        (2..=MAX_NUMERIC_PATHS).contains(&distinct_count).then_some(float_masks)
    }

    /// Merges `paths`, which are at the same instruction of one scope, into the current state.
    pub(super) fn merge_states(&mut self, mut paths: Vec<AbstractState>) {
        if paths.len() == 1 {
            self.state = paths.remove(0);
            return;
        }
        let has_one_exception = paths.iter().all(|path| path.virtual_exception == paths[0].virtual_exception);
        for path in &mut paths {
            if !has_one_exception {
                self.with_state(path, Self::require_exception_object);
            }
            self.with_state(path, Self::clear_dead_temporaries);
        }
        for register in self.with_state(&mut paths[0], |this| this.find_dead_locals()) {
            let values: Vec<_> =
                paths.iter_mut().map(|path| self.with_state(path, |this| this.get_register(register))).collect();
            if values.iter().any(|&value| value != values[0]) {
                let spilled_values: Vec<_> =
                    paths.iter_mut().map(|path| self.with_state(path, |this| this.spill_local(register))).collect();
                if spilled_values.iter().any(|&spilled| spilled != spilled_values[0]) {
                    paths
                        .iter_mut()
                        .for_each(|path| self.with_state(path, |this| this.spill_local_with_descriptor(register)));
                }
            }
        }
        self.match_virtuals(&mut paths);

        let dominator = paths
            .iter()
            .map(|path| path.block)
            .reduce(|first, second| self.value_numbering.find_common_dominator(first, second));
        let block = self.create_dominated_block(dominator.unwrap_or_default());
        self.graph[block].is_cold = paths.iter().all(|path| self.graph[path.block].is_cold);
        let mut merger = Merger {
            inputs: vec![Vec::new(); paths.len()],
            merged: FxHashMap::default(),
            objects: FxHashMap::default(),
            shapes: Vec::new(),
            block,
        };
        let roots: Vec<_> = paths.iter_mut().map(AbstractState::collect_roots).collect();
        let merge_root = |index: usize| match roots[0][index] {
            first if self.graph[first].op != Op::Virtual && roots.iter().all(|roots| roots[index] == first) => first,
            _ => merger.merge_values(self, &mut paths, roots.iter().map(|roots| roots[index]).collect(), false),
        };
        let values: Vec<_> = (0..roots[0].len()).map(merge_root).collect();
        for (path, inputs) in paths.iter().zip(merger.inputs) {
            self.graph[path.block].terminator = Terminator::Jump(block, inputs);
        }
        let mut state = paths.swap_remove(0);
        paths.iter().for_each(|path| state.facts.intersect(&path.facts));
        state.facts.shapes.extend(merger.shapes);
        if state.facts.shapes.len() > MAX_TRACKED_SHAPES {
            let live_values: FxHashSet<_> = values
                .iter()
                .chain(merger.objects.values().flat_map(|object| &object.fields))
                .chain(state.facts.loads.values().map(|(value, _)| value))
                .collect();
            state.facts.shapes.retain(|value, _| live_values.contains(value));
        }
        state.roots_mut().zip(values).for_each(|(root, value)| *root = value);
        (state.block, state.objects) = (block, merger.objects);
        state.replacements.clear();
        self.state = state;
    }

    pub(super) fn clear_dead_temporaries(&mut self) {
        let unbound = self.get_unbound_constant();
        self.frame_mut().clear_dead_temporaries(unbound, false);
    }

    /// Returns the named locals that the program will not read again. The locals of a virtual generator, and of a frame
    /// that has a frame slot, are all treated as live.
    pub(super) fn find_dead_locals(&self) -> Vec<Reg> {
        let (code_block, frame) = (self.code_block(), self.frame());
        (0..code_block.local_count)
            .filter(|_| frame.generator.is_none() && frame.frame_slot.is_none())
            .filter(|&register| !code_block.get_liveness().is_live(frame.pc, register))
            .collect()
    }

    /// Stores the dead local `register` to a spill slot in its current representation, and returns the node that
    /// replaces it. Paths then merge it without a phi, a box or an allocation.
    pub(super) fn spill_local(&mut self, register: Reg) -> NodeId {
        let (value, depth) = (self.get_register(register), self.state.frames.len());
        if self.graph[value].op.is_computed() && !self.spills_to_osr_frame() {
            let slot = self.get_spill_slot(depth, register, 1);
            let spilled = self.emit_spill(slot, value);
            self.set_register(register, spilled);
        } else if !matches!(self.graph[value].op, Op::SpillSlot(_)) {
            self.spill_local_with_descriptor(register);
        }
        self.get_register(register)
    }

    fn spills_to_osr_frame(&self) -> bool {
        self.state.frames.len() == 1 && self.graph.has_osr_frame && self.code_block().is_resumable()
    }

    fn emit_spill(&mut self, slot: u32, word: NodeId) -> NodeId {
        self.emit_node(Op::Spill(slot), &[word], Rep::Int);
        self.intern_node(Op::SpillSlot(slot), self.get_rep(word))
    }

    /// Like `spill_local`, but also stores the index of a `SpilledLocal`, so that paths can merge values of any
    /// representation.
    pub(super) fn spill_local_with_descriptor(&mut self, register: Reg) {
        let (value, depth) = (self.get_register(register), self.state.frames.len());
        if self.spills_to_osr_frame() {
            // A generator's frame must hold all its locals when it yields, so they are spilled to the frame.
            if self.store_in_osr_frame(register)
                && matches!(self.graph[self.osr_entry_values[usize::from(register)]].op, Op::Load(..))
            {
                self.hints.record_overwritten_register(register);
            }
            let in_osr_frame = self.intern_node(Op::InOsrFrame, Rep::Tagged);
            return self.set_register(register, in_osr_frame);
        }
        let descriptor_slot = self.get_spill_slot(depth, register, 0);
        let spilled = self.intern_node(Op::Spilled(descriptor_slot), Rep::Tagged);
        if value == spilled {
            return;
        }
        self.set_register(register, spilled);
        let mut objects = self.state.find_reachable_virtuals(vec![value]);
        let roots = if objects.is_empty() { Vec::new() } else { self.state.collect_roots() };
        let is_shared = self
            .state
            .find_reachable_virtuals(roots)
            .iter()
            .any(|(id, _)| objects.iter().any(|(spilled_id, _)| spilled_id == id));
        let mut value = value;
        if is_shared || objects.iter().map(|(_, object)| object.fields.len()).sum::<usize>() > MAX_SPILLED_WORDS {
            (value, objects) = (self.emit_tagged(value), Vec::new());
        }
        let mut word_count = 0;
        for leaf in objects.iter_mut().flat_map(|(_, object)| &mut object.fields).chain([&mut value]) {
            if self.graph[*leaf].op.is_computed() {
                word_count += 1;
                let slot = self.get_spill_slot(depth, register, word_count);
                *leaf = self.emit_spill(slot, *leaf);
            }
        }
        self.graph.spilled_locals.push(SpilledLocal { value, objects });
        let index = self.get_int_constant(self.graph.spilled_locals.len() as i64 - 1);
        self.emit_node(Op::Spill(descriptor_slot), &[index], Rep::Int);
    }

    /// Writes `register` back to the OSR frame if the frame's copy is stale, and returns whether it was.
    pub(super) fn store_in_osr_frame(&mut self, register: Reg) -> bool {
        let value = self.get_register(register);
        let is_stale = !self.is_stored_in_osr_frame(register, value);
        if is_stale {
            let value = self.emit_tagged(value);
            self.emit_untracked_store(self.get_osr_frame(), Frame::REGISTERS_OFFSET + usize::from(register) * 8, value);
        }
        is_stale
    }

    pub(super) fn get_spill_slot(&mut self, depth: usize, register: Reg, word: u32) -> u32 {
        let slot = *self.spill_slots.0.entry((depth, register, word)).or_insert(self.graph.spill_slot_count);
        self.graph.spill_slot_count = self.graph.spill_slot_count.max(slot + 1);
        slot
    }

    /// Materializes each virtual object that has no counterpart with the same layout on every other path.
    fn match_virtuals(&mut self, paths: &mut [AbstractState]) {
        while paths.iter().any(|path| !path.objects.is_empty()) {
            let roots: Vec<_> = paths.iter_mut().map(AbstractState::collect_roots).collect();
            let mut worklist: Vec<Vec<_>> = (0..roots[0].len())
                .filter(|&index| roots.iter().any(|roots| self.graph[roots[index]].op == Op::Virtual))
                .map(|index| roots.iter().map(|roots| roots[index]).collect())
                .collect();
            let mut matching = VirtualObjectMatching::default();
            let mut mismatches = Vec::new();
            while let Some(group) = worklist.pop() {
                let objects: Vec<_> = group.iter().zip(&*paths).filter_map(|(id, path)| path.objects.get(id)).collect();
                if objects.is_empty() || matching.matched_groups.contains_key(&group) {
                    continue;
                }
                let is_unmatched =
                    group.iter().enumerate().all(|(path, &id)| !matching.matched_objects.contains_key(&(path, id)));
                if objects.len() < group.len()
                    || !is_unmatched
                    || !objects.iter().all(|object| self.are_virtuals_compatible(object, objects[0]))
                {
                    mismatches.push(group);
                    continue;
                }
                worklist.extend((0..objects[0].fields.len()).map(|field| {
                    objects.iter().zip(&*paths).map(|(object, path)| path.resolve_node(object.fields[field])).collect()
                }));
                matching.matched_objects.extend(group.iter().enumerate().map(|(path, &id)| ((path, id), group[0])));
                matching.matched_groups.insert(group.clone(), group[0]);
            }
            if mismatches.is_empty() {
                break;
            }
            for (path, value) in mismatches.iter().flat_map(|group| group.iter().enumerate()) {
                if paths[path].objects.contains_key(value) {
                    self.with_state(&mut paths[path], |this| this.materialize_virtual(*value));
                }
            }
        }
    }

    pub(super) fn are_virtuals_compatible(&self, first: &VirtualObject, second: &VirtualObject) -> bool {
        first.layout == second.layout
            && first.fields.len() == second.fields.len()
            && self.get_generator_position(first) == self.get_generator_position(second)
    }

    /// Returns the cheapest representation that `value` can be converted to without a guard or a loss of identity.
    pub(super) fn get_preferred_rep(&self, value: NodeId) -> Rep {
        match self.get_rep(value) {
            Rep::Tagged if self.has_only_shape(value, ShapeId::SMALL_INT) => Rep::Int,
            Rep::Tagged if self.has_only_shape(value, Kind::Bool.shape()) => Rep::Bool,
            Rep::Tagged if self.find_value_number(Op::UnboxFloat, &[value]).is_some() => Rep::Float,
            rep => rep,
        }
    }

    /// Converts `value` to `rep`, which must be its preferred representation or `Tagged`.
    pub(super) fn convert_to_rep(&mut self, value: NodeId, rep: Rep) -> NodeId {
        match rep {
            _ if self.get_rep(value) == rep && rep != Rep::Tagged => value,
            Rep::Tagged => self.emit_tagged(value),
            Rep::Int => self.unbox_int(value),
            Rep::Float => self.find_value_number(Op::UnboxFloat, &[value]).unwrap_or(value),
            Rep::Bool => self.unbox_bool(value),
        }
    }
}

struct Merger {
    block: crate::ir::BlockId,
    /// The phi inputs of each path.
    inputs: Vec<Vec<NodeId>>,
    merged: FxHashMap<Vec<NodeId>, NodeId>,
    objects: FxHashMap<NodeId, VirtualObject>,
    shapes: Vec<(NodeId, Shapes)>,
}

impl Merger {
    /// Merges `group`, which has one value from each of `paths`, into a single value.
    fn merge_values(
        &mut self,
        builder: &mut Builder,
        paths: &mut [AbstractState],
        group: Vec<NodeId>,
        is_raw: bool,
    ) -> NodeId {
        let object = paths[0].objects.get(&group[0]).cloned();
        if object.is_none() && group.iter().all(|&value| value == group[0]) {
            return group[0];
        }
        if let Some(&existing) = self.merged.get(&group) {
            return existing;
        }
        if let Some(mut object) = object {
            self.merged.insert(group.clone(), group[0]);
            for index in 0..object.fields.len() {
                let fields = group
                    .iter()
                    .zip(&*paths)
                    .map(|(id, path)| path.resolve_node(path.objects[id].fields[index]))
                    .collect();
                object.fields[index] = self.merge_values(builder, paths, fields, object.layout.is_raw(index));
            }
            self.objects.insert(group[0], object);
            return group[0];
        }
        let reps: Vec<_> = group
            .iter()
            .zip(paths.iter_mut())
            .map(|(&value, path)| builder.with_state(path, |this| this.get_preferred_rep(value)))
            .collect();
        let is_unboxed =
            reps.iter().all(|&rep| rep == reps[0]) && group.iter().any(|&value| builder.get_rep(value) != Rep::Tagged);
        let rep = if is_unboxed || is_raw { reps[0] } else { Rep::Tagged };
        let (mut range, mut shapes) = (None::<Range>, None::<Option<Shapes>>);
        for ((&value, path), inputs) in group.iter().zip(paths).zip(&mut self.inputs) {
            let (input_shapes, input) =
                builder.with_state(path, |this| (this.get_known_shapes(value), this.convert_to_rep(value, rep)));
            range = Some(range.map_or(builder.get_range(input), |range| range.union(builder.get_range(input))));
            shapes = Some(
                shapes.map_or(input_shapes.clone(), |shapes| super::shapes::union_shapes(&shapes?, &input_shapes?)),
            );
            inputs.push(input);
        }
        let phi = builder.create_node(Op::Phi, &[], rep, range.filter(|_| rep == Rep::Int).unwrap_or(Range::ANY));
        builder.graph[self.block].phis.push(phi);
        self.shapes.extend(shapes.flatten().filter(|_| rep == Rep::Tagged).map(|shapes| (phi, shapes)));
        self.merged.insert(group, phi);
        phi
    }
}

fn group_states_by_key<K: PartialEq>(paths: Vec<AbstractState>, keys: Vec<K>) -> Vec<Vec<AbstractState>> {
    let mut groups: Vec<(K, Vec<AbstractState>)> = Vec::new();
    for (path, key) in paths.into_iter().zip(keys) {
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(path),
            None => groups.push((key, vec![path])),
        }
    }
    groups.into_iter().map(|group| group.1).collect()
}

/// Returns the register that holds the condition of the branch at `pc`, or the callee of a method call shortly after
/// `pc`.
fn find_dispatch_register(instructions: &[Instr], pc: Pc) -> Option<Reg> {
    if let Instr::JumpIf { condition: register, .. } | Instr::JumpIfNone { src: register, .. } =
        instructions[pc as usize]
    {
        return Some(register);
    }
    let lookahead = instructions[pc as usize..].iter().take(MAX_TAIL_DUPLICATION_LENGTH);
    let is_simple = |instruction: &&Instr| {
        matches!(
            instruction,
            Instr::Move { .. }
                | Instr::LoadConst { .. }
                | Instr::LoadAttr { .. }
                | Instr::LoadGlobal { .. }
                | Instr::Binary { .. }
        )
    };
    match lookahead.clone().nth(lookahead.take_while(is_simple).count())? {
        Instr::CallMethod { call, .. } => Some(call.base),
        _ => None,
    }
}
