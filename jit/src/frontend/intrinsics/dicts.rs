//! Inlines dict methods and dict iteration.

use crate::frontend::Builder;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::frontend::virtuals::{FieldValue, MAX_VIRTUAL_ITEMS};
use crate::ir::{ExitReason, IntOp, NodeId, Range, Resume, Width};
use crate::runtime_calls;
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::dispatch::plan::{self, Operation, Selector};
use gantry_runtime::prelude::*;
use gantry_runtime::types::dict::iterator::{Cursor, ItemIterator, KeyIterator, ValueIterator};
use gantry_runtime::types::dict::view::{DictItems, DictKeys, DictValues};
use gantry_runtime::{Intrinsic, Kind, ShapeId, ValueArray};

const LEN: FieldAccess = FieldAccess::from_raw_field(Dict::LEN_OFFSET, Width::U32, AliasSet::DICT);
const USED_ENTRY_COUNT: FieldAccess = FieldAccess::from_raw_field(Dict::USED_OFFSET, Width::U32, AliasSet::DICT);
/// The three view classes have the same layout.
const VIEW_DICT: FieldAccess = FieldAccess::from_immutable_field(std::mem::offset_of!(DictKeys, dict));
const ITERATED_DICT: FieldAccess = FieldAccess::from_tagged_field(Cursor::DICT_OFFSET, AliasSet::ITERATOR);
const POSITION: FieldAccess = FieldAccess::from_length_field(Cursor::POSITION_OFFSET, AliasSet::ITERATOR);
const EXPECTED_LEN: FieldAccess =
    FieldAccess::from_raw_field(Cursor::EXPECTED_LEN_OFFSET, Width::Word, AliasSet::ITERATOR);
const REMAINING: FieldAccess = FieldAccess::from_length_field(Cursor::REMAINING_OFFSET, AliasSet::ITERATOR);

