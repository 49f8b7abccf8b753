//! Operations that containers share: searching, ordering, indexing and formatting their items.

use super::slice::{SliceBounds, normalize_index};
use crate::format::OutputBuffer;
use crate::prelude::*;
use std::cmp::Ordering;

/// Defines a `GENERIC` member table for each class, whose `__class_getitem__` makes `Class[int]` a generic alias.
#[macro_export]
macro_rules! impl_generic_classes {
    ($($class:ty),*) => {$(
        #[$crate::py_methods(GENERIC)]
        impl $class {
            /// Returns a generic alias of this class, with `key` as its type arguments.
            #[py(classmethod)]
            fn __class_getitem__(class: $crate::Gc<$crate::Class>, key: $crate::Value) -> $crate::Value {
                $crate::types::generic_alias::GenericAlias::from_subscript($crate::IntoValue::into_value(class), key)
            }
        }
    )*};
}

/// Compares two small ints, tagged floats, exact strings or bools without dispatch. Returns `None` for other operands.
#[inline(always)]
pub fn try_compare_fast(left: Value, right: Value) -> Option<Ordering> {
    if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int()) {
        return Some(left.cmp(&right));
    }
    if let (Some(left), Some(right)) = (left.as_tagged_float(), right.as_tagged_float()) {
        return left.partial_cmp(&right);
    }
    match (left.downcast_exact::<Str>(), right.downcast_exact::<Str>()) {
        (Some(left), Some(right)) => Some(left.as_bytes().cmp(right.as_bytes())),
        _ => Some(left.as_bool()?.cmp(&right.as_bool()?)),
    }
}

/// Tests identity or equality of small ints, exact strings, None and bools. Returns `None` if dispatch is required.
#[inline(always)]
pub fn try_equal_fast(left: Value, right: Value) -> Option<bool> {
    if left == right || left.is_small_int() && right.is_small_int() {
        return Some(left == right);
    }
    match (left.downcast_exact::<Str>(), right.downcast_exact::<Str>()) {
        (Some(left), Some(right)) => Some(left.equals(right)),
        (None, None) => Some(left.as_bool()? == right.as_bool()?),
        _ => [left, right].into_iter().any(|other| !other.is_object() || other.is_none()).then_some(false),
    }
}

/// Applies `try_equal_fast` to the items of two exact tuples, which are common dict keys.
#[inline]
pub fn try_tuples_equal_fast(left: Value, right: Value) -> Option<bool> {
    let (left, right) = (left.downcast_exact::<Tuple>()?, right.downcast_exact::<Tuple>()?);
    for (&left, &right) in left.as_slice().iter().zip(right.as_slice()) {
        if !try_equal_fast(left, right)? {
            return Some(false);
        }
    }
    Some(left.len() == right.len())
}

impl Vm {
    /// Returns `bool(left < right)`, for sorting and heap operations.
    #[inline(always)]
    pub fn is_less(&self, left: Value, right: Value) -> PyResult<bool> {
        match try_compare_fast(left, right) {
            Some(order) => Ok(order.is_lt()),
            None => self.is_less_slow(left, right),
        }
    }

    fn is_less_slow(&self, left: Value, right: Value) -> PyResult<bool> {
        if let (Some(left), Some(right)) = (left.downcast_exact::<Tuple>(), right.downcast_exact::<Tuple>()) {
            for (&left, &right) in left.as_slice().iter().zip(right.as_slice()).filter(|(left, right)| left != right) {
                match try_compare_fast(left, right) {
                    Some(Ordering::Equal) => {}
                    Some(order) => return Ok(order.is_lt()),
                    None => break,
                }
            }
        }
        self.compare_bool(CompareOp::Lt, left, right)
    }

    /// Appends `repr(value)` to `output`.
    pub fn write_repr(&self, output: &mut Wtf8Buf, value: Value) -> PyResult<()> {
        let mut buffer = OutputBuffer::new();
        let text = match crate::format::has_builtin_format(value) {
            true => buffer.push_repr(self, value).map(|()| buffer.as_wtf8())?,
            false => self.repr(value)?.as_wtf8(),
        };
        output.try_reserve(text.len()).map_err(|_| self.memory_error())?;
        output.push_wtf8(text);
        Ok(())
    }

    /// Returns the comma-separated reprs of `items`, between `prefix` and `suffix`.
    pub fn join_reprs(&self, prefix: &str, items: impl IntoIterator<Item = Value>, suffix: &str) -> PyResult<Wtf8Buf> {
        let mut output = Wtf8Buf::from(prefix);
        for (index, item) in items.into_iter().enumerate() {
            output.push_str(if index > 0 { ", " } else { "" });
            self.write_repr(&mut output, item)?;
        }
        output.push_str(suffix);
        Ok(output)
    }

