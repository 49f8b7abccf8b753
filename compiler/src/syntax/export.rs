//! Converts ruff's statements and patterns to `FlatAst`.

use super::type_comments::TypeComments;
use super::{FieldValue, FlatAst, Kind, STACK_RED_ZONE, STACK_SEGMENT_SIZE, Symbol};
use crate::diagnostics::Diagnostics;
use crate::source::Source;
use crate::{Constant, Mode, Position, SyntaxError, Tree, Warning};
use ruff_python_ast::*;
use ruff_text_size::{Ranged, TextRange};

/// Adds a node with the given kind, range and fields to an `Exporter`.
macro_rules! node {
    ($exporter:ident, $kind:expr, $range:expr $(, $field:expr)* $(,)?) => {{
        let fields = vec![$($field.export($exporter)),*];
        $exporter.add_node($kind, $range, fields)
    }};
}
pub(super) use node;

/// Converts `tree` to a `FlatAst`. Also returns the warnings about the source text of its literals.
pub fn export_tree(tree: &Tree, mode: Mode, with_type_comments: bool) -> Result<(FlatAst, Vec<Warning>), SyntaxError> {
    let source = Source::new(tree.source());
    let comments = if with_type_comments { TypeComments::from_source(tree.source()) } else { TypeComments::default() };
    let mut exporter = Exporter::new(&source, comments);
    let (kind, fields) = match tree.syntax() {
        Mod::Expression(root) => (Kind::Expression, vec![root.body.export(&mut exporter)]),
        Mod::Module(root) if mode == Mode::Single => (Kind::Interactive, vec![root.body.export(&mut exporter)]),
        Mod::Module(root) => {
            let ignores = std::mem::take(&mut exporter.comments.ignores).into_iter().map(|(offset, tag)| {
                exporter.add_node(
                    Kind::TypeIgnore,
                    TextRange::empty(offset),
                    vec![FieldValue::Int(source.get_line(offset) as i32), FieldValue::Text(tag.into())],
                )
            });
            let ignores = FieldValue::List(ignores.collect());
            (Kind::Module, vec![root.body.export(&mut exporter), ignores])
        }
    };
    exporter.syntax.add_node(kind, Position::default(), fields);
    exporter.diagnostics.check_errors()?;
    Ok((exporter.syntax, exporter.diagnostics.into_warnings()))
}

/// Converts `tree`, which was parsed from the output of `rewrite_signature_as_expression`.
pub fn export_signature(tree: &Tree) -> Option<FlatAst> {
    let [Expr::List(parameters), result] = &*tree.syntax().as_expression()?.body.as_tuple_expr()?.elts else {
        return None;
    };
    let source = Source::new(tree.source());
    let mut owned_exporter = Exporter::new(&source, TypeComments::default());
    let exporter = &mut owned_exporter;
    node!(exporter, Kind::FunctionType, result, parameters.elts, result);
    Some(owned_exporter.syntax)
}

pub(super) struct Exporter<'a> {
    syntax: FlatAst,
    pub source: &'a Source<'a>,
    pub diagnostics: Diagnostics<'a>,
    comments: TypeComments<'a>,
}

impl<'a> Exporter<'a> {
    fn new(source: &'a Source<'a>, comments: TypeComments<'a>) -> Self {
        Exporter { syntax: FlatAst::default(), source, diagnostics: Diagnostics::new(source), comments }
    }

    fn find_header_comment(&self, last_header_node: impl Ranged, body: &[Stmt]) -> Option<&'a str> {
        self.comments.find_header_comment(last_header_node.end(), body.first()?.start())
    }

    /// Exports the parameter `node`. `full_range` includes its default value.
    fn export_parameter(&mut self, node: &Parameter, full_range: TextRange) -> FieldValue {
        let comment = self.comments.find_trailing_comment(full_range.end(), " \t\n,");
        node!(self, Kind::arg, TextRange::new(node.name.start(), node.end()), node.name, node.annotation, comment)
    }

    pub fn add_node(&mut self, kind: Kind, location: impl Ranged, fields: Vec<FieldValue>) -> FieldValue {
        self.syntax.add_node(kind, self.source.get_position(location.range()), fields)
    }

    /// Returns the range of a definition without its `decorators`.
    fn get_definition_range(&self, full_range: TextRange, decorators: &[Decorator], name: &Identifier) -> TextRange {
        if decorators.is_empty() {
            full_range
        } else {
            TextRange::new(self.source.get_indentation_end(name.start()), full_range.end())
        }
    }
}

pub(super) trait Export {
    fn export(&self, exporter: &mut Exporter) -> FieldValue;
}

/// Exports the items of an iterator as a list.
pub(super) struct ListExporter<I>(pub I);

impl<I: Iterator<Item: Export> + Clone> Export for ListExporter<I> {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        FieldValue::List(self.0.clone().map(|item| item.export(exporter)).collect())
    }
}

impl<T: Export> Export for [T] {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        ListExporter(self.iter()).export(exporter)
    }
}

