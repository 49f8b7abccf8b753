//! Interpreter frames, and the linked call stack that they share with compiled activations.
//!
//! A frame's registers follow it in memory: on the thread's value stack, which the collector scans conservatively,
//! or at the tail of a heap object. Heap registers are written without write barriers while the frame is linked, so
//! each collection rescans them, and `Frame::pop` applies the barrier.

pub mod inspection;
pub mod stack_roots;
pub mod variables;

use crate::feedback::tier;
use crate::interpreter::slot::{Ip, Op};
use crate::objects::frame_object::FrameObject;
use crate::{CodeBlock, Function, Generator};
use gantry_compiler::{Instr, Pc, Reg};
use gantry_runtime::Fiber;
use gantry_runtime::gc::{abort_out_of_memory, write_barrier};
use gantry_runtime::prelude::*;

pub type Register = Cell<Option<Value>>;

bitflags::bitflags! {
    /// Empty for the common frame: on the value stack, and called from the same dispatch loop.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct FrameFlags: u32 {
        /// Popping this frame returns from `run_frame`.
        const OUTERMOST = 1;
        const HAS_OBJECT = 1 << 1;
        const IN_HEAP_FRAME = 1 << 2;
        const IN_GENERATOR = 1 << 3;
        /// The word below the frame on the value stack is its continuation: the instance that this `__init__` call
        /// initializes, or the plan whose first step is this call.
        const HAS_CONTINUATION = 1 << 4;
    }
}

#[repr(C)]
pub struct Frame {
    /// The address of the calling frame or activation.
    pub caller: Cell<usize>,
    /// The executing instruction. It is up to date whenever code outside the dispatch loop can read it.
    pub ip: Cell<Ip>,
    pub function: Gc<Function>,
    /// The code block that `function` had at the time of the call.
    pub code_block: Gc<CodeBlock>,
    pub flags: Cell<FrameFlags>,
    /// The caller's register that receives the return value. Unused with `OUTERMOST`.
    pub(crate) result_register: Cell<u32>,
    /// Valid only with `HAS_OBJECT`.
    frame_object: Cell<Option<Gc<FrameObject>>>,
}

/// The call stack entry of compiled code. Its first word matches `Frame`, and an odd second word identifies it.
#[repr(C)]
pub struct Activation {
    pub caller: Cell<usize>,
    /// The `JitCompiler`'s descriptor of the current call site, plus one.
    pub site: Cell<usize>,
}

