//! Strongly connected components, found without recursion.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The component of each node that is reachable from a set of roots.
pub struct Components<N> {
    /// Each node's index in depth-first order.
    indices: FxHashMap<N, usize>,
    /// For each index, the lowest index in its component.
    representatives: Vec<usize>,
}

impl<N: Copy + Eq + Hash> Components<N> {
    /// `list_successors` appends the successors of a node to a vector.
    pub fn find(roots: impl Iterator<Item = N>, mut list_successors: impl FnMut(N, &mut Vec<N>)) -> Self {
        const UNASSIGNED: usize = usize::MAX;
        let (mut indices, mut representatives) = (FxHashMap::default(), Vec::new());
        // The path-based algorithm: `boundaries` has the first index of each component on the current path.
        let (mut unassigned, mut boundaries) = (Vec::new(), Vec::new());
        // For each node on the path: its index, and the length of `pending` without its successors.
        let mut path: Vec<(usize, usize)> = Vec::new();
        let mut pending: Vec<N> = roots.collect();
        loop {
            while let Some((index, _)) = path.pop_if(|&mut (_, pending_count)| pending_count == pending.len()) {
                if boundaries.pop_if(|boundary| *boundary == index).is_some() {
                    while let Some(member) = unassigned.pop_if(|member| *member >= index) {
                        representatives[member] = index;
                    }
                }
            }
            let Some(node) = pending.pop() else { return Components { indices, representatives } };
            let index = *indices.entry(node).or_insert(representatives.len());
            if index == representatives.len() {
                representatives.push(UNASSIGNED);
                unassigned.push(index);
                boundaries.push(index);
                path.push((index, pending.len()));
                list_successors(node, &mut pending);
            } else if representatives[index] == UNASSIGNED {
                while boundaries.pop_if(|boundary| *boundary > index).is_some() {}
            }
        }
    }

    /// Returns an id of the component of `node`, or `None` if no root reaches it.
    pub fn get_component(&self, node: N) -> Option<usize> {
        self.indices.get(&node).map(|&index| self.representatives[index])
    }
}
