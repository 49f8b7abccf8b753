//! Operating-system services that several crates need.

use rustix::mm::{MapFlags, ProtFlags};
use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Writes to the process's stderr. Unlike `eprint!`, it ignores a write error, which cannot be reported.
pub fn write_stderr(text: impl std::fmt::Display) {
    _ = write!(std::io::stderr(), "{text}");
}

/// Blocks all signals on a helper thread, since they must interrupt the program's own threads.
pub fn block_signals() {
    // SAFETY: the set is initialized by `sigfillset` before it is used.
    unsafe {
        let mut all_signals = std::mem::zeroed();
        libc::sigfillset(&mut all_signals);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all_signals, std::ptr::null_mut());
    }
}

/// A bit for each signal that one of the program's threads has had blocked, starting with signal 1.
static PROGRAM_SIGNAL_MASK: AtomicU64 = AtomicU64::new(0);

/// Adds the calling thread's blocked signals to those that `apply_program_signal_mask` blocks.
pub fn record_program_signal_mask() {
    // SAFETY: any bytes are a valid set, and without a new set the call only writes the current mask to it.
    let blocked_bits = unsafe {
        let mut mask = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        (0..64).filter(|bit| libc::sigismember(&mask, bit + 1) == 1).fold(0, |bits, bit| bits | 1 << bit)
    };
    PROGRAM_SIGNAL_MASK.fetch_or(blocked_bits, Relaxed);
}

/// Undoes `block_signals` on a thread that runs Python code, since the processes that it starts inherit its mask. The
/// signals that the program blocks stay blocked, so that they remain pending for `sigwait`.
pub(crate) fn apply_program_signal_mask() {
    let blocked_bits = PROGRAM_SIGNAL_MASK.load(Relaxed);
    // SAFETY: the set is initialized by `sigemptyset` before it is used.
    unsafe {
        let mut mask = std::mem::zeroed();
        libc::sigemptyset(&mut mask);
        (0..64).filter(|bit| blocked_bits >> bit & 1 == 1).for_each(|bit| _ = libc::sigaddset(&mut mask, bit + 1));
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
    }
}

/// Remaps the whole pages of `range` as stack memory. The kernel counts any other writable mapping in full against
/// `RLIMIT_DATA`, so untouched stack space would exceed a limit that is lowered later.
///
/// # Safety
/// `range` must be an unused part of a private anonymous mapping that the caller owns.
pub(crate) unsafe fn remap_as_stack(range: Range<usize>) {
    let page_size = rustix::param::page_size();
    let (start, end) = (range.start.next_multiple_of(page_size), range.end / page_size * page_size);
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE | MapFlags::STACK | MapFlags::GROWSDOWN;
    let protection = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the caller guarantees that `range` is unused. The new pages are charged no more than the old ones, which
    // stay mapped if the call fails.
    _ = unsafe { rustix::mm::mmap_anonymous(start as *mut _, end.saturating_sub(start), protection, flags) };
}

/// Applies `remap_as_stack` to the unused part of the calling thread's stack.
///
/// # Safety
/// At least `size` bytes of the stack must lie below the caller's frame.
#[inline(never)]
pub unsafe fn remap_thread_stack(size: usize) {
    /// An upper bound on the stack bytes that this call uses.
    const FRAME_MARGIN: usize = 64 << 10;
    let stack_pointer = (&raw const size).addr();
    // SAFETY: the caller guarantees `size` bytes of stack below its frame, and those below `FRAME_MARGIN` are unused.
    unsafe { remap_as_stack(stack_pointer - size + FRAME_MARGIN..stack_pointer - FRAME_MARGIN) }
}

/// Returns the address range of the calling thread's stack.
pub(crate) fn get_thread_stack() -> Option<std::ops::Range<usize>> {
    let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after `pthread_getattr_np` has initialized them.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then(|| {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut start, &raw mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            start.addr()..start.addr() + size
        })
    }
}
