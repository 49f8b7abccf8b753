//! Reconstructs interpreter frames from a compiled activation, and allocates its virtual objects.

use super::activation::ActivationRecord;
use crate::backend::{DeoptTables, ValueLocation};
use crate::ir::{DeoptMode, Layout, NodeId, Rep, VirtualObject};
use crate::runtime_calls;
use gantry_interp::frame::HeapFrame;
use gantry_interp::{Frame, Function, Generator};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use smallvec::SmallVec;

struct Materializer<'a> {
    record: &'a ActivationRecord,
    tables: &'a DeoptTables,
    objects: &'a [(NodeId, VirtualObject)],
    /// The objects and boxed floats allocated so far. Each must be allocated once, to preserve its identity.
    // UNTRACED: collection is disabled during materialization.
    materialized: SmallVec<(NodeId, Value), 8>,
}

impl Materializer<'_> {
    fn read_bits(&self, node: NodeId) -> (u64, Rep) {
        match self.tables.get_location(node) {
            ValueLocation::Const(bits, rep) => (bits, rep),
            ValueLocation::Word(index, rep) => (self.record.read_word(index), rep),
            _ => (0, Rep::Tagged),
        }
    }

    /// Returns the value of `node` for a register that holds `current_value`.
    fn materialize_register(&mut self, node: NodeId, current_value: Option<Value>) -> Option<Value> {
        match self.tables.get_location(node) {
            ValueLocation::InOsrFrame => current_value,
            ValueLocation::Spilled(descriptor_slot) => {
                let spilled_local = self.tables.get_spilled_local(self.record.read_word(descriptor_slot));
                Materializer { objects: &spilled_local.objects, materialized: SmallVec::new(), ..*self }
                    .materialize_register(spilled_local.value, current_value)
            }
            _ => self.materialize_value(node),
        }
    }

    fn materialize_value(&mut self, node: NodeId) -> Option<Value> {
        if let Some(&(_, object)) = self.materialized.iter().find(|(id, _)| *id == node) {
            return Some(object);
        }
        if let Some((_, object)) = self.objects.iter().find(|(id, _)| *id == node) {
            return Some(self.allocate_object(node, object));
        }
        match self.read_bits(node) {
            // SAFETY: compiled code stored zero or a valid `Value`, which the native stack keeps alive.
            (bits, Rep::Tagged) => (bits != 0).then(|| unsafe { Value::from_bits(bits) }),
            (bits, Rep::Int) => Some(Value::int(bits as i64)),
            (bits, Rep::Bool) => Some(Value::bool(bits as u8 != 0)),
            (bits, Rep::Float) => Some(Value::float(f64::from_bits(bits))).inspect(|&boxed| {
                if boxed.is_object() {
                    self.materialized.push((node, boxed));
                }
            }),
        }
    }

    fn allocate_object(&mut self, node: NodeId, object: &VirtualObject) -> Value {
        match object.layout {
            Layout::Keywords(names) => {
                let dict = runtime_calls::create_keywords_dict(names, std::iter::repeat(Value::NONE));
                self.materialized.push((node, dict.as_value()));
                object
                    .fields
                    .iter()
                    .enumerate()
                    .for_each(|(index, &field)| dict.replace_at(index, self.materialize_value(field).into_value()));
                dict.as_value()
            }
            // SAFETY: the frontend laid out `object.fields` to match the payload type in `header`. `cell` is large
            // enough for all of them, and the collector is paused, so it never scans a partially initialized object.
            Layout::Words { header, .. } => unsafe {
                let cell = gc::allocate(8 + object.fields.len() * 8).cast::<u64>();
                cell.write(header);
                let allocated = Value::from_bits(cell.expose_provenance() as u64);
                self.materialized.push((node, allocated));
                for (index, &field) in object.fields.iter().enumerate() {
                    let word = if object.layout.is_raw(index) {
                        self.read_bits(field).0
                    } else {
                        self.materialize_value(field).map_or(0, Value::bits)
                    };
                    cell.add(index + 1).write(word);
                }
                allocated
            },
        }
    }
}

/// Returns the value of `node`, the function of a frame that has a frame slot. It is never virtual.
pub fn read_function(record: &ActivationRecord, node: NodeId) -> Option<Gc<Function>> {
    let tables = record.compiled_code.get_deopt_tables();
    Materializer { record, tables, objects: &[], materialized: SmallVec::new() }.materialize_value(node)?.downcast()
}

/// Creates the frames of the current snapshot of `record`, links them to each other and to the record's caller, and
/// returns the innermost. Saves their continuations' values, and any known result, in `record`.
pub fn materialize_frames(record: &ActivationRecord) -> &'static Frame {
    let _gc_pause = gc::disable_gc();
    let tables = record.compiled_code.get_deopt_tables();
    let snapshot = tables.get_snapshot(record.decode_exit());
    let mut materializer = Materializer { record, tables, objects: &snapshot.objects, materialized: SmallVec::new() };
    let (saved_values, mut innermost) = (List::new().hide_from_python(), None::<&Frame>);
    for frame_snapshot in &snapshot.frames {
        let generator = frame_snapshot
            .generator
            .and_then(|generator| materializer.materialize_value(generator)?.downcast::<Generator>());
        let frame = match record.get_osr_frame() {
            Some(osr_frame) if innermost.is_none() => osr_frame,
            _ => {
                let function =
                    materializer.materialize_value(frame_snapshot.function).and_then(Value::downcast::<Function>);
                let function = function.expect("every frame has a function");
                let frame = match (generator, frame_snapshot.frame_slot) {
                    (Some(generator), _) => &generator.payload().frame,
                    (_, Some(index)) => {
                        record.get_frame_slot(index).get_or_create_frame(function, frame_snapshot.code_block)
                    }
                    _ => &HeapFrame::new(function, frame_snapshot.code_block, frame_snapshot.pc).payload().frame,
                };
                frame.caller.set(innermost.map_or(record.link.caller.get(), Frame::address));
                frame
            }
        };
        frame.ip.set(frame_snapshot.code_block.get_ip(frame_snapshot.pc));
        for &(register, node) in &frame_snapshot.registers {
            let current_value = frame.registers()[usize::from(register)].get();
            frame.set_register(register, materializer.materialize_register(node, current_value));
        }
        let continuation_values = frame_snapshot.continuations.iter().flat_map(|continuation| &continuation.values);
        continuation_values.for_each(|&node| saved_values.push(materializer.materialize_value(node).into_value()));
        innermost = Some(frame);
    }
    if let DeoptMode::KnownResult(result) = snapshot.deopt_mode {
        saved_values.push(materializer.materialize_value(result).into_value());
    }
    record.clear_words(tables.first_scratch_index);
    record.mark_materialized(saved_values);
    innermost.expect("a snapshot has a frame")
}
