//! Inlines item access for bytes, bytearrays, arrays and memoryviews.

use crate::frontend::Builder;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::ir::{ExitReason, IntOp, NodeId, Op, Range, Rep, Width};
use gantry_interp::feedback::FeedbackKind;
use gantry_runtime::prelude::*;
use gantry_runtime::types::{array::Array, buffer::ItemType, memoryview::MemoryView};
use gantry_runtime::{Intrinsic, ShapeId};

/// Returns the access width and the size in bytes of `item_type`.
fn get_item_width(item_type: ItemType) -> Option<(Width, i64)> {
    Some(match item_type {
        ItemType::U8 => (Width::U8, 1),
        ItemType::I8 => (Width::I8, 1),
        ItemType::U16 => (Width::U16, 2),
        ItemType::I16 => (Width::I16, 2),
        ItemType::U32 => (Width::U32, 4),
        ItemType::I32 => (Width::I32, 4),
        ItemType::I64 => (Width::Word, 8),
        ItemType::F32 => (Width::F32, 4),
        ItemType::F64 => (Width::F64, 8),
        _ => return None,
    })
}

impl Builder<'_> {
    pub(in crate::frontend) fn try_inline_buffer_method(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> bool {
        let (buffer, key, value) = match (intrinsic, arguments) {
            (
                Intrinsic::BytesGetItem
                | Intrinsic::ByteArrayGetItem
                | Intrinsic::ArrayGetItem
                | Intrinsic::MemoryViewGetItem,
                &[buffer, key],
            ) => (buffer, key, None),
            (
                Intrinsic::ByteArraySetItem | Intrinsic::ArraySetItem | Intrinsic::MemoryViewSetItem,
                &[buffer, key, value],
            ) => (buffer, key, Some(value)),
            _ => return false,
        };
        let Some(shape) =
            self.get_known_shape(buffer).filter(|_| self.has_only_shape(key, ShapeId::SMALL_INT)).map(ShapeId::get)
        else {
            return false;
        };
        let observed_item_types: Vec<_> = self
            .get_site()
            .iter_targets(FeedbackKind::ItemType)
            .filter_map(|(code, _)| ItemType::from_discriminant(code.as_small_int()?))
            .collect();
        let (data_offset, length_offset, item_type_offset) = match intrinsic {
            Intrinsic::BytesGetItem if shape.has_payload::<Bytes>() => (Bytes::DATA_OFFSET, Bytes::LEN_OFFSET, None),
            Intrinsic::ByteArrayGetItem | Intrinsic::ByteArraySetItem if shape.has_payload::<ByteArray>() => {
                (ByteArray::DATA_OFFSET, ByteArray::LEN_OFFSET, None)
            }
            Intrinsic::ArrayGetItem | Intrinsic::ArraySetItem if shape.has_payload::<Array>() => {
                (Array::DATA_OFFSET, Array::LEN_OFFSET, Some(Array::ITEM_TYPE_OFFSET))
            }
            Intrinsic::MemoryViewGetItem | Intrinsic::MemoryViewSetItem if shape.has_payload::<MemoryView>() => {
                (MemoryView::DATA_OFFSET, MemoryView::LEN_OFFSET, Some(MemoryView::ITEM_TYPE_OFFSET))
            }
            _ => return false,
        };
        let item_type = match (item_type_offset, &observed_item_types[..]) {
            (None, _) => ItemType::U8,
            (_, &[item_type]) => item_type,
            _ => return false,
        };
        let Some((width, item_size)) =
            get_item_width(item_type).filter(|&(width, _)| value.is_none() || width != Width::F32)
        else {
            return false;
        };
        if let Some(offset) = item_type_offset {
            let actual_item_type =
                self.emit_load(buffer, FieldAccess::from_raw_field(offset, Width::U8, AliasSet::IMMUTABLE));
            self.guard_compare(CompareOp::Eq, actual_item_type, item_type as i64, ExitReason::NewShape);
        }
        let length = self.emit_load(buffer, FieldAccess::from_length_field(length_offset, AliasSet::OTHER));
        let (index, data) = (
            self.guard_index_in_bounds(key, length),
            self.emit_load(buffer, FieldAccess::from_raw_field(data_offset, Width::Word, AliasSet::OTHER)),
        );
        let first_element = FieldAccess::from_raw_field(0, width, AliasSet::BUFFER_ITEMS);
        let (base, access) = if shape.has_payload::<MemoryView>() {
            if value.is_some() {
                let read_only = self.emit_load(
                    buffer,
                    FieldAccess::from_raw_field(MemoryView::READ_ONLY_OFFSET, Width::U8, AliasSet::IMMUTABLE),
                );
                self.guard_compare(CompareOp::Eq, read_only, 0, ExitReason::OutOfDomain);
            }
            let stride = self.emit_load(
                buffer,
                FieldAccess::from_raw_field(MemoryView::STRIDE_OFFSET, Width::Word, AliasSet::IMMUTABLE),
            );
            let byte_offset = self.emit_int_op(IntOp::Mul, index, stride);
            (self.emit_int_op(IntOp::Add, data, byte_offset), first_element)
        } else {
            self.emit_element_address(data, first_element, index, item_size)
        };
        match value {
            Some(value) => self.store_item(base, access, value),
            None => {
                // Views of one buffer may read the same address with different widths, so these loads are not
                // eliminated.
                let rep = if matches!(width, Width::F32 | Width::F64) { Rep::Float } else { Rep::Int };
                let item = self.emit_with_range(Op::Load(width, access.offset as i32), &[base], rep, access.range);
                let item = if width == Width::Word {
                    self.guard_in_range(item, Range::SMALL_INT, ExitReason::Overflow)
                } else {
                    item
                };
                self.finish_instruction(item)
            }
        }
        true
    }

    fn store_item(&mut self, base: NodeId, access: FieldAccess, value: NodeId) {
        let number = match access.width {
            Width::F64 if self.has_only_shape(value, ShapeId::SMALL_INT) => self.convert_to_float(value),
            Width::F64 => self.unbox_float(value),
            _ => {
                let number = self.unbox_int(value);
                self.guard_in_range(number, access.range, ExitReason::OutOfDomain)
            }
        };
        self.emit_node(Op::Store(access.width, access.offset as i32), &[base, number], Rep::Int);
        self.finish_with_none();
    }
}
