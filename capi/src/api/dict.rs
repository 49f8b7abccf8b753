//! Dicts, ordered dicts and mapping proxies.

use super::object::{ignore_error, store_optional};
use crate::boundary::{FromC, decode_name};
use crate::link::{import_class, lend_dict_item, retain_briefly, table::find_value};
use crate::prelude::*;
use crate::types::statics::PyODict_Type;
use gantry_runtime::types::mapping_proxy::MappingProxy;

/// A dict and its struct, which owns the numbers that C code borrows from the dict.
#[derive(Clone, Copy)]
pub struct LinkedDict {
    dict: Gc<Dict>,
    object: Ptr<PyDictObject>,
}

impl FromC for LinkedDict {
    type Raw = Option<Ptr>;

    #[inline(always)]
    fn from_c(vm: &Vm, raw: Option<Ptr>) -> PyResult<Self> {
        <Ptr>::from_c(vm, raw).and_then(|object| LinkedDict::new(object).ok_or_else(|| raise_bad_argument(vm)))
    }
}

impl LinkedDict {
    #[inline]
    fn new(object: Ptr) -> Option<Self> {
        Some(LinkedDict { object: object.downcast()?, dict: import(object).downcast()? })
    }

    fn lend_value(self, position: usize, value: Value) -> Ptr {
        lend_dict_item(self.object, position * 2 + 1, value)
    }

    #[inline]
    fn lend_item(self, vm: &Vm, key: Value, hash: i64) -> PyResult<Option<Ptr>> {
        Ok(self
            .dict
            .find(vm, key, hash)?
            .and_then(|position| Some(self.lend_value(position, self.dict.get_value_at(position)?))))
    }
}

/// Imports a key or a value that a dict is about to store.
#[inline]
fn import_stored(object: Ptr) -> Value {
    let value = import(object);
    // The dict does not own an unlinked struct, but C code may rely on it having a reference.
    if find_value(object).is_none() {
        retain_briefly(object.new_reference());
    }
    value
}

#[c_api]
fn PyDict_New() -> Gc<Dict> {
    Dict::new()
}

#[c_api]
fn _PyDict_NewPresized(capacity: isize) -> Gc<Dict> {
    /// The requested capacity is only a hint, and may come from untrusted data.
    const MAX_INITIAL_CAPACITY: isize = 1 << 17;
    Dict::with_capacity(capacity.clamp(0, MAX_INITIAL_CAPACITY) as usize)
}

#[c_api]
fn PyDict_Copy(vm: &Vm, dict: Gc<Dict>) -> PyResult<Gc<Dict>> {
    if Dict::as_directly_iterable(dict.as_value()).is_some() {
        return Ok(dict.copy());
    }
    let copy = Dict::new();
    copy.merge(vm, dict.as_value()).map(|()| copy)
}

#[c_api]
fn PyDict_Clear(object: Value) {
    object.downcast::<Dict>().inspect(|dict| dict.clear());
}

#[c_api]
fn PyDict_Size(dict: Gc<Dict>) -> usize {
    dict.len()
}

#[c_api]
fn PyDict_GetItemWithError(vm: &Vm, dict: LinkedDict, key: Value) -> PyResult<Option<Ptr>> {
    dict.lend_item(vm, key, Dict::hash_key(vm, key)?)
}

/// The hash is ignored, since C code may have read it from a struct in which it is not set.
#[c_api]
fn _PyDict_GetItem_KnownHash(vm: &Vm, dict: LinkedDict, key: Value, _hash: i64) -> PyResult<Option<Ptr>> {
    PyDict_GetItemWithError(vm, dict, key)
}

#[c_api]
fn _PyDict_GetItemStringWithError(vm: &Vm, dict: LinkedDict, key: CName) -> PyResult<Option<Ptr>> {
    PyDict_GetItemWithError(vm, dict, key.0.as_value())
}

/// Returns the item of `object`, or `None` if it is not a dict. An error is reported as unraisable.
#[inline]
fn lend_item_or_ignore(vm: &Vm, object: Ptr, key: impl FnOnce() -> PyResult, context: &str) -> Option<Ptr> {
    let dict = LinkedDict::new(object)?;
    key().and_then(|key| dict.lend_item(vm, key, vm.hash(key)?)).unwrap_or_else(|raised| {
        ignore_error(vm, Err(raised), context);
        None
    })
}

