//! `enumerate`, `zip`, `map` and `filter`.

use crate::prelude::*;
use crate::types::singletons::Bool;
use std::mem::offset_of;

/// An iterator that yields `(count, item)` pairs.
#[py_class(name = "enumerate", members = [MEMBERS, ITERATOR, GENERIC], subclassable)]
pub struct Enumerate {
    header: Header,
    iterator: Value,
    /// An exact int.
    count: Field<Value>,
}

/// An iterator that yields tuples of one item from each iterable.
#[py_class(name = "zip", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Zip {
    header: Header,
    iterators: Gc<Tuple>,
    strict: Cell<bool>,
}

/// An iterator that yields the results of calling a function with one item from each iterable.
#[py_class(name = "map", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Map {
    header: Header,
    function: Value,
    iterators: Gc<Tuple>,
    strict: Cell<bool>,
}

/// An iterator that yields the items for which `function` returns true, or the truthy items if `function` is None.
#[py_class(name = "filter", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Filter {
    header: Header,
    predicate: Value,
    iterator: Value,
}

crate::impl_iterator_classes!(Enumerate, Zip, Map, Filter);
crate::impl_generic_classes!(Enumerate);

impl Vm {
    /// Returns a tuple of `iter(iterable)` for each of `iterables`.
    pub fn create_iterators(&self, iterables: &[Value]) -> PyResult<Gc<Tuple>> {
        Ok(Tuple::new(&iterables.iter().map(|&iterable| self.iter(iterable)).collect::<PyResult<ValueVec>>()?))
    }

    /// Returns the next item for which `bool(predicate(item)) == expected`. If `predicate` is None, tests `bool(item)`.
    #[inline]
    pub fn find_next_matching(&self, iterator: Value, predicate: Value, expected: bool) -> PyResult<Option<Value>> {
        let tests_item_directly = predicate.is_none() || predicate == Bool::class().as_value();
        while let Some(item) = self.next(iterator)? {
            if self.is_truthy(if tests_item_directly { item } else { self.call(predicate, &[item])? })? == expected {
                return Ok(Some(item));
            }
            self.poll()?;
        }
        Ok(None)
    }
}

/// Returns the next item of `adapter`, a `zip` or `map` whose first iterators have already yielded `fetched_items`.
/// The last of `fetched_items` may be `Value::EXHAUSTED`.
pub fn complete_zip_items(vm: &Vm, adapter: Value, fetched_items: &[Value]) -> PyResult<Option<Value>> {
    match (adapter.downcast::<Zip>(), adapter.downcast::<Map>()) {
        (Some(zip), _) => zip.resume_next(vm, fetched_items),
        (_, map) => map.map_or(Ok(None), |map| map.resume_next(vm, fetched_items)),
    }
}

/// Passes one item from each of `iterators` to `combine_row`. If `strict_builtin_name` is set, unequal lengths raise a
/// ValueError that names that builtin.
#[inline(always)]
fn fetch_row(
    vm: &Vm,
    iterators: Gc<Tuple>,
    fetched_items: &[Value],
    strict_builtin_name: Option<&str>,
    combine_row: impl FnOnce(&[Value]) -> PyResult,
) -> PyResult<Option<Value>> {
    let mut row = ValueVec::new();
    for (index, iterator) in iterators.iter().enumerate() {
        let item = fetched_items.get(index).map_or_else(|| vm.advance_iterator(iterator), |&item| Ok(item))?;
        match ((item != Value::EXHAUSTED).then_some(item), strict_builtin_name) {
            (Some(item), _) => row.push(item),
            (None, Some(builtin_name)) => {
                return check_equal_lengths(vm, iterators, row.len(), builtin_name).map(|()| None);
            }
            (None, None) => return Ok(None),
        }
    }
    combine_row(&row).map(Some)
}

#[cold]
fn check_equal_lengths(vm: &Vm, iterators: Gc<Tuple>, exhausted_index: usize, builtin_name: &str) -> PyResult<()> {
    let raise_length_mismatch = |index: usize, comparison: &str| {
        let preceding_arguments = if index == 1 { "argument 1".into() } else { format!("arguments 1-{index}") };
        Err(vm
            .value_error(format!("{builtin_name}() argument {} is {comparison} than {preceding_arguments}", index + 1)))
    };
    if exhausted_index > 0 {
        return raise_length_mismatch(exhausted_index, "shorter");
    }
    for (index, iterator) in iterators.iter().enumerate().skip(1) {
        if vm.next(iterator)?.is_some() {
            return raise_length_mismatch(index, "longer");
        }
    }
    Ok(())
}

