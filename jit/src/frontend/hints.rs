//! The failed speculations that one pass records for the next.

use super::state::AliasSet;
use gantry_compiler::Reg;
use rustc_hash::{FxHashMap, FxHashSet};

bitflags::bitflags! {
    /// The optimistic assumptions that have failed for one value at a loop header, or for the whole loop.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct LoopSpeculationFailure: u8 {
        const VARIES = 1;
        const CHANGES_REP = 1 << 1;
        const BECOMES_NEGATIVE = 1 << 2;
        const CHANGES_SHAPE = 1 << 3;
        const ESCAPES = 1 << 4;
        const TOO_LARGE = 1 << 5;
        /// An exception handler needs an exception object, since it makes a call or merges with another handler's path.
        const NEEDS_EXCEPTION = 1 << 6;
    }
}

/// The failed assumptions from earlier passes. The set only grows, so the passes converge.
#[derive(Default)]
pub struct SpeculationHints {
    failures: FxHashMap<u64, LoopSpeculationFailure>,
    clobbered: FxHashMap<u64, AliasSet>,
    /// The OSR frame's registers that the code stores to before it yields.
    overwritten_registers: FxHashSet<Reg>,
    /// The keys of the scopes whose frames need a frame slot.
    frame_slot_scopes: FxHashSet<u64>,
    is_pessimistic: bool,
    has_changed: bool,
}

impl SpeculationHints {
    pub fn begin_pass(&mut self, is_pessimistic: bool) {
        (self.is_pessimistic, self.has_changed) = (is_pessimistic, false);
    }

    pub fn have_converged(&self) -> bool {
        !self.has_changed
    }

    pub fn has_failure(&self, key: u64, failure: LoopSpeculationFailure) -> bool {
        let is_assumed = self.is_pessimistic
            && !failure.intersects(LoopSpeculationFailure::VARIES | LoopSpeculationFailure::CHANGES_REP);
        is_assumed || self.failures.get(&key).is_some_and(|recorded| recorded.contains(failure))
    }

    pub fn record_failure(&mut self, key: u64, failure: LoopSpeculationFailure) {
        *self.failures.entry(key).or_default() |= failure;
        self.has_changed = true;
    }

    pub fn require_frame_slot(&mut self, scope_key: u64) {
        self.has_changed |= self.frame_slot_scopes.insert(scope_key);
    }

    pub fn needs_frame_slot(&self, scope_key: u64) -> bool {
        self.frame_slot_scopes.contains(&scope_key)
    }

    pub fn record_overwritten_register(&mut self, register: Reg) {
        self.has_changed |= self.overwritten_registers.insert(register);
    }

    pub fn is_register_overwritten(&self, register: Reg) -> bool {
        self.overwritten_registers.contains(&register)
    }

    /// Returns the alias set that the loop `key` is assumed to write. `observed_writes` is that of a peeled iteration.
    pub fn get_assumed_writes(&self, key: u64, observed_writes: Option<AliasSet>) -> AliasSet {
        let writes = observed_writes.filter(|_| !self.is_pessimistic).unwrap_or(AliasSet::ALL);
        AliasSet(writes.0 | self.clobbered.get(&key).map_or(0, |clobbered| clobbered.0))
    }

    /// Records that the loop `key` writes `writes`, which exceeds its assumed alias set.
    pub fn record_writes(&mut self, key: u64, writes: AliasSet) {
        self.clobbered.entry(key).or_default().0 |= writes.0;
        self.has_changed = true;
    }
}
