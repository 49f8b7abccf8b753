//! Escape analysis: virtual objects, which are allocated only when they escape.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use crate::ir::{Layout, NodeId, Op, Range, Rep, VirtualObject};
use crate::runtime_calls;
use gantry_runtime::prelude::*;
use gantry_runtime::{Shape, ShapeId, ValueArray};

/// Longer tuples and lists are built by a runtime call.
pub const MAX_VIRTUAL_ITEMS: usize = 24;

/// The initial value of a virtual object's field.
#[derive(Clone, Copy)]
pub enum FieldValue {
    Value(NodeId),
    Raw(NodeId),
}

impl Builder<'_> {
    pub(super) fn create_virtual(&mut self, layout: Layout, fields: Vec<NodeId>) -> NodeId {
        let id = self.create_node(Op::Virtual, &[], Rep::Tagged, Range::ANY);
        self.state.objects.insert(id, VirtualObject { layout, fields });
        id
    }

    /// Creates a virtual object of `size` bytes, zeroed except for `field_values`, which are keyed by byte offset. Its
    /// payload must not need `Drop`.
    pub(super) fn create_virtual_object(
        &mut self,
        header: Header,
        size: usize,
        field_values: &[(usize, FieldValue)],
    ) -> NodeId {
        let (mut fields, mut raw_mask) = (vec![self.get_unbound_constant(); size.div_ceil(8) - 1], 0);
        for &(offset, field_value) in field_values {
            let (FieldValue::Value(node) | FieldValue::Raw(node)) = field_value;
            fields[offset / 8 - 1] = node;
            if matches!(field_value, FieldValue::Raw(_)) {
                raw_mask |= 1 << (offset / 8 - 1);
            }
        }
        // SAFETY: `header` is the template of a live shape or payload type.
        unsafe { ShapeId::from_header(header.bits()) }.inspect(|shape| self.keep_alive(shape.get()));
        self.create_virtual(Layout::Words { header: header.bits(), raw_mask }, fields)
    }

    pub(super) fn create_virtual_builtin<T: Payload + PyClass>(
        &mut self,
        field_values: &[(usize, FieldValue)],
    ) -> NodeId {
        self.create_virtual_instance(T::class().instance_shape(), field_values)
    }

    pub(super) fn create_virtual_instance(&mut self, shape: Gc<Shape>, field_values: &[(usize, FieldValue)]) -> NodeId {
        self.create_virtual_object(shape.header_template(), shape.instance_size(), field_values)
    }

    /// Creates a virtual tuple or `ValueArray`, whose layout is `count` followed by `items`.
    fn create_virtual_array(&mut self, header: Header, empty_size: usize, count: usize, items: &[NodeId]) -> NodeId {
        let count_field = (Tuple::LEN_OFFSET, FieldValue::Raw(self.get_int_constant(count as i64)));
        let items =
            items.iter().enumerate().map(|(index, &item)| (Tuple::ITEMS_OFFSET + index * 8, FieldValue::Value(item)));
        let field_values: Vec<_> = items.chain([count_field]).collect();
        self.create_virtual_object(header, empty_size + count * 8, &field_values)
    }

    pub(super) fn create_tuple_with_shape(&mut self, shape: Gc<Shape>, items: &[NodeId]) -> NodeId {
        self.create_virtual_array(shape.header_template(), shape.instance_size(), items.len(), items)
    }

    pub(super) fn create_tuple(&mut self, items: &[NodeId]) -> NodeId {
        if items.is_empty() {
            self.get_constant(Tuple::empty())
        } else {
            self.create_tuple_with_shape(Tuple::class().instance_shape(), items)
        }
    }

    pub(super) fn create_list(&mut self, items: &[NodeId]) -> NodeId {
        const _: () = assert!(
            ValueArray::CAPACITY_OFFSET == Tuple::LEN_OFFSET && ValueArray::SLOTS_OFFSET == Tuple::ITEMS_OFFSET
        );
        let backing_store = match items.len() {
            0 => self.get_constant(List::get_empty_store()),
            count => self.create_virtual_array(
                ValueArray::payload_def().get_header_template(),
                ValueArray::SLOTS_OFFSET,
                count.next_multiple_of(2),
                items,
            ),
        };
        let length = self.get_int_constant(items.len() as i64);
        self.create_virtual_builtin::<List>(&[
            (List::LEN_OFFSET, FieldValue::Raw(length)),
            (List::ITEMS_OFFSET, FieldValue::Value(backing_store)),
        ])
    }

    pub(super) fn get_virtual_object(&self, value: NodeId) -> Option<&VirtualObject> {
        self.state.objects.get(&self.resolve_node(value))
    }

    /// Returns the items of `tuple`, if it is an exact tuple of known length.
    pub(super) fn get_tuple_items(&mut self, tuple: NodeId) -> Option<Vec<NodeId>> {
        let is_length_known = self.get_virtual_object(tuple).is_some() || self.get_known_value(tuple).is_some();
        if !is_length_known || !self.has_only_shape(tuple, gantry_runtime::Kind::Tuple.shape()) {
            return None;
        }
        let length = self.emit_load(tuple, FieldAccess::TUPLE_LEN);
        let length =
            self.get_known_int(length).map(|length| length as usize).filter(|&length| length <= MAX_VIRTUAL_ITEMS)?;
        Some(
            (0..length)
                .map(|index| self.emit_load(tuple, FieldAccess::from_immutable_field(Tuple::ITEMS_OFFSET + index * 8)))
                .collect(),
        )
    }

    /// Like `emit_tagged`, for a use that does not retain `value`: a virtual tuple of constants becomes a constant.
    pub(super) fn fold_constant_tuple(&mut self, value: NodeId) -> NodeId {
        let items = self.get_virtual_object(value).is_some().then(|| self.get_tuple_items(value)).flatten();
        match items.and_then(|items| items.iter().map(|&item| self.get_known_value(item)).collect::<Option<ValueVec>>())
        {
            Some(items) => self.get_constant(Tuple::new(&items)),
            None => self.emit_tagged(value),
        }
    }

    /// Returns the keys and values of `dict`, if it is virtual.
    pub(super) fn get_virtual_dict_entries(&self, dict: NodeId) -> Option<(Gc<Tuple>, Vec<NodeId>)> {
        match self.get_virtual_object(dict)? {
            VirtualObject { layout: Layout::Keywords(names), fields } => {
                Some((*names, fields.iter().map(|&field| self.resolve_node(field)).collect()))
            }
            _ => None,
        }
    }

    /// Allocates the virtual instance `object` if storing `value` in it makes a cycle, which `gc.collect` must count.
    pub(super) fn allocate_if_cyclic(&mut self, object: NodeId, value: NodeId) {
        let is_instance = matches!(
            self.state.objects.get(&object),
            Some(&VirtualObject { layout: Layout::Words { header, .. }, .. })
                if header.to_ne_bytes()[Header::FLAGS_OFFSET] & Header::USER_CLASS != 0
        );
        if is_instance && self.state.find_reachable_virtuals(vec![value]).iter().any(|(other, _)| *other == object) {
            self.materialize_virtual(object);
        }
    }

    pub(super) fn materialize_virtual(&mut self, id: NodeId) -> NodeId {
        self.record_generator_escape(id);
        let Some(object) = self.state.objects.get(&id).cloned() else { return self.get_unbound_constant() };
        // A field from which the object is reachable can be initialized only after the object is allocated.
        let is_cyclic = |this: &Self, field: NodeId| {
            this.state.find_reachable_virtuals(vec![this.resolve_node(field)]).iter().any(|(other, _)| *other == id)
        };
        let (cyclic_fields, acyclic_fields): (Vec<_>, Vec<_>) =
            object.fields.iter().copied().enumerate().partition(|&(_, field)| is_cyclic(self, field));
        let emit_field_word = |this: &mut Self, (index, field): (usize, NodeId)| {
            (index, if object.layout.is_raw(index) { field } else { this.emit_tagged(field) })
        };
        let acyclic_fields: Vec<_> = acyclic_fields.into_iter().map(|field| emit_field_word(self, field)).collect();
        let allocated = match object.layout {
            Layout::Words { header, .. } => {
                let allocated =
                    self.emit_node(Op::Allocate { size: object.fields.len() as u32 * 8 + 8, header }, &[], Rep::Tagged);
                for &(index, word) in &acyclic_fields {
                    if self.get_known_bits(word) != Some(0) {
                        self.emit_untracked_store(allocated, index * 8 + 8, word);
                    }
                }
                allocated
            }
            Layout::Keywords(names) => {
                let mut values = vec![self.get_none_constant(); object.fields.len()];
                acyclic_fields.iter().for_each(|&(index, word)| values[index] = word);
                let arguments = [self.get_constant(names), self.emit_scratch_array(&values)];
                self.emit_leaf_call(runtime_calls::NEW_KEYWORDS_DICT, &arguments, Rep::Tagged)
            }
        };
        let shapes = self.get_known_shapes(id).unwrap_or_default();
        self.state.objects.remove(&id);
        self.state.replacements.insert(id, allocated);
        self.state.facts.shapes.insert(allocated, shapes);
        self.state.snapshot = None;
        for (index, field) in cyclic_fields {
            match object.layout {
                Layout::Words { .. } => {
                    self.emit_store(allocated, FieldAccess::from_tagged_field(index * 8 + 8, AliasSet::OTHER), field)
                }
                Layout::Keywords(_) => {
                    let arguments = [allocated, self.get_int_constant(index as i64), self.emit_tagged(field)];
                    self.emit_leaf_call(runtime_calls::REPLACE_ENTRY, &arguments, Rep::Int);
                }
            }
            self.state.facts.loads.remove(&(allocated, index as i32 * 8 + 8));
        }
        allocated
    }
}
