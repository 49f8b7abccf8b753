use super::AbstractState;
use crate::ir::{Layout, NodeId, VirtualObject};

fn create_state(objects: &[(u32, &[u32])]) -> AbstractState {
    let mut state = AbstractState::default();
    for &(id, fields) in objects {
        let (layout, fields) = (Layout::Words { header: 0, raw_mask: 0 }, fields.iter().copied().map(NodeId).collect());
        state.objects.insert(NodeId(id), VirtualObject { layout, fields });
    }
    state
}

/// Returns the id and the fields of each virtual object that a snapshot of `roots` records, sorted by id.
fn list_virtuals(state: &AbstractState, roots: &[u32]) -> Vec<(u32, Vec<u32>)> {
    let mut virtuals = state.find_reachable_virtuals(roots.iter().copied().map(NodeId).collect());
    virtuals.sort_by_key(|(id, _)| *id);
    virtuals.iter().map(|(id, object)| (id.0, object.fields.iter().map(|field| field.0).collect())).collect()
}

#[test]
fn snapshot_records_each_reachable_virtual_object_once() {
    let state = create_state(&[(1, &[2, 2]), (2, &[1, 9]), (3, &[1])]);
    assert_eq!(list_virtuals(&state, &[1, 1, 9]), [(1, vec![2, 2]), (2, vec![1, 9])]);
}

#[test]
fn snapshot_references_the_allocation_of_an_escaped_object() {
    let mut state = create_state(&[(1, &[2]), (2, &[9])]);
    state.replacements.insert(NodeId(2), NodeId(7));
    assert_eq!(list_virtuals(&state, &[1]), [(1, vec![7])]);
}
