//! Type feedback: the plans, callees and argument shapes recorded at each site, with counts.

pub mod jit_diagnostics;
pub mod lookup_misses;
pub mod profiling;
pub mod tier;

use crate::{CodeBlock, Function};
use gantry_compiler::Pc;
use gantry_runtime::dispatch::plan::{self, Plan, PlanCache, Selector};
use gantry_runtime::prelude::*;
use gantry_runtime::{Survivors, SweepWeak};

/// The maximum number of entries of one kind at a site. A site that needs more is megamorphic.
pub const MAX_POLYMORPHISM: usize = 8;
pub const MAX_RECORDED_ARGUMENTS: u8 = 3;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FeedbackFlags: u16 {
        const EXECUTED = 1;
        const MEGAMORPHIC = 1 << 1;
        /// An operation on small ints produced a result that is not a small int.
        const OVERFLOWED = 1 << 2;

        /// A string that was indexed or iterated was not ASCII.
        const NOT_ASCII = 1 << 3;
        // The type that was iterated or unpacked.
        const LIST = 1 << 4;
        const TUPLE = 1 << 5;
        const RANGE = 1 << 6;
        const ITERATOR = 1 << 7;
        /// A call argument had more than `MAX_POLYMORPHISM` shapes.
        const MEGAMORPHIC_ARGUMENTS = 1 << 8;
        /// An index was negative.
        const NEGATIVE_INDEX = 1 << 9;
        /// A `Delegate` suspended the frame because its iterator yielded.
        const SUSPENDED = 1 << 10;
        /// This instruction raised for a missing key, index, attribute or next item, and its own frame caught that.
        const MISS_CAUGHT = 1 << 11;
        /// This instruction raised or propagated an exception, and its code block has had several.
        const RAISED = 1 << 12;
        /// An f-string formatted a value other than an exact str.
        const NOT_STR = 1 << 13;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedbackKind {
    Plan,
    /// The first callee with a given `get_call_target`: functions that share a code block use one entry.
    Callee,
    /// A shape of the argument at this index, in a call to a builtin class or an intrinsic.
    Argument(u8),
    /// A shape of the result of `sum`, `min` or `max`.
    Result,
    /// The `ItemType` of an array or memoryview, as a small int.
    ItemType,
    /// A strong reference to an object that the site's handler uses.
    Cached,
}

/// A node in a site's linked list of feedback. `target` is a weak reference unless `kind` is `Plan` or `Cached`.
#[heap_object(weak, custom_trace)]
pub struct FeedbackEntry {
    header: Header,
    target: Field<Option<Value>>,
    next: Field<Option<Gc<FeedbackEntry>>>,
    count: Cell<u32>,
    kind: FeedbackKind,
}

// SAFETY: `next` is traced, and `target` is either traced or cleared by `sweep_weak`.
unsafe impl Trace for FeedbackEntry {
    fn trace(&self, tracer: &mut Tracer) {
        self.next.trace(tracer);
        if tracer.is_major() && !matches!(self.kind, FeedbackKind::Plan | FeedbackKind::Cached) {
            tracer.defer_weak(self);
        } else {
            self.target.trace(tracer);
        }
    }
}

impl SweepWeak for FeedbackEntry {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        if !survivors.contains_all(&self.target) {
            self.target.take();
        }
    }
}

impl FeedbackEntry {
    #[inline(always)]
    fn increment_count(&self) {
        self.count.set(self.count.get().wrapping_add(1));
    }

    #[inline(always)]
    fn iter_entries(&self) -> impl Iterator<Item = Gc<FeedbackEntry>> + use<> {
        std::iter::successors(Some(self.as_gc()), |entry| entry.next.get())
    }

    /// Returns the valid plan with `key` and counts the hit. All plans in the list must be for one operation.
    #[inline(always)]
    pub(crate) fn find_plan(&self, key: u64) -> Option<Gc<Plan>> {
        self.iter_entries().find_map(|entry| {
            let target = entry.target.get().filter(|_| entry.kind == FeedbackKind::Plan)?;
            // SAFETY: the `target` of a `FeedbackKind::Plan` entry is a `Plan`.
            Some(unsafe { Gc::from_raw(target.bits() as *const Plan) })
                .filter(|plan| plan.key() == key)
                .inspect(|_| entry.increment_count())
        })
    }
}

