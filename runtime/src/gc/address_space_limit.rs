//! The limits on memory, `RLIMIT_AS` and `RLIMIT_DATA`, and how they are divided among the heap, stacks and reserves.
//!
//! The heap and the main thread's stacks are reserved at start-up, sized for the initial limit. If the program later
//! lowers the limit, these reservations would already exceed it. So the kernel's limit is set to the requested limit
//! plus *padding*: the bytes reserved beyond what the requested limit would allow. The heap enforces its smaller size
//! by counting blocks.
//!
//! `RLIMIT_DATA` needs no padding: it counts neither stacks nor the uncommitted part of the heap.

use super::heap::{get_heap, get_region};
use super::out_of_memory;
use libc::{RLIM_INFINITY, RLIMIT_AS, rlimit};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::cell::Cell;
use std::io::Read;

const MAX_HEAP_SIZE: usize = 256 << 30;
const MAX_MAIN_STACK_SIZE: usize = 512 << 20;
/// Under strict overcommit, stacks and reserves are charged in full, so they are sized as if for this limit.
const STRICT_OVERCOMMIT_LIMIT: usize = 512 << 20;

pub(super) struct Limits {
    /// The usable address space at start-up, from which the reservations were sized.
    initial_address_space: Cell<usize>,
    main_stack_size: Cell<usize>,
    is_overcommit_strict: Cell<bool>,
    /// The `RLIMIT_AS` that the program has set, if any.
    requested_limit: Cell<Option<rlimit>>,
}

impl Limits {
    pub const fn new() -> Self {
        Limits {
            initial_address_space: Cell::new(0),
            main_stack_size: Cell::new(0),
            is_overcommit_strict: Cell::new(false),
            requested_limit: Cell::new(None),
        }
    }
}

/// Returns the `RLIMIT_AS` of process `pid`, and replaces it with `limit` if that is `Some`.
fn swap_kernel_limit(pid: i32, limit: Option<&rlimit>) -> Option<rlimit> {
    let mut previous = rlimit { rlim_cur: 0, rlim_max: 0 };
    let limit = limit.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: `limit` is null or readable, and `previous` is writable.
    (unsafe { libc::prlimit(pid, RLIMIT_AS, limit, &mut previous) } == 0).then_some(previous)
}

/// Returns the limit as reported to the program, without padding.
pub fn get_memory_limit() -> rlimit {
    let unlimited = rlimit { rlim_cur: RLIM_INFINITY, rlim_max: RLIM_INFINITY };
    get_heap().limits.requested_limit.get().or_else(|| swap_kernel_limit(0, None)).unwrap_or(unlimited)
}

/// Returns the soft limit, bounded by twice the physical memory. A larger allocation then raises MemoryError
/// immediately, instead of triggering the OOM killer later.
fn get_usable_address_space() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let physical_memory =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize * libc::sysconf(libc::_SC_PAGESIZE) as usize };
    (get_memory_limit().rlim_cur as usize).min(physical_memory.saturating_mul(2))
}

fn convert_limit(limit: u64) -> Option<u64> {
    (limit != RLIM_INFINITY).then_some(limit)
}

fn get_data_limit() -> Option<u64> {
    getrlimit(Resource::Data).current
}

/// Returns whether `vm.overcommit_memory` is 2.
fn is_overcommit_strict() -> bool {
    let mut mode = [0];
    let read_result =
        std::fs::File::open("/proc/sys/vm/overcommit_memory").and_then(|mut file| file.read_exact(&mut mode));
    read_result.is_ok() && mode == *b"2"
}

/// Returns the lowest limit on writable mappings, if any.
fn get_mapping_limit(data_limit: Option<u64>) -> Option<usize> {
    let limits =
        [convert_limit(get_memory_limit().rlim_cur), data_limit].into_iter().flatten().map(|limit| limit as usize);
    limits.chain(get_heap().limits.is_overcommit_strict.get().then_some(STRICT_OVERCOMMIT_LIMIT)).min()
}

/// Returns the byte count from which stack sizes are derived. A stack counts against `RLIMIT_DATA` until remapped.
pub(crate) fn get_stack_space() -> usize {
    get_usable_address_space().min(get_mapping_limit(get_data_limit()).unwrap_or(usize::MAX))
}

pub(crate) fn get_main_stack_size() -> usize {
    get_heap().limits.main_stack_size.get()
}

