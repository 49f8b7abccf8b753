//! Decides whether the program can still reach one object, without collecting if that object is young.

use super::collect::{collect, collect_and_check_reachable, scan_card};
use super::heap::{get_heap, get_region};
use super::trace::TraceMode;
use super::{CollectionKind, Tracer, stack};
use crate::{Value, Vm, thread};
use rustc_hash::FxHashSet;

/// A search that visits more objects than this is followed by a minor collection, so that the next one skips them.
const MAX_VISITED_COUNT: usize = 200;

/// Returns whether Python code can reach `target`. References from the native stacks do not count.
pub fn is_reachable(vm: &Vm, target: Value) -> bool {
    (vm.hooks().materialize_frames)(vm);
    vm.drop_temporaries();
    let address = target.bits() as usize;
    // A minor collection would promote the objects that later probes may test, forcing a major collection.
    let mut visited = FxHashSet::with_capacity_and_hasher(MAX_VISITED_COUNT, Default::default());
    if get_region().is_marked(address) || is_reachable_from_old(address, &mut visited) {
        return collect_and_check_reachable(CollectionKind::Major, target);
    }
    if visited.len() > MAX_VISITED_COUNT {
        collect(CollectionKind::Minor);
    }
    false
}

/// Returns whether the young object at `target` is reachable from a root or from any old object.
fn is_reachable_from_old(target: usize, visited: &mut FxHashSet<usize>) -> bool {
    let (mut tracer, mut worklist) = (Tracer::new(TraceMode::ListReferents), Vec::new());
    thread::for_each_vm(|thread| stack::find_frame_roots(thread, &mut worklist, Some(&mut Vec::new())));
    super::fibers::find_dirty_fiber_roots(&mut worklist);
    thread::trace_thread_and_static_roots(&mut tracer);
    crate::extension::get_runtime().inspect(|extensions| extensions.trace_young_links(&mut tracer));
    get_heap().remembered.dirty_cards.borrow().iter().for_each(|&card| scan_card(&mut tracer, card));
    worklist.append(&mut tracer.worklist);
    worklist.retain(|&address| !get_region().is_marked(address));
    worklist.append(&mut tracer.rescanned);
    worklist.extend(get_heap().remembered.objects.borrow().iter());
    while let Some(address) = worklist.pop() {
        if address == target {
            return true;
        } else if visited.insert(address) {
            worklist.extend(tracer.list_referents(address).filter(|&referent| !get_region().is_marked(referent)));
        }
    }
    false
}