/// A handle to the feedback of the instruction at `pc`.
#[derive(Clone, Copy)]
pub struct Site {
    pub code_block: Gc<CodeBlock>,
    pub pc: Pc,
}

// SAFETY: `lookup_plan` finds or resolves the plan by the key of `operands`.
unsafe impl PlanCache for Site {
    #[inline]
    fn get_plan(self, selector: Selector, operands: &[Value]) -> Gc<Plan> {
        self.lookup_plan(selector, operands).0
    }
}

/// Returns the key that identifies `callee` in feedback. Callees with equal keys share an entry.
pub fn get_call_target(callee: Value) -> u64 {
    use gantry_runtime::{native::NativeFunction, types::method::Method};
    if let Some(function) = callee.downcast::<Function>() {
        function.code_block().as_value().bits()
    } else if let Some(method) = callee.downcast::<Method>() {
        method
            .function
            .downcast::<Function>()
            .map_or(method.function, |function| function.code_block().as_value())
            .bits()
            | 4
    } else if let Some(native) = callee.downcast::<NativeFunction>() {
        std::ptr::from_ref(native.def).addr() as u64 | if native.receiver.is_some() { 4 } else { 0 }
    } else {
        u64::from(callee.shape_id().as_u32()) << 1 | 1
    }
}

impl Site {
    #[inline]
    pub fn get_flags(self) -> FeedbackFlags {
        self.code_block.ensure_prepared().feedback_flags[self.pc as usize].get()
    }

    #[inline]
    pub fn set_flags(self, flags: FeedbackFlags) {
        let flags_cell = &self.code_block.ensure_prepared().feedback_flags[self.pc as usize];
        flags_cell.set(flags_cell.get() | flags);
    }

    #[inline]
    pub(crate) fn get_first_entry(self) -> Option<Gc<FeedbackEntry>> {
        self.code_block.feedback().get(self.pc as usize)?.downcast()
    }

    fn iter_entries(self, kind: FeedbackKind) -> impl Iterator<Item = Gc<FeedbackEntry>> {
        self.get_first_entry()
            .into_iter()
            .flat_map(|entry| entry.iter_entries())
            .filter(move |entry| entry.kind == kind)
    }

    /// Returns the live targets of `kind`, with their counts. Specialized handlers do not update the counts.
    pub fn iter_targets(self, kind: FeedbackKind) -> impl Iterator<Item = (Value, u32)> {
        self.iter_entries(kind).filter_map(|entry| Some((entry.target.get()?, entry.count.get())))
    }

    /// Like `iter_targets`, but a megamorphic site keeps only a target that had most of the counts when it overflowed.
    pub fn iter_dominant_targets(self, kind: FeedbackKind) -> impl Iterator<Item = (Value, u32)> {
        const MIN_DOMINANT_COUNT: u64 = 32;
        let min_count = match self.get_flags().contains(FeedbackFlags::MEGAMORPHIC) {
            true => {
                (self.iter_targets(kind).map(|(_, count)| u64::from(count)).sum::<u64>() / 2).max(MIN_DOMINANT_COUNT)
            }
            false => 0,
        };
        self.iter_targets(kind).filter(move |&(_, count)| u64::from(count) >= min_count)
    }

    /// Increments the count of the entry whose target satisfies `is_same`, or adds an entry for `target`. Returns false
    /// if the list is full.
    #[inline]
    fn record_target(self, kind: FeedbackKind, target: Value, is_same: impl Fn(Value) -> bool) -> bool {
        match self.iter_entries(kind).find(|entry| entry.target.get().is_some_and(&is_same)) {
            Some(entry) => {
                entry.increment_count();
                true
            }
            None => self.add_entry(kind, target, |existing| existing.is_none()),
        }
    }

    /// Stores `target` in an entry that satisfies `is_obsolete`, or appends one. Returns false if the list is full.
    #[inline(never)]
    fn add_entry(self, kind: FeedbackKind, target: Value, is_obsolete: impl Fn(Option<Value>) -> bool) -> bool {
        if let Some(entry) = self.iter_entries(kind).find(|entry| is_obsolete(entry.target.get())) {
            entry.target.set(entry, Some(target));
            return true;
        }
        if self.iter_entries(kind).count() >= MAX_POLYMORPHISM {
            return false;
        }
        let entry = FeedbackEntry {
            header: Header::new(),
            target: Field::new(Some(target)),
            next: Field::default(),
            count: Cell::new(1),
            kind,
        }
        .alloc();
        match self.get_first_entry().and_then(|first| first.iter_entries().last()) {
            Some(last) => last.next.set(last, Some(entry)),
            None => self.code_block.feedback().set(self.pc as usize, entry.as_value()),
        }
        true
    }

