//! The tier-up policy: selects the code blocks and entry points to compile, and installs the compiled code.

pub(crate) mod compile_budget;
pub(crate) mod profile;
pub(crate) mod worker;

use crate::backend::{Backend, BackendSettings, CompileJob, CompileOutput};
use crate::code_cache::code_memory::CodeMemory;
use crate::code_cache::compiled_code::{CodeStatus, CompiledCode, EntryKind};
use crate::deopt::activation::ActivationRecord;
use crate::deopt::{materialize, shadow_frames};
use crate::diagnostics::dump::{Dump, DumpOptions};
use crate::diagnostics::reasons::Bailout;
use crate::diagnostics::{self, history, perf_map, statistics};
use crate::frontend::{self, StartPoint};
use crate::ir::{Exit, ExitReason, verify_graph};
use crate::runtime_calls;
use compile_budget::CompileBudget;
use gantry_compiler::{Instr, Pc};
use gantry_interp::feedback::tier::{self, CALL_COST, JitCompiler};
use gantry_interp::frame::Activation;
use gantry_interp::frame::inspection::{FramePredicate, FrameSearch};
use gantry_interp::{CodeBlock, Frame};
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use gantry_runtime::profiling::Phase;
use gantry_runtime::system::write_stderr;
use gantry_runtime::{Global, gc};
use profile::JitProfile;
use std::cell::{OnceCell, RefCell};
use std::time::Instant;
use worker::Worker;

/// The default hotness threshold for tier-up.
const TIER_UP_THRESHOLD: i32 = 3000;
const MAX_QUEUED_JOBS: usize = 4;
/// An upper bound, in bytes, on the memory needed to compile the largest code block.
const COMPILER_HEADROOM: usize = 32 << 20;
const EAGER_THRESHOLD: i32 = 2 * CALL_COST + 1;
/// Hotness-counter decrements between polls for a finished background compilation.
const COMPILE_POLL_INTERVAL: i32 = 100;
/// A code block with at least this many calls is compiled for call entry, even if a loop triggered the tier-up.
const MIN_CALLS_FOR_CALL_ENTRY: u32 = 8;
/// The number of avoidable side exits that triggers recompilation. They let the interpreter record feedback for the new
/// cases.
const EXITS_BEFORE_RECOMPILING: u32 = 16;
/// Longer code blocks are usually data tables or generated code, and stay interpreted.
pub const MAX_INSTRUCTIONS: usize = 5000;

#[derive(Default)]
pub struct Options {
    /// Compiles synchronously after two executions, using the generic path for instructions that have no feedback.
    pub is_eager: bool,
    /// Compiles on the running thread, so that execution does not depend on timing.
    pub is_synchronous: bool,
    /// Overrides `TIER_UP_THRESHOLD`.
    pub threshold: Option<i32>,
    /// Omits the guards in `__main__` that have this exit reason, to verify that the tests detect the miscompilation.
    pub omitted_guards: Option<ExitReason>,
    /// Seeds the random selection of guards that are forced to fail.
    pub deopt_seed: Option<u64>,
    pub dump: Option<DumpOptions>,
    /// Writes `/tmp/perf-PID.map`, so that Linux `perf` can symbolize compiled code.
    pub perf_map: bool,
    /// Writes `/tmp/jit-PID.dump`, so that Linux `perf` can annotate compiled code.
    pub jitdump: bool,
}

struct Jit {
    options: Options,
    /// `None` if this machine cannot run compiled code.
    trampoline: OnceCell<Option<CodeMemory>>,
    is_disabled: Cell<bool>,
    backend: OnceCell<Option<RefCell<Backend>>>,
    worker: RefCell<Option<Worker>>,
    next_code_id: Cell<u64>,
    compile_budget: CompileBudget,
    dumps: RefCell<Vec<(u64, Dump)>>,
}

// SAFETY: any thread may use it, and each graph in it belongs to a `CompiledCode` in `PENDING_COMPILATIONS`.
static JIT: Global<OnceCell<Jit>> = unsafe { Global::new_unchecked(OnceCell::new()) };
/// Roots each `CompiledCode`, and every object that it references, while it is being compiled.
static PENDING_COMPILATIONS: Root<Gc<Dict>> = Root::new();

