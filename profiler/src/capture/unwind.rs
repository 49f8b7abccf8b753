//! Unwinds a copy of a native stack with the `.eh_frame` tables. Wrong rules, which assembly code may have, can only end
//! the unwinding early, since it reads nothing but the copy.

use super::buffer::Registers;
use super::libraries::{Libraries, Library};
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule};
use gimli::{UnwindContext, UnwindSection};
use rustc_hash::FxHashMap;

const MAX_NATIVE_FRAMES: usize = 256;
const MAX_CACHED_RULES: usize = 50_000;
/// Removes aarch64's pointer authentication code from a return address.
const ADDRESS_MASK: usize = (1 << 48) - 1;

#[cfg(target_arch = "x86_64")]
const DWARF_REGISTERS: [Register; 3] = [gimli::X86_64::RSP, gimli::X86_64::RBP, gimli::X86_64::RA];
#[cfg(target_arch = "aarch64")]
const DWARF_REGISTERS: [Register; 3] = [gimli::AArch64::SP, gimli::AArch64::X29, gimli::AArch64::X30];

/// How to find the caller of one instruction. The offsets of saved registers are from the canonical frame address.
#[derive(Clone, Copy)]
struct UnwindRule {
    function_start: usize,
    is_based_on_frame_pointer: bool,
    frame_address_offset: isize,
    frame_pointer_offset: Option<isize>,
    return_address_offset: Option<isize>,
}

pub struct NativeFrame {
    pub address: usize,
    /// Zero if it is unknown.
    pub function_start: usize,
}

#[derive(Default)]
pub struct NativeStack {
    /// The frames in the executable and its libraries, innermost first.
    pub frames: Vec<NativeFrame>,
    /// If unwinding reached generated code: the address in it, and that in its caller, in case it is a trampoline.
    pub generated_addresses: Vec<usize>,
}

impl NativeStack {
    pub fn has_function(&self, start_address: usize) -> bool {
        self.frames.iter().any(|frame| frame.function_start == start_address)
    }
}

#[derive(Default)]
pub struct Unwinder {
    pub libraries: Libraries,
    rules: FxHashMap<usize, Option<UnwindRule>>,
}

fn read_rule(library: &Library, address: usize) -> Option<UnwindRule> {
    let header_address = library.eh_frame_header?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header_address as u64);
    let header = EhFrameHdr::new(library.get_unwind_table(header_address)?, NativeEndian).parse(&bases, 8).ok()?;
    let section_address = header.eh_frame_ptr().direct().ok()?;
    let section = EhFrame::new(library.get_unwind_table(section_address as usize)?, NativeEndian);
    let (bases, mut context) = (bases.set_eh_frame(section_address), UnwindContext::new());
    let entry = header.table()?.fde_for_address(&section, &bases, address as u64, EhFrame::cie_from_offset).ok()?;
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address as u64).ok()?;
    let [stack_pointer, frame_pointer, return_address] = DWARF_REGISTERS;
    let get_saved_offset = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => Some(offset as isize),
        _ => None,
    };
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    [stack_pointer, frame_pointer].contains(&register).then(|| UnwindRule {
        function_start: entry.initial_address() as usize,
        is_based_on_frame_pointer: register == frame_pointer,
        frame_address_offset: offset as isize,
        frame_pointer_offset: get_saved_offset(frame_pointer),
        return_address_offset: get_saved_offset(return_address),
    })
}

impl Unwinder {
    /// Must be called before `unwind_stack`, once the GIL has been acquired.
    pub fn refresh_libraries(&mut self) {
        if self.libraries.refresh_list() || self.rules.len() > MAX_CACHED_RULES {
            self.rules.clear();
        }
    }

    /// `words` is the copy of the stack, starting at the stack pointer in `registers`.
    pub fn unwind_stack(&mut self, registers: Registers, words: &[usize]) -> NativeStack {
        let read_word = |base: usize, offset: isize| {
            words.get(base.wrapping_add_signed(offset).wrapping_sub(registers.stack_pointer) / 8).copied()
        };
        let to_call_address = |return_address: usize| (return_address & ADDRESS_MASK).wrapping_sub(1);
        let Registers { program_counter: mut address, mut stack_pointer, mut frame_pointer, .. } = registers;
        let mut stack = NativeStack::default();
        while stack.frames.len() < MAX_NATIVE_FRAMES {
            let Some(library) = self.libraries.find_library(address) else {
                // Cranelift's frames have frame pointers.
                let caller_address = read_word(frame_pointer, 8).map(to_call_address);
                stack.generated_addresses.extend([address].into_iter().chain(caller_address));
                break;
            };
            let rule = *self.rules.entry(address).or_insert_with(|| read_rule(library, address));
            stack.frames.push(NativeFrame { address, function_start: rule.map_or(0, |rule| rule.function_start) });
            let Some(rule) = rule else { break };
            let base = if rule.is_based_on_frame_pointer { frame_pointer } else { stack_pointer };
            stack_pointer = base.wrapping_add_signed(rule.frame_address_offset);
            let return_address = match rule.return_address_offset {
                Some(offset) => read_word(stack_pointer, offset),
                None => (stack.frames.len() == 1).then_some(registers.link_register),
            };
            let Some(return_address) = return_address else { break };
            address = to_call_address(return_address);
            // In an epilogue, a register that has been popped is saved below the stack pointer.
            let saved_frame_pointer = rule.frame_pointer_offset.and_then(|offset| read_word(stack_pointer, offset));
            frame_pointer = saved_frame_pointer.unwrap_or(frame_pointer);
        }
        stack
    }
}
