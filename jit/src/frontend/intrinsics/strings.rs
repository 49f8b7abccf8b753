//! Inlines str methods. The builder tracks the code of a one-character ASCII str, so that tests on it are integer
//! operations.

use crate::frontend::Builder;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::frontend::virtuals::FieldValue;
use crate::ir::{ExitReason, IntOp, NodeId, Op, Range, Rep, Width};
use crate::runtime_calls;
use gantry_interp::feedback::FeedbackFlags;
use gantry_runtime::native::{FunctionDef, NativeFunction};
use gantry_runtime::prelude::*;
use gantry_runtime::types::str::iterator::{StrAsciiIterator, StrIterator};
use gantry_runtime::{Intrinsic, Kind, ShapeId};
use rustc_hash::FxHashMap;

const STR_LEN: FieldAccess = FieldAccess::from_raw_field(Str::LEN_OFFSET, Width::U32, AliasSet::IMMUTABLE);
const STR_BYTE_LEN: FieldAccess = FieldAccess::from_raw_field(Str::BYTE_LEN_OFFSET, Width::U32, AliasSet::IMMUTABLE);
const ITERATED_STR: FieldAccess = FieldAccess::from_tagged_field(StrIterator::TEXT_OFFSET, AliasSet::ITERATOR);
const POSITION: FieldAccess = FieldAccess::from_length_field(StrIterator::POSITION_OFFSET, AliasSet::ITERATOR);
const ASCII: Range = Range::new(0, 127);

fn get_ascii_table() -> Gc<Tuple> {
    static ASCII_TABLE: Root<Gc<Tuple>> = Root::new();
    ASCII_TABLE
        .get_or_init(|| Tuple::new(&(0..128).map(|code| Str::from_ascii_char(code).as_value()).collect::<ValueVec>()))
}

/// The character code of each str that is known to be one ASCII character.
#[derive(Default)]
pub struct CharacterCodes(FxHashMap<NodeId, NodeId>);

