//! `range`.

mod iterator;

pub use iterator::{BigRangeIterator, RangeIterator};

use super::items;
use super::slice::{SliceBounds, normalize_index};
use crate::prelude::*;
use dashu_int::IBig;
use std::mem::offset_of;

/// The integers `start`, `start + step` and so on, ending before `stop`.
#[py_class(name = "range", kind = Range, sequence)]
pub struct Range {
    header: Header,
    // `start`, `stop` and `step` are exact ints, and `step` is nonzero.
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

/// The items of a range whose bounds are small ints.
#[derive(Clone, Copy)]
pub struct SmallRange {
    pub start: i64,
    pub step: i64,
    pub len: i64,
}

impl SmallRange {
    /// Applies `slice`. Returns `None` if one of its bounds is not a small int or None, or if the result overflows.
    fn try_slice(self, slice: Gc<Slice>) -> Option<Gc<Range>> {
        let span =
            SliceBounds::from_small_ints(slice.start, slice.stop, slice.step)?.resolve_for_length(self.len as usize);
        let scale_by_step = |count: isize| self.step.checked_mul(count as i64);
        let get_item = |index: isize| scale_by_step(index)?.checked_add(self.start).map(Value::int);
        Some(Range::new(get_item(span.start)?, get_item(span.stop)?, Value::int(scale_by_step(span.step)?)))
    }
}

/// The items of a range, with arbitrary-precision bounds.
struct BigRange {
    start: IBig,
    step: IBig,
    len: IBig,
}

impl BigRange {
    fn get_item(&self, index: &IBig) -> IBig {
        &self.start + &self.step * index
    }
}

impl Range {
    pub const START_OFFSET: usize = offset_of!(Range, start);
    pub const STOP_OFFSET: usize = offset_of!(Range, stop);
    pub const STEP_OFFSET: usize = offset_of!(Range, step);

    #[inline]
    fn new(start: Value, stop: Value, step: Value) -> Gc<Range> {
        Range { header: Header::new(), start, stop, step }.alloc()
    }

    fn from_big_bounds(bounds: [IBig; 3]) -> Gc<Range> {
        let [start, stop, step] = bounds.map(Int::from_big);
        Range::new(start, stop, step)
    }

    #[inline]
    pub fn as_small(&self) -> Option<SmallRange> {
        let (start, stop, step) = (self.start.as_small_int()?, self.stop.as_small_int()?, self.step.as_small_int()?);
        let distance = if step < 0 { start - stop } else { stop - start }.max(0) as u64;
        let len = if step.abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
        Some(SmallRange { start, step, len: len as i64 })
    }

    fn to_big(&self) -> BigRange {
        let [start, stop, step] = [self.start, self.stop, self.step].map(Int::to_big);
        let len = ((stop - &start + &step - step.signum()) / &step).max(IBig::ZERO);
        BigRange { start, step, len }
    }

    fn compute_length(&self) -> Value {
        self.as_small().map_or_else(|| Int::from_big(self.to_big().len), |range| Value::int(range.len))
    }

    /// Returns `(length, start, step)`, with None for `start` if `length == 0` and for `step` if `length <= 1`.
    fn compute_equality_key(&self) -> Gc<Tuple> {
        let length = self.compute_length();
        let select_if_longer =
            |count: i64, field: Value| length.as_small_int().is_none_or(|len| len > count).then_some(field);
        Tuple::new(&[length, select_if_longer(0, self.start).into_value(), select_if_longer(1, self.step).into_value()])
    }

    /// Returns the index of `item`: by arithmetic for an exact int or a bool, and otherwise by linear search.
    fn find_index(&self, vm: &Vm, item: Value) -> PyResult<Option<Value>> {
        if let (Some(range), Some(item)) = (self.as_small(), item.as_small_int()) {
            let (index, remainder) = ((item - range.start) / range.step, (item - range.start) % range.step);
            return Ok((remainder == 0 && (0..range.len).contains(&index)).then(|| Value::int(index)));
        }
        if is_exact_int_or_bool(item) {
            let range = self.to_big();
            let index = (Int::to_big(item) - &range.start) / &range.step;
            let is_item = IBig::ZERO <= index && index < range.len && range.get_item(&index) == Int::to_big(item);
            return Ok(is_item.then(|| Int::from_big(index)));
        }
        Ok(items::find_index_in_iterable(vm, self.as_value(), item)?.map(usize::into_value))
    }
}

fn is_exact_int_or_bool(value: Value) -> bool {
    value.class().is::<Int>() || value.as_bool().is_some()
}

#[py_methods]
impl Range {
    #[py(intrinsic = RangeNew)]
    fn __new__(_: Gc<Class>, vm: &Vm, first: Value, stop: Option<Value>, step: Option<Value>) -> PyResult<Gc<Range>> {
        let first = vm.to_exact_index(first)?;
        let Some(stop) = stop else { return Ok(Range::new(Value::int(0), first, Value::int(1))) };
        let (stop, step) = (vm.to_exact_index(stop)?, vm.to_exact_index(step.unwrap_or(Value::int(1)))?);
        if step == Value::int(0) {
            return Err(vm.value_error("range() arg 3 must not be zero"));
        }
        Ok(Range::new(first, stop, step))
    }