/// Returns the watchpoint that is invalidated when tracing starts. All compiled code depends on it.
fn get_tracing_watchpoint() -> Gc<WatchpointCell> {
    static TRACING_WATCHPOINT: Root<Gc<WatchpointCell>> = Root::new();
    TRACING_WATCHPOINT.get_or_init(|| WatchpointCell::new(name!("settrace"), None))
}

fn is_in_main_program(code_block: Gc<CodeBlock>) -> bool {
    code_block
        .globals
        .get_name(name!("__name__"))
        .and_then(Value::downcast::<Str>)
        .is_some_and(|name| name.eq_str("__main__"))
}

/// Returns whether the JIT has started, and no failure has disabled it since.
pub fn is_enabled() -> bool {
    JIT.get().is_some_and(|jit| !jit.is_disabled.get())
}

/// Enables the JIT. Call before any Python code runs. The backend, the code arena and the worker thread are created by
/// the first compilation.
// This and `get_hotness_threshold` are inline so that start-up touches no page of this crate's code.
#[inline]
pub fn start_jit(options: Options) {
    options.deopt_seed.inspect(|&seed| runtime_calls::seed_stress_rng(seed));
    diagnostics::install_diagnostics(&options);
    tier::install_jit_compiler(JIT.get_or_init(|| Jit {
        trampoline: OnceCell::new(),
        is_disabled: Cell::new(false),
        backend: OnceCell::new(),
        worker: RefCell::new(None),
        next_code_id: Cell::new(0),
        compile_budget: CompileBudget::default(),
        dumps: RefCell::default(),
        options,
    }));
}

/// Resets the hotness counter of `code_block`, with exponential backoff in the number of discarded compilations.
pub fn reset_hotness_counter(code_block: Gc<CodeBlock>) {
    let discard_count = JitProfile::find(code_block).map_or(0, |profile| profile.discard_count.get());
    let threshold = JIT.get().map_or(i32::MAX, Jit::get_hotness_threshold);
    code_block.hotness_counter.set(threshold.saturating_mul(1 << discard_count.saturating_sub(2).min(20)));
}

/// Counts `exit`, and recompiles or discards `compiled_code` once its exit count reaches the threshold.
pub fn record_avoidable_exit(compiled_code: Gc<CompiledCode>, exit: Exit) {
    let Some(jit) = JIT.get() else { return };
    jit.install_finished_jobs();
    if compiled_code.status.get() != CodeStatus::Installed {
        return;
    }
    let exit_threshold = if jit.options.is_eager { 2 } else { EXITS_BEFORE_RECOMPILING };
    if compiled_code.count_exit(exit)
        < exit_threshold
            << JitProfile::get_or_create(compiled_code.code_block).discard_count.get().saturating_sub(3).min(6)
    {
        return;
    }
    for (exit, _) in compiled_code.exit_counts.take() {
        if let Some(frame) = compiled_code.get_deopt_tables().get_snapshot(exit).frames.last() {
            statistics::count_failure(frame, exit.reason);
            JitProfile::get_or_create(frame.code_block).record_failure(
                frame.pc,
                exit.reason,
                compiled_code.id,
                jit.next_code_id.get(),
            );
        }
    }
    history::record_outdated_code(compiled_code, exit);
    compiled_code.status.set(CodeStatus::Outdated);
    if compiled_code.entry == EntryKind::Call {
        jit.compile_code_block(compiled_code.code_block, EntryKind::Call, StartPoint::Call);
    } else {
        // Recompilation needs a frame at the entry point, so trigger tier-up when the interpreter next reaches one.
        compiled_code.discard();
        compiled_code.code_block.hotness_counter.set(1);
    }
}

/// Counts an inspection of a frame of `code_block` that deoptimizes `compiled_code`, which lacks a frame slot for it.
pub fn record_inspection(compiled_code: Gc<CompiledCode>, code_block: Gc<CodeBlock>) {
    JitProfile::get_or_create(code_block).inspection_count.update(|count| count.saturating_add(1));
    if profile::is_inspected(code_block) && compiled_code.status.get() == CodeStatus::Installed {
        compiled_code.discard();
        reset_hotness_counter(compiled_code.code_block);
    }
}

