//! The interface through which the profiler queries the JIT, which it does not depend on.

use super::profiling::{SampleLocation, SourceCache};
use crate::CodeBlock;
use gantry_compiler::Pc;
use gantry_runtime::Global;
use gantry_runtime::gc::ObjectFinder;
use gantry_runtime::prelude::*;
use std::cell::OnceCell;

/// Set if the JIT is enabled.
pub static JIT_DIAGNOSTICS: Global<OnceCell<&(dyn JitDiagnostics + Sync)>> = Global::new(OnceCell::new());

/// No method but `start_recording` allocates an object.
pub trait JitDiagnostics {
    /// Starts recording what the other methods report. Discards the code that was compiled without that.
    fn start_recording(&self, vm: &Vm);

    /// Returns the position of the machine instruction at `address`, if that is in compiled code.
    fn find_instruction(&self, finder: &ObjectFinder, address: usize) -> Option<CompiledPosition>;

    /// Returns the call in progress in an activation, given its second and third words, which may be stale.
    fn find_call(&self, finder: &ObjectFinder, site_word: usize, code_word: usize) -> Option<CompiledPosition>;

    /// Returns the address of the native function that side exits call.
    fn get_deoptimizer_address(&self) -> usize;

    fn summarize_tiering(&self, code_block: Gc<CodeBlock>) -> TieringSummary;

    /// Returns the compilations in order. Only the first several thousand of those that were freed are included.
    fn list_compilations(&self) -> Vec<CompilationRecord>;

    /// Calls `visit` with each instruction of the existing compiled code, its strategy and its compilation's id.
    fn for_each_compiled_site(&self, finder: &ObjectFinder, visit: &mut dyn FnMut(SampleLocation, CallStrategy, u64));

    /// Returns the listing of a `CompiledPosition::compiled_code`, unless its graph exceeded the memory limit.
    fn disassemble(&self, compiled_code: Value, sources: &mut SourceCache) -> Option<Listing>;
}

// UNTRACED: collection is disabled while the `ObjectFinder` exists.
pub struct CompiledPosition {
    pub compiled_code: Value,
    pub compilation_id: u64,
    /// The offset in the machine code, if it is known.
    pub offset: Option<u32>,
    /// The Python calls in progress, outermost first. All but the first are inlined.
    pub locations: Vec<SampleLocation>,
    /// Whether the next entry of the call stack is the interpreter frame that this code replaced.
    pub has_osr_frame: bool,
}

/// How compiled code implements an instruction. If several variants apply, the greatest is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallStrategy {
    Inlined,
    Direct,
    Generic,
}

/// The description of a recorded event, and the change to the program that avoids it, if there is one.
#[derive(Clone, PartialEq)]
pub struct Reason {
    pub text: String,
    pub hint: Option<&'static str>,
}

#[derive(Default)]
pub struct TieringSummary {
    pub compilation_count: u32,
    /// The name of a function that has inlined this one.
    pub inlined_into: Option<String>,
    /// Why the code block has not been compiled, or why its latest compilation was refused or postponed.
    pub bailout: Option<Reason>,
    /// The side exits at the code block's instructions, with their counts.
    pub exits: Vec<(Pc, Reason, u64)>,
    /// The assignments that invalidated its compiled code, with their counts.
    pub invalidations: Vec<(String, u64)>,
}

#[derive(Clone)]
pub struct CompilationRecord {
    pub id: u64,
    pub function: String,
    pub file: String,
    pub line: u32,
    pub byte_count: usize,
    pub lowering_time: std::time::Duration,
    /// Why the code block's previous compiled code was discarded.
    pub cause: Option<String>,
}

pub struct Listing {
    pub text: String,
    /// The offset of each machine instruction, and the index of its line in `text`.
    pub instruction_lines: Vec<(u32, usize)>,
}
