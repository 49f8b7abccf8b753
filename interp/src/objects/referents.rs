//! The references between objects that are visible to Python code, for `gc.get_referents` and `gc.get_referrers`.
//!
//! The collector's graph also has the edges of inline caches, type feedback and watchpoints, which are omitted here. It
//! lacks the edge from an instance to its class, and those to immediate values.

use super::frame_object::FrameObject;
use crate::{Code, CodeBlock, Function};
use gantry_runtime::extension::{self, ExtensionRuntime};
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use gantry_runtime::{ClassFlags, gc};

/// Returns what the VM-internal object `internal` contributes to the referents of `owner`, unless that is its own
/// referents.
// UNTRACED: `internal` keeps them alive.
fn get_substitutes(owner: Value, internal: Value) -> Option<Vec<Value>> {
    match (internal.downcast::<CodeBlock>(), internal.downcast::<WatchpointCell>()) {
        (Some(block), _) if let Some(function) = owner.downcast::<Function>() => {
            Some(vec![block.code.as_value(), function.get_globals().as_value(), block.builtins, block.module_name])
        }
        (Some(block), _) => Some(vec![block.code.as_value()]),
        (_, Some(cell)) => Some(cell.get().filter(|_| owner.is::<Dict>()).into_iter().collect()),
        _ => None,
    }
}

/// Returns the C API if `object` is an instance of an extension's type, whose struct has its references.
fn find_extension_runtime(object: Value) -> Option<&'static dyn ExtensionRuntime> {
    extension::get_runtime().filter(|_| object.class().has_flag(ClassFlags::EXTENSION_BASE))
}

pub fn is_tracked(object: Value) -> bool {
    find_extension_runtime(object).map_or_else(|| gc::is_tracked(object), |extensions| extensions.is_tracked(object))
}

/// Calls `visit`, which must not run Python code, for each object that `object` references directly.
pub fn for_each_referent(object: Value, mut visit: impl FnMut(Value)) {
    let native_referents = find_extension_runtime(object).map(|extensions| extensions.list_referents(object));
    let is_native = |referent: Value| native_referents.is_some_and(|list| list.iter().any(|item| item == referent));
    if is_tracked(object) {
        list_managed_referents(object).into_iter().filter(|&referent| !is_native(referent)).for_each(&mut visit);
    }
    native_referents.into_iter().flat_map(|list| list.iter()).for_each(visit);
}

// UNTRACED: the caller must keep `object` alive and unchanged while it uses the result.
fn list_managed_referents(object: Value) -> Vec<Value> {
    if let Some(list) = object.downcast_exact::<List>() {
        return (0..list.len()).rev().filter_map(|index| list.get(index)).collect();
    } else if let Some(tuple) = object.downcast_exact::<Tuple>() {
        return tuple.iter().rev().collect();
    } else if let Some(set) = object.downcast::<Set>().filter(|_| object.class().is_builtin()) {
        return set.iter().collect();
    } else if let Some(dict) = object.downcast_exact::<Dict>() {
        // As in CPython, a dict does not list its keys if they are all strings.
        let lists_keys = dict.iter().any(|(key, _)| !key.class().is::<Str>());
        return dict.iter().flat_map(|(key, value)| [Some(value), lists_keys.then_some(key)]).flatten().collect();
    } else if object.is::<Code>() {
        return Vec::new();
    }
    let mut referents = gc::list_referents(object, |internal| get_substitutes(object, internal));
    // A finished frame's storage points back to the frame object.
    referents.retain(|&referent| referent != object || !object.is::<FrameObject>());
    // An extension's `tp_traverse` reports the class if the instance owns a reference to it.
    let owns_class = !object.class().is_builtin() && !object.class().has_flag(ClassFlags::EXTENSION);
    referents.extend(owns_class.then(|| object.class().as_value()));
    referents
}

/// Returns whether `object` has the form of a `co_consts` that holds nested code. CPython does not track such a tuple.
fn is_constant_table(object: Value) -> bool {
    let is_constant = |item: Value| {
        item.is::<Code>() || item.is::<Tuple>() || item.is::<Set>() || item.is::<Slice>() || !gc::is_tracked(item)
    };
    object
        .downcast_exact::<Tuple>()
        .is_some_and(|tuple| tuple.iter().any(|item| item.is::<Code>()) && tuple.iter().all(is_constant))
}

/// Returns the live objects that directly reference any of `targets`.
pub fn list_referrers(targets: &[Value]) -> Gc<List> {
    let is_referrer = |&object: &Value| {
        let mut is_referrer = false;
        for_each_referent(object, |referent| is_referrer |= targets.contains(&referent));
        is_referrer
    };
    gc::list_all_objects().iter().filter(is_referrer).filter(|&object| !is_constant_table(object)).collect()
}
