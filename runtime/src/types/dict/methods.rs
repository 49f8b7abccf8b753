//! The Python methods of `dict`.

use super::iterator::{KeyIterator, ReverseKeyIterator};
use super::view::{DictItems, DictKeys, DictValues};
use crate::prelude::*;

impl Dict {
    /// Formats the items as `{key: value, ...}`, regardless of the class.
    pub fn format_repr(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let repr = vm.with_repr_guard(self.as_value(), || {
            let mut output = Wtf8Buf::from("{");
            for (index, (key, value)) in self.iter().enumerate() {
                output.push_str(if index > 0 { ", " } else { "" });
                vm.write_repr(&mut output, key)?;
                output.push_str(": ");
                vm.write_repr(&mut output, value)?;
            }
            output.push_str("}");
            Ok(output)
        })?;
        Ok(repr.unwrap_or_else(|| "{...}".into()))
    }

    pub fn equals(&self, vm: &Vm, other: Gc<Dict>) -> PyResult<bool> {
        if self.len() != other.len() {
            return Ok(false);
        }
        for (hash, key, value) in self.iter_with_hashes() {
            let other_value = other.find(vm, key, hash)?.and_then(|position| other.get_value_at(position));
            if !other_value.map_or(Ok(false), |other_value| vm.is_equal(value, other_value))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Inserts the items of `dict(source, **keywords)`.
    pub fn update_from_arguments(&self, vm: &Vm, source: Option<Value>, keywords: Keywords) -> PyResult<()> {
        source.map_or(Ok(()), |source| self.update(vm, source))?;
        keywords.iter().try_for_each(|(name, value)| self.set(vm, name.as_value(), value))
    }

    /// Implements `class.fromkeys(keys, value)`.
    pub fn from_keys(vm: &Vm, class: Gc<Class>, keys: Value, value: Value) -> PyResult {
        let mapping = vm.call(class.as_value(), &[])?;
        let insert_with_cached_hashes =
            |dict: Gc<Dict>| match (keys.downcast_exact::<Dict>(), keys.downcast_exact::<Set>()) {
                (Some(keys), _) => {
                    Some(keys.iter_with_hashes().try_for_each(|(hash, key, _)| dict.set_hashed(vm, key, hash, value)))
                }
                (_, Some(keys)) => {
                    Some(keys.iter_with_hashes().try_for_each(|(hash, key)| dict.set_hashed(vm, key, hash, value)))
                }
                _ => None,
            };
        let fast_path_result = mapping.downcast_exact().and_then(insert_with_cached_hashes);
        fast_path_result.unwrap_or_else(|| vm.for_each(keys, |key| vm.set_item(mapping, key, value))).map(|()| mapping)
    }

    /// Returns an exact dict with the items that this object exposes through the mapping protocol.
    fn copy_as_exact_dict(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let copy = Dict::new();
        if self.is_empty() { Ok(copy) } else { copy.merge(vm, self.as_value()).map(|()| copy) }
    }

    #[cold]
    pub fn handle_missing_key(&self, vm: &Vm, key: Value) -> PyResult {
        vm.call_special(self.as_value(), name!("__missing__"), &[key])?.ok_or_else(|| vm.key_error(key))
    }
}

#[py_methods]
impl Dict {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Dict> {
        Dict::create_payload().alloc_as(class)
    }

    #[py(intrinsic = DictInit)]
    fn __init__(&self, vm: &Vm, source: Option<Value>, keywords: Keywords) -> PyResult<()> {
        self.update_from_arguments(vm, source, keywords)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        self.format_repr(vm)
    }

    #[py(intrinsic = DictLen)]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[py(intrinsic = DictGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        self.get(vm, key)?.map_or_else(|| self.handle_missing_key(vm, key), Ok)
    }

    #[py(intrinsic = DictSetItem)]
    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.set(vm, key, value)
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.remove(vm, key)?.map(drop).ok_or_else(|| vm.key_error(key))
    }