    #[py(getter)]
    fn start(&self) -> Value {
        self.start
    }

    #[py(getter)]
    fn stop(&self) -> Value {
        self.stop
    }

    #[py(getter)]
    fn step(&self) -> Value {
        self.step
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let step = (self.step != Value::int(1)).then_some(self.step);
        vm.join_reprs("range(", [self.start, self.stop].into_iter().chain(step), ")")
    }

    fn __len__(&self, vm: &Vm) -> PyResult<Option<isize>> {
        isize::from_value(vm, self.compute_length())
    }

    fn __bool__(&self) -> bool {
        self.compute_length() != Value::int(0)
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        let raise_out_of_range = || vm.index_error("range object index out of range");
        if let (Some(range), Some(index)) = (self.as_small(), key.as_small_int()) {
            let index = normalize_index(index as isize, range.len as usize).ok_or_else(raise_out_of_range)?;
            return Ok(Value::int(range.start + range.step * index as i64));
        }
        if let Some(subrange) = key.downcast().and_then(|slice| self.as_small()?.try_slice(slice)) {
            return Ok(subrange.as_value());
        }
        let range = self.to_big();
        if let Some(slice) = key.downcast::<Slice>() {
            let [start, stop, step] = slice.resolve_big_indices(vm, &range.len)?;
            return Ok(
                Range::from_big_bounds([range.get_item(&start), range.get_item(&stop), step * &range.step]).as_value()
            );
        }
        if !vm.has_index(key) {
            return Err(vm.type_error(format!("range indices must be integers or slices, not {}", key.type_name())));
        }
        let index = Int::to_big(vm.to_index(key)?);
        let index = if index < IBig::ZERO { index + &range.len } else { index };
        (IBig::ZERO <= index && index < range.len)
            .then(|| Int::from_big(range.get_item(&index)))
            .ok_or_else(raise_out_of_range)
    }

    fn __contains__(&self, vm: &Vm, item: Value) -> PyResult<bool> {
        Ok(self.find_index(vm, item)?.is_some())
    }

    #[py(intrinsic = RangeIter)]
    fn __iter__(&self) -> Value {
        self.as_small().map_or_else(|| BigRangeIterator::from_range(self.to_big()), RangeIterator::from_range)
    }

    fn __reversed__(&self) -> Value {
        if let Some(SmallRange { start, step, len }) = self.as_small() {
            return RangeIterator::from_range(SmallRange { start: start + (len - 1).max(0) * step, step: -step, len });
        }
        let range = self.to_big();
        BigRangeIterator::from_range(BigRange {
            start: range.get_item(&(&range.len - IBig::ONE)),
            step: -range.step,
            len: range.len,
        })
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Range>) -> PyResult {
        self.compute_equality_key().compare(vm, op, other.compute_equality_key())
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        self.compute_equality_key().hash(vm)
    }

    fn __reduce__(&self) -> (Gc<Class>, (Value, Value, Value)) {
        (Range::class(), (self.start, self.stop, self.step))
    }

    /// Returns the index of `value`. Raises ValueError if it is not in the range.
    #[py(signature = (object, /))]
    fn index(&self, vm: &Vm, value: Value) -> PyResult {
        let message = if is_exact_int_or_bool(value) {
            "range.index(x): x not in range"
        } else {
            "sequence.index(x): x not in sequence"
        };
        self.find_index(vm, value)?.ok_or_else(|| vm.value_error(message))
    }

    /// Returns the number of items equal to `value`.
    #[py(signature = (object, /))]
    fn count(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        match is_exact_int_or_bool(value) {
            true => Ok(self.find_index(vm, value)?.map_or(0, |_| 1)),
            false => items::count_in_iterable(vm, self.as_value(), value),
        }
    }
}
