//! The instruction set.
//!
//! A frame is an array of registers: parameters, then the other named locals, then temporaries.
//! The interpreter and the JIT rely on these invariants:
//!
//! - An instruction reads all its inputs before it writes, and writes nothing if it raises.
//! - Named locals start unbound; temporaries start uninitialized. Only `CheckBound`, `Clear` and `MakeCell`
//!   accept an unbound register, and only `CallMethod` accepts an absent receiver.
//! - `Loop` is the only backward jump. A loop is the contiguous range from its header to its last `Loop`. It is
//!   entered only at the header, loops nest, and no two share a header.
//! - An exception handler's target comes after the instructions that it covers.

use serde::{Deserialize, Serialize};

/// A register number, below `MAX_REGISTERS`.
pub type Reg = u16;
/// An index into `CodeUnit::instructions`.
pub type Pc = u32;
/// An index into `CodeUnit::constants`.
pub type ConstIndex = u32;
/// An index into `CodeUnit::names`.
pub type NameIndex = u32;

pub const MAX_REGISTERS: usize = 1 << 15;

/// The number of consecutive registers that hold the state of a `for` loop.
pub const CURSOR_REGISTERS: u16 = 3;

/// Module, class and `exec` code receives the mapping of its local names as a hidden first parameter.
pub const NAMESPACE_REGISTER: Reg = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Reg(Reg),
    Const(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOperator {
    Add,
    Sub,
    Mul,
    MatMul,
    TrueDiv,
    FloorDiv,
    Mod,
    Pow,
    LShift,
    RShift,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOperator {
    Neg,
    Pos,
    Invert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CompareOperator {
    Lt,
    Le,
    Eq,
    Ne,
    Gt,
    Ge,
}

/// The methods that `with` and `async with` look up on the context manager's class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ContextMethod {
    Enter,
    Exit,
    AsyncEnter,
    AsyncExit,
}

/// The construct that produced an awaited value. Selects the TypeError message if the value is not awaitable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AwaitSource {
    Await,
    AsyncEnter,
    AsyncExit,
}

/// An f-string field's `!s`, `!r` or `!a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Conversion {
    None,
    Str,
    Repr,
    Ascii,
}

/// The register layout of a call. `base` holds the callee, `base + 1` is the receiver slot, and `count`
/// arguments follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallShape {
    pub base: Reg,
    pub count: u16,
    /// A tuple constant with the names of the trailing keyword arguments.
    pub keywords: Option<ConstIndex>,
}

