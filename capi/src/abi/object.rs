//! The object header, and borrowed and owned pointers to objects.

use super::{StructKind, TypePtr};
use std::cell::Cell;
use std::ptr::NonNull;

/// C code does not change a reference count of at least this value, as an `i32` it is negative.
const MIN_IMMORTAL_REFCOUNT: u32 = 1 << 31;
pub const IMMORTAL_REFCOUNT: u32 = 3 << 30;

#[repr(C)]
pub struct PyObject {
    pub refcount: Cell<u32>,
    /// CPython's `ob_overflow` and `ob_flags`, which extensions do not read. See `link::table`.
    pub link_index: Cell<u32>,
    pub ob_type: Cell<Option<TypePtr>>,
}

#[repr(C)]
pub struct PyVarObject {
    pub base: PyObject,
    pub ob_size: Cell<isize>,
}

/// A non-null pointer to a C struct, which its holder has borrowed.
///
/// Invariant: the struct is valid while the pointer is in use. The C API's ownership rules uphold that, not Rust's.
#[repr(transparent)]
pub struct Ptr<T = PyObject>(NonNull<T>);

// SAFETY: any thread that holds the GIL may use a C struct, which holds no reference that the collector must see.
unsafe impl<T> Send for Ptr<T> {}

/// A field that owns a reference, or is null.
pub type Reference = Cell<Option<Ptr>>;

/// A struct that starts with a `PyObject`.
///
/// # Safety
/// Every object whose type has a `StructKind` that `matches` must start with this struct.
pub unsafe trait ObjectStruct: 'static {
    fn matches(kind: StructKind) -> bool;
}

// SAFETY: every object starts with a `PyObject`.
unsafe impl ObjectStruct for PyObject {
    #[inline(always)]
    fn matches(_: StructKind) -> bool {
        true
    }
}

impl<T: 'static> Ptr<T> {
    #[inline(always)]
    pub const fn from_ref(target: &'static T) -> Self {
        Ptr(NonNull::from_ref(target))
    }

    /// # Safety
    /// `pointer` must be null, or uphold the invariant of `Ptr`.
    #[inline(always)]
    pub unsafe fn from_raw(pointer: *mut T) -> Option<Self> {
        NonNull::new(pointer).map(Ptr)
    }

    #[inline(always)]
    pub fn as_raw(self) -> *mut T {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn get(self) -> &'static T {
        // SAFETY: the invariant of `Ptr`.
        unsafe { self.0.as_ref() }
    }

    /// Returns the address `offset` bytes into the struct's allocation.
    #[inline(always)]
    pub fn get_address_at(self, offset: usize) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    /// # Safety
    /// The allocation must have an initialized, aligned `F` at `offset`.
    #[inline(always)]
    pub unsafe fn get_field_at<F>(self, offset: usize) -> &'static F {
        // SAFETY: the caller guarantees that the field exists.
        unsafe { &*self.get_address_at(offset).cast() }
    }

    /// # Safety
    /// The allocation must start with a `U`.
    #[inline(always)]
    pub unsafe fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }
}

impl<T: ObjectStruct> Ptr<T> {
    #[inline(always)]
    pub fn as_object(self) -> Ptr {
        Ptr(self.0.cast())
    }

    #[inline(always)]
    pub fn get_type(self) -> TypePtr {
        // A static type has no type until it is ready.
        self.as_object().ob_type.get().unwrap_or(crate::types::statics::PyType_Type.as_type())
    }

    /// Returns a new reference.
    #[inline(always)]
    pub fn new_reference(self) -> Owned {
        let object = self.as_object();
        if !object.is_immortal() {
            object.refcount.set(object.refcount.get() + 1);
        }
        Owned(object)
    }
}

impl Ptr {
    #[inline(always)]
    pub fn downcast<T: ObjectStruct>(self) -> Option<Ptr<T>> {
        T::matches(self.get_type().kind()).then(|| Ptr(self.0.cast()))
    }

    #[inline(always)]
    pub fn is_immortal(self) -> bool {
        self.refcount.get() >= MIN_IMMORTAL_REFCOUNT
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> PartialEq for Ptr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Ptr<T> {}

impl<T> std::hash::Hash for Ptr<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.addr().get());
    }
}

impl<T: 'static> std::ops::Deref for Ptr<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.get()
    }
}

/// A strong reference. Dropping it may run a C destructor, and through that any Python code.
#[repr(transparent)]
pub struct Owned(Ptr);

impl Owned {
    /// Takes over a reference that the caller owns.
    #[inline(always)]
    pub fn adopt(object: Ptr) -> Owned {
        Owned(object)
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> Ptr {
        self.0
    }

    /// Transfers the reference to the caller.
    #[inline(always)]
    pub fn into_ptr(self) -> Ptr {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn into_immortal(self) -> Ptr {
        self.0.refcount.set(IMMORTAL_REFCOUNT);
        self.into_ptr()
    }

    #[inline(always)]
    pub fn as_ptr_slice(references: &[Owned]) -> &[Ptr] {
        // SAFETY: `Owned` is a transparent wrapper of `Ptr`.
        unsafe { std::slice::from_raw_parts(references.as_ptr().cast(), references.len()) }
    }
}

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.0.is_immortal() {
            self.0.refcount.set(self.0.refcount.get() - 1);
            if self.0.refcount.get() == 0 {
                crate::memory::deallocate(self.0);
            }
        }
    }
}

/// Stores `new_reference` in `field`, and returns the reference that `field` owned.
#[inline(always)]
pub fn replace_reference(field: &Reference, new_reference: Option<Owned>) -> Option<Owned> {
    field.replace(new_reference.map(Owned::into_ptr)).map(Owned::adopt)
}
