//! Determines which types hold references to objects, from their declarations. Names are resolved approximately.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// The crates of the workspace that do not depend on the runtime.
const INDEPENDENT_CRATES: [&str; 3] = ["gantry_compiler", "gantry_stdlib", "gantry_unicode"];

pub const JUSTIFICATION_PREFIX: &str = "// UNTRACED: ";

pub struct SourceFile {
    pub path: PathBuf,
    /// The source lines, without indentation.
    pub lines: Vec<String>,
    pub syntax: syn::File,
    declarations: Declarations,
}

#[derive(Default)]
struct Declarations {
    /// For each struct, enum and alias: its name, and the types of its fields.
    types: HashMap<String, Vec<syn::Type>>,
    /// The line on which the declaration of each struct and enum starts.
    start_lines: HashMap<String, usize>,
    /// The structs that are declared with `#[py_class]` or `#[heap_object]`.
    payloads: HashSet<String>,
    /// For each imported name: the first segment of its path.
    imports: HashMap<String, String>,
}

pub fn has_attribute(attributes: &[syn::Attribute], names: &[&str]) -> bool {
    attributes.iter().any(|attribute| names.iter().any(|name| attribute.path().is_ident(name)))
}

pub fn is_payload(attributes: &[syn::Attribute]) -> bool {
    has_attribute(attributes, &["py_class", "heap_object"])
}

impl Declarations {
    fn add_type<'a>(&mut self, name: &syn::Ident, field_types: impl Iterator<Item = &'a syn::Type>) {
        self.types.entry(name.to_string()).or_default().extend(field_types.cloned());
    }

    fn add_imports(&mut self, tree: &syn::UseTree, root: &syn::Ident, parent: &syn::Ident) {
        let name = match tree {
            syn::UseTree::Path(path) => return self.add_imports(&path.tree, root, &path.ident),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_imports(item, root, parent));
            }
            syn::UseTree::Glob(_) => return,
            syn::UseTree::Name(name) if name.ident == "self" => parent,
            syn::UseTree::Name(name) => &name.ident,
            syn::UseTree::Rename(rename) => &rename.rename,
        };
        self.imports.insert(name.to_string(), root.to_string());
    }
}

impl Visit<'_> for Declarations {
    fn visit_item(&mut self, item: &syn::Item) {
        if let syn::Item::Struct(syn::ItemStruct { ident, .. }) | syn::Item::Enum(syn::ItemEnum { ident, .. }) = item {
            self.start_lines.insert(ident.to_string(), item.span().start().line);
        }
        match item {
            syn::Item::Struct(item) => {
                self.add_type(&item.ident, item.fields.iter().map(|field| &field.ty));
                self.payloads.extend(is_payload(&item.attrs).then(|| item.ident.to_string()));
            }
            syn::Item::Enum(item) => {
                let fields = item.variants.iter().flat_map(|variant| &variant.fields);
                self.add_type(&item.ident, fields.map(|field| &field.ty));
            }
            syn::Item::Type(item) => self.add_type(&item.ident, std::iter::once(&*item.ty)),
            syn::Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. }) => {
                self.add_imports(&path.tree, &path.ident, &path.ident)
            }
            _ => visit::visit_item(self, item),
        }
    }
}

impl SourceFile {
    pub fn parse(path: &Path, text: &str) -> syn::Result<Self> {
        let (syntax, mut declarations) = (syn::parse_file(text)?, Declarations::default());
        declarations.visit_file(&syntax);
        let lines = text.lines().map(|line| line.trim_start().into()).collect();
        Ok(SourceFile { path: path.into(), lines, syntax, declarations })
    }

    /// Returns the line of a justification among the comments and attributes of the node that starts on `start_line`.
    /// Line numbers start at 1.
    pub fn find_justification(&self, start_line: usize) -> Option<usize> {
        let is_preamble = |index: &usize| self.lines[*index].starts_with("//") || self.lines[*index].starts_with("#[");
        let above = (0..start_line - 1).rev().take_while(is_preamble);
        let below = (start_line - 1..self.lines.len()).take_while(is_preamble);
        above.chain(below).find(|&index| self.lines[index].starts_with(JUSTIFICATION_PREFIX)).map(|index| index + 1)
    }

