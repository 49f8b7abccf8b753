//! Lowers a function's stack frame, prologue, blocks and terminators.

use super::{BackendSettings, CompileJob, DeoptTables, create_signature};
use crate::deopt::activation::ActivationRecord;
use crate::ir::{BlockId, ExitReason, Graph, Liveness, NodeId, Op, Rep, Terminator};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, SigRef, Signature, SourceLoc, StackSlot};
use cranelift_codegen::ir::{StackSlotData, StackSlotKind, TrapCode, Type, Value};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::FunctionBuilder;
use gantry_interp::feedback::tier::ResumeInInterpreter;
use gantry_runtime::Vm;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::mem::offset_of;

pub const TRUSTED: MemFlagsData = MemFlagsData::trusted();
const VM_FRAME: i32 = offset_of!(Vm, frame) as i32;
const VM_DEPTH: i32 = offset_of!(Vm, remaining_depth) as i32;
pub const VM_STACK_LIMIT: i32 = offset_of!(Vm, stack_limit) as i32;

pub struct Lowering<'a> {
    pub builder: FunctionBuilder<'a>,
    pub graph: &'a Graph,
    pub liveness: &'a Liveness,
    pub tables: &'a DeoptTables,
    pub settings: BackendSettings,
    pub call_conv: CallConv,
    /// The address of the `ActivationRecord`, which instruction selection folds into each access.
    record: Value,
    slot: StackSlot,
    pub arguments: Vec<Value>,
    pub values: Vec<Option<Value>>,
    blocks: Vec<Option<Block>>,
    /// The side-exit block for each exit reason, by snapshot index.
    pub exits: BTreeMap<u32, Vec<(ExitReason, Block)>>,
    /// The block that all side exits jump to. Its parameter is the result of the call in progress.
    pub deopt_block: Block,
    signatures: FxHashMap<Signature, SigRef>,
    pub is_cold: bool,
}

pub fn get_clif_type(rep: Rep) -> Type {
    match rep {
        Rep::Tagged | Rep::Int => I64,
        Rep::Float => F64,
        Rep::Bool => I8,
    }
}

fn to_block_args(values: &[Value]) -> Vec<BlockArg> {
    values.iter().copied().map(BlockArg::Value).collect()
}

