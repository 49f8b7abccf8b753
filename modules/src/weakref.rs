//! `_weakref`.

use gantry_runtime::prelude::*;
use gantry_runtime::types::weak::{CallableProxy, Proxy, WeakRef, list_references_to};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_weakref",
    doc: "Support for the weakref module.",
    functions: &[Weak::MEMBERS],
    classes: &[WeakRef::class, Proxy::class, CallableProxy::class],
    init: |_, module| {
        module.add("ref", WeakRef::class());
        Ok(())
    },
};

struct Weak;

#[py_functions]
impl Weak {
    /// Creates a weak proxy to `object`.
    fn proxy(vm: &Vm, object: Value, callback: OrNone<Value>) -> PyResult<Gc<WeakRef>> {
        Proxy::create(vm, object, callback.0)
    }

    /// Returns the weak references and proxies to `object`.
    fn getweakrefs(object: Value) -> Gc<List> {
        list_references_to(object)
    }

    /// Returns the number of weak references and proxies to `object`.
    fn getweakrefcount(object: Value) -> usize {
        list_references_to(object).len()
    }

    /// Returns the weak reference that represents `key` in `container`, a dict or set of weak references. If
    /// `container` has a reference to an equal key, returns that reference, which then stays valid while either key is
    /// alive. Otherwise, returns a new reference with `callback`.
    fn _get_key_reference(vm: &Vm, container: Value, key: Value, callback: Value) -> PyResult<Gc<WeakRef>> {
        let reference = WeakRef::new(vm, WeakRef::class(), key, callback.to_option())?;
        let lookup_key = reference.as_value();
        let existing_reference = match (container.downcast_exact::<Dict>(), container.downcast_exact::<Set>()) {
            (Some(dict), _) => dict
                .find(vm, lookup_key, Dict::hash_key(vm, lookup_key)?)?
                .and_then(|position| Some(dict.get_entry(position)?.0)),
            (_, Some(set)) => set.find_item(vm, lookup_key)?,
            _ => None,
        };
        match existing_reference.and_then(Value::downcast::<WeakRef>) {
            Some(existing_reference) if existing_reference.target() == Some(key) => Ok(existing_reference),
            Some(existing_reference) if existing_reference.target().is_some() => {
                existing_reference.add_equal_key(vm, key).and(Ok(existing_reference))
            }
            _ => Ok(reference),
        }
    }

    /// Deletes `key` from `dct` if its value is a dead weak reference.
    fn _remove_dead_weakref(vm: &Vm, dct: Gc<Dict>, key: Value) -> PyResult<()> {
        let Some(position) = dct.find(vm, key, Dict::hash_key(vm, key)?)? else { return Ok(()) };
        let reference = dct.get_value_at(position).and_then(Value::downcast::<WeakRef>);
        if reference.ok_or_else(|| vm.type_error("not a weakref"))?.target().is_none() {
            dct.remove_at(position);
        }
        Ok(())
    }
}
