//! Weak references and proxies, which share one payload.

mod proxy;
mod table;

pub use proxy::{CallableProxy, Proxy};
pub(crate) use table::{
    WeakRefTable, clear_weak_references, find_dead_targets, queue_callbacks, remove_dead_references,
};
pub use table::{has_references_to, list_references_to};

use crate::prelude::*;
use crate::{ClassFlags, Survivors};
use rustc_hash::FxHashSet;

/// A reference that does not keep its referent alive.
#[py_class(name = "ReferenceType", module = "weakref", subclassable, members = [MEMBERS, GENERIC])]
pub struct WeakRef {
    header: Header,
    /// The weak reference table clears this before the target is freed.
    #[untraced(unsafe = "weak: the collector clears it through the table of weak references")]
    target: Cell<Option<Value>>,
    callback: Field<Option<Value>>,
    /// Cached, so that a cleared reference can still be found in a dict.
    hash: Cell<Option<i64>>,
    /// Weak references to the objects that replace `target` when it becomes unreachable. See `add_equal_key`.
    equal_keys: Field<Option<Gc<List>>>,
}

impl WeakRef {
    /// Returns a reference or proxy of `class` to `target`, shared if `class` is builtin and `callback` is `None`.
    pub fn new(vm: &Vm, class: Gc<Class>, target: Value, callback: Option<Value>) -> PyResult<Gc<Self>> {
        if !target.class().has_flag(ClassFlags::WEAKREFABLE) {
            if !target.class().get_extension_info().is_some_and(|info| info.is_weakrefable) {
                return Err(vm.type_error(format!("cannot create weak reference to '{}' object", target.type_name())));
            }
            target.class().set_flag(ClassFlags::WEAKREFABLE, true);
        }
        let is_shared = class.is_builtin() && callback.is_none();
        if let Some(existing) = is_shared.then(|| table::find_shared_reference(target, class)).flatten() {
            return Ok(existing);
        }
        let reference = WeakRef {
            header: Header::new(),
            target: Cell::new(None),
            callback: Field::new(callback),
            hash: Cell::new(None),
            equal_keys: Field::default(),
        };
        let reference = reference.alloc_as(class);
        table::register_reference(reference, target, is_shared);
        Ok(reference)
    }

    /// Returns the target, or `None` if the reference has been cleared.
    pub fn target(&self) -> Option<Value> {
        self.target.get()
    }

    fn replace_target(&self, target: Option<Value>) {
        self.target.set(target);
        crate::extension::notify_change(self, None);
    }

    /// Records that `key`, which equals the target, was stored in the weak container that has this reference as a key.
    /// The target may already be unreachable, in which case the entry belongs to `key`, so the entry is retained while
    /// either object is reachable.
    pub fn add_equal_key(&self, vm: &Vm, key: Value) -> PyResult<()> {
        let reference = WeakRef::new(vm, WeakRef::class(), key, None)?.as_value();
        let mut references = self.equal_keys.get().unwrap_or_else(List::new);
        if references.len() >= 8 && references.len().is_power_of_two() {
            let mut visited = FxHashSet::default();
            let is_needed = |&item: &Value| get_target(item).is_some() && visited.insert(item.bits());
            references = List::from_slice(&references.iter().filter(is_needed).collect::<ValueVec>());
        }
        references.push(reference);
        self.equal_keys.set(self, Some(references));
        Ok(())
    }

    fn find_surviving_equal_key(&self, survivors: &Survivors) -> Option<Value> {
        self.equal_keys.get()?.iter().filter_map(get_target).find(|&key| survivors.contains(key))
    }

    /// Returns `None` until the reference is first hashed, and always for a proxy.
    #[inline]
    pub fn cached_hash(&self) -> Option<i64> {
        self.hash.get()
    }

    fn format_repr_prefix(&self, type_label: &str) -> String {
        let state =
            self.target().map(|target| format!("to '{}' at {:#x}", target.class().get_full_name(), target.bits()));
        format!("<{type_label} at {:#x}; {}", self.as_value().bits(), state.as_deref().unwrap_or("dead"))
    }

    /// Returns the target. Raises TypeError if `self` is a proxy, which has the same payload type.
    fn get_target_checked(&self, vm: &Vm, method: &str) -> PyResult<Option<Value>> {
        match proxy::is_proxy(self.as_value()) {
            true => Err(crate::native::raise_wrong_receiver(vm, method, Self::class(), self.as_value())),
            false => Ok(self.target()),
        }
    }
}

fn get_target(reference: Value) -> Option<Value> {
    reference.downcast::<WeakRef>().and_then(|reference| reference.target())
}

fn parse_arguments(vm: &Vm, method: &str, args: Args) -> PyResult<(Value, Option<Value>)> {
    match *args.positional() {
        [target] => Ok((target, None)),
        [target, callback] => Ok((target, callback.to_option())),
        [] => Err(vm.type_error(format!("{method} expected at least 1 argument, got 0"))),
        ref arguments => Err(vm.type_error(format!("{method} expected at most 2 arguments, got {}", arguments.len()))),
    }
}

crate::impl_generic_classes!(WeakRef);

#[py_methods]
impl WeakRef {
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<Gc<Self>> {
        parse_arguments(vm, "__new__", args).and_then(|(target, callback)| Self::new(vm, class, target, callback))
    }

    fn __init__(&self, vm: &Vm, args: Args) -> PyResult<()> {
        match args.names() {
            Some(_) => Err(vm.type_error("ref() takes no keyword arguments")),
            None => parse_arguments(vm, "__init__", args).map(drop),
        }
    }

    fn __call__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.get_target_checked(vm, "__call__")
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        if let Some(hash) = self.hash.get() {
            return Ok(hash);
        }
        let target =
            self.get_target_checked(vm, "__hash__")?.ok_or_else(|| vm.type_error("weak object has gone away"))?;
        vm.hash(target).inspect(|&hash| self.hash.set(Some(hash)))
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<WeakRef>) -> PyResult {
        match (self.target(), value.target()) {
            _ if proxy::is_proxy(value.as_value()) => Ok(Value::NOT_IMPLEMENTED),
            (Some(left), Some(right)) => vm.compare(op, left, right),
            _ => Ok(Value::bool((self.as_gc() == value) == (op == CompareOp::Eq))),
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let name = self.target().map(|target| vm.get_special_method(target, name!("__name__"))).transpose()?.flatten();
        let name = name.and_then(Value::downcast::<Str>).map(|name| format!(" ({name})")).unwrap_or_default();
        Ok(format!("{}{name}>", self.format_repr_prefix("weakref")))
    }

    #[py(member)]
    fn __callback__(&self) -> Option<Value> {
        self.callback.get()
    }
}
