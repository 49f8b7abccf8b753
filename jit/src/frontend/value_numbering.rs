//! Global value numbering: the nodes and branch conditions that are available in each block.

use super::dominance::{DominatorScopedMap, DominatorTree};
use crate::ir::{BlockId, Inputs, NodeId, Op, Rep};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct ValueNumbering {
    dominators: DominatorTree,
    /// The unscheduled nodes, such as constants and arguments, which are available in every block.
    interned_nodes: FxHashMap<(Op, Rep), NodeId>,
    nodes: DominatorScopedMap<(Op, Inputs), NodeId>,
    conditions: DominatorScopedMap<NodeId, bool>,
}

impl ValueNumbering {
    /// Registers the graph's next block, whose immediate dominator is `dominator`.
    pub fn add_block(&mut self, dominator: BlockId) {
        self.dominators.add_block(dominator);
    }

    pub fn find_common_dominator(&self, first: BlockId, second: BlockId) -> BlockId {
        self.dominators.find_common_dominator(first, second)
    }

    pub fn find_interned_node(&self, op: Op, rep: Rep) -> Option<NodeId> {
        self.interned_nodes.get(&(op, rep)).copied()
    }

    pub fn record_interned_node(&mut self, op: Op, rep: Rep, node: NodeId) {
        self.interned_nodes.insert((op, rep), node);
    }

    /// Returns the most recent node that computes `op` of `inputs` in a dominator of `block`.
    pub fn find_node(&self, block: BlockId, op: Op, inputs: &[NodeId]) -> Option<NodeId> {
        self.nodes.get(&self.dominators, block, &(op, Inputs::from(inputs)))
    }

    pub fn record_node(&mut self, block: BlockId, op: Op, inputs: &[NodeId], node: NodeId) {
        self.nodes.insert(block, (op, Inputs::from(inputs)), node);
    }

    /// Returns the value of `condition` in `block`, if a dominating branch or guard has tested it.
    pub fn find_condition(&self, block: BlockId, condition: NodeId) -> Option<bool> {
        self.conditions.get(&self.dominators, block, &condition)
    }

    pub fn record_condition(&mut self, block: BlockId, condition: NodeId, value: bool) {
        self.conditions.insert(block, condition, value);
    }
}
