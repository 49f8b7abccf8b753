//! `deque`.

use super::deque_iterator::{DequeIterator, DequeReverseIterator};
use super::ring_buffer::End;
use gantry_runtime::ValueArray;
use gantry_runtime::prelude::*;
use gantry_runtime::types::items::{RepeatCount, SearchBound, check_sequence_index};

const UNLIMITED: usize = usize::MAX;

/// A double-ended queue with constant-time insertion and removal at both ends.
#[py_class(
    name = "deque", module = "collections", members = [MEMBERS, GENERIC],
    subclassable, weakrefable, unhashable, sequence
)]
pub struct Deque {
    header: Header,
    pub(super) items: Field<Gc<ValueArray>>,
    pub(super) head: Cell<usize>,
    pub(super) len: Cell<usize>,
    pub(super) max_len: Cell<usize>,
    /// Counts the mutations that invalidate iterators.
    pub(super) mutation_count: Cell<usize>,
}

gantry_runtime::impl_generic_classes!(Deque);

impl Deque {
    fn extend_at(&self, vm: &Vm, end: End, iterable: Value) -> PyResult<()> {
        let iterable = if iterable == self.as_value() { vm.to_list(iterable)?.as_value() } else { iterable };
        vm.for_each(iterable, |item| self.push(vm, end, item))
    }

    /// Converts `key`, which may be negative, to an index. Raises IndexError if it is out of range.
    #[inline]
    fn resolve_index(&self, vm: &Vm, key: Value) -> PyResult<usize> {
        if !vm.has_index(key) {
            return Err(vm.type_error(format!("sequence index must be integer, not '{}'", key.type_name())));
        }
        check_sequence_index(vm, vm.to_size::<exc::IndexError>(key)?, self.len(), "deque index out of range")
    }

