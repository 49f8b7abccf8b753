//! Collects cycles that pass through extensions' objects.
//!
//! It subtracts the references that `tp_traverse` reports from the reference counts, takes the structs that remain
//! referenced as roots, and marks both heaps together. Extensions expect `tp_traverse` only where Python code may run,
//! so only a precise major collection does this.
//!
//! Only an object that is part of a cycle is cleared, since a destructor may need the references that `tp_clear` drops.

use super::collect::is_stateless;
use super::components::Components;
use super::table::{BIAS, Link, TABLE, find_object, find_value};
use crate::boundary::run_c;
use crate::memory::{self, tracking};
use crate::prelude::*;
use crate::types::instance::{for_each_builtin_referent, has_builtin_traversal};
use gantry_runtime::gc::{self, CollectionKind};
use gantry_runtime::{Global, Survivors};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// The minimum growth in the number of links and tracked objects between two cycle collections.
const MIN_GROWTH: usize = 5000;
/// A collection frees one link of a chain that alternates between the heaps. After this many, the rest are cleared.
const MAX_COLLECTIONS_BEFORE_CLEARING: u8 = 4;

// UNTRACED: used only during a collection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Vertex {
    Struct(Ptr),
    Managed(Value),
}

#[derive(Default)]
struct Node {
    /// The references from other nodes.
    internal_count: u32,
    is_marked: bool,
}

/// The graph of the cycle collection in progress.
static GRAPH: Global<RefCell<Option<FxHashMap<Ptr, Node>>>> = Global::new(RefCell::new(None));
/// The unreachable objects that are yet to be cleared.
static GARBAGE: Global<RefCell<Vec<Owned>>> = Global::new(RefCell::new(Vec::new()));
/// The number of links and tracked objects at which the next cycle collection is due.
static THRESHOLD: Global<Cell<usize>> = Global::new(Cell::new(MIN_GROWTH));
static IS_DUE: Global<Cell<bool>> = Global::new(Cell::new(false));

fn is_traversable(object: Ptr) -> bool {
    // A struct without references is being destroyed.
    object.refcount.get() != 0 && (has_builtin_traversal(object.get_type()) || tracking::is_tracked(object))
}

/// Appends the objects that `object` references to `referents`.
pub fn list_referents(object: Ptr, referents: &mut Vec<Ptr>) {
    extern "C" fn push_referent(referent: Option<Ptr>, referents: *mut c_void) -> c_int {
        // SAFETY: `tp_traverse` passes on the vector that `list_referents` gave it.
        unsafe { &mut *referents.cast::<Vec<Ptr>>() }.extend(referent);
        0
    }
    if has_builtin_traversal(object.get_type()) {
        for_each_builtin_referent(object, |referent| referents.push(referent));
    } else if let Some(traverse) = object.get_type().tp_traverse.get().filter(|_| is_traversable(object)) {
        traverse(object, push_referent, std::ptr::from_mut(referents).cast());
    }
}

fn build_graph(links: &[Link]) -> FxHashMap<Ptr, Node> {
    let mut pending = tracking::list_tracked();
    pending.extend(links.iter().filter(|link| !link.is_deallocating).filter_map(|link| link.object));
    let mut graph: FxHashMap<_, _> = pending.drain(..).map(|object| (object, Node::default())).collect();
    pending.extend(graph.keys());
    let mut referents = Vec::new();
    while let Some(object) = pending.pop() {
        list_referents(object, &mut referents);
        for referent in referents.drain(..) {
            if let Some(node) = graph.get_mut(&referent) {
                node.internal_count += 1;
            } else if is_traversable(referent) {
                graph.insert(referent, Node { internal_count: 1, is_marked: false });
                pending.push(referent);
            }
        }
    }
    graph
}

/// Marks the structs that `root` reaches, and their managed objects.
fn mark(graph: &mut FxHashMap<Ptr, Node>, root: Ptr, tracer: &mut Tracer) {
    let mut pending = Vec::new();
    let mut next = Some(root);
    while let Some(object) = next {
        if graph.get_mut(&object).is_some_and(|node| !std::mem::replace(&mut node.is_marked, true)) {
            let link = TABLE.borrow_mut().find_by_object(object).copied();
            link.filter(|link| !is_stateless(link, object)).map(|link| link.value).trace(tracer);
            list_referents(object, &mut pending);
        }
        next = pending.pop();
    }
}

pub(super) fn trace_roots(tracer: &mut Tracer, survivors: &Survivors) {
    let links = TABLE.borrow().links.clone();
    links.iter().filter(|link| link.object.is_some() && link.is_deallocating).for_each(|link| link.value.trace(tracer));
    let mut graph = build_graph(&links);
    let is_root = |(&object, node): (&Ptr, &Node)| {
        let value = find_value(object);
        let external_count = object.refcount.get().wrapping_sub(value.map_or(0, |_| BIAS) + node.internal_count);
        (external_count != 0 || object.refcount.get() == 0 || value.is_some_and(|value| survivors.contains(value)))
            .then_some(object)
    };
    for root in graph.iter().filter_map(is_root).collect::<Vec<_>>() {
        mark(&mut graph, root, tracer);
    }
    *GRAPH.borrow_mut() = Some(graph);
}

