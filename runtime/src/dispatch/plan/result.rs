//! The checks and conversions of a special method's result.
//!
//! `ResultConversion::get_rule` states each one as data. The plan interpreter, its fast path and the JIT all apply that
//! `ResultRule`. If a result fails the rule's guard, `coerce` converts it. Compiled code deoptimizes to do so.

use crate::prelude::*;
use crate::types::memoryview::MemoryView;
use crate::types::number;
use crate::{Kind, ShapeId};

/// The check or conversion applied to a call's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultConversion {
    Return,
    /// Falls through if the result is NotImplemented.
    UnlessNotImplemented,
    /// Negates the result of an `__eq__` called for `__ne__`. Falls through if it is NotImplemented.
    Negate,
    /// Converts the result to a bool.
    Truth,
    /// Must be a bool.
    Bool,
    /// Must be a non-negative index.
    Length,
    /// Checks the result as `Length` does, then returns whether it is nonzero.
    NonEmpty,
    Hash,
    /// Must be an int.
    Index,
    /// Checks the result as `Index` does, replaces the second operand with it, and falls through.
    Key,
    /// Checks the result as `Index` does, then converts it to an exact int.
    IndexToInt,
    /// Checks the result as `Index` does, then converts it to a float.
    IndexToFloat,
    /// The result of `__int__`, converted to an exact int.
    Int,
    /// The result of `__float__`, converted to an exact float.
    Float,
    /// The result of `__str__`, which must be a str.
    Str,
    /// The result of `__repr__`, which must be a str.
    Repr,
    /// The result of `__format__`, which must be a str.
    Format,
    /// Must be an iterator.
    Iterator,
    /// Must be an iterator that is not a coroutine.
    AwaitIterator,
    /// Must be a memoryview.
    Buffer,
    /// Converts StopIteration to `Value::EXHAUSTED`.
    Item,
    /// Discards the result and returns None.
    Discard,
}

/// The parts of a `ResultConversion`, in the order in which they apply.
#[derive(Clone, Copy)]
pub struct ResultRule {
    /// If true, StopIteration becomes `Value::EXHAUSTED`.
    pub catches_stop_iteration: bool,
    /// If true, NotImplemented falls through to the next step.
    pub skips_not_implemented: bool,
    pub guard: ResultGuard,
    pub output: ResultOutput,
}

/// The results that need no coercion.
#[derive(Clone, Copy)]
pub enum ResultGuard {
    Any,
    /// A bool. Any other result is coerced to its truth value.
    Truth,
    Shape(ShapeId),
    /// A small int that is at least zero.
    NonNegativeInt,
    /// A small int other than -1.
    HashCode,
    Iterator,
    /// A test that the JIT does not compile.
    Native(fn(&Vm, Value) -> bool),
}

/// The value that a step produces from a guarded or coerced result.
#[derive(Clone, Copy, PartialEq)]
pub enum ResultOutput {
    Result,
    None,
    Not,
    IsNonZero,
    ToFloat,
    /// The result replaces the second operand, and the step falls through.
    Key,
}

impl ResultRule {
    /// Returns whether the next step can run after this one has returned.
    pub fn may_fall_through(self) -> bool {
        self.skips_not_implemented || self.output == ResultOutput::Key
    }

    /// Returns whether the call's result or exception is the operation's, unless `skips_not_implemented` applies.
    #[inline(always)]
    pub const fn is_identity(self) -> bool {
        matches!(
            (self.catches_stop_iteration, self.guard, self.output),
            (false, ResultGuard::Any, ResultOutput::Result)
        )
    }

    #[inline(always)]
    fn skips(self, result: Value) -> bool {
        self.skips_not_implemented && result == Value::NOT_IMPLEMENTED
    }

    /// Returns the operation's result, or `None` unless it is `result` itself or None.
    #[inline(always)]
    fn try_apply(self, vm: &Vm, result: Value) -> Option<Value> {
        let output = match self.output {
            ResultOutput::Result => result,
            ResultOutput::None => Value::NONE,
            _ => return None,
        };
        (!self.skips(result) && self.guard.accepts(vm, result)).then_some(output)
    }
}

impl ResultGuard {
    #[inline(always)]
    fn accepts(self, vm: &Vm, result: Value) -> bool {
        match self {
            ResultGuard::Any => true,
            ResultGuard::Truth => result.as_bool().is_some(),
            ResultGuard::Shape(shape) => result.shape_id() == shape,
            ResultGuard::NonNegativeInt => result.as_small_int().is_some_and(|number| number >= 0),
            ResultGuard::HashCode => result.as_small_int().is_some_and(|hash| hash != -1),
            ResultGuard::Iterator => vm.is_iterator(result),
            ResultGuard::Native(test) => test(vm, result),
        }
    }
}

fn is_await_iterator(vm: &Vm, result: Value) -> bool {
    vm.is_iterator(result) && !(vm.hooks().is_coroutine)(result)
}

