//! Runs a program by backtracking.
//!
//! One stack holds both the choice points and the previous values of registers, so backtracking to a choice point also
//! undoes every capture made after it. A failed attempt therefore leaves the registers unchanged.

use super::UNBOUNDED;
use super::class::{CaseFold, Category, CharacterClass, FirstByteSet};
use super::parse::{Anchor, Greediness, Repetition};
use super::program::{Action, Branch, Label, Loop, Program, RepeatSet};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::types::str::{decode_char_at, find_previous_char_start};
use std::ops::Range;

pub const UNSET: u32 = u32::MAX;
const STEPS_BETWEEN_POLLS: u32 = 1 << 12;
/// A stack with a larger capacity is freed after the match instead of being cached.
const MAX_CACHED_FRAMES: usize = 1 << 12;
const MAX_FRAMES: usize = 1 << 28;

/// An entry of the backtracking stack. Positions fit in 32 bits, since no subject is larger.
#[derive(Clone, Copy)]
enum Frame {
    Restore {
        register: u32,
        value: u32,
        last_group: u32,
    },
    Resume {
        label: Label,
        position: u32,
    },
    /// `viable_mask` has a bit for each untried alternative of a `Branch`.
    Alternatives {
        label: Label,
        position: u32,
        viable_mask: u32,
    },
    /// A greedy `RepeatSet` ended at `position`, and can backtrack as far as `min_position`.
    GreedyRepeat {
        label: Label,
        position: u32,
        min_position: u32,
    },
    /// A lazy `RepeatSet` ended at `position`, and can consume `remaining_count` more characters.
    LazyRepeat {
        label: Label,
        position: u32,
        remaining_count: u32,
    },
    /// A lazy `Loop` can run another iteration.
    LazyLoop {
        label: Label,
        position: u32,
    },
}

#[derive(Default)]
struct Scratch {
    stack: Vec<Frame>,
    registers: Vec<u32>,
}

/// Reused across matches, so that most matches do not allocate.
static CACHED_SCRATCH: Global<Cell<Option<Scratch>>> = Global::new(Cell::new(None));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatchMode {
    Match,
    FullMatch,
    Search,
}

pub struct Matcher<'a> {
    vm: &'a Vm,
    program: &'a Program,
    /// The subject from offset 0, which anchors and lookbehinds can inspect, to `endpos`.
    input: &'a [u8],
    stack: Vec<Frame>,
    pub registers: Vec<u32>,
    /// The index of the group that closed last, or 0.
    pub last_group: u32,
    /// The minimum end position of a match.
    min_end: usize,
    step_count: u32,
}

impl Drop for Matcher<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.stack.capacity() <= MAX_CACHED_FRAMES {
            let (stack, registers) = (std::mem::take(&mut self.stack), std::mem::take(&mut self.registers));
            CACHED_SCRATCH.set(Some(Scratch { stack, registers }));
        }
    }
}

/// Returns the byte at `position`, or `FirstByteSet::END` at the end of `input`.
#[inline(always)]
pub fn get_symbol(input: &[u8], position: usize) -> usize {
    input.get(position).map_or(FirstByteSet::END, |&byte| byte.into())
}

impl<'a> Matcher<'a> {
    #[inline]
    pub fn new(vm: &'a Vm, program: &'a Program, input: &'a [u8]) -> Self {
        let Scratch { stack, registers } = CACHED_SCRATCH.take().unwrap_or_default();
        Matcher { vm, program, input, stack, registers, last_group: 0, min_end: 0, step_count: 0 }
    }

    /// Returns the first match at or after `start`. If `must_advance` is set, an empty match at `start` is rejected.
    #[inline]
    pub fn find(&mut self, mode: MatchMode, start: usize, must_advance: bool) -> PyResult<Option<Range<usize>>> {
        self.min_end = if mode == MatchMode::FullMatch { self.input.len() } else { start + usize::from(must_advance) };
        let (program, input) = (self.program, self.input);
        let (mut position, mut end, mut is_initialized) =
            (start, start + usize::from(mode != MatchMode::Search), false);
        while position <= input.len() {
            if position == end {
                let next =
                    if mode == MatchMode::Search { program.prefilter.find_candidates(input, position) } else { None };
                let Some(candidate_range) = next else { break };
                (position, end) = (candidate_range.start, candidate_range.end);
            }
            if program.first.contains(get_symbol(input, position)) {
                if !std::mem::replace(&mut is_initialized, true) {
                    self.reset();
                }
                if let Some(match_end) = self.run(program.entry, position)? {
                    return Ok(Some(position..match_end));
                }
            }
            position += 1;
        }
        Ok(None)
    }

