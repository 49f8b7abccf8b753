//! Executable memory: one arena that packs all compiled code, and reuses the space of freed code.
//!
//! Invariant: an arena page is private and is never writable. New code is written to a staging copy of its pages, which
//! becomes executable and then replaces them in one `mremap`. A thread that is executing adjacent code therefore always
//! fetches the same instructions, a failed system call leaves existing code executable, and a forked child shares no
//! writes.

use gantry_runtime::Global;
use memmap2::MmapMut;
use rustix::mm::{Advice, MapFlags, ProtFlags};
use rustix::param::page_size;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

/// The cache line size, in bytes.
const ALIGNMENT: usize = 64;
/// The granularity of arena growth, in bytes.
const CHUNK_SIZE: usize = 1 << 20;

/// The end of each free range, by its start. Adjacent ranges are merged.
static FREE_RANGES: Global<RefCell<BTreeMap<usize, usize>>> = Global::new(RefCell::new(BTreeMap::new()));

pub struct CodeMemory {
    address: usize,
    size: usize,
}

/// Allocates `size` bytes by first fit and returns their address. Grows the arena if no free range is large enough.
fn allocate_range(size: usize) -> io::Result<usize> {
    let mut free_ranges = FREE_RANGES.borrow_mut();
    let (start, end) = match free_ranges.iter().find(|&(start, end)| end - start >= size) {
        Some((&start, &end)) => (start, end),
        None => {
            // `perf` resolves only addresses that `mmap` or `mprotect` made executable, so this is not `PROT_NONE`.
            let (length, protection) = (size.next_multiple_of(CHUNK_SIZE), ProtFlags::READ | ProtFlags::EXEC);
            // SAFETY: the kernel chooses an address that is not in use.
            let chunk =
                unsafe { rustix::mm::mmap_anonymous(std::ptr::null_mut(), length, protection, MapFlags::PRIVATE) };
            let start = chunk?.expose_provenance();
            (start, start + length)
        }
    };
    free_ranges.remove(&start);
    if start + size < end {
        free_ranges.insert(start + size, end);
    }
    Ok(start)
}

/// Adds `range` to `FREE_RANGES`, and releases the pages that become entirely free to the kernel.
fn free_range(range: Range<usize>) {
    let mut free_ranges = FREE_RANGES.borrow_mut();
    let previous = free_ranges.range(..range.start).next_back().filter(|&(_, &end)| end == range.start);
    let start = previous.map_or(range.start, |(&start, _)| start);
    let end = free_ranges.remove(&range.end).unwrap_or(range.end);
    free_ranges.insert(start, end);
    let pages = round_to_pages(&range);
    let release_start = if pages.start < start { pages.start + page_size() } else { pages.start };
    let release_end = if pages.end > end { pages.end - page_size() } else { pages.end };
    if release_start < release_end {
        // SAFETY: these pages of the arena hold no code.
        _ = unsafe { rustix::mm::madvise(release_start as *mut _, release_end - release_start, Advice::LinuxDontNeed) };
    }
}

fn round_to_pages(range: &Range<usize>) -> Range<usize> {
    range.start / page_size() * page_size()..range.end.next_multiple_of(page_size())
}

/// Writes `code` at `address`, in a range from `allocate_range`.
fn write_code(address: usize, code: &[u8]) -> io::Result<()> {
    let pages = round_to_pages(&(address..address + code.len()));
    let (offset, mut staging) = (address - pages.start, MmapMut::map_anon(pages.len())?);
    // SAFETY: arena pages are always readable, and only the holder of the GIL replaces them.
    staging.copy_from_slice(unsafe { std::slice::from_raw_parts(pages.start as *const u8, pages.len()) });
    staging[offset..][..code.len()].copy_from_slice(code);
    let staging = staging.make_exec()?;
    let source = staging.as_ptr().expose_provenance();
    flush_instruction_cache(source..source + pages.len());
    // The libc back end of `rustix::mm::mremap_fixed` passes `MAP_FIXED` instead of `MREMAP_FIXED`, and so fails.
    let (flags, target) = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, pages.start as *mut libc::c_void);
    // SAFETY: the target is in the arena, and the copy differs from it only in a range that holds no live code.
    if unsafe { libc::mremap(source as *mut _, pages.len(), pages.len(), flags, target) } == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // The mapping has moved, so its old address must not be unmapped.
    std::mem::forget(staging);
    flush_instruction_cache(pages);
    flush_pipelines()
}

cfg_select! {
    target_arch = "aarch64" => {
        fn flush_instruction_cache(range: Range<usize>) {
            unsafe extern "C" {
                fn __clear_cache(start: usize, end: usize);
            }
            // SAFETY: callers pass mapped pages. The compiler's runtime library cleans and invalidates their lines.
            unsafe { __clear_cache(range.start, range.end) }
        }

        /// Makes every core that runs a thread of this process discard the instructions that it has prefetched.
        fn flush_pipelines() -> io::Result<()> {
            use rustix::thread::{MembarrierCommand, membarrier};
            let synchronize_cores = || membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
            let register_process = |_| membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore);
            let expedited_result =
                synchronize_cores().or_else(|error| register_process(error).and_then(|()| synchronize_cores()));
            Ok(expedited_result.or_else(|_| membarrier(MembarrierCommand::Global))?)
        }
    }
    _ => {
        /// x86-64 keeps its instruction caches coherent.
        fn flush_instruction_cache(_: Range<usize>) {}

        /// On x86-64, the TLB shootdown of `mremap` serializes the other cores.
        fn flush_pipelines() -> io::Result<()> {
            Ok(())
        }
    }
}

impl CodeMemory {
    /// Copies `code`, which must have no relocations, to executable memory.
    pub fn new(code: &[u8]) -> Result<CodeMemory, String> {
        let install_code = || {
            let memory =
                CodeMemory { address: allocate_range(code.len().next_multiple_of(ALIGNMENT))?, size: code.len() };
            write_code(memory.address, code).map(|()| memory)
        };
        install_code().map_err(|error| format!("executable memory is unavailable ({error})"))
    }

    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

/// A `CompiledCode` is collected only when no entry point or activation record references it.
impl Drop for CodeMemory {
    fn drop(&mut self) {
        free_range(self.address..self.address + self.size.next_multiple_of(ALIGNMENT));
    }
}

#[cfg(test)]
mod tests;
