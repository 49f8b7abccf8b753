//! Dispatches on the opcode, and translates the simple instructions.

use super::Builder;
use super::operands::STACK_UNDERFLOW;
use crate::idioms::*;
use crate::stack::{Collection, Value};
use crate::{Result, ensure};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::cpython::{BINARY_OPERATORS, COMPARE_OPERATORS};
use gantry_compiler::{AwaitSource, Constant, Conversion, Helper, Instr, UnaryOperator};

impl Builder<'_> {
    pub(super) fn translate_instruction(&mut self, opcode: Opcode, argument: u32) -> Result<()> {
        match opcode {
            NOP => {}
            POP_TOP | POP_ITER | END_FOR => _ = self.pop()?,
            PUSH_NULL => self.push(Value::Null),
            COPY => self.copy_slot(argument)?,
            SWAP => self.swap_slots(argument)?,
            REVERSE => {
                let first_index = self.stack.len().checked_sub(argument as usize).ok_or(STACK_UNDERFLOW)?;
                self.stack[first_index..].reverse();
            }
            LOAD_CONST => {
                ensure((argument as usize) < self.bytecode.constants.len(), "a constant index is out of range")?;
                self.push(Value::Constant(argument));
            }
            LOAD_SMALL_INT => {
                let number = self.intern_int(argument);
                self.push(number);
            }
            LOAD_COMMON_CONSTANT if argument == CONSTANT_ASSERTION_ERROR => {
                self.apply_helper(Helper::LoadAssertionError, 0)?
            }
            LOAD_COMMON_CONSTANT if argument == CONSTANT_NOT_IMPLEMENTED_ERROR => {
                self.apply_helper(Helper::LoadNotImplementedError, 0)?
            }
            LOAD_BUILD_CLASS => self.apply_helper(Helper::LoadBuildClass, 0)?,

            LOAD_FAST => self.translate_load_fast(argument)?,
            STORE_FAST => self.translate_store_fast(argument)?,
            DELETE_FAST => {
                let local = self.locate_register(argument)?;
                self.copy_references(local);
                self.emit(Instr::CheckBound { local })?;
                self.emit(Instr::Clear { reg: local })?;
            }
            LOAD_FAST_AND_CLEAR | SHADOW_WITH_CELL => self.shadow_variable(argument),
            MAKE_CELL => self.translate_make_cell(argument)?,
            LOAD_DEREF | STORE_DEREF | DELETE_DEREF | LOAD_FROM_DICT_OR_DEREF => {
                self.translate_cell_access(opcode, argument)?
            }
            LOAD_GLOBAL => {
                self.translate_name_access(opcode, argument >> 1)?;
                if argument & 1 == 1 {
                    self.push(Value::Null);
                }
            }
            STORE_GLOBAL | DELETE_GLOBAL | LOAD_NAME | STORE_NAME | DELETE_NAME | LOAD_FROM_DICT_OR_GLOBALS => {
                self.translate_name_access(opcode, argument)?
            }
            LOAD_LOCALS => self.push(self.get_namespace()?),
            SETUP_ANNOTATIONS => self.emit_void_helper(Helper::SetUpAnnotations, &[self.get_namespace()?])?,

            BINARY_OP if argument == NB_SUBSCR => self.load_item()?,
            BINARY_OP => self.translate_binary(argument)?,
            COMPARE_OP => self.translate_comparison(argument)?,
            IS_OP => self.translate_is(argument != 0)?,
            CONTAINS_OP => {
                let (container, item) = (self.pop_register()?, self.pop_register()?);
                self.emit_result(|dst| Instr::Contains { dst, item, container, negate: argument != 0 })?;
            }
            UNARY_NEGATIVE => self.translate_unary(UnaryOperator::Neg)?,
            UNARY_INVERT => self.translate_unary(UnaryOperator::Invert)?,
            UNARY_NOT => self.translate_not()?,
            TO_BOOL => self.convert_to_bool()?,

            LOAD_ATTR => {
                let (name, object) = (self.check_name(argument >> 1)?, self.pop_register()?);
                match argument & 1 {
                    0 => self.emit_result(|dst| Instr::LoadAttr { dst, object, name })?,
                    _ => self.emit_method(Value::Receiver, |dst| Instr::LoadMethod { dst, object, name })?,
                }
            }
            STORE_ATTR => {
                let (name, object, src) = (self.check_name(argument)?, self.pop_register()?, self.pop_register()?);
                self.emit(Instr::StoreAttr { object, name, src })?;
            }
            DELETE_ATTR => {
                let operands = [self.pop_object()?.value, self.add_name_constant(argument)?];
                self.emit_void_helper(Helper::DeleteAttr, &operands)?;
            }
            LOAD_SPECIAL => self.translate_load_special(argument)?,
            LOAD_SUPER_ATTR => self.translate_load_super(argument)?,
            BINARY_SLICE => self.build_slice(2).and_then(|()| self.load_item())?,
            STORE_SLICE => self.build_slice(2).and_then(|()| self.store_item())?,
            STORE_SUBSCR => self.store_item()?,
            DELETE_SUBSCR => {
                let operands = self.pop_objects(2)?;
                self.emit_void_helper(Helper::DeleteItem, &operands)?;
            }

            CALL => self.translate_call(argument, None)?,
            CALL_KW => self.pop_constant().and_then(|keywords| self.translate_call(argument, Some(keywords)))?,
            CALL_FUNCTION_EX => self.translate_star_call()?,
            DICT_MERGE => self.translate_dict_merge(argument)?,
            CALL_INTRINSIC_1 => self.translate_unary_intrinsic(argument)?,
            CALL_INTRINSIC_2 => self.translate_binary_intrinsic(argument)?,
            MAKE_FUNCTION => self.translate_make_function(argument)?,
            SET_FUNCTION_ATTRIBUTE => self.translate_set_function_attribute(argument)?,

            BUILD_TUPLE => self.build_collection(None, argument)?,
            BUILD_LIST => self.build_collection(Some(Collection::List), argument)?,
            BUILD_SET => self.build_collection(Some(Collection::Set), argument)?,
            BUILD_MAP => self.build_collection(Some(Collection::Dict), argument.saturating_mul(2))?,
            BUILD_SLICE => self.build_slice(argument)?,
            LIST_APPEND => self.add_item(Collection::List, argument)?,
            SET_ADD => self.add_item(Collection::Set, argument)?,
            MAP_ADD => self.add_item(Collection::Dict, argument)?,
            LIST_EXTEND => self.update_with_helper(Helper::ListExtend, argument)?,
            SET_UPDATE => self.update_with_helper(Helper::SetUpdate, argument)?,
            DICT_UPDATE => self.update_with_helper(Helper::DictUpdate, argument)?,
            UNPACK_SEQUENCE => self.unpack_items(argument)?,
            UNPACK_EX => self.unpack_starred(argument)?,
            CONVERT_VALUE => self.translate_conversion(argument)?,
            FORMAT_SIMPLE => self.apply_helper(Helper::Format(Conversion::None), 1)?,
            FORMAT_WITH_SPEC => self.apply_helper(Helper::Format(Conversion::None), 2)?,
            BUILD_STRING => self.apply_helper(Helper::Concat, argument)?,
            BUILD_INTERPOLATION => self.build_interpolation(argument)?,
            BUILD_TEMPLATE => self.apply_helper(Helper::BuildTemplate, 2)?,

            IMPORT_NAME => {
                let (from_list, level) = (self.pop_object()?.value, self.pop_object()?.value);
                let namespace = self.get_namespace().unwrap_or_else(|_| self.add_constant(Constant::None));
                let operands = [self.add_name_constant(argument)?, from_list, level, namespace];
                self.push_helper(Helper::ImportName, &operands)?;
            }
            IMPORT_FROM => {
                let operands = [self.peek_object(1)?, self.add_name_constant(argument)?];
                self.push_helper(Helper::ImportFrom, &operands)?;
            }

            JUMP_FORWARD => {
                self.mark_line();
                self.jump_to(self.get_target_block())?;
            }
            POP_JUMP_IF_FALSE..=POP_JUMP_IF_TRUE => self.translate_conditional_jump(opcode)?,
            GET_ITER => self.translate_get_iter()?,
            FOR_ITER => self.translate_for_iter()?,
            RETURN_VALUE => self.pop_register().and_then(|src| self.emit(Instr::Return { src }))?,
            YIELD_VALUE => self.translate_yield()?,
            GET_AITER => self.apply_helper(Helper::AsyncIterator, 1)?,
            GET_ANEXT => self.peek_register(1).and_then(|src| self.translate_get_awaitable(Helper::AsyncNext, src))?,
            GET_YIELD_FROM_ITER | GET_AWAITABLE => {
                let helper = match (opcode, argument) {
                    (GET_YIELD_FROM_ITER, _) => Helper::YieldFromIterator,
                    (_, 1) => Helper::AwaitIterator(AwaitSource::AsyncEnter),
                    (_, 2) => Helper::AwaitIterator(AwaitSource::AsyncExit),
                    _ => Helper::AwaitIterator(AwaitSource::Await),
                };
                self.pop_register().and_then(|src| self.translate_get_awaitable(helper, src))?;
            }
            DELEGATE => self.translate_delegate()?,
            END_ASYNC_FOR => {
                let (exception, _) = (self.pop_object()?.value, self.pop()?);
                self.emit_void_helper(Helper::EndAsyncFor, &[exception])?;
            }

            RAISE_VARARGS => self.translate_raise(argument)?,
            RERAISE => {
                let exception = self.pop_register()?;
                self.emit(Instr::Reraise { exception, restores_position: argument != 0 })?;
            }
            PUSH_EXC_INFO => self.translate_push_exc_info()?,
            POP_EXCEPT => self.translate_pop_except()?,
            CHECK_EXC_MATCH => {
                let operands = [self.peek_object(2)?, self.pop_object()?.value];
                self.push_helper(Helper::ExceptionMatches, &operands)?;
            }
            CHECK_EG_MATCH => self.translate_group_match()?,
            WITH_EXCEPT_START => self.translate_with_except_start()?,

            MATCH_SEQUENCE => self.translate_match_sequence(0, true)?,
            MATCH_LENGTH | MATCH_MIN_LENGTH => self.translate_match_sequence(argument, opcode == MATCH_MIN_LENGTH)?,
            MATCH_ITEM_FROM_END => {
                let operands = [self.pop_object()?.value, self.intern_int(argument)];
                self.push_helper(Helper::MatchItemFromEnd, &operands)?;
            }
            MATCH_MAPPING => self.translate_match_mapping()?,
            MATCH_KEYS => {
                let operands = [self.peek_object(2)?, self.peek_object(1)?];
                self.push_helper(Helper::MatchMapping, &operands)?;
            }
            MATCH_ATTRIBUTES => self.translate_match_attributes(argument)?,
            GET_LEN => self.translate_get_len()?,
            _ => return Err(format!("unexpected opcode {opcode}")),
        }
        Ok(())
    }

    fn copy_slot(&mut self, depth: u32) -> Result<()> {
        if let saved @ Value::SavedException(_) = self.peek(depth)?.value {
            self.push(saved);
            return Ok(());
        }
        // The operand of `and` or `or` is the result if the jump is taken, so it must be in its home register.
        if let Some(POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE) = self.get_next_opcode() {
            let index = self.get_slot_index(depth)?;
            self.move_home_where(|other_index, _| other_index == index);
        }
        let value = self.peek_object(depth)?;
        self.push(value);
        Ok(())
    }

    pub(super) fn swap_slots(&mut self, depth: u32) -> Result<()> {
        let (index, top_index) = (self.get_slot_index(depth)?, self.get_slot_index(1)?);
        self.stack.swap(index, top_index);
        Ok(())
    }

    fn translate_binary(&mut self, argument: u32) -> Result<()> {
        let (index, operator_count) = (argument as usize, BINARY_OPERATORS.len());
        ensure(index < 2 * operator_count, "unknown binary operator")?;
        let (op, right, left) = (BINARY_OPERATORS[index % operator_count], self.pop_operand()?, self.pop_register()?);
        self.emit_result(|dst| match index < operator_count {
            true => Instr::Binary { op, dst, left, right },
            false => Instr::InPlace { op, dst, left, right },
        })
    }

    fn translate_comparison(&mut self, argument: u32) -> Result<()> {
        let &op = COMPARE_OPERATORS.get((argument >> COMPARE_OPERATOR_SHIFT) as usize).ok_or("unknown comparison")?;
        let (right, left) = (self.pop_operand()?, self.pop_register()?);
        self.emit_result(|dst| Instr::Compare { op, dst, left, right })?;
        if argument & COMPARE_TO_BOOL == 0 { Ok(()) } else { self.convert_to_bool() }
    }

    pub(super) fn translate_is(&mut self, negate: bool) -> Result<()> {
        let (right, left) = (self.pop_operand()?, self.pop_register()?);
        self.emit_result(|dst| Instr::Is { dst, left, right, negate })
    }

    fn translate_unary(&mut self, op: UnaryOperator) -> Result<()> {
        let src = self.pop_register()?;
        self.emit_result(|dst| Instr::Unary { op, dst, src })
    }

    fn translate_not(&mut self) -> Result<()> {
        let src = self.pop_register()?;
        self.emit_result(|dst| Instr::Not { dst, src })
    }

    fn convert_to_bool(&mut self) -> Result<()> {
        self.translate_not()?;
        self.translate_not()
    }

    fn load_item(&mut self) -> Result<()> {
        let (key, object) = (self.pop_operand()?, self.pop_register()?);
        self.emit_result(|dst| Instr::LoadItem { dst, object, key })
    }

    fn store_item(&mut self) -> Result<()> {
        let (key, object, src) = (self.pop_operand()?, self.pop_register()?, self.pop_register()?);
        self.emit(Instr::StoreItem { object, key, src })
    }

    fn translate_unary_intrinsic(&mut self, intrinsic: u32) -> Result<()> {
        match intrinsic {
            INTRINSIC_PRINT => self.apply_helper(Helper::Display, 1),
            INTRINSIC_IMPORT_STAR => {
                self.push(self.get_namespace()?);
                self.apply_helper(Helper::ImportStar, 2)
            }
            // Gantry's `Yield` is distinct from an `await` without a wrapper.
            INTRINSIC_ASYNC_GEN_WRAP => Ok(()),
            INTRINSIC_UNARY_POSITIVE => self.translate_unary(UnaryOperator::Pos),
            INTRINSIC_LIST_TO_TUPLE => self.apply_helper(Helper::ListToTuple, 1),
            INTRINSIC_TYPEVAR => {
                let operands = [self.pop_object()?.value, self.add_constant(Constant::None)];
                self.push_helper(Helper::MakeTypeVar { constrained: false }, &operands)
            }
            INTRINSIC_PARAMSPEC => self.apply_helper(Helper::MakeParamSpec, 1),
            INTRINSIC_TYPEVARTUPLE => self.apply_helper(Helper::MakeTypeVarTuple, 1),
            INTRINSIC_SUBSCRIPT_GENERIC => self.apply_helper(Helper::SubscriptGeneric, 1),
            INTRINSIC_TYPEALIAS => {
                let (src, first) = (self.pop_register()?, self.get_top());
                self.emit(Instr::Unpack { first, count: 3, src })?;
                self.emit_result(|dst| Instr::Helper { helper: Helper::MakeTypeAlias, dst, first, count: 3 })
            }
            _ => Err(format!("unexpected intrinsic {intrinsic}")),
        }
    }

    fn translate_binary_intrinsic(&mut self, intrinsic: u32) -> Result<()> {
        match intrinsic {
            INTRINSIC_PREP_RERAISE_STAR => self.apply_helper(Helper::MergeExceptionGroups, 2),
            INTRINSIC_TYPEVAR_WITH_BOUND => self.apply_helper(Helper::MakeTypeVar { constrained: false }, 2),
            INTRINSIC_TYPEVAR_WITH_CONSTRAINTS => self.apply_helper(Helper::MakeTypeVar { constrained: true }, 2),
            INTRINSIC_SET_FUNCTION_TYPE_PARAMS => self.update_with_helper(Helper::SetTypeParams, 1),
            INTRINSIC_SET_TYPEPARAM_DEFAULT => self.update_with_helper(Helper::SetTypeParamDefault, 1),
            _ => Err(format!("unexpected intrinsic {intrinsic}")),
        }
    }
}
