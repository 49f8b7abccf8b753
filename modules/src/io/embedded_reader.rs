//! Reads an embedded standard library file from memory, if RLIMIT_FSIZE prevents copying it to a file descriptor.

use crate::os::library::Entry;
use crate::os::{Errno, OsResult};
use gantry_runtime::prelude::*;
use rustix::fs::{Mode, OFlags};
use std::os::fd::IntoRawFd;

#[heap_object]
pub struct EmbeddedReader {
    header: Header,
    content: Gc<Bytes>,
    position: Cell<usize>,
}

impl EmbeddedReader {
    /// Returns a reader, and a descriptor for `fileno` and `close` on which a direct read fails with EBADF.
    pub fn open(path: &[u8]) -> Option<(Gc<Self>, i32)> {
        let Ok(Entry::File(file)) = Entry::from_path(path)? else { return None };
        let descriptor = rustix::fs::open("/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let reader =
            EmbeddedReader { header: Header::new(), content: Bytes::new(&file.content()), position: Cell::new(0) };
        Some((reader.alloc(), descriptor.into_raw_fd()))
    }

    /// Returns up to `max_count` bytes at `position`, and advances `position`.
    pub fn read(&self, max_count: usize) -> &[u8] {
        let remaining = self.content.as_slice().get(self.position.get()..).unwrap_or_default();
        let count = max_count.min(remaining.len());
        self.position.update(|position| position + count);
        &remaining[..count]
    }

    pub fn seek(&self, offset: i64, whence: i32) -> OsResult<i64> {
        let base = match whence {
            libc::SEEK_SET => 0,
            libc::SEEK_CUR => self.position.get(),
            libc::SEEK_END => self.content.as_slice().len(),
            _ => return Err(Errno(libc::EINVAL)),
        };
        let position = offset.checked_add(base as i64).filter(|&position| position >= 0).ok_or(Errno(libc::EINVAL))?;
        self.position.set(position as usize);
        Ok(position)
    }
}