#[c_api]
fn PyDict_GetItem(vm: &Vm, object: Ptr, key: Value) -> Option<Ptr> {
    lend_item_or_ignore(vm, object, || Ok(key), "PyDict_GetItem()")
}

#[c_api]
fn PyDict_GetItemString(vm: &Vm, object: Ptr, key: &CStr) -> Option<Ptr> {
    lend_item_or_ignore(vm, object, || Ok(decode_name(vm, key)?.as_value()), "PyDict_GetItemString()")
}

/// Stores the result of `operation` in `output`, or null if it fails or `object` is not a dict.
#[inline]
fn store_result(
    vm: &Vm,
    object: Option<Ptr>,
    output: Out<Option<Ptr>>,
    operation: impl FnOnce(Gc<Dict>) -> PyResult<Option<Value>>,
) -> PyResult<bool> {
    store_optional(output, Gc::from_c(vm, object).and_then(operation))
}

#[c_api]
fn PyDict_GetItemRef(vm: &Vm, object: Option<Ptr>, key: Value, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_result(vm, object, output, |dict| dict.get(vm, key))
}

#[c_api]
fn PyDict_GetItemStringRef(vm: &Vm, object: Option<Ptr>, key: &CStr, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_result(vm, object, output, |dict| dict.get(vm, decode_name(vm, key)?.as_value()))
}