    #[py(intrinsic = DictContains)]
    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.get(vm, key)?.is_some())
    }

    #[py(intrinsic = DictIter)]
    fn __iter__(&self) -> Gc<KeyIterator> {
        KeyIterator::new(self.as_gc())
    }

    fn __reversed__(&self) -> Gc<ReverseKeyIterator> {
        ReverseKeyIterator::new(self.as_gc())
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Dict>) -> PyResult<bool> {
        Ok(self.equals(vm, other)? == (op == CompareOp::Eq))
    }

    fn __or__(&self, vm: &Vm, other: Gc<Dict>) -> PyResult<Gc<Dict>> {
        let union = self.copy_as_exact_dict(vm)?;
        union.update(vm, other.as_value()).map(|()| union)
    }

    fn __ror__(&self, vm: &Vm, other: Gc<Dict>) -> PyResult<Gc<Dict>> {
        other.__or__(vm, self.as_gc())
    }

    fn __ior__(&self, vm: &Vm, source: Value) -> PyResult {
        self.update(vm, source).map(|()| self.as_value())
    }

    fn __sizeof__(&self) -> usize {
        let table = self.table.get().map_or(0, |table| table.capacity());
        size_of::<Dict>() + size_of_val(self.entries.get().slots()) + table
    }

    /// Creates an instance of this class that maps each key in `iterable` to `value`.
    #[py(classmethod, signature = (iterable, value = Value::NONE, /))]
    fn fromkeys(class: Gc<Class>, vm: &Vm, iterable: Value, value: Value) -> PyResult {
        Dict::from_keys(vm, class, iterable, value)
    }

    /// Returns the value for `key`, or `default` if `key` is absent.
    #[py(name = "get", signature = (key, default = Value::NONE, /), intrinsic = DictGet)]
    fn py_get(&self, vm: &Vm, key: Value, default: Value) -> PyResult {
        Ok(self.get(vm, key)?.unwrap_or(default))
    }

    /// Returns the value for `key`, after inserting `default` if `key` is absent.
    #[py(signature = (key, default = Value::NONE, /), intrinsic = DictSetDefault)]
    pub fn setdefault(&self, vm: &Vm, key: Value, default: Value) -> PyResult {
        let hash = Dict::hash_key(vm, key)?;
        if let Some(value) = self.find(vm, key, hash)?.and_then(|position| self.get_value_at(position)) {
            return Ok(value);
        }
        self.reserve(vm, 1)?;
        self.insert_new(key, hash, default);
        Ok(default)
    }

    /// Removes `key` and returns its value. If `key` is absent, returns `default`, or raises KeyError without one.
    fn pop(&self, vm: &Vm, key: Value, default: Option<Value>) -> PyResult {
        let removed = if self.is_empty() { None } else { self.remove(vm, key)? };
        removed.or(default).ok_or_else(|| vm.key_error(key))
    }

    /// Removes the most recently inserted key, and returns it with its value.
    fn popitem(&self, vm: &Vm) -> PyResult<(Value, Value)> {
        self.pop_last().ok_or_else(|| vm.key_error("popitem(): dictionary is empty"))
    }

    /// Inserts the items of `source`, a mapping or an iterable of pairs, and then the keyword arguments.
    #[py(name = "update")]
    fn py_update(&self, vm: &Vm, source: Option<Value>, keywords: Keywords) -> PyResult<()> {
        self.update_from_arguments(vm, source, keywords)
    }

    /// Removes all items.
    #[py(name = "clear")]
    fn py_clear(&self) {
        self.clear();
    }

    /// Returns a shallow copy.
    #[py(name = "copy")]
    fn py_copy(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        self.copy_as_exact_dict(vm)
    }

    /// Returns a view of the keys.
    #[py(intrinsic = DictKeys)]
    fn keys(&self) -> Gc<DictKeys> {
        DictKeys::from_dict(self.as_gc()).alloc()
    }

    /// Returns a view of the values.
    #[py(intrinsic = DictValues)]
    fn values(&self) -> Gc<DictValues> {
        DictValues::from_dict(self.as_gc()).alloc()
    }

    /// Returns a view of the `(key, value)` pairs.
    #[py(intrinsic = DictItems)]
    fn items(&self) -> Gc<DictItems> {
        DictItems::from_dict(self.as_gc()).alloc()
    }
}
