//! The table of all weak references, indexed by target. It holds both the references and the targets weakly.
//!
//! Invariant: a reference with a target is in `all_references` and in its target's `by_target` entry. A target is never
//! younger than a reference to it, so a minor collection need only scan `all_references[young_from..]`.

use super::WeakRef;
use crate::Survivors;
use crate::prelude::*;
use crate::state::RUNTIME;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

// UNTRACED: weak. Each collection removes the dead references and targets.
#[derive(Default)]
struct TargetReferences {
    /// The shared reference and the shared proxy, which have no callback.
    shared: [Option<Gc<WeakRef>>; 2],
    /// All other references, oldest first.
    unshared: Vec<Gc<WeakRef>>,
}

impl TargetReferences {
    fn iter(&self) -> impl Iterator<Item = Gc<WeakRef>> {
        self.shared.iter().flatten().chain(self.unshared.iter().rev()).copied()
    }
}

// UNTRACED: weak. Each collection removes the dead references and targets.
pub(crate) struct WeakRefTable {
    by_target: FxHashMap<Value, TargetReferences>,
    all_references: Vec<Gc<WeakRef>>,
    young_from: usize,
}

impl WeakRefTable {
    pub(crate) const fn new() -> Self {
        WeakRefTable { by_target: FxHashMap::with_hasher(FxBuildHasher), all_references: Vec::new(), young_from: 0 }
    }
}

fn get_shared_index(class: Gc<Class>) -> usize {
    usize::from(!class.is::<WeakRef>())
}

pub(super) fn find_shared_reference(target: Value, class: Gc<Class>) -> Option<Gc<WeakRef>> {
    RUNTIME.weak_refs.borrow().by_target.get(&target)?.shared[get_shared_index(class)]
}

pub(super) fn register_reference(reference: Gc<WeakRef>, target: Value, is_shared: bool) {
    let mut table = RUNTIME.weak_refs.borrow_mut();
    reference.target.set(Some(target));
    table.all_references.push(reference);
    let references = table.by_target.entry(target).or_default();
    match is_shared {
        true => references.shared[get_shared_index(reference.as_value().class())] = Some(reference),
        false => references.unshared.push(reference),
    }
}

pub fn has_references_to(target: Value) -> bool {
    RUNTIME.weak_refs.borrow().by_target.contains_key(&target)
}

/// Returns the weak references and proxies to `target`.
pub fn list_references_to(target: Value) -> Gc<List> {
    // An allocation may trigger a collection, which mutates the table, so reserve the capacity before iterating.
    let reference_count =
        RUNTIME.weak_refs.borrow().by_target.get(&target).map_or(0, |references| references.iter().count());
    let list = List::with_capacity(reference_count);
    RUNTIME
        .weak_refs
        .borrow()
        .by_target
        .get(&target)
        .into_iter()
        .flat_map(TargetReferences::iter)
        .for_each(|reference| list.push(reference.as_value()));
    list
}

/// Returns the distinct targets that are not in `survivors`.
// UNTRACED: used only during a collection.
pub(crate) fn find_dead_targets(survivors: &Survivors, is_major: bool) -> Vec<Value> {
    let WeakRefTable { all_references, young_from, .. } = &*RUNTIME.weak_refs.borrow();
    let targets =
        all_references[if is_major { 0 } else { *young_from }..].iter().filter_map(|reference| reference.target());
    let mut visited = FxHashSet::default();
    targets.filter(|&target| !survivors.contains(target) && visited.insert(target)).collect()
}

/// Clears the references that have a callback and a dead target, and queues the callbacks. Returns each dead target, and
/// whether a callback was queued for it. A finalizer may still dereference their other weak references, as it can in
/// CPython when a reference count reaches zero.
///
/// The callback of a dead reference runs only if `find_owned_references` selects that reference from the dead
/// `(reference, target)` pairs.
// UNTRACED: used only during a collection.
pub(crate) fn queue_callbacks(
    survivors: &mut Survivors,
    is_major: bool,
    find_owned_references: fn(&[(Value, Value)]) -> FxHashSet<Value>,
) -> Vec<(Value, bool)> {
    let dead_targets = find_dead_targets(survivors, is_major);
    let by_target = &mut RUNTIME.weak_refs.borrow_mut().by_target;
    let mut dead_pairs = Vec::new();
    for (&target, references) in dead_targets.iter().filter_map(|target| Some((target, by_target.get(target)?))) {
        let callback_references = references.unshared.iter().filter(|reference| reference.callback.get().is_some());
        let dead_references = callback_references
            .map(|reference| reference.as_value())
            .filter(|&reference| !survivors.contains(reference));
        dead_pairs.extend(dead_references.map(|reference| (reference, target)));
    }
    let owned_references = find_owned_references(&dead_pairs);
    let mut redirected_references = Vec::new();
    let mut dead_targets: Vec<_> = dead_targets.into_iter().map(|target| (target, false)).collect();
    for (target, has_callback) in &mut dead_targets {
        let Some(references) = by_target.get_mut(target) else { continue };
        for &reference in references.unshared.iter().rev().filter(|reference| reference.callback.get().is_some()) {
            let is_live = survivors.contains(reference.as_value());
            let equal_key = is_live.then(|| reference.find_surviving_equal_key(survivors)).flatten();
            reference.replace_target(equal_key);
            if let Some(equal_key) = equal_key {
                redirected_references.push((reference, equal_key));
            } else if let Some(callback) = reference.callback.take()
                && (is_live || owned_references.contains(&reference.as_value()))
            {
                survivors.queue_callback(callback, reference.as_value());
                *has_callback = true;
            }
        }
        references.unshared.retain(|reference| reference.target() == Some(*target));
    }
    redirected_references
        .into_iter()
        .for_each(|(reference, target)| by_target.entry(target).or_default().unshared.push(reference));
    dead_targets
}

/// Clears the references to the dead `target` that have no callback. Any with a callback were created by a finalizer.
pub(crate) fn clear_weak_references(target: Value) {
    let by_target = &mut RUNTIME.weak_refs.borrow_mut().by_target;
    let Some(mut references) = by_target.remove(&target) else { return };
    references
        .iter()
        .filter(|reference| reference.callback.get().is_none())
        .for_each(|reference| reference.replace_target(None));
    references.unshared.retain(|reference| reference.target().is_some());
    if !references.unshared.is_empty() {
        by_target.insert(target, TargetReferences { unshared: references.unshared, ..TargetReferences::default() });
    }
}

/// Removes dead and cleared references from the table. Must run after objects with finalizers have been marked, since
/// the finalizers may still use the references that those objects hold.
pub(crate) fn remove_dead_references(survivors: &Survivors, is_major: bool) {
    let WeakRefTable { by_target, all_references, young_from } = &mut *RUNTIME.weak_refs.borrow_mut();
    let is_live = |reference: &Gc<WeakRef>| survivors.contains(reference.as_value());
    let first_index = if is_major { 0 } else { *young_from };
    let removed =
        all_references.extract_if(first_index.., |reference| reference.target().is_none() || !is_live(reference));
    for target in removed.filter_map(|reference| reference.target()).collect::<FxHashSet<_>>() {
        let Some(references) = by_target.get_mut(&target) else { continue };
        references.shared = references.shared.map(|reference| reference.filter(is_live));
        references.unshared.retain(is_live);
        if references.iter().next().is_none() {
            by_target.remove(&target);
        }
    }
    if !crate::gc::is_promotion_deferred() {
        *young_from = all_references.len();
    }
}
