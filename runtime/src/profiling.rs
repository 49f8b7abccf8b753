//! Profiler hooks: the current execution phase, and notification of the events that the profiler records.

use crate::dispatch::plan::Plan;
use crate::{Gc, Name};
use std::cell::Cell;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Program,
    Collector,
    Compiler,
    Import,
}

thread_local! {
    static PHASE: Cell<Phase> = const { Cell::new(Phase::Program) };
}

/// Each hook is called with the GIL held, and runs no Python code.
pub struct RuntimeHooks {
    /// Called with a valid plan and the name whose change invalidates it.
    pub on_plan_invalidation: fn(Gc<Plan>, Name),
    /// Called before each collection, while every object that was alive after the previous one is still allocated.
    pub on_collection: fn(),
    pub on_thread_start: fn(),
    pub on_thread_exit: fn(),
    /// Called in the child process of `os.fork`.
    pub on_fork: fn(),
    /// Called before `os._exit` or `exec` ends the program without interpreter shutdown.
    pub on_abrupt_exit: fn(),
}

/// Empty unless the program has been profiled.
pub static RUNTIME_HOOKS: OnceLock<RuntimeHooks> = OnceLock::new();

/// Restores the previous phase when dropped.
pub struct PhaseGuard(Phase);

impl Phase {
    pub const ALL: [Phase; 4] = [Phase::Program, Phase::Collector, Phase::Compiler, Phase::Import];

    /// Returns the calling thread's phase. Async-signal-safe.
    pub fn current() -> Phase {
        PHASE.get()
    }

    #[must_use]
    pub fn enter(self) -> PhaseGuard {
        PhaseGuard(PHASE.replace(self))
    }
}

impl Drop for PhaseGuard {
    fn drop(&mut self) {
        PHASE.set(self.0);
    }
}
