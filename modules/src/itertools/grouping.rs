//! Iterators that group or duplicate the items of an iterable: `batched`, `pairwise`, `groupby` and `tee`.

use super::next_or_clear;
use gantry_runtime::prelude::*;

/// Yields tuples of `n` items. The last tuple may be shorter, unless `strict` is true.
#[py_class(name = "batched", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Batched {
    header: Header,
    iterator: Field<Option<Value>>,
    size: usize,
    strict: bool,
}

/// Yields each pair of adjacent items of `iterable`.
#[py_class(name = "pairwise", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Pairwise {
    header: Header,
    iterator: Field<Option<Value>>,
    previous: Field<Option<Value>>,
}

/// Yields a `(key, iterator)` pair for each run of items with equal keys.
#[py_class(name = "groupby", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct GroupBy {
    header: Header,
    iterator: Value,
    key_function: Option<Value>,
    /// The most recently read key and item. Cleared when the item is yielded or skipped.
    lookahead: Field<Option<(Value, Value)>>,
    /// The current group. Earlier groups yield no more items.
    group: Field<Option<Gc<Group>>>,
}

#[py_class(name = "_grouper", module = "itertools", members = [MEMBERS, ITERATOR])]
pub struct Group {
    header: Header,
    parent: Gc<GroupBy>,
    key: Value,
}

/// One of several iterators over the same items.
#[py_class(name = "_tee", module = "itertools", members = [MEMBERS, ITERATOR], weakrefable)]
pub struct Tee {
    header: Header,
    iterator: Value,
    node: Field<Gc<TeeNode>>,
}

/// A node in the linked list of buffered items that `Tee` objects share. The tail node's `content` is `None`.
#[heap_object]
struct TeeNode {
    header: Header,
    content: Field<Option<(Value, Gc<TeeNode>)>>,
    is_fetching: Cell<bool>,
}

gantry_runtime::impl_iterator_classes!(Batched, Pairwise, GroupBy, Group, Tee);

#[py_methods]
impl Batched {
    #[py(signature = (iterable, n, *, strict = false))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, size: isize, strict: bool) -> PyResult<Gc<Self>> {
        if size < 1 {
            return Err(vm.value_error("n must be at least one"));
        }
        let iterator = Field::new(Some(vm.iter(iterable)?));
        Ok(Batched { header: Header::new(), iterator, size: size as usize, strict }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let batch = List::new();
        while batch.len() < self.size
            && let Some(item) = next_or_clear(vm, &self.iterator)?
        {
            batch.append(vm, item)?;
        }
        if self.strict && (1..self.size).contains(&batch.len()) {
            return Err(vm.value_error("batched(): incomplete batch"));
        }
        Ok((!batch.is_empty()).then(|| batch.to_tuple().as_value()))
    }
}

#[py_methods]
impl Pairwise {
    /// Signature: `(iterable, /)`
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, keywords: Keywords) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Self>(class, keywords)?;
        let iterator = Field::new(Some(vm.iter(iterable)?));
        Ok(Pairwise { header: Header::new(), iterator, previous: Field::default() }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if self.previous.get().is_none() {
            self.previous.set(self, next_or_clear(vm, &self.iterator)?);
        }
        let (previous, item) = (self.previous.get(), next_or_clear(vm, &self.iterator)?);
        self.previous.set(self, item);
        Ok(previous.zip(item).map(IntoValue::into_value))
    }
}

impl GroupBy {
    /// Returns the next key and item, and keeps them in `lookahead`.
    fn peek(&self, vm: &Vm) -> PyResult<Option<(Value, Value)>> {
        if self.lookahead.get().is_none()
            && let Some(item) = vm.next(self.iterator)?
        {
            let key = self.key_function.map_or(Ok(item), |function| vm.call(function, &[item]))?;
            self.lookahead.set(self, Some((key, item)));
        }
        Ok(self.lookahead.get())
    }
}

#[py_methods]
impl GroupBy {
    #[py(signature = (iterable, key))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, key: OrNone<Value>) -> PyResult<Gc<Self>> {
        let (iterator, lookahead, group) = (vm.iter(iterable)?, Field::default(), Field::default());
        Ok(GroupBy { header: Header::new(), iterator, key_function: key.0, lookahead, group }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        while let Some((key, _)) = self.peek(vm)? {
            if !self.group.get().map_or(Ok(false), |group| vm.is_equal(group.key, key))? {
                let group = Group { header: Header::new(), parent: self.as_gc(), key }.alloc();
                self.group.set(self, Some(group));
                return Ok(Some((key, group).into_value()));
            }
            self.lookahead.take();
            vm.poll()?;
        }
        Ok(None)
    }
}

#[py_methods]
impl Group {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let is_current = self.parent.group.get().is_some_and(|group| group == self.as_gc());
        match if is_current { self.parent.peek(vm)? } else { None } {
            Some((key, _)) if vm.is_equal(self.key, key)? => Ok(self.parent.lookahead.take().map(|(_, item)| item)),
            _ => Ok(None),
        }
    }
}

impl TeeNode {
    fn new() -> Gc<TeeNode> {
        TeeNode { header: Header::new(), content: Field::default(), is_fetching: Cell::new(false) }.alloc()
    }
}

impl Tee {
    fn from_iterable(vm: &Vm, iterable: Value) -> PyResult<Gc<Tee>> {
        let iterator = vm.iter(iterable)?;
        let create_tee = || Tee { header: Header::new(), iterator, node: Field::new(TeeNode::new()) }.alloc();
        Ok(iterator.downcast::<Tee>().map_or_else(create_tee, |tee| tee.__copy__()))
    }
}

#[py_methods]
impl Tee {
    fn __new__(_: Gc<Class>, vm: &Vm, iterable: Value) -> PyResult<Gc<Tee>> {
        Tee::from_iterable(vm, iterable)
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let node = self.node.get();
        if node.content.get().is_none() {
            if node.is_fetching.replace(true) {
                return Err(vm.runtime_error("cannot re-enter the tee iterator"));
            }
            let item = vm.next(self.iterator);
            node.is_fetching.set(false);
            node.content.set(node, item?.map(|item| (item, TeeNode::new())));
        }
        Ok(node.content.get().inspect(|&(_, next)| self.node.set(self, next)).map(|(item, _)| item))
    }

    fn __copy__(&self) -> Gc<Tee> {
        Tee { header: Header::new(), iterator: self.iterator, node: Field::new(self.node.get()) }.alloc()
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Return a tuple of `n` iterators that each yield all items of `iterable`.
    #[py(signature = (iterable, n = 2, /))]
    fn tee(vm: &Vm, iterable: Value, count: isize) -> PyResult<Gc<Tuple>> {
        let count = usize::try_from(count).map_err(|_| vm.value_error("n must be >= 0"))?;
        let tees = List::new();
        tees.reserve(vm, count)?;
        for _ in 0..count {
            tees.push(Tee::from_iterable(vm, tees.get(0).unwrap_or(iterable))?.as_value());
        }
        Ok(tees.to_tuple())
    }
}
