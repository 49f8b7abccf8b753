//! Updating a dict from a mapping, or from key-value pairs.

use crate::prelude::*;

impl Dict {
    /// Returns `mapping` as a dict whose entries can be read directly, or `None` if it is not a dict or its class
    /// overrides `__iter__`.
    pub fn as_directly_iterable(mapping: Value) -> Option<Gc<Dict>> {
        let has_default_iter = || mapping.class().lookup(name!("__iter__")) == Dict::class().lookup(name!("__iter__"));
        mapping.downcast_exact().or_else(|| mapping.downcast().filter(|_| has_default_iter()))
    }

    /// Inserts the items of `mapping`, as `{**mapping}` does.
    pub fn merge(&self, vm: &Vm, mapping: Value) -> PyResult<()> {
        if let Some(other) = Dict::as_directly_iterable(mapping) {
            return self.merge_dict(vm, other);
        }
        let Some(keys) = vm.get_attr_opt(mapping, name!("keys"))? else {
            return Err(vm.type_error(format!("'{}' object is not a mapping", mapping.type_name())));
        };
        self.merge_keys(vm, mapping, keys)
    }

    pub fn merge_dict(&self, vm: &Vm, other: Gc<Dict>) -> PyResult<()> {
        if self.as_gc() == other || other.is_empty() {
            return Ok(());
        }
        if self.is_empty() && !self.is_watched() {
            return self.try_copy_from(other).ok_or_else(|| vm.memory_error());
        }
        self.reserve(vm, other.len().saturating_sub(self.len()))?;
        let initial_end_position = other.end_position();
        for (hash, key, value) in other.iter_with_hashes() {
            self.set_hashed(vm, key, hash, value)?;
            if other.end_position() != initial_end_position {
                return Err(vm.runtime_error("dict mutated during update"));
            }
        }
        Ok(())
    }

    fn merge_keys(&self, vm: &Vm, mapping: Value, keys_method: Value) -> PyResult<()> {
        let keys = vm.call(keys_method, &[])?;
        if !vm.is_iterable(keys) {
            let (mapping_type, result_type) = (mapping.type_name(), keys.type_name());
            return Err(vm.type_error(format!("{mapping_type}.keys() returned a non-iterable (type {result_type})")));
        }
        vm.collect_items(keys)?.iter().try_for_each(|key| self.set(vm, key, vm.get_item(mapping, key)?))
    }

    /// Implements `dict.update(source)`, where `source` is a mapping or an iterable of pairs.
    pub fn update(&self, vm: &Vm, source: Value) -> PyResult<()> {
        if let Some(other) = Dict::as_directly_iterable(source) {
            return self.merge_dict(vm, other);
        }
        if let Some(keys) = vm.get_attr_opt(source, name!("keys"))? {
            return self.merge_keys(vm, source, keys);
        }
        let mut index = 0;
        vm.for_each(source, |item| {
            let pair = item.downcast_exact::<Tuple>().map_or_else(|| convert_to_tuple(vm, item, index), Ok)?;
            let &[key, value] = pair.as_slice() else {
                let length = pair.len();
                let message = format!("dictionary update sequence element #{index} has length {length}; 2 is required");
                return Err(vm.value_error(message));
            };
            index += 1;
            self.set(vm, key, value)
        })
    }
}

fn convert_to_tuple(vm: &Vm, item: Value, index: usize) -> PyResult<Gc<Tuple>> {
    let items = if vm.is_iterable(item) { vm.to_tuple(item) } else { Err(vm.type_error("object is not iterable")) };
    let format_note = || Ok(format!("Cannot convert dictionary update sequence element #{index} to a sequence"));
    items.map_err(|raised| match vm.get_pending_exception(&raised).as_value().has_class(exc::TypeError::class()) {
        true => vm.add_exception_note(raised, format_note),
        false => raised,
    })
}
