//! Operators, comparison, truth, hashing and `__index__`.

use crate::Intrinsic;
use crate::dispatch::plan::{self, Operation, Selector};
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::items::{try_equal_fast, try_tuples_equal_fast};
use crate::types::number;
use crate::types::weak::WeakRef;

/// Returns the hash of an object that compares by identity.
#[inline]
pub fn compute_identity_hash(object: Value) -> i64 {
    (object.get_identity() >> 4) as i64
}

/// Returns the hash of `value` if it is a number, an exact str, an object that is hashed by identity or a flat tuple of
/// these. Runs no Python code.
#[inline(always)]
pub fn try_hash_fast(value: Value) -> Option<i64> {
    match (value.as_small_int(), value.downcast_exact::<Str>()) {
        (Some(number), _) => Some(number::hash_int(number)),
        (_, Some(text)) => Some(text.hash()),
        _ => try_hash_object(value),
    }
}

#[inline(never)]
fn try_hash_object(value: Value) -> Option<i64> {
    match value.downcast_exact::<Tuple>() {
        Some(tuple) => tuple.try_hash_with(try_hash_scalar),
        None => try_hash_scalar(value),
    }
}

/// Returns the hash of `value` if it is a number or is hashed by identity.
#[inline]
fn try_hash_scalar(value: Value) -> Option<i64> {
    if !value.is_object() || value.downcast_exact::<Int>().is_some() {
        return Some(number::hash_number(value));
    }
    // Each class object has a unique shape, so each would need its own plan.
    let is_hashed_by_identity = value.downcast_exact::<Class>().is_some()
        || plan::lookup(Selector::new(Operation::Hash), &[value]).is_identity_hash();
    is_hashed_by_identity.then(|| compute_identity_hash(value))
}

impl Vm {
    #[inline]
    pub fn apply_binary_op(&self, op: BinaryOp, left: Value, right: Value) -> PyResult {
        self.dispatch(Selector::with_detail(Operation::Binary, op as u8), &[left, right])
    }

    #[inline]
    pub fn apply_in_place_op(&self, op: BinaryOp, left: Value, right: Value) -> PyResult {
        self.dispatch(Selector::with_detail(Operation::InPlace, op as u8), &[left, right])
    }

    #[inline]
    pub fn apply_unary_op(&self, op: UnaryOp, operand: Value) -> PyResult {
        self.dispatch(Selector::with_detail(Operation::Unary, op as u8), &[operand])
    }

    /// Evaluates `left op right`. The result may be any object.
    #[inline]
    pub fn compare(&self, op: CompareOp, left: Value, right: Value) -> PyResult {
        match (left.as_small_int(), right.as_small_int()) {
            (Some(left), Some(right)) => Ok(Value::bool(op.test_ordering(left.cmp(&right)))),
            _ => self.compare_objects(op, left, right),
        }
    }

    fn compare_objects(&self, op: CompareOp, left: Value, right: Value) -> PyResult {
        if let (Some(left), Some(right)) = (left.as_tagged_float(), right.as_tagged_float()) {
            return Ok(Value::bool(op.test_partial_ordering(left.partial_cmp(&right))));
        }
        if let (Some(left), Some(right)) = (left.downcast_exact::<Str>(), right.downcast_exact::<Str>()) {
            return Ok(Value::bool(left.compare(op, right)));
        }
        self.with_recursion_guard(" in comparison", || {
            match (left.downcast_exact::<Tuple>(), right.downcast_exact::<Tuple>()) {
                (Some(left), Some(right)) => left.compare(self, op, right),
                _ => self.dispatch(Selector::with_detail(Operation::Compare, op as u8), &[left, right]),
            }
        })
    }

    /// Evaluates `bool(left op right)`.
    #[inline]
    pub fn compare_bool(&self, op: CompareOp, left: Value, right: Value) -> PyResult<bool> {
        self.is_truthy(self.compare(op, left, right)?)
    }