    /// Returns the first index in `range` whose item equals `value`. Raises `E` if a comparison mutates the deque.
    fn find_item<E: PyClass>(&self, vm: &Vm, value: Value, range: std::ops::Range<usize>) -> PyResult<Option<usize>> {
        let expected_mutation_count = self.mutation_count.get();
        for (index, item) in range.map_while(|index| Some((index, self.get(index)?))) {
            let is_equal = vm.is_equal(item, value)?;
            if self.mutation_count.get() != expected_mutation_count {
                return Err(vm.error::<E>("deque mutated during iteration"));
            } else if is_equal {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

#[py_methods]
impl Deque {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let (items, (head, len, mutation_count)) = (Field::new(List::get_empty_store()), Default::default());
        Deque { header: Header::new(), items, head, len, max_len: Cell::new(UNLIMITED), mutation_count }.alloc_as(class)
    }

    #[py(signature = (iterable, maxlen))]
    fn __init__(&self, vm: &Vm, iterable: Option<Value>, max_len: OrNone<Value>) -> PyResult<()> {
        let max_len = match max_len.0 {
            Some(max_len) if !Int::is_int(max_len) => return Err(vm.type_error("an integer is required")),
            Some(max_len) => isize::from_value(vm, max_len)?.and_then(|max_len| usize::try_from(max_len).ok()),
            None => Some(UNLIMITED),
        };
        self.max_len.set(max_len.ok_or_else(|| vm.value_error("maxlen must be non-negative"))?);
        self.clear();
        iterable.map_or(Ok(()), |iterable| self.extend(vm, iterable))
    }

    /// The maximum length, or None if unbounded.
    #[py(getter)]
    fn maxlen(&self) -> Option<usize> {
        Some(self.max_len.get()).filter(|&max_len| max_len != UNLIMITED)
    }

    /// Adds `item` at the right end.
    fn append(&self, vm: &Vm, item: Value) -> PyResult<()> {
        self.push(vm, End::Right, item)
    }

    /// Adds `item` at the left end.
    fn appendleft(&self, vm: &Vm, item: Value) -> PyResult<()> {
        self.push(vm, End::Left, item)
    }

    /// Removes and returns the rightmost item.
    #[py(name = "pop")]
    fn popright(&self, vm: &Vm) -> PyResult {
        self.pop(End::Right).ok_or_else(|| vm.index_error("pop from an empty deque"))
    }

    /// Removes and returns the leftmost item.
    fn popleft(&self, vm: &Vm) -> PyResult {
        self.pop(End::Left).ok_or_else(|| vm.index_error("pop from an empty deque"))
    }

    /// Adds each item of `iterable` at the right end.
    fn extend(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        self.extend_at(vm, End::Right, iterable)
    }

    /// Adds each item of `iterable` at the left end, which reverses their order.
    fn extendleft(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        self.extend_at(vm, End::Left, iterable)
    }

    /// Removes all items.
    #[py(name = "clear")]
    fn py_clear(&self) {
        self.clear();
    }

    /// Returns a shallow copy.
    #[py(alias = "__copy__")]
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Deque>> {
        let class = self.as_value().class();
        let arguments = [self.as_value(), self.maxlen().into_value()];
        let copy = vm.call(class.as_value(), &arguments[..1 + self.maxlen().map_or(0, |_| 1)])?;
        let raise_wrong_type =
            || vm.type_error(format!("{}() must return a deque, not {}", class.get_display_name(), copy.type_name()));
        copy.downcast().ok_or_else(raise_wrong_type)
    }

    /// Moves `n` items from the right end to the left end, or in the opposite direction if `n` is negative.
    #[py(name = "rotate", signature = (n = 1, /))]
    fn py_rotate(&self, steps: isize) {
        self.rotate(steps);
    }

    /// Reverses the deque in place.
    fn reverse(&self) {
        (0..self.len() / 2).for_each(|index| self.swap(index, self.len() - 1 - index));
        self.mutation_count.update(|count| count.wrapping_add(1));
    }

    /// Inserts `value` before `index`.
    #[py(name = "insert")]
    fn py_insert(&self, vm: &Vm, index: isize, value: Value) -> PyResult<()> {
        if self.len() >= self.max_len.get() {
            return Err(vm.index_error("deque already at its maximum size"));
        }
        self.insert(vm, SearchBound::from(index).resolve(self.len()).min(self.len()), value)
    }

    /// Removes the first item equal to `value`. Raises ValueError if there is none.
    fn remove(&self, vm: &Vm, value: Value) -> PyResult<()> {
        let index = self.find_item::<exc::IndexError>(vm, value, 0..self.len())?;
        index.map(|index| self.remove_at(index)).ok_or_else(|| vm.value_error("deque.remove(x): x not in deque"))
    }

    /// Returns the index of the first item equal to `value`. Raises ValueError if there is none.
    #[py(signature = (value, start = SearchBound::START, stop = SearchBound::END, /))]
    fn index(&self, vm: &Vm, value: Value, start: SearchBound, stop: SearchBound) -> PyResult<usize> {
        let index =
            self.find_item::<exc::RuntimeError>(vm, value, start.resolve(self.len())..stop.resolve(self.len()))?;
        index.ok_or_else(|| vm.value_error("deque.index(x): x not in deque"))
    }

    /// Returns the number of items equal to `value`.
    fn count(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        let (mut count, mut start_index) = (0, 0);
        while let Some(index) = self.find_item::<exc::RuntimeError>(vm, value, start_index..self.len())? {
            (count, start_index) = (count + 1, index + 1);
        }
        Ok(count)
    }

    fn __contains__(&self, vm: &Vm, value: Value) -> PyResult<bool> {
        Ok(self.find_item::<exc::RuntimeError>(vm, value, 0..self.len())?.is_some())
    }

    fn __len__(&self) -> usize {
        self.len()
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        self.resolve_index(vm, key).map(|index| self.get(index))
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.resolve_index(vm, key).map(|index| self.set(index, value))
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.resolve_index(vm, key).map(|index| self.remove_at(index))
    }

    fn __iter__(&self) -> Gc<DequeIterator> {
        DequeIterator::new(self.as_gc(), 0)
    }

    fn __reversed__(&self) -> Gc<DequeReverseIterator> {
        DequeReverseIterator::new(self.as_gc(), 0)
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Deque>) -> PyResult<bool> {
        if op.is_equality() && (self.as_gc() == other || self.len() != other.len()) {
            return Ok(op.test_ordering(self.len().cmp(&other.len())));
        }
        let (left_iterator, right_iterator) = (vm.iter(self.as_value())?, vm.iter(other.as_value())?);
        loop {
            match (vm.next(left_iterator)?, vm.next(right_iterator)?) {
                (Some(left), Some(right)) if vm.is_equal(left, right)? => {}
                (Some(left), Some(right)) => return vm.compare_bool(op, left, right),
                (left, right) => return Ok(op.test_ordering(left.is_some().cmp(&right.is_some()))),
            }
        }
    }

    #[py(sequence)]
    fn __add__(&self, vm: &Vm, other: Value) -> PyResult {
        if !other.is::<Deque>() {
            return Err(vm.type_error(format!("can only concatenate deque (not \"{}\") to deque", other.type_name())));
        }
        self.copy(vm)?.__iadd__(vm, other)
    }

    #[py(sequence)]
    fn __iadd__(&self, vm: &Vm, iterable: Value) -> PyResult {
        self.extend(vm, iterable).map(|()| self.as_value())
    }

    #[py(sequence, alias = "__rmul__")]
    fn __mul__(&self, vm: &Vm, count: RepeatCount) -> PyResult {
        self.copy(vm)?.__imul__(vm, count)
    }

    #[py(sequence)]
    fn __imul__(&self, vm: &Vm, count: RepeatCount) -> PyResult {
        let original_items: Gc<List> = self.iter().collect();
        // Repetitions beyond `max_len` would only evict identical items.
        let repeat_count = count.0.min(self.max_len.get().div_ceil(original_items.len().max(1)));
        if repeat_count == 0 || original_items.is_empty() {
            self.clear();
            return Ok(self.as_value());
        }
        self.reserve(vm, original_items.len().saturating_mul(repeat_count - 1))?;
        (1..repeat_count).try_for_each(|_| self.extend(vm, original_items.as_value())).map(|()| self.as_value())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let prefix = format!("{}([", self.as_value().class().name());
        let suffix = self.maxlen().map_or("])".into(), |max_len| format!("], maxlen={max_len})"));
        let repr = vm.with_repr_guard(self.as_value(), || {
            vm.join_reprs(&prefix, vm.to_list(self.as_value())?.iter(), &suffix)
        })?;
        Ok(repr.unwrap_or_else(|| "[...]".into()))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Gc<Class>, Value, Value, Value)> {
        let this = self.as_value();
        let arguments =
            self.maxlen().map_or(Tuple::empty().as_value(), |max_len| (Tuple::empty(), max_len).into_value());
        Ok((this.class(), arguments, vm.call_method(this, name!("__getstate__"), &[])?, vm.iter(this)?))
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Deque>() + self.items.get().capacity() * size_of::<Value>()
    }
}
