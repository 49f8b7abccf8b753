//! Iterators that combine several iterables, or apply a function to the items of one.

use super::next_or_clear;
use gantry_runtime::prelude::*;

/// Yields the cumulative sums of `iterable`, or the cumulative results of `func`.
#[py_class(name = "accumulate", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Accumulate {
    header: Header,
    iterator: Value,
    function: Option<Value>,
    /// The first result. Cleared when it is yielded.
    initial: Field<Option<Value>>,
    total: Field<Option<Value>>,
}

/// Yields the items of each iterable in sequence.
#[py_class(name = "chain", module = "itertools", members = [MEMBERS, ITERATOR, GENERIC], subclassable)]
pub struct Chain {
    header: Header,
    iterables: Field<Option<Value>>,
    current: Field<Option<Value>>,
}

/// Yields `function(*item)` for each item of `iterable`.
#[py_class(name = "starmap", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct StarMap {
    header: Header,
    function: Value,
    iterator: Value,
}

/// Like `zip`, but continues until all iterables are exhausted, substituting `fillvalue` for missing items.
#[py_class(name = "zip_longest", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct ZipLongest {
    header: Header,
    /// An exhausted iterator is replaced by None.
    iterators: Gc<List>,
    active_count: Cell<usize>,
    fill_value: Value,
}

gantry_runtime::impl_iterator_classes!(Accumulate, Chain, StarMap, ZipLongest);
gantry_runtime::impl_generic_classes!(Chain);

#[py_methods]
impl Accumulate {
    #[py(signature = (iterable, func, *, initial))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        iterable: Value,
        func: OrNone<Value>,
        initial: OrNone<Value>,
    ) -> PyResult<Gc<Self>> {
        let (iterator, initial) = (vm.iter(iterable)?, Field::new(initial.0));
        Ok(Accumulate { header: Header::new(), iterator, function: func.0, initial, total: Field::default() }
            .alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(item) = self.initial.take().map_or_else(|| vm.next(self.iterator), |first| Ok(Some(first)))? else {
            return Ok(None);
        };
        let total = match (self.total.get(), self.function) {
            (Some(total), Some(function)) => vm.call(function, &[total, item])?,
            (Some(total), None) => vm.apply_binary_op(BinaryOp::Add, total, item)?,
            (None, _) => item,
        };
        self.total.set(self, Some(total));
        Ok(Some(total))
    }
}

#[py_methods]
impl Chain {
    /// Signature: `(*iterables)`
    fn __new__(class: Gc<Class>, vm: &Vm, iterables: &[Value], keywords: Keywords) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Self>(class, keywords)?;
        Chain::from_iterable(class, vm, Tuple::new(iterables).as_value())
    }

    /// Return a chain of the iterables that `iterable` yields.
    #[py(classmethod)]
    fn from_iterable(class: Gc<Class>, vm: &Vm, iterable: Value) -> PyResult<Gc<Self>> {
        let iterables = Field::new(Some(vm.iter(iterable)?));
        Ok(Chain { header: Header::new(), iterables, current: Field::default() }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        loop {
            if let Some(item) = self.current.get().map_or(Ok(None), |current| vm.next(current))? {
                return Ok(Some(item));
            }
            self.current.take();
            let Some(iterable) = next_or_clear(vm, &self.iterables)? else { return Ok(None) };
            self.current.set(self, Some(vm.iter(iterable).inspect_err(|_| self.iterables.set(self, None))?));
            vm.poll()?;
        }
    }
}

#[py_methods]
impl StarMap {
    /// Signature: `(function, iterable, /)`
    fn __new__(class: Gc<Class>, vm: &Vm, function: Value, iterable: Value, keywords: Keywords) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Self>(class, keywords)?;
        Ok(StarMap { header: Header::new(), function, iterator: vm.iter(iterable)? }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        vm.next(self.iterator)?.map(|arguments| vm.call(self.function, vm.to_tuple(arguments)?.as_slice())).transpose()
    }
}

#[py_methods]
impl ZipLongest {
    /// Signature: `(*iterables, fillvalue=None)`
    #[py(signature = (*, fillvalue = Value::NONE))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterables: &[Value], fill_value: Value) -> PyResult<Gc<Self>> {
        let iterators = List::from_slice(vm.create_iterators(iterables)?.as_slice());
        Ok(ZipLongest { header: Header::new(), iterators, active_count: Cell::new(iterables.len()), fill_value }
            .alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut row = ValueVec::new();
        for (index, iterator) in self.iterators.iter().enumerate().take_while(|_| self.active_count.get() > 0) {
            let item = iterator.to_option().map_or(Ok(Some(self.fill_value)), |iterator| vm.next(iterator));
            row.push(item.inspect_err(|_| self.active_count.set(0))?.unwrap_or_else(|| {
                self.iterators.set(index, Value::NONE);
                self.active_count.set(self.active_count.get().saturating_sub(1));
                self.fill_value
            }));
        }
        Ok((self.active_count.get() > 0).then(|| Tuple::new(&row).as_value()))
    }
}
