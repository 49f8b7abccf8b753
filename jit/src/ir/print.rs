//! Prints the IR. Nodes and blocks are numbered in order of appearance and objects are printed by name, so that dumps
//! can be diffed.

use super::{BlockId, Exit, Graph, Liveness, NodeId, Op, Rep, Shapes, Terminator};
use gantry_interp::{CodeBlock, Function};
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::{Header, Shape, ShapeId, Value};
use rustc_hash::FxHashMap;
use std::fmt::Write;

pub struct Printer<'a> {
    graph: &'a Graph,
    liveness: Liveness,
    node_numbers: FxHashMap<NodeId, usize>,
}

pub fn describe_value(value: Value) -> String {
    let is_internal = value.header().is_some_and(|header: &Header| header.shape_id().as_u32() == 0);
    if let Some(function) = value.downcast::<Function>() {
        format!("<{}>", function.code_block().unit().qualified_name)
    } else if let Some(native) = value.downcast::<NativeFunction>() {
        format!("<{}>", native.def.format_qualified_name())
    } else if let Some(code_block) = value.downcast::<CodeBlock>() {
        format!("<code of {}>", code_block.unit().qualified_name)
    } else if let Some(watchpoint) = value.downcast::<WatchpointCell>() {
        format!("<variable {}>", watchpoint.name())
    } else if let Some(plan) = value.downcast::<Plan>() {
        format!("<plan {:?}>", plan.selector())
    } else if let Some(shape) = value.downcast::<Shape>() {
        format!("<shape {shape:?}>")
    } else if value == Value::EXHAUSTED {
        "exhausted".into()
    } else if is_internal {
        "<store>".into()
    } else {
        format!("{value:?}")
    }
}

