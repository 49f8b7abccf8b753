//! Displays, comprehension results, unpacking, slices and strings.

use super::{Builder, MAX_DEPTH};
use crate::stack::{Collection, Slot, Value};
use crate::{Result, ensure};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{Constant, Conversion, Helper, Instr, Reg};

fn decode_conversion(number: u32) -> Result<Conversion> {
    let conversions = [Conversion::None, Conversion::Str, Conversion::Repr, Conversion::Ascii];
    conversions.get(number as usize).copied().ok_or_else(|| format!("unknown conversion {number}"))
}

impl Builder<'_> {
    /// Replaces the top `item_count` objects with a `collection`, or with a tuple if that is `None`.
    pub(super) fn build_collection(&mut self, collection: Option<Collection>, item_count: u32) -> Result<()> {
        if (collection, item_count) == (Some(Collection::Dict), 0) {
            self.push(Value::EmptyDict);
            return Ok(());
        }
        let items = self.pop_objects(item_count)?;
        let (first, count, dst) = (self.gather(&items), items.len() as u16, self.get_top());
        self.emit(match collection {
            None => Instr::BuildTuple { dst, first, count },
            Some(Collection::List) => Instr::BuildList { dst, first, count },
            Some(Collection::Set) => Instr::Helper { helper: Helper::BuildSet, dst, first, count },
            Some(Collection::Dict) => Instr::BuildDict { dst, first, pair_count: count / 2 },
        })?;
        self.push(Value::Temporary(dst, collection));
        Ok(())
    }

    /// Pops an item, and adds it to the `collection` that is then at `depth`.
    pub(super) fn add_item(&mut self, collection: Collection, depth: u32) -> Result<()> {
        ensure(depth > 0, "an item is added to itself")?;
        let item_count = if collection == Collection::Dict { 2 } else { 1 };
        match self.peek_object(depth.saturating_add(item_count))? {
            Value::Temporary(target, Some(actual)) if actual == collection => {
                let src = self.pop_register()?;
                let instruction = match collection {
                    Collection::List => Instr::ListAppend { list: target, src },
                    Collection::Set => Instr::SetAdd { set: target, src },
                    Collection::Dict => Instr::DictInsert { dict: target, key: self.pop_register()?, src },
                };
                self.emit(instruction)
            }
            // Unlike those instructions, the helpers check the type of the collection.
            _ => {
                let (batch, helper) = match collection {
                    Collection::List => (None, Helper::ListExtend),
                    Collection::Set => (None, Helper::SetUpdate),
                    Collection::Dict => (Some(collection), Helper::DictUpdate),
                };
                self.build_collection(batch, item_count)?;
                self.update_with_helper(helper, depth)
            }
        }
    }

    /// Replaces the top `bound_count` objects with a slice.
    pub(super) fn build_slice(&mut self, bound_count: u32) -> Result<()> {
        ensure(matches!(bound_count, 2 | 3), "a slice has neither two nor three bounds")?;
        let mut bounds = self.pop_objects(bound_count)?;
        bounds.resize_with(3, || self.add_constant(Constant::None));
        let first = self.gather(&bounds);
        self.emit_result(|dst| Instr::BuildSlice { dst, first })
    }

    /// Replaces the top object with its `count` items, of which the first is on top.
    pub(super) fn unpack_items(&mut self, count: u32) -> Result<()> {
        ensure((count as usize) < MAX_DEPTH, "stack overflow")?;
        let (src, count) = (self.pop_register()?, count as u16);
        if let Some(first) = self.find_consecutive_stores(count) {
            (first..first + count).for_each(|local| self.copy_references(local));
            self.emit(Instr::Unpack { first, count, src })?;
            for _ in 0..count {
                self.index += 1;
                self.mark_line();
            }
            return Ok(());
        }
        let first = self.get_top();
        self.emit(Instr::Unpack { first, count, src })?;
        self.push_reversed(first, count);
        Ok(())
    }

    /// Pushes the `count` temporaries from `first`, so that `first` is on top.
    pub(super) fn push_reversed(&mut self, first: Reg, count: u16) {
        self.stack.extend((first..first + count).rev().map(Slot::from_temporary));
    }

    /// If the next `count` instructions store to consecutive locals, returns the first of those.
    fn find_consecutive_stores(&self, count: u16) -> Option<Reg> {
        let mut locals = self
            .get_followers()
            .get(..count.into())?
            .iter()
            .map(|store| (store.opcode == STORE_FAST).then(|| self.locate_register(store.argument).ok()).flatten());
        let first = locals.next()??;
        locals.eq((first + 1..first + count).map(Some)).then_some(first)
    }

    pub(super) fn unpack_starred(&mut self, argument: u32) -> Result<()> {
        let (before_count, after_count) = (argument & 0xff, argument >> 8);
        let operands = [self.pop_object()?.value, self.intern_int(before_count), self.intern_int(after_count)];
        self.push_helper(Helper::UnpackStarred, &operands)?;
        self.unpack_items(before_count + 1 + after_count)
    }

    pub(super) fn translate_conversion(&mut self, number: u32) -> Result<()> {
        self.apply_helper(Helper::Format(decode_conversion(number)?), 1)
    }

    pub(super) fn build_interpolation(&mut self, argument: u32) -> Result<()> {
        let conversion = match decode_conversion(argument >> 2)? {
            Conversion::None => self.add_constant(Constant::None),
            Conversion::Str => self.add_str_constant("s"),
            Conversion::Repr => self.add_str_constant("r"),
            Conversion::Ascii => self.add_str_constant("a"),
        };
        let spec = if argument & 1 == 1 { self.pop_object()?.value } else { self.add_str_constant("") };
        let (expression, value) = (self.pop_object()?.value, self.pop_object()?.value);
        self.push_helper(Helper::BuildInterpolation, &[value, expression, conversion, spec])
    }
}
