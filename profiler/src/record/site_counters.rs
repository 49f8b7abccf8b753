//! Counts the interpreted executions of each site, and samples the operands of some, while `counting_budget` allows.
//!
//! Sample intervals are random, to avoid aliasing with periodic behavior in the program, and grow with the execution
//! count. Each sample is weighted by its interval. The profiler does not alter the interpreter's own feedback.

use super::counting_budget::{self, DESCRIPTION_NANOSECONDS, EXECUTION_NANOSECONDS, SAMPLE_NANOSECONDS};
use super::operands::{CaseDescription, OperandSample};
use super::{roots, site_kinds};
use gantry_interp::feedback::profiling::{ProfilerHooks, SampleLocation};
use gantry_interp::{CodeBlock, Frame};
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, gc};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// A sample interval is at most about the execution count so far divided by this value.
const SAMPLE_INTERVAL_DIVISOR: u64 = 48;
const MAX_SAMPLE_INTERVAL: u64 = 4096;
const MAX_CASES: usize = 64;
const MAX_INVALIDATIONS: usize = 8;

pub static HOOKS: ProfilerHooks = ProfilerHooks { create_countdowns, sample_instruction };

// UNTRACED: `roots` keeps `plan` alive.
pub struct OperandCase {
    pub key: [u64; 2],
    plan: Option<Gc<Plan>>,
    pub description: CaseDescription,
    pub weight: u64,
}

#[derive(Default)]
pub struct SiteCounters {
    pub kind_override: Option<&'static str>,
    /// The number of executions up to the last sample.
    sampled_execution_count: u64,
    sample_interval: u32,
    pub cases: Vec<OperandCase>,
    /// The assignments that invalidated the site's plans, with their counts.
    pub invalidations: BTreeMap<String, u64>,
}

// UNTRACED: `roots` keeps the code blocks and plans alive.
#[derive(Default)]
pub struct ProfileCounters {
    pub sites: FxHashMap<SampleLocation, SiteCounters>,
    sites_by_plan: FxHashMap<*const Plan, Vec<SampleLocation>>,
}

// SAFETY: `roots` holds every object that it references.
pub static PROFILE_COUNTERS: Global<RefCell<ProfileCounters>> = unsafe {
    Global::new_unchecked(RefCell::new(ProfileCounters {
        sites: FxHashMap::with_hasher(FxBuildHasher),
        sites_by_plan: FxHashMap::with_hasher(FxBuildHasher),
    }))
};

fn create_countdowns(code_block: Gc<CodeBlock>) {
    let instructions = &code_block.unit().instructions;
    counting_budget::charge_cost(SAMPLE_NANOSECONDS + instructions.len() as i64 * EXECUTION_NANOSECONDS);
    let create_countdown = |instruction| Cell::new(site_kinds::get_dispatch_kind(instruction).map_or(u32::MAX, |_| 1));
    code_block.sample_countdowns.get_or_init(|| instructions.iter().map(create_countdown).collect());
}

fn sample_instruction(frame: &Frame) -> u32 {
    let location = SampleLocation { code_block: frame.code_block, pc: frame.pc() };
    if site_kinds::get_dispatch_kind(site_kinds::get_instruction(location)).is_none() {
        return u32::MAX;
    }
    let _gc_pause = gc::disable_gc();
    let ProfileCounters { sites, sites_by_plan } = &mut *PROFILE_COUNTERS.borrow_mut();
    let counters = sites.entry(location).or_insert_with(|| {
        roots::add_root(location.code_block.as_value());
        SiteCounters { sample_interval: 1, ..SiteCounters::default() }
    });
    if let Some(plan) = OperandSample::from_frame(frame).and_then(|sample| counters.record_sample(&sample)) {
        roots::add_root(plan.as_value());
        sites_by_plan.entry(plan.as_ptr()).or_default().push(location);
    }
    counting_budget::charge_cost(SAMPLE_NANOSECONDS + i64::from(counters.sample_interval) * EXECUTION_NANOSECONDS);
    counters.sampled_execution_count += u64::from(counters.sample_interval);
    let max_interval = (counters.sampled_execution_count / SAMPLE_INTERVAL_DIVISOR + 1).min(MAX_SAMPLE_INTERVAL);
    counters.sample_interval = fastrand::Rng::with_seed(counters.sampled_execution_count).u32(1..=max_interval as u32);
    counters.sample_interval
}

pub fn record_invalidation(plan: Gc<Plan>, changed_name: Name) {
    let Ok(mut profile_counters) = PROFILE_COUNTERS.try_borrow_mut() else { return };
    let Some(dependent_sites) = profile_counters.sites_by_plan.remove(&plan.as_ptr()) else { return };
    let cause = match SampleLocation::current(Vm::current()) {
        Some(location) => format!("{changed_name} changed at {}:{}", location.get_filename(), location.position().line),
        None => format!("{changed_name} changed"),
    };
    for location in dependent_sites {
        if let Some(SiteCounters { invalidations, .. }) = profile_counters.sites.get_mut(&location)
            && (invalidations.len() < MAX_INVALIDATIONS || invalidations.contains_key(&cause))
        {
            *invalidations.entry(cause.clone()).or_default() += 1;
        }
    }
}

/// Returns the number of counted executions of the instruction at `location`, which has `counters` if it dispatches.
pub fn get_execution_count(location: SampleLocation, counters: Option<&SiteCounters>) -> u64 {
    let countdown = location.code_block.get_sample_countdown(location.code_block.get_ip(location.pc));
    let count_at_expiry = match counters {
        Some(counters) => counters.sampled_execution_count + u64::from(counters.sample_interval),
        None if site_kinds::get_dispatch_kind(site_kinds::get_instruction(location)).is_some() => 0,
        None => u32::MAX.into(),
    };
    countdown.map_or(0, |countdown| count_at_expiry.saturating_sub(countdown.get().into()))
}

impl SiteCounters {
    /// Records `sample`, and returns its plan if the site has not used that plan before.
    fn record_sample(&mut self, sample: &OperandSample) -> Option<Gc<Plan>> {
        let (key, weight) = (sample.get_key(), u64::from(self.sample_interval));
        if let Some(case) =
            self.cases.iter_mut().find(|case| case.key == key && case.plan.is_none_or(|plan| plan.is_valid()))
        {
            case.weight += weight;
            return None;
        }
        if self.cases.len() == MAX_CASES {
            return None;
        }
        counting_budget::charge_cost(DESCRIPTION_NANOSECONDS);
        let (plan, description) = sample.describe();
        self.kind_override = sample.get_kind_override().or(self.kind_override);
        match self.cases.iter_mut().find(|case| case.key == key && case.description == description) {
            Some(case) => (case.plan, case.weight) = (plan, case.weight + weight),
            None => self.cases.push(OperandCase { key, plan, description, weight }),
        }
        plan
    }

    /// Returns whether every counted execution was sampled.
    pub fn is_fully_sampled(&self) -> bool {
        self.sampled_execution_count <= SAMPLE_INTERVAL_DIVISOR
    }
}