impl<'a> Printer<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let liveness = Liveness::compute(graph);
        let blocks = liveness.iter_reachable_blocks().flat_map(|block| {
            liveness.filter_live(&graph[block].phis).chain(liveness.filter_live(&graph[block].nodes))
        });
        let node_numbers = blocks.filter(|&node| has_result(graph[node].op)).zip(0..).collect();
        Printer { graph, liveness, node_numbers }
    }

    pub fn format_value(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        match (node.op, node.rep, self.graph.labels.get(&id)) {
            (_, _, Some(label)) => format!("&{label}"),
            (Op::Const(0), Rep::Tagged, _) => "unbound".into(),
            // SAFETY: a non-zero tagged constant is a valid `Value` that the `CompiledCode` keeps alive.
            (Op::Const(bits), Rep::Tagged, _) => describe_value(unsafe { Value::from_bits(bits) }),
            (Op::Const(bits), Rep::Float, _) => format!("{:?}", f64::from_bits(bits)),
            (Op::Const(bits), Rep::Bool, _) => (bits != 0).to_string(),
            (Op::Const(bits), ..) => (bits as i64).to_string(),
            (Op::Argument(index), ..) => {
                ["vm", if self.graph.has_osr_frame { "frame" } else { "function" }, "arguments"][index as usize].into()
            }
            _ => self.node_numbers.get(&id).map_or("?".into(), |number| format!("v{number}")),
        }
    }

    fn format_values(&self, ids: impl IntoIterator<Item = NodeId>) -> String {
        ids.into_iter().map(|id| self.format_value(id)).collect::<Vec<_>>().join(", ")
    }

    fn format_block(&self, id: BlockId) -> String {
        format!("b{}", self.liveness.iter_reachable_blocks().take_while(|&other| other != id).count())
    }

    fn format_exit(&self, side_exit: Exit) -> String {
        let frames = &self.graph.snapshots[side_exit.snapshot as usize].frames;
        let locations: Vec<_> =
            frames.iter().map(|frame| format!("{}@{}", frame.code_block.unit().name, frame.pc)).collect();
        format!("{:?} {}", side_exit.reason, locations.join(" > "))
    }

    /// Formats the node `id` without the name of its result.
    pub fn format_operation(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        let inputs = self.format_values(node.inputs.iter().copied());
        let text = match node.op {
            Op::Int(op) => format!("Int{op:?} {inputs}"),
            Op::Float(op) => format!("Float{op:?} {inputs}"),
            Op::Compare(op) => format!("Compare {}", inputs.replacen(", ", &format!(" {} ", op.symbol()), 1)),
            Op::Load(width, offset) => format!("Load{width:?} {inputs}+{offset}"),
            Op::Store(width, offset) => {
                format!(
                    "Store{width:?} {}+{offset}, {}",
                    self.format_value(node.inputs[0]),
                    self.format_value(node.inputs[1])
                )
            }
            // SAFETY: the graph keeps the shapes of its allocations alive.
            Op::Allocate { size, header } => match unsafe { ShapeId::from_header(header) } {
                Some(shape) => format!("Allocate {:?}, {size} bytes", shape.get()),
                None => format!("Allocate {size} bytes"),
            },
            Op::Guard(expected) => format!("Guard {}{inputs}", if expected { "" } else { "not " }),
            Op::GuardShape { set, .. } => {
                format!("GuardShape {inputs}, {}", format_shapes(&self.graph.shape_sets[set as usize]))
            }
            Op::ShapeOf { .. } => format!("ShapeOf {inputs}"),
            op => format!("{op:?} {inputs}").trim_end().to_owned(),
        };
        match node.exit {
            Some(exit) if node.op != Op::Call => format!("{text} else {}", self.format_exit(exit)),
            _ => text,
        }
    }

    pub fn format_graph(&self) -> String {
        let mut output = String::new();
        for id in self.liveness.iter_reachable_blocks() {
            let block = &self.graph[id];
            let phis = self
                .liveness
                .filter_live(&block.phis)
                .map(|phi| format!("{}: {:?}", self.format_value(phi), self.graph[phi].rep));
            let _ = writeln!(output, "{}({}):", self.format_block(id), phis.collect::<Vec<_>>().join(", "));
            for node in self.liveness.filter_live(&block.nodes) {
                let result = if has_result(self.graph[node].op) {
                    format!("{} = ", self.format_value(node))
                } else {
                    String::new()
                };
                let _ = writeln!(output, "  {result}{}", self.format_operation(node));
            }
            let _ = writeln!(output, "  {}", self.format_terminator(&block.terminator));
        }
        output
    }

    fn format_terminator(&self, block_terminator: &Terminator) -> String {
        match block_terminator {
            Terminator::Unreachable => "Unreachable".into(),
            Terminator::Jump(target, inputs) => {
                let live_inputs =
                    self.graph[*target].phis.iter().zip(inputs).filter(|(phi, _)| self.liveness.nodes[phi.0 as usize]);
                format!(
                    "Jump {}({})",
                    self.format_block(*target),
                    self.format_values(live_inputs.map(|(_, &input)| input))
                )
            }
            &Terminator::Branch { condition, if_true, if_false } => {
                format!(
                    "Branch {} ? {} : {}",
                    self.format_value(condition),
                    self.format_block(if_true),
                    self.format_block(if_false)
                )
            }
            Terminator::Switch { value, arms, default_block, .. } => {
                let arms: String = arms
                    .iter()
                    .map(|(set, block)| format!("{} => {}, ", format_shapes(set), self.format_block(*block)))
                    .collect();
                format!("SwitchShape {}: {arms}else {}", self.format_value(*value), self.format_block(*default_block))
            }
            Terminator::Return(value) => format!("Return {}", self.format_value(*value)),
            Terminator::Exit(exit) => format!("Exit {}", self.format_exit(*exit)),
        }
    }
}

fn has_result(op: Op) -> bool {
    !matches!(
        op,
        Op::Store(..)
            | Op::Barrier
            | Op::Spill(_)
            | Op::Guard(_)
            | Op::GuardHelperSucceeded
            | Op::GuardShape { .. }
            | Op::Poll
    )
}

pub fn format_shapes(set: &Shapes) -> String {
    set.iter().map(|shape| format!("{:?}", shape.get())).collect::<Vec<_>>().join(" | ")
}
