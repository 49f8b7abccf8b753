//! `_local`: thread-local storage. On each access, the object's `__dict__` is switched to the current thread's dict.

use gantry_runtime::Global;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Every `_local`, keyed by address.
// UNTRACED: weak.
// SAFETY: `Local::drop` removes the entry.
static ALL_LOCALS: Global<RefCell<BTreeMap<u64, Gc<Local>>>> =
    unsafe { Global::new_unchecked(RefCell::new(BTreeMap::new())) };

/// An object whose attributes are separate for each thread.
#[py_class(name = "_local", module = "_thread", system, subclassable, dict, weakrefable)]
pub struct Local {
    header: Header,
    /// Maps each thread identifier to that thread's attribute dict.
    dicts: Gc<Dict>,
    /// The identifier of the thread whose dict is installed as `__dict__`, or 0.
    active_ident: Cell<u64>,
    /// The constructor's arguments, which are passed to `__init__` on each other thread's first access.
    positional: Gc<Tuple>,
    keywords: Gc<Dict>,
}

impl Drop for Local {
    fn drop(&mut self) {
        ALL_LOCALS.borrow_mut().remove(&self.as_value().bits());
    }
}

/// Removes from every `_local` the dicts of the threads for which `has_ended` returns true.
pub fn remove_thread_dicts(vm: &Vm, has_ended: impl Fn(u64) -> bool) {
    let mut next_address = 0;
    while let Some(local) = { ALL_LOCALS.borrow().range(next_address..).next().map(|(_, &local)| local) } {
        next_address = local.as_value().bits() + 1;
        for (ident, _) in local
            .dicts
            .iter()
            .filter(|(ident, _)| Int::to_i64(*ident).is_some_and(|thread_id| has_ended(thread_id as u64)))
        {
            // Hashing and comparing an int key cannot fail.
            _ = local.dicts.remove(vm, ident);
        }
        if has_ended(local.active_ident.get()) {
            local.install_dict(0, Dict::new());
        }
    }
}

impl Local {
    fn install_dict(&self, active_ident: u64, dict: Gc<Dict>) {
        self.active_ident.set(active_ident);
        attributes::replace_dict(self.as_value(), Some(dict));
    }

    fn install_new_dict(&self, vm: &Vm) -> PyResult<()> {
        let dict = Dict::new();
        self.install_dict(vm.thread_id(), dict);
        self.dicts.set(vm, vm.thread_id().into_value(), dict.as_value())
    }

    #[inline]
    fn activate_thread_dict(&self, vm: &Vm) -> PyResult {
        while self.active_ident.get() != vm.thread_id() {
            self.switch_dict(vm)?;
        }
        Ok(self.as_value())
    }

    fn switch_dict(&self, vm: &Vm) -> PyResult<()> {
        let key = vm.thread_id().into_value();
        if let Some(dict) = self.dicts.get(vm, key)?.and_then(Value::downcast) {
            self.install_dict(vm.thread_id(), dict);
            return Ok(());
        }
        self.install_new_dict(vm)?;
        let init_method = vm.get_special_method(self.as_value(), name!("__init__"))?.into_value();
        vm.call_with_dict(init_method, self.positional.as_slice(), Some(self.keywords)).map(drop).inspect_err(|_| {
            _ = self.dicts.remove(vm, key);
            self.active_ident.set(0);
        })
    }

    fn prepare_attribute_write(&self, vm: &Vm, name: Name) -> PyResult {
        if name == name!("__dict__") {
            let class = self.as_value().type_name();
            return Err(vm.attribute_error(format!("'{class}' object attribute '__dict__' is read-only")));
        }
        self.activate_thread_dict(vm)
    }
}

#[py_methods]
impl Local {
    fn __new__(class: Gc<Class>, vm: &Vm, arguments: Args) -> PyResult<Gc<Self>> {
        if !arguments.is_empty() && NativeFunction::is_method_of::<Object>(class.lookup(name!("__init__"))) {
            return Err(vm.type_error("Initialization arguments are not supported"));
        }
        let (positional, keywords) = (Tuple::new(arguments.positional()), Keywords::from(arguments).to_dict());
        let local =
            Local { header: Header::new(), dicts: Dict::new(), active_ident: Cell::new(0), positional, keywords }
                .alloc_as(class);
        ALL_LOCALS.borrow_mut().insert(local.as_value().bits(), local);
        local.install_new_dict(vm).and(Ok(local))
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        vm.generic_get_attr(self.activate_thread_dict(vm)?, name)
    }

    fn __setattr__(&self, vm: &Vm, name: Name, value: Value) -> PyResult<()> {
        vm.generic_set_attr(self.prepare_attribute_write(vm, name)?, name, value)
    }

    fn __delattr__(&self, vm: &Vm, name: Name) -> PyResult<()> {
        vm.generic_delete_attr(self.prepare_attribute_write(vm, name)?, name)
    }
}
