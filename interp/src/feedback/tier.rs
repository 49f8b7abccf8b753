//! The interface between the interpreter and the JIT tier.

use crate::frame::Activation;
use crate::frame::inspection::{FramePredicate, FrameSearch};
use crate::{CodeBlock, Frame, Function};
use gantry_compiler::Pc;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::OnceCell;

/// Calls a function whose parameters are already bound: `arguments` holds one value for each.
pub type BoundEntry = unsafe extern "C" fn(vm: &Vm, function: Gc<Function>, arguments: *const Value) -> PyResult;

/// An OSR entry: runs a linked `frame` until it returns, yields or raises, or returns `ResumeInInterpreter::VALUE`.
pub type FrameEntry = unsafe extern "C" fn(vm: &Vm, frame: &Frame) -> PyResult;

/// Signals that compiled code has exited and the interpreter must resume the frame at its `ip`.
pub struct ResumeInInterpreter;

impl ResumeInInterpreter {
    /// The sentinel result. No Python function can return it.
    pub const VALUE: Value = Value::EXHAUSTED;
}

pub trait JitCompiler {
    /// Returns the initial hotness counter of a code block, which must expire before `request_tier_up` is first called.
    fn get_hotness_threshold(&self) -> i32;

    /// Called when the hotness counter of `code_block` expires: at a call or, with `frame` and its slot position, at a
    /// loop back edge or a generator resumption. Must reset the counter, and may install compiled entries.
    fn request_tier_up(&self, vm: &Vm, code_block: Gc<CodeBlock>, frame: Option<(&Frame, isize)>);

    /// Returns the code block and `Pc` of each Python call in progress in `activation`, innermost first.
    // UNTRACED: the compiled code of `activation` keeps the code blocks alive.
    fn get_inlined_calls(&self, activation: &Activation) -> Vec<(Gc<CodeBlock>, Pc)>;

    /// Searches the frames of `activation`, including the one that it replaced by OSR, from the innermost. Sets the `ip`
    /// of the frame that it finds.
    fn search_frames(&self, activation: &'static Activation, is_selected: FramePredicate) -> FrameSearch;

    /// Converts `activation` to interpreter frames, in which execution resumes when its current call returns. Returns
    /// the innermost frame, whose caller chain leads to the caller of `activation`.
    fn materialize_frames(&self, vm: &Vm, activation: &Activation) -> &'static Frame;

    /// Routes all calls, loops and resumptions back to the interpreter, and discards pending compilations. Every
    /// activation is already materialized, and `request_tier_up` is not called again until tracing ends.
    fn discard_all_code(&self, vm: &Vm);
}

// SAFETY: the compiler is used by whichever thread holds the GIL, and roots the objects that it retains.
static JIT_COMPILER: Global<OnceCell<&dyn JitCompiler>> = unsafe { Global::new_unchecked(OnceCell::new()) };

/// Registers `compiler`. Must be called before any Python code runs.
pub fn install_jit_compiler(compiler: &'static dyn JitCompiler) {
    JIT_COMPILER.get_or_init(|| compiler);
}

pub fn get_jit_compiler() -> Option<&'static dyn JitCompiler> {
    JIT_COMPILER.get().copied()
}

/// The hotness-counter decrement for a call. A loop iteration or a generator resumption decrements it by one.
pub const CALL_COST: i32 = 2;

#[cold]
pub(crate) fn on_hotness_threshold(vm: &Vm, code_block: Gc<CodeBlock>, frame: Option<(&Frame, isize)>) {
    match get_jit_compiler() {
        Some(compiler) if crate::tracing::is_enabled() => {
            code_block.hotness_counter.set(compiler.get_hotness_threshold())
        }
        Some(compiler) => compiler.request_tier_up(vm, code_block, frame),
        None => code_block.hotness_counter.set(i32::MAX),
    }
}
