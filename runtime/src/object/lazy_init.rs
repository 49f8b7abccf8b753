//! Lazy initialization of module namespaces, which lets start-up postpone work that most scripts never observe.
//!
//! Invariant: the initializer has run before Python code can observe or overwrite what it provides. Python code reaches
//! a module's namespace in three ways, and each has a barrier:
//!
//! - It reads an attribute, or uses a global, by name: `Vm::initialize_lazy_name`.
//! - It sets or deletes a module's attribute, which the initializer may depend on: `Vm::initialize_namespaces`.
//! - It obtains the dict itself, as from `globals()` or `__dict__`: `Vm::initialize_namespaces`.
//!
//! Native code that reads a module's dict directly bypasses the barriers, so it calls one before it returns a result.

use super::WatchpointCell;
use crate::prelude::*;
use crate::state::RUNTIME;

/// The deferred initialization, and the names that depend on it.
pub struct LazyInitializer {
    /// Whether an attribute or a global with this name may depend on `initialize`.
    pub is_lazy_name: fn(Name) -> bool,
    pub initialize: fn(&Vm) -> PyResult<()>,
}

pub(crate) struct LazyInitState {
    pending: Cell<Option<&'static LazyInitializer>>,
    /// Invalidates the plans that contain a barrier.
    watchpoint: Root<Gc<WatchpointCell>>,
}

impl LazyInitState {
    pub const fn new() -> Self {
        LazyInitState { pending: Cell::new(None), watchpoint: Root::new() }
    }
}

pub fn enable_barriers(initializer: &'static LazyInitializer) {
    RUNTIME.lazy_init.pending.set(Some(initializer));
}

/// Returns the initializer, unless the barriers were already disabled.
#[inline]
fn disable_barriers() -> Option<&'static LazyInitializer> {
    let initializer = RUNTIME.lazy_init.pending.take()?;
    RUNTIME.lazy_init.watchpoint.get().inspect(|watchpoint| watchpoint.invalidate());
    Some(initializer)
}

pub fn is_pending() -> bool {
    RUNTIME.lazy_init.pending.get().is_some()
}

/// Returns whether an access to `name` must run the initializer first.
#[inline]
pub fn is_name_pending(name: Name) -> bool {
    RUNTIME.lazy_init.pending.get().is_some_and(|initializer| (initializer.is_lazy_name)(name))
}

pub(crate) fn get_watchpoint() -> Gc<WatchpointCell> {
    RUNTIME.lazy_init.watchpoint.get_or_init(|| WatchpointCell::new(name!("__spec__"), None))
}

impl Vm {
    /// Runs the initializer, if it is pending.
    #[inline]
    pub fn initialize_namespaces(&self) -> PyResult<()> {
        disable_barriers().map_or(Ok(()), |initializer| (initializer.initialize)(self))
    }

    /// Runs the initializer, if it is pending and `name` may depend on it.
    #[inline]
    pub fn initialize_lazy_name(&self, name: Name) -> PyResult<()> {
        if is_name_pending(name) { self.initialize_namespaces() } else { Ok(()) }
    }
}
