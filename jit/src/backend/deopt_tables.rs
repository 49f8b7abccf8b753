//! Assigns a location to each value that a snapshot references, and decides when the value is stored there.

use crate::ir::{Exit, Graph, Liveness, NodeId, Op, Rep, Snapshot, SpilledLocal, Terminator};

/// A value that at least this many side exits reference is stored once, at its definition.
const MIN_EXITS_FOR_EAGER_STORE: u32 = 3;

#[derive(Clone, Copy)]
pub enum ValueLocation {
    /// The node is virtual, or no snapshot references it.
    Unassigned,
    Const(u64, Rep),
    /// The index of a word in the activation record.
    Word(u32, Rep),
    Spilled(u32),
    InOsrFrame,
}

pub struct DeoptTables {
    locations: Vec<ValueLocation>,
    snapshots: Vec<Option<Snapshot>>,
    spilled_locals: Vec<SpilledLocal>,
    pub has_osr_frame: bool,
    /// Whether the code makes calls that can inspect its activation, and therefore links it into the frame chain.
    pub is_linked: bool,
    pub first_scratch_index: u32,
    pub(super) word_count: u32,
    /// For each node, whether it is stored at its definition rather than at each side exit.
    pub(super) is_stored_at_definition: Vec<bool>,
    is_snapshot_used: Vec<bool>,
}

impl DeoptTables {
    pub(super) fn from_graph(graph: &Graph, liveness: &Liveness) -> DeoptTables {
        let (mut definition_loop_depths, mut exit_loop_depths) =
            (vec![0; graph.nodes.len()], vec![0; graph.snapshots.len()]);
        let mut scratch_word_count = 0;
        for block in liveness.iter_reachable_blocks().map(|id| &graph[id]) {
            for id in liveness.filter_live(&block.phis).chain(liveness.filter_live(&block.nodes)) {
                definition_loop_depths[id.0 as usize] = block.loop_depth;
                graph[id].exit.inspect(|exit| exit_loop_depths[exit.snapshot as usize] = block.loop_depth);
                if let Op::Scratch(word_count) = graph[id].op {
                    scratch_word_count = scratch_word_count.max(word_count);
                }
            }
            if let Terminator::Exit(exit) = block.terminator {
                exit_loop_depths[exit.snapshot as usize] = block.loop_depth;
            }
        }
        let mut locations: Vec<_> = (graph.nodes.iter())
            .map(|node| match node.op {
                Op::Const(bits) => ValueLocation::Const(bits, node.rep),
                Op::SpillSlot(slot) => ValueLocation::Word(slot, node.rep),
                Op::Spilled(descriptor_slot) => ValueLocation::Spilled(descriptor_slot),
                Op::InOsrFrame => ValueLocation::InOsrFrame,
                _ => ValueLocation::Unassigned,
            })
            .collect();
        let (mut exit_counts, mut is_stored_at_definition) =
            (vec![0; graph.nodes.len()], vec![false; graph.nodes.len()]);
        let (mut next_word, mut is_linked) = (graph.spill_slot_count, false);
        for (index, snapshot) in graph.snapshots.iter().enumerate().filter(|(index, _)| liveness.snapshots[*index]) {
            let is_call = snapshot.deopt_mode.is_call();
            is_linked |= is_call;
            snapshot.for_each_value(|id| {
                let node_index = id.0 as usize;
                if graph[id].op.is_computed() {
                    if matches!(locations[node_index], ValueLocation::Unassigned) {
                        locations[node_index] = ValueLocation::Word(next_word, graph[id].rep);
                        next_word += 1;
                    }
                    exit_counts[node_index] += 1;
                    is_stored_at_definition[node_index] |= is_call
                        || definition_loop_depths[node_index] < exit_loop_depths[index]
                        || exit_counts[node_index] >= MIN_EXITS_FOR_EAGER_STORE;
                }
            });
        }
        DeoptTables {
            locations,
            snapshots: Vec::new(),
            spilled_locals: Vec::new(),
            has_osr_frame: graph.has_osr_frame,
            is_linked,
            first_scratch_index: next_word,
            word_count: next_word + scratch_word_count,
            is_stored_at_definition,
            is_snapshot_used: liveness.snapshots.clone(),
        }
    }

    /// Takes the live snapshots and the spilled locals from `graph`, which has been lowered.
    pub(super) fn take_snapshots(&mut self, graph: Graph) {
        let is_used = std::mem::take(&mut self.is_snapshot_used);
        self.snapshots =
            graph.snapshots.into_iter().zip(is_used).map(|(snapshot, is_used)| is_used.then_some(snapshot)).collect();
        (self.spilled_locals, self.is_stored_at_definition) = (graph.spilled_locals, Vec::new());
    }

    pub fn get_location(&self, node: NodeId) -> ValueLocation {
        self.locations[node.0 as usize]
    }

    pub fn get_snapshot(&self, exit: Exit) -> &Snapshot {
        self.snapshots[exit.snapshot as usize].as_ref().expect("`exit.snapshot` is live")
    }

    pub fn get_spilled_local(&self, index: u64) -> &SpilledLocal {
        &self.spilled_locals[index as usize]
    }

    /// Returns the approximate size in bytes.
    pub fn estimate_size(&self) -> usize {
        self.locations.len() * size_of::<ValueLocation>() + self.snapshots.len() * 400
    }
}

#[cfg(test)]
mod tests;
