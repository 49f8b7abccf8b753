//! The pool of fiber stacks.
//!
//! A slot has a guard page, then the value stack, which grows up, then the native stack, which grows down. So the pages
//! that adjacent slots use share a page table. Slots are mapped in chunks, which are never unmapped, and the kernel
//! commits each page on first use.

use super::super::StackBounds;
use super::super::spawn::STACK_RESERVE;
use crate::gc;
use corosensei::stack::{Stack, StackPointer};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

const MAX_SLOT_SIZE: usize = 48 << 20;
const MIN_SLOT_SIZE: usize = 6 * STACK_RESERVE;
const MAX_SLOTS_PER_CHUNK: usize = 64;
/// The number of free slots that keep their pages.
const MAX_COMMITTED_FREE_SLOTS: usize = 256;
/// The memory that a typical fiber commits, including a page table.
pub(crate) const TYPICAL_COMMITTED_BYTES: usize = 16 << 10;
/// The number of bytes at the base of a reused native stack that are zeroed, since stale words would be roots.
const CLEARED_BYTES: usize = 8 << 10;
/// A guard page that `mprotect` creates adds two mappings, of the 65,530 that `vm.max_map_count` allows by default.
const MAX_PROTECTED_SLOTS: usize = 8192;
/// Creates a guard page without splitting the mapping. Linux has it since 6.13.
const MADV_GUARD_INSTALL: libc::c_int = 102;
/// The preferred address of the first chunk. It is below the threads' stacks, so `stacker`, which uses their limits,
/// underestimates the space that is left on a fiber. It is not at a page table's boundary.
const FIRST_CHUNK_ADDRESS: usize = (1 << 44) + (1 << 20);

#[derive(Clone, Copy)]
pub(super) struct StackSlot {
    pub start: usize,
    size: usize,
}

impl StackSlot {
    pub fn get_bounds(self) -> StackBounds {
        let value_stack_end = self.start + self.size / 3;
        StackBounds {
            min_stack_address: value_stack_end + STACK_RESERVE,
            stack_base: self.start + self.size,
            value_stack_base: self.start + rustix::param::page_size(),
            value_stack_limit: value_stack_end - STACK_RESERVE,
        }
    }
}

// SAFETY: the range is aligned, stays mapped, and belongs to one fiber. `Vm::check_stack` detects an overflow, and the
// guard page one in C code.
unsafe impl Stack for StackSlot {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.start + self.size).expect("a mapping does not end at address zero")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.start).expect("a mapping does not start at address zero")
    }
}

pub(super) struct StackPool {
    committed_slots: Vec<StackSlot>,
    uncommitted_slots: Vec<StackSlot>,
    /// The slots that have no guard page yet.
    unused_slots: Vec<StackSlot>,
    mapped_slot_count: usize,
    protected_slot_count: usize,
}

impl StackPool {
    pub const fn new() -> Self {
        StackPool {
            committed_slots: Vec::new(),
            uncommitted_slots: Vec::new(),
            unused_slots: Vec::new(),
            mapped_slot_count: 0,
            protected_slot_count: 0,
        }
    }

    /// Returns a free slot, or `None` if the address space is exhausted.
    pub fn acquire(&mut self) -> Option<StackSlot> {
        if let Some(slot) = self.committed_slots.pop() {
            // SAFETY: the bytes are in a free slot.
            unsafe { ((slot.start + slot.size - CLEARED_BYTES) as *mut u8).write_bytes(0, CLEARED_BYTES) };
            return Some(slot);
        }
        gc::record_external_allocation(TYPICAL_COMMITTED_BYTES);
        self.uncommitted_slots.pop().or_else(|| {
            if self.unused_slots.is_empty() {
                self.map_chunk(self.mapped_slot_count.clamp(1, MAX_SLOTS_PER_CHUNK)).or_else(|| self.map_chunk(1))?;
            }
            self.unused_slots.pop().inspect(|&slot| self.install_guard_page(slot))
        })
    }

    /// # Safety
    /// Nothing may reference the memory of `slot` again.
    pub unsafe fn release(&mut self, slot: StackSlot) {
        if self.committed_slots.len() < MAX_COMMITTED_FREE_SLOTS {
            return self.committed_slots.push(slot);
        }
        // SAFETY: the caller guarantees that the contents are unused. The guard page is unaffected.
        _ = unsafe { mm::madvise(slot.start as *mut _, slot.size, Advice::LinuxDontNeed) };
        self.uncommitted_slots.push(slot);
    }

    fn map_chunk(&mut self, slot_count: usize) -> Option<()> {
        let size =
            (gc::get_stack_space() / 1024).clamp(MIN_SLOT_SIZE, MAX_SLOT_SIZE).next_multiple_of(3 * STACK_RESERVE);
        let address = (FIRST_CHUNK_ADDRESS + self.mapped_slot_count * MAX_SLOT_SIZE) as *mut _;
        // `GROWSDOWN` exempts the mapping from `RLIMIT_DATA`.
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK | MapFlags::GROWSDOWN;
        // SAFETY: without `FIXED`, the call replaces no mapping. The advice applies only to the new one.
        let chunk = unsafe {
            let chunk =
                mm::mmap_anonymous(address, size * slot_count, ProtFlags::READ | ProtFlags::WRITE, flags).ok()?;
            _ = mm::madvise(chunk, size * slot_count, Advice::LinuxNoHugepage);
            chunk.expose_provenance()
        };
        self.mapped_slot_count += slot_count;
        self.unused_slots.extend((0..slot_count).rev().map(|index| StackSlot { start: chunk + index * size, size }));
        Some(())
    }

    fn install_guard_page(&mut self, slot: StackSlot) {
        let (page, page_size) = (slot.start as *mut _, rustix::param::page_size());
        // SAFETY: the page is part of neither stack. `rustix` lacks this advice.
        unsafe {
            if libc::madvise(page, page_size, MADV_GUARD_INSTALL) != 0
                && self.protected_slot_count < MAX_PROTECTED_SLOTS
            {
                self.protected_slot_count += 1;
                _ = mm::mprotect(page, page_size, MprotectFlags::empty());
            }
        }
    }
}
