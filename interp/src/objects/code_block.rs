//! Code blocks. A code block is a code object bound to one set of globals, with its specialized instructions, type
//! feedback and compiled entry points.

use crate::feedback::tier::{self, BoundEntry, FrameEntry};
use crate::feedback::{FeedbackFlags, Site};
use crate::interpreter::slot::{Ip, Op, Slot};
use crate::interpreter::{dispatch, quicken};
use crate::objects::generator;
use crate::{Code, Frame};
use gantry_compiler::{CodeUnit, Instr, Liveness, Pc, flags};
use gantry_runtime::ValueArray;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use std::cell::OnceCell;

/// The parts of a `CodeBlock` that are allocated on its first execution.
pub(crate) struct PreparedData {
    /// `Op::Start`, followed by one slot per instruction.
    slots: Box<[Cell<Slot>]>,
    pub feedback_flags: Box<[Cell<FeedbackFlags>]>,
    liveness: OnceCell<Liveness>,
}

#[heap_object]
pub struct CodeBlock {
    header: Header,
    #[untraced]
    pub entry: Cell<BoundEntry>,
    /// Decremented by calls, loop iterations and generator resumptions. Tier-up is requested when it reaches zero.
    pub hotness_counter: Cell<i32>,
    /// The argument count at which the dispatch loop can push a frame without binding: `exact_arity` if
    /// `is_interpreted`, otherwise `NO_ARITY`.
    pub(crate) direct_call_arity: Cell<u32>,
    #[untraced(unsafe = "points into `prepared`")]
    pub(crate) start_ip: Cell<Ip>,
    pub frame_size: u32,
    is_interpreted: Cell<bool>,
    /// Whether each function supplies its own globals, and `globals` only holds feedback. See `shared_code`.
    pub is_shared: bool,
    pub parameter_count: u16,
    pub local_count: u16,
    /// The number of positional arguments that fills every parameter, or `u32::MAX` if there is no such number.
    pub exact_arity: u32,
    /// The number of interpreted calls.
    pub call_count: Cell<u32>,
    /// The number of times an exception has been raised in or propagated into one of its frames.
    pub exception_count: Cell<u32>,
    /// The number of function objects that have used this code block.
    pub function_count: Cell<u32>,
    #[untraced]
    pub(crate) instrumentation: Cell<crate::tracing::instrumentation::Instrumentation>,
    pub code: Gc<Code>,
    pub globals: Gc<Dict>,
    /// Usually a dict.
    pub builtins: Value,
    /// The `__name__` entry of `globals`, used as the `__module__` of functions.
    pub module_name: Value,
    feedback: Field<Gc<ValueArray>>,
    /// State owned by the `JitCompiler`.
    pub jit_state: Field<Option<Value>>,
    #[untraced]
    prepared: OnceCell<PreparedData>,
    /// One profiler countdown per instruction, once the profiler has counted one of them.
    #[untraced]
    pub sample_countdowns: OnceCell<Box<[Cell<u32>]>>,
}

const NO_ARITY: u32 = u32::MAX;

impl CodeBlock {
    pub const ENTRY_OFFSET: usize = std::mem::offset_of!(CodeBlock, entry);

    pub(crate) fn new(code: Gc<Code>, globals: Gc<Dict>, builtins: Value, is_shared: bool) -> Gc<CodeBlock> {
        let unit = code.unit();
        let has_only_positional_parameters = unit.parameter_count() == usize::from(unit.positional_count);
        CodeBlock {
            header: Header::new(),
            entry: Cell::new(CodeBlock::get_interpreter_entry(unit)),
            hotness_counter: Cell::new(
                tier::get_jit_compiler().map_or(i32::MAX, |compiler| compiler.get_hotness_threshold()),
            ),
            direct_call_arity: Cell::new(NO_ARITY),
            start_ip: Cell::new(std::ptr::null()),
            is_interpreted: Cell::new(false),
            is_shared,
            frame_size: (size_of::<Frame>() + usize::from(unit.register_count) * 8) as u32,
            parameter_count: unit.parameter_count() as u16,
            local_count: unit.locals.len() as u16,
            exact_arity: if has_only_positional_parameters { unit.positional_count.into() } else { NO_ARITY },
            call_count: Cell::new(0),
            exception_count: Cell::new(0),
            // The function of one load must not be assumed to be the only one.
            function_count: Cell::new(is_shared.into()),
            instrumentation: Cell::default(),
            code,
            globals,
            builtins,
            module_name: globals.get_name(name!("__name__")).into_value(),
            feedback: Field::new(List::get_empty_store()),
            jit_state: Field::default(),
            prepared: OnceCell::new(),
            sample_countdowns: OnceCell::new(),
        }
        .alloc()
    }

