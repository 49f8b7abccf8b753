//! The registry of streams with unflushed data, which prevents data loss from delayed finalization.
//!
//! CPython flushes a file when its reference count reaches zero. Gantry has no reference counts, so it flushes regular
//! files before their contents can be observed: before the process accesses a path, reads, forks, blocks or exits.
//!
//! Invariant: the tables are not GC roots. A stream's `FlushRegistration` removes its entries when the stream is freed.

use super::buffered::Buffered;
use super::text::TextIOWrapper;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// The streams that have buffered data for a regular file, keyed by registration `id`.
// UNTRACED: weak.
// SAFETY: a stream's `FlushRegistration` removes its entry when the stream is freed.
static DIRTY_STREAMS: Global<RefCell<BTreeMap<u64, Value>>> =
    unsafe { Global::new_unchecked(RefCell::new(BTreeMap::new())) };
/// Every writable wrapper stream, keyed by the address of its inner stream and its registration `id`.
// UNTRACED: weak.
// SAFETY: a stream's `FlushRegistration` removes its entry when the stream is freed.
static WRAPPERS: Global<RefCell<BTreeMap<(u64, u64), Value>>> =
    unsafe { Global::new_unchecked(RefCell::new(BTreeMap::new())) };
static LAST_ID: Global<Cell<u64>> = Global::new(Cell::new(0));

/// A wrapper's key in `DIRTY_STREAMS` and `WRAPPERS`. Must be a field of the `stream` that is passed to its methods.
pub struct FlushRegistration {
    id: u64,
    inner_address: Cell<u64>,
    /// Also true if the stream must never be added to `DIRTY_STREAMS`, so that `mark_dirty` does nothing.
    is_marked_dirty: Cell<bool>,
}

impl FlushRegistration {
    pub fn new() -> FlushRegistration {
        LAST_ID.set(LAST_ID.get() + 1);
        FlushRegistration { id: LAST_ID.get(), inner_address: Cell::new(0), is_marked_dirty: Cell::new(true) }
    }

    pub fn register_wrapper(&self, stream: Value, inner: Value) {
        self.unregister();
        self.inner_address.set(inner.bits());
        WRAPPERS.borrow_mut().insert((inner.bits(), self.id), stream);
        self.is_marked_dirty.set(!super::get_underlying_file(inner).is_some_and(|file| file.needs_early_flush()));
    }

    #[inline]
    pub fn mark_dirty(&self, stream: Value) {
        if !self.is_marked_dirty.replace(true) {
            DIRTY_STREAMS.borrow_mut().insert(self.id, stream);
        }
    }

    pub fn unregister(&self) {
        DIRTY_STREAMS.borrow_mut().remove(&self.id);
        WRAPPERS.borrow_mut().remove(&(self.inner_address.get(), self.id));
        self.is_marked_dirty.set(true);
    }
}

impl Drop for FlushRegistration {
    fn drop(&mut self) {
        self.unregister();
    }
}

// SAFETY: the fields are integers. `inner_address` is a key, and is never dereferenced.
unsafe impl Trace for FlushRegistration {
    fn trace(&self, _: &mut Tracer) {}
}

/// Flushes the buffered data of regular files. Runs no Python code. The next explicit flush reports any write error.
#[inline]
pub fn flush_files() {
    if !DIRTY_STREAMS.borrow().is_empty() {
        DIRTY_STREAMS.borrow_mut().retain(|_, stream| !flush_best_effort(*stream));
    }
}

/// Flushes `stream`, ignoring write errors. Returns false if it is locked.
fn flush_best_effort(stream: Value) -> bool {
    let (is_flushed, registration) = match (stream.downcast::<TextIOWrapper>(), stream.downcast::<Buffered>()) {
        (Some(text), _) => (text.flush_best_effort(), &text.payload().flush_registration),
        (_, Some(buffered)) => (buffered.flush_best_effort(&mut Vec::new()), &buffered.payload().flush_registration),
        _ => return true,
    };
    registration.is_marked_dirty.set(!is_flushed);
    is_flushed
}

pub fn flush_ignoring_errors(vm: &Vm, stream: Value) {
    if let Err(raised) = vm.call_method(stream, name!("flush"), &[]) {
        vm.catch(raised);
    }
}

/// Flushes the wrappers of an unreachable `stream` before it is closed. They are also unreachable, but their finalizers
/// may run later.
pub fn flush_wrappers_of(vm: &Vm, stream: Value) {
    let key = stream.bits();
    let wrapper = WRAPPERS.borrow_mut().extract_if((key, 0)..=(key, u64::MAX), |_, _| true).next();
    if let Some((_, wrapper)) = wrapper
        && vm.check_stack().map_err(|raised| vm.catch(raised)).is_ok()
    {
        flush_wrappers_of(vm, wrapper);
        flush_ignoring_errors(vm, wrapper);
        flush_wrappers_of(vm, stream);
    }
}

/// Flushes every open writable stream at shutdown, outermost wrappers first.
pub fn flush_all(vm: &Vm) {
    let mut entries: Vec<_> = WRAPPERS.borrow().keys().copied().collect();
    entries.sort_by_key(|&(_, id)| std::cmp::Reverse(id));
    for entry in entries {
        let stream = WRAPPERS.borrow().get(&entry).copied();
        stream.inspect(|&stream| flush_ignoring_errors(vm, stream));
    }
}
