//! The state of a hash or compression object, which its methods may use without the GIL.

use super::RawLock;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

pub trait NativeSize {
    /// Returns the number of bytes that `self` has allocated outside the GC heap.
    fn get_native_size(&self) -> usize;
}

impl<T: NativeSize> NativeSize for Option<T> {
    fn get_native_size(&self) -> usize {
        self.as_ref().map_or(0, T::get_native_size)
    }
}

/// A mutex that also reports the native size of `value` to the collector. `value` must contain no heap references.
pub struct NativeState<T> {
    value: UnsafeCell<T>,
    lock: RawLock,
    /// The native size of `value` when `lock` was last released.
    native_size: Cell<usize>,
}

pub struct NativeStateGuard<'a, T: NativeSize>(&'a NativeState<T>);

impl<T: NativeSize> NativeState<T> {
    /// Wraps `value` and reports its native size to the collector, which may trigger a collection.
    pub fn new(value: T) -> Self {
        let native_size = value.get_native_size();
        gc::collect_and_record_external_allocation(native_size);
        NativeState { value: UnsafeCell::new(value), lock: RawLock::default(), native_size: Cell::new(native_size) }
    }

    /// Acquires the lock, releasing the GIL while blocked. The caller must not run Python code while it holds the
    /// guard, since the lock is not reentrant.
    pub fn lock(&self) -> NativeStateGuard<'_, T> {
        self.lock.acquire_ignoring_signals(Vm::current());
        NativeStateGuard(self)
    }
}

// SAFETY: `T` is the state of a compressor or hasher, and holds no references, as `NativeState` requires.
unsafe impl<T> Trace for NativeState<T> {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.native_size.get());
    }
}

impl<T: NativeSize> Deref for NativeStateGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T: NativeSize> DerefMut for NativeStateGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T: NativeSize> Drop for NativeStateGuard<'_, T> {
    fn drop(&mut self) {
        let native_size = T::get_native_size(self);
        let growth = native_size.saturating_sub(self.0.native_size.replace(native_size));
        self.0.lock.release();
        gc::record_external_allocation(growth);
    }
}
