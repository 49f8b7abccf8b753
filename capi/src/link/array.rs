//! `array.array`, which Cython's `cpython.array` creates and resizes by writing to its struct.
//!
//! `ob_item` is the memory of the managed array, which is in whichever heap last resized it. `allocated` is reset to
//! zero, so that C code calls `PyMem_Realloc` before it changes the size.

use super::table::find_value;
use crate::memory::{allocate_bytes, allocate_or_abort, free_bytes, holds_gil, reallocate_bytes};
use crate::prelude::*;
use gantry_runtime::Global;
use gantry_runtime::types::array::Array;
use gantry_runtime::types::buffer::Resizable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::ptr::NonNull;

type ArrayPtr = Ptr<PyArrayObject>;

/// The arrays that have been linked, by the address of their items.
static ARRAYS: Global<RefCell<FxHashMap<usize, ArrayPtr>>> =
    Global::new(RefCell::new(FxHashMap::with_hasher(FxBuildHasher)));
/// The arrays that C code has reallocated since Rust code last ran.
static RESIZED_ARRAYS: Global<RefCell<Vec<Owned>>> = Global::new(RefCell::new(Vec::new()));
static HAS_RESIZED_ARRAYS: Global<Cell<bool>> = Global::new(Cell::new(false));

impl ArrayPtr {
    fn set_items(self, items: *mut u8, is_managed: bool) {
        self.unregister();
        self.ob_item.set(items);
        self.has_managed_items.set(is_managed);
        self.allocated.set(0);
        ARRAYS.borrow_mut().insert(items.addr(), self);
    }

    fn unregister(self) {
        let (mut arrays, address) = (ARRAYS.borrow_mut(), self.ob_item.get().addr());
        // A dead array's managed memory may already belong to another array.
        if arrays.get(&address) == Some(&self) {
            arrays.remove(&address);
        }
    }

    /// Retires the block in `ob_item`, and frees the previous one. Rust code may still be copying from this one.
    fn retire_items(self) {
        if !self.has_managed_items.get() {
            // SAFETY: the struct owns `retired_items`, which is null or allocated.
            unsafe { free_bytes(self.retired_items.replace(self.ob_item.get())) };
        }
    }

    pub fn free_items(self) {
        self.unregister();
        self.retire_items();
        // SAFETY: the struct owns `retired_items`, which is null or allocated.
        unsafe { free_bytes(self.retired_items.get()) };
    }

    /// Returns the argument that constructs an empty array of the same type.
    pub fn get_type_code(self) -> Value {
        let type_code = self.ob_descr.get().map_or(b'B', |descriptor| descriptor.typecode as u8);
        char::from(type_code).to_string().into_value()
    }

    /// Makes the items that C code has allocated the contents of `array`.
    pub fn lend_items(self, array: Gc<Array>) {
        let items = NonNull::new(self.ob_item.get()).unwrap_or_else(|| allocate_or_abort(allocate_bytes(0))).as_ptr();
        self.set_items(items, false);
        // SAFETY: the struct outlives `array`, and frees the block only after `update` has retired a later one.
        unsafe { array.adopt_memory(items, self.header.ob_size.get().max(0) as usize) };
    }

    /// Updates the struct after `array` has been linked or resized.
    pub fn update(self, array: Gc<Array>) {
        self.ob_descr.set(self.ob_descr.get().or_else(|| Some(get_descriptor(array))));
        self.header.ob_size.set(array.count() as isize);
        let items = array.storage().as_raw_slice().cast::<u8>();
        if items != self.ob_item.get() {
            self.retire_items();
            match array.storage().capacity() {
                // The address must identify the array.
                0 => self.set_items(allocate_or_abort(allocate_bytes(array.memory().len())).as_ptr(), false),
                _ => self.set_items(items, true),
            }
            if !self.has_managed_items.get() {
                // SAFETY: the new block has the size of the array's memory.
                unsafe { self.ob_item.get().copy_from_nonoverlapping(items, array.memory().len()) };
                self.lend_items(array);
            }
        }
    }
}

fn get_descriptor(array: Gc<Array>) -> Ptr<ArrayDescriptor> {
    static DESCRIPTORS: Global<RefCell<FxHashMap<u8, Ptr<ArrayDescriptor>>>> =
        Global::new(RefCell::new(FxHashMap::with_hasher(FxBuildHasher)));
    *DESCRIPTORS.borrow_mut().entry(array.type_code()).or_insert_with(|| {
        let (typecode, itemsize) = (array.type_code().into(), array.item_size() as c_int);
        Ptr::from_ref(Box::leak(Box::new(ArrayDescriptor { typecode, itemsize, _functions_and_formats: [0; 5] })))
    })
}

fn find_array(object: ArrayPtr) -> Option<Gc<Array>> {
    find_value(object.as_object())?.downcast()
}

/// Implements `PyMem_Realloc`.
///
/// # Safety
/// `block` must be null, a live allocation of the C API's allocator, or the `ob_item` of an array.
pub unsafe fn reallocate_items_or_block(block: *mut u8, size: usize) -> Option<NonNull<u8>> {
    // Some extensions call `PyMem_Realloc` without the GIL, but none does so for an array.
    let Some(object) = holds_gil().then(|| ARRAYS.borrow().get(&block.addr()).copied()).flatten() else {
        // SAFETY: `block` does not belong to a linked array.
        return unsafe { reallocate_bytes(block, size) };
    };
    let new_block = match find_array(object).filter(|_| object.has_managed_items.get()) {
        // SAFETY: both blocks have at least the number of bytes that are copied.
        Some(array) => allocate_bytes(size).inspect(|new_block| unsafe {
            new_block.as_ptr().copy_from_nonoverlapping(block, array.memory().len().min(size))
        }),
        // SAFETY: the struct owns `block`.
        None => unsafe { reallocate_bytes(block, size) },
    }?;
    object.unregister();
    object.has_managed_items.set(false);
    RESIZED_ARRAYS.borrow_mut().push(object.new_reference());
    HAS_RESIZED_ARRAYS.set(true);
    Some(new_block)
}

/// Called when C code returns or calls the API.
#[inline(always)]
pub fn adopt_resized_arrays() {
    #[cold]
    fn adopt_all() {
        HAS_RESIZED_ARRAYS.set(false);
        for object in RESIZED_ARRAYS.take() {
            object.as_ptr().downcast().inspect(|&object| _ = find_array(object).map(|array| object.lend_items(array)));
        }
    }
    if HAS_RESIZED_ARRAYS.get() {
        adopt_all();
    }
}
