//! Parses source text into a syntax tree, using ruff's parser.

mod escapes;
mod messages;
mod syntax_errors;
mod unicode;

use crate::source::Source;
use crate::tokenizer::{
    ErrorCause, Kind, MAX_BRACKET_DEPTH, MAX_INDENTATION_DEPTH, MAX_NESTED_FIELDS, TokenizerError, tokenize,
};
use crate::{Mode, Position, SyntaxError, SyntaxErrorKind};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{Expr, Mod, PythonVersion};
use ruff_python_parser::{ParseError, ParseOptions, Parsed, parse_unchecked};
use ruff_text_size::{Ranged, TextRange};
use std::borrow::Cow;

/// A tree is dropped recursively, and its depth can be as large as its token count.
const DROP_STACK_PER_TOKEN: usize = 160;
const DROP_STACK_BASE: usize = 32 << 10;
/// Upper bounds on parser memory: per token for the tree and the stack to drop it, per level for the parser's stack.
const BYTES_PER_TOKEN: usize = 400;
const BYTES_PER_LEVEL: usize = 4 << 10;
/// The lowest limit that `sys.set_int_max_str_digits` accepts.
const MIN_DIGIT_LIMIT: usize = 640;
const FIELD_ERROR_MESSAGES: [&str; 4] =
    ["-string: valid expression", "-string: expecting a valid", "-string: expecting '='", "-string: missing"];

/// A syntax tree, with the text that its ranges refer to.
pub struct Tree<'a> {
    source: Cow<'a, str>,
    syntax: Mod,
    token_count: usize,
    /// The integer literals that are longer than `MIN_DIGIT_LIMIT`.
    long_integers: Vec<TextRange>,
}

impl<'a> Tree<'a> {
    fn new(parsed: Parsed<Mod>, source: Cow<'a, str>) -> Self {
        let integers = parsed.tokens().iter().filter(|token| token.kind() == TokenKind::Int).map(Ranged::range);
        let long_integers = integers.filter(|range| range.len().to_usize() > MIN_DIGIT_LIMIT).collect();
        Tree { token_count: parsed.tokens().len(), long_integers, syntax: parsed.into_syntax(), source }
    }

    /// Rejects a decimal integer literal that has more than `limit` digits. A `limit` of 0 accepts any literal.
    pub fn check_digit_limit(&self, limit: usize) -> Result<(), SyntaxError> {
        for &range in &self.long_integers {
            let source = Source::new(&self.source);
            let text = source.get_text(range);
            let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
            if limit != 0 && digit_count > limit && !text.starts_with('0') {
                let message = format!(
                    "Exceeds the limit ({limit} digits) for integer string conversion: value has {digit_count} digits; \
                     use sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal for huge integer \
                     literals to avoid decimal conversion limits."
                );
                return Err(SyntaxError {
                    kind: SyntaxErrorKind::Syntax,
                    message,
                    position: source.get_position(range),
                });
            }
        }
        Ok(())
    }

    pub(crate) fn get_drop_stack_size(token_count: usize) -> usize {
        DROP_STACK_BASE + token_count * DROP_STACK_PER_TOKEN
    }

    pub fn syntax(&self) -> &Mod {
        &self.syntax
    }

    /// Returns the source, with its newlines normalized.
    pub fn source(&self) -> &str {
        &self.source
    }
}

impl Drop for Tree<'_> {
    fn drop(&mut self) {
        let stack_size = Tree::get_drop_stack_size(self.token_count);
        stacker::maybe_grow(stack_size, stack_size, || match &mut self.syntax {
            Mod::Module(module) => module.body.clear(),
            Mod::Expression(expression) => *expression.body = Expr::NoneLiteral(Default::default()),
        });
    }
}

/// Returns the memory that `parse` would need if every byte of `source` were a token that adds a nesting level.
pub fn estimate_worst_case_parse_memory(source: &str) -> usize {
    source.len() * (BYTES_PER_TOKEN + BYTES_PER_LEVEL)
}

/// Returns a tighter bound by tokenizing `source`, which needs little memory. Only brackets, whose depth is limited,
/// nest across a comma.
pub fn estimate_parse_memory(source: &str) -> Result<usize, SyntaxError> {
    let (mut token_count, mut depth, mut max_depth) = (0, 0, 0);
    for token in tokenize(source) {
        let token = token.map_err(|tokenizer_error| tokenizer_error.error)?;
        depth = if token.kind == Kind::Newline || source.get(token.range) == Some(",") { 0 } else { depth + 1 };
        (token_count, max_depth) = (token_count + 1, max_depth.max(depth));
    }
    Ok(token_count * BYTES_PER_TOKEN + max_depth * BYTES_PER_LEVEL)
}

