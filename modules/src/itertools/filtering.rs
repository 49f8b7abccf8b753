//! Iterators that yield a subset of the items of an iterable.

use super::next_or_clear;
use gantry_runtime::prelude::*;

/// Yields the items of `data` for which the corresponding item of `selectors` is true.
#[py_class(name = "compress", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Compress {
    header: Header,
    data: Value,
    selectors: Value,
}

/// Yields the items of `iterable` at the indices in `range(start, stop, step)`.
#[py_class(name = "islice", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Islice {
    header: Header,
    iterator: Field<Option<Value>>,
    consumed_count: Cell<usize>,
    /// The index of the next item to yield.
    next_index: Cell<usize>,
    stop: usize,
    step: usize,
}

macro_rules! define_predicate_iterators {
    ($($(#[$doc:meta])* $class:ident $name:literal $signature:tt)*) => {$(
        $(#[$doc])*
        #[py_class(name = $name, module = "itertools", members = [MEMBERS, NEW, ITERATOR], subclassable)]
        pub struct $class {
            header: Header,
            predicate: Value,
            iterator: Value,
            has_failed: Cell<bool>,
        }

        #[py_methods(NEW)]
        impl $class {
            #[doc = $signature]
            fn __new__(
                class: Gc<Class>,
                vm: &Vm,
                predicate: Value,
                iterable: Value,
                keywords: Keywords,
            ) -> PyResult<Gc<Self>> {
                vm.reject_keywords::<Self>(class, keywords)?;
                let iterator = vm.iter(iterable)?;
                Ok($class { header: Header::new(), predicate, iterator, has_failed: Cell::new(false) }.alloc_as(class))
            }
        }
    )*};
}

define_predicate_iterators! {
    /// Skips items while `predicate` is true, then yields all remaining items.
    DropWhile "dropwhile" "Signature: `(predicate, iterable, /)`"
    /// Yields items until `predicate` is false.
    TakeWhile "takewhile" "Signature: `(predicate, iterable, /)`"
    /// Yields the items for which `function` is false, or the false items if `function` is None.
    FilterFalse "filterfalse" "Signature: `(function, iterable, /)`"
}

gantry_runtime::impl_iterator_classes!(Compress, Islice, DropWhile, TakeWhile, FilterFalse);

#[py_methods]
impl DropWhile {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        while let Some(item) = vm.next(self.iterator)? {
            if self.has_failed.get() || !vm.is_truthy(vm.call(self.predicate, &[item])?)? {
                self.has_failed.set(true);
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}

#[py_methods]
impl TakeWhile {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(item) = (if self.has_failed.get() { None } else { vm.next(self.iterator)? }) else { return Ok(None) };
        self.has_failed.set(!vm.is_truthy(vm.call(self.predicate, &[item])?)?);
        Ok((!self.has_failed.get()).then_some(item))
    }
}

#[py_methods]
impl FilterFalse {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        vm.find_next_matching(self.iterator, self.predicate, false)
    }
}

#[py_methods]
impl Compress {
    #[py(signature = (data, selectors))]
    fn __new__(class: Gc<Class>, vm: &Vm, data: Value, selectors: Value) -> PyResult<Gc<Self>> {
        Ok(Compress { header: Header::new(), data: vm.iter(data)?, selectors: vm.iter(selectors)? }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        while let Some(item) = vm.next(self.data)?
            && let Some(selector) = vm.next(self.selectors)?
        {
            if vm.is_truthy(selector)? {
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}

#[py_methods]
impl Islice {
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        iterable: Value,
        first: Value,
        second: Option<Value>,
        step: OrNone<Value>,
        keywords: Keywords,
    ) -> PyResult<Gc<Self>> {
        const INVALID_STOP_MESSAGE: &str =
            "Stop argument for islice() must be None or an integer: 0 <= x <= sys.maxsize.";
        const INVALID_INDEX_MESSAGE: &str = "Indices for islice() must be None or an integer: 0 <= x <= sys.maxsize.";
        const INVALID_STEP_MESSAGE: &str = "Step for islice() must be a positive integer or None.";
        vm.reject_keywords::<Self>(class, keywords)?;
        let parse_bound = |min_value: isize, bound: Option<Value>, invalid_message: &str, below_min_message: &str| {
            let Some(bound) = bound.and_then(Value::to_option) else { return Ok(None) };
            match vm.catch_exception::<exc::Exception, _>(vm.to_size::<exc::OverflowError>(bound))? {
                None | Some(-1) => Err(vm.value_error(invalid_message)),
                Some(bound) if bound < min_value => Err(vm.value_error(below_min_message)),
                Some(bound) => Ok(Some(bound as usize)),
            }
        };
        let stop =
            parse_bound(0, second.or(Some(first)), INVALID_STOP_MESSAGE, INVALID_INDEX_MESSAGE)?.unwrap_or(usize::MAX);
        let next_index = Cell::new(
            parse_bound(0, second.and(Some(first)), INVALID_INDEX_MESSAGE, INVALID_INDEX_MESSAGE)?.unwrap_or(0),
        );
        let step = parse_bound(1, step.0, INVALID_STEP_MESSAGE, INVALID_STEP_MESSAGE)?.unwrap_or(1);
        let iterator = Field::new(Some(vm.iter(iterable)?));
        Ok(Islice { header: Header::new(), iterator, consumed_count: Cell::new(0), next_index, stop, step }
            .alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        while self.consumed_count.get() < self.next_index.get() && next_or_clear(vm, &self.iterator)?.is_some() {
            self.consumed_count.set(self.consumed_count.get() + 1);
            vm.poll()?;
        }
        if self.consumed_count.get() >= self.stop {
            self.iterator.take();
        }
        Ok(next_or_clear(vm, &self.iterator)?.inspect(|_| {
            self.consumed_count.set(self.consumed_count.get() + 1);
            self.next_index.set(self.next_index.get().saturating_add(self.step).min(self.stop));
        }))
    }
}
