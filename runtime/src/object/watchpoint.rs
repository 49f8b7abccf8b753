//! Watchpoints: values that plans and compiled code assume without a run-time guard.
//!
//! Invariant: every write to a class attribute or to a watched dict calls `WatchpointCell::store_value` or
//! `WatchpointCell::invalidate`, which invalidate the dependents before any more Python code runs.

use crate::dispatch::plan::Plan;
use crate::prelude::*;
use crate::{Survivors, SweepWeak};

/// After this many changes, a value is loaded from its cell instead of treated as a constant.
const MAX_CHANGE_COUNT: u32 = 2;

/// A weak reference to compiled code, stored among a watchpoint's dependents.
#[heap_object(weak, custom_trace)]
pub struct CodeDependent {
    header: Header,
    /// `None` once the code has been invalidated or collected.
    code: Field<Option<Value>>,
    on_invalidate: fn(Value, Name),
}

// SAFETY: `code` is weak, and `sweep_weak` clears it.
unsafe impl Trace for CodeDependent {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.defer_weak(self);
    }
}

impl SweepWeak for CodeDependent {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        if !survivors.contains_all(&self.code) {
            self.code.take();
        }
    }
}

impl CodeDependent {
    pub fn new(code: Value, on_invalidate: fn(code: Value, changed_name: Name)) -> Gc<Self> {
        CodeDependent { header: Header::new(), code: Field::new(Some(code)), on_invalidate }.alloc()
    }
}

/// The binding of a name in a class or a watched dict, with the plans and compiled code that depend on it.
#[heap_object]
pub struct WatchpointCell {
    header: Header,
    value: Field<Option<Value>>,
    /// For a global: the builtin of the same name.
    pub fallback: Field<Option<Gc<WatchpointCell>>>,
    name: Name,
    /// Dependents that treat `value` as a constant: a single dependent, or a `List` of them.
    value_dependents: Field<Option<Value>>,
    /// Dependents that load `value` from this cell, and assume that it is present and not a descriptor.
    cell_dependents: Field<Option<Value>>,
    change_count: Cell<u32>,
    /// The last known index of `name` among the entries of the owning dict.
    pub(crate) entry_index_hint: Cell<u32>,
}

impl WatchpointCell {
    pub const VALUE_OFFSET: usize = std::mem::offset_of!(WatchpointCell, value);

    pub fn new(name: Name, value: Option<Value>) -> Gc<Self> {
        WatchpointCell {
            header: Header::new(),
            value: Field::new(value),
            fallback: Field::default(),
            name,
            value_dependents: Field::default(),
            cell_dependents: Field::default(),
            change_count: Cell::new(0),
            entry_index_hint: Cell::new(0),
        }
        .alloc()
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Value> {
        self.value.get()
    }

    pub fn name(&self) -> Name {
        self.name
    }

    /// Returns whether the value has changed rarely enough to be treated as a constant.
    pub fn is_constant(&self) -> bool {
        self.change_count.get() < MAX_CHANGE_COUNT
    }

    /// Returns whether any dependent treats the value as a constant.
    #[inline]
    pub fn has_value_dependents(&self) -> bool {
        self.value_dependents.get().is_some()
    }

    /// Registers `dependent`, a `Plan` or a `CodeDependent`, for invalidation when the value changes.
    pub fn add_value_dependent(&self, dependent: Value) {
        self.add_dependent(&self.value_dependents, dependent);
    }

    /// Registers `dependent` for invalidation when this cell stops holding the name's non-descriptor value.
    pub fn add_cell_dependent(&self, dependent: Value) {
        self.add_dependent(&self.cell_dependents, dependent);
    }

    fn add_dependent(&self, dependents: &Field<Option<Value>>, dependent: Value) {
        let Some(existing) = dependents.get() else { return dependents.set(self, Some(dependent)) };
        let Some(mut list) = existing.downcast::<List>() else {
            return dependents.set(self, Some(List::from_slice(&[existing, dependent]).hide_from_python().as_value()));
        };
        if list.len() >= 16 && list.len().is_power_of_two() {
            list = List::from_slice(&list.iter().filter(|&other| is_valid_dependent(other)).collect::<ValueVec>());
            list.hide_from_python();
        }
        list.push(dependent);
        dependents.set(self, Some(list.as_value()));
    }

    #[inline]
    pub(crate) fn store_value(&self, value: Option<Value>) {
        if self.get() != value {
            if self.get().is_some() {
                self.change_count.set(self.change_count.get().saturating_add(1));
            }
            self.value.set(self, value);
            self.value_dependents
                .take()
                .into_iter()
                .for_each(|dependents| invalidate_dependents(dependents, self.name));
        }
    }

    pub fn invalidate(&self) {
        self.invalidate_with_cause(self.name);
    }

    pub(crate) fn invalidate_with_cause(&self, changed_name: Name) {
        for dependents in [&self.value_dependents, &self.cell_dependents].into_iter().filter_map(Field::take) {
            invalidate_dependents(dependents, changed_name);
        }
    }
}

#[cold]
fn invalidate_dependents(dependents: Value, changed_name: Name) {
    if let Some(list) = dependents.downcast::<List>() {
        list.iter().for_each(|dependent| invalidate_dependents(dependent, changed_name));
    } else if let Some(plan) = dependents.downcast::<Plan>() {
        plan.invalidate(changed_name);
    } else if let Some(dependent) = dependents.downcast::<CodeDependent>() {
        dependent.code.take().into_iter().for_each(|code| (dependent.on_invalidate)(code, changed_name));
    }
}

fn is_valid_dependent(dependent: Value) -> bool {
    dependent.downcast::<Plan>().is_some_and(|plan| plan.is_valid())
        || dependent.downcast::<CodeDependent>().is_some_and(|dependent| dependent.code.get().is_some())
}
