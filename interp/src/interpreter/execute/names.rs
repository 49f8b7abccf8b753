//! Global and namespace access, and the errors for unbound names.

use super::InstructionContext;
use crate::CodeBlock;
use crate::interpreter::slot::{Op, Slot};
use gantry_compiler::{NAMESPACE_REGISTER, Reg, flags};
use gantry_runtime::object::{WatchpointCell, attributes};
use gantry_runtime::prelude::*;

fn raise_name_error(vm: &Vm, name: Name, message: String) -> Raised {
    let error = BaseException::new(exc::NameError::class(), &[message.into_value()]);
    attributes::set_slot(error.as_value(), exc::NameError::NAME, Some(name.as_value()));
    vm.raise(error)
}

pub(super) fn raise_undefined_name(vm: &Vm, name: Name) -> Raised {
    raise_name_error(vm, name, format!("name '{name}' is not defined"))
}

pub(super) fn raise_unbound_free(vm: &Vm, name: Name) -> Raised {
    let message =
        format!("cannot access free variable '{name}' where it is not associated with a value in enclosing scope");
    raise_name_error(vm, name, message)
}

pub(super) fn lookup_global(vm: &Vm, code_block: Gc<CodeBlock>, name: Name) -> PyResult {
    vm.initialize_lazy_name(name)?;
    match vm.get_item_opt(code_block.globals.as_value(), name.as_value())? {
        Some(value) => Ok(value),
        None => lookup_builtin(vm, code_block, name),
    }
}

pub(super) fn lookup_builtin(vm: &Vm, code_block: Gc<CodeBlock>, name: Name) -> PyResult {
    vm.initialize_lazy_name(name)?;
    vm.get_item_opt(code_block.builtins, name.as_value())?.ok_or_else(|| raise_undefined_name(vm, name))
}

impl InstructionContext<'_> {
    #[cold]
    pub(super) fn raise_unbound_local(self, local: Reg) -> Raised {
        let name = &self.site.code_block.unit().locals[usize::from(local)].name;
        let message = format!("cannot access local variable '{name}' where it is not associated with a value");
        self.vm.error::<exc::UnboundLocalError>(message)
    }

    #[cold]
    pub(super) fn raise_unbound_free(self, index: u16) -> Raised {
        raise_unbound_free(self.vm, Name::new(self.site.code_block.unit().free_variables[usize::from(index)].as_str()))
    }

    /// Returns the watchpoint cell for `name`. Returns `None` on the first execution of a module-level instruction:
    /// most run only once, so creating the cell would be wasted.
    fn watch_global(self, name: Name) -> Option<Gc<WatchpointCell>> {
        let slot = self.site.code_block.get_slot(self.site.pc as isize);
        if slot.get().op == Op::Generic && slot.get().x == 0 && !self.site.code_block.unit().has_flag(flags::OPTIMIZED)
        {
            slot.set(slot.get().with_x(1));
            return None;
        }
        self.site.code_block.watch_global(name)
    }

    fn specialize_global(self, op: Op, register: Reg, cell: Gc<WatchpointCell>, checks_namespace: bool) {
        self.site.specialize(
            Slot::new(op, register, 0, 0).with_x(checks_namespace.into()).with_payload(cell.as_value().bits()),
        );
    }

    pub(super) fn load_global(self, dst: Reg, name: Name, checks_namespace: bool) -> PyResult<()> {
        if let Some(cell) = self.watch_global(name) {
            self.specialize_global(
                if cell.get().is_some() { Op::LoadGlobal } else { Op::LoadBuiltin },
                dst,
                cell,
                checks_namespace,
            );
        }
        self.set(dst, lookup_global(self.vm, self.site.code_block, name)?);
        Ok(())
    }

    pub(super) fn store_global(self, name: Name, src: Reg, checks_namespace: bool) -> PyResult<()> {
        self.vm.initialize_lazy_name(name)?;
        self.watch_global(name).inspect(|cell| self.specialize_global(Op::StoreGlobal, src, *cell, checks_namespace));
        self.site.code_block.globals.set_name(name, self.get(src));
        Ok(())
    }

    fn has_own_namespace(self) -> bool {
        self.get(NAMESPACE_REGISTER).downcast_exact::<Dict>().is_none_or(|dict| dict != self.site.code_block.globals)
    }

    pub(super) fn load_name(self, dst: Reg, name: Name) -> PyResult<()> {
        if !self.has_own_namespace() {
            return self.load_global(dst, name, true);
        }
        let local = self.vm.get_item_opt(self.get(NAMESPACE_REGISTER), name.as_value())?;
        self.set(dst, local.map_or_else(|| lookup_global(self.vm, self.site.code_block, name), Ok)?);
        Ok(())
    }

    pub(super) fn store_name(self, name: Name, src: Reg) -> PyResult<()> {
        if self.has_own_namespace() {
            return self.vm.set_item(self.get(NAMESPACE_REGISTER), name.as_value(), self.get(src));
        }
        self.store_global(name, src, true)
    }
}
