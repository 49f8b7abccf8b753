//! Loads, stores and deletes variables in every kind of `VariableLocation`.

use super::CodeGenerator;
use super::emit::Arg;
use crate::scope::{Binding, CLASS_DICT_CELL, CONDITIONAL_ANNOTATIONS, ScopeKind, Symbol, usage};
use crate::{Constant, Helper, Instr, NAMESPACE_REGISTER, Reg};
use ruff_python_ast::Expr;
use ruff_python_ast::name::Name;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum VariableLocation {
    Register {
        local: Reg,
        always_bound: bool,
    },
    Cell(Reg),
    Free(u16),
    Global,
    Namespace,
    /// A free variable, unless a class variable of the same name shadows it at run time.
    ClassOrFree(u16),
    ClassOrGlobal,
}

impl<'a> CodeGenerator<'a> {
    fn find_symbol(&self, mangled_name: &str) -> Option<&'a Symbol> {
        let scopes = self.context.scopes;
        let symbol = self.get_current_scope().find_symbol(mangled_name)?;
        if symbol.binding != Binding::Enclosing {
            return Some(symbol);
        }
        let mut outer_symbols =
            scopes.iter_ancestors(self.scope).filter_map(|scope| scopes[scope].find_symbol(mangled_name));
        outer_symbols.find(|symbol| symbol.binding != Binding::Enclosing)
    }

    fn get_free_variable_index(&self, mangled_name: &str) -> u16 {
        self.get_unit_scope().free_variables.partition_point(|free_variable| free_variable.as_str() < mangled_name)
            as u16
    }

    pub fn resolve_location(&self, name: &Name) -> VariableLocation {
        let scope = self.get_current_scope();
        let name = scope.mangle_name(name);
        let symbol = self.find_symbol(&name);
        let is_class_visible = scope.kind == ScopeKind::Class || scope.visible_class.is_some();
        match symbol.map_or(Binding::Dynamic, |symbol| symbol.binding) {
            Binding::Register(local) => {
                let always_bound =
                    symbol.is_some_and(|entry| entry.has_usage(usage::PARAMETER) && !entry.has_usage(usage::DELETED));
                VariableLocation::Register { local, always_bound }
            }
            Binding::Cell(cell) => VariableLocation::Cell(cell),
            Binding::Free if is_class_visible && name != CONDITIONAL_ANNOTATIONS => {
                VariableLocation::ClassOrFree(self.get_free_variable_index(&name))
            }
            Binding::Free => VariableLocation::Free(self.get_free_variable_index(&name)),
            Binding::Global => VariableLocation::Global,
            _ if scope.kind == ScopeKind::Class || self.get_unit_scope().kind == ScopeKind::Module => {
                VariableLocation::Namespace
            }
            _ if is_class_visible => VariableLocation::ClassOrGlobal,
            _ => VariableLocation::Global,
        }
    }

    /// Returns whether the scope that contains the definition of `name` declares it `global`.
    pub fn is_declared_global(&self, name: &str) -> bool {
        let scopes = self.context.scopes;
        let mut enclosing_scopes = scopes.iter_ancestors(self.scope).map(|scope| &scopes[scope]);
        enclosing_scopes.find(|scope| scope.kind != ScopeKind::TypeParams).is_some_and(|scope| {
            scope
                .find_symbol(&scope.mangle_name(&Name::new(name)))
                .is_some_and(|symbol| symbol.binding == Binding::Global)
        })
    }

    /// Returns the register of `expr` if it is the name of a local that is not a cell.
    pub fn get_local_register(&self, expr: &Expr) -> Option<Reg> {
        match self.resolve_location(&expr.as_name_expr()?.id) {
            VariableLocation::Register { local, .. } => Some(local),
            _ => None,
        }
    }

    /// Returns the register that holds the value of `name`: its own if it has one, else `dst` after a load.
    pub fn load_variable(&mut self, location: VariableLocation, name: &Name, dst: Reg) -> Reg {
        match location {
            VariableLocation::Register { local, always_bound } => {
                if !always_bound {
                    self.emit(Instr::CheckBound { local });
                }
                return local;
            }
            VariableLocation::Cell(cell) => self.emit(Instr::LoadCell { dst, cell }),
            VariableLocation::Free(index) => self.emit(Instr::LoadFree { dst, index }),
            VariableLocation::Global => {
                let name = self.intern_mangled_name(name);
                self.emit(Instr::LoadGlobal { dst, name });
            }
            VariableLocation::Namespace => {
                let name = self.intern_mangled_name(name);
                self.emit(Instr::LoadName { dst, name });
            }
            VariableLocation::ClassOrFree(index) => {
                let first = self.push_class_lookup(name);
                let cell = self.allocate_temporary();
                self.emit(Instr::LoadFreeCell { dst: cell, index });
                self.emit_helper_on_stack(Helper::LoadFromNamespaceOrCell, dst, first);
            }
            VariableLocation::ClassOrGlobal => {
                let first = self.push_class_lookup(name);
                self.emit_helper_on_stack(Helper::LoadFromNamespaceOrGlobals, dst, first);
            }
        }
        dst
    }

    /// Pushes the visible class's namespace, then the mangled `name`. Returns the first of the two registers.
    fn push_class_lookup(&mut self, name: &Name) -> Reg {
        let namespace = self.allocate_temporary();
        if self.get_current_scope().kind == ScopeKind::Class {
            self.emit_move(namespace, NAMESPACE_REGISTER);
        } else {
            self.emit(Instr::LoadFree { dst: namespace, index: self.get_free_variable_index(CLASS_DICT_CELL) });
        }
        let name = self.create_name_operand(name);
        self.push_constant(name);
        namespace
    }

    pub fn create_mangled_constant(&self, name: &Name) -> Constant {
        crate::literal::create_str_constant(&self.get_current_scope().mangle_name(name))
    }

    /// Returns the mangled `name` for a helper's operand, and adds it to `co_names`, where `co_code` refers to it.
    pub fn create_name_operand(&mut self, name: &Name) -> Constant {
        self.intern_mangled_name(name);
        self.create_mangled_constant(name)
    }

    pub fn load_name(&mut self, name: &Name, dst: Reg) {
        let src = self.load_variable(self.resolve_location(name), name, dst);
        self.emit_move(dst, src);
    }

    pub fn push_name(&mut self, name: &Name) -> Reg {
        let dst = self.allocate_temporary();
        self.load_name(name, dst);
        dst
    }

    pub fn store_name(&mut self, name: &Name, src: Reg) {
        let instr = match self.resolve_location(name) {
            VariableLocation::Register { local, .. } => return self.emit_move(local, src),
            VariableLocation::Cell(cell) => Instr::StoreCell { cell, src },
            VariableLocation::Free(index) | VariableLocation::ClassOrFree(index) => Instr::StoreFree { index, src },
            VariableLocation::Global | VariableLocation::ClassOrGlobal => {
                Instr::StoreGlobal { name: self.intern_mangled_name(name), src }
            }
            VariableLocation::Namespace => Instr::StoreName { name: self.intern_mangled_name(name), src },
        };
        self.emit(instr);
    }

    /// Stores `src` in `name`, which the compiler defines implicitly in a module or class.
    pub fn store_special_name(&mut self, name: &'static str, src: Reg) {
        self.store_name(&Name::new_static(name), src);
    }

    pub fn store_special_constant(&mut self, name: &'static str, value: Constant) {
        let src = self.get_scratch_register();
        self.load_constant(src, value);
        self.store_special_name(name, src);
    }

    pub fn delete_name(&mut self, name: &Name) {
        let location = match self.resolve_location(name) {
            VariableLocation::Global | VariableLocation::ClassOrGlobal => {
                let name = Arg::Const(self.create_name_operand(name));
                return self.emit_void_helper(Helper::DeleteGlobal, [name]);
            }
            VariableLocation::Namespace => {
                let name = Arg::Const(self.create_name_operand(name));
                return self.emit_void_helper(Helper::DeleteName, [Arg::Reg(NAMESPACE_REGISTER), name]);
            }
            VariableLocation::ClassOrFree(index) => VariableLocation::Free(index),
            location => location,
        };
        // The load raises if the variable is unbound.
        let scratch = self.get_scratch_register();
        self.load_variable(location, name, scratch);
        self.unbind_name(name);
    }

    /// Like `delete_name`, but does not raise if `name` is already unbound.
    pub fn unbind_name(&mut self, name: &Name) {
        match self.resolve_location(name) {
            VariableLocation::Register { local, .. } => self.emit(Instr::Clear { reg: local }),
            VariableLocation::Cell(cell) => self.emit_void_helper(Helper::EmptyCell, [Arg::Reg(cell)]),
            VariableLocation::Free(index) | VariableLocation::ClassOrFree(index) => {
                let cell = self.get_scratch_register();
                self.emit(Instr::LoadFreeCell { dst: cell, index });
                self.emit_void_helper(Helper::EmptyCell, [Arg::Reg(cell)]);
            }
            VariableLocation::Global | VariableLocation::ClassOrGlobal | VariableLocation::Namespace => {
                let none_register = self.get_scratch_register();
                self.load_constant(none_register, Constant::None);
                self.store_name(name, none_register);
                self.delete_name(name);
            }
        }
    }

    /// Pushes the cell of `mangled_name`, a free variable of a nested code unit.
    pub fn push_cell(&mut self, mangled_name: &str) {
        let dst = self.allocate_temporary();
        let scopes = self.context.scopes;
        for id in scopes.iter_ancestors(self.scope) {
            let cell = match scopes[id].find_symbol(mangled_name).map(|symbol| symbol.binding) {
                Some(Binding::Cell(cell)) => Some(cell),
                _ => scopes[id].find_class_cell(mangled_name),
            };
            if let Some(cell) = cell {
                return self.emit_move(dst, cell);
            }
            if id == self.unit_scope {
                break;
            }
        }
        self.emit(Instr::LoadFreeCell { dst, index: self.get_free_variable_index(mangled_name) });
    }
}
