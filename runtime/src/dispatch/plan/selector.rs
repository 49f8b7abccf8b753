//! Selectors, which identify the operation that a plan implements.

use crate::prelude::*;

/// Each variant's comment lists its operands. A plan is keyed by the shapes of those marked `*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Operation {
    /// `*object`
    GetAttr,
    /// `*object`: `object.__getattribute__` or `type.__getattribute__` itself, without hooks.
    GenericGetAttr,
    /// `*object`: a bound special method, looked up on the class only.
    GetSpecial,
    /// `*instance, *class`: an attribute of `super(class, instance)`.
    GetSuper,
    /// `*object, value`
    SetAttr,
    /// `*object, value`: `object.__setattr__` itself.
    GenericSetAttr,
    /// `*object`
    DeleteAttr,
    /// `*object`: `object.__delattr__` itself.
    GenericDeleteAttr,
    /// `*left, *right`
    Binary,
    InPlace,
    Compare,
    /// `*base, *exponent, modulus`, where `modulus` is not None.
    ModularPow,
    /// `*operand`
    Unary,
    /// `*container, *key`
    GetItem,
    /// `*container, *key, value`
    SetItem,
    DeleteItem,
    /// `*container, *item`
    Contains,
    /// `*object`
    Truth,
    Len,
    Hash,
    Index,
    Int,
    Float,
    Str,
    Repr,
    Iter,
    Await,
    AsyncIter,
    AsyncNext,
    /// `*object, format_spec`
    Format,
    /// `*exporter, flags`
    Buffer,
    /// `*iterator`: returns `Value::EXHAUSTED` at the end.
    Next,
    /// `*iterator`: like `Next`, but propagates the StopIteration, which carries the return value.
    SendNone,
    /// `*callee`, for an object that has no `Entry`.
    Call,
    /// `*class`: `type.__call__` itself.
    Instantiate,
    /// `*class_info, derived`: `issubclass(derived, class_info)`.
    IsSubclass,
    /// `*object, *class or union`
    IsInstance,
    /// `*subject, *class`: a class pattern's positional attribute.
    MatchArg,
}

/// An operation with its operator, index or attribute name, in one word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Selector(u64);

impl Selector {
    pub const NAME_SHIFT: u32 = 16;

    #[inline(always)]
    pub const fn new(operation: Operation) -> Self {
        Self::with_detail(operation, 0)
    }

    /// Creates a selector whose `detail` is the operator's discriminant, or the sub-pattern index for `MatchArg`.
    #[inline(always)]
    pub const fn with_detail(operation: Operation, detail: u8) -> Self {
        Selector(operation as u64 | (detail as u64) << 8)
    }

    /// Creates a selector for the attribute `name`. The collector does not trace it: the caller must keep `name` alive.
    #[inline(always)]
    pub fn with_name(operation: Operation, name: Name) -> Self {
        Selector(operation as u64 | name.as_value().bits() << Self::NAME_SHIFT)
    }

    /// # Safety
    /// `bits` must come from `Selector::bits`, and the selector's name must still be alive.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Self {
        Selector(bits)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub fn operation(self) -> Operation {
        // SAFETY: the constructors put an `Operation` in the low byte.
        unsafe { std::mem::transmute(self.0 as u8) }
    }

    #[inline(always)]
    pub fn detail(self) -> usize {
        usize::from((self.0 >> 8) as u8)
    }

    #[inline(always)]
    pub fn name(self) -> Option<Name> {
        // SAFETY: the high bits are zero or the address of a name, which is how `Option<Name>` is laid out.
        unsafe { std::mem::transmute(self.0 >> Self::NAME_SHIFT) }
    }

    #[inline(always)]
    pub fn binary_op(self) -> BinaryOp {
        BinaryOp::ALL[self.detail()]
    }

    #[inline(always)]
    pub fn compare_op(self) -> CompareOp {
        CompareOp::ALL[self.detail()]
    }

    #[inline(always)]
    pub fn unary_op(self) -> UnaryOp {
        UnaryOp::ALL[self.detail()]
    }

    /// Returns whether the second operand's shape is part of the key.
    #[inline(always)]
    pub fn has_two_keys(self) -> bool {
        use Operation::*;
        matches!(
            self.operation(),
            GetSuper
                | Binary
                | InPlace
                | Compare
                | ModularPow
                | GetItem
                | SetItem
                | DeleteItem
                | Contains
                | IsInstance
                | MatchArg
        )
    }

    #[inline(always)]
    pub fn compute_key(self, operands: &[Value]) -> u64 {
        super::Plan::compute_key(operands[0].shape_id(), self.has_two_keys().then(|| operands[1].shape_id()))
    }
}

impl std::fmt::Debug for Selector {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.operation(), self.name()) {
            (operation, Some(name)) => write!(formatter, "{operation:?}(.{name})"),
            (operation @ (Operation::Binary | Operation::InPlace), _) => {
                write!(formatter, "{operation:?}({})", self.binary_op().symbol())
            }
            (Operation::Compare, _) => write!(formatter, "Compare({})", self.compare_op().symbol()),
            (Operation::Unary, _) => write!(formatter, "Unary({})", self.unary_op().symbol()),
            (operation, _) => write!(formatter, "{operation:?}"),
        }
    }
}
