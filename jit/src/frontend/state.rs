//! The abstract interpreter's state at one program point on one control-flow path.

use crate::ir::{BlockId, Continuation, NodeId, Shapes, VirtualException, VirtualObject};
use gantry_compiler::Pc;
use gantry_interp::CodeBlock;
use gantry_runtime::Gc;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A set of abstract heap locations. A store can affect only the loads whose alias set overlaps its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AliasSet(pub u64);

impl AliasSet {
    pub const IMMUTABLE: AliasSet = AliasSet(0);
    pub const SHAPES: AliasSet = AliasSet(1);
    /// The length and backing store of a list.
    pub const LIST: AliasSet = AliasSet(1 << 1);
    pub const LIST_ITEMS: AliasSet = AliasSet(1 << 2);
    pub const CELL: AliasSet = AliasSet(1 << 3);
    pub const WATCHPOINT: AliasSet = AliasSet(1 << 4);
    pub const ITERATOR: AliasSet = AliasSet(1 << 5);
    pub const BUFFER_ITEMS: AliasSet = AliasSet(1 << 6);
    pub const DICT: AliasSet = AliasSet(1 << 7);
    pub const OVERFLOW_FIELDS: AliasSet = AliasSet(1 << 8);
    /// Locations that only calls modify.
    pub const OTHER: AliasSet = AliasSet(1 << 9);
    pub const ALL: AliasSet = AliasSet(!0);

    pub fn for_field(offset: u32) -> AliasSet {
        AliasSet(1 << (10 + offset / 8 % 54))
    }

    pub fn overlaps(self, other: AliasSet) -> bool {
        self.0 & other.0 != 0
    }
}

// UNTRACED: collection is disabled while the graph is built.
#[derive(Clone)]
pub struct FrameState {
    pub scope: usize,
    pub code_block: Gc<CodeBlock>,
    pub pc: Pc,
    pub function: NodeId,
    /// The virtual generator that owns this frame.
    pub generator: Option<NodeId>,
    pub registers: Vec<NodeId>,
    /// The continuations that receive the result of the instruction's pending call, innermost last.
    pub continuations: Vec<Continuation>,
    /// The callee of the last call instruction if it is a constant.
    pub constant_callee: Option<NodeId>,
    pub frame_slot: Option<u32>,
}

#[derive(Clone, Default)]
pub struct KnownFacts {
    /// The possible shapes of each value. An empty set means a heap object of unknown shape.
    pub shapes: FxHashMap<NodeId, Shapes>,

    /// The cached loads of mutable locations, by base and offset.
    pub loads: FxHashMap<(NodeId, i32), (NodeId, AliasSet)>,
    /// For each enclosing loop, the locations written since its header.
    pub clobbered: SmallVec<AliasSet, 4>,
}

#[derive(Clone, Default)]
pub struct AbstractState {
    /// False on an unreachable path. The builder may continue to translate it, but discards the nodes.
    pub is_reachable: bool,
    pub block: BlockId,
    pub frames: Vec<FrameState>,
    pub objects: FxHashMap<NodeId, VirtualObject>,
    /// Node replacements since the last merge: a virtual object by its allocation, or a float by its box.
    pub replacements: FxHashMap<NodeId, NodeId>,
    pub facts: KnownFacts,
    /// Set once the instruction has had a side effect: a side exit then passes this result to these continuations.
    pub checkpoint: Option<(Vec<Continuation>, NodeId)>,
    pub virtual_exception: Option<VirtualException>,
    /// The cached snapshot that side exits at this point share.
    pub snapshot: Option<u32>,
}

impl AbstractState {
    pub fn from_block(block: BlockId) -> AbstractState {
        AbstractState { is_reachable: true, block, ..AbstractState::default() }
    }

    pub fn resolve_node(&self, value: NodeId) -> NodeId {
        self.replacements.get(&value).copied().unwrap_or(value)
    }

    /// Iterates over every value in `frames`, in an order that is identical for all paths through one scope.
    pub fn roots_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        self.frames.iter_mut().flat_map(|frame| {
            let continuations = frame.continuations.iter_mut().flat_map(|continuation| &mut continuation.values);
            [&mut frame.function]
                .into_iter()
                .chain(&mut frame.generator)
                .chain(&mut frame.registers)
                .chain(continuations)
        })
    }

    pub fn collect_roots(&mut self) -> Vec<NodeId> {
        let mut roots = Vec::with_capacity(self.frames.iter().map(|frame| frame.registers.len() + 4).sum());
        self.roots_mut().for_each(|root| roots.push(*root));
        roots.iter_mut().for_each(|root| *root = self.resolve_node(*root));
        roots
    }

    /// Returns the virtual objects reachable from the nodes in `worklist`, with their fields resolved.
    pub fn find_reachable_virtuals(&self, mut worklist: Vec<NodeId>) -> Vec<(NodeId, VirtualObject)> {
        let mut virtuals: Vec<(NodeId, VirtualObject)> = Vec::new();
        while let Some(id) = worklist.pop() {
            if let Some(object) = self.objects.get(&id).filter(|_| virtuals.iter().all(|(other, _)| *other != id)) {
                let fields: Vec<_> = object.fields.iter().map(|&field| self.resolve_node(field)).collect();
                worklist.extend(&fields);
                virtuals.push((id, VirtualObject { layout: object.layout, fields }));
            }
        }
        // Snapshots are retained for the lifetime of the compiled code.
        virtuals.shrink_to_fit();
        virtuals
    }
}

impl KnownFacts {
    pub fn invalidate_aliases(&mut self, alias_set: AliasSet) {
        self.clobbered.iter_mut().for_each(|clobbered| clobbered.0 |= alias_set.0);
        self.loads.retain(|_, (_, load_alias_set)| !load_alias_set.overlaps(alias_set));
        if alias_set.overlaps(AliasSet::SHAPES) {
            // Only heap objects change shape, but a set that includes number shapes does not prove that the value is a
            // heap object.
            self.shapes.retain(|_, shapes| {
                let is_object = shapes.iter().all(|&shape| super::shapes::is_object_shape(shape));
                if shapes.iter().any(|shape| shape.get().can_transition()) {
                    shapes.clear();
                    return is_object;
                }
                true
            });
        }
    }

    /// Retains the facts that also hold in `other`.
    pub fn intersect(&mut self, other: &KnownFacts) {
        self.shapes.retain(|value, shapes| {
            match other.shapes.get(value).and_then(|other| super::shapes::union_shapes(shapes, other)) {
                Some(union) => {
                    *shapes = union;
                    true
                }
                None => false,
            }
        });

        self.loads.retain(|key, load| other.loads.get(key) == Some(load));
        self.clobbered =
            self.clobbered.iter().zip(&other.clobbered).map(|(left, right)| AliasSet(left.0 | right.0)).collect();
    }
}

#[cfg(test)]
mod tests;