impl JitCompiler for Jit {
    #[inline]
    fn get_hotness_threshold(&self) -> i32 {
        if self.options.is_eager { EAGER_THRESHOLD } else { self.options.threshold.unwrap_or(TIER_UP_THRESHOLD) }
    }

    fn request_tier_up(&self, _: &Vm, code_block: Gc<CodeBlock>, frame: Option<(&Frame, isize)>) {
        self.install_finished_jobs();
        if JitProfile::find(code_block).is_some_and(|profile| profile.has_newly_installed_code.take())
            && !self.options.is_eager
        {
            // The counter expired at `COMPILE_POLL_INTERVAL`, not at the tier-up threshold. Reset it, so that the
            // installed code runs before another entry point is compiled.
            return reset_hotness_counter(code_block);
        }
        let get_status = |entry: EntryKind| {
            JitProfile::find(code_block).and_then(|profile| {
                profile
                    .compiled_entries
                    .borrow()
                    .iter()
                    .rfind(|compiled_code| compiled_code.entry == entry)
                    .map(|compiled_code| compiled_code.status.get())
            })
        };
        let (entry, start) = match frame {
            None => (EntryKind::Call, StartPoint::Call),
            Some((frame, position)) => match usize::try_from(position).map(|pc| code_block.unit().instructions[pc]) {
                Ok(Instr::Loop { header }) => {
                    let prefers_call = code_block.call_count.get() >= MIN_CALLS_FOR_CALL_ENTRY
                        && matches!(get_status(EntryKind::Call), None | Some(CodeStatus::Compiling));
                    if prefers_call {
                        (EntryKind::Call, StartPoint::Call)
                    } else {
                        (EntryKind::Loop(header), StartPoint::Frame(frame, header))
                    }
                }
                _ => (EntryKind::Resume(position), StartPoint::Frame(frame, (position + 1) as Pc)),
            },
        };
        // An OSR compilation also covers the enclosing and nested loops.
        let is_compiling_loop = JitProfile::find(code_block).is_some_and(|profile| {
            profile.compiled_entries.borrow().iter().any(|compiled_code| {
                compiled_code.status.get() == CodeStatus::Compiling
                    && matches!((compiled_code.entry, entry), (EntryKind::Loop(_), EntryKind::Loop(_)))
            })
        });
        if get_status(entry).is_none() {
            self.compile_budget.decay(self.get_hotness_threshold());
        }
        if get_status(entry).is_none()
            && let Some(remaining_hotness) = self.compute_remaining_hotness(code_block)
        {
            self.compile_budget.decay(remaining_hotness - self.get_hotness_threshold().min(remaining_hotness));
            let profile = JitProfile::get_or_create(code_block);
            profile.extra_hotness.set(profile.extra_hotness.get() + i64::from(remaining_hotness));
            return code_block.hotness_counter.set(remaining_hotness);
        }
        if get_status(entry).is_none() && !is_compiling_loop && !self.compile_code_block(code_block, entry, start) {
            return code_block.hotness_counter.set(i32::MAX);
        }
        if is_compiling_loop || get_status(entry) == Some(CodeStatus::Compiling) {
            code_block.hotness_counter.set(COMPILE_POLL_INTERVAL)
        } else {
            reset_hotness_counter(code_block)
        }
    }

    // UNTRACED: the compiled code of `activation` keeps the code blocks alive.
    fn get_inlined_calls(&self, activation: &Activation) -> Vec<(Gc<CodeBlock>, Pc)> {
        let record = ActivationRecord::from_activation(activation);
        record
            .compiled_code
            .get_deopt_tables()
            .get_snapshot(record.decode_exit())
            .frames
            .iter()
            .rev()
            .map(|frame| (frame.code_block, frame.pc))
            .collect()
    }

    fn search_frames(&self, activation: &'static Activation, is_selected: FramePredicate) -> FrameSearch {
        shadow_frames::search_frames(ActivationRecord::from_activation(activation), is_selected)
    }

    fn materialize_frames(&self, _: &Vm, activation: &Activation) -> &'static Frame {
        statistics::increment_counter(&statistics::INSPECTIONS);
        materialize::materialize_frames(ActivationRecord::from_activation(activation))
    }

    fn discard_all_code(&self, _: &Vm) {
        get_tracing_watchpoint().invalidate();
    }
}

