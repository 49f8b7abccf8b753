//! Marking.

use super::collect::PendingFinalizer;
use super::heap::get_region;
use super::{Gc, Header, Kind, Payload, PayloadDef};
use crate::Value;
use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, VecDeque};

const PREFETCH_DISTANCE: usize = 16;
/// A large array is pushed on the worklist in chunks of this many bytes, which bounds the worklist's growth.
const CHUNK_SIZE: usize = 16 << 10;
/// Tag bit that distinguishes a chunk's address from an object's address on the worklist.
const CHUNK_TAG: usize = 1;

/// Enumerates a value's references for the collector. Prefer `#[derive(Trace)]` to a manual implementation.
///
/// # Safety
/// For each object that `self` references, `trace` must do one of the following, or the object is freed while in use:
///
/// - report it to `tracer`, directly or through another object that keeps it alive;
/// - call `Tracer::defer_weak`, so that `SweepWeak::sweep_weak` removes the reference if the object is dead.
///
/// `trace` must not allocate objects or run Python code.
///
/// The derive skips a field marked `#[untraced]`, whose type must be `ReferenceFree`. It also skips a field of any type
/// marked `#[untraced(unsafe = "reason")]`, whose references must be weak or kept alive by something else.
pub unsafe trait Trace {
    fn trace(&self, tracer: &mut Tracer);
}

/// A type that cannot hold a `Value`, a `Gc` or a reference to a payload, since none of them is `Send`.
///
/// # Safety
/// The only implementation is the one for `Send` types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Send`, so it may hold a reference that the collector cannot see",
    note = "trace the field or use a `Root`, or else justify `#[untraced(unsafe = \"...\")]` or `Global::new_unchecked`"
)]
pub unsafe trait ReferenceFree {}

// SAFETY: `Value` and `Gc` contain raw pointers, and a payload is not `Sync` because of its `Header`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Send> ReferenceFree for T {}

