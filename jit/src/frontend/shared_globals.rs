//! The globals of a shared code block, which each function supplies in its global table.
//!
//! The block's own `globals` dict holds the values that feedback expects. Once a guard has shown that the function
//! agrees with it, a global compiles as it does in an ordinary code block.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use crate::ir::{ExitReason, NodeId};
use gantry_compiler::{ConstIndex, NameIndex, Reg};
use gantry_interp::objects::shared_code;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;

impl Builder<'_> {
    fn load_global_table_item(&mut self, index: usize) -> NodeId {
        let table = self.load_free_cell(self.code_block().unit().free_variables.len() as u16);
        let items = self.emit_load(table, FieldAccess::from_immutable_field(shared_code::GlobalTable::ITEMS_OFFSET));
        self.emit_load(items, FieldAccess::from_immutable_field(Tuple::ITEMS_OFFSET + index * 8))
    }

    pub(super) fn load_nested_global_table(&mut self, code: ConstIndex) -> NodeId {
        self.load_global_table_item(shared_code::get_nested_table_index(self.code_block().unit(), code))
    }

    /// Loads the running function's global at `name`, which is null if its globals lack that name.
    fn load_actual_global(&mut self, name: NameIndex) -> NodeId {
        let cell = self.load_global_table_item(shared_code::get_cell_index(name));
        self.emit_load(cell, FieldAccess::from_tagged_field(WatchpointCell::VALUE_OFFSET, AliasSet::WATCHPOINT))
    }

    /// Guards that the running function's global at `name` has the value in `feedback`, or is also absent. Returns
    /// false, and emits nothing, if feedback expects no particular value.
    pub(super) fn guard_shared_global(&mut self, name: NameIndex, feedback: Gc<WatchpointCell>) -> bool {
        let is_stable = |value| feedback.is_constant() && shared_code::is_speculation_candidate(value);
        if !feedback.get().is_none_or(is_stable) || self.get_failure_counts().has_failed() {
            return false;
        }
        let actual = self.load_actual_global(name);
        let is_expected = match feedback.get() {
            Some(expected) => self.emit_is_constant(actual, expected),
            None => {
                let is_present = self.emit_is_non_null(actual);
                self.emit_not(is_present)
            }
        };
        self.emit_guard(is_expected, ExitReason::NewShape);
        true
    }

    pub(super) fn load_shared_global(&mut self, dst: Reg, name: NameIndex) {
        let Some(feedback) = self.code_block().watch_global(self.code_block().code.get_name(name)) else {
            return self.translate_generic();
        };
        match feedback.get() {
            None if feedback.fallback.get().and_then(|builtin| builtin.get()).is_none() => self.translate_generic(),
            _ if self.guard_shared_global(name, feedback) => self.load_global(dst, name),
            None => self.translate_generic(),
            Some(_) => {
                let value = self.load_actual_global(name);
                self.guard_non_null(value, ExitReason::Unbound);
                self.set_result(dst, value);
            }
        }
    }
}
