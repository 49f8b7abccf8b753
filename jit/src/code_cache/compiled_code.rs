//! The result of compiling one code block for one entry point.

use super::code_memory::CodeMemory;
use crate::backend::DeoptTables;
use crate::deopt::activation::ActivationRecord;
use crate::diagnostics::statistics;
use crate::ir::{Exit, ExitReason};
use crate::tiering::profile::JitProfile;
use gantry_compiler::{Instr, Pc};
use gantry_interp::CodeBlock;
use gantry_interp::feedback::tier::{BoundEntry, FrameEntry};
use gantry_interp::frame::{self, StackEntry};
use gantry_interp::objects::shared_code::RELOAD_COUNT;
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::object::{CodeDependent, WatchpointCell};
use gantry_runtime::prelude::*;
use std::cell::{OnceCell, RefCell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Call,
    /// OSR entry at the given loop header.
    Loop(Pc),
    /// Entry after the generator suspension at the given position.
    Resume(isize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeStatus {
    Compiling,
    Installed,
    /// Still installed while its replacement is being compiled.
    Outdated,
    Discarded,
}

#[heap_object(custom_trace)]
pub struct CompiledCode {
    header: Header,
    pub code_block: Gc<CodeBlock>,
    pub entry: EntryKind,
    /// A sequence number, assigned in build order.
    pub id: u64,
    /// The value of `RELOAD_COUNT` when this code was built.
    reload_count: u64,
    pub status: Cell<CodeStatus>,
    /// Every object that the machine code and its deoptimization tables reference.
    // UNTRACED: the manual `Trace` implementation traces them.
    referenced_objects: Vec<Value>,
    pub machine_code: OnceCell<(CodeMemory, DeoptTables)>,
    /// The number of times that each avoidable side exit has been taken.
    pub exit_counts: RefCell<Vec<(Exit, u32)>>,
}

// SAFETY: `code_block` and `referenced_objects` are traced, and the latter holds every object that the machine code,
// its tables and its exits refer to.
unsafe impl Trace for CompiledCode {
    fn trace(&self, tracer: &mut Tracer) {
        self.code_block.trace(tracer);
        self.referenced_objects.trace(tracer);
        self.referenced_objects
            .iter()
            .filter_map(|object| object.downcast::<Plan>())
            .for_each(|plan| plan.trace_strongly(tracer));
        tracer.report_external_bytes(
            self.machine_code.get().map_or(0, |(memory, tables)| memory.size() + tables.estimate_size()),
        );
    }
}

impl CompiledCode {
    /// Allocates a `CompiledCode` that depends on `assumptions`. The collector must be paused.
    // UNTRACED: collection is disabled until `referenced_objects` is in the new object.
    pub fn new(
        code_block: Gc<CodeBlock>,
        entry: EntryKind,
        id: u64,
        referenced_objects: Vec<Value>,
        assumptions: &[Gc<WatchpointCell>],
    ) -> Gc<CompiledCode> {
        let status = Cell::new(CodeStatus::Compiling);
        let compiled_code = CompiledCode {
            header: Header::new(),
            code_block,
            entry,
            id,
            reload_count: RELOAD_COUNT.get(),
            status,
            referenced_objects,
            machine_code: OnceCell::new(),
            exit_counts: RefCell::default(),
        }
        .alloc();
        let dependent = CodeDependent::new(compiled_code.as_value(), |compiled_code, changed_name| {
            compiled_code
                .downcast::<CompiledCode>()
                .into_iter()
                .for_each(|compiled_code| compiled_code.invalidate(changed_name))
        });
        assumptions.iter().for_each(|watchpoint| watchpoint.add_value_dependent(dependent.as_value()));
        let profile = JitProfile::get_or_create(code_block);
        profile.compiled_entries.update(profile, |entries| entries.push(compiled_code));
        compiled_code
    }

    pub fn get_deopt_tables(&self) -> &DeoptTables {
        &self.machine_code.get().expect("`machine_code` is set before the code runs").1
    }

    /// Points the entry point at this code, and discards the outdated code that it replaces.
    pub fn install(&self) {
        let is_predecessor =
            |other: &&Gc<CompiledCode>| other.entry == self.entry && other.status.get() == CodeStatus::Outdated;
        let predecessor =
            JitProfile::get_or_create(self.code_block).compiled_entries.borrow().iter().find(is_predecessor).copied();
        predecessor.inspect(|predecessor| predecessor.discard());
        self.status.set(CodeStatus::Installed);
        self.set_entry(self.machine_code.get().map(|(memory, _)| memory.address()));
    }

    fn set_entry(&self, code: Option<*const u8>) {
        // SAFETY: `code` was compiled with the signature of `self.entry`, and `frame_entry` is used only for the `Loop`
        // and `Resume` entries, whose signature is `FrameEntry`.
        let frame_entry = code.map(|code| unsafe { std::mem::transmute::<*const u8, FrameEntry>(code) });
        match self.entry {
            EntryKind::Call => {
                // SAFETY: the code of a `Call` entry has the signature `BoundEntry`.
                self.code_block
                    .set_entry(code.map(|code| unsafe { std::mem::transmute::<*const u8, BoundEntry>(code) }))
            }
            EntryKind::Resume(position) => self.code_block.set_frame_entry(position, frame_entry),
            EntryKind::Loop(header) => {
                let back_edges = self
                    .code_block
                    .unit()
                    .instructions
                    .iter()
                    .zip(0..)
                    .filter(|(instruction, _)| **instruction == Instr::Loop { header });
                back_edges.for_each(|(_, position)| self.code_block.set_frame_entry(position, frame_entry));
            }
        }
    }

    /// Uninstalls the entry point. Running activations continue.
    pub fn discard(&self) {
        if matches!(self.status.replace(CodeStatus::Discarded), CodeStatus::Installed | CodeStatus::Outdated) {
            self.set_entry(None);
        }
        if let Some(profile) = JitProfile::find(self.code_block) {
            let previous_count = profile.compiled_entries.borrow().len();
            profile
                .compiled_entries
                .update_without_barrier(|entries| entries.retain(|compiled_code| *compiled_code != self.as_gc()));
            profile
                .discard_count
                .set(profile.discard_count.get() + (previous_count - profile.compiled_entries.borrow().len()) as u32);
        }
    }

    /// Discards the code because the watchpoint `changed_name` fired. Each activation deoptimizes when its current call
    /// returns.
    pub fn invalidate(&self, changed_name: Name) {
        if self.status.get() != CodeStatus::Discarded {
            statistics::count_invalidation(changed_name);
            crate::diagnostics::history::record_invalidation(self.as_gc(), changed_name);
            let profile = JitProfile::get_or_create(self.code_block);
            let discard_count = profile.discard_count.get();
            self.discard();
            // Each load of a pickled class replaces its methods. Backing off would leave later tasks interpreted.
            if self.reload_count != RELOAD_COUNT.get() {
                profile.discard_count.set(discard_count);
            }
            crate::tiering::reset_hotness_counter(self.code_block);
        }
        gantry_runtime::Fiber::invalidate_suspended_frames();
        Vm::for_each_thread(|thread| {
            let records = frame::iter_stack(thread).filter_map(|stack_entry| {
                if let StackEntry::Compiled(activation) = stack_entry {
                    Some(ActivationRecord::from_activation(activation))
                } else {
                    None
                }
            });
            records
                .filter(|record| record.compiled_code == self.as_gc())
                .for_each(ActivationRecord::request_lazy_deopt);
        });
    }

    /// Increments the count for `exit`, and returns the total count of all exits.
    pub fn count_exit(&self, exit: Exit) -> u32 {
        let mut exit_counts = self.exit_counts.borrow_mut();
        match exit_counts.iter_mut().find(|(other_exit, _)| *other_exit == exit) {
            Some((_, count)) => *count = count.saturating_add(1),
            None => exit_counts.push((exit, 1)),
        }
        exit_counts.iter().fold(0, |total, (_, count)| count.saturating_add(total))
    }
}

impl ExitReason {
    /// Returns whether recompiling with the feedback recorded after the exit could avoid it.
    pub fn is_avoidable(self) -> bool {
        !matches!(
            self,
            ExitReason::AfterCall
                | ExitReason::Raise
                | ExitReason::FrameInspected
                | ExitReason::Poll
                | ExitReason::Stress
        )
    }
}