/// Fails to compile unless the type of an `#[untraced]` field is `ReferenceFree`.
#[doc(hidden)]
pub const fn assert_reference_free<T: ReferenceFree>() {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TraceMode {
    Minor,
    Major,
    /// Checks that every referent of a marked object is marked.
    Verify,
    /// Lists an object's referents without marking them.
    ListReferents,
}

pub struct Tracer {
    pub(super) mode: TraceMode,
    pub(super) worklist: Vec<usize>,
    pub(super) weak_holders: Vec<usize>,
    /// In `TraceMode::ListReferents`: the objects passed to `rescan`.
    pub(super) rescanned: Vec<usize>,
    pub(super) marked_bytes: usize,
    /// Whether this is a precise collection, such as `gc.collect()`, which is expected to find every dead object.
    pub is_precise_collection: bool,
}

impl Tracer {
    pub(super) fn new(mode: TraceMode) -> Self {
        Tracer {
            mode,
            worklist: Vec::new(),
            weak_holders: Vec::new(),
            rescanned: Vec::new(),
            marked_bytes: 0,
            is_precise_collection: false,
        }
    }

    /// Returns whether this is a major collection, which can free old objects.
    pub fn is_major(&self) -> bool {
        self.mode == TraceMode::Major
    }

    /// Schedules `holder.sweep_weak` to be called after marking.
    pub fn defer_weak(&mut self, holder: &impl Payload) {
        self.weak_holders.push(holder.header().address());
    }

    /// Adds `bytes` of off-heap memory, owned by the object being traced, to `marked_bytes`.
    pub fn report_external_bytes(&mut self, bytes: usize) {
        self.marked_bytes += bytes;
    }

    /// Traces `object` even if it is already marked. Needed for objects that are written without a write barrier.
    pub fn rescan(&mut self, object: Gc<impl Payload>) {
        if self.mode == TraceMode::ListReferents {
            return self.rescanned.push(object.header().address());
        }
        get_region().mark(object.header().address());
        self.worklist.push(object.header().address());
    }

    #[inline(always)]
    pub(super) fn visit(&mut self, word: usize) {
        if word as u64 & Value::TAG_MASK == 0
            && get_region().contains(word)
            && (self.mode == TraceMode::ListReferents || get_region().mark(word))
        {
            self.worklist.push(word);
        }
    }

    /// Visits the words of `start..end`, each of which is a value or zero.
    #[inline(always)]
    pub(super) fn visit_words(&mut self, mut start: usize, end: usize) {
        while end - start > CHUNK_SIZE && matches!(self.mode, TraceMode::Minor | TraceMode::Major) {
            self.worklist.push(start | CHUNK_TAG);
            start += CHUNK_SIZE;
        }
        // SAFETY: callers pass a word-aligned range `start..end` inside a live cell.
        let words = unsafe { std::slice::from_raw_parts(start as *const usize, (end - start) / 8) };
        words.iter().for_each(|&word| self.visit(word));
    }

    #[inline(always)]
    pub(super) fn scan_object(&mut self, address: usize) -> usize {
        let header = get_header(address);
        let size = get_region().get_block(address).cell_size.get();
        let Some(def) = PayloadDef::from_kind(header.kind()) else { return size };
        // An unconditional write would copy every page that is shared with a forked process.
        if header.age().get() != Header::OLD {
            header.age().set(Header::OLD);
        }
        if header.shape_id().is_dynamic() {
            header.shape_id().get().trace(self);
        }
        if header.kind() != Kind::Object as u16 {
            // SAFETY: `def` was selected by the kind of the object at `address`.
            unsafe { (def.trace)(address as *const u8, self) };
        }
        if header.has_flag(Header::TAIL) {
            self.visit_words(address + def.size, address + size);
        }
        if header.is_linked() {
            self.trace_link(address);
        }
        size
    }

    #[cold]
    fn trace_link(&mut self, address: usize) {
        // C code stores references without a write barrier. Their reference counts make them roots instead.
        if self.mode != TraceMode::Verify {
            crate::extension::expect_runtime().trace_link(super::collect::address_to_value(address), self);
        }
    }

    /// Returns whether the tracer marks objects, as opposed to listing them.
    pub fn is_marking(&self) -> bool {
        matches!(self.mode, TraceMode::Minor | TraceMode::Major)
    }

    /// Returns the referents of the object at `address`, except its shape. `mode` must be `TraceMode::ListReferents`.
    pub(super) fn list_referents(&mut self, address: usize) -> impl Iterator<Item = usize> {
        let header = get_header(address);
        if let Some(def) = PayloadDef::from_kind(header.kind()) {
            // SAFETY: `def` was selected by the kind of the object at `address`.
            unsafe { (def.trace)(address as *const u8, self) };
            if header.has_flag(Header::TAIL) {
                self.visit_words(address + def.size, address + get_region().get_block(address).cell_size.get());
            }
            if header.is_linked() {
                self.trace_link(address);
            }
        }
        self.weak_holders.clear();
        self.worklist.drain(..)
    }

    pub(super) fn drain_worklist(&mut self) {
        // Addresses pass through a short FIFO queue, so that each prefetch completes before the object is scanned.
        let (mut queue, mut head, mut queue_length) = ([0; PREFETCH_DISTANCE], 0, 0);
        loop {
            while queue_length < PREFETCH_DISTANCE
                && let Some(address) = self.worklist.pop()
            {
                prefetch(address);
                queue[(head + queue_length) % PREFETCH_DISTANCE] = address;
                queue_length += 1;
            }
            if queue_length == 0 {
                return;
            }
            match queue[head] {
                chunk if chunk & CHUNK_TAG != 0 => self.visit_words(chunk - CHUNK_TAG, chunk - CHUNK_TAG + CHUNK_SIZE),
                address => self.marked_bytes += self.scan_object(address),
            }
            (head, queue_length) = ((head + 1) % PREFETCH_DISTANCE, queue_length - 1);
        }
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: the instruction is only a hint, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

pub(super) fn get_header(address: usize) -> &'static Header {
    // SAFETY: callers pass the start address of a cell, which is either zeroed or holds an object.
    unsafe { &*(address as *const Header) }
}

/// The result of marking, passed to objects that hold weak references.
pub struct Survivors {
    // UNTRACED: `run_collection` traces them and moves them to the queue.
    pub(super) pending_finalizers: Vec<PendingFinalizer>,
}

impl Survivors {
    pub fn contains(&self, value: Value) -> bool {
        let address = value.bits() as usize;
        !value.is_object() || !get_region().contains(address) || get_region().is_marked(address)
    }

    /// Returns whether every referent of `holder` is marked.
    pub fn contains_all(&self, holder: &impl Trace) -> bool {
        let mut verifier = Tracer::new(TraceMode::Verify);
        holder.trace(&mut verifier);
        verifier.worklist.iter().for_each(|&address| get_region().unmark(address));
        verifier.worklist.is_empty()
    }

    /// Calls `visit` for each unmarked object that `object` references, including its shape and VM-internal objects.
    pub fn for_each_dead_referent(&self, object: Value, visit: impl FnMut(Value)) {
        let Some(header) = object.header() else { return };
        let mut tracer = Tracer::new(TraceMode::ListReferents);
        if header.shape_id().is_dynamic() {
            header.shape_id().get().trace(&mut tracer);
        }
        let mut referents: Vec<_> = tracer.list_referents(header.address()).collect();
        referents.append(&mut tracer.rescanned);
        let values = referents.into_iter().map(super::collect::address_to_value);
        values.filter(|&referent| !self.contains(referent)).for_each(visit);
    }

    /// Queues `callback(argument)` for the next poll. Both values must be survivors.
    pub fn queue_callback(&mut self, callback: Value, argument: Value) {
        self.pending_finalizers.push(PendingFinalizer::Callback { callback, argument });
    }
}

// SAFETY: a value is at most one reference, which is visited.
unsafe impl Trace for Value {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(self.bits() as usize);
    }
}

// SAFETY: the value is traced if there is one.
unsafe impl<T: Trace> Trace for Option<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        if let Some(inner) = self {
            inner.trace(tracer);
        }
    }
}

