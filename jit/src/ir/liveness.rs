//! Liveness analysis: finds the reachable blocks, and the nodes and snapshots that they use.

use super::{BlockId, Exit, Graph, NodeId, Op, Terminator};

pub struct Liveness {
    pub blocks: Vec<bool>,
    pub nodes: Vec<bool>,
    pub snapshots: Vec<bool>,
}

impl Liveness {
    pub fn compute(graph: &Graph) -> Liveness {
        let mut liveness = Liveness {
            blocks: vec![false; graph.blocks.len()],
            nodes: vec![false; graph.nodes.len()],
            snapshots: vec![false; graph.snapshots.len()],
        };
        liveness.blocks[0] = true;
        let mut phi_inputs = vec![Vec::new(); graph.nodes.len()];
        let mut worklist = Vec::new();
        for (index, block) in graph.blocks.iter().enumerate() {
            if !liveness.blocks[index] {
                continue;
            }
            block.terminator.successors().iter().for_each(|successor| liveness.blocks[successor.0 as usize] = true);
            worklist
                .extend(block.nodes.iter().filter(|&&node| graph[node].op.has_effect() || graph[node].exit.is_some()));
            match &block.terminator {
                Terminator::Jump(target, inputs) => graph[*target]
                    .phis
                    .iter()
                    .zip(inputs)
                    .for_each(|(phi, &input)| phi_inputs[phi.0 as usize].push(input)),
                Terminator::Branch { condition: value, .. }
                | Terminator::Switch { value, .. }
                | Terminator::Return(value) => worklist.push(*value),
                Terminator::Exit(exit) => liveness.mark_snapshot_live(graph, *exit, &mut worklist),
                Terminator::Unreachable => {}
            }
        }
        while let Some(id) = worklist.pop() {
            if !std::mem::replace(&mut liveness.nodes[id.0 as usize], true) {
                worklist.extend(if graph[id].op == Op::Phi {
                    &phi_inputs[id.0 as usize][..]
                } else {
                    &graph[id].inputs[..]
                });
                if let Some(exit) = graph[id].exit {
                    liveness.mark_snapshot_live(graph, exit, &mut worklist);
                }
            }
        }
        liveness
    }

    fn mark_snapshot_live(&mut self, graph: &Graph, exit: Exit, worklist: &mut Vec<NodeId>) {
        if !std::mem::replace(&mut self.snapshots[exit.snapshot as usize], true) {
            graph.snapshots[exit.snapshot as usize].for_each_value(|value| worklist.push(value));
        }
    }

    pub fn iter_reachable_blocks(&self) -> impl Iterator<Item = BlockId> {
        (0..self.blocks.len() as u32).map(BlockId).filter(|block| self.blocks[block.0 as usize])
    }

    pub fn filter_live<'a>(&'a self, nodes: &'a [NodeId]) -> impl Iterator<Item = NodeId> {
        nodes.iter().copied().filter(|node| self.nodes[node.0 as usize])
    }
}