    fn get_interpreter_entry(unit: &CodeUnit) -> BoundEntry {
        match unit.has_flag(flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR) {
            true => generator::create_generator,
            false => dispatch::interpret,
        }
    }

    #[inline(always)]
    pub fn unit(&self) -> &'static CodeUnit {
        self.code.unit()
    }

    /// Returns whether a call creates a generator, coroutine or async generator.
    #[inline]
    pub fn is_resumable(&self) -> bool {
        self.unit().has_flag(flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR)
    }

    #[inline(always)]
    pub(crate) fn ensure_prepared(&self) -> &PreparedData {
        self.prepared.get().unwrap_or_else(|| self.prepare())
    }

    #[cold]
    fn prepare(&self) -> &PreparedData {
        let instruction_count = self.unit().instructions.len();
        self.code.load_constants();
        self.feedback.set(self, ValueArray::new(instruction_count));
        let slots: Box<[_]> = (0..=instruction_count).map(|_| Cell::new(Slot::new(Op::Start, 0, 0, 0))).collect();
        let feedback_flags = vec![Cell::default(); instruction_count].into();
        gantry_runtime::gc::record_external_allocation(instruction_count * size_of::<Slot>());
        let prepared = self.prepared.get_or_init(|| PreparedData { slots, feedback_flags, liveness: OnceCell::new() });
        self.start_ip.set(prepared.slots[1..].as_ptr());
        (0..instruction_count as Pc).for_each(|pc| self.reset_specialization(pc));
        self.set_entry(None);
        crate::feedback::profiling::FIRST_EXECUTION_HOOK.get().inspect(|hook| hook(self.as_gc()));
        prepared
    }

    #[inline(always)]
    pub fn get_sample_countdown(&self, ip: Ip) -> Option<&Cell<u32>> {
        self.sample_countdowns.get()?.get(ip.addr().wrapping_sub(self.start_ip.get().addr()) / size_of::<Slot>())
    }

    /// Starts loading the first slots. In a large program they are rarely in the cache, and dispatch waits for each line.
    #[inline(always)]
    pub(crate) fn prefetch_slots(&self) {
        const CACHE_LINE_SIZE: usize = 64;
        (0..4).for_each(|line| gantry_runtime::gc::prefetch(self.start_ip.get().addr() + line * CACHE_LINE_SIZE));
    }

    #[inline(always)]
    pub(crate) fn count_call(&self) {
        self.call_count.set(self.call_count.get().wrapping_add(1));
    }

    /// Returns whether the code block has been prepared for execution.
    pub fn has_run(&self) -> bool {
        self.prepared.get().is_some()
    }

    #[inline(always)]
    pub(crate) fn feedback(&self) -> Gc<ValueArray> {
        self.feedback.get()
    }

    #[inline(always)]
    pub fn get_site(&self, pc: Pc) -> Site {
        Site { code_block: self.as_gc(), pc }
    }

    pub fn get_liveness(&self) -> &Liveness {
        self.ensure_prepared().liveness.get_or_init(|| Liveness::compute(self.unit()))
    }

    /// Returns the slot at `position`, which is a `Pc`, or -1 for `Op::Start`.
    #[inline(always)]
    pub fn get_slot(&self, position: isize) -> &Cell<Slot> {
        &self.ensure_prepared().slots[(position + 1) as usize]
    }

    #[inline(always)]
    pub fn get_ip(&self, pc: Pc) -> Ip {
        self.ensure_prepared().slots[1..].as_ptr().wrapping_add(pc as usize)
    }

    #[inline(always)]
    pub fn get_slot_position(&self, ip: Ip) -> isize {
        (ip.addr() as isize - self.start_ip.get().addr() as isize) / size_of::<Slot>() as isize
    }

    /// Resets the slot at `pc` to its initial handler, so that its next execution records feedback.
    pub fn reset_specialization(&self, pc: Pc) {
        let slot = self.get_slot(pc as isize);
        if !matches!(slot.get().op, Op::Loop | Op::Yield | Op::Delegate | Op::Helper) {
            let is_call =
                matches!(self.unit().instructions[pc as usize], Instr::Call { .. } | Instr::CallMethod { .. });
            let initial_slot = quicken::create_initial_slot(self.as_gc(), pc);
            // A call site keeps its call count, which is in `c`.
            slot.set(if is_call { Slot { c: slot.get().c, ..initial_slot } } else { initial_slot });
        }
    }

    /// Routes calls to the compiled `entry`, or to the interpreter if `entry` is `None`.
    pub fn set_entry(&self, entry: Option<BoundEntry>) {
        self.entry.set(entry.unwrap_or(CodeBlock::get_interpreter_entry(self.unit())));
        self.is_interpreted.set(entry.is_none() && !self.is_resumable());
        self.direct_call_arity.set(if self.is_interpreted() { self.exact_arity } else { NO_ARITY });
    }

    /// Returns whether the code block is prepared and a call to it runs as a frame in the dispatch loop.
    #[inline(always)]
    pub(crate) fn is_interpreted(&self) -> bool {
        self.is_interpreted.get()
    }

    /// Sets or clears the OSR entry of the `Loop`, `Start`, `Yield` or `Delegate` slot at `position`.
    pub fn set_frame_entry(&self, position: isize, entry: Option<FrameEntry>) {
        let slot = self.get_slot(position);
        assert!(matches!(slot.get().op, Op::Loop | Op::Start | Op::Yield | Op::Delegate));
        slot.set(slot.get().with_payload(entry.map_or(0, |entry| entry as usize as u64)));
    }

    /// Returns the approximate execution count of the specialized call site at `pc`.
    pub fn get_site_call_count(&self, pc: Pc) -> u32 {
        self.get_slot(pc as isize).get().c.into()
    }

    /// Returns the watchpoint cell of the global `name`, with the builtin's cell as its `fallback`. Returns `None` if
    /// the globals or builtins are a custom mapping, which may run Python code, or the cell has a different fallback.
    pub fn watch_global(&self, name: Name) -> Option<Gc<WatchpointCell>> {
        // Only the generic path calls `Vm::initialize_lazy_name`.
        if gantry_runtime::object::lazy_init::is_name_pending(name) {
            return None;
        }
        let global_cell = self.globals.as_value().downcast_exact::<Dict>()?.get_or_create_watchpoint(name);
        // The builtins outlive all other globals, so they must not gain a watchpoint cell for each undefined name.
        static NO_BUILTIN: Root<Gc<WatchpointCell>> = Root::new();
        let (builtins, absent_cell) =
            (self.builtins.downcast_exact::<Dict>()?, NO_BUILTIN.get_or_init(|| WatchpointCell::new(name, None)));
        let builtin_cell = builtins.get_name(name).map_or(absent_cell, |_| builtins.get_or_create_watchpoint(name));
        match global_cell.fallback.get() {
            None => global_cell.fallback.set(global_cell, Some(builtin_cell)),
            Some(existing_fallback) if existing_fallback != builtin_cell && existing_fallback != absent_cell => {
                return None;
            }
            Some(_) => {}
        }
        Some(global_cell)
    }
}