    #[inline]
    fn reset(&mut self) {
        self.stack.clear();
        self.registers.clear();
        self.registers.resize(self.program.register_count, UNSET);
        self.last_group = 0;
    }

    /// Returns the range captured by `group`, where 0 is the first capturing group.
    #[inline]
    pub fn get_capture(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = (self.registers[group * 2], self.registers[group * 2 + 1]);
        (start <= end && end != UNSET).then_some(start as usize..end as usize)
    }

    /// Executes from `label` at `position`, and returns the end of the match. On failure, the stack is unchanged.
    fn run(&mut self, mut label: Label, mut position: usize) -> PyResult<Option<usize>> {
        let (instructions, input, base) = (&self.program.instructions[..], self.input, self.stack.len());
        loop {
            let (instruction, current_label) = (&instructions[label as usize], label);
            label = instruction.next;
            let next_position = match instruction.action {
                Action::Match if position >= self.min_end => return Ok(Some(position)),
                Action::Return => return Ok(Some(position)),
                Action::Fail | Action::Match => None,
                Action::Byte(byte) => (input.get(position) == Some(&byte)).then_some(position + 1),
                Action::Bytes(ref bytes) => {
                    let slice = input.get(position..position + bytes.len());
                    slice
                        .is_some_and(|slice| slice.iter().zip(bytes).all(|(actual, expected)| actual == expected))
                        .then_some(position + bytes.len())
                }
                Action::Set(ref class) => self.match_char(class, position),
                Action::Anchor(anchor) => self.matches_anchor(anchor, position).then_some(position),
                Action::Mark(mark) => {
                    self.write_register(mark, position as u32);
                    self.last_group = if mark % 2 == 1 { mark / 2 + 1 } else { self.last_group };
                    continue;
                }
                Action::Branch(ref branch) => match branch.viable_masks[get_symbol(input, position)] {
                    0 => None,
                    viable_mask => {
                        // Simple loops compile to branches, and could fill the stack without any other counted step.
                        if self.stack.len() > MAX_CACHED_FRAMES {
                            self.count_step()?;
                        }
                        label = self.select_alternative(branch, current_label, position, viable_mask);
                        continue;
                    }
                },
                Action::RepeatSet(ref repeat) => self.match_repeat_set(repeat, current_label, position),
                Action::EnterLoop(register) => {
                    self.write_register(register, 0);
                    self.write_register(register + 1, UNSET);
                    continue;
                }
                Action::Loop(ref repeat) => {
                    label = self.enter_iteration(repeat, current_label, position)?.unwrap_or(label);
                    continue;
                }
                Action::Atomic(body) => self.run_atomic(body, position)?,
                Action::CharLookaround { ref class, is_behind, is_negated } => {
                    let start = self.step_back(position, is_behind.into());
                    (start.and_then(|start| self.match_char(class, start)).is_some() != is_negated).then_some(position)
                }
                Action::Lookaround { body, lookbehind_length, is_negated } => {
                    let result = self
                        .step_back(position, lookbehind_length)
                        .map(|start| self.run_atomic(body, start))
                        .transpose()?;
                    (result.flatten().is_some() != is_negated).then_some(position)
                }
                Action::Backreference(group, fold) => self.match_backreference(group, fold, position),
                Action::IfGroup(group, then_label) => {
                    label = self.get_capture(group as usize).map_or(label, |_| then_label);
                    continue;
                }
            };
            match next_position {
                Some(end) => position = end,
                None if self.stack.len() == base => return Ok(None),
                None => match self.count_step().map(|()| self.backtrack(base))? {
                    Some(choice_point) => (label, position) = choice_point,
                    None => return Ok(None),
                },
            }
        }
    }

    /// Executes like `run`, but on success discards the choice points that it pushed.
    fn run_atomic(&mut self, label: Label, position: usize) -> PyResult<Option<usize>> {
        let base = self.stack.len();
        let end = self.run(label, position)?;
        if self.stack.len() > base {
            self.stack.extract_if(base.., |frame| !matches!(frame, Frame::Restore { .. })).for_each(drop);
        }
        Ok(end)
    }

    #[inline(always)]
    fn count_step(&mut self) -> PyResult<()> {
        self.step_count = self.step_count.wrapping_add(1);
        if self.step_count.is_multiple_of(STEPS_BETWEEN_POLLS) { self.reserve_and_poll() } else { Ok(()) }
    }

    /// Grows a large stack in advance, where allocation failure can raise MemoryError, and then polls.
    #[cold]
    fn reserve_and_poll(&mut self) -> PyResult<()> {
        self.stack.try_reserve(self.stack.len() / 4).map_err(|_| self.vm.memory_error())?;
        self.vm.poll()
    }