impl Jit {
    fn compute_remaining_hotness(&self, code_block: Gc<CodeBlock>) -> Option<i32> {
        let threshold = i64::from(self.get_hotness_threshold());
        let accumulated_hotness =
            threshold + JitProfile::find(code_block).map_or(0, |profile| profile.extra_hotness.get());
        let required_hotness = (threshold as f64 * (0.5 + self.compile_budget.get_load_level().powi(2))) as i64;
        let remaining_hotness = required_hotness - accumulated_hotness;
        let is_queue_full = PENDING_COMPILATIONS
            .get()
            .is_some_and(|pending_compilations| pending_compilations.len() >= MAX_QUEUED_JOBS);
        if remaining_hotness > 0 || is_queue_full {
            history::record_bailout(code_block, Bailout::Budget);
        }
        (!self.options.is_eager && (remaining_hotness > 0 || is_queue_full))
            .then(|| remaining_hotness.clamp(threshold / 4, threshold * 8) as i32)
    }

    /// Returns the factor, from 1 to 4, by which the inlining budget is reduced.
    fn compute_inline_budget_divisor(&self) -> usize {
        if self.options.is_eager || self.options.is_synchronous {
            1
        } else {
            (self.compile_budget.get_load_level() as usize).clamp(1, 4)
        }
    }

    fn disable_jit(&self, message: &str) {
        if !self.is_disabled.replace(true) {
            write_stderr(format_args!("gantry: the JIT is disabled, and the program is interpreted: {message}\n"));
        }
    }

    fn get_backend(&self) -> Option<&RefCell<Backend>> {
        self.backend
            .get_or_init(|| Backend::for_host().map(RefCell::new).map_err(|message| self.disable_jit(&message)).ok())
            .as_ref()
    }

    fn get_trampoline_address(&self) -> Option<usize> {
        let create_trampoline = || {
            let mut backend = self.get_backend()?.borrow_mut();
            backend
                .compile_trampoline()
                .and_then(|code| CodeMemory::new(&code))
                .map_err(|message| self.disable_jit(&message))
                .ok()
        };
        self.trampoline.get_or_init(create_trampoline).as_ref().map(|memory| memory.address().expose_provenance())
    }

    /// Builds the graph for `code_block` and submits it to the backend. Returns false if it cannot be compiled.
    fn compile_code_block(&self, code_block: Gc<CodeBlock>, entry: EntryKind, start: StartPoint) -> bool {
        let can_compile = gc::has_native_headroom(COMPILER_HEADROOM)
            && !self.is_disabled.get()
            && code_block.unit().instructions.len() <= MAX_INSTRUCTIONS;
        let Some(trampoline) = can_compile.then(|| self.get_trampoline_address()).flatten() else {
            let is_too_long = code_block.unit().instructions.len() > MAX_INSTRUCTIONS;
            history::record_bailout(code_block, if is_too_long { Bailout::TooLong } else { Bailout::Unavailable });
            return false;
        };
        let _phase = Phase::Compiler.enter();
        let (start_time, gc_pause) = (Instant::now(), gc::disable_gc());
        let Some(mut build_result) =
            frontend::build_graph(code_block, start, self.options.is_eager, self.compute_inline_budget_divisor())
        else {
            history::record_bailout(code_block, Bailout::NoConvergence);
            return false;
        };
        if (cfg!(debug_assertions) || self.options.is_eager)
            && let Err(message) = verify_graph(&build_result.graph)
        {
            self.disable_jit(&format!("invalid IR for {}: {message}", code_block.unit().qualified_name));
            return false;
        }
        build_result.assumptions.push(get_tracing_watchpoint());
        if entry == EntryKind::Call {
            JitProfile::get_or_create(code_block).node_count.set(build_result.graph.nodes.len());
        }
        self.compile_budget.add_nodes(build_result.graph.nodes.len());
        let code_id = self.next_code_id.replace(self.next_code_id.get() + 1);
        let compiled_code =
            CompiledCode::new(code_block, entry, code_id, build_result.objects, &build_result.assumptions);
        let key = Value::int(code_id as i64);
        PENDING_COMPILATIONS.get_or_init(|| Dict::new().hide_from_python()).insert_new(
            key,
            code_id as i64,
            compiled_code.as_value(),
        );
        history::record_graph(compiled_code, &build_result.graph);
        drop(gc_pause);
        statistics::add_time(&statistics::BUILD_MICROSECONDS, start_time.elapsed());

        let settings = BackendSettings {
            compiled_code_address: compiled_code.as_value().bits(),
            trampoline,
            is_stressed: self.options.deopt_seed.is_some(),
            omitted_guards: self.options.omitted_guards.filter(|_| is_in_main_program(code_block)),
        };
        let dump = self
            .options
            .dump
            .as_ref()
            .and_then(|options| Dump::prepare(options, compiled_code, &build_result.graph, settings));
        // Under a memory limit, only the running thread can convert an allocation failure to MemoryError.
        let has_memory_limit = gc::is_memory_limited();
        let is_synchronous = has_memory_limit || self.options.is_eager || self.options.is_synchronous || dump.is_some();
        self.dumps.borrow_mut().extend(dump.map(|dump| (code_id, dump)));
        let mut job = Some(CompileJob { code_id, graph: build_result.graph, settings });
        if !is_synchronous {
            job = self.with_worker(|worker| worker.submit_job(job.take()?)).or(job);
        }
        if let Some((job, backend)) = job.zip(self.get_backend()) {
            let output = backend.borrow_mut().compile_job(job);
            self.install_code(output);
        }
        true
    }

