//! The interpreter's profiler interface: a sampling countdown per instruction, and source locations.
//!
//! The dispatch loop has three variants. While the program is profiled, it stores each instruction's address for the
//! timer-based sampler. During the profiler's short counting intervals, it also decrements the instruction's countdown.

use super::tier;
use crate::frame::{self, StackEntry};
use crate::interpreter::dispatch::run_dispatch_loop;
use crate::interpreter::slot::Ip;
use crate::{CodeBlock, Frame};
use gantry_compiler::{Pc, Position};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct ProfilerHooks {
    /// Gives a code block its countdowns. Called before its first counted instruction.
    pub create_countdowns: CodeBlockHook,
    /// Samples the instruction that the frame is about to execute, whose countdown has expired. Returns the next value
    /// of the countdown.
    pub sample_instruction: fn(&Frame) -> u32,
}

type CodeBlockHook = fn(Gc<CodeBlock>);

/// Set while the program is profiled.
pub static PROFILER_HOOKS: Global<Cell<Option<&ProfilerHooks>>> = Global::new(Cell::new(None));
/// Whether a dispatch loop that starts now counts instructions. The profiler's signal handler sets it.
pub static IS_COUNTING: AtomicBool = AtomicBool::new(false);
/// Called before the first execution of each code block.
pub static FIRST_EXECUTION_HOOK: Global<OnceCell<CodeBlockHook>> = Global::new(OnceCell::new());
/// The `Vm::dispatch_entry` of a loop that started before profiling did, or zero.
static UNPROFILED_LOOP: Global<Cell<usize>> = Global::new(Cell::new(0));

/// Makes the running dispatch loop switch to a profiled variant at a later back edge.
pub fn request_loop_restart(vm: &Vm) {
    UNPROFILED_LOOP.set(vm.dispatch_entry.get());
    vm.request_poll();
}

pub(crate) fn take_loop_restart_request(vm: &Vm) -> bool {
    let is_requested = UNPROFILED_LOOP.get() == vm.dispatch_entry.get();
    if is_requested {
        UNPROFILED_LOOP.set(0);
    }
    is_requested
}

#[inline(never)]
pub(crate) fn run_profiled_loop(vm: &Vm, frame: &Frame) -> PyResult {
    match IS_COUNTING.load(Relaxed) {
        true => run_dispatch_loop::<true, true>(vm, frame),
        false => run_dispatch_loop::<true, false>(vm, frame),
    }
}

/// Returns whether the native function that starts at `address` is a variant of the dispatch loop.
pub fn is_dispatch_loop(address: usize) -> bool {
    let variants: [fn(&Vm, &Frame) -> PyResult; 3] =
        [run_dispatch_loop::<false, false>, run_dispatch_loop::<true, false>, run_dispatch_loop::<true, true>];
    variants.iter().any(|&variant| variant as usize == address)
}

/// Decrements the countdown of the instruction at `ip`. If counting has stopped, returns an error that restarts the
/// dispatch loop at that instruction.
#[inline(always)]
pub(crate) fn count_instruction(vm: &Vm, frame: &Frame, ip: Ip) -> PyResult<()> {
    match frame.code_block.get_sample_countdown(ip) {
        Some(countdown) if countdown.get() > 1 => {
            countdown.set(countdown.get() - 1);
            Ok(())
        }
        _ => count_instruction_slow_path(vm, frame, ip),
    }
}

#[cold]
#[inline(never)]
fn count_instruction_slow_path(vm: &Vm, frame: &Frame, ip: Ip) -> PyResult<()> {
    let code_block = frame.code_block;
    // `ip` may be `Op::Start`, or the tracing entry, which belongs to no code block.
    if !(code_block.get_ip(0)..code_block.get_ip(code_block.unit().instructions.len() as Pc)).contains(&ip) {
        return Ok(());
    }
    let Some(hooks) = PROFILER_HOOKS.get().filter(|_| IS_COUNTING.load(Relaxed)) else {
        if crate::tracing::is_enabled() {
            // A restart would repeat the tracing entry.
            return Ok(());
        }
        frame.ip.set(ip);
        return Err(crate::interpreter::restart::request_restart(vm, false));
    };
    if code_block.get_sample_countdown(ip).is_none() {
        (hooks.create_countdowns)(code_block);
    }
    if let Some(countdown) = code_block.get_sample_countdown(ip) {
        let previous_ip = frame.ip.replace(ip);
        countdown.set(if countdown.get() > 1 { countdown.get() - 1 } else { (hooks.sample_instruction)(frame) });
        frame.ip.set(previous_ip);
    }
    Ok(())
}

/// Reverts `count_instruction` for the current instruction of `frame`, which did not execute and will be redispatched.
pub(crate) fn undo_instruction_count(frame: &Frame) {
    frame
        .code_block
        .get_sample_countdown(frame.ip.get())
        .inspect(|countdown| countdown.set(countdown.get().saturating_add(1)));
}

/// Identifies one instruction. The holder must keep `code_block` alive.
// UNTRACED: the profiler roots the code block of each location that it stores.
#[derive(Clone, Copy)]
pub struct SampleLocation {
    pub code_block: Gc<CodeBlock>,
    pub pc: Pc,
}

impl SampleLocation {
    /// Returns the location of the executing instruction, without deoptimizing.
    pub fn current(vm: &Vm) -> Option<SampleLocation> {
        let (code_block, pc) = match frame::iter_stack(vm).next()? {
            StackEntry::Interpreted(frame) => (frame.code_block, frame.pc()),
            StackEntry::Compiled(activation) => *tier::get_jit_compiler()?.get_inlined_calls(activation).first()?,
        };
        Some(SampleLocation { code_block, pc })
    }

    pub fn position(self) -> Position {
        self.code_block.unit().positions[self.pc as usize]
    }

    pub fn get_filename(self) -> String {
        self.code_block.code.filename.to_string()
    }

    pub fn get_function_name(self) -> String {
        self.code_block.unit().qualified_name.to_string()
    }
}

impl PartialEq for SampleLocation {
    fn eq(&self, other: &SampleLocation) -> bool {
        self.code_block == other.code_block && self.pc == other.pc
    }
}

impl Eq for SampleLocation {}

impl std::hash::Hash for SampleLocation {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.code_block, self.pc).hash(state);
    }
}

/// The lines of source files, by filename. Each file is read once.
pub struct SourceCache {
    read_file: fn(&str) -> Option<Vec<u8>>,
    files: HashMap<String, Vec<String>>,
}

impl Default for SourceCache {
    fn default() -> SourceCache {
        SourceCache::new(SourceCache::read_regular_file)
    }
}

impl SourceCache {
    pub fn new(read_file: fn(&str) -> Option<Vec<u8>>) -> SourceCache {
        SourceCache { read_file, files: HashMap::new() }
    }

    pub fn read_regular_file(filename: &str) -> Option<Vec<u8>> {
        std::path::Path::new(filename).is_file().then(|| std::fs::read(filename).ok()).flatten()
    }

    /// Returns the lines of `filename`, or an empty slice if it cannot be read.
    pub fn get_lines(&mut self, filename: &str) -> &[String] {
        self.files.entry(filename.to_owned()).or_insert_with(|| {
            let bytes = (self.read_file)(filename).unwrap_or_default();
            String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
        })
    }

    pub fn get_line(&mut self, location: SampleLocation) -> &str {
        let index = (location.position().line as usize).wrapping_sub(1);
        self.get_lines(&location.get_filename()).get(index).map_or("", String::as_str)
    }
}