    /// Unwinds to the most recent choice point above `base`. Returns the label and position at which to resume.
    #[inline]
    fn backtrack(&mut self, base: usize) -> Option<(Label, usize)> {
        while self.stack.len() > base {
            let frame = self.stack.pop()?;
            let (label, position) = match frame {
                Frame::Restore { register, value, last_group } => {
                    (self.registers[register as usize], self.last_group) = (value, last_group);
                    continue;
                }
                Frame::Resume { label, position } => return Some((label, position as usize)),
                Frame::Alternatives { label, position, .. }
                | Frame::GreedyRepeat { label, position, .. }
                | Frame::LazyRepeat { label, position, .. }
                | Frame::LazyLoop { label, position } => (label, position as usize),
            };
            let instruction = &self.program.instructions[label as usize];
            let end = match (&instruction.action, frame) {
                (Action::Branch(branch), Frame::Alternatives { viable_mask, .. }) => {
                    return Some((self.select_alternative(branch, label, position, viable_mask), position));
                }
                (Action::RepeatSet(repeat), Frame::GreedyRepeat { min_position, .. }) => {
                    self.find_greedy_end(repeat, label, position - 1, min_position as usize)
                }
                (Action::RepeatSet(repeat), Frame::LazyRepeat { remaining_count, .. }) => self
                    .match_char(&repeat.class, position)
                    .and_then(|position| self.find_lazy_end(repeat, label, position, remaining_count - 1)),
                (Action::Loop(repeat), _) => return Some((self.begin_optional_iteration(repeat, position), position)),
                _ => None,
            };
            if let Some(end) = end {
                return Some((instruction.next, end));
            }
        }
        None
    }

    #[inline(always)]
    fn write_register(&mut self, register: u32, value: u32) {
        let value = std::mem::replace(&mut self.registers[register as usize], value);
        self.stack.push(Frame::Restore { register, value, last_group: self.last_group });
    }

    /// Returns the first alternative in `viable_mask`, and pushes a choice point for the others.
    #[inline(always)]
    fn select_alternative(&mut self, branch: &Branch, label: Label, position: usize, viable_mask: u32) -> Label {
        let remaining_mask = viable_mask & (viable_mask - 1);
        if remaining_mask != 0 {
            self.stack.push(Frame::Alternatives { label, position: position as u32, viable_mask: remaining_mask });
        }
        branch.targets[viable_mask.trailing_zeros() as usize % branch.targets.len()]
    }

    #[inline(always)]
    fn decode_char(&self, position: usize) -> Option<(u32, usize)> {
        match *self.input.get(position)? {
            byte if byte.is_ascii() || !self.program.is_utf8 => Some((byte.into(), 1)),
            _ => Some(decode_char_at(self.input, position)).map(|(character, size)| (character.to_u32(), size)),
        }
    }

    /// Returns the position `count` characters before `position`.
    #[inline(always)]
    fn step_back(&self, position: usize, count: u32) -> Option<usize> {
        let start = position.checked_sub(count as usize)?;
        match self.program.is_utf8 && !self.input[start..position].is_ascii() {
            true => (0..count).try_fold(position, |position, _| {
                (position > 0).then(|| find_previous_char_start(self.input, position))
            }),
            false => Some(start),
        }
    }

    /// Matches one character of `class` at `position`, and returns the position after it.
    #[inline(always)]
    fn match_char(&self, class: &CharacterClass, position: usize) -> Option<usize> {
        match *self.input.get(position)? {
            byte if byte.is_ascii() || !self.program.is_utf8 => {
                class.scanner.accepts_byte(byte).then_some(position + 1)
            }
            _ => self.match_non_ascii_char(class, position),
        }
    }

    fn match_non_ascii_char(&self, class: &CharacterClass, position: usize) -> Option<usize> {
        let (character, size) = decode_char_at(self.input, position);
        let is_member = class
            .non_ascii_set
            .as_ref()
            .map_or(class.scanner.accepts_byte(self.input[position]), |set| set.contains(character.to_u32()));
        is_member.then_some(position + size)
    }

    #[inline(always)]
    fn matches_anchor(&self, anchor: Anchor, position: usize) -> bool {
        match anchor {
            Anchor::Start => position == 0,
            Anchor::LineStart => position == 0 || self.input[position - 1] == b'\n',
            Anchor::End => matches!(self.input[position..], [] | [b'\n']),
            Anchor::LineEnd => matches!(self.input[position..], [] | [b'\n', ..]),
            Anchor::StringEnd => position == self.input.len(),
            Anchor::Boundary { is_unicode, is_negated } => {
                let is_word = |position| {
                    self.decode_char(position).is_some_and(|(code, _)| Category::Word.contains(code, is_unicode))
                };
                let follows_word = match self.input[..position].last() {
                    Some(&byte) if byte.is_ascii() => Category::Word.contains(byte.into(), false),
                    _ => self.step_back(position, 1).is_some_and(is_word),
                };
                (follows_word != is_word(position)) != is_negated
            }
        }
    }

