//! The virtual subclass registry and subclass caches of an abstract base class. Plans for `isinstance` depend on them.

use crate::gc::write_barrier;
use crate::object::WatchpointCell;
use crate::prelude::*;
use crate::state::RUNTIME;
use crate::{Survivors, SweepWeak};
use rustc_hash::FxHashSet;
use std::cell::RefCell;

/// The state that all abstract base classes share.
pub(crate) struct AbcState {
    /// Counts registrations. A cached negative result is valid only until the next registration.
    cache_token: Cell<u64>,
    /// Invalidated when a cached result may have changed.
    result_watchpoint: Root<Gc<WatchpointCell>>,
    /// `abc.ABCMeta.__instancecheck__`, as that module defines it.
    standard_instance_check: Root<Value>,
}

impl AbcState {
    pub const fn new() -> Self {
        AbcState { cache_token: Cell::new(0), result_watchpoint: Root::new(), standard_instance_check: Root::new() }
    }
}

#[derive(Clone, Copy)]
pub enum AbcCache {
    Registry,
    Positive,
    Negative,
}

/// The private state of an abstract base class.
#[py_class(name = "_abc_data", module = "_abc", weak, custom_trace)]
pub struct AbcData {
    header: Header,
    /// Sets of weakly referenced classes, indexed by `AbcCache`.
    // UNTRACED: weak. `sweep_weak` removes the dead classes.
    caches: RefCell<[FxHashSet<Value>; 3]>,
    /// The value of `AbcState::cache_token` for which the negative cache is valid.
    negative_cache_token: Cell<u64>,
    /// Invalidated when a class is inserted. Plans that were resolved on a cache miss depend on it.
    miss_watchpoint: Field<Option<Gc<WatchpointCell>>>,
}

// SAFETY: `miss_watchpoint` is traced, and `sweep_weak` removes the dead entries of `caches`.
unsafe impl Trace for AbcData {
    fn trace(&self, tracer: &mut Tracer) {
        self.miss_watchpoint.trace(tracer);
        tracer.defer_weak(self);
    }
}

impl SweepWeak for AbcData {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        self.caches.borrow_mut().iter_mut().for_each(|cache| cache.retain(|&class| survivors.contains(class)));
    }
}

fn create_watchpoint() -> Gc<WatchpointCell> {
    WatchpointCell::new(name!("_abc_impl"), None)
}

fn invalidate_cached_results() {
    RUNTIME.abc.result_watchpoint.get().inspect(|result_watchpoint| result_watchpoint.invalidate());
}

impl AbcData {
    /// Creates the state for a new instance of `metaclass`.
    pub fn new(metaclass: Gc<Class>) -> Gc<Self> {
        let is_standard = |class: &Gc<Class>| class.name().eq_str("ABCMeta") && class.get_repr_name() == "abc.ABCMeta";
        if RUNTIME.abc.standard_instance_check.get().is_none() {
            let standard_metaclass = metaclass.mro().find(is_standard);
            RUNTIME
                .abc
                .standard_instance_check
                .set(standard_metaclass.and_then(|class| class.dict().get_name(name!("__instancecheck__"))));
        }
        let (caches, negative_cache_token) = (RefCell::default(), Cell::new(Self::get_cache_token()));
        AbcData { header: Header::new(), caches, negative_cache_token, miss_watchpoint: Field::default() }.alloc()
    }

    pub fn get_cache_token() -> u64 {
        RUNTIME.abc.cache_token.get()
    }

    pub fn negative_cache_token(&self) -> u64 {
        self.negative_cache_token.get()
    }

    fn contains(&self, cache: AbcCache, class: Value) -> bool {
        self.caches.borrow()[cache as usize].contains(&class)
    }

    pub fn is_registered(&self, class: Value) -> bool {
        self.contains(AbcCache::Registry, class)
    }

    /// Returns whether `class` is a subclass, or `None` on a cache miss.
    pub fn get_cached_result(&self, class: Value) -> Option<bool> {
        let is_in_negative_cache =
            || self.negative_cache_token() == Self::get_cache_token() && self.contains(AbcCache::Negative, class);
        if self.contains(AbcCache::Positive, class) { Some(true) } else { is_in_negative_cache().then_some(false) }
    }

    /// Clears the negative cache if any class has been registered since it was populated.
    pub fn clear_stale_negative_cache(&self) {
        if self.negative_cache_token.replace(Self::get_cache_token()) != Self::get_cache_token() {
            self.caches.borrow_mut()[AbcCache::Negative as usize].clear();
        }
    }

    pub fn insert(&self, cache: AbcCache, class: Gc<Class>) {
        self.caches.borrow_mut()[cache as usize].insert(class.as_value());
        write_barrier(&self.header);
        self.miss_watchpoint.take().inspect(|miss_watchpoint| miss_watchpoint.invalidate());
        if matches!(cache, AbcCache::Registry) {
            RUNTIME.abc.cache_token.set(Self::get_cache_token() + 1);
            invalidate_cached_results();
        }
    }

    pub fn clear(&self, cache: AbcCache) {
        self.caches.borrow_mut()[cache as usize].clear();
        invalidate_cached_results();
    }

    pub fn to_list(&self, cache: AbcCache) -> Gc<List> {
        // An allocation may trigger a collection, which mutates `caches`, so reserve the capacity before iterating.
        let count = self.caches.borrow()[cache as usize].len();
        let list = List::with_capacity(count);
        self.caches.borrow()[cache as usize].iter().for_each(|&class| list.push(class));
        list
    }

    pub(crate) fn is_standard_instance_check(hook: Option<Value>) -> bool {
        hook.is_some() && hook == RUNTIME.abc.standard_instance_check.get()
    }

    /// Returns the result of `get_cached_result`, and a watchpoint that is invalidated when that result changes.
    pub(crate) fn watch_cached_result(&self, class: Gc<Class>) -> (Option<bool>, Gc<WatchpointCell>) {
        if let Some(result) = self.get_cached_result(class.as_value()) {
            return (Some(result), RUNTIME.abc.result_watchpoint.get_or_init(create_watchpoint));
        }
        let miss_watchpoint = self.miss_watchpoint.get().unwrap_or_else(create_watchpoint);
        self.miss_watchpoint.set(self, Some(miss_watchpoint));
        (None, miss_watchpoint)
    }
}
