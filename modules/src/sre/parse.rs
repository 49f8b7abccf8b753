//! Parses the pattern code that `re._compiler` emits into a tree. Returns `None` for invalid code.

use super::class::{CaseFold, Category, CharacterSet, Member};
use gantry_runtime::Vm;

pub const MAX_GROUPS: u32 = i32::MAX as u32 / 2;

mod op {
    pub const FAILURE: u32 = 0;
    pub const SUCCESS: u32 = 1;
    pub const ANY: u32 = 2;
    pub const ANY_ALL: u32 = 3;
    pub const ASSERT: u32 = 4;
    pub const ASSERT_NOT: u32 = 5;
    pub const AT: u32 = 6;
    pub const BRANCH: u32 = 7;
    pub const CATEGORY: u32 = 8;
    pub const CHARSET: u32 = 9;
    pub const BIGCHARSET: u32 = 10;
    pub const GROUPREF: u32 = 11;
    pub const GROUPREF_EXISTS: u32 = 12;
    pub const IN: u32 = 13;
    pub const INFO: u32 = 14;
    pub const JUMP: u32 = 15;
    pub const LITERAL: u32 = 16;
    pub const MARK: u32 = 17;
    pub const MAX_UNTIL: u32 = 18;
    pub const MIN_UNTIL: u32 = 19;
    pub const NOT_LITERAL: u32 = 20;
    pub const NEGATE: u32 = 21;
    pub const RANGE: u32 = 22;
    pub const REPEAT: u32 = 23;
    pub const REPEAT_ONE: u32 = 24;
    pub const MIN_REPEAT_ONE: u32 = 26;
    pub const ATOMIC_GROUP: u32 = 27;
    pub const POSSESSIVE_REPEAT: u32 = 28;
    pub const POSSESSIVE_REPEAT_ONE: u32 = 29;
    /// Starting at this opcode, GROUPREF, IN, LITERAL and NOT_LITERAL repeat for each case-folding mode.
    pub const FIRST_IGNORE_CASE: u32 = 30;
    pub const RANGE_UNI_IGNORE: u32 = 42;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Start,
    LineStart,
    /// Also matches before a trailing newline.
    End,
    LineEnd,
    StringEnd,
    Boundary {
        is_unicode: bool,
        is_negated: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Greediness {
    Greedy,
    Lazy,
    Possessive,
}

#[derive(Clone, Copy)]
pub struct Repetition {
    pub min: u32,
    pub max: u32,
    pub greediness: Greediness,
}

/// `Set` holds an index into `Tree::sets`. Capturing groups are numbered from 0.
pub enum Node {
    Fail,
    Literal(u32),
    Set(usize),
    Anchor(Anchor),
    /// Records the start of a group if the index is even, or its end if the index is odd.
    Mark(u32),
    Branch(Vec<Vec<Node>>),
    RepeatSet(usize, Repetition),
    /// Never possessive.
    Repeat(Vec<Node>, Repetition),
    Atomic(Vec<Node>),
    Lookaround {
        body: Vec<Node>,
        lookbehind_length: u32,
        is_negated: bool,
    },
    Backreference(u32, CaseFold),
    IfGroup(u32, Vec<Node>, Vec<Node>),
}

pub struct Tree {
    pub nodes: Vec<Node>,
    pub sets: Vec<CharacterSet>,
}

struct CodeReader<'a>(&'a [u32]);

impl<'a> CodeReader<'a> {
    fn read_word(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    fn read_words(&mut self, count: usize) -> Option<&'a [u32]> {
        self.0.split_off(..count)
    }

    /// Reads a length-prefixed block. The length includes `overhead_words` words that are outside the block.
    fn read_block(&mut self, overhead_words: usize) -> Option<CodeReader<'a>> {
        let length = (self.read_word()? as usize).checked_sub(overhead_words)?;
        self.read_words(length).map(CodeReader)
    }

