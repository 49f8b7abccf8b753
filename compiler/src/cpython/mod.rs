//! Facts about CPython 3.14's bytecode, for the translations from and to it.

pub mod line_table;
pub mod opcode;

use crate::{BinaryOperator, CompareOperator, Pc};

/// Indexed by the argument of `BINARY_OP`. The in-place operators follow, in the same order.
pub const BINARY_OPERATORS: [BinaryOperator; 13] = {
    use BinaryOperator::*;
    [Add, And, FloorDiv, LShift, MatMul, Mul, Mod, Or, Pow, RShift, Sub, TrueDiv, Xor]
};

/// In the order of `dis.cmp_op`.
pub const COMPARE_OPERATORS: [CompareOperator; 6] = {
    use CompareOperator::*;
    [Lt, Le, Eq, Ne, Gt, Ge]
};

/// The offsets in `co_code` that correspond to one instruction.
#[derive(Clone, Copy)]
pub struct Anchors {
    /// The first opcode.
    pub start: u32,
    /// The opcode that performs the operation.
    pub operation: u32,
    /// The opcode that receives the result.
    pub result: u32,
}

/// The offsets of a conditional jump and of its two destinations.
#[derive(Clone, Copy)]
pub struct Branch {
    /// The conditional jump, or the `Delegate` that awaits the next item of an `async for`.
    pub pc: Pc,
    pub source: u32,
    pub left: u32,
    pub right: u32,
}

/// Relates a code unit to the `co_code` that it was translated from.
pub struct OffsetMap {
    /// The offset of the first `RESUME`.
    pub entry_offset: u32,
    /// Indexed by `Pc`.
    pub anchors: Vec<Anchors>,
    /// Sorted by `pc`.
    pub branches: Vec<Branch>,
}
