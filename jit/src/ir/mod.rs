//! The SSA IR that the frontend builds and the backend lowers.
//!
//! A `Graph` is plain data. Its `CompiledCode` keeps the objects that it references alive, and the backend never
//! dereferences them.

mod liveness;
mod print;
mod snapshot;
mod verify;

pub use liveness::Liveness;
pub use print::Printer;
pub use snapshot::{
    Continuation, DeoptMode, FrameSnapshot, Layout, Resume, Snapshot, SpilledLocal, VirtualException, VirtualObject,
};
pub use verify::verify_graph;

use gantry_interp::CodeBlock;
use gantry_runtime::{CompareOp, Gc, ShapeId, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockId(pub u32);

pub type Shapes = SmallVec<ShapeId, 4>;
pub type Inputs = SmallVec<NodeId, 4>;

/// The machine representation of a node's value. An `Int` that represents a Python int is within the small-int range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rep {
    /// A `Value`, or zero for an unbound variable.
    Tagged,
    Int,
    Float,
    Bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// Like `Rem`, requires non-negative operands.
    Div,
    Rem,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Abs,
    Sqrt,
    /// Fused multiply-add: `inputs[0] * inputs[1] + inputs[2]`, rounded once.
    MulAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Value,
    Word,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    F64,
}

/// The fast paths that an inline probe of the plan cache executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProbeKind {
    /// A field of the first operand, or a class or module attribute.
    Attribute,
    /// The function that would be bound to the first operand.
    Method,
    Constant,
}

/// A node's operation. Each variant's documentation lists its inputs in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // These nodes are not scheduled in a block.
    Const(u64),
    /// An object that has not been allocated. Each snapshot records its fields.
    Virtual,
    /// A dead local that only a debugger can read. The given spill slot holds the index of its `SpilledLocal`.
    Spilled(u32),
    /// The contents of the given spill slot: a whole spilled local, or one of its fields.
    SpillSlot(u32),
    /// The register's value is the one that the OSR frame holds.
    InOsrFrame,
    /// An argument of the entry point: 0 is the `Vm`, 1 is the function or OSR frame, and 2 is the argument array.
    Argument(u8),
    /// A block parameter.
    Phi,

    Int(IntOp),
    Float(FloatOp),
    /// Compares two floats, or two words as signed integers.
    Compare(CompareOp),
    /// `[index, length]`: `index < length`, as unsigned integers.
    Below,
    Not,
    /// `[condition, if_true, if_false]`
    Select,
    /// Converts a number to another representation. Float-to-int conversion truncates.
    Convert,
    /// Reinterprets `[value]` with another representation, a narrower range or, for a float, a distinct identity.
    Cast,
    /// The shape id of `[object]`.
    ShapeOf {
        is_object: bool,
    },
    /// Zero if the strs `[left, right]` are equal.
    StrDiffers,
    Box,
    UnboxInt,
    /// Deoptimizes unless `[value]` is an exact float other than NaN, whose identity would be lost.
    UnboxFloat,
    /// Deoptimizes unless the product of `[left, right]` is a small int.
    CheckedMul,

    /// `[base]`
    Load(Width, i32),
    /// `[base, value]`
    Store(Width, i32),
    /// A write barrier: `[object]`, or `[array, value, slot_address]`.
    Barrier,
    Allocate {
        size: u32,
        header: u64,
    },
    /// The address of a stack buffer of the given number of words, for the next call to use.
    Scratch(u32),
    /// Stores `[value]` to the given spill slot.
    Spill(u32),
    /// The address of the given spill slot.
    SpillAddress(u32),
    /// `[index, key, helper, selector, first, last]`: the result of the plan at `index` in the global cache if it is
    /// for `selector` and `key` and its fast path is of the given kind. Otherwise `helper(selector, first, last)`.
    ProbePlanCache(ProbeKind),
    /// `[helper, dict, key, hint]`: the value at the position in `hint` if `key` is there. Otherwise
    /// `helper(dict, key, hint)`. Unless `is_object`, `dict` may be null.
    LoadDictEntry {
        is_object: bool,
    },
    /// `[helper, dict, key, hint, value]`: like `LoadDictEntry`, but stores `value`.
    StoreDictEntry {
        is_object: bool,
    },

    /// Deoptimizes unless `[condition]` equals the given bool.
    Guard(bool),
    /// Deoptimizes if a helper's `[result]` is zero. Otherwise the helper's side effect has occurred, so stress mode
    /// never fails this guard.
    GuardHelperSucceeded,
    /// Deoptimizes unless `[value]` has one of the shapes in `Graph::shape_sets[set]`.
    GuardShape {
        set: u32,
        is_object: bool,
    },
    /// A safepoint poll: deoptimizes if a poll has been requested for the thread.
    Poll,
    /// `[target, arguments...]`. A call with an `exit` may run Python code and raise; its snapshot describes the state
    /// during the call.
    Call,
    /// `[condition, value, target, arguments...]`: `value`, or the result of a slow-path call to `target` if
    /// `condition` is true.
    ColdCall,
}

