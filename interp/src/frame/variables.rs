//! A frame's variables by name, for `locals()`, `f_locals` and `super()`.

use crate::{Frame, frame};
use gantry_compiler::{Instr, LocalKind, NAMESPACE_REGISTER, Reg, flags};
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Register(&'static Frame, Reg),
    Cell(Gc<ClosureCell>),
}

impl Variable {
    pub fn get(self) -> Option<Value> {
        match self {
            Variable::Register(frame, register) => frame.registers()[usize::from(register)].get(),
            Variable::Cell(cell) => cell.get(),
        }
    }

    /// Binds the variable to `value`. Unbinding is unsupported: the interpreter assumes that a bound local stays bound.
    pub fn set(self, value: Value) {
        match self {
            Variable::Register(frame, register) => frame.set_register(register, Some(value)),
            Variable::Cell(cell) => cell.set(Some(value)),
        }
    }
}

fn is_in_comprehension(kind: LocalKind) -> bool {
    matches!(kind, LocalKind::Comprehension | LocalKind::ComprehensionCell)
}

impl Frame {
    /// Returns the mapping that holds the variables of a module or class body.
    pub fn namespace(&self) -> Option<Value> {
        let has_namespace = !self.code_block.unit().has_flag(flags::OPTIMIZED);
        has_namespace.then(|| self.registers()[usize::from(NAMESPACE_REGISTER)].get()).flatten()
    }

    pub(crate) fn get_local(&'static self, register: Reg) -> Variable {
        let unit = self.code_block.unit();
        let has_cell = match unit.locals[usize::from(register)].kind {
            // The `MakeCell` instructions for these locals come first in the code, in register order.
            LocalKind::Cell => {
                !matches!(unit.instructions[self.pc() as usize], Instr::MakeCell { local } if local <= register)
            }
            kind => kind == LocalKind::ComprehensionCell,
        };
        let register_variable = Variable::Register(self, register);
        register_variable.get().filter(|_| has_cell).and_then(Value::downcast).map_or(register_variable, Variable::Cell)
    }

    /// Iterates over the variables in scope, bound or not. Comprehension variables come after any that they shadow.
    pub(crate) fn iter_variables(&'static self) -> impl Iterator<Item = (Name, Variable)> {
        let (unit, names) = (self.code_block.unit(), self.code_block.code.get_local_names());
        let is_function = unit.has_flag(flags::OPTIMIZED);
        let iter_locals = move |in_comprehension: bool| {
            (0..).zip(&unit.locals).zip(names.iter()).filter_map(move |((register, local), name)| {
                let is_visible = match is_in_comprehension(local.kind) {
                    true => in_comprehension && self.get_local(register).get().is_some(),
                    false => !in_comprehension && is_function && local.kind != LocalKind::Hidden,
                };
                is_visible.then(|| Some((Name::intern(name.downcast()?), self.get_local(register))))?
            })
        };
        let is_cleared = self.get_existing_object().is_some_and(|object| object.is_cleared.get());
        let free_variables = (0..).zip(&unit.free_variables).filter(move |_| is_function && !is_cleared);
        let free_variables = free_variables
            .map(|(index, name)| (Name::new(name.as_str()), Variable::Cell(self.function.get_cell(index))));
        iter_locals(false).chain(free_variables).chain(iter_locals(true))
    }

    /// Returns the namespace, or `None` if comprehension variables shadow it.
    pub(crate) fn get_unshadowed_namespace(&'static self) -> Option<Value> {
        self.namespace().filter(|_| self.iter_variables().next().is_none())
    }

    /// Copies the bound variables, and any that were added through `f_locals`, into `target`.
    pub(crate) fn copy_variables(&'static self, vm: &Vm, target: Gc<Dict>) -> PyResult<()> {
        self.iter_variables()
            .for_each(|(name, variable)| variable.get().into_iter().for_each(|value| target.set_name(name, value)));
        let extra_locals = self.get_existing_object().and_then(|object| object.extra_locals.get());
        extra_locals.map_or(Ok(()), |extra_locals| target.merge_dict(vm, extra_locals))
    }

    /// Returns the result of `locals()`.
    pub fn get_locals(&'static self, vm: &Vm) -> PyResult {
        if self.namespace().is_some() {
            vm.initialize_namespaces()?;
        }
        if let Some(namespace) = self.get_unshadowed_namespace() {
            return Ok(namespace);
        }
        let snapshot = Dict::new();
        self.namespace().map_or(Ok(()), |namespace| snapshot.merge(vm, namespace))?;
        self.copy_variables(vm, snapshot)?;
        Ok(snapshot.as_value())
    }
}

/// Implements `Hooks::get_implicit_super`.
pub fn get_implicit_super_arguments(vm: &Vm) -> PyResult<(Value, Value)> {
    let raise_error = |reason: &str| vm.runtime_error(format!("super(): {reason}"));
    let frame = frame::get_frame(vm, 0).ok_or_else(|| raise_error("no current frame"))?;
    let unit = frame.code_block.unit();
    if unit.positional_count == 0 || !unit.has_flag(flags::OPTIMIZED) {
        return Err(raise_error("no arguments"));
    }
    let instance = match unit.locals[0].kind {
        LocalKind::Hidden => Value::NONE,
        _ => frame.get_local(0).get().ok_or_else(|| raise_error("arg[0] deleted"))?,
    };
    let index = unit.free_variables.iter().position(|name| name == "__class__");
    let cell = frame.function.get_cell(index.ok_or_else(|| raise_error("__class__ cell not found"))? as u16);
    match cell.get() {
        Some(class) if class.is::<Class>() => Ok((class, instance)),
        Some(other) => Err(raise_error(&format!("__class__ is not a type ({})", other.type_name()))),
        None => Err(raise_error("empty __class__ cell")),
    }
}
