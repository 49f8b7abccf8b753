use super::{CollectionKind, collect, disable_gc};
use crate::gc::get_statistics;
use crate::gc::heap::get_region;
use crate::testing::{get_address, run_on_vm};
use crate::{List, Payload, Value, ValueArray};

const OBJECT_COUNT: usize = 1000;
/// Stale words on the native stack may retain a few dead objects.
const MAX_RETAINED_COUNT: usize = 20;

fn count_marked(addresses: &[usize]) -> usize {
    addresses.iter().filter(|&&address| get_region().is_marked(address)).count()
}

/// Returns the address of a new object that references itself.
fn create_cycle() -> usize {
    let array = ValueArray::new(1);
    array.set(0, array.as_value());
    get_address(array.as_value())
}

#[test]
fn minor_collection_frees_young_cycles() {
    run_on_vm(|_| {
        collect(CollectionKind::Minor);
        let addresses: Vec<_> = (0..OBJECT_COUNT).map(|_| create_cycle()).collect();
        collect(CollectionKind::Minor);
        assert!(count_marked(&addresses) <= MAX_RETAINED_COUNT);
    });
}

#[test]
fn only_a_major_collection_frees_old_objects() {
    run_on_vm(|_| {
        let array = ValueArray::new(OBJECT_COUNT);
        (0..OBJECT_COUNT).for_each(|index| array.set(index, List::new().as_value()));
        let addresses: Vec<_> = (0..OBJECT_COUNT).map(|index| get_address(array.get(index).unwrap())).collect();
        collect(CollectionKind::Minor);
        (0..OBJECT_COUNT).for_each(|index| array.set(index, Value::NONE));
        collect(CollectionKind::Minor);
        assert_eq!(count_marked(&addresses), OBJECT_COUNT);
        collect(CollectionKind::Major);
        assert!(count_marked(&addresses) <= MAX_RETAINED_COUNT);
    });
}

#[test]
fn collection_is_disabled_until_the_outermost_guard_drops() {
    run_on_vm(|_| {
        let (initial_count, outer_guard) = (get_statistics().major_collections, disable_gc());
        drop(disable_gc());
        collect(CollectionKind::Major);
        assert_eq!(get_statistics().major_collections, initial_count);
        drop(outer_guard);
        collect(CollectionKind::Major);
        assert_eq!(get_statistics().major_collections, initial_count + 1);
    });
}