    fn with_worker<R>(&self, callback: impl FnOnce(&Worker) -> Option<R>) -> Option<R> {
        let mut worker = self.worker.borrow_mut();
        if worker.is_none() {
            *worker = Worker::spawn();
        }
        callback(worker.as_ref()?)
    }

    fn install_finished_jobs(&self) {
        let pending_compilations = PENDING_COMPILATIONS.get_or_init(|| Dict::new().hide_from_python());
        if let Some(orphaned_worker) = self.worker.borrow_mut().take_if(|worker| worker.is_orphaned_by_fork()) {
            // The worker thread does not exist after a fork, and may have held the channels' locks.
            std::mem::forget(orphaned_worker);
            pending_compilations
                .iter()
                .filter_map(|(_, compiled_code)| compiled_code.downcast::<CompiledCode>())
                .for_each(|code| code.discard());
            pending_compilations.clear();
        }
        while let Some(output) = self.worker.borrow().as_ref().and_then(Worker::take_finished_job) {
            self.install_code(output);
        }
    }

    fn install_code(&self, output: CompileOutput) {
        let _phase = Phase::Compiler.enter();
        let pending_compilations = PENDING_COMPILATIONS.get_or_init(|| Dict::new().hide_from_python());
        let entry = pending_compilations.iter().find(|(code_id, _)| *code_id == Value::int(output.code_id as i64));
        let Some(compiled_code) = entry.and_then(|(code_id, _)| {
            pending_compilations.remove(Vm::current(), code_id).ok()??.downcast::<CompiledCode>()
        }) else {
            return;
        };
        statistics::add_time(&statistics::LOWERING_MICROSECONDS, output.time);
        if let Some((_, dump)) =
            self.dumps.borrow_mut().extract_if(.., |(code_id, _)| *code_id == compiled_code.id).next()
        {
            dump.print_to_stderr(&output);
        }
        if compiled_code.status.get() == CodeStatus::Discarded {
            return;
        }
        match output.code.and_then(|code| Ok((CodeMemory::new(&code.bytes)?, code))) {
            Ok((memory, code)) => {
                statistics::count_compilation(compiled_code, memory.size());
                if self.options.perf_map {
                    perf_map::add_entry(&memory, &perf_map::format_symbol(compiled_code));
                }
                gc::record_external_allocation(memory.size() + output.tables.estimate_size());
                compiled_code.machine_code.get_or_init(|| (memory, output.tables));
                compiled_code.install();
                JitProfile::get_or_create(compiled_code.code_block)
                    .has_newly_installed_code
                    .set(compiled_code.code_block.hotness_counter.get() <= COMPILE_POLL_INTERVAL);
                history::record_installed_code(compiled_code, code, output.time);
            }
            Err(message) => {
                self.disable_jit(&message);
                compiled_code.discard();
            }
        }
    }
}
