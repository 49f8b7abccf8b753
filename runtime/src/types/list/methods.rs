//! The Python methods of `list`.

use super::iterator::{ListIterator, ListReverseIterator};
use crate::prelude::*;
use crate::types::items::{self, RepeatCount, SearchBound, Subscript, check_sequence_index};

const ASSIGNMENT_INDEX_MESSAGE: &str = "list assignment index out of range";

#[py_methods]
impl List {
    #[py(intrinsic = ListNew)]
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<List> {
        List::from_store(List::get_empty_store(), 0).alloc_as(class)
    }

    /// Signature: `(iterable=(), /)`
    #[py(intrinsic = ListInit)]
    fn __init__(&self, vm: &Vm, iterable: Option<Value>, keywords: Keywords) -> PyResult<()> {
        let lookup_new = |class: Gc<Class>| class.lookup(name!("__new__"));
        if !keywords.is_empty() && lookup_new(self.as_value().class()) == lookup_new(List::class()) {
            return Err(vm.type_error("list() takes no keyword arguments"));
        }
        self.clear();
        iterable.map_or(Ok(()), |iterable| self.extend_from_iterable(vm, iterable))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        Ok(vm
            .with_repr_guard(self.as_value(), || vm.join_reprs("[", self.iter(), "]"))?
            .unwrap_or_else(|| "[...]".into()))
    }

    #[py(intrinsic = ListLen)]
    fn __len__(&self) -> usize {
        self.len()
    }

