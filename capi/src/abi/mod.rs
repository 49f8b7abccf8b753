//! The structs of CPython 3.14's ABI on 64-bit Linux, and pointers to them.

mod builtins;
mod definitions;
mod object;
mod offsets;
mod type_object;

pub use builtins::*;
pub use definitions::*;
pub use object::*;
pub use type_object::*;

/// A variable that C code refers to by its symbol.
#[repr(transparent)]
pub struct Exported<T>(pub T);

// SAFETY: the C API's contract allows access only with the GIL, or to variables that no longer change.
unsafe impl<T> Sync for Exported<T> {}

impl<T> std::ops::Deref for Exported<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Asserts at compile time that a struct has the size and field offsets of the C declaration.
macro_rules! assert_layout {
    ($name:ty, $size:expr $(, $field:ident = $offset:expr)*) => {
        const _: () = {
            assert!(size_of::<$name>() == $size);
            $(assert!(std::mem::offset_of!($name, $field) == $offset);)*
        };
    };
}
pub(crate) use assert_layout;
