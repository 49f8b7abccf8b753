//! `list.sort`.
//!
//! The sort permutes untraced copies in a `Vec`. The item and key lists are not modified until it ends, so they keep
//! every object reachable.

use super::merge_sort;
use crate::prelude::*;
use crate::types::number;

impl List {
    pub fn sort(&self, vm: &Vm, key: Option<Value>, reverse: bool) -> PyResult<()> {
        // The list is empty while key functions and comparisons run, so Python code cannot access `items`.
        let items = List::new();
        self.swap_items(items);
        let result = sort_detached(vm, items, key, reverse);
        self.swap_items(items);
        match items.backing_store() == List::get_empty_store() {
            true => result,
            false => result.and_then(|()| Err(vm.value_error("list modified during sort"))),
        }
    }
}

fn sort_detached(vm: &Vm, items: Gc<List>, key: Option<Value>, reverse: bool) -> PyResult<()> {
    let mut keys = items.as_gc();
    if let Some(key) = key {
        keys = items.shallow_copy(vm)?;
        for (index, item) in items.iter().enumerate() {
            keys.set(index, vm.call(key, &[item])?);
        }
    }
    if items.len() < 2 {
        return Ok(());
    }
    let sorter = KeyedSorter { vm, items: &items, keys: &keys, reverse };
    let all_keys_satisfy = |predicate: fn(Value) -> bool| keys.iter().all(predicate);
    if key.is_none() && all_keys_satisfy(Value::is_small_int) {
        // Equal small ints are identical, so an unstable sort is sufficient.
        let mut ints = sorter.collect_rows(|key, _| key)?;
        ints.sort_unstable_by_key(|int| int.bits() as i64);
        sorter.store_sorted(ints.into_iter());
    } else if all_keys_satisfy(Value::is_small_int) {
        sorter.sort_by_rank(|key| key.bits() as i64)?;
    } else if all_keys_satisfy(|key| key.class().is::<Float>() && key.as_float().is_some_and(|number| !number.is_nan()))
    {
        sorter.sort_by_rank(|key| compute_float_rank(key.as_float().unwrap_or_default()))?;
    } else if all_keys_satisfy(|key| key.downcast_exact::<Str>().is_some()) {
        let get_bytes = |key: Value| key.downcast::<Str>().map_or(&[][..], |text| text.as_bytes());
        let mut rows = sorter.collect_rows(|key, item| (compute_prefix_rank(get_bytes(key)), key, item))?;
        rows.sort_by(|left, right| left.0.cmp(&right.0).then_with(|| get_bytes(left.1).cmp(get_bytes(right.1))));
        sorter.store_sorted(rows.into_iter().map(|(.., item)| item));
    } else if all_keys_satisfy(|key| key.class().is::<Int>() && Int::to_i128(key).is_some()) {
        sorter.sort_by_rank(|key| Int::to_i128(key).unwrap_or_default())?;
    } else if all_keys_satisfy(|key| key.class().is::<Int>()) {
        sorter.sort_by(|left, right| Ok(number::compare(CompareOp::Lt, left, right)))?;
    } else if let Some(get_rank) = select_first_item_rank(keys) {
        let mut rows = sorter.collect_rows(|key, item| (get_first_item(key).map_or(0, get_rank), key, item))?;
        let result = merge_sort::sort(&mut rows, |left, right| {
            if left.0 == right.0 { vm.is_less(left.1, right.1) } else { Ok(left.0 < right.0) }
        });
        sorter.store_sorted(rows.into_iter().map(|(.., item)| item));
        result?;
    } else if let Some(is_less) = find_native_lt(keys) {
        sorter.sort_by(|left, right| {
            match vm.with_recursion_guard(" in comparison", || vm.call(is_less, &[left, right]))? {
                result if result == Value::NOT_IMPLEMENTED => vm.is_less(left, right),
                result => vm.is_truthy(result),
            }
        })?;
    } else {
        sorter.sort_by(|left, right| vm.is_less(left, right))?;
    }
    std::hint::black_box(keys);
    Ok(())
}

