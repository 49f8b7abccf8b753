//! Tuple, list, set and dict displays.

use super::CodeGenerator;
use super::emit::Arg;
use crate::{Constant, Helper, Instr, Reg};
use ruff_python_ast::{DictItem, Expr};

/// The maximum number of items evaluated into registers at once. The remaining items are added individually.
const CHUNK_SIZE: usize = 32;
/// The minimum length at which copying a constant tuple is faster than loading each item.
const MIN_CONSTANT_LIST_LENGTH: usize = 6;

/// CPython adds the values of a longer display or call to a collection one at a time, each on the line of the whole.
const MAX_STACKED_VALUE_COUNT: usize = 30;

/// Splits `items` after the longest prefix that one instruction can take as operands.
fn split_chunk(items: &[Expr]) -> (&[Expr], &[Expr]) {
    items.split_at(items.iter().take(CHUNK_SIZE).take_while(|item| !item.is_starred_expr()).count())
}

impl<'a> CodeGenerator<'a> {
    /// Pushes `item`, which ends an item of a display or call that has `value_count` keys and values.
    pub fn push_item(&mut self, item: &'a Expr, value_count: usize) {
        self.push_expression(item);
        self.mark_item_boundary(value_count);
    }

    /// Records the line of a display or call of `value_count` keys and values, if CPython reports it between the items.
    fn mark_item_boundary(&mut self, value_count: usize) {
        if let Some(range) = self.range.filter(|_| value_count > MAX_STACKED_VALUE_COUNT) {
            self.emit_line_marker(range);
        }
    }

    /// Evaluates `items` into consecutive registers, and returns the first. Consecutive locals are not copied.
    fn evaluate_consecutive(&mut self, items: &'a [Expr]) -> Reg {
        if let Some(first) = items.first().and_then(|item| self.get_local_register(item))
            && items.iter().zip(first..).all(|(item, reg)| self.get_local_register(item) == Some(reg))
        {
            items.iter().for_each(|item| _ = self.evaluate_to_register(item));
            return first;
        }
        let first = self.next_temporary;
        self.mark_item_boundary(items.len());
        items.iter().for_each(|item| self.push_item(item, items.len()));
        first
    }

    pub fn build_tuple(&mut self, items: &'a [Expr], dst: Reg) {
        self.with_temporary_scope(|this| {
            if split_chunk(items).1.is_empty() {
                let first = this.evaluate_consecutive(items);
                this.emit(Instr::BuildTuple { dst, first, count: items.len() as u16 });
            } else {
                let list = this.get_scratch_register();
                this.build_list(items, list);
                this.emit_helper(Helper::ListToTuple, dst, [Arg::Reg(list)]);
            }
        });
    }

    pub fn build_list(&mut self, items: &'a [Expr], dst: Reg) {
        let constants = if items.len() >= MIN_CONSTANT_LIST_LENGTH {
            self.create_constant_folder().fold_expressions(items)
        } else {
            None
        };
        let (chunk, rest) = split_chunk(if constants.is_some() { &[] } else { items });
        let list = if rest.is_empty() && constants.is_none() { dst } else { self.get_scratch_register() };
        let first = self.with_temporary_scope(|this| this.evaluate_consecutive(chunk));
        self.emit(Instr::BuildList { dst: list, first, count: chunk.len() as u16 });
        if rest.is_empty() && constants.is_none() {
            return;
        }
        self.with_temporary_scope(|this| {
            this.allocate_temporary();
            if let Some(constants) = constants {
                this.emit_void_helper(Helper::ListExtend, [Arg::Reg(list), Arg::Const(Constant::Tuple(constants))]);
            }
            this.add_items(list, rest, Helper::ListExtend, |list, src| Instr::ListAppend { list, src });
        });
        self.emit_move(dst, list);
    }

    pub fn build_set(&mut self, items: &'a [Expr], dst: Reg) {
        // Uses the same threshold as CPython, because it affects the set's iteration order.
        let constants = if items.len() > 2 { self.create_constant_folder().fold_expressions(items) } else { None };
        let (chunk, rest) = split_chunk(if constants.is_some() { &[] } else { items });
        let first = self.with_temporary_scope(|this| this.evaluate_consecutive(chunk));
        let set = self.allocate_temporary();
        self.emit(Instr::Helper { helper: Helper::BuildSet, dst: set, first, count: chunk.len() as u16 });
        if let Some(constants) = constants {
            self.emit_void_helper(Helper::SetUpdate, [Arg::Reg(set), Arg::Const(Constant::FrozenSet(constants))]);
        }
        self.add_items(set, rest, Helper::SetUpdate, |set, src| Instr::SetAdd { set, src });
        self.emit_move(dst, set);
    }

    pub fn add_items(
        &mut self,
        collection: Reg,
        items: &'a [Expr],
        extend_helper: Helper,
        create_add_instr: fn(Reg, Reg) -> Instr,
    ) {
        for item in items {
            if let Expr::Starred(starred) = item {
                self.emit_void_helper(extend_helper, [Arg::Reg(collection), Arg::Expr(&starred.value)]);
            } else {
                let src = self.with_temporary_scope(|this| this.evaluate_to_register(item));
                self.emit(create_add_instr(collection, src));
            }
        }
    }

    pub fn build_dict(&mut self, items: &'a [DictItem], dst: Reg) {
        let pair_count = items.iter().take(CHUNK_SIZE / 2).take_while(|item| item.key.is_some()).count();
        let first = self.next_temporary;
        self.mark_item_boundary(2 * pair_count);
        for item in &items[..pair_count] {
            item.key.iter().for_each(|key| _ = self.push_expression(key));
            self.push_item(&item.value, 2 * pair_count);
        }
        self.next_temporary = first;
        let dict = if pair_count == items.len() { dst } else { self.allocate_temporary() };
        self.emit(Instr::BuildDict { dst: dict, first, pair_count: pair_count as u16 });
        for item in &items[pair_count..] {
            match &item.key {
                Some(key) => self.insert_entry(dict, key, &item.value),
                None => self.emit_void_helper(Helper::DictUpdate, [Arg::Reg(dict), Arg::Expr(&item.value)]),
            }
        }
        self.emit_move(dst, dict);
    }

    pub fn insert_entry(&mut self, dict: Reg, key: &'a Expr, value: &'a Expr) {
        self.with_temporary_scope(|this| {
            let key = this.evaluate_preserved(key, [value]);
            let src = this.evaluate_to_register(value);
            this.emit(Instr::DictInsert { dict, key, src });
        });
    }

    pub fn push_dict_with_constant_keys(&mut self, entries: Vec<(Constant, &'a Expr)>) -> Reg {
        let dict = self.next_temporary;
        let pair_count = entries.len().min(CHUNK_SIZE / 2);
        let mut entries = entries.into_iter();
        for (key, value) in entries.by_ref().take(pair_count) {
            self.push_constant(key);
            self.push_expression(value);
        }
        self.emit(Instr::BuildDict { dst: dict, first: dict, pair_count: pair_count as u16 });
        self.next_temporary = dict;
        self.allocate_temporary();
        for (key, value) in entries {
            let (key, src) =
                self.with_temporary_scope(|this| (this.push_constant(key), this.evaluate_to_register(value)));
            self.emit(Instr::DictInsert { dict, key, src });
        }
        dict
    }
}
