//! `OrderedDict`. Its order is the entry order of the underlying dict.

use super::ordered_views::{IterationKind, OrderedItems, OrderedIterator, OrderedKeys, OrderedValues};
use gantry_runtime::prelude::*;
use gantry_runtime::types::dict::view::{DictItems, DictKeys, DictValues};

/// A dict that supports reordering, and whose equality is order-sensitive.
#[py_class(module = "collections", base = Dict, subclassable, dict, weakrefable, unhashable)]
pub struct OrderedDict;

/// Copies the items of `source` to `target` through `__setitem__`, which a subclass may override.
fn update_from_source(vm: &Vm, target: Value, source: Value) -> PyResult<()> {
    if let Some(keys) = vm.get_attr_opt(source, name!("keys"))? {
        return vm.for_each(vm.call(keys, &[])?, |key| vm.set_item(target, key, vm.get_item(source, key)?));
    }
    let pairs = vm.get_attr_opt(source, name!("items"))?.map_or(Ok(source), |items| vm.call(items, &[]))?;
    vm.for_each(pairs, |pair| {
        let pair_iterator = vm.iter(pair)?;
        let key = vm.next(pair_iterator)?.ok_or_else(|| vm.value_error("need more than 0 values to unpack"))?;
        let value = vm.next(pair_iterator)?.ok_or_else(|| vm.value_error("need more than 1 value to unpack"))?;
        match vm.next(pair_iterator)? {
            Some(_) => Err(vm.value_error("too many values to unpack (expected 2)")),
            None => vm.set_item(target, key, value),
        }
    })
}

fn update_from_arguments(vm: &Vm, target: Value, arguments: Args) -> PyResult<()> {
    arguments.positional().iter().try_for_each(|&source| update_from_source(vm, target, source))?;
    arguments.keywords().try_for_each(|(name, value)| vm.set_item(target, name.as_value(), value))
}

fn create_union(vm: &Vm, class: Gc<Class>, left: Gc<Dict>, right: Gc<Dict>) -> PyResult {
    let result = vm.call(class.as_value(), &[left.as_value()])?;
    update_from_source(vm, result, right.as_value()).map(|()| result)
}

fn have_same_order(vm: &Vm, left: Gc<Dict>, right: Gc<Dict>) -> PyResult<bool> {
    let get_layout_versions = || (left.get_layout_version(), right.get_layout_version());
    let initial_versions = get_layout_versions();
    for ((left, _), (right, _)) in left.iter().zip(right.iter()) {
        let is_equal = vm.is_equal(left, right)?;
        if get_layout_versions() != initial_versions {
            return Err(raise_mutation_error(vm));
        } else if !is_equal {
            return Ok(false);
        }
    }
    Ok(left.len() == right.len())
}

pub fn raise_mutation_error(vm: &Vm) -> Raised {
    vm.runtime_error("OrderedDict mutated during iteration")
}

#[py_methods]
impl OrderedDict {
    fn __init__(this: Value, vm: &Vm, arguments: Args) -> PyResult<()> {
        match arguments.positional().len() {
            0 | 1 => update_from_arguments(vm, this, arguments),
            count => Err(vm.type_error(format!("expected at most 1 argument, got {count}"))),
        }
    }

    /// Adds the items of a mapping or an iterable of pairs, and then the keyword arguments.
    /// Signature: `None`
    fn update(this: Value, vm: &Vm, arguments: Args) -> PyResult<()> {
        match arguments.positional().len() {
            0 | 1 => update_from_arguments(vm, this, arguments),
            count => Err(vm.type_error(format!("update() takes at most 1 positional argument ({count} given)"))),
        }
    }

    /// Returns a new instance that maps each key in `iterable` to `value`.
    #[py(classmethod, signature = (iterable, value = Value::NONE))]
    fn fromkeys(class: Gc<Class>, vm: &Vm, iterable: Value, value: Value) -> PyResult {
        Dict::from_keys(vm, class, iterable, value)
    }

    /// Moves `key` to the end, or to the beginning if `last` is false.
    #[py(signature = (key, last = true))]
    fn move_to_end(this: Gc<Dict>, vm: &Vm, key: Value, last: bool) -> PyResult<()> {
        this.move_to_end(vm, this.find(vm, key, vm.hash(key)?)?.ok_or_else(|| vm.key_error(key))?, !last)
    }

