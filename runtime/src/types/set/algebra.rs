//! Union, intersection, difference, inclusion and hashing of sets.
//!
//! Which operand is iterated determines the result's iteration order, and which of two equal items it contains.

use super::{HashedKey, Set, iter_hashed_dict_keys};
use crate::prelude::*;

impl Set {
    /// Creates an empty exact `frozenset` if `self` is frozen, and otherwise an empty exact `set`.
    fn create_empty_like(&self) -> Gc<Set> {
        if self.is_frozen { Set::new_frozen() } else { Set::new() }
    }

    pub(super) fn shallow_copy(&self, vm: &Vm) -> PyResult<Gc<Set>> {
        let copy = self.create_empty_like();
        copy.merge(vm, self.as_gc()).map(|()| copy)
    }

    pub(super) fn compute_union(&self, vm: &Vm, others: &[Value]) -> PyResult<Gc<Set>> {
        let union = self.shallow_copy(vm)?;
        others.iter().filter(|&&other| other != self.as_value()).try_for_each(|&other| union.update(vm, other))?;
        Ok(union)
    }

    fn collect_matching(
        &self,
        vm: &Vm,
        source: Gc<Set>,
        predicate: impl Fn(HashedKey) -> PyResult<bool>,
    ) -> PyResult<Gc<Set>> {
        let result = self.create_empty_like();
        source.try_for_each_key(|item| if predicate(item)? { result.insert_inline(vm, item) } else { Ok(()) })?;
        Ok(result)
    }

    pub fn compute_intersection(&self, vm: &Vm, other: Value) -> PyResult<Gc<Set>> {
        if other == self.as_value() {
            return self.shallow_copy(vm);
        }
        if let Some(other) = other.downcast::<Set>() {
            let (iterated, searched) = if other.len() > self.len() { (self, &*other) } else { (&*other, self) };
            return self.collect_matching(vm, iterated.as_gc(), |item| searched.contains_hashed(vm, item));
        }
        let intersection = self.create_empty_like();
        vm.find_map(other, |key| {
            let item = HashedKey { hash: Value::wrapping_int(vm.hash(key)?), key };
            if !self.contains_hashed(vm, item)? {
                return Ok(None);
            }
            intersection.insert(vm, item)?;
            Ok((intersection.len() >= self.len()).then_some(()))
        })?;
        Ok(intersection)
    }

    pub(super) fn compute_intersection_of_all(&self, vm: &Vm, others: &[Value]) -> PyResult<Gc<Set>> {
        if others.is_empty() {
            return self.shallow_copy(vm);
        }
        others.iter().try_fold(self.as_gc(), |intersection, &other| intersection.compute_intersection(vm, other))
    }

    /// Moves the hash table of the temporary set `source` into `self`, leaving `source` empty.
    pub(super) fn take_table_from(&self, source: Gc<Set>) {
        self.set_table(source.entries.get(), source.mask.get() + 1, source.len(), source.filled_count.get());
        source.clear();
    }

    pub(super) fn compute_difference(&self, vm: &Vm, other: Value) -> PyResult<Gc<Set>> {
        let is_lookup_cheaper = |len: usize| self.len() / 4 <= len;
        match (other.downcast::<Set>(), other.downcast_exact::<Dict>()) {
            (Some(other), _) if is_lookup_cheaper(other.len()) => {
                self.collect_matching(vm, self.as_gc(), |item| Ok(!other.contains_hashed(vm, item)?))
            }
            (_, Some(dict)) if is_lookup_cheaper(dict.len()) => {
                self.collect_matching(vm, self.as_gc(), |HashedKey { hash, key }| {
                    Ok(dict.find(vm, key, hash.as_small_int().unwrap_or_default())?.is_none())
                })
            }
            _ => {
                let difference = self.shallow_copy(vm)?;
                difference.remove_all(vm, other).map(|()| difference)
            }
        }
    }

    pub fn remove_all(&self, vm: &Vm, other: Value) -> PyResult<()> {
        match other.downcast::<Set>() {
            Some(set) if set == self.as_gc() => self.clear(),
            Some(set) => {
                let items_to_remove =
                    if set.len() / 8 > self.len() { self.compute_intersection(vm, other)? } else { set };
                items_to_remove.iter_hashed_keys().try_for_each(|item| self.remove_hashed(vm, item).map(drop))?;
            }
            None => vm.for_each(other, |key| self.discard(vm, key).map(drop))?,
        }
        if self.filled_count.get() - self.len() > self.mask.get() / 4 { self.resize_with_headroom(vm) } else { Ok(()) }
    }