    #[inline(always)]
    fn match_repeat_set(&mut self, repeat: &RepeatSet, label: Label, position: usize) -> Option<usize> {
        let (class, Repetition { min, max, greediness }) = (&*repeat.class, repeat.repetition);
        let min_position = (0..min).try_fold(position, |position, _| self.match_char(class, position))?;
        if greediness == Greediness::Lazy {
            return self.find_lazy_end(repeat, label, min_position, max - min);
        }
        let mut end = min_position;
        if max == UNBOUNDED {
            loop {
                end += class.scanner.measure_run(&self.input[end..]);
                let is_non_ascii =
                    class.non_ascii_set.is_some() && self.input.get(end).is_some_and(|byte| !byte.is_ascii());
                let Some(next) = is_non_ascii.then(|| self.match_non_ascii_char(class, end)).flatten() else { break };
                end = next;
            }
        } else {
            for _ in min..max {
                let Some(next) = self.match_char(class, end) else { break };
                end = next;
            }
        }
        if greediness == Greediness::Possessive {
            Some(end)
        } else {
            self.find_greedy_end(repeat, label, end, min_position)
        }
    }

    /// Returns the last position in `min_position..=position` whose symbol is in `repeat.follow`.
    #[inline(always)]
    fn find_greedy_end(
        &mut self,
        repeat: &RepeatSet,
        label: Label,
        mut position: usize,
        min_position: usize,
    ) -> Option<usize> {
        while !repeat.follow.contains(get_symbol(self.input, position)) {
            position = (position > min_position).then(|| position - 1)?;
        }
        if position > min_position {
            self.stack.push(Frame::GreedyRepeat {
                label,
                position: position as u32,
                min_position: min_position as u32,
            });
        }
        Some(position)
    }

    /// Returns the first position, at most `remaining_count` characters later, whose symbol is in `repeat.follow`.
    #[inline]
    fn find_lazy_end(
        &mut self,
        repeat: &RepeatSet,
        label: Label,
        mut position: usize,
        mut remaining_count: u32,
    ) -> Option<usize> {
        while !repeat.follow.contains(get_symbol(self.input, position)) {
            (position, remaining_count) = (self.match_char(&repeat.class, position)?, remaining_count.checked_sub(1)?);
        }
        if remaining_count > 0 {
            self.stack.push(Frame::LazyRepeat { label, position: position as u32, remaining_count });
        }
        Some(position)
    }

    /// Returns the label of the loop body, or `None` to continue after the loop.
    fn enter_iteration(&mut self, repeat: &Loop, label: Label, position: usize) -> PyResult<Option<Label>> {
        if self.stack.len() > MAX_FRAMES {
            return Err(self.vm.memory_error());
        }
        self.count_step()?;
        let (iteration_count, last_start) =
            (self.registers[repeat.register as usize], self.registers[repeat.register as usize + 1]);
        let Repetition { min, max, greediness } = repeat.repetition;
        Ok(if iteration_count < min {
            self.write_register(repeat.register, iteration_count + 1);
            Some(repeat.body)
        } else if iteration_count >= max || last_start == position as u32 {
            None
        } else if greediness == Greediness::Lazy {
            self.stack.push(Frame::LazyLoop { label, position: position as u32 });
            None
        } else {
            self.stack.push(Frame::Resume {
                label: self.program.instructions[label as usize].next,
                position: position as u32,
            });
            Some(self.begin_optional_iteration(repeat, position))
        })
    }

    fn begin_optional_iteration(&mut self, repeat: &Loop, position: usize) -> Label {
        if repeat.repetition.max != UNBOUNDED {
            self.write_register(repeat.register, self.registers[repeat.register as usize] + 1);
        }
        self.write_register(repeat.register + 1, position as u32);
        repeat.body
    }

    /// Matches the text captured by `group` at `position`.
    fn match_backreference(&self, group: u32, fold: CaseFold, mut position: usize) -> Option<usize> {
        let Range { mut start, end } = self.get_capture(group as usize)?;
        while start < end {
            let ((expected, expected_size), (actual, size)) = (self.decode_char(start)?, self.decode_char(position)?);
            (start, position) = (fold.to_lower(expected) == fold.to_lower(actual))
                .then_some((start + expected_size, position + size))?;
        }
        Some(position)
    }
}
