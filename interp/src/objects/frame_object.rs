//! Python `frame` objects. They are created on demand, and retain the frame's locals after the call ends.

use crate::Frame;
use crate::frame::{HeapFrame, StackEntry, inspection};
use gantry_compiler::Pc;
use gantry_runtime::prelude::*;

#[py_class(name = "frame")]
pub struct FrameObject {
    header: Header,
    /// Points into a value stack while the frame runs there, and otherwise into `owner`.
    #[untraced(unsafe = "points into a value stack or into `owner`")]
    frame: Cell<*const Frame>,
    owner: Field<Option<Value>>,
    /// The caller of a frame that has finished.
    caller: Field<Option<Gc<FrameObject>>>,
    is_finished: Cell<bool>,
    pub is_cleared: Cell<bool>,
    /// Entries stored through `f_locals` under names that are not variables of the code object.
    pub extra_locals: Field<Option<Gc<Dict>>>,
    pub trace_function: Field<Option<Value>>,
    pub traces_lines: Cell<bool>,
    pub traces_opcodes: Cell<bool>,
    /// The instruction that raised the exception that a handler of this frame last received.
    #[untraced]
    pub(crate) last_raise_pc: Cell<Option<Pc>>,
    /// While the frame is single-stepped: the line of the last instruction that it executed, which may be `NO_LINE`.
    pub(crate) traced_line: Cell<Option<u32>>,
}

impl FrameObject {
    pub(crate) fn new(frame: &Frame) -> Gc<FrameObject> {
        let owner = frame
            .generator()
            .map(|generator| generator.as_value())
            .or(frame.heap_frame().map(|frame| frame.as_value()));
        FrameObject {
            header: Header::new(),
            frame: Cell::new(frame),
            owner: Field::new(owner),
            caller: Field::default(),
            is_finished: Cell::new(false),
            is_cleared: Cell::new(false),
            extra_locals: Field::default(),
            trace_function: Field::default(),
            traces_lines: Cell::new(true),
            traces_opcodes: Cell::new(false),
            last_raise_pc: Cell::new(None),
            traced_line: Cell::default(),
        }
        .alloc()
    }

    /// Returns the frame, for its function and code block. Its `ip` and registers may be stale: see `get_frame`.
    pub fn get_frame_unsynchronized(&self) -> &'static Frame {
        // SAFETY: a value-stack frame calls `copy_frame_to_heap` before it is popped; `owner` keeps any other alive.
        unsafe { &*self.frame.get() }
    }

    /// Returns the frame, with its `ip` and registers up to date.
    pub fn get_frame(&self, vm: &Vm) -> &'static Frame {
        self.synchronize(vm, true)
    }

    /// Returns the frame, with its `ip` up to date. Unlike `get_frame`, this does not deoptimize.
    pub fn get_frame_at_position(&self, vm: &Vm) -> &'static Frame {
        self.synchronize(vm, false)
    }

    fn synchronize(&self, vm: &Vm, needs_registers: bool) -> &'static Frame {
        let frame = self.get_frame_unsynchronized();
        // While tracing, only suspended fibers have compiled frames.
        if self.is_running() && (!crate::tracing::is_enabled() || gantry_runtime::Fiber::is_in_use()) {
            inspection::synchronize_frame(vm, frame, needs_registers);
        }
        frame
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished.get()
    }

    /// Returns whether the frame is on the call stack of some thread.
    pub fn is_running(&self) -> bool {
        !self.is_finished()
            && self.get_frame_unsynchronized().generator().is_none_or(|generator| generator.is_running())
    }

    pub fn get_caller(&self, vm: &Vm) -> Option<Gc<FrameObject>> {
        if self.is_running() {
            inspection::find_caller(vm, self.get_frame_unsynchronized()).map(Frame::get_or_create_object)
        } else {
            self.caller.get()
        }
    }

    /// Records `caller` for a finished frame whose caller was not available when it finished.
    pub(crate) fn set_caller_if_missing(&self, caller: Gc<FrameObject>) {
        if self.is_finished() && self.caller.get().is_none() && self.as_gc() != caller {
            self.caller.set(self, Some(caller));
        }
    }

    /// Copies the frame, which is about to be popped, to a `HeapFrame` that this object owns.
    #[cold]
    pub(crate) fn copy_frame_to_heap(&self) {
        let frame = self.get_frame_unsynchronized();
        let copy = HeapFrame::new(frame.function, frame.code_block, frame.pc());
        let locals = frame.registers().iter().take(frame.code_block.local_count.into());
        copy.frame.registers().iter().zip(locals).for_each(|(target, local)| target.set(local.get()));
        copy.frame.set_object(Some(self.as_gc()));
        self.frame.set(&copy.frame);
        self.owner.set(self, Some(copy.as_value()));
        // Creating a frame object for a compiled caller would deoptimize it whenever a callee catches an exception.
        self.mark_finished(StackEntry::from_address(frame.caller.get()).and_then(StackEntry::as_interpreted));
    }

    /// Records that the frame, which must be in the heap, has returned or propagated an exception to `caller`.
    pub fn mark_finished(&self, caller: Option<&Frame>) {
        self.is_finished.set(true);
        caller.inspect(|caller| self.set_caller_if_missing(caller.get_or_create_object()));
    }
}
