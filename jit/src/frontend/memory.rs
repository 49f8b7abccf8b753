//! Loads and stores. Accesses to virtual objects and redundant loads are eliminated.

use super::Builder;
use super::state::AliasSet;
use crate::ir::{ExitReason, IntOp, NodeId, Op, Range, Rep, Width};
use gantry_runtime::{CompareOp, Header, List, Tuple, Value, ValueArray};

/// Describes a field of an object.
#[derive(Clone, Copy)]
pub struct FieldAccess {
    pub offset: usize,
    pub width: Width,
    pub alias_set: AliasSet,
    pub range: Range,
}

impl FieldAccess {
    pub const LIST_LEN: FieldAccess = FieldAccess::from_length_field(List::LEN_OFFSET, AliasSet::LIST);
    pub const LIST_ITEMS: FieldAccess = FieldAccess::from_tagged_field(List::ITEMS_OFFSET, AliasSet::LIST);
    pub const TUPLE_LEN: FieldAccess = FieldAccess::from_length_field(Tuple::LEN_OFFSET, AliasSet::IMMUTABLE);
    pub const CAPACITY: FieldAccess = FieldAccess::from_length_field(ValueArray::CAPACITY_OFFSET, AliasSet::IMMUTABLE);

    pub const fn from_tagged_field(offset: usize, alias_set: AliasSet) -> FieldAccess {
        FieldAccess::from_raw_field(offset, Width::Value, alias_set)
    }

    pub const fn from_immutable_field(offset: usize) -> FieldAccess {
        FieldAccess::from_tagged_field(offset, AliasSet::IMMUTABLE)
    }

    pub const fn from_length_field(offset: usize, alias_set: AliasSet) -> FieldAccess {
        FieldAccess { range: Range::LENGTH, ..FieldAccess::from_raw_field(offset, Width::Word, alias_set) }
    }

    pub const fn from_raw_field(offset: usize, width: Width, alias_set: AliasSet) -> FieldAccess {
        let range = match width {
            Width::U8 => Range::new(0, u8::MAX as i64),
            Width::I8 => Range::new(i8::MIN as i64, i8::MAX as i64),
            Width::U16 => Range::new(0, u16::MAX as i64),
            Width::I16 => Range::new(i16::MIN as i64, i16::MAX as i64),
            Width::U32 => Range::new(0, u32::MAX as i64),
            Width::I32 => Range::new(i32::MIN as i64, i32::MAX as i64),
            _ => Range::ANY,
        };
        FieldAccess { offset, width, alias_set, range }
    }

    pub fn from_instance_field(offset: u32) -> FieldAccess {
        FieldAccess::from_tagged_field(offset as usize, AliasSet::for_field(offset))
    }

    fn get_rep(self) -> Rep {
        match self.width {
            Width::Value => Rep::Tagged,
            Width::F32 | Width::F64 => Rep::Float,
            _ => Rep::Int,
        }
    }

    /// Returns the index in `VirtualObject::fields`, if the access is to a whole word after the header.
    fn get_virtual_field_index(self) -> Option<usize> {
        matches!(self.width, Width::Value | Width::Word).then(|| (self.offset / 8).checked_sub(1)).flatten()
    }
}

