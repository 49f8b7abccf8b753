//! `for` loops, the builtin iterators and unpacking.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use super::virtuals::FieldValue;
use crate::ir::{ExitReason, IntOp, NodeId, Range, Resume, Shapes, Width};
use crate::runtime_calls;
use gantry_compiler::Reg;
use gantry_interp::feedback::FeedbackFlags;
use gantry_interp::interpreter::cursor::RANGE_LIMIT;
use gantry_interp::interpreter::execute::iterates_as_tuple;
use gantry_runtime::dispatch::plan::{Operation, Selector};
use gantry_runtime::prelude::*;
use gantry_runtime::types::dict::iterator::{ItemIterator, KeyIterator, ValueIterator};
use gantry_runtime::types::iterator::{Enumerate, Map, Zip};
use gantry_runtime::types::list::iterator::{ListIterator, ListReverseIterator};
use gantry_runtime::types::range::{Range as PyRange, RangeIterator};
use gantry_runtime::types::str::iterator::StrAsciiIterator;
use gantry_runtime::types::tuple::TupleIterator;
use gantry_runtime::{Kind, ShapeId};

const RANGE_BOUNDS: Range = Range::new(-RANGE_LIMIT, RANGE_LIMIT - 1);

const fn create_position_access(offset: usize) -> FieldAccess {
    FieldAccess {
        range: Range::new(-2 * RANGE_LIMIT, 2 * RANGE_LIMIT),
        ..FieldAccess::from_raw_field(offset, Width::Word, AliasSet::ITERATOR)
    }
}

fn create_singleton_groups(shapes: &[ShapeId]) -> Vec<Shapes> {
    shapes.iter().map(|&shape| Shapes::from([shape])).collect()
}