/// Returns the first item of `key` if it is an exact tuple.
fn get_first_item(key: Value) -> Option<Value> {
    key.downcast_exact::<Tuple>()?.get(0)
}

/// If all `keys` are tuples whose first items are all small ints, all tagged floats or all exact strings, returns a
/// monotonic function from those items to integers.
fn select_first_item_rank(keys: Gc<List>) -> Option<fn(Value) -> i64> {
    let all_first_items_satisfy =
        |predicate: fn(Value) -> bool| keys.iter().all(|key| get_first_item(key).is_some_and(predicate));
    if all_first_items_satisfy(Value::is_small_int) {
        Some(|int| int.bits() as i64)
    } else if all_first_items_satisfy(|first| first.as_tagged_float().is_some()) {
        Some(|float| compute_float_rank(float.as_float().unwrap_or_default()))
    } else if all_first_items_satisfy(|first| first.downcast_exact::<Str>().is_some()) {
        Some(|text| compute_prefix_rank(text.downcast::<Str>().map_or(&[], |text| text.as_bytes())) as i64 ^ i64::MIN)
    } else {
        None
    }
}

/// Returns `__lt__` if all `keys` have the same builtin class, whose methods cannot change during the sort.
fn find_native_lt(keys: Gc<List>) -> Option<Value> {
    let class = Some(keys.get(0)?.class()).filter(|class| class.is_builtin() && !class.is::<Tuple>())?;
    keys.iter().all(|key| key.class() == class).then(|| class.lookup(name!("__lt__")))?
}

struct KeyedSorter<'a> {
    vm: &'a Vm,
    items: &'a List,
    keys: &'a List,
    /// Implemented by reversing before and after the sort, which preserves stability.
    reverse: bool,
}

impl KeyedSorter<'_> {
    fn collect_rows<T>(&self, create_row: impl Fn(Value, Value) -> T) -> PyResult<Vec<T>> {
        let mut rows = Vec::new();
        rows.try_reserve_exact(self.items.len()).map_err(|_| self.vm.memory_error())?;
        rows.extend(self.keys.iter().zip(self.items.iter()).map(|(key, item)| create_row(key, item)));
        if self.reverse {
            rows.reverse();
        }
        Ok(rows)
    }

    fn store_sorted(&self, sorted: impl Iterator<Item = Value>) {
        self.items.slots().iter().zip(sorted).for_each(|(slot, item)| slot.set(Some(item)));
        self.items.backing_store().write_barrier_range(0..self.items.len());
        if self.reverse {
            self.items.reverse();
        }
    }

    fn sort_by(&self, is_less: impl Fn(Value, Value) -> PyResult<bool>) -> PyResult<()> {
        let mut rows = self.collect_rows(|key, item| (key, item))?;
        let result = merge_sort::sort(&mut rows, |left, right| is_less(left.0, right.0));
        self.store_sorted(rows.into_iter().map(|(_, item)| item));
        result
    }

    fn sort_by_rank<Rank: Ord + Copy>(&self, get_rank: impl Fn(Value) -> Rank) -> PyResult<()> {
        let mut rows = self.collect_rows(|key, item| (get_rank(key), item))?;
        rows.sort_by_key(|&(rank, _)| rank);
        self.store_sorted(rows.into_iter().map(|(_, item)| item));
        Ok(())
    }
}

/// Maps `number` to an integer with the same ordering. `0.0` and `-0.0` map to the same integer.
fn compute_float_rank(number: f64) -> i64 {
    let magnitude = number.abs().to_bits() as i64;
    if number < 0.0 { -magnitude } else { magnitude }
}

/// Returns the first 8 bytes of `text` as a big-endian integer, which decides most comparisons without a memory access.
fn compute_prefix_rank(text: &[u8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)))
}
