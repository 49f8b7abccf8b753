//! Inlines list and tuple methods.

use crate::frontend::Builder;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::frontend::virtuals::MAX_VIRTUAL_ITEMS;
use crate::ir::{ExitReason, IntOp, NodeId, Op, Range, Rep};
use crate::runtime_calls;
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::prelude::*;
use gantry_runtime::{Intrinsic, Kind, ShapeId};

const LIST_MUTATION: AliasSet = AliasSet(AliasSet::LIST.0 | AliasSet::LIST_ITEMS.0);
/// A containment test on a longer tuple calls the runtime.
const MAX_UNROLLED_SEARCH_LENGTH: usize = 8;

/// Returns the shape of the exact class that defines `intrinsic`, and the helper that slices its instances.
fn get_slice_helper(intrinsic: Intrinsic) -> Option<(ShapeId, runtime_calls::RuntimeHelper)> {
    match intrinsic {
        Intrinsic::ListGetItem => Some((Kind::List.shape(), runtime_calls::SLICE_LIST)),
        Intrinsic::TupleGetItem => Some((Kind::Tuple.shape(), runtime_calls::SLICE_TUPLE)),
        Intrinsic::StrGetItem => Some((Kind::Str.shape(), runtime_calls::SLICE_STR)),
        _ => None,
    }
}

