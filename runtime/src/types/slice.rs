//! `slice`, and index normalization for sequences.

use crate::prelude::*;
use dashu_int::IBig;

/// The start, stop and step that select a subsequence.
#[py_class(name = "slice", kind = Slice)]
pub struct Slice {
    header: Header,
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

/// `count` in-range indices, beginning at `start` and `step` apart. If `count` is zero, `start` is the index at which a
/// slice assignment inserts.
#[derive(Clone, Copy, Debug)]
pub struct SliceSpan {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
    pub count: usize,
}

/// A slice's bounds as integers. Converting them may run Python code, so read the sequence's length afterwards.
#[derive(Clone, Copy)]
pub struct SliceBounds {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
}

impl Slice {
    #[inline]
    pub fn new(start: Value, stop: Value, step: Value) -> Gc<Self> {
        Slice { header: Header::new(), start, stop, step }.alloc()
    }

    #[inline]
    pub fn parse_bounds(&self, vm: &Vm) -> PyResult<SliceBounds> {
        let step = parse_slice_bound(vm, self.step)?.unwrap_or(1).max(-isize::MAX);
        if step == 0 {
            return Err(vm.value_error("slice step cannot be zero"));
        }
        Ok(SliceBounds::new(parse_slice_bound(vm, self.start)?, parse_slice_bound(vm, self.stop)?, step))
    }

    /// Returns the start, stop and step, clamped to an arbitrary-precision `length`.
    pub fn resolve_big_indices(&self, vm: &Vm, length: &IBig) -> PyResult<[IBig; 3]> {
        let to_big_bound = |bound: Value| match bound.to_option() {
            Some(bound) if !vm.has_index(bound) => Err(raise_invalid_bound(vm)),
            bound => bound.map(|bound| vm.to_index(bound).map(Int::to_big)).transpose(),
        };
        let step = to_big_bound(self.step)?.unwrap_or(IBig::ONE);
        if step.is_zero() {
            return Err(vm.value_error("slice step cannot be zero"));
        }
        let is_backward = step < IBig::ZERO;
        let min_index = if is_backward { IBig::NEG_ONE } else { IBig::ZERO };
        let max_index = length + &min_index;
        let resolve_bound = |bound: Value, defaults_to_max: bool| {
            Ok(match to_big_bound(bound)? {
                Some(bound) if bound < IBig::ZERO => (bound + length).max(min_index.clone()),
                Some(bound) => bound.min(max_index.clone()),
                None => if defaults_to_max { &max_index } else { &min_index }.clone(),
            })
        };
        Ok([resolve_bound(self.start, is_backward)?, resolve_bound(self.stop, !is_backward)?, step])
    }

    fn to_tuple(&self) -> Gc<Tuple> {
        Tuple::new(&[self.start, self.stop, self.step])
    }
}

#[py_methods]
impl Slice {
    fn __new__(_: Gc<Class>, first: Value, stop: Option<Value>, step: Option<Value>) -> Gc<Self> {
        stop.map_or_else(
            || Slice::new(Value::NONE, first, Value::NONE),
            |stop| Slice::new(first, stop, step.into_value()),
        )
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
        vm.join_reprs("slice(", self.to_tuple().iter(), ")")
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Slice>) -> PyResult {
        self.to_tuple().compare(vm, op, other.to_tuple())
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        self.to_tuple().mix_hashes(vm).map(|hash| hash as i64)
    }

    fn __reduce__(&self) -> (Gc<Class>, Gc<Tuple>) {
        (Slice::class(), self.to_tuple())
    }

    /// Returns the `(start, stop, step)` that this slice selects in a sequence of `length` items.
    #[py(signature = (object, /))]
    fn indices(&self, vm: &Vm, length: Value) -> PyResult<Gc<Tuple>> {
        let length = Int::to_big(vm.to_index(length)?);
        if length < IBig::ZERO {
            return Err(vm.value_error("length should not be negative"));
        }
        Ok(Tuple::new(&self.resolve_big_indices(vm, &length)?.map(Int::from_big)))
    }
}

#[cold]
fn raise_invalid_bound(vm: &Vm) -> Raised {
    vm.type_error("slice indices must be integers or None or have an __index__ method")
}

/// Converts `bound` to an index, clamped to the range of `isize`. Returns `None` if `bound` is None.
#[inline(always)]
pub fn parse_slice_bound(vm: &Vm, bound: Value) -> PyResult<Option<isize>> {
    match bound.as_small_int() {
        Some(bound) => Ok(Some(bound as isize)),
        None if bound.is_none() => Ok(None),
        None if vm.has_index(bound) => vm.to_clamped_size(bound).map(Some),
        None => Err(raise_invalid_bound(vm)),
    }
}

impl SliceBounds {
    #[inline(always)]
    fn new(start: Option<isize>, stop: Option<isize>, step: isize) -> SliceBounds {
        let (default_start, default_stop) = if step < 0 { (isize::MAX, isize::MIN) } else { (0, isize::MAX) };
        SliceBounds { start: start.unwrap_or(default_start), stop: stop.unwrap_or(default_stop), step }
    }

    /// Returns `None` unless `start`, `stop` and `step` are each a small int or None, and `step` is nonzero.
    #[inline(always)]
    pub fn from_small_ints(start: Value, stop: Value, step: Value) -> Option<SliceBounds> {
        let to_bound = |bound: Value| {
            if bound.is_none() { Some(None) } else { bound.as_small_int().map(|bound| Some(bound as isize)) }
        };
        Some(SliceBounds::new(
            to_bound(start)?,
            to_bound(stop)?,
            Some(to_bound(step)?.unwrap_or(1)).filter(|&step| step != 0)?,
        ))
    }

    #[inline]
    pub fn resolve_for_length(self, length: usize) -> SliceSpan {
        let (length, step) = (length as isize, self.step);
        let min_index = if step < 0 { -1 } else { 0 };
        let clamp =
            |bound: isize| if bound < 0 { (bound + length).max(min_index) } else { bound.min(length + min_index) };
        let (start, stop) = (clamp(self.start), clamp(self.stop));
        let distance = if step < 0 { start - stop } else { stop - start }.max(0) as usize;
        let count = if step.unsigned_abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
        SliceSpan { start, stop, step, count }
    }
}

impl SliceSpan {
    #[inline]
    pub fn iter_indices(self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        (0..self.count).map(move |index| (self.start + index as isize * self.step) as usize)
    }

    /// Returns the indices as a range if `step` is 1.
    #[inline]
    pub fn as_range(self) -> Option<std::ops::Range<usize>> {
        (self.step == 1).then(|| self.start as usize..self.start as usize + self.count)
    }
}

/// Adds `length` to a negative `index`. Returns `None` if the result is not in `0..length`.
#[inline(always)]
pub fn normalize_index(index: isize, length: usize) -> Option<usize> {
    let normalized = if index < 0 { index + length as isize } else { index } as usize;
    (normalized < length).then_some(normalized)
}