// SAFETY: both elements are traced.
unsafe impl<A: Trace, B: Trace> Trace for (A, B) {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.trace(tracer);
        self.1.trace(tracer);
    }
}

// SAFETY: the boxed value is traced.
unsafe impl<T: Trace + ?Sized> Trace for Box<T> {
    fn trace(&self, tracer: &mut Tracer) {
        (**self).trace(tracer);
    }
}

// SAFETY: every key and value is traced.
unsafe impl<K: Trace, V: Trace, S> Trace for HashMap<K, V, S> {
    fn trace(&self, tracer: &mut Tracer) {
        self.keys().for_each(|key| key.trace(tracer));
        self.values().for_each(|value| value.trace(tracer));
    }
}

macro_rules! impl_trace_for_collections {
    ($([$($parameters:tt)*] $collection:ty),*) => {$(
        // SAFETY: every item is traced.
        unsafe impl<$($parameters)*> Trace for $collection {
            fn trace(&self, tracer: &mut Tracer) {
                self.iter().for_each(|item| item.trace(tracer));
            }
        }
    )*};
}
impl_trace_for_collections!(
    [T: Trace] [T],
    [T: Trace] Vec<T>,
    [T: Trace] VecDeque<T>,
    [T: Trace, const N: usize] [T; N]
);

/// Implements `Trace` for types without references. Other `Cell` types lack `Trace`: they bypass the write barrier. So
/// does `&'static str`, which may point into a `Str`.
macro_rules! impl_empty_trace {
    ($($leaf_type:ty),*) => {$(
        // SAFETY: the type holds no references.
        unsafe impl Trace for $leaf_type {
            #[inline(always)]
            fn trace(&self, _: &mut Tracer) {}
        }
        // SAFETY: the type holds no references.
        unsafe impl Trace for Cell<$leaf_type> {
            #[inline(always)]
            fn trace(&self, _: &mut Tracer) {}
        }
        // SAFETY: the type holds no references.
        unsafe impl Trace for Cell<Option<$leaf_type>> {
            #[inline(always)]
            fn trace(&self, _: &mut Tracer) {}
        }
        // SAFETY: the type holds no references.
        unsafe impl Trace for OnceCell<$leaf_type> {
            #[inline(always)]
            fn trace(&self, _: &mut Tracer) {}
        }
    )*};
}
impl_empty_trace!(Header, (), bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f64, String);
