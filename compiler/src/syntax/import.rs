//! Converts `FlatAst` to ruff's statements, rejecting trees that no source text could produce.

use super::{FieldValue, FlatAst, Kind, Location, Node, STACK_RED_ZONE, STACK_SEGMENT_SIZE, Symbol};
use crate::source::Source;
use crate::{CompileOutput, Mode, Options, SyntaxError, Tree};
use ruff_python_ast::ExprContext::{Del, Load, Store};
use ruff_python_ast::*;
use ruff_text_size::{Ranged, TextRange};

pub enum AstError {
    /// Raised as a ValueError.
    Value(String),
    /// Raised as a TypeError.
    Type(String),
    Syntax(SyntaxError),
}

pub(super) type AstResult<T> = Result<T, AstError>;

pub(super) fn ensure(condition: bool, message: impl Into<String>) -> AstResult<()> {
    if condition { Ok(()) } else { Err(AstError::Value(message.into())) }
}

/// Compiles `syntax`, whose field values must have the types that the grammar declares.
pub fn compile_ast(syntax: &FlatAst, mode: Mode, options: &Options) -> AstResult<CompileOutput> {
    let positioned_nodes = syntax.nodes.iter().filter(|node| node.kind.location() != Location::Absent);
    let source = Source::from_positions(positioned_nodes.map(|node| node.position));
    let mut importer =
        Importer { syntax, source: source.ok_or_else(|| AstError::Value("the tree is too large".into()))? };
    // A failed conversion drops the partial tree, which recurses.
    let stack_size = Tree::get_drop_stack_size(syntax.nodes.len()) + STACK_RED_ZONE;
    stacker::maybe_grow(stack_size, stack_size, || {
        let root = importer.import_module(&FieldValue::Node(syntax.nodes.len().wrapping_sub(1)))?;
        crate::compile_source(&root, &importer.source, mode, options).map_err(AstError::Syntax)
    })
}

pub(super) struct Importer<'a> {
    syntax: &'a FlatAst,
    pub source: Source<'static>,
}

/// Constructs a ruff node of type `$ty` from its range and its other fields.
macro_rules! build {
    ($ty:ident $range:expr $(, $field:ident $(: $value:expr)?)* $(,)?) => {
        $ty { node_index: AtomicNodeIndex::NONE, range: $range, $($field $(: $value)?),* }
    };
}
pub(super) use build;

pub(super) fn get_list_items(list: &FieldValue) -> &[FieldValue] {
    if let FieldValue::List(items) = list { items } else { &[] }
}

pub(super) fn create_node_kind_error<T>() -> AstResult<T> {
    Err(AstError::Type("AST node has an invalid kind for its field".into()))
}

pub(super) fn import_symbol<T: Symbol>(item: &FieldValue) -> AstResult<T> {
    T::from_field_value(item).map_or_else(create_node_kind_error, Ok)
}

pub(super) fn import_optional_name(item: &FieldValue, range: TextRange) -> AstResult<Option<Identifier>> {
    let FieldValue::Text(name) = item else { return Ok(None) };
    let is_constant = matches!(name.as_str(), "None" | "True" | "False");
    ensure(!is_constant, format!("identifier field can't represent '{name}' constant"))?;
    Ok(Some(Identifier::new(name.as_str(), range)))
}

pub(super) fn import_name(item: &FieldValue, range: TextRange) -> AstResult<Identifier> {
    import_optional_name(item, range)?.map_or_else(create_node_kind_error, Ok)
}

/// Converts `item` to an identifier without rejecting `None`, `True` and `False`, as for an attribute name.
pub(super) fn import_unchecked_name(item: &FieldValue, range: TextRange) -> Option<Identifier> {
    if let FieldValue::Text(name) = item { Some(Identifier::new(name.as_str(), range)) } else { None }
}

fn is_nonzero(item: &FieldValue) -> bool {
    !matches!(item, FieldValue::Int(0))
}

fn ensure_non_empty<'a>(list: &'a FieldValue, field_name: &str, parent_kind: Kind) -> AstResult<&'a FieldValue> {
    ensure(!get_list_items(list).is_empty(), format!("empty {field_name} on {}", parent_kind.name())).map(|()| list)
}

