//! Shared iterator support, and the iterators that `iter()` creates for a sequence or a callable.

mod adapters;
mod reversed;

pub use adapters::{Enumerate, Filter, Map, Zip, complete_zip_items};
pub use reversed::Reversed;

use crate::prelude::*;

/// Defines an `ITERATOR` member table for each class, whose `__iter__` returns the iterator itself.
#[macro_export]
macro_rules! impl_iterator_classes {
    ($($class:ty),*) => {$(
        #[$crate::py_methods(ITERATOR)]
        impl $class {
            #[py(intrinsic = IterSelf)]
            fn __iter__(&self) -> $crate::Value {
                $crate::Value::from_payload(self)
            }
        }
    )*};
}

impl Vm {
    /// Returns the result of `__len__` or `__length_hint__` for `iterable`, or `None` if neither provides one.
    pub fn get_length_hint(&self, iterable: Value) -> PyResult<Option<usize>> {
        if iterable.class().lookup(name!("__len__")).is_some()
            && let Some(length) = self.catch_exception::<exc::TypeError, _>(self.len(iterable))?
        {
            return Ok(Some(length));
        }
        let hint =
            self.catch_exception::<exc::TypeError, _>(self.call_special(iterable, name!("__length_hint__"), &[]))?;
        let Some(hint) = hint.flatten().filter(|&hint| hint != Value::NOT_IMPLEMENTED) else { return Ok(None) };
        if !Int::is_int(hint) {
            return Err(self.type_error(format!("__length_hint__ must be an integer, not {}", hint.type_name())));
        }
        let hint = isize::from_value(self, hint)?.and_then(|hint| usize::try_from(hint).ok());
        hint.map(Some).ok_or_else(|| self.value_error("__length_hint__() should return >= 0"))
    }

    /// Implements `__reduce__` for a sequence iterator that the builtin `constructor_name` creates. `get_state` returns
    /// the sequence and the current index, or `None` if the iterator is exhausted.
    pub fn reduce_iterator(
        &self,
        constructor_name: Name,
        empty_sequence: Value,
        get_state: impl FnOnce() -> Option<(Value, isize)>,
    ) -> PyResult {
        // The builtin lookup can run Python code that advances the iterator, so it must precede `get_state`.
        let constructor = self.get_builtin(constructor_name)?;
        Ok(get_state().map_or_else(
            || (constructor, (empty_sequence,)).into_value(),
            |(sequence, index)| (constructor, (sequence,), index).into_value(),
        ))
    }

    /// Implements `__reduce__` as `iter(list_of_remaining_items)`. Exhausts `iterator_copy`.
    pub fn reduce_remaining_items(&self, iterator_copy: Value) -> PyResult {
        Ok((self.get_builtin(name!("iter"))?, (self.to_list(iterator_copy)?,)).into_value())
    }

    /// Returns `sequence[index]`, or `None` if that raises IndexError or StopIteration.
    fn get_item_or_end(&self, sequence: Value, index: isize) -> PyResult<Option<Value>> {
        let item = self.catch_exception::<exc::IndexError, _>(self.get_item(sequence, index.into_value()));
        Ok(self.catch_exception::<exc::StopIteration, _>(item)?.flatten())
    }
}

#[py_class(name = "iterator", members = [MEMBERS, ITERATOR])]
pub struct SequenceIterator {
    header: Header,
    sequence: Field<Option<Value>>,
    index: Cell<isize>,
}

#[py_class(name = "callable_iterator", members = [MEMBERS, ITERATOR])]
pub struct CallableIterator {
    header: Header,
    callable: Field<Option<Value>>,
    sentinel: Value,
}

impl_iterator_classes!(SequenceIterator, CallableIterator);

impl SequenceIterator {
    pub fn new(sequence: Value) -> Gc<Self> {
        SequenceIterator { header: Header::new(), sequence: Field::new(Some(sequence)), index: Cell::new(0) }.alloc()
    }
}

#[py_methods]
impl SequenceIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(sequence) = self.sequence.get() else { return Ok(None) };
        if self.index.get() == isize::MAX {
            return Err(vm.overflow_error("iter index too large"));
        }
        let item = vm.get_item_or_end(sequence, self.index.get())?;
        match item {
            Some(_) => self.index.set(self.index.get().saturating_add(1)),
            None => self.sequence.set(self, None),
        }
        Ok(item)
    }

    fn __length_hint__(&self, vm: &Vm) -> PyResult {
        match self.sequence.get() {
            Some(sequence) if sequence.class().lookup(name!("__len__")).is_none() => Ok(Value::NOT_IMPLEMENTED),
            Some(sequence) => Ok(vm.len(sequence)?.saturating_sub(self.index.get() as usize).into_value()),
            None => Ok(Value::int(0)),
        }
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        vm.reduce_iterator(name!("iter"), Tuple::empty().as_value(), || Some((self.sequence.get()?, self.index.get())))
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, index: isize) {
        self.index.set(index.max(0));
    }
}

impl CallableIterator {
    pub fn new(callable: Value, sentinel: Value) -> Gc<Self> {
        CallableIterator { header: Header::new(), callable: Field::new(Some(callable)), sentinel }.alloc()
    }
}

#[py_methods]
impl CallableIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(callable) = self.callable.get() else { return Ok(None) };
        // The call may exhaust this iterator reentrantly.
        let item = vm.catch_exception::<exc::StopIteration, _>(vm.call(callable, &[]))?;
        match item.filter(|_| self.callable.get().is_some()) {
            Some(item) if !vm.is_equal(self.sentinel, item)? => Ok(Some(item)),
            _ => Ok(self.callable.take().and(None)),
        }
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Value, Value)> {
        let constructor = vm.get_builtin(name!("iter"))?;
        let arguments = self.callable.get().map(|callable| (callable, self.sentinel).into_value());
        Ok((constructor, arguments.unwrap_or_else(|| (Tuple::empty(),).into_value())))
    }
}