#[rustfmt::skip]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Instr {
    /// Records the position of a source line that has no other instruction.
    Nop,
    Move { dst: Reg, src: Reg },
    LoadConst { dst: Reg, constant: ConstIndex },
    /// Raises UnboundLocalError if `local` is unbound. Emitted only where it may be unbound.
    CheckBound { local: Reg },
    /// Unbinds `reg` if it is a local, or drops its reference if it is a temporary.
    Clear { reg: Reg },

    /// Replaces the value of `local`, which may be unbound, with a new cell that holds it.
    MakeCell { local: Reg },
    /// Reads the cell in the named local `cell`; raises UnboundLocalError if it is empty.
    LoadCell { dst: Reg, cell: Reg },
    StoreCell { cell: Reg, src: Reg },
    /// Reads cell `index` of the running function's closure; raises NameError if it is empty.
    LoadFree { dst: Reg, index: u16 },
    StoreFree { index: u16, src: Reg },
    /// Loads cell `index` of the closure, rather than its contents.
    LoadFreeCell { dst: Reg, index: u16 },
    LoadGlobal { dst: Reg, name: NameIndex },
    StoreGlobal { name: NameIndex, src: Reg },
    /// Looks up `name` in `NAMESPACE_REGISTER`, then the globals, then the builtins.
    LoadName { dst: Reg, name: NameIndex },
    StoreName { name: NameIndex, src: Reg },

    Binary { op: BinaryOperator, dst: Reg, left: Reg, right: Operand },
    InPlace { op: BinaryOperator, dst: Reg, left: Reg, right: Operand },
    Unary { op: UnaryOperator, dst: Reg, src: Reg },
    Not { dst: Reg, src: Reg },
    /// If the next instruction is a `JumpIf` on `dst`, the interpreter fuses the two.
    Compare { op: CompareOperator, dst: Reg, left: Reg, right: Operand },
    Is { dst: Reg, left: Reg, right: Operand, negate: bool },
    Contains { dst: Reg, item: Reg, container: Reg, negate: bool },

    LoadAttr { dst: Reg, object: Reg, name: NameIndex },
    StoreAttr { object: Reg, name: NameIndex, src: Reg },
    /// Writes a callee to `dst` and its receiver, which may be absent, to `dst + 1`, for `CallMethod`.
    LoadMethod { dst: Reg, object: Reg, name: NameIndex },
    /// Like `LoadMethod`, but looks up `method` only on the class of `object`.
    LoadContextMethod { dst: Reg, object: Reg, method: ContextMethod },
    /// `super().name`, or `super(C, x).name` if `explicit`. The registers from `first` hold the value of the name
    /// `super`, the class and the instance. If `method` is set, writes two registers, like `LoadMethod`.
    LoadSuper { dst: Reg, first: Reg, name: NameIndex, explicit: bool, method: bool },
    LoadItem { dst: Reg, object: Reg, key: Operand },
    StoreItem { object: Reg, key: Operand, src: Reg },

    /// The receiver slot, `call.base + 1`, is scratch space: it is not read, and may be overwritten.
    Call { dst: Reg, call: CallShape },
    /// Calls the callee and receiver that `LoadMethod` wrote at `call.base`.
    CallMethod { dst: Reg, call: CallShape },
    /// `callee(*args, **kwargs)`, where `args` is any iterable and `kwargs` any mapping. Neither is mutated.
    CallStar { dst: Reg, callee: Reg, args: Reg, kwargs: Option<Reg> },

    BuildTuple { dst: Reg, first: Reg, count: u16 },
    BuildList { dst: Reg, first: Reg, count: u16 },
    /// Builds a dict from `pair_count` key-value pairs in consecutive registers from `first`.
    BuildDict { dst: Reg, first: Reg, pair_count: u16 },
    /// Builds a slice from start, stop and step in consecutive registers from `first`.
    BuildSlice { dst: Reg, first: Reg },
    /// Appends `src` to `list`, the exact list that a display or comprehension is building.
    ListAppend { list: Reg, src: Reg },
    SetAdd { set: Reg, src: Reg },
    DictInsert { dict: Reg, key: Reg, src: Reg },
    /// Writes exactly `count` items of the iterable `src` to the registers from `first`, which may be named locals.
    Unpack { first: Reg, count: u16, src: Reg },
    /// Creates a function from the constant `code`. The registers from `cells` hold one cell per free variable.
    MakeFunction { dst: Reg, code: ConstIndex, cells: Reg },
    /// Runs `helper`, an infrequent operation, on `count` consecutive registers from `first`.
    Helper { helper: Helper, dst: Reg, first: Reg, count: u16 },

    Jump { target: Pc },
    /// Jumps to `target` if the truth value of `condition` equals `expected`.
    JumpIf { condition: Reg, expected: bool, target: Pc },
    /// Jumps to `target` if `src is None` equals `expected`.
    JumpIfNone { src: Reg, expected: bool, target: Pc },
    /// Jumps back to `header`, polling for signals and finalizers.
    Loop { header: Pc },
    /// Starts iterating over `iterable`. `cursor` is `CURSOR_REGISTERS` opaque values, which may be moved as a group.
    /// A generator expression receives its outermost cursor as that many hidden parameters.
    ForStart { cursor: Reg, iterable: Reg },
    /// Advances `cursor`. If it is exhausted, jumps to `exit_target` and does not write `dst`.
    ForNext { dst: Reg, cursor: Reg, exit_target: Pc },
    Return { src: Reg },

    /// Yields `src`, and resumes with the sent value in `dst`. Inside an `except` or `finally` block,
    /// `saved_exception` is the outermost `PushHandled::saved`: it is swapped with the handled exception on both
    /// suspension and resumption.
    Yield { dst: Reg, src: Reg, saved_exception: Option<Reg> },
    /// Implements all of `yield from` or `await`: sends the temporary `value` (initially None) to `iterator`, yields
    /// each value that `iterator` yields, and finally stores its return value in `value`.
    Delegate { value: Reg, iterator: Reg, saved_exception: Option<Reg> },

    /// `raise`, `raise exception` or `raise exception from cause`.
    Raise { exception: Option<Reg>, cause: Option<Reg> },
    /// Re-raises `exception` without changing its context or traceback. If `restores_position` is set, a
    /// frame that it terminates reports the position of the previous raise, not that of the cleanup code.
    Reraise { exception: Reg, restores_position: bool },
    /// Stores the currently handled exception, or None, in `saved`, and makes `exception` the handled exception.
    PushHandled { saved: Reg, exception: Reg },
    PopHandled { saved: Reg },

    /// Writes the result of a class pattern's type test to `dst`. On a match, also checks that `class` accepts
    /// `positional_count` sub-patterns and that none repeats a name in `keywords`, a tuple constant.
    MatchClass { dst: Reg, subject: Reg, class: Reg, positional_count: u8, keywords: Option<u16> },
    /// Loads the attribute of `subject` for positional sub-pattern `index`, or jumps to `missing_target`.
    MatchArg { dst: Reg, subject: Reg, class: Reg, index: u8, missing_target: Pc },
    /// Loads the attribute `name` of `subject` for a keyword sub-pattern, or jumps to `missing_target`.
    MatchAttr { dst: Reg, subject: Reg, name: NameIndex, missing_target: Pc },
}

