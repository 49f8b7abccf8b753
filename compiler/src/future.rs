//! `from __future__ import ...`

use crate::diagnostics::Diagnostics;
use crate::flags;
use crate::literal::find_docstring;
use ruff_python_ast::{Mod, Stmt, StmtImportFrom};

const BARRY_AS_FLUFL: u32 = 0x40_0000;

pub(crate) fn is_future_import(import: &StmtImportFrom) -> bool {
    import.level == 0 && import.module.as_ref().is_some_and(|module| module.as_str() == "__future__")
}

/// Returns the `__future__` imports in a valid position: before every other statement except the docstring.
pub(crate) fn iter_leading_imports(tree: &Mod) -> impl Iterator<Item = &StmtImportFrom> {
    let body: &[Stmt] = tree.as_module().map_or(&[], |module| &module.body);
    let statements = body.iter().skip(usize::from(find_docstring(body).is_some()));
    statements.map_while(|statement| statement.as_import_from_stmt().filter(|import| is_future_import(import)))
}

/// Returns the `co_flags` bits of the `__future__` features that `tree` enables.
pub(crate) fn collect_future_flags(tree: &Mod, diagnostics: &Diagnostics) -> u32 {
    let mut features = 0;
    for alias in iter_leading_imports(tree).flat_map(|import| &import.names) {
        match alias.name.as_str() {
            "annotations" => features |= flags::FUTURE_ANNOTATIONS,
            "barry_as_FLUFL" => features |= BARRY_AS_FLUFL,
            "nested_scopes" | "generators" | "division" | "absolute_import" | "with_statement" | "print_function"
            | "unicode_literals" | "generator_stop" => {}
            "braces" => diagnostics.report_error(alias, "not a chance"),
            unknown_feature => {
                diagnostics.report_error(alias, format!("future feature {unknown_feature} is not defined"))
            }
        }
    }
    features
}
