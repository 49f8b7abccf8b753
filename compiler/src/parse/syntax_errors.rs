//! Diagnoses common syntax errors from the tokens around a parse error.

use super::RawSyntaxError;
use crate::lint::describe_expression;
use crate::source::Source;
use ruff_python_ast::Mod;
use ruff_python_ast::token::{Token, TokenKind as T};
use ruff_text_size::{Ranged, TextRange};

/// The tokens of the logical line that contains a parse error.
struct ErrorContext<'a> {
    tokens: Vec<Token>,
    /// The index in `tokens` at which the parser failed.
    error_index: usize,
    /// The indices in `tokens` of the brackets and interpolated strings that are open at `error_index`.
    open_brackets: Vec<usize>,
    source: &'a Source<'a>,
}

pub(super) fn diagnose_syntax_error(
    tokens: &[Token],
    error_range: TextRange,
    source: &Source,
) -> Option<RawSyntaxError> {
    let stop_index = tokens.partition_point(|token| token.start() < error_range.start());
    let first_index = tokens[..stop_index]
        .iter()
        .rposition(|token| token.kind() == T::Newline)
        .map_or(0, |newline_index| newline_index + 1);
    let last_index = tokens[stop_index..]
        .iter()
        .position(|token| token.kind() == T::Newline)
        .map_or(tokens.len(), |offset| stop_index + offset + 1);
    let is_significant = |token: &Token| !token.kind().is_trivia() && !matches!(token.kind(), T::Indent | T::Dedent);
    let tokens: Vec<_> = tokens[first_index..last_index].iter().copied().filter(is_significant).collect();
    let error_index = tokens.iter().position(|token| token.start() >= error_range.start())?;
    let mut open_brackets = Vec::new();
    for (index, token) in tokens[..error_index].iter().enumerate() {
        match get_nesting_delta(token.kind()) {
            1 => open_brackets.push(index),
            -1 => _ = open_brackets.pop(),
            _ => {}
        }
    }
    let context = ErrorContext { tokens, error_index, open_brackets, source };
    let rules = [
        ErrorContext::check_replacement_field,
        ErrorContext::check_unexpected_equals,
        ErrorContext::check_alias_target,
        ErrorContext::check_missing_element,
        ErrorContext::check_unexpected_token,
        ErrorContext::check_adjacent_operands,
    ];
    rules.iter().find_map(|rule| rule(&context))
}

/// Finds a pattern such as `[x y]`, which ruff accepts: it expects no comma before a last item of one token.
pub(super) fn find_missing_pattern_comma(tokens: &[Token]) -> Option<RawSyntaxError> {
    let is_operand = |kind: T| kind != T::Lbrace && starts_operand(kind);
    tokens.split(|token| token.kind() == T::Case).skip(1).find_map(|clause| {
        let pattern = clause.iter().take_while(|token| !matches!(token.kind(), T::If | T::Newline));
        let pattern: Vec<_> = pattern.filter(|token| !token.kind().is_trivia()).collect();
        pattern.array_windows().find_map(|[previous, item, next]| {
            let is_adjacent = (is_operand(previous.kind()) || get_nesting_delta(previous.kind()) < 0)
                && is_operand(item.kind())
                && next.kind() == T::Rsqb;
            let is_concatenation = matches!(previous.kind(), T::String | T::FStringEnd) && item.kind() == T::String;
            (is_adjacent && !is_concatenation).then(|| RawSyntaxError::new("invalid syntax", item.range()))
        })
    })
}

fn get_nesting_delta(kind: T) -> isize {
    match kind {
        T::Lpar | T::Lsqb | T::Lbrace | T::FStringStart | T::TStringStart => 1,
        T::Rpar | T::Rsqb | T::Rbrace | T::FStringEnd | T::TStringEnd => -1,
        _ => 0,
    }
}

fn is_separator(kind: T) -> bool {
    use T::*;
    matches!(kind, Comma | Colon | Equal | Semi | Newline | For | While | If | Elif | Else | As | Return | Vbar)
}

fn starts_operand(kind: T) -> bool {
    use T::*;
    matches!(kind, Identifier | Int | Float | Complex | String | FStringStart | Lbrace | True | False | None)
}

/// Returns the term that error messages use for the expression in `range`, or `None` if it does not parse.
fn describe_range(range: TextRange, source: &Source) -> Option<&'static str> {
    let text = format!("({})", source.get_text(range));
    let parsed = super::run_parser(&text, crate::Mode::Eval);
    let is_valid = parsed.errors().is_empty() && !range.is_empty();
    match super::Tree::new(parsed, "".into()).syntax() {
        Mod::Expression(expression) if is_valid => Some(describe_expression(&expression.body)),
        _ => None,
    }
}

