//! `Gc<T>`, the typed reference to a garbage-collected object.

use super::{Payload, Trace, Tracer};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

/// A reference to a garbage-collected object. Valid while it is reachable by the collector: see the rules in `gc`.
///
/// Compares and hashes by identity, like `is`. It is neither `Send` nor `Sync`.
// The field is a reference, not a `NonNull`, so that the optimizer knows that it is aligned and dereferenceable.
#[repr(transparent)]
pub struct Gc<T: 'static>(&'static T, PhantomData<*const T>);

const _: () = assert!(size_of::<Option<Gc<crate::Object>>>() == size_of::<usize>());

impl<T> Gc<T> {
    /// # Safety
    /// `pointer` must point at a live object whose payload is `T`.
    #[inline(always)]
    pub unsafe fn from_raw(pointer: *const T) -> Self {
        // SAFETY: the object is live, and a reference on the native stack keeps it alive.
        Gc(unsafe { &*pointer }, PhantomData)
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.0
    }

    /// Like `deref`, but the borrow may outlive this copy of the pointer. The collector's rules apply to it too.
    #[inline(always)]
    pub fn payload(self) -> &'static T {
        self.0
    }
}

impl<T> Clone for Gc<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for Gc<T> {}

impl<T> Hash for Gc<T> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl<T: AsRef<U>, U: ?Sized> AsRef<U> for Gc<T> {
    #[inline(always)]
    fn as_ref(&self) -> &U {
        self.0.as_ref()
    }
}

impl<T: fmt::Display> fmt::Display for Gc<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<T: fmt::Debug> fmt::Debug for Gc<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

// SAFETY: the referenced object is visited.
unsafe impl<T: Payload> Trace for Gc<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(self.header().address());
    }
}
