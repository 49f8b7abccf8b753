//! Pushes and pops stack slots, and puts their values in the registers that an instruction reads.

use super::Builder;
use crate::stack::{Slot, Value};
use crate::{Result, ensure};
use gantry_compiler::{ConstIndex, Constant, Helper, Instr, Operand, Reg};

pub const STACK_UNDERFLOW: &str = "stack underflow";
pub const NOT_AN_OBJECT: &str = "an operand is not an object";

fn create_load(dst: Reg, value: Value) -> Instr {
    match value {
        _ if let Some(src) = value.get_register() => Instr::Move { dst, src },
        Value::Constant(constant) => Instr::LoadConst { dst, constant },
        Value::FreeCell(index) => Instr::LoadFreeCell { dst, index },
        Value::EmptyDict => Instr::BuildDict { dst, first: dst, pair_count: 0 },
        _ => unreachable!("only an object is loaded"),
    }
}

impl Builder<'_> {
    /// Returns the first register above those that `stack` uses.
    pub(super) fn find_top(&self, stack: &[Slot]) -> Reg {
        stack.iter().map(|slot| slot.get_home_end()).fold(self.variables.locals.len() as Reg, Reg::max)
    }

    pub(super) fn get_top(&self) -> Reg {
        self.find_top(&self.stack)
    }

    pub(super) fn push(&mut self, value: Value) {
        self.stack.push(Slot { value, home: self.get_top() });
    }

    /// Returns the index of the slot at `depth`, where the top slot's is 1.
    pub(super) fn get_slot_index(&self, depth: u32) -> Result<usize> {
        Ok(self.stack.len().checked_sub(depth as usize).filter(|_| depth > 0).ok_or(STACK_UNDERFLOW)?)
    }

    pub(super) fn peek(&self, depth: u32) -> Result<Slot> {
        Ok(self.stack[self.get_slot_index(depth)?])
    }

    /// Returns the object at `depth`, in a form that may be used while that slot stays on the stack.
    pub(super) fn peek_object(&mut self, depth: u32) -> Result<Value> {
        let index = self.get_slot_index(depth)?;
        self.move_home_where(|other_index, value| other_index == index && value == Value::EmptyDict);
        Ok(Some(self.stack[index].value).filter(|value| value.is_object()).ok_or(NOT_AN_OBJECT)?)
    }

    pub(super) fn peek_register(&mut self, depth: u32) -> Result<Reg> {
        let (value, index) = (self.peek_object(depth)?, self.get_slot_index(depth)?);
        Ok(value.get_register().unwrap_or_else(|| {
            self.stack[index] = self.move_home(self.stack[index]);
            self.stack[index].home
        }))
    }

    pub(super) fn pop(&mut self) -> Result<Slot> {
        Ok(self.stack.pop().ok_or(STACK_UNDERFLOW)?)
    }

    pub(super) fn pop_object(&mut self) -> Result<Slot> {
        Ok(Some(self.pop()?).filter(|slot| slot.value.is_object()).ok_or(NOT_AN_OBJECT)?)
    }

    /// Pops `count` objects, and returns them with the deepest first.
    pub(super) fn pop_objects(&mut self, count: u32) -> Result<Vec<Value>> {
        let first_index = self.stack.len().checked_sub(count as usize).ok_or(STACK_UNDERFLOW)?;
        let values: Vec<_> = self.stack.drain(first_index..).map(|slot| slot.value).collect();
        ensure(values.iter().all(|value| value.is_object()), NOT_AN_OBJECT).and(Ok(values))
    }

    pub(super) fn pop_register(&mut self) -> Result<Reg> {
        let slot = self.pop_object()?;
        Ok(slot.value.get_register().unwrap_or_else(|| self.move_home(slot).home))
    }

    pub(super) fn pop_operand(&mut self) -> Result<Operand> {
        if let Value::Constant(index) = self.peek(1)?.value
            && let Ok(index) = index.try_into()
        {
            return self.pop().and(Ok(Operand::Const(index)));
        }
        self.pop_register().map(Operand::Reg)
    }

    /// Pops a constant, and returns its index.
    pub(super) fn pop_constant(&mut self) -> Result<ConstIndex> {
        let Value::Constant(index) = self.pop()?.value else { return Err("an operand is not a constant".to_owned()) };
        Ok(index)
    }

    pub(super) fn add_constant(&mut self, constant: Constant) -> Value {
        self.unit.constants.push(constant);
        Value::Constant(self.unit.constants.len() as ConstIndex - 1)
    }

    pub(super) fn add_str_constant(&mut self, text: &str) -> Value {
        self.add_constant(Constant::Str(text.into()))
    }

    pub(super) fn intern_int(&mut self, number: u32) -> Value {
        let constants = &mut self.unit.constants;
        Value::Constant(*self.int_constants.entry(number).or_insert_with(|| {
            constants.push(Constant::Int(number.into()));
            constants.len() as ConstIndex - 1
        }))
    }

    pub(super) fn emit_load(&mut self, dst: Reg, value: Value) {
        if value.get_register() != Some(dst) {
            self.emit_unprotected(create_load(dst, value));
        }
    }

    /// Copies the object in `slot` to its home, and returns the updated slot.
    pub(super) fn move_home(&mut self, slot: Slot) -> Slot {
        self.emit_load(slot.home, slot.value);
        slot.to_home()
    }

    /// Copies each object for which `should_move(index, value)` is true to its home.
    pub(super) fn move_home_where(&mut self, should_move: impl Fn(usize, Value) -> bool) {
        for index in 0..self.stack.len() {
            let slot = self.stack[index];
            if slot.value.is_object() && should_move(index, slot.value) {
                self.stack[index] = self.move_home(slot);
            }
        }
    }

    /// Copies the locals that are on the stack, before running code that may assign to them through `f_locals`.
    pub(super) fn copy_locals(&mut self) {
        self.move_home_where(|_, value| matches!(value, Value::Local(_)));
    }

    /// Emits `moves` as if they were simultaneous. They use no register from `scratch` up.
    pub(super) fn emit_moves(&mut self, mut moves: Vec<(Reg, Value)>, scratch: Reg, emit: fn(&mut Self, Instr)) {
        moves.retain(|&(dst, value)| value.get_register() != Some(dst));
        while let Some(&(first_dst, _)) = moves.first() {
            let is_read = |dst: Reg| moves.iter().any(|(_, value)| value.get_register() == Some(dst));
            if let Some(index) = moves.iter().position(|&(dst, _)| !is_read(dst)) {
                let (dst, value) = moves.remove(index);
                emit(self, create_load(dst, value));
                continue;
            }
            // Only cycles remain.
            emit(self, Instr::Move { dst: scratch, src: first_dst });
            for (_, value) in moves.iter_mut().filter(|(_, value)| value.get_register() == Some(first_dst)) {
                *value = Value::Temporary(scratch, None);
            }
        }
    }

    /// Copies `values` to the registers from `first`. `Value::Null` leaves its register unchanged.
    pub(super) fn load_consecutive(&mut self, first: Reg, values: &[Value]) {
        let sources = values.iter().filter_map(|value| value.get_register());
        let scratch = sources.map(|src| src + 1).fold(self.get_top().max(first + values.len() as Reg), Reg::max);
        let moves = (first..).zip(values.iter().copied()).filter(|&(_, value)| value != Value::Null);
        self.emit_moves(moves.collect(), scratch, Builder::emit_unprotected);
    }

    /// Puts `values` in consecutive registers, with as few moves as possible, and returns the first.
    pub(super) fn gather(&mut self, values: &[Value]) -> Reg {
        let top = self.get_top();
        let is_usable = |&first: &Reg| {
            (first..).zip(values).all(|(register, value)| register >= top || value.get_register() == Some(register))
        };
        let first = values.first().and_then(|value| value.get_register()).filter(is_usable).unwrap_or(top);
        self.load_consecutive(first, values);
        first
    }

    /// Emits the instruction that `create_instruction` returns for a new temporary, and pushes that temporary.
    pub(super) fn emit_result(&mut self, create_instruction: impl FnOnce(Reg) -> Instr) -> Result<()> {
        let dst = self.get_top();
        self.emit(create_instruction(dst))?;
        self.stack.push(Slot::from_temporary(dst));
        Ok(())
    }

    pub(super) fn push_helper(&mut self, helper: Helper, operands: &[Value]) -> Result<()> {
        let (first, count) = (self.gather(operands), operands.len() as u16);
        self.emit_result(|dst| Instr::Helper { helper, dst, first, count })
    }

    pub(super) fn emit_void_helper(&mut self, helper: Helper, operands: &[Value]) -> Result<()> {
        self.push_helper(helper, operands)?;
        self.pop().map(drop)
    }

    /// Replaces the top `count` objects with the result of `helper` on them.
    pub(super) fn apply_helper(&mut self, helper: Helper, count: u32) -> Result<()> {
        let operands = self.pop_objects(count)?;
        self.push_helper(helper, &operands)
    }

    /// Pops an object, and runs `helper` on the object that is then at `depth` and on the popped one.
    pub(super) fn update_with_helper(&mut self, helper: Helper, depth: u32) -> Result<()> {
        let target = self.peek_object(depth.saturating_add(1))?;
        let operand = self.pop_object()?.value;
        ensure(depth > 0, STACK_UNDERFLOW)?;
        self.emit_void_helper(helper, &[target, operand])
    }
}
