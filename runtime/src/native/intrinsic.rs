//! Native functions whose meaning the interpreter and the JIT know, and may carry out without calling them.

/// Named with `#[py(intrinsic = ...)]` where the function is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    // Functions of `builtins`.
    Abs,
    All,
    Any,
    DivMod,
    GetAttr,
    HasAttr,
    Hash,
    IsInstance,
    Iter,
    Len,
    Max,
    Min,
    Next,
    Ord,
    Chr,
    SetAttr,
    Sum,

    /// `gc.collect`, which only the interpreter can call on a clean stack.
    Collect,

    // Functions of `math`, from one float to another.
    Sqrt,
    Sin,
    Cos,

    // The `__new__` of a class.
    BoolNew,
    EnumerateNew,
    FloatNew,
    IntNew,
    RangeNew,
    ReversedNew,
    TupleNew,
    ZipNew,

    // Methods.
    ArrayGetItem,
    ArraySetItem,
    ByteArrayGetItem,
    ByteArraySetItem,
    BytesGetItem,
    DictContains,
    DictGet,
    DictGetItem,
    DictItems,
    DictLen,
    DictSetItem,
    GeneratorSend,
    IterSelf,
    ListAppend,
    ListGetItem,
    ListInit,
    ListIter,
    ListLen,
    ListPop,
    ListSetItem,
    MemoryViewGetItem,
    MemoryViewSetItem,
    ObjectInit,
    RangeIter,
    SetContains,
    SetInit,
    StrAdd,
    StrGetItem,
    StrLen,
    TupleGetItem,
    TupleIter,
    TupleLen,
}