    /// Returns whether the struct or enum `name` has a justification, which applies to every container of it.
    fn is_justified_type(&self, name: &str) -> bool {
        self.declarations.start_lines.get(name).is_some_and(|&line| self.find_justification(line).is_some())
    }

    /// Returns whether `path` names a type of a crate that cannot reference objects, such as Cranelift's `Value`.
    fn is_foreign(&self, path: &syn::Path) -> bool {
        let first_segment = path.segments[0].ident.to_string();
        let root = self.declarations.imports.get(&first_segment).unwrap_or(&first_segment);
        ["std", "libc", "rustix"].iter().chain(&INDEPENDENT_CRATES).any(|name| root == name)
            || root.starts_with("cranelift")
    }
}

pub struct TypeIndex<'a> {
    /// The files that declare a type with each name.
    files_by_name: HashMap<&'a str, Vec<&'a SourceFile>>,
}

impl<'a> TypeIndex<'a> {
    pub fn new(files: &'a [SourceFile]) -> Self {
        let mut files_by_name = HashMap::<_, Vec<_>>::new();
        for file in files {
            file.declarations.types.keys().for_each(|name| files_by_name.entry(name.as_str()).or_default().push(file));
        }
        TypeIndex { files_by_name }
    }

    /// Returns the files whose declaration `name` may refer to in `file`: those nearest to it in the directory tree.
    fn resolve_name(&self, name: &str, file: &SourceFile) -> Vec<&'a SourceFile> {
        let count_shared_components =
            |other: &SourceFile| other.path.iter().zip(&file.path).take_while(|(left, right)| left == right).count();
        let mut candidates = self.files_by_name.get(name).cloned().unwrap_or_default();
        let max_count = candidates.iter().map(|other| count_shared_components(other)).max();
        candidates.retain(|other| Some(count_shared_components(other)) == max_count);
        candidates
    }

    /// Returns whether a value of `ty`, which appears in `file`, may hold a reference to an object.
    pub fn holds_reference(&self, ty: &syn::Type, file: &'a SourceFile) -> bool {
        let mut search = ReferenceSearch { index: self, file, visited: HashSet::new(), is_found: false };
        search.visit_type(ty);
        search.is_found
    }
}

struct ReferenceSearch<'a> {
    index: &'a TypeIndex<'a>,
    file: &'a SourceFile,
    visited: HashSet<(&'a Path, String)>,
    is_found: bool,
}

impl ReferenceSearch<'_> {
    fn search_path(&mut self, path: &syn::Path) {
        let name = path.segments[path.segments.len() - 1].ident.to_string();
        if !self.file.is_foreign(path) {
            match name.as_str() {
                "Value" | "Gc" => return self.is_found = true,
                "Root" => return,
                _ => {}
            }
            for file in self.index.resolve_name(&name, self.file) {
                if !file.is_justified_type(&name) && self.visited.insert((&file.path, name.clone())) {
                    let outer_file = std::mem::replace(&mut self.file, file);
                    file.declarations.types[&name].iter().for_each(|ty| self.visit_type(ty));
                    self.file = outer_file;
                }
            }
        }
        self.visit_path(path);
    }

    /// A borrow of a payload references its object. Any other borrow has an owner, which is checked separately.
    fn search_referent(&mut self, referent: &syn::Type) {
        if let syn::Type::Path(referent) = referent
            && let Some(segment) = referent.path.segments.last()
            && !self.file.is_foreign(&referent.path)
        {
            let name = segment.ident.to_string();
            let files = self.index.resolve_name(&name, self.file);
            self.is_found |= files.iter().any(|file| file.declarations.payloads.contains(&name));
        }
    }
}

impl Visit<'_> for ReferenceSearch<'_> {
    fn visit_type(&mut self, ty: &syn::Type) {
        match ty {
            _ if self.is_found => {}
            syn::Type::Path(ty) => self.search_path(&ty.path),
            syn::Type::Reference(ty) => self.search_referent(&ty.elem),
            syn::Type::Ptr(ty) => self.search_referent(&ty.elem),
            syn::Type::Array(_) | syn::Type::Slice(_) | syn::Type::Tuple(_) | syn::Type::Paren(_) => {
                visit::visit_type(self, ty)
            }
            // The types in a function's signature are not stored.
            _ => {}
        }
    }
}
