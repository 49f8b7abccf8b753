//! Lowers the SSA graph to machine code with Cranelift. This module never reads the heap.

mod deopt_tables;
mod exits;
mod function;
mod inline_caches;
mod nodes;
mod values;

pub use deopt_tables::{DeoptTables, ValueLocation};

use crate::ir::{ExitReason, Graph, IntOp, Liveness, Node, NodeId, Op};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Type, types::I64};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use std::time::{Duration, Instant};
use target_lexicon::Triple;

const MAX_OPTIMIZED_NODES: usize = 400;

/// Returns whether to run Cranelift's optimizer. The frontend performs most of the same optimizations, but does not
/// strength-reduce division by a constant.
fn should_optimize(graph: &Graph) -> bool {
    let divides_by_constant = |node: &Node| {
        matches!(node.op, Op::Int(IntOp::Div | IntOp::Rem)) && matches!(graph[node.inputs[1]].op, Op::Const(_))
    };
    graph.nodes.len() <= MAX_OPTIMIZED_NODES || graph.nodes.iter().any(divides_by_constant)
}

#[derive(Clone, Copy)]
pub struct BackendSettings {
    /// The address of the `CompiledCode`, which each activation record stores.
    pub compiled_code_address: u64,
    pub trampoline: usize,
    pub is_stressed: bool,
    pub omitted_guards: Option<ExitReason>,
}

pub struct CompileJob {
    pub code_id: u64,
    pub graph: Graph,
    pub settings: BackendSettings,
}

pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// The node that generated each range of `bytes`, in ascending order.
    pub origins: Vec<(std::ops::Range<u32>, NodeId)>,
}

pub struct CompileOutput {
    pub code_id: u64,
    pub code: Result<MachineCode, String>,
    pub tables: DeoptTables,
    pub time: Duration,
}

// SAFETY: the backend never dereferences the heap references in `graph`, and the `CompiledCode` keeps their objects
// alive during compilation.
unsafe impl Send for CompileJob {}
// SAFETY: the heap references in `tables` come from a `CompileJob`, and are likewise not dereferenced on the worker
// thread.
unsafe impl Send for CompileOutput {}

pub struct Backend {
    isa: OwnedTargetIsa,
    /// Used for large graphs, where optimization would delay the code by more time than it saves.
    unoptimized_isa: OwnedTargetIsa,
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Backend {
    pub fn for_host() -> Result<Backend, String> {
        Backend::new(cranelift_native::builder()?)
    }

    pub fn for_target(triple: Triple) -> Result<Backend, String> {
        let mut target = isa::lookup(triple).map_err(|error| error.to_string())?;
        // Only x86-64 has this setting, which enables fused multiply-add.
        _ = target.enable("x86-64-v3");
        Backend::new(target)
    }

    fn new(target: isa::Builder) -> Result<Backend, String> {
        let mut flags = settings::builder();
        let enable_verifier = if cfg!(debug_assertions) { "true" } else { "false" };
        // The frontend has already eliminated redundant loads, and alias analysis must not remove the loads of polls.
        let flag_values =
            [("enable_alias_analysis", "false"), ("unwind_info", "false"), ("enable_verifier", enable_verifier)];
        flag_values
            .into_iter()
            .try_for_each(|(name, value)| flags.set(name, value))
            .map_err(|error| error.to_string())?;
        let mut create_isa = |level| {
            flags.set("opt_level", level).map_err(|error| error.to_string())?;
            target.finish(settings::Flags::new(flags.clone())).map_err(|error| error.to_string())
        };
        Ok(Backend {
            isa: create_isa("speed")?,
            unoptimized_isa: create_isa("none")?,
            context: Context::new(),
            builder_context: FunctionBuilderContext::new(),
        })
    }

    pub fn release_memory(&mut self) {
        (self.context, self.builder_context) = (Context::new(), FunctionBuilderContext::new());
    }

    fn translate_to_clif(&mut self, job: &CompileJob) -> DeoptTables {
        self.context.clear();
        let liveness = Liveness::compute(&job.graph);
        let tables = DeoptTables::from_graph(&job.graph, &liveness);
        let builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        function::Lowering::lower_function(builder, &*self.isa, job, &liveness, &tables);
        tables
    }

    pub fn compile_job(&mut self, job: CompileJob) -> CompileOutput {
        let start_time = Instant::now();
        let mut tables = self.translate_to_clif(&job);
        let code = self.emit_machine_code(!should_optimize(&job.graph));
        tables.take_snapshots(job.graph);
        CompileOutput { code_id: job.code_id, code, tables, time: start_time.elapsed() }
    }

    /// Returns the Cranelift IR for `job`, before optimization.
    pub fn format_clif(&mut self, job: CompileJob) -> String {
        self.translate_to_clif(&job);
        self.context.func.display().to_string()
    }

    fn emit_machine_code(&mut self, skips_optimization: bool) -> Result<MachineCode, String> {
        let compiled = self
            .context
            .compile(if skips_optimization { &*self.unoptimized_isa } else { &*self.isa }, &mut ControlPlane::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err("the CPU lacks an instruction that compiled code requires".into());
        }
        let located_spans = compiled.buffer.get_srclocs_sorted().iter().filter(|span| !span.loc.as_abs().is_default());
        Ok(MachineCode {
            bytes: compiled.code_buffer().to_vec(),
            origins: located_spans.map(|span| (span.start..span.end, NodeId(span.loc.as_abs().bits()))).collect(),
        })
    }

    /// Compiles `trampoline(function, first, second, result_address)`, which calls a C function and preserves every
    /// register, so that a slow path causes no spills in the surrounding code.
    pub fn compile_trampoline(&mut self) -> Result<Vec<u8>, String> {
        self.context.clear();
        self.context.func.signature = create_trampoline_signature();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let parameters = builder.block_params(entry).to_vec();
        let signature = builder.import_signature(create_signature(self.isa.default_call_conv(), &[I64; 2], Some(I64)));
        let call = builder.ins().call_indirect(signature, parameters[0], &parameters[1..3]);
        let result = builder.inst_results(call)[0];
        builder.ins().store(MemFlagsData::trusted(), result, parameters[3], 0);
        builder.ins().return_(&[]);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
        self.emit_machine_code(false).map(|code| code.bytes)
    }
}

fn create_signature(call_conv: CallConv, parameters: &[Type], result: Option<Type>) -> Signature {
    Signature {
        params: parameters.iter().copied().map(AbiParam::new).collect(),
        returns: result.into_iter().map(AbiParam::new).collect(),
        call_conv,
    }
}

fn create_trampoline_signature() -> Signature {
    create_signature(CallConv::PreserveAll, &[I64; 4], None)
}