    /// Removes the items of `other` that are in `self`, and inserts those that are not.
    pub fn apply_symmetric_difference(&self, vm: &Vm, other: Value) -> PyResult<()> {
        let toggle_item = |item| if self.remove_hashed(vm, item)? { Ok(()) } else { self.insert(vm, item) };
        match (other.downcast::<Set>(), other.downcast_exact::<Dict>()) {
            (Some(set), _) if set == self.as_gc() => {
                self.clear();
                Ok(())
            }
            (Some(set), _) => set.iter_hashed_keys().try_for_each(toggle_item),
            (_, Some(dict)) => iter_hashed_dict_keys(&dict).try_for_each(toggle_item),
            _ => Set::from_iterable(vm, other)?.iter_hashed_keys().try_for_each(toggle_item),
        }
    }

    pub(super) fn compute_symmetric_difference(&self, vm: &Vm, other: Value) -> PyResult<Gc<Set>> {
        let result = self.create_empty_like();
        result.update(vm, other)?;
        result.apply_symmetric_difference(vm, self.as_value()).map(|()| result)
    }

    /// Returns whether `(item in self) == is_member` for every item of `others`.
    pub(super) fn all_have_membership(&self, vm: &Vm, others: Value, is_member: bool) -> PyResult<bool> {
        let Some(others) = others.downcast_exact::<Set>() else {
            return Ok(vm.find_map(others, |key| Ok((self.contains(vm, key)? != is_member).then_some(())))?.is_none());
        };
        let (iterated, searched) =
            if !is_member && others.len() > self.len() { (self, &*others) } else { (&*others, self) };
        searched.all_entries_have_membership(vm, iterated.as_gc(), is_member)
    }

    fn all_entries_have_membership(&self, vm: &Vm, others: Gc<Set>, is_member: bool) -> PyResult<bool> {
        let find_mismatch = others.try_for_each_key(|item| match self.contains_hashed(vm, item) {
            Ok(is_present) if is_present == is_member => Ok(()),
            result => Err(result),
        });
        find_mismatch.map_or_else(|result| result.map(|_| false), |()| Ok(true))
    }

    pub(super) fn compare(&self, vm: &Vm, op: CompareOp, other: Gc<Set>) -> PyResult<bool> {
        match op {
            CompareOp::Ne => Ok(!self.compare(vm, CompareOp::Eq, other)?),
            CompareOp::Gt | CompareOp::Ge => other.compare(vm, op.swap_operands(), self.as_gc()),
            _ => Ok(op.test_ordering(self.len().cmp(&other.len()))
                && other.all_entries_have_membership(vm, self.as_gc(), true)?),
        }
    }

    pub(super) fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        let Some(set) = left.downcast::<Set>().filter(|_| right.is::<Set>()) else { return Ok(Value::NOT_IMPLEMENTED) };
        let result = match op {
            BinaryOp::Or => set.compute_union(vm, &[right]),
            BinaryOp::And => set.compute_intersection(vm, right),
            BinaryOp::Sub => set.compute_difference(vm, right),
            _ => set.compute_symmetric_difference(vm, right),
        };
        result.map(|set| set.as_value())
    }

    /// Returns the same hash as CPython, since it determines the iteration order of a set of frozensets.
    pub(super) fn compute_content_hash(&self, vm: &Vm) -> PyResult<i64> {
        vm.check_stack()?;
        let accumulator = self.iter_hashed_keys().try_fold(0u64, |accumulator, HashedKey { hash, key }| {
            // Only tuple and set hashes need the 64th bit, which the table does not store.
            let needs_full_hash = key.downcast_exact::<Tuple>().is_some() || key.downcast_exact::<Set>().is_some();
            let hash = if needs_full_hash { vm.hash(key)? } else { hash.as_small_int().unwrap_or_default() } as u64;
            Ok(accumulator ^ (hash ^ 89_869_747 ^ (hash << 16)).wrapping_mul(3_644_798_167))
        })?;
        let length_mixed_hash = accumulator ^ (self.len() as u64 + 1).wrapping_mul(1_927_868_237);
        let hash = (length_mixed_hash ^ (length_mixed_hash >> 11) ^ (length_mixed_hash >> 25))
            .wrapping_mul(69_069)
            .wrapping_add(907_133_923) as i64;
        Ok(if hash == -1 { 590_923_713 } else { hash })
    }
}
