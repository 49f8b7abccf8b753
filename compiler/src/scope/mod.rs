//! Scope analysis: builds the scopes of a module, and resolves the storage location of each name.
//!
//! `collect` records the usage of every name, and `resolve` then assigns each a `Binding`. A *unit* is a scope with its
//! own `CodeUnit`: any scope except an inlined comprehension, whose variables are registers of the enclosing unit.

mod collect;
mod definitions;
mod expressions;
mod resolve;
pub mod table;

use crate::diagnostics::Diagnostics;
use crate::{Local, Options, Reg};
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, Mod, StmtFunctionDef};
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

pub(crate) const CLASS_CELL: &str = "__class__";
pub(crate) const CLASS_DICT_CELL: &str = "__classdict__";
/// The set of the indices of the annotated assignments that have run.
pub(crate) const CONDITIONAL_ANNOTATIONS: &str = "__conditional_annotations__";
/// The hidden variable that passes a generic class's type parameters to its body.
pub(crate) const TYPE_PARAMS: &str = ".type_params";
/// The parameter of a lazy evaluator, named so that an annotation can still refer to an outer `format`.
pub(crate) const FORMAT_PARAMETER: &str = ".format";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ScopeId(usize);

impl ScopeId {
    pub const MODULE: ScopeId = ScopeId(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    #[default]
    Module,
    Class,
    /// A `def` or a lambda.
    Function,
    Generator,
    InlinedComprehension,
    TypeParams,
    /// An `__annotate__` function.
    Annotations,
    /// Evaluates a type alias's value, or a type parameter's bound or default.
    Evaluator,
}

impl ScopeKind {
    pub fn has_namespace(self) -> bool {
        matches!(self, ScopeKind::Module | ScopeKind::Class)
    }

    pub fn is_comprehension(self) -> bool {
        matches!(self, ScopeKind::Generator | ScopeKind::InlinedComprehension)
    }

    pub fn is_annotation_scope(self) -> bool {
        matches!(self, ScopeKind::TypeParams | ScopeKind::Annotations | ScopeKind::Evaluator)
    }
}

/// Bit flags for the ways in which a scope uses a name.
pub(crate) mod usage {
    pub const READ: u16 = 1;
    pub const BOUND: u16 = 1 << 1;
    pub const PARAMETER: u16 = 1 << 2;
    pub const GLOBAL: u16 = 1 << 3;
    pub const NONLOCAL: u16 = 1 << 4;
    pub const ANNOTATED: u16 = 1 << 5;
    pub const DELETED: u16 = 1 << 6;
    pub const ITERATION_VARIABLE: u16 = 1 << 7;
    pub const WALRUS_TARGET: u16 = 1 << 8;
    /// A nested unit refers to the variable.
    pub const CAPTURED: u16 = 1 << 9;
    pub const IMPORTED: u16 = 1 << 10;
    pub const TYPE_PARAMETER: u16 = 1 << 11;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Register(Reg),
    Cell(Reg),
    /// In the unit's closure.
    Free,
    /// Belongs to a scope that this comprehension is inlined into.
    Enclosing,
    /// Declared `global`.
    Global,
    /// Looked up by name: in the namespace if there is one, else in the globals.
    Dynamic,
}

pub(crate) struct Symbol {
    pub name: Name,
    pub binding: Binding,
    usage: u16,
    first_occurrence: TextRange,
}

impl Symbol {
    pub fn has_usage(&self, usage: u16) -> bool {
        self.usage & usage != 0
    }

    fn is_local(&self) -> bool {
        self.has_usage(usage::BOUND | usage::PARAMETER | usage::IMPORTED)
            && !self.has_usage(usage::GLOBAL | usage::NONLOCAL)
    }
}

/// A variable annotation of a module or class.
pub(crate) struct Annotation<'a> {
    pub name: Name,
    pub value: &'a Expr,
    /// The key in `CONDITIONAL_ANNOTATIONS`, or `None` if the assignment runs unconditionally.
    pub condition: Option<i64>,
}

#[derive(Clone, Default)]
struct Mangling {
    class_name: Option<Name>,
    /// If set, only these names are mangled: a generic class's type parameters, within its bases and bounds.
    mangled_names: Option<Rc<[Name]>>,
}

#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub kind: ScopeKind,
    pub parent: Option<ScopeId>,
    /// The name of the definition that creates the scope, or empty. `start` is the scope's source offset.
    name: Name,
    start: TextSize,
    /// In order of first occurrence.
    pub symbols: Vec<Symbol>,
    symbol_indices: FxHashMap<Name, usize>,
    mangling: Mangling,
    /// The term that error messages use for this scope.
    description: &'static str,
    /// Set within an annotation that is never evaluated, and so captures no variables.
    is_unevaluated: bool,
    pub is_generator: bool,
    pub is_async: bool,
    /// The class whose variables are visible from this annotation scope.
    pub visible_class: Option<ScopeId>,
    /// A unit's named registers.
    pub locals: Vec<Local>,
    /// A unit's closure, sorted.
    pub free_variables: Vec<Name>,
    /// The cells that a class provides for its nested scopes. They follow its namespace register.
    pub class_cells: Vec<Name>,
    pub static_attributes: BTreeSet<&'a str>,
    pub annotations: Vec<Annotation<'a>>,
    /// The scope that evaluates `annotations`.
    pub annotate_scope: Option<ScopeId>,
}

