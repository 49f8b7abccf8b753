//! Allocation and destruction of C structs.

mod allocator;
pub mod pacing;
pub mod tracking;

pub use allocator::{allocate_bytes, allocate_or_abort, allocate_zeroed, free_bytes, holds_gil, reallocate_bytes};

use crate::boundary::run_c;
use crate::link::table;
use crate::prelude::*;
use crate::thread_state::get_thread_state;
use crate::types::instance::deallocate_builtin;
use gantry_runtime::Global;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::cell::RefCell;

/// Deeper `tp_dealloc` calls are postponed, so that a long chain of objects does not overflow the stack.
const MAX_DEALLOCATION_DEPTH: u32 = 100;

/// The object whose `tp_dealloc` is running, until its memory is freed or reused.
pub static DEALLOCATING: Global<Cell<Option<Ptr>>> = Global::new(Cell::new(None));
static POSTPONED: Global<RefCell<Vec<Ptr>>> = Global::new(RefCell::new(Vec::new()));
/// The objects whose `tp_finalize` has run.
static FINALIZED: Global<RefCell<FxHashSet<Ptr>>> = Global::new(RefCell::new(FxHashSet::with_hasher(FxBuildHasher)));

/// Allocates a zeroed, untracked instance of `class` with `size` bytes.
#[inline]
pub fn allocate_struct(class: TypePtr, size: usize) -> Option<Owned> {
    let prefix_size = if class.has_flag(type_flags::HAVE_GC) { tracking::PREFIX_SIZE } else { 0 };
    let memory = allocate_zeroed(size.checked_add(prefix_size)?)?;
    // SAFETY: the allocation has `size` zeroed bytes after the prefix.
    let object = unsafe { Ptr::from_raw(memory.as_ptr().add(prefix_size).cast()) }?;
    Some(initialize_object(object, class))
}

/// Returns the size of an instance of `class` with `item_count` items.
#[inline]
pub fn get_instance_size(class: TypePtr, item_count: usize) -> Option<usize> {
    let items_size = item_count.checked_mul(class.tp_itemsize.get() as usize)?;
    items_size.checked_add(class.tp_basicsize.get() as usize)?.checked_next_multiple_of(8)
}

/// Allocates a zeroed instance of `class`, with capacity for one more item than `item_count`, as a sentinel needs.
#[inline]
pub fn allocate_instance(class: TypePtr, item_count: usize) -> Option<Owned> {
    let object = allocate_struct(class, get_instance_size(class, item_count.checked_add(1)?)?)?;
    if class.tp_itemsize.get() != 0 {
        // SAFETY: an instance of a type with items starts with a `PyVarObject`.
        unsafe { object.as_ptr().cast::<PyVarObject>() }.ob_size.set(item_count as isize);
    }
    if class.has_flag(type_flags::HAVE_GC) && !crate::types::instance::has_builtin_traversal(class) {
        tracking::track(object.as_ptr());
    }
    Some(object)
}

/// Writes the header of a new instance of `class`.
#[inline(always)]
pub fn initialize_object(object: Ptr, class: TypePtr) -> Owned {
    object.ob_type.set(Some(class));
    if class.has_flag(type_flags::HEAP_TYPE) {
        class.new_reference().into_ptr();
    }
    initialize_refcount(object)
}

#[inline(always)]
pub fn initialize_refcount(object: Ptr) -> Owned {
    // A free list reuses an object without freeing it.
    end_deallocation(object.as_raw().cast());
    object.refcount.set(1);
    object.link_index.set(0);
    Owned::adopt(object)
}

pub fn is_deallocating(object: Ptr) -> bool {
    DEALLOCATING.get() == Some(object)
}

/// Records that the memory at `address` no longer holds the object that is being deallocated, if it did.
#[inline(always)]
pub fn end_deallocation(address: *mut c_void) {
    if let Some(object) = DEALLOCATING.get().filter(|object| object.as_raw().cast() == address) {
        DEALLOCATING.set(None);
        table::remove_deallocated_link(object);
        if !FINALIZED.borrow().is_empty() {
            FINALIZED.borrow_mut().remove(&object);
        }
    }
}

/// Destroys `object`, whose reference count has reached zero.
#[inline(never)]
pub fn deallocate(object: Ptr) {
    let class = object.get_type();
    let is_leaf = matches!(class.kind(), StructKind::Int | StructKind::Float | StructKind::Str | StructKind::Bytes);
    if is_leaf && class.has_flag(type_flags::STATIC_BUILTIN) {
        return deallocate_builtin(object);
    }
    let depth = &get_thread_state(Vm::current()).deallocation_depth;
    if depth.get() >= MAX_DEALLOCATION_DEPTH {
        return POSTPONED.borrow_mut().push(object);
    }
    depth.set(depth.get() + 1);
    call_destructor(object);
    if depth.get() == 1 {
        std::iter::from_fn(|| POSTPONED.borrow_mut().pop()).for_each(call_destructor);
    }
    depth.set(depth.get() - 1);
}

fn call_destructor(object: Ptr) {
    let outer_object = DEALLOCATING.replace(Some(object));
    object.get_type().tp_dealloc.get().inspect(|destructor| run_c(|| destructor(object)));
    end_deallocation(object.as_raw().cast());
    DEALLOCATING.set(outer_object);
}

pub fn is_finalized(object: Ptr) -> bool {
    FINALIZED.borrow().contains(&object)
}

/// Returns false if `object` was already marked.
pub fn mark_finalized(object: Ptr) -> bool {
    FINALIZED.borrow_mut().insert(object)
}

/// Calls the `tp_finalize` of `object`, unless it has been called.
pub fn finalize(object: Ptr) {
    if let Some(finalizer) = object.get_type().tp_finalize.get()
        && mark_finalized(object)
    {
        run_c(|| finalizer(object));
    }
}

/// Finalizes `object` on behalf of its `tp_dealloc`. Returns false if that resurrects it.
pub fn finalize_before_deallocation(object: Ptr) -> bool {
    if is_finalized(object) {
        return true;
    }
    let deallocating = DEALLOCATING.take();
    object.refcount.set(1);
    if crate::types::trampolines::has_python_finalizer(object.get_type()) {
        // A `__del__` needs a managed object, so the collector calls it when that dies.
        import(object);
    } else {
        finalize(object);
    }
    object.refcount.set(object.refcount.get() - 1);
    let is_dead = object.refcount.get() == 0;
    DEALLOCATING.set(deallocating.filter(|_| is_dead));
    is_dead
}
