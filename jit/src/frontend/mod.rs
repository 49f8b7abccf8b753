//! Builds optimized SSA by abstract interpretation of the bytecode, in a single pass.
//!
//! The pass maintains an `AbstractState`: the value of each register, the virtual objects, and the known facts.
//! Constant folding, inlining, guard and load elimination, unboxing and escape analysis all happen as nodes are
//! emitted. Loops are built under optimistic assumptions; a failed assumption is recorded in `SpeculationHints`, and
//! the pass is repeated.
//!
//! Translating an instruction terminates each of its paths with `jump_to`, a side exit or a return. Paths merge only at
//! instruction boundaries, so a node held in a Rust variable stays valid along its path.

mod arithmetic;
mod binding;
mod calls;
mod continuations;
mod dependencies;
mod dispatch;
mod dominance;
mod emit;
mod exits;
mod generators;
mod handlers;
mod helpers;
mod hints;
mod inline;
mod inline_caches;
mod instructions;
mod intrinsics;
mod iteration;
mod loops;
mod matching;
mod memory;
mod merge;
mod scope;
mod shadow_frames;
mod shapes;
mod shared_globals;
mod state;
mod steps;
mod unwinding;
mod value_numbering;
mod virtuals;

use crate::ir::{BlockId, Graph, NodeId, Op, Origin, Rep};
use crate::tiering::profile::FailureCounts;
use dependencies::Dependencies;
use gantry_compiler::{Instr, Pc, Reg};
use gantry_interp::feedback::{FeedbackFlags, Site};
use gantry_interp::{CodeBlock, Frame};
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use hints::SpeculationHints;
use intrinsics::{CharacterCodes, ConsumerLoops};
use loops::LoopNesting;
use merge::SpillSlots;
use scope::Scope;
use state::{AbstractState, FrameState};
use std::hash::{BuildHasher, Hash};
use value_numbering::ValueNumbering;

/// If the hints have not converged after this many passes, later passes use pessimistic assumptions.
const MAX_OPTIMISTIC_PASSES: usize = 8;
const MAX_PASSES: usize = 24;

/// Where execution enters the compiled code.
#[derive(Clone, Copy)]
pub enum StartPoint<'a> {
    Call,
    /// At the given instruction, in the given frame or any other frame of the same code block.
    Frame(&'a Frame, Pc),
}

// UNTRACED: collection is disabled until a `CompiledCode` owns the references.
pub struct BuildResult {
    pub graph: Graph,
    /// Every object that `graph` references.
    pub objects: Vec<Value>,
    /// The code is valid only while these watchpoints keep their values.
    pub assumptions: Vec<Gc<WatchpointCell>>,
}

/// The state of one pass. Each concern's state is a type with private fields, in the module that owns the concern.
pub(super) struct Builder<'a> {
    /// Whether instructions that have no feedback are compiled to the generic path instead of a side exit.
    is_eager: bool,
    /// The divisor of the inlining and loop-peeling budgets.
    inline_budget_divisor: usize,

    graph: Graph,
    dependencies: Dependencies,
    hints: &'a mut SpeculationHints,

    /// The state of the current path.
    state: AbstractState,
    /// The index in `graph.origins` of the current instruction.
    origin: u32,
    /// Indexed by `FrameState::scope`.
    scopes: Vec<Scope>,
    loop_nesting: LoopNesting,
    consumer_loops: ConsumerLoops,

    value_numbering: ValueNumbering,
    character_codes: CharacterCodes,
    spill_slots: SpillSlots,
    /// The value of each register of the OSR frame on entry.
    osr_entry_values: Vec<NodeId>,
}

/// Builds the graph for `code_block`, or returns `None` if the hints do not converge. The collector must be paused.
pub fn build_graph(
    code_block: Gc<CodeBlock>,
    start: StartPoint,
    is_eager: bool,
    inline_budget_divisor: usize,
) -> Option<BuildResult> {
    let mut hints = SpeculationHints::default();
    (0..MAX_PASSES).find_map(|pass| {
        hints.begin_pass(pass >= MAX_OPTIMISTIC_PASSES);
        let mut builder = Builder {
            is_eager,
            inline_budget_divisor,
            graph: Graph::default(),
            dependencies: Dependencies::default(),
            hints: &mut hints,
            state: AbstractState::default(),
            origin: 0,
            scopes: Vec::new(),
            loop_nesting: LoopNesting::default(),
            consumer_loops: ConsumerLoops::default(),
            value_numbering: ValueNumbering::default(),
            character_codes: CharacterCodes::default(),
            spill_slots: SpillSlots::default(),
            osr_entry_values: Vec::new(),
        };
        builder.translate_entry(code_block, start);
        let Builder { graph, dependencies, .. } = builder;
        hints.have_converged().then(|| dependencies.into_build_result(graph))
    })
}