/// Operations that need no type feedback. Each variant lists its operands; names are passed as `str` values. A
/// variant that lists no result returns None.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Helper {
    /// `(object, name)`
    DeleteAttr,
    /// `(object, key)`
    DeleteItem,
    /// `(name)`
    DeleteGlobal,
    /// `(namespace, name)`
    DeleteName,
    /// `(cell)`. A preceding load has checked that `cell` is not empty.
    EmptyCell,
    /// `(namespace, name, cell) -> value`: a class body's read of an enclosing function's variable.
    LoadFromNamespaceOrCell,
    /// `(namespace, name) -> value`: an annotation scope's read of a class variable or a global.
    LoadFromNamespaceOrGlobals,

    /// `(items...) -> set`
    BuildSet,
    /// `(list, iterable)`, for `*iterable` in a display or call.
    ListExtend,
    /// `(list) -> tuple`
    ListToTuple,
    /// `(set, iterable)`
    SetUpdate,
    /// `(dict, mapping)`, for `**mapping` in a display.
    DictUpdate,
    /// `(dict, mapping, callee)`, for `**mapping` in a call: a repeated key is an error.
    MergeKeywords,
    /// `(iterable, before, after) -> tuple` of `before` items, a list, and `after` items.
    UnpackStarred,

    /// `(value) -> str` or `(value, spec) -> str`
    Format(Conversion),
    /// `(strings...) -> str`
    Concat,
    /// `(value, expression, conversion or None, spec) -> Interpolation`
    BuildInterpolation,
    /// `(strings tuple, interpolations tuple) -> Template`
    BuildTemplate,

    /// `(function, tuple)`, where `function` is newly created.
    SetDefaults,
    /// `(function, dict)`
    SetKeywordDefaults,
    /// `(function, annotate function)`
    SetAnnotate,
    /// `(function, tuple)`
    SetTypeParams,
    /// `() -> builtins.__build_class__`
    LoadBuildClass,
    /// `(namespace)`: creates `__annotations__`, under `from __future__ import annotations`.
    SetUpAnnotations,
    /// `() -> AssertionError`
    LoadAssertionError,
    /// `() -> NotImplementedError`
    LoadNotImplementedError,
    /// `(value)`: prints an expression statement's value in interactive mode.
    Display,

    /// `(name, fromlist or None, level, namespace or None) -> module`
    ImportName,
    /// `(module, name) -> value`
    ImportFrom,
    /// `(module, namespace)`
    ImportStar,

    /// `(exception, class or tuple) -> bool`
    ExceptionMatches,
    /// `(exception) -> (class, exception, traceback)`, the arguments of `__exit__`.
    ExceptionInfo,
    /// `(exception, class or tuple) -> (matching group or None, rest or None)`, for `except*`.
    SplitExceptionGroup,
    /// `(original, list of raised and unmatched) -> exception or None`, at the end of `except*`.
    MergeExceptionGroups,

    /// `(iterable) -> iterator` for `yield from`.
    YieldFromIterator,
    /// `(awaitable) -> iterator`
    AwaitIterator(AwaitSource),
    /// `(iterable) -> async iterator` for `async for`.
    AsyncIterator,
    /// `(async iterator) -> iterator` that awaits its next item.
    AsyncNext,
    /// `(exception)`: re-raises `exception` unless it is a StopAsyncIteration.
    EndAsyncFor,

    /// `(subject, length) -> bool`: whether `subject` is a sequence of `length` items, or at least that if `starred`.
    MatchSequence { starred: bool },
    /// `(subject, distance) -> subject[len(subject) - distance]`, for the items after a `*_`.
    MatchItemFromEnd,
    /// `(subject, keys tuple) -> tuple of values`, or None if `subject` is not a mapping, is too short or lacks a key.
    MatchMapping,
    /// `(subject, keys tuple) -> dict` of the items whose keys are not in `keys`, for `**rest`.
    MatchRest,

    /// `(name, evaluator or None) -> TypeVar`; `evaluator` returns the constraints if `constrained`, else the bound.
    MakeTypeVar { constrained: bool },
    /// `(name) -> ParamSpec`
    MakeParamSpec,
    /// `(name) -> TypeVarTuple`
    MakeTypeVarTuple,
    /// `(type parameter, evaluator)`
    SetTypeParamDefault,
    /// `(type parameters tuple) -> Generic[...]`
    SubscriptGeneric,
    /// `(name, type parameters tuple or None, evaluator) -> TypeAliasType`
    MakeTypeAlias,
}

