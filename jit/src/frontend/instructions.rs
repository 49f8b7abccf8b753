//! Dispatches on each bytecode instruction, and translates the simple ones.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use super::virtuals::{FieldValue, MAX_VIRTUAL_ITEMS};
use crate::ir::{ExitReason, Layout, NodeId, Op, Rep, Width};
use crate::runtime_calls;
use gantry_compiler::{Instr, NAMESPACE_REGISTER, NameIndex, Operand, Reg};
use gantry_interp::Function;
use gantry_interp::feedback::FeedbackFlags;
use gantry_interp::interpreter::execute::decode_dispatch;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;
use std::mem::offset_of;

const CELL: FieldAccess = FieldAccess::from_tagged_field(ClosureCell::VALUE_OFFSET, AliasSet::CELL);

impl Builder<'_> {
    pub(super) fn translate_instruction(&mut self, instruction: Instr) {
        match instruction {
            _ if self.translate_in_handler(instruction) => {}
            Instr::Nop => self.fall_through(),
            Instr::Move { dst, src } => self.translate_move(dst, src),
            Instr::LoadConst { dst, constant } => {
                let value = self.get_constant(self.code_block().code.get_constant(constant));
                self.set_result(dst, value)
            }
            Instr::Clear { reg } => {
                let unbound = self.get_unbound_constant();
                self.set_result(reg, unbound)
            }
            Instr::Is { dst, left, right, negate } => {
                let right = self.get_operand(right);
                let is_identical = self.emit_identity_test(self.get_register(left), right);
                let result = if negate { self.emit_not(is_identical) } else { is_identical };
                self.set_result(dst, result)
            }
            Instr::BuildTuple { dst, first, count } if usize::from(count) <= MAX_VIRTUAL_ITEMS => {
                let tuple = self.create_tuple(&self.get_registers(first, count));
                self.set_result(dst, tuple)
            }
            Instr::ListAppend { list, src } => {
                self.emit_list_append(self.get_register(list), self.get_register(src));
                self.fall_through()
            }
            Instr::StoreCell { cell, src } => {
                self.emit_store(self.get_register(cell), CELL, self.get_register(src));
                self.fall_through()
            }
            Instr::Jump { target } => self.jump_to(target),
            Instr::JumpIfNone { src, expected, target } => {
                let (value, next) = (self.get_register(src), self.pc() + 1);
                let is_none = self.emit_is_constant(value, Value::NONE);
                let if_none = |this: &mut Self| {
                    if this.get_known_bits(value).is_none() {
                        this.record_shapes(value, &[gantry_runtime::Kind::None.shape()]);
                    }
                    this.jump_to(if expected { target } else { next })
                };
                self.emit_if_else(is_none, if_none, |this| this.jump_to(if expected { next } else { target }))
            }
            Instr::Loop { header } => {
                let scope = self.frame().scope;
                let edge = self.take_state_at(header);
                self.scopes[scope].add_back_edge(header, edge);
            }
            Instr::Return { src } => self.translate_return(self.get_register(src)),
            Instr::Yield { src, .. } => self.translate_suspension(self.get_register(src)),
            Instr::Delegate { value, iterator, .. } => {
                self.translate_delegate(self.get_register(iterator), self.get_register(value))
            }
            Instr::PushHandled { saved, exception } => self.translate_push_handled(saved, exception),
            Instr::PopHandled { saved } => self.translate_pop_handled(saved),
            Instr::Raise { .. } | Instr::Reraise { .. } => self.translate_raise(instruction),
            _ if self.get_failure_counts().is_speculation_disabled() => self.translate_generic(),
            _ => self.translate_guarded(instruction),
        }
    }

    /// Translates the instructions that may speculate. The first cases are those for which the interpreter does not set
    /// `EXECUTED`.
    fn translate_guarded(&mut self, instruction: Instr) {
        match instruction {
            Instr::CheckBound { local } => {
                self.guard_non_null(self.get_register(local), ExitReason::Unbound);
                self.fall_through()
            }
            Instr::LoadCell { dst, cell } => self.load_cell(dst, self.get_register(cell)),
            Instr::LoadFree { dst, index } => {
                let cell = self.load_free_cell(index);
                self.load_cell(dst, cell)
            }
            Instr::JumpIf { condition, .. } => self.translate_truth_test(self.get_register(condition)),
            Instr::BuildTuple { .. } => self.translate_generic(),
            _ if !self.has_feedback_flag(FeedbackFlags::EXECUTED) && !self.is_eager => {
                self.translate_without_feedback()
            }
            _ => match decode_dispatch(self.code_block().code, &instruction) {
                Some(dispatch) => {
                    let operands = dispatch.operands.map(|operand| self.get_operand(operand));
                    self.dispatch_with_feedback(dispatch.selector, &operands)
                }
                None => self.translate_non_dispatching(instruction),
            },
        }
    }

    fn translate_non_dispatching(&mut self, instruction: Instr) {
        match instruction {
            Instr::MakeCell { local } => {
                let cell = self.create_virtual_builtin::<ClosureCell>(&[(
                    CELL.offset,
                    FieldValue::Value(self.get_register(local)),
                )]);
                self.set_result(local, cell)
            }
            Instr::LoadFreeCell { dst, index } => {
                let cell = self.load_free_cell(index);
                self.set_result(dst, cell)
            }
            Instr::StoreFree { index, src } => {
                let cell = self.load_free_cell(index);
                self.emit_store(cell, CELL, self.get_register(src));
                self.fall_through()
            }
            Instr::LoadGlobal { dst, name } if self.code_block().is_shared => self.load_shared_global(dst, name),
            Instr::LoadGlobal { dst, name } => self.load_global(dst, name),
            Instr::StoreGlobal { name, src } => self.store_global(name, src),
            Instr::LoadName { dst, name } if self.guard_namespace_is_globals() => self.load_global(dst, name),
            Instr::StoreName { name, src } if self.guard_namespace_is_globals() => self.store_global(name, src),
            Instr::LoadSuper { first, name, .. } => self.load_super(first, self.code_block().code.get_name(name)),
            Instr::LoadContextMethod { object, .. } => self.load_context_method(self.get_register(object)),

            Instr::Call { call, .. } => self.translate_call(call, false),
            Instr::CallMethod { call, .. } => self.translate_call(call, true),
            Instr::CallStar { callee, args, kwargs, .. } => {
                self.frame_mut().constant_callee = None;
                self.translate_call_star(
                    self.get_register(callee),
                    self.get_register(args),
                    kwargs.map(|kwargs| self.get_register(kwargs)),
                )
            }

            Instr::BuildList { dst, first, count } if usize::from(count) <= MAX_VIRTUAL_ITEMS => {
                let list = self.create_list(&self.get_registers(first, count));
                self.set_result(dst, list)
            }
            Instr::BuildDict { first, pair_count, .. } => self.build_dict(&self.get_registers(first, pair_count * 2)),
            Instr::BuildSlice { dst, first } => {
                let offsets = [offset_of!(Slice, start), offset_of!(Slice, stop), offset_of!(Slice, step)];
                let field_values: Vec<_> =
                    offsets.into_iter().zip(self.get_registers(first, 3).into_iter().map(FieldValue::Value)).collect();
                let slice = self.create_virtual_builtin::<Slice>(&field_values);
                self.set_result(dst, slice)
            }
            Instr::SetAdd { set, src } => self.finish_with_tagged_call(
                runtime_calls::ADD_SET_ITEM,
                &[self.get_register(set), self.get_register(src)],
            ),
            Instr::DictInsert { dict, key, src } => {
                self.set_dict_item(self.get_register(dict), self.get_register(key), self.get_register(src))
            }
            Instr::Unpack { first, count, src } => self.translate_unpack(first, count, self.get_register(src)),
            Instr::MakeFunction { dst, code, cells } => self.translate_make_function(dst, code, cells),
            Instr::Helper { helper, first, count, .. } => {
                self.translate_helper(helper, &self.get_registers(first, count))
            }
            Instr::ForStart { cursor, iterable } => self.translate_for_start(cursor, self.get_register(iterable)),
            Instr::ForNext { cursor, .. } => self.translate_for_next(cursor),
            Instr::MatchClass { subject, class, positional_count, keywords, .. } => {
                let keywords = keywords.and_then(|index| self.code_block().code.get_constant(index.into()).downcast());
                self.translate_match_class(
                    self.get_register(subject),
                    self.get_register(class),
                    positional_count.into(),
                    keywords,
                )
            }
            _ => self.translate_generic(),
        }
    }

    fn translate_move(&mut self, dst: Reg, src: Reg) {
        let (value, code_block) = (self.resolve_node(self.get_register(src)), self.code_block());
        // Two variables that share a float may pass through different phis, which would be boxed separately.
        if self.get_rep(value) == Rep::Float && code_block.get_liveness().is_live(self.pc() + 1, src) {
            if self.get_failure_counts().has_failed() { _ = self.emit_tagged(value) } else { self.guard_not_nan(value) }
        }
        self.set_result(dst, self.get_register(src));
    }

    fn get_operand(&mut self, source: Operand) -> NodeId {
        match source {
            Operand::Reg(register) => self.get_register(register),
            Operand::Const(index) => self.get_constant(self.code_block().code.get_constant(index.into())),
        }
    }

    /// Completes the instruction with a call to `helper`, which takes `values` tagged and may run Python code.
    pub(super) fn finish_with_tagged_call(&mut self, helper: runtime_calls::RuntimeHelper, values: &[NodeId]) {
        let values: Vec<_> = values.iter().map(|&value| self.emit_tagged(value)).collect();
        self.finish_with_call(helper, &values);
    }

    pub(super) fn load_free_cell(&mut self, index: u16) -> NodeId {
        let closure =
            self.emit_load(self.frame().function, FieldAccess::from_immutable_field(Function::CLOSURE_OFFSET));
        self.emit_load(closure, FieldAccess::from_immutable_field(Tuple::ITEMS_OFFSET + usize::from(index) * 8))
    }

    fn load_cell(&mut self, dst: Reg, cell: NodeId) {
        let value = self.emit_load(cell, CELL);
        self.guard_non_null(value, ExitReason::Unbound);
        self.set_result(dst, value);
    }

    fn guard_namespace_is_globals(&mut self) -> bool {
        let is_module = self.code_block().unit().name == "<module>" && !self.get_failure_counts().has_failed();
        if is_module {
            let is_globals =
                self.emit_is_constant(self.get_register(NAMESPACE_REGISTER), self.code_block().globals.as_value());
            self.emit_guard(is_globals, ExitReason::NewShape);
        }
        is_module
    }

    /// Returns the value of `watchpoint`: a constant with an assumption if the cell is constant, or else a load that
    /// deoptimizes if it is unbound.
    pub(super) fn emit_watchpoint_read(&mut self, watchpoint: Gc<WatchpointCell>) -> NodeId {
        if let Some(value) = watchpoint.get().filter(|_| watchpoint.is_constant()) {
            self.add_assumption(watchpoint);
            return self.get_constant(value);
        }
        let base = self.get_constant(watchpoint);
        let value =
            self.emit_load(base, FieldAccess::from_tagged_field(WatchpointCell::VALUE_OFFSET, AliasSet::WATCHPOINT));
        self.guard_non_null(value, ExitReason::Unbound);
        value
    }

    pub(super) fn load_global(&mut self, dst: Reg, name: NameIndex) {
        let Some(mut watchpoint) = self.code_block().watch_global(self.code_block().code.get_name(name)) else {
            return self.translate_generic();
        };
        if let (None, Some(builtin)) =
            (watchpoint.get(), watchpoint.fallback.get().filter(|builtin| builtin.get().is_some()))
        {
            self.add_assumption(watchpoint);
            watchpoint = builtin;
        }
        let value = self.emit_watchpoint_read(watchpoint);
        self.set_result(dst, value);
    }

    fn store_global(&mut self, name: NameIndex, src: Reg) {
        let watchpoint = self.code_block().watch_global(self.code_block().code.get_name(name));
        let Some(watchpoint) = watchpoint.filter(|watchpoint| !watchpoint.is_constant()) else {
            return self.translate_generic();
        };
        let value = self.get_register(src);
        let arguments =
            [self.get_constant(self.code_block().globals), self.get_constant(watchpoint), self.emit_tagged(value)];
        self.emit_guarded_mutation(runtime_calls::STORE_GLOBAL, &arguments, ExitReason::WatchedWrite);
        self.state.facts.invalidate_aliases(AliasSet(AliasSet::WATCHPOINT.0 | AliasSet::DICT.0));
        self.state.facts.loads.insert(
            (arguments[1], WatchpointCell::VALUE_OFFSET as i32),
            (self.resolve_node(value), AliasSet::WATCHPOINT),
        );
        self.fall_through();
    }

    fn build_dict(&mut self, items: &[NodeId]) {
        let names = items.iter().step_by(2).map(|&key| {
            self.get_known_value(key).filter(|key| key.downcast::<Str>().is_some_and(|text| text.is_interned()))
        });
        let names: Option<ValueVec> = names.collect();
        let is_distinct =
            |names: &ValueVec| names.iter().enumerate().all(|(index, name)| !names[..index].contains(name));
        match names.filter(|names| names.len() <= MAX_VIRTUAL_ITEMS && is_distinct(names)) {
            Some(names) => {
                let dict = self.create_virtual_dict(&names, items.iter().skip(1).step_by(2).copied().collect());
                self.finish_instruction(dict)
            }
            None => self.translate_generic(),
        }
    }

    pub(super) fn create_virtual_dict(&mut self, names: &[Value], values: Vec<NodeId>) -> NodeId {
        let names = Tuple::new(names);
        self.keep_alive(names);
        self.create_virtual(Layout::Keywords(names), values)
    }

    fn translate_make_function(&mut self, dst: Reg, code: u32, cells: Reg) {
        let code_block = self.get_site().get_or_init_cached(|| self.code_block().get_nested_code_block(code));
        // Compiled code does not count the functions that it creates, so none may be assumed to be the only one.
        code_block.function_count.set(code_block.function_count.get().max(2));
        let mut closure_items = self.get_registers(cells, code_block.unit().free_variables.len() as u16);
        closure_items.extend(code_block.is_shared.then(|| self.load_nested_global_table(code)));
        let closure = self.create_tuple(&closure_items);
        let field_values = [
            (
                size_of::<Header>(),
                FieldValue::Raw(self.get_address_constant(Function::ENTRY as usize, "call_function")),
            ),
            (Function::CODE_BLOCK_OFFSET, FieldValue::Value(self.get_constant(code_block))),
            (Function::CLOSURE_OFFSET, FieldValue::Value(closure)),
        ];
        let function = self.create_virtual_builtin::<Function>(&field_values);
        self.set_result(dst, function);
    }

    /// Emits an integer load that is never eliminated, for memory that a helper may have just written.
    pub(super) fn emit_uncached_load(&mut self, base: NodeId, width: Width, offset: usize) -> NodeId {
        self.emit_with_range(
            Op::Load(width, offset as i32),
            &[base],
            Rep::Int,
            FieldAccess::from_raw_field(offset, width, AliasSet::OTHER).range,
        )
    }
}
