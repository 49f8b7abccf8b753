//! The fixed-size buffer in which samples wait until a thread that holds the GIL resolves them.

use gantry_runtime::profiling::Phase;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

const MAX_SAMPLES: usize = 1 << 14;
const MAX_WORDS: usize = 1 << 20;

/// Null until the first call of `reset_buffer`. Signal handlers only try its lock.
static PENDING_SAMPLES: AtomicPtr<Mutex<SampleBuffer>> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Clone, Copy)]
pub struct Registers {
    pub program_counter: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// Zero on x86-64.
    pub link_register: usize,
}

pub struct RawSample {
    /// Padded with null bytes. `None` for the main thread.
    pub thread_name: Option<[u8; 16]>,
    /// The thread's CPU time since its previous sample.
    pub nanoseconds: i64,
    pub phase: Phase,
    pub registers: Registers,
    pub profiled_ip: usize,
    /// The words of the call stack, innermost first. A frame has its `ip` and code block, and an activation has its
    /// site word, which is odd, and its compiled code.
    pub call_stack: Range<usize>,
    pub is_truncated: bool,
    /// The words of the native stack, starting at the stack pointer.
    pub native_stack: Range<usize>,
}

/// Its vectors never grow, and their pages use no physical memory until they are written.
pub struct SampleBuffer {
    pub samples: Vec<RawSample>,
    pub words: Vec<usize>,
    /// The CPU time of the samples that did not fit.
    pub lost_nanoseconds: i64,
}

impl SampleBuffer {
    pub fn new() -> SampleBuffer {
        let (samples, words) = (Vec::with_capacity(MAX_SAMPLES), Vec::with_capacity(MAX_WORDS));
        SampleBuffer { samples, words, lost_nanoseconds: 0 }
    }

    pub fn has_capacity(&self, word_count: usize) -> bool {
        self.samples.len() < MAX_SAMPLES && self.words.len() + word_count <= MAX_WORDS
    }

    /// Returns whether at least `1 / divisor` of the buffer is in use.
    pub fn has_used_fraction(&self, divisor: usize) -> bool {
        self.samples.len() >= MAX_SAMPLES / divisor || self.words.len() >= MAX_WORDS / divisor
    }

    pub fn clear(&mut self) {
        self.samples.clear();
        self.words.clear();
        self.lost_nanoseconds = 0;
    }
}

pub(super) fn get_buffer() -> Option<&'static Mutex<SampleBuffer>> {
    // SAFETY: a buffer is never freed.
    unsafe { PENDING_SAMPLES.load(Ordering::Acquire).as_ref() }
}

/// Installs an empty buffer. The previous one is leaked: after a fork, a thread that no longer exists may hold its lock.
pub fn reset_buffer() {
    PENDING_SAMPLES.store(Box::leak(Box::new(Mutex::new(SampleBuffer::new()))), Ordering::Release);
}

/// Exchanges the pending samples with `empty_buffer`, if there are any.
pub fn swap_buffer(empty_buffer: &mut SampleBuffer) {
    if let Some(mut buffer) = get_buffer().map(|buffer| buffer.lock().unwrap_or_else(PoisonError::into_inner))
        && !buffer.samples.is_empty()
    {
        std::mem::swap(&mut *buffer, empty_buffer);
    }
}