impl Builder<'_> {
    /// Inlines a call to the str method `intrinsic`. Returns false, having emitted no side effect, if there is no fast
    /// path.
    pub(in crate::frontend) fn try_inline_str_method(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> bool {
        let result = match (intrinsic, arguments) {
            (Intrinsic::StrLen, &[text]) => self.load_payload_field::<Str>(text, STR_LEN),
            (Intrinsic::StrGetItem, &[text, key]) if self.has_only_shape(key, ShapeId::SMALL_INT) => {
                self.finish_with_character(text, key);
                return true;
            }
            (Intrinsic::StrIter, &[text]) if let Some(iterator) = self.create_str_iterator(text) => iterator,
            (Intrinsic::StrAdd, &[left, right]) if self.are_strs(left, right) => {
                self.emit_concatenation(&[left, right])
            }
            _ => return false,
        };
        self.finish_instruction(result);
        true
    }

    /// Guards that `text` is ASCII, unless the site has observed non-ASCII text or has failed. Returns whether it did.
    fn speculate_ascii(&mut self, text: NodeId) -> bool {
        let should_speculate =
            !self.has_feedback_flag(FeedbackFlags::NOT_ASCII) && self.get_failure_counts().other_count == 0;
        if should_speculate {
            let (len, byte_len) = (self.load_payload_field::<Str>(text, STR_LEN), self.emit_load(text, STR_BYTE_LEN));
            let is_ascii = self.emit_compare(CompareOp::Eq, len, byte_len);
            self.emit_guard(is_ascii, ExitReason::OutOfDomain);
        }
        should_speculate
    }

    fn finish_with_character(&mut self, text: NodeId, key: NodeId) {
        let (is_ascii, length) = (self.speculate_ascii(text), self.load_payload_field::<Str>(text, STR_LEN));
        self.finish_with_item(key, length, Str::INDEX_ERROR_MESSAGE, |this, index| {
            this.load_character(text, index, is_ascii)
        });
    }

    fn load_character(&mut self, text: NodeId, index: NodeId, is_ascii: bool) -> NodeId {
        if is_ascii {
            let code = self.load_ascii_byte(text, index);
            return self.load_ascii_character(code);
        }
        let arguments = [self.emit_tagged(text), index];
        let character = self.emit_leaf_call(runtime_calls::GET_CHARACTER, &arguments, Rep::Tagged);
        self.record_shapes(character, &[Kind::Str.shape()]);
        character
    }

    fn load_ascii_byte(&mut self, text: NodeId, index: NodeId) -> NodeId {
        let data =
            self.emit_load(text, FieldAccess::from_raw_field(Str::DATA_OFFSET, Width::Word, AliasSet::IMMUTABLE));
        let byte = FieldAccess { range: ASCII, ..FieldAccess::from_raw_field(0, Width::U8, AliasSet::IMMUTABLE) };
        let (base, access) = self.emit_element_address(data, byte, index, 1);
        self.emit_load(base, access)
    }

    fn load_ascii_character(&mut self, code: NodeId) -> NodeId {
        let ascii_table = self.get_constant(get_ascii_table());
        let character = self.load_sequence_item(ascii_table, false, code);
        self.record_shapes(character, &[Kind::Str.shape()]);
        self.character_codes.0.insert(character, code);
        character
    }

    /// Emits `chr(code)`. Deoptimizes unless `code` is ASCII.
    pub(in crate::frontend) fn emit_chr(&mut self, code: NodeId) -> NodeId {
        let code = self.unbox_int(code);
        let code = self.guard_in_range(code, ASCII, ExitReason::OutOfDomain);
        self.load_ascii_character(code)
    }

    /// Returns the character code of `text`, if it is known to be one ASCII character.
    fn get_known_character_code(&mut self, text: NodeId) -> Option<NodeId> {
        match self.get_known_value(text).and_then(Value::downcast_exact::<Str>).map(|text| text.as_bytes()) {
            Some(&[code]) => Some(self.get_int_constant(code.into())),
            _ => self.character_codes.0.get(&self.resolve_node(text)).copied(),
        }
    }

    /// Emits `ord(text)`. Deoptimizes unless `text` is one ASCII character.
    pub(in crate::frontend) fn emit_ord(&mut self, text: NodeId) -> NodeId {
        self.get_known_character_code(text).unwrap_or_else(|| {
            let (length, first) = (self.load_payload_field::<Str>(text, STR_BYTE_LEN), self.get_int_constant(0));
            self.guard_compare(CompareOp::Eq, length, 1, ExitReason::OutOfDomain);
            self.load_ascii_byte(text, first)
        })
    }

    /// Emits a bitmask test of whether the ASCII `code` satisfies `predicate`.
    fn emit_character_class_test(&mut self, code: NodeId, predicate: impl Fn(u8) -> bool) -> NodeId {
        let mask = (0..128).fold(0u128, |mask, code| mask | u128::from(predicate(code)) << code);
        let (is_low, low, high) = (
            self.emit_compare_immediate(CompareOp::Lt, code, 64),
            self.get_int_constant(mask as i64),
            self.get_int_constant((mask >> 64) as i64),
        );
        let (mask_word, bit_index) =
            (self.emit_select(is_low, low, high), self.emit_int_op_immediate(IntOp::And, code, 63));
        let shifted = self.emit_int_op(IntOp::ShiftRight, mask_word, bit_index);
        let bit = self.emit_int_op_immediate(IntOp::And, shifted, 1);
        self.emit_compare_immediate(CompareOp::Ne, bit, 0)
    }

    /// Inlines `isdigit` or a similar predicate on a known ASCII character, by evaluating the method for all 128 codes.
    pub(in crate::frontend) fn try_inline_character_predicate(
        &mut self,
        def: &'static FunctionDef,
        arguments: &[NodeId],
    ) -> Option<NodeId> {
        let is_predicate = def.name.starts_with("is") && def.get_owner_class().is_some_and(|class| class.is::<Str>());
        let method = Str::class()
            .lookup(is_predicate.then(|| Name::new(def.name))?)
            .filter(|method| method.is::<NativeFunction>())?;
        let code = if let [text] = *arguments { self.get_known_character_code(text)? } else { return None };
        let vm = Vm::current();
        Some(self.emit_character_class_test(code, |code| {
 matches!(vm.call(method, &[Str::from_ascii_char(code).as_value()]), Ok(result) if result == Value::TRUE)
}))
    }

    /// Emits `substring in text` for two exact strs.
    pub(in crate::frontend) fn emit_substring_test(&mut self, text: NodeId, substring: NodeId) -> NodeId {
        if let Some((text, code)) =
            self.get_known_value(text).and_then(Value::downcast::<Str>).zip(self.get_known_character_code(substring))
        {
            return self.emit_character_class_test(code, |code| text.as_bytes().contains(&code));
        }
        let operands = [self.emit_tagged(text), self.emit_tagged(substring)];
        let is_contained = self.emit_leaf_call(runtime_calls::STR_CONTAINS, &operands, Rep::Int);
        self.emit_compare_immediate(CompareOp::Ne, is_contained, 0)
    }

    pub(in crate::frontend) fn create_str_iterator(&mut self, text: NodeId) -> Option<NodeId> {
        self.speculate_ascii(text).then(|| {
            // Initializing this class registers the payload's `__next__`.
            StrIterator::class();
            let field_values = [
                (ITERATED_STR.offset, FieldValue::Value(text)),
                (POSITION.offset, FieldValue::Raw(self.get_int_constant(0))),
            ];
            self.create_virtual_instance(StrAsciiIterator::class().instance_shape(), &field_values)
        })
    }

    /// Completes the instruction with the next character of `iterator`, which iterates over an ASCII str.
    pub(in crate::frontend) fn advance_str_iterator(&mut self, iterator: NodeId) {
        let (text, position) = (self.emit_load(iterator, ITERATED_STR), self.emit_load(iterator, POSITION));
        let is_active =
            if self.is_known_object(text) { self.get_bool_constant(true) } else { self.emit_is_non_null(text) };
        let if_item = |this: &mut Self| {
            let position = this.narrow_range(position, Range::LENGTH);
            let (code, next) =
                (this.load_ascii_byte(text, position), this.emit_int_op_immediate(IntOp::Add, position, 1));
            this.emit_store(iterator, POSITION, next);
            let character = this.load_ascii_character(code);
            this.finish_instruction(character)
        };
        let if_exhausted = |this: &mut Self| {
            let unbound = this.get_unbound_constant();
            this.emit_store(iterator, ITERATED_STR, unbound);
            this.finish_exhausted()
        };
        let if_active = |this: &mut Self| {
            let length = this.emit_load(text, STR_BYTE_LEN);
            let has_item = this.emit_in_bounds_check(position, length);
            this.emit_if_else(has_item, if_item, if_exhausted)
        };
        self.emit_if_else(is_active, if_active, Self::finish_exhausted);
    }

    /// Emits the concatenation of `parts`, which must be strs or instances of subclasses.
    pub(in crate::frontend) fn emit_concatenation(&mut self, parts: &[NodeId]) -> NodeId {
        let (helper, arguments) = match *parts {
            [left, right] if self.are_strs(left, right) => {
                (runtime_calls::CONCAT, [self.emit_tagged(left), self.emit_tagged(right)])
            }
            _ => (
                runtime_calls::CONCAT_STRINGS,
                [self.emit_scratch_array(parts), self.get_int_constant(parts.len() as i64)],
            ),
        };
        let joined = self.emit_guarded_call(helper, &arguments, ExitReason::OutOfDomain);
        self.record_shapes(joined, &[Kind::Str.shape()]);
        joined
    }

    /// If `text` is a concatenation, makes that return an interned str, since `text` is used as an attribute name.
    pub(in crate::frontend) fn intern_concatenation(&mut self, text: NodeId) {
        let (text, helper) = (self.resolve_node(text), runtime_calls::CONCAT_NAME);
        let target = self.graph[text].inputs.first().and_then(|&target| self.get_known_int(target));
        if self.graph[text].op == Op::Call && target == Some(runtime_calls::CONCAT.address() as i64) {
            self.graph.nodes[text.0 as usize].inputs[0] = self.get_address_constant(helper.address(), helper.name);
        }
    }

    pub(in crate::frontend) fn are_strs(&self, left: NodeId, right: NodeId) -> bool {
        self.has_only_shape(left, Kind::Str.shape()) && self.has_only_shape(right, Kind::Str.shape())
    }

    pub(in crate::frontend) fn compare_strs(&mut self, op: CompareOp, left: NodeId, right: NodeId) -> Option<NodeId> {
        if !self.are_strs(left, right) {
            return None;
        }
        let get_constant_str = |this: &Self, text| this.get_known_value(text).and_then(Value::downcast::<Str>);
        if let (Some(left), Some(right)) = (get_constant_str(self, left), get_constant_str(self, right)) {
            return Some(self.get_bool_constant(left.compare(op, right)));
        }
        if let (Some(left), Some(right)) = (self.get_known_character_code(left), self.get_known_character_code(right)) {
            return Some(self.emit_compare(op, left, right));
        }
        let operands = [self.emit_tagged(left), self.emit_tagged(right)];
        let ordering = if op.is_equality() {
            self.emit_node(Op::StrDiffers, &operands, Rep::Int)
        } else {
            self.emit_leaf_call(runtime_calls::COMPARE_STRS, &operands, Rep::Int)
        };
        Some(self.emit_compare_immediate(op, ordering, 0))
    }
}
