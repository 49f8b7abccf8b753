//! The Python methods of `set` and `frozenset`.

use super::iterator::SetIterator;
use super::{FrozenSet, HashedKey, Set};
use crate::native::Receiver;
use crate::prelude::*;

/// The receiver of a mutating method. Unlike `Gc<Set>`, it rejects a frozenset.
struct MutableSet(Gc<Set>);

impl Receiver for MutableSet {
    #[inline(always)]
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self> {
        value.downcast::<Set>().filter(|set| !set.is_frozen).map(MutableSet)
    }
}

impl HashedKey {
    /// Hashes `key` for a lookup or removal. An unhashable `set` is hashed as the equal frozenset.
    #[inline(always)]
    fn for_lookup(vm: &Vm, key: Value) -> PyResult<HashedKey> {
        HashedKey::new(vm, key).or_else(|raised| {
            let Some(MutableSet(set)) = MutableSet::from_receiver::<Set>(key) else { return Err(raised) };
            vm.catch_exception::<exc::TypeError, ()>(Err(raised))?;
            Ok(HashedKey { hash: Value::wrapping_int(set.compute_content_hash(vm)?), key })
        })
    }
}

impl Set {
    fn format_repr(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let name = self.as_value().type_name();
        let repr = vm.with_repr_guard(self.as_value(), || {
            let items = vm.to_list(self.as_value())?;
            match self.as_value().class().is::<Set>() {
                _ if self.is_empty() => Ok(format!("{name}()").into()),
                true => vm.join_reprs("{", items.iter(), "}"),
                false => vm.join_reprs(&format!("{name}({{"), items.iter(), "})"),
            }
        })?;
        Ok(repr.unwrap_or_else(|| format!("{name}(...)").into()))
    }
}

macro_rules! impl_read_only_methods {
    ($($class:ty),*) => {$(
        #[py_methods(READ_ONLY)]
        impl $class {
            fn __len__(this: Gc<Set>) -> usize {
                this.len()
            }

            /// Signature: `($self, object, /)`
            #[py(intrinsic = SetContains)]
            fn __contains__(this: Gc<Set>, vm: &Vm, key: Value) -> PyResult<bool> {
                this.contains_hashed(vm, HashedKey::for_lookup(vm, key)?)
            }

            fn __iter__(this: Gc<Set>) -> Gc<SetIterator> {
                SetIterator::new(this)
            }

            fn __repr__(this: Gc<Set>, vm: &Vm) -> PyResult<Wtf8Buf> {
                this.format_repr(vm)
            }

            fn __compare__(this: Gc<Set>, vm: &Vm, op: CompareOp, other: Gc<Set>) -> PyResult<bool> {
                this.compare(vm, op, other)
            }

            #[py(operators(Or, And, Sub, Xor))]
            fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
                Set::apply_binary_op(vm, op, left, right)
            }

            fn __reduce__(this: Value, vm: &Vm) -> PyResult<(Gc<Class>, (Gc<List>,), Value)> {
                Ok((this.class(), (vm.to_list(this)?,), vm.call_method(this, name!("__getstate__"), &[])?))
            }

            fn __sizeof__(this: Gc<Set>) -> usize {
                size_of::<Set>() + size_of_val(this.entries())
            }

            /// Returns a shallow copy.
            fn copy(this: Gc<Set>, vm: &Vm) -> PyResult<Gc<Set>> {
                if this.as_value().class().is::<FrozenSet>() { Ok(this) } else { this.shallow_copy(vm) }
            }

            /// Returns a set of the items that are in this set or in any of `others`.
            /// Signature: `($self, /, *others)`
            fn union(this: Gc<Set>, vm: &Vm, others: &[Value]) -> PyResult<Gc<Set>> {
                this.compute_union(vm, others)
            }

            /// Returns a set of the items that are in this set and in all of `others`.
            /// Signature: `($self, /, *others)`
            fn intersection(this: Gc<Set>, vm: &Vm, others: &[Value]) -> PyResult<Gc<Set>> {
                this.compute_intersection_of_all(vm, others)
            }

            /// Returns a set of the items that are in this set and in none of `others`.
            /// Signature: `($self, /, *others)`
            fn difference(this: Gc<Set>, vm: &Vm, others: &[Value]) -> PyResult<Gc<Set>> {
                let Some((&first, others)) = others.split_first() else { return this.shallow_copy(vm) };
                let result = this.compute_difference(vm, first)?;
                others.iter().try_for_each(|&other| result.remove_all(vm, other)).map(|()| result)
            }

            /// Returns a set of the items that are in this set or in `other`, but not in both.
            fn symmetric_difference(this: Gc<Set>, vm: &Vm, other: Value) -> PyResult<Gc<Set>> {
                this.compute_symmetric_difference(vm, other)
            }

            /// Returns whether this set and `other` have no item in common.
            fn isdisjoint(this: Gc<Set>, vm: &Vm, other: Value) -> PyResult<bool> {
                this.all_have_membership(vm, other, false)
            }

            /// Returns whether every item of this set is in `other`.
            fn issubset(this: Gc<Set>, vm: &Vm, other: Value) -> PyResult<bool> {
                match other.downcast() {
                    Some(other) => this.compare(vm, CompareOp::Le, other),
                    None => Ok(this.compute_intersection(vm, other)?.len() == this.len()),
                }
            }

            /// Returns whether every item of `other` is in this set.
            fn issuperset(this: Gc<Set>, vm: &Vm, other: Value) -> PyResult<bool> {
                match other.downcast() {
                    Some(other) => this.compare(vm, CompareOp::Ge, other),
                    None => this.all_have_membership(vm, other, true),
                }
            }
        }
    )*};
}
impl_read_only_methods!(Set, FrozenSet);

