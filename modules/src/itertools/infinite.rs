//! Potentially infinite iterators: `count`, `cycle` and `repeat`.

use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex;

/// Yields the infinite sequence `start`, `start + step`, `start + 2 * step`, ...
#[py_class(name = "count", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Count {
    header: Header,
    next: Field<Value>,
    step: Value,
}

/// Yields the items of `iterable` in an infinite loop.
#[py_class(name = "cycle", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Cycle {
    header: Header,
    iterator: Field<Option<Value>>,
    saved_items: Gc<List>,
    index: Cell<usize>,
}

/// Yields `object` repeatedly: `times` times, or infinitely if `times` is omitted.
#[py_class(name = "repeat", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Repeat {
    header: Header,
    object: Value,
    remaining: Cell<Option<usize>>,
}

gantry_runtime::impl_iterator_classes!(Count, Cycle, Repeat);

fn format_call_repr(vm: &Vm, this: Value, first: Value, second: Option<Value>) -> PyResult<Wtf8Buf> {
    vm.join_reprs(&format!("{}(", this.class().name()), [first].into_iter().chain(second), ")")
}

#[py_methods]
impl Count {
    #[py(signature = (start = Value::int(0), step = Value::int(1)))]
    fn __new__(class: Gc<Class>, vm: &Vm, start: Value, step: Value) -> PyResult<Gc<Self>> {
        let conversion_methods = [name!("__index__"), name!("__int__"), name!("__float__")];
        let is_number = |value: Value| {
            value.is::<Complex>() || conversion_methods.iter().any(|&name| value.class().lookup(name).is_some())
        };
        if !is_number(start) || !is_number(step) {
            return Err(vm.type_error("a number is required"));
        }
        let start = Int::to_i64(start).filter(|_| Int::to_i64(step) == Some(1)).map_or(start, Value::int);
        Ok(Count { header: Header::new(), next: Field::new(start), step }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let current = self.next.get();
        let next_value = match (current.as_small_int(), self.step.as_small_int()) {
            (Some(current), Some(step)) => Value::int(current + step),
            _ => vm.apply_binary_op(BinaryOp::Add, current, self.step)?,
        };
        self.next.set(self, next_value);
        Ok(Some(current))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        format_call_repr(vm, self.as_value(), self.next.get(), (Int::to_i64(self.step) != Some(1)).then_some(self.step))
    }
}

#[py_methods]
impl Cycle {
    /// Signature: `(iterable, /)`
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, keywords: Keywords) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Self>(class, keywords)?;
        let iterator = Field::new(Some(vm.iter(iterable)?));
        Ok(Cycle { header: Header::new(), iterator, saved_items: List::new(), index: Cell::new(0) }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if let Some(iterator) = self.iterator.get() {
            match vm.next(iterator)? {
                Some(item) => return self.saved_items.append(vm, item).map(|()| Some(item)),
                None => self.iterator.set(self, None),
            }
        }
        let index = self.index.get();
        self.index.set(if index + 1 < self.saved_items.len() { index + 1 } else { 0 });
        Ok(self.saved_items.get(index))
    }
}

#[py_methods]
impl Repeat {
    #[py(signature = (object, times))]
    fn __new__(class: Gc<Class>, object: Value, times: Option<isize>) -> Gc<Self> {
        let remaining = Cell::new(times.map(|times| times.max(0) as usize));
        Repeat { header: Header::new(), object, remaining }.alloc_as(class)
    }

    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        let remaining = self.remaining.replace(self.remaining.get().map(|count| count.saturating_sub(1)));
        Ok((remaining != Some(0)).then_some(self.object))
    }

    fn __length_hint__(&self, vm: &Vm) -> PyResult<usize> {
        self.remaining.get().ok_or_else(|| vm.type_error("len() of unsized object"))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        format_call_repr(vm, self.as_value(), self.object, self.remaining.get().map(usize::into_value))
    }
}