    /// Evaluates `left is right or left == right`, the equality test that containers use.
    #[inline]
    pub fn is_equal(&self, left: Value, right: Value) -> PyResult<bool> {
        try_equal_fast(left, right).map_or_else(|| self.is_equal_slow(left, right), Ok)
    }

    fn is_equal_slow(&self, left: Value, right: Value) -> PyResult<bool> {
        try_tuples_equal_fast(left, right)
            .map_or_else(|| self.is_truthy(self.compare_objects(CompareOp::Eq, left, right)?), Ok)
    }

    #[inline]
    pub fn is_truthy(&self, value: Value) -> PyResult<bool> {
        match value.as_bool() {
            Some(boolean) => Ok(boolean),
            None => self.is_truthy_slow(value),
        }
    }

    fn is_truthy_slow(&self, value: Value) -> PyResult<bool> {
        if let Some(number) = value.as_small_int() {
            return Ok(number != 0);
        }
        if value.is_none() {
            return Ok(false);
        }
        match value.get_builtin_len() {
            Some(length) => Ok(length != 0),
            None => Ok(self.dispatch(Selector::new(Operation::Truth), &[value])? == Value::TRUE),
        }
    }

    #[inline]
    pub fn hash(&self, value: Value) -> PyResult<i64> {
        match value.downcast_exact::<Str>() {
            Some(text) => Ok(text.hash()),
            None if !value.is_object() => Ok(number::hash_number(value)),
            None => self.compute_hash_slow(value),
        }
    }

    fn compute_hash_slow(&self, value: Value) -> PyResult<i64> {
        if let Some(tuple) = value.downcast_exact::<Tuple>() {
            return tuple.hash(self);
        }
        if let Some(hash) = try_hash_scalar(value) {
            return Ok(hash);
        }
        if let Some(hash) = value.downcast_exact::<WeakRef>().and_then(|reference| reference.cached_hash()) {
            return Ok(hash);
        }
        let plan = plan::lookup(Selector::new(Operation::Hash), &[value]);
        // A named tuple's hash rarely fits in a small int, so returning it through the plan would allocate.
        if let Some(tuple) = value.downcast::<Tuple>()
            && plan.target().and_then(NativeFunction::get_intrinsic) == Some(Intrinsic::TupleHash)
        {
            return tuple.hash(self);
        }
        Ok(Int::to_i64(plan.run(self, &[value])?).unwrap_or_default())
    }

    /// Converts `value` through `__index__`. The result is an int, possibly a bool or an instance of another subclass.
    #[inline]
    pub fn to_index(&self, value: Value) -> PyResult {
        if value.is_small_int() { Ok(value) } else { self.dispatch(Selector::new(Operation::Index), &[value]) }
    }

    #[inline]
    pub fn has_index(&self, value: Value) -> bool {
        value.is_small_int() || value.class().lookup(name!("__index__")).is_some()
    }

    /// Converts `value` to an index or a size. Raises `E` if it overflows `isize`.
    #[inline]
    pub fn to_size<E: PyClass>(&self, value: Value) -> PyResult<isize> {
        Int::to_i64(self.to_index(value)?)
            .map(|size| size as isize)
            .ok_or_else(|| self.raise_index_overflow::<E>(value))
    }

    /// Converts `value` to a slice bound, saturating to the range of `isize`.
    #[inline]
    pub fn to_clamped_size(&self, value: Value) -> PyResult<isize> {
        let index = self.to_index(value)?;
        Ok(Int::to_i64(index).map(|size| size as isize).unwrap_or_else(|| {
            if number::compare(CompareOp::Lt, index, Value::int(0)) { isize::MIN } else { isize::MAX }
        }))
    }

    #[cold]
    pub(crate) fn raise_index_overflow<E: PyClass>(&self, value: Value) -> Raised {
        self.error::<E>(format!("cannot fit '{}' into an index-sized integer", value.type_name()))
    }
}
