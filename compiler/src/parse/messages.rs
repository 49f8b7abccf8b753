//! Translates ruff's parse errors to CPython's messages.

use super::{RawSyntaxError, escapes, syntax_errors};
use crate::lint::describe_expression;
use crate::source::Source;
use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{Expr, Mod};
use ruff_python_parser::{
    InterpolatedStringErrorType, LexicalErrorType, ParseError, ParseErrorType, Parsed, UnsupportedSyntaxError,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

const INVALID_SYNTAX: &str = "invalid syntax";

/// Pairs of a ruff message prefix, for errors without a dedicated `ParseErrorType`, and CPython's message.
const MESSAGE_TRANSLATIONS: &[(&str, &str)] = &[
    ("Bytes literal cannot be mixed", "cannot mix bytes and nonbytes literals"),
    ("Cannot mix t-string", "cannot mix t-string literals with string or bytes literals"),
    ("Expected `except` or `finally`", "expected 'except' or 'finally' block"),
    ("Expected one or more exception types", "expected one or more exception types"),
    ("Multiple exception types", "multiple exception types must be parenthesized when using 'as'"),
    ("Only one '*'", "* argument may appear only once"),
    ("Only one '/'", "/ may appear only once"),
    ("Only one '**'", "arguments cannot follow var-keyword argument"),
    ("'/' parameter must appear before", "/ must be ahead of *"),
    ("Only single target (not list)", "only single target (not list) can be annotated"),
    ("Only single target (not tuple)", "only single target (not tuple) can be annotated"),
    ("Boolean 'not' expression", "'not' after an operator must be parenthesized"),
    ("Position-only parameter separator", "at least one argument must precede /"),
    ("Positional patterns cannot", "positional patterns follow keyword patterns"),
    ("Trailing comma not allowed", "trailing comma not allowed without surrounding parentheses"),
    ("Expected a parameter name", "expression cannot contain assignment, perhaps you meant \"==\"?"),
];

pub(super) fn translate_unsupported_syntax(error: &UnsupportedSyntaxError) -> RawSyntaxError {
    let ruff_message = error.to_string();
    let message = if ruff_message.contains("iterable unpacking") {
        "iterable unpacking cannot be used in comprehension"
    } else if ruff_message.contains("dictionary unpacking") {
        "dict unpacking cannot be used in dict comprehension"
    } else {
        INVALID_SYNTAX
    };
    RawSyntaxError::new(message, error.range)
}

pub(super) fn translate_version_error(error: &UnsupportedSyntaxError) -> Option<RawSyntaxError> {
    use ruff_python_parser::UnsupportedSyntaxErrorKind as Feature;
    let (subject, minor) = match error.kind {
        Feature::Walrus => ("Assignment expressions are", 8),
        Feature::PositionalOnlyParameter => ("Positional-only parameters are", 8),
        Feature::Match => ("Pattern matching is", 10),
        Feature::ExceptStar => ("Except* expressions are", 11),
        Feature::TypeParameterList => ("Type parameter lists are", 12),
        Feature::TypeAliasStatement => ("Type statement is", 12),
        Feature::TypeParamDefault => ("Type parameter defaults are", 13),
        Feature::UnparenthesizedExceptionTypes => ("except expressions without parentheses are", 14),
        Feature::TemplateStrings => ("t-strings are", 14),
        _ => return None,
    };
    Some(RawSyntaxError::new(format!("{subject} only supported in Python 3.{minor} and greater"), error.range))
}

pub(super) fn translate_parse_error(error: &ParseError, parsed: &Parsed<Mod>, source: &Source) -> RawSyntaxError {
    use ParseErrorType as E;
    let (range, tokens) = (error.location, &**parsed.tokens());
    use LexicalErrorType::{MissingUnicodeLbrace, MissingUnicodeRbrace, UnicodeError};
    if let E::Lexical(UnicodeError | MissingUnicodeLbrace | MissingUnicodeRbrace) = error.error {
        return escapes::create_escape_error(range, tokens, source)
            .unwrap_or_else(|| RawSyntaxError::new(INVALID_SYNTAX, range));
    }
    let is_specific = matches!(
        error.error,
        E::UnexpectedIndentation
            | E::PositionalAfterKeywordArgument
            | E::PositionalAfterKeywordUnpacking
            | E::InvalidAssignmentTarget
            | E::Lexical(LexicalErrorType::UnclosedStringError)
    );
    if !is_specific && let Some(raw_error) = syntax_errors::diagnose_syntax_error(tokens, range, source) {
        return raw_error;
    }
    match &error.error {
        E::Lexical(LexicalErrorType::Eof) => {}
        E::Lexical(lexical) => return translate_lexical_error(lexical, range, source),
        E::FStringError(inner) => return translate_interpolation_error('f', inner, range, source),
        E::TStringError(inner) => return translate_interpolation_error('t', inner, range, source),
        E::UnexpectedIndentation => return RawSyntaxError::new_indentation_error("unexpected indent", range),
        E::OtherError(text) if text.starts_with("Expected an indented block") => {
            return create_missing_block_error(text, range, tokens, source);
        }
        _ => {}
    }
    let message = match &error.error {
        E::Lexical(_) => "unexpected EOF while parsing",
        E::EmptyTypeParams => "Type parameter list cannot be empty",
        E::EmptyImportNames => "Expected one or more names after 'import'",
        E::UnparenthesizedGeneratorExpression => "Generator expression must be parenthesized",
        E::InvalidStarredExpressionUsage
            if source.get_text(range) == "*"
                || find_previous_token(tokens, range).is_some_and(|token| token.kind() == TokenKind::Colon) =>
        {
            INVALID_SYNTAX
        }
        E::InvalidStarredExpressionUsage => "cannot use starred expression here",
        E::InvalidMatchPatternTarget => "cannot use '_' as a target",
        E::ParamAfterVarKeywordParam => "arguments cannot follow var-keyword argument",
        E::NonDefaultParamAfterDefaultParam => "parameter without a default follows parameter with a default",
        E::VarParameterWithDefault if follows_double_star(tokens, range) => {
            "var-keyword argument cannot have default value"
        }
        E::VarParameterWithDefault => "var-positional argument cannot have default value",
        E::InvalidAnnotatedAssignmentTarget => "illegal target for annotation",
        E::PositionalAfterKeywordArgument => "positional argument follows keyword argument",
        E::PositionalAfterKeywordUnpacking => "positional argument follows keyword argument unpacking",
        E::InvalidArgumentUnpackingOrder => "iterable argument unpacking follows keyword argument unpacking",
        E::IterableUnpackingInComprehension => "iterable unpacking cannot be used in comprehension",
        E::ExpectedKeywordParam => "named arguments must follow bare *",
        E::ExpectedRealNumber => "real number required in complex literal",
        E::ExpectedImaginaryNumber if source.get_text(range).starts_with(['+', '-']) => {
            return RawSyntaxError::new(INVALID_SYNTAX, TextRange::at(range.start(), TextSize::of('+')));
        }
        E::ExpectedImaginaryNumber => "imaginary number required in complex literal",
        E::ExpectedToken { expected: TokenKind::Colon, found: TokenKind::Newline } => "expected ':'",
        E::ExpectedToken { expected: TokenKind::Lpar, .. } => "expected '('",
        E::SimpleStatementsOnSameLine => match find_previous_token(tokens, range) {
            Some(token) => return create_adjacent_tokens_error(token, range, source),
            None => INVALID_SYNTAX,
        },
        E::InvalidAssignmentTarget
        | E::InvalidNamedAssignmentTarget
        | E::InvalidAugmentedAssignmentTarget
        | E::InvalidDeleteTarget => {
            return RawSyntaxError::new(format_invalid_target_message(error, tokens, source), range);
        }
        E::OtherError(text) if text.starts_with("Cannot have both 'except'") => {
            let keyword = if source.get_text(range).starts_with("except*") { "except*" } else { "except" };
            let message = "cannot have both 'except' and 'except*' on the same 'try'";
            return RawSyntaxError::new(message, TextRange::at(range.start(), TextSize::of(keyword)));
        }
        E::OtherError(text) => MESSAGE_TRANSLATIONS
            .iter()
            .find(|(prefix, _)| text.starts_with(prefix))
            .map_or(INVALID_SYNTAX, |(_, translation)| translation),
        _ => INVALID_SYNTAX,
    };
    RawSyntaxError::new(message, range)
}

/// Returns whether `error` reports a missing indented block at `end`. Ruff locates it at the last token read.
pub(super) fn is_missing_block_at_end(error: &ParseError, end: TextSize) -> bool {
    let is_missing_block =
        matches!(&error.error, ParseErrorType::OtherError(text) if text.starts_with("Expected an indented"));
    is_missing_block && error.location.end() >= end
}

fn find_previous_token(tokens: &[Token], range: TextRange) -> Option<&Token> {
    tokens.iter().rfind(|token| token.end() <= range.start())
}

fn follows_double_star(tokens: &[Token], range: TextRange) -> bool {
    let mut preceding_kinds = tokens.iter().rev().skip_while(|token| token.start() > range.start()).map(Token::kind);
    preceding_kinds.find(|kind| matches!(kind, TokenKind::Star | TokenKind::DoubleStar)) == Some(TokenKind::DoubleStar)
}

fn create_adjacent_tokens_error(first: &Token, second: TextRange, source: &Source) -> RawSyntaxError {
    match source.get_text(first.range()) {
        name @ ("print" | "exec") => RawSyntaxError::new(
            format!("Missing parentheses in call to '{name}'. Did you mean {name}(...)?"),
            second.cover(first.range()),
        ),
        _ => RawSyntaxError::new(INVALID_SYNTAX, second),
    }
}

fn create_missing_block_error(
    ruff_message: &str,
    range: TextRange,
    tokens: &[Token],
    source: &Source,
) -> RawSyntaxError {
    let clause = ruff_message.trim_start_matches("Expected an indented block after ");
    let clause = match clause {
        "`class` definition" => "class definition".to_owned(),
        _ => clause.replace('`', "'").replace("clause", "statement").replace("block", "statement"),
    };
    let preceding_tokens = &tokens[..tokens.partition_point(|token| token.end() <= range.start())];
    let colon_index = preceding_tokens.iter().rposition(|token| token.kind() == TokenKind::Colon).unwrap_or(0);
    let header = preceding_tokens[..colon_index].iter().rev().take_while(|token| token.kind() != TokenKind::Newline);
    let keyword = header.filter(|token| token.kind().is_keyword()).last();
    let line = source.get_line(keyword.map_or(range.start(), Ranged::start));
    let next_token = tokens
        .iter()
        .skip(colon_index + 1)
        .find(|token| !matches!(token.kind(), TokenKind::Newline | TokenKind::Dedent) && !token.kind().is_trivia());
    let is_star = keyword.is_some_and(|keyword| source.text[keyword.start().to_usize()..].starts_with("except*"));
    let clause = if is_star { clause.replace("except", "except*") } else { clause };
    let message = format!("expected an indented block after {clause} on line {line}");
    RawSyntaxError::new_indentation_error(message, next_token.map_or(range, Ranged::range))
}

fn format_invalid_target_message(error: &ParseError, tokens: &[Token], source: &Source) -> String {
    let text = format!("({})", source.get_text(error.location));
    let Ok(tree) = super::parse(&text, crate::Mode::Eval) else { return INVALID_SYNTAX.to_owned() };
    let Mod::Expression(expression) = tree.syntax() else { return INVALID_SYNTAX.to_owned() };
    let target = &*expression.body;
    let description = describe_expression(target);
    match error.error {
        ParseErrorType::InvalidNamedAssignmentTarget => format!("cannot use assignment expressions with {description}"),
        ParseErrorType::InvalidAugmentedAssignmentTarget => {
            format!("'{description}' is an illegal expression for augmented assignment")
        }
        ParseErrorType::InvalidDeleteTarget => format!("cannot delete {description}"),
        _ => {
            let next_token = tokens.iter().find(|token| token.start() >= error.location.end());
            let may_be_comparison = !matches!(
                target,
                Expr::BooleanLiteral(_)
                    | Expr::NoneLiteral(_)
                    | Expr::Generator(_)
                    | Expr::Compare(_)
                    | Expr::BoolOp(_)
                    | Expr::If(_)
                    | Expr::Lambda(_)
            );
            if description == "yield expression" && next_token.is_some_and(|token| token.kind() == TokenKind::Equal) {
                "assignment to yield expression not possible".to_owned()
            } else if may_be_comparison && next_token.is_some_and(|token| token.kind() == TokenKind::Equal) {
                format!("cannot assign to {description} here. Maybe you meant '==' instead of '='?")
            } else {
                format!("cannot assign to {description}")
            }
        }
    }
}

fn translate_lexical_error(error: &LexicalErrorType, range: TextRange, source: &Source) -> RawSyntaxError {
    use LexicalErrorType as E;
    let message = match error {
        E::FStringError(inner) => return translate_interpolation_error('f', inner, range, source),
        E::TStringError(inner) => return translate_interpolation_error('t', inner, range, source),
        E::InvalidByteLiteral => "bytes can only contain ASCII literal characters".to_owned(),
        // The tokenizer reports the other lexical errors.
        _ => INVALID_SYNTAX.to_owned(),
    };
    RawSyntaxError::new(message, range)
}

fn translate_interpolation_error(
    prefix: char,
    error: &InterpolatedStringErrorType,
    range: TextRange,
    source: &Source,
) -> RawSyntaxError {
    use InterpolatedStringErrorType as E;
    let detail = match error {
        E::UnclosedLbrace | E::UnterminatedString | E::UnterminatedTripleQuotedString => "expecting '}'".to_owned(),
        E::InvalidConversionFlag => {
            format!("invalid conversion character '{}': expected 's', 'r', or 'a'", source.get_text(range))
        }
        E::SingleRbrace => "single '}' is not allowed".to_owned(),
        E::LambdaWithoutParentheses => "lambda expressions are not allowed without parentheses".to_owned(),
        E::ConversionFlagNotImmediatelyAfterExclamation => {
            "conversion type must come right after the exclamation mark".to_owned()
        }
        E::NewlineInFormatSpec => {
            format!("newlines are not allowed in format specifiers for single quoted {prefix}-strings")
        }
    };
    RawSyntaxError::new(format!("{prefix}-string: {detail}"), range)
}
