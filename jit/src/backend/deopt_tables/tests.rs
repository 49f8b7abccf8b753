use super::{DeoptTables, MIN_EXITS_FOR_EAGER_STORE, ValueLocation};
use crate::ir::{Block, BlockId, DeoptMode, Exit, ExitReason, Graph, Inputs, Layout, Liveness, Node, NodeId, Op};
use crate::ir::{Range, Rep, Snapshot, Terminator, VirtualObject};

const ENTRY: BlockId = BlockId(0);
const LOOP_BODY: BlockId = BlockId(1);
const UNREACHABLE: BlockId = BlockId(2);

fn create_graph() -> Graph {
    let mut graph = Graph { blocks: vec![Block::default(); 3], ..Graph::default() };
    graph[ENTRY].terminator = Terminator::Jump(LOOP_BODY, Vec::new());
    graph[LOOP_BODY].loop_depth = 1;
    graph
}

fn add_node(graph: &mut Graph, block: BlockId, op: Op, exit: Option<Exit>) -> NodeId {
    let id = NodeId(graph.nodes.len() as u32);
    graph.nodes.push(Node { op, inputs: Inputs::new(), rep: Rep::Int, range: Range::ANY, exit, origin: 0 });
    graph[block].nodes.extend(op.is_computed().then_some(id));
    id
}

/// Adds a side exit whose snapshot has one virtual object, with the fields `values`.
fn add_exit(graph: &mut Graph, block: BlockId, deopt_mode: DeoptMode, values: &[NodeId]) {
    let object = VirtualObject { layout: Layout::Words { header: 0, raw_mask: 0 }, fields: values.to_vec() };
    let objects = vec![(add_node(graph, block, Op::Virtual, None), object)];
    let exit = Exit { snapshot: graph.snapshots.len() as u32, reason: ExitReason::Poll };
    graph.snapshots.push(Snapshot { virtual_exception: None, frames: Vec::new(), deopt_mode, objects });
    add_node(graph, block, Op::Poll, Some(exit));
}

fn build_tables(graph: &Graph) -> DeoptTables {
    DeoptTables::from_graph(graph, &Liveness::compute(graph))
}

/// Returns whether a value that is defined in `ENTRY`, and used by `exits`, is stored at its definition.
fn is_stored_at_definition(exits: &[(BlockId, DeoptMode)]) -> bool {
    let mut graph = create_graph();
    let value = add_node(&mut graph, ENTRY, Op::Argument(0), None);
    exits.iter().for_each(|&(block, deopt_mode)| add_exit(&mut graph, block, deopt_mode, &[value]));
    build_tables(&graph).is_stored_at_definition[value.0 as usize]
}

#[test]
fn each_computed_snapshot_value_gets_one_word_after_the_spill_slots() {
    let mut graph = Graph { spill_slot_count: 2, ..create_graph() };
    let [field, result, constant] =
        [Op::Argument(0), Op::Argument(1), Op::Const(7)].map(|op| add_node(&mut graph, ENTRY, op, None));
    add_exit(&mut graph, ENTRY, DeoptMode::Restart, &[field, constant]);
    add_exit(&mut graph, ENTRY, DeoptMode::KnownResult(result), &[field]);
    let tables = build_tables(&graph);
    assert!(matches!(tables.get_location(field), ValueLocation::Word(2, Rep::Int)));
    assert!(matches!(tables.get_location(result), ValueLocation::Word(3, Rep::Int)));
    assert!(matches!(tables.get_location(constant), ValueLocation::Const(7, Rep::Int)));
    assert_eq!(tables.word_count, 4);
}

#[test]
fn only_a_reachable_snapshot_keeps_a_value_live() {
    for (block, is_live) in [(LOOP_BODY, true), (UNREACHABLE, false)] {
        let mut graph = create_graph();
        let value = add_node(&mut graph, ENTRY, Op::Argument(0), None);
        add_exit(&mut graph, block, DeoptMode::PendingCall, &[value]);
        assert_eq!(Liveness::compute(&graph).nodes[value.0 as usize], is_live);
        let tables = build_tables(&graph);
        assert_eq!((tables.word_count, tables.is_linked), (u32::from(is_live), is_live));
    }
}

#[test]
fn value_is_stored_at_its_definition_only_if_enough_exits_use_it() {
    let exits = [(ENTRY, DeoptMode::Restart); MIN_EXITS_FOR_EAGER_STORE as usize];
    assert!(is_stored_at_definition(&exits) && !is_stored_at_definition(&exits[1..]));
}

#[test]
fn value_that_a_call_can_inspect_is_stored_at_its_definition() {
    assert!(is_stored_at_definition(&[(ENTRY, DeoptMode::PendingCall)]));
    assert!(is_stored_at_definition(&[(ENTRY, DeoptMode::GenericInstruction)]));
}

#[test]
fn loop_invariant_value_is_stored_outside_the_loop() {
    assert!(is_stored_at_definition(&[(LOOP_BODY, DeoptMode::Restart)]));
}
