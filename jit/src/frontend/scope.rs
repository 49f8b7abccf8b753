//! The translation state of one code block: its loops, and the paths that are waiting to be merged.

use super::state::AbstractState;
use gantry_compiler::{Instr, Pc};
use gantry_interp::CodeBlock;
use gantry_runtime::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The outermost code block, or one inlined call.
// UNTRACED: collection is disabled while the graph is built.
pub struct Scope {
    code_block: Gc<CodeBlock>,
    key: u64,
    caller_origin: Option<u32>,
    /// The unmerged states that have reached each instruction.
    incoming_states: BTreeMap<Pc, Vec<AbstractState>>,
    /// The states at each loop's back edges, by loop header.
    back_edges: FxHashMap<Pc, Vec<AbstractState>>,
    /// The last instruction of each loop, by loop header.
    loop_ends: BTreeMap<Pc, Pc>,
}

impl Scope {
    pub fn new(code_block: Gc<CodeBlock>, key: u64, caller_origin: Option<u32>) -> Scope {
        let mut loop_ends = BTreeMap::new();
        for (instruction, pc) in code_block.unit().instructions.iter().zip(0..) {
            if let Instr::Loop { header } = *instruction {
                loop_ends.insert(header, pc);
            }
        }
        Scope {
            code_block,
            key,
            caller_origin,
            incoming_states: BTreeMap::new(),
            back_edges: FxHashMap::default(),
            loop_ends,
        }
    }

    pub fn code_block(&self) -> Gc<CodeBlock> {
        self.code_block
    }

    /// Returns a hash of the inlined call chain, which is stable across passes.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// Returns the index in `Graph::origins` of the inlined call, or `None` for the outermost scope.
    pub fn caller_origin(&self) -> Option<u32> {
        self.caller_origin
    }

    /// Returns the last instruction of the loop that starts at `header`, or `None` if no loop starts there.
    pub fn get_loop_end(&self, header: Pc) -> Option<Pc> {
        self.loop_ends.get(&header).copied()
    }

    /// Returns `(header, end)` for each loop with `header < pc <= end`, innermost first.
    pub fn find_enclosing_loops(&self, pc: Pc) -> Vec<(Pc, Pc)> {
        self.loop_ends.range(..pc).rev().map(|(&header, &end)| (header, end)).filter(|&(_, end)| pc <= end).collect()
    }

    pub fn is_innermost_loop(&self, header: Pc, end: Pc) -> bool {
        self.loop_ends.keys().all(|&other| other <= header || other > end)
    }

    pub fn add_incoming_state(&mut self, pc: Pc, state: AbstractState) {
        self.incoming_states.entry(pc).or_default().push(state);
    }

    /// Removes and returns the first reached instruction and its states, unless it is after `last_pc`.
    pub fn take_incoming_states(&mut self, last_pc: Pc) -> Option<(Pc, Vec<AbstractState>)> {
        Some(self.incoming_states.first_entry().filter(|entry| *entry.key() <= last_pc)?.remove_entry())
    }

    /// Records a back edge to `header`. `state` is `None` if the edge is unreachable.
    pub fn add_back_edge(&mut self, header: Pc, state: Option<AbstractState>) {
        self.back_edges.entry(header).or_default().extend(state);
    }

    pub fn take_back_edges(&mut self, header: Pc) -> Option<Vec<AbstractState>> {
        self.back_edges.remove(&header)
    }
}