    fn read_repetition(&mut self, greediness: Greediness) -> Option<Repetition> {
        Some(Repetition { min: self.read_word()?, max: self.read_word()?, greediness })
            .filter(|repetition| repetition.min <= repetition.max)
    }

    fn read_set(mut self, fold: CaseFold) -> Option<CharacterSet> {
        let mut set = CharacterSet { members: Vec::new(), is_negated: false, fold };
        loop {
            let member = match self.read_word()? {
                op::FAILURE => return Some(set),
                op::NEGATE => {
                    set.is_negated ^= true;
                    continue;
                }
                op::LITERAL => self.read_word().map(|code| Member::Range(code, code))?,
                op::RANGE => Member::Range(self.read_word()?, self.read_word()?),
                op::RANGE_UNI_IGNORE => Member::CaselessRange(self.read_word()?, self.read_word()?),
                op::CHARSET => Member::Bitmap(self.read_words(8)?.into()),
                op::BIGCHARSET => {
                    let count = self.read_word()? as usize;
                    let blocks = self.read_words(64)?.iter().flat_map(|word| word.to_ne_bytes()).collect();
                    Member::Blocks(blocks, self.read_words(count * 8)?.into())
                }
                op::CATEGORY => {
                    use Category::*;
                    let code = self.read_word()? as usize;
                    let category =
                        *[Digit, Space, Word, LineBreak, Word, Digit, Space, Word, LineBreak].get(code / 2)?;
                    Member::Category { category, is_unicode: code >= 10, is_negated: code % 2 == 1 }
                }
                _ => return None,
            };
            set.members.push(member);
        }
    }

    fn read_anchor(&mut self) -> Option<Anchor> {
        Some(match self.read_word()? {
            0 | 2 => Anchor::Start,
            1 => Anchor::LineStart,
            5 => Anchor::End,
            6 => Anchor::LineEnd,
            7 => Anchor::StringEnd,
            code @ ..12 => Anchor::Boundary { is_unicode: code >= 10, is_negated: matches!(code, 4 | 9 | 11) },
            _ => return None,
        })
    }
}

struct Parser<'a> {
    vm: &'a Vm,
    group_count: u32,
    sets: Vec<CharacterSet>,
}

pub fn parse(vm: &Vm, code: &[u32], group_count: u32) -> Option<Tree> {
    let mut parser = Parser { vm, group_count, sets: Vec::new() };
    let nodes = parser.parse_sequence(&mut CodeReader(code.strip_suffix(&[op::SUCCESS])?))?;
    Some(Tree { nodes, sets: parser.sets })
}

