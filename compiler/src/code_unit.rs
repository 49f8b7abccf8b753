//! The compiler's output: one `CodeUnit` per module, class body, function and annotation scope.

use crate::shared_bytes::SharedBytes;
use crate::{Instr, LazyVec, Pc, Reg};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;

/// CPython's `co_flags` bits.
pub mod flags {
    pub const OPTIMIZED: u32 = 0x1;
    pub const NEW_LOCALS: u32 = 0x2;
    pub const VAR_ARGS: u32 = 0x4;
    pub const VAR_KEYWORDS: u32 = 0x8;
    pub const NESTED: u32 = 0x10;
    pub const GENERATOR: u32 = 0x20;
    pub const COROUTINE: u32 = 0x80;
    pub const ITERABLE_COROUTINE: u32 = 0x100;
    pub const ASYNC_GENERATOR: u32 = 0x200;
    pub const FUTURE_ANNOTATIONS: u32 = 0x100_0000;
    /// The bits that record `__future__` imports.
    pub const FUTURE_FEATURES: u32 = 0x1fe_0000;
    pub const HAS_DOCSTRING: u32 = 0x400_0000;
    pub const METHOD: u32 = 0x800_0000;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    None,
    Bool(bool),
    Ellipsis,
    Int(i64),
    /// An integer too large for `Int`. `digits` may start with a minus sign, and has no radix prefix or underscores.
    BigInt {
        digits: String,
        radix: u32,
    },
    Float(f64),
    Complex {
        real: f64,
        imag: f64,
    },
    /// UTF-8, extended so that each surrogate is encoded individually like any other code point.
    Str(#[serde(with = "serde_bytes")] Vec<u8>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Tuple(Vec<Constant>),
    FrozenSet(Vec<Constant>),
    Slice(Box<[Constant; 3]>),
    Code(Arc<CodeUnit>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LocalKind {
    Register,
    /// Holds a cell once its `MakeCell` has run.
    Cell,
    /// Belongs to an inlined comprehension, and is unbound outside it.
    Comprehension,
    ComprehensionCell,
    /// A parameter that is not visible to Python code: the namespace, or a generator expression's cursor.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Local {
    pub name: String,
    pub kind: LocalKind,
}

/// An exception raised in `start..end` is stored in `exception`, and execution continues at `target`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    pub start: Pc,
    pub end: Pc,
    pub target: Pc,
    pub exception: Reg,
}

/// Lines are 1-based; columns are 0-based UTF-8 offsets, as in `co_positions`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub end_line: u32,
    pub column: u32,
    pub end_column: u32,
}

impl Position {
    /// Returns whether the instruction has no source text of its own, and only inherits a predecessor's `line`.
    pub fn is_synthetic(self) -> bool {
        self.end_line == 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeUnit {
    pub name: String,
    pub qualified_name: String,
    pub first_line: u32,
    /// Code without `flags::OPTIMIZED` has one parameter, its namespace.
    pub flags: u32,
    /// Includes the positional-only parameters.
    pub positional_count: u16,
    pub positional_only_count: u16,
    pub keyword_only_count: u16,
    /// One per leading register: positional, keyword-only, `*args`, `**kwargs`, then the other named locals.
    pub locals: LazyVec<Local>,
    pub free_variables: Vec<String>,
    /// The total number of locals and temporaries.
    pub register_count: u16,
    pub instructions: LazyVec<Instr>,
    /// One per instruction.
    pub positions: LazyVec<Position>,
    /// Sorted and disjoint: each instruction has its innermost handler only.
    pub handlers: LazyVec<Handler>,
    /// If `flags::HAS_DOCSTRING` is set, `constants[0]` is the docstring.
    pub constants: LazyVec<Constant>,
    pub names: LazyVec<String>,
}

impl CodeUnit {
    #[inline]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Returns the number of leading registers that a call initializes.
    #[inline]
    pub fn parameter_count(&self) -> usize {
        usize::from(self.positional_count + self.keyword_only_count)
            + usize::from(self.has_flag(flags::VAR_ARGS))
            + usize::from(self.has_flag(flags::VAR_KEYWORDS))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_vec(self).expect("every unit can be serialized");
        bytes.shrink_to_fit();
        bytes
    }

    /// Deserializes `bytes`. The result is safe to run only if `bytes` came from `to_bytes` or it passes `verify`.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Option<CodeUnit> {
        SharedBytes::new(bytes.into())?.decode()
    }

    #[inline]
    pub fn find_handler(&self, pc: Pc) -> Option<&Handler> {
        let index = self.handlers.partition_point(|handler| handler.end <= pc);
        self.handlers.get(index).filter(|handler| handler.start <= pc)
    }
}
