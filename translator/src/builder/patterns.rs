//! The instructions of the `match` statement.

use super::{Builder, MAX_DEPTH};
use crate::stack::Value;
use crate::{Result, ensure};
use gantry_compiler::{Constant, Helper, Instr, NameIndex};

impl Builder<'_> {
    pub(super) fn translate_match_sequence(&mut self, length: u32, starred: bool) -> Result<()> {
        let operands = [self.peek_object(1)?, self.intern_int(length)];
        self.push_helper(Helper::MatchSequence { starred }, &operands)
    }

    pub(super) fn translate_match_mapping(&mut self) -> Result<()> {
        let operands = [self.peek_object(1)?, self.add_constant(Constant::Tuple(Vec::new()))];
        self.push_helper(Helper::MatchMapping, &operands)?;
        let none = self.add_constant(Constant::None);
        self.push(none);
        self.translate_is(true)
    }

    /// A pattern's `GET_LEN` is part of an idiom, unless its length is too large for `LOAD_SMALL_INT`.
    pub(super) fn translate_get_len(&mut self) -> Result<()> {
        let (object, name) = (self.peek_register(1)?, self.add_name("__len__".to_owned()));
        self.emit_method(Value::Receiver, |dst| Instr::LoadMethod { dst, object, name })?;
        self.translate_call(0, None)
    }

    fn add_name(&mut self, name: String) -> NameIndex {
        self.unit.names.push(name);
        self.unit.names.len() as NameIndex - 1
    }

    pub(super) fn translate_match_attributes(&mut self, positional_count: u32) -> Result<()> {
        let keywords = self.pop_constant()?;
        let to_name = |name: &Constant| match name {
            Constant::Str(text) => String::from_utf8(text.clone()).ok(),
            _ => None,
        };
        let names: Option<Vec<_>> = match &self.unit.constants[keywords as usize] {
            Constant::Tuple(names) => names.iter().map(to_name).collect(),
            _ => None,
        };
        let names = names.ok_or("the attribute names of a class pattern are not a tuple of strings")?;
        let keywords = (!names.is_empty()).then(|| u16::try_from(keywords)).transpose();
        let (Ok(positional_count), Ok(keywords)) = (u8::try_from(positional_count), keywords) else {
            return Err("a class pattern has too many sub-patterns".to_owned());
        };
        let count = usize::from(positional_count) + names.len();
        ensure(count < MAX_DEPTH, "stack overflow")?;

        let (class, subject) = (self.peek_register(1)?, self.peek_register(2)?);
        let (first, none) = (self.get_top(), Some(self.add_constant(Constant::None)));
        self.pop_objects(2)?;
        self.emit(Instr::MatchClass { dst: first, subject, class, positional_count, keywords })?;
        self.emit_branch(Instr::JumpIf { condition: first, expected: false, target: 0 }, none)?;
        for (dst, index) in (first..).zip(0..positional_count) {
            self.emit_branch(Instr::MatchArg { dst, subject, class, index, missing_target: 0 }, none)?;
        }
        for (dst, name) in (first + u16::from(positional_count)..).zip(names) {
            let name = self.add_name(name);
            self.emit_branch(Instr::MatchAttr { dst, subject, name, missing_target: 0 }, none)?;
        }
        self.push_reversed(first, count as u16);
        Ok(())
    }
}
