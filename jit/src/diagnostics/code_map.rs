//! Maps the addresses of machine code to the Python instructions that it was compiled from.
//!
//! The maps keep no object alive. A map is used only after its `CompiledCode`, which references every object in the
//! map, has been found in the heap. It is removed when its address range is reused.

use super::disassembly;
use crate::backend::MachineCode;
use crate::code_cache::compiled_code::CompiledCode;
use crate::ir::{Graph, Liveness, Op, Origin, Terminator};
use crate::runtime_calls;
use gantry_interp::feedback::jit_diagnostics::{CallStrategy, CompilationRecord, CompiledPosition, Listing};
use gantry_interp::feedback::profiling::{SampleLocation, SourceCache};
use gantry_runtime::Global;
use gantry_runtime::gc::ObjectFinder;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;
use target_lexicon::Triple;

/// The maximum total size of the graphs that are retained for listings. A node takes about 200 bytes.
const MAX_RETAINED_NODES: usize = 150_000;
const MAX_FREED_RECORDS: usize = 5000;

pub struct CodeMap {
    pub record: CompilationRecord,
    compiled_code_address: usize,
    origins: Vec<Origin>,
    /// One per origin.
    strategies: Vec<CallStrategy>,
    /// Each offset at which the origin changes, with the new origin's index.
    pub origin_changes: Vec<(u32, u32)>,
    /// The index of the origin of each snapshot.
    snapshot_origins: Vec<u32>,
    listing_input: Option<(Graph, MachineCode)>,
}

pub struct CodeMaps {
    by_address: BTreeMap<usize, CodeMap>,
    freed_records: Vec<CompilationRecord>,
    retained_node_count: usize,
}

// SAFETY: the module comment states when the references are used.
static CODE_MAPS: Global<RefCell<CodeMaps>> = unsafe {
    Global::new_unchecked(RefCell::new(CodeMaps {
        by_address: BTreeMap::new(),
        freed_records: Vec::new(),
        retained_node_count: 0,
    }))
};

/// `callback` must not start a collection, since the profiler reads the maps before each one.
pub fn with_code_maps<R>(callback: impl FnOnce(&mut CodeMaps) -> R) -> R {
    callback(&mut CODE_MAPS.borrow_mut())
}

pub fn get_start_address(compiled_code: Gc<CompiledCode>) -> usize {
    compiled_code.machine_code.get().map_or(0, |(memory, _)| memory.address().addr())
}

/// Returns the strategy of each origin. Cold blocks are ignored.
fn compute_strategies(graph: &Graph) -> Vec<CallStrategy> {
    use runtime_calls::{CALL, CALL_STAR, DISPATCH, EXECUTE, GET_ATTR, IS_INSTANCE, PEEK_METHOD};
    let generic_helper_names =
        [CALL, CALL_STAR, DISPATCH, EXECUTE, GET_ATTR, IS_INSTANCE, PEEK_METHOD].map(|helper| helper.name);
    let (liveness, mut strategies) = (Liveness::compute(graph), vec![CallStrategy::Inlined; graph.origins.len()]);
    for block in liveness.iter_reachable_blocks().map(|id| &graph[id]).filter(|block| !block.is_cold) {
        for node in liveness.filter_live(&block.nodes).map(|id| &graph[id]) {
            let is_generic = match node.op {
                Op::Call => graph.labels.get(&node.inputs[0]).is_some_and(|label| generic_helper_names.contains(label)),
                Op::ProbePlanCache(_) => true,
                _ => continue,
            };
            let strategy = &mut strategies[node.origin as usize];
            *strategy = (*strategy).max(if is_generic { CallStrategy::Generic } else { CallStrategy::Direct });
        }
    }
    strategies
}

impl CodeMap {
    pub fn new(compiled_code: Gc<CompiledCode>, record: CompilationRecord, graph: Graph, code: MachineCode) -> CodeMap {
        let mut origin_changes: Vec<_> =
            code.origins.iter().map(|(range, node)| (range.start, graph[*node].origin)).collect();
        origin_changes.dedup_by_key(|(_, origin)| *origin);
        origin_changes.shrink_to_fit();
        let mut snapshot_origins = vec![0; graph.snapshots.len()];
        for node in &graph.nodes {
            node.exit.inspect(|exit| snapshot_origins[exit.snapshot as usize] = node.origin);
        }
        for block in &graph.blocks {
            if let Terminator::Exit(exit) = block.terminator
                && let Some(frame) = graph.snapshots[exit.snapshot as usize].frames.last()
            {
                let is_exit_origin = |origin: &Origin| origin.code_block == frame.code_block && origin.pc == frame.pc;
                snapshot_origins[exit.snapshot as usize] =
                    graph.origins.iter().position(is_exit_origin).unwrap_or(0) as u32;
            }
        }
        CodeMap {
            record,
            compiled_code_address: compiled_code.as_value().bits() as usize,
            origins: graph.origins.clone(),
            strategies: compute_strategies(&graph),
            origin_changes,
            snapshot_origins,
            listing_input: Some((graph, code)),
        }
    }

