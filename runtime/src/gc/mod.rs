//! A non-moving generational collector: sticky mark bits, size-class blocks and conservative stack roots.
//!
//! Rules for code that holds object references:
//!
//! - A `Value` or `Gc<T>` on the native stack, or a reference into its object, keeps the object alive.
//! - The collector does not scan Rust's heap. Use `ValueVec` for a list of values, `Root` for a static, and
//!   `TracedCell` for a Rust collection inside an object. `tools/lint` rejects other containers of references.
//! - After allocation, an object's references change only through `Field`, `TracedCell` or `ValueArray`, which apply
//!   the write barrier.
//! - Any allocation may trigger a collection, but never runs Python code: finalizers run at the next poll.

mod address_space_limit;
mod aging;
mod allocate;
pub mod allocation_observer;
mod backing_store;
mod blocks;
mod budget;
mod cgroup;
mod collect;
mod controls;
mod cycles;
mod fibers;
mod field;
mod header;
mod heap;
mod inspect;
mod out_of_memory;
mod pacing;
mod payload;
mod pointer;
mod probe;
mod sharing;
mod stack;
mod trace;

pub(crate) use address_space_limit::{get_main_stack_size, get_stack_space, initialize_heap};
pub use address_space_limit::{
    get_memory_limit, set_data_limit, set_memory_limit, set_unpadded_memory_limit, with_unpadded_memory_limit,
};
pub use aging::{collect_without_promotion, is_promotion_deferred};
pub(crate) use allocate::try_allocate_for_data;
pub use allocate::{FreeRun, MAX_SMALL_SIZE, allocate, get_free_run, record_external_allocation, try_allocate};
pub use backing_store::{ByteArrayStore, ValueArray, ValueVec};
pub use blocks::get_heap_offset;
pub(crate) use budget::{CollectionBudget, estimate_duration};
pub use collect::find_finalizable;
pub(crate) use collect::has_pending_callbacks;
pub use collect::{CollectionKind, NoGcGuard, collect, disable_gc, queue_all_finalizers, register_finalizer};
pub use collect::{
    PendingFinalizer, has_pending_finalizers, has_registered_finalizer, pop_pending_finalizer, register_late_finalizer,
};
pub(crate) use controls::run_observed_collection;
pub use controls::{CollectionObserver, Controls, get_controls};
pub(crate) use fibers::FiberRoots;
pub use field::{Field, TracedCell, remember_object, remember_slot, write_barrier};
pub use header::{Header, Kind};
pub(crate) use heap::Heap;
pub use inspect::{
    Generation, ObjectFinder, count_objects, is_tracked, list_addresses, list_all_objects, list_objects, list_referents,
};
pub use out_of_memory::{
    NativeAllocator, abort_out_of_memory, allocate_or_abort, collect_and_record_external_allocation,
    has_native_headroom, is_memory_limited,
};
pub(crate) use out_of_memory::{is_memory_error_pending, prepare_for_memory_error};
pub(crate) use pacing::decrement_root_cleanup_polls;
pub use pacing::{Statistics, enable_stress_mode, get_allocated_bytes, get_statistics, take_root_cleanup_request};
pub(crate) use payload::{KindTable, get_native_next, is_object_address, set_native_next};
pub use payload::{Payload, PayloadDef, SweepWeak, sweep_weak_as};
pub use pointer::Gc;
pub use probe::is_reachable;
pub use sharing::{avoid_shared_blocks, freeze, unfreeze};
pub use stack::{SavedRegisters, clear_unused_stack};
pub use trace::prefetch;
pub use trace::{ReferenceFree, Survivors, Trace, Tracer, assert_reference_free};
