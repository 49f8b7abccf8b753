//! Finds the range of a blocked thread's native stack that the collector can omit from its conservative scan.
//!
//! The dispatch loop and compiled code leave stale references in their native frames, which would prevent the
//! finalization of an unreachable file or generator. For a Python-to-Python call, the materialized Python frames hold
//! every live reference, so those native frames are redundant. Any other native frame may hold the only reference to an
//! object, such as the list that `list(...)` is building.

use crate::frame::{self, FrameFlags, StackEntry};
use crate::{Frame, Function, Generator};
use gantry_compiler::Instr;
use gantry_runtime::ClassFlags;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;

/// The maximum size, in bytes, of a return address and the callee-saved registers, which hold the caller's values.
const SAVED_REGISTERS_SIZE: usize = if cfg!(target_arch = "x86_64") { 7 * 8 } else { 20 * 8 };

/// Describes one running dispatch loop. `Vm::dispatch_entry` points to the innermost.
pub(crate) struct DispatchEntry {
    pub outer: usize,
    /// The stack pointer at the call of the loop.
    stack_pointer: usize,
    /// The frame whose return ends the loop.
    outermost_frame: *const Frame,
}

impl DispatchEntry {
    #[inline(always)]
    pub fn new(vm: &Vm, frame: &Frame) -> Self {
        let mut outermost_frame = frame;
        while !outermost_frame.has_flag(FrameFlags::OUTERMOST)
            && let Some(StackEntry::Interpreted(caller)) = StackEntry::from_address(outermost_frame.caller.get())
        {
            outermost_frame = caller;
        }
        let stack_pointer;
        // SAFETY: the instruction only reads the stack pointer.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, rsp", out(reg) stack_pointer, options(nomem, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mov {}, sp", out(reg) stack_pointer, options(nomem, preserves_flags));
        }
        DispatchEntry { outer: vm.dispatch_entry.get(), stack_pointer, outermost_frame }
    }
}

/// Returns the callee, delegate or iterator of the current instruction of `frame`.
fn get_callee(frame: &Frame) -> Option<Value> {
    let register = match frame.code_block.unit().instructions[frame.get_started_pc()? as usize] {
        Instr::Call { call, .. } | Instr::CallMethod { call, .. } => call.base,
        Instr::CallStar { callee: register, .. }
        | Instr::ForNext { cursor: register, .. }
        | Instr::Delegate { iterator: register, .. } => register,
        _ => return None,
    };
    frame.registers()[usize::from(register)].get()
}

/// Returns whether calling `callee` led straight to `callee_frame`, through no native code with references of its own.
fn is_direct_call(callee: Value, callee_frame: &Frame) -> bool {
    if let Some(class) = callee.downcast::<Class>() {
        // `type.__call__` holds only the new instance, which is safe while `__init__` has it too.
        let first_local = callee_frame.registers().first().and_then(Cell::get);
        let code_unit = callee_frame.code_block.unit();
        return code_unit.name == "__init__"
            && code_unit.positional_count > 0
            && first_local.is_some_and(|instance| instance.class() == class);
    }
    let function = callee.downcast::<Method>().map_or(callee, |method| method.function);
    function.is::<Function>() || function.is::<Generator>()
}

fn is_system_function(callee: Value) -> bool {
    let class = match callee.downcast::<NativeFunction>() {
        // `writelines` holds the only reference to the iterator over its argument.
        Some(function) if function.def.name == "writelines" => return false,
        Some(function) if let Some(module) = function.owner.downcast::<Module>() => return module.is_system(),
        Some(function) => function.def.owner.map(|get_class| get_class()),
        // `callee` may be a file object that a `for` loop is iterating over.
        None => callee.class().def(),
    };
    class.is_some_and(|class| class.flags.contains(ClassFlags::SYSTEM))
}

/// Implements `Hooks::find_redundant_stack_end`. Must not allocate objects.
pub fn find_redundant_stack_end(vm: &Vm) -> Option<usize> {
    let (mut entry_address, mut stack_end) = (vm.dispatch_entry.get(), None);
    let mut callee_frame = None;
    for stack_entry in frame::iter_stack(vm) {
        let StackEntry::Interpreted(frame) = stack_entry else { break };
        let is_redundant = get_callee(frame).is_some_and(|callee| match callee_frame {
            Some(callee_frame) => is_direct_call(callee, callee_frame),
            None => is_system_function(callee),
        });
        if !is_redundant {
            break;
        }
        callee_frame = Some(frame);
        // SAFETY: `run_frame` registers a `DispatchEntry` only while it is on the native stack, and the thread is not
        // running.
        while let Some(entry) = unsafe { (entry_address as *const DispatchEntry).as_ref() }
            && std::ptr::eq(entry.outermost_frame, frame)
        {
            (entry_address, stack_end) = (entry.outer, Some(entry.stack_pointer - SAVED_REGISTERS_SIZE));
        }
    }
    stack_end
}