impl Builder<'_> {
    /// Inlines a call to the container method `intrinsic`. Returns false, having emitted no side effect, if there is no
    /// fast path.
    pub(in crate::frontend) fn try_inline_container_method(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[NodeId],
    ) -> bool {
        let is_index =
            |key: NodeId| self.has_only_shape(key, ShapeId::SMALL_INT) || self.has_only_shape(key, Kind::Bool.shape());
        let result = match (intrinsic, arguments) {
            (Intrinsic::ListLen, &[list]) => self.load_payload_field::<List>(list, FieldAccess::LIST_LEN),
            (Intrinsic::TupleLen, &[tuple]) => self.load_payload_field::<Tuple>(tuple, FieldAccess::TUPLE_LEN),
            (Intrinsic::ListIter, &[list]) => {
                self.guard_payload::<List>(list);
                self.create_sequence_iterator(list, true)
            }
            (Intrinsic::TupleIter, &[tuple]) => {
                self.guard_payload::<Tuple>(tuple);
                self.create_sequence_iterator(tuple, false)
            }
            (Intrinsic::ListGetItem | Intrinsic::TupleGetItem, &[sequence, key]) if is_index(key) => {
                let is_list = intrinsic == Intrinsic::ListGetItem;
                let length = if is_list {
                    self.load_payload_field::<List>(sequence, FieldAccess::LIST_LEN)
                } else {
                    self.load_payload_field::<Tuple>(sequence, FieldAccess::TUPLE_LEN)
                };
                let error_message = if is_list { List::INDEX_ERROR_MESSAGE } else { Tuple::INDEX_ERROR_MESSAGE };
                self.finish_with_item(key, length, error_message, |this, index| {
                    this.load_sequence_item(sequence, is_list, index)
                });
                return true;
            }
            (Intrinsic::ListSetItem, &[list, key, value]) if is_index(key) => {
                let length = self.load_payload_field::<List>(list, FieldAccess::LIST_LEN);
                let (index, items) =
                    (self.guard_index_in_bounds(key, length), self.emit_load(list, FieldAccess::LIST_ITEMS));
                self.store_slot(items, index, AliasSet::LIST_ITEMS, value);
                self.get_none_constant()
            }
            (_, &[sequence, key])
                if let Some((shape, slice_helper)) = get_slice_helper(intrinsic)
                    && self.has_only_shape(sequence, shape)
                    && let Some([start, stop, step]) = self.load_slice_fields(key) =>
            {
                let arguments = [self.get_vm_argument(), self.emit_tagged(sequence), start, stop, step];
                let slice = self.emit_guarded_call(slice_helper, &arguments, ExitReason::OutOfDomain);
                self.record_shapes(slice, &[shape]);
                slice
            }
            (Intrinsic::ListSetItem, &[list, key, items])
                if self.has_only_shape(list, Kind::List.shape())
                    && let Some([start, stop, step]) = self.load_slice_fields(key) =>
            {
                let arguments =
                    [self.get_vm_argument(), self.emit_tagged(list), start, stop, step, self.emit_tagged(items)];
                self.emit_guarded_mutation(runtime_calls::SET_SLICE, &arguments, ExitReason::OutOfDomain);
                self.state.facts.invalidate_aliases(LIST_MUTATION);
                self.get_none_constant()
            }
            (Intrinsic::ListAppend, &[list, item]) => {
                self.guard_payload::<List>(list);
                self.emit_list_append(list, item);
                self.get_none_constant()
            }
            (Intrinsic::ListPop, &[list]) => {
                let length = self.load_payload_field::<List>(list, FieldAccess::LIST_LEN);
                let length = self.guard_in_range(length, Range::new(1, i64::MAX), ExitReason::OutOfBounds);
                let (last_index, items, unbound) = (
                    self.emit_int_op_immediate(IntOp::Sub, length, 1),
                    self.emit_load(list, FieldAccess::LIST_ITEMS),
                    self.get_unbound_constant(),
                );
                let item = self.load_slot(items, last_index, AliasSet::LIST_ITEMS);
                self.store_slot(items, last_index, AliasSet::LIST_ITEMS, unbound);
                self.emit_store(list, FieldAccess::LIST_LEN, last_index);
                item
            }
            _ => {
                return self.try_inline_str_method(intrinsic, arguments)
                    || self.try_inline_dict_method(intrinsic, arguments)
                    || self.try_inline_buffer_method(intrinsic, arguments);
            }
        };
        self.finish_instruction(result);
        true
    }

    pub(in crate::frontend) fn load_payload_field<T: Payload>(
        &mut self,
        object: NodeId,
        access: FieldAccess,
    ) -> NodeId {
        self.guard_payload::<T>(object);
        self.emit_load(object, access)
    }

    fn normalize_index(&mut self, index: NodeId, length: NodeId) -> NodeId {
        let (is_negative, wrapped) =
            (self.emit_compare_immediate(CompareOp::Lt, index, 0), self.emit_int_op(IntOp::Add, index, length));
        self.emit_select(is_negative, wrapped, index)
    }

    /// Completes the instruction with the result of `load_item` at the index `key`. `error_message` is the message of
    /// the IndexError if `key` is out of range.
    pub(in crate::frontend) fn finish_with_item(
        &mut self,
        key: NodeId,
        length: NodeId,
        error_message: &str,
        load_item: impl FnOnce(&mut Self, NodeId) -> NodeId,
    ) {
        let finish_at_index = |this: &mut Self, index| {
            let item = load_item(this, index);
            this.finish_instruction(item)
        };
        let catch_target = self.find_catch_target::<exc::IndexError>();
        if catch_target.is_none() && !(self.is_restartable() && self.needs_exception_edge()) {
            let index = self.guard_index_in_bounds(key, length);
            return finish_at_index(self, index);
        }
        let (index, error_message) = (self.unbox_int(key), self.get_constant(Name::new(error_message)));
        let index = self.normalize_index(index, length);
        let is_in_bounds = self.emit_in_bounds_check(index, length);
        let if_in_bounds = |this: &mut Self| {
            let index = this.narrow_range(index, Range::LENGTH);
            finish_at_index(this, index)
        };
        self.emit_if_else(is_in_bounds, if_in_bounds, |this| match catch_target {
            Some(catch_target) => this.jump_to_handler(catch_target, &[error_message]),
            None => this.emit_raise(),
        })
    }

    /// Converts `key` to an index in `0..length`. Deoptimizes if it is out of range.
    pub(in crate::frontend) fn guard_index_in_bounds(&mut self, key: NodeId, length: NodeId) -> NodeId {
        let mut index = self.unbox_int(key);
        if self.get_range(index).high < 0
            || self.has_feedback_flag(FeedbackFlags::NEGATIVE_INDEX)
            || self.get_failure_counts().other_count > 0
        {
            index = self.normalize_index(index, length);
        }
        let is_in_bounds = self.emit_in_bounds_check(index, length);
        self.emit_guard(is_in_bounds, ExitReason::OutOfBounds);
        self.narrow_range(index, Range::LENGTH)
    }

    pub(in crate::frontend) fn load_sequence_item(&mut self, sequence: NodeId, is_list: bool, index: NodeId) -> NodeId {
        if is_list {
            let items = self.emit_load(sequence, FieldAccess::LIST_ITEMS);
            return self.load_slot(items, index, AliasSet::LIST_ITEMS);
        }
        let (base, access) =
            self.emit_element_address(sequence, FieldAccess::from_immutable_field(Tuple::ITEMS_OFFSET), index, 8);
        self.emit_load(base, access)
    }

    pub(in crate::frontend) fn get_virtual_list_items(&mut self, list: NodeId) -> Option<Vec<NodeId>> {
        self.get_virtual_object(list).filter(|_| self.has_only_shape(list, Kind::List.shape()))?;
        let (length, items) =
            (self.emit_load(list, FieldAccess::LIST_LEN), self.emit_load(list, FieldAccess::LIST_ITEMS));
        let length =
            self.get_known_int(length).filter(|&length| length == 0 || self.get_virtual_object(items).is_some())?;
        Some(
            (0..length)
                .map(|index| {
                    let index = self.get_int_constant(index);
                    self.load_slot(items, index, AliasSet::LIST_ITEMS)
                })
                .collect(),
        )
    }

    pub(in crate::frontend) fn emit_list_append(&mut self, list: NodeId, item: NodeId) {
        let is_display = matches!(self.get_instruction(), gantry_compiler::Instr::Helper { .. });
        if let Some(mut items) =
            self.get_virtual_list_items(list).filter(|items| is_display && items.len() < MAX_VIRTUAL_ITEMS)
        {
            items.push(item);
            let extended_list = self.create_list(&items);
            for access in [FieldAccess::LIST_LEN, FieldAccess::LIST_ITEMS] {
                let field = self.emit_load(extended_list, access);
                self.emit_store(list, access, field);
            }
            return;
        }
        let (item, list) = (self.emit_tagged(item), self.emit_tagged(list));
        let (length, items) =
            (self.emit_load(list, FieldAccess::LIST_LEN), self.emit_load(list, FieldAccess::LIST_ITEMS));
        let capacity = self.emit_load(items, FieldAccess::CAPACITY);
        let (is_full, grow_helper) = (
            self.emit_compare(CompareOp::Eq, length, capacity),
            self.get_address_constant(runtime_calls::GROW_LIST.address(), runtime_calls::GROW_LIST.name),
        );
        let items = self.emit_node(Op::ColdCall, &[is_full, items, grow_helper, list], Rep::Tagged);
        self.guard_non_null(items, ExitReason::OutOfDomain);
        self.state.facts.invalidate_aliases(LIST_MUTATION);
        self.store_slot(items, length, AliasSet::LIST_ITEMS, item);
        let new_length = self.emit_int_op_immediate(IntOp::Add, length, 1);
        self.emit_store(list, FieldAccess::LIST_LEN, new_length);
        self.state.facts.loads.insert((list, List::ITEMS_OFFSET as i32), (items, AliasSet::LIST));
    }

    /// Returns the tagged start, stop and step of `slice`.
    fn load_slice_fields(&mut self, slice: NodeId) -> Option<[NodeId; 3]> {
        use std::mem::offset_of;
        (self.has_only_shape(slice, Kind::Slice.shape()) && self.get_failure_counts().other_count == 0).then(|| {
            [offset_of!(Slice, start), offset_of!(Slice, stop), offset_of!(Slice, step)].map(|offset| {
                let field = self.emit_load(slice, FieldAccess::from_immutable_field(offset));
                self.emit_tagged(field)
            })
        })
    }

    /// Compares two tuples of known lengths, speculating that their items are small ints.
    pub(in crate::frontend) fn compare_tuples(&mut self, op: CompareOp, left: NodeId, right: NodeId) -> Option<NodeId> {
        let (left, right) = (self.get_tuple_items(left)?, self.get_tuple_items(right)?);
        if self.get_failure_counts().has_failed()
            || !left.iter().chain(&right).all(|&item| self.may_have_shape(item, ShapeId::SMALL_INT))
        {
            return None;
        }
        let mut result = self.get_bool_constant(op.test_ordering(left.len().cmp(&right.len())));
        for (&left, &right) in left.iter().zip(&right).rev() {
            let (left, right) = (self.unbox_int(left), self.unbox_int(right));
            let (is_equal, item_result) =
                (self.emit_compare(CompareOp::Eq, left, right), self.emit_compare(op, left, right));
            result = self.emit_select(is_equal, result, item_result);
        }
        Some(result)
    }

    /// Emits `item in tuple` for a short tuple of known length whose items are all small ints or all strs. Guards that
    /// `item` has the same shape.
    pub(in crate::frontend) fn emit_tuple_contains(&mut self, tuple: NodeId, item: NodeId) -> Option<NodeId> {
        let items = self
            .get_tuple_items(tuple)
            .filter(|items| items.len() <= MAX_UNROLLED_SEARCH_LENGTH && !self.get_failure_counts().has_failed())?;
        let shape = [ShapeId::SMALL_INT, Kind::Str.shape()]
            .into_iter()
            .find(|&shape| items.iter().all(|&item| self.has_only_shape(item, shape)))?;
        self.guard_shapes(item, &[shape]);
        let (mut result, true_constant) = (self.get_bool_constant(false), self.get_bool_constant(true));
        for other in items {
            let is_equal = self
                .compare_strs(CompareOp::Eq, item, other)
                .unwrap_or_else(|| self.compare_numbers(CompareOp::Eq, item, other));
            result = self.emit_select(is_equal, true_constant, result);
        }
        Some(result)
    }
}
