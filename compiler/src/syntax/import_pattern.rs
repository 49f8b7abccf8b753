//! Converts `FlatAst` to ruff's patterns.

use super::import::{
    AstError, AstResult, Importer, build, create_node_kind_error, ensure, get_list_items, import_name,
    import_optional_name,
};
use super::{FieldValue, Kind};
use crate::Constant;
use ruff_python_ast::*;
use ruff_text_size::TextRange;

fn import_capture_name(item: &FieldValue, range: TextRange) -> AstResult<Option<Identifier>> {
    let name = import_optional_name(item, range)?;
    ensure(name.as_ref().is_none_or(|name| name.as_str() != "_"), "can't capture name '_' in patterns").map(|()| name)
}

fn is_signed_number(expr: &Expr) -> bool {
    let negated = expr.as_unary_op_expr().filter(|unary| unary.op == UnaryOp::USub);
    negated.map_or(expr, |unary| &unary.operand).is_number_literal_expr()
}

fn check_matchable(value: &Expr) -> AstResult<()> {
    let is_imaginary = |expr: &Expr| expr.as_number_literal_expr().is_some_and(|number| number.value.is_complex());
    let is_allowed = match value {
        Expr::NoneLiteral(_) | Expr::BooleanLiteral(_) | Expr::EllipsisLiteral(_) | Expr::Tuple(_) => {
            return Err(AstError::Value("unexpected constant inside of a literal pattern".into()));
        }
        Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::Attribute(_) | Expr::FString(_) | Expr::TString(_) => {
            true
        }
        Expr::BinOp(sum) if matches!(sum.op, Operator::Add | Operator::Sub) => {
            is_signed_number(&sum.left) && is_imaginary(&sum.right)
        }
        _ => is_signed_number(value),
    };
    ensure(is_allowed, "patterns may only match literals and attribute lookups")
}

impl Importer<'_> {
    fn import_patterns<C: FromIterator<Pattern>>(&mut self, list: &FieldValue, may_be_starred: bool) -> AstResult<C> {
        self.import_list(list, |this, item| this.import_pattern(item, may_be_starred))
    }

    pub fn import_pattern(&mut self, item: &FieldValue, may_be_starred: bool) -> AstResult<Pattern> {
        let (kind, fields, range) = self.get_node(item, "pattern")?;
        ensure(may_be_starred || kind != Kind::MatchStar, "can't use MatchStar here")?;
        self.with_sufficient_stack(|this| this.convert_pattern(kind, fields, range))
    }

    fn convert_pattern(&mut self, kind: Kind, fields: &[FieldValue], range: TextRange) -> AstResult<Pattern> {
        Ok(match (kind, fields) {
            (Kind::MatchValue, [value]) => {
                let value = self.import_value(value)?;
                check_matchable(&value)?;
                build!(PatternMatchValue range, value).into()
            }
            (Kind::MatchSingleton, [value]) => match *value {
                FieldValue::Constant(Constant::None) => {
                    build!(PatternMatchSingleton range, value: Singleton::None).into()
                }
                FieldValue::Constant(Constant::Bool(flag)) => {
                    build!(PatternMatchSingleton range, value: flag.into()).into()
                }
                _ => return Err(AstError::Value("MatchSingleton can only contain None, True and False".into())),
            },
            (Kind::MatchSequence, [list]) => {
                build!(PatternMatchSequence range, patterns: self.import_patterns(list, true)?).into()
            }
            (Kind::MatchMapping, [keys, list, rest]) => {
                let have_equal_length = get_list_items(keys).len() == get_list_items(list).len();
                ensure(have_equal_length, "MatchMapping doesn't have the same number of keys as patterns")?;
                let keys: Vec<_> = self.import_expressions(keys, ExprContext::Load)?;
                let is_singleton = |key: &&Expr| key.is_none_literal_expr() || key.is_boolean_literal_expr();
                keys.iter().filter(|key| !is_singleton(key)).try_for_each(check_matchable)?;
                let rest = import_capture_name(rest, range)?.map(MappingPatternItem::Rest);
                let pairs = keys.into_iter().zip(self.import_patterns::<Vec<_>>(list, false)?);
                let pairs = pairs.map(|(key, pattern)| MappingPatternItem::KeyPatternPair { key, pattern });
                build!(PatternMatchMapping range, items: pairs.chain(rest).collect()).into()
            }
            (Kind::MatchClass, [class, positional, names, keyword_patterns]) => {
                let have_equal_length = get_list_items(names).len() == get_list_items(keyword_patterns).len();
                ensure(have_equal_length, "MatchClass doesn't have the same number of keyword attributes as patterns")?;
                let cls = self.import_value(class)?;
                let path = std::iter::successors(Some(&*cls), |expr| Some(&*expr.as_attribute_expr()?.value));
                ensure(
                    path.last().is_some_and(Expr::is_name_expr),
                    "MatchClass cls field can only contain Name or Attribute nodes.",
                )?;
                let patterns =
                    self.import_patterns::<Vec<_>>(positional, false)?.into_iter().map(PatternOrKeyword::Pattern);
                let keywords =
                    get_list_items(names).iter().zip(get_list_items(keyword_patterns)).map(|(attribute, pattern)| {
                        Ok(build!(PatternKeyword range,
                            attr: import_name(attribute, range)?,
                            pattern: self.import_pattern(pattern, false)?,
                        ))
                    });
                let keywords = keywords.collect::<AstResult<Vec<_>>>()?.into_iter().map(PatternOrKeyword::Keyword);
                let arguments = build!(PatternArguments range, items: patterns.chain(keywords).collect());
                build!(PatternMatchClass range, cls, arguments).into()
            }
            (Kind::MatchStar, [target]) => {
                build!(PatternMatchStar range, name: import_capture_name(target, range)?).into()
            }
            (Kind::MatchAs, [FieldValue::None, target]) => {
                build!(PatternMatchAs range, pattern: None, name: import_capture_name(target, range)?).into()
            }
            (Kind::MatchAs, [inner, target]) => {
                let name = import_capture_name(target, range)?;
                ensure(name.is_some(), "MatchAs must specify a target name if a pattern is given")?;
                build!(PatternMatchAs range, pattern: Some(self.import_pattern(inner, false)?.into()), name).into()
            }
            (Kind::MatchOr, [list]) => {
                ensure(get_list_items(list).len() >= 2, "MatchOr requires at least 2 patterns")?;
                build!(PatternMatchOr range, patterns: self.import_patterns(list, false)?).into()
            }
            _ => return create_node_kind_error(),
        })
    }
}