#[py_methods]
impl FrozenSet {
    /// Signature: `(iterable=(), /)`
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Option<Value>, keywords: Keywords) -> PyResult {
        vm.reject_keywords::<FrozenSet>(class, keywords)?;
        if let Some(existing) =
            iterable.filter(|iterable| class.is::<FrozenSet>() && iterable.class().is::<FrozenSet>())
        {
            return Ok(existing);
        }
        let set = Set::new_payload(true).alloc_as(class);
        iterable.map_or(Ok(()), |iterable| set.update(vm, iterable)).map(|()| set.as_value())
    }

    fn __hash__(this: Gc<Set>, vm: &Vm) -> PyResult<i64> {
        if this.finger_or_hash.get() == 0 {
            this.finger_or_hash.set(this.compute_content_hash(vm)? as usize);
        }
        Ok(this.finger_or_hash.get() as i64)
    }
}

#[py_methods]
impl Set {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Set> {
        Set::new_payload(false).alloc_as(class)
    }

    /// Signature: `(iterable=(), /)`
    #[py(intrinsic = SetInit)]
    fn __init__(this: MutableSet, vm: &Vm, iterable: Option<Value>) -> PyResult<()> {
        this.0.clear();
        iterable.map_or(Ok(()), |iterable| this.0.update(vm, iterable))
    }

    /// Inserts `item`, unless the set contains an equal item.
    #[py(name = "add", signature = (object, /))]
    fn py_add(this: MutableSet, vm: &Vm, item: Value) -> PyResult<()> {
        this.0.add(vm, item)
    }

    /// Removes `item` if it is present.
    #[py(name = "discard", signature = (object, /))]
    fn py_discard(this: MutableSet, vm: &Vm, item: Value) -> PyResult<()> {
        this.0.remove_hashed(vm, HashedKey::for_lookup(vm, item)?).map(drop)
    }

    /// Removes `item`. Raises KeyError if it is absent.
    #[py(signature = (object, /))]
    fn remove(this: MutableSet, vm: &Vm, item: Value) -> PyResult<()> {
        if this.0.remove_hashed(vm, HashedKey::for_lookup(vm, item)?)? { Ok(()) } else { Err(vm.key_error(item)) }
    }

    /// Removes an arbitrary item and returns it. An empty set raises KeyError.
    fn pop(this: MutableSet, vm: &Vm) -> PyResult {
        this.0.pop_arbitrary().ok_or_else(|| vm.key_error("pop from an empty set"))
    }

    /// Removes all items.
    #[py(name = "clear")]
    fn py_clear(this: MutableSet) {
        this.0.clear();
    }

    /// Inserts the items of each of `others`.
    /// Signature: `($self, /, *others)`
    #[py(name = "update")]
    fn py_update(this: MutableSet, vm: &Vm, others: &[Value]) -> PyResult<()> {
        others.iter().try_for_each(|&other| this.0.update(vm, other))
    }

    /// Retains only the items that are in all of `others`.
    /// Signature: `($self, /, *others)`
    fn intersection_update(this: MutableSet, vm: &Vm, others: &[Value]) -> PyResult<()> {
        this.0.compute_intersection_of_all(vm, others).map(|intersection| this.0.take_table_from(intersection))
    }

    /// Removes the items that are in any of `others`.
    /// Signature: `($self, /, *others)`
    fn difference_update(this: MutableSet, vm: &Vm, others: &[Value]) -> PyResult<()> {
        others.iter().try_for_each(|&other| this.0.remove_all(vm, other))
    }

    /// Updates the set to the items that are in it or in `other`, but not in both.
    fn symmetric_difference_update(this: MutableSet, vm: &Vm, other: Value) -> PyResult<()> {
        this.0.apply_symmetric_difference(vm, other)
    }

    fn __ior__(this: MutableSet, vm: &Vm, other: Gc<Set>) -> PyResult<Gc<Set>> {
        this.0.merge(vm, other).map(|()| this.0)
    }

    fn __iand__(this: MutableSet, vm: &Vm, other: Gc<Set>) -> PyResult<Gc<Set>> {
        this.0.take_table_from(this.0.compute_intersection(vm, other.as_value())?);
        Ok(this.0)
    }

    fn __isub__(this: MutableSet, vm: &Vm, other: Gc<Set>) -> PyResult<Gc<Set>> {
        this.0.remove_all(vm, other.as_value()).map(|()| this.0)
    }

    fn __ixor__(this: MutableSet, vm: &Vm, other: Gc<Set>) -> PyResult<Gc<Set>> {
        this.0.apply_symmetric_difference(vm, other.as_value()).map(|()| this.0)
    }
}