pub fn parse(source: &str, mode: Mode) -> Result<Tree<'_>, SyntaxError> {
    let create_error = |message: &str| SyntaxError {
        kind: SyntaxErrorKind::Syntax,
        message: message.to_owned(),
        position: Position::default(),
    };
    if source.contains('\0') {
        return Err(create_error("source code string cannot contain null bytes"));
    }
    if i32::try_from(source.len()).is_err() {
        return Err(create_error("source code is too long"));
    }
    let source = normalize_newlines(source.strip_prefix('\u{feff}').unwrap_or(source));
    let parsed = run_parser(&source, mode);
    let raw_error = find_first_error(&parsed, &source, mode);
    let needs_tokenizer =
        may_nest_fields_too_deeply(&parsed) || unicode::has_invalid_identifier(parsed.tokens(), &source);
    let tree = Tree::new(parsed, source);
    let Some(RawSyntaxError { kind, message, range }) = raw_error else {
        let tokenizer_error = needs_tokenizer.then(|| find_tokenizer_error(tree.source())).flatten();
        return tokenizer_error.map_or(Ok(tree), |tokenizer_error| Err(tokenizer_error.error));
    };
    let mut position = Source::new(tree.source()).get_position(range);
    if tree.source.get(range.to_std_range()) == Some("\n") {
        (position.end_line, position.end_column) = (position.line, position.column + 1);
    }
    let error = SyntaxError { kind, message, position };
    Err(find_tokenizer_error(tree.source())
        .filter(|tokenizer_error| takes_precedence(tokenizer_error, &error))
        .map_or(error, |tokenizer_error| tokenizer_error.error))
}

/// Rejects the statements and operators introduced after Python 3.`minor`. `source` must be accepted by `parse`.
pub fn check_version(source: &str, mode: Mode, minor: u8) -> Result<(), SyntaxError> {
    let source = normalize_newlines(source);
    let parsed = run_parser_for_version(&source, mode, PythonVersion { major: 3, minor });
    let version_error = parsed.unsupported_syntax_errors().iter().find_map(messages::translate_version_error);
    let tree = Tree::new(parsed, source);
    version_error.map_or(Ok(()), |RawSyntaxError { kind, message, range }| {
        Err(SyntaxError { kind, message, position: Source::new(tree.source()).get_position(range) })
    })
}

fn run_parser(source: &str, mode: Mode) -> Parsed<Mod> {
    run_parser_for_version(source, mode, PythonVersion::PY314)
}

fn run_parser_for_version(source: &str, mode: Mode, version: PythonVersion) -> Parsed<Mod> {
    let grammar = match mode {
        Mode::Eval => ruff_python_parser::Mode::Expression,
        Mode::Exec | Mode::Single => ruff_python_parser::Mode::Module,
    };
    let options = ParseOptions::from(grammar).with_target_version(version);
    let parsed = parse_unchecked(source, options.clone());
    let Some(rewritten) = unicode::rewrite_named_escapes(parsed.tokens(), source) else { return parsed };
    // `Tree` provides the stack that dropping a deep tree needs.
    drop(Tree::new(parsed, source.into()));
    parse_unchecked(&rewritten, options)
}

fn find_tokenizer_error(source: &str) -> Option<TokenizerError> {
    tokenize(source).find_map(Result::err)
}

/// Returns whether CPython would report the tokenizer's `error` instead of `parser_error`.
fn takes_precedence(TokenizerError { cause, error }: &TokenizerError, parser_error: &SyntaxError) -> bool {
    let (line, parser_line) = (error.position.line, parser_error.position.end_line);
    match cause {
        // Inside a replacement field, the parser fails before the tokenizer detects the unterminated string.
        _ if line >= parser_line
            && FIELD_ERROR_MESSAGES.iter().any(|fragment| parser_error.message.contains(fragment)) =>
        {
            false
        }
        ErrorCause::InvalidToken | ErrorCause::UnterminatedString => {
            line <= parser_line || parser_error.message != "unexpected indent"
        }
        ErrorCause::Layout => line <= parser_line,
        ErrorCause::UnterminatedLine => {
            line < parser_line || line == parser_line && !parser_error.message.contains("Perhaps")
        }
    }
}

/// Returns whether the only error in `source` is a premature end of input. If `needs_newline`, an interactive
/// compound statement without a trailing newline is also incomplete.
pub fn is_incomplete(source: &str, mode: Mode, needs_newline: bool) -> bool {
    let source = normalize_newlines(source);
    let is_line_unfinished = match find_tokenizer_error(&source).map(|tokenizer_error| tokenizer_error.cause) {
        Some(ErrorCause::InvalidToken | ErrorCause::Layout) => return false,
        Some(ErrorCause::UnterminatedString) => return true,
        cause => cause.is_some(),
    };
    let parsed = run_parser(&source, mode);
    let mut significant_tokens =
        parsed.tokens().iter().filter(|token| !token.kind().is_trivia() && !token.range().is_empty());
    let last_token = significant_tokens.rfind(|token| {
        token.kind() != TokenKind::Unknown && (!is_line_unfinished || token.kind() != TokenKind::Newline)
    });
    let end = last_token.map(Ranged::end).unwrap_or_default();
    let error = select_parse_error(&parsed);
    let fails_at_end =
        error.map(|error| error.location.start() >= end || messages::is_missing_block_at_end(error, end));
    let tree = Tree::new(parsed, source);
    let statement = tree.syntax.as_module().filter(|_| mode == Mode::Single).and_then(|module| module.body.last());
    let is_unterminated =
        statement.is_some_and(ruff_python_ast::helpers::is_compound_statement) && !tree.source.ends_with('\n');
    fails_at_end.unwrap_or(needs_newline && is_unterminated)
}