impl<T: Export + ?Sized> Export for &T {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        (**self).export(exporter)
    }
}

impl<T: Export + ?Sized> Export for Box<T> {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        (**self).export(exporter)
    }
}

impl<T: Export> Export for Option<T> {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        self.as_ref().map_or(FieldValue::None, |inner| inner.export(exporter))
    }
}

macro_rules! impl_export {
    ($($ty:ty => |$this:pat_param, $exporter:pat_param| $item:expr,)*) => {$(
        impl Export for $ty {
            fn export(&self, $exporter: &mut Exporter) -> FieldValue {
                let $this = self;
                $item
            }
        }
    )*};
}

impl_export! {
    () => |(), _| FieldValue::None,
    bool => |&flag, _| FieldValue::Int(flag.into()),
    i32 => |&number, _| FieldValue::Int(number),
    str => |text, _| FieldValue::Text(text.to_owned()),
    Constant => |constant, _| FieldValue::Constant(constant.clone()),
    Identifier => |name, exporter| name.as_str().export(exporter),
    ExprContext => |context, _| context.to_field_value(),
    BoolOp => |op, _| op.to_field_value(),
    Operator => |op, _| op.to_field_value(),
    UnaryOp => |op, _| op.to_field_value(),
    CmpOp => |op, _| op.to_field_value(),
    Decorator => |decorator, exporter| decorator.expression.export(exporter),
    Alias => |node, exporter| node!(exporter, Kind::alias, node, node.name, node.asname),
    Keyword => |node, exporter| node!(exporter, Kind::keyword, node, node.arg, node.value),
    WithItem => |node, exporter| node!(exporter, Kind::withitem, node, node.context_expr, node.optional_vars),
    MatchCase => |node, exporter| node!(exporter, Kind::match_case, node, node.pattern, node.guard, node.body),
    Comprehension => |node, exporter| {
        node!(exporter, Kind::comprehension, node, node.target, node.iter, node.ifs, node.is_async)
    },
    ExceptHandler => |ExceptHandler::ExceptHandler(node), exporter| {
        node!(exporter, Kind::ExceptHandler, node, node.type_, node.name, node.body)
    },
    Parameter => |node, exporter| exporter.export_parameter(node, node.range),
    ParameterWithDefault => |node, exporter| exporter.export_parameter(&node.parameter, node.range),
    Parameters => |node, exporter| {
        let positional = node.posonlyargs.iter().chain(&node.args);
        let defaults = ListExporter(positional.filter_map(|parameter| parameter.default.as_ref()));
        let keyword_defaults = ListExporter(node.kwonlyargs.iter().map(|parameter| &parameter.default));
        node!(
            exporter, Kind::arguments, node,
            node.posonlyargs, node.args, node.vararg, node.kwonlyargs, keyword_defaults, node.kwarg, defaults
        )
    },
    TypeParam => |parameter, exporter| match parameter {
        TypeParam::TypeVar(node) => node!(exporter, Kind::TypeVar, node, node.name, node.bound, node.default),
        TypeParam::ParamSpec(node) => node!(exporter, Kind::ParamSpec, node, node.name, node.default),
        TypeParam::TypeVarTuple(node) => node!(exporter, Kind::TypeVarTuple, node, node.name, node.default),
    },
    Stmt => |node, exporter| {
        stacker::maybe_grow(STACK_RED_ZONE, STACK_SEGMENT_SIZE, || export_statement(node, exporter))
    },
    Pattern => |node, exporter| {
        stacker::maybe_grow(STACK_RED_ZONE, STACK_SEGMENT_SIZE, || export_pattern(node, exporter))
    },
}

fn get_type_params(parameters: &Option<Box<TypeParams>>) -> &[TypeParam] {
    parameters.as_ref().map_or(&[], |parameters| &parameters.type_params)
}

