//! Tracks the number of recently compiled nodes.
//!
//! A program with a flat profile would have all its code compiled for little benefit. A higher node count therefore
//! raises the tier-up threshold and lowers the inlining budget. The count decays exponentially, so that a long-running
//! program continues to compile.

use std::cell::Cell;
use std::time::Instant;

const NODES_PER_LEVEL: f64 = 20_000.0;
const HALF_LIFE_SECONDS: f64 = 3.0;

pub struct CompileBudget {
    node_count: Cell<f64>,
    /// If false, execution does not depend on timing.
    has_decay: bool,
    /// When `node_count` was last updated, if it decays.
    last_update: Cell<Option<Instant>>,
}

impl CompileBudget {
    pub fn new(has_decay: bool) -> Self {
        CompileBudget { node_count: Cell::new(0.0), has_decay, last_update: Cell::new(None) }
    }

    fn get_decayed_node_count(&self) -> f64 {
        let elapsed_seconds = self.last_update.get().map_or(0.0, |last_update| last_update.elapsed().as_secs_f64());
        self.node_count.get() * (-elapsed_seconds / HALF_LIFE_SECONDS).exp2()
    }

    pub fn add_nodes(&self, node_count: usize) {
        self.node_count.set(self.get_decayed_node_count() + node_count as f64);
        self.last_update.set(self.has_decay.then(Instant::now));
    }

    /// Returns the decayed node count in units of `NODES_PER_LEVEL`. It is below 1 while only a few functions are
    /// compiled.
    pub fn get_load_level(&self) -> f64 {
        self.get_decayed_node_count() / NODES_PER_LEVEL
    }
}