impl<'a> Importer<'a> {
    /// Returns the kind, fields and range of the node `item`. `list_name` is used in the error if `item` is not a node.
    pub fn get_node(&self, item: &FieldValue, list_name: &str) -> AstResult<(Kind, &'a [FieldValue], TextRange)> {
        let node = if let FieldValue::Node(index) = *item { self.syntax.nodes.get(index) } else { None };
        let Node { kind, position, fields } =
            node.ok_or_else(|| AstError::Value(format!("None disallowed in {list_name} list")))?;
        Ok((*kind, fields, self.source.get_range(*position)))
    }

    pub fn import_list<T, C: FromIterator<T>>(
        &mut self,
        list: &FieldValue,
        mut convert: impl FnMut(&mut Self, &FieldValue) -> AstResult<T>,
    ) -> AstResult<C> {
        get_list_items(list).iter().map(|item| convert(self, item)).collect()
    }

    pub fn with_sufficient_stack<T>(&mut self, convert: impl FnOnce(&mut Self) -> T) -> T {
        let drop_stack_size = Tree::get_drop_stack_size(self.syntax.nodes.len());
        stacker::maybe_grow(drop_stack_size + STACK_RED_ZONE / 2, drop_stack_size + STACK_SEGMENT_SIZE, || {
            convert(self)
        })
    }

    fn import_module(&mut self, root: &FieldValue) -> AstResult<Mod> {
        Ok(match self.get_node(root, "module")? {
            (Kind::Module | Kind::Interactive, [body, ..], range) => {
                Mod::Module(build!(ModModule range, body: self.import_suite(body)?))
            }
            (Kind::Expression, [body], range) => {
                Mod::Expression(build!(ModExpression range, body: self.import_value(body)?))
            }
            _ => return create_node_kind_error(),
        })
    }

    fn import_suite(&mut self, list: &FieldValue) -> AstResult<Suite> {
        self.import_list(list, |this, item| this.with_sufficient_stack(|this| this.import_statement(item)))
    }

    fn import_body(&mut self, list: &FieldValue, parent_kind: Kind) -> AstResult<Suite> {
        self.import_suite(ensure_non_empty(list, "body", parent_kind)?)
    }

