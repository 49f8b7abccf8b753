//! The steps of a plan. Each step either returns the operation's result or falls through to the next. If the last step
//! falls through, the operation raises its default error.

use super::{ResultConversion, Selector};
use crate::Shape;
use crate::native::{GetFn, NextFn, SetFn};
use crate::object::{FieldLocation, WatchpointCell};
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Trace)]
pub enum Arg {
    Operand(u8),
    Constant(Value),
}

/// A method found on a class.
#[derive(Clone, Copy, Trace)]
pub struct Callee {
    pub value: Value,
    /// If true, `value` takes the receiver as its first argument. Otherwise it is first bound by its `__get__`, if any.
    pub is_unbound_method: bool,
    /// The name to look up again on the receiver's class if an earlier step has modified that class.
    pub name: Option<Name>,
}

/// Native code that completes a dispatch too rare to express as steps. `run` returns `None` to fall through.
pub struct SlowPath {
    pub name: &'static str,
    pub run: fn(&Vm, Selector, &[Value]) -> PyResult<Option<Value>>,
}

/// Steps that load from or store to an object use the first operand as that object. Stores write the second operand.
#[derive(Clone, Copy, Trace)]
pub enum Step {
    Return(Arg),
    /// Loads a class or module attribute. Falls through if it is absent.
    WatchpointCell(Gc<WatchpointCell>),
    Field(#[untraced] FieldLocation),
    /// Loads the slot at this offset. Falls through if it is empty.
    Slot(u32),
    /// Looks up the name in the dict at this offset. Falls through if the dict or the entry is missing.
    DictEntry(u32),
    /// Creates a bound method. The allocation is skipped if the method is called immediately.
    Bind {
        function: Value,
        receiver: Arg,
    },
    Getter(#[untraced] GetFn, Name),

    SetField(#[untraced] FieldLocation),
    /// Stores to the next field location, and transitions the object to this shape.
    AddField(#[untraced] FieldLocation, Gc<Shape>),
    /// Stores to the name's entry in the dict at this offset. Falls through if there is no dict.
    SetDictEntry(u32),
    Setter(#[untraced] SetFn),

    /// Calls `callee` with `args[..count]`. `args[0]` is the receiver.
    Call {
        callee: Callee,
        args: [Arg; 3],
        count: u8,
        #[untraced]
        conversion: ResultConversion,
    },
    NativeNext(#[untraced] NextFn, Value),
    /// Applies the operation to exact ints, floats and bools, whose methods cannot be overridden.
    Number,
    /// Evaluates `first is second`, or `first is not second` if the flag is true.
    Identical(bool),
    SlowPath(#[untraced] &'static SlowPath),

    /// Instantiates a class that inherits `object.__new__`: allocates, then calls `init` with the arguments.
    Construct {
        shape: Gc<Shape>,
        init: Option<Callee>,
    },
    /// Instantiates a class that overrides `__new__`. `init` applies only if the result has that exact class.
    New {
        new: Value,
        init: Option<Value>,
    },
    /// Instantiates a class whose `__init__` is looked up after `__new__` returns. If `new` is `None`, `__new__` is read
    /// from the class at each call.
    Instantiate {
        new: Option<Value>,
    },
    /// Calls `type` itself, which returns the class of a single argument and otherwise creates a class.
    TypeOf,
    /// Calls `__call__` with the arguments.
    Forward(Callee),
}

/// The most common first steps, encoded so that one load identifies them. Their object operand is `Plan::target`.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum FastPath {
    None,
    Constant,
    WatchpointCell,
    /// An inline field or a slot, at this offset. A slot may be empty.
    Field(u32),
    SetField(u32),
    AddField(u32),
    DictEntry(u32),
    SetDictEntry(u32),
    /// Binds the plan's `target` to the first operand.
    Method,
    Number,
    Getter,
    Identical(bool),
    /// Calls the plan's `target`, which has an `Entry`, with this many operands in order.
    Call(u8, ResultConversion),
}

impl FastPath {
    /// The byte offset of a `u32` field, which `repr(u8)` aligns after the tag.
    pub const OPERAND_OFFSET: usize = align_of::<u32>();

    /// Returns the first byte, which identifies the variant.
    pub fn get_tag(self) -> u8 {
        // SAFETY: a `repr(u8)` enum starts with its discriminant.
        unsafe { *(&raw const self).cast() }
    }
}

impl Step {
    /// Returns whether the step only loads a value, so that it runs no Python code and may be repeated.
    #[inline]
    pub fn is_pure_load(&self) -> bool {
        use Step::*;
        matches!(self, Return(_) | WatchpointCell(_) | Field(_) | Slot(_) | DictEntry(_) | Bind { .. })
    }

    /// Returns the conversion of the step's result.
    #[inline]
    pub fn get_conversion(&self) -> ResultConversion {
        match *self {
            Step::Call { conversion, .. } => conversion,
            _ => ResultConversion::Return,
        }
    }

    pub(super) fn select_fast_path(&self, has_getattr_fallback: bool) -> FastPath {
        match *self {
            Step::Return(Arg::Constant(_)) => FastPath::Constant,
            Step::WatchpointCell(_) => FastPath::WatchpointCell,
            Step::Field(FieldLocation::Inline(offset)) | Step::Slot(offset) => FastPath::Field(offset),
            Step::SetField(FieldLocation::Inline(offset)) => FastPath::SetField(offset),
            Step::AddField(FieldLocation::Inline(offset), _) => FastPath::AddField(offset),
            Step::DictEntry(offset) => FastPath::DictEntry(offset),
            Step::SetDictEntry(offset) => FastPath::SetDictEntry(offset),
            Step::Bind { receiver: Arg::Operand(0), .. } => FastPath::Method,
            Step::Number => FastPath::Number,
            Step::Identical(negate) => FastPath::Identical(negate),
            Step::Getter(..) if !has_getattr_fallback => FastPath::Getter,
            Step::Call { callee, args, count, conversion }
                if callee.is_unbound_method && callee.value.get_entry_point().is_some() && !has_getattr_fallback =>
            {
                let is_in_order = (0..count).all(|index| args[usize::from(index)] == Arg::Operand(index));
                if is_in_order { FastPath::Call(count, conversion) } else { FastPath::None }
            }
            _ => FastPath::None,
        }
    }

    /// Returns whether `self` and `other`, from plans for different shapes, perform the same action.
    pub fn is_equivalent(&self, other: &Step) -> bool {
        match (*self, *other) {
            (Step::Return(arg), Step::Return(other)) => arg == other,
            (Step::Field(location), Step::Field(other)) | (Step::SetField(location), Step::SetField(other)) => {
                location == other
            }
            (Step::Slot(offset), Step::Slot(other)) => offset == other,
            (Step::Bind { function, receiver }, Step::Bind { function: other, receiver: other_receiver }) => {
                (function, receiver) == (other, other_receiver)
            }
            (
                Step::Call { callee, args, conversion, .. },
                Step::Call { callee: other, args: other_args, conversion: other_conversion, .. },
            ) => {
                !callee.value.is::<crate::native::NativeFunction>()
                    && (callee.value, args, conversion) == (other.value, other_args, other_conversion)
            }
            _ => false,
        }
    }

    pub(super) fn get_target(&self) -> Option<Value> {
        match *self {
            Step::Return(Arg::Constant(value)) | Step::Bind { function: value, .. } | Step::New { new: value, .. } => {
                Some(value)
            }
            Step::WatchpointCell(watchpoint) => Some(watchpoint.as_value()),
            Step::AddField(_, shape) | Step::Construct { shape, .. } => Some(shape.as_value()),
            Step::Call { callee, .. } | Step::Forward(callee) => Some(callee.value),
            _ => None,
        }
    }
}
