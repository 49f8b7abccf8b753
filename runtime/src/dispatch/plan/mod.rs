//! The single definition of Python's dispatch rules. A resolver builds a `Plan` from an operation and its operands'
//! shapes, without running Python code. The generic path runs plans, the interpreter stores them in inline caches, and
//! the JIT translates them.

mod attribute;
mod cache;
mod call;
mod container;
mod conversion;
mod errors;
mod instance;
mod operator;
mod resolver;
mod result;
mod run;
mod selector;
mod step;

pub use cache::{GlobalCache, PlanCache, PrimaryCacheIndex, lookup, lookup_by_shapes, probe_primary_cache};
pub(crate) use cache::{PlanTable, PrimaryCache, purge_cache, trace_cache};
pub use result::{ResultConversion, ResultGuard, ResultOutput, ResultRule};
pub use run::{MethodCall, bind_method, run_number_op};
pub use selector::{Operation, Selector};
pub use step::{Arg, Callee, FastPath, SlowPath, Step};

use crate::object::WatchpointCell;
use crate::prelude::*;
use crate::{Shape, ShapeId, Survivors, SweepWeak};

type KeyShapes = (Gc<Shape>, Option<Gc<Shape>>);

/// The steps of an operation for operands of given shapes. Valid until a watchpoint that it depends on fires.
///
/// A plan holds weak references: a major collection that frees one of their referents invalidates the plan. Its steps
/// may therefore be executed only while `is_valid` is true.
#[heap_object(kind = Plan, weak, custom_trace)]
pub struct Plan {
    header: Header,
    /// The operands' shape ids, or zero once invalid, so that one comparison in a cache checks shapes and validity.
    key: Cell<u64>,
    selector: Selector,
    /// The object that the first step references, cached so that fast paths can read it with one load.
    target: Option<Value>,
    fast_path: FastPath,
    /// Retained after invalidation, as type feedback.
    shapes: Cell<Option<KeyShapes>>,
    /// If true, an AttributeError from any step jumps to the last step, which calls `__getattr__`.
    has_getattr_fallback: bool,
    /// The number of steps, which are stored after the plan in the same cell.
    step_count: Cell<u8>,
    /// Invalidated with the plan. Compiled code that was translated from the plan depends on it.
    watchpoint: Field<Option<Gc<WatchpointCell>>>,
}

impl Plan {
    pub const KEY_OFFSET: usize = std::mem::offset_of!(Plan, key);
    pub const SELECTOR_OFFSET: usize = std::mem::offset_of!(Plan, selector);
    pub const TARGET_OFFSET: usize = std::mem::offset_of!(Plan, target);
    pub const FAST_PATH_OFFSET: usize = std::mem::offset_of!(Plan, fast_path);

    #[inline(always)]
    pub fn compute_key(first: ShapeId, second: Option<ShapeId>) -> u64 {
        u64::from(first.as_u32()) | second.map_or(0, |second| u64::from(second.as_u32()) << 32)
    }

    #[inline(always)]
    pub fn key(&self) -> u64 {
        self.key.get()
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.key() != 0
    }

    pub(crate) fn invalidate(&self, changed_name: Name) {
        let hooks = crate::profiling::RUNTIME_HOOKS.get().filter(|_| self.is_valid());
        hooks.inspect(|hooks| (hooks.on_plan_invalidation)(self.as_gc(), changed_name));
        self.key.set(0);
        self.watchpoint.take().inspect(|watchpoint| watchpoint.invalidate_with_cause(changed_name));
    }

    pub fn get_watchpoint(&self) -> Gc<WatchpointCell> {
        let watchpoint = self.watchpoint.get().unwrap_or_else(|| WatchpointCell::new(name!("plan"), None));
        self.watchpoint.set(self, Some(watchpoint));
        watchpoint
    }

    #[inline(always)]
    pub fn selector(&self) -> Selector {
        self.selector
    }

    #[inline(always)]
    pub fn target(&self) -> Option<Value> {
        self.target
    }

    #[inline(always)]
    pub fn fast_path(&self) -> FastPath {
        self.fast_path
    }

    #[inline(always)]
    pub fn steps(&self) -> &[Step] {
        // SAFETY: `alloc_with_steps` initialized `step_count` steps at this address.
        unsafe { std::slice::from_raw_parts(self.get_steps_pointer(), self.step_count.get().into()) }
    }

    #[inline(always)]
    fn get_steps_pointer(&self) -> *mut Step {
        std::ptr::with_exposed_provenance_mut(self.header.address() + size_of::<Plan>())
    }

    fn alloc_with_steps(create_plan: impl Fn() -> Plan, steps: &[Step]) -> Gc<Plan> {
        let plan = crate::gc::allocate_or_abort(|| create_plan().alloc_with_extra(size_of_val(steps)));
        // SAFETY: the cell has `size_of_val(steps)` bytes after the plan, and `Step` has the alignment of `Plan`.
        unsafe { plan.get_steps_pointer().copy_from_nonoverlapping(steps.as_ptr(), steps.len()) };
        plan.step_count.set(steps.len() as u8);
        plan
    }

    pub fn has_getattr_fallback(&self) -> bool {
        self.has_getattr_fallback
    }

    /// Returns the shapes that the plan was resolved for, or `None` if one has been collected.
    pub fn shapes(&self) -> Option<(Gc<Shape>, Option<Gc<Shape>>)> {
        self.shapes.get()
    }

    /// Traces every object that a valid plan references, for compiled code that embeds those objects.
    pub fn trace_strongly(&self, tracer: &mut Tracer) {
        self.shapes.get().trace(tracer);
        if self.is_valid() {
            (self.selector.name(), self.target).trace(tracer);
            self.steps().trace(tracer);
        }
    }
}

struct StrongReferences<'a>(&'a Plan);

// SAFETY: this is a view that is never stored. It reports the references that `Plan` holds weakly.
unsafe impl Trace for StrongReferences<'_> {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.trace_strongly(tracer);
    }
}

// SAFETY: `watchpoint` is traced. The other references are traced too, or else `sweep_weak` invalidates the plan if
// one of them is dead.
unsafe impl Trace for Plan {
    fn trace(&self, tracer: &mut Tracer) {
        self.watchpoint.trace(tracer);
        if tracer.is_major() { tracer.defer_weak(self) } else { self.trace_strongly(tracer) }
    }
}

impl SweepWeak for Plan {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        if !survivors.contains_all(&StrongReferences(self)) {
            self.key.set(0);
            self.shapes.set(self.shapes().filter(|shapes| survivors.contains_all(shapes)));
        }
    }
}

#[cfg(test)]
mod tests;
