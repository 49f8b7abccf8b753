//! The iterator protocol, and conversion of iterables to sequences.

use crate::dispatch::plan::{Operation, Selector};
use crate::gc;
use crate::prelude::*;

impl Vm {
    #[inline]
    pub fn iter(&self, iterable: Value) -> PyResult {
        self.dispatch(Selector::new(Operation::Iter), &[iterable])
    }

    pub fn is_iterator(&self, value: Value) -> bool {
        value.header().and_then(gc::get_native_next).is_some() || value.class().lookup(name!("__next__")).is_some()
    }

    pub fn is_iterable(&self, value: Value) -> bool {
        value.get_builtin_len().is_some()
            || value.class().lookup(name!("__iter__")).is_some()
            || super::is_sequence_class(value.class())
    }

    /// Returns the next item of `iterator`, or `Value::EXHAUSTED`.
    #[inline]
    pub fn advance_iterator(&self, iterator: Value) -> PyResult {
        self.check_stack()?;
        match iterator.header().and_then(gc::get_native_next) {
            Some(next) => next(self, iterator),
            None => self.advance_with_plan(iterator),
        }
    }

    #[inline(never)]
    fn advance_with_plan(&self, iterator: Value) -> PyResult {
        self.dispatch(Selector::new(Operation::Next), &[iterator])
    }

    #[inline]
    pub fn next(&self, iterator: Value) -> PyResult<Option<Value>> {
        self.advance_iterator(iterator).map(|item| (item != Value::EXHAUSTED).then_some(item))
    }

    #[cold]
    pub fn catch_stop_iteration(&self, raised: Raised) -> PyResult {
        Ok(self.catch_exception::<exc::StopIteration, _>(Err(raised))?.unwrap_or(Value::EXHAUSTED))
    }

    /// Calls `visit` for each item of `iterable`, and returns the first `Some` result.
    #[inline]
    pub fn find_map<T>(
        &self,
        iterable: Value,
        mut visit: impl FnMut(Value) -> PyResult<Option<T>>,
    ) -> PyResult<Option<T>> {
        let (list, tuple) = (iterable.downcast_exact::<List>(), iterable.downcast_exact::<Tuple>());
        let iterator = if list.is_some() || tuple.is_some() { iterable } else { self.iter(iterable)? };
        for index in 0.. {
            let item = match (list, tuple) {
                (Some(list), _) => list.get(index),
                (_, Some(tuple)) => tuple.get(index),
                _ => self.poll().and_then(|()| self.next(iterator))?,
            };
            let Some(item) = item else { break };
            if let Some(result) = visit(item)? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn for_each(&self, iterable: Value, mut visit: impl FnMut(Value) -> PyResult<()>) -> PyResult<()> {
        self.find_map(iterable, |item| visit(item).map(|()| None::<()>)).map(drop)
    }

    /// Returns `list(iterable)`.
    pub fn to_list(&self, iterable: Value) -> PyResult<Gc<List>> {
        let list = List::new();
        list.extend_from_iterable(self, iterable)?;
        Ok(list)
    }

    /// Like `to_list`, but takes the length hint from the iterator, so a `__len__` of `iterable` is never called.
    pub fn collect_items(&self, iterable: Value) -> PyResult<Gc<List>> {
        self.to_list(if iterable.class().is_builtin() { iterable } else { self.iter(iterable)? })
    }

    /// Returns `tuple(iterable)`.
    pub fn to_tuple(&self, iterable: Value) -> PyResult<Gc<Tuple>> {
        if let Some(tuple) = iterable.downcast_exact::<Tuple>() {
            return Ok(tuple);
        }
        if let Some(list) = iterable.downcast_exact::<List>() {
            return list.try_to_tuple().ok_or_else(|| self.memory_error());
        }
        let mut items = ValueVec::new();
        self.for_each(iterable, |item| items.try_push(item).ok_or_else(|| self.memory_error()))?;
        Tuple::try_from_fn(items.len(), |index| items[index]).ok_or_else(|| self.memory_error())
    }
}
