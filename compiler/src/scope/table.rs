//! The scopes as Python's `symtable` module describes them.

use super::{Binding, FORMAT_PARAMETER, Scope, ScopeId, ScopeKind, Symbol, analyze_scopes, usage};
use crate::diagnostics::Diagnostics;
use crate::source::Source;
use crate::{Options, SyntaxError, Tree, future};

macro_rules! define_constants {
    ($($name:ident = $value:expr,)*) => {
        $(const $name: u32 = $value;)*
        /// The constants that `_symtable` exports.
        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

define_constants! {
    DEF_GLOBAL = 1, DEF_LOCAL = 2, DEF_PARAM = 4, DEF_NONLOCAL = 8, USE = 16, DEF_FREE_CLASS = 64, DEF_IMPORT = 128,
    DEF_ANNOT = 256, DEF_COMP_ITER = 512, DEF_TYPE_PARAM = 1024, DEF_COMP_CELL = 2048,
    DEF_BOUND = DEF_LOCAL | DEF_PARAM | DEF_IMPORT,
    SCOPE_OFF = 12, SCOPE_MASK = 15, LOCAL = 1, GLOBAL_EXPLICIT = 2, GLOBAL_IMPLICIT = 3, FREE = 4, CELL = 5,
    TYPE_FUNCTION = 0, TYPE_CLASS = 1, TYPE_MODULE = 2, TYPE_ANNOTATION = 3, TYPE_TYPE_ALIAS = 4,
    TYPE_TYPE_PARAMETERS = 5, TYPE_TYPE_VARIABLE = 6,
}

const USAGE_FLAGS: [(u16, u32); 9] = [
    (usage::READ, USE),
    (usage::BOUND | usage::DELETED, DEF_LOCAL),
    (usage::PARAMETER, DEF_PARAM),
    (usage::GLOBAL, DEF_GLOBAL),
    (usage::NONLOCAL, DEF_NONLOCAL),
    (usage::ANNOTATED, DEF_ANNOT),
    (usage::ITERATION_VARIABLE, DEF_COMP_ITER),
    (usage::IMPORTED, DEF_IMPORT),
    (usage::TYPE_PARAMETER, DEF_TYPE_PARAM),
];

pub struct SymbolTable {
    /// The index of the enclosing scope's table, which precedes this one.
    pub parent: Option<usize>,
    pub name: String,
    pub kind: u32,
    pub line: u32,
    pub is_nested: bool,
    /// If a name occurs twice, the first entry takes precedence.
    pub symbols: Vec<(String, u32)>,
    pub parameters: Vec<String>,
}

fn get_symbol_flags(symbol: &Symbol) -> u32 {
    let scope_code = match symbol.binding {
        Binding::Cell(_) => CELL,
        Binding::Free | Binding::Enclosing => FREE,
        Binding::Global => GLOBAL_EXPLICIT,
        _ if symbol.is_local() => LOCAL,
        _ => GLOBAL_IMPLICIT,
    };
    USAGE_FLAGS
        .iter()
        .filter(|(usage, _)| symbol.has_usage(*usage))
        .fold(scope_code << SCOPE_OFF, |flags, (_, flag)| flags | flag)
}

fn get_table_kind(scope: &Scope) -> (u32, &'static str) {
    match scope.kind {
        ScopeKind::Module => (TYPE_MODULE, "top"),
        ScopeKind::Class => (TYPE_CLASS, ""),
        ScopeKind::Function => (TYPE_FUNCTION, "lambda"),
        ScopeKind::Generator | ScopeKind::InlinedComprehension => (TYPE_FUNCTION, "genexpr"),
        ScopeKind::TypeParams => (TYPE_TYPE_PARAMETERS, ""),
        ScopeKind::Annotations => (TYPE_ANNOTATION, "__annotate__"),
        ScopeKind::Evaluator if scope.description == "a type alias" => (TYPE_TYPE_ALIAS, ""),
        ScopeKind::Evaluator => (TYPE_TYPE_VARIABLE, ""),
    }
}

/// Returns one table per code unit of `tree`, starting with the module's.
pub fn build_symbol_tables(tree: &Tree) -> Result<Vec<SymbolTable>, SyntaxError> {
    let source = Source::new(tree.source());
    let diagnostics = Diagnostics::new(&source);
    let options =
        Options { future_flags: future::collect_future_flags(tree.syntax(), &diagnostics), ..Options::default() };
    let scopes = analyze_scopes(tree.syntax(), &options, &diagnostics);
    diagnostics.check_errors()?;
    let (mut tables, mut table_indices) = (Vec::<SymbolTable>::new(), Vec::<usize>::new());
    for (index, scope) in scopes.scopes.iter().enumerate() {
        let parent = scope.parent.map(|ScopeId(parent)| table_indices[parent]);
        let is_visible =
            |symbol: &&Symbol| !symbol.name.starts_with('.') || symbol.name == ".0" || symbol.name == FORMAT_PARAMETER;
        let visible_symbols = scope.symbols.iter().filter(is_visible);
        let own_symbols = visible_symbols.clone().map(|symbol| (symbol.name.to_string(), get_symbol_flags(symbol)));
        let symbols = own_symbols.chain(scope.free_variables.iter().map(|name| (name.to_string(), FREE << SCOPE_OFF)));
        if let Some(parent_index) = parent.filter(|_| scope.kind == ScopeKind::InlinedComprehension) {
            tables[parent_index].symbols.extend(symbols);
            table_indices.push(parent_index);
            continue;
        }
        let (kind, default_name) = get_table_kind(scope);
        table_indices.push(tables.len());
        tables.push(SymbolTable {
            parent,
            name: if scope.name.is_empty() { default_name.into() } else { scope.name.to_string() },
            kind,
            line: if parent.is_some() { source.get_line(scope.start) } else { 0 },
            is_nested: scopes.iter_ancestors(ScopeId(index)).skip(1).any(|outer| !scopes[outer].kind.has_namespace()),
            symbols: symbols.collect(),
            parameters: visible_symbols
                .filter(|symbol| symbol.has_usage(usage::PARAMETER))
                .map(|symbol| symbol.name.to_string())
                .collect(),
        });
    }
    Ok(tables)
}
