//! Loads, stores and deletes variables.

use super::Builder;
use crate::stack::{Slot, Value};
use crate::variables::Location;
use crate::{Result, ensure};
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{Helper, Instr, LocalKind, NAMESPACE_REGISTER, NameIndex, Pc, Reg, flags};

/// Returns the register that `instruction` writes last, if any other register can take its place.
fn get_destination_mut(instruction: &mut Instr) -> Option<&mut Reg> {
    use Instr::*;
    match instruction {
        Move { dst, .. } | LoadConst { dst, .. } | LoadCell { dst, .. } | LoadFree { dst, .. } => Some(dst),
        LoadGlobal { dst, .. } | LoadName { dst, .. } | LoadAttr { dst, .. } | LoadItem { dst, .. } => Some(dst),
        Binary { dst, .. } | InPlace { dst, .. } | Unary { dst, .. } | Not { dst, .. } => Some(dst),
        Compare { dst, .. } | Is { dst, .. } | Contains { dst, .. } | LoadSuper { dst, method: false, .. } => Some(dst),
        Call { dst, .. } | CallMethod { dst, .. } | CallStar { dst, .. } | Helper { dst, .. } => Some(dst),
        BuildTuple { dst, .. } | BuildList { dst, .. } | BuildDict { dst, .. } | MakeFunction { dst, .. } => Some(dst),
        ForNext { dst, .. } | Yield { dst, .. } => Some(dst),
        _ => None,
    }
}

