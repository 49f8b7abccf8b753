//! Finds the defining scope of each name, then assigns registers.

use super::{
    Binding, CLASS_CELL, CLASS_DICT_CELL, CONDITIONAL_ANNOTATIONS, FORMAT_PARAMETER, ScopeId, ScopeKind, Scopes, usage,
};
use crate::diagnostics::Diagnostics;
use crate::{Local, LocalKind, MAX_REGISTERS, Reg};
use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;

pub(super) fn resolve_scopes(scopes: &mut Scopes, diagnostics: &Diagnostics) {
    let evaluated_scopes: Vec<_> =
        (0..scopes.scopes.len()).map(ScopeId).filter(|&id| !scopes[id].is_unevaluated).collect();
    for &scope in &evaluated_scopes {
        for index in 0..scopes[scope].symbols.len() {
            scopes[scope].symbols[index].binding = resolve_symbol(scopes, scope, index, diagnostics);
        }
    }
    // A scope precedes its nested scopes, so a unit's own locals precede those of its comprehensions.
    for &scope in &evaluated_scopes {
        scopes[scope].free_variables.sort_unstable();
        scopes[scope].free_variables.dedup();
        assign_registers(scopes, scope, diagnostics);
    }
}

/// Returns the binding of symbol `index` in `scope`. Locals are `Dynamic` at this stage: `assign_registers` binds
/// function locals after all captures are resolved.
fn resolve_symbol(scopes: &mut Scopes, scope: ScopeId, index: usize, diagnostics: &Diagnostics) -> Binding {
    let symbol = &scopes[scope].symbols[index];
    let (name, is_nonlocal, range) = (symbol.name.clone(), symbol.has_usage(usage::NONLOCAL), symbol.first_occurrence);
    if symbol.has_usage(usage::GLOBAL) {
        if is_nonlocal {
            diagnostics.report_error(range, format!("name '{name}' is nonlocal and global"));
        }
        return Binding::Global;
    }
    if symbol.is_local() {
        return Binding::Dynamic;
    }
    let visible_class = scopes[scope].visible_class.filter(|_| name != CLASS_DICT_CELL);
    match visible_class.and_then(|class| scopes[class].find_symbol(&name)) {
        Some(class_symbol) if class_symbol.has_usage(usage::GLOBAL) => return Binding::Global,
        Some(class_symbol) if class_symbol.is_local() => return Binding::Dynamic,
        _ => {}
    }
    let Some(defining_scope) = find_defining_scope(scopes, scope, &name) else {
        if is_nonlocal {
            diagnostics.report_error(range, format!("no binding for nonlocal '{name}' found"));
        }
        return if scopes[scope].kind == ScopeKind::InlinedComprehension
            && scopes[scopes.find_enclosing_unit(scope)].kind == ScopeKind::Module
            && scopes[ScopeId::MODULE].get_usage(&name) & usage::GLOBAL != 0
        {
            Binding::Global
        } else {
            Binding::Dynamic
        };
    };
    if is_nonlocal && scopes[defining_scope].get_usage(&name) & usage::TYPE_PARAMETER != 0 {
        diagnostics.report_error(range, format!("nonlocal binding not allowed for type parameter '{name}'"));
    }
    if scopes.find_enclosing_unit(defining_scope) == scopes.find_enclosing_unit(scope) {
        return Binding::Enclosing;
    }
    capture_variable(scopes, scope, defining_scope, name);
    Binding::Free
}

/// Returns the scope enclosing `referencing_scope` that defines `name`, or `None` if `name` is a global.
fn find_defining_scope(scopes: &Scopes, referencing_scope: ScopeId, name: &str) -> Option<ScopeId> {
    for id in scopes.iter_ancestors(referencing_scope).skip(1) {
        let scope = &scopes[id];
        match scope.kind {
            ScopeKind::Module => break,
            ScopeKind::Class => {
                if matches!(name, CLASS_CELL | CLASS_DICT_CELL | CONDITIONAL_ANNOTATIONS)
                    && id != scopes.find_enclosing_unit(referencing_scope)
                {
                    return Some(id);
                }
            }
            _ => match scope.find_symbol(name) {
                Some(symbol) if symbol.has_usage(usage::GLOBAL) => break,
                Some(symbol) if symbol.is_local() => return Some(id),
                _ => {}
            },
        }
    }
    None
}

/// Makes `name` a cell of `defining_scope`, and a free variable of each unit below it down to `referencing_scope`.
fn capture_variable(scopes: &mut Scopes, referencing_scope: ScopeId, defining_scope: ScopeId, name: Name) {
    let mut scope = referencing_scope;
    while let (true, Some(parent)) = (scope != defining_scope, scopes[scope].parent) {
        if scopes[scope].kind != ScopeKind::InlinedComprehension {
            scopes[scope].free_variables.push(name.clone());
        }
        scope = parent;
    }
    let defining_scope = &mut scopes[defining_scope];
    if defining_scope.kind != ScopeKind::Class {
        defining_scope.record_usage(name, usage::CAPTURED, TextRange::default());
    } else if !defining_scope.class_cells.contains(&name) {
        defining_scope.class_cells.push(name);
    }
}

fn assign_registers(scopes: &mut Scopes, id: ScopeId, diagnostics: &Diagnostics) {
    let unit = scopes.find_enclosing_unit(id);
    let mut locals = std::mem::take(&mut scopes[unit].locals);
    let scope = &mut scopes[id];
    if scope.kind.has_namespace() {
        locals.push(Local { name: ".namespace".to_owned(), kind: LocalKind::Hidden });
        locals.extend(scope.class_cells.iter().map(|name| Local { name: name.to_string(), kind: LocalKind::Cell }));
    } else {
        for symbol in scope.symbols.iter_mut().filter(|symbol| symbol.is_local()) {
            if locals.len() >= MAX_REGISTERS {
                diagnostics.report_error(symbol.first_occurrence, "too many local variables");
                break;
            }
            let (register, is_captured) = (locals.len() as Reg, symbol.has_usage(usage::CAPTURED));
            symbol.binding = if is_captured { Binding::Cell(register) } else { Binding::Register(register) };
            let kind = match scope.kind {
                ScopeKind::InlinedComprehension if is_captured => LocalKind::ComprehensionCell,
                ScopeKind::InlinedComprehension => LocalKind::Comprehension,
                ScopeKind::Generator if symbol.has_usage(usage::PARAMETER) => LocalKind::Hidden,
                _ if is_captured => LocalKind::Cell,
                _ => LocalKind::Register,
            };
            let is_format = scope.kind == ScopeKind::Annotations && symbol.name == FORMAT_PARAMETER;
            locals.push(Local { name: if is_format { "format" } else { &symbol.name }.to_owned(), kind });
        }
    }
    scopes[unit].locals = locals;
}
