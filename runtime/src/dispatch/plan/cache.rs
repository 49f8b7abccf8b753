//! The global plan cache: a hash map of all valid plans by selector and key, behind a small direct-mapped cache.

use super::{Plan, Selector, resolver};
use crate::Shape;
use crate::prelude::*;
use crate::state::{RUNTIME, TABLES};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;

const PRIMARY_CACHE_BITS: u32 = 14;
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const HASH_SHIFT: u32 = 64 - PRIMARY_CACHE_BITS;

pub(crate) type PrimaryCache = [Cell<Option<Gc<Plan>>>; 1 << PRIMARY_CACHE_BITS];

pub(crate) struct PlanTable {
    // UNTRACED: `trace_cache` traces them as roots of a major collection.
    all: RefCell<FxHashMap<(Selector, u64), Gc<Plan>>>,
    /// Plans created since the last collection.
    // UNTRACED: `trace_cache` traces them as roots.
    young: RefCell<Vec<Gc<Plan>>>,
}

impl PlanTable {
    pub const fn new() -> Self {
        PlanTable { all: RefCell::new(FxHashMap::with_hasher(FxBuildHasher)), young: RefCell::new(Vec::new()) }
    }
}

/// The terms of a plan's index in the direct-mapped cache, which compiled code probes inline. The index is
/// `(get_selector_term(selector) + first_shape + second_shape * SECOND_SHAPE_FACTOR) & MASK`, so the plans of one
/// selector share cache lines.
pub struct PrimaryCacheIndex;

impl PrimaryCacheIndex {
    pub const SECOND_SHAPE_FACTOR: u64 = 0x278d;
    pub const MASK: u64 = (1 << PRIMARY_CACHE_BITS) - 1;

    #[inline(always)]
    pub fn get_selector_term(selector: Selector) -> u64 {
        (selector.bits() ^ selector.bits() >> 20).wrapping_mul(HASH_MULTIPLIER) >> HASH_SHIFT
    }

    /// Returns the address of the cache: an array of plan pointers, each possibly null.
    pub fn get_table_address() -> usize {
        TABLES.primary_plans.as_ptr().expose_provenance()
    }
}

#[inline(always)]
fn get_primary_entry(selector: Selector, key: u64) -> &'static Cell<Option<Gc<Plan>>> {
    let shape_term = key.wrapping_add((key >> 32) * PrimaryCacheIndex::SECOND_SHAPE_FACTOR);
    let index = PrimaryCacheIndex::get_selector_term(selector).wrapping_add(shape_term) & PrimaryCacheIndex::MASK;
    &TABLES.primary_plans[index as usize]
}

/// Returns the valid plan for `selector` and `key` if it is in the direct-mapped cache.
#[inline(always)]
pub fn probe_primary_cache(selector: Selector, key: u64) -> Option<Gc<Plan>> {
    get_primary_entry(selector, key).get().filter(|plan| plan.key() == key && plan.selector() == selector)
}

/// Returns the valid plan for `selector` and `operands`, resolving it on a cache miss.
#[inline(always)]
pub fn lookup(selector: Selector, operands: &[Value]) -> Gc<Plan> {
    match probe_primary_cache(selector, selector.compute_key(operands)) {
        Some(plan) => plan,
        None => lookup_by_shapes(selector, operands[0].shape(), selector.has_two_keys().then(|| operands[1].shape())),
    }
}

/// The source of an operation's plans: a site's inline cache, or `GlobalCache`.
///
/// # Safety
/// The key of the plan that `get_plan` returns must match the shapes of `operands`.
pub unsafe trait PlanCache: Copy {
    /// Returns the valid plan for `selector` and `operands`.
    fn get_plan(self, selector: Selector, operands: &[Value]) -> Gc<Plan>;
}

#[derive(Clone, Copy)]
pub struct GlobalCache;

// SAFETY: `lookup` finds or resolves the plan by the key of `operands`.
unsafe impl PlanCache for GlobalCache {
    #[inline(always)]
    fn get_plan(self, selector: Selector, operands: &[Value]) -> Gc<Plan> {
        lookup(selector, operands)
    }
}

#[inline(never)]
pub fn lookup_by_shapes(selector: Selector, first: Gc<Shape>, second: Option<Gc<Shape>>) -> Gc<Plan> {
    let key = Plan::compute_key(first.id(), second.map(|shape| shape.id()));
    let cached = RUNTIME.plans.all.borrow().get(&(selector, key)).copied().filter(|plan| plan.is_valid());
    let plan = cached.unwrap_or_else(|| {
        let plan = resolver::resolve_plan(selector, first, second);
        RUNTIME.plans.all.borrow_mut().insert((selector, key), plan);
        RUNTIME.plans.young.borrow_mut().push(plan);
        plan
    });
    get_primary_entry(selector, key).set(Some(plan));
    plan
}

pub(crate) fn trace_cache(tracer: &mut Tracer) {
    RUNTIME.plans.young.borrow().trace(tracer);
    if !crate::gc::is_promotion_deferred() {
        RUNTIME.plans.young.take();
    }
    if tracer.is_major() {
        RUNTIME.plans.all.borrow().values().for_each(|plan| plan.trace(tracer));
    }
}

/// Removes invalid plans. Called after a major collection has invalidated the plans that reference dead objects.
pub(crate) fn purge_cache() {
    for ((selector, key), _) in RUNTIME.plans.all.borrow_mut().extract_if(|_, plan| !plan.is_valid()) {
        get_primary_entry(selector, key).set(None);
    }
}