impl Builder<'_> {
    /// Inlines a call to the dict method `intrinsic`. Returns false, having emitted no side effect, if there is no fast
    /// path.
    pub(in crate::frontend) fn try_inline_dict_method(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> bool {
        let result = match (intrinsic, arguments) {
            (Intrinsic::DictLen, &[dict]) => match self.get_virtual_dict_entries(dict) {
                Some((names, _)) => self.get_int_constant(names.len() as i64),
                None => self.load_payload_field::<Dict>(dict, LEN),
            },
            (Intrinsic::DictKeys, &[dict]) => self.create_dict_view::<DictKeys>(dict),
            (Intrinsic::DictValues, &[dict]) => self.create_dict_view::<DictValues>(dict),
            (Intrinsic::DictItems, &[dict]) => self.create_dict_view::<DictItems>(dict),
            (Intrinsic::DictIter, &[dict]) => self.create_dict_iterator::<KeyIterator>(dict),
            (Intrinsic::DictViewIter, &[view]) if let Some(iterator) = self.create_view_iterator(view) => iterator,
            (Intrinsic::SetContains, &[set, item]) => return self.try_inline_set_contains(set, item),
            (Intrinsic::DictSetItem, &[dict, key, value]) if self.has_dict_payload(dict) => {
                self.set_dict_item(dict, key, value);
                return true;
            }
            (
                Intrinsic::DictGetItem | Intrinsic::DictContains | Intrinsic::DictGet | Intrinsic::DictSetDefault,
                &[dict, key, ref default @ ..],
            ) if self.has_dict_payload(dict)
                && default.len()
                    <= usize::from(matches!(intrinsic, Intrinsic::DictGet | Intrinsic::DictSetDefault)) =>
            {
                return self.try_inline_dict_lookup(intrinsic, dict, key, default.first().copied());
            }
            _ => return false,
        };
        self.finish_instruction(result);
        true
    }

    fn has_dict_payload(&self, value: NodeId) -> bool {
        self.get_known_shapes(value)
            .is_some_and(|shapes| !shapes.is_empty() && shapes.iter().all(|shape| shape.get().has_payload::<Dict>()))
    }

    fn create_dict_view<T: Payload + PyClass>(&mut self, dict: NodeId) -> NodeId {
        self.guard_payload::<Dict>(dict);
        self.create_virtual_builtin::<T>(&[(VIEW_DICT.offset, FieldValue::Value(dict))])
    }

    pub(in crate::frontend) fn create_view_iterator(&mut self, view: NodeId) -> Option<NodeId> {
        let class = self.get_known_shape(view)?.get().class();
        let create_iterator = match class {
            _ if class.is::<DictKeys>() => Self::create_dict_iterator::<KeyIterator>,
            _ if class.is::<DictValues>() => Self::create_dict_iterator::<ValueIterator>,
            _ if class.is::<DictItems>() => Self::create_dict_iterator::<ItemIterator>,
            _ => return None,
        };
        let dict = self.emit_load(view, VIEW_DICT);
        Some(create_iterator(self, dict))
    }

    pub(in crate::frontend) fn create_dict_iterator<T: Payload + PyClass>(&mut self, dict: NodeId) -> NodeId {
        let (len, start) =
            (FieldValue::Raw(self.load_payload_field::<Dict>(dict, LEN)), FieldValue::Raw(self.get_int_constant(0)));
        let field_values =
            [(ITERATED_DICT, FieldValue::Value(dict)), (POSITION, start), (EXPECTED_LEN, len), (REMAINING, len)];
        self.create_virtual_builtin::<T>(&field_values.map(|(access, field_value)| (access.offset, field_value)))
    }

    /// Completes the instruction with the next item of `iterator`, a forward dict iterator of `class`. Error cases
    /// deoptimize.
    pub(in crate::frontend) fn advance_dict_iterator(&mut self, iterator: NodeId, class: Gc<Class>) {
        if self.get_failure_counts().other_count > 0 {
            return self.finish_with_tagged_call(runtime_calls::ADVANCE_ITERATOR, &[iterator]);
        }
        let dict = self.emit_load(iterator, ITERATED_DICT);
        let is_active =
            if self.is_known_object(dict) { self.get_bool_constant(true) } else { self.emit_is_non_null(dict) };
        let if_active = |this: &mut Self| {
            let (len, expected_len) = (this.emit_load(dict, LEN), this.emit_load(iterator, EXPECTED_LEN));
            let is_unchanged = this.emit_compare(CompareOp::Eq, len, expected_len);
            this.emit_guard(is_unchanged, ExitReason::OutOfBounds);
            let (position, used_entry_count) =
                (this.emit_load(iterator, POSITION), this.emit_load(dict, USED_ENTRY_COUNT));
            let (has_deleted_entries, next_entry_helper) =
                (this.emit_compare(CompareOp::Ne, len, used_entry_count), runtime_calls::FIND_NEXT_ENTRY);
            let position =
                this.emit_cold_call(has_deleted_entries, position, next_entry_helper, [dict, position], Range::LENGTH);
            let has_entry = this.emit_in_bounds_check(position, used_entry_count);
            this.emit_if_else(
                has_entry,
                |this| this.finish_with_dict_entry(iterator, class, dict, position),
                |this| {
                    let unbound = this.get_unbound_constant();
                    this.emit_store(iterator, ITERATED_DICT, unbound);
                    this.finish_exhausted()
                },
            )
        };
        self.emit_if_else(is_active, if_active, Self::finish_exhausted);
    }

    fn finish_with_dict_entry(&mut self, iterator: NodeId, class: Gc<Class>, dict: NodeId, position: NodeId) {
        let remaining = self.emit_load(iterator, REMAINING);
        let remaining = self.guard_in_range(remaining, Range::new(1, i64::MAX), ExitReason::OutOfBounds);
        let entries = self.emit_load(dict, FieldAccess::from_tagged_field(Dict::ENTRIES_OFFSET, AliasSet::DICT));
        let (entry, hash) = self.emit_element_address(
            entries,
            FieldAccess::from_tagged_field(ValueArray::SLOTS_OFFSET, AliasSet::DICT),
            position,
            Dict::ENTRY_SIZE as i64,
        );
        let [key, value] = [Dict::ENTRY_KEY_OFFSET, Dict::ENTRY_VALUE_OFFSET]
            .map(|offset| self.emit_load(entry, FieldAccess { offset: hash.offset + offset, ..hash }));
        let (next_position, next_remaining) =
            (self.emit_int_op_immediate(IntOp::Add, position, 1), self.emit_int_op_immediate(IntOp::Sub, remaining, 1));
        self.emit_store(iterator, POSITION, next_position);
        self.emit_store(iterator, REMAINING, next_remaining);
        let item = match class {
            _ if class.is::<ItemIterator>() => self.create_tuple(&[key, value]),
            _ if class.is::<KeyIterator>() => key,
            _ => value,
        };
        self.finish_instruction(item);
    }

    /// Returns whether to speculate that hashing and comparing `key` runs no Python code.
    fn is_simple_key(&mut self, key: NodeId) -> bool {
        let observed_shapes =
            self.get_cached_shape_keys().into_iter().filter_map(|key| key.1).chain(self.get_argument_shapes(0));
        let shapes = self
            .get_known_shapes(key)
            .filter(|known_shapes| !known_shapes.is_empty())
            .unwrap_or_else(|| observed_shapes.collect());
        // A tuple is simple only if its items are, and a failed speculation costs a recompilation.
        let is_simple = |shape: &ShapeId| {
            [ShapeId::SMALL_INT, Kind::Str.shape(), Kind::Tuple.shape(), Kind::Float.shape()].contains(shape)
                || plan::lookup_by_shapes(Selector::new(Operation::Hash), shape.get(), None).is_identity_hash()
        };
        self.get_failure_counts().other_count == 0 && shapes.iter().all(is_simple)
    }

    /// Returns whether `key` is a constant that a dict is likely to hold the identical object for.
    fn is_constant_name(&self, key: NodeId) -> bool {
        self.get_known_value(key).and_then(Value::downcast_exact::<Str>).is_some_and(|text| text.is_interned())
    }

    /// Inlines `item in set`. Returns false, having emitted no side effect, if there is no fast path.
    pub(in crate::frontend) fn try_inline_set_contains(&mut self, set: NodeId, item: NodeId) -> bool {
        if !self.is_simple_key(item) {
            return false;
        }
        self.guard_payload::<Set>(set);
        let arguments = [self.emit_tagged(set), self.emit_tagged(item)];
        let is_member = self.emit_guarded_call(runtime_calls::SET_CONTAINS_SIMPLE, &arguments, ExitReason::OutOfDomain);
        self.finish_with_bool(is_member);
        true
    }

    fn try_inline_dict_lookup(
        &mut self,
        intrinsic: Intrinsic,
        dict: NodeId,
        key: NodeId,
        default: Option<NodeId>,
    ) -> bool {
        let name = self.get_known_value(key).and_then(Value::downcast_exact::<Str>).map(Name::intern);
        let is_exact = self.has_only_shape(dict, Kind::Dict.shape());
        let lookup_result = match self.get_virtual_dict_entries(dict).zip(name) {
            Some(((names, values), name)) => match names.iter().position(|other| other == name.as_value()) {
                Some(index) => values[index],
                None => self.get_constant(Value::EXHAUSTED),
            },
            None if self.is_constant_name(key) && self.is_simple_key(key) => {
                let value = self.emit_entry_load(runtime_calls::FIND_HINTED_DICT_ITEM, dict, key);
                self.guard_non_null(value, ExitReason::OutOfDomain);
                value
            }
            None if self.is_simple_key(key) => {
                let arguments = [self.emit_tagged(dict), self.emit_tagged(key)];
                self.emit_guarded_call(runtime_calls::FIND_SIMPLE_DICT_ITEM, &arguments, ExitReason::OutOfDomain)
            }
            None if intrinsic == Intrinsic::DictGetItem && is_exact => {
                let may_be_caught = self.code_block().unit().find_handler(self.pc()).is_some()
                    && !self.get_failure_counts().has_failed();
                if may_be_caught || self.find_catch_target::<exc::KeyError>().is_some() {
                    self.push_continuation(Resume::Lookup, &[key]);
                    self.finish_with_tagged_call(runtime_calls::LOOKUP_DICT_ITEM, &[dict, key]);
                } else {
                    self.finish_with_tagged_call(runtime_calls::GET_DICT_ITEM, &[dict, key]);
                }
                return true;
            }
            None => return false,
        };
        let is_absent = self.emit_is_constant(lookup_result, Value::EXHAUSTED);
        let is_present = self.emit_not(is_absent);
        match intrinsic {
            Intrinsic::DictContains => self.finish_instruction(is_present),
            Intrinsic::DictGet => {
                let default = default.unwrap_or_else(|| self.get_none_constant());
                self.emit_if_else(
                    is_present,
                    |this| this.finish_instruction(lookup_result),
                    |this| this.finish_instruction(default),
                )
            }
            Intrinsic::DictSetDefault => {
                let default = default.unwrap_or_else(|| self.get_none_constant());
                self.emit_if_else(
                    is_present,
                    |this| this.finish_instruction(lookup_result),
                    |this| {
                        this.set_simple_item(dict, key, default);
                        this.finish_instruction(default)
                    },
                )
            }
            _ if !is_exact => self.emit_if_else(
                is_present,
                |this| this.finish_instruction(lookup_result),
                |this| this.finish_with_tagged_call(runtime_calls::CALL_DICT_MISSING, &[dict, key]),
            ),
            _ if self.has_feedback_flag(FeedbackFlags::MISS_CAUGHT) || self.needs_exception_edge() => self
                .emit_if_else(
                    is_present,
                    |this| this.finish_instruction(lookup_result),
                    |this| this.translate_missing_key(key),
                ),
            _ => {
                self.emit_guard(is_present, ExitReason::OutOfBounds);
                self.finish_instruction(lookup_result)
            }
        }
        true
    }

    pub(in crate::frontend) fn translate_missing_key(&mut self, key: NodeId) {
        match self.find_catch_target::<exc::KeyError>() {
            Some(catch_target) => self.jump_to_handler(catch_target, &[key]),
            None if self.is_restartable() && self.needs_exception_edge() => self.emit_raise(),
            None => self.emit_deopt(ExitReason::OutOfBounds),
        }
    }

    pub(in crate::frontend) fn set_dict_item(&mut self, dict: NodeId, key: NodeId, value: NodeId) {
        if !self.is_simple_key(key) {
            return self.finish_with_tagged_call(runtime_calls::SET_DICT_ITEM, &[dict, key, value]);
        }
        self.set_simple_item(dict, key, value);
        self.finish_with_none();
    }

    fn set_simple_item(&mut self, dict: NodeId, key: NodeId, value: NodeId) {
        let name = self.get_known_value(key).filter(|_| self.is_constant_name(key));
        if let Some(((names, mut values), name)) =
            self.get_virtual_dict_entries(dict).zip(name).filter(|((names, _), _)| names.len() < MAX_VIRTUAL_ITEMS)
        {
            let mut names: ValueVec = names.iter().collect();
            match names.iter().position(|&other| other == name) {
                Some(index) => values[index] = value,
                None => {
                    names.push(name);
                    values.push(value);
                }
            }
            return self.replace_virtual_dict_entries(dict, &names, values);
        }
        if self.is_constant_name(key) {
            return self.emit_entry_store(runtime_calls::SET_HINTED_DICT_ITEM, dict, key, value);
        }
        let arguments = [dict, key, value].map(|argument| self.emit_tagged(argument));
        self.emit_guarded_mutation(runtime_calls::SET_SIMPLE_DICT_ITEM, &arguments, ExitReason::OutOfDomain);
        self.state.facts.invalidate_aliases(AliasSet::DICT);
    }

    /// Replaces the entries of the virtual `dict` with `names` and `values`.
    pub(in crate::frontend) fn replace_virtual_dict_entries(
        &mut self,
        dict: NodeId,
        names: &[Value],
        values: Vec<NodeId>,
    ) {
        let (dict, replacement) = (self.resolve_node(dict), self.create_virtual_dict(names, values));
        let object = self.state.objects.remove(&replacement);
        self.state.objects.extend(object.map(|object| (dict, object)));
        self.state.snapshot = None;
    }
}
