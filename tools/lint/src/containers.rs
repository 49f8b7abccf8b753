//! Finds the container types in one file that hold references and are neither traced nor justified.

use crate::types::{JUSTIFICATION_PREFIX, SourceFile, TypeIndex, has_attribute, is_payload};
use std::collections::BTreeSet;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// The generic types that store their elements on Rust's heap, apart from those named `...Map` and `...Set`.
const CONTAINERS: [&str; 11] =
    ["Arc", "BinaryHeap", "Box", "HashTable", "LinkedList", "Rc", "Receiver", "Sender", "SmallVec", "Vec", "VecDeque"];

struct Checker<'a> {
    file: &'a SourceFile,
    index: &'a TypeIndex<'a>,
    /// The 1-based line on which the innermost field, statement or item starts.
    site_line: usize,
    /// Whether the innermost item derives `Trace`.
    is_traced_item: bool,
    used_justification_lines: BTreeSet<usize>,
    violations: BTreeSet<(usize, String)>,
}

fn derives_trace(attribute: &syn::Attribute) -> bool {
    let syn::Meta::List(list) = &attribute.meta else { return false };
    let arguments = list.tokens.to_string();
    if is_payload(std::slice::from_ref(attribute)) {
        return !arguments.contains("custom_trace");
    }
    list.path.is_ident("derive") && arguments.split(',').any(|name| name.trim() == "Trace")
}

impl Checker<'_> {
    fn with_site(&mut self, node: &impl Spanned, visit_node: impl FnOnce(&mut Self)) {
        let outer_line = std::mem::replace(&mut self.site_line, node.span().start().line);
        visit_node(self);
        self.site_line = outer_line;
    }

    fn is_reference_container(&self, segment: &syn::PathSegment) -> bool {
        let syn::PathArguments::AngleBracketed(arguments) = &segment.arguments else { return false };
        let name = segment.ident.to_string();
        let holds_reference = |argument: &syn::GenericArgument| match argument {
            syn::GenericArgument::Type(ty) => self.index.holds_reference(ty, self.file),
            _ => false,
        };
        (CONTAINERS.contains(&name.as_str()) || name.ends_with("Map") || name.ends_with("Set"))
            && arguments.args.iter().any(holds_reference)
    }
}

impl Visit<'_> for Checker<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        let (attributes, fields): (&[_], Vec<_>) = match item {
            syn::Item::Struct(item) => (&item.attrs, item.fields.iter().collect()),
            syn::Item::Enum(item) => (&item.attrs, item.variants.iter().flat_map(|variant| &variant.fields).collect()),
            _ => (&[], Vec::new()),
        };
        self.is_traced_item = attributes.iter().any(derives_trace);
        match self.file.find_justification(item.span().start().line) {
            Some(line) if fields.iter().any(|field| self.index.holds_reference(&field.ty, self.file)) => {
                self.used_justification_lines.insert(line);
            }
            _ => self.with_site(item, |this| visit::visit_item(this, item)),
        }
    }

    fn visit_field(&mut self, field: &syn::Field) {
        if !self.is_traced_item || has_attribute(&field.attrs, &["untraced"]) {
            self.with_site(field, |this| visit::visit_field(this, field));
        }
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        self.with_site(item, |this| visit::visit_impl_item(this, item));
    }

    fn visit_trait_item(&mut self, item: &syn::TraitItem) {
        self.with_site(item, |this| visit::visit_trait_item(this, item));
    }

    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        self.with_site(statement, |this| visit::visit_stmt(this, statement));
    }

    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        if segment.ident == "TracedCell" {
            return;
        } else if !self.is_reference_container(segment) {
            return visit::visit_path_segment(self, segment);
        }
        if let Some(line) = self.file.find_justification(self.site_line) {
            self.used_justification_lines.insert(line);
        } else {
            let container = segment.span().source_text().unwrap_or_default();
            let message = format!(
                "the collector cannot see the references in `{container}`: use a `ValueVec`, a `List` or a \
                 `TracedCell`, or justify it with `{JUSTIFICATION_PREFIX}reason`"
            );
            self.violations.insert((segment.span().start().line, message));
        }
    }
}

/// Returns a message for each unjustified container in `file`, and for each justification that applies to none.
pub fn check_file<'a>(file: &'a SourceFile, index: &'a TypeIndex<'a>) -> Vec<String> {
    let mut checker = Checker {
        file,
        index,
        site_line: 1,
        is_traced_item: false,
        used_justification_lines: BTreeSet::new(),
        violations: BTreeSet::new(),
    };
    checker.visit_file(&file.syntax);
    for (line, text) in (1..).zip(&file.lines) {
        if text.starts_with(JUSTIFICATION_PREFIX) && !checker.used_justification_lines.contains(&line) {
            checker.violations.insert((line, "the justification applies to no reference".into()));
        }
    }
    checker.violations.iter().map(|(line, message)| format!("{}:{line}: {message}", file.path.display())).collect()
}
