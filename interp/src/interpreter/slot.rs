//! The interpreter's internal instruction format, which is rewritten in place (quickened) from type feedback.

use crate::feedback::tier::FrameEntry;
use std::cell::Cell;

/// A specialized handler. Each guards its assumptions, and falls back to `Generic` if a guard fails.
///
/// Unless noted, `a` is the destination register and `b` and `c` are the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    /// Executes the original instruction, records feedback, and may specialize the slot.
    #[default]
    Generic,
    /// Executes the original instruction, whose address is the payload. It has no plan and no further specialization.
    Unplanned,
    /// Precedes the first instruction. A generator that has not started is suspended at this slot.
    Start,
    Move,
    /// The payload is the value, or zero to unbind.
    LoadConst,
    CheckBound,
    LoadCell,
    StoreCell,
    LoadFree,

    // The payload is the global's `WatchpointCell`. If `x` is nonzero, the namespace must be the globals.
    LoadGlobal,
    LoadBuiltin,
    StoreGlobal,

    // A nonzero payload is a constant second operand, used instead of `c`.
    AddInt,
    SubInt,
    MulInt,
    FloorDivInt,
    ModInt,
    AndInt,
    OrInt,
    XorInt,
    ShiftRightInt,
    AddFloat,
    SubFloat,
    MulFloat,
    DivFloat,
    /// The high 4 bits of `x` are the `BinaryOp`. The low 4 are one bit per recorded int/float operand combination.
    MixedArithmetic,
    /// Like `MixedArithmetic`, but the high 4 bits of `x` are a `CompareOp::to_ordering_mask`.
    MixedCompare,
    GetListItem,
    GetTupleItem,
    GetDictItem,
    /// `a` is the value.
    SetListItem,
    SetDictItem,
    // Comparisons: `x` is a `CompareOp::to_ordering_mask`, optionally with `Slot::FUSED`.
    CompareInt,
    CompareFloat,
    CompareStr,
    Is,

    // The payload is a plan, and `c` is its field offset.
    LoadField,
    LoadWatched,
    LoadMethod,
    /// Loads a module's function for `CallMethod`.
    LoadWatchedCallee,
    /// `a` is the value.
    StoreField,
    AddField,
    // The payload is the site's first `FeedbackEntry` or, if `x` has `Slot::MEGAMORPHIC`, its selector.
    /// Runs the plan of any operator or subscript. If `x` has `Slot::CONSTANT`, `c` is a constant index.
    Dispatch,
    /// `a` is the value.
    DispatchStore,
    /// `b` is the first of three registers.
    LoadSuperMethod,
    LoadAttrPolymorphic,
    LoadMethodPolymorphic,
    StoreAttrPolymorphic,

    // `b` is the base register, `x` the argument count and `c` the call count. The payload is the monomorphic target.
    CallFunction,
    CallMethodFunction,
    CallNative,
    CallMethodNative,
    /// The payload is the tuple of keyword names.
    CallKeywords,
    CallMethodKeywords,
    /// The payload is the plan that constructs an instance and calls a Python `__init__`.
    CallClass,

    BuildTuple,
    ListAppend,
    UnpackTuple,
    UnpackList,
    BuildList,
    BuildSlice,
    /// `a` is the cursor, and the payload is the shape of an iterable that needs no iterator object.
    ForStart,
    /// The payload is the instruction's `HelperFn`.
    Helper,

    // The payload is the target slot, and `x` is the condition value on which to jump.
    Jump,
    /// `a` and `c` hold the last shape recorded, other than bool's and None's.
    JumpIf,
    JumpIfNone,
    ForList,
    ForTuple,
    ForRange,
    /// The payload is the iterator's shape.
    ForIterator,
    /// `a` and `c` hold the backward jump distance. The payload is a `FrameEntry`, as for `Start`, `Yield` and
    /// `Delegate`.
    Loop,
    /// If `x` is nonzero, `c` is the register that is swapped with the handled exception.
    Yield,
    Delegate,
    Return,
    /// Transfers control of the frame to `tracing`.
    Traced,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Slot {
    pub op: Op,
    pub x: u8,
    pub b: u16,
    pub a: u16,
    pub c: u16,
    pub payload: u64,
}

/// An instruction pointer: the address of the slot that a frame is executing.
pub type Ip = *const Cell<Slot>;

impl Slot {
    /// The next instruction is a `JumpIf` on this comparison's result.
    pub const FUSED: u8 = 0x80;
    pub const MEGAMORPHIC: u8 = 1;
    pub const CONSTANT: u8 = 2;
    /// The result is a bool, to be inverted.
    pub const NEGATE_RESULT: u8 = 4;
    pub const SINGLE_OPERAND_KEY: u8 = 8;
    /// The payload of a call site that has enough callee feedback and records no more.
    pub const ANY_CALLEE: u64 = 1;

    pub fn new(op: Op, a: u16, b: u16, c: u16) -> Slot {
        Slot { op, x: 0, a, b, c, payload: 0 }
    }

    pub fn with_x(self, x: u8) -> Slot {
        Slot { x, ..self }
    }

    pub fn with_payload(self, payload: u64) -> Slot {
        Slot { payload, ..self }
    }

    pub fn with_wide_operand(self, operand: u32) -> Slot {
        Slot { a: operand as u16, c: (operand >> 16) as u16, ..self }
    }

    #[inline(always)]
    pub fn wide_operand(&self) -> u32 {
        u32::from(self.a) | u32::from(self.c) << 16
    }

    /// Returns the OSR entry of this `Loop`, `Start`, `Yield` or `Delegate` slot.
    #[inline(always)]
    pub fn frame_entry(&self) -> Option<FrameEntry> {
        debug_assert!(matches!(self.op, Op::Loop | Op::Start | Op::Yield | Op::Delegate));
        // SAFETY: the payload of these slots is zero or a `FrameEntry`: only `CodeBlock::set_frame_entry` writes it.
        unsafe { std::mem::transmute(self.payload) }
    }
}
