//! Slices of one encoded module, which all of its code units share instead of copying their parts.

use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::sync::Arc;

thread_local! {
    /// The input of the running `SharedBytes::decode`, which serde cannot pass to `Deserialize` implementations.
    static CURRENT_INPUT: Cell<Option<SharedBytes>> = const { Cell::new(None) };
}

#[derive(Clone)]
pub(crate) struct SharedBytes {
    buffer: Arc<Cow<'static, [u8]>>,
    range: Range<u32>,
}

impl SharedBytes {
    /// Returns `None` if `buffer` has 4 GiB or more.
    pub fn new(buffer: Cow<'static, [u8]>) -> Option<Self> {
        Some(SharedBytes { range: 0..buffer.len().try_into().ok()?, buffer: Arc::new(buffer) })
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        let outer_input = CURRENT_INPUT.replace(Some(self.clone()));
        let decoded = postcard::from_bytes(self).ok();
        CURRENT_INPUT.set(outer_input);
        decoded
    }

    /// Returns `None` unless `bytes` is a part of the input of the running `decode`.
    pub fn share_input(bytes: &[u8]) -> Option<Self> {
        let input = CURRENT_INPUT.take()?;
        let buffer = input.buffer.clone();
        CURRENT_INPUT.set(Some(input));
        let start = bytes.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
        let end = Some(start + bytes.len()).filter(|&end| end <= buffer.len())?;
        Some(SharedBytes { buffer, range: start as u32..end as u32 })
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.range.start as usize..self.range.end as usize]
    }
}