    /// Formats a call as `name(positional, keyword=value)`.
    pub fn format_call_repr(&self, name: &str, positional: &[Value], keywords: Option<Gc<Dict>>) -> PyResult<Wtf8Buf> {
        let mut output = self.join_reprs(&format!("{name}("), positional.iter().copied(), "")?;
        for (index, (key, value)) in keywords.into_iter().flat_map(|dict| dict.iter()).enumerate() {
            output.push_str(if positional.len() + index > 0 { ", " } else { "" });
            output.push_wtf8(self.str(key)?.as_wtf8());
            output.push_str("=");
            self.write_repr(&mut output, value)?;
        }
        output.push_str(")");
        Ok(output)
    }

    /// Raises TypeError if `Owner.__new__` received `keywords`, unless `class` overrides `__init__` to accept them.
    #[inline]
    pub fn reject_keywords<Owner: PyClass>(&self, class: Gc<Class>, keywords: Keywords) -> PyResult<()> {
        if keywords.is_empty() || class.lookup(name!("__init__")) != Owner::class().lookup(name!("__init__")) {
            return Ok(());
        }
        Err(self.type_error(format!("{}() takes no keyword arguments", Owner::class_def().name)))
    }
}

/// Returns the index of the first item equal to `target`.
#[inline]
pub fn find_index(vm: &Vm, items: impl Iterator<Item = Value>, target: Value) -> PyResult<Option<usize>> {
    for (index, item) in items.enumerate() {
        if vm.is_equal(item, target)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

#[inline]
pub fn count_equal(vm: &Vm, mut items: impl Iterator<Item = Value>, target: Value) -> PyResult<usize> {
    items.try_fold(0, |count, item| Ok(count + usize::from(vm.is_equal(item, target)?)))
}

pub fn find_index_in_iterable(vm: &Vm, iterable: Value, target: Value) -> PyResult<Option<usize>> {
    let mut visited_count = 0;
    vm.find_map(iterable, |item| {
        visited_count += 1;
        Ok(vm.is_equal(item, target)?.then_some(visited_count - 1))
    })
}

pub fn count_in_iterable(vm: &Vm, iterable: Value, target: Value) -> PyResult<usize> {
    let mut count = 0;
    vm.for_each(iterable, |item| vm.is_equal(item, target).map(|is_equal| count += usize::from(is_equal)))?;
    Ok(count)
}

/// The `start` or `stop` argument of an `index` method.
#[derive(Clone, Copy)]
pub struct SearchBound(pub isize);

impl SearchBound {
    pub const START: SearchBound = SearchBound(0);
    pub const END: SearchBound = SearchBound(isize::MAX);

    /// Returns the non-negative index for this bound, which may exceed `length`.
    pub fn resolve(self, length: usize) -> usize {
        (if self.0 < 0 { (self.0 + length as isize).max(0) } else { self.0 }) as usize
    }
}

impl From<isize> for SearchBound {
    fn from(index: isize) -> SearchBound {
        SearchBound(index)
    }
}

impl FromValue for SearchBound {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        if !vm.has_index(value) {
            return Err(vm.type_error("slice indices must be integers or have an __index__ method"));
        }
        Ok(Some(SearchBound(vm.to_clamped_size(value)?)))
    }
}

/// The integer operand of sequence repetition (`*`). Negative counts are clamped to zero.
#[derive(Clone, Copy)]
pub struct RepeatCount(pub usize);

impl FromValue for RepeatCount {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        if !vm.has_index(value) {
            return Err(vm.type_error(format!("can't multiply sequence by non-int of type '{}'", value.type_name())));
        }
        Ok(Some(RepeatCount(vm.to_size::<exc::OverflowError>(value)?.max(0) as usize)))
    }
}

/// The key of a sequence subscript: an index or a slice.
pub enum Subscript {
    Index(isize),
    Slice(SliceBounds),
}

impl Subscript {
    /// Converts `key`. May run Python code, so the caller must read the sequence's length afterwards.
    #[inline(always)]
    pub fn parse(vm: &Vm, key: Value, type_name: &str) -> PyResult<Subscript> {
        match (key.as_small_int(), key.downcast::<Slice>()) {
            (Some(index), _) => Ok(Subscript::Index(index as isize)),
            (_, Some(slice)) => slice.parse_bounds(vm).map(Subscript::Slice),
            _ => Subscript::parse_index(vm, key, type_name).map(Subscript::Index),
        }
    }

    #[cold]
    fn parse_index(vm: &Vm, key: Value, type_name: &str) -> PyResult<isize> {
        if !vm.has_index(key) {
            let message = format!("{type_name} indices must be integers or slices, not {}", key.type_name());
            return Err(vm.type_error(message));
        }
        vm.to_size::<exc::IndexError>(key)
    }
}

/// Normalizes `index` for a sequence of `length` items. Raises IndexError with `message` if it is out of range.
#[inline(always)]
pub fn check_sequence_index(vm: &Vm, index: isize, length: usize, message: &str) -> PyResult<usize> {
    normalize_index(index, length).ok_or_else(|| vm.index_error(message))
}