fn normalize_newlines(source: &str) -> Cow<'_, str> {
    if source.contains('\r') { source.replace("\r\n", "\n").replace('\r', "\n").into() } else { source.into() }
}

/// A syntax error whose `range` has not yet been converted to lines and columns.
struct RawSyntaxError {
    kind: SyntaxErrorKind,
    message: String,
    range: TextRange,
}

impl RawSyntaxError {
    fn new(message: impl Into<String>, range: TextRange) -> Self {
        RawSyntaxError { kind: SyntaxErrorKind::Syntax, message: message.into(), range }
    }

    fn new_indentation_error(message: impl Into<String>, range: TextRange) -> Self {
        RawSyntaxError { kind: SyntaxErrorKind::Indentation, message: message.into(), range }
    }
}

/// Returns the error to report. An error that spans a whole assignment target is recorded late, and may only be a
/// result of recovering from an error inside the target.
fn select_parse_error(parsed: &Parsed<Mod>) -> Option<&ParseError> {
    // The errors are sorted by their start.
    parsed.errors().iter().reduce(|outer, error| {
        let (range, start) = (outer.location, error.location.start());
        let is_inside = range.start() < start && start < range.end() && error.location.end() <= range.end();
        if is_inside { error } else { outer }
    })
}

fn find_first_error(parsed: &Parsed<Mod>, text: &str, mode: Mode) -> Option<RawSyntaxError> {
    if let Some(raw_error) = find_nesting_error(parsed) {
        return Some(raw_error);
    }
    let first_token = parsed.tokens().iter().find(|token| !token.kind().is_trivia());
    if let Some(indent) = first_token.filter(|token| token.kind() == TokenKind::Indent && !parsed.errors().is_empty()) {
        return Some(RawSyntaxError::new_indentation_error("unexpected indent", indent.range()));
    }
    if let Some(error) = select_parse_error(parsed) {
        return Some(messages::translate_parse_error(error, parsed, &Source::new(text)));
    }
    if let Some(error) = parsed.unsupported_syntax_errors().first() {
        return Some(messages::translate_unsupported_syntax(error));
    }
    if let Some(raw_error) = syntax_errors::find_missing_pattern_comma(parsed.tokens()) {
        return Some(raw_error);
    }
    let statements = &parsed.syntax().as_module().filter(|_| mode == Mode::Single)?.body;
    let first_end = statements.first()?.end();
    let line_end =
        parsed.tokens().iter().find(|token| token.kind() == TokenKind::Newline && token.end() >= first_end)?;
    (statements.last()?.start() >= line_end.end())
        .then(|| RawSyntaxError::new("multiple statements found while compiling a single statement", line_end.range()))
}

/// Enforces the bracket and indentation limits of CPython's tokenizer, which ruff's lexer does not have.
fn find_nesting_error(parsed: &Parsed<Mod>) -> Option<RawSyntaxError> {
    let (mut bracket_depth, mut indentation_depth) = (0usize, 0usize);
    for token in parsed.tokens() {
        match token.kind() {
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => bracket_depth += 1,
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => bracket_depth = bracket_depth.saturating_sub(1),
            TokenKind::Indent => indentation_depth += 1,
            TokenKind::Dedent => indentation_depth = indentation_depth.saturating_sub(1),
            _ => continue,
        }
        if bracket_depth > MAX_BRACKET_DEPTH {
            return Some(RawSyntaxError::new("too many nested parentheses", token.range()));
        }
        if indentation_depth >= MAX_INDENTATION_DEPTH {
            return Some(RawSyntaxError::new_indentation_error("too many levels of indentation", token.range()));
        }
    }
    None
}

/// Returns whether an f-string or t-string has more than `MAX_NESTED_FIELDS` open braces, in which case only the
/// tokenizer can determine whether it is valid.
fn may_nest_fields_too_deeply(parsed: &Parsed<Mod>) -> bool {
    let (mut string_depth, mut brace_depth) = (0isize, 0isize);
    parsed.tokens().iter().any(|token| {
        match token.kind() {
            TokenKind::FStringStart | TokenKind::TStringStart => string_depth += 1,
            TokenKind::FStringEnd | TokenKind::TStringEnd => string_depth -= 1,
            TokenKind::Lbrace if string_depth > 0 => brace_depth += 1,
            TokenKind::Rbrace if string_depth > 0 => brace_depth -= 1,
            _ => {}
        }
        brace_depth > MAX_NESTED_FIELDS as isize
    })
}