impl Helper {
    pub fn get_min_operand_count(self) -> u16 {
        use Helper::*;
        match self {
            BuildSet | Concat | LoadBuildClass | LoadAssertionError | LoadNotImplementedError => 0,
            DeleteGlobal | EmptyCell | ListToTuple | Format(_) | SetUpAnnotations | Display | ExceptionInfo => 1,
            YieldFromIterator | AwaitIterator(_) | AsyncIterator | AsyncNext | EndAsyncFor => 1,
            MakeParamSpec | MakeTypeVarTuple | SubscriptGeneric => 1,
            DeleteAttr | DeleteItem | DeleteName | LoadFromNamespaceOrGlobals | ListExtend | SetUpdate | DictUpdate => {
                2
            }
            BuildTemplate | SetDefaults | SetKeywordDefaults | SetAnnotate | SetTypeParams | SetTypeParamDefault => 2,
            ImportFrom | ImportStar | ExceptionMatches | SplitExceptionGroup | MergeExceptionGroups => 2,
            MatchSequence { .. } | MatchItemFromEnd | MatchMapping | MatchRest | MakeTypeVar { .. } => 2,
            LoadFromNamespaceOrCell | MergeKeywords | UnpackStarred | MakeTypeAlias => 3,
            BuildInterpolation | ImportName => 4,
        }
    }
}

impl Instr {
    /// Returns the `name` operand: the variable or attribute that the instruction accesses.
    pub fn get_name_index(&self) -> Option<NameIndex> {
        use Instr::*;
        match *self {
            LoadGlobal { name, .. }
            | StoreGlobal { name, .. }
            | LoadName { name, .. }
            | StoreName { name, .. }
            | LoadAttr { name, .. }
            | StoreAttr { name, .. }
            | LoadMethod { name, .. }
            | LoadSuper { name, .. }
            | MatchAttr { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Returns the index of the constant that holds the keyword names of a call or a class pattern.
    pub fn get_keywords(&self) -> Option<ConstIndex> {
        match *self {
            Instr::Call { call, .. } | Instr::CallMethod { call, .. } => call.keywords,
            Instr::MatchClass { keywords, .. } => keywords.map(ConstIndex::from),
            _ => None,
        }
    }

    /// Returns the explicit jump target, if any. The fall-through successor does not count.
    pub fn get_jump_target(&self) -> Option<Pc> {
        let mut copy = *self;
        copy.get_jump_target_mut().copied()
    }

    pub fn get_jump_target_mut(&mut self) -> Option<&mut Pc> {
        match self {
            Instr::Jump { target }
            | Instr::JumpIf { target, .. }
            | Instr::JumpIfNone { target, .. }
            | Instr::Loop { header: target }
            | Instr::ForNext { exit_target: target, .. }
            | Instr::MatchArg { missing_target: target, .. }
            | Instr::MatchAttr { missing_target: target, .. } => Some(target),
            _ => None,
        }
    }

    pub fn falls_through(&self) -> bool {
        use Instr::*;
        !matches!(self, Jump { .. } | Loop { .. } | Return { .. } | Raise { .. } | Reraise { .. })
    }
}
