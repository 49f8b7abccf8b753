//! Method lookups, calls and the creation of functions.

use super::Builder;
use super::operands::NOT_AN_OBJECT;
use crate::stack::{Slot, Value};
use crate::{Result, ensure};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{
    CURSOR_REGISTERS, CallShape, ConstIndex, Constant, ContextMethod, Helper, Instr, LocalKind, Reg,
};

impl Builder<'_> {
    /// Emits the method lookup that `create_instruction` returns for two new temporaries, and pushes them.
    pub(super) fn emit_method(&mut self, receiver: Value, create_instruction: impl FnOnce(Reg) -> Instr) -> Result<()> {
        self.emit(create_instruction(self.get_top()))?;
        self.push(Value::Method);
        self.push(receiver);
        Ok(())
    }

    pub(super) fn translate_load_special(&mut self, argument: u32) -> Result<()> {
        let (method, receiver) = match argument {
            0 => (ContextMethod::Enter, Value::Receiver),
            1 => (ContextMethod::Exit, Value::ExitReceiver),
            2 => (ContextMethod::AsyncEnter, Value::Receiver),
            3 => (ContextMethod::AsyncExit, Value::ExitReceiver),
            _ => return Err(format!("unknown special method {argument}")),
        };
        let object = self.pop_register()?;
        self.emit_method(receiver, |dst| Instr::LoadContextMethod { dst, object, method })
    }

    pub(super) fn translate_load_super(&mut self, argument: u32) -> Result<()> {
        let (name, explicit, method) = (self.check_name(argument >> 2)?, argument & 2 != 0, argument & 1 != 0);
        let operands = self.pop_objects(3)?;
        let first = self.gather(&operands);
        let create_instruction = |dst| Instr::LoadSuper { dst, first, name, explicit, method };
        if method {
            self.emit_method(Value::Receiver, create_instruction)
        } else {
            self.emit_result(create_instruction)
        }
    }

    pub(super) fn translate_call(&mut self, argument_count: u32, keywords: Option<ConstIndex>) -> Result<()> {
        let arguments = self.pop_objects(argument_count)?;
        let (receiver, callee) = (self.pop()?, self.pop()?);
        self.copy_locals();
        let (base, count) = match (callee.value, receiver.value) {
            (Value::Method, Value::Receiver | Value::ExitReceiver) if receiver.home == callee.home + 1 => {
                let call = CallShape { base: callee.home, count: arguments.len() as u16, keywords };
                let registers = call.base + 2..call.base + 2 + call.count;
                let overlaps = |slot: &Slot| {
                    slot.home.max(registers.start) < slot.get_home_end().min(registers.end)
                        || matches!(slot.value, Value::Temporary(register, _) if registers.contains(&register))
                };
                ensure(!self.stack.iter().any(overlaps), "a method is called from below newer values")?;
                self.load_consecutive(registers.start, &arguments);
                return self.emit_result(|dst| Instr::CallMethod { dst, call });
            }
            (Value::CursorFunction, Value::Cursor(cursor)) if cursor == callee.home + 2 && arguments.is_empty() => {
                ensure(keywords.is_none(), "a generator expression is called with keywords")?;
                (callee.home, CURSOR_REGISTERS)
            }
            (callee, receiver) => {
                ensure(callee.is_object() && (receiver.is_object() || receiver == Value::Null), NOT_AN_OBJECT)?;
                let first_argument = receiver.is_object().then_some(receiver);
                let operands: Vec<_> =
                    [callee, Value::Null].into_iter().chain(first_argument).chain(arguments).collect();
                // A call may overwrite its callee's register, so that cannot be a local or another slot's.
                let top = self.get_top();
                let base = callee.get_register().filter(|&register| register >= top).unwrap_or(top);
                self.load_consecutive(base, &operands);
                (base, operands.len() as u16 - 2)
            }
        };
        self.emit_result(|dst| Instr::Call { dst, call: CallShape { base, count, keywords } })
    }

    pub(super) fn translate_star_call(&mut self) -> Result<()> {
        let kwargs = match self.peek(1)?.value {
            Value::Null => self.pop().and(Ok(None))?,
            _ => Some(self.pop_register()?),
        };
        let args = self.pop_register()?;
        ensure(self.pop()?.value == Value::Null, "CALL_FUNCTION_EX has a receiver")?;
        let callee = self.pop_register()?;
        self.copy_locals();
        self.emit_result(|dst| Instr::CallStar { dst, callee, args, kwargs })
    }

    pub(super) fn translate_dict_merge(&mut self, depth: u32) -> Result<()> {
        // `CallStar` accepts any mapping, and does not mutate it.
        if depth == 1 && self.peek(2)?.value == Value::EmptyDict && self.get_next_opcode() == Some(CALL_FUNCTION_EX) {
            self.stack.remove(self.get_slot_index(2)?);
            return Ok(());
        }
        ensure(depth == 1, "DICT_MERGE does not follow its dict")?;
        let (dict, callee) = (self.peek_object(2)?, self.peek_object(5)?);
        let mapping = self.pop_object()?.value;
        self.emit_void_helper(Helper::MergeKeywords, &[dict, mapping, callee])
    }

    pub(super) fn translate_make_function(&mut self, cell_count: u32) -> Result<()> {
        let mut code = self.pop_constant()?;
        if self.passes_cursors
            && let Some(position) = self.bytecode.generator_expressions.iter().position(|&(index, _)| index == code)
        {
            code = (self.bytecode.constants.len() + position) as ConstIndex;
        }
        let Constant::Code(unit) = &self.unit.constants[code as usize] else {
            return Err("the operand of MAKE_FUNCTION is not a code object".to_owned());
        };
        ensure(unit.free_variables.len() == cell_count as usize, "a closure has the wrong number of cells")?;
        let hidden_locals = unit.locals.iter().take_while(|local| local.kind == LocalKind::Hidden);
        let takes_cursor = hidden_locals.count() == CURSOR_REGISTERS.into();
        let cells = self.pop_objects(cell_count)?;
        let is_cell = |value: &Value| matches!(value, Value::Cell(_) | Value::FreeCell(_));
        ensure(cells.iter().all(is_cell), "a closure holds an object that is not a cell")?;
        let (cells, dst) = (self.gather(&cells), self.get_top());
        self.emit(Instr::MakeFunction { dst, code, cells })?;
        self.push(if takes_cursor { Value::CursorFunction } else { Value::Temporary(dst, None) });
        Ok(())
    }

    pub(super) fn translate_set_function_attribute(&mut self, attribute: u32) -> Result<()> {
        let helper = match attribute {
            FUNCTION_DEFAULTS => Helper::SetDefaults,
            FUNCTION_KEYWORD_DEFAULTS => Helper::SetKeywordDefaults,
            FUNCTION_ANNOTATE => Helper::SetAnnotate,
            _ => return Err(format!("unsupported function attribute {attribute}")),
        };
        self.swap_slots(2)?;
        self.update_with_helper(helper, 1)
    }
}