fn hash_key(parts: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(parts)
}

impl Builder<'_> {
    fn translate_entry(&mut self, code_block: Gc<CodeBlock>, start: StartPoint) {
        let pc = if let StartPoint::Frame(_, pc) = start { pc } else { 0 };
        self.graph.origins.push(Origin { code_block, pc, caller: None });
        self.state = AbstractState::from_block(self.create_block());
        let entry = self.intern_node(Op::Argument(1), Rep::Tagged);
        let mut registers = vec![self.get_unbound_constant(); code_block.unit().register_count.into()];
        let function = match start {
            StartPoint::Call => {
                let arguments = self.intern_node(Op::Argument(2), Rep::Int);
                for (index, register) in registers.iter_mut().enumerate().take(code_block.parameter_count.into()) {
                    *register = self.emit_untracked_load(arguments, index * 8);
                }
                entry
            }
            StartPoint::Frame(..) => {
                self.graph.has_osr_frame = true;
                for (index, register) in registers.iter_mut().enumerate() {
                    if code_block.get_liveness().is_live(pc, index as Reg) {
                        *register = self.emit_untracked_load(self.get_osr_frame(), Frame::REGISTERS_OFFSET + index * 8);
                    } else if index < code_block.local_count.into() {
                        *register = self.intern_node(Op::InOsrFrame, Rep::Tagged);
                    }
                }
                self.osr_entry_values = registers.clone();
                self.emit_untracked_load(self.get_osr_frame(), Frame::FUNCTION_OFFSET)
            }
        };
        let scope = self.push_frame(code_block, function, registers, None);
        self.frame_mut().pc = pc;
        if let StartPoint::Frame(frame, _) = start {
            self.speculate_osr_register_types(frame);
        }
        self.jump_to(pc);
        self.translate_from(scope, pc);
    }

    /// Guards that the numeric registers have the types that they have in `frame`, which is the only type feedback for
    /// them.
    fn speculate_osr_register_types(&mut self, frame: &Frame) {
        let is_loop = self.scope().get_loop_end(self.pc()).is_some();
        if !is_loop || self.get_failure_counts().has_failed() {
            return;
        }
        for (index, register) in frame.registers().iter().enumerate() {
            let node = self.osr_entry_values[index];
            if !matches!(self.graph[node].op, Op::Load(..)) {
                continue;
            }
            match register.get() {
                Some(value) if value.is_small_int() => _ = self.unbox_int(node),
                Some(value) if value.as_tagged_float().is_some() && self.is_always_bound(index as Reg) => {
                    _ = self.unbox_float(node)
                }
                _ => {}
            }
        }
    }

    /// Returns whether `register` is guaranteed to hold a value wherever it is live.
    fn is_always_bound(&self, register: Reg) -> bool {
        !self.code_block().unit().instructions.iter().any(|instruction| {
            matches!(*instruction, Instr::CheckBound { local } | Instr::MakeCell { local } if local == register)
        })
    }

    /// Returns the address of the OSR frame.
    fn get_osr_frame(&self) -> NodeId {
        self.value_numbering.find_interned_node(Op::Argument(1), Rep::Tagged).expect("`translate_entry` interns it")
    }

    fn push_frame(
        &mut self,
        code_block: Gc<CodeBlock>,
        function: NodeId,
        registers: Vec<NodeId>,
        generator: Option<NodeId>,
    ) -> usize {
        self.keep_alive(code_block);
        let unbound = self.get_unbound_constant();
        self.state.frames.last_mut().into_iter().for_each(|caller| caller.clear_dead_temporaries(unbound, true));
        let caller_origin = self.state.frames.last().map(|_| self.origin);
        self.scopes.push(Scope::new(code_block, self.compute_call_key(code_block), caller_origin));
        let scope = self.scopes.len() - 1;
        self.state.frames.push(FrameState {
            scope,
            code_block,
            pc: 0,
            function,
            generator,
            registers,
            continuations: Vec::new(),
            constant_callee: None,
            frame_slot: None,
        });
        self.initialize_frame_slot();
        self.graph.max_inline_depth = self.graph.max_inline_depth.max(self.state.frames.len() as u32);
        scope
    }

    fn compute_call_key(&self, code_block: Gc<CodeBlock>) -> u64 {
        hash_key((
            self.state.frames.last().map(|frame| (self.scopes[frame.scope].key(), frame.pc)),
            code_block.as_value(),
        ))
    }

    /// Translates `scope` from `pc`, which may be inside one or more loops.
    fn translate_from(&mut self, scope: usize, pc: Pc) {
        for (header, end) in self.scopes[scope].find_enclosing_loops(pc) {
            self.translate_until(scope, end);
            if let Some(entries) = self.scopes[scope].take_back_edges(header) {
                self.build_loop(scope, header, end, entries);
            }
        }
        self.translate_until(scope, Pc::MAX);
    }

    /// Translates every reached instruction of `scope` up to and including `last_pc`.
    fn translate_until(&mut self, scope: usize, last_pc: Pc) {
        while let Some((pc, incoming_states)) = self.scopes[scope].take_incoming_states(last_pc) {
            match self.scopes[scope].get_loop_end(pc) {
                Some(end) => self.build_loop(scope, pc, end, incoming_states),
                None => self.translate_incoming_states(incoming_states),
            }
        }
    }

    fn translate_incoming_states(&mut self, incoming_states: Vec<AbstractState>) {
        for group in self.partition_for_tail_duplication(incoming_states) {
            self.merge_states(group);
            self.translate_current_instruction();
        }
    }

    fn translate_current_instruction(&mut self) {
        self.record_origin();
        self.translate_instruction(self.get_instruction());
    }

    fn record_origin(&mut self) {
        self.graph.origins.push(Origin {
            code_block: self.code_block(),
            pc: self.pc(),
            caller: self.scope().caller_origin(),
        });
        self.origin = self.graph.origins.len() as u32 - 1;
    }

    /// Terminates the current path, and returns its state at the start of the instruction `pc` if it is reachable.
    fn take_state_at(&mut self, pc: Pc) -> Option<AbstractState> {
        let mut state = std::mem::take(&mut self.state);
        (state.checkpoint, state.snapshot) = (None, None);
        state.frames.last_mut()?.pc = pc;
        Some(state).filter(|state| state.is_reachable)
    }

    fn jump_to(&mut self, pc: Pc) {
        let scope = self.frame().scope;
        if let Some(state) = self.take_state_at(pc) {
            self.scopes[scope].add_incoming_state(pc, state);
        }
    }

    fn fall_through(&mut self) {
        self.jump_to(self.pc() + 1);
    }

    /// Creates a block that the current block dominates.
    fn create_block(&mut self) -> BlockId {
        self.create_dominated_block(self.state.block)
    }

    fn create_dominated_block(&mut self, dominator: BlockId) -> BlockId {
        self.value_numbering.add_block(dominator);
        let is_cold = self.state.is_reachable && self.graph[self.state.block].is_cold;
        self.graph.blocks.push(crate::ir::Block {
            loop_depth: self.loop_nesting.depth(),
            is_cold,
            ..Default::default()
        });
        BlockId(self.graph.blocks.len() as u32 - 1)
    }

    fn frame(&self) -> &FrameState {
        self.state.frames.last().expect("`state.frames` is not empty")
    }

    fn frame_mut(&mut self) -> &mut FrameState {
        self.state.snapshot = None;
        self.state.frames.last_mut().expect("`state.frames` is not empty")
    }

    fn scope(&self) -> &Scope {
        &self.scopes[self.frame().scope]
    }

    fn code_block(&self) -> Gc<CodeBlock> {
        self.frame().code_block
    }

    fn pc(&self) -> Pc {
        self.frame().pc
    }

    fn get_instruction(&self) -> Instr {
        self.code_block().unit().instructions[self.pc() as usize]
    }

    fn get_site(&self) -> Site {
        self.code_block().get_site(self.pc())
    }

    fn has_feedback_flag(&self, flags: FeedbackFlags) -> bool {
        self.get_site().get_flags().intersects(flags)
    }

    /// Returns the speculation failures recorded for the current instruction.
    fn get_failure_counts(&self) -> FailureCounts {
        crate::tiering::profile::get_failure_counts(self.code_block(), self.pc())
    }

    fn get_register(&self, register: Reg) -> NodeId {
        self.resolve_node(self.frame().registers[usize::from(register)])
    }

    fn get_registers(&self, first: Reg, count: u16) -> Vec<NodeId> {
        (first..first + count).map(|register| self.get_register(register)).collect()
    }

    fn set_register(&mut self, register: Reg, value: NodeId) {
        self.frame_mut().registers[usize::from(register)] = value;
    }

    /// Writes `value` to `register`, and falls through to the next instruction.
    fn set_result(&mut self, register: Reg, value: NodeId) {
        self.set_register(register, value);
        self.fall_through();
    }

    fn keep_alive(&mut self, object: impl IntoValue) {
        self.dependencies.add_object(object.into_value());
    }

    fn add_assumption(&mut self, watchpoint: Gc<WatchpointCell>) {
        self.dependencies.add_watchpoint(watchpoint.as_value());
    }
}
