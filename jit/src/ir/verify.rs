//! The IR verifier, which distinguishes a frontend bug from a backend bug. Debug builds and `--stress=eager` run it.

use super::{BlockId, Exit, Graph, Liveness, NodeId, Op, Rep, Snapshot, Terminator};

/// A position in the schedule. A block's phis are at index 0, and its terminator after its last node.
type Position = (BlockId, usize);

struct Verifier<'a> {
    graph: &'a Graph,
    /// The immediate dominator of each reachable block.
    dominators: Vec<Option<BlockId>>,
    definitions: Vec<Option<Position>>,
}

/// Checks that the reachable part of `graph` is in SSA form, and that its operands have the right representations.
pub fn verify_graph(graph: &Graph) -> Result<(), String> {
    let liveness = Liveness::compute(graph);
    let mut verifier =
        Verifier { graph, dominators: vec![None; graph.blocks.len()], definitions: vec![None; graph.nodes.len()] };
    verifier.dominators[0] = Some(BlockId(0));
    // Only a back edge leads to an earlier block, and it cannot change a dominator.
    for block in liveness.iter_reachable_blocks() {
        for successor in graph[block].terminator.successors().into_iter().filter(|successor| successor.0 > block.0) {
            let known = verifier.dominators[successor.0 as usize].unwrap_or(block);
            verifier.dominators[successor.0 as usize] = Some(verifier.find_common_dominator(known, block));
        }
        let phis = graph[block].phis.iter().map(|&phi| (phi, 0));
        for (node, index) in phis.chain(graph[block].nodes.iter().copied().zip(1..)) {
            if verifier.definitions[node.0 as usize].replace((block, index)).is_some() {
                return Err(format!("v{} is scheduled twice", node.0));
            }
        }
    }
    for block in liveness.iter_reachable_blocks() {
        for (&node, index) in graph[block].nodes.iter().zip(1..) {
            verifier.verify_node(node, (block, index)).map_err(|message| format!("v{}: {message}", node.0))?;
        }
        verifier.verify_terminator(block).map_err(|message| format!("the terminator of b{}: {message}", block.0))?;
    }
    Ok(())
}

impl Verifier<'_> {
    fn find_common_dominator(&self, mut first: BlockId, mut second: BlockId) -> BlockId {
        while first != second {
            let later = if first.0 > second.0 { &mut first } else { &mut second };
            *later = self.dominators[later.0 as usize].unwrap_or_default();
        }
        first
    }

    /// Checks that `value` is a machine value whose definition dominates `position`.
    fn verify_use(&self, value: NodeId, position: Position) -> Result<(), String> {
        let is_available = match (self.graph[value].op, self.definitions[value.0 as usize]) {
            (Op::Const(_) | Op::Argument(_), _) => true,
            (_, Some((block, index))) if block == position.0 => index < position.1,
            (_, Some((block, _))) => self.find_common_dominator(block, position.0) == block,
            (_, None) => false,
        };
        is_available
            .ok_or_else(|| format!("the definition of v{} ({:?}) does not dominate it", value.0, self.graph[value].op))
    }

    fn verify_rep(&self, value: NodeId, expected: Rep) -> Result<(), String> {
        let actual = self.graph[value].rep;
        (actual == expected).ok_or_else(|| format!("v{} is {actual:?}, expected {expected:?}", value.0))
    }

    fn verify_node(&self, id: NodeId, position: Position) -> Result<(), String> {
        let node = &self.graph[id];
        node.inputs.iter().try_for_each(|&input| self.verify_use(input, position))?;
        let (input_rep, needs_exit) = match node.op {
            Op::Int(_) | Op::Below => (Some(Rep::Int), false),
            Op::Float(_) => (Some(Rep::Float), false),
            Op::Not => (Some(Rep::Bool), false),
            Op::UnboxInt | Op::ShapeOf { .. } | Op::StrDiffers => (Some(Rep::Tagged), false),
            Op::CheckedMul => (Some(Rep::Int), true),
            Op::Guard(_) => (Some(Rep::Bool), true),
            Op::UnboxFloat | Op::GuardShape { .. } | Op::GuardHelperSucceeded => (Some(Rep::Tagged), true),
            op => (None, op == Op::Poll),
        };
        input_rep.map_or(Ok(()), |rep| node.inputs.iter().try_for_each(|&input| self.verify_rep(input, rep)))?;
        match node.exit {
            Some(exit) if needs_exit || node.op == Op::Call => self.verify_exit(exit, position, node.op == Op::Call),
            None if !needs_exit => Ok(()),
            exit => Err(format!("{:?} has the exit {exit:?}", node.op)),
        }
    }

    fn verify_exit(&self, exit: Exit, position: Position, is_call: bool) -> Result<(), String> {
        let snapshot: &Snapshot = &self.graph.snapshots[exit.snapshot as usize];
        (snapshot.deopt_mode.is_call() == is_call).ok_or("its snapshot has the wrong `deopt_mode`")?;
        let mut values = Vec::new();
        snapshot.for_each_value(|value| values.push(value));
        values.into_iter().try_for_each(|value| match self.graph[value].op {
            Op::Virtual => (snapshot.objects.iter().any(|(object, _)| *object == value))
                .ok_or_else(|| format!("its snapshot lacks the fields of v{}", value.0)),
            op if op.is_computed() => self.verify_use(value, position),
            _ => Ok(()),
        })
    }

    fn verify_terminator(&self, block: BlockId) -> Result<(), String> {
        let position = (block, usize::MAX);
        let verify_operand = |value, rep| self.verify_use(value, position).and_then(|()| self.verify_rep(value, rep));
        match self.graph[block].terminator {
            Terminator::Jump(target, ref inputs) => {
                let phis = &self.graph[target].phis;
                (inputs.len() == phis.len())
                    .ok_or_else(|| format!("{} inputs for {} phis", inputs.len(), phis.len()))?;
                inputs.iter().zip(phis).try_for_each(|(&input, &phi)| verify_operand(input, self.graph[phi].rep))
            }
            Terminator::Branch { condition, .. } => verify_operand(condition, Rep::Bool),
            Terminator::Switch { value, .. } | Terminator::Return(value) => verify_operand(value, Rep::Tagged),
            Terminator::Exit(exit) => self.verify_exit(exit, position, false),
            Terminator::Unreachable => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
