//! Audit events (PEP 578).

use crate::prelude::*;

static AUDIT_HOOKS: Root<Gc<List>> = Root::new();

impl Vm {
    pub fn add_audit_hook(&self, hook: Value) {
        let hooks = AUDIT_HOOKS.get_or_init(List::new);
        hooks.hide_from_python();
        hooks.push(hook);
    }

    /// Passes `event` to the audit hooks. `get_arguments` is called only if there is a hook.
    #[inline]
    pub fn audit<A: AsRef<[Value]>>(&self, event: &str, get_arguments: impl FnOnce() -> A) -> PyResult<()> {
        AUDIT_HOOKS.get().map_or(Ok(()), |hooks| self.call_audit_hooks(hooks, event, get_arguments().as_ref()))
    }

    /// Raises the event for a read of the restricted attribute `name` of `object`.
    #[inline]
    pub fn audit_attribute_read(&self, object: Value, name: &str) -> PyResult<()> {
        self.audit("object.__getattr__", || [object, name.into_value()])
    }

    /// Raises the event for an assignment to the restricted attribute `name` of `object`. A `value` of `None` deletes.
    #[inline]
    pub fn audit_attribute_write(&self, object: Value, name: &str, value: Option<Value>) -> PyResult<()> {
        match value {
            Some(value) => self.audit("object.__setattr__", || [object, name.into_value(), value]),
            None => self.audit("object.__delattr__", || [object, name.into_value()]),
        }
    }

    #[cold]
    fn call_audit_hooks(&self, hooks: Gc<List>, event: &str, arguments: &[Value]) -> PyResult<()> {
        let hook_args = [event.into_value(), Tuple::new(arguments).as_value()];
        hooks.iter().try_for_each(|hook| (self.hooks().call_audit_hook)(self, hook, &hook_args).map(drop))
    }
}
