//! `MemoryBIO`: a byte queue between a connection and a transport that Python code manages.

use super::NativeFootprint;
use super::error::SslError;
use gantry_runtime::prelude::*;
use std::collections::VecDeque;
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct ByteQueue {
    bytes: VecDeque<u8>,
    pub is_closed: bool,
}

impl ByteQueue {
    pub fn get_size(&self) -> usize {
        self.bytes.len()
    }

    /// Moves bytes from the front of the queue to `output`, and returns their count.
    pub fn pop_into(&mut self, output: &mut [u8]) -> usize {
        let count = output.len().min(self.bytes.len());
        // The queue has at least `count` bytes, so this cannot fail.
        _ = self.bytes.read_exact(&mut output[..count]);
        count
    }

    /// Appends `data`. Returns false if out of memory.
    pub fn try_push(&mut self, data: &[u8]) -> bool {
        if self.bytes.is_empty() {
            // Restarts at the front of the allocation, which is the part that is in the processor's cache.
            self.bytes.clear();
        }
        self.bytes.try_reserve(data.len()).map(|()| self.bytes.extend(data)).is_ok()
    }
}

/// A queue that a connection can access without the GIL.
#[derive(Clone, Default)]
pub struct SharedQueue(Arc<Mutex<ByteQueue>>);

impl SharedQueue {
    pub fn lock(&self) -> MutexGuard<'_, ByteQueue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A memory buffer that passes encrypted data to or from a TLS connection.
#[py_class(name = "MemoryBIO", module = "_ssl", system)]
pub struct MemoryBio {
    header: Header,
    #[untraced]
    pub queue: SharedQueue,
    footprint: NativeFootprint,
}

impl MemoryBio {
    pub fn update_footprint(&self) {
        let capacity = self.queue.lock().bytes.capacity();
        self.footprint.set_size(capacity);
    }
}

#[py_methods]
impl MemoryBio {
    fn __new__(class: Gc<Class>) -> Gc<Self> {
        let footprint = NativeFootprint::new(0);
        MemoryBio { header: Header::new(), queue: SharedQueue::default(), footprint }.alloc_as(class)
    }

    /// Remove and return at most `size` bytes, or all of them if `size` is negative.
    #[py(signature = (size = -1, /))]
    fn read(&self, vm: &Vm, size: i32) -> PyResult<Gc<Bytes>> {
        let mut queue = self.queue.lock();
        match queue.bytes.len().min(usize::try_from(size).unwrap_or(usize::MAX)) {
            0 => Ok(Bytes::empty()),
            length => {
                Bytes::try_overwrite(length, |output| _ = queue.pop_into(output)).ok_or_else(|| vm.memory_error())
            }
        }
    }

    /// Append the bytes `b`, and return their count.
    fn write(&self, vm: &Vm, b: Buffer) -> PyResult<usize> {
        if self.queue.lock().is_closed {
            return Err(vm.error::<SslError>("cannot write() after write_eof()"));
        }
        if !self.queue.lock().try_push(&b) {
            return Err(vm.memory_error());
        }
        self.update_footprint();
        Ok(b.len())
    }

    /// Mark the end of the data. `eof` becomes true when the remaining bytes have been read.
    fn write_eof(&self) {
        self.queue.lock().is_closed = true;
    }

    /// The number of bytes in the buffer.
    #[py(getter)]
    fn pending(&self) -> usize {
        self.queue.lock().bytes.len()
    }

    /// Whether the buffer is empty and `write_eof` has been called.
    #[py(getter)]
    fn eof(&self) -> bool {
        let queue = self.queue.lock();
        queue.is_closed && queue.bytes.is_empty()
    }
}
