//! Statics that the GIL protects: the runtime's own state in `crate::state`, and that of the crates above it.
//!
//! Invariant: once the runtime has started, only the thread that holds the GIL accesses a `Global`, a `Root` or an
//! object. The compiler enforces this for objects, since references to them are not `Send`. Any code can name a static,
//! so debug builds assert it on each access to one.

use crate::state::RUNTIME;
use crate::{ReferenceFree, Trace, Tracer};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// False until the runtime starts, and always in a release build.
static ARE_GIL_ASSERTIONS_ENABLED: AtomicBool = AtomicBool::new(false);

thread_local!(static HOLDS_GIL: Cell<bool> = const { Cell::new(false) });

/// Enables the assertions, and records the calling thread as the holder of the GIL.
pub(super) fn enable_gil_assertions() {
    record_gil_ownership(true);
    ARE_GIL_ASSERTIONS_ENABLED.store(cfg!(debug_assertions), Relaxed);
}

#[inline(always)]
pub(super) fn record_gil_ownership(holds_gil: bool) {
    if cfg!(debug_assertions) {
        HOLDS_GIL.set(holds_gil);
    }
}

/// Runs `operation` as if the calling thread's ownership of the GIL were `holds_gil`. The assertions then also apply to
/// a `without_gil` call that has no GIL to release.
#[inline(always)]
pub(super) fn with_gil_ownership<R>(holds_gil: bool, operation: impl FnOnce() -> R) -> R {
    let previous_ownership = cfg!(debug_assertions) && HOLDS_GIL.replace(holds_gil);
    let _restore_guard = std::mem::DropGuard::new(previous_ownership, record_gil_ownership);
    operation()
}

// Not inlined, so that it is optimized even if its caller's crate is not.
#[inline(never)]
fn may_access_globals() -> bool {
    HOLDS_GIL.get() || !ARE_GIL_ASSERTIONS_ENABLED.load(Relaxed)
}

/// A static that the GIL protects. The collector does not trace it: use `Root` for heap objects.
#[repr(transparent)]
pub struct Global<T>(T);

impl<T> Global<T> {
    pub const fn new(value: T) -> Self
    where
        T: ReferenceFree,
    {
        Global(value)
    }

    /// Like `new`, for a `T` that is not `Send`.
    ///
    /// # Safety
    /// Any thread that holds the GIL must be able to use the value. Each reference to an object that it will hold must
    /// be traced by other means, or removed before the object is freed.
    pub const unsafe fn new_unchecked(value: T) -> Self {
        Global(value)
    }

    /// Like `deref`, for use in constants and without the GIL.
    ///
    /// # Safety
    /// Without the GIL, the result may be used only to compute addresses.
    #[inline(always)]
    pub(crate) const unsafe fn get_unchecked(&self) -> &T {
        &self.0
    }
}

impl<T> Global<Cell<T>> {
    /// Returns the address of the value, for compiled code. Does not need the GIL.
    pub const fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

// SAFETY: as with a `Mutex`, one thread at a time accesses the value (the module's invariant), and the constructors
// require that any thread may use it.
unsafe impl<T> Sync for Global<T> {}

impl<T> std::ops::Deref for Global<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        debug_assert!(may_access_globals(), "a `Global` was accessed without the GIL");
        &self.0
    }
}

/// A static variable that is a GC root.
pub struct Root<T: Copy + Trace> {
    value: Global<Cell<Option<T>>>,
    is_registered: Global<Cell<bool>>,
    /// Whether the root is in `StaticRoots::dirty`.
    is_dirty: Global<Cell<bool>>,
}

impl<T: Copy + Trace> Root<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Root {
            // SAFETY: `set` registers the value for tracing.
            value: unsafe { Global::new_unchecked(Cell::new(None)) },
            is_registered: Global::new(Cell::new(false)),
            is_dirty: Global::new(Cell::new(false)),
        }
    }

    #[inline(always)]
    pub fn get(&self) -> Option<T> {
        self.value.get()
    }

    pub fn set(&'static self, value: Option<T>) {
        if !self.is_registered.replace(true) {
            RUNTIME.heap.static_roots.all.borrow_mut().push(self);
        }
        if !self.is_dirty.replace(true) {
            RUNTIME.heap.static_roots.dirty.borrow_mut().push((self, &self.is_dirty));
        }
        self.value.set(value);
    }

    #[inline(always)]
    pub fn get_or_init(&'static self, initializer: impl FnOnce() -> T) -> T {
        #[cold]
        #[inline(never)]
        fn init<T: Copy + Trace>(root: &'static Root<T>, initializer: impl FnOnce() -> T) -> T {
            let value = initializer();
            root.set(Some(value));
            value
        }
        self.get().unwrap_or_else(|| init(self, initializer))
    }

    pub fn get_or_try_init<E>(&'static self, initializer: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.get().map_or_else(|| initializer().inspect(|&value| self.set(Some(value))), Ok)
    }
}

// SAFETY: the only value is traced.
unsafe impl<T: Copy + Trace> Trace for Root<T> {
    fn trace(&self, tracer: &mut Tracer) {
        self.get().trace(tracer);
    }
}

/// Every `Root` that has been set.
pub(crate) struct StaticRoots {
    all: RefCell<Vec<&'static dyn Trace>>,
    /// The roots that have been set since the last collection, with their flags. The others reference old objects.
    dirty: RefCell<Vec<(&'static dyn Trace, &'static Cell<bool>)>>,
}

impl StaticRoots {
    pub const fn new() -> Self {
        StaticRoots { all: RefCell::new(Vec::new()), dirty: RefCell::new(Vec::new()) }
    }

    /// Traces every root for a major collection, and otherwise those that may reference a young object.
    pub fn trace(&self, tracer: &mut Tracer) {
        match tracer.is_major() {
            true => self.all.borrow().iter().for_each(|root| root.trace(tracer)),
            false => self.dirty.borrow().iter().for_each(|(root, _)| root.trace(tracer)),
        }
    }

    /// Records that the running collection promotes the referents of every root.
    pub fn clear_dirty_flags(&self) {
        self.dirty.borrow_mut().drain(..).for_each(|(_, is_dirty)| is_dirty.set(false));
    }
}

#[cfg(test)]
mod tests;
