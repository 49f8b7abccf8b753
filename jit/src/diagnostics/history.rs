//! Records each code block's compilations, bailouts, side exits and invalidations, for the profiler and for dumps.

use super::code_map::{self, CodeMap, with_code_maps};
use super::reasons::{self, Bailout};
use super::{jitdump, perf_map};
use crate::backend::MachineCode;
use crate::code_cache::compiled_code::CompiledCode;
use crate::deopt::activation::ActivationRecord;
use crate::ir::{Exit, ExitReason, Graph};
use crate::tiering::profile::JitProfile;
use gantry_compiler::Pc;
use gantry_interp::CodeBlock;
use gantry_interp::feedback::jit_diagnostics::{CompilationRecord, TieringSummary};
use gantry_interp::feedback::profiling::SampleLocation;
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, gc};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// A program can generate unlimited names, so a log has at most this many distinct invalidations.
const MAX_INVALIDATIONS: usize = 8;
/// Exceeds the length of the compiler's queue. An older graph belongs to code that was discarded before installation.
const MAX_PENDING_GRAPHS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordingLevel {
    Off,
    Events,
    /// Also records a `CodeMap` for each compilation.
    CodeMaps,
}

#[derive(Default)]
pub struct TieringLog {
    compilation_count: u32,
    inlined_into: Option<String>,
    bailout: Option<Bailout>,
    exit_counts: BTreeMap<(Pc, ExitReason), u64>,
    invalidation_counts: BTreeMap<String, u64>,
    /// Why the latest compiled code was discarded.
    recompilation_cause: Option<String>,
}

static LEVEL: Global<Cell<RecordingLevel>> = Global::new(Cell::new(RecordingLevel::Off));
static HAS_COMPILED: Global<Cell<bool>> = Global::new(Cell::new(false));
/// The graphs that are being lowered, by `CompiledCode::id`.
// SAFETY: a graph is read only when its `CompiledCode`, which references its objects, is installed.
static PENDING_GRAPHS: Global<RefCell<BTreeMap<u64, Graph>>> =
    unsafe { Global::new_unchecked(RefCell::new(BTreeMap::new())) };

pub fn get_level() -> RecordingLevel {
    LEVEL.get()
}

pub fn raise_level(level: RecordingLevel) {
    LEVEL.set(LEVEL.get().max(level));
}

pub fn has_compiled() -> bool {
    HAS_COMPILED.get()
}

fn update_log(code_block: Gc<CodeBlock>, callback: impl FnOnce(&mut TieringLog)) {
    if LEVEL.get() != RecordingLevel::Off {
        let _gc_pause = gc::disable_gc();
        callback(JitProfile::get_or_create(code_block).log.borrow_mut().get_or_insert_default());
    }
}

fn get_exit_location(compiled_code: Gc<CompiledCode>, exit: Exit) -> Option<SampleLocation> {
    let frames = &compiled_code.get_deopt_tables().get_snapshot(exit).frames;
    frames.last().map(|frame| SampleLocation { code_block: frame.code_block, pc: frame.pc })
}

fn format_location_suffix(location: Option<SampleLocation>) -> String {
    location.map(|location| format!(" at {}:{}", location.get_filename(), location.position().line)).unwrap_or_default()
}

pub(crate) fn record_bailout(code_block: Gc<CodeBlock>, bailout: Bailout) {
    update_log(code_block, |log| log.bailout = Some(bailout));
}

pub(crate) fn record_graph(compiled_code: Gc<CompiledCode>, graph: &Graph) {
    if LEVEL.get() == RecordingLevel::CodeMaps {
        let mut pending_graphs = PENDING_GRAPHS.borrow_mut();
        pending_graphs.insert(compiled_code.id, graph.clone());
        if pending_graphs.len() > MAX_PENDING_GRAPHS {
            pending_graphs.pop_first();
        }
    }
}