#[c_api]
fn PyDict_Contains(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult<bool> {
    Ok(dict.get(vm, key)?.is_some())
}

#[c_api]
fn PyDict_ContainsString(vm: &Vm, dict: Gc<Dict>, key: CName) -> PyResult<bool> {
    PyDict_Contains(vm, dict, key.0.as_value())
}

#[c_api(alias = "PyODict_SetItem")]
fn PyDict_SetItem(vm: &Vm, dict: Gc<Dict>, key: Ptr, value: Ptr) -> PyResult<()> {
    dict.set(vm, import_stored(key), import_stored(value))
}

#[c_api(alias = "_PyDict_SetItem_KnownHash_LockHeld")]
fn _PyDict_SetItem_KnownHash(vm: &Vm, dict: Gc<Dict>, key: Ptr, value: Ptr, _hash: i64) -> PyResult<()> {
    PyDict_SetItem(vm, dict, key, value)
}

#[c_api]
fn PyDict_SetItemString(vm: &Vm, dict: Gc<Dict>, key: CName, value: Ptr) -> PyResult<()> {
    dict.set(vm, key.0.as_value(), import_stored(value))
}

#[c_api(alias = "PyODict_DelItem")]
fn PyDict_DelItem(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult<()> {
    dict.remove(vm, key)?.map(drop).ok_or_else(|| vm.raise_call(exc::KeyError::class(), &[key]))
}

#[c_api]
fn _PyDict_DelItem_KnownHash(vm: &Vm, dict: Gc<Dict>, key: Value, _hash: i64) -> PyResult<()> {
    PyDict_DelItem(vm, dict, key)
}

#[c_api]
fn PyDict_DelItemString(vm: &Vm, dict: Gc<Dict>, key: CName) -> PyResult<()> {
    PyDict_DelItem(vm, dict, key.0.as_value())
}

/// Returns the value of `key` and its position, or inserts `default` and returns `None`.
fn find_or_insert(vm: &Vm, dict: Gc<Dict>, key: Ptr, default: Ptr) -> PyResult<Option<(usize, Value)>> {
    let key = import(key);
    let hash = Dict::hash_key(vm, key)?;
    match dict.find(vm, key, hash)? {
        Some(position) => Ok(dict.get_value_at(position).map(|value| (position, value))),
        None => dict.reserve(vm, 1).map(|()| dict.insert_new(key, hash, import_stored(default))).map(|()| None),
    }
}

#[c_api]
fn PyDict_SetDefault(vm: &Vm, dict: LinkedDict, key: Ptr, default: Ptr) -> PyResult<Ptr> {
    Ok(match find_or_insert(vm, dict.dict, key, default)? {
        Some((position, value)) => dict.lend_value(position, value),
        // A borrowed list must stay shared after C code releases its own reference.
        None if default.get_type().kind() == StructKind::List => lend(import(default)),
        None => default,
    })
}

#[c_api]
fn PyDict_SetDefaultRef(
    vm: &Vm,
    object: Option<Ptr>,
    key: Ptr,
    default: Ptr,
    output: Out<Option<Ptr>>,
) -> PyResult<bool> {
    let was_present =
        store_result(vm, object, output, |dict| Ok(find_or_insert(vm, dict, key, default)?.map(|(_, value)| value)))?;
    output.filter(|_| !was_present).inspect(|output| output.set(Some(default.new_reference().into_ptr())));
    Ok(was_present)
}

#[c_api]
fn PyDict_Pop(vm: &Vm, object: Option<Ptr>, key: Option<Ptr>, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_result(
        vm,
        object,
        output,
        |dict| if dict.is_empty() { Ok(None) } else { dict.remove(vm, Value::from_c(vm, key)?) },
    )
}

#[c_api]
fn PyDict_PopString(vm: &Vm, object: Option<Ptr>, key: &CStr, output: Out<Option<Ptr>>) -> PyResult<bool> {
    store_result(vm, object, output, |dict| dict.remove(vm, decode_name(vm, key)?.as_value()))
}

#[c_api]
fn _PyDict_Pop(vm: &Vm, dict: Gc<Dict>, key: Value, default: Option<Value>) -> PyResult {
    dict.remove(vm, key)?.or(default).ok_or_else(|| vm.raise_call(exc::KeyError::class(), &[key]))
}

#[c_api]
fn PyDict_Next(
    object: Ptr,
    cursor: &Cell<usize>,
    key_output: Out<Option<Ptr>>,
    value_output: Out<Option<Ptr>>,
) -> bool {
    let Some(dict) = LinkedDict::new(object) else { return false };
    let Some((position, key, value)) = dict.dict.find_next_entry(cursor.get()) else { return false };
    cursor.set(position + 1);
    key_output.inspect(|output| output.set(Some(lend_dict_item(dict.object, position * 2, key))));
    value_output.inspect(|output| output.set(Some(dict.lend_value(position, value))));
    true
}

#[c_api]
fn PyDict_Keys(dict: Gc<Dict>) -> Gc<List> {
    dict.iter().map(|(key, _)| key).collect()
}

#[c_api]
fn PyDict_Values(dict: Gc<Dict>) -> Gc<List> {
    dict.iter().map(|(_, value)| value).collect()
}

#[c_api]
fn PyDict_Items(dict: Gc<Dict>) -> Gc<List> {
    dict.iter().map(IntoValue::into_value).collect()
}

#[c_api]
fn PyDict_Update(vm: &Vm, dict: Gc<Dict>, source: Value) -> PyResult<()> {
    PyDict_Merge(vm, dict, source, true)
}

fn insert_missing(vm: &Vm, dict: Gc<Dict>, source: Gc<Dict>) -> PyResult<()> {
    source.iter().try_for_each(|(key, value)| dict.setdefault(vm, key, value).map(drop))
}

#[c_api]
fn PyDict_Merge(vm: &Vm, dict: Gc<Dict>, source: Value, should_override: bool) -> PyResult<()> {
    if let Some(source) = Dict::as_directly_iterable(source) {
        return if should_override { dict.merge_dict(vm, source) } else { insert_missing(vm, dict, source) };
    }
    for key in super::mapping::PyMapping_Keys(vm, source)?.iter() {
        if should_override || dict.get(vm, key)?.is_none() {
            dict.set(vm, key, vm.get_item(source, key)?)?;
        }
    }
    Ok(())
}

#[c_api]
fn PyDict_MergeFromSeq2(vm: &Vm, dict: Gc<Dict>, pairs: Value, should_override: bool) -> PyResult<()> {
    // An iterator has no `keys` method, so `update` treats it as pairs.
    let pairs = vm.iter(pairs)?;
    if should_override {
        return dict.update(vm, pairs);
    }
    vm.for_each(pairs, |pair| {
        let entry = Dict::new();
        entry.update(vm, Tuple::new(&[pair]).as_value())?;
        insert_missing(vm, dict, entry)
    })
}

#[c_api]
fn PyODict_New(vm: &Vm) -> PyResult {
    vm.call(import_class(PyODict_Type.as_type()).as_value(), &[])
}

#[c_api]
fn PyDictProxy_New(vm: &Vm, mapping: Value) -> PyResult {
    vm.call(MappingProxy::class().as_value(), &[mapping])
}
