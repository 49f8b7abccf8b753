//! A direct-mapped cache of the strings for element and attribute names.

use gantry_runtime::prelude::*;
use gantry_runtime::types::text::raw::bytes_equal;
use gantry_runtime::{Trace, ValueArray};
use std::hash::Hasher;

const SLOT_COUNT: usize = 128;

#[derive(Clone, Copy, Trace)]
pub struct NameCache {
    slots: Gc<ValueArray>,
}

impl NameCache {
    pub fn new() -> Self {
        NameCache { slots: ValueArray::new(SLOT_COUNT) }
    }

    /// Returns the cached string for `name`, or else the result of `create`. `get_key` maps the text of such a string
    /// back to its name.
    #[inline]
    pub fn get_or_create(
        self,
        name: &[u8],
        get_key: impl FnOnce(&[u8]) -> &[u8],
        create: impl FnOnce() -> PyResult,
    ) -> PyResult {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(name);
        let index = hasher.finish() as usize % SLOT_COUNT;
        match self.slots.get(index).and_then(Value::downcast::<Str>) {
            Some(text) if bytes_equal(get_key(text.as_bytes()), name) => Ok(text.as_value()),
            _ => create().inspect(|&text| self.slots.set(index, text)),
        }
    }
}
