//! Keeps alive the objects that the recorder's tables reference, until those tables are cleared.

use gantry_runtime::prelude::*;

static ROOTED_OBJECTS: Root<Gc<List>> = Root::new();

/// Collection must be disabled.
pub fn add_root(object: Value) {
    ROOTED_OBJECTS.get_or_init(|| List::new().hide_from_python()).push(object);
}

pub fn get_root_count() -> usize {
    ROOTED_OBJECTS.get().map_or(0, |objects| objects.len())
}

pub fn clear_roots() {
    ROOTED_OBJECTS.set(None);
}