    fn get_retained_node_count(&self) -> usize {
        self.listing_input.as_ref().map_or(0, |(graph, _)| graph.nodes.len())
    }

    /// Returns the `CompiledCode`, unless it has been freed.
    pub fn find_code(&self, finder: &ObjectFinder) -> Option<Gc<CompiledCode>> {
        finder.find_object::<CompiledCode>(self.compiled_code_address).filter(|code| code.id == self.record.id)
    }

    /// Returns the index of the origin of the machine code at or before `offset`.
    pub fn find_origin_at(&self, offset: u32) -> u32 {
        let preceding_count = self.origin_changes.partition_point(|&(start, _)| start <= offset);
        self.origin_changes[..preceding_count].last().map_or(0, |&(_, origin)| origin)
    }

    pub fn find_call_origin(&self, snapshot_index: usize) -> u32 {
        self.snapshot_origins.get(snapshot_index).copied().unwrap_or(0)
    }

    pub fn get_location(&self, origin: u32) -> SampleLocation {
        let Origin { code_block, pc, .. } = self.origins[origin as usize];
        SampleLocation { code_block, pc }
    }

    pub fn get_position(&self, compiled_code: Gc<CompiledCode>, origin: u32, offset: Option<u32>) -> CompiledPosition {
        let chain = std::iter::successors(Some(origin), |&origin| self.origins[origin as usize].caller);
        let mut locations: Vec<_> = chain.map(|origin| self.get_location(origin)).collect();
        locations.reverse();
        CompiledPosition {
            compiled_code: compiled_code.as_value(),
            compilation_id: compiled_code.id,
            offset,
            locations,
            has_osr_frame: compiled_code.get_deopt_tables().has_osr_frame,
        }
    }

    pub fn disassemble(&self, sources: &mut SourceCache) -> Option<Listing> {
        let (graph, code) = self.listing_input.as_ref()?;
        Some(disassembly::disassemble(graph, code, Triple::host().architecture, sources))
    }
}

impl CodeMaps {
    /// Adds the `map` of the code at `address`, and removes those of the freed code that it overwrites.
    pub fn insert_map(&mut self, address: usize, mut map: CodeMap) {
        while let Some((&start, previous)) = self.by_address.range(..address + map.record.byte_count).next_back()
            && start + previous.record.byte_count > address
            && let Some(previous) = self.by_address.remove(&start)
        {
            self.retained_node_count -= previous.get_retained_node_count();
            if self.freed_records.len() < MAX_FREED_RECORDS {
                self.freed_records.push(previous.record);
            }
        }
        if self.retained_node_count + map.get_retained_node_count() > MAX_RETAINED_NODES {
            map.listing_input = None;
        }
        self.retained_node_count += map.get_retained_node_count();
        self.by_address.insert(address, map);
    }

    /// Returns the map that covers `address`, and the offset of `address` in its code.
    pub fn find_by_address(&self, address: usize) -> Option<(&CodeMap, u32)> {
        let (start, map) = self.by_address.range(..=address).next_back()?;
        (address - start < map.record.byte_count).then_some((map, (address - start) as u32))
    }

    pub fn find_by_code(&self, compiled_code: Gc<CompiledCode>) -> Option<&CodeMap> {
        self.by_address.get(&get_start_address(compiled_code)).filter(|map| map.record.id == compiled_code.id)
    }

    pub fn list_compilations(&self) -> Vec<CompilationRecord> {
        let mut records: Vec<_> =
            self.by_address.values().map(|map| &map.record).chain(&self.freed_records).cloned().collect();
        records.sort_by_key(|record| record.id);
        records
    }

    pub fn for_each_compiled_site(
        &self,
        finder: &ObjectFinder,
        visit: &mut dyn FnMut(SampleLocation, CallStrategy, u64),
    ) {
        for map in self.by_address.values().filter(|map| map.find_code(finder).is_some()) {
            for (origin, &strategy) in (0..).zip(&map.strategies) {
                visit(map.get_location(origin), strategy, map.record.id);
            }
        }
    }
}
