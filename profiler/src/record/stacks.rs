//! Converts the raw words of a sample to the Python calls that were in progress.
//!
//! Invariant: samples are resolved before the next collection, so the code that they reference is still allocated. A
//! word can be stale if the signal interrupted a call or return, so each is validated with an `ObjectFinder`.

use crate::capture::buffer::RawSample;
use crate::capture::unwind::NativeStack;
use crate::model::Tier;
use gantry_compiler::{Instr, Pc};
use gantry_interp::CodeBlock;
use gantry_interp::feedback::jit_diagnostics::{CompiledPosition, JIT_DIAGNOSTICS};
use gantry_interp::feedback::profiling::SampleLocation;
use gantry_runtime::gc::ObjectFinder;
use gantry_runtime::prelude::*;

/// Valid while the `ObjectFinder` exists, which disables collection.
#[derive(Default)]
pub struct PythonStack {
    /// Innermost first.
    pub calls: Vec<(SampleLocation, Tier)>,
    /// The position in compiled code of the innermost call, if the native stack shows it.
    pub machine_position: Option<CompiledPosition>,
}

pub fn is_deoptimizing(native_stack: &NativeStack) -> bool {
    JIT_DIAGNOSTICS.get().is_some_and(|jit| native_stack.has_function(jit.get_deoptimizer_address()))
}

fn is_activation([position, _]: [usize; 2]) -> bool {
    position & 1 == 1
}

fn find_pc(code_block: Gc<CodeBlock>, ip: usize) -> Option<Pc> {
    let slots = code_block.get_ip(0).addr()..code_block.get_ip(code_block.unit().instructions.len() as Pc).addr();
    slots.contains(&ip).then(|| code_block.get_slot_position(std::ptr::without_provenance(ip)) as Pc)
}

/// Returns the location of an interpreter frame. Its own `ip` is stored only before calls and slow paths, so the
/// innermost frame has `profiled_ip`, unless that is where a recursive call of the same code returned.
fn locate_frame(finder: &ObjectFinder, [ip, code]: [usize; 2], profiled_ip: Option<usize>) -> Option<SampleLocation> {
    let code_block = finder.find_object::<CodeBlock>(code).filter(|code_block| code_block.has_run())?;
    let is_return = |pc: Pc| matches!(code_block.unit().instructions[pc as usize], Instr::Return { .. });
    let profiled_pc = profiled_ip.and_then(|ip| find_pc(code_block, ip)).filter(|&pc| !is_return(pc));
    Some(SampleLocation { code_block, pc: profiled_pc.or_else(|| find_pc(code_block, ip)).unwrap_or(0) })
}

/// Returns whether `entries` has an interpreter frame that is inside `position`, or has replaced it.
fn is_superseded(position: &CompiledPosition, entries: &[[usize; 2]]) -> bool {
    let Some((&innermost, outer_entries)) = entries.split_first().filter(|(entry, _)| !is_activation(**entry)) else {
        return false;
    };
    let is_frame_of = |location: &SampleLocation| location.code_block.as_value().bits() as usize == innermost[1];
    let materialized_locations = &position.locations[usize::from(position.has_osr_frame)..];
    materialized_locations.last().is_some_and(is_frame_of)
        || !position.has_osr_frame
            && outer_entries.first().is_some_and(|entry| entry[1] == position.compiled_code.bits() as usize)
}

impl PythonStack {
    pub fn resolve(finder: &ObjectFinder, sample: &RawSample, words: &[usize], native_stack: &NativeStack) -> Self {
        let (mut entries, jit) = (words[sample.call_stack.clone()].as_chunks::<2>().0, JIT_DIAGNOSTICS.get());
        let mut stack = PythonStack::default();
        // Compiled code that calls no Python code has no activation, and one that it has may have an outdated site.
        // All side exits share one call of the deoptimizer, so its return address identifies none of them.
        let position = (native_stack.generated_addresses.iter())
            .filter(|_| !is_deoptimizing(native_stack))
            .find_map(|&address| jit?.find_instruction(finder, address))
            .filter(|position| native_stack.frames.is_empty() || !is_superseded(position, entries));
        if let Some(position) = position {
            if entries.first().is_some_and(|entry| entry[1] == position.compiled_code.bits() as usize) {
                entries = &entries[1..];
            }
            stack.add_compiled_calls(&position, &mut entries);
            stack.machine_position = Some(position);
        }
        while let Some(&entry) = entries.split_off_first() {
            if !is_activation(entry) {
                let location = locate_frame(finder, entry, stack.calls.is_empty().then_some(sample.profiled_ip));
                stack.calls.extend(location.map(|location| (location, Tier::Interpreted)));
            } else if let Some(position) = jit.and_then(|jit| jit.find_call(finder, entry[0], entry[1])) {
                stack.add_compiled_calls(&position, &mut entries);
            }
        }
        stack
    }

    /// Adds the calls at `position`, and removes from `outer_entries` the frame that its code replaced by OSR.
    fn add_compiled_calls(&mut self, position: &CompiledPosition, outer_entries: &mut &[[usize; 2]]) {
        for (depth, &location) in position.locations.iter().enumerate().rev() {
            self.calls.push((location, if depth == 0 { Tier::Compiled } else { Tier::Inlined }));
        }
        let code_block_address = position.locations[0].code_block.as_value().bits() as usize;
        if position.has_osr_frame && outer_entries.first().is_some_and(|entry| entry[1] == code_block_address) {
            *outer_entries = &outer_entries[1..];
        }
    }
}
