//! Sets and frozensets.

use crate::boundary::FromC;
use crate::link::table::{count_c_references, with_link};
use crate::prelude::*;

fn check_mutable(vm: &Vm, set: Gc<Set>) -> PyResult<Gc<Set>> {
    if set.is_frozen() { Err(raise_bad_argument(vm)) } else { Ok(set) }
}

#[c_api]
fn PySet_New(vm: &Vm, iterable: Option<Value>) -> PyResult<Gc<Set>> {
    iterable.map_or_else(|| Ok(Set::new()), |iterable| Set::from_iterable(vm, iterable))
}

#[c_api]
fn PyFrozenSet_New(vm: &Vm, iterable: Option<Value>) -> PyResult<Owned> {
    let set = Set::new_frozen();
    iterable.map(|iterable| set.update(vm, iterable)).transpose()?;
    let object = export(set.as_value());
    with_link(object.as_ptr(), |link| link.is_from_c = true);
    Ok(object)
}

#[c_api]
fn PySet_Size(set: Gc<Set>) -> usize {
    set.len()
}

#[c_api]
fn PySet_Contains(vm: &Vm, set: Gc<Set>, key: Value) -> PyResult<bool> {
    set.contains(vm, key)
}

#[c_api]
fn PySet_Add(vm: &Vm, object: Ptr, key: Value) -> PyResult<()> {
    let set = Gc::<Set>::from_c(vm, Some(object))?;
    // C code may fill a frozenset that it has just created.
    let is_new = || count_c_references(object) == 1 && with_link(object, |link| link.is_from_c) == Some(true);
    if set.is_frozen() && !is_new() { Err(raise_bad_argument(vm)) } else { set.add(vm, key) }
}

#[c_api]
fn PySet_Discard(vm: &Vm, set: Gc<Set>, key: Value) -> PyResult<bool> {
    check_mutable(vm, set)?.discard(vm, key)
}

#[c_api]
fn PySet_Pop(vm: &Vm, set: Gc<Set>) -> PyResult {
    vm.call_method(Set::class().as_value(), name!("pop"), &[check_mutable(vm, set)?.as_value()])
}

#[c_api]
fn PySet_Clear(vm: &Vm, set: Gc<Set>) -> PyResult<()> {
    check_mutable(vm, set).map(|set| set.clear())
}

#[c_api]
fn _PySet_Update(vm: &Vm, set: Gc<Set>, iterable: Value) -> PyResult<()> {
    check_mutable(vm, set)?.update(vm, iterable)
}

#[c_api]
fn _PySet_NextEntry(
    vm: &Vm,
    set: Gc<Set>,
    position: &Cell<usize>,
    key_output: &Reference,
    hash: Out<i64>,
) -> PyResult<bool> {
    let Some((index, stored_hash, key)) = set.find_next_key(position.get()) else { return Ok(false) };
    position.set(index + 1);
    // A set stores only 63 bits of a hash, which may be too few for a str or bytes.
    hash.store(if key.downcast_exact::<Str>().is_some() || key.downcast_exact::<Bytes>().is_some() {
        vm.hash(key)?
    } else {
        stored_hash
    });
    key_output.set(Some(lend(key)));
    Ok(true)
}

#[c_api]
fn _PySet_NextEntryRef(
    vm: &Vm,
    set: Gc<Set>,
    position: &Cell<usize>,
    key_output: &Reference,
    hash: Out<i64>,
) -> PyResult<bool> {
    let has_entry = _PySet_NextEntry(vm, set, position, key_output, hash)?;
    if has_entry {
        key_output.set(super::tuple::copy_reference(key_output).map(Owned::into_ptr));
    }
    Ok(has_entry)
}
