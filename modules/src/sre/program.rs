//! Compiles a pattern tree to a program for UTF-8 or byte input.
//!
//! Compilation runs from the end of the pattern to its start, so the first-byte set of each choice's continuation is
//! available. The matcher then never tries, or pushes a choice point for, a path that the next byte rules out.

use super::UNBOUNDED;
use super::class::{CaseFold, CharacterClass, CharacterSet, FirstByteSet, RunScanner};
use super::parse::{Anchor, Greediness, Node, Repetition, Tree};
use super::prefilter::{Extent, Prefilter, RequiredLiteral, ShiftAndFilter};
use gantry_runtime::CodePoint;
use memchr::memmem::Finder;
use std::rc::Rc;

/// The index of an instruction.
pub type Label = u32;

const MAX_ALTERNATIVES: usize = u32::BITS as usize;

pub struct Branch {
    /// Indexed by the next symbol (a byte or the end of the input). Each mask has a bit for each viable alternative.
    pub viable_masks: [u32; FirstByteSet::END + 1],
    pub targets: [Label; MAX_ALTERNATIVES],
}

pub struct RepeatSet {
    pub class: Rc<CharacterClass>,
    pub repetition: Repetition,
    pub follow: FirstByteSet,
}

/// A loop that must count its iterations, or whose body can match the empty string.
pub struct Loop {
    pub body: Label,
    pub repetition: Repetition,
    /// Holds the iteration count. `register + 1` holds the start position of the last optional iteration.
    pub register: u32,
}

pub enum Action {
    Fail,
    Match,
    /// Ends the body of `Atomic` or `Lookaround`.
    Return,
    Byte(u8),
    Bytes(Box<[u8]>),
    Set(Rc<CharacterClass>),
    Anchor(Anchor),
    Mark(u32),
    Branch(Box<Branch>),
    RepeatSet(Box<RepeatSet>),
    /// Resets a `Loop`'s registers.
    EnterLoop(u32),
    Loop(Box<Loop>),
    Atomic(Label),
    Lookaround {
        body: Label,
        lookbehind_length: u32,
        is_negated: bool,
    },
    /// A `Lookaround` whose body is one character.
    CharLookaround {
        class: Rc<CharacterClass>,
        is_behind: bool,
        is_negated: bool,
    },
    Backreference(u32, CaseFold),
    IfGroup(u32, Label),
}

pub struct Instruction {
    pub action: Action,
    pub next: Label,
}

pub struct Program {
    pub instructions: Vec<Instruction>,
    pub entry: Label,
    pub first: FirstByteSet,
    pub prefilter: Prefilter,
    /// Includes the capture registers, which come first: two for each group.
    pub register_count: usize,
    pub is_utf8: bool,
}

/// The instruction at which matching continues, and its first-byte set.
#[derive(Clone, Copy)]
struct Continuation {
    label: Label,
    first: FirstByteSet,
}

struct Compiler {
    instructions: Vec<Instruction>,
    classes: Vec<Rc<CharacterClass>>,
    register_count: u32,
    is_utf8: bool,
}

fn is_common_byte(byte: u8) -> bool {
    matches!(byte, b' ' | b'a'..=b'z' | b'0'..=b'9')
}

impl Program {
    pub fn new(tree: Tree, group_count: u32, is_utf8: bool) -> Program {
        let classes = tree.sets.into_iter().map(|set| Rc::new(CharacterClass::new(set, is_utf8))).collect();
        let mut compiler = Compiler { instructions: Vec::new(), classes, register_count: group_count * 2, is_utf8 };
        let Continuation { label: entry, first } = compiler.compile_terminated(&tree.nodes, Action::Match);
        let iter_leading_nodes = || tree.nodes.iter().filter(|node| !matches!(node, Node::Mark(_)));
        let prefilter = match (iter_leading_nodes().next(), compiler.encode_literals(iter_leading_nodes())) {
            (Some(Node::Anchor(Anchor::Start)), _) => Prefilter::StartOnly,
            (_, Some(prefix)) if prefix.len() > 1 => Prefilter::Prefix(Box::new(Finder::new(&prefix).into_owned())),
            (_, prefix) => match compiler
                .find_required_literal(&tree.nodes)
                .filter(|literal| literal.finder.needle().len() > prefix.map_or(0, |bytes| bytes.len()))
            {
                Some(literal) => Prefilter::InnerLiteral(Box::new(literal)),
                None if let Some(filter) = compiler.build_shift_and_filter(&tree.nodes, first) => {
                    Prefilter::ShiftAnd(filter)
                }
                None => Prefilter::Skip(Box::new(RunScanner::from_predicate(|byte| !first.contains(byte)))),
            },
        };
        let Compiler { instructions, register_count, .. } = compiler;
        Program { instructions, entry, first, prefilter, register_count: register_count as usize, is_utf8 }
    }
}