fn compute_heap_size(address_space: usize) -> usize {
    MAX_HEAP_SIZE.min(address_space / 2)
}

/// Returns the size of the main thread's native stack. Its value stack takes an additional half of this size.
fn compute_main_stack_size(address_space: usize) -> usize {
    MAX_MAIN_STACK_SIZE.min(address_space / 16)
}

fn compute_padding(limit: u64) -> u64 {
    let compute_reserved_size = |address_space, stack_size| {
        super::blocks::compute_mapping_size(compute_heap_size(address_space)) + stack_size * 3 / 2
    };
    let allowed_size = compute_reserved_size(limit as usize, compute_main_stack_size(limit as usize));
    compute_reserved_size(get_heap().limits.initial_address_space.get(), get_heap().limits.main_stack_size.get())
        .saturating_sub(allowed_size) as u64
}

fn apply_memory_limit() {
    adapt_to_data_limit(get_data_limit());
}

fn adapt_to_data_limit(data_limit: Option<u64>) {
    let max_data_size = data_limit.map_or(usize::MAX, |limit| limit as usize / 4 * 3);
    get_region().set_size_limit(compute_heap_size(get_memory_limit().rlim_cur as usize).min(max_data_size));
    get_region().set_headroom(data_limit.map_or(0, |limit| limit as usize / 8));
    out_of_memory::resize_native_reserve(get_mapping_limit(data_limit));
}

pub(crate) fn initialize_heap() {
    get_heap().limits.is_overcommit_strict.set(is_overcommit_strict());
    get_heap().limits.initial_address_space.set(get_usable_address_space());
    get_heap().limits.main_stack_size.set(compute_main_stack_size(get_stack_space()));
    super::blocks::reserve_address_space(compute_heap_size(get_heap().limits.initial_address_space.get()));
    apply_memory_limit();
}

/// Frees the garbage that would count against a new limit.
fn collect_before_limit() {
    super::clear_unused_stack();
    super::collect(super::CollectionKind::PreciseMajor);
}

/// Sets this process's `RLIMIT_DATA`.
pub fn set_data_limit(limit: rlimit) -> std::io::Result<()> {
    // Filling the reserve and decommitting free blocks both allocate, so they precede a limit that may be exceeded.
    adapt_to_data_limit(convert_limit(limit.rlim_cur));
    if out_of_memory::is_memory_limited() {
        collect_before_limit();
    }
    let bounds = Rlimit { current: convert_limit(limit.rlim_cur), maximum: convert_limit(limit.rlim_max) };
    Ok(setrlimit(Resource::Data, bounds).inspect_err(|_| apply_memory_limit())?)
}

/// Sets this process's `RLIMIT_AS`.
pub fn set_memory_limit(limit: rlimit) -> std::io::Result<()> {
    // As in `set_data_limit`, the reserve is filled before the kernel's limit applies.
    let previous_limit = get_heap().limits.requested_limit.replace(Some(limit));
    apply_memory_limit();
    if get_region().exceeds_requested_limit() {
        collect_before_limit();
    }
    let add_padding = |limit: u64| convert_limit(limit.saturating_add(compute_padding(limit)));
    let bounds = Rlimit { current: add_padding(limit.rlim_cur), maximum: add_padding(limit.rlim_max) };
    Ok(setrlimit(Resource::As, bounds).inspect_err(|_| {
        get_heap().limits.requested_limit.set(previous_limit);
        apply_memory_limit();
    })?)
}

/// Sets the soft limit of `pid`, a process that runs another program, without padding. Returns its previous limit.
pub fn set_unpadded_memory_limit(pid: i32) -> Option<rlimit> {
    let requested = get_heap().limits.requested_limit.get()?;
    swap_kernel_limit(pid, Some(&rlimit { rlim_cur: requested.rlim_cur, ..swap_kernel_limit(pid, None)? }))
}

/// Runs `execute`, which calls `exec`, under the unpadded soft limit. Restores the padded limit if `exec` fails.
pub fn with_unpadded_memory_limit<T>(execute: impl FnOnce() -> T) -> T {
    let padded_limit = set_unpadded_memory_limit(0);
    let result = execute();
    padded_limit.and_then(|padded_limit| swap_kernel_limit(0, Some(&padded_limit)));
    result
}
