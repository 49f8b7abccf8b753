use super::verify_graph;
use crate::ir::{Block, BlockId, Graph, Inputs, IntOp, Node, NodeId, Op, Range, Rep, Terminator};

fn add_node(graph: &mut Graph, op: Op, inputs: &[NodeId], rep: Rep) -> NodeId {
    graph.nodes.push(Node { op, inputs: Inputs::from(inputs), rep, range: Range::ANY, exit: None, origin: 0 });
    NodeId(graph.nodes.len() as u32 - 1)
}

/// Returns a diamond whose left arm computes a sum, and whose join boxes a phi of that and a constant.
fn create_diamond() -> (Graph, NodeId) {
    let mut graph = Graph::default();
    let condition = add_node(&mut graph, Op::Const(1), &[], Rep::Bool);
    let one = add_node(&mut graph, Op::Const(1), &[], Rep::Int);
    let sum = add_node(&mut graph, Op::Int(IntOp::Add), &[one, one], Rep::Int);
    let phi = add_node(&mut graph, Op::Phi, &[], Rep::Int);
    let boxed = add_node(&mut graph, Op::Box, &[phi], Rep::Tagged);
    let create_block = |phis, nodes, terminator| Block { phis, nodes, terminator, ..Block::default() };
    graph.blocks = vec![
        create_block(vec![], vec![], Terminator::Branch { condition, if_true: BlockId(1), if_false: BlockId(2) }),
        create_block(vec![], vec![sum], Terminator::Jump(BlockId(3), vec![sum])),
        create_block(vec![], vec![], Terminator::Jump(BlockId(3), vec![one])),
        create_block(vec![phi], vec![boxed], Terminator::Return(boxed)),
    ];
    (graph, sum)
}

#[test]
fn valid_graph_is_accepted() {
    assert_eq!(verify_graph(&create_diamond().0), Ok(()));
}

#[test]
fn use_outside_the_defining_arm_is_rejected() {
    let (mut graph, sum) = create_diamond();
    graph.nodes[4].inputs[0] = sum;
    assert_eq!(verify_graph(&graph).unwrap_err(), "v4: the definition of v2 (Int(Add)) does not dominate it");
}

#[test]
fn missing_phi_input_is_rejected() {
    let (mut graph, _) = create_diamond();
    graph.blocks[2].terminator = Terminator::Jump(BlockId(3), Vec::new());
    assert_eq!(verify_graph(&graph).unwrap_err(), "the terminator of b2: 0 inputs for 1 phis");
}

#[test]
fn untagged_result_is_rejected() {
    let (mut graph, _) = create_diamond();
    graph.blocks[3].terminator = Terminator::Return(NodeId(3));
    assert_eq!(verify_graph(&graph).unwrap_err(), "the terminator of b3: v3 is Int, expected Tagged");
}