impl Builder<'_> {
    pub(super) fn check_name(&self, index: u32) -> Result<NameIndex> {
        ensure((index as usize) < self.bytecode.names.len(), "a name index is out of range").and(Ok(index))
    }

    /// Returns the name at `index` as a helper's operand.
    pub(super) fn add_name_constant(&mut self, index: u32) -> Result<Value> {
        let bytecode = self.bytecode;
        Ok(self.add_str_constant(&bytecode.names[self.check_name(index)? as usize]))
    }

    pub(super) fn get_namespace(&self) -> Result<Value> {
        ensure(self.bytecode.flags & flags::OPTIMIZED == 0, "code with CO_OPTIMIZED has no namespace")?;
        Ok(Value::Local(NAMESPACE_REGISTER))
    }

    fn locate_variable(&self, index: u32) -> Result<Location> {
        let &(name, location) = self.variables.entries.get(index as usize).ok_or("a variable index is out of range")?;
        // If a free variable has the name of a comprehension's, CPython may use either index inside the comprehension.
        let find_comprehension_register = |slot: &Slot| match slot.value {
            Value::Shadowed { variable, register } if self.variables.entries[variable as usize].0 == name => {
                Some(register)
            }
            _ => None,
        };
        match self.stack.iter().rev().find_map(find_comprehension_register) {
            Some(register) if self.variables.locals[usize::from(register)].kind == LocalKind::ComprehensionCell => {
                Ok(Location::Cell(register))
            }
            Some(register) => Ok(Location::Register(register)),
            None => Ok(location),
        }
    }

    pub(super) fn locate_register(&self, index: u32) -> Result<Reg> {
        let Location::Register(local) = self.locate_variable(index)? else {
            return Err("a store or deletion replaces a cell".to_owned());
        };
        Ok(local)
    }

    fn locate_cell(&self, index: u32) -> Result<Value> {
        match self.locate_variable(index)? {
            Location::Cell(local) => Ok(Value::Cell(local)),
            Location::Free(index) => Ok(Value::FreeCell(index)),
            _ => Err("a variable is not a cell".to_owned()),
        }
    }

    /// Copies the slots that refer to `local`, which is about to change.
    pub(super) fn copy_references(&mut self, local: Reg) {
        self.move_home_where(|_, value| value.get_register() == Some(local));
    }

    pub(super) fn translate_load_fast(&mut self, index: u32) -> Result<()> {
        let value = match self.locate_variable(index)? {
            Location::Register(local) => {
                // The optimizer removes a check that cannot fail, so the line needs an instruction of its own.
                self.mark_line();
                self.emit(Instr::CheckBound { local })?;
                Value::Local(local)
            }
            Location::Cursor => Value::Cursor(0),
            Location::Cell(_) | Location::Free(_) => self.locate_cell(index)?,
        };
        self.push(value);
        Ok(())
    }

    pub(super) fn shadow_variable(&mut self, variable: u32) {
        self.push(Value::Shadowed { variable, register: self.variables.comprehension_registers[&self.index] });
    }

    /// Translates a `MAKE_CELL` after the prologue, which must be for the variable that has just been shadowed.
    pub(super) fn translate_make_cell(&mut self, index: u32) -> Result<()> {
        let shadow_register = self.variables.comprehension_registers.get(&self.index.wrapping_sub(1));
        match self.locate_variable(index)? {
            Location::Cell(local) if shadow_register == Some(&local) => self.emit(Instr::MakeCell { local }),
            _ => Err("MAKE_CELL is neither in the prologue nor for a comprehension".to_owned()),
        }
    }

    pub(super) fn translate_store_fast(&mut self, index: u32) -> Result<()> {
        if let Value::Shadowed { variable, register } = self.peek(1)?.value {
            ensure(variable == index, "a saved variable is restored to another")?;
            self.pop()?;
            self.copy_references(register);
            return self.emit(Instr::Clear { reg: register });
        }
        let (value, local) = (self.pop_object()?.value, self.locate_register(index)?);
        if !self.redirect_last_result(value, local) {
            self.copy_references(local);
            self.emit_load(local, value);
        }
        Ok(())
    }

    /// If the last instruction has computed `value` only for this store, makes it write `local` and returns true.
    fn redirect_last_result(&mut self, value: Value, local: Reg) -> bool {
        let (Value::Temporary(temporary, _), Some(mut producer)) = (value, self.unit.instructions.last().copied())
        else {
            return false;
        };
        let pc = self.unit.instructions.len() - 1;
        let is_overwritten = |slot: &&Slot| slot.value.get_register() == Some(local);
        let mut can_redirect = pc as Pc >= self.last_label_pc
            && get_destination_mut(&mut producer).is_some_and(|dst| std::mem::replace(dst, local) == temporary)
            && self.stack.iter().all(|slot| slot.value.get_register() != Some(temporary));
        producer.for_each_read(&self.unit, |register| {
            can_redirect &= self.stack.iter().filter(is_overwritten).all(|slot| slot.home != register);
        });
        if can_redirect {
            // The slots that refer to the old value of `local` are copied before the producer.
            self.copy_references(local);
            self.unit.instructions[pc] = producer;
            self.unit.instructions[pc..].rotate_left(1);
            self.unit.positions[pc..].rotate_left(1);
            self.handler_blocks[pc..].rotate_left(1);
        }
        can_redirect
    }

    fn load_cell_contents(&mut self, cell: Value) -> Result<()> {
        self.emit_result(|dst| match cell {
            Value::FreeCell(index) => Instr::LoadFree { dst, index },
            _ => Instr::LoadCell { dst, cell: cell.get_register().expect("a cell that is not free is in a local") },
        })
    }

    pub(super) fn translate_cell_access(&mut self, opcode: Opcode, index: u32) -> Result<()> {
        let cell = self.locate_cell(index)?;
        match (opcode, cell) {
            (STORE_DEREF, Value::FreeCell(index)) => {
                let src = self.pop_register()?;
                self.emit(Instr::StoreFree { index, src })
            }
            (STORE_DEREF, Value::Cell(cell)) => {
                let src = self.pop_register()?;
                self.emit(Instr::StoreCell { cell, src })
            }
            (DELETE_DEREF, _) => {
                // The load raises if the cell is empty.
                self.load_cell_contents(cell)?;
                self.pop()?;
                self.emit_void_helper(Helper::EmptyCell, &[cell])
            }
            (LOAD_FROM_DICT_OR_DEREF, _) => {
                let name = self.variables.entries[index as usize].0;
                let (namespace, name) = (self.pop_object()?.value, self.add_str_constant(name));
                self.push_helper(Helper::LoadFromNamespaceOrCell, &[namespace, name, cell])
            }
            _ => self.load_cell_contents(cell),
        }
    }

    /// Translates an instruction whose operand is the global or namespace variable at `name`.
    pub(super) fn translate_name_access(&mut self, opcode: Opcode, name: u32) -> Result<()> {
        let name = self.check_name(name)?;
        if let LOAD_NAME | STORE_NAME = opcode {
            self.get_namespace()?;
        }
        match opcode {
            LOAD_GLOBAL => self.emit_result(|dst| Instr::LoadGlobal { dst, name }),
            LOAD_NAME => self.emit_result(|dst| Instr::LoadName { dst, name }),
            STORE_GLOBAL => self.pop_register().and_then(|src| self.emit(Instr::StoreGlobal { name, src })),
            STORE_NAME => self.pop_register().and_then(|src| self.emit(Instr::StoreName { name, src })),
            _ => {
                let name = self.add_name_constant(name)?;
                match opcode {
                    DELETE_GLOBAL => self.emit_void_helper(Helper::DeleteGlobal, &[name]),
                    DELETE_NAME => self.emit_void_helper(Helper::DeleteName, &[self.get_namespace()?, name]),
                    _ => {
                        self.push(name);
                        self.apply_helper(Helper::LoadFromNamespaceOrGlobals, 2)
                    }
                }
            }
        }
    }
}
