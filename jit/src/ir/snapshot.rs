//! Deoptimization snapshots: the state that the interpreter needs to resume from a point in compiled code.

use super::{Inputs, NodeId};
use crate::deopt::consumer::Consumer;
use gantry_compiler::{Pc, Reg};
use gantry_interp::CodeBlock;
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::FunctionDef;
use gantry_runtime::{Gc, Tuple};

// UNTRACED: the `CompiledCode` keeps its objects alive, and collection is disabled until that exists.
#[derive(Clone, Copy)]
pub enum Layout {
    /// An object whose fields are the words after its header. The fields in `raw_mask` are untagged integers.
    Words { header: u64, raw_mask: u64 },
    /// A dict whose keys are the strings in the tuple.
    Keywords(Gc<Tuple>),
}

impl PartialEq for Layout {
    fn eq(&self, other: &Layout) -> bool {
        match (*self, *other) {
            (Layout::Words { header, raw_mask }, Layout::Words { header: other_header, raw_mask: other_raw_mask }) => {
                (header, raw_mask) == (other_header, other_raw_mask)
            }
            (Layout::Keywords(names), Layout::Keywords(other)) => names.as_slice() == other.as_slice(),
            _ => false,
        }
    }
}

impl Layout {
    pub fn is_raw(self, field_index: usize) -> bool {
        matches!(self, Layout::Words { raw_mask, .. } if field_index < 64 && raw_mask >> field_index & 1 == 1)
    }
}

/// An object that compiled code has not allocated.
#[derive(Clone)]
pub struct VirtualObject {
    pub layout: Layout,
    pub fields: Vec<NodeId>,
}

/// The work that remains in an instruction after one of its calls returns. Each variant lists `Continuation::values` in
/// brackets.
// UNTRACED: the `CompiledCode` keeps its objects alive, and collection is disabled until that exists.
#[derive(Clone, Copy)]
pub enum Resume {
    /// `[operands...]`: the call was made by the plan's step at the given index.
    Step(Gc<Plan>, usize),
    /// `[instance]`: the call was `instance.__init__`.
    Initialize,
    /// `[]` or `[default]`: the result is an item for the builtin `next()`.
    Next,
    /// `[key]`: the result is the dict's value for `key`, or `Value::EXHAUSTED` if `key` is missing.
    Lookup,
    /// `[enumerate]`: the result is an item of the iterator that `enumerate` wraps.
    Enumerate,
    /// `[adapter, items...]`: the result is an item of the next source iterator of `adapter`, a `zip` or `map`.
    ZipItem,
    /// `[]`: the call was to the function of a `map`.
    MapCall,
    /// `[generator]`: `generator` was resumed to produce the next item.
    GeneratorItem,
    /// `[generator]`: `generator` was resumed by `send`.
    GeneratorSend,
    /// `[generator]`: `generator` was resumed by a `Delegate` instruction.
    GeneratorDelegate,
    /// `[]`: the call was to `runtime_calls::DELEGATE`.
    Delegate,
    /// `[iterator, accumulators...]`: the result is an item for a builtin that consumes `iterator`.
    Consume(Consumer),
    /// `[iterator, total, item]`: the result is `total + item`, which becomes the running total of `sum`.
    Accumulate,
    /// `[other_arguments...]`: the result is a list to pass to the given builtin at the given argument index.
    PassList(&'static FunctionDef, u8, Option<Gc<Tuple>>),
    /// `[class, arguments...]`: the call was `class.__new__`, as resolved by the given plan.
    AfterNew(Gc<Plan>),
}

#[derive(Clone)]
pub struct Continuation {
    pub resume: Resume,
    pub values: Inputs,
}

// UNTRACED: the `CompiledCode` keeps its objects alive, and collection is disabled until that exists.
#[derive(Clone)]
pub struct FrameSnapshot {
    pub code_block: Gc<CodeBlock>,
    pub pc: Pc,
    pub function: NodeId,
    /// The virtual generator whose frame this is.
    pub generator: Option<NodeId>,
    /// The spill slot that holds the frame's shadow frame, or zero.
    pub frame_slot: Option<u32>,
    pub registers: Vec<(Reg, NodeId)>,
    /// The pending continuations, innermost last.
    pub continuations: Vec<Continuation>,
}

/// How the innermost frame resumes after deoptimization.
#[derive(Clone, Copy, PartialEq)]
pub enum DeoptMode {
    /// Restart the instruction, which has had no side effect.
    Restart,
    /// Pass the given result to the frame's continuations.
    KnownResult(NodeId),
    /// Pass the result of the call in progress to the frame's continuations.
    PendingCall,
    /// Copy the registers that `runtime_calls::EXECUTE` wrote from the scratch buffer.
    GenericInstruction,
}

impl DeoptMode {
    pub fn is_call(self) -> bool {
        matches!(self, DeoptMode::PendingCall | DeoptMode::GenericInstruction)
    }
}

/// An exception that a frame is handling, but that has not been allocated.
#[derive(Clone, Copy, PartialEq)]
pub struct VirtualException {
    /// Identifies the handler in `SpeculationHints`.
    pub handler_key: u64,
    /// The index of the handling frame in `Snapshot::frames`.
    pub frame_index: usize,
    /// The register in which the handler saves the outer exception. It holds `(pc, class, arguments...)` instead.
    pub saved_register: Reg,
}

#[derive(Clone)]
pub struct Snapshot {
    pub virtual_exception: Option<VirtualException>,
    /// Outermost first.
    pub frames: Vec<FrameSnapshot>,
    pub deopt_mode: DeoptMode,
    pub objects: Vec<(NodeId, VirtualObject)>,
}

impl Snapshot {
    pub fn for_each_value(&self, mut visit: impl FnMut(NodeId)) {
        for frame in &self.frames {
            let registers = frame.registers.iter().map(|(_, value)| value);
            let continuations = frame.continuations.iter().flat_map(|continuation| &continuation.values);
            [&frame.function]
                .into_iter()
                .chain(&frame.generator)
                .chain(registers)
                .chain(continuations)
                .for_each(|&value| visit(value));
        }
        self.objects.iter().flat_map(|(_, object)| &object.fields).for_each(|&value| visit(value));
        if let DeoptMode::KnownResult(result) = self.deopt_mode {
            visit(result);
        }
    }
}

/// Describes how to materialize a spilled local from constants and spill slots.
#[derive(Clone)]
pub struct SpilledLocal {
    pub value: NodeId,
    pub objects: Vec<(NodeId, VirtualObject)>,
}