fn reduce_zip_or_map(class: Gc<Class>, arguments: &[Value], strict: bool) -> Value {
    let arguments = Tuple::new(arguments);
    if strict { (class, arguments, true).into_value() } else { (class, arguments).into_value() }
}

impl Enumerate {
    pub const ITERATOR_OFFSET: usize = offset_of!(Enumerate, iterator);
    pub const COUNT_OFFSET: usize = offset_of!(Enumerate, count);

    /// Returns `(count, item)` for an `item` that `iterator` has yielded, and increments `count`.
    #[inline]
    pub fn pair_with_count(&self, vm: &Vm, item: Value) -> PyResult {
        let count = self.count.get();
        let next_count = count.as_small_int().map(|count| Ok(Value::int(count + 1)));
        self.count.set(self, next_count.unwrap_or_else(|| vm.apply_binary_op(BinaryOp::Add, count, Value::int(1)))?);
        Ok((count, item).into_value())
    }
}

#[py_methods]
impl Enumerate {
    #[py(signature = (iterable, start = Value::int(0)), intrinsic = EnumerateNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, start: Value) -> PyResult<Gc<Self>> {
        let count = Field::new(vm.to_exact_index(start)?);
        Ok(Enumerate { header: Header::new(), iterator: vm.iter(iterable)?, count }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        vm.next(self.iterator)?.map(|item| self.pair_with_count(vm, item)).transpose()
    }

    fn __reduce__(&self) -> (Gc<Class>, (Value, Value)) {
        (self.as_value().class(), (self.iterator, self.count.get()))
    }
}

impl Zip {
    pub const ITERATORS_OFFSET: usize = offset_of!(Zip, iterators);
    pub const STRICT_OFFSET: usize = offset_of!(Zip, strict);

    #[inline(always)]
    fn resume_next(&self, vm: &Vm, fetched_items: &[Value]) -> PyResult<Option<Value>> {
        fetch_row(vm, self.iterators, fetched_items, self.strict.get().then_some("zip"), |row| {
            Ok(Tuple::new(row).as_value())
        })
    }
}

#[py_methods]
impl Zip {
    /// Signature: `(*iterables, strict=False)`
    #[py(signature = (*, strict = false), intrinsic = ZipNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, iterables: &[Value], strict: bool) -> PyResult<Gc<Self>> {
        Ok(Zip { header: Header::new(), iterators: vm.create_iterators(iterables)?, strict: Cell::new(strict) }
            .alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if self.iterators.is_empty() {
            return Ok(None);
        }
        self.resume_next(vm, &[])
    }

    fn __reduce__(&self) -> Value {
        reduce_zip_or_map(self.as_value().class(), self.iterators.as_slice(), self.strict.get())
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, strict: bool) {
        self.strict.set(strict);
    }
}

impl Map {
    pub const FUNCTION_OFFSET: usize = offset_of!(Map, function);
    pub const ITERATORS_OFFSET: usize = offset_of!(Map, iterators);

    #[inline(always)]
    fn resume_next(&self, vm: &Vm, fetched_items: &[Value]) -> PyResult<Option<Value>> {
        fetch_row(vm, self.iterators, fetched_items, self.strict.get().then_some("map"), |row| {
            vm.call(self.function, row)
        })
    }
}

#[py_methods]
impl Map {
    /// Signature: `(function, iterable, /, *iterables, strict=False)`
    #[py(signature = (*, strict = false), intrinsic = MapNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, arguments: &[Value], strict: bool) -> PyResult<Gc<Self>> {
        let &[function, _, ..] = arguments else {
            return Err(vm.type_error("map() must have at least two arguments."));
        };
        let iterators = vm.create_iterators(&arguments[1..])?;
        Ok(Map { header: Header::new(), function, iterators, strict: Cell::new(strict) }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if let &[iterator] = self.iterators.as_slice() {
            return vm.next(iterator)?.map(|item| vm.call(self.function, &[item])).transpose();
        }
        self.resume_next(vm, &[])
    }

    fn __reduce__(&self) -> Value {
        let arguments = ValueVec::with_first(self.function, self.iterators.as_slice());
        reduce_zip_or_map(self.as_value().class(), &arguments, self.strict.get())
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, strict: bool) {
        self.strict.set(strict);
    }
}

#[py_methods]
impl Filter {
    /// Signature: `(function, iterable, /)`
    fn __new__(class: Gc<Class>, vm: &Vm, function: Value, iterable: Value, keywords: Keywords) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Filter>(class, keywords)?;
        Ok(Filter { header: Header::new(), predicate: function, iterator: vm.iter(iterable)? }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        vm.find_next_matching(self.iterator, self.predicate, true)
    }

    fn __reduce__(&self) -> (Gc<Class>, (Value, Value)) {
        (self.as_value().class(), (self.predicate, self.iterator))
    }
}
