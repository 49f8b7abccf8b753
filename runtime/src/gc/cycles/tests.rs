use super::{GarbageGraph, Header, get_age};
use crate::gc::{CollectionKind, collect, disable_gc};
use crate::testing::{get_address, run_on_vm};
use crate::{Payload, Value, ValueArray};

/// Analyzes the graph in which object `index` references the objects `edges[index]`. Returns the cyclic indices.
fn find_cyclic_indices(edges: &[Vec<usize>]) -> Vec<usize> {
    let _no_gc_guard = disable_gc();
    let arrays: Vec<_> = edges.iter().map(|targets| ValueArray::new(targets.len().max(1))).collect();
    for (array, targets) in arrays.iter().zip(edges) {
        targets.iter().enumerate().for_each(|(slot, &target)| array.set(slot, arrays[target].as_value()));
    }
    let addresses: Vec<_> = arrays.iter().map(|array| get_address(array.as_value())).collect();
    let graph = GarbageGraph::analyze(addresses.iter().copied());
    let cyclic_indices = (0..edges.len()).filter(|&index| graph.is_cyclic(addresses[index])).collect();
    drop(graph);
    assert!(addresses.iter().all(|&address| get_age(address) == Header::YOUNG), "an age was not restored");
    cyclic_indices
}

#[test]
fn cycle_retains_its_referents_but_not_its_referrers() {
    run_on_vm(|_| assert_eq!(find_cyclic_indices(&[vec![1], vec![2], vec![1, 3], vec![]]), [1, 2, 3]));
}

#[test]
fn counts_that_overflow_the_age_byte_are_exact() {
    run_on_vm(|_| {
        for count in (248..260).chain([1000]) {
            assert_eq!(find_cyclic_indices(&[vec![1; count], vec![]]), [0; 0], "{count} references");
            assert_eq!(find_cyclic_indices(&[vec![1; count], vec![1]]), [1], "{count} references");
        }
    });
}

#[test]
fn analysis_agrees_with_reference_counting_on_random_graphs() {
    run_on_vm(|_| {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let object_count = random.usize(1..16);
            let edges: Vec<Vec<_>> = (0..object_count)
                .map(|_| (0..random.usize(..3)).map(|_| random.usize(..object_count)).collect())
                .collect();
            let mut retained: Vec<_> = (0..object_count).collect();
            for _ in 0..object_count {
                let referrers = retained.clone();
                retained.retain(|index| referrers.iter().any(|&referrer| edges[referrer].contains(index)));
            }
            assert_eq!(find_cyclic_indices(&edges), retained, "{edges:?}");
        }
    });
}

#[test]
fn marked_objects_are_excluded_from_the_graph() {
    run_on_vm(|_| {
        let old_array = ValueArray::new(1);
        collect(CollectionKind::Minor);
        let young_array = ValueArray::new(2);
        young_array.copy_values(0, &[old_array.as_value(), Value::NONE]);
        old_array.set(0, young_array.as_value());
        let young_address = get_address(young_array.as_value());
        let graph = GarbageGraph::analyze([young_address, get_address(old_array.as_value())]);
        assert_eq!(graph.addresses(), [young_address]);
        assert!(!graph.is_cyclic(young_address));
    });
}
