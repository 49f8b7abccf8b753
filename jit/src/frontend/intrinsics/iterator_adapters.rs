//! Virtual `enumerate`, `zip` and `map` objects.

use crate::frontend::Builder;
use crate::frontend::memory::FieldAccess;
use crate::frontend::state::AliasSet;
use crate::frontend::virtuals::FieldValue;
use crate::ir::{ExitReason, IntOp, NodeId, Resume, Width};
use crate::runtime_calls;
use gantry_runtime::prelude::*;
use gantry_runtime::types::iterator::{Enumerate, Map, Zip};
use gantry_runtime::types::list::iterator::ListIterator;
use gantry_runtime::types::range::RangeIterator;
use gantry_runtime::types::tuple::TupleIterator;

const ENUMERATE_ITERATOR: FieldAccess = FieldAccess::from_immutable_field(Enumerate::ITERATOR_OFFSET);
const ENUMERATE_COUNT: FieldAccess = FieldAccess::from_tagged_field(Enumerate::COUNT_OFFSET, AliasSet::ITERATOR);

impl Builder<'_> {
    pub(in crate::frontend) fn create_enumerate(&mut self, iterator: NodeId, start: NodeId) -> NodeId {
        self.create_virtual_builtin::<Enumerate>(&[
            (ENUMERATE_ITERATOR.offset, FieldValue::Value(iterator)),
            (ENUMERATE_COUNT.offset, FieldValue::Value(start)),
        ])
    }

    pub(in crate::frontend) fn finish_enumerate_item(&mut self, enumerate: NodeId, item: NodeId) {
        let count = self.emit_load(enumerate, ENUMERATE_COUNT);
        let (number, one) = (self.unbox_int(count), self.get_int_constant(1));
        let next_count = self.emit_checked_int_op(IntOp::Add, number, one);
        self.emit_store(enumerate, ENUMERATE_COUNT, next_count);
        let pair = self.create_tuple(&[number, item]);
        self.finish_instruction(pair);
    }

    pub(in crate::frontend) fn advance_enumerate(&mut self, enumerate: NodeId) {
        let inner = self.emit_load(enumerate, ENUMERATE_ITERATOR);
        self.push_continuation(Resume::Enumerate, &[enumerate]);
        self.advance_iterator(inner)
    }

    pub(in crate::frontend) fn create_zip(&mut self, iterators: &[NodeId], is_strict: bool) -> NodeId {
        let (iterators, is_strict) =
            (FieldValue::Value(self.create_tuple(iterators)), FieldValue::Raw(self.get_int_constant(is_strict.into())));
        self.create_virtual_builtin::<Zip>(&[(Zip::ITERATORS_OFFSET, iterators), (Zip::STRICT_OFFSET, is_strict)])
    }

    pub(in crate::frontend) fn create_map(&mut self, function: NodeId, iterators: &[NodeId]) -> NodeId {
        let iterators = FieldValue::Value(self.create_tuple(iterators));
        self.create_virtual_builtin::<Map>(&[
            (Map::FUNCTION_OFFSET, FieldValue::Value(function)),
            (Map::ITERATORS_OFFSET, iterators),
        ])
    }

    fn is_virtual_instance<T: PyClass>(&mut self, value: NodeId) -> bool {
        self.get_virtual_object(value).is_some()
            && self.get_known_shape(value).is_some_and(|shape| shape.get().class().is::<T>())
    }

    /// Returns the source iterators of `adapter`, if it is a virtual `zip` or `map`.
    pub(in crate::frontend) fn get_source_iterators(&mut self, adapter: NodeId) -> Option<Vec<NodeId>> {
        let offset = (self.is_virtual_instance::<Zip>(adapter).then_some(Zip::ITERATORS_OFFSET))
            .or_else(|| self.is_virtual_instance::<Map>(adapter).then_some(Map::ITERATORS_OFFSET))?;
        let iterators = self.emit_load(adapter, FieldAccess::from_immutable_field(offset));
        self.get_tuple_items(iterators)
    }

    /// Returns whether `adapter` is a virtual `zip` or `map` whose first source iterator advances without a guard.
    pub(in crate::frontend) fn is_simple_zip_or_map(&mut self, adapter: NodeId) -> bool {
        self.get_source_iterators(adapter).is_some_and(|sources| {
            // Once an extension is loaded, reading a list's length has a guard: `guard_list_not_shared`.
            self.is_virtual_instance::<ListIterator>(sources[0]) && gantry_runtime::extension::get_runtime().is_none()
                || self.is_virtual_instance::<TupleIterator>(sources[0])
                || self.is_virtual_instance::<RangeIterator>(sources[0])
        })
    }

    /// Handles the exhaustion of a source iterator. `adapter_and_items` is as for `advance_zip_or_map`. A strict `zip`
    /// must then check the other iterators.
    pub(in crate::frontend) fn finish_exhausted_zip(&mut self, adapter_and_items: &[NodeId]) {
        let strict_field = FieldAccess::from_raw_field(Zip::STRICT_OFFSET, Width::Word, AliasSet::OTHER);
        let is_strict = self
            .is_virtual_instance::<Zip>(adapter_and_items[0])
            .then(|| self.emit_load(adapter_and_items[0], strict_field));
        if self.is_virtual_instance::<Map>(adapter_and_items[0])
            || is_strict.and_then(|is_strict| self.get_known_int(is_strict)) == Some(0)
        {
            return self.finish_exhausted();
        }
        let values = [adapter_and_items, &[self.get_constant(Value::EXHAUSTED)]].concat();
        let arguments = [self.emit_scratch_array(&values), self.get_int_constant(values.len() as i64)];
        self.finish_with_call(runtime_calls::FINISH_STRICT_ZIP, &arguments)
    }

    /// Advances the next source iterator, or produces the result after the last one. `adapter_and_items` holds the
    /// adapter, followed by the items fetched so far.
    pub(in crate::frontend) fn advance_zip_or_map(&mut self, adapter_and_items: &[NodeId]) {
        let (adapter, items) = (adapter_and_items[0], &adapter_and_items[1..]);
        let Some(sources) = self.get_source_iterators(adapter) else {
            return self.emit_deopt(ExitReason::UnexpectedResult);
        };
        if let Some(&source) = sources.get(items.len()) {
            self.push_continuation(Resume::ZipItem, adapter_and_items);
            self.advance_iterator(source)
        } else if self.is_virtual_instance::<Map>(adapter) {
            let function = self.emit_load(adapter, FieldAccess::from_immutable_field(Map::FUNCTION_OFFSET));
            self.push_continuation(Resume::MapCall, &[]);
            self.emit_call(function, items, None)
        } else {
            let tuple = self.create_tuple(items);
            self.finish_instruction(tuple)
        }
    }
}