    /// Removes and returns the last (key, value) pair, or the first if `last` is false.
    #[py(signature = (last = true))]
    fn popitem(this: Gc<Dict>, vm: &Vm, last: bool) -> PyResult<(Value, Value)> {
        let item =
            if last { this.pop_last() } else { this.find_next_entry(0).and_then(|(first, ..)| this.remove_at(first)) };
        item.ok_or_else(|| vm.key_error("dictionary is empty"))
    }

    /// Removes `key` and returns its value. If `key` is missing, returns `default` or raises KeyError.
    #[py(signature = (key, default))]
    fn pop(this: Gc<Dict>, vm: &Vm, key: Value, default: Option<Value>) -> PyResult {
        this.remove(vm, key)?.or(default).ok_or_else(|| vm.key_error(key))
    }

    /// Returns the value for `key`, first inserting `default` if `key` is missing.
    #[py(signature = (key, default = Value::NONE))]
    fn setdefault(this: Value, vm: &Vm, key: Value, default: Value) -> PyResult {
        if vm.contains(this, key)? { vm.get_item(this, key) } else { vm.set_item(this, key, default).map(|()| default) }
    }

    /// Returns a shallow copy.
    fn copy(this: Gc<Dict>, vm: &Vm) -> PyResult {
        let (copy, layout_version) = (vm.call(this.as_value().class().as_value(), &[])?, this.get_layout_version());
        for (key, _) in this.iter() {
            vm.set_item(copy, key, vm.get_item(this.as_value(), key)?)?;
            if this.get_layout_version() != layout_version {
                return Err(raise_mutation_error(vm));
            }
        }
        Ok(copy)
    }

    /// Returns a view of the keys.
    fn keys(this: Gc<Dict>) -> Gc<DictKeys> {
        DictKeys::new_instance(OrderedKeys::class(), this)
    }

    /// Returns a view of the values.
    fn values(this: Gc<Dict>) -> Gc<DictValues> {
        DictValues::new_instance(OrderedValues::class(), this)
    }

    /// Returns a view of the (key, value) pairs.
    fn items(this: Gc<Dict>) -> Gc<DictItems> {
        DictItems::new_instance(OrderedItems::class(), this)
    }

    fn __iter__(this: Gc<Dict>) -> Gc<OrderedIterator> {
        OrderedIterator::new(this, IterationKind::Key, false)
    }

    fn __reversed__(this: Gc<Dict>) -> Gc<OrderedIterator> {
        OrderedIterator::new(this, IterationKind::Key, true)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(this: Gc<Dict>, vm: &Vm, op: CompareOp, other: Gc<Dict>) -> PyResult<bool> {
        let is_ordered = other.as_value().has_class(OrderedDict::class());
        Ok((this.equals(vm, other)? && (!is_ordered || have_same_order(vm, this, other)?)) == (op == CompareOp::Eq))
    }

    fn __or__(this: Gc<Dict>, vm: &Vm, other: Gc<Dict>) -> PyResult {
        create_union(vm, this.as_value().class(), this, other)
    }

    fn __ror__(this: Gc<Dict>, vm: &Vm, other: Gc<Dict>) -> PyResult {
        create_union(vm, this.as_value().class(), other, this)
    }

    fn __ior__(this: Value, vm: &Vm, source: Value) -> PyResult {
        update_from_source(vm, this, source).map(|()| this)
    }

    fn __repr__(this: Value, vm: &Vm) -> PyResult<Wtf8Buf> {
        let repr = vm.with_repr_guard(this, || {
            let items = Dict::new();
            items.merge(vm, this)?;
            vm.join_reprs(&format!("{}(", this.class().name()), (!items.is_empty()).then(|| items.as_value()), ")")
        })?;
        Ok(repr.unwrap_or_else(|| "...".into()))
    }

    fn __reduce__(this: Value, vm: &Vm) -> PyResult {
        super::reduce_mapping(vm, this, &[], vm.call_method(this, name!("__getstate__"), &[])?)
    }
}