fn export_statement(statement: &Stmt, exporter: &mut Exporter) -> FieldValue {
    match statement {
        Stmt::FunctionDef(node) => {
            let kind = if node.is_async { Kind::AsyncFunctionDef } else { Kind::FunctionDef };
            let range = exporter.get_definition_range(node.range, &node.decorator_list, &node.name);
            let comment = exporter.find_header_comment(&*node.parameters, &node.body);
            node!(
                exporter,
                kind,
                range,
                node.name,
                node.parameters,
                node.body,
                node.decorator_list,
                node.returns,
                comment,
                get_type_params(&node.type_params)
            )
        }
        Stmt::ClassDef(node) => {
            let range = exporter.get_definition_range(node.range, &node.decorator_list, &node.name);
            node!(
                exporter,
                Kind::ClassDef,
                range,
                node.name,
                node.bases(),
                node.keywords(),
                node.body,
                node.decorator_list,
                get_type_params(&node.type_params)
            )
        }
        Stmt::Return(node) => node!(exporter, Kind::Return, node, node.value),
        Stmt::Delete(node) => node!(exporter, Kind::Delete, node, node.targets),
        Stmt::TypeAlias(node) => {
            node!(exporter, Kind::TypeAlias, node, node.name, get_type_params(&node.type_params), node.value)
        }
        Stmt::Assign(node) => node!(
            exporter,
            Kind::Assign,
            node,
            node.targets,
            node.value,
            exporter.comments.find_trailing_comment(node.end(), " \t")
        ),
        Stmt::AugAssign(node) => node!(exporter, Kind::AugAssign, node, node.target, node.op, node.value),
        Stmt::AnnAssign(node) => {
            node!(exporter, Kind::AnnAssign, node, node.target, node.annotation, node.value, node.simple)
        }
        Stmt::For(node) => {
            node!(
                exporter,
                if node.is_async { Kind::AsyncFor } else { Kind::For },
                node,
                node.target,
                node.iter,
                node.body,
                node.orelse,
                exporter.find_header_comment(&*node.iter, &node.body)
            )
        }
        Stmt::While(node) => node!(exporter, Kind::While, node, node.test, node.body, node.orelse),
        Stmt::If(node) => export_if(node, exporter),
        Stmt::With(node) => node!(
            exporter,
            if node.is_async { Kind::AsyncWith } else { Kind::With },
            node,
            node.items,
            node.body,
            node.items.last().and_then(|last| exporter.find_header_comment(last, &node.body))
        ),
        Stmt::Match(node) => node!(exporter, Kind::Match, node, node.subject, node.cases),
        Stmt::Raise(node) => node!(exporter, Kind::Raise, node, node.exc, node.cause),
        Stmt::Try(node) => {
            node!(
                exporter,
                if node.is_star { Kind::TryStar } else { Kind::Try },
                node,
                node.body,
                node.handlers,
                node.orelse,
                node.finalbody
            )
        }
        Stmt::Assert(node) => node!(exporter, Kind::Assert, node, node.test, node.msg),
        Stmt::Import(node) => node!(exporter, Kind::Import, node, node.names),
        Stmt::ImportFrom(node) => node!(exporter, Kind::ImportFrom, node, node.module, node.names, node.level as i32),
        Stmt::Global(node) => node!(exporter, Kind::Global, node, node.names),
        Stmt::Nonlocal(node) => node!(exporter, Kind::Nonlocal, node, node.names),
        Stmt::Expr(node) => node!(exporter, Kind::Expr, node, node.value),
        Stmt::Break(node) => node!(exporter, Kind::Break, node),
        Stmt::Continue(node) => node!(exporter, Kind::Continue, node),
        Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => node!(exporter, Kind::Pass, statement),
    }
}

/// Exports `statement`. Each `elif` becomes an `If` node in the `orelse` of the preceding clause.
fn export_if(statement: &StmtIf, exporter: &mut Exporter) -> FieldValue {
    let mut orelse = FieldValue::List(Vec::new());
    for clause in statement.elif_else_clauses.iter().rev() {
        orelse = match &clause.test {
            None => clause.body.export(exporter),
            Some(test) => {
                let fields = vec![test.export(exporter), clause.body.export(exporter), orelse];
                FieldValue::List(vec![exporter.add_node(
                    Kind::If,
                    TextRange::new(clause.start(), statement.end()),
                    fields,
                )])
            }
        };
    }
    let fields = vec![statement.test.export(exporter), statement.body.export(exporter), orelse];
    exporter.add_node(Kind::If, statement, fields)
}

fn export_pattern(pattern: &Pattern, exporter: &mut Exporter) -> FieldValue {
    match pattern {
        Pattern::MatchValue(node) => node!(exporter, Kind::MatchValue, node, node.value),
        Pattern::MatchSingleton(node) if node.value == Singleton::None => {
            node!(exporter, Kind::MatchSingleton, node, Constant::None)
        }
        Pattern::MatchSingleton(node) => {
            node!(exporter, Kind::MatchSingleton, node, Constant::Bool(node.value == Singleton::True))
        }
        Pattern::MatchSequence(node) => node!(exporter, Kind::MatchSequence, node, node.patterns),
        Pattern::MatchMapping(node) => {
            let (keys, patterns): (Vec<_>, Vec<_>) = node.key_pattern_pairs().unzip();
            node!(exporter, Kind::MatchMapping, node, keys, patterns, node.rest())
        }
        Pattern::MatchClass(node) => {
            let positional: Vec<_> = node.arguments.iter_positionals().collect();
            let keywords = super::iter_keyword_patterns(&node.arguments);
            let (names, patterns) = (keywords.clone().map(|entry| &entry.attr), keywords.map(|entry| &entry.pattern));
            node!(exporter, Kind::MatchClass, node, node.cls, positional, ListExporter(names), ListExporter(patterns))
        }
        Pattern::MatchStar(node) => node!(exporter, Kind::MatchStar, node, node.name),
        Pattern::MatchAs(node) => node!(exporter, Kind::MatchAs, node, node.pattern, node.name),
        Pattern::MatchOr(node) => node!(exporter, Kind::MatchOr, node, node.patterns),
    }
}