impl ResultConversion {
    #[inline(always)]
    pub const fn get_rule(self) -> ResultRule {
        use {ResultGuard as Guard, ResultOutput as Output};
        let (skips_not_implemented, guard, output) = match self {
            Self::Return | Self::Item => (false, Guard::Any, Output::Result),
            Self::Discard => (false, Guard::Any, Output::None),
            Self::UnlessNotImplemented => (true, Guard::Any, Output::Result),
            Self::Negate => (true, Guard::Truth, Output::Not),
            Self::Truth => (false, Guard::Truth, Output::Result),
            Self::Bool => (false, Guard::Shape(Kind::Bool.shape()), Output::Result),
            Self::Hash => (false, Guard::HashCode, Output::Result),
            Self::Length => (false, Guard::NonNegativeInt, Output::Result),
            Self::NonEmpty => (false, Guard::NonNegativeInt, Output::IsNonZero),
            Self::Index | Self::IndexToInt | Self::Int => (false, Guard::Shape(ShapeId::SMALL_INT), Output::Result),
            Self::Key => (false, Guard::Shape(ShapeId::SMALL_INT), Output::Key),
            Self::IndexToFloat => (false, Guard::Shape(ShapeId::SMALL_INT), Output::ToFloat),
            Self::Float => (false, Guard::Shape(Kind::Float.shape()), Output::Result),
            Self::Str | Self::Repr | Self::Format => (false, Guard::Shape(Kind::Str.shape()), Output::Result),
            Self::Iterator => (false, Guard::Iterator, Output::Result),
            Self::AwaitIterator => (false, Guard::Native(is_await_iterator), Output::Result),
            Self::Buffer => (false, Guard::Native(|_, result| result.is::<MemoryView>()), Output::Result),
        };
        ResultRule { catches_stop_iteration: matches!(self, Self::Item), skips_not_implemented, guard, output }
    }

    /// Runs `ResultRule::try_apply`. The rules of the most frequent conversions are constant-folded.
    #[inline(always)]
    pub(super) fn try_apply_inline(self, vm: &Vm, result: Value) -> Option<Value> {
        match self {
            Self::Return => Self::Return.get_rule().try_apply(vm, result),
            Self::UnlessNotImplemented => Self::UnlessNotImplemented.get_rule().try_apply(vm, result),
            Self::Truth => Self::Truth.get_rule().try_apply(vm, result),
            Self::Discard => Self::Discard.get_rule().try_apply(vm, result),
            Self::Bool => Self::Bool.get_rule().try_apply(vm, result),
            Self::Item => Self::Item.get_rule().try_apply(vm, result),
            _ => self.try_apply(vm, result),
        }
    }

    #[inline(never)]
    fn try_apply(self, vm: &Vm, result: Value) -> Option<Value> {
        self.get_rule().try_apply(vm, result)
    }

    /// Applies the conversion to `result`. Returns `None` to fall through to the next step.
    #[inline(always)]
    pub(super) fn apply(self, vm: &Vm, operands: &[Value], result: PyResult) -> PyResult<Option<Value>> {
        match result {
            Ok(result) if let Some(value) = self.try_apply_inline(vm, result) => Ok(Some(value)),
            result => self.apply_slow(vm, operands, result),
        }
    }

    #[inline(never)]
    fn apply_slow(self, vm: &Vm, operands: &[Value], result: PyResult) -> PyResult<Option<Value>> {
        let rule = self.get_rule();
        let result = match result {
            Err(raised) if rule.catches_stop_iteration => vm.catch_stop_iteration(raised)?,
            result => result?,
        };
        if rule.skips(result) {
            return Ok(None);
        }
        let result = if rule.guard.accepts(vm, result) { result } else { self.coerce(vm, operands, result)? };
        Ok(Some(match rule.output {
            ResultOutput::Result | ResultOutput::Key => result,
            ResultOutput::None => Value::NONE,
            ResultOutput::Not => Value::bool(result == Value::FALSE),
            ResultOutput::IsNonZero => Value::bool(result != Value::int(0)),
            ResultOutput::ToFloat => Value::float(Int::to_f64(vm, result)?),
        }))
    }

    /// Converts or rejects a `result` that has failed the guard.
    fn coerce(self, vm: &Vm, operands: &[Value], result: Value) -> PyResult {
        let check_index = || vm.check_conversion_result::<Int>(operands[0], name!("__index__"), result);
        let message = match self {
            Self::Return | Self::Item | Self::Discard | Self::UnlessNotImplemented => return Ok(result),
            Self::Negate | Self::Truth => return vm.is_truthy(result).map(Value::bool),
            Self::Bool => "__bool__ should return bool, returned {}",
            Self::Length | Self::NonEmpty => {
                let length = vm.to_index(result)?;
                if number::compare(CompareOp::Lt, length, Value::int(0)) {
                    return Err(vm.value_error("__len__() should return >= 0"));
                }
                return vm.to_size::<exc::OverflowError>(length).map(IntoValue::into_value);
            }
            Self::Hash if Int::is_int(result) => {
                let hash = Int::to_i64(result).unwrap_or_else(|| number::hash_number(result));
                return Ok(Value::int(if hash == -1 { -2 } else { hash }));
            }
            Self::Hash => "__hash__ method should return an integer",
            Self::Index | Self::IndexToFloat => return check_index(),
            Self::IndexToInt => return check_index().map(Int::to_exact),
            Self::Key => {
                let key = Int::to_i64(check_index()?).map(|_| result);
                return key.ok_or_else(|| vm.raise_index_overflow::<exc::IndexError>(operands[1]));
            }
            Self::Int => {
                return vm.check_conversion_result::<Int>(operands[0], name!("__int__"), result).map(Int::to_exact);
            }
            Self::Float => {
                let number = vm.check_conversion_result::<Float>(operands[0], name!("__float__"), result)?;
                return vm.to_float(number).map(Value::float);
            }
            Self::Str | Self::Repr | Self::Format if result.is::<Str>() => return Ok(result),
            Self::Str => "__str__ returned non-string (type {})",
            Self::Repr => "__repr__ returned non-string (type {})",
            Self::Format => "__format__ must return a str, not {}",
            Self::Iterator => "iter() returned non-iterator of type '{}'",
            Self::AwaitIterator if (vm.hooks().is_coroutine)(result) => "__await__() returned a coroutine",
            Self::AwaitIterator => "__await__() returned non-iterator of type '{}'",
            Self::Buffer => "__buffer__ returned non-memoryview object",
        };
        Err(vm.type_error(message.replace("{}", &result.type_name())))
    }
}