impl Builder<'_> {
    pub(super) fn emit_load(&mut self, base: NodeId, access: FieldAccess) -> NodeId {
        let base = self.resolve_node(base);
        let field = self.state.objects.get(&base).zip(access.get_virtual_field_index());
        if let Some(&value) = field.and_then(|(object, field)| object.fields.get(field)) {
            return self.resolve_node(value);
        }
        let base = if self.get_rep(base) == Rep::Tagged { self.emit_tagged(base) } else { base };
        if let Some(value) = self.fold_load(base, access) {
            return value;
        }
        let key = (base, access.offset as i32);
        if access.alias_set == AliasSet::IMMUTABLE {
            return self.emit_pure(Op::Load(access.width, key.1), &[base], access.get_rep(), access.range);
        }
        if let Some(&(value, _)) = self.state.facts.loads.get(&key) {
            return self.resolve_node(value);
        }
        if (access.offset, access.alias_set) == (List::LEN_OFFSET, AliasSet::LIST)
            && gantry_runtime::extension::get_runtime().is_some()
        {
            self.guard_list_not_shared(base);
        }
        let value = self.emit_with_range(Op::Load(access.width, key.1), &[base], access.get_rep(), access.range);
        self.state.facts.loads.insert(key, (value, access.alias_set));
        value
    }

    /// Exits if the items of `list` are in a C array, in which case its own length is zero.
    fn guard_list_not_shared(&mut self, list: NodeId) {
        let flags = self.emit_load(list, FieldAccess::from_raw_field(Header::FLAGS_OFFSET, Width::U8, AliasSet::LIST));
        let shared_flag = self.emit_int_op_immediate(IntOp::And, flags, List::SHARED.into());
        self.guard_compare(CompareOp::Eq, shared_flag, 0, ExitReason::SharedList);
    }

    fn fold_load(&mut self, base: NodeId, access: FieldAccess) -> Option<NodeId> {
        let is_constant =
            self.state.is_reachable && access.alias_set == AliasSet::IMMUTABLE && self.get_rep(base) == Rep::Tagged;
        let address = self.get_known_value(base).filter(|value| is_constant && value.is_object())?.bits() as usize
            + access.offset;
        // SAFETY: the path is reachable, so the guards before the load have proved that the object has this field.
        Some(unsafe {
            match access.width {
                Width::Value => match *(address as *const Option<Value>) {
                    Some(value) => self.get_constant(value),
                    None => self.get_unbound_constant(),
                },
                Width::Word => self.get_int_constant(*(address as *const i64)),
                Width::U32 => self.get_int_constant((*(address as *const u32)).into()),
                Width::U16 => self.get_int_constant((*(address as *const u16)).into()),
                Width::U8 => self.get_int_constant((*(address as *const u8)).into()),
                _ => return None,
            }
        })
    }

    /// Stores `value` in a field of `object`, with a write barrier if needed.
    pub(super) fn emit_store(&mut self, object: NodeId, access: FieldAccess, value: NodeId) {
        if let Some((object, stored_value)) = self.store_without_barrier(object, access, value) {
            self.emit_write_barrier(&[object], stored_value);
        }
    }

    /// Stores `value`. Returns the base and the tagged word for a write barrier, or `None` if `base` is virtual or the
    /// field is untagged.
    fn store_without_barrier(&mut self, base: NodeId, access: FieldAccess, value: NodeId) -> Option<(NodeId, NodeId)> {
        self.allocate_if_cyclic(self.resolve_node(base), self.resolve_node(value));
        let (base, value) = (self.resolve_node(base), self.resolve_node(value));
        let field = self.state.objects.get_mut(&base).zip(access.get_virtual_field_index());
        if let Some(slot) = field.and_then(|(object, field)| object.fields.get_mut(field)) {
            *slot = value;
            self.state.snapshot = None;
            return None;
        }
        let word = if access.width == Width::Value { self.emit_tagged(value) } else { value };
        let base = if self.get_rep(base) == Rep::Tagged { self.emit_tagged(base) } else { base };
        self.emit_node(Op::Store(access.width, access.offset as i32), &[base, word], Rep::Int);
        self.state.facts.invalidate_aliases(access.alias_set);
        if matches!(access.width, Width::Value | Width::Word | Width::F64) {
            self.state.facts.loads.insert((base, access.offset as i32), (self.resolve_node(value), access.alias_set));
        }
        (access.width == Width::Value).then_some((base, word))
    }

    fn emit_write_barrier(&mut self, inputs: &[NodeId], stored_value: NodeId) {
        let node = &self.graph[stored_value];
        let is_immediate = node.op == Op::Const(0)
            || node.op == Op::Box && self.get_rep(node.inputs[0]) != Rep::Float
            || self.has_only_shape(stored_value, gantry_runtime::ShapeId::SMALL_INT)
            || self
                .get_known_value(stored_value)
                .is_some_and(|value| !value.is_object() || value.is_none() || value.as_bool().is_some());
        if !is_immediate {
            self.emit_node(Op::Barrier, inputs, Rep::Int);
        }
    }

    /// Returns the base and access for element `index` of an array that starts `first_element.offset` bytes into
    /// `base`.
    pub(super) fn emit_element_address(
        &mut self,
        base: NodeId,
        first_element: FieldAccess,
        index: NodeId,
        element_size: i64,
    ) -> (NodeId, FieldAccess) {
        if let Some(index) = self.get_known_int(index).filter(|index| (0..1 << 20).contains(index)) {
            return (
                base,
                FieldAccess { offset: first_element.offset + (index * element_size) as usize, ..first_element },
            );
        }
        let base = if self.get_rep(base) == Rep::Tagged { self.emit_tagged(base) } else { base };
        let (start, byte_offset) = (
            if self.get_rep(base) == Rep::Tagged { self.emit_word_cast(base) } else { base },
            self.emit_int_op_immediate(IntOp::Mul, index, element_size),
        );
        (self.emit_int_op(IntOp::Add, start, byte_offset), first_element)
    }

    pub(super) fn load_slot(&mut self, array: NodeId, index: NodeId, alias_set: AliasSet) -> NodeId {
        let (base, access) = self.emit_element_address(
            array,
            FieldAccess::from_tagged_field(ValueArray::SLOTS_OFFSET, alias_set),
            index,
            8,
        );
        self.emit_load(base, access)
    }

    pub(super) fn store_slot(&mut self, array: NodeId, index: NodeId, alias_set: AliasSet, value: NodeId) {
        let (base, access) = self.emit_element_address(
            array,
            FieldAccess::from_tagged_field(ValueArray::SLOTS_OFFSET, alias_set),
            index,
            8,
        );
        if let Some((base, stored_value)) = self.store_without_barrier(base, access, value) {
            let start = if self.get_rep(base) == Rep::Tagged { self.emit_word_cast(base) } else { base };
            let slot = self.emit_int_op_immediate(IntOp::Add, start, access.offset as i64);
            self.emit_write_barrier(&[self.resolve_node(array), stored_value, slot], stored_value);
        }
    }

    /// Loads a tagged value from memory that alias analysis does not track: a frame or the scratch buffer.
    pub(super) fn emit_untracked_load(&mut self, base: NodeId, offset: usize) -> NodeId {
        self.emit_node(Op::Load(Width::Value, offset as i32), &[base], Rep::Tagged)
    }

    pub(super) fn emit_untracked_store(&mut self, base: NodeId, offset: usize, word: NodeId) {
        self.emit_node(Op::Store(Width::Value, offset as i32), &[base, word], Rep::Int);
    }
}