    /// Returns the plan for `selector` and `operands`, and whether it is new to the site's inline cache.
    #[inline]
    pub fn lookup_plan(self, selector: Selector, operands: &[Value]) -> (Gc<Plan>, bool) {
        if self.get_flags().contains(FeedbackFlags::MEGAMORPHIC) {
            return (plan::lookup(selector, operands), false);
        }
        match self.get_first_entry().and_then(|first| first.find_plan(selector.compute_key(operands))) {
            Some(plan) => (plan, false),
            None => (self.add_plan(plan::lookup(selector, operands)), true),
        }
    }

    #[inline(never)]
    fn add_plan(self, plan: Gc<Plan>) -> Gc<Plan> {
        let get_key = |plan: Gc<Plan>| {
            plan.shapes().map(|(first, second)| Plan::compute_key(first.id(), second.map(|shape| shape.id())))
        };
        let is_obsolete = |old_plan: Option<Value>| {
            old_plan
                .and_then(Value::downcast::<Plan>)
                .and_then(get_key)
                .is_none_or(|old_plan| Some(old_plan) == get_key(plan))
        };
        if !self.add_entry(FeedbackKind::Plan, plan.as_value(), is_obsolete) {
            self.set_flags(FeedbackFlags::MEGAMORPHIC);
        }
        plan
    }

    pub fn is_monomorphic(self, kind: FeedbackKind) -> bool {
        self.iter_entries(kind).count() == 1
    }

    #[inline]
    pub fn record_callee(self, callee: Value) {
        let target = get_call_target(callee);
        if !self.get_flags().contains(FeedbackFlags::MEGAMORPHIC)
            && !self.record_target(FeedbackKind::Callee, callee, |existing| get_call_target(existing) == target)
        {
            self.set_flags(FeedbackFlags::MEGAMORPHIC);
        }
    }

    pub fn record_arguments(self, arguments: &[Value]) {
        for (index, shape) in
            (0..MAX_RECORDED_ARGUMENTS).zip(arguments.iter().map(|argument| argument.shape().as_value()))
        {
            if !self.record_target(FeedbackKind::Argument(index), shape, |existing| existing == shape) {
                self.set_flags(FeedbackFlags::MEGAMORPHIC_ARGUMENTS);
            }
        }
    }

    pub fn record_result(self, result: Value) {
        let shape = result.shape().as_value();
        self.record_target(FeedbackKind::Result, shape, |existing| existing == shape);
    }

    pub fn record_non_ascii(self, value: Value) {
        if value.downcast::<Str>().is_some_and(|text| !text.is_ascii()) {
            self.set_flags(FeedbackFlags::NOT_ASCII);
        }
    }

    pub fn record_item_type(self, container: Value) {
        self.record_non_ascii(container);
        use gantry_runtime::types::{array::Array, memoryview::MemoryView};
        let item_type = container
            .downcast::<Array>()
            .map(|array| array.item_type())
            .or(container.downcast::<MemoryView>().map(|view| view.item_type()));
        item_type
            .map(|item_type| Value::int(item_type as i64))
            .map(|type_code| self.record_target(FeedbackKind::ItemType, type_code, |existing| existing == type_code));
    }

    /// Stores a strong reference to `object` for the site's handler, replacing any previous one.
    pub(crate) fn set_cached(self, object: impl IntoValue) -> Value {
        let object = object.into_value();
        self.add_entry(FeedbackKind::Cached, object, |_| true);
        object
    }

    /// Returns the site's cached object, calling `create` on first use.
    #[inline]
    pub fn get_or_init_cached<T: Payload>(self, create: impl FnOnce() -> Gc<T>) -> Gc<T> {
        self.get_first_entry().and_then(|entry| entry.target.get()?.downcast()).unwrap_or_else(|| {
            let object = create();
            self.set_cached(object);
            object
        })
    }
}
