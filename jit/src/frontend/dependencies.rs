//! The objects and watchpoints that the compiled code depends on.

use super::BuildResult;
use crate::ir::Graph;
use gantry_runtime::prelude::*;
use rustc_hash::FxHashSet;

// UNTRACED: collection is disabled while the graph is built.
#[derive(Default)]
pub struct Dependencies {
    objects: FxHashSet<Value>,
    watchpoints: FxHashSet<Value>,
}

impl Dependencies {
    pub fn add_object(&mut self, object: Value) {
        self.objects.insert(object);
    }

    /// Adds `watchpoint`, which must be a `WatchpointCell`.
    pub fn add_watchpoint(&mut self, watchpoint: Value) {
        self.watchpoints.insert(watchpoint);
    }

    pub fn into_build_result(self, graph: Graph) -> BuildResult {
        let assumptions = self.watchpoints.into_iter().filter_map(Value::downcast).collect();
        BuildResult { graph, objects: self.objects.into_iter().collect(), assumptions }
    }
}