/// Marks from `object`, whose managed object is live. Returns false if no cycle collection is in progress.
pub(super) fn mark_if_collecting(object: Ptr, tracer: &mut Tracer) -> bool {
    GRAPH.borrow_mut().as_mut().map(|graph| mark(graph, object, tracer)).is_some()
}

/// Returns the vertices that a C reference to `object` keeps alive.
fn get_vertices(object: Ptr) -> impl Iterator<Item = Vertex> {
    [Some(Vertex::Struct(object)), find_value(object).map(Vertex::Managed)].into_iter().flatten()
}

/// Finds the cycles among the unreachable objects of both heaps that `roots` reach.
fn find_dead_components(graph: &FxHashMap<Ptr, Node>, roots: &[Ptr], survivors: &Survivors) -> Components<Vertex> {
    let is_dead = |vertex: &Vertex| match *vertex {
        Vertex::Struct(object) => graph.get(&object).is_some_and(|node| !node.is_marked),
        Vertex::Managed(value) => !survivors.contains(value),
    };
    let mut referents = Vec::new();
    Components::find(roots.iter().copied().map(Vertex::Struct), |vertex, successors| match vertex {
        Vertex::Struct(object) => {
            list_referents(object, &mut referents);
            successors.extend(referents.drain(..).flat_map(get_vertices).filter(is_dead));
        }
        Vertex::Managed(value) => {
            successors.extend(find_object(value).map(Vertex::Struct).filter(is_dead));
            survivors.for_each_dead_referent(value, |referent| successors.push(Vertex::Managed(referent)));
        }
    })
}

/// Selects the unreachable extension objects to clear, and keeps what the destructors of all of them may use.
pub(super) fn retain_garbage(tracer: &mut Tracer, survivors: &Survivors) {
    let mut graph = GRAPH.borrow_mut();
    let Some(graph) = graph.as_mut() else { return };
    let mut garbage = tracking::list_tracked();
    garbage.retain(|object| {
        graph.get(object).is_some_and(|node| !node.is_marked) && !has_builtin_traversal(object.get_type())
    });
    let components = find_dead_components(graph, &garbage, survivors);
    let get_component = |object| components.get_component(Vertex::Struct(object));
    let is_in_component =
        |object, component| get_vertices(object).any(|vertex| components.get_component(vertex) == component);
    let (mut cleared_components, mut retained, mut referents) = (FxHashSet::default(), Vec::new(), Vec::new());
    for &object in &garbage {
        let state = tracking::get_garbage_state(object);
        state.collection_count.update(|count| count.saturating_add(1));
        list_referents(object, &mut referents);
        let is_cyclic = referents.drain(..).any(|referent| is_in_component(referent, get_component(object)));
        let can_clear = object.get_type().tp_clear.get().is_some() && !state.is_cleared.get();
        let must_break = is_cyclic || state.collection_count.get() > MAX_COLLECTIONS_BEFORE_CLEARING;
        if must_break && (can_clear || needs_finalization(object)) {
            cleared_components.insert(get_component(object));
            retained.push(object);
        }
    }
    GARBAGE.borrow_mut().extend(retained.iter().map(|object| object.new_reference()));
    for &object in &garbage {
        // If no `tp_clear` can break a cycle, its managed objects die, which has the effect of clearing them.
        let component = get_component(object);
        let is_retained =
            |&referent: &Ptr| cleared_components.contains(&component) || !is_in_component(referent, component);
        list_referents(object, &mut referents);
        retained.extend(referents.drain(..).filter(is_retained));
    }
    retained.into_iter().for_each(|object| mark(graph, object, tracer));
}

fn needs_finalization(object: Ptr) -> bool {
    object.get_type().tp_finalize.get().is_some() && !memory::is_finalized(object)
}

/// Ends a collection of the given `kind`. Returns whether `destroy_garbage` or `collect_if_due` has work to do.
pub(super) fn end_collection(kind: CollectionKind, link_count: usize) -> bool {
    let count = link_count + tracking::count_tracked();
    if GRAPH.take().is_some() {
        let live_count = count.saturating_sub(GARBAGE.borrow().len());
        THRESHOLD.set(live_count * 2 + MIN_GROWTH + gc::get_statistics().old_bytes / 1024);
    }
    IS_DUE.set(count >= THRESHOLD.get() && !kind.is_precise());
    IS_DUE.get() || !GARBAGE.borrow().is_empty()
}

pub(super) fn collect_if_due() {
    if IS_DUE.take() {
        gc::collect(CollectionKind::PreciseMajor);
    }
}

/// Breaks the cycles among the garbage.
pub(super) fn destroy_garbage() {
    let garbage = GARBAGE.take();
    let unfinalized: Vec<_> = garbage.iter().map(Owned::as_ptr).filter(|&object| needs_finalization(object)).collect();
    if !unfinalized.is_empty() {
        // A finalizer may resurrect any of the garbage, so another collection decides what to clear.
        unfinalized.into_iter().for_each(memory::finalize);
        return IS_DUE.set(true);
    }
    // An object that only `garbage` references is no longer part of a cycle.
    for object in garbage.into_iter().filter(|object| object.as_ptr().refcount.get() > 1) {
        let object = object.as_ptr();
        tracking::get_garbage_state(object).is_cleared.set(true);
        object.get_type().tp_clear.get().map(|clear| run_c(|| clear(object)));
    }
}