#[derive(Clone, Copy)]
pub enum StackEntry {
    Interpreted(&'static Frame),
    /// After OSR, its caller is the frame that it replaced, which is stale until the activation is materialized.
    Compiled(&'static Activation),
}

/// A heap-allocated frame, which outlives or replaces a stack-allocated one.
#[heap_object(tail)]
pub struct HeapFrame {
    header: Header,
    pub frame: Frame,
}

// SAFETY: all three references are traced. The owner of the frame visits its registers.
unsafe impl Trace for Frame {
    fn trace(&self, tracer: &mut Tracer) {
        (self.function, self.code_block).trace(tracer);
        self.get_existing_object().trace(tracer);
        if tracer.is_precise_collection && self.generator().is_some_and(|generator| !generator.is_running()) {
            self.drop_suspended_temporaries();
        }
    }
}

impl HeapFrame {
    /// Creates an unlinked frame at `pc` with all registers empty.
    pub fn new(function: Gc<Function>, code_block: Gc<CodeBlock>, pc: Pc) -> Gc<HeapFrame> {
        let frame =
            Frame::new(function, code_block, code_block.get_ip(pc), FrameFlags::IN_HEAP_FRAME | FrameFlags::OUTERMOST);
        let registers_size = code_block.frame_size as usize - size_of::<Frame>();
        HeapFrame { header: Header::new(), frame }
            .alloc_with_extra(registers_size)
            .unwrap_or_else(|| abort_out_of_memory())
    }
}

impl Frame {
    pub const IP_OFFSET: usize = std::mem::offset_of!(Frame, ip);
    pub const FUNCTION_OFFSET: usize = std::mem::offset_of!(Frame, function);
    pub const REGISTERS_OFFSET: usize = size_of::<Frame>();

    #[inline(always)]
    pub(crate) fn new(function: Gc<Function>, code_block: Gc<CodeBlock>, ip: Ip, flags: FrameFlags) -> Frame {
        Frame {
            caller: Cell::new(0),
            ip: Cell::new(ip),
            function,
            code_block,
            flags: Cell::new(flags),
            result_register: Cell::new(0),
            frame_object: Cell::new(None),
        }
    }

    /// Pushes and links a frame on the value stack, with `arguments` as its parameters and its other locals unbound.
    ///
    /// # Safety
    /// `code_block` must be prepared, `arguments` must hold one value per parameter, and `check_can_enter` must have
    /// succeeded.
    #[inline(always)]
    pub(crate) unsafe fn push(
        vm: &Vm,
        function: Gc<Function>,
        code_block: Gc<CodeBlock>,
        arguments: *const Value,
        flags: FrameFlags,
    ) -> &'static Frame {
        let address = vm.value_stack_top.get();
        vm.value_stack_top.set(address + code_block.frame_size as usize);
        code_block.prefetch_slots();
        // SAFETY: `check_can_enter` succeeded, so the value stack has capacity for any frame. Volatile writes prevent
        // these short loops from being compiled to `memcpy` and `memset` calls.
        unsafe {
            (address as *mut Frame).write(Frame::new(function, code_block, code_block.start_ip.get(), flags));
            let registers = (address + Frame::REGISTERS_OFFSET) as *mut Option<Value>;
            let (parameter_count, local_count) =
                (usize::from(code_block.parameter_count), usize::from(code_block.local_count));
            (0..parameter_count).for_each(|index| registers.add(index).write_volatile(Some(*arguments.add(index))));
            (parameter_count..local_count).for_each(|index| registers.add(index).write_volatile(None));
            let frame = &*(address as *const Frame);
            frame.link_to_stack(vm);
            frame
        }
    }

    /// Like `push`, but binds `args` first. Used by the dispatch loop. Returns `None` if the slow path is needed.
    #[inline(never)]
    pub(crate) fn bind_and_push(vm: &Vm, function: Gc<Function>, args: Args) -> PyResult<Option<&'static Frame>> {
        let (code_block, address) = (function.code_block(), vm.value_stack_top.get());
        if code_block.hotness_counter.get() <= tier::CALL_COST || !Frame::can_enter(vm) {
            return Ok(None);
        }
        code_block.prefetch_slots();
        // Binding may allocate, so the registers must already be in the range that the collector scans.
        vm.value_stack_top.set(address + code_block.frame_size as usize);
        // SAFETY: `value_stack_top` was below `value_stack_limit`, which leaves capacity for any frame, and this range
        // is reserved.
        let locals = unsafe {
            let registers = (address + Frame::REGISTERS_OFFSET) as *mut Option<Value>;
            (0..code_block.local_count.into()).for_each(|index| registers.add(index).write_volatile(None));
            std::slice::from_raw_parts_mut(registers, code_block.parameter_count.into())
        };
        function.bind_arguments(vm, args, locals).inspect_err(|_| vm.value_stack_top.set(address))?;
        code_block.hotness_counter.set(code_block.hotness_counter.get() - tier::CALL_COST);
        code_block.count_call();
        // SAFETY: the range at `address` was reserved above, and an interpreted code block is prepared.
        let frame = unsafe {
            (address as *mut Frame).write(Frame::new(
                function,
                code_block,
                code_block.start_ip.get(),
                FrameFlags::empty(),
            ));
            &*(address as *const Frame)
        };
        frame.link_to_stack(vm);
        Ok(Some(frame))
    }

    /// Returns whether a frame can be entered without the slow path of `check_can_enter`. False while tracing.
    #[inline(always)]
    pub(crate) fn can_enter(vm: &Vm) -> bool {
        vm.remaining_depth.get() > 0 && vm.value_stack_top.get() < vm.fast_call_limit.get() && !vm.is_interrupted()
    }

    /// Enforces the recursion limit and runs a safepoint poll.
    #[inline(always)]
    pub(crate) fn check_can_enter(vm: &Vm) -> PyResult<()> {
        #[cold]
        fn check_limits_and_poll(vm: &Vm) -> PyResult<()> {
            if vm.remaining_depth.get() <= 0 || vm.value_stack_top.get() >= vm.value_stack_limit.get() {
                Err(vm.raise_recursion_error(""))
            } else {
                vm.poll()
            }
        }
        if Frame::can_enter(vm) { Ok(()) } else { check_limits_and_poll(vm) }
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline(always)]
    pub fn link_to_stack(&self, vm: &Vm) {
        self.caller.set(vm.frame.replace(self.address()));
        vm.remaining_depth.set(vm.remaining_depth.get() - 1);
    }

    #[inline(always)]
    pub(crate) fn unlink_from_stack(&self, vm: &Vm) {
        vm.frame.set(self.caller.get());
        vm.remaining_depth.set(vm.remaining_depth.get() + 1);
    }

