//! The dominator tree, and maps scoped by it. An entry holds in every block that its block dominates, so
//! `AbstractState` does not need to track it.

use crate::ir::BlockId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;

#[derive(Clone, Copy, Default)]
struct DominatorNode {
    parent: BlockId,
    /// A skip pointer, chosen so that any ancestor is reachable in a logarithmic number of steps.
    skip: BlockId,
    depth: u32,
}

/// The dominator tree, built incrementally with the graph. The entry block is its own parent.
#[derive(Default)]
pub struct DominatorTree(Vec<DominatorNode>);

impl DominatorTree {
    fn get_node(&self, block: BlockId) -> DominatorNode {
        self.0[block.0 as usize]
    }

    pub fn add_block(&mut self, parent: BlockId) {
        let Some(&parent_node) = self.0.get(parent.0 as usize) else { return self.0.push(DominatorNode::default()) };
        let skip_node = self.get_node(parent_node.skip);
        let is_balanced = parent_node.depth - skip_node.depth == skip_node.depth - self.get_node(skip_node.skip).depth;
        self.0.push(DominatorNode {
            parent,
            skip: if is_balanced { skip_node.skip } else { parent },
            depth: parent_node.depth + 1,
        });
    }

    fn dominates(&self, ancestor: BlockId, mut block: BlockId) -> bool {
        let depth = self.get_node(ancestor).depth;
        while self.get_node(block).depth > depth {
            let DominatorNode { parent, skip, .. } = self.get_node(block);
            block = if self.get_node(skip).depth >= depth { skip } else { parent };
        }
        block == ancestor
    }

    pub fn find_common_dominator(&self, mut first: BlockId, second: BlockId) -> BlockId {
        while !self.dominates(first, second) {
            first = self.get_node(first).parent;
        }
        first
    }
}

pub struct DominatorScopedMap<K, V>(FxHashMap<K, SmallVec<(BlockId, V), 1>>);

impl<K, V> Default for DominatorScopedMap<K, V> {
    fn default() -> Self {
        DominatorScopedMap(FxHashMap::default())
    }
}

impl<K: Hash + Eq, V: Copy> DominatorScopedMap<K, V> {
    pub fn insert(&mut self, block: BlockId, key: K, value: V) {
        self.0.entry(key).or_default().push((block, value));
    }

    /// Returns the most recent value for `key` that was inserted in a block that dominates `block`.
    pub fn get(&self, dominators: &DominatorTree, block: BlockId, key: &K) -> Option<V> {
        self.0
            .get(key)?
            .iter()
            .rfind(|(defining_block, _)| dominators.dominates(*defining_block, block))
            .map(|&(_, value)| value)
    }
}