pub(crate) fn record_installed_code(compiled_code: Gc<CompiledCode>, code: MachineCode, lowering_time: Duration) {
    let (code_block, code_unit) = (compiled_code.code_block, compiled_code.code_block.unit());
    HAS_COMPILED.set(true);
    update_log(code_block, |log| (log.compilation_count, log.bailout) = (log.compilation_count + 1, None));
    let Some(graph) = PENDING_GRAPHS.borrow_mut().remove(&compiled_code.id) else { return };
    for origin in graph.origins.iter().filter(|origin| origin.caller.is_some()) {
        update_log(origin.code_block, |log| {
            log.inlined_into.get_or_insert_with(|| code_unit.qualified_name.clone());
        });
    }
    let record = CompilationRecord {
        id: compiled_code.id,
        function: code_unit.qualified_name.clone(),
        file: code_block.code.filename.to_string(),
        line: code_unit.first_line,
        byte_count: code.bytes.len(),
        lowering_time,
        cause: get_recompilation_cause(code_block),
    };
    let (address, bytes) =
        (code_map::get_start_address(compiled_code), jitdump::is_enabled().then(|| code.bytes.clone()));
    let map = CodeMap::new(compiled_code, record, graph, code);
    bytes.inspect(|bytes| jitdump::add_code(&perf_map::format_symbol(compiled_code), address, bytes, &map));
    with_code_maps(|maps| maps.insert_map(address, map));
}

/// Counts `exit`. `has_raised` says whether the call in progress, if there is one, raised an exception.
pub(crate) fn record_exit(record: &ActivationRecord, exit: Exit, has_raised: bool) {
    if LEVEL.get() != RecordingLevel::CodeMaps || matches!(exit.reason, ExitReason::Poll | ExitReason::Stress) {
        return;
    }
    let reason = match exit.reason {
        ExitReason::AfterCall if has_raised => ExitReason::Raise,
        ExitReason::AfterCall if record.get_saved_values().is_some() => ExitReason::FrameInspected,
        reason => reason,
    };
    if let Some(SampleLocation { code_block, pc }) = get_exit_location(record.compiled_code, exit) {
        update_log(code_block, |log| *log.exit_counts.entry((pc, reason)).or_default() += 1);
    }
}

/// Records that `compiled_code` reached its exit threshold. `exit` is the last side exit that it took.
pub(crate) fn record_outdated_code(compiled_code: Gc<CompiledCode>, exit: Exit) {
    update_log(compiled_code.code_block, |log| {
        let suffix = format_location_suffix(get_exit_location(compiled_code, exit));
        log.recompilation_cause = Some(reasons::describe_exit(exit.reason).text + &suffix);
    });
}

pub(crate) fn record_invalidation(compiled_code: Gc<CompiledCode>, changed_name: Name) {
    update_log(compiled_code.code_block, |log| {
        let cause = format!("{changed_name} changed{}", format_location_suffix(SampleLocation::current(Vm::current())));
        if log.invalidation_counts.len() < MAX_INVALIDATIONS || log.invalidation_counts.contains_key(&cause) {
            *log.invalidation_counts.entry(cause.clone()).or_default() += 1;
        }
        log.recompilation_cause = Some(cause);
    });
}

pub(crate) fn get_recompilation_cause(code_block: Gc<CodeBlock>) -> Option<String> {
    JitProfile::find(code_block)?.log.borrow().as_ref()?.recompilation_cause.clone()
}

pub(crate) fn summarize_tiering(code_block: Gc<CodeBlock>) -> TieringSummary {
    let (profile, empty_log) = (JitProfile::find(code_block), TieringLog::default());
    let log = profile.as_ref().map(|profile| profile.log.borrow());
    let log = log.as_ref().and_then(|log| log.as_deref()).unwrap_or(&empty_log);
    let is_pending = profile.is_some_and(|profile| !profile.compiled_entries.borrow().is_empty());
    let bailout = match log.bailout {
        _ if log.compilation_count == 0 && is_pending => Some(Bailout::Pending),
        None if log.compilation_count == 0 => Some(Bailout::Cold),
        bailout => bailout,
    };
    TieringSummary {
        compilation_count: log.compilation_count,
        inlined_into: log.inlined_into.clone(),
        bailout: bailout.map(|bailout| reasons::describe_bailout(bailout, code_block)),
        exits: log
            .exit_counts
            .iter()
            .map(|(&(pc, reason), &count)| (pc, reasons::describe_exit(reason), count))
            .collect(),
        invalidations: log.invalidation_counts.clone().into_iter().collect(),
    }
}