    /// Unlinks a frame that has returned, raised or yielded.
    #[inline(always)]
    pub fn pop(&self, vm: &Vm) {
        if self.has_flag(FrameFlags::HAS_OBJECT) && !self.has_flag(FrameFlags::IN_GENERATOR) {
            self.get_existing_object().inspect(|object| object.copy_frame_to_heap());
        }
        self.unlink_from_stack(vm);
        match self.owner() {
            Some(owner) => {
                self.caller.set(0);
                write_barrier(owner);
            }
            None => {
                vm.value_stack_top.set(self.address() - if self.has_flag(FrameFlags::HAS_CONTINUATION) { 8 } else { 0 })
            }
        }
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: FrameFlags) -> bool {
        self.flags.get().intersects(flag)
    }

    #[inline(always)]
    fn get_container<T>(&self, flag: FrameFlags) -> Option<Gc<T>> {
        // SAFETY: `flag` is set only on a frame that is the last field of a `T`.
        self.has_flag(flag)
            .then(|| unsafe { Gc::from_raw((self.address() + size_of::<Frame>() - size_of::<T>()) as *const T) })
    }

    #[inline(always)]
    pub fn generator(&self) -> Option<Gc<Generator>> {
        self.get_container(FrameFlags::IN_GENERATOR)
    }

    #[inline(always)]
    pub fn heap_frame(&self) -> Option<Gc<HeapFrame>> {
        self.get_container(FrameFlags::IN_HEAP_FRAME)
    }

    /// Returns the heap object that contains this frame.
    #[inline(always)]
    pub fn owner(&self) -> Option<&'static Header> {
        self.generator()
            .map(|generator| generator.payload().header())
            .or(self.heap_frame().map(|frame| frame.payload().header()))
    }

    /// Returns the registers, named locals first. A temporary that is not live holds an arbitrary value.
    #[inline(always)]
    pub fn registers(&self) -> &'static [Register] {
        let register_count = (self.code_block.frame_size as usize - Frame::REGISTERS_OFFSET) / 8;
        // SAFETY: every frame is allocated with `code_block.frame_size` bytes, which include its registers.
        unsafe { std::slice::from_raw_parts((self.address() + Frame::REGISTERS_OFFSET) as *const _, register_count) }
    }

    fn iter_dead_temporaries(&self, is_live: impl Fn(Reg) -> bool) -> impl Iterator<Item = &'static Register> {
        let temporaries = self.registers().iter().zip(0..).skip(self.code_block.local_count.into());
        temporaries.filter(move |&(_, register)| !is_live(register)).map(|(register, _)| register)
    }

    /// Clears the dead temporaries of a suspended generator, which include the last yielded value.
    fn drop_suspended_temporaries(&self) {
        let Some(pc) = self.get_started_pc() else { return };
        let (unit, liveness) = (self.code_block.unit(), self.code_block.get_liveness());
        let Instr::Yield { saved_exception, .. } = unit.instructions[pc as usize] else { return };
        let is_live_in_handler = |register| {
            unit.find_handler(pc)
                .is_some_and(|handler| handler.exception != register && liveness.is_live(handler.target, register))
        };
        self.iter_dead_temporaries(|register| {
            saved_exception == Some(register) || liveness.is_live(pc + 1, register) || is_live_in_handler(register)
        })
        .for_each(|register| register.set(None));
    }

    #[inline]
    fn apply_write_barrier(&self) {
        self.owner().map_or_else(|| Fiber::record_stack_write(self.address()), write_barrier);
    }

    /// Writes `value` to `register` with a write barrier, so the frame does not have to be running.
    pub fn set_register(&self, register: Reg, value: Option<Value>) {
        self.registers()[usize::from(register)].set(value);
        self.apply_write_barrier();
    }

    /// Returns the index of the executing instruction, or 0 for a generator that has not started.
    #[inline(always)]
    pub fn pc(&self) -> Pc {
        self.code_block.get_slot_position(self.ip.get()).max(0) as Pc
    }

    /// Returns the index of the executing instruction, or `None` for a generator that has not started.
    pub fn get_started_pc(&self) -> Option<Pc> {
        self.code_block.get_slot_position(self.ip.get()).try_into().ok()
    }

    pub fn get_existing_object(&self) -> Option<Gc<FrameObject>> {
        self.has_flag(FrameFlags::HAS_OBJECT).then(|| self.frame_object.get()).flatten()
    }

    /// Returns the Python `frame` object, creating it on first use.
    pub fn get_or_create_object(&self) -> Gc<FrameObject> {
        self.get_existing_object().unwrap_or_else(|| {
            let object = FrameObject::new(self);
            self.set_object(Some(object));
            object
        })
    }

    pub(crate) fn set_object(&self, object: Option<Gc<FrameObject>>) {
        self.frame_object.set(object);
        self.flags.set(
            (self.flags.get() - FrameFlags::HAS_OBJECT)
                | object.map_or(FrameFlags::empty(), |_| FrameFlags::HAS_OBJECT),
        );
        self.apply_write_barrier();
    }

    /// Returns the calling Python frame, materializing it if it is compiled. `self` must be linked and materialized.
    pub fn materialize_caller(&self, vm: &Vm) -> Option<&'static Frame> {
        materialize_entry(vm, &self.caller)
    }
}