    fn import_statement(&mut self, item: &FieldValue) -> AstResult<Stmt> {
        let (kind, fields, range) = self.get_node(item, "statement")?;
        let is_async = matches!(kind, Kind::AsyncFunctionDef | Kind::AsyncFor | Kind::AsyncWith);
        Ok(match (kind, fields) {
            (
                Kind::FunctionDef | Kind::AsyncFunctionDef,
                [name_field, parameters, body, decorators, returns, _, type_params_field],
            ) => {
                let (decorator_list, full_range) = self.import_decorators(decorators, range)?;
                build!(StmtFunctionDef full_range,
                    is_async,
                    decorator_list,
                    name: import_name(name_field, range)?,
                    body: self.import_body(body, kind)?,
                    type_params: self.import_type_params(type_params_field)?,
                    parameters: self.import_parameters(parameters, range)?,
                    returns: self.import_optional_value(returns)?,
                )
                .into()
            }
            (Kind::ClassDef, [name_field, bases, keywords, body, decorators, type_params_field]) => {
                let (decorator_list, full_range) = self.import_decorators(decorators, range)?;
                build!(StmtClassDef full_range,
                    decorator_list,
                    name: import_name(name_field, range)?,
                    body: self.import_body(body, kind)?,
                    type_params: self.import_type_params(type_params_field)?,
                    arguments: Some(self.import_arguments(bases, keywords, range)?.into()),
                )
                .into()
            }
            (Kind::Return, [value]) => build!(StmtReturn range, value: self.import_optional_value(value)?).into(),
            (Kind::Delete, [targets]) => build!(StmtDelete range,
                targets: self.import_expressions(ensure_non_empty(targets, "targets", kind)?, Del)?,
            )
            .into(),
            (Kind::Assign, [targets, value, _]) => {
                let targets = self.import_expressions(ensure_non_empty(targets, "targets", kind)?, Store)?;
                build!(StmtAssign range, targets, value: self.import_value(value)?).into()
            }
            (Kind::TypeAlias, [target, type_params_field, value]) => {
                let name = self.import_name_target(target, "TypeAlias with non-Name name")?;
                build!(StmtTypeAlias range,
                    name,
                    type_params: self.import_type_params(type_params_field)?,
                    value: self.import_value(value)?,
                )
                .into()
            }
            (Kind::AugAssign, [target, op, value]) => build!(StmtAugAssign range,
                target: self.import_single_target(target)?,
                op: import_symbol(op)?,
                value: self.import_value(value)?,
            )
            .into(),
            (Kind::AnnAssign, [target, annotation, value, simple]) => {
                let target = match is_nonzero(simple) {
                    true => self.import_name_target(target, "AnnAssign with simple non-Name target")?,
                    false => self.import_single_target(target)?,
                };
                let (value, annotation) = (self.import_optional_value(value)?, self.import_value(annotation)?);
                build!(StmtAnnAssign range, target, annotation, value, simple: is_nonzero(simple)).into()
            }
            (Kind::For | Kind::AsyncFor, [target, iter, body, orelse, _]) => {
                let (target, iter) = (self.import_expression(target, Store)?.into(), self.import_value(iter)?);
                build!(StmtFor range,
                    is_async,
                    target,
                    iter,
                    body: self.import_body(body, kind)?,
                    orelse: self.import_suite(orelse)?,
                )
                .into()
            }
            (Kind::While, [test, body, orelse]) => build!(StmtWhile range,
                test: self.import_value(test)?,
                body: self.import_body(body, kind)?,
                orelse: self.import_suite(orelse)?,
            )
            .into(),
            (Kind::If, [test, body, orelse]) => {
                let (test, body) = (self.import_value(test)?, self.import_body(body, kind)?);
                build!(StmtIf range, test, body, elif_else_clauses: self.import_else_clauses(orelse, range)?).into()
            }
            (Kind::With | Kind::AsyncWith, [items, body, _]) => {
                let items = self.import_list(ensure_non_empty(items, "items", kind)?, Self::import_with_item)?;
                build!(StmtWith range, is_async, items, body: self.import_body(body, kind)?).into()
            }
            (Kind::Match, [subject, cases]) => {
                let subject = self.import_value(subject)?;
                build!(StmtMatch range,
                    subject,
                    cases: self.import_list(ensure_non_empty(cases, "cases", kind)?, Self::import_match_case)?,
                )
                .into()
            }
            (Kind::Raise, [exception, cause]) => {
                let (exc, cause) = (self.import_optional_value(exception)?, self.import_optional_value(cause)?);
                ensure(exc.is_some() || cause.is_none(), "Raise with cause but no exception")?;
                build!(StmtRaise range, exc, cause).into()
            }
            (Kind::Try | Kind::TryStar, [body, handlers, orelse, finalbody]) => {
                let (body, has_handlers, kind_name) =
                    (self.import_body(body, kind)?, !get_list_items(handlers).is_empty(), kind.name());
                ensure(
                    has_handlers || !get_list_items(finalbody).is_empty(),
                    format!("{kind_name} has neither except handlers nor finalbody"),
                )?;
                ensure(
                    has_handlers || get_list_items(orelse).is_empty(),
                    format!("{kind_name} has orelse but no except handlers"),
                )?;
                build!(StmtTry range,
                    body,
                    handlers: self.import_list(handlers, Self::import_except_handler)?,
                    finalbody: self.import_suite(finalbody)?,
                    orelse: self.import_suite(orelse)?,
                    is_star: kind == Kind::TryStar,
                )
                .into()
            }
            (Kind::Assert, [test, message]) => {
                build!(StmtAssert range, test: self.import_value(test)?, msg: self.import_optional_value(message)?)
                    .into()
            }
            (Kind::Import, [names]) => build!(StmtImport range,
                names: self.import_list(ensure_non_empty(names, "names", kind)?, Self::import_alias)?,
                is_lazy: false,
            )
            .into(),
            (Kind::ImportFrom, [module, names, level]) => {
                let level = if let FieldValue::Int(level) = *level { level } else { 0 };
                ensure(level >= 0, "Negative ImportFrom level")?;
                let names = self.import_list(ensure_non_empty(names, "names", kind)?, Self::import_alias)?;
                build!(StmtImportFrom range,
                    module: import_unchecked_name(module, range),
                    names,
                    level: level as u32,
                    is_lazy: false,
                )
                .into()
            }
            (Kind::Global | Kind::Nonlocal, [names]) => {
                let names =
                    self.import_list(ensure_non_empty(names, "names", kind)?, |_, item| import_name(item, range))?;
                if kind == Kind::Global {
                    build!(StmtGlobal range, names).into()
                } else {
                    build!(StmtNonlocal range, names).into()
                }
            }
            (Kind::Expr, [value]) => build!(StmtExpr range, value: self.import_value(value)?).into(),
            (Kind::Pass, _) => build!(StmtPass range).into(),
            (Kind::Break, _) => build!(StmtBreak range).into(),
            (Kind::Continue, _) => build!(StmtContinue range).into(),
            _ => return create_node_kind_error(),
        })
    }