impl<'a> Lowering<'a> {
    pub fn lower_function(
        mut builder: FunctionBuilder<'a>,
        isa: &dyn TargetIsa,
        job: &'a CompileJob,
        liveness: &'a Liveness,
        tables: &'a DeoptTables,
    ) {
        let (graph, call_conv) = (&job.graph, isa.default_call_conv());
        builder.func.signature =
            create_signature(call_conv, &[I64; 3][..if graph.has_osr_frame { 2 } else { 3 }], Some(I64));
        let size = ActivationRecord::get_word_offset(tables.word_count) as u32;
        let slot = builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, 3));
        let (entry, deopt_block) = (builder.create_block(), builder.create_block());
        builder.append_block_params_for_function_params(entry);
        builder.append_block_param(deopt_block, I64);
        builder.switch_to_block(entry);
        let record = builder.ins().stack_addr(I64, slot, 0);
        let mut lowering = Lowering {
            arguments: builder.block_params(entry).to_vec(),
            builder,
            graph,
            liveness,
            tables,
            settings: job.settings,
            call_conv,
            slot,
            record,
            values: vec![None; graph.nodes.len()],
            blocks: vec![None; graph.blocks.len()],
            exits: BTreeMap::new(),
            deopt_block,
            signatures: FxHashMap::default(),
            is_cold: false,
        };
        lowering.emit_prologue();
        liveness.iter_reachable_blocks().for_each(|block| lowering.lower_block(block));
        lowering.lower_exits();
        lowering.builder.seal_all_blocks();
        lowering.builder.finalize(isa.frontend_config());
    }

    pub fn get_vm_argument(&self) -> Value {
        self.arguments[0]
    }

    pub fn emit_word_constant(&mut self, bits: i64) -> Value {
        self.builder.ins().iconst(I64, bits)
    }

    pub fn emit_record_address(&mut self, offset: i32) -> Value {
        self.builder.ins().stack_addr(I64, self.slot, offset)
    }

    pub fn store_in_record(&mut self, offset: i32, value: Value) {
        self.builder.ins().store(TRUSTED, value, self.record, offset);
    }

    pub fn load_from_record(&mut self, offset: i32) -> Value {
        self.builder.ins().load(I64, TRUSTED, self.record, offset)
    }

    pub fn create_block(&mut self, is_cold: bool) -> Block {
        let block = self.builder.create_block();
        if is_cold || self.is_cold {
            self.builder.set_cold_block(block);
        }
        block
    }

    /// Branches to `target` with `arguments` unless `condition` equals `expected`, and continues in a new block.
    pub fn emit_branch_unless(&mut self, condition: Value, expected: bool, target: Block, arguments: &[Value]) {
        let (next, arguments) = (self.create_block(false), to_block_args(arguments));
        match expected {
            true => self.builder.ins().brif(condition, next, &[], target, &arguments),
            false => self.builder.ins().brif(condition, target, &arguments, next, &[]),
        };
        self.builder.switch_to_block(next);
    }

    pub fn emit_jump(&mut self, target: Block, arguments: &[Value]) {
        self.builder.ins().jump(target, &to_block_args(arguments));
    }

    pub fn emit_call_with_signature(
        &mut self,
        signature: Signature,
        target: Value,
        arguments: &[Value],
    ) -> Option<Value> {
        let signature_ref = *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| self.builder.import_signature(signature.clone()));
        let call = self.builder.ins().call_indirect(signature_ref, target, arguments);
        self.builder.inst_results(call).first().copied()
    }

    pub fn emit_call(&mut self, target: Value, arguments: &[Value], result: Type) -> Value {
        let types: Vec<_> = arguments.iter().map(|&argument| self.builder.func.dfg.value_type(argument)).collect();
        self.emit_call_with_signature(create_signature(self.call_conv, &types, Some(result)), target, arguments)
            .expect("the signature has a result")
    }

    pub fn adjust_recursion_depth(&mut self, delta: i64) {
        if delta != 0 {
            let vm = self.get_vm_argument();
            let depth = self.builder.ins().load(I64, TRUSTED, vm, VM_DEPTH);
            let depth = self.builder.ins().iadd_imm_s(depth, delta);
            self.builder.ins().store(TRUSTED, depth, vm, VM_DEPTH);
        }
    }

    /// Emits the prologue, which falls back to the interpreter if the recursion limit is near, the native stack is
    /// exhausted or a poll is pending.
    fn emit_prologue(&mut self) {
        let (vm, has_osr_frame, fallback_block) =
            (self.get_vm_argument(), self.graph.has_osr_frame, self.create_block(true));
        let required_depth = i64::from(self.graph.max_inline_depth) - i64::from(has_osr_frame);
        let depth = self.builder.ins().load(I64, TRUSTED, vm, VM_DEPTH);
        let is_within_recursion_limit =
            self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, depth, required_depth);
        self.emit_branch_unless(is_within_recursion_limit, true, fallback_block, &[]);
        let compiled_code_address = self.emit_word_constant(self.settings.compiled_code_address as i64);
        self.store_in_record(ActivationRecord::COMPILED_CODE_OFFSET, compiled_code_address);
        if self.tables.is_linked {
            let record = self.emit_record_address(0);
            if !has_osr_frame {
                let limit = self.builder.ins().load(I64, TRUSTED, vm, VM_STACK_LIMIT);
                let is_above_stack_limit = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, record, limit);
                self.emit_branch_unless(is_above_stack_limit, true, fallback_block, &[]);
                let depth = self.builder.ins().iadd_imm_s(depth, -1);
                self.builder.ins().store(TRUSTED, depth, vm, VM_DEPTH);
            }
            let caller = self.builder.ins().load(I64, TRUSTED, vm, VM_FRAME);
            for (offset, value) in [
                (ActivationRecord::CALLER_OFFSET, caller),
                (ActivationRecord::SITE_OFFSET, self.emit_word_constant(1)),
                (ActivationRecord::VALIDITY_MASK_OFFSET, self.emit_word_constant(-1)),
            ] {
                self.store_in_record(offset, value);
            }
            self.builder.ins().store(TRUSTED, record, vm, VM_FRAME);
        }
        for (node, index) in self.graph.nodes.iter().zip(0..) {
            if let Op::Argument(argument) = node.op {
                self.define_value(NodeId(index), self.arguments[usize::from(argument)]);
            }
        }
        let first_block = self.get_or_create_block(BlockId(0));
        self.emit_jump(first_block, &[]);

        self.builder.switch_to_block(fallback_block);
        let result = match has_osr_frame {
            true => self.emit_word_constant(ResumeInInterpreter::VALUE.bits() as i64),
            false => {
                let interpret = self.emit_word_constant(gantry_interp::interpret as *const () as i64);
                self.emit_call(interpret, &self.arguments.clone(), I64)
            }
        };
        self.builder.ins().return_(&[result]);
    }

    fn get_or_create_block(&mut self, id: BlockId) -> Block {
        if let (Terminator::Exit(exit), true) = (&self.graph[id].terminator, self.is_exit_only_block(id)) {
            return self.get_exit_block(*exit);
        }
        *self.blocks[id.0 as usize].get_or_insert_with(|| {
            let block = self.builder.create_block();
            if self.graph[id].is_cold || matches!(self.graph[id].terminator, Terminator::Exit(_)) {
                self.builder.set_cold_block(block);
            }
            for phi in self.liveness.filter_live(&self.graph[id].phis) {
                self.builder.append_block_param(block, get_clif_type(self.graph[phi].rep));
            }
            block
        })
    }

    fn is_exit_only_block(&self, id: BlockId) -> bool {
        let block = &self.graph[id];
        matches!(block.terminator, Terminator::Exit(_))
            && self.liveness.filter_live(&block.phis).chain(self.liveness.filter_live(&block.nodes)).next().is_none()
    }

    fn lower_block(&mut self, id: BlockId) {
        if self.is_exit_only_block(id) {
            return;
        }
        let (graph, liveness, block) = (self.graph, self.liveness, self.get_or_create_block(id));
        self.builder.switch_to_block(block);
        self.is_cold = graph[id].is_cold || matches!(graph[id].terminator, Terminator::Exit(_));
        for (phi, value) in liveness.filter_live(&graph[id].phis).zip(self.builder.block_params(block).to_vec()) {
            self.define_value(phi, value);
        }
        for node in liveness.filter_live(&graph[id].nodes) {
            self.builder.set_srcloc(SourceLoc::new(node.0));
            if let Some(value) = self.lower_node(node) {
                self.define_value(node, value);
            }
        }
        self.builder.set_srcloc(SourceLoc::default());
        self.lower_terminator(&graph[id].terminator);
    }

    fn lower_terminator(&mut self, terminator: &Terminator) {
        match *terminator {
            Terminator::Unreachable => _ = self.builder.ins().trap(TrapCode::unwrap_user(1)),
            Terminator::Jump(target, ref inputs) => {
                let liveness = self.liveness;
                let live_inputs =
                    self.graph[target].phis.iter().zip(inputs).filter(|(phi, _)| liveness.nodes[phi.0 as usize]);
                let (arguments, target) = (
                    live_inputs.map(|(_, &input)| self.get_lowered_value(input)).collect::<Vec<_>>(),
                    self.get_or_create_block(target),
                );
                self.emit_jump(target, &arguments);
            }
            Terminator::Branch { condition, if_true, if_false } => {
                let (condition, if_true, if_false) = (
                    self.get_lowered_value(condition),
                    self.get_or_create_block(if_true),
                    self.get_or_create_block(if_false),
                );
                self.builder.ins().brif(condition, if_true, &[], if_false, &[]);
            }
            Terminator::Switch { value, is_object, ref arms, default_block } => {
                let cases = arms.iter().flat_map(|(shapes, block)| shapes.iter().map(move |&shape| (shape, *block)));
                let cases: Vec<_> = cases.map(|(shape, block)| (shape, self.get_or_create_block(block))).collect();
                let (value, default_block) = (self.get_lowered_value(value), self.get_or_create_block(default_block));
                self.emit_shape_switch(value, is_object, &cases, default_block);
            }
            Terminator::Return(value) => {
                let value = self.get_lowered_value(value);
                if self.tables.is_linked {
                    let (caller, vm) = (self.load_from_record(ActivationRecord::CALLER_OFFSET), self.get_vm_argument());
                    self.builder.ins().store(TRUSTED, caller, vm, VM_FRAME);
                    self.adjust_recursion_depth((!self.graph.has_osr_frame).into());
                }
                self.builder.ins().return_(&[value]);
            }
            Terminator::Exit(exit) => {
                let block = self.get_exit_block(exit);
                self.emit_jump(block, &[]);
            }
        }
    }
}
