//! Per-code-block JIT state: its compiled code, and its speculation failures by instruction.

use crate::code_cache::compiled_code::CompiledCode;
use crate::diagnostics::history::TieringLog;
use crate::ir::ExitReason;
use gantry_compiler::Pc;
use gantry_interp::CodeBlock;
use gantry_runtime::prelude::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// Recompilation counts for one instruction, by exit reason. Higher counts make the next compilation speculate less, so
/// recompilation terminates. Speculation is disabled at `widening_count >= 5` or `other_count >= 2`.
#[derive(Clone, Copy, Default)]
pub struct FailureCounts {
    pub unreached_count: u8,
    pub widening_count: u8,
    pub other_count: u8,
    pub exception_count: u8,
    /// The id of the first `CompiledCode` built with these counts.
    first_code_id: u64,
}

impl FailureCounts {
    pub fn has_failed(self) -> bool {
        self.widening_count > 0 || self.other_count > 0
    }

    /// Returns whether unexpected shapes and callees should take the generic path rather than deoptimize.
    pub fn is_megamorphic(self) -> bool {
        self.widening_count >= 2
    }

    pub fn is_speculation_disabled(self) -> bool {
        self.widening_count >= 5 || self.other_count >= 2
    }
}

#[heap_object]
#[derive(Default)]
pub struct JitProfile {
    header: Header,
    /// The compiled code that is installed or being compiled.
    pub compiled_entries: TracedCell<Vec<Gc<CompiledCode>>>,
    #[untraced]
    failures: RefCell<FxHashMap<Pc, FailureCounts>>,
    /// The number of discarded compilations. The tier-up threshold grows with it.
    pub discard_count: Cell<u32>,
    /// The total added to the hotness counter to delay compilation since it first expired.
    pub extra_hotness: Cell<i64>,
    /// Whether code was installed while the hotness counter was set to `COMPILE_POLL_INTERVAL`.
    pub has_newly_installed_code: Cell<bool>,
    /// The number of times that inspecting one of its frames has deoptimized compiled code.
    pub inspection_count: Cell<u32>,
    /// The node count of the latest graph built for call entry.
    pub node_count: Cell<usize>,
    /// Recorded only for the profiler and for dumps.
    #[untraced]
    pub log: RefCell<Option<Box<TieringLog>>>,
}

impl JitProfile {
    pub fn find(code_block: Gc<CodeBlock>) -> Option<Gc<JitProfile>> {
        code_block.jit_state.get()?.downcast()
    }

    pub fn get_or_create(code_block: Gc<CodeBlock>) -> Gc<JitProfile> {
        JitProfile::find(code_block).unwrap_or_else(|| {
            let profile = JitProfile::default().alloc();
            code_block.jit_state.set(code_block, Some(profile.as_value()));
            profile
        })
    }

    /// Counts a failure at `pc`, unless the counts for `pc` have changed since the compiled code `code_id` was built.
    pub fn record_failure(&self, pc: Pc, reason: ExitReason, code_id: u64, next_code_id: u64) {
        let mut counts_by_pc = self.failures.borrow_mut();
        let failures = counts_by_pc.entry(pc).or_default();
        if failures.first_code_id <= code_id {
            failures.first_code_id = next_code_id;
            let count = match reason {
                ExitReason::NeverReached => &mut failures.unreached_count,
                ExitReason::NewShape | ExitReason::NewCallee => &mut failures.widening_count,
                ExitReason::NewException => &mut failures.exception_count,
                _ => &mut failures.other_count,
            };
            *count = count.saturating_add(1);
        }
    }
}

/// Returns whether the program inspects the frames of `code_block` often enough to compile them with frame slots.
pub fn is_inspected(code_block: Gc<CodeBlock>) -> bool {
    const MIN_INSPECTION_COUNT: u32 = 8;
    JitProfile::find(code_block).is_some_and(|profile| profile.inspection_count.get() >= MIN_INSPECTION_COUNT)
}

pub fn get_failure_counts(code_block: Gc<CodeBlock>, pc: Pc) -> FailureCounts {
    JitProfile::find(code_block).and_then(|profile| profile.failures.borrow().get(&pc).copied()).unwrap_or_default()
}