    /// Returns the decorators in `list`, and the definition's `range` extended to include them.
    fn import_decorators(&mut self, list: &FieldValue, range: TextRange) -> AstResult<(DecoratorList, TextRange)> {
        let expressions: Vec<_> = self.import_expressions(list, Load)?;
        let full_range = expressions.first().map_or(range, |first| range.cover_offset(first.start()));
        Ok((
            expressions.into_iter().map(|expression| build!(Decorator expression.range(), expression)).collect(),
            full_range,
        ))
    }

    /// Flattens a chain of `If` nodes, each the only statement in the preceding `orelse`, into `elif` clauses.
    fn import_else_clauses(&mut self, orelse: &'a FieldValue, range: TextRange) -> AstResult<Vec<ElifElseClause>> {
        let (mut clauses, mut rest) = (Vec::new(), orelse);
        while let [statement] = get_list_items(rest)
            && let (Kind::If, [test, body, orelse], range) = self.get_node(statement, "statement")?
        {
            clauses.push(build!(ElifElseClause range,
                test: Some(*self.import_value(test)?),
                body: self.import_body(body, Kind::If)?,
            ));
            rest = orelse;
        }
        if !get_list_items(rest).is_empty() {
            clauses.push(build!(ElifElseClause range, test: None, body: self.import_suite(rest)?));
        }
        Ok(clauses)
    }

    fn import_with_item(&mut self, item: &FieldValue) -> AstResult<WithItem> {
        let (_, [manager, target], _) = self.get_node(item, "withitem")? else { return create_node_kind_error() };
        let context_expr = *self.import_value(manager)?;
        let optional_vars =
            if let FieldValue::None = target { None } else { Some(self.import_expression(target, Store)?.into()) };
        Ok(build!(WithItem context_expr.range(), context_expr, optional_vars))
    }

    fn import_match_case(&mut self, item: &FieldValue) -> AstResult<MatchCase> {
        let (kind, [pattern, guard, body], _) = self.get_node(item, "match_case")? else {
            return create_node_kind_error();
        };
        let pattern = self.import_pattern(pattern, false)?;
        Ok(build!(MatchCase pattern.range(),
            pattern,
            guard: self.import_optional_value(guard)?,
            body: self.import_body(body, kind)?,
        ))
    }

    fn import_except_handler(&mut self, item: &FieldValue) -> AstResult<ExceptHandler> {
        let (kind, [class, target, body], range) = self.get_node(item, "excepthandler")? else {
            return create_node_kind_error();
        };
        let (type_, name) = (self.import_optional_value(class)?, import_optional_name(target, range)?);
        Ok(build!(ExceptHandlerExceptHandler range, type_, name, body: self.import_body(body, kind)?).into())
    }

    fn import_alias(&mut self, item: &FieldValue) -> AstResult<Alias> {
        let (_, [original, local], range) = self.get_node(item, "alias")? else { return create_node_kind_error() };
        Ok(build!(Alias range, name: import_name(original, range)?, asname: import_optional_name(local, range)?))
    }

    fn import_type_params(&mut self, list: &FieldValue) -> AstResult<Option<Box<TypeParams>>> {
        let type_params: Vec<TypeParam> = self.import_list(list, |this, item| {
            Ok(match this.get_node(item, "type_param")? {
                (Kind::TypeVar, [name_field, bound, default], range) => build!(TypeParamTypeVar range,
                    name: import_name(name_field, range)?,
                    bound: this.import_optional_value(bound)?,
                    default: this.import_optional_value(default)?,
                )
                .into(),
                (Kind::ParamSpec, [name_field, default], range) => build!(TypeParamParamSpec range,
                    name: import_name(name_field, range)?,
                    default: this.import_optional_value(default)?,
                )
                .into(),
                (Kind::TypeVarTuple, [name_field, default], range) => build!(TypeParamTypeVarTuple range,
                    name: import_name(name_field, range)?,
                    default: this.import_optional_value(default)?,
                )
                .into(),
                _ => return create_node_kind_error(),
            })
        })?;
        let full_range = type_params.iter().map(Ranged::range).reduce(TextRange::cover);
        Ok(full_range.map(|full_range| build!(TypeParams full_range, type_params).into()))
    }
}