impl Op {
    pub fn has_effect(self) -> bool {
        matches!(self, Op::Store(..) | Op::Barrier | Op::Spill(_) | Op::StoreDictEntry { .. } | Op::Call | Op::ColdCall)
    }

    /// Returns whether the node is a machine value that the backend computes.
    pub fn is_computed(self) -> bool {
        !matches!(self, Op::Const(_) | Op::Virtual | Op::Spilled(_) | Op::SpillSlot(_) | Op::InOsrFrame)
    }
}

/// The reason for a deoptimization.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::VariantArray)]
#[repr(u8)]
pub enum ExitReason {
    /// A call raised an exception, or the activation was materialized or invalidated during the call.
    AfterCall,
    NeverReached,
    NewShape,
    NewCallee,
    Overflow,
    OutOfBounds,
    /// A divisor, shift count or argument is outside the range that the fast path handles.
    OutOfDomain,
    Unbound,
    /// A special method's result required conversion or was invalid.
    UnexpectedResult,
    /// A global that other compiled code assumes to be constant was assigned.
    WatchedWrite,
    /// The items of a list are in an array that C code can write.
    SharedList,
    /// An instruction raised an exception, and could have an exception edge. A call has this reason instead of
    /// `AfterCall` if it could have one.
    NewException,
    Raise,
    FrameInspected,
    Poll,
    Stress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub snapshot: u32,
    pub reason: ExitReason,
}

/// The inclusive bounds of an `Int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const ANY: Range = Range::new(i64::MIN, i64::MAX);
    pub const SMALL_INT: Range = Range::new(Value::SMALL_INT_MIN, Value::SMALL_INT_MAX);
    pub const LENGTH: Range = Range::new(0, 1 << 40);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn intersection(self, other: Range) -> Range {
        Range::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn is_within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub inputs: Inputs,
    pub rep: Rep,
    pub range: Range,
    pub exit: Option<Exit>,
    /// An index into `Graph::origins`.
    pub origin: u32,
}

#[derive(Clone, Default)]
pub enum Terminator {
    /// The block is unreachable, and was left incomplete.
    #[default]
    Unreachable,
    Jump(BlockId, Vec<NodeId>),
    Branch {
        condition: NodeId,
        if_true: BlockId,
        if_false: BlockId,
    },
    /// Dispatches on the shape of `value`.
    Switch {
        value: NodeId,
        is_object: bool,
        arms: Vec<(Shapes, BlockId)>,
        default_block: BlockId,
    },
    Return(NodeId),
    Exit(Exit),
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<BlockId, 4> {
        match self {
            Terminator::Jump(target, _) => SmallVec::from(&[*target]),
            Terminator::Branch { if_true, if_false, .. } => SmallVec::from(&[*if_true, *if_false]),
            Terminator::Switch { arms, default_block, .. } => {
                arms.iter().map(|arm| arm.1).chain([*default_block]).collect()
            }
            _ => SmallVec::new(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<NodeId>,
    pub nodes: Vec<NodeId>,
    pub terminator: Terminator,
    pub loop_depth: u8,
    pub is_cold: bool,
}

/// The bytecode instruction that a node was generated from.
// UNTRACED: the `CompiledCode` keeps its objects alive, and collection is disabled until that exists.
#[derive(Clone, Copy)]
pub struct Origin {
    pub code_block: Gc<CodeBlock>,
    pub pc: u32,
    /// The index in `Graph::origins` of the call site that `code_block` is inlined at.
    pub caller: Option<u32>,
}

/// An SSA graph. Each block in `blocks` comes after its dominators.
#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub snapshots: Vec<Snapshot>,
    pub spilled_locals: Vec<SpilledLocal>,
    pub shape_sets: Vec<Shapes>,
    pub origins: Vec<Origin>,
    pub spill_slot_count: u32,
    /// The maximum number of nested Python frames, including the outermost.
    pub max_inline_depth: u32,
    /// Whether the code continues an existing interpreter frame, the *OSR frame*, from a loop header or a generator
    /// resume point. Otherwise it is entered by a call.
    pub has_osr_frame: bool,
    /// The `UnboxFloat` nodes that also accept a heap-allocated float. The others deoptimize on one, and need far less
    /// code.
    pub heap_float_unboxes: FxHashSet<NodeId>,
    /// The calls that do not deoptimize on an exception, since a branch on their null result follows.
    pub calls_with_exception_edge: FxHashSet<NodeId>,
    /// The symbolic names of address constants.
    pub labels: FxHashMap<NodeId, &'static str>,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl std::ops::Index<BlockId> for Graph {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}

impl std::ops::IndexMut<BlockId> for Graph {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.0 as usize]
    }
}
