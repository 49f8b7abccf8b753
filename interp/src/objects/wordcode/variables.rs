//! CPython's view of a code unit's variables: `co_varnames`, `co_cellvars` and the arguments of `LOAD_FAST`.

use gantry_compiler::{CodeUnit, Local, LocalKind, Reg};
use rustc_hash::{FxHashMap, FxHashSet};

fn collect_distinct_names<'a>(locals: impl Iterator<Item = &'a Local>) -> Vec<&'a String> {
    let mut visited = FxHashSet::default();
    locals.map(|local| &local.name).filter(|name| visited.insert(*name)).collect()
}

pub fn collect_variable_names(unit: &CodeUnit) -> Vec<&String> {
    let is_in_varnames = |&(index, local): &(usize, &Local)| match local.kind {
        LocalKind::Hidden => false,
        LocalKind::Cell => index < unit.parameter_count(),
        _ => true,
    };
    collect_distinct_names(unit.locals.iter().enumerate().filter(is_in_varnames).map(|(_, local)| local))
}

pub fn collect_cell_names(unit: &CodeUnit) -> Vec<&String> {
    let cells = unit.locals.iter().filter(|local| matches!(local.kind, LocalKind::Cell | LocalKind::ComprehensionCell));
    let (mut names, variables) = (collect_distinct_names(cells), collect_variable_names(unit));
    names.sort_by_key(|&name| (!variables.contains(&name)).then_some(name));
    names
}

/// Numbers the variables: `co_varnames`, the other cells, the free variables, and then each register that has no name.
pub struct VariableTable<'a> {
    unit: &'a CodeUnit,
    /// The names that precede the free variables.
    local_names: Vec<&'a String>,
    indices: FxHashMap<&'a String, u32>,
}

impl<'a> VariableTable<'a> {
    pub fn new(unit: &'a CodeUnit) -> Self {
        let mut local_names = collect_variable_names(unit);
        let cells: Vec<_> = collect_cell_names(unit).into_iter().filter(|cell| !local_names.contains(cell)).collect();
        local_names.extend(cells);
        VariableTable { unit, indices: local_names.iter().copied().zip(0..).collect(), local_names }
    }

    pub fn get_free_index(&self, index: u16) -> u32 {
        self.local_names.len() as u32 + u32::from(index)
    }

    pub fn get_register_index(&self, register: Reg) -> u32 {
        let local = self.unit.locals.get(usize::from(register)).filter(|local| local.kind != LocalKind::Hidden);
        let unnamed_index = self.get_free_index(register) + self.unit.free_variables.len() as u32;
        local.and_then(|local| self.indices.get(&local.name)).copied().unwrap_or(unnamed_index)
    }

    /// Returns the name of the variable at `index`. An unnamed register's is not an identifier.
    pub fn get_name(&self, index: usize) -> Option<String> {
        let named_count = self.local_names.len() + self.unit.free_variables.len();
        match index.checked_sub(named_count) {
            None => self.local_names.iter().copied().chain(&self.unit.free_variables).nth(index).cloned(),
            Some(register) => (register < self.unit.register_count.into()).then(|| format!(".{register}")),
        }
    }
}
