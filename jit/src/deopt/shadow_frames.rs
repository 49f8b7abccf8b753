//! Creates, finds and finishes the shadow frames of compiled activations: see `gantry_interp::frame::inspection`.
//!
//! A compiled frame can have one only if it has a *frame slot*: a word of the activation record that compiled code
//! zeroes on entry, and tests on exit.

use super::activation::ActivationRecord;
use crate::ir::FrameSnapshot;
use crate::tiering;
use gantry_interp::frame::inspection::{FramePredicate, FrameSearch};
use gantry_interp::frame::{HeapFrame, Register};
use gantry_interp::interpreter::unwind;
use gantry_interp::{CodeBlock, Frame, Function};
use gantry_runtime::prelude::*;

#[repr(transparent)]
pub struct FrameSlot(Cell<Option<Gc<HeapFrame>>>);

impl FrameSlot {
    pub fn get_frame(&self) -> Option<&'static Frame> {
        self.0.get().map(|heap_frame| &heap_frame.payload().frame)
    }

    pub fn get_or_create_frame(&self, function: Gc<Function>, code_block: Gc<CodeBlock>) -> &'static Frame {
        let heap_frame = self.0.get().unwrap_or_else(|| HeapFrame::new(function, code_block, 0));
        self.0.set(Some(heap_frame));
        &heap_frame.payload().frame
    }

    /// Stores the final `locals` in the shadow frame, which is returning to `caller` or propagating `exception` to it.
    pub fn finish_frame(&self, locals: &[Register], caller: Option<&Frame>, exception: Option<Value>) {
        let Some(frame) = self.0.take().map(|heap_frame| &heap_frame.payload().frame) else { return };
        (0..).zip(locals).for_each(|(register, local)| frame.set_register(register, local.get()));
        exception.inspect(|&exception| unwind::set_attribute_error_context(frame, exception));
        frame.get_or_create_object().mark_finished(caller);
    }
}

/// Implements `JitCompiler::search_frames`.
pub fn search_frames(record: &'static ActivationRecord, is_selected: FramePredicate) -> FrameSearch {
    let tables = record.compiled_code.get_deopt_tables();
    let frames = &tables.get_snapshot(record.decode_exit()).frames;
    let osr_frame = record.get_osr_frame();
    for (distance, snapshot) in frames.iter().rev().enumerate() {
        let existing = match snapshot.frame_slot {
            Some(index) => record.get_frame_slot(index).get_frame(),
            None => osr_frame.filter(|_| distance + 1 == frames.len()),
        };
        if is_selected(existing) {
            let Some(frame) = existing.or_else(|| create_frame(record, snapshot)) else {
                tiering::record_inspection(record.compiled_code, snapshot.code_block);
                return FrameSearch::NeedsMaterialization(distance);
            };
            frame.ip.set(snapshot.code_block.get_ip(snapshot.pc));
            return FrameSearch::Found(frame);
        }
    }
    FrameSearch::NotFound(osr_frame.map_or(&record.link.caller, |frame| &frame.caller))
}

fn create_frame(record: &ActivationRecord, snapshot: &FrameSnapshot) -> Option<&'static Frame> {
    let slot = record.get_frame_slot(snapshot.frame_slot?);
    Some(slot.get_or_create_frame(super::materialize::read_function(record, snapshot.function)?, snapshot.code_block))
}
