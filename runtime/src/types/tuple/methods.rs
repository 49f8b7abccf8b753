//! The Python methods of `tuple`, and its iterator.

use crate::prelude::*;
use crate::types::items::{self, RepeatCount, SearchBound, Subscript, check_sequence_index};
use crate::types::slice::SliceBounds;
use std::mem::offset_of;

impl Tuple {
    fn is_exact(&self) -> bool {
        self.as_value().downcast_exact::<Tuple>().is_some()
    }

    pub fn copy_slice(&self, vm: &Vm, bounds: SliceBounds) -> PyResult<Gc<Tuple>> {
        let (items, span) = (self.as_slice(), bounds.resolve_for_length(self.len()));
        if span.as_range() == Some(0..self.len()) && self.is_exact() {
            return Ok(self.as_gc());
        }
        Tuple::try_from_fn(span.count, |index| items[(span.start + index as isize * span.step) as usize])
            .ok_or_else(|| vm.memory_error())
    }
}

#[py_methods]
impl Tuple {
    /// Signature: `(iterable=(), /)`
    #[py(intrinsic = TupleNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Option<Value>, keywords: Keywords) -> PyResult<Gc<Tuple>> {
        vm.reject_keywords::<Tuple>(class, keywords)?;
        let items = iterable.map_or(Ok(Tuple::empty()), |iterable| vm.to_tuple(iterable))?;
        Ok(if class.is::<Tuple>() { items } else { Tuple::with_class(class, items.as_slice()) })
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let suffix = if self.len() == 1 { ",)" } else { ")" };
        let repr = vm.with_repr_guard(self.as_value(), || vm.join_reprs("(", self.iter(), suffix))?;
        Ok(repr.unwrap_or_else(|| "(...)".into()))
    }

    #[py(intrinsic = TupleLen)]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[py(intrinsic = TupleGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match Subscript::parse(vm, key, "tuple")? {
            Subscript::Index(index) => {
                Ok(self.as_slice()[check_sequence_index(vm, index, self.len(), Self::INDEX_ERROR_MESSAGE)?])
            }
            Subscript::Slice(bounds) => self.copy_slice(vm, bounds).map(|tuple| tuple.as_value()),
        }
    }

    fn __contains__(&self, vm: &Vm, item: Value) -> PyResult<bool> {
        Ok(items::find_index(vm, self.iter(), item)?.is_some())
    }

    #[py(intrinsic = TupleIter)]
    fn __iter__(&self) -> Gc<TupleIterator> {
        TupleIterator::new(self.as_gc())
    }

    #[py(intrinsic = TupleHash)]
    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        self.hash(vm)
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Tuple>) -> PyResult {
        self.compare(vm, op, other)
    }

    #[py(sequence)]
    fn __add__(&self, vm: &Vm, other: Value) -> PyResult<Gc<Tuple>> {
        let Some(other) = other.downcast::<Tuple>() else {
            return Err(vm.type_error(format!("can only concatenate tuple (not \"{}\") to tuple", other.type_name())));
        };
        match (self.as_slice(), other.as_slice()) {
            ([], _) if other.is_exact() => Ok(other),
            (_, []) if self.is_exact() => Ok(self.as_gc()),
            (left, right) => {
                let get_item = |index: usize| *left.get(index).unwrap_or_else(|| &right[index - left.len()]);
                Tuple::try_from_fn(left.len() + right.len(), get_item).ok_or_else(|| vm.memory_error())
            }
        }
    }

    #[py(sequence, alias = "__rmul__")]
    fn __mul__(&self, vm: &Vm, count: RepeatCount) -> PyResult<Gc<Tuple>> {
        if count.0 == 1 && self.is_exact() {
            return Ok(self.as_gc());
        }
        let mut items = self.as_slice().iter().copied().cycle();
        Tuple::try_from_fn(self.len().saturating_mul(count.0), |_| items.next().into_value())
            .ok_or_else(|| vm.memory_error())
    }

    fn __getnewargs__(&self) -> (Gc<Tuple>,) {
        (Tuple::new(self.as_slice()),)
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Tuple>() + size_of_val(self.as_slice())
    }

    /// Returns the index of the first item equal to `value` between `start` and `stop`. Raises ValueError if absent.
    /// Signature: `($self, value, start=0, stop=sys.maxsize, /)`
    #[py(signature = (value, start = SearchBound::START, stop = SearchBound::END, /))]
    fn index(&self, vm: &Vm, value: Value, start: SearchBound, stop: SearchBound) -> PyResult<usize> {
        let (start, stop) = (start.resolve(self.len()), stop.resolve(self.len()));
        let match_offset = items::find_index(vm, (start..stop).map_while(|index| self.get(index)), value)?;
        Ok(start + match_offset.ok_or_else(|| vm.value_error("tuple.index(x): x not in tuple"))?)
    }

    /// Returns the number of items equal to `value`.
    fn count(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        items::count_equal(vm, self.iter(), value)
    }
}

#[py_class(name = "tuple_iterator", members = [MEMBERS, ITERATOR])]
pub struct TupleIterator {
    header: Header,
    /// `None` once the iterator is exhausted.
    tuple: Field<Option<Gc<Tuple>>>,
    index: Cell<usize>,
}

crate::impl_iterator_classes!(TupleIterator);

impl TupleIterator {
    pub const TUPLE_OFFSET: usize = offset_of!(TupleIterator, tuple);
    pub const INDEX_OFFSET: usize = offset_of!(TupleIterator, index);

    #[inline]
    pub fn new(tuple: Gc<Tuple>) -> Gc<Self> {
        TupleIterator { header: Header::new(), tuple: Field::new(Some(tuple)), index: Cell::new(0) }.alloc()
    }
}

#[py_methods]
impl TupleIterator {
    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        let item = self.tuple.get().and_then(|tuple| tuple.get(self.index.get()));
        match item {
            Some(_) => self.index.set(self.index.get() + 1),
            None => _ = self.tuple.take(),
        }
        Ok(item)
    }

    fn __length_hint__(&self) -> usize {
        self.tuple.get().map_or(0, |tuple| tuple.len().saturating_sub(self.index.get()))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let get_state = || Some((self.tuple.get()?.as_value(), self.index.get() as isize));
        vm.reduce_iterator(name!("iter"), Tuple::empty().as_value(), get_state)
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, index: isize) {
        self.index.set((index.max(0) as usize).min(self.tuple.get().map_or(0, |tuple| tuple.len())));
    }
}
