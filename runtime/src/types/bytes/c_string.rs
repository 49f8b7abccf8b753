//! Null-terminated access to `bytes`, for C code.

use crate::prelude::*;
use crate::types::text::append_buffer;
use crate::{Survivors, SweepWeak};
use rustc_hash::FxHashMap;

static TERMINATED_COPIES: Root<Gc<TerminatedCopies>> = Root::new();

/// Null-terminated copies of the `bytes` whose store cannot hold a terminator. Each lives as long as its original.
#[heap_object(weak, custom_trace)]
struct TerminatedCopies {
    header: Header,
    copies: TracedCell<FxHashMap<Value, Vec<u8>>>,
}

// SAFETY: the keys are weak, and `sweep_weak` removes the dead ones.
unsafe impl Trace for TerminatedCopies {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.defer_weak(self);
    }
}

impl SweepWeak for TerminatedCopies {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        self.copies.update_without_barrier(|copies| copies.retain(|&bytes, _| survivors.contains(bytes)));
    }
}

impl Bytes {
    /// Returns a pointer to the contents followed by a null byte, which is valid as long as this object is alive.
    pub fn as_c_string(&self) -> *const u8 {
        // `try_write` allocates a terminator.
        let Some(store) = self.get_store() else { return self.data };
        if store.used_len.get() as usize == self.len && self.len < store.capacity() {
            append_buffer::append(store, &[0]);
        }
        if store.used_len.get() as usize > self.len && store.bytes()[self.len].get() == 0 {
            return self.data;
        }
        let table = TERMINATED_COPIES
            .get_or_init(|| TerminatedCopies { header: Header::new(), copies: TracedCell::default() }.alloc());
        table.copies.update(table, |copies| {
            let create_copy = || {
                crate::gc::record_external_allocation(self.len);
                [self.as_slice(), &[0]].concat()
            };
            copies.entry(self.as_value()).or_insert_with(create_copy).as_ptr()
        })
    }
}
