use super::CARD_SIZE;
use crate::gc::heap::{get_heap, get_region};
use crate::gc::{CollectionKind, collect, disable_gc};
use crate::testing::{get_address, run_on_vm};
use crate::{List, Payload, Value, ValueArray};

const LARGE_CAPACITY: usize = 5000;

fn count_remembered(object: Value) -> usize {
    get_heap().remembered.objects.borrow().iter().filter(|&&address| address == get_address(object)).count()
}

#[test]
fn store_into_a_young_object_is_not_recorded() {
    run_on_vm(|_| {
        let _no_gc_guard = disable_gc();
        let array = ValueArray::new(2);
        array.set(0, List::new().as_value());
        assert_eq!(count_remembered(array.as_value()), 0);
    });
}

#[test]
fn old_object_is_remembered_once_between_collections() {
    run_on_vm(|_| {
        let array = ValueArray::new(2);
        for _ in 0..2 {
            collect(CollectionKind::Minor);
            assert_eq!(count_remembered(array.as_value()), 0);
            (0..2).for_each(|index| array.set(index, List::new().as_value()));
            assert_eq!(count_remembered(array.as_value()), 1);
        }
    });
}

#[test]
fn store_into_a_large_array_dirties_only_its_card() {
    run_on_vm(|_| {
        let array = ValueArray::new(LARGE_CAPACITY);
        collect(CollectionKind::Minor);
        let item = List::new().as_value();
        (0..2).for_each(|_| array.set(3000, item));
        let slot_address = array.slots()[3000].as_ptr().addr();
        assert_eq!(*get_heap().remembered.dirty_cards.borrow(), [slot_address - slot_address % CARD_SIZE]);
        assert_eq!(count_remembered(array.as_value()), 0);
    });
}

#[test]
fn minor_collection_keeps_young_objects_that_only_an_old_array_references() {
    run_on_vm(|_| {
        for capacity in [100, LARGE_CAPACITY] {
            let array = ValueArray::new(capacity);
            // The second round fails if a collection leaves the barrier disarmed.
            for _ in 0..2 {
                collect(CollectionKind::Minor);
                (0..capacity).for_each(|index| array.set(index, List::new().as_value()));
                collect(CollectionKind::Minor);
                let is_dead = |&index: &usize| !get_region().is_marked(get_address(array.get(index).unwrap()));
                assert_eq!((0..capacity).find(is_dead), None, "capacity {capacity}");
            }
        }
    });
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "the field is not inside `owner`")]
fn store_with_another_owner_is_detected() {
    run_on_vm(|_| super::Field::new(Value::NONE).set(List::new(), Value::TRUE));
}