impl ErrorContext<'_> {
    fn get_kind(&self, index: usize) -> T {
        self.tokens.get(index).map_or(T::EndOfFile, Token::kind)
    }

    fn peek_kind(&self, offset: isize) -> T {
        self.get_kind(self.error_index.wrapping_add_signed(offset))
    }

    fn get_innermost_bracket(&self) -> Option<T> {
        self.open_brackets.last().map(|&index| self.get_kind(index))
    }

    fn get_range(&self, first_index: usize, last_index: usize) -> TextRange {
        let get_token_range = |index: usize| self.tokens[index.min(self.tokens.len() - 1)].range();
        get_token_range(first_index).cover(get_token_range(last_index))
    }

    fn create_error(&self, message: impl Into<String>) -> Option<RawSyntaxError> {
        Some(RawSyntaxError::new(message, self.get_range(self.error_index, self.error_index)))
    }

    /// Counts the tokens at `indices` up to a separator or the boundary of the enclosing brackets.
    fn count_expression_tokens(&self, indices: impl Iterator<Item = usize>, direction: isize) -> usize {
        let mut depth = 0;
        let is_inside = |&index: &usize| {
            depth += direction * get_nesting_delta(self.get_kind(index));
            depth > 0 || depth == 0 && !is_separator(self.get_kind(index))
        };
        indices.take_while(is_inside).count()
    }

    /// Returns the index of the first token of the expression that ends before `index`.
    fn find_expression_start(&self, index: usize) -> usize {
        index - self.count_expression_tokens((0..index).rev(), -1)
    }

    /// Returns the index of the last token of the expression that starts at `index`.
    fn find_expression_end(&self, index: usize) -> usize {
        index + self.count_expression_tokens(index..self.tokens.len(), 1).saturating_sub(1)
    }

    /// Returns whether a token of `kind` precedes `error_index`, directly inside the innermost brackets.
    fn is_preceded_by(&self, kind: T) -> bool {
        let mut depth = 0;
        (self.open_brackets.last().map_or(0, |bracket_index| bracket_index + 1)..self.error_index).any(|index| {
            depth += get_nesting_delta(self.get_kind(index));
            depth == 0 && self.get_kind(index) == kind
        })
    }

    fn is_in_parameters(&self) -> bool {
        let is_definition = self.get_kind(0) == T::Def || self.get_kind(1) == T::Def;
        is_definition && self.open_brackets.len() == 1 && self.get_innermost_bracket() == Some(T::Lpar)
            || self.is_preceded_by(T::Lambda) && !self.is_preceded_by(T::Colon)
    }

    fn check_replacement_field(&self) -> Option<RawSyntaxError> {
        let is_in_spec = |brace: usize| {
            let previous_kind = self.get_kind(brace.wrapping_sub(1));
            self.get_kind(brace) == T::Lbrace
                && matches!(previous_kind, T::Colon | T::Rbrace | T::FStringMiddle | T::TStringMiddle)
        };
        let inner_fields = self
            .open_brackets
            .windows(2)
            .rev()
            .take_while(|pair| self.get_kind(pair[0]) == T::Lbrace && is_in_spec(pair[1]));
        let [.., string, brace] = self.open_brackets[..self.open_brackets.len() - inner_fields.count()] else {
            return None;
        };
        let letter = match (self.get_kind(string), self.get_kind(brace)) {
            (T::FStringStart, T::Lbrace) => 'f',
            (T::TStringStart, T::Lbrace) => 't',
            _ => return None,
        };
        let text = self.source.get_text(self.get_range(self.error_index, self.error_index));
        let detail = match (self.peek_kind(-2), self.peek_kind(-1), self.peek_kind(0)) {
            // The tokenizer reports a more specific error for these tokens.
            (.., T::Unknown) if !matches!(text, "$" | "?" | "`") => return None,
            (.., T::Newline | T::Rpar | T::Rsqb | T::FStringEnd | T::TStringEnd) => return None,
            (_, T::Lbrace, T::Rbrace | T::Exclamation | T::Colon | T::Equal) => {
                format!("valid expression required before '{text}'")
            }
            (T::Lbrace, T::Plus | T::Minus | T::Tilde, _) => "expecting a valid expression after '{'".into(),
            (.., actual_kind) if actual_kind == T::Lambda || self.is_preceded_by(T::Lambda) => {
                "lambda expressions are not allowed without parentheses".into()
            }
            (_, T::Lbrace, T::Star) => return None,
            (_, T::Lbrace, _) => "expecting a valid expression after '{'".into(),
            (_, T::Exclamation, T::Colon | T::Rbrace) => "missing conversion character".into(),
            (_, T::Exclamation, T::Identifier) => return None,
            (_, T::Exclamation, _) => "invalid conversion character".into(),
            _ if self.is_preceded_by(T::Colon) => return None,
            (T::Exclamation, ..) => "expecting ':' or '}'".into(),
            (_, T::Equal, _) => "expecting '!', or ':', or '}'".into(),
            (.., actual_kind) if starts_operand(actual_kind) => return None,
            _ => "expecting '=', or '!', or ':', or '}'".into(),
        };
        self.create_error(format!("{letter}-string: {detail}"))
    }

    fn check_unexpected_equals(&self) -> Option<RawSyntaxError> {
        let is_in_condition = matches!(self.get_kind(0), T::If | T::Elif | T::While);
        if self.peek_kind(0) != T::Equal || self.open_brackets.is_empty() && !is_in_condition || self.is_in_parameters()
        {
            return None;
        }
        let start = self.find_expression_start(self.error_index);
        let (target, full_range) = (
            self.get_range(start, self.error_index.checked_sub(1)?),
            self.get_range(start, self.find_expression_end(self.error_index + 1)),
        );
        if self.get_kind(start) == T::DoubleStar {
            return Some(RawSyntaxError::new("cannot assign to keyword argument unpacking", full_range));
        }
        Some(match describe_range(target, self.source)? {
            "name" => RawSyntaxError::new("invalid syntax. Maybe you meant '==' or ':=' instead of '='?", full_range),
            description => RawSyntaxError::new(
                format!("cannot assign to {description} here. Maybe you meant '==' instead of '='?"),
                target,
            ),
        })
    }

    fn check_alias_target(&self) -> Option<RawSyntaxError> {
        let message_template = match (self.get_kind(0), self.get_kind(1)) {
            (T::Import | T::From, _) => "{} as import target",
            (T::Except, T::Star) => "except* statement with {}",
            (T::Except, _) => "except statement with {}",
            (T::Case, _) => "{} as pattern target",
            _ => return None,
        };
        let start =
            (self.error_index.saturating_sub(2)..self.error_index).find(|&index| self.get_kind(index) == T::As)? + 1;
        let target = self.get_range(start, self.find_expression_end(start));
        let description = describe_range(target, self.source).filter(|&description| description != "name")?;
        Some(RawSyntaxError::new(format!("cannot use {}", message_template.replace("{}", description)), target))
    }

    fn check_missing_element(&self) -> Option<RawSyntaxError> {
        let (start, previous_index) = (self.find_expression_start(self.error_index), self.error_index.checked_sub(1)?);
        let (message, first_index, last_index) =
            match (self.peek_kind(-1), self.peek_kind(0), self.get_innermost_bracket()) {
                (T::Equal, T::Comma | T::Rpar, _) if self.is_in_parameters() => {
                    ("expected default value expression", previous_index, previous_index)
                }
                (T::Equal, T::Comma | T::Rpar, Some(T::Lpar)) => {
                    ("expected argument value expression", previous_index - 1, previous_index)
                }
                (T::Slash, T::Star, _) if self.is_in_parameters() => {
                    ("expected comma between / and *", self.error_index, self.error_index)
                }
                (T::Star, T::Rpar | T::Rsqb | T::Colon, Some(_))
                    if start == previous_index && !self.is_in_parameters() =>
                {
                    ("Invalid star expression", self.error_index, self.error_index)
                }
                (T::Colon, T::Comma | T::Rbrace, Some(T::Lbrace)) => {
                    ("expression expected after dictionary key and ':'", previous_index, previous_index)
                }
                (_, T::Comma | T::Rbrace, Some(T::Lbrace))
                    if self.is_preceded_by(T::Colon) && self.get_kind(start - 1) == T::Comma =>
                {
                    ("':' expected after dictionary key", previous_index, previous_index)
                }
                (_, T::Rpar | T::Rsqb | T::Rbrace, Some(_))
                    if self.is_preceded_by(T::For) && !self.is_preceded_by(T::In) =>
                {
                    ("'in' expected after for-loop variables", self.error_index, self.error_index)
                }
                (_, T::Comma | T::Colon | T::Newline | T::Rpar | T::Rsqb | T::Rbrace, _)
                    if start > 1
                        && start < self.error_index
                        && self.get_kind(start - 1) == T::If
                        && self.get_kind(0) != T::Case
                        && !self.is_preceded_by(T::For)
                        && describe_range(self.get_range(start, previous_index), self.source).is_some() =>
                {
                    ("expected 'else' after 'if' expression", self.find_expression_start(start - 1), previous_index)
                }
                _ => return None,
            };
        Some(RawSyntaxError::new(message, self.get_range(first_index, last_index)))
    }

    fn check_unexpected_token(&self) -> Option<RawSyntaxError> {
        let is_statement = |kind| {
            matches!(
                kind,
                T::Pass
                    | T::Break
                    | T::Continue
                    | T::Return
                    | T::Raise
                    | T::Del
                    | T::Assert
                    | T::Import
                    | T::From
                    | T::Yield
            )
        };
        let (message, first_index, last_index) = match (self.peek_kind(-1), self.peek_kind(0), self.peek_kind(1)) {
            (_, T::From, _) if self.get_kind(0) == T::Import => {
                ("Did you mean to use 'from ... import ...' instead?", 0, self.find_expression_end(self.error_index))
            }
            (T::Else, actual_kind, _) if is_statement(actual_kind) => {
                ("expected expression after 'else', but statement is given", self.error_index, self.error_index)
            }
            (_, actual_kind, T::If) if is_statement(actual_kind) => {
                ("expected expression before 'if', but statement is given", self.error_index, self.error_index)
            }
            (_, T::Star, _) if self.get_kind(0) == T::Del => {
                ("cannot delete starred", self.error_index, self.find_expression_end(self.error_index))
            }
            (T::Less, T::Greater, _) => {
                ("invalid syntax.  Maybe you meant '!=' instead of '<>'?", self.error_index - 1, self.error_index)
            }
            (T::Lambda | T::Lpar | T::Comma, T::Lpar, T::Identifier) if self.is_in_parameters() => {
                let message = match self.is_preceded_by(T::Lambda) {
                    true => "Lambda expression parameters cannot be parenthesized",
                    false => "Function parameters cannot be parenthesized",
                };
                (message, self.error_index, self.find_expression_end(self.error_index))
            }
            (_, T::For, _)
                if matches!(self.get_innermost_bracket(), Some(T::Lsqb | T::Lbrace))
                    && self.is_preceded_by(T::Comma)
                    && !self.is_preceded_by(T::Colon) =>
            {
                (
                    "did you forget parentheses around the comprehension target?",
                    self.open_brackets.last()? + 1,
                    self.error_index - 1,
                )
            }
            (T::Colon, T::Star, _) if self.get_innermost_bracket() == Some(T::Lbrace) => (
                "cannot use a starred expression in a dictionary value",
                self.error_index,
                self.find_expression_end(self.error_index),
            ),
            (_, T::True | T::False | T::None, T::Equal)
                if self.get_innermost_bracket() == Some(T::Lpar) && !self.is_in_parameters() =>
            {
                let message = format!(
                    "cannot assign to {}",
                    self.source.get_text(self.get_range(self.error_index, self.error_index))
                );
                return Some(RawSyntaxError::new(message, self.get_range(self.error_index, self.error_index + 1)));
            }
            (_, T::Elif, _) if self.error_index == 0 && self.is_after_else() => {
                ("'elif' block follows an 'else' block", 0, 0)
            }
            _ => return None,
        };
        Some(RawSyntaxError::new(message, self.get_range(first_index, last_index)))
    }

    fn is_after_else(&self) -> bool {
        let measure_indentation = |text: &str| text.len() - text.trim_start().len();
        let line = self.source.get_line(self.tokens[0].start());
        let preceding_lines =
            (1..line).rev().map(|line| self.source.get_line_text(line)).filter(|text| !text.trim().is_empty());
        let mut headers = preceding_lines
            .filter(|text| measure_indentation(text) <= measure_indentation(self.source.get_line_text(line)));
        headers.next().is_some_and(|header| header.trim_start().starts_with("else"))
    }

    /// Diagnoses two operands with no operator or comma between them.
    fn check_adjacent_operands(&self) -> Option<RawSyntaxError> {
        let (start, end) = (self.find_expression_start(self.error_index), self.find_expression_end(self.error_index));
        if !starts_operand(self.peek_kind(0)) || start == self.error_index || self.is_in_parameters() {
            return None;
        }
        if self.peek_kind(-1) == T::String && self.get_kind(end) == T::String && end > self.error_index {
            let message = "invalid syntax. Is this intended to be part of the string?";
            return Some(RawSyntaxError::new(message, self.get_range(self.error_index, end - 1)));
        }
        describe_range(self.get_range(start, self.error_index - 1), self.source).filter(|_| {
            !self.open_brackets.is_empty() && self.get_kind(0) != T::From && !self.is_preceded_by(T::For)
        })?;
        let second_operand_end = (self.error_index..=end)
            .rev()
            .take(20)
            .find(|&last_index| describe_range(self.get_range(self.error_index, last_index), self.source).is_some());
        Some(RawSyntaxError::new(
            "invalid syntax. Perhaps you forgot a comma?",
            self.get_range(start, second_operand_end.unwrap_or(self.error_index)),
        ))
    }
}