    /// Signature: `($self, index, /)`
    #[py(intrinsic = ListGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match Subscript::parse(vm, key, "list")? {
            Subscript::Index(index) => {
                Ok(self.get(check_sequence_index(vm, index, self.len(), Self::INDEX_ERROR_MESSAGE)?).into_value())
            }
            Subscript::Slice(bounds) => self.copy_slice(vm, bounds).map(|list| list.as_value()),
        }
    }

    #[py(intrinsic = ListSetItem)]
    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        match Subscript::parse(vm, key, "list")? {
            Subscript::Index(index) => {
                _ = self.set(check_sequence_index(vm, index, self.len(), ASSIGNMENT_INDEX_MESSAGE)?, value)
            }
            Subscript::Slice(bounds) => self.assign_slice(vm, bounds, value)?,
        }
        Ok(())
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        match Subscript::parse(vm, key, "list")? {
            Subscript::Index(index) => {
                _ = self.remove_at(check_sequence_index(vm, index, self.len(), ASSIGNMENT_INDEX_MESSAGE)?)
            }
            Subscript::Slice(bounds) => self.delete_span(bounds.resolve_for_length(self.len())),
        }
        Ok(())
    }

    fn __contains__(&self, vm: &Vm, item: Value) -> PyResult<bool> {
        Ok(items::find_index(vm, self.iter(), item)?.is_some())
    }

    #[py(intrinsic = ListIter)]
    fn __iter__(&self) -> Gc<ListIterator> {
        ListIterator::new(self.as_gc())
    }

    fn __reversed__(&self) -> Gc<ListReverseIterator> {
        ListReverseIterator::new(self.as_gc())
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<List>) -> PyResult {
        if op.is_equality() && self.len() != other.len() {
            return Ok(Value::bool(op == CompareOp::Ne));
        }
        let mut index = self.slots().iter().zip(other.slots()).take_while(|(left, right)| left == right).count();
        while let (Some(left), Some(right)) = (self.get(index), other.get(index))
            && vm.is_equal(left, right)?
        {
            index += 1;
        }
        // `__eq__` may have changed either list.
        match (self.get(index), other.get(index)) {
            (Some(_), Some(_)) if op.is_equality() => Ok(Value::bool(op == CompareOp::Ne)),
            (Some(left), Some(right)) => vm.compare(op, left, right),
            _ => Ok(Value::bool(op.test_ordering(self.len().cmp(&other.len())))),
        }
    }

    #[py(sequence)]
    fn __add__(&self, vm: &Vm, other: Value) -> PyResult<Gc<List>> {
        let Some(other) = other.downcast::<List>() else {
            return Err(vm.type_error(format!("can only concatenate list (not \"{}\") to list", other.type_name())));
        };
        List::try_concat_repeated(&[self.slots(), other.slots()], 1).ok_or_else(|| vm.memory_error())
    }

    #[py(sequence)]
    fn __iadd__(&self, vm: &Vm, iterable: Value) -> PyResult {
        self.extend_from_iterable(vm, iterable).map(|()| self.as_value())
    }

    #[py(sequence, alias = "__rmul__")]
    fn __mul__(&self, vm: &Vm, count: RepeatCount) -> PyResult<Gc<List>> {
        List::try_concat_repeated(&[self.slots()], count.0).ok_or_else(|| vm.memory_error())
    }

    #[py(sequence)]
    fn __imul__(&self, vm: &Vm, count: RepeatCount) -> PyResult {
        self.swap_items(self.__mul__(vm, count)?);
        Ok(self.as_value())
    }

    fn __sizeof__(&self) -> usize {
        size_of::<List>() + size_of_val(self.backing_store().slots())
    }

    /// Appends `item`.
    #[py(name = "append", intrinsic = ListAppend, signature = (object, /))]
    fn py_append(&self, vm: &Vm, item: Value) -> PyResult<()> {
        self.append(vm, item)
    }

    /// Appends the items of `iterable`.
    fn extend(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        self.extend_from_iterable(vm, iterable)
    }

    /// Inserts `item` before `index`.
    #[py(name = "insert", signature = (index, object, /))]
    fn py_insert(&self, vm: &Vm, index: isize, item: Value) -> PyResult<()> {
        self.insert(vm, SearchBound::from(index).resolve(self.len()).min(self.len()), item)
    }

    /// Removes and returns the item at `index`, which defaults to the last item.
    #[py(name = "pop", signature = (index = -1, /), intrinsic = ListPop)]
    fn py_pop(&self, vm: &Vm, index: isize) -> PyResult<Option<Value>> {
        let message = if self.is_empty() { "pop from empty list" } else { "pop index out of range" };
        let position = check_sequence_index(vm, index, self.len(), message)?;
        Ok(if index == -1 { self.pop() } else { self.remove_at(position) })
    }

    /// Removes the first item equal to `value`. Raises ValueError if there is none.
    fn remove(&self, vm: &Vm, value: Value) -> PyResult<()> {
        let position = items::find_index(vm, self.iter(), value)?;
        self.remove_at(position.ok_or_else(|| vm.value_error("list.remove(x): x not in list"))?);
        Ok(())
    }

    /// Removes all items.
    #[py(name = "clear")]
    fn py_clear(&self) {
        self.clear();
    }

    /// Returns a shallow copy.
    fn copy(&self, vm: &Vm) -> PyResult<Gc<List>> {
        self.shallow_copy(vm)
    }

    /// Returns the index of the first item equal to `value` between `start` and `stop`. Raises ValueError if absent.
    /// Signature: `($self, value, start=0, stop=sys.maxsize, /)`
    #[py(signature = (value, start = SearchBound::START, stop = SearchBound::END, /))]
    fn index(&self, vm: &Vm, value: Value, start: SearchBound, stop: SearchBound) -> PyResult<usize> {
        let (start, stop) = (start.resolve(self.len()), stop.resolve(self.len()));
        let match_offset = items::find_index(vm, (start..stop).map_while(|index| self.get(index)), value)?;
        Ok(start + match_offset.ok_or_else(|| vm.value_error("list.index(x): x not in list"))?)
    }

    /// Returns the number of items equal to `value`.
    fn count(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        items::count_equal(vm, self.iter(), value)
    }

    /// Reverses the list in place.
    #[py(name = "reverse")]
    fn py_reverse(&self) {
        self.reverse();
    }

    /// Sorts the list in place by `key`, descending if `reverse` is true. The sort is stable.
    #[py(name = "sort", signature = (*, key, reverse = false))]
    fn py_sort(&self, vm: &Vm, key: OrNone<Value>, reverse: bool) -> PyResult<()> {
        self.sort(vm, key.0, reverse)
    }
}