impl Compiler {
    fn emit(&mut self, action: Action, next: Label) -> Label {
        self.instructions.push(Instruction { action, next });
        self.instructions.len() as Label - 1
    }

    /// Encodes the leading literals of `nodes`. Returns `None` if the input encoding cannot represent them.
    fn encode_literals<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for node in nodes {
            match *node {
                Node::Literal(code) if self.is_utf8 => {
                    bytes.extend(CodePoint::from_u32(code)?.encode_wtf8(&mut [0; 4]).as_bytes())
                }
                Node::Literal(code) => bytes.push(code.try_into().ok()?),
                _ => break,
            }
        }
        Some(bytes)
    }

    /// Returns the first-byte set of `nodes`, and whether they can match the empty string.
    fn compute_first_set(&self, nodes: &[Node]) -> (FirstByteSet, bool) {
        let merge =
            |left: (FirstByteSet, bool), right: (FirstByteSet, bool)| (left.0.union(right.0), left.1 || right.1);
        let mut first = FirstByteSet::default();
        for node in nodes {
            let (node_first, may_be_empty) = match node {
                Node::Fail => (FirstByteSet::default(), false),
                Node::Literal(_) => {
                    (FirstByteSet::from_symbols(self.encode_literals([node]).map(|bytes| bytes[0].into())), false)
                }
                Node::Set(set) => (self.classes[*set].first, false),
                Node::RepeatSet(set, repetition) => (self.classes[*set].first, repetition.min == 0),
                Node::Anchor(_) | Node::Mark(_) | Node::Lookaround { .. } => continue,
                Node::Branch(alternatives) => alternatives
                    .iter()
                    .map(|nodes| self.compute_first_set(nodes))
                    .fold((FirstByteSet::default(), false), merge),
                Node::Repeat(body, repetition) => {
                    merge(self.compute_first_set(body), (FirstByteSet::default(), repetition.min == 0))
                }
                Node::Atomic(body) => self.compute_first_set(body),
                Node::Backreference(..) => (FirstByteSet::all(self.is_utf8), true),
                Node::IfGroup(_, then_branch, else_branch) => {
                    merge(self.compute_first_set(then_branch), self.compute_first_set(else_branch))
                }
            };
            first = first.union(node_first);
            if !may_be_empty {
                return (first, false);
            }
        }
        (first, true)
    }

    fn compute_extent(&self, nodes: &[Node]) -> Extent {
        let get_set_extent = |set: usize| match self.classes[set].first {
            first if self.is_utf8 && !first.is_disjoint(FirstByteSet::NON_ASCII) => {
                Extent { bytes: first.union(FirstByteSet::NON_ASCII), max_length: 4 }
            }
            first => Extent { bytes: first, max_length: 1 },
        };
        let get_node_extent = |node: &Node| match node {
            Node::Fail | Node::Anchor(_) | Node::Mark(_) | Node::Lookaround { .. } => Extent::default(),
            Node::Literal(_) => {
                let bytes = self.encode_literals([node]).unwrap_or_default();
                Extent {
                    max_length: bytes.len(),
                    bytes: FirstByteSet::from_symbols(bytes.into_iter().map(usize::from)),
                }
            }
            Node::Set(set) => get_set_extent(*set),
            Node::RepeatSet(set, repetition) => get_set_extent(*set).repeat(repetition.max),
            Node::Branch(alternatives) => {
                alternatives.iter().map(|nodes| self.compute_extent(nodes)).fold(Extent::default(), Extent::union)
            }
            Node::Repeat(body, repetition) => self.compute_extent(body).repeat(repetition.max),
            Node::Atomic(body) => self.compute_extent(body),
            Node::Backreference(..) => Extent { bytes: FirstByteSet::all(false), max_length: usize::MAX },
            Node::IfGroup(_, then_branch, else_branch) => {
                self.compute_extent(then_branch).union(self.compute_extent(else_branch))
            }
        };
        nodes.iter().map(get_node_extent).fold(Extent::default(), Extent::concatenate)
    }

    /// Returns the longest run of literals that every match contains, unless it is a single common byte.
    fn find_required_literal(&self, nodes: &[Node]) -> Option<RequiredLiteral> {
        let is_literal = |index: usize| matches!(nodes[index], Node::Literal(_));
        let starts =
            (0..nodes.len()).rev().filter(|&index| is_literal(index) && (index == 0 || !is_literal(index - 1)));
        let (index, literal) = starts
            .filter_map(|index| Some((index, self.encode_literals(&nodes[index..])?)))
            .max_by_key(|(_, literal)| literal.len())?;
        let is_selective = !matches!(*literal, [byte] if is_common_byte(byte));
        is_selective.then(|| RequiredLiteral {
            finder: Finder::new(&literal).into_owned(),
            prefix_extent: self.compute_extent(&nodes[..index]),
        })
    }

    /// Builds a shift-and filter if `first` contains a common byte, and is therefore not selective by itself.
    fn build_shift_and_filter(&self, nodes: &[Node], first: FirstByteSet) -> Option<Box<ShiftAndFilter>> {
        (0..=u8::MAX).find(|&byte| is_common_byte(byte) && first.contains(byte.into()))?;
        let mut filter = Box::new(ShiftAndFilter::new(first));
        let end = self.populate_filter(nodes, 0, &mut filter);
        filter.truncate(end);
        (filter.length > 1).then_some(filter)
    }

    /// Adds to `filter` the bytes that `nodes` can match starting at `offset`. Returns the offset after `nodes`, or an
    /// offset that is at least `filter.length`.
    fn populate_filter(&self, nodes: &[Node], offset: usize, filter: &mut ShiftAndFilter) -> usize {
        let add_set = |filter: &mut ShiftAndFilter, set: usize, offset: usize| {
            let first = self.classes[set].first;
            filter.allow_bytes(offset, first);
            if self.is_utf8 && !first.is_disjoint(FirstByteSet::NON_ASCII) {
                filter.truncate(offset + 1)
            } else {
                offset + 1
            }
        };
        nodes.iter().fold(offset, |offset, node| match node {
            _ if offset >= filter.length => offset,
            Node::Anchor(_) | Node::Mark(_) | Node::Lookaround { .. } => offset,
            Node::Literal(_) if let Some(bytes) = self.encode_literals([node]) => {
                bytes.iter().fold(offset, |offset, &byte| {
                    filter.allow_bytes(offset, FirstByteSet::from_symbols([byte.into()]));
                    offset + 1
                })
            }
            Node::Set(set) => add_set(filter, *set, offset),
            Node::RepeatSet(set, Repetition { min, max, .. }) => {
                let end = (0..u8::BITS.min(*min)).fold(offset, |offset, _| add_set(filter, *set, offset));
                if min == max { end } else { filter.truncate(end) }
            }
            Node::Branch(alternatives) => {
                let ends: Vec<_> =
                    alternatives.iter().map(|nodes| self.populate_filter(nodes, offset, filter)).collect();
                let min_end = ends.iter().copied().min().unwrap_or(offset);
                if ends.iter().all(|&end| end == min_end) { min_end } else { filter.truncate(min_end) }
            }
            Node::Atomic(body) => self.populate_filter(body, offset, filter),
            Node::Repeat(body, Repetition { min: 1.., .. }) => {
                let end = self.populate_filter(body, offset, filter);
                filter.truncate(end)
            }
            _ => filter.truncate(offset),
        })
    }

    /// Compiles `nodes`, followed by `terminator`, which accepts any next symbol.
    fn compile_terminated(&mut self, nodes: &[Node], terminator: Action) -> Continuation {
        let label = self.emit(terminator, 0);
        self.compile_sequence(nodes, Continuation { label, first: FirstByteSet::all(self.is_utf8) })
    }

    fn compile_sequence(&mut self, nodes: &[Node], continuation: Continuation) -> Continuation {
        let chunks = nodes.chunk_by(|left, right| matches!((left, right), (Node::Literal(_), Node::Literal(_))));
        chunks.rev().fold(continuation, |continuation, chunk| {
            let (first, may_be_empty) = self.compute_first_set(chunk);
            Continuation {
                label: self.compile_chunk(chunk, continuation),
                first: if may_be_empty { first.union(continuation.first) } else { first },
            }
        })
    }

    /// Compiles `chunk`, which is one node or a run of literals.
    fn compile_chunk(&mut self, chunk: &[Node], continuation: Continuation) -> Label {
        let action = match chunk[0] {
            Node::Fail => Action::Fail,
            Node::Literal(_) => match self.encode_literals(chunk).as_deref() {
                Some(&[byte]) => Action::Byte(byte),
                Some(bytes) => Action::Bytes(bytes.into()),
                None => Action::Fail,
            },
            Node::Set(set) => Action::Set(self.classes[set].clone()),
            Node::Anchor(anchor) => Action::Anchor(anchor),
            Node::Mark(mark) => Action::Mark(mark),
            Node::Backreference(group, fold) => Action::Backreference(group, fold),
            Node::RepeatSet(set, mut repetition) => {
                let class = self.classes[set].clone();
                // Backtracking into the run could not make `continuation` match, so the repetition is possessive.
                if class.first.is_disjoint(continuation.first) || repetition.min == repetition.max {
                    repetition.greediness = Greediness::Possessive;
                }
                Action::RepeatSet(Box::new(RepeatSet { class, repetition, follow: continuation.first }))
            }
            Node::Branch(ref alternatives) => {
                let alternatives =
                    alternatives.iter().map(|nodes| self.compile_sequence(nodes, continuation)).collect();
                self.compile_branch(alternatives)
            }
            Node::Repeat(ref body, repetition) => return self.compile_repeat(body, repetition, continuation),
            Node::Atomic(ref body) => Action::Atomic(self.compile_terminated(body, Action::Return).label),
            Node::Lookaround { ref body, lookbehind_length: lookbehind_length @ 0..=1, is_negated }
                if let Some(class) = self.get_single_class(body) =>
            {
                Action::CharLookaround { class, is_behind: lookbehind_length == 1, is_negated }
            }
            Node::Lookaround { ref body, lookbehind_length, is_negated } => Action::Lookaround {
                body: self.compile_terminated(body, Action::Return).label,
                lookbehind_length,
                is_negated,
            },
            Node::IfGroup(group, ref then_branch, ref else_branch) => {
                let (then_branch, else_branch) = (
                    self.compile_sequence(then_branch, continuation),
                    self.compile_sequence(else_branch, continuation),
                );
                return self.emit(Action::IfGroup(group, then_branch.label), else_branch.label);
            }
        };
        self.emit(action, continuation.label)
    }

    /// Returns the class that `nodes` match, if they are a single literal or character set.
    fn get_single_class(&self, nodes: &[Node]) -> Option<Rc<CharacterClass>> {
        match *nodes {
            [Node::Set(set)] => Some(self.classes[set].clone()),
            [Node::Literal(code)] => Some(Rc::new(CharacterClass::new(
                CharacterSet::from_code_point(code, false, CaseFold::None),
                self.is_utf8,
            ))),
            _ => None,
        }
    }

    fn compile_branch(&mut self, mut alternatives: Vec<Continuation>) -> Action {
        while alternatives.len() > MAX_ALTERNATIVES {
            let compile_nested_branch = |group: &[Continuation]| {
                let action = self.compile_branch(group.to_vec());
                let first =
                    group.iter().fold(FirstByteSet::default(), |first, alternative| first.union(alternative.first));
                Continuation { label: self.emit(action, 0), first }
            };
            alternatives = alternatives.chunks(MAX_ALTERNATIVES).map(compile_nested_branch).collect();
        }
        let viable_masks = std::array::from_fn(|symbol| {
            alternatives.iter().rfold(0, |bits, alternative| bits << 1 | u32::from(alternative.first.contains(symbol)))
        });
        let targets = std::array::from_fn(|index| alternatives.get(index).map_or(0, |alternative| alternative.label));
        Action::Branch(Box::new(Branch { viable_masks, targets }))
    }

    fn compile_repeat(&mut self, body: &[Node], repetition: Repetition, continuation: Continuation) -> Label {
        let (first, may_be_empty) = self.compute_first_set(body);
        let head =
            Continuation { label: self.emit(Action::Fail, continuation.label), first: first.union(continuation.first) };
        let is_optional = (repetition.min, repetition.max) == (0, 1);
        let body = self.compile_sequence(body, if is_optional { continuation } else { head });
        if is_optional || !may_be_empty && repetition.min <= 1 && repetition.max == UNBOUNDED {
            let ordered_alternatives = if repetition.greediness == Greediness::Lazy {
                vec![continuation, body]
            } else {
                vec![body, continuation]
            };
            self.instructions[head.label as usize].action = self.compile_branch(ordered_alternatives);
            return if repetition.min == 0 { head.label } else { body.label };
        }
        let register = self.register_count;
        self.register_count += 2;
        self.instructions[head.label as usize].action =
            Action::Loop(Box::new(Loop { body: body.label, repetition, register }));
        self.emit(Action::EnterLoop(register), head.label)
    }
}

#[cfg(test)]
mod tests;
