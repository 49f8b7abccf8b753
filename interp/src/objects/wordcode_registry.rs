//! Maps each live `co_code` value back to its instructions, so that `replace` and the `code` constructor accept it.

use gantry_compiler::CodeUnit;
use gantry_runtime::gc::write_barrier;
use gantry_runtime::prelude::*;
use gantry_runtime::{Survivors, SweepWeak};
use std::cell::RefCell;
use std::sync::Arc;

#[heap_object(weak, custom_trace)]
struct Registry {
    header: Header,
    // UNTRACED: weak.
    entries: RefCell<Vec<(Gc<Bytes>, Arc<CodeUnit>)>>,
}

// SAFETY: the bytes objects are weak, and `sweep_weak` removes the dead ones.
unsafe impl Trace for Registry {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.defer_weak(self);
    }
}

impl SweepWeak for Registry {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        self.entries.borrow_mut().retain(|(wordcode, _)| survivors.contains(wordcode.as_value()));
    }
}

static REGISTRY: Root<Gc<Registry>> = Root::new();

pub(super) fn register_unit(wordcode: Gc<Bytes>, unit: Arc<CodeUnit>) {
    let registry = REGISTRY.get_or_init(|| Registry { header: Header::new(), entries: RefCell::default() }.alloc());
    registry.entries.borrow_mut().push((wordcode, unit));
    write_barrier(&registry.header);
}

/// Returns the unit that `wordcode` came from and true, or else any unit whose translation is equal to it and false.
pub(super) fn find_unit(wordcode: Gc<Bytes>) -> Option<(Arc<CodeUnit>, bool)> {
    let registry = REGISTRY.get()?;
    let entries = registry.entries.borrow();
    let equal_entries = entries.iter().filter(|(other, _)| other.as_slice() == wordcode.as_slice());
    equal_entries.max_by_key(|(other, _)| *other == wordcode).map(|(other, unit)| (unit.clone(), *other == wordcode))
}
