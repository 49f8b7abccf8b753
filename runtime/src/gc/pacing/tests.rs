use super::*;
use crate::gc::collect;
use crate::testing::run_on_vm;

fn fill_nursery() {
    record_allocation(get_heap().pacing.nursery_size.get());
}

#[test]
fn minor_collection_is_due_when_the_nursery_is_full() {
    run_on_vm(|_| {
        collect(CollectionKind::Major);
        record_allocation(get_heap().pacing.nursery_size.get() - 1);
        assert!(get_due_collection().is_none());
        record_allocation(1);
        assert!(get_due_collection() == Some(CollectionKind::Minor) && !is_overdue());
        record_allocation(MAX_OVERRUN);
        assert!(is_overdue());
        collect(CollectionKind::Major);
    });
}

#[test]
fn major_collection_is_due_when_promoted_and_idle_bytes_fill_the_headroom() {
    run_on_vm(|_| {
        collect(CollectionKind::Major);
        update_after_major(0, Duration::ZERO);
        update_after_minor(MIN_HEADROOM - 1, 0, 0, Duration::ZERO);
        fill_nursery();
        assert!(get_due_collection() == Some(CollectionKind::Minor));
        update_after_minor(0, 1, 0, Duration::ZERO);
        fill_nursery();
        assert!(get_due_collection() == Some(CollectionKind::Major));
        collect(CollectionKind::Major);
    });
}

#[test]
fn major_collection_is_due_after_too_many_short_runs() {
    run_on_vm(|_| {
        collect(CollectionKind::Major);
        (0..get_heap().pacing.remaining_short_runs.get()).for_each(|_| record_short_run());
        fill_nursery();
        assert!(get_due_collection() == Some(CollectionKind::Major));
        collect(CollectionKind::Major);
    });
}

#[test]
fn growing_heap_gets_more_headroom_than_a_shrinking_one() {
    run_on_vm(|_| {
        let compute_threshold = |previous_bytes| {
            [previous_bytes, 80 << 20].into_iter().for_each(|bytes| update_after_major(bytes, Duration::ZERO));
            get_heap().pacing.major_threshold.get()
        };
        assert_eq!([40 << 20, 160 << 20].map(compute_threshold), [150 << 20, 120 << 20]);
        collect(CollectionKind::Major);
    });
}

#[test]
fn headroom_shrinks_with_the_available_memory_down_to_a_minimum() {
    assert_eq!([400, 40, 0].map(|available_bytes| compute_max_headroom(160, available_bytes)), [200, 20, 10]);
}
