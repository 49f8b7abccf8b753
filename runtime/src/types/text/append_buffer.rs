//! Makes repeated `s += x` take linear time for `str` and `bytes`: the results share a store, and a result that ends at
//! the store's `used_len` is extended in place.

use crate::ByteArrayStore;
use crate::prelude::*;

/// Concatenation results shorter than this are copied, instead of using a store with spare capacity.
pub const MIN_GROWABLE_LEN: usize = 128;

/// # Safety
/// `data` must point to the first byte of a live `ByteArrayStore`.
#[inline(always)]
pub unsafe fn get_store_from_data(data: *const u8) -> Gc<ByteArrayStore> {
    // SAFETY: the caller guarantees that `data` is `DATA_OFFSET` bytes into a live store.
    unsafe { Gc::from_raw((data as usize - ByteArrayStore::DATA_OFFSET) as *const _) }
}

/// Appends `bytes` to `store`. Panics if its capacity is insufficient.
pub fn append(store: Gc<ByteArrayStore>, bytes: &[u8]) {
    let used_len = store.used_len.get() as usize;
    assert!(used_len + bytes.len() <= store.capacity());
    // SAFETY: the assertion keeps the range inside `store`, and no object references bytes past `used_len`.
    super::raw::copy_bytes(unsafe { std::slice::from_raw_parts_mut(store.data().add(used_len), bytes.len()) }, bytes);
    store.used_len.set((used_len + bytes.len()) as u32);
}

/// Returns a store that starts with `head` followed by `tail`, or `None` if allocation fails. Reuses `current_store`,
/// which must start with `head`, if possible.
#[inline]
pub fn concat_into_store(
    current_store: Option<Gc<ByteArrayStore>>,
    head: &[u8],
    tail: &[u8],
) -> Option<Gc<ByteArrayStore>> {
    let total_len = head.len() + tail.len();
    let store = match current_store
        .filter(|store| store.used_len.get() as usize == head.len() && total_len <= store.capacity())
    {
        Some(store) => store,
        None => ByteArrayStore::try_new(total_len + total_len / 2)
            .or_else(|| ByteArrayStore::try_new(total_len))
            .inspect(|store| append(*store, head))?,
    };
    append(store, tail);
    Some(store)
}
