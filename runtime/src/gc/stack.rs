//! Conservative root scanning of native stacks, value stacks and registers.

use super::heap::get_region;
use super::trace::get_header;
use super::{Kind, Payload};
use crate::types::buffer::BufferExport;
use crate::types::memoryview::MemoryView;

/// The callee-saved registers and the stack pointer, captured when a thread stops running Python code.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SavedRegisters {
    registers: [usize; 20],
    pub(crate) stack_pointer: usize,
}

impl SavedRegisters {
    #[inline(always)]
    pub fn capture() -> Self {
        let mut saved = Self::default();
        // SAFETY: the code only writes inside `saved`.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12", "mov [rax + 24], r13",
                "mov [rax + 32], r14", "mov [rax + 40], r15", "mov [rax + 160], rsp",
                in("rax") &raw mut saved, options(preserves_flags),
            );
        }
        // SAFETY: the code only writes inside `saved`.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!(
                "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]", "stp x25, x26, [x0, 48]",
                "stp x27, x28, [x0, 64]", "str x29, [x0, 80]", "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]",
                "stp d12, d13, [x0, 128]", "stp d14, d15, [x0, 144]", "mov x1, sp", "str x1, [x0, 160]",
                in("x0") &raw mut saved, out("x1") _, options(preserves_flags),
            );
        }
        saved
    }
}

/// The cells that the native stacks and the saved registers point into.
#[derive(Default)]
pub(super) struct NativeRoots {
    pub strong: Vec<usize>,
    /// Kept allocated, but finalized and weakly cleared as if these references did not exist.
    pub pinned: Vec<usize>,
}

impl NativeRoots {
    /// Adds the roots of the thread `vm`. If `is_precise`, stale and redundant references are added to `pinned`.
    pub fn add_thread(&mut self, vm: &crate::Vm, is_precise: bool) {
        let saved = vm.saved_registers.get();
        // Finalizers may run inside any native function.
        let has_precise_frames = is_precise && vm.finalization.is_quiescent.get() && !vm.is_running_finalizers();
        let boundary = has_precise_frames.then(|| (vm.hooks().find_redundant_stack_end)(vm)).flatten();
        let inner_words =
            read_words(saved.stack_pointer..boundary.unwrap_or(saved.stack_pointer)).chain(saved.registers);
        let outer_words = read_words(boundary.unwrap_or(saved.stack_pointer)..vm.stack_base());
        inner_words.for_each(|word| self.add_word(word, boundary.is_some(), is_precise));
        // The `Vm` holds references too, and that of a thread that C code started is not on its stack.
        let vm_address = std::ptr::from_ref(vm).addr();
        let is_vm_on_stack = (saved.stack_pointer..vm.stack_base()).contains(&vm_address);
        let outer_words =
            outer_words.chain(read_words(vm_address..vm_address + if is_vm_on_stack { 0 } else { size_of_val(vm) }));
        outer_words.for_each(|word| self.add_word(word, false, is_precise));
    }

    /// Adds the words of `range`, a part of a native stack, as strong roots.
    pub fn add_stack(&mut self, range: std::ops::Range<usize>) {
        read_words(range).for_each(|word| self.add_word(word, false, false));
    }

    #[inline]
    fn add_word(&mut self, word: usize, is_redundant: bool, is_precise: bool) {
        if let Some(cell) = get_region().find_containing_cell(word) {
            if is_redundant && !is_buffer_export(cell) { &mut self.pinned } else { &mut self.strong }.push(cell);
        }
        // An optimized loop may hold only a pointer one past the end of an array.
        if word.is_multiple_of(16) {
            let array = get_region().find_containing_cell(word.wrapping_sub(1)).filter(|&cell| is_array(cell));
            if is_precise { &mut self.pinned } else { &mut self.strong }.extend(array);
        }
    }
}

/// Returns whether `cell` is a buffer export, to which a blocked system function may hold the only reference.
fn is_buffer_export(cell: usize) -> bool {
    [BufferExport::kind(), MemoryView::kind()].contains(&get_header(cell).kind())
}

/// Iterates over the words of `range`, a part of a value stack, that point into a cell: their addresses and the cells.
pub(super) fn find_cells(range: std::ops::Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let words = range.clone().step_by(8).zip(read_words(range));
    words.filter_map(|(address, word)| Some((address, get_region().find_containing_cell(word)?)))
}

/// Appends to `roots` each cell that the thread's value stack points into. If there are `dead_roots`, the cells in dead
/// temporaries are appended to those instead.
pub(super) fn find_frame_roots(vm: &crate::Vm, roots: &mut Vec<usize>, mut dead_roots: Option<&mut Vec<usize>>) {
    let mut dead_addresses = rustc_hash::FxHashSet::default();
    if dead_roots.is_some() {
        (vm.hooks().for_each_dead_temporary)(vm, &mut |register| _ = dead_addresses.insert(register.as_ptr().addr()));
    }
    for (address, cell) in find_cells(vm.get_used_value_stack()) {
        match &mut dead_roots {
            Some(dead_roots) if dead_addresses.contains(&address) => dead_roots.push(cell),
            _ => roots.push(cell),
        }
    }
}

fn is_array(cell: usize) -> bool {
    let array_kinds = [Kind::ValueArray, Kind::ByteArrayStore, Kind::Tuple, Kind::Str, Kind::Bytes];
    array_kinds.iter().any(|&kind| kind as u16 == get_header(cell).kind())
}

fn read_words(range: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
    // SAFETY: `range` is the used part of a stack. The read is volatile so that the compiler assumes nothing about
    // stale words.
    range.step_by(8).map(|address| unsafe { (address as *const usize).read_volatile() })
}

/// Zeroes the unused stack below the caller, so that the frames of its next calls contain no stale pointers.
#[inline(never)]
pub fn clear_unused_stack() {
    /// Exceeds the stack usage of the dispatch loop plus a native call, even in an unoptimized build.
    const CLEARED_WORD_COUNT: usize = 4096;
    std::hint::black_box(&mut [0usize; CLEARED_WORD_COUNT]);
}
