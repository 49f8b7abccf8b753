//! JIT diagnostics: dumps, disassembly, counters, the data that the profiler reads, and the files for Linux `perf`.

pub(crate) mod code_map;
pub(crate) mod disassembly;
pub(crate) mod dump;
pub(crate) mod history;
pub(crate) mod jitdump;
pub(crate) mod perf_map;
pub(crate) mod reasons;
pub(crate) mod statistics;

use crate::code_cache::compiled_code::CompiledCode;
use crate::deopt::activation::ActivationRecord;
use crate::tiering::Options;
use code_map::with_code_maps;
use gantry_interp::CodeBlock;
use gantry_interp::feedback::jit_diagnostics::*;
use gantry_interp::feedback::profiling::{SampleLocation, SourceCache};
use gantry_interp::feedback::tier;
use gantry_runtime::gc::ObjectFinder;
use gantry_runtime::prelude::*;
use history::RecordingLevel;

pub(crate) fn install_diagnostics(options: &Options) {
    JIT_DIAGNOSTICS.get_or_init(|| &Diagnostics);
    if let Some(dump_options) = &options.dump {
        dump::start_matching(&dump_options.pattern);
        let is_explained = !dump_options.pattern.is_empty();
        history::raise_level(if is_explained { RecordingLevel::CodeMaps } else { RecordingLevel::Events });
    }
    if options.jitdump {
        jitdump::enable_jitdump();
        history::raise_level(RecordingLevel::CodeMaps);
    }
}

struct Diagnostics;

impl JitDiagnostics for Diagnostics {
    fn start_recording(&self, vm: &Vm) {
        if history::get_level() < RecordingLevel::CodeMaps && statistics::has_built_graph() {
            tier::get_jit_compiler().inspect(|compiler| compiler.discard_all_code(vm));
        }
        history::raise_level(RecordingLevel::CodeMaps);
    }

    fn find_instruction(&self, finder: &ObjectFinder, address: usize) -> Option<CompiledPosition> {
        with_code_maps(|maps| {
            let (map, offset) = maps.find_by_address(address)?;
            Some(map.get_position(map.find_code(finder)?, map.find_origin_at(offset), Some(offset)))
        })
    }

    fn find_call(&self, finder: &ObjectFinder, site_word: usize, code_word: usize) -> Option<CompiledPosition> {
        let compiled_code = finder.find_object::<CompiledCode>(code_word)?;
        let snapshot_index = ActivationRecord::decode_snapshot_index(site_word);
        with_code_maps(|maps| match maps.find_by_code(compiled_code) {
            Some(map) => Some(map.get_position(compiled_code, map.find_call_origin(snapshot_index), None)),
            None => Some(CompiledPosition {
                compiled_code: compiled_code.as_value(),
                compilation_id: compiled_code.id,
                offset: None,
                locations: vec![SampleLocation { code_block: compiled_code.code_block, pc: 0 }],
                has_osr_frame: compiled_code.machine_code.get()?.1.has_osr_frame,
            }),
        })
    }

    fn get_deoptimizer_address(&self) -> usize {
        (crate::deopt::deoptimize as *const ()).addr()
    }

    fn summarize_tiering(&self, code_block: Gc<CodeBlock>) -> TieringSummary {
        history::summarize_tiering(code_block)
    }

    fn list_compilations(&self) -> Vec<CompilationRecord> {
        with_code_maps(|maps| maps.list_compilations())
    }

    fn for_each_compiled_site(&self, finder: &ObjectFinder, visit: &mut dyn FnMut(SampleLocation, CallStrategy, u64)) {
        with_code_maps(|maps| maps.for_each_compiled_site(finder, visit));
    }

    fn disassemble(&self, compiled_code: Value, sources: &mut SourceCache) -> Option<Listing> {
        with_code_maps(|maps| maps.find_by_code(compiled_code.downcast()?)?.disassemble(sources))
    }
}