impl Builder<'_> {
    pub(super) fn set_cursor_result(&mut self, first_register: Reg, cursor: [NodeId; 3]) {
        (first_register..).zip(cursor).for_each(|(register, value)| self.set_register(register, value));
        self.fall_through();
    }

    pub(super) fn translate_for_start(&mut self, first_register: Reg, iterable: NodeId) {
        let keys = self.get_cached_shape_keys();
        let shapes = self.get_expected_shapes(iterable, keys.iter().map(|key| key.0));
        if shapes.is_empty() || self.has_feedback_flag(FeedbackFlags::MEGAMORPHIC) && shapes.len() > 1 {
            return self.translate_generic();
        }
        self.emit_shape_switch(
            iterable,
            &create_singleton_groups(&shapes),
            self.get_fallback_kind(),
            &mut |this, index| match index.map(|index| shapes[index]) {
                Some(shape) if shape == Kind::List.shape() || shape == Kind::Tuple.shape() => {
                    let cursor = [iterable, this.get_int_constant(0), this.get_none_constant()];
                    this.set_cursor_result(first_register, cursor)
                }
                Some(shape) if shape == Kind::Range.shape() => {
                    let bounds = this.load_range_bounds(iterable);
                    this.set_cursor_result(first_register, bounds)
                }
                Some(shape) => {
                    let plan = this.resolve_plan(Selector::new(Operation::Iter), (shape, None));
                    this.translate_plan(plan, &[iterable])
                }
                None => this.translate_generic(),
            },
        );
    }

    /// Loads the start, stop and step of `range`, and guards that each is within `RANGE_BOUNDS`.
    pub(super) fn load_range_bounds(&mut self, range: NodeId) -> [NodeId; 3] {
        [PyRange::START_OFFSET, PyRange::STOP_OFFSET, PyRange::STEP_OFFSET].map(|offset| {
            let bound = self.emit_load(range, FieldAccess::from_immutable_field(offset));
            let bound = self.unbox_int(bound);
            self.guard_in_range(bound, RANGE_BOUNDS, ExitReason::Overflow)
        })
    }

    pub(super) fn translate_for_next(&mut self, first_register: Reg) {
        let sequence_shapes = [
            (FeedbackFlags::LIST, Kind::List.shape()),
            (FeedbackFlags::TUPLE, Kind::Tuple.shape()),
            (FeedbackFlags::RANGE, ShapeId::SMALL_INT),
        ];
        let sequence_shapes: Vec<_> = sequence_shapes
            .into_iter()
            .filter(|&(flag, _)| self.has_feedback_flag(flag))
            .map(|(_, shape)| shape)
            .collect();
        let (source, keys) = (self.get_register(first_register), self.get_cached_shape_keys());
        let shapes = self.get_expected_shapes(source, sequence_shapes.into_iter().chain(keys.iter().map(|key| key.0)));
        if shapes.is_empty() || shapes.len() > 4 {
            return self.translate_generic();
        }
        self.emit_shape_switch(
            source,
            &create_singleton_groups(&shapes),
            self.get_fallback_kind(),
            &mut |this, index| match index.map(|index| shapes[index]) {
                Some(ShapeId::SMALL_INT) => this.advance_range_cursor(first_register),
                Some(shape) if shape == Kind::List.shape() || shape == Kind::Tuple.shape() => {
                    let index = this.unbox_cursor_int(this.get_register(first_register + 1), Range::LENGTH);
                    this.finish_with_sequence_item(
                        source,
                        shape == Kind::List.shape(),
                        index,
                        Self::finish_exhausted,
                        |this, index| {
                            let next = this.emit_int_op_immediate(IntOp::Add, index, 1);
                            this.set_register(first_register + 1, next)
                        },
                    )
                }
                Some(shape) => this.emit_dispatch(Selector::new(Operation::Next), &[source], &[(shape, None)]),
                None => this.translate_generic(),
            },
        );
    }

    /// Unboxes the cursor register `value` without a guard, since the program cannot modify a cursor.
    fn unbox_cursor_int(&mut self, value: NodeId, range: Range) -> NodeId {
        if self.get_known_shapes(value).is_none_or(|shapes| shapes.len() > 1) {
            self.record_shapes(value, &[ShapeId::SMALL_INT]);
        }
        let number = self.unbox_int(value);
        self.narrow_range(number, range)
    }

    fn advance_range_cursor(&mut self, first_register: Reg) {
        let next = self.unbox_cursor_int(self.get_register(first_register), Range::SMALL_INT);
        let [stop, step] =
            [1, 2].map(|index| self.unbox_cursor_int(self.get_register(first_register + index), RANGE_BOUNDS));
        let is_ascending = self.emit_compare_immediate(CompareOp::Gt, step, 0);
        let (is_below_stop, is_above_stop) =
            (self.emit_compare(CompareOp::Lt, next, stop), self.emit_compare(CompareOp::Gt, next, stop));
        let has_item = self.emit_select(is_ascending, is_below_stop, is_above_stop);
        let (low, high) = match self.get_known_bits(is_ascending) {
            Some(1) => (RANGE_BOUNDS.low, self.get_range(stop).high - 1),
            Some(_) => (self.get_range(stop).low + 1, RANGE_BOUNDS.high),
            None => (RANGE_BOUNDS.low, RANGE_BOUNDS.high),
        };
        let advance_position = |this: &mut Self| {
            let item = this.narrow_range(next, Range::new(low, high));
            let next_value = this.emit_int_op(IntOp::Add, item, step);
            this.set_register(first_register, next_value);
            this.finish_instruction(item)
        };
        self.emit_if_else(has_item, advance_position, Self::finish_exhausted);
    }

    /// Completes the instruction with `sequence[index]` after calling `advance_position`, or calls `if_exhausted` if
    /// `index` is out of bounds.
    fn finish_with_sequence_item(
        &mut self,
        sequence: NodeId,
        is_list: bool,
        index: NodeId,
        if_exhausted: impl FnOnce(&mut Self),
        advance_position: impl FnOnce(&mut Self, NodeId),
    ) {
        let length = self.emit_load(sequence, if is_list { FieldAccess::LIST_LEN } else { FieldAccess::TUPLE_LEN });
        let has_item = self.emit_in_bounds_check(index, length);
        let if_item = |this: &mut Self| {
            let index = this.narrow_range(index, Range::LENGTH);
            let item = this.load_sequence_item(sequence, is_list, index);
            advance_position(this, index);
            this.finish_instruction(item)
        };
        self.emit_if_else(has_item, if_item, if_exhausted);
    }

    /// Returns a virtual iterator over an exact list, tuple, str, range, dict or dict view, or `iterable` itself if it
    /// is a generator, `enumerate`, `zip` or `map`.
    pub(super) fn create_builtin_iterator(&mut self, iterable: NodeId, shape: ShapeId) -> Option<NodeId> {
        let class = shape.get().class();
        if shape == Kind::Generator.shape() || class.is::<Enumerate>() || class.is::<Zip>() || class.is::<Map>() {
            return Some(iterable);
        }
        if shape == Kind::Range.shape() {
            return self.create_range_iterator(iterable, false);
        }
        if shape == Kind::Str.shape() {
            return self.create_str_iterator(iterable);
        }
        if shape == Kind::Dict.shape() {
            return Some(self.create_dict_iterator::<KeyIterator>(iterable));
        }
        if let Some(iterator) = self.create_view_iterator(iterable) {
            return Some(iterator);
        }
        (class.is::<List>() || class.is::<Tuple>()).then(|| self.create_sequence_iterator(iterable, class.is::<List>()))
    }

    pub(super) fn create_sequence_iterator(&mut self, sequence: NodeId, is_list: bool) -> NodeId {
        let (sequence, zero) = (FieldValue::Value(sequence), FieldValue::Raw(self.get_int_constant(0)));
        match is_list {
            true => self.create_virtual_builtin::<ListIterator>(&[
                (ListIterator::LIST_OFFSET, sequence),
                (ListIterator::INDEX_OFFSET, zero),
            ]),
            false => self.create_virtual_builtin::<TupleIterator>(&[
                (TupleIterator::TUPLE_OFFSET, sequence),
                (TupleIterator::INDEX_OFFSET, zero),
            ]),
        }
    }

    pub(super) fn create_list_reverse_iterator(&mut self, list: NodeId) -> NodeId {
        let length = self.emit_load(list, FieldAccess::LIST_LEN);
        let last_index = FieldValue::Raw(self.emit_int_op_immediate(IntOp::Sub, length, 1));
        self.create_virtual_builtin::<ListReverseIterator>(&[
            (ListReverseIterator::LIST_OFFSET, FieldValue::Value(list)),
            (ListReverseIterator::INDEX_OFFSET, last_index),
        ])
    }

    /// Creates a virtual iterator over `range`, or returns `None` unless its step is the constant 1.
    pub(super) fn create_range_iterator(&mut self, range: NodeId, is_reversed: bool) -> Option<NodeId> {
        let step = self.emit_load(range, FieldAccess::from_immutable_field(PyRange::STEP_OFFSET));
        self.get_known_int(step).filter(|&step| step == 1)?;
        let ([start, stop, _], zero) = (self.load_range_bounds(range), self.get_int_constant(0));
        let distance = self.emit_int_op(IntOp::Sub, stop, start);
        let is_empty = self.emit_compare(CompareOp::Lt, distance, zero);
        let field_values = [
            (
                RangeIterator::NEXT_OFFSET,
                FieldValue::Raw(if is_reversed { self.emit_int_op_immediate(IntOp::Sub, stop, 1) } else { start }),
            ),
            (RangeIterator::STEP_OFFSET, FieldValue::Raw(self.get_int_constant(if is_reversed { -1 } else { 1 }))),
            (RangeIterator::REMAINING_OFFSET, FieldValue::Raw(self.emit_select(is_empty, zero, distance))),
        ];
        Some(self.create_virtual_builtin::<RangeIterator>(&field_values))
    }

    /// Completes the instruction with the next item of `iterator`, or with `Value::EXHAUSTED`.
    pub(super) fn advance_iterator(&mut self, iterator: NodeId) {
        let is_virtual = self.get_virtual_object(iterator).is_some();
        let class = self.get_known_shape(iterator).map_or(Object::class(), |shape| shape.get().class());
        let none = self.get_none_constant();
        if class.is::<ListIterator>() || class.is::<ListReverseIterator>() {
            self.advance_sequence_iterator(
                iterator,
                true,
                ListIterator::LIST_OFFSET,
                ListIterator::INDEX_OFFSET,
                if class.is::<ListIterator>() { 1 } else { -1 },
            )
        } else if class.is::<TupleIterator>() {
            self.advance_sequence_iterator(iterator, false, TupleIterator::TUPLE_OFFSET, TupleIterator::INDEX_OFFSET, 1)
        } else if class.is::<RangeIterator>() && is_virtual {
            self.advance_range_iterator(iterator)
        } else if class.is::<Enumerate>() && is_virtual {
            self.advance_enumerate(iterator)
        } else if self.get_source_iterators(iterator).is_some() {
            self.advance_zip_or_map(&[iterator])
        } else if class.is::<StrAsciiIterator>() {
            self.advance_str_iterator(iterator)
        } else if class.is::<KeyIterator>() || class.is::<ValueIterator>() || class.is::<ItemIterator>() {
            self.advance_dict_iterator(iterator, class)
        } else if !(class.is::<gantry_interp::Generator>()
            && self.try_inline_resume(iterator, none, Resume::GeneratorItem))
        {
            self.finish_with_tagged_call(runtime_calls::ADVANCE_ITERATOR, &[iterator])
        }
    }

    fn advance_sequence_iterator(
        &mut self,
        iterator: NodeId,
        is_list: bool,
        sequence_offset: usize,
        index_offset: usize,
        step: i64,
    ) {
        let (sequence_field, index_field) =
            (FieldAccess::from_tagged_field(sequence_offset, AliasSet::ITERATOR), create_position_access(index_offset));
        let (sequence, index) = (self.emit_load(iterator, sequence_field), self.emit_load(iterator, index_field));
        let is_active =
            if self.is_known_object(sequence) { self.get_bool_constant(true) } else { self.emit_is_non_null(sequence) };
        let if_exhausted = |this: &mut Self| {
            let unbound = this.get_unbound_constant();
            this.emit_store(iterator, sequence_field, unbound);
            this.finish_exhausted()
        };
        let advance_position = |this: &mut Self, index| {
            let next = this.emit_int_op_immediate(IntOp::Add, index, step);
            this.emit_store(iterator, index_field, next)
        };
        self.emit_if_else(
            is_active,
            |this| this.finish_with_sequence_item(sequence, is_list, index, if_exhausted, advance_position),
            Self::finish_exhausted,
        );
    }

    fn advance_range_iterator(&mut self, iterator: NodeId) {
        let [next, step, remaining] =
            [RangeIterator::NEXT_OFFSET, RangeIterator::STEP_OFFSET, RangeIterator::REMAINING_OFFSET]
                .map(create_position_access);
        let [item, stride, count] = [next, step, remaining].map(|access| self.emit_load(iterator, access));
        let has_item = self.emit_compare_immediate(CompareOp::Gt, count, 0);
        let advance_position = |this: &mut Self| {
            let (item, count) =
                (this.narrow_range(item, RANGE_BOUNDS), this.narrow_range(count, Range::new(1, 2 * RANGE_LIMIT)));
            let (next_value, next_count) =
                (this.emit_int_op(IntOp::Add, item, stride), this.emit_int_op_immediate(IntOp::Sub, count, 1));
            this.emit_store(iterator, next, next_value);
            this.emit_store(iterator, remaining, next_count);
            this.finish_instruction(item)
        };
        self.emit_if_else(has_item, advance_position, Self::finish_exhausted);
    }

    pub(super) fn translate_unpack(&mut self, first_register: Reg, count: u16, source: NodeId) {
        let observed_shapes = [(FeedbackFlags::TUPLE, Kind::Tuple.shape()), (FeedbackFlags::LIST, Kind::List.shape())];
        let observed_shapes: Vec<_> = observed_shapes
            .into_iter()
            .filter(|&(flag, _)| self.has_feedback_flag(flag))
            .map(|(_, shape)| shape)
            .collect();
        let cached_shapes = self.get_cached_shape_keys().into_iter().map(|key| key.0);
        let mut shapes = self.get_expected_shapes(source, observed_shapes.into_iter().chain(cached_shapes));
        shapes.retain(|&shape| {
            shape == Kind::List.shape()
                || shape.get().has_payload::<Tuple>()
                    && iterates_as_tuple(self.resolve_plan(Selector::new(Operation::Iter), (shape, None)))
        });
        let fallback = if self.has_feedback_flag(FeedbackFlags::ITERATOR) || shapes.is_empty() {
            super::shapes::FallbackKind::Generic
        } else {
            self.get_fallback_kind()
        };
        self.emit_shape_switch(source, &create_singleton_groups(&shapes), fallback, &mut |this, index| {
            let Some(is_list) = index.map(|index| shapes[index] == Kind::List.shape()) else {
                return this.translate_generic();
            };
            let length = this.emit_load(source, if is_list { FieldAccess::LIST_LEN } else { FieldAccess::TUPLE_LEN });
            this.guard_compare(CompareOp::Eq, length, count.into(), ExitReason::OutOfBounds);
            for index in 0..count {
                let position = this.get_int_constant(index.into());
                let item = this.load_sequence_item(source, is_list, position);
                this.set_register(first_register + index, item);
            }
            this.fall_through()
        });
    }
}
