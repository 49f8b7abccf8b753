//! Lists whose items are in a C array.
//!
//! C code writes to that array without a call, so only one of the two copies is valid at a time. While it is the C
//! array, the list is *shared*: its own length and capacity are zero, so every fast path misses and arrives here.

use crate::extension::{ListOperation, expect_runtime};
use crate::prelude::*;

impl List {
    pub const SHARED: u8 = Header::PAYLOAD_FLAGS[0];

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.header.has_flag(List::SHARED)
    }

    /// Discards the items, which the caller has copied to the C array of this linked list.
    pub fn share(&self) {
        assert!(self.header.is_linked(), "only a linked list can be shared");
        self.len.set(0);
        self.items.set(self, List::get_empty_store());
        self.header.set_flag(List::SHARED, true);
    }

    /// Makes the list's own storage valid.
    #[inline(always)]
    pub fn acquire(&self) {
        if self.is_shared() {
            self.copy_from_c_array();
        }
    }

    #[cold]
    fn copy_from_c_array(&self) {
        let copy = expect_runtime().acquire_list(self);
        self.header.set_flag(List::SHARED, false);
        self.swap_items(copy);
    }

    #[cold]
    pub(super) fn get_shared_len(&self) -> usize {
        expect_runtime().get_list_len(self)
    }

    /// Applies `operation` to a shared list. Returns the item that it read, wrote or removed, or `None` if there is none.
    #[cold]
    pub(super) fn access_shared(&self, operation: ListOperation) -> Option<Value> {
        expect_runtime().access_list(self, operation).or_else(|| {
            self.acquire();
            match operation {
                ListOperation::Get(index) => self.get(index),
                ListOperation::Set(index, value) => self.set(index, value).then_some(value),
                ListOperation::Push(value) => {
                    self.push(value);
                    Some(value)
                }
                ListOperation::Pop => self.pop(),
            }
        })
    }
}