impl StackEntry {
    pub fn from_address(address: usize) -> Option<StackEntry> {
        // SAFETY: a nonzero `address` points to a `Frame` or an `Activation`, and both start with two words.
        unsafe {
            let activation = (address as *const Activation).as_ref()?;
            Some(if activation.site.get() & 1 == 1 {
                StackEntry::Compiled(activation)
            } else {
                StackEntry::Interpreted(&*(address as *const Frame))
            })
        }
    }

    pub fn as_interpreted(self) -> Option<&'static Frame> {
        if let StackEntry::Interpreted(frame) = self { Some(frame) } else { None }
    }

    fn caller(self) -> &'static Cell<usize> {
        match self {
            StackEntry::Interpreted(frame) => &frame.caller,
            StackEntry::Compiled(activation) => &activation.caller,
        }
    }
}

/// Iterates over the thread's frames and activations, innermost first.
pub fn iter_stack(vm: &Vm) -> impl Iterator<Item = StackEntry> + use<> {
    std::iter::successors(StackEntry::from_address(vm.frame.get()), |entry| {
        StackEntry::from_address(entry.caller().get())
    })
}

/// Returns the frame that `caller_cell` points to, first replacing a compiled activation with interpreter frames.
fn materialize_entry(vm: &Vm, caller_cell: &Cell<usize>) -> Option<&'static Frame> {
    match StackEntry::from_address(caller_cell.get())? {
        StackEntry::Interpreted(frame) => Some(frame),
        StackEntry::Compiled(activation) => {
            let innermost = tier::get_jit_compiler()?.materialize_frames(vm, activation);
            Fiber::record_stack_write(caller_cell.replace(innermost.address()));
            Some(innermost)
        }
    }
}

/// Returns the Python frame `depth` calls outside the running one, which is at depth 0.
pub fn get_frame(vm: &Vm, depth: usize) -> Option<&'static Frame> {
    (0..depth).try_fold(materialize_entry(vm, &vm.frame)?, |frame, _| frame.materialize_caller(vm))
}

/// Pops every frame without running it, and finishes the generators among them. Implements `FiberHooks::pop_frames`.
pub fn pop_all_frames(vm: &Vm) {
    while let Some(frame) = get_frame(vm, 0) {
        frame.pop(vm);
        frame.generator().inspect(|generator| generator.mark_finished());
    }
}

/// Returns the code block of the running Python function. Unlike `get_frame`, this does not deoptimize.
pub fn get_current_code_block(vm: &Vm) -> Option<Gc<CodeBlock>> {
    match iter_stack(vm).next()? {
        StackEntry::Interpreted(frame) => Some(frame.code_block),
        StackEntry::Compiled(activation) => {
            tier::get_jit_compiler()?.get_inlined_calls(activation).first().map(|&(code_block, _)| code_block)
        }
    }
}

fn iter_interpreted_frames(vm: &Vm) -> impl Iterator<Item = &'static Frame> + use<> {
    iter_stack(vm).filter_map(StackEntry::as_interpreted)
}

/// Implements `Hooks::trace_frames`.
pub fn trace_frames(vm: &Vm, tracer: &mut Tracer) {
    crate::objects::delegation::release_suspended_chains();
    for frame in iter_interpreted_frames(vm) {
        frame.generator().inspect(|&generator| tracer.rescan(generator));
        frame.heap_frame().inspect(|&heap_frame| tracer.rescan(heap_frame));
    }
}

/// Implements `Hooks::for_each_dead_temporary`.
pub fn for_each_dead_temporary(vm: &Vm, visit: &mut dyn FnMut(&Register)) {
    for frame in iter_interpreted_frames(vm) {
        let (liveness, pc) = (frame.code_block.get_liveness(), frame.pc());
        // `CallClass` passes the new instance in a register that the instruction does not read, and may poll first.
        let slot = frame.code_block.get_slot(pc as isize).get();
        let instance_register = (slot.op == Op::CallClass).then(|| slot.b + 1);
        let is_live = |register| liveness.is_live(pc, register) || instance_register == Some(register);
        frame.iter_dead_temporaries(is_live).for_each(&mut *visit);
    }
}
