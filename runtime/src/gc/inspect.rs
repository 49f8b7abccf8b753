//! Lists objects and their references, for the `gc` module.

use super::collect::{address_to_value, iter_cells};
use super::heap::{get_heap, get_region};
use super::trace::{TraceMode, get_header};
use super::{CollectionKind, Header, Kind, Tracer, collect, sharing};
use crate::types::complex::Complex;
use crate::{Class, Dict, Gc, List, Value};
use rustc_hash::FxHashSet;

/// Returns whether the object at `address` is visible to Python code. VM-internal objects have no shape.
pub(super) fn is_visible(address: usize) -> bool {
    get_header(address).shape_id().as_u32() != 0
}

/// Returns whether `object` is a list, tuple or dict that contains a VM-internal object.
fn contains_internal_object(object: Value) -> bool {
    let is_internal = |item: Value| item.header().is_some_and(|header| header.shape_id().as_u32() == 0);
    object.downcast::<List>().is_some_and(|list| list.iter().any(is_internal))
        || object.downcast::<crate::Tuple>().is_some_and(|tuple| tuple.iter().any(is_internal))
        || object.downcast::<Dict>().is_some_and(|dict| dict.iter().flat_map(<[Value; 2]>::from).any(is_internal))
}

/// Returns whether `object` can refer to other objects, as `gc.is_tracked` reports.
pub fn is_tracked(object: Value) -> bool {
    use Kind::{Bool, ByteArray, Bytes, Ellipsis, Float, Int, None, NotImplemented, Object, Range, Str};
    let atomic_kinds = [Object, Int, Bool, Float, None, NotImplemented, Ellipsis, Str, Bytes, ByteArray, Range];
    let is_atomic = object.header().is_none_or(|header| atomic_kinds.iter().any(|&kind| kind as u16 == header.kind()));
    let is_atomic = is_atomic || object.is::<Complex>();
    !object.class().is_builtin() || !is_atomic && !object.downcast::<Class>().is_some_and(|class| class.is_builtin())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    /// Allocated since the last collection.
    Young,
    Old,
    Frozen,
}

/// Returns the addresses of the tracked objects in `generation`, whether or not they are still reachable.
pub fn list_addresses(generation: Generation) -> Vec<usize> {
    get_heap().allocator.borrow_mut().release_free_runs();
    let cells: Box<dyn Iterator<Item = usize>> = match generation {
        Generation::Young => {
            let cells = get_heap().allocator.borrow().active_blocks.clone().into_iter().flat_map(iter_cells);
            Box::new(
                cells
                    .filter(|&cell| !get_region().is_marked(cell) && get_region().find_containing_cell(cell).is_some()),
            )
        }
        _ => {
            let is_frozen = generation == Generation::Frozen;
            let blocks = get_region().iter_block_starts().filter(move |&start| sharing::is_frozen(start) == is_frozen);
            Box::new(blocks.flat_map(iter_cells).filter(|&cell| get_region().is_marked(cell)))
        }
    };
    cells.filter(|&cell| is_visible(cell) && is_tracked(address_to_value(cell))).collect()
}

/// Validates addresses that were read without synchronization, as the profiler's are. Disables collection.
pub struct ObjectFinder {
    _no_gc_guard: super::NoGcGuard,
}

impl ObjectFinder {
    #[allow(clippy::new_without_default)]
    pub fn new() -> ObjectFinder {
        get_heap().allocator.borrow_mut().release_free_runs();
        ObjectFinder { _no_gc_guard: super::disable_gc() }
    }

    /// Returns the `T` that starts at `address`, if there is one. Nothing may have been allocated since `new`.
    pub fn find_object<T: super::Payload>(&self, address: usize) -> Option<Gc<T>> {
        address_to_value(get_region().find_containing_cell(address).filter(|&cell| cell == address)?).downcast()
    }
}

/// Returns the tracked objects in `generation` that are visible to Python code and whose address passes `is_selected`.
pub fn list_objects(generation: Generation, is_selected: impl Fn(usize) -> bool) -> Gc<List> {
    let _no_gc_guard = super::disable_gc();
    let addresses = list_addresses(generation).into_iter().filter(|&address| is_selected(address));
    List::from_slice(
        &addresses.map(address_to_value).filter(|&object| !contains_internal_object(object)).collect::<Vec<_>>(),
    )
}

/// Returns every live tracked object that is visible to Python code and not frozen.
pub fn list_all_objects() -> Gc<List> {
    collect(CollectionKind::PreciseMajor);
    list_objects(Generation::Old, |_| true)
}

/// Returns the number of objects that are visible to Python code, whether or not they are still reachable.
pub fn count_objects() -> usize {
    get_heap().allocator.borrow_mut().release_free_runs();
    let cells = get_region().iter_block_starts().flat_map(iter_cells);
    cells.filter(|&cell| get_region().find_containing_cell(cell) == Some(cell) && is_visible(cell)).count()
}

/// Returns the objects that `object` references, directly or through VM-internal objects.
///
/// If `get_substitutes` returns a list for a VM-internal object, that list is used instead of the object's referents.
// UNTRACED: the caller must keep `object` alive and unchanged while it uses the result.
pub fn list_referents(object: Value, get_substitutes: impl Fn(Value) -> Option<Vec<Value>>) -> Vec<Value> {
    let mut tracer = Tracer::new(TraceMode::ListReferents);
    let (mut visible_referents, mut visited) = (Vec::new(), FxHashSet::default());
    let mut worklist =
        Vec::from_iter(object.header().map(Header::address).filter(|&address| get_region().contains(address)));
    while let Some(address) = worklist.pop() {
        for referent in tracer.list_referents(address) {
            let is_shape_or_plan = [Kind::Shape as u16, Kind::Plan as u16].contains(&get_header(referent).kind());
            if is_visible(referent) && !contains_internal_object(address_to_value(referent)) {
                visible_referents.push(address_to_value(referent));
            } else if !is_shape_or_plan && visited.insert(referent) {
                match get_substitutes(address_to_value(referent)) {
                    Some(substitutes) => visible_referents.extend(substitutes),
                    None => worklist.push(referent),
                }
            }
        }
    }
    visible_referents
}