impl Parser<'_> {
    /// Parses nodes up to the end of `code` or the next JUMP or SUCCESS opcode.
    fn parse_sequence(&mut self, code: &mut CodeReader) -> Option<Vec<Node>> {
        self.vm.with_recursion_guard("", || Ok(self.parse_nodes(code))).map_err(|raised| self.vm.catch(raised)).ok()?
    }

    fn parse_nodes(&mut self, code: &mut CodeReader) -> Option<Vec<Node>> {
        let mut nodes = Vec::new();
        while !matches!(code.0, [] | [op::JUMP | op::SUCCESS, ..]) {
            match code.read_word()? {
                op::INFO => _ = code.read_block(1)?,
                opcode => nodes.push(self.parse_node(opcode, code)?),
            }
        }
        Some(nodes)
    }

    fn add_set(&mut self, set: CharacterSet) -> usize {
        self.sets.push(set);
        self.sets.len() - 1
    }

    fn parse_node(&mut self, opcode: u32, code: &mut CodeReader) -> Option<Node> {
        let (opcode, fold) = match opcode.checked_sub(op::FIRST_IGNORE_CASE).map(|index| index as usize) {
            Some(index) => (
                [op::GROUPREF, op::IN, op::LITERAL, op::NOT_LITERAL][index % 4],
                *[CaseFold::Ascii, CaseFold::Locale, CaseFold::Unicode].get(index / 4)?,
            ),
            None => (opcode, CaseFold::None),
        };
        Some(match opcode {
            op::FAILURE => Node::Fail,
            op::LITERAL if fold == CaseFold::None => Node::Literal(code.read_word()?),
            op::LITERAL | op::NOT_LITERAL => Node::Set(self.add_set(CharacterSet::from_code_point(
                code.read_word()?,
                opcode == op::NOT_LITERAL,
                fold,
            ))),
            op::ANY => Node::Set(self.add_set(CharacterSet::from_code_point('\n'.into(), true, fold))),
            op::ANY_ALL => Node::Set(self.add_set(CharacterSet { members: Vec::new(), is_negated: true, fold })),
            op::IN => Node::Set(self.add_set(code.read_block(1)?.read_set(fold)?)),
            op::AT => Node::Anchor(code.read_anchor()?),
            op::MARK => Node::Mark(code.read_word().filter(|&mark| mark / 2 < self.group_count)?),
            op::GROUPREF => Node::Backreference(code.read_word().filter(|&group| group < self.group_count)?, fold),
            op::GROUPREF_EXISTS => self.parse_conditional(code)?,
            op::BRANCH => {
                let mut alternatives = Vec::new();
                while *code.0.first()? != 0 {
                    alternatives.push(self.parse_sequence(&mut code.read_block(1)?)?);
                }
                code.read_word().map(|_| Node::Branch(alternatives))?
            }
            op::ATOMIC_GROUP => Node::Atomic(self.parse_sequence(&mut code.read_block(1)?)?),
            op::ASSERT | op::ASSERT_NOT => {
                let mut block = code.read_block(1)?;
                Node::Lookaround {
                    lookbehind_length: block.read_word()?,
                    body: self.parse_sequence(&mut block)?,
                    is_negated: opcode == op::ASSERT_NOT,
                }
            }
            op::REPEAT_ONE => self.parse_repeated_set(code.read_block(1)?, Greediness::Greedy)?,
            op::MIN_REPEAT_ONE => self.parse_repeated_set(code.read_block(1)?, Greediness::Lazy)?,
            op::POSSESSIVE_REPEAT_ONE => self.parse_repeated_set(code.read_block(1)?, Greediness::Possessive)?,
            op::REPEAT | op::POSSESSIVE_REPEAT => {
                let (mut block, terminator) = (code.read_block(1)?, code.read_word()?);
                let repetition = block.read_repetition(if terminator == op::MIN_UNTIL {
                    Greediness::Lazy
                } else {
                    Greediness::Greedy
                })?;
                let body = self.parse_sequence(&mut block)?;
                match terminator {
                    op::MAX_UNTIL | op::MIN_UNTIL => Node::Repeat(body, repetition),
                    _ => Node::Atomic(vec![Node::Repeat(vec![Node::Atomic(body)], repetition)]),
                }
            }
            _ => return None,
        })
    }

    fn parse_repeated_set(&mut self, mut block: CodeReader, greediness: Greediness) -> Option<Node> {
        let repetition = block.read_repetition(greediness)?;
        let set = match self.parse_sequence(&mut block)?[..] {
            [Node::Set(set)] => set,
            [Node::Literal(code)] => self.add_set(CharacterSet::from_code_point(code, false, CaseFold::None)),
            _ => return None,
        };
        Some(Node::RepeatSet(set, repetition))
    }

    fn parse_conditional(&mut self, code: &mut CodeReader) -> Option<Node> {
        let group = code.read_word().filter(|&group| group < self.group_count)?;
        let mut block = code.read_block(2)?;
        let then_nodes = self.parse_sequence(&mut block)?;
        let else_nodes = match *block.0 {
            [op::JUMP, length] => {
                self.parse_sequence(&mut CodeReader(code.read_words((length as usize).checked_sub(1)?)?))?
            }
            _ => Vec::new(),
        };
        Some(Node::IfGroup(group, then_nodes, else_nodes))
    }
}

#[cfg(test)]
mod tests;