impl Scope<'_> {
    pub fn find_symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbol_indices.get(name).map(|&index| &self.symbols[index])
    }

    fn get_usage(&self, name: &str) -> u16 {
        self.find_symbol(name).map_or(0, |symbol| symbol.usage)
    }

    fn record_usage(&mut self, name: Name, usage: u16, range: TextRange) {
        let index = *self.symbol_indices.entry(name).or_insert_with_key(|name| {
            self.symbols.push(Symbol { name: name.clone(), binding: Binding::Dynamic, usage, first_occurrence: range });
            self.symbols.len() - 1
        });
        self.symbols[index].usage |= usage;
    }

    pub fn find_class_cell(&self, name: &str) -> Option<Reg> {
        self.class_cells.iter().position(|cell| cell == name).map(|index| index as Reg + 1)
    }

    /// Applies private name mangling to `name`: `__private` becomes `_Class__private`.
    pub fn mangle_name(&self, name: &Name) -> Name {
        if let Some(class_name) = &self.mangling.class_name
            && name.starts_with("__")
            && !name.ends_with("__")
            && !name.contains('.')
            && self.mangling.mangled_names.as_ref().is_none_or(|mangled_names| mangled_names.contains(name))
            && let class_name = class_name.trim_start_matches('_')
            && !class_name.is_empty()
        {
            return Name::new(format!("_{class_name}{name}"));
        }
        name.clone()
    }
}

pub(crate) struct Scopes<'a> {
    scopes: Vec<Scope<'a>>,
    /// Keyed by the address of the node that creates the scope, and the `ScopeKind`: a node can create one of each.
    ids_by_node: FxHashMap<(usize, u8), ScopeId>,
    /// `Annotation::condition`, keyed by the address of the annotation.
    conditions: FxHashMap<usize, i64>,
    /// The maximum depth of the syntax tree.
    pub nesting_depth: usize,
}

fn get_node_address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Scopes<'_> {
    pub fn get_node_scope<T>(&self, node: &T, kind: ScopeKind) -> ScopeId {
        self.ids_by_node[&(get_node_address(node), kind as u8)]
    }

    pub fn get_annotation_condition(&self, annotation: &Expr) -> Option<i64> {
        self.conditions.get(&get_node_address(annotation)).copied()
    }

    /// Iterates over `scope` and its enclosing scopes, innermost first.
    pub fn iter_ancestors(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self[scope].parent)
    }

    fn find_enclosing_unit(&self, scope: ScopeId) -> ScopeId {
        self.iter_ancestors(scope).find(|&scope| self[scope].kind != ScopeKind::InlinedComprehension).unwrap_or(scope)
    }
}

impl<'a> Index<ScopeId> for Scopes<'a> {
    type Output = Scope<'a>;

    fn index(&self, id: ScopeId) -> &Scope<'a> {
        &self.scopes[id.0]
    }
}

impl IndexMut<ScopeId> for Scopes<'_> {
    fn index_mut(&mut self, id: ScopeId) -> &mut Self::Output {
        &mut self.scopes[id.0]
    }
}

pub(crate) fn analyze_scopes<'a>(tree: &'a Mod, options: &'a Options, diagnostics: &'a Diagnostics<'a>) -> Scopes<'a> {
    let mut scopes = collect::collect_scopes(tree, options, diagnostics);
    if !diagnostics.has_failed() {
        resolve::resolve_scopes(&mut scopes, diagnostics);
    }
    scopes
}

/// Returns the annotations of `function` with their keys, in the order of `__annotations__`.
pub(crate) fn iter_function_annotations(function: &StmtFunctionDef) -> impl Iterator<Item = (Name, &Expr)> {
    let parameters = &function.parameters;
    let positional = parameters.args.iter().chain(&parameters.posonlyargs).map(|entry| &entry.parameter);
    let keyword_only = parameters.kwonlyargs.iter().map(|entry| &entry.parameter);
    positional
        .chain(parameters.vararg.as_deref())
        .chain(keyword_only)
        .chain(parameters.kwarg.as_deref())
        .filter_map(|parameter| parameter.annotation.as_deref().map(|value| (parameter.name.id.clone(), value)))
        .chain(function.returns.as_deref().map(|value| (Name::new_static("return"), value)))
}
